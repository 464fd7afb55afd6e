//! Why a workload or a hook does not become healthy.

use std::time::Duration;

use jiff::Timestamp;

use super::cause::{Cause, Recovery};
use super::check::{Finding, below, condition, kubectl};
use super::{admission, nodes, scheduling};
use crate::diagnose::facts::Facts;
use crate::diagnose::workload_pods;
use crate::health::{self, Status, conditions};
use crate::model::container::{self, Container};
use crate::model::{JsonExt, Object, ObjectId, kinds, pod_spec, text};

/// A pod that ended this recently still says something about its workload, although it has been replaced.
const RECENT: Duration = Duration::from_secs(300);
/// Pods with different symptoms, each of which is explained.
const MOST_PODS: usize = 3;

fn runs_pods(object: &Object) -> bool {
    kinds::is_workload(&object.id().kind) && ![kinds::POD, kinds::CRON_JOB].contains(&object.id().kind)
}

/// Unhealthy, or a pod that is Ready only between two crashes.
pub fn is_unwell(object: &Object, now: Timestamp) -> bool {
    let is_a_pod = object.id().kind == kinds::POD;
    health::of(object).status != Status::Healthy
        || (is_a_pod && container::of(object).iter().any(|container| container.is_failing(object, now)))
}

/// Also a workload that counts as healthy while one of its pods is not.
pub fn is_or_runs_unwell(facts: Facts<'_>, object: &Object) -> bool {
    is_unwell(object, facts.now) || (runs_pods(object) && !telling_pods(facts, object).is_empty())
}

/// Until when a pod that has ended counts against its workload.
pub fn recent_until(pod: &Object) -> Option<Timestamp> {
    let exits = container::of(pod).into_iter().filter_map(|container| container.latest_exit()?.finished_at);
    exits.max().or(pod.created_at())?.checked_add(RECENT).ok()
}

/// Lower tells more, and pods with the same words have the same trouble.
fn symptom(pod: &Object, now: Timestamp) -> (u8, String) {
    let all = container::of(pod);
    let is_blocked = |container: &&Container<'_>| {
        !["", "ContainerCreating", "PodInitializing"].contains(&container.waiting_reason())
    };
    if pod.is_terminating() {
        (5, String::new())
    } else if container::has_finished(pod) {
        (2, pod.json().text("/status/reason").to_owned())
    } else if let Some(failing) = all.iter().find(|container| container.is_failing(pod, now)) {
        (0, format!("{} {:?}", failing.name, failing.latest_exit().map(|exit| exit.reason)))
    } else if let Some(blocked) = all.iter().find(is_blocked) {
        (0, blocked.name.to_owned())
    } else if condition(pod, "PodScheduled", "False").is_some() {
        (1, String::new())
    } else if all.iter().all(|container| container.is_ready) {
        // Only its Node, or a gate, can make such a pod unready.
        (1, pod.json().text("/spec/nodeName").to_owned())
    } else {
        (3, pod.json().text("/status/phase").to_owned())
    }
}

/// A later try of the same work has got well past the point at which this one failed.
fn has_outlasted(later: &Object, failed: &Object, now: Timestamp) -> bool {
    let index = |pod: &Object| pod.annotation("batch.kubernetes.io/job-completion-index").map(str::to_owned);
    if later.created_at() <= failed.created_at() || index(later) != index(failed) {
        return false;
    }
    let longest = container::of(failed).iter().filter_map(|it| it.latest_exit()?.ran_for()).max().unwrap_or_default();
    let is_past =
        |it: &Container<'_>| it.running_for(now).is_some_and(|time| time > container::time_to_recover(longest));
    later.json().text("/status/phase") == "Succeeded" || container::of(later).iter().any(is_past)
}

