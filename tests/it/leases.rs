//! One operation for each app: other operators, expired leases and aborts.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::process::Running;
use crate::support::proxy::{Proxy, Treatment};
use crate::support::{cluster, until};

fn hung(bench: &Bench) -> Running {
    bench.source(&[config_map("early").wave(-1), job("slow", "app:manual").hook("Sync"), config_map("late").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("/slow waiting");
    sync
}

#[test]
fn a_second_operator_is_told_who_holds_the_app_and_can_watch_and_abort() {
    let bench = Bench::new();
    let sync = hung(&bench);
    bench.forget_requests();
    let holder = bench.lease_holder().unwrap();
    for line in ["sync @ --yes", "delete @ --yes"] {
        bench.run(line).exits(4).says(&[&format!("is locked by a sync by {holder}, since 20"), "wavedeck abort"]);
    }
    assert_eq!(bench.writes(), [""; 0]);

    let mut ui = bench.terminal("@");
    ui.shows("Locked by a sync by tester@")
        .shows("done: Wave -1; under way: Wave 0; not run: Wave 1")
        .shows("job/slow is Progressing");
    ui.press("r").shows("Run 1 step").press("y").shows("Nothing was started. Locked by");
    ui.press("a").shows("Someone else runs this operation").press("y").shows("has ended");
    sync.finish().exits(5).says(&["aborted: by tester@"]);
    assert_eq!(bench.acts(), ["delete jobs/slow"]);
}

#[test]
fn an_abort_returns_when_the_holder_has_stopped() {
    let bench = Bench::new();
    let sync = hung(&bench);
    bench.run("abort @").exits(3).says(&["add --yes"]);
    bench.run("abort @ --yes").exits(0).says(&["aborted", "done: Wave -1", "stopped: Wave 0", "not run: Wave 1"]);
    assert_eq!((bench.outcomes(), bench.lease_holder()), (vec!["aborted".to_owned()], None));
    sync.finish().exits(5).says(&["aborted: by tester@"]);
    bench.until_gone("jobs/slow");
    bench.run("abort @").exits(0).says(&["no operation to abort"]);
    bench.run("abort nobody --yes").exits(1).says(&["there is no app nobody"]);
}

#[test]
fn an_abort_clears_the_operation_of_a_dead_holder_whatever_its_clock_said() {
    let bench = Bench::new();
    drop(hung(&bench));
    cluster::patch(&bench.state_url("leases").unwrap(), json!({"spec": {"renewTime": "2999-01-01T00:00:00.000000Z"}}));
    let result = bench.run("abort @ --yes -o json").exits(0).json();
    assert_eq!((&result["operation"]["outcome"], &result["removed"][0]["name"]), (&json!("aborted"), &json!("slow")));
    bench.until_gone("jobs/slow");
    assert_eq!((bench.record().unwrap()["operation"].clone(), bench.lease_holder()), (json!(null), None));
}

#[test]
fn a_live_holder_whose_clock_is_far_behind_is_not_taken_over() {
    let bench = Bench::new();
    bench.given(&[config_map("one")]);
    let lease = bench.state_url("leases").unwrap();
    let renew = |beat: u32| {
        cluster::patch(
            &lease,
            json!({"spec": {"holderIdentity": "ann@laptop", "renewTime": format!("1999-01-01T00:00:00.{beat:06}Z")}}),
        )
    };
    renew(0);
    let sync = bench.start("sync @ --yes");
    sync.says("to see whether that lease is still renewed");
    renew(1);
    sync.finish().exits(4).says(&["ann@laptop"]);
}

#[test]
fn a_holder_that_was_frozen_past_its_lease_writes_nothing_when_it_wakes() {
    let bench = Bench::new();
    let sleeper = hung(&bench);
    sleeper.signal("STOP");
    bench.complete("slow");
    bench.source(&[config_map("early").wave(-1), config_map("newer")]);
    bench.run("sync @ --yes").exits(0);
    bench.forget_requests();
    sleeper.signal("CONT");
    sleeper.finish().exits(5).says(&["interrupted: its lease was taken over"]);
    assert_eq!(
        (bench.writes(), bench.outcomes()),
        (Vec::new(), vec!["interrupted".to_owned(), "succeeded".to_owned()])
    );
}

#[test]
fn a_holder_that_cannot_renew_holds_its_writes_back_until_it_can() {
    let mut bench = Bench::new();
    let (is_cut_off, refusals) = (Arc::new(AtomicBool::new(false)), Arc::new(std::sync::Mutex::new(Vec::new())));
    let (cut_off, refused) = (is_cut_off.clone(), refusals.clone());
    let _proxy = Proxy::before(&mut bench, move |request| {
        if cut_off.load(SeqCst) && request.starts_with("PUT") && request.contains("/leases/") {
            refused.lock().unwrap().push(std::time::Instant::now());
            return Treatment::Refuse(503);
        }
        Treatment::Forward
    });
    bench.source(&[job("slow", "app:manual"), config_map("late").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("/slow waiting");
    is_cut_off.store(true, SeqCst);
    let has_lapsed = |times: &[std::time::Instant]| {
        Some(times.last()?.duration_since(*times.first()?).as_secs() > 10).filter(|lapsed| *lapsed)
    };
    until(|| has_lapsed(&refusals.lock().unwrap()), || "renewals to be refused for the whole write window".into());
    bench.complete("slow");
    sync.says("delayed until the app's lease is renewed");
    assert_eq!(bench.get("configmaps/late"), None);
    is_cut_off.store(false, SeqCst);
    sync.finish().exits(0);
}

#[test]
fn an_abort_that_was_agreed_to_does_not_end_the_operation_that_took_the_lease_meanwhile() {
    let bench = Bench::new();
    let first = hung(&bench);
    let mut abort = bench.terminal("abort @");
    abort.prompts("[y/N]");
    first.signal("INT");
    first.finish().exits(5);
    bench.until_gone("jobs/slow");
    let second = hung(&bench);
    let holder = bench.lease_holder();
    abort.press("y\r").shows("is locked by").exits(4);
    assert_eq!((bench.lease_holder(), bench.outcomes()), (holder, vec!["aborted".to_owned()]));
    bench.complete("slow");
    second.finish().exits(0);
}
