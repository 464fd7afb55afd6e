//! The one watch cache of a cluster. Subscribers to a scope share its watch, which ends with the last of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::client::Client;
use super::error::ApiError;
use super::store::Update;
use super::watch_budget::{Priority, WatchBudget};
use super::watcher::{self, WatchTarget};
use super::{Detail, Listing, WatchEvent};
use crate::model::Object;
use crate::model::id::{GroupKind, ObjectId, WatchScope};

/// A kind that is watched in more namespaces than this is watched once, in all of them.
const MOST_NAMESPACES: usize = 64;

#[derive(Clone)]
pub struct WatchCache(Arc<Shared>);

struct Shared {
    client: Client,
    budget: WatchBudget,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watches: BTreeMap<WatchTarget, Watch>,
    subscribers: HashMap<u64, Subscriber>,
    /// The kinds that this user may not watch in all namespaces.
    restricted: BTreeSet<GroupKind>,
    serials: u64,
}

struct Watch {
    /// Tells its updates from those of a task that it replaced.
    serial: u64,
    task: AbortHandle,
    wake: Arc<Notify>,
    contents: Contents,
    subscribers: BTreeSet<u64>,
}

/// What a watch has shown so far.
pub enum Contents {
    Loading,
    Listed { objects: BTreeMap<ObjectId, Object>, version: String },
    KindMissing,
    Lost(ApiError),
}

struct Subscriber {
    wanted: WatchTarget,
    priority: Priority,
    /// The same as `wanted`, or the watch of that kind in all namespaces.
    watch: WatchTarget,
    report: Box<dyn Fn(Update) + Send>,
}

/// Dropping it ends the subscription.
pub struct Subscription {
    cache: WatchCache,
    id: u64,
}

/// Whether what a running watch holds will do for a new subscriber.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Cached,
    ListAgain,
}

fn in_all_namespaces(target: &WatchTarget) -> WatchTarget {
    WatchTarget { scope: WatchScope::new(target.scope.kind.clone(), ""), ..target.clone() }
}

impl Watch {
    /// False if it changes nothing that a subscriber needs to hear of.
    fn record(&mut self, update: &Update, detail: Detail) -> bool {
        match (update, &mut self.contents) {
            (Update::Listed(listing), contents) => {
                let is_known = |objects: &BTreeMap<ObjectId, Object>| {
                    let is_held = |listed: &Object| {
                        objects.get(listed.id()).is_some_and(|held| held.version() == listed.version())
                    };
                    objects.len() == listing.objects.len() && listing.objects.iter().all(is_held)
                };
                // A store holds objects from replies too, and only a list tells it that one of those has gone.
                if detail != Detail::Whole && matches!(contents, Contents::Listed { objects, .. } if is_known(objects))
                {
                    return false;
                }
                let objects = listing.objects.iter().map(|object| (object.id().clone(), object.clone())).collect();
                *contents = Contents::Listed { objects, version: listing.version.clone() };
            }
            (Update::Event(event), Contents::Listed { objects, version }) => {
                event.version().clone_into(version);
                match event {
                    WatchEvent::Changed(object) => drop(objects.insert(object.id().clone(), object.clone())),
                    WatchEvent::Removed(object) => drop(objects.remove(object.id())),
                    WatchEvent::Bookmark(_) => return detail == Detail::Whole,
                }
            }
            (Update::Event(_), _) => return false,
            (Update::KindMissing, contents) => *contents = Contents::KindMissing,
            (Update::Lost(error), contents) => *contents = Contents::Lost(error.clone()),
        }
        true
    }
}

impl Subscriber {
    /// Its part of what its watch holds.
    fn objects<'a>(&'a self, all: &'a BTreeMap<ObjectId, Object>) -> impl Iterator<Item = &'a Object> {
        let WatchScope { kind, namespace } = &self.wanted.scope;
        let first = ObjectId::new(kind.clone(), if self.watch == self.wanted { "" } else { namespace }, "");
        all.range(first..).map(|(_, object)| object).take_while(|object| self.covers(object))
    }

