//! What a sync would change, and where that knowledge comes from.

use serde::Serialize;
use serde_json::Value;

use super::styled_text::{StyledLine, problem_lines, styled};
use crate::diagnose::describe::Tone;
use crate::model::revision::Revision;
use crate::model::{AppName, Diagnostic, Object, ObjectId, diff};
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

impl ObjectDiff {
    pub fn of_deletion(live: &Object) -> Self {
        Self { id: live.id().clone(), change: Change::Delete, diff: diff::unified(Some(live.json()), None), note: None }
    }

    pub fn of_creation(new: &Object) -> Self {
        Self { id: new.id().clone(), change: Change::Create, diff: diff::unified(None, Some(new.json())), note: None }
    }

    pub fn of_update(live: &Object, after: &Value) -> Self {
        let diff = diff::unified(Some(live.json()), Some(after));
        Self { id: live.id().clone(), change: Change::Update, diff, note: None }
    }
}

/// One app's share of what a dialog would change.
pub struct DiffPart {
    pub heading: Vec<StyledLine>,
    pub objects: Vec<ObjectDiff>,
    /// If not, the heading says why.
    pub is_known: bool,
}

impl DiffPart {
    pub fn new(heading: Vec<StyledLine>, objects: Vec<ObjectDiff>) -> Self {
        Self { heading, objects, is_known: true }
    }

    pub fn heading_for(app: &AppName, revision: &Revision) -> StyledLine {
        styled(format!("{app} at {}", revision.describe()), Tone::Accent.bold())
    }

    pub fn of_items<'a>(app: &AppName, revision: &Revision, items: impl Iterator<Item = &'a Item>) -> Self {
        let objects = items.filter(|item| item.change() != Change::Unchanged).map(ObjectDiff::from).collect();
        Self::new(vec![Self::heading_for(app, revision)], objects)
    }

    pub fn unknown(problem: &Diagnostic) -> Self {
        Self { heading: problem_lines(problem), objects: Vec::new(), is_known: false }
    }
}

#[derive(Clone, Copy)]
pub enum FetchedDiff<'a> {
    /// Only its source could give one.
    Never,
    Pending,
    Done(&'a Result<AppDiff, Diagnostic>),
}
