//! What `kubectl apply` accepts is accepted, and what the server will do with it is said first.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

const MAIN: &str = "/spec/template/spec/containers/0";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn web() -> Value {
    deployment("web", "app")
}

fn web_with(field: &str, value: Value) -> Value {
    web().with(&format!("{MAIN}/{field}"), value)
}

fn service(ports: Value) -> Value {
    object("v1", "Service", "web").with("/spec", json!({"selector": {"app": "web"}, "ports": ports}))
}

fn autoscaler() -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
        .with("/spec", json!({"scaleTargetRef": target, "maxReplicas": 9}))
}

fn crd_with(bench: &Bench, properties: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    widget_crd(&bench.group()).with("/spec/versions/0/schema/openAPIV3Schema", schema)
}

fn sync_and_settle(bench: &Bench, objects: &[Value]) {
    bench.source(objects);
    bench.run("sync @ --yes --prune").exits(0);
    bench.run("diff @").exits(0);
}

#[test]
fn replicas_that_leave_the_manifest_stay_for_an_autoscaler_and_only_for_one() {
    let bench = Bench::new();
    let replicas = || bench.live("deployments/web")["spec"]["replicas"].clone();
    bench.given(&[web().with("/spec/replicas", 3)]);
    bench.source(&[web()]);
    bench.run("diff @").exits(1).says(&["-  replicas: 3", "+  replicas: 1"]);
    sync_and_settle(&bench, &[web(), autoscaler()]);
    assert_eq!(replicas(), 3);

    // The autoscaler may be somebody else's.
    sync_and_settle(&bench, &[web().with("/spec/replicas", 2)]);
    bench.create(&[autoscaler()]);
    bench.source(&[deployment("web", "app:2")]);
    bench.run("sync @ --yes").exits(0).says(&["keeps its 2 replicas"]);
    assert_eq!(replicas(), 2);
}

#[test]
fn an_edit_by_hand_that_clashes_with_the_manifest_is_shown_and_put_back() {
    for port in [json!({"name": "http", "port": 80}), json!({"port": 80})] {
        let bench = Bench::new();
        let probed = web_with("livenessProbe", json!({"httpGet": {"port": 80}}));
        bench.given(&[service(json!([port])), probed]);
        let edit = |what: &str, patch: Value| {
            cluster::kubectl(
                &[
                    "patch",
                    what,
                    "-n",
                    &bench.name,
                    "--field-manager=kubectl-edit",
                    "--type=json",
                    "-p",
                    &patch.to_string(),
                ],
                "",
            )
        };
        edit("service/web", json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 8080}]));
        edit(
            "deployment/web",
            json!([
            {"op": "replace", "path": format!("{MAIN}/livenessProbe"), "value": {"tcpSocket": {"port": 80}}},
            {"op": "add", "path": format!("{MAIN}/env"), "value": [{"name": "DEBUG", "value": "1"}]}]),
        );
        bench.run("diff @").exits(1).says(&[
            "port: 8080",
            "resets spec.ports[8080,TCP], which kubectl-edit set",
            "tcpSocket",
        ]);
        bench.run("sync @ --yes").exits(0);
        assert_eq!(bench.live("services/web")["spec"]["ports"].as_array().unwrap().len(), 1);
        let main = bench.live("deployments/web").pointer(MAIN).unwrap().clone();
        assert_eq!((&main["livenessProbe"]["tcpSocket"], &main["env"][0]["name"]), (&Value::Null, &json!("DEBUG")));
        bench.run("diff @").exits(0);
    }
}

#[test]
fn a_field_that_an_earlier_step_adds_to_a_crd_can_be_used_at_once() {
    let bench = Bench::new();
    for round in 0..6 {
        let (field, options) =
            (format!("field{round}"), if round % 2 == 0 { "Validate=true" } else { "Validate=false" });
        let resource = widget(&bench.group(), "one").with("/spec", json!({&field: 1})).wave(round % 3).options(options);
        sync_and_settle(&bench, &[crd_with(&bench, json!({&field: {"type": "integer"}})), resource]);
        assert_eq!(bench.live("widgets/one")["spec"], json!({field: 1}));
    }
}

