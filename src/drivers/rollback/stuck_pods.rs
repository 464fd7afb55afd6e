//! The pods that a StatefulSet would leave on the bad revision, since it waits for them to be ready first.

use crate::cluster::{ApiResult, ClusterHandle, Detail, RETRY_TIMEOUT, retrying, scan};
use crate::diagnose::workload_pods;
use crate::drivers::settings::Settings;
use crate::drivers::writes;
use crate::model::{JsonExt, Object, WatchScope, kinds, text};
use crate::plan::{Item, Work};
use crate::safety::{Consent, DeleteContext, Deletion, DeletionImpact, Gate, Refusal};

/// The live StatefulSet of this item, and whether the item gives it another pod template.
pub fn set_of(item: &Item) -> Option<(Object, bool)> {
    let Work::Apply(apply) = &item.work else { return None };
    let live =
        apply.live.as_ref().filter(|live| live.id().kind == kinds::STATEFUL_SET && item.to_delete().is_none())?;
    let template = |set: &Object| set.json()["spec"]["template"].clone();
    Some((
        live.clone(),
        item.is_a_difference() && apply.expected.as_ref().is_none_or(|after| template(after) != template(live)),
    ))
}

/// What the deletion of each would take. `sets` are as [`set_of`] gives them.
pub async fn find(api: &ClusterHandle, settings: &Settings, sets: &[(Object, bool)]) -> ApiResult<Vec<DeletionImpact>> {
    let mut deletions = Vec::new();
    for (set, gets_another_template) in sets {
        let is_stuck = |pod: &&Object| {
            let is_on_the_bad_one =
                pod.label("controller-revision-hash") == Some(set.json().text("/status/updateRevision"));
            pod.owners().any(|owner| owner == *set.uid())
                && workload_pods::holds_up_rollout(set, pod)
                && (!is_on_the_bad_one || *gets_another_template)
        };
        let pods = scan::list(api, &WatchScope::new(kinds::POD, &set.id().namespace), Detail::Slim).await?;
        deletions.extend(pods.iter().filter(is_stuck).map(|pod| Deletion::of(pod, DeleteContext::Manual)));
    }
    let mut impacts = settings.assessor(api, &[]).deletions(&deletions).await?;
    impacts.retain(|impact| impact.forbidden_reason().is_none());
    Ok(impacts)
}

/// Only the pod that was shown, and only if it takes no more with it than was agreed to.
pub async fn delete(gate: &Gate, settings: &Settings, shown: &Object, consent: &Consent) -> Result<(), String> {
    let stays = |why: &str| format!("{} was not deleted: {}", shown.id().short(), text::clipped(why, 300));
    let live =
        retrying(RETRY_TIMEOUT, || gate.api.get(shown.id(), None)).await.map_err(|error| stays(&error.message))?;
    let Some(live) = live.filter(|live| live.uid() == shown.uid()) else { return Ok(()) };
    let deletion = [Deletion::of(&live, DeleteContext::Manual)];
    for now in settings.assessor(&gate.api, &[]).deletions(&deletion).await.map_err(|error| stays(&error.message))? {
        let permit = consent.permit(&now).map_err(|refusal| match refusal {
            Refusal::Forbidden(reason) => stays(&reason),
            Refusal::NeedsConsent => stays("that would delete more than was shown"),
        })?;
        writes::delete(gate, &permit, &live).await.map_err(|error| stays(&error.message))?;
    }
    Ok(())
}
