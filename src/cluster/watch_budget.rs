//! Keeps the open watches within what the connections can carry. The other scopes are listed in rotation.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::time::sleep;

/// The slots that background watches leave to the others.
const RESERVED: usize = 8;
/// A kind without objects is cheap to list, so it leaves even more.
const RESERVED_FROM_EMPTY: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// An operation or the selected app depends on it.
    Foreground,
    /// It is one of the many kinds behind the incident views.
    Background,
}

#[derive(Default)]
pub struct WatchBudget {
    open: AtomicUsize,
    /// One queue for each priority. Each lets a list through at a fixed rate.
    queues: [tokio::sync::Mutex<()>; 2],
}

/// Held for as long as a watch is open.
pub struct WatchSlot<'a>(&'a AtomicUsize);

impl Drop for WatchSlot<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl WatchBudget {
    pub fn take_slot(&self, capacity: usize, priority: Priority, is_empty: bool) -> Option<WatchSlot<'_>> {
        let reserved = match priority {
            Priority::Foreground => 0,
            Priority::Background if is_empty => RESERVED_FROM_EMPTY,
            Priority::Background => RESERVED,
        };
        let is_free = self.open.fetch_add(1, SeqCst) + reserved < capacity;
        let slot = WatchSlot(&self.open);
        is_free.then_some(slot)
    }

    /// A scope whose list `took` long is listed less often.
    pub async fn until_next_list(&self, priority: Priority, took: Duration) {
        let (queue, pause, gap) = match priority {
            Priority::Foreground => (&self.queues[0], Duration::from_secs(1), Duration::from_millis(20)),
            Priority::Background => (&self.queues[1], Duration::from_secs(5), Duration::from_millis(40)),
        };
        sleep(pause.max(took * 5).min(Duration::from_secs(30))).await;
        let _turn = queue.lock().await;
        sleep(gap).await;
    }
}
