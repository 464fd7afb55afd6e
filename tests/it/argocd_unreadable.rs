//! What cannot be read or judged is never taken for good news.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};

use crate::support::argocd::*;
use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;
use crate::support::proxy::{Proxy, Treatment};

/// `error` is a part of what Argo CD says about the source.
fn assert_nothing_is_prunable(bench: &Bench, error: &str) {
    let status = &bench.live(WEB)["status"];
    assert_eq!(
        (&status["sync"]["status"], &status["resources"][0]["requiresPruning"]),
        (&json!("Unknown"), &json!(true))
    );
    bench.forget_requests();
    let app = &bench.run("status @-web -o json").exits(0).json()["apps"][0];
    let facts = |item: &Value| {
        format!("{} {} {} {}", item["name"], item["wave"], item["change"], item["sync"]).replace('"', "")
    };
    let rows: Vec<String> = app["resources"].as_array().unwrap().iter().map(facts).collect();
    assert_eq!(rows, ["one 0 unknown Unknown", "web 2 unknown Unknown"]);
    let mut shown =
        bench.run("status @-web").exits(0).says(&[error]).all() + &bench.run("why @-web").says(&[error]).all();
    for sync in ["", "--prune", "--prune --step", "--prune --supersede"] {
        let line = format!("argocd sync @-web --yes --allow-mass-prune {sync}");
        shown += &bench.run(&line).exits(1).says(&["cannot compare", error]).all();
    }
    shown += &bench.run("argocd resume @-web --yes").exits(1).says(&["cannot compare", error]).all();
    assert!(assert_commands_parse(&shown) > 0);
    let mut ui = bench.terminal("--app @-web");
    shown += &ui.shows("not compared").shows("deploy/web").screen();
    assert!(!shown.contains("Prune") && !shown.contains("delete "), "{shown}");

    let orphans = bench.run("orphans -o json").json();
    assert!(
        !orphans["items"].as_array().unwrap().iter().any(|item| item["name"] == "web" || item["name"] == "one"),
        "{orphans:#}"
    );
    assert_ne!(bench.run("orphans --delete deployment/web --yes").code, Some(0));
    assert!(bench.is_untouched("deployments/web") && requested_operations(bench).is_empty());
}

fn held_with_pruning() -> (Bench, ArgoCd) {
    let (bench, argo) = synced(&[config_map("one"), deployment("web", "app").wave(2)]);
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {"prune": true}}}}));
    bench.run("argocd pause @-web --yes").exits(0);
    (bench, argo)
}

#[test]
fn after_a_typo_in_git_nothing_is_prunable_on_any_screen() {
    let (bench, argo) = held_with_pruning();
    argo.push_typo(&bench);
    assert_nothing_is_prunable(&bench, "app.yaml");
}

#[test]
fn with_the_repo_server_down_nothing_is_prunable_on_any_screen() {
    let (bench, argo) = held_with_pruning();
    argo.start_controller("--repo-server=127.0.0.1:1");
    argo.refresh(&bench, WEB);
    assert_nothing_is_prunable(&bench, "connection refused");
}

#[test]
fn a_waiting_prune_is_not_approved_while_the_source_cannot_be_compared() {
    let (bench, argo) = synced(&[config_map("stays"), config_map("precious").options("Prune=confirm")]);
    argo.hang(&bench, &[config_map("stays")], "pruning confirmation");
    argo.push_typo(&bench);
    let refusal =
        bench.run("argocd approve @-web --yes --confirm cm/precious").exits(1).says(&["cannot compare"]).all();
    assert!(!refusal.contains("stays") && bench.writes().is_empty(), "{refusal}");
}

#[test]
fn a_direct_sync_exits_4_while_applications_cannot_be_listed_and_a_plain_403_is_a_note() {
    install_kinds();
    let (mut bench, code) = (Bench::new(), Arc::new(AtomicU16::new(500)));
    let answer = code.clone();
    let _proxy = Proxy::before(&mut bench, move |request| match request.contains("/applications?") {
        true => Treatment::Refuse(answer.load(Ordering::Relaxed)),
        false => Treatment::Forward,
    });
    bench.source(&[config_map("one")]);
    bench.run("sync @ --yes").exits(4).says(&["cannot tell whether Argo CD manages"]);
    bench.run("argocd delete @-web --yes").exits(1).says(&["cannot be listed"]);
    bench.assert_never_wrote();
    code.store(403, Ordering::Relaxed);
    bench.run("sync @ --yes").exits(0).says(&["cannot see Argo CD's Applications"]);
    code.store(503, Ordering::Relaxed);
    bench.run("delete @ --yes").exits(4).says(&["cannot tell whether Argo CD manages"]);
    assert!(bench.is_untouched("configmaps/one"));
}

#[test]
fn stepping_never_goes_on_while_argo_cd_judges_an_object_worse_than_wavedeck_does() {
    cluster::install_argo_kind("Rollout");
    let (bench, argo) = synced(&[config_map("one")]);
    bench.file("lenient/argoproj.io/Rollout/health.lua", "return {status = 'Healthy'}");
    let folder = bench.root.path().join(&bench.name).join("lenient");
    bench.configure("config.yaml", &format!("healthDir: {}", folder.display()));
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "canary").with("/spec/replicas", 1);
    argo.update(&bench, &[config_map("one"), rollout, config_map("next").wave(1)]);
    let url = format!("/apis/argoproj.io/v1alpha1/namespaces/{}/rollouts/canary", bench.name);
    let report = |phase: &str| {
        // Its status is no subresource here, so this write raises the generation too.
        let generation = cluster::get(&url).unwrap()["metadata"]["generation"].as_u64().unwrap() + 1;
        cluster::patch(
            &url,
            json!({"status": {"phase": phase, "message": "by the test", "observedGeneration": generation.to_string()}}),
        );
    };
    let step = bench.start("argocd sync @-web --step --yes");
    step.says("Progressing");
    report("Degraded");
    step.finish().exits(1).says(&["rollout/canary", "Degraded"]);
    assert_eq!(bench.get("configmaps/next"), None);
    let resources = &bench.run("status @-web -o json").json()["apps"][0]["resources"];
    assert_eq!((&resources[1]["name"], &resources[1]["health"]), (&json!("canary"), &json!("Degraded")));
    bench.run("why @-web").says(&["rollout/canary", "Degraded"]);
    bench.terminal("--app @-web").shows("✖ rollout/canary");

    report("Healthy");
    bench.until(WEB, |app| app["status"]["health"]["status"] == "Healthy");
    bench.run("argocd sync @-web --step --yes").exits(0);
    assert!(bench.get("configmaps/next").is_some());
}

#[test]
fn objects_that_outlive_their_application_are_not_reported_as_deleted() {
    let (bench, _argo) = synced(&[config_map("low"), config_map("high").wave(1).held()]);
    let delete = bench.start("argocd delete @-web --yes --confirm application/@-web");
    delete.says(FINALIZER);
    bench.lift(WEB);
    delete.finish().exits(1).says(&["is gone, but", "cm/low"]);
}
