//! Compares a manifest with what the server makes of it, to find the fields that have no effect.

use serde_json::Value;

use super::{JsonExt, quantity};

/// The fields of a write that do not end up as the manifest has them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unapplied {
    /// The server drops or rewrites them in any object.
    pub ignored: Vec<String>,
    /// They would be as the manifest has them in a new object, but stay as they are in this one.
    pub stuck: Vec<String>,
    /// They have left the manifest and stay, and the server would not say what a new object gets.
    pub kept: Vec<String>,
}

/// Go leaves such a value out when it writes JSON.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_zero),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || *value == false || *value == "" || value.as_f64() == Some(0.0),
    }
}

fn is_same_scalar(wanted: &Value, actual: &Value) -> bool {
    let amount = |value: &Value| value.as_f64().or_else(|| quantity::parse(value.as_str()?));
    let is_close = |(one, other): (f64, f64)| (one - other).abs() <= one.abs() * 1e-12;
    wanted == actual
        || (is_zero(wanted) && actual.is_null())
        || amount(wanted).zip(amount(actual)).is_some_and(is_close)
}

/// Whether `actual` has the plain values of `wanted`, which are what tells the items of a list apart.
pub fn is_same_item(wanted: &Value, actual: &Value) -> bool {
    let is_same = |wanted: &Value, actual: &Value| {
        is_zero(wanted) || wanted.is_object() || wanted.is_array() || is_same_scalar(wanted, actual)
    };
    match wanted.as_object() {
        Some(fields) => fields.iter().all(|(key, value)| is_same(value, &actual[key])),
        None => is_same(wanted, actual),
    }
}

/// The item of `others` that stands for the one at `index` of another list.
fn counterpart(item: &Value, index: usize, others: &[Value]) -> Option<usize> {
    let is_named = |other: &Value| item["name"].is_string() && other["name"] == item["name"];
    let is_same = |other: &Value| is_same_item(item, other);
    let in_place = others.get(index).is_some_and(is_same).then_some(index);
    in_place.or_else(|| others.iter().position(is_same)).or_else(|| others.iter().position(is_named))
}

fn key_path(at: &str, key: &str) -> String {
    if at.is_empty() { key.to_owned() } else { format!("{at}.{key}") }
}

/// An item goes by its name, if it has one.
fn item_path(at: &str, item: &Value, index: usize) -> String {
    item["name"].as_str().map_or_else(|| format!("{at}[{index}]"), |name| format!("{at}[{name}]"))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Match {
    /// For the server's answer to this very manifest: an empty value asks for the default, and a list may have grown.
    AsFilledIn,
    /// For an object that an older manifest may have made.
    Exact,
}

/// The fields that `wanted` sets and `actual` lacks, or has with another value.
pub fn missing(wanted: &Value, actual: &Value, rule: Match) -> Vec<String> {
    fn walk(at: &str, wanted: &Value, actual: &Value, rule: Match, found: &mut Vec<String>) {
        match (wanted, actual) {
            _ if wanted.is_null() || wanted == actual || (rule == Match::AsFilledIn && is_zero(wanted)) => {}
            // Without names, nothing tells an item that someone added from one that has left the manifest.
            (Value::Array(items), Value::Array(others))
                if rule == Match::Exact
                    && others.len() > items.len()
                    && others.iter().all(|other| other["name"].is_null()) =>
            {
                found.push(at.to_owned());
            }
            (Value::Object(fields), Value::Object(_)) => {
                for (key, value) in fields {
                    walk(&key_path(at, key), value, &actual[key], rule, found);
                }
            }
            (Value::Array(items), Value::Array(others)) => {
                for (index, item) in items.iter().enumerate() {
                    let other = counterpart(item, index, others).unwrap_or(index);
                    walk(&item_path(at, item, index), item, others.get(other).unwrap_or(&Value::Null), rule, found);
                }
            }
            _ if is_same_scalar(wanted, actual) => {}
            _ => found.push(at.to_owned()),
        }
    }
    let mut found = Vec::new();
    walk("", wanted, actual, rule, &mut found);
    found
}

/// The fields that `previous` set and `wanted` does not, and that `actual` still has with that value.
pub fn lingering(previous: &Value, wanted: &Value, actual: &Value) -> Vec<String> {
    fn walk(at: &str, previous: &Value, wanted: &Value, actual: &Value, found: &mut Vec<String>) {
        match previous {
            _ if actual.is_null() || previous == wanted => {}
            Value::Object(fields) => {
                for (key, value) in fields {
                    walk(&key_path(at, key), value, &wanted[key], &actual[key], found);
                }
            }
            Value::Array(items) if wanted.is_array() => {
                for item in items.iter().filter(|item| item["name"].is_string()) {
                    let position = |list: &Value| list.list("").iter().position(|other| other["name"] == item["name"]);
                    if let (Some(ours), Some(theirs)) = (position(wanted), position(actual)) {
                        walk(&item_path(at, item, ours), item, &wanted[ours], &actual[theirs], found);
                    }
                }
            }
            _ if wanted.is_null() && previous == actual && !is_zero(previous) => found.push(at.to_owned()),
            _ => {}
        }
    }
    let mut found = Vec::new();
    walk("", previous, wanted, actual, &mut found);
    found
}
