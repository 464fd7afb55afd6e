//! What an apply adds to a manifest, so that it does to the live object what its author means.

use serde_json::Value;

use crate::cluster::{ApiErrorKind, ApiResult, Detail};
use crate::model::{GroupKind, JsonExt, Manifest, Object, WatchScope, annotations, fields, kinds, pod_spec};
use crate::safety::Gate;

pub(super) async fn to_send(gate: &Gate, manifest: &Manifest, live: Option<&Object>) -> ApiResult<Value> {
    let mut body = manifest.body.json();
    let Some(live) = live else { return Ok(body) };
    // Only the app that made a Namespace may say so.
    if manifest.origin.is_none() && manifest.id.kind == kinds::NAMESPACE {
        body.take_at(&["metadata", "annotations", annotations::CREATED_BY]);
        if let Some(creator) = live.annotation(annotations::CREATED_BY) {
            body.put(&["metadata", "annotations", annotations::CREATED_BY], creator);
        }
    }
    let template = pod_spec::template_path(&manifest.id.kind).filter(|path| !path.is_empty());
    let lacks_replicas = body["spec"]["replicas"].is_null() && live.json().int("/spec/replicas").is_some();
    if template.is_none() && !lacks_replicas {
        return Ok(body);
    }
    let (dropped, kept) = fields::ownership(manifest, live);
    let goes = |path: &[&str]| {
        let owns = |owned: &Value| !path.iter().fold(owned, |place, key| &place[format!("f:{key}")]).is_null();
        owns(&dropped) && !owns(&kept)
    };
    // Until an autoscaler changes the count, the field is ours, and without it the workload would fall to one pod.
    let replicas = &live.json()["spec"]["replicas"];
    if lacks_replicas && *replicas != 1 && goes(&["spec", "replicas"]) && is_autoscaled(gate, manifest).await? {
        body.put(&["spec", "replicas"], replicas.clone());
    }
    // The server copies the name to the older field, and back from there once the name is gone.
    if let Some(template) = template {
        let path = |field| [template, &["spec", field]].concat();
        let is_set = |field| !manifest.body.at(&path(field)).is_null();
        if goes(&path("serviceAccountName")) && !is_set("serviceAccountName") && !is_set("serviceAccount") {
            body.put(&path("serviceAccount"), "");
        }
    }
    Ok(body)
}

/// In the answer to a dry run, the server has filled it in again from the name that a predecessor still owns.
pub(super) fn clear_older_account_field(manifest: &Manifest, body: &Value, target: &mut Value) {
    let Some(template) = pod_spec::template_path(&manifest.id.kind) else { return };
    if pod_spec::template(&manifest.id.kind, body).is_some_and(|template| template["spec"]["serviceAccount"] == "") {
        target.take_at(&[template, &["spec", "serviceAccount"]].concat());
    }
}

/// The count that `body` keeps for an autoscaler, if it does.
pub(super) fn keeps_replicas(manifest: &Manifest, body: &Value) -> Option<i64> {
    body.int("/spec/replicas").filter(|_| manifest.body.at(&["spec", "replicas"]).is_null())
}

async fn is_autoscaled(gate: &Gate, manifest: &Manifest) -> ApiResult<bool> {
    if manifest.is_autoscaled {
        return Ok(true);
    }
    let scope = WatchScope::new(GroupKind::fixed("autoscaling", "HorizontalPodAutoscaler"), &manifest.id.namespace);
    match gate.api.list(&scope, Detail::Slim).await {
        Ok(listing) => Ok(listing.objects.iter().any(|scaler| manifest.is_target_of(&scaler.json()["spec"]))),
        Err(error) if error.cause == ApiErrorKind::KindMissing => Ok(false),
        // There may be one, and a count that is kept by mistake does less harm.
        Err(error) if error.cause.is_refusal() => Ok(true),
        Err(error) => Err(error),
    }
}
