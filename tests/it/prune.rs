//! Pruning: its order, its options, and what it must never take by surprise.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

const PRUNE_ALL: &str = "sync @ --yes --prune --allow-mass-prune";

#[test]
fn a_held_custom_resource_keeps_its_secret_and_namespace() {
    let bench = Bench::without_namespace();
    let group = bench.group();
    bench.given(&[
        widget_crd(&group),
        namespace(&bench.name).wave(-10),
        secret("db", "hunter2").wave(1),
        widget(&group, "db").wave(2).held(),
    ]);
    bench.source(&[widget_crd(&group)]);
    let sync = bench.start("sync @ --yes --prune --confirm ns/@");
    sync.says("blocked by finalizer");
    bench.lift("widgets/db");
    sync.finish().exits(0);
    let expected = [
        "wavedeck delete widgets/db",
        "admin patch widgets/db",
        "wavedeck delete secrets/db",
        "wavedeck delete namespaces/@",
    ];
    assert_eq!(bench.timeline(), expected);
}

#[test]
fn inside_a_wave_resources_go_before_their_operator_and_its_crd() {
    let bench = Bench::new();
    let group = bench.group();
    bench.given(&[
        widget_crd(&group),
        deployment("operator", "app").held(),
        account("operator"),
        widget(&group, "db").held(),
    ]);
    bench.source(&[]);
    bench.run(PRUNE_ALL).exits(3).says(&["1 Widget:", "--confirm customresourcedefinition/widgets."]);
    let sync = bench.start(&format!("{PRUNE_ALL} --confirm crd/widgets.@.example.com"));
    sync.says("/db waiting: Terminating");
    bench.lift("widgets/db");
    sync.says("/operator waiting: Terminating, blocked by finalizer example.com/hold");
    bench.lift("deployments/operator");
    sync.finish().exits(0);
    bench.assert_order(&[
        "wavedeck delete widgets/db",
        "admin patch widgets/db",
        "wavedeck delete deployments/operator",
        "admin patch deployments/operator",
        "wavedeck delete serviceaccounts/operator",
        "wavedeck delete customresourcedefinitions/widgets.@.example.com",
    ]);
    assert_eq!(bench.live("pods")["items"], json!([]));
    assert_eq!(bench.record().unwrap()["scopes"], json!([]));
}

#[test]
fn prunes_follow_the_applies_unless_marked_first_or_last() {
    let bench = Bench::new();
    let (first, last) =
        (config_map("first").options("PruneFirst=true"), config_map("last").wave(9).options("PruneLast=true"));
    bench.given(&[first, last, config_map("low").wave(-1), config_map("high").wave(7)]);
    bench.source(&[config_map("new").wave(3)]);
    bench.run("sync @ --yes --prune").exits(0);
    let names = [
        "delete configmaps/first",
        "patch configmaps/new",
        "delete configmaps/high",
        "delete configmaps/low",
        "delete configmaps/last",
    ];
    assert_eq!(bench.writes(), names);
}

#[test]
fn prune_first_frees_what_a_new_object_needs() {
    let bench = Bench::new();
    let quota = object("v1", "ResourceQuota", "one").with("/spec/hard/secrets", "1").wave(-1);
    bench.given(std::slice::from_ref(&quota));
    bench.until("resourcequotas/one", |quota| quota["status"]["used"]["secrets"] == "0");
    bench.given(&[quota.clone(), secret("old", "hunter2")]);
    bench.source(&[quota, secret("new", "hunter2")]);
    bench.run("plan @ --prune").exits(2).says(&["exceeded quota"]);
    bench.run("sync @ --yes --prune --sync-option PruneFirst=true").exits(0).says(&["a prune comes first"]);
    assert_eq!((bench.get("secrets/old"), bench.get("secrets/new").is_some()), (None, true));
}

#[test]
fn nothing_is_pruned_without_the_flag_or_in_a_subset() {
    let bench = Bench::new();
    bench.given(&[config_map("old")]);
    bench.source(&[config_map("a"), config_map("b")]);
    bench.run("sync @ --yes --prune --resource cm/a").exits(0);
    assert_eq!(bench.writes(), ["patch configmaps/a"]);
    bench.run("sync @ --yes").exits(0).says(&["/old is no longer in the source, and stays"]);
    bench.run("sync @ --yes --prune").exits(0);
    assert_eq!(bench.writes(), ["patch configmaps/a", "patch configmaps/b", "delete configmaps/old"]);
}

