//! What `plan`, `diff`, `sync` and `status` print, and what they leave alone.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::{assert_has, cluster};

#[test]
fn plan_gives_the_documented_json() {
    let bench = Bench::new();
    bench.given(&[config_map("old").wave(3), config_map("same")]);
    bench.source(&[config_map("same"), secret("new", "hunter2"), account("early").wave(-1)]);
    let plan = bench.run("plan @ --prune -o json").exits(0).json();
    let steps = plan["steps"].as_array().unwrap();
    let resource = |kind: &str, name: &str, change: &str| json!({"group": "", "kind": kind, "namespace": bench.name, "name": name, "change": change});
    let expected = json!({
        "id": format!("{}/Sync/default/0", bench.name), "app": bench.name, "action": "apply", "phase": "Sync", "lane": "default",
        "wave": 0, "after": [steps[0]["id"]], "resources": [resource("Secret", "new", "create"), resource("ConfigMap", "same", "unchanged")],
    });
    assert_eq!((steps.len(), &steps[0]["after"], &steps[1], &plan["warnings"]), (3, &json!([]), &expected, &json!([])));
    assert_eq!(
        (&steps[2]["action"], &steps[2]["wave"], &steps[2]["resources"][0]["name"]),
        (&json!("delete"), &json!(3), &json!("old"))
    );
}

#[test]
fn reading_commands_create_nothing() {
    let bench = Bench::new();
    bench.source(&[config_map("one")]);
    for (line, code) in [("plan @", 0), ("diff @", 1), ("status", 0), ("sync @", 3), ("sync @ --yes --read-only", 2)] {
        bench.run(&format!("{line} --state-namespace @-state")).exits(code);
    }
    assert_eq!((bench.writes(), bench.get("namespaces/@-state")), (Vec::new(), None));
}

#[test]
fn diff_exits_as_diff_does() {
    let bench = Bench::new();
    bench.given(&[config_map("one"), config_map("old")]);
    assert_eq!(bench.run("diff @").exits(0).out, "");
    bench.source(&[config_map("one").with("/data/key", "new")]);
    bench.run("diff @").exits(1).says(&["-  key: value\n+  key: new", "/old (delete)"]);
    let items = bench.run("diff @ -o json").exits(1).json()["items"].clone();
    assert_eq!((&items[0]["change"], &items[1]["change"]), (&json!("update"), &json!("delete")));
    bench.run("diff missing").exits(2).says(&["missing: no such file"]);
}

#[test]
fn sync_gives_one_json_event_a_line() {
    let bench = Bench::new();
    bench.source(&[config_map("one")]);
    let events = bench.run("sync @ --yes -o json").exits(0).events();
    let names: Vec<&Value> = events.iter().map(|event| &event["event"]).collect();
    assert_eq!(names, ["started", "step-started", "applied", "healthy", "step-done", "ended"]);
    assert_eq!(events[2]["object"], json!({"group": "", "kind": "ConfigMap", "namespace": bench.name, "name": "one"}));
    assert_eq!(events[5]["outcome"], "succeeded");
}

#[test]
fn status_shows_live_health_without_the_source() {
    let bench = Bench::new();
    bench.given(&[deployment("web", "app"), config_map("one").wave(2)]);
    bench.run("status").exits(0).says(&[&bench.name, "LAST OPERATION"]);
    bench.run("status @").exits(0).says(&["Healthy", "1 of 1 ready", "succeeded", "by tester@"]);
    bench.patch("deployments/web", json!({"spec": {"paused": true}}));
    let app = bench.run("status @ -o json").exits(0).json()["apps"][0].clone();
    assert_eq!((&app["health"], &app["resources"][1]["wave"]), (&json!("Suspended"), &json!(2)));
    bench.run("status nobody").exits(1).says(&["there is no app nobody"]);
}

