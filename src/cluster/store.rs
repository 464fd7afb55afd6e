//! What the watches have shown so far.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

use super::{ApiError, Listing, WatchEvent};
use crate::model::{Access, AppName, GroupKind, Object, ObjectId, Uid, WatchScope};

/// "Cannot see" is its own answer, so that it is never taken for "gone".
#[derive(Clone, Copy, Debug)]
pub enum Lookup<'a> {
    Present(&'a Object),
    Absent,
    Unknown(&'a str),
}

impl<'a> Lookup<'a> {
    pub fn object(self) -> Option<&'a Object> {
        match self {
            Self::Present(object) => Some(object),
            _ => None,
        }
    }

    pub(super) fn through(self, access: &Access) -> Self {
        match self {
            Self::Absent if access.is_partial() => Self::Unknown("Argo CD's API shows only the app's own objects"),
            lookup => lookup,
        }
    }
}

#[derive(Debug)]
pub enum Update {
    Listed(Listing),
    Event(WatchEvent),
    /// The kind is not served, so none of its objects exist.
    KindMissing,
    Lost(ApiError),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Visibility {
    #[default]
    Loading,
    Live,
    Lost(ApiError),
}

#[derive(Debug)]
pub struct Change {
    pub before: Option<Object>,
    pub after: Option<Object>,
}

#[derive(Default)]
struct Slice {
    visibility: Visibility,
    /// The newest resource version that the watch has passed.
    reached: u64,
    objects: HashMap<String, Object>,
}

#[derive(Default)]
pub struct Store {
    slices: HashMap<GroupKind, HashMap<String, Slice>>,
    by_app: HashMap<AppName, BTreeSet<ObjectId>>,
    by_owner: HashMap<Uid, BTreeSet<ObjectId>>,
    /// Why nothing will ever be listed, if so.
    never_listed: Option<&'static str>,
    pub access: Access,
}

/// Resource versions of one kind are ordered numbers. Some aggregated servers use other text, which gives None.
fn ordinal(version: &str) -> Option<u64> {
    version.parse().ok()
}

fn is_newer(object: &Object, than: &str) -> bool {
    ordinal(object.version()).zip(ordinal(than)).is_some_and(|(ours, theirs)| ours > theirs)
}

impl Store {
    pub fn unknown_because(why: &'static str) -> Self {
        Self { never_listed: Some(why), ..Self::default() }
    }

    pub fn through(access: Access) -> Self {
        Self { access, ..Self::default() }
    }

    /// For a scope that is no longer watched.
    pub fn forget(&mut self, scope: &WatchScope) {
        self.update(scope, Update::KindMissing);
        self.slices.get_mut(&scope.kind).map(|slices| slices.remove(&scope.namespace));
    }

    fn slice(&self, kind: &GroupKind, namespace: &str) -> Option<&Slice> {
        self.slices.get(kind)?.get(namespace)
    }

    fn slice_mut(&mut self, kind: &GroupKind, namespace: &str) -> &mut Slice {
        self.slices.entry(kind.clone()).or_default().entry(namespace.to_owned()).or_default()
    }

    fn held(&self, id: &ObjectId) -> Option<&Object> {
        self.slice(&id.kind, &id.namespace)?.objects.get(&id.name)
    }

    pub fn visibility(&self, scope: &WatchScope) -> &Visibility {
        self.slice(&scope.kind, &scope.namespace).map_or(&Visibility::Loading, |slice| &slice.visibility)
    }

    pub fn lookup(&self, id: &ObjectId) -> Lookup<'_> {
        self.lookup_listed(id).through(&self.access)
    }

