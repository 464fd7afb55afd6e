//! Reads the terminal, and only while an event is asked for.
//!
//! Crossterm's `EventStream` is stopped by a wake-up that its thread may hear of late, and that can hide a key. Here
//! nothing needs stopping: after an event, the thread leaves the terminal alone until the next one is asked for.

use std::io;
use std::sync::mpsc;

use crossterm::event::{self, Event};
use tokio::sync::oneshot;

type Answer = io::Result<Event>;

pub struct TerminalInput {
    requests: mpsc::Sender<oneshot::Sender<Answer>>,
    asked: Option<oneshot::Receiver<Answer>>,
}

impl TerminalInput {
    pub fn start() -> io::Result<Self> {
        let (requests, received) = mpsc::channel::<oneshot::Sender<Answer>>();
        // The runtime would wait at exit for a blocking task of its own.
        std::thread::Builder::new().spawn(move || {
            for request in received {
                request.send(event::read()).ok();
            }
        })?;
        Ok(Self { requests, asked: None })
    }

    /// If this is cancelled, the next call gives the event.
    pub async fn next(&mut self) -> Answer {
        let asked = self.asked.get_or_insert_with(|| {
            let (request, answer) = oneshot::channel();
            self.requests.send(request).ok();
            answer
        });
        let answer = asked.await;
        self.asked = None;
        answer.map_err(io::Error::other)?
    }
}
