//! All that a source defines: its apps, their projects, and the order that they ask for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::annotations::{self, DEPENDS_ON_APP, DEPENDS_ON_PROJECT};
use super::destination::OtherCluster;
use super::options::Protection;
use super::relations::OrphanRule;
use super::{App, AppName, Diagnostic, Manifest, ObjectId, Origin, Wave};

#[derive(Clone, Debug, Default)]
pub struct Platform {
    pub members: BTreeMap<AppName, Member>,
    pub projects: BTreeMap<String, Declared>,
    pub definitions: Vec<Definition>,
    pub warnings: Vec<Diagnostic>,
    /// The files and folders in which an edit can change it.
    pub paths: Vec<PathBuf>,
}

/// An Application, ApplicationSet or AppProject in the source. We do not apply it, but Argo CD may have.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Without a namespace if its manifest names none.
    pub id: ObjectId,
    /// The app whose manifests hold it.
    pub parent: Option<AppName>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub project: String,
    pub parent: Option<AppName>,
    pub declared: Declared,
    pub content: Result<App, Vec<Diagnostic>>,
    /// Set for one that is left out, since it is for a cluster that this run does not reach.
    pub other_cluster: Option<OtherCluster>,
    /// Set for one that this run takes to another context.
    pub context: Option<String>,
}

/// The ordering annotations of an Application or AppProject.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub wave: Wave,
    pub apps: Vec<String>,
    pub projects: Vec<String>,
    pub ignored_orphans: Vec<OrphanRule>,
    pub delete: Option<Protection>,
    silenced_rules: Vec<String>,
    pub origin: Option<Origin>,
}

impl Declared {
    pub fn silences(&self, rule: &str) -> bool {
        self.silenced_rules.iter().any(|silenced| silenced == rule)
    }

    pub fn of(manifest: &Manifest) -> Self {
        let body = manifest.body.json();
        let names = |key| annotations::names(&body, key).map(str::to_owned).collect();
        Self {
            ignored_orphans: OrphanRule::of_project(&body),
            delete: manifest.options.delete,
            silenced_rules: names(annotations::LINT_IGNORE),
            wave: manifest.wave,
            apps: names(DEPENDS_ON_APP),
            projects: names(DEPENDS_ON_PROJECT),
            origin: manifest.origin.clone(),
        }
    }
}

impl Member {
    pub fn plain(app: App) -> Self {
        Self {
            project: String::new(),
            parent: None,
            declared: Declared::default(),
            content: Ok(app),
            other_cluster: None,
            context: None,
        }
    }
}

impl Platform {
    /// Its parent, and so on upwards.
    pub fn ancestors<'a>(&'a self, app: &AppName) -> impl Iterator<Item = &'a AppName> + use<'a> {
        let parent = |app: &AppName| self.members.get(app)?.parent.as_ref();
        std::iter::successors(parent(app), move |app| parent(app)).take(self.members.len())
    }

    pub fn names_dependencies(&self) -> bool {
        let mut declared = self.members.values().map(|member| &member.declared).chain(self.projects.values());
        declared.any(|declared| !declared.apps.is_empty() || !declared.projects.is_empty())
    }
}
