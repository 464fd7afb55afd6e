//! Objects whose controller removes all that they deployed when they are deleted.

use std::collections::HashSet;

use super::keep_marks;
use crate::cluster::inventory::Inventory;
use crate::model::{JsonExt, Object, ObjectId, kinds, tracking};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Deployer {
    Application,
    HelmRelease,
    Kustomization,
}

pub fn is_finalized_application(object: &Object) -> bool {
    object.id().kind == kinds::APPLICATION
        && object.finalizers().any(|finalizer| finalizer.starts_with("resources-finalizer.argocd.argoproj.io"))
}

/// Flux adds its finalizer by itself at any time, so its absence proves nothing.
pub(super) fn of(object: &Object) -> Option<Deployer> {
    match object.id().kind.pair() {
        ("helm.toolkit.fluxcd.io", "HelmRelease") => Some(Deployer::HelmRelease),
        ("kustomize.toolkit.fluxcd.io", "Kustomization") => {
            let leaves_its_objects = match object.json().text("/spec/deletionPolicy") {
                "Orphan" => true,
                "" | "MirrorPrune" => object.json()["spec"]["prune"] == false,
                _ => false,
            };
            (!leaves_its_objects).then_some(Deployer::Kustomization)
        }
        _ => is_finalized_application(object).then_some(Deployer::Application),
    }
}

impl Deployer {
    pub fn consequence(self) -> &'static str {
        match self {
            Self::Application => "Argo CD will delete the Application's resources",
            Self::HelmRelease => "Flux will uninstall the release",
            Self::Kustomization => "Flux will delete all that the Kustomization applied",
        }
    }

    /// The objects that go when `deployer` does.
    pub fn deployed<'a>(self, deployer: &Object, inventory: &'a Inventory) -> Vec<&'a Object> {
        let id = deployer.id();
        let is_labelled = |object: &Object| {
            object.label(&format!("{}/name", id.kind.group)) == Some(&id.name)
                && object.label(&format!("{}/namespace", id.kind.group)).is_none_or(|home| home == id.namespace)
        };
        let others = inventory.all().filter(|object| object.uid() != deployer.uid());
        match self {
            Self::Application => of_application(deployer, inventory),
            Self::HelmRelease => {
                // Helm never removes the CRDs in a chart's crds/ folder, and those lack the release's annotation.
                let stays = |object: &Object| {
                    keep_marks::has_helm_keep_policy(object)
                        || (object.id().kind == kinds::CRD && object.annotation("meta.helm.sh/release-name").is_none())
                };
                others.filter(|object| is_labelled(object) && !stays(object)).collect()
            }
            Self::Kustomization => {
                const PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
                let stays = |object: &Object| object.label(PRUNE).or(object.annotation(PRUNE)) == Some("disabled");
                others.filter(|object| is_labelled(object) && !stays(object)).collect()
            }
        }
    }
}

/// The namespaces that a deployer says it has deployed, and that cannot be looked at.
pub(super) fn unseen_namespaces(deployer: &Object, inventory: &Inventory) -> Vec<String> {
    let json = deployer.json();
    let (names, is_elsewhere): (Vec<String>, bool) = match of(deployer) {
        Some(Deployer::Application) => {
            let listed = json.list("/status/resources").iter().map(tracking::listed_id);
            let names = listed.filter(|id| id.kind == kinds::NAMESPACE).map(|id| id.name).collect();
            (names, inventory.destinations.foreign(&json["spec"]["destination"]).is_some())
        }
        Some(Deployer::Kustomization) => {
            // Flux writes each id as `<namespace>_<name>_<group>_<kind>`.
            let ids = json.list("/status/inventory/entries").iter().map(|entry| entry.text("/id"));
            let names = ids.filter_map(|id| id.strip_prefix('_')?.strip_suffix("__Namespace"));
            (names.map(str::to_owned).collect(), json["spec"]["kubeConfig"].is_object())
        }
        Some(Deployer::HelmRelease) | None => return Vec::new(),
    };
    if is_elsewhere || !inventory.has_listed(&kinds::NAMESPACE, "") { names } else { Vec::new() }
}

fn of_application<'a>(application: &Object, inventory: &'a Inventory) -> Vec<&'a Object> {
    let (id, json) = (application.id(), application.json());
    if inventory.destinations.foreign(&json["spec"]["destination"]).is_some() {
        return Vec::new();
    }
    let names = tracking::possible_app_names(id);
    let listed: HashSet<ObjectId> = json.list("/status/resources").iter().map(tracking::listed_id).collect();
    let is_its_own =
        |object: &Object| listed.contains(object.id()) || object.app().is_some_and(|app| names.contains(app));
    let stays = |object: &Object| keep_marks::outlives_application(object, object.options());
    inventory.all().filter(|object| is_its_own(object) && !stays(object)).collect()
}
