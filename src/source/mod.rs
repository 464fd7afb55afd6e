//! Turns files, folders, standard input, kustomizations, charts and Application manifests into apps.

mod application;
pub mod application_set;
mod checkout;
mod commit;
pub mod decode;
mod expand;
mod files;
mod git;
mod glob;
mod go_template;
pub mod health_dir;
mod installation;
mod kustomization;
mod listing;
pub mod live_cluster;
pub mod location;
mod manifest;
mod node;
mod packages;
mod parallel;
mod program;
mod reader;
mod redact;
mod render;
mod rendered_app;
mod repos;
mod scalar;
mod server_fields;
mod submodules;
pub mod tools;
mod unreadable_paths;
mod unusable_content;
pub mod watch;
mod yaml;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use self::live_cluster::LiveCluster;
pub use self::program::kill_programs;
pub use self::reader::values;
use self::tools::Tools;
use crate::model::app_definitions::Platform;
use crate::model::revision::Commit;
use crate::model::{AppName, Destinations, Diagnostic, SyncOptions};

#[derive(Clone, Debug)]
pub enum Input {
    Path(PathBuf),
    /// Text that cannot be read twice, such as standard input.
    Held {
        label: Arc<str>,
        bytes: Arc<[u8]>,
    },
}

impl Input {
    /// `-` stands for standard input. Pipes are read now, since they give their text only once.
    pub fn open(path: PathBuf) -> Result<Self, Diagnostic> {
        files::open(path)
    }

    pub fn text(label: &str, text: &str) -> Self {
        Self::Held { label: label.into(), bytes: text.as_bytes().into() }
    }
}

/// How far the rendering of one app has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RenderState {
    Rendering,
    Failed,
    Queued,
    Rendered,
}

pub type RenderListener = Arc<dyn Fn(&AppName, RenderState) + Send + Sync>;

/// Everything needed to read the apps, and to read them again after an edit.
#[derive(Clone, Default)]
pub struct Source {
    /// For the app of the plain manifests.
    pub name: Option<AppName>,
    pub inputs: Vec<Input>,
    pub namespace: String,
    /// They come before an Application's own.
    pub options: SyncOptions,
    pub repo_map: Vec<(String, PathBuf)>,
    /// Checkouts are also looked for around these.
    pub nearby: Vec<PathBuf>,
    pub tools: Tools,
    /// Applications are objects for Argo CD to run, and not definitions.
    pub applies_applications: bool,
    /// Only the Applications in the inputs are definitions, and not those in their contents.
    pub is_shallow: bool,
    /// Each repository is read at the revision that is asked for. A checkout on disk is only a place to fetch from.
    pub is_exact: bool,
    pub destinations: Destinations,
    /// An app for another mapped cluster is part of the run if all are, or if it is named.
    pub all_clusters: bool,
    pub named_apps: Vec<AppName>,
    /// None offline and on the simulator.
    pub cluster: Option<Arc<dyn LiveCluster>>,
    /// Where Argo CD's settings may be.
    pub argocd_namespaces: Vec<String>,
    /// Folders that exist only in memory, by an Application's `path`.
    pub embedded: BTreeMap<String, Input>,
    pub on_progress: Option<RenderListener>,
}

impl Source {
    /// An error in the PATHs themselves fails everything. One in an Application's source fails that app.
    pub fn load(&self) -> Result<Platform, Vec<Diagnostic>> {
        expand::platform(self)
    }

    /// The same, for rendering what goes to another cluster.
    pub fn in_context(&self, context: &str) -> Result<Self, Diagnostic> {
        Ok(Self { cluster: self.cluster.as_ref().map(|cluster| cluster.other(context)).transpose()?, ..self.clone() })
    }

    /// The inputs that are on disk.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.inputs
            .iter()
            .filter_map(|input| if let Input::Path(path) = input { Some(path.clone()) } else { None })
            .collect()
    }

    /// A commit of this repository. Without `may_fetch`, only the checkouts on disk and the cache are asked.
    pub fn commit(&self, url: &str, sha: &str, may_fetch: bool) -> Option<Commit> {
        repos::Repos::new(self).commit(url, sha, may_fetch)
    }

    fn report(&self, app: &AppName, state: RenderState) {
        if let Some(listener) = &self.on_progress {
            listener(app, state);
        }
    }

    /// The name of the app of plain manifests: the one given, else that of the first folder or file.
    fn plain_name(&self) -> Result<AppName, Diagnostic> {
        let path = match (&self.name, self.inputs.first()) {
            (Some(name), _) => return Ok(name.clone()),
            (None, Some(Input::Path(path))) => path,
            _ => return Err(Diagnostic::new("manifests from a pipe have no app name").fix("add --app NAME")),
        };
        let full = path.canonicalize().map_err(|error| checkout::unreadable(path, &error))?;
        // The name as typed, unless that is `.` or `..`: a link named `current` keeps its name.
        let named = if path.file_name().is_some() { path } else { &full };
        let name = if full.is_dir() { named.file_name() } else { named.file_stem() }.unwrap_or_default();
        name.to_string_lossy().parse().map_err(|reason| {
            Diagnostic::new(format!("{} does not give a usable app name: {reason}", path.display()))
                .fix("add --app NAME")
        })
    }
}
