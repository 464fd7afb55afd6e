//! What an export from a cluster carries along, and an apply must not.

use serde_json::Value;

use crate::model::{GroupKind, JsonExt, annotations};

const SERVER_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

pub fn strip(kind: &GroupKind, body: &mut Value) {
    for field in SERVER_METADATA {
        body.take_at(&["metadata", field]);
    }
    for key in annotations::SET_BY_CONTROLLERS.into_iter().chain([annotations::LAST_APPLIED]) {
        body.take_at(&["metadata", "annotations", key]);
    }
    // A controller fills these in, so an apply that set them would never converge.
    if kind.pair() == ("rbac.authorization.k8s.io", "ClusterRole") && body["aggregationRule"].is_object() {
        body.take_at(&["rules"]);
    }
}
