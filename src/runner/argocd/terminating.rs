//! Ends an operation, and syncs another revision in its place.

use std::time::Duration;

use tokio::time::Instant;

use super::pilot::{Done, Pilot};
use crate::argocd::draft::patch_lines;
use crate::argocd::{Activity, Application, Halt, HaltKind, Order, Proposal, requests, short};
use crate::diagnose::narrate;
use crate::model::Diagnostic;
use crate::model::text::shell_word;

impl Pilot {
    pub(super) async fn terminate(&mut self) -> Result<Done, Halt> {
        let before = self.app()?;
        self.steer(&Order::Terminate, requests::terminate).await?;
        if before.activity == Activity::Requested {
            return Ok(Done::saying("the request was withdrawn before it began"));
        }
        // If the sync does not end, this tells a controller that is down from one that is held up.
        self.ask_for_a_sign_of_life().await;
        // Auto-sync may begin the next one before we look again.
        let is_over = |app: &Application| {
            !app.is_busy() || app.activity == Activity::Requested || app.started_at() != before.started_at()
        };
        let app = match self.until("the sync has not ended", is_over).await {
            Ok(app) => app,
            Err(halt) => return Err(self.with_offer_to_close(halt)),
        };
        let operation = app.operation().filter(|_| !app.is_busy());
        let message = operation
            .as_ref()
            .map(|ended| format!("{}: {}", narrate::operation(ended, self.api().now()), ended.message));
        Ok(Done {
            operation,
            ..Done::saying(message.unwrap_or("that sync has ended, and Argo CD has begun another".into()))
        })
    }

    fn with_offer_to_close(&self, halt: Halt) -> Halt {
        let now = self.api().now();
        if !self.app().is_ok_and(|app| self.fleet.cannot_terminate(&app, now, self.patience)) {
            return halt;
        }
        let message = format!(
            "{}\nthe sync can be closed by hand, with this patch:\n{}",
            halt.problem.message,
            patch_lines(&requests::close(&self.settings.operator, now)).join("\n")
        );
        let again = format!("wavedeck abort {}", shell_word(self.name.as_str()));
        HaltKind::Unanswered.with(
            Diagnostic::new(message).fix(format!("bring the controller back; or to close it by hand, repeat {again}")),
        )
    }

    pub(super) async fn close(&mut self, shown: &Proposal) -> Result<Done, Halt> {
        self.steer(&Order::Close, |_| shown.patch.clone()).await?;
        Ok(Done { operation: self.app()?.operation(), ..Done::saying("the sync was closed by hand") })
    }

    pub(super) async fn supersede(&mut self, shown: &Proposal, prunes: bool) -> Result<Done, Halt> {
        let before = self.app()?;
        let wanted = short(&before.revisions());
        let terminated = self.terminate().await?;
        self.say(&terminated.message);
        // Its own sync of that revision is as good as ours, and may come first.
        for _ in 0..3 {
            let app = self.app()?;
            let has_begun_another = app.is_busy() || app.started_at() != before.started_at();
            if has_begun_another && short(&app.operation_revisions()) == wanted {
                return self.follow_sync(shown).await;
            }
            let outcome = match self.propose(&Order::Sync { prunes, supersedes: false }).await {
                Ok(current) if current.revision != wanted || !current.takes_no_more_than(shown) => break,
                Ok(current) => self.sync(&current, prunes).await,
                Err(halt) => Err(halt),
            };
            match outcome {
                Err(halt) if matches!(halt.kind, HaltKind::Changed | HaltKind::Busy) => {
                    self.until_news(Instant::now() + Duration::from_secs(1)).await?;
                }
                outcome => return outcome,
            }
        }
        Err(HaltKind::Consent.with(
            Diagnostic::new(format!("the old sync has ended, but {} has changed since it was shown", self.name))
                .fix("review the sync again"),
        ))
    }
}
