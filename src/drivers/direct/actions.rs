//! From an action to a proposal, and from a confirmed proposal to the engine.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::oneshot;

use super::abort::{self, OperationStatus};
use super::app::DirectApp;
use super::app_state::AppState;
use super::confirmed_work::{AbortTarget, AwaitedProposal, DirectWork, Extent, Start};
use super::driver::DirectDriver;
use super::pending_start::ApprovedPlan;
use super::plan_inputs::Goal;
use super::review;
use crate::cluster::Store;
use crate::diagnose::describe::{self, StepResult};
use crate::drivers::Driver;
use crate::drivers::action::{Action, ActionError, ActionErrorKind, ActionOutcome, BatchExtent, Task};
use crate::drivers::app_view::AppView;
use crate::drivers::proposal::{Alternative, Choice, Confirmed, Proposal, Summary, TypedName};
use crate::drivers::rollback::RollbackOptions;
use crate::engine::{Command, Operation, Pace, Stage, StepState};
use crate::model::app::AppName;
use crate::model::id::WatchScope;
use crate::model::lease::LIFETIME;
use crate::model::operation::{OperationRecord, Outcome, Verdict};
use crate::model::text;
use crate::plan::{AppPlan, Purpose};
use crate::safety::Confirmation;

const ALREADY_OVER: &str = "That operation ended while the dialog was open, so nothing was done.";

pub(super) type Proposed = Result<Proposal<DirectWork>, String>;

impl Driver for DirectDriver {
    type Work = DirectWork;

    fn app<'a>(&'a self, name: &AppName) -> Option<Box<dyn AppView + 'a>> {
        Some(Box::new(DirectApp::new(self, name)?))
    }

    fn store(&self, _: &AppName) -> &Store {
        &self.store
    }

    /// Its apps' own objects are always watched.
    fn focus_on(&mut self, _: BTreeSet<AppName>, scopes: BTreeSet<WatchScope>) {
        self.store.watch_for_now(&scopes);
    }

    fn propose(&mut self, app: &AppName, action: Action) -> Task<Proposal<DirectWork>> {
        let proposed = match action {
            Action::Step | Action::Run => self.propose_start(app, action == Action::Run),
            Action::Rollback(options) => return self.plan_rollback(app, options),
            Action::ChooseRevision(options) => return self.propose_choices(app, options),
            // A retry of the source would bring the bad revision back.
            Action::Retry
                if self.last_operation(app).is_some_and(|last| last.rollback.is_some() && !last.has_succeeded()) =>
            {
                return self.plan_rollback(app, RollbackOptions::default());
            }
            Action::Retry => return self.plan_and_propose(app, Goal::Retry),
            Action::Delete => return self.plan_and_propose(app, Goal::Delete),
            Action::Batch(batch) if batch.extent == BatchExtent::DeleteWithDependants => {
                return self.plan_teardown(app, batch);
            }
            Action::Batch(batch) => self.propose_batch(app, &batch),
            Action::Abort | Action::AbortOrSupersede => {
                return Task::Ready(self.propose_abort(app, action == Action::AbortOrSupersede));
            }
            Action::AbortAll => {
                Ok(Proposal::new(None, review::abort_all(&self.busy_apps()), DirectWork::AbortAll(self.busy_apps())))
            }
            Action::SkipWait => self.propose_skip(app).ok_or_else(|| "No step of yours is waiting.".into()),
            Action::Pause => Err("There is nothing to pause: each step already waits for you.".into()),
            _ => Err("That is for an app that Argo CD runs.".into()),
        };
        Task::Ready(proposed.map_err(|why| ActionErrorKind::Failed.saying(why)))
    }

    fn why_outdated(&self, work: &DirectWork) -> Option<&'static str> {
        match work {
            DirectWork::Abort(target) | DirectWork::Start { replaces: Some(target), .. }
                if !self.is_current(target) =>
            {
                Some("That operation has ended meanwhile. Cancel, and look again.")
            }
            DirectWork::Start { starts, supersedes, .. } if self.current_starts(starts, *supersedes).is_none() => {
                Some("The plan has changed since this opened. Cancel, and look again.")
            }
            _ => None,
        }
    }

    fn execute(&mut self, Confirmed { work, granted }: Confirmed<DirectWork>) -> Task<ActionOutcome> {
        match work {
            DirectWork::Abort(target) | DirectWork::Start { replaces: Some(target), .. }
                if !self.is_current(&target) =>
            {
                return Task::refused(ALREADY_OVER);
            }
            DirectWork::Start { starts, supersedes, .. } => {
                return Task::Ready(self.start_confirmed(&starts, supersedes, &granted));
            }
            DirectWork::Abort(target) if self.is_busy(&target.app) => self.stop(&[target.app], Outcome::Aborted),
            DirectWork::Abort(target) => return self.abort_in_other_process(target.app),
            DirectWork::Nothing => {}
            DirectWork::AbortAll(apps) => self.stop(&apps, Outcome::Aborted),
            DirectWork::SkipWait { plan, step, items } => {
                if self.engine.operation(&plan.app.name).is_some_and(|operation| Arc::ptr_eq(&operation.plan, &plan)) {
                    self.command(&plan.app.name, Command::StopWaiting { step, items });
                }
            }
        }
        Task::Ready(Ok(ActionOutcome::default()))
    }

    async fn turn(&mut self) {
        self.next_turn().await;
    }
}

