//! An operation as its record tells it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Uid;
use super::changed::ChangedObject;
use super::operator::Operator;
use super::revision::{Commit, Revision};
use super::step_name::StepName;

/// These keep the record far below a ConfigMap's limit, whatever the plan and the server say.
pub const ENTRIES_KEPT: usize = 200;
const CHANGES_KEPT: usize = 50;
const MESSAGE_LENGTH: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperationRecord {
    pub id: String,
    pub action: OperationKind,
    pub revision: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// Set for a rollback. To an older release that is a sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackRecord>,
    /// It was for only some of the manifests.
    #[serde(default, rename = "partial", skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    pub by: String,
    /// The Kubernetes user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    pub started_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The names of the steps of a run in which nothing fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub planned: Vec<StepName>,
    /// Those that have started, in that order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRecord>,
    /// By the key that each hook carries.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hooks: BTreeMap<String, HookRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decision>,
    /// Why it failed or hung, as far as that was found before its hooks were cleaned up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<RecordedCause>,
    /// What it has written. Of a long list, the hooks, images and deletions are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<ChangedObject>,
    /// How many that leaves out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub more_changed: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RollbackRecord {
    pub from: Revision,
    /// For an Application, a hash of the sources that it came from.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub from_sources: String,
    /// What was wrong with the app when the rollback began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<RecordedCause>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedCause {
    pub code: String,
    pub summary: String,
    #[serde(default)]
    pub evidence: Vec<String>,
    /// The causes in other objects of the same step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Self>,
    /// When it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// The steps and revisions that were queued behind it, where the operation's own steps do not say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<String>,
}