    fn covers(&self, object: &Object) -> bool {
        self.watch.scope.namespace == self.wanted.scope.namespace
            || object.id().namespace == self.wanted.scope.namespace
    }

    fn report_contents(&self, contents: &Contents) {
        (self.report)(match contents {
            Contents::Loading => return,
            Contents::Listed { objects, version } => {
                Update::Listed(Listing { objects: self.objects(objects).cloned().collect(), version: version.clone() })
            }
            Contents::KindMissing => Update::KindMissing,
            Contents::Lost(error) => Update::Lost(error.clone()),
        });
    }
}

impl WatchCache {
    pub fn new(client: Client) -> Self {
        Self(Arc::new(Shared { client, budget: WatchBudget::default(), state: Mutex::default() }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `report` hears of what is known already, and then of every change. It must not call the cache.
    pub fn subscribe(
        &self,
        mut wanted: WatchTarget,
        priority: Priority,
        freshness: Freshness,
        report: impl Fn(Update) + Send + 'static,
    ) -> Subscription {
        let catalog = self.0.client.catalog();
        let preferred = catalog.get(&wanted.scope.kind).and_then(|info| info.versions.first());
        wanted.version.take_if(|version| Some(&*version) == preferred);

        let mut state = self.state();
        state.serials += 1;
        let (id, shared) = (state.serials, in_all_namespaces(&wanted));
        let can_share = state.watches.contains_key(&shared) && !state.restricted.contains(&wanted.scope.kind);
        let watch = if can_share { shared } else { wanted.clone() };
        // A failure may have passed, and a missing kind may have been installed.
        let is_waiting = |watch: &Watch| matches!(watch.contents, Contents::KindMissing | Contents::Lost(_));
        if freshness == Freshness::ListAgain || state.watches.get(&watch).is_some_and(is_waiting) {
            self.restart(&mut state, &watch, priority);
        }
        state.subscribers.insert(id, Subscriber { wanted, priority, watch, report: Box::new(report) });
        self.attach(&mut state, id);
        if !can_share {
            self.share_watches(&mut state);
        }
        Subscription { cache: self.clone(), id }
    }

    /// The objects of a watch that is running already.
    pub fn cached(&self, scope: &WatchScope, detail: Detail) -> Option<Vec<Object>> {
        match &self.state().watches.get(&WatchTarget { scope: scope.clone(), detail, version: None })?.contents {
            Contents::Listed { objects, .. } => Some(objects.values().cloned().collect()),
            _ => None,
        }
    }

    fn start(&self, state: &mut State, target: &WatchTarget, priority: Priority, subscribers: BTreeSet<u64>) {
        state.serials += 1;
        let (serial, wake) = (state.serials, Arc::new(Notify::new()));
        let (cache, watched, woken) = (self.clone(), target.clone(), wake.clone());
        let task = tokio::spawn(async move {
            let report = |update| cache.receive(&watched, serial, &update);
            watcher::follow(cache.0.client.clone(), watched.clone(), &cache.0.budget, priority, &woken, report).await;
        });
        let watch = Watch { serial, task: task.abort_handle(), wake, contents: Contents::Loading, subscribers };
        state.watches.insert(target.clone(), watch);
    }

    fn restart(&self, state: &mut State, target: &WatchTarget, priority: Priority) {
        if let Some(old) = state.watches.remove(target) {
            old.task.abort();
            self.start(state, target, priority, old.subscribers);
        }
    }

    fn attach(&self, state: &mut State, id: u64) {
        let Some(subscriber) = state.subscribers.get(&id) else { return };
        if let Some(watch) = state.watches.get_mut(&subscriber.watch) {
            watch.subscribers.insert(id);
            subscriber.report_contents(&watch.contents);
        } else {
            let (target, priority) = (subscriber.watch.clone(), subscriber.priority);
            self.start(state, &target, priority, [id].into());
        }
    }

    fn move_subscriber(&self, state: &mut State, id: u64, target: impl Fn(&WatchTarget) -> WatchTarget) {
        state.detach(id);
        if let Some(subscriber) = state.subscribers.get_mut(&id) {
            subscriber.watch = target(&subscriber.wanted);
        }
        self.attach(state, id);
    }

    /// Replaces the watches of one kind in many namespaces by one. That brings objects that nobody needs, so it waits
    /// until the watches get too many.
    fn share_watches(&self, state: &mut State) {
        let is_namespaced = |target: &&WatchTarget| {
            !target.scope.namespace.is_empty() && !state.restricted.contains(&target.scope.kind)
        };
        let namespaced: Vec<&WatchTarget> = state.watches.keys().filter(is_namespaced).collect();
        let most = if namespaced.len() * 2 > self.0.client.cluster().limits().watches { 1 } else { MOST_NAMESPACES };
        let mut crowded = Vec::new();
        for targets in namespaced.chunk_by(|a, b| a.scope.kind == b.scope.kind) {
            if targets.iter().any(|target| target.scope.namespace != targets[0].scope.namespace) && targets.len() > most
            {
                crowded.extend(targets.iter().flat_map(|target| state.watches[*target].subscribers.iter().copied()));
            }
        }
        for id in crowded {
            self.move_subscriber(state, id, in_all_namespaces);
        }
    }

    fn receive(&self, target: &WatchTarget, serial: u64, update: &Update) {
        let state = &mut *self.state();
        let Some(watch) = state.watches.get_mut(target).filter(|watch| watch.serial == serial) else { return };
        if !watch.record(update, target.detail) {
            return;
        }
        let mut refused = Vec::new();
        for (id, subscriber) in watch.subscribers.iter().filter_map(|id| Some((*id, state.subscribers.get(id)?))) {
            match update {
                Update::Lost(error) if error.cause.is_refusal() && subscriber.wanted != *target => refused.push(id),
                Update::Event(WatchEvent::Changed(object) | WatchEvent::Removed(object))
                    if !subscriber.covers(object) => {}
                Update::Event(event) => (subscriber.report)(Update::Event(event.clone())),
                _ => subscriber.report_contents(&watch.contents),
            }
        }
        if target.scope.namespace.is_empty() && matches!(update, Update::Lost(error) if error.cause.is_refusal()) {
            state.restricted.insert(target.scope.kind.clone());
        }
        for id in refused {
            self.move_subscriber(state, id, WatchTarget::clone);
        }
    }
}

impl State {
    fn detach(&mut self, id: u64) {
        let Some(target) = self.subscribers.get(&id).map(|subscriber| &subscriber.watch) else { return };
        if let Some(watch) = self.watches.get_mut(target)
            && watch.subscribers.remove(&id)
            && watch.subscribers.is_empty()
        {
            watch.task.abort();
            self.watches.remove(target);
        }
    }

    fn find(&self, id: u64) -> Option<(&Subscriber, &Watch)> {
        let subscriber = self.subscribers.get(&id)?;
        Some((subscriber, self.watches.get(&subscriber.watch)?))
    }
}

impl Subscription {
    /// Looks at the state of its watch, and at the objects in its scope.
    pub fn read<T>(&self, read: impl FnOnce(&Contents, &mut dyn Iterator<Item = &Object>) -> T) -> T {
        match self.cache.state().find(self.id) {
            Some((subscriber, Watch { contents: contents @ Contents::Listed { objects, .. }, .. })) => {
                read(contents, &mut subscriber.objects(objects))
            }
            found => read(found.map_or(&Contents::Loading, |(_, watch)| &watch.contents), &mut std::iter::empty()),
        }
    }

    /// Has a watch that is waiting to retry do so now.
    pub fn wake(&self) {
        if let Some((_, watch)) = self.cache.state().find(self.id) {
            watch.wake.notify_one();
        }
    }

    pub fn list_again(&self) {
        let mut state = self.cache.state();
        if let Some((target, priority)) =
            state.find(self.id).map(|(subscriber, _)| (subscriber.watch.clone(), subscriber.priority))
        {
            self.cache.restart(&mut state, &target, priority);
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut state = self.cache.state();
        state.detach(self.id);
        state.subscribers.remove(&self.id);
    }
}
