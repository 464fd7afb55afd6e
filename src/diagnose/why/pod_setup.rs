//! Why a pod's containers cannot be made: their config, image, volumes or network.

use std::collections::BTreeSet;

use super::cause::{Cause, Recovery};
use super::check::{Finding, condition, kubectl, quoted_after, roots, says};
use crate::diagnose::facts::Facts;
use crate::model::container::{self, Container, State};
use crate::model::{JsonExt, Object, ObjectId, kinds, pod_spec, text};

pub(super) fn is_pending(object: &Object) -> bool {
    object.id().kind == kinds::POD && object.json().text("/status/phase") == "Pending"
}

/// The containers that wait for one of these reasons, each with the reason and the message.
fn waiting<'a>(pod: &'a Object, reasons: &[&str]) -> Vec<(Container<'a>, &'a str, &'a str)> {
    if pod.id().kind != kinds::POD {
        return Vec::new();
    }
    let with_reason = |container: Container<'a>| match container.state {
        State::Waiting { reason, message } if reasons.contains(&reason) => Some((container, reason, message)),
        _ => None,
    };
    container::of(pod).into_iter().filter_map(with_reason).collect()
}

/// The kubelet makes the sandbox only after it has mounted every volume.
fn has_no_sandbox(pod: &Object) -> bool {
    is_pending(pod)
        && condition(pod, "PodReadyToStartContainers", "True").is_none()
        && container::of(pod).iter().all(|container| !container.has_run())
}

fn says_not_found(message: &str, id: &ObjectId) -> bool {
    message.to_lowercase().contains(&format!("{} \"{}\" not found", id.kind.kind.to_lowercase(), id.name))
}

pub(super) fn missing_config<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let blocked = waiting(pod, &["CreateContainerConfigError"]);
    if !is_pending(pod) && blocked.is_empty() {
        return None;
    }
    let mut said: Vec<String> = blocked.iter().map(|(.., message)| (*message).to_owned()).collect();
    said.extend(facts.said(pod, &["FailedMount"]));
    let uses = pod_spec::config_uses_of(&pod.json()["spec"], &pod.id().namespace);
    let is_missing = |id: &ObjectId| {
        let is_reported = said.iter().any(|message| says_not_found(message, id));
        facts.is_absent(id) || (is_reported && facts.lookup(id).object().is_none())
    };
    // Kubernetes publishes this one in each namespace by itself.
    let required = uses.iter().filter(|used| !used.is_optional && used.id.name != "kube-root-ca.crt");
    let missing: BTreeSet<&ObjectId> = required.map(|used| &used.id).filter(|id| is_missing(id)).collect();
    roots(missing.into_iter().map(|id| {
        let (kind, name) = (&id.kind.kind, &id.name);
        let code = if id.kind == kinds::SECRET { "missing-secret" } else { "missing-configmap" };
        Cause::of(pod, code, Recovery::Never, format!("needs the {kind} {name}, which does not exist"))
            .shared(format!("{kind} {}/{name} does not exist", id.namespace))
            .evidence(said.iter().filter(|message| says_not_found(message, id)))
            .evidence(similar_name(facts, id))
            .fix(format!(
                "Create the {kind} {name}; the pod then starts by itself. If a later wave has it, move it earlier"
            ))
            .fix("Correct the name in the manifest")
    }))
}

/// For an object that does not exist, since its name may be a typo.
pub(super) fn similar_name(facts: Facts<'_>, id: &ObjectId) -> Option<String> {
    let others = facts.view.objects(&id.kind, &id.namespace);
    let nearest = text::nearest(&id.name, others.iter().map(|other| &*other.id().name))?;
    Some(format!("the {} {nearest} exists", id.kind.kind))
}

