//! The commands that open the UI.

use std::io::{IsTerminal, stdout};

use serde_json::json;

use super::args::UiArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::setup::Opened;
use super::{output, setup};
use crate::model::Diagnostic;
use crate::runner::Settings;
use crate::ui::{self, DisplaySettings, Place, Ui, View};
use crate::{demo, learn};

pub async fn run(global: &Global, args: UiArgs) -> Result<Exit, Failure> {
    setup::refuse_foreign_rules(global, &args.app)?;
    let display = display(global)?;
    let settings = Settings {
        follow: true,
        is_direct: args.direct,
        steps_without_hooks: args.skip_hooks,
        prune: !args.no_prune,
        timeout: args.timeout,
        ..setup::settings(global)
    };
    let Opened { session, context, home } = if args.paths.is_empty() {
        if global.sim {
            let problem = Diagnostic::new("the simulated cluster starts empty");
            return Err(Exit::BadInput.because(problem.fix("give a PATH to rehearse, or run wavedeck demo")));
        }
        let mut opened = setup::open_attached(global, &args.app, settings).await?;
        match args.app.app {
            Some(app) => opened.session.add_recorded(app),
            None => opened.session.add_all_recorded(),
        }
        opened
    } else {
        setup::open(global, &args.paths, &args.app, settings).await?
    };
    let usual = if session.defined_apps().len() > 1 { View::Graph } else { View::Waves };
    let place = Place { context, simulated: global.sim, home, is_focused: global.focus().is_some() };
    let mut ui = Ui::new(session, place, display);
    ui.view = args.view.unwrap_or(usual);
    show(ui).await
}

pub async fn demo(global: &Global) -> Result<Exit, Failure> {
    let display = display(global)?;
    tokio::time::pause();
    let session = demo::stage(global.read_only).await;
    tokio::time::resume();
    show(Ui::new(session, Place::simulated("demo"), display)).await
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

async fn show(ui: Ui) -> Result<Exit, Failure> {
    if !stdout().is_terminal() {
        let problem = Diagnostic::new("the UI needs a terminal").fix("in a script, use plan, diff, sync or status");
        return Err(Exit::BadInput.because(problem));
    }
    let stopped = ui::run(ui).await;
    let stopped =
        stopped.map_err(|error| Exit::Failed.because(Diagnostic::new(format!("the terminal failed: {error}"))))?;
    stopped.iter().for_each(|line| output::note(line));
    Ok(if stopped.is_empty() { Exit::Done } else { Exit::Stopped })
}
