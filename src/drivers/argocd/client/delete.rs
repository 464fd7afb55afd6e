//! Deletes an Application, and follows its hooks and its cascade.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use tokio::time::Instant;

use super::{ArgoClient, refused};
use crate::cluster::{RETRY_TIMEOUT, retrying, unreadable};
use crate::drivers::action::{ActionError, ActionErrorKind, ActionOutcome};
use crate::drivers::argocd::{Application, PreparedRequest, Request, delete_hooks, patches, stepping};
use crate::drivers::writes;
use crate::model::archive::ActionKind;
use crate::model::text::{self, shell_word};
use crate::model::{Diagnostic, Object, ObjectId, WatchScope, kinds};
use crate::safety::controller_cascade;

impl ArgoClient {
    pub(super) async fn delete(&mut self, shown: &PreparedRequest) -> Result<ActionOutcome, ActionError> {
        let before = self.app()?;
        let goes = |id: &&ObjectId| before.lookup(self.view(), id).object().is_some();
        let cascade = before
            .resources()
            .iter()
            .filter(|resource| !resource.is_hook && stepping::goes_with_app(&before, self.view(), resource));
        let to_delete: Vec<ObjectId> = cascade.map(|resource| &resource.id).filter(goes).cloned().collect();

        self.patch_application(&shown.request, patches::cascade).await?;
        if let Err(error) = self.send_delete(true).await {
            return Err(self.take_back_finalizer(&before, error).await);
        }
        self.record_action(&before.object, ActionKind::Delete, "with its objects");
        self.keep_operations(&before).await;
        self.has_written_all.set();
        let results = self.follow_deletion(before.clone(), shown).await?;

        let hooks: String =
            results.summary(&delete_hooks::phases(&before)).iter().map(|result| format!("; {result}")).collect();
        let remaining = self.remaining(&before, &to_delete).await?;
        if !remaining.is_empty() {
            let names = text::some_of(remaining, 8);
            let problem = Diagnostic::new(format!("{} is gone, but it left {names} behind{hooks}", self.name));
            return Err(ActionErrorKind::Failed.with(problem.fix("review them with wavedeck orphans")));
        }
        if results.failure().is_some() {
            let problem = Diagnostic::new(format!("{} was deleted with its objects{hooks}", self.name));
            return Err(ActionErrorKind::Failed.with(problem.fix("do by hand what the hook should have done")));
        }
        self.record_namespace_deletions(&shown.impacts);
        let mut namespace = None;
        if let Some(api) = self.objects_api().filter(|_| !before.destination().is_empty()) {
            // It is only offered, so one that cannot be read is left alone.
            let id = ObjectId::new(kinds::NAMESPACE, "", before.destination());
            namespace = api.get(&id, None).await.ok().flatten().filter(|live| !live.is_terminating());
        }
        Ok(ActionOutcome {
            to_review: Vec::from_iter(namespace),
            reviewed_in: self.objects_api().cloned(),
            ..ActionOutcome::saying(format!("deleted, with its objects{hooks}"))
        })
    }

    /// Without its finalizer, Argo CD leaves every object in place.
    pub(super) async fn delete_only(&mut self, shown: &PreparedRequest) -> Result<ActionOutcome, ActionError> {
        let before = self.app()?;
        self.patch_application(&shown.request, patches::without_any_cascade).await?;
        let is_there = self.app().is_ok_and(|app| !app.object.is_terminating());
        if is_there && let Err(error) = self.send_delete(false).await {
            let finalizers = json!({"metadata": {"finalizers": before.object.finalizers().collect::<Vec<_>>()}});
            let restore = |app: &Application| {
                patches::without_any_cascade(&before)
                    .filter(|_| !app.object.is_terminating())
                    .map(|_| finalizers.clone())
            };
            return Err(match self.patch_application(&Request::Refresh { is_hard: false }, restore).await {
                Ok(()) => error,
                Err(_) => error.kind.with(error.problem.fix(format!(
                    "put the finalizer {} back on {}",
                    patches::CASCADE,
                    before.object.id()
                ))),
            });
        }
        self.record_action(&before.object, ActionKind::Delete, "without its objects");
        self.keep_operations(&before).await;
        self.has_written_all.set();
        let results = self.follow_deletion(before.clone(), shown).await?;
        let hooks: String =
            results.summary(&delete_hooks::phases(&before)).iter().map(|result| format!("; {result}")).collect();
        Ok(ActionOutcome::saying(format!("deleted; its objects stay{hooks}")))
    }

