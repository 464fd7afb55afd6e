//! Chooses what to prune, and in what order.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::lanes::Lanes;
use super::targets::Targets;
use super::{Item, Kept, KeptBecause, Live, Phase, Pruning, Step, StepAction, Work, argo_order, hooks, order};
use crate::model::annotations::CREATED_BY;
use crate::model::app::Rules;
use crate::model::hook::{self, Role};
use crate::model::object::defined_kind;
use crate::model::operation::OperationKind;
use crate::model::{Diagnostic, GroupKind, Lane, Object, ObjectId, SyncOptions, Uid, Wave, kinds};
use crate::safety::namespaces::Protected;
use crate::safety::{DeleteContext, MassPrune, policy};

#[derive(Default)]
pub struct Pruned {
    pub steps: Vec<Step>,
    pub kept: Vec<Kept>,
    pub mass: Option<MassPrune>,
    pub warning: Option<Diagnostic>,
}

pub fn select(targets: &Targets, live: &Live, pruning: &Pruning<'_>) -> Pruned {
    if targets.is_subset {
        return Pruned::default();
    }
    // One object can be served by two API groups, so its id is not enough.
    let declared_uids: HashSet<&Uid> =
        live.previews.values().filter_map(|p| p.live.as_ref()).map(Object::uid).collect();
    let is_argo_cd = targets.app.run_policy.rules == Rules::ArgoCd;
    let managed: Vec<&Object> = live
        .tracked
        .iter()
        .filter(|object| {
            (is_managed(object) || is_retired_hook(object, targets)) && !(is_argo_cd && object.id().kind == kinds::CRD)
        })
        // Argo CD tracks a child Application to its parent, and we read it as an app instead of applying it.
        .filter(|object| !targets.siblings.defines(object.id()))
        .filter(|object| !targets.app.excluded.as_ref().is_some_and(|excluded| excluded.has(&object.id().kind)))
        .collect();
    let options = |object: &Object| object.options().or(targets.app.options);
    let keep = |object: &Object, reason| Kept { object: object.clone(), reason };
    let (mut kept, mut unmarked) = (Vec::new(), Vec::new());
    let mut staying: Vec<&ObjectId> = targets.declared.iter().collect();
    for &object in &managed {
        if targets.declared.contains(object.id()) || declared_uids.contains(object.uid()) {
            continue;
        }
        let mark = policy::reason_to_stay(object, options(object), DeleteContext::Prune(targets.app.run_policy.rules));
        match mark.or_else(|| targets.kept_by_rollback(object.id()).map(str::to_owned)) {
            Some(why) => {
                kept.push(keep(object, KeptBecause::Protected(why)));
                staying.push(object.id());
            }
            None => unmarked.push(object),
        }
    }
    staying.sort();
    let mut to_delete = Vec::new();
    for object in unmarked {
        let new_owner =
            targets.siblings.declarers(object.id()).next().map(|new_owner| format!("it moves to the app {new_owner}"));
        match new_owner.or_else(|| protection(object, &staying, targets, pruning)) {
            Some(why) => kept.push(keep(object, KeptBecause::Protected(why))),
            None if let Some(app) = targets.siblings.unrendered.as_ref() => {
                let why = format!("the app {app} cannot be rendered, and the object may have moved there");
                kept.push(keep(object, KeptBecause::Protected(why)));
            }
            None if pruning.enabled => to_delete.push((phase(object, options(object)), object)),
            None => kept.push(keep(object, KeptBecause::PruneIsOff)),
        }
    }

    let is_no_hook = |object: &Object| object.hook().is_none();
    let pruned = to_delete.iter().filter(|(_, object)| is_no_hook(object)).count();
    let tracked = managed.iter().filter(|object| is_no_hook(object)).count();
    let source_is_empty = targets.manifests.iter().all(|manifest| manifest.hook().is_some())
        && !targets.siblings.has_definitions(&targets.app.name);
    let arranged = if is_argo_cd {
        Pruned { steps: argo_order::prunes(&to_delete, &kept, targets), ..Pruned::default() }
    } else {
        arrange(to_delete, targets, &live.tracked)
    };
    Pruned { kept, mass: MassPrune::of(pruned, tracked, source_is_empty), ..arranged }
}

/// A hook, or what a controller made, is no prune candidate even with our tracking id.
fn is_managed(object: &Object) -> bool {
    !object.has_owner() && hook::role(object.json()) == Ok(Role::Plain)
}

