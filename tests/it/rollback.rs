//! Rollbacks of our own apps, from the revisions that their syncs have stored.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::kill_switch::KillSwitch;
use crate::support::objects::*;
use crate::support::repo::Repo;
use crate::support::{assert_has, cluster};

const ROLLBACK: &str = "rollback @ --yes --settle=0s";

fn settings(value: &str) -> Value {
    config_map("settings").with("/data/key", value)
}

fn live_value(bench: &Bench) -> Value {
    bench.live("configmaps/settings")["data"]["key"].clone()
}

fn revisions(bench: &Bench) -> Vec<Value> {
    bench.run("rollback @ --list -o json").exits(0).json()["revisions"].as_array().unwrap().clone()
}

/// The Secrets of the app's revisions, by their URLs.
fn stored(bench: &Bench) -> Vec<(String, Value)> {
    let all = "/api/v1/namespaces/wavedeck-system/secrets";
    let secrets = cluster::get(all).unwrap()["items"].as_array().unwrap().clone().into_iter();
    let ours = secrets.filter(|secret| secret["metadata"]["annotations"]["wavedeck.dev/revisions-of"] == *bench.name);
    ours.map(|secret| (format!("{all}/{}", secret["metadata"]["name"].as_str().unwrap()), secret)).collect()
}

#[test]
fn it_shows_the_commit_images_diff_and_prunes_and_goes_back_in_waves_without_the_source() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, &bench.name);
    let deploy = |subject: &str, objects: &[Value]| {
        bench.source(objects);
        repo.git(&["add", "--all"]);
        repo.git(&["commit", "--quiet", "--message", subject]);
        bench.run("sync @ --yes --prune").exits(0);
        repo.git(&["rev-parse", "HEAD"])
    };
    let good = deploy("Ship one", &[settings("old"), deployment("api", "app:1").wave(1), config_map("dropped")]);
    let bad = deploy("Ship two", &[settings("new"), deployment("api", "app:2").wave(1), config_map("added")]);
    fs::rename(&repo.folder, bench.root.path().join("elsewhere")).unwrap();
    bench.forget_requests();

    bench.run("rollback @").exits(3).says(&[
        &good[..7],
        "Ship one",
        "tester",
        "Image deploy/api (main): app:2 → app:1",
        "-  key: new",
        "+  key: old",
        "/added",
    ]);
    bench.run("rollback @ --yes --read-only").exits(2);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run(ROLLBACK).exits(0);
    bench.assert_order(&[
        "wavedeck patch configmaps/settings",
        "wavedeck patch deployments/api",
        "wavedeck delete configmaps/added",
    ]);
    assert_eq!((live_value(&bench), bench.get("configmaps/dropped").is_some()), (json!("old"), true));

    let last = &bench.run("history @ -o json").json()["operations"][0];
    assert_eq!((&last["commit"]["sha"], &last["rollback"]["from"]["commit"]["sha"]), (&json!(good), &json!(bad)));
    assert_eq!((&last["commit"]["subject"], &last["user"]), (&json!("Ship one"), &json!("wavedeck")));
    let api = last["changed"].as_array().unwrap().iter().find(|changed| changed["name"] == "api").unwrap();
    assert_eq!(api["images"], json!([{"container": "main", "from": "app:2", "to": "app:1"}]));

    bench.forget_requests();
    bench.run(ROLLBACK).exits(0).says(&["is already rolled back to"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.patch("configmaps/settings", json!({"data": {"key": "by hand"}}));
    bench.run(ROLLBACK).exits(0).says(&["-  key: by hand", &format!("From  {}", &bad[..7])]);
    assert_eq!(live_value(&bench), "old");
    fs::rename(bench.root.path().join("elsewhere"), &repo.folder).unwrap();
    bench.run("sync @").exits(3).says(&["was rolled back by tester@", "a sync brings it back"]);
    bench.source(&[settings("edited")]);
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.run("history @ -o json").json()["operations"][0]["commit"]["dirty"], true);
    bench.run("history @").says(&["checksum:"]);
}

