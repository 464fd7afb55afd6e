//! `wavedeck problems`, and the health that may not hold a wave.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::{cluster, until};

/// Waits until there are this many.
fn problems(bench: &Bench, count: usize) -> Vec<Value> {
    let list = || bench.run("problems -o json").json()["items"].as_array().unwrap().clone();
    until(|| Some(list()).filter(|items| items.len() == count), || format!("{:#?}", list()))
}

/// An image is one root cause across namespaces, so each test has its own.
fn unpullable(bench: &Bench) -> Value {
    deployment("web", &format!("{}:unpullable", bench.name))
}

fn needing_secret(name: &str) -> Value {
    deployment(name, "manual").with("/spec/template/spec/containers/0/envFrom", json!([{"secretRef": {"name": "db"}}]))
}

#[test]
fn one_root_cause_is_one_entry_whoever_deployed_what_it_breaks() {
    let bench = Bench::new();
    bench.create(&[deployment("fine", "app")]);
    bench.run("problems").exits(0);
    bench.run("problems -n @-typo").exits(1).says(&["there is no namespace"]);
    bench.create(&[needing_secret("api"), needing_secret("worker"), unpullable(&bench)]);
    let message = "secret \"db\" not found";
    let status = json!({"name": "main", "image": "manual", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"waiting": {"reason": "CreateContainerConfigError", "message": message}}});
    for name in ["api", "worker"] {
        bench.patch(&format!("{}/status", bench.pod_of(name)), json!({"status": {"containerStatuses": [status]}}));
    }
    let is_shared = |items: &Vec<Value>| items[0]["objects"].as_array().unwrap().len() == 2;
    let items = until(|| Some(problems(&bench, 2)).filter(is_shared), || "both users of the Secret".into());
    assert_eq!([&items[0]["cause"]["code"], &items[1]["cause"]["code"]], ["missing-secret", "unpullable-image"]);
    assert_eq!([&items[0]["objects"][0]["name"], &items[0]["objects"][1]["name"]], ["api", "worker"]);
    assert!(items[0]["since"].is_string() && items[0]["apps"] == json!([]), "{items:#?}");
    bench.run("problems").exits(1).says(&["db does not exist", "/api, deployment/", "/worker"]);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_problem_names_the_sync_that_it_blocks_and_what_was_deployed_before_it() {
    let bench = Bench::new();
    bench.source(&[unpullable(&bench), config_map("later").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("cannot pull");
    assert_eq!(problems(&bench, 1)[0]["apps"], json!([bench.name]));
    bench.run("problems").exits(1).says(&["Blocks", "Changed", &format!(" of {} by ", bench.name)]);
    sync.signal("TERM");
    sync.finish();
}

#[test]
fn a_helm_release_that_has_been_pending_for_long_is_found_by_its_labels_alone() {
    let bench = Bench::new();
    let release = |name: &str, version: u32, status: &str| {
        let labels = json!({"owner": "helm", "name": name, "version": version.to_string(), "status": status, "modifiedAt": "1700000000"});
        secret(&format!("sh.helm.release.v1.{name}.v{version}"), "x")
            .with("/type", "helm.sh/release.v1")
            .with("/metadata/labels", labels)
    };
    bench.create(&[
        release("shop", 1, "deployed"),
        release("shop", 2, "pending-upgrade"),
        release("cache", 1, "pending-install"),
        release("cache", 2, "deployed"),
    ]);
    assert_eq!(problems(&bench, 1)[0]["cause"]["code"], "helm-pending");
    bench.run("problems").exits(1).says(&["pending-upgrade", "helm rollback shop 1"]);
}

#[test]
fn what_may_not_be_listed_is_named_and_never_counts_as_well() {
    let mut bench = Bench::new();
    bench.permit("list,get,watch", "configmaps");
    bench.kubeconfig = Some(cluster::kubeconfig("limited"));
    let unseen = bench.run("problems -o json").json()["unseen"].clone();
    assert!(
        ["Pod", "Node", "Deployment.apps"].iter().all(|kind| unseen.as_array().unwrap().contains(&json!(kind))),
        "{unseen}"
    );
    bench.run("problems").says(&["cannot see"]);
}

#[test]
fn health_that_the_sync_cannot_influence_warns_and_does_not_hold_the_wave() {
    let bench = Bench::new();
    let nightly = |image: &str| {
        object("batch/v1", "CronJob", "nightly")
            .with("/spec", json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job("x", image)["spec"]}}))
    };
    bench.given(&[nightly("failing")]);
    let last_run = json!({"lastScheduleTime": "2026-01-02T00:00:00Z", "lastSuccessfulTime": "2026-01-01T00:00:00Z"});
    cluster::patch(
        &format!("/apis/batch/v1/namespaces/{}/cronjobs/nightly/status", bench.name),
        json!({"status": last_run}),
    );
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    bench.source(&[
        nightly("fixed"),
        deployment("web", "app"),
        object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
            .with("/spec", json!({"scaleTargetRef": target, "maxReplicas": 2})),
        job("backfill", "app").with("/spec/suspend", true),
        config_map("later").wave(1),
    ]);
    bench.run("sync @ --yes").exits(0).says(&["cj/nightly", "job/backfill", "uspended"]);
    bench.live("configmaps/later");
}

