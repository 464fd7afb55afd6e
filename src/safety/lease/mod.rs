//! Takes, renews and releases an app's lease. Each write is guarded by the version that was read, and no
//! decision compares one machine's clock with another's.

mod guard;
mod pacing;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use self::guard::{Lease, is_transient};
pub use self::guard::{LeaseEvent, LeaseGuard};
use self::pacing::Pacer;
use super::{Gate, state_objects};
use crate::cluster::{ApiError, Backoff, RETRY_TIMEOUT};
use crate::model::lease::{self, Holder, LIFETIME, StopRequest};
use crate::model::operation::OperationKind;
use crate::model::{AppName, Diagnostic};

/// How often another holder's lease is read in the time between two of our own renewals.
const CHECKS_PER_RENEWAL: u32 = 10;
/// How long a live holder gets to stop once it has been asked.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum LeaseError {
    Held(AppName, Box<Holder>),
    Withdrawn,
    Failed(Diagnostic),
}

#[derive(Clone)]
pub struct LeaseRequest {
    pub app: AppName,
    pub action: OperationKind,
    /// Asks a live holder to make way.
    pub stop: Option<StopRequest>,
    /// Whom the person was shown as the holder. Nobody else is asked to stop, or waited out.
    pub shown: ShownHolder,
    /// A holder whom we have already watched for this long without seeing a renewal.
    pub silent_for: Option<(Holder, Duration)>,
}

#[derive(Clone)]
pub enum ShownHolder {
    /// Whoever holds it when the taking begins.
    Anyone,
    Nobody,
    Claim(String),
}

/// Takes leases in one state namespace, in one operator's name.
#[derive(Clone)]
pub struct Leases {
    gate: Gate,
    state_namespace: String,
    /// User, host and process.
    identity: String,
    pacer: Arc<Pacer>,
}

impl Leases {
    pub fn new(gate: Gate, state_namespace: &str, identity: String) -> Self {
        Self { gate, state_namespace: state_namespace.into(), identity, pacer: Arc::default() }
    }

    fn lease(&self, request: &LeaseRequest) -> Lease {
        let holder = Holder {
            identity: self.identity.clone(),
            claim: lease::unique_id(&self.identity, self.gate.api.now()),
            action: request.action,
            since: None,
            renewed: String::new(),
            stop: None,
        };
        let id = lease::id(&request.app, &self.state_namespace);
        Lease::new(self.gate.clone(), id, request.app.clone(), holder, self.pacer.add_lease())
    }

    pub async fn take(&self, request: &LeaseRequest) -> Result<LeaseGuard, LeaseError> {
        self.take_after(self.lease(request), request, &AtomicBool::new(false), None, drop).await
    }

