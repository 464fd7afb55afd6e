//! Asks the safety module what the writes of a plan, or of one step, would destroy.

use std::sync::Arc;

use futures::future::try_join_all;

use super::writes;
use crate::cluster::{ApiResult, RETRY_TIMEOUT, retrying};
use crate::model::{Manifest, Object};
use crate::safety::updates::{self, Update};
use crate::safety::{Assessor, Deletion, Gate, Impacts};

/// `applies` are the manifests for which [`updates::may_delete`] holds, each with its live object.
pub async fn assess(
    assessor: Assessor<'_>,
    deletions: &[Deletion],
    applies: &[(Arc<Manifest>, Option<Object>)],
) -> ApiResult<Impacts> {
    let gate = Gate::for_dry_runs(assessor.api.clone());
    let outcomes: Vec<_> = applies.iter().map(|(manifest, live)| outcome(&gate, manifest, live.as_ref())).collect();
    let updates = try_join_all(outcomes).await?;
    let (deleted, updated) = futures::try_join!(assessor.deletions(deletions), assessor.updates(&updates))?;
    Ok(Impacts {
        deletions: deleted.into_iter().map(|impact| (impact.target().uid().clone(), impact)).collect(),
        updates: applies.iter().map(|(manifest, _)| manifest.id.clone()).zip(updated).collect(),
    })
}

pub async fn outcome(gate: &Gate, manifest: &Manifest, live: Option<&Object>) -> ApiResult<Update> {
    let after = match retrying(RETRY_TIMEOUT, || writes::dry_run_apply(gate, manifest, live)).await {
        Ok(result) => result,
        Err(error) if error.cause.is_outage() => return Err(error),
        // An earlier step may yet make the write acceptable.
        Err(_) => updates::guess(live, &manifest.body.json()),
    };
    Ok(Update::Known { before: live.cloned(), after })
}
