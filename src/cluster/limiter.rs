//! Bounds the requests in flight, and lowers that bound while the API server throttles us.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Semaphore;

use super::ApiResult;
use super::error::ApiErrorKind;

/// The limit rises by one after this many successes for each request that it allows.
const SUCCESSES_TO_GROW: usize = 16;

pub struct Limiter {
    permits: Semaphore,
    /// What the operator allows.
    most: usize,
    state: Mutex<State>,
}

struct State {
    limit: usize,
    /// The permits that exist. Those in use can only be taken away when they come back.
    issued: usize,
    successes: usize,
    /// Requests that were sent before the last cut say nothing about the new limit.
    cuts: u64,
}

impl Limiter {
    pub fn new(most: usize) -> Self {
        Self {
            permits: Semaphore::new(most),
            most,
            state: Mutex::new(State { limit: most, issued: most, successes: 0, cuts: 0 }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn limit(&self) -> usize {
        self.state().limit
    }

    pub fn was_throttled(&self) -> bool {
        self.state().cuts > 0
    }

    /// `capacity` is what the connections can carry.
    pub async fn run<T>(&self, capacity: usize, request: impl Future<Output = ApiResult<T>>) -> ApiResult<T> {
        let most = self.most.min(capacity).max(1);
        let (_permit, cuts) = loop {
            let permit = self.permits.acquire().await;
            let mut state = self.state();
            state.limit = state.limit.min(most);
            match permit {
                Ok(surplus) if state.issued > state.limit => {
                    surplus.forget();
                    state.issued -= 1;
                }
                permit => break (permit, state.cuts),
            }
        };
        let result = request.await;
        let mut state = self.state();
        match &result {
            Err(error) if error.cause == ApiErrorKind::Throttled => {
                if cuts == state.cuts {
                    *state = State { limit: (state.limit / 2).max(1), successes: 0, cuts: cuts + 1, ..*state };
                }
            }
            _ if state.limit < most && state.successes >= state.limit * SUCCESSES_TO_GROW => {
                state.successes = 0;
                state.limit += 1;
                self.permits.add_permits(state.limit.saturating_sub(state.issued));
                state.issued = state.issued.max(state.limit);
            }
            _ => state.successes += 1,
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_settles_near_the_seats_of_the_server_and_recovers_afterwards() {
        let (limiter, in_flight, rejections) = (Limiter::new(32), Cell::new(0), Cell::new(0));
        let request = async |seats: usize| {
            if in_flight.get() >= seats {
                rejections.set(rejections.get() + 1);
                return Err(ApiErrorKind::Throttled.error("429"));
            }
            in_flight.set(in_flight.get() + 1);
            tokio::time::sleep(Duration::from_millis(10)).await;
            in_flight.set(in_flight.get() - 1);
            Ok(())
        };
        futures::future::join_all((0..2000).map(|_| limiter.run(100, request(5)))).await;
        assert!(limiter.was_throttled() && limiter.limit() <= 6 && rejections.get() < 30, "{rejections:?}");

        futures::future::join_all((0..3000).map(|_| limiter.run(12, request(100)))).await;
        assert_eq!(limiter.limit(), 12);
    }
}
