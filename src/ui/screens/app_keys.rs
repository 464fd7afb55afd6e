//! The keys that act on the selected app, in every view that shows one.

use super::{Hint, object_keys};
use crate::drivers::Action;
use crate::drivers::rollback::RollbackOptions;
use crate::keys::{KeyAction, View};
use crate::model::id::ObjectId;
use crate::ui::context::UiContext;
use crate::ui::cursor::Cursor;
use crate::ui::pager::Page;

/// The keys that ask for an action and nothing else.
const ACTIONS: [(KeyAction, Action); 13] = [
    (KeyAction::DeleteApplicationOnly, Action::DeleteApplicationOnly),
    (KeyAction::Rollback, Action::Rollback(RollbackOptions::USUAL)),
    (KeyAction::Step, Action::Step),
    (KeyAction::Run, Action::Run),
    (KeyAction::Retry, Action::Retry),
    (KeyAction::Pause, Action::Pause),
    (KeyAction::Abort, Action::AbortOrSupersede),
    (KeyAction::StopWaiting, Action::SkipWait),
    (KeyAction::Fix, Action::DeleteStrandedPod),
    (KeyAction::DeleteApp, Action::Delete),
    (KeyAction::PauseAutoSync, Action::ToggleAutoSync),
    (KeyAction::Approve, Action::Approve),
    (KeyAction::Handover, Action::Handover),
];

/// For the actions that the selected app offers now.
pub fn hints(ui: &UiContext) -> Vec<Hint> {
    let actions = ui.selected_app().filter(|app| !app.is_read_only()).map(|app| app.available_actions());
    let hint = |(action, label): (Action, &'static str)| {
        ACTIONS.into_iter().find(|(_, known)| *known == action).map(|(key, _)| (key, Some(label)))
    };
    actions.into_iter().flatten().filter_map(hint).collect()
}

pub fn press(ui: &mut UiContext, key: KeyAction) {
    let selected = ui.selected().filter(|_| ui.view.shows_an_app()).map(|selected| selected.item().id.clone());
    // Only the board and its pages show which object that is.
    let is_shown = (ui.view == View::Waves && !ui.is_on_app_list())
        || ui.pager.as_ref().is_some_and(|pager| pager.object().is_some());
    let key = if key == KeyAction::Delete && !is_shown { KeyAction::DeleteApp } else { key };
    let selected =
        selected.filter(|_| is_shown || !matches!(key, KeyAction::Restart | KeyAction::Retry | KeyAction::Shell));
    match key {
        _ if object_keys::press(ui, key, selected) => {}
        KeyAction::Mark | KeyAction::MarkAll => {
            ui.say("Apps are marked in the Waves and Graph views, with no page open.")
        }
        KeyAction::AbortAll => match ui.workspace.running_apps().first().map(|app| ui.workspace.key(app)) {
            Some(app) => {
                let task = ui.workspace.propose(&app, Action::AbortAll);
                ui.await_proposal(task);
            }
            None => ui.say("You run no operation."),
        },
        KeyAction::Details => open_page(ui, Page::Details),
        KeyAction::Diff => open_page(ui, Page::Diff),

        KeyAction::Why => ui.toggle_page(Page::Why),
        KeyAction::NextApp => change_app(ui, 1),
        KeyAction::PreviousApp => change_app(ui, ui.listed_apps.len().saturating_sub(1)),
        KeyAction::Blocker => {
            go_to_blocking_app(ui);
            (ui.cursor, ui.pager, ui.view) = (Cursor::Following, None, View::Waves);
            ui.filter.clear();
            ui.app_list.has_focus = false;
        }
        KeyAction::Refresh => {
            let app = ui.app.as_ref().map(|app| ui.workspace.key(app));
            if let Some(task) = app.and_then(|app| ui.workspace.refresh(&app)).filter(|_| ui.view.shows_an_app()) {
                ui.await_proposal(task);
            }
        }
        key => {
            if key == KeyAction::Pause && ui.workspace.pause(ui.app.as_slice()) {
                return ui.say("Paused. This step continues, and the next will wait for you.");
            }
            let is_requested =
                ACTIONS.into_iter().find(|(known, _)| *known == key).is_some_and(|(_, action)| ui.request(action));
            // These two plan anew, and the board shows that plan.
            if is_requested && (key == KeyAction::Retry || (key == KeyAction::DeleteApp && ui.view != View::Graph)) {
                (ui.pager, ui.view) = (None, View::Waves);
            }
        }
    }
}

/// To the app at the head of the queue that the selected one is in.
pub fn go_to_blocking_app(ui: &mut UiContext) {
    let blocking = ui.selected_app().and_then(|app| app.waits_for());
    ui.app = blocking.or(ui.app.take());
}

fn open_page(ui: &mut UiContext, page: fn(ObjectId) -> Page) {
    let shown = ui.pager.as_ref().and_then(|pager| pager.page.object().cloned());
    match shown.or_else(|| Some(ui.selected()?.item().id.clone())) {
        Some(id) => ui.toggle_page(page(id)),
        None => ui.say("No object is selected."),
    }
}

fn change_app(ui: &mut UiContext, forwards_by: usize) {
    if let Some(at) = ui.listed_apps.iter().position(|app| Some(app) == ui.app.as_ref()) {
        ui.select_app(ui.listed_apps[(at + forwards_by) % ui.listed_apps.len()].clone());
        ui.pager = None;
    }
}
