//! Runs planned operations without the UI: show, ask, release, follow, and say how each ended.

use std::sync::Arc;

use super::args::RunArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
#[cfg(test)]
use super::in_process::Signals;
use super::planned::Planned;
use super::progress::Progress;
use super::{consent, output, plan};
use crate::diagnose::narrate;
use crate::engine::Command;
use crate::model::operation::Outcome;
use crate::model::{AppName, Diagnostic};
use crate::plan::{AppPlan, Problem, ProblemKind, Purpose};
use crate::runner::{ApprovedPlan, Session, StartError};
#[cfg(not(test))]
use crate::ui::Signals;

/// How often `--yes` covers a plan that was made again because another operation had just ended.
const ROUNDS: usize = 3;

pub async fn run(
    global: &Global,
    session: &mut Session,
    context: &str,
    apps: &[AppName],
    args: &RunArgs,
) -> Result<Exit, Failure> {
    session.run_heartbeat();
    let (mut lapses, mut left_out) = (Vec::new(), Vec::new());
    for _ in 0..if args.consent.yes { ROUNDS } else { 1 } {
        let plans;
        (plans, left_out) = show(global, session, context, apps)?;
        let grants = consent::gather(&plans, args, &session.catalog(), context)?;
        let signals = Signals::listen().map_err(|error| Exit::Failed.because(Diagnostic::new(error.to_string())))?;
        let commands: Vec<Command> =
            grants.into_iter().map(|ask| Command::Grant(Box::new(ask))).chain([Command::Run]).collect();
        let plans = plans.into_iter().map(|reviewed| ApprovedPlan { reviewed, commands: commands.clone() }).collect();
        session.release(plans, args.supersede).map_err(|refusal| Exit::Failed.because(Diagnostic::new(refusal)))?;
        lapses = follow(session, apps, Progress::new(global, context, args.supersede), signals).await?;
        if start_error(session, apps) != Some(&StartError::PlanChanged) {
            break;
        }
        output::note("another operation ended just before this one, so the plan was made again");
    }
    if let Some(start_error) = start_error(session, apps) {
        return Err(Exit::from(start_error).because(start_error.diagnostic(session.time())));
    }
    // What merely waited for a failure says nothing of how the run ended, and comes after its cause.
    let (blocked, failures): (Vec<_>, Vec<_>) =
        apps.iter().filter_map(|app| failure(session, app)).partition(|(outcome, _)| *outcome == Outcome::Blocked);
    let failures: Vec<Failure> = left_out
        .into_iter()
        .map(|problem| Exit::Failed.because(problem))
        .chain(failures.into_iter().map(|(_, failure)| failure))
        .collect();
    match failures
        .iter()
        .map(|failure| failure.exit)
        .min_by_key(|exit| *exit as u8)
        .or(blocked.first().map(|_| Exit::Failed))
    {
        None => Ok(Exit::Done),
        Some(exit) => {
            let failures = failures.into_iter().chain(blocked.into_iter().map(|(_, failure)| failure));
            Err(Failure { exit, problems: failures.flat_map(|failure| failure.problems).chain(lapses).collect() })
        }
    }
}

fn start_error<'a>(session: &'a Session, apps: &[AppName]) -> Option<&'a StartError> {
    apps.iter().find_map(|app| session.apps.get(app)?.start_error.as_ref())
}

/// Gives the plans that can run, and why the others cannot.
fn show(
    global: &Global,
    session: &Session,
    context: &str,
    apps: &[AppName],
) -> Result<(Vec<Arc<AppPlan>>, Vec<Diagnostic>), Failure> {
    let mut planned = Planned::of(session, apps);
    planned.warn();
    planned.plans.retain(|plan| plan.problems.is_empty());
    // A mistake in one app stops only what depends on it. Leaving an app out of a delete would strand it.
    let stops_all =
        |problem: &Problem| matches!(problem.kind, ProblemKind::Busy | ProblemKind::Identity | ProblemKind::Checkout);
    if planned.problems().any(stops_all)
        || planned.plans.iter().all(|plan| plan.purpose == Purpose::Delete || planned.blocker(plan).is_some())
    {
        Failure::check(planned.problems())?;
    }
    let graph = planned.graph();
    graph.cycle().map_or(Ok(()), |cycle| {
        Err(Exit::BadInput.because(cycle.fix("delete one of them first, with --ignore-dependants")))
    })?;
    for (tone, line) in plan::lines(&planned, &graph, context) {
        match global.format() {
            Format::Text => output::toned(tone, &line),
            Format::Json => output::note(&line),
        }
    }
    let precedents =
        planned.plans.iter().filter_map(|plan| Some((&plan.app.name, session.previous_operation_note(plan)?)));
    precedents.for_each(|(app, note)| output::note(&format!("note: {app}: {note}")));
    let left_out = planned.problems().map(|problem| problem.diagnostic.clone()).collect();
    Ok((planned.plans, left_out))
}

/// Gives what would have been lost beyond what was shown.
async fn follow(
    session: &mut Session,
    apps: &[AppName],
    mut progress: Progress,
    mut signals: Signals,
) -> Result<Vec<Diagnostic>, Failure> {
    let (mut lapses, mut is_stopping) = (Vec::new(), false);
    loop {
        for app in apps {
            if let Some((_, confirmations)) =
                session.engine.operation(app).and_then(|operation| operation.blocked_on_consent())
            {
                let new = confirmations.iter().flat_map(consent::explain).collect::<Vec<_>>().join("\n");
                lapses.push(
                    Diagnostic::new(format!("more would be lost than was shown\n{new}"))
                        .fix("run it again to review that"),
                );
                session.command(app, Command::Stop { outcome: Outcome::NeedsConsent, by: None });
            }
        }
        progress.show(session, apps);
        if !apps.iter().any(|app| session.is_busy(app)) {
            return Ok(lapses);
        }
        tokio::select! {
            () = session.turn() => {}
            () = progress.tick() => {}
            outcome = signals.next() => {
                if std::mem::replace(&mut is_stopping, true) && outcome == Outcome::Aborted {
                    return Err(Exit::Stopped.because(Diagnostic::new("left without waiting for the result to be recorded")));
                }
                session.stop(apps, outcome);
            }
        }
    }
}

fn failure(session: &Session, app: &AppName) -> Option<(Outcome, Failure)> {
    let operation = session.engine.operation(app)?;
    let (ending, entry) = (operation.ending()?, &operation.journal.entry);
    let headline = format!("{app}: {} {}", entry.action.noun(), narrate::ending_words(ending));
    let lines: Vec<String> = [headline].into_iter().chain(narrate::step_result_lines(entry)).collect();
    let problem =
        Diagnostic { fix: crate::diagnose::wait::blocked_reason(operation), ..Diagnostic::new(lines.join("\n")) };
    if ending.outcome == Outcome::Succeeded && !operation.spared().is_empty() {
        let problem = Diagnostic::new(format!(
            "{app}: {}; the rest of the {} is done",
            operation.spared().join("; "),
            entry.action.noun()
        ));
        return Some((
            ending.outcome,
            Exit::NeedsConsent
                .because(problem.fix("review it with wavedeck namespaces, and delete it there once nothing needs it")),
        ));
    }
    Some((ending.outcome, Exit::from(ending.outcome).because(problem)))
        .filter(|(_, failure)| failure.exit != Exit::Done)
}
