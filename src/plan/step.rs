//! A step: one wave of one phase of one app, and the objects in it.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::model::changed::{ChangeKind, ChangedObject, ImageChange};
use crate::model::health::Health;
use crate::model::hook::HookPhase;
use crate::model::operation::Verdict;
use crate::model::step_name::StepName;

use crate::model::unapplied::Unapplied;
use crate::model::{Lane, Manifest, Object, ObjectId, Wave, annotations, diff, fields, kinds, text};
use crate::safety::{DeletionImpact, Impacts};

/// In the order they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub enum Phase {
    /// Removes the hooks that earlier operations left.
    Cleanup,
    PreSync,
    PruneFirst,
    Sync,
    Prune,
    PruneLast,
    PostSync,
    PruneNamespaces,
    PreDelete,
    Delete,
    PostDelete,
    DeleteNamespaces,
    /// Runs only after a failure, so nothing comes before or after it in the graph.
    SyncFail,
}

impl Phase {
    pub fn prunes(self) -> bool {
        matches!(self, Self::PruneFirst | Self::Prune | Self::PruneLast | Self::PruneNamespaces)
    }
}

impl From<HookPhase> for Phase {
    fn from(phase: HookPhase) -> Self {
        match phase {
            HookPhase::PreSync => Self::PreSync,
            HookPhase::Sync => Self::Sync,
            HookPhase::PostSync => Self::PostSync,
            HookPhase::SyncFail => Self::SyncFail,
            HookPhase::PreDelete => Self::PreDelete,
            HookPhase::PostDelete => Self::PostDelete,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepAction {
    Apply,
    Delete,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: StepAction,
    pub phase: Phase,
    pub lane: Lane,
    pub wave: Wave,
    /// Argo CD can prune several times in one wave. This counts the passes before this one.
    pub pass: usize,
    /// The lanes of its phase that must be done before its lane starts.
    pub after: Vec<Lane>,
    /// In the order they are sent.
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub id: ObjectId,
    pub work: Work,
    /// Neighbours with the same number are sent together, after those before them.
    pub batch: usize,
    pub note: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Work {
    Apply(Apply),
    Prune(Object),
    Observe(Object),
    /// Argo CD does it, and we only show it.
    Foreign(Task),
}

#[derive(Clone, Debug)]
pub struct Task {
    pub change: Change,
    pub is_hook: bool,
    pub progress: Progress,
    pub health: Health,
    /// Our own dry run of it, if its source is at hand.
    pub rehearsal: Option<Box<Item>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Pending,
    Waiting,
    Ended(Verdict),
}

#[derive(Clone, Debug)]
pub struct Apply {
    pub manifest: Arc<Manifest>,
    pub change: Change,
    pub live: Option<Object>,
    /// The dry run's answer, where one was given.
    pub expected: Option<Object>,
    pub unapplied: Unapplied,
    /// Its dry run has to wait for its own step.
    pub deferred: bool,
    /// False when being written is enough.
    pub is_awaited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// The cluster was not asked.
    Apply,
    Create,
    Update,
    Recreate,
    Delete,
    Unchanged,
    /// Argo CD could not compare it with its source.
    Unknown,
}

impl Change {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Create => "create",
            Self::Update => "change",
            Self::Recreate => "recreate",
            Self::Delete => "delete",
            Self::Unchanged => "unchanged",
            Self::Unknown => "unknown",
        }
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Apply => "*",
            Self::Create => "+",
            Self::Update => "~",
            Self::Recreate => "!",
            Self::Delete => "-",
            Self::Unchanged => "=",
            Self::Unknown => "?",
        }
    }

    /// `3 to create`, `2 unchanged`.
    pub fn counted(self, count: usize) -> String {
        format!("{count} {}{}", if matches!(self, Self::Unchanged | Self::Unknown) { "" } else { "to " }, self.verb())
    }
}

pub(super) const TAKES_OVER_UNTRACKED: &str = "takes over an untracked object";

pub(super) type Position = (Phase, Lane, Wave);

impl Step {
    /// Makes a step of each run of items with one position.
    pub(super) fn group(action: StepAction, items: impl IntoIterator<Item = (Position, Item)>) -> Vec<Self> {
        let mut steps: Vec<Self> = Vec::new();
        for ((phase, lane, wave), item) in items {
            match steps.last_mut().filter(|step| (step.phase, &step.lane, step.wave) == (phase, &lane, wave)) {
                Some(step) => step.items.push(item),
                None => steps.push(Self { action, phase, lane, wave, pass: 0, after: Vec::new(), items: vec![item] }),
            }
        }
        steps
    }

    /// Under Argo CD's rules, prunes are part of the Sync phase.
    pub fn prunes(&self) -> bool {
        self.phase.prunes() || (self.phase, self.action) == (Phase::Sync, StepAction::Delete)
    }

