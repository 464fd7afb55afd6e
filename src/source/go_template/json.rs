//! JSON as Go's `encoding/json` reads and writes it.

use serde_json::value::RawValue;

use super::functions::Arity::Exactly;
use super::functions::Function;
use super::value::Value;
use super::{Result, date_layout, strconv, unsupported};

pub const FUNCTIONS: &[Function] = &[
    ("toJson", Exactly(1), |a| Ok(for_html(&write(&a.any(0), None).unwrap_or_default()))),
    ("mustToJson", Exactly(1), |a| Ok(for_html(&write(&a.any(0), None)?))),
    ("toPrettyJson", Exactly(1), |a| Ok(for_html(&write(&a.any(0), Some(0)).unwrap_or_default()))),
    ("mustToPrettyJson", Exactly(1), |a| Ok(for_html(&write(&a.any(0), Some(0))?))),
    ("toRawJson mustToRawJson", Exactly(1), |a| Ok(write(&a.any(0), None)?.into())),
    ("fromJson", Exactly(1), |a| Ok(read(a.text(0)?)?.unwrap_or(Value::Nil))),
    ("mustFromJson", Exactly(1), |a| read(a.text(0)?)?.ok_or_else(|| "the text is not valid JSON".into())),
];

/// None for text that Go rejects too.
fn read(text: &str) -> Result<Option<Value>> {
    match serde_json::from_str(text) {
        Ok(json) => Ok(Some(Value::from_json(&json, &[]))),
        Err(_) if serde_json::from_str::<&RawValue>(text).is_err() => Ok(None),
        Err(_) => unsupported("JSON with very deep nesting, a huge number or half a surrogate pair"),
    }
}

/// These characters can only be inside strings.
fn for_html(json: &str) -> Value {
    json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026").into()
}

pub fn number(number: f64) -> Result<String> {
    match strconv::scientific(number, None) {
        _ if !number.is_finite() => Err("JSON has no infinity or NaN".into()),
        (_, -6..21) => Ok(strconv::positional(number)),
        (digits, exponent) => Ok(format!("{digits}e{exponent:+}")),
    }
}

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

/// The string that a time or a version is in JSON, and else `%v`.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::Time(time) => date_layout::format(time, "2006-01-02T15:04:05.999999999Z07:00"),
        other => other.to_string(),
    }
}

/// On one line, or indented from `level` on.
fn write(value: &Value, level: Option<usize>) -> Result<String> {
    let inner = level.map(|level| level + 1);
    let (open, items, close): (_, Result<Vec<String>>, _) = match value {
        Value::List(list) if !list.is_nil => ('[', list.items().iter().map(|item| write(item, inner)).collect(), ']'),
        Value::Map(map) if !map.is_nil => {
            let colon = if level.is_some() { ": " } else { ":" };
            (
                '{',
                map.entries().iter().map(|(key, value)| Ok(string(key) + colon + &write(value, inner)?)).collect(),
                '}',
            )
        }
        Value::Missing | Value::Nil | Value::List(_) | Value::Map(_) => return Ok("null".into()),
        Value::Bool(_) | Value::Int(..) => return Ok(value.to_string()),
        Value::Float(float) => return number(*float),
        Value::Text(_) | Value::Time(_) | Value::Version(_) => return Ok(string(&as_text(value))),
    };
    let items = items?;
    let line = |level: Option<usize>| {
        level.filter(|_| !items.is_empty()).map(|level| format!("\n{}", "  ".repeat(level))).unwrap_or_default()
    };
    Ok(format!("{open}{}{}{}{close}", line(inner), items.join(&format!(",{}", line(inner))), line(level)))
}
