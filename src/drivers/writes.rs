//! The requests behind an apply, a dry run and a delete.

use serde_json::{Value, json};

use crate::cluster::{ApiError, ApiErrorKind, ApiResult, Mode, RETRY_TIMEOUT, Validation, retrying};
use crate::model::{JsonExt, Manifest, Object, annotations, fields, ignore, kinds};
use crate::plan::dry_run_result::DryRun;
use crate::safety::{Approved, DeletePermit, Edit, Gate, managers, scrubbed, updates};

const ATTEMPTS: usize = 10;

/// No stored object has this version. The server ignores it when it creates, and otherwise answers with a conflict.
const VERSION_OF_NO_OBJECT: &str = "1";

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
    let answer = match send(gate, respected.as_ref().unwrap_or(manifest), live, mode).await {
        // The object went or was replaced since our last look, so the next try must look again.
        Err(error)
            if live.is_some()
                && (error.cause == ApiErrorKind::NotFound || error.message.contains("metadata.uid: Invalid value")) =>
        {
            Err(ApiErrorKind::Conflict.error(error.message))
        }
        answer => answer,
    };
    answer.map_err(|error| match live {
        Some(live) => scrubbed(error, live.json()),
        None => error,
    })
}

async fn send(gate: &Gate, manifest: &Manifest, live: Option<&Object>, mode: Mode) -> ApiResult<Object> {
    let write = async |write: Edit| gate.write(&manifest.id, manifest.version(), &write, mode).await;
    let whole = || match live {
        Some(live) => Edit::Replace(replacement(manifest, live), validation(manifest)),
        None => Edit::Create(manifest.body.json(), validation(manifest)),
    };
    // A hook is only ever created, so that a repeated request cannot touch one that has run.
    // An apply of a bare Namespace would drop what another app has just set on it.
    if manifest.hook().is_some() || manifest.is_bare_namespace() || replaces(manifest, live) {
        return write(whole()).await;
    }
    let (mut body, mut live) = (manifest.body.json(), live.cloned());
    // Only the app that made a Namespace may say so.
    if let Some(live) = live.as_ref().filter(|_| manifest.origin.is_none() && manifest.id.kind == kinds::NAMESPACE) {
        body.take_at(&["metadata", "annotations", annotations::CREATED_BY]);
        live.annotation(annotations::CREATED_BY)
            .into_iter()
            .for_each(|creator| body.put(&["metadata", "annotations", annotations::CREATED_BY], creator));
    }
    let is_risky = updates::applying_may_delete(manifest, live.as_ref());
    let switch = live.as_ref().and_then(|live| strategy_switch(manifest, live));
    match (switch, mode) {
        (Some(field), Mode::DryRun) => drop(body.take_at(&["spec", field])),
        (Some(field), Mode::Commit) => {
            let strategy = json!({"type": body["spec"][field]["type"], "rollingUpdate": null});
            let mut patch = json!({"spec": {field: strategy}});
            pin(&mut patch, live.as_ref());
            live = Some(write(Edit::MergePatch(patch)).await?);
        }
        (None, _) => {}
    }
    if mode == Mode::Commit {
        if let Some(old) = live.as_ref().filter(|live| fields::has_predecessor(live)) {
            let metadata = json!({"resourceVersion": old.version(), "managedFields": fields::taken_over(old)});
            live = Some(write(Edit::MergePatch(json!({"metadata": metadata}))).await?);
        }
        pin(&mut body, live.as_ref());
    }
    let mut result = loop {
        match write(Edit::Apply(body.clone())).await {
            // An apply cannot be told to ignore unknown fields, so we drop those that it names.
            Err(error) if error.cause == ApiErrorKind::Schema && validation(manifest) == Validation::Ignore => {
                match fields::without_undeclared(&body, &error.message) {
                    Some(known) => body = known,
                    None => return write(whole()).await,
                }
            }
            // Most conflicts are with a status update. The second try names no version, so a busy object cannot starve it.
            // What a risky write deletes was worked out for one version, so that one is not tried again.
            Err(error)
                if error.cause == ApiErrorKind::Conflict
                    && !is_risky
                    && let Some(seen) = live.take() =>
            {
                let current = gate.api.get(&manifest.id, None).await?;
                if !current.is_some_and(|current| managers::has_same_owner(&seen, &current)) {
                    return Err(error);
                }
                body.take_at(&["metadata", "resourceVersion"]);
            }
            answer => break answer?,
        }
    };
    if mode == Mode::DryRun && fields::has_predecessor(&result) {
        result = after_takeover(gate, manifest, &result).await;
    }
    if let Some(field) = switch.filter(|_| mode == Mode::DryRun) {
        let mut json = result.json().clone();
        json.put(&["spec", field], manifest.body.at(&["spec", field]).json());
        result = Object::new(json);
    }
    Ok(result)
}

