//! The Graph screen: every app, what it waits for, and the critical path.

mod draw;
mod layout;
mod state;
mod topology;

pub use self::state::GraphScreen;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::{Hint, Screen, app_keys, hints_if};
use crate::drivers::BatchExtent;
use crate::keys::{KeyAction, View};
use crate::ui::context::UiContext;
use crate::ui::cursor::Cursor;

impl Screen for GraphScreen {
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool {
        if ui.pager.is_some() {
            return false;
        }
        let is_a_fold = self.selected_shape(ui).is_some_and(|(_, shape)| shape.apps.len() > 1);
        let can_batch = ui.selected_app().is_some_and(|app| app.can_join_batch());
        let running = ui.workspace.running_apps();
        match action {
            KeyAction::Move(motion) => self.move_selection(ui, motion),
            KeyAction::Details if !is_a_fold => {
                (ui.view, ui.cursor) = (View::Waves, Cursor::Following);
                ui.filter.clear();
            }
            KeyAction::Details | KeyAction::Fold => self.toggle_project(ui),
            KeyAction::FoldAll => self.toggle_all_projects(),
            KeyAction::Blocker => app_keys::go_to_blocking_app(ui),
            KeyAction::StepWave => self.request_batch(ui, BatchExtent::NextLayer),
            KeyAction::Pause if ui.workspace.pause(&running) => {
                ui.say("Paused. The running steps continue, and the next will wait for you.")
            }
            _ if !can_batch => return false,
            KeyAction::Step => self.request_batch(ui, BatchExtent::Selected),
            KeyAction::Run => self.request_batch(ui, BatchExtent::All),
            KeyAction::Delete | KeyAction::DeleteApp => self.request_batch(ui, BatchExtent::DeleteWithDependants),

            _ => return false,
        }
        true
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        draw::draw(frame, area, ui, self);
    }

    fn hints(&self, ui: &UiContext) -> Vec<Hint> {
        let (app, mut own) = (ui.selected_app(), app_keys::hints(ui));
        let mut hints = vec![(KeyAction::Details, Some("open"))];
        if let Some(app) = app.as_ref().filter(|app| app.can_join_batch()) {
            if app.has_source() && !app.is_read_only() {
                hints.extend([
                    (KeyAction::Step, Some("app")),
                    (KeyAction::StepWave, None),
                    (KeyAction::Run, Some("all")),
                ]);
            }
            own.retain(|(key, _)| *key == KeyAction::Abort);
        }
        hints.extend(hints_if([(
            KeyAction::Back,
            !ui.filter.is_empty() || !ui.app_filter.is_empty() || app.is_some_and(|app| app.is_delete_planned()),
        )]));
        hints.extend(own);
        hints.extend((!ui.workspace.running_apps().is_empty()).then_some((KeyAction::Pause, Some("pause all"))));
        hints.extend(hints_if([(
            KeyAction::Blocker,
            ui.app.as_ref().is_some_and(|app| ui.workspace.running_apps().contains(app)),
        )]));
        hints.extend(
            [KeyAction::Fold, KeyAction::Filter, KeyAction::Quit, KeyAction::FilterApps].map(|key| (key, None)),
        );
        hints
    }
}
