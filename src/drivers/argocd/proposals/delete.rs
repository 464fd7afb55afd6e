//! The deletion of an Application, with its objects or without them.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Draft, Drafter};
use crate::drivers::action::ActionError;
use crate::drivers::argocd::application::Resource;
use crate::drivers::argocd::delete_hooks::{self, DeleteHook};
use crate::drivers::argocd::pause::mention;
use crate::drivers::argocd::{Request, patches};
use crate::model::hook::HookPhase;
use crate::model::json::merge;
use crate::model::{JsonExt, Object, kinds, text};

impl Drafter<'_> {
    /// Argo CD's finalizers say whether there are hooks, and only the source or a leftover says which.
    fn delete_hook_lines(self, declared: Option<&BTreeSet<DeleteHook>>) -> Vec<String> {
        let live = delete_hooks::live(self.app, self.view(), &self.app.scopes()).into_iter().map(|(hook, _)| hook);
        let known: BTreeSet<DeleteHook> = live.chain(declared.into_iter().flatten().cloned()).collect();
        let unnamed =
            delete_hooks::phases(self.app).into_iter().filter(|phase| known.iter().all(|hook| hook.phase != *phase));
        let unnamed = unnamed.map(|phase| {
            format!(
                "Argo CD runs its {phase:?} hooks. To see their names here, run argocd login or add --repo-map URL=DIR."
            )
        });
        let mut lines: Vec<String> = known.iter().map(|hook| format!("Argo CD runs {hook}.")).chain(unnamed).collect();
        if delete_hooks::phases(self.app).contains(&HookPhase::PreDelete) {
            lines.push("Argo CD does not always wait for a PreDelete hook. Do not rely on it for a backup.".into());
        }
        lines
    }

    /// `rest` ends the title.
    fn begin_deletion(
        self,
        request: &Request,
        rest: &str,
        lead: String,
        hooks: Option<&BTreeSet<DeleteHook>>,
    ) -> Result<Draft, ActionError> {
        if self.app.is_busy() {
            return Err(self.busy(format!("a deletion would wait for it; end it with {}", self.command("abort"))));
        }
        let mut draft = self.begin(request, "Delete", format!("Delete the Application {}{rest}", self.name));
        let parent = self.index.managing_parents(&self.app.object).into_iter().next();
        let comeback = parent
            .map(|parent| format!("It will be created again unless you also remove it from {}.", mention(&parent)));
        draft.proposal.lead = [lead].into_iter().chain(self.delete_hook_lines(hooks)).chain(comeback).collect();
        Ok(draft)
    }

    pub(super) fn delete_only(self) -> Result<Draft, ActionError> {
        let objects = text::count(self.app.resources().iter().filter(|resource| !resource.is_hook).count(), "object");
        let lead = match self.app.object.is_terminating() {
            true => {
                "Argo CD stops deleting its objects. Those that are left stay, and nothing syncs them any more.".into()
            }
            false => format!("What it has deployed stays in place, and nothing syncs that any more: {objects}."),
        };
        let mut draft = self.begin_deletion(&Request::DeleteOnly, ", and keep its objects", lead, None)?;
        let mut unfinalized = self.app.json().clone();
        patches::without_any_cascade(self.app).iter().for_each(|patch| merge(&mut unfinalized, patch));
        // The server drops an empty list.
        if unfinalized.list("/metadata/finalizers").is_empty() {
            unfinalized.take_at(&["metadata", "finalizers"]);
        }
        draft.to_delete.push(Object::new(unfinalized));
        Ok(draft)
    }

    pub(super) fn delete(self, request: &Request, hooks: Option<&BTreeSet<DeleteHook>>) -> Result<Draft, ActionError> {
        let mut draft =
            self.begin_deletion(request, "", "Argo CD deletes its objects, the highest wave first.".into(), hooks)?;
        let mut finalized = self.app.json().clone();
        patches::cascade(self.app).iter().for_each(|patch| merge(&mut finalized, patch));
        // In another cluster that can be seen, each object is judged by itself, and not by its name in this list.
        let is_seen_elsewhere = self.app.other_cluster.is_some() && self.app.is_shown_by(self.view());
        if is_seen_elsewhere {
            finalized.put(&["status", "resources"], json!([]));
        }
        draft.to_delete.push(Object::new(finalized));
        // The Application's name covers the rest of what is listed with it.
        let stands_apart = |resource: &&Resource| {
            is_seen_elsewhere
                || resource.needs_approval
                || resource.id.kind == kinds::NAMESPACE
                || self.app.lookup(self.view(), &resource.id).object().is_none()
        };
        let apart = self.app.resources().iter().filter(stands_apart).filter(|resource| self.cascades_to(resource));
        apart.for_each(|resource| self.add_deletion(&mut draft, resource));
        Ok(draft)
    }
}
