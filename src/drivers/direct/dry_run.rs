//! The second half of planning: what each write would do, and so the plan.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::plan_inputs::{PlanInputs, unrecorded};
use super::takeovers;
use crate::cluster::store::Visibility;
use crate::cluster::{ApiErrorKind, ClusterHandle, Lookup, RETRY_TIMEOUT, Store, retrying, unreadable};
use crate::drivers::rollback::stuck_pods;
use crate::drivers::settings::Settings;
use crate::drivers::{faults, impacts, writes};
use crate::model::operation::{OperationKind, OperationRecord};
use crate::model::{Diagnostic, JsonExt, Manifest, Object, ObjectId, WatchScope, kinds};
use crate::plan::dry_run_result::{DryRun, Preview};
use crate::plan::{AppPlan, Apply, Change, Item, Live, Problem, ProblemKind, Pruning, Purpose, Work};
use crate::safety::{DeletionImpact, Gate, updates};

/// What the store showed when planning began.
pub struct Snapshot {
    live: HashMap<ObjectId, Option<Object>>,
    tracked: Vec<Object>,
    created: Vec<Object>,
    unseen: Vec<Problem>,
}

impl Snapshot {
    pub fn take(inputs: &PlanInputs, store: &Store) -> Self {
        let manifests = inputs.targets.iter().flat_map(|targets| &targets.manifests);
        let live = manifests.filter_map(|manifest| match store.lookup(&manifest.id) {
            Lookup::Unknown(_) => None,
            lookup => Some((manifest.id.clone(), lookup.object().cloned())),
        });
        let unseen = inputs.scopes.keys().filter_map(|scope| match store.visibility(scope) {
            Visibility::Lost(why) => {
                let problem = Diagnostic::new(format!("cannot see {scope}: {why}"));
                Some(ProblemKind::Unseen.with(
                    problem.fix(why.advice().unwrap_or("wavedeck needs to list and watch each kind that the app uses")),
                ))
            }
            _ => None,
        });
        let created = inputs.record.iter().flat_map(|record| &record.created_namespaces);
        let created = created.filter_map(|(name, uid)| {
            store
                .lookup(&ObjectId::of_namespace(name))
                .object()
                .filter(|live| live.uid() == uid && live.app().is_none())
        });
        let tracked = match &inputs.comparison {
            Some(comparison) => comparison.listed.iter().filter_map(|id| store.lookup(id).object()).cloned().collect(),
            None => (store.tracked_to(&inputs.app.name))
                .filter(|object| inputs.scopes.contains_key(&object.id().scope()))
                .cloned()
                .collect(),
        };
        Self { created: created.cloned().collect(), live: live.collect(), tracked, unseen: unseen.collect() }
    }
}

