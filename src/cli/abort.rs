//! `wavedeck abort`.

use std::time::Duration;

use serde_json::{Value, json};

use super::argocd::{self, Errand};
use super::args::ConsentArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::setup::Opened;
use super::{consent, output, setup};
use crate::argocd::Request;
use crate::diagnose::narrate;
use crate::engine::Notice;
use crate::model::lease::LIFETIME;
use crate::model::record::Record;
use crate::model::{AppName, text};
use crate::runner::{self, Found};

pub async fn run(global: &Global, app: &AppName, yes: bool, controller_timeout: Duration) -> Result<Exit, Failure> {
    setup::refuse_read_only(global, "an abort", "status or history")?;
    let Opened { session, context, .. } = setup::open_without_source(global, setup::settings(global)).await?;
    let found = match session.find(app).await.map_err(|problem| Exit::Failed.because(problem))? {
        Found::Ours(found) => found,
        Found::Theirs(name, application) => {
            let (client, consent) = (
                argocd::narrating(session.client(&name), controller_timeout),
                &ConsentArgs { yes, confirm: Vec::new() },
            );
            let done = Errand { client, context: &context, consent, allows_mass_prune: false }
                .run(&Request::Terminate)
                .await?;
            let operation = done.operation.or(application.operation().filter(|_| done.had_nothing_to_do));
            match global.format() {
                Format::Json => output::json(
                    &json!({"app": name, "wasUnderWay": !done.had_nothing_to_do, "operation": operation, "removed": []}),
                ),
                Format::Text if done.had_nothing_to_do => output::line(&format!("{}.", done.message)),
                Format::Text => output::line(&format!("{name}: {}", done.message)),
            }
            return Ok(Exit::Done);
        }
    };
    let last = found.record.as_ref().and_then(Record::latest);
    if found.is_idle() {
        found.record.as_ref().ok_or_else(|| Exit::Failed.because(runner::no_such_app(app, &session.settings)))?;
        match global.format() {
            Format::Json => output::json(&json!({"app": app, "wasUnderWay": false, "operation": last, "removed": []})),
            Format::Text => output::line(&format!("{app} has no operation to abort.")),
        }
        return Ok(Exit::Done);
    }

    match (&found.holder, last) {
        (Some(holder), _) => output::note(&format!("{app} is held by {}", holder.describe(session.time()))),
        (None, last) => last.iter().for_each(|last| {
            output::note(&format!("{app} is left unfinished by the {}", narrate::operation(last, session.time())))
        }),
    }
    consent::plain(yes, &format!("Abort that on {context}?"))?;
    if found.holder.is_some() {
        output::note(&format!("asking it to stop; if it is dead, its lease runs out in {}", text::span(LIFETIME)));
    }
    let aborted = session
        .abort_elsewhere(app, *found)
        .await
        .map_err(|start_error| Exit::from(&start_error).because(start_error.diagnostic(session.time())))?;

    let mut removed = Vec::new();
    for notice in &aborted.notices {
        match notice {
            Notice::HookRemoved(id) => removed.push(id),
            Notice::Warning(warning) => output::warning(warning),
            _ => {}
        }
    }
    match (global.format(), &aborted.operation) {
        (Format::Json, operation) => {
            output::json(
                &json!({"app": app, "wasUnderWay": true, "operation": operation, "removed": removed.iter().map(|id| json!(id)).collect::<Value>()}),
            );
        }
        (Format::Text, None) => output::line(&format!("{app} is free.")),
        (Format::Text, Some(operation)) => {
            output::line(&format!("{app}: {}", narrate::operation(operation, session.time())));
            let message = (!operation.message.is_empty()).then(|| operation.message.clone());
            let removed = removed.iter().map(|id| format!("removed: {id}"));
            message
                .into_iter()
                .chain(narrate::step_result_lines(operation))
                .chain(removed)
                .for_each(|line| output::line(&format!("  {line}")));
        }
    }
    Ok(Exit::Done)
}
