//! Why a container ends again and again, or has failed for good.

use jiff::Timestamp;

use super::cause::{Cause, Recovery};
use super::check::{Finding, container_logs, kubectl, quote_log, roots};
use super::{networking, pod_setup, probe_advice, starting};
use crate::cluster::log_tail::LogKey;
use crate::diagnose::events::Notice;
use crate::diagnose::facts::Facts;
use crate::diagnose::log_excerpt::{self, Excerpt};
use crate::health::{self, Status};
use crate::model::container::{self, Container, Exit, State};
use crate::model::{JsonExt, Object, kinds, text};

/// The exit codes of a container that was told to stop: a clean exit, SIGKILL and SIGTERM.
const STOPPED: [i64; 3] = [0, 137, 143];

/// One failing container, and what is known of its last run.
struct Failure<'a> {
    facts: Facts<'a>,
    pod: &'a Object,
    container: Container<'a>,
    exit: Option<Exit<'a>>,
    events: Vec<Notice<'a>>,
    /// False for a container of a pod with `restartPolicy: Never`.
    is_restarted: bool,
}

pub(super) fn failing_container<'a>(facts: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    if pod.id().kind != kinds::POD {
        return None;
    }
    let failure_of = |container: Container<'a>| {
        let mut events = facts.events(pod);
        events.retain(|event| event.is_about(container.name));
        let is_restarted = container.must_keep_running
            || (pod.json().text("/spec/restartPolicy") != "Never" && !container::has_finished(pod));
        Failure { facts, pod, container, exit: container.latest_exit(), events, is_restarted }
    };
    let failing = container::of(pod).into_iter().filter(|container| container.is_failing(pod, facts.now));
    let mut causes: Vec<(Cause, Option<&Object>)> = failing.map(|container| failure_of(container).cause()).collect();
    if causes.len() == 1 {
        let (cause, dependency) = causes.pop()?;
        return cause.through(dependency);
    }
    roots(causes.into_iter().map(|(cause, _)| cause))
}

/// For a pod whose containers say nothing of why.
pub(super) fn failed_pod<'a>(_: Facts<'a>, pod: &'a Object) -> Option<Finding<'a>> {
    if pod.id().kind != kinds::POD || pod.json().text("/status/phase") != "Failed" {
        return None;
    }
    Cause::of(pod, "pod-failed", Recovery::Never, "has failed")
        .evidence([pod.json().text("/status/message")])
        .fix(kubectl("describe", pod.id()))
        .found()
}

impl<'a> Failure<'a> {
    /// Also gives the Service that its log says it cannot reach, if that has no ready pod.
    fn cause(&self) -> (Cause, Option<&'a Object>) {
        if let Some(cause) = self.never_started() {
            return (cause.since(self.began()), None);
        }
        let (excerpt, log) = quote_log(self.facts, self.pod, LogKey::of_latest_exit(self.pod, &self.container));
        let message = self.exit.map(|exit| self.termination_message(exit)).unwrap_or_default();
        let known =
            self.out_of_memory().or_else(|| self.failed_hook()).or_else(|| self.killed_by_probe(&excerpt.lines));
        let line =
            message.decisive.as_ref().or(message.lines.last()).or(excerpt.decisive.as_ref()).or(excerpt.lines.last());
        let dependency = line
            .filter(|_| known.is_none())
            .and_then(|line| networking::unreachable_service(self.facts, self.pod, line));
        let mut cause = known.unwrap_or_else(|| self.exited(line));
        cause.is_guess |= dependency.is_some();
        let cause = cause
            .since(self.began())
            .evidence(message.lines.iter().map(|line| format!("termination message: {line}")))
            .evidence(log)
            .evidence([self.last_exit()]);
        (cause, dependency)
    }

    fn about(&self, code: &'static str, recovery: Recovery, predicate: &str, detail: Option<&str>) -> Cause {
        let is_alone = container::of(self.pod).len() == 1;
        let place = if is_alone { String::new() } else { format!(" (in its {})", self.container.label()) };
        let detail = detail.map(|detail| format!(": {}", text::clipped(detail, 160))).unwrap_or_default();
        let recovery = if self.is_restarted || self.is_tried_again() { recovery } else { Recovery::Never };
        Cause::of(self.pod, code, recovery, format!("{predicate}{detail}{place}"))
    }

