//! Fills a generator's parameters into a template, in either of Argo CD's two dialects.

use std::collections::BTreeMap;

use gotmpl::{MissingKey, Template, TemplateError, Value as Go};
use serde_json::Value;

use crate::model::{Diagnostic, JsonExt};
use crate::source::redact::Redactor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// `{{name}}`. An unknown name stays as it is.
    Plain,
    Go {
        is_strict: bool,
    },
}

impl Dialect {
    pub fn of(spec: &Value) -> Self {
        let is_strict = spec.list("/goTemplateOptions").iter().any(|option| option == "missingkey=error");
        if spec.flag("/goTemplate") { Self::Go { is_strict } } else { Self::Plain }
    }

    /// Each string is a template of its own, keys included, so a parameter cannot change the structure.
    /// `field` is where the template is in the ApplicationSet.
    pub fn render(self, field: &str, template: &Value, parameters: &Value) -> Result<Value, Diagnostic> {
        match template {
            Value::String(text) => self.text(field, text, parameters).map(Value::from),
            Value::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| self.render(&format!("{field}[{index}]"), item, parameters))
                .collect(),
            Value::Object(fields) => (fields.iter())
                .map(|(key, value)| {
                    let field = format!("{field}.{key}");
                    Ok((self.text(&field, key, parameters)?, self.render(&field, value, parameters)?))
                })
                .collect(),
            other => Ok(other.clone()),
        }
    }

    pub fn text(self, field: &str, text: &str, parameters: &Value) -> Result<String, Diagnostic> {
        match self {
            _ if !text.contains("{{") => Ok(text.to_owned()),
            Self::Plain => Ok(plain(text, &flattened(parameters))),
            Self::Go { is_strict } => {
                let template =
                    engine().missing_key(if is_strict { MissingKey::Error } else { MissingKey::default() }).parse(text);
                let filled = template.and_then(|template| template.execute_to_string(&gotmpl::to_value(parameters)?));
                filled.map_err(|error| {
                    // Both the template and its parameters may hold values for a chart.
                    let mut redactor = Redactor::new();
                    redactor.read_template(text, true);
                    redactor.hide_values(parameters);
                    Diagnostic::new(format!("its {field} fails: {}", redactor.redact(&error.to_string())))
                        .fix("fix it; docs/apps.md lists the functions that wavedeck has")
                })
            }
        }
    }
}

fn plain(text: &str, parameters: &BTreeMap<String, String>) -> String {
    let mut pieces = text.split("{{");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |filled, piece| {
        match piece.split_once("}}").and_then(|(name, rest)| Some((parameters.get(name.trim())?, rest))) {
            Some((value, rest)) => filled + value + rest,
            None => filled + "{{" + piece,
        }
    })
}

/// Nested keys joined by dots.
pub fn flattened(parameters: &Value) -> BTreeMap<String, String> {
    let entries: Vec<(String, &Value)> = match parameters {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        scalar => return [(String::new(), scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned))].into(),
    };
    let join = |key: &str, inner: String| if inner.is_empty() { key.to_owned() } else { format!("{key}.{inner}") };
    entries
        .iter()
        .flat_map(|(key, value)| flattened(value).into_iter().map(move |(inner, text)| (join(key, inner), text)))
        .collect()
}

/// Fit to be an object's name.
pub fn normalized(name: &str) -> String {
    let allowed = name
        .to_lowercase()
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' })
        .take(253)
        .collect::<String>();
    allowed.trim_matches(['-', '.']).to_owned()
}

fn words(value: &Go) -> String {
    if matches!(value, Go::Nil) { String::new() } else { value.to_string() }
}

fn json(value: &Go) -> Value {
    match value {
        Go::Nil => Value::Null,
        Go::Bool(flag) => (*flag).into(),
        Go::List(items) => items.iter().map(json).collect(),
        Go::Map(fields) => fields.iter().map(|(key, value)| (key.to_string(), json(value))).collect(),
        Go::Int(_) | Go::Uint(_) | Go::Float(_) => value.to_string().parse().unwrap_or_default(),
        other => other.to_string().into(),
    }
}

