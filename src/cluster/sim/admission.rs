//! The simulated server's refusals and defaults.

use serde_json::{Value, json};

use super::fields::{CLAIM_PROTECTION, add_finalizer};
use super::storage::{SimMode, World};
use crate::cluster::{ApiErrorKind, ApiResult, Mode};
use crate::model::{JsonExt, Object, ObjectId, fields, kinds};

pub fn admit_new(world: &mut World, id: &ObjectId, json: &mut Value, mode: Mode) -> ApiResult<()> {
    let strict = world.sim_mode == SimMode::Strict;
    match world.get(&ObjectId::of_namespace(&id.namespace)) {
        _ if id.namespace.is_empty() => {}
        Some(namespace) if namespace.is_terminating() => {
            return Err(ApiErrorKind::Denied.error(format!(
                "unable to create new content in namespace {} because it is being terminated",
                id.namespace
            )));
        }
        None if strict => {
            return Err(ApiErrorKind::NotFound.error(format!("namespaces \"{}\" not found", id.namespace)));
        }
        // As ours, so that an app that declares it and comes later does not take it for someone else's.
        None if mode == Mode::Commit => {
            world.add_namespace(&id.namespace);
            let entry = fields::entry(fields::MANAGER, "Update", "v1", json!({"f:metadata": {}}));
            world.edit(&ObjectId::of_namespace(&id.namespace), |made| {
                made["metadata"]["managedFields"] = json!([entry])
            });
        }
        _ => {}
    }
    match id.kind.pair() {
        ("", "Pod") => {
            let step_results = json["spec"]["serviceAccountName"].as_str().unwrap_or("default");
            if strict && world.get(&ObjectId::new(kinds::SERVICE_ACCOUNT, &id.namespace, step_results)).is_none() {
                return Err(ApiErrorKind::AccountMissing.error(format!("serviceaccount \"{step_results}\" not found")));
            }
            json.put(&["status"], json!({"phase": "Pending"}));
        }
        ("", "PersistentVolumeClaim") => {
            add_finalizer(json, CLAIM_PROTECTION);
            json.put(&["status"], json!({"phase": "Pending"}));
        }
        ("", "Namespace") => json.put(&["status"], json!({"phase": "Active"})),
        _ if !kinds::is_custom(&id.kind) => drop(json.take_at(&["status"])),
        _ => {}
    }
    Ok(())
}

pub fn set_defaults(json: &mut Value) {
    if json.text("/kind") == "Pod" && json.text("/spec/restartPolicy").is_empty() {
        json.put(&["spec", "restartPolicy"], "Always");
    }
}

pub fn admit_update(old: &Object, new: &Value) -> ApiResult<()> {
    let immutable: &[&str] = match old.id().kind.pair() {
        ("batch", "Job") => &["/spec/template"],
        ("apps", "StatefulSet") => &["/spec/selector", "/spec/serviceName", "/spec/volumeClaimTemplates"],
        ("apps", _) => &["/spec/selector"],
        ("", "PersistentVolumeClaim") => &["/spec/storageClassName", "/spec/accessModes"],
        ("", "ConfigMap" | "Secret") if old.json().flag("/immutable") => &["/data"],
        ("rbac.authorization.k8s.io", _) => &["/roleRef"],
        _ => &[],
    };
    match immutable.iter().find(|field| old.json().pointer(field) != new.pointer(field)) {
        Some(field) => {
            let field = field.trim_start_matches('/').replace('/', ".");
            Err(ApiErrorKind::Invalid.error(format!("{} is invalid: {field}: field is immutable", old.id())))
        }
        None => Ok(()),
    }
}
