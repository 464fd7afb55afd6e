//! Why auto-sync leaves an Application alone, and whether it will go on doing so.

use jiff::Timestamp;
use serde_json::Value;

use super::application::is_automated;
use super::pause::{self, Switch, mention};
use super::windows::Trigger;
use super::{Application, ApplicationIndex, declared_relations};
use crate::model::diagnostic::Remedy;
use crate::model::text::{self, shell_word};
use crate::model::{Diagnostic, JsonExt, Object, ObjectId, kinds};

impl ApplicationIndex {
    /// In the controller's order. None when there is nothing to sync, or auto-sync is about to do it.
    pub fn auto_sync_skip(&self, app: &Application, now: Timestamp) -> Option<String> {
        let (json, automated) = (app.json(), &app.json()["spec"]["syncPolicy"]["automated"]);
        let last = app.operation().filter(|_| app.operation_is_of_compared_source());
        let mut differences =
            app.resources().iter().filter(|resource| resource.is_out_of_sync() || resource.is_extraneous());
        let is_invalid = |error: &&String| error.starts_with("InvalidSpecError") || error.starts_with("UnknownError");
        let words = match last.map(|last| last.has_succeeded()) {
            _ if json.text("/status/sync/status") == "Synced" => return None,
            _ if let Some(error) = app.errors().iter().find(is_invalid) => {
                return Some(format!("its spec or project is invalid ({error})"));
            }
            _ if !app.has_auto_sync() => {
                if pause::of(&app.object).is_some() {
                    "it is paused"
                } else {
                    "it is off"
                }
            }
            _ if let Some(window) = self.closed_window(app, Trigger::Automatic, now) => return Some(window),
            _ if app.is_busy() => "an operation is under way",
            _ if app.object.is_terminating() => "the app is being deleted",
            _ if !app.is_out_of_sync() => "Argo CD cannot compare it with its source",
            _ if !automated.flag("/prune")
                && differences.clone().next().is_some()
                && differences.all(|resource| resource.is_extraneous()) =>
            {
                "only prunes are pending, and automated.prune is off"
            }
            Some(false) => {
                "the last sync of this revision did not succeed, and only a new revision or a manual sync tries again"
            }
            Some(true) if !automated.flag("/selfHeal") => "this revision has been synced, and selfHeal is off",
            Some(true) if json.int("/status/operationState/operation/sync/autoHealAttemptsCount") > Some(0) => {
                "self-heal is backing off, for up to 5m"
            }
            _ if !automated.flag("/allowEmpty")
                && !app.resources().is_empty()
                && app.resources().iter().all(|resource| resource.is_extraneous() || resource.is_hook) =>
            {
                "everything would be pruned, and allowEmpty is off"
            }
            _ => return None,
        };
        Some(words.into())
    }

    /// Whoever may turn auto-sync back on, for an app where it is off.
    pub fn auto_sync_restorer(&self, app: &Application) -> Option<ObjectId> {
        let managing_parents = self.managing_parents(&app.object);
        let mut below = &app.object;
        for parent in managing_parents.iter().filter(|_| !app.has_auto_sync()) {
            let is_paused = pause::of(below).is_some() || below.json()["spec"]["syncPolicy"]["automated"].is_object();
            let Some(above) = self.inventory.lookup(parent).object() else { return is_paused.then(|| parent.clone()) };
            let undoes = match self.app_at(parent) {
                Some(parent) => {
                    let is_block_removed = !below.json()["spec"]["syncPolicy"]["automated"].is_object();
                    let switch = if is_block_removed { Switch::Block } else { Switch::Enabled };
                    if !(parent.lists_as_out_of_sync(below.id()) || (is_paused && parent.would_undo(below, switch))) {
                        return None;
                    }
                    parent.has_auto_sync() && !parent.respects_policy_of(below)
                }
                None => {
                    declared_relations::is_rolling(above)
                        || (is_automated(&above.json()["spec"]["template"]["spec"])
                            && !pause::spares(above, below.id()))
                }
            };
            if undoes {
                return Some(parent.clone());
            }
            below = above;
        }
        None
    }