fn indented(width: &Go, text: &Go) -> String {
    let margin = " ".repeat(width.as_int().unwrap_or(0).clamp(0, 200) as usize);
    format!("{margin}{}", words(text).replace('\n', &format!("\n{margin}")))
}

/// The Sprig functions that ApplicationSets use in practice.
const FUNCTIONS: [&str; 30] = [
    "lower",
    "upper",
    "trim",
    "trimPrefix",
    "trimSuffix",
    "replace",
    "trunc",
    "quote",
    "toString",
    "normalize",
    "base",
    "dir",
    "contains",
    "hasPrefix",
    "hasSuffix",
    "splitList",
    "join",
    "first",
    "last",
    "list",
    "default",
    "coalesce",
    "empty",
    "ternary",
    "hasKey",
    "dig",
    "toJson",
    "toYaml",
    "indent",
    "nindent",
];

fn call(name: &str, arguments: &[Go]) -> Option<Go> {
    let text = |text: &str| Go::String(text.into());
    Some(match (name, arguments) {
        ("lower", [s]) => text(&words(s).to_lowercase()),
        ("upper", [s]) => text(&words(s).to_uppercase()),
        ("trim", [s]) => text(words(s).trim()),
        ("trimPrefix", [part, s]) => text(words(s).strip_prefix(&words(part)).unwrap_or(&words(s))),
        ("trimSuffix", [part, s]) => text(words(s).strip_suffix(&words(part)).unwrap_or(&words(s))),
        ("replace", [old, new, s]) => text(&words(s).replace(&words(old), &words(new))),
        ("trunc", [length, s]) => text(&words(s).chars().take(length.as_int()?.try_into().ok()?).collect::<String>()),
        ("quote", [s]) => text(&Value::from(words(s)).to_string()),
        ("toString", [s]) => text(&words(s)),
        ("normalize", [s]) => text(&normalized(&words(s))),
        ("base", [s]) => text(words(s).trim_end_matches('/').rsplit('/').next()?),
        ("dir", [s]) => text(words(s).rsplit_once('/').map_or(".", |(folder, _)| folder)),
        ("contains", [part, s]) => Go::Bool(words(s).contains(&words(part))),
        ("hasPrefix", [part, s]) => Go::Bool(words(s).starts_with(&words(part))),
        ("hasSuffix", [part, s]) => Go::Bool(words(s).ends_with(&words(part))),
        ("splitList", [separator, s]) => Go::List(words(s).split(&words(separator)).map(text).collect()),
        ("join", [separator, Go::List(items)]) => {
            text(&items.iter().map(words).collect::<Vec<_>>().join(&words(separator)))
        }
        ("first", [Go::List(items)]) => items.first().cloned().unwrap_or(Go::Nil),
        ("last", [Go::List(items)]) => items.last().cloned().unwrap_or(Go::Nil),
        ("list", items) => Go::List(items.into()),
        ("default", [fallback, given @ ..]) => {
            given.first().filter(|given| given.is_truthy()).unwrap_or(fallback).clone()
        }
        ("coalesce", values) => values.iter().find(|value| value.is_truthy()).cloned().unwrap_or(Go::Nil),
        ("empty", [value]) => Go::Bool(!value.is_truthy()),
        ("ternary", [yes, no, condition]) => if condition.is_truthy() { yes } else { no }.clone(),
        ("hasKey", [map, key]) => Go::Bool(map.field(&words(key)).is_some()),
        ("dig", [keys @ .., fallback, map]) => {
            keys.iter().try_fold(map, |map, key| map.field(&words(key))).unwrap_or(fallback).clone()
        }
        ("toJson", [value]) => text(&json(value).to_string()),
        ("toYaml", [value]) => text(serde_yaml::to_string(&json(value)).ok()?.trim_end()),
        ("indent", [width, s]) => text(&indented(width, s)),
        ("nindent", [width, s]) => text(&format!("\n{}", indented(width, s))),
        _ => return None,
    })
}

fn engine() -> Template {
    FUNCTIONS.into_iter().fold(Template::new("template").max_range_iters(100_000), |template, name| {
        template.func(name, move |arguments| {
            call(name, arguments).ok_or_else(|| TemplateError::Exec(format!("wrong arguments for {name}")))
        })
    })
}
