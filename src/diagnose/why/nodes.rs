//! Nodes that are down or full, and the pods that they lose.

use super::cause::{Cause, Recovery};
use super::check::{Finding, below, condition, kubectl};
use super::scaling;
use crate::diagnose::facts::Facts;
use crate::health::conditions::{self, explain};
use crate::model::text::shell_word;
use crate::model::{JsonExt, Object, ObjectId, container, kinds, text};

const PRESSURES: [(&str, &str); 4] = [
    ("DiskPressure", "is short of disk space"),
    ("MemoryPressure", "is short of memory"),
    ("PIDPressure", "is short of process ids"),
    ("NetworkUnavailable", "has no pod network"),
];
/// A new Node is NotReady until its network plugin runs.
const JOINING_TIME: std::time::Duration = std::time::Duration::from_secs(120);

pub(super) fn is_down(node: &Object) -> bool {
    conditions::find(node.json(), "Ready").is_some_and(|ready| ready["status"] != "True")
}

pub(super) fn is_under_pressure(node: &Object) -> bool {
    PRESSURES.iter().any(|(name, _)| condition(node, name, "True").is_some())
}

/// While its Node is down, all else that a pod reports is old.
pub(super) fn node_of_pod<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    if pod.id().kind != kinds::POD || container::has_finished(pod) {
        return None;
    }
    let name = Some(pod.json().text("/spec/nodeName")).filter(|name| !name.is_empty())?;
    let id = ObjectId::new(kinds::NODE, "", name);
    if let Some(node) = facts.get(&id) {
        return below(is_down(node).then_some(node));
    }
    let was_never_run = pod.json().list("/status/containerStatuses").is_empty() && !pod.is_terminating();
    if !was_never_run || !facts.is_absent(&id) {
        return None;
    }
    Cause::of(pod, "missing-node", Recovery::Never, format!("is bound to the Node {name}, which does not exist"))
        .shared(format!("Node {name} does not exist"))
        .fix("Correct nodeName, or remove it so that the scheduler picks a Node")
        .found()
}

pub(super) fn node<'a>(facts: Facts<'a>, node: &'a Object) -> Option<Finding<'a>> {
    if node.id().kind != kinds::NODE {
        return None;
    }
    let name = &node.id().name;
    let about = |code: &'static str, state: &str, condition: &serde_json::Value| {
        let since = condition.text("/lastTransitionTime").parse().ok();
        let words = format!("Node {name} {state}");
        Cause::new(code, Recovery::Possible, &words).shared(words).since(since).evidence([explain(condition)])
    };
    if let Some(silent) = condition(node, "Ready", "Unknown") {
        return about("node-not-ready", "is NotReady", silent)
            .fix("Check the machine, its network and its kubelet")
            .fix(format!(
                "Only if the machine is off for good, delete the Node so that its pods are replaced: {}. What they kept on its disks is lost",
                kubectl("delete", node.id())
            ))
            .found();
    } else if let Some(unready) = condition(node, "Ready", "False") {
        if facts.age(node) < JOINING_TIME && unready.text("/message").contains("NetworkPluginNotReady") {
            return Cause::starting(node, "is joining the cluster").evidence([explain(unready)]).found();
        }
        return about("node-not-ready", "is NotReady", unready)
            .fix("Repair what its kubelet reports; the kubelet's log on that machine says more")
            .found();
    }
    if let Some((pressure, state)) =
        PRESSURES.iter().find_map(|(name, state)| Some((condition(node, name, "True")?, state)))
    {
        return about("node-pressure", &format!("{state} ({})", pressure.text("/type")), pressure)
            .fix(format!("See what uses it up: {}", kubectl("describe", node.id())))
            .found();
    }
    node.json().flag("/spec/unschedulable").then(|| cordoned(facts, node))?
}

