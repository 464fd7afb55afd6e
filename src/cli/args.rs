//! The commands, and the flags of each.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use super::global::Global;
use super::render_args::RenderArgs;
use crate::keys::View;
use crate::model::app::Rules;
use crate::model::id::{ObjectPattern, namespace_name};
use crate::model::selector::Selector;
use crate::model::text::{duration, duration_or_zero};
use crate::model::{AppName, SyncOptions};

/// Step through Kubernetes sync waves from a terminal.
///
/// With PATH, opens the UI on those manifests. With none, opens it on the apps in the cluster.
#[derive(Debug, Parser)]
#[command(version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub ui: UiArgs,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Open the UI on a simulated platform with incidents to fix
    Demo,
    /// Learn wave ordering in short lessons, on the simulator
    Learn(LearnArgs),
    /// Print the steps of a sync, and write nothing
    Plan(PlanArgs),
    /// Look for ordering mistakes, without a cluster: exit 0 none, 1 some, 2 bad input
    Lint(DiffArgs),
    /// Compare manifests with the cluster: exit 0 same, 1 different, 2 any error
    Diff(DiffArgs),
    /// Apply the waves in order, then prune in reverse
    Sync(SyncArgs),
    /// Show the apps in the cluster, or the objects of one
    Status {
        /// Show the objects of this app
        #[arg(conflicts_with_all = ["selector", "projects"])]
        app: Option<AppName>,
        #[command(flatten)]
        chosen: ChosenApps,
        /// For an Application: read this repository from a local checkout, to show the hooks that have not run
        #[arg(long, value_name = "URL=DIR", value_parser = repo_mapping)]
        repo_map: Vec<(String, PathBuf)>,
        /// Exit 1 unless every app that is listed is healthy and in sync
        #[arg(long)]
        check: bool,
    },
    /// Take an app back to an earlier successful revision; needs no source
    Rollback(RollbackArgs),
    /// Remove apps in reverse order; needs no source
    Delete(DeleteArgs),
    /// End an app's operation, wherever it runs, and return when it has ended
    Abort {
        /// The app whose operation to end
        app: AppName,
        /// Do not ask; required without a terminal
        #[arg(short, long)]
        yes: bool,
        /// For an Application: how long Argo CD gets to end it
        #[arg(long = "patience", value_name = "DURATION", value_parser = duration, default_value = "1m")]
        controller_timeout: Duration,
    },
    /// Sync, pause or delete an Application that Argo CD runs
    #[command(subcommand)]
    Argocd(super::argocd::args::Verb),
    /// Show an app's last operations: their steps, and who started, skipped or aborted what
    History {
        /// The app whose operations to show
        app: AppName,
    },
    /// Print Markdown for a postmortem: one timeline across apps, and what is still open
    Report(ReportArgs),
    /// List everything that is broken or stuck, once for each root cause: exit 0 nothing, 1 something
    Problems,
    /// Follow a stuck app or object down to the root cause
    Why {
        /// An app, or an object such as deploy/web
        #[arg(value_name = "APP|KIND/NAME")]
        target: String,
    },
    /// List everything that is being deleted, and what blocks it
    Terminating(TerminatingArgs),
    /// List orphaned resources: objects that are in no app's source and that no other tool manages
    Orphans(OrphansArgs),
    /// List namespaces with their owner, contents and storage, and delete those left over
    Namespaces(NamespacesArgs),
    /// Print an object's health, to try a health script
    Health {
        /// One object, or a fragment with apiVersion and kind; - for standard input
        file: PathBuf,
    },
    /// Print the completions for a shell
    Completions {
        /// The shell that will read them
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man {
        /// Write a page for each command into this folder instead
        #[arg(long, value_name = "DIR")]
        out_dir: Option<PathBuf>,
    },
}

#[derive(Debug, Args)]
pub struct LearnArgs {
    #[command(subcommand)]
    pub command: Option<LearnCommand>,
    /// A lesson's number or name, or a folder that holds a lesson.yaml [default: the menu]
    pub lesson: Option<String>,
    /// List the lessons, with your scores
    #[arg(long, conflicts_with = "lesson")]
    pub list: bool,
    /// Whose order to learn
    // clap hands a global flag up by its id, and the UI has a --rules of its own.
    #[arg(long = "rules", id = "rules_to_learn", global = true, value_name = "NAME", default_value = "wavedeck")]
    pub rules: Rules,
}

