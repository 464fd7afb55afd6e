//! Ends a command with SIGKILL just after a chosen one of its writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use super::bench::Bench;
use super::process::Running;
use super::proxy::{Proxy, Treatment};
use super::until;

pub struct KillSwitch {
    writes_left: Arc<AtomicI64>,
    _proxy: Proxy,
}

impl KillSwitch {
    pub fn before(bench: &mut Bench) -> Self {
        let writes_left = Arc::new(AtomicI64::new(i64::MAX));
        let left = writes_left.clone();
        let proxy = Proxy::before(bench, move |request| {
            let is_a_write = !request.starts_with("GET") && !request.contains("dryRun") && !request.contains("review");
            match left.fetch_sub(is_a_write.into(), Ordering::SeqCst) {
                // Nothing gets out between the last write and the kill.
                ..=0 => Treatment::Mute,
                _ => Treatment::Forward,
            }
        });
        Self { writes_left, _proxy: proxy }
    }

    /// False if the command ended by itself, since it makes fewer writes than that.
    #[track_caller]
    pub fn kill_after(&self, writes: i64, start: impl FnOnce() -> Running) -> bool {
        self.writes_left.store(writes, Ordering::SeqCst);
        let running = start();
        let is_due = || self.writes_left.load(Ordering::SeqCst) <= 0;
        until(|| (is_due() || running.has_exited()).then_some(()), || running.output());
        let was_killed = is_due();
        if was_killed {
            running.signal("KILL");
            running.finish();
        } else {
            running.finish().exits(0);
        }
        self.writes_left.store(i64::MAX, Ordering::SeqCst);
        was_killed
    }
}
