//! Status conditions, and the generation that a status describes.

use serde_json::Value;

use crate::model::JsonExt;

pub const NOT_OBSERVED: &str = "its controller has not seen the change yet";

pub fn all(object: &Value) -> &[Value] {
    object.list("/status/conditions")
}

pub fn find<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    all(object).iter().find(|condition| condition.text("/type") == name)
}

pub fn holding<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    find(object, name).filter(|condition| condition.text("/status") == "True")
}

pub fn explain(condition: &Value) -> String {
    match (condition.text("/message"), condition.text("/reason")) {
        ("", "") => format!("{} is {}", condition.text("/type"), condition.text("/status")),
        ("", words) | (words, _) => words.to_owned(),
    }
}

/// The generation that the status describes, if it says.
pub fn observed_generation(object: &Value) -> Option<i64> {
    let of = |holder: &Value| {
        let value = &holder["observedGeneration"];
        // Some controllers write it as text.
        value.as_i64().or_else(|| value.as_str()?.parse().ok())
    };
    let conditions = ["Ready", "Reconciling", "Stalled"].into_iter().filter_map(|name| find(object, name));
    of(&object["status"]).into_iter().chain(conditions.filter_map(of).max()).min()
}

pub fn is_stale(object: &Value) -> bool {
    observed_generation(object).is_some_and(|observed| observed < object.int("/metadata/generation").unwrap_or(0))
}

/// Whether this one condition is about an older generation.
pub fn is_outdated(object: &Value, condition: &Value) -> bool {
    condition.int("/observedGeneration").zip(object.int("/metadata/generation")).is_some_and(|(seen, now)| seen < now)
}

/// None for `Unknown`. Some operators write it in lower case, or as a boolean.
pub fn truth(condition: &Value) -> Option<bool> {
    condition["status"].as_bool().or_else(|| condition.text("/status").to_lowercase().parse().ok())
}

/// What a status says in a field of its own, beside its conditions.
pub fn status_message(status: &Value) -> &str {
    let fields = ["/message", "/reason", "/phaseReason", "/error", "/errorMessage", "/failureMessage"];
    fields.into_iter().map(|field| status.text(field)).find(|text| !text.is_empty()).unwrap_or_default()
}

/// The best words that a status has for an object that is not ready.
pub fn why_unready(object: &Value) -> String {
    let status = &object["status"];
    let unready = ["Ready", "Available"].into_iter().find_map(|name| find(object, name));
    let words = [status_message(status), status.text("/phase"), status.text("/state"), status.text("/health")];
    let words = words.into_iter().find(|text| !text.is_empty()).map(str::to_owned);
    let fallback = if status.is_null() { "its controller has written no status yet" } else { "not ready yet" };
    unready.filter(|ready| truth(ready) != Some(true)).map(explain).or(words).unwrap_or_else(|| fallback.into())
}