/// `earlier` saves the dry runs whose manifest and live object are still the same.
pub async fn plan(
    api: &ClusterHandle,
    settings: &Settings,
    inputs: &PlanInputs,
    snapshot: Snapshot,
    earlier: Option<&AppPlan>,
) -> AppPlan {
    let Some(targets) = &inputs.targets else {
        let operation = OperationRecord::new("", OperationKind::Sync, &inputs.app.revision);
        return AppPlan {
            problems: snapshot.unseen,
            ..AppPlan::observed(inputs.app.clone(), operation, &snapshot.tracked)
        };
    };
    let (gate, mut targets) = (Gate::for_dry_runs(api.clone()), Cow::Borrowed(targets));
    if let Some(comparison) = &inputs.comparison {
        // Hooks are no difference, and a dry run of one would only add ways to fail.
        targets.to_mut().manifests.retain(|manifest| manifest.hook().is_none());
        for manifest in &mut targets.to_mut().manifests {
            if let Some(Some(live)) = snapshot.live.get(&manifest.id) {
                *manifest = Arc::new(comparison.marked(manifest, live));
            }
        }
    }
    let known: HashMap<&ObjectId, &Apply> = earlier
        .into_iter()
        .flat_map(AppPlan::items)
        .filter_map(|item| if let Work::Apply(apply) = &item.work { Some((&item.id, apply)) } else { None })
        .collect();
    let pending: Vec<_> = (targets.manifests.iter())
        .filter_map(|manifest| Some((manifest, snapshot.live.get(&manifest.id)?.clone())))
        .map(|(manifest, live)| preview(&gate, manifest, live, known.get(&manifest.id).copied()))
        .collect();
    let mut previews: HashMap<ObjectId, Preview> =
        stream::iter(pending).buffer_unordered(api.concurrency()).collect().await;

    if let Some(namespace) = targets.namespace.clone() {
        match retrying(RETRY_TIMEOUT, || api.get(&namespace.id, None)).await {
            Ok(live) if live.is_none() || !namespace.is_bare_namespace() => {
                let marked = inputs
                    .comparison
                    .as_ref()
                    .zip(live.as_ref())
                    .map(|(as_argo_cd, live)| as_argo_cd.marked(&namespace, live));
                let namespace = marked.map_or(namespace, Arc::new);
                previews.extend([preview(&gate, &namespace, live, None).await]);
                targets.to_mut().namespace = Some(namespace);
            }
            Ok(live) => drop(previews.insert(namespace.id.clone(), Preview::new(live, DryRun::AsNew))),
            Err(error) if error.cause != ApiErrorKind::Forbidden => {
                targets.to_mut().problems.push(ProblemKind::Unseen.with(unreadable(&error)))
            }
            Err(error) => {
                targets.to_mut().namespace = None;
                targets.to_mut().warnings.push(Diagnostic::new(format!("CreateNamespace is skipped: {error}")));
            }
        }
    }

    // The scan for objects without a record may have missed a kind that the watches show.
    let is_unrecorded = inputs.record.is_none() && !settings.adopt && inputs.comparison.is_none();
    let ownership_problem = inputs
        .ownership_problem
        .clone()
        .or_else(|| unrecorded(&snapshot.tracked, &targets, settings).1.filter(|_| is_unrecorded));
    let crds: Vec<Object> = snapshot.tracked.iter().filter(|object| object.id().kind == kinds::CRD).cloned().collect();
    // Objects whose owner is in doubt are not even shown as prunable.
    let live = Live {
        previews,
        created: snapshot.created,
        tracked: if ownership_problem.is_some() { Vec::new() } else { snapshot.tracked },
    };
    let pruning = Pruning { enabled: settings.prune, state_namespace: &settings.state_namespace };
    let mut plan = AppPlan::new(&targets, &live, &api.catalog(), &pruning);
    match plan.purpose {
        Purpose::Delete => {
            plan.problems.iter_mut().filter(|problem| problem.kind != ProblemKind::Busy).for_each(|problem| {
                problem.diagnostic.fix =
                    Some("fix that, or add --skip-hooks to delete the app without its hooks".into())
            })
        }
        _ => inputs.until_wave.into_iter().for_each(|wave| plan.pause_after(wave)),
    }
    let strangers = plan
        .items()
        .filter(|item| item.is_hook() && !settings.adopt)
        .filter_map(|item| item.manifest().zip(item.to_delete()));
    let refusal = |(hook, live): (&Manifest, &Object)| {
        let problem = hook.diagnostic(format!(
            "this hook would delete {}, which is neither a hook nor tracked to this app",
            live.id()
        ));
        ProblemKind::Identity.with(problem.fix("rename the hook, or add --adopt"))
    };
    let refusals: Vec<Problem> =
        strangers.filter(|(_, live)| live.app().is_none() && live.hook().is_none()).map(refusal).collect();
    plan.problems.extend(refusals.into_iter().chain(snapshot.unseen));
    plan.problems.extend(ownership_problem.map(|ownership_problem| ProblemKind::Identity.with(ownership_problem)));

    // What Argo CD takes over or deletes is not ours to refuse.
    if inputs.comparison.is_none() {
        takeovers::check(api, settings, inputs, &mut plan).await;
        assess(&gate, settings, inputs, &crds, &mut plan).await;
    }
    if plan.is_a_rollback() {
        look_at_the_damage(api, settings, &live.tracked, &mut plan).await;
    }
    plan
}

/// Adds to a rollback what is broken now, and the pods that it must free.
async fn look_at_the_damage(api: &ClusterHandle, settings: &Settings, tracked: &[Object], plan: &mut AppPlan) {
    let sets: Vec<_> = plan.items().filter_map(stuck_pods::set_of).filter(|_| settings.prune).collect();
    let (cause, pods) = futures::join!(faults::in_objects(api, tracked), stuck_pods::find(api, settings, &sets));
    if let Some(rollback) = &mut plan.operation.rollback {
        rollback.cause = rollback.cause.take().or(cause);
    }
    match pods {
        Ok(pods) => plan.stuck_pods = pods,
        Err(error) => {
            plan.warnings.push(Diagnostic::new(format!("cannot see whether a pod is stuck: {}", error.summary())))
        }
    }
}

