//! One question: some objects of a plan, and which of them must come before which.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;

use crate::engine::Slot;
use crate::learn::excerpt::{Excerpt, Standing};
use crate::model::{Manifest, kinds};
use crate::plan::{AppPlan, Item, Phase, Plan, Step, StepAction, StepRef};

/// A few more may be needed to explain these.
const USUAL_SIZE: usize = 8;

pub struct Question {
    pub plan: Arc<AppPlan>,
    /// In the order of their letters.
    pub objects: Vec<Asked>,
    graph: Plan,
}

pub struct Asked {
    pub excerpt: Excerpt,
    pub(super) slot: Slot,
}

pub fn letter(index: usize) -> char {
    ('a'..='z').nth(index).unwrap_or('?')
}

/// Its position among the groups of its step that are sent one after the other.
fn batch(step: &Step, item: usize) -> usize {
    let is_together = |one: &Item, other: &Item| match step.action {
        StepAction::Apply => one.id.kind == other.id.kind,
        StepAction::Delete => one.batch == other.batch,
    };
    step.items[..=item].chunk_by(is_together).count()
}

/// The object for whose sake a Namespace or a CRD has been moved, or is first in its step.
pub(super) fn first_user(plan: &AppPlan, slot: Slot) -> Option<Slot> {
    let provider = plan.steps[slot.step].items[slot.item].manifest()?;
    let uses = |item: &Item| match &provider.id.kind {
        kind if *kind == kinds::CRD => item.id.kind == provider.defined_kind(),
        kind if *kind == kinds::NAMESPACE && item.id.namespace.is_empty() => plan.app.namespace == provider.id.name,
        kind => *kind == kinds::NAMESPACE && item.id.namespace == provider.id.name,
    };
    let mut later = slots(plan).skip_while(|other| *other != slot).skip(1);
    later.find(|other| {
        Some(&plan.steps[other.step].items[other.item]).is_some_and(|it| it.manifest().is_some() && uses(it))
    })
}

pub(super) fn is_hoisted(step: &Step, manifest: &Manifest) -> bool {
    manifest.hook().is_none() && (step.phase, &step.lane, step.wave) != (Phase::Sync, &manifest.lane, manifest.wave)
}

fn slots(plan: &AppPlan) -> impl Iterator<Item = Slot> {
    let steps = plan.steps.iter().enumerate().filter(|(_, step)| step.phase != Phase::SyncFail);
    steps.flat_map(|(step, content)| (0..content.items.len()).map(move |item| Slot { step, item }))
}

impl Question {
    /// Of a large plan it takes objects from as many steps as it can, and of different kinds.
    pub fn about(plan: Arc<AppPlan>, random: &mut Rng) -> Self {
        let item = |slot: &Slot| &plan.steps[slot.step].items[slot.item];
        let mut seen = BTreeSet::new();
        // A hook is asked about in its first phase. The Namespace of CreateNamespace has no manifest to read.
        let is_written = |slot: &Slot| item(slot).manifest().is_none_or(|manifest| manifest.origin.is_some());
        let mut chosen: Vec<Slot> =
            slots(&plan).filter(|slot| is_written(slot) && seen.insert(&item(slot).id)).collect();
        random.shuffle(&mut chosen);
        let (mut steps, mut kinds) = (BTreeSet::new(), BTreeSet::new());
        chosen.sort_by_cached_key(|slot| (!steps.insert(slot.step), !kinds.insert((slot.step, &item(slot).id.kind))));
        chosen.truncate(USUAL_SIZE);
        for slot in chosen.clone() {
            let is_moved = item(&slot).manifest().is_some_and(|manifest| is_hoisted(&plan.steps[slot.step], manifest));
            let user = first_user(&plan, slot).filter(|user| is_moved && !chosen.contains(user));
            chosen.extend(user);
        }
        random.shuffle(&mut chosen);
        let asked = |slot: Slot| {
            let (json, standing) = match item(&slot).to_delete() {
                Some(live) => (live.json().clone(), Standing::LeftSource),
                None => (item(&slot).manifest()?.body.json(), Standing::InSource),
            };
            Some(Asked { excerpt: Excerpt::of(&json, &plan.app.namespace, standing), slot })
        };
        Self { objects: chosen.into_iter().filter_map(asked).collect(), graph: Plan::new([plan.clone()]), plan }
    }

    pub(super) fn step(&self, object: usize) -> &Step {
        &self.plan.steps[self.objects[object].slot.step]
    }

    pub(super) fn item(&self, object: usize) -> &Item {
        &self.step(object).items[self.objects[object].slot.item]
    }

    /// False both ways for two that are sent together, or whose lanes run side by side.
    pub fn must_precede(&self, one: usize, other: usize) -> bool {
        let (first, second) = (self.objects[one].slot, self.objects[other].slot);
        if first.step == second.step {
            // Objects that are not shown may lie between two of one custom kind, and the learner cannot know that.
            let is_of_one_kind = self.item(one).id.kind == self.item(other).id.kind;
            return !is_of_one_kind && batch(self.step(one), first.item) < batch(self.step(one), second.item);
        }
        let at = |index: usize| StepRef { app: self.plan.app.name.clone(), index };
        self.graph.behind(&at(first.step)).contains(&at(second.step))
    }

    /// One of the right orders.
    pub fn solution(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.objects.len()).collect();
        order.sort_by_key(|&object| (self.objects[object].slot.step, self.objects[object].slot.item));
        order
    }

    /// The pairs that may come in either order.
    pub fn free_pairs(&self) -> Vec<(usize, usize)> {
        let pairs = (0..self.objects.len()).flat_map(|other| (0..other).map(move |one| (one, other)));
        pairs.filter(|&(one, other)| !self.must_precede(one, other) && !self.must_precede(other, one)).collect()
    }

    /// What the objects that are shown may not say themselves.
    pub fn lane_facts(&self) -> BTreeSet<String> {
        let waits = self.plan.steps.iter().flat_map(|step| step.after.iter().map(move |earlier| (&step.lane, earlier)));
        let waits = waits.filter(|(_, earlier)| !earlier.is_shared() && self.plan.items().count() > self.objects.len());
        waits.map(|(lane, earlier)| format!("The lane {lane} waits for the lane {earlier}.")).collect()
    }
}
