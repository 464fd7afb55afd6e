//! Facts about the kinds that ship with Kubernetes.

use super::GroupKind;

pub const NAMESPACE: GroupKind = GroupKind::fixed("", "Namespace");
pub const CONFIG_MAP: GroupKind = GroupKind::fixed("", "ConfigMap");
pub const SECRET: GroupKind = GroupKind::fixed("", "Secret");
pub const SERVICE_ACCOUNT: GroupKind = GroupKind::fixed("", "ServiceAccount");
pub const SERVICE: GroupKind = GroupKind::fixed("", "Service");
pub const VOLUME: GroupKind = GroupKind::fixed("", "PersistentVolume");
pub const API_SERVICE: GroupKind = GroupKind::fixed("apiregistration.k8s.io", "APIService");
pub const CERTIFICATE: GroupKind = GroupKind::fixed("cert-manager.io", "Certificate");
pub const WEBHOOKS: [GroupKind; 2] = [
    GroupKind::fixed(ADMISSION, "MutatingWebhookConfiguration"),
    GroupKind::fixed(ADMISSION, "ValidatingWebhookConfiguration"),
];
pub const POD: GroupKind = GroupKind::fixed("", "Pod");
pub const NODE: GroupKind = GroupKind::fixed("", "Node");
pub const AUTOSCALER: GroupKind = GroupKind::fixed("autoscaling", "HorizontalPodAutoscaler");
pub const DISRUPTION_BUDGET: GroupKind = GroupKind::fixed("policy", "PodDisruptionBudget");
pub const INGRESS_CLASS: GroupKind = GroupKind::fixed("networking.k8s.io", "IngressClass");
pub const EVENT: GroupKind = GroupKind::fixed("", "Event");
pub const CLAIM: GroupKind = GroupKind::fixed("", "PersistentVolumeClaim");
pub const DEPLOYMENT: GroupKind = GroupKind::fixed("apps", "Deployment");
pub const REPLICA_SET: GroupKind = GroupKind::fixed("apps", "ReplicaSet");
pub const STATEFUL_SET: GroupKind = GroupKind::fixed("apps", "StatefulSet");
pub const DAEMON_SET: GroupKind = GroupKind::fixed("apps", "DaemonSet");
pub const CRON_JOB: GroupKind = GroupKind::fixed("batch", "CronJob");
pub const INGRESS: GroupKind = GroupKind::fixed("networking.k8s.io", "Ingress");
pub const ROLE_BINDING: GroupKind = GroupKind::fixed(RBAC, "RoleBinding");
pub const CLUSTER_ROLE_BINDING: GroupKind = GroupKind::fixed(RBAC, "ClusterRoleBinding");
pub const JOB: GroupKind = GroupKind::fixed("batch", "Job");
pub const LEASE: GroupKind = GroupKind::fixed("coordination.k8s.io", "Lease");
pub const STORAGE_CLASS: GroupKind = GroupKind::fixed("storage.k8s.io", "StorageClass");
pub const CRD: GroupKind = GroupKind::fixed("apiextensions.k8s.io", "CustomResourceDefinition");
pub const APPLICATION: GroupKind = GroupKind::fixed("argoproj.io", "Application");
pub const APPLICATION_SET: GroupKind = GroupKind::fixed("argoproj.io", "ApplicationSet");
pub const APP_PROJECT: GroupKind = GroupKind::fixed("argoproj.io", "AppProject");

pub struct Builtin {
    pub group: &'static str,
    pub kind: &'static str,
    /// Empty when kubectl has no short name for the kind.
    pub short: &'static str,
    pub namespaced: bool,
}

const fn namespaced(group: &'static str, kind: &'static str, short: &'static str) -> Builtin {
    Builtin { group, kind, short, namespaced: true }
}

