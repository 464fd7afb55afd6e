//! The files and folders that a kustomization names.

use serde_json::Value;

use crate::model::JsonExt;

/// The keys under which a kustomization names other files.
const REFERENCES: [&str; 16] = [
    "resources",
    "bases",
    "components",
    "crds",
    "generators",
    "transformers",
    "validators",
    "configurations",
    "patchesStrategicMerge",
    "path",
    "files",
    "envs",
    "env",
    "chartHome",
    "valuesFile",
    "additionalValuesFiles",
];

/// As they are written. Some are URLs, or patches that stand in the file itself.
pub fn referenced_names(kustomization: &Value) -> Vec<&str> {
    let mut names = Vec::new();
    for (key, inner) in kustomization.as_object().into_iter().flatten() {
        if REFERENCES.contains(&key.as_str()) {
            let written = inner.list("").iter().chain([inner]).filter_map(Value::as_str);
            names.extend(written.map(|name| name.split_once('=').map_or(name, |(_, file)| file)));
        }
        names.extend(referenced_names(inner));
    }
    names.extend(kustomization.list("").iter().flat_map(referenced_names));
    names
}
