//! What the direct driver does once one of its proposals is confirmed.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::drivers::action::{Action, ActionError};
use crate::drivers::proposal::Proposal;
use crate::model::app::AppName;
use crate::plan::AppPlan;

pub enum DirectWork {
    Start {
        starts: Vec<Start>,
        /// It ends whatever operation holds one of the apps.
        supersedes: bool,
        /// The only operation that it may end, where one was shown.
        replaces: Option<AbortTarget>,
    },
    /// For a proposal that only leads to another.
    Nothing,
    Abort(AbortTarget),
    AbortAll(Vec<AppName>),
    SkipWait {
        plan: Arc<AppPlan>,
        step: usize,
        items: Vec<usize>,
    },
}

impl DirectWork {
    /// Each plan that it runs, with the steps of it that were reviewed.
    pub fn steps(&self) -> Vec<(Arc<AppPlan>, Vec<usize>)> {
        let of_start = |Start { plan, extent }: &Start| match *extent {
            Extent::Step(step) => Some((plan.clone(), vec![step])),
            Extent::RunFrom(first) => Some((plan.clone(), (first..plan.steps.len()).collect())),
            Extent::Nothing => None,
        };
        match self {
            Self::Start { starts, .. } => starts.iter().filter_map(of_start).collect(),
            _ => Vec::new(),
        }
    }

    /// The apps that it takes the leases of, each with whether it also starts a step of that.
    pub fn started_apps(&self) -> Vec<(AppName, bool)> {
        let Self::Start { starts, .. } = self else { return Vec::new() };
        starts.iter().map(|start| (start.plan.app.name.clone(), start.extent != Extent::Nothing)).collect()
    }
}

/// It holds the plan that was shown, so a newer one is never run in its place.
pub struct Start {
    pub plan: Arc<AppPlan>,
    pub extent: Extent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Step(usize),
    /// Every step that is left. The number is that of the next.
    RunFrom(usize),
    /// It joins the run, so that the order holds, and waits for its own approval.
    Nothing,
}

/// Names one operation, so that an abort cannot hit its successor.
#[derive(Clone, PartialEq, Eq)]
pub struct AbortTarget {
    pub app: AppName,
    /// The operation's id, or its holder's claim on the lease.
    pub id: String,
}

pub struct AwaitedProposal {
    pub app: AppName,
    pub action: Action,
    pub reply: oneshot::Sender<Result<Proposal<DirectWork>, ActionError>>,
}
