//! The part of a manifest that decides its place in the order. It never holds an object's data.

use serde_json::Value;

use crate::model::JsonExt;

const ANNOTATIONS: [&str; 8] = [
    "argocd.argoproj.io/hook",
    "argocd.argoproj.io/hook-delete-policy",
    "argocd.argoproj.io/sync-wave",
    "argocd.argoproj.io/sync-wave-depends",
    "argocd.argoproj.io/sync-options",
    "argocd.argoproj.io/depends-on-app",
    "helm.sh/hook",
    "helm.sh/hook-weight",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    InSource,
    /// It is still in the cluster.
    LeftSource,
    MadeByHand,
}

#[derive(Clone, Debug)]
pub struct Excerpt {
    pub kind: String,
    pub name: String,
    pub standing: Standing,
    /// Empty for the app's own.
    namespace: String,
    /// Each as a line of YAML.
    annotations: Vec<String>,
    finalizers: Vec<String>,
    /// For a CRD.
    defined_kind: String,
}

/// In quotes, unless YAML reads it as text without them.
fn scalar(text: &str) -> String {
    let is_a_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.=,".contains(c));
    if is_a_word { text.into() } else { Value::from(text).to_string() }
}

impl Excerpt {
    /// `home` is the app's namespace.
    pub fn of(object: &Value, home: &str, standing: Standing) -> Self {
        let annotation =
            |key: &str| Some(format!("{key}: {}", scalar(object["metadata"]["annotations"][key].as_str()?)));
        let finalizers = object.list("/metadata/finalizers").iter().map(|finalizer| finalizer.text(""));
        Self {
            kind: object.text("/kind").into(),
            name: object["metadata"]["name"].as_str().unwrap_or(object.text("/metadata/generateName")).into(),
            standing,
            namespace: Some(object.text("/metadata/namespace")).filter(|it| *it != home).unwrap_or_default().into(),
            annotations: ANNOTATIONS.into_iter().filter_map(annotation).collect(),
            finalizers: finalizers.filter(|it| *it != crate::model::hook::FINALIZER).map(str::to_owned).collect(),
            defined_kind: if object["kind"] == "CustomResourceDefinition" {
                object.text("/spec/names/kind")
            } else {
                ""
            }
            .into(),
        }
    }

    pub fn remark(&self) -> Option<&'static str> {
        match self.standing {
            Standing::InSource => None,
            Standing::LeftSource => Some("has left the source"),
            Standing::MadeByHand => Some("made by hand"),
        }
    }

    /// `Job migrate`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    /// All but its title, without the nesting.
    pub fn details(&self) -> Vec<String> {
        let namespace = (!self.namespace.is_empty()).then(|| format!("namespace: {}", self.namespace));
        let defined = (!self.defined_kind.is_empty()).then(|| format!("defines: {}", self.defined_kind));
        namespace
            .into_iter()
            .chain(self.finalizer_line())
            .chain(defined)
            .chain(self.annotations.iter().cloned())
            .collect()
    }

    fn finalizer_line(&self) -> Option<String> {
        (!self.finalizers.is_empty()).then(|| format!("finalizers: [{}]", self.finalizers.join(", ")))
    }

    pub fn yaml(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.remark().map(|remark| format!("# {remark}")));
        lines.extend([
            format!("kind: {}", scalar(&self.kind)),
            "metadata:".into(),
            format!("  name: {}", scalar(&self.name)),
        ]);
        lines.extend((!self.namespace.is_empty()).then(|| format!("  namespace: {}", scalar(&self.namespace))));
        lines.extend(self.finalizer_line().map(|line| format!("  {line}")));
        lines.extend((!self.annotations.is_empty()).then(|| "  annotations:".into()));
        lines.extend(self.annotations.iter().map(|line| format!("    {line}")));
        lines.extend(
            (!self.defined_kind.is_empty())
                .then(|| format!("spec: {{names: {{kind: {}}}}}", scalar(&self.defined_kind))),
        );
        lines
    }
}