pub(super) fn unpullable_image<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    const REASONS: [&str; 6] = [
        "ImagePullBackOff",
        "ErrImagePull",
        "InvalidImageName",
        "ErrImageNeverPull",
        "ImageInspectError",
        "RegistryUnavailable",
    ];
    roots(waiting(pod, &REASONS).into_iter().map(|(container, reason, message)| {
        let image = container.spec.text("/image");
        let events = facts.events(pod);
        let failure = events.iter().find(|event| event.reason == "Failed" && event.message.contains(image));
        let said: Vec<String> = failure.map_or(message, |event| event.message).lines().map(str::to_owned).collect();
        // The words of the error must not be looked for in the image's own name.
        let error = [said.join(" ").replace(image.split(':').next().unwrap_or(image), ""), reason.to_owned()];
        let mut cause = Cause::of(pod, "unpullable-image", Recovery::Never, format!("cannot pull {image} ({reason})"));
        let registry = image.split_once('/').map(|(host, _)| host).filter(|host| host.contains(['.', ':']));
        let mut shared = format!("The image {image} cannot be pulled");
        let (why, fix) = if reason == "InvalidImageName" {
            ("its name is invalid", "Correct the image's name; a variable in it may not have been replaced")
        } else if reason == "ErrImageNeverPull" {
            (
                "it is not on the Node, and imagePullPolicy is Never",
                "Load the image on the Node, or change imagePullPolicy",
            )
        } else if says(&error, &["unauthorized", "denied", "forbidden", "no basic auth"]) {
            ("the registry refuses the pull", "Check the pod's imagePullSecrets, and the image's name")
        } else if says(&error, &["toomanyrequests", "too many requests", "qps exceeded"]) {
            cause.recovery = Recovery::Possible;
            ("pulls are being throttled", "Wait, or pull with an account or through a mirror")
        } else if says(&error, &["x509", "http response to https"]) {
            (
                "the Node does not trust the registry",
                "Give the Node the registry's CA, or correct the registry's address",
            )
        } else if says(&error, &["timeout", "connection re", "no such host", "unreachable", "unavailable", "dial "]) {
            cause.recovery = Recovery::Possible;
            shared = format!("The registry {} cannot be reached", registry.unwrap_or("docker.io"));
            (
                "the registry cannot be reached",
                "Check the registry's address, that it is up, and that the Node can reach it",
            )
        } else if says(&error, &["no match for platform"]) {
            ("it is not built for the Node's platform", "Build the image for that architecture, or select other Nodes")
        } else {
            ("", "Push that image, or correct its name and sync again")
        };
        let pull_secrets = pod.json().list("/spec/imagePullSecrets").iter();
        let absent = pull_secrets.map(|secret| ObjectId::new(kinds::SECRET, &pod.id().namespace, secret.text("/name")));
        let absent: Vec<ObjectId> = absent.filter(|id| facts.is_absent(id)).collect();
        cause = cause
            .shared(shared)
            .since(pod.created_at())
            .evidence([why])
            .evidence(said.iter().map(|message| keep_both_ends(message)))
            .evidence(absent.iter().map(|id| format!("its imagePullSecret {} does not exist", id.name)))
            .fix(fix);
        cause
            .fixes
            .extend(absent.iter().map(|id| format!("Create the Secret {}, or correct imagePullSecrets", id.name)));
        cause
    }))
}

/// Whatever fails first under such a limit, a volume, the sandbox or the process, says nothing of the limit.
pub(super) fn tiny_memory_limit<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    const LEAST_BYTES: u64 = 1 << 20;
    if pod.id().kind != kinds::POD || condition(pod, "Ready", "False").is_none() || container::has_finished(pod) {
        return None;
    }
    let (container, limit, unit) = container::of(pod).into_iter().find_map(|container| {
        let limit = container.spec.text("/resources/limits/memory");
        let (number, thousandths) = limit.strip_suffix('m').map_or((limit, false), |number| (number, true));
        let is_tiny = (1..LEAST_BYTES).contains(&number.parse().ok()?);
        is_tiny.then_some((container, limit, if thousandths { "thousandths of a byte" } else { "bytes" }))
    })?;
    let predicate = format!("cannot run: the memory limit of {} is {limit}, which counts {unit}", container.name);
    Cause::of(pod, "bad-config", Recovery::Never, predicate)
        .evidence(facts.warnings(pod).first().map(|event| keep_both_ends(&event.words())))
        .fix(format!("Give it a unit, such as {}Mi", limit.trim_end_matches('m')))
        .found()
}

/// A runtime wraps its error in many layers, and the reason is at the very end.
pub(super) fn keep_both_ends(message: &str) -> String {
    let message = crate::model::masking::credentials(message);
    match message.char_indices().rev().nth(260).filter(|_| message.chars().count() > 390) {
        Some((at, _)) => format!("{} {}", text::clipped(&message, 110), &message[at..]),
        None => message,
    }
}