#[test]
fn secret_values_reach_no_output_log_or_record() {
    let bench = Bench::new();
    cluster::kubectl(
        &["apply", "-n", &bench.name, "-f", "-"],
        &documents(&[secret("db", "old-hunter2"), secret("gone", "old-hunter2")]),
    );
    let mut seen = String::new();
    bench.source(&[secret("db", "new-hunter2"), secret("gone", "old-hunter2")]);
    seen += &bench
        .run("diff @")
        .exits(1)
        .says(&["-  password: (hidden, old value)", "+  password: (hidden, new value)"])
        .all();
    let mut ui = bench.terminal("@");
    seen += &ui.shows("Wave 0 is next").press("y").shows("password: (hidden)").screen();
    seen += &ui.press("d").shows("(hidden, new value)").screen();
    for line in ["plan @ -o json", "sync @ --yes -o json", "status @ -o json"] {
        seen += &bench.run(line).exits(0).all();
    }
    bench.source(&[secret("db", "new-hunter2").with("/type", json!({"oops": "typo-hunter2"}))]);
    seen += &bench.run("sync @ --yes").exits(2).says(&[".type"]).all();
    bench.source(&[]);
    seen += &bench.run("diff @ -o json").exits(1).all();

    seen += &bench.record().unwrap().to_string();
    seen += &std::fs::read_to_string(bench.root.path().join("wavedeck.log")).unwrap();
    for spelling in ["hunter2", "aHVudGVy", "h1bnRlcj", "odW50ZXI"] {
        assert!(!seen.contains(spelling), "{spelling} is in:\n{seen}");
    }
}

#[test]
fn on_a_terminal_sync_asks_and_shows_live_progress() {
    let bench = Bench::new();
    bench.given(&[config_map("asked").options("Prune=confirm").held()]);
    bench.source(&[config_map("new")]);
    bench.terminal("sync @ --prune").shows("on test-cluster? [y/N]").press("\r").exits(3);
    bench.terminal("sync @ --prune").shows("[y/N]").press("y\r").shows("Type asked").press("y\r").exits(3);
    assert_eq!(bench.writes(), [""; 0]);

    let mut sync = bench.terminal("sync @ --prune");
    sync.shows("[y/N]").press("y\r").shows("Type asked").press("asked\r");
    sync.shows("step 2/2").shows("Prune wave 0 waits for cm/asked: Terminating");
    bench.lift("configmaps/asked");
    sync.exits(0);
    assert_has(&sync.screen(), &["sync succeeded"]);
    assert!(!sync.screen().contains("times out in"), "the live status is cleared");
}

#[test]
fn a_rehearsal_takes_any_manifests_and_no_real_time() {
    let bench = Bench::without_cluster();
    let slow = config_map("guarded").wave(2).annotated("sim.wavedeck.dev/fault", "webhook-down");
    let objects = [
        widget("db.example.com", "db").with("/metadata/namespace", "data"),
        workload("StatefulSet", "db", "app").wave(1),
        slow,
    ];
    bench.source(&objects);
    bench.run("sync --sim @ --yes").exits(0).says(&["assumed healthy", "1 of 1 ready", "retrying in"]);
    bench.source(&[job("forever", "app:endless")]);
    bench.run("sync --sim @ --yes").exits(5).says(&["the limit of 2h00m passed"]);
}

#[test]
fn without_a_kubeconfig_the_demo_is_suggested() {
    let bench = Bench::without_cluster();
    bench.run("").exits(2).says(&["wavedeck demo"]);
    bench.file("config", "users: [{name: a, user: {token: hunter2}}\n");
    let refusal = bench.run("status --kubeconfig @/config").exits(2).says(&["cannot read the kubeconfig"]);
    assert!(!refusal.all().contains("hunter2"));
}

#[test]
fn a_wrong_context_or_option_gets_the_nearest_match() {
    let bench = Bench::without_namespace();
    bench.run("status --context test-clustre").exits(2).says(&["did you mean test-cluster?"]);
    bench.run("plan @ --sync-option PruneLats=true").exits(2).says(&["did you mean PruneLast?"]);
}

#[test]
fn control_characters_from_a_manifest_stay_text() {
    let bench = Bench::without_cluster();
    bench.source(&[object("rbac.authorization.k8s.io/v1", "Role", "a\u{1b}[2Jb")]);
    let plan = bench.run("plan --offline @").exits(0).says(&["a␛[2Jb"]);
    assert!(!plan.all().contains('\u{1b}'));
}