    /// Its Job will make another pod.
    fn is_tried_again(&self) -> bool {
        let owner = self.facts.owner(self.pod).filter(|owner| owner.id().kind == kinds::JOB);
        owner.and_then(|job| self.facts.get(job.id())).is_some_and(|job| {
            let has_failed =
                |pod: &&Object| pod.json().text("/status/phase") == "Failed" || pod.uid() == self.pod.uid();
            let failures = self.facts.pods_of(job).into_iter().filter(has_failed).count();
            health::of(job).status != Status::Degraded
                && job.json()["spec"]["backoffLimit"].as_u64().is_some_and(|limit| failures as u64 <= limit)
        })
    }

    fn read_log(&self) -> String {
        let has_ended = matches!(self.container.state, State::Terminated(_)) && !self.is_restarted;
        format!(
            "Read its whole log: {}{}",
            container_logs(self.pod, &self.container),
            if has_ended { "" } else { " --previous" }
        )
    }

    /// The kubelet keeps only the last exit, so the start of a loop is worked out from its backoff.
    fn began(&self) -> Option<Timestamp> {
        let exit = self.exit?;
        let waits = (1..self.container.restarts.min(100_000)).map(|restart| (5u64 << restart.min(6)).min(300));
        let runs = exit.ran_for().unwrap_or_default().as_secs().saturating_mul(self.container.restarts.unsigned_abs());
        let spent = std::time::Duration::from_secs(waits.sum::<u64>().saturating_add(runs));
        // The backoff is not exact, so a loop that reaches back most of the way began with the pod.
        match self.pod.created_at() {
            Some(created)
                if text::elapsed(exit.finished_at?, created)
                    < spent.saturating_mul(2).saturating_add(std::time::Duration::from_secs(60)) =>
            {
                Some(created)
            }
            _ => exit.finished_at?.checked_sub(spent).ok(),
        }
    }

    fn last_exit(&self) -> String {
        let restarts = match self.container.restarts {
            0 => String::new(),
            count => format!(", and has had {}", text::count(count.unsigned_abs() as usize, "restart")),
        };
        let Some(exit) = self.exit else {
            return format!("{} is in {}{restarts}", self.container.label(), self.container.waiting_reason());
        };
        let reason = match (exit.reason, exit.code) {
            ("Error" | "", 132) => " (SIGILL)".to_owned(),
            ("Error" | "", 134) => " (SIGABRT)".to_owned(),
            ("Error" | "", 137) => " (SIGKILL)".to_owned(),
            ("Error" | "", 139) => " (SIGSEGV, a segmentation fault)".to_owned(),
            ("Error" | "", 143) => " (SIGTERM)".to_owned(),
            ("Error" | "", _) => String::new(),
            (reason, _) => format!(" ({reason})"),
        };
        let after = exit.ran_for().map(|time| format!(" after {}", text::span(time))).unwrap_or_default();
        format!("{} exited with code {}{reason}{after}{restarts}", self.container.label(), exit.code)
    }

    fn termination_message(&self, exit: Exit<'_>) -> Excerpt {
        let message = self.facts.view.inventory.evidence.secrets.with_variables_of(self.pod).hide(exit.message);
        log_excerpt::of(&message.lines().map(text::without_colours).collect::<Vec<_>>())
    }

    fn never_started(&self) -> Option<Cause> {
        let message = match (self.container.state, self.exit) {
            (_, Some(exit)) if matches!(exit.reason, "StartError" | "ContainerCannotRun") => exit.message,
            (State::Waiting { reason: "RunContainerError", message }, _) => message,
            _ => return None,
        };
        let message = self.facts.mask(self.pod, message);
        let reason = ["exec: ", "during container init: ", "start container process: "]
            .into_iter()
            .find_map(|layer| message.split_once(layer))
            .map_or(&*message, |(_, reason)| reason.trim_end_matches(": unknown"));
        let mount = self.container.spec.list("/volumeMounts").iter().find(|mount| {
            mount["subPath"].is_string() && message.contains(&format!("\"{}\"", mount.text("/mountPath")))
        });
        if let Some(mount) = mount.filter(|_| message.contains("not a directory")) {
            let (part, volume, path) = (mount.text("/subPath"), mount.text("/name"), mount.text("/mountPath"));
            let reason = format!("the subPath {part} of its volume {volume} is no file, so it cannot replace {path}");
            return Some(
                self.about("cannot-start", Recovery::Never, "cannot start its process", Some(&reason))
                    .evidence([pod_setup::keep_both_ends(&message)])
                    .fix("Correct the subPath; one that the volume lacks is made as an empty folder"),
            );
        }
        let fix = if message.contains("exec") && !message.contains("mount") {
            "Correct the container's command, or use an image that has that program and may run it"
        } else if message.contains("memory") {
            "Raise its memory limit; a number without a unit means bytes"
        } else {
            "Change what that message names in the container's spec"
        };
        Some(
            self.about("cannot-start", Recovery::Never, "cannot start its process", Some(reason))
                .evidence([pod_setup::keep_both_ends(&message), self.last_exit()])
                .fix(fix),
        )
    }

