//! Why no Node takes a pod. The scheduler only counts the Nodes that it refused, so the details are worked out here.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::cause::{Cause, Recovery};
use super::check::{Finding, condition, kubectl};
use super::{nodes, pod_setup};
use crate::diagnose::facts::Facts;
use crate::model::selector::Selector;
use crate::model::{JsonExt, Object, ObjectId, container, kinds, text};

/// A scheduler that runs answers well within this.
const SCHEDULER_TIME: Duration = Duration::from_secs(30);

/// One of the scheduler's reasons, made specific.
struct Obstacle<'a> {
    words: String,
    fix: String,
    recovery: Recovery,
    /// A Node that is down, or a pod that it needs and that is stuck, is the cause itself.
    behind: Option<&'a Object>,
}

fn obstacle<'a>(recovery: Recovery, words: String, fix: impl Into<String>) -> Option<Obstacle<'a>> {
    Some(Obstacle { words, fix: fix.into(), recovery, behind: None })
}

pub(super) fn unscheduled<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let spec = &pod.json()["spec"];
    if !pod_setup::is_pending(pod) || !spec.text("/nodeName").is_empty() {
        return None;
    }
    let gates = spec.list("/schedulingGates");
    if !gates.is_empty() {
        let names = text::some_of(gates.iter().map(|gate| gate.text("/name")), 4);
        return Cause::of(
            pod,
            "scheduling-gate",
            Recovery::Possible,
            format!("is held back by its scheduling gate {names}"),
        )
        .shared(format!("The scheduling gate {names} is not being removed"))
        .fix("Check the controller that removes that gate, which is often a queue's or a quota's")
        .fix("If there is none, remove the gate from the manifest")
        .found();
    }
    let Some(refusal) = condition(pod, "PodScheduled", "False") else { return no_scheduler(facts, pod) };
    let message = match refusal.text("/message") {
        "" => facts.said(pod, &["FailedScheduling"]).join(" "),
        message => message
            .split(" preemption:")
            .next()
            .unwrap_or(message)
            .trim_end_matches(" no new claims to deallocate,")
            .to_owned(),
    };
    let all = facts.objects(&kinds::NODE, "");
    let eligible: Vec<&Object> = all.iter().copied().filter(|node| matches_node(spec, node)).collect();
    // The reasons that apply to the Nodes which came closest are the ones to act on.
    let obstacles: Vec<Obstacle<'_>> = [
        resources(pod, &message, &eligible),
        host_port(facts, pod, &message),
        other_pods(facts, pod, &message),
        volumes(facts, pod, &message),
        taints(pod, &message, &eligible),
        labels(pod, &message, &all).filter(|_| eligible.is_empty()),
    ]
    .into_iter()
    .flatten()
    .collect();
    let autoscaler = facts.said(pod, &["TriggeredScaleUp", "NotTriggerScaleUp", "Nominated"]).into_iter().take(1);
    let Some(first) = obstacles.first() else {
        return Cause::of(
            pod,
            "unschedulable",
            Recovery::Possible,
            format!("is unschedulable: {}", text::clipped(&message, 200)),
        )
        .evidence([&message])
        .evidence(autoscaler)
        .fix(format!("Compare what it asks for with the Nodes: {}", kubectl("describe", pod.id())))
        .found();
    };
    let mut cause = Cause::of(pod, "unschedulable", first.recovery, format!("is unschedulable: {}", first.words))
        .evidence([&message])
        .evidence(obstacles.iter().skip(1).map(|other| format!("on other Nodes, {}", other.words)))
        .evidence(autoscaler);
    cause.fixes = obstacles.iter().map(|obstacle| obstacle.fix.clone()).collect();
    if let Some(old) =
        old_pod(facts, pod).filter(|_| ["Insufficient", "Too many pods"].iter().any(|words| message.contains(words)))
    {
        cause = cause
            .evidence([format!("the old pod {} keeps its share until this one is ready", old.id().name)])
            .fix(REPLACE_FIRST);
    } else if let Some(words) = shared_words(&message, &obstacles) {
        cause = cause.shared(words);
    }
    cause.through(first.behind)
}

pub(super) const REPLACE_FIRST: &str = "Let the rollout stop an old pod first: set maxSurge to 0 and maxUnavailable to 1, or use the strategy Recreate. With one replica that is a short outage";

