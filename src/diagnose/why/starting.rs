//! Why a pod that runs is not ready or not done, and whether it only needs time.

use std::time::Duration;

use serde_json::Value;

use super::cause::{Cause, Recovery};
use super::check::{Finding, condition, container_logs, kubectl, quote_log, says};
use super::probe_advice::{self, port_of};
use super::{networking, pod_setup};
use crate::cluster::log_tail::LogKey;
use crate::diagnose::events::Notice;
use crate::diagnose::facts::Facts;
use crate::diagnose::log_excerpt;
use crate::health::conditions;
use crate::model::container::{self, Container, Role, State};
use crate::model::{JsonExt, Object, kinds, text};

/// Nothing limits an init container or an image pull. This is a Deployment's usual progress deadline.
const USUAL_DEADLINE: Duration = Duration::from_secs(600);
/// What a readiness gate's controller or a postStart hook gets before it counts as stuck.
const SHORT_WAIT: Duration = Duration::from_secs(15);
/// A log that ends in one of these tells of work that comes before serving.
const PREPARING_WORDS: [&str; 7] =
    ["warming", "loading", "migrating", "replaying", "restoring", "indexing", "compiling"];
const SIDECAR_WORDS: [&str; 9] =
    ["proxy", "sidecar", "istio", "envoy", "linkerd", "agent", "exporter", "fluent", "daprd"];

fn containers(object: &Object) -> Vec<Container<'_>> {
    if object.id().kind == kinds::POD && !object.is_terminating() { container::of(object) } else { Vec::new() }
}

fn seconds(probe: &Value, field: &str, default: u64) -> u64 {
    probe[field].as_u64().unwrap_or(default)
}

