//! Runs simulated pods, and reports them as a real kubelet would. A word in an image's name or tag decides how its
//! container behaves.

use std::time::Duration;

use serde_json::{Value, json};

use super::faults;
use super::storage::World;
use crate::cluster::{ApiErrorKind, ApiResult, LogRequest};
use crate::model::container::{self, State};
use crate::model::{JsonExt, Object, ObjectId, kinds, text};

const START_TIME: Duration = Duration::from_secs(2);
pub const RUN_TIME: Duration = Duration::from_secs(3);
/// How long a crashing container runs, and how long it is then seen as terminated.
const MOMENT: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

/// One container's status. Its times count from the creation of the pod.
struct Run {
    state: Value,
    last_state: Value,
    restarts: u32,
}

fn is_named(container: &Value, word: &str) -> bool {
    container.text("/image").split(['/', ':', '-']).any(|part| part == word)
}

pub fn run(world: &mut World, pod: &Object) {
    let specs = pod.json().list("/spec/containers");
    let runs: Vec<Run> = specs.iter().map(|spec| run_of(world, pod, spec)).collect();
    let ends = matches!(pod.json().text("/spec/restartPolicy"), "Never" | "OnFailure");
    let exit_code = |run: &Run| run.state.int("/terminated/exitCode");
    let phase = if runs.iter().any(|run| run.state["waiting"].is_object() && run.last_state.is_null()) {
        "Pending"
    } else if !ends || runs.iter().any(|run| exit_code(run).is_none() || run.restarts > 0) {
        "Running"
    } else if runs.iter().all(|run| exit_code(run) == Some(0)) {
        "Succeeded"
    } else if specs.iter().any(|spec| is_named(spec, "crashing")) && pod.json().text("/spec/restartPolicy") != "Never" {
        "Running"
    } else {
        "Failed"
    };
    let status_of = |(spec, run): (&Value, &Run)| {
        let is_running = run.state["running"].is_object();
        // Without a readiness probe, a container is Ready for as long as it runs, however briefly.
        let is_ready = is_running && !(is_named(spec, "crashing") && spec["readinessProbe"].is_object());
        let last_state = if run.last_state.is_null() { json!({}) } else { run.last_state.clone() };
        json!({"name": spec["name"], "image": spec["image"], "ready": is_ready, "started": is_running,
            "restartCount": run.restarts, "state": run.state, "lastState": last_state})
    };
    let statuses: Vec<Value> = specs.iter().zip(&runs).map(status_of).collect();
    let is_ready = !statuses.is_empty() && statuses.iter().all(|status| status.flag("/ready"));
    let conditions =
        [super::fields::condition("Ready", is_ready, ""), super::fields::condition("PodScheduled", true, "")];
    let status = json!({"phase": phase, "conditions": conditions, "containerStatuses": statuses});
    if pod.json()["status"] != status {
        specs.iter().zip(&runs).for_each(|(spec, run)| report(world, pod, spec, &run.state));
        world.set_status(pod, status);
    }
}

fn run_of(world: &mut World, pod: &Object, spec: &Value) -> Run {
    let first = |state: Value| Run { state, last_state: Value::Null, restarts: 0 };
    let waiting = |reason: &str, message: String| json!({"waiting": {"reason": reason, "message": message}});
    let policy = pod.json().text("/spec/restartPolicy");
    let is_pending = pod.json().text("/status/phase") == "Pending";
    if !world.has_waited(pod, START_TIME) {
        first(json!({"waiting": {"reason": "ContainerCreating"}}))
    } else if let Some(needed) = faults::unmet_need(world, pod).filter(|_| is_pending) {
        first(waiting("CreateContainerConfigError", format!("{needed} not found")))
    } else if is_named(spec, "unpullable") {
        first(waiting("ImagePullBackOff", format!("Back-off pulling image \"{}\"", spec.text("/image"))))
    } else if is_named(spec, "crashing") && policy != "Never" {
        crash_loop(world, pod)
    } else if !matches!(policy, "Never" | "OnFailure") || is_named(spec, "endless") || !world.has_waited(pod, RUN_TIME)
    {
        first(json!({"running": {"startedAt": world.time_after(pod, START_TIME)}}))
    } else {
        let is_unlucky = is_named(spec, "flaky") && is_of_first_job(world, pod);
        let code = i64::from(is_named(spec, "failing") || is_named(spec, "crashing") || is_unlucky);
        first(terminated(world, pod, START_TIME, code))
    }
}

/// False once its Job has been deleted and made again.
fn is_of_first_job(world: &World, pod: &Object) -> bool {
    let job = ObjectId::new(kinds::JOB, &pod.id().namespace, pod.metadata().text("/ownerReferences/0/name"));
    !world.creates_and_deletes.contains(&(false, job))
}

