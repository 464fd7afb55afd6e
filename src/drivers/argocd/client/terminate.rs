//! Ends an operation, and syncs another revision in its place.

use std::time::Duration;

use tokio::time::Instant;

use super::{ATTEMPTS, ArgoClient};
use crate::diagnose::describe;
use crate::drivers::action::{ActionError, ActionErrorKind, ActionOutcome};
use crate::drivers::argocd::application::{Activity, short};
use crate::drivers::argocd::proposals::patch_lines;
use crate::drivers::argocd::{Application, PreparedRequest, Request, patches};
use crate::model::Diagnostic;
use crate::model::archive::ActionKind;
use crate::model::operation::{OperationRecord, Outcome, RecordedCause};
use crate::model::text::shell_word;

impl ArgoClient {
    /// `cause` is why the operation hangs, for the history.
    pub(super) async fn terminate(&mut self, cause: Option<RecordedCause>) -> Result<ActionOutcome, ActionError> {
        let before = self.app()?;
        self.patch_application(&Request::Terminate, patches::terminate).await?;
        self.record_action(&before.object, ActionKind::Abort, &short(&before.operation_revisions()));
        if before.activity == Activity::Requested {
            return Ok(ActionOutcome::saying("the request was withdrawn before it began"));
        }
        // If the sync does not end, this tells a controller that is down from one that is held up.
        self.probe_controller().await;
        let app = self.until_terminated(&before).await.map_err(|error| self.with_offer_to_close(error))?;
        self.keep_aborted(&before, cause);
        let operation = app.operation().filter(|_| !app.is_busy());
        let message = operation
            .as_ref()
            .map(|ended| format!("{}: {}", describe::operation(ended, self.api().now()), ended.message));
        Ok(ActionOutcome {
            operation,
            ..ActionOutcome::saying(message.unwrap_or("that sync has ended, and Argo CD has begun another".into()))
        })
    }

    /// The controller writes an operation's state with no precondition, so it can put `Running` back over
    /// `Terminating`. The same operation is then terminated again.
    async fn until_terminated(&mut self, before: &Application) -> Result<Application, ActionError> {
        // Auto-sync may begin the next one before we look again.
        let is_over = |app: &Application| {
            !app.is_busy() || app.activity == Activity::Requested || app.started_at() != before.started_at()
        };
        // Start times are in whole seconds, so they alone do not tell two operations apart.
        let operation = |app: &Application| app.json()["status"]["operationState"]["operation"].clone();
        let runs_again = |app: &Application| {
            matches!(app.activity, Activity::Running | Activity::Retrying) && operation(app) == operation(before)
        };
        let (started, what) = (Instant::now(), "the sync has not ended");
        for _ in 0..ATTEMPTS {
            let app = self.until_since(started, what, |app| is_over(app) || runs_again(app)).await?;
            if is_over(&app) {
                return Ok(app);
            }
            self.say("Argo CD set the sync back to Running, so it is terminated again");
            match self.patch_application(&Request::Terminate, patches::terminate).await {
                Err(error) if error.kind != ActionErrorKind::Changed => return Err(error),
                // It may have ended meanwhile, which the next look tells.
                _ => {}
            }
        }
        self.until_since(started, what, is_over).await
    }

    /// Auto-sync may have written over the operation already, so it is taken from `before`.
    fn keep_aborted(&mut self, before: &Application, cause: Option<RecordedCause>) {
        if let Some(mut aborted) = before.operation().filter(|last| last.rollback.is_none()) {
            aborted.end(
                Outcome::Aborted,
                &format!("by {}, while {}", self.settings.operator, before.message()),
                self.api().now(),
            );
            self.record_operations(vec![OperationRecord { cause, ..aborted }]);
        }
    }

    fn with_offer_to_close(&self, error: ActionError) -> ActionError {
        let now = self.api().now();
        if !self.app().is_ok_and(|app| self.index.cannot_terminate(&app, now, self.controller_timeout)) {
            return error;
        }
        let message = format!(
            "{}\nthe sync can be closed by hand, with this patch:\n{}",
            error.problem.message,
            patch_lines(&patches::close(&self.settings.operator, now)).join("\n")
        );
        let again = format!("wavedeck abort {}", shell_word(self.name.as_str()));
        ActionErrorKind::Unanswered.with(
            Diagnostic::new(message).fix(format!("restore the controller; or to close it by hand, repeat {again}")),
        )
    }

    pub(super) async fn close(
        &mut self,
        shown: &PreparedRequest,
        cause: Option<RecordedCause>,
    ) -> Result<ActionOutcome, ActionError> {
        let before = self.app()?;
        self.patch_application(&Request::Close, |_| shown.patch.clone()).await?;
        self.record_action(&before.object, ActionKind::Abort, "closed by hand");
        self.keep_aborted(&before, cause);
        Ok(ActionOutcome { operation: self.app()?.operation(), ..ActionOutcome::saying("the sync was closed by hand") })
    }

    pub(super) async fn supersede(
        &mut self,
        shown: &PreparedRequest,
        prunes: bool,
        cause: Option<RecordedCause>,
    ) -> Result<ActionOutcome, ActionError> {
        let before = self.app()?;
        let wanted = short(&before.revisions());
        let terminated = self.terminate(cause).await?;
        self.say(&terminated.message);
        // Its own sync of that revision is as good as ours, and may come first.
        for _ in 0..3 {
            let app = self.app()?;
            let has_begun_another = app.is_busy() || app.started_at() != before.started_at();
            if has_begun_another && short(&app.operation_revisions()) == wanted {
                return self.follow_sync(shown).await;
            }
            let outcome = match self.propose(&Request::Sync { prunes, supersedes: false }).await {
                Ok(current) if current.revision != wanted || !current.takes_no_more_than(shown) => break,
                Ok(current) => self.sync(&current, prunes).await,
                Err(error) => Err(error),
            };
            match outcome {
                Err(error) if matches!(error.kind, ActionErrorKind::Changed | ActionErrorKind::Busy) => {
                    self.until_changed(Instant::now() + Duration::from_secs(1)).await?;
                }
                outcome => return outcome,
            }
        }
        Err(ActionErrorKind::Consent.with(
            Diagnostic::new(format!("the old sync has ended, but {} has changed since it was shown", self.name))
                .fix("review the sync again"),
        ))
    }
}
