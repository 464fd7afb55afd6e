//! The `:` line. Like a key, no command changes the cluster.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::backend::crossterm::EventHandler;

use super::app_filter::AppFilter;
use super::app_order::urgency;
use super::context::{Life, UiContext};
use super::palette::{self, Palette};
use super::state::Ui;
use super::theme;
use crate::keys::{Binding, KeyAction, View};
use crate::model::id::namespace_name;
use crate::model::text::{self, capitalized};
use crate::model::{AppName, Diagnostic};

impl Ui {
    pub(super) fn type_command(&mut self, key: KeyEvent) {
        let Some(mut open) = self.command.take() else { return };
        let entries = open.entries(&self.context);
        let (at, last) = (open.default_entry(&entries), entries.len().saturating_sub(1));
        match key.code {
            KeyCode::Esc => return,
            KeyCode::Up => open.chosen = Some(at.map_or(last, |at| at.checked_sub(1).unwrap_or(last))),
            KeyCode::Down => open.chosen = Some(at.filter(|at| *at < last).map_or(0, |at| at + 1)),
            KeyCode::Tab => {
                if let Some(entry) = entries.get(at.unwrap_or(0)) {
                    open = Palette::with(format!(
                        "{}{}",
                        entry.line,
                        if palette::takes_an_argument(&entry.line) { " " } else { "" }
                    ));
                }
            }
            KeyCode::Enter => {
                let line = at.map_or(open.input.value().trim(), |at| &entries[at].line);
                let ran = if line.is_empty() { Ok(()) } else { self.run_command(line) };
                return ran
                    .unwrap_or_else(|problem| self.context.say(format!("{}.", capitalized(&problem.to_string()))));
            }
            _ => {
                open.input.handle_event(&Event::Key(key));
                open.chosen = None;
            }
        }
        self.command = Some(open);
    }

    fn run_command(&mut self, line: &str) -> Result<(), Diagnostic> {
        let (word, argument) = line.split_once(' ').map_or((line, ""), |(word, rest)| (word, rest.trim()));
        let unknown = |noun: &str, name: &str, known: Vec<String>| {
            let near = text::nearest(name, known.iter().map(String::as_str));
            Diagnostic::new(format!("there is no {noun} {name:?}"))
                .fix(near.map_or("Tab completes a name".into(), |near| format!("did you mean {near}")))
        };
        match (word, argument) {
            ("quit" | "q!", _) => self.ask_to_quit(),
            _ if let Some((_, binding)) = Binding::named(word).filter(|(group, _)| self.context.has_group(*group)) => {
                if !argument.is_empty() {
                    let problem = Diagnostic::new(format!("{word} takes no name, and acts on what is selected"));
                    return Err(problem.fix(self.context.fill("to select an app, type {command}app NAME")));
                }
                self.perform(binding.action, None)
            }
            ("app", "") => self.command = Some(Palette::with("app ".into())),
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
            ("ctx", "") => self.command = Some(Palette::with("ctx ".into())),
            ("ctx", name) if !self.context.location.contexts.iter().any(|known| known == name) => {
                return Err(unknown("context", name, self.context.location.contexts.clone()));
            }
            ("ctx", _) if self.context.is_acting() => {
                return Err(Diagnostic::new("an operation of yours is under way")
                    .fix(self.context.fill("wait for it, or press {abort} to end it")));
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

            _ => {
                return Err(unknown(
                    "command",
                    word,
                    palette::all_entries(&self.context).into_iter().map(|entry| entry.line).collect(),
                ));
            }
        }
        Ok(())
    }

    fn filter_apps(&mut self, filter: AppFilter) -> Result<(), Diagnostic> {
        let ui = &mut self.context;
        // It may match an app that has not been listed yet.
        if !filter.is_empty()
            && ui.workspace.app_list().is_some()
            && !ui.workspace.apps().iter().any(|app| filter.passes(&**app))
        {
            return Err(Diagnostic::new(format!("no app matches {}", filter.text)).fix("Tab completes a term"));
        }
        set_app_filter(ui, filter);
        let view = if ui.view == View::Graph { View::Graph } else { View::Waves };
        self.act(KeyAction::Show(view));
        Ok(())
    }
}

/// The selection goes to the worst app that passes, unless it is on one already.
pub fn set_app_filter(ui: &mut UiContext, filter: AppFilter) {
    let apps = ui.workspace.apps().into_iter().filter(|app| filter.passes(&**app));
    let first =
        apps.min_by_key(|app| (Some(app.name()) != ui.app.as_ref(), urgency(&**app))).map(|app| app.name().clone());
    match first {
        Some(app) if Some(&app) != ui.app.as_ref() => ui.select_app(app),
        Some(_) => {}
        None => ui.app = None,
    }
    ui.app_filter = filter;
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
