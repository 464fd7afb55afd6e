//! What removing a finalizer by hand would leave behind.

/// What is left behind if this finalizer is removed before its work is done.
pub fn of(finalizer: &str) -> &'static str {
    match finalizer {
        "kubernetes.io/pvc-protection" => {
            "The PVC is deleted while a pod still uses it, and its volume may be erased under that pod."
        }
        "kubernetes.io/pv-protection" => {
            "The PersistentVolume is deleted while a PVC is bound to it, and its disk is never cleaned up."
        }
        "foregroundDeletion" => {
            "It is deleted before the objects that it owns. They are then deleted in the background, where you cannot follow it."
        }
        "orphan" => "The objects that it owns keep their ownerReferences, so they are deleted too.",
        "customresourcecleanup.apiextensions.k8s.io" => {
            "The objects of its kind stay in storage, unreachable, and come back if the CRD does."
        }
        "service.kubernetes.io/load-balancer-cleanup" => "The cloud's load balancer stays, and goes on costing money.",
        crate::model::hook::FINALIZER | "argocd.argoproj.io/hook-finalizer" => {
            "The operation that ran this hook may never learn its result."
        }
        name if name.starts_with("resources-finalizer.argocd") => {
            "Whatever the Application has not yet deleted stays in the cluster, with no owner."
        }
        name if name.contains("external-provisioner") || name.contains("external-attacher") => {
            "Its disk is never detached or deleted, and goes on costing money."
        }
        _ => {
            "Its controller never does its cleanup. What it made outside the cluster, such as disks, DNS records or cloud resources, is never removed."
        }
    }
}
