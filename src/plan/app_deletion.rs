//! Chooses what deleting an app removes.

use super::prune::{self, Pruned};
use super::targets::Targets;
use super::{Kept, KeptBecause, Live, Phase, Pruning, hooks};
use crate::model::options::NamespaceDeletion;
use crate::model::{Object, ObjectId, kinds};
use crate::safety::{DeleteContext, policy};

pub fn select(targets: &Targets, live: &Live, pruning: &Pruning<'_>) -> Pruned {
    let tracked = &live.tracked;
    let operation = &targets.operation.id;
    // The delete's own hooks follow their policies, and one of the same name replaces an earlier one itself.
    let is_ours = |object: &&Object| {
        let is_a_delete_hook =
            object.is_hook_of(operation) || targets.manifests.iter().any(|hook| hook.id == *object.id());
        !object.has_owner() && !is_a_delete_hook && !hooks::is_leftover(object, operation)
    };
    let kept = |object: &Object, why: String| Kept { object: object.clone(), reason: KeptBecause::Protected(why) };
    let mut pruned = Pruned::default();
    let mut going = Vec::new();
    let created = live
        .created
        .iter()
        .filter(|_| targets.app.options.namespace_deletion().is_some_and(|fate| fate != NamespaceDeletion::Keep));
    for object in tracked.iter().filter(is_ours).chain(created) {
        match policy::reason_to_stay(object, object.options().or(targets.app.options), DeleteContext::AppDeletion) {
            Some(why) => pruned.kept.push(kept(object, why)),
            None => going.push(object),
        }
    }
    let staying: Vec<ObjectId> = pruned.kept.iter().map(|kept| kept.object.id().clone()).collect();
    let staying: Vec<&ObjectId> = staying.iter().collect();
    let mut to_delete = Vec::new();
    for object in going {
        let phase = if object.id().kind == kinds::NAMESPACE { Phase::DeleteNamespaces } else { Phase::Delete };
        match prune::protection(object, &staying, targets, pruning) {
            Some(why) => pruned.kept.push(Kept { object: object.clone(), reason: KeptBecause::Spared(why) }),
            None => to_delete.push((phase, object)),
        }
    }
    Pruned { kept: pruned.kept, ..prune::arrange(to_delete, targets, tracked) }
}
