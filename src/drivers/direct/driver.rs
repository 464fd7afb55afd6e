//! The direct driver's state, and the loop that feeds the engine.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::future::ready;
use std::sync::Arc;

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::app_state::{AppState, QUIET_TIME, Replan};
use super::app_updates::OtherContexts;
use super::causes::Causes;
use super::confirmed_work::AwaitedProposal;
use super::executor::Executor;
use super::peers::{PeerRecords, Peers};
use super::pending_start::PendingStart;
use super::plan_inputs::Goal;
use super::source_reader::SourceReader;
use super::task_messages::{Mailbox, Message};
use crate::cluster::store::Update;
use crate::cluster::{ClusterHandle, Delivery, LiveStore, Store, WatchEvent};
use crate::diagnose::describe;
use crate::drivers::action::ActionError;
use crate::drivers::argocd::ApplicationIndex;
use crate::drivers::settings::Settings;
use crate::engine::{Blocker, Command, Effect, Engine, Event, Notice, Operation, OperationKey, Stage, StepState, View};
use crate::model::app::AppName;
use crate::model::id::WatchScope;
use crate::model::masking::SecretValues;
use crate::model::operation::Outcome;
use crate::model::operator::Operator;
use crate::model::{Moment, Object, kinds};
use crate::plan::siblings::SiblingApps;
use crate::plan::{AppPlan, Purpose};
use crate::safety::lease::Leases;

/// Messages taken in one turn, so that a flood of them cannot starve the keyboard.
const BATCH: usize = 2000;
const ACTIVITY_KEPT: usize = 500;

pub struct DirectDriver {
    pub(super) api: ClusterHandle,
    pub(super) settings: Arc<Settings>,
    pub(super) store: LiveStore,
    pub(super) engine: Engine,
    pub(super) apps: BTreeMap<AppName, AppState>,
    /// Every app with a record is listed.
    pub(super) lists_all_apps: bool,
    pub(super) applications: Applications,
    pub(super) source: Option<SourceReader>,
    pub(super) siblings: Arc<SiblingApps>,
    pub(super) leases: Leases,
    pub(super) pending_starts: BTreeMap<u64, PendingStart>,
    pub(super) starts_made: u64,
    pub(super) peers: Peers,
    pub(super) peer_records: PeerRecords,
    pub(super) next_start_is_with: Option<Vec<AppName>>,
    /// What the last read of the source has for the other contexts, until they have taken it.
    pub(super) for_other_contexts: Option<OtherContexts>,
    pub(super) executors: HashMap<OperationKey, Executor>,
    pub(super) causes: Causes,
    /// Of every Secret that has been in the source.
    pub(super) secrets: Arc<SecretValues>,
    /// A proposal that can be made once its plans are ready.
    pub(super) awaited_proposal: Option<AwaitedProposal>,
    /// Only the latest, unless a command prints them all.
    pub(super) events: VecDeque<Event>,
    pub(super) tasks: JoinSet<()>,
    pub(super) mailbox: Mailbox,
    pub(super) wake_at: Option<Moment>,
    inbox: mpsc::UnboundedReceiver<Message>,
    began: Instant,
}

/// Argo CD's Applications, which may manage the same apps or their dependencies.
#[derive(Clone, Default)]
pub enum Applications {
    /// They are listed whenever a plan needs them.
    #[default]
    NotWatched,
    Loading,
    Watched(Arc<ApplicationIndex>),
}

impl Applications {
    pub fn index(&self) -> Option<&Arc<ApplicationIndex>> {
        if let Self::Watched(index) = self { Some(index) } else { None }
    }
}

