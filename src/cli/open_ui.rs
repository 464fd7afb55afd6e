//! The commands that open the UI.

use std::io::{IsTerminal, stdout};

use serde_json::json;

use super::args::UiArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::output;
use super::setup::{self, Connected};
use crate::drivers::{DEFAULT_SETTLE, Settings};
use crate::model::Diagnostic;
use crate::ui::{DisplaySettings, Location, Ui, View};
use crate::{demo, learn, ui};

pub async fn run(global: &Global, args: UiArgs) -> Result<Exit, Failure> {
    setup::refuse_foreign_rules(global, &args.app)?;
    let display = display(global)?;
    let view = args.view.or((args.paths.is_empty() && args.app.app.is_some()).then_some(View::Waves));
    let settings = Settings {
        follow: true,
        is_direct: args.direct,
        steps_without_hooks: args.skip_hooks,
        prune: !args.no_prune,
        timeout: args.timeout,
        settle: args.settle.unwrap_or(DEFAULT_SETTLE),
        on_progress: |_| {},
        ..setup::settings(global)
    };
    let Connected { workspace, context, home } = if args.paths.is_empty() {
        if global.sim {
            let problem = Diagnostic::new("the simulated cluster starts empty");
            return Err(Exit::BadInput.because(problem.fix("give a PATH to rehearse, or run wavedeck demo")));
        }
        let mut connected = setup::open_attached(global, &args.app, settings).await?;
        match args.app.app {
            Some(app) => connected.workspace.add_app(app),
            None => connected.workspace.add_all_apps(),
        }
        connected
    } else {
        setup::begin_reading(global, &args.paths, &args.app, settings).await?
    };
    let location = Location { simulated: global.sim, home, is_focused: global.focus().is_some(), context };
    let mut ui = Ui::new(workspace, location, display);
    ui.open_on(view);
    show(ui).await
}

pub async fn demo(global: &Global) -> Result<Exit, Failure> {
    let display = display(global)?;
    tokio::time::pause();
    let workspace = demo::prepare(global.read_only).await;
    tokio::time::resume();
    let mut ui = Ui::new(workspace, Location::simulated("demo"), display);
    ui.open_on(Some(View::Problems));
    show(ui).await
}

pub fn list_lessons(global: &Global) -> Result<Exit, Failure> {
    let lessons = learn::built_in().map_err(|problem| Exit::Failed.because(problem))?;
    let numbered = lessons.iter().zip(1..);
    match global.format() {
        Format::Json => output::json(
            &json!({"lessons": numbered.map(|(lesson, number)| json!({"number": number, "name": lesson.name, "title": lesson.title})).collect::<Vec<_>>()}),
        ),
        Format::Text => output::table(
            &numbered
                .map(|(lesson, number): (_, usize)| vec![number.to_string(), lesson.name.clone(), lesson.title.clone()])
                .collect::<Vec<_>>(),
        ),
    }
    Ok(Exit::Done)
}

pub async fn learn(global: &Global, wanted: Option<&str>) -> Result<Exit, Failure> {
    let (course, first) = learn::course(wanted).map_err(|problem| Exit::BadInput.because(problem))?;
    show(Ui::for_lessons(course, first, display(global)?).await).await
}

fn display(global: &Global) -> Result<DisplaySettings, Failure> {
    let config = &global.configured;
    let mut display = DisplaySettings::new(global.ascii || config.ascii, config.mouse.unwrap_or(true));
    if let Some(name) = global.theme.as_ref().or(config.theme.as_ref()) {
        let origin = config.theme_origin.clone().filter(|_| global.theme.is_none());
        display.choose(name).map_err(|problem| {
            Exit::BadInput.because(Diagnostic { origin: problem.origin.clone().or(origin), ..problem })
        })?;
    }
    Ok(display)
}

async fn show(mut ui: Ui) -> Result<Exit, Failure> {
    if !stdout().is_terminal() {
        // A mistake in the manifests is worth more to know.
        Failure::check(ui.until_source_is_read().await.iter())?;
        let problem = Diagnostic::new("the UI needs a terminal").fix("in a script, use plan, diff, sync or status");
        return Err(Exit::BadInput.because(problem));
    }
    let stopped = ui::run(&mut ui).await;
    Failure::check(ui.source_problems().iter())?;
    let stopped =
        stopped.map_err(|error| Exit::Failed.because(Diagnostic::new(format!("the terminal failed: {error}"))))?;
    stopped.iter().for_each(|line| output::note(line));
    Ok(if stopped.is_empty() { Exit::Done } else { Exit::Stopped })
}
