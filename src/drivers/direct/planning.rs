//! Keeps each app's plan in step with its source and with the cluster.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::abort::OperationStatus;
use super::app_state::{AppState, PlanningState, Replan};
use super::driver::{Applications, DirectDriver};
use super::dry_run::{self, Snapshot};
use super::plan_inputs::{self, Goal, InputRequest, PlanInputs, TrackedObjectScan};
use super::task_messages::Message;
use crate::cluster::ApiErrorKind;
use crate::cluster::store::Visibility;
use crate::model::lease::{self, Holder, unique_id};
use crate::model::operation::Outcome;
use crate::model::record::Record;
use crate::model::{AppName, Diagnostic, Moment, WatchScope, kinds};
use crate::plan::{AppPlan, Change, Purpose};
use crate::safety::state_objects::STATE_NAMESPACE_FIX;

/// How soon planning that could not reach the cluster is tried again.
const RETRY_TIME: Duration = Duration::from_secs(5);

impl DirectDriver {
    pub fn add_recorded(&mut self, app: AppName) {
        let now = self.now();
        self.add(app.clone(), AppState { replan: Some((Replan::Inputs, now)), ..AppState::default() });

        self.wake_at = Some(now);
    }

    /// For an app whose record and lease have just been read.
    pub fn add_found(&mut self, app: AppName, status: OperationStatus) {
        let now = self.now();
        self.add_recorded(app.clone());
        if let Some(app_state) = self.apps.get_mut(&app) {
            (app_state.record, app_state.holder) = (status.record, status.holder.map(|holder| (holder, now)));
        }
    }

    /// Also ends the watches that only this app needed.
    pub(super) fn remove_app(&mut self, app: &AppName) {
        self.apps.remove(app);
        self.engine.forget(app);
        let mut used = BTreeSet::from([self.records_scope(), self.leases_scope()]);
        for (name, app_state) in &self.apps {
            for inputs in app_state.inputs.iter().chain(&app_state.basis) {
                used.extend(inputs.scopes.keys().cloned().chain(inputs.supporting_scopes()));
            }
            used.extend(
                self.engine
                    .operation(name)
                    .iter()
                    .flat_map(|operation| operation.plan.items())
                    .map(|item| item.id.scope()),
            );
        }
        self.store.retain(&used);
    }

    pub fn lists_all_apps(&self) -> bool {
        self.lists_all_apps
    }

    /// Puts away every plan to delete an app that has not begun.
    pub fn drop_delete_plans(&mut self) {
        for app in self.apps_to_delete() {
            self.set_goal(&app, Goal::Sync);
        }
    }

    fn apps_to_delete(&self) -> Vec<AppName> {
        self.apps.iter().filter(|(_, app_state)| app_state.goal == Goal::Delete).map(|(app, _)| app.clone()).collect()
    }

    pub(super) fn add(&mut self, app: AppName, mut app_state: AppState) {
        if self.settings.follow {
            self.watch(&self.records_scope());
            self.watch(&self.leases_scope());
        }
        let stored = self.store.lookup(&Record::id(&app, &self.settings.state_namespace)).object();
        app_state.record = stored.and_then(|stored| Record::read(stored).ok());
        let lease = self.store.lookup(&lease::id(&app, &self.settings.state_namespace)).object();
        app_state.holder = lease.and_then(Holder::of).map(|holder| (holder, self.now()));
        self.apps.insert(app, app_state);
    }

    /// Plans the app for another purpose. Its old plan goes at once, so that nobody can start that by mistake.
    pub fn set_goal(&mut self, app: &AppName, goal: Goal) {
        let (now, is_busy, deletes) = (self.now(), self.is_busy(app), goal == Goal::Delete);
        if let Some(app_state) = self.apps.get_mut(app).filter(|_| !is_busy) {
            app_state.cancel_planning();
            (app_state.goal, app_state.failure, app_state.start_error, app_state.replan) =
                (goal, None, None, Some((Replan::Inputs, now)));
            self.engine.forget(app);
            self.wake_at = Some(now);
            if deletes {
                self.watch(&self.records_scope());
            }
        }
    }

    pub fn add_all_recorded(&mut self) {
        self.lists_all_apps = true;
        self.watch(&self.records_scope());
    }

    pub(super) fn records_scope(&self) -> WatchScope {
        WatchScope::new(kinds::CONFIG_MAP, &self.settings.state_namespace)
    }

