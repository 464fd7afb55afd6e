//! Runs the checks on an object, and then on each object that they point to.

use std::cell::Cell;

use jiff::Timestamp;

use super::cause::{Cause, Explanation, Link, Recovery};
use super::check::{Check, Finding, kubectl};
use super::{
    admission, crashes, custom_resources, deletion, networking, nodes, pod_setup, scaling, scheduling, starting,
    storage, unclassified, workloads,
};
use crate::cluster::inventory::ClusterView;
use crate::diagnose::facts::Facts;
use crate::health::{self, Status, conditions};
use crate::model::{JsonExt, Object, kinds};

const LONGEST_CHAIN: usize = 10;
/// How many objects one explanation looks at, however the objects point at each other.
const MOST_VISITS: usize = 60;
const MOST_OTHER_CAUSES: usize = 8;

/// The first that finds something decides. Each returns at once for a kind that it is not about.
const CHECKS: &[Check] = &[
    nodes::node_of_pod,
    deletion::blocked_discovery,
    deletion::blocked_by_webhook,
    deletion::claim_in_use,
    deletion::held_by_another,
    deletion::within_grace_period,
    deletion::finalizer,
    deletion::shutting_down,
    nodes::node,
    nodes::removed_from_node,
    workloads::paused,
    workloads::stranded_pod,
    workloads::failed_job,
    workloads::cron_job,
    workloads::missing_account,
    workloads::refused_pods,
    workloads::unwell_pods,
    workloads::hidden_pods,
    workloads::not_updated,
    pod_setup::missing_config,
    pod_setup::unpullable_image,
    pod_setup::uncreatable_container,
    pod_setup::tiny_memory_limit,
    crashes::failing_container,
    storage::claims_of_pod,
    scheduling::unscheduled,
    pod_setup::volumes_and_network,
    starting::probes,
    starting::init_container,
    starting::readiness_gate,
    starting::held_by_sidecar,
    starting::under_way,
    storage::claim,
    networking::service,
    networking::ingress,
    networking::api_service,
    admission::dead_configuration,
    scaling::autoscaler,
    scaling::disruption_budget,
    custom_resources::references,
    custom_resources::children,
    custom_resources::operator,
    unclassified::warning_or_condition,
    crashes::failed_pod,
    workloads::rolling_out,
];

/// What these find is reported beside the first cause, since fixing that one would only bring them to light.
const INDEPENDENT_CHECKS: &[Check] = &[
    workloads::unwell_pods_of_paused,
    pod_setup::missing_config,
    pod_setup::unpullable_image,
    pod_setup::uncreatable_container,
    crashes::failing_container,
    storage::claims_of_pod,
];

/// A walk from one object.
struct Walk<'a> {
    facts: Facts<'a>,
    visits: Cell<usize>,
}

pub fn explain<'a>(view: ClusterView<'a>, object: &'a Object, now: Timestamp) -> Explanation {
    let facts = Facts { view, now };
    let walk = Walk { facts, visits: Cell::new(0) };
    let mut explanation = walk.visit(object, &[]);
    explanation.since =
        explanation.cause.as_ref().and_then(|cause| object.deleted_at().filter(|at| *at <= now).or(cause.root.since));
    if explanation.cause.is_none() {
        explanation.notes.extend(workloads::recent_restart(facts, object));
        explanation.notes.extend(
            (!health::of(object).is_checked).then(|| {
                format!("No rule can judge this kind, so read its status: {}", kubectl("describe", object.id()))
            }),
        );
    }
    walk.finish(explanation)
}

/// The chain is that of the first object with a fault. The faults of the others are added to it.
pub fn explain_all<'a>(
    view: ClusterView<'a>,
    objects: impl IntoIterator<Item = &'a Object>,
    now: Timestamp,
) -> Option<Explanation> {
    let each = objects.into_iter().take(MOST_OTHER_CAUSES + 1).map(|object| explain(view, object, now));
    join(each.collect())
}

/// For a write that the server has refused with this message.
pub fn of_refusal(view: ClusterView<'_>, message: &str, now: Timestamp) -> Explanation {
    let walk = Walk { facts: Facts { view, now }, visits: Cell::new(0) };
    let explanation = admission::refusal(walk.facts, message).map(|finding| walk.follow(finding, &[]));
    walk.finish(explanation.unwrap_or_else(|| Explanation::of(None)))
}

fn join(mut all: Vec<Explanation>) -> Option<Explanation> {
    all.retain(|explanation| explanation.cause.is_some());
    all.sort_by_key(|explanation| !explanation.cause.as_ref().is_some_and(Cause::is_a_fault));
    let mut all = all.into_iter();
    let mut first = all.next()?;
    first.add_causes(all.flat_map(|other| other.cause.into_iter().chain(other.also)).filter(Cause::is_a_fault));
    Some(first)
}

