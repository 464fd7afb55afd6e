//! What each key does. None of these changes the cluster: that takes a dialog.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::cursor::Cursor;
use super::dialog::{Dialog, Question};
use super::keys::{self, KeyAction, View};
use super::pager::{Page, Pager, Scroll};
use super::state::{Life, Ui};
use crate::engine::{Command, Pace};
use crate::model::ObjectId;
use crate::model::text::printable;
use crate::runner::Goal;

impl Ui {
    pub fn press(&mut self, key: KeyEvent) {
        self.forget_requests();
        let action = keys::action(key);
        if self.dialog.is_some() {
            self.press_in_dialog(key, action);
        } else if self.command.is_some() && action != Some(KeyAction::Interrupt) {
            self.type_command(key);
        } else if self.typing.is_some() && action != Some(KeyAction::Interrupt) {
            self.type_key(key);
        } else if !self.press_in_lesson(key, action)
            && let Some(action) = action
        {
            self.act(action);
        }
    }

    /// A dialog that was asked for must not open under what is done next.
    pub(super) fn forget_requests(&mut self) {
        (self.flash, self.awaits_plan, self.table.awaits_review) = (None, false, false);
        self.steering.keys += 1;
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(input) =
            self.dialog.as_mut().map(|dialog| &mut dialog.typed).or(self.typing.as_mut()).or(self.command.as_mut())
        {
            for c in text.trim().chars().filter(|c| !c.is_control()).take(1000) {
                input.handle(InputRequest::InsertChar(c));
            }
        }
    }

    fn type_key(&mut self, key: KeyEvent) {
        let Some(mut input) = self.typing.take() else { return };
        match (key.code, &mut self.pager) {
            (KeyCode::Esc, _) => {}
            (KeyCode::Enter, None) => self.filter = input.value_and_reset(),
            (KeyCode::Enter, Some(pager)) => {
                pager.search = input.value_and_reset();
                self.find(true, 0);
            }
            _ => {
                input.handle_event(&Event::Key(key));
                self.typing = Some(input);
            }
        }
    }

    fn find(&mut self, forwards: bool, skip: usize) {
        if self.pager.as_mut().is_some_and(|pager| !pager.search.is_empty() && !pager.find(forwards, skip)) {
            self.say("No match.");
        }
    }

