//! One suite for both back ends, so that the simulator cannot drift from Kubernetes unnoticed.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};

use super::kube::Login;
use super::sim::{Sim, SimMode};
use super::*;
use crate::health::Status;
use crate::model::{JsonExt, WatchScope, fields, kinds};
use crate::testing::objects::*;
use crate::{health, testing};

/// A cluster with a namespace of the test's own.
struct Fixture {
    api: ClusterHandle,
    namespace: String,
}

impl Fixture {
    async fn new(cluster: Arc<dyn Cluster>, test: &str) -> Self {
        let name = format!("c{}-{}", std::process::id(), test.replace('_', "-"));
        let fixture = Self {
            api: ClusterHandle::new(cluster),
            namespace: name[..name.len().min(50)].trim_end_matches('-').to_owned(),
        };
        fixture.apply(&namespace(&fixture.namespace)).await.unwrap();
        fixture.until(&account("default"), |account| account.is_some()).await;
        fixture
    }

    fn placed(&self, manifest: &Value) -> Value {
        let is_global = matches!(manifest.text("/kind"), "Namespace" | "CustomResourceDefinition");
        let is_placed = is_global || !manifest.text("/metadata/namespace").is_empty();
        if is_placed { manifest.clone() } else { manifest.clone().with("/metadata/namespace", self.namespace.as_str()) }
    }

    async fn write(&self, manifest: &Value, write: impl FnOnce(Value) -> Write, mode: Mode) -> ApiResult<Object> {
        testing::write(&self.api, &self.placed(manifest), write(self.placed(manifest)), mode).await
    }

    async fn apply(&self, manifest: &Value) -> ApiResult<Object> {
        self.write(manifest, Write::Apply, Mode::Commit).await
    }

    async fn patch(&self, manifest: &Value, patch: Value) -> ApiResult<Object> {
        self.write(manifest, |_| Write::MergePatch(patch), Mode::Commit).await
    }

    async fn delete_version(&self, object: &Object, propagation: Propagation) -> ApiResult<Object> {
        let delete = Write::Delete { uid: object.uid().clone(), version: object.version().into(), propagation };
        self.write(object.json(), |_| delete, Mode::Commit).await
    }

    async fn delete(&self, manifest: &Value, propagation: Propagation) {
        while let Err(error) = self.delete_version(&self.get(manifest).await.unwrap(), propagation).await {
            assert_eq!(error.cause, ApiErrorKind::Conflict);
        }
    }

    async fn get(&self, manifest: &Value) -> Option<Object> {
        self.api.get(Object::new(self.placed(manifest)).id(), None).await.unwrap()
    }

    async fn until(&self, manifest: &Value, holds: impl Fn(Option<&Object>) -> bool) {
        for _ in 0..3000 {
            if holds(self.get(manifest).await.as_ref()) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
        panic!("gave up on {:?}", self.get(manifest).await);
    }

    async fn until_health(&self, manifest: &Value, status: Status) {
        self.until(manifest, |object| object.is_some_and(|object| health::of(object).status == status)).await;
    }

    async fn pods(&self) -> Vec<Object> {
        self.api.list(&WatchScope::new(kinds::POD, &self.namespace), Detail::Metadata).await.unwrap().objects
    }
}

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod simulated {
            use super::*;
            $(#[tokio::test(start_paused = true)]
            async fn $test() {
                super::$test(Fixture::new(Arc::new(Sim::start(SimMode::Strict)), stringify!($test)).await).await;
            })*
        }
        mod real {
            use super::*;
            $(#[tokio::test]
            async fn $test() {
                super::$test(Fixture::new(real_cluster().await, stringify!($test)).await).await;
            })*
        }
    };
}

async fn real_cluster() -> Arc<dyn Cluster> {
    let folder = std::env::var_os("WAVEDECK_TEST_CLUSTER").expect("this test needs a cluster: run it with tests/run");
    let login = Login { kubeconfig: Some(std::path::Path::new(&folder).join("admin.kubeconfig")), ..Login::default() };
    Arc::new(login.connect().await.unwrap().cluster)
}

on_both!(
    an_apply_owns_only_its_own_fields,
    a_dry_run_stores_nothing,
    stale_writes_conflict,
    a_pinned_apply_meets_only_the_object_that_it_is_meant_for,
    refusals_have_their_causes,
    a_watch_follows_its_list,
    workloads_roll_out_and_jobs_end,
    dependants_follow_the_propagation_policy,
    a_namespace_waits_for_its_contents,
    a_crd_brings_and_takes_its_kind,
    a_claim_in_use_outlives_its_deletion,
);

