//! Follows a stuck object down to the root cause. Each cause is one small check.

pub mod admission;
mod cause;
mod chain;
mod check;
mod crashes;
mod custom_resources;
pub mod deletion;
mod networking;
mod nodes;
pub mod operation;
mod pod_setup;
mod probe_advice;
mod scaling;
mod scheduling;
mod starting;
mod storage;
mod unclassified;
mod workloads;

pub use self::cause::{Cause, Explanation, LABEL_WIDTH, Link, Recovery, chain_lines};
pub use self::chain::{explain, explain_all, of_refusal};
pub use self::workloads::{is_or_runs_unwell, is_unwell, recent_until};
