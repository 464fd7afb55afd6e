//! Requests for several Applications at once, and the deletion of one without its objects.

use serde_json::{Value, json};

use crate::support::argocd::{ArgoCd, WEB, synced, until_synced};
use crate::support::bench::Bench;
use crate::support::objects::*;

/// `@-api` depends on `@-db`, and both are the team a's. `@-other` is not. None has been synced.
fn three(image_of_db: &str) -> (Bench, ArgoCd) {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let app = |name: &str, team: &str, objects: &[Value]| {
        let revision = argo.push(name, objects);
        let needs: &[&str] = if name == "api" { &["db"] } else { &[] };
        let app = argo.application(name).with("/metadata/labels/team", team);
        bench.create(&[if needs.is_empty() { app } else { argo.repo(name).after(app, needs) }]);
        argo.compare(&bench, &format!("applications/@-{name}"), &revision);
    };
    app("db", "a", &[pod("db", image_of_db)]);
    app("api", "a", &[config_map("api")]);
    app("other", "b", &[config_map("other")]);
    bench.forget_requests();
    (bench, argo)
}

fn results(output: &Value) -> Vec<String> {
    let result = |app: &Value| {
        format!("{} {}", app["app"].as_str().unwrap().rsplit('-').next().unwrap(), app["result"].as_str().unwrap())
    };
    output["apps"].as_array().unwrap().iter().map(result).collect()
}

#[test]
fn a_sync_by_label_goes_in_dependency_order_and_waits_for_health() {
    let (bench, argo) = three("manual");
    bench.run("argocd sync -l team=a").exits(3).says(&["--yes"]);
    bench.run("argocd sync -l team=nobody --yes").exits(1).says(&["no Application matches"]);
    bench.run("argocd sync -l team=a --only @-db --yes").exits(2);
    assert_eq!(bench.run("status -l team!=a -o json").json()["apps"].as_array().unwrap().len(), 1);
    assert_eq!(bench.writes(), [""; 0]);

    let sync = bench.start("argocd sync -l team=a --yes -o json");
    bench.until("applications/@-db", |app| app["status"]["operationState"]["phase"] == "Succeeded");
    bench.patch(
        "pods/db/status",
        json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}),
    );
    assert_eq!(results(&sync.finish().exits(0).json()), ["db done", "api done"]);
    bench.assert_order(&["admin patch pods/db/status", "wavedeck patch applications/@-api"]);
    assert_eq!(bench.get("configmaps/other"), None);

    let broken = argo.push("db", &[pod("db", "manual"), config_map("Not_A_Name")]);
    argo.compare(&bench, "applications/@-db", &broken);
    bench.forget_requests();
    let failed = bench.run("argocd sync --project default --yes -o json").exits(1).says(&["which did not finish"]);
    assert_eq!(results(&failed.json()), ["db failed", "other done", "api failed"]);
    assert!(!bench.writes().contains(&"patch applications/@-api".into()));
}

#[test]
fn filtered_apps_are_marked_and_then_synced_paused_and_resumed_in_one_dialog_each() {
    let (bench, _argo) = three("app");
    let mut ui = bench.terminal("--view waves");
    ui.shows("Apps (")
        .press(&format!("F{} team=a state:outofsync\r", bench.name))
        .shows("2 of ")
        .press("*")
        .shows("2 apps marked");
    ui.press("r").shows("Sync 2 apps?").shows(&format!("after {}-db", bench.name)).press("\r").hides("Context:");
    assert_eq!(bench.writes(), [""; 0]);
    ui.press("r").shows("Sync 2 apps?").press("y").shows("The sync of 2 apps is done");
    bench.assert_order(&["argocd create pods/db", "argocd create configmaps/api"]);
    assert_eq!(bench.get("configmaps/other"), None);

    let automated = |app: &str| bench.live(app)["spec"]["syncPolicy"]["automated"].clone();
    let apps = ["applications/@-db", "applications/@-api"];
    for app in apps {
        bench.patch(app, json!({"spec": {"syncPolicy": {"automated": {"selfHeal": true}}}}));
    }
    let mut ui = bench.terminal("--view waves");
    ui.shows("Apps (").press(&format!("F{} team=a\r", bench.name)).shows("2 of ").press("*").shows("2 apps marked");
    ui.press("h").shows("Pause auto-sync of 2 apps?").press("y").shows("is done");
    assert!(apps.iter().all(|app| automated(app) != json!({"selfHeal": true})));
    let resumed = bench.run("argocd resume --project default --yes -o json").exits(0).json();
    assert_eq!(results(&resumed), ["db done", "other unchanged", "api done"]);
    assert_eq!(apps.map(automated), [json!({"selfHeal": true}), json!({"selfHeal": true})]);
    assert_eq!(results(&bench.run("argocd refresh -l team --yes -o json").exits(0).json()).len(), 3);
}

#[test]
fn children_of_one_parent_are_paused_and_resumed_together_with_it() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let healing = json!({"automated": {"selfHeal": true, "prune": true, "enabled": true}});
    let child = |name: &str| {
        argo.push(name, &[config_map(name)]);
        argo.application(name).with("/metadata/labels/team", "a").with("/spec/syncPolicy", healing.clone())
    };
    argo.push("web", &[child("one"), child("two"), config_map("of-the-parent")]);
    bench.create(&[argo.application("web").with("/spec/syncPolicy", healing.clone())]);
    let apps = [WEB, "applications/@-one", "applications/@-two"];
    apps.iter().for_each(|app| drop(until_synced(&bench, app)));
    let specs = || apps.map(|app| bench.live(app)["spec"].clone());
    let before = specs();

    assert_eq!(results(&bench.run("argocd pause -l team=a --yes -o json").exits(0).json()), ["one done", "two done"]);
    argo.refresh(&bench, WEB);
    assert!(specs().iter().zip(&before).all(|(paused, before)| paused != before));
    // The second resume frees the parent, so the review has what that then prunes.
    argo.update(&bench, &[child("one"), child("two")]);
    let resumed = bench.run("argocd resume -l team=a --yes -o json").exits(0).says(&["configmap/", "/of-the-parent"]);
    assert_eq!(results(&resumed.json()), ["one done", "two done"]);
    assert_eq!(specs(), before);
}

#[test]
fn an_application_is_deleted_without_its_objects_although_it_has_the_finalizer() {
    let (bench, _argo) = synced(&[config_map("settings"), deployment("api", "app")]);
    bench.patch(WEB, json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}));
    bench.terminal("--app @-web").shows("deploy/api").press("O").shows("keep its objects").shows("stays in place");
    bench.run("argocd delete @-web --keep-objects").exits(3);
    bench.run("argocd delete @-web --cascade=false --yes --confirm application/@-web").exits(0);
    assert_eq!(bench.get(WEB), None);
    assert!(bench.is_untouched("configmaps/settings") && bench.is_untouched("deployments/api"));
    assert!(!bench.timeline().iter().any(|write| write.starts_with("argocd delete")), "{:?}", bench.timeline());
}
