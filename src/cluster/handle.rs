//! One cluster: its client and its watch cache.

use std::ops::Deref;
use std::sync::Arc;

use super::Cluster;
use super::cache::WatchCache;
use super::client::{Client, DEFAULT_CONCURRENCY};

/// Cheap to clone. Every clone shares the catalog, the request limit, the heartbeat and the watches.
#[derive(Clone)]
pub struct ClusterHandle {
    client: Client,
    cache: WatchCache,
}

impl ClusterHandle {
    pub fn new(cluster: Arc<dyn Cluster>) -> Self {
        Self::with_concurrency(cluster, DEFAULT_CONCURRENCY)
    }

    pub fn with_concurrency(cluster: Arc<dyn Cluster>, requests: u16) -> Self {
        let client = Client::new(cluster, requests);
        Self { cache: WatchCache::new(client.clone()), client }
    }

    pub(super) fn cache(&self) -> &WatchCache {
        &self.cache
    }
}

impl Deref for ClusterHandle {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
