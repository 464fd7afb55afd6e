//! Reading and changing JSON of unknown shape without panicking.

use serde_json::{Map, Value};

/// Paths are JSON pointers. A missing or mistyped field reads as empty.
pub trait JsonExt {
    fn text(&self, pointer: &str) -> &str;
    fn int(&self, pointer: &str) -> Option<i64>;
    fn flag(&self, pointer: &str) -> bool;
    fn list(&self, pointer: &str) -> &[Value];
    /// Sets a field, replacing whatever is not a mapping on the way to it.
    fn put(&mut self, path: &[&str], value: impl Into<Value>);
    fn take_at(&mut self, path: &[&str]) -> Option<Value>;
}

/// `Value::pointer` allocates twice for each key, to undo escapes. Health checks read fields too often for that.
fn find<'a>(value: &'a Value, pointer: &str) -> Option<&'a Value> {
    let Some(keys) = pointer.strip_prefix('/').filter(|keys| !keys.contains('~')) else {
        return value.pointer(pointer);
    };
    keys.split('/').try_fold(value, |place, key| match place {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key),
    })
}

impl JsonExt for Value {
    fn text(&self, pointer: &str) -> &str {
        find(self, pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn int(&self, pointer: &str) -> Option<i64> {
        find(self, pointer).and_then(Value::as_i64)
    }

    fn flag(&self, pointer: &str) -> bool {
        find(self, pointer).and_then(Value::as_bool).unwrap_or_default()
    }

    fn list(&self, pointer: &str) -> &[Value] {
        find(self, pointer).and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default()
    }

    fn put(&mut self, path: &[&str], value: impl Into<Value>) {
        let mut place = self;
        for key in path {
            if !place.is_object() {
                *place = Value::Object(Map::new());
            }
            place = &mut place[*key];
        }
        *place = value.into();
    }

    fn take_at(&mut self, path: &[&str]) -> Option<Value> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(self, |place, key| place.get_mut(*key))?.as_object_mut()?.remove(*last)
    }
}

/// RFC 7386: mappings merge, null removes, anything else replaces.
pub fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return;
    };
    if !target.is_object() {
        *target = Value::Object(Map::new());
    }
    for (key, change) in changes {
        if change.is_null() {
            target.take_at(&[key]);
        } else {
            merge(&mut target[key], change);
        }
    }
}

/// Whether `whole` holds everything that `part` sets. Lists must agree in length.
pub fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Null) => true,
        (_, Value::Object(part)) => part.iter().all(|(key, value)| contains(&whole[key], value)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}

/// Like [`merge`], but lists of one length merge item by item, which keeps the server's defaults in them.
pub fn overlay(target: &mut Value, layer: &Value) {
    match (target, layer) {
        (Value::Object(target), Value::Object(layer)) => {
            for (key, value) in layer.iter().filter(|(_, value)| !value.is_null()) {
                overlay(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(target), Value::Array(layer)) if target.len() == layer.len() => {
            target.iter_mut().zip(layer).for_each(|(target, layer)| overlay(target, layer));
        }
        (target, layer) => *target = layer.clone(),
    }
}