#[test]
fn five_distinct_revisions_are_kept_and_the_default_is_never_one_that_was_rolled_back() {
    let bench = Bench::new();
    bench.given(&[settings("1")]);
    bench.run(ROLLBACK).exits(1).says(&["has no successful revision that differs from what is live"]);
    for value in ["2", "3", "4", "5", "5", "6"] {
        bench.given(&[settings(value)]);
    }
    let listed = revisions(&bench);
    assert_eq!((listed.len(), &listed[0]["live"], stored(&bench).len()), (5, &json!(true), 6));
    bench.run("rollback @ --to 0000000 --yes").exits(2).says(&["has no revision", "--list"]);
    bench.run(ROLLBACK).exits(0);
    assert_eq!(live_value(&bench), "5");
    bench.given(&[settings("7")]);
    bench.run(ROLLBACK).exits(0);
    assert_eq!(live_value(&bench), "5");
    bench.run(&format!("{ROLLBACK} --to {}", listed[3]["id"].as_str().unwrap())).exits(0);
    assert_eq!(live_value(&bench), "3");

    bench.configure("config.yaml", "revisionHistoryLimit: 2");
    bench.given(&[settings("8")]);
    assert_eq!((revisions(&bench).len(), stored(&bench).len()), (2, 3));
    bench.configure("config.yaml", "revisionHistoryLimit: 0");
    bench.given(&[settings("9")]);
    bench.given(&[settings("10")]);
    bench.run("rollback @").exits(3).says(&["which synced later but is not stored"]);
}

#[test]
fn a_sync_that_cannot_or_must_not_store_its_revision_goes_on_and_a_rollback_says_why_there_is_none() {
    let mut bench = Bench::new();
    bench.configure("config.yaml", "revisionHistoryLimit: 0");
    bench.given(&[settings("1")]);
    assert_eq!(stored(&bench), []);
    bench.run(ROLLBACK).exits(1).says(&["has no stored revision to go back to", "check out a good commit"]);
    bench.run("delete @ --yes").exits(0);

    bench.configure("config.yaml", "");
    bench.permit("get,list,watch,create,update,patch,delete", "configmaps,leases");
    bench.kubeconfig = Some(cluster::kubeconfig("limited"));
    bench.run("sync @ --yes --state-namespace @").exits(0).says(&["this revision was not stored for a rollback"]);
    assert_eq!(live_value(&bench), "1");
    bench.run("rollback @ --yes --state-namespace @").exits(1).says(&["cannot read Secrets"]);
}

#[test]
fn hooks_run_only_when_asked_and_one_that_ran_since_is_warned_of() {
    let bench = Bench::new();
    for value in ["old", "new"] {
        bench.given(&[settings(value), job("migrate", "app").hook("PreSync")]);
    }
    let listed = revisions(&bench);
    bench.run(ROLLBACK).exits(0).says(&["a hook ran after that revision: job/migrate", "is not undone"]);
    assert_eq!(bench.acts(), ["patch configmaps/settings"]);
    bench.run(&format!("{ROLLBACK} --with-hooks --to {}", listed[0]["id"].as_str().unwrap())).exits(0);
    assert!(bench.acts().iter().any(|act| act.ends_with("jobs/migrate")), "{:?}", bench.acts());
}

#[test]
fn no_value_of_a_secret_is_stored_and_live_secrets_stay_as_they_are() {
    let bench = Bench::new();
    bench.given(&[settings("old"), secret("login", "first-password"), secret("dropped", "second-password")]);
    bench.source(&[settings("new"), secret("login", "third-password"), secret("added", "fourth-password")]);
    bench.run("sync @ --yes --prune").exits(0);
    let mut text = String::new();
    for (_, secret) in stored(&bench) {
        let Some(packed) = secret["data"]["manifests.json.gz"].as_str() else { continue };
        let packed = BASE64_STANDARD.decode(packed).unwrap();
        text += &std::io::read_to_string(flate2::read::GzDecoder::new(&packed[..])).unwrap();
    }
    assert_has(&text, &["\"login\"", "\"old\"", "\"new\""]);
    assert!(!text.contains("password") && !text.contains(&BASE64_STANDARD.encode("first-password")), "{text}");

    bench.forget_requests();
    let rollback =
        bench.run(ROLLBACK).exits(0).says(&["cannot bring back", "/dropped", "have changed since", "/login"]);
    assert!(!rollback.all().contains("-password"));
    assert_eq!(bench.writes(), ["patch configmaps/settings"]);
}

