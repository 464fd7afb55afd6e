//! Argo CD as a driver: its live Applications as our own types, and the writes that ask its controller to act.

mod actions;
mod api_details;
mod app;
mod app_health;
mod application;
mod autosync;
mod badges;
mod batch;
mod board;
mod client;
mod declared_relations;
pub mod delete_hooks;
mod diff;
mod driver;
pub mod handover;
mod histories;
mod index;
mod installation;
mod operations;
mod other_clusters;
mod patches;
mod pause;
pub mod problems;
mod proposals;
mod rehearser;
mod relations;
mod request;
mod request_diff;
mod requests_under_way;
mod revisions;
mod route;
mod status_text;
pub mod stepping;
mod view;
mod watcher;
mod why;
pub mod windows;

#[cfg(test)]
mod tests;

pub use self::actions::ArgoCdWork;
pub use self::application::Application;
pub use self::batch::{BatchAction, BatchWork};
pub use self::client::ArgoClient;
pub use self::driver::{ArgoCdDriver, KnownSource};
pub use self::index::ApplicationIndex;
pub use self::rehearser::Rehearser;
pub use self::request::{Definition, PreparedRequest, Request, Stepping};
pub use self::route::ANSWER_TIMEOUT;
pub use self::route::Destination;
pub use self::watcher::list_applications;
