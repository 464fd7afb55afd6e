//! One app's lease while it is ours: its renewal and its release.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde_json::json;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::pacing::Pacing;
use crate::cluster::{ApiError, ApiResult, Mode, at_least_retry_after};
use crate::model::Object;
use crate::model::app::AppName;
use crate::model::id::ObjectId;
use crate::model::lease::{self, Holder, RENEW_EVERY, StopRequest};
use crate::safety::consent::DeletePermit;
use crate::safety::fence::{Fence, Stamp};
use crate::safety::state_objects;
use crate::safety::write_gate::{Edit, Gate};

/// Lets two more renewals be tried before the write window closes.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(3);

const RELEASE_RETRY: Duration = Duration::from_millis(200);
/// A lease that is not released only costs the next run a wait.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub enum LeaseEvent {
    /// Someone else's name is on the lease, and only time will tell whether they are alive.
    Contested(Holder),
    Stop {
        claim: String,
        request: StopRequest,
    },
    Lost {
        claim: String,
        why: String,
    },
}

/// Renews the lease for as long as it exists. Dropping it leaves the lease to run out, as a crash does.
pub struct LeaseGuard {
    /// For every write of the operation.
    pub gate: Gate,
    pub was_contested: bool,
    pub(super) made_the_lease: bool,
    lease: Arc<Lease>,
    renewal: AbortHandle,
}

pub(super) struct Lease {
    gate: Gate,
    pub id: ObjectId,
    app: AppName,
    pub holder: Holder,
    fence: Arc<Fence>,
    pub pacing: Pacing,
    /// As we last wrote it.
    written: Mutex<Option<Object>>,
}

pub(super) fn is_transient(error: &ApiError) -> bool {
    state_objects::is_a_race(error) || error.cause.is_outage()
}

impl Lease {
    pub fn new(gate: Gate, id: ObjectId, app: AppName, holder: Holder, pacing: Pacing) -> Self {
        let fence = Arc::new(Fence::new(Stamp::new(gate.api.now())));
        Self { gate, id, app, holder, fence, pacing, written: Mutex::default() }
    }

    /// Renews it from now on.
    pub fn guard(
        self,
        written: Object,
        was_contested: bool,
        made_the_lease: bool,
        tell: impl Fn(LeaseEvent) + Send + 'static,
    ) -> LeaseGuard {
        let lease = Arc::new(self);
        let renewal = tokio::spawn(lease.clone().keep_renewing(written, tell)).abort_handle();
        LeaseGuard { gate: lease.gate.behind(lease.fence.clone()), was_contested, made_the_lease, lease, renewal }
    }

    fn is_ours(&self, stored: &Object) -> bool {
        Holder::of(stored).is_some_and(|holder| holder.claim == self.holder.claim)
    }

    /// Takes the lease, or renews it.
    pub async fn write_claim(&self, stored: Option<&Object>) -> ApiResult<Object> {
        let now = self.gate.api.now();
        let so_far = stored.filter(|stored| self.is_ours(stored)).and_then(Holder::of);
        let holder = Holder {
            renewed: lease::micro_time(now),
            ..so_far.unwrap_or(Holder { since: Some(now), ..self.holder.clone() })
        };
        let sent = Stamp::new(now);
        let written =
            state_objects::swap(&self.gate, &self.id, stored, lease::body(&self.id, &self.app, Some(&holder))).await?;
        self.fence.renew(sent);
        *self.written.lock().unwrap_or_else(PoisonError::into_inner) = Some(written.clone());
        Ok(written)
    }

    pub async fn ask_to_stop(&self, stored: &Object, request: &StopRequest) -> ApiResult<Object> {
        let metadata =
            json!({"resourceVersion": stored.version(), "annotations": {lease::STOP: json!(request).to_string()}});
        self.gate.write(&self.id, "v1", &Edit::MergePatch(json!({"metadata": metadata})), Mode::Commit).await
    }

    /// None once the lease is someone else's.
    async fn renew(&self, last: &Object) -> ApiResult<Option<Object>> {
        match self.write_claim(Some(last)).await {
            Err(error) if state_objects::is_a_race(&error) => match self.gate.api.get(&self.id, Some("v1")).await? {
                Some(stored) if self.is_ours(&stored) => self.write_claim(Some(&stored)).await.map(Some),
                _ => Ok(None),
            },
            answer => answer.map(Some),
        }
    }

    async fn keep_renewing(self: Arc<Self>, mut last: Object, tell: impl Fn(LeaseEvent)) {
        let (claim, mut due) = (&self.holder.claim, Instant::now() + self.pacing.renewal_interval());
        let why = loop {
            sleep_until(due).await;
            self.pacing.before_renewal().await;
            due = Instant::now() + self.pacing.renewal_interval();
            match timeout(RENEWAL_DEADLINE, self.renew(&last)).await {
                Ok(Ok(Some(written))) => last = written,
                Ok(Ok(None)) => break "its lease was taken over or removed".to_owned(),
                Ok(Err(error)) if !is_transient(&error) && self.fence.check(self.gate.api.now()).is_err() => {
                    break format!("its lease could not be renewed: {error}");
                }
                Ok(Err(error)) => due = Instant::now() + at_least_retry_after(RENEW_EVERY / 4, error.retry_after),
                Err(_) => due = Instant::now() + RENEW_EVERY / 4,
            }
            // The watch brings this sooner, where it is allowed and alive.
            if let Some(request) = Holder::of(&last).and_then(|holder| holder.stop) {
                tell(LeaseEvent::Stop { claim: claim.clone(), request });
            }
        };
        self.fence.close();
        tell(LeaseEvent::Lost { claim: claim.clone(), why });
    }

    async fn write_release(&self, for_good: bool) -> ApiResult<()> {
        let written = self.written.lock().unwrap_or_else(PoisonError::into_inner).take();
        let stored = if written.is_some() { written } else { self.gate.api.get(&self.id, Some("v1")).await? };
        let Some(stored) = stored.filter(|stored| self.is_ours(stored)) else {
            return Ok(());
        };
        if let Some(permit) = DeletePermit::for_own_state(&stored).filter(|_| for_good) {
            self.gate.delete(&permit, &stored).await.map(drop)
        } else {
            state_objects::swap(&self.gate, &self.id, Some(&stored), lease::body(&self.id, &self.app, None))
                .await
                .map(drop)
        }
    }
}

impl LeaseGuard {
    pub fn claim(&self) -> &str {
        &self.lease.holder.claim
    }

    /// `for_good` removes the Lease, for an app that no longer exists.
    pub async fn release(&self, for_good: bool) {
        self.renewal.abort();
        self.lease.fence.close();
        self.lease.pacing.before_other_write(&AtomicBool::new(false)).await;
        let attempts = async {
            while let Some(error) = self.lease.write_release(for_good).await.err().filter(is_transient) {
                sleep(at_least_retry_after(RELEASE_RETRY, error.retry_after)).await;
            }
        };
        timeout(RELEASE_TIMEOUT, attempts).await.ok();
    }
}

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}
