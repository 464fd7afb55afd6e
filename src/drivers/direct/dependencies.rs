//! The apps outside a run: those it waits for, and those that need an app that is being deleted.

use std::collections::{BTreeMap, BTreeSet};

use super::app_state::AppState;
use super::driver::DirectDriver;
use crate::cluster::Lookup;
use crate::cluster::store::Visibility;
use crate::drivers::records;
use crate::engine::Readiness;
use crate::health::application;
use crate::health::gate::{self, StaleStatus, Verdict};
use crate::model::options::Protection;
use crate::model::record::Record;
use crate::model::relations::AppRelations;
use crate::model::{AppName, Diagnostic, JsonExt, Object, ObjectId, kinds, text};

impl DirectDriver {
    pub(super) fn look_outside(&mut self) {
        let unknown: BTreeSet<AppName> = self
            .engine
            .outside()
            .filter(|app| !self.apps.contains_key(app) && !self.peers.apps.contains(app))
            .cloned()
            .collect();
        if self.engine.outside().next().is_some() {
            self.watch(&self.records_scope());
        }
        unknown.into_iter().for_each(|app| self.add_recorded(app));
    }

    pub(super) fn readiness(&self, app: &AppName) -> Readiness {
        let Some(app_state) = self.apps.get(app) else {
            let unheard = if self.peers.apps.contains(app) { "is being looked up" } else { "is not in the cluster" };
            return self.peers.readiness.get(app).cloned().unwrap_or_else(|| Readiness::NotYet(unheard.into()));
        };
        let has_problems = self.engine.operation(app).is_some_and(|operation| !operation.plan.problems.is_empty())
            || app_state.failure.is_some();
        match () {
            () if self.settings.selection.no_wait.contains(app) => Readiness::Ready,
            () if !app_state.source_errors.is_empty() => Readiness::Never("cannot be rendered".into()),
            () if app_state.has_source && has_problems => Readiness::Never("cannot be synced".into()),
            () if let Some(theirs) = self
                .applications
                .index()
                .and_then(|index| index.application_managing(app, ""))
                .filter(|_| app_state.record.is_none()) =>
            {
                match application::judge(theirs.json()) {
                    Verdict::Pass(_) | Verdict::Excused(_) => Readiness::Ready,
                    Verdict::Wait { reason, .. } | Verdict::Fail(reason) => {
                        Readiness::NotYet(format!("is managed by Argo CD, and is not ready: {reason}"))
                    }
                }
            }
            () => self.shortcoming(app, app_state).map_or(Readiness::Ready, Readiness::NotYet),
        }
    }

    fn shortcoming(&self, app: &AppName, app_state: &AppState) -> Option<String> {
        let Some(record) = &app_state.record else {
            return Some(if app_state.is_planning() { "is being looked up" } else { "is not in the cluster" }.into());
        };
        let unseen = record.scopes.iter().find(|scope| *self.store.visibility(scope) != Visibility::Live);
        let unhealthy = |object: &Object| {
            let class = self
                .store
                .lookup(&ObjectId::new(kinds::STORAGE_CLASS, "", object.json().text("/spec/storageClassName")))
                .object();
            match gate::judge(object, &StaleStatus::None, class, self.now()) {
                Verdict::Pass(_) | Verdict::Excused(_) => None,
                Verdict::Wait { reason, .. } | Verdict::Fail(reason) => {
                    Some(format!("is not healthy: {}: {reason}", object.id().short()))
                }
            }
        };
        match unseen {
            _ if record.deleting => Some("is being deleted".into()),
            _ if record.operation.is_some() || self.is_busy(app) => Some("has a sync that has not finished".into()),
            _ if !record.operations().any(|operation| operation.has_succeeded() && !operation.is_partial) => {
                Some("has never finished a sync".into())
            }
            Some(scope) if matches!(self.store.visibility(scope), Visibility::Lost(_)) => {
                Some(format!("cannot be seen: {scope}"))
            }
            Some(_) => Some("is being looked up".into()),
            None if let Some(missing) = self.missing_objects(record) => Some(missing),
            None => self
                .store
                .tracked_to(app)
                .filter(|object| object.hook().is_none() && !object.has_owner())
                .find_map(unhealthy),
        }
    }

