//! What a rollback has in common on both drivers: its target, its review, and the pods that it frees.

pub mod review;
pub mod stuck_pods;
mod target;

pub use self::target::{Target, already_done, choices, choose, table};
use crate::model::Wave;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RollbackOptions {
    /// None for the latest successful revision that differs from what is live.
    pub to: Option<String>,
    pub runs_hooks: bool,
    /// An operation in the way is ended first.
    pub supersedes: bool,
    pub extent: RollbackExtent,
}

impl RollbackOptions {
    /// What the key asks for. Its dialog says so if that ends an operation.
    pub const USUAL: Self = Self { to: None, runs_hooks: false, supersedes: true, extent: RollbackExtent::Whole };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RollbackExtent {
    #[default]
    Whole,
    NextStep,
    UntilWave(Wave),
}
