//! An Application's `ignoreDifferences`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{JsonExt, Object, ObjectId, fields, jq, json, text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IgnoreRule {
    group: String,
    kind: String,
    name: String,
    namespace: String,
    json_pointers: Vec<String>,
    pub jq_path_expressions: Vec<String>,
    managed_fields_managers: Vec<String>,
}

type Path = Vec<String>;

impl IgnoreRule {
    #[must_use]
    pub fn for_kind(self, group: String, kind: String) -> Self {
        Self { group, kind, ..self }
    }

    pub fn matches(&self, id: &ObjectId) -> bool {
        let is = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
        text::glob_matches(&self.group, &id.kind.group)
            && text::glob_matches(&self.kind, &id.kind.kind)
            && is(&self.name, &id.name)
            && is(&self.namespace, &id.namespace)
    }

    fn paths(&self, object: &Value, live: &Object) -> Vec<Path> {
        let unescaped = |segment: &str| segment.replace("~1", "/").replace("~0", "~");
        let mut paths: Vec<Path> =
            self.json_pointers.iter().map(|pointer| pointer.split('/').skip(1).map(unescaped).collect()).collect();
        paths.extend(self.jq_path_expressions.iter().flat_map(|expression| jq::paths(expression, object)));
        let theirs = live
            .json()
            .list("/metadata/managedFields")
            .iter()
            .filter(|entry| self.managed_fields_managers.iter().any(|name| name == entry.text("/manager")));
        owned_paths(&fields::union(theirs), object, &mut Vec::new(), &mut paths);
        paths
    }
}

/// The leaves of a `managedFields` tree, as paths in `value`.
fn owned_paths(owned: &Value, value: &Value, at: &mut Path, paths: &mut Vec<Path>) {
    for (element, below) in owned.as_object().into_iter().flatten() {
        let step = match element.split_once(':') {
            Some(("f", key)) => Some(key.to_owned()),
            Some((_, key)) => serde_json::from_str(key)
                .ok()
                .and_then(|key| value.as_array()?.iter().position(|item| json::contains(item, &key)))
                .map(|index| index.to_string()),
            None => None,
        };
        let Some((step, inner)) = step.and_then(|step| Some((step.clone(), child(value, &step)?))) else { continue };
        at.push(step);
        if below.as_object().is_none_or(|below| below.is_empty()) {
            paths.push(at.clone())
        } else {
            owned_paths(below, inner, at, paths)
        }
        at.pop();
    }
}

fn child<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    }
}

/// Sets the field at `path` if it exists, or with None removes it.
fn replace(value: &mut Value, path: &[String], with: Option<&Value>) -> Option<()> {
    let (last, parents) = path.split_last()?;
    let parent = parents.iter().try_fold(value, |place, step| {
        if place.is_array() { place.get_mut(step.parse::<usize>().ok()?) } else { place.get_mut(step) }
    })?;
    match (parent, with) {
        (Value::Array(items), None) => drop(items.remove(last.parse().ok().filter(|index| *index < items.len())?)),
        (Value::Array(items), Some(with)) => *items.get_mut(last.parse::<usize>().ok()?)? = with.clone(),
        (Value::Object(map), None) => drop(map.remove(last)),
        (Value::Object(map), Some(with)) => *map.get_mut(last)? = with.clone(),
        _ => {}
    }
    Some(())
}

/// Later list items first, so that removing one does not shift the next.
fn paths(rules: &[Arc<IgnoreRule>], object: &Value, live: &Object) -> Vec<Path> {
    let mut paths: Vec<Path> = rules.iter().flat_map(|rule| rule.paths(object, live)).collect();
    paths.sort_by_cached_key(|path| {
        std::cmp::Reverse(path.iter().map(|step| (step.len(), step.clone())).collect::<Vec<_>>())
    });
    paths.dedup();
    paths
}

/// `object` without its ignored fields.
pub fn without(rules: &[Arc<IgnoreRule>], object: &Value, live: &Object) -> Value {
    let mut json = object.clone();
    for path in paths(rules, object, live) {
        replace(&mut json, &path, None);
    }
    json
}

/// Whether the two differ in nothing but status, bookkeeping and ignored fields.
pub fn same_content(rules: &[Arc<IgnoreRule>], live: &Object, other: &Object) -> bool {
    let stripped = |object: &Object| Object::new(without(rules, object.json(), live));
    live.same_content(other) || (!rules.is_empty() && stripped(live).same_content(&stripped(other)))
}

/// The manifest with the live values of the ignored fields that it sets.
pub fn respected(rules: &[Arc<IgnoreRule>], manifest: &Value, live: &Object) -> Value {
    let mut body = manifest.clone();
    for path in paths(rules, manifest, live) {
        // A list's items are paired by name where they have one, since the live list may be in another order.
        let counterpart = path.iter().try_fold((manifest, live.json()), |(ours, theirs), step| {
            let next = child(ours, step)?;
            match theirs.as_array().filter(|_| next["name"].is_string()) {
                Some(items) => Some((next, items.iter().find(|item| item["name"] == next["name"])?)),
                None => Some((next, child(theirs, step)?)),
            }
        });
        replace(&mut body, &path, counterpart.map(|(_, theirs)| theirs));
    }
    body
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pointers_jq_paths_and_managers_each_select_fields() {
        let rule = json!({"jsonPointers": ["/spec/a~1b"], "jqPathExpressions": [".spec.list[] | select(.name == \"x\") | .image"], "managedFieldsManagers": ["scaler"]});
        let rules = [Arc::new(serde_json::from_value(rule).unwrap())];
        let owned = fields::entry("scaler", "Update", "v1", json!({"f:spec": {"f:replicas": {}}}));
        let spec = json!({"a/b": 2, "replicas": 9, "other": 2, "list": [{"name": "y", "image": "2"}, {"name": "x", "image": "3"}]});
        let live = Object::new(json!({"metadata": {"managedFields": [owned]}, "spec": spec}));
        let manifest = json!({"spec": {"a/b": 1, "replicas": 1, "other": 1, "list": [{"name": "x", "image": "1"}, {"name": "y", "image": "1"}]}});
        let expected = json!({"a/b": 2, "replicas": 9, "other": 1, "list": [{"name": "x", "image": "3"}, {"name": "y", "image": "1"}]});
        assert_eq!(respected(&rules, &manifest, &live)["spec"], expected);

        let with = |field: &str| {
            let mut json = live.json().clone();
            json["spec"][field] = 0.into();
            same_content(&rules, &live, &Object::new(json))
        };
        assert_eq!(["a/b", "replicas", "other"].map(with), [true, true, false]);
        assert!(["def f: f; f", ".a | repeat(.)", ".a[", "nosuch"].into_iter().all(|bad| jq::check(bad).is_err()));
        assert!(jq::check(".spec.range[\"def\"]").is_ok());
    }
}