    /// For a workspace of all apps: None while their list is loading, else whether it could be read.
    pub fn app_list(&self) -> Option<Result<(), Diagnostic>> {
        match self.store.visibility(&self.records_scope()) {
            _ if !self.lists_all_apps => Some(Ok(())),
            Visibility::Loading => None,
            Visibility::Live => Some(Ok(())),
            Visibility::Lost(why) => {
                let problem = Diagnostic::new(format!("cannot see the apps: {why}"));
                Some(Err(if why.cause == ApiErrorKind::Forbidden { problem.fix(STATE_NAMESPACE_FIX) } else { problem }))
            }
        }
    }

    pub fn is_planning(&self) -> bool {
        self.is_reading()
            || self.app_list().is_none()
            || self.apps.iter().any(|(app, app_state)| app_state.is_planning() && !self.engine.is_busy(app))
    }

    /// Reads the source and asks the cluster again, and puts a finished operation away.
    pub fn refresh(&mut self, app: &AppName) {
        let now = self.now();
        self.renew(app);
        self.store.wake_all();
        self.read_source_at(now);
        if let Some(app_state) = self.apps.get_mut(app) {
            app_state.schedule(Replan::Everything, now);
        }
        self.advance();
    }

    /// Swaps a finished operation for the plan that was made after it.
    pub fn renew(&mut self, app: &AppName) {
        if let Some(app_state) = self.apps.get_mut(app).filter(|_| !self.engine.is_busy(app))
            && let Some((plan, basis)) = app_state.next_plan.take()
        {
            app_state.basis = Some(basis);
            self.engine.install(plan);
        }
    }

    /// Starts whatever reading and planning is due. Gives the time at which more will be.
    pub(super) fn advance_planning(&mut self) -> Option<Moment> {
        let now = self.now();
        let mut due = Vec::from_iter(self.advance_reading());
        let is_due =
            |app_state: &&AppState| app_state.record.is_none() && app_state.replan.is_some_and(|(_, at)| at <= now);
        let tracked_scan = Arc::new(TrackedObjectScan::over(
            self.apps.values().filter(is_due).filter_map(|app_state| app_state.app.as_ref()),
        ));
        // No plan is offered before it is known whether Argo CD runs the app.
        let awaits_applications = matches!(self.applications, Applications::Loading);
        let index = Arc::new(OnceCell::new_with(self.applications.index().cloned()));
        let (to_delete, projects) = (self.apps_to_delete(), Arc::default());
        for (name, app_state) in &mut self.apps {
            let (mailbox, app) = (self.mailbox.clone(), name.clone());

            // During an operation, only a revision that could supersede it is planned.
            let running = self.engine.operation(name).filter(|operation| operation.is_under_way());
            if app_state.lacks_input() || running.is_some_and(|operation| !app_state.may_supersede(&operation.plan)) {
                continue;
            }

            let (api, settings) = (self.api.clone(), self.settings.clone());
            if app_state.planning == PlanningState::Idle {
                match app_state.replan.take_if(|(_, at)| *at <= now) {
                    None => due.extend(app_state.replan.map(|(_, at)| at)),
                    Some((Replan::Plan, _)) if app_state.failure.is_none() => {
                        app_state.planning = PlanningState::Loading
                    }
                    Some((replan, _)) => {
                        (app_state.planning, app_state.reuses_dry_runs) =
                            (PlanningState::GatheringInputs, replan != Replan::Everything);
                        let new_id = app_state
                            .new_operation_id
                            .get_or_insert_with(|| unique_id(&settings.operator, api.now()))
                            .clone();
                        let (number, request) = (
                            app_state.planning_number,
                            InputRequest {
                                name: app.clone(),
                                source: app_state.app.clone(),
                                siblings: self.siblings.clone(),
                                tracked_scan: tracked_scan.clone(),
                                index: index.clone(),
                                projects: Arc::clone(&projects),
                                goal: app_state.goal.clone(),
                                is_first: app_state.inputs.is_none() && app_state.failure.is_none() && !settings.follow,
                                going: if app_state.goal == Goal::Delete {
                                    to_delete.clone()
                                } else {
                                    vec![app.clone()]
                                },
                                new_id,
                            },
                        );
                        self.tasks.spawn(async move {
                            let inputs = plan_inputs::gather(&api, &settings, request).await;
                            mailbox.post(Message::PlanInputs(app, number, inputs.map(Box::new)));
                        });
                        continue;
                    }
                }
            }
            if let Some(inputs) = app_state.inputs.clone()
                && app_state.planning == PlanningState::Loading
                && !awaits_applications
                && inputs.scopes.keys().all(|scope| self.store.has_reported(scope))
            {
                app_state.planning = PlanningState::Planning;
                let (number, snapshot) = (app_state.planning_number, Snapshot::take(&inputs, &self.store));
                let earlier =
                    app_state.next_plan().cloned().or_else(|| Some(self.engine.operation(name)?.plan.clone()));
                let earlier = earlier.filter(|plan| app_state.reuses_dry_runs && plan.problems.is_empty());
                self.tasks.spawn(async move {
                    let plan = dry_run::plan(&api, &settings, &inputs, snapshot, earlier.as_deref()).await;
                    mailbox.post(Message::Planned(app, number, Box::new(plan)));
                });
            }
        }
        due.into_iter().min()
    }