#[derive(Debug, Subcommand)]
pub enum LearnCommand {
    /// Put the objects of a manifest in order, and have each mistake explained
    Quiz(QuizArgs),
}

#[derive(Debug, Args)]
pub struct QuizArgs {
    /// Manifests of your own [default: made up from the seed]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The same seed gives the same quiz [default: a new one]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How many questions [default: 5, or with a PATH one for each app, up to 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=100))]
    pub count: Option<u16>,
    /// Print the answers of the quiz with that seed, and ask nothing
    #[arg(long, requires = "seed")]
    pub answers: bool,
    #[command(flatten)]
    pub checkouts: CheckoutArgs,
}

/// How PATHs become apps.
#[derive(Clone, Debug, Default, PartialEq, Args)]
pub struct AppArgs {
    /// The name of the app of plain manifests [default: that of the first folder or file]
    #[arg(long, value_name = "NAME")]
    pub app: Option<AppName>,
    /// A sync option for the whole app, such as CreateNamespace=true
    #[arg(long = "sync-option", value_name = "K=V", value_parser = sync_option, value_delimiter = ',')]
    pub sync_options: Vec<SyncOptions>,
    /// Take over an app of this name from another source, destination or tool
    #[arg(long)]
    pub adopt: bool,
    /// Only this app and its children; what they depend on is checked in the cluster
    #[arg(long, value_name = "APP", value_delimiter = ',')]
    pub only: Vec<AppName>,
    /// Let this app's dependants start once it is written, without waiting for it to be healthy
    #[arg(long, value_name = "APP", value_delimiter = ',')]
    pub no_wait: Vec<AppName>,
    /// Read this repository from a local checkout, as it is
    #[arg(long, value_name = "URL=DIR", value_parser = repo_mapping)]
    pub repo_map: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub render: RenderArgs,
    /// Apply Applications as objects for Argo CD to run, rather than syncing their contents
    #[arg(long)]
    pub apply_applications: bool,
    /// Whose order to follow; argocd is for plan and --sim
    #[arg(long, value_name = "NAME", default_value = "wavedeck")]
    pub rules: Rules,
}

pub(super) fn repo_mapping(item: &str) -> Result<(String, PathBuf), String> {
    let (url, folder) = item.rsplit_once('=').filter(|(url, _)| !url.is_empty()).ok_or("write URL=DIR")?;
    if Path::new(folder).is_dir() {
        Ok((url.to_owned(), folder.into()))
    } else {
        Err(format!("{folder} is not a folder"))
    }
}

fn sync_option(item: &str) -> Result<SyncOptions, String> {
    let mut options = SyncOptions::default();
    options.set(item.trim()).map_err(|bad| bad.fix)?;
    Ok(options)
}

#[derive(Clone, Debug, Default, PartialEq, Args)]
pub struct UiArgs {
    /// Files, folders, kustomizations, charts or Application manifests; - for standard input
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub app: AppArgs,
    /// The view to open on
    #[arg(long, value_name = "NAME")]
    pub view: Option<View>,
    /// Leave out the steps that prune
    #[arg(long, overrides_with = "prune")]
    pub no_prune: bool,
    /// Run our own engine even on apps that Argo CD has, once their auto-sync is paused
    #[arg(long)]
    pub direct: bool,
    /// Let an Application be stepped although its PreSync and Sync hooks will not run
    #[arg(long)]
    pub skip_hooks: bool,
    /// Offer the steps that prune, as the UI does unless told otherwise
    #[arg(long, hide = true)]
    pub prune: bool,
    /// End an operation after this long, not counting time spent waiting for you [default: 2h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// How long a changed workload's new containers must run without a restart; 0s for no wait [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration_or_zero)]
    pub settle: Option<Duration>,
}

#[derive(Debug, Args)]
pub struct DiffArgs {
    /// Files, folders, kustomizations, charts or Application manifests; - for standard input
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub app: AppArgs,
}

