//! Finds out, in the background, why the objects that an operation waits for are not healthy.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;

use super::driver::DirectDriver;
use super::task_messages::Message;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::{Detail, scan};
use crate::diagnose::live_health;
use crate::diagnose::why::{self, Cause};
use crate::diagnose::workload_pods;
use crate::engine::{Operation, StepState};
use crate::health::Status;
use crate::model::masking::SecretValues;
use crate::model::operation::RecordedCause;
use crate::model::{AppName, Moment, Object, ObjectId, kinds};

/// Most waits end sooner, and cost no request at all.
const FIRST_LOOK: Duration = Duration::from_secs(1);
/// A wait with no visible fault is looked into after this.
const SUSPICIOUS_WAIT: Duration = Duration::from_secs(6);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const MOST_OBJECTS: usize = 12;

pub type CausesById = BTreeMap<ObjectId, Vec<Cause>>;

#[derive(Default)]
pub(super) struct Causes {
    found: CausesById,
    look: Look,
}

#[derive(Clone, Copy, Default)]
enum Look {
    #[default]
    NotNeeded,
    At(Moment),
    UnderWay,
}

/// The objects of its begun steps that are waited for or have failed, each with when its step began.
fn stuck_items(operation: &Operation) -> impl Iterator<Item = (&ObjectId, Moment)> {
    let steps = operation.plan.steps.iter().zip(&operation.steps);
    let steps =
        steps.filter(|(_, run)| matches!(run.state, StepState::Running | StepState::Failed | StepState::Halted));
    steps.flat_map(|(step, run)| {
        let stuck = step.items.iter().zip(&run.items).filter(|(_, item)| item.is_waiting() || item.has_failed());
        stuck.map(|(item, _)| (&item.id, run.started_at.unwrap_or_default()))
    })
}

