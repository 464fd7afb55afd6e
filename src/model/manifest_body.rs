//! The JSON of a manifest, in a form that is small and cheap to copy.
//!
//! A `serde_json` map takes over 600 bytes however few keys it has, and every plan holds its own changed copy of each
//! manifest. Here a copy shares all that it has not changed, and becomes a `Value` only while it is read or sent.

use std::sync::{Arc, LazyLock};

use serde_json::{Number, Value};

use super::annotations::TRACKING_ID;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Body(Shape);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Shape {
    Null,
    Bool(bool),
    Number(Number),
    Text(Arc<str>),
    List(Arc<[Body]>),
    /// Sorted by key.
    Map(Arc<[Field]>),
}

type Field = (Arc<str>, Body);

static NULL: Body = Body(Shape::Null);

/// The keys that nearly every manifest has are allocated once.
fn shared_key(key: &str) -> Arc<str> {
    static COMMON: LazyLock<[Arc<str>; 9]> = LazyLock::new(|| {
        ["apiVersion", "kind", "metadata", "name", "namespace", "annotations", "labels", "spec", TRACKING_ID]
            .map(Arc::from)
    });
    COMMON.iter().find(|common| ***common == *key).map_or_else(|| key.into(), Arc::clone)
}

impl From<&Value> for Body {
    fn from(value: &Value) -> Self {
        Self(match value {
            Value::Null => Shape::Null,
            Value::Bool(flag) => Shape::Bool(*flag),
            Value::Number(number) => Shape::Number(number.clone()),
            Value::String(text) => Shape::Text(text.as_str().into()),
            Value::Array(items) => Shape::List(items.iter().map(Self::from).collect()),
            Value::Object(map) => {
                let mut fields: Vec<Field> = map.iter().map(|(key, value)| (shared_key(key), value.into())).collect();
                fields.sort_by(|left, right| left.0.cmp(&right.0));
                Shape::Map(fields.into())
            }
        })
    }
}

/// A missing or mistyped field reads as null or empty.
impl Body {
    pub fn json(&self) -> Value {
        match &self.0 {
            Shape::Null => Value::Null,
            Shape::Bool(flag) => Value::Bool(*flag),
            Shape::Number(number) => Value::Number(number.clone()),
            Shape::Text(text) => Value::from(&**text),
            Shape::List(items) => items.iter().map(Self::json).collect(),
            Shape::Map(fields) => fields.iter().map(|(key, value)| (&**key, value.json())).collect(),
        }
    }

    /// An object with only the metadata, which is enough to read its annotations.
    pub fn metadata_only(&self) -> Value {
        Value::from_iter([("metadata", self.at(&["metadata"]).json())])
    }

    pub fn at(&self, path: &[&str]) -> &Self {
        path.iter().fold(self, |place, key| place.position(key).map_or(&NULL, |index| &place.fields()[index].1))
    }

    pub fn is_null(&self) -> bool {
        self.0 == Shape::Null
    }

    pub fn has(&self, key: &str) -> bool {
        self.position(key).is_ok()
    }

    pub fn text(&self, path: &[&str]) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.at(&["metadata", "annotations", key]).as_str()
    }

    pub fn key_count(&self) -> usize {
        self.fields().len()
    }

    /// Sets a field, replacing whatever is not a mapping on the way to it.
    pub fn put(&mut self, path: &[&str], value: impl Into<Value>) {
        *self = self.with(path, Self::from(&value.into()));
    }

    pub fn remove(&mut self, path: &[&str]) {
        let Some((last, parents)) = path.split_last() else { return };
        let parent = self.at(parents);
        if parent.has(last) {
            let others = parent.fields().iter().filter(|(key, _)| **key != **last).cloned().collect();
            *self = self.with(parents, Self(Shape::Map(others)));
        }
    }

    /// Without the keys that have no value. None if it has no such key.
    pub fn without_nulls(&self) -> Option<Self> {
        fn has_null(body: &Body) -> bool {
            match &body.0 {
                Shape::List(items) => items.iter().any(has_null),
                _ => body.fields().iter().any(|(_, value)| value.is_null() || has_null(value)),
            }
        }
        let cleaned = |body: &Self| body.without_nulls().unwrap_or_else(|| body.clone());
        has_null(self).then(|| match &self.0 {
            Shape::List(items) => Self(Shape::List(items.iter().map(cleaned).collect())),
            _ => {
                let fields = self.fields().iter().filter(|(_, value)| !value.is_null());
                Self(Shape::Map(fields.map(|(key, value)| (key.clone(), cleaned(value))).collect()))
            }
        })
    }

    fn with(&self, path: &[&str], value: Self) -> Self {
        let Some((key, rest)) = path.split_first() else { return value };
        let mut fields = self.fields().to_vec();
        match self.position(key) {
            Ok(index) => fields[index].1 = fields[index].1.with(rest, value),
            Err(index) => fields.insert(index, (shared_key(key), NULL.with(rest, value))),
        }
        Self(Shape::Map(fields.into()))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Shape::Text(text) = &self.0 { Some(text) } else { None }
    }

    fn fields(&self) -> &[Field] {
        if let Shape::Map(fields) = &self.0 { fields } else { &[] }
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.fields().binary_search_by(|(name, _)| (**name).cmp(key))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::JsonExt;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<u64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            ".{0,3}".prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::btree_map("[a-c]", inner, 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #[test]
        fn a_body_changes_as_a_value_does_and_its_copies_stay(
            original in values(),
            new in values(),
            keys in prop::collection::vec("[a-c]", 0..4),
        ) {
            let path: Vec<&str> = keys.iter().map(String::as_str).collect();
            let body = Body::from(&original);

            let (mut changed, mut expected) = (body.clone(), original.clone());
            changed.put(&path, new.clone());
            expected.put(&path, new);
            prop_assert_eq!(&changed, &Body::from(&expected));

            let (mut changed, mut expected) = (body.clone(), original.clone());
            changed.remove(&path);
            expected.take_at(&path);
            prop_assert_eq!(changed.json(), expected);
            prop_assert_eq!(body.json(), original);
        }
    }
}
