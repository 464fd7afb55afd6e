//! What the lessons say about Argo CD in words, against the real controller.
//!
//! `argocd_contract` has the rest: a partial sync runs no hook, a revert waits behind a hung sync, and a deletion goes
//! from the highest wave down.

use serde_json::{Value, json};

use crate::support::argocd::{ArgoCd, WEB, request_sync, synced, terminate, until_ended, until_message, until_synced};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::{assert_has, audit};

const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";

/// Makes the Application `@-NAME`, and asks for its first sync.
fn start(bench: &Bench, argo: &ArgoCd, name: &str, manifests: &[Value]) -> String {
    let revision = argo.push(name, manifests);
    bench.create(&[argo.application(name).with("/operation", json!({"sync": {"revision": revision}}))]);
    format!("applications/@-{name}")
}

fn sync(bench: &Bench, argo: &ArgoCd, manifests: &[Value]) -> Value {
    let revision = argo.update(bench, manifests);
    request_sync(bench, WEB, json!({"revision": revision, "prune": true}));
    until_ended(bench, WEB)["status"]["operationState"].clone()
}

fn phase(application: &Value) -> &str {
    application["status"]["operationState"]["phase"].as_str().unwrap_or_default()
}

fn delete_with_its_objects(bench: &Bench) {
    bench.patch(WEB, json!({"metadata": {"finalizers": [CASCADE]}}));
    bench.delete(WEB);
}

#[test]
fn a_stuck_deployment_fails_its_sync_a_stateful_set_hangs_it_and_the_last_step_is_not_waited_for() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let stuck = |kind: &str, name: &str| workload(kind, name, "app:unpullable");
    let hung = [stuck("StatefulSet", "db"), job("beside", "app"), config_map("after-db").wave(1)];
    start(&bench, &argo, "web", &hung);
    until_message(&bench, "healthy state of apps/StatefulSet/db");
    // The Job is of a later kind in the same wave.
    bench.live("jobs/beside");
    let hurried = stuck("Deployment", "api").with("/spec/progressDeadlineSeconds", 3);
    let failing = start(&bench, &argo, "failing", &[hurried, config_map("after-api").wave(1)]);
    let last = start(&bench, &argo, "last", &[config_map("first"), stuck("Deployment", "last").wave(1)]);

    let failed = until_ended(&bench, &failing);
    assert_eq!((phase(&failed), bench.get("configmaps/after-api")), ("Failed", None));
    assert_has(&failed["status"]["operationState"].to_string(), &["exceeded its progress deadline"]);
    assert_eq!(phase(&until_ended(&bench, &last)), "Succeeded");
    let hung = argo.refresh(&bench, WEB);
    assert_eq!((phase(&hung), &hung["status"]["health"]["status"]), ("Running", &json!("Progressing")));
    assert_eq!(bench.get("configmaps/after-db"), None);

    let changes = audit::creates_and_deletes(&bench.name);
    let time = |what: &str| changes.iter().find(|change| change.what == what).unwrap().time;
    assert!(time("+deployments/last").duration_since(time("+configmaps/first")).as_secs() >= 2);
}

#[test]
fn a_hook_without_a_policy_is_made_anew_and_a_failed_one_with_only_hook_succeeded_is_not() {
    let hook = |name: &str, image: &str| job(name, image).hook("PreSync");
    let (bench, argo) = synced(&[hook("plain", "app"), config_map("one")]);
    let uid = |what: &str| bench.live(what)["metadata"]["uid"].clone();
    let first = uid("jobs/plain");
    let migrate = |image: &str| hook("migrate", image).policy("HookSucceeded").wave(1);
    let source = [hook("plain", "app"), migrate("app:failing"), config_map("one")];
    assert_eq!(sync(&bench, &argo, &source)["phase"], "Failed");
    assert_ne!(uid("jobs/plain"), first);

    let failed = uid("jobs/migrate");
    let again = sync(&bench, &argo, &[migrate("app:failing"), config_map("two")]);
    assert_eq!((&again["phase"], uid("jobs/migrate")), (&json!("Failed"), failed), "{again:#}");
}

#[test]
fn a_namespace_is_pruned_in_its_wave_without_a_question_and_prune_last_comes_after_every_wave() {
    let bench = Bench::new();
    let (argo, old) = (ArgoCd::start(&bench), format!("{}-old", bench.name));
    let late = config_map("late").wave(1).options("PruneLast=true");
    start(&bench, &argo, "web", &[namespace(&old).wave(1), late]);
    until_synced(&bench, WEB);
    bench.create_anywhere(&[inside(&old, claim("untracked"))]);
    let state = sync(&bench, &argo, &[config_map("early"), config_map("new").wave(5)]);
    assert_eq!(state["phase"], "Succeeded", "{state:#}");
    bench.assert_order(&[
        "argocd create configmaps/early",
        "argocd delete namespaces/@-old",
        "argocd create configmaps/new",
        "argocd delete configmaps/late",
    ]);
    bench.until_gone("namespaces/@-old");
}

