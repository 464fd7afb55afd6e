//! The history that has no record to live in: that of a deleted app, and what people did outside our own operations.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::operation::{OperationRecord, Outcome, Verdict};
use super::operator::Operator;
use super::record::{self, HISTORY_LABEL, Record};
use super::{AppName, Diagnostic, JsonExt, Object, ObjectId, text};

const FORMAT: i64 = 1;
const DATA_KEY: &str = "history.json";
const WRITTEN_AT: &str = "wavedeck.dev/written-at";
pub const RETENTION: Duration = Duration::from_secs(30 * 86400);
const MOST_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    format: i64,
    /// None for the objects of no app.
    pub app: Option<AppName>,
    /// Both oldest first.
    #[serde(default)]
    pub operations: Vec<OperationRecord>,
    #[serde(default)]
    pub actions: Vec<ActionRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionRecord {
    pub at: Timestamp,
    #[serde(flatten)]
    pub operator: Operator,
    pub action: ActionKind,
    pub object: ObjectId,
    /// Such as the revision, or the finalizer.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActionKind {
    Sync,
    Rollback,
    Abort,
    Approve,
    Pause,
    Resume,
    Handover,
    Delete,
    RemoveFinalizer,
    Restart,
}

impl ActionKind {
    /// What stands between the operator and the object.
    pub fn words(self) -> &'static str {
        match self {
            Self::Sync => "requested a sync of",
            Self::Rollback => "requested a rollback of",
            Self::Abort => "aborted the sync of",
            Self::Approve => "approved the deletions of",
            Self::Pause => "paused auto-sync of",
            Self::Resume => "resumed auto-sync of",
            Self::Handover => "handed the app over to",
            Self::Delete => "deleted",
            Self::RemoveFinalizer => "removed a finalizer from",
            Self::Restart => "restarted",
        }
    }

    pub fn event_reason(self) -> &'static str {
        match self {
            Self::Sync => "SyncRequested",
            Self::Rollback => "RollbackRequested",
            Self::Abort => "SyncAborted",
            Self::Approve => "DeletionApproved",
            Self::Pause => "AutoSyncPaused",
            Self::Resume => "AutoSyncResumed",
            Self::Handover => "HandedOver",
            Self::Delete => "DeletedByOperator",
            Self::RemoveFinalizer => "FinalizerRemoved",
            Self::Restart => "RestartRequested",
        }
    }
}

impl ActionRecord {
    pub fn sentence(&self) -> String {
        let detail = if self.detail.is_empty() { String::new() } else { format!(": {}", self.detail) };
        format!("{} {} {}{detail}", self.operator, self.action.words(), self.object)
    }
}

impl Archive {
    pub fn new(app: Option<&AppName>) -> Self {
        Self { format: FORMAT, app: app.cloned(), operations: Vec::new(), actions: Vec::new() }
    }

    /// A record's name has no dot, so the two never clash.
    pub fn id(app: Option<&AppName>, state_namespace: &str) -> ObjectId {
        let record = Record::id(app.unwrap_or(&AppName::from_cluster("")), state_namespace);
        ObjectId { name: format!("history.{}", if app.is_some() { &record.name } else { "cluster" }), ..record }
    }

    pub fn is_stored_in(config_map: &Object) -> bool {
        config_map.label(HISTORY_LABEL).is_some()
    }

    /// Known from its metadata alone.
    pub fn written_at(config_map: &Object) -> Option<Timestamp> {
        config_map.annotation(WRITTEN_AT).and_then(|at| at.parse().ok()).or(config_map.created_at())
    }

    /// Without what has expired.
    pub fn read(config_map: &Object, now: Timestamp) -> Result<Self, Diagnostic> {
        let text = config_map.json()["data"][DATA_KEY].text("");
        let what = format!("the history {}", config_map.id());
        let mut archive: Self = record::parse(text.as_bytes(), FORMAT, &what, "delete that ConfigMap")?;
        archive.actions.retain(|action| text::elapsed(now, action.at) < RETENTION);
        // A deleted app's operations all stay for as long as its deletion does.
        if archive.operations.iter().all(|operation| text::elapsed(now, operation.last_heard()) >= RETENTION) {
            archive.operations.clear();
        }
        Ok(archive)
    }

