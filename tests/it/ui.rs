//! The UI on a terminal.

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;
use crate::support::proxy::{Proxy, Treatment};

const ESC: &str = "\x1b";

#[test]
fn a_queued_object_names_its_blocker_and_one_key_goes_there() {
    let bench = Bench::new();
    bench.source(&[deployment("web", "app:unpullable"), config_map("next").wave(1)]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next").press("r").shows("Run 2 steps").press("y");
    ui.shows("Wave 0 waits for deploy/web: 0 of 1 ready").shows("cannot pull app:unpullable");
    ui.press("j").shows("▸+ cm/next").shows("queued behind wave 0");
    ui.press("b").shows("▸◐ deploy/web").press("\r").shows("ScalingReplicaSet");
    ui.press("q").hides("ScalingReplicaSet").press("q").shows("Abort and quit?").press("y").exits(5);
    assert_eq!(bench.writes(), ["patch deployments/web"]);
    assert_eq!(bench.record().unwrap()["history"][0]["outcome"], "aborted");
}

#[test]
fn no_single_key_enter_or_paste_changes_the_cluster() {
    let bench = Bench::new();
    bench.source(&[config_map("one")]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next");
    for opener in ["s", "r"] {
        ui.press(opener).shows("Context: test-cluster (LIVE)").press("\r").hides("Context:");
        ui.press(opener).shows("Context:").press(ESC).hides("Context:");
    }
    ui.press("\x1b[200~sy\x1b[201~").press(" pa\x04\x0b?").shows("Symbols");
    bench.assert_never_wrote();

    bench
        .terminal("@ --read-only")
        .shows("READ-ONLY")
        .shows("Wave 0 is next")
        .press("s")
        .shows("Cannot step: wavedeck is read-only");
}

#[test]
fn pause_holds_the_next_step_until_it_is_released() {
    let bench = Bench::new();
    bench.source(&[pod("slow", "app:manual"), config_map("next").wave(1), config_map("last").wave(2)]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next")
        .press("r")
        .shows("Run 3 steps")
        .press("y")
        .shows("waits for pod/slow")
        .press("p")
        .shows("Paused");
    bench.until("pods/slow", |_| true);
    bench.patch("pods/slow/status", json!({"status": {"phase": "Succeeded"}}));
    ui.shows("Wave 1 is next");
    assert_eq!(bench.writes(), ["patch pods/slow"]);
    ui.start_step("Wave 1").shows("Wave 2 is next");
    assert_eq!(bench.get("configmaps/last"), None);
    ui.press("a").shows("Abort the sync").press("y").shows("Sync aborted").shows("2 of 3 steps done");
}

#[test]
fn the_board_follows_the_cluster_and_the_source() {
    let bench = Bench::new();
    bench.given(&[config_map("one"), pod("web", "app")]);
    let mut ui = bench.terminal("@");
    ui.shows("The cluster matches the source");
    bench.patch("pods/web/status", json!({"status": {"phase": "Failed", "message": "evicted"}}));
    ui.shows("pod/web is Degraded: evicted");
    bench.patch("configmaps/one", json!({"data": {"key": "drifted"}}));
    ui.shows("~ cm/one").press("d").shows("-  key: drifted").press("q");
    cluster::delete(&bench.url("configmaps/one"));
    ui.shows("+ cm/one");

    bench.file("more/two.yaml", documents(&[config_map("two").wave(4)]));
    ui.shows("Wave 4").shows("+ cm/two");
    bench.file("more/two.yaml", "kind: [\n");
    ui.shows("two.yaml:").press("s").shows("the source has errors");
    bench.file("more/two.yaml", "");
    ui.hides("cm/two").shows("Wave 0 is next");
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn an_object_put_back_in_the_source_is_not_pruned_by_the_old_plan() {
    let bench = Bench::new();
    let (stays, high, low) = (config_map("stays"), config_map("high").wave(2), config_map("low").wave(1));
    bench.given(&[stays.clone(), high, low.clone()]);
    bench.source(std::slice::from_ref(&stays));
    let mut ui = bench.terminal("@");
    ui.start_step("Prune wave 2").shows("Prune wave 1 is next").press("s").shows("Prune wave 1 of");
    bench.source(&[stays, low]);
    ui.shows("The plan has changed since this opened").press("y").shows("nothing was started");
    assert_eq!(bench.writes(), ["delete configmaps/high"]);
}

#[test]
fn the_crd_dialog_lists_its_objects_in_every_namespace() {
    let (bench, other) = (Bench::new(), Bench::new());
    let group = bench.group();
    bench.given(&[widget_crd(&group), config_map("stays")]);
    bench.until("widgets", |_| true);
    other.create(&[widget(&group, "theirs")]);
    bench.source(&[config_map("stays")]);
    let mut ui = bench.terminal("@");
    ui.start_step("Prune wave 0")
        .shows("DELETE CustomResourceDefinition")
        .shows(&format!("1 Widget: {}/theirs", other.name));
    ui.press(ESC).hides("DELETE");
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn with_no_path_it_shows_the_apps_in_the_cluster() {
    let bench = Bench::new();
    let mut ui = bench.terminal("--state-namespace @ --direct");
    ui.shows("No apps are recorded");
    bench.source(&[deployment("web", "app").wave(3)]);
    bench.run("sync @ --yes --state-namespace @").exits(0);
    ui.shows("Wave 3").shows("✔ deploy/web").press("s").shows("open without its source");
}

#[test]
fn the_demo_needs_no_cluster_and_signals_restore_the_terminal() {
    let bench = Bench::without_cluster();
    for signal in ["TERM", "HUP", "INT"] {
        let mut ui = bench.terminal("demo");
        ui.shows("SIM").shows("ROOT CAUSE").press("1").shows("Wave 0 waits for sts/registry").signal(signal);
        ui.exits(0);
    }
    bench.terminal("demo").shows("ROOT CAUSE").press("\x03").exits(0);
}

#[test]
fn a_server_that_falls_silent_shows_as_stale_and_nothing_is_released_until_it_is_back() {
    let mut bench = Bench::new();
    bench.given(&[config_map("old"), config_map("stays")]);
    bench.source(&[config_map("stays")]);
    let proxy = Proxy::before(&mut bench, |_| Treatment::Forward);
    let mut ui = bench.terminal("@");
    ui.shows("Prune wave 0 is next");
    proxy.freeze(true);
    ui.shows("STALE").press("s").shows("the API server does not answer");
    bench.patch("configmaps/stays", json!({"data": {"key": "drifted"}}));
    proxy.freeze(false);
    ui.hides("STALE").shows("~ cm/stays");
}
