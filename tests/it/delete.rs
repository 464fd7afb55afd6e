//! Deleting an app.

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

#[test]
fn a_delete_needs_no_source_and_walks_the_waves_backwards() {
    let bench = Bench::new();
    bench.given(&[
        config_map("low").wave(-1),
        config_map("high").wave(3).held(),
        deployment("web", "app"),
        job("drain", "app").hook("PreDelete").wave(1),
        job("warn", "app").annotated("helm.sh/hook", "pre-delete"),
        job("sweep", "app").hook("PostDelete").policy("HookSucceeded"),
    ]);
    bench.run("plan @ --delete --offline").exits(0).says(&["1. PreDelete", "3. Delete wave 3", "6. PostDelete"]);
    bench.run("plan @ --delete").exits(0).says(&["3. Delete wave 3", "3 to delete"]);
    std::fs::remove_dir_all(bench.root.path().join(&bench.name)).unwrap();
    bench.run("delete @").exits(3).says(&["add --yes"]);

    let delete = bench.start("delete @ --yes");
    delete.says("/high waiting: Terminating");
    assert_eq!(bench.acts(), ["create jobs/warn", "create jobs/drain", "delete configmaps/high"]);
    bench.lift("configmaps/high");
    delete.finish().exits(0);
    assert_eq!(
        bench.acts()[3..],
        ["delete deployments/web", "delete configmaps/low", "create jobs/sweep", "delete jobs/sweep"]
    );
    assert_eq!(["configmaps", "leases", "secrets"].map(|plural| bench.state_url(plural)), [None, None, None]);
    bench.run("delete @ --yes").exits(0).says(&["already gone"]);
    bench.run("delete nobody").exits(0);
}

#[test]
fn what_is_marked_to_stay_stays_and_is_found_again() {
    let bench = Bench::new();
    let kept = [
        config_map("marked").options("Delete=false"),
        config_map("helm").annotated("helm.sh/resource-policy", "keep"),
        widget_crd(&bench.group()),
    ];
    bench.given(
        &[&kept[..], &[config_map("asked").options("Delete=confirm"), config_map("goes").options("Prune=false")]]
            .concat(),
    );
    bench.run("delete @ --yes").exits(3).says(&["--confirm configmap/asked"]);
    bench.run("delete @ --yes --confirm cm/asked").exits(0).says(&[
        "Delete=false",
        "resource-policy: keep",
        "keeps its CRDs",
    ]);
    let mut writes = bench.writes();
    writes.sort();
    assert_eq!(writes, ["delete configmaps/asked", "delete configmaps/goes"]);
    bench.run("delete @ --yes").exits(0).says(&["already gone"]);
    bench.run("sync @ --yes").exits(0).says(&["3 unchanged"]);
}

