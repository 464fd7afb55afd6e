//! From an order to a proposal: the checks, the words, and the objects that it would delete.

use serde_json::{Value, json};

use super::application::{Activity, Application, Resource, short};
use super::autosync::mention;
use super::fleet::Fleet;
use super::order::{Halt, HaltKind, Order, Proposal, Stepping};
use super::stepping::{self, Next};
use super::{hold, requests};
use crate::cluster::Sight;
use crate::cluster::inventory::World;
use crate::diagnose::narrate::{self, Tone};
use crate::model::json::merge;
use crate::model::text::{self, shell_word};
use crate::model::{AppName, Diagnostic, JsonExt, Object, ObjectId, kinds};
use crate::safety::{DeletionImpact, MassPrune, policy};
use k8s_openapi::jiff::Timestamp;

/// A proposal whose impacts have yet to be looked up.
pub struct Draft {
    pub proposal: Proposal,
    pub doomed: Vec<Object>,
    /// Argo CD may delete these to make them again. They count only where that takes a name.
    pub at_risk: Vec<Object>,
    /// Argo CD writes to these, and a controller may delete something in turn.
    pub updated: Vec<Object>,
    /// Doomed, and out of sight.
    pub hidden: Vec<Resource>,
}

#[derive(Clone, Copy)]
pub struct Drafter<'a> {
    pub fleet: &'a Fleet,
    pub name: &'a AppName,
    pub app: &'a Application,
    pub now: Timestamp,
}

/// What must not change between showing an order and writing it. The controller rewrites the rest all the time.
pub fn basis(app: &Application, order: &Order) -> Value {
    let operation = json!([
        app.is_busy(),
        app.started_at().filter(|_| app.is_busy() && app.activity != Activity::Requested),
        matches!(app.activity, Activity::Requested | Activity::Adrift)
    ]);
    let extraneous: Vec<&ObjectId> =
        app.resources.iter().filter(|resource| resource.is_extraneous).map(|resource| &resource.id).collect();
    let facts = match order {
        Order::Terminate => operation,
        Order::Sync { .. } | Order::Step(_) => {
            json!([operation, app.revisions(), app.json()["spec"], extraneous, app.object.is_terminating()])
        }
        Order::Approve => json!([operation, extraneous, app.object.deleted_at()]),
        Order::Delete => json!([operation, app.json()["spec"]]),
        Order::Refresh { .. } | Order::Hold | Order::Release | Order::Handover(_) => Value::Null,
    };
    json!([app.object.uid(), facts])
}

impl<'a> Drafter<'a> {
    pub fn draft(self, order: &Order) -> Result<Draft, Halt> {
        let mut draft = match order {
            Order::Terminate => self.terminate()?,
            Order::Sync { prunes, supersedes } => self.sync(order, *prunes, *supersedes)?,
            Order::Step(stepping) => self.step(order, stepping)?,
            Order::Refresh { .. } => {
                let mut draft = self.begin(order, "Refresh", format!("Refresh {}", self.name));
                let sequel = if self.app.syncs_by_itself() { " Auto-sync is on, so it may then sync." } else { "" };
                draft.proposal.lead.push(format!("Argo CD compares it with its source again.{sequel}"));
                draft
            }
            Order::Approve => self.approve()?,
            Order::Hold => self.hold()?,
            Order::Delete => self.delete()?,
            Order::Release | Order::Handover(_) => {
                return Err(HaltKind::Input.saying("that order is not for an Application"));
            }
        };
        let needs_controller = !matches!(order, Order::Terminate | Order::Hold);
        draft.proposal.lead.extend(
            self.fleet
                .stall(self.app)
                .filter(|_| needs_controller)
                .map(|why| format!("Nothing may come of it for now, since {why}.")),
        );
        (draft.proposal.basis, draft.proposal.revision) = (basis(self.app, order), short(&self.app.revisions()));
        Ok(draft)
    }

