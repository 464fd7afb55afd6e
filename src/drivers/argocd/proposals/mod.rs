//! From a request to a proposal: the checks, the words, and the objects that it would delete.

mod delete;
mod pause;
mod revision;
mod terminate;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::pause::resume;
pub use self::revision::{Chosen, distinct};
pub use self::terminate::patch_lines;
use super::application::{Activity, Application, Resource, short};
use super::index::ApplicationIndex;
use super::patches::Selection;
use super::request::{PreparedRequest, Request, Stepping};
use super::stepping::{self, Next};
use crate::cluster::Lookup;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::diagnose::describe::{self, Tone};
use crate::drivers::action::{ActionError, ActionErrorKind};
use crate::model::diagnostic::Remedy;
use crate::model::id::ObjectPattern;
use crate::model::text::{self, shell_word};
use crate::model::{AppName, Diagnostic, JsonExt, Object, ObjectId, kinds};
use crate::safety::{MassPrune, policy};

/// A proposal whose impacts have yet to be looked up.
pub struct Draft {
    pub proposal: PreparedRequest,
    pub to_delete: Vec<Object>,
    /// Argo CD may delete these to make them again. They count only where that must be confirmed by name.
    pub at_risk: Vec<Object>,
    /// Argo CD writes to these, and a controller may delete something in turn.
    pub updated: Vec<Object>,
    /// The ApplicationSets that get the same manifest as in their last sync.
    pub reapplied_sets: BTreeSet<ObjectId>,
    /// Doomed, and out of sight.
    pub hidden: Vec<Resource>,
    /// Written to, and out of sight.
    pub updated_unseen: Vec<ObjectId>,
    /// All that Argo CD applies, changed or not.
    pub written: BTreeSet<ObjectId>,
    /// Those of them that change, for a sync of another revision than Argo CD has compared.
    pub changing: Option<BTreeSet<ObjectId>>,
    pub runs_hooks: bool,
}