    /// All of them or none, in the order of `requests`. The first is written before the rest, so of two runs over
    /// the same apps one gets them all.
    pub async fn take_all<Tell: Fn(LeaseEvent) + Send + Sync + 'static>(
        &self,
        requests: &[LeaseRequest],
        is_withdrawn: &AtomicBool,
        listener: impl Fn(&AppName) -> Tell,
    ) -> Result<Vec<LeaseGuard>, LeaseError> {
        let first_is_settled = Semaphore::new(0);
        let mut takings = Vec::new();
        for (position, request) in requests.iter().enumerate() {
            let (lease, tell, first_is_settled) = (self.lease(request), listener(&request.app), &first_is_settled);
            takings.push(async move {
                let result = self
                    .take_after(lease, request, is_withdrawn, (position > 0).then_some(first_is_settled), tell)
                    .await;
                is_withdrawn.fetch_or(result.is_err(), SeqCst);
                if position == 0 {
                    first_is_settled.close();
                }
                result
            });
        }
        let results = join_all(takings).await;
        let errors = results.iter().filter_map(|result| result.as_ref().err());
        let Some(error) = errors.min_by_key(|error| **error == LeaseError::Withdrawn).cloned() else {
            return results.into_iter().collect();
        };
        join_all(results.iter().flatten().map(|guard| guard.release(guard.made_the_lease))).await;
        Err(error)
    }

    /// Writes its claim only once `barrier` has been closed.
    async fn take_after(
        &self,
        lease: Lease,
        request: &LeaseRequest,
        is_withdrawn: &AtomicBool,
        barrier: Option<&Semaphore>,
        tell: impl Fn(LeaseEvent) + Send + Sync + 'static,
    ) -> Result<LeaseGuard, LeaseError> {
        let (mut observation, mut backoff, mut failing_since) = (None::<HolderObservation>, Backoff::default(), None);
        let failed =
            |lease: &Lease, error: &ApiError| LeaseError::Failed(state_objects::failure("write", &lease.id, error));
        while !is_withdrawn.load(SeqCst) {
            let stored = state_objects::fetch(&self.gate.api, &lease.id).await.map_err(LeaseError::Failed)?;
            // Our own claim is there when the reply to our write was lost.
            let other = stored.as_ref().and_then(Holder::of).filter(|holder| holder.claim != lease.holder.claim);
            if let Some((stored, other)) = stored.as_ref().zip(other) {
                if !request.shown.includes(&other) {
                    return Err(LeaseError::Held(request.app.clone(), other.into()));
                }
                let observation = observation.get_or_insert_with(|| {
                    tell(LeaseEvent::Contested(other.clone()));
                    HolderObservation::new(&other, request)
                });
                let next = observation.next_move(other, request)?;
                if let Move::Ask(stop) = next {
                    lease.pacing.before_other_write(is_withdrawn).await;
                    match lease.ask_to_stop(stored, stop).await {
                        Err(error) if !is_transient(&error) => return Err(failed(&lease, &error)),
                        _ => {}
                    }
                }
                if !matches!(next, Move::TakeOver) {
                    sleep(lease.pacing.renewal_interval() / CHECKS_PER_RENEWAL).await;
                    continue;
                }
            }
            if let Some(barrier) = barrier {
                barrier.acquire().await.ok();
            }
            lease.pacing.before_other_write(is_withdrawn).await;
            if is_withdrawn.load(SeqCst) {
                break;
            }
            match lease.write_claim(stored.as_ref()).await {
                Ok(written) => return Ok(lease.guard(written, observation.is_some(), stored.is_none(), tell)),
                Err(error)
                    if is_transient(&error)
                        && failing_since.get_or_insert(Instant::now()).elapsed() < RETRY_TIMEOUT + LIFETIME =>
                {
                    sleep(backoff.next(error.retry_after)).await;
                }
                Err(error) => return Err(failed(&lease, &error)),
            }
        }
        Err(LeaseError::Withdrawn)
    }
}

impl ShownHolder {
    fn includes(&self, holder: &Holder) -> bool {
        match self {
            Self::Anyone => true,
            Self::Nobody => false,
            Self::Claim(claim) => *claim == holder.claim,
        }
    }
}

struct HolderObservation {
    seen: Holder,
    quiet_since: Instant,
    began: Instant,
}

enum Move<'a> {
    Wait,
    Ask(&'a StopRequest),
    TakeOver,
}

impl HolderObservation {
    fn new(holder: &Holder, request: &LeaseRequest) -> Self {
        let watched = request
            .silent_for
            .as_ref()
            .filter(|(seen, _)| (&seen.claim, &seen.renewed) == (&holder.claim, &holder.renewed));
        let quiet_since =
            watched.and_then(|(_, silent_for)| Instant::now().checked_sub(*silent_for)).unwrap_or_else(Instant::now);
        Self { seen: holder.clone(), quiet_since, began: Instant::now() }
    }

    fn next_move<'a>(&mut self, other_holder: Holder, request: &'a LeaseRequest) -> Result<Move<'a>, LeaseError> {
        let is_sync_over_delete = (request.action, other_holder.action) == (OperationKind::Sync, OperationKind::Delete);
        let stop = request.stop.as_ref().filter(|stop| !(stop.supersede && is_sync_over_delete));
        let is_alive = other_holder.renewed != self.seen.renewed;
        // A new holder is not the one whom the person agreed to stop.
        if other_holder.claim != self.seen.claim
            || (is_alive && (stop.is_none() || self.began.elapsed() > STOP_TIMEOUT))
        {
            return Err(LeaseError::Held(request.app.clone(), other_holder.into()));
        }
        if is_alive {
            self.quiet_since = Instant::now();
        }
        self.seen = other_holder;
        Ok(match stop.filter(|_| self.seen.stop.is_none()) {
            _ if self.quiet_since.elapsed() >= LIFETIME => Move::TakeOver,
            Some(stop) => Move::Ask(stop),
            None => Move::Wait,
        })
    }
}