    fn missing_objects(&self, record: &Record) -> Option<String> {
        let missing: Vec<_> =
            record.objects.iter().filter(|id| matches!(self.store.lookup(id), Lookup::Absent)).collect();
        if !missing.is_empty() {
            return Some(format!(
                "has lost {} since its last sync",
                text::some_of(missing.iter().map(|id| id.short()), 3)
            ));
        }
        // A record that lists no objects still says where they were.
        let had_objects = record.scopes.iter().any(|scope| !kinds::runs_to_completion(&scope.kind));
        let has_objects = self.store.tracked_to(&record.app).next().is_some();
        (had_objects && !has_objects).then(|| "has lost all its objects since its last sync".into())
    }

    /// None until the records have been listed.
    fn recorded(&self) -> Option<Result<BTreeMap<AppName, AppRelations>, Diagnostic>> {
        Some(self.own_records()?.and_then(|own| Ok(self.peer_records.clone()?.into_iter().chain(own).collect())))
    }

    /// Those of its own cluster alone.
    pub fn own_records(&self) -> Option<Result<BTreeMap<AppName, AppRelations>, Diagnostic>> {
        match self.store.visibility(&self.records_scope()) {
            Visibility::Loading => None,
            Visibility::Live => Some(Ok(records::relations_in(self.store.objects(&self.records_scope())))),
            Visibility::Lost(why) => Some(Err(unknown_dependants(why))),
        }
    }

    /// Starts to list them, if need be.
    pub fn has_listed_records(&mut self) -> bool {
        self.watch(&self.records_scope());
        self.own_records().is_some()
    }

    /// The other recorded apps that wait for these, directly or through one another.
    pub fn dependants(&self, apps: &[AppName]) -> Result<Vec<AppName>, Diagnostic> {
        let recorded =
            self.recorded().unwrap_or_else(|| Err(Diagnostic::new("the other apps have not been listed yet")))?;
        let mut reached: BTreeSet<&AppName> = apps.iter().collect();
        // A child marked Delete=false outlives its parent.
        let waits = |relations: &AppRelations, reached: &BTreeSet<&AppName>| {
            relations.upstream().any(|needed| {
                reached.contains(needed)
                    && !(relations.delete == Some(Protection::Keep) && relations.parent.as_ref() == Some(needed))
            })
        };
        while let Some((app, _)) =
            recorded.iter().find(|(app, relations)| !reached.contains(app) && waits(relations, &reached))
        {
            reached.insert(app);
        }
        records::check_readable(self.store.objects(&self.records_scope()), &reached)
            .map_err(|problem| unknown_dependants(problem.message))?;
        Ok(reached.into_iter().filter(|app| !apps.contains(app)).cloned().collect())
    }

    /// The dependants that go with these apps. One whose Application is marked against deletion must be named itself.
    pub fn dependants_to_delete(&self, apps: &[AppName]) -> Result<Vec<AppName>, Diagnostic> {
        let (dependants, recorded) = (self.dependants(apps)?, self.recorded().and_then(Result::ok).unwrap_or_default());
        let is_marked = |app: &&AppName| {
            recorded
                .get(app)
                .is_some_and(|relations| matches!(relations.delete, Some(Protection::Keep | Protection::Confirm)))
        };
        match dependants.iter().find(is_marked) {
            Some(app) => Err(Diagnostic::new(format!(
                "{app} would be deleted too, but its Application is marked to prevent that, so nothing was deleted"
            ))
            .fix("name it too, or delete it first")),
            None => Ok(dependants),
        }
    }

    /// Why deleting only these apps is refused, if it is.
    pub fn refusal_for_dependants(&self, apps: &[AppName]) -> Option<Diagnostic> {
        let dependants = match self.dependants(apps) {
            _ if self.settings.ignores_dependants || apps.is_empty() => return None,
            Ok(dependants) => Some(dependants).filter(|dependants| !dependants.is_empty())?,
            Err(problem) => return Some(problem),
        };
        let message = format!(
            "{} would be left without {}, so nothing was deleted",
            text::some_of(&dependants, 40),
            text::some_of(apps, 5)
        );
        Some(
            Diagnostic::new(message)
                .fix("add --with-dependants to delete them first, or --ignore-dependants to leave them"),
        )
    }
}

fn unknown_dependants(why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot see which apps depend on it: {why}")).fix("add --ignore-dependants")
}
