//! The operator's choices for this run of the program.

use std::collections::BTreeSet;
use std::time::Duration;

use super::app_view::ClusterId;
use crate::cluster::{ClusterHandle, DEFAULT_CONCURRENCY, Fleet, Hub};
use crate::keys::Keymap;
use crate::model::annotations::Wave;
use crate::model::app::AppName;
use crate::model::destination::Destinations;
use crate::model::id::ObjectPattern;
use crate::model::operator::Operator;
use crate::model::options::SyncOptions;
use crate::model::{Access, Diagnostic};
use crate::plan::app_selection::Selection;
use crate::safety::lease::Leases;
use crate::safety::namespaces::Protected;
use crate::safety::{Assessor, Gate};

pub const DEFAULT_STORED_REVISIONS: usize = 5;
pub const DEFAULT_SETTLE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Settings {
    /// `user@host`, for the record and the lease.
    pub operator: String,
    pub cluster: ClusterId,
    pub state_namespace: String,
    /// How many revisions of an app are stored for a rollback.
    pub stored_revisions: usize,
    /// Patterns for the namespaces that are never deleted.
    pub protected_namespaces: Vec<String>,
    /// Where Argo CD may be, and where else to look for Applications if not everywhere.
    pub argocd_namespaces: Vec<String>,
    pub destinations: Destinations,
    pub fleet: Fleet,
    /// Connect to the cluster of every app, and not only to those of the apps that are selected or named.
    pub all_clusters: bool,
    /// Another context's credential plugin may have the terminal, and as long as it likes.
    pub may_prompt_for_others: bool,
    /// Nobody reviews a dialog, so only a cluster that the config maps is written to.
    pub is_headless: bool,
    /// Our own engine runs an app although Argo CD has one of that name.
    pub is_direct: bool,
    /// An Application may be stepped although its early hooks will not run.
    pub steps_without_hooks: bool,
    /// For this cluster.
    pub read_only: bool,
    pub is_read_only_everywhere: bool,
    /// Requests in flight, not counting open watches and the leases.
    pub concurrency: u16,
    pub prune: bool,
    pub adopt: bool,
    /// Nothing will be written, so an app that Argo CD runs is compared as Argo CD would compare it.
    pub only_compares: bool,
    /// Only these manifests. Empty for all.
    pub only: Vec<ObjectPattern>,
    pub until_wave: Option<Wave>,
    /// For a delete, over those of the last sync.
    pub delete_options: SyncOptions,
    /// Sync or delete without the hooks.
    pub skip_hooks: bool,
    pub selection: Selection,
    pub ignores_dependants: bool,
    pub timeout: Option<Duration>,
    /// How long a changed workload's new containers must run without a restart.
    pub settle: Duration,
    /// Plan again when the source or the cluster changes.
    pub follow: bool,
    /// How long Argo CD's controller gets to begin or to terminate an operation, or to refresh.
    pub controller_timeout: Duration,
    /// Is told what a request to Argo CD waits for, each time that changes.
    pub on_progress: fn(&str),
    /// The source is in no file that the operator could open, as in a lesson.
    pub hides_source_files: bool,
    /// For the messages that name a key of the UI.
    pub keys: Keymap,
}