impl Draft {
    fn of(proposal: PreparedRequest) -> Self {
        Self {
            proposal,
            to_delete: Vec::new(),
            at_risk: Vec::new(),
            updated: Vec::new(),
            reapplied_sets: BTreeSet::new(),
            hidden: Vec::new(),
            updated_unseen: Vec::new(),
            written: BTreeSet::new(),
            changing: None,
            runs_hooks: false,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Drafter<'a> {
    pub index: &'a ApplicationIndex,
    /// What is known of the cluster that the app deploys to.
    pub objects: &'a Inventory,
    pub name: &'a AppName,
    pub app: &'a Application,
    pub now: Timestamp,
    /// Who gives the order, and how long they let the controller take.
    pub operator: &'a str,
    pub controller_timeout: Duration,
}

/// What must not change between showing a request and writing it. The controller rewrites the rest all the time.
pub fn basis(app: &Application, request: &Request) -> Value {
    let operation = json!([
        app.is_busy(),
        app.started_at().filter(|_| app.is_busy() && app.activity != Activity::Requested),
        matches!(app.activity, Activity::Requested | Activity::OperationRemoved),
        app.json()["operation"]
    ]);
    let extraneous: Vec<&ObjectId> =
        app.resources().iter().filter(|resource| resource.is_extraneous()).map(|resource| &resource.id).collect();
    let facts = match request {
        Request::Terminate => operation,
        Request::Close => json!([operation, app.activity == Activity::Terminating, app.refresh_requested_at()]),
        // A rollback changes the sync policy itself, and does not depend on where the source is.
        Request::Rollback(_) | Request::SyncRevision { .. } => {
            json!([operation, app.json()["spec"]["destination"], app.object.is_terminating()])
        }
        Request::Sync { .. } | Request::SyncResources { .. } | Request::Step(_) => {
            json!([operation, app.revisions(), app.json()["spec"], extraneous, app.object.is_terminating()])
        }
        Request::Approve => json!([operation, extraneous, app.object.deleted_at()]),
        Request::Delete(_) | Request::DeleteOnly => json!([operation, app.json()["spec"]]),
        Request::Refresh { .. } | Request::PauseAutoSync | Request::ResumeAutoSync | Request::Handover(_) => {
            Value::Null
        }
    };
    json!([app.object.uid(), facts])
}

impl<'a> Drafter<'a> {
    pub fn new(index: &'a ApplicationIndex, name: &'a AppName, app: &'a Application, now: Timestamp) -> Self {
        Self { index, objects: &index.inventory, name, app, now, operator: "", controller_timeout: Duration::MAX }
    }

    pub fn draft(self, request: &Request) -> Result<Draft, ActionError> {
        let mut draft = match request {
            Request::Terminate => self.terminate()?,
            Request::Close => self.close()?,
            Request::Sync { prunes, supersedes } => self.sync(request, *prunes, *supersedes)?,
            Request::SyncResources { only, prunes } => self.sync_resources(request, only, *prunes)?,
            Request::Step(stepping) => self.step(request, stepping)?,
            Request::Refresh { .. } => {
                let mut draft = self.begin(request, "Refresh", format!("Refresh {}", self.name));
                let sequel = if self.app.has_auto_sync() { " Auto-sync is on, so it may then sync." } else { "" };
                draft.proposal.lead.push(format!("Argo CD compares it with its source again.{sequel}"));
                draft
            }
            Request::Approve => self.approve()?,
            Request::Delete(hooks) => self.delete(request, hooks.as_ref())?,
            Request::DeleteOnly => self.delete_only()?,
            Request::PauseAutoSync
            | Request::ResumeAutoSync
            | Request::Handover(_)
            | Request::Rollback(_)
            | Request::SyncRevision { .. } => {
                return Err(ActionErrorKind::Input.saying("that action takes more than the Application to prepare"));
            }
        };
        self.complete(&mut draft);
        Ok(draft)
    }

    /// Adds what every request has.
    pub fn complete(self, draft: &mut Draft) {
        let needs_controller = !matches!(draft.proposal.request, Request::Terminate | Request::Close);
        draft.proposal.lead.extend(
            self.index
                .controller_problem(self.app, self.now)
                .filter(|_| needs_controller)
                .map(|why| format!("It may have no effect for now, since {why}.")),
        );
        (draft.proposal.basis, draft.proposal.revision) =
            (basis(self.app, &draft.proposal.request), short(&self.app.revisions()));
    }

    fn view(self) -> ClusterView<'a> {
        ClusterView { store: None, inventory: self.objects }
    }

    fn begin(self, request: &Request, verb: &'static str, title: String) -> Draft {
        Draft::of(PreparedRequest::new(self.name, request, verb, title))
    }

    fn command(self, words: &str) -> String {
        format!("wavedeck {words} {}", shell_word(self.name.as_str()))
    }

    fn operation_words(self) -> Option<String> {
        let operation = self.app.operation()?;
        Some(format!("Argo CD's {}: {}", describe::operation(&operation, self.now), operation.message))
    }

    fn busy(self, fix: String) -> ActionError {
        ActionErrorKind::Busy.with(
            Diagnostic::new(format!("Argo CD's operation on {} has not finished", self.name))
                .fix(fix)
                .remedy(Remedy::Abort),
        )
    }

    fn check_sync(self) -> Result<(), ActionError> {
        let kind = if self.app.object.is_terminating() { ActionErrorKind::Busy } else { ActionErrorKind::Failed };
        self.index.sync_refusal(self.app, self.now).map_or(Ok(()), |objection| Err(kind.with(objection)))
    }

    fn check_comparison(self, unknown: &str) -> Result<(), ActionError> {
        if self.app.has_comparison() {
            return Ok(());
        }
        let errors: String = self.app.errors().iter().map(|error| format!("\n{error}")).collect();
        let message = format!("Argo CD cannot compare {} with its source, so {unknown} is unknown{errors}", self.name);
        let fix = format!("fix that, then run {}", self.command("argocd refresh"));
        Err(ActionErrorKind::Failed.with(Diagnostic::new(message).fix(fix).remedy(Remedy::Refresh)))
    }

    /// To sync the same revision again would only run its hooks again.
    fn check_successor(self) -> Result<(), ActionError> {
        if self.app.activity == Activity::Idle || !self.app.operation_is_of_compared_source() {
            return Ok(());
        }
        let revision = short(&self.app.revisions());
        let message = format!("the source of {} is still at {revision}, the revision of the sync under way", self.name);
        let fix = format!("push the fix first; or to end the sync and start nothing, run {}", self.command("abort"));
        Err(ActionErrorKind::Busy.with(Diagnostic::new(message).fix(fix).remedy(Remedy::Abort)))
    }

    fn sync(self, request: &Request, prunes: bool, supersedes: bool) -> Result<Draft, ActionError> {
        let (app, revision) = (self.app, short(&self.app.revisions()));
        if app.is_busy() && !supersedes {
            return Err(self.busy(format!("wait for it, end it with {}, or add --supersede", self.command("abort"))));
        }
        self.check_sync()?;
        self.check_comparison("what a sync would do")?;
        self.check_successor()?;
        // Once the old sync has ended, auto-sync may begin the new one before we do.
        let prunes_unasked = !prunes && app.is_busy() && app.has_auto_prune();
        let prunes = prunes || prunes_unasked;
        let mut draft = match app.is_busy() {
            true => self.begin(
                request,
                "Terminate and sync",
                format!("Terminate the sync of {}, and sync {revision}", self.name),
            ),
            false => self.begin(request, "Sync", format!("Sync {revision} of {}", self.name)),
        };
        draft.proposal.lead.extend(self.operation_words().filter(|_| app.is_busy()));
        draft.proposal.lead.push("Argo CD runs a full sync, with its hooks and in its own order.".into());
        draft.proposal.lead.extend(prunes_unasked.then(|| "Auto-sync may begin it first, and that prunes.".into()));
        let goes = |resource: &&Resource| prunes && stepping::is_pruned(app, self.view(), resource);
        self.list(&mut draft, app.resources().iter().filter(goes));
        self.list_writes(&mut draft);
        draft.proposal.mass_prune = self.mass_prune(prunes);
        if app.is_busy() {
            draft.proposal.lines.splice(0..0, self.termination());
        }
        Ok(draft)
    }

    fn sync_resources(self, request: &Request, only: &[ObjectPattern], prunes: bool) -> Result<Draft, ActionError> {
        let app = self.app;
        if app.is_busy() {
            return Err(self.busy(format!("wait for it, or end it with {}", self.command("abort"))));
        }
        self.check_sync()?;
        self.check_comparison("what a sync would do")?;
        let ids = self.matching(
            only,
            app.resources().iter().filter(|resource| !resource.is_hook).map(|resource| &resource.id).collect(),
        )?;
        let (stay, chosen): (Vec<&Resource>, Vec<&Resource>) =
            app.resources().iter().filter(|resource| ids.contains(&resource.id)).partition(|resource| {
                resource.is_extraneous() && !(prunes && stepping::is_pruned(app, self.view(), resource))
            });
        let stay = text::some_of(stay.iter().map(|resource| resource.id.short()), 6);
        let Some(selection) = Selection::new(chosen.iter().map(|resource| resource.id.clone()).collect()) else {
            let fix = if prunes { "it is marked Prune=false, or is gone" } else { "add --prune to delete it" };
            return Err(ActionErrorKind::Input.with(Diagnostic::new(format!("{stay} is not in the source")).fix(fix)));
        };
        let title =
            format!("Sync {} of {} to {}", text::count(chosen.len(), "object"), self.name, short(&app.revisions()));
        let mut draft = self.begin(request, "Sync", title);
        draft
            .proposal
            .lead
            .push("Argo CD runs a partial sync, without hooks, and leaves it out of its history.".into());
        draft.proposal.lead.extend((!stay.is_empty()).then(|| format!("{stay} is not in the source, and stays.")));
        self.list(&mut draft, chosen.iter().copied());
        let (pruned, objects) =
            (draft.to_delete.len() + draft.hidden.len(), app.resources().iter().filter(|resource| !resource.is_hook));
        draft.proposal.mass_prune =
            MassPrune::of(pruned, objects.clone().count(), objects.clone().all(Resource::is_extraneous));
        draft.proposal.selection = Some(selection);
        Ok(draft)
    }

    /// All that a full sync does, apart from its prunes.
    fn list_writes(self, draft: &mut Draft) {
        let resources = || self.app.resources().iter();
        self.list(draft, resources().filter(|resource| !resource.is_extraneous() && !resource.is_hook));
        draft.runs_hooks = true;
        let hooks = resources().filter(|resource| resource.is_hook);
        draft.at_risk.extend(hooks.filter_map(|hook| self.app.lookup(self.view(), &hook.id).object().cloned()));
    }

    fn note_update(self, draft: &mut Draft, resource: &Resource) {
        if resource.id.kind == kinds::APPLICATION_SET && self.app.has_applied_latest(&resource.id) {
            draft.reapplied_sets.insert(resource.id.clone());
        }
        match self.app.lookup(self.view(), &resource.id) {
            Lookup::Present(live) => draft.updated.push(live.clone()),
            Lookup::Unknown(_) => draft.updated_unseen.push(resource.id.clone()),
            Lookup::Absent => {}
        }
    }

    /// Says what becomes of each, and notes what may be deleted.
    fn list(self, draft: &mut Draft, resources: impl Iterator<Item = &'a Resource>) {
        for resource in resources {
            let lookup = self.app.lookup(self.view(), &resource.id);
            draft.written.extend((!resource.is_extraneous()).then(|| resource.id.clone()));
            match lookup {
                _ if resource.is_extraneous() => self.add_deletion(draft, resource),
                Lookup::Absent => draft.proposal.lines.push((Tone::Good, format!("+ create   {}", resource.id))),
                _ if resource.is_out_of_sync() => {
                    draft.proposal.lines.push((Tone::Busy, format!("~ change   {}", resource.id)));
                    self.note_update(draft, resource);
                }
                _ => {}
            }
            if !resource.is_extraneous() {
                self.note_forced(draft, resource, resource.is_out_of_sync());
            }
        }
    }

    /// For an object that is applied, and that `Force=true` may delete to make it again.
    fn note_forced(self, draft: &mut Draft, resource: &Resource, may_change: bool) {
        let (lookup, options) = (self.app.lookup(self.view(), &resource.id), self.app.options());
        let is_replaced = options.force == Some(true) && (may_change || options.replace == Some(true));
        if matches!(lookup, Lookup::Unknown(_))
            && is_replaced
            && (resource.needs_approval || policy::may_hold_data(&resource.id.kind))
        {
            draft.proposal.lines.push((Tone::Bad, format!("! Force=true may delete and recreate {}", resource.id)));
            draft.hidden.push(resource.clone());
        }
        draft.at_risk.extend(lookup.object().filter(|live| live.options().or(options).force == Some(true)).cloned());
    }

    fn add_deletion(self, draft: &mut Draft, resource: &Resource) {
        match self.app.lookup(self.view(), &resource.id) {
            Lookup::Present(live) => draft.to_delete.push(live.clone()),
            Lookup::Absent if self.sees_its_cluster() => {}
            Lookup::Absent | Lookup::Unknown(_) => draft.hidden.push(resource.clone()),
        }
    }

    /// A context in which none of the app's objects is found may be the wrong one.
    fn sees_its_cluster(self) -> bool {
        let is_there = |resource: &Resource| self.app.lookup(self.view(), &resource.id).object().is_some();
        (self.app.other_cluster.is_none() && self.app.overview.mapped_here.is_none())
            || self.app.resources().iter().any(is_there)
    }

    fn mass_prune(self, prunes: bool) -> Option<MassPrune> {
        let objects = self.app.resources().iter().filter(|resource| !resource.is_hook);
        let pruned =
            objects.clone().filter(|resource| prunes && stepping::is_pruned(self.app, self.view(), resource)).count();
        MassPrune::of(pruned, objects.clone().count(), objects.clone().all(|resource| resource.is_extraneous()))
    }

    fn check_step(self, stepping: &Stepping) -> Result<(), ActionError> {
        let (app, name) = (self.app, self.name);
        if let Some(cluster) = app.overview.cluster.as_ref().filter(|_| !app.is_shown_by(self.view())) {
            let problem =
                Diagnostic::new(format!("the objects of {name} are in {cluster}, so no wave can be seen to finish"));
            return Err(ActionErrorKind::Failed
                .with(problem.fix(format!("run a full sync, or see why with {}", self.command("why")))));
        }
        self.index.conflict(app).map_or(Ok(()), |conflict| Err(ActionErrorKind::Busy.with(conflict)))?;
        self.check_sync()?;
        self.check_comparison("the order of its waves")?;
        if let Some(earlier) = stepping.revision.as_ref().filter(|earlier| **earlier != short(&app.revisions())) {
            let problem = Diagnostic::new(format!(
                "the source of {name} has moved from {earlier} to {}",
                short(&app.revisions())
            ));
            return Err(ActionErrorKind::Consent.with(problem.fix("start again, to review that revision")));
        }
        let hooks = &stepping::early_hooks(app, self.view()) | &stepping.declared_hooks.clone().unwrap_or_default();
        if !hooks.is_empty() && !stepping.skips_hooks {
            let problem = Diagnostic::new(format!(
                "a partial sync runs no hooks, and {name} has some that come first: {}",
                text::some_of(hooks, 4)
            ));
            return Err(ActionErrorKind::Consent
                .with(problem.fix("run a full sync, or add --skip-hooks").remedy(Remedy::FullSync)));
        }
        Ok(())
    }

    fn step(self, request: &Request, stepping: &Stepping) -> Result<Draft, ActionError> {
        self.check_step(stepping)?;
        let (app, name, revision) = (self.app, self.name, short(&self.app.revisions()));
        let finished = || ActionErrorKind::NothingToDo.saying(format!("no wave of {name} is left to sync"));
        let steps = match stepping::next(app, self.view(), stepping) {
            _ if stepping.is_preview => stepping::remaining(app, self.view(), stepping),
            Next::Step(place, selection) => vec![(place, selection)],
            Next::Wait(reason) => return Err(ActionErrorKind::Waiting.saying(reason)),
            Next::Failed(reason) => return Err(ActionErrorKind::Failed.saying(reason)),
            Next::Finished => return Err(finished()),
        };
        let (first, selection) = steps.first().ok_or_else(finished)?;
        let mut draft = match stepping.is_preview {
            true => self.begin(
                request,
                "Step",
                format!("Sync {revision} of {name} in {}", text::count(steps.len(), "step")),
            ),
            false => {
                let (verb, wave) = first.verb_and_wave();
                self.begin(request, verb, format!("{verb} wave {wave} of {name}"))
            }
        };
        draft.proposal.lead.push(format!("Argo CD runs a partial sync of {revision}, without hooks."));
        let is_unsure = stepping.declared_hooks.is_none()
            && !stepping.skips_hooks
            && app.operation().is_none_or(|last| last.is_partial);
        draft.proposal.lead.extend(is_unsure.then(|| "Its last operation was not a full sync, so it may have hooks that cannot be seen. Pass a PATH or --repo-map to check for them.".into()));
        draft.proposal.selection = Some(selection.clone()).filter(|_| !stepping.is_preview);
        for (place, selection) in &steps {
            draft.proposal.lines.extend(stepping.is_preview.then(|| (Tone::Plain, place.title())));
            self.list(&mut draft, app.resources().iter().filter(|resource| selection.ids().contains(&resource.id)));
        }
        draft.proposal.mass_prune = self.mass_prune(!draft.to_delete.is_empty() || !draft.hidden.is_empty());
        Ok(draft)
    }

    fn approve(self) -> Result<Draft, ActionError> {
        if !self.app.awaits_approval() {
            return Err(ActionErrorKind::NothingToDo.saying(format!("{} is not waiting for an approval", self.name)));
        }
        if self.app.is_busy() {
            self.check_comparison("what the sync would prune")?;
        }
        if let Some(other) = self.app.other_revision() {
            let problem = Diagnostic::new(format!(
                "the sync that waits is of {}, and Argo CD now lists the objects of {other}, so what it would delete is unknown",
                short(&self.app.operation_revisions())
            ));
            return Err(ActionErrorKind::Consent.with(
                problem
                    .fix(format!("sync the source as it is now with {} --supersede", self.command("argocd sync")))
                    .remedy(Remedy::Abort),
            ));
        }
        let mut draft = self.begin(&Request::Approve, "Approve", format!("Approve the deletions of {}", self.name));
        draft.proposal.lead.push("One approval allows all of these deletions.".into());
        let is_approved = |resource: &&Resource| match self.app.is_busy() {
            true => self.app.prunes_now(&resource.id) && stepping::is_pruned(self.app, self.view(), resource),
            false => self.cascades_to(resource),
        };
        self.app.resources().iter().filter(is_approved).for_each(|resource| self.add_deletion(&mut draft, resource));
        if draft.to_delete.is_empty() && draft.hidden.is_empty() && self.app.json().flag("/operation/sync/prune") {
            let problem = Diagnostic::new(format!(
                "Argo CD lists nothing to prune for {}, so what it would delete is unknown",
                self.name
            ));
            return Err(ActionErrorKind::Consent.with(
                problem.fix(format!("end it with {}, and sync again", self.command("abort"))).remedy(Remedy::Abort),
            ));
        }
        Ok(draft)
    }

    fn cascades_to(self, resource: &Resource) -> bool {
        stepping::goes_with_app(self.app, self.view(), resource)
    }
}
