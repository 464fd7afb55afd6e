//! Syncs, approvals and refreshes, each followed to its end.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::ArgoClient;
use crate::cluster::Lookup;
use crate::diagnose::describe;
use crate::drivers::action::{ActionError, ActionErrorKind, ActionOutcome};
use crate::drivers::argocd::application::{Activity, short};
use crate::drivers::argocd::{Application, PreparedRequest, Request, app_health, patches};
use crate::model::archive::ActionKind;
use crate::model::diagnostic::Remedy;
use crate::model::operation::Outcome;
use crate::model::text::{self, shell_word};
use crate::model::{Diagnostic, ObjectId, kinds};

/// A source that was read this recently is not read again.
const FRESH: Duration = Duration::from_secs(5);
const REMINDER_TIME: Duration = Duration::from_secs(5);
const VERDICT_INTERVAL: Duration = Duration::from_secs(3);

impl ArgoClient {
    pub(super) async fn sync(&mut self, shown: &PreparedRequest, prunes: bool) -> Result<ActionOutcome, ActionError> {
        let by = self.settings.operator.clone();
        self.patch_application(&shown.request, |app| Some(patches::sync(app, &by, prunes, shown.selection.as_ref())))
            .await?;
        let app = self.app()?;
        let part = shown
            .selection
            .as_ref()
            .map(|only| format!(", only {}", text::some_of(only.ids().iter().map(ObjectId::short), 6)));
        self.record_action(&app.object, ActionKind::Sync, &format!("{}{}", shown.revision, part.unwrap_or_default()));
        let synced = self.follow_sync(shown).await?;
        self.record_namespace_deletions(&shown.impacts);
        Ok(synced)
    }

    pub(super) async fn follow_sync(&mut self, shown: &PreparedRequest) -> Result<ActionOutcome, ActionError> {
        self.has_written_all.set();
        let (began, deadline) = (Instant::now(), self.deadline());
        let first = self.until_begun().await?;
        let mut app = first.clone();
        while app.is_busy() && app.activity != Activity::Requested && app.started_at() == first.started_at() {
            self.report();
            if app.awaits_approval() {
                self.approve_if_named(&app, shown).await?;
            } else if !self.until_changed(deadline).await? {
                return Err(self.overdue(&app, "stopped waiting; Argo CD's sync continues", began.elapsed()));
            }
            app = if self.is_gone(&app) { self.app() } else { self.app().or(Ok(app.into())) }?.as_ref().clone();
        }
        self.result_of_sync(&app)
    }

    pub(super) fn result_of_sync(&self, app: &Application) -> Result<ActionOutcome, ActionError> {
        let operation = app.operation().filter(|_| !app.is_busy());
        let Some(ended) = operation.as_ref() else {
            return Err(ActionErrorKind::Stopped.saying(format!(
                "the sync of {} has ended and another has begun, so its result is unknown",
                self.name
            )));
        };
        let message = format!("{}: {}", describe::operation(ended, self.api().now()), ended.message);
        match ended.outcome {
            Some(Outcome::Succeeded) => Ok(ActionOutcome { operation, ..ActionOutcome::saying(message) }),
            Some(Outcome::Failed) => Err(ActionErrorKind::Failed
                .with(Diagnostic::new(message).fix(format!("see wavedeck why {}", shell_word(self.name.as_str()))))),
            _ => Err(ActionErrorKind::Stopped.saying(message)),
        }
    }

    /// A name that was given for this order also answers Argo CD's own question.
    pub(super) async fn approve_if_named(
        &mut self,
        app: &Application,
        shown: &PreparedRequest,
    ) -> Result<(), ActionError> {
        let is_named = |id: &ObjectId| {
            shown.impacts.iter().any(|impact| impact.target().id() == id && impact.confirm_reason().is_some())
        };
        let is_at_risk = |id: &ObjectId| {
            !matches!(app.lookup(self.view(), id), Lookup::Absent) && (!app.is_busy() || app.prunes_now(id))
        };
        let asked = app
            .resources()
            .iter()
            .filter(|resource| resource.needs_approval && (resource.is_extraneous() || !app.is_busy()));
        let unnamed: Vec<String> = asked
            .map(|resource| &resource.id)
            .filter(|id| is_at_risk(id) && !is_named(id))
            .map(ObjectId::short)
            .collect();
        if app.other_revision().is_some() || (app.is_busy() && !app.has_comparison()) {
            return Err(ActionErrorKind::Consent.with(
                Diagnostic::new(
                    "Argo CD waits for an approval, but the source has moved on, so what it would delete is unknown",
                )
                .fix("sync again, with --supersede")
                .remedy(Remedy::Abort),
            ));
        } else if unnamed.is_empty() {
            return self.approve().await;
        }
        let problem =
            Diagnostic::new(format!("Argo CD is waiting for you to approve deleting {}", text::some_of(unnamed, 5)));
        Err(ActionErrorKind::Consent.with(
            problem
                .fix(format!("review that with wavedeck argocd approve {}", shell_word(self.name.as_str())))
                .remedy(Remedy::Approve),
        ))
    }

