//! The simulator's storage: objects, their versions, and who is watching.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::cluster::{ApiErrorKind, ApiResult, Collection, WatchEvent};
use crate::model::{Catalog, GroupKind, JsonExt, Moment, Object, ObjectId, Uid, kinds};

/// A watch that is further behind than this must list again.
const EVENTS_KEPT: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SimMode {
    /// For someone's own manifests: namespaces, accounts and custom kinds are taken to exist,
    /// and finalizers are lifted as their controllers would lift them.
    Rehearsal,
    /// Nothing is assumed, as on a bare cluster.
    Strict,
}

pub struct World {
    pub sim_mode: SimMode,
    pub catalog: Catalog,
    pub now: Moment,
    /// The earliest time at which a controller wants to look again.
    pub next_wake: Option<Moment>,
    /// When each object first met its injected fault.
    pub faults_met: HashMap<ObjectId, Moment>,
    pub creates_and_deletes: VecDeque<(bool, ObjectId)>,
    epoch: Timestamp,
    version: u64,
    objects: BTreeMap<ObjectId, Object>,
    /// When each object's spec last changed or its deletion began.
    changed_at: HashMap<Uid, Moment>,
    events: VecDeque<WatchEvent>,
    watchers: Vec<(Collection, mpsc::UnboundedSender<ApiResult<WatchEvent>>)>,
}

impl World {
    pub fn new(sim_mode: SimMode, epoch: Timestamp) -> Self {
        let mut world = Self {
            sim_mode,
            catalog: Catalog { assumes_custom_kinds: sim_mode == SimMode::Rehearsal, ..Catalog::builtin() },
            now: Moment::ZERO,
            next_wake: None,
            faults_met: HashMap::new(),
            creates_and_deletes: VecDeque::new(),
            epoch,
            version: 0,
            objects: BTreeMap::new(),
            changed_at: HashMap::new(),
            events: VecDeque::new(),
            watchers: Vec::new(),
        };
        world.add_namespace("default");
        world.add_namespace("kube-system");
        world
    }

