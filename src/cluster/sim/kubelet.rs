//! Runs simulated pods. A word in an image's name or tag decides how its pod behaves.

use std::time::Duration;

use serde_json::{Value, json};

use super::faults;
use super::fields::condition;
use super::storage::World;
use crate::model::{JsonExt, Object, kinds};

const START_TIME: Duration = Duration::from_secs(2);
pub const RUN_TIME: Duration = Duration::from_secs(3);

pub fn run(world: &mut World, pod: &Object) {
    let containers = pod.json().list("/spec/containers");
    let named = |word: &str| {
        containers.iter().any(|container| container.text("/image").split(['/', ':', '-']).any(|part| part == word))
    };
    let ends = matches!(pod.json().text("/spec/restartPolicy"), "Never" | "OnFailure");
    let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
    let exited = |code: i64| json!({"terminated": {"exitCode": code}});

    let (phase, state) = if !world.has_waited(pod, START_TIME) {
        ("Pending", waiting("ContainerCreating"))
    } else if let Some(needed) =
        faults::unmet_need(world, pod).filter(|_| pod.json().text("/status/phase") == "Pending")
    {
        (
            "Pending",
            json!({"waiting": {"reason": "CreateContainerConfigError", "message": format!("{needed} not found")}}),
        )
    } else if named("unpullable") {
        ("Pending", waiting("ImagePullBackOff"))
    } else if named("crashing") {
        ("Running", waiting("CrashLoopBackOff"))
    } else if !ends || named("endless") || !world.has_waited(pod, RUN_TIME) {
        ("Running", json!({"running": {}}))
    } else if named("failing") {
        ("Failed", exited(1))
    } else {
        ("Succeeded", exited(0))
    };
    let ready = state.get("running").is_some();
    let statuses: Vec<Value> = containers
        .iter()
        .map(
            |container| json!({"name": container["name"], "image": container["image"], "ready": ready, "state": state}),
        )
        .collect();
    let status = json!({"phase": phase, "conditions": [condition("Ready", ready, "")], "containerStatuses": statuses});
    if pod.json()["status"] != status {
        report(world, pod, &state);
        world.set_status(pod, status);
    }
}

fn report(world: &mut World, pod: &Object, state: &Value) {
    let image = pod.json().text("/spec/containers/0/image");
    let (severity, reason, message) = match state.text("/waiting/reason") {
        "ContainerCreating" => ("Normal", "Pulling", format!("Pulling image \"{image}\"")),
        "ImagePullBackOff" => ("Warning", "Failed", format!("Failed to pull image \"{image}\": not found")),
        "CrashLoopBackOff" => ("Warning", "BackOff", "Back-off restarting failed container".to_owned()),
        _ if state.get("running").is_some() => ("Normal", "Started", "Started container".to_owned()),
        _ => return,
    };
    let id = pod.id();
    world.create(json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{}.{}", id.name, world.version()), "namespace": id.namespace},
        "involvedObject": {"kind": "Pod", "name": id.name, "namespace": id.namespace, "uid": pod.uid()},
        "type": severity,
        "reason": reason,
        "message": message,
        "lastTimestamp": world.time_text(),
    }));
}

pub fn is_ready(pod: &Object) -> bool {
    pod.json().text("/status/conditions/0/status") == "True" && !pod.is_terminating()
}

pub fn is_mounted(world: &World, claim: &Object) -> bool {
    let pod_kind = kinds::POD;
    let mut volumes = world.in_scope(&pod_kind, &claim.id().namespace).flat_map(|pod| pod.json().list("/spec/volumes"));
    volumes.any(|volume| volume.text("/persistentVolumeClaim/claimName") == claim.id().name)
}

/// What a simulated container says in this second, and whether that is the last of it.
pub fn log_line(pod: &Object, container: &str, second: u64) -> (String, bool) {
    match (second, pod.json().text("/status/phase")) {
        (0, _) => (format!("{container}: started (simulated)"), false),
        (_, "Succeeded") => (format!("{container}: done"), true),
        (_, "Failed") => (format!("{container}: exiting with code 1"), true),
        _ => (format!("{container}: working, {second}s"), false),
    }
}
