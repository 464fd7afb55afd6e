//! Finds one app by its name for a command, and explains it.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::OptionFuture;

use super::state::Workspace;
use crate::cluster::unreadable;
use crate::diagnose::why::{Cause, Explanation, Recovery};
use crate::drivers::argocd::{Application, ApplicationIndex};
use crate::drivers::direct::OperationStatus;
use crate::drivers::records::{self, no_such_app};
use crate::drivers::{AppKey, Driver, DriverId};
use crate::model::app::AppName;
use crate::model::diagnostic::Diagnostic;
use crate::model::id::WatchScope;
use crate::model::record::Record;
use crate::model::text::capitalized;

use crate::cluster::inventory::Inventory;
use crate::model::{Access, Object, kinds};

pub struct FoundApp {
    /// With the name that it is listed under.
    pub key: AppKey,
    /// Where its objects are.
    pub cluster: String,
    /// None while its first operation has yet to write one.
    pub history: Option<Record>,
    /// What the history leaves out by design.
    pub history_note: Option<&'static str>,
    /// What it leaves out because that could not be read.
    pub history_warning: Option<String>,
    scopes: BTreeSet<WatchScope>,
}

impl Workspace {
    /// Adds the app to the workspace. An Application needs no access to our own state.
    pub async fn open_app(&mut self, name: &AppName) -> Result<FoundApp, Diagnostic> {
        self.api.known_catalog().await.map_err(|error| unreadable(&error))?;
        let (api, settings) = (self.api.clone(), self.settings.clone());
        let (status, index) =
            futures::join!(OperationStatus::read(&api, &settings, name), self.until_applications_are_listed());
        let application = match &status {
            Ok(status) if !status.is_idle() => None,
            Ok(OperationStatus { record: Some(record), .. }) => {
                let managing = index.application_managing(name, &record.namespace);
                managing.and_then(|managing| index.apps.iter().find(|(_, app)| Arc::ptr_eq(app, managing)))
            }
            _ => index.find(name),
        };
        if let Some((name, application)) = application {
            return Ok(self.open_application(name, application).await);
        }
        let status = status?;
        if status.is_idle()
            && status.record.is_none()
            && (!index.apps.is_empty() || index.visibility_warning().is_some())
        {
            return Err(Diagnostic { fix: index.no_such_app(name).fix, ..no_such_app(name, &settings) });
        } else if let Some(why) = index.outage(&kinds::APPLICATION).filter(|_| status.is_idle()) {
            return Err(Diagnostic::new(format!("cannot tell whether Argo CD manages {name}: {why}")).fix("try again"));
        } else if status.is_idle() && status.record.is_none() {
            return Err(no_such_app(name, &settings));
        }
        let history = status.record.clone();
        self.direct.add_found(name.clone(), status);
        self.route_apps();
        let scopes = history.iter().flat_map(|record| record.scopes.clone()).collect();
        Ok(FoundApp {
            key: self.key(name),
            cluster: self.settings.cluster.0.clone(),
            history,
            history_note: None,
            history_warning: None,
            scopes,
        })
    }

    async fn open_application(&mut self, name: &AppName, application: &Application) -> FoundApp {
        self.routing.named.insert(name.clone());
        self.routing.basis = None;
        self.connect_on_focus();
        self.route_apps();
        let own = records::read(&self.api, &self.settings.state_namespace, name).await;
        FoundApp {
            key: self.key(name),
            cluster: application.overview.cluster.clone().unwrap_or_else(|| self.settings.cluster.0.clone()),
            history: Some(application.history_with(own.as_ref().ok().and_then(Option::as_ref))),
            history_note: Some("Argo CD keeps only full syncs that succeeded, and the last operation"),
            history_warning: own
                .err()
                .map(|problem| format!("wavedeck's own syncs of it are unknown: {}", problem.message)),
            scopes: application.scopes(),
        }
    }

    pub(super) async fn until_applications_are_listed(&mut self) -> Arc<ApplicationIndex> {
        self.argocd.watch();
        while self.argocd.index().is_none() {
            // The direct driver has no turn, so that it plans nothing for a command that only reads a record.
            self.argocd.turn().await;
        }
        self.argocd.index().cloned().unwrap_or_default()
    }

