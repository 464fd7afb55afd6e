//! Deletions that a person chooses one by one, outside any app's operation.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::cluster::{ApiError, ApiErrorKind, Backoff, ClusterHandle, Mode, RETRY_TIMEOUT, retrying, unreadable};
use crate::drivers::history::{self, Deed};
use crate::drivers::{ActionError, ActionErrorKind, ActionOutcome, Removal, Settings, writes};
use crate::model::archive::ActionKind;
use crate::model::{Object, text};
use crate::safety::{Confirmation, Consent, DeleteContext, Deletion, DeletionImpact, Edit, Gate, Refusal};

/// Reads each object again, since a list may have given only its metadata. One that has gone is judged as it was.
pub async fn inspect(
    api: &ClusterHandle,
    settings: &Settings,
    objects: &[Object],
) -> Result<Vec<DeletionImpact>, ActionError> {
    let reads: Vec<_> = objects.iter().map(|object| retrying(RETRY_TIMEOUT, || api.get(object.id(), None))).collect();
    let mut deletions = Vec::new();
    for (object, live) in objects.iter().zip(join_all(reads).await) {
        let live = live.map_err(failed)?.filter(|live| live.uid() == object.uid());
        deletions.push(Deletion::of(live.as_ref().unwrap_or(object), DeleteContext::Manual));
    }
    settings.assessor(api, &[]).deletions(&deletions).await.map_err(failed)
}

/// Looks again at what goes with each, and deletes those that are still as they were `shown`.
pub async fn delete(
    api: &ClusterHandle,
    settings: &Settings,
    shown: &[DeletionImpact],
    granted: Vec<Confirmation>,
) -> Result<ActionOutcome, ActionError> {
    let (gate, consent) = (Gate::new(api.clone(), settings.read_only), Consent::to(shown).with(granted));
    let objects: Vec<Object> = shown.iter().map(|impact| impact.target().clone()).collect();
    let delete = async |now: DeletionImpact| match consent.permit(&now) {
        Err(Refusal::Forbidden(reason)) => Removal::Kept(reason),
        Err(Refusal::NeedsConsent) => Removal::Changed(Box::new(now)),
        Ok(permit) => match writes::delete(&gate, &permit, now.target()).await {
            Ok(()) => Removal::Begun,
            Err(error) => Removal::Failed(error.message),
        },
    };
    let deletes: Vec<_> = inspect(api, settings, &objects).await?.into_iter().map(delete).collect();
    let removals: Vec<(Object, Removal)> = objects.into_iter().zip(join_all(deletes).await).collect();
    let begun = removals.iter().filter(|(_, removal)| *removal == Removal::Begun);
    let deeds = begun.map(|(object, _)| Deed::on(object, ActionKind::Delete, "")).collect();
    Ok(ActionOutcome {
        reviewed_in: Some(api.clone()),
        warnings: history::record_actions(api, settings, deeds).await,
        ..outcome(removals)
    })
}

fn outcome(removals: Vec<(Object, Removal)>) -> ActionOutcome {
    let (mut begun, mut refused, mut to_review) = (0, String::new(), Vec::new());
    for (object, removal) in &removals {
        match removal {
            Removal::Begun => begun += 1,
            Removal::Changed(_) => to_review.push(object.clone()),
            Removal::Kept(why) | Removal::Failed(why) => refused = format!(" {} stays: {why}.", object.id().short()),
        }
    }
    let again = if to_review.is_empty() { "" } else { " More has appeared since your review; look again." };
    ActionOutcome {
        removals,
        to_review,
        ..ActionOutcome::saying(format!("Deleting {}.{refused}{again}", text::count(begun, "object")))
    }
}

pub(super) fn failed(error: ApiError) -> ActionError {
    ActionError::failed(unreadable(&error))
}

/// False if that very object is still there after `limit`.
pub async fn until_gone(api: &ClusterHandle, object: &Object, limit: Duration) -> bool {
    let mut backoff = Backoff::default();
    let gone = async {
        while !api.get(object.id(), None).await.is_ok_and(|live| live.is_none_or(|live| live.uid() != object.uid())) {
            sleep(backoff.next(None).min(Duration::from_secs(1))).await;
        }
    };
    timeout(limit, gone).await.is_ok()
}

/// Only from the object exactly as it was shown.
pub async fn remove_finalizer(
    api: &ClusterHandle,
    settings: &Settings,
    shown: &Object,
    finalizer: &str,
) -> Result<ActionOutcome, ActionError> {
    let rest: Vec<&str> = shown.finalizers().filter(|name| *name != finalizer).collect();
    let patch = Edit::MergePatch(
        json!({"metadata": {"uid": shown.uid(), "resourceVersion": shown.version(), "finalizers": rest}}),
    );
    let version = shown.kind_version();
    let why = match Gate::new(api.clone(), settings.read_only).write(shown.id(), version, &patch, Mode::Commit).await {
        Ok(_) => {
            let warnings =
                history::record_actions(api, settings, vec![Deed::on(shown, ActionKind::RemoveFinalizer, finalizer)])
                    .await;
            return Ok(ActionOutcome {
                warnings,
                ..ActionOutcome::saying(format!("The finalizer was removed from {}.", shown.id().short()))
            });
        }
        Err(error) if error.cause == ApiErrorKind::Conflict => "it has changed since it was shown; look again".into(),
        Err(error) => error.message,
    };
    Err(ActionErrorKind::Failed.saying(format!("The finalizer was not removed: {why}")))
}
