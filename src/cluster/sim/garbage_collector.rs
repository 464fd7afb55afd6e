//! What the simulated cluster does about deletions: garbage collection, namespaces and finalizers.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;

use super::faults::{self, Fault};
use super::fields::CLAIM_PROTECTION;
use super::kubelet;
use super::server::{self, CRD_CLEANUP, FOREGROUND, ORPHAN};
use super::storage::{SimMode, World};
use crate::model::object::defined_kind;
use crate::model::options::Propagation;
use crate::model::{JsonExt, Object, Uid, kinds};

/// How long the controller behind someone's finalizer takes in a rehearsal.
const CLEANUP_TIME: Duration = Duration::from_secs(6);

pub fn run(world: &mut World) {
    let existing: HashSet<&Uid> = world.all().map(Object::uid).collect();
    let abandoned = select(world, |object| object.has_owner() && !object.owners().any(|uid| existing.contains(&uid)));
    delete_all(world, &abandoned, Propagation::Background);

    for object in select(world, Object::is_terminating) {
        if object.id().kind == kinds::NAMESPACE {
            let contents = select(world, |other| other.id().namespace == object.id().name);
            if delete_all(world, &contents, Propagation::Background) {
                world.edit(object.id(), |json| json.put(&["status", "phase"], "Empty"));
            }
        }
        for finalizer in object.finalizers() {
            if is_done(world, &object, finalizer) {
                server::remove_finalizers(world, object.id(), |name| name == finalizer);
            }
        }
    }
}

/// Does the work that a finalizer stands for, and says whether that is finished.
fn is_done(world: &mut World, object: &Object, finalizer: &str) -> bool {
    let dependants = |world: &World| select(world, |other| other.owners().any(|uid| uid == *object.uid()));
    match finalizer {
        FOREGROUND => delete_all(world, &dependants(world), Propagation::Foreground),
        ORPHAN => {
            for dependant in dependants(world) {
                world.edit(dependant.id(), |json| {
                    if let Some(Value::Array(owners)) = json.pointer_mut("/metadata/ownerReferences") {
                        owners.retain(|owner| owner.text("/uid") != object.uid().0);
                    }
                });
            }
            true
        }
        CLAIM_PROTECTION => !kubelet::is_mounted(world, object),
        CRD_CLEANUP => {
            let kind = defined_kind(object.json());
            let done = delete_all(world, &select(world, |other| other.id().kind == kind), Propagation::Background);
            if done {
                world.retire_kind(&kind);
            }
            done
        }
        _ => {
            world.sim_mode == SimMode::Rehearsal
                && Fault::of(object.json()) != Ok(Some(Fault::StuckFinalizer))
                && faults::unmet_need(world, object).is_none()
                && world.has_waited(object, CLEANUP_TIME)
        }
    }
}

fn select(world: &World, test: impl Fn(&Object) -> bool) -> Vec<Object> {
    world.all().filter(|object| test(object)).cloned().collect()
}

/// True when there was nothing left to delete.
fn delete_all(world: &mut World, objects: &[Object], propagation: Propagation) -> bool {
    for object in objects {
        server::delete(world, object, propagation);
    }
    objects.is_empty()
}