    fn out_of_memory(&self) -> Option<Cause> {
        self.exit.filter(|exit| exit.reason == "OOMKilled")?;
        let (limit, fix) = match self.container.spec.text("/resources/limits/memory") {
            "" => (
                "it has no memory limit, so its Node ran out".to_owned(),
                "Set a memory request that matches what it uses",
            ),
            limit => (format!("its limit is {limit}"), "Raise its memory limit, or have it use less"),
        };
        Some(
            self.about("out-of-memory", Recovery::Possible, "runs out of memory (OOMKilled)", Some(&limit))
                .fix(fix)
                .fix(self.read_log()),
        )
    }

    /// Events are throttled in a long loop, so an old one still counts if the container was stopped from outside.
    fn explains_exit(&self, event: &Notice<'_>) -> bool {
        self.exit.is_none_or(|exit| {
            STOPPED.contains(&exit.code) || event.at.zip(exit.started_at).is_some_and(|(at, began)| at >= began)
        })
    }

    fn failed_hook(&self) -> Option<Cause> {
        let event = self.events.iter().find(|event| event.reason == "FailedPostStartHook" && self.explains_exit(event));
        let reported = match self.container.state {
            State::Waiting { reason: "PostStartHookError", message } => Some(message),
            _ => None,
        };
        let said = reported.or(event.map(|event| event.message))?;
        let cause =
            self.about("failing-lifecycle-hook", Recovery::Possible, "is stopped by its failing postStart hook", None);
        let hook = &self.container.spec["lifecycle"]["postStart"];
        Some(
            cause
                .evidence(
                    [format!("the hook is {}", starting::describe_handler(hook)), said.to_owned()]
                        .map(|line| self.facts.mask(self.pod, &line)),
                )
                .fix("Correct the postStart hook; the kubelet stops the container each time that the hook fails"),
        )
    }

    fn killed_by_probe(&self, log: &[String]) -> Option<Cause> {
        let was_stopped = self.exit.is_none_or(|exit| STOPPED.contains(&exit.code));
        let (probe, is_certain) = ["liveness", "startup"].into_iter().find_map(|probe| {
            let is_kill = |event: &Notice<'_>| {
                event.reason == "Killing" && event.message.contains(&format!("failed {probe} probe"))
            };
            let was_killed = self.events.iter().any(|event| is_kill(event) && self.explains_exit(event));
            // A startup probe fails in every healthy start too.
            let has_failed =
                probe == "liveness" && was_stopped && !starting::probe_failures(&self.events, probe).is_empty();
            (was_killed || has_failed).then_some((probe, was_killed))
        })?;
        let (spec, said) =
            (&self.container.spec[format!("{probe}Probe")], starting::probe_failures(&self.events, probe));
        let advice = probe_advice::of(&self.container, spec, &said, log);
        let time = if probe == "startup" { "raise its failureThreshold" } else { "add a startupProbe" };
        let cause = self.about(
            "failing-probe",
            Recovery::Possible,
            &format!("is restarted again and again by its failing {probe} probe"),
            advice.reason.as_deref(),
        );
        Some(
            cause
                .guessed(!is_certain)
                .evidence(said.iter().map(|line| self.facts.mask(self.pod, line)))
                .evidence(starting::probe_facts(&self.container, spec))
                .fix(format!("{}. If the program only starts slowly, {time}", advice.fix))
                .fix(self.read_log()),
        )
    }

    fn exited(&self, line: Option<&String>) -> Cause {
        let code = self.exit.map(|exit| exit.code);
        if code == Some(0) {
            return self
                .about("exits-at-once", Recovery::Never, "ends with exit code 0, and is started again", None)
                .fix("Run the program in the foreground, so that it keeps running")
                .fix("If it is meant to end, make it a Job or an init container");
        }
        let exit_code = code.map(|code| format!("exit code {code}"));
        let detail = line.or(exit_code.as_ref()).map(String::as_str);
        if !self.is_restarted {
            let code = if self.pod.hook().is_some() && !self.pod.has_owner() { "failed-hook" } else { "pod-failed" };
            return self.about(code, Recovery::Possible, "has failed", detail).fix(self.read_log());
        }
        let fix = match code {
            Some(126 | 127) => "Correct the command, or use an image that has that program and may run it",
            _ => "Fix what it reports. If a change brought this, revert that change",
        };
        self.about("crash-loop", Recovery::Possible, "keeps crashing", detail).fix(fix).fix(self.read_log())
    }
}