impl RecordedCause {
    /// Each summary, and its evidence indented below it.
    pub fn lines(&self) -> Vec<String> {
        let own = [self.summary.clone()].into_iter().chain(self.evidence.iter().map(|line| format!("  {line}")));
        own.chain(self.also.iter().flat_map(Self::lines)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OperationKind {
    Sync,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Succeeded,
    /// It stopped at the wave that was asked for.
    Paused,
    Failed,
    /// Something that it waits for in another app will not come.
    Blocked,
    NeedsConsent,
    Aborted,
    Superseded,
    TimedOut,
    /// Its process died, or lost the lease.
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepRecord {
    #[serde(rename = "title")]
    pub name: StepName,
    pub started_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Verdict>,
    /// None for a step that started without anyone's approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_by: Option<String>,
}

/// How a step or a hook ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Succeeded,
    Failed,
    /// Someone chose to stop waiting for it.
    Skipped,
    /// The operation ended first.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookRecord {
    pub uid: Uid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Verdict>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// Something a person chose to do to the operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub at: Timestamp,
    #[serde(flatten)]
    pub operator: Operator,
    pub what: String,
}

fn clipped(message: &str) -> String {
    message.chars().take(MESSAGE_LENGTH).collect()
}

fn push<T>(entries: &mut Vec<T>, entry: T) {
    entries.push(entry);
    entries.drain(..entries.len().saturating_sub(ENTRIES_KEPT));
}

impl OperationRecord {
    pub fn new(id: &str, action: OperationKind, revision: &str) -> Self {
        Self {
            id: id.to_owned(),
            action,
            revision: revision.to_owned(),
            is_partial: false,
            by: String::new(),
            started_at: Timestamp::UNIX_EPOCH,
            finished_at: None,
            outcome: None,
            message: String::new(),
            planned: Vec::new(),
            steps: Vec::new(),
            hooks: BTreeMap::new(),
            decisions: Vec::new(),
            cause: None,
            commit: None,
            rollback: None,
            user: None,
            changed: Vec::new(),
            more_changed: 0,
        }
    }

    pub fn noun(&self) -> &'static str {
        if self.rollback.is_some() { "rollback" } else { self.action.noun() }
    }

    /// `sync 4f2a9c1`, or `rollback to 4f2a9c1`.
    pub fn title(&self) -> String {
        format!("{} {}{}", self.noun(), if self.rollback.is_some() { "to " } else { "" }, self.deployed().label())
    }

    pub fn deployed(&self) -> Revision {
        Revision::new(&self.revision, self.commit.as_ref())
    }

    pub fn operator(&self) -> Operator {
        Operator { by: self.by.clone(), user: self.user.clone() }
    }

    pub fn last_heard(&self) -> Timestamp {
        let of_steps = self.steps.iter().map(|step| step.finished_at.unwrap_or(step.started_at)).max();
        self.finished_at.or(of_steps).unwrap_or(self.started_at)
    }

    /// A second write to one object, as in a recreate or a resumed run, takes the place of the first.
    pub fn add_change(&mut self, changed: ChangedObject) {
        self.changed.retain(|earlier| earlier.id != changed.id);
        self.changed.push(changed);
        if self.changed.len() > CHANGES_KEPT {
            let least = self.changed.iter().enumerate().rev().min_by_key(|(_, changed)| changed.importance());
            self.changed.remove(least.map_or(0, |(at, _)| at));
            self.more_changed += 1;
        }
    }

    /// Takes over what an earlier account of the same operation knew, and this one does not.
    pub fn complete_from(&mut self, mut earlier: Self) {
        earlier
            .steps
            .retain(|old| self.steps.iter().all(|new| (&new.name, new.started_at) != (&old.name, old.started_at)));
        earlier.steps.retain(|old| old.result.is_some() || self.step(&old.name).is_none());
        self.steps.splice(0..0, earlier.steps);
        for changed in earlier.changed {
            if self.changed.iter().all(|known| known.id != changed.id) {
                self.add_change(changed);
            }
        }
        self.cause = self.cause.take().or(earlier.cause);
        self.commit = self.commit.take().or(earlier.commit);
        self.user = self.user.take().or(earlier.user);
        self.rollback = earlier.rollback.or(self.rollback.take());
    }

    /// False for one that is only planned.
    pub fn has_begun(&self) -> bool {
        !self.by.is_empty()
    }

    pub fn has_succeeded(&self) -> bool {
        self.outcome == Some(Outcome::Succeeded)
    }

    pub fn decide(&mut self, operator: &Operator, what: &str, at: Timestamp) {
        push(&mut self.decisions, Decision { at, operator: operator.clone(), what: clipped(what) });
    }

    pub fn add_step(&mut self, step: StepRecord) {
        push(&mut self.steps, step);
    }

    pub fn end(&mut self, outcome: Outcome, message: &str, at: Timestamp) {
        for step in self.steps.iter_mut().filter(|step| step.result.is_none()) {
            (step.result, step.finished_at) = (Some(Verdict::Stopped), Some(at));
        }
        (self.outcome, self.message, self.finished_at) = (Some(outcome), clipped(message), Some(at));
    }

    pub fn step(&self, name: &StepName) -> Option<&StepRecord> {
        self.steps.iter().rfind(|step| step.name == *name)
    }
}

impl StepRecord {
    pub fn duration(&self, now: Timestamp) -> Duration {
        self.finished_at.unwrap_or(now).duration_since(self.started_at).try_into().unwrap_or_default()
    }
}

impl OperationKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Sync => "sync",
            Self::Delete => "delete",
        }
    }
}

impl Outcome {
    pub fn words(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Paused => "paused",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
            Self::NeedsConsent => "stopped for consent",
            Self::Aborted => "aborted",
            Self::Superseded => "superseded",
            Self::TimedOut => "timed out",
            Self::Interrupted => "interrupted",
        }
    }

    /// The next run of the same revision carries on from here.
    pub fn can_resume(self) -> bool {
        matches!(self, Self::Paused | Self::NeedsConsent | Self::Interrupted)
    }
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Succeeded => "done",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Stopped => "stopped",
        }
    }
}
