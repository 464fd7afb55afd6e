//! Takes note of what others do: edits to the source, and changes to objects, records and leases.

use std::sync::Arc;
use std::time::Duration;

use super::app_state::{AppState, PlanningState, Replan};
use super::driver::{Applications, DirectDriver};
use super::plan_inputs::{Goal, PlanInputs};
use crate::cluster::Lookup;
use crate::cluster::store::{Change, Visibility};
use crate::engine::{Command, Stage};
use crate::model::lease::{Holder, LIFETIME};
use crate::model::operation::Outcome;
use crate::model::record::Record;
use crate::model::{AppName, Object, WatchScope};
use crate::safety::lease::LeaseEvent;

/// Another process whose name is on an app's lease.
pub struct OtherHolder<'a> {
    pub holder: &'a Holder,
    /// Set once it has not renewed for so long that it may be taken over.
    pub silent_for: Option<Duration>,
}

impl DirectDriver {
    pub fn other_holder(&self, app: &AppName) -> Option<OtherHolder<'_>> {
        let (holder, seen_at) = self.apps.get(app)?.holder.as_ref()?;
        let is_ours = holder.identity == self.settings.identity();
        let lease = self.store.lookup(&crate::model::lease::id(app, &self.settings.state_namespace));
        let is_seen = !matches!(lease, Lookup::Absent)
            && !matches!(self.store.visibility(&self.leases_scope()), Visibility::Lost(_));
        let quiet = self.now().saturating_sub(*seen_at);
        (!is_ours && is_seen).then(|| OtherHolder { holder, silent_for: (quiet >= LIFETIME).then_some(quiet) })
    }

    /// An edit may have put back what the old plan would prune, so no further step of that plan starts.
    pub(super) fn stop_outdated_operations(&mut self) {
        let command = |(app, app_state): (&AppName, &AppState)| {
            let operation = self
                .engine
                .operation(app)
                .filter(|op| op.stage == Stage::Active && app_state.has_outdated(&op.plan))?;
            let makes_way = !operation.is_at_work() && app_state.newer_than(&operation.plan).is_some();
            Some((
                app.clone(),
                if makes_way { Command::Stop { outcome: Outcome::Superseded, by: None } } else { Command::Pause },
            ))
        };
        for (app, command) in self.apps.iter().filter_map(command).collect::<Vec<_>>() {
            self.tell_engine(&app, command);
        }
    }

    pub(super) fn follow(&mut self, scope: &WatchScope, changes: &[Change], visibility_changed: bool) {
        for change in changes {
            let state = change.after.as_ref().or(change.before.as_ref()).filter(|object| Record::is_stored_in(object));
            match state.map(Record::app_of) {
                Some(app) if *scope == self.records_scope() => self.record_changed(app, change.after.as_ref()),
                Some(app) if *scope == self.leases_scope() => {
                    self.lease_changed(&app, change.after.as_ref().and_then(Holder::of))
                }
                _ => {}
            }
        }
        if !self.settings.follow {
            return;
        }
        let now = self.now();
        for app_state in self.apps.values_mut().filter(|app_state| app_state.planning != PlanningState::Loading) {
            let matters = |Change { before, after }: &Change| {
                before.iter().chain(after).any(|object| app_state.is_about(object))
                    && !before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| before.same_content(after))
            };
            let is_watched = app_state.inputs.as_ref().is_some_and(|inputs| inputs.scopes.contains_key(scope));
            if (visibility_changed && is_watched) || changes.iter().any(matters) {
                app_state.schedule_soon(Replan::Plan, now);
            }
        }
    }

    /// Plans an app again when Argo CD has begun or ceased to stand in its way.
    pub fn set_applications(&mut self, applications: Applications) {
        match (&self.applications, &applications) {
            (Applications::Watched(known), Applications::Watched(index)) if Arc::ptr_eq(known, index) => return,
            (_, Applications::Watched(index)) => {
                let now = self.now();
                for (name, app_state) in &mut self.apps {
                    let is_outdated = |inputs: &PlanInputs| {
                        inputs.targets.is_some()
                            && inputs.conflict != index.direct_sync_conflict(name, &inputs.app.namespace)
                    };
                    if self.settings.follow
                        && !app_state.is_delegated
                        && app_state.inputs.as_deref().is_some_and(is_outdated)
                    {
                        app_state.schedule_soon(Replan::Inputs, now);
                    }
                }
                self.wake_at = Some(now);
            }
            _ => {}
        }
        self.applications = applications;
    }

    /// Whether a run waits for an app outside it, which may be Argo CD's.
    pub fn needs_applications(&self) -> bool {
        self.engine.outside().next().is_some()
    }

    /// `is_delegated` says for each app whether another driver runs it now.
    pub fn delegate(&mut self, is_delegated: impl Fn(&AppName) -> bool) {
        let now = self.now();
        for (name, app_state) in &mut self.apps {
            if app_state.is_delegated == is_delegated(name) {
                continue;
            }
            app_state.is_delegated = is_delegated(name);
            if app_state.is_delegated && app_state.goal == Goal::Sync {
                (app_state.failure, app_state.start_error) = (None, None);
            } else {
                app_state.cancel_planning();
                app_state.goal = Goal::Sync;
                app_state.schedule(Replan::Inputs, now);
                self.engine.forget(name);
                self.wake_at = Some(now);
            }
        }
    }

    fn record_changed(&mut self, app: AppName, config_map: Option<&Object>) {
        let now = self.now();
        let is_awaited = self.engine.outside().any(|other| *other == app);
        // The result of our own delete stays on the board.
        let is_ours = self.is_busy(&app) || self.engine.operation(&app).is_some_and(|operation| operation.has_ended());
        match self.apps.get_mut(&app) {
            Some(app_state) if !app_state.has_source && config_map.is_none() && !is_ours => {
                self.remove_app(&app);
            }
            Some(app_state) => {
                app_state.record = config_map.and_then(|config_map| Record::read(config_map).ok());
                let planned_from = app_state.inputs.as_ref().and_then(|inputs| inputs.record.as_ref());
                let is_news = planned_from.map(Record::summary) != app_state.record.as_ref().map(Record::summary);
                if (self.settings.follow || is_awaited) && is_news && (config_map.is_some() || app_state.has_source) {
                    app_state.schedule_soon(Replan::Inputs, now);
                }
            }
            None if (self.lists_all_apps || is_awaited) && config_map.is_some() => self.add_recorded(app),
            None => {}
        }
    }

    fn lease_changed(&mut self, app: &AppName, holder: Option<Holder>) {
        let now = self.now();
        if let Some(app_state) = self.apps.get_mut(app) {
            let unchanged = app_state
                .holder
                .take()
                .filter(|(seen, _)| holder.as_ref().is_some_and(|holder| holder.renewed == seen.renewed));
            app_state.holder = holder.clone().map(|holder| (holder, unchanged.map_or(now, |(_, seen_at)| seen_at)));
        }
        if let Some(Holder { claim, stop: Some(request), .. }) = holder {
            self.lease_event(app, LeaseEvent::Stop { claim, request });
        }
    }
}
