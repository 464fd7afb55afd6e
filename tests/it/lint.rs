//! `wavedeck lint`.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn rules(bench: &Bench, code: i32) -> Vec<String> {
    let report = bench.run("lint @ -o json").exits(code).json();
    report["items"].as_array().unwrap().iter().map(|item| item["rule"].as_str().unwrap().to_owned()).collect()
}

fn operator(wave: i64) -> Vec<Value> {
    let role = object(RBAC, "ClusterRole", "manager")
        .with("/rules", json!([{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["*"]}]));
    let binding = object(RBAC, "ClusterRoleBinding", "manager")
        .with("/roleRef", json!({"kind": "ClusterRole", "name": "manager"}));
    let manager = deployment("manager", "app").with("/spec/template/spec/serviceAccountName", "robot").wave(wave);
    vec![
        widget_crd("example.com").wave(-5),
        account("robot").wave(-5),
        role,
        binding.with("/subjects", json!([{"kind": "ServiceAccount", "name": "robot"}])),
        manager,
    ]
}

#[test]
fn a_custom_resource_ahead_of_its_operator_or_webhook_is_a_mistake() {
    let bench = Bench::without_cluster();
    let resource = widget("example.com", "db").wave(1);
    bench.source(&[operator(0), vec![resource.clone()]].concat());
    assert_eq!(rules(&bench, 0), [""; 0]);
    bench.source(&[operator(2), vec![resource.clone()]].concat());
    assert_eq!(rules(&bench, 1), ["ahead-of-controller", "controller-deleted-first"]);
    bench
        .run("plan --offline @")
        .exits(0)
        .says(&["warning:", "is ahead of its operator, deployment/default/manager in Wave 2"]);

    let hook = json!({"rules": [{"apiGroups": ["example.com"]}], "clientConfig": {"service": {"name": "guard", "namespace": "default"}}});
    let configuration = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard")
        .with("/webhooks", json!([hook]));
    let objects = [
        resource,
        configuration,
        object("v1", "Service", "guard").with("/spec/selector/app", "guard"),
        deployment("guard", "app").wave(2),
    ];
    bench.source(&objects);
    bench.run("lint @").exits(1).says(&["app.yaml:2", "ahead of its webhook", "1 mistake"]);
    for selector in ["objectSelector", "namespaceSelector"] {
        let mut objects = objects.clone();
        objects[1]["webhooks"][0][selector] = json!({"matchLabels": {"guarded": "yes please"}});
        bench.source(&objects);
        assert_eq!(rules(&bench, 0), [""; 0]);
    }
}

#[test]
fn an_app_must_wait_for_the_apps_whose_objects_it_needs() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    let (base, user) = (repo.app("base", &operator(0)), repo.app("user", &[widget("example.com", "db")]));
    bench.source(&[base.clone(), user.clone()]);
    assert_eq!(rules(&bench, 1), ["needs-later", "ahead-of-controller", "controller-deleted-first"]);
    bench.source(&[base, repo.after(user, &["base"])]);
    assert_eq!(rules(&bench, 0), ["argocd-differs"]);
}

#[test]
fn a_claim_as_a_hook_is_a_mistake_and_a_named_wave_a_note() {
    let bench = Bench::without_cluster();
    bench.source(&[claim("data").hook("PreSync"), config_map("one").lane("db/2", "")]);
    bench.run("lint @").exits(1).says(&[
        "mistake:",
        "negative sync wave",
        "note:",
        "reads the wave db/2 of configmap/default/one as 0",
    ]);
    bench.file("app.yaml", "kind: [");
    bench.run("lint @").exits(2);
}

#[test]
fn what_every_cluster_has_is_never_needed_from_a_later_wave() {
    let bench = Bench::without_cluster();
    let late = [namespace("default"), namespace("kube-system"), account("default")].map(|object| object.wave(5));
    let workload = deployment("web", "app").with("/spec/template/spec/serviceAccountName", "default");
    let repo = Repo::new(&bench, "repo");
    let user = repo.app("user", &[inside("default", workload), inside("kube-system", config_map("one"))]);
    bench.source(&[repo.app("labels", &late).with("/spec/destination/namespace", "default"), user]);
    assert_eq!(rules(&bench, 0), [""; 0]);
}

