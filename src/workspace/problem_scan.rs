//! Keeps the cluster's problems current, and fetches the evidence that they and the UI's diagnoses ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::cluster_scan;
use crate::cluster::evidence::Need;
use crate::cluster::inventory::{self, ClusterView, Inventory};
use crate::cluster::log_tail::{self, LogKey, LogTail};
use crate::cluster::{Backoff, ClusterHandle, Detail, InventoryCache, Priority};
use crate::diagnose::facts::Facts;
use crate::diagnose::problems::{Finder, Findings, Problem};
use crate::drivers::Settings;
use crate::drivers::argocd::{self, Application, ApplicationIndex, Destination};
use crate::model::masking::SecretValues;
use crate::model::{Access, Catalog, kinds};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A cluster never stops changing, so the pause after a look is this many times as long as the look.
const PAUSE_FACTOR: u32 = 60;
/// How often to look when only time has passed.
const CLOCK_PAUSE: Duration = Duration::from_secs(5);
/// After this, the log of a running container is read again, and so is one that could not be read.
const LOG_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct ProblemReport {
    pub inventory: Inventory,
    pub findings: Findings,
}

/// The problems of one cluster among several.
#[derive(Clone)]
pub struct ClusterProblems {
    pub access: Access,
    pub cluster: String,
    pub report: Arc<ProblemReport>,
}

impl ClusterProblems {
    /// Each with the cluster that it is in. That of an app whose cluster was not looked at is the app's.
    pub fn rows(&self) -> impl Iterator<Item = (&str, &Problem)> {
        self.report
            .findings
            .problems
            .iter()
            .map(|problem| (problem.cluster.as_deref().unwrap_or(&self.cluster), problem))
    }

    pub fn unseen_in(&self, namespace: Option<&str>) -> impl Iterator<Item = String> {
        let place = if self.access == Access::Home { String::new() } else { format!(" in {}", self.cluster) };
        self.report.unseen_in(namespace).into_iter().map(move |kind| kind + &place)
    }
}

impl ProblemReport {
    /// The kinds in which a problem may be hidden. A Node's trouble reaches into every namespace.
    pub fn unseen_in(&self, namespace: Option<&str>) -> BTreeSet<String> {
        let mut unseen = self.inventory.unseen_in(namespace.unwrap_or_default());
        unseen.extend((!self.inventory.has_listed(&kinds::NODE, "")).then(|| kinds::NODE.to_string()));
        unseen
    }
}

pub(super) fn find(
    finder: &mut Finder,
    inventory: &Inventory,
    Inputs { index, destinations, .. }: &Inputs,
    settings: &Settings,
    now: Timestamp,
) -> Findings {
    let (facts, index) =
        (Facts { view: ClusterView { store: None, inventory }, now }, index.clone().unwrap_or_default());
    // What holds an Application's deletion is at home, wherever its objects are.
    let is_covered = |app: &Application| {
        let is_elsewhere =
            !app.object.is_terminating() && Destination::of(app).is_some_and(|it| destinations.contains(&it));
        is_elsewhere != (inventory.catalog.access == Access::Home)
    };
    let (troubles, changes) =
        (argocd::problems::troubles(&index, facts, &is_covered), argocd::problems::changes(&index, facts, &is_covered));
    finder.find(facts, &settings.state_namespace, troubles, changes)
}

/// What the scan takes from the workspace.
#[derive(Clone, Default)]
pub(super) struct Inputs {
    /// None until the Applications have been listed.
    pub index: Option<Arc<ApplicationIndex>>,
    /// For another cluster, the destinations that lead there. At home, those that have a scan of their own.
    pub destinations: BTreeSet<Destination>,
    pub secrets: Arc<SecretValues>,
    /// What the diagnosis on screen has asked for.
    pub needs: BTreeSet<Need>,
}

/// The scan as it runs in the background. Dropping it ends its watches.
pub(super) struct ProblemScan {
    /// None until everything has been seen once.
    pub report: Option<Result<Arc<ProblemReport>, String>>,
    pub inputs: watch::Sender<Inputs>,
    reports: mpsc::UnboundedReceiver<Result<Arc<ProblemReport>, String>>,
    _task: JoinSet<()>,
}

impl ProblemScan {
    /// `fallback` are the namespaces to watch for a user who may not watch them all.
    pub fn start(api: ClusterHandle, settings: Arc<Settings>, fallback: BTreeSet<String>) -> Self {
        let ((sender, reports), (inputs, receiver), mut task) =
            (mpsc::unbounded_channel(), watch::channel(Inputs::default()), JoinSet::new());
        let cache = InventoryCache::new(api.clone(), Priority::Background);
        let scanner = Scanner {
            api,
            settings,
            fallback,
            cache,
            inputs: receiver,
            reports: sender,
            finder: Finder::default(),
            logs: BTreeMap::new(),
            reading: JoinSet::new(),
            posted: Vec::new(),
        };
        task.spawn(scanner.run());
        Self { report: None, inputs, reports, _task: task }
    }

    /// Waits for the next report.
    pub async fn update(&mut self) {
        match self.reports.recv().await {
            Some(report) => self.report = Some(report),
            None => std::future::pending().await,
        }
    }
}

struct Scanner {
    api: ClusterHandle,
    settings: Arc<Settings>,
    fallback: BTreeSet<String>,
    cache: InventoryCache,
    inputs: watch::Receiver<Inputs>,
    reports: mpsc::UnboundedSender<Result<Arc<ProblemReport>, String>>,
    finder: Finder,
    /// Each with when it was read.
    logs: BTreeMap<LogKey, (Arc<LogTail>, Instant)>,
    reading: JoinSet<Vec<(LogKey, LogTail)>>,
    /// Freeing one takes long enough to hold up a key, so the last reference is ours and not the UI's.
    posted: Vec<Arc<ProblemReport>>,
}