/// What a sync covers.
#[derive(Debug, Args)]
pub struct ScopeArgs {
    #[command(flatten)]
    pub source: DiffArgs,
    /// Delete the app's objects that are no longer in the source
    #[arg(long)]
    pub prune: bool,
    /// Run no hook
    #[arg(long)]
    pub skip_hooks: bool,
    /// Only this manifest; never prunes
    #[arg(long = "resource", value_name = "KIND/NAME")]
    pub resources: Vec<ObjectPattern>,
}

#[derive(Debug, Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub scope: ScopeArgs,
    /// Order the manifests without asking a cluster
    #[arg(long)]
    pub offline: bool,
    /// Print the steps of deleting the app
    #[arg(long, conflicts_with_all = ["prune", "resources"])]
    pub delete: bool,
}

#[derive(Debug, Args)]
pub struct SyncArgs {
    #[command(flatten)]
    pub scope: ScopeArgs,
    /// Stop after this wave; a later sync of the same revision continues from there
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub until_wave: Option<i64>,
    /// After a failure, abort or timeout of this revision, do not run its finished hooks again
    #[arg(long)]
    pub retry: bool,
    /// How long a changed workload's new containers must run without a restart; 0s for no wait [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration_or_zero)]
    pub settle: Option<Duration>,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Debug, Args)]
pub struct DeleteArgs {
    /// The apps to delete
    #[arg(value_name = "APP", required = true)]
    pub apps: Vec<AppName>,
    /// A sync option for this delete, such as PrunePropagationPolicy=orphan
    #[arg(long = "sync-option", value_name = "K=V", value_parser = sync_option, value_delimiter = ',')]
    pub sync_options: Vec<SyncOptions>,
    /// Delete objects that carry the app's tracking id although it has no record
    #[arg(long)]
    pub adopt: bool,
    /// Also delete the apps that depend on these, or that they define
    #[arg(long, conflicts_with = "ignore_dependants")]
    pub with_dependants: bool,
    /// Delete these although other apps depend on them
    #[arg(long)]
    pub ignore_dependants: bool,
    /// Run no PreDelete or PostDelete hook
    #[arg(long)]
    pub skip_hooks: bool,
    #[command(flatten)]
    pub run: RunArgs,
}

/// Where an Application's other revisions are read from.
#[derive(Debug, Args)]
pub struct CheckoutArgs {
    /// For an Application: take its commits from this local checkout
    #[arg(long, value_name = "URL=DIR", value_parser = repo_mapping)]
    pub repo_map: Vec<(String, PathBuf)>,
}

impl CheckoutArgs {
    pub fn to_app_args(&self) -> AppArgs {
        AppArgs { repo_map: self.repo_map.clone(), ..AppArgs::default() }
    }
}

#[derive(Debug, Args)]
pub struct RollbackArgs {
    /// The app to roll back
    pub app: AppName,
    /// An id from --list, a commit or a checksum [default: the latest successful revision that is not live]
    #[arg(long, value_name = "ID")]
    pub to: Option<String>,
    /// List the revisions that it can go back to
    #[arg(long, conflicts_with = "to")]
    pub list: bool,
    /// Run the hooks of that revision
    #[arg(long)]
    pub with_hooks: bool,
    /// Delete neither what that revision does not have, nor a stuck pod
    #[arg(long)]
    pub no_prune: bool,
    /// Stop after this wave; running it again continues from there
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub until_wave: Option<i64>,
    /// Do not wait for this app, which it depends on
    #[arg(long, value_name = "APP", value_delimiter = ',')]
    pub no_wait: Vec<AppName>,
    /// Take over objects that another tool manages now
    #[arg(long)]
    pub adopt: bool,
    /// Go back to one of wavedeck's own syncs although Argo CD has the app
    #[arg(long)]
    pub direct: bool,
    /// How long a changed workload's new containers must run without a restart; 0s for no wait [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration_or_zero)]
    pub settle: Option<Duration>,
    /// For an Application: how long Argo CD gets to begin or terminate a sync
    #[arg(long = "patience", value_name = "DURATION", value_parser = duration, default_value = "1m")]
    pub controller_timeout: Duration,
    #[command(flatten)]
    pub checkouts: CheckoutArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Debug, Args)]