#[test]
fn a_revision_too_large_for_one_secret_is_split_and_a_lost_or_damaged_part_is_named() {
    let bench = Bench::new();
    let noise = |_| String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(700_000));
    let texts = [0, 1].map(noise);
    bench.given(&[settings(&texts[0]), config_map("other").with("/data/key", &*texts[1])]);
    bench.given(&[settings("small"), config_map("other")]);
    let secrets = stored(&bench);
    let (url, second_part) = secrets.iter().find(|(url, _)| url.ends_with("-2")).unwrap();

    cluster::patch(url, json!({"data": {"manifests.json.gz": "AAAA"}}));
    bench.run(ROLLBACK).exits(1).says(&["is damaged", "--to"]);
    cluster::delete(url);
    bench.run(ROLLBACK).exits(1).says(&["is incomplete", "-2 is gone"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.create_anywhere(&[second_part
        .clone()
        .with("/apiVersion", "v1")
        .with("/kind", "Secret")
        .with("/metadata/resourceVersion", Value::Null)]);
    bench.run(ROLLBACK).exits(0);
    assert!(live_value(&bench) == texts[0]);
}

#[test]
fn a_sync_that_changes_nothing_writes_its_revision_again_only_if_that_was_lost() {
    let bench = Bench::new();
    bench.given(&[settings("old")]);
    let before = stored(&bench);
    bench.given(&[settings("old")]);
    assert_eq!(stored(&bench), before);
    cluster::delete(&before.iter().find(|(url, _)| url.ends_with("-1")).unwrap().0);
    for value in ["old", "new"] {
        bench.given(&[settings(value)]);
    }
    bench.run(ROLLBACK).exits(0);
    assert_eq!(live_value(&bench), "old");
}

#[test]
fn its_prunes_need_the_same_consent_as_those_of_a_sync() {
    let bench = Bench::new();
    bench.given(&[settings("old")]);
    let data = claim("data").annotated("argocd.argoproj.io/ignore-healthcheck", "true");
    bench.given(&[settings("new"), data, config_map("kept").options("Prune=false")]);
    bench.run(ROLLBACK).exits(3).says(&["--confirm persistentvolumeclaim/data"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run(&format!("{ROLLBACK} --no-prune")).exits(0);
    assert_eq!(bench.writes(), ["patch configmaps/settings"]);
    let target = revisions(&bench).into_iter().find(|revision| revision["live"] == true).unwrap();
    let to = target["id"].as_str().unwrap();
    bench.run(&format!("{ROLLBACK} --to {to} --confirm persistentvolumeclaim/data")).exits(0);
    assert!(bench.get("persistentvolumeclaims/data").is_none() && bench.is_untouched("configmaps/kept"));
}

#[test]
fn a_mass_prune_is_refused_without_its_flag() {
    let bench = Bench::new();
    bench.given(&[settings("old")]);
    bench.given(&Vec::from_iter((0..20).map(|number| config_map(&format!("added-{number}"))).chain([settings("new")])));
    bench.run(ROLLBACK).exits(3).says(&["20 of the app's 21", "--allow-mass-prune"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run(&format!("{ROLLBACK} --allow-mass-prune")).exits(0);
    assert_eq!(bench.names("configmaps"), ["kube-root-ca.crt", "settings"]);
}

#[test]
fn a_hung_sync_is_ended_only_with_supersede_and_the_rollback_can_stop_after_a_wave() {
    let bench = Bench::new();
    bench.given(&[settings("old"), deployment("api", "app").wave(1)]);
    bench.source(&[settings("new"), deployment("api", "app:unpullable").wave(1)]);
    let hung = bench.start("sync @ --yes");
    hung.says("cannot pull");
    bench.forget_requests();
    bench.run(ROLLBACK).exits(4).says(&["--supersede"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run(&format!("{ROLLBACK} --supersede --until-wave 0")).exits(0);
    hung.finish().exits(5);
    assert_eq!(bench.writes(), ["patch configmaps/settings"]);
    assert_eq!(revisions(&bench)[0]["live"], false, "only half of it is");
    bench.run(ROLLBACK).exits(0);
    assert_eq!(bench.live("deployments/api")["spec"]["template"]["spec"]["containers"][0]["image"], "app");
    assert_eq!(bench.outcomes().last().unwrap(), "succeeded");
}

#[test]
fn it_starts_from_the_timeline_waits_for_health_and_can_be_aborted() {
    let bench = Bench::new();
    let app = |value| [deployment("api", value), settings(value).wave(1)];
    bench.given(&app("app:1"));
    bench.given(&app("app:2"));
    let mut ui = bench.terminal("--app @ --settle=1h");
    ui.shows("deploy/api").press("6").shows("Timeline of").press("B").shows("app:2 → app:1").press("y");
    bench.until("deployments/api", |api| api["spec"]["template"]["spec"]["containers"][0]["image"] == "app:1");
    bench.run("abort @ --yes").exits(0).says(&["rollback", "aborted"]);
    assert_eq!(live_value(&bench), "app:2");
}

#[test]
fn backing_out_of_half_a_rollback_comes_from_its_target_and_a_report_tells_of_a_revision_that_is_back() {
    let bench = Bench::new();
    let app = |value| [settings(value), config_map("later").wave(1).with("/data/key", value)];
    bench.given(&app("old"));
    bench.given(&app("new"));
    let listed = revisions(&bench);
    bench.run(&format!("{ROLLBACK} --until-wave 0")).exits(0);
    bench.run(&format!("{ROLLBACK} --to {}", listed[0]["id"].as_str().unwrap())).exits(0);
    let last = &bench.run("history @ -o json").json()["operations"][0];
    assert_eq!(last["rollback"]["from"]["revision"], listed[1]["revision"]);
    bench.given(&app("old"));
    let report = bench.run("report @").exits(0).says(&["synced the revision that had been rolled back"]);
    assert!(report.out.contains("was healthy after the rollback") && !report.out.contains("healthy again"));
}

#[test]
fn the_ui_ends_its_own_hung_sync_and_lets_the_operator_pick_a_target_and_step() {
    let bench = Bench::new();
    for value in ["first", "second"] {
        bench.given(&[settings(value), deployment("api", "app").wave(1)]);
    }
    bench.source(&[settings("third"), deployment("api", "app:unpullable").wave(1)]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next").press("r").shows("Cancel").press("y").shows("cannot pull");
    ui.press("B").shows("This first ends").press("t").shows("back to which revision").press("j\r");
    ui.shows("This first ends").press("s").shows("Apply wave 0").press("y");
    bench.until("configmaps/settings", |settings| settings["data"]["key"] == "first");
    ui.start_step("Wave 1");
    bench.until_record(|record| record["history"][3]["outcome"] == "succeeded");
    assert_eq!(bench.live("deployments/api")["spec"]["template"]["spec"]["containers"][0]["image"], "app");
    ui.shows("Rollback succeeded").press("q").exits(0);
}

#[test]
fn after_a_kill_at_each_write_the_same_command_finishes_the_same_rollback() {
    let mut bench = Bench::new();
    bench.given(&[settings("older")]);
    bench.given(&[settings("good"), account("runner").wave(1)]);
    bench.source(&[settings("bad"), account("runner").wave(1).annotated("bad", "very"), config_map("added")]);
    let switch = KillSwitch::before(&mut bench);
    for writes in 1.. {
        bench.run("sync @ --yes").exits(0);
        let was_killed = switch.kill_after(writes, || bench.start(ROLLBACK));
        // That stands for the wait until its lease has run out.
        bench.state_url("leases").inspect(|lease| cluster::delete(lease));
        bench.run(ROLLBACK).exits(0);
        let runner = bench.live("serviceaccounts/runner");
        let state = (live_value(&bench), &runner["metadata"]["annotations"]["bad"], bench.get("configmaps/added"));
        assert_eq!(state, (json!("good"), &Value::Null, None), "after {writes} writes");
        let last = &bench.run("history @ -o json").json()["operations"][0];
        assert!(last["outcome"] == "succeeded" && last["rollback"]["from"]["revision"] != last["revision"], "{last}");
        if !was_killed {
            assert!(writes > 6, "it took only {writes} writes");
            break;
        }
    }
}

#[test]
fn a_delete_removes_the_revisions_and_keeps_the_history() {
    let bench = Bench::new();
    bench.given(&[settings("1")]);
    bench.run("delete @ --yes").exits(0);
    assert_eq!((stored(&bench), bench.record()), (Vec::new(), None));
    let history = bench.run("history @ -o json").exits(0).json();
    assert_eq!([0, 1].map(|at| history["operations"][at]["action"].clone()), ["delete", "sync"]);
    assert!(!bench.run("status").all().contains(&bench.name));
    bench.run(ROLLBACK).exits(1);

    bench.given(&[settings("2")]);
    assert_eq!(revisions(&bench).len(), 1);
    assert_eq!(bench.run("history @ -o json").json()["operations"].as_array().unwrap().len(), 3);
}
