pub mod argocd;
pub mod audit;
pub mod bench;
pub mod cluster;
pub mod file_server;
pub mod kill_switch;
pub mod login;
pub mod objects;
pub mod process;
pub mod proxy;
pub mod pty;
pub mod repo;
mod screen;
pub mod spoke;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Only a failing test waits this long. `WAVEDECK_TEST_SECONDS` makes it fail sooner.
static GIVE_UP: LazyLock<Duration> = LazyLock::new(|| {
    Duration::from_secs(std::env::var("WAVEDECK_TEST_SECONDS").map_or(150, |seconds| seconds.parse().unwrap()))
});

/// Waits for a condition. `state` describes what there was instead, if it never holds.
#[track_caller]
pub fn until<T>(mut probe: impl FnMut() -> Option<T>, state: impl FnOnce() -> String) -> T {
    let start = Instant::now();
    while start.elapsed() < *GIVE_UP {
        if let Some(found) = probe() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("gave up waiting: {}", state());
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
