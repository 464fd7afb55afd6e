//! Chooses a stored revision to go back to, and says what going back will not restore.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;

use super::revisions::RevisionStore;
use crate::cluster::{ClusterHandle, RETRY_TIMEOUT, retrying, unreadable};
use crate::drivers::action::ActionError;
use crate::drivers::records::{self, no_such_app};
use crate::drivers::rollback::{self, RollbackExtent, RollbackOptions, Target, review};
use crate::drivers::settings::Settings;
use crate::model::changed::ChangeKind;
use crate::model::operation::{OperationKind, OperationRecord, RollbackRecord};
use crate::model::operator::Operator;
use crate::model::record::Record;
use crate::model::revision::is_abbreviated;
use crate::model::stored_revision::{IndexEntry, WithheldSecret};
use crate::model::{App, AppName, Diagnostic, Manifest, Object, ObjectId, Wave, kinds, text};
use crate::plan::targets::Targets;
use crate::plan::{AppPlan, Item, config_rollout};
use crate::safety::state_objects::fetch;

/// A rollback whose target has been chosen and read.
#[derive(Debug, PartialEq)]
pub struct Rollback {
    pub app: Arc<App>,
    pub target: Target,
    /// They name the target.
    pub options: RollbackOptions,
    /// Who has finished this very rollback, where it is only asked for again.
    finished_by: Option<Operator>,
    /// The revisions of the history that are not stored.
    unstored: BTreeSet<String>,
    secrets: Vec<WithheldSecret>,
    unpruned: Vec<ObjectId>,
}

/// What an app can go back to, newest first.
pub struct Candidates {
    stored_record: Object,
    record: Record,
    entries: Vec<IndexEntry>,
    pub targets: Vec<Target>,
}

fn last_sync(record: &Record) -> Option<&OperationRecord> {
    record.operations().find(|operation| operation.action == OperationKind::Sync)
}

impl Candidates {
    pub async fn read(api: &ClusterHandle, settings: &Settings, app: &AppName) -> Result<Self, ActionError> {
        let stored_record =
            fetch(api, &Record::id(app, &settings.state_namespace)).await.map_err(ActionError::failed)?;
        let stored_record = stored_record.ok_or_else(|| ActionError::failed(no_such_app(app, settings)))?;
        let record = Record::read(&stored_record).map_err(ActionError::failed)?;
        let index = RevisionStore { api, record: &stored_record }.index().await.map_err(ActionError::failed)?;
        if index.entries.is_empty() {
            let reason = match record.has_synced() {
                false => "no sync of it has succeeded",
                true => {
                    "its syncs were made by an older release, with revisionHistoryLimit 0, or without access to Secrets"
                }
            };
            let problem = Diagnostic::new(format!("{app} has no stored revision to go back to, since {reason}"));
            return Err(ActionError::failed(problem.fix("check out a good commit, and sync that")));
        }
        let entries: Vec<IndexEntry> = index.entries.into_iter().rev().collect();
        let target = |entry: &IndexEntry| Target {
            id: entry.operation.clone(),
            revision: entry.revision.clone(),
            operator: entry.operator.clone(),
            synced_at: entry.synced_at,
            is_live: last_sync(&record).is_some_and(|last| {
                last.revision == entry.revision.revision && (last.has_succeeded() || last.rollback.is_none())
            }),
            was_rolled_back: record.rolled_back.iter().any(|bad| bad.revision.revision == entry.revision.revision),
        };
        Ok(Self { targets: entries.iter().map(target).collect(), entries, stored_record, record })
    }

    /// The id of the target that the operator means, where that takes the history to tell.
    fn meant(&self, to: Option<&str>) -> Option<String> {
        let stored = |operation: &OperationRecord| {
            let target = self.targets.iter().find(|target| target.revision.revision == operation.revision);
            target.map(|target| target.id.clone())
        };
        let Some(to) = to else {
            // To run it again must finish the rollback, and never go on to another revision.
            let last = last_sync(&self.record).filter(|last| last.rollback.is_some());
            return last.map(|last| stored(last).unwrap_or_else(|| last.deployed().label()));
        };
        // Several syncs, and several commits, can have the same manifests.
        let is_stored = self.targets.iter().any(|target| target.revision.is_called(to));
        let is_meant =
            |operation: &&OperationRecord| is_abbreviated(&operation.id, to) || operation.deployed().is_called(to);
        let of_history = self.record.operations().filter(is_meant).find_map(stored).filter(|_| !is_stored);
        Some(of_history.unwrap_or_else(|| to.to_owned()))
    }

