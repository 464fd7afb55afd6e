//! From an app and what is live to steps in order. Nothing here does I/O.

mod app_deletion;
pub mod app_selection;
pub mod argo_order;
pub mod config_rollout;
pub mod dry_run_result;
mod graph;
mod hooks;
mod lanes;
pub mod lint;
pub mod order;
pub mod placement;
mod problem;
pub mod project_rules;
pub mod prune;
mod refusals;
pub mod relations;
mod remarks;
pub mod siblings;
mod step;
pub mod targets;

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use self::dry_run_result::Preview;
pub use self::graph::{Node, Plan, StepRef};
use self::lanes::Lanes;
pub use self::problem::{Problem, ProblemKind};
use self::siblings::SiblingApps;
pub use self::step::{Apply, Change, Item, Phase, Progress, Step, StepAction, Task, Work};
use self::targets::Targets;
use crate::model::app::{Rules, RunPolicy};
use crate::model::id::ObjectPattern;
use crate::model::operation::{OperationKind, OperationRecord};
use crate::model::options::NamespaceDeletion;
use crate::model::{App, Catalog, Diagnostic, Object, ObjectId, Uid, Wave, kinds};
use crate::safety::{Confirmation, DeleteContext, Deletion, DeletionImpact, Extent, Impacts, MassPrune};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Sync,
    Delete,
    /// The app is known only from the cluster, so its steps only show what is there.
    Observe,
}

/// An object that is no longer in the source, and stays.
#[derive(Clone, Debug, PartialEq)]
pub struct Kept {
    pub object: Object,
    pub reason: KeptBecause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum KeptBecause {
    PruneIsOff,
    Protected(String),
    /// It was asked to go, and is or would delete a Namespace that must stay.
    Spared(String),
}

#[derive(Clone, Debug)]
pub struct AppPlan {
    pub app: Arc<App>,
    pub purpose: Purpose,
    /// The operation that running this plan starts or resumes.
    pub operation: OperationRecord,
    /// Set when `--until-wave` left steps out.
    pub pauses_after: Option<Wave>,
    /// In the order they run.
    pub steps: Vec<Step>,
    pub kept: Vec<Kept>,
    pub mass_prune: Option<MassPrune>,
    pub impacts: Impacts,
    /// About the custom resources that would be left without their operator.
    pub unhandled_finalizers: Vec<Diagnostic>,
    /// The pods that a rollback deletes if their StatefulSet leaves them on the bad revision.
    pub stuck_pods: Vec<DeletionImpact>,
    /// Says so if someone has rolled this revision back.
    pub rolled_back: Option<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub problems: Vec<Problem>,
}

/// What is known of the cluster. The default knows nothing, as for `plan --offline`.
#[derive(Default)]
pub struct Live {
    pub previews: HashMap<ObjectId, Preview>,
    pub tracked: Vec<Object>,
    /// Untracked namespaces that the app created.
    pub created: Vec<Object>,
}

pub struct Pruning<'a> {
    pub enabled: bool,
    pub state_namespace: &'a str,
}

impl AppPlan {
    pub fn empty(app: Arc<App>, purpose: Purpose, operation: OperationRecord) -> Self {
        Self {
            warnings: app.warnings.clone(),
            app,
            purpose,
            operation,
            pauses_after: None,
            steps: Vec::new(),
            kept: Vec::new(),
            mass_prune: None,
            impacts: Impacts::default(),
            unhandled_finalizers: Vec::new(),
            stuck_pods: Vec::new(),
            rolled_back: None,
            problems: Vec::new(),
        }
    }

    /// A sync or a delete, as the targets' operation says.
    pub fn new(targets: &Targets, live: &Live, catalog: &Catalog, pruning: &Pruning<'_>) -> Self {
        let (purpose, pruned) = match targets.operation.action {
            OperationKind::Sync => (Purpose::Sync, prune::select(targets, live, pruning)),
            OperationKind::Delete => (Purpose::Delete, app_deletion::select(targets, live, pruning)),
        };
        let mut plan = Self::empty(targets.app.clone(), purpose, targets.operation.clone());
        plan.warnings.extend(targets.warnings.iter().cloned());
        plan.problems.extend(targets.problems.iter().cloned());
        plan.rolled_back.clone_from(&targets.rolled_back);
        (plan.kept, plan.mass_prune) = (pruned.kept, pruned.mass);

        let placed = order::place(targets);
        let first_prune = pruned.steps.first().map(|step| step.phase);
        let judge = dry_run_result::Judge::new(targets, &placed, &live.previews, catalog, first_prune);
        let items = placed
            .iter()
            .filter_map(|place| Some((place.position(), judge.item(place, &mut plan.problems, &mut plan.warnings)?)));
        plan.steps = Step::group(StepAction::Apply, items);
        targets.lanes.arrange(&mut plan.steps);
        plan.warnings.extend(pruned.warning);
        // A live project is looked at when the inputs are gathered.
        if let (Some(project), Some(application)) = (&targets.app.project, &targets.app.definition) {
            plan.warnings.extend(project_rules::warnings(project, application, targets));
        }
        plan.steps.extend(pruned.steps);
        plan.steps.extend(hooks::cleanup(
            live.tracked.iter().filter(|object| hooks::is_leftover(object, &targets.operation.id)),
        ));
        plan.follow_run_policy();
        plan.warnings.extend(config_rollout::warnings(&plan.steps, &targets.left_out));
        plan
    }

