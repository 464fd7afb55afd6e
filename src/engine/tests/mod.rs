mod harness;

use serde_json::{Value, json};

use self::harness::{Harness, app, plan};
use super::*;
use crate::cluster::ApiErrorKind;
use crate::cluster::WatchEvent::{Changed, Removed};
use crate::cluster::store::Update;
use crate::model::annotations::TRACKING_ID;
use crate::model::operation::{Outcome, Verdict};
use crate::model::relations::{Need, Reason};
use crate::model::{App, Object};
use crate::testing::objects::*;

const NOTHING: [&str; 0] = [];
const MINUTE: Duration = Duration::from_secs(60);

fn two_waves() -> [Value; 2] {
    [pod("web", "app"), config_map("late").wave(1)]
}

fn ready(pod: Value) -> Value {
    pod.with("/spec/restartPolicy", "Always")
        .with("/status", json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}))
}

fn ended(job: Value, condition: &str) -> Value {
    job.with("/status/conditions", json!([{"type": condition, "status": "True"}]))
}

fn lose_watch(harness: &mut Harness, object: &Value) {
    let scope = Object::new(object.clone()).id().scope();
    harness.store.update(&scope, Update::Lost(ApiErrorKind::Unreachable.error("down")));
    harness.move_to(harness.now);
}

fn after_db(mut app: App) -> App {
    app.relations.needs.push(Need { app: "db".parse().unwrap(), reason: Reason::DependsOnApp, origin: None });
    app
}

#[test]
fn a_wave_is_written_together_and_only_after_the_one_before() {
    let mut harness = Harness::running(&[
        config_map("last").wave(10),
        config_map("a"),
        config_map("b"),
        config_map("first").wave(-1),
    ]);
    for expected in [&["apply first"][..], &["apply a", "apply b"], &["apply b"], &["apply last"]] {
        assert_eq!(
            (harness.pending(), harness.outcome("shop")),
            (expected.iter().map(|call| call.to_string()).collect(), None)
        );
        harness.accept();
    }
    assert_eq!(harness.outcome("shop"), Some(Outcome::Succeeded));
}

#[test]
fn each_step_waits_for_its_own_approval_and_that_wait_has_no_timeout() {
    let mut harness =
        Harness::new(&[plan(app("shop", &[config_map("a"), config_map("b").wave(1)]), &[])], Some(MINUTE));
    harness.start(&["shop"]);
    for (step, call) in ["apply a", "apply b"].into_iter().enumerate() {
        harness.move_to(harness.now + 10 * MINUTE);
        assert_eq!((harness.operation("shop").held_step(), harness.deadline), (Some(step), None));
        assert_eq!(harness.pending(), NOTHING);
        harness.command(Command::StartStep(step));
        assert_eq!(harness.pending(), [call]);
        harness.accept();
    }
    assert_eq!(harness.outcome("shop"), Some(Outcome::Succeeded));
}

#[test]
fn the_next_wave_waits_for_health_unless_someone_skips_the_wait() {
    for is_skipped in [false, true] {
        let mut harness = Harness::running(&two_waves());
        let web = harness.accept();
        assert!(matches!(harness.state(0), ItemState::Settling { .. }));
        assert_eq!(harness.pending(), NOTHING);
        if is_skipped {
            harness.command(Command::StopWaiting { step: 0, items: vec![0] });
        } else {
            harness.watch(Changed, ready(web));
        }
        assert_eq!(*harness.state(0), if is_skipped { ItemState::Skipped } else { ItemState::Healthy });
        assert_eq!(harness.pending(), ["apply late"]);
    }
}

#[test]
fn a_passing_error_is_retried_at_its_time_until_the_limit() {
    for (error, limit) in [(ApiErrorKind::ServerError, 5 * MINUTE), (ApiErrorKind::Conflict, MINUTE)] {
        let mut harness = Harness::running(&[config_map("a")]);
        harness.answer(Err(error.error("no")));
        while let ItemState::Retrying { at, .. } = *harness.state(0) {
            assert!(harness.now < limit);
            assert_eq!(harness.deadline, Some(at));
            harness.move_to(at - Duration::from_nanos(1));
            assert_eq!(harness.pending(), NOTHING);
            harness.move_to(at);
            harness.answer(Err(error.error("no")));
        }
        assert_eq!((harness.outcome("shop"), harness.now >= limit), (Some(Outcome::Failed), true));
    }
}

#[test]
fn a_refused_write_fails_at_once() {
    let mut harness = Harness::running(&two_waves());
    harness.answer(Err(ApiErrorKind::Invalid.error("no")));
    assert_eq!((harness.outcome("shop"), harness.calls.len()), (Some(Outcome::Failed), 0));
}

#[test]
fn a_health_wait_ends_at_the_timeout() {
    let mut harness = Harness::new(&[plan(app("shop", &two_waves()), &[])], Some(MINUTE));
    harness.run(&["shop"]);
    harness.accept();
    harness.move_to(MINUTE / 2);
    assert_eq!((harness.outcome("shop"), harness.deadline), (None, Some(MINUTE)));
    harness.move_to(MINUTE);
    assert_eq!((harness.outcome("shop"), harness.calls.len()), (Some(Outcome::TimedOut), 0));
}

#[test]
fn a_stop_waits_for_the_write_in_flight_and_sends_no_other() {
    let mut harness = Harness::running(&[config_map("a"), config_map("b").wave(1)]);
    harness.command(Command::Stop { outcome: Outcome::Aborted, by: None });
    assert!(matches!(harness.operation("shop").stage, Stage::Stopping { .. }));
    harness.accept();
    assert_eq!((harness.outcome("shop"), harness.calls.len()), (Some(Outcome::Aborted), 0));
}