    pub async fn choose(self, api: &ClusterHandle, options: RollbackOptions) -> Result<Rollback, ActionError> {
        let at = rollback::choose(&self.record.app, &self.targets, self.meant(options.to.as_deref()).as_deref())?;
        let finished = last_sync(&self.record).filter(|last| last.rollback.is_some() && last.has_succeeded());
        let is_stored = |revision: &String| self.entries.iter().any(|entry| entry.revision.revision == *revision);
        let revisions = self.record.operations().map(|operation| operation.revision.clone());
        let (entry, target) = (&self.entries[at], self.targets[at].clone());
        let stored =
            RevisionStore { api, record: &self.stored_record }.load(entry).await.map_err(ActionError::failed)?;
        Ok(Rollback {
            app: stored.to_app(&self.record, &entry.revision).map_err(ActionError::failed)?.into(),
            finished_by: finished.filter(|_| options.to.is_none()).map(OperationRecord::operator),
            unstored: revisions.filter(|revision| !is_stored(revision)).collect(),
            options: RollbackOptions { to: Some(target.id.clone()), ..options },
            secrets: stored.secrets,
            unpruned: stored.unpruned,
            target,
        })
    }
}

impl Rollback {
    pub fn until_wave(&self) -> Option<Wave> {
        if let RollbackExtent::UntilWave(wave) = self.options.extent { Some(wave) } else { None }
    }

    /// After a finished rollback, there is something to do only if the cluster has changed since.
    pub(super) fn check_is_needed(&self, plan: &AppPlan) -> Result<(), ActionError> {
        // A Job may have been cleaned up, and must not run again for that.
        let has_drifted = |item: &Item| item.is_a_difference() && !kinds::runs_to_completion(&item.id.kind);
        match &self.finished_by {
            Some(by) if !plan.items().any(has_drifted) => {
                Err(rollback::already_done(&self.app.name, &self.target.revision, by))
            }
            _ => Ok(()),
        }
    }

    /// After an unfinished rollback, or one to the same target, the bad revision is still the same one.
    pub(super) fn to_record(&self, record: Option<&Record>) -> RollbackRecord {
        let last = record.and_then(last_sync);
        let earlier = last.and_then(|last| Some((last, last.rollback.as_ref()?)));
        match earlier.filter(|(_, earlier)| earlier.from.revision != self.app.revision) {
            Some((last, earlier)) if !last.has_succeeded() => earlier.clone(),
            Some((last, earlier)) if last.revision == self.app.revision => {
                RollbackRecord { cause: None, ..earlier.clone() }
            }
            _ => RollbackRecord {
                from: last.map(OperationRecord::deployed).unwrap_or_default(),
                ..RollbackRecord::default()
            },
        }
    }

    /// Makes the targets of a sync into those of this rollback.
    pub(super) async fn adjust(
        &self,
        api: &ClusterHandle,
        settings: &Settings,
        record: Option<&Record>,
        targets: &mut Targets,
    ) -> Result<(), Diagnostic> {
        if !self.options.runs_hooks {
            targets.manifests.retain(|manifest| manifest.hook().is_none());
        }
        targets.declared.extend(self.secrets.iter().map(|secret| secret.id.clone()));
        targets.unpruned_then = Some(self.unpruned.iter().cloned().collect());
        // The stored delete hooks are about to be replaced, and those that are Secrets exist nowhere else.
        if record.is_some_and(|record| record.has_delete_hooks) && self.secrets.iter().any(|secret| secret.is_hook) {
            let is_withheld = |hook: &&Manifest| self.secrets.iter().any(|secret| secret.id == hook.id);
            match records::delete_hooks(api, &settings.state_namespace, &self.app.name).await {
                Ok(kept) => targets.delete_hooks.extend(kept.iter().filter(is_withheld).map(|hook| hook.body.json())),
                Err(problem) => targets.warnings.push(Diagnostic::new(format!(
                    "the delete hooks that are Secrets are lost until the next sync: {}",
                    problem.message
                ))),
            }
        }

        for manifest in targets.manifests.iter_mut().filter(|manifest| config_rollout::asks_to_roll(manifest)) {
            let live = retrying(RETRY_TIMEOUT, || api.get(&manifest.id, None)).await;
            if let Some(live) = live.map_err(|error| unreadable(&error))? {
                config_rollout::keep_secret_stamps(Arc::make_mut(manifest), &live);
            }
        }
        let since: Vec<&OperationRecord> = record.iter().flat_map(|record| self.operations_since(record)).collect();
        let warnings =
            review::hook_warning(since.iter().flat_map(|operation| hooks_of(operation)).collect::<BTreeSet<_>>())
                .into_iter()
                .chain(self.history_gap(record))
                .chain(self.passed_over(record, &since))
                .chain(self.secret_warnings(api, &since).await);
        targets.warnings.splice(0..0, warnings.map(Diagnostic::new));
        Ok(())
    }

