//! The signals that ask us to stop.

use std::io;
use std::time::{Duration, Instant};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::model::operation::Outcome;

/// How late we may hear of a Ctrl-C that has already ended a child.
const INTERRUPT_DELAY: Duration = Duration::from_secs(2);

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
    ignores_interrupts_until: Instant,
}

impl Signals {
    /// From here on these signals no longer end the process by themselves.
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            ignores_interrupts_until: Instant::now(),
        })
    }

    /// A terminal that closes is nobody's decision, so it leaves the operation for the next run to resume.
    pub async fn next(&mut self) -> Outcome {
        loop {
            match self.next_beyond_interrupt().await {
                Some(outcome) => return outcome,
                None if Instant::now() >= self.ignores_interrupts_until => return Outcome::Aborted,
                None => {}
            }
        }
    }

    /// None for Ctrl-C.
    pub async fn next_beyond_interrupt(&mut self) -> Option<Outcome> {
        tokio::select! {
            _ = self.interrupt.recv() => None,
            _ = self.terminate.recv() => Some(Outcome::Aborted),
            _ = self.hangup.recv() => Some(Outcome::Interrupted),
        }
    }

    /// Ctrl-C signals us too when it is meant for a child on our terminal, and we may see the child's end first.
    pub fn overlook_late_interrupts(&mut self) {
        self.ignores_interrupts_until = Instant::now() + INTERRUPT_DELAY;
    }
}
