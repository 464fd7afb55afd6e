//! Hooks: their phases, their names, their results and what becomes of them.

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

#[test]
fn hooks_run_in_their_phases_and_waves_at_every_sync() {
    let bench = Bench::new();
    bench.source(&[
        job("after", "app").annotated("helm.sh/hook", "post-install,post-upgrade").wave(-9),
        job("during", "app").hook("Sync").wave(1),
        job("second", "app").hook("PreSync").wave(9),
        job("first", "app").annotated("helm.sh/hook", "pre-install").annotated("helm.sh/hook-weight", "-1"),
        job("never", "app").hook("SyncFail"),
        job("skipped", "app").hook("Skip"),
        job("test", "app").annotated("helm.sh/hook", "test"),
        job("farewell", "app").hook("PreDelete"),
        config_map("plain"),
    ]);
    bench.run("sync @ --yes").exits(0);
    let order = [
        "create jobs/first",
        "create jobs/second",
        "patch configmaps/plain",
        "create jobs/during",
        "create jobs/after",
    ];
    assert_eq!(bench.acts(), order);
    let (first, record) = (bench.live("jobs/first")["metadata"].clone(), bench.record().unwrap()["history"][0].clone());
    let stamps = ["wavedeck.dev/operation", "wavedeck.dev/revision"].map(|key| &first["annotations"][key]);
    assert_eq!((stamps, &first["finalizers"]), ([&record["id"], &record["revision"]], &json!(null)));
    bench.run("diff @").exits(0);

    bench.forget_requests();
    bench.run("sync @ --yes --prune").exits(0);
    assert_eq!(bench.acts()[..2], ["delete jobs/first", "create jobs/first"]);
    assert_ne!(bench.live("jobs/first")["metadata"]["uid"], first["uid"]);

    bench.forget_requests();
    bench.run("sync @ --yes --resource cm/plain").exits(0);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_hook_of_two_phases_runs_in_both() {
    let bench = Bench::new();
    bench.source(&[job("both", "app").hook("PreSync,PostSync"), config_map("plain")]);
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.acts(), ["create jobs/both", "patch configmaps/plain", "delete jobs/both", "create jobs/both"]);
    bench.run("sync @ --yes").exits(0);
}

#[test]
fn delete_policies_follow_the_result_of_the_whole_operation() {
    let bench = Bench::new();
    let hooks = [
        job("on-success", "app").hook("PreSync").policy("HookSucceeded"),
        job("on-failure", "app").hook("PreSync").policy("HookFailed"),
    ];
    let alarm = job("alarm", "app").hook("SyncFail");
    bench.source(&[&hooks[..], &[job("check", "app:failing").hook("PostSync"), alarm.clone()]].concat());
    bench.run("sync @ --yes").exits(1).says(&["check in PostSync", "done: PreSync, SyncFail", "failed: PostSync"]);
    bench.until_gone("jobs/on-failure");
    assert_eq!(bench.names("jobs"), ["alarm", "check", "on-success"]);

    bench.source(&[&hooks[..], &[alarm]].concat());
    bench.run("sync @ --yes").exits(0);
    bench.until_gone("jobs/on-success");
    assert!(bench.is_untouched("jobs/on-failure"));
}

#[test]
fn a_result_is_read_however_quickly_the_hook_is_collected() {
    let bench = Bench::new();
    let fleeting = |image: &str| job("quick", image).hook("PreSync").with("/spec/ttlSecondsAfterFinished", 0);
    bench.source(&[fleeting("app:failing"), config_map("next")]);
    bench.run("sync @ --yes").exits(1).says(&["backoff limit"]);
    assert_eq!(bench.get("configmaps/next"), None);
    bench.source(&[fleeting("app"), config_map("next")]);
    bench.run("sync @ --yes").exits(0);
    bench.until_gone("jobs/quick");
}

#[test]
fn an_earlier_run_s_result_is_never_read() {
    let bench = Bench::new();
    bench.given(&[job("migrate", "app").hook("PreSync").policy("HookFailed")]);
    bench.source(&[job("migrate", "app:failing").hook("PreSync").policy("HookFailed")]);
    bench.run("sync @ --yes").exits(1);
}

#[test]
fn finished_hooks_with_generated_names_do_not_pile_up() {
    let bench = Bench::new();
    bench.source(&[generated(job("migrate-", "app")).hook("PreSync"), config_map("plain")]);
    let mut seen = Vec::new();
    for _ in 0..3 {
        bench.run("sync @ --yes").exits(0);
        let names = bench.names("jobs");
        assert!(names.len() == 1 && names[0].starts_with("migrate-") && !seen.contains(&names[0]), "{names:?}");
        seen.extend(names);
    }
}

