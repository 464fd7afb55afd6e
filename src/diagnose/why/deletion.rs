//! Why a deleted object is still there.

use std::collections::BTreeSet;

use super::{Cause, Finding, Recovery, admission, condition, kubectl};
use crate::cluster::inventory::ClusterView;
use crate::diagnose::finalizer_risk;
use crate::model::text::{self, shell_word};
use crate::model::{JsonExt, Object, hook, kinds};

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
pub(super) fn blocked_discovery<'a>(view: ClusterView<'a>, namespace: &'a Object) -> Option<Finding<'a>> {
    let apis = view.objects(&kinds::API_SERVICE, "").into_iter().filter(|_| is_a_dying_namespace(namespace));
    apis.into_iter().find(|api| condition(api, "Available", "False").is_some()).map(Finding::Below).or_else(|| {
        let failure = condition(namespace, "NamespaceDeletionDiscoveryFailure", "True")
            .filter(|_| holders(view, namespace).is_empty())?;
        let cause = Cause::new(
            "dead-apiservice",
            Recovery::Possible,
            "an APIService did not answer. This fault is cluster-wide: no namespace can finish deleting",
        );
        cause.evidence([failure.text("/message")]).fix("Find it with kubectl get apiservices").found()
    })
}

/// A webhook can refuse the deletion of what holds this object, or the update that would lift its finalizer.
pub(super) fn blocked_by_webhook<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let failure = condition(object, "NamespaceDeletionContentFailure", "True").map(|failure| failure.text("/message"));
    if let Some(message) = failure.filter(|message| message.contains("webhook") || message.contains("denied")) {
        return admission::refusal(view, message).found();
    }
    let undeleted = holders(view, object)
        .into_iter()
        .filter(|holder| !holder.is_terminating() && !has(object, CLAIM_PROTECTION))
        .map(|holder| (holder, "DELETE"));
    let mut requests = undeleted
        .chain((object.is_terminating() && object.finalizers().next().is_some()).then_some((object, "UPDATE")));
    let (cause, target, verb) = requests.find_map(|(target, verb)| {
        let mut guards = view.inventory.webhooks().filter(|webhook| webhook.guards(view, target, verb));
        Some((guards.find_map(|webhook| webhook.failure(view, false))?, target, verb))
    })?;
    cause.evidence([format!("it checks {verb} of {}", target.id())]).found()
}

pub(super) fn claim_in_use<'a>(view: ClusterView<'a>, claim: &'a Object) -> Option<Finding<'a>> {
    let pod = holders(view, claim).into_iter().find(|pod| has(claim, CLAIM_PROTECTION) && !pod.is_terminating())?;
    let owner = pod
        .json()
        .list("/metadata/ownerReferences")
        .first()
        .map(|owner| format!("{}/{}", owner.text("/kind").to_lowercase(), owner.text("/name")));
    let fix = owner.map_or_else(
        || format!("Delete the pod when it is done with the data: {}", kubectl("delete", pod.id())),
        |owner| format!("Scale down or delete {owner}, which runs that pod"),
    );
    let cause = Cause::new(
        "claim-in-use",
        Recovery::Never,
        format!("{} is blocked by {}, which still uses it", claim.id().short(), pod.id().short()),
    );
    cause.evidence([format!("finalizer {CLAIM_PROTECTION}")]).fix(fix).found()
}

pub(super) fn held_by_another<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let holder = holders(view, object).into_iter().next()?;
    if holder.is_terminating() {
        return Some(Finding::Below(holder));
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
fn name_hints(object: &Object, finalizer: &str) -> BTreeSet<String> {
    const COMMON: [&str; 16] = [
        "finalizer",
        "finalizers",
        "kubernetes",
        "example",
        "manager",
        "controller",
        "operator",
        "kubectl",
        "wavedeck",
        "resources",
        "k8s",
        "com",
        "org",
        "net",
        "dev",
        "x-k8s",
    ];
    let entries = object.json().list("/metadata/managedFields").iter();
    let setters = entries
        .filter(|entry| entry["fieldsV1"]["f:metadata"]["f:finalizers"][format!("v:{finalizer:?}")].is_object())
        .map(|entry| entry.text("/manager"));
    let kind = &object.id().kind;
    let words = finalizer
        .split('/')
        .next()
        .unwrap_or_default()
        .split('.')
        .chain(setters)
        .chain(kind.group.split('.').chain([&*kind.kind]).filter(|_| kinds::is_custom(kind)));
    words
        .map(str::to_lowercase)
        .filter(|word| word.len() > 2 && !COMMON.contains(&&**word) && !word.starts_with("kubectl"))
        .collect()
}

/// Nothing links a finalizer to its controller, so that is looked for by name, and marked as a guess.
pub(super) fn finalizer<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let is_built_in = |name: &str| {
        ["foregroundDeletion", "orphan"].contains(&name)
            || name.starts_with("kubernetes.io/")
            || name.ends_with(".k8s.io")
            || name.starts_with("batch.kubernetes.io/")
    };
    let name = object.finalizers().filter(|_| object.is_terminating()).min_by_key(|name| is_built_in(name))?;
    let held = format!("{} is blocked by the finalizer {name}", object.id().short());
    let hints = name_hints(object, name);
    let workloads =
        [kinds::DEPLOYMENT, kinds::STATEFUL_SET].into_iter().flat_map(|kind| view.inventory.of_kind(&kind, ""));
    let suspects = workloads.filter(|workload| {
        workload.uid() != object.uid() && hints.iter().any(|hint| workload.id().name.contains(hint))
    });
    let cause = match suspects.max_by_key(|workload| admission::has_a_ready_pod(workload)) {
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
        Some(controller) if admission::has_a_ready_pod(controller) => Cause::new(
            "finalizer",
            Recovery::Possible,
            format!("{held}; its controller seems to be {}, which is running", controller.id()),
        )
        .guessed(true)
        .fix(format!(
            "Read why it has not finished: {}",
            kubectl("logs", controller.id()).replacen(
                &format!(" {}", controller.id().name),
                &format!("/{}", controller.id().name),
                1
            )
        )),
        Some(controller) => Cause::new(
            "finalizer",
            Recovery::Never,
            format!("{held}; its controller seems to be {}, which has no ready pod", controller.id()),
        )
        .guessed(true)
        .fix(format!("Restore {}, and it will clean up", controller.id())),
        None if view.inventory.has_listed(&kinds::DEPLOYMENT, "") => {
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
    let target = shell_word(&object.id().to_string()).into_owned();
    cause
        .fix(format!(
            "As a last resort, remove it: wavedeck terminating --remove-finalizer {} --from {target}. {}",
            shell_word(name),
            finalizer_risk::of(name)
        ))
        .found()
}

pub(super) fn shutting_down<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let cause = match object.id().kind.pair() {
        _ if !object.is_terminating() => return None,
        ("", "Pod") => Cause::new(
            "shutting-down",
            Recovery::Likely,
            format!("{} waits for its node to stop its containers", object.id().short()),
        )
        .fix("If it outlasts its grace period, check whether that node is Ready"),
        ("", "Namespace")
            if let unseen = view.inventory.unseen_in(&object.id().name)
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
