//! What the direct driver keeps for one app, such as how far its planning has come.

use std::sync::Arc;
use std::time::Duration;

use super::plan_inputs::{Goal, PlanInputs};
use crate::drivers::action::ActionError;
use crate::model::lease::Holder;
use crate::model::record::Record;
use crate::model::relations::AppRelations;
use crate::model::{App, Diagnostic, Moment, Object};
use crate::plan::AppPlan;

/// Lets a burst of saves, or of changes in the cluster, cause one new plan.
pub(super) const QUIET_TIME: Duration = Duration::from_millis(200);

/// How much of the planning must be done again. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Replan {
    Plan,
    Inputs,
    /// Even the dry runs of what has not changed.
    Everything,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum PlanningState {
    #[default]
    Idle,
    GatheringInputs,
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
    /// Another driver runs the app, so its plan is only there to be shown.
    pub(super) is_delegated: bool,
    /// As last seen, which may be later than the plan.
    pub record: Option<Record>,
    /// Why the last approval started nothing.
    pub start_error: Option<ActionError>,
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
    pub(super) replan: Option<(Replan, Moment)>,

    pub(super) reuses_dry_runs: bool,
    pub(super) must_list_again: bool,
}

impl AppState {
    pub fn next_plan(&self) -> Option<&Arc<AppPlan>> {
        self.next_plan.as_ref().map(|(plan, _)| plan)
    }

    /// A delete goes by what was synced.
    pub fn relations(&self) -> &AppRelations {
        self.record
            .as_ref()
            .filter(|_| !self.has_source || self.goal == Goal::Delete)
            .map_or(&self.declared_relations, |record| &record.relations)
    }

    /// There is nothing to plan it from.
    pub(super) fn lacks_input(&self) -> bool {
        self.app.is_none() && (self.is_delegated || (self.has_source && self.goal.needs_source()))
    }

    /// Those that its objects are in. An empty one stands for the cluster-scoped kinds.
    pub fn namespaces(&self) -> impl Iterator<Item = String> {
        self.inputs.iter().flat_map(|inputs| inputs.scopes.keys()).map(|scope| scope.namespace.clone())
    }

    pub fn is_planning(&self) -> bool {
        !self.lacks_input()
            && (self.planning != PlanningState::Idle || (self.replan.is_some() && self.failure.is_none()))
    }

    /// Whether the source no longer says what this plan was made from.
    pub fn has_outdated(&self, plan: &AppPlan) -> bool {
        plan.is_of_the_source() && (!self.source_errors.is_empty() || self.newer_than(plan).is_some())
    }

    /// The source, if it is at another revision than this plan.
    pub fn newer_than(&self, plan: &AppPlan) -> Option<&Arc<App>> {
        self.app
            .as_ref()
            .filter(|app| plan.is_of_the_source() && self.source_errors.is_empty() && app.revision != plan.app.revision)
    }

    /// Whether anything is to be planned that could take the place of this operation under way.
    pub(super) fn may_supersede(&self, running: &AppPlan) -> bool {
        self.newer_than(running).is_some() || (self.goal.rollback().is_some() && !running.is_a_rollback())
    }

    pub(super) fn is_about(&self, object: &Object) -> bool {
        self.inputs.as_ref().is_some_and(|inputs| {
            object.app() == Some(&inputs.app.name)
                || inputs.targets.as_ref().is_some_and(|targets| targets.declared.contains(object.id()))
        })
    }

    pub(super) fn schedule(&mut self, replan: Replan, at: Moment) {
        self.replan = Some(self.replan.map_or((replan, at), |(other, other_at)| (replan.max(other), at.min(other_at))));
    }

    pub(super) fn schedule_soon(&mut self, replan: Replan, now: Moment) {
        self.schedule(replan, now + QUIET_TIME);
    }

    /// What the planning under way finds would be out of date by the time it could be used.
    pub(super) fn cancel_planning(&mut self) {
        self.planning_number += 1;
        (self.planning, self.next_plan) = (PlanningState::Idle, None);
    }
}
