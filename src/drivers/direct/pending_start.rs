//! Plans that were approved, and that wait for their leases.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::task_messages::Locked;
use crate::engine::Command;
use crate::model::app::AppName;
use crate::model::lease::Holder;
use crate::plan::AppPlan;
use crate::safety::lease::ShownHolder;

/// A plan as it was shown, and what was agreed to.
pub struct ApprovedPlan {
    pub reviewed: Arc<AppPlan>,
    pub commands: Vec<Command>,
}

/// The apps that were approved together. They all start, or none does.
pub(super) struct PendingStart {
    pub plans: BTreeMap<AppName, ApprovedPlan>,
    pub supersedes: bool,
    /// Apps in other clusters start with them.
    pub is_shared: bool,
    /// Who held each app when superseding was agreed to, if the leases were in view then.
    pub shown: BTreeMap<AppName, ShownHolder>,
    pub stage: StartStage,
    pub is_withdrawn: Arc<AtomicBool>,
    pub contested_by: Option<Holder>,
}

pub(super) enum StartStage {
    /// Our own earlier operation has yet to end.
    Queued,
    TakingLeases,
    Checking(BTreeMap<AppName, Locked>),
    Withdrawing,
}