#[test]
fn a_policy_or_its_parameter_that_an_earlier_step_relaxes_is_waited_for() {
    let bench = Bench::new();
    let source = |expression: &str, most: &str, replicas: i64| {
        let rules = json!([{"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["deployments"]}]);
        let here = json!({"matchLabels": {"kubernetes.io/metadata.name": bench.name}});
        let policy = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": [{"expression": expression}],
            "matchConstraints": {"resourceRules": rules, "namespaceSelector": here}});
        let binding = json!({"policyName": bench.name, "validationActions": ["Deny"], "paramRef": {"name": "limits", "parameterNotFoundAction": "Allow"}});
        [
            object(ADMISSION, "ValidatingAdmissionPolicy", &bench.name).with("/spec", policy),
            object(ADMISSION, "ValidatingAdmissionPolicyBinding", &bench.name).with("/spec", binding),
            config_map("limits").with("/data/most", most),
            web().with("/spec/replicas", replicas).wave(1),
        ]
    };
    let strict = "object.spec.replicas <= int(params.data.most)";
    bench.given(&source(strict, "1", 1));
    bench.source(&source(strict, "1", 2));
    crate::support::until(|| (bench.run("plan @").code == Some(2)).then_some(()), || "the policy".into());
    for relaxed in [source(strict, "2", 2), source("object.spec.replicas <= 2 * int(params.data.most)", "2", 3)] {
        bench.source(&relaxed);
        bench.run("sync @ --yes").exits(0).says(&["checked in its step"]);
    }
}

#[test]
fn nulls_and_keys_that_are_listed_twice_give_what_kubectl_gives() {
    let (ours, theirs) = (Bench::new(), Bench::new());
    ours.create(&[crd_with(
        &ours,
        json!({"items": {"type": "array", "items": {"type": "string"}}, "size": {"type": "integer"}}),
    )]);
    cluster::kubectl(&["wait", "--for=condition=Established", &format!("crd/widgets.{}", ours.group())], "");
    let objects = [
        web_with("resources", json!({"limits": {"cpu": null, "memory": "64Mi"}}))
            .with(&format!("{MAIN}/env"), json!([{"name": "A", "value": "a"}, {"name": "A", "value": "b"}]))
            .with(
                &format!("{MAIN}/ports"),
                json!([{"name": "a", "containerPort": 80}, {"name": "b", "containerPort": 80}]),
            ),
        widget(&ours.group(), "web").with("/spec/items", Value::Null).with("/metadata/labels", Value::Null),
        object("v1", "Secret", "web").with("/data", json!({"a": null, "b": ""})),
        config_map("web").with("/data/none", Value::Null).with("/metadata/labels", json!({"a": null, "b": "c"})),
    ];
    ours.source(&objects);
    ours.run("sync @ --yes").exits(0).says(&["warning:", "duplicate entries for key [name=\"A\"]"]);
    ours.run("diff @").exits(0);
    cluster::kubectl(&["apply", "-n", &theirs.name, "-f", "-"], &documents(&objects));
    for path in ["deployments/web", "widgets/web", "secrets/web", "configmaps/web"] {
        let (ours, theirs) = (
            ours.live(path),
            cluster::get(&ours.url(path).replace(&format!("/{}/", ours.name), &format!("/{}/", theirs.name))).unwrap(),
        );
        let content =
            |object: &Value| [&object["spec"], &object["data"], &object["metadata"]["labels"]].map(Value::clone);
        assert_eq!(content(&ours), content(&theirs), "{path}");
    }
    sync_and_settle(
        &ours,
        &[web_with("env", json!([{"name": "A", "value": "b"}])), objects[1].clone(), objects[2].clone()],
    );
    assert_eq!(ours.live("deployments/web").pointer(MAIN).unwrap()["ports"], Value::Null);
}

#[test]
fn replace_leaves_an_unchanged_job_or_bound_claim_alone() {
    let bench = Bench::new();
    let objects = [job("once", "app"), claim("data").annotated("argocd.argoproj.io/ignore-healthcheck", "true")]
        .map(|object| object.options("Replace=true"));
    bench.given(&objects);
    bench.patch("persistentvolumeclaims/data", json!({"spec": {"volumeName": "somewhere"}}));
    bench.run("diff @").exits(0);
    bench.forget_requests();
    bench.run("sync @ --yes").exits(0);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_change_that_the_server_would_ignore_is_reported_and_its_advice_works() {
    let bench = Bench::new();
    let with_address = service(json!([{"port": 80}]));
    let with_account = web().with("/spec/template/spec/serviceAccountName", "robot");
    bench.given(&[with_address.clone().with("/spec/clusterIP", "None"), account("robot"), with_account]);
    bench.source(&[with_address.clone(), account("robot"), web().with("/status/replicas", 7)]);
    bench.run("diff @").exits(1).says(&[
        "# spec.clusterIP cannot change in place",
        "Replace=true,Force=true",
        "-      serviceAccountName: robot",
        "the server ignores or rewrites status",
    ]);
    bench.source(&[with_address.options("Replace=true,Force=true"), account("robot"), web()]);
    bench.run("sync @ --yes").exits(0);
    assert_ne!(bench.live("services/web")["spec"]["clusterIP"], "None");
    assert_eq!(bench.live("deployments/web")["spec"]["template"]["spec"]["serviceAccountName"], Value::Null);
}

#[test]
fn a_field_that_only_a_new_object_can_lose_is_reported_when_no_new_one_is_allowed_and_after_the_sync() {
    let bench = Bench::new();

    let with_address = service(json!([{"port": 80}]));
    bench.given(&[with_address.clone().with("/spec/clusterIP", "None")]);
    bench.source(&[with_address]);
    bench.permit("get,list,watch,patch", "services,configmaps");
    bench.run("diff @ --as limited --state-namespace @ --adopt").says(&["the server keeps spec.clusterIP"]);
    bench.run("sync @ --yes").exits(0).says(&["spec.clusterIP, which only a new object can get"]);
    bench.run("diff @").exits(0).says(&["it stays headless", "Replace=true,Force=true"]);
}

#[test]
fn a_field_that_was_edited_by_hand_and_then_leaves_the_manifest_is_reported() {
    let bench = Bench::new();
    let variable = |name: &str| json!({"name": name, "value": "1"});
    let settings = config_map("one").with("/data/edited", "a").with("/data/nulled", "a");
    bench.given(&[settings.clone(), web_with("env", json!([variable("KEPT"), variable("EDITED")]))]);
    let kubectl = |words: &[&str]| cluster::kubectl(&[words, &["-n", &bench.name]].concat(), "");
    kubectl(&["patch", "configmap/one", "-p", r#"{"data": {"edited": "b", "nulled": "b"}}"#]);
    kubectl(&["set", "env", "deployment/web", "KEPT=2", "ADDED=2"]);
    kubectl(&["rollout", "restart", "deployment/web"]);
    assert!(!bench.run("plan @").exits(0).err.contains("the sync keeps"));

    bench.source(&[config_map("one").with("/data/nulled", Value::Null), web_with("env", json!([variable("KEPT")]))]);
    let synced = bench.run("sync @ --yes").exits(0).says(&[
        "the sync keeps data.edited, data.nulled, which kubectl-patch set",
        "the sync keeps spec.template.spec.containers[main].env[ADDED], which kubectl-set set",
    ]);
    assert_eq!(synced.all().matches("the sync keeps").count(), 2, "{}", synced.all());
    assert_eq!(bench.live("configmaps/one")["data"]["edited"], "b");
}

#[test]
fn the_advice_for_a_refused_manifest_works_when_it_is_followed() {
    let binding = |role: &str| {
        object("rbac.authorization.k8s.io/v1", "RoleBinding", "web")
            .with("/roleRef", json!({"kind": "ClusterRole", "name": role}))
    };
    let bench = Bench::new();
    bench.given(&[job("once", "app"), job("other", "app"), binding("view")]);
    let unknown = web().with("/spec/colour", "red");
    let cases = [
        (job("once", "app:2"), "Force=true", job("once", "app:2").options("Force=true")),
        (
            job("other", "app:3").options("Replace=true"),
            "Force=true",
            job("other", "app:3").options("Replace=true,Force=true"),
        ),
        (binding("edit"), "Force=true", binding("edit").options("Force=true")),
        (unknown.clone(), "Validate=false", unknown.options("Validate=false")),
        (web().with("/spec/replicas", "2"), "without quotes", web().with("/spec/replicas", 2)),
        (web_with("args", json!([80])), "in quotes", web_with("args", json!(["80"]))),
        (web().with("/apiVersion", "apps/v1beta2"), "use apiVersion apps/v1", web()),
    ];
    for (refused, advice, mended) in cases {
        bench.source(&[refused]);
        bench.run("sync @ --yes").exits(2).says(&[advice]);
        bench.source(&[mended]);
        bench.run("sync @ --yes").exits(0);
    }
}

#[test]
fn the_warnings_of_the_server_are_in_the_plan() {
    let bench = Bench::new();
    bench.patch("namespaces/@", json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}));
    bench.source(&[web(), object("v1", "Endpoints", "old")]);
    let report = bench.run("plan @ -o json").exits(0).json();
    crate::support::assert_has(
        &report["warnings"].to_string(),
        &["would violate PodSecurity \\\"restricted", "v1 Endpoints is deprecated"],
    );
}

#[test]
fn an_api_that_kubernetes_removed_is_named_with_its_release() {
    let (offline, online) = (Bench::without_cluster(), Bench::new());
    for (bench, command, code) in [(&offline, "plan --offline @", 0), (&offline, "lint @", 0), (&online, "plan @", 2)] {
        bench.source(&[
            object("policy/v1beta1", "PodSecurityPolicy", "old"),
            object("autoscaling/v2beta2", "HorizontalPodAutoscaler", "old"),
        ]);
        bench.run(command).exits(code).says(&["Kubernetes 1.25 removed", "Kubernetes 1.26 removed", "autoscaling/v2,"]);
    }
}

#[test]
fn a_hook_that_has_left_the_source_is_pruned_and_one_that_is_skipped_is_not() {
    let bench = Bench::new();
    bench.given(&[config_map("one"), job("migrate", "app").hook("Sync")]);
    bench.run("sync @ --yes --prune --skip-hooks").exits(0).says(&["--skip-hooks leaves out job/migrate"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.source(&[config_map("one")]);
    bench.run("sync @ --yes").exits(0).says(&["/migrate is no longer in the source"]);
    bench.run("sync @ --yes --prune").exits(0);
    assert_eq!(bench.get("jobs/migrate"), None);
}

#[test]
fn an_empty_protocol_or_a_zero_asks_for_the_default() {
    let bench = Bench::new();
    let port = json!([{"containerPort": 80, "protocol": ""}]);
    sync_and_settle(
        &bench,
        &[web_with("ports", port), service(json!([{"port": 80, "protocol": "", "targetPort": 0}]))],
    );
    assert_eq!(bench.run("plan @").exits(0).err, "");
}

#[test]
fn a_crd_may_change_the_type_of_a_field_or_give_it_a_default() {
    let bench = Bench::new();
    let source = |schema: Value, size: Value| {
        [crd_with(&bench, schema), widget(&bench.group(), "one").with("/spec/size", size).wave(1)]
    };
    bench.given(&source(json!({"size": {"type": "integer"}}), json!(1)));
    sync_and_settle(&bench, &source(json!({"size": {"type": "string"}}), json!("one")));
    bench.source(&source(json!({"size": {"type": "string"}, "more": {"type": "integer", "default": 7}}), json!("two")));
    bench.run("sync @ --yes").exits(0).says(&["checked again in its step"]);
}

#[test]
fn a_node_port_that_an_earlier_wave_frees_can_be_taken() {
    let bench = Bench::new();
    let on = |name: &str, port: u16| {
        service(json!([{"port": 80, "nodePort": port}])).with("/spec/type", "NodePort").with("/metadata/name", name)
    };
    bench.given(&[on("a", 30055)]);
    bench.source(&[on("a", 30055), on("b", 30055).wave(1)]);
    bench.run("plan @").exits(2);
    sync_and_settle(&bench, &[on("a", 30056), on("b", 30055).wave(1)]);
    bench.run("delete @ --yes").exits(0);
}

#[test]
fn a_field_set_by_hand_that_the_manifest_rules_out_is_removed_and_no_other() {
    let bench = Bench::new();
    let budget = object("policy/v1", "PodDisruptionBudget", "web").with("/spec/minAvailable", 1);
    bench.given(&[budget, service(json!([{"port": 80}])).with("/spec/type", "ClusterIP")]);
    for (what, spec) in [
        ("pdb/web", json!({"minAvailable": null, "maxUnavailable": 1, "selector": {"matchLabels": {"by": "hand"}}})),
        ("service/web", json!({"type": "LoadBalancer", "loadBalancerSourceRanges": ["10.0.0.0/8"]})),
    ] {
        cluster::kubectl(
            &["patch", what, "-n", &bench.name, "--type=merge", "-p", &json!({"spec": spec}).to_string()],
            "",
        );
    }
    let diff = bench
        .run("diff @")
        .exits(1)
        .says(&["spec.maxUnavailable, which kubectl-patch set", "-  loadBalancerSourceRanges"]);
    assert!(!diff.out.contains("-      by: hand"), "{}", diff.out);
    bench.run("sync @ --yes").exits(0);
}

#[test]
fn a_user_who_may_only_read_sees_what_is_emptied_or_removed() {
    let bench = Bench::new();
    let full = web_with("args", json!(["-a", "-b"]))
        .with(&format!("{MAIN}/env"), json!([{"name": "A", "value": "a"}, {"name": "B"}]));
    bench.given(std::slice::from_ref(&full));
    bench.permit("get,list,watch", "deployments.apps");
    bench.run("sync @ --yes --adopt --state-namespace @").exits(0);
    bench.permit("get,list,watch", "configmaps");
    let line = "diff @ --as limited --state-namespace @";
    bench.run(line).exits(0);
    for (field, value) in [("args", json!(["-a"])), ("env/0/value", json!("")), ("env", json!([{"name": "B"}]))] {
        bench.source(&[full.clone().with(&format!("{MAIN}/{field}"), value)]);
        bench.run(line).exits(1);
    }
}
