//! The clusters and their drivers behind one event loop, which the UI and the commands share.

mod actions;
mod cluster_scan;
mod deletion;
mod evidence;
mod histories;
pub mod logs;
mod lookup;
mod other_clusters;
mod problem_scan;
mod rehearsal;
mod reruns;
mod routing;
mod shared_runs;
mod state;
pub mod unattended_sync;
mod work_diff;

#[cfg(test)]
mod tests;

pub use self::actions::Work;
pub use self::cluster_scan::ScanReport;
pub use self::histories::History;
pub use self::lookup::FoundApp;
pub use self::problem_scan::{ClusterProblems, ProblemReport};
pub use self::rehearsal::Rehearsal;
pub use self::reruns::{JobRetry, Restart};
pub use self::state::Workspace;
