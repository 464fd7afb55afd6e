//! What a check may look at. Whatever it reads here and is not known yet is asked for, and the check is run again.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::events::{self, Notice};
use crate::cluster::evidence::Need;
use crate::cluster::inventory::ClusterView;
use crate::cluster::log_tail::LogKey;
use crate::cluster::{Detail, Lookup};
use crate::model::selector::Selector;
use crate::model::{GroupKind, JsonExt, Object, ObjectId, WatchScope, kinds, text};

/// The bound also ends a loop of owner references.
const MOST_OWNERS: usize = 6;
/// Controllers repeat a warning with a backoff that stays below this.
const CURRENT: Duration = Duration::from_secs(17 * 60);

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub view: ClusterView<'a>,
    pub now: Timestamp,
}

impl<'a> Facts<'a> {
    fn ask(self, scope: WatchScope, detail: Detail) {
        // Of these two the metadata says all that a check needs, and the rest may be secret.
        let detail = if [kinds::SECRET, kinds::CONFIG_MAP].contains(&scope.kind) { Detail::Metadata } else { detail };
        if self.view.store_for(&scope).is_none() {
            self.view.inventory.evidence.ask(Need::List(scope, detail));
        }
    }

    /// Whether more than the metadata of these objects is known.
    pub fn sees(self, kind: &GroupKind, namespace: &str) -> bool {
        let scope = WatchScope::new(kind.clone(), namespace);
        self.ask(scope.clone(), Detail::Slim);
        self.view.store_for(&scope).is_some() || self.view.inventory.has_whole(&scope)
    }

    /// Whether a list of them that is empty means that there are none.
    pub fn sees_all(self, kind: &GroupKind, namespace: &str) -> bool {
        self.sees(kind, namespace) && !self.view.access().is_partial()
    }

