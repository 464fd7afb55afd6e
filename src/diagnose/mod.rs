//! Explanations drawn from what has been seen of the cluster. Nothing here does I/O.

pub mod describe;
pub mod events;
pub mod facts;
pub mod finalizer_risk;
pub mod live_health;
mod log_excerpt;
pub mod problems;
pub mod terminating;
pub mod tree;
pub mod wait;
pub mod why;
pub mod workload_pods;

#[cfg(test)]
mod recorded_tests;
#[cfg(test)]
mod tests;
