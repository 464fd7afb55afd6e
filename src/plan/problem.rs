//! Why a plan cannot run.

use crate::model::diagnostic::Diagnostic;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub kind: ProblemKind,
    pub diagnostic: Diagnostic,
}

/// In the order that decides the exit code when there are several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProblemKind {
    /// The manifests are wrong.
    Input,
    /// The app is being deleted.
    Busy,
    /// The cluster cannot be read, so the plan is incomplete.
    Unseen,
    /// The name belongs to another source, or to objects that have no record.
    Identity,
    /// It was read from a checkout that nobody has vouched for.
    Checkout,
    /// The plan is right, but this user may not carry it out.
    Permission,
}

impl ProblemKind {
    pub fn with(self, diagnostic: Diagnostic) -> Problem {
        Problem { kind: self, diagnostic }
    }
}
