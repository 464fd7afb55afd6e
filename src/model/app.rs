//! An app: a named set of manifests and where they go.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::annotations::{self, BadAnnotation};
use super::argocd_settings::Exclusions;
use super::hook::{self, Hook, Role};
use super::id::split_api_version;
use super::ignore::IgnoreRule;
use super::relations::AppRelations;
use super::revision::{Commit, Revision};
use super::{Body, Diagnostic, GroupKind, JsonExt, Lane, ObjectId, Origin, SyncOptions, Wave, kinds};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AppName(Arc<str>);

impl AppName {
    /// A name that another tool may have written, so it is taken as it stands.
    pub fn from_cluster(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for AppName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        // A colon or slash would make the tracking id unreadable.
        if name.is_empty() || name.len() > 253 || name.chars().any(|c| c.is_control() || ":/".contains(c)) {
            return Err("an app name has 1 to 253 characters, and no colon or slash".into());
        }
        Ok(Self(name.into()))
    }
}

impl fmt::Display for AppName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pub id: ObjectId,
    pub body: Body,
    /// None for what comes from no file, such as a delete hook that was kept in the cluster.
    pub origin: Option<Origin>,
    pub lane: Lane,
    pub wave: Wave,
    pub options: SyncOptions,
    pub role: Role,
    pub timeout: Option<Duration>,
    pub settle: Option<Duration>,
    /// The app's `ignoreDifferences` that match it.
    pub ignored: Vec<Arc<IgnoreRule>>,
    /// An autoscaler in the source has it as its target.
    pub is_autoscaled: bool,
    /// Only for `diff`: it loses just the fields that Argo CD's next sync would remove.
    pub is_compared_as_argo_cd: bool,
}

impl Manifest {
    /// An object with only a `generateName` goes by that until an operation names it.
    pub fn new(body: Value, origin: Option<Origin>) -> Result<Self, BadAnnotation> {
        let kind = GroupKind::from_api_version(body.text("/apiVersion"), body.text("/kind"));
        let name = body["metadata"]["name"].as_str().unwrap_or(body.text("/metadata/generateName"));
        let (lane, wave) = annotations::place(&body)?;
        Ok(Self {
            id: ObjectId::new(kind, body.text("/metadata/namespace"), name),
            lane,
            wave,
            ignored: Vec::new(),
            is_autoscaled: false,
            is_compared_as_argo_cd: false,
            options: SyncOptions::of_object(&body).0,
            role: hook::role(&body)?,
            timeout: annotations::timeout(&body)?,
            settle: annotations::settle(&body)?,
            origin,
            body: Body::from(&body),
        })
    }

    pub fn hook(&self) -> Option<&Hook> {
        if let Role::Hook(hook) = &self.role { Some(hook) } else { None }
    }

    pub fn hook_key(&self) -> Option<&str> {
        self.body.annotation(hook::KEY)
    }

    pub fn has_generated_name(&self) -> bool {
        self.body.text(&["metadata", "name"]).is_empty()
    }

    /// False for the Namespace of `CreateNamespace`.
    pub fn is_tracked(&self) -> bool {
        self.body.annotation(annotations::TRACKING_ID).is_some()
    }

    /// The Namespace of `CreateNamespace` with nothing to manage on it: any Namespace of that name will do.
    pub fn is_bare_namespace(&self) -> bool {
        let size = |field: &str| self.body.at(&["metadata", field]).key_count();
        self.id.kind == kinds::NAMESPACE
            && self.body.annotation(annotations::CREATED_BY).is_some()
            && size("labels") + size("annotations") == 1
    }

    pub fn api_version(&self) -> &str {
        self.body.text(&["apiVersion"])
    }

    pub fn version(&self) -> &str {
        split_api_version(self.api_version()).1
    }