/// A full cluster, a taint or a missing label is one cause, however many workloads meet it.
fn shared_words(message: &str, obstacles: &[Obstacle<'_>]) -> Option<String> {
    let short_of = scarce_resources(message);
    if !short_of.is_empty() {
        return Some(format!("No Node has enough free {}", short_of.join(" and ")));
    }
    let is_about_nodes =
        !["affinity rules", "free ports", "volume", "spread"].iter().any(|words| message.contains(words));
    obstacles.first().filter(|_| is_about_nodes).map(|first| format!("Pods are unschedulable: {}", first.words))
}

fn no_scheduler<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    if container::of(pod).iter().any(|container| container.state != container::State::Unreported) {
        return None;
    }
    let name = pod.json().text("/spec/schedulerName");
    let is_default = ["", "default-scheduler"].contains(&name);
    if is_default && facts.age(pod) < SCHEDULER_TIME {
        return None;
    }
    let own = facts
        .objects(&kinds::DEPLOYMENT, "")
        .into_iter()
        .find(|workload| !is_default && workload.id().name.contains(name));
    let name = if is_default { "default-scheduler" } else { name };
    Cause::of(
        pod,
        "no-scheduler",
        Recovery::Possible,
        format!("waits for the scheduler {name}, which has not looked at it"),
    )
    .shared(format!("The scheduler {name} does not schedule its pods"))
    .guessed(facts.age(pod) < SCHEDULER_TIME / 6)
    .fix(if is_default {
        "Check that kube-scheduler runs"
    } else {
        "Check that this scheduler runs, or correct schedulerName"
    })
    .through(own)
}

/// A pod of the same Deployment's last revision, which a rolling update keeps until the new one is ready.
fn old_pod<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<&'a Object> {
    let siblings = facts.pods_of(facts.workload_of(pod)).into_iter();
    siblings.into_iter().find(|other| is_scheduled(other) && is_older_revision(facts, pod, other))
}

fn is_older_revision(facts: Facts<'_>, pod: &Object, other: &Object) -> bool {
    let revision =
        |pod: &Object| ["pod-template-hash", "controller-revision-hash"].map(|key| pod.label(key).map(str::to_owned));
    revision(pod) != revision(other) && facts.workload_of(pod).uid() == facts.workload_of(other).uid()
}

fn is_scheduled(pod: &Object) -> bool {
    !pod.json().text("/spec/nodeName").is_empty() && !container::has_finished(pod)
}

fn scarce_resources(message: &str) -> Vec<&str> {
    let named = message.split("Insufficient ").skip(1).filter_map(|rest| rest.split([',', ' ']).next());
    named.map(|name| name.trim_end_matches('.')).chain(message.contains("Too many pods").then_some("pods")).collect()
}

fn resources<'a>(pod: &Object, message: &str, nodes: &[&Object]) -> Option<Obstacle<'a>> {
    let describe = |name: &str| {
        let requests = container::of(pod).into_iter().filter_map(|it| it.spec["resources"]["requests"][name].as_str());
        let sizes: BTreeSet<&str> =
            nodes.iter().filter_map(|node| node.json()["status"]["allocatable"][name].as_str()).collect();
        let on_offer = match (sizes.is_empty(), nodes.is_empty()) {
            (_, true) => String::new(),
            (true, false) => ", and no Node has any".to_owned(),
            (false, false) => format!(", and a whole Node has {}", text::some_of(sizes, 3)),
        };
        match name {
            "pods" => "the Nodes run as many pods as they may".to_owned(),
            _ => format!(
                "no Node has enough free {name} (it requests {}{on_offer})",
                requests.collect::<Vec<_>>().join(" + ")
            ),
        }
    };
    let short_of: Vec<String> = scarce_resources(message).into_iter().map(describe).collect();
    obstacle(Recovery::Possible, short_of.join("; "), "Lower its requests, add a Node, or wait for the autoscaler")
        .filter(|_| !short_of.is_empty())
}

fn host_ports(pod: &Object) -> Vec<i64> {
    let ports = container::of(pod).into_iter().flat_map(|container| container.spec.list("/ports"));
    ports.filter_map(|port| port.int("/hostPort")).collect()
}

fn host_port<'a>(facts: Facts<'a>, pod: &'a Object, message: &str) -> Option<Obstacle<'a>> {
    if !message.contains("free ports") {
        return None;
    }
    let ports = host_ports(pod);
    let holds_one = |other: &&Object| {
        let other = other.unpacked();
        is_scheduled(&other) && host_ports(&other).iter().any(|port| ports.contains(port))
    };
    let holder = (facts.objects(&kinds::POD, &pod.id().namespace).into_iter().find(holds_one))
        .or_else(|| facts.objects(&kinds::POD, "").into_iter().find(holds_one));
    let taken = format!("its host port {} is taken", text::some_of(&ports, 4));
    match holder {
        Some(old) if is_older_revision(facts, pod, old) => obstacle(
            Recovery::Never,
            format!("{taken} by the old pod {}, which stays until this one is ready", old.id().name),
            REPLACE_FIRST,
        ),
        _ => {
            let by = holder.map(|holder| format!(" by {}", holder.id())).unwrap_or_default();
            obstacle(Recovery::Possible, format!("{taken}{by}"), "Use another hostPort or a Service, or add a Node")
        }
    }
}