#[test]
fn protected_objects_stay_or_take_their_name() {
    let bench = Bench::without_namespace();
    bench.given(&[
        namespace(&bench.name),
        config_map("kept").options("Prune=false"),
        config_map("asked").options("Prune=confirm"),
    ]);
    bench.source(&[]);
    bench.run(PRUNE_ALL).exits(3).says(&["add --confirm configmap/asked", "marked Prune=false", "/kept still uses it"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run(&format!("{PRUNE_ALL} --confirm ConfigMap/@/asked --confirm namespace/@")).exits(0);
    assert_eq!(bench.writes(), ["delete configmaps/asked"]);
}

#[test]
fn a_namespace_or_crd_that_a_manifest_uses_is_not_pruned() {
    let bench = Bench::without_namespace();
    let group = bench.group();
    bench.given(&[namespace(&bench.name), widget_crd(&group), widget(&group, "db")]);
    bench.source(&[widget(&group, "db")]);
    bench
        .run("sync @ --yes --prune --confirm ns/@ --confirm crd/widgets.@.example.com")
        .exits(0)
        .says(&["still uses it"]);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn every_delete_carries_a_fitting_policy() {
    let bench = Bench::new();
    let policies = |flags: &str| -> Vec<Value> {
        bench.given(&[job("once", "app"), config_map("one")]);
        bench.source(&[]);
        bench.run(&format!("{PRUNE_ALL} {flags}")).exits(0);
        let deletes =
            bench.requests().into_iter().filter(|request| request.what.starts_with("delete") && !request.is_dry_run);
        // A reply is logged after it is sent, so the last body may trail the exit.
        let count = deletes.count();
        crate::support::until(
            || {
                let bodies: Vec<Value> = bench
                    .requests()
                    .iter()
                    .filter(|r| !r.is_dry_run)
                    .map(|r| r.body["propagationPolicy"].clone())
                    .filter(Value::is_string)
                    .collect();
                (bodies.len() == count).then_some(bodies)
            },
            || "the logged bodies".into(),
        )
    };
    let mut usual = policies("");
    usual.dedup();
    assert_eq!(usual, ["Foreground", "Background"]);
    assert_eq!(bench.live("pods")["items"], json!([]));
    assert!(policies("--sync-option PrunePropagationPolicy=orphan").iter().all(|policy| policy == "Orphan"));
    assert_eq!(bench.live("pods")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn a_custom_resource_that_owns_claims_takes_its_name() {
    let bench = Bench::new();
    let group = bench.group();
    bench.given(&[widget_crd(&group), widget(&group, "db")]);
    bench.create(&[config_map("between").owned_by(&bench.live("widgets/db"))]);
    bench.create(&[
        claim("data-0").owned_by(&bench.live("configmaps/between")),
        claim("data-1").owned_by(&bench.live("widgets/db")),
    ]);
    bench.source(&[widget_crd(&group)]);
    bench
        .run("sync @ --yes --prune")
        .exits(3)
        .says(&["2 PersistentVolumeClaims: data-0, data-1", "add --confirm widget/db"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run("sync @ --yes --prune --confirm widget/db").exits(0);
    assert_eq!(bench.get("widgets/db"), None);
}

#[test]
fn a_namespace_s_name_covers_the_claims_listed_in_it_and_no_later_ones() {
    let bench = Bench::without_namespace();
    let data = claim("data").annotated("argocd.argoproj.io/ignore-healthcheck", "true");
    bench.given(&[namespace(&bench.name), data, config_map("slow").wave(1).held()]);
    bench.source(&[]);
    let sync = bench.start(&format!("{PRUNE_ALL} --confirm namespace/@"));
    sync.says("blocked by finalizer example.com/hold");
    bench.create(&[claim("newcomer")]);
    bench.lift("configmaps/slow");
    sync.finish().exits(3).says(&["more would be deleted than was shown", "newcomer"]);
    assert_eq!(bench.get("persistentvolumeclaims/data"), None);
    assert!(bench.is_untouched("namespaces/@"));
}

#[test]
fn what_changes_hands_after_the_plan_is_not_deleted() {
    let bench = Bench::new();
    let later = ["recreated", "retracked", "protected", "plain"].map(config_map);
    bench.given(&[&later[..], &[config_map("slow").wave(1).held()]].concat());
    bench.source(&[]);
    let sync = bench.start(PRUNE_ALL);
    sync.says("blocked by finalizer");

    let tracking = "argocd.argoproj.io/tracking-id";
    cluster::delete(&bench.url("configmaps/recreated"));
    bench.create(&[config_map("recreated").annotated(tracking, &format!("{0}:/ConfigMap:{0}/recreated", bench.name))]);
    bench.patch(
        "configmaps/retracked",
        json!({}).annotated(tracking, &format!("other:/ConfigMap:{}/retracked", bench.name)),
    );
    bench.patch("configmaps/protected", json!({}).options("Prune=false"));
    bench.lift("configmaps/slow");
    sync.finish().exits(0);
    assert_eq!(bench.writes(), ["delete configmaps/slow", "delete configmaps/plain"]);
}

#[test]
fn copies_children_and_skipped_objects_are_not_candidates() {
    let bench = Bench::new();
    bench.given(&[config_map("original"), config_map("skipped")]);
    let (original, tracking) = (bench.live("configmaps/original"), "argocd.argoproj.io/tracking-id");
    let copy = config_map("copy").with("/metadata/annotations", original["metadata"]["annotations"].clone());
    let child =
        config_map("child").owned_by(&original).annotated(tracking, &format!("{0}:/ConfigMap:{0}/child", bench.name));
    bench.create(&[copy, child]);
    bench.source(&[config_map("original"), config_map("skipped").annotated("argocd.argoproj.io/hook", "Skip")]);
    bench.run("sync @ --yes --prune").exits(0);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_source_that_shrinks_needs_consent_and_one_that_breaks_writes_nothing() {
    let bench = Bench::new();
    let objects: Vec<Value> = (0..20).map(|n| config_map(&format!("c{n}"))).collect();
    bench.given(&objects);
    bench.source(&[]);
    bench.run("sync @ --yes --prune").exits(3).says(&["source is empty", "20 of the app's 20", "--allow-mass-prune"]);
    bench.source(&objects[..1]);
    bench.run("sync @ --yes --prune").exits(3).says(&["19 of the app's 20", "--allow-mass-prune"]);
    bench.file("broken.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: x\n");
    bench.run(PRUNE_ALL).exits(2).says(&["broken.yaml:4", "spaces, not tabs"]);
    assert_eq!(bench.writes(), [""; 0]);
    assert_eq!(bench.record().unwrap()["history"].as_array().unwrap().len(), 1);
}

#[test]
fn one_name_does_not_confirm_two_objects() {
    let (bench, other) = (Bench::new(), Bench::new());
    let asked = config_map("asked").options("Prune=confirm");
    bench.given(&[asked.clone(), asked.with("/metadata/namespace", other.name.as_str()), config_map("stays")]);
    bench.source(&[config_map("stays")]);
    let in_full = format!("--confirm configmap/{}/asked", other.name);
    bench.run("sync @ --yes --prune --confirm cm/asked").exits(3).says(&[&in_full]);
    bench.run(&format!("sync @ --yes --prune --confirm cm/@/asked {in_full}")).exits(0);
    assert_eq!((bench.get("configmaps/asked"), other.get("configmaps/asked")), (None, None));
}

#[test]
fn a_namespace_s_loss_points_out_other_apps_and_marked_objects() {
    let bench = Bench::without_namespace();
    bench.given(&[namespace(&bench.name)]);
    let tracking = format!("billing:/ConfigMap:{}/theirs", bench.name);
    bench
        .create(&[config_map("theirs").annotated("argocd.argoproj.io/tracking-id", &tracking).options("Delete=false")]);
    bench.source(&[]);
    bench
        .run("sync @ --yes --prune")
        .exits(3)
        .says(&["objects of other apps: billing", "objects marked to be kept: cm/theirs"]);
}
