//! How an app stands to other apps.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::options::Protection;
use super::text::glob_matches;
use super::{AppName, JsonExt, ObjectId, Origin, Wave};

/// Kept in the record, so that a delete needs no source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AppRelations {
    /// Empty for an app of plain manifests.
    pub project: String,
    /// The app whose manifests hold this one's Application.
    pub parent: Option<AppName>,
    pub wave: Wave,
    pub needs: Vec<Need>,
    /// Its AppProject's `orphanedResources.ignore`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_orphans: Vec<OrphanRule>,
    /// The `Delete` option on its Application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete: Option<Protection>,
    #[serde(skip)]
    pub children: Vec<Child>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    pub app: AppName,
    pub wave: Wave,
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub app: AppName,
    pub reason: Reason,
    #[serde(skip)]
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    DependsOnApp,
    DependsOnProject,
    Wave,
    ProjectWave,
    /// Only between live Applications.
    RollingSync,
}

impl Reason {
    pub fn words(self) -> &'static str {
        match self {
            Self::DependsOnApp => "depends-on-app",
            Self::DependsOnProject => "depends-on-project",
            Self::RollingSync => "a later RollingSync step",
            Self::Wave => "a later sync-wave",
            Self::ProjectWave => "its project's later sync-wave",
        }
    }
}

impl AppRelations {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The apps that this one starts after, and is deleted before.
    pub fn upstream(&self) -> impl Iterator<Item = &AppName> {
        self.needs.iter().map(|need| &need.app).chain(&self.parent)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OrphanRule {
    group: String,
    kind: String,
    name: String,
}

impl OrphanRule {
    pub fn of_project(project: &Value) -> Vec<Self> {
        project.list("/spec/orphanedResources/ignore").iter().filter_map(|rule| Self::deserialize(rule).ok()).collect()
    }

    /// An empty kind or name matches all, and an empty group only the core one.
    pub fn matches(&self, id: &ObjectId) -> bool {
        let fits = |pattern: &str, text: &str| pattern.is_empty() || glob_matches(pattern, text);
        glob_matches(&self.group, &id.kind.group) && fits(&self.kind, &id.kind.kind) && fits(&self.name, &id.name)
    }
}
