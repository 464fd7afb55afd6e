//! The rules in the operators' table that take more than one look at an object.

use serde_json::Value;

use super::Health;
use super::Status::{Degraded, Healthy, Progressing, Suspended};
use super::conditions::{self, NOT_OBSERVED, explain};
use crate::model::{JsonExt, annotations};

/// Argo Rollouts has written a phase since 1.0. Before that, the counts tell.
pub fn rollout(object: &Value) -> Option<Health> {
    let status = Some(&object["status"]).filter(|status| status.is_object())?;
    let workload_generation = annotations::get(object, "rollout.argoproj.io/workload-generation");
    let trails_workload = status["workloadObservedGeneration"].as_str().zip(workload_generation);
    if conditions::is_stale(object) || trails_workload.is_some_and(|(seen, wanted)| seen != wanted) {
        return Some(Progressing.because(NOT_OBSERVED));
    }
    let failure = conditions::all(object).iter().find(|condition| {
        (condition["type"] == "InvalidSpec" && condition["status"] == "True")
            || matches!(condition.text("/reason"), "RolloutAborted" | "ProgressDeadlineExceeded")
    });
    let (wanted, count) = (object.int("/spec/replicas").unwrap_or(1), |field: &str| status.int(field).unwrap_or(0));
    let (updated, message) = (count("/updatedReplicas"), status.text("/message"));
    let promoted = ["/blueGreen/activeSelector", "/stableRS", "/canary/stableRS"].map(|field| status.text(field));
    Some(match status.text("/phase") {
        "Healthy" => Healthy.because(message),
        "Degraded" => Degraded.because(message),
        "Paused" => Suspended.because(message),
        "" if let Some(failure) = failure => Degraded.because(explain(failure)),
        "" if object.flag("/spec/paused") || !status.list("/pauseConditions").is_empty() => {
            Suspended.because("the rollout is paused")
        }
        "" if updated < wanted => Progressing.because(format!("{updated} of {wanted} updated")),
        "" if count("/availableReplicas") < updated => Progressing.because("its new pods are not all ready"),
        "" if count("/replicas") > updated => Progressing.because("its old pods are still running"),
        "" if promoted.iter().any(|hash| !hash.is_empty() && *hash != status.text("/currentPodHash")) => {
            Progressing.because("its new pods have not been promoted")
        }
        "" => Healthy.because(""),
        _ => Progressing.because(message),
    })
}

/// A ClusterExternalSecret keeps its earlier conditions, so only the last one counts.
pub fn last_condition(object: &Value) -> Option<Health> {
    let last = conditions::all(object).last()?;
    Some(if last["type"] == "Ready" && last["status"] == "True" { Healthy } else { Degraded }.because(explain(last)))
}

/// The conditions are the object's own, and those of each listener, parent or ancestor.
pub fn gateway_api(object: &Value) -> Option<Health> {
    let status = &object["status"];
    let parts = ["/listeners", "/parents", "/ancestors"].into_iter().flat_map(|field| status.list(field));
    let all: Vec<&Value> = parts.chain([status]).flat_map(|part| part.list("/conditions")).collect();
    let (outdated, current): (Vec<&Value>, Vec<&Value>) =
        all.into_iter().partition(|condition| conditions::is_outdated(object, condition));
    let lacking = |names: &[&str], value: &str| {
        current.iter().find(|condition| names.contains(&condition.text("/type")) && condition["status"] == value)
    };
    let is_route = object.text("/kind").ends_with("Route");
    if let Some(refusal) = lacking(&["Accepted", "ResolvedRefs"], "False") {
        Some(Degraded.because(explain(refusal)))
    } else if let Some(pending) = lacking(&["Programmed"], "False").or(lacking(&["Accepted", "Programmed"], "Unknown"))
    {
        Some(Progressing.because(explain(pending)))
    } else if !outdated.is_empty() && (current.is_empty() || !is_route) {
        // A route keeps the entry of a parent that it no longer names.
        Some(Progressing.because(NOT_OBSERVED))
    } else if current.is_empty() && is_route && object.list("/spec/parentRefs").is_empty() {
        Some(Health::not_checked())
    } else {
        lacking(&["Accepted"], "True").map(|_| Healthy.because("Accepted"))
    }
}

/// An upgrade that waits for its manual approval leaves the installed version running.
pub fn subscription(object: &Value) -> Option<Health> {
    let installed = Some(object.text("/status/installedCSV")).filter(|version| !version.is_empty())?;
    let starting = object.text("/spec/startingCSV");
    match conditions::holding(object, "InstallPlanPending") {
        Some(pending) if pending["reason"] != "RequiresApproval" || !["", installed].contains(&starting) => None,
        None if object.text("/status/state") != "AtLatestKnown" => None,
        _ => Some(Healthy.because(format!("{installed} is installed"))),
    }
}

pub fn elasticsearch_nodes(object: &Value) -> Option<Health> {
    let counts = object.list("/spec/nodeSets").iter().filter_map(|set| set.int("/count"));
    let (wanted, available) = (counts.fold(0, i64::saturating_add), object.int("/status/availableNodes")?);
    (available < wanted).then(|| Progressing.because(format!("{available} of {wanted} nodes available")))
}

/// Managed resources and packages get conditions. Compositions, ProviderConfigs and the like have nothing to report.
pub fn crossplane(object: &Value) -> Option<Health> {
    let with = |names: &[&str], value: &str| {
        let mut all = conditions::all(object).iter();
        all.find(|condition| names.contains(&condition.text("/type")) && condition["status"] == value)
    };
    let gets_conditions = object["spec"]["forProvider"].is_object() || object["spec"]["package"].is_string();
    if let Some(failure) = with(&["Synced", "LastAsyncOperation", "Healthy", "RevisionHealthy"], "False") {
        Some(if failure["reason"] == "ReconcilePaused" { Suspended } else { Degraded }.because(explain(failure)))
    } else if let Some(pending) = with(&["Ready", "Installed", "Established"], "False") {
        Some(Progressing.because(explain(pending)))
    } else if let Some(good) = with(&["Ready", "Healthy", "RevisionHealthy", "Established"], "True") {
        Some(Healthy.because(good.text("/type")))
    } else {
        (!gets_conditions).then(Health::not_checked)
    }
}
