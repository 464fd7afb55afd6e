//! Proposes to pause auto-sync, or to resume it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Draft, Drafter};
use crate::cluster::inventory::Inventory;
use crate::diagnose::describe::Tone;
use crate::drivers::action::{ActionError, ActionErrorKind};
use crate::drivers::argocd::application::Resource;
use crate::drivers::argocd::pause::{self, Pause, Switch};
use crate::drivers::argocd::{ApplicationIndex, PreparedRequest, Request, stepping};
use crate::model::{AppName, Diagnostic, JsonExt, Object, ObjectId};

impl Drafter<'_> {
    pub fn pause(self, switch: Switch) -> Result<Draft, ActionError> {
        let links = self.index.chain(self.app, switch).map_err(|problem| ActionErrorKind::Failed.with(problem))?;
        let objects = || links.iter().filter_map(|link| Some((link, self.index.inventory.lookup(&link.id).object()?)));
        objects()
            .try_for_each(|(_, object)| pause::check(object))
            .map_err(|problem| ActionErrorKind::Failed.with(problem))?;
        if let Some(pause) =
            pause::of(&self.app.object).filter(|_| objects().all(|(link, object)| link.is_paused(object, self.name)))
        {
            return Err(ActionErrorKind::NothingToDo.saying(format!(
                "auto-sync of {} is already {}",
                self.name,
                pause.describe(self.now)
            )));
        }
        let mut draft = self.begin(&Request::PauseAutoSync, "Pause", format!("Pause auto-sync of {}", self.name));
        draft
            .proposal
            .lead
            .push("It stays paused, for everyone, until someone resumes it. A sync under way continues.".into());
        draft.proposal.lines =
            links.iter().enumerate().map(|(at, link)| (Tone::Plain, format!("{}. {}", at + 1, link.words()))).collect();
        let request = Pause::new("you", self.now, self.name);
        draft.proposal.edits =
            objects().map(|(link, object)| (object.clone(), link.pause(object, &request, switch))).collect();
        draft.proposal.basis = links.iter().map(|link| link.id.to_string()).collect();
        Ok(draft)
    }

    /// What auto-sync would do at once, if it were on.
    fn list_auto_sync(self, draft: &mut Draft, prunes: bool) -> Result<(), ActionError> {
        let (app, resources) = (self.app, || self.app.resources().iter());
        if prunes {
            self.check_comparison("what auto-sync would prune")?;
            self.list(draft, resources().filter(|resource| stepping::is_pruned(app, self.view(), resource)));
        }
        if !app.has_comparison() {
            resources().for_each(|resource| self.note_update(draft, resource));
        } else if resources().any(Resource::is_out_of_sync) && app.left_out_of_sync_by_resume().is_none() {
            self.list_writes(draft);
        }
        Ok(())
    }
}

/// A pause outlives its Application, so this needs only the name. `earlier` are resumed just before it.
pub fn resume(
    index: &ApplicationIndex,
    objects: &Inventory,
    name: &AppName,
    earlier: &BTreeSet<AppName>,
    now: Timestamp,
) -> Result<Draft, ActionError> {
    let paused = index.paused_for(name);
    let own = index.find(name).map(|(_, app)| app);
    own.map_or(Ok(()), |app| pause::check(&app.object)).map_err(|problem| ActionErrorKind::Failed.with(problem))?;
    let Some(first) = paused.first().copied().and_then(pause::of) else {
        return Err(match own.and_then(|app| pause::of(&app.object)) {
            Some(other) => ActionErrorKind::Failed
                .with(Diagnostic::new(format!("{name} is {}", other.describe(now))).fix("resume that app")),
            None => ActionErrorKind::NothingToDo.saying(format!("nothing is paused for {name}")),
        });
    };
    let mut draft = Draft::of(PreparedRequest::new(
        name,
        &Request::ResumeAutoSync,
        "Resume",
        format!("Resume auto-sync of {name}"),
    ));
    let lead = &mut draft.proposal.lead;
    lead.push(format!("It is {}. Once auto-sync resumes, Argo CD may sync and prune at once.", first.describe(now)));
    lead.extend(own.and_then(|app| app.left_out_of_sync_by_resume()));
    let line = |(at, object): (usize, &&Object)| {
        let is_shared = pause::of(object).is_some_and(|pause| pause.apps.difference(earlier).count() > 1);
        let fate = if is_shared { "stays paused for another app" } else { "restore its earlier sync policy" };
        (Tone::Plain, format!("{}. {}: {fate}", at + 1, object.id()))
    };
    draft.proposal.lines = paused.iter().enumerate().map(line).collect();
    let stays_paused = |child: &ObjectId| {
        index.pauses().any(|(other, _)| other.id() == child) && !paused.iter().any(|own| own.id() == child)
    };
    draft.proposal.edits = paused
        .iter()
        .filter_map(|&object| Some((object.clone(), pause::resume(object, name, stays_paused)?)))
        .collect();
    for object in &paused {
        if let (Some(policy), Some(app)) = (pause::resumed_policy_after(object, earlier), index.app_at(object.id())) {
            let objects =
                if own.is_some_and(|own| own.object.id() == app.object.id()) { objects } else { &index.inventory };
            Drafter { objects, ..Drafter::new(index, &app.name, app, now) }
                .list_auto_sync(&mut draft, policy.flag("/prune"))?;
        }
    }
    Ok(draft)
}
