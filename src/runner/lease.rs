//! Takes, renews and releases an app's lease. Each write is guarded by the version that was read, and no
//! decision compares one machine's clock with another's.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{RETRY_TIMEOUT, Settings, records, unique_id};
use crate::cluster::{ApiError, ApiResult, Backoff, ClusterHandle, Mode, at_least_retry_after};
use crate::model::lease::{self, Holder, LIFETIME, RENEW_EVERY, StopRequest};
use crate::model::operation::OperationKind;
use crate::model::{AppName, Diagnostic, Object, ObjectId, text};
use crate::safety::{DeletePermit, Edit, Fence, Gate, Stamp};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How long a live holder gets to stop once it has been asked.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
/// Lets two more renewals be tried before the write window closes.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(3);
/// A lease that is not released only costs the next run a wait.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

/// Why an operation did not start.
#[derive(Clone, Debug, PartialEq)]
pub enum StartError {
    Held(AppName, Box<Holder>),
    /// The cluster changed between the review and the lease, and the new plan needs its own review.
    PlanChanged,
    Withdrawn,
    /// Argo CD may write the same objects, or someone else has run the app meanwhile.
    Contended(Diagnostic),
    Trouble(Diagnostic),
}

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

#[derive(Clone)]
pub struct LeaseRequest {
    pub app: AppName,
    pub action: OperationKind,
    /// Asks a live holder to make way.
    pub stop: Option<StopRequest>,
    /// Whom the person was shown as the holder. Nobody else is asked to stop, or waited out.
    pub shown: Shown,
    /// A holder whom we have already watched for this long without seeing a renewal.
    pub silent_for: Option<(Holder, Duration)>,
}

#[derive(Clone)]
pub enum Shown {
    /// Whoever holds it when the taking begins.
    Anyone,
    Nobody,
    Claim(String),
}

/// Renews the lease for as long as it exists. Dropping it leaves the lease to run out, as a crash does.
pub struct LeaseGuard {
    /// For every write of the operation.
    pub gate: Gate,
    pub was_contested: bool,
    lease: Arc<Lease>,
    parent: AbortHandle,
}

struct Lease {
    gate: Gate,
    id: ObjectId,
    app: AppName,
    holder: Holder,
    fence: Arc<Fence>,
}

pub async fn take(
    api: &ClusterHandle,
    settings: &Settings,
    request: &LeaseRequest,
    is_withdrawn: &AtomicBool,
    tell: impl Fn(LeaseEvent) + Send + Sync + 'static,
) -> Result<LeaseGuard, StartError> {
    let lease = Lease::new(api, settings, request);
    let (mut observation, mut backoff, mut failing_since) = (None::<HolderObservation>, Backoff::default(), None);
    while !is_withdrawn.load(SeqCst) {
        let stored = records::fetch(api, &lease.id).await.map_err(StartError::Trouble)?;
        // Our own claim is there when the reply to our write was lost.
        let other_holder = stored.as_ref().and_then(Holder::of).filter(|holder| holder.claim != lease.holder.claim);
        if let Some((stored, other_holder)) = stored.as_ref().zip(other_holder) {
            let was_shown = match &request.shown {
                Shown::Anyone => true,
                Shown::Nobody => false,
                Shown::Claim(claim) => *claim == other_holder.claim,
            };
            if !was_shown {
                return Err(StartError::Held(request.app.clone(), other_holder.into()));
            }
            let observation = observation.get_or_insert_with(|| {
                tell(LeaseEvent::Contested(other_holder.clone()));
                let watched = request
                    .silent_for
                    .as_ref()
                    .filter(|(seen, _)| (&seen.claim, &seen.renewed) == (&other_holder.claim, &other_holder.renewed));
                let quiet_since = watched
                    .and_then(|(_, silent_for)| Instant::now().checked_sub(*silent_for))
                    .unwrap_or_else(Instant::now);
                HolderObservation { seen: other_holder.clone(), quiet_since, began: Instant::now() }
            });
            let next = observation.next_move(other_holder, request)?;
            if let Move::Ask(request) = next
                && let Err(error) = lease.ask_to_stop(stored, request).await
                && !is_transient(&error)
            {
                return Err(StartError::Trouble(records::trouble("write", &lease.id, &error)));
            }
            if !matches!(next, Move::TakeOver) {
                sleep(LOOK_EVERY).await;
                continue;
            }
        }
        match lease.sign(stored.as_ref()).await {
            Ok(written) => {
                let lease = Arc::new(lease);
                let parent = tokio::spawn(lease.clone().keep(written, tell)).abort_handle();
                return Ok(LeaseGuard {
                    gate: lease.gate.behind(lease.fence.clone()),
                    was_contested: observation.is_some(),
                    lease,
                    parent,
                });
            }
            Err(error)
                if is_transient(&error)
                    && failing_since.get_or_insert(Instant::now()).elapsed() < RETRY_TIMEOUT + LIFETIME =>
            {
                sleep(backoff.next(error.retry_after)).await;
            }
            Err(error) => return Err(StartError::Trouble(records::trouble("write", &lease.id, &error))),
        }
    }
    Err(StartError::Withdrawn)
}

