//! What an action would do, as it is shown before anything is written. Every change to a cluster begins as one.

use super::action::Action;
use super::rollback::Target;
use super::styled_text::StyledLine;
use crate::model::app::AppName;
use crate::model::id::ObjectId;
use crate::safety::{Confirmation, Consent};

/// `Work` is the driver's own description of the same thing.
pub struct Proposal<Work> {
    /// None for one that is about several apps, or about objects alone.
    pub app: Option<AppName>,
    pub summary: Summary,
    pub typed_name: TypedName,
    /// What needs more than a yes, in the order to ask for it.
    pub confirmations: Vec<Confirmation>,
    /// What a mass prune deletes.
    pub pruned: Vec<ObjectId>,
    pub alternatives: Vec<Choice<Work>>,
    /// If there are any, it only asks which of these to propose.
    pub choices: Vec<(Target, Action)>,
    pub work: Work,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// `Sync 4f2a9c1 of shop`.
    pub title: String,
    /// The label of the button that agrees.
    pub verb: &'static str,
    /// Always on screen.
    pub lead: Vec<StyledLine>,
    /// It scrolls.
    pub body: Vec<StyledLine>,
    /// How many lines of the body must have been in view before a yes counts.
    pub must_read: usize,
    pub destroys: bool,
}

/// What a dialog has the operator type in place of a yes.
#[derive(Clone, Debug, PartialEq)]
pub enum TypedName {
    NotNeeded,
    /// Each confirmation is still asked for afterwards.
    First(String),
    /// The summary shows every confirmation, so this stands for them all.
    ForAll(String),
}

/// Something else to do than what is proposed, and its key in the dialog.
pub struct Choice<Work> {
    pub key: char,
    pub label: &'static str,
    pub alternative: Alternative<Work>,
}

pub enum Alternative<Work> {
    /// The summary has shown all that it does.
    Execute(Work),
    Propose(Action),
}

/// A proposal that the operator has agreed to. `safety` checks `granted` against the cluster before each write.
pub struct Confirmed<Work> {
    pub work: Work,
    pub granted: Vec<Confirmation>,
}

impl<Work> Proposal<Work> {
    pub fn new(app: Option<&AppName>, summary: Summary, work: Work) -> Self {
        Self {
            app: app.cloned(),
            summary,
            typed_name: TypedName::NotNeeded,
            confirmations: Vec::new(),
            pruned: Vec::new(),
            alternatives: Vec::new(),
            choices: Vec::new(),
            work,
        }
    }

    /// The first that `granted` does not cover. A Namespace's name covers what is listed inside it.
    pub fn next_confirmation(&self, granted: &[Confirmation]) -> Option<&Confirmation> {
        let consent = Consent::default().with(granted.iter().cloned());
        self.confirmations.iter().find(|confirmation| consent.is_missing(confirmation))
    }

    pub fn confirm(self, granted: Vec<Confirmation>) -> Confirmed<Work> {
        Confirmed { work: self.work, granted }
    }

    pub fn map<Other>(self, wrap: impl Fn(Work) -> Other) -> Proposal<Other> {
        let Self { app, summary, typed_name, confirmations, pruned, alternatives, choices, work } = self;
        let convert = |Choice { key, label, alternative }| {
            let alternative = match alternative {
                Alternative::Execute(work) => Alternative::Execute(wrap(work)),
                Alternative::Propose(action) => Alternative::Propose(action),
            };
            Choice { key, label, alternative }
        };
        let alternatives = alternatives.into_iter().map(convert).collect();
        Proposal { app, summary, typed_name, confirmations, pruned, alternatives, choices, work: wrap(work) }
    }
}
