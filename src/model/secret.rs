//! Keeps Secret values out of everything that is shown or stored.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::JsonExt;
use super::annotations::LAST_APPLIED;

pub const HIDDEN: &str = "(hidden)";

/// Shorter values would match ordinary words of a message.
pub const SHORTEST_SCRUBBED: usize = 4;

pub fn is_secret(object: &Value) -> bool {
    object.text("/kind") == "Secret"
}

/// A copy that is safe to show. Values that differ from those in `other` are marked with `label`.
pub fn masked(object: &Value, other: Option<&Value>, label: &str) -> Value {
    let mut shown = object.clone();
    shown.take_at(&["metadata", "annotations", LAST_APPLIED]);
    if !is_secret(object) {
        return shown;
    }
    for section in ["data", "stringData"] {
        for (key, value) in shown.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten() {
            let differs = other.and_then(|other| other[section].get(key)).is_some_and(|theirs| theirs != value);
            *value = if differs { format!("(hidden, {label})").into() } else { HIDDEN.into() };
        }
    }
    // A misspelt section, such as `stringdata`, holds values too.
    for (field, value) in shown.as_object_mut().into_iter().flatten() {
        let is_plain = match field.as_str() {
            "apiVersion" | "kind" | "type" | "immutable" => !value.is_object() && !value.is_array(),
            "metadata" | "data" | "stringData" => value.is_object(),
            _ => false,
        };
        if !is_plain {
            *value = HIDDEN.into();
        }
    }
    // Other tools keep their own copy of the whole manifest in an annotation.
    let annotations = shown.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    for value in annotations.into_iter().flat_map(|annotations| annotations.values_mut()) {
        if value.as_str().is_some_and(|text| text.contains("\"data\"") || text.contains("\"stringData\"")) {
            *value = HIDDEN.into();
        }
    }
    shown
}

/// Removes from a server's message whatever it may quote of this Secret.
pub fn scrub(message: &str, object: &Value) -> String {
    if !is_secret(object) {
        return message.to_owned();
    }
    // After these words the server prints the offending value in Go syntax, which no search would find.
    let quoted_from = [", got ", "Invalid value: \"{"].into_iter().filter_map(|marker| message.find(marker)).min();
    without(&message[..quoted_from.unwrap_or(message.len())], spellings(object).iter().map(String::as_str))
}

/// Each way in which a program may print one of this Secret's values.
pub fn spellings(object: &Value) -> Vec<String> {
    let mut spellings = Vec::new();
    let values = |section: &str| object[section].as_object().into_iter().flat_map(|data| data.values());
    let mut plain: Vec<String> = values("stringData").filter_map(Value::as_str).map(str::to_owned).collect();
    for encoded in values("data").filter_map(Value::as_str) {
        spellings.push(encoded.to_owned());
        plain.extend(BASE64_STANDARD.decode(encoded).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    }
    for value in plain {
        spellings.extend([BASE64_STANDARD.encode(&value), value.escape_default().to_string()]);
        spellings.extend(value.lines().map(str::to_owned));
    }
    spellings.retain(|spelling| spelling.len() >= SHORTEST_SCRUBBED);
    spellings
}

pub fn without<'a>(text: &str, spellings: impl Iterator<Item = &'a str>) -> String {
    let mut found: Vec<&str> = spellings.filter(|spelling| text.contains(spelling)).collect();
    found.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    found.into_iter().fold(text.to_owned(), |text, spelling| text.replace(spelling, HIDDEN))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_leave_objects_and_messages() {
        let secret = json!({"kind": "Secret", "stringdata": {"key": "hunter2"}, "data": {"key": "aHVudGVyMg=="}, "metadata": {"annotations": {
            LAST_APPLIED: "hunter2", "kapp.k14s.io/original": "{\"data\":{\"key\":\"aHVudGVyMg==\"}}"}}});
        let shown = masked(&secret, None, "").to_string();
        assert!(!shown.contains("hunter2") && !shown.contains("aHVudGVy"), "{shown}");
        assert_eq!(scrub("denied: hunter2 or aHVudGVyMg== is weak", &secret), "denied: (hidden) or (hidden) is weak");
        assert_eq!(scrub(".type: expected string, got &{map[a:b]}", &secret), ".type: expected string");
    }
}
