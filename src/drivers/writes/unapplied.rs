//! Asks the server why a dry run's answer differs from the manifest.

use serde_json::Value;

use super::apply::validation;
use crate::cluster::{ApiResult, Mode};
use crate::model::unapplied::{self, Match, Unapplied};
use crate::model::{JsonExt, Manifest, Object, annotations, fields, ignore, kinds};
use crate::safety::{Edit, Gate};

/// `result` is what the dry run gave.
pub async fn find(gate: &Gate, manifest: &Manifest, live: Option<&Object>, result: &Object) -> ApiResult<Unapplied> {
    let mut wanted = ignore::without(&manifest.ignored, &manifest.body.json(), result);
    // Generators write an empty status into every CRD.
    if manifest.id.kind == kinds::CRD {
        wanted.take_at(&["status"]);
    }
    wanted.take_at(&["metadata", "annotations", annotations::CREATED_BY]);
    let mut missing = unapplied::missing(&wanted, result.json(), Match::AsFilledIn);
    missing.iter_mut().filter(|path| path.starts_with("status.")).for_each(|path| path.truncate("status".len()));
    missing.dedup();
    let Some(live) = live else { return Ok(Unapplied { ignored: missing, ..Unapplied::default() }) };

    let (previous, body) = (fields::previous_manifest(live), manifest.body.json());
    let mut lingering = unapplied::lingering(&previous, &body, result.json());
    // The count may be kept for an autoscaler, and no label or annotation is fixed at creation.
    lingering.retain(|path| path != "spec.replicas" && !path.starts_with("metadata"));
    if !lingering.is_empty() {
        let theirs = unapplied::lingering(&fields::set_by_others(live), &body, result.json());
        lingering.retain(|path| !theirs.contains(path));
    }
    if missing.iter().all(|path| path == "status") && lingering.is_empty() {
        return Ok(Unapplied { ignored: missing, ..Unapplied::default() });
    }
    let Some(fresh) = as_new_object(gate, manifest).await? else {
        return Ok(Unapplied { ignored: missing, stuck: Vec::new(), kept: lingering });
    };
    let (always, defaults) =
        (unapplied::missing(&wanted, &fresh, Match::AsFilledIn), unapplied::lingering(&previous, &body, &fresh));
    let (ignored, mut stuck): (Vec<String>, Vec<String>) =
        missing.into_iter().partition(|path| path == "status" || always.contains(path));
    stuck.extend(lingering.into_iter().filter(|path| !defaults.contains(path)));
    Ok(Unapplied { ignored, stuck, kept: Vec::new() })
}

/// What the manifest gives under another name. None where the server does not take it so.
async fn as_new_object(gate: &Gate, manifest: &Manifest) -> ApiResult<Option<Value>> {
    let mut body = manifest.body.json();
    body.put(&["metadata", "name"], "wavedeck-dry-run");
    let create = Edit::Create(body, validation(manifest));
    match gate.write(&manifest.id, manifest.version(), &create, Mode::DryRun).await {
        Ok(fresh) => Ok(Some(fresh.json().clone())),
        Err(error) if error.cause.is_outage() => Err(error),
        Err(_) => Ok(None),
    }
}