    /// The index names only the first of several syncs of one revision in a row.
    fn is_a_sync_of_the_target(&self, operation: &OperationRecord) -> bool {
        let is_whole = operation.has_succeeded() && !operation.is_partial && operation.rollback.is_none();
        is_whole && operation.action == OperationKind::Sync && operation.revision == self.app.revision
    }

    fn operations_since<'a>(&self, record: &'a Record) -> impl Iterator<Item = &'a OperationRecord> {
        let since = record.operations().take_while(|operation| !self.is_a_sync_of_the_target(operation));
        since.filter(|operation| operation.revision != self.app.revision)
    }

    fn passed_over(&self, record: Option<&Record>, since: &[&OperationRecord]) -> Option<String> {
        let live = &last_sync(record?)?.revision;
        let good = since.iter().filter(|sync| sync.has_succeeded() && !sync.is_partial && sync.revision != *live);
        let labels = good.filter(|sync| self.unstored.contains(&sync.revision)).map(|sync| sync.deployed().label());
        let labels = text::some_of(labels.collect::<BTreeSet<_>>(), 4);
        (!labels.is_empty()).then(|| format!("this goes back past {labels}, which synced later but is not stored"))
    }

    fn history_gap(&self, record: Option<&Record>) -> Option<String> {
        let reaches_it = record?.operations().any(|operation| self.is_a_sync_of_the_target(operation));
        (!reaches_it)
            .then(|| "the history does not reach back to that revision, so other hooks may have run since".into())
    }

    async fn secret_warnings(&self, api: &ClusterHandle, since: &[&OperationRecord]) -> Vec<String> {
        let (hooks, plain): (Vec<&WithheldSecret>, Vec<_>) = self.secrets.iter().partition(|secret| secret.is_hook);
        let reads: Vec<_> = plain.iter().map(|secret| retrying(RETRY_TIMEOUT, || api.get(&secret.id, None))).collect();
        let (mut missing, mut unseen, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        missing.extend(hooks.iter().filter(|_| self.options.runs_hooks).map(|hook| &hook.id));
        for (WithheldSecret { id, .. }, live) in plain.iter().zip(join_all(reads).await) {
            let mut changes = since.iter().flat_map(|operation| &operation.changed);
            match live {
                Ok(None) => missing.push(id),
                Err(_) => unseen.push(id),
                Ok(Some(_)) if changes.any(|it| it.id == *id && it.change != ChangeKind::Delete) => changed.push(id),
                Ok(Some(_)) => {}
            }
        }
        let warnings = [
            ("the values of Secrets are not stored, so this cannot bring back", missing),
            ("Secrets stay as they are, also those that have changed since that revision:", changed),
            ("Secrets stay as they are, and it cannot be seen whether these exist:", unseen),
        ];
        let named = warnings.into_iter().filter(|(_, ids)| !ids.is_empty());
        named.map(|(words, ids)| format!("{words} {}", text::some_of(ids, 20))).collect()
    }
}

/// An older release recorded no changes, and of its earlier operations only the steps.
fn hooks_of(operation: &OperationRecord) -> Vec<String> {
    let named = operation.changed.iter().filter(|changed| changed.is_hook && changed.change != ChangeKind::Delete);
    let named: Vec<String> = named.map(|hook| hook.id.short()).collect();
    if !named.is_empty() {
        return named;
    }
    let keys = operation.hooks.keys().filter_map(|key| key.rsplit('/').next().map(str::to_owned));
    let steps = operation.steps.iter().map(|step| step.name.to_string());
    let steps = steps.filter(|step| step.starts_with("PreSync") || step.starts_with("PostSync"));
    keys.chain(steps.filter(|_| operation.hooks.is_empty()).map(|step| format!("one in {step}"))).collect()
}

/// For a sync of a revision that someone has rolled back.
pub fn rolled_back_warning(record: &Record, app: &App) -> Option<Diagnostic> {
    let revision = app.deployed();
    let known = record.rolled_back.iter().rfind(|known| known.revision.is_same_as(&revision))?;
    let message = format!(
        "{} was rolled back by {} at {:.0}, and a sync brings it back",
        revision.label(),
        known.operator,
        known.at
    );
    // A commit can be rendered in other ways than the bad one, and the good one is not warned of.
    let is_live = last_sync(record).is_some_and(|last| last.has_succeeded() && last.revision == app.revision);
    (!is_live).then(|| Diagnostic::new(message))
}
