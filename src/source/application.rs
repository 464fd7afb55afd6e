//! An Application manifest, read into types.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::destination::Destination;
use crate::model::id::namespace_name;
use crate::model::ignore::IgnoreRule;
use crate::model::{AppName, Diagnostic, Manifest, SyncOptions, jq};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    source: Value,
    sources: Vec<Value>,
    source_hydrator: Value,
    destination: Destination,
    sync_policy: SyncPolicy,
    ignore_differences: Vec<Arc<IgnoreRule>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SyncPolicy {
    sync_options: Vec<String>,
    managed_namespace_metadata: Option<NamespaceMetadata>,
}

#[derive(Debug, Default, Deserialize, serde::Serialize)]
#[serde(default)]
struct NamespaceMetadata {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Part {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    pub path: String,
    pub chart: String,
    pub target_revision: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub helm: Helm,
    pub kustomize: Kustomize,
    pub directory: Directory,
    pub plugin: Option<Value>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Directory {
    pub recurse: bool,
    pub include: String,
    pub exclude: String,
    pub jsonnet: Jsonnet,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Jsonnet {
    pub ext_vars: Vec<Parameter>,
    pub tlas: Vec<Parameter>,
    pub libs: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Helm {
    pub version: String,
    pub release_name: String,
    pub namespace: String,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub value_files: Vec<String>,
    pub ignore_missing_value_files: bool,
    pub values: String,
    pub values_object: Option<Value>,
    pub parameters: Vec<Parameter>,
    pub file_parameters: Vec<Parameter>,
    pub skip_crds: bool,
    pub skip_tests: bool,
    pub skip_schema_validation: bool,
    pub pass_credentials: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Parameter {
    pub name: String,
    pub value: String,
    pub path: String,
    pub force_string: bool,
    /// For Jsonnet: the value is code, and not a string.
    pub code: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kustomize {
    pub version: String,
    pub name_prefix: String,
    pub name_suffix: String,
    pub images: Vec<String>,
    pub replicas: Vec<Value>,
    pub common_labels: BTreeMap<String, String>,
    pub force_common_labels: bool,
    pub label_without_selector: bool,
    pub label_include_templates: bool,
    pub common_annotations: BTreeMap<String, String>,
    pub force_common_annotations: bool,
    pub common_annotations_envsubst: bool,
    pub namespace: String,
    pub patches: Vec<Value>,
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    pub kube_version: String,
    pub api_versions: Vec<String>,
}

#[derive(Debug)]
pub struct Application {
    pub name: AppName,
    pub project: String,
    /// As written, since a file in the repository may still change each.
    pub sources: Vec<Value>,
    pub destination: Destination,
    pub options: SyncOptions,
    pub namespace_metadata: Option<Value>,
    pub ignored: Vec<Arc<IgnoreRule>>,
    pub warnings: Vec<Diagnostic>,
}

/// A key without a value is as good as absent, as it is to the API server. The error names the field.
pub fn typed<T: DeserializeOwned>(value: &Value, field: &str) -> Result<T, Diagnostic> {
    fn without_nulls(value: &Value) -> Value {
        let entry = |(key, inner): (&String, &Value)| {
            (key.clone(), if key == "valuesObject" { inner.clone() } else { without_nulls(inner) })
        };
        match value {
            Value::Object(map) => map.iter().filter(|(_, inner)| !inner.is_null()).map(entry).collect(),
            Value::Array(items) => items.iter().map(without_nulls).collect(),
            other => other.clone(),
        }
    }
    serde_path_to_error::deserialize(without_nulls(value)).map_err(|error| {
        // Serde quotes the value that it found, which may be meant for a Secret.
        let said = error.inner().to_string();
        let (why, fix) = match said.rsplit_once(", expected ").map(|(_, expected)| expected) {
            Some("a string") => ("expected a string".to_owned(), "put the value in quotes"),
            Some(expected) => (format!("expected {expected}"), "correct that field"),
            None => (said, "correct that field"),
        };
        Diagnostic::new(format!("{}: {why}", format!("{field}.{}", error.path()).trim_end_matches('.'))).fix(fix)
    })
}

/// Argo CD reads the keys of an `.argocd-source` file in any case, and Image Updater writes `forcestring`.
pub fn with_usual_case(source: &Value) -> Value {
    const KEYS: &str = "helm kustomize directory plugin recurse include exclude jsonnet extVars tlas libs code name value \
        path version namespace releaseName kubeVersion apiVersions valueFiles ignoreMissingValueFiles values valuesObject \
        parameters fileParameters forceString skipCrds skipTests skipSchemaValidation passCredentials namePrefix \
        nameSuffix images replicas count commonLabels forceCommonLabels labelWithoutSelector labelIncludeTemplates \
        commonAnnotations forceCommonAnnotations commonAnnotationsEnvsubst patches components ignoreMissingComponents";
    const OF_THE_USER: [&str; 4] = ["valuesObject", "commonLabels", "commonAnnotations", "patches"];
    let entry = |(key, inner): (&String, &Value)| {
        let key = KEYS.split_whitespace().find(|known| known.eq_ignore_ascii_case(key)).unwrap_or(key);
        (key.to_owned(), if OF_THE_USER.contains(&key) { inner.clone() } else { with_usual_case(inner) })
    };
    match source {
        Value::Object(fields) => fields.iter().map(entry).collect(),
        Value::Array(items) => items.iter().map(with_usual_case).collect(),
        other => other.clone(),
    }
}

impl Application {
    pub fn read(name: AppName, manifest: &Manifest) -> Result<Self, Diagnostic> {
        let spec: Spec = typed(&manifest.body.at(&["spec"]).json(), "spec")?;
        let sources = match (&spec.source_hydrator["drySource"], &spec.source_hydrator["syncSource"]) {
            // Argo CD syncs what its hydrator has pushed.
            (dry, pushed @ Value::Object(_)) => {
                vec![
                    serde_json::json!({"repoURL": dry["repoURL"], "path": pushed["path"], "targetRevision": pushed["targetBranch"]}),
                ]
            }
            _ if spec.sources.is_empty() => vec![spec.source],
            _ => spec.sources,
        };
        if sources.iter().any(|source| source["repoURL"].as_str().is_none_or(str::is_empty)) {
            return Err(Diagnostic::new("it has no source with a repoURL").fix("add spec.source.repoURL"));
        }
        if !manifest.lane.is_default() {
            return Err(
                Diagnostic::new("an Application cannot be in a lane").fix("give it a plain wave, or depends-on-app")
            );
        }
        if let (false, Err(fix)) = (spec.destination.namespace.is_empty(), namespace_name(&spec.destination.namespace))
        {
            return Err(Diagnostic::new(format!("{:?} cannot be a namespace", spec.destination.namespace)).fix(fix));
        }
        for expression in spec.ignore_differences.iter().flat_map(|rule| &rule.jq_path_expressions) {
            jq::check(expression).map_err(|why| {
                Diagnostic::new(format!("the jq path {expression:?} cannot be used: {why}"))
                    .fix("fix it, or use jsonPointers")
            })?;
        }
        let (mut options, mut warnings) = (SyncOptions::default(), Vec::new());
        for bad in spec.sync_policy.sync_options.iter().filter_map(|item| options.set(item.trim()).err()) {
            let problem = manifest.diagnostic(bad.message).fix(bad.fix);
            if bad.protects { return Err(problem) } else { warnings.push(problem) }
        }
        Ok(Self {
            name,
            project: project_of(manifest).to_owned(),
            sources,
            destination: spec.destination,
            options,
            namespace_metadata: spec.sync_policy.managed_namespace_metadata.map(|metadata| serde_json::json!(metadata)),
            ignored: spec.ignore_differences,
            warnings,
        })
    }
}

/// For an ApplicationSet, the project of its apps.
pub fn project_of(manifest: &Manifest) -> &str {
    let in_template = || manifest.body.at(&["spec", "template", "spec", "project"]).as_str();
    let project = manifest.body.at(&["spec", "project"]).as_str().or_else(in_template);
    project.filter(|project| !project.is_empty() && !project.contains("{{")).unwrap_or("default")
}
