use std::sync::Arc;

use serde_json::{Value, json};

use super::why::{self, Explanation, Recovery};
use super::{events, terminating};
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::store::Update;
use crate::cluster::{Detail, Listing, Store};
use crate::model::{Catalog, JsonExt, Object, WatchScope, kinds};
use crate::testing::objects::*;

/// In the namespace `shop` if it can be, and with its name as its UID.
fn live(json: Value) -> Value {
    let kind = Object::new(json.clone()).id().kind.clone();
    let json = json.clone().with("/metadata/uid", json.text("/metadata/name"));
    if Catalog::builtin().get(&kind).is_none_or(|info| info.namespaced) { inside("shop", json) } else { json }
}

fn deleted(json: Value, finalizers: &[&str]) -> Value {
    json.with("/metadata/deletionTimestamp", "2026-01-01T00:00:00Z").with("/metadata/finalizers", finalizers)
}

fn with_condition(json: Value, name: &str, status: &str, message: &str) -> Value {
    json.with("/status/conditions", json!([{"type": name, "status": status, "message": message}]))
}

fn pending_pod() -> Value {
    pod("pod", "app").with("/status/phase", "Pending")
}

fn container_in(state: Value) -> Value {
    pending_pod().with("/status/containerStatuses", json!([{"name": "main", "ready": false, "state": state}]))
}

fn waiting(reason: &str) -> Value {
    container_in(json!({"waiting": {"reason": reason}}))
}

fn mounting(volume: Value) -> Value {
    pending_pod()
        .with("/spec/volumes", json!([volume.with("/name", "files")]))
        .with("/spec/containers/0/volumeMounts", json!([{"name": "files"}]))
}

fn claim_user() -> Value {
    mounting(json!({"persistentVolumeClaim": {"claimName": "data"}}))
}

fn event(name: &str, about: &str, reason: &str, minute: u32) -> Value {
    object("v1", "Event", name)
        .with("/involvedObject/uid", about)
        .with("/type", "Warning")
        .with("/reason", reason)
        .with("/message", name)
        .with("/lastTimestamp", format!("2026-01-01T00:{minute:02}:00Z"))
}

/// Every kind has been listed, so what is not among these is absent.
fn inventory(objects: &[Value]) -> Inventory {
    let catalog = Arc::new(Catalog::builtin());
    let mut inventory = Inventory::new(catalog.clone());
    for kind in catalog.kinds.keys() {
        inventory.add(WatchScope::new(kind.clone(), ""), Detail::Whole, []);
    }
    for json in objects {
        let object = Object::new(live(json.clone()));
        inventory.add(object.id().scope(), Detail::Whole, [object]);
    }
    inventory
}

fn explain(inventory: &Inventory, object: &Value) -> Explanation {
    why::explain(
        ClusterView { store: None, inventory },
        &Object::new(live(object.clone())),
        "2026-01-01T00:10:00Z".parse().unwrap(),
    )
}

/// Explains the first object. `chain` holds the names from it down to the object with the cause.
#[track_caller]
fn assert_cause(objects: &[Value], code: &str, chain: &[&str]) -> why::Cause {
    let explanation = explain(&inventory(objects), &objects[0]);
    let names: Vec<&str> = explanation.chain.iter().map(|link| &*link.object.as_ref().unwrap().name).collect();
    let cause = explanation.cause.clone().unwrap();
    assert_eq!((cause.code, &*names), (code, chain));
    cause
}

#[test]
fn a_healthy_object_has_no_cause_and_an_unexplained_one_is_unknown() {
    assert!(explain(&inventory(&[]), &config_map("fine")).cause.is_none());
    assert_eq!(assert_cause(&[deployment("web", "app")], "unknown", &["web"]).recovery, Recovery::Unknown);
}

#[test]
fn each_cause_of_a_stuck_deletion_has_its_code() {
    let (shop, settings) = (deleted(namespace("shop"), &[]), config_map("settings"));
    let api = with_condition(object("apiregistration.k8s.io/v1", "APIService", "metrics"), "Available", "False", "");
    let (held, data) =
        (deleted(settings.clone(), &[FINALIZER]), deleted(claim("data"), &["kubernetes.io/pvc-protection"]));
    assert_cause(&[shop.clone(), api], "dead-apiservice", &["shop", "metrics"]);
    let labelled = shop.clone().with("/metadata/labels", json!({"kubernetes.io/metadata.name": "shop"}));
    assert_cause(
        &[labelled, settings.clone(), webhook("shop", "DELETE").with("/metadata/name", "guard")],
        "dead-webhook",
        &["shop"],
    );
    assert_cause(&[data, claim_user()], "claim-in-use", &["data"]);
    assert_cause(&[shop.clone(), settings], "held-by-child", &["shop"]);
    assert_cause(&[shop.clone(), held], "finalizer", &["shop", "settings"]);
    assert_cause(&[shop], "shutting-down", &["shop"]);
    assert_cause(&[deleted(pending_pod(), &[])], "shutting-down", &["pod"]);
}

