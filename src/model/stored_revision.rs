//! The manifests of a successful sync, as they are kept for a rollback.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::annotations::BadAnnotation;
use super::app::RunPolicy;
use super::argocd_settings::Exclusions;
use super::hook::{self, HelmAction};
use super::ignore::IgnoreRule;
use super::operator::Operator;
use super::record::Record;
use super::revision::Revision;
use super::{App, Diagnostic, Manifest, ObjectId, SyncOptions, kinds};

pub const FORMAT: i64 = 1;

/// The stored revisions of one app. It is no part of the record, whose new fields an older release would drop.
#[derive(Debug, Serialize, Deserialize)]
pub struct RevisionIndex {
    format: i64,
    /// Oldest first.
    pub entries: Vec<IndexEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IndexEntry {
    /// The id of the sync.
    pub operation: String,
    #[serde(flatten)]
    pub revision: Revision,
    #[serde(flatten)]
    pub operator: Operator,
    pub synced_at: Timestamp,
    /// A hash of the contents, which names their Secrets.
    pub key: String,
    pub parts: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredRevision {
    format: i64,
    namespace: String,
    options: SyncOptions,
    timeout: Option<Duration>,
    namespace_metadata: Option<Value>,
    ignored: Vec<IgnoreRule>,
    excluded: Option<Exclusions>,
    has_dependants: bool,
    /// It is a chart that was given as a PATH, so a rollback has the hooks of an upgrade.
    is_helm_release: bool,
    /// All but the Secrets.
    manifests: Vec<Value>,
    pub secrets: Vec<WithheldSecret>,
    /// What had left the source, and was still there after the sync.
    pub unpruned: Vec<ObjectId>,
}

/// All that is kept of a Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WithheldSecret {
    #[serde(flatten)]
    pub id: ObjectId,
    #[serde(rename = "hook")]
    pub is_hook: bool,
}

impl Default for RevisionIndex {
    fn default() -> Self {
        Self { format: FORMAT, entries: Vec::new() }
    }
}

impl StoredRevision {
    pub fn of(app: &App, unpruned: Vec<ObjectId>) -> Self {
        let (secrets, others): (Vec<&Manifest>, Vec<&Manifest>) =
            app.manifests.iter().partition(|manifest| manifest.id.kind == kinds::SECRET);
        let withheld = |secret: &Manifest| {
            let namespace = if secret.id.namespace.is_empty() { &app.namespace } else { &secret.id.namespace };
            let id = ObjectId::new(kinds::SECRET, namespace, &secret.id.name);
            WithheldSecret { id, is_hook: secret.role != hook::Role::Plain }
        };
        Self {
            format: FORMAT,
            namespace: app.namespace.clone(),
            options: app.options,
            timeout: app.timeout,
            namespace_metadata: app.namespace_metadata.clone(),
            ignored: app.ignored.iter().map(|rule| IgnoreRule::clone(rule)).collect(),
            excluded: app.excluded.clone(),
            has_dependants: app.run_policy.has_dependants,
            is_helm_release: app.helm_version.is_some() && app.definition.is_none(),
            manifests: others.into_iter().map(|manifest| manifest.body.json()).collect(),
            secrets: secrets.into_iter().map(withheld).collect(),
            unpruned,
        }
    }

    /// The app as it was, without its Secrets. Its source and its edges are those that the record has now.
    pub fn to_app(&self, record: &Record, revision: &Revision) -> Result<App, Diagnostic> {
        let manifest = |body: &Value| {
            let mut manifest = Manifest::new(body.clone(), None)?;
            if self.is_helm_release && manifest.hook().is_some() {
                manifest.role = hook::role_in(&json!({"metadata": body["metadata"]}), HelmAction::Upgrade)?;
            }
            Ok(manifest)
        };
        let unusable = |bad: BadAnnotation| {
            Diagnostic::new(format!("the stored revision {} cannot be used: {}", revision.label(), bad.message))
                .fix("choose another with --to")
        };
        let mut manifests: Vec<Manifest> =
            self.manifests.iter().map(manifest).collect::<Result<_, _>>().map_err(unusable)?;
        if let Some(excluded) = &self.excluded {
            excluded.skip_in(&mut manifests);
        }
        Ok(App {
            manifests,
            revision: revision.revision.clone(),
            commit: revision.commit.clone(),
            options: self.options,
            timeout: self.timeout,
            namespace_metadata: self.namespace_metadata.clone(),
            ignored: self.ignored.iter().cloned().map(Into::into).collect(),
            excluded: self.excluded.clone(),
            relations: record.relations.clone(),
            run_policy: RunPolicy { has_dependants: self.has_dependants, ..RunPolicy::default() },
            ..App::new(record.app.clone(), record.source.clone(), &self.namespace, Vec::new())
        })
    }
}
