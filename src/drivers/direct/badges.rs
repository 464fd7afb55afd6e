//! The badges of an app that our own engine runs, and of its steps and objects.

use super::driver::DirectDriver;
use crate::cluster::Lookup;
use crate::diagnose::describe::{Tone, ending_tone};
use crate::diagnose::{live_health, wait};
use crate::drivers::badge::{self, Badge, verdict};
use crate::drivers::symbol::Symbol;
use crate::engine::{Blocker, ItemState, Operation, Slot, Stage, StepState};
use crate::health::Status;
use crate::model::operation::Outcome;
use crate::model::record::Record;
use crate::model::{AppName, Manifest, text};
use crate::plan::{AppPlan, Change, Item, Phase, Purpose};

pub fn item(driver: &DirectDriver, operation: &Operation, slot: Slot) -> Badge {
    let (step, item) = (&operation.steps[slot.step], &operation.plan.steps[slot.step].items[slot.item]);

    let (run, lookup) = (&step.items[slot.item], driver.store.lookup(&item.id));
    let live = || badge::of_object(&live_health::object(&driver.store, &item.id));
    let has_begun = run.state != ItemState::Pending || !run.reason.is_empty();
    match run.state {
        ItemState::Skipped => Badge::new(Symbol::Skipped, Tone::Busy, "no longer waited for"),
        ItemState::Healthy if item.is_hook() => Badge::new(Symbol::Good, Tone::Good, "done"),
        ItemState::Failed | ItemState::Overdue | ItemState::NotReviewed => {
            Badge::new(Symbol::Failed, Tone::Bad, format!("failed: {}", run.reason))
        }
        ItemState::Gone => Badge::new(Symbol::Good, Tone::Good, &run.reason),
        ItemState::Kept => Badge::new(Symbol::Unchanged, Tone::Busy, format!("kept: {}", run.reason)),
        ItemState::Healthy => Badge { words: "done".into(), ..live() },
        _ if has_begun && operation.has_ended() => {
            Badge { words: format!("stopped while waiting: {}", run.reason), ..live() }
        }
        ItemState::Retrying { .. } => Badge::new(Symbol::Retrying, Tone::Busy, wait::reason(run, driver.now())),
        _ if has_begun => Badge::new(Symbol::InProgress, Tone::Busy, wait::reason(run, driver.now())),
        _ if operation.plan.purpose == Purpose::Observe => Badge { words: "tracked to this app".into(), ..live() },
        _ => {
            let planned = badge::change(item.change());
            let words = match queue(driver, operation, slot.step) {
                Some(queue) => format!("{queue}, {}", planned.words),
                None => planned.words.clone(),
            };
            let is_unseen = matches!(lookup, Lookup::Unknown(_)) && item.manifest().is_none_or(Manifest::is_tracked);
            let recorded =
                item.manifest().and_then(|manifest| operation.plan.operation.hooks.get(manifest.hook_key()?)?.result);
            if let Some(result) = recorded {
                return Badge { words: format!("already {}", result.words()), ..verdict(Some(result)) };
            }
            Badge { words, ..if item.change() == Change::Unchanged || is_unseen { live() } else { planned } }
        }
    }
}

fn queue(driver: &DirectDriver, operation: &Operation, index: usize) -> Option<String> {
    if operation.has_ended() {
        return Some("not reached".into());
    } else if operation.plan.steps[index].phase == Phase::SyncFail {
        return Some("only after a failure".into());
    }
    let app = &operation.plan.app.name;
    let run = driver.engine.run_of(app)?;
    Some(match run.blocker(app, Some(index))? {
        Blocker::Step(step) if step.app == *app => {
            format!("queued behind {}", run.graph.step(&step)?.title_in_sentence())
        }
        other => format!("queued behind the app {}", other.app()),
    })
}

