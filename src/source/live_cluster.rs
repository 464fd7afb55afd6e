//! What rendering may ask of the cluster. Plain manifests ask nothing.

use std::ffi::OsString;
use std::sync::Arc;

use crate::model::{AppName, Diagnostic, Object, ObjectId, WatchScope};

/// What Helm charts see as `.Capabilities`.
#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    pub version: String,
    pub api_versions: Vec<String>,
    /// The same for the kinds that can be listed and watched, which are all that Argo CD tells a chart of.
    pub stored_api_versions: Vec<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Failed(String),
}

/// How Helm reaches the same cluster as the same user.
#[derive(Default)]
pub struct HelmLogin {
    pub variables: Vec<(&'static str, OsString)>,
    /// A file that the variables name, which is removed with this.
    pub _kubeconfig: Option<tempfile::NamedTempFile>,
}

/// Each call blocks, so it is for the threads that render.
pub trait LiveCluster: Send + Sync {
    fn capabilities(&self) -> Result<Capabilities, ReadError>;

    fn get(&self, id: &ObjectId) -> Result<Option<Object>, ReadError>;

    /// Empty for a kind that is not installed. Secrets come without their data.
    fn list(&self, scope: &WatchScope) -> Result<Vec<Object>, ReadError>;

    /// Whether a sync of this app has ever succeeded.
    fn has_synced(&self, app: &AppName) -> Result<bool, ReadError>;

    fn helm_login(&self) -> Result<HelmLogin, ReadError>;

    /// Another context. `get` and `list` still read this cluster, since that is where Argo CD is.
    fn other(&self, context: &str) -> Result<Arc<dyn LiveCluster>, Diagnostic>;
}
