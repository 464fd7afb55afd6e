//! Everything that is being deleted, as a tree of what holds what.

use std::collections::HashSet;

use super::why::deletion;
use crate::cluster::inventory::ClusterView;
use crate::model::{Object, ObjectId, Uid, kinds};

#[derive(Clone, Debug)]
pub struct Entry {
    /// It need not be terminating itself: a running pod can hold a claim.
    pub object: Object,
    pub depth: usize,
    /// The entry above it in the tree.
    pub holds: Option<ObjectId>,
}

/// Oldest first. An object that holds another is listed below it, and once.
pub fn tree(view: ClusterView<'_>) -> Vec<Entry> {
    let mut all: Vec<&Object> = view.inventory.all().filter(|object| object.is_terminating()).collect();
    all.sort_by_cached_key(|object| (object.deleted_at(), object.id().kind != kinds::NAMESPACE));
    let holders: HashSet<&Uid> =
        all.iter().flat_map(|object| deletion::holders(view, object)).map(Object::uid).collect();
    let (mut entries, mut listed) = (Vec::new(), HashSet::new());
    // Objects that hold each other in a ring are all holders, and come last.
    for &root in all.iter().filter(|object| !holders.contains(object.uid())).chain(&all) {
        let mut pending: Vec<(&Object, usize, Option<&Object>)> = vec![(root, 0, None)];
        while let Some((object, depth, held)) = pending.pop() {
            if listed.insert(object.uid()) {
                entries.push(Entry { object: object.clone(), depth, holds: held.map(|held| held.id().clone()) });
                pending.extend(
                    deletion::holders(view, object).into_iter().rev().map(|holder| (holder, depth + 1, Some(object))),
                );
            }
        }
    }
    entries
}