    /// Safe to repeat. An operation that another process began keeps what that one knew.
    pub fn note(&mut self, mut operation: OperationRecord) {
        let is_the_same =
            |known: &mut OperationRecord| (&known.id, known.started_at) == (&operation.id, operation.started_at);
        if let Some(earlier) = self.operations.extract_if(.., is_the_same).last() {
            operation.complete_from(earlier);
        }
        // They are only of use to resume it.
        operation.hooks.clear();
        self.operations.push(operation);
        self.operations.sort_by_key(|operation| operation.started_at);
    }

    /// The same.
    pub fn add_action(&mut self, action: &ActionRecord) {
        if !self.actions.contains(action) {
            self.actions.push(action.clone());
            self.actions.sort_by_key(|action| action.at);
        }
    }

    /// `own` are the operations that the record or the Application still has, newest first. So is the result.
    pub fn merged_with(&self, mut own: Vec<OperationRecord>) -> Vec<OperationRecord> {
        own.reverse();
        let mut all = Vec::new();
        for mut archived in self.operations.iter().cloned() {
            // One rollback can be several of Argo CD's syncs, which are its steps.
            let is_part = |other: &mut OperationRecord| {
                let mut starts = archived.steps.iter().map(|step| step.started_at).chain([archived.started_at]);
                other.revision == archived.revision
                    && ((archived.rollback.is_some() && other.id == archived.id)
                        || starts.any(|at| at == other.started_at))
            };
            let last_part = own.extract_if(.., is_part).collect::<Vec<_>>().pop();
            match last_part {
                Some(part) if archived.outcome.is_none() => {
                    archived.steps.iter_mut().filter(|step| step.result.is_none() && part.has_succeeded()).for_each(
                        |step| (step.result, step.finished_at) = (Some(Verdict::Succeeded), part.finished_at),
                    );
                    (archived.outcome, archived.finished_at, archived.message) =
                        (part.outcome, part.finished_at, part.message);
                }
                None if archived.outcome.is_none() => {
                    archived.end(Outcome::Interrupted, "its end was not recorded", archived.last_heard())
                }
                _ => {}
            }
            all.push(archived);
        }
        all.append(&mut own);
        all.sort_by_key(|operation| (operation.outcome.is_none(), operation.started_at));
        all.reverse();
        all
    }

    /// The oldest entries go until it fits.
    pub fn into_config_map(mut self, id: &ObjectId, now: Timestamp) -> Value {
        let mut text = json!(self).to_string();
        while text.len() > MOST_BYTES {
            match (self.operations.first(), self.actions.first()) {
                (Some(operation), Some(action)) if action.at < operation.started_at => drop(self.actions.remove(0)),
                (Some(_), _) => drop(self.operations.remove(0)),
                (None, Some(_)) => drop(self.actions.remove(0)),
                (None, None) => break,
            }
            text = json!(self).to_string();
        }
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": id.name,
                "namespace": id.namespace,
                "labels": {"app.kubernetes.io/managed-by": "wavedeck", HISTORY_LABEL: "true"},
                "annotations": {WRITTEN_AT: now},
            },
            "data": {DATA_KEY: text},
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::operation::OperationKind;

    fn day(number: i64) -> Timestamp {
        Timestamp::from_second(number * 86400).unwrap()
    }

    fn reread(archive: &Archive, now: Timestamp) -> Archive {
        Archive::read(&Object::new(archive.clone().into_config_map(&Archive::id(None, "state"), now)), now).unwrap()
    }

    #[test]
    fn a_deleted_apps_operations_all_stay_for_30_days_after_the_last() {
        let mut archive = Archive::new(None);
        for (id, at) in [("old sync", 1), ("delete", 100)] {
            archive.note(OperationRecord { started_at: day(at), ..OperationRecord::new(id, OperationKind::Sync, "") });
        }
        assert_eq!([129, 130].map(|now| reread(&archive, day(now)).operations.len()), [2, 0]);
    }

    #[test]
    fn the_oldest_entries_make_room() {
        let mut archive = Archive::new(None);
        for at in 0..20 {
            let (operator, object, detail) = (Operator::default(), ObjectId::of_namespace("n"), "x".repeat(30_000));
            archive.add_action(&ActionRecord { at: day(at), operator, action: ActionKind::Delete, object, detail });
        }
        let kept: Vec<Timestamp> = reread(&archive, day(20)).actions.iter().map(|action| action.at).collect();
        assert_eq!(kept, (12..20).map(day).collect::<Vec<_>>());
    }
}
