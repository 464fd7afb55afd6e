//! Spreads the writes to many leases, so that together they stay under 50 a second.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::model::lease::RENEW_EVERY;

/// Taking, renewing and releasing this many fits in a second.
const UNPACED_LEASES: u32 = 20;
const GAP: Duration = Duration::from_millis(23);
/// More than [`GAP`] for each lease, which leaves room for the other writes.
const INTERVAL_PER_LEASE: Duration = Duration::from_millis(28);
/// Leaves time for a second try before [`crate::model::lease::WRITE_WINDOW`] closes. With more leases than fit into
/// this, the gap shrinks: to lose a lease is worse than to load the server.
const LONGEST_INTERVAL: Duration = Duration::from_secs(6);

#[derive(Default)]
pub struct Pacer {
    counts: Mutex<Counts>,
    next_write: tokio::sync::Mutex<Option<Instant>>,
    /// Only one write that is no renewal waits for its turn at a time, so renewals come first.
    other_writes: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Counts {
    now: u32,
    /// Since there was last none.
    most: u32,
}

/// Counts as one of the pacer's leases for as long as it exists.
pub struct Pacing(Arc<Pacer>);

impl Pacer {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_lease(self: &Arc<Self>) -> Pacing {
        let mut counts = self.counts();
        counts.most = if counts.now == 0 { 1 } else { counts.most.max(counts.now + 1) };
        counts.now += 1;
        Pacing(self.clone())
    }
}

impl Pacing {
    pub fn renewal_interval(&self) -> Duration {
        (INTERVAL_PER_LEASE * self.0.counts().most).clamp(RENEW_EVERY, LONGEST_INTERVAL)
    }

    pub async fn before_renewal(&self) {
        let leases = self.0.counts().most;
        if leases > UNPACED_LEASES {
            let mut next_write = self.0.next_write.lock().await;
            let due = next_write.unwrap_or_else(Instant::now);
            sleep_until(due).await;
            // Timers fire late on a busy machine. A little of that is made up for, and never so much as to make a burst.
            let gap = GAP.min(LONGEST_INTERVAL * 4 / 5 / leases);
            *next_write = Some(due.max(Instant::now().checked_sub(gap).unwrap_or(due)) + gap);
        }
    }

    /// A write that is `withdrawn` meanwhile takes no turn.
    pub async fn before_other_write(&self, is_withdrawn: &AtomicBool) {
        let _queue = self.0.other_writes.lock().await;
        if !is_withdrawn.load(SeqCst) {
            self.before_renewal().await;
        }
    }
}

impl Drop for Pacing {
    fn drop(&mut self) {
        self.0.counts().now -= 1;
    }
}