    /// For an object that the lists would hold if it existed.
    pub fn lookup_listed(&self, id: &ObjectId) -> Lookup<'_> {
        let Some(slice) = self.slice(&id.kind, &id.namespace) else {
            return Lookup::Unknown(self.never_listed.unwrap_or("not listed yet"));
        };
        match &slice.visibility {
            Visibility::Live => slice.objects.get(&id.name).map_or(Lookup::Absent, Lookup::Present),
            Visibility::Loading => Lookup::Unknown("not listed yet"),
            Visibility::Lost(error) => Lookup::Unknown(&error.message),
        }
    }

    /// Whether what we see of this object's scope is at least as new as the object.
    pub fn has_reached(&self, object: &Object) -> bool {
        let slice = self.slice(&object.id().kind, &object.id().namespace);
        slice.zip(ordinal(object.version())).is_some_and(|(slice, version)| slice.reached >= version)
    }

    pub fn objects(&self, scope: &WatchScope) -> impl Iterator<Item = &Object> + use<'_> {
        let slice = self.slice(&scope.kind, &scope.namespace).filter(|slice| slice.visibility == Visibility::Live);
        slice.into_iter().flat_map(|slice| slice.objects.values())
    }

    pub fn tracked_to(&self, app: &AppName) -> impl Iterator<Item = &Object> + use<'_> {
        self.by_app.get(app).into_iter().flatten().filter_map(|id| self.lookup(id).object())
    }

    pub fn owned_by(&self, owner: &Uid) -> impl Iterator<Item = &Object> + use<'_> {
        self.by_owner.get(owner).into_iter().flatten().filter_map(|id| self.lookup(id).object())
    }

    /// Takes in an object from a reply, which is often ahead of the watch. One that is behind it is dropped.
    pub fn learn(&mut self, object: &Object) {
        let ahead = ordinal(object.version()).is_some() && !self.has_reached(object);
        if ahead && self.held(object.id()).is_none_or(|held| is_newer(object, held.version())) {
            self.set(object.id(), Some(object.clone()));
        }
    }

    pub fn update(&mut self, scope: &WatchScope, update: Update) -> Vec<Change> {
        let (version, arrived, left) = match update {
            Update::Lost(error) => {
                self.slice_mut(&scope.kind, &scope.namespace).visibility = Visibility::Lost(error);
                return Vec::new();
            }
            Update::KindMissing => (String::new(), Vec::new(), self.all_but(scope, &[])),
            Update::Listed(Listing { objects, version }) => {
                let left = self.all_but(scope, &objects);
                (version, objects, left)
            }
            Update::Event(WatchEvent::Bookmark(version)) => (version, Vec::new(), Vec::new()),
            Update::Event(WatchEvent::Changed(object)) => (object.version().to_owned(), vec![object], Vec::new()),
            Update::Event(WatchEvent::Removed(object)) => {
                (object.version().to_owned(), Vec::new(), vec![object.id().clone()])
            }
        };
        let slice = self.slice_mut(&scope.kind, &scope.namespace);
        slice.visibility = Visibility::Live;
        // Not the larger of the two: a restored cluster starts again from lower versions.
        let reached_before = slice.reached.to_string();
        slice.reached = ordinal(&version).unwrap_or(0);

        let arrived = arrived.into_iter().map(|object| (object.id().clone(), Some(object)));
        let mut changes = Vec::new();
        for (id, after) in left.into_iter().map(|id| (id, None)).chain(arrived) {
            // A scope that turned out to be cluster-wide lists objects that are not its own.
            let is_ours = id.namespace == scope.namespace;
            let from_a_later_reply = |held: &Object| is_newer(held, &version) && is_newer(held, &reached_before);
            if is_ours && !self.held(&id).is_some_and(from_a_later_reply) {
                changes.push(self.set(&id, after));
            }
        }
        changes
    }

    fn all_but(&self, scope: &WatchScope, listed: &[Object]) -> Vec<ObjectId> {
        let listed: HashSet<&ObjectId> = listed.iter().map(Object::id).collect();
        let held = self.slice(&scope.kind, &scope.namespace).into_iter().flat_map(|slice| slice.objects.values());
        held.map(Object::id).filter(|id| !listed.contains(id)).cloned().collect()
    }

    fn set(&mut self, id: &ObjectId, after: Option<Object>) -> Change {
        let objects = &mut self.slice_mut(&id.kind, &id.namespace).objects;
        let before = match &after {
            Some(object) => objects.insert(id.name.clone(), object.clone()),
            None => objects.remove(&id.name),
        };
        if let Some(old) = &before {
            old.app().into_iter().for_each(|app| unindex(&mut self.by_app, app, id));
            old.owners().for_each(|owner| unindex(&mut self.by_owner, &owner, id));
        }
        if let Some(new) = &after {
            if let Some(app) = new.app() {
                self.by_app.entry(app.clone()).or_default().insert(id.clone());
            }
            for owner in new.owners() {
                self.by_owner.entry(owner).or_default().insert(id.clone());
            }
        }
        Change { before, after }
    }
}

fn unindex<Key: Eq + Hash>(index: &mut HashMap<Key, BTreeSet<ObjectId>>, key: &Key, id: &ObjectId) {
    if index.get_mut(key).is_some_and(|ids| ids.remove(id) && ids.is_empty()) {
        index.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(version: u64) -> Object {
        Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"namespace": "a", "name": "x", "resourceVersion": version.to_string()}}))
    }

    fn listed(version: u64) -> Update {
        Update::Listed(Listing { objects: Vec::new(), version: version.to_string() })
    }

    #[test]
    fn replies_and_watches_never_turn_time_back() {
        let (mut store, scope, id) = (Store::default(), at(0).id().scope(), at(0).id().clone());
        store.update(&scope, listed(1));
        store.learn(&at(5));
        store.update(&scope, Update::Event(WatchEvent::Removed(at(3))));
        store.update(&scope, listed(4));
        assert_eq!(store.lookup(&id).object(), Some(&at(5)));

        store.update(&scope, Update::Event(WatchEvent::Removed(at(7))));
        store.learn(&at(6));
        assert!(matches!(store.lookup(&id), Lookup::Absent));
    }

    #[test]
    fn a_lost_watch_is_not_an_empty_scope() {
        let (mut store, scope, id) = (Store::default(), at(0).id().scope(), at(0).id().clone());
        assert!(matches!(store.lookup(&id), Lookup::Unknown(_)));
        store.update(&scope, listed(1));
        store.update(&scope, Update::Lost(crate::cluster::ApiErrorKind::Forbidden.error("forbidden")));
        assert!(matches!(store.lookup(&id), Lookup::Unknown("forbidden")));
    }
}