/// One pod for each symptom, the most telling first.
fn telling_pods<'a>(facts: Facts<'a>, workload: &Object) -> Vec<&'a Object> {
    let (status, is_a_job) = (health::of(workload).status, workload.id().kind == kinds::JOB);
    if is_a_job && condition(workload, "Complete", "True").is_some() {
        return Vec::new();
    }
    let pods = facts.pods_of(workload);
    let newest_owner = pods.iter().max_by_key(|pod| pod.created_at()).and_then(|pod| pod.owners().next());
    let matters = |packed: &&Object| {
        let pod = &packed.unpacked();
        if pod.is_terminating() {
            status != Status::Healthy
        } else if container::has_finished(pod) && status == Status::Progressing && is_a_job {
            is_unwell(pod, facts.now) && !pods.iter().any(|other| has_outlasted(other, pod, facts.now))
        } else if container::has_finished(pod) && !is_a_job {
            let is_recent = recent_until(pod).is_some_and(|end| facts.now < end) && pod.owners().next() == newest_owner;
            is_recent && (is_unwell(pod, facts.now) || nodes::removal(facts, packed).is_some())
        } else {
            is_unwell(pod, facts.now)
        }
    };
    let mut unwell: Vec<_> = pods.iter().copied().filter(matters).map(|pod| (symptom(pod, facts.now), pod)).collect();
    // Of a Job's tries the last tells most. Of replicas the oldest does, and the choice must not change between two looks.
    unwell.sort_by_key(|(symptom, pod)| {
        (symptom.clone(), pod.created_at().map(|at| if symptom.0 == 2 { -at.as_second() } else { at.as_second() }))
    });
    unwell.dedup_by(|a, b| a.0 == b.0);
    unwell.into_iter().take(MOST_PODS).map(|(_, pod)| pod).collect()
}

pub(super) fn unwell_pods<'a>(facts: Facts<'a>, workload: &'a Object) -> Option<Finding<'a>> {
    below(runs_pods(workload).then(|| telling_pods(facts, workload))?)
}

fn pausing_field(object: &Object) -> Option<&'static str> {
    ["paused", "suspend"].into_iter().find(|field| object.json()["spec"][field] == true)
}

pub(super) fn unwell_pods_of_paused<'a>(facts: Facts<'a>, workload: &'a Object) -> Option<Finding<'a>> {
    pausing_field(workload).and_then(|_| unwell_pods(facts, workload))
}

pub(super) fn paused<'a>(_: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let field = pausing_field(object)?;
    let resume = if object.id().kind == kinds::DEPLOYMENT {
        kubectl("rollout resume", object.id())
    } else {
        format!("set spec.{field} to false")
    };
    Cause::of(object, "paused", Recovery::Never, if field == "paused" { "is paused" } else { "is suspended" })
        .evidence([format!("spec.{field} is true")])
        .fix("Ask whoever paused it")
        .fix(format!("Resume it: {resume}"))
        .found()
}

/// Why a workload has no ready pod, as far as its own spec tells.
pub(super) fn absence(workload: &Object) -> &'static str {
    if workload.json().int("/spec/replicas") == Some(0) {
        "has no ready pod, since it is scaled to 0 replicas"
    } else {
        "has no ready pod"
    }
}

/// For a workload that something else needs. By itself, having no replicas is no fault.
pub(super) fn scaled_to_zero(facts: Facts<'_>, workload: &Object) -> Option<Cause> {
    let workload = facts.get(workload.id()).filter(|workload| workload.json().int("/spec/replicas") == Some(0))?;
    let cause = Cause::of(workload, "scaled-to-zero", Recovery::Never, absence(workload));
    Some(cause.fix(format!("Scale it up: {} --replicas=1", kubectl("scale", workload.id()))))
}

pub(super) fn stranded_pod<'a>(facts: Facts<'a>, set: &'a Object) -> Option<Finding<'a>> {
    if set.id().kind != kinds::STATEFUL_SET {
        return None;
    }
    let is_on_a_dead_node = |pod: &Object| {
        facts.get(&ObjectId::new(kinds::NODE, "", pod.json().text("/spec/nodeName"))).is_some_and(nodes::is_down)
    };
    let pod =
        facts.pods_of(set).into_iter().find(|pod| workload_pods::is_stranded(set, pod) && !is_on_a_dead_node(pod))?;
    let revisions = format!(
        "it is at {}, and the StatefulSet at {}",
        pod.label("controller-revision-hash").unwrap_or_default(),
        set.json().text("/status/updateRevision")
    );
    let predicate = format!("is left on an old revision, and stays until it is deleted: {}", health::of(pod).message);
    Cause::of(pod, "stale-statefulset-pod", Recovery::Never, predicate)
        .evidence([revisions])
        .fix(format!("Delete the pod; its PVCs stay: {}", kubectl("delete", pod.id())))
        .found()
}

