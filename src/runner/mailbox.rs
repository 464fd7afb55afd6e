//! How background tasks report to the session.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::ScanReport;
use super::lease::{LeaseEvent, LeaseGuard, StartError};
use super::locate::PlanInputs;
use crate::argocd::ApplicationIndex;
use crate::cluster::store::Update;
use crate::engine::{OperationKey, Reply};
use crate::model::record::Record;
use crate::model::{AppName, Diagnostic, Object, WatchScope};
use crate::plan::link::Linked;
use crate::plan::{AppPlan, Problem};

pub enum Message {
    Seen(Arc<WatchScope>, Update),
    /// An object from a reply, which may be ahead of its watch.
    Learned(Object),
    Answered(OperationKey, Reply),
    Edited,
    /// With the paths in which an edit can change it.
    Read(Result<(Linked, Vec<PathBuf>), Vec<Problem>>),
    /// The number tells the latest survey from those that it replaced.
    PlanInputs(AppName, u64, Result<Box<PlanInputs>, Diagnostic>),
    Planned(AppName, u64, Box<AppPlan>),
    Lease(AppName, LeaseEvent),
    /// The leases of the bid with this number, each with the app's record as it was once the lease was ours.
    Claimed(u64, Result<Vec<(AppName, LeaseGuard, Option<Record>)>, StartError>),
    /// That bid has given its leases back.
    Withdrawn(u64),
    Sighted(Result<Arc<ScanReport>, String>),
    ApplicationIndex(Arc<ApplicationIndex>),
    /// Something to draw has changed: a log has new lines, or the server has fallen silent.
    Redraw,
}

#[derive(Clone)]
pub struct Mailbox(mpsc::UnboundedSender<Message>);

impl Mailbox {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    /// Once the session is gone, nobody needs the message.
    pub fn post(&self, message: Message) {
        self.0.send(message).ok();
    }
}