/// A drain stops at the first pod whose budget allows no disruption.
fn cordoned<'a>(facts: Facts<'a>, node: &'a Object) -> Option<Finding<'a>> {
    let name = &node.id().name;
    let blocks_drain = |budget: &&Object| {
        budget.json().int("/status/disruptionsAllowed") == Some(0)
            && scaling::covered_pods(facts, budget).iter().any(|pod| pod.json().text("/spec/nodeName") == name)
    };
    let budget = facts.objects(&kinds::DISRUPTION_BUDGET, "").into_iter().find(blocks_drain);
    let drain = budget.map(|budget| format!(", and {} keeps it from being drained", budget.id())).unwrap_or_default();
    Cause::new("node-cordoned", Recovery::Never, format!("Node {name} is cordoned{drain}"))
        .shared(format!("Node {name} is cordoned"))
        // Nothing says whether a drain is under way.
        .guessed(budget.is_some())
        .fix("Ask whoever cordoned it")
        .fix(format!("Let it take pods again: kubectl uncordon {}", shell_word(name)))
        .through(budget)
}

/// Why the kubelet or a controller has ended this pod, if one has: the reason, and the message.
pub(super) fn removal<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<(&'a str, &'a str)> {
    if !container::has_finished(pod) {
        return None;
    }
    let reason = pod.json().text("/status/reason");
    let disruption = || condition(pod, "DisruptionTarget", "True").map(|it| (it.text("/reason"), it.text("/message")));
    // A pod whose containers stop cleanly ends as Succeeded, and only the event tells of its eviction.
    let event = || {
        facts.events(pod).into_iter().find(|event| event.reason == "Evicted").map(|event| (event.reason, event.message))
    };
    let keeps_running = pod.json().text("/spec/restartPolicy") == "Always";
    (!reason.is_empty())
        .then(|| (reason, pod.json().text("/status/message")))
        .or_else(|| keeps_running.then(event)?)
        .or_else(disruption)
}

pub(super) fn removed_from_node<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    if pod.id().kind != kinds::POD {
        return None;
    }
    let (reason, message) = removal(facts, pod)?;
    let node_name = pod.json().text("/spec/nodeName");
    let recovery = if pod.has_owner() { Recovery::Possible } else { Recovery::Never };
    let quoted = text::clipped(message.trim(), 200);
    let cause = match reason {
        "Evicted" | "TerminationByKubelet" if !message.contains("shutdown") => {
            let cause = Cause::of(pod, "evicted", recovery, format!("was evicted: {quoted}")).evidence([message]);
            if message.contains("exceed") && message.contains("limit") {
                return cause
                    .fix("Raise that storage limit, or have it write less. What it had written there is lost")
                    .found();
            }
            let node = facts.get(&ObjectId::new(kinds::NODE, "", node_name)).filter(|node| is_under_pressure(node));
            return cause
                .fix(format!("Set requests that match what it uses, or free that resource on the Node {node_name}"))
                .through(node);
        }
        "DeadlineExceeded" => Cause::of(pod, "pod-failed", recovery, "ran past its activeDeadlineSeconds")
            .fix("Raise activeDeadlineSeconds, or find out why it takes so long"),
        "PreemptionByScheduler" | "Preempting" => {
            Cause::of(pod, "evicted", recovery, "was preempted by a pod of higher priority")
                .fix("Add capacity, or give it a higher PriorityClass")
        }
        _ if pod
            .json()
            .list("/status/containerStatuses")
            .iter()
            .all(|status| status.text("/containerID").is_empty()) =>
        {
            Cause::of(pod, "rejected-by-node", recovery, format!("was rejected by the Node {node_name} ({reason})"))
                .fix("Change the pod so that it fits that Node, or let the scheduler pick another")
        }
        _ => Cause::of(pod, "evicted", recovery, format!("was stopped on the Node {node_name} ({reason})"))
            .fix(kubectl("describe", pod.id())),
    };
    cause.evidence([message]).found()
}