#[test]
fn an_app_whose_first_sync_failed_stays_failed_on_screen_through_a_cancelled_dialog() {
    let bench = Bench::new();
    bench.source(&[job("migrate", "failing").hook("PreSync").policy("HookFailed"), config_map("settings")]);
    bench.run("sync @ --yes").exits(1);
    let mut ui = bench.terminal("@");
    ui.shows("failed").press("r").shows("Cancel").press("\x1b").hides("Cancel").shows("failed");
    assert_eq!(problems(&bench, 1)[0]["apps"], json!([bench.name]));
}

#[test]
fn an_object_that_the_server_refused_in_its_step_is_the_cause_of_the_failed_sync() {
    let bench = Bench::without_namespace();
    bench.source(&[object("v1", "Service", "web").with("/spec/ports", json!([{"port": 99999}]))]);
    bench.run("sync @ --yes --sync-option CreateNamespace=true").exits(1);
    bench.run("why @").says(&["refuses it as invalid: spec.ports[0].port", "Correct the field"]);
}

#[test]
fn a_degraded_object_of_any_operator_is_a_problem_unless_it_is_a_run_that_has_ended() {
    let bench = Bench::new();
    let group = bench.group();
    bench.given(&[widget_crd(&group), widget(&group, "broken"), widget(&group, "old"), widget(&group, "fine")]);
    bench.patch("widgets/broken/status", json!({"status": {"phase": "Failed", "message": "no such bucket"}}));
    bench.patch("widgets/old/status", json!({"status": {"phase": "Failed", "finishedAt": "2026-01-01T00:00:00Z"}}));
    assert_eq!(problems(&bench, 1)[0]["objects"][0]["name"], "broken");
    bench.terminal("--view problems").shows("no such bucket");
}

#[test]
fn a_release_that_a_killed_helm_has_left_pending_is_a_problem() {
    let bench = Bench::new();
    bench.file("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    bench.file("templates/gate.yaml", documents(&[job("gate", "app:manual").annotated("helm.sh/hook", "pre-install")]));
    let mut helm = Command::new("helm");
    helm.args(["install", "shop", &bench.name, "--namespace", &bench.name]).current_dir(bench.root.path());
    let mut helm = helm.env("HOME", bench.root.path()).env("KUBECONFIG", cluster::kubeconfig("admin")).spawn().unwrap();
    bench.until("jobs/gate", |_| true);
    helm.kill().unwrap();
    helm.wait().unwrap();
    bench.run("problems").exits(1).says(&["shop is stuck in pending-install", "helm uninstall shop"]);
}
