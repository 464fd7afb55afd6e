//! Argo CD's own order for deletions, for `--rules argocd` and for the board of a live Application.

use std::collections::{BTreeMap, BTreeSet};

use super::targets::Targets;
use super::{Item, Kept, Phase, Step, StepAction, Work, order};
use crate::model::hook::HookPhase;
use crate::model::options::Protection;
use crate::model::{Lane, Manifest, Object, SyncOptions, Wave, annotations};

/// A live object that has left the source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Candidate {
    wave: Wave,
    is_last: bool,
    is_kept: bool,
}

/// When a prune runs. Pass 0 goes with the applies of its wave, just ahead of them. Later passes follow those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PruneSlot {
    pub wave: Wave,
    pub pass: usize,
}

impl Candidate {
    pub fn of(live: &Object, app_options: SyncOptions) -> Self {
        let own = live.options();
        Self {
            wave: annotations::wave_in_argo_cd(live.json()),
            // An object cannot opt out of its app's PruneLast.
            is_last: [own.prune_last, app_options.prune_last].contains(&Some(true)),
            is_kept: own.or(app_options).prune == Some(Protection::Keep),
        }
    }

    /// Only what the app says of it is known.
    pub fn unseen(app_options: SyncOptions) -> Self {
        Self::of(&Object::new(serde_json::Value::Null), app_options)
    }
}

/// The slot of each candidate, or None for one that `Prune=false` keeps. `applied` are the waves of the Sync phase.
///
/// The controller remembers no order. On each pass it mirrors the waves of the candidates that still exist, and runs
/// the lowest wave with work left. So a kept object never leaves the mirror, and shifts the prunes below it.
pub fn prune_slots(candidates: &[Candidate], applied: impl IntoIterator<Item = Wave>) -> Vec<Option<PruneSlot>> {
    let highest_applied = applied.into_iter().fold(Wave(0), Wave::max);
    let mut slots: Vec<Option<PruneSlot>> = vec![None; candidates.len()];
    let mut previous: Option<PruneSlot> = None;
    loop {
        let existing: Vec<(usize, &Candidate)> =
            candidates.iter().enumerate().filter(|(at, _)| slots[*at].is_none()).collect();
        let waves: BTreeSet<Wave> = existing.iter().map(|(_, candidate)| candidate.wave).collect();
        let mirror: BTreeMap<Wave, Wave> = waves.iter().copied().zip(waves.iter().rev().copied()).collect();
        let last = Wave(waves.iter().copied().fold(highest_applied, Wave::max).0.saturating_add(1));
        let pending: Vec<(usize, Wave)> = existing
            .into_iter()
            .filter(|(_, candidate)| !candidate.is_kept)
            .map(|(at, candidate)| (at, if candidate.is_last { last } else { mirror[&candidate.wave] }))
            .collect();
        let Some(lowest) = pending.iter().map(|(_, wave)| *wave).min() else { return slots };
        let slot = match previous {
            Some(previous) if lowest <= previous.wave => PruneSlot { pass: previous.pass + 1, ..previous },
            _ => PruneSlot { wave: lowest, pass: 0 },
        };
        for (at, wave) in pending {
            if wave == lowest {
                slots[at] = Some(slot);
            }
        }
        previous = Some(slot);
    }
}

/// The prunes of a sync. What `kept` holds is in no step, but Argo CD counts it when it mirrors the waves.
pub fn prunes(to_delete: &[(Phase, &Object)], kept: &[Kept], targets: &Targets) -> Vec<Step> {
    let objects = || to_delete.iter().map(|(_, object)| *object);
    let all = objects().chain(kept.iter().map(|kept| &kept.object));
    let candidates: Vec<Candidate> = all.map(|object| Candidate::of(object, targets.app.options)).collect();
    let is_in_sync_phase =
        |manifest: &Manifest| manifest.hook().is_none_or(|hook| hook.phases.contains(&HookPhase::Sync));
    let applied = targets.manifests.iter().filter(|manifest| is_in_sync_phase(manifest)).map(|manifest| manifest.wave);
    let mut passes: BTreeMap<PruneSlot, Vec<&Object>> = BTreeMap::new();
    for (object, slot) in objects().zip(prune_slots(&candidates, applied)) {
        if let Some(slot) = slot {
            passes.entry(slot).or_default().push(object);
        }
    }
    passes
        .into_iter()
        .map(|(slot, objects)| Step { pass: slot.pass, ..step(Phase::Sync, slot.wave, objects) })
        .collect()
}

/// The cascade of an app's deletion, from the highest wave down.
pub fn cascade(to_delete: &[(Phase, &Object)]) -> Vec<Step> {
    let mut waves: BTreeMap<Wave, Vec<&Object>> = BTreeMap::new();
    for (_, object) in to_delete {
        waves.entry(annotations::wave_in_argo_cd(object.json())).or_default().push(object);
    }
    waves.into_iter().rev().map(|(wave, objects)| step(Phase::Delete, wave, objects)).collect()
}

/// Its deletions all go at once, Namespaces among them.
fn step(phase: Phase, wave: Wave, mut objects: Vec<&Object>) -> Step {
    objects.sort_by_key(|object| (order::rank(&object.id().kind), object.id()));
    let items = objects.into_iter().map(|object| Item::new(object.id(), Work::Prune(object.clone()), 0)).collect();
    Step { action: StepAction::Delete, phase, lane: Lane::default(), wave, pass: 0, after: Vec::new(), items }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(wave: i64) -> Candidate {
        Candidate { wave: Wave(wave), ..Candidate::default() }
    }

    fn slots(candidates: &[Candidate]) -> Vec<Option<(i64, usize)>> {
        let slots = prune_slots(candidates, [Wave(3), Wave(5)]);
        slots.into_iter().map(|slot| slot.map(|slot| (slot.wave.0, slot.pass))).collect()
    }

    #[test]
    fn every_prune_runs_in_the_lowest_wave_unless_something_stays_above_it() {
        assert_eq!(slots(&[at(-2), at(1), at(7)]), [Some((-2, 2)), Some((-2, 1)), Some((-2, 0))]);
        let (kept, last) = (Candidate { is_kept: true, ..at(4) }, Candidate { is_last: true, ..at(7) });
        assert_eq!(slots(&[at(-2), at(1), kept, at(7)]), [Some((4, 0)), Some((1, 0)), None, Some((-2, 0))]);
        assert_eq!(slots(&[at(1), last]), [Some((7, 0)), Some((8, 0))]);
    }
}
