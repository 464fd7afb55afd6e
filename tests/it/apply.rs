//! Applying: order, health gates, dry runs and sync options.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

#[test]
fn every_dry_run_comes_before_the_first_write() {
    let bench = Bench::new();
    bench.source(&[config_map("b").wave(1), deployment("web", "app"), secret("a", "hunter2"), account("robot")]);
    bench.run("sync @ --yes").exits(0);
    let dry_runs: Vec<bool> = bench.requests().iter().filter(|r| r.user == "wavedeck").map(|r| r.is_dry_run).collect();
    assert_eq!(dry_runs, [true, true, true, true, false, false, false, false]);
    assert_eq!(
        bench.writes(),
        ["patch serviceaccounts/robot", "patch secrets/a", "patch deployments/web", "patch configmaps/b"]
    );
    let web = bench.live("deployments/web");
    assert_eq!(web["status"]["availableReplicas"], 1);
    assert_eq!(
        web["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"],
        format!("{0}:apps/Deployment:{0}/web", bench.name)
    );
}

#[test]
fn a_refused_dry_run_in_the_last_wave_writes_nothing() {
    let bench = Bench::new();
    bench.source(&[config_map("fine"), deployment("web", "app").wave(9).with("/spec/replicas", -1)]);
    bench.run("sync @ --yes").exits(2).says(&["app.yaml:9", "spec.replicas", "fix:"]);
    bench.assert_never_wrote();
}

#[test]
fn unchanged_objects_are_not_written() {
    let bench = Bench::new();
    let service = object("v1", "Service", "web").with("/spec/ports", json!([{"port": 80}]));
    let web = deployment("web", "app").with("/spec/template/spec/containers/0/resources/requests/cpu", 0.5);
    let mut objects = vec![web, service, secret("db", "hunter2"), job("once", "app"), config_map("one")];
    bench.given(&objects);
    bench.run("sync @ --yes").exits(0).says(&["5 unchanged"]);
    assert_eq!(bench.writes(), [""; 0]);

    objects[4] = config_map("one").with("/data/key", "new");
    bench.source(&objects);
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.writes(), ["patch configmaps/one"]);
}

