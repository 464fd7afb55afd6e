//! A pod's containers, with what the kubelet reports of each.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{JsonExt, Object, text};

/// A container that ran for longer than this was not in a crash loop. The kubelet resets its backoff after the same time.
const STABLE_RUN: Duration = Duration::from_secs(600);
/// From this many restarts on, a container that keeps failing counts however long each run is.
const MANY_RESTARTS: i64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Init,
    /// An init container that keeps running.
    Sidecar,
    Main,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State<'a> {
    Unreported,
    Waiting { reason: &'a str, message: &'a str },
    Running { since: Option<Timestamp> },
    Terminated(Exit<'a>),
}

/// How one run of a container ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exit<'a> {
    pub code: i64,
    pub reason: &'a str,
    /// The termination message.
    pub message: &'a str,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
pub struct Container<'a> {
    pub name: &'a str,
    pub role: Role,
    pub spec: &'a Value,
    pub state: State<'a>,
    /// The run before the one that `state` describes.
    pub last_exit: Option<Exit<'a>>,
    pub restarts: i64,
    pub is_ready: bool,
    /// Its startup probe has passed, or it has none.
    pub has_started: bool,
    /// The kubelet starts it again even after exit code 0.
    pub must_keep_running: bool,
}

impl<'a> Exit<'a> {
    fn of(terminated: &'a Value) -> Option<Self> {
        // The kubelet writes the epoch for a container that never started.
        let time = |field: &str| terminated.text(field).parse().ok().filter(|at| *at > Timestamp::UNIX_EPOCH);
        terminated.is_object().then(|| Self {
            code: terminated.int("/exitCode").unwrap_or(0),
            reason: terminated.text("/reason"),
            message: terminated.text("/message"),
            started_at: time("/startedAt"),
            finished_at: time("/finishedAt"),
        })
    }

    pub fn ran_for(self) -> Option<Duration> {
        Some(text::elapsed(self.finished_at?, self.started_at?))
    }
}

/// In the order in which they start.
pub fn of(pod: &Object) -> Vec<Container<'_>> {
    let json = pod.json();
    let always_restarts = matches!(json.text("/spec/restartPolicy"), "Always" | "");
    let mut containers = Vec::new();
    for (specs, statuses, is_init) in [
        ("/spec/initContainers", "/status/initContainerStatuses", true),
        ("/spec/containers", "/status/containerStatuses", false),
    ] {
        for spec in json.list(specs) {
            let status =
                json.list(statuses).iter().find(|status| status["name"] == spec["name"]).unwrap_or(&Value::Null);
            let role = match (is_init, spec.text("/restartPolicy")) {
                (true, "Always") => Role::Sidecar,
                (true, _) => Role::Init,
                (false, _) => Role::Main,
            };
            containers.push(Container {
                name: spec.text("/name"),
                role,
                spec,
                state: state_of(&status["state"]),
                last_exit: Exit::of(&status["lastState"]["terminated"]),
                restarts: status.int("/restartCount").unwrap_or(0),
                is_ready: status.flag("/ready"),
                has_started: status.flag("/started") || status.flag("/ready") || spec["startupProbe"].is_null(),
                must_keep_running: role == Role::Sidecar || (role == Role::Main && always_restarts),
            });
        }
    }
    containers
}

fn state_of(state: &Value) -> State<'_> {
    if let Some(exit) = Exit::of(&state["terminated"]) {
        State::Terminated(exit)
    } else if state["running"].is_object() {
        State::Running { since: state.text("/running/startedAt").parse().ok() }
    } else if state["waiting"].is_object() {
        State::Waiting { reason: state.text("/waiting/reason"), message: state.text("/waiting/message") }
    } else {
        State::Unreported
    }
}

pub fn has_finished(pod: &Object) -> bool {
    matches!(pod.json().text("/status/phase"), "Succeeded" | "Failed")
}

/// The one whose log an operator wants: one that fails, else the first that holds the pod back, else the default.
pub fn most_telling(pod: &Object, now: Timestamp) -> Option<Container<'_>> {
    let all = of(pod);
    let default = pod.annotation("kubectl.kubernetes.io/default-container");
    let found = (all.iter().find(|container| container.is_failing(pod, now)))
        .or_else(|| all.iter().find(|container| container.is_running() && !container.is_ready))
        .or_else(|| all.iter().find(|container| Some(container.name) == default))
        .or_else(|| all.iter().find(|container| container.role == Role::Main));
    found.copied()
}

impl<'a> Container<'a> {
    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }

    pub fn has_run(&self) -> bool {
        matches!(self.state, State::Running { .. } | State::Terminated(_)) || self.last_exit.is_some()
    }

    pub fn waiting_reason(&self) -> &'a str {
        if let State::Waiting { reason, .. } = self.state { reason } else { "" }
    }

    pub fn running_for(&self, now: Timestamp) -> Option<Duration> {
        if let State::Running { since } = self.state { Some(text::elapsed(now, since?)) } else { None }
    }

    pub fn latest_exit(&self) -> Option<Exit<'a>> {
        if let State::Terminated(exit) = self.state { Some(exit) } else { self.last_exit }
    }

    /// A container that keeps failing is seen as terminated, waiting and running in turn. This holds in all three.
    pub fn is_failing(&self, pod: &Object, now: Timestamp) -> bool {
        match self.state {
            // Its containers are told to stop, and how they exit says nothing.
            _ if pod.is_terminating() => false,
            State::Unreported => false,
            State::Terminated(_) if self.role == Role::Sidecar && has_finished(pod) => false,
            State::Terminated(exit) => exit.code != 0 || (self.must_keep_running && !has_finished(pod)),
            State::Waiting { reason, .. } => {
                matches!(reason, "CrashLoopBackOff" | "RunContainerError" | "PostStartHookError")
                    || (self.last_exit.is_some() && matches!(reason, "ContainerCreating" | "PodInitializing"))
            }
            State::Running { .. } => self.suspect_until().is_some_and(|until| now < until),
        }
    }

    /// A container that has restarted has recovered once it has clearly outlived the run that failed.
    pub fn suspect_until(&self) -> Option<Timestamp> {
        let (State::Running { since }, Some(exit)) = (self.state, self.last_exit) else { return None };
        let ran_for = exit.ran_for().unwrap_or_default();
        if (exit.code == 0 && !self.must_keep_running) || (ran_for > STABLE_RUN && self.restarts < MANY_RESTARTS) {
            return None;
        }
        since?.checked_add(time_to_recover(ran_for)).ok()
    }

    /// `init container migrate`.
    pub fn label(&self) -> String {
        let noun = match self.role {
            Role::Init => "init container",
            Role::Sidecar => "sidecar",
            Role::Main => "container",
        };
        format!("{noun} {}", self.name)
    }
}

/// How long a new run must last to have clearly outlived one that failed after this long.
pub fn time_to_recover(failed_after: Duration) -> Duration {
    (failed_after + failed_after / 2 + Duration::from_secs(10)).min(6 * STABLE_RUN)
}
