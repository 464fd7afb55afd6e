//! Works out what else a deletion deletes, and so the policy for deleting it.

use std::collections::HashSet;

use super::controller_cascade;
use super::deletion::Deletion;
use super::impact::{CascadedObject, DeletionImpact, home};
use super::keep_marks;
use super::namespaces::Protected;
use super::policy::{self, DeletePolicy};
use crate::cluster::inventory::Inventory;
use crate::model::object::defined_kind;
use crate::model::options::Propagation;
use crate::model::{AppName, GroupKind, JsonExt, Object, ObjectId, WatchScope, kinds};

pub(super) struct Cascade<'a> {
    pub inventory: &'a Inventory,
    pub protected: Protected<'a>,
    /// The apps on whose behalf the deletion is made.
    pub going: &'a [AppName],
}

impl<'a> Cascade<'a> {
    pub fn impact(&self, deletion: &Deletion) -> DeletionImpact {
        let target = &deletion.object;
        let reached = self.reached(deletion);
        let mut cascade: Vec<CascadedObject> = reached.iter().map(|object| self.entry(object, target)).collect();
        cascade.sort_by(|a, b| (!a.needs_name, &a.id).cmp(&(!b.needs_name, &b.id)));
        let is_far_reaching =
            reached.iter().copied().chain([target]).any(|object| controller_cascade::of(object).is_some());
        let hidden = self.inventory.unseen_in(if is_far_reaching { "" } else { home(target.id()) });
        let unseen: Vec<&WatchScope> =
            self.inventory.unseen.iter().filter(|scope| hidden.contains(&scope.kind.to_string())).collect();
        let policy = self.policy(deletion, &reached, &cascade, &unseen);
        DeletionImpact {
            asked_propagation: deletion.propagation(),
            cascade,
            unseen: hidden.into_iter().collect(),
            ..DeletionImpact::new(target, policy)
        }
    }

    /// One doomed owner is enough to list an object: its other owners may be going too.
    pub fn reached(&self, deletion: &Deletion) -> Vec<&'a Object> {
        let target = &deletion.object;
        let (mut seen, mut reached) = (HashSet::from([target.uid()]), Vec::new());
        let mut pending = self.contents(target);
        if deletion.propagation() != Some(Propagation::Orphan) {
            pending.extend(self.inventory.dependants(target.uid()));
        }
        while let Some(object) = pending.pop() {
            if seen.insert(object.uid()) {
                reached.push(object);
                pending.extend(self.contents(object).into_iter().chain(self.inventory.dependants(object.uid())));
            }
        }
        reached
    }

    pub fn entry(&self, object: &Object, target: &Object) -> CascadedObject {
        let is_own = object.app().is_some_and(|app| Some(app) == target.app() || self.going.contains(app));
        // Controllers copy annotations from an owner or its template to what they make.
        let has_inherited_marks = object.has_owner()
            && (keep_marks::is_marked_to_stay(target)
                || [kinds::POD, kinds::REPLICA_SET, kinds::JOB].contains(&object.id().kind));
        CascadedObject {
            id: object.id().clone(),
            uid: object.uid().clone(),
            needs_name: policy::reason_for_name(object, object.options()).is_some(),
            is_transient: object.has_owner() || (object.hook().is_some() && is_own),
            other_app: object.app().filter(|_| !is_own).cloned(),
            is_marked: keep_marks::is_marked_to_stay(object) && !has_inherited_marks,
        }
    }

    fn policy(
        &self,
        deletion: &Deletion,
        reached: &[&Object],
        cascade: &[CascadedObject],
        unseen: &[&WatchScope],
    ) -> DeletePolicy {
        let Deletion { object: target, options, context } = deletion;
        if let Some(reason) = policy::reason_to_stay(target, *options, *context) {
            return DeletePolicy::Forbidden(reason);
        }
        let seen =
            cascade.iter().filter(|object| object.id.kind == kinds::NAMESPACE).map(|object| object.id.name.clone());
        let holders = reached.iter().copied().chain([target]);
        for name in seen.chain(holders.flat_map(|holder| controller_cascade::unseen_namespaces(holder, self.inventory)))
        {
            if let Some(reason) = self.protected.reason(&name) {
                return DeletePolicy::Forbidden(format!(
                    "deleting it deletes {}, and {reason}",
                    ObjectId::of_namespace(&name)
                ));
            }
        }
        if let Some(reason) = policy::reason_for_name(target, *options) {
            DeletePolicy::NeedsName(reason.into())
        } else if let Some(object) = cascade.iter().find(|object| object.needs_name) {
            DeletePolicy::NeedsName(format!("deleting it deletes {}", object.id.short()))
        } else if let Some(object) = cascade.iter().find(|object| object.is_marked) {
            DeletePolicy::NeedsName(format!("deleting it deletes {}, which is marked to be kept", object.id.short()))
        } else if self.may_hide_claims(target, unseen) {
            DeletePolicy::NeedsName("it may own PVCs that cannot be seen".into())
        } else {
            DeletePolicy::Allowed
        }
    }

    /// What goes with an object although no owner reference says so.
    fn contents(&self, holder: &Object) -> Vec<&'a Object> {
        let id = holder.id();
        if id.kind == kinds::NAMESPACE {
            self.inventory.in_namespace(&id.name).collect()
        } else if id.kind == kinds::CRD {
            self.objects_of_crd(holder)
        } else {
            controller_cascade::of(holder).map(|deployer| deployer.deployed(holder, self.inventory)).unwrap_or_default()
        }
    }

    /// A CRD inside a cascade is known only by its metadata, and its name is `<plural>.<group>`.
    fn objects_of_crd(&self, crd: &Object) -> Vec<&'a Object> {
        let mut served = self.inventory.catalog.kinds.values();
        let named = served.find(|info| crd.id().name == format!("{}.{}", info.plural, info.kind.group));
        let kind = named.map_or_else(|| defined_kind(crd.json()), |info| info.kind.clone());
        self.inventory.of_kind(&kind, "").collect()
    }

    /// Whether claims, or the objects that own some, are out of sight below a kind that is known to make them.
    fn may_hide_claims(&self, target: &Object, unseen: &[&WatchScope]) -> bool {
        let is_unseen = |kind: &GroupKind| unseen.iter().any(|scope| scope.kind == *kind);
        let claims = self.inventory.of_kind(&kinds::CLAIM, "");
        let mut owners = claims.flat_map(|claim| claim.json().list("/metadata/ownerReferences"));
        (kinds::is_custom(&target.id().kind) || target.id().kind == kinds::STATEFUL_SET)
            && (is_unseen(&kinds::CLAIM)
                || owners.any(|owner| {
                    is_unseen(&GroupKind::from_api_version(owner.text("/apiVersion"), owner.text("/kind")))
                }))
    }
}
