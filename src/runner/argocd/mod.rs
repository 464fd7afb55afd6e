//! Reads Argo CD's Applications, and carries out the orders that steer them.

mod assessing;
mod client;
mod deleting;
mod following;
mod handing;
mod holding;
mod terminating;
mod watcher;

pub use self::client::{ArgoClient, Done, Flag};
pub(super) use self::watcher::{keep_posting, list_applications};