/// The words go in the step's top border.
pub fn step(driver: &DirectDriver, operation: &Operation, index: usize) -> Badge {
    let (run, step) = (&operation.steps[index], &operation.plan.steps[index]);

    let progress = format!("{}/{}", run.items.iter().filter(|item| item.is_done()).count(), run.items.len());
    let is_next =
        run.state == StepState::Held || (operation.stage == Stage::Idle && operation.next_to_approve() == Some(index));
    if let Some(theirs) =
        driver.operation_of_other_holder(&operation.plan.app.name).filter(|_| operation.stage == Stage::Idle)
    {
        return match theirs.step(&step.name()) {
            Some(recorded) => Badge { words: text::took(recorded.duration(driver.time())), ..verdict(recorded.result) },
            None => Badge::new(Symbol::NotStarted, Tone::Plain, "queued"),
        };
    }
    match run.state {
        StepState::Done(took) if run.items.iter().any(|item| item.state == ItemState::Skipped) => {
            Badge::new(Symbol::Skipped, Tone::Busy, format!("skipped {}", text::took(took)))
        }
        StepState::Done(took) => Badge::new(Symbol::Good, Tone::Good, text::took(took)),
        StepState::Running => Badge::new(
            Symbol::InProgress,
            Tone::Busy,
            format!("{progress}  {}", text::span(driver.now().saturating_sub(run.started_at.unwrap_or_default()))),
        ),
        StepState::Inspecting => Badge::new(Symbol::InProgress, Tone::Busy, "checking"),
        StepState::Failed => Badge::new(Symbol::Failed, Tone::Bad, "failed"),
        StepState::Halted => Badge::new(Symbol::Stopped, Tone::Busy, format!("stopped {progress}")),
        _ if operation.has_ended() => Badge::new(Symbol::NotStarted, Tone::Plain, "not run"),
        _ if step.phase == Phase::SyncFail && operation.failure.is_none() => {
            Badge::new(Symbol::NotStarted, Tone::Plain, "if it fails")
        }
        _ if is_next && operation.is_under_way() && !operation.confirmations(index).is_empty() => {
            Badge::new(Symbol::WaitsForYou, Tone::Busy, "needs you")
        }
        _ if is_next => Badge::new(Symbol::WaitsForYou, Tone::Plain, "next"),
        _ if !step.changes_anything() && !operation.is_under_way() => {
            let worst = step
                .items
                .iter()
                .filter(|item| !item.is_hook())
                .map(|item| live_health::object(&driver.store, &item.id).status)
                .max();
            let worst = badge::health(worst.unwrap_or(Status::Healthy));
            let in_sync = worst.tone == Tone::Good && operation.plan.purpose != Purpose::Observe;
            Badge { words: if in_sync { "in sync".into() } else { worst.words.to_lowercase() }, ..worst }
        }
        _ => Badge::new(Symbol::NotStarted, Tone::Plain, "queued"),
    }
}

/// The outcome of the last sync, if that failed and nothing shows that all of it has come right since.
fn standing_failure(driver: &DirectDriver, record: Option<&Record>, operation: Option<&Operation>) -> Option<Outcome> {
    let last = record.filter(|record| !record.deleting)?.latest()?;
    let is_fixed = |plan: &AppPlan| {
        plan.purpose == Purpose::Sync
            && !plan.items().any(|item| item.is_hook() || item.is_a_difference())
            && live_health::app(&driver.store, plan) == Status::Healthy
    };
    let is_standing = operation.is_none_or(|next| {
        next.plan.purpose != Purpose::Delete && next.plan.problems.is_empty() && !is_fixed(&next.plan)
    });
    last.outcome.filter(|outcome| matches!(outcome, Outcome::Failed | Outcome::TimedOut) && is_standing)
}

