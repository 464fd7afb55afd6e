//! The engine's events in words, for the activity pane and for plain output.

use jiff::Timestamp;

use crate::engine::{Ending, Event, ItemNotice, Notice, Operation, UNAWAITED};
use crate::health::gate::NOT_CHECKED;
use crate::model::changed::{ChangeKind, ChangedObject};
use crate::model::operation::{OperationKind, OperationRecord, Outcome, Verdict};
use crate::model::step_name::StepName;
use crate::model::{ObjectId, text};
use crate::plan::{AppPlan, Change, Purpose, Step};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Busy,
    Bad,
    /// A side remark.
    Faint,
    /// What the operator can do next.
    Accent,
}

impl Event {
    pub fn step_index(&self) -> Option<usize> {
        match &self.notice {
            Notice::StepStarted(step) | Notice::StepDone(step, _) => Some(*step),
            Notice::Item(slot, _) => Some(slot.step),
            _ => None,
        }
    }

    pub fn step(&self) -> Option<&Step> {
        self.plan.steps.get(self.step_index()?)
    }

    pub fn object(&self) -> Option<&ObjectId> {
        match &self.notice {
            Notice::Item(slot, _) => Some(&self.step()?.items.get(slot.item)?.id),
            Notice::HookRemoved(id) => Some(id),
            _ => None,
        }
    }

    /// Without the object's name, which the caller puts in front. None for what goes without saying.
    pub fn words(&self) -> Option<(Tone, String)> {
        let noun = self.plan.operation.noun();
        let name = || self.step().map(Step::title).unwrap_or_default();
        Some(match &self.notice {
            Notice::Started { resumed } => (
                Tone::Plain,
                format!(
                    "{noun} {} {} {}",
                    if self.plan.is_a_rollback() { "to" } else { "of" },
                    self.plan.app.deployed().label(),
                    if *resumed { "resumed" } else { "started" }
                ),
            ),
            Notice::Awaiting(app, why) => (Tone::Busy, format!("waits for the app {app}, which {why}")),
            Notice::HookRemoved(_) => (Tone::Plain, "removed, as a hook of this operation".into()),
            Notice::StepStarted(_) => (Tone::Plain, format!("{} started", name())),
            Notice::StepDone(_, took) => (Tone::Good, format!("{} done in {}", name(), text::took(*took))),
            Notice::Warning(warning) => (Tone::Busy, warning.clone()),
            Notice::Ended(ending) => (ending_tone(ending), format!("{noun} {}", ending_words(ending))),
            Notice::Item(_, notice) => match notice {
                ItemNotice::Written(change) => (Tone::Plain, past_tense(*change).into()),
                ItemNotice::Waiting(reason) => (Tone::Busy, format!("waiting: {reason}")),
                ItemNotice::Retrying { after, reason } => {
                    (Tone::Busy, format!("retrying in {}: {reason}", text::took(*after)))
                }
                ItemNotice::Healthy(message) if message.is_empty() => return None,
                ItemNotice::Healthy(message) if [UNAWAITED, NOT_CHECKED].contains(&message.as_str()) => {
                    (Tone::Plain, message.clone())
                }
                ItemNotice::Healthy(message) => (Tone::Good, format!("healthy: {message}")),
                ItemNotice::Skipped => (Tone::Busy, "no longer waited for".into()),
                ItemNotice::Gone => (Tone::Good, "gone".into()),
                ItemNotice::Kept(why) => (Tone::Busy, format!("kept: {why}")),
                ItemNotice::Failed(why) => (Tone::Bad, format!("failed: {why}")),
            },
        })
    }
}

fn past_tense(change: Change) -> &'static str {
    match change {
        Change::Create => "created",
        Change::Recreate => "recreated",
        Change::Delete => "delete requested",
        Change::Apply | Change::Update | Change::Unchanged | Change::Unknown => "changed",
    }
}

pub fn ending_tone(ending: &Ending) -> Tone {
    outcome_tone(ending.outcome)
}

pub fn outcome_tone(outcome: Outcome) -> Tone {
    match outcome {
        Outcome::Succeeded => Tone::Good,
        Outcome::Failed | Outcome::TimedOut => Tone::Bad,
        _ => Tone::Busy,
    }
}

pub fn ending_words(ending: &Ending) -> String {
    match ending.message.as_str() {
        "" => ending.outcome.words().to_owned(),
        message => format!("{}: {message}", ending.outcome.words()),
    }
}

/// `3 to create, 1 to delete, 4 unchanged`.
pub fn change_counts(changes: impl Iterator<Item = Change>) -> String {
    let mut counts = std::collections::BTreeMap::new();
    changes.for_each(|change| *counts.entry(change).or_insert(0) += 1);
    let parts: Vec<String> = counts.into_iter().map(|(change, count): (Change, usize)| change.counted(count)).collect();
    if parts.is_empty() { "no objects".into() } else { parts.join(", ") }
}

impl Tone {
    pub fn of_diff_line(line: &str) -> Self {
        match line.as_bytes().first() {
            Some(b'+') => Self::Good,
            Some(b'-') => Self::Bad,
            Some(b'@') => Self::Busy,
            _ => Self::Plain,
        }
    }
}

/// `sync 4f2a9c1 by ann@laptop: succeeded 3m12s ago`.
pub fn operation(operation: &OperationRecord, now: Timestamp) -> String {
    let age = text::age(now, operation.finished_at.unwrap_or(operation.started_at));
    let outcome = operation.outcome.map_or("unfinished, started", Outcome::words);
    format!("{} by {}: {outcome} {age} ago", operation.title(), operation.by)
}

