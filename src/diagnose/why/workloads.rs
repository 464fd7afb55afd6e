//! Why a workload or a hook does not become healthy.

use super::{Cause, Finding, Recovery, admission, condition, explain, kubectl, warnings};
use crate::cluster::inventory::ClusterView;
use crate::diagnose::workload_pods;
use crate::health;
use crate::health::Status;
use crate::model::{JsonExt, Object, ObjectId, kinds, pod_spec};

/// The object, what it owns, and what those own.
fn family<'a>(view: ClusterView<'a>, object: &'a Object) -> Vec<&'a Object> {
    let children = view.dependants(object);
    let grandchildren: Vec<&Object> = children.iter().flat_map(|child| view.dependants(child)).collect();
    [vec![object], children, grandchildren].concat()
}

fn worst_pod<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<&'a Object> {
    let pods = family(view, object)
        .into_iter()
        .skip(1)
        .filter(|pod| pod.id().kind == kinds::POD && pod.json()["status"].is_object());
    pods.map(|pod| (pod, health::of(pod).status))
        .filter(|(_, status)| *status != Status::Healthy)
        .min_by_key(|(_, status)| std::cmp::Reverse(*status))
        .map(|(pod, _)| pod)
}

pub(super) fn paused<'a>(_: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let field = ["paused", "suspend"].into_iter().find(|field| object.json()["spec"][field] == true)?;
    let cause = Cause::new("paused", Recovery::Never, format!("{} is paused", object.id().short()))
        .evidence([format!("spec.{field} is true")]);
    let resume = if object.id().kind == kinds::DEPLOYMENT {
        kubectl("rollout resume", object.id())
    } else {
        format!("set spec.{field} to false")
    };
    cause.fix("Ask whoever paused it").fix(format!("Resume it: {resume}")).found()
}

pub(super) fn stranded_pod<'a>(view: ClusterView<'a>, set: &'a Object) -> Option<Finding<'a>> {
    let pod = view.dependants(set).into_iter().find(|pod| workload_pods::is_stranded(set, pod))?;
    let revisions = format!(
        "it is at {}, and the StatefulSet at {}",
        pod.label("controller-revision-hash").unwrap_or_default(),
        set.json().text("/status/updateRevision")
    );
    let summary = format!(
        "{} is left on an old revision, and stays until it is deleted: {}",
        pod.id().short(),
        health::of(pod).message
    );
    Cause::new("stale-statefulset-pod", Recovery::Never, summary)
        .evidence([revisions])
        .fix(format!("Delete the pod; its PVCs stay: {}", kubectl("delete", pod.id())))
        .found()
}

pub(super) fn failed_hook<'a>(view: ClusterView<'a>, hook: &'a Object) -> Option<Finding<'a>> {
    let health = Some(health::of(hook))
        .filter(|health| health.status == Status::Degraded && kinds::runs_to_completion(&hook.id().kind))?;
    let (code, noun, again) = match hook.hook() {
        Some(_) => ("failed-hook", "the hook ", "Fix it, and sync again"),
        None if hook.id().kind == kinds::POD => return None,
        None => ("failed-job", "", "Fix it, delete it, and sync again"),
    };
    let below = worst_pod(view, hook).filter(|pod| pod.hook().is_none()).and_then(|pod| explain(view, pod).cause);
    let mut cause =
        Cause::new(code, Recovery::Never, format!("{noun}{} has failed: {}", hook.id().short(), health.message));
    if let Some(below) = below {
        (cause.evidence, cause.fixes) = ([vec![below.summary], below.evidence].concat(), below.fixes);
    }
    cause.fix(again).found()
}

pub(super) fn missing_account<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let name = pod_spec::template(&object.id().kind, object.json()).filter(|_| object.id().kind != kinds::POD)?["spec"]
        ["serviceAccountName"]
        .as_str()?;
    let said = family(view, object).into_iter().flat_map(|member| warnings(view, member, "FailedCreate")).take(1);
    let cause = view
        .is_absent(&ObjectId::new(kinds::SERVICE_ACCOUNT, &object.id().namespace, name))
        .then(|| admission::missing_account(name))?;
    cause.evidence(said).found()
}

/// The server has refused the pods, so there is none to look at.
pub(super) fn refused_pods<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let family = family(view, object);
    let reported = family
        .iter()
        .find_map(|member| condition(member, "ReplicaFailure", "True"))
        .map(|failure| failure.text("/message").to_owned());
    // An event outlasts what it reports, so it counts only when no pod explains the wait.
    let message = reported.or_else(|| {
        warnings(view, object, "FailedCreate").into_iter().next().filter(|_| worst_pod(view, object).is_none())
    })?;
    admission::refusal(view, &message).found()
}

pub(super) fn unhealthy_pod<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    worst_pod(view, object).map(Finding::Below)
}

pub(super) fn hidden_pods<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let id = object.id();
    let is_hidden = kinds::is_workload(&id.kind)
        && id.kind != kinds::POD
        && view.inventory.unseen_in(&id.namespace).iter().any(|kind| ["Pod", "ReplicaSet.apps"].contains(&&**kind));
    let cause = is_hidden.then(|| {
        Cause::new(
            "cannot-see",
            Recovery::Unknown,
            format!("the cause is unknown: cannot see the pods of {}", id.short()),
        )
    })?;
    cause.fix("Ask for permission to list pods and ReplicaSets").found()
}
