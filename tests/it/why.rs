//! Each cause: the broken state is built on the real server, and `why` must name it.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::{assert_has, cluster, until};

/// Waits for the controllers to make the state, and gives the whole answer.
#[track_caller]
fn cause(bench: &Bench, target: &str, code: &str, words: &[&str]) -> Value {
    let ask = || bench.run(&format!("why {target} -o json"));
    let has_all = |why: &Value| words.iter().all(|word| why["cause"].to_string().contains(word));
    let found = || {
        Some(ask())
            .filter(|run| run.code == Some(0))
            .map(|run| run.json())
            .filter(|why| why["cause"]["code"] == code && has_all(why))
    };
    until(found, || format!("{code} with {words:?} in {}", ask().all()))
}

fn given(objects: &[Value]) -> Bench {
    let bench = Bench::new();
    bench.create(objects);
    bench
}

fn chain(why: &Value) -> Vec<&str> {
    why["chain"].as_array().unwrap().iter().filter_map(|link| link["object"]["kind"].as_str()).collect()
}

#[test]
fn a_blocked_sync_is_followed_down_to_the_image_with_what_waits_behind_it() {
    let bench = Bench::new();
    bench.source(&[deployment("web", "web:unpullable"), config_map("later").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("cannot pull");
    let why = cause(&bench, "@", "unpullable-image", &["web:unpullable"]);
    assert_eq!(
        (chain(&why), &why["behind"], &why["cause"]["recovery"]),
        (vec!["Deployment", "Pod"], &json!(["Wave 1"]), &json!("never"))
    );
    assert!(why["waitedSeconds"].is_u64());
    bench.run("why @").exits(0).says(&[
        "in Wave 0",
        "└ pod/",
        "It will not recover by itself.",
        "Waited",
        "Blocks    Wave 1",
        "Fix 1",
    ]);
}

#[test]
fn a_crash_loop_a_failing_probe_and_an_unschedulable_pod() {
    let probed =
        pod("probed", "app:manual").with("/spec/containers/0/readinessProbe", json!({"tcpSocket": {"port": 80}}));
    let bench = given(&[deployment("crash", "app:crashing"), probed, pod("big", "app:manual")]);
    cause(&bench, "deploy/crash", "crash-loop", &["--previous"]);

    let running = json!({"name": "main", "image": "app", "imageID": "", "ready": false, "restartCount": 0, "state": {"running": {}}});
    bench.patch("pods/probed/status", json!({"status": {"phase": "Running", "containerStatuses": [running]}}));
    assert_eq!(cause(&bench, "pod/probed", "failing-probe", &["readinessProbe"])["cause"]["guess"], true);
    let about = json!({"kind": "Pod", "namespace": bench.name, "name": "probed", "uid": bench.live("pods/probed")["metadata"]["uid"]});
    bench.create(&[object("v1", "Event", "probe")
        .with("/involvedObject", about)
        .with("/type", "Warning")
        .with("/reason", "Unhealthy")
        .with("/message", "Readiness probe failed: refused")]);
    assert_eq!(cause(&bench, "pod/probed", "failing-probe", &["probe failed: refused"])["cause"]["guess"], false);

    let unscheduled =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "3 Insufficient cpu"});
    bench.patch("pods/big/status", json!({"status": {"conditions": [unscheduled]}}));
    cause(&bench, "pod/big", "unschedulable", &["3 Insufficient cpu"]);
}

#[test]
fn a_missing_config_map_secret_or_account() {
    let using = |name: &str, field: &str| {
        deployment(name, "app:manual")
            .with("/spec/template/spec/containers/0/envFrom", json!([{field: {"name": "absent"}}]))
    };
    let nameless = deployment("c", "app").with("/spec/template/spec/serviceAccountName", "absent");
    let bench = given(&[using("a", "configMapRef"), using("b", "secretRef"), nameless]);
    for (name, code) in [("a", "missing-configmap"), ("b", "missing-secret"), ("c", "missing-serviceaccount")] {
        cause(&bench, &format!("deploy/{name}"), code, &["absent"]);
    }
}

