//! The order of applies: phase, wave, kind, name, with Namespaces and CRDs ahead of their users.

use std::sync::Arc;

use super::Phase;
use super::step::Position;
use super::targets::Targets;
use crate::model::{GroupKind, Lane, Manifest, ObjectId, Wave, kinds};

/// Argo CD's order, by kind name alone. Every other kind comes after these.
const KIND_ORDER: [&str; 30] = [
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
];

pub fn rank(kind: &GroupKind) -> usize {
    KIND_ORDER.iter().position(|name| *name == kind.kind).unwrap_or(KIND_ORDER.len())
}

pub struct Place {
    pub manifest: Arc<Manifest>,
    pub phase: Phase,
    pub lane: Lane,
    pub wave: Wave,
    /// The user that pulled it out of its own wave.
    pub hoisted_for: Option<ObjectId>,
}

impl Place {
    fn new(manifest: &Arc<Manifest>, phase: Phase) -> Self {
        let phase = manifest.hook().and_then(|hook| hook.phases.first()).map_or(phase, |&phase| phase.into());
        Self { manifest: manifest.clone(), phase, lane: manifest.lane.clone(), wave: manifest.wave, hoisted_for: None }
    }

    pub(super) fn position(&self) -> Position {
        (self.phase, self.lane.clone(), self.wave)
    }

    /// Whether it may have been written by the time `other` is.
    pub fn may_precede(&self, other: &Self) -> bool {
        self.phase < other.phase || (self.phase == other.phase && (self.lane != other.lane || self.wave <= other.wave))
    }
}

pub fn place(targets: &Targets) -> Vec<Place> {
    let namespace = targets.namespace.iter().map(|manifest| Place::new(manifest, Phase::PreSync));
    let mut places: Vec<Place> =
        namespace.chain(targets.manifests.iter().map(|m| Place::new(m, Phase::Sync))).collect();
    // Stable over manifests sorted by id, so ties have one order.
    places
        .sort_by_cached_key(|place| (place.position(), rank(&place.manifest.id.kind), place.manifest.id.name.clone()));

    let of_kind = |kind: GroupKind| {
        targets
            .manifests
            .iter()
            .chain(&targets.namespace)
            .filter(move |manifest| manifest.id.kind == kind && manifest.hook().is_none())
    };
    for namespace in of_kind(kinds::NAMESPACE) {
        hoist(&mut places, &namespace.id, |user| {
            // As in Argo CD, a cluster-scoped object counts as being in the destination namespace.
            let home = if user.namespace.is_empty() { &targets.app.namespace } else { &user.namespace };
            *home == namespace.id.name
        });
    }
    for crd in of_kind(kinds::CRD) {
        let defined = crd.defined_kind();
        hoist(&mut places, &crd.id, |user| user.kind == defined);
    }
    places.sort_by_key(Place::position);
    places
}

fn hoist(places: &mut [Place], provider: &ObjectId, uses: impl Fn(&ObjectId) -> bool) {
    let Some(from) = places.iter().position(|place| place.manifest.id == *provider) else { return };
    let users = || places.iter().filter(|place| uses(&place.manifest.id) && place.manifest.id != *provider);
    let phase = users().map(|user| user.phase).fold(places[from].phase, Phase::min);
    if let Some(stranger) =
        users().find(|user| user.phase == phase && user.lane != places[from].lane && !user.lane.is_shared())
    {
        places[from].hoisted_for = Some(stranger.manifest.id.clone());
        (places[from].phase, places[from].lane, places[from].wave) = (phase, Lane::shared(), Wave(0));
        return;
    }
    let Some(to) = places[..from].iter().position(|place| uses(&place.manifest.id)) else { return };
    if places[from].position() != places[to].position() {
        places[from].hoisted_for = Some(places[to].manifest.id.clone());
        (places[from].phase, places[from].lane, places[from].wave) = places[to].position();
    }
    places[to..=from].rotate_right(1);
}
