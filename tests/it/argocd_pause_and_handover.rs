//! Pausing and resuming auto-sync, and handovers, on Argo CD itself.

use serde_json::{Value, json};

use crate::support::argocd::*;
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::proxy::{Proxy, Treatment};

const ROOT: &str = "applications/@-root";

/// `@-root` deploys `@-web` with this `automated`, and heals itself.
fn under_a_root(automated: Value, root_options: &[&str]) -> (Bench, ArgoCd) {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    argo.push("web", &[config_map("one")]);
    argo.push("root", &[argo.application("web").with("/spec/syncPolicy/automated", automated)]);
    let policy = json!({"automated": {"selfHeal": true}, "syncOptions": root_options});
    bench.create(&[argo.application("root").with("/spec/syncPolicy", policy)]);
    until_synced(&bench, ROOT);
    // A root that replaces its child may wipe the record of the child's sync.
    bench.until(WEB, |app| app["operation"].is_null() && app["status"]["sync"]["status"] == "Synced");
    (bench, argo)
}

fn is_held(bench: &Bench, application: &str) -> bool {
    bench.live(application)["spec"]["syncPolicy"]["automated"]["enabled"] == false
}

#[test]
fn a_parent_that_does_not_declare_enabled_is_not_held_and_does_not_undo_the_hold() {
    for options in [&[][..], &["ServerSideApply=true"]] {
        let (bench, argo) = under_a_root(json!({"selfHeal": true}), options);
        bench.run("argocd pause @-web --yes").exits(0);
        assert_eq!((is_held(&bench, WEB), is_held(&bench, ROOT)), (true, false));
        let revision = argo.refresh(&bench, ROOT)["status"]["sync"]["revision"].clone();
        request_sync(&bench, ROOT, json!({"revision": revision, "syncOptions": options}));
        until_synced(&bench, ROOT);
        assert!(is_held(&bench, WEB));
        bench.run("argocd sync @-web --step --yes").exits(0);
    }
}

#[test]
fn a_parent_that_declares_enabled_or_replaces_its_children_is_held_too() {
    let cases = [
        (json!({"enabled": true}), None),
        (json!({"enabled": true}), Some("ServerSideApply=true")),
        (json!({}), Some("Replace=true")),
    ];
    for (automated, option) in cases {
        let (bench, _argo) = under_a_root(automated, option.as_slice());
        bench.run("argocd pause @-web --yes").exits(0);
        assert_eq!((is_held(&bench, WEB), is_held(&bench, ROOT)), (true, true), "{option:?}");
    }
}

#[test]
fn a_release_warns_when_auto_sync_will_leave_the_later_waves_alone() {
    let (bench, argo) = synced(&[config_map("one")]);
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {}}}}));
    bench.run("argocd pause @-web --yes").exits(0);
    argo.update(&bench, &[config_map("one").with("/data/key", "new"), config_map("later").wave(1)]);
    bench.run("argocd sync @-web --step --until-wave 0 --yes").exits(0).says(&["cm/later"]);
    let warning = ["selfHeal is off", "cm/later", "wavedeck argocd sync"];
    bench.run("argocd resume @-web").exits(3).says(&warning);
    let mut prompt = bench.terminal("argocd resume @-web");
    prompt.shows("Resume auto-sync of").press("y\r").shows("Review a full sync");
    assert_eq!((&argo.refresh(&bench, WEB)["operation"], bench.get("configmaps/later")), (&Value::Null, None));
    prompt.press("y\r").shows("+ create").press("y\r").exits(0);
    assert!(bench.get("configmaps/later").is_some());
}

#[test]
fn a_release_reads_the_source_first_so_that_it_shows_the_prunes_of_a_commit_that_was_not_polled() {
    let data = claim("data").annotated("argocd.argoproj.io/ignore-healthcheck", "true");
    let (bench, argo) = synced(&[config_map("stays"), data]);
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {"prune": true}}}}));
    bench.run("argocd pause @-web --yes").exits(0);
    argo.push("web", &[config_map("stays")]);
    bench.run("argocd resume @-web --yes").exits(3).says(&["--confirm persistentvolumeclaim/data"]);
}

#[test]
fn after_a_handover_a_field_that_leaves_git_leaves_the_cluster() {
    let manifests = |data: Value, env: Value| {
        [
            config_map("settings").with("/data", data.clone()),
            secret("login", "").with("/stringData", data),
            deployment("web", "app").with("/spec/template/spec/containers/0/env", env),
        ]
    };
    let variables = json!([{"name": "KEPT", "value": "1"}, {"name": "GOES", "value": "2"}]);
    let (bench, argo) = synced(&manifests(json!({"kept": "1"}), json!([variables[0]])));
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {"selfHeal": true}}}}));
    bench.run("argocd pause @-web --yes").exits(0);
    let hotfix = manifests(json!({"kept": "1", "goes": "2"}), variables.clone());
    bench.source(&hotfix);
    bench.run("sync @ --app @-web --adopt --yes").exits(0);
    let history = bench.run("history @-web -o json").exits(0).json();
    let by: Vec<&str> =
        history["operations"].as_array().unwrap().iter().map(|entry| entry["by"].as_str().unwrap()).collect();
    assert!(by.len() == 2 && by[0].starts_with("tester@") && by[1] == "Argo CD", "{history:#}");

    argo.update(&bench, &hotfix);
    bench.run("argocd resume @-web").exits(3).says(&["wavedeck argocd handover"]);
    bench.run("argocd handover @-web --yes").exits(0);
    assert_eq!(argo.refresh(&bench, WEB)["status"]["sync"]["status"], "Synced");
    bench.run("argocd resume @-web --yes").exits(0);
    argo.update(&bench, &manifests(json!({"kept": "1"}), json!([variables[0]])));
    bench.until("configmaps/settings", |settings| settings["data"] == json!({"kept": "1"}));
    bench.until("secrets/login", |login| login["data"] == json!({"kept": "MQ=="}));
    bench.until("deployments/web", |web| {
        web["spec"]["template"]["spec"]["containers"][0]["env"] == json!([variables[0]])
    });
}

#[test]
fn quitting_in_the_middle_of_a_pause_asks_first_and_says_how_to_finish() {
    let (mut bench, _argo) = under_a_root(json!({"enabled": true}), &[]);
    let _proxy = Proxy::before(&mut bench, |request| {
        let is_the_second_link =
            request.starts_with("PATCH") && request.contains("-web?") && !request.contains("dryRun");
        if is_the_second_link { Treatment::Mute } else { Treatment::Forward }
    });
    let mut ui = bench.terminal("--app @-web");
    ui.shows("ARGO CD").press("h").shows("Pause auto-sync").press("y");
    bench.until(ROOT, |root| root["spec"]["syncPolicy"]["automated"]["enabled"] == false);
    ui.press("q")
        .shows("Quit before it has finished?")
        .press("n")
        .hides("Quit before")
        .shows("Your pause is under way");
    ui.press("q").shows("Quit before it has finished?").press("y").shows("wavedeck argocd pause").exits(5);
}
