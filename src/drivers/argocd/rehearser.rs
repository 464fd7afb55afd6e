//! Renders an Application at another revision. Argo CD keeps no manifests in the Application, so we make them again.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::cluster::ClusterHandle;
use crate::model::revision::Commit;
use crate::model::{AppName, Diagnostic};
use crate::plan::AppPlan;

#[async_trait]
pub trait Rehearser: Send + Sync {
    /// What Argo CD would change if it synced this Application. `cluster` is its destination.
    async fn plan(
        &self,
        app: &AppName,
        definition: &Value,
        cluster: &ClusterHandle,
    ) -> Result<Arc<AppPlan>, Diagnostic>;

    /// Whether `--repo-map` gives a checkout of this repository.
    fn has_checkout(&self, url: &str) -> bool;

    /// Without `may_fetch`, only what is on disk is asked.
    async fn commit(&self, url: &str, sha: &str, may_fetch: bool) -> Option<Commit>;
}
