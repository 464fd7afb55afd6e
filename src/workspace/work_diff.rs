//! All that a proposal would change in objects, for its dialog.

use std::sync::Arc;

use futures::future::{BoxFuture, join_all, ready};
use futures::{FutureExt, StreamExt};
use serde_json::json;

use super::actions::{Inner, Work};
use super::reruns::RESTARTED_AT;
use super::state::Workspace;
use crate::drivers::diff::{DiffPart, ObjectDiff};
use crate::drivers::direct::DirectWork;
use crate::model::{Diagnostic, JsonExt, Object};
use crate::plan::AppPlan;

impl Workspace {
    /// One part for each app. It may take a fetch and a rendering.
    pub fn diff_of(&self, work: &Work) -> BoxFuture<'static, Vec<DiffPart>> {
        let of_objects = |objects| ready(vec![DiffPart::new(Vec::new(), objects)]).boxed();
        let edited = |object: &Object, path: &[&str], value| {
            let mut after = object.json().clone();
            after.put(path, value);
            of_objects(vec![ObjectDiff::of_update(object, &after)])
        };
        match &work.inner {
            Inner::Direct(work) => of_steps(work.steps()),
            Inner::Shared(parts) => of_steps(parts.iter().flat_map(|(_, work)| DirectWork::steps(work)).collect()),
            Inner::AbortAll { .. } => of_objects(Vec::new()),
            Inner::ArgoCd(work) => join_all(work.request().map(|request| self.argocd.diff_of(request))).boxed(),
            Inner::ArgoCdBatch(work) => {
                let parts: Vec<_> = work.requests().map(|request| self.argocd.diff_of(request)).collect();
                // A few at a time, since each may run git and Helm.
                futures::stream::iter(parts).buffered(4).collect().boxed()
            }
            Inner::DeleteObjects { shown, .. } => {
                of_objects(shown.iter().map(|impact| ObjectDiff::of_deletion(impact.target())).collect())
            }
            Inner::DeletePod(_, pod) => of_objects(vec![ObjectDiff::of_deletion(pod)]),
            Inner::RetryJob(retry) => of_objects(vec![ObjectDiff::of_deletion(retry.shown.target())]),
            Inner::RemoveFinalizer(object, finalizer) => {
                let left: Vec<&str> = object.finalizers().filter(|other| other != finalizer).collect();
                edited(object, &["metadata", "finalizers"], json!(left))
            }
            Inner::Restart(restart) => edited(
                &restart.workload,
                &["spec", "template", "metadata", "annotations", RESTARTED_AT],
                json!(format!("{:.0}", self.time())),
            ),
        }
    }
}

/// A large wave takes long enough to hold up a key.
fn of_steps(plans: Vec<(Arc<AppPlan>, Vec<usize>)>) -> BoxFuture<'static, Vec<DiffPart>> {
    let part = |(plan, steps): (Arc<AppPlan>, Vec<usize>)| {
        let items = steps.iter().flat_map(|&step| &plan.steps[step].items);
        let mut part = DiffPart::of_items(&plan.app.name, &plan.app.deployed(), items);
        part.objects.extend(plan.stuck_pods.iter().map(|pod| ObjectDiff::of_deletion(pod.target())));
        part
    };
    let parts = tokio::task::spawn_blocking(move || plans.into_iter().map(part).collect());
    parts
        .map(|parts| parts.unwrap_or_else(|error| vec![DiffPart::unknown(&Diagnostic::new(error.to_string()))]))
        .boxed()
}
