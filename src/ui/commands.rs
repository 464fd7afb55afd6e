//! The `:` line. Like a key, no command changes the cluster.

use clap::ValueEnum;
use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::cursor::Cursor;
use super::keys::{KeyAction, View};
use super::state::Ui;
use super::theme;
use crate::model::id::namespace_name;
use crate::model::{AppName, Diagnostic, text};

/// Beside the names of the views.
pub const COMMANDS: [(&str, &str); 9] = [
    ("app", "go to an app by its name"),
    ("ns", "list one namespace in the views 3 and 4, or all"),
    ("theme", "change the colours"),
    ("ascii", "draw with ASCII only, or not"),
    ("mouse", "leave the mouse to the terminal, or take it"),
    ("lesson", "go to a lesson by its number"),
    ("login", "run the kubeconfig's credential plugin"),
    ("help", "the keys"),
    ("quit", "quit"),
];

fn view_names() -> impl Iterator<Item = String> {
    View::value_variants().iter().map(|view| format!("{view:?}").to_lowercase())
}

impl Ui {
    /// The whole lines that what has been typed could become.
    pub fn completions(&self) -> Vec<String> {
        let typed = self.command.as_ref().map_or("", Input::value).trim_start();
        let lines: Vec<String> = match typed.split_once(' ') {
            None => view_names().chain(COMMANDS.map(|(name, _)| name.to_owned())).collect(),
            Some(("app", _)) => self.session.apps.keys().map(|app| format!("app {app}")).collect(),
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
                self.obey(line)
                    .unwrap_or_else(|problem| self.say(format!("{}.", super::text::capitalized(&problem.to_string()))));
            }
            _ => {
                input.handle_event(&Event::Key(key));
                self.command = Some(input);
            }
        }
    }

    fn obey(&mut self, line: &str) -> Result<(), Diagnostic> {
        let (word, argument) = line.split_once(' ').map_or((line, ""), |(word, rest)| (word, rest.trim()));
        let unknown = |noun: &str, name: &str, known: Vec<String>| {
            let near = text::nearest(name, known.iter().map(String::as_str));
            Diagnostic::new(format!("there is no {noun} {name:?}"))
                .fix(near.map_or("Tab completes a name".into(), |near| format!("did you mean {near}")))
        };
        match (word, argument) {
            _ if let Ok(view) = View::from_str(word, true) => self.act(KeyAction::Show(view)),
            ("app", name) if self.session.apps.contains_key(&AppName::from_cluster(name)) => {
                self.act(KeyAction::Show(View::Waves));
                (self.app, self.cursor) = (Some(AppName::from_cluster(name)), Cursor::Following);
            }
            ("app", name) => {
                return Err(unknown("app", name, self.session.apps.keys().map(AppName::to_string).collect()));
            }
            ("ns", "") => self.act(KeyAction::Show(View::Namespaces)),
            ("ns", "all") => self.place.is_focused = false,
            ("ns", name) => {
                (self.place.home, self.place.is_focused) = (namespace_name(name).map_err(Diagnostic::new)?, true)
            }
            ("theme", "") => self.next_theme(),
            ("theme", name) => self.display.choose(name)?,
            ("ascii", _) => self.display.is_ascii = !self.display.is_ascii,
            ("mouse", _) => self.display.takes_mouse = !self.display.takes_mouse,
            ("lesson", wanted) => {
                self.guide.as_mut().ok_or_else(|| Diagnostic::new("lessons are in wavedeck learn"))?.go_to(wanted)?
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

    /// A theme that cannot be read is passed over, and named.
    pub(super) fn next_theme(&mut self) {
        let (names, mut passed) = (theme::names(), String::new());
        let next = names.iter().position(|name| *name == self.display.theme.name).map_or(0, |at| at + 1);
        for name in names.iter().cycle().skip(next).take(names.len()) {
            match self.display.choose(name) {
                Ok(()) => return self.say(format!("Theme: {name}.{passed}")),
                Err(problem) => passed = format!(" Passed over {problem}."),
            }
        }
    }
}
