//! The lessons' clock. tokio's is paused, and this moves it by hand, as fast as the learner likes.

use std::sync::mpsc;
use std::time::Duration;

use tokio::sync::mpsc as channel;

const TICK: Duration = Duration::from_millis(50);

pub struct Clock {
    ticks: channel::Receiver<()>,
    /// Dropping this ends the ticker.
    _alive: mpsc::Sender<()>,
}

impl Clock {
    /// A paused runtime leaps to its next timer whenever it is idle, unless a blocking task is running. The ticker is one.
    pub fn start() -> Self {
        let ((alive, ended), (tick, ticks)) = (mpsc::channel(), channel::channel(1));
        tokio::task::spawn_blocking(move || {
            while ended.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                tick.try_send(()).ok();
            }
        });
        Self { ticks, _alive: alive }
    }

    pub async fn tick(&mut self) {
        self.ticks.recv().await;
    }

    /// One tick's worth of time at this speed, in percent.
    pub async fn advance(speed: u32) {
        let mut left = TICK * speed / 100;
        while !left.is_zero() {
            tokio::time::advance(left.min(TICK)).await;
            left = left.saturating_sub(TICK);
        }
    }
}
