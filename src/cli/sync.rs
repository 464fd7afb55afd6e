//! `wavedeck sync`.

use super::args::SyncArgs;
use super::exit::{Exit, Failure};
use super::global::Global;
use super::interrupt::Interrupts;
use super::run_plans;
use super::setup::{self, Connected};
use crate::drivers::direct::Goal;
use crate::drivers::{DEFAULT_SETTLE, Settings};
use crate::model::app::AppName;
use crate::model::{Diagnostic, Wave};

pub async fn run(global: &Global, args: SyncArgs) -> Result<Exit, Failure> {
    setup::refuse_read_only(global, "a sync", "plan or diff")?;
    setup::refuse_foreign_rules(global, &args.scope.source.app)?;
    let mut interrupts = Interrupts::listen(args.run.timeout)?;
    let (connected, apps) = interrupts.guard("planning", plan(global, &args)).await?;
    run_plans::run(global, connected, &apps, &args.run, interrupts).await
}

async fn plan(global: &Global, args: &SyncArgs) -> Result<(Connected, Vec<AppName>), Failure> {
    let settings = Settings {
        prune: args.scope.prune,
        skip_hooks: args.scope.skip_hooks,
        only: args.scope.resources.clone(),
        until_wave: args.until_wave.map(Wave),
        timeout: args.run.timeout,
        settle: args.settle.unwrap_or(DEFAULT_SETTLE),
        ..setup::settings(global)
    };

    let mut connected = setup::open(global, &args.scope.source.paths, &args.scope.source.app, settings).await?;
    let workspace = &mut connected.workspace;
    let apps = workspace.defined_apps();
    setup::refuse_unwritable_clusters(workspace, &apps)?;
    if apps.len() > 1 && !workspace.settings().only.is_empty() {
        return Err(Exit::BadInput
            .because(Diagnostic::new("--resource is for one app, and this source has several").fix("add --only APP")));
    }
    apps.iter().filter(|_| args.retry).for_each(|app| workspace.direct_for_mut(app).set_goal(app, Goal::Retry));
    workspace.until_planned().await;
    Ok((connected, apps))
}
