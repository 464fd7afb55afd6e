//! Whose objects are whose: takeovers, other apps, and the record.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

const TRACKING: &str = "argocd.argoproj.io/tracking-id";

fn web(environment: Value, probe: Value) -> Value {
    let container = "/spec/template/spec/containers/0";
    deployment("web", "app")
        .with(&format!("{container}/env"), environment)
        .with(&format!("{container}/readinessProbe"), probe)
}

fn takes_over(made_by: &[&str], is_tracked: bool) {
    let bench = Bench::new();
    let (kept, dropped) = (json!({"name": "KEPT", "value": "1"}), json!({"name": "DROPPED", "value": "2"}));
    let tracked = |object: Value, id: &str| {
        if is_tracked { object.annotated(TRACKING, &id.replace('@', &bench.name)) } else { object }
    };
    let old = [
        tracked(config_map("one").with("/data/dropped", "x"), "@:/ConfigMap:@/one"),
        tracked(web(json!([kept, dropped]), json!({"tcpSocket": {"port": 80}})), "@:apps/Deployment:@/web"),
    ];
    cluster::kubectl(&[made_by, &["-n", &bench.name, "-f", "-"]].concat(), &documents(&old));
    bench.patch("configmaps/one", json!({"data": {"theirs": "y"}}));
    let uid = bench.live("deployments/web")["metadata"]["uid"].clone();

    // A probe may have one handler, so this is valid only once the old one has gone.
    bench.source(&[config_map("one"), web(json!([kept]), json!({"exec": {"command": ["true"]}}))]);
    let adopt = if is_tracked { "--adopt" } else { "" };
    let diff = bench.run(&format!("diff @ {adopt}")).exits(1).says(&["-  dropped: x"]);
    assert!(!diff.out.contains("-  theirs"), "{}", diff.out);
    bench.run(&format!("sync @ --yes {adopt}")).exits(0);

    assert_eq!(bench.live("configmaps/one")["data"], json!({"key": "value", "theirs": "y"}));
    let web = bench.live("deployments/web");
    assert_eq!(
        (&web["metadata"]["uid"], &web["spec"]["template"]["spec"]["containers"][0]["env"]),
        (&uid, &json!([kept]))
    );
    assert!(!web.to_string().contains("last-applied") && !web.to_string().contains("tcpSocket"), "{web:#}");
    bench.run("diff @").exits(0);
}

#[test]
fn a_field_dropped_after_kubectl_apply_goes() {
    takes_over(&["apply"], false);
}

#[test]
fn a_field_dropped_after_a_server_side_kubectl_apply_goes() {
    takes_over(&["apply", "--server-side"], false);
}

#[test]
fn a_field_dropped_after_kubectl_create_with_a_saved_manifest_goes() {
    takes_over(&["create", "--save-config"], false);
}

#[test]
fn a_field_dropped_after_argo_cd_goes() {
    takes_over(&["apply", "--field-manager=argocd-controller"], true);
}

#[test]
fn a_field_dropped_after_argo_cd_s_server_side_apply_goes() {
    takes_over(&["apply", "--field-manager=argocd-controller", "--server-side"], true);
}

#[test]
fn an_object_of_another_app_is_refused_by_name() {
    let bench = Bench::new();
    bench.create(&[config_map("shared").annotated(TRACKING, &format!("billing:/ConfigMap:{}/shared", bench.name))]);
    bench.source(&[config_map("mine"), config_map("shared").wave(1)]);
    bench.run("sync @ --yes --adopt").exits(2).says(&["/shared belongs to the app billing"]);
    bench.assert_never_wrote();
}

#[test]
fn two_folders_of_one_name_do_not_prune_each_other() {
    let bench = Bench::new();
    bench.file(&format!("one/{}/app.yaml", bench.name), documents(&[config_map("one")]));
    bench.file(&format!("two/{}/app.yaml", bench.name), documents(&[config_map("two")]));
    bench.run("sync @/one/@ --yes --prune").exits(0);
    bench.run("sync @/two/@ --yes --prune").exits(3).says(&["/one/", "/two/", "--app", "--adopt"]);
    bench.run("sync @/two/@ --yes --prune --app @-two").exits(0);
    assert_eq!(bench.writes(), ["patch configmaps/one", "patch configmaps/two"]);
}

#[test]
fn the_error_for_a_renamed_folder_has_the_flags_that_sync_it() {
    let bench = Bench::new();
    bench.given(&[config_map("one")]);
    std::fs::rename(bench.root.path().join(&bench.name), bench.root.path().join("renamed")).unwrap();
    bench.run("sync renamed --yes").exits(2).says(&[&format!("add --app {} --adopt", bench.name)]);
    bench.run("sync renamed --yes --app @ --adopt").exits(0);
    bench.run("sync renamed --yes --app @").exits(0);
}

#[test]
fn one_folder_in_two_namespaces_does_not_prune_itself() {
    let (bench, other) = (Bench::new(), Bench::new());
    bench.given(&[config_map("one")]);
    bench
        .run(&format!("sync @ --yes --prune -n {}", other.name))
        .exits(3)
        .says(&[&format!("into {}", bench.name), &format!("into {}", other.name)]);
    assert_eq!((bench.writes(), other.writes()), (Vec::new(), Vec::new()));
}

