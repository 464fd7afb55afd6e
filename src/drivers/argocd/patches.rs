//! The merge patches that steer an Application, and the checks that Argo CD's own server would make first.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::application::Activity;
use super::revisions::{MARK, Mark, Pinned};
use super::windows::Trigger;
use super::{Application, ApplicationIndex};
use crate::cluster::Lookup;
use crate::health::application::is_compared;
use crate::model::diagnostic::Remedy;
use crate::model::text::shell_word;
use crate::model::{Diagnostic, JsonExt, ObjectId};

pub const APPROVED: &str = "argocd.argoproj.io/deletion-approved";
pub const REFRESH: &str = "argocd.argoproj.io/refresh";
pub const REFRESH_TIME: &str = "argocd.argoproj.io/refresh-timestamp";
pub const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";

/// The objects of a partial sync. It cannot be empty, which Argo CD would take for all of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection(Vec<ObjectId>);

impl Selection {
    pub fn new(ids: Vec<ObjectId>) -> Option<Self> {
        (!ids.is_empty()).then_some(Self(ids))
    }

    pub fn ids(&self) -> &[ObjectId] {
        &self.0
    }
}

/// None when there is nothing to write: it is idle, or terminating already.
pub fn terminate(app: &Application) -> Option<Value> {
    let mut patch = json!({"status": {"operationState": {"phase": "Terminating"}}});
    match app.activity {
        Activity::Idle | Activity::Terminating => return None,
        Activity::Requested => patch = json!({"operation": null}),
        // The controller looks only at an Application that has an operation.
        Activity::OperationRemoved => {
            patch["operation"] = Some(&app.json()["status"]["operationState"]["operation"])
                .filter(|copy| copy.is_object())
                .cloned()
                .unwrap_or(json!({"sync": {}}))
        }
        Activity::Running | Activity::Retrying => {}
    }
    Some(patch)
}

/// Ends an operation in the controller's place.
pub fn close(by: &str, now: Timestamp) -> Value {
    let message = format!("Operation terminated: closed by hand by {by}");
    let state = json!({"phase": "Failed", "finishedAt": format!("{now:.0}"), "message": message});
    json!({"operation": null, "status": {"operationState": state}})
}

/// The revision is pinned to the one that was shown. The controller takes no option from the spec, so those are copied.
pub fn sync(app: &Application, by: &str, prunes: bool, selection: Option<&Selection>) -> Value {
    let (policy, revisions) = (&app.json()["spec"]["syncPolicy"], app.revisions());
    let is_multi_source = !app.json().list("/spec/sources").is_empty();
    let mut operation = Value::Null;
    let request = json!({
        "initiatedBy": {"username": by},
        "info": [{"name": "Reason", "value": "Requested with wavedeck"}],
        "retry": policy["retry"],
        "sync": {
            "prune": prunes,
            "revision": revisions.first().filter(|_| !is_multi_source),
            "revisions": Some(&revisions).filter(|revisions| is_multi_source && revisions.len() == app.json().list("/spec/sources").len()),
            "syncOptions": policy["syncOptions"],
            "resources": selection.map(Selection::ids),
        },
    });
    // Merging drops the nulls.
    crate::model::json::merge(&mut operation, &request);
    // A retry must not prune or step by a revision that nobody has reviewed.
    operation
        .take_at(&["retry", "refresh"])
        .filter(|_| selection.is_none() && !prunes)
        .into_iter()
        .for_each(|refresh| operation.put(&["retry", "refresh"], refresh));
    json!({"operation": operation, "status": {"operationState": null}})
}

