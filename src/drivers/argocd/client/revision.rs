//! Takes an Application to another revision: pause, terminate, sync, wait for health, prune.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::ArgoClient;
use crate::diagnose::workload_pods;
use crate::drivers::action::{Action, ActionError, ActionErrorKind, ActionOutcome};
use crate::drivers::argocd::patches::{self, Selection};
use crate::drivers::argocd::request::{RevisionPlan, SyncPart};
use crate::drivers::argocd::revisions::{Mark, Stage};
use crate::drivers::argocd::{Application, PreparedRequest};
use crate::drivers::history::Deed;
use crate::drivers::rollback::{RollbackOptions, stuck_pods};
use crate::health;
use crate::model::archive::ActionKind;
use crate::model::changed::{ChangeKind, ChangedObject};
use crate::model::operation::{OperationKind, OperationRecord, Outcome, RollbackRecord, StepRecord, Verdict};
use crate::model::step_name::StepName;
use crate::model::text::{self, shell_word};
use crate::model::{Diagnostic, Object, ObjectId};
use crate::safety::{Consent, Gate};

/// One such sync while it is carried out.
pub(super) struct Run<'a> {
    shown: &'a PreparedRequest,
    pub plan: &'a RevisionPlan,
    consent: &'a Consent,
    pub entry: OperationRecord,
}

impl Run<'_> {
    pub(super) fn begin_step(&mut self, name: &str, started_at: Timestamp) {
        let name = StepName::from_stored(name);
        self.entry.add_step(StepRecord { name, started_at, finished_at: None, result: None, released_by: None });
    }

    pub(super) fn end_step(&mut self, at: Timestamp) {
        if let Some(step) = self.entry.steps.last_mut() {
            (step.result, step.finished_at) = (Some(Verdict::Succeeded), Some(at));
        }
    }
}

impl ArgoClient {
    pub(super) async fn go_to_revision(
        &mut self,
        shown: &PreparedRequest,
        plan: &RevisionPlan,
        consent: &Consent,
    ) -> Result<ActionOutcome, ActionError> {
        let mut run = Run { shown, plan, consent, entry: self.first_entry(plan) };
        self.record_rollback(&run);
        let deadline = self.deadline();
        let result = self.take_steps(&mut run).await;
        let (outcome, message) = match &result {
            Ok(_) if plan.is_a_step() => (Outcome::Paused, ""),
            Ok(_) => (Outcome::Succeeded, ""),
            Err(error) => {
                let outcome = match error.kind {
                    ActionErrorKind::Stopped if Instant::now() >= deadline => Outcome::TimedOut,
                    ActionErrorKind::Stopped | ActionErrorKind::Unanswered => Outcome::Aborted,
                    ActionErrorKind::Consent | ActionErrorKind::Changed => Outcome::NeedsConsent,
                    _ => Outcome::Failed,
                };
                (outcome, &*error.problem.message)
            }
        };
        run.entry.end(outcome, message, self.api().now());
        self.record_rollback(&run);
        self.has_written_all.set();
        let operation =
            if plan.mark.is_some() { Some(run.entry) } else { self.app().ok().and_then(|app| app.operation()) };
        result.map(|outcome| ActionOutcome { operation, ..outcome })
    }

    fn first_entry(&self, plan: &RevisionPlan) -> OperationRecord {
        let mut entry = OperationRecord::new("", OperationKind::Sync, &plan.revision.revision);
        entry.commit.clone_from(&plan.revision.commit);
        if let Some(mark) = &plan.mark {
            (entry.id, entry.started_at) = (mark.operation_id(), mark.began);
            (entry.by, entry.user) = (mark.operator.by.clone(), mark.operator.user.clone());
            entry.rollback = Some(RollbackRecord { cause: plan.cause.clone(), ..mark.to_record() });
        }
        entry
    }

    fn record_rollback(&mut self, run: &Run<'_>) {
        if run.plan.mark.is_some() {
            self.record_operations(vec![run.entry.clone()]);
        }
    }

