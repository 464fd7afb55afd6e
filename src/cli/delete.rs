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
use crate::drivers::direct::{DirectDriver, Goal};
use crate::model::operation::Outcome;
use crate::model::{AppName, Diagnostic, text};
use crate::workspace::Workspace;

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
    let mapped = workspace.settings().other_mapped_contexts();
    for context in mapped.iter().filter(|_| global.all_clusters) {
        workspace.open_context(context).map_err(|problem| Exit::BadInput.because(problem))?;
    }
    workspace
        .until(|workspace| {
            workspace.directs_mut().map(DirectDriver::has_listed_records).fold(true, |all, one| all & one)
        })
        .await;
    workspace.share_records();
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
        let direct = keeper_of(workspace, app)?;
        direct.add_recorded(app.clone());
        direct.set_goal(app, Goal::Delete);
    }
    workspace.until_planned().await;
    let is_gone = |app: &AppName| {
        let direct = workspace.direct_for(app);
        let is_empty = direct
            .operation(app)
            .is_some_and(|operation| operation.plan.steps.is_empty() && operation.plan.problems.is_empty());
        is_empty && direct.apps().get(app).is_none_or(|app_state| app_state.record.is_none())
    };
    let (gone, present): (Vec<AppName>, Vec<AppName>) = named.into_iter().partition(is_gone);
    setup::refuse_unwritable_clusters(workspace, &present)?;
    let is_an_application = |app: &AppName| workspace.app(app).is_some_and(|app| !app.relations().project.is_empty());
    let is_partial = !global.all_clusters && !mapped.is_empty();
    if is_partial && !args.ignore_dependants && present.iter().any(is_an_application) {
        output::warning(&format!(
            "an app in {} may depend on it; add --all-clusters to look there too",
            text::some_of(mapped, 3)
        ));
    }
    for app in &gone {
        let namespace = global.state_namespace();
        output::note(&if is_partial {
            format!(
                "{app} has no record in {namespace} of {}; if it is in another cluster, add --all-clusters",
                connected.context
            )
        } else {
            format!("{app} is already gone: it has no record in {namespace}")
        });
        if global.format() == Format::Json {
            let time = format!("{:.3}", workspace.time());
            output::json_line(
                &json!({"event": "ended", "time": time, "app": app, "cluster": connected.context, "outcome": Outcome::Succeeded, "message": "it was already gone", "steps": {}}),
            );
        }
    }

    if let Some(problem) = workspace
        .direct()
        .refusal_for_dependants(&present)
        .filter(|_| present.iter().all(|app| workspace.direct_for(app).operation(app).is_some()))
    {
        return Err(Exit::NeedsConsent.because(problem));
    }
    Ok((connected, present))
}

/// The driver of the one cluster that has a record of this app, else that of the home cluster.
fn keeper_of<'a>(workspace: &'a mut Workspace, app: &AppName) -> Result<&'a mut DirectDriver, Failure> {
    let is_one_of_several = workspace.directs().count() > 1;
    let (mut keepers, mut has_namesakes) = (Vec::new(), false);
    for direct in workspace.directs().filter(|_| is_one_of_several) {
        let unseen = |problem: Diagnostic| {
            Exit::Failed.because(Diagnostic::new(format!("in {}: {}", direct.cluster(), problem.message)))
        };
        let records = direct.own_records().transpose().map_err(unseen)?.unwrap_or_default();
        keepers.extend(records.contains_key(app).then(|| direct.cluster().to_owned()));
        // That is how a dependant is called whose name several clusters have.
        has_namesakes |= records.keys().any(|name| app.as_str() == format!("{name}@{}", direct.cluster()));
    }
    let is_keeper = |direct: &&mut DirectDriver| keepers.first().is_none_or(|keeper| keeper == direct.cluster());
    let problem = Diagnostic::new(format!("several clusters have an app of the name of {app}, so nothing was deleted"));
    let keeper = workspace.directs_mut().find(is_keeper).filter(|_| keepers.len() < 2 && !has_namesakes);
    keeper.ok_or_else(|| Exit::BadInput.because(problem.fix("delete it with --context in place of --all-clusters")))
}
