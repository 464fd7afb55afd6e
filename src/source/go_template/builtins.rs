//! The functions of text/template itself. Sprig replaces its `slice`.

use std::cmp::Ordering;

use super::arguments::Arguments;
use super::functions::Arity::{AtLeast, Exactly};
use super::functions::Function;
use super::value::{Integer, Value};
use super::{Result, printf, unicode, unsupported, urls};

pub const FUNCTIONS: &[Function] = &[
    // `exec` runs these, since they leave some arguments unevaluated.
    ("and or", AtLeast(1), |a| Ok(a.any(0))),
    ("not", Exactly(1), |a| Ok((!a.any(0).is_true()).into())),
    ("eq", AtLeast(2), |a| {
        let found = a.rest(1).iter().map(|other| is_equal(&a.any(0), other)).find(|equal| *equal != Ok(false));
        Ok(found.unwrap_or(Ok(false))?.into())
    }),
    ("ne", Exactly(2), |a| Ok((!is_equal(&a.any(0), &a.any(1))?).into())),
    ("lt", Exactly(2), |a| Ok(order(a)?.is_lt().into())),
    ("le", Exactly(2), |a| Ok(order(a)?.is_le().into())),
    ("gt", Exactly(2), |a| Ok(order(a)?.is_gt().into())),
    ("ge", Exactly(2), |a| Ok(order(a)?.is_ge().into())),
    ("len", Exactly(1), |a| Ok(Value::int(length(&a.any(0))? as i64))),
    ("index", AtLeast(1), |a| match a.any(0) {
        Value::Nil => Err("index of untyped nil".into()),
        collection => a.rest(1).iter().try_fold(collection, index),
    }),
    ("call", AtLeast(1), |a| Err(format!("non-function of type {}", a.any(0).type_name()))),
    ("print", AtLeast(0), |a| Ok(print(&a.rest(0)).into())),
    ("println", AtLeast(0), |a| {
        Ok((a.rest(0).iter().map(Value::to_string).collect::<Vec<_>>().join(" ") + "\n").into())
    }),
    ("printf", AtLeast(1), |a| Ok(printf::sprintf(a.text(0)?, &a.rest(1))?.into())),
    ("html", AtLeast(0), |a| Ok(printed(a).chars().map(for_html).collect::<String>().into())),
    ("js", AtLeast(0), |a| Ok(printed(a).chars().map(for_javascript).collect::<String>().into())),
    ("urlquery", AtLeast(0), |a| Ok(urls::escaped(&printed(a), " ").replace(' ', "+").into())),
];

fn incompatible<T>(left: &Value, right: &Value) -> Result<T> {
    Err(format!("incompatible types for comparison: {} and {}", left.type_name(), right.type_name()))
}

fn is_equal(left: &Value, right: &Value) -> Result<bool> {
    let is_nil = |value: &Value| match value {
        Value::List(list) => list.is_nil,
        Value::Map(map) => map.is_nil,
        _ => value.is_nil(),
    };
    match (left, right) {
        (Value::Int(left, _), Value::Int(right, _)) => Ok(left == right),
        _ if left.kind() != right.kind() && !left.is_nil() && !right.is_nil() => incompatible(left, right),
        _ if is_nil(left) || is_nil(right) => Ok(is_nil(left) == is_nil(right)),
        (Value::List(_) | Value::Map(_), _) => Err(format!("non-comparable type {}", left.type_name())),
        (Value::Time(_) | Value::Version(_), _) => unsupported("eq of times or versions, which Go compares by address"),
        _ => Ok(left == right),
    }
}

fn order(arguments: &Arguments) -> Result<Ordering> {
    match (&arguments.any(0), &arguments.any(1)) {
        (Value::Int(left, _), Value::Int(right, _)) => Ok(left.cmp(right)),
        // Go's `gt` is "neither less nor equal", so it holds for NaN.
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(right).unwrap_or(Ordering::Greater)),
        (Value::Text(left), Value::Text(right)) => Ok(left.cmp(right)),
        (left, right) => incompatible(left, right),
    }
}

fn length(value: &Value) -> Result<usize> {
    match value {
        Value::Text(text) => Ok(text.len()),
        Value::List(list) => Ok(list.items().len()),
        Value::Map(map) => Ok(map.len()),
        _ => Err(format!("len of type {}", value.type_name())),
    }
}

fn index(collection: Value, key: &Value) -> Result<Value> {
    let found = match (&collection, key) {
        (Value::Map(map), Value::Text(key)) => Some(map.get(key).unwrap_or(map.element.zero())),
        (Value::List(list), Value::Int(at, _)) => {
            usize::try_from(*at).ok().and_then(|at| list.items().get(at).cloned())
        }
        (Value::Text(text), Value::Int(at, _)) => {
            let byte = usize::try_from(*at).ok().and_then(|at| text.as_bytes().get(at));
            byte.map(|byte| Value::Int((*byte).into(), Integer::Uint8))
        }
        _ => return Err(format!("cannot index {} with {}", collection.type_name(), key.type_name())),
    };
    found.ok_or_else(|| "index out of range".into())
}

/// A space goes between two values if neither is a string.
fn print(values: &[Value]) -> String {
    let mut text = String::new();
    let mut wants_space = false;
    for value in values {
        let is_text = matches!(value, Value::Text(_));
        text += if wants_space && !is_text { " " } else { "" };
        text += &value.to_string();
        wants_space = !is_text;
    }
    text
}

/// What the escaping functions work on.
fn printed(arguments: &Arguments) -> String {
    let values = arguments.rest(0).into_iter().map(|value| if value.is_nil() { "<no value>".into() } else { value });
    print(&values.collect::<Vec<_>>())
}

fn for_html(c: char) -> String {
    match c {
        '\0' => "\u{fffd}".into(),
        '"' | '\'' => format!("&#{};", u32::from(c)),
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        _ => c.into(),
    }
}

fn for_javascript(c: char) -> String {
    match c {
        '\\' | '\'' | '"' => format!("\\{c}"),
        _ if "<>&=".contains(c) || (c != '\x7f' && !unicode::is_printable(c)) => format!("\\u{:04X}", u32::from(c)),
        _ => c.into(),
    }
}
