//! Which pods, and which other objects, use an object.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};

use crate::cluster::inventory::Inventory;
use crate::model::selector::Selector;
use crate::model::{GroupKind, JsonExt, Object, ObjectId, WatchScope, kinds, pod_spec};

const RBAC: &str = "rbac.authorization.k8s.io";
const ROLE: GroupKind = GroupKind::fixed(RBAC, "Role");
const CLUSTER_ROLE: GroupKind = GroupKind::fixed(RBAC, "ClusterRole");
const NODE: GroupKind = GroupKind::fixed("", "Node");
const ENDPOINTS: GroupKind = GroupKind::fixed("", "Endpoints");
const PRIORITY_CLASS: GroupKind = GroupKind::fixed("scheduling.k8s.io", "PriorityClass");
const RUNTIME_CLASS: GroupKind = GroupKind::fixed("node.k8s.io", "RuntimeClass");
const CSI_DRIVER: GroupKind = GroupKind::fixed("storage.k8s.io", "CSIDriver");
const TRUST_BUNDLE: GroupKind = GroupKind::fixed("certificates.k8s.io", "ClusterTrustBundle");
const RESOURCE_CLAIM: GroupKind = GroupKind::fixed("resource.k8s.io", "ResourceClaim");
const RESOURCE_CLAIM_TEMPLATE: GroupKind = GroupKind::fixed("resource.k8s.io", "ResourceClaimTemplate");
const SECRET_PROVIDER_CLASS: GroupKind = GroupKind::fixed("secrets-store.csi.x-k8s.io", "SecretProviderClass");

const LEADER_LOCK: &str = "control-plane.alpha.kubernetes.io/leader";

/// The kinds that a pod names in its spec, or reaches through a Service, a claim or its ServiceAccount.
const USABLE: [GroupKind; 19] = [
    kinds::CONFIG_MAP,
    kinds::SECRET,
    kinds::CLAIM,
    kinds::VOLUME,
    kinds::SERVICE,
    kinds::SERVICE_ACCOUNT,
    kinds::ROLE_BINDING,
    kinds::CLUSTER_ROLE_BINDING,
    ROLE,
    CLUSTER_ROLE,
    NODE,
    ENDPOINTS,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    CSI_DRIVER,
    TRUST_BUNDLE,
    RESOURCE_CLAIM,
    RESOURCE_CLAIM_TEMPLATE,
    SECRET_PROVIDER_CLASS,
];

/// These start pods again and again, so what their template names is needed even while none runs.
const TEMPLATED: [GroupKind; 4] = [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET, kinds::CRON_JOB];

pub fn can_be_used(kind: &GroupKind) -> bool {
    USABLE.contains(kind)
}

/// What must be listed in full to tell which pods use this object.
pub fn evidence_for(id: &ObjectId) -> Vec<WatchScope> {
    if !can_be_used(&id.kind) {
        return Vec::new();
    }
    let mut needed = vec![kinds::POD];
    if id.kind == kinds::VOLUME {
        needed.push(kinds::CLAIM);
    } else if id.kind == ROLE || id.kind == CLUSTER_ROLE {
        needed.push(kinds::ROLE_BINDING);
        needed.extend((id.kind == CLUSTER_ROLE).then_some(kinds::CLUSTER_ROLE_BINDING));
    }
    needed.into_iter().map(|kind| WatchScope::new(kind, &id.namespace)).collect()
}

/// What may show more pods that use this object. Few users may list volumes, so its absence is no unknown.
pub fn further_evidence_for(id: &ObjectId, inventory: &Inventory) -> Vec<WatchScope> {
    if id.kind == kinds::SECRET && inventory.of_kind(&kinds::CLAIM, &id.namespace).next().is_some() {
        vec![WatchScope::new(kinds::VOLUME, ""), WatchScope::new(kinds::CLAIM, &id.namespace)]
    } else {
        Vec::new()
    }
}

