//! What a scan of every kind has found, and what it could not see.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::evidence::{Evidence, Need};
use super::store::Visibility;
use super::{ApiError, ApiResult, Detail, Lookup, Store};
use crate::health;
use crate::model::record::Record;
use crate::model::webhook::Webhook;
use crate::model::{
    Access, Catalog, Destinations, GroupKind, JsonExt, Object, ObjectId, Uid, WatchScope, kinds, tracking,
};

/// Most objects hold only their metadata. See [`detail`].
#[derive(Debug, Default)]
pub struct Inventory {
    pub catalog: Arc<Catalog>,
    /// Tells the Applications for this cluster from the rest.
    pub destinations: Destinations,
    objects: BTreeMap<ObjectId, Object>,
    by_owner: HashMap<Uid, Vec<ObjectId>>,
    /// The events about each object.
    by_subject: HashMap<Uid, Vec<ObjectId>>,
    listed: BTreeSet<WatchScope>,
    /// The part of `listed` whose objects are whole.
    whole: BTreeSet<WatchScope>,
    /// What was asked for and not given.
    pub unseen: BTreeSet<WatchScope>,
    /// Why, where a list was refused or failed.
    pub errors: BTreeMap<WatchScope, ApiError>,
    pub evidence: Evidence,
    /// For another cluster: the Applications and settings of the home cluster's Argo CD.
    pub hub: Option<Box<Inventory>>,
}

/// The kinds whose spec or status says what holds or uses what, or what is lost with a namespace.
pub fn detail(kind: &GroupKind) -> Detail {
    let telling = [
        kinds::NAMESPACE,
        kinds::CLAIM,
        kinds::VOLUME,
        kinds::STORAGE_CLASS,
        kinds::SERVICE,
        kinds::API_SERVICE,
        kinds::DEPLOYMENT,
        kinds::STATEFUL_SET,
        kinds::DAEMON_SET,
        kinds::CRON_JOB,
        kinds::INGRESS,
        kinds::SERVICE_ACCOUNT,
        kinds::ROLE_BINDING,
        kinds::CERTIFICATE,
        kinds::APPLICATION,
        kinds::APP_PROJECT,
    ];
    if telling.contains(kind) || kinds::WEBHOOKS.contains(kind) { Detail::Slim } else { Detail::Metadata }
}

/// Also the kinds whose status says that something is broken.
pub fn detail_for_problems(kind: &GroupKind) -> Detail {
    let is_judged = [kinds::POD, kinds::JOB, kinds::NODE].contains(kind) || health::has_operator_rule(kind);
    if is_judged { Detail::Slim } else { detail(kind) }
}

impl Inventory {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        let dead = catalog
            .unavailable
            .iter()
            .map(|group| GroupKind::new(group, "*"))
            .filter(|kind| !kinds::is_ephemeral(kind));
        Self { unseen: dead.map(|kind| WatchScope::new(kind, "")).collect(), catalog, ..Self::default() }
    }

    pub fn add_listing(&mut self, scope: WatchScope, detail: Detail, listing: ApiResult<Vec<Object>>) {
        match listing {
            Ok(objects) => self.add(scope, detail, objects),
            Err(error) => {
                self.unseen.insert(scope.clone());
                self.errors.insert(scope, error);
            }
        }
    }

    /// An object that is already there is replaced.
    pub fn add(&mut self, scope: WatchScope, detail: Detail, objects: impl IntoIterator<Item = Object>) {
        if detail != Detail::Metadata {
            self.whole.insert(scope.clone());
        }
        self.listed.insert(scope);
        for object in objects {
            if self.objects.insert(object.id().clone(), object.clone()).is_none() {
                object.owners().for_each(|owner| self.by_owner.entry(owner).or_default().push(object.id().clone()));
                if object.id().kind == kinds::EVENT {
                    let subject = Uid(object.head().text("/involvedObject/uid").to_owned());
                    self.by_subject.entry(subject).or_default().push(object.id().clone());
                }
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    /// An empty namespace stands for all of them.
    pub fn of_kind<'a>(&'a self, kind: &GroupKind, namespace: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        let first = ObjectId::new(kind.clone(), namespace, "");
        let is_inside = {
            let first = first.clone();
            move |(id, _): &(&ObjectId, &Object)| {
                id.kind == first.kind && (first.namespace.is_empty() || id.namespace == first.namespace)
            }
        };
        self.objects.range(first..).take_while(is_inside).map(|(_, object)| object)
    }

    pub fn in_namespace<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Object> {
        let kinds: BTreeSet<&GroupKind> = self.listed.iter().map(|scope| &scope.kind).collect();
        kinds.into_iter().flat_map(move |kind| self.of_kind(kind, namespace))
    }

    pub fn dependants(&self, owner: &Uid) -> impl Iterator<Item = &Object> + use<'_> {
        self.by_owner.get(owner).into_iter().flatten().filter_map(|id| self.objects.get(id))
    }

    /// Whether it holds what was asked for, or has failed to get it.
    pub fn has_answered(&self, need: &Need) -> bool {
        match need {
            Need::List(scope, _) if self.errors.contains_key(scope) => true,
            Need::List(scope, Detail::Metadata) => self.has_listed(&scope.kind, &scope.namespace),
            Need::List(scope, _) => self.has_whole(scope),
            Need::Object(id) => self.has_whole(&id.scope()) || self.evidence.fetched.contains_key(id),
            Need::Log(key) => self.evidence.logs.contains_key(key),
        }
    }

    pub fn has_listed(&self, kind: &GroupKind, namespace: &str) -> bool {
        self.is_covered(&self.listed, kind, namespace)
    }

    /// Whether more than the metadata of these objects is known.
    pub fn has_whole(&self, scope: &WatchScope) -> bool {
        self.is_covered(&self.whole, &scope.kind, &scope.namespace)
    }

    /// A kind that is not served has no objects, so that counts as seen.
    fn is_covered(&self, scopes: &BTreeSet<WatchScope>, kind: &GroupKind, namespace: &str) -> bool {
        let is_unserved = !self.catalog.kinds.is_empty()
            && self.catalog.get(kind).is_none()
            && !self.catalog.unavailable.contains(&*kind.group);
        is_unserved
            || ["", namespace].iter().any(|namespace| scopes.contains(&WatchScope::new(kind.clone(), namespace)))
    }

    pub fn lookup(&self, id: &ObjectId) -> Lookup<'_> {
        self.lookup_listed(id).through(&self.catalog.access)
    }

    fn lookup_listed(&self, id: &ObjectId) -> Lookup<'_> {
        match self.objects.get(id) {
            Some(object) => Lookup::Present(object),
            None if self.has_listed(&id.kind, &id.namespace) => Lookup::Absent,
            None => Lookup::Unknown("it was not listed"),
        }
    }

    /// The kinds that this namespace may hold unseen. An empty one stands for the whole cluster.
    pub fn unseen_in(&self, namespace: &str) -> BTreeSet<String> {
        let is_namespaced = |kind: &GroupKind| self.catalog.get(kind).is_none_or(|info| info.namespaced);
        let matters = |scope: &&WatchScope| {
            namespace.is_empty()
                || (is_namespaced(&scope.kind)
                    && ["", namespace].contains(&&*scope.namespace)
                    && !self.has_listed(&scope.kind, namespace))
        };
        self.unseen.iter().filter(matters).map(|scope| scope.kind.to_string()).collect()
    }

    pub fn webhooks(&self) -> impl Iterator<Item = Webhook<'_>> {
        let configurations = kinds::WEBHOOKS.into_iter().flat_map(|kind| self.of_kind(&kind, ""));
        configurations.flat_map(|configuration| {
            configuration.json().list("/webhooks").iter().map(move |spec| Webhook { configuration, spec })
        })
    }

    /// One for each installation.
    pub fn argo_cd_settings(&self) -> impl Iterator<Item = &Object> {
        self.of_kind(&kinds::CONFIG_MAP, "").filter(|config| config.id().name == tracking::SETTINGS)
    }

    /// Those in the state namespace. Of any other, only the metadata is known.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.of_kind(&kinds::CONFIG_MAP, "")
            .filter(|stored| Record::is_stored_in(stored))
            .filter_map(|stored| Record::read(stored).ok())
    }
}

