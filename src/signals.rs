//! The signals that ask us to stop.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::model::operation::Outcome;

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
    /// Set by the handler itself, so at once. `interrupt` hears of it when the runtime gets to it.
    is_interrupted: Arc<AtomicBool>,
}

impl Signals {
    /// From here on these signals no longer end the process by themselves.
    pub fn listen() -> io::Result<Self> {
        let is_interrupted = Arc::default();
        // Handlers run in the order in which they were added.
        signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&is_interrupted))?;
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            is_interrupted,
        })
    }

    /// A terminal that closes is nobody's decision, so it leaves the operation for the next run to resume.
    pub async fn next(&mut self) -> Outcome {
        self.next_beyond_interrupt().await.unwrap_or(Outcome::Aborted)
    }

    /// None for Ctrl-C.
    pub async fn next_beyond_interrupt(&mut self) -> Option<Outcome> {
        loop {
            tokio::select! {
                _ = self.interrupt.recv() => if self.is_interrupted.swap(false, Ordering::SeqCst) { return None },
                _ = self.terminate.recv() => return Some(Outcome::Aborted),
                _ = self.hangup.recv() => return Some(Outcome::Interrupted),
            }
        }
    }

    /// Ctrl-C signals us too when it is meant for a child on our terminal, and we may see the child's end first.
    pub fn forget_interrupts(&mut self) {
        self.is_interrupted.store(false, Ordering::SeqCst);
    }
}
