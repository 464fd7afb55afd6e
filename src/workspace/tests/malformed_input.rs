//! No manifest, annotation or cluster object makes anything panic.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::cluster::Detail;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::sim::{Sim, SimMode};
use crate::diagnose::why;
use crate::drivers::Settings;
use crate::model::{Catalog, Object, diff};
use crate::testing;
use crate::testing::objects::*;
use crate::testing::{mangled, on_virtual_time, seeded};
use crate::workspace::cluster_scan::ScanReport;
use crate::workspace::state::Workspace;
use crate::workspace::unattended_sync::play;

fn manifests() -> Value {
    let set = workload("StatefulSet", "db", "app")
        .with("/spec/volumeClaimTemplates", json!([claim("data")]))
        .with("/spec/replicas", 2);
    let hook = job("seed", "app")
        .hook("PreSync")
        .policy("HookSucceeded")
        .with("/spec/activeDeadlineSeconds", 9)
        .with("/spec/ttlSecondsAfterFinished", 1);
    let web = deployment("web", "app")
        .with("/spec/template/spec/containers/0/envFrom", json!([{"secretRef": {"name": "key"}}]))
        .with("/spec/progressDeadlineSeconds", 5);
    let web = web
        .annotated("wavedeck.dev/roll-on-config", "true")
        .annotated("wavedeck.dev/timeout", "1m")
        .lane("app/1", "default");
    json!([
        namespace("shop").wave(-1),
        widget_crd("example.com"),
        widget("example.com", "one").held().options("Replace=true"),
        secret("key", "value"),
        set,
        hook,
        web,
        balancer("door")
    ])
}

/// A first sync, and then one that prunes it all.
fn sync_and_prune(text: &str) {
    on_virtual_time(async {
        let mut workspace = Workspace::new(
            Arc::new(Sim::start(SimMode::Rehearsal)),
            Settings { prune: true, follow: true, ..Settings::default() },
        );
        for text in [text, &documents(&[config_map("last")])] {
            workspace.direct_mut().open_source(testing::source(text));
            play(&mut workspace, |_| true, Duration::from_secs(20)).await;
        }
    });
}

fn live_objects() -> Value {
    let conditions = json!([{"type": "Ready", "status": "False", "lastTransitionTime": "2026-01-02T03:04:05Z", "message": "exceeded quota: x"}]);
    let container = json!({"name": "main", "restartCount": 3, "ready": false, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}});
    let status = json!({"phase": "Pending", "conditions": conditions, "containerStatuses": [container], "observedGeneration": 1, "replicas": 2, "updatedReplicas": 1, "readyReplicas": 0, "availableReplicas": 0, "updateRevision": "b", "capacity": {"storage": "5Gi"}});
    let kinds = [
        namespace("shop"),
        pod("db-0", "app"),
        claim("data-db-0"),
        workload("StatefulSet", "db", "app").with("/spec/replicas", 2),
        deployment("web", "app").with("/spec/replicas", 2),
        job("seed", "app"),
        balancer("door"),
        secret("key", "value"),
        webhook("shop", "DELETE"),
    ];
    let live = |(number, object): (usize, Value)| {
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "3", "blockOwnerDeletion": true});
        let object = object
            .with("/status", status.clone())
            .with("/metadata/uid", number.to_string())
            .with("/metadata/generation", 1)
            .with("/metadata/ownerReferences", json!([owner]));
        let object = if number == 0 { object } else { inside("shop", object) }
            .with("/metadata/creationTimestamp", "2026-01-02T03:04:05Z");
        if number % 2 == 0 { object.held().with("/metadata/deletionTimestamp", "2026-01-02T03:04:05Z") } else { object }
    };
    kinds.into_iter().enumerate().map(live).collect()
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn no_manifest(objects in mangled(manifests())) {
        sync_and_prune(&documents(objects.as_array().unwrap()));
    }

    #[test]
    fn no_annotation(
        key in select(&["sync-wave", "sync-wave-depends", "sync-options", "hook", "hook-delete-policy", "tracking-id", "ignore-healthcheck"][..]),
        value in "(-?9223372036854775807|-9223372036854775808|[0-9]|PreSync|SyncFail|Skip|Prune|Force|=true|shop|default|[,/:=* é\n\x1b]){0,4}",
        at in 0..8usize,
    ) {
        let mut objects = manifests();
        objects[at] = objects[at].clone().annotated(&format!("argocd.argoproj.io/{key}"), &value);
        sync_and_prune(&documents(objects.as_array().unwrap()));
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_text(cut in 0..2000usize, length in 0..30usize, patch in "([-&*!|>%@`'\"#:,?\\[\\]{}\n\t \\\\]|<<|---|0x|!!binary|é|a){0,8}") {
        let text = documents(manifests().as_array().unwrap());
        let cut = cut % text.len();
        testing::source(&format!("{}{patch}{}", &text[..cut], &text[(cut + length).min(text.len())..])).load().ok();
    }

    #[test]
    fn no_cluster_object(objects in mangled(live_objects())) {
        let mut inventory = Inventory::new(Arc::new(Catalog::builtin()));
        objects.as_array().unwrap().iter().cloned().map(Object::new).for_each(|object| inventory.add(object.id().scope(), Detail::Slim, [object]));
        let scan_report = ScanReport::of(inventory, &Settings::default(), &Default::default());
        scan_report.namespaces.iter().for_each(|report| drop(report.storage_words()));
        for object in scan_report.inventory.all() {
            why::explain(ClusterView { store: None, inventory: &scan_report.inventory }, object, Default::default()).lines(Default::default());
            diff::unified(Some(object.json()), Some(&objects[7]));
        }
    }
}
