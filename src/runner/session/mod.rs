//! A session: the store, the engine and the apps, behind one loop that the UI and the commands share.

mod attaching;
mod errands;
mod following;
mod outside;
mod pending_starts;
mod planning;
mod reading;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

pub use self::errands::Found;
pub use self::pending_starts::ApprovedPlan;
use self::pending_starts::PendingStart;
use super::app_state::Redo;
use super::effects::Executor;
use super::logs::Logs;
use super::mailbox::{Mailbox, Message};
use super::watches::Watches;
use super::{AppState, Goal, ScanReport, Settings};
use crate::argocd::ApplicationIndex;
use crate::cluster::kube::Credentials;
use crate::cluster::store::Update;
use crate::cluster::{Cluster, ClusterHandle, Store, WatchEvent};
use crate::diagnose::narrate;
use crate::engine::{Command, Engine, Event, Notice, OperationKey, Stage, View};
use crate::model::operation::Outcome;
use crate::model::{AppName, Catalog, Moment, WatchScope, kinds};
use crate::plan::siblings::SiblingApps;
use crate::plan::{AppPlan, Purpose};

/// Messages taken in one turn, so that a flood of them cannot starve the keyboard.
const BATCH: usize = 2000;

pub struct Session {
    pub store: Store,
    pub engine: Engine,
    pub apps: BTreeMap<AppName, AppState>,
    pub settings: Arc<Settings>,
    pub logs: Logs,
    /// None until a lookout has been posted and has seen everything once.
    pub scan_report: Option<Result<Arc<ScanReport>, String>>,
    source_news: watch::Sender<Arc<SiblingApps>>,
    /// None until it is watched and has been listed.
    pub index: Option<Arc<ApplicationIndex>>,
    attachment: attaching::Attachment,
    afar: Store,
    pub reading: Option<reading::Reading>,
    siblings: Arc<SiblingApps>,
    api: ClusterHandle,
    began: Instant,
    mailbox: Mailbox,
    inbox: UnboundedReceiver<Message>,
    watches: Watches,
    executors: HashMap<OperationKey, Executor>,
    pending_starts: BTreeMap<u64, PendingStart>,
    starts_made: u64,
    tasks: JoinSet<()>,
    events: Vec<Event>,
    wake_at: Option<Moment>,
    /// Every app with a record becomes a subject.
    lists_all_apps: bool,
}

impl Session {
    pub fn new(cluster: Arc<dyn Cluster>, settings: Settings) -> Self {
        let (api, (mailbox, inbox)) = (ClusterHandle::new(cluster).limited_to(settings.concurrency), Mailbox::new());
        Self {
            store: Store::default(),
            engine: Engine::new(settings.timeout),
            apps: BTreeMap::new(),
            settings: Arc::new(settings),
            watches: Watches::new(api.clone(), mailbox.clone()),
            logs: Logs::new(api.clone(), mailbox.clone()),
            api,
            began: Instant::now(),
            mailbox,
            inbox,
            reading: None,
            index: None,
            attachment: attaching::Attachment::default(),
            afar: Store::blind("it is in another cluster"),
            scan_report: None,
            source_news: watch::Sender::default(),
            siblings: Arc::default(),
            executors: HashMap::new(),
            pending_starts: BTreeMap::new(),
            starts_made: 0,
            tasks: JoinSet::new(),
            events: Vec::new(),
            wake_at: None,
            lists_all_apps: false,
        }
    }