pub struct ReportArgs {
    /// Only these apps [default: all, and what was done to objects of no app]
    #[arg(value_name = "APP")]
    pub apps: Vec<AppName>,
    /// How far back to go
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2h")]
    pub since: Duration,
    #[command(flatten)]
    pub checkouts: CheckoutArgs,
}

/// Of two for one key, the later wins.
pub fn merged(options: &[SyncOptions]) -> SyncOptions {
    options.iter().fold(SyncOptions::default(), |earlier, later| later.or(earlier))
}

/// What the commands that run an operation share.
#[derive(Debug, Args)]
pub struct RunArgs {
    /// End the operation after this long [default: 2h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// First end the operation that is running on the app; a sync never ends a delete
    #[arg(long)]
    pub supersede: bool,
    #[command(flatten)]
    pub consent: ConsentArgs,
    /// Allow pruning from an empty source, or over half of the app
    #[arg(long)]
    pub allow_mass_prune: bool,
}

#[derive(Clone, Debug, Args)]
pub struct ConsentArgs {
    /// Do not ask; required without a terminal
    #[arg(short, long)]
    pub yes: bool,
    /// Allow deleting this Namespace, CRD, volume or other object that must be confirmed by name
    #[arg(long, value_name = "KIND/NAME")]
    pub confirm: Vec<ObjectPattern>,
}

#[derive(Debug, Args)]
pub struct TerminatingArgs {
    /// Remove this one finalizer; needs --confirm with the object's name
    #[arg(long, value_name = "NAME", requires = "from")]
    pub remove_finalizer: Option<String>,
    /// The terminating object to remove it from
    #[arg(long, value_name = "KIND/NAME", requires = "remove_finalizer")]
    pub from: Option<ObjectPattern>,
    #[command(flatten)]
    pub consent: ConsentArgs,
}

#[derive(Debug, Args)]
pub struct OrphansArgs {
    /// The apps' sources, to judge by them rather than by the last sync
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub app: AppArgs,
    /// Also list the objects that are not orphans, with the reason
    #[arg(long)]
    pub all: bool,
    /// Delete these orphans
    #[arg(long, value_name = "KIND/NAME", num_args = 1..)]
    pub delete: Vec<ObjectPattern>,
    #[command(flatten)]
    pub removal: RemovalArgs,
}

#[derive(Debug, Args)]
pub struct NamespacesArgs {
    /// Only those that are empty or whose app is gone, and the command that deletes them; with --delete, keep any other
    #[arg(long)]
    pub leftover: bool,
    /// Only those with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<Selector>,
    /// Only those whose name matches
    #[arg(long = "match", value_name = "GLOB")]
    pub pattern: Option<String>,
    /// Only those at least this old [default with --leftover: 1h]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub older_than: Option<Duration>,
    /// Delete these namespaces; each needs --confirm namespace/NAME
    #[arg(long, value_name = "NAME", num_args = 1.., value_parser = namespace_name, conflicts_with_all = ["selector", "pattern", "older_than"])]
    pub delete: Vec<String>,
    #[command(flatten)]
    pub removal: RemovalArgs,
}

#[derive(Debug, Args)]
pub struct RemovalArgs {
    #[command(flatten)]
    pub consent: ConsentArgs,
    /// How long to wait for a deletion before saying what blocks it
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "5m")]
    pub timeout: Duration,
}

/// Picks apps by their Applications.
#[derive(Clone, Debug, Default, Args)]
pub struct ChosenApps {
    /// The Applications with these labels, written as for kubectl
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<crate::model::selector::Selector>,
    /// The Applications of this AppProject; repeatable
    #[arg(long = "project", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub projects: Vec<String>,
}

impl ChosenApps {
    pub fn is_empty(&self) -> bool {
        self.selector.is_none() && self.projects.is_empty()
    }

    pub fn includes<'a>(&self, project: &str, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        (self.projects.is_empty() || self.projects.iter().any(|chosen| chosen == project))
            && self.selector.as_ref().is_none_or(|selector| selector.matches(label))
    }
}
