//! Argo CD's Applications as subjects, each with a board that follows its status and its live objects.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Session;
use crate::argocd::{Application, Comparison, Fleet, board};
use crate::cluster::inventory::{Inventory, World};
use crate::cluster::{Sight, Store};
use crate::diagnose::cause;
use crate::model::record::Record;
use crate::model::repo_url::canonical;
use crate::model::{AppName, JsonExt, Moment, Scope};
use crate::runner::argocd::{self, Pilot};
use crate::runner::subject::{Redo, Subject};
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
    /// From now on [`Session::fleet`] follows Argo CD's Applications.
    pub fn watch_fleet(&mut self) {
        if !std::mem::replace(&mut self.attachment.is_watched, true) {
            self.surveys.spawn(argocd::keep_posting(self.api.clone(), self.settings.clone(), self.mailbox.clone()));
        }
    }

    pub async fn until_fleet(&mut self) -> Arc<Fleet> {
        self.watch_fleet();
        loop {
            match &self.fleet {
                Some(fleet) => return fleet.clone(),
                None => self.turn().await,
            }
        }
    }

    pub(super) fn awaits_fleet(&self) -> bool {
        self.attachment.is_watched && self.fleet.is_none()
    }

    pub fn pilot(&self, app: &AppName) -> Pilot {
        let mut pilot = Pilot::new(self.api.clone(), self.settings.clone(), app.clone());
        pilot.source =
            self.subjects.get(app).filter(|subject| subject.has_source).and_then(|subject| subject.app.clone());
        pilot
    }

    pub fn attached(&self, app: &AppName) -> Option<&Arc<Application>> {
        self.subjects.get(app)?.attached.as_ref()
    }

    /// For an app in another cluster, a store that shows nothing.
    pub fn store_of(&self, app: &AppName) -> &Store {
        if self.attached(app).is_some_and(|attached| attached.elsewhere.is_some()) { &self.afar } else { &self.store }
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

    fn focus_scopes(&self) -> BTreeSet<Scope> {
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
            if matches!(self.store.see(&resource.id), Sight::Absent) {
                self.watches.wake(&resource.id.scope());
            }
        }
    }

    pub(super) fn draw_boards_in_focus(&mut self) {
        self.attachment.focus.clone().iter().for_each(|app| self.draw_board(app));
    }

    pub(super) fn draw_board(&mut self, name: &AppName) {
        let Some((subject, app)) = self.subjects.get(name).zip(self.attached(name)) else { return };
        let nothing = Inventory::new(self.api.catalog());
        let plan = board::plan(
            name,
            app,
            World { store: Some(&self.store), inventory: &nothing },
            subject.rehearsal.as_deref(),
        );
        self.engine.install(Arc::new(plan));
    }

    /// The Application that this subject stands for, unless our own engine has the app in hand.
    fn application_for<'a>(&self, fleet: &'a Fleet, name: &AppName, subject: &Subject) -> Option<&'a Arc<Application>> {
        let own =
            subject.app.as_ref().map(|app| &app.namespace).or(subject.record.as_ref().map(|record| &record.namespace));
        let is_in_hand = self.settings.is_direct
            || self.is_busy(name)
            || subject.record.as_ref().is_some_and(Record::has_unfinished_work);
        match own {
            _ if is_in_hand => None,
            Some(destination) => fleet.claimant(name, destination),
            None => fleet.find(name).map(|(_, app)| app),
        }
    }

    /// An Application that can no longer be seen is not gone, so the last fleet that showed it stays, marked as stale.
    pub(super) fn fleet_seen(&mut self, fleet: Arc<Fleet>) {
        let mut known = self.fleet.iter().flat_map(|earlier| earlier.apps.values());
        if known.any(|app| matches!(fleet.inventory.see(app.object.id()), Sight::Unseen(_))) {
            self.attachment.lost_at = self.attachment.lost_at.or(Some(self.now()));
        } else {
            (self.fleet, self.attachment.lost_at) = (Some(fleet), None);
            self.attach();
        }
    }

    /// How old what we show may be, once the server has stopped answering or the Applications are out of sight.
    pub fn staleness(&self) -> Option<Duration> {
        self.api.silence().or(self.attachment.lost_at.map(|at| self.now().saturating_sub(at)))
    }

    /// Brings the subjects in line with the fleet.
    pub(super) fn attach(&mut self) {
        let Some(fleet) = self.fleet.clone() else { return };
        for name in self.subjects.keys().cloned().collect::<Vec<_>>() {
            self.attach_one(&fleet, &name);
        }
        let shown: BTreeSet<_> =
            self.subjects.values().filter_map(|subject| Some(subject.attached.as_ref()?.object.id().clone())).collect();
        let unlisted = fleet.apps.iter().filter(|(_, app)| !shown.contains(app.object.id()));
        for (name, app) in unlisted.filter(|_| self.lists_all_apps && !self.settings.is_direct).collect::<Vec<_>>() {
            // An app of ours may have the name of an Application for another cluster.
            let long_name = crate::model::tracking::app_name(app.object.id(), "");
            let name = if self.subjects.contains_key(name) {
                app.elsewhere.as_ref().map(|_| long_name)
            } else {
                Some(name.clone())
            };
            if let Some(name) = name.filter(|name| !self.subjects.contains_key(name)) {
                self.add(name.clone(), Subject::default());
                self.attach_one(&fleet, &name);
            }
        }
        self.watch_focus();
        self.read_mapped(&fleet);
    }

    pub(super) fn attach_one(&mut self, fleet: &Fleet, name: &AppName) {
        let Some(subject) = self.subjects.get(name) else { return };
        let (now, found) = (self.now(), self.application_for(fleet, name, subject).cloned());
        let is_awaited = self.is_busy(name) || !self.lists_all_apps;
        let Some(subject) = self.subjects.get_mut(name) else { return };
        match (std::mem::replace(&mut subject.attached, found.clone()), found) {
            (Some(before), Some(after))
                if (before.object.version(), &before.ties) == (after.object.version(), &after.ties) => {}
            (before, Some(_)) => {
                if before.is_none() {
                    subject.rehearsal = self
                        .engine
                        .operation(name)
                        .map(|operation| operation.plan.clone())
                        .filter(|_| subject.has_source);
                    (subject.goal, subject.failure, subject.rebuff) = Default::default();
                }
                self.draw_board(name);
            }
            (Some(_), None) => {
                self.engine.forget(name);
                subject.cancel_survey();
                subject.schedule(Redo::Locate, now);
                if !subject.has_source && subject.record.is_none() && !is_awaited {
                    self.subjects.remove(name);
                }
            }
            (None, None) => {
                let is_outdated = |located: &crate::runner::locate::Located| {
                    located.targets.is_some()
                        && located.contention != fleet.objection_to_direct(name, &located.app.namespace)
                };
                if self.settings.follow && subject.located.as_deref().is_some_and(is_outdated) {
                    subject.schedule_soon(Redo::Locate, now);
                }
            }
        }
    }

    fn read_mapped(&mut self, fleet: &Fleet) {
        let Some((source, given)) = &mut self.attachment.mapped else { return };
        let is_mapped = |url: &str| source.repo_map.iter().any(|(mapped, _)| canonical(mapped) == canonical(url));
        let definition = |(name, app): (&AppName, &Arc<Application>)| {
            let spec = &app.json()["spec"];
            let is_at_hand =
                spec.list("/sources").iter().chain([&spec["source"]]).any(|source| is_mapped(source.text("/repoURL")));
            let body = json!({"apiVersion": app.json()["apiVersion"], "kind": "Application", "metadata": {"name": name}, "spec": spec});
            (is_at_hand && app.elsewhere.is_none()).then_some(body)
        };
        let text: String =
            fleet.apps.iter().filter_map(definition).map(|body: Value| format!("---\n{body}\n")).collect();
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
