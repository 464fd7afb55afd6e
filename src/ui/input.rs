//! Routes each key to whatever is in front, and handles those that mean the same everywhere. No key changes the
//! cluster: that takes a dialog.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::app_filter::AppFilter;
use super::context::{Life, UiContext};
use super::dialog::Dialog;
use super::pager::Page;
use super::palette::Palette;
use super::screens::logs::LogsScreen;
use super::screens::timeline::TimelineScreen;
use super::screens::{Screen, app_keys, page};
use super::state::Ui;
use super::{command_line, marks};
use crate::demo::Place;
use crate::keys::{Binding, Group, Key, KeyAction, View};
use crate::model::AppName;
use crate::model::text::printable;

impl Ui {
    pub(super) fn press(&mut self, key: KeyEvent) {
        self.note_input();
        let action = Key::of(key).and_then(|key| self.context.keys().action(key, &self.context.front_groups()));
        let is_interrupt = action == Some(KeyAction::Interrupt);
        if let Some(dialog) = self.dialog.take() {
            self.dialog = dialog.press(&mut self.context, key, action);
        } else if self.command.is_some() && !is_interrupt {
            self.type_command(key);
        } else if self.context.typing.is_some() && !is_interrupt {
            self.type_filter(key);
        } else if let Some(action) = action {
            self.perform(action, Some(key));
        } else if let Some(lesson) = &mut self.lesson {
            lesson.press(&mut self.context, Some(key), None);
        }
        self.open_proposal();
    }

    /// For a key, or for an action that was called by its name.
    pub(super) fn perform(&mut self, action: KeyAction, key: Option<KeyEvent>) {
        if !self.lesson.as_mut().is_some_and(|lesson| lesson.press(&mut self.context, key, Some(action))) {
            self.act(action);
        }
    }

    /// From now on nothing moves under the operator's hands.
    pub(super) fn note_input(&mut self) {
        self.context.cancel_request();
        // Until now wavedeck has picked the app, which is no reason to connect to its cluster.
        self.context.workspace.connect_on_focus();
        (self.startup.picks_app, self.startup.picks_view) = (false, false);
        self.last_input = Some(self.context.workspace.now());
    }

    pub(super) fn paste(&mut self, text: &str) {
        let typed = self.dialog.as_mut().map(|dialog| &mut dialog.typed);
        if let Some(input) =
            typed.or(self.context.typing.as_mut()).or(self.command.as_mut().map(|open| &mut open.input))
        {
            for c in text.trim().chars().filter(|c| !c.is_control()).take(1000) {
                input.handle(InputRequest::InsertChar(c));
            }
        }
    }

    fn type_filter(&mut self, key: KeyEvent) {
        let ui = &mut self.context;
        let Some(mut input) = ui.typing.take() else { return };
        if ui.is_on_app_list() {
            return type_app_filter(ui, input, key);
        }
        match (key.code, &mut ui.pager) {
            (KeyCode::Esc, _) => {}
            (KeyCode::Enter, None) => ui.filter = input.value_and_reset(),
            (KeyCode::Enter, Some(pager)) => {
                pager.search = input.value_and_reset();
                if pager.page != Page::Help {
                    page::find(ui, true, 0);
                }
            }
            _ => {
                input.handle_event(&Event::Key(key));
                ui.typing = Some(input);
            }
        }
    }