async fn an_apply_owns_only_its_own_fields(on: Fixture) {
    let one = config_map("one");
    let first = on
        .write(&one.clone().with("/data/dropped", "x"), |body| Write::Create(body, Validation::Strict), Mode::Commit)
        .await
        .unwrap();
    assert!(fields::has_predecessor(&first));
    assert_eq!(on.apply(&one).await.unwrap().json()["data"]["dropped"], "x");

    let taken_over = fields::taken_over(&on.get(&one).await.unwrap());
    on.patch(&one, json!({"metadata": {"managedFields": taken_over}})).await.unwrap();
    let applied = on.apply(&one).await.unwrap();
    assert_eq!(applied.json()["data"], json!({"key": "value"}));
    assert_eq!(on.apply(&one).await.unwrap().version(), applied.version());

    on.patch(&one, json!({"data": {"theirs": "y", "key": "drifted"}})).await.unwrap();
    assert_eq!(on.apply(&one).await.unwrap().json()["data"], json!({"key": "value", "theirs": "y"}));
}

async fn a_dry_run_stores_nothing(on: Fixture) {
    let one = config_map("one");
    on.write(&one, Write::Apply, Mode::DryRun).await.unwrap();
    assert_eq!(on.get(&one).await, None);
    let live = on.apply(&one).await.unwrap();
    assert!(on.write(&one, Write::Apply, Mode::DryRun).await.unwrap().same_content(&live));
    assert!(
        !on.write(&one.clone().with("/data/key", "new"), Write::Apply, Mode::DryRun).await.unwrap().same_content(&live)
    );
    let delete =
        Write::Delete { uid: live.uid().clone(), version: live.version().into(), propagation: Propagation::Background };
    on.write(&one, |_| delete, Mode::DryRun).await.unwrap();
    assert_eq!(on.get(&one).await, Some(live));
}

async fn stale_writes_conflict(on: Fixture) {
    let one = config_map("one");
    let old = on.apply(&one).await.unwrap();
    let new = on.apply(&one.clone().with("/data/key", "new")).await.unwrap();
    let stranger = Object::new(new.json().clone().with("/metadata/uid", "someone-else"));
    let answers = [
        on.delete_version(&old, Propagation::Background).await,
        on.delete_version(&stranger, Propagation::Background).await,
        on.write(old.json(), |body| Write::Replace(body, Validation::Strict), Mode::Commit).await,
        on.patch(&one, json!({"metadata": {"resourceVersion": old.version()}})).await,
    ];
    assert_eq!(answers.map(|answer| answer.unwrap_err().cause), [ApiErrorKind::Conflict; 4]);
    on.delete_version(&new, Propagation::Background).await.unwrap();
    assert_eq!(on.delete_version(&new, Propagation::Background).await.unwrap_err().cause, ApiErrorKind::NotFound);
}

async fn a_pinned_apply_meets_only_the_object_that_it_is_meant_for(on: Fixture) {
    let create = config_map("one").with("/metadata/resourceVersion", "1");
    let created = on.apply(&create).await.unwrap();
    assert_eq!(on.apply(&create.with("/data/key", "new")).await.unwrap_err().cause, ApiErrorKind::Conflict);
    let update = config_map("one").with("/metadata/uid", &*created.uid().0).with("/data/key", "new");
    on.apply(&update).await.unwrap();
    on.delete(&update, Propagation::Background).await;
    assert_eq!(on.apply(&update).await.unwrap_err().cause, ApiErrorKind::Conflict);
    assert_eq!(on.get(&update).await, None);
}

async fn refusals_have_their_causes(on: Fixture) {
    let cause = async |manifest: Value| on.write(&manifest, Write::Apply, Mode::DryRun).await.unwrap_err().cause;
    assert_eq!(cause(config_map("one").with("/metadata/namespace", "nowhere")).await, ApiErrorKind::NotFound);
    assert_eq!(cause(widget("nowhere.example.com", "one")).await, ApiErrorKind::KindMissing);
    assert_eq!(cause(pod("one", "app").with("/spec/serviceAccountName", "nobody")).await, ApiErrorKind::AccountMissing);
    on.apply(&job("once", "app:1")).await.unwrap();
    assert!(on.apply(&job("once", "app:2")).await.unwrap_err().is_immutable_field());
    let again = on.write(&job("once", "app:2"), |body| Write::Create(body, Validation::Strict), Mode::DryRun).await;
    assert_eq!(again.unwrap_err().cause, ApiErrorKind::AlreadyExists);
}

