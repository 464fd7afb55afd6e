//! From a release to an operation: take every lease, make sure that the plans still hold, and only then start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::join_all;

use super::Session;
use crate::cluster::ClusterHandle;
use crate::cluster::store::Visibility;
use crate::engine::Command;
use crate::model::lease::{Holder, StopRequest};
use crate::model::operation::Outcome;
use crate::model::record::Record;
use crate::model::{App, AppName, WatchScope, kinds};
use crate::plan::{AppPlan, Purpose};
use crate::runner::app_state::Redo;
use crate::runner::effects::Executor;
use crate::runner::lease::{self, LeaseEvent, LeaseGuard, LeaseRequest, Shown, StartError};
use crate::runner::mailbox::{Mailbox, Message};
use crate::runner::{Settings, argocd, records};

/// A plan as it was shown, and what was agreed to.
pub struct ApprovedPlan {
    pub reviewed: Arc<AppPlan>,
    pub commands: Vec<Command>,
}

/// The apps of one release. They all start, or none does.
pub(super) struct PendingStart {
    plans: BTreeMap<AppName, ApprovedPlan>,
    supersedes: bool,
    /// Who held each app when superseding was agreed to, if the leases were in view then.
    shown: BTreeMap<AppName, Shown>,
    stage: Stage,
    is_withdrawn: Arc<AtomicBool>,
    contested_by: Option<Holder>,
}

enum Stage {
    /// Our own earlier operation has yet to end.
    Queued,
    Claiming,
    Checking(BTreeMap<AppName, LeaseGuard>),
    Withdrawing,
}

type Claimed = Vec<(AppName, LeaseGuard, Option<Record>)>;

