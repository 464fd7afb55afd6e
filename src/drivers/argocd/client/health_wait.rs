//! Waits until what a sync of another revision has applied is healthy.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::ArgoClient;
use super::revision::Run;
use crate::cluster::{ApiErrorKind, RETRY_TIMEOUT, retrying, unreadable};
use crate::drivers::action::{ActionError, ActionErrorKind};
use crate::drivers::argocd::Application;
use crate::health::gate::{self, StaleStatus, Verdict as Gate};
use crate::health::{self, Status};
use crate::model::text::{self, shell_word};
use crate::model::{Diagnostic, JsonExt, Moment, Object, ObjectId, kinds};

/// The name of the step in which a rollback waits for health.
pub const HEALTH_STEP: &str = "Health";
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// A controller may report the bad revision's failure for a moment after it has seen the new spec.
const FAILURE_GRACE: Duration = Duration::from_secs(10);

impl ArgoClient {
    /// The server has the last word, since a watch may still show the bad revision. None if some cannot be seen.
    pub(super) async fn read_all(&self, ids: &[ObjectId]) -> Result<Option<Vec<Option<Object>>>, ActionError> {
        let Some(api) = self.objects_api() else { return Ok(None) };
        let reads: Vec<_> = ids.iter().map(|id| retrying(RETRY_TIMEOUT, || api.get(id, None))).collect();
        match join_all(reads).await.into_iter().collect::<Result<Vec<_>, _>>() {
            Err(error) if error.cause != ApiErrorKind::Forbidden => Err(ActionError::failed(unreadable(&error))),
            read => Ok(read.ok()),
        }
    }

    /// Argo CD does not wait for its last wave. False if the objects cannot be seen from here.
    pub(super) async fn until_healthy(
        &mut self,
        run: &mut Run<'_>,
        synced: &Application,
        mut pending: Vec<ObjectId>,
    ) -> Result<bool, ActionError> {
        let (began, deadline, mut failing_since) = (Instant::now(), self.deadline(), None);
        pending.retain(|id| id.kind != kinds::SECRET && id.kind != kinds::CONFIG_MAP);
        let started_at = self.api().now();
        loop {
            let Some(objects) = self.read_all(&pending).await? else { return Ok(false) };
            if run.entry.steps.last().is_none_or(|step| step.name.to_string() != HEALTH_STEP) {
                run.begin_step(HEALTH_STEP, started_at);
            }
            let mut unwell = Vec::new();
            for (id, live) in pending.iter().zip(objects) {
                match live.as_ref().map(|live| (live, self.judge(live))) {
                    Some((_, Gate::Pass(_) | Gate::Excused(_))) => {}
                    Some((live, Gate::Wait { reason, .. })) if health::of(live).status != Status::Degraded => {
                        unwell.push((id.clone(), reason, false))
                    }
                    Some((_, Gate::Wait { reason, .. } | Gate::Fail(reason))) => {
                        unwell.push((id.clone(), reason, true))
                    }
                    None if kinds::runs_to_completion(&id.kind) => {}
                    None => unwell.push((id.clone(), "it is not in the cluster".into(), true)),
                }
            }
            let Some((id, reason, has_failed)) = unwell.iter().max_by_key(|(.., has_failed)| *has_failed) else {
                run.end_step(self.api().now());
                return Ok(true);
            };
            let wait = format!("waiting for {}: {reason}", id.short());
            failing_since = has_failed.then(|| failing_since.unwrap_or_else(Instant::now));
            if failing_since.is_some_and(|since| since.elapsed() > FAILURE_GRACE) {
                let message = format!(
                    "{} is at {}, but {} has failed: {reason}",
                    self.name,
                    run.plan.revision.label(),
                    id.short()
                );
                return Err(ActionError::failed(
                    Diagnostic::new(message).fix(format!("see wavedeck why {}", shell_word(self.name.as_str()))),
                ));
            }
            self.pause_in_wait(synced, &wait, began, deadline).await?;
            self.free_stuck_pods(run, synced).await;
            pending = unwell.into_iter().map(|(id, ..)| id).collect();
        }
    }

    fn judge(&self, live: &Object) -> Gate {
        let class = ObjectId::new(kinds::STORAGE_CLASS, "", live.json().text("/spec/storageClassName"));
        gate::judge(live, &StaleStatus::None, self.view().lookup(&class).object(), Moment::ZERO)
    }

    /// Fails once the wait has been aborted, has passed its deadline, or another sync has begun.
    pub(super) async fn pause_in_wait(
        &mut self,
        synced: &Application,
        wait: &str,
        began: Instant,
        deadline: Instant,
    ) -> Result<(), ActionError> {
        self.say(wait);
        self.report();
        let next = Instant::now() + LOOK_INTERVAL;
        while self.until_changed(next).await? {}
        let sequel = "run it again to finish";
        if self.app().is_ok_and(|app| app.is_busy() || app.started_at() != synced.started_at()) {
            Err(self.overtaken())
        } else if self.is_aborted.is_set() {
            Err(ActionErrorKind::Stopped.with(Diagnostic::new(format!("it was aborted while {wait}")).fix(sequel)))
        } else if Instant::now() >= deadline {
            let problem =
                Diagnostic::new(format!("{} is still {wait}, after {}", self.name, text::span(began.elapsed())));
            Err(ActionErrorKind::Stopped.with(problem.fix(sequel)))
        } else {
            Ok(())
        }
    }
}
