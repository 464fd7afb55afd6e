//! Sprig's regular expression functions.

use regex::{Captures, Regex, RegexBuilder};

use super::arguments::Arguments;
use super::budget::{STEP, fits};
use super::functions::Arity::Exactly;
use super::functions::Function;
use super::value::{Element, Value};
use super::{Result, regexp_syntax, unicode};

/// Sprig's `regexMatch` is false for a pattern that Go rejects. Here it fails, since the fault may be ours.
pub const FUNCTIONS: &[Function] = &[
    ("regexMatch mustRegexMatch", Exactly(2), |a| Ok(compile(a)?.is_match(a.text(1)?).into())),
    ("regexFind mustRegexFind", Exactly(2), |a| Ok(compile(a)?.find(a.text(1)?).map_or("", |hit| hit.as_str()).into())),
    ("regexFindAll mustRegexFindAll", Exactly(3), |a| {
        let found: Vec<&str> = compile(a)?.find_iter(a.text(1)?).take(limit(a)?).map(|hit| hit.as_str()).collect();
        fits(found.len(), STEP)?;
        Ok(if found.is_empty() { Value::nil_list(Element::Text) } else { Value::list(Element::Text, found) })
    }),
    ("regexReplaceAll mustRegexReplaceAll", Exactly(3), |a| replace(a, expand)),
    ("regexReplaceAllLiteral mustRegexReplaceAllLiteral", Exactly(3), |a| replace(a, |text, _| Ok(text.into()))),
    ("regexSplit mustRegexSplit", Exactly(3), split),
    ("regexQuoteMeta", Exactly(1), |a| {
        let escaped =
            a.text(0)?.chars().flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]));
        Ok(escaped.collect::<String>().into())
    }),
];

/// The pattern is the first argument, and the text the second.
fn compile(arguments: &Arguments) -> Result<Regex> {
    let (pattern, text) = (arguments.text(0)?, arguments.text(1)?);
    fits(pattern.len(), STEP)?;
    arguments.budget.spend(pattern.len().saturating_mul(text.len() + STEP).saturating_add(1000 * STEP))?;
    let regex = RegexBuilder::new(&regexp_syntax::translate(pattern)?).size_limit(2 << 20).build();
    regex.map_err(|_| "the pattern is malformed, or too large for wavedeck".into())
}

fn limit(arguments: &Arguments) -> Result<usize> {
    Ok(arguments.int(2)?.try_into().unwrap_or(usize::MAX))
}

fn replace(arguments: &Arguments, replacement: fn(&str, &Captures) -> Result<String>) -> Result<Value> {
    let (text, template) = (arguments.text(1)?, arguments.text(2)?);
    let (mut result, mut end) = (String::new(), 0);
    for captures in compile(arguments)?.captures_iter(text) {
        let hit = captures.get_match();
        result += text.get(end..hit.start()).unwrap_or_default();
        result += &replacement(template, &captures)?;
        fits(result.len(), 1)?;
        arguments.budget.spend(STEP + template.len())?;
        end = hit.end();
    }
    Ok((result + text.get(end..).unwrap_or_default()).into())
}

/// Fills in `$1`, `$name` and `${name}`. A name is as long as it can be, so `$1x` is the group `1x`.
fn expand(mut template: &str, captures: &Captures) -> Result<String> {
    let mut result = String::new();
    while let Some((before, after)) = template.split_once('$') {
        result += before;
        let braced = after.strip_prefix('{');
        let (name, rest) = unicode::split_while(braced.unwrap_or(after), unicode::is_word);
        let rest = if braced.is_some() { rest.strip_prefix('}') } else { Some(rest) };
        let Some(rest) = rest.filter(|_| !name.is_empty()) else {
            result.push('$');
            template = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
        result +=
            number.map_or_else(|| captures.name(name), |number| captures.get(number)).map_or("", |hit| hit.as_str());
        fits(result.len(), 1)?;
        template = rest;
    }
    Ok(result + template)
}

/// An empty match at either end of the text makes no empty part.
fn split(arguments: &Arguments) -> Result<Value> {
    let (regex, text, limit) = (compile(arguments)?, arguments.text(1)?, limit(arguments)?);
    if limit == 0 {
        return Ok(Value::nil_list(Element::Text));
    }
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for hit in regex.find_iter(text) {
        if parts.len() + 1 >= limit {
            break;
        }
        end = hit.start();
        parts.extend(text.get(start..end).filter(|_| hit.end() > 0));
        fits(parts.len(), STEP)?;
        start = hit.end();
    }
    if end != text.len() || (text.is_empty() && !arguments.text(0)?.is_empty()) {
        parts.extend(text.get(start..));
    }
    Ok(Value::list(Element::Text, parts))
}
