//! The clusters beside the home cluster. Each is connected to only when it is first asked something.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::argocd_api::ArgoCdApi;
use super::{Cluster, ClusterHandle, Hub};
use crate::model::destination::ClusterList;
use crate::model::{Access, Diagnostic};

/// From the name of a context to its cluster and that cluster's server.
type Opener = dyn Fn(&str) -> Result<(Arc<dyn Cluster>, String), Diagnostic> + Send + Sync;

/// Cheap to clone. The default has no other cluster.
#[derive(Clone, Default)]
pub struct Fleet {
    opener: Option<Arc<Opener>>,
    concurrency: u16,
    pub argocd_api: ArgoCdApi,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    /// Each with its server.
    handles: BTreeMap<String, (ClusterHandle, String)>,
    /// The destinations, each with a context in which its apps' objects have been found.
    confirmed: BTreeSet<(String, String)>,
    /// By the namespace of each Argo CD.
    cluster_lists: BTreeMap<String, Arc<ClusterList>>,
}

impl fmt::Debug for Fleet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.known().handles.keys()).finish()
    }
}

impl Fleet {
    pub fn new(opener: Arc<Opener>, concurrency: u16, argocd_api: ArgoCdApi) -> Self {
        Self { opener: Some(opener), concurrency, argocd_api, known: Arc::default() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same handle each time.
    pub fn open(&self, hub: Hub, context: &str) -> Result<ClusterHandle, Diagnostic> {
        let mut known = self.known();
        if let Some((handle, _)) = known.handles.get(context) {
            return Ok(handle.clone());
        }
        let (cluster, server) = match (&hub.destinations.here, &self.opener) {
            // Argo CD may know its own cluster under a name that only its list of clusters explains.
            (Some((home, server)), _) if home == context => (hub.api.cluster.clone(), server.clone()),
            (_, Some(opener)) => opener(context)?,
            (_, None) => return Err(Diagnostic::new(format!("there is no context {context} here"))),
        };
        let handle = ClusterHandle::beside(hub, cluster, self.concurrency, Access::Context(context.to_owned()));
        known.handles.insert(context.to_owned(), (handle.clone(), server));
        Ok(handle)
    }

    /// For a back end that reads through Argo CD's API.
    pub fn wrap(&self, hub: Hub, cluster: Arc<dyn Cluster>, access: Access) -> ClusterHandle {
        ClusterHandle::beside(hub, cluster, self.concurrency, access)
    }

    /// For a context that has been opened.
    pub fn server_of(&self, context: &str) -> Option<String> {
        self.known().handles.get(context).map(|(_, server)| server.clone())
    }

    pub fn is_confirmed(&self, destination: &str, context: &str) -> bool {
        self.known().confirmed.contains(&(destination.to_owned(), context.to_owned()))
    }

    pub fn confirm(&self, destination: &str, context: &str) {
        self.known().confirmed.insert((destination.to_owned(), context.to_owned()));
    }

    pub fn cluster_list(&self, namespace: &str) -> Option<Arc<ClusterList>> {
        self.known().cluster_lists.get(namespace).cloned()
    }

    pub fn keep_cluster_list(&self, namespace: &str, list: Arc<ClusterList>) {
        self.known().cluster_lists.insert(namespace.to_owned(), list);
    }
}
