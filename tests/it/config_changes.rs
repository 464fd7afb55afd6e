//! Config that pods read only at start, or that comes too late for them.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::bench::Bench;
use crate::support::objects::*;

const CONTAINER: &str = "/spec/template/spec/containers/0";

fn mounting(name: &str, volume: Value, mount: Value) -> Value {
    let workload = deployment(name, "app").with("/spec/template/spec/volumes", json!([volume.with("/name", "v")]));
    workload.with(&format!("{CONTAINER}/volumeMounts"), json!([mount.with("/name", "v").with("/mountPath", "/v")]))
}

fn reading(name: &str) -> Value {
    deployment(name, "app").with(&format!("{CONTAINER}/envFrom"), json!([{"configMapRef": {"name": "settings"}}]))
}

#[test]
fn an_edit_that_no_pod_will_read_is_called_inert() {
    let bench = Bench::new();
    let volume = json!({"secret": {"secretName": "db"}});
    let workloads = |image: &str| {
        let restarted = reading("restarted").with(&format!("{CONTAINER}/image"), image);
        [
            reading("env"),
            mounting("sub-path", volume.clone(), json!({"subPath": "password"})),
            mounting("whole", volume.clone(), json!({})),
            restarted,
        ]
    };
    bench.given(&[&workloads("app:1")[..], &[config_map("settings"), secret("db", "one")]].concat());
    bench.source(
        &[&workloads("app:2")[..], &[config_map("settings").with("/data/key", "new"), secret("db", "two")]].concat(),
    );
    let plan = bench.run("plan @ -o json").exits(0).says(&[
        "/env reads it only at start",
        "/sub-path reads it",
        "roll-on-config",
    ]);
    assert_eq!(plan.json()["warnings"].as_array().unwrap().len(), 2);
}

#[test]
fn roll_on_config_restarts_the_workload_in_the_same_sync() {
    let bench = Bench::new();
    let web = reading("web").annotated("wavedeck.dev/roll-on-config", "true");
    bench.given(&[web.clone(), config_map("settings")]);
    bench.source(&[web, config_map("settings").with("/data", json!({"b": "2", "a": "1"}))]);
    assert!(!bench.run("sync @ --yes").exits(0).all().contains("no effect"));
    assert_eq!(bench.writes(), ["patch configmaps/settings", "patch deployments/web"]);
    let stamps = bench.live("deployments/web")["spec"]["template"]["metadata"]["annotations"].clone();
    let checksum = format!("{:x}", Sha256::digest(r#"{"a":"1","b":"2"}"#));
    assert_eq!(
        (stamps, bench.names("replicasets").len()),
        (json!({"checksum.wavedeck.dev/configmap.settings": checksum}), 2)
    );
    bench.run("diff @").exits(0);
}

#[test]
fn a_rollback_restarts_for_its_config_maps_and_not_for_the_secrets_that_it_leaves() {
    let bench = Bench::new();
    let web = reading("web").annotated("wavedeck.dev/roll-on-config", "true");
    let sources = json!([{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "db"}}]);
    let web = web.with(&format!("{CONTAINER}/envFrom"), sources);
    let stamps = || bench.live("deployments/web")["spec"]["template"]["metadata"]["annotations"].clone();
    let [old, new] = ["old", "new"].map(|value| {
        bench.given(&[web.clone(), config_map("settings").with("/data/key", value), secret("db", value)]);
        stamps()
    });
    bench.run("rollback @ --yes --settle=0s").exits(0);
    let (of_map, of_secret) = ("checksum.wavedeck.dev/configmap.settings", "checksum.wavedeck.dev/secret.db");
    assert_eq!(stamps(), json!({of_map: old[of_map], of_secret: new[of_secret]}));
}

#[test]
fn a_wave_that_waits_for_a_later_one_is_warned_of_and_can_be_skipped() {
    let bench = Bench::new();
    let web = mounting("web", json!({"secret": {"secretName": "db"}}), json!({}))
        .with(&format!("{CONTAINER}/image"), "app:manual");
    bench.source(&[web, secret("db", "hunter2").wave(1)]);
    bench.run("plan @").exits(0).says(&["/db from Wave 1", "move secret/db to Wave 0"]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next")
        .press("r")
        .shows("Run 2 steps")
        .press("y")
        .shows("waits for deploy/web: 0 of 1")
        .shows("x skip wait");
    ui.press("x").shows("Skip the health wait in Wave 0").press("y").shows("Sync succeeded");
    ui.press("6").shows("Timeline of").shows("» Wave 0").shows("stopped waiting for deploy/web");
    bench.run("history @").exits(0).says(&["skipped", "started by", "stopped waiting for deploy/web in Wave 0"]);
    let operation = bench.run("history @ -o json").exits(0).json()["operations"][0].clone();
    assert_eq!(
        (&operation["steps"][0]["result"], &operation["decisions"][0]["by"]),
        (&json!("skipped"), &operation["by"])
    );
}
