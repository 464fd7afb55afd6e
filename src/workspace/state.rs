//! What a workspace holds, and its event loop.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::cluster_scan::ClusterScan;
use super::logs::Logs;
use super::problem_scan::ProblemScan;
use crate::cluster::kube::Credentials;
use crate::cluster::{Cluster, ClusterHandle, LiveStore};
use crate::drivers::argocd::{ApplicationIndex, ArgoCdDriver, ArgoClient};
use crate::drivers::direct::DirectDriver;
use crate::drivers::{ActionError, Driver, Settings, Task};
use crate::keys::Keymap;
use crate::model::app::AppName;
use crate::model::catalog::Catalog;
use crate::model::{Access, Diagnostic, Moment};
use crate::source::Source;

pub struct Workspace {
    pub(super) api: ClusterHandle,
    pub(super) settings: Arc<Settings>,
    pub(super) direct: DirectDriver,
    pub(super) argocd: ArgoCdDriver,
    pub(super) routing: Routing,
    /// For the objects that belong to no app in focus.
    pub(super) evidence: LiveStore,
    pub(super) scan: Option<ClusterScan>,
    pub(super) problems: Option<ProblemScan>,
    pub(super) logs: Logs,
    /// Empty but for the home cluster.
    pub(super) others: BTreeMap<Access, Workspace>,
    /// For another cluster: our own engine has apps there, so it stays open.
    pub(super) runs_apps: bool,
    /// For another cluster: why nothing is written there.
    pub(super) write_refusal: Option<Diagnostic>,
    /// The apps in each cluster that wait for their leases, to begin as one run.
    pub(super) shared_start: BTreeMap<Access, Vec<AppName>>,
    /// Something to draw has changed: a log has new lines, or the server has fallen silent.
    redraw: Arc<Notify>,
    heartbeat: JoinSet<()>,
}

/// What decides which Applications are listed as apps.
#[derive(Default)]
pub(super) struct Routing {
    /// Those that were asked for by name.
    pub named: BTreeSet<AppName>,
    /// Reads the Applications whose repositories are in its `repo_map`. Holds the text that it was last given.
    pub mapped: Option<(Source, String)>,
    /// What the last assignment was made from.
    pub basis: Option<(Arc<ApplicationIndex>, DirectApps)>,
}

/// The direct driver's apps, each with whether it is left to Argo CD.
type DirectApps = Vec<(AppName, bool)>;

impl Workspace {
    pub fn new(cluster: Arc<dyn Cluster>, settings: Settings) -> Self {
        Self::on(ClusterHandle::with_concurrency(cluster, settings.concurrency), settings)
    }

