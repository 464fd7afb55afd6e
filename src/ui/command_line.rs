//! The `:` line. Like a key, no command changes the cluster.

use std::collections::BTreeSet;

use clap::ValueEnum;
use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::app_filter::{self, AppFilter};
use super::context::{Life, UiContext, urgency};
use super::keys::{COMMANDS, KeyAction, View};
use super::state::Ui;
use super::theme;
use crate::drivers::AppView;
use crate::model::id::namespace_name;
use crate::model::text::{self, capitalized};
use crate::model::{AppName, Diagnostic};

fn view_names() -> impl Iterator<Item = String> {
    View::value_variants().iter().map(|view| format!("{view:?}").to_lowercase())
}

impl Ui {
    /// The whole lines that what has been typed could become.
    pub fn completions(&self) -> Vec<String> {
        let typed = self.command.as_ref().map_or("", Input::value).trim_start();
        let lines: Vec<String> = match typed.split_once(' ') {
            None => view_names().chain(COMMANDS.map(|(name, _)| name.to_owned())).collect(),
            Some(("app", _)) => {
                self.context.workspace.app_names().into_iter().map(|app| format!("app {app}")).collect()
            }
            Some(("ctx", _)) => self.context.location.contexts.iter().map(|name| format!("ctx {name}")).collect(),
            Some(("filter", _)) => {
                let (before, word) = typed.rsplit_once(' ').unwrap_or_default();
                filter_terms(&self.context, word).into_iter().map(|term| format!("{before} {term}")).collect()
            }
            Some(("theme", _)) => theme::names().into_iter().map(|name| format!("theme {name}")).collect(),
            Some(_) => Vec::new(),
        };
        lines.into_iter().filter(|line| line.starts_with(typed)).collect()
    }

    pub(super) fn type_command(&mut self, key: KeyEvent) {
        let completions = self.completions();
        let Some(mut input) = self.command.take() else { return };
        match key.code {
            KeyCode::Esc => {}
            KeyCode::Tab => {
                self.command = Some(completions.first().map_or(input, |line| {
                    Input::new(if line.contains(' ') { line.clone() } else { format!("{line} ") })
                }))
            }
            KeyCode::Enter if input.value().trim().is_empty() => {}
            KeyCode::Enter => {
                // A filter means just what was typed.
                let only = completions.first().filter(|only| completions.len() == 1 && !only.starts_with("filter "));
                let line = only.map_or(input.value().trim(), String::as_str);
                self.run_command(line)
                    .unwrap_or_else(|problem| self.context.say(format!("{}.", capitalized(&problem.to_string()))));
            }
            _ => {
                input.handle_event(&Event::Key(key));
                self.command = Some(input);
            }
        }
    }

