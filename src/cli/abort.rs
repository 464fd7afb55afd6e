//! `wavedeck abort`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::args::ConsentArgs;
use super::confirm::{Actor, Prompt};
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::output;
use super::setup::{self, Connected};
use crate::drivers::{Action, ActionError, ActionOutcome, AppKey, Confirmed, Proposal, Settings, Task};
use crate::model::app::AppName;
use crate::model::catalog::Catalog;
use crate::model::record::Record;
use crate::workspace::{Work, Workspace};

struct Abort {
    workspace: Workspace,
    app: AppKey,
}

impl Actor for Abort {
    type Work = Work;

    async fn propose(&mut self) -> Result<Proposal<Work>, ActionError> {
        self.workspace.propose(&self.app, Action::Abort).result().await
    }

    async fn execute(&mut self, confirmed: Confirmed<Work>) -> Result<ActionOutcome, ActionError> {
        let task = self.workspace.execute(confirmed);
        if let Task::Running { note, .. } = &task
            && !note.is_empty()
        {
            output::note(note);
        }
        task.result().await
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.workspace.catalog()
    }
}

pub async fn run(global: &Global, app: &AppName, yes: bool, controller_timeout: Duration) -> Result<Exit, Failure> {
    setup::refuse_read_only(global, "an abort", "status or history")?;
    let Connected { mut workspace, context, .. } =
        setup::open_without_source(global, Settings { controller_timeout, ..setup::settings(global) }).await?;
    let found = workspace.open_app(app).await.map_err(|problem| Exit::Failed.because(problem))?;
    let args = ConsentArgs { yes, confirm: Vec::new() };
    let prompt = Prompt { offers_to_close: true, ..Prompt::new(&args, &context) };
    let outcome = prompt.run(&mut Abort { workspace, app: found.key.clone() }).await?;

    if global.format() == Format::Json {
        let last = found.history.as_ref().and_then(Record::latest).filter(|_| outcome.had_nothing_to_do);
        let (was_under_way, operation) = (!outcome.had_nothing_to_do, outcome.operation.as_ref().or(last));
        output::json(
            &json!({"app": found.key.name, "cluster": found.cluster, "wasUnderWay": was_under_way, "operation": operation, "removed": outcome.removed_hooks}),
        );
    } else {
        output::line(&format!("{}{}", outcome.message, if outcome.had_nothing_to_do { "." } else { "" }));
        for line in &outcome.details {
            output::line(&format!("  {line}"));
        }
    }
    Ok(Exit::Done)
}
