//! PVCs that get no volume, and the pods that wait for them.

use super::cause::{Cause, Recovery};
use super::check::{Finding, below, kubectl, says};
use super::{custom_resources, pod_setup};
use crate::diagnose::facts::Facts;
use crate::health::gate;
use crate::model::{JsonExt, Object, ObjectId, kinds};

/// A provisioner that runs has usually made its volume by then.
const PROVISIONING_TIME: std::time::Duration = std::time::Duration::from_secs(10);

pub(super) fn claim_ids(pod: &Object) -> Vec<ObjectId> {
    let name = |volume: &serde_json::Value| match volume["persistentVolumeClaim"]["claimName"].as_str() {
        None if volume["ephemeral"].is_object() => Some(format!("{}-{}", pod.id().name, volume.text("/name"))),
        name => name.map(str::to_owned),
    };
    let names = pod.json().list("/spec/volumes").iter().filter_map(name);
    names.map(|name| ObjectId::new(kinds::CLAIM, &pod.id().namespace, &name)).collect()
}

fn class_id(claim: &Object) -> ObjectId {
    ObjectId::new(kinds::STORAGE_CLASS, "", claim.json().text("/spec/storageClassName"))
}

pub(super) fn volume_of<'a>(facts: Facts<'a>, claim: &Object) -> Option<&'a Object> {
    facts.get(&ObjectId::new(kinds::VOLUME, "", claim.json()["spec"]["volumeName"].as_str()?))
}

pub(super) fn claims_of_pod<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    if !pod_setup::is_pending(pod) {
        return None;
    }
    let ids = claim_ids(pod);
    if let Some(id) = ids.iter().find(|id| facts.is_absent(id)) {
        return Cause::of(
            pod,
            "missing-claim",
            Recovery::Never,
            format!("needs the PVC {}, which does not exist", id.name),
        )
        .shared(format!("PVC {}/{} does not exist", id.namespace, id.name))
        .evidence(pod_setup::similar_name(facts, id))
        .fix("Create that PVC, or correct its name")
        .found();
    }
    // A PVC that waits for this very pod to be scheduled is not what holds it.
    let holds = |claim: &&Object| {
        let is_unbound = matches!(claim.json().text("/status/phase"), "Pending" | "Lost");
        claim.is_terminating() || (is_unbound && !gate::awaits_first_consumer(claim, facts.get(&class_id(claim))))
    };
    below(ids.iter().filter_map(|id| facts.get(id)).filter(holds))
}

pub(super) fn claim<'a>(facts: Facts<'a>, claim: &'a Object) -> Option<Finding<'a>> {
    let (phase, wanted) = (claim.json().text("/status/phase"), claim.json().text("/spec/volumeName"));
    if claim.id().kind != kinds::CLAIM || !matches!(phase, "Pending" | "Lost") {
        return None;
    }
    let said =
        facts.said(claim, &["VolumeMismatch", "ProvisioningFailed", "FailedBinding", "ClaimLost", "ClaimMisbound"]);
    let unbound = |recovery, why: &str| {
        Cause::of(claim, "unbound-claim", recovery, format!("is not bound: {why}")).evidence(&said)
    };
    if !wanted.is_empty() {
        return named_volume(facts, claim, &said).map(|(why, fix)| unbound(Recovery::Never, &why).fix(fix))?.found();
    }
    let class_id = class_id(claim);
    let name = &class_id.name;
    if name.is_empty() {
        return unbound(Recovery::Never, "it names no StorageClass, there is no default one, and no volume matches it")
            .fix("Create a default StorageClass or a matching PersistentVolume")
            .found();
    } else if facts.is_absent(&class_id) {
        return unbound(Recovery::Never, &format!("its StorageClass {name} does not exist"))
            .shared(format!("StorageClass {name} does not exist"))
            .evidence(pod_setup::similar_name(facts, &class_id))
            .evidence(unfit_volumes(facts, claim))
            .fix(format!("Create the StorageClass {name}, or recreate the PVC with another; it holds no data yet"))
            .found();
    }
    let Some(class) = facts.get(&class_id) else {
        let fix = format!("Check that it exists: {}", kubectl("describe", &class_id));
        return unbound(Recovery::Unknown, &format!("cannot see its StorageClass {name}"))
            .guessed(true)
            .fix(fix)
            .found();
    };
    let provisioner = class.json().text("/provisioner");
    if gate::awaits_first_consumer(claim, Some(class)) {
        let uses_it = |pod: &&Object| claim_ids(pod).contains(claim.id()) && pod_setup::is_pending(pod);
        let user = facts.objects(&kinds::POD, &claim.id().namespace).into_iter().find(uses_it);
        return unbound(Recovery::Likely, "it binds only once a pod that uses it is scheduled")
            .fix("Sync the workload that uses it")
            .through(user);
    } else if provisioner == "kubernetes.io/no-provisioner" {
        return unbound(
            Recovery::Never,
            &format!("its StorageClass {name} has no provisioner, and no free PersistentVolume fits it"),
        )
        .evidence(unfit_volumes(facts, claim))
        .fix("Create a PersistentVolume of that class, size and access mode")
        .found();
    }
    let controller = custom_resources::controller_named_like(facts, provisioner.split(['.', '/']), claim);
    let is_down = controller.is_some_and(|controller| custom_resources::is_down(facts, controller));
    if said.is_empty() && !is_down && controller.is_some() && facts.age(claim) < PROVISIONING_TIME {
        return Cause::starting(claim, format!("is being provisioned by {provisioner}")).found();
    }
    let fix = match controller {
        Some(controller) => format!("Read the log of {}, which seems to be that provisioner", controller.id()),
        None => format!("Check that the provisioner {provisioner} is installed, and read its log"),
    };
    unbound(Recovery::Possible, &format!("the provisioner {provisioner} of {name} has created no volume for it"))
        .shared(format!("The provisioner {provisioner} creates no volumes"))
        .guessed(said.is_empty() || is_down)
        .evidence(facts.said(claim, &["ExternalProvisioning"]))
        .fix(fix)
        .through(controller.filter(|_| is_down))
}

