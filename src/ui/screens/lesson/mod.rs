//! What `wavedeck learn` adds to the screen: the menu, the terms, the guide and the manifests.

mod clock;
mod guide;
mod manifests;
mod pages;
mod state;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

pub use self::clock::Clock;
pub use self::state::{LessonPhase, LessonScreen};
use crate::keys::View;
use crate::ui::context::UiContext;

/// Gives the room that it leaves for the usual screen, and that for a dialog.
pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, screen: &LessonScreen) -> (Rect, Rect) {
    if screen.fills_the_screen() {
        if ui.pager.is_some() {
            return (area, area);
        }
        pages::draw(frame, area, ui, screen);
        return (Rect::default(), area);
    }
    let [left, right] = Layout::horizontal([Fill(1), Length((area.width * 2 / 5 + 2).min(52))]).areas(area);
    guide::draw(frame, right, ui, screen);
    let is_on_the_board = matches!(ui.view, View::Waves | View::Graph) && ui.tree.is_none() && !ui.is_maximised;
    let shows_manifests = ui.pager.is_none() && (is_on_the_board || screen.covers_the_board());
    (if shows_manifests { manifests::draw(frame, left, ui, screen) } else { left }, left)
}
