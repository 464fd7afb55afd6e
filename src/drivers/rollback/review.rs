//! What the operator sees before a rollback: the commit, the warnings, the deletions, the images and the diff.

use super::{RollbackExtent, RollbackOptions};
use crate::diagnose::describe::Tone;
use crate::drivers::action::Action;
use crate::drivers::badge;
use crate::drivers::proposal::{Alternative, Choice};
use crate::drivers::styled_text::{StyledLine, plain, styled};
use crate::model::operation::RecordedCause;
use crate::model::revision::Revision;
use crate::model::text;
use crate::plan::{Change, Item};
use crate::safety::DeletionImpact;

/// A dialog wraps all of its lines for each frame.
const MOST_DIFF_LINES: usize = 1500;

pub fn revision_lines(from: Option<&Revision>, to: &Revision) -> Vec<StyledLine> {
    let line = |label: &str, revision: &Revision, tone: Tone| StyledLine {
        hang: 6,
        ..styled(format!("{label:<6}{}", text::clipped(&revision.describe(), 130)), tone)
    };
    from.map(|from| line("From", from, Tone::Plain)).into_iter().chain([line("To", to, Tone::Good)]).collect()
}

/// `hooks` have run since the target revision.
pub fn hook_warning(hooks: impl IntoIterator<Item = String>) -> Option<String> {
    let names = text::some_of(hooks, 4);
    (!names.is_empty())
        .then(|| format!("a hook ran after that revision: {names}. What it did, such as a migration, is not undone"))
}

pub fn stuck_pod_lines(pods: &[DeletionImpact]) -> Vec<StyledLine> {
    let lines = |pod: &DeletionImpact| {
        let why = "    it is stuck on the bad revision, and its StatefulSet would wait for it";
        [styled(format!("− delete   {}", pod.target().id()), Tone::Bad), plain(why)]
            .into_iter()
            .chain(pod.description().into_iter().map(|line| plain(format!("    {line}"))))
            .collect::<Vec<_>>()
    };
    pods.iter().flat_map(lines).collect()
}

pub fn image_lines(items: &[&Item]) -> Vec<StyledLine> {
    let changed = items.iter().filter_map(|item| item.to_record(item.change()));
    let lines = changed.flat_map(|changed| changed.image_lines().collect::<Vec<_>>());
    lines.map(|line| styled(format!("Image {line}"), Tone::Accent)).collect()
}

pub fn cause_line(cause: Option<&RecordedCause>) -> Option<StyledLine> {
    cause.map(|cause| styled(format!("Broken now: {}", cause.summary), Tone::Faint))
}

pub fn change_lines(items: &[&Item]) -> Vec<StyledLine> {
    let line = |item: &&Item| {
        let change = badge::change(item.change());
        styled(format!("{} {:<9}{}", change.symbol, item.change().verb(), item.id), change.tone)
    };
    items.iter().filter(|item| item.change() != Change::Unchanged).map(line).collect()
}

pub fn diff_lines(items: &[&Item]) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    for item in
        items.iter().filter(|item| !item.is_hook() && !matches!(item.change(), Change::Unchanged | Change::Delete))
    {
        if lines.len() > MOST_DIFF_LINES {
            break;
        }
        lines.extend([plain(""), styled(format!("Diff of {}", item.id), Tone::Plain.bold())]);
        lines.extend(item.diff().lines().map(|line| styled(line, Tone::of_diff_line(line))));
    }
    if lines.len() > MOST_DIFF_LINES {
        lines.truncate(MOST_DIFF_LINES);
        lines.push(styled(format!("The diff is cut after {MOST_DIFF_LINES} lines."), Tone::Busy));
    }
    lines
}

/// The other ways to do the rollback that `options` describe. They name its target.
pub fn alternatives<Work>(options: &RollbackOptions, has_hooks: bool, has_steps: bool) -> Vec<Choice<Work>> {
    let choice = |key, label, action| Choice { key, label, alternative: Alternative::Propose(action) };
    let step = RollbackOptions { extent: RollbackExtent::NextStep, ..options.clone() };
    let toggled = RollbackOptions { runs_hooks: !options.runs_hooks, ..options.clone() };
    let hooks = if options.runs_hooks { "No hooks" } else { "With hooks" };
    let choices = [
        Some(choice('t', "Other target", Action::ChooseRevision(options.clone()))),
        (has_steps && options.extent == RollbackExtent::Whole).then(|| choice('s', "Step", Action::Rollback(step))),
        has_hooks.then(|| choice('w', hooks, Action::Rollback(toggled))),
    ];
    choices.into_iter().flatten().collect()
}