    /// `3`, or `db/3` in a lane.
    fn wave_in_lane(&self) -> String {
        match &self.lane {
            lane if lane.is_default() => self.wave.to_string(),
            lane if lane.is_shared() => "shared".into(),
            lane => format!("{lane}/{}", self.wave),
        }
    }

    /// No two steps of a plan share one.
    pub fn name(&self) -> StepName {
        let wave = self.wave_in_lane();
        StepName::from_stored(match self.phase {
            Phase::PruneFirst => format!("Prune first {wave}"),
            Phase::Sync if self.pass > 0 => format!("Wave {wave} prunes, pass {}", self.pass + 1),
            Phase::Sync if self.prunes() => format!("Wave {wave} prunes"),
            Phase::Sync => format!("Wave {wave}"),
            Phase::PruneLast => format!("Prune last {wave}"),
            Phase::PruneNamespaces => format!("Prune ns {wave}"),
            Phase::DeleteNamespaces => format!("Delete ns {wave}"),
            phase if wave == "0" && !matches!(phase, Phase::Prune | Phase::Delete) => format!("{phase:?}"),
            phase => format!("{phase:?} {wave}"),
        })
    }

    pub fn title(&self) -> String {
        self.name().to_string()
    }

    /// What starting it does, for a question: `Apply` and `wave 0`, or `Delete` and `namespace pr-17`.
    pub fn verb_and_object(&self) -> (&'static str, String) {
        let wave = format!("wave {}", self.wave_in_lane());
        match self.phase {
            Phase::Cleanup => ("Delete", "the old hooks".into()),
            Phase::PruneNamespaces | Phase::DeleteNamespaces => match &self.items[..] {
                [] => ("Delete", "the namespaces".into()),
                [only] => ("Delete", format!("namespace {}", only.id.name)),
                several => ("Delete", text::count(several.len(), "namespace")),
            },
            Phase::Delete => ("Delete", wave),
            _ if self.prunes() => ("Prune", wave),
            Phase::Sync => ("Apply", wave),
            _ => ("Run", self.title()),
        }
    }

    /// `wave 0`, for the middle of a sentence. The phases of hooks keep Argo CD's spelling.
    pub fn title_in_sentence(&self) -> String {
        let mut title = self.title();
        if matches!(self.phase, Phase::Sync | Phase::Prune | Phase::PruneNamespaces) {
            title[..1].make_ascii_lowercase();
        }
        title
    }

    pub fn changes_anything(&self) -> bool {
        self.items.iter().any(|item| item.change() != Change::Unchanged)
    }
}

impl Item {
    pub fn new(id: &ObjectId, work: Work, batch: usize) -> Self {
        Self { id: id.clone(), work, batch, note: None }
    }

    /// False where there is no source to compare it with.
    pub fn has_diff(&self) -> bool {
        !matches!(self.work, Work::Observe(_) | Work::Foreign(Task { rehearsal: None, .. }))
    }

    pub fn change(&self) -> Change {
        match &self.work {
            Work::Apply(apply) => apply.change,
            Work::Prune(_) => Change::Delete,
            Work::Observe(_) => Change::Unchanged,
            Work::Foreign(task) => task.change,
        }
    }

    /// The object that this item deletes, for good or to make it again.
    pub fn to_delete(&self) -> Option<&Object> {
        match &self.work {
            Work::Prune(object) | Work::Apply(Apply { change: Change::Recreate, live: Some(object), .. }) => {
                Some(object)
            }
            _ => None,
        }
    }

    /// The live object that this item writes to, as the plan found it.
    pub fn overwritten(&self) -> Option<&Object> {
        match &self.work {
            Work::Apply(apply) => apply.live.as_ref().filter(|live| !live.is_terminating()),
            _ => None,
        }
    }

    /// What this item deletes, or makes a controller delete.
    pub fn destroyed<'a>(&self, impacts: &'a Impacts) -> impl Iterator<Item = &'a DeletionImpact> + use<'a> {
        let deleted = self.to_delete().and_then(|to_delete| impacts.deletions.get(to_delete.uid()));
        deleted.into_iter().chain(if self.manifest().is_some() { impacts.of_update(&self.id) } else { &[] })
    }

    pub fn note_takeover_from(&mut self, manager: &str) {
        let others = self.note.iter().flat_map(|note| note.split("; ")).filter(|note| *note != TAKES_OVER_UNTRACKED);
        let takeover = format!("takes it over from {manager}");
        self.note = Some([takeover.as_str()].into_iter().chain(others).collect::<Vec<_>>().join("; "));
    }

