//! An Application's operation and history, in the shape of our own.

use jiff::Timestamp;
use serde_json::Value;

use super::application::{Activity, Application, initiator, revisions};
use super::revisions::Stage;
use crate::model::operation::{OperationKind, OperationRecord, Outcome};
use crate::model::record::Record;
use crate::model::{JsonExt, repo_url};

impl Application {
    /// The current or last operation.
    pub fn operation(&self) -> Option<OperationRecord> {
        let state = &self.json()["status"]["operationState"];
        let is_requested = self.activity == Activity::Requested;
        let request = self.request();
        let outcome = match state.text("/phase") {
            _ if self.is_busy() => None,
            "" => return None,
            "Succeeded" => Some(Outcome::Succeeded),
            _ if self.message().contains("sync timeout") => Some(Outcome::TimedOut),
            _ if self.message().starts_with("Operation terminated") => Some(Outcome::Aborted),
            _ => Some(Outcome::Failed),
        };
        // Nothing says when a request was made.
        let started_at = self
            .started_at()
            .filter(|_| !is_requested)
            .or(self.reconciled_at())
            .or(self.object.created_at())
            .unwrap_or_default();
        let mark = self.rollback_mark();
        let id = mark.as_ref().map_or(started_at.to_string(), |mark| mark.operation_id());
        Some(OperationRecord {
            by: initiator(request),
            // Its prunes come last, and complete it.
            is_partial: !request.list("/sync/resources").is_empty()
                && mark.as_ref().is_none_or(|mark| mark.stage != Stage::Prune),
            user: mark.as_ref().and_then(|mark| mark.operator.user.clone()),
            commit: mark.as_ref().and_then(|mark| mark.commit.clone()),
            rollback: mark.map(|mark| mark.to_record()),
            finished_at: outcome.and(self.object.timestamp("/status/operationState/finishedAt")),
            message: if is_requested { "requested, and not begun" } else { self.message() }.into(),
            started_at,
            outcome,
            ..OperationRecord::new(&id, OperationKind::Sync, &self.operation_revisions().join(","))
        })
    }

    /// The same for people, to whom a step of a rollback is no success yet.
    pub fn reported_operation(&self) -> Option<OperationRecord> {
        let mut operation = self.operation()?;
        if operation.has_succeeded() && self.has_unfinished_rollback() {
            operation.outcome = Some(Outcome::Paused);
        }
        Some(operation)
    }

    /// Its history together with what our own engine did to the app, oldest first.
    pub fn history_with(&self, ours: Option<&Record>) -> Record {
        let mut record = self.to_record();
        record.history.extend(ours.into_iter().flat_map(Record::operations).cloned());
        record.history.sort_by_key(|operation| (operation.outcome.is_none(), operation.started_at));
        record
    }

    /// Its history in the shape of our own. Argo CD keeps only full syncs that succeeded, and the last operation.
    pub fn to_record(&self) -> Record {
        let past = |entry: &Value| {
            let finished_at = entry.text("/deployedAt").parse::<Timestamp>().ok()?;
            Some(OperationRecord {
                by: initiator(entry),
                started_at: entry.text("/deployStartedAt").parse().unwrap_or(finished_at),
                finished_at: Some(finished_at),
                outcome: Some(Outcome::Succeeded),
                ..OperationRecord::new(
                    &entry.int("/id").unwrap_or(0).to_string(),
                    OperationKind::Sync,
                    &revisions(entry).join(","),
                )
            })
        };
        let spec = &self.json()["spec"];
        let sources =
            spec.list("/sources").iter().chain(spec.get("source").filter(|_| spec.list("/sources").is_empty()));
        let place = |source: &Value| {
            format!(
                "{}//{}{}",
                repo_url::canonical(source.text("/repoURL")),
                source.text("/path"),
                source.text("/chart")
            )
        };
        let mut record = Record::new(self.name.clone());
        (record.source, record.namespace) =
            (sources.map(place).collect::<Vec<_>>().join(", "), self.destination().into());
        (record.relations, record.deleting) = (self.relations.clone(), self.object.is_terminating());
        record.history = self.json().list("/status/history").iter().filter_map(past).collect();
        if let Some(mut last) = self.reported_operation() {
            let is_it = |earlier: &mut OperationRecord| {
                (earlier.started_at, &earlier.revision, earlier.outcome)
                    == (last.started_at, &last.revision, last.outcome)
            };
            // Its number in the history is what a rollback takes.
            if let Some(entry) = record.history.extract_if(.., is_it).last().filter(|_| last.rollback.is_none()) {
                last.id = entry.id;
            }
            record.history.push(last);
        }
        record
    }
}
