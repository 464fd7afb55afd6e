//! Finds what is wrong with an app just before a rollback or an abort takes the evidence away.

use std::sync::Arc;
use std::time::Duration;

use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::{ClusterHandle, scan};
use crate::diagnose::facts::Facts;
use crate::diagnose::why::{self, Explanation};
use crate::health;
use crate::model::annotations::IGNORE_HEALTHCHECK;
use crate::model::operation::RecordedCause;
use crate::model::{Object, ObjectId};

/// It is only for the history, and the operator is in a hurry.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// `ids` are the app's objects. None if no fault was found in time.
pub async fn find(
    api: &ClusterHandle,
    ids: &[ObjectId],
    mut inventory: Inventory,
    explain: impl Fn(ClusterView<'_>) -> Option<Explanation>,
) -> Option<RecordedCause> {
    let diagnosis = async {
        inventory.evidence.reads_secrets = true;
        scan::add_secret_values(api, &ids.iter().cloned().collect(), Arc::make_mut(&mut inventory.evidence.secrets))
            .await;
        scan::with_evidence(api, &mut inventory, |inventory| explain(ClusterView { store: None, inventory })).await
    };
    tokio::time::timeout(TIME_LIMIT, diagnosis).await.ok()??.to_record()
}

pub async fn in_objects(api: &ClusterHandle, objects: &[Object]) -> Option<RecordedCause> {
    let ids: Vec<ObjectId> = objects.iter().map(|object| object.id().clone()).collect();
    let explain = |view: ClusterView<'_>| {
        let facts = Facts { view, now: api.now() };
        let mut unwell: Vec<&Object> = objects.iter().filter(|object| why::is_or_runs_unwell(facts, object)).collect();
        unwell.retain(|object| object.annotation(IGNORE_HEALTHCHECK) != Some("true"));
        unwell.sort_by_cached_key(|object| (std::cmp::Reverse(health::of(object).status), object.id()));
        why::explain_all(view, unwell, facts.now)
    };
    find(api, &ids, Inventory::new(api.catalog()), explain).await
}
