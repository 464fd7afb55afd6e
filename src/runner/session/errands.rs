//! What an operator can ask for beside an operation of this session. Each runs without the session's loop.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::Session;
use crate::argocd::Application;
use crate::cluster::inventory::Inventory;
use crate::cluster::scan::{self, ScanTargets};
use crate::model::record::Record;
use crate::model::{AppName, Diagnostic, Object, WatchScope, kinds};
use crate::runner::abort::{self, Aborted, OperationStatus};
use crate::runner::locate::unreadable;
use crate::runner::lookout::{self, ScanReport};
use crate::runner::removal::{self, Removal};
use crate::runner::{StartError, argocd, no_such_app, records};
use crate::safety::{Consent, DeletionImpact};

pub enum Found {
    Ours(Box<OperationStatus>),
    /// With the name that it is listed under.
    Theirs(AppName, Arc<Application>),
}

impl Session {
    /// What there is of an app. An Application needs no access to our own state.
    pub async fn find(&self, app: &AppName) -> Result<Found, Diagnostic> {
        self.api.reach().await.map_err(|error| unreadable(&error))?;
        let (ours, index) = futures::join!(
            OperationStatus::read(&self.api, &self.settings, app),
            argocd::list_applications(&self.api, &self.settings)
        );
        let theirs = match &ours {
            Ok(ours) if !ours.is_idle() => None,
            Ok(OperationStatus { record: Some(record), .. }) => {
                index.apps.iter().find(|(_, other)| index.application_managing(app, &record.namespace) == Some(other))
            }
            _ => index.find(app),
        };
        match (theirs, ours) {
            (Some((name, application)), _) => Ok(Found::Theirs(name.clone(), application.clone())),
            (None, Ok(ours))
                if ours.is_idle()
                    && ours.record.is_none()
                    && (!index.apps.is_empty() || index.visibility_warning().is_some()) =>
            {
                Err(Diagnostic { fix: index.no_such_app(app).fix, ..no_such_app(app, &self.settings) })
            }
            (None, Ok(ours))
                if let Some(why) = index.outage(&crate::model::kinds::APPLICATION).filter(|_| ours.is_idle()) =>
            {
                Err(Diagnostic::new(format!("cannot tell whether Argo CD manages {app}: {why}")).fix("try again"))
            }
            (None, ours) => ours.map(|ours| Found::Ours(ours.into())),
        }
    }

    /// What our own engine has done to an app that Argo CD runs.
    pub async fn own_record(&self, app: &AppName) -> Result<Option<Record>, Diagnostic> {
        records::read(&self.api, &self.settings.state_namespace, app).await
    }

    /// What the screen shows of an operation that is not this session's.
    pub fn operation_status(&self, app: &AppName) -> OperationStatus {
        let app_state = self.apps.get(app);
        OperationStatus {
            holder: app_state.and_then(|app_state| Some(app_state.holder.clone()?.0)),
            record: app_state.and_then(|app_state| app_state.record.clone()),
        }
    }

    /// Ends an operation that is not this session's.
    pub fn abort_elsewhere(
        &self,
        app: &AppName,
        shown: OperationStatus,
    ) -> impl Future<Output = Result<Aborted, StartError>> + use<> {
        let (api, settings, app) = (self.api.clone(), self.settings.clone(), app.clone());
        async move { abort::run(&api, &settings, &app, &shown).await }
    }

    /// From now on [`Session::scan_report`] follows the whole cluster.
    pub fn post_lookout(&mut self, home: &str) {
        if self.source_news.receiver_count() == 0 {
            let scopes = self
                .apps
                .values()
                .filter_map(|app_state| app_state.inputs.as_ref())
                .flat_map(|inputs| inputs.scopes.keys());
            let fallback = scopes
                .map(|scope| &*scope.namespace)
                .chain([home])
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect();
            self.tasks.spawn(lookout::run(
                self.api.clone(),
                self.settings.clone(),
                fallback,
                self.source_news.subscribe(),
                self.mailbox.clone(),
            ));
        }
    }