impl Settings {
    pub fn protected(&self) -> Protected<'_> {
        Protected { state_namespace: &self.state_namespace, patterns: &self.protected_namespaces }
    }

    pub fn assessor<'a>(&'a self, api: &'a ClusterHandle, going: &'a [AppName]) -> Assessor<'a> {
        Assessor { api, protected: self.protected(), destinations: &self.destinations, fleet: &self.fleet, going }
    }

    /// The contexts that the config maps a destination to, apart from this one.
    pub fn other_mapped_contexts(&self) -> BTreeSet<String> {
        self.destinations.contexts.values().filter(|context| **context != self.cluster.0).cloned().collect()
    }

    /// How long an app stays selected before anything is asked for it, since a cursor may only pass over it.
    pub fn selection_time(&self) -> Duration {
        if self.is_headless { Duration::ZERO } else { Duration::from_millis(200) }
    }

    /// `api` is the home cluster.
    pub fn hub(&self, api: &ClusterHandle) -> Hub {
        let (destinations, argocd_namespaces) = (self.destinations.clone(), self.argocd_namespaces.clone());
        Hub { api: api.clone(), destinations, read_only: self.read_only, argocd_namespaces }
    }

    /// Another cluster, which nothing has been sent to yet if this is the first call. `api` is the home cluster.
    pub fn open_context(&self, api: &ClusterHandle, context: &str) -> Result<ClusterHandle, Diagnostic> {
        let other = self.fleet.open(self.hub(api), context)?;
        if let Some(credentials) = other.cluster().credentials().filter(|_| !self.may_prompt_for_others) {
            credentials.keep_off_the_terminal();
        }
        Ok(other)
    }

    /// The home cluster's settings, as they hold for the cluster of `api`.
    #[must_use]
    pub fn for_cluster(&self, api: &ClusterHandle) -> Self {
        let Access::Context(context) = api.access() else {
            return Self { read_only: self.read_only || api.access().is_partial(), ..self.clone() };
        };
        let here = self.fleet.server_of(context).map(|server| (context.clone(), server));
        Self {
            cluster: ClusterId(context.clone()),
            read_only: self.why_not_written(context).is_some(),
            destinations: Destinations { here, ..self.destinations.clone() },
            ..self.clone()
        }
    }

    /// Why wavedeck itself writes nothing to this context, if so. For the home cluster's settings.
    pub fn why_not_written(&self, context: &str) -> Option<Diagnostic> {
        let is_home = self.cluster.0 == context;
        if self.is_read_only_everywhere || (is_home && self.read_only) {
            Some(Diagnostic::new("wavedeck is read-only"))
        } else if self.destinations.is_read_only(context) {
            Some(Diagnostic::new(format!("{context} is in the config's readOnlyContexts")))
        } else if self.is_headless && !is_home && self.destinations.contexts.values().all(|mapped| mapped != context) {
            let problem = format!(
                "only its server's URL says that {context} is the destination, and a command writes to another cluster only if the config maps it"
            );
            let server = self.fleet.server_of(context).unwrap_or_default();
            Some(
                Diagnostic::new(problem)
                    .fix(format!("add clusters: {{{:?}: {context:?}}} to the config", server.trim_end_matches('/'))),
            )
        } else {
            None
        }
    }

    pub fn leases(&self, api: &ClusterHandle) -> Leases {
        Leases::new(Gate::new(api.clone(), self.read_only), &self.state_namespace, self.identity())
    }

    /// The Kubernetes user is missing until [`crate::cluster::ClusterHandle`] has been told to learn it.
    pub fn operator_on(&self, api: &ClusterHandle) -> Operator {
        Operator { by: self.operator.clone(), user: api.user().map(str::to_owned) }
    }

    pub fn identity(&self) -> String {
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
            cluster: ClusterId("simulator".into()),
            state_namespace: "wavedeck-system".into(),
            stored_revisions: DEFAULT_STORED_REVISIONS,
            protected_namespaces: Vec::new(),
            argocd_namespaces: Vec::new(),
            destinations: Destinations::default(),
            fleet: Fleet::default(),
            all_clusters: false,
            may_prompt_for_others: false,
            is_headless: false,
            is_read_only_everywhere: false,
            is_direct: false,
            steps_without_hooks: false,
            read_only: false,
            concurrency: DEFAULT_CONCURRENCY,
            prune: false,
            adopt: false,
            only_compares: false,
            only: Vec::new(),
            until_wave: None,
            delete_options: SyncOptions::default(),
            skip_hooks: false,
            selection: Selection::default(),
            ignores_dependants: false,
            timeout: None,
            settle: DEFAULT_SETTLE,
            follow: false,
            controller_timeout: Duration::from_secs(60),
            on_progress: |_| {},
            hides_source_files: false,
            keys: Keymap::default(),
        }
    }
}