fn other_pods<'a>(facts: Facts<'a>, pod: &'a Object, message: &str) -> Option<Obstacle<'a>> {
    let terms =
        |kind: &str| pod.json().list(&format!("/spec/affinity/{kind}/requiredDuringSchedulingIgnoredDuringExecution"));
    let describe =
        |term: &Value| format!("{} on the same {}", Selector::of(&term["labelSelector"]), term.text("/topologyKey"));
    if message.contains("anti-affinity") {
        let matching = |term: &'a Value| {
            let pods = facts.selected_pods(&Selector::of(&term["labelSelector"]), &pod.id().namespace);
            Some((
                term,
                pods.into_iter()
                    .filter(|other| is_scheduled(other))
                    .max_by_key(|other| is_older_revision(facts, pod, other))?,
            ))
        };
        return match terms("podAntiAffinity").iter().find_map(matching) {
            Some((term, old)) if is_older_revision(facts, pod, old) => {
                let words = format!(
                    "the old pod {} blocks it, since its anti-affinity allows no other pod with {}",
                    old.id().name,
                    describe(term)
                );
                obstacle(Recovery::Never, words, REPLACE_FIRST)
            }
            Some((term, other)) => {
                let words = format!(
                    "its anti-affinity allows no other pod with {}, and each Node has one, such as {}",
                    describe(term),
                    other.id().name
                );
                obstacle(
                    Recovery::Possible,
                    words,
                    "Add a Node, run fewer replicas, or make the anti-affinity preferred",
                )
            }
            None => obstacle(
                Recovery::Possible,
                "an anti-affinity rule keeps it from the pods that run already".into(),
                "Add a Node, or relax that rule",
            ),
        };
    } else if message.contains("pod affinity") {
        let words = format!(
            "its pod affinity needs a pod with {}",
            text::some_of(terms("podAffinity").iter().map(describe), 3)
        );
        let needed = terms("podAffinity")
            .iter()
            .flat_map(|term| facts.selected_pods(&Selector::of(&term["labelSelector"]), &pod.id().namespace));
        let behind = needed
            .into_iter()
            .find(|other| facts.workload_of(other).uid() != facts.workload_of(pod).uid() && !is_scheduled(other));
        let fix = "Start such a pod, or correct the affinity's selector".into();
        return Some(Obstacle { words, fix, recovery: Recovery::Possible, behind });
    }
    let spread = pod
        .json()
        .list("/spec/topologySpreadConstraints")
        .iter()
        .filter(|rule| rule["whenUnsatisfiable"] == "DoNotSchedule");
    let keys = text::some_of(spread.map(|rule| rule.text("/topologyKey")), 3);
    let state =
        if message.contains("missing required label") { ", a label that the Nodes lack" } else { " cannot be met" };
    obstacle(
        Recovery::Possible,
        format!("its topology spread constraint on {keys}{state}"),
        "Add or label Nodes in each domain, or set whenUnsatisfiable to ScheduleAnyway",
    )
    .filter(|_| message.contains("topology spread"))
}

fn volumes<'a>(facts: Facts<'a>, pod: &'a Object, message: &str) -> Option<Obstacle<'a>> {
    let claims = super::storage::claim_ids(pod);
    if message.contains("ReadWriteOncePod") {
        let shares_one = |other: &&Object| {
            is_scheduled(other) && super::storage::claim_ids(other).iter().any(|id| claims.contains(id))
        };
        let holder = facts.objects(&kinds::POD, &pod.id().namespace).into_iter().find(shares_one)?;
        let (age, fix) = match is_older_revision(facts, pod, holder) {
            true => ("old ", REPLACE_FIRST),
            false => ("", "Give each pod a PVC of its own, or stop the other pod"),
        };
        return obstacle(
            Recovery::Never,
            format!("the {age}pod {} holds its ReadWriteOncePod PVC", holder.id().name),
            fix,
        );
    } else if message.contains("available persistent volumes") {
        let words =
            format!("no free PersistentVolume fits its PVC {}", text::some_of(claims.iter().map(|id| &id.name), 3));
        return obstacle(
            Recovery::Possible,
            words,
            "Create a PersistentVolume of that class and size on a Node that can run it",
        );
    } else if !message.contains("volume node affinity") && !message.contains("PersistentVolume's node affinity") {
        return None;
    }
    let pinned = |id: &ObjectId| {
        let volume = facts.get(&ObjectId::new(kinds::VOLUME, "", facts.get(id)?.json().text("/spec/volumeName")))?;
        let terms = volume.json().list("/spec/nodeAffinity/required/nodeSelectorTerms");
        (!terms.is_empty())
            .then(|| format!("its volume {} is only on Nodes with {}", volume.id().name, describe_terms(terms)))
    };
    let words = claims.iter().find_map(pinned).unwrap_or_else(|| "its volume is not where it can run".into());
    obstacle(Recovery::Possible, words, "Bring back or add a Node there. A new PVC would start empty")
}

