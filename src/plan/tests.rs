use serde_json::Value;

use super::*;
use crate::model::annotations::{TRACKING_ID, TrackingId};
use crate::testing::objects::*;
use crate::testing::{only_app, source};

fn plan(manifests: &[Value], live: &[Value]) -> AppPlan {
    let app = Arc::new(only_app(source(&documents(manifests)).load().unwrap()));
    let tracked = |json: &Value| {
        let json = if json["kind"] == "Namespace" || json["kind"] == "CustomResourceDefinition" {
            json.clone()
        } else {
            json.clone().with("/metadata/namespace", "default")
        };
        let id = Object::new(json.clone()).id().clone();
        Object::new(
            json.annotated(TRACKING_ID, &TrackingId::new(&app.name, &id, "default").to_string())
                .with("/metadata/uid", id.to_string()),
        )
    };
    let live = Live { tracked: live.iter().map(tracked).collect(), ..Live::default() };
    let catalog = Catalog::builtin();
    AppPlan::new(
        &Targets::resolve(app, Arc::default(), &catalog, &[], OperationRecord::new("this", OperationKind::Sync, "")),
        &live,
        &catalog,
        &Pruning { enabled: true, state_namespace: "state" },
    )
}

fn outline(plan: &AppPlan) -> Vec<String> {
    let names = |step: &Step| step.items.iter().map(|item| item.id.short()).collect::<Vec<_>>().join(" ");
    plan.steps.iter().map(|step| format!("{}: {}", step.title(), names(step))).collect()
}

#[test]
fn applies_go_by_wave_then_kind_then_name() {
    let manifests = [
        config_map("late").wave(10),
        widget("example.com", "a"),
        job("j", "app"),
        deployment("web", "app"),
        config_map("b"),
        config_map("B"),
        secret("z", "x"),
        config_map("middle").wave(9),
        job("early", "app").wave(-2),
    ];
    let expected = [
        "Wave -2: job/early",
        "Wave 0: secret/z cm/B cm/b deploy/web job/j widget/a",
        "Wave 9: cm/middle",
        "Wave 10: cm/late",
    ];
    assert_eq!(outline(&plan(&manifests, &[])), expected);
}

#[test]
fn a_namespace_or_crd_moves_to_just_before_its_first_user() {
    let manifests = [
        namespace("data").wave(7),
        namespace("unused").wave(7),
        widget_crd("example.com").wave(8),
        account("first").wave(1),
        widget("example.com", "db").wave(1).with("/metadata/namespace", "data"),
    ];
    assert_eq!(
        outline(&plan(&manifests, &[])),
        ["Wave 1: sa/first ns/data crd/widgets.example.com widget/db", "Wave 7: ns/unused"]
    );
    let global = [namespace("default").wave(3), object("rbac.authorization.k8s.io/v1", "ClusterRole", "reader")];
    assert_eq!(outline(&plan(&global, &[])), ["Wave 0: ns/default clusterrole/reader"]);
}

#[test]
fn prunes_go_in_reverse_with_crds_after_their_objects_and_namespaces_last() {
    let live = [
        namespace("old").wave(50).options("PruneFirst=true"),
        widget_crd("example.com").wave(9),
        widget("example.com", "db").wave(-1),
        account("robot").wave(-1),
        deployment("operator", "app").wave(-1),
        config_map("first").wave(-9).options("PruneFirst=true"),
        config_map("last").wave(9).options("PruneLast=true"),
        config_map("high").wave(4),
    ];
    let plan = plan(&[config_map("new")], &live);
    let expected = [
        "PruneFirst wave -9: cm/first",
        "Wave 0: cm/new",
        "Prune wave 4: cm/high",
        "Prune wave -1: widget/db deploy/operator sa/robot crd/widgets.example.com",
        "PruneLast wave 9: cm/last",
        "Prune namespaces, wave 50: ns/old",
    ];
    assert_eq!(outline(&plan), expected);

    let graph = Plan::new([Arc::new(plan)]);
    let steps = graph.steps();
    assert_eq!((graph.before(steps[3]), Vec::from_iter(graph.behind(steps[3]))), (vec![steps[2]], steps[4..].to_vec()));
}

#[test]
fn the_cluster_s_own_namespaces_and_the_hooks_in_the_source_are_never_pruned() {
    let hook = config_map("setup").annotated("argocd.argoproj.io/hook", "PreSync");
    let plan = plan(
        std::slice::from_ref(&hook),
        &[namespace("default"), namespace("kube-system"), namespace("state"), hook.clone()],
    );
    assert_eq!((plan.steps.iter().filter(|step| step.prunes()).count(), plan.kept.len()), (0, 3));
}

#[test]
fn a_mass_prune_is_over_half_and_over_five() {
    let objects: Vec<Value> = (0..12).map(|n| config_map(&format!("c{n}"))).collect();
    let is_mass = |declared: usize, live: usize| plan(&objects[..declared], &objects[..live]).mass_prune.is_some();
    assert_eq!(
        [is_mass(6, 12), is_mass(5, 11), is_mass(1, 6), is_mass(0, 1), is_mass(0, 0)],
        [false, true, false, true, false]
    );
}

#[test]
fn of_two_manifests_for_one_object_the_last_wins_with_a_warning() {
    let plan =
        plan(&[config_map("one").wave(1), config_map("one").with("/metadata/namespace", "default").wave(2)], &[]);
    assert_eq!(outline(&plan), ["Wave 2: cm/one"]);
    assert!(plan.notes()[0].message.contains("is also defined at app.yaml:2"), "{:?}", plan.notes());
}
