//! When to try a request again.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::ApiResult;
use super::error::ApiErrorKind;

/// How long reads and record writes are retried through an outage.
pub const RETRY_TIMEOUT: Duration = Duration::from_secs(20);

/// Waits that double from 0.1 s up to 5 s.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    attempts: u32,
}

impl Backoff {
    pub fn next(&mut self, asked: Option<Duration>) -> Duration {
        let wait = Duration::from_millis(100 << self.attempts.min(6)).min(Duration::from_secs(5));
        self.attempts += 1;
        at_least_retry_after(wait, asked)
    }
}

/// Our own wait, or the server's `Retry-After` if that is longer, up to a minute.
pub fn at_least_retry_after(wait: Duration, asked: Option<Duration>) -> Duration {
    wait.max(asked.unwrap_or_default().min(Duration::from_secs(60)))
}

/// A server that throttles us is well, and lets the request through once we have slowed down.
const THROTTLE_TIMEOUT: Duration = Duration::from_secs(60);

/// Repeats a call through an outage of up to `timeout`.
pub async fn retrying<T, Call: Future<Output = ApiResult<T>>>(
    timeout: Duration,
    call: impl Fn() -> Call,
) -> ApiResult<T> {
    let (began, mut backoff) = (Instant::now(), Backoff::default());
    loop {
        let error = match call().await {
            Err(error) if error.cause.is_outage() => error,
            result => return result,
        };
        let is_throttled = error.cause == ApiErrorKind::Throttled && !timeout.is_zero();
        if began.elapsed() >= if is_throttled { timeout.max(THROTTLE_TIMEOUT) } else { timeout } {
            return Err(error);
        }
        sleep(backoff.next(error.retry_after)).await;
    }
}