impl DirectDriver {
    /// What the last look has found in the objects that this operation waits for, with their logs and events.
    pub fn causes<'a>(&'a self, operation: &'a Operation) -> impl Iterator<Item = (&'a ObjectId, &'a Cause)> {
        let found = stuck_items(operation).filter_map(|(id, _)| Some((id, self.causes.found.get(id)?)));
        found.flat_map(|(id, causes)| causes.iter().map(move |cause| (id, cause)))
    }

    /// The faults of an object: those that the last look found, else those that the watches alone show.
    pub fn faults_of(&self, id: &ObjectId) -> Vec<Cause> {
        let Some(mut causes) = self.causes.found.get(id).cloned() else {
            return self.visible_causes(id).into_iter().filter(Cause::is_a_fault).collect();
        };
        // It may have been fixed since the last look.
        if !causes.is_empty() && live_health::object(&self.store, id).status == Status::Healthy {
            let visible = self.visible_causes(id);
            causes.retain(|cause| visible.iter().any(|now| now.code == cause.code));
        }
        causes.into_iter().filter(Cause::is_a_fault).collect()
    }

    fn visible_causes(&self, id: &ObjectId) -> Vec<Cause> {
        let mut inventory = Inventory::default();
        inventory.evidence.secrets = self.secrets.clone();
        let view = ClusterView { store: Some(&self.store), inventory: &inventory };
        let explanation = self.store.lookup(id).object().map(|live| why::explain(view, live, self.time()));
        explanation.map(|explanation| explanation.causes().cloned().collect()).unwrap_or_default()
    }

    pub fn secret_values(&self) -> &Arc<SecretValues> {
        &self.secrets
    }

    /// Values that have left the source stay, since a pod may still print them.
    pub(super) fn note_secret_values(&mut self) {
        let mut values = SecretValues::clone(&self.secrets);
        let manifests =
            self.apps.values().filter_map(|app_state| app_state.app.as_ref()).flat_map(|app| &app.manifests);
        for secret in manifests.filter(|manifest| manifest.id.kind == kinds::SECRET) {
            values.add(&secret.body.json());
        }
        // A rollback has no source, and leaves the live Secrets as they are.
        let rolling_back = self.apps.iter().filter(|(_, app_state)| app_state.goal.rollback().is_some());
        for secret in
            rolling_back.flat_map(|(app, _)| self.store.tracked_to(app)).filter(|live| live.id().kind == kinds::SECRET)
        {
            values.add(secret.json());
        }
        if values != *self.secrets {
            self.secrets = Arc::new(values);
        }
    }

    /// Gives the time at which it wants to be called again.
    pub(super) fn advance_causes(&mut self) -> Option<Moment> {
        let now = self.now();
        match self.causes.look {
            Look::UnderWay => return None,
            _ if self.executors.is_empty() => {
                self.causes = Causes::default();
                return None;
            }
            Look::At(at) if at > now => return Some(at),
            Look::NotNeeded => return self.look_again(FIRST_LOOK),
            Look::At(_) => {}
        }
        let operations = self.apps.keys().filter_map(|app| self.engine.operation(app)).filter(|it| it.is_under_way());
        let stuck: Vec<(&ObjectId, Duration)> =
            operations.flat_map(stuck_items).map(|(id, since)| (id, now.saturating_sub(since))).collect();
        let is_worth_it = |(id, waited): &&(&ObjectId, Duration)| {
            *waited >= SUSPICIOUS_WAIT || self.visible_causes(id).iter().any(Cause::is_a_fault)
        };
        let ids: Vec<ObjectId> = stuck
            .iter()
            .take(8 * MOST_OBJECTS)
            .filter(is_worth_it)
            .take(MOST_OBJECTS)
            .map(|(id, _)| (*id).clone())
            .collect();
        let pause =
            (stuck.iter().map(|(_, waited)| *waited).min().unwrap_or_default() / 5).clamp(FIRST_LOOK, LONGEST_PAUSE);
        if ids.is_empty() {
            self.causes.found.clear();
            return self.look_again(pause);
        }
        let (diagnosis, mailbox) = (self.diagnose(&ids), self.mailbox.clone());
        self.causes.look = Look::UnderWay;
        self.tasks.spawn(async move {
            let began = Instant::now();
            let found = diagnosis.await;
            // On a large cluster the lists take time, and the sync's own requests come first.
            mailbox.post(Message::Diagnosed(found, (2 * pause).max(10 * began.elapsed()).min(LONGEST_PAUSE)));
        });
        None
    }

    fn look_again(&mut self, pause: Duration) -> Option<Moment> {
        let at = self.now() + pause;
        self.causes.look = Look::At(at);
        Some(at)
    }

    pub(super) fn diagnosed(&mut self, found: CausesById, pause: Duration) {
        self.causes.found = found;
        self.look_again(pause);
    }

    /// It starts from what the watches show, and lists only what the checks ask for beyond that.
    fn diagnose(&self, ids: &[ObjectId]) -> BoxFuture<'static, CausesById> {
        let (api, mut inventory) = (self.api.clone(), Inventory::new(self.api.catalog()));
        (inventory.evidence.secrets, inventory.evidence.reads_secrets) = (self.secrets.clone(), true);
        let objects: Vec<Object> = ids.iter().filter_map(|id| self.store.lookup(id).object().cloned()).collect();
        let scopes = objects
            .iter()
            .map(|object| object.id().scope())
            .flat_map(|scope| workload_pods::supporting(&scope).into_iter().chain([scope]));
        for scope in scopes {
            if (ClusterView { store: Some(&self.store), inventory: &inventory }).store_for(&scope).is_some()
                && !inventory.has_whole(&scope)
            {
                inventory.add(scope.clone(), Detail::Slim, self.store.objects(&scope).cloned());
            }
        }
        async move {
            let explain_each = |inventory: &Inventory| {
                let causes = |object| {
                    why::explain(ClusterView { store: None, inventory }, object, api.now()).causes().cloned().collect()
                };
                objects.iter().map(|object| (object.id().clone(), causes(object))).collect()
            };
            scan::with_evidence(&api, &mut inventory, explain_each).await
        }
        .boxed()
    }

    /// Why this app's operation has failed. Run it before the hooks are cleaned up, since their logs go with them.
    pub(super) fn cause_of_failure(&self, app: &AppName) -> BoxFuture<'static, Option<RecordedCause>> {
        let items = self.engine.operation(app).into_iter().flat_map(stuck_items);
        let ids: Vec<ObjectId> = items.take(MOST_OBJECTS).map(|(id, _)| id.clone()).collect();
        let (diagnosis, earlier) = (self.diagnose(&ids), self.causes.found.clone());
        let has_no_pod = |id: &&ObjectId| {
            self.store
                .lookup(id)
                .object()
                .is_none_or(|live| workload_pods::pods(&self.store, live).iter().all(|pod| pod.is_terminating()))
        };
        let without_pods: Vec<ObjectId> = ids.iter().filter(has_no_pod).cloned().collect();
        async move {
            let mut causes = Vec::new();
            for (id, found) in diagnosis.await {
                // A Job deletes its pod at its deadline, and then only an earlier look has seen the log.
                let seen = earlier
                    .get(&id)
                    .filter(|_| without_pods.contains(&id))
                    .into_iter()
                    .flatten()
                    .flat_map(|cause| &cause.evidence);
                causes.extend(
                    found.into_iter().filter(Cause::is_a_fault).map(|cause| cause.evidence(seen.clone()).to_record()),
                );
            }
            joined(causes)
        }
        .boxed()
    }

    /// The same from what has been found already.
    pub(super) fn known_cause(&self, app: &AppName) -> Option<RecordedCause> {
        let stuck = self.engine.operation(app).into_iter().flat_map(stuck_items).take(MOST_OBJECTS);
        joined(stuck.flat_map(|(id, _)| self.faults_of(id)).map(|cause| cause.to_record()).collect())
    }
}

fn joined(causes: Vec<RecordedCause>) -> Option<RecordedCause> {
    let mut causes = causes.into_iter();
    let first = causes.next()?;
    Some(RecordedCause { also: causes.take(3).collect(), ..first })
}
