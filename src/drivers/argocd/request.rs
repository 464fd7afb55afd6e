//! What an operator can ask of Argo CD, and what they are shown before it is done.

use std::collections::BTreeSet;

use serde_json::Value;

use super::delete_hooks::DeleteHook;
use super::patches::Selection;
use crate::diagnose::describe::Tone;
use crate::drivers::action::Action;
use crate::drivers::proposal::{Alternative, Proposal, Summary, TypedName};
use crate::drivers::styled_text::{plain, styled};
use crate::model::{App, AppName, ObjectId, Wave};
use crate::safety::{Confirmation, Consent, DeletionImpact, Extent, MassPrune};

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Terminate,
    /// Marks a terminating operation as ended, where the controller does not.
    Close,
    /// With `supersedes`, an operation in the way is terminated first.
    Sync {
        prunes: bool,
        supersedes: bool,
    },
    Step(Stepping),
    Refresh {
        is_hard: bool,
    },
    Approve,
    PauseAutoSync,
    ResumeAutoSync,
    /// With the delete hooks that the source shows, where that is at hand.
    Delete(Option<BTreeSet<DeleteHook>>),
    /// None for an app whose Application exists already.
    Handover(Option<Definition>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub application: Value,
    /// The checksum of its manifests as they are now, where they have been read.
    pub revision: Option<String>,
}

impl Definition {
    pub fn of(app: &App) -> Option<Self> {
        Some(Self { application: app.definition.clone()?, revision: Some(app.revision.clone()) })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stepping {
    pub prunes: bool,
    pub skips_hooks: bool,
    /// The PreSync and Sync hooks that the source shows, where that is at hand.
    pub declared_hooks: Option<BTreeSet<String>>,
    pub until_wave: Option<Wave>,
    /// Shows every step that is left, to ask for all consent ahead of the first.
    pub is_preview: bool,
    /// What earlier steps have synced.
    pub sent: BTreeSet<ObjectId>,
    /// The revision of those steps.
    pub revision: Option<String>,
}

impl Request {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Terminate => "terminate",
            Self::Close => "close",
            Self::Sync { .. } => "sync",
            Self::Step(_) => "step",
            Self::Refresh { .. } => "refresh",
            Self::Approve => "approve",
            Self::PauseAutoSync => "pause",
            Self::ResumeAutoSync => "resume",
            Self::Delete(_) => "delete",
            Self::Handover(_) => "handover",
        }
    }

    /// Scripts depend on these.
    pub fn json_action(&self) -> &'static str {
        match self {
            Self::PauseAutoSync => "hold",
            Self::ResumeAutoSync => "release",
            other => other.noun(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct PreparedRequest {
    pub app: AppName,
    pub request: Request,
    /// A question without its mark: `Sync 4f2a9c1 of shop`.
    pub title: String,
    pub verb: &'static str,
    /// That of the source, as Argo CD last compared it.
    pub revision: String,
    pub lead: Vec<String>,
    pub lines: Vec<(Tone, String)>,
    pub impacts: Vec<DeletionImpact>,
    pub mass_prune: Option<MassPrune>,
    pub selection: Option<Selection>,
    /// The very patch to write, where that is shown.
    pub patch: Option<Value>,
    /// All that the proposal depends on. While this stays the same, the write may be repeated through conflicts.
    pub basis: Value,
}

impl PreparedRequest {
    pub fn new(app: &AppName, request: &Request, verb: &'static str, title: String) -> Self {
        let (lead, lines, impacts, mass_prune, selection, patch, basis, revision) = Default::default();
        Self {
            app: app.clone(),
            request: request.clone(),
            title,
            verb,
            lead,
            lines,
            impacts,
            mass_prune,
            selection,
            patch,
            basis,
            revision,
        }
    }

    pub fn deletions(&self) -> Vec<(Tone, String)> {
        let lines = |impact: &DeletionImpact| {
            let verb = if impact.extent == Extent::Whole { "− delete  " } else { "! update  " };
            let guard = impact.confirm_reason().map(|why| (Tone::Busy, format!("    you must type its name: {why}")));
            let takes = impact.description().into_iter().map(|line| (Tone::Plain, format!("    {line}")));
            [(Tone::Bad, format!("{verb} {}", impact.target().id()))]
                .into_iter()
                .chain(guard)
                .chain(takes)
                .collect::<Vec<_>>()
        };
        self.impacts.iter().flat_map(lines).collect()
    }

    /// As it is put to the operator. What it deletes comes first.
    pub fn into_proposal(self) -> Proposal<Self> {
        let deletions = self.deletions();
        let summary = Summary {
            title: self.title.clone(),
            verb: self.verb,
            lead: self.lead.iter().map(plain).collect(),
            must_read: deletions.len(),
            body: deletions.iter().chain(&self.lines).map(|(tone, line)| styled(line, *tone)).collect(),
            destroys: !self.impacts.is_empty(),
        };
        let supersedes = matches!(self.request, Request::Sync { supersedes: true, .. });
        Proposal {
            app: Some(self.app.clone()),
            summary,
            typed_name: if matches!(self.request, Request::Delete(_)) {
                TypedName::First(self.app.to_string())
            } else {
                TypedName::NotNeeded
            },
            confirmations: self.confirmations(),
            pruned: self.impacts.iter().map(|impact| impact.target().id().clone()).collect(),
            alternative: supersedes.then_some(("Only terminate", Alternative::Propose(Action::Abort))),
            work: self,
        }
    }

    /// What it takes beyond a yes. A Namespace's name covers what is listed inside it, so those come first.
    pub fn confirmations(&self) -> Vec<Confirmation> {
        let mut guarded: Vec<&DeletionImpact> =
            self.impacts.iter().filter(|impact| impact.confirm_reason().is_some()).collect();
        guarded.sort_by_key(|impact| impact.target().id().kind != crate::model::kinds::NAMESPACE);
        Confirmation::all(self.mass_prune, guarded)
    }

    /// A yes to this proposal, with the answers to its questions.
    pub fn consent(&self, granted: Vec<Confirmation>) -> Consent {
        Consent::to(&self.impacts).with(granted)
    }

    /// Whether a person who agreed to all that `shown` asks has agreed to all that this deletes.
    pub fn takes_no_more_than(&self, shown: &Self) -> bool {
        shown.consent(shown.confirmations()).approve(self.mass_prune, &self.impacts).is_ok()
    }
}
