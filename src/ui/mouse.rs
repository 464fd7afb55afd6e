//! The mouse selects and scrolls. It never confirms anything.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::context::ClickTarget;
use super::state::Ui;
use crate::keys::{KeyAction, Motion, View};

const WHEEL_LINES: usize = 3;

impl Ui {
    /// False if nothing has to be drawn again.
    pub fn point(&mut self, event: MouseEvent) -> bool {
        let is_under = |(area, _): &&(Rect, ClickTarget)| area.contains(Position::new(event.column, event.row));
        let targets: Vec<ClickTarget> =
            self.context.targets.borrow().iter().filter(is_under).map(|(_, target)| target.clone()).collect();
        let motion = match event.kind {
            MouseEventKind::ScrollUp => Motion::Up,
            MouseEventKind::ScrollDown => Motion::Down,
            MouseEventKind::Down(MouseButton::Left) if self.dialog.is_none() => {
                return targets.last().map(|target| self.click(target.clone())).is_some();
            }
            _ => return false,
        };
        let is_text = self.context.pager.is_some() || self.context.view == View::Timeline;
        match &mut self.dialog {
            Some(dialog) => dialog.scroll_by(motion),
            None if matches!(targets.first(), Some(ClickTarget::Apps)) => {
                self.note_input();
                self.act(if motion == Motion::Up { KeyAction::PreviousApp } else { KeyAction::NextApp });
            }
            None => (0..if is_text { WHEEL_LINES } else { 1 }).for_each(|_| self.act(KeyAction::Move(motion))),
        }
        true
    }

    fn click(&mut self, target: ClickTarget) {
        self.note_input();
        match target {
            ClickTarget::View(view) => self.act(KeyAction::Show(view)),
            ClickTarget::App(app) => {
                self.context.app_list.has_focus = self.context.view == View::Waves;
                self.context.select_app(app);
            }
            ClickTarget::Item(cursor) => (self.context.cursor, self.context.app_list.has_focus) = (cursor, false),
            ClickTarget::Row(row) if let Some(tree) = &mut self.context.tree => (tree.at, tree.awaited) = (row, None),
            ClickTarget::Row(row) if self.context.view == View::Problems => {
                (self.problems.at, self.problems.was_touched) = (row, true)
            }
            ClickTarget::Row(row) => self.incidents.at = row,
            ClickTarget::Apps => {}
        }
    }
}
