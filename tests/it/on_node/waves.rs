//! What passes a wave, when real containers start and end.

use serde_json::json;

use super::{IMAGE, bench, running};
use crate::support::objects::*;
use crate::support::until;

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn a_container_that_exits_at_once_holds_its_wave_and_its_log_is_quoted_without_the_secret() {
    let bench = bench();
    let crashing = |name: &str, script| running(deployment(name, IMAGE), script);
    bench.source(&[
        secret("db", "correct-horse"),
        crashing("api", "sleep 2; echo \"fatal: the server refused $(cat /db/*)\"; exit 1")
            .with("/spec/template/spec/volumes", json!([{"name": "db", "secret": {"secretName": "db"}}]))
            .with("/spec/template/spec/containers/0/volumeMounts", json!([{"name": "db", "mountPath": "/db"}])),
        crashing("worker", "echo 'error: no such queue'; exit 2"),
        config_map("later").wave(1),
    ]);
    let sync = bench.start("sync @ --yes");
    sync.says("fatal: the server refused (hidden)");
    sync.says("error: no such queue");
    until(
        || {
            Some(bench.run("why @").all())
                .filter(|answer| answer.contains("the server refused") && answer.contains("no such queue"))
        },
        || bench.run("why @").all(),
    );
    sync.signal("TERM");
    assert!(!sync.finish().all().contains("correct-horse"));
    assert_eq!(bench.get("configmaps/later"), None);
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn a_workload_passes_once_it_has_run_for_as_long_as_its_annotation_asks() {
    let bench = bench();
    bench.source(&[deployment("api", IMAGE).annotated("wavedeck.dev/settle", "8s"), config_map("later").wave(1)]);
    bench.run("sync @ --yes --settle 0s").exits(0);
    let second = |time: &serde_json::Value| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
    let started =
        second(&bench.live(&bench.pod_of("api"))["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]);
    assert!(second(&bench.live("configmaps/later")["metadata"]["creationTimestamp"]) >= started + 8);
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn the_log_of_a_hook_that_is_deleted_for_failing_is_in_the_output_and_the_history() {
    let bench = bench();
    let hook = running(job("migrate", IMAGE), "echo 'ERROR: duplicate key in orders'; exit 1");
    bench.source(&[hook.hook("PreSync").policy("HookFailed"), config_map("settings")]);
    bench.run("sync @ --yes").exits(1).says(&["duplicate key in orders"]);
    bench.until_gone("jobs/migrate");
    bench.run("history @").exits(0).says(&["duplicate key in orders"]);
}
