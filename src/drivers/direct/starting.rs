//! From an approval to an operation: take every lease, make sure that the plans still hold, and only then start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::{join_all, try_join_all};

use super::app_state::Replan;
use super::driver::DirectDriver;
use super::executor::Executor;
use super::pending_start::{ApprovedPlan, PendingStart, StartStage};
use super::task_messages::{Locked, Mailbox, Message};
use crate::cluster::ClusterHandle;
use crate::cluster::store::Visibility;
use crate::drivers::action::{ActionError, ActionErrorKind};
use crate::drivers::argocd::list_applications;
use crate::drivers::settings::Settings;
use crate::engine::Command;
use crate::model::diagnostic::Diagnostic;
use crate::model::id::ObjectId;
use crate::model::lease::{Holder, StopRequest};
use crate::model::operation::Outcome;
use crate::model::record::Record;
use crate::model::{App, AppName, WatchScope, kinds};
use crate::plan::{AppPlan, Purpose};
use crate::safety::lease::{LeaseEvent, LeaseGuard, LeaseRequest, Leases, ShownHolder};
use crate::safety::state_objects;

impl DirectDriver {
    /// Lets these plans write. With `supersedes`, an operation that holds one of the apps is ended first.
    pub fn start(&mut self, plans: Vec<ApprovedPlan>, supersedes: bool) -> Result<(), String> {
        plans.iter().find_map(|approved| self.refusal(&approved.reviewed)).map_or(Ok(()), Err)?;
        let begins_a_delete = |approved: &&ApprovedPlan| {
            approved.reviewed.purpose == Purpose::Delete && !self.engine.is_busy(&approved.reviewed.app.name)
        };
        let to_delete: Vec<AppName> =
            plans.iter().filter(begins_a_delete).map(|approved| approved.reviewed.app.name.clone()).collect();
        let with = self.next_start_is_with.clone();
        let to_delete = with.clone().filter(|_| !to_delete.is_empty()).unwrap_or(to_delete);
        self.refusal_for_dependants(&to_delete).map_or(Ok(()), |problem| Err(problem.message))?;
        let mut waiting = BTreeMap::new();
        for approved in plans {
            let app = approved.reviewed.app.name.clone();
            let running = self.engine.operation(&app).filter(|operation| operation.is_under_way());
            // An app that waits for a superseded one begins again with the plan that it has.
            let restarts = supersedes && approved.reviewed.is_of_the_source();
            if !restarts
                && running.is_some_and(|operation| operation.plan.operation.id == approved.reviewed.operation.id)
            {
                approved.commands.into_iter().for_each(|command| self.tell_engine(&app, command));
                continue;
            }
            self.tell_engine(&app, Command::Stop { outcome: Outcome::Superseded, by: Some(self.operator()) });
            self.apps.entry(app.clone()).and_modify(|app_state| app_state.start_error = None);
            waiting.insert(app, approved);
        }
        if !waiting.is_empty() {
            self.starts_made += 1;
            let is_in_view = supersedes && matches!(self.store.visibility(&self.leases_scope()), Visibility::Live);
            let shown =
                waiting.keys().filter(|_| is_in_view).map(|app| (app.clone(), self.shown_holder(app))).collect();
            let start = PendingStart {
                shown,
                plans: waiting,
                supersedes,
                is_shared: with.is_some(),
                stage: StartStage::Queued,
                is_withdrawn: Arc::default(),
                contested_by: None,
            };
            self.pending_starts.insert(self.starts_made, start);
        }
        self.advance();
        Ok(())
    }

    fn shown_holder(&self, app: &AppName) -> ShownHolder {
        let lease = self.store.lookup(&crate::model::lease::id(app, &self.settings.state_namespace));
        lease.object().and_then(Holder::of).map_or(ShownHolder::Nobody, |holder| ShownHolder::Claim(holder.claim))
    }

    pub(super) fn pending_start_for(&self, app: &AppName) -> Option<(u64, &PendingStart)> {
        self.pending_starts
            .iter()
            .find(|(_, start)| start.plans.contains_key(app))
            .map(|(number, start)| (*number, start))
    }