    fn world(self) -> World<'a> {
        World { store: None, inventory: &self.fleet.inventory }
    }

    fn begin(self, order: &Order, verb: &'static str, title: String) -> Draft {
        Draft {
            proposal: Proposal::new(self.name, order, verb, title),
            doomed: Vec::new(),
            at_risk: Vec::new(),
            updated: Vec::new(),
            hidden: Vec::new(),
        }
    }

    fn command(self, words: &str) -> String {
        format!("wavedeck {words} {}", shell_word(self.name.as_str()))
    }

    fn operation_words(self) -> Option<String> {
        let operation = self.app.operation()?;
        Some(format!("Argo CD's {}: {}", narrate::operation(&operation, self.now), operation.message))
    }

    fn terminate(self) -> Result<Draft, Halt> {
        let mut draft = self.begin(&Order::Terminate, "Terminate", format!("Terminate the sync of {}", self.name));
        if !self.app.is_busy() {
            return Err(HaltKind::Moot.saying(format!("{} has no operation to abort", self.name)));
        }
        draft.proposal.lead.extend(self.operation_words());
        draft.proposal.lines = self.termination();
        if let Some(newer) = self.app.newer_revision().filter(|_| self.app.syncs_by_itself()) {
            let prunes = self.app.resources.iter().filter(|resource| {
                self.app.json().flag("/spec/syncPolicy/automated/prune")
                    && stepping::is_pruned(self.app, self.world(), resource)
            });
            draft
                .proposal
                .lead
                .push(format!("Auto-sync is on, so Argo CD then syncs {newer}. To keep it from that, hold it first."));
            draft.proposal.lead.extend(
                Some(text::some_of(prunes.map(|resource| resource.id.short()), 8))
                    .filter(|names| !names.is_empty())
                    .map(|names| format!("That sync prunes {names}.")),
            );
        }
        Ok(draft)
    }

    /// Anything but a plain termination is a repair, and shows its patch.
    fn termination(self) -> Vec<(Tone, String)> {
        let effect = match self.app.activity {
            Activity::Requested => "The controller has not begun it, so the request is withdrawn, with this patch:",
            Activity::Adrift => "Its operation was removed, so that is put back and terminated, with this patch:",
            Activity::Terminating => "It is terminating already. Nothing is written, and it is followed to its end.",
            _ => "Terminating removes its running hooks. What it has written stays.",
        };
        let patch = requests::terminate(self.app)
            .filter(|_| matches!(self.app.activity, Activity::Requested | Activity::Adrift));
        let patch = patch.and_then(|patch| serde_yaml::to_string(&patch).ok()).unwrap_or_default();
        let obstacles = self.fleet.holding_window(self.app, self.now).into_iter().chain(self.fleet.stall(self.app));
        let obstacles = obstacles
            .filter(|_| self.app.activity != Activity::Requested)
            .map(|why| (Tone::Busy, format!("It may not end: {why}.")));
        let lines = [effect.to_owned()].into_iter().chain(patch.lines().map(|line| format!("  {line}")));
        lines.map(|line| (Tone::Plain, line)).chain(obstacles).collect()
    }

    fn busy(self, fix: String) -> Halt {
        HaltKind::Busy.with(Diagnostic::new(format!("Argo CD's operation on {} has not finished", self.name)).fix(fix))
    }

    fn check_sync(self) -> Result<(), Halt> {
        let kind = if self.app.object.is_terminating() { HaltKind::Busy } else { HaltKind::Failed };
        self.fleet.sync_objection(self.app, self.now).map_or(Ok(()), |objection| Err(kind.with(objection)))
    }

    fn sync(self, order: &Order, prunes: bool, supersedes: bool) -> Result<Draft, Halt> {
        let (app, revision) = (self.app, short(&self.app.revisions()));
        if app.is_busy() && !supersedes {
            return Err(self.busy(format!("wait for it, end it with {}, or add --supersede", self.command("abort"))));
        }
        self.check_sync()?;
        if prunes && app.sync_status() == "Unknown" {
            let problem = Diagnostic::new(format!(
                "Argo CD has not compared {} with its source, so what it would prune is unknown",
                self.name
            ));
            return Err(
                HaltKind::Failed.with(problem.fix(format!("see {}, or sync without pruning", self.command("why"))))
            );
        }
        let mut draft = match app.is_busy() {
            true => self.begin(
                order,
                "Terminate and sync",
                format!("Terminate the sync of {}, and sync {revision}", self.name),
            ),
            false => self.begin(order, "Sync", format!("Sync {revision} of {}", self.name)),
        };
        draft.proposal.lead.extend(self.operation_words().filter(|_| app.is_busy()));
        draft.proposal.lead.push("Argo CD runs a full sync, with its hooks and in its own order.".into());
        let goes = |resource: &&Resource| prunes && stepping::is_pruned(app, self.world(), resource);
        let is_written = |resource: &&Resource| !resource.is_extraneous && !resource.is_hook;
        self.list(&mut draft, app.resources.iter().filter(goes).chain(app.resources.iter().filter(is_written)));
        let hooks = app.resources.iter().filter(|resource| resource.is_hook);
        draft.at_risk.extend(hooks.filter_map(|hook| app.see(self.world(), &hook.id).object().cloned()));
        draft.proposal.mass_prune = self.mass_prune(prunes);
        if app.is_busy() {
            draft.proposal.lines.splice(0..0, self.termination());
        }
        Ok(draft)
    }

    /// Says what becomes of each, and notes what may be deleted.
    fn list(self, draft: &mut Draft, resources: impl Iterator<Item = &'a Resource>) {
        for resource in resources {
            let sight = self.app.see(self.world(), &resource.id);
            let is_forced = |live: &&Object| live.options().or(self.app.options()).force == Some(true);
            match sight {
                _ if resource.is_extraneous => self.doom(draft, resource),
                Sight::Absent => draft.proposal.lines.push((Tone::Good, format!("+ create   {}", resource.id))),
                _ if resource.is_out_of_sync => {
                    draft.proposal.lines.push((Tone::Busy, format!("~ change   {}", resource.id)));
                    draft.updated.extend(sight.object().cloned());
                }
                _ => {}
            }
            let is_replaced = self.app.options().force == Some(true)
                && (resource.is_out_of_sync || self.app.options().replace == Some(true));
            if matches!(sight, Sight::Unseen(_))
                && is_replaced
                && !resource.is_extraneous
                && DeletionImpact::out_of_sight(&resource.id, resource.needs_approval).confirm_reason().is_some()
            {
                draft.proposal.lines.push((Tone::Bad, format!("! Force=true may delete and recreate {}", resource.id)));
                draft.hidden.push(resource.clone());
            }
            draft.at_risk.extend(sight.object().filter(is_forced).filter(|_| !resource.is_extraneous).cloned());
        }
    }

    fn doom(self, draft: &mut Draft, resource: &Resource) {
        match self.app.see(self.world(), &resource.id) {
            Sight::Present(live) => draft.doomed.push(live.clone()),
            Sight::Unseen(_) => draft.hidden.push(resource.clone()),
            Sight::Absent => {}
        }
    }

    fn mass_prune(self, prunes: bool) -> Option<MassPrune> {
        let objects = self.app.resources.iter().filter(|resource| !resource.is_hook);
        let pruned =
            objects.clone().filter(|resource| prunes && stepping::is_pruned(self.app, self.world(), resource)).count();
        MassPrune::of(pruned, objects.clone().count(), objects.clone().all(|resource| resource.is_extraneous))
    }

    fn check_step(self, stepping: &Stepping) -> Result<(), Halt> {
        let (app, name) = (self.app, self.name);
        if let Some(cluster) = &app.elsewhere {
            let problem =
                Diagnostic::new(format!("the objects of {name} are in {cluster}, so no wave can be seen to finish"));
            return Err(HaltKind::Failed.with(problem.fix("run a full sync")));
        }
        self.fleet.contention(app).map_or(Ok(()), |contention| Err(HaltKind::Busy.with(contention)))?;
        self.check_sync()?;
        if app.sync_status() == "Unknown" {
            let errors: String = app.errors().iter().map(|error| format!("\n{error}")).collect();
            return Err(HaltKind::Failed.with(
                Diagnostic::new(format!(
                    "Argo CD has not compared {name} with its source, so its waves are unknown{errors}"
                ))
                .fix(format!("see {}", self.command("why"))),
            ));
        }
        if let Some(earlier) = stepping.revision.as_ref().filter(|earlier| **earlier != short(&app.revisions())) {
            let problem = Diagnostic::new(format!(
                "the source of {name} has moved from {earlier} to {}",
                short(&app.revisions())
            ));
            return Err(HaltKind::Consent.with(problem.fix("start again, to review that revision")));
        }
        let hooks = &stepping::early_hooks(app, self.world()) | &stepping.declared_hooks.clone().unwrap_or_default();
        if !hooks.is_empty() && !stepping.skips_hooks {
            let problem = Diagnostic::new(format!(
                "a partial sync runs no hooks, and {name} has some that come first: {}",
                text::some_of(hooks, 4)
            ));
            return Err(HaltKind::Consent.with(problem.fix("run a full sync, or add --skip-hooks")));
        }
        Ok(())
    }

    fn step(self, order: &Order, stepping: &Stepping) -> Result<Draft, Halt> {
        self.check_step(stepping)?;
        let (app, name, revision) = (self.app, self.name, short(&self.app.revisions()));
        let finished = || HaltKind::Moot.saying(format!("no wave of {name} is left to sync"));
        let steps = match stepping::next(app, self.world(), stepping) {
            _ if stepping.is_preview => stepping::remaining(app, self.world(), stepping),
            Next::Step(place, selection) => vec![(place, selection)],
            Next::Wait(reason) => return Err(HaltKind::Waiting.saying(reason)),
            Next::Failed(reason) => return Err(HaltKind::Failed.saying(reason)),
            Next::Finished => return Err(finished()),
        };
        let (first, selection) = steps.first().ok_or_else(finished)?;
        let mut draft = match stepping.is_preview {
            true => {
                self.begin(order, "Step", format!("Sync {revision} of {name} in {}", text::count(steps.len(), "step")))
            }
            false => self.begin(order, "Release", format!("Release {} of {name}", first.title())),
        };
        draft.proposal.lead.push(format!("Argo CD runs a partial sync of {revision}, without hooks."));
        let is_unsure = stepping.declared_hooks.is_none()
            && !stepping.skips_hooks
            && app.operation().is_none_or(|last| last.is_partial);
        draft.proposal.lead.extend(is_unsure.then(|| "Its last operation was no full sync, so it may have hooks that cannot be seen. A PATH or --repo-map would tell.".into()));
        draft.proposal.selection = Some(selection.clone()).filter(|_| !stepping.is_preview);
        for (place, selection) in &steps {
            draft.proposal.lines.extend(stepping.is_preview.then(|| (Tone::Plain, place.title())));
            self.list(&mut draft, app.resources.iter().filter(|resource| selection.ids().contains(&resource.id)));
        }
        draft.proposal.mass_prune = self.mass_prune(!draft.doomed.is_empty() || !draft.hidden.is_empty());
        Ok(draft)
    }

    fn approve(self) -> Result<Draft, Halt> {
        if !self.app.awaits_approval() {
            return Err(HaltKind::Moot.saying(format!("{} is not waiting for an approval", self.name)));
        }
        if let Some(newer) = self.app.newer_revision() {
            let problem = Diagnostic::new(format!(
                "the sync that waits is of {}, and Argo CD now lists the objects of {newer}, so what it would delete is unknown",
                short(&self.app.operation_revisions())
            ));
            return Err(HaltKind::Consent.with(
                problem.fix(format!("sync the newer revision with {} --supersede", self.command("argocd sync"))),
            ));
        }
        let mut draft = self.begin(&Order::Approve, "Approve", format!("Approve the deletions of {}", self.name));
        draft.proposal.lead.push("One approval releases all of these.".into());
        let is_released = |resource: &&Resource| match self.app.is_busy() {
            true => self.app.prunes_now(&resource.id) && stepping::is_pruned(self.app, self.world(), resource),
            false => self.cascades_to(resource),
        };
        self.app.resources.iter().filter(is_released).for_each(|resource| self.doom(&mut draft, resource));
        if draft.doomed.is_empty() && draft.hidden.is_empty() && self.app.json().flag("/operation/sync/prune") {
            let problem = Diagnostic::new(format!(
                "Argo CD lists nothing to prune for {}, so what it would delete is unknown",
                self.name
            ));
            return Err(
                HaltKind::Consent.with(problem.fix(format!("end it with {}, and sync again", self.command("abort"))))
            );
        }
        Ok(draft)
    }

    fn cascades_to(self, resource: &Resource) -> bool {
        let is_kept =
            |live: &Object| policy::reason_to_outlive_app(live, live.options().or(self.app.options())).is_some();
        resource.id.kind != kinds::CRD
            && resource.id != *self.app.object.id()
            && !self.app.see(self.world(), &resource.id).object().is_some_and(is_kept)
    }

    fn hold(self) -> Result<Draft, Halt> {
        let links = self.fleet.chain(self.app).map_err(|problem| HaltKind::Failed.with(problem))?;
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
        Ok(draft)
    }

    fn delete(self) -> Result<Draft, Halt> {
        if self.app.is_busy() {
            return Err(self.busy(format!("a deletion would wait for it; end it with {}", self.command("abort"))));
        }
        let mut draft = self.begin(&Order::Delete, "Delete", format!("Delete the Application {}", self.name));
        draft.proposal.lead.push("Argo CD deletes its objects, the highest wave first.".into());
        let keeper = self.fleet.keepers(&self.app.object).into_iter().next();
        draft
            .proposal
            .lead
            .extend(keeper.map(|keeper| format!("It will come back unless it also leaves {}.", mention(&keeper))));
        let mut finalized = self.app.json().clone();
        requests::cascade(self.app).iter().for_each(|patch| merge(&mut finalized, patch));
        draft.doomed.push(Object::new(finalized));
        // The Application's name covers the rest of what is listed with it.
        let stands_apart = |resource: &&Resource| {
            resource.needs_approval
                || resource.id.kind == kinds::NAMESPACE
                || self.app.see(self.world(), &resource.id).object().is_none()
        };
        let apart = self.app.resources.iter().filter(stands_apart).filter(|resource| self.cascades_to(resource));
        apart.for_each(|resource| self.doom(&mut draft, resource));
        Ok(draft)
    }
}

