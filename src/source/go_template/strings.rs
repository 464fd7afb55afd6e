//! Sprig's string functions. Lengths and positions count bytes.

use super::arguments::Arguments;
use super::budget::{STEP, fits};
use super::functions::Arity::{AtLeast, Exactly};
use super::functions::Function;
use super::unicode::{cut, text_of};
use super::value::{Element, Value};
use super::{Result, strconv};

pub const FUNCTIONS: &[Function] = &[
    ("hello", Exactly(0), |_| Ok("Hello!".into())),
    ("toString", Exactly(1), |a| Ok(a.any(0).to_string().into())),
    ("toStrings", Exactly(1), |a| match a.any(0) {
        Value::List(list) if list.element == Element::Text => Ok(Value::List(list)),
        other => Ok(Value::list(Element::Text, strings(&other))),
    }),
    ("trim", Exactly(1), |a| Ok(a.text(0)?.trim().into())),
    ("trimAll trimall", Exactly(2), |a| {
        let unwanted: std::collections::HashSet<char> = a.text(0)?.chars().collect();
        Ok(a.text(1)?.trim_matches(|c| unwanted.contains(&c)).into())
    }),
    ("trimPrefix", Exactly(2), |a| Ok(a.text(1)?.strip_prefix(a.text(0)?).unwrap_or(a.text(1)?).into())),
    ("trimSuffix", Exactly(2), |a| Ok(a.text(1)?.strip_suffix(a.text(0)?).unwrap_or(a.text(1)?).into())),
    ("contains", Exactly(2), |a| Ok(a.text(1)?.contains(a.text(0)?).into())),
    ("hasPrefix", Exactly(2), |a| Ok(a.text(1)?.starts_with(a.text(0)?).into())),
    ("hasSuffix", Exactly(2), |a| Ok(a.text(1)?.ends_with(a.text(0)?).into())),
    ("replace", Exactly(3), |a| {
        let (old, new, text) = (a.text(0)?, a.text(1)?, a.text(2)?);
        fits(text.matches(old).count(), new.len()).map(|()| text.replace(old, new).into())
    }),
    ("repeat", Exactly(2), |a| {
        let (count, text) = (a.count(0)?, a.text(1)?);
        fits(count, text.len()).map(|()| text.repeat(count).into())
    }),
    ("indent", Exactly(2), |a| Ok(indent(a)?.into())),
    ("nindent", Exactly(2), |a| Ok(format!("\n{}", indent(a)?).into())),
    ("quote", AtLeast(0), |a| Ok(spaced(a, |text| strconv::quote(&text, '"', false)))),
    ("squote", AtLeast(0), |a| Ok(spaced(a, |text| format!("'{text}'")))),
    ("cat", AtLeast(0), |a| Ok(spaced(a, |text| text))),
    ("plural", Exactly(3), |a| {
        let (one, many) = (a.text(0)?, a.text(1)?);
        Ok(if a.int(2)? == 1 { one } else { many }.into())
    }),
    ("trunc", Exactly(2), |a| {
        let (count, text) = (a.int(0)?, a.text(1)?);
        let length = text.len() as i64;
        Ok(if count < 0 { cut(text, (length + count).max(0), length) } else { cut(text, 0, count.min(length)) }?.into())
    }),
    ("substr", Exactly(3), |a| {
        let (start, end, text) = (a.int(0)?, a.int(1)?, a.text(2)?);
        let length = text.len() as i64;
        let end = if start < 0 || (0..=length).contains(&end) { end } else { length };
        Ok(cut(text, start.max(0), end)?.into())
    }),
    ("abbrev", Exactly(2), |a| Ok(abbreviate(a.text(1)?, 0, a.int(0)?)?.into())),
    ("abbrevboth", Exactly(3), |a| Ok(abbreviate(a.text(2)?, a.int(0)?, a.int(1)?)?.into())),
    // These two take each byte for a Latin-1 character.
    ("nospace", Exactly(1), |a| {
        let text = a.text(0)?;
        let kept: String = text.bytes().map(char::from).filter(|c| !c.is_whitespace()).collect();
        Ok(if kept.chars().count() == text.len() { text } else { &kept }.into())
    }),
    ("initials", Exactly(1), |a| {
        let text: String = a.text(0)?.bytes().map(char::from).collect();
        Ok(text.split_whitespace().filter_map(|word| word.chars().next()).collect::<String>().into())
    }),
    ("wrap", Exactly(2), |a| Ok(wrap(a.text(1)?, a.int(0)?, "\n", false)?.into())),
    ("wrapWith", Exactly(3), |a| Ok(wrap(a.text(2)?, a.int(0)?, a.text(1)?, true)?.into())),
    ("splitList", Exactly(2), |a| Ok(Value::list(Element::Text, split(a.text(1)?, a.text(0)?, -1)?))),
    ("split", Exactly(2), |a| Ok(numbered(split(a.text(1)?, a.text(0)?, -1)?))),
    ("splitn", Exactly(3), |a| Ok(numbered(split(a.text(2)?, a.text(0)?, a.int(1)?)?))),
    ("join", Exactly(2), |a| {
        let (separator, parts) = (a.text(0)?, strings(&a.any(1)));
        fits(parts.len(), separator.len()).map(|()| parts.join(separator).into())
    }),
];

