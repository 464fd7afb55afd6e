//! An apply that is worked out here, for the manifests and live objects on which a server-side apply fails.
//!
//! The result goes to the server as a patch, so the server still fills in its defaults and checks it.

use serde_json::{Map, Value};

use super::JsonExt;

/// Who owns a place in the live object. Both are in the server's `FieldsV1` notation.
#[derive(Clone, Copy)]
pub struct Owners<'a> {
    /// What goes if the manifest no longer has it.
    pub dropped: &'a Value,
    /// What others own, and so stays.
    pub kept: &'a Value,
}

impl<'a> Owners<'a> {
    fn below(self, element: &str) -> Self {
        Self { dropped: &self.dropped[element], kept: &self.kept[element] }
    }

    fn elements(self) -> impl Iterator<Item = &'a String> {
        [self.dropped, self.kept].into_iter().filter_map(Value::as_object).flat_map(Map::keys)
    }

    /// The server treats it as one value.
    fn is_atomic(self) -> bool {
        (self.dropped.is_object() || self.kept.is_object()) && self.elements().next().is_none()
    }

    /// The element that stands for this item of a list.
    fn element_of(self, item: &Value) -> Option<&'a String> {
        self.elements().find(|element| key_of(element).is_some_and(|key| has_key(item, &key)))
    }
}

/// For the elements that stand for items of a list.
fn key_of(element: &str) -> Option<Value> {
    serde_json::from_str(element.strip_prefix("k:").or(element.strip_prefix("v:"))?).ok()
}

/// A port's key holds its protocol, which a manifest may leave to the default.
fn has_key(item: &Value, key: &Value) -> bool {
    match key.as_object() {
        Some(fields) => fields.iter().all(|(name, value)| {
            item[name] == *value || (item[name].is_null() && name == "protocol" && value == "TCP")
        }),
        None => item == key,
    }
}

/// What `live` becomes when `wanted` is applied to it.
pub fn merged(live: &Value, wanted: &Value, owners: Owners<'_>) -> Value {
    match (live, wanted) {
        (Value::Object(_), Value::Object(fields)) if !owners.is_atomic() || fields.is_empty() => {
            let mut result = live.clone();
            prune(&mut result, owners);
            for (key, value) in fields {
                result.put(&[key], merged(&live[key], value, owners.below(&format!("f:{key}"))));
            }
            result
        }
        (Value::Array(present), Value::Array(items)) if owners.elements().any(|element| key_of(element).is_some()) => {
            merged_list(present, items, owners)
        }
        _ => wanted.clone(),
    }
}

fn merged_list(present: &[Value], items: &[Value], owners: Owners<'_>) -> Value {
    let mut result = items.to_vec();
    // Each item that only others have stays behind the one that it follows now.
    let (mut foreign, mut place): (Vec<(usize, Value)>, usize) = (Vec::new(), 0);
    for live in present {
        let element = owners.element_of(live);
        let key = element.and_then(|element| key_of(element));
        let is_same = |item: &Value| key.as_ref().map_or(item == live, |key| has_key(item, key));
        let same: Vec<usize> = (0..items.len()).filter(|index| is_same(&items[*index])).collect();
        match (&same[..], element) {
            ([index], Some(element)) => result[*index] = merged(live, &items[*index], owners.below(element)),
            ([], _) => {
                let mut rest = Value::from(vec![live.clone()]);
                prune(&mut rest, owners);
                foreign.extend(rest.list("").iter().map(|item| (place, item.clone())));
            }
            // The manifest lists this key twice, and its items stand as they are written.
            _ => {}
        }
        place = same.last().map_or(place, |index| place.max(index + 1));
    }
    for (place, item) in foreign.into_iter().rev() {
        result.insert(place, item);
    }
    result.into()
}

/// As a server-side apply does: a mapping or an item in which nobody keeps a field goes whole, with its defaults.
pub fn prune(value: &mut Value, owners: Owners<'_>) {
    for element in owners.dropped.as_object().into_iter().flat_map(Map::keys) {
        let (below, key) = (owners.below(element), key_of(element));
        let stays = |child: &mut Value| {
            prune(child, below);
            !below.kept.is_null()
        };
        match (&mut *value, element.strip_prefix("f:"), key) {
            (Value::Object(fields), Some(name), _) => {
                let goes = !fields.get_mut(name).is_none_or(stays);
                if goes {
                    fields.remove(name);
                }
            }
            (Value::Array(items), _, Some(key)) => items.retain_mut(|item| !has_key(item, &key) || stays(item)),
            _ => {}
        }
    }
}

/// Parts `owned` into what `kubectl apply` would remove, since `previous` set it and `wanted` does not, and the rest.
pub fn split(owned: &Value, previous: &Value, wanted: &Value) -> (Value, Value) {
    let (mut gone, mut rest) = (Map::new(), Map::new());
    for (element, below) in owned.as_object().into_iter().flatten() {
        match (child(previous, element), child(wanted, element)) {
            (Some(_), None) => drop(gone.insert(element.clone(), below.clone())),
            (Some(previous), Some(wanted)) => {
                let (gone_below, rest_below) = split(below, previous, wanted);
                gone.insert(element.clone(), gone_below);
                rest.insert(element.clone(), rest_below);
            }
            (None, _) => drop(rest.insert(element.clone(), below.clone())),
        }
    }
    (gone.into(), rest.into())
}

fn child<'a>(value: &'a Value, element: &str) -> Option<&'a Value> {
    match element.strip_prefix("f:") {
        Some(key) => value.get(key).filter(|child| !child.is_null()),
        None => key_of(element).and_then(|key| value.list("").iter().find(|item| has_key(item, &key))),
    }
}

/// The JSON merge patch that turns `from` into `to`.
pub fn patch_between(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else { return to.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key, Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    removed.chain(changed.map(|(key, value)| (key, patch_between(&from[key], value)))).collect()
}