pub(super) fn failed_job<'a>(facts: Facts<'a>, job: &'a Object) -> Option<Finding<'a>> {
    let is_a_pod = job.id().kind == kinds::POD;
    if !kinds::runs_to_completion(&job.id().kind) || is_a_pod {
        return None;
    }
    let health = Some(health::of(job)).filter(|health| health.status == Status::Degraded)?;
    let (mut cause, again) = match job.hook() {
        Some(_) => (
            Cause::of(job, "failed-hook", Recovery::Never, format!("has failed: {}", health.message)),
            "Fix it, and sync again",
        ),
        None if job.has_owner() => (
            Cause::of(job, "failed-job", Recovery::Possible, format!("has failed: {}", health.message)),
            "Fix it before its next run",
        ),
        None => (
            Cause::of(job, "failed-job", Recovery::Never, format!("has failed: {}", health.message)),
            "Fix it, delete it, and sync again. Deleting it loses its pods' logs",
        ),
    };
    if job.hook().is_some() {
        cause.summary.insert_str(0, "the hook ");
    }
    if let Some(limit) = job.json().int("/spec/activeDeadlineSeconds").filter(|_| health.message.contains("deadline")) {
        cause = cause
            .evidence([format!("activeDeadlineSeconds is {limit}")])
            .fix("Raise activeDeadlineSeconds, or find out why it takes so long");
    }
    let pods = telling_pods(facts, job);
    if pods.is_empty() && facts.sees(&kinds::POD, &job.id().namespace) {
        cause = cause.evidence(facts.said(job, &["FailedCreate"]));
        if job.json().text("/spec/template/spec/restartPolicy") == "OnFailure" {
            cause = cause
                .evidence(["its pod was deleted, and the log with it"])
                .fix("Set restartPolicy to Never, which keeps the failed pods and their logs");
        }
    }
    Some(Finding::Because(cause.fix(again), pods))
}

/// Only its latest Job counts, and one that still runs and so holds back the next.
pub(super) fn cron_job<'a>(facts: Facts<'a>, cron_job: &'a Object) -> Option<Finding<'a>> {
    if cron_job.id().kind != kinds::CRON_JOB {
        return None;
    }
    let mut jobs: Vec<&Object> = facts.children(cron_job).into_iter().filter_map(|job| facts.get(job.id())).collect();
    jobs.sort_by_key(|job| std::cmp::Reverse(job.created_at()));
    let has_ended = |job: &Object| ["Complete", "Failed"].iter().any(|name| condition(job, name, "True").is_some());
    let running = jobs.iter().copied().rfind(|job| !has_ended(job));
    let failed = jobs.iter().copied().find(|job| has_ended(job)).filter(|job| is_unwell(job, facts.now));
    let skipped = facts.said(cron_job, &["JobAlreadyActive"]);
    if let Some(running) = running.filter(|job| {
        !skipped.is_empty()
            && facts
                .events(cron_job)
                .iter()
                .any(|event| event.reason == "JobAlreadyActive" && event.at > job.created_at())
    }) {
        let cause = Cause::of(
            cron_job,
            "run-skipped",
            Recovery::Possible,
            format!("skips its runs: {} is still running, and concurrencyPolicy is Forbid", running.id().short()),
        )
        .evidence(skipped)
        .fix(format!("If it hangs, delete it, which loses its work so far: {}", kubectl("delete", running.id())))
        .fix("Set activeDeadlineSeconds in its jobTemplate");
        return Some(Finding::Because(cause, vec![running]));
    }
    below(failed.into_iter().chain(running))
}

