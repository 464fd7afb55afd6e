//! Exit codes. Scripts depend on them.

use std::collections::HashSet;
use std::process::ExitCode;

use super::global::{Global, Output};
use super::{markdown, output};
use crate::drivers::{ActionError, ActionErrorKind};
use crate::model::operation::Outcome;
use crate::model::{Diagnostic, JsonExt};
use crate::plan::{Problem, ProblemKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    NeedsConsent = 3,
    Busy = 4,
    Stopped = 5,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Succeeded | Outcome::Paused => Self::Done,
            Outcome::Failed | Outcome::Blocked => Self::Failed,
            Outcome::NeedsConsent => Self::NeedsConsent,
            Outcome::Aborted | Outcome::Superseded | Outcome::TimedOut | Outcome::Interrupted => Self::Stopped,
        }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub problems: Vec<Diagnostic>,
}

impl Exit {
    pub fn because(self, problem: Diagnostic) -> Failure {
        Failure { exit: self, problems: vec![problem] }
    }
}

impl Failure {
    /// A script still gets its document: `empty`, with the errors in it.
    pub fn print(&self, global: &Global, command: &str, mut empty: serde_json::Value) {
        let errors: Vec<String> = self.problems.iter().map(Diagnostic::to_string).collect();
        match global.output {
            Output::Json => {
                empty.put(&["errors"], errors);
                output::json(&empty);
            }
            Output::Markdown => markdown::failure(command, &errors),
            Output::Text | Output::Dot | Output::Mermaid => {}
        }
    }

    pub fn check<'a>(problems: impl Iterator<Item = &'a Problem> + Clone) -> Result<(), Self> {
        let exit = match problems.clone().map(|problem| problem.kind).min() {
            None => return Ok(()),
            Some(ProblemKind::Input) => Exit::BadInput,
            Some(ProblemKind::Busy) => Exit::Busy,
            Some(ProblemKind::Identity | ProblemKind::Checkout) => Exit::NeedsConsent,
            Some(ProblemKind::Unseen | ProblemKind::Permission) => Exit::Failed,
        };
        // Apps that share a checkout or a cluster share its problems.
        let mut seen = HashSet::new();
        Err(Self {
            exit,
            problems: problems
                .map(|problem| problem.diagnostic.clone())
                .filter(|problem| seen.insert(problem.to_string()))
                .collect(),
        })
    }
}

impl From<ActionError> for Failure {
    fn from(error: ActionError) -> Self {
        let exit = match error.kind {
            ActionErrorKind::NothingToDo => Exit::Done,
            ActionErrorKind::Failed => Exit::Failed,
            ActionErrorKind::Input => Exit::BadInput,
            ActionErrorKind::Consent | ActionErrorKind::Changed => Exit::NeedsConsent,
            ActionErrorKind::Busy | ActionErrorKind::Locked => Exit::Busy,
            ActionErrorKind::Stopped | ActionErrorKind::Unanswered | ActionErrorKind::Waiting => Exit::Stopped,
        };
        exit.because(error.problem)
    }
}
