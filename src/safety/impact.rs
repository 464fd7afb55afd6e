//! What a deletion destroys, and how that is put to a person.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::namespaces::volume_label;
use super::policy::{self, DeletePolicy};
use crate::model::options::Propagation;
use crate::model::{AppName, Object, ObjectId, Uid, kinds, text};

/// Beyond this many, the pods that use an object are only counted.
const USERS_NAMED: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct DeletionImpact {
    pub(super) target: Object,
    pub(super) policy: DeletePolicy,
    /// What the sync options ask for, and so what the cascade was worked out for.
    pub(super) asked_propagation: Option<Propagation>,
    pub extent: Extent,
    /// What goes with the target. Those that need a name come first.
    pub cascade: Vec<CascadedObject>,
    /// What could not be listed, so more may go than `cascade` shows.
    pub unseen: Vec<String>,
    /// The running pods that stay, and that use the target or something that goes with it.
    pub used_by: Users,
    /// For a Namespace: its orphans, volumes, load balancers and webhooks, in words.
    pub details: Vec<String>,
    /// Why `DeleteNamespace=ifNoOrphans` keeps it.
    pub keep_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The target is deleted, and its cascade with it.
    Whole,
    /// The target is only updated, and its controller may then delete any of the cascade.
    CascadeOnly,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Users {
    Pods(BTreeSet<ObjectId>),
    /// The pods cannot be listed.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CascadedObject {
    pub id: ObjectId,
    pub uid: Uid,
    /// Deleting it by itself would need its name.
    pub needs_name: bool,
    /// A controller made it, or it is a hook of the same app, so it may come and go at any time.
    pub is_transient: bool,
    /// Its app, if that is not the one that is deleting.
    pub other_app: Option<AppName>,
    /// It is marked to be kept, which its holder's deletion does not respect.
    pub is_marked: bool,
}

/// What the writes of one plan destroy.
#[derive(Clone, Debug, Default)]
pub struct Impacts {
    pub deletions: HashMap<Uid, DeletionImpact>,
    /// For each object whose update could make a controller delete something.
    pub updates: HashMap<ObjectId, UpdateImpact>,
}

#[derive(Clone, Debug)]
pub struct UpdateImpact {
    /// The live object that was assessed.
    pub(super) before: Option<Object>,
    pub deletes: Vec<DeletionImpact>,
}

impl Impacts {
    /// Later assessments replace earlier ones.
    pub fn absorb(&mut self, later: Self) {
        self.deletions.extend(later.deletions);
        self.updates.extend(later.updates);
    }

    pub fn of_update(&self, id: &ObjectId) -> &[DeletionImpact] {
        self.updates.get(id).map_or(&[], |update| &update.deletes)
    }
}

impl DeletionImpact {
    pub(super) fn new(target: &Object, policy: DeletePolicy) -> Self {
        Self {
            target: target.clone(),
            policy,
            asked_propagation: None,
            extent: Extent::Whole,
            cascade: Vec::new(),
            unseen: Vec::new(),
            used_by: Users::Pods(BTreeSet::new()),
            details: Vec::new(),
            keep_reason: None,
        }
    }

    pub fn target(&self) -> &Object {
        &self.target
    }

    /// Whether the target is known only by its name, so that its marks cannot be read.
    pub fn is_unseen(&self) -> bool {
        self.target.version().is_empty()
    }

    pub(super) fn out_of_sight(id: &ObjectId, is_marked: bool) -> Self {
        let metadata = serde_json::json!({"name": id.name, "namespace": id.namespace, "uid": id.to_string()});
        let target = Object::new(
            serde_json::json!({"apiVersion": id.kind.api_version("v1"), "kind": id.kind.kind, "metadata": metadata}),
        );
        let policy = if is_marked || policy::may_hold_data(&id.kind) {
            DeletePolicy::NeedsName("what else it deletes cannot be seen".into())
        } else {
            DeletePolicy::Allowed
        };
        Self { unseen: vec!["the object itself".into()], ..Self::new(&target, policy) }
    }

    /// Why a person must give the target's name, if so.
    pub fn confirm_reason(&self) -> Option<&str> {
        if let DeletePolicy::NeedsName(reason) = &self.policy { Some(reason) } else { None }
    }

    /// Why it is not deleted, whoever agrees.
    pub fn forbidden_reason(&self) -> Option<&str> {
        if let DeletePolicy::Forbidden(reason) = &self.policy { Some(reason) } else { None }
    }

    /// Raises `Allowed` to `NeedsName`. A stricter policy stays.
    pub(super) fn require_name(&mut self, reason: String) {
        if self.policy == DeletePolicy::Allowed {
            self.policy = DeletePolicy::NeedsName(reason);
        }
    }

    /// False once the target has changed in a way that calls for a new assessment.
    pub fn holds_for(&self, live: &Object) -> bool {
        policy::is_judged_alike(&self.target, live)
    }

    /// Whether someone who was shown this has seen all that matters in `other`.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let is_same = self.target.uid() == other.target.uid() && self.extent == other.extent;
        if !is_same && self.target.id().kind != kinds::NAMESPACE {
            return false;
        }
        let shown: HashSet<&Uid> = self.cascade.iter().map(|object| &object.uid).collect();
        let mut notable = other.cascade.iter().filter(|object| object.needs_name || !object.is_transient);
        (is_same || shown.contains(other.target.uid()))
            && notable.all(|object| shown.contains(&object.uid))
            && other.unseen.iter().all(|scope| self.unseen.contains(scope))
    }

    /// Foreground is what makes "gone" cover the dependants, and is much slower.
    pub(super) fn propagation(&self) -> Propagation {
        if let Some(asked) = self.asked_propagation {
            return asked;
        }
        let kind = &self.target.id().kind;
        let runs_pods = (kinds::is_workload(kind) || kinds::runs_to_completion(kind)) && *kind != kinds::POD;
        let empties_itself = *kind == kinds::NAMESPACE || *kind == kinds::CRD;
        let may_own_any = !self.cascade.is_empty() || !self.unseen.is_empty();
        if runs_pods || (may_own_any && !empties_itself) { Propagation::Foreground } else { Propagation::Background }
    }

    /// `pvc/shop/data would be deleted: ...`
    pub fn sentence(&self) -> String {
        let (id, reason) = (self.target.id(), self.confirm_reason().or(self.forbidden_reason()).unwrap_or_default());
        match self.extent {
            Extent::Whole => format!("{id} would be deleted: {reason}"),
            Extent::CascadeOnly => format!("updating {id} may delete data: {reason}"),
        }
    }

    /// What else it deletes and who uses it, to stand below the target's name.
    pub fn description(&self) -> Vec<String> {
        let verb = if self.extent == Extent::Whole { "also deletes" } else { "may delete" };
        let deleted = self.cascade_lines().into_iter().map(|line| format!("{verb} {line}"));
        deleted.chain(self.unseen_line()).chain(self.usage_line()).collect()
    }

    pub fn usage_line(&self) -> Option<String> {
        match &self.used_by {
            Users::Unknown => Some("cannot see which pods use it".into()),
            Users::Pods(pods) if pods.is_empty() => None,
            Users::Pods(pods) => {
                let names = text::some_of(pods.iter().map(|pod| self.name_of(pod)), USERS_NAMED);
                Some(format!("in use by {}: {names}", text::count(pods.len(), "running pod")))
            }
        }
    }

    /// With its namespace, unless that is the target's.
    fn name_of(&self, id: &ObjectId) -> String {
        if id.namespace.is_empty() || id.namespace == home(self.target.id()) {
            id.name.clone()
        } else {
            format!("{}/{}", id.namespace, id.name)
        }
    }

    /// What goes with it, one line for each kind: `2 PersistentVolumeClaim: data-0, data-1`.
    pub fn lines(&self) -> Vec<String> {
        self.cascade_lines().into_iter().chain(self.unseen_line()).collect()
    }

    fn cascade_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let lasting = || self.cascade.iter().filter(|object| !object.is_transient);
        let apps: BTreeSet<&AppName> = lasting().filter_map(|object| object.other_app.as_ref()).collect();
        if !apps.is_empty() {
            lines.push(format!("objects of other apps: {}", text::some_of(apps, usize::MAX)));
        }
        let marked: Vec<String> =
            self.cascade.iter().filter(|object| object.is_marked).map(|object| object.id.short()).collect();
        if !marked.is_empty() {
            lines.push(format!("objects marked to be kept: {}", marked.join(", ")));
        }
        lines.extend(self.details.iter().cloned());
        let mut by_kind: BTreeMap<(bool, &str), Vec<String>> = BTreeMap::new();
        let has_own_line = |id: &ObjectId| {
            id.kind == kinds::CLAIM
                && id.namespace == home(self.target.id())
                && self.details.iter().any(|line| line.starts_with(&volume_label(id)))
        };
        for CascadedObject { id, needs_name, .. } in self.cascade.iter().filter(|object| !has_own_line(&object.id)) {
            by_kind.entry((!needs_name, &id.kind.kind)).or_default().push(self.name_of(id));
        }
        for ((_, kind), names) in by_kind {
            lines.push(format!("{}: {}", text::count(names.len(), kind), names.join(", ")));
        }
        lines
    }

    fn unseen_line(&self) -> Option<String> {
        (!self.unseen.is_empty()).then(|| format!("cannot see: {}", self.unseen.join(", ")))
    }
}

/// The namespace that the object is in, or that it is.
pub(super) fn home(id: &ObjectId) -> &str {
    if id.kind == kinds::NAMESPACE { &id.name } else { &id.namespace }
}