#[test]
fn leave_to_write_a_kind_does_not_make_a_workload_its_operator() {
    let bench = Bench::without_cluster();
    let with_rights = |resources: Value| {
        let mut objects = operator(2);
        objects[2]["rules"][0]["resources"] = resources;
        [objects, vec![widget("example.com", "db").wave(1)]].concat()
    };
    bench.source(&with_rights(json!(["widgets", "widgets/finalizers"])));
    bench.run("lint @").exits(0).says(&["note:", "what may be its operator"]);
    // Without the CRD beside it, nothing even suggests that.
    bench.source(&with_rights(json!(["widgets"]))[1..]);
    assert_eq!(rules(&bench, 0), [""; 0]);
    bench.source(&with_rights(json!(["widgets/status"]))[1..]);
    assert_eq!(rules(&bench, 1), ["ahead-of-controller", "controller-deleted-first"]);
}

#[test]
fn an_annotation_silences_one_rule_for_one_object() {
    let bench = Bench::without_cluster();
    let silenced =
        |name: &str, rules: &str| widget("example.com", name).wave(1).annotated("wavedeck.dev/lint-ignore", rules);
    bench.source(&[operator(2), vec![silenced("db", "ahead-of-controller")]].concat());
    assert_eq!(rules(&bench, 1), ["controller-deleted-first"]);
    let both = silenced("a", "ahead-of-controller, controller-deleted-first");
    bench.source(&[operator(2), vec![both.clone()]].concat());
    assert_eq!(rules(&bench, 0), [""; 0]);
    bench.source(&[operator(2), vec![both, silenced("b", "ahead")]].concat());
    assert_eq!(rules(&bench, 1), ["ahead-of-controller", "controller-deleted-first", "unknown-rule"]);
}

#[test]
fn a_plain_job_with_a_ttl_gets_a_note() {
    let bench = Bench::without_cluster();
    let expiring = |name: &str| job(name, "app").with("/spec/ttlSecondsAfterFinished", 0);
    bench.source(&[expiring("plain"), expiring("hook").hook("Sync")]);
    assert_eq!(rules(&bench, 0), ["expiring-job"]);
}

#[test]
fn controllers_that_share_a_role_are_all_named() {
    let bench = Bench::without_cluster();
    let second = |wave| deployment("second", "app").with("/spec/template/spec/serviceAccountName", "robot").wave(wave);
    bench.source(&[operator(2), vec![second(2), widget("example.com", "db").wave(1)]].concat());
    bench.run("lint @").exits(1).says(&["one of deployment/default/manager, deployment/default/second"]);
    bench.source(&[operator(2), vec![second(0), widget("example.com", "db").wave(1)]].concat());
    bench.run("lint @").exits(0).says(&["what may be its operator, deployment/default/manager"]);
}

#[test]
fn a_namespace_beside_its_application_is_a_note_whose_advice_works() {
    let bench = Bench::without_cluster();
    let app = Repo::new(&bench, "repo").app("web", &[config_map("one")]);
    bench.source(&[namespace(&bench.name), app.clone()]);
    bench.run("lint @").exits(0).says(&["note:", "an earlier wave than the Application"]);
    bench.source(&[namespace(&bench.name).wave(-1), app]);
    assert_eq!(rules(&bench, 0), [""; 0]);
}

#[test]
fn a_rehearsal_lets_an_app_declare_the_namespace_that_an_earlier_one_has_used() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    repo.objects("user", &[config_map("one").with("/metadata/namespace", "team")]);
    repo.objects("owner", &[object("v1", "Namespace", "team")]);
    repo.commit();
    bench.source(&[repo.application("user"), repo.application("owner").wave(1)]);
    bench.run("lint @").exits(1).says(&["needs namespace/team"]);
    bench.run("sync @ --sim --yes").exits(0);
}