pub struct Usage<'a> {
    inventory: &'a Inventory,
    /// For each object, the running pods and the other objects that name it.
    named_by: HashMap<ObjectId, Vec<&'a Object>>,
    finished_pods: HashSet<&'a ObjectId>,
}

impl<'a> Usage<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut named_by: HashMap<ObjectId, Vec<&Object>> = HashMap::new();
        let mut finished_pods = HashSet::new();
        for user in inventory.all() {
            // Thousands of parsed pods would take hundreds of megabytes, so each is read from a copy.
            let whole = user.unpacked();
            // A pod that is starting or shutting down still needs what it names.
            if user.id().kind == kinds::POD && matches!(whole.json().text("/status/phase"), "Succeeded" | "Failed") {
                finished_pods.insert(user.id());
                continue;
            }
            for used in references(&whole) {
                named_by.entry(used).or_default().push(user);
            }
        }
        Self { inventory, named_by, finished_pods }
    }

    fn naming(&self, id: &ObjectId) -> impl Iterator<Item = &'a Object> + use<'a, '_> {
        self.named_by.get(id).into_iter().flatten().copied()
    }

    /// None when that cannot be told.
    pub fn running_pods(&self, object: &Object) -> Option<Vec<&'a Object>> {
        let id = object.id();
        if !evidence_for(id).iter().all(|scope| self.inventory.has_whole(scope)) {
            return None;
        }
        let mut pods: Vec<&Object> = Vec::new();
        for user in self.naming(id) {
            match &user.id().kind {
                kind if *kind == kinds::POD => pods.push(user),
                // A pod reaches a volume through its claim, and a role through a binding.
                kind if *kind == kinds::CLAIM || is_binding(kind) => pods.extend(self.pods_behind(user)),
                kind if *kind == kinds::VOLUME => {
                    pods.extend(self.naming(user.id()).flat_map(|claim| self.pods_behind(claim)))
                }
                _ => {}
            }
        }
        if id.kind == kinds::SERVICE || is_binding(&id.kind) {
            pods.extend(self.pods_behind(object));
        }
        Some(pods)
    }

    fn pods_behind(&self, object: &Object) -> Vec<&'a Object> {
        let (id, json) = (object.id(), object.json());
        let pods_naming = |id: &ObjectId| self.naming(id).filter(|user| user.id().kind == kinds::POD);
        if id.kind == kinds::CLAIM {
            return pods_naming(id).collect();
        }
        if id.kind == kinds::SERVICE {
            let labels = &json["spec"]["selector"];
            if labels.as_object().is_none_or(serde_json::Map::is_empty) {
                return Vec::new();
            }
            let selector = Selector::of(&json!({"matchLabels": labels}));
            let pods = self.inventory.of_kind(&kinds::POD, &id.namespace);
            return pods
                .filter(|pod| !self.finished_pods.contains(pod.id()) && selector.matches(|key| pod.label(key)))
                .collect();
        }
        let mut pods = Vec::new();
        for subject in json.list("/subjects").iter().filter(|subject| subject["kind"] == "ServiceAccount") {
            let namespace = subject["namespace"].as_str().unwrap_or(&id.namespace);
            pods.extend(pods_naming(&ObjectId::new(kinds::SERVICE_ACCOUNT, namespace, subject.text("/name"))));
        }
        pods
    }

    /// Why the object counts as in use, as far as can be seen.
    pub fn sign_of_use(&self, object: &Object) -> Option<String> {
        if object.annotation(LEADER_LOCK).is_some() {
            return Some("it is the lock of a leader election".into());
        }
        let pod = self.running_pods(object).into_iter().flatten().next();
        let user = pod.or_else(|| self.naming(object.id()).find(|user| !is_binding(&user.id().kind)))?;
        Some(format!("{} uses it", user.id().short()))
    }

    /// A kind that could use this object, and that cannot be seen.
    pub fn unseen_user_kind(&self, id: &ObjectId) -> Option<GroupKind> {
        let templates = TEMPLATED.into_iter().filter(|_| can_be_used(&id.kind));
        let mut scopes = evidence_for(id).into_iter().chain(templates.map(|kind| WatchScope::new(kind, &id.namespace)));
        scopes.find(|scope| !self.inventory.has_whole(scope)).map(|scope| scope.kind)
    }
}

