//! Claims, load balancers and aggregated APIs that nothing serves.

use super::{Cause, Finding, Recovery, admission, condition, kubectl, warnings};
use crate::cluster::inventory::ClusterView;
use crate::model::{JsonExt, Object, ObjectId, kinds};

fn class_id(claim: &Object) -> ObjectId {
    ObjectId::new(kinds::STORAGE_CLASS, "", claim.json().text("/spec/storageClassName"))
}

pub(super) fn awaits_a_pod(view: ClusterView<'_>, claim: &Object) -> bool {
    crate::health::gate::awaits_first_consumer(claim, view.lookup(&class_id(claim)).object())
}

pub(super) fn unbound_claim<'a>(view: ClusterView<'a>, claim: &'a Object) -> Option<Finding<'a>> {
    let class = Some(class_id(claim))
        .filter(|_| claim.id().kind == kinds::CLAIM && claim.json().text("/status/phase") == "Pending")?;
    let said = [warnings(view, claim, "ProvisioningFailed"), warnings(view, claim, "FailedBinding")].concat();
    let (why, recovery, is_guess, fix) = match &*class.name {
        "" => (
            "it names no StorageClass, and no volume matches it".into(),
            Recovery::Never,
            false,
            "Create a matching PersistentVolume or a default StorageClass".into(),
        ),
        name if view.is_absent(&class) => (
            format!("its StorageClass {name} does not exist"),
            Recovery::Never,
            false,
            format!("Create the StorageClass {name}, or recreate the PVC with another"),
        ),
        name if view.lookup(&class).object().is_none() => (
            format!("cannot see its StorageClass {name}"),
            Recovery::Unknown,
            true,
            format!("Check that it exists: {}", kubectl("describe", &class)),
        ),
        _ if awaits_a_pod(view, claim) => (
            "it binds only once a pod that uses it is scheduled".into(),
            Recovery::Likely,
            false,
            "Sync the workload that uses it".into(),
        ),
        name => (
            format!("the provisioner of {name} has created no volume for it"),
            Recovery::Possible,
            said.is_empty(),
            format!("Check that provisioner's pods and logs: {}", kubectl("describe", &class)),
        ),
    };
    Cause::new("unbound-claim", recovery, format!("{} is not bound: {why}", claim.id().short()))
        .guessed(is_guess)
        .evidence(said)
        .fix(fix)
        .found()
}

pub(super) fn no_address<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let controller = match &*object.id().kind.kind {
        "Service" if object.json().text("/spec/type") == "LoadBalancer" => "load balancer controller",
        "Ingress" => "ingress controller",
        _ => return None,
    };
    let said = warnings(view, object, "");
    let why = if said.is_empty() {
        format!("no {controller} has handled it")
    } else {
        format!("its {controller} reports errors")
    };
    let cause = Cause::new("no-address", Recovery::Possible, format!("{} has no address: {why}", object.id().short()))
        .guessed(said.is_empty())
        .evidence(said);
    cause
        .fix(format!("Check that the cluster has a {controller} for its class, and read that controller's log"))
        .fix("If none is meant to serve it, annotate it argocd.argoproj.io/ignore-healthcheck: \"true\"")
        .found()
}

pub(super) fn dead_api_service<'a>(view: ClusterView<'a>, api: &'a Object) -> Option<Finding<'a>> {
    let unavailable = condition(api, "Available", "False").filter(|_| api.id().kind == kinds::API_SERVICE)?;
    let service = ObjectId::new(
        kinds::SERVICE,
        api.json().text("/spec/service/namespace"),
        api.json().text("/spec/service/name"),
    );
    let state = admission::trouble(view, &service).map_or("does not answer", |(state, _)| state);
    let summary = format!(
        "the APIService {} is unavailable: its {service} {state}. This fault is cluster-wide: no namespace can finish deleting",
        api.id().name
    );
    let cause = Cause::new("dead-apiservice", Recovery::Never, summary).evidence([format!(
        "{}: {}",
        unavailable.text("/reason"),
        unavailable.text("/message")
    )]);
    cause
        .fix(format!("Restore the server behind {service}"))
        .fix(format!("If it was removed on purpose: {}", kubectl("delete", api.id())))
        .found()
}
