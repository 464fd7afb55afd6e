//! The Argo CD driver's state: the Applications that it lists, and the live objects of those in focus.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::api_details::ApiDetails;
use super::application::{Application, Comparison};
use super::board;
use super::client::ArgoClient;
use super::diff::DiffOnScreen;
use super::index::ApplicationIndex;
use super::other_clusters::{News, OtherClusters};
use super::rehearser::Rehearser;
use super::requests_under_way::Requests;
use super::route::Destination;
use super::watcher::ApplicationWatcher;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::{ClusterHandle, LiveStore, Lookup, Store};
use crate::drivers::settings::Settings;
use crate::model::Access;
use crate::model::app::{App, AppName};
use crate::model::diagnostic::Diagnostic;
use crate::model::id::WatchScope;
use crate::model::record::Record;
use crate::model::repo_url::canonical;
use crate::plan::AppPlan;

pub struct ArgoCdDriver {
    pub(super) api: ClusterHandle,
    pub(super) settings: Arc<Settings>,
    /// None until the Applications are watched and have been listed.
    pub(super) index: Option<Arc<ApplicationIndex>>,
    pub(super) apps: BTreeMap<AppName, Arc<Application>>,
    pub(super) sources: BTreeMap<AppName, KnownSource>,
    pub(super) requests: Requests,
    pub(super) rehearser: Option<Arc<dyn Rehearser>>,
    indexes: Option<watch::Receiver<Arc<ApplicationIndex>>>,
    watcher: JoinSet<()>,
    /// Since when some Applications cannot be seen.
    lost_at: Option<Instant>,
    /// The apps whose objects are watched. For the others, Argo CD's own summary does.
    focus: BTreeSet<AppName>,
    other_scopes: BTreeSet<WatchScope>,
    store: LiveStore,
    pub(super) others: OtherClusters,
    /// Whether the apps in focus were selected or named, so that their clusters may be connected to.
    connects_on_focus: bool,
    pub(super) details: ApiDetails,
    pub(super) diff: DiffOnScreen,
    /// For the apps in clusters that cannot be seen.
    empty_store: Store,
    /// The board of the one app in focus, until something changes.
    board: RefCell<Option<Arc<AppPlan>>>,
}

/// What the direct driver knows of the same app.
#[derive(Clone, Default)]
pub struct KnownSource {
    pub app: Option<Arc<App>>,
    /// Our own dry run of it.
    pub plan: Option<Arc<AppPlan>>,
    pub errors: Vec<Diagnostic>,
    pub record: Option<Record>,
    pub is_planning: bool,
}

impl ArgoCdDriver {
    pub fn new(api: ClusterHandle, settings: Arc<Settings>) -> Self {
        Self {
            store: LiveStore::new(api.clone()),
            api,
            settings,
            index: None,
            apps: BTreeMap::new(),
            sources: BTreeMap::new(),
            requests: Requests::default(),
            rehearser: None,
            indexes: None,
            watcher: JoinSet::new(),
            lost_at: None,
            focus: BTreeSet::new(),
            other_scopes: BTreeSet::new(),
            others: OtherClusters::default(),
            connects_on_focus: false,
            details: ApiDetails::default(),
            diff: DiffOnScreen::default(),
            empty_store: Store::unknown_because("it is in another cluster"),
            board: RefCell::default(),
        }
    }

    pub fn set_settings(&mut self, settings: Arc<Settings>) {
        self.settings = settings;
    }

    pub fn set_rehearser(&mut self, rehearser: Arc<dyn Rehearser>) {
        self.rehearser = Some(rehearser);
    }

    /// From now on [`Self::index`] follows the Applications.
    pub fn watch(&mut self) {
        if self.indexes.is_none() {
            let (sender, receiver) = watch::channel(Arc::default());
            self.watcher
                .spawn(ApplicationWatcher::new(self.api.clone(), self.settings.clone(), Arc::default()).run(sender));
            self.indexes = Some(receiver);
        }
    }

    pub fn is_watching(&self) -> bool {
        self.indexes.is_some()
    }

    pub fn index(&self) -> Option<&Arc<ApplicationIndex>> {
        self.index.as_ref()
    }

    pub fn is_loading(&self) -> bool {
        (self.is_watching() && self.index.is_none())
            || !self.store.is_loaded()
            || self.others.is_loading()
            || self.details.is_loading()
    }

    /// From now on the cluster of each app in focus is connected to.
    pub fn connect_on_focus(&mut self) {
        if !std::mem::replace(&mut self.connects_on_focus, true) {
            self.watch_focus();
        }
    }

    /// What this app's objects are read through. None while they cannot be seen.
    pub fn cluster_of(&self, name: &AppName) -> Option<&ClusterHandle> {
        let app = self.apps.get(name)?;
        match self.others.route(app) {
            _ if app.other_cluster.is_none() => Some(&self.api),
            Some(Ok(api)) => Some(api),
            Some(Err(_)) => self.details.objects_of(name),
            None => None,
        }
    }

