//! Renders an Application at another revision. Argo CD keeps no manifests in the Application, so we make them again.

use std::sync::Arc;

use async_trait::async_trait;

use crate::model::revision::Commit;
use crate::model::{AppName, Diagnostic};
use crate::plan::AppPlan;

#[async_trait]
pub trait Rehearser: Send + Sync {
    /// What Argo CD would change if it synced the Application that this text defines.
    async fn plan(&self, app: &AppName, definition: &str) -> Result<Arc<AppPlan>, Diagnostic>;

    /// Without `may_fetch`, only what is on disk is asked.
    async fn commit(&self, url: &str, sha: &str, may_fetch: bool) -> Option<Commit>;
}