fn terminated(world: &World, pod: &Object, began: Duration, code: i64) -> Value {
    json!({"terminated": {"exitCode": code, "reason": if code == 0 { "Completed" } else { "Error" },
        "startedAt": world.time_after(pod, began), "finishedAt": world.time_after(pod, began + MOMENT)}})
}

/// Running, terminated and waiting in turn. The first restart is at once, and each later one waits twice as long.
fn crash_loop(world: &mut World, pod: &Object) -> Run {
    let (mut began, mut backoff, mut last_state, mut restarts) = (START_TIME, Duration::ZERO, Value::Null, 0);
    loop {
        let ended = terminated(world, pod, began, 1);
        if !world.has_waited(pod, began + MOMENT) {
            return Run {
                state: json!({"running": {"startedAt": world.time_after(pod, began)}}),
                last_state,
                restarts,
            };
        } else if !world.has_waited(pod, began + 2 * MOMENT) {
            return Run { state: ended, last_state, restarts };
        } else if !world.has_waited(pod, began + 2 * MOMENT + backoff) {
            let message = format!("back-off {} restarting failed container", text::span(backoff));
            return Run {
                state: json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}}),
                last_state: ended,
                restarts,
            };
        }
        began += 2 * MOMENT + backoff;
        (backoff, last_state, restarts) = ((2 * backoff).clamp(FIRST_BACKOFF, LONGEST_BACKOFF), ended, restarts + 1);
    }
}

fn report(world: &mut World, pod: &Object, spec: &Value, state: &Value) {
    let image = spec.text("/image");
    let (severity, reason, message) = match state.text("/waiting/reason") {
        "ContainerCreating" => ("Normal", "Pulling", format!("Pulling image \"{image}\"")),
        "ImagePullBackOff" => ("Warning", "Failed", format!("Failed to pull image \"{image}\": not found")),
        "CrashLoopBackOff" => ("Warning", "BackOff", "Back-off restarting failed container".to_owned()),
        _ if state.get("running").is_some() => ("Normal", "Started", "Started container".to_owned()),
        _ => return,
    };
    let id = pod.id();
    world.create(json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{}.{}", id.name, world.version()), "namespace": id.namespace},
        "involvedObject": {"kind": "Pod", "name": id.name, "namespace": id.namespace, "uid": pod.uid()},
        "type": severity,
        "reason": reason,
        "message": message,
        "lastTimestamp": world.time_text(),
    }));
}

pub fn is_ready(pod: &Object) -> bool {
    pod.json().text("/status/conditions/0/status") == "True" && !pod.is_terminating()
}

pub fn is_mounted(world: &World, claim: &Object) -> bool {
    let pod_kind = kinds::POD;
    let mut volumes = world.in_scope(&pod_kind, &claim.id().namespace).flat_map(|pod| pod.json().list("/spec/volumes"));
    volumes.any(|volume| volume.text("/persistentVolumeClaim/claimName") == claim.id().name)
}

/// What one run of a container has written so far.
pub struct Log {
    pub lines: Vec<String>,
    /// The second of the run from which it will write more. None once it has ended.
    pub goes_on_from: Option<u64>,
}

/// A container writes one line a second. This gives those from the second `from` on.
pub fn log(world: &World, request: &LogRequest, from: u64) -> ApiResult<Log> {
    let LogRequest { pod, container: name, .. } = request;
    let pod = world.get(pod).ok_or_else(|| ApiErrorKind::NotFound.error(format!("{pod} not found")))?;
    let container = container::of(pod).into_iter().find(|container| container.name == name);
    let (began, exit) = match container.map(|container| (container.state, container.last_exit)) {
        Some((State::Running { since }, _)) if !request.is_previous => (since, None),
        Some((State::Terminated(exit), _)) if !request.is_previous => (exit.started_at, Some(exit)),
        Some((_, Some(exit))) => (exit.started_at, Some(exit)),
        _ => return Err(ApiErrorKind::Invalid.error(format!("container {name} has no such log"))),
    };
    let began = began.unwrap_or(world.timestamp());
    let last = text::elapsed(exit.and_then(|exit| exit.finished_at).unwrap_or(world.timestamp()), began).as_secs();
    let line = |second: u64| {
        let words = match exit {
            _ if second == 0 => format!("{name}: started (simulated)"),
            Some(exit) if second == last && exit.code == 0 => format!("{name}: done"),
            Some(_) if second == last => {
                pod.annotation(faults::LAST_LINE).map_or(format!("{name}: error: exiting with code 1"), str::to_owned)
            }
            _ => format!("{name}: working, {second}s"),
        };
        format!("{} {words}\n", began.saturating_add(Duration::from_secs(second)).unwrap_or(began))
    };
    let first = from.max((last + 1).saturating_sub(request.lines as u64));
    Ok(Log { lines: (first..=last).map(line).collect(), goes_on_from: exit.is_none().then_some(last + 1) })
}
