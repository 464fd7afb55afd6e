//! Simulated controllers for the kinds that run pods. Each gives the status that its object should have.

use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::fields::{self, condition};
use super::kubelet::is_ready;
use super::storage::World;
use super::{admission, server};
use crate::model::options::Propagation;
use crate::model::{GroupKind, JsonExt, Object, kinds};

const NODES: i64 = 2;
/// Beyond this many, the pods that run stand for the rest.
const MAX_PODS: i64 = 20;
const REVISION: &str = "controller-revision-hash";

fn revision(workload: &Object) -> String {
    format!("{:x}", Sha256::digest(workload.json()["spec"]["template"].to_string()))[..5].to_owned()
}

fn replicas(workload: &Object) -> i64 {
    let wanted = workload.json().int("/spec/replicas").unwrap_or(1);
    if workload.id().kind.kind == "DaemonSet" { NODES } else { wanted.clamp(0, i32::MAX.into()) }
}

/// Counts the pods that pass `test`, as a share of all that the workload wants.
fn change_counts(workload: &Object, pods: &[Object], test: impl Fn(&Object) -> bool) -> i64 {
    let (count, wanted) = (pods.iter().filter(|pod| test(pod)).count() as i64, replicas(workload));
    if wanted > MAX_PODS && count == MAX_PODS { wanted } else { count }
}

fn child(owner: &Object, kind: &GroupKind, name: &str, spec: Value) -> Value {
    let reference = json!({"apiVersion": owner.json()["apiVersion"], "kind": owner.json()["kind"],
        "name": owner.id().name, "uid": owner.uid(), "controller": true, "blockOwnerDeletion": true});
    json!({"apiVersion": kind.api_version("v1"), "kind": kind.kind, "spec": spec,
        "metadata": {"name": name, "namespace": owner.id().namespace, "ownerReferences": [reference]}})
}

fn pod(owner: &Object, name: &str) -> Value {
    let template = &owner.json()["spec"]["template"];
    let mut pod = child(owner, &kinds::POD, name, template["spec"].clone());
    pod.put(&["metadata", "labels"], template["metadata"]["labels"].clone());
    template["metadata"]
        .get("annotations")
        .into_iter()
        .for_each(|annotations| pod.put(&["metadata", "annotations"], annotations.clone()));
    pod.put(&["metadata", "labels", REVISION], revision(owner));
    pod.put(&["status", "phase"], "Pending");
    admission::set_defaults(&mut pod);
    pod
}

fn is_at(pod: &Object, revision: &str) -> bool {
    pod.json()["metadata"]["labels"][REVISION] == revision
}

fn remove(world: &mut World, object: &Object) {
    server::delete(world, object, Propagation::Background);
}

pub fn deployment(world: &mut World, deployment: &Object) -> Value {
    let json = deployment.json();
    let name = format!("{}-{}", deployment.id().name, revision(deployment));
    let spec = json!({"replicas": replicas(deployment), "template": json["spec"]["template"]});
    if !json.flag("/spec/paused") {
        world.create(child(deployment, &kinds::REPLICA_SET, &name, spec.clone()));
    }
    let (new, old): (Vec<Object>, Vec<Object>) =
        world.children(deployment, &kinds::REPLICA_SET).into_iter().partition(|set| set.id().name == name);
    for set in &new {
        world.edit(set.id(), |json| json.put(&["spec"], spec.clone()));
    }
    let sum = |sets: &[Object], field| sets.iter().filter_map(|set| set.json()["status"][field].as_i64()).sum::<i64>();
    let rolled_out = !new.is_empty() && sum(&new, "availableReplicas") >= replicas(deployment);
    if rolled_out {
        old.iter().for_each(|set| remove(world, set));
    }
    let deadline = json.int("/spec/progressDeadlineSeconds").and_then(|seconds| seconds.try_into().ok()).unwrap_or(600);
    let overdue =
        !rolled_out && world.has_waited(deployment, Duration::from_secs(deadline).min(Duration::from_secs(1 << 31)));
    json!({
        "observedGeneration": deployment.generation(),
        "replicas": sum(&new, "replicas") + sum(&old, "replicas"),
        "updatedReplicas": sum(&new, "replicas"),
        "availableReplicas": sum(&new, "availableReplicas") + sum(&old, "availableReplicas"),
        "conditions": [condition("Progressing", !overdue, if overdue { "ProgressDeadlineExceeded" } else { "ReplicaSetUpdated" })],
    })
}

/// A ReplicaSet or DaemonSet: pods that all start at once.
pub fn pod_set(world: &mut World, set: &Object) -> Value {
    let names: Vec<String> = (0..replicas(set).min(MAX_PODS)).map(|n| format!("{}-{n}", set.id().name)).collect();
    let revision = revision(set);
    for existing in world.children(set, &kinds::POD) {
        if !names.contains(&existing.id().name) || !is_at(&existing, &revision) {
            remove(world, &existing);
        }
    }
    names.iter().for_each(|name| world.create(pod(set, name)));
    let pods = world.children(set, &kinds::POD);
    let (all, ready) = (change_counts(set, &pods, |_| true), change_counts(set, &pods, is_ready));
    if set.id().kind == kinds::REPLICA_SET {
        json!({"observedGeneration": set.generation(), "replicas": all, "availableReplicas": ready})
    } else {
        json!({"observedGeneration": set.generation(), "desiredNumberScheduled": NODES,
            "updatedNumberScheduled": all, "numberAvailable": ready})
    }
}

