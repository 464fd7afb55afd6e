//! Which cluster an Application is for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

use super::server_url::{self, ServerKey};
use super::text::{glob_matches, shell_word};
use super::{Diagnostic, JsonExt, Object};

pub const IN_CLUSTER_SERVER: &str = "https://kubernetes.default.svc";
const IN_CLUSTER: [&str; 3] = [IN_CLUSTER_SERVER, "in-cluster", ""];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Destination {
    pub server: String,
    pub name: String,
    pub namespace: String,
}

#[derive(Clone, Debug, Default)]
pub struct Destinations {
    /// The kubeconfig context in use and its server. None offline and on the simulator.
    pub here: Option<(String, String)>,
    /// From a destination's server or name to a context.
    pub contexts: BTreeMap<String, String>,
    /// The contexts of the kubeconfig, by their server.
    pub servers: Arc<BTreeMap<ServerKey, Vec<String>>>,
    /// Names or patterns.
    pub read_only_contexts: Vec<String>,
    /// Empty until it has been read.
    pub cluster_list: Arc<ClusterList>,
    /// Set where the Applications are those of this cluster, and the objects those of that context.
    pub judged_for: Option<String>,
    /// The destinations that the config maps to this cluster, though their apps' objects are not in it. Clones share it.
    pub refuted: Arc<Mutex<BTreeSet<String>>>,
}

/// The server of each cluster that Argo CD deploys to, by its name.
pub type ClusterList = BTreeMap<String, String>;

/// The context that stands for a destination.
#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    pub context: String,
    /// The config says so, or it is the cluster that we are connected to. Otherwise only the server's URL does.
    pub is_explicit: bool,
}

/// Where an Application's manifest belongs, if not here.
#[derive(Clone, Debug, PartialEq)]
pub enum OtherCluster {
    Context(String),
    /// The config does not say which context that is.
    OfArgoCd,
}

impl fmt::Display for OtherCluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Context(context) => write!(formatter, "--context {}", shell_word(context)),
            Self::OfArgoCd => formatter.write_str("the cluster that Argo CD runs in"),
        }
    }
}

pub fn is_a_cluster_secret(secret: &Object) -> bool {
    secret.label("argocd.argoproj.io/secret-type") == Some("cluster")
}

pub fn secret_field(secret: &Object, key: &str) -> String {
    let bytes = BASE64_STANDARD.decode(secret.json()["data"][key].text("")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn is_a_name(target: &str) -> bool {
    !target.contains("://")
}

fn target_of(destination: &Value) -> &str {
    let written = [destination.text("/server"), destination.text("/name")];
    written.into_iter().find(|target| !target.is_empty()).unwrap_or_default().trim_end_matches('/')
}

impl Destinations {
    pub fn refuted(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.refuted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The destination, if nothing but the config says that it is this cluster.
    pub fn mapped_here(&self, destination: &Value) -> Option<String> {
        let (target, (_, server)) = (target_of(destination), self.here.as_ref()?);
        let is_evident = IN_CLUSTER.contains(&target) || server.trim_end_matches('/') == target;
        (!is_evident && self.foreign(destination).is_none()).then(|| target.to_owned())
    }

    /// The cluster that a live Application's destination names, unless that is this one.
    pub fn foreign(&self, destination: &Value) -> Option<String> {
        let target = target_of(destination);
        let is_in_cluster = IN_CLUSTER.contains(&target);
        let is_at = |context: &String| self.context_for(target).is_some_and(|found| found.context == *context);
        let is_this = match (&self.judged_for, &self.here) {
            (Some(context), _) => !is_in_cluster && is_at(context),
            (None, here) => {
                is_in_cluster
                    || here.as_ref().is_some_and(|(context, _)| is_at(context) && !self.refuted().contains(target))
            }
        };
        (!is_this).then(|| target.to_owned())
    }

    /// By the config, else by the server's URL. `target` is a destination's server or name.
    pub fn context_for(&self, target: &str) -> Option<Match> {
        let explicit = |context: &String| Match { context: context.clone(), is_explicit: true };
        let server = self.cluster_list.get(target).map_or(target, |server| server.trim_end_matches('/'));
        let names = self.cluster_list.iter().filter(|(_, its)| its.trim_end_matches('/') == target);
        let mapped = [target, server].into_iter().chain(names.map(|(name, _)| &**name)).find_map(|spelling| {
            self.contexts.iter().find(|(key, _)| key.trim_end_matches('/') == spelling).map(|(_, context)| context)
        });
        let (home, home_server) = self.here.as_ref()?;
        if IN_CLUSTER.contains(&server) {
            return Some(explicit(home));
        } else if let Some(context) = mapped {
            return Some(explicit(context));
        }
        let key = server_url::key(server).filter(|_| !is_a_name(server))?;
        if server_url::key(home_server).as_ref() == Some(&key) {
            return Some(explicit(home));
        }
        // A second context for a read-only cluster must not be a way around the guard.
        let contexts = self.servers.get(&key)?;
        let context = contexts.iter().find(|context| self.is_read_only(context)).or(contexts.first())?;
        Some(Match { context: context.clone(), is_explicit: false })
    }

    /// Whether Argo CD's list of clusters could change what [`Self::context_for`] gives.
    pub fn needs_cluster_list(&self, target: &str) -> bool {
        let maps_names = self.contexts.keys().any(|key| is_a_name(key) && !IN_CLUSTER.contains(&&**key));
        self.here.is_some()
            && !self.context_for(target).is_some_and(|found| found.is_explicit)
            && (is_a_name(target) || maps_names)
    }

    #[must_use]
    pub fn with_cluster_list(&self, cluster_list: Arc<ClusterList>) -> Self {
        Self { cluster_list, ..self.clone() }
    }

    /// What we call that cluster: its context, else what the Application calls it.
    pub fn label(&self, target: &str) -> String {
        self.context_for(target)
            .filter(|_| !self.refuted().contains(target))
            .map_or_else(|| target.to_owned(), |found| found.context)
    }

    pub fn is_read_only(&self, context: &str) -> bool {
        self.read_only_contexts.iter().any(|pattern| glob_matches(pattern, context))
    }

    /// Gives where it belongs, if that is not here.
    pub fn other_cluster(&self, destination: &Destination) -> Result<Option<OtherCluster>, Diagnostic> {
        let target =
            if destination.server.is_empty() { &destination.name } else { &destination.server }.trim_end_matches('/');
        let is_home = IN_CLUSTER.contains(&target);
        let mut mappings = self.contexts.iter().map(|(key, context)| (key.trim_end_matches('/'), context));
        let mapped = mappings
            .find(|(key, _)| *key == target || (is_home && IN_CLUSTER.contains(key)))
            .map(|(_, context)| context);
        match (mapped, &self.here) {
            (Some(context), Some((here, _))) if context != here => Ok(Some(OtherCluster::Context(context.clone()))),
            // This context is known to be one of the clusters that Argo CD reaches from outside.
            (None, Some((here, _))) if is_home && self.contexts.values().any(|context| context == here) => {
                Ok(Some(OtherCluster::OfArgoCd))
            }
            (None, here)
                if !is_home && here.as_ref().is_none_or(|(_, server)| server.trim_end_matches('/') != target) =>
            {
                Err(Diagnostic::new(format!("its destination {target} is another cluster")).fix(format!(
                    "map it to a kubeconfig context in wavedeck's config file: clusters: {{{target:?}: CONTEXT}}"
                )))
            }
            _ => Ok(None),
        }
    }
}