    /// Sorts the phases, and says which steps are not waited for.
    fn follow_run_policy(&mut self) {
        let RunPolicy { rules, has_dependants, is_unawaited } = self.app.run_policy;
        // Stable, so each phase keeps its own order of lanes and waves.
        self.steps.sort_by_key(|step| match step.phase {
            Phase::Sync if rules == Rules::ArgoCd => {
                (Phase::Sync, step.wave, step.pass, step.action == StepAction::Apply)
            }
            Phase::Prune | Phase::PruneLast if has_dependants => {
                (Phase::PostSync, Wave(1), 0, step.phase == Phase::PruneLast)
            }
            phase => (phase, Wave(0), 0, false),
        });
        if (is_unawaited || rules == Rules::ArgoCd) && self.steps.iter().all(|step| step.phase != Phase::PostSync) {
            let mut lanes = HashSet::new();
            for step in self.steps.iter_mut().rev().filter(|step| step.phase == Phase::Sync) {
                let is_last = lanes.insert(step.lane.clone());
                lanes.extend(step.after.iter().cloned());
                for item in step.items.iter_mut().filter(|_| is_last) {
                    if let Work::Apply(apply) = &mut item.work {
                        apply.is_awaited = false;
                    }
                }
            }
        }
    }

    /// `shop/Sync/default/5`: the same for as long as the step exists.
    pub fn step_id(&self, index: usize) -> String {
        let id = |step: &Step| {
            let phase = if step.phase == Phase::Sync && step.prunes() { Phase::Prune } else { step.phase };
            let pass = if step.pass == 0 { String::new() } else { format!("/{}", step.pass + 1) };
            format!("{}/{phase:?}/{}/{}{pass}", self.app.name, step.lane, step.wave)
        };
        self.steps.get(index).map(id).unwrap_or_default()
    }

    /// The order alone, with no cluster to ask. A delete takes every manifest to be live.
    pub fn offline(
        app: Arc<App>,
        siblings: &Arc<SiblingApps>,
        action: OperationKind,
        only: &[ObjectPattern],
        state_namespace: &str,
    ) -> Self {
        let catalog = Catalog::builtin();
        let resolve = |action| {
            Targets::resolve(
                app.clone(),
                siblings.clone(),
                &catalog,
                only,
                OperationRecord::new("xxxxxx", action, &app.revision),
            )
        };
        let mut live = Live::default();
        if action == OperationKind::Delete {
            let applied =
                resolve(OperationKind::Sync).manifests.into_iter().filter(|manifest| manifest.hook().is_none());
            live.tracked = applied.map(|manifest| Object::new(manifest.body.json())).collect();
        }
        Self::new(&resolve(action), &live, &catalog, &Pruning { enabled: false, state_namespace })
    }

    /// The same for a sync that prunes these.
    pub fn offline_sync(app: Arc<App>, siblings: &Arc<SiblingApps>, left_source: Vec<Object>) -> Self {
        let (catalog, operation) =
            (Catalog::builtin(), OperationRecord::new("xxxxxx", OperationKind::Sync, &app.revision));
        let targets = Targets::resolve(app, siblings.clone(), &catalog, &[], operation);
        let live = Live { tracked: left_source, ..Live::default() };
        Self::new(&targets, &live, &catalog, &Pruning { enabled: true, state_namespace: "" })
    }