async fn a_watch_follows_its_list(on: Fixture) {
    let (held, scope) = (secret("one", "x").held(), WatchScope::new(kinds::SECRET, &on.namespace));
    let listing = on.api.list(&scope, Detail::Whole).await.unwrap();
    on.apply(&held).await.unwrap();
    let events = on
        .api
        .cluster()
        .watch(&on.api.collection(&scope, None).await.unwrap(), Detail::Metadata, &listing.version)
        .await
        .unwrap();
    on.delete(&held, Propagation::Background).await;
    on.patch(&held, json!({"metadata": {"finalizers": null}})).await.unwrap();
    let seen = events.filter_map(async |event| match event.unwrap() {
        WatchEvent::Changed(object) => Some(if object.is_terminating() { "terminating" } else { "present" }),
        WatchEvent::Removed(_) => Some("gone"),
        WatchEvent::Bookmark(_) => None,
    });
    assert_eq!(seen.take(3).collect::<Vec<_>>().await, ["present", "terminating", "gone"]);
}

async fn workloads_roll_out_and_jobs_end(on: Fixture) {
    for kind in ["Deployment", "StatefulSet"] {
        for image in ["app:1", "app:2"] {
            let manifest = workload(kind, "web", image).with("/spec/replicas", 2);
            assert_eq!(health::of(&on.apply(&manifest).await.unwrap()).status, Status::Progressing);
            on.until_health(&manifest, Status::Healthy).await;
        }
    }
    let cases = [
        (job("good", "app"), Status::Healthy),
        (job("bad", "app:failing"), Status::Degraded),
        (pod("lost", "app:unpullable"), Status::Degraded),
    ];
    for (manifest, status) in cases {
        on.apply(&manifest).await.unwrap();
        on.until_health(&manifest, status).await;
    }
}

async fn dependants_follow_the_propagation_policy(on: Fixture) {
    for (name, propagation, pods_left) in [("a", Propagation::Foreground, 0), ("b", Propagation::Orphan, 1)] {
        let owner = job(name, "app");
        on.apply(&owner).await.unwrap();
        on.until_health(&owner, Status::Healthy).await;
        on.delete(&owner, propagation).await;
        on.until(&owner, |job| job.is_none()).await;
        assert_eq!(on.pods().await.len(), pods_left);
    }
    let child = config_map("child").owned_by(on.apply(&config_map("parent")).await.unwrap().json());
    on.apply(&child).await.unwrap();
    on.delete(&config_map("parent"), Propagation::Background).await;
    on.until(&child, |child| child.is_none()).await;
}

async fn a_namespace_waits_for_its_contents(on: Fixture) {
    let (held, home) = (config_map("held").held(), namespace(&on.namespace));
    on.apply(&held).await.unwrap();
    on.delete(&home, Propagation::Background).await;
    on.until(&held, |held| held.is_some_and(Object::is_terminating)).await;
    assert_eq!(on.apply(&config_map("late")).await.unwrap_err().cause, ApiErrorKind::Denied);
    assert!(on.get(&home).await.unwrap().is_terminating());
    on.patch(&held, json!({"metadata": {"finalizers": null}})).await.unwrap();
    on.until(&home, |home| home.is_none()).await;
}

async fn a_crd_brings_and_takes_its_kind(on: Fixture) {
    let group = format!("{}.example.com", on.namespace);
    let (crd, held) = (widget_crd(&group), widget(&group, "db").held());
    on.apply(&crd).await.unwrap();
    on.until_health(&crd, Status::Healthy).await;
    while let Err(error) = on.apply(&held).await {
        assert!(error.cause.is_transient(), "{error}");
    }
    assert!(
        on.api
            .catalog()
            .get(&Object::new(held.clone()).id().kind)
            .is_some_and(|info| info.has_status && info.namespaced)
    );
    on.delete(&crd, Propagation::Background).await;
    on.until(&held, |held| held.is_some_and(Object::is_terminating)).await;
    on.patch(&held, json!({"metadata": {"finalizers": null}})).await.unwrap();
    on.until(&crd, |crd| crd.is_none()).await;
}

async fn a_claim_in_use_outlives_its_deletion(on: Fixture) {
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let user = pod("user", "app")
        .with("/spec/volumes", volumes)
        .with("/spec/nodeName", "node")
        .with("/spec/terminationGracePeriodSeconds", 0);
    on.apply(&claim("data")).await.unwrap();
    on.apply(&user).await.unwrap();
    on.delete(&claim("data"), Propagation::Background).await;
    assert_eq!(
        on.get(&claim("data")).await.unwrap().finalizers().collect::<Vec<_>>(),
        ["kubernetes.io/pvc-protection"]
    );
    on.delete(&user, Propagation::Background).await;
    on.until(&claim("data"), |claim| claim.is_none()).await;
}
