//! The symbol, tone and words for each state. Colour never carries a meaning alone.

mod attached;

use crate::cluster::Lookup;
use crate::diagnose::narrate::{Tone, ending_tone};
use crate::diagnose::{live_health, wait};
use crate::engine::{Blocker, ItemState, Operation, Slot, Stage, StepState};
use crate::health::Status;
use crate::model::operation::{OperationRecord, Verdict};
use crate::model::{AppName, Manifest, text};
use crate::plan::{Change, Item, Phase, Purpose, Step};
use crate::runner::Session;

pub struct Badge {
    pub symbol: &'static str,
    pub tone: Tone,
    pub words: String,
}

fn look(symbol: &'static str, tone: Tone, words: impl Into<String>) -> Badge {
    Badge { symbol, tone, words: words.into() }
}

pub fn health(status: Status) -> Badge {
    let (symbol, tone) = match status {
        Status::Healthy => ("✔", Tone::Good),
        Status::Progressing => ("◐", Tone::Busy),
        Status::Suspended => ("‖", Tone::Busy),
        Status::Missing => ("○", Tone::Plain),
        Status::Degraded => ("✖", Tone::Bad),
        Status::Unknown => ("?", Tone::Busy),
    };
    look(symbol, tone, format!("{status:?}"))
}

pub fn change(change: Change) -> Badge {
    match change {
        Change::Create => look("+", Tone::Good, "will be created"),
        Change::Apply | Change::Update => look("~", Tone::Busy, "will be changed"),
        Change::Recreate => look("!", Tone::Bad, "will be deleted and recreated"),
        Change::Delete => look("−", Tone::Bad, "will be deleted"),
        Change::Unchanged => look("=", Tone::Plain, "unchanged"),
        Change::Unknown => look("?", Tone::Busy, "not compared"),
    }
}

/// None is a step that has not ended.
pub fn verdict(result: Option<Verdict>) -> Badge {
    let (symbol, tone) = match result {
        Some(Verdict::Succeeded) => ("✔", Tone::Good),
        Some(Verdict::Failed) => ("✖", Tone::Bad),
        Some(Verdict::Skipped) => ("»", Tone::Busy),
        Some(Verdict::Stopped) => ("■", Tone::Busy),
        None => ("◐", Tone::Busy),
    };
    look(symbol, tone, result.map_or("under way", Verdict::words))
}

/// The operation that someone else is running on this app, as its record tells it.
pub fn theirs<'a>(session: &'a Session, app: &AppName) -> Option<&'a OperationRecord> {
    session.other_holder(app).and(session.apps.get(app)?.record.as_ref()?.operation.as_ref())
}

/// `wave 0`, for the middle of a sentence.
fn mention(step: &Step) -> String {
    step.title().replacen("Wave", "wave", 1).replacen("Prune", "prune", 1)
}