impl DirectDriver {
    pub fn new(api: ClusterHandle, settings: Arc<Settings>) -> Self {
        let (mailbox, inbox) = Mailbox::new();
        Self {
            store: LiveStore::new(api.clone()),
            engine: Engine::new(settings.timeout),
            apps: BTreeMap::new(),
            lists_all_apps: false,
            applications: Applications::default(),
            source: None,
            siblings: Arc::default(),
            leases: settings.leases(&api),
            pending_starts: BTreeMap::new(),
            starts_made: 0,
            peers: Peers::default(),
            peer_records: Ok(BTreeMap::new()),
            next_start_is_with: None,
            for_other_contexts: None,
            executors: HashMap::new(),
            causes: Causes::default(),
            secrets: Arc::default(),
            awaited_proposal: None,
            events: VecDeque::new(),
            tasks: JoinSet::new(),
            wake_at: None,
            began: Instant::now(),
            api,
            settings,
            mailbox,
            inbox,
        }
    }

    pub fn set_settings(&mut self, settings: Arc<Settings>) {
        (self.leases, self.settings) = (settings.leases(&self.api), settings);
    }

    /// The name of its context.
    pub fn cluster(&self) -> &str {
        &self.settings.cluster.0
    }

    pub fn is_read_only(&self) -> bool {
        self.settings.read_only
    }

    pub fn apps(&self) -> &BTreeMap<AppName, AppState> {
        &self.apps
    }

    /// The app's plan, and how far it has been run.
    pub fn operation(&self, app: &AppName) -> Option<&Operation> {
        self.engine.operation(app)
    }

    pub fn prunes(&self) -> bool {
        self.settings.prune
    }

    pub fn objects(&self) -> &Store {
        &self.store
    }

    /// The apps with an operation of ours under way, or about to be.
    pub fn busy_apps(&self) -> Vec<AppName> {
        self.apps.keys().filter(|app| self.is_busy(app)).cloned().collect()
    }

    /// The objects of the hooks that are running now.
    pub fn running_hooks(&self) -> impl Iterator<Item = &Object> {
        let operations =
            self.apps.keys().filter_map(|app| self.engine.operation(app)).filter(|operation| operation.is_under_way());
        let steps = operations.flat_map(|operation| operation.plan.steps.iter().zip(&operation.steps));
        let running = steps.filter(|(_, run)| run.state == StepState::Running).flat_map(|(step, _)| &step.items);
        running.filter(|item| item.is_hook()).filter_map(|item| self.store.lookup(&item.id).object())
    }

    /// What keeps the app from its next step, when that is in another app.
    pub fn awaited(&self, app: &AppName) -> Option<Blocker> {
        self.engine.awaited(app)
    }

    pub(super) fn watch(&mut self, scope: &WatchScope) {
        self.store.watch(scope, None);
    }

    pub(super) fn operator(&self) -> Operator {
        self.settings.operator_on(&self.api)
    }

    pub fn now(&self) -> Moment {
        self.began.elapsed()
    }

    /// By the cluster back end's clock, which on the simulator is not the wall's.
    pub fn time(&self) -> Timestamp {
        self.api.now()
    }

