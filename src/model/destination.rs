//! Whether an Application is for the cluster that we are connected to.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::text::shell_word;
use super::{Diagnostic, JsonExt};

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
}

impl Destinations {
    /// The cluster that a live Application's destination names, unless that is this one.
    pub fn foreign(&self, destination: &Value) -> Option<String> {
        let target = [destination.text("/server"), destination.text("/name")]
            .into_iter()
            .find(|target| !target.is_empty())?
            .trim_end_matches('/');
        let is_this = |(context, server): &(String, String)| {
            server.trim_end_matches('/') == target
                || self.contexts.iter().any(|(key, mapped)| key.trim_end_matches('/') == target && mapped == context)
        };
        (!IN_CLUSTER.contains(&target) && !self.here.as_ref().is_some_and(is_this)).then(|| target.to_owned())
    }

    /// Gives where it belongs, if that is not here.
    pub fn other_cluster(&self, destination: &Destination) -> Result<Option<String>, Diagnostic> {
        let target =
            if destination.server.is_empty() { &destination.name } else { &destination.server }.trim_end_matches('/');
        let is_home = IN_CLUSTER.contains(&target);
        let mut mappings = self.contexts.iter().map(|(key, context)| (key.trim_end_matches('/'), context));
        let mapped = mappings
            .find(|(key, _)| *key == target || (is_home && IN_CLUSTER.contains(key)))
            .map(|(_, context)| context);
        match (mapped, &self.here) {
            (Some(context), Some((here, _))) if context != here => {
                Ok(Some(format!("--context {}", shell_word(context))))
            }
            // This context is known to be one of the clusters that Argo CD reaches from outside.
            (None, Some((here, _))) if is_home && self.contexts.values().any(|context| context == here) => {
                Ok(Some("the cluster that Argo CD runs in".into()))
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
