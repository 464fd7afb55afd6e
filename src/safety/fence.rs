//! Whether the lease still covers a write that starts now.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use tokio::time::Instant;

use crate::cluster::{ApiErrorKind, ApiResult};
use crate::model::lease::WRITE_WINDOW;

/// A moment by two clocks: the monotonic one stands still while the machine sleeps, and the wall's can be set back.
#[derive(Clone, Copy, Debug)]
pub struct Stamp(Instant, Timestamp);

impl Stamp {
    pub fn new(time: Timestamp) -> Self {
        Self(Instant::now(), time)
    }
}

/// Holds when the last good renewal was sent, or None once the lease is no longer ours.
#[derive(Debug)]
pub struct Fence(Mutex<Option<Stamp>>);

impl Fence {
    pub fn new(sent: Stamp) -> Self {
        Self(Mutex::new(Some(sent)))
    }

    pub fn renew(&self, sent: Stamp) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter_mut().for_each(|last| *last = sent);
    }

    pub fn close(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// A late renewal counts as an outage: if the next one succeeds, nobody has taken over.
    pub fn check(&self, now: Timestamp) -> ApiResult<()> {
        match *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            None => Err(ApiErrorKind::Withheld.error("the app's lease is no longer ours")),
            Some(Stamp(at, time)) if at.elapsed().max(now.duration_since(time).unsigned_abs()) > WRITE_WINDOW => {
                Err(ApiErrorKind::Unreachable.error("delayed until the app's lease is renewed"))
            }
            Some(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn either_clock_closes_the_window() {
        let (then, over) = (Timestamp::UNIX_EPOCH, WRITE_WINDOW * 2);
        let fence = Fence::new(Stamp::new(then));
        assert!(fence.check(then + WRITE_WINDOW).is_ok());
        assert!(fence.check(then + over).is_err(), "the machine slept");
        tokio::time::advance(over).await;
        assert!(fence.check(then).is_err(), "the wall clock was set back");
        fence.close();
        fence.renew(Stamp::new(then));
        assert_eq!(fence.check(then).unwrap_err().cause, ApiErrorKind::Withheld);
    }
}
