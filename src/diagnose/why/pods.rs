//! Why a pod does not run, or is not ready.

use serde_json::Value;

use super::{Cause, Finding, Recovery, condition, kubectl, warnings};
use crate::cluster::inventory::ClusterView;
use crate::model::{JsonExt, Manifest, Object, ObjectId, kinds, pod_spec};

fn containers(pod: &Object) -> impl Iterator<Item = &Value> {
    pod.json().list("/status/initContainerStatuses").iter().chain(pod.json().list("/status/containerStatuses"))
}

fn waiting<'a>(pod: &'a Object, reasons: &[&str]) -> Option<&'a Value> {
    containers(pod).find(|container| reasons.contains(&container.text("/state/waiting/reason")))
}

fn is_pending(object: &Object) -> bool {
    object.id().kind == kinds::POD && object.json().text("/status/phase") == "Pending"
}

fn logs(pod: &Object, container: &Value, flags: &str) -> String {
    format!(
        "{} -c {}{flags}",
        kubectl("logs", pod.id()).replacen("logs pod ", "logs ", 1),
        crate::model::text::shell_word(container.text("/name"))
    )
}

pub(super) fn missing_config<'a>(view: ClusterView<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let blocked = waiting(pod, &["CreateContainerConfigError"])
        .map(|container| container.text("/state/waiting/message").to_owned());
    let said: Vec<String> = blocked.clone().into_iter().chain(warnings(view, pod, "FailedMount")).collect();
    let uses = Manifest::new(pod.json().clone(), None)
        .ok()
        .filter(|_| is_pending(pod) || blocked.is_some())
        .map(|pod| pod_spec::config_uses(&pod))?;
    let is_reported = |id: &ObjectId| {
        view.lookup(id).object().is_none()
            && said.iter().any(|message| {
                message.to_lowercase().contains(&format!("{} \"{}\" not found", id.kind.kind.to_lowercase(), id.name))
            })
    };
    let Some(missing) =
        uses.iter().find(|used| !used.is_optional && (view.is_absent(&used.id) || is_reported(&used.id)))
    else {
        return Cause::new("bad-config", Recovery::Never, format!("{} cannot start: {}", pod.id().short(), blocked?))
            .fix("Add the key, or correct the reference to it")
            .found();
    };
    let (kind, name) = (&missing.id.kind.kind, &missing.id.name);
    let code = if missing.id.kind == kinds::SECRET { "missing-secret" } else { "missing-configmap" };
    let cause = Cause::new(
        code,
        Recovery::Never,
        format!("{} needs the {kind} {name}, which does not exist", pod.id().short()),
    )
    .evidence(said);
    cause
        .fix(format!(
            "Create the {kind} {name}; the pod then starts by itself. If a later wave has it, move it earlier"
        ))
        .fix("Correct the name in the manifest")
        .found()
}

pub(super) fn unpullable_image<'a>(view: ClusterView<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let container = waiting(pod, &["ImagePullBackOff", "ErrImagePull", "InvalidImageName", "ErrImageNeverPull"])?;
    let said: Vec<String> = [container.text("/state/waiting/message").to_owned()]
        .into_iter()
        .chain(warnings(view, pod, "Failed"))
        .collect();
    let says =
        |words: &[&str]| said.iter().any(|message| words.iter().any(|word| message.to_lowercase().contains(word)));
    let recovery = if says(&["timeout", "toomanyrequests", "connection re", "503"]) {
        Recovery::Possible
    } else {
        Recovery::Never
    };
    let fix = if says(&["unauthorized", "denied", "403", "401"]) {
        "Check the pod's imagePullSecrets, and the image's name"
    } else {
        "Push that image, or correct its name and sync again"
    };
    let summary = format!(
        "{} cannot pull {} ({})",
        pod.id().short(),
        container.text("/image"),
        container.text("/state/waiting/reason")
    );
    Cause::new("unpullable-image", recovery, summary).evidence(said).fix(fix).found()
}

fn last_exit(container: &Value, state: &str) -> Option<String> {
    let ended = &container[state]["terminated"];
    let reason = Some(ended.text("/reason")).filter(|reason| !reason.is_empty()).map(|reason| format!(" ({reason})"));
    Some(format!(
        "{} exited with code {}{}",
        container.text("/name"),
        ended.int("/exitCode")?,
        reason.unwrap_or_default()
    ))
}