impl Scanner {
    /// Never returns.
    async fn run(mut self) {
        let mut catalog = self.discover().await;
        loop {
            if self.cache.take_new_kinds() {
                catalog = self.discover().await;
            }
            cluster_scan::cover(
                &mut self.cache,
                &catalog,
                &self.settings,
                &self.fallback,
                inventory::detail_for_problems,
            );
            let (began, inputs) = (Instant::now(), self.inputs.borrow_and_update().clone());
            let depends_on_time = self.look(&catalog, &inputs).await;
            let pause = depends_on_time
                .map_or(Duration::ZERO, |_| (began.elapsed() * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
            let (rested_at, mut is_urgent) = (Instant::now() + pause, false);
            let is_news = |now: &Inputs| {
                now.needs != inputs.needs
                    || now.destinations != inputs.destinations
                    || now.index.is_some() != inputs.index.is_some()
            };
            // What the operator waits for is answered at once. Changes in the cluster wait for the pause.
            while !is_urgent {
                let has_new_index = !self
                    .inputs
                    .borrow()
                    .index
                    .as_ref()
                    .zip(inputs.index.as_ref())
                    .is_none_or(|(a, b)| Arc::ptr_eq(a, b));
                let changed = async {
                    sleep_until(rested_at).await;
                    if !has_new_index {
                        self.cache.changed().await;
                    }
                };
                is_urgent = tokio::select! {
                    () = changed => true,
                    () = sleep_until(rested_at + CLOCK_PAUSE.max(pause)), if depends_on_time == Some(true) => true,
                    Some(Ok(read)) = self.reading.join_next() => {
                        self.logs.extend(read.into_iter().map(|(key, tail)| (key, (Arc::new(tail), Instant::now()))));
                        true
                    }
                    Ok(()) = self.inputs.changed() => is_news(&self.inputs.borrow_and_update()),
                };
            }
        }
    }

    async fn discover(&self) -> Arc<Catalog> {
        let mut backoff = Backoff::default();
        loop {
            match self.api.reach().await {
                Ok(catalog) => return catalog,
                Err(error) => drop(self.reports.send(Err(error.message))),
            }
            sleep(backoff.next(None)).await;
        }
    }

    /// Posts a report, and says whether time alone can change it. None while a list is awaited.
    async fn look(&mut self, catalog: &Arc<Catalog>, inputs: &Inputs) -> Option<bool> {
        self.watch(&inputs.needs, None);
        let given = Some(inputs.clone()).filter(|inputs| inputs.index.is_some() && self.cache.is_loaded())?;
        let mut inventory = self.cache.inventory(catalog.clone(), &self.settings.destinations);
        inventory.evidence.secrets = inputs.secrets.clone();
        inventory.evidence.logs = self.logs.iter().map(|(key, (tail, _))| (key.clone(), tail.clone())).collect();
        let (mut finder, settings, now) = (std::mem::take(&mut self.finder), self.settings.clone(), self.api.now());
        let work = move || {
            let findings = find(&mut finder, &inventory, &given, &settings, now);
            (finder, Arc::new(ProblemReport { inventory, findings }))
        };
        let report = match tokio::task::spawn_blocking(work).await {
            Ok((finder, report)) => {
                self.finder = finder;
                report
            }
            Err(error) => return self.reports.send(Err(error.to_string())).ok().map(|()| false),
        };
        let mut needs = report.inventory.evidence.take_needs();
        // A cause must not show for a moment as another, only because its events have not arrived.
        if self.watch(&needs, Some(&report.inventory)) {
            return None;
        }
        needs.extend(inputs.needs.iter().cloned());
        self.read_logs(needs);
        self.posted.retain(|earlier| Arc::strong_count(earlier) > 1);
        self.posted.push(report.clone());
        self.reports.send(Ok(report.clone())).ok();
        Some(report.findings.depends_on_time)
    }

    /// True if that started a watch.
    fn watch(&mut self, needs: &BTreeSet<Need>, inventory: Option<&Inventory>) -> bool {
        let inventory = inventory.or(self.posted.last().map(|report| &report.inventory));
        let mut has_started = false;
        for need in needs.iter().filter(|need| inventory.is_some_and(|inventory| !inventory.has_answered(need))) {
            has_started |= match need {
                Need::List(scope, detail) => self.cache.watch(scope.clone(), *detail),
                Need::Object(id) => self.cache.watch(id.scope(), Detail::Slim),
                Need::Log(_) => false,
            };
        }
        has_started
    }

    fn read_logs(&mut self, needs: BTreeSet<Need>) {
        let wanted: BTreeSet<LogKey> =
            needs.into_iter().filter_map(|need| if let Need::Log(key) = need { Some(key) } else { None }).collect();
        self.logs.retain(|key, _| wanted.contains(key));
        let is_current = |key: &LogKey| {
            self.logs
                .get(key)
                .is_some_and(|(tail, at)| at.elapsed() < LOG_LIFETIME || (tail.is_ok() && !key.may_grow()))
        };
        let missing: Vec<LogKey> = wanted.into_iter().filter(|key| !is_current(key)).collect();
        if !missing.is_empty() && self.reading.is_empty() {
            let api = self.api.clone();
            self.reading.spawn(async move {
                join_all(missing.into_iter().map(async |key| {
                    let tail = log_tail::read(&api, &key).await;
                    (key, tail)
                }))
                .await
            });
        }
    }
}