#[test]
fn two_clones_of_one_repository_are_one_source() {
    let bench = Bench::new();
    for (clone, remote) in [("a", "git@example.com:team/shop.git"), ("b", "https://user:token@example.com/team/shop")] {
        let folder = bench.root.path().join(clone);
        fs::create_dir_all(folder.join("prod")).unwrap();
        fs::write(folder.join("prod/app.yaml"), documents(&[config_map(clone)])).unwrap();
        for arguments in [&["init", "--quiet"][..], &["remote", "add", "origin", remote]] {
            assert!(Command::new("git").args(arguments).current_dir(&folder).status().unwrap().success());
        }
        bench.run(&format!("sync {clone}/prod --app @ --yes --prune")).exits(0);
    }
    assert_eq!(bench.record().unwrap()["source"], "example.com/team/shop//prod");
    assert_eq!(bench.get("configmaps/a"), None);
}

#[test]
fn a_lost_record_is_rebuilt_from_tracking_ids() {
    let (bench, other) = (Bench::new(), Bench::new());
    bench.given(&[config_map("stays"), secret("far", "hunter2").with("/metadata/namespace", other.name.as_str())]);
    cluster::delete(&bench.record_url().unwrap());
    bench.source(&[config_map("stays")]);
    bench.run("sync @ --yes --prune").exits(3).says(&["has no record", "2 objects", "--adopt"]);
    bench.run("sync @ --yes --prune --adopt").exits(0);
    assert_eq!(other.get("secrets/far"), None);
}

#[test]
fn a_kind_is_recorded_before_it_is_written() {
    let bench = Bench::new();
    bench.source(&[job("slow", "app:endless"), secret("later", "hunter2").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("waiting: running");
    let record = bench.record().unwrap();
    let scope = |group: &str, kind: &str| json!({"group": group, "kind": kind, "namespace": bench.name});
    assert_eq!(record["scopes"], json!([scope("", "Secret"), scope("batch", "Job")]));
    assert_eq!((&record["format"], &record["operation"]["action"]), (&json!(1), &json!("sync")));
}

#[test]
fn a_newer_record_is_refused_and_left_alone() {
    let bench = Bench::new();
    bench.given(&[config_map("one")]);
    cluster::patch(&bench.record_url().unwrap(), json!({"data": {"record.json": r#"{"format":99}"#}}));
    bench.run("sync @ --yes --adopt").exits(1).says(&["format 99", "upgrade wavedeck"]);
    assert_eq!(bench.record(), Some(json!({"format": 99})));
}

#[test]
fn an_unreadable_record_keeps_only_an_app_that_it_may_name_from_being_deleted() {
    let bench = Bench::new();
    bench.source(&[config_map("one")]);
    bench.run("sync @ --yes --state-namespace @").exits(0);
    bench.source(&[config_map("two")]);
    bench.run("sync @ --app other --yes --state-namespace @").exits(0);
    let all = cluster::get(&format!("/api/v1/namespaces/{}/configmaps", bench.name)).unwrap();
    let mut names = all["items"].as_array().unwrap().iter().filter_map(|item| item["metadata"]["name"].as_str());
    let record = format!("configmaps/{}", names.find(|name| name.starts_with("other-")).unwrap());
    let write = |text: &str| bench.patch(&record, json!({"data": {"record.json": text}}));
    for text in [json!({"format": 99, "waitsFor": [bench.name]}).to_string(), "{\"format\": 1, \"ap".into()] {
        write(&text);
        bench.run("delete @ --yes --state-namespace @").exits(3).says(&["cannot see which apps depend on it"]);
    }
    write(r#"{"format":99}"#);
    bench.run("delete @ --yes --state-namespace @").exits(0);
}

#[test]
fn a_user_with_one_role_works_there_and_is_told_what_is_missing() {
    let mut bench = Bench::new();
    let rbac = "rbac.authorization.k8s.io/v1";
    let rules = json!([
        {"apiGroups": ["", "coordination.k8s.io"], "resources": ["configmaps", "leases"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["get", "list", "watch"]},
    ]);
    let binding =
        object(rbac, "RoleBinding", "limited").with("/subjects", json!([{"kind": "User", "name": "limited"}]));
    bench.create(&[
        object(rbac, "Role", "limited").with("/rules", rules),
        binding.with("/roleRef", json!({"kind": "Role", "name": "limited"})),
    ]);
    let may_list =
        || cluster::try_kubectl(&["auth", "can-i", "list", "configmaps", "--as=limited", "-n", &bench.name], "").ok();
    crate::support::until(may_list, || "the role".into());
    bench.kubeconfig = Some(cluster::kubeconfig("limited"));

    bench.source(&[config_map("old")]);
    bench.run("sync @ --yes").exits(1).says(&["--state-namespace"]);
    bench.run("sync @ --yes --state-namespace @").exits(0);
    bench.source(&[config_map("new")]);
    bench.run("sync @ --yes --prune --state-namespace @").exits(0).says(&["cannot see:"]);
    assert_eq!(bench.get("configmaps/old"), None);

    bench.forget_requests();
    bench.source(&[config_map("newer"), account("robot").wave(1)]);
    bench.run("plan @ --state-namespace @").exits(0).says(&["cannot patch resource \"serviceaccounts\""]);
    bench.run("sync @ --yes --state-namespace @").exits(1).says(&["cannot patch resource \"serviceaccounts\""]);
    bench.source(&[config_map("newer"), secret("db", "hunter2")]);
    bench.run("sync @ --yes --state-namespace @").exits(1).says(&["cannot see Secret"]);
    assert_eq!(bench.writes(), [""; 0]);
}
