//! One sync, with a hook, a health gate and prunes, under one fault after another. The audit log judges each run.

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::audit::Request;
use crate::support::bench::Bench;
use crate::support::login::{new_token, with_plugin};
use crate::support::objects::*;
use crate::support::process::Running;
use crate::support::proxy::{Proxy, Treatment};
use crate::support::{cluster, until};

const SYNC: &str = "sync @ --yes --prune --state-namespace @-state";
const PASSWORD: &str = "correct-horse";

fn story() -> Bench {
    let bench = Bench::new();
    bench.source(&[
        config_map("high").wave(2),
        config_map("low").wave(1),
        claim("data").options("Prune=false").annotated("argocd.argoproj.io/ignore-healthcheck", "true"),
    ]);
    bench.run("sync @ --yes --state-namespace @-state").exits(0);
    bench.source(&[
        job("migrate", "app").hook("PreSync"),
        pod("gate", "app:manual"),
        secret("after", PASSWORD).wave(1),
    ]);
    bench.forget_requests();
    bench
}

fn until_the_gate(bench: &Bench, line: &str) -> Running {
    let sync = bench.start(line);
    sync.says("/gate waiting");
    sync
}

fn open_the_gate(bench: &Bench) {
    bench.patch("pods/gate/status", json!({"status": {"phase": "Succeeded"}}));
}

/// What the run's own user wrote. A repeated request counts once: a second run of the hook would show by its delete.
fn acts(bench: &Bench) -> Vec<Request> {
    let is_ours = |user: &str| user == "wavedeck" || user.starts_with("system:serviceaccount:");
    let mut acts = bench.requests();
    acts.retain(|request| is_ours(&request.user) && !request.is_dry_run && request.what != "patch jobs/migrate");
    acts.dedup_by(|later, earlier| later.what == earlier.what);
    acts
}

/// The guarantees, as far as one app shows them: order, only what was shown, no surprise loss, and no secret.
#[track_caller]
fn assert_guarantees(bench: &Bench, said: &str) {
    let timeline = bench.timeline();
    let first = |what: &str| timeline.iter().position(|entry| entry.ends_with(what)).expect(what);
    assert!(
        ["jobs/migrate", "pods/gate", "pods/gate/status", "secrets/after", "configmaps/low"].map(first).is_sorted()
    );
    // A request's body is logged with its reply, which may trail the exit.
    let is_by_uid = |act: &Request| !act.what.starts_with("delete") || act.body["preconditions"]["uid"].is_string();
    until(|| acts(bench).iter().all(is_by_uid).then_some(()), || format!("{:#?}", acts(bench)));
    assert!(bench.is_untouched("persistentvolumeclaims/data") && bench.get("configmaps/low").is_none());
    assert!(!said.contains(PASSWORD));
}

/// And each thing was done once.
#[track_caller]
fn assert_converged(bench: &Bench, said: &str) {
    assert_guarantees(bench, said);
    let acts: Vec<String> = acts(bench).into_iter().map(|act| act.what).collect();
    assert_eq!(
        acts,
        [
            "create jobs/migrate",
            "patch pods/gate",
            "patch secrets/after",
            "delete configmaps/high",
            "delete configmaps/low"
        ]
    );
}

fn is_a_watch(request: &str) -> bool {
    request.contains("watch=true")
}

#[test]
fn the_api_server_restarts_in_mid_wave() {
    let (mut bench, refusals) = (story(), Arc::new(AtomicUsize::new(0)));
    let left = refusals.clone();
    // It is gone, then not ready, and then has forgotten the versions that were being watched.
    let proxy =
        Proxy::before(&mut bench, move |request| match left.try_update(SeqCst, SeqCst, |left| left.checked_sub(1)) {
            Ok(30..) => Treatment::Reset,
            Ok(15..) => Treatment::Refuse(503),
            Ok(_) if is_a_watch(request) => Treatment::Refuse(410),
            _ => Treatment::Forward,
        });
    let sync = until_the_gate(&bench, SYNC);
    refusals.store(45, SeqCst);
    proxy.cut();
    sync.says("cannot see it");
    open_the_gate(&bench);
    assert_converged(&bench, &sync.finish().exits(0).all());
}