pub(super) fn crash_loop<'a>(view: ClusterView<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let container = waiting(pod, &["CrashLoopBackOff"])?;
    let probes: Vec<String> =
        warnings(view, pod, "Unhealthy").into_iter().filter(|message| !message.starts_with("Readiness")).collect();
    let restarts = format!("{} restarts", container.int("/restartCount").unwrap_or(0));
    let cause = match () {
        () if !probes.is_empty() => Cause::new(
            "failing-probe",
            Recovery::Possible,
            format!("{} is restarted again and again by a failing probe (CrashLoopBackOff)", pod.id().short()),
        ),
        () => Cause::new(
            "crash-loop",
            Recovery::Possible,
            format!("{} keeps crashing (CrashLoopBackOff)", pod.id().short()),
        ),
    };
    let cause = cause
        .evidence(last_exit(container, "lastState"))
        .evidence([restarts])
        .evidence(probes)
        .fix(format!("Read its last log: {}", logs(pod, container, " --previous")));
    cause
        .fix(if container.text("/lastState/terminated/reason") == "OOMKilled" {
            "Raise its memory limit"
        } else {
            "Revert to the last revision that worked"
        })
        .found()
}

pub(super) fn waiting_for_claim<'a>(view: ClusterView<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let names = pod
        .json()
        .list("/spec/volumes")
        .iter()
        .filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str())
        .filter(|_| is_pending(pod));
    names.map(|name| ObjectId::new(kinds::CLAIM, &pod.id().namespace, name)).find_map(|id| {
        match view.lookup(&id).object() {
            // A claim that waits for this very pod to be scheduled is not what holds it.
            Some(claim) => (claim.json().text("/status/phase") == "Pending"
                && !super::infrastructure::awaits_a_pod(view, claim))
            .then_some(Finding::Below(claim)),
            None if view.is_absent(&id) => Cause::new(
                "missing-claim",
                Recovery::Never,
                format!("{} needs the PVC {}, which does not exist", pod.id().short(), id.name),
            )
            .fix("Create that PVC, or correct its name")
            .found(),
            None => None,
        }
    })
}

pub(super) fn unschedulable<'a>(view: ClusterView<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let message = condition(pod, "PodScheduled", "False")?.text("/message");
    let (recovery, fix) = match message.contains("Insufficient") {
        true => (Recovery::Possible, "Add a node, wait for the autoscaler, or lower its requests"),
        false => (Recovery::Never, "Compare its nodeSelector, affinity and tolerations with the nodes"),
    };
    let evidence = if message.is_empty() { warnings(view, pod, "FailedScheduling") } else { vec![message.to_owned()] };
    Cause::new("unschedulable", recovery, format!("{} is unschedulable: no node can run it", pod.id().short()))
        .evidence(evidence)
        .fix(fix)
        .found()
}

pub(super) fn failing_probe<'a>(view: ClusterView<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let container =
        containers(pod).find(|container| container["state"]["running"].is_object() && container["ready"] == false)?;
    let spec = pod.json().list("/spec/containers").iter().find(|spec| spec["name"] == container["name"])?;
    let said = warnings(view, pod, "Unhealthy");
    let probe = ["readinessProbe", "startupProbe"]
        .into_iter()
        .find(|probe| spec[probe].is_object())
        .or((!said.is_empty()).then_some("probe"))?;
    let cause = Cause::new(
        "failing-probe",
        Recovery::Possible,
        format!("{} runs, but the {probe} of {} fails", pod.id().short(), container.text("/name")),
    )
    .guessed(said.is_empty());
    cause
        .evidence(said)
        .fix(format!("Read its log: {}", logs(pod, container, "")))
        .fix("Check the probe's port and path, and what the container depends on")
        .found()
}

pub(super) fn exited<'a>(_: ClusterView<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let failed =
        containers(pod).find(|container| container.int("/state/terminated/exitCode").is_some_and(|code| code != 0));
    let how = failed
        .and_then(|container| last_exit(container, "state"))
        .unwrap_or_else(|| pod.json().text("/status/message").to_owned());
    let cause = (pod.id().kind == kinds::POD && pod.json().text("/status/phase") == "Failed")
        .then(|| Cause::new("pod-failed", Recovery::Never, format!("{} has failed", pod.id().short())))?;
    cause
        .evidence([how])
        .fix(failed.map_or_else(
            || kubectl("describe", pod.id()),
            |container| format!("Read its log: {}", logs(pod, container, "")),
        ))
        .found()
}
