//! From a request for a rollback to its proposal, and the deletion of stuck pods while it runs.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::app_state::Replan;
use super::confirmed_work::{AwaitedProposal, DirectWork, Extent, Start};
use super::driver::DirectDriver;
use super::plan_inputs::Goal;
use super::review;
use super::rollback::{Candidates, Rollback};
use super::task_messages::Message;
use crate::diagnose::workload_pods;
use crate::drivers::action::{Action, ActionError, ActionErrorKind, Task};
use crate::drivers::proposal::Proposal;
use crate::drivers::rollback::{self, RollbackExtent, RollbackOptions};
use crate::engine::{Command, Stage};
use crate::model::diagnostic::Remedy;
use crate::model::{AppName, Diagnostic, Object};
use crate::plan::{AppPlan, ProblemKind};

impl DirectDriver {
    pub(super) fn propose_choices(&self, app: &AppName, options: RollbackOptions) -> Task<Proposal<DirectWork>> {
        let (api, settings, app) = (self.api.clone(), self.settings.clone(), app.clone());
        Task::running("", async move {
            let targets = Candidates::read(&api, &settings, &app).await?.targets;
            Ok(rollback::choices(&app, targets, &options, DirectWork::Nothing))
        })
    }

    /// The target is read first, then planned, and then proposed.
    pub(super) fn plan_rollback(&self, app: &AppName, options: RollbackOptions) -> Task<Proposal<DirectWork>> {
        if self.engine.operation(app).is_some_and(|own| own.is_under_way() && own.plan.is_a_rollback()) {
            return Task::refused(
                self.settings
                    .keys
                    .fill("A rollback is under way. Press {step} or {run} to go on, or {abort} to abort it."),
            );
        }
        let (api, settings, mailbox, app) =
            (self.api.clone(), self.settings.clone(), self.mailbox.clone(), app.clone());
        Task::running("Reading the stored revision…", async move {
            let rollback = Candidates::read(&api, &settings, &app).await?.choose(&api, options).await?;
            let (reply, proposal) = oneshot::channel();
            let awaited = AwaitedProposal { app, action: Action::Rollback(rollback.options.clone()), reply };
            mailbox.post(Message::RollbackRead(rollback.into(), awaited));
            proposal.await.unwrap_or_else(|_| Err(ActionError::withdrawn()))
        })
    }

    pub(super) fn rollback_read(&mut self, rollback: Arc<Rollback>, awaited: AwaitedProposal) {
        if !awaited.reply.is_closed() {
            self.replace_goal(&awaited.app, Goal::Rollback(rollback));
            self.awaited_proposal = Some(awaited);
        }
    }

    /// An operation under way stays on the board, and the new plan waits behind it.
    fn replace_goal(&mut self, app: &AppName, goal: Goal) {
        let now = self.now();
        if !self.is_busy(app) {
            self.set_goal(app, goal);
        } else if let Some(app_state) = self.apps.get_mut(app) {
            app_state.cancel_planning();
            (app_state.goal, app_state.failure, app_state.replan) = (goal, None, Some((Replan::Inputs, now)));
            self.wake_at = Some(now);
        }
    }

    /// Puts away every plan for a rollback that has not been started.
    pub fn drop_rollback_plans(&mut self) {
        let is_started = |app: &AppName| {
            self.pending_start_for(app).is_some()
                || self.engine.operation(app).is_some_and(|own| own.is_under_way() && own.plan.is_a_rollback())
        };
        let unused = self.apps.iter().filter(|(app, state)| state.goal.rollback().is_some() && !is_started(app));
        for app in unused.map(|(app, _)| app.clone()).collect::<Vec<_>>() {
            let start_error = self.apps.get(&app).and_then(|state| state.start_error.clone());
            self.replace_goal(&app, Goal::Sync);
            self.apps.entry(app).and_modify(|state| state.start_error = start_error);
        }
    }

