//! Errors that pass are retried. Refusals are not.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::proxy::{Proxy, Treatment};
use crate::support::{cluster, until};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

#[test]
fn throttling_server_errors_and_lost_replies_are_ridden_out() {
    let mut bench = Bench::new();
    bench.given(&[config_map("old")]);
    let tries: Mutex<HashMap<String, usize>> = Mutex::default();
    let _proxy = Proxy::before(&mut bench, move |request| {
        let mut tries = tries.lock().unwrap();
        match (*tries.entry(request.to_owned()).and_modify(|n| *n += 1).or_insert(1), request.starts_with("GET")) {
            (1, true) if request.contains("/configmaps") => Treatment::Refuse(503),
            (1, false) => Treatment::Refuse(429),
            (2, false) => Treatment::Refuse(500),
            (3, false) => Treatment::LoseReply,
            _ => Treatment::Forward,
        }
    });
    bench.source(&[config_map("a"), config_map("b").wave(1)]);
    let sync = bench.run("sync @ --yes --prune -o json").exits(0);
    let retries: Vec<Value> =
        sync.events().into_iter().filter(|e| e["event"] == "retrying" && e["object"]["name"] == "a").collect();
    assert_eq!((retries.len(), &retries[0]["seconds"]), (3, &json!(1.0)), "Retry-After is obeyed");
    assert!(bench.get("configmaps/b").is_some() && bench.get("configmaps/old").is_none());
    let record = bench.record().unwrap();
    assert_eq!(
        (record["history"].as_array().unwrap().len(), &record["history"][1]["outcome"]),
        (2, &json!("succeeded"))
    );
}

#[test]
fn a_dropped_watch_is_not_taken_for_a_deletion() {
    let mut bench = Bench::new();
    bench.given(&[config_map("slow").wave(1).held(), config_map("next"), config_map("stays")]);
    let is_down = Arc::new(AtomicBool::new(false));
    let outage = is_down.clone();
    let proxy = Proxy::before(&mut bench, move |request| {
        if outage.load(SeqCst) && request.starts_with("GET") { Treatment::Refuse(503) } else { Treatment::Forward }
    });
    bench.source(&[config_map("stays")]);
    let sync = bench.start("sync @ --yes --prune");
    sync.says("blocked by finalizer");
    is_down.store(true, SeqCst);
    proxy.cut();
    sync.says("/slow waiting: cannot see it");
    bench.lift("configmaps/slow");
    assert_eq!(bench.writes(), ["delete configmaps/slow"]);
    is_down.store(false, SeqCst);
    sync.finish().exits(0);
    assert_eq!(bench.get("configmaps/next"), None);
}

fn only_config_maps_of(bench: &Bench) -> (Value, Value) {
    let rules =
        json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}]);
    (rules, json!({"matchLabels": {"kubernetes.io/metadata.name": bench.name}}))
}

fn until_config_maps_are_refused(bench: &Bench) {
    let refused =
        || cluster::try_kubectl(&["create", "configmap", "probe", "--dry-run=server", "-n", &bench.name], "").err();
    until(refused, || "admission to take effect".into());
}

#[test]
fn a_webhook_that_is_not_up_yet_is_retried_with_a_countdown() {
    let bench = Bench::new();
    let (rules, selector) = only_config_maps_of(&bench);
    let webhook = json!({"name": "policy.example.com", "rules": rules, "namespaceSelector": selector, "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": bench.name, "name": "absent"}}});
    bench.create(&[
        object(ADMISSION, "ValidatingWebhookConfiguration", &bench.name).with("/webhooks", json!([webhook]))
    ]);
    until_config_maps_are_refused(&bench);

    bench.source(&[deployment("webhook", "app"), config_map("guarded").wave(1)]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next").press("r").shows("a webhook does not answer yet").press("y");
    ui.shows("cm/guarded: retrying in 2s").shows("cm/guarded: retrying in 1s").shows("policy.example.com");
    cluster::delete(&format!("/apis/{ADMISSION}/validatingwebhookconfigurations/{}", bench.name));
    ui.shows("Sync succeeded");
    assert!(bench.get("configmaps/guarded").is_some());
}

#[test]
fn a_denial_in_mid_run_is_not_retried() {
    let bench = Bench::new();
    bench.source(&[pod("slow", "app:manual"), config_map("guarded").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("/slow waiting");

    let (rules, selector) = only_config_maps_of(&bench);
    let policy = json!({"matchConstraints": {"resourceRules": rules, "namespaceSelector": selector},
        "validations": [{"expression": "false", "message": "not on Fridays"}]});
    let binding = json!({"policyName": bench.name, "validationActions": ["Deny"]});
    bench.create(&[
        object(ADMISSION, "ValidatingAdmissionPolicy", &bench.name).with("/spec", policy),
        object(ADMISSION, "ValidatingAdmissionPolicyBinding", &bench.name).with("/spec", binding),
    ]);
    until_config_maps_are_refused(&bench);
    bench.patch("pods/slow/status", json!({"status": {"phase": "Succeeded"}}));
    sync.finish().exits(1).says(&["not on Fridays"]);
    assert_eq!(bench.writes(), ["patch pods/slow", "patch configmaps/guarded"]);
}

#[test]
fn a_server_that_is_not_there_is_named_as_unseen() {
    let mut bench = Bench::new();
    let _proxy = Proxy::before(&mut bench, |_| Treatment::Refuse(502));
    bench.source(&[config_map("one")]);
    bench.run("sync @ --yes").exits(1).says(&["cannot see the cluster"]);
    bench.run("diff @").exits(2);
    bench.run("status").exits(1).says(&["cannot see the apps"]);
}
