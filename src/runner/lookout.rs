//! Watches every kind in the cluster, and keeps the incident views' findings current.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::Settings;
use super::cache::InventoryCache;
use super::mailbox::{Mailbox, Message};
use crate::cluster::inventory::{self, ClusterView, Inventory};
use crate::cluster::{Backoff, ClusterHandle, Detail, scan};
use crate::diagnose::terminating::{self, Entry};
use crate::model::{AppName, Catalog, ObjectId, WatchScope, kinds};
use crate::plan::siblings::SiblingApps;
use crate::safety::namespaces::{self, Report};
use crate::safety::orphans::Verdict;
use crate::safety::{InSource, Owners};

/// Findings are worked out at most this often, and never for more than a quarter of the time.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct ScanReport {
    pub inventory: Inventory,
    pub terminating: Vec<Entry>,
    pub verdicts: Vec<Verdict>,
    pub namespaces: Vec<Report>,
    /// What must be listed in full to tell whether the orphans are in use.
    pub(super) missing_evidence: BTreeSet<WatchScope>,
}

impl ScanReport {
    pub fn of(inventory: Inventory, settings: &Settings, source: &SiblingApps) -> Self {
        let look_up = |app: &AppName, id: &ObjectId| match source.declarers(id).next() {
            Some(_) => InSource::Present,
            None if source.unrendered.is_some() => InSource::Unknown,
            None if source.knows(app) => InSource::Absent,
            None => InSource::NotRead,
        };
        let owners = Owners::new(&inventory, &look_up, &settings.state_namespace);
        let (verdicts, namespaces) = (owners.classify_all(), namespaces::classify_all(&owners, settings.protected()));
        Self {
            terminating: terminating::tree(ClusterView { store: None, inventory: &inventory }),
            missing_evidence: owners.missing_evidence(&verdicts),
            verdicts,
            namespaces,
            inventory,
        }
    }
}

/// Never returns. `fallback` are the namespaces to watch for a user who may not watch them all.
pub(super) async fn run(
    api: ClusterHandle,
    settings: Arc<Settings>,
    fallback: BTreeSet<String>,
    mut source: watch::Receiver<Arc<SiblingApps>>,
    mailbox: Mailbox,
) {
    let mut cache = InventoryCache::new(api.clone());
    // Freeing one takes long enough to hold up a key, so the last reference is ours and not the UI's.
    let mut posted: Vec<Arc<ScanReport>> = Vec::new();
    let (mut catalog, mut backoff) = (None::<Arc<Catalog>>, Backoff::default());
    loop {
        let known = match catalog.take() {
            Some(known) => known,
            None => match api.reach().await {
                Ok(found) => found,
                Err(error) => {
                    mailbox.post(Message::Sighted(Err(error.message)));
                    sleep(backoff.next(None)).await;
                    continue;
                }
            },
        };
        cover(&mut cache, &known, &settings, &fallback);
        let began = Instant::now();
        if cache.are_loaded() {
            let inventory = cache.inventory(known.clone(), &settings.destinations);
            scan::scopes_needed_whole(&inventory).into_iter().for_each(|scope| cache.watch(scope, Detail::Whole));
            // How Argo CD tracks decides what is an orphan, so nothing is reported without that.
            if cache.are_loaded() {
                let (settings, siblings) = (settings.clone(), source.borrow_and_update().clone());
                let scan_report =
                    tokio::task::spawn_blocking(move || Arc::new(ScanReport::of(inventory, &settings, &siblings)))
                        .await;
                let missing = scan_report.iter().flat_map(|scan_report| &scan_report.missing_evidence);
                let new: Vec<&WatchScope> = missing.filter(|scope| !cache.is_watching(scope, Detail::Whole)).collect();
                if !new.is_empty() {
                    // An object that is in use must not show as an orphan even for a moment.
                    for scope in new {
                        cache.watch(scope.clone(), Detail::Whole);
                    }
                    catalog = Some(known);
                    continue;
                }
                posted.retain(|earlier| Arc::strong_count(earlier) > 1);
                posted.extend(scan_report.iter().cloned());
                mailbox.post(Message::Sighted(scan_report.map_err(|error| error.to_string())));
                sleep(SHORTEST_PAUSE.max(began.elapsed() * 3)).await;
            }
        }
        tokio::select! {
            () = cache.changed() => {}
            Ok(()) = source.changed() => {}
        }
        catalog = (!std::mem::take(&mut cache.has_new_kinds)).then_some(known);
    }
}

fn cover(cache: &mut InventoryCache, catalog: &Catalog, settings: &Settings, fallback: &BTreeSet<String>) {
    for info in catalog.kinds.values().filter(|info| scan::is_scanned(info)) {
        let (everywhere, detail) = (WatchScope::new(info.kind.clone(), ""), inventory::detail(&info.kind));
        if info.namespaced && cache.is_forbidden(&everywhere, detail) {
            fallback.iter().for_each(|namespace| cache.watch(WatchScope::new(info.kind.clone(), namespace), detail));
        }
        cache.watch(everywhere, detail);
    }
    cache.watch(WatchScope::new(kinds::CONFIG_MAP, &settings.state_namespace), Detail::Whole);
}