#[test]
fn a_deletion_takes_a_whole_wave_at_once_and_only_a_namespace_that_is_in_the_manifests() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    argo.take_crds_for_healthy(&bench);
    argo.start_controller("");
    let [made, listed] = ["made", "listed"].map(|name| format!("{}-{name}", bench.name));
    let here = |object: Value| inside(&bench.name, object).wave(1);
    let operator = here(deployment("operator", "app"));
    let source =
        [namespace(&listed), widget_crd(&bench.group()), here(widget(&bench.group(), "dial").held()), operator];
    let request = json!({"sync": {"revision": argo.push("web", &source), "syncOptions": ["CreateNamespace=true"]}});
    let application = argo.application("web").with("/spec/destination/namespace", &*made);
    bench.create(&[application.with("/operation", request)]);
    until_synced(&bench, WEB);
    bench.create_anywhere(&[inside(&made, claim("dump")), inside(&listed, claim("dump"))]);

    delete_with_its_objects(&bench);
    bench.until_gone("deployments/operator");
    bench.until("widgets/dial", |widget| widget["metadata"]["deletionTimestamp"].is_string());
    bench.lift("widgets/dial");
    bench.until_gone(WEB);
    bench.until_gone("namespaces/@-listed");
    assert!(bench.is_untouched("namespaces/@-made"));
    assert!(bench.is_untouched("namespaces/@-made/persistentvolumeclaims/dump"));
}

#[test]
fn a_deletion_waits_for_a_hung_sync_and_terminating_that_deletes_its_hook() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.hang(&bench, &[job("install", "app:endless").hook("PreSync"), config_map("one")], "batch/Job/install");
    delete_with_its_objects(&bench);
    // The controller has seen the deletion by the time that it has done this refresh.
    assert_eq!(phase(&argo.refresh(&bench, WEB)), "Running");
    terminate(&bench);
    bench.until_gone(WEB);
    bench.assert_order(&["argocd delete jobs/install", "argocd delete configmaps/one"]);
}

#[test]
fn a_parent_waits_for_a_child_only_with_a_health_check_and_no_app_waits_for_what_it_depends_on() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let child = |name: &str, manifest: Value| {
        argo.push(name, &[manifest]);
        argo.application(name).with("/spec/syncPolicy/automated", json!({}))
    };
    let broken = child("broken", workload("StatefulSet", "db", "app:unpullable")).wave(-1);
    let depends_on = format!("{}-broken", bench.name);
    let shop = child("shop", config_map("shop")).annotated("argocd.argoproj.io/depends-on-app", &depends_on);
    start(&bench, &argo, "web", &[broken.clone(), shop.clone()]);
    assert_eq!(phase(&until_ended(&bench, WEB)), "Succeeded");
    bench.until("configmaps/shop", |_| true);
    bench.until("applications/@-broken", |app| app["status"]["health"]["status"] == "Progressing");

    let check = "return {status = obj.status and obj.status.health and obj.status.health.status or 'Progressing'}";
    let settings = json!({"data": {"resource.customizations.health.argoproj.io_Application": check}});
    bench.patch("configmaps/argocd-cm", settings);
    argo.start_controller("");
    argo.hang(&bench, &[broken, shop, child("later", config_map("later"))], "healthy state of argoproj.io/Application");
    assert_eq!(bench.get("applications/@-later"), None);
}

#[test]
fn auto_sync_undoes_a_rollback() {
    let release = |name: &str| [config_map("one").with("/data/key", name)];
    let (bench, argo) = synced(&release("good"));
    let good = bench.live(WEB)["status"]["sync"]["revision"].clone();
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {}}}}));
    let bad = argo.update(&bench, &release("bad"));
    bench.until(WEB, |app| app["operation"].is_null() && app["status"]["history"][1]["revision"] == bad);
    request_sync(&bench, WEB, json!({"revision": good}));
    bench.until(WEB, |app| app["status"]["history"][2]["revision"] == good);
    argo.refresh(&bench, WEB);
    let history = bench.until(WEB, |app| app["status"]["history"][3].is_object())["status"]["history"][3].clone();
    assert_eq!((&history["revision"], &history["initiatedBy"]["automated"]), (&json!(bad), &json!(true)));
    assert_eq!(bench.live("configmaps/one")["data"]["key"], "bad");
}