/// A list's items, or a single value, as strings. Nils are left out.
pub fn strings(value: &Value) -> Vec<String> {
    let items = if let Value::List(list) = value { list.items() } else { [value.clone()].into() };
    items.iter().filter(|item| !item.is_nil()).map(Value::to_string).collect()
}

fn spaced(arguments: &Arguments, written: fn(String) -> String) -> Value {
    let words = strings(&Value::list(Element::Any, arguments.rest(0)));
    words.into_iter().map(written).collect::<Vec<_>>().join(" ").into()
}

fn indent(arguments: &Arguments) -> Result<String> {
    let (width, text) = (arguments.count(0)?, arguments.text(1)?);
    fits(text.split('\n').count(), width)?;
    let margin = " ".repeat(width);
    Ok(format!("{margin}{}", text.replace('\n', &format!("\n{margin}"))))
}

/// At most `width` bytes around `offset`, with dots for what is cut off.
fn abbreviate(text: &str, offset: i64, width: i64) -> Result<String> {
    let length = text.len() as i64;
    if width < if offset > 0 { 7 } else { 4 } || length <= width {
        return Ok(text.to_owned());
    }
    let kept = width - 3;
    match offset.min(length - kept) {
        ..=4 => Ok(cut(text, 0, kept)? + "..."),
        offset => Ok(format!("...{}", abbreviate(&cut(text, offset, length)?, 0, kept)?)),
    }
}

fn wrap(text: &str, width: i64, newline: &str, splits_words: bool) -> Result<String> {
    let width = usize::try_from(width).unwrap_or(1).max(1);
    let newline = if newline.is_empty() { "\n" } else { newline };
    let is_space = |byte: &u8| *byte == b' ';
    let (mut wrapped, mut rest) = (Vec::new(), text.as_bytes());
    while let Some(window) = rest.get(..=width) {
        if let Some(after) = rest.strip_prefix(b" ") {
            rest = after;
            continue;
        }
        let (end, skipped) = match window.iter().rposition(is_space) {
            Some(space) => (space, 1),
            None if splits_words => (width, 0),
            None => match rest.iter().position(is_space) {
                Some(space) => (space, 1),
                None => break,
            },
        };
        wrapped.extend(rest.iter().take(end).chain(newline.as_bytes()));
        fits(wrapped.len(), 1)?;
        rest = rest.get(end + skipped..).unwrap_or_default();
    }
    wrapped.extend(rest);
    text_of(wrapped)
}

/// Go's `strings.SplitN`: a negative limit is none, and an empty separator splits into characters.
fn split<'a>(text: &'a str, separator: &str, limit: i64) -> Result<Vec<&'a str>> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    fits(text.matches(separator).count().min(limit), STEP)?;
    if separator.is_empty() && limit > 0 {
        return Ok(text.splitn(limit.saturating_add(1), "").filter(|part| !part.is_empty()).collect());
    }
    Ok(text.splitn(limit, separator).collect())
}

fn numbered(parts: Vec<&str>) -> Value {
    Value::map(Element::Text, parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part.into())))
}
