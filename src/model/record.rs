//! The record: what wavedeck remembers about an app, kept in a ConfigMap.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::operation::{OperationKind, OperationRecord, Outcome};
use super::operator::Operator;
use super::options::{NamespaceDeletion, Protection};
use super::relations::AppRelations;
use super::revision::Revision;
use super::{App, AppName, Diagnostic, JsonExt, Object, ObjectId, SyncOptions, Uid, WatchScope, kinds};

const FORMAT: i64 = 1;
const DATA_KEY: &str = "record.json";
const LABEL: &str = "wavedeck.dev/record";
/// For an archive. The first release takes each ConfigMap with the other label for an app.
pub(super) const HISTORY_LABEL: &str = "wavedeck.dev/history";
pub const APP_ANNOTATION: &str = "wavedeck.dev/app";
const HISTORY_LENGTH: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    format: i64,
    pub app: AppName,
    pub source: String,
    pub namespace: String,
    /// Where the app may have objects. A scope is added before anything is written to it.
    pub scopes: BTreeSet<WatchScope>,
    #[serde(default)]
    pub created_namespaces: BTreeMap<String, Uid>,
    #[serde(default)]
    pub operation: Option<OperationRecord>,
    #[serde(rename = "ties", default, skip_serializing_if = "AppRelations::is_empty")]
    pub relations: AppRelations,
    /// A delete has begun, and has neither finished nor been aborted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deleting: bool,
    /// They are in a Secret of the record's name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_delete_hooks: bool,
    /// The app's own `Delete` option at its last sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete: Option<Protection>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_namespace: Option<NamespaceDeletion>,
    /// The namespaces that held no orphan when the delete under way began.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub cleared_namespaces: BTreeSet<Uid>,
    /// What the last sync would have pruned, had it been asked to.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unpruned: BTreeSet<Uid>,
    /// What the last sync applied, if it succeeded. An app that waits for this one checks that they still exist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<ObjectId>,
    /// A sync succeeded, though the history may no longer show one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    synced_long_ago: bool,
    /// The revisions that were rolled back, and have not been synced since. Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rolled_back: Vec<RolledBack>,
    /// Oldest first.
    #[serde(default)]
    pub history: Vec<OperationRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolledBack {
    #[serde(flatten)]
    pub revision: Revision,
    #[serde(flatten)]
    pub operator: Operator,
    pub at: Timestamp,
}

/// Reads something that we have stored. `what` names it, and `fix` says what to do if it is damaged.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], newest: i64, what: &str, fix: &str) -> Result<T, Diagnostic> {
    let damaged = |error: serde_json::Error| Diagnostic::new(format!("{what} is damaged: {error}")).fix(fix);
    let json: Value = serde_json::from_slice(bytes).map_err(damaged)?;
    match json.int("/format") {
        Some(format) if format > newest => {
            Err(Diagnostic::new(format!("{what} has format {format}, and this release reads up to {newest}"))
                .fix("upgrade wavedeck"))
        }
        _ => serde_json::from_value(json).map_err(damaged),
    }
}

/// What the record, the lease and the Secret of delete hooks have in common.
pub fn state_object(id: &ObjectId, app: &AppName) -> Value {
    json!({
        "apiVersion": id.kind.api_version("v1"),
        "kind": id.kind.kind,
        "metadata": {
            "name": id.name,
            "namespace": id.namespace,
            "labels": {"app.kubernetes.io/managed-by": "wavedeck", LABEL: "app"},
            "annotations": {APP_ANNOTATION: app},
        },
    })
}

/// Whether this is the body of one of our own objects in the state namespace.
pub fn is_own_state(body: &Value) -> bool {
    body["metadata"]["labels"][LABEL].is_string() || body["metadata"]["labels"][HISTORY_LABEL].is_string()
}

impl Record {
    pub fn new(app: AppName) -> Self {
        Self {
            format: FORMAT,
            app,
            source: String::new(),
            namespace: String::new(),
            scopes: BTreeSet::new(),
            created_namespaces: BTreeMap::new(),
            operation: None,
            relations: AppRelations::default(),
            deleting: false,
            has_delete_hooks: false,
            delete: None,
            delete_namespace: None,
            cleared_namespaces: BTreeSet::new(),
            unpruned: BTreeSet::new(),
            objects: Vec::new(),
            synced_long_ago: false,
            rolled_back: Vec::new(),
            history: Vec::new(),
        }
    }

