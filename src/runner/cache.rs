//! Watches that keep an inventory current, apart from the session's store.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;

use crate::cluster::inventory::Inventory;
use crate::cluster::store::Update;
use crate::cluster::{ApiError, ClusterHandle, Detail, WatchEvent, watcher};
use crate::model::{Catalog, Destinations, Object, ObjectId, WatchScope, kinds};

/// A scope, and whether its objects are whole.
type Key = (WatchScope, bool);

#[derive(Default)]
struct Shelf {
    state: State,
    objects: HashMap<ObjectId, Object>,
    waker: Arc<Notify>,
}

#[derive(Default)]
enum State {
    #[default]
    Loading,
    Live,
    KindMissing,
    Lost(ApiError),
}

pub struct InventoryCache {
    api: ClusterHandle,
    cache: BTreeMap<Key, Shelf>,
    updates: mpsc::UnboundedSender<(Key, Update)>,
    inbox: mpsc::UnboundedReceiver<(Key, Update)>,
    watches: JoinSet<()>,
    /// A CRD or an APIService has changed since this was last cleared.
    pub has_new_kinds: bool,
}

impl InventoryCache {
    pub fn new(api: ClusterHandle) -> Self {
        let (updates, inbox) = mpsc::unbounded_channel();
        Self { api, cache: BTreeMap::new(), updates, inbox, watches: JoinSet::new(), has_new_kinds: false }
    }

    pub fn is_watching(&self, scope: &WatchScope, detail: Detail) -> bool {
        self.cache.contains_key(&(scope.clone(), detail == Detail::Whole))
    }

    pub fn watch(&mut self, scope: WatchScope, detail: Detail) {
        let key = (scope.clone(), detail == Detail::Whole);
        if self.cache.contains_key(&key) {
            return;
        }
        let waker = self.cache.entry(key.clone()).or_default().waker.clone();
        let (api, updates) = (self.api.clone(), self.updates.clone());
        self.watches.spawn(async move {
            let report = |update| {
                if !matches!(update, Update::Event(WatchEvent::Bookmark(_))) {
                    updates.send((key.clone(), update)).ok();
                }
            };
            watcher::follow(api, scope, detail, None, &waker, report).await;
        });
    }

    pub fn is_forbidden(&self, scope: &WatchScope, detail: Detail) -> bool {
        let shelf = self.cache.get(&(scope.clone(), detail == Detail::Whole));
        matches!(shelf.map(|shelf| &shelf.state), Some(State::Lost(error)) if error.cause.is_refusal())
    }

    /// For when a CRD may have been installed. They count as loading until they have looked.
    pub fn look_again_for_missing_kinds(&mut self) {
        for shelf in self.cache.values_mut().filter(|shelf| matches!(shelf.state, State::KindMissing)) {
            shelf.state = State::Loading;
            shelf.waker.notify_one();
        }
    }

    pub fn are_loaded(&self) -> bool {
        self.cache.values().all(|shelf| !matches!(shelf.state, State::Loading))
    }

    /// Waits for news, and takes in all that there is. Nothing is lost if the future is dropped.
    pub async fn changed(&mut self) {
        let mut news = Vec::new();
        self.inbox.recv_many(&mut news, usize::MAX).await;
        news.into_iter().for_each(|(key, update)| self.take_in(&key, update));
    }

    fn take_in(&mut self, key: &Key, update: Update) {
        let Some(shelf) = self.cache.get_mut(key) else { return };
        self.has_new_kinds |=
            [kinds::CRD, kinds::API_SERVICE].contains(&key.0.kind) && matches!(update, Update::Event(_));
        let entry = |object: Object| (object.id().clone(), object.slimmed());
        shelf.state = State::Live;
        match update {
            Update::Listed(listing) => shelf.objects = listing.objects.into_iter().map(entry).collect(),
            Update::Event(WatchEvent::Changed(object)) => shelf.objects.extend([entry(object)]),
            Update::Event(WatchEvent::Removed(object)) => drop(shelf.objects.remove(object.id())),
            Update::Event(WatchEvent::Bookmark(_)) => {}
            Update::KindMissing => (shelf.state, shelf.objects) = (State::KindMissing, HashMap::new()),
            Update::Lost(error) => shelf.state = State::Lost(error),
        }
    }

    /// A shelf of whole objects sorts after the metadata that it improves on.
    pub fn inventory(&self, catalog: Arc<Catalog>, destinations: &Destinations) -> Inventory {
        let mut inventory = Inventory::new(catalog);
        inventory.destinations = destinations.clone();
        for ((scope, is_whole), shelf) in &self.cache {
            let detail = if *is_whole { Detail::Whole } else { Detail::Metadata };
            match &shelf.state {
                State::Live | State::KindMissing => {
                    inventory.add(scope.clone(), detail, shelf.objects.values().cloned())
                }
                State::Lost(error) => inventory.add_listing(scope.clone(), detail, Err(error.clone())),
                State::Loading => drop(inventory.unseen.insert(scope.clone())),
            }
        }
        inventory
    }
}