    async fn take_steps(&mut self, run: &mut Run<'_>) -> Result<ActionOutcome, ActionError> {
        let (plan, before) = (run.plan, self.app()?);
        if !plan.pauses.is_empty() {
            self.pause().await?;
        }
        if matches!(plan.sync, SyncPart::Whole | SyncPart::Only(_)) {
            self.clear_the_way(&before, plan).await?;
            self.request_revision(run, plan.mark.as_ref(), plan.selection(), false).await?;
            let (action, label) =
                (if plan.mark.is_some() { ActionKind::Rollback } else { ActionKind::Sync }, plan.revision.label());
            let detail =
                plan.mark.as_ref().map_or(label.clone(), |mark| format!("from {} to {label}", mark.from.label()));
            self.record_action(&before.object, action, &detail);
            let is_sent = |id: &ObjectId| plan.selection().is_none_or(|selection| selection.ids().contains(id));
            let written = plan
                .rehearsal
                .iter()
                .flat_map(|it| it.items())
                .filter(|item| item.manifest().is_some() && is_sent(&item.id));
            written.filter_map(|item| item.to_record(item.change())).for_each(|changed| run.entry.add_change(changed));
        }
        if plan.sync != SyncPart::Done {
            self.follow_revision(run, "Sync").await?;
        }
        let synced = self.app()?;
        let applied: Vec<ObjectId> = synced.applied_by_last_sync().cloned().collect();
        // An ordinary sync ends with Argo CD's own last wave.
        let is_checked =
            (plan.mark.is_some() || !plan.prunes.is_empty()) && self.until_healthy(run, &synced, applied).await?;
        let pruned = self.prune(run).await?;
        Ok(self.conclude(plan, &synced, is_checked, &pruned))
    }

    /// Only the operation that was shown is ended.
    async fn clear_the_way(&mut self, shown: &Application, plan: &RevisionPlan) -> Result<(), ActionError> {
        let app = self.app()?;
        let is_the_same = shown.is_busy() && shown.json()["operation"] == app.json()["operation"];
        if app.is_busy() && !is_the_same {
            let problem = Diagnostic::new(format!("Argo CD has begun another sync of {} meanwhile", self.name));
            return Err(ActionErrorKind::Changed.with(problem.fix("review it again")));
        } else if !app.is_busy() {
            self.keep_failure(&app, plan.cause.clone());
            return Ok(());
        }
        let terminated = self.terminate(plan.cause.clone()).await?;
        self.say(&terminated.message);
        if self.app()?.is_busy() { Err(self.changed()) } else { Ok(()) }
    }

    async fn request_revision(
        &mut self,
        run: &Run<'_>,
        mark: Option<&Mark>,
        selection: Option<&Selection>,
        prunes: bool,
    ) -> Result<(), ActionError> {
        let (by, plan) = (self.settings.operator.clone(), run.plan);
        let patch = |app: &Application| {
            let mut patch = patches::sync(app, &by, prunes, selection);
            patches::pin(&mut patch, &plan.pinned, plan.runs_hooks, mark);
            Some(patch)
        };
        self.patch_application(&run.shown.request, patch).await
    }

    async fn follow_revision(&mut self, run: &mut Run<'_>, step: &str) -> Result<(), ActionError> {
        let begun = self.until_begun().await?;
        run.begin_step(step, begun.started_at().unwrap_or(self.api().now()));
        self.record_rollback(run);
        let (began, deadline) = (Instant::now(), self.deadline());
        let mut app = Arc::new(begun.clone());
        while app.is_busy() && app.started_at() == begun.started_at() {
            self.report();
            self.free_stuck_pods(run, &app).await;
            if app.awaits_approval()
                && app.pinned_live().is_some_and(|live| live.sources_hash() == run.plan.pinned.sources_hash())
            {
                // Our request prunes nothing, or only objects whose names were given.
                self.approve().await?;
            } else if !self.until_changed(deadline).await? {
                return Err(self.overdue(&app, "stopped waiting; Argo CD's sync continues", began.elapsed()));
            }
            app = if self.is_gone(&app) { self.app()? } else { self.app().unwrap_or(app) };
        }
        if app.started_at() != begun.started_at() {
            return Err(self.overtaken());
        }
        self.result_of_sync(&app)?;
        run.end_step(self.api().now());
        Ok(())
    }

    pub(super) fn overtaken(&self) -> ActionError {
        ActionErrorKind::Stopped.saying(format!("another sync of {} has begun, so this one went no further", self.name))
    }

    /// A pod goes only once Argo CD has applied its StatefulSet, and that has still left it behind.
    pub(super) async fn free_stuck_pods(&mut self, run: &Run<'_>, app: &Application) {
        for shown in run.plan.stuck_pods.iter().map(|impact| impact.target()) {
            let pod = self.view().lookup(shown.id()).object().filter(|pod| pod.uid() == shown.uid());
            let mut sets = app.applied_by_last_sync().filter_map(|id| self.view().lookup(id).object());
            let is_stranded = pod.is_some_and(|pod| {
                sets.any(|set| pod.owners().any(|owner| owner == *set.uid()) && workload_pods::is_stranded(set, pod))
            });
            if is_stranded
                && let Some(api) = self.objects_api().cloned()
                && self.freed_pods.insert(shown.uid().clone())
            {
                let settings = self.settings.for_cluster(&api);
                let why = "it was stuck on the bad revision";
                match stuck_pods::delete(&Gate::new(api.clone(), settings.read_only), &settings, shown, run.consent)
                    .await
                {
                    Ok(()) => {
                        self.say(&format!("deleted {}, since {why}", shown.id()));
                        self.record_deeds_in(
                            api,
                            vec![Deed { app: Some(self.name.clone()), ..Deed::on(shown, ActionKind::Delete, why) }],
                        );
                    }
                    Err(reason) => self.say(&reason),
                }
            }
        }
    }

