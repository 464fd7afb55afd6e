//! Keeps the fleet in view.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::argocd::ApplicationIndex;
use crate::cluster::inventory::Inventory;
use crate::cluster::{Backoff, ClusterHandle, Detail, scan};
use crate::model::{WatchScope, kinds};
use crate::runner::Settings;
use crate::runner::cache::InventoryCache;
use crate::runner::mailbox::{Mailbox, Message};

/// The fleet is worked out at most this often, and never for more than a quarter of the time.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// How soon it is noticed that someone's discovery has found Argo CD's kinds. This sends no request.
const CATALOG_CHECK: Duration = Duration::from_secs(2);

pub struct ApplicationWatcher {
    api: ClusterHandle,
    settings: Arc<Settings>,
    cache: InventoryCache,
}

impl ApplicationWatcher {
    pub fn new(api: ClusterHandle, settings: Arc<Settings>) -> Self {
        Self { cache: InventoryCache::new(api.clone()), api, settings }
    }

    /// The fleet, once all that it needs and all that `more` asks for has been listed.
    pub async fn sweep(&mut self, more: impl Fn(&ApplicationIndex) -> BTreeSet<WatchScope>) -> ApplicationIndex {
        loop {
            while !self.cache.are_loaded() {
                self.cache.changed().await;
            }
            let index = ApplicationIndex::new(self.cache.inventory(self.api.catalog(), &self.settings.destinations));
            let wanted = ApplicationIndex::wanted(&index.inventory, &self.settings.argocd_namespaces)
                .into_iter()
                .chain(more(&index));
            wanted.for_each(|scope| self.cache.watch(scope, Detail::Whole));
            if self.cache.are_loaded() {
                return index;
            }
        }
    }

    pub fn look_again_for_missing_kinds(&mut self) {
        self.cache.look_again_for_missing_kinds();
    }

    pub async fn changed(&mut self) {
        self.cache.changed().await;
    }
}

/// Never returns.
pub async fn keep_posting(api: ClusterHandle, settings: Arc<Settings>, mailbox: Mailbox) {
    let mut backoff = Backoff::default();
    while api.catalog().kinds.is_empty() && api.reach().await.is_err() {
        mailbox.post(Message::ApplicationIndex(Arc::default()));
        sleep(backoff.next(None)).await;
    }
    let mut watcher = ApplicationWatcher::new(api.clone(), settings);
    loop {
        let began = Instant::now();
        let index = Arc::new(watcher.sweep(|_| BTreeSet::new()).await);
        let catalog = index.inventory.catalog.clone();
        mailbox.post(Message::ApplicationIndex(index));
        sleep(SHORTEST_PAUSE.max((began.elapsed() * 3).min(CATALOG_CHECK))).await;
        while timeout(CATALOG_CHECK, watcher.changed()).await.is_err() && Arc::ptr_eq(&catalog, &api.catalog()) {}
    }
}

/// The Applications and their sets, listed once. A cluster that does not serve them is not asked.
pub async fn list_applications(api: &ClusterHandle, settings: &Settings) -> ApplicationIndex {
    let (mut inventory, mut asked) = (Inventory::new(api.catalog()), BTreeSet::new());
    inventory.destinations = settings.destinations.clone();
    loop {
        let wanted = ApplicationIndex::wanted(&inventory, &settings.argocd_namespaces).into_iter();
        let new: Vec<WatchScope> = wanted
            .filter(|scope| {
                [kinds::APPLICATION, kinds::APPLICATION_SET].contains(&scope.kind) && asked.insert(scope.clone())
            })
            .collect();
        if new.is_empty() {
            return ApplicationIndex::new(inventory);
        }
        for (listed, scope) in futures::future::join_all(new.iter().map(|scope| scan::list(api, scope, Detail::Whole)))
            .await
            .into_iter()
            .zip(new.clone())
        {
            inventory.add_listing(scope, Detail::Whole, listed);
        }
    }
}