impl DirectDriver {
    /// For a command, which has printed these plans: every step of each, and all consent ahead of the first.
    pub fn propose_run(plans: Vec<Arc<AppPlan>>, supersedes: bool) -> Proposal<DirectWork> {
        let verb = if plans.iter().any(|plan| plan.purpose == Purpose::Delete) { "Delete" } else { "Sync" };
        let title = format!("{verb} {}", text::some_of(plans.iter().map(|plan| &plan.app.name), 10));
        let confirmations = plans.iter().flat_map(|plan| plan.confirmations()).collect();
        let starts = plans.into_iter().map(|plan| Start { plan, extent: Extent::RunFrom(0) }).collect();
        let work = DirectWork::Start { starts, supersedes, replaces: None };
        Proposal { confirmations, ..Proposal::new(None, Summary { title, verb, ..Summary::default() }, work) }
    }

    fn propose_start(&mut self, app: &AppName, runs_on: bool) -> Proposed {
        self.renew(app);
        let start = self
            .next_start(app, runs_on)
            .map_err(|why| format!("Cannot {}: {why}.", if runs_on { "run" } else { "step" }))?;
        Ok(self.start_proposal(review::start(self, &start, false), start, None))
    }

    fn next_start(&self, app: &AppName, runs_on: bool) -> Result<Start, String> {
        let operation = self.engine.operation(app).ok_or("there is no plan yet")?;
        let plan = &operation.plan;
        if let Some(why) = self.refusal(plan) {
            return Err(why);
        }
        if plan.purpose == Purpose::Delete && !operation.is_under_way() {
            let dependants = self.dependants(std::slice::from_ref(app)).unwrap_or_default();
            if !dependants.is_empty() {
                return Err(format!(
                    "it is needed by {}; {}",
                    text::some_of(dependants, 2),
                    self.settings.keys.fill("press {graph} for the graph, where they can be deleted together")
                ));
            }
        }
        let running = operation.steps.iter().position(|step| step.state == StepState::Running);
        if let Some(step) = running.filter(|_| !runs_on && operation.held_step().is_none()) {
            return Err(format!("{} has not finished", plan.steps[step].title()));
        }
        // With nothing to write, running it still ends the operation that is on record.
        let is_unfinished =
            plan.purpose == Purpose::Delete || self.last_operation(app).is_some_and(|last| !last.has_succeeded());
        let extent = match operation.next_to_approve() {
            Some(step) if runs_on => Extent::RunFrom(step),
            Some(step) => Extent::Step(step),
            None if operation.is_under_way() => return Err("no step is left to run".into()),
            None if is_unfinished => Extent::RunFrom(0),
            None => return Err("the cluster already matches the source".into()),
        };
        Ok(Start { plan: plan.clone(), extent })
    }

    /// It asks only for what its first step needs. A later step that needs more waits for the operator.
    fn start_proposal(&self, summary: Summary, start: Start, replaces: Option<AbortTarget>) -> Proposal<DirectWork> {
        let (plan, supersedes) = (start.plan.clone(), replaces.is_some());
        let confirmations = match (start.extent, self.shown_operation(&plan, supersedes)) {
            (Extent::Step(step) | Extent::RunFrom(step), Some(operation)) => operation.confirmations(step),
            _ => Vec::new(),
        };
        let begins_deletion = plan.purpose == Purpose::Delete && (supersedes || !self.engine.is_busy(&plan.app.name));
        Proposal {
            typed_name: if begins_deletion {
                TypedName::First(plan.app.name.to_string())
            } else {
                TypedName::NotNeeded
            },
            confirmations,
            pruned: plan.pruned(),
            alternatives: Vec::from_iter(replaces.clone().filter(|_| !begins_deletion).map(|target| Choice {
                key: 'o',
                label: "Only abort",
                alternative: Alternative::Execute(DirectWork::Abort(target)),
            })),
            ..Proposal::new(
                Some(&plan.app.name),
                summary,
                DirectWork::Start { starts: vec![start], supersedes, replaces },
            )
        }
    }

