//! Health of the kinds that run pods.

use serde_json::Value;

use super::Health;
use super::Status::{Degraded, Healthy, Progressing, Suspended};
use super::conditions::{self, NOT_OBSERVED, explain};
use crate::model::{JsonExt, Object};

fn status(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

/// The server defaults an absent count to 1.
fn wanted(object: &Value) -> i64 {
    object.int("/spec/replicas").unwrap_or(1)
}

/// A new workload's status is empty, so here an absent `observedGeneration` is stale.
fn is_stale(object: &Value) -> bool {
    status(object, "observedGeneration") < object.int("/metadata/generation").unwrap_or(0)
}

fn change_counts(have: i64, wanted: i64, state: &str) -> String {
    format!("{have} of {wanted} {state}")
}

fn ready(have: i64, wanted: i64) -> Health {
    if have < wanted { Progressing } else { Healthy }.because(change_counts(have, wanted, "ready"))
}

pub fn deployment(object: &Value) -> Health {
    let updated = status(object, "updatedReplicas");
    let overdue = conditions::find(object, "Progressing").filter(|c| c.text("/reason") == "ProgressDeadlineExceeded");
    if object.flag("/spec/paused") {
        Suspended.because("the rollout is paused")
    } else if is_stale(object) {
        Progressing.because(NOT_OBSERVED)
    } else if overdue.is_some() {
        Degraded.because("the rollout passed its progress deadline")
    } else if updated < wanted(object) {
        Progressing.because(change_counts(updated, wanted(object), "updated"))
    } else if status(object, "replicas") > updated {
        let old = status(object, "replicas").saturating_sub(updated);
        Progressing.because(format!("{updated} updated, {old} old still running"))
    } else {
        ready(status(object, "availableReplicas"), updated)
    }
}

pub fn stateful_set(object: &Value) -> Health {
    if status(object, "observedGeneration") == 0 || is_stale(object) {
        return Progressing.because(NOT_OBSERVED);
    }
    let readiness = ready(status(object, "readyReplicas"), wanted(object));
    let strategy = &object["spec"]["updateStrategy"];
    let updated = status(object, "updatedReplicas");
    let rolling = match strategy.text("/type") {
        "RollingUpdate" if strategy["rollingUpdate"].is_object() => strategy
            .int("/rollingUpdate/partition")
            .is_some_and(|partition| updated < wanted(object).saturating_sub(partition)),
        "OnDelete" => false,
        _ => object.text("/status/updateRevision") != object.text("/status/currentRevision"),
    };
    if readiness.status == Healthy && rolling {
        return Progressing.because(change_counts(updated, wanted(object), "updated"));
    }
    readiness
}

pub fn daemon_set(object: &Value) -> Health {
    let (wanted, updated) = (status(object, "desiredNumberScheduled"), status(object, "updatedNumberScheduled"));
    if is_stale(object) {
        Progressing.because(NOT_OBSERVED)
    } else if object.text("/spec/updateStrategy/type") == "OnDelete" {
        Healthy.because("pods update when they are deleted")
    } else if updated < wanted {
        Progressing.because(change_counts(updated, wanted, "updated"))
    } else {
        ready(status(object, "numberAvailable"), wanted)
    }
}

pub fn replica_set(object: &Value) -> Health {
    if is_stale(object) {
        return Progressing.because(NOT_OBSERVED);
    }
    match conditions::holding(object, "ReplicaFailure") {
        Some(failure) => Degraded.because(explain(failure)),
        None => ready(status(object, "availableReplicas"), wanted(object)),
    }
}

pub fn job(object: &Value) -> Health {
    if let Some(failed) = conditions::find(object, "Failed") {
        Degraded.because(explain(failed))
    } else if conditions::holding(object, "Suspended").is_some() {
        Suspended.because("the job is suspended")
    } else if conditions::find(object, "Complete").is_some() {
        Healthy.because("completed")
    } else if conditions::find(object, "Suspended").is_some() {
        Healthy.because("resumed")
    } else {
        Progressing.because("running")
    }
}

pub fn cron_job(object: &Object) -> Health {
    let json = object.json();
    let last_runs = object.timestamp("/status/lastSuccessfulTime").zip(object.timestamp("/status/lastScheduleTime"));
    if json.flag("/spec/suspend") {
        Healthy.because("suspended")
    } else if json["status"].is_null() {
        Progressing.because("no status yet")
    } else if json.list("/status/active").is_empty() && last_runs.is_some_and(|(success, start)| success < start) {
        Degraded.because("its last run did not succeed")
    } else {
        Healthy.because("")
    }
}
