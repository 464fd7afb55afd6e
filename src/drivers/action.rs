//! What an operator can ask for, and how that ends.

use std::collections::HashMap;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;

use super::rollback::RollbackOptions;
use crate::cluster::ClusterHandle;
use crate::model::app::AppName;
use crate::model::diagnostic::{Diagnostic, Remedy};
use crate::model::id::ObjectId;
use crate::model::operation::{OperationKind, OperationRecord};
use crate::model::{Object, text};
use crate::safety::DeletionImpact;
use crate::safety::lease::LeaseError;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// The next step alone.
    Step,
    /// All that is left.
    Run,
    /// From a failed step on, keeping the finished hooks.
    Retry,
    /// Lets the running step finish, and has the next wait for the operator.
    Pause,
    SkipWait,
    Abort,
    /// An abort that offers to sync a newer revision in its place, if there is one.
    AbortOrSupersede,
    /// The operations that this process runs on every app.
    AbortAll,
    Delete,
    /// Deletes its Application, and leaves its objects.
    DeleteApplicationOnly,
    /// Deletes a pod that its StatefulSet has left on an old revision.
    DeleteStrandedPod,
    Refresh,
    /// Pauses Argo CD's auto-sync, or resumes it if it is paused.
    ToggleAutoSync,
    Approve,
    Handover,
    Rollback(RollbackOptions),
    /// Lists the revisions that a rollback can go to.
    ChooseRevision(RollbackOptions),
    Batch(Batch),
}

/// Several apps as one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub extent: BatchExtent,
    pub selected: Vec<AppName>,
    /// Each app's depth in the dependency graph.
    pub layers: HashMap<AppName, usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BatchExtent {
    Selected,
    NextLayer,
    #[default]
    All,
    /// The deletion of one app, with those that depend on it.
    DeleteWithDependants,
}

#[derive(Debug, Default)]
pub struct ActionOutcome {
    /// Empty where the board shows what happens next.
    pub message: String,
    /// For where there is room.
    pub details: Vec<String>,
    pub warnings: Vec<String>,
    pub operation: Option<OperationRecord>,
    pub had_nothing_to_do: bool,
    /// An operation of this process has begun, or has been let go on.
    pub has_started: bool,
    pub removed_hooks: Vec<ObjectId>,
    /// What became of each object that was to be deleted by itself.
    pub removals: Vec<(Object, Removal)>,
    /// Objects whose deletion is worth a review now, such as the namespace that a deleted app leaves.
    pub to_review: Vec<Object>,
    /// The cluster that those are in, unless that is the home cluster.
    pub reviewed_in: Option<ClusterHandle>,
    /// What the operator was told that they would review next.
    pub next: Option<(AppName, Action)>,
    /// Why only a full sync will bring the app in sync now, if that is so.
    pub needs_full_sync: Option<String>,
    /// For an action on several Applications, in their order.
    pub members: Vec<AppOutcome>,
}

#[derive(Debug)]
pub struct AppOutcome {
    pub app: AppName,
    pub cluster: String,
    pub result: Result<ActionOutcome, ActionError>,
}

impl ActionOutcome {
    pub fn saying(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Removal {
    /// The delete was accepted, or the object had gone already.
    Begun,
    /// A guard keeps it, for this reason.
    Kept(String),
    /// It now takes more with it than was shown.
    Changed(Box<DeletionImpact>),
    Failed(String),
}

/// Why an action was not carried out, or not to its end.
#[derive(Clone, Debug, PartialEq)]
pub struct ActionError {
    pub kind: ActionErrorKind,
    pub problem: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionErrorKind {
    Input,
    Failed,
    Consent,
    /// Things are no longer as they were shown, and nothing was written.
    Changed,
    /// Another operation is in the way.
    Busy,
    /// Another process has the app's lease.
    Locked,
    Stopped,
    /// Argo CD's controller has not ended the operation, which can now be closed by hand.
    Unanswered,
    /// An earlier step is not done yet.
    Waiting,
    NothingToDo,
}

impl ActionErrorKind {
    pub fn with(self, problem: Diagnostic) -> ActionError {
        ActionError { kind: self, problem }
    }

    pub fn saying(self, message: impl Into<String>) -> ActionError {
        self.with(Diagnostic::new(message))
    }
}

impl ActionError {
    pub fn failed(problem: Diagnostic) -> Self {
        ActionErrorKind::Failed.with(problem)
    }

    pub fn withdrawn() -> Self {
        ActionErrorKind::Stopped.saying("it was stopped before it began, so nothing was written")
    }

    pub fn of_lease(error: LeaseError, now: Timestamp) -> Self {
        match error {
            LeaseError::Held(app, holder) => {
                let word = text::shell_word(app.as_str());
                let supersede = if holder.action == OperationKind::Sync { ", or add --supersede" } else { "" };
                let problem = Diagnostic::new(format!("{app} is locked by {}", holder.describe(now)));
                ActionErrorKind::Locked.with(
                    problem
                        .fix(format!("wait for it, end it with wavedeck abort {word}{supersede}"))
                        .remedy(Remedy::Abort),
                )
            }
            LeaseError::Withdrawn => Self::withdrawn(),
            LeaseError::Failed(problem) => Self::failed(problem),
        }
    }
}

/// A result that may take time.
pub enum Task<T> {
    Ready(Result<T, ActionError>),
    Running {
        /// What to tell the operator meanwhile. It may be empty.
        note: String,
        /// It is short, and to leave before its end would leave it half done.
        must_finish: bool,
        future: BoxFuture<'static, Result<T, ActionError>>,
    },
}

impl<T: Send + 'static> Task<T> {
    pub fn running(
        note: impl Into<String>,
        future: impl Future<Output = Result<T, ActionError>> + Send + 'static,
    ) -> Self {
        Self::Running { note: note.into(), must_finish: false, future: future.boxed() }
    }

    pub fn must_finish(
        note: impl Into<String>,
        future: impl Future<Output = Result<T, ActionError>> + Send + 'static,
    ) -> Self {
        Self::Running { note: note.into(), must_finish: true, future: future.boxed() }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::Ready(Err(ActionErrorKind::Failed.saying(message)))
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U + Send + 'static) -> Task<U> {
        match self {
            Self::Ready(result) => Task::Ready(result.map(convert)),
            Self::Running { note, must_finish, future } => {
                Task::Running { note, must_finish, future: async move { future.await.map(convert) }.boxed() }
            }
        }
    }

    pub async fn result(self) -> Result<T, ActionError> {
        match self {
            Self::Ready(result) => result,
            Self::Running { future, .. } => future.await,
        }
    }
}
