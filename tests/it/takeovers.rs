//! The objects of Helm, Flux and Argo CD, and those that someone makes in the middle of a sync.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;
use crate::support::proxy::{Proxy, Treatment};

fn web(environment: Value) -> Value {
    deployment("web", "app").with("/spec/template/spec/containers/0/env", environment)
}

fn helm(bench: &Bench, arguments: &[&str]) -> String {
    let mut helm = Command::new("helm");
    helm.args(arguments).args(["--namespace", &bench.name]).current_dir(bench.root.path());
    let output = helm.env("HOME", bench.root.path()).env("KUBECONFIG", cluster::kubeconfig("admin")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn takes_over_a_release(flags: &[&str]) {
    let bench = Bench::new();
    let chart = bench.root.path().join("chart");
    std::fs::create_dir_all(chart.join("templates")).unwrap();
    std::fs::write(chart.join("Chart.yaml"), "apiVersion: v2\nname: chart\nversion: 0.1.0\n").unwrap();
    let installed = web(json!([{"name": "OLD", "value": "a"}, {"name": "KEPT", "value": "b"}]));
    std::fs::write(chart.join("templates/web.yaml"), documents(&[installed])).unwrap();
    helm(&bench, &[&["install", "shop", "./chart"], flags].concat());

    bench.source(&[web(json!([{"name": "KEPT", "value": "b"}]))]);
    bench.run("sync @ --yes").exits(3).says(&["the Helm release shop manages", "/web", "--adopt"]);
    bench.assert_never_wrote();
    let advice = format!("kubectl delete secret -n {} -l ", bench.name);
    bench.run("plan @ --adopt").exits(0).says(&["takes it over from the Helm release shop", &advice]);
    bench.run("sync @ --yes --adopt").exits(0);
    let container = &bench.live("deployments/web")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["env"], json!([{"name": "KEPT", "value": "b"}]));

    cluster::kubectl(&["delete", "secret", "-n", &bench.name, "-l", "owner=helm,name=shop"], "");
    assert_eq!(helm(&bench, &["list", "--short"]).trim(), "");
    bench.source(&[web(json!([{"name": "NEW", "value": "c"}]))]);
    bench.run("sync @ --yes").exits(0);
}

#[test]
fn a_helm_release_is_taken_over_only_with_adopt_and_its_dropped_fields_go() {
    takes_over_a_release(&[]);
}

#[test]
fn so_is_a_release_that_helm_applied_on_the_client() {
    takes_over_a_release(&["--server-side=false"]);
}

#[test]
fn flux_s_labels_and_argo_cd_s_label_need_adopt_and_managed_by_helm_alone_does_not() {
    let bench = Bench::new();
    let labelled = |name: &str, label: &str, value: &str| {
        config_map(name).with("/data/old", "x").with("/metadata/labels", json!({label: value}))
    };
    let owners = [
        ("kustomize.toolkit.fluxcd.io/name", "kustomize-controller", "the Flux Kustomization infra manages"),
        ("helm.toolkit.fluxcd.io/name", "helm-controller", "the Flux HelmRelease infra manages"),
        ("app.kubernetes.io/instance", "argocd-controller", "the Argo CD Application infra manages"),
    ];
    for (label, manager, refusal) in owners {
        let apply = ["apply", "--server-side", "-n", &bench.name, "--field-manager", manager, "-f", "-"];
        cluster::kubectl(&apply, &documents(&[labelled(manager, label, "infra")]));
        bench.source(&[config_map(manager)]);
        bench.run("sync @ --yes").exits(3).says(&[refusal, "--adopt"]);
        assert_eq!(bench.live(&format!("configmaps/{manager}"))["data"]["old"], "x");
        bench.run("sync @ --yes --adopt").exits(0);
        assert_eq!(bench.live(&format!("configmaps/{manager}"))["data"], json!({"key": "value"}));
    }
    bench.create(&[labelled("templated", "app.kubernetes.io/managed-by", "Helm")]);
    bench.source(&[config_map("templated")]);
    bench.run("sync @ --yes").exits(0).says(&["takes over an untracked object"]);
}

#[test]
fn what_helm_has_taken_from_us_is_neither_written_nor_pruned() {
    let bench = Bench::new();
    bench.given(&[config_map("kept"), config_map("moved")]);
    let claimed = config_map("moved").with("/data/key", "theirs").annotated("meta.helm.sh/release-name", "shop");
    let apply =
        ["apply", "--server-side", "--force-conflicts", "-n", &bench.name, "--field-manager", "helm", "-f", "-"];
    cluster::kubectl(&apply, &documents(&[claimed]));
    bench.run("sync @ --yes").exits(3).says(&["the Helm release shop manages"]);
    bench.source(&[config_map("kept")]);
    bench.run("sync @ --yes --prune").exits(0).says(&["the Helm release shop manages it now"]);
    assert_eq!(bench.live("configmaps/moved")["data"]["key"], "theirs");
}

#[test]
fn a_planned_create_does_not_overwrite_what_someone_made_during_an_earlier_wave() {
    let bench = Bench::new();
    bench.source(&[job("slow", "app:manual").wave(-1), config_map("late")]);
    let sync = bench.start("sync @ --yes");
    sync.says("/slow waiting");
    bench.create(&[config_map("late").with("/data/key", "theirs")]);
    bench.complete("slow");
    sync.finish().exits(3).says(&["kubectl-create has created it since the plan was made", "takeover"]);
    assert_eq!(bench.live("configmaps/late")["data"]["key"], "theirs");
    bench.run("sync @ --yes").exits(0).says(&["takes over an untracked object"]);
}

#[test]
fn nor_what_someone_made_while_the_write_was_on_its_way() {
    let mut bench = Bench::new();
    let namespace = bench.name.clone();
    let _proxy = Proxy::before(&mut bench, move |request| {
        if request.starts_with("PATCH") && request.contains("/configmaps/late") && !request.contains("dryRun") {
            let theirs = documents(&[config_map("late").with("/data/key", "theirs")]);
            cluster::try_kubectl(&["create", "-n", &namespace, "-f", "-"], &theirs).ok();
        }
        Treatment::Forward
    });
    bench.source(&[config_map("late")]);
    bench.run("sync @ --yes").exits(3).says(&["has created it since the plan was made"]);
    assert_eq!(bench.live("configmaps/late")["data"]["key"], "theirs");
}

#[test]
fn the_plan_names_each_field_that_it_resets_and_who_set_it() {
    let bench = Bench::new();
    bench.given(&[deployment("web", "app:1").with("/spec/replicas", 1), secret("key", "ours")]);
    cluster::kubectl(&["set", "image", "deployment/web", "main=app:hotfix", "-n", &bench.name], "");
    cluster::kubectl(&["scale", "deployment/web", "--replicas=2", "-n", &bench.name], "");
    bench.patch("secrets/key", json!({"stringData": {"password": "hunter2"}}));
    let plan = bench.run("plan @").exits(0).says(&[
        "resets spec.template.spec.containers[main].image, which kubectl-set set",
        "resets spec.replicas, which kubectl set",
        "resets data.password, which tester set",
    ]);
    assert!(!plan.all().contains("hunter2"));
}
