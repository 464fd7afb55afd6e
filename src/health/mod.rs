//! Whether an object is well, and why not.

pub mod application;
pub mod conditions;
pub mod gate;
pub mod general;
mod operator_functions;
mod operator_rule;
mod operators;
mod other_kinds;
mod pod;
pub mod script;
mod workloads;

#[cfg(test)]
mod tests;

pub use self::other_kinds::autoscaler_fault;
pub use crate::model::health::{Health, Status};
use crate::model::{GroupKind, JsonExt, Object, kinds};

/// None when nothing in the object speaks of its health.
pub fn assess(object: &Object) -> Option<Health> {
    if object.is_terminating() {
        return Some(Status::Progressing.because(terminating(object)));
    }
    if let Some(scripted) = object.scripted_health() {
        return Some(scripted.clone());
    }
    let json = object.json();
    Some(match object.id().kind.pair() {
        ("apps", "Deployment") => workloads::deployment(json),
        ("apps", "StatefulSet") => workloads::stateful_set(json),
        ("apps", "DaemonSet") => workloads::daemon_set(json),
        ("apps", "ReplicaSet") => workloads::replica_set(json),
        ("batch", "Job") => workloads::job(json),
        ("batch", "CronJob") => workloads::cron_job(object),
        ("", "Pod") => pod::assess(json),
        ("", "Service") => other_kinds::service(json),
        ("", "PersistentVolumeClaim") => other_kinds::claim(json),
        ("networking.k8s.io" | "extensions", "Ingress") => other_kinds::address(json),
        ("autoscaling", "HorizontalPodAutoscaler") => other_kinds::autoscaler(json),
        ("policy", "PodDisruptionBudget") => other_kinds::disruption_budget(json),
        ("apiregistration.k8s.io", "APIService") => other_kinds::api_service(json),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => other_kinds::definition(json),
        ("", "Namespace") => Status::Healthy.because(""),
        ("argoproj.io", "Application") => return None,
        ("argoproj.io", "Workflow") => other_kinds::workflow(json),
        _ if let Some(rule) = operators::RULES.iter().find(|rule| rule.is_for(&object.id().kind)) => rule.assess(json),
        _ => return general::assess(json),
    })
}

/// Whether our table has a rule for this operator's kind.
pub fn has_operator_rule(kind: &GroupKind) -> bool {
    operators::RULES.iter().any(|rule| rule.is_for(kind))
}

/// Like [`assess`]. A built-in kind without a status, such as a ConfigMap, is healthy by existing.
pub fn of(object: &Object) -> Health {
    let relayed = || (object.id().kind == kinds::APPLICATION).then(|| application::health(object.json()));
    let unjudged =
        || if kinds::is_custom(&object.id().kind) { Health::not_checked() } else { Status::Healthy.because("") };
    assess(object).or_else(relayed).unwrap_or_else(unjudged)
}

/// What keeps a deleted object in the cluster.
pub fn terminating(object: &Object) -> String {
    let finalizers: Vec<&str> = object.finalizers().collect();
    let remaining = conditions::find(object.json(), "NamespaceContentRemaining")
        .filter(|condition| object.id().kind == kinds::NAMESPACE && condition.text("/status") == "True");
    match (&finalizers[..], remaining) {
        ([], None) => "Terminating".to_owned(),
        ([], Some(condition)) => format!("Terminating: {}", condition.text("/message")),
        ([one], _) => format!("Terminating, blocked by finalizer {one}"),
        (several, _) => format!("Terminating, blocked by finalizers {}", several.join(", ")),
    }
}
