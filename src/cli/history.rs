//! `wavedeck history`.

use jiff::Timestamp;
use serde_json::json;

use super::args::AppArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::{output, setup};
use crate::diagnose::describe::{self, Tone};
use crate::drivers::records::no_such_app;
use crate::model::operation::{OperationRecord, RecordedCause, StepRecord, Verdict};
use crate::model::{AppName, text};
use crate::workspace::{History, Workspace};

pub async fn run(global: &Global, app: &AppName) -> Result<Exit, Failure> {
    let mut workspace =
        setup::open_for_rendering(global, &AppArgs::default(), setup::settings(global)).await?.workspace;
    let History { operations, actions, warning } = read(&mut workspace, app).await?;
    warning.inspect(|warning| output::warning(warning));
    if global.format() == Format::Json {
        let cluster = workspace.cluster_name(app);
        output::json(&json!({"app": app, "cluster": cluster, "operations": operations, "actions": actions}));
        return Ok(Exit::Done);
    }
    for (index, operation) in operations.iter().enumerate() {
        if index > 0 {
            output::line("");
        }
        print(operation, workspace.time());
    }
    if !actions.is_empty() && !operations.is_empty() {
        output::line("");
    }
    for action in actions.iter().rev() {
        output::line(&format!("{:.0}  {}", action.at, action.sentence()));
    }
    Ok(Exit::Done)
}

async fn read(workspace: &mut Workspace, app: &AppName) -> Result<History, Failure> {
    let found = match workspace.open_app(app).await {
        Ok(found) => found,
        Err(problem) => {
            let history = workspace.read_history(app, None).await;
            if history.operations.is_empty() && history.actions.is_empty() {
                return Err(Exit::Failed.because(problem));
            }
            output::note(&format!("note: {}, so this is only its archived history", problem.message));
            return Ok(history);
        }
    };
    let record = found.history.ok_or_else(|| Exit::Failed.because(no_such_app(app, workspace.settings())))?;
    found.history_note.inspect(|note| output::note(&format!("note: {note}")));
    let history = workspace.read_history(&found.key.name, Some(&record)).await;
    Ok(History { warning: found.history_warning.or(history.warning), ..history })
}

fn print(operation: &OperationRecord, now: Timestamp) {
    output::toned(operation.outcome.map_or(Tone::Busy, describe::outcome_tone), &describe::operation(operation, now));
    if !operation.message.is_empty() {
        output::line(&format!("  {}", operation.message));
    }
    for line in operation.cause.iter().flat_map(RecordedCause::lines).chain(describe::operation_details(operation)) {
        output::line(&format!("  {line}"));
    }
    let row = |step: &StepRecord| {
        vec![
            format!("  {:.0}", step.started_at),
            step.name.to_string(),
            step.result.map_or("under way", Verdict::words).to_owned(),
            text::took(step.duration(now)),
            step.released_by.as_ref().map(|by| format!("started by {by}")).unwrap_or_default(),
        ]
    };
    let steps = operation.steps.iter().map(|step| (step.started_at, row(step)));
    let decisions = operation.decisions.iter().map(|decision| {
        (decision.at, vec![format!("  {:.0}", decision.at), format!("{} {}", decision.operator.by, decision.what)])
    });
    let mut rows: Vec<(Timestamp, Vec<String>)> = steps.chain(decisions).collect();
    // Argo CD's times are whole seconds.
    rows.sort_by_key(
        |(at, _)| if operation.deployed().is_a_checksum() { at.as_nanosecond() } else { at.as_second().into() },
    );
    output::table(&rows.into_iter().map(|(_, row)| row).collect::<Vec<_>>());
}
