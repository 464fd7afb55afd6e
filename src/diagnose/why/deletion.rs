//! Why a deleted object is still there.

use super::cause::{Cause, Recovery};
use super::check::{Finding, below, condition, kubectl, kubectl_logs};
use super::{admission, custom_resources, starting, storage, workloads};
use crate::cluster::inventory::ClusterView;
use crate::diagnose::facts::Facts;
use crate::diagnose::finalizer_risk;
use crate::model::text::{self, shell_word};
use crate::model::{JsonExt, Object, container, hook, kinds};

const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";

fn has(object: &Object, finalizer: &str) -> bool {
    object.is_terminating() && object.finalizers().any(|name| name == finalizer)
}

fn is_a_dying_namespace(object: &Object) -> bool {
    object.id().kind == kinds::NAMESPACE && object.is_terminating()
}

/// The objects that must go before this one can, oldest first.
pub fn holders<'a>(view: ClusterView<'a>, object: &'a Object) -> Vec<&'a Object> {
    let id = object.id();
    let mut holders: Vec<&Object> = if is_a_dying_namespace(object) {
        view.inventory.in_namespace(&id.name).collect()
    } else if id.kind == kinds::CRD && object.is_terminating() {
        let defined = view
            .inventory
            .catalog
            .kinds
            .values()
            .find(|info| format!("{}.{}", info.plural, info.kind.group) == id.name);
        defined.map(|info| view.inventory.of_kind(&info.kind, "").collect()).unwrap_or_default()
    } else if has(object, CLAIM_PROTECTION) {
        let mounts = |pod: &&Object| {
            pod.json()
                .list("/spec/volumes")
                .iter()
                .any(|volume| volume.text("/persistentVolumeClaim/claimName") == id.name)
        };
        view.objects(&kinds::POD, &id.namespace).into_iter().filter(mounts).collect()
    } else if has(object, "kubernetes.io/pv-protection") {
        let claim = &object.json()["spec"]["claimRef"];
        view.lookup(&crate::model::ObjectId::new(kinds::CLAIM, claim.text("/namespace"), claim.text("/name")))
            .object()
            .into_iter()
            .collect()
    } else {
        Vec::new()
    };
    if has(object, "foregroundDeletion") {
        let blocks = |child: &&Object| {
            child
                .json()
                .list("/metadata/ownerReferences")
                .iter()
                .any(|owner| owner.text("/uid") == object.uid().0 && owner.flag("/blockOwnerDeletion"))
        };
        holders.extend(view.dependants(object).into_iter().filter(blocks));
    }
    holders.sort_by_cached_key(|holder| (!holder.is_terminating(), holder.deleted_at(), holder.has_owner()));
    holders
}

/// The namespace controller deletes nothing for good until every API has answered.
pub(super) fn blocked_discovery<'a>(facts: Facts<'a>, namespace: &'a Object) -> Option<Finding<'a>> {
    if !is_a_dying_namespace(namespace) {
        return None;
    }
    let apis = facts.objects(&kinds::API_SERVICE, "").into_iter();
    below(apis.filter(|api| condition(api, "Available", "False").is_some()).take(3)).or_else(|| {
        let failure = condition(namespace, "NamespaceDeletionDiscoveryFailure", "True")
            .filter(|_| holders(facts.view, namespace).is_empty())?;
        let cause = Cause::new(
            "dead-apiservice",
            Recovery::Possible,
            "an APIService did not answer. This fault is cluster-wide: no namespace can finish deleting",
        );
        cause.evidence([failure.text("/message")]).fix("Find it with kubectl get apiservices").found()
    })
}

/// A webhook can refuse the deletion of what holds this object, or the update that would lift its finalizer.
pub(super) fn blocked_by_webhook<'a>(facts: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    if !object.is_terminating() {
        return None;
    }
    let failure = condition(object, "NamespaceDeletionContentFailure", "True").map(|failure| failure.text("/message"));
    if let Some(message) = failure.filter(|message| message.contains("webhook") || message.contains("denied")) {
        return admission::refusal(facts, message);
    }
    let undeleted = holders(facts.view, object)
        .into_iter()
        .filter(|holder| !holder.is_terminating() && !has(object, CLAIM_PROTECTION))
        .map(|holder| (holder, "DELETE"));
    let mut requests = undeleted
        .chain((object.is_terminating() && object.finalizers().next().is_some()).then_some((object, "UPDATE")));
    let ((cause, service), target, verb) = requests.find_map(|(target, verb)| {
        let mut guards = admission::webhooks(facts).filter(|webhook| webhook.guards(facts, target, verb));
        Some((guards.find_map(|webhook| webhook.failure(facts, None))?, target, verb))
    })?;
    cause.evidence([format!("it checks {verb} of {}", target.id())]).through(service)
}