    pub fn on(api: ClusterHandle, settings: Settings) -> Self {
        let (settings, redraw) = (Arc::new(settings), Arc::<Notify>::default());
        Self {
            direct: DirectDriver::new(api.clone(), settings.clone()),
            argocd: ArgoCdDriver::new(api.clone(), settings.clone()),
            routing: Routing::default(),
            evidence: LiveStore::new(api.clone()),
            scan: None,
            problems: None,
            logs: Logs::new(api.clone(), redraw.clone()),
            others: BTreeMap::new(),
            runs_apps: false,
            write_refusal: None,
            shared_start: BTreeMap::new(),
            heartbeat: JoinSet::new(),
            api,
            settings,
            redraw,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Operations that are under way go on.
    pub fn make_read_only(&mut self) {
        self.change_settings(&|settings| (settings.read_only, settings.is_read_only_everywhere) = (true, true));
    }

    pub fn use_keys(&mut self, keys: &Keymap) {
        self.change_settings(&|settings| settings.keys = keys.clone());
    }

    fn change_settings(&mut self, change: &dyn Fn(&mut Settings)) {
        change(Arc::make_mut(&mut self.settings));
        self.direct.set_settings(self.settings.clone());
        self.argocd.set_settings(self.settings.clone());
        self.others.values_mut().for_each(|other| other.change_settings(change));
    }

    /// For the commands that plan and run a source with our own engine.
    pub fn direct(&self) -> &DirectDriver {
        &self.direct
    }

    pub fn direct_mut(&mut self) -> &mut DirectDriver {
        &mut self.direct
    }

    /// For `wavedeck argocd`, whose requests have more options than an [`crate::drivers::Action`].
    pub fn argocd_client(&self, app: &AppName) -> ArgoClient {
        self.argocd.client(app)
    }

    pub fn now(&self) -> Moment {
        self.direct.now()
    }

    /// By the cluster back end's clock, which on the simulator is not the wall's.
    pub fn time(&self) -> Timestamp {
        self.api.now()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.api.catalog()
    }

    pub fn credentials(&self) -> Option<Arc<Credentials>> {
        self.api.cluster().credentials()
    }

    /// How many requests are in flight at most, once the server has throttled us.
    pub fn throttled_to(&self) -> Option<usize> {
        self.clusters().find_map(|cluster| cluster.api.throttled_to())
    }

    /// From now on a server that falls silent shows in [`Self::staleness`], and nothing is deleted meanwhile.
    pub fn start_heartbeat(&mut self) {
        if self.heartbeat.is_empty() {
            let (api, redraw) = (self.api.clone(), self.redraw.clone());
            self.heartbeat.spawn(async move { api.run_heartbeat(|| redraw.notify_one()).await });
        }
        self.others.values_mut().for_each(Self::start_heartbeat);
    }

    pub(super) fn has_heartbeat(&self) -> bool {
        !self.heartbeat.is_empty()
    }

    /// How old what we show may be, once the server has stopped answering or the Applications are out of sight.
    pub fn staleness(&self) -> Option<Duration> {
        self.api.silent_for().or(self.argocd.staleness())
    }

    /// Waits until something happens, and deals with it. Nothing is lost if the future is dropped.
    pub async fn turn(&mut self) {
        self.route_apps();
        let scan = async {
            match &mut self.scan {
                Some(scan) => scan.update().await,
                None => std::future::pending().await,
            }
        };
        let problems = async {
            match &mut self.problems {
                Some(scan) => scan.update().await,
                None => std::future::pending().await,
            }
        };

        let mut others: Vec<_> = self.others.values_mut().map(|other| other.turn().boxed_local()).collect();
        any::<Pin<&mut dyn Future<Output = ()>>>(&mut [
            pin!(self.direct.turn()),
            pin!(self.argocd.turn()),
            pin!(self.evidence.update()),
            pin!(scan),
            pin!(problems),
            pin!(self.redraw.notified()),
            pin!(async move { any(&mut others).await }),
        ])
        .await;
        self.route_apps();
        self.inform_problem_scan();
        if let Some(scan) = &self.scan {
            scan.set_source(self.direct.siblings());
        }
    }

    /// Takes turns until that holds.
    pub async fn until(&mut self, holds: impl Fn(&mut Self) -> bool) {
        self.route_apps();
        while !holds(self) {
            self.turn().await;
        }
    }

    /// Takes turns until the task has its result.
    pub async fn finish<T: Send + 'static>(&mut self, task: Task<T>) -> Result<T, ActionError> {
        let mut result = pin!(task.result());
        loop {
            tokio::select! { biased; result = &mut result => return result, () = self.turn() => {} }
        }
    }

    pub async fn until_planned(&mut self) {
        self.until(|workspace| !workspace.directs().any(DirectDriver::is_planning) && !workspace.argocd.is_loading())
            .await;
    }
}

/// Returns once one is ready. Unlike a select, it polls them all, so that a busy one cannot starve the others.
async fn any<F: Future<Output = ()> + Unpin>(futures: &mut [F]) {
    poll_fn(|context| {
        let ready = futures.iter_mut().filter_map(|future| future.poll_unpin(context).is_ready().then_some(())).count();
        if ready > 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
