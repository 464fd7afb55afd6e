//! Reads and writes of wavedeck's own objects in the state namespace. Each write names the version that was read.

use serde_json::{Value, json};

use super::write_gate::{Edit, Gate};
use crate::cluster::{ApiError, ApiErrorKind, ApiResult, ClusterHandle, Mode, RETRY_TIMEOUT, Validation, retrying};
use crate::model::diagnostic::Diagnostic;
use crate::model::id::ObjectId;
use crate::model::{JsonExt, Object, kinds};

pub const STATE_NAMESPACE_FIX: &str =
    "pass --state-namespace with a namespace whose ConfigMaps and Leases you may read and write";

pub async fn fetch(api: &ClusterHandle, id: &ObjectId) -> Result<Option<Object>, Diagnostic> {
    retrying(RETRY_TIMEOUT, || api.get(id, Some("v1"))).await.map_err(|error| failure("read", id, &error))
}

/// Writes `body` only if the object is still as `stored`. Makes the state namespace if that is missing.
pub async fn swap(gate: &Gate, id: &ObjectId, stored: Option<&Object>, mut body: Value) -> ApiResult<Object> {
    let Some(stored) = stored else {
        let create = Edit::Create(body, Validation::Strict);
        return match gate.write(id, "v1", &create, Mode::Commit).await {
            Err(error) if error.cause == ApiErrorKind::NotFound => {
                create_namespace(gate, &id.namespace).await?;
                gate.write(id, "v1", &create, Mode::Commit).await
            }
            answer => answer,
        };
    };
    body.put(&["metadata", "resourceVersion"], stored.version());
    // Without the UID, the server would make a Lease again that someone has deleted.
    body.put(&["metadata", "uid"], &*stored.uid().0);
    gate.write(id, "v1", &Edit::Replace(body, Validation::Strict), Mode::Commit).await
}

/// Someone else wrote the object first, so it must be read again.
pub fn is_a_race(error: &ApiError) -> bool {
    matches!(error.cause, ApiErrorKind::Conflict | ApiErrorKind::AlreadyExists | ApiErrorKind::NotFound)
}

async fn create_namespace(gate: &Gate, name: &str) -> ApiResult<()> {
    let write =
        Edit::Create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}), Validation::Strict);
    match gate.write(&ObjectId::of_namespace(name), "v1", &write, Mode::Commit).await {
        Err(error) if error.cause != ApiErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

pub fn failure(verb: &str, id: &ObjectId, error: &ApiError) -> Diagnostic {
    let (what, fix) = match &id.kind {
        kind if *kind == kinds::SECRET => {
            ("delete hooks", "ask for access to Secrets there, or pass another --state-namespace")
        }
        kind if *kind == kinds::LEASE => ("lease", STATE_NAMESPACE_FIX),
        _ => ("record", STATE_NAMESPACE_FIX),
    };
    let problem = Diagnostic::new(format!("cannot {verb} the app's {what} in the namespace {}: {error}", id.namespace));
    if matches!(error.cause, ApiErrorKind::Forbidden | ApiErrorKind::Denied) { problem.fix(fix) } else { problem }
}