pub(super) fn claim_in_use<'a>(facts: Facts<'a>, claim: &'a Object) -> Option<Finding<'a>> {
    if !has(claim, CLAIM_PROTECTION) || !facts.sees_all(&kinds::POD, &claim.id().namespace) {
        return None;
    }
    let pod = holders(facts.view, claim).into_iter().find(|pod| !pod.is_terminating())?;
    let size = claim.json()["status"]["capacity"]["storage"]
        .as_str()
        .unwrap_or(claim.json().text("/spec/resources/requests/storage"));
    let loss = match storage::volume_of(facts, claim) {
        Some(volume) if volume.json().text("/spec/persistentVolumeReclaimPolicy") == "Retain" => format!(
            "Once no pod uses it, the PVC is deleted and its pods lose their data ({size}). The data stays on {}, which must then be bound again by hand",
            volume.id().short()
        ),
        Some(volume) => format!(
            "Once no pod uses it, the PVC is deleted and its data ({size}) is lost for good. To keep the data, copy it, or first run: {} -p '{{\"spec\":{{\"persistentVolumeReclaimPolicy\":\"Retain\"}}}}'",
            kubectl("patch", volume.id())
        ),
        None => format!(
            "Once no pod uses it, the PVC is deleted, and any data on it ({size}) may be lost for good. Copy that first"
        ),
    };
    let release = match facts.workload_of(pod) {
        workload if workload.id().kind != kinds::POD => {
            format!("Then scale down or delete {}, which runs that pod", workload.id().short())
        }
        _ => format!("Then delete the pod: {}", kubectl("delete", pod.id())),
    };
    Cause::of(
        claim,
        "claim-in-use",
        Recovery::Never,
        format!("is blocked by {}, which still uses it", pod.id().short()),
    )
    .evidence([format!("finalizer {CLAIM_PROTECTION}")])
    .fix(loss)
    .fix(release)
    .found()
}

pub(super) fn held_by_another<'a>(facts: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let holder = holders(facts.view, object).into_iter().next()?;
    if holder.is_terminating() {
        // One holder of each kind, with each set of finalizers, stands for the rest.
        let mut distinct = holders(facts.view, object);
        distinct.retain(|holder| holder.is_terminating());
        distinct.dedup_by_key(|holder| (holder.id().kind.clone(), holder.metadata()["finalizers"].clone()));
        return below(distinct.into_iter().take(4));
    }
    let recovery = if object.id().kind == kinds::VOLUME { Recovery::Never } else { Recovery::Likely };
    Cause::new(
        "held-by-child",
        recovery,
        format!("{} waits for {}, whose deletion has not begun", object.id().short(), holder.id()),
    )
    .fix(kubectl("describe", holder.id()))
    .found()
}

/// The words that a finalizer's controller is likely to have in its name.
fn name_hints<'a>(object: &'a Object, finalizer: &'a str) -> impl Iterator<Item = &'a str> {
    let entries = object.metadata().list("/managedFields").iter();
    let setters = entries
        .filter(move |entry| entry["fieldsV1"]["f:metadata"]["f:finalizers"][format!("v:{finalizer:?}")].is_object())
        .map(|entry| entry.text("/manager"));
    let domain = finalizer.split('/').next().unwrap_or_default();
    domain.split('.').chain(setters).chain(custom_resources::name_hints(&object.id().kind))
}

/// A pod's deletionTimestamp is when its grace period ends.
pub(super) fn within_grace_period<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let ends_at = pod.deleted_at().filter(|at| pod.id().kind == kinds::POD && *at > facts.now)?;
    let grace =
        pod.metadata()["deletionGracePeriodSeconds"].as_u64().map(std::time::Duration::from_secs).unwrap_or_default();
    let running: Vec<_> = container::of(pod).into_iter().filter(container::Container::is_running).collect();
    let holder = running.first()?;
    let reason = match &holder.spec["lifecycle"]["preStop"] {
        hook if hook.is_object() => {
            format!("{} is still running; its preStop hook is {}", holder.name, starting::describe_handler(hook))
        }
        _ => format!("{} is still running, although it was sent its stop signal", holder.name),
    };
    let left = text::span(text::elapsed(ends_at, facts.now));
    Cause::of(pod, "shutting-down", Recovery::Likely, format!("is shutting down, with {left} of grace left"))
        .since(ends_at.checked_sub(grace).ok())
        .evidence([
            facts.mask(pod, &reason),
            format!("its grace period is {}, and then it is killed", text::span(grace)),
        ])
        .fix("Wait. For next time, have it exit on SIGTERM, or lower terminationGracePeriodSeconds")
        .fix(format!(
            "To kill it now, losing whatever it has not finished: {} --grace-period=1",
            kubectl("delete", pod.id())
        ))
        .found()
}

