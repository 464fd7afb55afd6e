//! Fetches what the incident views and a diagnosis need beyond the apps' own objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::cluster_scan::{ClusterScan, ScanReport};
use super::logs::Logs;
use super::state::Workspace;
use crate::cluster::inventory::Inventory;
use crate::cluster::scan::{self, ScanTargets};
use crate::cluster::unreadable;
use crate::diagnose::{events, workload_pods};
use crate::drivers::direct::AppState;
use crate::model::app::AppName;
use crate::model::diagnostic::Diagnostic;
use crate::model::id::{ObjectId, WatchScope};
use crate::model::{Object, kinds};

impl Workspace {
    /// From now on [`Self::scan_report`] follows the whole cluster.
    pub fn start_scan(&mut self, home: &str) {
        if self.scan.is_none() {
            let mut fallback: BTreeSet<String> = self.direct.apps().values().flat_map(AppState::namespaces).collect();
            fallback.insert(home.to_owned());
            fallback.remove("");
            self.scan = Some(ClusterScan::start(
                self.api.clone(),
                self.settings.clone(),
                fallback,
                self.direct.siblings().clone(),
            ));
        }
    }

    /// None until the scan has been started and has seen everything once.
    pub fn scan_report(&self) -> Option<&Result<Arc<ScanReport>, String>> {
        self.scan.as_ref()?.report.as_ref()
    }

    /// One look at these namespaces, and with `everywhere` at all that may be seen. `evidence` is listed in full.
    pub fn list_everything(
        &self,
        namespaces: BTreeSet<String>,
        everywhere: bool,
        evidence: Vec<WatchScope>,
    ) -> impl Future<Output = Result<Inventory, Diagnostic>> + use<> {
        let (api, settings) = (self.api.clone(), self.settings.clone());
        let targets = ScanTargets { namespaces, everywhere, accepts_cached: true, ..ScanTargets::default() };
        async move {
            scan::thorough(&api, &settings.state_namespace, &settings.destinations, targets, evidence)
                .await
                .map_err(|error| unreadable(&error))
        }
    }

    /// The same, with what is terminating, orphaned and left over.
    pub async fn scan_once(&self, namespaces: BTreeSet<String>, everywhere: bool) -> Result<ScanReport, Diagnostic> {
        let report = |inventory| ScanReport::of(inventory, &self.settings, self.direct.siblings());
        let first = report(self.list_everything(namespaces, everywhere, Vec::new()).await?);
        if first.missing_evidence.is_empty() {
            return Ok(first);
        }
        let ScanReport { mut inventory, missing_evidence, .. } = first;
        scan::fetch_whole(&self.api, &mut inventory, missing_evidence).await;
        Ok(report(inventory))
    }

    /// Adds what explaining this object takes: itself, pods and events, in full.
    pub async fn gather_evidence(&self, inventory: &mut Inventory, object: &Object) {
        scan::fetch_whole(&self.api, inventory, Self::evidence_for(object.id())).await;
    }

    /// The scopes that a diagnosis of this object reads.
    pub fn evidence_for(id: &ObjectId) -> Vec<WatchScope> {
        let home = if id.kind == kinds::NAMESPACE { &id.name } else { &id.namespace };
        let mut scopes = vec![events::scope(id)];
        if !home.is_empty() {
            scopes.extend([kinds::POD, kinds::REPLICA_SET].map(|kind| WatchScope::new(kind, home)));
        }
        // Of these two the metadata says all, and the rest may be secret.
        if id.kind != kinds::SECRET && id.kind != kinds::CONFIG_MAP {
            scopes.push(id.scope());
        }
        scopes
    }

    pub fn logs(&self) -> &Logs {
        &self.logs
    }

    /// Follows the logs of this object of an app, and those of the running hooks, whose pods may be gone a moment
    /// after they end.
    pub fn follow_logs(&mut self, app: Option<&AppName>, shown: Option<&ObjectId>) {
        let store = self.store(app);
        let shown = shown.and_then(|id| store.lookup(id).object()).map(|owner| (store, owner));
        let hooks = self.direct.running_hooks().map(|hook| (self.direct.objects(), hook));
        let mut pods = Vec::new();
        for (store, owner) in shown.into_iter().chain(hooks) {
            pods.extend(workload_pods::pods(store, owner).into_iter().map(|pod| (owner.clone(), pod.clone())));
        }
        self.logs.follow(&pods);
    }
}
