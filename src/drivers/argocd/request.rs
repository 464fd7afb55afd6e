//! What an operator can ask of Argo CD, and what they are shown before it is done.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::delete_hooks::DeleteHook;
use super::patches::Selection;
use super::revisions::{Mark, Pinned, Stage};
use crate::diagnose::describe::Tone;
use crate::drivers::action::Action;
use crate::drivers::proposal::{Alternative, Choice, Proposal, Summary, TypedName};
use crate::drivers::rollback::{RollbackOptions, review};
use crate::drivers::styled_text::{StyledLine, plain, styled};
use crate::model::id::ObjectPattern;
use crate::model::operation::RecordedCause;
use crate::model::revision::{Commit, Revision};
use crate::model::{App, AppName, Diagnostic, Object, ObjectId, Wave};
use crate::plan::{AppPlan, Item};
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
    /// A partial sync of the revision that the source is at.
    SyncResources {
        only: Vec<ObjectPattern>,
        prunes: bool,
    },
    /// One revision for each source. With any `only`, the sync is partial.
    SyncRevision {
        revisions: Vec<String>,
        only: Vec<ObjectPattern>,
        prunes: bool,
        supersedes: bool,
    },
    Rollback(RollbackOptions),
    Step(Stepping),
    Refresh {
        is_hard: bool,
    },
    Approve,
    PauseAutoSync,
    ResumeAutoSync,
    /// With the delete hooks that the source shows, where that is at hand.
    Delete(Option<BTreeSet<DeleteHook>>),
    /// Its objects stay.
    DeleteOnly,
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

/// How an Application gets to another revision than its source is at.
#[derive(Clone, Debug)]
pub struct RevisionPlan {
    pub pinned: Pinned,
    pub revision: Revision,
    /// Our own dry run of that revision, or why there is none.
    pub rehearsal: Result<Arc<AppPlan>, Diagnostic>,
    /// Set for a rollback.
    pub mark: Option<Mark>,
    /// What is wrong with the app now.
    pub cause: Option<RecordedCause>,
    /// What is paused first, in words.
    pub pauses: Vec<String>,
    pub sync: SyncPart,
    pub runs_hooks: bool,
    pub prunes: Vec<ObjectId>,
    pub stuck_pods: Vec<DeletionImpact>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SyncPart {
    Whole,
    Only(Selection),
    /// An earlier run has requested it.
    UnderWay,
    Done,
}

impl RevisionPlan {
    pub fn selection(&self) -> Option<&Selection> {
        if let SyncPart::Only(selection) = &self.sync { Some(selection) } else { None }
    }

    pub fn is_a_step(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| matches!(mark.stage, Stage::Steps(_)))
    }

    fn alternatives<Work>(&self, options: &RollbackOptions) -> Vec<Choice<Work>> {
        let rehearsal = self.rehearsal.as_ref().ok();
        let has_hooks =
            rehearsal.is_none_or(|plan| plan.app.manifests.iter().any(|manifest| manifest.hook().is_some()));
        let steps =
            rehearsal.iter().flat_map(|plan| &plan.steps).filter(|step| step.items.iter().any(Item::is_a_difference));
        let is_whole = self.sync == SyncPart::Whole;
        review::alternatives(options, has_hooks && is_whole, steps.count() > 1 && is_whole && !self.runs_hooks)
    }
}

