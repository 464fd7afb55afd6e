//! The cluster behind one narrow trait, with a real and a simulated back end.

pub mod argocd_api;
mod cache;
mod client;
mod error;
pub mod evidence;
mod fleet;
mod handle;
pub mod health_scripts;
mod heartbeat;
pub mod hub;
pub mod inventory;
mod inventory_cache;
pub mod kube;
mod limiter;
mod live_store;
pub mod log_tail;
mod retry;
pub mod scan;
pub mod sim;
pub mod store;
mod watch_budget;
mod watcher;

#[cfg(test)]
mod contract;
#[cfg(test)]
mod sharing_tests;

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use jiff::Timestamp;
use serde_json::Value;

pub use self::client::DEFAULT_CONCURRENCY;
pub use self::error::{ApiError, ApiErrorKind, unreadable};
pub use self::fleet::Fleet;
pub use self::handle::{ClusterHandle, Hub};
pub use self::inventory_cache::InventoryCache;
pub use self::live_store::{Delivery, LiveStore};
pub use self::retry::{Backoff, RETRY_TIMEOUT, at_least_retry_after, retrying};
pub use self::store::{Lookup, Store};
pub use self::watch_budget::Priority;
use crate::model::options::Propagation;
use crate::model::{Catalog, GroupKind, Object, ObjectId, Uid};

pub type ApiResult<T> = Result<T, ApiError>;

/// One kind at one version, in one namespace or (when that is empty) in all.
#[derive(Clone, Debug)]
pub struct Collection {
    pub kind: GroupKind,
    pub version: String,
    pub plural: String,
    pub namespace: String,
}

/// How much of each object is asked for, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// A listed object is also [`Object::slimmed`], so read it again before editing its `managedFields`.
    Metadata,
    /// Every field, and then [`Object::slimmed`]. Of events, the routine ones are left out.
    Slim,
    Whole,
}

impl Detail {
    fn trim(self, object: Object) -> Object {
        if self == Self::Whole { object } else { object.slimmed() }
    }
}

#[derive(Debug)]
pub struct Listing {
    pub objects: Vec<Object>,
    /// Where a watch carries on from.
    pub version: String,
}

#[derive(Clone, Debug)]
pub enum WatchEvent {
    Changed(Object),
    Removed(Object),
    Bookmark(String),
}

impl WatchEvent {
    fn version(&self) -> &str {
        match self {
            Self::Changed(object) | Self::Removed(object) => object.version(),
            Self::Bookmark(version) => version,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validation {
    Strict,
    Ignore,
}

#[derive(Clone, Debug)]
pub enum Write {
    /// A server-side apply that forces conflicts.
    Apply(Value),
    Create(Value, Validation),
    Replace(Value, Validation),
    MergePatch(Value),
    /// Refused with a conflict unless both the UID and the resource version still match.
    Delete {
        uid: Uid,
        version: String,
        propagation: Propagation,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    DryRun,
    Commit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRequest {
    pub pod: ObjectId,
    pub container: String,
    /// How many of the last lines.
    pub lines: usize,
    /// Of the run before the last restart.
    pub is_previous: bool,
    /// Then also all that it writes until it ends.
    pub follows: bool,
}

/// How much the connections to a server can carry at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConnectionLimits {
    /// Requests that end by themselves. Those for leases and the heartbeat come on top.
    pub requests: usize,
    /// Open watches. Log streams come on top.
    pub watches: usize,
}

impl ConnectionLimits {
    /// Over HTTP/2.
    pub const MULTIPLEXED: Self = Self { requests: 1024, watches: 1024 };
}

/// Back ends neither retry nor guard anything: one call is one request.
#[async_trait]
pub trait Cluster: Send + Sync {
    async fn discover(&self) -> ApiResult<Catalog>;

    /// Such as `v1.34.3`.
    async fn version(&self) -> ApiResult<String>;

    async fn list(&self, collection: &Collection, detail: Detail) -> ApiResult<Listing>;

    /// Changes after `version`. The stream may end at any time.
    async fn watch(
        &self,
        collection: &Collection,
        detail: Detail,
        version: &str,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent>>>;

    async fn get(&self, collection: &Collection, name: &str) -> ApiResult<Object>;

    /// Gives the object as the write left it. For a delete that says nothing about whether it is gone.
    async fn write(&self, collection: &Collection, name: &str, write: &Write, mode: Mode) -> ApiResult<Object>;

    /// The kubelet puts the time in front of each line.
    async fn logs(&self, request: &LogRequest) -> ApiResult<BoxStream<'static, ApiResult<Vec<u8>>>>;

    /// The name under which the server knows us. None where there are no users.
    async fn user(&self) -> ApiResult<Option<String>> {
        Ok(None)
    }

    /// Known once the server has answered a request.
    fn limits(&self) -> ConnectionLimits {
        ConnectionLimits::MULTIPLEXED
    }

    /// None where there is nothing to log in to.
    fn credentials(&self) -> Option<Arc<kube::Credentials>> {
        None
    }

    fn now(&self) -> Timestamp;
}