    /// App names may hold characters that object names may not, hence a slug and a hash.
    pub fn id(app: &AppName, state_namespace: &str) -> ObjectId {
        let slug: String =
            app.as_str().chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(40).collect();
        let hash = format!("{:x}", Sha256::digest(app.as_str()));
        let name = format!("{}-{}", slug.to_lowercase(), &hash[..10]);
        ObjectId::new(kinds::CONFIG_MAP, state_namespace, name.trim_start_matches('-'))
    }

    pub fn is_stored_in(config_map: &Object) -> bool {
        config_map.label(LABEL).is_some()
    }

    /// Readable whatever the record's format.
    pub fn app_of(config_map: &Object) -> AppName {
        AppName::from_cluster(config_map.annotation(APP_ANNOTATION).unwrap_or(&config_map.id().name))
    }

    /// For a record that cannot be read: false only if it is whole JSON in which that name appears nowhere.
    pub fn may_name(config_map: &Object, app: &AppName) -> bool {
        let text = config_map.json()["data"][DATA_KEY].text("");
        text.contains(app.as_str()) || !serde_json::from_str::<Value>(text).is_ok_and(|json| json.is_object())
    }

    pub fn read(config_map: &Object) -> Result<Self, Diagnostic> {
        let text = config_map.json()["data"][DATA_KEY].as_str().unwrap_or_default();
        let fix = "delete that ConfigMap, then sync with --adopt to rebuild it";
        parse(text.as_bytes(), FORMAT, &format!("the record {}", config_map.id()), fix)
    }

    pub fn to_config_map(&self, id: &ObjectId) -> Value {
        let mut body = state_object(id, &self.app);
        body.put(&["data", DATA_KEY], serde_json::to_string(self).unwrap_or_default());
        body
    }

    /// The app as far as it is known without its source.
    pub fn to_app(&self) -> App {
        App {
            options: SyncOptions {
                delete: self.delete,
                delete_namespace: self.delete_namespace,
                ..SyncOptions::default()
            },
            revision: self.latest().map(|operation| operation.revision.clone()).unwrap_or_default(),
            commit: self.latest().and_then(|operation| operation.commit.clone()),
            relations: self.relations.clone(),
            ..App::new(self.app.clone(), self.source.clone(), &self.namespace, Vec::new())
        }
    }

    /// Whether a whole sync has ever succeeded.
    pub fn has_synced(&self) -> bool {
        let is_a_success = |operation: &OperationRecord| {
            operation.action == OperationKind::Sync && !operation.is_partial && operation.has_succeeded()
        };
        self.synced_long_ago || self.operations().any(is_a_success)
    }

    /// Takes in the operation as it now stands. Safe to repeat, since a reply can be lost after the write took effect.
    pub fn note(&mut self, operation: OperationRecord) {
        if let Some(mut earlier) = self.operation.take().filter(|earlier| earlier.id != operation.id) {
            if earlier.outcome.is_none() {
                earlier.end(Outcome::Interrupted, "its process was lost", earlier.last_heard());
            }
            self.archive(earlier);
        }
        self.history.retain(|earlier| earlier.id != operation.id);
        self.note_rollback(&operation);
        if operation.action == OperationKind::Delete {
            let earlier = self.history.iter().rev().take_while(|earlier| {
                earlier.action == OperationKind::Delete && earlier.outcome != Some(Outcome::Aborted)
            });
            // One that only ever waited for another app has removed nothing, and that app may need this one to be fixed.
            let never_began = operation.outcome == Some(Outcome::Blocked)
                && earlier.chain([&operation]).all(|delete| delete.steps.is_empty());
            self.deleting = operation.outcome != Some(Outcome::Aborted) && !never_began;
            self.cleared_namespaces.retain(|_| self.deleting);
        }
        if operation.outcome.is_none_or(Outcome::can_resume) {
            self.operation = Some(operation);
        } else {
            self.archive(operation);
        }
    }

