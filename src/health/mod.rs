//! Whether an object is well, and why not.

pub mod application;
mod conditions;
pub mod gate;
mod other_kinds;
mod pod;
pub mod script;
mod workloads;

#[cfg(test)]
mod tests;

pub use crate::model::health::{Health, Status};
use crate::model::{JsonExt, Object, kinds};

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
        ("argoproj.io", "Application") => return None,
        ("argoproj.io", "Workflow") => other_kinds::workflow(json),
        _ => return conditions::by_convention(json),
    })
}

/// Like [`assess`], counting an object that says nothing as healthy.
pub fn of(object: &Object) -> Health {
    let relayed = || (object.id().kind == kinds::APPLICATION).then(|| application::health(object.json()));
    assess(object).or_else(relayed).unwrap_or_else(|| Status::Healthy.because(""))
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