    fn planned_rollback(&self, app: &AppName) -> Result<(&Arc<Rollback>, &Arc<AppPlan>), ActionError> {
        let state = self.apps.get(app).ok_or_else(ActionError::withdrawn)?;
        state.failure.clone().map_or(Ok(()), |failure| Err(ActionError::failed(failure)))?;
        let plan = state.next_plan().or(self.engine.operation(app).map(|operation| &operation.plan));
        state.goal.rollback().zip(plan.filter(|plan| plan.is_a_rollback())).ok_or_else(ActionError::withdrawn)
    }

    pub(super) fn propose_rollback(&self, app: &AppName) -> Result<Proposal<DirectWork>, ActionError> {
        let (rollback, plan) = self.planned_rollback(app)?;
        if let Some(worst) = plan.problems.iter().min_by_key(|problem| problem.kind) {
            let kind = match worst.kind {
                ProblemKind::Busy => ActionErrorKind::Busy,
                ProblemKind::Identity | ProblemKind::Checkout => ActionErrorKind::Consent,
                ProblemKind::Input | ProblemKind::Unseen | ProblemKind::Permission => ActionErrorKind::Failed,
            };
            let message =
                format!("{app} cannot go back to {}: {}", plan.app.deployed().label(), worst.diagnostic.message);
            return Err(kind.with(Diagnostic { message, ..worst.diagnostic.clone() }));
        }
        if let Some(why) = self.refusal(plan) {
            return Err(ActionErrorKind::Failed.saying(format!("{app} cannot be rolled back now: {why}")));
        }
        rollback.check_is_needed(plan)?;
        let options = &rollback.options;
        let is_in_the_way = self.is_busy(app) || self.other_holder(app).is_some();
        if self.is_busy(app) && !options.supersedes {
            let problem = Diagnostic::new(format!("an operation on {app} is under way"));
            return Err(ActionErrorKind::Busy.with(problem.remedy(Remedy::Abort)));
        }
        // A command watches no lease, so with --supersede it ends whatever holds the app when it starts.
        let supersedes = options.supersedes && (is_in_the_way || !self.settings.follow);
        let replaces = self.abort_target(app).filter(|_| supersedes && self.settings.follow);
        let first = plan.steps.iter().position(|step| step.changes_anything());
        let extent =
            first.filter(|_| options.extent == RollbackExtent::NextStep).map_or(Extent::RunFrom(0), Extent::Step);
        let start = Start { plan: plan.clone(), extent };
        let has_hooks = rollback.app.manifests.iter().any(|manifest| manifest.hook().is_some());
        let has_steps = plan.normal_steps().filter(|step| step.changes_anything()).count() > 1;
        Ok(Proposal {
            confirmations: match extent {
                Extent::Step(step) => plan.confirmations_of(&plan.steps[step]),
                _ => plan.confirmations(),
            },
            pruned: plan.pruned(),
            alternatives: rollback::review::alternatives(options, has_hooks, has_steps),
            ..Proposal::new(
                Some(app),
                review::rollback(self, &start, supersedes && is_in_the_way),
                DirectWork::Start { starts: vec![start], supersedes, replaces },
            )
        })
    }

    /// A pod goes only once its StatefulSet has been rolled back, and has still left it behind.
    pub(super) fn free_stuck_pods(&mut self) {
        let mut notes = Vec::new();
        for (key, executor) in self.executors.iter_mut().filter(|(_, executor)| executor.has_stuck_pods()) {
            let Some(operation) = self.engine.operation(&key.app).filter(|own| own.stage == Stage::Active) else {
                continue;
            };
            let runs = operation.plan.items().zip(operation.steps.iter().flat_map(|step| &step.items));
            let sets =
                runs.filter(|(_, run)| run.is_written()).filter_map(|(item, _)| self.store.lookup(&item.id).object());
            let is_stranded = |set: &Object, pod: &Object| workload_pods::is_stranded(set, pod);
            let pods = sets.flat_map(|set| self.store.owned_by(set.uid()).filter(move |pod| is_stranded(set, pod)));
            for pod in pods {
                if executor.delete_stuck_pod(pod) {
                    notes.push((
                        key.app.clone(),
                        format!("chose to delete {}, which was stuck on the bad revision", pod.id().short()),
                    ));
                }
            }
        }
        for (app, note) in notes {
            self.tell_engine(&app, Command::Note(note));
        }
    }
}