    /// The holder whom a pending start of this app is waiting for.
    pub fn contested_by(&self, app: &AppName) -> Option<&Holder> {
        self.pending_start_for(app)
            .filter(|(_, start)| matches!(start.stage, StartStage::TakingLeases))?
            .1
            .contested_by
            .as_ref()
    }

    pub(super) fn leases_scope(&self) -> WatchScope {
        WatchScope::new(kinds::LEASE, &self.settings.state_namespace)
    }

    /// Whether this claim on the app's lease is one that we hold now.
    pub(super) fn holds_lease(&self, app: &AppName, claim: &str) -> bool {
        let is_held_by = |start: &PendingStart| matches!(&start.stage, StartStage::Checking(locked) if locked.get(app).is_some_and(|locked| locked.guard.claim() == claim));
        self.executors.values().any(|executor| executor.claim() == claim)
            || self.pending_starts.values().any(is_held_by)
    }

    pub(super) fn advance_starts(&mut self) {
        for number in self.pending_starts.keys().copied().collect::<Vec<_>>() {
            let Some(start) = self.pending_starts.get(&number) else { continue };
            let mut apps = start.plans.keys();
            match start.stage {
                StartStage::Queued if !apps.any(|app| self.engine.is_busy(app)) => self.take_leases(number),
                StartStage::Checking(_) if !start.is_shared && self.is_checked(start) => {
                    self.begin_operations(number, &[])
                }
                _ => {}
            }
        }
    }

    /// It has its leases, and each plan is as current as it will get.
    pub(super) fn is_checked(&self, start: &PendingStart) -> bool {
        matches!(start.stage, StartStage::Checking(_))
            && !start.plans.keys().any(|app| self.apps.get(app).is_some_and(|app_state| app_state.is_planning()))
    }

    fn take_leases(&mut self, number: u64) {
        self.watch(&self.leases_scope());
        let now = self.now();
        let silent_for = |app: &AppName| {
            self.apps.get(app)?.holder.clone().map(|(holder, seen_at)| (holder, now.saturating_sub(seen_at)))
        };
        let operator = self.settings.operator_on(&self.api);
        let Some(start) = self.pending_starts.get_mut(&number) else { return };
        let stop = start.supersedes.then_some(StopRequest { operator, supersede: true });
        let request = |(app, approved): (&AppName, &ApprovedPlan)| LeaseRequest {
            app: app.clone(),
            action: approved.reviewed.operation.action,
            stop: stop.clone(),
            shown: start.shown.get(app).cloned().unwrap_or(ShownHolder::Anyone),
            silent_for: silent_for(app),
        };
        let (requests, is_withdrawn): (Vec<LeaseRequest>, _) =
            (start.plans.iter().map(request).collect(), start.is_withdrawn.clone());
        let apps: Vec<Arc<App>> = start.plans.values().map(|approved| approved.reviewed.app.clone()).collect();
        let (api, settings, mailbox) = (self.api.clone(), self.settings.clone(), self.mailbox.clone());
        start.stage = StartStage::TakingLeases;
        let leases = self.leases.clone();
        self.tasks.spawn(async move {
            let locked = lock(&api, &settings, &leases, &apps, requests, &is_withdrawn, &mailbox).await;
            mailbox.post(Message::LeasesTaken(number, locked));
        });
    }

    pub(super) fn leases_taken(&mut self, number: u64, locked: Result<BTreeMap<AppName, Locked>, ActionError>) {
        let (now, locked) = match locked {
            Ok(locked) => (self.now(), locked),
            Err(error) => return self.give_up(number, &error),
        };
        for (app, Locked { guard, stored_record }) in &locked {
            let Some(app_state) = self.apps.get_mut(app) else { continue };
            // Every operation writes the record first, so an unchanged one means that none has run since the plan.
            let record = stored_record.as_ref().map(Record::read).transpose();
            let is_current = !guard.was_contested
                && app_state.basis.as_ref().is_some_and(|basis| record.as_ref() == Ok(&basis.record));
            app_state.cancel_planning();
            (app_state.replan, app_state.must_list_again) =
                ((!is_current).then_some((Replan::Inputs, now)), !is_current);
        }
        let Some(start) = self.pending_starts.get_mut(&number) else { return };
        start.stage = StartStage::Checking(locked);
        if start.is_withdrawn.load(SeqCst) {
            self.give_up(number, &ActionError::withdrawn());
        }
    }

