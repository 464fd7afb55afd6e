//! Named lanes inside one app.

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::waits;

#[test]
fn lanes_run_side_by_side_and_are_pruned_in_reverse() {
    let bench = Bench::new();
    bench.source(&[
        job("db", "app:manual").lane("db/1", ""),
        config_map("db-two").lane("db/2", ""),
        config_map("cache").lane("cache/0", ""),
        config_map("plain").wave(5),
        config_map("web").lane("web/-1", "db, cache").held(),
    ]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave cache/0").shows("Wave db/2").press("G").shows("Wave web/-1, after cache, db");
    let sync = bench.start("sync @ --yes");
    bench.until("configmaps/cache", |_| true);
    bench.until("configmaps/plain", |_| true);
    assert_eq!((bench.get("configmaps/db-two"), bench.get("configmaps/web")), (None, None));
    bench.complete("db");
    sync.finish().exits(0).says(&["Argo CD knows no lanes"]);
    bench.assert_order(&["wavedeck patch configmaps/db-two", "wavedeck patch configmaps/web"]);

    bench.source(&[config_map("other")]);
    let prune = bench.start("sync @ --yes --prune");
    prune.says("/web waiting: Terminating");
    bench.until_gone("configmaps/plain");
    assert!(["configmaps/cache", "configmaps/db-two"].iter().all(|what| bench.is_untouched(what)));
    bench.lift("configmaps/web");
    prune.finish().exits(0);
    bench.assert_order(&["wavedeck delete configmaps/db-two", "wavedeck delete jobs/db"]);
}

#[test]
fn a_failed_lane_stops_only_the_lanes_behind_it() {
    let bench = Bench::new();
    bench.source(&[
        job("bad", "app:failing").lane("a/0", ""),
        config_map("behind").lane("b/0", "a"),
        job("slow", "app:manual"),
        config_map("beside").wave(1),
    ]);
    let sync = bench.start("sync @ --yes");
    sync.says("/bad failed");
    bench.complete("slow");
    sync.finish().exits(1).says(&["failed: Wave a/0", "not run: Wave b/0"]);
    assert!(bench.get("configmaps/beside").is_some());
}

#[test]
fn a_namespace_goes_ahead_of_all_lanes_and_waves_sort_as_numbers() {
    let bench = Bench::without_cluster();
    let mut objects = vec![namespace("default").lane("z/9", ""), config_map("other").lane("a/0", "")];
    objects.extend((0..30).map(|n| config_map(&format!("w{n}")).lane(&format!("{:03}", n * 310), "")));
    bench.source(&objects);
    let plan = bench.run("plan --offline @ -o json").exits(0).json();
    assert_eq!(
        [("other", "default"), ("w0", "default"), ("w4", "w3"), ("w29", "w4"), ("other", "w0")]
            .map(|(later, earlier)| waits(&plan, later, earlier)),
        [true, true, true, true, false]
    );
}

#[test]
fn a_cycle_of_lanes_is_an_error_in_the_source_and_a_warning_in_the_cluster() {
    let bench = Bench::new();
    bench.source(&[config_map("a").lane("db/1", "wbe"), config_map("b").lane("web/2", "")]);
    bench.run("sync @ --yes").exits(2).says(&["app.yaml:2", "did you mean web?"]);
    bench.source(&[config_map("a").lane("db/1", "web"), config_map("b").lane("web/2", "db")]);
    bench.run("sync @ --yes").exits(2).says(&["web waits for db (", "db waits for web (", "app.yaml:2)"]);
    bench.given(&[config_map("a").lane("db/1", "web"), config_map("b").lane("web/2", "")]);
    bench.patch("configmaps/b", serde_json::json!({}).lane("web/2", "db"));
    bench.run("delete @ --yes").exits(0).says(&["descending wave alone"]);
    assert_eq!(bench.writes(), ["delete configmaps/b", "delete configmaps/a"]);
}

#[test]
fn argo_cd_s_rules_mirror_prunes_into_the_waves_and_read_a_lane_as_zero() {
    let bench = Bench::new();
    bench.given(&[config_map("low").wave(-1), config_map("high").wave(7)]);
    bench.source(&[config_map("named").lane("db/9", ""), config_map("three").wave(3)]);
    let plan = bench.run("plan @ --prune --rules argocd -o json").exits(0).json();
    let steps: Vec<String> = plan["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| format!("{} {}", step["wave"], step["resources"][0]["name"].as_str().unwrap()))
        .collect();
    assert_eq!(steps, ["-1 high", "-1 low", "0 named", "3 three"]);
    bench.run("sync @ --yes --rules argocd").exits(2).says(&["--sim"]);
    bench.run("sync @ --yes --rules argocd --sim").exits(0);
}
