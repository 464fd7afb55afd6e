//! Drives the engine against a cluster: runs its effects, feeds it the watches, and keeps the record.

mod abort;
mod app_state;
pub mod argocd;
mod cache;
mod effects;
mod hazards;
mod lease;
mod locate;
pub mod logs;
mod lookout;
mod mailbox;
mod records;
mod removal;
mod session;
pub mod stagehand;
mod survey;
mod takeovers;
mod tidy;
mod watches;
mod writes;

#[cfg(test)]
mod tests;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sha2::{Digest, Sha256};

pub use self::abort::OperationStatus;
pub use self::app_state::AppState;
pub use self::lease::StartError;
pub use self::locate::{Goal, no_such_app};
pub use self::lookout::ScanReport;
pub use self::removal::Removal;
pub use self::session::{ApprovedPlan, Found, Session};
use crate::cluster::{ClusterHandle, DEFAULT_CONCURRENCY};
use crate::model::id::ObjectPattern;
use crate::model::{AppName, Destinations, SyncOptions, Wave};
use crate::plan::link::Selection;
use crate::safety::Assessor;
use crate::safety::namespaces::Protected;

/// How long reads and record writes are retried through an outage.
const RETRY_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Settings {
    /// `user@host`, for the record and the lease.
    pub operator: String,
    pub state_namespace: String,
    /// Patterns for the namespaces that are never deleted.
    pub protected_namespaces: Vec<String>,
    /// Where Argo CD may be, and where else to look for Applications if not everywhere.
    pub argocd_namespaces: Vec<String>,
    pub destinations: Destinations,
    /// Our own engine runs an app although Argo CD has one of that name.
    pub is_direct: bool,
    /// An Application may be stepped although its early hooks will not run.
    pub steps_without_hooks: bool,
    pub read_only: bool,
    /// Requests in flight, not counting open watches and the leases.
    pub concurrency: u16,
    pub prune: bool,
    pub adopt: bool,
    /// Only these manifests. Empty for all.
    pub only: Vec<ObjectPattern>,
    pub until_wave: Option<Wave>,
    /// For a delete, over those of the last sync.
    pub delete_options: SyncOptions,
    /// Delete without the delete hooks.
    pub skip_hooks: bool,
    pub selection: Selection,
    pub ignores_dependants: bool,
    pub timeout: Option<Duration>,
    /// Plan again when the source or the cluster changes.
    pub follow: bool,
}

impl Settings {
    fn protected(&self) -> Protected<'_> {
        Protected { state_namespace: &self.state_namespace, patterns: &self.protected_namespaces }
    }

    fn assessor<'a>(&'a self, api: &'a ClusterHandle, going: &'a [AppName]) -> Assessor<'a> {
        Assessor { api, protected: self.protected(), destinations: &self.destinations, going }
    }

    fn identity(&self) -> String {
        format!("{} (pid {})", self.operator, std::process::id())
    }
}

impl Default for Settings {
    fn default() -> Self {
        let user = ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        Self {
            operator: format!(
                "{}@{}",
                user.as_deref().unwrap_or("unknown"),
                gethostname::gethostname().to_string_lossy()
            ),
            state_namespace: "wavedeck-system".into(),
            protected_namespaces: Vec::new(),
            argocd_namespaces: Vec::new(),
            destinations: Destinations::default(),
            is_direct: false,
            steps_without_hooks: false,
            read_only: false,
            concurrency: DEFAULT_CONCURRENCY,
            prune: false,
            adopt: false,
            only: Vec::new(),
            until_wave: None,
            delete_options: SyncOptions::default(),
            skip_hooks: false,
            selection: Selection::default(),
            ignores_dependants: false,
            timeout: None,
            follow: false,
        }
    }
}

/// For an operation, or for one taking of a lease.
fn unique_id(api: &ClusterHandle, settings: &Settings) -> String {
    static MADE: AtomicU64 = AtomicU64::new(0);
    let seed = format!("{} {} {} {}", settings.operator, std::process::id(), api.now(), MADE.fetch_add(1, Relaxed));
    format!("{:.12x}", Sha256::digest(seed))
}
