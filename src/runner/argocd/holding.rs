//! Holds and releases auto-sync, one link of the chain at a time.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::pilot::{ATTEMPTS, Done, Pilot, refused};
use crate::argocd::hold::{self, Hold, Link, Switch};
use crate::argocd::{Halt, HaltKind};
use crate::cluster::{Cause, Mode, retrying};
use crate::model::id::split_api_version;
use crate::model::text::{self, shell_word};
use crate::model::{Diagnostic, JsonExt, Object, ObjectId, kinds};
use crate::runner::PATIENCE;
use crate::safety::Edit;

/// A controller that undoes a write does so at once, since it watches the object.
const SETTLING_TIME: Duration = Duration::from_secs(2);

impl Pilot {
    pub(super) async fn hold(&mut self) -> Result<Done, Halt> {
        let app = self.app()?;
        let switch = self.switch_for(&app.object).await;
        let links = self.fleet.chain(&app, switch).map_err(|problem| HaltKind::Failed.with(problem))?;
        let request = Hold::new(&self.settings.operator, self.api().now(), &self.name);
        let undo = format!("wavedeck argocd release {}", shell_word(self.name.as_str()));
        for (at, link) in links.iter().enumerate() {
            self.hold_link(link, &request).await.map_err(|halt| match at {
                0 => halt,
                _ => HaltKind::Failed
                    .with(halt.problem.fix(format!("{} stays held; hold again, or run {undo}", links[at - 1].id))),
            })?;
            self.say(&link.words());
        }
        self.has_written_all.set();
        let settled = Instant::now() + SETTLING_TIME;
        while self.until_news(settled).await? {}
        for link in &links {
            // The watch may be behind, and would then still show our own write.
            let live = retrying(PATIENCE, || self.api().get(&link.id, None)).await.map_err(|error| {
                let problem = Diagnostic::new(format!("cannot check that {} is still held: {error}", link.id));
                HaltKind::Failed.with(problem.fix(format!("hold again, or run {undo}")))
            })?;
            if !live.is_some_and(|object| link.is_held(&object, &self.name)) {
                let problem =
                    Diagnostic::new(format!("the hold on {} has been undone by something that writes it", link.id));
                return Err(HaltKind::Failed.with(problem.fix(format!("stop that and hold again, or run {undo}"))));
            }
        }
        Ok(Done::saying(format!("auto-sync is held; to end that, run {undo}")))
    }

    /// A dry run shows whether this cluster's Applications have `automated.enabled`.
    pub(super) async fn switch_for(&self, application: &Object) -> Switch {
        let link = Link { id: application.id().clone(), child: None };
        let request = Hold::new(&self.settings.operator, self.api().now(), &self.name);
        let edit = Edit::MergePatch(link.hold(application, &request, Switch::Enabled));
        let version = split_api_version(application.json().text("/apiVersion")).1;
        let rehearsal = retrying(PATIENCE, || self.gate.write(&link.id, version, &edit, Mode::DryRun)).await;
        let lacks_the_field = rehearsal.map_or_else(
            |error| error.message.contains("automated.enabled"),
            |result| !link.is_held(&result, &self.name),
        );
        if lacks_the_field { Switch::Block } else { Switch::Enabled }
    }

    async fn hold_link(&mut self, link: &Link, request: &Hold) -> Result<(), Halt> {
        let object = self.fleet.inventory.see(&link.id).object().cloned().ok_or_else(|| self.changed())?;
        let switch = if link.child.is_some() { Switch::Enabled } else { self.switch_for(&object).await };
        self.amend(object, |object| Some(link.hold(object, request, switch))).await
    }

    pub(super) async fn release(&mut self) -> Result<Done, Halt> {
        let (name, held) =
            (self.name.clone(), self.fleet.held_for(&self.name).into_iter().cloned().collect::<Vec<_>>());
        let needs_full_sync = self.app().ok().and_then(|app| app.left_out_of_sync_by_release());
        for object in &held {
            let others: Vec<ObjectId> = self.fleet.holds().map(|(other, _)| other.id().clone()).collect();
            let is_held =
                |child: &str| others.contains(&ObjectId::new(kinds::APPLICATION, &object.id().namespace, child));
            self.amend(object.clone(), |object| hold::release(object, &name, is_held)).await?;
        }
        let shared = held
            .iter()
            .filter(|object| hold::of(object).is_some_and(|hold| hold.apps.len() > 1))
            .map(|object| &object.id().name);
        let message = match text::some_of(shared, 6) {
            names if names.is_empty() => "released".into(),
            names => format!("released; still held for another app: {names}"),
        };
        Ok(Done { needs_full_sync, ..Done::saying(message) })
    }

    /// `patch` is asked again for each version of the object that a conflict brings.
    async fn amend(&mut self, mut object: Object, patch: impl Fn(&Object) -> Option<Value>) -> Result<(), Halt> {
        for _ in 0..ATTEMPTS {
            hold::check(&object).map_err(|problem| HaltKind::Failed.with(problem))?;
            let Some(patch) = patch(&object) else { return Ok(()) };
            match self.patch(&object, patch, Mode::Commit).await {
                Ok(written) => return self.catch_up_with(&written).await,
                Err(error) if error.cause == Cause::Conflict => object = self.fetch(&object).await?,
                Err(error) => return Err(refused(&object, &error)),
            }
        }
        Err(HaltKind::Failed.saying(format!("{} keeps changing", object.id())))
    }
}