fn is_transient(error: &ApiError) -> bool {
    records::is_a_race(error) || error.cause.is_outage()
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
    fn next_move<'a>(&mut self, other_holder: Holder, request: &'a LeaseRequest) -> Result<Move<'a>, StartError> {
        let is_sync_over_delete = (request.action, other_holder.action) == (OperationKind::Sync, OperationKind::Delete);
        let stop = request.stop.as_ref().filter(|stop| !(stop.supersede && is_sync_over_delete));
        let is_alive = other_holder.renewed != self.seen.renewed;
        // A new holder is not the one whom the person agreed to stop.
        if other_holder.claim != self.seen.claim
            || (is_alive && (stop.is_none() || self.began.elapsed() > STOP_TIMEOUT))
        {
            return Err(StartError::Held(request.app.clone(), other_holder.into()));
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

impl Lease {
    fn new(api: &ClusterHandle, settings: &Settings, request: &LeaseRequest) -> Self {
        let holder = Holder {
            identity: settings.identity(),
            claim: unique_id(api, settings),
            action: request.action,
            since: None,
            renewed: String::new(),
            stop: None,
        };
        Self {
            gate: Gate::new(api.clone(), settings.read_only),
            id: lease::id(&request.app, &settings.state_namespace),
            app: request.app.clone(),
            holder,
            fence: Arc::new(Fence::new(Stamp::new(api.now()))),
        }
    }

    fn is_ours(&self, stored: &Object) -> bool {
        Holder::of(stored).is_some_and(|holder| holder.claim == self.holder.claim)
    }

    /// Takes the lease, or renews it.
    async fn sign(&self, stored: Option<&Object>) -> ApiResult<Object> {
        let now = self.gate.api.now();
        let so_far = stored.filter(|stored| self.is_ours(stored)).and_then(Holder::of);
        let holder = Holder {
            renewed: lease::micro_time(now),
            ..so_far.unwrap_or(Holder { since: Some(now), ..self.holder.clone() })
        };
        let sent = Stamp::new(now);
        let written =
            records::swap(&self.gate, &self.id, stored, lease::body(&self.id, &self.app, Some(&holder))).await?;
        self.fence.renew(sent);
        Ok(written)
    }

    async fn ask_to_stop(&self, stored: &Object, request: &StopRequest) -> ApiResult<Object> {
        let metadata =
            json!({"resourceVersion": stored.version(), "annotations": {lease::STOP: json!(request).to_string()}});
        self.gate.write(&self.id, "v1", &Edit::MergePatch(json!({"metadata": metadata})), Mode::Commit).await
    }

    /// None once the lease is someone else's.
    async fn renew(&self, last: &Object) -> ApiResult<Option<Object>> {
        match self.sign(Some(last)).await {
            Err(error) if records::is_a_race(&error) => match self.gate.api.get(&self.id, Some("v1")).await? {
                Some(stored) if self.is_ours(&stored) => self.sign(Some(&stored)).await.map(Some),
                _ => Ok(None),
            },
            answer => answer.map(Some),
        }
    }

    async fn keep(self: Arc<Self>, mut last: Object, tell: impl Fn(LeaseEvent)) {
        let (claim, mut due) = (&self.holder.claim, Instant::now() + RENEW_EVERY);
        let why = loop {
            sleep_until(due).await;
            due = Instant::now() + RENEW_EVERY;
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

    async fn give_up(&self, for_good: bool) -> ApiResult<()> {
        let Some(stored) = self.gate.api.get(&self.id, Some("v1")).await?.filter(|stored| self.is_ours(stored)) else {
            return Ok(());
        };
        if let Some(permit) = DeletePermit::for_own_state(&stored).filter(|_| for_good) {
            self.gate.delete(&permit, &stored).await.map(drop)
        } else {
            records::swap(&self.gate, &self.id, Some(&stored), lease::body(&self.id, &self.app, None)).await.map(drop)
        }
    }
}

impl LeaseGuard {
    pub fn claim(&self) -> &str {
        &self.lease.holder.claim
    }

    /// `for_good` removes the Lease, for an app that no longer exists.
    pub async fn release(&self, for_good: bool) {
        self.parent.abort();
        self.lease.fence.close();
        let attempts = async {
            while let Some(error) = self.lease.give_up(for_good).await.err().filter(is_transient) {
                sleep(at_least_retry_after(LOOK_EVERY, error.retry_after)).await;
            }
        };
        timeout(RELEASE_TIMEOUT, attempts).await.ok();
    }
}

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        self.parent.abort();
    }
}

impl StartError {
    pub fn diagnostic(&self, now: Timestamp) -> Diagnostic {
        match self {
            Self::Held(app, holder) => {
                let word = text::shell_word(app.as_str());
                let supersede = if holder.action == OperationKind::Sync { ", or add --supersede" } else { "" };
                Diagnostic::new(format!("{app} is held by {}", holder.describe(now)))
                    .fix(format!("wait for it, end it with wavedeck abort {word}{supersede}"))
            }
            Self::PlanChanged => Diagnostic::new("the plan changed before the lease was ours, so nothing was written")
                .fix("review it again"),
            Self::Withdrawn => Diagnostic::new("it was stopped before it began, so nothing was written"),
            Self::Contended(problem) | Self::Trouble(problem) => problem.clone(),
        }
    }
}
