//! Fetches what the incident views and a diagnosis need beyond the apps' own objects.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::cluster_scan::{ClusterScan, ScanReport};
use super::problem_scan::{self, ProblemReport, ProblemScan};
use super::state::Workspace;
use crate::cluster::evidence::Need;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::scan::{self, ScanTargets};
use crate::cluster::unreadable;
use crate::diagnose::problems::Finder;
use crate::diagnose::why::{self, Explanation};
use crate::drivers::direct::AppState;
use crate::model::Object;
use crate::model::diagnostic::Diagnostic;

impl Workspace {
    /// The namespaces to watch for a user who may not watch them all.
    fn fallback_namespaces(&self, home: &str) -> BTreeSet<String> {
        let known = self.direct.apps().values().flat_map(AppState::namespaces);
        known.chain([home.to_owned()]).filter(|namespace| !namespace.is_empty()).collect()
    }

    /// From now on [`Self::scan_report`] follows the whole cluster.
    pub fn start_scan(&mut self, home: &str) {
        if self.scan.is_none() {
            let (fallback, siblings) = (self.fallback_namespaces(home), self.direct.siblings().clone());
            self.scan = Some(ClusterScan::start(self.api.clone(), self.settings.clone(), fallback, siblings));
        }
    }

    /// None until the scan has been started and has seen everything once.
    pub fn scan_report(&self) -> Option<&Result<Arc<ScanReport>, String>> {
        self.scan.as_ref()?.report.as_ref()
    }

    /// From now on [`Self::problem_report`] follows the whole cluster.
    pub fn start_problem_scan(&mut self, home: &str) {
        if self.problems.is_none() {
            self.argocd.watch();
            self.problems =
                Some(ProblemScan::start(self.api.clone(), self.settings.clone(), self.fallback_namespaces(home)));
            self.inform_problem_scan();
        }
    }

    pub fn problem_report(&self) -> Option<&Result<Arc<ProblemReport>, String>> {
        self.problems.as_ref()?.report.as_ref()
    }

    pub(super) fn inform_problem_scan(&self) {
        let (Some(scan), index, secrets) = (&self.problems, self.argocd.index(), self.direct.secret_values()) else {
            return;
        };
        scan.inputs.send_if_modified(|inputs| {
            let is_known = inputs.index.as_ref().map(Arc::as_ptr) == index.map(Arc::as_ptr)
                && Arc::ptr_eq(&inputs.secrets, secrets);
            if !is_known {
                (inputs.index, inputs.secrets) = (index.cloned(), secrets.clone());
            }
            !is_known
        });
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
        let index = self.until_applications_are_listed().await;
        let mut inventory =
            self.list(ScanTargets { namespaces, everywhere, is_for_problems: true, ..ScanTargets::default() }).await?;
        let finder = RefCell::new(Finder::default());
        let find = |inventory: &Inventory| {
            problem_scan::find(&mut finder.borrow_mut(), inventory, &index, &self.settings, self.time())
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
