//! What outlasts an operation beside its record: the manifests of a sync, and the history of a deleted app.

use std::time::Duration;

use tokio::time::timeout;

use super::revisions::RevisionStore;
use crate::drivers::history::{self, Deed};
use crate::drivers::settings::Settings;
use crate::model::archive::ActionKind;
use crate::model::changed::ChangeKind;
use crate::model::operation::OperationRecord;
use crate::model::record::Record;
use crate::model::stored_revision::{IndexEntry, StoredRevision};
use crate::model::{Diagnostic, Object, kinds};
use crate::plan::{AppPlan, Item, Purpose};
use crate::safety::Gate;
use crate::safety::state_objects::fetch;

const STORE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Keeper<'a> {
    pub gate: &'a Gate,
    pub settings: &'a Settings,
    pub plan: &'a AppPlan,
    /// The operation as it has ended.
    pub entry: &'a OperationRecord,
}

impl Keeper<'_> {
    /// Call it before the result is recorded, so that after a kill the next run does it again. Gives warnings.
    pub async fn keep(&self, stored_record: Option<Object>) -> Vec<String> {
        let mut warnings = history::record_actions(&self.gate.api, self.settings, self.deleted_namespaces()).await;
        if !self.entry.has_succeeded() || self.entry.is_partial {
            return warnings;
        }
        let is_a_delete = self.plan.purpose == Purpose::Delete;
        let work = async {
            let id = Record::id(&self.plan.app.name, &self.settings.state_namespace);
            let record = if stored_record.is_some() { stored_record } else { fetch(&self.gate.api, &id).await? };
            let record = record.ok_or_else(|| Diagnostic::new("the app's record is gone"))?;
            let store = RevisionStore { api: &self.gate.api, record: &record };
            if is_a_delete { self.archive(store).await } else { self.store(store).await.map(|()| None) }
        };
        match timeout(STORE_TIMEOUT, work).await.unwrap_or_else(|_| Err(Diagnostic::new("the API server did not answer"))) {
            Ok(warning) => warnings.extend(warning),
            Err(problem) if is_a_delete => warnings.push(format!("the history was not kept: {problem}")),
            Err(problem) => warnings.push(format!(
                "this revision was not stored for a rollback: {problem}; revisionHistoryLimit: 0 in the config turns that off"
            )),
        }
        warnings
    }

    fn deleted_namespaces(&self) -> Vec<Deed> {
        let was_deleted = |live: &&Object| {
            let mut deleted = self.entry.changed.iter().filter(|changed| changed.change == ChangeKind::Delete);
            live.id().kind == kinds::NAMESPACE && deleted.any(|changed| changed.id == *live.id())
        };
        let detail = format!("in a {} of {}", self.entry.noun(), self.plan.app.name);
        let deed = |live| Deed { app: Some(self.plan.app.name.clone()), ..Deed::on(live, ActionKind::Delete, &detail) };
        self.plan.items().filter_map(Item::to_delete).filter(was_deleted).map(deed).collect()
    }

    async fn store(&self, store: RevisionStore<'_>) -> Result<(), Diagnostic> {
        let (entry, limit) = (self.entry, self.settings.stored_revisions);
        if limit == 0 {
            return Ok(());
        } else if self.plan.is_a_rollback() {
            // Without this, it is only dropped sooner.
            store.promote(self.gate, &entry.revision).await.ok();
            return Ok(());
        }
        let mut unpruned: Vec<_> = self.plan.kept.iter().map(|kept| kept.object.id().clone()).collect();
        unpruned.sort();
        let listed = IndexEntry {
            operation: entry.id.clone(),
            revision: entry.deployed(),
            operator: entry.operator(),
            synced_at: entry.last_heard(),
            key: String::new(),
            parts: 0,
        };
        store.add(self.gate, listed, StoredRevision::of(&self.plan.app, unpruned), limit).await
    }

    async fn archive(&self, store: RevisionStore<'_>) -> Result<Option<String>, Diagnostic> {
        let mut record = Record::read(store.record)?;
        record.note(self.entry.clone());
        let operations: Vec<OperationRecord> = record.operations().cloned().collect();
        let archived = history::record_operations(&self.gate.api, self.settings, &record.app, &operations);
        // Where this fails, they go with the record that owns them.
        let (warning, _) = futures::join!(archived, store.remove_all(self.gate));
        Ok(warning)
    }
}