    /// Pasted into a shell, it is still only text.
    fn copy(&mut self) {
        let lines = self.screen().text_to_copy(&self.context);
        self.context.say(match &lines[..] {
            [] => "There is nothing to copy.".into(),
            [one] => format!("Sent {one} to the clipboard."),
            many => format!("Sent {} lines to the clipboard.", many.len()),
        });
        self.context.clipboard =
            (!lines.is_empty()).then(|| lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"));
    }

    pub(super) fn act(&mut self, action: KeyAction) {
        let ui = &mut self.context;
        let group = Binding::of(action).map_or(Group::General, |(group, _)| group);
        match action {
            _ if !ui.has_group(group) => {}
            _ if group.is_one_view() && !ui.front_groups().contains(&group) => ui.say_with_keys(match group {
                Group::Waves => "That is for the Waves view. Press {waves} to see it.",
                Group::Graph => "That is for the graph. Press {graph} to see it.",
                Group::Logs => "That is for a log. Press {logs} to open one.",
                _ => "That is for the Problems, Terminating, Orphans and Namespaces views.",
            }),
            _ if LogsScreen.press(ui, action) => {}
            KeyAction::Maximise => ui.is_maximised = !ui.is_maximised,
            KeyAction::Incidents => ui.toggle_page(Page::Incidents),
            KeyAction::Details if let Some(demo) = self.demo.as_ref().filter(|_| ui.is_on(&Page::Incidents)) => {
                self.go_to(demo.selected())
            }
            KeyAction::Filter if ui.is_on_app_list() => ui.typing = Some(Input::new(ui.app_filter.text.clone())),
            KeyAction::Command => self.command = Some(Palette::default()),
            KeyAction::Theme => command_line::next_theme(ui),
            KeyAction::Copy => self.copy(),
            KeyAction::FilterApps => self.command = Some(Palette::with(format!("filter {}", ui.app_filter.text))),
            KeyAction::Login if ui.login().is_some() => ui.wants_login = true,
            KeyAction::Login => ui.say("No login is needed."),
            KeyAction::Help => ui.toggle_page(Page::Help),
            KeyAction::Filter => {
                ui.typing = Some(Input::new(if ui.pager.is_some() { String::new() } else { ui.filter.clone() }))
            }
            KeyAction::Show(view) => {
                (ui.view, ui.tree, ui.pager, ui.filter) = (view, None, None, String::new());
                ui.returns_to_problems =
                    view == View::Problems || (ui.returns_to_problems && !matches!(view, View::Waves | View::Graph));
                (ui.is_maximised, ui.app_list.has_focus) = (false, false);
                self.timeline = TimelineScreen::default();
                self.incidents.reset();
            }
            KeyAction::Back | KeyAction::Quit => self.go_back(action == KeyAction::Quit),
            KeyAction::Interrupt => self.ask_to_quit(),

            action => {
                if !self.press_on_screen(action) {
                    app_keys::press(&mut self.context, action);
                }
            }
        }
    }

    fn go_to(&mut self, place: Place) {
        match place {
            Place::View(view, _) => self.act(KeyAction::Show(view)),
            Place::App(app) => {
                self.act(KeyAction::Show(View::Waves));
                self.context.select_app(AppName::from_cluster(app));
            }
        }
    }

    fn go_back(&mut self, may_quit: bool) {
        let ui = &mut self.context;
        if let Some(help) = ui.pager.as_mut().filter(|pager| pager.page == Page::Help && !pager.search.is_empty()) {
            help.search.clear();
        } else if ui.pager.is_some() {
            ui.pager = None;
        } else if !ui.filter.is_empty() {
            ui.filter.clear();
        } else if ui.tree.is_some() {
            ui.tree = None;
        } else if marks::are_in_use(ui) {
            ui.marks.clear();
        } else if !ui.app_filter.is_empty() && matches!(ui.view, View::Waves | View::Graph) {
            ui.app_filter = AppFilter::default();
        } else if ui.is_maximised {
            ui.is_maximised = false;
        } else if ui.is_on_app_list() {
            ui.app_list.has_focus = false;
        } else if ui.selected_app().is_some_and(|app| app.is_delete_planned()) {
            ui.workspace.drop_delete_plans();
        } else if ui.returns_to_problems && ui.view != View::Problems {
            ui.view = View::Problems;
        } else if !matches!(ui.view, View::Problems | View::Waves | View::Graph) {
            ui.view = View::Waves;
        } else if may_quit {
            self.ask_to_quit();
        } else if ui.listed_apps.len() > 1 && ui.view == View::Waves {
            ui.view = View::Graph;
        }
    }

    pub(super) fn ask_to_quit(&mut self) {
        let ui = &mut self.context;
        (ui.typing, self.command) = (None, None);
        let is_unfinished = !ui.workspace.running_apps().is_empty() || !ui.workspace.unfinished_requests().is_empty();
        if is_unfinished && (!ui.location.simulated || ui.is_lesson) {
            self.dialog = Some(Dialog::for_quitting());
        } else {
            ui.life = Life::Leaving;
        }
    }
}

/// The list follows each character. A term that is not whole yet leaves it as it is.
fn type_app_filter(ui: &mut UiContext, mut input: Input, key: KeyEvent) {
    match key.code {
        KeyCode::Esc => input.reset(),
        _ => drop(input.handle_event(&Event::Key(key))),
    }
    match input.value().parse() {
        Ok(filter) => command_line::set_app_filter(ui, filter),
        Err(why) if key.code == KeyCode::Enter => ui.say(format!("{why}.")),
        Err(_) => {}
    }
    ui.typing = Some(input).filter(|_| !matches!(key.code, KeyCode::Esc | KeyCode::Enter));
}
