//! Finds the object below a workload that explains its wait.

use crate::cluster::Store;
use crate::health;
use crate::health::Status;
use crate::model::text::shell_word;
use crate::model::{JsonExt, Object, WatchScope, kinds};
use crate::plan::AppPlan;

/// Deployment, ReplicaSet, Pod. The bound also ends a loop of owner references.
const DEPTH: usize = 3;

pub fn descendants<'a>(store: &'a Store, owner: &Object) -> Vec<&'a Object> {
    let mut all = Vec::new();
    let mut level: Vec<&Object> = store.owned_by(owner.uid()).collect();
    for _ in 0..DEPTH {
        let next = level.iter().flat_map(|object| store.owned_by(object.uid())).collect();
        all.append(&mut level);
        level = next;
    }
    all
}

/// The object itself if it is a pod, and the pods below it, the unwell ones first.
pub fn pods<'a>(store: &'a Store, owner: &'a Object) -> Vec<&'a Object> {
    let mut pods: Vec<&Object> =
        descendants(store, owner).into_iter().chain([owner]).filter(|object| object.id().kind == kinds::POD).collect();
    pods.sort_by_cached_key(|pod| std::cmp::Reverse(health::of(pod).status));
    pods
}

/// A pod that its StatefulSet will not replace: the controller waits for it to be ready, even after a revert.
pub fn is_stranded(set: &Object, pod: &Object) -> bool {
    let wanted = set.json().text("/status/updateRevision");
    let is_observed = set.json().int("/status/observedGeneration") == Some(set.generation()) && !wanted.is_empty();
    is_observed
        && pod.label("controller-revision-hash").is_some_and(|revision| revision != wanted)
        && holds_up_rollout(set, pod)
}

/// An unhealthy pod of a StatefulSet, which is among those that a new template is for.
pub fn holds_up_rollout(set: &Object, pod: &Object) -> bool {
    let json = set.json();
    let rolls = set.id().kind == kinds::STATEFUL_SET
        && json.text("/spec/updateStrategy/type") != "OnDelete"
        && !set.is_terminating();
    let ordinal = pod.id().name.rsplit('-').next().and_then(|ordinal| ordinal.parse::<i64>().ok());
    rolls
        && pod.id().kind == kinds::POD
        && ordinal
            .is_some_and(|ordinal| ordinal >= json.int("/spec/updateStrategy/rollingUpdate/partition").unwrap_or(0))
        && !pod.is_terminating()
        && health::of(pod).status != Status::Healthy
}

pub fn stranded_pod<'a>(store: &'a Store, set: &Object) -> Option<&'a Object> {
    store.owned_by(set.uid()).find(|pod| is_stranded(set, pod))
}

pub fn stranded_pod_in<'a>(store: &'a Store, plan: &AppPlan) -> Option<&'a Object> {
    plan.items().find_map(|item| stranded_pod(store, store.lookup(&item.id).object()?))
}

pub fn stranded_advice(pod: &Object) -> String {
    let (name, namespace) = (shell_word(&pod.id().name), shell_word(&pod.id().namespace));
    format!(
        "{} is left on an old revision, and its StatefulSet will not replace it. To let it recover: kubectl delete pod {name} -n {namespace}",
        pod.id()
    )
}

/// The scopes that only explain a wait in this one.
pub fn supporting(scope: &WatchScope) -> Vec<WatchScope> {
    match &scope.kind {
        kind if *kind == kinds::CLAIM => vec![WatchScope::new(kinds::STORAGE_CLASS, "")],
        kind if *kind == kinds::DEPLOYMENT || kind.pair() == ("argoproj.io", "Rollout") => {
            [kinds::REPLICA_SET, kinds::POD].map(|kind| WatchScope::new(kind, &scope.namespace)).into()
        }
        kind if kinds::is_workload(kind) || kinds::runs_to_completion(kind) => {
            vec![WatchScope::new(kinds::POD, &scope.namespace)]
        }
        _ => Vec::new(),
    }
}
