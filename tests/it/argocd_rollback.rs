//! Rollbacks, and syncs to a given revision, on Argo CD itself.

use std::fs;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::argocd::*;
use crate::support::bench::Bench;
use crate::support::kill_switch::KillSwitch;
use crate::support::objects::*;
use crate::support::{cluster, until};

const ROOT: &str = "applications/@-root";
const ROLLBACK: &str = "rollback @-web --yes --state-namespace @";

fn settings(value: &str) -> Value {
    config_map("settings").with("/data/key", value)
}

fn live_value(bench: &Bench) -> Value {
    bench.live("configmaps/settings")["data"]["key"].clone()
}

/// Kubernetes and Argo CD cut their times to seconds.
fn until_the_next_second() {
    let began = Timestamp::now().as_second();
    until(|| (Timestamp::now().as_second() > began).then_some(()), || "the next second".into());
}

/// Has Argo CD sync these with pruning, and gives the commit.
#[track_caller]
fn deploy(bench: &Bench, argo: &ArgoCd, objects: &[Value]) -> String {
    let revision = argo.update(bench, objects);
    request_sync(bench, WEB, json!({"revision": revision, "prune": true}));
    until_synced(bench, WEB);
    revision
}

#[test]
fn it_pauses_the_chain_stays_rolled_back_and_offers_to_resume_when_git_moves_on() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let migrate = job("migrate", "app").hook("PreSync");
    let good = argo.push("web", &[settings("old"), deployment("api", "app:1"), migrate.clone()]);
    let automated = json!({"enabled": true, "selfHeal": true, "prune": true});
    argo.push("root", &[argo.application("web").with("/spec/syncPolicy/automated", automated)]);
    bench.create(&[argo.application("root").with("/spec/syncPolicy/automated/selfHeal", true)]);
    until_synced(&bench, WEB);
    let broken = [settings("new"), deployment("api", "app:unpullable"), config_map("added"), migrate];
    let bad = argo.update(&bench, &broken);
    bench.until(WEB, |app| {
        app["status"]["history"][1].is_object()
            && app["operation"].is_null()
            && app["status"]["sync"]["status"] == "Synced"
    });
    bench.forget_requests();

    bench.run("rollback @-web").exits(3).says(&[
        short(&good),
        "change",
        "tester",
        "Image deploy/api (main): app:unpullable → app:1",
        "+  key: old",
        "/added",
        "a hook ran after that revision: job/migrate",
    ]);
    assert_eq!(bench.writes(), [""; 0]);
    let rollback = bench.run(ROLLBACK).exits(0).says(&["and healthy; auto-sync is paused"]);
    assert!(assert_commands_parse(&rollback.all()) > 0);
    assert!(!bench.timeline().iter().any(|write| write.contains("jobs")), "{:#?}", bench.timeline());
    argo.refresh(&bench, ROOT);
    let app = argo.refresh(&bench, WEB);
    assert_eq!((&app["spec"]["syncPolicy"]["automated"]["enabled"], &app["operation"]), (&json!(false), &Value::Null));
    assert_eq!(bench.live(ROOT)["spec"]["syncPolicy"]["automated"]["enabled"], false);
    assert_eq!((live_value(&bench), bench.get("configmaps/added")), (json!("old"), None));

    bench.run(ROLLBACK).exits(0).says(&["already rolled back"]);
    // Argo CD no longer heals it, so the same command must.
    bench.patch("configmaps/settings", json!({"data": {"key": "by hand"}}));
    bench.run(ROLLBACK).exits(0).says(&["-  key: by hand", &format!("From  {}", short(&bad))]);
    assert_eq!(live_value(&bench), "old");
    let mut ui = bench.terminal("");
    ui.shows("rolled back, auto-sync paused");
    bench.run("argocd resume @-web").exits(3).says(&[short(&bad), "was rolled back by tester@"]);
    argo.update(&bench, &broken);
    bench.run("argocd resume @-web").exits(3).says(&["has the same manifests as"]);
    argo.update(&bench, &[settings("newer"), deployment("api", "app:unpullable")]);
    bench.run("argocd resume @-web").exits(3).says(&["still has the image", "app:unpullable"]);
    let fixed = argo.update(&bench, &[settings("fixed"), deployment("api", "app:2")]);
    bench.run("why @-web").says(&[short(&fixed), "wavedeck argocd resume"]);
    assert!(!bench.run("argocd resume @-web --yes --state-namespace @").exits(0).all().contains("rolled back by"));
    bench.until("configmaps/settings", |settings| settings["data"]["key"] == "fixed");
    ui.hides("rolled back, auto-sync paused").press("q").exits(0);

    let history = bench.run("history @-web -o json --state-namespace @").exits(0).json();
    let actions = history["actions"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(actions.iter().map(|action| &action["action"])),
        ["pause", "rollback", "rollback", "resume"]
    );
    assert!(actions.iter().all(|action| action["user"] == "wavedeck"));
    let events =
        cluster::kubectl(&["events", "-n", &bench.name, "--for", &format!("application/{}-web", bench.name)], "");
    crate::support::assert_has(&events, &["AutoSyncPaused", "RollbackRequested", "AutoSyncResumed", "tester@"]);
}

