//! What a run tells each of its operations: which steps may start, and what holds the others back.

use std::sync::Arc;

use super::Slot;
use crate::model::{AppName, ObjectId, Uid};

/// What the graph allows one operation.
#[derive(Default)]
pub(super) struct GraphState {
    pub ready: Vec<usize>,
    /// Its dependencies and children are done.
    pub may_end: bool,
    /// Set when nothing that it has left can ever run.
    pub blocked_reason: Option<Arc<str>>,
    /// The app outside the run that it waits for, and why.
    pub awaits: Option<(AppName, String)>,
    /// The ready steps that may not start, since something before them has gone wrong since it was done.
    pub held_back: Vec<HeldBack>,
}

pub(super) struct HeldBack {
    pub step: usize,
    /// The app of the earlier object.
    pub app: AppName,
    pub object: Applied,
    pub regression: Regression,
}

/// An object that a finished step applied, and that must last.
#[derive(Clone, Debug, PartialEq)]
pub struct Applied {
    pub slot: Slot,
    pub id: ObjectId,
    pub(super) uid: Uid,
}

/// Why the steps after an object's own may not start.
#[derive(Clone, Debug, PartialEq)]
pub enum Regression {
    /// The object is gone or Degraded. The words say which.
    Found(String),
    CannotSee(String),
}