/// Pods start in order and roll from the top. A pod that is not ready holds everything, even a revert.
pub fn stateful_set(world: &mut World, set: &Object) -> Value {
    let names: Vec<String> = (0..replicas(set).min(MAX_PODS)).map(|n| format!("{}-{n}", set.id().name)).collect();
    let revision = revision(set);
    let pods = world.children(set, &kinds::POD);
    let named = |name: &String| pods.iter().find(|pod| pod.id().name == *name);
    match names.iter().find(|name| !named(name).is_some_and(is_ready)) {
        Some(name) if named(name).is_none() => start_member(world, set, name),
        Some(_) => {}
        None => {
            let rolls = set.json().text("/spec/updateStrategy/type") != "OnDelete";
            let surplus = pods.iter().find(|pod| !names.contains(&pod.id().name));
            let outdated = names.iter().rev().filter_map(named).find(|pod| rolls && !is_at(pod, &revision));
            if let Some(pod) = surplus
                && set.json().text("/spec/persistentVolumeClaimRetentionPolicy/whenScaled") == "Delete"
            {
                hand_claims_to(world, set, pod);
            }
            surplus.or(outdated).into_iter().for_each(|pod| remove(world, pod));
        }
    }
    let pods = world.children(set, &kinds::POD);
    let updated = change_counts(set, &pods, |pod| is_at(pod, &revision));
    json!({
        "observedGeneration": set.generation(),
        "replicas": change_counts(set, &pods, |_| true),
        "readyReplicas": change_counts(set, &pods, is_ready),
        "updatedReplicas": updated,
        "updateRevision": revision,
        "currentRevision": if updated >= replicas(set) { &revision } else { set.json().text("/status/currentRevision") },
    })
}

/// The pod becomes the only owner of its claims, so that they are collected once it is gone.
fn hand_claims_to(world: &mut World, set: &Object, pod: &Object) {
    for template in set.json().list("/spec/volumeClaimTemplates") {
        let claim = Object::new(child(pod, &kinds::CLAIM, &claim_name(template, &pod.id().name), Value::Null));
        let owners = claim.json()["metadata"]["ownerReferences"].clone();
        world.edit(claim.id(), |json| json.put(&["metadata", "ownerReferences"], owners));
    }
}

fn claim_name(template: &Value, pod: &str) -> String {
    format!("{}-{pod}", template.text("/metadata/name"))
}

fn start_member(world: &mut World, set: &Object, name: &str) {
    let mut pod = pod(set, name);
    let mut volumes = pod.list("/spec/volumes").to_vec();
    for template in set.json().list("/spec/volumeClaimTemplates") {
        let claim_name = claim_name(template, name);
        let mut claim = child(set, &kinds::CLAIM, &claim_name, template["spec"].clone());
        if set.json().text("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") != "Delete" {
            claim.take_at(&["metadata", "ownerReferences"]);
        }
        claim.put(&["status", "phase"], "Pending");
        fields::add_finalizer(&mut claim, fields::CLAIM_PROTECTION);
        world.create(claim);
        volumes.push(json!({"name": template["metadata"]["name"], "persistentVolumeClaim": {"claimName": claim_name}}));
    }
    pod.put(&["spec", "volumes"], volumes);
    world.create(pod);
}

/// Its time to live is counted from its start, which is near enough for a Job that takes seconds.
pub fn has_expired(world: &mut World, job: &Object) -> bool {
    let life = job.json().int("/spec/ttlSecondsAfterFinished").and_then(|seconds| u32::try_from(seconds).ok());
    matches!(job.json().text("/status/conditions/0/type"), "Complete" | "Failed")
        && life.is_some_and(|life| world.has_waited(job, Duration::from_secs(life.into())))
}

pub fn job(world: &mut World, job: &Object) -> Value {
    let status = &job.json()["status"];
    if matches!(status.text("/conditions/0/type"), "Complete" | "Failed") {
        return status.clone();
    }
    if job.json().flag("/spec/suspend") {
        return json!({"conditions": [condition("Suspended", true, "JobSuspended")]});
    }
    world.create(pod(job, &format!("{}-{}", job.id().name, revision(job))));
    match world.children(job, &kinds::POD).first().map(|pod| pod.json().text("/status/phase")) {
        Some("Succeeded") => json!({"succeeded": 1, "conditions": [condition("Complete", true, "CompletionsReached")]}),
        Some("Failed") => json!({"failed": 1, "conditions": [condition("Failed", true, "BackoffLimitExceeded")]}),
        _ => json!({"active": 1}),
    }
}
