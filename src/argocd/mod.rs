//! Argo CD's Applications as our own types, and the writes that steer them. Nothing here does I/O.

mod application;
mod autosync;
pub mod board;
pub mod delete_hooks;
pub mod draft;
pub mod handover;
mod index;
mod installation;
pub mod pause;
mod relations;
mod request;
pub mod requests;
pub mod stepping;
pub mod verdict;
pub mod why;
mod windows;

#[cfg(test)]
mod tests;

pub use self::application::{Activity, Application, Comparison, Resource, short};
pub use self::index::ApplicationIndex;

pub use self::request::{ActionError, ActionErrorKind, Definition, Proposal, Request, Stepping};
