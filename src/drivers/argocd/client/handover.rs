//! Hands an app over to Argo CD, under its lease. The record goes last, so a second run finishes what a first began.

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{ArgoClient, refused};
use crate::cluster::{ApiErrorKind, ApiResult, Detail, Mode, RETRY_TIMEOUT, Validation, retrying, unreadable};
use crate::drivers::action::{ActionError, ActionErrorKind, ActionOutcome};
use crate::drivers::argocd::handover::Handover;
use crate::drivers::argocd::{PreparedRequest, Request};
use crate::drivers::records::{self, no_such_app};
use crate::drivers::writes;
use crate::model::archive::ActionKind;
use crate::model::operation::OperationKind;
use crate::model::record::Record;
use crate::model::{JsonExt, Object, fields, json, tracking};
use crate::safety::lease::{LeaseRequest, ShownHolder};
use crate::safety::{Approved, Edit, Gate};

impl ArgoClient {
    pub(super) async fn prepare_handover(
        &mut self,
        request: &Request,
        definition: Option<&Value>,
    ) -> Result<(PreparedRequest, Handover, Vec<Object>), ActionError> {
        let name = self.name.clone();
        self.look().await?;
        self.name = name;
        let Some(record) =
            records::read(self.api(), &self.settings.state_namespace, &self.name).await.map_err(ActionError::failed)?
        else {
            return Err(match self.app() {
                Ok(_) => ActionErrorKind::NothingToDo.saying(format!("{} is already managed by Argo CD", self.name)),
                Err(_) => ActionError::failed(no_such_app(&self.name, &self.settings)),
            });
        };
        let handover = Handover::new(&self.index, &record, definition, &self.settings.argocd_namespaces)?;
        let list = async |scope| match retrying(RETRY_TIMEOUT, || self.api().list(scope, Detail::Metadata)).await {
            Err(error) if error.cause == ApiErrorKind::KindMissing => Ok(Vec::new()),
            listing => listing.map(|listing| listing.objects),
        };
        let lists: Vec<_> = record.scopes.iter().map(list).collect();
        let listed = try_join_all(lists).await.map_err(|error| ActionError::failed(unreadable(&error)))?;
        let objects: Vec<Object> = listed
            .into_iter()
            .flatten()
            .filter(|object| object.app() == Some(&self.name) && !object.has_owner())
            .collect();
        if !handover.exists {
            create(&self.gate, &handover.application, Mode::DryRun).await.map_err(|error| ActionError {
                kind: ActionErrorKind::Input,
                ..refused(&handover.application, &error)
            })?;
        }
        Ok((handover.proposal(&record, request, &objects)?, handover, objects))
    }

    pub(super) async fn hand_over(
        &mut self,
        shown: &PreparedRequest,
        definition: Option<&Value>,
        approved: Approved,
    ) -> Result<ActionOutcome, ActionError> {
        let request = LeaseRequest {
            app: self.name.clone(),
            action: OperationKind::Sync,
            stop: None,
            shown: ShownHolder::Anyone,
            silent_for: None,
        };
        let guard = self
            .settings
            .leases(self.api())
            .take(&request)
            .await
            .map_err(|error| ActionError::of_lease(error, self.api().now()))?;
        let outcome = self.hand_over_through(&guard.gate.with_approval(approved), shown, definition).await;
        guard.release(outcome.is_ok()).await;
        outcome
    }

    async fn hand_over_through(
        &mut self,
        gate: &Gate,
        shown: &PreparedRequest,
        definition: Option<&Value>,
    ) -> Result<ActionOutcome, ActionError> {
        let (current, handover, objects) = self.prepare_handover(&shown.request, definition).await?;
        if current.basis != shown.basis {
            return Err(self.changed());
        }
        let passes: Vec<_> = objects
            .iter()
            .map(async |object| pass_on(gate, &handover, object).await.map_err(|error| refused(object, &error)))
            .collect();
        try_join_all(passes).await?;
        if !handover.exists {
            create(gate, &handover.application, Mode::Commit)
                .await
                .map_err(|error| refused(&handover.application, &error))?;
        }
        let state_namespace = &self.settings.state_namespace.clone();
        let record = records::read(self.api(), state_namespace, &self.name).await.map_err(ActionError::failed)?;
        if record.as_ref().is_some_and(|record| record.has_delete_hooks) {
            records::remove(gate, &records::hooks_id(&self.name, state_namespace))
                .await
                .map_err(ActionError::failed)?;
        }
        self.record_operations(record.iter().flat_map(Record::operations).cloned().collect());
        self.record_action(&handover.application, ActionKind::Handover, "");
        records::remove(gate, &Record::id(&self.name, state_namespace)).await.map_err(ActionError::failed)?;
        Ok(ActionOutcome::saying(format!("handed over to {}", handover.application.id())))
    }
}

async fn create(gate: &Gate, application: &Object, mode: Mode) -> ApiResult<Object> {
    let (version, write) = (application.kind_version(), Edit::Create(application.json().clone(), Validation::Strict));
    retrying(RETRY_TIMEOUT, || gate.write(application.id(), version, &write, mode)).await
}

/// The stamp is itself a write of ours, so the fields are passed on again after it.
async fn pass_on(gate: &Gate, handover: &Handover, object: &Object) -> ApiResult<()> {
    let fields = |live: &Object| Some(json!({"managedFields": fields::passed_on(live, tracking::MANAGER)?}));
    let stamp = |live: &Object| {
        let (patch, mut metadata) = (handover.stamp(live), live.json()["metadata"].clone());
        json::merge(&mut metadata, &patch);
        (metadata != live.json()["metadata"]).then_some(patch)
    };
    type Amendment<'a> = &'a (dyn Fn(&Object) -> Option<Value> + Sync);
    let edits: [Amendment<'_>; 3] = [&fields, &stamp, &fields];
    for edit in edits {
        let Some(live) = retrying(RETRY_TIMEOUT, || gate.api.get(object.id(), None))
            .await?
            .filter(|live| live.uid() == object.uid())
        else {
            break;
        };
        let write = |live: Object| async move {
            let mut metadata = edit(&live).unwrap_or_default();
            metadata.put(&["resourceVersion"], live.version());
            let version = live.kind_version();
            gate.write(live.id(), version, &Edit::MergePatch(json!({"metadata": metadata})), Mode::Commit).await
        };
        writes::write_through_conflicts(gate, &live, |live| edit(live).is_some(), write).await?;
    }
    Ok(())
}