    pub fn add_namespace(&mut self, name: &str) {
        self.create(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}, "status": {"phase": "Active"}}),
        );
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn timestamp(&self) -> Timestamp {
        self.epoch.saturating_add(self.now).unwrap_or(self.epoch)
    }

    pub fn time_text(&self) -> String {
        format!("{:.0}", self.timestamp())
    }

    pub fn check_served(&self, kind: &GroupKind) -> ApiResult<()> {
        if self.catalog.get(kind).is_some() || self.catalog.assumes(kind) {
            return Ok(());
        }
        Err(ApiErrorKind::KindMissing.error("the server could not find the requested resource"))
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.objects.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    /// An empty namespace stands for all of them.
    pub fn in_scope<'a>(&'a self, kind: &'a GroupKind, namespace: &'a str) -> impl Iterator<Item = &'a Object> {
        let from = self.objects.range(ObjectId::new(kind.clone(), namespace, "")..);
        from.take_while(move |(id, _)| covers(kind, namespace, id)).map(|(_, object)| object)
    }

    pub fn children(&self, owner: &Object, kind: &GroupKind) -> Vec<Object> {
        let candidates = self.in_scope(kind, &owner.id().namespace);
        candidates.filter(|child| child.owners().any(|uid| uid == *owner.uid())).cloned().collect()
    }

    /// Whether `delay` has passed since the object's spec changed. If not, controllers run again when it has.
    pub fn has_waited(&mut self, object: &Object, delay: Duration) -> bool {
        let due = self.changed_at.get(object.uid()).copied().unwrap_or_default().saturating_add(delay);
        if due > self.now {
            self.next_wake = Some(self.next_wake.map_or(due, |next_wake| next_wake.min(due)));
        }
        due <= self.now
    }

    /// The time at which [`Self::has_waited`] becomes true.
    pub fn time_after(&self, object: &Object, delay: Duration) -> String {
        let due = self.changed_at.get(object.uid()).copied().unwrap_or_default().saturating_add(delay);
        format!("{:.0}", self.epoch.saturating_add(due).unwrap_or(self.epoch))
    }

    /// Gives a new object the fields that a server sets.
    pub fn stamp_new(&self, json: &mut Value) {
        json.put(&["metadata", "uid"], format!("sim-{:08}", self.version + 1));
        json.put(&["metadata", "creationTimestamp"], self.time_text());
        json.put(&["metadata", "generation"], 1);
    }

    /// For controllers. Does nothing if the name is taken or the namespace is going.
    pub fn create(&mut self, mut json: Value) {
        self.stamp_new(&mut json);
        let id = Object::new(json.clone()).id().clone();
        let namespace_is_open = id.namespace.is_empty()
            || self.get(&ObjectId::of_namespace(&id.namespace)).is_some_and(|namespace| !namespace.is_terminating());
        if namespace_is_open && self.get(&id).is_none() {
            self.save(json);
        }
    }

    pub fn edit(&mut self, id: &ObjectId, change: impl FnOnce(&mut Value)) {
        if let Some(mut json) = self.get(id).map(|object| object.json().clone()) {
            change(&mut json);
            self.save(json);
        }
    }

    pub fn set_status(&mut self, object: &Object, status: Value) {
        if object.json()["status"] != status {
            self.edit(object.id(), |json| json.put(&["status"], status));
        }
    }

    /// Stores the object, unless nothing changed. One that is deleted and no longer held is removed.
    pub fn save(&mut self, mut json: Value) -> Object {
        let draft = Object::new(json.clone());
        let old = self.get(draft.id()).cloned();
        if let Some(old) = old.clone().filter(|old| *old == draft) {
            return old;
        }
        self.version += 1;
        json.put(&["metadata", "resourceVersion"], self.version.to_string());
        let object = Object::new(json);
        if old.is_none() {
            self.note(true, object.id());
        }
        if old.is_none_or(|old| old.generation() != object.generation()) {
            self.changed_at.insert(object.uid().clone(), self.now);
        }
        let held_by_contents = object.id().kind == kinds::NAMESPACE && object.json().text("/status/phase") != "Empty";
        if object.is_terminating() && object.finalizers().next().is_none() && !held_by_contents {
            self.objects.remove(object.id());
            self.note(false, object.id());
            self.changed_at.remove(object.uid());
            self.publish(object.id(), WatchEvent::Removed(object.clone()));
        } else {
            self.objects.insert(object.id().clone(), object.clone());
            self.publish(object.id(), WatchEvent::Changed(object.clone()));
        }
        object
    }

    fn note(&mut self, has_come: bool, id: &ObjectId) {
        self.creates_and_deletes.push_back((has_come, id.clone()));
        self.creates_and_deletes.drain(..self.creates_and_deletes.len().saturating_sub(EVENTS_KEPT));
    }

    fn publish(&mut self, id: &ObjectId, event: WatchEvent) {
        self.watchers.retain(|(watched, sender)| {
            !covers(&watched.kind, &watched.namespace, id) || sender.send(Ok(event.clone())).is_ok()
        });
        self.events.push_back(event);
        if self.events.len() > EVENTS_KEPT {
            self.events.pop_front();
        }
    }

    pub fn subscribe(
        &mut self,
        to: &Collection,
        version: &str,
    ) -> ApiResult<mpsc::UnboundedReceiver<ApiResult<WatchEvent>>> {
        self.check_served(&to.kind)?;
        // Every version has exactly one event.
        let behind = version.parse().ok().and_then(|version| usize::try_from(self.version.checked_sub(version)?).ok());
        let first = behind.and_then(|behind| self.events.len().checked_sub(behind));
        let first = first.ok_or_else(|| ApiErrorKind::Expired.error("too old resource version"))?;
        let (sender, receiver) = mpsc::unbounded_channel();
        for event in self.events.iter().skip(first) {
            if let WatchEvent::Changed(object) | WatchEvent::Removed(object) = event
                && covers(&to.kind, &to.namespace, object.id())
            {
                sender.send(Ok(event.clone())).ok();
            }
        }
        self.watchers.push((to.clone(), sender));
        Ok(receiver)
    }

    pub fn break_watches(&mut self) {
        for (_, sender) in self.watchers.drain(..) {
            sender.send(Err(ApiErrorKind::Unreachable.error("the connection was reset"))).ok();
        }
    }

    pub fn retire_kind(&mut self, kind: &GroupKind) {
        self.catalog.kinds.remove(kind);
        self.watchers.retain(|(watched, _)| watched.kind != *kind);
    }
}

fn covers(kind: &GroupKind, namespace: &str, id: &ObjectId) -> bool {
    id.kind == *kind && (namespace.is_empty() || id.namespace == namespace)
}