    pub fn timestamp(&self, at: Moment) -> Timestamp {
        let now = self.api.now();
        now.saturating_sub(self.now().saturating_sub(at)).unwrap_or(now)
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events).into()
    }

    /// An operation of ours is under way, or about to be.
    pub fn is_busy(&self, app: &AppName) -> bool {
        self.engine.is_busy(app) || self.pending_start_for(app).is_some()
    }

    pub fn previous_operation_note(&self, plan: &AppPlan) -> Option<String> {
        describe::previous_operation_note(plan, self.apps.get(&plan.app.name)?.record.as_ref()?.latest(), self.time())
    }

    /// Why steps of this plan cannot be started now, if so.
    pub fn refusal(&self, plan: &AppPlan) -> Option<String> {
        let Some(app_state) = self.apps.get(&plan.app.name) else { return Some("the app is gone".into()) };
        let stage = self
            .engine
            .operation(&plan.app.name)
            .filter(|operation| operation.plan.operation.id == plan.operation.id)
            .map(|operation| &operation.stage);
        let reason = if self.settings.read_only && self.api.hub().is_some() && !self.settings.is_read_only_everywhere {
            "its cluster is in the config's readOnlyContexts"
        } else if self.settings.read_only {
            "wavedeck is read-only"
        } else if self.api.silent_for().is_some() {
            "the API server does not answer, so this plan may be out of date"
        } else if self.api.needs_login() {
            "a login is needed"
        } else if app_state.is_delegated {
            "Argo CD runs this app"
        } else if plan.purpose == Purpose::Observe {
            "this app is open without its source; start wavedeck with its PATH to sync it"
        } else if !app_state.source_errors.is_empty() && plan.is_of_the_source() {
            "the source has errors"
        } else if app_state.has_outdated(plan) {
            "the source has changed since this plan was made"
        } else if !plan.problems.is_empty() || app_state.failure.is_some() {
            "the plan has problems that must be fixed first"
        } else if self.pending_start_for(&plan.app.name).is_some() {
            "the app's lease is still being taken"
        } else if matches!(stage, Some(Stage::Stopping { .. } | Stage::Closing(_) | Stage::Ended(_))) {
            "this operation is over, and the next plan is not ready yet"
        } else {
            return None;
        };
        Some(reason.into())
    }

    /// For an operation that is under way. [`Self::start`] starts one.
    pub fn command(&mut self, app: &AppName, command: Command) {
        if self.engine.is_busy(app) {
            self.tell_engine(app, command);
        }
        self.advance();
    }

    /// Ends our own operations on these apps, in the operator's name.
    pub fn stop(&mut self, apps: &[AppName], outcome: Outcome) {
        let by = (outcome != Outcome::Interrupted).then(|| self.operator());
        for app in apps {
            self.withdraw(app, ActionError::withdrawn());
            self.tell_engine(app, Command::Stop { outcome, by: by.clone() });
        }
        self.advance();
    }

    pub(super) fn with_engine<T>(&mut self, act: impl FnOnce(&mut Engine, &View<'_>) -> T) -> T {
        let outside = self.engine.outside().map(|app| (app.clone(), self.readiness(app))).collect();
        let view = View {
            window: self.api.concurrency(),
            settle: self.settings.settle,
            outside: &outside,
            peers: &self.peers.operations,
            store: &self.store,
            catalog: &self.api.catalog(),
            now: self.now(),
            time: self.api.now(),
            operator: &self.operator(),
        };
        act(&mut self.engine, &view)
    }

    pub(super) fn tell_engine(&mut self, app: &AppName, command: Command) {
        self.with_engine(|engine, view| engine.command(app, command, view));
    }

    fn apply(&mut self, delivery: Delivery) {
        let scope = delivery.scope.clone();
        // A Job with a short TTL is removed right after it completes, which must be seen first.
        if scope.kind == kinds::JOB && ends_an_object(&delivery.update) {
            self.advance();
        }
        let was = self.store.visibility(&scope).clone();
        if let Some(changes) = self.store.apply(delivery) {
            self.follow(&scope, &changes, was != *self.store.visibility(&scope));
        }
    }

    pub(super) fn advance(&mut self) {
        self.stop_outdated_operations();
        self.advance_starts();
        self.free_stuck_pods();
        let engine_wake = self.with_engine(Engine::advance);
        let (effects, events) = self.engine.take_output();
        for (key, effect) in effects {
            let cause = match &effect {
                Effect::Close(entry) => match entry.outcome {
                    Some(Outcome::Failed | Outcome::TimedOut) => Some(self.cause_of_failure(&key.app)),
                    // An abort must not wait for a diagnosis.
                    Some(Outcome::Aborted | Outcome::Superseded | Outcome::Interrupted) => {
                        Some(ready(self.known_cause(&key.app)).boxed())
                    }
                    _ => None,
                },
                _ => None,
            };
            if let Some(executor) = self.executors.get_mut(&key) {
                executor.run(effect, &self.store, cause);
            }
        }
        for event in &events {
            if let Notice::Ended(ending) = &event.notice {
                self.ended(&event.plan, ending.outcome);
            }
        }
        if self.settings.follow {
            self.events.extend(events.into_iter().filter(|event| event.words().is_some()));
            self.events.drain(..self.events.len().saturating_sub(ACTIVITY_KEPT));
        } else {
            self.events.extend(events);
        }
        self.wake_at = engine_wake.into_iter().chain(self.advance_planning()).chain(self.advance_causes()).min();
        self.answer_awaited_proposal();
    }

    fn ended(&mut self, plan: &AppPlan, outcome: Outcome) {
        let (app, now) = (&plan.app.name, self.now());
        self.executors.retain(|key, _| key.app != *app);
        // The next sync of a chart is an upgrade, which has other hooks.
        if plan.app.is_first_install && outcome == Outcome::Succeeded && self.settings.follow {
            self.read_source_at(now);
        }
        let Some(app_state) = self.apps.get_mut(app).filter(|_| self.settings.follow) else { return };

        let is_gone = plan.purpose == Purpose::Delete && outcome == Outcome::Succeeded;
        let makes_way_for_rollback = app_state.goal.rollback().is_some() && !plan.is_a_rollback();
        if !makes_way_for_rollback && (plan.purpose == Purpose::Sync || is_gone || outcome == Outcome::Aborted) {
            app_state.goal = Goal::Sync;
        }
        app_state.cancel_planning();
        app_state.replan = (!is_gone || app_state.has_source).then_some((Replan::Inputs, now));
    }

    pub(super) async fn next_turn(&mut self) {
        let next_wake = self.wake_at.and_then(|at| self.began.checked_add(at));
        let (mut messages, mut deliveries) = (Vec::new(), Vec::new());
        tokio::select! {
            biased;
            _ = self.inbox.recv_many(&mut messages, BATCH) => {}
            arrived = self.store.receive() => deliveries = arrived,
            () = sleep_until(next_wake.unwrap_or(self.began)), if next_wake.is_some() => {}
        }
        // Whichever came first, neither queue waits for the other to run dry.
        if deliveries.is_empty() {
            deliveries = self.store.receive().now_or_never().unwrap_or_default();
        }
        for message in messages {
            self.receive(message);
        }
        for delivery in deliveries {
            self.apply(delivery);
        }
        while self.tasks.try_join_next().is_some() {}
        self.advance();
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Learned(object) => self.store.learn(&object),
            Message::Answered(key, reply) => self.with_engine(|engine, view| engine.observe(&key, reply, view)),
            Message::Diagnosed(found, pause) => self.diagnosed(found, pause),
            Message::RollbackRead(rollback, awaited) => self.rollback_read(rollback, awaited),
            Message::Warning(app, words) => {
                let plan = self.engine.operation(&app).map(|operation| operation.plan.clone());
                self.events.extend(plan.map(|plan| Event {
                    at: self.began.elapsed(),
                    plan,
                    notice: Notice::Warning(words),
                }));
            }
            Message::Edited => self.read_source_at(self.now() + QUIET_TIME),
            Message::Rendering(app, state) => {
                self.source.iter_mut().for_each(|source| source.note_progress(&app, state))
            }
            Message::Read(outcome) => {
                self.source_read(outcome);
                self.note_secret_values();
            }
            Message::PlanInputs(app, number, outcome) => self.inputs_gathered(&app, number, outcome),
            Message::Planned(app, number, plan) => self.planned(&app, number, *plan),
            Message::Lease(app, event) => self.lease_event(&app, event),
            Message::LeasesTaken(number, locked) => self.leases_taken(number, locked),
            Message::Withdrawn(number) => drop(self.pending_starts.remove(&number)),
        }
    }
}

fn ends_an_object(update: &Update) -> bool {
    match update {
        Update::Event(WatchEvent::Removed(object)) => object.app().is_some(),
        Update::Event(WatchEvent::Changed(object)) => object.app().is_some() && object.is_terminating(),
        _ => false,
    }
}