    /// From now on a server that falls silent shows in [`Session::staleness`], and nothing is deleted meanwhile.
    pub fn run_heartbeat(&mut self) {
        let (api, mailbox) = (self.api.clone(), self.mailbox.clone());
        self.tasks.spawn(async move { api.run_heartbeat(|| mailbox.post(Message::Redraw)).await });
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

    pub fn credentials(&self) -> Option<Arc<Credentials>> {
        self.api.cluster().credentials()
    }

    pub fn needs_login(&self) -> bool {
        self.credentials().is_some_and(|credentials| credentials.needs_login())
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.api.catalog()
    }

    pub fn watch(&mut self, scope: &WatchScope) {
        self.watches.ensure(scope, None);
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// An operation of ours is under way, or about to be.
    pub fn is_busy(&self, app: &AppName) -> bool {
        self.engine.is_busy(app) || self.pending_start_for(app).is_some()
    }

    pub fn previous_operation_note(&self, plan: &AppPlan) -> Option<String> {
        narrate::previous_operation_note(plan, self.apps.get(&plan.app.name)?.record.as_ref()?.latest(), self.time())
    }

    /// Why steps of this plan cannot be released now, if so.
    pub fn refusal(&self, plan: &AppPlan) -> Option<String> {
        let Some(app_state) = self.apps.get(&plan.app.name) else { return Some("the app is gone".into()) };
        let stage = self
            .engine
            .operation(&plan.app.name)
            .filter(|operation| operation.plan.operation.id == plan.operation.id)
            .map(|operation| &operation.stage);
        let reason = if self.settings.read_only {
            "this session is read-only"
        } else if self.api.silent_for().is_some() {
            "the API server does not answer, so this plan may be out of date"
        } else if self.needs_login() {
            "a login is needed"
        } else if app_state.attached.is_some() {
            "Argo CD runs this app"
        } else if plan.purpose == Purpose::Observe {
            "this app is open without its source; start wavedeck with its PATH to sync it"
        } else if !app_state.source_errors.is_empty() && plan.purpose == Purpose::Sync {
            "the source has errors"
        } else if app_state.has_outdated(plan) {
            "the source has changed since this plan was made"
        } else if !plan.problems.is_empty() || app_state.failure.is_some() {
            "the plan has problems that must be mended first"
        } else if self.pending_start_for(&plan.app.name).is_some() {
            "the app's lease is still being taken"
        } else if matches!(stage, Some(Stage::Stopping { .. } | Stage::Closing(_) | Stage::Ended(_))) {
            "this operation is over, and the next plan is not ready yet"
        } else {
            return None;
        };
        Some(reason.into())
    }

    /// For an operation that is under way. [`Self::release`] starts one.
    pub fn command(&mut self, app: &AppName, command: Command) {
        if self.engine.is_busy(app) {
            self.tell_engine(app, command);
        }
        self.advance();
    }

    /// Ends our own operations on these apps, in the operator's name.
    pub fn stop(&mut self, apps: &[AppName], outcome: Outcome) {
        let by = (outcome != Outcome::Interrupted).then(|| self.settings.operator.clone());
        for app in apps {
            self.withdraw(app, super::StartError::Withdrawn);
            self.tell_engine(app, Command::Stop { outcome, by: by.clone() });
        }
        self.advance();
    }

    fn with_engine<T>(&mut self, act: impl FnOnce(&mut Engine, &View<'_>) -> T) -> T {
        let outside = self.engine.outside().map(|app| (app.clone(), self.readiness(app))).collect();
        let view = View {
            window: self.api.concurrency(),
            outside: &outside,
            store: &self.store,
            catalog: &self.api.catalog(),
            now: self.now(),
            time: self.api.now(),
            operator: &self.settings.operator,
        };
        act(&mut self.engine, &view)
    }

    fn tell_engine(&mut self, app: &AppName, command: Command) {
        self.with_engine(|engine, view| engine.command(app, command, view));
    }

    /// Waits until something happens, and deals with it. Nothing is lost if the future is dropped.
    pub async fn turn(&mut self) {
        let alarm = self.wake_at.and_then(|at| self.began.checked_add(at));
        let mut messages = Vec::new();
        tokio::select! {
            biased;
            _ = self.inbox.recv_many(&mut messages, BATCH) => {}
            () = sleep_until(alarm.unwrap_or(self.began)), if alarm.is_some() => {}
        }
        let has_seen = messages.iter().any(|message| matches!(message, Message::Seen(..)));
        messages.into_iter().for_each(|message| self.receive(message));
        if has_seen {
            self.draw_boards_in_focus();
        }
        while self.tasks.try_join_next().is_some() {}
        self.advance();
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Seen(scope, _) if !self.watches.accept(&scope) => {}
            Message::Seen(scope, update) => {
                // A Job with a short TTL is removed right after it completes, which must be seen first.
                if scope.kind == kinds::JOB && ends_an_object(&update) {
                    self.advance();
                }
                let was = self.store.visibility(&scope).clone();
                let changes = self.store.update(&scope, update);
                self.follow(&scope, &changes, was != *self.store.visibility(&scope));
            }
            Message::Learned(object) => {
                self.store.learn(&object);
                self.watch(&object.id().scope());
                self.watches.wake(&object.id().scope());
            }
            Message::Answered(key, reply) => self.with_engine(|engine, view| engine.observe(&key, reply, view)),
            Message::Edited => self.edited(),
            Message::Read(outcome) => self.source_read(outcome),
            Message::PlanInputs(app, number, outcome) => self.inputs(&app, number, outcome),
            Message::Planned(app, number, plan) => self.planned(&app, number, *plan),
            Message::Lease(app, news) => self.lease_event(&app, news),
            Message::Claimed(number, claimed) => self.claimed(number, claimed),
            Message::Withdrawn(number) => drop(self.pending_starts.remove(&number)),
            Message::Sighted(scan_report) => self.scan_report = Some(scan_report),
            Message::ApplicationIndex(index) => self.fleet_seen(index),
            Message::Redraw => {}
        }
    }

    fn advance(&mut self) {
        self.stop_outdated_operations();
        self.advance_starts();
        let engine_wake = self.with_engine(Engine::advance);
        let (effects, events) = self.engine.take_output();
        for (key, effect) in effects {
            if let Some(executor) = self.executors.get_mut(&key) {
                executor.run(effect, &self.store);
            }
        }
        for event in &events {
            if let Notice::Ended(ending) = &event.notice {
                self.ended(&event.plan, ending.outcome);
            }
        }
        self.events.extend(events);
        self.wake_at = engine_wake.into_iter().chain(self.advance_planning()).min();
    }

    fn ended(&mut self, plan: &AppPlan, outcome: Outcome) {
        let (app, now) = (&plan.app.name, self.now());
        self.executors.retain(|key, _| key.app != *app);
        let Some(app_state) = self.apps.get_mut(app).filter(|_| self.settings.follow) else { return };
        let is_gone = plan.purpose == Purpose::Delete && outcome == Outcome::Succeeded;
        if plan.purpose == Purpose::Sync || is_gone || outcome == Outcome::Aborted {
            app_state.goal = Goal::Sync;
        }
        app_state.cancel_planning();
        app_state.redo = (!is_gone || app_state.has_source).then_some((Redo::Locate, now));
    }
}

fn ends_an_object(update: &Update) -> bool {
    match update {
        Update::Event(WatchEvent::Removed(object)) => object.app().is_some(),
        Update::Event(WatchEvent::Changed(object)) => object.app().is_some() && object.is_terminating(),
        _ => false,
    }
}
