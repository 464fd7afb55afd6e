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

/// What is left behind if this finalizer is removed before its work is done.
pub fn finalizer_risk(finalizer: &str) -> &'static str {
    match finalizer {
        "kubernetes.io/pvc-protection" => {
            "The PVC is deleted while a pod still uses it, and its volume may be erased under that pod."
        }
        "kubernetes.io/pv-protection" => {
            "The PersistentVolume is deleted while a PVC is bound to it, and its disk is never cleaned up."
        }
        "foregroundDeletion" => {
            "It is deleted before the objects that it owns. They are then deleted in the background, where you cannot follow it."
        }
        "orphan" => "The objects that it owns keep their ownerReferences, so they are deleted too.",
        "customresourcecleanup.apiextensions.k8s.io" => {
            "The objects of its kind stay in storage, unreachable, and come back if the CRD does."
        }
        "service.kubernetes.io/load-balancer-cleanup" => "The cloud's load balancer stays, and goes on costing money.",
        crate::model::hook::FINALIZER | "argocd.argoproj.io/hook-finalizer" => {
            "The operation that ran this hook may never learn its result."
        }
        name if name.starts_with("resources-finalizer.argocd") => {
            "Whatever the Application has not yet deleted stays in the cluster, with no owner."
        }
        name if name.contains("external-provisioner") || name.contains("external-attacher") => {
            "Its disk is never detached or deleted, and goes on costing money."
        }
        _ => {
            "Its controller never does its cleanup: what it made outside the cluster, such as disks, DNS records or cloud resources, is never removed."
        }
    }
}