    /// Takes out the deletions that are forbidden, and the namespaces that their contents keep.
    /// `cleared` held no orphan when this delete began.
    pub fn spare(&mut self, cleared: &BTreeSet<Uid>) {
        let reason = |object: &Object| {
            let impact = self.impacts.deletions.get(object.uid())?;
            let is_waived = self.purpose != Purpose::Delete
                || cleared.contains(object.uid())
                || object.options().or(self.app.options).namespace_deletion() == Some(NamespaceDeletion::Always);
            impact.forbidden_reason().map(str::to_owned).or_else(|| impact.keep_reason.clone().filter(|_| !is_waived))
        };
        let pruned =
            self.items().filter_map(|item| if let Work::Prune(object) = &item.work { Some(object) } else { None });
        let spared: Vec<Kept> = pruned
            .filter(|object| !object.is_terminating())
            .filter_map(|object| Some(Kept { reason: KeptBecause::Spared(reason(object)?), object: object.clone() }))
            .collect();
        self.steps
            .iter_mut()
            .for_each(|step| step.items.retain(|item| spared.iter().all(|kept| *kept.object.id() != item.id)));
        self.steps.retain(|step| !step.items.is_empty());
        self.kept.extend(spared);
    }

    /// A prune can be left out, but a hook or a recreate cannot do without its deletion.
    pub fn refuse_forbidden_writes(&mut self) {
        let mut problems = Vec::new();
        for (item, manifest) in self.items().filter_map(|item| Some((item, item.manifest()?))) {
            for impact in item.destroyed(&self.impacts).filter(|impact| !impact.target().is_terminating()) {
                let Some(reason) = impact.forbidden_reason() else { continue };
                let (write, fix) = match item.change() {
                    _ if item.is_hook() && self.purpose == Purpose::Delete => ("running this hook", "add --skip-hooks"),
                    _ if item.is_hook() => {
                        ("running this hook", "remove its hook annotation, so that it is applied in place")
                    }
                    Change::Recreate => {
                        ("recreating it", "undo the change that needs a recreate, or remove Force=true")
                    }
                    _ if [kinds::APPLICATION, kinds::APPLICATION_SET].contains(&item.id.kind) => {
                        ("this update", "undo that change, or mark the namespace Prune=false,Delete=false")
                    }
                    _ => ("this update", "undo that change"),
                };
                let id = impact.target().id();
                let message = match impact.extent {
                    Extent::Whole => format!("{write} would delete {id}, which must stay, since {reason}"),
                    Extent::CascadeOnly => format!("{write} of {id} may delete what must stay: {reason}"),
                };
                problems.push(ProblemKind::Input.with(manifest.diagnostic(message).fix(fix)));
            }
        }
        self.problems.extend(problems);
    }

    /// Leaves out what comes after this wave of the Sync phase.
    pub fn pause_after(&mut self, wave: Wave) {
        let before = self.steps.len();
        self.steps.retain(|step| (step.phase, step.wave) <= (Phase::Sync, wave) || step.phase == Phase::SyncFail);
        self.pauses_after = (self.steps.len() < before).then_some(wave);
        self.mass_prune.take_if(|_| !self.steps.iter().any(|step| step.prunes()));
    }

    /// The live objects of an app, by their live phases and waves.
    pub fn observed(app: Arc<App>, operation: OperationRecord, tracked: &[Object]) -> Self {
        let position = |object: &Object| {
            let phase = object.hook().and_then(|hook| hook.phases.first().copied());
            (phase.map_or(Phase::Sync, Phase::from), object.lane(), object.wave())
        };
        let mut objects: Vec<&Object> = tracked.iter().filter(|object| !object.has_owner()).collect();
        objects.sort_by_cached_key(|object| (position(object), order::rank(&object.id().kind), &object.id().name));
        let items = objects
            .into_iter()
            .map(|object| (position(object), Item::new(object.id(), Work::Observe(object.clone()), 0)));
        let mut steps = Step::group(StepAction::Apply, items);
        Lanes::live(tracked).unwrap_or_default().arrange(&mut steps);
        Self { steps, ..Self::empty(app, Purpose::Observe, operation) }
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.steps.iter().flat_map(|step| &step.items)
    }

