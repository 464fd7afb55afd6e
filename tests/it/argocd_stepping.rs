//! An Application wave by wave, as partial syncs.

use serde_json::{Value, json};

use crate::support::argocd::{WEB, requested_operations, short, synced};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::until;

/// The names in each partial sync so far, with `-` before those of one that prunes.
fn selections(bench: &Bench) -> Vec<String> {
    let names = |request: &Value| {
        let names: Vec<&str> = request["sync"]["resources"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["name"].as_str().unwrap())
            .collect();
        format!("{}{}", if request["sync"]["prune"] == true { "-" } else { "" }, names.join(","))
    };
    requested_operations(bench).iter().map(names).collect()
}

#[test]
fn each_wave_is_healthy_and_each_prune_is_gone_before_the_next_is_asked_for() {
    let same = [config_map("same"), config_map("same-too")];
    let (bench, argo) = synced(
        &[&same[..], &[config_map("low").wave(1), config_map("high").wave(2).held().options("Prune=confirm")]].concat(),
    );
    argo.update(&bench, &[&same[..], &[pod("first", "app:manual").wave(-1), config_map("second").wave(3)]].concat());
    bench.run("argocd sync @-web --step --prune --yes").exits(3).says(&["--confirm configmap/high"]);
    let step = bench.start("argocd sync @-web --step --prune --yes --confirm cm/high");
    step.says("Wave -1 waits for pod/first");
    assert_eq!(selections(&bench), ["first"]);
    bench.patch("pods/first/status", json!({"status": {"phase": "Succeeded"}}));
    step.says("Prune wave 2 waits for cm/high");
    assert!(bench.is_untouched("configmaps/low"));
    bench.lift("configmaps/high");
    step.finish().exits(0).says(&["every wave is done", "wavedeck argocd sync"]);
    assert_eq!(selections(&bench), ["first", "second", "-high", "-low"]);
    bench.run("argocd sync @-web --step --prune --yes").exits(0).says(&["no wave of"]);
    assert_eq!(selections(&bench).len(), 4);
}

#[test]
fn a_wave_that_turns_unready_while_the_next_step_is_reviewed_is_waited_for_again() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.update(&bench, &[config_map("one"), pod("first", "app:manual"), config_map("second").wave(1)]);
    let mut step = bench.terminal("argocd sync @-web --step");
    step.shows("[y/N]").press("y\r").shows("Wave 0 waits for pod/first");
    let ready = json!([{"type": "Ready", "status": "True"}]);
    bench.patch("pods/first/status", json!({"status": {"phase": "Running", "conditions": ready}}));
    step.shows("Apply wave 1 of").prompts("[y/N]");
    let unready = json!([{"type": "Ready", "status": "False"}]);
    bench.patch("pods/first/status", json!({"status": {"conditions": unready}}));
    until(|| (argo.refresh(&bench, WEB)["status"]["health"]["status"] == "Progressing").then_some(()), String::new);
    step.press("y\r").shows("Wave 0 waits for pod/first: running, not ready");
    assert_eq!(selections(&bench), ["first"]);
    bench.patch("pods/first/status", json!({"status": {"phase": "Succeeded"}}));
    step.prompts("[y/N]").press("y\r").shows("Every wave is done");
    assert_eq!(selections(&bench), ["first", "second"]);
}

#[test]
fn it_needs_auto_sync_held_and_refuses_to_pass_over_early_hooks() {
    let migrate = job("migrate", "app").hook("PreSync");
    let (bench, argo) = synced(&[migrate.clone(), config_map("one")]);
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {}}}}));
    bench.run("argocd sync @-web --step --yes").exits(4).says(&["is not paused"]);
    bench.run("argocd pause @-web --yes").exits(0);
    argo.update(&bench, &[migrate, config_map("one").with("/data/key", "new"), config_map("two").wave(1)]);
    bench.run("argocd sync @-web --step --yes").exits(3).says(&["job/migrate", "--skip-hooks"]);
    assert_eq!(selections(&bench), [""; 0]);
    bench.run("argocd sync @-web --step --yes --skip-hooks --until-wave 0").exits(0);
    assert_eq!((selections(&bench), bench.get("configmaps/two")), (vec!["one".to_owned()], None));
    bench.delete("jobs/migrate");
    bench.until_gone("jobs/migrate");
    argo.refresh(&bench, WEB);
    bench.until(WEB, |app| !app["status"].to_string().contains("migrate"));
    bench.run("argocd sync @-web --step").exits(3).says(&["may have hooks that cannot be seen"]);
    bench.source(&[job("migrate", "app").hook("PreSync")]);
    bench.run("argocd sync @-web @ --step --yes").exits(3).says(&["job/migrate"]);
}

#[test]
fn a_new_revision_stops_the_stepping() {
    let (bench, argo) = synced(&[config_map("one")]);
    let next = [config_map("one"), pod("first", "app:manual"), config_map("second").wave(1)];
    let first = argo.update(&bench, &next);
    let step = bench.start("argocd sync @-web --step --yes");
    step.says("Wave 0 waits for pod/first");
    let second = argo.update(&bench, &next);
    step.finish().exits(3).says(&[&format!("has moved from {} to {}", short(&first), short(&second))]);
    assert_eq!(selections(&bench), ["first"]);
}

#[test]
fn by_keyboard_it_ends_with_the_offer_of_a_full_sync() {
    let (bench, argo) = synced(&[config_map("same"), config_map("old")]);
    let revision = argo.update(&bench, &[config_map("same"), config_map("new").wave(1)]);
    let mut ui = bench.terminal("--app @-web");
    ui.shows("Press s to sync the next wave");
    for step in ["Apply wave 1", "Prune wave 0 of"] {
        ui.press("s").shows(step).press("y").shows("Press s for the next step");
    }
    bench.until_gone("configmaps/old");
    // A watch trails the server, and until it has caught up the prune is still waited for.
    ui.hides("cm/old").shows("healthy; Synced at").press("s").shows("Press r for a full sync");
    assert_eq!(selections(&bench), ["new", "-old"]);
    ui.press("r").shows(&format!("Sync {} of", short(&revision))).press("y").shows("succeeded");
}

#[test]
fn with_nothing_to_send_it_still_waits_for_health_and_refuses_what_was_not_compared() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.update(&bench, &[config_map("one"), deployment("web", "app:unpullable")]);
    bench.run("argocd sync @-web --yes").exits(0);
    bench.run("argocd sync @-web --step --yes --timeout 4s").exits(5).says(&["Wave 0 waits for deploy/web"]);
    bench.patch(WEB, json!({"spec": {"source": {"path": "nowhere"}}}));
    bench.until(WEB, |app| app["status"]["sync"]["status"] == "Unknown");
    bench.run("argocd sync @-web --step --yes").exits(1).says(&["app path does not exist"]);
    bench.run("status @-web").says(&["app path does not exist"]);
}

#[test]
fn the_object_of_a_new_crd_is_seen_as_soon_as_it_has_been_synced() {
    let (bench, argo) = synced(&[config_map("one")]);
    let group = bench.group();
    argo.update(
        &bench,
        &[config_map("one"), widget_crd(&group), widget(&group, "first").wave(1), config_map("last").wave(2)],
    );
    // A watch on a kind that is missing looks again only after 30 s.
    let steps = bench.run("argocd sync @-web --step --yes").exits(0).all();
    assert!(!steps.contains("not in the cluster") && bench.get("configmaps/last").is_some(), "{steps}");
}