    /// Argo CD prunes by name, so each object is looked at again first. Gives what is gone.
    async fn prune(&mut self, run: &mut Run<'_>) -> Result<Vec<ObjectId>, ActionError> {
        let (app, plan) = (self.app()?, run.plan);
        let drafter = self.drafter(&app);
        let left = RevisionPlan { sync: SyncPart::Done, mark: app.rollback_mark(), ..plan.clone() };
        let due: BTreeSet<ObjectId> =
            drafter.extraneous_at(&left).into_iter().map(|resource| resource.id.clone()).collect();
        let Some(selection) = Selection::new(plan.prunes.iter().filter(|id| due.contains(id)).cloned().collect())
        else {
            return Ok(Vec::new());
        };
        let left = RevisionPlan { prunes: selection.ids().to_vec(), ..left };
        let current =
            self.with_impacts(drafter.revision_sync(&run.shown.request, &left, Vec::new()), Some(&app)).await?;
        let consent = run.consent.clone();
        consent.approve(None, &current.impacts).map_err(|_| {
            let problem = Diagnostic::new(format!(
                "{} is at {}, but its prunes would now delete more than was shown",
                self.name,
                plan.revision.label()
            ));
            ActionErrorKind::Consent.with(problem.fix("run it again to review that"))
        })?;
        let mark = plan.mark.clone().map(|mark| Mark { stage: Stage::Prune, ..mark });
        self.request_revision(run, mark.as_ref(), Some(&selection), true).await?;
        self.follow_revision(run, "Prunes").await?;
        for id in selection.ids() {
            run.entry.add_change(ChangedObject {
                id: id.clone(),
                change: ChangeKind::Delete,
                is_hook: false,
                images: Vec::new(),
            });
        }
        self.record_namespace_deletions(&current.impacts);
        let (pruned, began, deadline) = (self.app()?, Instant::now(), self.deadline());
        while let Some(objects) = self.read_all(selection.ids()).await? {
            let Some(going) = objects.into_iter().flatten().find(Object::is_terminating) else { break };
            self.pause_in_wait(
                &pruned,
                &format!("waiting for {}: {}", going.id().short(), health::terminating(&going)),
                began,
                deadline,
            )
            .await?;
        }
        Ok(selection.ids().to_vec())
    }

    fn conclude(
        &self,
        plan: &RevisionPlan,
        synced: &Application,
        is_checked: bool,
        pruned: &[ObjectId],
    ) -> ActionOutcome {
        let (label, word) = (plan.revision.label(), shell_word(self.name.as_str()));
        if plan.is_a_step() {
            return ActionOutcome::saying(format!(
                "that much is back at {label}; to go on, run wavedeck rollback {word}"
            ));
        }
        let done = RevisionPlan { sync: SyncPart::Done, mark: synced.rollback_mark(), ..plan.clone() };
        let left =
            self.drafter(synced).extraneous_at(&done).into_iter().filter(|resource| !pruned.contains(&resource.id));
        let left = text::some_of(left.map(|resource| resource.id.short()), 6);
        let mut outcome = ActionOutcome::saying(match plan.mark {
            None => format!("synced to {label}"),
            Some(_) if is_checked => format!("rolled back to {label}, and healthy"),
            Some(_) => format!("rolled back to {label}; its health cannot be seen from here"),
        });
        if plan.mark.is_some() && self.index.is_fully_paused(&self.name) {
            outcome.message += "; auto-sync is paused";
            outcome.details.push(format!("once the source is fixed, run wavedeck argocd resume {word}"));
        }
        if !left.is_empty() {
            // After a sync for prunes, the Application no longer says what the full one skipped.
            let is_offered = plan.mark.is_some() && self.settings.prune && pruned.is_empty();
            let review = if is_offered {
                format!("; to review pruning that, run wavedeck rollback {word} again")
            } else {
                String::new()
            };
            outcome.warnings.push(format!("{label} does not have {left}, which was not pruned{review}"));
            outcome.next = is_offered.then(|| (self.name.clone(), Action::Rollback(RollbackOptions::default())));
        }
        outcome
    }
}