    /// The steps of a run in which nothing fails.
    pub fn normal_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.phase != Phase::SyncFail)
    }

    /// The deletion of `live` by this item of this step.
    pub fn deletion(&self, step: &Step, item: &Item, live: &Object) -> Deletion {
        let (options, context) = match &item.work {
            Work::Apply(_) if matches!(step.phase, Phase::PreDelete | Phase::PostDelete) && live.hook().is_none() => {
                (live.options().or(self.app.options), DeleteContext::DeleteHook)
            }
            Work::Apply(apply) => (apply.manifest.options.or(live.options()), DeleteContext::Replacement),
            _ if step.phase == Phase::Cleanup => (live.options().or(self.app.options), DeleteContext::Replacement),
            _ if step.prunes() => {
                (live.options().or(self.app.options), DeleteContext::Prune(self.app.run_policy.rules))
            }
            _ => (live.options().or(self.app.options), DeleteContext::AppDeletion),
        };
        Deletion { object: live.clone(), options, context }
    }

    pub fn deletions(&self) -> Vec<Deletion> {
        let items = self.steps.iter().flat_map(|step| step.items.iter().map(move |item| (step, item)));
        items.filter_map(|(step, item)| Some(self.deletion(step, item, item.to_delete()?))).collect()
    }

    /// All that the plan destroys, in the order it comes up.
    pub fn destroyed(&self) -> impl Iterator<Item = &DeletionImpact> {
        self.items().flat_map(|item| item.destroyed(&self.impacts))
    }

    /// Everything that running the whole plan will ask for.
    pub fn confirmations(&self) -> Vec<Confirmation> {
        Confirmation::all(self.mass_prune, self.destroyed().chain(&self.stuck_pods))
    }

    /// The same for one step. A stuck pod is agreed to with the first, whichever step frees it.
    pub fn confirmations_of(&self, step: &Step) -> Vec<Confirmation> {
        let destroyed = step.items.iter().flat_map(|item| item.destroyed(&self.impacts));
        Confirmation::all(self.mass_prune.filter(|_| step.prunes()), destroyed.chain(&self.stuck_pods))
    }

    pub fn pruned(&self) -> Vec<ObjectId> {
        self.steps
            .iter()
            .filter(|step| step.prunes())
            .flat_map(|step| &step.items)
            .map(|item| item.id.clone())
            .collect()
    }

    /// Whether an edit to the source outdates it.
    pub fn is_of_the_source(&self) -> bool {
        self.purpose == Purpose::Sync && !self.is_a_rollback()
    }

    pub fn is_a_rollback(&self) -> bool {
        self.operation.rollback.is_some()
    }

    /// Whether a person who agreed to `reviewed` has agreed to this: it deletes nothing more, other than hooks, and
    /// takes over nothing more.
    pub fn is_within(&self, reviewed: &Self) -> bool {
        let shown: HashSet<&Uid> = reviewed.items().filter_map(Item::to_delete).map(Object::uid).collect();
        let written: HashSet<&Uid> = reviewed.items().filter_map(Item::overwritten).map(Object::uid).collect();
        let mut to_delete = self.items().filter_map(Item::to_delete);
        let mut overwritten = self.items().filter(|item| item.is_part_of_the_app()).filter_map(Item::overwritten);
        (self.purpose, &self.app.revision, self.is_a_rollback())
            == (reviewed.purpose, &reviewed.app.revision, reviewed.is_a_rollback())
            && to_delete.all(|to_delete| shown.contains(to_delete.uid()) || to_delete.hook().is_some())
            && overwritten.all(|live| live.app() == Some(&self.app.name) || written.contains(live.uid()))
    }

    /// Whether a person who reviewed one of the two plans has reviewed the other.
    pub fn same_work(&self, other: &Self) -> bool {
        fn work(plan: &AppPlan) -> impl Iterator<Item = (usize, &ObjectId, Change, Option<&Uid>)> {
            let items = plan
                .steps
                .iter()
                .enumerate()
                .flat_map(|(index, step)| step.items.iter().map(move |item| (index, item)));
            items.map(|(index, item)| (index, &item.id, item.change(), item.to_delete().map(Object::uid)))
        }
        (self.purpose, self.is_a_rollback()) == (other.purpose, other.is_a_rollback())
            && self.app.revision == other.app.revision
            && work(self).eq(work(other))
    }

    /// Warnings, and what stays although it left the source.
    pub fn notes(&self) -> Vec<Diagnostic> {
        let kept = self.kept.iter().map(|Kept { object, reason }| match reason {
            KeptBecause::PruneIsOff => {
                format!("{} is no longer in the source, and stays because pruning is off", object.id())
            }
            KeptBecause::Spared(why) => format!("{} stays because {why}", object.id()),
            KeptBecause::Protected(why) if self.purpose == Purpose::Delete || self.is_a_rollback() => {
                format!("{} stays because {why}", object.id())
            }
            KeptBecause::Protected(why) => {
                format!("{} is no longer in the source, and stays because {why}", object.id())
            }
        });
        self.rolled_back
            .iter()
            .chain(&self.warnings)
            .chain(&self.unhandled_finalizers)
            .cloned()
            .chain(kept.map(Diagnostic::new))
            .collect()
    }
}