#[test]
fn a_hook_that_vanishes_has_an_unknown_outcome() {
    let bench = Bench::new();
    bench.source(&[job("migrate", "app:endless").hook("PreSync"), config_map("next")]);
    let sync = bench.start("sync @ --yes");
    sync.says("/migrate waiting");
    bench.lift("jobs/migrate");
    cluster::delete(&bench.url("jobs/migrate"));
    sync.finish().exits(1).says(&["outcome unknown"]);
    assert_eq!(bench.get("configmaps/next"), None);
}

#[test]
fn a_claim_that_is_a_hook_is_recreated_only_by_name() {
    let bench = Bench::new();
    let volume = object("v1", "PersistentVolume", &bench.name).with(
        "/spec",
        json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}, "storageClassName": bench.name}),
    );
    bench.create(&[volume]);
    bench.given(&[claim("data").hook("PreSync").with("/spec/storageClassName", bench.name.as_str())]);
    bench.run("plan @").exits(0).says(&["delete and recreate", "confirm it by name", "negative sync wave"]);
    bench.run("sync @ --yes").exits(3).says(&["--confirm persistentvolumeclaim/data"]);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn an_object_s_own_deadline_ends_the_operation() {
    let bench = Bench::new();
    let slow = deployment("slow", "app:unpullable").annotated("wavedeck.dev/timeout", "1s");
    bench.source(&[slow, job("alarm", "app").hook("SyncFail"), config_map("next").wave(1)]);
    bench.run("sync @ --yes").exits(5).says(&["its own limit of 1s passed", "not run: Wave 1"]);
    assert_eq!(bench.writes(), ["patch deployments/slow"]);
}

#[test]
fn ctrl_c_removes_running_hooks_and_releases_the_lease() {
    let bench = Bench::new();
    bench.source(&[config_map("early").wave(-1), job("slow", "app:endless").hook("Sync"), config_map("late").wave(1)]);
    let sync = bench.start("sync @ --yes -o json");
    let pod = bench.pod_of("slow");
    sync.signal("INT");
    let events = sync.finish().exits(5).events();
    let steps = json!({"done": ["Wave -1"], "stopped": ["Wave 0"], "not-run": ["Wave 1"]});
    assert_eq!(
        (&events[events.len() - 2]["event"], &events[events.len() - 1]["steps"]),
        (&json!("hook-removed"), &steps)
    );
    bench.until_gone("jobs/slow");
    assert_eq!((bench.get(&pod), bench.get("configmaps/late"), bench.lease_holder()), (None, None, None));
}

#[test]
fn a_retry_runs_the_failed_step_and_not_the_finished_hooks() {
    let bench = Bench::new();
    bench.source(&[
        job("migrate", "app").hook("PreSync"),
        config_map("plain"),
        job("check", "app:manual").hook("PostSync"),
    ]);
    let sync = bench.start("sync @ --yes");
    let first = bench.pod_of("check");
    bench.patch(&format!("{first}/status"), json!({"status": {"phase": "Failed"}}));
    sync.finish().exits(1);

    bench.forget_requests();
    let retry = bench.start("sync @ --yes --retry");
    retry.says("keeps the result of 1 hook");
    retry.says("/check created");
    bench.complete("check");
    retry.finish().exits(0);
    assert_eq!(bench.acts(), ["delete jobs/check", "create jobs/check"]);
}

#[test]
fn a_hook_does_not_replace_a_stranger_unasked() {
    let bench = Bench::new();
    bench.create(&[config_map("legacy")]);
    bench.source(&[config_map("legacy").hook("PreSync")]);
    bench.run("sync @ --yes").exits(3).says(&["neither a hook nor tracked", "--adopt"]);
    bench.run("sync @ --yes --adopt").exits(0);
}

#[test]
fn a_failed_hook_is_named_while_its_neighbour_is_still_awaited() {
    let bench = Bench::new();
    bench.source(&[job("bad", "app:failing").hook("PreSync"), job("slow", "app:endless").hook("PreSync")]);
    let sync = bench.start("sync @ --yes");
    sync.says("/bad failed");
    sync.signal("INT");
    sync.finish().exits(5).says(&["waiting for job/slow: running, and job/bad has failed"]);
}