fn is_binding(kind: &GroupKind) -> bool {
    *kind == kinds::ROLE_BINDING || *kind == kinds::CLUSTER_ROLE_BINDING
}

struct References<'a> {
    namespace: &'a str,
    ids: BTreeSet<ObjectId>,
}

impl References<'_> {
    fn add(&mut self, kind: GroupKind, name: &Value) {
        self.add_in(self.namespace, kind, name);
    }

    fn add_in(&mut self, namespace: &str, kind: GroupKind, name: &Value) {
        if let Some(name) = name.as_str().filter(|name| !name.is_empty()) {
            self.ids.insert(ObjectId::new(kind, namespace, name));
        }
    }

    fn add_each(&mut self, kind: &GroupKind, list: &[Value], field: &str) {
        for entry in list {
            self.add(kind.clone(), &entry[field]);
        }
    }

    fn add_service(&mut self, reference: &Value) {
        self.add_in(reference.text("/namespace"), kinds::SERVICE, &reference["name"]);
    }

    fn add_pod_spec(&mut self, spec: &Value, pod: &str) {
        for container in ["/initContainers", "/containers", "/ephemeralContainers"].iter().flat_map(|at| spec.list(at))
        {
            for source in container.list("/envFrom") {
                self.add(kinds::CONFIG_MAP, &source["configMapRef"]["name"]);
                self.add(kinds::SECRET, &source["secretRef"]["name"]);
            }
            for variable in container.list("/env") {
                self.add(kinds::CONFIG_MAP, &variable["valueFrom"]["configMapKeyRef"]["name"]);
                self.add(kinds::SECRET, &variable["valueFrom"]["secretKeyRef"]["name"]);
            }
        }
        for volume in spec.list("/volumes") {
            self.add_volume(volume, pod);
        }
        self.add_each(&kinds::SECRET, spec.list("/imagePullSecrets"), "name");
        self.add_each(&RESOURCE_CLAIM, spec.list("/resourceClaims"), "resourceClaimName");
        self.add_each(&RESOURCE_CLAIM_TEMPLATE, spec.list("/resourceClaims"), "resourceClaimTemplateName");
        self.add(kinds::SERVICE_ACCOUNT, &spec["serviceAccountName"]);
        self.add(kinds::SERVICE, &spec["subdomain"]);
        self.add_in("", PRIORITY_CLASS, &spec["priorityClassName"]);
        self.add_in("", RUNTIME_CLASS, &spec["runtimeClassName"]);
        self.add_in("", NODE, &spec["nodeName"]);
    }

    /// Of a PersistentVolume. A reference with no namespace is to that of its claim.
    fn add_volume_secrets(&mut self, spec: &Value) {
        let home = spec.text("/claimRef/namespace");
        for source in spec.as_object().into_iter().flat_map(|sources| sources.values()) {
            self.add_in(source["secretNamespace"].as_str().unwrap_or(home), kinds::SECRET, &source["secretName"]);
            for (_, reference) in source.as_object().into_iter().flatten().filter(|(key, _)| key.ends_with("ecretRef"))
            {
                self.add_in(reference["namespace"].as_str().unwrap_or(home), kinds::SECRET, &reference["name"]);
            }
        }
    }

    fn add_volume(&mut self, volume: &Value, pod: &str) {
        self.add(kinds::CONFIG_MAP, &volume["configMap"]["name"]);
        self.add(kinds::CLAIM, &volume["persistentVolumeClaim"]["claimName"]);
        self.add(ENDPOINTS, &volume["glusterfs"]["endpoints"]);
        self.add(SECRET_PROVIDER_CLASS, &volume["csi"]["volumeAttributes"]["secretProviderClass"]);
        self.add_in("", CSI_DRIVER, &volume["csi"]["driver"]);
        if volume["ephemeral"].is_object() {
            self.add(kinds::CLAIM, &format!("{pod}-{}", volume.text("/name")).into());
        }
        // Each type of volume that takes credentials names its Secret in one of these three ways.
        for source in volume.as_object().into_iter().flat_map(|sources| sources.values()) {
            for name in [&source["secretName"], &source["secretRef"]["name"], &source["nodePublishSecretRef"]["name"]] {
                self.add(kinds::SECRET, name);
            }
        }
        for source in volume.list("/projected/sources") {
            self.add(kinds::CONFIG_MAP, &source["configMap"]["name"]);
            self.add(kinds::SECRET, &source["secret"]["name"]);
            self.add_in("", TRUST_BUNDLE, &source["clusterTrustBundle"]["name"]);
        }
    }
}

