//! How background tasks report to the direct driver.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::causes::CausesById;
use super::confirmed_work::AwaitedProposal;
use super::plan_inputs::PlanInputs;
use super::rollback::Rollback;
use crate::drivers::action::ActionError;
use crate::engine::{OperationKey, Reply};
use crate::model::{AppName, Diagnostic, Object};
use crate::plan::app_selection::Linked;
use crate::plan::{AppPlan, Problem};
use crate::safety::lease::{LeaseEvent, LeaseGuard};
use crate::source::RenderState;

/// An app whose lease is ours.
pub struct Locked {
    pub guard: LeaseGuard,
    /// Its record as it was once the lease was taken.
    pub stored_record: Option<Object>,
}

pub enum Message {
    /// An object from a reply, which may be ahead of its watch.
    Learned(Object),
    Answered(OperationKey, Reply),
    /// With how long to pause before the next look.
    Diagnosed(CausesById, Duration),
    Edited,
    RollbackRead(Arc<Rollback>, AwaitedProposal),
    /// For the activity of this app's operation.
    Warning(AppName, String),
    Rendering(AppName, RenderState),
    /// With the paths in which an edit can change it.
    Read(Result<(Linked, Vec<PathBuf>), Vec<Problem>>),
    /// The number tells the latest planning from those that it replaced.
    PlanInputs(AppName, u64, Result<Box<PlanInputs>, Diagnostic>),
    Planned(AppName, u64, Box<AppPlan>),
    Lease(AppName, LeaseEvent),
    /// The leases of the pending start with this number.
    LeasesTaken(u64, Result<BTreeMap<AppName, Locked>, ActionError>),
    /// That pending start has given its leases back.
    Withdrawn(u64),
}

#[derive(Clone)]
pub struct Mailbox(mpsc::UnboundedSender<Message>);

impl Mailbox {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    /// Once the driver is gone, nobody needs the message.
    pub fn post(&self, message: Message) {
        self.0.send(message).ok();
    }
}
