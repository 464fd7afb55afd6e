//! `wavedeck argocd` with `-l` or `--project`: one review for all that match, and a result for each.

use futures::FutureExt;
use serde_json::json;

use super::args::Targets;
use crate::cli::args::AppArgs;
use crate::cli::confirm::Prompt;
use crate::cli::exit::{Exit, Failure};
use crate::cli::global::{Format, Global};
use crate::cli::interrupt::within;
use crate::cli::output;
use crate::cli::setup::{self, Connected};
use crate::drivers::argocd::BatchAction;
use crate::drivers::{ActionErrorKind, AppOutcome, Confirmed, Settings};
use crate::model::Diagnostic;

pub async fn run(
    global: &Global,
    Targets { chosen, request, .. }: &Targets,
    action: BatchAction,
    source: &AppArgs,
    allows_mass_prune: bool,
) -> Result<Exit, Failure> {
    let settings = Settings {
        timeout: request.timeout,
        controller_timeout: request.controller_timeout,
        may_prompt_for_others: false,
        ..setup::settings(global)
    };
    let Connected { mut workspace, context, .. } =
        within(request.timeout, "connecting", setup::open_attached(global, source, settings)).await?;
    if !source.repo_map.is_empty() {
        within(request.timeout, "reading the source", workspace.until_mapped_sources_are_read().map(Ok)).await?;
    }
    let selected = workspace
        .select_applications(global.focus(), |project, app| chosen.includes(project, |key| app.label(key)))
        .await;
    let apps = selected.map_err(|problem| Exit::Failed.because(problem))?;
    workspace.visibility_warning().inspect(|warning| output::warning(warning));
    if apps.is_empty() {
        return Err(Exit::Failed
            .because(Diagnostic::new("no Application matches").fix("see what there is with wavedeck status")));
    }
    let proposal = workspace.propose_batch(&apps, action).result().await?;
    let confirmed = if proposal.work.writes_nothing() {
        Confirmed { work: proposal.work, granted: Vec::new() }
    } else {
        Prompt { allows_mass_prune, ..Prompt::new(&request.consent, &context) }
            .confirm(proposal, &workspace.catalog())
            .await?
    };
    let members = workspace.execute(confirmed).result().await?.members;

    let (mut entries, mut failures) = (Vec::new(), Vec::new());
    for AppOutcome { app, cluster, result } in members {
        let (state, message, operation) = match result {
            Ok(outcome) => {
                outcome
                    .warnings
                    .iter()
                    .chain(&outcome.needs_full_sync)
                    .for_each(|warning| output::warning(&format!("{app}: {warning}")));
                ("done", outcome.message, outcome.operation)
            }
            Err(error) if error.kind == ActionErrorKind::NothingToDo => ("unchanged", error.problem.message, None),
            Err(mut error) => {
                let message = error.problem.message.clone();
                error.problem.message = format!("{app} in {cluster}: {message}");
                failures.push(Failure::from(error));
                ("failed", message, None)
            }
        };
        if global.format() == Format::Text && state != "failed" {
            output::line(&format!("{app} in {cluster}: {message}"));
        }
        entries.push(json!({"app": app, "cluster": cluster, "result": state, "changed": state == "done", "message": message, "operation": operation}));
    }
    if global.format() == Format::Json {
        output::json(&json!({"action": action.request().json_action(), "apps": entries}));
    }
    match failures.first().map(|first| first.exit) {
        Some(exit) => {
            Err(Failure { exit, problems: failures.into_iter().flat_map(|failure| failure.problems).collect() })
        }
        None => Ok(Exit::Done),
    }
}
