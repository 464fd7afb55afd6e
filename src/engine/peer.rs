//! How far an operation has come, as the engine of another cluster is told it.

use std::sync::Arc;

use super::graph_state::{Applied, Regression};
use super::{Operation, Stage, StepState, View};
use crate::plan::AppPlan;

#[derive(Clone)]
pub struct Peer {
    pub(super) plan: Arc<AppPlan>,
    pub(super) stage: Stage,
    /// Each with what has gone wrong since it was done.
    pub(super) steps: Vec<(StepState, Option<(Applied, Regression)>)>,
    pub(super) has_written_all_it_can: bool,
}

impl Peer {
    pub fn of(operation: &Operation, view: &View<'_>) -> Self {
        let step = |(index, state): (usize, StepState)| {
            (state, matches!(state, StepState::Done(_)).then(|| operation.regression_in(index, view)).flatten())
        };
        Self {
            plan: operation.plan.clone(),
            stage: operation.stage.clone(),
            steps: operation.steps.iter().map(|step| step.state).enumerate().map(step).collect(),
            has_written_all_it_can: operation.has_written_all_it_can(),
        }
    }
}

impl PartialEq for Peer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.plan, &other.plan)
            && (&self.stage, &self.steps, self.has_written_all_it_can)
                == (&other.stage, &other.steps, other.has_written_all_it_can)
    }
}

/// One operation of a run, whichever engine has it.
#[derive(Clone, Copy)]
pub(super) enum Member<'a> {
    Own(&'a Operation),
    Peer(&'a Peer),
}

impl<'a> Member<'a> {
    pub fn step(self, index: usize) -> (StepState, &'a Stage) {
        match self {
            Self::Own(operation) => (operation.steps[index].state, &operation.stage),
            Self::Peer(peer) => (peer.steps[index].0, &peer.stage),
        }
    }

    pub fn has_written_all_it_can(self) -> bool {
        match self {
            Self::Own(operation) => operation.has_written_all_it_can(),
            Self::Peer(peer) => peer.has_written_all_it_can,
        }
    }

    pub fn regression_in(self, index: usize, view: &View<'_>) -> Option<(Applied, Regression)> {
        match self {
            Self::Own(operation) => operation.regression_in(index, view),
            Self::Peer(peer) => peer.steps[index].1.clone(),
        }
    }
}