pub(super) fn missing_account<'a>(facts: Facts<'a>, workload: &'a Object) -> Option<Finding<'a>> {
    if !runs_pods(workload) || health::of(workload).status == Status::Healthy {
        return None;
    }
    let name = pod_spec::template(&workload.id().kind, workload.json())?["spec"]["serviceAccountName"].as_str()?;
    let id = ObjectId::new(kinds::SERVICE_ACCOUNT, &workload.id().namespace, name);
    facts.is_absent(&id).then(|| admission::missing_account(&id).evidence(refusal_of_pods(facts, workload)).found())?
}

fn refusal_of_pods(facts: Facts<'_>, workload: &Object) -> Option<String> {
    if let Some(failure) = condition(workload, "ReplicaFailure", "True") {
        return Some(failure.text("/message").to_owned());
    }
    // A Deployment copies that condition a moment after its ReplicaSet has it.
    let sets = facts.children(workload).into_iter().filter(|child| child.id().kind == kinds::REPLICA_SET);
    let reported = sets
        .filter_map(|set| condition(set, "ReplicaFailure", "True"))
        .map(|failure| failure.text("/message").to_owned())
        .next();
    // An event outlasts what it reports, so it counts only while no pod has been made since.
    let last_pod = facts.pods_of(workload).iter().filter_map(|pod| pod.created_at()).max();
    let refused = facts
        .events(workload)
        .into_iter()
        .find(|event| event.reason == "FailedCreate" && (event.at >= last_pod || event.at.is_none()));
    let is_outdated = || {
        last_pod.is_some()
            && refused.as_ref().is_some_and(|event| event.at <= last_pod)
            && !telling_pods(facts, workload).iter().all(|pod| is_running(pod))
    };
    reported.or_else(|| refused.as_ref().filter(|_| !is_outdated()).map(|event| event.message.to_owned()))
}

fn is_running(pod: &Object) -> bool {
    condition(pod, "Ready", "True").is_some()
}

/// The server has refused the pods, so there is none to look at.
pub(super) fn refused_pods<'a>(facts: Facts<'a>, workload: &'a Object) -> Option<Finding<'a>> {
    if !runs_pods(workload) || health::of(workload).status == Status::Healthy {
        return None;
    }
    let message = refusal_of_pods(facts, workload)?;
    let mut finding = admission::refusal(facts, &message)?;
    let status = &workload.json()["status"];
    let has_old_pods =
        workload.id().kind == kinds::DEPLOYMENT && status.int("/replicas") > status.int("/updatedReplicas");
    if let Finding::Roots(causes) = &mut finding
        && let Some(cause) =
            causes.pop_if(|cause| cause.code == "quota" && has_old_pods && message.contains("exceeded"))
    {
        let cause = cause.evidence(["the old pods count against the quota until the new ones are ready"]);
        causes.push(cause.fix(scheduling::REPLACE_FIRST));
    }
    Some(finding)
}

pub(super) fn hidden_pods<'a>(facts: Facts<'a>, workload: &'a Object) -> Option<Finding<'a>> {
    let id = workload.id();
    if !runs_pods(workload) || health::of(workload).status == Status::Healthy {
        return None;
    }
    let is_hidden = facts.list_error(&kinds::POD, &id.namespace).is_some()
        || facts
            .view
            .inventory
            .unseen_in(&id.namespace)
            .iter()
            .any(|kind| ["Pod", "ReplicaSet.apps"].contains(&&**kind));
    let summary = format!("the cause is unknown: cannot see the pods of {}", id.short());
    is_hidden.then(|| {
        Cause::new("cannot-see", Recovery::Unknown, summary)
            .fix("Ask for permission to list pods and ReplicaSets")
            .found()
    })?
}

