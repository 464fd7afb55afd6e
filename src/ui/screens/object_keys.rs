//! The keys that act on the selected object, on every screen that has one.

use super::{Hint, hints_if};
use crate::cluster::Lookup;
use crate::keys::KeyAction;
use crate::model::{Object, ObjectId, kinds};
use crate::ui::context::UiContext;
use crate::ui::kubectl;
use crate::ui::pager::{Page, Pager};
use crate::ui::tree::Tree;
use crate::workspace::{JobRetry, Restart};

/// The object itself or the nearest of its owners that passes `test`.
fn nearest(ui: &UiContext, id: &ObjectId, test: fn(&Object) -> bool) -> Option<Object> {
    let facts = ui.facts();
    let mut lineage =
        facts.lineage(facts.lookup(id).object()?).take_while(|object| kinds::is_workload(&object.id().kind));
    lineage.find_map(|object| facts.get(object.id()).filter(|whole| test(whole))).cloned()
}

/// For a restart or a retry, where the object has one.
pub fn rerun_hints(ui: &UiContext, id: Option<&ObjectId>) -> Vec<Hint> {
    let id = id.filter(|id| ui.can_write_objects() && kinds::is_workload(&id.kind));
    let has = |test| id.is_some_and(|id| nearest(ui, id, test).is_some());
    let retry = has(JobRetry::is_possible).then_some((KeyAction::Retry, Some("retry job")));
    retry.into_iter().chain(hints_if([(KeyAction::Restart, has(Restart::is_possible))])).collect()
}

/// The same, and for its deletion.
pub fn write_hints(ui: &UiContext, id: Option<&ObjectId>) -> Vec<Hint> {
    let live = id.and_then(|id| ui.cluster_view().lookup(id).object()).filter(|_| ui.can_write_objects());
    let delete = live.map(|live| (KeyAction::Delete, (live.id().kind == kinds::POD).then_some("delete pod")));
    rerun_hints(ui, id).into_iter().chain(delete).collect()
}

/// Only where kubectl can reach it.
pub fn kubectl_hints(ui: &UiContext, id: Option<&ObjectId>) -> impl Iterator<Item = Hint> {
    let id = id.filter(|_| ui.location.login.is_some());
    let has_shell = id.is_some_and(|id| kinds::has_logs(&id.kind)) && ui.can_write_objects();
    hints_if([(KeyAction::Describe, id.is_some()), (KeyAction::Shell, has_shell)])
}

/// The object of an open page comes before `selected`. False for a key that is not about an object.
pub fn press(ui: &mut UiContext, action: KeyAction, selected: Option<ObjectId>) -> bool {
    let on_page = ui.pager.as_ref().and_then(Pager::object).cloned();
    match (action, on_page.or(selected)) {
        (KeyAction::Logs, _) if ui.pager.as_ref().is_some_and(|pager| matches!(pager.page, Page::Logs(_))) => {
            ui.pager = None
        }
        (KeyAction::Logs, Some(id)) => ui.toggle_page(Page::Logs(id)),
        (KeyAction::Yaml, Some(id)) => ui.toggle_page(Page::Yaml(id)),
        (KeyAction::Describe, Some(id)) => kubectl::describe(ui, id),
        (KeyAction::Shell, Some(id)) => kubectl::offer_shell(ui, &id),
        (KeyAction::Tree, Some(id)) => ui.open_tree(Tree::of(id)),
        (KeyAction::Delete, Some(id)) => match ui.lookup(&id) {
            Lookup::Present(live) => {
                let objects = vec![live.clone()];
                ui.propose_here(|cluster| cluster.propose_deletion(objects));
            }
            Lookup::Absent => ui.say(format!("{} is not in the cluster, so there is nothing to delete.", id.short())),
            Lookup::Unknown(why) => ui.say(format!("Cannot see {}: {why}.", id.short())),
        },
        (KeyAction::Restart, Some(id)) => match nearest(ui, &id, Restart::is_possible) {
            Some(workload) => ui.propose_here(|cluster| cluster.propose_restart(workload)),
            None => ui.say("Only a Deployment, a StatefulSet or a DaemonSet in the cluster can be restarted."),
        },
        (KeyAction::Retry, Some(id)) if let Some(job) = nearest(ui, &id, JobRetry::is_possible) => {
            ui.propose_here(|cluster| cluster.propose_job_retry(job));
        }
        (
            KeyAction::Logs
            | KeyAction::Yaml
            | KeyAction::Tree
            | KeyAction::Delete
            | KeyAction::Restart
            | KeyAction::Describe
            | KeyAction::Shell,
            None,
        ) => ui.say("No object is selected."),
        _ => return false,
    }
    true
}