impl Request {
    /// Whether it applies the revision that the source is at.
    pub fn syncs_the_source(&self) -> bool {
        matches!(self, Self::Sync { .. } | Self::SyncResources { .. } | Self::Step(_))
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::Terminate => "terminate",
            Self::Close => "close",
            Self::Sync { .. } | Self::SyncResources { .. } | Self::SyncRevision { .. } => "sync",
            Self::Rollback(_) => "rollback",
            Self::Step(_) => "step",
            Self::Refresh { .. } => "refresh",
            Self::Approve => "approve",
            Self::PauseAutoSync => "pause",
            Self::ResumeAutoSync => "resume",
            Self::Delete(_) | Self::DeleteOnly => "delete",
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
    /// The cluster that it deploys to, unless that is this one.
    pub cluster: Option<String>,
    /// Says so if the request depends on objects there, and they cannot be seen.
    pub unseen: Option<String>,
    pub request: Request,
    /// A question without its mark: `Sync 4f2a9c1 of shop`.
    pub title: String,
    pub verb: &'static str,
    /// That of the source, as Argo CD last compared it.
    pub revision: String,
    /// Set once the lead names it.
    commit: Option<Commit>,
    /// That it would bring back a revision which was rolled back.
    pub warning: Option<String>,
    pub lead: Vec<String>,
    /// It comes before the deletions, and the other lines after them.
    pub preface: Vec<StyledLine>,
    pub revision_plan: Option<Arc<RevisionPlan>>,
    pub lines: Vec<(Tone, String)>,
    pub impacts: Vec<DeletionImpact>,
    pub mass_prune: Option<MassPrune>,
    pub selection: Option<Selection>,
    /// The very patch to write, where that is shown.
    pub patch: Option<Value>,
    /// For its diff: objects that wavedeck itself would change, each with its merge patch, and one that it would create.
    pub edits: Vec<(Object, Value)>,
    pub creates: Option<Object>,
    /// All that the proposal depends on. While this stays the same, the write may be repeated through conflicts.
    pub basis: Value,
}

impl PreparedRequest {
    pub fn new(app: &AppName, request: &Request, verb: &'static str, title: String) -> Self {
        let (lead, lines, impacts, mass_prune, selection, patch, basis, revision) = Default::default();
        Self {
            app: app.clone(),
            cluster: None,
            unseen: None,
            request: request.clone(),
            title,
            verb,
            lead,
            commit: None,
            warning: None,
            preface: Vec::new(),
            revision_plan: None,
            lines,
            impacts,
            mass_prune,
            selection,
            patch,
            edits: Vec::new(),
            creates: None,
            basis,
            revision,
        }
    }

    pub fn lacks_its_commit(&self) -> bool {
        self.request.syncs_the_source() && self.commit.is_none()
    }

    pub fn name_commit(&mut self, commit: Option<Commit>) {
        self.lead.splice(0..0, commit.iter().map(|commit| format!("The commit is {}.", commit.describe())));
        self.commit = commit;
    }

    pub fn deletions(&self) -> Vec<(Tone, String)> {
        let stuck_pods = self.revision_plan.as_ref().map_or(&[][..], |plan| &plan.stuck_pods);
        let lines = |impact: &DeletionImpact| {
            let verb = if impact.extent == Extent::Whole { "− delete  " } else { "~ update  " };
            let guard = impact.confirm_reason().map(|why| (Tone::Busy, format!("    you must type its name: {why}")));
            let takes = impact.description().into_iter().map(|line| (Tone::Plain, format!("    {line}")));
            [(Tone::Bad, format!("{verb} {}", impact.target().id()))]
                .into_iter()
                .chain(guard)
                .chain(takes)
                .collect::<Vec<_>>()
        };
        let pods = review::stuck_pod_lines(stuck_pods).into_iter().map(|line| (line.emphasis.tone, line.text));
        self.impacts.iter().filter(|impact| !stuck_pods.contains(impact)).flat_map(lines).chain(pods).collect()
    }

    /// As it is put to the operator. What it deletes comes first.
    pub fn into_proposal(self) -> Proposal<Self> {
        let deletions = self.deletions();
        let plan = self.revision_plan.as_deref();
        let revisions =
            plan.map(|plan| review::revision_lines(plan.mark.as_ref().map(|mark| &mark.from), &plan.revision));
        let warning = self.warning.iter().map(|warning| styled(format!("Warning: {warning}."), Tone::Bad.bold()));
        let summary = Summary {
            title: self.title.clone(),
            verb: self.verb,
            lead: revisions.into_iter().flatten().chain(warning).chain(self.lead.iter().map(plain)).collect(),
            must_read: if deletions.is_empty() { 0 } else { self.preface.len() + deletions.len() },
            body: self
                .preface
                .iter()
                .cloned()
                .chain(deletions.iter().chain(&self.lines).map(|(tone, line)| styled(line, *tone)))
                .collect(),
            destroys: !self.impacts.is_empty(),
        };
        let alternatives = match (&self.request, plan) {
            (Request::Sync { supersedes: true, .. }, _) => {
                vec![Choice { key: 'o', label: "Only terminate", alternative: Alternative::Propose(Action::Abort) }]
            }
            (Request::Rollback(options), Some(plan)) => plan.alternatives(options),
            _ => Vec::new(),
        };
        Proposal {
            app: Some(self.app.clone()),
            summary,
            typed_name: if matches!(self.request, Request::Delete(_) | Request::DeleteOnly) {
                TypedName::First(self.app.to_string())
            } else {
                TypedName::NotNeeded
            },
            confirmations: self.confirmations(),
            pruned: self.impacts.iter().map(|impact| impact.target().id().clone()).collect(),
            alternatives,
            choices: Vec::new(),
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
