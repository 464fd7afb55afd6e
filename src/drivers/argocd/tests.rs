//! Sync windows, and Applications of any shape.

use std::sync::Arc;

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::pause::{self, Link, Pause, Switch};
use super::proposals::Drafter;
use super::{Application, ApplicationIndex, Request, Stepping, board, patches, why};
use crate::cluster::Detail;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::model::json::merge;
use crate::model::{Catalog, JsonExt, Object};
use crate::testing::objects::{Manifest, inside, object};
use crate::testing::{mangled, seeded};

fn application() -> Value {
    let resources = json!([
        {"kind": "ConfigMap", "namespace": "shop", "name": "new", "status": "OutOfSync", "syncWave": 3},
        {"kind": "Namespace", "name": "old", "status": "OutOfSync", "requiresPruning": true, "requiresDeletionConfirmation": true},
        {"group": "batch", "kind": "Job", "namespace": "shop", "name": "seed", "hook": true},
    ]);
    let state = json!({"phase": "Running", "startedAt": "2026-01-02T03:04:05Z", "message": "waiting", "retryCount": 1, "operation": {"sync": {}},
        "syncResult": {"revision": "a", "resources": [{"kind": "Job", "name": "seed", "hookType": "PreSync", "hookPhase": "Running"}]}});
    let spec = json!({"project": "team", "destination": {"namespace": "shop"}, "sources": [{"repoURL": "url"}], "syncPolicy": {"automated": {"prune": true}, "syncOptions": ["PruneLast=true"]}});
    let history = json!([{"id": 1, "deployedAt": "2026-01-01T00:00:00Z", "revisions": ["z"]}]);
    let status = json!({"sync": {"status": "OutOfSync", "revision": "b"}, "resources": resources, "operationState": state, "history": history});
    inside("argocd", object("argoproj.io/v1alpha1", "Application", "shop"))
        .with("/spec", spec)
        .with("/status", status)
        .with("/operation", json!({"sync": {}}))
}

fn project(windows: Value) -> Value {
    inside("argocd", object("argoproj.io/v1alpha1", "AppProject", "team")).with("/spec/syncWindows", windows)
}

fn index(objects: [Value; 2]) -> ApplicationIndex {
    let mut inventory = Inventory::new(Arc::new(Catalog::builtin()));
    objects.map(Object::new).into_iter().for_each(|object| inventory.add(object.id().scope(), Detail::Slim, [object]));
    ApplicationIndex::new(inventory, &ApplicationIndex::default())
}

#[test]
fn a_refresh_in_the_second_of_the_last_comparison_gets_its_reminder() {
    let mut asked = application().with("/status/reconciledAt", "2026-07-01T12:30:00Z");
    merge(&mut asked, &patches::refresh(false, "2026-07-01T12:30:00.5Z".parse().unwrap()));
    let app = Application::new(Object::new(asked), &Default::default());
    let reminder = patches::refresh_reminder(&app).unwrap();
    assert_eq!(reminder["metadata"]["annotations"], json!({patches::REFRESH_TIME: "2026-07-01T12:30:00.500000001Z"}));
}

#[test]
fn sync_windows_decide_as_in_argo_cd() {
    let noon: Timestamp = "2026-07-01T12:30:00Z".parse().unwrap();
    let window = |kind: &str, hour: u8| json!({"kind": kind, "schedule": format!("0 {hour} * * *"), "duration": "1h", "applications": ["sh*"]});
    let cases = [
        (json!([window("deny", 12)]), true),
        (json!([window("deny", 13)]), false),
        (json!([window("deny", 12).with("/manualSync", true)]), false),
        (json!([window("deny", 12).with("/manualSync", true), window("deny", 12)]), true),
        (json!([window("deny", 12), window("allow", 12)]), true),
        (json!([window("allow", 9)]), true),
        (json!([window("allow", 9), window("allow", 12)]), false),
        (json!([window("deny", 14).with("/timeZone", "Europe/Berlin")]), true),
        (json!([window("deny", 12).with("/namespaces", json!(["other"])).with("/andOperator", true)]), false),
        (json!([window("allow", 12).with("/schedule", "noon")]), true),
    ];
    for (windows, blocks) in cases {
        let index = index([application(), project(windows.clone())]);
        assert_eq!(index.sync_refusal(index.apps.values().next().unwrap(), noon).is_some(), blocks, "{windows}");
    }
}

#[test]
fn a_release_restores_the_policy_whichever_way_it_was_held() {
    for switch in [Switch::Enabled, Switch::Block] {
        let (mut json, name) = (application(), "shop".parse().unwrap());
        let link = Link { id: Object::new(json.clone()).id().clone(), child: None };
        merge(
            &mut json,
            &link.pause(&Object::new(application()), &Pause::new("ann", Timestamp::UNIX_EPOCH, &name), switch),
        );
        let held = Object::new(json.clone());
        assert!(link.is_paused(&held, &name));
        merge(&mut json, &pause::resume(&held, &name, |_| false).unwrap());
        assert_eq!((&json["spec"], pause::of(&Object::new(json.clone()))), (&application()["spec"], None));
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn fields_that_are_missing_or_of_another_shape_crash_nothing_and_never_make_an_empty_selection(
        body in mangled(application()),
        windows in mangled(json!([{"kind": "deny", "schedule": "0 1 * * *", "duration": "1h", "timeZone": "UTC", "clusters": ["*"]}])),
    ) {
        let (index, now) = (index([body, project(windows)]), "2026-07-01T12:30:00Z".parse().unwrap());
        let view = ClusterView { store: None, inventory: &index.inventory };
        for (name, app) in &index.apps {
            why::explain(&index, app, &board::plan(name, app, view, board::Source::default()), view, now).lines(now);
            Drafter::new(&index, name, app, now).pause(Switch::Enabled).ok();
            let stepping = Stepping { prunes: true, skips_hooks: true, ..Stepping::default() };
            for order in [Request::Terminate, Request::Sync { prunes: true, supersedes: true }, Request::Step(stepping), Request::Approve, Request::Close, Request::Delete(None)] {
                let Ok(draft) = Drafter::new(&index, name, app, now).draft(&order) else { continue };
                let request = patches::sync(app, "ann", true, draft.proposal.selection.as_ref());
                prop_assert_eq!(request.list("/operation/sync/resources").is_empty(), !matches!(order, Request::Step(_)));
            }
        }
    }
}