/// A hook that has left the source, which no later sync would replace. Argo CD leaves it for ever.
fn is_retired_hook(object: &Object, targets: &Targets) -> bool {
    targets.app.run_policy.rules == Rules::Wavedeck
        && object.hook().is_some()
        && !object.has_owner()
        && !object.is_hook_of(&targets.operation.id)
        && !targets.declared.contains(object.id())
        && !hooks::is_leftover(object, &targets.operation.id)
}

pub fn protection(object: &Object, staying: &[&ObjectId], targets: &Targets, pruning: &Pruning<'_>) -> Option<String> {
    let id = object.id();
    let (siblings, us) = (&targets.siblings, &targets.app.name);
    let (user, app) = if id.kind == kinds::NAMESPACE {
        let built_in = Protected { state_namespace: pruning.state_namespace, patterns: &[] };
        if let Some(reason) = built_in.reason(&id.name) {
            return Some(reason.into());
        }
        (staying.iter().find(|user| user.namespace == id.name), siblings.user_of_namespace(&id.name, us))
    } else if id.kind == kinds::CRD {
        let defined = defined_kind(object.json());
        (staying.iter().find(|user| user.kind == defined), siblings.user_of_kind(&defined, us))
    } else {
        (None, None)
    };
    let is_the_destination = *id == ObjectId::of_namespace(&targets.app.namespace)
        && targets.operation.action == OperationKind::Sync
        && object.annotation(CREATED_BY).is_some()
        && targets.manifests.iter().any(|manifest| manifest.id.kind != kinds::NAMESPACE);
    user.map(|user| format!("{user} still uses it"))
        .or_else(|| Some(format!("the app {} still uses it", app?)))
        .or_else(|| is_the_destination.then(|| "the app still deploys there".into()))
}

fn phase(object: &Object, options: SyncOptions) -> Phase {
    match options {
        _ if object.id().kind == kinds::NAMESPACE => Phase::PruneNamespaces,
        SyncOptions { prune_last: Some(true), .. } => Phase::PruneLast,
        SyncOptions { prune_first: Some(true), .. } => Phase::PruneFirst,
        _ => Phase::Prune,
    }
}

/// Inside a wave: custom resources, then the workloads that may serve them, then what those need, then CRDs.
pub fn tier(kind: &GroupKind) -> usize {
    match kind {
        _ if kinds::is_custom(kind) => 0,
        _ if kinds::is_workload(kind) => 1,
        _ if *kind == kinds::CRD => 3,
        _ => 2,
    }
}

/// Puts deletions in order: each lane backwards, and the lanes in reverse.
pub fn arrange(to_delete: Vec<(Phase, &Object)>, targets: &Targets, tracked: &[Object]) -> Pruned {
    if targets.app.run_policy.rules == Rules::ArgoCd {
        return Pruned { steps: argo_order::cascade(&to_delete), ..Pruned::default() };
    }
    let lanes = if to_delete.is_empty() { Ok(Lanes::default()) } else { Lanes::live(tracked) };
    let place = |(phase, object): (Phase, &Object)| {
        (phase, if lanes.is_ok() { object.lane() } else { Lane::default() }, Reverse(object.wave()))
    };
    let mut to_delete: Vec<_> = to_delete.into_iter().map(|to_delete| (place(to_delete), to_delete.1)).collect();
    // A CRD would take its objects with it out of their order, so it waits for the last of them.
    for index in 0..to_delete.len() {
        if to_delete[index].1.id().kind == kinds::CRD {
            let defined = defined_kind(to_delete[index].1.json());
            let places = || {
                to_delete
                    .iter()
                    .enumerate()
                    .filter(|(at, (_, object))| *at == index || object.id().kind == defined)
                    .map(|(_, (place, _))| place)
            };
            let Some(last) = places().max().cloned() else { continue };
            let is_shared = places().any(|(phase, lane, _)| *phase == last.0 && *lane != last.1);
            to_delete[index].0 = if is_shared { (last.0, Lane::shared(), Reverse(Wave(0))) } else { last };
        }
    }
    to_delete.sort_by_cached_key(|(place, object)| {
        let id = object.id();
        (place.clone(), tier(&id.kind), Reverse(order::rank(&id.kind)), &id.name, id)
    });
    let items = to_delete.into_iter().map(|((phase, lane, Reverse(wave)), object)| {
        ((phase, lane, wave), Item::new(object.id(), Work::Prune(object.clone()), tier(&object.id().kind)))
    });
    let mut steps = Step::group(StepAction::Delete, items);
    lanes.as_ref().unwrap_or(&Lanes::default()).arrange(&mut steps);
    Pruned { steps, warning: lanes.err(), ..Pruned::default() }
}