    async fn send_delete(&self, cascades: bool) -> Result<(), ActionError> {
        let app = self.app()?;
        let permit =
            self.gate.approval().and_then(|approved| approved.permit_for(&app.object)).ok_or_else(|| self.changed())?;
        // The finalizer decides whether the objects go, and with another spec they may be other objects.
        let is_as_shown = |live: &Object| {
            live.json()["spec"] == app.json()["spec"] && controller_cascade::is_finalized_application(live) == cascades
        };
        writes::delete_while(&self.gate, permit, &app.object, is_as_shown)
            .await
            .map_err(|error| refused(&app.object, &error))?;
        if self.fetch(&app.object).await.is_ok_and(|live| !live.is_terminating()) {
            return Err(self.changed());
        }
        Ok(())
    }

    /// Left on, it would make a later plain delete of the Application take all its objects along.
    async fn take_back_finalizer(&mut self, before: &Application, error: ActionError) -> ActionError {
        if patches::cascade(before).is_none() {
            return error;
        }
        match self.patch_application(&Request::Refresh { is_hard: false }, patches::without_cascade).await {
            Ok(()) => error,
            Err(_) => {
                let fix = format!("remove the finalizer {} from {}", patches::CASCADE, before.object.id());
                error.kind.with(error.problem.fix(fix))
            }
        }
    }

    async fn follow_deletion(
        &mut self,
        mut app: Arc<Application>,
        shown: &PreparedRequest,
    ) -> Result<delete_hooks::Results, ActionError> {
        let (began, deadline) = (Instant::now(), self.deadline());
        let (mut results, mut scopes) = (delete_hooks::Results::default(), BTreeSet::<WatchScope>::new());
        let mut next_check = began + self.controller_timeout;
        loop {
            scopes.extend(app.scopes());
            let hooks = delete_hooks::live(&app, self.view(), &scopes);
            let news: Vec<String> = hooks.into_iter().map(|(hook, live)| results.observe(hook, live)).collect();
            news.iter().for_each(|words| self.say(words));
            if self.is_gone(&app) {
                return Ok(results);
            }
            if let Some(failure) = results.failure() {
                return Err(self.blocked_by_hook(&failure));
            }
            self.report();
            if app.awaits_approval() {
                self.approve_if_named(&app, shown).await?;
            } else if !self.until_changed(deadline.min(next_check)).await? {
                if Instant::now() >= deadline
                    || self.index.controller_problem_after(&app, self.api().now(), self.controller_timeout).is_some()
                {
                    return Err(self.overdue(&app, "it is still being deleted", began.elapsed()));
                }
                self.probe_controller().await;
                next_check = Instant::now() + self.controller_timeout;
            }
            app = self.app().ok().filter(|live| live.object.uid() == app.object.uid()).unwrap_or(app);
        }
    }

    fn blocked_by_hook(&self, failure: &str) -> ActionError {
        let message =
            format!("{failure}\nArgo CD runs it again until it passes, and then goes on deleting {}", self.name);
        let fix = format!(
            "fix the hook in the source; to see its current run, run wavedeck why {}",
            shell_word(self.name.as_str())
        );
        ActionErrorKind::Failed.with(Diagnostic::new(message).fix(fix))
    }

    /// Someone may have lifted the finalizer, and Argo CD drops it where it cannot resolve the destination.
    async fn remaining(&self, app: &Application, to_delete: &[ObjectId]) -> Result<Vec<String>, ActionError> {
        let (Some(api), mut remaining) = (self.objects_api(), Vec::new()) else { return Ok(Vec::new()) };
        // The watches may trail the deletions, so the server has the last word.
        for id in to_delete.iter().filter(|id| !self.view().is_absent(id)) {
            let live = retrying(RETRY_TIMEOUT, || api.get(id, None)).await;
            let live = live.map_err(|error| ActionErrorKind::Failed.with(unreadable(&error)))?;
            let is_left = |live: &Object| {
                let is_its_own = live.app() == Some(&app.name) || crate::model::fields::was_written_by_argo_cd(live);
                !live.is_terminating() && is_its_own && live.app().is_none_or(|owner| *owner == app.name)
            };
            remaining.extend(live.filter(is_left).map(|_| id.short()));
        }
        Ok(remaining)
    }
}
