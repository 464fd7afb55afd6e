//! Makes the hooks of one operation, and finds those that earlier operations left behind.

use serde_json::Value;

use super::{Item, Phase, Step, StepAction, Work};
use crate::health;
use crate::model::app::short_revision;
use crate::model::hook::{self, Hook, HookPhase, Role};
use crate::model::operation::{OperationKind, OperationRecord};
use crate::model::{JsonExt, Lane, Manifest, Object, Wave};

/// A Job's name becomes a label's value.
const LONGEST_NAME: usize = 63;

/// One manifest for each phase of this operation that the hook runs in.
pub fn instances(written: &Manifest, operation: &OperationRecord) -> Vec<Manifest> {
    let Some(hook) = written.hook() else { return Vec::new() };
    let phases =
        hook.phases.iter().filter(|phase| phase.is_for_delete() == (operation.action == OperationKind::Delete));
    let instance = |&phase: &HookPhase| {
        let mut manifest =
            Manifest { role: Role::Hook(Hook { phases: vec![phase], ..hook.clone() }), ..written.clone() };
        if phase == HookPhase::SyncFail {
            // They all start together.
            (manifest.lane, manifest.wave) = Default::default();
        }
        let key = format!("{phase:?}/{}/{}/{}", written.id.kind, written.id.namespace, written.id.name);
        if written.has_generated_name() {
            // Each hook has one name for its whole operation, so a create that is repeated cannot run it twice.
            let unique: String = operation.id.chars().take(6).collect();
            let suffix = format!("{}-{phase:?}-{unique}", short_revision(&operation.revision)).to_lowercase();
            manifest.id.name = shortened(&written.id.name, LONGEST_NAME.saturating_sub(suffix.len())) + &suffix;
            manifest.body.put(&["metadata", "name"], &*manifest.id.name);
        }
        for (name, value) in
            [(hook::KEY, &key), (hook::OPERATION, &operation.id), (hook::REVISION, &operation.revision)]
        {
            manifest.body.put(&["metadata", "annotations", name], &**value);
        }
        let written = manifest.body.at(&["metadata", "finalizers"]).json();
        let finalizers = written.list("").iter().cloned().chain([hook::FINALIZER.into()]);
        manifest.body.put(&["metadata", "finalizers"], finalizers.collect::<Value>());
        manifest
    };
    phases.map(instance).collect()
}

/// Long prefixes that differ only at their end must stay different.
fn shortened(prefix: &str, room: usize) -> String {
    use sha2::{Digest, Sha256};
    if prefix.len() <= room {
        return prefix.to_owned();
    }
    format!("{}{:.4x}-", prefix.chars().take(room.saturating_sub(5)).collect::<String>(), Sha256::digest(prefix))
}

/// Whether an operation must remove this hook of another one before it starts.
pub fn is_leftover(object: &Object, operation: &str) -> bool {
    object.hook().is_some()
        && !object.has_owner()
        && !object.is_hook_of(operation)
        && (health::gate::is_unfinished(object) || object.is_terminating() || object.has_generated_name())
}

pub fn cleanup<'a>(leftovers: impl Iterator<Item = &'a Object>) -> Vec<Step> {
    let item = |object: &Object| {
        let note = if health::gate::is_unfinished(object) { "an unfinished hook" } else { "a finished hook" };
        let item = Item {
            note: Some(format!("{note} of an earlier operation")),
            ..Item::new(object.id(), Work::Prune(object.clone()), 0)
        };
        ((Phase::Cleanup, Lane::default(), Wave(0)), item)
    };
    Step::group(StepAction::Delete, leftovers.map(item))
}
