//! Fetches what the incident views and a diagnosis need beyond the apps' own objects.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;

use super::cluster_scan::{ClusterScan, ScanReport};
use super::problem_scan::{self, ClusterProblems, Inputs, ProblemReport, ProblemScan};
use super::state::Workspace;
use crate::cluster::evidence::Need;
use crate::cluster::inventory::{self, ClusterView, Inventory};
use crate::cluster::scan::{self, ScanTargets};
use crate::cluster::unreadable;
use crate::diagnose::problems::Finder;
use crate::diagnose::why::{self, Explanation};
use crate::drivers::Driver;
use crate::drivers::direct::AppState;
use crate::model::diagnostic::Diagnostic;
use crate::model::{Access, Object};

impl Workspace {
    /// The namespaces to watch for a user who may not watch them all.
    fn fallback_namespaces(&self, home: &str) -> BTreeSet<String> {
        let known = self.direct.apps().values().flat_map(AppState::namespaces);
        known.chain([home.to_owned()]).filter(|namespace| !namespace.is_empty()).collect()
    }

    /// From now on [`Self::scan_report`] follows the whole cluster.
    /// Unless its findings are shown, they are worked out seldom.
    pub fn start_scan(&mut self, home: &str, is_shown: bool) {
        if self.scan.is_none() {
            let (fallback, siblings) = (self.fallback_namespaces(home), self.direct.siblings().clone());
            // By itself it needs only the metadata of pods. Beside Problems, that would be a second watch.
            let detail = if self.problems.is_some() { inventory::detail_for_problems } else { inventory::detail };
            self.scan = Some(ClusterScan::start(self.api.clone(), self.settings.clone(), fallback, siblings, detail));
        }
        self.scan.iter().for_each(|scan| scan.set_shown(is_shown));
    }

    /// None until the scan has been started and has seen everything once.
    pub fn scan_report(&self) -> Option<&Result<Arc<ScanReport>, String>> {
        self.scan.as_ref()?.report.as_ref()
    }

    /// From now on [`Self::problem_report`] follows the whole cluster.
    pub fn start_problem_scan(&mut self, shown: &Access, home: &str) {
        self.argocd.watch();
        let all_clusters = *shown == Access::Home && self.settings.all_clusters;
        let others: Vec<Access> =
            self.others.keys().filter(|access| all_clusters && self.has_own_problems(access)).cloned().collect();
        let namespaces: BTreeSet<String> = self.argocd.namespaces_in_focus().chain([home.to_owned()]).collect();
        for access in others.iter().chain([shown]) {
            if let Some(cluster) = self.at_mut(access).filter(|cluster| cluster.problems.is_none()) {
                let fallback = if cluster.is_home() {
                    cluster.fallback_namespaces(home)
                } else {
                    &namespaces | &cluster.fallback_namespaces("")
                };
                cluster.problems = Some(ProblemScan::start(cluster.api.clone(), cluster.settings.clone(), fallback));
                self.inform_problem_scan();
            }
        }
    }

    /// Argo CD may know the home cluster by a name too.
    fn has_own_problems(&self, access: &Access) -> bool {
        self.settings.all_clusters && matches!(access, Access::Context(context) if *context != self.settings.cluster.0)
    }

    pub fn problem_report(&self) -> Option<&Result<Arc<ProblemReport>, String>> {
        self.problems.as_ref()?.report.as_ref()
    }

    /// Those of the home cluster, and with `--all-clusters` of each other one that has been seen.
    pub fn problem_reports(&self) -> Vec<ClusterProblems> {
        let of = |cluster: &Self| Some(cluster.with_problems(cluster.problem_report()?.clone().ok()?));
        self.clusters()
            .filter(|cluster| cluster.is_home() || self.has_own_problems(cluster.access()))
            .filter_map(of)
            .collect()
    }

    fn with_problems(&self, report: Arc<ProblemReport>) -> ClusterProblems {
        ClusterProblems { access: self.access().clone(), cluster: self.settings.cluster.0.clone(), report }
    }

    /// With `--all-clusters`, each cluster that cannot be seen, and why.
    pub fn unseen_clusters(&self) -> Vec<(String, String)> {
        let unscanned = |other: &Self| {
            let why = other
                .problems
                .as_ref()?
                .report
                .as_ref()
                .map_or(Some("it is still being read".into()), |report| report.clone().err());
            Some((other.settings.cluster.0.clone(), why.or(other.staleness().map(|_| "it does not answer".into()))?))
        };
        let unseen = self.argocd.unreached_clusters().into_iter().chain(self.others.values().filter_map(unscanned));
        unseen.filter(|_| self.settings.all_clusters).collect()
    }

    /// `is_scanned` picks the other clusters whose problems are shown beside those at home.
    fn problem_inputs(&self, cluster: &Self, is_scanned: impl Fn(&Access) -> bool) -> Inputs {
        let mut destinations = self.argocd.reached_destinations();
        destinations.retain(|_, access| {
            self.has_own_problems(access) && is_scanned(access) && (cluster.is_home() || access == cluster.access())
        });
        Inputs {
            index: self.argocd.index().cloned(),
            destinations: destinations.into_keys().collect(),
            secrets: cluster.direct.secret_values().clone(),
            needs: BTreeSet::new(),
        }
    }