    /// An ApplicationSet may take the approval off again before the controller has read it.
    pub(super) async fn approve_and_see(&mut self) -> Result<ActionOutcome, ActionError> {
        self.approve().await?;
        if self.app().is_ok_and(|app| app.is_busy()) {
            self.until("Argo CD has not acted on the approval", |app| {
                !app.is_busy() || !app.message().contains("pruning confirmation")
            })
            .await?;
        }
        Ok(ActionOutcome::saying("approved; Argo CD continues"))
    }

    pub(super) async fn refresh(&mut self, is_hard: bool) -> Result<ActionOutcome, ActionError> {
        let now = self.api().now();
        self.patch_application(&Request::Refresh { is_hard }, |_| Some(patches::refresh(is_hard, now))).await?;
        let app = self.until_refreshed().await?;
        self.source_read_at = Some(Instant::now());
        Ok(ActionOutcome::saying(format!("refreshed: {} at {}", app.sync_status(), short(&app.revisions()))))
    }

    async fn until_refreshed(&mut self) -> Result<Application, ActionError> {
        let is_answered = |app: &Application| app.object.annotation(patches::REFRESH).is_none();
        self.until_answered("it has not been refreshed", is_answered, patches::refresh_reminder).await
    }

    pub(super) async fn until_begun(&mut self) -> Result<Application, ActionError> {
        let now = self.api().now();
        let has_begun = |app: &Application| app.activity != Activity::Requested;
        let reminder = |app: &Application| patches::refresh_reminder(app).or(Some(patches::refresh(false, now)));
        self.until_answered("the sync has not begun", has_begun, reminder).await
    }

    /// The controller can miss a request that comes just after its own write, until the Application changes again.
    async fn until_answered(
        &mut self,
        what: &str,
        is_answered: impl Fn(&Application) -> bool,
        reminder: impl Fn(&Application) -> Option<Value>,
    ) -> Result<Application, ActionError> {
        let (started, due) = (Instant::now(), Instant::now() + REMINDER_TIME.min(self.controller_timeout / 2));
        while self.app().is_ok_and(|app| !is_answered(&app)) {
            if !self.until_changed(due).await? {
                // If this fails, the request itself still stands.
                self.patch_application(&Request::Refresh { is_hard: false }, reminder).await.ok();
                break;
            }
        }
        self.until_since(started, what, is_answered).await
    }

    /// Argo CD does not track CRDs, so it does not notice one becoming established, and goes on calling it Progressing.
    pub(super) async fn refresh_after_step(&mut self) -> Result<(), ActionError> {
        self.refresh(false).await?;
        self.until_writes_are_judged().await?;
        if self.app()?.attempts().iter().any(|attempt| attempt.id.kind == kinds::CRD) {
            let deadline = Instant::now() + VERDICT_INTERVAL * 3;
            while Instant::now() < deadline && self.disagrees_with_argo_cd() {
                self.until_next_step(deadline).await?;
            }
        }
        Ok(())
    }

    /// Argo CD judges from a cache that trails its own writes, and only it knows the health of many custom resources.
    /// The wait is short, since one may stay OutOfSync for good.
    async fn until_writes_are_judged(&mut self) -> Result<(), ActionError> {
        let deadline = Instant::now() + VERDICT_INTERVAL * 5;
        let mut due = Instant::now() + VERDICT_INTERVAL;
        while Instant::now() < deadline && app_health::trails_last_sync(&*self.app()?) {
            if !self.until_changed(due).await? {
                self.refresh(false).await?;
                due = Instant::now() + VERDICT_INTERVAL;
            }
        }
        Ok(())
    }

    fn disagrees_with_argo_cd(&self) -> bool {
        self.app().is_ok_and(|app| app_health::disagreement(&app, self.view(), |_| true).is_some())
    }

    /// Like [`Self::until_changed`]. While Argo CD's verdict is worse than ours, it is asked to judge again now and then.
    pub async fn until_next_step(&mut self, deadline: Instant) -> Result<bool, ActionError> {
        let Some(due) = self.source_read_at.filter(|_| self.disagrees_with_argo_cd()).map(|at| at + VERDICT_INTERVAL)
        else {
            return self.until_changed(deadline).await;
        };
        if !self.until_changed(deadline.min(due)).await? && Instant::now() < deadline {
            self.refresh(false).await?;
        }
        Ok(Instant::now() < deadline)
    }

    /// Has Argo CD read the source now, since it may not have polled the latest commit yet.
    pub async fn read_source(&mut self) -> Result<(), ActionError> {
        if self.source_read_at.is_some_and(|at| at.elapsed() < FRESH) {
            return Ok(());
        }
        self.look().await?;
        // The answer to an earlier request would take ours off unanswered.
        self.until_refreshed().await?;
        self.refresh(false).await.map(drop)
    }

    /// A refresh that nobody waits for. Whether it is answered shows whether the controller runs.
    pub(super) async fn probe_controller(&mut self) {
        // Comparisons are dated in whole seconds, so a request in the second of the last one would look answered.
        let compared_at = self.app().ok().and_then(|app| app.reconciled_at());
        if compared_at.is_some_and(|at| at.as_second() == self.api().now().as_second()) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let now = self.api().now();
        let request = |app: &Application| app.refresh_requested_at().is_none().then(|| patches::refresh(false, now));
        // If this fails, nothing is concluded about the controller.
        self.patch_application(&Request::Refresh { is_hard: false }, request).await.ok();
    }
}