/// A hold outlives its Application, so this takes only the name.
pub fn release(fleet: &Fleet, name: &AppName, now: Timestamp) -> Result<Draft, Halt> {
    let held = fleet.held_for(name);
    let own = fleet.find(name).map(|(_, app)| &app.object);
    own.map_or(Ok(()), hold::check).map_err(|problem| HaltKind::Failed.with(problem))?;
    let Some(first) = held.first().copied().and_then(hold::of) else {
        return Err(match own.and_then(hold::of) {
            Some(other) => HaltKind::Failed
                .with(Diagnostic::new(format!("{name} is {}", other.describe(now))).fix("release that app")),
            None => HaltKind::Moot.saying(format!("nothing is held for {name}")),
        });
    };
    let mut proposal = Proposal::new(name, &Order::Release, "Release", format!("Release the hold on {name}"));
    proposal
        .lead
        .push(format!("It is {}. Once it is released, Argo CD may sync and prune at once.", first.describe(now)));
    let line = |(at, object): (usize, &&Object)| {
        let is_shared = hold::of(object).is_some_and(|hold| hold.apps.len() > 1);
        (
            Tone::Plain,
            format!(
                "{}. {}: {}",
                at + 1,
                object.id(),
                if is_shared { "stays held for another app" } else { "put back as it was" }
            ),
        )
    };
    proposal.lines = held.iter().enumerate().map(line).collect();
    let mut draft =
        Draft { proposal, doomed: Vec::new(), at_risk: Vec::new(), updated: Vec::new(), hidden: Vec::new() };
    let resumes_pruning = |object: &&&Object| {
        hold::of(object)
            .is_some_and(|hold| hold.apps.len() == 1 && hold.earlier.flag("/prune") && hold.earlier["enabled"] != false)
    };
    for app in held.iter().filter(resumes_pruning).filter_map(|object| fleet.app_at(object.id())) {
        let drafter = Drafter { fleet, name, app, now };
        let pruned = app.resources.iter().filter(|resource| stepping::is_pruned(app, drafter.world(), resource));
        pruned.for_each(|resource| drafter.doom(&mut draft, resource));
    }
    Ok(draft)
}