    /// The context of this app's cluster, also if that has not answered.
    pub fn context_of(&self, name: &AppName) -> Option<&ClusterHandle> {
        self.others.route(self.apps.get(name)?)?.as_ref().map_or_else(|unreached| unreached.tried.as_ref(), Some)
    }

    /// The other clusters that are in use now.
    pub fn other_clusters(&self) -> impl Iterator<Item = &ClusterHandle> {
        let through_api =
            self.only_focus().and_then(|name| self.cluster_of(name)).filter(|api| api.access().is_partial());
        self.others.reached().map(|(_, api)| api).chain(through_api)
    }

    /// Each destination that is in use now and has been reached, with its way there.
    pub fn reached_destinations(&self) -> BTreeMap<Destination, Access> {
        self.others.reached().map(|(destination, api)| (destination.clone(), api.access().clone())).collect()
    }

    /// Where the apps in focus deploy to.
    pub fn namespaces_in_focus(&self) -> impl Iterator<Item = String> {
        let apps = self.focus.iter().filter_map(|name| self.apps.get(name));
        apps.map(|app| app.destination().to_owned()).filter(|namespace| !namespace.is_empty())
    }

    /// Why each of the others cannot be seen.
    pub fn unreached_clusters(&self) -> Vec<(String, String)> {
        let labelled = |(destination, why): (&Destination, &str)| {
            (self.settings.destinations.label(&destination.target), why.to_owned())
        };
        self.others.unreached().map(labelled).collect()
    }

    /// Fetches this app's diff and keeps it current, and no longer that of the call before.
    pub fn show_diff_of(&mut self, name: Option<&AppName>) {
        let app = name.and_then(|name| Some((name, self.unpacked(name, self.apps.get(name)?))));
        let mut diff = std::mem::take(&mut self.diff);
        diff.want(app.as_ref().map(|(name, app)| (*name, &**app)), |name| self.client(name));
        self.diff = diff;
    }

    /// How long some Applications have been out of sight.
    pub fn staleness(&self) -> Option<Duration> {
        self.lost_at.map(|at| at.elapsed())
    }

    pub fn apps(&self) -> &BTreeMap<AppName, Arc<Application>> {
        &self.apps
    }

    pub fn set_apps(&mut self, apps: BTreeMap<AppName, Arc<Application>>) {
        let has_changed = |name: &AppName| self.apps.get(name).map(Arc::as_ptr) != apps.get(name).map(Arc::as_ptr);
        let has_new_focus = self.focus.iter().any(has_changed);
        self.apps = apps;
        if has_new_focus || self.settings.all_clusters {
            self.watch_focus();
        }
    }

    pub fn set_sources(&mut self, sources: BTreeMap<AppName, KnownSource>) {
        let plan = |sources: &BTreeMap<AppName, KnownSource>, name| sources.get(name)?.plan.as_ref().map(Arc::as_ptr);
        if self.focus.iter().any(|name| plan(&self.sources, name) != plan(&sources, name)) {
            self.board.take();
        }
        self.sources = sources;
    }

    /// The apps for whose sake auto-sync is paused.
    pub fn paused_apps(&self) -> BTreeSet<AppName> {
        self.index.iter().flat_map(|index| index.pauses()).flat_map(|(_, pause)| pause.apps).collect()
    }

    pub fn is_rolled_back(&self, app: &AppName) -> bool {
        self.index.as_ref().and_then(|index| index.apps.get(app)).is_some_and(|app| app.overview.is_rolled_back)
    }

    pub fn client(&self, app: &AppName) -> ArgoClient {
        let mut client = ArgoClient::new(
            self.api.clone(),
            self.settings.clone(),
            app.clone(),
            self.index.clone().unwrap_or_default(),
        );
        client.rehearser.clone_from(&self.rehearser);
        client.source = self.sources.get(app).and_then(|source| source.app.clone());
        client
    }

    /// The live Applications whose repositories are in this map, as manifests to read their sources from.
    pub fn definitions_in(&self, repo_map: &[(String, PathBuf)]) -> String {
        let is_mapped = |url: &String| repo_map.iter().any(|(mapped, _)| canonical(mapped) == canonical(url));
        let mut text = String::new();
        for (name, app) in self.index.iter().flat_map(|index| &index.apps) {
            if app.other_cluster.is_none() && app.overview.repositories.iter().any(is_mapped) {
                let json = app.json();
                let body = json!({"apiVersion": json["apiVersion"], "kind": "Application", "metadata": {"name": name}, "spec": json["spec"]});
                text += &format!("---\n{body}\n");
            }
        }
        text
    }

    fn is_only_focus(&self, name: &AppName) -> bool {
        self.only_focus() == Some(name)
    }

    fn only_focus(&self) -> Option<&AppName> {
        self.focus.first().filter(|_| self.focus.len() == 1)
    }

