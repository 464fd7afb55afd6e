//! Stands in for the kubelet. It runs nothing, and sets each pod's status from a word in its image:
//! `unpullable`, `crashing`, `failing`, `endless`, or `manual` for a pod whose status the test writes.

use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, Patch, PatchParams, WatchEvent, WatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

pub async fn run(client: Client) {
    loop {
        if let Err(error) = follow(&client).await {
            eprintln!("kubelet stand-in: {error}");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}

async fn follow(client: &Client) -> kube::Result<()> {
    let pods: Api<Pod> = Api::all(client.clone());
    let listed = pods.list(&ListParams::default()).await?;
    for pod in &listed.items {
        tend(client, pod).await?;
    }
    let version = listed.metadata.resource_version.unwrap_or_default();
    let mut events = Box::pin(pods.watch(&WatchParams::default(), &version).await?);
    while let Some(event) = events.try_next().await? {
        if let WatchEvent::Added(pod) | WatchEvent::Modified(pod) = event {
            tend(client, &pod).await?;
        }
    }
    Ok(())
}

async fn tend(client: &Client, pod: &Pod) -> kube::Result<()> {
    let json = json!(pod);
    let is_current = json["status"]["observedGeneration"] == json["metadata"]["generation"];
    let Some(status) = status(&json).filter(|_| !is_current && pod.metadata.deletion_timestamp.is_none()) else {
        return Ok(());
    };
    let pods: Api<Pod> = Api::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status}));
    match pods.patch_status(&pod.name_any(), &PatchParams::default(), &patch).await {
        // The pod changed or went, and the watch will say so.
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409 | 422) => Ok(()),
        other => other.map(drop),
    }
}

fn status(pod: &Value) -> Option<Value> {
    let containers = pod["spec"]["containers"].as_array()?;
    let named = |word: &str| {
        containers.iter().any(|container| container["image"].as_str().is_some_and(|image| image.contains(word)))
    };
    let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
    let (phase, state) = match pod["spec"]["restartPolicy"].as_str()? {
        _ if named("manual") => return None,
        _ if named("unpullable") => ("Pending", waiting("ImagePullBackOff")),
        _ if named("crashing") => ("Running", waiting("CrashLoopBackOff")),
        "Never" | "OnFailure" if named("failing") => ("Failed", json!({"terminated": {"exitCode": 1}})),
        "Never" | "OnFailure" if !named("endless") => ("Succeeded", json!({"terminated": {"exitCode": 0}})),
        _ => ("Running", json!({"running": {}})),
    };
    let ready = state.get("running").is_some();
    let status_of = |container: &Value| json!({"name": container["name"], "image": container["image"], "imageID": "", "ready": ready, "restartCount": 0, "state": state});
    let now = format!("{:.0}", jiff::Timestamp::now());
    Some(json!({
        "observedGeneration": pod["metadata"]["generation"],
        "phase": phase,
        "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": now}],
        "containerStatuses": containers.iter().map(status_of).collect::<Value>(),
    }))
}
