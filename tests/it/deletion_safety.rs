//! What is protected is never deleted, and what may hold data is deleted only when it is named, on every path.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::{cluster, until};

const EVERY_FLAG: &str = "--yes --prune --adopt --allow-mass-prune --config config.yaml --confirm ns/@-data";

/// Protects the namespace `@-data`, and gives its name.
fn protect(bench: &Bench) -> String {
    std::fs::write(bench.root.path().join("config.yaml"), "protectedNamespaces: ['*-data']").unwrap();
    format!("{}-data", bench.name)
}

#[test]
fn no_flag_lets_a_hook_delete_a_protected_namespace() {
    let bench = Bench::new();
    let name = protect(&bench);
    bench.source(&[namespace(&name).annotated("helm.sh/hook", "pre-install"), config_map("web")]);
    bench.run("sync @ --yes --config config.yaml").exits(0);
    bench.create_anywhere(&[inside(&name, claim("precious"))]);
    bench.forget_requests();
    for verb in ["plan @ --config config.yaml".to_owned(), format!("sync @ {EVERY_FLAG}")] {
        bench.run(&verb).exits(2).says(&["running this hook would delete namespace/", "the config protects it"]);
    }
    assert!(bench.writes().is_empty() && bench.is_untouched("namespaces/@-data"));
}

#[test]
fn a_hook_s_delete_policy_leaves_a_protected_namespace() {
    let bench = Bench::new();
    let name = protect(&bench);
    bench.source(&[namespace(&name).hook("PreSync").policy("HookSucceeded"), config_map("web")]);
    bench.run(&format!("sync @ {EVERY_FLAG}")).exits(0).says(&["stays, since the config protects it"]);
    assert!(bench.is_untouched("namespaces/@-data"));
}

#[test]
fn the_owner_of_a_protected_namespace_is_not_pruned() {
    let bench = Bench::new();
    let name = protect(&bench);
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", &bench.name);
    bench.given(&[role, config_map("web")]);
    bench.create_anywhere(&[namespace(&name).owned_by(&bench.live("clusterroles/@"))]);
    bench.source(&[config_map("web")]);
    bench.run(&format!("sync @ {EVERY_FLAG} --confirm clusterrole/@")).exits(3).says(&["the config protects it"]);
    assert!(bench.is_untouched("clusterroles/@") && bench.is_untouched("namespaces/@-data"));
}

fn scaled_by_hand(when_scaled: &str) -> Bench {
    let bench = Bench::new();
    bench.given(&[database(1, when_scaled)]);
    bench.patch("statefulsets/db", json!({"spec": {"replicas": 3}}));
    bench.until("statefulsets/db", |set| set["status"]["readyReplicas"] == 3);
    bench
}