    /// The Applications that pass a test of their project and their object.
    /// `namespace` keeps those that are in it or deploy to it.
    pub async fn select_applications(
        &mut self,
        namespace: Option<&str>,
        test: impl Fn(&str, &Object) -> bool,
    ) -> Result<BTreeSet<AppName>, Diagnostic> {
        self.api.known_catalog().await.map_err(|error| unreadable(&error))?;
        let index = self.until_applications_are_listed().await;
        if let Some(why) = index.outage(&kinds::APPLICATION) {
            return Err(Diagnostic::new(why).fix("try again"));
        }

        Ok(index
            .apps
            .iter()
            .filter(|(_, app)| {
                namespace.is_none_or(|name| app.object.id().namespace == name || app.overview.destination == name)
            })
            .filter(|(_, app)| test(&app.overview.project, &app.object))
            .map(|(name, _)| name.clone())
            .collect())
    }

    /// Returns once the Applications are listed, and the sources of those in `--repo-map` have been read.
    pub async fn until_mapped_sources_are_read(&mut self) {
        self.until_applications_are_listed().await;
        self.until(|workspace| !workspace.direct.is_reading()).await;
    }

    /// The app that this object is the definition of.
    pub async fn app_defined_by(&mut self, object: &Object) -> Option<FoundApp> {
        let index = self.until_applications_are_listed().await;
        let (name, application) = index.apps.iter().find(|(_, app)| app.object.uid() == object.uid())?;
        Some(self.open_application(name, application).await)
    }

    /// Also gives the kinds that could not be seen.
    pub async fn explain(&mut self, found: &FoundApp) -> Result<(Explanation, BTreeSet<String>), Diagnostic> {
        let name = &found.key.name;
        let home = found.history.as_ref().map(|record| record.namespace.clone());
        let namespaces: BTreeSet<String> = found
            .scopes
            .iter()
            .map(|scope| scope.namespace.clone())
            .chain(home)
            .filter(|name| !name.is_empty())
            .collect();

        // At home, the scan and the app's own lists run side by side.
        let is_here = self.app(name).is_some_and(|app| !app.is_in_other_cluster());
        let scan = is_here.then(|| self.list_everything(namespaces.clone(), false));
        self.focus_on([name.clone()].into(), &Access::Home, BTreeSet::new());
        let is_loaded = |workspace: &mut Self| {
            let has_dependants = found.key.driver != DriverId::Direct || workspace.direct.has_listed_records();
            has_dependants && !workspace.direct.is_planning() && !workspace.argocd.is_loading()
        };
        let (inventory, ()) = futures::join!(OptionFuture::from(scan), self.until(is_loaded));
        let (mut cluster, mut outage) = (self.cluster_of(name), None);
        let mut inventory = match (inventory, cluster) {
            (Some(listed), _) => listed?,
            (None, Some(other)) => other.list_everything(namespaces.clone(), false).await.unwrap_or_else(|problem| {
                // The Application still says what it waits for.
                (cluster, outage) = (None, Some(format!("{}.", capitalized(&problem.message))));
                Inventory::default()
            }),
            (None, None) => Inventory::default(),
        };

        let (store, plan) = (self.store(Some(name)), self.app(name).and_then(|app| app.plan()));
        let cluster_scoped = plan.iter().flat_map(|plan| plan.items()).filter(|item| item.id.namespace.is_empty());
        let terminating: Vec<&Object> = cluster_scoped
            .filter_map(|item| store.lookup(&item.id).object())
            .filter(|live| live.is_terminating())
            .collect();
        if let Some(cluster) = cluster.filter(|_| !terminating.is_empty()) {
            // A Namespace or a CRD can be held from anywhere.
            inventory = cluster.list_everything(namespaces.clone(), true).await?;
        }
        let app = self.app(name).ok_or_else(|| no_such_app(name, &self.settings))?;
        let failure =
            || app.status_report().unknown.into_iter().next().unwrap_or_else(|| no_such_app(name, &self.settings));
        let explanation = match cluster {
            Some(cluster) => cluster.with_evidence(&mut inventory, |inventory| app.explanation(inventory)).await,
            None => app.explanation(&inventory),
        };
        // Through Argo CD's API nearly every kind is unseen, which the explanation says itself.
        let namespaces = namespaces.iter().filter(|_| !inventory.catalog.access.is_partial());
        let mut explanation = explanation.ok_or_else(failure)?;
        explanation.notes.extend(outage);
        if cluster.is_none() {
            let words = "the Application shows no fault, but its objects cannot be seen";
            explanation.cause.get_or_insert_with(|| Cause::new("cannot-see", Recovery::Unknown, words));
        }
        Ok((explanation, namespaces.flat_map(|namespace| inventory.unseen_in(namespace)).collect()))
    }
}
