//! Argo CD's Applications as subjects, each with a board that follows its status and its live objects.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Session;
use crate::argocd::{Application, ApplicationIndex, Comparison, board};
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::{Lookup, Store};
use crate::diagnose::cause;
use crate::model::record::Record;
use crate::model::repo_url::canonical;
use crate::model::{AppName, JsonExt, Moment, WatchScope};
use crate::runner::app_state::{AppState, Redo};
use crate::runner::argocd::{self, ArgoClient};
use crate::source::{Input, Source};

#[derive(Default)]
pub(super) struct Attachment {
    is_watched: bool,
    lost_at: Option<Moment>,
    /// The apps whose objects are watched. For the others, Argo CD's own summary does.
    focus: BTreeSet<AppName>,
    /// Reads the Applications whose repositories are in its `repo_map`. Holds what it was last given.
    mapped: Option<(Source, String)>,
}

impl Session {
    /// From now on [`Session::index`] follows Argo CD's Applications.
    pub fn watch_applications(&mut self) {
        if !std::mem::replace(&mut self.attachment.is_watched, true) {
            self.tasks.spawn(argocd::keep_posting(self.api.clone(), self.settings.clone(), self.mailbox.clone()));
        }
    }

    pub async fn until_applications_are_listed(&mut self) -> Arc<ApplicationIndex> {
        self.watch_applications();
        loop {
            match &self.index {
                Some(index) => return index.clone(),
                None => self.turn().await,
            }
        }
    }

    pub(super) fn awaits_applications(&self) -> bool {
        self.attachment.is_watched && self.index.is_none()
    }

    pub fn client(&self, app: &AppName) -> ArgoClient {
        let mut client = ArgoClient::new(self.api.clone(), self.settings.clone(), app.clone());
        client.source =
            self.apps.get(app).filter(|app_state| app_state.has_source).and_then(|app_state| app_state.app.clone());
        client
    }

    pub fn attached(&self, app: &AppName) -> Option<&Arc<Application>> {
        self.apps.get(app)?.attached.as_ref()
    }

    /// For an app in another cluster, a store that shows nothing.
    pub fn store_of(&self, app: &AppName) -> &Store {
        if self.attached(app).is_some_and(|attached| attached.other_cluster.is_some()) {
            &self.afar
        } else {
            &self.store
        }
    }

    pub fn read_mapped_applications(&mut self, source: Source) {
        self.attachment.mapped = Some((source, String::new()));
    }

    /// Watches the objects of these attached apps, and no longer those of others.
    pub fn focus_on(&mut self, apps: BTreeSet<AppName>) {
        if apps != self.attachment.focus {
            let earlier = std::mem::replace(&mut self.attachment.focus, apps);
            self.watch_focus();
            earlier.union(&self.attachment.focus.clone()).for_each(|app| self.draw_board(app));
        }
    }

    fn focus_scopes(&self) -> BTreeSet<WatchScope> {
        let scopes = self.attachment.focus.iter().filter_map(|app| self.attached(app)).flat_map(|app| app.scopes());
        scopes.flat_map(|scope| cause::supporting(&scope).into_iter().chain([scope])).collect()
    }

    pub(super) fn is_loading_focus(&self) -> bool {
        self.focus_scopes().iter().any(|scope| !self.watches.has_reported(scope))
    }

    fn watch_focus(&mut self) {
        for scope in self.watches.lend(&self.focus_scopes()) {
            self.store.forget(&scope);
        }
        // Argo CD has seen an object that we have not, so its CRD may be new.
        let synced = self.attachment.focus.iter().filter_map(|app| self.attached(app)).flat_map(|app| &app.resources);
        for resource in synced.filter(|resource| resource.comparison == Comparison::Synced) {
            if matches!(self.store.lookup(&resource.id), Lookup::Absent) {
                self.watches.wake(&resource.id.scope());
            }
        }
    }

    pub(super) fn draw_boards_in_focus(&mut self) {
        self.attachment.focus.clone().iter().for_each(|app| self.draw_board(app));
    }

    pub(super) fn draw_board(&mut self, name: &AppName) {
        let Some((app_state, app)) = self.apps.get(name).zip(self.attached(name)) else { return };
        let nothing = Inventory::new(self.api.catalog());
        let plan = board::plan(
            name,
            app,
            ClusterView { store: Some(&self.store), inventory: &nothing },
            app_state.rehearsal.as_deref(),
        );
        self.engine.install(Arc::new(plan));
    }