    /// Why Argo CD may write this app's objects at any moment, if it may.
    pub fn conflict(&self, app: &Application) -> Option<Diagnostic> {
        let (name, word) = (&app.name, shell_word(app.name.as_str()));
        let pause = format!("pause it with wavedeck argocd pause {word}");
        Some(match () {
            () if app.is_busy() => Diagnostic::new(format!("Argo CD's operation on {name} has not finished"))
                .fix(format!("wait for it, or end it with wavedeck abort {word}"))
                .remedy(Remedy::Abort),
            () if app.object.is_terminating() => {
                Diagnostic::new(format!("Argo CD is deleting {name}")).fix(format!("see wavedeck why {word}"))
            }
            () if app.has_auto_sync() => Diagnostic::new(format!("Argo CD's auto-sync of {name} is not paused"))
                .fix(pause)
                .remedy(Remedy::PauseAutoSync),
            () => Diagnostic::new(format!(
                "auto-sync of {name} is off, but {} will undo that",
                mention(&self.auto_sync_restorer(app)?)
            ))
            .fix(pause)
            .remedy(Remedy::PauseAutoSync),
        })
    }
}

impl Application {
    fn lists_as_out_of_sync(&self, id: &ObjectId) -> bool {
        self.resources().iter().any(|resource| resource.id == *id && resource.is_out_of_sync())
    }

    /// Whether a sync of this parent would undo a pause of its child. An apply leaves alone what its manifest does not
    /// declare. True where that manifest is not known.
    pub(super) fn would_undo(&self, child: &Object, switch: Switch) -> bool {
        if child.options().or(self.options()).replace == Some(true) {
            return true;
        }
        let written: &[&str] = match switch {
            _ if child.id().kind == kinds::APPLICATION_SET => {
                &["/spec/ignoreApplicationDifferences", "/spec/preservedFields/annotations"]
            }
            Switch::Enabled => &["/spec/syncPolicy/automated/enabled"],
            Switch::Block => &["/spec/syncPolicy/automated"],
        };
        // The source of a child that is OutOfSync declares something else than what was applied.
        let may_declare =
            self.lists_as_out_of_sync(child.id()) || written.iter().any(|field| child.declares(field).unwrap_or(true));
        may_declare && !self.respects_policy_of(child)
    }

    /// Whether its syncs take the sync policy of this child Application from the cluster.
    fn respects_policy_of(&self, child: &Object) -> bool {
        let spec = &self.json()["spec"];
        let covers = |rule: &Value| {
            let is_about_it = ["argoproj.io", "*"].contains(&rule.text("/group"))
                && ["Application", "*"].contains(&rule.text("/kind"))
                && ["", &*child.id().name].contains(&rule.text("/name"))
                && ["", &*child.id().namespace].contains(&rule.text("/namespace"));
            let is_the_policy =
                |pointer: &Value| ["/spec/syncPolicy", "/spec/syncPolicy/automated"].contains(&pointer.text(""));
            is_about_it && rule.list("/jsonPointers").iter().any(is_the_policy)
        };
        child.id().kind == kinds::APPLICATION
            && spec.list("/syncPolicy/syncOptions").contains(&"RespectIgnoreDifferences=true".into())
            && spec.list("/ignoreDifferences").iter().any(covers)
    }

    /// A warning, if auto-sync will not sync what is OutOfSync once the pause ends. It counts a partial sync as the
    /// sync of its revision.
    pub fn left_out_of_sync_by_resume(&self) -> Option<String> {
        let policy = pause::resumed_policy(&self.object)?;
        let last = self.operation().filter(|_| !self.is_busy() && self.operation_is_of_compared_source())?;
        let reason = match last.has_succeeded() {
            true if policy.flag("/selfHeal") => return None,
            true => "this revision has had a sync, and selfHeal is off",
            false => "the last sync of this revision did not succeed",
        };
        let left = self
            .resources()
            .iter()
            .filter(|resource| resource.is_out_of_sync() && (!resource.is_extraneous() || policy.flag("/prune")));
        let names = text::some_of(left.map(|resource| resource.id.short()), 6);
        (!names.is_empty()).then(|| {
            format!(
                "Auto-sync will leave {names} OutOfSync, since {reason}. For a full sync, run wavedeck argocd sync {}",
                shell_word(self.name.as_str())
            )
        })
    }
}