#[test]
fn a_hung_sync_is_ended_only_with_supersede_and_a_broken_head_is_no_obstacle() {
    let (bench, argo) = synced(&[settings("old"), deployment("api", "app").wave(1), config_map("last").wave(2)]);
    let broken = [settings("new"), deployment("api", "app:unpullable").wave(1), config_map("last").wave(2)];
    argo.hang(&bench, &broken, "waiting for healthy state");
    bench.forget_requests();
    bench.run(ROLLBACK).exits(4).says(&["--supersede"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run(&format!("{ROLLBACK} --supersede --until-wave 0")).exits(0).says(&["to go on"]);
    let image = || bench.live("deployments/api")["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    assert_eq!((live_value(&bench), image()), (json!("old"), json!("app:unpullable")));
    bench.run("why @-web").says(&[": paused"]);
    argo.push_typo(&bench);
    bench.run(ROLLBACK).exits(0).says(&["rolled back to"]);
    assert_eq!(image(), "app");
    let history = bench.run("history @-web -o json --state-namespace @").exits(0).json();
    assert_eq!([&history["actions"][0]["action"], &history["actions"][0]["user"]], ["abort", "wavedeck"]);
    crate::support::assert_has(&bench.live("events").to_string(), &["SyncAborted"]);
}

#[test]
fn its_hooks_run_when_asked() {
    let migrate = job("migrate", "app").hook("PreSync");
    let (bench, argo) = synced(&[settings("old"), migrate.clone()]);
    let to_the_live_one = bench.run("rollback @-web --to 0").exits(3).all();
    assert!(!to_the_live_one.contains("parameters"), "{to_the_live_one}");
    deploy(&bench, &argo, &[settings("new"), migrate]);
    let earlier_run = bench.live("jobs/migrate")["metadata"]["uid"].clone();
    bench.run(&format!("{ROLLBACK} --with-hooks")).exits(0).says(&["with its hooks: job/migrate"]);
    assert!(live_value(&bench) == "old" && bench.live("jobs/migrate")["metadata"]["uid"] != earlier_run);
}

#[test]
fn it_goes_back_to_the_parameters_and_all_the_sources_of_the_history_entry() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {key: '{{ .Values.key }}'}}";
    let repo = argo.repo("web");
    repo.chart("chart", template).commit();
    argo.push("extra", &[config_map("extra").with("/data/key", "old")]);
    let sources = |value: &str| {
        let helm = json!({"parameters": [{"name": "key", "value": value}]});
        json!([{"repoURL": repo.url(), "path": "chart", "helm": helm}, argo.application("extra")["spec"]["source"]])
    };
    let app = argo.application("web").with("/spec/source", Value::Null).with("/spec/sources", sources("old"));
    bench.create(&[app.with("/spec/syncPolicy/automated", json!({}))]);
    until_synced(&bench, WEB);
    let bad = argo.push("extra", &[config_map("extra").with("/data/key", "new")]);
    bench.patch(WEB, json!({"spec": {"sources": sources("new")}}).annotated("argocd.argoproj.io/refresh", "normal"));
    bench.until("configmaps/extra", |extra| extra["data"]["key"] == "new");
    until_synced(&bench, WEB);

    bench.run(&format!("{ROLLBACK} --to 0")).exits(0).says(&["-  key: new"]);
    assert_eq!((live_value(&bench), &bench.live("configmaps/extra")["data"]["key"]), (json!("old"), &json!("old")));
    assert_eq!(bench.live(WEB)["spec"]["sources"], sources("new"));
    let last = &bench.run("history @-web -o json --state-namespace @").json()["operations"][0];
    assert_eq!(last["rollback"]["from"]["commit"]["sha"], bad, "it names the source whose commit differs");

    let change_parameter = |value: &str| {
        bench.patch(WEB, json!({"spec": {"sources": sources(value)}}));
        request_sync(&bench, WEB, json!({}));
        bench.until("configmaps/settings", |settings| settings["data"]["key"] == value);
        until_synced(&bench, WEB);
    };
    change_parameter("good");
    change_parameter("bad");
    bench.run(ROLLBACK).exits(0).says(&["Only the source's parameters go back"]);
    change_parameter("worse");
    let listed = bench.run("rollback @-web --list -o json --state-namespace @").exits(0).json();
    let flags = listed["revisions"].as_array().unwrap().iter().map(|it| it["rolledBack"] == true);
    assert_eq!(Vec::from_iter(flags), [false, false, true, false, true], "worse, good, bad, old and new: {listed}");
}

#[test]
fn what_its_target_left_unpruned_stays_and_a_delete_keeps_each_operation_once() {
    let (bench, argo) = synced(&[settings("older"), config_map("left")]);
    until_the_next_second();
    let bad = [settings("bad"), config_map("added")];
    for (objects, value) in [(&[settings("good")][..], "good"), (&bad, "bad")] {
        request_sync(&bench, WEB, json!({"revision": argo.update(&bench, objects)}));
        bench.until("configmaps/settings", |settings| settings["data"]["key"] == value);
        until_message(&bench, "successfully synced");
    }
    until_the_next_second();
    bench.run(ROLLBACK).exits(0).says(&["/left is not pruned: that revision's sync left it too"]);
    assert!(bench.is_untouched("configmaps/left") && bench.get("configmaps/added").is_none());

    bench.run("argocd delete @-web --yes --confirm application/@-web --state-namespace @").exits(0);
    let history = bench.run("history @-web -o json --state-namespace @").exits(0).json();
    let rollbacks = history["operations"].as_array().unwrap().iter().map(|it| it["rollback"].is_object());
    assert_eq!(Vec::from_iter(rollbacks), [true, false, false, false], "{history}");
}

#[test]
fn the_rollback_of_a_parent_warns_that_it_undoes_the_pause_of_a_child() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    argo.push("web", &[settings("old")]);
    let child = argo.application("web").with("/spec/syncPolicy/automated/enabled", true);
    argo.push("root", std::slice::from_ref(&child));
    bench.create(&[argo.application("root").with("/spec/syncPolicy/automated", json!({}))]);
    until_synced(&bench, WEB);
    argo.compare(&bench, ROOT, &argo.push("root", &[child, config_map("added")]));
    until_synced(&bench, ROOT);
    bench.run("argocd pause @-web --yes").exits(0);
    bench.run("status @-web").says(&["auto-sync paused"]);
    bench.run("rollback @-root --yes").exits(0).says(&["this may turn on the auto-sync of", "which tester@"]);
    assert_eq!(bench.live(WEB)["spec"]["syncPolicy"]["automated"]["enabled"], true);
    assert!(!bench.run("status @-web").out.contains("auto-sync paused"));
}