#[test]
fn a_rollout_that_was_healthy_before_the_write_does_not_pass_its_wave() {
    let bench = Bench::new();
    bench.given(&[deployment("web", "app")]);
    bench.source(&[deployment("web", "app:unpullable"), config_map("next").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("cannot pull app:unpullable");
    sync.signal("INT");
    sync.finish().exits(5).says(&["aborted", "waiting for deploy/web"]);
    assert_eq!(bench.writes(), ["patch deployments/web"]);
    assert_eq!(bench.record().unwrap()["history"][1]["outcome"], "aborted");
}

#[test]
fn a_custom_resource_passes_only_on_a_status_for_its_generation() {
    let (bench, ready) = (Bench::new(), json!([{"type": "Ready", "status": "True"}]));
    let group = bench.group();
    bench.given(&[widget_crd(&group), widget(&group, "db")]);
    bench.patch("widgets/db/status", json!({"status": {"observedGeneration": 1, "conditions": ready}}));
    bench.forget_requests();

    bench.source(&[widget_crd(&group), widget(&group, "db").with("/spec/size", 2), config_map("next").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("has not seen the change yet");
    let reconciling = json!([{"type": "Reconciling", "status": "True", "message": "growing"}]);
    bench.patch("widgets/db/status", json!({"status": {"observedGeneration": 2, "conditions": reconciling}}));
    sync.says("waiting: growing");
    assert_eq!(bench.writes(), ["patch widgets/db"]);
    bench.patch("widgets/db/status", json!({"status": {"conditions": ready}}));
    sync.finish().exits(0);
    assert!(bench.get("configmaps/next").is_some());
}

#[test]
fn a_pod_with_a_new_image_does_not_pass_on_its_old_status() {
    let bench = Bench::new();
    bench.given(&[pod("web", "app")]);
    bench.source(&[pod("web", "app:manual"), config_map("next").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("has not seen the change yet");
    assert_eq!(bench.writes(), ["patch pods/web"]);
    bench.patch("pods/web/status", json!({"status": {"observedGeneration": 2}}));
    sync.finish().exits(0);
}

#[test]
fn a_degraded_object_fails_the_sync_and_holds_later_waves() {
    let bench = Bench::new();
    bench.source(&[job("migrate", "app:failing"), config_map("next").wave(1)]);
    bench.run("sync @ --yes").exits(1).says(&[
        "migrate in Wave 0",
        "backoff limit",
        "not run: Wave 1",
        "does not run again by itself",
    ]);
    assert_eq!(bench.writes(), ["patch jobs/migrate"]);
}

#[test]
fn a_job_that_is_collected_at_once_still_passes() {
    let bench = Bench::new();
    bench.source(&[job("quick", "app").with("/spec/ttlSecondsAfterFinished", 0), config_map("next").wave(1)]);
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.writes(), ["patch jobs/quick", "patch configmaps/next"]);
}

#[test]
fn a_wait_ends_at_the_timeout() {
    let bench = Bench::new();
    bench.source(&[job("slow", "app:endless"), config_map("next").wave(1)]);
    bench.run("sync @ --yes --timeout 4s").exits(5).says(&["timed out", "waiting for job/slow"]);
    assert_eq!(bench.get("configmaps/next"), None);
}

#[test]
fn ignored_health_and_a_claim_without_a_consumer_do_not_block() {
    let bench = Bench::new();
    let class = object("storage.k8s.io/v1", "StorageClass", &bench.name).with("/provisioner", "example.com/none");
    bench.source(&[
        class.with("/volumeBindingMode", "WaitForFirstConsumer"),
        claim("data").with("/spec/storageClassName", bench.name.as_str()),
        deployment("web", "app:unpullable").annotated("argocd.argoproj.io/ignore-healthcheck", "true"),
        config_map("next").wave(1),
    ]);
    bench.run("sync @ --yes").exits(0).says(&["binds when a pod first uses it", "health is ignored"]);
    assert_eq!(bench.live("persistentvolumeclaims/data")["status"]["phase"], "Pending");
}

#[test]
fn a_namespace_and_a_crd_go_ahead_of_their_users() {
    let bench = Bench::without_namespace();
    let group = bench.group();
    bench.source(&[widget(&group, "db").wave(-1), widget_crd(&group).wave(5), namespace(&bench.name).wave(9)]);
    bench.run("sync @ --yes").exits(0).says(&["moved from wave 9", "moved from wave 5"]);
    assert_eq!(
        bench.writes(),
        ["patch namespaces/@", "patch customresourcedefinitions/widgets.@.example.com", "patch widgets/db"]
    );
}

#[test]
fn what_needs_an_account_or_a_role_from_the_plan_is_checked_in_its_step() {
    let bench = Bench::new();
    let class = object("scheduling.k8s.io/v1", "PriorityClass", &bench.name).with("/value", 5).wave(-1);
    let important = pod("b", "app").with("/spec/priorityClassName", bench.name.as_str());
    bench.source(&[pod("a", "app").with("/spec/serviceAccountName", "robot"), account("robot"), class, important]);
    bench.run("sync @ --yes").exits(0).says(&["checked in its step: needs sa/robot", "checked in its step: needs pc/"]);

    bench.forget_requests();
    bench.source(&[pod("c", "app").with("/spec/serviceAccountName", "late"), account("late").wave(1)]);
    bench.run("sync @ --yes").exits(2).says(&["add the ServiceAccount to this wave or an earlier one"]);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_kind_that_a_controller_installs_is_awaited_only_when_asked() {
    let bench = Bench::new();
    let (group, operator) = (bench.group(), deployment("operator", "app"));
    bench.source(&[operator.clone(), widget(&group, "db").wave(1)]);
    bench.run("sync @ --yes").exits(2).says(&["app.yaml:", "SkipDryRunOnMissingResource=true"]);
    bench.assert_never_wrote();

    bench.source(&[operator, widget(&group, "db").wave(1).options("SkipDryRunOnMissingResource=true")]);
    let sync = bench.start("sync @ --yes");
    sync.says("/db retrying in");
    bench.create(&[widget_crd(&group)]);
    sync.finish().exits(0);
    assert!(bench.get("widgets/db").is_some());
}

#[test]
fn a_misspelt_kind_or_a_retired_version_fails_before_any_write() {
    let bench = Bench::new();
    let old = deployment("old", "app").with("/apiVersion", "apps/v1beta1");
    bench.source(&[config_map("fine"), deployment("web", "app").with("/kind", "Deploymnet").wave(1), old]);
    bench.run("sync @ --yes").exits(2).says(&["app.yaml:9", "did you mean Deployment?", "use apiVersion apps/v1"]);
    bench.assert_never_wrote();
}

#[test]
fn create_namespace_makes_an_untracked_namespace_once() {
    let bench = Bench::without_namespace();
    bench.source(&[pod("web", "app").wave(-5)]);
    bench.run("sync @ --yes").exits(2).says(&["CreateNamespace=true"]);
    bench.run("sync @ --yes --sync-option CreateNamespace=true").exits(0);
    let namespace = bench.live("namespaces/@");
    assert_eq!(namespace["metadata"]["annotations"], json!({"wavedeck.dev/created-by": bench.name}));
    assert_eq!(bench.record().unwrap()["createdNamespaces"][&bench.name], namespace["metadata"]["uid"]);

    bench.forget_requests();
    bench.run("sync @ --yes --prune --sync-option CreateNamespace=true").exits(0);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn an_unknown_field_is_bad_input_unless_validation_is_off() {
    let bench = Bench::new();
    let odd = config_map("odd").with("/colour", "blue");
    bench.source(std::slice::from_ref(&odd));
    bench.run("sync @ --yes").exits(2).says(&["colour", "Validate=false"]);
    assert_eq!(bench.requests().iter().filter(|request| request.user == "wavedeck").count(), 1, "it is not retried");

    let odd = odd.options("Validate=false");
    bench.given(std::slice::from_ref(&odd));
    bench.run("diff @").exits(0);
    bench.given(&[odd.with("/data", json!({"other": "x"}))]);
    assert_eq!(bench.live("configmaps/odd")["data"], json!({"other": "x"}));
}

#[test]
fn replace_puts_the_whole_object_and_keeps_its_uid() {
    let bench = Bench::new();
    let replaced = config_map("one").options("Replace=true");
    bench.given(std::slice::from_ref(&replaced));
    bench.patch("configmaps/one", json!({"data": {"stray": "x"}, "metadata": {"finalizers": [FINALIZER]}}));
    let before = bench.live("configmaps/one");
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.writes(), ["update configmaps/one"]);
    let after = bench.live("configmaps/one");
    assert_eq!(after["data"], replaced["data"]);
    assert_eq!(
        (&after["metadata"]["uid"], &after["metadata"]["finalizers"]),
        (&before["metadata"]["uid"], &json!([FINALIZER]))
    );
}

#[test]
fn force_recreates_only_when_it_must_or_with_replace() {
    let bench = Bench::new();
    bench.given(&[job("once", "app:1")]);
    let uid = || bench.live("jobs/once")["metadata"]["uid"].clone();
    let first = uid();
    bench.source(&[job("once", "app:2")]);
    bench.run("sync @ --yes").exits(2).says(&["immutable", "Force=true"]);
    bench.source(&[job("once", "app:2").options("Force=true").with("/spec/parallelism", -1)]);
    bench.run("sync @ --yes").exits(2).says(&["spec.parallelism"]);
    assert_eq!(bench.writes(), [""; 0], "an invalid replacement must not cost the old object");

    bench.source(&[job("once", "app:2").options("Force=true")]);
    bench.run("sync @ --yes").exits(0).says(&["delete and recreate"]);
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.writes(), ["delete jobs/once", "patch jobs/once"]);
    let second = uid();
    assert_ne!(first, second);

    bench.given(&[job("once", "app:2").options("Force=true,Replace=true")]);
    assert_ne!(second, uid());
}

#[test]
fn recreating_a_claim_takes_its_name() {
    let bench = Bench::new();
    let data = claim("data").options("Force=true").annotated("argocd.argoproj.io/ignore-healthcheck", "true");
    bench.given(std::slice::from_ref(&data));
    bench.source(&[data.with("/spec/accessModes", json!(["ReadWriteMany"]))]);
    bench.run("sync @ --yes").exits(3).says(&["add --confirm persistentvolumeclaim/data"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run("sync @ --yes --confirm PVC/data").exits(0);
    assert_eq!(bench.live("persistentvolumeclaims/data")["spec"]["accessModes"][0], "ReadWriteMany");
}

#[test]
fn an_object_that_is_terminating_is_made_again_once_it_is_gone() {
    let bench = Bench::new();
    bench.given(&[config_map("one").held()]);
    cluster::delete(&bench.url("configmaps/one"));
    let sync = bench.start("sync @ --yes");
    sync.says("the old one is Terminating");
    bench.lift("configmaps/one");
    sync.finish().exits(0);
    assert!(bench.is_untouched("configmaps/one"));
}

#[test]
fn a_key_dropped_from_string_data_goes() {
    let bench = Bench::new();
    bench.given(&[secret("db", "hunter2").with("/stringData/old", "x")]);
    bench.given(&[secret("db", "hunter2")]);
    assert_eq!(bench.live("secrets/db")["data"], json!({"password": "aHVudGVyMg=="}));
}

#[test]
fn more_objects_than_one_page_or_one_batch_all_arrive_and_go() {
    let bench = Bench::new();
    let objects: Vec<_> = (0..520).map(|n| config_map(&format!("c{n}")).wave(n % 2)).collect();
    bench.given(&objects);
    bench.source(&objects[..1]);
    bench.run("sync @ --yes --prune --allow-mass-prune").exits(0).says(&["519 to delete"]);
    let left = bench.live("configmaps")["items"].as_array().unwrap().clone();
    assert_eq!(left.iter().filter(|item| item["data"]["key"] == "value").count(), 1);
}

#[test]
fn what_controllers_fill_in_is_no_difference() {
    let bench = Bench::new();
    let role = |name: &str| object("rbac.authorization.k8s.io/v1", "ClusterRole", &format!("{}-{name}", bench.name));
    let selectors = json!([{"matchLabels": {"part-of": bench.name}}]);
    let exported = |name: &str| deployment(name, "app").annotated("deployment.kubernetes.io/revision", "7");
    bench.given(&[
        role("part")
            .with("/metadata/labels/part-of", bench.name.as_str())
            .with("/rules", json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}])),
        role("whole").with("/aggregationRule/clusterRoleSelectors", selectors).with("/rules", json!([])),
        exported("applied"),
        exported("replaced").options("Replace=true"),
    ]);
    bench.until("clusterroles/@-whole", |role| role["rules"][0].is_object());
    bench.run("diff @").exits(0);
}

#[test]
fn a_workload_can_stop_rolling() {
    let bench = Bench::new();
    let (web, db) = (deployment("web", "app"), workload("StatefulSet", "db", "app"));
    bench.given(&[web.clone(), db.clone()]);
    bench.source(&[web.with("/spec/strategy/type", "Recreate"), db.with("/spec/updateStrategy/type", "OnDelete")]);
    bench.run("diff @").exits(1).says(&["+    type: Recreate", "-    rollingUpdate:"]);
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.live("deployments/web")["spec"]["strategy"], json!({"type": "Recreate"}));
    bench.run("diff @").exits(0);
}

#[test]
fn unknown_fields_on_immutable_objects_are_dropped_at_every_sync() {
    let bench = Bench::new();
    let odd = |object: Value, at: &str| {
        object.with(&format!("{at}/containers/0/colour"), "blue").with("/spec/shape", 1).options("Validate=false")
    };
    bench.given(&[odd(job("once", "app"), "/spec/template/spec"), odd(pod("web", "app"), "/spec")]);
    bench.run("sync @ --yes").exits(0).says(&["2 unchanged"]);
}

#[test]
fn one_kind_at_two_versions_is_not_written_again() {
    let bench = Bench::new();
    let spec =
        json!({"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
    let scaler = |version: &str| {
        let scaler =
            object(&format!("autoscaling/{version}"), "HorizontalPodAutoscaler", version).with("/spec", spec.clone());
        scaler.annotated("argocd.argoproj.io/ignore-healthcheck", "true")
    };
    bench.given(&[scaler("v1"), scaler("v2")]);
    bench.run("sync @ --yes").exits(0).says(&["2 unchanged"]);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_mistyped_value_is_named_without_the_server_s_syntax() {
    let bench = Bench::new();
    bench.source(&[config_map("one").with("/data/port", 80)]);
    let refusal = bench.run("sync @ --yes").exits(2).says(&["refused: .data.port: expected string\n", "in quotes"]);
    assert!(!refusal.all().contains("valueUnstructured"));
}

#[test]
fn what_is_plainly_as_we_left_it_needs_no_dry_run_and_every_difference_is_still_found() {
    let bench = Bench::new();
    let web = deployment("web", "app").with(
        "/spec/template/spec/containers/0/env",
        json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]),
    );
    bench.given(&[config_map("one").with("/data/other", "x"), web.clone()]);
    bench.run("diff @").exits(0);
    assert!(bench.requests().iter().all(|request| request.user != "wavedeck"));
    let env = |list: Value| web.clone().with("/spec/template/spec/containers/0/env", list);
    let edits = [
        env(json!([{"name": "A", "value": "1"}])),
        env(json!([{"name": "B", "value": "2"}, {"name": "A", "value": "1"}])),
        env(json!([{"name": "A"}, {"name": "B", "value": "2"}])),
        web.clone().with("/spec/replicas", 2),
    ];
    for edited in edits {
        bench.source(&[config_map("one").with("/data/other", "x"), edited]);
        bench.run("diff @").exits(1);
    }
    bench.source(&[config_map("one"), web]);
    bench.run("diff @").exits(1).says(&["-  other: x"]);
}
