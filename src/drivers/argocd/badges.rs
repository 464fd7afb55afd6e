//! The badges of Argo CD's Applications, steps and tasks.

use super::Application;
use super::application::Activity;
use crate::diagnose::describe::{Tone, outcome_tone};
use crate::drivers::badge::{self, Badge};
use crate::drivers::symbol::Symbol;
use crate::health::Status;
use crate::model::operation::{Outcome, Verdict};
use crate::plan::{Change, Item, Progress, Step, Task};

pub fn task(task: &Task) -> Badge {
    let live = badge::of_object(&task.health);
    match task.progress {
        Progress::Waiting => Badge::new(Symbol::InProgress, Tone::Busy, "Argo CD waits for it"),
        Progress::Ended(Verdict::Succeeded) if !task.is_hook && task.change != Change::Delete => {
            Badge { words: "synced".into(), ..live }
        }
        Progress::Ended(result) => badge::verdict(Some(result)),
        Progress::Pending if task.change == Change::Unchanged && task.is_hook => {
            Badge::new(Symbol::NotStarted, Tone::Plain, "runs in a full sync")
        }
        Progress::Pending if task.change == Change::Unchanged => Badge { words: "no change is listed".into(), ..live },
        Progress::Pending => badge::change(task.change),
    }
}

pub fn step(app: &Application, step: &Step) -> Badge {
    let tasks = || step.items.iter().filter_map(Item::task);
    let ended = |result: Verdict| tasks().filter(|task| task.progress == Progress::Ended(result)).count();
    let worst = || {
        badge::health(
            tasks().filter(|task| !task.is_hook).map(|task| task.health.status).max().unwrap_or(Status::Healthy),
        )
    };
    match [Verdict::Failed, Verdict::Stopped, Verdict::Skipped].into_iter().find(|result| ended(*result) > 0) {
        _ if tasks().any(|task| task.progress == Progress::Waiting) => {
            Badge::new(Symbol::InProgress, Tone::Busy, format!("{}/{}", ended(Verdict::Succeeded), step.items.len()))
        }
        Some(result) => badge::verdict(Some(result)),
        None if ended(Verdict::Succeeded) == step.items.len() => badge::verdict(Some(Verdict::Succeeded)),
        None if app.awaits_approval()
            && app.resources().iter().any(|resource| {
                resource.needs_approval && step.prunes() && step.items.iter().any(|item| item.id == resource.id)
            }) =>
        {
            Badge::new(Symbol::WaitsForYou, Tone::Busy, "needs you")
        }
        None if app.is_busy() => Badge::new(Symbol::NotStarted, Tone::Plain, "queued"),
        None if app.sync_status() == "Unknown" => Badge::new(Symbol::Unknown, Tone::Busy, "not compared"),
        None if tasks().all(|task| task.is_hook) => Badge::new(Symbol::NotStarted, Tone::Plain, "hooks"),
        None if step.items.iter().any(Item::is_a_difference) => {
            Badge::new(Symbol::OutOfSync, Tone::Plain, "out of sync")
        }
        None if worst().tone == Tone::Good => Badge::new(Symbol::Good, Tone::Good, "in sync"),
        None => Badge { words: worst().words.to_lowercase(), ..worst() },
    }
}

pub fn application(app: &Application) -> Badge {
    let failure = app
        .operation()
        .and_then(|last| last.outcome)
        .filter(|outcome| *outcome != Outcome::Succeeded && app.is_out_of_sync());
    let live_health = badge::health(app.health());
    match app.activity {
        _ if app.awaits_approval() => Badge::new(Symbol::WaitsForYou, Tone::Busy, "waiting for you"),
        Activity::Requested | Activity::Running if app.rollback_mark().is_some() => {
            Badge::new(Symbol::InProgress, Tone::Busy, "rolling back")
        }
        Activity::Requested => Badge::new(Symbol::InProgress, Tone::Busy, "sync requested"),
        Activity::Running => Badge::new(Symbol::InProgress, Tone::Busy, "syncing"),
        Activity::Retrying => Badge::new(Symbol::Retrying, Tone::Busy, "retrying"),
        Activity::Terminating => Badge::new(Symbol::InProgress, Tone::Busy, "terminating"),
        Activity::OperationRemoved => Badge::new(Symbol::Failed, Tone::Bad, "stuck: operation removed"),
        Activity::Idle if app.object.is_terminating() => Badge::new(Symbol::InProgress, Tone::Busy, "deleting"),
        Activity::Idle if let Some(outcome) = failure => Badge::new(
            if outcome == Outcome::Aborted { Symbol::Stopped } else { Symbol::Failed },
            outcome_tone(outcome),
            outcome.words(),
        ),
        Activity::Idle if !app.errors().is_empty() => Badge::new(Symbol::Failed, Tone::Bad, "error"),
        Activity::Idle if app.sync_status() == "Unknown" => Badge::new(Symbol::Unknown, Tone::Busy, "not compared"),
        Activity::Idle if app.overview.is_rolled_back && app.is_out_of_sync() && live_health.tone != Tone::Bad => {
            Badge::new(Symbol::RolledBack, Tone::Busy, "rolled back")
        }
        Activity::Idle if app.is_out_of_sync() && live_health.tone != Tone::Bad => {
            Badge::new(Symbol::OutOfSync, Tone::Plain, "out of sync")
        }
        Activity::Idle => Badge { words: live_health.words.to_lowercase(), ..live_health },
    }
}
