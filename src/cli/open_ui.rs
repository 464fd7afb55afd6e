//! The commands that open the UI.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use clap::CommandFactory;

use super::args::{AppArgs, Cli, UiArgs};
use super::exit::{Exit, Failure};
use super::global::Global;
use super::output;
use super::setup::{self, Connected};
use crate::cluster::kube::Login;
use crate::drivers::{DEFAULT_SETTLE, Settings};
use crate::keys::View;
use crate::model::{Diagnostic, text};
use crate::ui::{DisplaySettings, Location, Ui};
use crate::{demo, ui};

pub async fn run(global: &Global, args: UiArgs) -> Result<Exit, Failure> {
    refuse_misspelt_command(&args.paths)?;
    setup::refuse_foreign_rules(global, &args.app)?;
    let mut ui = open(global, &args, display(global)?).await?;
    loop {
        let context = match interact(&mut ui).await? {
            Ending::Left(exit) => return Ok(exit),
            Ending::Switches(context) => context,
        };
        let mut global = global.for_context(&context);
        setup::guard_context(&mut global);
        // An app that was named is one of the first cluster.
        let app = AppArgs { app: args.app.app.clone().filter(|_| !args.paths.is_empty()), ..args.app.clone() };
        match open(&global, &UiArgs { app, ..args.clone() }, ui.display().clone()).await {
            Ok(next) => ui = next,
            Err(failure) => ui.stay(&failure.problems),
        }
    }
}

/// The first word is taken for a PATH unless it is a command.
fn refuse_misspelt_command(paths: &[PathBuf]) -> Result<(), Failure> {
    let Some(word) = paths.first().filter(|path| path.symlink_metadata().is_err()).and_then(|path| path.to_str())
    else {
        return Ok(());
    };
    let program = Cli::command();
    let names = || program.get_subcommands().map(clap::Command::get_name);
    let near = text::nearest(word, names()).or_else(|| names().find(|name| word.len() > 2 && name.starts_with(word)));
    let problem = Diagnostic::new(format!("{word} is neither a command nor a path that exists"));
    near.map_or(Ok(()), |near| Err(Exit::BadInput.because(problem.fix(format!("did you mean wavedeck {near}?")))))
}

async fn open(global: &Global, args: &UiArgs, display: DisplaySettings) -> Result<Ui, Failure> {
    let view = args.view.or((args.paths.is_empty() && args.app.app.is_some()).then_some(View::Waves));
    let settings = Settings {
        follow: true,
        is_direct: args.direct,
        steps_without_hooks: args.skip_hooks,
        prune: !args.no_prune,
        timeout: args.timeout,
        settle: args.settle.unwrap_or(DEFAULT_SETTLE),
        on_progress: |_| {},
        is_headless: false,
        may_prompt_for_others: false,
        ..setup::settings(global)
    };
    let Connected { mut workspace, context, home, contexts, .. } = if args.paths.is_empty() {
        if global.sim {
            let problem = Diagnostic::new("the simulated cluster starts empty");
            return Err(Exit::BadInput.because(problem.fix("give a PATH to rehearse, or run wavedeck demo")));
        }
        let mut connected = setup::open_attached(global, &args.app, settings).await?;
        match args.app.app.clone() {
            Some(app) => connected.workspace.add_app(app),
            None => connected.workspace.add_all_apps(),
        }
        connected
    } else {
        setup::begin_reading(global, &args.paths, &args.app, settings).await?
    };
    if args.app.app.is_some() {
        workspace.connect_on_focus();
    }
    // A pipe gives its text only once, so it cannot be read for another cluster.
    let can_switch = args.paths.iter().all(|path| path.is_file() || path.is_dir());
    let contexts = if can_switch { contexts } else { Vec::new() };
    let login =
        (!global.sim).then(|| setup::login(global)).map(|login| Login { context: login.context_name(), ..login });
    let location =
        Location { login, simulated: global.sim, home, is_focused: global.focus().is_some(), context, contexts };
    let mut ui = Ui::new(workspace, location, display);
    ui.open_on(view);
    Ok(ui)
}

pub async fn demo(global: &Global) -> Result<Exit, Failure> {
    let display = display(global)?;
    tokio::time::pause();
    let (workspace, demo) = demo::prepare(global.read_only).await;
    tokio::time::resume();
    let mut ui = Ui::for_demo(workspace, demo, display);
    ui.open_on(Some(View::Problems));
    show(ui).await
}

pub(super) fn display(global: &Global) -> Result<DisplaySettings, Failure> {
    let config = &global.configured;
    let mut display = DisplaySettings::new(global.ascii || config.ascii, config.mouse.unwrap_or(true));
    display.keys = config.keymap.clone();
    if let Some(name) = global.theme.as_ref().or(config.theme.as_ref()) {
        let origin = config.theme_origin.clone().filter(|_| global.theme.is_none());
        display.choose(name).map_err(|problem| {
            Exit::BadInput.because(Diagnostic { origin: problem.origin.clone().or(origin), ..problem })
        })?;
    }
    Ok(display)
}

enum Ending {
    Left(Exit),
    /// The operator has asked for this context as the home cluster.
    Switches(String),
}

/// For a UI that has no other context to go to.
pub(super) async fn show(mut ui: Ui) -> Result<Exit, Failure> {
    Ok(if let Ending::Left(exit) = interact(&mut ui).await? { exit } else { Exit::Done })
}

async fn interact(ui: &mut Ui) -> Result<Ending, Failure> {
    if !stdout().is_terminal() {
        // A mistake in the manifests is worth more to know.
        Failure::check(ui.until_source_is_read().await.iter())?;
        let problem = Diagnostic::new("the UI needs a terminal").fix("in a script, use plan, diff, sync or status");
        return Err(Exit::BadInput.because(problem));
    }
    let stopped = ui::run(ui).await;
    Failure::check(ui.source_problems().iter())?;
    let stopped =
        stopped.map_err(|error| Exit::Failed.because(Diagnostic::new(format!("the terminal failed: {error}"))))?;
    stopped.iter().for_each(|line| output::note(line));
    let exit = if stopped.is_empty() { Exit::Done } else { Exit::Stopped };
    Ok(ui.next_context().map_or(Ending::Left(exit), Ending::Switches))
}