#[test]
fn connections_reset_replies_are_lost_and_429_and_500_come_in_bursts() {
    let (mut bench, tries) = (story(), Arc::new(Mutex::new(HashMap::<String, usize>::new())));
    let counted = tries.clone();
    // Every write to one of the app's objects meets the whole series.
    let _proxy = Proxy::before(&mut bench, move |request| {
        let is_a_write = !request.starts_with("GET") && !request.contains("dryRun") && !request.contains("-state/");
        match *counted.lock().unwrap().entry(request.to_owned()).and_modify(|tries| *tries += 1).or_insert(1) {
            1 => Treatment::Reset,
            2 | 3 if is_a_write => Treatment::Refuse(429),
            4 if is_a_write => Treatment::Refuse(500),
            5 if is_a_write => Treatment::LoseReply,
            _ => Treatment::Forward,
        }
    });
    let sync = until_the_gate(&bench, SYNC);
    open_the_gate(&bench);
    assert_converged(&bench, &sync.finish().exits(0).all());
    assert!(
        tries
            .lock()
            .unwrap()
            .iter()
            .any(|(request, tries)| request.starts_with("POST") && request.contains("/jobs") && *tries >= 5)
    );
}

#[test]
fn a_refused_write_watch_or_renewal_comes_back_no_sooner_than_it_was_told() {
    let (mut bench, arrivals) = (story(), Arc::new(Mutex::new(HashMap::<&str, Vec<Instant>>::new())));
    let noted = arrivals.clone();
    let _proxy = Proxy::before(&mut bench, move |request| {
        let sort = match request {
            _ if request.starts_with("PUT") && request.contains("/leases/") => "renewal",
            _ if request.starts_with("PATCH") && request.contains("/pods/gate") && !request.contains("dryRun") => {
                "write"
            }
            _ if is_a_watch(request) && request.contains("/pods?") => "watch",
            _ => return Treatment::Forward,
        };
        let mut noted = noted.lock().unwrap();
        noted.entry(sort).or_default().push(Instant::now());
        if noted[sort].len() == 1 { Treatment::Refuse(429) } else { Treatment::Forward }
    });
    let sync = until_the_gate(&bench, SYNC);
    for sort in ["renewal", "write", "watch"] {
        let gap = || arrivals.lock().unwrap().get(sort).and_then(|times| Some(*times.get(1)? - times[0]));
        assert!(until(gap, || sync.output()) >= Duration::from_secs(1), "{sort}");
    }
}

#[test]
fn a_watch_expires_or_goes_silent() {
    for is_silent in [false, true] {
        let (mut bench, has_struck) = (story(), Arc::new(AtomicBool::new(false)));
        let is_spared = has_struck.clone();
        let _proxy = Proxy::before(&mut bench, move |request| {
            match is_a_watch(request) && request.contains("/pods?") && !is_spared.swap(true, SeqCst) {
                true if is_silent => Treatment::Mute,
                true => Treatment::Expire,
                false => Treatment::Forward,
            }
        });
        let sync = until_the_gate(&bench, SYNC);
        open_the_gate(&bench);
        assert_converged(&bench, &sync.finish().exits(0).all());
        assert!(has_struck.load(SeqCst));
    }
}

#[test]
fn a_token_expires_and_is_renewed_or_the_run_stops_and_says_so() {
    let mut bench = story();
    with_plugin(&mut bench);
    let (token, log) = (bench.root.path().join("token"), bench.root.path().join("wavedeck.log"));
    let sync = until_the_gate(&bench, SYNC);
    std::fs::write(&token, new_token(&bench, "second")).unwrap();
    bench.delete("secrets/first");
    until(|| std::fs::read_to_string(&log).ok().filter(|log| log.contains("credentials renewed")), || sync.output());
    // The plugin is run again only for a token that the server has once accepted.
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{}-state/leases", bench.name);
    let renewed_at = || cluster::get(&leases).unwrap()["items"][0]["spec"]["renewTime"].clone();
    let before = renewed_at();
    until(|| (renewed_at() != before).then_some(()), || sync.output());
    std::fs::remove_file(&token).unwrap();
    bench.delete("secrets/second");
    sync.finish().exits(5).says(&["the credentials have expired, and the credential plugin", "log in again"]);
    std::fs::write(&token, "never-valid").unwrap();
    bench.run("status").exits(1).says(&["the server refuses our credentials, which may have expired"]);
    std::fs::write(&token, new_token(&bench, "third")).unwrap();
    open_the_gate(&bench);
    assert_converged(&bench, &bench.run(SYNC).exits(0).says(&["resumes"]).all());
}