/// `ann@laptop began that at 2026-01-02T03:04:05Z`.
pub fn origin(operation: &OperationRecord) -> String {
    let outcome = operation.outcome.map(|outcome| {
        format!(", and it {}", if outcome == Outcome::Interrupted { "was interrupted" } else { outcome.words() })
    });
    format!("{} began that at {:.0}{}", operation.by, operation.started_at, outcome.unwrap_or_default())
}

/// How far a step of an operation has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepResult {
    Ended(Verdict),
    UnderWay,
    NotRun,
}

impl StepResult {
    pub fn words(self) -> &'static str {
        match self {
            Self::Ended(verdict) => verdict.words(),
            Self::UnderWay => "under way",
            Self::NotRun => "not run",
        }
    }

    /// Scripts depend on these.
    pub fn json_key(self) -> &'static str {
        match self {
            Self::Ended(Verdict::Succeeded) => "done",
            Self::Ended(Verdict::Skipped) => "skipped",
            Self::Ended(Verdict::Failed) => "failed",
            Self::Ended(Verdict::Stopped) => "stopped",
            Self::UnderWay => "under-way",
            Self::NotRun => "not-run",
        }
    }

    /// `done: PreSync, Wave -1`.
    pub fn line(self, names: Vec<&StepName>) -> String {
        format!("{}: {}", self.words(), text::some_of(names, 8))
    }
}

/// The names of the operation's steps, by their result.
pub fn step_results(operation: &OperationRecord) -> Vec<(StepResult, Vec<&StepName>)> {
    let started = operation.steps.iter().filter(|step| operation.step(&step.name) == Some(step));
    let mut results = Vec::new();
    for verdict in
        [Some(Verdict::Succeeded), Some(Verdict::Skipped), Some(Verdict::Failed), Some(Verdict::Stopped), None]
    {
        let names = started.clone().filter(|step| step.result == verdict).map(|step| &step.name);
        results.push((verdict.map_or(StepResult::UnderWay, StepResult::Ended), names.collect::<Vec<_>>()));
    }
    let not_run = operation.planned.iter().filter(|name| operation.step(name).is_none());
    results.push((StepResult::NotRun, not_run.collect()));
    results.retain(|(_, names)| !names.is_empty());
    results
}

pub fn step_result_lines(operation: &OperationRecord) -> Vec<String> {
    step_results(operation).into_iter().map(|(result, names)| result.line(names)).collect()
}

/// What a plan's reader should know of the operation before it, if that did not succeed.
pub fn previous_operation_note(plan: &AppPlan, last: Option<&OperationRecord>, now: Timestamp) -> Option<String> {
    let last = Some(&plan.operation)
        .filter(|resumed| resumed.has_begun())
        .or(last)
        .filter(|last| !last.has_succeeded() && plan.purpose != Purpose::Observe)?;
    let (this, kept) = (&plan.operation, plan.operation.hooks.len());
    let sequel = if this.has_begun() {
        "this run resumes it".to_owned()
    } else if last.noun() != this.noun() {
        format!("this {} does not continue it", this.noun())
    } else if kept == 0 {
        "this run starts from the beginning".to_owned()
    } else {
        format!("this run keeps the result of {}", text::count(kept, "hook"))
    };
    let step_results: String = step_result_lines(last).iter().map(|line| format!("{line}; ")).collect();
    Some(format!("the last {} ({step_results}{sequel})", operation(last, now)))
}

/// `step 3/7`.
pub fn position(operation: &Operation) -> String {
    let steps = operation.plan.normal_steps().count();
    match operation.current_step() {
        Some(index) if index >= steps => "after a failure".into(),
        index => format!("step {}/{steps}", index.map_or(steps, |index| index + 1)),
    }
}

/// What an operation deployed and changed, each line with its label.
pub fn contents(operation: &OperationRecord) -> Vec<(&'static str, String)> {
    let mut lines = Vec::from_iter(operation.rollback.as_ref().map(|rollback| ("From", rollback.from.describe())));
    lines.extend(
        operation
            .commit
            .iter()
            .filter(|_| operation.action == OperationKind::Sync)
            .map(|commit| ("Commit", commit.describe())),
    );
    // Those of a new object would bury the rest.
    let replaced = operation.changed.iter().filter(|changed| changed.change != ChangeKind::Create);
    lines.extend(replaced.flat_map(ChangedObject::image_lines).map(|line| ("Image", line)));
    for label in ["Ran", "Created", "Changed", "Recreated", "Deleted"] {
        let alike = operation.changed.iter().filter(|changed| changed.past_tense() == label);
        let names = text::some_of(alike.map(|changed| changed.id.short()), 12);
        lines.extend((!names.is_empty()).then_some((label, names)));
    }
    lines.extend(
        (operation.more_changed > 0).then(|| ("Not listed", text::count(operation.more_changed, "more change"))),
    );
    lines
}

/// The same, with who it was and what a rollback was for.
pub fn operation_details(operation: &OperationRecord) -> Vec<String> {
    let mut lines = Vec::from_iter(operation.user.as_ref().map(|user| format!("Kubernetes user: {user}")));
    lines.extend(contents(operation).into_iter().map(|(label, text)| format!("{label}: {text}")));
    if let Some(cause) = operation.rollback.as_ref().and_then(|rollback| rollback.cause.as_ref()) {
        lines.push(format!("Because: {}", cause.summary));
        lines.extend(cause.lines().into_iter().skip(1));
    }
    lines
}
