//! One app in a session, and how far its planning has come.

use std::sync::Arc;
use std::time::Duration;

use super::lease::StartError;
use super::locate::{Goal, PlanInputs};
use crate::argocd::Application;
use crate::model::lease::Holder;
use crate::model::record::Record;
use crate::model::relations::AppRelations;
use crate::model::{App, Diagnostic, Moment, Object};
use crate::plan::{AppPlan, Purpose};

/// Lets a burst of saves, or of changes in the cluster, cause one new plan.
pub(super) const QUIET_TIME: Duration = Duration::from_millis(200);

/// How much of the survey must be done again. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Redo {
    Plan,
    Locate,
    /// Even the dry runs of what has not changed.
    Everything,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum PlanningState {
    #[default]
    Resting,
    Locating,
    /// Waiting for the first list of each scope.
    Loading,
    Planning,
}

#[derive(Default)]
pub struct AppState {
    /// False for an app that is known only from its record.
    pub has_source: bool,
    /// As the source has them. See [`Self::relations`].
    pub(super) declared_relations: AppRelations,
    /// The source as last read without error.
    pub app: Option<Arc<App>>,
    pub source_errors: Vec<Diagnostic>,
    /// Why no plan could be made.
    pub failure: Option<Diagnostic>,
    pub goal: Goal,
    /// Set while Argo CD runs the app, and we only show and steer it.
    pub attached: Option<Arc<Application>>,
    /// For such an app, our own dry run of its source.
    pub(super) rehearsal: Option<Arc<AppPlan>>,
    /// As last seen, which may be later than the plan.
    pub record: Option<Record>,
    /// Why the last release started nothing.
    pub start_error: Option<StartError>,
    /// Whose name is on the lease, and when we last saw it renewed.
    pub(super) holder: Option<(Holder, Moment)>,
    pub(super) new_operation_id: Option<String>,
    pub(super) inputs: Option<Arc<PlanInputs>>,
    /// What the plan in the engine was made from.
    pub(super) basis: Option<Arc<PlanInputs>>,
    /// The newest plan and its basis, while the board still shows an operation.
    pub(super) next_plan: Option<(Arc<AppPlan>, Arc<PlanInputs>)>,
    pub(super) planning: PlanningState,
    pub(super) planning_number: u64,
    pub(super) redo: Option<(Redo, Moment)>,

    pub(super) reuses_dry_runs: bool,
    pub(super) must_list_again: bool,
}

impl AppState {
    pub fn next_plan(&self) -> Option<&Arc<AppPlan>> {
        self.next_plan.as_ref().map(|(plan, _)| plan)
    }

    /// A delete goes by what was synced.
    pub fn relations(&self) -> &AppRelations {
        if let Some(attached) = &self.attached {
            return &attached.relations;
        }
        self.record
            .as_ref()
            .filter(|_| !self.has_source || self.goal == Goal::Delete)
            .map_or(&self.declared_relations, |record| &record.relations)
    }

    /// Ours, or Argo CD's in the same shape.
    pub fn history(&self) -> Option<Record> {
        let attached = self.attached.as_ref().map(|attached| attached.history_with(self.record.as_ref()));
        attached.or_else(|| self.record.clone())
    }

    /// There is nothing to plan it from.
    pub(super) fn lacks_input(&self) -> bool {
        self.app.is_none() && (self.attached.is_some() || (self.has_source && self.goal != Goal::Delete))
    }

    pub fn is_planning(&self) -> bool {
        !self.lacks_input()
            && (self.planning != PlanningState::Resting || (self.redo.is_some() && self.failure.is_none()))
    }

    /// Whether the source no longer says what this plan was made from.
    pub fn has_outdated(&self, plan: &AppPlan) -> bool {
        plan.purpose == Purpose::Sync && (!self.source_errors.is_empty() || self.newer_than(plan).is_some())
    }

    /// The source, if it is at another revision than this plan.
    pub fn newer_than(&self, plan: &AppPlan) -> Option<&Arc<App>> {
        self.app.as_ref().filter(|app| {
            plan.purpose == Purpose::Sync && self.source_errors.is_empty() && app.revision != plan.app.revision
        })
    }

    pub(super) fn is_about(&self, object: &Object) -> bool {
        self.inputs.as_ref().is_some_and(|inputs| {
            object.app() == Some(&inputs.app.name)
                || inputs.targets.as_ref().is_some_and(|targets| targets.declared.contains(object.id()))
        })
    }

    pub(super) fn schedule(&mut self, redo: Redo, at: Moment) {
        self.redo = Some(self.redo.map_or((redo, at), |(other, other_at)| (redo.max(other), at.min(other_at))));
    }

    pub(super) fn schedule_soon(&mut self, redo: Redo, now: Moment) {
        self.schedule(redo, now + QUIET_TIME);
    }

    /// What a survey under way finds would be out of date by the time it could be used.
    pub(super) fn cancel_planning(&mut self) {
        self.planning_number += 1;
        (self.planning, self.next_plan) = (PlanningState::Resting, None);
    }
}
