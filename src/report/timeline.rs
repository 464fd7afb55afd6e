//! What was deployed, when it broke and why, who did what, and when it recovered.

use jiff::Timestamp;

use super::{AppHistory, Entry, Event};
use crate::diagnose::describe::{self, StepResult};
use crate::diagnose::problems::Problem;
use crate::model::archive::{ActionKind, ActionRecord};
use crate::model::operation::{OperationRecord, Outcome, RecordedCause};
use crate::model::{AppName, text};

pub fn of(histories: &[AppHistory], problems: &[&Problem], since: Timestamp, now: Timestamp) -> Vec<Entry> {
    let mut entries: Vec<Entry> = histories
        .iter()
        .filter(|history| history.is_reported)
        .flat_map(|history| of_app(history, histories, problems, since, now))
        .collect();
    // Stable, so that the entries of one app keep their order.
    entries.sort_by_key(|entry| entry.time.as_second());
    entries
}

fn of_app(
    history: &AppHistory,
    all: &[AppHistory],
    problems: &[&Problem],
    since: Timestamp,
    now: Timestamp,
) -> Vec<Entry> {
    let (app, mut entries, mut troubles) = (history.app.as_ref(), Vec::new(), Vec::new());
    let mut earlier_start = None;
    for operation in history.operations.iter().rev() {
        let end = operation.finished_at.unwrap_or(now);
        // The deployment that broke belongs in the report, however long before its rollback it was.
        let is_rolled_back_since = |later: &OperationRecord| {
            later.started_at >= since
                && later.rollback.as_ref().is_some_and(|it| it.from.revision == operation.revision)
        };
        let next = history.operations.iter().rev().find(|later| later.started_at > operation.started_at);
        if end >= since || next.is_some_and(is_rolled_back_since) {
            entries.extend(of_operation(
                app,
                operation,
                earlier_start,
                &waiting_apps(history, all, operation, now),
                now,
            ));
            let has_failed = matches!(operation.outcome, Some(Outcome::Failed | Outcome::TimedOut));
            troubles.extend(has_failed.then_some((end, Trouble::Fault)));
            troubles.extend(operation.rollback.as_ref().map(|_| (operation.started_at, Trouble::Rollback)));
        }
        earlier_start = Some(operation.started_at);
    }
    // The rollback's own entry says as much, unless this was someone who went on with it later.
    let is_told = |action: &ActionRecord| {
        let is_its_start = |it: &OperationRecord| {
            it.rollback.is_some()
                && it.operator() == action.operator
                && (it.started_at..=it.finished_at.unwrap_or(now)).contains(&action.at)
        };
        action.action == ActionKind::Rollback && history.operations.iter().any(is_its_start)
    };
    for action in history.actions.iter().filter(|action| action.at >= since && !is_told(action)) {
        let entry = Entry::new(action.at, app, Event::Action, action.action.words(), action.object.to_string());
        entries.push(entry.by(action.operator.clone()).with("Detail", [action.detail.clone()]));
    }
    for problem in problems.iter().filter(|problem| app.is_some_and(|app| problem.apps.contains(app))) {
        if let Some(began) = problem.since.filter(|began| *began >= since) {
            let entry = broke(app, began, &problem.cause.to_record());
            entries.push(entry.with("Queued behind it", [text::some_of(&problem.blocks, 12)]));
        }
    }
    troubles
        .extend(entries.iter().filter(|entry| entry.event == Event::Broke).map(|entry| (entry.time, Trouble::Fault)));
    entries.extend(recoveries(history, troubles));
    entries.sort_by_key(|entry| entry.time);
    without_repeated_causes(entries)
}