    /// Pasted into a shell, it is still only text.
    fn copy(&mut self) {
        let name = || match self.view {
            view if view.is_a_table() => self.table.selected().map(|(_, object)| object.id().name.clone()),
            View::Waves => self.selected().map(|(_, item)| item.id.name.clone()),
            _ => self.app.as_ref().map(ToString::to_string),
        };
        let lines: Vec<String> =
            self.pager.as_ref().map_or_else(|| Vec::from_iter(name()), |pager| pager.text.borrow().clone());
        self.say(match &lines[..] {
            [] => "There is nothing to copy.".into(),
            [one] => format!("Sent {one} to the clipboard."),
            many => format!("Sent {} lines to the clipboard.", many.len()),
        });
        self.clipboard =
            (!lines.is_empty()).then(|| lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"));
    }

    /// False for an action that depends on the view.
    fn act_anywhere(&mut self, action: KeyAction) -> bool {
        match action {
            KeyAction::Command => self.command = Some(Input::default()),
            KeyAction::Theme => self.next_theme(),
            KeyAction::Copy => self.copy(),
            KeyAction::Login if self.session.needs_login() => self.wants_login = true,
            KeyAction::Login => self.say("No login is needed."),
            action if action.is_for_lessons() => self.say("That key is for wavedeck learn."),
            _ => return false,
        }
        true
    }

    pub(super) fn act(&mut self, action: KeyAction) {
        if self.act_anywhere(action) || (!self.view.is_a_table() && self.patch_application(action)) {
            return;
        }
        let is_done = match self.view {
            View::Graph => self.pager.is_none() && self.act_on_graph(action),
            // No key of an app's may act on an app that is out of sight.
            view if view.is_a_table() => {
                (self.pager.is_none() || !action.is_for_reading()) && self.act_on_table(action)
            }
            _ => false,
        };
        if is_done {
            return;
        }
        match action {
            KeyAction::Mark | KeyAction::MarkAll | KeyAction::Reveal | KeyAction::Everywhere => {
                self.say("That key is for the views 3, 4 and 5.")
            }
            KeyAction::StepWave | KeyAction::Fold | KeyAction::FoldAll => {
                self.say("That key is for the graph. Press 2 to see it.")
            }
            KeyAction::PauseAutoSync | KeyAction::Approve | KeyAction::Handover => self.say("No app is selected."),
            KeyAction::Command
            | KeyAction::Theme
            | KeyAction::Copy
            | KeyAction::Login
            | KeyAction::StepBack
            | KeyAction::PauseClock
            | KeyAction::Faster
            | KeyAction::Slower
            | KeyAction::Edit
            | KeyAction::Shift(_)
            | KeyAction::ScrollGuide(_) => {}
            KeyAction::Step => self.offer(false),
            KeyAction::Run => self.offer(true),
            KeyAction::Pause => self.pause(),
            KeyAction::Abort => self.open(Self::abort_question),
            KeyAction::StopWaiting => self.open(Self::stop_waiting_question),
            KeyAction::Fix => self.open(Self::fix_question),
            KeyAction::Retry => self.aim(Goal::Retry),
            KeyAction::Delete => self.aim(Goal::Delete),
            KeyAction::Logs => self.open_for_selected(Page::Logs),
            KeyAction::Show(view) => {
                (self.view, self.pager, self.timeline, self.filter) = (view, None, Scroll::default(), String::new());
                self.table.marks.clear();
                self.table.at = 0;
            }
            KeyAction::Blocker => {
                (self.cursor, self.pager, self.view) = (Cursor::Following, None, View::Waves);
                self.app = self.app.as_ref().map(|app| self.root_cause(app));
                self.filter.clear();
            }
            KeyAction::Details => self.open_for_selected(Page::Details),
            KeyAction::Diff => self.open_for_selected(Page::Diff),
            KeyAction::Yaml => self.open_for_selected(Page::Yaml),
            KeyAction::Why => self.toggle(Page::Why),
            KeyAction::Help => self.toggle(Page::Help),
            KeyAction::Filter => {
                self.typing = Some(Input::new(if self.pager.is_some() { String::new() } else { self.filter.clone() }))
            }
            KeyAction::NextMatch => self.find(true, 1),
            KeyAction::PreviousMatch => self.find(false, 1),
            KeyAction::Refresh => self.app.clone().iter().for_each(|app| self.session.refresh(app)),
            KeyAction::Back | KeyAction::Quit if self.pager.is_some() => self.pager = None,
            KeyAction::Back | KeyAction::Quit if !self.filter.is_empty() => self.filter.clear(),
            KeyAction::Back | KeyAction::Quit if self.shows_a_delete_plan() => {
                let to_delete = self
                    .session
                    .apps
                    .iter()
                    .filter(|(_, app_state)| app_state.goal == Goal::Delete)
                    .map(|(app, _)| app.clone());
                to_delete.collect::<Vec<_>>().iter().for_each(|app| self.session.aim(app, Goal::Sync));
            }
            KeyAction::Back | KeyAction::Quit if !matches!(self.view, View::Waves | View::Graph) => {
                self.view = View::Waves
            }
            KeyAction::Back if self.session.apps.len() > 1 => self.view = View::Graph,
            KeyAction::Back => {}
            KeyAction::Quit | KeyAction::Interrupt => self.ask_to_quit(),
            KeyAction::NextApp => self.change_app(1),
            KeyAction::PreviousApp => self.change_app(self.session.apps.len().saturating_sub(1)),
            KeyAction::Move(motion) => match &mut self.pager {
                Some(pager) => pager.scroll.apply(motion),
                None if self.view == View::Timeline => self.timeline.apply(motion),
                None => {
                    if let Some(operation) = self.operation() {
                        self.cursor = self.cursor.moved(motion, operation, &self.columns());
                    }
                }
            },
        }
    }

    fn toggle(&mut self, page: Page) {
        self.pager = self.pager.as_ref().is_none_or(|pager| pager.page != page).then(|| Pager::new(page));
    }

    fn open_for_selected(&mut self, page: fn(ObjectId) -> Page) {
        let shown = self.pager.as_ref().and_then(|pager| pager.page.object().cloned());
        match shown.or_else(|| Some(self.selected()?.1.id.clone())) {
            Some(id) => self.toggle(page(id)),
            None => self.say("No object is selected."),
        }
    }

    fn change_app(&mut self, forwards_by: usize) {
        let apps = self.listed_apps();
        if let Some(at) = apps.iter().position(|app| Some(*app) == self.app.as_ref()) {
            self.app = Some(apps[(at + forwards_by) % apps.len()].clone());
            (self.cursor, self.pager) = (Cursor::Following, None);
        }
    }

    pub(super) fn ask_to_quit(&mut self) {
        (self.typing, self.command) = (None, None);
        let is_unfinished = self.busy_apps().next().is_some() || !self.steering.unfinished().is_empty();
        if is_unfinished && (!self.place.simulated || self.guide.is_some()) {
            self.dialog = Some(Dialog::new(Question::Quit));
        } else {
            self.life = Life::Leaving;
        }
    }

    fn pause(&mut self) {
        let is_running =
            self.operation().is_some_and(|operation| operation.is_under_way() && operation.pace == Pace::Run);
        match self.app.clone().filter(|_| is_running) {
            Some(app) => {
                self.session.command(&app, Command::Pause);
                self.say("Paused. This step carries on, and the next will wait for you.");
            }
            None => self.say("Nothing runs on by itself: each step already waits for you."),
        }
    }
}
