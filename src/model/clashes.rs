//! Takes out what someone else has put into an object, where the server refuses that beside the manifest's fields.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::JsonExt;
use super::unapplied::is_same_item;

/// The start of each complaint in `Service "web" is invalid: [spec.ports[1].name: Duplicate value: "http", ...]`.
static COMPLAINT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?:is invalid: \[?|, )([a-z][\w.\[\]]*): (Forbidden|Invalid value|Duplicate value|Required value|Not found)",
    )
    .ok()
});

/// How the server says that two fields exclude each other.
const EXCLUSIVE: [&str; 7] = [
    "more than 1",
    "more than one",
    "only one",
    "exactly one",
    "mutually exclusive",
    "may not be specified when",
    "both",
];

/// `merged` is the live object with `wanted` laid over it. False if the refusal names nothing that could go.
pub fn resolve(merged: &mut Value, wanted: &Value, refusal: &str) -> bool {
    let complaints: Vec<_> = COMPLAINT.iter().flat_map(|complaint| complaint.captures_iter(refusal)).collect();
    let starts = complaints.iter().skip(1).filter_map(|next| Some(next.get(0)?.start())).chain([refusal.len()]);
    // One at a time, since taking out an item changes the numbers in the other complaints.
    complaints.iter().zip(starts).any(|(complaint, end)| {
        let (Some(path), Some(kind)) = (complaint.get(1), complaint.get(2)) else { return false };
        let steps: Vec<&str> = path.as_str().split(['.', '[', ']']).filter(|step| !step.is_empty()).collect();
        resolve_at(merged, wanted, &steps, &refusal[kind.start()..end])
    })
}

fn resolve_at(merged: &mut Value, wanted: &Value, path: &[&str], complaint: &str) -> bool {
    let is_exclusive = EXCLUSIVE.iter().any(|sign| complaint.contains(sign));
    let Some((step, rest)) = path.split_first() else { return false };
    if let Value::Array(items) = merged {
        let counterpart = |item: &Value| wanted.list("").iter().find(|ours| is_same_item(ours, item));
        let Some(index) = step.parse::<usize>().ok().filter(|index| *index < items.len()) else { return false };
        let (count, named) = (items.len(), items[index].clone());
        match (counterpart(&named), rest) {
            (None, [] | [_]) => drop(items.remove(index)),
            (None, _) => {}
            (Some(_), [field]) if complaint.starts_with("Duplicate") => {
                items.retain(|item| counterpart(item).is_some() || item[field] != named[field]);
            }
            // A port needs a name only once there is a second one.
            (Some(_), ["name"]) if complaint.starts_with("Required") => {
                items.retain(|item| counterpart(item).is_some())
            }
            (Some(ours), _) => return resolve_at(&mut items[index], ours, rest, complaint),
        }
        return items.len() < count;
    }
    // Some complaints spell a field as it is in Go.
    let mut keys = merged.as_object().into_iter().flat_map(|fields| fields.keys());
    let Some(key) = keys.find(|key| key.eq_ignore_ascii_case(step)).cloned() else { return false };
    let words = complaint.rsplit(": ").next().unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
    let is_named = |key: &str, _: &Value| words.clone().any(|word| word == key);
    match rest {
        [] if wanted[&key].is_null() => merged.take_at(&[&key]).is_some(),
        [] if !is_exclusive => false,
        // The complaint names the rival, inside the field or beside it. If not, as for a probe's handlers, it is a mapping.
        [] => {
            drop_foreign(&mut merged[&key], &wanted[&key], is_named)
                || drop_foreign(merged, wanted, is_named)
                || (key != "spec" && drop_foreign(merged, wanted, |_, value| value.is_object()))
                || drop_foreign(&mut merged[&key], &wanted[&key], |_, value| value.is_object())
        }
        _ => resolve_at(&mut merged[&key], &wanted[&key], rest, complaint),
    }
}

fn drop_foreign(merged: &mut Value, wanted: &Value, is_rival: impl Fn(&str, &Value) -> bool) -> bool {
    let Some(fields) = merged.as_object_mut() else { return false };
    let count = fields.len();
    fields.retain(|key, value| !wanted[key].is_null() || !is_rival(key, value));
    fields.len() < count
}