#[test]
fn a_permission_is_withdrawn_in_mid_run() {
    let (bench, user) = (story(), format!("user-{}", fastrand::u32(..)));
    let role = |resources: Value| {
        object("rbac.authorization.k8s.io/v1", "ClusterRole", &user)
            .with("/rules", json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]))
    };
    let allow = |resources: Value, answer: bool| {
        cluster::kubectl(&["apply", "-f", "-"], &documents(&[role(resources)]));
        until(
            || {
                (cluster::try_kubectl(&["auth", "can-i", "patch", "secrets", "--as", &user], "").is_ok() == answer)
                    .then_some(())
            },
            || "the role".into(),
        );
    };
    cluster::kubectl(&["create", "clusterrolebinding", &user, "--clusterrole", &user, "--user", &user], "");
    allow(json!(["*"]), true);
    let line = format!("{SYNC} --as {user}");
    let sync = until_the_gate(&bench, &line);
    allow(json!(["pods", "jobs", "configmaps", "leases", "persistentvolumeclaims"]), false);
    open_the_gate(&bench);
    sync.finish().exits(1).says(&["cannot patch resource \"secrets\"", "not run: Prune wave 2, Prune wave 1"]);
    assert!(bench.is_untouched("configmaps/high"));
    allow(json!(["*"]), true);
    assert_converged(&bench, &bench.run(&format!("{line} --retry")).exits(0).all());
}

#[test]
fn it_is_frozen_past_its_lease_and_thawed_while_a_rival_runs() {
    let bench = story();
    let first = until_the_gate(&bench, SYNC);
    first.signal("STOP");
    let rival = until_the_gate(&bench, SYNC);
    rival.signal("STOP");
    open_the_gate(&bench);
    first.signal("CONT");
    first.finish().exits(5).says(&["its lease was taken over"]);
    assert_eq!(bench.get("secrets/after"), None);
    rival.signal("CONT");
    assert_converged(&bench, &rival.finish().exits(0).all());
}

#[test]
fn an_object_is_made_again_under_its_name_between_the_plan_and_its_delete() {
    let bench = story();
    let sync = until_the_gate(&bench, SYNC);
    let annotations = bench.live("configmaps/high")["metadata"]["annotations"].clone();
    bench.delete("configmaps/high");
    bench.create(&[config_map("high").with("/metadata/annotations", annotations)]);
    open_the_gate(&bench);
    assert_guarantees(&bench, &sync.finish().exits(0).all());
    assert!(bench.is_untouched("configmaps/high"));
}

#[test]
fn the_state_namespace_is_deleted() {
    let bench = story();
    let sync = until_the_gate(&bench, SYNC);
    bench.delete("namespaces/@-state");
    sync.finish().exits(5).says(&["its lease was taken over or removed"]);
    bench.until_gone("namespaces/@-state");
    open_the_gate(&bench);
    bench.run(SYNC).exits(3).says(&["has no record", "--adopt"]);
    assert!(bench.get("secrets/after").is_none() && bench.is_untouched("configmaps/high"));
    assert_guarantees(&bench, &bench.run(&format!("{SYNC} --adopt")).exits(0).all());
}

#[test]
fn as_many_writes_are_in_flight_as_the_flag_allows_and_the_lease_does_not_queue() {
    // The proxy speaks HTTP/1.1, whose connections carry eight requests at most.
    for (flag, limit) in [(2, 2), (40, 8)] {
        let mut bench = Bench::new();
        bench.source(&(0..45).map(|number| config_map(&format!("item-{number}"))).collect::<Vec<_>>());
        let (writes, renewals) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (held, renewed) = (writes.clone(), renewals.clone());
        let _proxy = Proxy::before(&mut bench, move |request| {
            let is_held = request.starts_with("PATCH") && request.contains("/item-") && !request.contains("dryRun");
            held.fetch_add(is_held.into(), SeqCst);
            renewed.fetch_add((request.starts_with("PUT") && request.contains("/leases/")).into(), SeqCst);
            if is_held { Treatment::Mute } else { Treatment::Forward }
        });
        let sync = bench.start(&format!("sync @ --yes --concurrency {flag}"));
        until(|| (writes.load(SeqCst) >= limit).then_some(()), || sync.output());
        let before = renewals.load(SeqCst);
        until(|| (renewals.load(SeqCst) >= before + 2).then_some(()), || sync.output());
        assert_eq!(writes.load(SeqCst), limit);
    }
}
