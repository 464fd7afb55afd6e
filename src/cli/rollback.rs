//! `wavedeck rollback`.

use std::sync::Arc;

use serde_json::json;

use super::args::RollbackArgs;
use super::confirm::{Actor, Prompt};
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::interrupt::Interrupts;
use super::progress::Progress;
use super::setup::{self, Connected};
use super::{output, run_plans};
use crate::drivers::rollback::{self, RollbackExtent, RollbackOptions};
use crate::drivers::{
    Action, ActionError, ActionErrorKind, ActionOutcome, AppKey, Confirmed, DEFAULT_SETTLE, Proposal, Settings, Task,
};
use crate::model::{Catalog, Diagnostic, Wave};
use crate::workspace::{Work, Workspace};

struct Rollback<'a> {
    workspace: &'a mut Workspace,
    app: &'a AppKey,
    options: RollbackOptions,
    interrupts: &'a mut Interrupts,
}

impl Actor for Rollback<'_> {
    type Work = Work;

    async fn propose(&mut self) -> Result<Proposal<Work>, ActionError> {
        let task = self.workspace.propose(self.app, Action::Rollback(self.options.clone()));
        let proposal = async { Ok(self.workspace.finish(task).await) };
        self.interrupts.guard("planning", proposal).await.unwrap_or_else(|failure| Err(stopped(failure)))
    }

    async fn execute(&mut self, confirmed: Confirmed<Work>) -> Result<ActionOutcome, ActionError> {
        let task = self.workspace.execute(confirmed);
        if matches!(task, Task::Running { .. }) {
            // The request keeps its own time, and says where it was.
            self.interrupts.stop_clock();
        }
        let left = || {
            Diagnostic::new("stopped following the rollback; a sync under way continues").fix("run it again to finish")
        };
        tokio::select! {
            biased;
            outcome = self.workspace.finish(task) => outcome,
            _ = self.interrupts.next() => Err(ActionErrorKind::Stopped.with(left())),
        }
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.workspace.catalog()
    }

    async fn guard<T>(&mut self, prompt: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.interrupts.guard_prompt(prompt).await
    }
}

fn stopped(failure: Failure) -> ActionError {
    failure
        .problems
        .into_iter()
        .next()
        .map_or_else(ActionError::withdrawn, |problem| ActionErrorKind::Stopped.with(problem))
}

pub async fn run(global: &Global, args: RollbackArgs) -> Result<Exit, Failure> {
    if !args.list {
        setup::refuse_read_only(global, "a rollback", "rollback --list, or history")?;
    }
    let mut interrupts = Interrupts::listen(args.run.timeout)?;
    let (Connected { mut workspace, context, .. }, app) = interrupts.guard("connecting", open(global, &args)).await?;
    let options = RollbackOptions {
        to: args.to.clone(),
        runs_hooks: args.with_hooks,
        supersedes: args.run.supersede,
        extent: args.until_wave.map_or(RollbackExtent::Whole, |wave| RollbackExtent::UntilWave(Wave(wave))),
    };
    if args.list {
        return interrupts.guard("reading the history", list(global, &mut workspace, &app, options)).await;
    }
    workspace.start_heartbeat();
    let prompt = Prompt { allows_mass_prune: args.run.allow_mass_prune, ..Prompt::new(&args.run.consent, &context) };
    let apps = [app.name.clone()];
    let mut round = 0;
    loop {
        round += 1;
        let mut actor =
            Rollback { workspace: &mut workspace, app: &app, options: options.clone(), interrupts: &mut interrupts };
        let outcome = prompt.run(&mut actor).await?;
        if !outcome.has_started {
            print(global, &app, &workspace.cluster_name(&app.name), &outcome);
            return Ok(Exit::Done);
        }
        let progress = Progress::new(global, &context, args.run.supersede);
        let lapses = run_plans::follow(&mut workspace, &apps, progress, &mut interrupts).await?;
        if !run_plans::must_plan_again(&workspace, &apps, prompt, round)? {
            return run_plans::conclude(&workspace, &apps, Vec::new(), lapses);
        }
    }
}

async fn open(global: &Global, args: &RollbackArgs) -> Result<(Connected, AppKey), Failure> {
    let mut settings = Settings {
        prune: !args.no_prune,
        adopt: args.adopt,
        timeout: args.run.timeout,
        settle: args.settle.unwrap_or(DEFAULT_SETTLE),
        controller_timeout: args.controller_timeout,
        ..setup::settings(global)
    };
    settings.selection.no_wait.clone_from(&args.no_wait);
    let mut connected = setup::open_for_rendering(global, &args.checkouts.to_app_args(), settings).await?;
    let workspace = &mut connected.workspace;
    let app = if args.direct {
        workspace.add_app(args.app.clone());
        workspace.key(&args.app)
    } else {
        workspace.open_app(&args.app).await.map_err(|problem| Exit::Failed.because(problem))?.key
    };
    Ok((connected, app))
}

async fn list(
    global: &Global,
    workspace: &mut Workspace,
    app: &AppKey,
    options: RollbackOptions,
) -> Result<Exit, Failure> {
    let proposal = workspace.propose(app, Action::ChooseRevision(options)).result().await?;
    let targets: Vec<_> = proposal.choices.into_iter().map(|(target, _)| target).collect();
    match global.format() {
        Format::Json => {
            output::json(&json!({"app": app.name, "cluster": workspace.cluster_name(&app.name), "revisions": targets}))
        }
        Format::Text => {
            let rows = rollback::table(&targets, workspace.time());
            output::listing(&["ID", "REVISION", "SYNCED", "STATE", "COMMIT"], rows.into_iter(), "");
        }
    }
    Ok(Exit::Done)
}

fn print(global: &Global, app: &AppKey, cluster: &str, outcome: &ActionOutcome) {
    let ActionOutcome { message, operation, had_nothing_to_do, .. } = outcome;
    match global.format() {
        Format::Json => output::json_line(
            &json!({"app": app.name, "cluster": cluster, "action": "rollback", "changed": !had_nothing_to_do, "message": message, "operation": operation}),
        ),
        Format::Text => output::line(message),
    }
    outcome.details.iter().for_each(|line| output::note(line));
}