#[test]
fn a_finalizer_can_recover_only_while_its_controller_runs() {
    let held = deleted(config_map("settings"), &["backup.example.com/copy"]);
    for (controller, ready, recovery) in
        [("backup", 1, Recovery::Possible), ("backup", 0, Recovery::Never), ("other", 1, Recovery::Never)]
    {
        let controller = deployment(controller, "app").with("/status/readyReplicas", ready);
        let cause = assert_cause(&[held.clone(), controller], "finalizer", &["settings"]);
        assert_eq!((cause.recovery, cause.is_guess), (recovery, true));
    }
}

#[test]
fn each_cause_of_an_unhealthy_workload_has_its_code() {
    let web = live(deployment("web", "app"));
    let replicas = live(workload("ReplicaSet", "web-1", "app")).owned_by(&web);
    let refused = |message| [web.clone(), with_condition(replicas.clone(), "ReplicaFailure", "True", message)];
    assert_cause(&[web.clone().with("/spec/paused", true)], "paused", &["web"]);
    let with_account = web.clone().with("/spec/template/spec/serviceAccountName", "robot");
    assert_cause(std::slice::from_ref(&with_account), "missing-serviceaccount", &["web"]);
    assert_cause(&[with_account, account("robot")], "unknown", &["web"]);
    assert_cause(&refused("exceeded quota: small, requested: pods=1"), "quota", &["web"]);
    assert_cause(&refused("failed calling webhook \"guard\""), "dead-webhook", &["web"]);
    assert_cause(&refused("violates PodSecurity"), "admission-refusal", &["web"]);
    let crashing = waiting("CrashLoopBackOff").owned_by(&replicas);
    assert_cause(&[web, replicas, crashing], "crash-loop", &["web", "pod"]);

    let failed = with_condition(job("migrate", "app"), "Failed", "True", "");
    assert_cause(&[failed.clone().hook("PreSync")], "failed-hook", &["migrate"]);
    assert_cause(&[failed], "failed-job", &["migrate"]);

    let status = json!({"observedGeneration": 2, "updateRevision": "new"});
    let set = live(database(1, "Retain")).with("/metadata/generation", 2).with("/status", status);
    let member = waiting("CrashLoopBackOff").with("/metadata/name", "db-0").owned_by(&set);
    let at = |revision| [set.clone(), member.clone().with("/metadata/labels/controller-revision-hash", revision)];
    assert_cause(&at("old"), "stale-statefulset-pod", &["db"]);
    assert_cause(&at("new"), "crash-loop", &["db", "db-0"]);
}

#[test]
fn each_cause_of_an_unready_pod_has_its_code() {
    let running = container_in(json!({"running": {}})).with("/status/phase", "Running");
    let cases = [
        (mounting(json!({"secret": {"secretName": "key"}})), "missing-secret"),
        (mounting(json!({"configMap": {"name": "settings"}})), "missing-configmap"),
        (mounting(json!({"configMap": {"name": "settings", "optional": true}})), "unknown"),
        (waiting("CreateContainerConfigError"), "bad-config"),
        (waiting("ImagePullBackOff"), "unpullable-image"),
        (waiting("CrashLoopBackOff"), "crash-loop"),
        (claim_user(), "missing-claim"),
        (with_condition(pending_pod(), "PodScheduled", "False", "Insufficient cpu"), "unschedulable"),
        (running.with("/spec/containers/0/readinessProbe", json!({})), "failing-probe"),
        (pending_pod().with("/status/phase", "Failed"), "pod-failed"),
    ];
    for (pod, code) in cases {
        assert_cause(&[pod], code, &["pod"]);
    }
    assert_cause(&[waiting("CrashLoopBackOff"), event("Liveness", "pod", "Unhealthy", 0)], "failing-probe", &["pod"]);
    assert_cause(&[waiting("CrashLoopBackOff"), event("Liveness", "other", "Unhealthy", 0)], "crash-loop", &["pod"]);
}

#[test]
fn each_cause_in_the_infrastructure_has_its_code() {
    let unbound = claim("data").with("/spec/storageClassName", "fast").with("/status/phase", "Pending");
    assert_eq!(assert_cause(&[claim_user(), unbound], "unbound-claim", &["pod", "data"]).recovery, Recovery::Never);
    assert!(assert_cause(&[balancer("web")], "no-address", &["web"]).is_guess);
    let reported = assert_cause(&[balancer("web"), event("no quota", "web", "Failed", 0)], "no-address", &["web"]);
    assert_eq!((reported.is_guess, reported.evidence), (false, vec!["no quota".to_owned()]));
    assert_cause(&[webhook("shop", "CREATE")], "dead-webhook", &["shop"]);
}

