//! Everything that is broken or stuck in a cluster, with one entry for each root cause.

mod changes;
mod finder;
mod helm;
mod operations;
mod problem;
mod suspects;

pub use self::changes::Change;
pub use self::finder::{Finder, Findings};
pub use self::operations::AppTrouble;
pub use self::problem::Problem;