    fn plan_and_propose(&mut self, app: &AppName, goal: Goal) -> Task<Proposal<DirectWork>> {
        let is_deleting =
            self.apps.get(app).and_then(|app_state| app_state.record.as_ref()).is_some_and(|record| record.deleting);
        let (last, goal) = (self.last_operation(app), if is_deleting { Goal::Delete } else { goal });
        match &goal {
            _ if self.is_busy(app) => Task::refused("An operation is under way. Abort it first."),
            Goal::Retry if last.is_none_or(OperationRecord::has_succeeded) => {
                Task::refused("Nothing has failed, so there is nothing to retry.")
            }
            Goal::Delete if last.is_none() => {
                Task::refused(format!("{app} is not in the cluster, so there is nothing to delete."))
            }
            _ => {
                self.set_goal(app, goal);
                self.propose_once_planned(app, Action::Run)
            }
        }
    }

    pub(super) fn propose_once_planned(&mut self, app: &AppName, action: Action) -> Task<Proposal<DirectWork>> {
        let (reply, proposal) = oneshot::channel();
        self.awaited_proposal = Some(AwaitedProposal { app: app.clone(), action, reply });
        Task::running("", async { proposal.await.unwrap_or_else(|_| Err(ActionError::withdrawn())) })
    }

    pub(super) fn answer_awaited_proposal(&mut self) {
        let is_ready = |awaited: &mut AwaitedProposal| {
            let is_awaited =
                |(app, app_state): &(&AppName, &AppState)| **app == awaited.app || app_state.goal == Goal::Delete;
            !self.apps.iter().filter(is_awaited).any(|(_, app_state)| app_state.is_planning())
        };
        let Some(AwaitedProposal { app, action, reply }) = self.awaited_proposal.take_if(is_ready) else { return };
        if matches!(action, Action::Rollback(_)) {
            reply.send(self.propose_rollback(&app)).ok();
        } else if !reply.is_closed()
            && let Task::Ready(proposal) = self.propose(&app, action)
        {
            reply.send(proposal).ok();
        }
    }

    pub(super) fn last_operation(&self, app: &AppName) -> Option<&OperationRecord> {
        self.apps.get(app)?.record.as_ref()?.latest()
    }

    /// The plan that could take the place of the sync under way, here or in another process.
    pub(super) fn successor(&self, app: &AppName) -> Option<&Arc<AppPlan>> {
        let (app_state, operation) = (self.apps.get(app)?, self.engine.operation(app)?);
        let plan = if operation.is_under_way() {
            app_state.next_plan()?
        } else {
            let (theirs, ours) = (self.operation_of_other_holder(app)?, &operation.plan.operation);
            (ours.revision != theirs.revision || ours.action != theirs.action).then_some(&operation.plan)?
        };
        self.refusal(plan).is_none().then_some(plan)
    }

    /// As its record tells it.
    pub(super) fn operation_of_other_holder(&self, app: &AppName) -> Option<&OperationRecord> {
        self.other_holder(app).and(self.apps.get(app)?.record.as_ref()?.operation.as_ref())
    }

    /// The operation that an abort would end now.
    pub(super) fn abort_target(&self, app: &AppName) -> Option<AbortTarget> {
        let id = match (self.engine.operation(app).filter(|_| self.is_busy(app)), self.other_holder(app)) {
            (Some(operation), _) => &operation.plan.operation.id,
            (None, Some(other)) => &other.holder.claim,
            (None, None) => {
                &self.apps.get(app)?.record.as_ref().filter(|record| record.has_unfinished_work())?.latest()?.id
            }
        };
        Some(AbortTarget { app: app.clone(), id: id.clone() })
    }

    fn is_current(&self, target: &AbortTarget) -> bool {
        self.abort_target(&target.app).as_ref() == Some(target)
    }

    fn propose_abort(&self, app: &AppName, may_supersede: bool) -> Result<Proposal<DirectWork>, ActionError> {
        let target = self
            .abort_target(app)
            .ok_or_else(|| ActionErrorKind::NothingToDo.saying(format!("{app} has no operation to abort")))?;
        Ok(match self.successor(app).filter(|_| may_supersede) {
            Some(plan) => {
                let start = Start { plan: plan.clone(), extent: Extent::RunFrom(0) };
                let restarted: Vec<Start> =
                    self.apps_waiting_for(app).into_iter().filter_map(|other| self.restart_of(other)).collect();
                let summary = review::abort(self, app, Some(&start), &restarted);
                let mut proposal = self.start_proposal(summary, start, Some(target));
                if let DirectWork::Start { starts, .. } = &mut proposal.work {
                    starts.extend(restarted);
                }
                proposal
            }
            None => Proposal::new(Some(app), review::abort(self, app, None, &[]), DirectWork::Abort(target)),
        })
    }

