//! `wavedeck history`.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::{output, setup};
use crate::diagnose::describe::{self, Tone};
use crate::drivers::records::no_such_app;
use crate::model::operation::{OperationRecord, RecordedCause, StepRecord, Verdict};
use crate::model::{AppName, text};

pub async fn run(global: &Global, app: &AppName) -> Result<Exit, Failure> {
    let mut workspace = setup::open_without_source(global, setup::settings(global)).await?.workspace;
    let found = workspace.open_app(app).await.map_err(|problem| Exit::Failed.because(problem))?;
    let record = found.history.ok_or_else(|| Exit::Failed.because(no_such_app(app, workspace.settings())))?;
    if let Some(note) = found.history_note {
        output::note(&format!("note: {note}"));
    }
    if let Some(warning) = found.history_warning {
        output::warning(&warning);
    }
    if global.format() == Format::Json {
        output::json(&json!({"app": app, "operations": record.operations().collect::<Vec<_>>()}));
        return Ok(Exit::Done);
    }
    for (index, operation) in record.operations().enumerate() {
        if index > 0 {
            output::line("");
        }
        print(operation, workspace.time());
    }
    Ok(Exit::Done)
}

fn print(operation: &OperationRecord, now: Timestamp) {
    output::toned(operation.outcome.map_or(Tone::Busy, describe::outcome_tone), &describe::operation(operation, now));
    if !operation.message.is_empty() {
        output::line(&format!("  {}", operation.message));
    }
    for line in operation.cause.iter().flat_map(RecordedCause::lines) {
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
        (decision.at, vec![format!("  {:.0}", decision.at), format!("{} {}", decision.by, decision.what)])
    });
    let mut rows: Vec<(Timestamp, Vec<String>)> = steps.chain(decisions).collect();
    rows.sort_by_key(|(at, _)| *at);
    output::table(&rows.into_iter().map(|(_, row)| row).collect::<Vec<_>>());
}