/// The objects that this one names. None are found in one of which only the metadata is known.
fn references(user: &Object) -> BTreeSet<ObjectId> {
    let (id, json) = (user.id(), user.json());
    let mut found = References { namespace: &id.namespace, ids: BTreeSet::new() };
    match &id.kind {
        kind if *kind == kinds::POD || TEMPLATED.contains(kind) => {
            if let Some(template) = pod_spec::template(kind, json) {
                found.add_pod_spec(&template["spec"], &id.name);
            }
            found.add_each(&RESOURCE_CLAIM, json.list("/status/resourceClaimStatuses"), "resourceClaimName");
            found.add(kinds::SERVICE, &json["spec"]["serviceName"]);
        }
        kind if *kind == kinds::CLAIM => found.add_in("", kinds::VOLUME, &json["spec"]["volumeName"]),
        kind if *kind == kinds::VOLUME => found.add_volume_secrets(&json["spec"]),
        kind if *kind == kinds::STORAGE_CLASS => {
            let parameters = &json["parameters"];
            for (key, name) in
                parameters.as_object().into_iter().flatten().filter(|(key, _)| key.ends_with("-secret-name"))
            {
                found.add_in(parameters[format!("{key}space")].text(""), kinds::SECRET, name);
            }
        }
        kind if *kind == kinds::SERVICE_ACCOUNT => {
            found.add_each(&kinds::SECRET, json.list("/imagePullSecrets"), "name");
            found.add_each(&kinds::SECRET, json.list("/secrets"), "name");
        }
        kind if is_binding(kind) => match json.text("/roleRef/kind") {
            "Role" => found.add(ROLE, &json["roleRef"]["name"]),
            _ => found.add_in("", CLUSTER_ROLE, &json["roleRef"]["name"]),
        },
        kind if *kind == kinds::INGRESS => {
            found.add_each(&kinds::SECRET, json.list("/spec/tls"), "secretName");
            // Ingress controllers take credentials by annotations such as `auth-secret: [NAMESPACE/]NAME`.
            let annotations = json["metadata"]["annotations"].as_object().into_iter().flatten();
            for value in annotations.filter(|(key, _)| key.ends_with("-secret")).map(|(_, value)| value.text("")) {
                let (namespace, name) = value.split_once('/').unwrap_or((&id.namespace, value));
                found.add_in(namespace, kinds::SECRET, &name.into());
            }
            found.add(kinds::SERVICE, &json["spec"]["defaultBackend"]["service"]["name"]);
            for path in json.list("/spec/rules").iter().flat_map(|rule| rule.list("/http/paths")) {
                found.add(kinds::SERVICE, &path["backend"]["service"]["name"]);
            }
        }
        kind if *kind == kinds::API_SERVICE => found.add_service(&json["spec"]["service"]),
        kind if kinds::WEBHOOKS.contains(kind) => {
            for webhook in json.list("/webhooks") {
                found.add_service(&webhook["clientConfig"]["service"]);
            }
        }
        _ => {}
    }
    found.ids
}
