//! The Why pane: what the app is doing or waiting for, and what the operator can do about it.

use std::collections::BTreeSet;

use ratatui::style::Style;

use super::attached;
use crate::diagnose::narrate::{self, Tone};
use crate::diagnose::{cause, live_health, wait};
use crate::engine::{Blocker, Ending, LONG_WAIT, Operation, Pace, Stage, StepState};
use crate::health::Status;
use crate::model::app::short_revision;
use crate::model::lease::LIFETIME;
use crate::model::{Diagnostic, text};
use crate::plan::{Change, Item, Purpose, StepRef};
use crate::runner::{AppState, Goal, StartError};
use crate::safety::Confirmation;
use crate::ui::look;
use crate::ui::state::Ui;
use crate::ui::text::{Prose, capitalized, prose};

pub fn lines(ui: &Ui) -> Vec<Prose> {
    let plain = |words: String| vec![prose(words, Style::new())];
    let Some(app_state) = ui.app_state() else {
        return match ui.session.app_list() {
            Some(_) if ui.session.index.is_none() => plain(format!("Looking for apps in {}…", ui.place.context)),
            None => plain(format!("Looking for apps in {}…", ui.place.context)),
            Some(Err(problem)) => error(ui, &problem),
            Some(Ok(())) => plain(format!(
                "No apps are recorded in {}. Start wavedeck with a PATH of manifests to sync one.",
                ui.session.settings.state_namespace
            )),
        }
        .into_iter()
        .chain(
            ui.session
                .index
                .iter()
                .filter_map(|index| index.visibility_warning())
                .map(|gap| prose(capitalized(&gap), ui.theme().busy)),
        )
        .collect();
    };
    if let Some(app) = ui.attached() {
        return attached::lines(ui, app);
    }
    let operation = ui.operation();
    let planning = app_state
        .failure
        .iter()
        .chain(operation.iter().flat_map(|op| &op.plan.problems).map(|problem| &problem.diagnostic));
    let start_error = app_state
        .start_error
        .as_ref()
        .filter(|start_error| !matches!(start_error, StartError::Held(..)))
        .map(|start_error| start_error.diagnostic(ui.session.time()));
    let mut lines = other_cluster(ui, app_state);
    if let Some(record) =
        app_state.record.as_ref().filter(|record| record.deleting && app_state.goal != Goal::Delete && lines.is_empty())
    {
        lines.push(prose(
            "Its delete has not finished. Press ctrl-d to carry on, or a to give it up.",
            ui.theme().busy.bold(),
        ));
        lines.extend(record.latest().map(|last| {
            prose(format!("└ {}. {}", narrate::operation(last, ui.session.time()), last.message), Style::new())
        }));
        return lines;
    }
    lines.extend(app_state.source_errors.iter().chain(planning).flat_map(|problem| error(ui, problem)));
    match operation {
        None if lines.is_empty() => return plain(format!("Reading {} and running the dry run…", ui.place.context)),
        None => return lines,
        Some(operation) if lines.is_empty() || operation.is_under_way() => {
            lines.extend(situation(ui, app_state, operation))
        }
        Some(_) => {}
    }
    lines.splice(0..0, start_error.iter().flat_map(|problem| error(ui, problem)));
    let notes =
        operation.iter().flat_map(|operation| ui.session.notes(&operation.plan)).chain(ui.session.source_notes());
    // A lesson's source is in no file that the learner could open.
    let notes = notes.map(|note| Diagnostic { origin: note.origin.filter(|_| ui.guide.is_none()), ..note });
    lines.extend(notes.map(|note| prose(format!("Note: {note}"), ui.theme().faint)));
    lines
}

fn error(ui: &Ui, problem: &Diagnostic) -> Vec<Prose> {
    let fix = problem.fix.iter().map(|fix| prose(format!("└ Fix: {fix}"), Style::new()));
    let headline = problem.headline();
    headline
        .lines()
        .enumerate()
        .map(|(index, line)| prose(format!("{} {line}", if index == 0 { "✖" } else { " " }), ui.theme().bad))
        .chain(fix)
        .collect()
}