#[test]
fn a_late_reply_does_not_reach_the_next_operation() {
    let mut harness = Harness::running(&[config_map("a")]);
    harness.command(Command::Stop { outcome: Outcome::Aborted, by: None });
    harness.move_to(harness.deadline.unwrap());
    assert_eq!(harness.outcome("shop"), Some(Outcome::Aborted));

    harness.engine.install(harness.operation("shop").plan.clone());
    harness.run(&["shop"]);
    assert_eq!(harness.pending(), ["apply a", "apply a"]);
    harness.answer(Err(ApiErrorKind::Invalid.error("for the first operation")));
    harness.accept();
    assert_eq!(harness.outcome("shop"), Some(Outcome::Succeeded));
}

#[test]
fn sync_fail_hooks_run_after_a_failed_hook_and_never_otherwise() {
    let manifests = [job("migrate", "app").hook("PreSync"), config_map("a"), config_map("alert").hook("SyncFail")];
    let cases = [
        ("Complete", Verdict::Succeeded, "apply a", Outcome::Succeeded),
        ("Failed", Verdict::Failed, "apply alert", Outcome::Failed),
    ];
    for (condition, verdict, next, outcome) in cases {
        let mut harness = Harness::running(&manifests);
        let migrate = harness.accept();
        assert_eq!(harness.pending(), NOTHING);
        harness.watch(Changed, ended(migrate, condition));
        let results: Vec<_> = harness.operation("shop").journal.entry.hooks.values().map(|hook| hook.result).collect();
        assert_eq!((results, harness.pending()), (vec![Some(verdict)], vec!["unfinalize migrate".into()]));
        harness.accept();
        assert_eq!(harness.pending(), [next]);
        harness.accept();
        if outcome == Outcome::Failed {
            assert_eq!(harness.pending(), ["unfinalize alert"]);
            harness.accept();
        }
        assert_eq!((harness.outcome("shop"), harness.calls.len()), (Some(outcome), 0));
    }
}

#[test]
fn a_prune_waits_until_that_uid_is_seen_to_be_gone() {
    let old = inside("default", config_map("old").held())
        .annotated(TRACKING_ID, "shop:/ConfigMap:default/old")
        .with("/metadata/uid", "first")
        .with("/metadata/deletionTimestamp", "2026-01-01T00:00:00Z");
    let successor = inside("default", config_map("old")).with("/metadata/uid", "second");
    for is_replaced in [false, true] {
        let mut harness = Harness::new(&[plan(app("shop", &[config_map("a")]), &[Object::new(old.clone())])], None);
        harness.watch(Changed, old.clone());
        harness.run(&["shop"]);
        harness.accept();
        assert_eq!(harness.operation("shop").steps[1].state, StepState::Running);
        lose_watch(&mut harness, &old);
        assert_eq!((harness.state(1), harness.outcome("shop")), (&ItemState::Pending, None));
        if is_replaced {
            harness.watch(Changed, successor.clone());
        } else {
            harness.watch(Removed, old.clone());
        }
        assert_eq!((harness.state(1), harness.outcome("shop")), (&ItemState::Gone, Some(Outcome::Succeeded)));
        assert_eq!(harness.pending(), NOTHING);
    }
}

#[test]
fn an_object_that_cannot_be_seen_is_waited_for_and_one_that_is_gone_fails() {
    let mut harness = Harness::running(&two_waves());
    let web = harness.accept();
    lose_watch(&mut harness, &web);
    assert_eq!((harness.outcome("shop"), harness.calls.len()), (None, 0));
    harness.watch(Removed, web);
    assert_eq!((harness.state(0), harness.outcome("shop")), (&ItemState::Failed, Some(Outcome::Failed)));
}

#[test]
fn an_app_starts_when_its_dependency_is_healthy_and_is_blocked_when_that_fails() {
    let plans = [plan(app("db", &[pod("db", "app")]), &[]), plan(after_db(app("shop", &[config_map("a")])), &[])];
    for is_healthy in [true, false] {
        let mut harness = Harness::new(&plans, None);
        harness.run(&["db", "shop"]);
        assert_eq!(harness.pending(), ["apply db"]);
        let db = harness.accept();
        assert_eq!(harness.engine.awaited(&"shop".parse().unwrap()).unwrap().app().as_str(), "db");
        if is_healthy {
            harness.watch(Changed, ready(db));
            assert_eq!((harness.outcome("db"), harness.pending()), (Some(Outcome::Succeeded), vec!["apply a".into()]));
        } else {
            harness.watch(Changed, db.with("/status/phase", "Failed"));
            assert_eq!(["db", "shop"].map(|app| harness.outcome(app)), [Some(Outcome::Failed), Some(Outcome::Blocked)]);
            assert_eq!(harness.pending(), NOTHING);
        }
    }
}

#[test]
fn a_dependency_outside_the_run_counts_only_when_it_is_ready() {
    let cases = [
        (Readiness::NotYet(String::new()), 0, None),
        (Readiness::Ready, 1, None),
        (Readiness::Never(String::new()), 0, Some(Outcome::Blocked)),
    ];
    for (readiness, calls, outcome) in cases {
        let mut harness = Harness::new(&[plan(after_db(app("shop", &[config_map("a")])), &[])], None);
        harness.outside.insert("db".parse().unwrap(), readiness);
        harness.run(&["shop"]);
        assert_eq!((harness.calls.len(), harness.outcome("shop")), (calls, outcome));
    }
}
