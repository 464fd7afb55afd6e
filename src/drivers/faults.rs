//! Finds what is wrong with an app just before a rollback or an abort takes the evidence away.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::{ClusterHandle, scan};
use crate::diagnose::facts::Facts;
use crate::diagnose::why::{self, Explanation};
use crate::health;
use crate::model::masking::SecretValues;
use crate::model::operation::RecordedCause;
use crate::model::{Object, ObjectId, kinds};

/// It is only for the history, and the operator is in a hurry.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// The values of those Secrets among these objects that may be read, so that no quoted log gives one away.
pub async fn secret_values<'a>(api: &ClusterHandle, ids: impl Iterator<Item = &'a ObjectId>) -> SecretValues {
    let reads: Vec<_> = ids.filter(|id| id.kind == kinds::SECRET).map(|id| api.get(id, None)).collect();
    let mut values = SecretValues::default();
    for secret in join_all(reads).await.into_iter().flatten().flatten() {
        values.add(secret.json());
    }
    values
}

/// `ids` are the app's objects. None if no fault was found in time.
pub async fn find(
    api: &ClusterHandle,
    ids: &[ObjectId],
    mut inventory: Inventory,
    explain: impl Fn(ClusterView<'_>) -> Option<Explanation>,
) -> Option<RecordedCause> {
    let diagnosis = async {
        inventory.evidence.secrets = Arc::new(secret_values(api, ids.iter()).await);
        scan::with_evidence(api, &mut inventory, |inventory| explain(ClusterView { store: None, inventory })).await
    };
    tokio::time::timeout(TIME_LIMIT, diagnosis).await.ok()??.to_record()
}

pub async fn in_objects(api: &ClusterHandle, objects: &[Object]) -> Option<RecordedCause> {
    let ids: Vec<ObjectId> = objects.iter().map(|object| object.id().clone()).collect();
    let explain = |view: ClusterView<'_>| {
        let facts = Facts { view, now: api.now() };
        let mut unwell: Vec<&Object> = objects.iter().filter(|object| why::is_or_runs_unwell(facts, object)).collect();
        unwell.sort_by_cached_key(|object| (std::cmp::Reverse(health::of(object).status), object.id()));
        why::explain_all(view, unwell, facts.now)
    };
    find(api, &ids, Inventory::new(api.catalog()), explain).await
}
