//! The requests behind an apply, a dry run and a delete.

mod apply;
mod body;
pub mod unapplied;

use serde_json::json;

use self::apply::{Apply, replaces, validation};
use crate::cluster::{ApiError, ApiErrorKind, ApiResult, Mode, RETRY_TIMEOUT, retrying};
use crate::model::{Manifest, Object, fields, ignore, kinds};
use crate::plan::dry_run_result::DryRun;
use crate::safety::{Approved, DeletePermit, Edit, Gate, scrubbed};

const ATTEMPTS: usize = 10;

/// Writes to `live` and to no other object of its name. With none, it only creates.
pub async fn apply(gate: &Gate, manifest: &Manifest, live: Option<&Object>, approved: Approved) -> ApiResult<Object> {
    apply_in(&gate.with_approval(approved), manifest, live, Mode::Commit).await
}

pub async fn dry_run_apply(gate: &Gate, manifest: &Manifest, live: Option<&Object>) -> ApiResult<Object> {
    apply_in(gate, manifest, live, Mode::DryRun).await
}

async fn apply_in(gate: &Gate, manifest: &Manifest, live: Option<&Object>, mode: Mode) -> ApiResult<Object> {
    let respected = live.filter(|_| manifest.options.respect_ignored == Some(true) && !manifest.ignored.is_empty());
    let respected = respected.map(|live| {
        let body = ignore::respected(&manifest.ignored, &manifest.body.json(), live);
        Manifest { body: (&body).into(), ..manifest.clone() }
    });
    let answer = match (Apply { gate, manifest: respected.as_ref().unwrap_or(manifest) }).send(live, mode).await {
        // The object went or was replaced since our last look, so the next try must look again.
        Err(error) if live.is_some() && (error.cause == ApiErrorKind::NotFound || error.is_about_another_uid()) => {
            Err(ApiErrorKind::Conflict.error(error.message))
        }
        answer => answer,
    };
    answer.map_err(|error| match live {
        Some(live) => scrubbed(scrubbed(error, live.json()), &manifest.body.json()),
        None => error,
    })
}

/// Errors that say nothing about the manifest stay errors, so that the caller can retry them.
pub async fn dry_run(gate: &Gate, manifest: &Manifest, live: Option<&Object>) -> ApiResult<DryRun> {
    let refused = |error: ApiError| if error.cause.is_outage() { Err(error) } else { Ok(DryRun::Refused(error)) };
    let as_new = async || {
        let create = Edit::Create(manifest.body.json(), validation(manifest));
        match gate.write(&manifest.id, manifest.version(), &create, Mode::DryRun).await {
            // The name is checked last, so this means that all else is valid. A clash may be with the old object.
            Err(error)
                if error.cause != ApiErrorKind::AlreadyExists && !error.message.contains("already allocated") =>
            {
                refused(error)
            }
            _ => Ok(DryRun::AsNew),
        }
    };
    let forced = live.is_some_and(|live| manifest.options.force == Some(true) || live.options().force == Some(true));
    let is_foundation = manifest.id.kind == kinds::NAMESPACE || manifest.id.kind == kinds::CRD;
    if manifest.hook().is_some()
        || live.is_some_and(Object::is_terminating)
        || (forced && replaces(manifest, live) && !is_foundation && !manifest.is_compared_as_argo_cd)
    {
        return as_new().await;
    }
    if let Some(live) =
        live.filter(|live| !replaces(manifest, Some(live)) && fields::is_settled(&manifest.body.json(), live))
    {
        return Ok(DryRun::Settled(live.clone()));
    }
    match dry_run_apply(gate, manifest, live).await {
        Ok(result) => Ok(DryRun::Accepted(result)),
        Err(error) if forced && error.cause == ApiErrorKind::Invalid => as_new().await,
        Err(error) => refused(error),
    }
}

/// Removes the finalizers that hold a hook for its result.
pub async fn remove_hook_finalizer(gate: &Gate, hook: &Object) -> ApiResult<Object> {
    let metadata = json!({"resourceVersion": hook.version(), "finalizers": hook.finalizers_without_hook_finalizer()});
    let version = hook.kind_version();
    gate.write(hook.id(), version, &Edit::MergePatch(json!({"metadata": metadata})), Mode::Commit).await
}

/// Repeats a write through conflicts, for as long as that very object exists and `is_due` holds for it.
pub async fn write_through_conflicts<Sent: Future<Output = ApiResult<Object>>>(
    gate: &Gate,
    object: &Object,
    is_due: impl Fn(&Object) -> bool,
    write: impl Fn(Object) -> Sent,
) -> ApiResult<()> {
    let mut current = Some(object.clone());
    for _ in 0..ATTEMPTS {
        let Some(due) = current.filter(|current| current.uid() == object.uid() && is_due(current)) else {
            return Ok(());
        };
        match retrying(RETRY_TIMEOUT, || write(due.clone())).await {
            Err(error) if error.cause == ApiErrorKind::Conflict => {
                current = retrying(RETRY_TIMEOUT, || gate.api.get(object.id(), None)).await?
            }
            Err(error) if error.cause != ApiErrorKind::NotFound => return Err(error),
            _ => return Ok(()),
        }
    }
    Err(ApiErrorKind::Conflict.error("it keeps changing"))
}

/// Deletes the permit's object through conflicts, unless it has changed so that the permit no longer covers it.
pub async fn delete(gate: &Gate, permit: &DeletePermit, object: &Object) -> ApiResult<()> {
    delete_while(gate, permit, object, |_| true).await
}

pub async fn delete_while(
    gate: &Gate,
    permit: &DeletePermit,
    object: &Object,
    is_due: impl Fn(&Object) -> bool,
) -> ApiResult<()> {
    let is_due = |current: &Object| !current.is_terminating() && is_due(current);
    write_through_conflicts(gate, object, is_due, |current| async move { gate.delete(permit, &current).await }).await
}