/// An operation of another process, or the wait for its lease.
fn other_cluster(ui: &Ui, app_state: &AppState) -> Vec<Prose> {
    let Some((app, other_holder)) = ui.app.as_ref().and_then(|app| Some((app, ui.session.other_holder(app)?))) else {
        return Vec::new();
    };
    let refused =
        if matches!(app_state.start_error, Some(StartError::Held(..))) { "Nothing was released. " } else { "" };
    let mut lines = vec![prose(
        format!("{refused}Held by {}", other_holder.holder.describe(ui.session.time())),
        ui.theme().busy.bold(),
    )];
    if let Some(theirs) = look::theirs(&ui.session, app) {
        let current = theirs.steps.iter().rfind(|step| step.result.is_none());
        let step =
            current.and_then(|current| ui.operation()?.plan.steps.iter().find(|step| step.title() == current.title));
        let wait = step
            .and_then(|step| unhealthy(ui, step.items.iter().filter(|item| item.change() != Change::Create)))
            .unwrap_or_default();
        lines.push(prose(format!("└ {}", narrate::step_result_lines(theirs).join("; ")), Style::new()));
        lines.extend(wait);
    }
    let advice = match other_holder.silent_for {
        _ if ui.session.is_busy(app) => {
            format!("Waiting up to {} for its lease. Press a to give up.", text::span(LIFETIME))
        }
        Some(quiet) => {
            format!("It has been silent for {}. Press s or r to take over, or a to abort it.", text::span(quiet))
        }
        None if ui.successor().is_some() => "Your source is at another revision. Press a to abort and sync it.".into(),
        None => "Press a to abort it.".into(),
    };
    lines.insert(if other_holder.silent_for.is_some() { 1 } else { lines.len() }, prose(advice, Style::new()));
    lines
}

/// The worst of these objects, and the pod that explains it.
fn unhealthy<'a>(ui: &Ui, items: impl Iterator<Item = &'a Item>) -> Option<Vec<Prose>> {
    let store = &ui.session.store;
    let healths = items.map(|item| (item, live_health::object(store, &item.id)));
    let (item, health) =
        healths.filter(|(_, health)| health.status != Status::Healthy).max_by_key(|(_, health)| health.status)?;
    let headline = prose(
        format!("{} is {}", item.id.short(), health.sentence()),
        ui.theme().tone(look::health(health.status).tone),
    );
    let cause = store.lookup(&item.id).object().and_then(|object| cause::explain(store, object));
    Some(
        [headline]
            .into_iter()
            .chain(cause.map(|cause| prose(format!("└ {cause}"), Style::new())))
            .chain(fix(ui))
            .collect(),
    )
}

fn fix(ui: &Ui) -> Option<Prose> {
    ui.stranded_pod().map(|pod| {
        prose(
            format!("A revert alone does not heal it. Press f to delete {}.", pod.id().short()),
            ui.theme().accent.bold(),
        )
    })
}

fn situation(ui: &Ui, app_state: &AppState, operation: &Operation) -> Vec<Prose> {
    let plain = |words: &str| vec![prose(words, Style::new())];
    match &operation.stage {
        Stage::Idle | Stage::Ended(_) if ui.session.is_busy(&operation.plan.app.name) => {
            plain("Taking the app's lease…")
        }
        Stage::Idle
            if operation.plan.purpose != Purpose::Delete && !operation.plan.items().any(Item::is_a_difference) =>
        {
            at_rest(ui, app_state, operation)
        }
        Stage::Opening => plain("Recording the operation before the first write…"),
        Stage::Stopping { .. } | Stage::Closing(_) => plain("Recording the result…"),
        Stage::Ended(ending) => ended(ui, operation, ending),
        Stage::Active if operation.is_at_work() => waiting(ui, app_state, operation),
        Stage::Active if let Some(blocker) = ui.session.engine.awaited(&operation.plan.app.name) => {
            queued(ui, operation, &blocker)
        }
        Stage::Idle | Stage::Active => ready(ui, operation),
    }
}