    /// The Application that this subject stands for, unless our own engine has the app in hand.
    fn application_for<'a>(
        &self,
        index: &'a ApplicationIndex,
        name: &AppName,
        app_state: &AppState,
    ) -> Option<&'a Arc<Application>> {
        let own = app_state
            .app
            .as_ref()
            .map(|app| &app.namespace)
            .or(app_state.record.as_ref().map(|record| &record.namespace));
        let is_in_hand = self.settings.is_direct
            || self.is_busy(name)
            || app_state.record.as_ref().is_some_and(Record::has_unfinished_work);
        match own {
            _ if is_in_hand => None,
            Some(destination) => index.application_managing(name, destination),
            None => index.find(name).map(|(_, app)| app),
        }
    }

    /// An Application that can no longer be seen is not gone, so the last fleet that showed it stays, marked as stale.
    pub(super) fn fleet_seen(&mut self, index: Arc<ApplicationIndex>) {
        let mut known = self.index.iter().flat_map(|earlier| earlier.apps.values());
        if known.any(|app| matches!(index.inventory.lookup(app.object.id()), Lookup::Unknown(_))) {
            self.attachment.lost_at = self.attachment.lost_at.or(Some(self.now()));
        } else {
            (self.index, self.attachment.lost_at) = (Some(index), None);
            self.attach();
        }
    }

    /// How old what we show may be, once the server has stopped answering or the Applications are out of sight.
    pub fn staleness(&self) -> Option<Duration> {
        self.api.silent_for().or(self.attachment.lost_at.map(|at| self.now().saturating_sub(at)))
    }

    /// Brings the subjects in line with the fleet.
    pub(super) fn attach(&mut self) {
        let Some(index) = self.index.clone() else { return };
        for name in self.apps.keys().cloned().collect::<Vec<_>>() {
            self.attach_one(&index, &name);
        }
        let shown: BTreeSet<_> =
            self.apps.values().filter_map(|app_state| Some(app_state.attached.as_ref()?.object.id().clone())).collect();
        let unlisted = index.apps.iter().filter(|(_, app)| !shown.contains(app.object.id()));
        for (name, app) in unlisted.filter(|_| self.lists_all_apps && !self.settings.is_direct).collect::<Vec<_>>() {
            // An app of ours may have the name of an Application for another cluster.
            let long_name = crate::model::tracking::app_name(app.object.id(), "");
            let name = if self.apps.contains_key(name) {
                app.other_cluster.as_ref().map(|_| long_name)
            } else {
                Some(name.clone())
            };
            if let Some(name) = name.filter(|name| !self.apps.contains_key(name)) {
                self.add(name.clone(), AppState::default());
                self.attach_one(&index, &name);
            }
        }
        self.watch_focus();
        self.read_mapped(&index);
    }

    pub(super) fn attach_one(&mut self, index: &ApplicationIndex, name: &AppName) {
        let Some(app_state) = self.apps.get(name) else { return };
        let (now, found) = (self.now(), self.application_for(index, name, app_state).cloned());
        let is_awaited = self.is_busy(name) || !self.lists_all_apps;
        let Some(app_state) = self.apps.get_mut(name) else { return };
        match (std::mem::replace(&mut app_state.attached, found.clone()), found) {
            (Some(before), Some(after))
                if (before.object.version(), &before.relations) == (after.object.version(), &after.relations) => {}
            (before, Some(_)) => {
                if before.is_none() {
                    app_state.rehearsal = self
                        .engine
                        .operation(name)
                        .map(|operation| operation.plan.clone())
                        .filter(|_| app_state.has_source);
                    (app_state.goal, app_state.failure, app_state.start_error) = Default::default();
                }
                self.draw_board(name);
            }
            (Some(_), None) => {
                self.engine.forget(name);
                app_state.cancel_planning();
                app_state.schedule(Redo::Locate, now);
                if !app_state.has_source && app_state.record.is_none() && !is_awaited {
                    self.apps.remove(name);
                }
            }
            (None, None) => {
                let is_outdated = |inputs: &crate::runner::locate::PlanInputs| {
                    inputs.targets.is_some()
                        && inputs.conflict != index.direct_sync_conflict(name, &inputs.app.namespace)
                };
                if self.settings.follow && app_state.inputs.as_deref().is_some_and(is_outdated) {
                    app_state.schedule_soon(Redo::Locate, now);
                }
            }
        }
    }

    fn read_mapped(&mut self, index: &ApplicationIndex) {
        let Some((source, given)) = &mut self.attachment.mapped else { return };
        let is_mapped = |url: &str| source.repo_map.iter().any(|(mapped, _)| canonical(mapped) == canonical(url));
        let definition = |(name, app): (&AppName, &Arc<Application>)| {
            let spec = &app.json()["spec"];
            let is_at_hand =
                spec.list("/sources").iter().chain([&spec["source"]]).any(|source| is_mapped(source.text("/repoURL")));
            let body = json!({"apiVersion": app.json()["apiVersion"], "kind": "Application", "metadata": {"name": name}, "spec": spec});
            (is_at_hand && app.other_cluster.is_none()).then_some(body)
        };
        let text: String =
            index.apps.iter().filter_map(definition).map(|body: Value| format!("---\n{body}\n")).collect();
        if !text.is_empty() && text != *given {
            let source = Source {
                inputs: vec![Input::text("the live Applications", &text)],
                is_shallow: true,
                ..source.clone()
            };
            *given = text;
            self.set_source(source);
        }
    }
}
