//! What wavedeck relies on in an Application's status. Argo CD itself and the demo's stand-in must both do all of it.

use serde_json::{Value, json};

use crate::support::argocd::{
    Against, WEB, request_sync, synced_against, terminate, until_ended, until_message, until_synced,
};
use crate::support::objects::*;

macro_rules! against_both {
    ($($test:ident),* $(,)?) => {
        mod real {
            $(#[test] fn $test() { super::$test(super::Against::Real) })*
        }
        mod stand_in {
            $(#[test] fn $test() { super::$test(super::Against::StandIn) })*
        }
    };
}

against_both!(
    a_comparison_lists_waves_prunes_and_hooks,
    a_sync_waits_for_health_and_a_termination_ends_it,
    a_partial_sync_runs_no_hook_and_enters_no_history,
    a_marked_prune_waits_for_an_approval,
    auto_sync_leaves_a_failed_revision_alone_and_takes_the_next,
    prune_waves_are_mirrored_again_after_each_pass,
    a_deletion_cascades_from_the_highest_wave,
);

fn a_comparison_lists_waves_prunes_and_hooks(against: Against) {
    let hook = config_map("hook").hook("PreSync");
    let (bench, argo) = synced_against(against, &[hook.clone(), config_map("old").wave(4), config_map("same")]);
    argo.update(&bench, &[hook, config_map("new").wave(2), config_map("same")]);
    let status = &bench.live(WEB)["status"];
    let row = |entry: &Value| json!(["name", "status", "syncWave", "requiresPruning", "hook"].map(|key| &entry[key]));
    assert_eq!(
        status["resources"].as_array().unwrap().iter().map(row).collect::<Vec<_>>(),
        [
            json!(["hook", null, null, true, true]),
            json!(["new", "OutOfSync", 2, null, null]),
            json!(["old", "OutOfSync", null, true, null]),
            json!(["same", "Synced", null, null, null]),
        ]
    );
    assert_eq!((&status["sync"]["status"], &status["controllerNamespace"]), (&json!("OutOfSync"), &json!(bench.name)));
    assert!(status["reconciledAt"].is_string(), "{status}");
}

fn a_sync_waits_for_health_and_a_termination_ends_it(against: Against) {
    let (bench, argo) = synced_against(against, &[config_map("one")]);
    let broken = [config_map("one"), deployment("web", "app:unpullable"), config_map("after").wave(1)];
    let bad = argo.hang(&bench, &broken, "waiting for healthy state of apps/Deployment/web");
    argo.update(&bench, &[config_map("one")]);
    let state = &bench.live(WEB)["status"]["operationState"];
    assert_eq!((&state["phase"], &state["syncResult"]["revision"]), (&json!("Running"), &json!(bad)));
    let status = &terminate(&bench).unwrap()["status"];
    let state = &status["operationState"];
    assert_eq!((&state["phase"], &state["message"]), (&json!("Failed"), &json!("Operation terminated")));
    assert_eq!((status["history"].as_array().unwrap().len(), bench.get("configmaps/after")), (1, None));
}

fn a_partial_sync_runs_no_hook_and_enters_no_history(against: Against) {
    let (bench, argo) = synced_against(against, &[config_map("one")]);
    let next = [config_map("hook").hook("PreSync"), config_map("one"), config_map("two"), config_map("three")];
    let revision = argo.update(&bench, &next);
    request_sync(&bench, WEB, json!({"revision": revision, "resources": [{"kind": "ConfigMap", "name": "two"}]}));
    let status = &until_ended(&bench, WEB)["status"];
    assert_eq!(status["operationState"]["phase"], "Succeeded");
    assert_eq!(status["history"].as_array().unwrap().len(), 1);
    let exist = ["hook", "two", "three"].map(|name| bench.get(&format!("configmaps/{name}")).is_some());
    assert_eq!(exist, [false, true, false]);
}

fn a_marked_prune_waits_for_an_approval(against: Against) {
    let (bench, argo) = synced_against(against, &[config_map("one"), config_map("precious").options("Prune=confirm")]);
    argo.hang(&bench, &[config_map("one")], "aiting for pruning confirmation of /ConfigMap/precious");
    assert!(bench.is_untouched("configmaps/precious"));
    let status = &bench.live(WEB)["status"];
    assert_eq!(status["resources"][1]["requiresDeletionConfirmation"], true);
    let began = status["operationState"]["startedAt"].as_str().unwrap();
    bench.patch(WEB, json!({}).annotated("argocd.argoproj.io/deletion-approved", began));
    bench.until_gone("configmaps/precious");
}

fn auto_sync_leaves_a_failed_revision_alone_and_takes_the_next(against: Against) {
    let (bench, argo) = synced_against(against, &[config_map("one")]);
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {"prune": true, "selfHeal": true}}}}));
    argo.update(&bench, &[config_map("one"), deployment("web", "app:unpullable"), config_map("after").wave(1)]);
    let running = until_message(&bench, "healthy state");
    assert_eq!(running["operation"]["initiatedBy"]["automated"], true);
    terminate(&bench);
    assert_eq!(argo.refresh(&bench, WEB)["operation"], Value::Null);
    let fix = argo.update(&bench, &[config_map("one"), config_map("after").wave(1)]);
    assert_eq!(until_synced(&bench, WEB)["status"]["operationState"]["syncResult"]["revision"], fix);
}

fn prune_waves_are_mirrored_again_after_each_pass(against: Against) {
    // One that stays takes part in every mirroring.
    let kept = config_map("kept").wave(4).options("Prune=false");
    let old = [config_map("p-2").wave(-2), config_map("p1").wave(1), kept, config_map("p7").wave(7)];
    let (bench, argo) = synced_against(against, &old);
    let revision = argo.update(&bench, &[config_map("a3").wave(3), config_map("a5").wave(5)]);
    request_sync(&bench, WEB, json!({"revision": revision, "prune": true}));
    until_ended(&bench, WEB);
    let requests = bench.requests().into_iter().filter(|request| request.user == "argocd" && !request.is_dry_run);
    let names: Vec<String> =
        requests.filter_map(|request| Some(request.what.split_once(" configmaps/")?.1.into())).collect();
    assert_eq!(names, ["p7", "p1", "a3", "p-2", "a5"]);
}

fn a_deletion_cascades_from_the_highest_wave(against: Against) {
    let objects = [config_map("low"), config_map("high").wave(5).held(), config_map("kept").options("Delete=false")];
    let (bench, _argo) = synced_against(against, &objects);
    bench.patch(WEB, json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}));
    bench.delete(WEB);
    bench.until("configmaps/high", |high| high["metadata"]["deletionTimestamp"].is_string());
    assert!(bench.is_untouched("configmaps/low"));
    bench.lift("configmaps/high");
    bench.until_gone(WEB);
    assert_eq!((bench.get("configmaps/low"), bench.is_untouched("configmaps/kept")), (None, true));
}
