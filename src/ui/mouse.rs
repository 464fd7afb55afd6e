//! The mouse selects and scrolls. It never confirms anything.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::cursor::Cursor;
use super::keys::{KeyAction, Motion, View};
use super::state::Ui;
use crate::model::AppName;

const WHEEL_LINES: usize = 3;

#[derive(Clone)]
pub enum Target {
    View(View),
    App(AppName),
    Item(Cursor),
    Row(usize),
    /// The list of apps as a whole, for the wheel.
    Apps,
}

impl Ui {
    /// For views, as they draw. What is drawn later lies on top.
    pub fn offer_target(&self, area: Rect, target: Target) {
        self.targets.borrow_mut().push((area, target));
    }

    /// False if nothing has to be drawn again.
    pub fn point(&mut self, event: MouseEvent) -> bool {
        let is_under = |(area, _): &&(Rect, Target)| area.contains(Position::new(event.column, event.row));
        let targets: Vec<Target> =
            self.targets.borrow().iter().filter(is_under).map(|(_, target)| target.clone()).collect();
        let motion = match event.kind {
            MouseEventKind::ScrollUp => Motion::Up,
            MouseEventKind::ScrollDown => Motion::Down,
            MouseEventKind::Down(MouseButton::Left) if self.dialog.is_none() => {
                return targets.last().map(|target| self.click(target.clone())).is_some();
            }
            _ => return false,
        };
        let is_text = self.pager.is_some() || self.view == View::Timeline;
        match &mut self.dialog {
            Some(dialog) => dialog.scroll.apply(motion),
            None if matches!(targets.first(), Some(Target::Apps)) => {
                self.forget_requests();
                self.act(if motion == Motion::Up { KeyAction::PreviousApp } else { KeyAction::NextApp });
            }
            None => (0..if is_text { WHEEL_LINES } else { 1 }).for_each(|_| self.act(KeyAction::Move(motion))),
        }
        true
    }

    fn click(&mut self, target: Target) {
        self.forget_requests();
        match target {
            Target::View(view) => self.act(KeyAction::Show(view)),
            Target::App(app) => (self.app, self.cursor) = (Some(app), Cursor::Following),
            Target::Item(cursor) => self.cursor = cursor,
            Target::Row(row) => self.table.at = row,
            Target::Apps => {}
        }
    }
}
