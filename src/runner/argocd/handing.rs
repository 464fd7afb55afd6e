//! Hands an app over to Argo CD, under its lease. The record goes last, so a second run finishes what a first began.

use std::sync::atomic::AtomicBool;

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::pilot::{Done, Pilot, refused};
use crate::argocd::handover::Handover;
use crate::argocd::{Halt, HaltKind, Order, Proposal};
use crate::cluster::{Answer, Cause, Detail, Mode, Validation, retrying};
use crate::model::id::split_api_version;
use crate::model::operation::OperationKind;
use crate::model::record::Record;
use crate::model::{Diagnostic, JsonExt, Object, fields, json, tracking};
use crate::runner::lease::{self, Rebuff, Shown, Want};
use crate::runner::locate::{no_such_app, unreadable};
use crate::runner::{PATIENCE, records, writes};
use crate::safety::{Approved, Edit, Gate};

fn failed(problem: Diagnostic) -> Halt {
    HaltKind::Failed.with(problem)
}

impl Pilot {
    pub(super) async fn prepare_handover(
        &mut self,
        order: &Order,
        definition: Option<&Value>,
    ) -> Result<(Proposal, Handover, Vec<Object>), Halt> {
        let name = self.name.clone();
        self.look().await?;
        self.name = name;
        let Some(record) =
            records::read(self.api(), &self.settings.state_namespace, &self.name).await.map_err(failed)?
        else {
            return Err(match self.app() {
                Ok(_) => HaltKind::Moot.saying(format!("{} is Argo CD's already", self.name)),
                Err(_) => failed(no_such_app(&self.name, &self.settings)),
            });
        };
        let handover = Handover::new(&self.fleet, &record, definition, &self.settings.argocd_namespaces)?;
        let list = async |scope| match retrying(PATIENCE, || self.api().list(scope, Detail::Metadata)).await {
            Err(error) if error.cause == Cause::KindMissing => Ok(Vec::new()),
            listing => listing.map(|listing| listing.objects),
        };
        let lists: Vec<_> = record.scopes.iter().map(list).collect();
        let listed = try_join_all(lists).await.map_err(|error| failed(unreadable(&error)))?;
        let objects: Vec<Object> = listed
            .into_iter()
            .flatten()
            .filter(|object| object.app() == Some(&self.name) && !object.has_owner())
            .collect();
        if !handover.exists {
            create(&self.gate, &handover.application, Mode::DryRun)
                .await
                .map_err(|error| Halt { kind: HaltKind::Input, ..refused(&handover.application, &error) })?;
        }
        Ok((handover.proposal(&record, order, &objects)?, handover, objects))
    }

    pub(super) async fn hand_over(
        &mut self,
        shown: &Proposal,
        definition: Option<&Value>,
        approved: Approved,
    ) -> Result<Done, Halt> {
        let want = Want {
            app: self.name.clone(),
            action: OperationKind::Sync,
            stop: None,
            shown: Shown::Anyone,
            silence: None,
        };
        let hold =
            lease::take(self.api(), &self.settings, &want, &AtomicBool::new(false), drop).await.map_err(|rebuff| {
                let kind = if matches!(rebuff, Rebuff::Held(..)) { HaltKind::Busy } else { HaltKind::Failed };
                kind.with(rebuff.diagnostic(self.api().now()))
            })?;
        let outcome = self.hand_over_through(&hold.gate.with_approval(approved), shown, definition).await;
        hold.release(outcome.is_ok()).await;
        outcome
    }

    async fn hand_over_through(
        &mut self,
        gate: &Gate,
        shown: &Proposal,
        definition: Option<&Value>,
    ) -> Result<Done, Halt> {
        let (current, handover, objects) = self.prepare_handover(&shown.order, definition).await?;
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
        let state_namespace = &self.settings.state_namespace;
        if records::read(self.api(), state_namespace, &self.name)
            .await
            .map_err(failed)?
            .is_some_and(|record| record.has_delete_hooks)
        {
            records::remove(gate, &records::hooks_id(&self.name, state_namespace)).await.map_err(failed)?;
        }
        records::remove(gate, &Record::id(&self.name, state_namespace)).await.map_err(failed)?;
        Ok(Done::saying(format!("handed over to {}", handover.application.id())))
    }
}

async fn create(gate: &Gate, application: &Object, mode: Mode) -> Answer<Object> {
    let (version, write) = (
        split_api_version(application.json().text("/apiVersion")).1,
        Edit::Create(application.json().clone(), Validation::Strict),
    );
    retrying(PATIENCE, || gate.write(application.id(), version, &write, mode)).await
}

/// The stamp is itself a write of ours, so the fields are passed on again after it.
async fn pass_on(gate: &Gate, handover: &Handover, object: &Object) -> Answer<()> {
    let fields = |live: &Object| Some(json!({"managedFields": fields::passed_on(live, tracking::MANAGER)?}));
    let stamp = |live: &Object| {
        let (patch, mut metadata) = (handover.stamp(live), live.json()["metadata"].clone());
        json::merge(&mut metadata, &patch);
        (metadata != live.json()["metadata"]).then_some(patch)
    };
    type Amendment<'a> = &'a (dyn Fn(&Object) -> Option<Value> + Sync);
    let edits: [Amendment<'_>; 3] = [&fields, &stamp, &fields];
    for edit in edits {
        let Some(live) =
            retrying(PATIENCE, || gate.api.get(object.id(), None)).await?.filter(|live| live.uid() == object.uid())
        else {
            break;
        };
        let write = |live: Object| async move {
            let mut metadata = edit(&live).unwrap_or_default();
            metadata.put(&["resourceVersion"], live.version());
            let version = split_api_version(live.json().text("/apiVersion")).1;
            gate.write(live.id(), version, &Edit::MergePatch(json!({"metadata": metadata})), Mode::Commit).await
        };
        writes::insist(gate, &live, |live| edit(live).is_some(), write).await?;
    }
    Ok(())
}