#[test]
fn a_delete_hook_does_not_replace_what_is_marked_to_stay() {
    let bench = Bench::new();
    bench.given(&[config_map("one"), config_map("marked").options("Delete=false")]);
    bench.given(&[config_map("one"), config_map("marked").hook("PreDelete")]);
    bench.run("delete @ --yes").exits(2).says(&["it is marked Delete=false", "--skip-hooks"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run("delete @ --yes --skip-hooks").exits(0);
    assert_eq!(bench.writes(), ["delete configmaps/one"]);
}

#[test]
fn a_namespace_goes_last_and_by_name() {
    let bench = Bench::without_namespace();
    bench.given(&[namespace(&bench.name).wave(9), config_map("one"), job("sweep", "app").hook("PostDelete")]);
    bench.run("delete @ --yes").exits(3).says(&["--confirm namespace/"]);
    // The hook's Job is inside by then, and is no news to whoever saw the plan.
    bench.run("delete @ --yes --confirm ns/@").exits(0);
    assert_eq!(bench.acts(), ["delete configmaps/one", "create jobs/sweep", "delete namespaces/@"]);
}

#[test]
fn a_delete_that_has_begun_refuses_syncs_until_it_is_finished_or_aborted() {
    let bench = Bench::new();
    bench.given(&[config_map("slow").wave(1).held(), config_map("low"), job("warn", "app").hook("PreDelete")]);
    let delete = bench.start("delete @ --yes");
    delete.says("/slow waiting");
    bench.run("sync @ --yes --supersede").exits(4).says(&["is being deleted", "tester@"]);
    drop(delete);
    bench.run("sync @ --yes").exits(4).says(&["wavedeck abort"]);
    // The lease of the killed run is taken over only after 15 s, which is longer than the timeout.
    cluster::patch(&bench.state_url("leases").unwrap(), json!({"spec": {"holderIdentity": null}}));
    bench.run("delete @ --yes --timeout 4s").exits(5).says(&["resumed"]);
    bench.run("sync @ --yes").exits(4).says(&["timed out"]);
    bench.run("delete @ --yes --timeout 4s").exits(5);
    assert_eq!(bench.acts(), ["create jobs/warn", "delete configmaps/slow"]);

    bench.run("abort @ --yes").exits(0);
    bench.lift("configmaps/slow");
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.outcomes(), ["succeeded", "timed-out", "timed-out", "aborted", "succeeded"]);
}

#[test]
fn a_hook_that_fails_or_is_lost_deletes_nothing_until_it_is_skipped() {
    let bench = Bench::new();
    bench.given(&[config_map("one"), job("drain", "app:failing").hook("PreDelete")]);
    bench.run("delete @ --yes").exits(1).says(&["drain in PreDelete", "not run: Delete wave 0"]);
    cluster::delete(&bench.state_url("secrets").unwrap());
    bench.run("delete @ --yes").exits(1).says(&["--skip-hooks"]);
    assert!(bench.is_untouched("configmaps/one"));
    bench.run("delete @ --yes --skip-hooks").exits(0);
    assert_eq!((bench.get("configmaps/one"), bench.get("jobs/drain")), (None, None));
}

#[test]
fn objects_without_a_record_are_deleted_only_when_adopted() {
    let bench = Bench::new();
    bench.given(&[config_map("one")]);
    cluster::delete(&bench.record_url().unwrap());
    bench.run("delete @ --yes").exits(3).says(&["has no record", "--adopt"]);
    bench.run("delete @ --yes --adopt").exits(0);
    assert_eq!(bench.writes(), ["delete configmaps/one"]);
}

#[test]
fn an_operator_deletes_an_app_step_by_step_without_its_source() {
    let bench = Bench::new();
    bench.source(&[config_map("low"), config_map("high").wave(1)]);
    bench.run("sync @ --yes --state-namespace @").exits(0);
    let mut ui = bench.terminal("--state-namespace @ --direct");
    ui.shows("✔ cm/high").press("D").shows("Delete the app").press("\r").shows("This plan deletes the app");
    ui.press("\x1b").shows("Synced from").press("D").shows("Delete the app").press("\x1b");
    ui.hides("Delete the app")
        .press("s")
        .shows("Delete wave 1 of")
        .press(&bench.name)
        .press("\r")
        .shows("Delete wave 0 is next");
    assert_eq!((bench.get("configmaps/high"), bench.is_untouched("configmaps/low")), (None, true));
    ui.start_step("Delete wave 0").shows("Delete succeeded").press("q").exits(0);
    let left = bench.names("configmaps");
    assert!(
        matches!(&left[..], [history, other] if history.starts_with("history.") && other == "kube-root-ca.crt"),
        "{left:?}"
    );
}

#[test]
fn the_record_stays_while_an_object_that_was_not_waited_for_may() {
    let bench = Bench::new();
    bench.given(&[config_map("stuck").held()]);
    let mut ui = bench.terminal("--app @");
    ui.shows("✔ cm/stuck")
        .press("D")
        .shows("Delete the app")
        .press(&bench.name)
        .press("\r")
        .shows("waits for cm/stuck: Terminating, blocked by finalizer")
        .shows("x skip wait");
    ui.press("x")
        .shows("Skip the wait for deletion in")
        .press("y")
        .shows("Delete paused: cm/stuck may not be gone yet");
    assert_eq!(bench.record().unwrap()["deleting"], true);
}

#[test]
fn in_the_ui_deleting_an_app_takes_its_typed_name_whatever_object_is_selected() {
    let bench = Bench::new();
    bench.given(&[job("once", "app"), config_map("settings")]);
    let mut ui = bench.terminal("--app @");
    ui.shows("✔ job/once").press("jD").shows(&format!("Type {} to confirm", bench.name));
    ui.press("y\r").shows("That is not its name");
    assert_eq!(bench.writes(), [""; 0]);
    ui.press("\x7f").press(&bench.name).press("\r").shows("Delete succeeded");
    assert_eq!((bench.get("jobs/once"), bench.get("configmaps/settings")), (None, None));
}

#[test]
fn on_the_board_ctrl_d_deletes_only_the_selected_object() {
    let bench = Bench::new();
    bench.given(&[job("once", "app"), config_map("settings").wave(1)]);
    let mut ui = bench.terminal("--app @");
    ui.shows("✔ job/once").press("G\x04").shows("Cancel").shows("settings").press("y").hides("Cancel");
    bench.until_gone("configmaps/settings");
    assert_eq!(bench.writes(), ["delete configmaps/settings"]);
    bench.live("jobs/once");
}
