//! The Waves screen: the selected app's board, why it waits, and the selected object.

mod app_list;
mod board;
pub mod details;
mod layout;
mod list;
mod table;

use ratatui::Frame;
use ratatui::layout::Rect;

use self::layout::Room;
use super::{Hint, Screen, app_keys, hints_if, object_keys};
use crate::drivers::AppView;
use crate::keys::{KeyAction, Motion};
use crate::model::kinds;
use crate::ui::board_table::{Choices, Row, Table};
use crate::ui::context::UiContext;
use crate::ui::cursor::{Column, Cursor};
use crate::ui::widgets::{NARROW, status_text, text_pane};

/// Its cursor and filter are shared with the pages that it opens, so it keeps nothing of its own.
pub struct WavesScreen;

impl Screen for WavesScreen {
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool {
        let is_in_front = ui.pager.is_none();
        match action {
            KeyAction::FocusApps => (ui.app_list.has_focus, ui.pager) = (!ui.is_on_app_list(), None),
            KeyAction::SortApps => {
                ui.app_list.sort_again(ui.app_list.sort.next());
                ui.say(format!("The apps are listed {}.", ui.app_list.sort.words()));
            }
            KeyAction::BoardLayout => {
                ui.board.wants_table = Some(ui.board.table.get_mut().is_none());
                if matches!(ui.cursor, Cursor::OnFold(_)) {
                    ui.cursor = Cursor::Following;
                }
            }
            KeyAction::Unfold => toggle_fold(ui),
            _ if ui.is_on_app_list() => return app_list::press(ui, action),
            KeyAction::Details if is_in_front && selected_fold(ui).is_some() => toggle_fold(ui),
            KeyAction::Move(motion) => move_cursor(ui, motion),
            _ => return false,
        }
        true
    }

    fn hints(&self, ui: &UiContext) -> Vec<Hint> {
        if ui.is_on_app_list() {
            return app_list::hints(ui);
        }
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
        hints.extend(
            selected_fold(ui).map(|is_open| (KeyAction::Details, Some(if is_open { "fold" } else { "unfold" }))),
        );
        hints.extend(hints_if([
            (KeyAction::Logs, selected.as_ref().is_some_and(|selected| kinds::has_logs(&selected.item().id.kind))),
            (KeyAction::Blocker, ui.app.as_ref().is_some_and(|app| ui.workspace.running_apps().contains(app))),
            (KeyAction::NextApp, ui.listed_apps.len() > 1),
            (KeyAction::FocusApps, ui.listed_apps.len() > 1),
            (KeyAction::Diff, selected.is_some() && is(|app| app.has_diff())),
            (KeyAction::Yaml, selected.is_some()),
            (KeyAction::Filter, true),
            (KeyAction::Details, selected.is_some()),
            (KeyAction::Why, true),
            (KeyAction::Tree, selected.is_some()),
            (KeyAction::Quit, true),
            (KeyAction::Maximise, true),
        ]));
        hints.extend(object_keys::kubectl_hints(ui, id).chain(restart));
        hints
    }

