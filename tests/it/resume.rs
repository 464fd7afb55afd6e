//! Running the command again, after a kill, a closed terminal or `--until-wave`.

use serde_json::Value;

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::until;

const GATES: [&str; 5] = ["pre", "one", "two", "three", "post"];

/// Each step waits for a Job that the test ends.
fn staged() -> Vec<Value> {
    vec![
        job("seed", "app").hook("PreSync").wave(-1).policy("HookSucceeded").with("/spec/ttlSecondsAfterFinished", 0),
        generated(job("pre-", "app:manual")).hook("PreSync"),
        job("one", "app:manual").wave(1),
        job("two", "app:manual").hook("Sync").wave(2),
        job("three", "app:manual").wave(3),
        config_map("last").wave(3),
        job("post", "app:manual").hook("PostSync"),
    ]
}

/// `at` counts the steps that wait. The prune comes before the last of them.
fn survives_a_kill(at: usize, signal: &str) {
    let bench = Bench::new();
    bench.given(&[config_map("old").held()]);
    bench.source(&staged());
    let mut sync = bench.start("sync @ --yes --prune");
    for (index, gate) in GATES[..4].iter().chain(&["old", "post"]).enumerate() {
        match *gate {
            "old" => drop(bench.until("configmaps/old", |old| old["metadata"]["deletionTimestamp"].is_string())),
            gate => drop(bench.pod_of(gate)),
        }
        if index == at {
            // A step's end is saved while the next one starts, and the next run is to report this one.
            until(
                || bench.record()?["operation"]["steps"][0]["result"].is_string().then_some(()),
                || format!("the first step's end in {:?}", bench.record()),
            );
            sync.signal(signal);
            sync.finish();
            sync = bench.start("sync @ --yes --prune");
            sync.says("this run resumes it");
        }
        if *gate == "old" { bench.lift("configmaps/old") } else { bench.complete(gate) }
    }
    sync.finish().exits(0).says(&["done: PreSync wave -1", "resumed"]);
    let creates: Vec<String> = bench.writes().into_iter().filter(|write| write.starts_with("create")).collect();
    assert_eq!(creates.len(), 4, "each hook runs once: {creates:?}");
    assert_eq!((bench.outcomes().len(), bench.lease_holder()), (2, None));
    bench.run("diff @").exits(0);
}

#[test]
fn a_kill_in_the_pre_sync_hook() {
    survives_a_kill(0, "KILL");
}

#[test]
fn a_kill_in_the_first_wave() {
    survives_a_kill(1, "KILL");
}

#[test]
fn a_kill_in_the_wave_with_a_hook() {
    survives_a_kill(2, "KILL");
}

#[test]
fn a_kill_in_the_last_wave() {
    survives_a_kill(3, "KILL");
}

#[test]
fn a_kill_in_the_prune() {
    survives_a_kill(4, "KILL");
}

#[test]
fn a_kill_in_the_post_sync_hook() {
    survives_a_kill(5, "KILL");
}

#[test]
fn a_closed_terminal_in_the_wave_with_a_hook() {
    survives_a_kill(2, "HUP");
}

#[test]
fn until_wave_stops_there_and_the_next_sync_carries_on() {
    let bench = Bench::new();
    bench.given(&[config_map("old")]);
    bench.source(&[
        job("pre", "app").hook("PreSync"),
        config_map("a").wave(-1),
        config_map("b"),
        job("post", "app").hook("PostSync"),
    ]);
    bench.run("sync @ --yes --prune --until-wave -1").exits(0).says(&["paused: after wave -1"]);
    assert_eq!(
        (bench.acts(), bench.lease_holder()),
        (vec!["create jobs/pre".into(), "patch configmaps/a".into()], None)
    );
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next").shows("resume").press("r").shows("Run 3 steps").press("y").shows("Sync succeeded");
    assert_eq!(bench.acts()[2..], ["patch configmaps/b", "delete configmaps/old", "create jobs/post"]);
}

#[test]
fn a_partial_sync_does_not_come_between_a_sync_and_its_resumption() {
    let bench = Bench::new();
    bench.source(&[job("pre", "app").hook("PreSync"), config_map("a"), config_map("b").wave(1)]);
    for flags in ["--until-wave 0", "--resource cm/b", ""] {
        bench.run(&format!("sync @ --yes {flags}")).exits(0);
    }
    assert_eq!((bench.acts().len(), bench.outcomes().len()), (3, 2));
}

#[test]
fn a_ui_that_is_hung_up_on_releases_the_lease() {
    let bench = Bench::new();
    bench.source(&[job("slow", "app:endless")]);
    let mut ui = bench.terminal("@");
    ui.start_step("Wave 0").shows("waits for job/slow").signal("HUP");
    ui.exits(5);
    assert_eq!(
        (bench.lease_holder(), bench.record().unwrap()["operation"]["outcome"].as_str()),
        (None, Some("interrupted"))
    );
}