#[test]
fn with_no_diff_it_prunes_nothing_and_a_second_run_asks_for_the_names() {
    let (bench, argo) = synced(&[settings("old")]);
    deploy(&bench, &argo, &[settings("new"), config_map("guarded").options("Prune=confirm")]);
    // Only wavedeck's git is told of this address, so Argo CD still reaches the repository.
    let redirect = format!("[url \"file:///nowhere\"]\ninsteadOf = {}\n", argo.repo("web").url());
    fs::write(bench.root.path().join(".gitconfig"), redirect).unwrap();
    bench.run(ROLLBACK).exits(0).says(&["the diff is unknown, so nothing is pruned now", "which was not pruned"]);
    assert!(live_value(&bench) == "old" && bench.is_untouched("configmaps/guarded"));
    bench.run(ROLLBACK).exits(3).says(&["--confirm configmap/guarded"]);
    bench.run(&format!("{ROLLBACK} --confirm configmap/guarded")).exits(0);
    assert_eq!(bench.get("configmaps/guarded"), None);
}

#[test]
fn after_a_kill_at_each_write_the_same_command_finishes_the_same_rollback() {
    let (mut bench, argo) = synced(&[settings("older")]);
    deploy(&bench, &argo, &[settings("good")]);
    let switch = KillSwitch::before(&mut bench);
    for writes in 1.. {
        deploy(&bench, &argo, &[settings(&format!("bad {writes}")), config_map("added")]);
        let unpaused = json!({"spec": {"syncPolicy": {"automated": {"enabled": null, "selfHeal": true}}}});
        bench.patch(WEB, unpaused.with("/metadata/annotations", Value::Null));
        let was_killed = switch.kill_after(writes, || bench.start(ROLLBACK));
        bench.run(ROLLBACK).exits(0);
        let is_on = argo.refresh(&bench, WEB)["spec"]["syncPolicy"]["automated"]["enabled"].clone();
        let state = (live_value(&bench), bench.get("configmaps/added"), is_on);
        assert_eq!(state, (json!("good"), None, json!(false)), "after {writes} writes");
        if !was_killed {
            assert!(writes > 3, "it took only {writes} writes");
            break;
        }
    }
}

#[test]
fn a_sync_takes_a_revision_and_resources_unless_auto_sync_would_undo_it() {
    let other = |value| config_map("other").with("/data/key", value);
    let (bench, argo) = synced(&[settings("old"), other("old")]);
    let first = argo.repo("web").git(&["rev-parse", "HEAD"]);
    argo.update(&bench, &[settings("new"), other("new")]);
    bench.run("argocd sync @-web --resource cm/absent --yes").exits(2).says(&["matches no object"]);
    bench.run("argocd sync @-web --resource cm/settings --yes").exits(0);
    assert_eq!((live_value(&bench), &bench.live("configmaps/other")["data"]["key"]), (json!("new"), &json!("old")));
    bench.run(&format!("argocd sync @-web --revision {first} --yes")).exits(0).says(&["+  key: old"]);
    assert_eq!(live_value(&bench), "old");
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {}}}}));
    bench.until("configmaps/other", |other| other["data"]["key"] == "new");
    until_synced(&bench, WEB);
    bench.run(&format!("argocd sync @-web --revision {first} --yes")).exits(4).says(&["argocd pause"]);
}