    /// Why these objects cannot be listed, if that is so.
    pub fn list_error(self, kind: &GroupKind, namespace: &str) -> Option<&'a str> {
        let error = |namespace| self.view.inventory.errors.get(&WatchScope::new(kind.clone(), namespace));
        error(namespace).filter(|_| !self.sees(kind, namespace)).map(|error| &*error.message)
    }

    /// None until it is known in full.
    pub fn get(self, id: &ObjectId) -> Option<&'a Object> {
        if id.name.is_empty() {
            return None;
        }
        let inventory = self.view.inventory;
        if [kinds::NODE, kinds::VOLUME].contains(&id.kind)
            && !inventory.has_whole(&id.scope())
            && self.view.store_for(&id.scope()).is_none()
        {
            inventory.evidence.ask(Need::Object(id.clone()));
            return inventory.evidence.fetched.get(id)?.as_ref();
        }
        self.sees(&id.kind, &id.namespace).then(|| self.view.lookup(id).object()).flatten()
    }

    /// What it finds may hold only its metadata.
    pub fn lookup(self, id: &ObjectId) -> Lookup<'a> {
        self.ask(id.scope(), Detail::Metadata);
        self.view.lookup(id)
    }

    pub fn is_absent(self, id: &ObjectId) -> bool {
        matches!(self.lookup(id), Lookup::Absent)
    }

    /// In the order of their names. An empty namespace stands for all of them.
    pub fn objects(self, kind: &GroupKind, namespace: &str) -> Vec<&'a Object> {
        let mut objects = if self.sees(kind, namespace) { self.view.objects(kind, namespace) } else { Vec::new() };
        objects.sort_by_key(|object| object.id());
        objects
    }

    /// The pods that a selector matches, without those that have finished.
    pub fn selected_pods(self, selector: &Selector, namespace: &str) -> Vec<&'a Object> {
        let mut pods = self.objects(&kinds::POD, namespace);
        pods.retain(|pod| selector.matches(|key| pod.label(key)) && !crate::model::container::has_finished(pod));
        pods
    }

    /// The objects that it owns. They may hold only their metadata.
    pub fn children(self, owner: &Object) -> Vec<&'a Object> {
        for kind in self.child_kinds(&owner.id().kind) {
            let detail = if kind == kinds::POD { Detail::Slim } else { Detail::Metadata };
            let is_namespaced = self.view.inventory.catalog.get(&kind).is_none_or(|info| info.namespaced);
            self.ask(WatchScope::new(kind, if is_namespaced { &owner.id().namespace } else { "" }), detail);
        }
        self.view.dependants(owner)
    }

    fn child_kinds(self, kind: &GroupKind) -> BTreeSet<GroupKind> {
        if *kind == kinds::DEPLOYMENT {
            [kinds::REPLICA_SET, kinds::POD].into()
        } else if *kind == kinds::CRON_JOB {
            [kinds::JOB].into()
        } else if kinds::is_workload(kind) && *kind != kinds::POD {
            [kinds::POD].into()
        } else if kinds::is_custom(kind) {
            let is_related = |other: &&GroupKind| other.group.ends_with(&*kind.group);
            let related = self.view.inventory.catalog.kinds.keys().filter(is_related).cloned();
            let usual =
                [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::REPLICA_SET, kinds::JOB, kinds::POD, kinds::CLAIM];
            related.chain(usual).collect()
        } else {
            BTreeSet::new()
        }
    }

    /// Its pods and those of its ReplicaSets, as far as they are known in full.
    pub fn pods_of(self, workload: &Object) -> Vec<&'a Object> {
        let mut pods = self.children(workload);
        let sets: Vec<&Object> = pods.iter().copied().filter(|child| child.id().kind == kinds::REPLICA_SET).collect();
        pods.extend(sets.into_iter().flat_map(|set| self.children(set)));
        pods.retain(|pod| pod.id().kind == kinds::POD && self.sees(&kinds::POD, &pod.id().namespace));
        pods
    }

    /// What it finds may hold only its metadata.
    pub fn owner(self, object: &Object) -> Option<&'a Object> {
        let references = object.metadata().list("/ownerReferences");
        let reference = references.iter().find(|reference| reference.flag("/controller")).or(references.first())?;
        let kind = GroupKind::from_api_version(reference.text("/apiVersion"), reference.text("/kind"));
        let is_namespaced = self.view.inventory.catalog.get(&kind).is_none_or(|info| info.namespaced);
        let id = ObjectId::new(kind, if is_namespaced { &object.id().namespace } else { "" }, reference.text("/name"));
        // A static pod names its Node as its owner.
        self.lookup(&id).object().filter(|owner| owner.uid().0 == reference.text("/uid") && id.kind != kinds::NODE)
    }

    /// The object, its owner, and so on to the top.
    pub fn lineage(self, object: &'a Object) -> impl Iterator<Item = &'a Object> {
        std::iter::successors(Some(object), move |object| self.owner(object)).take(MOST_OWNERS)
    }

    /// The Deployment or the like that runs this pod, else the pod.
    pub fn workload_of(self, pod: &'a Object) -> &'a Object {
        self.lineage(pod).take_while(|owner| kinds::is_workload(&owner.id().kind)).last().unwrap_or(pod)
    }

    /// Newest first.
    pub fn events(self, object: &Object) -> Vec<Notice<'a>> {
        let scope = events::scope(object.id());
        self.ask(scope.clone(), Detail::Slim);
        events::newest_first(self.view.events_about(&scope, object.uid()))
    }

    /// The messages of its two latest events that have one of these reasons.
    pub fn said(self, object: &Object, reasons: &[&str]) -> Vec<String> {
        self.events(object).iter().filter(|event| reasons.contains(&event.reason)).take(2).map(Notice::words).collect()
    }

    /// The warnings that are recent enough to be about its present state.
    pub fn warnings(self, object: &Object) -> Vec<Notice<'a>> {
        let mut events = self.events(object);
        events.retain(|event| event.is_warning && event.at.is_none_or(|at| self.elapsed(at) < CURRENT));
        events
    }

    /// With the known Secret values hidden. None until it has been read.
    pub fn log(self, pod: &Object, key: LogKey) -> Option<Result<Vec<String>, &'a str>> {
        let evidence = &self.view.inventory.evidence;
        let tail = evidence.logs.get(&key);
        evidence.ask(Need::Log(key));
        Some(match &**tail? {
            Ok(lines) => {
                let secrets = evidence.secrets.with_variables_of(pod);
                Ok(lines.iter().map(|line| secrets.hide(line)).collect())
            }
            Err(why) => Err(why),
        })
    }

    /// What one of this pod's programs wrote, with credentials hidden.
    pub fn mask(self, pod: &Object, text: &str) -> String {
        self.view.inventory.evidence.secrets.with_variables_of(pod).mask(text)
    }

    pub fn elapsed(self, since: Timestamp) -> Duration {
        text::elapsed(self.now, since)
    }

    pub fn age(self, object: &Object) -> Duration {
        object.created_at().map(|at| self.elapsed(at)).unwrap_or_default()
    }
}
