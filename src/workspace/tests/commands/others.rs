//! What other people and tools do to the cluster.

use std::time::Duration;

use serde_json::{Value, json};

use super::case::{Act, Dependant, Fate, Item, Kind, Mark, Owner};
use super::manifests::{self, Revision};
use crate::cluster::{Validation, Write};
use crate::model::options::Propagation;
use crate::model::{JsonExt, Object};
use crate::testing::objects::*;
use crate::workspace::tests::Admin;

/// Longer than the simulator takes to start a few pods, or to finish a deletion.
pub const SETTLING_TIME: Duration = Duration::from_secs(10);

pub async fn after_the_first_sync(admin: &Admin, items: &[Item]) {
    for (index, item) in items.iter().enumerate() {
        let manifest = manifests::manifest(items, index, Revision::Second);
        if let Fate::Taken(owner) = item.fate {
            create_as(admin, &manifest, owner).await;
        }
    }
    tokio::time::sleep(SETTLING_TIME).await;
    // No app has objects in it, so it is one that `namespaces --delete` may take.
    if let Some((spare, dependant)) =
        create(admin, namespace("one-spare"), "kubectl-create").await.zip(items[0].dependant)
    {
        add_dependant(admin, &spare, dependant).await;
    }
    for (index, item) in items.iter().enumerate() {
        let manifest = manifests::manifest(items, index, Revision::Second);
        let Some(live) = admin.find(manifest.text("/metadata/name")).await else { continue };
        if item.kind == Kind::Deployment {
            let key = manifests::secret_with(&format!("{}-key", live.id().name), "key");
            create(admin, inside(&live.id().namespace, key), "kubectl-create").await;
        }
        if item.fate == Fate::Edited {
            edit(admin, &live).await;
        }
        if let Some(dependant) = item.dependant {
            add_dependant(admin, &live, dependant).await;
        }
    }
}

/// For `Act::Create`, the victim is a manifest.
pub async fn interfere(admin: &Admin, act: Act, victim: &Object) {
    let annotate = |key: &str, value: &str| Write::MergePatch(json!({}).annotated(key, value));
    let write = match act {
        Act::Create(owner) => return create_as(admin, victim.json(), owner).await,
        Act::AddDependant(dependant) => return add_dependant(admin, victim, dependant).await,
        Act::TakeOver => annotate("argocd.argoproj.io/tracking-id", &tracking_id("other", victim.json())),
        Act::Mark(mark) => annotate(mark.annotation().0, mark.annotation().1),
        Act::Degrade => Write::MergePatch(
            json!({"spec": {"progressDeadlineSeconds": 1}})
                .with("/spec/template/spec/containers", json!([{"name": "main", "image": "app:unpullable"}])),
        ),
        Act::Delete | Act::Replace(_) => Write::Delete {
            uid: victim.uid().clone(),
            version: victim.version().into(),
            propagation: Propagation::Background,
        },
    };
    admin.write(victim.json(), write).await;
    if let Act::Replace(owner) = act {
        create_as(admin, victim.json(), owner).await;
    }
}

/// The simulator takes every writer for us, so the field manager is put right afterwards.
async fn create(admin: &Admin, body: Value, manager: &str) -> Option<Object> {
    let made = admin.write(&body, Write::Create(body.clone(), Validation::Strict)).await?;
    let entry = made.json()["metadata"]["managedFields"][0].clone().with("/manager", manager);
    admin.write(&body, Write::MergePatch(json!({"metadata": {"managedFields": [entry]}}))).await
}

fn tracking_id(app: &str, body: &Value) -> String {
    let id = Object::new(body.clone()).id().clone();
    let (group, kind) = id.kind.pair();
    format!("{app}:{group}/{kind}:{}/{}", if id.namespace.is_empty() { "default" } else { &id.namespace }, id.name)
}

