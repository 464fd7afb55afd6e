//! From a problem to its pod, and what the operator can do there.

use serde_json::json;

use super::{IMAGE, bench, running};
use crate::support::objects::*;
use crate::support::until;

const ESCAPE: &str = "\x1b";

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn one_key_leads_from_start_up_to_the_log_of_the_crashing_container() {
    let bench = bench();
    let containers = json!([
        {"name": "proxy", "image": IMAGE, "command": ["sh", "-c", "echo proxy is up; sleep 999"]},
        {"name": "app", "image": IMAGE, "command": ["sh", "-c", "echo only in the log; seq 9; printf '\\033[31mfatal\\033[0m: no db\\n'; exit 1"]},
    ]);
    bench.create(&[deployment("api", IMAGE).with("/spec/template/spec/containers", containers)]);
    bench.until(&bench.pod_of("api"), |pod| pod["status"]["containerStatuses"][0]["restartCount"].as_u64() > Some(0));
    let mut ui = bench.terminal("");
    ui.shows("fatal: no db").press("l").shows("container app").shows("only in the log");
    ui.press("t").shows("Z only in the log").press("\t").shows("proxy is up");
    ui.press("p").shows("it has no previous log");
    ui.press("q").shows("ROOT CAUSE").press("q").exits(0);
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn a_pod_is_deleted_and_a_workload_restarted_only_after_a_dialog() {
    let bench = bench();
    bench.create(&[running(deployment("api", IMAGE), "echo 'fatal: stale lock'; exit 1")]);
    let first = bench.pod_of("api");
    bench.until(&first, |pod| pod["status"]["containerStatuses"][0]["restartCount"].as_u64() > Some(0));
    let mut ui = bench.terminal("");
    ui.shows("stale lock").press("\r").shows("OBJECT").press("\x04").shows("Cancel").press(ESCAPE).hides("Cancel");
    assert_eq!(bench.writes(), [""; 0]);
    ui.press("\x04").shows("Cancel").press("y");
    bench.until_gone(&first);
    assert!(bench.is_untouched("deployments/api"));

    ui.press("g").press("X").shows("Restart deploy/api").press("y");
    bench.until("deployments/api", |api| {
        api["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string()
    });
    until(|| (bench.writes().len() == 2).then_some(()), || format!("{:?}", bench.writes()));
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn a_failed_job_is_deleted_and_runs_again() {
    let bench = bench();
    let mode = json!([{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "mode", "key": "mode"}}}]);
    let export = running(job("export", IMAGE), "echo \"error: the bucket is $MODE\"; test $MODE = open");
    bench.create(&[
        config_map("mode").with("/data/mode", "closed"),
        export.with("/spec/template/spec/containers/0/env", mode),
    ]);
    let failed = bench.until("jobs/export", |job| job["status"]["failed"] == 1);
    bench.patch("configmaps/mode", json!({"data": {"mode": "open"}}));
    let mut ui = bench.terminal("--view problems");
    ui.shows("the bucket is closed").shows("R retry job").press("R").shows("Delete and retry job/export").press("y");
    bench.until("jobs/export", |job| {
        job["status"]["succeeded"] == 1 && job["metadata"]["uid"] != failed["metadata"]["uid"]
    });
    ui.shows("is broken or stuck");
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn a_shell_opens_in_the_container_after_a_dialog_and_gives_the_screen_back() {
    let bench = bench();
    bench.given(&[running(deployment("api", IMAGE), "echo inside > /tmp/mark; sleep 999")]);
    let mut ui = bench.terminal("@");
    ui.shows("Ready").press("!").shows("Context: test-cluster").press("y").shows("Type exit to go back").prompts("#");
    ui.press("tr a-z A-Z < /tmp/mark\r").shows("INSIDE").press("exit\r").shows("1 Waves").press("q").exits(0);
}