    fn text_to_copy(&self, ui: &UiContext) -> Vec<String> {
        let object = ui.selected().filter(|_| !ui.is_on_app_list()).map(|selected| selected.item().id.name.clone());
        Vec::from_iter(object.or(ui.app.as_ref().map(ToString::to_string)))
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        let (app, why) = (ui.selected_app(), status_text(ui));
        let columns = app.as_deref().map(|app| ui.columns(app)).unwrap_or_default();

        let plan = app.as_ref().and_then(|app| app.plan());
        let lanes = plan.as_ref().map(|plan| board::lanes(plan, &columns)).unwrap_or_default();
        let room = Room::new(ui, area, &why, lanes.len() > 1);
        ui.board.table.replace(app.as_deref().and_then(|app| table_of(ui, app, &columns, room.for_board())));
        let (table, as_list) = (ui.board.table.borrow(), area.width < NARROW || room.for_board() < 8);
        let tallest = |columns: &[Column]| columns.iter().map(|column| column.items.len() + 3).max().unwrap_or(0);
        let rows = match &*table {
            Some(table) => table.rows.len() + 1,
            None if as_list => columns.iter().map(|column| column.items.len() + 1).sum(),
            None => lanes.iter().map(|lane| tallest(&columns[lane.clone()])).sum::<usize>() + 1,
        };
        let panes = room.share(ui, rows.max(3) + 2, app.as_ref().is_some_and(|app| !app.activity(3).is_empty()));

        app_list::draw(frame, panes.apps, ui, area.width);
        board::draw(frame, panes.board, ui, app.as_deref(), &columns, table.as_ref(), as_list);
        text_pane(frame, panes.why, ui, "Why", &why, KeyAction::Why);
        let (title, lines) = match (ui.selected(), &*table) {
            (Some(selected), _) => (selected.item().id.to_string(), details::lines(ui, &selected)),
            (None, Some(table)) if let Some(Row::Fold(fold)) = table.rows.get(table.at) => {
                details::of_fold(ui, &table.plan, fold)
            }
            _ => ("Details".into(), Vec::new()),
        };
        text_pane(frame, panes.details, ui, &title, &lines, KeyAction::Details);
        details::activity(frame, panes.activity, ui);
    }
}

/// None where boxes show every object. The choice holds whatever is filtered, and however long the Why pane is.
fn table_of(ui: &UiContext, app: &dyn AppView, columns: &[Column], height: u16) -> Option<Table> {
    let (plan, most) = (app.plan()?, usize::from(ui.screen.height / 4).clamp(4, 12));
    let is_wanted = ui.board.wants_table.unwrap_or_else(|| plan.steps.iter().any(|step| step.items.len() > most));
    let room = match () {
        // What a filter has found is all shown.
        () if !ui.live_filter().is_empty() => u16::MAX,
        () if ui.is_maximised => height,
        // By the screen where it can be, so that folds do not come and go with the lines of the Why pane.
        () => height.min(ui.screen.height / 5 * 3),
    };
    let choices = Choices { cursor: &ui.cursor, unfolded: &ui.board.unfolded, room: room.saturating_sub(3).into() };
    (is_wanted && !columns.is_empty()).then(|| Table::new(app, plan, columns, ui.store(), &choices))
}

/// Whether it is open.
fn selected_fold(ui: &UiContext) -> Option<bool> {
    let table = ui.board.table.borrow();
    match table.as_ref().and_then(|table| table.rows.get(table.at))? {
        Row::Fold(fold) => Some(fold.is_open),
        _ => None,
    }
}

fn toggle_fold(ui: &mut UiContext) {
    let nearest = ui.board.table.get_mut().as_ref().and_then(Table::nearest_fold).map(|fold| fold.key.clone());
    let Some(key) = nearest else { return ui.say("Nothing in this step is folded.") };
    if ui.board.unfolded.extract_if(.., |open| *open == key).count() == 0 {
        ui.board.unfolded.push(key.clone());
    }
    ui.cursor = Cursor::OnFold(key);
}

/// To the left of the first step is the app list.
fn move_cursor(ui: &mut UiContext, motion: Motion) {
    let in_boxes = || {
        let app = ui.selected_app()?;
        let columns = ui.columns(&*app);
        let (column, _) = ui.cursor.locate(&*app, &columns)?;
        (column > 0 || motion != Motion::Left).then(|| ui.cursor.moved(motion, &*app, &columns))
    };
    let moved = ui.board.table.borrow().as_ref().map_or_else(in_boxes, |table| table.moved(motion));
    match moved {
        Some(cursor) => ui.cursor = cursor,
        None => ui.app_list.has_focus = motion == Motion::Left && ui.listed_apps.len() > 1,
    }
}