/// Makes a [`sync`] one of these revisions and sources.
pub fn pin(patch: &mut Value, pinned: &Pinned, runs_hooks: bool, mark: Option<&Mark>) {
    let operation = &mut patch["operation"];
    pinned.put_in(&mut operation["sync"]);
    // With this, a retry would sync the latest revision.
    operation.take_at(&["retry", "refresh"]);
    if !runs_hooks {
        operation.put(&["sync", "syncStrategy"], json!({"apply": {}}));
    }
    if let Some(mark) = mark {
        let reason = format!("Rollback from {}, requested with wavedeck", mark.from.label());
        operation.put(
            &["info"],
            json!([{"name": "Reason", "value": reason}, {"name": MARK, "value": json!(mark).to_string()}]),
        );
    }
}

pub fn refresh(is_hard: bool, now: Timestamp) -> Value {
    json!({"metadata": {"annotations": {REFRESH: if is_hard { "hard" } else { "normal" }, REFRESH_TIME: format!("{now:.9}")}}})
}

/// The least change that makes the controller look at our unanswered request again. The request keeps its age.
pub fn refresh_reminder(app: &Application) -> Option<Value> {
    let at = app.refresh_timestamp()?.checked_add(std::time::Duration::from_nanos(1)).ok()?;
    Some(json!({"metadata": {"annotations": {REFRESH_TIME: format!("{at:.9}")}}}))
}

/// An approval counts only if it is dated at or after what it approves, so our own clock has no part in it.
pub fn approve(app: &Application, server_time: Option<Timestamp>) -> Value {
    let at = [server_time, app.started_at(), app.object.deleted_at()].into_iter().flatten().max().unwrap_or_default();
    json!({"metadata": {"annotations": {APPROVED: format!("{at:.0}")}}})
}

/// None when its deletion cascades already, or has begun.
pub fn cascade(app: &Application) -> Option<Value> {
    let finalizers: Vec<&str> = app.object.finalizers().chain([CASCADE]).collect();
    (!app.object.is_terminating() && !app.object.finalizers().any(|name| name.starts_with(CASCADE)))
        .then(|| json!({"metadata": {"finalizers": finalizers}}))
}

/// Undoes [`cascade`], unless the deletion has begun.
pub fn without_cascade(app: &Application) -> Option<Value> {
    let others: Vec<&str> = app.object.finalizers().filter(|name| *name != CASCADE).collect();
    (!app.object.is_terminating() && others.len() < app.object.finalizers().count())
        .then(|| json!({"metadata": {"finalizers": others}}))
}

/// Takes off each finalizer that makes Argo CD delete the objects. None if it has none.
pub fn without_any_cascade(app: &Application) -> Option<Value> {
    let others: Vec<&str> = app.object.finalizers().filter(|name| !name.starts_with(CASCADE)).collect();
    (others.len() < app.object.finalizers().count()).then(|| json!({"metadata": {"finalizers": others}}))
}

impl ApplicationIndex {
    /// Why a manual sync is refused, apart from an operation in its way.
    pub fn sync_refusal(&self, app: &Application, now: Timestamp) -> Option<Diagnostic> {
        let (name, word) = (&app.name, shell_word(app.name.as_str()));
        let (message, fix) = match self.project(app) {
            _ if app.object.is_terminating() => {
                (format!("{name} is being deleted"), format!("see wavedeck why {word}"))
            }
            Lookup::Unknown(_) => (
                format!("cannot see the project of {name}, so its sync windows are unknown"),
                "ask for permission to list AppProjects".into(),
            ),
            _ if let Some(window) = self.closed_window(app, Trigger::Manual, now) => {
                (format!("{name} may not be synced now: {window}"), "wait, or set manualSync on that window".into())
            }
            _ if app.options().replace == Some(true) && !self.installation(app).allows_replace() => (
                format!("{name} asks for Replace=true, and server.sync.replace.allowed is false"),
                "remove that sync option".into(),
            ),
            _ if !is_compared(app.json()) => {
                let problem = Diagnostic::new(format!("Argo CD has not compared {name} with its new spec yet"));
                return Some(problem.fix(format!("run wavedeck argocd refresh {word}")).remedy(Remedy::Refresh));
            }
            _ => return None,
        };
        Some(Diagnostic::new(message).fix(fix))
    }
}
