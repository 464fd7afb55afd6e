//! Health scripts.

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;

const BY_PHASE: &str = r#"if obj.status == nil then return {status = "Progressing", message = "warming up"} end
return {status = obj.status.phase == "Up" and "Healthy" or "Degraded", message = obj.status.phase}"#;

#[test]
fn a_script_from_argocd_cm_gates_its_wave() {
    let bench = Bench::new();
    let group = bench.group();
    bench.create(&[object("v1", "ConfigMap", "argocd-cm")
        .with("/data", json!({format!("resource.customizations.health.{group}_Widget"): BY_PHASE}))]);
    bench.source(&[widget_crd(&group), widget(&group, "db"), config_map("next").wave(1)]);
    let sync = bench.start("sync @ --yes --argocd-namespace @");
    sync.says("waiting: warming up");
    assert_eq!(bench.get("configmaps/next"), None);
    bench.patch("widgets/db/status", json!({"status": {"phase": "Up"}}));
    sync.finish().exits(0).says(&["healthy: Up"]);
    let fragment =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "status": {"phase": "Down"}}).to_string();
    assert_eq!(bench.pipe("health - --argocd-namespace @", fragment.as_bytes()).exits(0).out, "Degraded: Down\n");
}

#[test]
fn the_health_command_tries_a_script_on_a_fragment() {
    let bench = Bench::without_cluster();
    bench.file("checks/_.example.com/_/health.lua", BY_PHASE);
    bench.file("checks/loop.example.com/Widget/health.lua", "while true do end");
    let health = |api_version: &str, kind: &str| {
        let fragment = format!("apiVersion: {api_version}\nkind: {kind}\nstatus: {{phase: Up}}\n");
        bench.pipe("health - -o json --health-dir @/checks", fragment.as_bytes()).exits(0).json()
    };
    assert_eq!(health("db.example.com/v1", "Widget"), json!({"status": "Healthy", "message": "Up"}));
    assert_eq!(health("v1", "Pod"), json!({"status": "Unknown", "message": "the pod reports no known phase"}));
    let looping = health("loop.example.com/v1", "Widget");
    assert!(
        looping["status"] == "Unknown"
            && looping["message"].as_str().unwrap().ends_with("health.lua failed: it ran for over 1s"),
        "{looping}"
    );
    bench.pipe("health -", b"a: 1").exits(2).says(&["has no kind"]);
}

#[test]
fn scripts_come_from_a_folder_of_a_git_revision_and_outlast_their_server() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "scripts");
    repo.file("lua/example.com/Widget/health.lua", BY_PHASE).commit();
    repo.git(&["tag", "v1"]);
    repo.file("lua/example.com/Widget/health.lua", "return {status = 'Degraded', message = 'newer'}").commit();
    let health = |flags: &str| {
        bench.pipe(&format!("health - {flags}"), b"{apiVersion: example.com/v1, kind: Widget, status: {phase: Up}}")
    };
    assert_eq!(health("-o json").exits(0).json()["checked"], false);
    health(&format!("--health-dir {}//lua", repo.url())).exits(0).says(&["Degraded: newer"]);
    health(&format!("--health-dir {}//other?ref=v1", repo.url())).exits(2).says(&["no folder other at v1"]);
    bench.file("config.yaml", format!("healthDir: {}//lua?ref=v1", repo.url()));
    health("--config @/config.yaml").exits(0).says(&["Healthy: Up"]);
    std::fs::remove_dir_all(bench.root.path().join("scripts")).unwrap();
    health("--config @/config.yaml").exits(0).says(&["Healthy: Up"]);
}
