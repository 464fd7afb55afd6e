//! One cluster: its client and its watch cache.

use std::ops::Deref;
use std::sync::Arc;

use super::Cluster;
use super::cache::WatchCache;
use super::client::{Client, DEFAULT_CONCURRENCY};
use crate::model::{Access, Destinations};

/// Cheap to clone. Every clone shares the catalog, the request limit, the heartbeat and the watches.
#[derive(Clone)]
pub struct ClusterHandle {
    client: Client,
    cache: WatchCache,
    hub: Option<Arc<Hub>>,
}

/// The home cluster as another one sees it. An Argo CD there may deploy to the other.
pub struct Hub {
    pub api: ClusterHandle,
    pub destinations: Destinations,
    pub read_only: bool,
    /// Where to look for a user who may not list Applications everywhere.
    pub argocd_namespaces: Vec<String>,
}

impl ClusterHandle {
    pub fn new(cluster: Arc<dyn Cluster>) -> Self {
        Self::with_concurrency(cluster, DEFAULT_CONCURRENCY)
    }

    pub fn with_concurrency(cluster: Arc<dyn Cluster>, requests: u16) -> Self {
        let client = Client::new(cluster, requests, Access::Home);
        Self { cache: WatchCache::new(client.clone()), client, hub: None }
    }

    pub(super) fn beside(hub: Hub, cluster: Arc<dyn Cluster>, requests: u16, access: Access) -> Self {
        let client = Client::new(cluster, requests, access);
        Self { cache: WatchCache::new(client.clone()), client, hub: Some(hub.into()) }
    }

    /// None for the home cluster.
    pub fn hub(&self) -> Option<&Hub> {
        self.hub.as_deref()
    }

    /// The home cluster, which may be this one.
    pub fn home(&self) -> &Self {
        self.hub().map_or(self, |hub| &hub.api)
    }

    pub(super) fn cache(&self) -> &WatchCache {
        &self.cache
    }
}

impl std::fmt::Debug for ClusterHandle {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.access().fmt(formatter)
    }
}

impl Deref for ClusterHandle {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