/// Makes an object like the manifest, with all the traces that its owner would leave.
async fn create_as(admin: &Admin, manifest: &Value, owner: Owner) {
    let mut body =
        manifest.clone().with("/metadata", json!({"name": manifest["metadata"]["name"], "labels": {"theirs": "yes"}}));
    body.take_at(&["status"]);
    if let Some(namespace) = manifest["metadata"].get("namespace") {
        body.put(&["metadata", "namespace"], namespace.clone());
    }
    let labelled = |mut body: Value, key: &str, value: &str| {
        body.put(&["metadata", "labels", key], value);
        body
    };
    let (body, manager) = match owner {
        Owner::Nobody => (body, "kubectl-create"),
        Owner::OtherApp => (
            body.clone().annotated("argocd.argoproj.io/tracking-id", &tracking_id("other", &body)),
            "argocd-controller",
        ),
        Owner::Helm => {
            let labels = json!({"owner": "helm", "name": "legacy", "status": "deployed", "version": "1"});
            let release = object("v1", "Secret", "sh.helm.release.v1.legacy.v1").with("/type", "helm.sh/release.v1");
            create(admin, inside("default", release).with("/metadata/labels", labels), "Helm").await;
            let body = labelled(body, "app.kubernetes.io/managed-by", "Helm");
            (
                body.annotated("meta.helm.sh/release-name", "legacy")
                    .annotated("meta.helm.sh/release-namespace", "default"),
                "helm",
            )
        }
        Owner::Flux => {
            let body = labelled(body, "kustomize.toolkit.fluxcd.io/name", "legacy");
            (labelled(body, "kustomize.toolkit.fluxcd.io/namespace", "flux-system"), "kustomize-controller")
        }
        Owner::ArgoCdLabel => {
            install_argo_cd(admin, &body).await;
            (labelled(body, "app.kubernetes.io/instance", "legacy"), "argocd-controller")
        }
    };
    create(admin, body, manager).await;
}

/// With label tracking, and an Application named `legacy` that has the object.
async fn install_argo_cd(admin: &Admin, body: &Value) {
    let crd = widget_crd("argoproj.io")
        .with("/metadata/name", "applications.argoproj.io")
        .with("/spec/names", json!({"kind": "Application", "plural": "applications"}))
        .with("/spec/versions/0/name", "v1alpha1");
    let settings =
        object("v1", "ConfigMap", "argocd-cm").with("/data", json!({"application.resourceTrackingMethod": "label"}));
    for part in [crd, namespace("argocd"), inside("argocd", settings)] {
        create(admin, part, "kubectl-create").await;
    }
    tokio::time::sleep(Duration::from_millis(100)).await;
    let spec = json!({"project": "default", "source": {"repoURL": "https://example.com/legacy.git", "path": "."},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "default"}});
    let application = inside("argocd", object("argoproj.io/v1alpha1", "Application", "legacy")).with("/spec", spec);
    create(admin, application.clone(), "kubectl-create").await;
    let mut resources = admin.find("legacy").await.unwrap().json().list("/status/resources").to_vec();
    resources.push(json!(Object::new(body.clone()).id()));
    let status = json!({"status": {"sync": {"status": "Synced"}, "resources": resources}});
    assert!(admin.write(&application, Write::MergePatch(status)).await.is_some());
}

/// As `kubectl edit` would, it changes a label of the manifest's and becomes that field's manager.
async fn edit(admin: &Admin, live: &Object) {
    let mut entries = live.json().list("/metadata/managedFields").to_vec();
    for entry in &mut entries {
        entry.take_at(&["fieldsV1", "f:metadata", "f:labels", "f:tuning"]);
    }
    entries.push(json!({"manager": "kubectl-edit", "operation": "Update", "apiVersion": live.json()["apiVersion"],
        "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:labels": {"f:tuning": {}}}}}));
    let patch = json!({"metadata": {"labels": {"tuning": "edited"}, "managedFields": entries}});
    admin.write(live.json(), Write::MergePatch(patch)).await;
}

/// Puts it inside a Namespace, under a custom resource of a CRD, or else under the object itself.
async fn add_dependant(admin: &Admin, above: &Object, dependant: Dependant) {
    let name = format!("d{}", admin.sim.history().len());
    let (home, mut owner) = match &*above.id().kind.kind {
        "Namespace" => (above.id().name.as_str(), None),
        "CustomResourceDefinition" => {
            let widget = inside("default", widget(above.json().text("/spec/group"), &format!("{name}-widget")));
            let Some(widget) = create(admin, widget, "kubectl-create").await else { return };
            ("default", Some(widget))
        }
        _ => (above.id().namespace.as_str(), Some(above.clone())),
    };
    let (key, confirm) = Mark::Confirm.annotation();
    let chain = match dependant {
        Dependant::Plain => vec![config_map(&name)],
        Dependant::Claim => vec![claim(&name)],
        Dependant::Confirm => vec![config_map(&name).annotated(key, confirm)],
        Dependant::IndirectClaim => vec![manifests::secret_with(&format!("{name}-link"), "link"), claim(&name)],
    };
    for link in chain {
        let link = inside(home, link);
        owner = create(admin, owner.map_or(link.clone(), |owner| link.owned_by(owner.json())), "kubectl-create").await;
    }
}