    /// Only the app in focus stays unpacked, so that a pass over all of them takes no memory.
    pub(super) fn unpacked(&self, name: &AppName, app: &Arc<Application>) -> Arc<Application> {
        match self.details.of(name).filter(|details| details.version == app.object.version()) {
            Some(details) => Arc::new(app.with_health(&details.health)),
            None if self.is_only_focus(name) => app.clone(),
            None => Arc::new(app.with_object(app.object.unpacked())),
        }
    }

    pub(super) fn board(&self, name: &AppName, app: &Application) -> Arc<AppPlan> {
        let draw = || {
            let inventory = Inventory::new(self.cluster_of(name).map(|api| api.catalog()).unwrap_or_default());
            let rehearsal = self.sources.get(name).and_then(|source| source.plan.as_deref());
            let from_api = || self.details.of(name)?.source.as_deref();
            let source = board::Source { app: rehearsal.map(|plan| &*plan.app).or_else(from_api), rehearsal };
            Arc::new(board::plan(
                name,
                app,
                ClusterView { store: Some(self.store_of(name)), inventory: &inventory },
                source,
            ))
        };
        if self.is_only_focus(name) { self.board.borrow_mut().get_or_insert_with(draw).clone() } else { draw() }
    }

    pub(super) fn store_of(&self, app: &AppName) -> &Store {
        if self.apps.get(app).is_none_or(|app| app.other_cluster.is_none()) {
            return &self.store;
        }
        self.cluster_of(app).and_then(|api| self.others.store(api.access())).map_or(&self.empty_store, |store| store)
    }

    pub(super) fn set_focus(&mut self, apps: BTreeSet<AppName>, scopes: BTreeSet<WatchScope>) {
        if (&apps, &scopes) != (&self.focus, &self.other_scopes) {
            (self.focus, self.other_scopes) = (apps, scopes);
            self.watch_focus();
        }
    }

    fn watch_focus(&mut self) {
        let Some(index) = self.index.clone() else { return };
        let is_wanted =
            |name: &AppName| self.settings.all_clusters || (self.connects_on_focus && self.focus.contains(name));
        let wanted = self.apps.iter().filter(|(name, _)| is_wanted(name)).map(|(_, app)| app);
        self.others.want(wanted, &self.api, &self.settings, &index);
        let only = self.only_focus().and_then(|name| self.apps.get_key_value(name));
        let only = only.map(|(name, app)| (name.clone(), app.clone()));
        self.details.want(only, &self.api, &self.settings);

        let mut watched: BTreeMap<Access, (ClusterHandle, BTreeSet<WatchScope>)> = BTreeMap::new();
        for (name, app) in self.focus.iter().filter_map(|name| self.apps.get_key_value(name)) {
            let (Some(api), app) = (self.cluster_of(name), self.unpacked(name, app)) else { continue };
            let (_, scopes) =
                watched.entry(api.access().clone()).or_insert_with(|| (api.clone(), self.other_scopes.clone()));
            scopes.extend(app.scopes_with_pods());
            let Some(store) = self.others.store(api.access()).or(app.other_cluster.is_none().then_some(&self.store))
            else {
                continue;
            };
            for resource in app.resources().iter().filter(|resource| resource.comparison == Comparison::Synced) {
                // Argo CD has seen an object that we have not, so its CRD may be new.
                if matches!(store.lookup(&resource.id), Lookup::Absent) {
                    store.wake(&resource.id.scope());
                }
            }
        }
        self.store.watch_for_now(&watched.remove(&Access::Home).map(|(_, scopes)| scopes).unwrap_or_default());
        self.others.watch(watched);
        self.board.take();
    }

    pub fn wake_watches(&mut self) {
        self.store.wake_all();
        self.others.wake();
        self.watch_focus();
    }

    pub(super) async fn next_turn(&mut self) {
        let next_index = async {
            let indexes = self.indexes.as_mut()?;
            indexes.changed().await.ok()?;
            Some(indexes.borrow_and_update().clone())
        };
        tokio::select! {
            biased;
            Some(index) = next_index => self.take_index(index),
            () = self.store.update() => drop(self.board.take()),
            news = self.others.turn() => match news {
                News::Route => self.watch_focus(),
                News::Objects => drop(self.board.take()),
            },
            () = self.details.turn() => self.watch_focus(),
            () = self.diff.turn() => {}
        }
    }

    /// An Application that can no longer be seen is not gone, so the last index that showed it stays, marked as stale.
    fn take_index(&mut self, index: Arc<ApplicationIndex>) {
        let mut known = self.index.iter().flat_map(|earlier| earlier.apps.values());
        if known.any(|app| matches!(index.inventory.lookup(app.object.id()), Lookup::Unknown(_))) {
            self.lost_at.get_or_insert_with(Instant::now);
        } else {
            (self.index, self.lost_at) = (Some(index), None);
        }
    }
}