    pub(super) fn inputs_gathered(&mut self, app: &AppName, number: u64, outcome: Result<Box<PlanInputs>, Diagnostic>) {
        let now = self.now();
        let Some(app_state) = self.apps.get_mut(app).filter(|app_state| app_state.planning_number == number) else {
            return;
        };
        match outcome {
            Ok(inputs) => {
                let last_ended = |inputs: &PlanInputs| {
                    inputs.record.as_ref().and_then(Record::latest).and_then(|last| last.finished_at)
                };
                let has_ended_one =
                    app_state.inputs.as_ref().is_some_and(|earlier| last_ended(earlier) != last_ended(&inputs));
                let must_list_again = std::mem::take(&mut app_state.must_list_again) || has_ended_one;
                let needs_more_secrets = inputs.targets.as_ref().is_some_and(|targets| {
                    self.api.need_secrets(app, targets.manifests.iter().map(|manifest| &manifest.id))
                });
                for (scope, version) in &inputs.scopes {
                    if must_list_again || (needs_more_secrets && scope.kind == kinds::SECRET) {
                        self.store.list_again(scope, version.clone());
                    }
                }
                app_state.record.clone_from(&inputs.record);
                for (scope, version) in &inputs.scopes {
                    self.store.watch(scope, version.clone());
                    self.store.wake(scope);
                }
                inputs.supporting_scopes().iter().for_each(|scope| self.store.watch(scope, None));
                (app_state.planning, app_state.failure, app_state.inputs) =
                    (PlanningState::Loading, None, Some(inputs.into()));
            }
            Err(failure) => {
                (app_state.planning, app_state.failure) =
                    (PlanningState::Idle, Some(failure).filter(|_| !app_state.is_delegated));
                if self.settings.follow {
                    app_state.schedule(Replan::Inputs, now + RETRY_TIME);
                }
            }
        }
    }

    pub(super) fn planned(&mut self, app: &AppName, number: u64, plan: AppPlan) {
        let Some(app_state) = self.apps.get_mut(app).filter(|app_state| app_state.planning_number == number) else {
            return;
        };
        (app_state.planning, app_state.reuses_dry_runs) = (PlanningState::Idle, true);
        let plan = Arc::new(plan);

        app_state.next_plan = app_state.inputs.clone().map(|basis| (plan.clone(), basis));
        if app_state.is_delegated || !self.keeps_result(&plan) {
            self.renew(app);
        }
        if plan.is_a_rollback() {
            self.note_secret_values();
        }
    }

    /// A result stays on the board until there is something new to do.
    fn keeps_result(&self, next: &AppPlan) -> bool {
        let app = &next.app.name;
        let Some(operation) = self
            .engine
            .operation(app)
            .filter(|_| self.pending_start_for(app).is_none() && self.other_holder(app).is_none())
        else {
            return false;
        };
        operation.ending().is_some_and(|ending| match ending.outcome {
            _ if operation.plan.purpose == Purpose::Delete => true,
            // The source is still at the bad revision, which is no news.
            _ if operation.plan.operation.rollback.as_ref().is_some_and(|it| it.from.revision == next.app.revision) => {
                true
            }
            _ if operation.plan.app.revision != next.app.revision => false,
            Outcome::Succeeded => {
                next.problems.is_empty()
                    && next.items().all(|item| !item.is_a_difference() || item.change() == Change::Recreate)
            }
            _ => true,
        })
    }
}
