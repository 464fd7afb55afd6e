//! Health of the remaining kinds that have a rule of their own.

use serde_json::Value;

use super::Health;
use super::Status::{Degraded, Healthy, Progressing, Unknown};
use super::conditions::{self, NOT_OBSERVED, explain};
use crate::model::{JsonExt, annotations};

pub fn service(object: &Value) -> Health {
    if object.text("/spec/type") == "LoadBalancer" { address(object) } else { Healthy.because("") }
}

pub fn address(object: &Value) -> Health {
    if object.list("/status/loadBalancer/ingress").is_empty() {
        Progressing.because("it has no address yet")
    } else {
        Healthy.because("")
    }
}

pub fn claim(object: &Value) -> Health {
    match object.text("/status/phase") {
        "Bound" => Healthy.because("Bound"),
        "Pending" => Progressing.because("no volume is bound yet"),
        "Lost" => Degraded.because("its volume is lost"),
        _ => Unknown.because("the PVC reports no known phase"),
    }
}

/// `autoscaling/v1` keeps them in an annotation.
fn autoscaler_conditions(object: &Value) -> Vec<Value> {
    let annotated = annotations::get(object, "autoscaling.alpha.kubernetes.io/conditions");
    match object.text("/apiVersion") {
        "autoscaling/v1" => annotated.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default(),
        _ => conditions::all(object).to_vec(),
    }
}

/// The condition that says why it cannot scale.
pub fn autoscaler_fault(object: &Value) -> Option<Value> {
    autoscaler_conditions(object).into_iter().find(|condition| {
        matches!(
            (condition.text("/type"), condition.text("/reason")),
            ("AbleToScale", "FailedGetScale" | "FailedUpdateScale")
                | (
                    "ScalingActive",
                    "FailedGetResourceMetric"
                        | "FailedGetObjectMetric"
                        | "FailedGetContainerResourceMetric"
                        | "FailedGetPodsMetric"
                        | "FailedGetExternalMetric"
                        | "FailedComputeMetricsReplicas"
                        | "InvalidSelector"
                )
        )
    })
}

pub fn autoscaler(object: &Value) -> Health {
    let scales = |condition: &Value| {
        matches!(condition.text("/type"), "AbleToScale" | "ScalingLimited") && condition.text("/status") == "True"
    };
    match autoscaler_fault(object) {
        Some(condition) => Degraded.because(explain(&condition)),
        None if autoscaler_conditions(object).iter().any(scales) => Healthy.because(""),
        None => Progressing.because("it cannot scale yet"),
    }
}

pub fn disruption_budget(object: &Value) -> Health {
    let all = conditions::all(object);
    if all.is_empty() || conditions::is_stale(object) {
        return Progressing.because(NOT_OBSERVED);
    }
    match all.iter().find(|c| c.text("/status") == "False" && c.text("/reason") != "InsufficientPods") {
        Some(condition) => Degraded.because(explain(condition)),
        None => Healthy.because(""),
    }
}

pub fn api_service(object: &Value) -> Health {
    match conditions::find(object, "Available") {
        Some(available) if available.text("/status") == "True" => Healthy.because("Available"),
        Some(available) => Progressing.because(explain(available)),
        None => Progressing.because("not available yet"),
    }
}

pub fn definition(object: &Value) -> Health {
    let all = conditions::all(object);
    let verdict = all.iter().find_map(|condition| match (condition.text("/type"), condition.text("/status")) {
        ("Terminating", "True") => Some(Progressing.because(explain(condition))),
        ("Established", status) if status != "True" && condition.text("/reason") == "Installing" => {
            Some(Progressing.because("installing"))
        }
        ("NamesAccepted", "False") | ("NonStructuralSchema", "True") => Some(Degraded.because(explain(condition))),
        _ => None,
    });
    verdict.unwrap_or_else(|| match conditions::holding(object, "Established") {
        Some(_) => Healthy.because("Established"),
        None if all.is_empty() => Progressing.because("installing"),
        None => Degraded.because("not established"),
    })
}

pub fn workflow(object: &Value) -> Health {
    let phase = object.text("/status/phase");
    let status = match phase {
        "" | "Pending" | "Running" => Progressing,
        "Succeeded" => Healthy,
        "Failed" | "Error" => Degraded,
        _ => Unknown,
    };
    status.because(
        [object.text("/status/message"), phase, "not started"].into_iter().find(|s| !s.is_empty()).unwrap_or(""),
    )
}