impl Session {
    /// Lets these plans write. With `supersedes`, an operation that holds one of the apps is ended first.
    pub fn release(&mut self, plans: Vec<ApprovedPlan>, supersedes: bool) -> Result<(), String> {
        plans.iter().find_map(|approved| self.refusal(&approved.reviewed)).map_or(Ok(()), Err)?;
        let begins_a_delete = |approved: &&ApprovedPlan| {
            approved.reviewed.purpose == Purpose::Delete && !self.engine.is_busy(&approved.reviewed.app.name)
        };
        let to_delete: Vec<AppName> =
            plans.iter().filter(begins_a_delete).map(|approved| approved.reviewed.app.name.clone()).collect();
        self.stranding(&to_delete).map_or(Ok(()), |problem| Err(problem.message))?;
        let mut waiting = BTreeMap::new();
        for approved in plans {
            let app = approved.reviewed.app.name.clone();
            let running = self.engine.operation(&app).filter(|operation| operation.is_under_way());
            if running.is_some_and(|operation| operation.plan.operation.id == approved.reviewed.operation.id) {
                approved.commands.into_iter().for_each(|command| self.tell_engine(&app, command));
                continue;
            }
            self.tell_engine(
                &app,
                Command::Stop { outcome: Outcome::Superseded, by: Some(self.settings.operator.clone()) },
            );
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
                stage: Stage::Queued,
                is_withdrawn: Arc::default(),
                contested_by: None,
            };
            self.pending_starts.insert(self.starts_made, start);
        }
        self.advance();
        Ok(())
    }

    fn shown_holder(&self, app: &AppName) -> Shown {
        let lease = self.store.lookup(&crate::model::lease::id(app, &self.settings.state_namespace));
        lease.object().and_then(Holder::of).map_or(Shown::Nobody, |holder| Shown::Claim(holder.claim))
    }

    pub(super) fn pending_start_for(&self, app: &AppName) -> Option<(u64, &PendingStart)> {
        self.pending_starts
            .iter()
            .find(|(_, start)| start.plans.contains_key(app))
            .map(|(number, start)| (*number, start))
    }

    /// The holder whom a release of this app is waiting for.
    pub fn contested_by(&self, app: &AppName) -> Option<&Holder> {
        self.pending_start_for(app).filter(|(_, start)| matches!(start.stage, Stage::Claiming))?.1.contested_by.as_ref()
    }

    pub(super) fn leases_scope(&self) -> WatchScope {
        WatchScope::new(kinds::LEASE, &self.settings.state_namespace)
    }

    /// Whether this claim on the app's lease is one that we hold now.
    pub(super) fn holds_lease(&self, app: &AppName, claim: &str) -> bool {
        let is_held_by = |start: &PendingStart| matches!(&start.stage, Stage::Checking(guards) if guards.get(app).is_some_and(|guard| guard.claim() == claim));
        self.executors.values().any(|executor| executor.claim() == claim)
            || self.pending_starts.values().any(is_held_by)
    }

    pub(super) fn advance_starts(&mut self) {
        for number in self.pending_starts.keys().copied().collect::<Vec<_>>() {
            let Some(start) = self.pending_starts.get(&number) else { continue };
            let mut apps = start.plans.keys();
            match start.stage {
                Stage::Queued if !apps.any(|app| self.engine.is_busy(app)) => self.claim(number),
                Stage::Checking(_)
                    if !apps.any(|app| self.apps.get(app).is_some_and(|app_state| app_state.is_planning())) =>
                {
                    self.start(number)
                }
                _ => {}
            }
        }
    }

    fn claim(&mut self, number: u64) {
        self.watch(&self.leases_scope());
        let now = self.now();
        let silent_for = |app: &AppName| {
            self.apps.get(app)?.holder.clone().map(|(holder, seen_at)| (holder, now.saturating_sub(seen_at)))
        };
        let Some(start) = self.pending_starts.get_mut(&number) else { return };
        let stop = start.supersedes.then(|| StopRequest { by: self.settings.operator.clone(), supersede: true });
        let request = |(app, approved): (&AppName, &ApprovedPlan)| LeaseRequest {
            app: app.clone(),
            action: approved.reviewed.operation.action,
            stop: stop.clone(),
            shown: start.shown.get(app).cloned().unwrap_or(Shown::Anyone),
            silent_for: silent_for(app),
        };
        let (wants, is_withdrawn): (Vec<LeaseRequest>, _) =
            (start.plans.iter().map(request).collect(), start.is_withdrawn.clone());
        let apps: Vec<Arc<App>> = start.plans.values().map(|approved| approved.reviewed.app.clone()).collect();
        let (api, settings, mailbox) = (self.api.clone(), self.settings.clone(), self.mailbox.clone());
        start.stage = Stage::Claiming;
        self.tasks.spawn(async move {
            // A review can stay open for long, and Argo CD takes no lease.
            let index = argocd::list_applications(&api, &settings).await;
            let claimed = match apps.iter().find_map(|app| index.direct_sync_conflict(&app.name, &app.namespace)) {
                Some(objection) => Err(StartError::Contended(objection)),
                None => take_all(&api, &settings, &wants, &is_withdrawn, &mailbox).await,
            };
            mailbox.post(Message::Claimed(number, claimed));
        });
    }

    pub(super) fn claimed(&mut self, number: u64, claimed: Result<Claimed, StartError>) {
        let (now, mut guards) = (self.now(), BTreeMap::new());
        let claimed = match claimed {
            Ok(claimed) => claimed,
            Err(start_error) => return self.give_up(number, &start_error),
        };
        for (app, guard, record) in claimed {
            if let Some(app_state) = self.apps.get_mut(&app) {
                // Every operation writes the record first, so an unchanged one means that none has run since the plan.
                let is_current =
                    !guard.was_contested && app_state.basis.as_ref().is_some_and(|basis| basis.record == record);
                app_state.cancel_planning();
                (app_state.redo, app_state.must_list_again) =
                    ((!is_current).then_some((Redo::Locate, now)), !is_current);
            }
            guards.insert(app, guard);
        }
        let Some(start) = self.pending_starts.get_mut(&number) else { return };
        start.stage = Stage::Checking(guards);
        if start.is_withdrawn.load(SeqCst) {
            self.give_up(number, &StartError::Withdrawn);
        }
    }

    /// The wish's commands for the plan as it now is, unless that plan does what nobody has reviewed.
    fn carried_over(&self, app: &AppName, approved: &ApprovedPlan) -> Result<Vec<Command>, StartError> {
        let app_state = self.apps.get(app).ok_or(StartError::PlanChanged)?;
        app_state.failure.clone().map_or(Ok(()), |failure| Err(StartError::Trouble(failure)))?;
        let plan =
            &self.engine.operation(app).filter(|operation| !operation.has_ended()).ok_or(StartError::PlanChanged)?.plan;
        if !plan.problems.is_empty() || !plan.is_within(&approved.reviewed) || app_state.has_outdated(plan) {
            return Err(StartError::PlanChanged);
        }
        let same_step = |index: usize| {
            plan.steps
                .iter()
                .position(|step| Some(step.title()) == approved.reviewed.steps.get(index).map(|shown| shown.title()))
        };
        let carry = |command: &Command| match command {
            Command::StartStep(index) => same_step(*index).map(Command::StartStep).ok_or(StartError::PlanChanged),
            other => Ok(other.clone()),
        };
        approved.commands.iter().map(carry).collect()
    }

    fn start(&mut self, number: u64) {
        let Some(start) = self.pending_starts.get(&number) else { return };
        let commands: Vec<Vec<Command>> =
            match start.plans.iter().map(|(app, approved)| self.carried_over(app, approved)).collect() {
                Ok(commands) => commands,
                Err(start_error) => return self.give_up(number, &start_error),
            };
        let Some(PendingStart { stage: Stage::Checking(guards), .. }) = self.pending_starts.remove(&number) else {
            return;
        };
        let apps: Vec<AppName> = guards.keys().cloned().collect();
        for (app, guard) in guards {
            let Some((operation, app_state)) = self.engine.operation(&app).zip(self.apps.get_mut(&app)) else {
                continue;
            };
            let Some(basis) = app_state.basis.clone() else { continue };
            app_state.new_operation_id = None;
            for manifest in operation.plan.items().filter_map(|item| item.manifest()) {
                self.watches.ensure(&manifest.id.scope(), Some(manifest.version().to_owned()));
            }
            let executor = Executor::new(
                operation.key(),
                guard,
                self.mailbox.clone(),
                self.settings.clone(),
                operation.plan.clone(),
                basis,
            );
            self.executors.insert(operation.key(), executor);
        }
        self.with_engine(|engine, view| {
            engine.start(&apps, view);
            apps.iter().zip(commands).for_each(|(app, commands)| {
                commands.into_iter().for_each(|command| engine.command(app, command, view))
            });
        });
        self.look_outside();
    }

    pub(super) fn withdraw(&mut self, app: &AppName, start_error: StartError) {
        match self.pending_start_for(app) {
            // A write to the lease may be on its way, so the claim is left to end by itself.
            Some((_, start @ PendingStart { stage: Stage::Claiming, .. })) => start.is_withdrawn.store(true, SeqCst),
            Some((number, PendingStart { stage: Stage::Queued | Stage::Checking(_), .. })) => {
                self.give_up(number, &start_error)
            }
            _ => {}
        }
    }

    fn give_up(&mut self, number: u64, start_error: &StartError) {
        let now = self.now();
        let Some(start) = self.pending_starts.get_mut(&number) else { return };
        let guards = match std::mem::replace(&mut start.stage, Stage::Withdrawing) {
            Stage::Checking(guards) => guards,
            _ => BTreeMap::new(),
        };
        for (_, app_state) in self.apps.iter_mut().filter(|(app, _)| start.plans.contains_key(app)) {
            app_state.start_error = Some(start_error.clone());
            if self.settings.follow {
                app_state.schedule(Redo::Locate, now);
            }
        }
        let is_unrecorded = |app: &AppName| self.apps.get(app).is_none_or(|app_state| app_state.record.is_none());
        let guards: Vec<(bool, LeaseGuard)> =
            guards.into_iter().map(|(app, guard)| (is_unrecorded(&app), guard)).collect();
        if guards.is_empty() {
            // Left for a moment, the bid would be what an abort aims at, though it shows as refused.
            self.pending_starts.remove(&number);
        }
        let mailbox = self.mailbox.clone();
        self.tasks.spawn(async move {
            join_all(guards.iter().map(|(for_good, guard)| guard.release(*for_good))).await;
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
                self.withdraw(app, StartError::Withdrawn);
                let outcome = if request.supersede { Outcome::Superseded } else { Outcome::Aborted };
                self.tell_engine(app, Command::Stop { outcome, by: Some(request.by) });
            }
            LeaseEvent::Lost { claim, why } if self.holds_lease(app, &claim) => {
                self.withdraw(app, StartError::Withdrawn);
                self.tell_engine(app, Command::Lose(why));
            }
            LeaseEvent::Stop { .. } | LeaseEvent::Lost { .. } => {}
        }
    }
}

/// In name order, so that two runs over the same apps cannot each hold what the other waits for.
async fn take_all(
    api: &ClusterHandle,
    settings: &Settings,
    wants: &[LeaseRequest],
    is_withdrawn: &AtomicBool,
    mailbox: &Mailbox,
) -> Result<Claimed, StartError> {
    let mut claimed = Claimed::new();
    let attempt = async {
        for request in wants {
            let (mailbox, app) = (mailbox.clone(), request.app.clone());
            let guard = lease::take(api, settings, request, is_withdrawn, move |event| {
                mailbox.post(Message::Lease(app.clone(), event))
            })
            .await?;
            let record = records::read(api, &settings.state_namespace, &request.app).await;
            claimed.push((request.app.clone(), guard, record.clone().unwrap_or_default()));
            record.map_err(StartError::Trouble)?;
        }
        Ok(())
    };
    if let Err(start_error) = attempt.await {
        join_all(claimed.iter().map(|(_, guard, record)| guard.release(record.is_none()))).await;
        return Err(start_error);
    }
    Ok(claimed)
}