/// The workspace's watches where they reach, and a scan beyond them.
#[derive(Clone, Copy)]
pub struct ClusterView<'a> {
    pub store: Option<&'a Store>,
    pub inventory: &'a Inventory,
}

impl<'a> ClusterView<'a> {
    pub fn lookup(self, id: &ObjectId) -> Lookup<'a> {
        self.store
            .map(|store| store.lookup(id))
            .filter(|lookup| !matches!(lookup, Lookup::Unknown(_)))
            .unwrap_or_else(|| self.inventory.lookup(id))
    }

    /// For one of an app's own objects, of which even Argo CD's API can say that it is absent.
    pub fn lookup_own(self, id: &ObjectId) -> Lookup<'a> {
        self.store
            .map(|store| store.lookup_listed(id))
            .filter(|lookup| !matches!(lookup, Lookup::Unknown(_)))
            .unwrap_or_else(|| self.inventory.lookup_listed(id))
    }

    pub fn access(self) -> &'a Access {
        self.store.map_or(&self.inventory.catalog.access, |store| &store.access)
    }

    pub fn is_absent(self, id: &ObjectId) -> bool {
        matches!(self.lookup(id), Lookup::Absent)
    }

    /// The store, if it watches this scope.
    pub fn store_for(self, scope: &WatchScope) -> Option<&'a Store> {
        self.store.filter(|store| *store.visibility(scope) == Visibility::Live)
    }

    /// `scope` is where the events about this object are filed.
    pub fn events_about(self, scope: &WatchScope, uid: &Uid) -> Vec<&'a Object> {
        match self.store_for(scope) {
            Some(store) => {
                store.objects(scope).filter(|event| event.head().text("/involvedObject/uid") == uid.0).collect()
            }
            None => {
                let ids = self.inventory.by_subject.get(uid).into_iter().flatten();
                ids.filter_map(|id| self.inventory.objects.get(id)).collect()
            }
        }
    }

    pub fn objects(self, kind: &GroupKind, namespace: &str) -> Vec<&'a Object> {
        let scope = WatchScope::new(kind.clone(), namespace);
        match self.store_for(&scope) {
            Some(store) => store.objects(&scope).collect(),
            None => self.inventory.of_kind(kind, namespace).collect(),
        }
    }

    pub fn dependants(self, owner: &Object) -> Vec<&'a Object> {
        let known = self
            .store
            .into_iter()
            .flat_map(|store| store.owned_by(owner.uid()))
            .chain(self.inventory.dependants(owner.uid()));
        let ids: BTreeSet<&ObjectId> = known.map(Object::id).collect();
        ids.into_iter().filter_map(|id| self.lookup(id).object()).collect()
    }
}