    fn note_rollback(&mut self, operation: &OperationRecord) {
        if operation.has_succeeded() && !operation.is_partial {
            self.rolled_back.retain(|known| known.revision.revision != operation.revision);
        }
        if let Some(from) = operation
            .rollback
            .as_ref()
            .map(|rollback| &rollback.from)
            .filter(|from| from.revision != operation.revision)
        {
            self.rolled_back.retain(|known| known.revision.revision != from.revision);
            self.rolled_back.push(RolledBack {
                revision: from.clone(),
                operator: operation.operator(),
                at: operation.started_at,
            });
            self.rolled_back.drain(..self.rolled_back.len().saturating_sub(HISTORY_LENGTH));
        }
    }

    fn archive(&mut self, operation: OperationRecord) {
        // Only the last whole operation can be carried on, so only its hooks are of use.
        self.history.iter_mut().filter(|_| !operation.is_partial).for_each(|earlier| earlier.hooks.clear());
        self.history.push(operation);
        self.synced_long_ago |= self.history.len() > HISTORY_LENGTH && self.has_synced();
        self.history.drain(..self.history.len().saturating_sub(HISTORY_LENGTH));
    }

    /// What a plan depends on. Most writes during an operation leave it alone.
    pub fn summary(&self) -> impl PartialEq + use<'_> {
        (&self.source, &self.scopes, &self.relations, self.latest().map(|last| (&last.id, last.outcome, &last.hooks)))
    }

    pub fn has_unfinished_work(&self) -> bool {
        self.operation.is_some() || self.deleting
    }

    /// Newest first.
    pub fn operations(&self) -> impl Iterator<Item = &OperationRecord> {
        self.operation.iter().chain(self.history.iter().rev())
    }

    pub fn latest(&self) -> Option<&OperationRecord> {
        self.operations().next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(text: &str) -> Object {
        Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {DATA_KEY: text}}))
    }

    #[test]
    fn format_1_opens_whole() {
        let text = r#"{"format":1,"app":"shop","source":"example.com/shop//prod","namespace":"prod",
            "scopes":[{"group":"apps","kind":"Deployment","namespace":"prod"}],"createdNamespaces":{"prod":"u1"},
            "operation":null,"history":[{"id":"a","action":"sync","revision":"4f2a","by":"op@host",
            "startedAt":"2026-01-01T00:00:00Z","finishedAt":"2026-01-01T00:01:00Z","outcome":"timed-out","message":"m",
            "planned":["Wave 0"],"steps":[{"title":"Wave 0","startedAt":"2026-01-01T00:00:00Z","finishedAt":"2026-01-01T00:01:00Z",
            "result":"stopped","releasedBy":"op@host"}],"hooks":{"k":{"uid":"u2","result":"succeeded","message":"m"}},
            "decisions":[{"at":"2026-01-01T00:00:30Z","by":"op@host","what":"w"}]}],
            "ties":{"project":"p","parent":"root","wave":2,"needs":[{"app":"db","reason":"project-wave"}]},
            "deleteNamespace":"ifNoOrphans","clearedNamespaces":["u1"],"unpruned":["u3"],"deleting":true,"hasDeleteHooks":true,"delete":"confirm"}"#;
        let record = Record::read(&stored(text)).unwrap();
        assert_eq!(serde_json::to_value(&record).unwrap(), serde_json::from_str::<Value>(text).unwrap());
    }

    #[test]
    fn a_newer_format_is_refused() {
        assert_eq!(Record::read(&stored(r#"{"format":2}"#)).unwrap_err().fix.unwrap(), "upgrade wavedeck");
    }

    #[test]
    fn any_app_name_gives_a_valid_and_distinct_object_name() {
        let name = |app: &str| Record::id(&app.parse().unwrap(), "state").name;
        assert!(name("Team_Shop").starts_with("team-shop-"));
        assert_ne!(name("Team_Shop"), name("team-shop"));
        assert_eq!(name("日本").len(), 10);
    }
}
