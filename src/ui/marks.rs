//! The keys that mark apps, and those that then act on all of them.

use super::context::UiContext;
use super::screens::Hint;
use crate::drivers::DriverId;
use crate::drivers::argocd::BatchAction;
use crate::keys::{KeyAction, View};
use crate::model::{AppName, text};

/// Only there can the marks be seen.
fn are_shown(ui: &UiContext) -> bool {
    matches!(ui.view, View::Waves | View::Graph) && ui.pager.is_none() && ui.tree.is_none()
}

pub fn are_in_use(ui: &UiContext) -> bool {
    !ui.marks.is_empty() && are_shown(ui)
}

fn are_all_paused(ui: &UiContext) -> bool {
    ui.marks.iter().all(|app| ui.workspace.is_paused(app))
}

pub fn hints(ui: &UiContext) -> Vec<Hint> {
    let pause = if are_all_paused(ui) { "resume marked" } else { "pause marked" };
    let hints = [
        (KeyAction::Run, "sync marked"),
        (KeyAction::PauseAutoSync, pause),
        (KeyAction::Refresh, "refresh"),
        (KeyAction::Back, "unmark"),
        (KeyAction::Mark, "mark"),
        (KeyAction::NextApp, "app"),
    ];
    hints.map(|(key, label)| (key, Some(label))).into()
}

/// `selected` are the apps under the cursor. False for a key that has nothing to do with marks.
pub fn press(ui: &mut UiContext, key: KeyAction, selected: Vec<AppName>) -> bool {
    let action = match key {
        KeyAction::Mark if are_shown(ui) => return toggle(ui, selected),
        KeyAction::MarkAll if are_shown(ui) => return toggle(ui, ui.listed_apps.clone()),
        _ if !are_in_use(ui) => return false,
        KeyAction::Run => BatchAction::Sync { prunes: ui.workspace.settings().prune },
        KeyAction::Refresh => BatchAction::Refresh { is_hard: false },
        KeyAction::PauseAutoSync if are_all_paused(ui) => BatchAction::Resume,
        KeyAction::PauseAutoSync => BatchAction::Pause,
        // It could be taken for an action on all of them.
        KeyAction::Step
        | KeyAction::StepWave
        | KeyAction::DeleteApp
        | KeyAction::DeleteApplicationOnly
        | KeyAction::Rollback => {
            ui.say("That key is for one app. Press Esc to take the marks off first.");
            return true;
        }
        _ => return false,
    };
    ui.await_proposal(ui.workspace.propose_batch(&ui.marks, action));
    true
}

fn toggle(ui: &mut UiContext, mut apps: Vec<AppName>) -> bool {
    apps.retain(|app| ui.workspace.key(app).driver == DriverId::ArgoCd);
    if apps.is_empty() {
        ui.say_with_keys("Only the apps that Argo CD runs can be marked. In the graph, {run} and {step-wave} run several of wavedeck's own.");
    } else if apps.iter().all(|app| ui.marks.contains(app)) {
        ui.marks.retain(|app| !apps.contains(app));
    } else {
        ui.marks.extend(apps);
    }
    true
}

/// For the title of a pane that lists apps.
pub fn summary(ui: &UiContext) -> Option<String> {
    let hidden = ui.marks.iter().filter(|app| !ui.listed_apps.contains(app)).count();
    let hidden = if hidden > 0 { format!(", {hidden} hidden") } else { String::new() };
    (!ui.marks.is_empty()).then(|| format!("{} marked{hidden}", text::count(ui.marks.len(), "app")))
}
