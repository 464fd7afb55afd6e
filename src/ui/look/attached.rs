//! The looks of what Argo CD runs.

use super::{Badge, change, health, look, verdict};
use crate::argocd::{Activity, Application};
use crate::diagnose::narrate::{Tone, outcome_tone};
use crate::health::Status;
use crate::model::operation::{Outcome, Verdict};
use crate::plan::{Change, Item, Progress, Step, Task};

pub fn task(task: &Task) -> Badge {
    let live = health(task.health.status);
    match task.progress {
        Progress::Waiting => look("◐", Tone::Busy, "Argo CD waits for it"),
        Progress::Ended(Verdict::Succeeded) if !task.is_hook && task.change != Change::Delete => {
            Badge { words: "synced".into(), ..live }
        }
        Progress::Ended(result) => verdict(Some(result)),
        Progress::Pending if task.change == Change::Unchanged && task.is_hook => {
            look("○", Tone::Plain, "runs in a full sync")
        }
        Progress::Pending if task.change == Change::Unchanged => Badge { words: "no change is listed".into(), ..live },
        Progress::Pending => change(task.change),
    }
}

pub fn step(app: &Application, step: &Step) -> Badge {
    let tasks = || step.items.iter().filter_map(Item::task);
    let ended = |result: Verdict| tasks().filter(|task| task.progress == Progress::Ended(result)).count();
    let worst =
        || health(tasks().filter(|task| !task.is_hook).map(|task| task.health.status).max().unwrap_or(Status::Healthy));
    match [Verdict::Failed, Verdict::Stopped, Verdict::Skipped].into_iter().find(|result| ended(*result) > 0) {
        _ if tasks().any(|task| task.progress == Progress::Waiting) => {
            look("◐", Tone::Busy, format!("{}/{}", ended(Verdict::Succeeded), step.items.len()))
        }
        Some(result) => verdict(Some(result)),
        None if ended(Verdict::Succeeded) == step.items.len() => verdict(Some(Verdict::Succeeded)),
        None if app.awaits_approval()
            && app.resources.iter().any(|resource| {
                resource.needs_approval && step.prunes() && step.items.iter().any(|item| item.id == resource.id)
            }) =>
        {
            look("►", Tone::Busy, "needs you")
        }
        None if app.is_busy() => look("○", Tone::Plain, "queued"),
        None if app.sync_status() == "Unknown" => look("?", Tone::Busy, "not compared"),
        None if tasks().all(|task| task.is_hook) => look("○", Tone::Plain, "hooks"),
        None if step.items.iter().any(Item::is_a_difference) => look("○", Tone::Plain, "out of sync"),
        None if worst().tone == Tone::Good => look("✔", Tone::Good, "in sync"),
        None => Badge { words: worst().words.to_lowercase(), ..worst() },
    }
}

pub fn application(app: &Application) -> Badge {
    let failure = app
        .operation()
        .and_then(|last| last.outcome)
        .filter(|outcome| *outcome != Outcome::Succeeded && app.is_out_of_sync());
    let live_health = health(app.health());
    match app.activity {
        _ if app.awaits_approval() => look("►", Tone::Busy, "waiting for you"),
        Activity::Requested => look("◐", Tone::Busy, "sync requested"),
        Activity::Running => look("◐", Tone::Busy, "syncing"),
        Activity::Retrying => look("↻", Tone::Busy, "retrying"),
        Activity::Terminating => look("◐", Tone::Busy, "terminating"),
        Activity::OperationRemoved => look("✖", Tone::Bad, "adrift"),
        Activity::Idle if app.object.is_terminating() => look("◐", Tone::Busy, "deleting"),
        Activity::Idle if let Some(outcome) = failure => {
            look(if outcome == Outcome::Aborted { "■" } else { "✖" }, outcome_tone(outcome), outcome.words())
        }
        Activity::Idle if !app.errors().is_empty() => look("✖", Tone::Bad, "error"),
        Activity::Idle if app.sync_status() == "Unknown" => look("?", Tone::Busy, "not compared"),
        Activity::Idle if app.is_out_of_sync() && live_health.tone != Tone::Bad => {
            look("○", Tone::Plain, "out of sync")
        }
        Activity::Idle => Badge { words: live_health.words.to_lowercase(), ..live_health },
    }
}
