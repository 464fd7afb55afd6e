//! `wavedeck delete`.

use std::collections::BTreeSet;

use serde_json::json;

use super::args::{self, DeleteArgs};
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::interrupt::Interrupts;
use super::setup::{self, Connected};
use super::{output, run_plans};
use crate::drivers::Settings;
use crate::drivers::direct::Goal;
use crate::model::AppName;
use crate::model::operation::Outcome;

pub async fn run(global: &Global, args: DeleteArgs) -> Result<Exit, Failure> {
    setup::refuse_read_only(global, "a delete", "plan --delete")?;

    let mut interrupts = Interrupts::listen(args.run.timeout)?;
    let (connected, present) = interrupts.guard("planning", plan(global, &args)).await?;
    if present.is_empty() {
        Ok(Exit::Done)
    } else {
        run_plans::run(global, connected, &present, &args.run, interrupts).await
    }
}

/// Gives the apps that are not gone already.
async fn plan(global: &Global, args: &DeleteArgs) -> Result<(Connected, Vec<AppName>), Failure> {
    let settings = Settings {
        adopt: args.adopt,
        skip_hooks: args.skip_hooks,
        delete_options: args::merged(&args.sync_options),
        ignores_dependants: args.ignore_dependants,
        timeout: args.run.timeout,
        ..setup::settings(global)
    };
    let mut connected = setup::open_without_source(global, settings).await?;
    let workspace = &mut connected.workspace;
    workspace.until(|workspace| workspace.direct_mut().has_listed_records()).await;
    let mut named: BTreeSet<AppName> = args.apps.iter().cloned().collect();
    if args.with_dependants {
        named.extend(
            workspace
                .direct()
                .dependants_to_delete(&args.apps)
                .map_err(|problem| Exit::NeedsConsent.because(problem))?,
        );
    }
    for app in &named {
        workspace.direct_mut().add_recorded(app.clone());
        workspace.direct_mut().set_goal(app, Goal::Delete);
    }
    workspace.until_planned().await;
    let is_gone = |app: &AppName| {
        let is_empty = workspace
            .direct()
            .operation(app)
            .is_some_and(|operation| operation.plan.steps.is_empty() && operation.plan.problems.is_empty());
        is_empty && workspace.direct().apps().get(app).is_none_or(|app_state| app_state.record.is_none())
    };
    let (gone, present): (Vec<AppName>, Vec<AppName>) = named.into_iter().partition(is_gone);
    for app in &gone {
        output::note(&format!("{app} is already gone: it has no record in {}", global.state_namespace()));
        if global.format() == Format::Json {
            let time = format!("{:.3}", workspace.time());
            output::json_line(
                &json!({"event": "ended", "time": time, "app": app, "outcome": Outcome::Succeeded, "message": "it was already gone", "steps": {}}),
            );
        }
    }

    if let Some(problem) = workspace
        .direct()
        .refusal_for_dependants(&present)
        .filter(|_| present.iter().all(|app| workspace.direct().operation(app).is_some()))
    {
        return Err(Exit::NeedsConsent.because(problem));
    }
    Ok((connected, present))
}