    /// What the item destroys, in lines to stand below it.
    pub fn destruction(&self, impacts: &Impacts) -> Vec<String> {
        let mut lines = Vec::new();
        for impact in self.destroyed(impacts) {
            if self.to_delete().is_none_or(|to_delete| to_delete.uid() != impact.target().uid()) {
                lines.push(impact.sentence());
            }
            lines.extend(impact.description());
        }
        lines
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        match &self.work {
            Work::Apply(apply) => Some(&apply.manifest),
            _ => None,
        }
    }

    pub fn is_hook(&self) -> bool {
        self.manifest().is_some_and(|manifest| manifest.hook().is_some())
            || self.task().is_some_and(|task| task.is_hook)
    }

    pub fn task(&self) -> Option<&Task> {
        if let Work::Foreign(task) = &self.work { Some(task) } else { None }
    }

    /// False for hooks, and for the Namespace of `CreateNamespace`.
    pub fn is_part_of_the_app(&self) -> bool {
        match &self.work {
            Work::Apply(apply) => apply.manifest.is_tracked() && apply.manifest.hook().is_none(),
            Work::Prune(object) | Work::Observe(object) => object.hook().is_none(),
            Work::Foreign(task) => !task.is_hook,
        }
    }

    /// Whether it applies an object that should still be there after the sync.
    pub fn must_last(&self) -> bool {
        let Work::Apply(Apply { manifest, expected, .. }) = &self.work else { return false };
        // A webhook may add a TTL, which the dry run shows.
        let expires = kinds::expires(&self.id.kind, |field| match expected {
            Some(expected) => !expected.json()["spec"][field].is_null(),
            None => !manifest.body.at(&["spec", field]).is_null(),
        });
        manifest.hook().is_none() && !expires
    }

    /// Hooks run at every sync, so they are no difference between the source and the cluster.
    pub fn is_a_difference(&self) -> bool {
        self.change() != Change::Unchanged
            && !self.is_hook()
            && self.to_delete().is_none_or(|to_delete| to_delete.hook().is_none())
            && !self.is_ignored_extra()
    }

    /// As in Argo CD, such an object leaves its app in sync, and a sync that prunes still deletes it.
    pub fn is_ignored_extra(&self) -> bool {
        let Work::Prune(object) = &self.work else { return false };
        annotations::names(object.json(), annotations::COMPARE_OPTIONS).any(|option| option == "IgnoreExtraneous")
    }

    pub fn timeout(&self) -> Option<Duration> {
        match &self.work {
            Work::Apply(apply) => apply.manifest.timeout,
            Work::Prune(object) => annotations::timeout(object.json()).ok()?,
            Work::Observe(_) | Work::Foreign(_) => None,
        }
    }

    /// What the history says of it, once this change is made. None for what is no write.
    pub fn to_record(&self, change: Change) -> Option<ChangedObject> {
        let change = match change {
            Change::Create => ChangeKind::Create,
            Change::Apply | Change::Update => ChangeKind::Update,
            Change::Recreate => ChangeKind::Recreate,
            Change::Delete => ChangeKind::Delete,
            Change::Unchanged | Change::Unknown => return None,
        };
        let images = match &self.work {
            Work::Apply(Apply { manifest, live, expected, .. }) if !self.is_hook() && change != ChangeKind::Delete => {
                let after = expected.as_ref().map_or_else(|| manifest.body.json(), |expected| expected.json().clone());
                ImageChange::between(&self.id, live.as_ref().map(Object::json), &after)
            }
            _ => Vec::new(),
        };
        Some(ChangedObject { id: self.id.clone(), change, is_hook: self.is_hook(), images })
    }

    /// Empty when the item changes nothing.
    pub fn diff(&self) -> String {
        match &self.work {
            Work::Apply(Apply { change: Change::Unchanged, .. }) | Work::Observe(_) => String::new(),
            Work::Apply(Apply { change, manifest, .. })
                if matches!(change, Change::Create | Change::Apply) || self.is_hook() =>
            {
                diff::unified(None, Some(&manifest.body.json()))
            }
            Work::Apply(Apply { live, expected: Some(expected), unapplied, .. }) => {
                let stuck =
                    unapplied.stuck.iter().map(|path| format!("# {path} cannot change in place, and stays as it is\n"));
                stuck.collect::<String>() + &diff::unified(live.as_ref().map(Object::json), Some(expected.json()))
            }
            Work::Apply(Apply { live: None, manifest, .. }) => diff::unified(None, Some(&manifest.body.json())),
            // With no dry run to go by, the best guess is our own merge, with the defaults that are there.
            Work::Apply(Apply { live: Some(live), manifest, .. }) => {
                let mut guess = fields::without_dropped(manifest, live);
                crate::model::json::overlay(&mut guess, &manifest.body.json());
                diff::unified(Some(live.json()), Some(&guess))
            }
            Work::Prune(object) => diff::unified(Some(object.json()), None),
            Work::Foreign(task) => task.rehearsal.as_ref().map(|item| item.diff()).unwrap_or_default(),
        }
    }
}
