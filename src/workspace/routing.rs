//! Which driver runs which app.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::rehearsal::Rehearsal;
use super::state::Workspace;
use crate::cluster::Store;
use crate::drivers::argocd::{Application, ApplicationIndex, KnownSource, Rehearser};
use crate::drivers::direct::{AppState, Applications, SourceReader};
use crate::drivers::{AppKey, AppView, Driver, DriverId};
use crate::model::app::AppName;
use crate::model::diagnostic::Diagnostic;
use crate::model::id::{ObjectId, WatchScope};
use crate::model::record::Record;
use crate::model::{Access, tracking};
use crate::source::{Input, Source};

impl Workspace {
    /// Lists Argo CD's Applications too, and keeps them current.
    pub fn watch_applications(&mut self) {
        self.argocd.watch();
        self.route_apps();
    }

    /// Lists every app that has a record, and every Application once those are watched.
    pub fn add_all_apps(&mut self) {
        self.direct.add_all_recorded();
        self.routing.basis = None;
    }

    /// Lists this app, whichever driver turns out to run it.
    pub fn add_app(&mut self, app: AppName) {
        self.direct.add_recorded(app);
    }

    /// Gives the live Applications whose repositories are in the source's `repo_map` their manifests.
    pub fn read_mapped_applications(&mut self, source: Source) {
        self.routing.mapped = Some((source, String::new()));
    }

    /// Lets an Application's other revisions be rendered, with the tools and checkouts of this source.
    pub fn render_like(&mut self, source: &Source) {
        self.render_with(Arc::new(Rehearsal::new(&self.settings, source)));
    }

    pub fn render_with(&mut self, rehearser: Arc<dyn Rehearser>) {
        self.argocd.set_rehearser(rehearser);
    }

    /// In the order of their names.
    pub fn app_names(&self) -> Vec<&AppName> {
        let mut names: Vec<&AppName> =
            self.directs().flat_map(|direct| direct.apps().keys()).chain(self.argocd.apps().keys()).collect();
        names.sort();
        names.dedup();
        names
    }