    /// One look at these namespaces, and with `everywhere` at all that may be seen.
    pub async fn lookup(&self, namespaces: BTreeSet<String>, everywhere: bool) -> Result<ScanReport, Diagnostic> {
        let (settings, reach) = (&self.settings, ScanTargets { namespaces, everywhere, ..ScanTargets::default() });
        let inventory = scan::thorough(&self.api, &settings.state_namespace, &settings.destinations, reach).await;
        let first = ScanReport::of(inventory.map_err(|error| unreadable(&error))?, settings, &self.siblings);
        if first.missing_evidence.is_empty() {
            return Ok(first);
        }
        let ScanReport { mut inventory, missing_evidence, .. } = first;
        scan::fetch_whole(&self.api, &mut inventory, missing_evidence).await;
        Ok(ScanReport::of(inventory, settings, &self.siblings))
    }

    /// Adds what explaining these objects takes: themselves, pods and events, in full.
    pub async fn gather_evidence(&self, inventory: &mut Inventory, objects: &[Object]) {
        scan::fetch_whole(&self.api, inventory, objects.iter().flat_map(evidence_for)).await;
    }

    pub fn watch_evidence(&mut self, object: &Object) {
        evidence_for(object).iter().for_each(|scope| self.watch(scope));
    }

    /// What deleting each of these would take with it.
    pub fn inspect(
        &self,
        objects: Vec<Object>,
    ) -> impl Future<Output = Result<Vec<DeletionImpact>, Diagnostic>> + use<> {
        let (api, settings) = (self.api.clone(), self.settings.clone());
        async move { removal::inspect(&api, &settings, &objects).await.map_err(|error| unreadable(&error)) }
    }

    /// Deletes those of the objects that `consent` still covers.
    pub fn remove(
        &self,
        objects: Vec<Object>,
        consent: Consent,
    ) -> impl Future<Output = Result<Vec<Removal>, Diagnostic>> + use<> {
        let (api, settings) = (self.api.clone(), self.settings.clone());
        async move { removal::remove(&api, &settings, &objects, &consent).await.map_err(|error| unreadable(&error)) }
    }

    /// For an object that was shown by itself: anything that needs a name keeps it.
    pub fn remove_alone(&self, object: Object) -> impl Future<Output = Result<Vec<Removal>, Diagnostic>> + use<> {
        let (api, settings, objects) = (self.api.clone(), self.settings.clone(), [object]);
        async move {
            let shown = removal::inspect(&api, &settings, &objects).await.map_err(|error| unreadable(&error))?;
            removal::remove(&api, &settings, &objects, &Consent::to(&shown)).await.map_err(|error| unreadable(&error))
        }
    }

    pub async fn until_gone(&self, object: &Object, limit: Duration) -> bool {
        removal::until_gone(&self.api, object, limit).await
    }

    pub fn remove_finalizer(
        &self,
        shown: &Object,
        finalizer: &str,
    ) -> impl Future<Output = Result<(), String>> + use<> {
        let (api, settings, shown, finalizer) =
            (self.api.clone(), Arc::clone(&self.settings), shown.clone(), finalizer.to_owned());
        async move { removal::remove_finalizer(&api, &settings, &shown, &finalizer).await }
    }
}

fn evidence_for(object: &Object) -> Vec<WatchScope> {
    let id = object.id();
    let home = if id.kind == kinds::NAMESPACE { &id.name } else { &id.namespace };
    let around = [kinds::POD, kinds::REPLICA_SET]
        .into_iter()
        .filter(|_| !home.is_empty())
        .map(|kind| WatchScope::new(kind, home));
    // Of these two the metadata says all, and the rest may be secret.
    let own = Some(id.scope()).filter(|scope| scope.kind != kinds::SECRET && scope.kind != kinds::CONFIG_MAP);
    around.chain([crate::diagnose::events::scope(id)]).chain(own).collect()
}