pub fn item(session: &Session, operation: &Operation, slot: Slot) -> Badge {
    let (step, item) = (&operation.steps[slot.step], &operation.plan.steps[slot.step].items[slot.item]);
    if let Some(task) = item.task() {
        return attached::task(task);
    }
    let (run, lookup) = (&step.items[slot.item], session.store.lookup(&item.id));
    let live = || health(live_health::object(&session.store, &item.id).status);
    let has_begun = run.state != ItemState::Pending || !run.reason.is_empty();
    match run.state {
        ItemState::Skipped => look("»", Tone::Busy, "no longer waited for"),
        ItemState::Healthy if item.is_hook() => look("✔", Tone::Good, "done"),
        ItemState::Failed | ItemState::Overdue | ItemState::NotReviewed => {
            look("✖", Tone::Bad, format!("failed: {}", run.reason))
        }
        ItemState::Gone => look("✔", Tone::Good, &run.reason),
        ItemState::Kept => look("=", Tone::Busy, format!("kept: {}", run.reason)),
        ItemState::Healthy => Badge { words: "done".into(), ..live() },
        _ if has_begun && operation.has_ended() => {
            Badge { words: format!("stopped while waiting: {}", run.reason), ..live() }
        }
        ItemState::Retrying { .. } => look("↻", Tone::Busy, wait::reason(run, session.now())),
        _ if has_begun => look("◐", Tone::Busy, wait::reason(run, session.now())),
        _ if operation.plan.purpose == Purpose::Observe => Badge { words: "tracked to this app".into(), ..live() },
        _ => {
            let planned = change(item.change());
            let words = match queue(session, operation, slot.step) {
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

fn queue(session: &Session, operation: &Operation, index: usize) -> Option<String> {
    if operation.has_ended() {
        return Some("not reached".into());
    } else if operation.plan.steps[index].phase == Phase::SyncFail {
        return Some("only after a failure".into());
    }
    let app = &operation.plan.app.name;
    let run = session.engine.run_of(app)?;
    Some(match run.blocker(app, Some(index))? {
        Blocker::Step(step) if step.app == *app => format!("queued behind {}", mention(run.graph.step(&step)?)),
        other => format!("queued behind the app {}", other.app()),
    })
}

/// The words go in the step's top border.
pub fn step(session: &Session, operation: &Operation, index: usize) -> Badge {
    let (run, step) = (&operation.steps[index], &operation.plan.steps[index]);
    if let Some(app) = session.attached(&operation.plan.app.name) {
        return attached::step(app, step);
    }
    let progress = format!("{}/{}", run.items.iter().filter(|item| item.is_done()).count(), run.items.len());
    let is_next =
        run.state == StepState::Held || (operation.stage == Stage::Idle && operation.next_to_approve() == Some(index));
    if let Some(theirs) = theirs(session, &operation.plan.app.name).filter(|_| operation.stage == Stage::Idle) {
        return match theirs.step(&step.title()) {
            Some(recorded) => {
                Badge { words: text::took(recorded.duration(session.time())), ..verdict(recorded.result) }
            }
            None => look("○", Tone::Plain, "queued"),
        };
    }
    match run.state {
        StepState::Done(took) if run.items.iter().any(|item| item.state == ItemState::Skipped) => {
            look("»", Tone::Busy, format!("skipped {}", text::took(took)))
        }
        StepState::Done(took) => look("✔", Tone::Good, text::took(took)),
        StepState::Running => look(
            "◐",
            Tone::Busy,
            format!("{progress}  {}", text::span(session.now().saturating_sub(run.started_at.unwrap_or_default()))),
        ),
        StepState::Inspecting => look("◐", Tone::Busy, "checking"),
        StepState::Failed => look("✖", Tone::Bad, "failed"),
        StepState::Halted => look("■", Tone::Busy, format!("stopped {progress}")),
        _ if operation.has_ended() => look("○", Tone::Plain, "not run"),
        _ if step.phase == Phase::SyncFail && operation.failure.is_none() => look("○", Tone::Plain, "if it fails"),
        _ if is_next && operation.is_under_way() && !operation.confirmations(index).is_empty() => {
            look("►", Tone::Busy, "needs you")
        }
        _ if is_next => look("►", Tone::Plain, "next"),
        _ if !step.changes_anything() && !operation.is_under_way() => {
            let worst = step
                .items
                .iter()
                .filter(|item| !item.is_hook())
                .map(|item| live_health::object(&session.store, &item.id).status)
                .max();
            let worst = health(worst.unwrap_or(Status::Healthy));
            let in_sync = worst.tone == Tone::Good && operation.plan.purpose != Purpose::Observe;
            Badge { words: if in_sync { "in sync".into() } else { worst.words.to_lowercase() }, ..worst }
        }
        _ => look("○", Tone::Plain, "queued"),
    }
}

pub fn app(session: &Session, app: &AppName) -> Badge {
    if let Some(attached) = session.attached(app) {
        return attached::application(attached);
    }
    let app_state = session.apps.get(app);
    let operation = session.engine.operation(app);
    let record = app_state.and_then(|app_state| app_state.record.as_ref());
    let is_broken =
        app_state.is_some_and(|app_state| !app_state.source_errors.is_empty() || app_state.failure.is_some());
    match operation.map(|operation| (operation, &operation.stage)) {
        Some((operation, Stage::Active)) if operation.held_step().is_some() => look("►", Tone::Busy, "waiting for you"),
        _ if let Some(blocker) = session.engine.awaited(app) => {
            look("◌", Tone::Plain, format!("behind {}", blocker.app()))
        }
        Some((operation, _)) if session.is_busy(app) && !operation.is_under_way() => {
            look("◐", Tone::Busy, "taking the lease")
        }
        Some((operation, _)) if session.is_busy(app) => {
            look("◐", Tone::Busy, if operation.plan.purpose == Purpose::Delete { "deleting" } else { "syncing" })
        }
        _ if let Some(other_holder) = session.other_holder(app) => match other_holder.silent_for {
            Some(_) => look("■", Tone::Busy, "holder is silent"),
            None => look("◐", Tone::Busy, format!("{} elsewhere", other_holder.holder.action.noun())),
        },
        _ if is_broken => look("✖", Tone::Bad, "cannot plan"),
        None => look("…", Tone::Plain, "planning"),
        Some((operation, _)) if !operation.plan.problems.is_empty() => look("✖", Tone::Bad, "cannot sync"),
        Some((_, Stage::Ended(ending))) if ending_tone(ending) != Tone::Good => {
            look(if ending_tone(ending) == Tone::Bad { "✖" } else { "■" }, ending_tone(ending), ending.outcome.words())
        }
        Some((operation, Stage::Ended(_))) if operation.plan.purpose == Purpose::Delete => {
            look("✔", Tone::Good, "deleted")
        }
        Some((_, Stage::Idle)) if record.is_some_and(|record| record.deleting) => look("■", Tone::Busy, "half deleted"),
        Some((operation, Stage::Idle)) if operation.plan.purpose == Purpose::Delete => {
            look("−", Tone::Bad, "delete planned")
        }
        Some((_, Stage::Idle)) if record.is_some_and(|record| record.operation.is_some()) => {
            look("■", Tone::Busy, "unfinished")
        }
        Some((operation, Stage::Idle)) if operation.plan.items().any(Item::is_a_difference) => {
            look("○", Tone::Plain, "out of sync")
        }
        Some((_, Stage::Idle)) if record.is_none() => look("○", Tone::Plain, "never synced"),
        Some((operation, _))
            if !operation.plan.items().any(|item| item.is_part_of_the_app() && item.change() != Change::Delete) =>
        {
            look("✔", Tone::Good, "no objects")
        }
        Some((operation, _)) => {
            let live_health = health(live_health::app(&session.store, &operation.plan));
            Badge { words: live_health.words.to_lowercase(), ..live_health }
        }
    }
}

/// Lower is more in need of a look.
pub fn urgency(session: &Session, name: &AppName) -> u8 {
    match app(session, name).tone {
        Tone::Busy
            if session.is_busy(name)
                || session.other_holder(name).is_some()
                || session.attached(name).is_some_and(|app| app.is_busy()) =>
        {
            0
        }
        Tone::Bad => 1,
        Tone::Busy => 2,
        Tone::Plain => 3,
        Tone::Good => 4,
    }
}