    /// The requested commands for the plan as it now is, unless that plan does what nobody has reviewed.
    pub(super) fn carried_over(&self, app: &AppName, approved: &ApprovedPlan) -> Result<Vec<Command>, ActionError> {
        let app_state = self.apps.get(app).ok_or_else(plan_changed)?;
        app_state.failure.clone().map_or(Ok(()), |failure| Err(ActionError::failed(failure)))?;
        let plan =
            &self.engine.operation(app).filter(|operation| !operation.has_ended()).ok_or_else(plan_changed)?.plan;
        if !plan.problems.is_empty() || !plan.is_within(&approved.reviewed) || app_state.has_outdated(plan) {
            return Err(plan_changed());
        }
        let same_step = |index: usize| {
            plan.steps
                .iter()
                .position(|step| Some(step.name()) == approved.reviewed.steps.get(index).map(|shown| shown.name()))
        };
        let carry = |command: &Command| match command {
            Command::StartStep(index) => same_step(*index).map(Command::StartStep).ok_or_else(plan_changed),
            other => Ok(other.clone()),
        };
        approved.commands.iter().map(carry).collect()
    }

    pub(super) fn begin_operations(&mut self, number: u64, peers: &[Arc<AppPlan>]) {
        let Some(start) = self.pending_starts.get(&number) else { return };
        let commands: Vec<Vec<Command>> =
            match start.plans.iter().map(|(app, approved)| self.carried_over(app, approved)).collect() {
                Ok(commands) => commands,
                Err(error) => return self.give_up(number, &error),
            };
        let Some(PendingStart { stage: StartStage::Checking(locked), plans, .. }) = self.pending_starts.remove(&number)
        else {
            return;
        };
        let apps: Vec<AppName> = locked.keys().cloned().collect();
        for (app, guard) in locked {
            let Some((operation, app_state)) = self.engine.operation(&app).zip(self.apps.get_mut(&app)) else {
                continue;
            };
            let Some(basis) = app_state.basis.clone() else { continue };
            app_state.new_operation_id = None;
            for manifest in operation.plan.items().filter_map(|item| item.manifest()) {
                self.store.watch(&manifest.id.scope(), Some(manifest.version().to_owned()));
            }
            let mut executor = Executor::new(
                operation.key(),
                guard,
                self.mailbox.clone(),
                self.settings.clone(),
                operation.plan.clone(),
                basis,
            );
            plans.get(&app).into_iter().for_each(|approved| executor.allow_stuck_pods(approved));
            self.executors.insert(operation.key(), executor);
        }
        self.with_engine(|engine, view| {
            engine.start(&apps, peers, view);
            apps.iter().zip(commands).for_each(|(app, commands)| {
                commands.into_iter().for_each(|command| engine.command(app, command, view))
            });
        });
        self.look_outside();
    }

    pub(super) fn withdraw(&mut self, app: &AppName, error: ActionError) {
        match self.pending_start_for(app) {
            // A write to the lease may be on its way, so the claim is left to end by itself.
            Some((_, start @ PendingStart { stage: StartStage::TakingLeases, .. })) => {
                start.is_withdrawn.store(true, SeqCst)
            }
            Some((number, PendingStart { stage: StartStage::Queued | StartStage::Checking(_), .. })) => {
                self.give_up(number, &error)
            }
            _ => {}
        }
    }