    pub(super) fn inform_problem_scan(&self) {
        let has_report = |access: &Access| self.at(access).and_then(Self::problem_report).is_some_and(Result::is_ok);
        for (cluster, scan) in
            self.clusters().filter(|_| self.is_home()).filter_map(|cluster| Some((cluster, cluster.problems.as_ref()?)))
        {
            let Inputs { index, destinations, secrets, .. } =
                self.problem_inputs(cluster, |access| !cluster.is_home() || has_report(access));
            scan.inputs.send_if_modified(|inputs| {
                let is_known = inputs.index.as_ref().map(Arc::as_ptr) == index.as_ref().map(Arc::as_ptr)
                    && inputs.destinations == destinations
                    && Arc::ptr_eq(&inputs.secrets, &secrets);
                (inputs.index, inputs.destinations, inputs.secrets) = (index, destinations, secrets);
                !is_known
            });
        }
    }

    /// Has the problem scan fetch this for the diagnosis on screen, and no longer what the call before asked for.
    pub fn ask_for(&self, needs: BTreeSet<Need>) {
        if let Some(scan) = &self.problems {
            scan.inputs.send_if_modified(|inputs| std::mem::replace(&mut inputs.needs, needs.clone()) != needs);
        }
    }

    /// One look at these namespaces, and with `everywhere` at all that may be seen.
    pub fn list_everything(
        &self,
        namespaces: BTreeSet<String>,
        everywhere: bool,
    ) -> impl Future<Output = Result<Inventory, Diagnostic>> + use<> {
        self.list(ScanTargets { namespaces, everywhere, ..ScanTargets::default() })
    }

    fn list(&self, targets: ScanTargets) -> impl Future<Output = Result<Inventory, Diagnostic>> + use<> {
        let (api, settings, secrets) = (self.api.clone(), self.settings.clone(), self.direct.secret_values().clone());
        async move {
            let targets = ScanTargets { accepts_cached: true, ..targets };
            let listed = scan::thorough(&api, &settings.state_namespace, &settings.destinations, targets).await;
            let mut inventory = listed.map_err(|error| unreadable(&error))?;
            inventory.evidence.secrets = secrets;
            Ok(inventory)
        }
    }

    /// The same, with what is terminating, orphaned and left over.
    pub async fn scan_once(&self, namespaces: BTreeSet<String>, everywhere: bool) -> Result<ScanReport, Diagnostic> {
        let report = |inventory| ScanReport::of(inventory, &self.settings, self.direct.siblings());
        let first = report(self.list_everything(namespaces, everywhere).await?);
        if first.missing_evidence.is_empty() {
            return Ok(first);
        }
        let ScanReport { mut inventory, missing_evidence, .. } = first;
        scan::fetch_whole(&self.api, &mut inventory, missing_evidence).await;
        Ok(report(inventory))
    }

    /// The same, with what is broken.
    pub async fn find_problems(
        &mut self,
        namespaces: BTreeSet<String>,
        everywhere: bool,
    ) -> Result<ProblemReport, Diagnostic> {
        self.api.known_catalog().await.map_err(|error| unreadable(&error))?;
        self.until_applications_are_listed().await;
        self.find_problems_with(self.problem_inputs(self, |_| false), namespaces, everywhere).await
    }

    /// The same in every cluster that an Application deploys to. Also gives each that cannot be seen, and why.
    pub async fn find_problems_everywhere(
        &mut self,
        namespaces: BTreeSet<String>,
        everywhere: bool,
    ) -> Result<(Vec<ClusterProblems>, Vec<(String, String)>), Diagnostic> {
        self.api.known_catalog().await.map_err(|error| unreadable(&error))?;
        self.until_applications_are_listed().await;
        if self.settings.all_clusters {
            self.argocd.set_apps(self.argocd.index().map(|index| index.apps.clone()).unwrap_or_default());
            while self.argocd.is_loading() {
                self.argocd.turn().await;
            }
            self.follow_other_clusters();
        }
        let find = async |cluster: &Self, inputs| {
            Ok(cluster.with_problems(cluster.find_problems_with(inputs, namespaces.clone(), everywhere).await?.into()))
        };
        let others: Vec<&Self> = self.others.values().filter(|other| self.has_own_problems(other.access())).collect();
        let (mut found, mut unseen) = (Vec::new(), self.unseen_clusters());
        let results: Vec<Result<_, Diagnostic>> =
            join_all(others.iter().map(|other| find(other, self.problem_inputs(other, |_| true)))).await;
        for (other, result) in others.iter().zip(results) {
            match result {
                Ok(problems) => found.push(problems),
                Err(problem) => unseen.push((other.settings.cluster.0.clone(), problem.message)),
            }
        }
        let inputs = self.problem_inputs(self, |access| found.iter().any(|problems| problems.access == *access));
        found.insert(0, find(self, inputs).await?);
        Ok((found, unseen))
    }

    async fn find_problems_with(
        &self,
        inputs: Inputs,
        namespaces: BTreeSet<String>,
        everywhere: bool,
    ) -> Result<ProblemReport, Diagnostic> {
        let mut inventory =
            self.list(ScanTargets { namespaces, everywhere, is_for_problems: true, ..ScanTargets::default() }).await?;
        let finder = RefCell::new(Finder::default());
        let find = |inventory: &Inventory| {
            problem_scan::find(&mut finder.borrow_mut(), inventory, &inputs, &self.settings, self.time())
        };
        let findings = self.with_evidence(&mut inventory, find).await;
        Ok(ProblemReport { inventory, findings })
    }

    /// Runs a diagnosis, and adds to the inventory all that it asks for.
    pub async fn with_evidence<T>(&self, inventory: &mut Inventory, diagnose: impl Fn(&Inventory) -> T) -> T {
        scan::with_evidence(&self.api, inventory, diagnose).await
    }

    pub async fn explain_object(&self, inventory: &mut Inventory, object: &Object) -> Explanation {
        self.with_evidence(inventory, |inventory| {
            why::explain(ClusterView { store: None, inventory }, object, self.time())
        })
        .await
    }
}