fn queued(ui: &Ui, operation: &Operation, blocker: &Blocker) -> Vec<Prose> {
    let (other, session) = (blocker.app(), &ui.session);
    let state = match &operation.awaits {
        Some((_, why)) => format!("which {why}"),
        None if session.engine.operation(other).is_some_and(|operation| operation.held_step().is_some()) => {
            "which waits for you".into()
        }
        None => format!(
            "which is {}",
            session.engine.operation(other).map(Operation::describe_position).unwrap_or_default()
        ),
    };
    vec![
        prose(format!("Queued behind the app {other}, {state}"), ui.theme().busy.bold()),
        prose("Press b to go there.", Style::new()),
    ]
}

fn at_rest(ui: &Ui, app_state: &AppState, operation: &Operation) -> Vec<Prose> {
    let (plan, record) = (&operation.plan, app_state.record.as_ref());
    let hooks = plan
        .course()
        .flat_map(|step| &step.items)
        .filter(|item| item.is_hook() && item.change() != Change::Unchanged)
        .count();
    let mut lines = vec![match plan.purpose {
        _ if record.is_none() && plan.steps.is_empty() => {
            prose("It has no objects of its own, and has never been synced.", Style::new())
        }
        Purpose::Observe => {
            prose(format!("Synced from {}. Start wavedeck with that PATH to sync it.", plan.app.source), Style::new())
        }
        _ if hooks > 0 => prose(
            format!("The cluster matches the source. A sync would run {}.", text::count(hooks, "hook")),
            ui.theme().good,
        ),
        _ => prose("The cluster matches the source.", ui.theme().good),
    }];
    lines.extend(unhealthy(ui, plan.items().filter(|item| item.is_part_of_the_app())).unwrap_or_default());
    let last = record
        .and_then(|record| record.latest())
        .map(|last| format!("the last {}", narrate::operation(last, ui.session.time())));
    lines.extend(
        ui.session.previous_operation_note(plan).or(last).map(|words| prose(capitalized(&words), ui.theme().faint)),
    );
    lines
}

fn ready(ui: &Ui, operation: &Operation) -> Vec<Prose> {
    let Some(index) = operation.next_to_approve() else {
        return vec![prose("No object is left to write. Press r to finish.", Style::new())];
    };
    let step = &operation.plan.steps[index];
    let change_counts = narrate::change_counts(step.items.iter().map(Item::change));
    let mut lines = vec![prose(format!("{} is next: {change_counts}.", step.title()), ui.theme().accent.bold())];
    let failure =
        operation.failure.as_ref().map(|failure| prose(format!("Failed: {}", failure.message), ui.theme().bad.bold()));
    lines.splice(0..0, failure);
    if operation.stage == Stage::Idle {
        let earlier =
            operation.plan.steps[..index].iter().flat_map(|step| &step.items).filter(|item| item.is_part_of_the_app());
        let holdup = unhealthy(ui, earlier).map(|mut holdup| {
            holdup[0].text.insert_str(0, "First it waits, since ");
            holdup
        });
        lines.extend(holdup.unwrap_or_default());
    }
    lines.extend(operation.confirmations(index).iter().take(2).map(|ask| {
        let words = match ask {
            Confirmation::MassPrune(mass) => format!("It needs your consent: {}.", mass.sentence()),
            Confirmation::Name(impact) => format!(
                "It needs the name of {}: {}.",
                impact.target().id().short(),
                impact.confirm_reason().unwrap_or_default()
            ),
        };
        prose(words, ui.theme().busy)
    }));
    let advice = match operation.stage {
        _ if ui.session.settings.read_only => "This session is read-only, so nothing can be released.",
        Stage::Idle if ui.shows_a_delete_plan() => {
            "This plan deletes the app. Press s to step, r to run, or Esc to put it away."
        }
        Stage::Idle if operation.plan.operation.has_begun() => "Press s or r to resume, or a to abort.",
        Stage::Idle => "Nothing has been written. Press s to review this step, or r to review and run them all.",
        _ => "Press s to review it, or r to run on.",
    };
    lines.push(prose(advice, Style::new()));
    let previous_operation_note =
        ui.session.previous_operation_note(&operation.plan).filter(|_| operation.stage == Stage::Idle);
    lines.extend(previous_operation_note.map(|words| prose(capitalized(&words), ui.theme().busy)));
    lines
}