    fn give_up(&mut self, number: u64, error: &ActionError) {
        let now = self.now();
        let Some(start) = self.pending_starts.get_mut(&number) else { return };
        let locked = match std::mem::replace(&mut start.stage, StartStage::Withdrawing) {
            StartStage::Checking(locked) => locked,
            _ => BTreeMap::new(),
        };
        for (_, app_state) in self.apps.iter_mut().filter(|(app, _)| start.plans.contains_key(app)) {
            app_state.start_error = Some(error.clone());
            if self.settings.follow {
                app_state.schedule(Replan::Inputs, now);
            }
        }
        let is_unrecorded = |app: &AppName| self.apps.get(app).is_none_or(|app_state| app_state.record.is_none());
        let locked: Vec<(bool, LeaseGuard)> =
            locked.into_iter().map(|(app, locked)| (is_unrecorded(&app), locked.guard)).collect();
        if locked.is_empty() {
            // Left for a moment, the pending start would be what an abort aims at, though it shows as refused.
            self.pending_starts.remove(&number);
        }
        let mailbox = self.mailbox.clone();
        self.tasks.spawn(async move {
            join_all(locked.iter().map(|(for_good, guard)| guard.release(*for_good))).await;
            mailbox.post(Message::Withdrawn(number));
        });
    }

    pub(super) fn lease_event(&mut self, app: &AppName, event: LeaseEvent) {
        match event {
            LeaseEvent::Contested(holder) => {
                let start = self.pending_starts.values_mut().find(|start| start.plans.contains_key(app));
                start.into_iter().for_each(|start| start.contested_by = Some(holder.clone()));
            }
            LeaseEvent::Stop { claim, request } if self.holds_lease(app, &claim) => {
                self.withdraw(app, ActionError::withdrawn());
                let outcome = if request.supersede { Outcome::Superseded } else { Outcome::Aborted };
                self.tell_engine(app, Command::Stop { outcome, by: Some(request.operator) });
            }
            LeaseEvent::Lost { claim, why } if self.holds_lease(app, &claim) => {
                self.withdraw(app, ActionError::withdrawn());
                self.tell_engine(app, Command::Lose(why));
            }
            LeaseEvent::Stop { .. } | LeaseEvent::Lost { .. } => {}
        }
    }
}

fn plan_changed() -> ActionError {
    let problem = Diagnostic::new("the plan changed before the lease was ours, so nothing was written");
    ActionErrorKind::Changed.with(problem.fix("review it again"))
}

/// Takes every lease, and then reads each record as it is now that nobody else may write it.
async fn lock(
    api: &ClusterHandle,
    settings: &Settings,
    leases: &Leases,
    apps: &[Arc<App>],
    mut requests: Vec<LeaseRequest>,
    is_withdrawn: &AtomicBool,
    mailbox: &Mailbox,
) -> Result<BTreeMap<AppName, Locked>, ActionError> {
    // A review can stay open for long, and Argo CD takes no lease.
    let (index, ()) = futures::join!(list_applications(api, settings), api.learn_user());
    for stop in requests.iter_mut().filter_map(|request| request.stop.as_mut()) {
        stop.operator = settings.operator_on(api);
    }
    if let Some(conflict) = apps.iter().find_map(|app| index.direct_sync_conflict(&app.name, &app.namespace)) {
        return Err(ActionErrorKind::Busy.with(conflict));
    }
    let listener = |app: &AppName| {
        let (mailbox, app) = (mailbox.clone(), app.clone());
        move |event| mailbox.post(Message::Lease(app.clone(), event))
    };
    let guards = leases
        .take_all(&requests, is_withdrawn, listener)
        .await
        .map_err(|error| ActionError::of_lease(error, api.now()))?;
    let ids: Vec<ObjectId> =
        requests.iter().map(|request| Record::id(&request.app, &settings.state_namespace)).collect();
    let stored = match try_join_all(ids.iter().map(|id| state_objects::fetch(api, id)).collect::<Vec<_>>()).await {
        Ok(stored) => stored,
        Err(problem) => {
            join_all(guards.iter().map(|guard| guard.release(false))).await;
            return Err(ActionError::failed(problem));
        }
    };
    let locked = guards.into_iter().zip(stored).map(|(guard, stored_record)| Locked { guard, stored_record });
    Ok(requests.iter().map(|request| request.app.clone()).zip(locked).collect())
}
