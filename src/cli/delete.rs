//! `wavedeck delete`.

use std::collections::BTreeSet;

use serde_json::json;

use super::args::{self, DeleteArgs};
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::setup::Opened;
use super::{operate, output, setup};
use crate::model::AppName;
use crate::model::operation::Outcome;
use crate::runner::{Goal, Settings};

pub async fn run(global: &Global, args: DeleteArgs) -> Result<Exit, Failure> {
    setup::refuse_read_only(global, "a delete", "plan --delete")?;

    let settings = Settings {
        adopt: args.adopt,
        skip_hooks: args.skip_hooks,
        delete_options: args::merged(&args.sync_options),
        ignores_dependants: args.ignore_dependants,
        timeout: args.run.timeout,
        ..setup::settings(global)
    };
    let Opened { mut session, context, .. } = setup::open_without_source(global, settings).await?;
    session.until_records_are_listed().await;
    let mut named: BTreeSet<AppName> = args.apps.iter().cloned().collect();
    if args.with_dependants {
        named.extend(session.going_with(&args.apps).map_err(|problem| Exit::NeedsConsent.because(problem))?);
    }
    for app in &named {
        session.add_recorded(app.clone());
        session.aim(app, Goal::Delete);
    }
    session.until_planned().await;
    let is_gone = |app: &AppName| {
        let is_empty = session
            .engine
            .operation(app)
            .is_some_and(|operation| operation.plan.steps.is_empty() && operation.plan.problems.is_empty());
        is_empty && session.apps.get(app).is_none_or(|app_state| app_state.record.is_none())
    };
    let (gone, present): (Vec<AppName>, Vec<AppName>) = named.into_iter().partition(is_gone);
    for app in &gone {
        output::note(&format!("{app} is already gone: it has no record in {}", global.state_namespace()));
        if global.format() == Format::Json {
            let time = format!("{:.3}", session.time());
            output::json_line(
                &json!({"event": "ended", "time": time, "app": app, "outcome": Outcome::Succeeded, "message": "it was already gone", "steps": {}}),
            );
        }
    }
    if present.is_empty() {
        return Ok(Exit::Done);
    }
    if let Some(problem) =
        session.stranding(&present).filter(|_| present.iter().all(|app| session.engine.operation(app).is_some()))
    {
        return Err(Exit::NeedsConsent.because(problem));
    }
    operate::run(global, &mut session, &context, &present, &args.run).await
}
