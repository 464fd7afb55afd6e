//! A Namespace holds three Pods in later waves, two of them with finalizers, and all four leave the source.

use crate::support::bench::Bench;
use crate::support::objects::*;

fn story(bench: Bench, waves: [i64; 4]) -> Bench {
    bench.source(&[
        namespace(&bench.name).wave(waves[0]),
        pod("first", "app").wave(waves[1]).held(),
        pod("second", "app").wave(waves[2]).held(),
        pod("third", "app").wave(waves[3]),
    ]);
    bench
}

#[track_caller]
fn assert_waiting_for_the_second_pod(bench: &Bench) {
    assert_eq!(bench.writes(), ["delete pods/third", "delete pods/second"]);
    assert_eq!(bench.get("pods/third"), None);
    assert!(!bench.is_untouched("pods/second"));
    assert!(bench.is_untouched("pods/first") && bench.is_untouched("namespaces/@"));
    assert_eq!(bench.live("pods/first")["status"]["conditions"][0]["status"], "True");
}

#[track_caller]
fn assert_pruned_in_reverse(bench: &Bench) {
    let expected = [
        "wavedeck delete pods/third",
        "wavedeck delete pods/second",
        "admin patch pods/second",
        "wavedeck delete pods/first",
        "admin patch pods/first",
        "wavedeck delete namespaces/@",
    ];
    assert_eq!(bench.timeline(), expected);
    assert_eq!(bench.get("namespaces/@"), None);
}

fn headless(waves: [i64; 4]) {
    let bench = story(Bench::without_namespace(), waves);
    bench.run("sync @ --yes").exits(0);
    bench.assert_order(&[
        "wavedeck patch namespaces/@",
        "wavedeck patch pods/first",
        "kubelet patch pods/first/status",
        "wavedeck patch pods/second",
        "kubelet patch pods/second/status",
        "wavedeck patch pods/third",
    ]);
    let uid = bench.live("pods/second")["metadata"]["uid"].clone();
    bench.forget_requests();

    bench.source(&[]);
    let flags = format!("add --allow-mass-prune --confirm namespace/{}", bench.name);
    bench.run("sync @ --prune --yes").exits(3).says(&[&flags, "3 Pods: first, second, third"]);
    assert_eq!(bench.writes(), [""; 0]);

    let sync = bench.start("sync @ --prune --yes --allow-mass-prune --confirm namespace/@");
    sync.says("/second waiting: Terminating, blocked by finalizer example.com/hold");
    assert_waiting_for_the_second_pod(&bench);
    bench.lift("pods/second");
    sync.says("/first waiting: Terminating, blocked by finalizer example.com/hold");
    assert!(bench.is_untouched("namespaces/@"));
    bench.lift("pods/first");
    sync.finish().exits(0);
    assert_pruned_in_reverse(&bench);
    assert_eq!(
        bench.requests().iter().filter(|request| !request.is_dry_run).nth(1).unwrap().body["preconditions"]["uid"],
        uid
    );
}

fn on_a_terminal(waves: [i64; 4]) {
    let bench = story(Bench::without_namespace(), waves);
    let mut ui = bench.terminal("@");
    ui.shows("test-cluster").shows("LIVE");
    for wave in waves {
        ui.start_step(&format!("Wave {wave}"));
    }
    ui.shows("Sync succeeded");
    bench.forget_requests();

    bench.source(&[]);
    ui.start_step(&format!("Prune wave {}", waves[3]))
        .shows("the source is empty, so 4 of the app's 4")
        .shows("Prune all of")
        .press(&bench.name)
        .press("\r");
    ui.start_step(&format!("Prune wave {}", waves[2]));
    ui.shows("waits for pod/second: Terminating, blocked by finalizer").shows(FINALIZER);
    ui.press("j").shows(&format!("queued behind prune wave {}", waves[2])).shows("Healthy: Ready");
    ui.press("s").shows("has not finished");
    assert_waiting_for_the_second_pod(&bench);
    bench.lift("pods/second");
    ui.start_step(&format!("Prune wave {}", waves[1])).shows("waits for pod/first: Terminating");
    bench.lift("pods/first");

    ui.start_step(&format!("Prune namespaces, wave {}", waves[0]))
        .shows("DELETE Namespace")
        .shows("1 ServiceAccount: default");
    ui.press("y\r").shows("That is not its name");
    assert!(bench.is_untouched("namespaces/@"));
    ui.press("\x7f").press(&bench.name).press("\r").shows("Sync succeeded");
    assert_pruned_in_reverse(&bench);
    ui.press("q").exits(0);
}

#[test]
fn a_prune_waits_for_each_wave_to_be_gone() {
    headless([10, 20, 30, 40]);
}

#[test]
fn a_prune_waits_for_each_negative_wave_to_be_gone() {
    headless([-40, -30, -20, -10]);
}

#[test]
fn an_operator_walks_the_waves_in_and_out() {
    on_a_terminal([10, 20, 30, 40]);
}

#[test]
fn an_operator_walks_negative_waves_in_and_out() {
    on_a_terminal([-40, -30, -20, -10]);
}

#[test]
fn an_operator_rehearses_it_on_the_simulator() {
    let bench = story(Bench::without_cluster(), [10, 20, 30, 40]);
    let mut ui = bench.terminal("--sim @ -n @");
    ui.shows("SIM").shows("Wave 10 is next").press("r").shows("Run 4 steps").press("y").shows("Sync succeeded");
    bench.source(&[]);
    ui.shows("Prune wave 40 is next")
        .press("r")
        .shows("Run 4 steps")
        .press("y")
        .shows("Prune all of")
        .press(&bench.name)
        .press("\r");
    ui.shows("Prune wave 30 waits for pod/second: Terminating").shows("Prune wave 20 waits for pod/first: Terminating");
    ui.start_step("Prune namespaces, wave 10")
        .shows("DELETE Namespace")
        .press(&bench.name)
        .press("\r")
        .shows("Sync succeeded");
    ui.press("q").exits(0);
}