/// Healthy by its rule, but it does not run what its spec says.
pub(super) fn not_updated<'a>(facts: Facts<'a>, workload: &'a Object) -> Option<Finding<'a>> {
    let (json, kind) = (workload.json(), &workload.id().kind);
    if ![kinds::STATEFUL_SET, kinds::DAEMON_SET].contains(kind) || health::of(workload).status != Status::Healthy {
        return None;
    }
    let wanted = json.int("/status/desiredNumberScheduled").or(json.int("/spec/replicas"))?;
    if *kind == kinds::DAEMON_SET && wanted == 0 && !facts.objects(&kinds::NODE, "").is_empty() {
        let labels = scheduling::wanted_labels(&json["spec"]["template"]["spec"]);
        let why = if labels.is_empty() {
            "it tolerates the taints of no Node".into()
        } else {
            format!("no Node that it may use has the labels {labels}")
        };
        return Cause::of(workload, "unschedulable", Recovery::Never, format!("runs no pod: {why}"))
            .fix("If it should run, correct its nodeSelector and tolerations, or label a Node")
            .found();
    }
    let updated = json.int("/status/updatedReplicas").or(json.int("/status/updatedNumberScheduled")).unwrap_or(0);
    let (why, fix) = match json.int("/spec/updateStrategy/rollingUpdate/partition") {
        _ if updated >= wanted => return None,
        _ if json.text("/spec/updateStrategy/type") == "OnDelete" => {
            ("its updateStrategy is OnDelete".to_owned(), "Delete the old pods one at a time; their PVCs stay")
        }
        Some(partition @ 1..) => (format!("its partition is {partition}"), "Lower the partition to update the rest"),
        _ => return None,
    };
    Cause::of(
        workload,
        "not-updated",
        Recovery::Never,
        format!("has {} of {wanted} pods on an old revision, since {why}", wanted.saturating_sub(updated)),
    )
    .fix(fix)
    .found()
}

/// None of its pods is unwell, so what is left is for its controller to do.
pub(super) fn rolling_out<'a>(facts: Facts<'a>, workload: &'a Object) -> Option<Finding<'a>> {
    let health =
        Some(health::of(workload)).filter(|health| runs_pods(workload) && health.status == Status::Progressing)?;
    if health.message == conditions::NOT_OBSERVED {
        let was_never_seen = workload.json().int("/status/observedGeneration").is_none()
            && facts.age(workload) > Duration::from_secs(30);
        let recovery = if was_never_seen { Recovery::Possible } else { Recovery::Unknown };
        return Cause::of(workload, "not-observed", recovery, "has a change that its controller has not seen yet")
            .shared("The controllers of kube-controller-manager do not respond")
            .guessed(true)
            .fix("If that lasts, check that kube-controller-manager runs")
            .found();
    }
    let ready_for =
        |pod: &Object| Some(facts.elapsed(condition(pod, "Ready", "True")?.text("/lastTransitionTime").parse().ok()?));
    let youngest = facts.pods_of(workload).into_iter().filter_map(ready_for).min()?;
    let minimum = Duration::from_secs(workload.json()["spec"]["minReadySeconds"].as_u64().unwrap_or(0));
    match minimum.checked_sub(youngest) {
        Some(left) if !minimum.is_zero() => Cause::starting(
            workload,
            format!("is still starting, as configured, for up to another {}", text::span(left)),
        )
        .evidence([format!("minReadySeconds is {}", minimum.as_secs())])
        .found(),
        _ => (youngest < Duration::from_secs(30) + minimum)
            .then(|| Cause::starting(workload, "is rolling out").found())?,
    }
}

/// For a workload or a pod that is well again.
pub(super) fn recent_restart(facts: Facts<'_>, workload: &Object) -> Option<String> {
    let pods = if workload.id().kind == kinds::POD {
        vec![workload]
    } else if runs_pods(workload) {
        facts.pods_of(workload)
    } else {
        Vec::new()
    };
    let exits = pods.into_iter().flat_map(|pod| {
        container::of(pod)
            .into_iter()
            .filter_map(move |it| Some((it.last_exit?.finished_at?, it.last_exit?, it.name, pod)))
    });
    let (at, exit, name, pod) =
        exits.max_by_key(|(at, ..)| *at).filter(|(at, ..)| facts.elapsed(*at) < Duration::from_secs(3600))?;
    Some(format!(
        "{name} in {} restarted {} ago, after exit code {} ({}). It has run since.",
        pod.id().short(),
        text::age(facts.now, at),
        exit.code,
        exit.reason
    ))
}