/// How long the probe may fail after the container has started.
fn allowance(probe: &Value) -> Duration {
    let tries = seconds(probe, "periodSeconds", 10).saturating_mul(seconds(probe, "failureThreshold", 3));
    Duration::from_secs(seconds(probe, "initialDelaySeconds", 0).saturating_add(tries))
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What a probe or a lifecycle hook does.
pub(super) fn describe_handler(handler: &Value) -> String {
    match port_of(handler).map(plain) {
        Some(port) if handler["httpGet"].is_object() => {
            format!("a GET of {} on port {port}", handler.text("/httpGet/path"))
        }
        Some(port) => format!("a connection to port {port}"),
        None if handler["sleep"].is_object() => format!("a sleep of {}s", handler["sleep"]["seconds"]),
        None => {
            format!("the command {}", handler.list("/exec/command").iter().map(plain).collect::<Vec<_>>().join(" "))
        }
    }
}

pub(super) fn probe_facts(container: &Container<'_>, probe: &Value) -> Vec<String> {
    if !probe.is_object() {
        return Vec::new();
    }
    let declared = container.spec.list("/ports");
    let is_declared =
        |port: &Value| declared.iter().any(|known| known["containerPort"] == *port || known["name"] == *port);
    let other_ports = port_of(probe).filter(|port| !declared.is_empty() && !is_declared(port));
    let other_ports = other_ports.map(|_| {
        format!(
            ", but the container declares port {}",
            text::some_of(declared.iter().map(|port| &port["containerPort"]), 4)
        )
    });
    vec![format!("the probe is {}{}", describe_handler(probe), other_ports.unwrap_or_default())]
}

/// `probe` is `readiness`, `liveness` or `startup`.
pub(super) fn probe_failures(events: &[Notice<'_>], probe: &str) -> Vec<String> {
    let failures =
        events.iter().filter(|event| event.reason == "Unhealthy" && event.message.to_lowercase().starts_with(probe));
    let mut failures: Vec<&Notice<'_>> = failures.collect();
    // The runtime's errors differ in an id, and end alike.
    failures.dedup_by_key(|event| event.message.rsplit_once("\": ").map_or(event.message, |(_, end)| end));
    failures.into_iter().take(2).map(Notice::words).collect()
}

pub(super) fn probes<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let unready = containers(pod).into_iter().filter(|it| it.is_running() && !it.is_ready && it.role != Role::Init);
    let findings: Vec<_> = unready.filter_map(|container| probe_of(facts, pod, &container)).collect();
    let (cause, dependency) = findings.into_iter().min_by_key(|(cause, _)| !cause.is_a_fault())?;
    cause.through(dependency)
}

fn probe_of<'a>(facts: Facts<'a>, pod: &'a Object, container: &Container<'a>) -> Option<(Cause, Option<&'a Object>)> {
    let (name, startup) =
        (if container.has_started { "readiness" } else { "startup" }, &container.spec["startupProbe"]);
    let probe = &container.spec[format!("{name}Probe")];
    let mut events = facts.events(pod);
    events.retain(|event| event.is_about(container.name));
    let said: Vec<String> = probe_failures(&events, name).iter().map(|line| facts.mask(pod, line)).collect();
    if !probe.is_object() && said.is_empty() {
        return None;
    }
    let running_for = container.running_for(facts.now);
    let was_ready = condition(pod, "Ready", "False").is_some_and(|ready| {
        let since = ready.text("/lastTransitionTime").parse().ok().map(|since| facts.elapsed(since));
        since
            .zip(running_for)
            .is_some_and(|(unready_for, running_for)| unready_for + Duration::from_secs(2) < running_for)
    });
    // A readiness probe begins only once the startup probe has passed, and no status says when that was.
    let waits_for_first_try = container.has_started && startup.is_object() && said.is_empty();
    let allowed =
        allowance(probe).saturating_add(if waits_for_first_try { allowance(startup) } else { Duration::ZERO });
    let is_failing_for_good =
        said.iter().any(|line| line.contains("probe errored") || line.contains("executable file not found"));
    if let Some(left) =
        running_for.and_then(|spent| allowed.checked_sub(spent)).filter(|_| !was_ready && !is_failing_for_good)
    {
        let cause =
            Cause::starting(pod, format!("is still starting, as configured, for up to another {}", text::span(left)));
        let rule = format!("the {name}Probe of {} allows {}", container.name, text::span(allowed));
        return Some((cause.evidence([rule]).evidence(said).evidence(probe_facts(container, probe)), None));
    }
    let (excerpt, log) = quote_log(facts, pod, LogKey::of_running(pod, container));
    let dependency =
        excerpt.lines.iter().chain(&said).find_map(|line| networking::unreachable_service(facts, pod, line));
    let advice = probe_advice::of(container, probe, &said, &excerpt.lines);
    let is_preparing =
        excerpt.decisive.is_none() && says(excerpt.lines.last().map_or(&[], std::slice::from_ref), &PREPARING_WORDS);
    if is_preparing && !was_ready && advice.reason.is_none() && running_for.is_some_and(|time| time < USUAL_DEADLINE) {
        let cause = Cause::starting(pod, format!("is still starting, by its log, although its {name}Probe fails"));
        return Some((cause.guessed(true).evidence(log).evidence(said).evidence(probe_facts(container, probe)), None));
    }
    let reason = advice.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let cause = Cause::of(
        pod,
        "failing-probe",
        Recovery::Possible,
        format!("runs, but the {name}Probe of {} fails{reason}", container.name),
    )
    .guessed(said.is_empty() || dependency.is_some())
    .evidence(said)
    .evidence(probe_facts(container, probe).iter().map(|line| facts.mask(pod, line)))
    .evidence(log)
    .fix(advice.fix)
    .fix(format!("Read its whole log: {}", container_logs(pod, container)));
    Some((cause, dependency))
}

pub(super) fn init_container<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let container =
        containers(pod).into_iter().find(|container| container.role == Role::Init && container.is_running())?;
    let (key, running_for) =
        (LogKey::of_running(pod, &container), container.running_for(facts.now).unwrap_or_default());
    let is_retrying =
        facts.log(pod, key.clone()).is_some_and(|log| log.is_ok_and(|log| log_excerpt::is_retrying(&log)));
    let (excerpt, log) = quote_log(facts, pod, key);
    let dependency = excerpt.lines.last().and_then(|line| networking::unreachable_service(facts, pod, line));
    let time = format!("it has run for {}", text::span(running_for));
    if !(is_retrying && running_for >= SHORT_WAIT) && running_for < USUAL_DEADLINE && dependency.is_none() {
        return Cause::starting(pod, format!("is still running its {}", container.label()))
            .evidence([time])
            .evidence(log)
            .found();
    }
    let last_line = excerpt.lines.last().map(|line| format!(": {}", text::clipped(line, 160))).unwrap_or_default();
    Cause::of(
        pod,
        "init-container-waits",
        Recovery::Possible,
        format!("is held by its {}, which does not end{last_line}", container.label()),
    )
    .guessed(dependency.is_some())
    .evidence([time])
    .evidence(log)
    .fix("Provide what it waits for; the pod then starts by itself")
    .fix(format!("Read its whole log: {}", container_logs(pod, &container)))
    .through(dependency)
}

