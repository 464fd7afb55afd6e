//! Keeps the fleet in view.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::argocd::Fleet;
use crate::cluster::inventory::Inventory;
use crate::cluster::{Api, Backoff, Detail, scan};
use crate::model::{Scope, kinds};
use crate::runner::Settings;
use crate::runner::mailbox::{Mailbox, Message};
use crate::runner::shelves::Shelves;

/// The fleet is worked out at most this often, and never for more than a quarter of the time.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// How soon it is noticed that someone's discovery has found Argo CD's kinds. This sends no request.
const CATALOG_CHECK: Duration = Duration::from_secs(2);

pub struct Radar {
    api: Api,
    settings: Arc<Settings>,
    shelves: Shelves,
}

impl Radar {
    pub fn new(api: Api, settings: Arc<Settings>) -> Self {
        Self { shelves: Shelves::new(api.clone()), api, settings }
    }

    /// The fleet, once all that it needs and all that `more` asks for has been listed.
    pub async fn sweep(&mut self, more: impl Fn(&Fleet) -> BTreeSet<Scope>) -> Fleet {
        loop {
            while !self.shelves.are_loaded() {
                self.shelves.changed().await;
            }
            let fleet = Fleet::new(self.shelves.inventory(self.api.catalog(), &self.settings.destinations));
            let wanted =
                Fleet::wanted(&fleet.inventory, &self.settings.argocd_namespaces).into_iter().chain(more(&fleet));
            wanted.for_each(|scope| self.shelves.watch(scope, Detail::Whole));
            if self.shelves.are_loaded() {
                return fleet;
            }
        }
    }

    pub fn look_again_for_missing_kinds(&mut self) {
        self.shelves.look_again_for_missing_kinds();
    }

    pub async fn changed(&mut self) {
        self.shelves.changed().await;
    }
}

/// Never returns.
pub async fn keep_posting(api: Api, settings: Arc<Settings>, mailbox: Mailbox) {
    let mut backoff = Backoff::default();
    while api.catalog().kinds.is_empty() && api.reach().await.is_err() {
        mailbox.post(Message::Fleet(Arc::default()));
        sleep(backoff.next(None)).await;
    }
    let mut radar = Radar::new(api.clone(), settings);
    loop {
        let began = Instant::now();
        let fleet = Arc::new(radar.sweep(|_| BTreeSet::new()).await);
        let catalog = fleet.inventory.catalog.clone();
        mailbox.post(Message::Fleet(fleet));
        sleep(SHORTEST_PAUSE.max((began.elapsed() * 3).min(CATALOG_CHECK))).await;
        while timeout(CATALOG_CHECK, radar.changed()).await.is_err() && Arc::ptr_eq(&catalog, &api.catalog()) {}
    }
}

/// The Applications and their sets, listed once. A cluster that does not serve them is not asked.
pub async fn glance(api: &Api, settings: &Settings) -> Fleet {
    let (mut inventory, mut asked) = (Inventory::new(api.catalog()), BTreeSet::new());
    inventory.destinations = settings.destinations.clone();
    loop {
        let wanted = Fleet::wanted(&inventory, &settings.argocd_namespaces).into_iter();
        let new: Vec<Scope> = wanted
            .filter(|scope| {
                [kinds::APPLICATION, kinds::APPLICATION_SET].contains(&scope.kind) && asked.insert(scope.clone())
            })
            .collect();
        if new.is_empty() {
            return Fleet::new(inventory);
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
