//! Finalizers and conditions, as the simulated server and its controllers write them.

use serde_json::{Value, json};

use crate::model::JsonExt;

pub const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";

pub fn add_finalizer(json: &mut Value, name: &str) {
    let mut finalizers = json.list("/metadata/finalizers").to_vec();
    if !finalizers.iter().any(|finalizer| finalizer == name) {
        finalizers.push(name.into());
    }
    json.put(&["metadata", "finalizers"], finalizers);
}

pub fn condition(name: &str, holds: bool, reason: &str) -> Value {
    json!({"type": name, "status": if holds { "True" } else { "False" }, "reason": reason})
}
