//! The annotations and sync options that keep an object from being deleted with its app.

use crate::model::options::{NamespaceDeletion, Protection};
use crate::model::{Object, SyncOptions, kinds};

pub(super) const HELM_KEEP: &str = "it is marked helm.sh/resource-policy: keep";

pub(super) fn has_helm_keep_policy(object: &Object) -> bool {
    // Helm reads the value without regard to case and spaces.
    object.annotation("helm.sh/resource-policy").is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

pub(super) fn is_marked_to_stay(object: &Object) -> bool {
    let options = object.options();
    [options.prune, options.delete].contains(&Some(Protection::Keep)) || has_helm_keep_policy(object)
}

/// Why deleting its app leaves this object.
pub fn reason_to_outlive_app(object: &Object, options: SyncOptions) -> Option<&'static str> {
    if options.delete == Some(Protection::Keep) {
        Some("it is marked Delete=false")
    } else if object.id().kind == kinds::NAMESPACE && options.namespace_deletion() == Some(NamespaceDeletion::Keep) {
        Some("DeleteNamespace is false")
    } else if has_helm_keep_policy(object) {
        Some(HELM_KEEP)
    } else {
        (object.id().kind == kinds::CRD).then_some("deleting an app keeps its CRDs")
    }
}

/// Whether Argo CD leaves this object when its Application is deleted. It does not know `DeleteNamespace`.
pub fn outlives_application(object: &Object, options: SyncOptions) -> bool {
    reason_to_outlive_app(object, SyncOptions { delete_namespace: None, ..options }).is_some()
}
