//! The command line: flags in, text or JSON and an exit code out.

mod abort;
mod argocd;
mod args;
mod confirm;
mod delete;
mod delete_objects;
mod diff;
mod exit;
mod global;
mod health;
mod help;
mod history;
mod interrupt;
mod learn;
mod lint;
mod live_cluster;
mod man;
mod markdown;
mod namespaces;
mod open_ui;
mod orphans;
mod output;
mod plan;
mod plan_graph;
mod plan_set;
mod problems;
mod progress;
mod quiz;
mod render_args;
mod report;
mod rollback;
mod run_plans;
mod setup;
mod status;
mod sync;
mod terminating;
#[cfg(test)]
pub mod test_harness;
mod why;

use std::fs::File;
use std::sync::Mutex;

use clap::{CommandFactory, FromArgMatches};

use self::args::{Cli, Command, LearnArgs};
use self::exit::{Exit, Failure};
use crate::config::Config;
use crate::model::Diagnostic;

pub fn run() -> Exit {
    let cli = Cli::from_arg_matches(&help::command().get_matches()).unwrap_or_else(|error| error.exit());
    start(cli).unwrap_or_else(report)
}

fn report(failure: Failure) -> Exit {
    failure.problems.iter().take(MAX_ERRORS).for_each(output::error);
    if failure.problems.len() > MAX_ERRORS {
        output::note(&format!("and {} more errors", failure.problems.len() - MAX_ERRORS));
    }
    failure.exit
}

const MAX_ERRORS: usize = 20;

fn start(mut cli: Cli) -> Result<Exit, Failure> {
    if cli.command.is_some() && cli.ui != args::UiArgs::default() {
        return Err(
            Exit::BadInput.because(Diagnostic::new("a flag comes before its command").fix("put the command first"))
        );
    }
    if matches!(cli.global.output, global::Output::Dot | global::Output::Mermaid)
        && !matches!(cli.command, Some(Command::Plan(_)))
    {
        return Err(
            Exit::BadInput.because(Diagnostic::new("only plan can be drawn as a graph").fix("use -o text or -o json"))
        );
    }
    if cli.global.output == global::Output::Markdown
        && !matches!(
            cli.command,
            Some(
                Command::Plan(_)
                    | Command::Diff(_)
                    | Command::Report(_)
                    | Command::Learn(LearnArgs { command: Some(_), .. })
            )
        )
    {
        return Err(Exit::BadInput.because(
            Diagnostic::new("only plan, diff, report and learn quiz can print Markdown").fix("use -o text or -o json"),
        ));
    }
    start_log()?;
    cli.global.configured =
        Config::read(cli.global.config.as_deref()).map_err(|problem| Exit::BadInput.because(problem))?;
    let simulated = cli.global.sim || matches!(cli.command, Some(Command::Demo | Command::Learn(_)));
    if !simulated {
        setup::guard_context(&mut cli.global);
    }
    // The simulator runs on tokio's virtual clock, which needs a single thread.
    let mut builder = if simulated {
        tokio::runtime::Builder::new_current_thread()
    } else {
        tokio::runtime::Builder::new_multi_thread()
    };
    let is_headless = !matches!(cli.command, None | Some(Command::Demo));
    let runtime = builder.enable_all().start_paused(simulated && is_headless).build();
    let runtime = runtime.map_err(|error| Exit::Failed.because(Diagnostic::new(format!("cannot start: {error}"))))?;
    let outcome = runtime.block_on(dispatch(cli));
    // A credential plugin or a read of the source may still be running, and must not hold up the exit.
    runtime.shutdown_background();
    crate::source::kill_programs();
    outcome
}

async fn dispatch(cli: Cli) -> Result<Exit, Failure> {
    let global = &cli.global;
    match cli.command {
        None => open_ui::run(global, cli.ui).await,
        Some(Command::Demo) => open_ui::demo(global).await,
        Some(Command::Learn(args)) => learn::run(global, args).await,
        Some(Command::Man { out_dir }) => man::run(out_dir.as_deref()),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wavedeck", &mut script);
            output::verbatim(&script);
            Ok(Exit::Done)
        }
        Some(Command::Plan(args)) => plan::run(global, args).await,
        Some(Command::Lint(args)) => lint::run(global, &args),
        Some(Command::Health { file }) => health::run(global, file).await,
        Some(Command::Problems) => problems::run(global).await,
        Some(Command::Why { target }) => why::run(global, &target).await,
        Some(Command::Terminating(args)) => terminating::run(global, args).await,
        Some(Command::Orphans(args)) => orphans::run(global, args).await,
        Some(Command::Namespaces(args)) => namespaces::run(global, args).await,
        Some(Command::Diff(args)) => diff::run(global, args).await,
        Some(Command::Sync(args)) => sync::run(global, args).await,
        Some(Command::Delete(args)) => delete::run(global, args).await,
        Some(Command::Abort { app, yes, controller_timeout }) => {
            abort::run(global, &app, yes, controller_timeout).await
        }
        Some(Command::Argocd(verb)) => argocd::run(global, verb).await,
        Some(Command::Rollback(args)) => rollback::run(global, args).await,
        Some(Command::Report(args)) => report::run(global, args).await,
        Some(Command::History { app }) => history::run(global, &app).await,
        Some(Command::Status { app, chosen, repo_map, check }) => {
            status::run(global, app, &chosen, repo_map, check).await
        }
    }
}

/// Only our own lines are logged: a library's debug output can quote whole objects.
fn start_log() -> Result<(), Failure> {
    use tracing_subscriber::filter::Targets;
    use tracing_subscriber::prelude::*;
    let Some(path) = std::env::var_os("WAVEDECK_LOG").filter(|path| !path.is_empty()) else { return Ok(()) };
    let file = File::options().create(true).append(true).open(&path).map_err(|error| {
        let problem = Diagnostic::new(format!("cannot open the log {}: {error}", path.display()));
        Exit::BadInput.because(problem.fix("set WAVEDECK_LOG to a file that you may write"))
    })?;
    let ours = Targets::new().with_target("wavedeck", tracing::Level::DEBUG);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(Mutex::new(file)))
        .with(ours)
        .init();
    Ok(())
}
