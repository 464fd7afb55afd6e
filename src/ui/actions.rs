//! What each key does. None of these changes the cluster: that takes a dialog.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::cursor::Cursor;
use super::dialog::{Dialog, Question};
use super::keys::{self, Action, View};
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
        } else if self.command.is_some() && action != Some(Action::Interrupt) {
            self.type_command(key);
        } else if self.typing.is_some() && action != Some(Action::Interrupt) {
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
    fn act_anywhere(&mut self, action: Action) -> bool {
        match action {
            Action::Command => self.command = Some(Input::default()),
            Action::Theme => self.next_theme(),
            Action::Copy => self.copy(),
            Action::Login if self.session.needs_login() => self.wants_login = true,
            Action::Login => self.say("No login is needed."),
            action if action.is_for_lessons() => self.say("That key is for wavedeck learn."),
            _ => return false,
        }
        true
    }

    pub(super) fn act(&mut self, action: Action) {
        if self.act_anywhere(action) || (!self.view.is_a_table() && self.steer(action)) {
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
            Action::Mark | Action::MarkAll | Action::Reveal | Action::Everywhere => {
                self.say("That key is for the views 3, 4 and 5.")
            }
            Action::StepWave | Action::Fold | Action::FoldAll => {
                self.say("That key is for the graph. Press 2 to see it.")
            }
            Action::Hold | Action::Approve | Action::Handover => self.say("No app is selected."),
            Action::Command
            | Action::Theme
            | Action::Copy
            | Action::Login
            | Action::StepBack
            | Action::PauseClock
            | Action::Faster
            | Action::Slower
            | Action::Edit
            | Action::Shift(_)
            | Action::ScrollGuide(_) => {}
            Action::Step => self.offer(false),
            Action::Run => self.offer(true),
            Action::Pause => self.pause(),
            Action::Abort => self.open(Self::abort_question),
            Action::StopWaiting => self.open(Self::stop_waiting_question),
            Action::Fix => self.open(Self::fix_question),
            Action::Retry => self.aim(Goal::Retry),
            Action::Delete => self.aim(Goal::Delete),
            Action::Logs => self.open_for_selected(Page::Logs),
            Action::Show(view) => {
                (self.view, self.pager, self.timeline, self.filter) = (view, None, Scroll::default(), String::new());
                self.table.marks.clear();
                self.table.at = 0;
            }
            Action::Blocker => {
                (self.cursor, self.pager, self.view) = (Cursor::Following, None, View::Waves);
                self.app = self.app.as_ref().map(|app| self.root_cause(app));
                self.filter.clear();
            }
            Action::Details => self.open_for_selected(Page::Details),
            Action::Diff => self.open_for_selected(Page::Diff),
            Action::Yaml => self.open_for_selected(Page::Yaml),
            Action::Why => self.toggle(Page::Why),
            Action::Help => self.toggle(Page::Help),
            Action::Filter => {
                self.typing = Some(Input::new(if self.pager.is_some() { String::new() } else { self.filter.clone() }))
            }
            Action::NextMatch => self.find(true, 1),
            Action::PreviousMatch => self.find(false, 1),
            Action::Refresh => self.app.clone().iter().for_each(|app| self.session.refresh(app)),
            Action::Back | Action::Quit if self.pager.is_some() => self.pager = None,
            Action::Back | Action::Quit if !self.filter.is_empty() => self.filter.clear(),
            Action::Back | Action::Quit if self.shows_a_delete_plan() => {
                let doomed = self
                    .session
                    .subjects
                    .iter()
                    .filter(|(_, subject)| subject.goal == Goal::Delete)
                    .map(|(app, _)| app.clone());
                doomed.collect::<Vec<_>>().iter().for_each(|app| self.session.aim(app, Goal::Sync));
            }
            Action::Back | Action::Quit if !matches!(self.view, View::Waves | View::Graph) => self.view = View::Waves,
            Action::Back if self.session.subjects.len() > 1 => self.view = View::Graph,
            Action::Back => {}
            Action::Quit | Action::Interrupt => self.ask_to_quit(),
            Action::NextApp => self.change_app(1),
            Action::PreviousApp => self.change_app(self.session.subjects.len().saturating_sub(1)),
            Action::Move(motion) => match &mut self.pager {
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
