//! What an earlier step or an earlier sync applied must still be there, and not Degraded.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::process::Running;
use crate::support::repo::Repo;

fn waiting_in_wave_one(bench: &Bench, first: Value, last: &[Value]) -> Running {
    bench.source(&[&[first, job("slow", "app:manual").wave(1)], last].concat());
    let sync = bench.start("sync @ --yes");
    sync.says("/slow waiting");
    sync
}

#[test]
fn a_sync_fails_if_what_it_applied_is_gone_at_its_end() {
    for (early, path) in [(config_map("early"), "configmaps/early"), (job("early", "app"), "jobs/early")] {
        let bench = Bench::new();
        let sync = waiting_in_wave_one(&bench, early, &[]);
        bench.delete(path);
        bench.complete("slow");
        sync.finish().exits(1).says(&["/early", "it was deleted after its step was done"]);
        assert_eq!(bench.outcomes(), ["failed"]);
        bench.run("sync @ --yes").exits(0);
        assert!(bench.is_untouched(path));
    }
}

#[test]
fn a_job_that_its_ttl_removes_does_not_fail_the_sync() {
    let bench = Bench::new();
    let sync = waiting_in_wave_one(&bench, job("brief", "app").with("/spec/ttlSecondsAfterFinished", 2), &[]);
    bench.until_gone("jobs/brief");
    bench.complete("slow");
    sync.finish().exits(0);
}

#[test]
fn a_step_does_not_start_once_an_earlier_one_has_become_degraded() {
    let bench = Bench::new();
    let sync = waiting_in_wave_one(&bench, pod("early", "app"), &[config_map("late").wave(2)]);
    bench.patch("pods/early/status", json!({"status": {"phase": "Failed", "message": "it was evicted"}}));
    bench.complete("slow");
    sync.finish().exits(1).says(&["/early", "became Degraded after its step was done"]);
    assert_eq!(bench.get("configmaps/late"), None);
}

#[test]
fn a_dependency_that_has_lost_its_objects_is_not_ready() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    bench.given(&[repo.app("db", &[config_map("one"), config_map("two")])]);
    bench.source(&[repo.after(repo.app("web", &[config_map("web")]), &["db"])]);
    for name in ["one", "two"] {
        bench.delete(&format!("configmaps/{name}"));
        bench.run("sync @ --yes --timeout 4s").exits(5).says(&["-db", "has lost", &format!("cm/{name}")]);
    }
    assert_eq!(bench.get("configmaps/web"), None);
}