impl<'a> Walk<'a> {
    fn finish(&self, mut explanation: Explanation) -> Explanation {
        explanation.also.truncate(MOST_OTHER_CAUSES);
        for fix in explanation.cause.iter_mut().chain(&mut explanation.also).flat_map(|cause| &mut cause.fixes) {
            *fix = self.facts.view.access().aim(fix);
        }
        explanation.mask(&self.facts.view.inventory.evidence.secrets);
        explanation
    }

    /// `above` are the objects that led here.
    fn visit(&self, object: &'a Object, above: &[&'a Object]) -> Explanation {
        let object = self.facts.get(object.id()).filter(|whole| whole.uid() == object.uid()).unwrap_or(object);
        let health = health::of(object);
        let is_in_a_loop = above.iter().any(|known| known.id() == object.id());
        let may_go_on = !is_in_a_loop
            && above.len() + 1 < LONGEST_CHAIN
            && self.visits.replace(self.visits.get() + 1) < MOST_VISITS;
        let path = [above, &[object]].concat();
        let run = |check: &Check| check(self.facts, object).map(|finding| self.follow(finding, &path));

        let found = CHECKS.iter().filter(|_| may_go_on).filter_map(run).find(|found| found.cause.is_some());
        let mut explanation =
            found.unwrap_or_else(|| Explanation::of((health.status != Status::Healthy).then(|| unknown(object))));
        if explanation.cause.as_ref().is_some_and(Cause::is_a_fault)
            && !object.is_terminating()
            && explanation.chain.len() < 2
// The exit code of a pod that was stopped is no second cause.
&& (object.id().kind != kinds::POD || nodes::removal(self.facts, object).is_none())
        {
            let others =
                INDEPENDENT_CHECKS.iter().filter_map(run).flat_map(|other| other.cause.into_iter().chain(other.also));
            explanation.add_causes(others.filter(Cause::is_a_fault));
        }
        for cause in explanation.cause.iter_mut().chain(&mut explanation.also) {
            cause.root.object.get_or_insert_with(|| object.id().clone());
            cause.root.since = cause.root.since.or_else(|| last_change(object));
        }
        let state = match &explanation.cause {
            _ if object.is_terminating() => health.message,
            Some(cause)
                if health.status == Status::Healthy && cause.is_a_fault() && kinds::is_workload(&object.id().kind) =>
            {
                format!("{} just now", health.sentence())
            }
            Some(cause) if health.status == Status::Healthy && cause.is_a_fault() && health.message.is_empty() => {
                "affected".to_owned()
            }
            _ => health.sentence(),
        };
        explanation.chain.insert(0, Link { object: Some(object.id().clone()), state });
        explanation
    }

    fn follow(&self, finding: Finding<'a>, path: &[&'a Object]) -> Explanation {
        let visit_all =
            |objects: Vec<&'a Object>| join(objects.into_iter().map(|object| self.visit(object, path)).collect());
        match finding {
            Finding::Roots(causes) => {
                let mut causes = causes.into_iter();
                let mut explanation = Explanation::of(causes.next());
                explanation.add_causes(causes);
                explanation
            }
            Finding::Below(objects) => visit_all(objects).unwrap_or_else(|| Explanation::of(None)),
            Finding::Through(effect, behind) => {
                let mut explanation = self.visit(behind, path);
                let Some(root) = explanation.cause.take().filter(|cause| cause.recovery != Recovery::Unknown) else {
                    return Explanation::of(Some(effect));
                };
                if !root.is_a_fault() && effect.code == "crash-loop" {
                    return Explanation::of(Some(effect.evidence([root.summary])));
                }
                let state = format!("{}{}", if effect.is_guess { "a guess: " } else { "" }, effect.summary);
                explanation.chain.insert(0, Link { object: None, state });
                let mut root = Cause { is_guess: root.is_guess || effect.is_guess, ..root }.evidence(effect.evidence);
                root.fixes.extend(effect.fixes.into_iter().skip(1));
                Explanation { cause: Some(root), ..explanation }
            }
            Finding::Because(mut cause, objects) => {
                if let Some(reason) = visit_all(objects).and_then(|found| found.cause).filter(Cause::is_a_fault) {
                    let reason_words = reason
                        .root
                        .predicate
                        .as_ref()
                        .map_or(reason.summary.clone(), |words| format!("its pod {words}"));
                    cause.summary = format!("{}; {reason_words}", cause.summary);
                    cause.root.predicate = cause.root.predicate.map(|words| format!("{words}; {reason_words}"));
                    cause.fixes.splice(0..0, reason.fixes);
                    cause = cause.evidence(reason.evidence);
                }
                Explanation::of(Some(cause))
            }
        }
    }
}

fn unknown(object: &Object) -> Cause {
    let summary = format!("the cause is unknown: nothing that wavedeck checks explains {}", object.id().short());
    Cause::new("unknown", Recovery::Unknown, summary).fix(kubectl("describe", object.id()))
}

fn last_change(object: &Object) -> Option<Timestamp> {
    let changes = conditions::all(object.json())
        .iter()
        .filter_map(|condition| condition.text("/lastTransitionTime").parse().ok());
    changes.max().or(object.created_at())
}
