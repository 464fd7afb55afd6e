//! The verbs and flags of `wavedeck argocd`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand};

use crate::cli::args::{AppArgs, CheckoutArgs, ChosenApps, ConsentArgs};
use crate::model::AppName;
use crate::model::id::ObjectPattern;
use crate::model::text::duration;

#[derive(Debug, Subcommand)]
pub enum Verb {
    /// Have Argo CD sync it, all at once or wave by wave, and wait for the result
    Sync(Box<SyncArgs>),
    /// Show what a sync would change; needs no checkout. Exits 1 if anything differs
    Diff(Box<DiffArgs>),
    /// Have Argo CD compare it with its source again
    Refresh {
        #[command(flatten)]
        target: Targets,
        /// Also bypass Argo CD's cache of manifests
        #[arg(long)]
        hard: bool,
    },
    /// Approve the prunes or the deletion that it waits for
    Approve(Target),
    /// Pause its auto-sync, and that of the parents and ApplicationSets that would turn it on again
    #[command(alias = "hold")]
    Pause(Targets),
    /// Resume auto-sync, and restore each sync policy that was paused
    #[command(alias = "release")]
    Resume(Targets),
    /// Delete it, with its objects or without them, and wait until it is gone
    Delete(Box<DeleteArgs>),
    /// Give Argo CD an app that wavedeck has synced; deletes nothing
    Handover(Box<HandoverArgs>),
}

#[derive(Debug, Args)]
pub struct Target {
    #[arg(value_name = "APP")]
    pub app_name: AppName,
    #[command(flatten)]
    pub request: RequestArgs,
}

/// One Application, or all that match.
#[derive(Debug, Args)]
pub struct Targets {
    #[arg(value_name = "APP", required_unless_present_any = ["selector", "projects"], conflicts_with_all = ["selector", "projects"])]
    pub app_name: Option<AppName>,
    #[command(flatten)]
    pub chosen: ChosenApps,
    #[command(flatten)]
    pub request: RequestArgs,
}

#[derive(Debug, Args)]
pub struct DiffArgs {
    #[arg(value_name = "APP")]
    pub app_name: AppName,
    /// This commit, tag, branch or chart version, once for each source [default: what Argo CD last compared]
    #[arg(long = "revision", value_name = "R")]
    pub revisions: Vec<String>,
    #[command(flatten)]
    pub checkouts: CheckoutArgs,
}

#[derive(Debug, Args)]
pub struct RequestArgs {
    /// Stop waiting after this long; the sync continues [default: 2h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// How long Argo CD gets to begin or terminate a sync, or to refresh
    #[arg(long = "patience", value_name = "DURATION", value_parser = duration, default_value = "1m")]
    pub controller_timeout: Duration,
    #[command(flatten)]
    pub consent: ConsentArgs,
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("for_one_app").args(["supersede", "revisions", "resources", "step", "app", "only", "no_wait", "adopt"]).multiple(true).conflicts_with_all(["selector", "projects"]))]
pub struct SyncArgs {
    #[command(flatten)]
    pub target: Targets,
    /// Delete the app's objects that are no longer in the source
    #[arg(long)]
    pub prune: bool,
    /// Allow pruning from an empty source, or over half of the app
    #[arg(long)]
    pub allow_mass_prune: bool,
    /// Read the source again, and if it has moved on, terminate the operation under way first
    #[arg(long, conflicts_with = "step")]
    pub supersede: bool,
    /// This commit, tag, branch or chart version, once for each source; needs auto-sync paused
    #[arg(long = "revision", value_name = "R", conflicts_with = "step")]
    pub revisions: Vec<String>,
    /// Only this object, without hooks; repeatable
    #[arg(long = "resource", value_name = "KIND/NAME", conflicts_with_all = ["step", "supersede"])]
    pub resources: Vec<ObjectPattern>,
    /// One partial sync for each wave, then the prunes in reverse; needs auto-sync paused
    #[arg(long)]
    pub step: bool,
    /// Step although the app's PreSync and Sync hooks will not run
    #[arg(long, requires = "step")]
    pub skip_hooks: bool,
    /// Stop stepping after this wave
    #[arg(long, value_name = "N", requires = "step", allow_negative_numbers = true)]
    pub until_wave: Option<i64>,
    /// Its manifests, from which --step learns of its hooks
    #[arg(value_name = "PATH", requires = "step")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub source: AppArgs,
}

#[derive(Debug, Args)]
pub struct DeleteArgs {
    #[command(flatten)]
    pub target: Target,
    /// Delete only the Application, and leave its objects in place
    #[arg(long)]
    pub keep_objects: bool,
    /// As in Argo CD's own command, false means --keep-objects
    #[arg(long, value_name = "BOOL", require_equals = true, conflicts_with = "keep_objects")]
    pub cascade: Option<bool>,
    /// A checkout of its repository, from which its delete hooks are named; repeatable
    #[arg(long, value_name = "URL=DIR", value_parser = crate::cli::args::repo_mapping)]
    pub repo_map: Vec<(String, PathBuf)>,
}

impl DeleteArgs {
    pub fn checkouts(&self) -> AppArgs {
        AppArgs { repo_map: self.repo_map.clone(), ..AppArgs::default() }
    }
}

#[derive(Debug, Args)]
pub struct HandoverArgs {
    #[command(flatten)]
    pub target: Target,
    /// Manifests that include its Application
    #[arg(value_name = "PATH", conflicts_with = "repo")]
    pub paths: Vec<PathBuf>,
    /// For an app without an Application manifest: its repository
    #[arg(long, value_name = "URL", requires = "path")]
    pub repo: Option<String>,
    /// Its folder in that repository
    #[arg(long, value_name = "DIR", requires = "repo")]
    pub path: Option<String>,
    /// The branch, tag or commit to follow
    #[arg(long, value_name = "REF", default_value = "HEAD", requires = "repo")]
    pub revision: String,
    /// Its AppProject
    #[arg(long, value_name = "NAME", default_value = "default", requires = "repo")]
    pub project: String,
    #[command(flatten)]
    pub source: AppArgs,
}
