//! The fields of other managers that a write changes or removes, and the edits by hand that it leaves.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::annotations::{LAST_APPLIED, TRACKING_ID};
use super::fields::{self, MANAGER};
use super::three_way::{self, Owners};
use super::{JsonExt, Manifest, Object, ignore, json};

/// For each other manager of `live`, the paths of its fields that differ in `after`.
pub fn by_manager(live: &Object, after: &Object) -> BTreeMap<String, BTreeSet<String>> {
    let mut resets = BTreeMap::new();
    for entry in live.json().list("/metadata/managedFields") {
        if entry["manager"] == MANAGER || entry["subresource"] == "status" {
            continue;
        }
        let mut paths = BTreeSet::new();
        compare("", &entry["fieldsV1"], live.json(), after.json(), &mut paths);
        paths.retain(|path| !path.ends_with(LAST_APPLIED) && !path.ends_with(TRACKING_ID));
        if !paths.is_empty() {
            resets.entry(entry.text("/manager").to_owned()).or_insert_with(BTreeSet::new).append(&mut paths);
        }
    }
    resets
}

/// For each manager that edits by hand, the paths of its fields in `result` that the manifest does not have.
pub fn left_by_hand(manifest: &Manifest, result: &Object) -> BTreeMap<String, BTreeSet<String>> {
    let entries = result.json().list("/metadata/managedFields").iter();
    let by_hand: Vec<&Value> = entries.filter(|entry| fields::edits_by_hand(entry.text("/manager"))).collect();
    if by_hand.is_empty() {
        return BTreeMap::new();
    }
    let compared = Object::new(ignore::without(&manifest.ignored, result.json(), result));
    let (dropped, kept) = three_way::split(&fields::union(by_hand.into_iter()), compared.json(), &manifest.body.json());
    let mut unedited = compared.json().clone();
    three_way::prune(&mut unedited, Owners { dropped: &dropped, kept: &kept });
    let mut left = by_manager(&compared, &Object::new(unedited));
    left.retain(|manager, _| fields::edits_by_hand(manager));
    left
}

/// `owned` is in the server's `FieldsV1` notation.
fn compare(path: &str, owned: &Value, before: &Value, after: &Value, differing: &mut BTreeSet<String>) {
    if before == after || before.is_null() {
        return;
    }
    let Some(elements) = owned.as_object() else { return };
    // A manager that owns only "." made the mapping, and none of what is in it.
    if elements.is_empty() || (after.is_null() && path.ends_with(']')) {
        differing.insert(path.trim_start_matches('.').to_owned());
        return;
    }
    for (element, below) in elements {
        match element.split_once(':') {
            Some(("f", key)) => compare(&format!("{path}.{key}"), below, &before[key], &after[key], differing),
            Some(("k" | "v", key)) => {
                let Ok(key) = serde_json::from_str::<Value>(key) else { continue };
                compare(&format!("{path}[{}]", label(&key)), below, item(before, &key), item(after, &key), differing);
            }
            _ => {}
        }
    }
}

fn item<'a>(list: &'a Value, key: &Value) -> &'a Value {
    list.list("").iter().find(|item| json::contains(item, key)).unwrap_or(&Value::Null)
}

/// `main` for `{"name":"main"}`, and `80,TCP` for a port.
fn label(key: &Value) -> String {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    key.as_object().map_or_else(|| word(key), |fields| fields.values().map(word).collect::<Vec<_>>().join(","))
}
