//! An inventory that subscriptions to the watch cache keep current.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use tokio::sync::Notify;

use super::Detail;
use super::cache::{Contents, Freshness, Subscription};
use super::handle::ClusterHandle;
use super::inventory::Inventory;
use super::store::Update;
use super::watch_budget::Priority;
use super::watcher::WatchTarget;
use crate::model::catalog::Catalog;
use crate::model::destination::Destinations;
use crate::model::id::WatchScope;
use crate::model::kinds;

pub struct InventoryCache {
    api: ClusterHandle,
    priority: Priority,
    subscriptions: BTreeMap<(WatchScope, Detail), Subscription>,
    changed: Arc<Notify>,
    has_new_kinds: Arc<AtomicBool>,
}

impl InventoryCache {
    pub fn new(api: ClusterHandle, priority: Priority) -> Self {
        Self { api, priority, subscriptions: BTreeMap::new(), changed: Arc::default(), has_new_kinds: Arc::default() }
    }

    /// False if that is watched already.
    pub fn watch(&mut self, scope: WatchScope, detail: Detail) -> bool {
        let Entry::Vacant(entry) = self.subscriptions.entry((scope.clone(), detail)) else { return false };
        let defines_kinds = [kinds::CRD, kinds::API_SERVICE].contains(&scope.kind);
        let (changed, has_new_kinds, was_listed) = (self.changed.clone(), self.has_new_kinds.clone(), Cell::new(false));
        let report = move |update| {
            if defines_kinds && matches!(update, Update::Listed(_) | Update::Event(_)) && was_listed.replace(true) {
                has_new_kinds.store(true, SeqCst);
            }
            changed.notify_one();
        };
        entry.insert(self.api.cache().subscribe(
            WatchTarget { scope, detail, version: None },
            self.priority,
            Freshness::Cached,
            report,
        ));
        true
    }

    /// Whether a CRD or an APIService has changed since the last call.
    pub fn take_new_kinds(&self) -> bool {
        self.has_new_kinds.swap(false, SeqCst)
    }

    pub fn is_forbidden(&self, scope: &WatchScope, detail: Detail) -> bool {
        let is_refused = |subscription: &Subscription| {
            subscription.read(|contents, _| matches!(contents, Contents::Lost(error) if error.cause.is_refusal()))
        };
        self.subscriptions.get(&(scope.clone(), detail)).is_some_and(is_refused)
    }

    /// For when a CRD may have been installed. They count as loading until they have looked.
    pub fn look_again_for_missing_kinds(&self) {
        for subscription in self.subscriptions.values() {
            if subscription.read(|contents, _| matches!(contents, Contents::KindMissing)) {
                subscription.list_again();
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.subscriptions.is_empty()
    }

    pub fn is_loaded(&self) -> bool {
        self.subscriptions
            .values()
            .all(|subscription| subscription.read(|contents, _| !matches!(contents, Contents::Loading)))
    }

    /// Returns once something has changed since the last return. Nothing is lost if the future is dropped.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Whole objects sort after the metadata that they improve on.
    pub fn inventory(&self, catalog: Arc<Catalog>, destinations: &Destinations) -> Inventory {
        let mut inventory = Inventory::new(catalog);
        inventory.destinations = destinations.clone();
        for ((scope, detail), subscription) in &self.subscriptions {
            let listing = subscription.read(|contents, objects| match contents {
                Contents::Loading => None,
                Contents::Lost(error) => Some(Err(error.clone())),
                Contents::Listed { .. } | Contents::KindMissing => Some(Ok(objects.cloned().collect())),
            });
            match listing {
                Some(listing) => inventory.add_listing(scope.clone(), *detail, listing),
                None => drop(inventory.unseen.insert(scope.clone())),
            }
        }
        inventory
    }
}
