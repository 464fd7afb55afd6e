//! Takes note of what others do: edits to the source, and changes to objects, records and leases.

use std::time::Duration;

use super::Session;
use crate::cluster::store::Change;
use crate::engine::{Command, Stage};
use crate::model::lease::{Holder, LIFETIME};
use crate::model::operation::Outcome;
use crate::model::record::Record;
use crate::model::{AppName, Object, WatchScope};
use crate::runner::app_state::{PlanningState, Redo};
use crate::runner::lease::LeaseEvent;

/// Another process whose name is on an app's lease.
pub struct OtherHolder<'a> {
    pub holder: &'a Holder,
    /// Set once it has not renewed for so long that it may be taken over.
    pub silent_for: Option<Duration>,
}

impl Session {
    pub fn other_holder(&self, app: &AppName) -> Option<OtherHolder<'_>> {
        let (holder, seen_at) = self.apps.get(app)?.holder.as_ref()?;
        let is_ours = holder.identity == self.settings.identity();
        let is_seen =
            self.store.lookup(&crate::model::lease::id(app, &self.settings.state_namespace)).object().is_some();
        let quiet = self.now().saturating_sub(*seen_at);
        (!is_ours && is_seen).then(|| OtherHolder { holder, silent_for: (quiet >= LIFETIME).then_some(quiet) })
    }

    /// An edit may have put back what the old plan would prune, so no further step of that plan starts.
    pub(super) fn stop_outdated_operations(&mut self) {
        let command = |(app, app_state): (&AppName, &crate::runner::AppState)| {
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
                app_state.schedule_soon(Redo::Plan, now);
            }
        }
    }

    fn record_changed(&mut self, app: AppName, config_map: Option<&Object>) {
        let now = self.now();
        let is_awaited = self.engine.outside().any(|other| *other == app);
        // The result of our own delete stays on the board.
        let is_ours = self.is_busy(&app) || self.engine.operation(&app).is_some_and(|operation| operation.has_ended());
        match self.apps.get_mut(&app) {
            Some(app_state)
                if !app_state.has_source && app_state.attached.is_none() && config_map.is_none() && !is_ours =>
            {
                self.apps.remove(&app);
                self.engine.forget(&app);
                self.attach();
            }
            Some(app_state) => {
                app_state.record = config_map.and_then(|config_map| Record::read(config_map).ok());
                let planned_from = app_state.inputs.as_ref().and_then(|inputs| inputs.record.as_ref());
                let is_news = planned_from.map(Record::summary) != app_state.record.as_ref().map(Record::summary);
                if (self.settings.follow || is_awaited) && is_news && (config_map.is_some() || app_state.has_source) {
                    app_state.schedule_soon(Redo::Locate, now);
                }
                if self.attached(&app).is_some() {
                    self.attach();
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