    fn run_command(&mut self, line: &str) -> Result<(), Diagnostic> {
        let (word, argument) = line.split_once(' ').map_or((line, ""), |(word, rest)| (word, rest.trim()));
        let unknown = |noun: &str, name: &str, known: Vec<String>| {
            let near = text::nearest(name, known.iter().map(String::as_str));
            Diagnostic::new(format!("there is no {noun} {name:?}"))
                .fix(near.map_or("Tab completes a name".into(), |near| format!("did you mean {near}")))
        };
        match (word, argument) {
            _ if let Ok(view) = View::from_str(word, true) => self.act(KeyAction::Show(view)),
            ("app", name) if self.context.workspace.app(&AppName::from_cluster(name)).is_some() => {
                self.act(KeyAction::Show(View::Waves));
                self.context.select_app(AppName::from_cluster(name));
            }
            ("app", name) => {
                return Err(unknown(
                    "app",
                    name,
                    self.context.workspace.app_names().into_iter().map(AppName::to_string).collect(),
                ));
            }
            ("ctx", _) if self.context.location.contexts.is_empty() => {
                return Err(Diagnostic::new(
                    "there is no other context here: a simulated cluster or a piped source has none",
                ));
            }
            ("ctx", "") => self.command = Some(Input::new("ctx ".into())),
            ("ctx", name) if !self.context.location.contexts.iter().any(|known| known == name) => {
                return Err(unknown("context", name, self.context.location.contexts.clone()));
            }
            ("ctx", _) if self.context.is_acting() => {
                return Err(
                    Diagnostic::new("an operation of yours is under way").fix("wait for it, or press a to end it")
                );
            }
            ("ctx", name) => self.context.life = Life::Switching(name.to_owned()),
            ("filter", text) => self.filter_apps(text.parse().map_err(Diagnostic::new)?)?,
            ("ns", "") => self.act(KeyAction::Show(View::Namespaces)),
            ("ns", "all") => self.context.location.is_focused = false,
            ("ns", name) => {
                (self.context.location.home, self.context.location.is_focused) =
                    (namespace_name(name).map_err(Diagnostic::new)?, true)
            }
            ("theme", "") => next_theme(&mut self.context),
            ("theme", name) => self.context.display.choose(name)?,
            ("ascii", _) => self.context.display.is_ascii = !self.context.display.is_ascii,
            ("mouse", _) => self.context.display.takes_mouse = !self.context.display.takes_mouse,
            ("lesson", wanted) => {
                self.lesson.as_mut().ok_or_else(|| Diagnostic::new("lessons are in wavedeck learn"))?.go_to(wanted)?
            }
            ("login", _) => self.act(KeyAction::Login),
            ("help", _) => self.act(KeyAction::Help),
            ("quit" | "q!", _) => self.ask_to_quit(),
            _ => {
                return Err(unknown(
                    "command",
                    word,
                    view_names().chain(COMMANDS.map(|(name, _)| name.to_owned())).collect(),
                ));
            }
        }
        Ok(())
    }

    fn filter_apps(&mut self, filter: AppFilter) -> Result<(), Diagnostic> {
        let ui = &mut self.context;
        let apps = ui.workspace.apps().into_iter().filter(|app| filter.passes(&**app));
        let first =
            apps.min_by_key(|app| (Some(app.name()) != ui.app.as_ref(), urgency(&**app))).map(|app| app.name().clone());
        match first {
            Some(app) if Some(&app) != ui.app.as_ref() => ui.select_app(app),
            // It may match an app that has not been listed yet.
            None if ui.workspace.app_list().is_none() => ui.app = None,
            None if !filter.is_empty() => {
                return Err(Diagnostic::new(format!("no app matches {}", filter.text)).fix("Tab completes a term"));
            }
            _ => {}
        }
        ui.app_filter = filter;
        let view = if ui.view == View::Graph { View::Graph } else { View::Waves };
        self.act(KeyAction::Show(view));
        Ok(())
    }
}

/// What this word of a filter could become.
fn filter_terms(ui: &UiContext, word: &str) -> BTreeSet<String> {
    let Some((key, _)) = word.split_once(':') else { return app_filter::KEYS.map(str::to_owned).into() };
    let value = |app: Box<dyn AppView + '_>| match key {
        "project" => Some(app.relations().project.clone()),
        "cluster" => Some(app.cluster().to_owned()),
        "state" => Some(app_filter::state_of(&*app)),
        _ => None,
    };
    ui.workspace
        .apps()
        .into_iter()
        .filter_map(value)
        .filter(|value| !value.is_empty())
        .map(|value| format!("{key}:{value}"))
        .collect()
}

/// A theme that cannot be read is passed over, and named.
pub fn next_theme(ui: &mut UiContext) {
    let (names, mut passed) = (theme::names(), String::new());
    let next = names.iter().position(|name| *name == ui.display.theme.name).map_or(0, |at| at + 1);
    for name in names.iter().cycle().skip(next).take(names.len()) {
        match ui.display.choose(name) {
            Ok(()) => return ui.say(format!("Theme: {name}.{passed}")),
            Err(problem) => passed = format!(" Skipped {problem}."),
        }
    }
}