fn node_terms(spec: &Value) -> &[Value] {
    spec.list("/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms")
}

fn describe_terms(terms: &[Value]) -> String {
    terms.iter().map(|term| Selector::of(term).to_string()).collect::<Vec<_>>().join(" or ")
}

fn matches_node(spec: &Value, node: &Object) -> bool {
    let meets = |term: &Value| {
        let is_named = |field: &Value| {
            field.list("/values").iter().any(|name| *name == *node.id().name) == (field["operator"] == "In")
        };
        Selector::of(term).matches(|key| node.label(key)) && term.list("/matchFields").iter().all(is_named)
    };
    Selector::of_labels(&spec["nodeSelector"]).matches(|key| node.label(key))
        && (node_terms(spec).is_empty() || node_terms(spec).iter().any(meets))
}

/// `pool=gpu`, from its nodeSelector and its node affinity.
pub(super) fn wanted_labels(spec: &Value) -> String {
    let parts = [Selector::of_labels(&spec["nodeSelector"]).to_string(), describe_terms(node_terms(spec))];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" and ")
}

fn labels<'a>(pod: &Object, message: &str, nodes: &[&Object]) -> Option<Obstacle<'a>> {
    let spec = &pod.json()["spec"];
    let wanted = wanted_labels(spec);
    if wanted.is_empty() || (nodes.is_empty() && !message.contains("node affinity")) {
        return None;
    }
    let keys = spec["nodeSelector"].as_object().into_iter().flat_map(|labels| labels.keys());
    let present: BTreeSet<String> =
        keys.flat_map(|key| nodes.iter().filter_map(move |node| Some(format!("{key}={}", node.label(key)?)))).collect();
    let others =
        if present.is_empty() { String::new() } else { format!("; the Nodes have {}", text::some_of(present, 4)) };
    obstacle(
        Recovery::Never,
        format!("no Node has the labels {wanted}{others}"),
        "Correct its nodeSelector or node affinity, or label a Node",
    )
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let agrees = |field: &str| ["", taint.text(field)].contains(&toleration.text(field));
    agrees("/key")
        && agrees("/effect")
        && (toleration["operator"] == "Exists" || toleration.text("/value") == taint.text("/value"))
}

fn taints<'a>(pod: &Object, message: &str, eligible: &[&'a Object]) -> Option<Obstacle<'a>> {
    if !message.contains("taint") && !message.contains("unschedulable") {
        return None;
    }
    let tolerations = pod.json().list("/spec/tolerations");
    let blocking = |node: &&'a Object| {
        let mut taints = node.json().list("/spec/taints").iter().filter(|taint| taint["effect"] != "PreferNoSchedule");
        Some((*node, taints.find(|taint| !tolerations.iter().any(|toleration| tolerates(toleration, taint)))?))
    };
    // A Node that is tainted because it is unwell would have taken the pod. One that is reserved was never meant to.
    let rank = |(node, taint): &(&Object, &Value)| {
        let is_unwell =
            nodes::is_down(node) || nodes::is_under_pressure(node) || node.json().flag("/spec/unschedulable");
        (taint.text("/key").starts_with("node-role."), !is_unwell)
    };
    let (node, taint) = eligible.iter().filter_map(blocking).min_by_key(rank)?;
    if taint["key"] == "node.kubernetes.io/unschedulable" && !nodes::is_down(node) && !nodes::is_under_pressure(node) {
        let name = &node.id().name;
        let fix = format!(
            "Ask whoever cordoned it, and then let it take pods again: kubectl uncordon {}",
            text::shell_word(name)
        );
        return obstacle(Recovery::Never, format!("the Node {name} is cordoned"), fix);
    }
    let value = Some(taint.text("/value"))
        .filter(|value| !value.is_empty())
        .map(|value| format!("={value}"))
        .unwrap_or_default();
    let words = format!(
        "the Node {} has the untolerated taint {}{value}:{}",
        node.id().name,
        taint.text("/key"),
        taint.text("/effect")
    );
    let fix = "Add a toleration if it is meant to run there, or add a Node without that taint";
    let is_unwell = !rank(&(node, taint)).1;
    Some(Obstacle {
        words,
        fix: fix.into(),
        recovery: if is_unwell { Recovery::Possible } else { Recovery::Never },
        behind: is_unwell.then_some(node),
    })
}
