//! Each other cluster that is in use has a workspace of its own, inside that of the home cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use tokio::time::timeout;

use super::state::Workspace;
use crate::cluster::ClusterHandle;
use crate::cluster::kube::Credentials;
use crate::drivers::argocd::ANSWER_TIMEOUT;
use crate::drivers::direct::DirectDriver;
use crate::model::{Access, AppName, Catalog, Diagnostic};

impl Workspace {
    pub(super) fn is_home(&self) -> bool {
        self.api.hub().is_none()
    }

    /// A workspace for another cluster, which watches nothing until it is asked to.
    pub fn beside(&self, api: &ClusterHandle) -> Self {
        let mut other = Self::on(api.clone(), self.settings.for_cluster(api));
        other.write_refusal = match api.access() {
            Access::Home => None,
            Access::Context(context) => self.settings.why_not_written(context),
            Access::ArgoCdApi(_) => Some(
                Diagnostic::new("its cluster is read through Argo CD's API, which wavedeck never writes through")
                    .fix("map it to a context under clusters in the config"),
            ),
        };
        if self.has_heartbeat() {
            other.start_heartbeat();
        }
        other
    }

    /// The home cluster comes first.
    pub fn clusters(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.others.values())
    }

    pub fn at(&self, access: &Access) -> Option<&Self> {
        if *access == Access::Home { Some(self) } else { self.others.get(access) }
    }

    pub fn at_mut(&mut self, access: &Access) -> Option<&mut Self> {
        if *access == Access::Home { Some(self) } else { self.others.get_mut(access) }
    }

    /// For the names by which an operator may call a kind in any of them.
    pub fn catalog_of_all(&self) -> Arc<Catalog> {
        let mut catalog = self.catalog();
        for other in self.others.values() {
            Arc::make_mut(&mut catalog).kinds.extend(other.catalog().kinds.clone());
        }
        catalog
    }

    pub fn access(&self) -> &Access {
        self.api.access()
    }

    /// What we call the cluster of this app's objects. For an app that is not listed, the home cluster.
    pub fn cluster_name(&self, app: &AppName) -> String {
        self.app(app).map_or_else(|| self.settings.cluster.0.clone(), |app| app.cluster().to_owned())
    }

    pub fn has_apps_elsewhere(&self) -> bool {
        self.argocd.index().is_some_and(|index| index.apps.values().any(|app| app.other_cluster.is_some()))
    }

    /// Whether there is an Application of this name for another cluster.
    pub fn deploys_elsewhere(&self, app: &AppName) -> bool {
        self.argocd.index().and_then(|index| index.find(app)).is_some_and(|(_, app)| app.other_cluster.is_some())
    }

    /// That of the cluster in which this app's objects are. None while they cannot be seen.
    pub fn cluster_of(&self, app: &AppName) -> Option<&Self> {
        match self.argocd.apps().contains_key(app) {
            true => self.at(self.argocd.cluster_of(app)?.access()),
            false => Some(self.keeper_of(app)),
        }
    }

    /// That of the cluster in which this app's record or Application is.
    pub(super) fn keeper_of(&self, app: &AppName) -> &Self {
        self.clusters().find(|cluster| cluster.direct.apps().contains_key(app)).unwrap_or(self)
    }

    /// The driver that runs this app with our own engine.
    pub fn direct_for(&self, app: &AppName) -> &DirectDriver {
        &self.keeper_of(app).direct
    }

    /// Tell [`Self::exchange`] afterwards of anything that another cluster's apps may wait for.
    pub fn direct_for_mut(&mut self, app: &AppName) -> &mut DirectDriver {
        let other = self.others.values_mut().find(|other| other.direct.apps().contains_key(app));
        other.filter(|_| !self.direct.apps().contains_key(app)).map_or(&mut self.direct, |other| &mut other.direct)
    }

    pub fn directs(&self) -> impl Iterator<Item = &DirectDriver> {
        self.clusters().map(|cluster| &cluster.direct)
    }

    pub fn directs_mut(&mut self) -> impl Iterator<Item = &mut DirectDriver> {
        [&mut self.direct].into_iter().chain(self.others.values_mut().map(|other| &mut other.direct))
    }

    /// The apps that the source defines and this run is for, in whichever cluster.
    pub fn defined_apps(&self) -> Vec<AppName> {
        let mut apps: Vec<AppName> = self.directs().flat_map(DirectDriver::defined_apps).collect();
        apps.sort();
        apps
    }

    /// From now on the cluster of each app in focus is connected to.
    pub fn connect_on_focus(&mut self) {
        self.argocd.connect_on_focus();
    }

    /// The context that waits for a login: the home cluster's, else that of this app.
    pub fn login_for(&self, app: Option<&AppName>) -> Option<(&str, Arc<Credentials>)> {
        let of_app = app.and_then(|app| self.argocd.context_of(app).or(Some(&self.keeper_of(app).api)));
        let api = [&self.api].into_iter().chain(of_app).find(|api| api.needs_login())?;
        let context = if let Access::Context(context) = api.access() { context } else { &self.settings.cluster.0 };
        Some((context, api.cluster().credentials()?))
    }

    /// It stays for as long as the workspace does.
    pub fn open_context(&mut self, context: &str) -> Result<&mut Self, Diagnostic> {
        let access = Access::Context(context.to_owned());
        if !self.others.contains_key(&access) {
            let other = self.beside(&self.settings.open_context(&self.api, context)?);
            self.others.insert(access.clone(), other);
        }
        let other =
            self.others.get_mut(&access).ok_or_else(|| Diagnostic::new(format!("{context} cannot be opened")))?;
        other.runs_apps = true;
        Ok(other)
    }

    /// A workspace with the recorded apps of each other context that the config maps. Their names may repeat.
    pub async fn list_mapped_clusters(&self) -> Vec<Result<Self, String>> {
        let list = async |context: &String| {
            let unseen = |why: String| format!("cannot see wavedeck's own apps in {context}: {why}");
            let api = self.settings.open_context(&self.api, context).map_err(|problem| unseen(problem.message))?;
            let mut other = self.beside(&api);
            timeout(ANSWER_TIMEOUT, api.reach())
                .await
                .map_err(|_| unseen("it does not answer".into()))?
                .map_err(|error| unseen(error.summary()))?;
            other.add_all_apps();
            other.until_planned().await;
            other.app_list().and_then(Result::err).map_or(Ok(other), |problem| Err(unseen(problem.message)))
        };
        join_all(self.settings.other_mapped_contexts().iter().map(list)).await
    }

    /// Opens and closes their workspaces as the drivers need them.
    pub(super) fn follow_other_clusters(&mut self) {
        if let Some(read) = self.direct.take_for_other_contexts() {
            // Rendering has opened each already, and has failed the apps of one that it could not.
            let contexts: Vec<String> = read.iter().flat_map(BTreeMap::keys).cloned().collect();
            let (mut parts, problems) =
                read.map_or_else(|problems| (BTreeMap::new(), Some(problems)), |parts| (parts, None));
            for context in contexts {
                self.open_context(&context).ok();
            }
            for other in self.others.values_mut().filter(|other| other.runs_apps) {
                let part = parts.remove(&other.settings.cluster.0).unwrap_or_default();
                other.direct.take_source(problems.clone().map_or(Ok(part), Err));
            }
        }
        let in_use: BTreeMap<&Access, &ClusterHandle> =
            self.argocd.other_clusters().map(|api| (api.access(), api)).collect();
        self.others.retain(|access, other| other.runs_apps || in_use.contains_key(access));
        for (access, api) in in_use {
            if !self.others.contains_key(access) {
                let other = self.beside(api);
                self.others.insert(access.clone(), other);
            }
        }
    }
}
