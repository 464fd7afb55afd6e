//! Runs the simulated controllers, and holds the small ones.

use std::time::Duration;

use serde_json::json;

use super::fields::condition;
use super::storage::World;
use super::{garbage_collector, kubelet, server, workloads};
use crate::model::catalog::KindInfo;
use crate::model::options::Propagation;
use crate::model::{JsonExt, Moment, Object, ObjectId, kinds};

const PROVISIONING: Duration = Duration::from_secs(1);
/// A bound on rounds, in case two controllers disagree for ever over odd input.
const MAX_ROUNDS: usize = 50;

/// Runs every controller until nothing changes. Gives the time at which to run them again.
pub fn settle(world: &mut World) -> Option<Moment> {
    for _ in 0..MAX_ROUNDS {
        let before = world.version();
        world.next_wake = None;
        garbage_collector::run(world);
        let ids: Vec<ObjectId> = world.all().map(|object| object.id().clone()).collect();
        for id in ids {
            if let Some(object) = world.get(&id).filter(|object| !object.is_terminating()).cloned() {
                reconcile(world, &object);
            }
        }
        if world.version() == before {
            return world.next_wake;
        }
    }
    Some(world.now + Duration::from_secs(1))
}

fn reconcile(world: &mut World, object: &Object) {
    let (id, json) = (object.id(), object.json());
    let address = || json!({"loadBalancer": {"ingress": [{"hostname": "lb.sim.invalid"}]}});
    let status = match id.kind.pair() {
        ("", "Pod") => return kubelet::run(world, object),
        ("apps", "Deployment") => workloads::deployment(world, object),
        ("apps", "ReplicaSet" | "DaemonSet") => workloads::pod_set(world, object),
        ("apps", "StatefulSet") => workloads::stateful_set(world, object),
        ("batch", "Job") if workloads::has_expired(world, object) => {
            return drop(server::delete(world, object, Propagation::Foreground));
        }
        ("batch", "Job") => workloads::job(world, object),
        ("batch", "CronJob") => json!({}),
        ("", "Namespace") => {
            let step_results = json!({"name": "default", "namespace": id.name});
            return world.create(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": step_results}));
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            world.catalog.add(KindInfo::from_crd(json));
            json!({"conditions": [condition("NamesAccepted", true, "NoConflicts"), condition("Established", true, "InitialNamesAccepted")]})
        }
        ("", "PersistentVolumeClaim") if may_bind(world, object) && world.has_waited(object, PROVISIONING) => {
            json!({"phase": "Bound"})
        }
        ("", "Service") if json.text("/spec/type") == "LoadBalancer" && world.has_waited(object, PROVISIONING) => {
            address()
        }
        ("networking.k8s.io", "Ingress") if world.has_waited(object, PROVISIONING) => address(),
        ("autoscaling", "HorizontalPodAutoscaler") => {
            let conditions = json!([condition("AbleToScale", true, "ReadyForNewScale")]);
            if json.text("/apiVersion") == "autoscaling/v1" {
                let path = ["metadata", "annotations", "autoscaling.alpha.kubernetes.io/conditions"];
                return world.edit(id, |json| json.put(&path, conditions.to_string()));
            }
            json!({"conditions": conditions})
        }
        ("policy", "PodDisruptionBudget") => json!({
            "observedGeneration": object.generation(),
            "conditions": [condition("DisruptionAllowed", true, "SufficientPods")],
        }),
        ("apiregistration.k8s.io", "APIService") => json!({"conditions": [condition("Available", true, "Passed")]}),
        ("argoproj.io", "Workflow") if world.has_waited(object, kubelet::RUN_TIME) => json!({"phase": "Succeeded"}),
        _ => return,
    };
    world.set_status(object, status);
}

fn may_bind(world: &World, claim: &Object) -> bool {
    let class = world.get(&ObjectId::new(kinds::STORAGE_CLASS, "", claim.json().text("/spec/storageClassName")));
    let is_lazy = class.is_some_and(|class| class.json().text("/volumeBindingMode") == "WaitForFirstConsumer");
    !is_lazy || kubelet::is_mounted(world, claim)
}