/// Makes the write fail with a conflict unless it meets the object as it was last seen.
fn pin(body: &mut Value, live: Option<&Object>) {
    body.put(&["metadata", "resourceVersion"], live.map_or(VERSION_OF_NO_OBJECT, Object::version));
    if let Some(live) = live {
        body.put(&["metadata", "uid"], &*live.uid().0);
    }
}

/// The field of a strategy that stops rolling. Nobody owns the `rollingUpdate` that the server filled in, so an
/// apply would leave it and be refused.
fn strategy_switch(manifest: &Manifest, live: &Object) -> Option<&'static str> {
    let (field, other) = match &manifest.id.kind {
        kind if *kind == kinds::DEPLOYMENT => ("strategy", "Recreate"),
        kind if *kind == kinds::STATEFUL_SET => ("updateStrategy", "OnDelete"),
        _ => return None,
    };
    let wanted = manifest.body.at(&["spec", field]).json();
    (wanted["type"] == other
        && wanted["rollingUpdate"].is_null()
        && live.json()["spec"][field]["rollingUpdate"].is_object())
    .then_some(field)
}

fn replaces(manifest: &Manifest, live: Option<&Object>) -> bool {
    manifest.options.replace == Some(true) || live.is_some_and(|live| live.options().replace == Some(true))
}

fn validation(manifest: &Manifest) -> Validation {
    if manifest.options.validate == Some(false) { Validation::Ignore } else { Validation::Strict }
}

/// Dropping a finalizer or an owner would change what a later deletion does, so those stay. So do an
/// Application's history and its running operation.
fn replacement(manifest: &Manifest, live: &Object) -> Value {
    let mut body = manifest.body.json();
    body.put(&["metadata", "resourceVersion"], live.version());
    for (key, value) in annotations::SET_BY_CONTROLLERS.into_iter().filter_map(|key| Some((key, live.annotation(key)?)))
    {
        body.put(&["metadata", "annotations", key], value);
    }
    for field in ["finalizers", "ownerReferences"] {
        if let (None, Some(kept)) = (body["metadata"].get(field), live.json()["metadata"].get(field)) {
            body.put(&["metadata", field], kept.clone());
        }
    }
    for field in ["status", "operation"].into_iter().filter(|_| manifest.id.kind == kinds::APPLICATION) {
        if let (None, Some(kept)) = (body.get(field), live.json().get(field)) {
            body.put(&[field], kept.clone());
        }
    }
    body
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
        || (forced && replaces(manifest, live) && !is_foundation)
    {
        return as_new().await;
    }
    if let Some(live) =
        live.filter(|live| !replaces(manifest, Some(live)) && fields::is_settled(&manifest.body.json(), live))
    {
        return Ok(DryRun::Accepted(live.clone()));
    }
    match dry_run_apply(gate, manifest, live).await {
        Ok(result) => Ok(DryRun::Accepted(result)),
        Err(error) if forced && error.cause == ApiErrorKind::Invalid => as_new().await,
        Err(error) => refused(error),
    }
}

/// A dry run cannot include the takeover, so we drop the leftovers and let the server put its defaults back.
async fn after_takeover(gate: &Gate, manifest: &Manifest, result: &Object) -> Object {
    let stripped = fields::without_leftovers(result);
    let replace = Edit::Replace(stripped.clone(), Validation::Ignore);
    gate.write(&manifest.id, manifest.version(), &replace, Mode::DryRun).await.unwrap_or_else(|_| Object::new(stripped))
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