const fn global(group: &'static str, kind: &'static str, short: &'static str) -> Builtin {
    Builtin { group, kind, short, namespaced: false }
}

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// What `plan --offline` and the simulator know without discovery.
pub const BUILTIN: &[Builtin] = &[
    namespaced("", "ConfigMap", "cm"),
    namespaced("", "Endpoints", "ep"),
    namespaced("", "Event", "ev"),
    namespaced("", "LimitRange", "limits"),
    global("", "Namespace", "ns"),
    global("", "Node", "no"),
    global("", "PersistentVolume", "pv"),
    namespaced("", "PersistentVolumeClaim", "pvc"),
    namespaced("", "Pod", ""),
    namespaced("", "PodTemplate", ""),
    namespaced("", "ReplicationController", "rc"),
    namespaced("", "ResourceQuota", "quota"),
    namespaced("", "Secret", ""),
    namespaced("", "Service", "svc"),
    namespaced("", "ServiceAccount", "sa"),
    global(ADMISSION, "MutatingAdmissionPolicy", ""),
    global(ADMISSION, "MutatingAdmissionPolicyBinding", ""),
    global(ADMISSION, "MutatingWebhookConfiguration", ""),
    global(ADMISSION, "ValidatingAdmissionPolicy", ""),
    global(ADMISSION, "ValidatingAdmissionPolicyBinding", ""),
    global(ADMISSION, "ValidatingWebhookConfiguration", ""),
    global("apiextensions.k8s.io", "CustomResourceDefinition", "crd"),
    global("apiregistration.k8s.io", "APIService", ""),
    namespaced("apps", "ControllerRevision", ""),
    namespaced("apps", "DaemonSet", "ds"),
    namespaced("apps", "Deployment", "deploy"),
    namespaced("apps", "ReplicaSet", "rs"),
    namespaced("apps", "StatefulSet", "sts"),
    namespaced("autoscaling", "HorizontalPodAutoscaler", "hpa"),
    namespaced("batch", "CronJob", "cj"),
    namespaced("batch", "Job", ""),
    global("certificates.k8s.io", "CertificateSigningRequest", "csr"),
    namespaced("coordination.k8s.io", "Lease", ""),
    namespaced("discovery.k8s.io", "EndpointSlice", ""),
    global("flowcontrol.apiserver.k8s.io", "FlowSchema", ""),
    global("flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration", ""),
    global("networking.k8s.io", "IPAddress", "ip"),
    namespaced("networking.k8s.io", "Ingress", "ing"),
    global("networking.k8s.io", "IngressClass", ""),
    namespaced("networking.k8s.io", "NetworkPolicy", "netpol"),
    global("networking.k8s.io", "ServiceCIDR", ""),
    global("node.k8s.io", "RuntimeClass", ""),
    namespaced("policy", "PodDisruptionBudget", "pdb"),
    global(RBAC, "ClusterRole", ""),
    global(RBAC, "ClusterRoleBinding", ""),
    namespaced(RBAC, "Role", ""),
    namespaced(RBAC, "RoleBinding", ""),
    global("resource.k8s.io", "DeviceClass", ""),
    namespaced("resource.k8s.io", "ResourceClaim", ""),
    namespaced("resource.k8s.io", "ResourceClaimTemplate", ""),
    global("resource.k8s.io", "ResourceSlice", ""),
    global("scheduling.k8s.io", "PriorityClass", "pc"),
    global("storage.k8s.io", "CSIDriver", ""),
    global("storage.k8s.io", "CSINode", ""),
    namespaced("storage.k8s.io", "CSIStorageCapacity", ""),
    global("storage.k8s.io", "StorageClass", "sc"),
    global("storage.k8s.io", "VolumeAttachment", ""),
    global("storage.k8s.io", "VolumeAttributesClass", "vac"),
];

pub fn short_name(kind: &GroupKind) -> String {
    match BUILTIN.iter().find(|builtin| (builtin.group, builtin.kind) == kind.pair()) {
        Some(builtin) if !builtin.short.is_empty() => builtin.short.to_owned(),
        _ => kind.kind.to_lowercase(),
    }
}

/// True for kinds outside the API groups that Kubernetes itself serves.
pub fn is_custom(kind: &GroupKind) -> bool {
    // A custom group must hold a dot, which also covers retired groups such as `extensions`.
    kind.group.contains('.') && !BUILTIN.iter().any(|builtin| builtin.group == kind.group)
}

/// Pods and the kinds that run them.
pub fn is_workload(kind: &GroupKind) -> bool {
    matches!(
        kind.pair(),
        ("", "Pod" | "ReplicationController")
            | ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
            | ("batch", "Job" | "CronJob")
    )
}

pub fn has_logs(kind: &GroupKind) -> bool {
    is_workload(kind) || runs_to_completion(kind)
}

/// Kinds that do a piece of work once and then end.
pub fn runs_to_completion(kind: &GroupKind) -> bool {
    matches!(kind.pair(), ("", "Pod") | ("batch", "Job") | ("argoproj.io", "Workflow"))
}

/// The cluster removes it by itself after a while, as it does a Job with a TTL.
pub fn expires(kind: &GroupKind, is_set_in_spec: impl Fn(&str) -> bool) -> bool {
    let has_ttl = ["ttlSecondsAfterFinished", "ttlStrategy"].into_iter().any(is_set_in_spec);
    has_ttl || matches!(kind.pair(), ("", "Event") | ("certificates.k8s.io", "CertificateSigningRequest"))
}

/// It does its work once, so people remove it when it has finished.
pub fn is_one_off(kind: &GroupKind, restart_policy: &str) -> bool {
    runs_to_completion(kind) && (*kind != POD || matches!(restart_policy, "Never" | "OnFailure"))
}

/// Kinds that the cluster writes by itself all the time. Scans leave them out.
pub fn is_ephemeral(kind: &GroupKind) -> bool {
    matches!(
        kind.pair(),
        ("events.k8s.io" | "metrics.k8s.io", _)
            | ("", "Event" | "Endpoints" | "ComponentStatus")
            | ("coordination.k8s.io", "Lease")
    )
}