    fn propose_skip(&self, app: &AppName) -> Option<Proposal<DirectWork>> {
        let operation = self.engine.operation(app).filter(|operation| operation.stage == Stage::Active)?;
        let step = operation.current_step().filter(|&step| operation.steps[step].state == StepState::Running)?;
        let runs = operation.steps[step].items.iter().enumerate();
        let items: Vec<usize> = runs.filter(|(_, run)| run.is_waiting()).map(|(index, _)| index).collect();
        let summary = review::skip_wait(&self.settings.operator, &operation.plan, step, &items);
        (!items.is_empty()).then(|| {
            Proposal::new(Some(app), summary, DirectWork::SkipWait { plan: operation.plan.clone(), step, items })
        })
    }

    /// The app's operation, unless its plan does something else than the one that was shown.
    pub(super) fn shown_operation(&self, shown: &AppPlan, supersedes: bool) -> Option<&Operation> {
        let is_shown = |plan: &AppPlan| if supersedes { plan.is_within(shown) } else { plan.same_work(shown) };
        self.engine
            .operation(&shown.app.name)
            .filter(|operation| std::ptr::eq(&*operation.plan, shown) || is_shown(&operation.plan))
    }

    /// The same starts on the plans as they are now. None once one of those differs from what was shown.
    fn current_starts(&self, starts: &[Start], supersedes: bool) -> Option<Vec<Start>> {
        let mut current = Vec::new();
        for Start { plan: shown, extent } in starts {
            let next =
                || self.apps.get(&shown.app.name)?.next_plan().filter(|plan| supersedes && plan.is_within(shown));
            match self.shown_operation(shown, supersedes).map(|operation| &operation.plan).or_else(next) {
                Some(plan) => current.push(Start { plan: plan.clone(), extent: *extent }),
                None if *extent == Extent::Nothing => {}
                None => return None,
            }
        }
        Some(current)
    }

    fn start_confirmed(
        &mut self,
        starts: &[Start],
        supersedes: bool,
        granted: &[Confirmation],
    ) -> Result<ActionOutcome, ActionError> {
        let changed =
            || ActionErrorKind::Changed.saying("The plan changed while the dialog was open, so nothing was started.");
        let mut plans = Vec::new();
        for Start { plan, extent } in self.current_starts(starts, supersedes).ok_or_else(changed)? {
            let mut commands: Vec<Command> =
                granted.iter().map(|granted| Command::Grant(Box::new(granted.clone()))).collect();
            match extent {
                Extent::Step(step) => commands.extend([Command::Pause, Command::StartStep(step)]),
                Extent::RunFrom(_) => commands.push(Command::Run),
                Extent::Nothing => {}
            }
            plans.push(ApprovedPlan { reviewed: plan, commands });
        }
        self.start(plans, supersedes)
            .map_err(|why| ActionErrorKind::Failed.saying(format!("Nothing was started: {why}.")))?;
        Ok(ActionOutcome { has_started: true, ..ActionOutcome::default() })
    }

    fn abort_in_other_process(&self, app: AppName) -> Task<ActionOutcome> {
        let app_state = self.apps.get(&app);
        let shown = OperationStatus {
            holder: app_state.and_then(|app_state| Some(app_state.holder.clone()?.0)),
            record: app_state.and_then(|app_state| app_state.record.clone()),
        };
        let note = format!(
            "Aborting the operation on {app}. If the process that ran it has died, that takes {}.",
            text::span(LIFETIME)
        );
        let (api, settings) = (self.api.clone(), self.settings.clone());
        Task::must_finish(note, async move { abort::run(&api, &settings, &app, &shown).await })
    }

    /// Has each of these that runs on by itself wait for the operator after its current step. False if none does.
    pub fn pause(&mut self, apps: &[AppName]) -> bool {
        let mut has_paused = false;
        for app in apps {
            if self
                .engine
                .operation(app)
                .is_some_and(|operation| operation.is_under_way() && operation.pace == Pace::Run)
            {
                self.command(app, Command::Pause);
                has_paused = true;
            }
        }
        has_paused
    }

    /// Ends every operation of ours, and says how far each had come.
    pub fn stop_all(&mut self, outcome: Outcome) -> Vec<String> {
        let (apps, mut lines) = (self.busy_apps(), Vec::new());
        for operation in
            apps.iter().filter_map(|app| self.engine.operation(app)).filter(|operation| operation.is_under_way())
        {
            let (app, entry) = (&operation.plan.app.name, &operation.journal.entry);
            lines.push(format!(
                "{app}: the {} was {} {}",
                entry.noun(),
                outcome.words(),
                operation.describe_position()
            ));
            for (result, titles) in describe::step_results(entry) {
                let result = if result == StepResult::UnderWay { StepResult::Ended(Verdict::Stopped) } else { result };
                lines.push(format!("  {}", result.line(titles)));
            }
        }
        self.stop(&apps, outcome);
        lines
    }
}
