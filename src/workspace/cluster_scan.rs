//! Watches every kind in the cluster, and keeps the incident views' findings current.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::{Backoff, ClusterHandle, Detail, InventoryCache, Priority, scan};
use crate::diagnose::terminating::{self, Entry};
use crate::drivers::Settings;
use crate::model::{AppName, Catalog, GroupKind, ObjectId, WatchScope, kinds};
use crate::plan::siblings::SiblingApps;
use crate::safety::namespaces::{self, Report};
use crate::safety::orphans::Verdict;
use crate::safety::{InSource, Owners};

/// Findings are worked out at most this often, and never for more than a quarter of the time.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

/// While only the counts in the tabs are on screen, the pause is at least this long, and this many times the work.
const PAUSE_FOR_COUNTS: (Duration, u32) = (Duration::from_secs(5), 200);

pub(super) type DetailOf = fn(&GroupKind) -> Detail;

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

/// The scan as it runs in the background. Dropping it ends its watches.
pub(super) struct ClusterScan {
    /// None until everything has been seen once.
    pub report: Option<Result<Arc<ScanReport>, String>>,
    reports: mpsc::UnboundedReceiver<Result<Arc<ScanReport>, String>>,
    source: watch::Sender<Arc<SiblingApps>>,
    is_shown: watch::Sender<bool>,
    _task: JoinSet<()>,
}

impl ClusterScan {
    /// `fallback` are the namespaces to watch for a user who may not watch them all.
    pub fn start(
        api: ClusterHandle,
        settings: Arc<Settings>,
        fallback: BTreeSet<String>,
        siblings: Arc<SiblingApps>,
        detail: DetailOf,
    ) -> Self {
        let ((sender, reports), (source, sources), mut task) =
            (mpsc::unbounded_channel(), watch::channel(siblings), JoinSet::new());
        let is_shown = watch::Sender::new(false);
        task.spawn(run(api, settings, fallback, detail, sources, is_shown.subscribe(), sender));
        Self { report: None, reports, source, is_shown, _task: task }
    }

    pub fn set_shown(&self, is_shown: bool) {
        self.is_shown.send_if_modified(|known| std::mem::replace(known, is_shown) != is_shown);
    }

    pub fn set_source(&self, siblings: &Arc<SiblingApps>) {
        self.source.send_if_modified(|known| !Arc::ptr_eq(&std::mem::replace(known, siblings.clone()), siblings));
    }

    /// Waits for the next report.
    pub async fn update(&mut self) {
        match self.reports.recv().await {
            Some(report) => self.report = Some(report),
            None => std::future::pending().await,
        }
    }
}

/// Never returns.
async fn run(
    api: ClusterHandle,
    settings: Arc<Settings>,
    fallback: BTreeSet<String>,
    detail: DetailOf,
    mut source: watch::Receiver<Arc<SiblingApps>>,
    mut is_shown: watch::Receiver<bool>,
    reports: mpsc::UnboundedSender<Result<Arc<ScanReport>, String>>,
) {
    let mut cache = InventoryCache::new(api.clone(), Priority::Background);
    // Freeing one takes long enough to hold up a key, so the last reference is ours and not the UI's.
    let mut posted: Vec<Arc<ScanReport>> = Vec::new();
    let (mut catalog, mut backoff) = (None::<Arc<Catalog>>, Backoff::default());
    loop {
        let known = match catalog.take() {
            Some(known) => known,
            None => match api.reach().await {
                Ok(found) => found,
                Err(error) => {
                    reports.send(Err(error.message)).ok();
                    sleep(backoff.next(None)).await;
                    continue;
                }
            },
        };
        cover(&mut cache, &known, &settings, &fallback, detail);
        let began = Instant::now();
        if cache.is_loaded() {
            let inventory = cache.inventory(known.clone(), &settings.destinations);
            for scope in scan::scopes_needed_whole(&inventory) {
                cache.watch(scope, Detail::Slim);
            }
            // How Argo CD tracks decides what is an orphan, so nothing is reported without that.
            if cache.is_loaded() {
                let (settings, siblings) = (settings.clone(), source.borrow_and_update().clone());
                let scan_report =
                    tokio::task::spawn_blocking(move || Arc::new(ScanReport::of(inventory, &settings, &siblings)))
                        .await;
                let missing = scan_report.iter().flat_map(|scan_report| &scan_report.missing_evidence);
                // An object that is in use must not show as an orphan even for a moment.
                if missing.filter(|scope| cache.watch((*scope).clone(), Detail::Slim)).count() > 0 {
                    catalog = Some(known);
                    continue;
                }
                posted.retain(|earlier| Arc::strong_count(earlier) > 1);
                posted.extend(scan_report.iter().cloned());
                reports.send(scan_report.map_err(|error| error.to_string())).ok();
                let (took, (least, factor)) = (began.elapsed(), PAUSE_FOR_COUNTS);
                sleep(SHORTEST_PAUSE.max(took * 3)).await;
                timeout(least.max(took * factor), is_shown.wait_for(|is_shown| *is_shown)).await.ok();
            }
        }
        tokio::select! {
            () = cache.changed() => {}
            Ok(()) = source.changed() => {}
        }
        catalog = (!cache.take_new_kinds()).then_some(known);
    }
}

/// Scans that ask for the same detail share their watches.
pub(super) fn cover(
    cache: &mut InventoryCache,
    catalog: &Catalog,
    settings: &Settings,
    fallback: &BTreeSet<String>,
    detail_of: DetailOf,
) {
    for info in catalog.kinds.values().filter(|info| scan::is_scanned(info)) {
        let (everywhere, detail) = (WatchScope::new(info.kind.clone(), ""), detail_of(&info.kind));
        if info.namespaced && cache.is_forbidden(&everywhere, detail) {
            for namespace in fallback {
                cache.watch(WatchScope::new(info.kind.clone(), namespace), detail);
            }
        }
        cache.watch(everywhere, detail);
    }
    cache.watch(WatchScope::new(kinds::CONFIG_MAP, &settings.state_namespace), Detail::Slim);
}