/// Nothing links a finalizer to its controller, so that is looked for by name, and marked as a guess.
pub(super) fn finalizer<'a>(facts: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let is_built_in = |name: &str| {
        ["foregroundDeletion", "orphan"].contains(&name)
            || name.starts_with("kubernetes.io/")
            || name.ends_with(".k8s.io")
            || name.starts_with("batch.kubernetes.io/")
    };
    let name = object.finalizers().filter(|_| object.is_terminating()).min_by_key(|name| is_built_in(name))?;
    let held = format!("{} is blocked by the finalizer {name}", object.id().short());
    let controller = (!is_built_in(name))
        .then(|| custom_resources::controller_named_like(facts, name_hints(object, name), object))
        .flatten();
    let (mut behind, mut shared) = (None, None);
    let mut cause = match controller {
        _ if is_built_in(name) => {
            return Cause::new("finalizer", Recovery::Likely, format!("{held}, which Kubernetes removes by itself"))
                .fix("If it lasts, check kube-controller-manager")
                .found();
        }
        _ if name == hook::FINALIZER => {
            Cause::new("finalizer", Recovery::Possible, format!("{held}, until an operation has read its result"))
                .fix("Run the app's sync or delete again, or abort it")
        }
        _ if name.contains("-finalizer.argocd.argoproj.io") && object.id().kind == kinds::APPLICATION => {
            let waits_for = match name.split('-').next() {
                Some("pre") => "its PreDelete hooks have run",
                Some("post") => "its PostDelete hooks have run",
                _ => "Argo CD has deleted its objects",
            };
            Cause::new("finalizer", Recovery::Possible, format!("{held}, until {waits_for}"))
                .fix(format!("See what that waits for: wavedeck why {}", shell_word(&object.id().name)))
        }
        Some(controller) if !custom_resources::is_down(facts, controller) => Cause::new(
            "finalizer",
            Recovery::Possible,
            format!("{held}; its controller seems to be {}, which is running", controller.id()),
        )
        .guessed(true)
        .evidence(facts.warnings(object).iter().take(2).map(|event| event.words()))
        .fix(format!("Read why it has not finished: {}", kubectl_logs(controller.id()))),
        Some(controller) => {
            let state = workloads::absence(controller);
            (behind, shared) = (Some(controller), Some(format!("The operator {} {state}", controller.id())));
            Cause::new(
                "finalizer",
                Recovery::Never,
                format!("{held}; its controller seems to be {}, which {state}", controller.id()),
            )
            .guessed(true)
            .fix(format!("Restore {}, and it will clean up", controller.id()))
        }
        None if facts.sees_all(&kinds::DEPLOYMENT, "") => {
            shared = Some(format!("Nothing seems to remove the finalizer {name}"));
            Cause::new("finalizer", Recovery::Never, format!("{held}, and its controller seems to be gone"))
                .guessed(true)
                .evidence(["no Deployment or StatefulSet has a name like the finalizer's"])
                .fix("Install that controller again, and it will clean up")
        }
        None => Cause::new(
            "finalizer",
            Recovery::Unknown,
            format!("{held}; whether its controller still exists cannot be seen"),
        )
        .fix("Find that controller, and read its log"),
    };
    cause.root.shared = shared;
    let target = shell_word(&object.id().to_string()).into_owned();
    cause
        .fix(format!(
            "As a last resort, remove it: wavedeck terminating --remove-finalizer {} --from {target}. {}",
            shell_word(name),
            finalizer_risk::of(name)
        ))
        .through(behind)
}

pub(super) fn shutting_down<'a>(facts: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let cause = match object.id().kind.pair() {
        _ if !object.is_terminating() => return None,
        ("", "Pod")
            if object.deleted_at().is_some_and(|at| facts.elapsed(at).as_secs() > 60)
                && object.json()["spec"]["nodeName"].is_string() =>
        {
            Cause::of(
                object,
                "shutting-down",
                Recovery::Possible,
                "is past its grace period, and its Node has not stopped it",
            )
            .evidence(facts.warnings(object).iter().take(2).map(|event| event.words()))
            .fix(format!("Read the kubelet's log on the Node {}", object.json().text("/spec/nodeName")))
        }
        ("", "Pod") => Cause::new(
            "shutting-down",
            Recovery::Likely,
            format!("{} waits for its node to stop its containers", object.id().short()),
        )
        .fix("If it outlasts its grace period, check whether that node is Ready"),
        ("", "Namespace")
            if let unseen = facts.view.inventory.unseen_in(&object.id().name)
                && !unseen.is_empty() =>
        {
            Cause::new(
                "cannot-see",
                Recovery::Unknown,
                format!("what blocks {} may be hidden: cannot see {}", object.id().short(), text::some_of(unseen, 4)),
            )
            .fix("Ask for permission to list every kind in it")
        }
        ("", "Namespace") => Cause::new(
            "shutting-down",
            Recovery::Likely,
            format!("nothing is seen in {}, and its controller has yet to remove it", object.id().short()),
        )
        .fix("Wait a minute; the controller retries with a backoff"),
        _ => return None,
    };
    let failures = object
        .json()
        .list("/status/conditions")
        .iter()
        .filter(|condition| condition["status"] == "True" && object.id().kind == kinds::NAMESPACE);
    cause.guessed(true).evidence(failures.map(|condition| condition.text("/message"))).found()
}