    pub fn apps(&self) -> Vec<Box<dyn AppView + '_>> {
        self.app_names().into_iter().filter_map(|name| self.app(name)).collect()
    }

    pub fn app(&self, name: &AppName) -> Option<Box<dyn AppView + '_>> {
        self.argocd.app(name).or_else(|| self.direct_for(name).app(name))
    }

    pub fn key(&self, name: &AppName) -> AppKey {
        let driver = if self.argocd.apps().contains_key(name) { DriverId::ArgoCd } else { DriverId::Direct };
        let keeper = if driver == DriverId::Direct { self.keeper_of(name) } else { self };
        AppKey { cluster: keeper.settings.cluster.clone(), driver, name: name.clone() }
    }

    /// Where the objects of this app are looked up, or those of no app.
    pub fn store(&self, app: Option<&AppName>) -> &Store {
        match app.map(|app| (app, self.key(app).driver)) {
            Some((app, DriverId::Direct)) => self.direct_for(app).store(app),
            Some((app, DriverId::ArgoCd)) => self.argocd.store(app),
            None => &self.evidence,
        }
    }

    /// Watches the objects of these apps, and no longer those of others. `scopes` go into the store of those apps,
    /// or with no app into the store of no app in the cluster `shown`.
    pub fn focus_on(&mut self, apps: BTreeSet<AppName>, shown: &Access, scopes: BTreeSet<WatchScope>) {
        let scopes_if = |holds: bool| if holds { scopes.clone() } else { BTreeSet::new() };
        let is_of_no_app = apps.is_empty();
        let (theirs, ours): (BTreeSet<AppName>, _) =
            apps.into_iter().partition(|app| self.argocd.apps().contains_key(app));
        let their_scopes = scopes_if(!theirs.is_empty());
        self.argocd.focus_on(theirs, their_scopes);
        self.follow_other_clusters();
        self.evidence.watch_for_now(&scopes_if(is_of_no_app && *shown == Access::Home));
        for (access, other) in &mut self.others {
            other.evidence.watch_for_now(&scopes_if(is_of_no_app && access == shown));
        }
        for direct in self.directs_mut() {
            let has_one = ours.iter().any(|app| direct.apps().contains_key(app));
            direct.focus_on(ours.clone(), scopes_if(has_one));
        }
    }

    /// Fetches the diff of this Application and keeps it current, and no longer that of the call before.
    pub fn show_diff_of(&mut self, app: Option<&AppName>) {
        self.argocd.show_diff_of(app);
    }

    /// None while the apps are still arriving, else whether those of our own engine could be listed.
    pub fn app_list(&self) -> Option<Result<(), Diagnostic>> {
        self.direct.app_list().filter(|_| !self.argocd.is_watching() || self.argocd.index().is_some())
    }

    /// Says so when some apps may be out of sight.
    pub fn visibility_warning(&self) -> Option<String> {
        self.argocd.index()?.visibility_warning()
    }

    /// What stands in place of an empty list of apps.
    pub fn no_apps_message(&self) -> String {
        let applications = match self.visibility_warning() {
            Some(_) => "Argo CD may have Applications that cannot be seen",
            None => "no Application of Argo CD was found",
        };
        format!("No apps are recorded in {}, and {applications}.", self.settings().state_namespace)
    }

    /// The apps for whose sake auto-sync is paused.
    pub fn paused_apps(&self) -> BTreeSet<AppName> {
        self.argocd.paused_apps()
    }

    /// For an Application whose last operation was a rollback.
    pub fn is_rolled_back(&self, app: &AppName) -> bool {
        self.argocd.is_rolled_back(app)
    }

    /// None without a source.
    pub fn source(&self) -> Option<&SourceReader> {
        self.direct.source()
    }

    /// The Application that stands for an app of the direct driver, unless our own engine has the app in hand.
    fn application_for<'a>(
        &self,
        index: &'a ApplicationIndex,
        name: &AppName,
        state: &AppState,
    ) -> Option<&'a Arc<Application>> {
        let is_run_directly = self.settings.is_direct
            || self.direct.is_busy(name)
            || state.record.as_ref().is_some_and(Record::has_unfinished_work);
        match state.app.as_ref().map(|app| &app.namespace).or(state.record.as_ref().map(|record| &record.namespace)) {
            _ if is_run_directly => None,
            Some(destination) => index.application_managing(name, destination),
            None => index.find(name).map(|(_, app)| app),
        }
    }

    /// Tells each driver what it must know of the other.
    pub(super) fn route_apps(&mut self) {
        // Another cluster's drivers list the Applications when a plan needs them.
        if self.is_home() {
            self.route_between_drivers();
            self.follow_other_clusters();
            self.exchange();
        }
    }

    fn route_between_drivers(&mut self) {
        if self.direct.needs_applications() || self.spans_clusters() {
            self.argocd.watch();
        }
        let Some(index) = self.argocd.index().cloned() else {
            return self.direct.set_applications(if self.argocd.is_watching() {
                Applications::Loading
            } else {
                Applications::NotWatched
            });
        };
        let own = self.direct.apps().iter();
        let delegated: BTreeMap<AppName, Arc<Application>> = own
            .filter_map(|(name, state)| Some((name.clone(), self.application_for(&index, name, state)?.clone())))
            .collect();
        self.direct.delegate(|name| delegated.contains_key(name));
        self.direct.set_applications(Applications::Watched(index.clone()));
        self.share_sources(delegated.keys());

        let own: Vec<(AppName, bool)> =
            self.direct.apps().keys().map(|name| (name.clone(), delegated.contains_key(name))).collect();
        if !self
            .routing
            .basis
            .as_ref()
            .is_some_and(|(known, known_own)| Arc::ptr_eq(known, &index) && *known_own == own)
        {
            self.argocd.set_apps(self.applications_to_list(&index, delegated));
            self.routing.basis = Some((index, own));
            self.read_mapped_sources();
        }
    }

    pub(super) fn share_sources<'a>(&mut self, apps: impl Iterator<Item = &'a AppName>) {
        let source = |name: &AppName| {
            let state = self.direct.apps().get(name)?;
            let plan = self.direct.operation(name).filter(|_| state.has_source).map(|operation| operation.plan.clone());
            let (app, errors, record) = (state.app.clone(), state.source_errors.clone(), state.record.clone());
            Some((name.clone(), KnownSource { app, plan, errors, record, is_planning: state.is_planning() }))
        };
        self.argocd.set_sources(apps.filter_map(source).collect());
    }

    fn applications_to_list(
        &self,
        index: &ApplicationIndex,
        mut apps: BTreeMap<AppName, Arc<Application>>,
    ) -> BTreeMap<AppName, Arc<Application>> {
        let delegated: HashSet<ObjectId> = apps.values().map(|app| app.object.id().clone()).collect();
        let lists_all = self.direct.lists_all_apps() && !self.settings.is_direct;
        for (name, app) in &index.apps {
            if self.routing.named.contains(name) {
                apps.insert(name.clone(), app.clone());
            } else if !lists_all || delegated.contains(app.object.id()) {
                continue;
            } else if !self.direct.apps().contains_key(name) {
                apps.insert(name.clone(), app.clone());
            } else if app.other_cluster.is_some() {
                // An app of ours may have the name of an Application for another cluster.
                apps.entry(tracking::app_name(app.object.id(), "")).or_insert_with(|| app.clone());
            }
        }
        apps
    }

    fn read_mapped_sources(&mut self) {
        let Some((source, given)) = &mut self.routing.mapped else { return };
        let text = self.argocd.definitions_in(&source.repo_map);
        if !text.is_empty() && text != *given {
            self.direct.open_source(Source {
                inputs: vec![Input::text("the live Applications", &text)],
                is_shallow: true,
                ..source.clone()
            });
            *given = text;
        }
    }
}
