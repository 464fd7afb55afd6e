//! Deletions that a person chooses one by one, outside any app's operation.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{RETRY_TIMEOUT, Settings, writes};
use crate::cluster::{ApiErrorKind, ApiResult, Backoff, ClusterHandle, Mode, retrying};
use crate::model::id::split_api_version;
use crate::model::{JsonExt, Object};
use crate::safety::{Consent, DeleteContext, Deletion, DeletionImpact, Edit, Gate, Refusal};

#[derive(Clone, Debug, PartialEq)]
pub enum Removal {
    /// The delete was accepted, or the object had gone already.
    Begun,
    /// A guard keeps it, for this reason.
    Kept(String),
    /// It now takes more with it than was shown.
    Changed(Box<DeletionImpact>),
    Failed(String),
}

/// Reads each object again, since a list may have given only its metadata. One that has gone is judged as it was.
pub async fn inspect(api: &ClusterHandle, settings: &Settings, objects: &[Object]) -> ApiResult<Vec<DeletionImpact>> {
    let reads: Vec<_> = objects.iter().map(|object| retrying(RETRY_TIMEOUT, || api.get(object.id(), None))).collect();
    let mut deletions = Vec::new();
    for (object, live) in objects.iter().zip(join_all(reads).await) {
        let live = live?.filter(|live| live.uid() == object.uid());
        deletions.push(Deletion::of(live.as_ref().unwrap_or(object), DeleteContext::Manual));
    }
    settings.assessor(api, &[]).deletions(&deletions).await
}

/// Looks again at what goes with each, and deletes those that `consent` still covers.
pub async fn remove(
    api: &ClusterHandle,
    settings: &Settings,
    objects: &[Object],
    consent: &Consent,
) -> ApiResult<Vec<Removal>> {
    let gate = Gate::new(api.clone(), settings.read_only);
    let one = async |now: DeletionImpact| match consent.permit(&now) {
        Err(Refusal::Forbidden(reason)) => Removal::Kept(reason),
        Err(Refusal::NeedsConsent) => Removal::Changed(Box::new(now)),
        Ok(permit) => match writes::delete(&gate, &permit, now.target()).await {
            Ok(()) => Removal::Begun,
            Err(error) => Removal::Failed(error.message),
        },
    };
    Ok(join_all(inspect(api, settings, objects).await?.into_iter().map(one)).await)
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
) -> Result<(), String> {
    let rest: Vec<&str> = shown.finalizers().filter(|name| *name != finalizer).collect();
    let patch = Edit::MergePatch(
        json!({"metadata": {"uid": shown.uid(), "resourceVersion": shown.version(), "finalizers": rest}}),
    );
    let version = split_api_version(shown.json().text("/apiVersion")).1;
    match Gate::new(api.clone(), settings.read_only).write(shown.id(), version, &patch, Mode::Commit).await {
        Err(error) if error.cause == ApiErrorKind::Conflict => {
            Err("it has changed since it was shown; look again".into())
        }
        Err(error) => Err(error.message),
        Ok(_) => Ok(()),
    }
}
