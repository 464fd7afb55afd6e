//! Pauses and resumes auto-sync, one object of the chain at a time.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{ATTEMPTS, ArgoClient, refused};
use crate::cluster::{ApiErrorKind, Mode, RETRY_TIMEOUT, retrying};
use crate::drivers::action::{ActionError, ActionErrorKind, ActionOutcome};
use crate::drivers::argocd::pause::{self, Link, Pause, Switch};
use crate::model::archive::ActionKind;
use crate::model::text::{self, shell_word};
use crate::model::{Diagnostic, Object, ObjectId};
use crate::safety::Edit;

/// A controller that undoes a write does so at once, since it watches the object.
const SETTLING_TIME: Duration = Duration::from_secs(2);

impl ArgoClient {
    pub(super) async fn pause(&mut self) -> Result<ActionOutcome, ActionError> {
        let app = self.app()?;
        let switch = self.switch_for(&app.object).await;
        let links = self.index.chain(&app, switch).map_err(|problem| ActionErrorKind::Failed.with(problem))?;
        let request = Pause::new(&self.settings.operator, self.api().now(), &self.name);
        let undo = format!("wavedeck argocd resume {}", shell_word(self.name.as_str()));
        let turn = self.turn_to_pause.clone().lock_owned().await;
        for (at, link) in links.iter().enumerate() {
            self.pause_link(link, &request).await.map_err(|error| match at {
                0 => error,
                _ => ActionErrorKind::Failed
                    .with(error.problem.fix(format!("{} stays paused; pause again, or run {undo}", links[at - 1].id))),
            })?;
            self.say(&link.words());
        }
        drop(turn);
        let above =
            text::some_of(links.iter().filter(|link| link.id != *app.object.id()).map(|link| link.id.short()), 6);
        self.record_action(
            &app.object,
            ActionKind::Pause,
            &if above.is_empty() { above } else { format!("with {above}") },
        );
        if self.shown_plan.is_none() {
            self.has_written_all.set();
        }
        let settled = Instant::now() + SETTLING_TIME;
        while self.until_changed(settled).await? {}
        for link in &links {
            // The watch may be behind, and would then still show our own write.
            let live = retrying(RETRY_TIMEOUT, || self.api().get(&link.id, None)).await.map_err(|error| {
                let problem = Diagnostic::new(format!("cannot check that {} is still paused: {error}", link.id));
                ActionErrorKind::Failed.with(problem.fix(format!("pause again, or run {undo}")))
            })?;
            if !live.is_some_and(|object| link.is_paused(&object, &self.name)) {
                let problem = Diagnostic::new(format!(
                    "the pause of {} has been undone by something else that writes to it",
                    link.id
                ));
                return Err(
                    ActionErrorKind::Failed.with(problem.fix(format!("stop that and pause again, or run {undo}")))
                );
            }
        }
        Ok(ActionOutcome::saying(format!("auto-sync is paused; to resume it, run {undo}")))
    }

    /// A dry run shows whether this cluster's Applications have `automated.enabled`.
    pub(super) async fn switch_for(&self, application: &Object) -> Switch {
        let link = Link { id: application.id().clone(), child: None };
        let request = Pause::new(&self.settings.operator, self.api().now(), &self.name);
        let edit = Edit::MergePatch(link.pause(application, &request, Switch::Enabled));
        let version = application.kind_version();
        let rehearsal = retrying(RETRY_TIMEOUT, || self.gate.write(&link.id, version, &edit, Mode::DryRun)).await;
        let lacks_the_field = rehearsal.map_or_else(
            |error| error.message.contains("automated.enabled"),
            |result| !link.is_paused(&result, &self.name),
        );
        if lacks_the_field { Switch::Block } else { Switch::Enabled }
    }

    async fn pause_link(&mut self, link: &Link, request: &Pause) -> Result<(), ActionError> {
        let object = self.index.inventory.lookup(&link.id).object().cloned().ok_or_else(|| self.changed())?;
        let switch = if link.child.is_some() { Switch::Enabled } else { self.switch_for(&object).await };
        self.amend(object, |object| Some(link.pause(object, request, switch))).await
    }

    pub(super) async fn resume(&mut self) -> Result<ActionOutcome, ActionError> {
        let (name, paused) =
            (self.name.clone(), self.index.paused_for(&self.name).into_iter().cloned().collect::<Vec<_>>());
        let needs_full_sync = self.app().ok().and_then(|app| app.left_out_of_sync_by_resume());
        for object in &paused {
            let others: Vec<ObjectId> = self.index.pauses().map(|(other, _)| other.id().clone()).collect();
            self.amend(object.clone(), |object| pause::resume(object, &name, |child| others.contains(child))).await?;
        }
        if let Some(subject) = self.app().ok().map(|app| app.object.clone()).or(paused.first().cloned()) {
            self.record_action(&subject, ActionKind::Resume, "");
        }
        let shared = paused
            .iter()
            .filter(|object| pause::of(object).is_some_and(|pause| pause.apps.len() > 1))
            .map(|object| &object.id().name);
        let message = match text::some_of(shared, 6) {
            names if names.is_empty() => "auto-sync is resumed".into(),
            names => format!("auto-sync is resumed; still paused for another app: {names}"),
        };
        Ok(ActionOutcome { needs_full_sync, ..ActionOutcome::saying(message) })
    }

    /// `patch` is asked again for each version of the object that a conflict brings.
    async fn amend(&mut self, mut object: Object, patch: impl Fn(&Object) -> Option<Value>) -> Result<(), ActionError> {
        for _ in 0..ATTEMPTS {
            pause::check(&object).map_err(|problem| ActionErrorKind::Failed.with(problem))?;
            let Some(patch) = patch(&object) else { return Ok(()) };
            match self.patch(&object, patch, Mode::Commit).await {
                Ok(written) => return self.catch_up_with(&written).await,
                Err(error) if error.cause == ApiErrorKind::Conflict => object = self.fetch(&object).await?,
                Err(error) => return Err(refused(&object, &error)),
            }
        }
        Err(ActionErrorKind::Failed.saying(format!("{} keeps changing", object.id())))
    }
}
