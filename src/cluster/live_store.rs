//! A store that subscriptions to the watch cache keep current.

use std::collections::{BTreeSet, HashMap};
use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::Detail;
use super::cache::{Freshness, Subscription};
use super::handle::ClusterHandle;
use super::store::{Change, Store, Update};
use super::watch_budget::Priority;
use super::watcher::WatchTarget;
use crate::model::Object;
use crate::model::id::WatchScope;

/// Updates taken at once, so that a flood of them cannot starve the keyboard.
const BATCH: usize = 2000;

pub struct LiveStore {
    api: ClusterHandle,
    store: Store,
    watched: HashMap<WatchScope, Watched>,
    sender: mpsc::UnboundedSender<Delivery>,
    receiver: mpsc::UnboundedReceiver<Delivery>,
}

struct Watched {
    /// Its deliveries carry this very allocation, which tells them from those of a subscription that it replaced.
    scope: Arc<WatchScope>,
    version: Option<String>,
    has_reported: bool,
    /// It lasts only for as long as someone looks at it.
    is_temporary: bool,
    subscription: Subscription,
}

/// An update that has arrived and is not in the store yet.
pub struct Delivery {
    pub scope: Arc<WatchScope>,
    pub update: Update,
}

impl LiveStore {
    pub fn new(api: ClusterHandle) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { store: Store::through(api.access().clone()), api, watched: HashMap::new(), sender, receiver }
    }

    fn subscribe(&mut self, scope: &WatchScope, version: Option<String>, freshness: Freshness, is_temporary: bool) {
        let (sender, scope) = (self.sender.clone(), Arc::new(scope.clone()));
        let (target, tag) = (
            WatchTarget { scope: WatchScope::clone(&scope), detail: Detail::Whole, version: version.clone() },
            scope.clone(),
        );
        let report = move |update| drop(sender.send(Delivery { scope: tag.clone(), update }));
        let subscription = self.api.cache().subscribe(target, Priority::Foreground, freshness, report);
        self.watched.insert(
            WatchScope::clone(&scope),
            Watched { scope, version, has_reported: false, is_temporary, subscription },
        );
    }

    /// Until [`Self::retain`] drops it.
    pub fn watch(&mut self, scope: &WatchScope, version: Option<String>) {
        match self.watched.get_mut(scope) {
            Some(watched) => watched.is_temporary = false,
            None => self.subscribe(scope, version, Freshness::Cached, false),
        }
    }

    /// Watches these for now, and no longer those of the call before.
    pub fn watch_for_now(&mut self, scopes: &BTreeSet<WatchScope>) {
        for scope in scopes {
            if !self.watched.contains_key(scope) {
                self.subscribe(scope, None, Freshness::Cached, true);
            }
        }
        self.drop_where(|scope, watched| watched.is_temporary && !scopes.contains(scope));
    }

    pub fn retain(&mut self, scopes: &BTreeSet<WatchScope>) {
        self.drop_where(|scope, watched| !watched.is_temporary && !scopes.contains(scope));
    }

    fn drop_where(&mut self, is_unused: impl Fn(&WatchScope, &Watched) -> bool) {
        for (scope, _) in self.watched.extract_if(|scope, watched| is_unused(scope, watched)) {
            self.store.forget(&scope);
        }
    }

    /// For when a watch that lags could hide what someone else has just done.
    pub fn list_again(&mut self, scope: &WatchScope, version: Option<String>) {
        let version = self.watched.get(scope).map_or(version, |watched| watched.version.clone());
        self.subscribe(scope, version, Freshness::ListAgain, false);
    }

    pub fn has_reported(&self, scope: &WatchScope) -> bool {
        self.watched.get(scope).is_some_and(|watched| watched.has_reported)
    }

    pub fn is_loaded(&self) -> bool {
        self.watched.values().all(|watched| watched.has_reported)
    }

    /// Has a watch that is waiting to retry do so now.
    pub fn wake(&self, scope: &WatchScope) {
        if let Some(watched) = self.watched.get(scope) {
            watched.subscription.wake();
        }
    }

    pub fn wake_all(&self) {
        for watched in self.watched.values() {
            watched.subscription.wake();
        }
    }

    /// Takes in an object from a reply, which is often ahead of its watch.
    pub fn learn(&mut self, object: &Object) {
        let scope = object.id().scope();
        self.store.learn(object);
        self.watch(&scope, None);
        self.wake(&scope);
    }

    /// Waits for updates. Nothing is lost if the future is dropped.
    pub async fn receive(&mut self) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        self.receiver.recv_many(&mut deliveries, BATCH).await;
        deliveries
    }

    /// None for one from a subscription that has been replaced.
    pub fn apply(&mut self, Delivery { scope, update }: Delivery) -> Option<Vec<Change>> {
        self.watched.get_mut(&*scope).filter(|watched| Arc::ptr_eq(&watched.scope, &scope))?.has_reported = true;
        Some(self.store.update(&scope, update))
    }

    /// Waits for updates, and applies them.
    pub async fn update(&mut self) {
        for delivery in self.receive().await {
            self.apply(delivery);
        }
    }
}

impl Deref for LiveStore {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}