#[test]
fn what_was_not_listed_is_never_called_missing() {
    let mut inventory = Inventory::new(Arc::new(Catalog::builtin()));
    inventory.unseen.insert(WatchScope::new(kinds::POD, "shop"));
    let code = |object: Value| explain(&inventory, &object).cause.unwrap().code;
    assert_eq!(code(deployment("web", "app")), "cannot-see");
    assert_eq!(code(deleted(namespace("shop"), &[])), "cannot-see");
    assert_eq!(code(mounting(json!({"secret": {"secretName": "key"}}))), "unknown");
    assert_eq!(code(claim_user()), "unknown");
}

/// The name and depth of each entry, and the name of the object that it holds.
fn tree(objects: &[Value]) -> Vec<String> {
    let entries = terminating::tree(ClusterView { store: None, inventory: &inventory(objects) });
    let describe = |entry: terminating::Entry| {
        format!("{} {} {}", entry.object.id().name, entry.depth, entry.holds.map_or("-".into(), |held| held.name))
    };
    entries.into_iter().map(describe).collect()
}

#[test]
fn the_terminating_tree_is_oldest_first_with_each_holder_once_below_what_it_holds() {
    let older = deleted(namespace("zoo"), &[]).with("/metadata/deletionTimestamp", "2025-01-01T00:00:00Z");
    let data = deleted(claim("data"), &["kubernetes.io/pvc-protection"]);
    let objects = [deleted(namespace("shop"), &[]), data, claim_user(), older, namespace("alive")];
    assert_eq!(tree(&objects), ["zoo 0 -", "shop 0 -", "data 1 shop", "pod 2 data"]);
}

#[test]
fn objects_that_hold_each_other_are_listed_and_their_chain_ends() {
    let ring = [("a", "b"), ("b", "a")].map(|(name, owner)| {
        deleted(config_map(name), &["foregroundDeletion"])
            .owned_by(&live(config_map(owner)))
            .with("/metadata/ownerReferences/0/blockOwnerDeletion", true)
    });
    assert_eq!(tree(&ring), ["a 0 -", "b 1 a"]);
    assert_cause(&ring, "unknown", &["a", "b", "a"]);
}

#[test]
fn events_are_those_of_an_object_and_what_it_owns_newest_first() {
    let web = live(deployment("web", "app"));
    let all = vec![
        event("scaled", "web", "Scaled", 1).with("/type", "Normal"),
        event("repeated", "pod", "BackOff", 0).with("/series/lastObservedTime", "2026-01-01T00:09:00Z"),
        event("pulled", "pod", "Failed", 5),
        event("unrelated", "other", "Evicted", 7),
    ];
    let mut store = Store::default();
    for listed in [all, vec![pending_pod().owned_by(&web)]] {
        let objects: Vec<Object> = listed.into_iter().map(|json| Object::new(live(json))).collect();
        store.update(&objects[0].id().scope(), Update::Listed(Listing { objects, version: "1".into() }));
    }
    let found = events::about(&store, &Object::new(web));
    let found: Vec<_> = found.iter().map(|event| (event.reason, event.is_warning)).collect();
    assert_eq!(found, [("BackOff", true), ("Failed", true), ("Scaled", false)]);
    assert_eq!(events::scope(Object::new(namespace("shop")).id()).namespace, "default");
}

#[test]
fn a_cordon_is_the_cause_of_the_pods_that_it_keeps_out() {
    let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
    let node = object("v1", "Node", "one").with("/spec", json!({"unschedulable": true, "taints": [taint]}));
    let pod = with_condition(
        pending_pod(),
        "PodScheduled",
        "False",
        "0/1 nodes are available: 1 node(s) were unschedulable.",
    );
    let cause = assert_cause(&[pod, node], "unschedulable", &["pod"]);
    assert!(
        cause.summary.ends_with("the Node one is cordoned") && cause.fixes[0].ends_with("uncordon one"),
        "{cause:?}"
    );
}

#[test]
fn a_job_s_failed_try_counts_only_until_a_later_one_has_outlived_it() {
    let job = job("task", "app").with("/spec/backoffLimit", 6).with("/status", json!({"active": 1, "failed": 1}));
    let attempt = |name: &str, created: &str, phase: &str, state: Value| {
        pod(name, "app")
            .with("/metadata/creationTimestamp", created)
            .with(
                "/metadata/ownerReferences",
                json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "task", "uid": "task"}]),
            )
            .with("/spec/restartPolicy", "Never")
            .with("/status", json!({"phase": phase, "containerStatuses": [{"name": "main", "state": state}]}))
    };
    let exit = json!({"exitCode": 1, "startedAt": "2026-01-01T00:00:00Z", "finishedAt": "2026-01-01T00:01:00Z"});
    let failed = attempt("first", "2026-01-01T00:00:00Z", "Failed", json!({"terminated": exit}));
    let running = |since: &str| attempt("second", since, "Running", json!({"running": {"startedAt": since}}));
    let early =
        assert_cause(&[job.clone(), failed.clone(), running("2026-01-01T00:09:30Z")], "pod-failed", &["task", "first"]);
    assert_eq!(early.recovery, Recovery::Possible);
    assert_cause(&[job, failed, running("2026-01-01T00:05:00Z")], "running", &["task", "second"]);
}