#[test]
fn scaling_a_stateful_set_down_takes_the_name_of_each_claim_that_goes() {
    let bench = scaled_by_hand("Delete");
    bench.run("plan @").exits(0).says(&["/data-db-1 would be deleted", "/data-db-2 would be deleted", "whenScaled"]);
    bench.run("sync @ --yes --confirm pvc/data-db-1").exits(3).says(&["--confirm persistentvolumeclaim/data-db-2"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run("sync @ --yes --confirm pvc/data-db-1 --confirm pvc/data-db-2").exits(0);
    bench.until_gone("persistentvolumeclaims/data-db-1");
    bench.until_gone("persistentvolumeclaims/data-db-2");
    assert!(bench.is_untouched("persistentvolumeclaims/data-db-0"));
}

#[test]
fn the_policy_that_the_write_leaves_decides_whether_claims_go() {
    let bench = scaled_by_hand("Retain");
    bench.source(&[database(2, "Delete")]);
    bench.run("sync @ --yes").exits(3).says(&["--confirm persistentvolumeclaim/data-db-2"]);
    bench.source(&[database(3, "Delete").with("/spec/ordinals/start", 1)]);
    bench.run("sync @ --yes").exits(3).says(&["--confirm persistentvolumeclaim/data-db-0"]);
    bench.source(&[database(2, "Retain")]);
    bench.run("sync @ --yes").exits(0);
    assert!(bench.is_untouched("persistentvolumeclaims/data-db-2"));
}

#[test]
fn claims_that_appear_after_the_plan_stop_the_scaling() {
    let bench = Bench::new();
    bench.given(&[database(1, "Delete")]);
    bench.source(&[job("slow", "app:manual").hook("PreSync"), database(1, "Delete")]);
    let sync = bench.start("sync @ --yes");
    sync.says("/slow waiting");
    bench.patch("statefulsets/db", json!({"spec": {"replicas": 2}}));
    bench.until("statefulsets/db", |set| set["status"]["readyReplicas"] == 2);
    bench.complete("slow");
    sync.finish().exits(3).says(&["/data-db-1 would be deleted"]);
    assert_eq!(bench.live("statefulsets/db")["spec"]["replicas"], 2);
}

#[test]
fn an_autoscaler_that_would_cut_a_stateful_set_takes_the_names_too() {
    let bench = Bench::new();
    bench.create(&[database(2, "Delete")]);
    bench.until("statefulsets/db", |set| set["status"]["readyReplicas"] == 2);
    let target = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db"});
    let spec = json!({"maxReplicas": 1, "scaleTargetRef": target});
    bench.source(&[object("autoscaling/v2", "HorizontalPodAutoscaler", "db").with("/spec", spec)]);
    bench.run("sync @ --yes").exits(3).says(&["--confirm persistentvolumeclaim/data-db-1"]);
}

#[test]
fn an_owner_reference_that_leads_nowhere_takes_the_name_of_the_claim_that_gets_it() {
    let bench = Bench::new();
    bench.given(&[claim("data").annotated("argocd.argoproj.io/ignore-healthcheck", "true")]);
    let gone = config_map("gone").with("/metadata/uid", "6f1c1d0e-0000-4000-8000-000000000000");
    bench.source(&[claim("data").owned_by(&gone)]);
    bench.run("sync @ --yes").exits(3).says(&["the garbage collector deletes it", "--confirm"]);
    assert!(bench.is_untouched("persistentvolumeclaims/data"));
}

#[test]
fn what_helm_is_told_to_keep_is_not_pruned() {
    let bench = Bench::new();
    bench.given(&[config_map("web"), secret("key", "x").annotated("helm.sh/resource-policy", "keep")]);
    bench.source(&[config_map("web")]);
    bench.run("sync @ --yes --prune").exits(0).says(&["/key", "helm.sh/resource-policy: keep"]);
    assert!(bench.is_untouched("secrets/key"));
}

/// A pod that names one object in each way, and those objects.
fn user_and_used() -> (Value, Vec<Value>) {
    let key = |name: &str| json!({"name": name, "key": "key"});
    let volumes = json!([
        {"name": "a", "persistentVolumeClaim": {"claimName": "mounted"}},
        {"name": "b", "secret": {"secretName": "volume"}},
        {"name": "c", "projected": {"sources": [{"configMap": {"name": "projected"}}]}},
        {"name": "d", "csi": {"driver": "example.com", "nodePublishSecretRef": {"name": "csi"}}},
    ]);
    let init = json!([{"name": "init", "image": "app", "env": [{"name": "A", "valueFrom": {"configMapKeyRef": key("init")}}]}]);
    let user = deployment("web", "app")
        .with("/spec/template/spec/volumes", volumes)
        .with("/spec/template/spec/initContainers", init)
        .with("/spec/template/spec/containers/0/envFrom", json!([{"secretRef": {"name": "env"}}]))
        .with("/spec/template/spec/imagePullSecrets", json!([{"name": "pull"}]))
        .with("/spec/template/spec/serviceAccountName", "runner");
    let secrets = ["volume", "csi", "env", "pull"].map(|name| secret(name, "x"));
    let others = [claim("mounted"), config_map("projected"), config_map("init"), account("runner")];
    (user, [secrets, others].concat())
}

#[test]
fn what_is_in_use_is_no_orphan_and_is_deleted_only_by_name() {
    let bench = Bench::new();
    let (user, used) = user_and_used();
    bench.create(&used);
    bench
        .create(&[config_map("lock").annotated("control-plane.alpha.kubernetes.io/leader", "{}"), secret("idle", "x")]);
    bench.given(&[user]);
    let pod = bench.pod_of("web").replace("pods/", "");
    let listed = bench.run("orphans -o json").exits(0).json();
    assert_eq!(listed["items"].as_array().unwrap().iter().map(|item| &item["name"]).collect::<Vec<_>>(), ["idle"]);
    for object in used {
        let name = format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        let refusal = bench.run(&format!("orphans --delete {name} --yes")).exits(3);
        refusal.says(&[&format!("in use by 1 running pod: {pod}"), "--confirm"]);
    }
    bench.run("orphans --delete cm/lock --yes").exits(3).says(&["leader election"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run("orphans --delete secret/env --yes --confirm secret/env").exits(0);
    assert_eq!(bench.writes(), ["delete secrets/env"]);
}

#[test]
fn a_prune_and_an_app_s_deletion_name_the_running_pods_that_use_the_object() {
    let bench = Bench::new();
    bench.given(&[config_map("kept"), secret("shared", "x")]);
    let from_secret = json!([{"secretRef": {"name": "shared"}}]);
    let done = pod("done", "app").with("/spec/restartPolicy", "Never");
    bench.create(&[pod("reader", "app"), done].map(|pod| pod.with("/spec/containers/0/envFrom", from_secret.clone())));
    bench.until("pods/done", |pod| pod["status"]["phase"] == "Succeeded");
    bench.source(&[config_map("kept")]);
    for (line, code) in [("plan @ --prune", 0), ("sync @ --prune", 3), ("delete @", 3)] {
        bench.run(line).exits(code).says(&["in use by 1 running pod: reader"]);
    }
    let plan = bench.run("plan @ --prune -o json").exits(0).json();
    assert_eq!(plan["steps"][1]["resources"][0]["usedBy"][0]["name"], "reader");
}

/// One of Flux's kinds, with no schema. Gives an object of it.
fn flux(group: &str, kind: &str, name: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let crd = widget_crd(group)
        .with("/metadata/name", format!("{plural}.{group}"))
        .with("/spec/names", json!({"kind": kind, "plural": plural}));
    cluster::kubectl(&["apply", "-f", "-"], &documents(&[crd]));
    until(|| cluster::get(&format!("/apis/{group}/v1/{plural}")), || format!("the kind {kind}"));
    object(&format!("{group}/v1"), kind, name).annotated("argocd.argoproj.io/ignore-healthcheck", "true")
}

#[test]
fn pruning_a_flux_release_or_kustomization_takes_its_name_and_lists_what_flux_would_delete() {
    let bench = Bench::new();
    let release = flux("helm.toolkit.fluxcd.io", "HelmRelease", "db");
    let pruning = flux("kustomize.toolkit.fluxcd.io", "Kustomization", "infra").with("/spec/prune", true);
    let leaving = pruning.clone().with("/metadata/name", "harmless").with("/spec/prune", false);
    bench.given(&[config_map("web"), release, pruning, leaving]);
    let of = |group: &str, name: &str| json!({format!("{group}.toolkit.fluxcd.io/name"): name, format!("{group}.toolkit.fluxcd.io/namespace"): bench.name});
    bench.create(&[
        claim("rows").with("/metadata/labels", of("helm", "db")),
        config_map("routes").with("/metadata/labels", of("kustomize", "infra")),
    ]);
    bench.source(&[config_map("web")]);
    let refusal = bench.run("sync @ --yes --prune").exits(3).says(&[
        "Flux will uninstall the release",
        "1 PersistentVolumeClaim: rows",
        "1 ConfigMap: routes",
        "--confirm helmrelease/db",
        "--confirm kustomization/infra",
    ]);
    assert!(!refusal.err.contains("--confirm kustomization/harmless") && bench.writes().is_empty());
    bench.run("sync @ --yes --prune --confirm helmrelease/db --confirm kustomization/infra").exits(0);
}

#[test]
fn deleting_an_operator_lists_the_custom_resources_whose_finalizers_it_would_strand() {
    let (bench, elsewhere) = (Bench::new(), Bench::new());
    bench.given(&[widget_crd(&bench.group()), deployment("operator", "app")]);
    elsewhere.create(&[widget(&bench.group(), "held").held(), widget(&bench.group(), "loose")]);
    let refusal =
        bench.run("delete @").exits(3).says(&["nothing may remove the finalizers of 1 Widget object", "/held"]);
    assert!(!refusal.all().contains("/loose") && bench.writes().is_empty());
    bench.terminal("--app @").shows("✔ deploy/operator").press("D").shows("Warning: without this app's operator");
}

#[test]
fn a_secret_that_a_pod_s_volume_or_an_ingress_needs_is_in_use() {
    let bench = Bench::new();
    let csi = json!({"driver": "disk.example.com", "volumeHandle": "a",
        "nodeStageSecretRef": {"name": "disk", "namespace": bench.name}});
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": csi,
        "claimRef": {"name": "rows", "namespace": bench.name}});
    bench.create_anywhere(&[object("v1", "PersistentVolume", &bench.name).with("/spec", spec)]);
    let volumes = json!([{"name": "rows", "persistentVolumeClaim": {"claimName": "rows"}}]);
    let ingress = object("networking.k8s.io/v1", "Ingress", "front")
        .annotated("nginx.ingress.kubernetes.io/auth-secret", "users")
        .with("/spec/defaultBackend/service", json!({"name": "web", "port": {"number": 80}}));
    let user = deployment("db", "app").with("/spec/template/spec/volumes", volumes);
    bench.create(&[claim("rows").with("/spec/volumeName", &*bench.name), secret("users", "x"), ingress, user]);
    bench.given(&[config_map("web"), secret("disk", "x")]);
    let pod = bench.pod_of("db");
    bench.source(&[config_map("web")]);
    bench.run("plan @ --prune").exits(0).says(&["in use by 1 running pod", pod.trim_start_matches("pods/")]);
    bench.run("orphans --delete secret/users --yes").exits(3).says(&["front uses it"]);
}

#[test]
fn pruning_the_owner_of_an_object_that_is_marked_to_be_kept_takes_its_name() {
    let bench = Bench::new();
    bench.given(&[config_map("web"), config_map("owner")]);
    bench.create(&[config_map("kept").options("Prune=false").owned_by(&bench.live("configmaps/owner"))]);
    bench.source(&[config_map("web")]);
    bench.run("sync @ --yes --prune").exits(3).says(&["marked to be kept: cm/kept", "--confirm configmap/owner"]);
    assert!(bench.is_untouched("configmaps/kept"));
}
