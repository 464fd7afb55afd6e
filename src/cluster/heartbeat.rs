//! Notices a server that has stopped answering, which an open watch never does by itself.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::{ApiErrorKind, Cluster, at_least_retry_after};

const INTERVAL: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Heartbeat {
    /// Set while the server is silent, to the time of its last answer.
    silent_since: watch::Sender<Option<Instant>>,
}

impl Heartbeat {
    /// Never returns. `changed` is called when the server falls silent, and when it answers again.
    pub async fn take(&self, cluster: &dyn Cluster, changed: impl Fn()) {
        let (mut last_answer, mut asked) = (Instant::now(), None);
        loop {
            sleep(at_least_retry_after(if self.silent_for().is_some() { INTERVAL / 5 } else { INTERVAL }, asked)).await;
            // A refusal is an answer too, unless it is of who we are.
            let answer = timeout(DEADLINE, cluster.version()).await;
            asked = answer.as_ref().ok().and_then(|answer| answer.as_ref().err()?.retry_after);
            let is_silent = !answer.is_ok_and(|answer| {
                !answer.is_err_and(|error| {
                    matches!(
                        error.cause,
                        ApiErrorKind::Unreachable | ApiErrorKind::LoginNeeded | ApiErrorKind::Unauthorized
                    )
                })
            });
            if !is_silent {
                last_answer = Instant::now();
            }
            let state = is_silent.then_some(last_answer);
            if self.silent_since.send_if_modified(|known| std::mem::replace(known, state) != state) {
                changed();
            }
        }
    }

    pub fn silent_for(&self) -> Option<Duration> {
        self.silent_since.borrow().map(|since| since.elapsed())
    }

    /// Returns once the server answers after a silence. A watch that lived through that may be dead.
    pub async fn until_reconnected(&self) {
        let mut state = self.silent_since.subscribe();
        while state.changed().await.is_ok() && state.borrow_and_update().is_some() {}
    }
}