fn of_operation(
    app: Option<&AppName>,
    operation: &OperationRecord,
    earlier_start: Option<Timestamp>,
    waiting: &[String],
    now: Timestamp,
) -> Vec<Entry> {
    let (label, start, end) =
        (operation.deployed().label(), operation.started_at, operation.finished_at.unwrap_or(now));
    let noun = format!("{}{}", if operation.is_partial { "partial " } else { "" }, operation.noun());
    let began = if operation.rollback.is_some() { format!("began a {noun} to") } else { format!("began a {noun} of") };
    let mut entries = Vec::new();
    // A cause is dated by its object's last change, which may lie outside the time in which it can have begun.
    let between = |cause: &RecordedCause, from: Timestamp, to: Timestamp| cause.since.unwrap_or(to).max(from).min(to);
    if let Some(cause) = operation.rollback.as_ref().and_then(|rollback| rollback.cause.as_ref()) {
        let at = between(cause, earlier_start.unwrap_or(Timestamp::MIN), start);
        entries.push(broke(app, at, cause).with("Queued behind it", [text::some_of(&cause.blocks, 12)]));
    }
    let began = Entry::new(start, app, Event::Began, began, &label).by(operation.operator());
    entries
        .push(describe::contents(operation).into_iter().fold(began, |entry, (label, text)| entry.with(label, [text])));
    entries.extend(operation.cause.iter().map(|cause| broke(app, between(cause, start, end), cause)));
    for decision in &operation.decisions {
        let entry = Entry::new(decision.at, app, Event::Action, format!("acted on the {noun}:"), &decision.what);
        entries.push(entry.by(decision.operator.clone()));
    }
    if let Some(outcome) = operation.outcome {
        let not_run = describe::step_results(operation).into_iter().filter(|(result, _)| *result == StepResult::NotRun);
        let queued = not_run.flat_map(|(_, steps)| steps).map(ToString::to_string);
        let queued =
            queued.chain(operation.cause.iter().flat_map(|cause| cause.blocks.clone())).chain(waiting.iter().cloned());
        let words = format!("the {noun} {} after {}:", ending(outcome), text::span(text::elapsed(end, start)));
        let is_routine = operation.message.starts_with("successfully synced");
        let entry = Entry::new(end, app, Event::Ended, words, &label)
            .with("Result", (!is_routine).then(|| operation.message.clone()));
        entries
            .push(entry.with("Queued behind it", (outcome != Outcome::Succeeded).then(|| text::some_of(queued, 12))));
    }
    entries
}

fn ending(outcome: Outcome) -> String {
    let is_passive =
        matches!(outcome, Outcome::Aborted | Outcome::Superseded | Outcome::Interrupted | Outcome::Blocked);
    format!("{}{}", if is_passive { "was " } else { "" }, outcome.words())
}

fn broke(app: Option<&AppName>, at: Timestamp, cause: &RecordedCause) -> Entry {
    let entry = Entry::new(at, app, Event::Broke, "broke:", &cause.summary);
    Entry {
        evidence: cause.evidence.clone(),
        ..entry.with("Also", cause.also.iter().map(|other| other.summary.clone()))
    }
}

/// The apps that depend on this one, and whose own operation could not finish meanwhile.
fn waiting_apps(history: &AppHistory, all: &[AppHistory], operation: &OperationRecord, now: Timestamp) -> Vec<String> {
    let was_held = |other: &OperationRecord| {
        other.started_at <= operation.finished_at.unwrap_or(now)
            && other.finished_at.unwrap_or(now) >= operation.started_at
            && (!other.has_succeeded() || other.finished_at >= operation.finished_at)
    };
    let dependants = all.iter().filter(|other| history.app.as_ref().is_some_and(|app| other.needs.contains(app)));
    let held = dependants.filter(|other| other.operations.iter().any(was_held));
    held.filter_map(|other| Some(format!("the app {}", other.app.as_ref()?))).collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Fault,
    /// Where no fault came before it, nothing says how long the app was wrong.
    Rollback,
}

/// The first time that it was healthy after each stretch of trouble.
fn recoveries(history: &AppHistory, mut troubles: Vec<(Timestamp, Trouble)>) -> Vec<Entry> {
    troubles.sort();
    let (mut entries, mut well_since) = (Vec::new(), Timestamp::MIN);
    for (began, trouble) in troubles {
        let Some(&at) = history.healthy_at.iter().filter(|at| began > well_since && **at > began).min() else {
            continue;
        };
        let words = match trouble {
            Trouble::Fault => format!("was healthy again, after {}", text::span(text::elapsed(at, began))),
            Trouble::Rollback => "was healthy after the rollback".into(),
        };
        entries.push(Entry::new(at, history.app.as_ref(), Event::Recovered, words, ""));
        well_since = at;
    }
    entries
}

/// A failed sync and its rollback have both recorded the cause. It is told again only after another deployment.
fn without_repeated_causes(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut kept, mut told): (Vec<Entry>, Option<usize>) = (Vec::new(), None);
    for entry in entries {
        match (entry.event, told) {
            (Event::Broke, Some(first)) if kept[first].subject == entry.subject => {
                if kept[first].evidence.len() < entry.evidence.len() {
                    kept[first].evidence = entry.evidence;
                }
                continue;
            }
            (Event::Broke, _) => told = Some(kept.len()),
            (Event::Began | Event::Recovered, _) => told = None,
            _ => {}
        }
        kept.push(entry);
    }
    kept
}
