//! Argo CD's Applications as our own types, and the writes that steer them. Nothing here does I/O.

mod application;
mod autosync;
pub mod board;
pub mod delete_hooks;
pub mod draft;
mod fleet;
pub mod handover;
pub mod hold;
mod installation;
mod order;
pub mod requests;
pub mod stepping;
mod ties;
pub mod verdict;
pub mod why;
mod windows;

#[cfg(test)]
mod tests;

pub use self::application::{Activity, Application, Comparison, Resource, short};
pub use self::fleet::Fleet;

pub use self::order::{Definition, Halt, HaltKind, Order, Proposal, Stepping};