/// Adds what the plan destroys, and takes out or refuses what must not be destroyed.
async fn assess(gate: &Gate, settings: &Settings, inputs: &PlanInputs, crds: &[Object], plan: &mut AppPlan) {
    let (assessor, deletions) = (settings.assessor(&gate.api, &inputs.going), plan.deletions());
    let risky = |item: &Item| {
        let (Work::Apply(apply), Change::Create | Change::Update, false) = (&item.work, item.change(), item.is_hook())
        else {
            return None;
        };
        let live = item.overwritten();
        updates::applying_may_delete(&apply.manifest, live).then(|| (apply.manifest.clone(), live.cloned()))
    };
    let applies: Vec<_> = plan.items().filter_map(risky).collect();
    plan.problems.extend(undeletable(gate, deletions.iter().map(|deletion| &deletion.object)).await);
    match impacts::assess(assessor, &deletions, &applies).await {
        Ok(impacts) => plan.impacts = impacts,
        Err(error) => plan.problems.push(ProblemKind::Unseen.with(unreadable(&error))),
    }
    plan.spare(&inputs.record.as_ref().map(|record| record.cleared_namespaces.clone()).unwrap_or_default());
    plan.refuse_forbidden_writes();
    let removed = plan.items().filter(|item| item.change() == Change::Delete);
    let removed: Vec<&DeletionImpact> = removed.flat_map(|item| item.destroyed(&plan.impacts)).collect();
    plan.unhandled_finalizers = assessor.unhandled_finalizers(crds, &removed).await;
}

/// One dry run for each scope, so that a missing permission is named before the first wave.
async fn undeletable<'a>(gate: &Gate, to_delete: impl Iterator<Item = &'a Object>) -> Vec<Problem> {
    let samples: BTreeMap<WatchScope, &Object> =
        to_delete.filter(|live| !live.is_terminating()).map(|live| (live.id().scope(), live)).collect();
    let probes: Vec<_> = samples.into_values().map(|live| gate.probe_delete(live)).collect();
    let refusals = join_all(probes)
        .await
        .into_iter()
        .filter_map(Result::err)
        .filter(|error| error.cause == ApiErrorKind::Forbidden);
    refusals
        .map(|error| ProblemKind::Permission.with(Diagnostic::new(error.message).fix("ask for that permission")))
        .collect()
}

async fn preview(gate: &Gate, manifest: &Manifest, live: Option<Object>, known: Option<&Apply>) -> (ObjectId, Preview) {
    let id = manifest.id.clone();
    if let Some((known, answer)) = known.and_then(|known| Some((known, still_holds(known, manifest, live.as_ref())?))) {
        return (id, Preview { live, answer: DryRun::Accepted(answer), unapplied: known.unapplied.clone() });
    }
    let attempt = async |look_again: bool| {
        // Two versions of one object cannot be compared.
        let other_version = live.as_ref().is_some_and(|live| live.json().text("/apiVersion") != manifest.api_version());
        let fresh = if look_again || other_version { gate.api.get(&id, Some(manifest.version())).await? } else { None };
        let live = fresh.or_else(|| live.clone());
        let answer = writes::dry_run(gate, manifest, live.as_ref()).await?;
        let unapplied = match &answer {
            DryRun::Accepted(result) => writes::unapplied::find(gate, manifest, live.as_ref(), result).await?,
            _ => Default::default(),
        };
        Ok(Preview { live, answer, unapplied })
    };
    let mut outcome = retrying(RETRY_TIMEOUT, || attempt(false)).await;
    for _ in 0..3 {
        if matches!(&outcome, Ok(Preview { answer: DryRun::Refused(error), .. }) if matches!(error.cause, ApiErrorKind::Conflict | ApiErrorKind::AlreadyExists))
        {
            outcome = retrying(RETRY_TIMEOUT, || attempt(true)).await;
        }
    }
    let preview = outcome.unwrap_or_else(|error| Preview::new(live, DryRun::Refused(error)));
    (id, preview)
}

fn still_holds(known: &Apply, manifest: &Manifest, live: Option<&Object>) -> Option<Object> {
    let same_live = match (&known.live, live) {
        (Some(then), Some(now)) => then.same_content(now),
        (None, None) => true,
        _ => false,
    };
    let was_unchanged = known.manifest.ignored == manifest.ignored && known.change == Change::Unchanged;
    let answer = known.expected.clone().or_else(|| live.filter(|_| was_unchanged).cloned());
    answer.filter(|_| {
        same_live
            && manifest.hook().is_none()
            && known.manifest.body == manifest.body
            && known.manifest.options == manifest.options
    })
}