pub fn app(driver: &DirectDriver, app: &AppName) -> Badge {
    let app_state = driver.apps.get(app);
    let operation = driver.engine.operation(app);
    let record = app_state.and_then(|app_state| app_state.record.as_ref());
    let is_broken =
        app_state.is_some_and(|app_state| !app_state.source_errors.is_empty() || app_state.failure.is_some());
    match operation.map(|operation| (operation, &operation.stage)) {
        Some((operation, Stage::Active)) if operation.held_step().is_some() => {
            Badge::new(Symbol::WaitsForYou, Tone::Busy, "waiting for you")
        }
        _ if let Some(blocker) = driver.engine.awaited(app) => {
            Badge::new(Symbol::WaitsForApp, Tone::Plain, format!("behind {}", blocker.app()))
        }
        Some((operation, _)) if driver.is_busy(app) && !operation.is_under_way() => {
            Badge::new(Symbol::InProgress, Tone::Busy, "taking the lease")
        }
        Some((operation, _)) if driver.is_busy(app) => Badge::new(
            Symbol::InProgress,
            Tone::Busy,
            match operation.plan.purpose {
                Purpose::Delete => "deleting",
                _ if operation.plan.is_a_rollback() => "rolling back",
                _ => "syncing",
            },
        ),
        _ if let Some(other_holder) = driver.other_holder(app) => match other_holder.silent_for {
            Some(_) => Badge::new(Symbol::Stopped, Tone::Busy, "lease expired"),
            None => {
                Badge::new(Symbol::InProgress, Tone::Busy, format!("{} elsewhere", other_holder.holder.action.noun()))
            }
        },
        _ if is_broken => Badge::new(Symbol::Failed, Tone::Bad, "cannot plan"),
        None | Some((_, Stage::Idle)) if let Some(outcome) = standing_failure(driver, record, operation) => {
            Badge::new(Symbol::Failed, Tone::Bad, outcome.words())
        }
        None => Badge::new(Symbol::InProgress, Tone::Plain, "planning"),
        Some((operation, _)) if !operation.plan.problems.is_empty() => {
            Badge::new(Symbol::Failed, Tone::Bad, "cannot sync")
        }
        Some((_, Stage::Ended(ending))) if ending_tone(ending) != Tone::Good => Badge::new(
            if ending_tone(ending) == Tone::Bad { Symbol::Failed } else { Symbol::Stopped },
            ending_tone(ending),
            ending.outcome.words(),
        ),
        Some((operation, Stage::Ended(_))) if operation.plan.purpose == Purpose::Delete => {
            Badge::new(Symbol::Good, Tone::Good, "deleted")
        }
        Some((_, Stage::Idle)) if record.is_some_and(|record| record.deleting) => {
            Badge::new(Symbol::Stopped, Tone::Busy, "half deleted")
        }
        Some((operation, Stage::Idle)) if operation.plan.purpose == Purpose::Delete => {
            Badge::new(Symbol::Delete, Tone::Bad, "delete planned")
        }
        Some((_, Stage::Idle)) if record.is_some_and(|record| record.operation.is_some()) => {
            Badge::new(Symbol::Stopped, Tone::Busy, "unfinished")
        }
        Some((operation, Stage::Idle)) if operation.plan.rolled_back.is_some() => {
            Badge::new(Symbol::RolledBack, Tone::Busy, "rolled back")
        }
        Some((operation, Stage::Idle)) if operation.plan.items().any(Item::is_a_difference) => {
            Badge::new(Symbol::OutOfSync, Tone::Plain, "out of sync")
        }
        Some((_, Stage::Idle)) if record.is_none() => Badge::new(Symbol::NotStarted, Tone::Plain, "never synced"),
        Some((operation, _))
            if !operation.plan.items().any(|item| item.is_part_of_the_app() && item.change() != Change::Delete) =>
        {
            match record
                .and_then(|record| record.latest()?.outcome)
                .filter(|_| operation.plan.purpose == Purpose::Observe)
            {
                Some(outcome) if outcome != Outcome::Succeeded => {
                    Badge::new(Symbol::Stopped, Tone::Busy, outcome.words())
                }
                _ => Badge::new(Symbol::Good, Tone::Good, "no objects"),
            }
        }
        Some((operation, _)) => {
            let live_health = badge::health(live_health::app(&driver.store, &operation.plan));
            Badge { words: live_health.words.to_lowercase(), ..live_health }
        }
    }
}