pub(super) fn uncreatable_container<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let reasons = ["CreateContainerConfigError", "CreateContainerError", "PreCreateHookError", "PreStartHookError"];
    let uses = || pod_spec::config_uses_of(&pod.json()["spec"], &pod.id().namespace);
    roots(waiting(pod, &reasons).into_iter().filter_map(|(container, reason, message)| {
        let cause = |code| {
            Cause::of(pod, code, Recovery::Never, format!("cannot start: {}", keep_both_ends(message)))
                .evidence([format!("{} is in {reason}", container.label())])
        };
        if let Some(used) = uses().iter().find(|used| says_not_found(message, &used.id)) {
            // While it is absent, another check reports that.
            let created = facts.lookup(&used.id).object()?;
            return Some(Cause::starting(
                pod,
                format!("will start at the kubelet's next try, since {} exists now", created.id().short()),
            ));
        }
        Some(if let Some((_, key_and_place)) = message.split_once("couldn't find key ") {
            cause("bad-config")
                .shared(format!("There is no key {key_and_place}"))
                .fix("Add the key, or correct the reference to it; the pod then starts by itself")
        } else if message.contains("runAsNonRoot") || message.contains("non-root") {
            cause("bad-config").fix("Set a runAsUser other than 0, or use an image whose USER is such a number")
        } else if message.contains("subPath") {
            cause("bad-config").fix("Correct the subPath of that volume mount")
        } else {
            cause(if reason == "CreateContainerConfigError" { "bad-config" } else { "cannot-start" })
                .fix("Change what that message names in the container's spec, or provide it on the Node")
        })
    }))
}

pub(super) fn volumes_and_network<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    if !has_no_sandbox(pod) {
        return None;
    }
    let node = pod.json().text("/spec/nodeName");
    let mut warnings = facts.warnings(pod);
    // The kubelet says these first for a volume that is merely slow, and repeats them beside the real error.
    warnings.retain(|event| !event.message.contains("failed to sync") || event.count > 3);
    warnings
        .sort_by_key(|event| (!event.reason.contains("Sand"), event.message.starts_with("Unable to attach or mount")));
    let reasons = ["FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady"];
    let event = warnings.iter().find(|event| reasons.contains(&event.reason))?;
    let (message, evidence) = (event.message, [keep_both_ends(&event.words())]);
    if !event.reason.contains("Mount") && !event.reason.contains("Volume") {
        let fix = match pod.json().text("/spec/runtimeClassName") {
            class if !class.is_empty() && message.contains("runtime") => {
                format!(
                    "Install the handler of the RuntimeClass {class} on the Node {node}, or select Nodes that have it"
                )
            }
            _ if ["network", "cni", "ip address"].iter().any(|word| message.to_lowercase().contains(word)) => {
                format!("Check the network plugin on the Node {node}, and that it has addresses left")
            }
            _ => format!(
                "Change what that message names in the pod's spec, or check the container runtime on the Node {node}"
            ),
        };
        return Cause::of(
            pod,
            "sandbox-failed",
            Recovery::Possible,
            format!("cannot get its sandbox and network on the Node {node}"),
        )
        .evidence(evidence)
        .fix(fix)
        .found();
    }
    let volume = quoted_after(message, "volume").map_or("a volume".to_owned(), |name| format!("the volume {name}"));
    let reason = text::clipped(message.split_once(" : ").map_or(message, |(_, reason)| reason), 200);
    let cause = |code, recovery| {
        Cause::of(pod, code, recovery, format!("cannot mount {volume}: {reason}")).evidence(evidence.clone())
    };
    if message.contains("Multi-Attach") {
        cause("volume-in-use", Recovery::Possible)
            .fix("The volume attaches to one Node at a time. If the old pod holds it, use the strategy Recreate, which stops the old pod first and so causes a short outage")
            .fix("If its last Node is gone, delete that Node, and the volume is detached")
    } else if message.contains("non-existent") {
        cause("bad-config", Recovery::Never).fix("Add the key, or correct the volume's items; the pod then starts by itself")
    } else if message.contains("hostPath") {
        cause("mount-failed", Recovery::Never).fix(format!("Create that path on the Node {node}, or correct the hostPath and its type"))
    } else if message.contains("registered CSI drivers") {
        cause("mount-failed", Recovery::Possible).fix(format!("Install that CSI driver, or repair its pod on the Node {node}"))
    } else {
        cause("mount-failed", Recovery::Possible).fix(format!("Check that volume's source and its driver: {}", kubectl("describe", pod.id())))
    }
    .found()
}
