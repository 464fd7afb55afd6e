//! The Waves screen: the selected app's board, why it waits, and the selected object.

mod app_list;
mod board;
pub mod details;
mod list;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::{Hint, Screen, app_keys, hints_if, object_keys};
use crate::drivers::AppView;
use crate::model::kinds;
use crate::ui::context::UiContext;
use crate::ui::keys::KeyAction;
use crate::ui::text::flow;
use crate::ui::widgets::{NARROW, TALL, WIDE, status_text, text_pane};

/// Its cursor and filter are shared with the pages that it opens, so it keeps nothing of its own.
pub struct WavesScreen;

impl Screen for WavesScreen {
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool {
        let KeyAction::Move(motion) = action else { return false };
        let moved = ui.selected_app().map(|app| ui.cursor.moved(motion, &*app, &ui.columns(&*app)));
        ui.cursor = moved.unwrap_or_default();
        true
    }

    fn hints(&self, ui: &UiContext) -> Vec<Hint> {
        let (app, selected) = (ui.selected_app(), ui.selected());
        let is = |test: fn(&dyn AppView) -> bool| app.as_deref().is_some_and(test);
        let mut hints = Vec::from_iter(hints_if([
            (
                KeyAction::Back,
                ui.returns_to_problems
                    || !ui.filter.is_empty()
                    || !ui.app_filter.is_empty()
                    || is(|app| app.is_delete_planned()),
            ),
            (KeyAction::Fix, ui.can_write_objects() && is(|app| app.stranded_pod().is_some())),
        ]));
        let id = selected.as_ref().map(|selected| &selected.item().id);
        let (retry, restart): (Vec<Hint>, Vec<Hint>) =
            object_keys::rerun_hints(ui, id).into_iter().partition(|(key, _)| *key == KeyAction::Retry);
        hints.extend(app_keys::hints(ui).into_iter().filter(|(key, _)| *key != KeyAction::Retry || retry.is_empty()));
        hints.extend(retry);
        hints.extend(hints_if([
            (KeyAction::Logs, selected.as_ref().is_some_and(|selected| kinds::has_logs(&selected.item().id.kind))),
            (KeyAction::Blocker, ui.app.as_ref().is_some_and(|app| ui.workspace.running_apps().contains(app))),
            (KeyAction::NextApp, ui.listed_apps.len() > 1),
            (KeyAction::Diff, selected.is_some() && is(|app| app.has_diff())),
            (KeyAction::Yaml, selected.is_some()),
            (KeyAction::Filter, true),
            (KeyAction::Details, is(|app| app.plan().is_some())),
            (KeyAction::Why, true),
            (KeyAction::Tree, selected.is_some()),
            (KeyAction::Quit, true),
            (KeyAction::FilterApps, ui.listed_apps.len() > 1),
        ]));
        hints.extend(restart);
        hints
    }

    fn text_to_copy(&self, ui: &UiContext) -> Vec<String> {
        Vec::from_iter(ui.selected().map(|selected| selected.item().id.name.clone()))
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        let (app, why) = (ui.selected_app(), status_text(ui));
        let columns = app.as_deref().map(|app| ui.columns(app)).unwrap_or_default();
        let lanes =
            app.as_ref().and_then(|app| app.plan()).map(|plan| board::lanes(&plan, &columns)).unwrap_or_default();
        let why_lines = flow(&why, usize::from(area.width.saturating_sub(4))).len() as u16;
        let why_height = why_lines.clamp(
            if area.height < 18 { 1 } else { 3 },
            (area.height / if area.width < NARROW { 2 } else { 4 }).max(3),
        ) + 2;
        let shows_apps = area.width >= WIDE
            || (area.width >= NARROW
                && (ui.listed_apps.len() > 1 || !ui.app_filter.is_empty() || !ui.marks.is_empty()));
        let (top_height, rest_height) = if area.height >= TALL - 3 {
            let rows: usize = lanes
                .iter()
                .map(|lane| columns[lane.clone()].iter().map(|column| column.items.len() + 3).max().unwrap_or(0))
                .sum();
            let top = (rows + 3)
                .max(12)
                .max(ui.listed_apps.len().min(22) + 2)
                .min(usize::from(area.height) * if lanes.len() > 1 { 4 } else { 3 } / 6) as u16;
            (Length(top), Fill(1))
        } else {
            (
                Fill(1),
                Length(if area.height >= why_height + 11 && area.height >= 18 && lanes.len() < 2 { 5 } else { 0 }),
            )
        };
        let [top, why_area, rest] = Layout::vertical([top_height, Length(why_height), rest_height]).areas(area);

        let [apps_area, board_area] =
            Layout::horizontal([Length(if shows_apps { app_list::width(ui, area.width) } else { 0 }), Fill(1)])
                .areas(top);
        app_list::draw(frame, apps_area, ui, area.width);
        board::draw(frame, board_area, ui, app.as_deref(), &columns, area.width < NARROW || top.height < 8);
        text_pane(frame, why_area, ui, "Why", &why, "w");

        let [details_area, activity_area] = match (area.width >= WIDE, rest.height >= 16) {
            (true, _) => Layout::horizontal([Fill(1), Fill(1)]).areas(rest),
            (false, true) => Layout::vertical([Fill(1), Fill(1)]).areas(rest),
            (false, false) => [rest, Rect::default()],
        };
        let selected = ui.selected();
        let title = selected.as_ref().map_or("Details".into(), |selected| selected.item().id.to_string());
        let lines = selected.map(|selected| details::lines(ui, &selected)).unwrap_or_default();
        text_pane(frame, details_area, ui, &title, &lines, "enter");
        details::activity(frame, activity_area, ui);
    }
}
