//! Drives an engine by hand. It answers only the writes of the record by itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::cluster::store::Update;
use crate::cluster::{ApiResult, Listing, Store, WatchEvent};
use crate::engine::*;
use crate::model::operation::{OperationKind, OperationRecord, Outcome};
use crate::model::{App, AppName, Catalog, Moment, Object};
use crate::plan::targets::Targets;
use crate::plan::{AppPlan, Live, Pruning};
use crate::safety::Impacts;
use crate::testing::objects::{Manifest as _, documents};
use crate::testing::{only_app, source};

pub fn app(name: &str, manifests: &[Value]) -> App {
    App { name: name.parse().unwrap(), ..only_app(source(&documents(manifests)).load().unwrap()) }
}

/// `tracked` are the app's live objects, so those that left its source are pruned.
pub fn plan(app: App, tracked: &[Object]) -> Arc<AppPlan> {
    let (catalog, operation) = (Catalog::builtin(), OperationRecord::new("this", OperationKind::Sync, ""));
    let targets = Targets::resolve(Arc::new(app), Arc::default(), &catalog, &[], operation);
    let live = Live { tracked: tracked.to_vec(), ..Live::default() };
    Arc::new(AppPlan::new(&targets, &live, &catalog, &Pruning { enabled: true, state_namespace: "state" }))
}

pub struct Harness {
    pub engine: Engine,
    pub store: Store,
    pub now: Moment,
    /// When the engine wants to be called again.
    pub deadline: Option<Moment>,
    pub outside: BTreeMap<AppName, Readiness>,
    /// The calls that have no answer yet.
    pub calls: Vec<(OperationKey, Slot, Call)>,
    version: u64,
}

impl Harness {
    /// Every scope of these plans is listed, and empty.
    pub fn new(plans: &[Arc<AppPlan>], timeout: Option<Moment>) -> Self {
        let (mut engine, mut store) = (Engine::new(timeout), Store::default());
        for plan in plans {
            engine.install(plan.clone());
            for item in plan.items() {
                store.update(&item.id.scope(), Update::Listed(Listing { objects: Vec::new(), version: "1".into() }));
            }
        }
        let (outside, calls) = Default::default();
        Self { engine, store, now: Moment::ZERO, deadline: None, outside, calls, version: 1 }
    }

    /// The app `shop`, with every step approved.
    pub fn running(manifests: &[Value]) -> Self {
        let mut harness = Self::new(&[plan(app("shop", manifests), &[])], None);
        harness.run(&["shop"]);
        harness
    }

    pub fn start(&mut self, apps: &[&str]) {
        let apps: Vec<AppName> = apps.iter().map(|app| app.parse().unwrap()).collect();
        self.act(|engine, view| engine.start(&apps, &[], view));
    }

    pub fn run(&mut self, apps: &[&str]) {
        self.start(apps);
        for app in apps {
            self.act(|engine, view| engine.command(&app.parse().unwrap(), Command::Run, view));
        }
    }

    pub fn command(&mut self, command: Command) {
        self.act(|engine, view| engine.command(&"shop".parse().unwrap(), command, view));
    }

    /// Then advances the engine until it has nothing more to ask.
    pub fn act(&mut self, action: impl FnOnce(&mut Engine, &View<'_>)) {
        let Self { engine, store, outside, now, .. } = self;
        let catalog = &Catalog::builtin();
        let view = View {
            store,
            catalog,
            now: *now,
            time: Timestamp::UNIX_EPOCH,
            operator: &crate::model::operator::Operator { by: "ann".into(), user: None },
            window: 8,
            settle: std::time::Duration::ZERO,
            outside,
            peers: &BTreeMap::new(),
        };
        action(engine, &view);
        for _ in 0..100 {
            self.deadline = engine.advance(&view);
            let (effects, _) = engine.take_output();
            if effects.is_empty() {
                return;
            }
            for (key, effect) in effects {
                let reply = match effect {
                    Effect::Open(_) => Reply::Opened(Ok(())),
                    Effect::Save(_) => Reply::Saved(Ok(())),
                    Effect::Close(_) => Reply::Closed { remarks: Vec::new(), cause: None },
                    Effect::Inspect { step, .. } => Reply::Inspected { step, impacts: Ok(Impacts::default()) },
                    Effect::Verify(applied) => {
                        let with_live = |one: Applied| (one.clone(), view.store.lookup(&one.id).object().cloned());
                        Reply::Verified(Ok(applied.into_iter().map(with_live).collect()))
                    }
                    Effect::Send { slot, call } => {
                        self.calls.push((key, slot, call));
                        continue;
                    }
                };
                engine.observe(&key, reply, &view);
            }
        }
        panic!("the engine does not come to rest");
    }

    pub fn move_to(&mut self, now: Moment) {
        self.now = now;
        self.act(|_, _| {});
    }

    pub fn pending(&self) -> Vec<String> {
        let describe = |(_, _, call): &(_, _, Call)| match call {
            Call::Check { manifest, .. } => format!("check {}", manifest.id.name),
            Call::Apply { manifest, .. } => format!("apply {}", manifest.id.name),
            Call::Delete { object, .. } => format!("delete {}", object.id().name),
            Call::RemoveHookFinalizer(object) => format!("unfinalize {}", object.id().name),
        };
        self.calls.iter().map(describe).collect()
    }

    /// Answers the oldest call.
    pub fn answer(&mut self, answer: ApiResult<Object>) {
        let (key, slot, _) = self.calls.remove(0);
        self.act(|engine, view| engine.observe(&key, Reply::Sent { slot, answer }, view));
    }

    /// Answers the oldest call as a server would, and gives the object as it is then.
    pub fn accept(&mut self) -> Value {
        let json = match &self.calls[0].2 {
            Call::Apply { manifest, .. } => manifest.body.json().with("/metadata/uid", manifest.id.to_string()),
            Call::RemoveHookFinalizer(object) => object.json().clone().with("/metadata/finalizers", Value::Null),
            other => panic!("unexpected {other:?}"),
        };
        let object = self.store_event(json.clone(), WatchEvent::Changed);
        self.answer(Ok(object));
        json
    }

    pub fn watch(&mut self, event: fn(Object) -> WatchEvent, json: Value) {
        self.store_event(json, event);
        self.act(|_, _| {});
    }

    fn store_event(&mut self, json: Value, event: fn(Object) -> WatchEvent) -> Object {
        self.version += 1;
        let object = Object::new(json.with("/metadata/resourceVersion", self.version.to_string()));
        self.store.update(&object.id().scope(), Update::Event(event(object.clone())));
        object
    }

    pub fn operation(&self, app: &str) -> &Operation {
        self.engine.operation(&app.parse().unwrap()).unwrap()
    }

    pub fn outcome(&self, app: &str) -> Option<Outcome> {
        self.operation(app).ending().map(|ending| ending.outcome)
    }

    /// Of the first object in this step of `shop`.
    pub fn state(&self, step: usize) -> &ItemState {
        &self.operation("shop").steps[step].items[0].state
    }
}
