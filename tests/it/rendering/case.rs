//! A file of cases, and the repository and the definition that each case stands for.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::{Manifest, object};
use crate::support::repo::Repo;

type Files = BTreeMap<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Suite {
    /// Holds YAML anchors.
    #[serde(rename = "reused")]
    _reused: Value,
    pub settings: BTreeMap<String, String>,
    pub objects: Vec<Value>,
    pub arguments: String,
    #[serde(rename = "setController")]
    pub set_controller: String,
    files: Files,
    pub cases: BTreeMap<String, Case>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    files: Files,
    other: Files,
    history: Vec<Change>,
    source: Value,
    sources: Vec<Value>,
    spec: Value,
    pub set: Value,
    pub outcome: Outcome,
    pub drift: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum Change {
    Git(String),
    Commit(Files),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Same,
    Empty,
    BothFail,
    /// Argo CD renders it, and our error has these words.
    #[serde(untagged)]
    Refused {
        refused: String,
    },
    /// Argo CD fails, and we render it with a warning that has these words.
    #[serde(untagged)]
    Warned {
        warned: String,
    },
}

pub fn yaml(name: &str, placeholders: &[(&str, String)]) -> Value {
    let text = fs::read_to_string(format!("{}/tests/argocd/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    serde_yaml::from_str(&placeholders.iter().fold(text, |text, (word, value)| text.replace(word, value))).unwrap()
}

impl Suite {
    pub fn read(name: &str) -> Self {
        Self::read_with(name, &[])
    }

    pub fn read_with(name: &str, placeholders: &[(&str, String)]) -> Self {
        Self::of(yaml(name, placeholders))
    }

    pub fn of(file: Value) -> Self {
        let mut suite: Self = serde_path_to_error::deserialize(file).unwrap();
        let wanted = std::env::var("WAVEDECK_CASES").unwrap_or_default();
        suite.cases.retain(|name, _| name.contains(&wanted));
        for case in suite.cases.values_mut() {
            case.files = suite.files.clone().into_iter().chain(std::mem::take(&mut case.files)).collect();
        }
        suite
    }
}

fn merge(target: &mut Value, patch: &Value) {
    for (key, value) in patch.as_object().into_iter().flatten() {
        match value {
            Value::Object(_) if target[key].is_object() => merge(&mut target[key], value),
            Value::Null => drop(target.as_object_mut().unwrap().remove(key)),
            _ => target[key] = value.clone(),
        }
    }
}

fn commit(repo: &Repo, files: &Files, fill: impl Fn(&str) -> String) -> String {
    for (name, content) in files {
        let (name, path) = (fill(name), repo.folder.join(fill(name)));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let config_map = |name: &Value| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n");
        match content {
            Value::Null => drop(fs::remove_file(path)),
            Value::String(text) => drop(repo.file(&name, &fill(text))),
            _ if content["configMap"].is_string() => drop(repo.file(&name, &config_map(&content["configMap"]))),
            _ if content["link"].is_string() => symlink(content["link"].as_str().unwrap(), path).unwrap(),
            _ if content["program"].is_string() => {
                repo.file(&name, content["program"].as_str().unwrap());
                fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
            }
            _ => drop(repo.file(&name, &fill(&serde_yaml::to_string(content).unwrap()))),
        }
    }
    repo.commit()
}

impl Case {
    /// Makes its repositories, and gives its Application or ApplicationSet. `name` is also its namespace.
    pub fn prepare(&self, bench: &Bench, name: &str) -> Value {
        let (repo, other) = (Repo::new(bench, name), bench.root.path().join(format!("{name}-other")));
        let fill = |text: &str| {
            let other = format!("file://{}", other.display());
            text.replace("@CASE@", name).replace("@REPO@", &repo.url()).replace("@OTHER@", &other)
        };
        if !self.other.is_empty() {
            commit(&Repo::at(other.clone(), name), &self.other, fill);
        }
        let first = commit(&repo, &self.files, fill);
        for change in &self.history {
            match change {
                Change::Commit(files) => commit(&repo, files, fill),
                Change::Git(line) => {
                    let line = format!("-c protocol.file.allow=always {}", fill(line));
                    repo.git(&line.split(' ').collect::<Vec<_>>())
                }
            };
        }
        let destination = json!({"server": "https://kubernetes.default.svc", "namespace": name});
        let mut spec = json!({"project": "default", "destination": destination, "syncPolicy": {"automated": {}},
            "source": {"repoURL": "@REPO@", "path": "app"}});
        merge(&mut spec, &json!({"source": if self.source.is_null() { json!({}) } else { self.source.clone() }}));
        if !self.sources.is_empty() {
            merge(&mut spec, &json!({"source": null, "sources": self.sources}));
        }
        merge(&mut spec, &self.spec);
        let definition = if self.set.is_null() {
            object("argoproj.io/v1alpha1", "Application", name).with("/spec", spec)
        } else {
            let app = if self.set["goTemplate"] == true { "@CASE@-{{ .name }}" } else { "@CASE@-{{name}}" };
            let mut set = json!({"template": {"metadata": {"name": app}, "spec": spec}});
            merge(&mut set, &self.set);
            object("argoproj.io/v1alpha1", "ApplicationSet", name).with("/spec", set)
        };
        let text = fill(&definition.with("/metadata/namespace", &*bench.name).to_string());
        serde_json::from_str(&text.replace("@FIRST@", &first).replace("@SHORT@", &first[..7])).unwrap()
    }
}
