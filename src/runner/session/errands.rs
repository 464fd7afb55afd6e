//! What an operator can ask for beside an operation of this session. Each runs without the session's loop.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::Session;
use crate::argocd::Application;
use crate::cluster::inventory::Inventory;
use crate::cluster::scan::{self, Reach};
use crate::model::record::Record;
use crate::model::{AppName, Diagnostic, Object, Scope, kinds};
use crate::runner::abort::{self, Aborted, Occupancy};
use crate::runner::locate::unreadable;
use crate::runner::lookout::{self, Sightings};
use crate::runner::removal::{self, Removal};
use crate::runner::{Rebuff, argocd, no_such_app, records};
use crate::safety::{Consent, DeletionImpact};

pub enum Found {
    Ours(Box<Occupancy>),
    /// With the name that it is listed under.
    Theirs(AppName, Arc<Application>),
}

impl Session {
    /// What there is of an app. An Application needs no access to our own state.
    pub async fn find(&self, app: &AppName) -> Result<Found, Diagnostic> {
        self.api.reach().await.map_err(|error| unreadable(&error))?;
        let (ours, fleet) =
            futures::join!(Occupancy::read(&self.api, &self.settings, app), argocd::glance(&self.api, &self.settings));
        let theirs = match &ours {
            Ok(ours) if !ours.is_idle() => None,
            Ok(Occupancy { record: Some(record), .. }) => {
                fleet.apps.iter().find(|(_, other)| fleet.claimant(app, &record.namespace) == Some(other))
            }
            _ => fleet.find(app),
        };
        match (theirs, ours) {
            (Some((name, application)), _) => Ok(Found::Theirs(name.clone(), application.clone())),
            (None, Ok(ours))
                if ours.is_idle()
                    && ours.record.is_none()
                    && (!fleet.apps.is_empty() || fleet.blind_spot().is_some()) =>
            {
                Err(Diagnostic { fix: fleet.no_such_app(app).fix, ..no_such_app(app, &self.settings) })
            }
            (None, Ok(ours))
                if let Some(why) = fleet.outage(&crate::model::kinds::APPLICATION).filter(|_| ours.is_idle()) =>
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
    pub fn occupancy(&self, app: &AppName) -> Occupancy {
        let subject = self.subjects.get(app);
        Occupancy {
            holder: subject.and_then(|subject| Some(subject.holder.clone()?.0)),
            record: subject.and_then(|subject| subject.record.clone()),
        }
    }

    /// Ends an operation that is not this session's.
    pub fn abort_elsewhere(
        &self,
        app: &AppName,
        shown: Occupancy,
    ) -> impl Future<Output = Result<Aborted, Rebuff>> + use<> {
        let (api, settings, app) = (self.api.clone(), self.settings.clone(), app.clone());
        async move { abort::run(&api, &settings, &app, &shown).await }
    }

    /// From now on [`Session::sightings`] follows the whole cluster.
    pub fn post_lookout(&mut self, home: &str) {
        if self.source_news.receiver_count() == 0 {
            let scopes = self
                .subjects
                .values()
                .filter_map(|subject| subject.located.as_ref())
                .flat_map(|located| located.scopes.keys());
            let fallback = scopes
                .map(|scope| &*scope.namespace)
                .chain([home])
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect();
            self.surveys.spawn(lookout::run(
                self.api.clone(),
                self.settings.clone(),
                fallback,
                self.source_news.subscribe(),
                self.mailbox.clone(),
            ));
        }
    }

    /// One look at these namespaces, and with `everywhere` at all that may be seen.
    pub async fn sight(&self, namespaces: BTreeSet<String>, everywhere: bool) -> Result<Sightings, Diagnostic> {
        let (settings, reach) = (&self.settings, Reach { namespaces, everywhere, ..Reach::default() });
        let inventory = scan::thorough(&self.api, &settings.state_namespace, &settings.destinations, reach).await;
        let first = Sightings::of(inventory.map_err(|error| unreadable(&error))?, settings, &self.neighbours);
        if first.missing_evidence.is_empty() {
            return Ok(first);
        }
        let Sightings { mut inventory, missing_evidence, .. } = first;
        scan::deepen(&self.api, &mut inventory, missing_evidence).await;
        Ok(Sightings::of(inventory, settings, &self.neighbours))
    }

    /// Adds what explaining these objects takes: themselves, pods and events, in full.
    pub async fn gather_evidence(&self, inventory: &mut Inventory, objects: &[Object]) {
        scan::deepen(&self.api, inventory, objects.iter().flat_map(evidence_for)).await;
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

    pub fn lift_finalizer(&self, shown: &Object, finalizer: &str) -> impl Future<Output = Result<(), String>> + use<> {
        let (api, settings, shown, finalizer) =
            (self.api.clone(), Arc::clone(&self.settings), shown.clone(), finalizer.to_owned());
        async move { removal::lift(&api, &settings, &shown, &finalizer).await }
    }
}

fn evidence_for(object: &Object) -> Vec<Scope> {
    let id = object.id();
    let home = if id.kind == kinds::NAMESPACE { &id.name } else { &id.namespace };
    let around =
        [kinds::POD, kinds::REPLICA_SET].into_iter().filter(|_| !home.is_empty()).map(|kind| Scope::new(kind, home));
    // Of these two the metadata says all, and the rest may be secret.
    let own = Some(id.scope()).filter(|scope| scope.kind != kinds::SECRET && scope.kind != kinds::CONFIG_MAP);
    around.chain([crate::diagnose::events::scope(id)]).chain(own).collect()
}
