//! What a sync of an Application would change, and where that knowledge comes from.

use serde::Serialize;

use crate::model::revision::Revision;
use crate::model::{Diagnostic, ObjectId};
use crate::plan::{Change, Item};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DiffSource {
    /// Argo CD's own last comparison.
    #[serde(rename = "argocd")]
    ArgoCd,
    /// Argo CD rendered the revision, and we compared it with the live objects.
    #[serde(rename = "argocd-manifests")]
    ArgoCdManifests,
    /// We fetched and rendered the repository, and made a dry run.
    Git,
}

impl DiffSource {
    /// To follow "from".
    pub fn words(self) -> &'static str {
        match self {
            Self::ArgoCd => "Argo CD's own comparison",
            Self::ArgoCdManifests => "Argo CD's manifests, compared by wavedeck without a dry run",
            Self::Git => "the repository, rendered by wavedeck",
        }
    }
}

pub struct AppDiff {
    pub source: DiffSource,
    pub revision: Revision,
    /// Only those that differ, or may.
    pub objects: Vec<ObjectDiff>,
    pub warnings: Vec<String>,
}

pub struct ObjectDiff {
    pub id: ObjectId,
    pub change: Change,
    pub diff: String,
    pub note: Option<String>,
}

impl From<&Item> for ObjectDiff {
    fn from(item: &Item) -> Self {
        Self { id: item.id.clone(), change: item.change(), diff: item.diff(), note: item.note.clone() }
    }
}

#[derive(Clone, Copy)]
pub enum FetchedDiff<'a> {
    /// Only its source could give one.
    Never,
    Pending,
    Done(&'a Result<AppDiff, Diagnostic>),
}
