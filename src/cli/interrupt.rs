//! Ends a command that is still planning, when its time is up or a signal comes.

use std::time::Duration;

use futures::future::OptionFuture;
use tokio::time::{Instant, sleep_until};

use super::exit::{Exit, Failure};
#[cfg(test)]
use super::test_harness::Signals;
use crate::model::diagnostic::Diagnostic;
use crate::model::operation::Outcome;
use crate::model::text;
#[cfg(not(test))]
use crate::signals::Signals;

pub struct Interrupts {
    signals: Signals,
    /// `--timeout`, and when it runs out.
    limit: Option<(Duration, Instant)>,
}

impl Interrupts {
    /// From here on, signals no longer end the process by themselves.
    pub fn listen(timeout: Option<Duration>) -> Result<Self, Failure> {
        let signals = Signals::listen().map_err(|error| Exit::Failed.because(Diagnostic::new(error.to_string())))?;
        Ok(Self { signals, limit: timeout.and_then(|timeout| Some((timeout, Instant::now().checked_add(timeout)?))) })
    }

    pub fn stop_clock(&mut self) {
        self.limit = None;
    }

    /// Like [`Self::guard`], but the time that a person takes to answer does not count.
    pub async fn guard_prompt<T>(&mut self, prompt: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let (limit, began) = (self.limit.take(), Instant::now());
        let result = self.guard("waiting for an answer", prompt).await;
        self.limit = limit.and_then(|(timeout, at)| Some((timeout, at.checked_add(began.elapsed())?)));
        result
    }

    /// How the operation ends, or would have.
    pub async fn next(&mut self) -> Outcome {
        let time_is_up = OptionFuture::from(self.limit.map(|(_, at)| sleep_until(at)));
        tokio::select! {
            biased;
            outcome = self.signals.next() => outcome,
            Some(()) = time_is_up => Outcome::TimedOut,
        }
    }

    /// For work that writes nothing, and so can be dropped at any point. `doing` completes "while it was".
    pub async fn guard<T>(
        &mut self,
        doing: &str,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            result = work => result,
            outcome = self.next() => Err(self.failure(outcome, doing)),
        }
    }

    pub fn failure(&self, outcome: Outcome, doing: &str) -> Failure {
        let timeout = self.limit.filter(|_| outcome == Outcome::TimedOut);
        stopped(&timeout.map_or_else(|| outcome.words().to_owned(), |(timeout, _)| timed_out(timeout)), doing)
    }
}

/// For a command that leaves signals to end the process.
pub async fn within<T>(
    timeout: Option<Duration>,
    doing: &str,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    match timeout {
        Some(timeout) => tokio::time::timeout(timeout, work).await.map_err(|_| stopped(&timed_out(timeout), doing))?,
        None => work.await,
    }
}

fn timed_out(timeout: Duration) -> String {
    format!("timed out after {}", text::span(timeout))
}

fn stopped(what: &str, doing: &str) -> Failure {
    Exit::Stopped.because(Diagnostic::new(format!("{what} while it was {doing}, so nothing was written")))
}