    /// `spec` is that of an autoscaler in the same namespace. KEDA's may leave out the kind Deployment.
    pub fn is_target_of(&self, spec: &Value) -> bool {
        let target = &spec["scaleTargetRef"];
        target["name"] == *self.id.name && target["kind"].as_str().unwrap_or("Deployment") == &*self.id.kind.kind
    }

    /// For a CustomResourceDefinition.
    pub fn defined_kind(&self) -> GroupKind {
        GroupKind::new(self.body.text(&["spec", "group"]), self.body.text(&["spec", "names", "kind"]))
    }

    pub fn diagnostic(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { origin: self.origin.clone(), ..Diagnostic::new(message) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct App {
    pub name: AppName,
    /// Where the manifests come from: a git remote and subpath, else the path.
    pub source: String,
    /// The destination of manifests that name no namespace.
    pub namespace: String,
    pub options: SyncOptions,
    /// A checksum of the manifests.
    pub revision: String,
    /// None where the manifests are in no git repository.
    pub commit: Option<Commit>,
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<Diagnostic>,
    pub relations: AppRelations,
    pub timeout: Option<Duration>,
    /// Labels and annotations for the Namespace of `CreateNamespace`.
    pub namespace_metadata: Option<Value>,
    pub ignored: Vec<Arc<IgnoreRule>>,
    /// Set when it was read from a checkout that may differ from what its Application asks for.
    pub checkout_problem: Option<Diagnostic>,
    pub run_policy: RunPolicy,
    /// The Application manifest that it was made from.
    pub definition: Option<Value>,
    /// The spec of its AppProject, if the source has that.
    pub project: Option<Value>,
    /// None for an app that is no Application.
    pub excluded: Option<Exclusions>,
    /// The version of the Helm that rendered it.
    pub helm_version: Option<String>,
    /// It is a chart that was given as a PATH, and has yet to be installed.
    pub is_first_install: bool,
}

/// How this run treats an app, whatever its source says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunPolicy {
    pub rules: Rules,
    /// Others wait for it, so its prunes come after its PostSync.
    pub has_dependants: bool,
    /// `--no-wait`.
    pub is_unawaited: bool,
}

/// Whose order a plan follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rules {
    #[default]
    Wavedeck,
    #[value(name = "argocd")]
    ArgoCd,
}

impl Rules {
    /// As `--rules` takes it.
    pub fn name(self) -> &'static str {
        if self == Self::ArgoCd { "argocd" } else { "wavedeck" }
    }

    pub fn words(self) -> &'static str {
        if self == Self::ArgoCd { "Argo CD's rules" } else { "wavedeck's rules" }
    }
}

impl App {
    pub fn new(name: AppName, source: String, namespace: &str, manifests: Vec<Manifest>) -> Self {
        let mut checksum = Sha256::new();
        manifests.iter().for_each(|manifest| checksum.update(manifest.body.json().to_string()));
        Self {
            name,
            source,
            namespace: namespace.to_owned(),
            options: SyncOptions::default(),
            revision: format!("{:x}", checksum.finalize()),
            commit: None,
            manifests,
            warnings: Vec::new(),
            relations: AppRelations::default(),
            timeout: None,
            namespace_metadata: None,
            ignored: Vec::new(),
            checkout_problem: None,
            run_policy: RunPolicy::default(),
            definition: None,
            project: None,
            excluded: None,
            helm_version: None,
            is_first_install: false,
        }
    }

    pub fn deployed(&self) -> Revision {
        Revision::new(&self.revision, self.commit.as_ref())
    }
}

pub fn short_revision(revision: &str) -> &str {
    revision.get(..7).unwrap_or(revision)
}

/// For the revisions of several sources, joined by commas. Commits and checksums are cut short, and versions are not.
pub fn short_revisions(revisions: &str) -> String {
    let cut = |revision| {
        if str::chars(revision).all(|c| c.is_ascii_hexdigit()) { short_revision(revision) } else { revision }
    };
    revisions.split(',').map(cut).collect::<Vec<_>>().join(",")
}
