//! Watches Argo CD's Applications, and keeps their index up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::ApplicationIndex;
use super::route::{self, Destination};
use crate::cluster::inventory::Inventory;
use crate::cluster::{Backoff, ClusterHandle, Detail, InventoryCache, Priority, hub, scan};
use crate::drivers::settings::Settings;
use crate::model::{Object, WatchScope, kinds};

/// The index is rebuilt at most this often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// After a rebuild, the next waits this many times as long as it took.
const PAUSE_FACTOR: u32 = 100;
/// How soon it is noticed that someone's discovery has found Argo CD's kinds. This sends no request.
const CATALOG_CHECK: Duration = Duration::from_secs(2);
/// How soon a mapping is checked again, while no object has spoken for it or against it.
const MAPPING_CHECK: Duration = Duration::from_secs(30);

pub struct ApplicationWatcher {
    api: ClusterHandle,
    settings: Arc<Settings>,
    cache: InventoryCache,
    latest: Arc<ApplicationIndex>,
    /// How long that took to build.
    build_time: Duration,
    /// When each destination that the config maps to this cluster was last looked for in it.
    checked: BTreeMap<Destination, Instant>,
    /// How many of those were known to be elsewhere when `latest` was built.
    refuted: usize,
}

impl ApplicationWatcher {
    /// `known` spares it reading the Applications again that have not changed since.
    pub fn new(api: ClusterHandle, settings: Arc<Settings>, known: Arc<ApplicationIndex>) -> Self {
        Self {
            cache: InventoryCache::new(api.clone(), Priority::Foreground),
            api,
            settings,
            latest: known,
            build_time: Duration::ZERO,
            checked: BTreeMap::new(),
            refuted: 0,
        }
    }

    /// The index, once all that it needs and all that `more` asks for has been listed.
    pub async fn index(&mut self, more: impl Fn(&ApplicationIndex) -> BTreeSet<WatchScope>) -> Arc<ApplicationIndex> {
        let mut is_first = self.cache.is_empty();
        loop {
            while !self.cache.is_loaded() {
                self.cache.changed().await;
            }
            let (began, refuted) = (Instant::now(), self.settings.destinations.refuted().len());
            if std::mem::replace(&mut self.refuted, refuted) != refuted {
                self.latest = Arc::default();
            }
            let inventory = self.cache.inventory(self.api.catalog(), &self.settings.destinations);
            let index = Arc::new(ApplicationIndex::new(inventory, &self.latest));
            let mut is_complete = true;
            for scope in index.wanted(&self.settings.argocd_namespaces).into_iter().chain(more(&index)) {
                is_complete &= !self.cache.watch(scope, Detail::Slim);
            }
            if !std::mem::take(&mut is_first) {
                (self.latest, self.build_time) = (index.clone(), began.elapsed());
            }
            if is_complete && self.are_mappings_upheld(&index).await {
                return index;
            }
        }
    }

    /// False if an app that the index takes for one of this cluster has turned out not to be.
    async fn are_mappings_upheld(&mut self, index: &ApplicationIndex) -> bool {
        let mapped: BTreeSet<Destination> =
            index.apps.values().filter_map(|app| Destination::mapped_here(app)).collect();
        for destination in mapped {
            if self.checked.get(&destination).is_none_or(|at| at.elapsed() > MAPPING_CHECK) {
                route::check_mapping_to_home(&self.api, &self.settings, index, &destination).await;
                self.checked.insert(destination, Instant::now());
            }
        }
        self.refuted == self.settings.destinations.refuted().len()
    }

    /// Sends each new index, and never returns.
    pub async fn run(mut self, indexes: watch::Sender<Arc<ApplicationIndex>>) {
        let mut backoff = Backoff::default();
        while self.api.known_catalog().await.is_err() {
            indexes.send_replace(Arc::default());
            sleep(backoff.next(None)).await;
        }
        loop {
            let index = self.index(|_| BTreeSet::new()).await;
            let catalog = index.inventory.catalog.clone();
            indexes.send_replace(index);
            sleep((self.build_time * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, CATALOG_CHECK)).await;
            while timeout(CATALOG_CHECK, self.changed()).await.is_err() && Arc::ptr_eq(&catalog, &self.api.catalog()) {}
        }
    }

    pub fn look_again_for_missing_kinds(&mut self) {
        self.cache.look_again_for_missing_kinds();
    }

    pub async fn changed(&mut self) {
        self.cache.changed().await;
    }
}

/// The Applications and their sets, listed once. A cluster that does not serve them is not asked.
pub async fn list_applications(api: &ClusterHandle, settings: &Settings) -> ApplicationIndex {
    let of_hub = async {
        let mut inventory = list_definitions(&api.hub()?.api, settings).await;
        let applications: Vec<Object> = inventory.of_kind(&kinds::APPLICATION, "").cloned().collect();
        inventory.destinations = hub::destinations_seen_from(api, &settings.fleet, &applications).await?;
        Some(Box::new(ApplicationIndex::new(inventory, &ApplicationIndex::default())))
    };
    let (inventory, of_hub) = futures::join!(list_definitions(api, settings), of_hub);
    let mut index = ApplicationIndex::new(inventory, &ApplicationIndex::default());
    index.hub = of_hub;
    index
}

async fn list_definitions(api: &ClusterHandle, settings: &Settings) -> Inventory {
    let (mut inventory, mut asked) = (Inventory::new(api.catalog()), BTreeSet::new());
    inventory.destinations = settings.destinations.clone();
    loop {
        let mut wanted = ApplicationIndex::definition_scopes(&inventory, &settings.argocd_namespaces);
        wanted.retain(|scope| scope.kind != kinds::APP_PROJECT && asked.insert(scope.clone()));
        if wanted.is_empty() {
            return inventory;
        }
        let listings = join_all(wanted.iter().map(|scope| scan::list(api, scope, Detail::Slim))).await;
        for (scope, listing) in wanted.into_iter().zip(listings) {
            inventory.add_listing(scope, Detail::Slim, listing);
        }
    }
}
