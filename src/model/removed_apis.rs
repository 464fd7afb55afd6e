//! The API versions that Kubernetes no longer serves, from its deprecated API migration guide.

pub struct Removal {
    /// Such as `1.25`.
    pub release: &'static str,
    /// The apiVersion to use now. None for a kind that is gone.
    successor: Option<&'static str>,
}

/// The apiVersion, the kind or `*` for all its others, the release, and the successor.
const REMOVED: [(&str, &str, &str, Option<&str>); 29] = [
    ("extensions/v1beta1", "PodSecurityPolicy", "1.16", None),
    ("extensions/v1beta1", "NetworkPolicy", "1.16", Some("networking.k8s.io/v1")),
    ("extensions/v1beta1", "Ingress", "1.22", Some("networking.k8s.io/v1")),
    ("extensions/v1beta1", "*", "1.16", Some("apps/v1")),
    ("apps/v1beta1", "*", "1.16", Some("apps/v1")),
    ("apps/v1beta2", "*", "1.16", Some("apps/v1")),
    (
        "admissionregistration.k8s.io/v1beta1",
        "MutatingWebhookConfiguration",
        "1.22",
        Some("admissionregistration.k8s.io/v1"),
    ),
    (
        "admissionregistration.k8s.io/v1beta1",
        "ValidatingWebhookConfiguration",
        "1.22",
        Some("admissionregistration.k8s.io/v1"),
    ),
    ("apiextensions.k8s.io/v1beta1", "*", "1.22", Some("apiextensions.k8s.io/v1")),
    ("apiregistration.k8s.io/v1beta1", "*", "1.22", Some("apiregistration.k8s.io/v1")),
    ("certificates.k8s.io/v1beta1", "CertificateSigningRequest", "1.22", Some("certificates.k8s.io/v1")),
    ("coordination.k8s.io/v1beta1", "Lease", "1.22", Some("coordination.k8s.io/v1")),
    ("networking.k8s.io/v1beta1", "Ingress", "1.22", Some("networking.k8s.io/v1")),
    ("networking.k8s.io/v1beta1", "IngressClass", "1.22", Some("networking.k8s.io/v1")),
    ("rbac.authorization.k8s.io/v1beta1", "*", "1.22", Some("rbac.authorization.k8s.io/v1")),
    ("scheduling.k8s.io/v1beta1", "PriorityClass", "1.22", Some("scheduling.k8s.io/v1")),
    ("storage.k8s.io/v1beta1", "CSIStorageCapacity", "1.27", Some("storage.k8s.io/v1")),
    ("storage.k8s.io/v1beta1", "StorageClass", "1.22", Some("storage.k8s.io/v1")),
    ("storage.k8s.io/v1beta1", "CSIDriver", "1.22", Some("storage.k8s.io/v1")),
    ("batch/v1beta1", "*", "1.25", Some("batch/v1")),
    ("discovery.k8s.io/v1beta1", "*", "1.25", Some("discovery.k8s.io/v1")),
    ("autoscaling/v2beta1", "*", "1.25", Some("autoscaling/v2")),
    ("autoscaling/v2beta2", "*", "1.26", Some("autoscaling/v2")),
    ("policy/v1beta1", "PodSecurityPolicy", "1.25", None),
    ("policy/v1beta1", "PodDisruptionBudget", "1.25", Some("policy/v1")),
    ("node.k8s.io/v1beta1", "*", "1.25", Some("node.k8s.io/v1")),
    ("flowcontrol.apiserver.k8s.io/v1beta1", "*", "1.26", Some("flowcontrol.apiserver.k8s.io/v1")),
    ("flowcontrol.apiserver.k8s.io/v1beta2", "*", "1.29", Some("flowcontrol.apiserver.k8s.io/v1")),
    ("flowcontrol.apiserver.k8s.io/v1beta3", "*", "1.32", Some("flowcontrol.apiserver.k8s.io/v1")),
];

pub fn removal(api_version: &str, kind: &str) -> Option<Removal> {
    let listed = REMOVED.iter().find(|(version, name, ..)| *version == api_version && [kind, "*"].contains(name));
    listed.map(|&(_, _, release, successor)| Removal { release, successor })
}

impl Removal {
    pub fn fix(&self) -> String {
        match self.successor {
            Some(successor) => format!("use apiVersion {successor}, in which some fields may differ"),
            None => "remove it from the source; Pod Security Admission has taken its place".into(),
        }
    }
}
