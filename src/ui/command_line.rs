//! The `:` line. Like a key, no command changes the cluster.

use clap::ValueEnum;
use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::context::UiContext;
use super::keys::{COMMANDS, KeyAction, View};
use super::state::Ui;
use super::theme;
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
                let line = if let [only] = &completions[..] { only } else { input.value().trim() };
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
