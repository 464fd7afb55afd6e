//! Runs planned operations without the UI: show, ask, start, wait, and say how each ended.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::args::RunArgs;
use super::confirm::{self, Prompt};
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::interrupt::Interrupts;
use super::plan_set::PlanSet;
use super::progress::Progress;
use super::setup::Connected;
use super::{output, plan};
use crate::diagnose::describe;
use crate::engine::Command;
use crate::model::operation::{Outcome, RecordedCause};
use crate::model::{AppName, Diagnostic, text};
use crate::plan::{AppPlan, Problem, ProblemKind, Purpose};
use crate::workspace::Workspace;

pub async fn run(
    global: &Global,
    connected: Connected,
    apps: &[AppName],
    args: &RunArgs,
    mut interrupts: Interrupts,
) -> Result<Exit, Failure> {
    let Connected { mut workspace, context, .. } = connected;
    workspace.start_heartbeat();
    let clusters: BTreeSet<&str> = apps.iter().map(|app| workspace.direct_for(app).cluster()).collect();
    let clusters = if clusters.is_empty() { context.clone() } else { text::some_of(clusters, usize::MAX) };
    let prompt = Prompt { allows_mass_prune: args.allow_mass_prune, ..Prompt::new(&args.consent, &clusters) };
    let (mut lapses, mut left_out) = (Vec::new(), Vec::new());
    for round in 1.. {
        let plans;
        (plans, left_out) = show(global, &workspace, &context, apps)?;
        let (proposal, catalog) = (workspace.propose_run(plans, args.supersede), workspace.catalog_of_all());
        let confirmed = interrupts.guard_prompt(prompt.confirm(proposal, &catalog)).await?;
        workspace.execute(confirmed).result().await?;
        lapses = follow(&mut workspace, apps, Progress::new(global, &context, args.supersede), &mut interrupts).await?;
        if !must_plan_again(&workspace, apps, prompt, round)? {
            break;
        }
    }
    conclude(&workspace, apps, left_out, lapses)
}

/// Fails if the run did not start, and is not to be tried again.
pub fn must_plan_again(
    workspace: &Workspace,
    apps: &[AppName],
    prompt: Prompt<'_>,
    round: usize,
) -> Result<bool, Failure> {
    match apps.iter().find_map(|app| workspace.direct_for(app).apps().get(app)?.start_error.clone()) {
        Some(error) if prompt.tries_again(&error, round) => {
            output::note("another operation ended just before this one, so the plan was made again");
            Ok(true)
        }
        Some(error) => Err(error.into()),
        None => Ok(false),
    }
}

/// `left_out` says why some apps did not run, and `lapses` what would have been lost beyond what was shown.
pub fn conclude(
    workspace: &Workspace,
    apps: &[AppName],
    left_out: Vec<Diagnostic>,
    lapses: Vec<Diagnostic>,
) -> Result<Exit, Failure> {
    // What merely waited for a failure says nothing of how the run ended, and comes after its cause.
    let (blocked, failures): (Vec<_>, Vec<_>) =
        apps.iter().filter_map(|app| failure(workspace, app)).partition(|(outcome, _)| *outcome == Outcome::Blocked);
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

/// Gives the plans that can run, and why the others cannot.
fn show(
    global: &Global,
    workspace: &Workspace,
    context: &str,
    apps: &[AppName],
) -> Result<(Vec<Arc<AppPlan>>, Vec<Diagnostic>), Failure> {
    let mut planned = PlanSet::of(workspace, apps);
    output::warn_if_throttled(workspace);
    planned.warn();
    planned.plans.retain(|plan| plan.problems.is_empty());
    // A mistake in one app stops only what depends on it. A delete cannot leave an app out, since its dependencies would go.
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
    let precedents = planned
        .plans
        .iter()
        .filter_map(|plan| Some((&plan.app.name, workspace.direct_for(&plan.app.name).previous_operation_note(plan)?)));
    precedents.for_each(|(app, note)| output::note(&format!("note: {app}: {note}")));
    let left_out = planned.problems().map(|problem| problem.diagnostic.clone()).collect();
    Ok((planned.plans, left_out))
}

/// Gives what would have been lost beyond what was shown.
pub async fn follow(
    workspace: &mut Workspace,
    apps: &[AppName],
    mut progress: Progress,
    interrupts: &mut Interrupts,
) -> Result<Vec<Diagnostic>, Failure> {
    let (mut lapses, mut is_stopping, mut early_end) = (Vec::new(), false, None);
    loop {
        for app in apps {
            if let Some((_, confirmations)) =
                workspace.direct_for(app).operation(app).and_then(|operation| operation.blocked_on_consent())
            {
                let new = confirmations.iter().flat_map(confirm::explain).collect::<Vec<_>>().join("\n");
                lapses.push(
                    Diagnostic::new(format!("more would be deleted than was shown\n{new}"))
                        .fix("run it again to review that"),
                );
                workspace.direct_for_mut(app).command(app, Command::Stop { outcome: Outcome::NeedsConsent, by: None });
            }
        }
        progress.show(workspace, apps);
        if !apps.iter().any(|app| workspace.direct_for(app).is_busy(app)) {
            return early_end.map_or(Ok(lapses), Err);
        }
        let has_begun = apps
            .iter()
            .filter_map(|app| workspace.direct_for(app).operation(app))
            .any(|operation| operation.is_under_way());
        if has_begun {
            // From here on the engine keeps the time, and says where each operation was.
            interrupts.stop_clock();
        }
        tokio::select! {
            () = workspace.turn() => {}
            () = progress.tick() => {}
            outcome = interrupts.next() => {
                if !has_begun {
                    early_end = Some(interrupts.failure(outcome, "taking the leases"));
                    interrupts.stop_clock();
                }
                if std::mem::replace(&mut is_stopping, true) && outcome == Outcome::Aborted {
                    return Err(Exit::Stopped.because(Diagnostic::new("left without waiting for the result to be recorded")));
                }
                workspace.stop(apps, outcome);
            }
        }
    }
}

fn failure(workspace: &Workspace, app: &AppName) -> Option<(Outcome, Failure)> {
    let operation = workspace.direct_for(app).operation(app)?;
    let (ending, entry) = (operation.ending()?, &operation.journal.entry);
    let headline = format!("{app}: {} {}", entry.noun(), describe::ending_words(ending));
    let lines: Vec<String> = [headline]
        .into_iter()
        .chain(entry.cause.iter().flat_map(RecordedCause::lines))
        .chain(describe::step_result_lines(entry))
        .collect();
    let problem =
        Diagnostic { fix: crate::diagnose::wait::blocked_reason(operation), ..Diagnostic::new(lines.join("\n")) };
    if ending.outcome == Outcome::Succeeded && !operation.spared().is_empty() {
        let problem = Diagnostic::new(format!(
            "{app}: {}; the rest of the {} is done",
            operation.spared().join("; "),
            entry.noun()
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