#[test]
fn a_quota_and_an_admission_refusal() {
    let bench = given(&[object("v1", "ResourceQuota", "tight").with("/spec/hard/pods", "0")]);
    bench.until("resourcequotas/tight", |quota| quota["status"]["hard"].is_object());
    bench.create(&[deployment("web", "app")]);
    cause(&bench, "deploy/web", "quota", &["ResourceQuota tight", "exceeded quota"]);

    let bench = Bench::without_namespace();
    bench
        .create(&[namespace(&bench.name)
            .with("/metadata/labels", json!({"pod-security.kubernetes.io/enforce": "restricted"}))]);
    bench.until("serviceaccounts/default", |_| true);
    bench.create(&[deployment("web", "app")]);
    cause(&bench, "deploy/web", "admission-refusal", &["violates PodSecurity"]);
}

#[test]
fn an_unbound_claim_a_balancer_without_an_address_and_a_paused_rollout() {
    let user = pod("user", "app:manual")
        .with("/spec/volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]));
    let bench = given(&[
        claim("data").with("/spec/storageClassName", "absent"),
        user,
        balancer("door"),
        deployment("web", "app").with("/spec/paused", true),
    ]);
    assert_eq!(
        chain(&cause(&bench, "pod/user", "unbound-claim", &["StorageClass absent does not exist"])),
        ["Pod", "PersistentVolumeClaim"]
    );
    assert_eq!(cause(&bench, "svc/door", "no-address", &[])["cause"]["guess"], true);
    let about = json!({"kind": "Service", "namespace": bench.name, "name": "door", "uid": bench.live("services/door")["metadata"]["uid"]});
    let warning = |reporter: &str| {
        object("v1", "Event", reporter)
            .with("/involvedObject", about.clone())
            .with("/type", "Warning")
            .with("/reportingComponent", reporter)
            .with("/message", format!("said by {reporter}"))
    };
    bench.create(&[warning("ipallocator-repair-controller")]);
    bench.run("why svc/door").says(&["A guess:"]);
    bench.create(&[warning("service-controller")]);
    assert_eq!(cause(&bench, "svc/door", "no-address", &["said by service-controller"])["cause"]["guess"], false);
    cause(&bench, "deploy/web", "paused", &["rollout resume"]);
}

#[test]
fn a_failed_hook() {
    let bench = Bench::new();
    bench.source(&[job("migrate", "app:failing").hook("PreSync"), config_map("web")]);
    bench.run("sync @ --yes").exits(1);
    assert_eq!(cause(&bench, "@", "failed-hook", &["job/migrate", "exited with code 1"])["behind"], json!(["Wave 0"]));
}

#[test]
fn a_stateful_set_s_pod_that_is_left_on_an_old_revision() {
    let bench = given(&[workload("StatefulSet", "db", "db:unpullable")]);
    cause(&bench, "sts/db", "unpullable-image", &[]);
    bench.patch(
        "statefulsets/db",
        json!({"spec": {"template": workload("StatefulSet", "db", "db")["spec"]["template"]}}),
    );
    cause(&bench, "sts/db", "stale-statefulset-pod", &["kubectl delete pod db-0"]);
}

#[test]
fn a_finalizer_and_whether_its_controller_exists() {
    let bench = Bench::new();
    bench.create(&[config_map("held").with("/metadata/finalizers", json!([format!("{}/cleanup", bench.group())]))]);
    bench.delete("configmaps/held");
    let why = cause(&bench, "cm/held", "finalizer", &["its controller seems to be gone"]);
    assert_eq!(why["cause"]["guess"], true);
    assert_has(why["cause"]["fixes"][0].as_str().unwrap(), &["Install that controller"]);
    assert_has(why["cause"]["fixes"][1].as_str().unwrap(), &["last resort", "--remove-finalizer"]);
    bench.create(&[deployment(&format!("{}-operator", bench.name), "app")]);
    cause(&bench, "cm/held", "finalizer", &["-operator, which is running"]);
    bench.patch("deployments/@-operator", json!({"spec": {"replicas": 0}}));
    cause(&bench, "cm/held", "finalizer", &["which has no ready pod"]);
}

#[test]
fn a_claim_that_a_pod_holds_and_an_owner_that_its_child_holds() {
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let bench = given(&[
        claim("data"),
        pod("user", "app").with("/spec/volumes", volumes).with("/spec/nodeName", "node"),
        config_map("owner"),
    ]);
    bench.delete("persistentvolumeclaims/data");
    cause(&bench, "pvc/data", "claim-in-use", &["pod/user"]);

    let child = secret("child", "x")
        .held()
        .owned_by(&bench.live("configmaps/owner"))
        .with("/metadata/ownerReferences/0/blockOwnerDeletion", true);
    bench.create(&[child]);
    cluster::kubectl(&["delete", "cm/owner", "--cascade=foreground", "--wait=false", "-n", &bench.name], "");
    assert_eq!(chain(&cause(&bench, "cm/owner", "finalizer", &["secret/child", FINALIZER])), ["ConfigMap", "Secret"]);
}

#[test]
fn a_webhook_on_deletes_whose_service_went_with_the_namespace() {
    let bench = given(&[config_map("guarded")]);
    bench.create(&[webhook(&bench.name, "DELETE")]);
    until(
        || cluster::try_kubectl(&["delete", "cm/guarded", "--dry-run=server", "-n", &bench.name], "").err(),
        || "the webhook".into(),
    );
    bench.run("namespaces --delete @ --yes").exits(3).says(&[".example.com, served from here"]);
    bench
        .run("namespaces --delete @ --yes --confirm ns/@ --timeout 1s")
        .exits(5)
        .says(&["is still there", "/guard does not exist"]);
    cause(&bench, "ns/@", "dead-webhook", &["/guard does not exist"]);
}

#[test]
fn what_is_well_or_unexplained_is_said_to_be_so() {
    let bench = given(&[config_map("fine"), pod("odd", "app:manual")]);
    bench.run("why cm/fine").exits(0).says(&["nothing here is stuck"]);
    cause(&bench, "pod/odd", "unknown", &["the cause is unknown"]);
    bench.run("why pod/absent").exits(1).says(&["no object pod/absent"]);
}

#[test]
fn with_a_dead_api_service_no_namespace_ends_and_every_list_is_partial() {
    let bench = Bench::alone();
    let other = Bench::without_namespace();
    other.source(&[config_map("web")]);
    other.run("sync @ --yes --sync-option CreateNamespace=true,DeleteNamespace=ifNoOrphans").exits(0);

    let name = format!("v1.{}", bench.group());
    let spec = json!({"group": bench.group(), "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100, "insecureSkipTLSVerify": true, "service": {"namespace": bench.name, "name": "absent"}});
    bench.create(&[object("apiregistration.k8s.io/v1", "APIService", &name).with("/spec", spec)]);
    let unseen = || bench.run("terminating -o json").exits(0).json()["unseen"].to_string();
    let checks = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        until(|| unseen().contains(&bench.group()).then_some(()), unseen);
        bench.delete("namespaces/@");
        cause(&bench, "ns/@", "dead-apiservice", &[&name, "/absent does not exist", "cluster-wide"]);
        bench.run("orphans").exits(0).says(&["this is partial"]);
        other.run("delete @ --yes --confirm ns/@").exits(3).says(&["cannot be listed"]);
        assert!(other.is_untouched("namespaces/@") && other.get("configmaps/web").is_none());
    }));
    cluster::kubectl(&["delete", "apiservice", &name], "");
    until(|| (unseen() == "[]").then_some(()), unseen);
    checks.unwrap();
}
