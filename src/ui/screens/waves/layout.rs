//! Shares the Waves screen among its panes. Each takes what it needs, and the lowest takes what is left.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::app_list;
use crate::ui::context::UiContext;
use crate::ui::text::{TextBlock, flow};
use crate::ui::widgets::{NARROW, WIDE};

/// A pane with no room has an empty area.
#[derive(Default)]
pub struct Panes {
    pub apps: Rect,
    pub board: Rect,
    pub why: Rect,
    pub details: Rect,
    pub activity: Rect,
}

/// What is settled before it is known how many rows the board wants.
pub struct Room {
    area: Rect,
    apps_width: u16,
    why_height: u16,
    details_height: u16,
}

impl Room {
    pub fn new(ui: &UiContext, area: Rect, why: &[TextBlock], has_lanes: bool) -> Self {
        let has_choice = ui.listed_apps.len() > 1 || !ui.app_filter.is_empty() || !ui.marks.is_empty();
        let apps_width = match ui.is_on_app_list() {
            true if ui.is_maximised || area.width < NARROW => area.width,
            false if ui.is_maximised || area.width < NARROW || !has_choice => 0,
            _ => app_list::width(ui, area.width),
        };
        if ui.is_maximised {
            return Self { area, apps_width, why_height: 0, details_height: 0 };
        }
        let why_width = area.width.saturating_sub(if area.width >= WIDE { apps_width + 4 } else { 4 });
        let most = (area.height / if area.width < NARROW { 2 } else { 4 }).max(3);
        let why_height = flow(why, why_width.into()).len().clamp(1, most.into()) as u16 + 2;
        // Fixed, so that the board does not change its height as the cursor moves.
        let is_cramped = area.height < why_height + 11 || area.height < 18 || (has_lanes && area.height < 31);
        Self { area, apps_width, why_height, details_height: if is_cramped { 0 } else { (area.height / 5).max(5) } }
    }

    pub fn for_board(&self) -> u16 {
        self.area.height.saturating_sub(self.why_height + self.details_height)
    }

    pub fn share(&self, ui: &UiContext, board_rows: usize, has_activity: bool) -> Panes {
        let beside = |area: Rect| Layout::horizontal([Length(self.apps_width), Fill(1)]).areas::<2>(area);
        let is_list_tall = self.area.width >= WIDE && self.apps_width < self.area.width;
        let [tall_list, column] = if is_list_tall { beside(self.area) } else { [Rect::default(), self.area] };
        let apps_rows = if is_list_tall || self.apps_width == 0 { 0 } else { ui.listed_apps.len() + 2 };
        let wanted = if self.details_height == 0 { usize::MAX } else { board_rows.max(apps_rows) };
        let top_height = wanted.min(self.for_board().into()) as u16;
        let [top, why, rest] = Layout::vertical([Length(top_height), Length(self.why_height), Fill(1)]).areas(column);
        let [apps, board] = if is_list_tall { [tall_list, top] } else { beside(top) };
        let [details, activity] = match () {
            () if has_activity && rest.width >= 90 => Layout::horizontal([Fill(1), Fill(1)]).areas(rest),
            () if has_activity && rest.height >= 14 => Layout::vertical([Fill(1), Fill(1)]).areas(rest),
            () => [rest, Rect::default()],
        };
        Panes { apps, board, why, details, activity }
    }
}