pub(super) fn readiness_gate<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let all = containers(pod);
    let youngest = all.iter().filter_map(|container| container.running_for(facts.now)).min();
    if all.is_empty() || all.iter().any(|container| container.role != Role::Init && !container.is_ready) {
        return None;
    }
    let gates = pod.json().list("/spec/readinessGates").iter().map(|gate| gate.text("/conditionType"));
    let gate = gates.into_iter().find(|gate| condition(pod, gate, "True").is_none())?;
    let reported = conditions::find(pod.json(), gate);
    if reported.is_none() && youngest.is_some_and(|time| time < SHORT_WAIT) {
        return Cause::starting(pod, format!("has just started, and waits for its readiness gate {gate}")).found();
    }
    Cause::of(pod, "readiness-gate", Recovery::Possible, format!("runs, but its readiness gate {gate} is not met"))
        .evidence([reported.map_or("no controller has set that condition".into(), conditions::explain)])
        .fix("Check the controller that sets that condition, which is often a load balancer's")
        .fix("If there is none, remove the gate from the manifest")
        .found()
}

pub(super) fn held_by_sidecar<'a>(_: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let mut all = containers(pod);
    all.retain(|container| container.role == Role::Main && !container.must_keep_running);
    let done = all.iter().find(|container| matches!(container.state, State::Terminated(_)))?;
    let running: Vec<&Container<'_>> = all.iter().filter(|container| container.is_running()).collect();
    let is_a_sidecar = |container: &&Container<'_>| {
        SIDECAR_WORDS.iter().any(|word| container.name.contains(word) || container.spec.text("/image").contains(word))
    };
    let is_certain = running.iter().all(is_a_sidecar);
    // By convention the first container does the work, so while that one runs, the work is not done.
    if running.is_empty() || (!is_certain && all.first().is_some_and(Container::is_running)) {
        return None;
    }
    let names = text::some_of(running.iter().map(|container| container.name), 3);
    let recovery = if is_certain { Recovery::Never } else { Recovery::Possible };
    Cause::of(
        pod,
        "held-by-sidecar",
        recovery,
        format!("cannot complete: {} has finished, but {names} keeps running", done.name),
    )
    .guessed(!is_certain)
    .fix(format!(
        "Make {names} a sidecar: move it to initContainers, with restartPolicy: Always. A new Job does the work again"
    ))
    .found()
}

/// A pod that is on its way, with nothing said against it.
pub(super) fn under_way<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    let all = containers(pod);
    if pod_setup::is_pending(pod) {
        let creating = all
            .iter()
            .find(|container| matches!(container.waiting_reason(), "ContainerCreating" | "PodInitializing"))?;
        let scheduled =
            condition(pod, "PodScheduled", "True").and_then(|it| it.text("/lastTransitionTime").parse().ok());
        let waited = scheduled.map_or(facts.age(pod), |since| facts.elapsed(since));
        let hook = &creating.spec["lifecycle"]["postStart"];
        let pause = Duration::from_secs(hook["sleep"]["seconds"].as_u64().unwrap_or(0));
        if hook.is_object() && waited > SHORT_WAIT.saturating_add(pause) {
            return Cause::of(
                pod,
                "failing-lifecycle-hook",
                Recovery::Possible,
                format!("waits for the postStart hook of {} to return", creating.name),
            )
            .guessed(true)
            .evidence([facts.mask(pod, &format!("the hook is {}", describe_handler(hook)))])
            .fix("Have the hook end; the container does not count as started before it has")
            .found();
        } else if facts.warnings(pod).iter().any(|event| event.count > 1 && !event.is_routine()) {
            return None;
        } else if waited > USUAL_DEADLINE {
            return Cause::of(
                pod,
                "sandbox-failed",
                Recovery::Possible,
                format!("has been in {} for {}", creating.waiting_reason(), text::span(waited)),
            )
            .guessed(true)
            .fix(format!(
                "Look for a slow image pull, and then read the kubelet's log: {}",
                kubectl("describe", pod.id())
            ))
            .found();
        }
        return Cause::starting(pod, "is still starting: its Node is pulling its image and creating its containers")
            .found();
    }
    let working = all.iter().find(|container| container.is_running() && !container.must_keep_running)?;
    let time = working.running_for(facts.now).map(|time| format!("it has run for {}", text::span(time)));
    let (_, log) = quote_log(facts, pod, LogKey::of_running(pod, working));
    let failures = facts.owner(pod).and_then(|job| facts.get(job.id())?.json()["status"]["failed"].as_u64());
    let earlier = failures.map(|count| format!("{} of its Job failed before", text::count(count as usize, "pod")));
    Cause::of(pod, "running", Recovery::Likely, "is still running")
        .evidence(time)
        .evidence(earlier)
        .evidence(log)
        .found()
}
