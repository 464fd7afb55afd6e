//! Holding auto-sync, and releasing it.

use k8s_openapi::jiff::Timestamp;

use super::{Draft, Drafter};
use crate::argocd::application::Resource;
use crate::argocd::hold::{self, Switch};
use crate::argocd::{Fleet, Halt, HaltKind, Order, Proposal, stepping};
use crate::diagnose::narrate::Tone;
use crate::model::{AppName, Diagnostic, JsonExt, Object};

impl Drafter<'_> {
    pub fn hold(self, switch: Switch) -> Result<Draft, Halt> {
        let links = self.fleet.chain(self.app, switch).map_err(|problem| HaltKind::Failed.with(problem))?;
        let objects = || links.iter().filter_map(|link| Some((link, self.fleet.inventory.see(&link.id).object()?)));
        objects().try_for_each(|(_, object)| hold::check(object)).map_err(|problem| HaltKind::Failed.with(problem))?;
        if let Some(hold) =
            hold::of(&self.app.object).filter(|_| objects().all(|(link, object)| link.is_held(object, self.name)))
        {
            return Err(HaltKind::Moot.saying(format!(
                "auto-sync of {} is already {}",
                self.name,
                hold.describe(self.now)
            )));
        }
        let mut draft = self.begin(&Order::Hold, "Hold", format!("Hold auto-sync of {}", self.name));
        draft
            .proposal
            .lead
            .push("It stays held, for everyone, until it is released. A sync under way carries on.".into());
        draft.proposal.lines =
            links.iter().enumerate().map(|(at, link)| (Tone::Plain, format!("{}. {}", at + 1, link.words()))).collect();
        draft.proposal.basis = links.iter().map(|link| link.id.to_string()).collect();
        Ok(draft)
    }

    /// What auto-sync would do at once, if it were on.
    fn list_auto_sync(self, draft: &mut Draft, prunes: bool) -> Result<(), Halt> {
        let (app, resources) = (self.app, || self.app.resources.iter());
        if prunes {
            self.check_comparison("what auto-sync would prune")?;
            self.list(draft, resources().filter(|resource| stepping::is_pruned(app, self.world(), resource)));
        }
        if !app.has_comparison() {
            resources().for_each(|resource| self.note_update(draft, resource));
        } else if resources().any(Resource::is_out_of_sync) && app.left_out_of_sync_by_release().is_none() {
            self.list_writes(draft);
        }
        Ok(())
    }
}

/// A hold outlives its Application, so this takes only the name.
pub fn release(fleet: &Fleet, name: &AppName, now: Timestamp) -> Result<Draft, Halt> {
    let held = fleet.held_for(name);
    let own = fleet.find(name).map(|(_, app)| app);
    own.map_or(Ok(()), |app| hold::check(&app.object)).map_err(|problem| HaltKind::Failed.with(problem))?;
    let Some(first) = held.first().copied().and_then(hold::of) else {
        return Err(match own.and_then(|app| hold::of(&app.object)) {
            Some(other) => HaltKind::Failed
                .with(Diagnostic::new(format!("{name} is {}", other.describe(now))).fix("release that app")),
            None => HaltKind::Moot.saying(format!("nothing is held for {name}")),
        });
    };
    let mut draft = Draft::of(Proposal::new(name, &Order::Release, "Release", format!("Release the hold on {name}")));
    let lead = &mut draft.proposal.lead;
    lead.push(format!("It is {}. Once it is released, Argo CD may sync and prune at once.", first.describe(now)));
    lead.extend(own.and_then(|app| app.left_out_of_sync_by_release()));
    let line = |(at, object): (usize, &&Object)| {
        let is_shared = hold::of(object).is_some_and(|hold| hold.apps.len() > 1);
        let fate = if is_shared { "stays held for another app" } else { "put back as it was" };
        (Tone::Plain, format!("{}. {}: {fate}", at + 1, object.id()))
    };
    draft.proposal.lines = held.iter().enumerate().map(line).collect();
    for object in &held {
        if let (Some(policy), Some(app)) = (hold::resumed_policy(object), fleet.app_at(object.id())) {
            Drafter::new(fleet, &app.name, app, now).list_auto_sync(&mut draft, policy.flag("/prune"))?;
        }
    }
    Ok(draft)
}
