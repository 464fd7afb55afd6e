//! What goes into the engine and what comes out.

use std::sync::Arc;
use std::time::Duration;

use super::Applied;
use crate::cluster::ApiResult;
use crate::model::operation::{OperationRecord, Outcome, RecordedCause};
use crate::model::operator::Operator;
use crate::model::{AppName, Diagnostic, Manifest, Moment, Object, ObjectId};
use crate::plan::{AppPlan, Change};
use crate::safety::{Approved, Confirmation, DeletePermit, Deletion, Impacts};

/// Stands for the health of an object that only had to be written.
pub const UNAWAITED: &str = "not waited for";

#[derive(Clone, Debug)]
pub enum Command {
    /// Lets this one step write.
    StartStep(usize),
    /// Releases each step as its turn comes.
    Run,
    /// The running step carries on, and the next one waits.
    Pause,
    Grant(Box<Confirmation>),
    /// Counts these items as done although they are not.
    StopWaiting {
        step: usize,
        items: Vec<usize>,
    },
    /// Something the operator did beside the operation, for its history.
    Note(String),
    /// The lease is no longer ours, for this reason.
    Lose(String),
    /// `by` is the person who asked for it, if one did.
    Stop {
        outcome: Outcome,
        by: Option<Operator>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub outcome: Outcome,
    pub message: String,
}

impl Ending {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self { outcome, message: message.into() }
    }
}

/// Ties a reply to the operation that asked, so that a late one cannot reach its successor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OperationKey {
    pub app: AppName,
    pub serial: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub step: usize,
    pub item: usize,
}

#[derive(Debug)]
pub enum Effect {
    /// Record the operation and its scopes. Nothing is written until this is answered.
    Open(OperationRecord),
    Save(OperationRecord),
    /// Find out what these deletions and these applies would destroy now.
    Inspect {
        step: usize,
        deletions: Vec<Deletion>,
        applies: Vec<(Arc<Manifest>, Option<Object>)>,
    },
    /// Ask the server, and not a watch, for the objects that have these names now.
    Verify(Vec<Applied>),
    Send {
        slot: Slot,
        call: Call,
    },
    /// Record the result, deal with the hooks and release the lease.
    Close(OperationRecord),
}

#[derive(Clone, Debug)]
pub enum Call {
    Check {
        manifest: Arc<Manifest>,
        live: Option<Object>,
    },
    Apply {
        manifest: Arc<Manifest>,
        live: Option<Object>,
        approved: Approved,
    },
    Delete {
        object: Object,
        permit: DeletePermit,
    },
    /// Lifts the finalizer that holds a hook for its result.
    RemoveHookFinalizer(Object),
}

#[derive(Debug)]
pub enum Reply {
    Opened(Result<(), Diagnostic>),
    Inspected {
        step: usize,
        impacts: ApiResult<Impacts>,
    },
    Verified(ApiResult<Vec<(Applied, Option<Object>)>>),
    Sent {
        slot: Slot,
        answer: ApiResult<Object>,
    },
    Saved(Result<(), Diagnostic>),
    Closed {
        /// What became of the hooks, and anything that went wrong.
        remarks: Vec<Notice>,
        cause: Option<RecordedCause>,
    },
}

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Moment,
    pub plan: Arc<AppPlan>,
    pub notice: Notice,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Started {
        resumed: bool,
    },
    HookRemoved(ObjectId),
    /// It waits for this app outside the run, for this reason.
    Awaiting(AppName, String),
    StepStarted(usize),
    StepDone(usize, Duration),
    Item(Slot, ItemNotice),
    Warning(String),
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ItemNotice {
    Written(Change),
    Waiting(String),
    Retrying { after: Duration, reason: String },
    Healthy(String),
    Gone,
    Skipped,
    Kept(String),
    Failed(String),
}

#[derive(Default)]
pub struct Outbox {
    pub effects: Vec<Effect>,
    pub notices: Vec<(Moment, Notice)>,
}