/// Why the volume that it names is not bound to it, and the fix.
fn named_volume(facts: Facts<'_>, claim: &Object, said: &[String]) -> Option<(String, String)> {
    let id = ObjectId::new(kinds::VOLUME, "", claim.json().text("/spec/volumeName"));
    let name = &id.name;
    if facts.is_absent(&id) {
        let fix = "Create that PersistentVolume again, for the same disk. A new PVC would start empty";
        return Some((format!("its PersistentVolume {name} does not exist"), fix.into()));
    }
    let volume = facts.get(&id);
    let holder = volume
        .map(|volume| &volume.json()["spec"]["claimRef"])
        .filter(|holder| holder.is_object() && holder["uid"] != claim.uid().0);
    if let Some(holder) = holder.filter(|holder| !holder.text("/uid").is_empty() || holder["name"] != claim.id().name) {
        let holder = format!("{}/{}", holder.text("/namespace"), holder.text("/name"));
        return Some(match volume?.json().text("/status/phase") {
            "Released" => (
                format!(
                    "its PersistentVolume {name} is Released, and its claimRef still names the deleted PVC {holder}"
                ),
                "Remove spec.claimRef from the PersistentVolume. This PVC then gets it, with the old data on it".into(),
            ),
            _ => (
                format!("its PersistentVolume {name} is already bound to the PVC {holder}"),
                "Name another volume, or none".into(),
            ),
        });
    }
    let sizes = volume.filter(|_| says(said, &["too small"])).map(|volume| {
        format!(
            ": it is too small, with {} for a request of {}",
            volume.json().text("/spec/capacity/storage"),
            claim.json().text("/spec/resources/requests/storage")
        )
    });
    let fix = "Make the PVC's size, class and access modes fit the volume. That means recreating the PVC, which holds no data yet";
    (!said.is_empty())
        .then(|| (format!("its PersistentVolume {name} does not fit it{}", sizes.unwrap_or_default()), fix.into()))
}

/// The volumes of its class, none of which it could take.
fn unfit_volumes(facts: Facts<'_>, claim: &Object) -> Vec<String> {
    let describe = |json: &serde_json::Value, size: &str| {
        let modes = json.list("/spec/accessModes").iter().map(|mode| mode.text(""));
        format!("{} {}", json.text(size), modes.collect::<Vec<_>>().join(","))
    };
    let of_its_class = facts
        .objects(&kinds::VOLUME, "")
        .into_iter()
        .filter(|volume| volume.json().text("/spec/storageClassName") == class_id(claim).name);
    let line = |volume: &Object| {
        let (phase, offer) = (volume.json().text("/status/phase"), describe(volume.json(), "/spec/capacity/storage"));
        format!(
            "{} is {phase} with {offer}, and the PVC asks for {}",
            volume.id().short(),
            describe(claim.json(), "/spec/resources/requests/storage")
        )
    };
    of_its_class.take(3).map(line).collect()
}