fn waiting(ui: &Ui, app_state: &AppState, operation: &Operation) -> Vec<Prose> {
    let Some(wait) = wait::current(operation, &ui.session.store, ui.session.now()) else {
        return vec![prose("Checking what the next deletions would take with them…", Style::new())];
    };
    let others = if wait.others > 0 { format!(" (and {} more)", wait.others) } else { String::new() };
    let mut lines = vec![prose(format!("{}{others}", wait.headline), ui.theme().busy.bold())];
    lines.extend(wait.cause.map(|cause| prose(format!("└ {cause}"), Style::new())));

    let at = StepRef { app: operation.plan.app.name.clone(), index: operation.current_step().unwrap_or(0) };
    let behind = ui.session.engine.run_of(&at.app).map(|run| run.graph.behind(&at)).unwrap_or_default();
    let apps: BTreeSet<_> = behind.iter().map(|step| &step.app).filter(|app| **app != at.app).collect();
    let steps = text::count(behind.iter().filter(|step| step.app == at.app).count(), "step");
    let mut outlook = match apps.len() {
        _ if behind.is_empty() => "Nothing is queued behind it.".to_owned(),
        0 => format!("Behind it: {steps}."),
        count => {
            let own =
                if behind.iter().any(|step| step.app == at.app) { format!("{steps} and ") } else { String::new() };
            format!("Behind it: {own}the app{} {}.", if count > 1 { "s" } else { "" }, text::some_of(apps, 3))
        }
    };
    if operation.pace == Pace::Step && !behind.is_empty() {
        outlook += " The next will wait for you.";
    }
    lines.splice(
        0..0,
        operation.pending_failure().map(|failure| {
            prose(
                format!("{failure}. The sync fails once the rest has ended, or x or a ends it."),
                ui.theme().bad.bold(),
            )
        }),
    );
    let waited = operation.steps[at.index].started_at.map(|since| ui.session.now().saturating_sub(since));
    if waited.is_some_and(|waited| waited >= LONG_WAIT) {
        outlook += " A long wait: only its deadline, x or a will end it.";
    }
    lines.push(match app_state.newer_than(&operation.plan) {
        Some(newer) if ui.successor().is_none() => {
            let state = app_state
                .next_plan()
                .and_then(|plan| plan.problems.first())
                .map_or("is being planned".into(), |problem| format!("cannot be synced: {}", problem.diagnostic));
            prose(format!("A newer revision, {}, {state}.", short_revision(&newer.revision)), ui.theme().busy)
        }
        Some(newer) => prose(
            format!("A newer revision, {}, is ready. Press a to abort and sync it.", short_revision(&newer.revision)),
            ui.theme().accent.bold(),
        ),
        None => fix(ui).unwrap_or(prose(outlook, Style::new())),
    });
    lines
}

fn ended(ui: &Ui, operation: &Operation, ending: &Ending) -> Vec<Prose> {
    let (tone, entry) = (narrate::ending_tone(ending), &operation.journal.entry);
    let mut lines = vec![prose(
        capitalized(&format!("{} {}", entry.action.noun(), narrate::ending_words(ending))),
        ui.theme().tone(tone).bold(),
    )];
    let cause = wait::current(operation, &ui.session.store, ui.session.now()).and_then(|wait| wait.cause);
    lines.extend(cause.map(|cause| prose(format!("└ {cause}"), Style::new())));
    let done = operation
        .steps
        .iter()
        .take(operation.plan.course().count())
        .filter(|step| matches!(step.state, StepState::Done(_)))
        .count();
    let summary = format!(
        "{done} of {} done in {}.",
        text::count(operation.plan.course().count(), "step"),
        text::took(operation.time_spent(ui.session.now()))
    );
    let advice = match wait::blocked_reason(operation) {
        _ if tone == Tone::Good => String::new(),
        Some(way_out) => format!(" {way_out}."),
        None if operation.plan.purpose == Purpose::Delete => " Press ctrl-d to carry on.".into(),
        None => " Nothing was undone. Press R to retry, or r to start anew.".into(),
    };
    lines.push(prose(format!("{summary}{advice}"), Style::new()));
    lines.extend(fix(ui));
    if tone != Tone::Good {
        lines.extend(
            narrate::step_result_lines(entry).into_iter().map(|line| prose(capitalized(&line), ui.theme().faint)),
        );
    }
    lines
}
