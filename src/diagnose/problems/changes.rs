//! What was deployed shortly before a problem began.

use std::time::Duration;

use jiff::Timestamp;

use super::helm;
use super::problem::Problem;
use crate::diagnose::facts::Facts;
use crate::model::record::Record;
use crate::model::{AppName, GroupKind, Object, ObjectId, kinds, text};

const WINDOW: Duration = Duration::from_secs(30 * 60);
/// The clocks of the operator, the API server and the Node differ a little.
const SLACK: Duration = Duration::from_secs(5);
const MOST_SHOWN: usize = 3;
pub const NONE: &str = "No deployment is on record in the 30 minutes before";

#[derive(Clone, Debug)]
pub struct Change {
    pub at: Timestamp,
    pub words: String,
    pub app: Option<AppName>,
    pub namespace: String,
    pub object: Option<ObjectId>,
}

/// Our own syncs, Helm's releases, and the rollouts that anyone started.
pub fn all(facts: Facts<'_>, records: &[Record]) -> Vec<Change> {
    let mut changes = Vec::new();
    for record in records {
        changes.extend(record.operations().map(|operation| Change {
            at: operation.started_at,
            words: format!("{} of {} by {}", operation.title(), record.app, operation.by),
            app: Some(record.app.clone()),
            namespace: record.namespace.clone(),
            object: None,
        }));
    }
    for release in helm::releases(facts) {
        let words = format!("Helm release {} revision {}", release.name, release.revision);
        changes.extend(release.changed_at.map(|at| Change {
            at,
            words,
            app: None,
            namespace: release.secret.id().namespace.clone(),
            object: None,
        }));
    }
    let revisions = [kinds::REPLICA_SET, GroupKind::fixed("apps", "ControllerRevision")];
    let revisions = revisions.iter().flat_map(|kind| facts.view.inventory.of_kind(kind, ""));
    changes.extend(revisions.filter_map(|revision| rollout(facts, revision)));
    changes.sort_by_key(|change| change.at);
    changes
}

fn rollout(facts: Facts<'_>, revision: &Object) -> Option<Change> {
    let workload = facts.owner(revision)?;
    let number = revision.annotation("deployment.kubernetes.io/revision").map(|number| format!(", revision {number}"));
    Some(Change {
        at: revision.created_at()?,
        words: format!("rollout of {}{}", workload.id(), number.unwrap_or_default()),
        app: workload.app().cloned(),
        namespace: workload.id().namespace.clone(),
        object: Some(workload.id().clone()),
    })
}

/// `changes` are oldest first. Those to what is affected push out those to its neighbours, and those the rest.
pub fn before(problem: &Problem, changes: &[Change]) -> Vec<String> {
    // A namesake in this cluster is no neighbour of an app in another.
    let Some(since) = problem.since.filter(|_| problem.cluster.is_none()) else { return Vec::new() };
    let after = |limit: Option<Timestamp>| changes.partition_point(|change| Some(change.at) <= limit);
    let recent =
        changes.get(after(since.checked_sub(WINDOW).ok())..after(since.checked_add(SLACK).ok())).unwrap_or_default();
    let distance = |change: &Change| {
        let is_its_app = change.app.as_ref().is_some_and(|app| problem.apps.contains(app));
        if change.object.as_ref().map_or(is_its_app, |id| problem.objects.contains(id)) {
            0
        } else if is_its_app || problem.objects.iter().any(|id| id.namespace == change.namespace) {
            1
        } else {
            2
        }
    };
    let nearest = recent.iter().map(distance).min();
    // The cluster's times are whole seconds, and a record's are not.
    let gap = |change: &Change| text::age(since, Timestamp::from_second(change.at.as_second()).unwrap_or(change.at));
    let (place, most) = if nearest == Some(2) { ("none nearby; elsewhere, ", 1) } else { ("", MOST_SHOWN) };
    let describe = |change: &Change| format!("{place}{}, {} before it began", change.words, gap(change));
    recent.iter().rev().filter(|change| Some(distance(change)) == nearest).take(most).map(describe).collect()
}
