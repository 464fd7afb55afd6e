//! Proposes a sync to another revision than the source is at: a rollback, or `argocd sync --revision`.
//!
//! The sync prunes nothing. What was shown is pruned afterwards, by name, so it does not matter if Argo CD renders
//! the revision differently from us.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Draft, Drafter};
use crate::cluster::Lookup;
use crate::diagnose::describe::Tone;
use crate::drivers::action::{ActionError, ActionErrorKind};
use crate::drivers::argocd::application::{Resource, is_automated, short};
use crate::drivers::argocd::patches::Selection;
use crate::drivers::argocd::pause::{self, Switch};
use crate::drivers::argocd::request::{Request, RevisionPlan, SyncPart};
use crate::drivers::argocd::revisions::{Mark, Pinned, Stage};
use crate::drivers::rollback::{self, RollbackExtent, RollbackOptions, Target, review};
use crate::drivers::styled_text::{StyledLine, styled};
use crate::model::diagnostic::Remedy;
use crate::model::hook::HookPhase;
use crate::model::id::ObjectPattern;
use crate::model::operation::{OperationRecord, Verdict};
use crate::model::operator::Operator;
use crate::model::options::Protection;
use crate::model::{App, Diagnostic, JsonExt, ObjectId, kinds, text};
use crate::plan::{AppPlan, Change, Item, Phase, ProblemKind, Step, StepAction};
use crate::safety::MassPrune;

/// The revision that a request is for.
pub struct Chosen {
    pub pinned: Pinned,
    /// Its entry in the history.
    pub target: Option<Target>,
    /// That of the rollback which this goes on with.
    pub mark: Option<Mark>,
}

/// The newest of the entries that have the same revisions and sources.
pub fn distinct(entries: &[(Target, Pinned)]) -> Vec<(Target, Pinned)> {
    let is_newest = |(at, (_, pinned)): &(usize, &(Target, Pinned))| {
        entries[..*at].iter().all(|(_, newer)| !newer.is_same_as(pinned))
    };
    entries.iter().enumerate().filter(is_newest).map(|(_, entry)| entry.clone()).collect()
}

fn declares(app: &App, id: &ObjectId) -> bool {
    app.manifests.iter().any(|manifest| {
        let namespace = if manifest.id.namespace.is_empty() { &app.namespace } else { &manifest.id.namespace };
        (&manifest.id.kind, &manifest.id.name) == (&id.kind, &id.name)
            && (id.namespace.is_empty() || *namespace == id.namespace)
    })
}

fn writes(step: &Step) -> impl Iterator<Item = &Item> {
    let applies = step.action == StepAction::Apply && step.phase == Phase::Sync;
    step.items.iter().filter(move |item| applies && item.is_a_difference() && item.is_part_of_the_app())
}

impl<'a> Drafter<'a> {
    pub fn rollback_targets(self, known: &[OperationRecord]) -> Result<Vec<(Target, Pinned)>, ActionError> {
        let entries = self.app.history_targets(known);
        if entries.is_empty() {
            let message =
                format!("{} has no revision to go back to, since Argo CD's history of it is empty", self.name);
            let fix = format!("name a good one: {} --revision REVISION", self.command("argocd sync"));
            return Err(ActionError::failed(Diagnostic::new(message).fix(fix)));
        }
        Ok(entries)
    }

    /// With no `to`, a rollback that is marked goes on, so that running it again never leads to another revision.
    pub fn choose_for_rollback(self, to: Option<&str>, known: &[OperationRecord]) -> Result<Chosen, ActionError> {
        let marked = self.app.rollback_mark().zip(self.app.pinned_live());
        if let Some((mark, pinned)) = marked.clone().filter(|_| to.is_none()) {
            return Ok(Chosen { pinned, target: None, mark: Some(mark) });
        }
        let entries = self.rollback_targets(known)?;
        let is_named = |(target, _): &&(Target, Pinned)| Some(&*target.id) == to;
        let (target, pinned) = match entries.iter().find(is_named) {
            Some(entry) => entry.clone(),
            None => {
                let (targets, pinned): (Vec<Target>, Vec<Pinned>) = distinct(&entries).into_iter().unzip();
                let at = rollback::choose(self.name, &targets, to)?;
                (targets[at].clone(), pinned[at].clone())
            }
        };
        let mark = marked.filter(|(_, live)| live.is_same_as(&pinned)).map(|(mark, _)| mark);
        Ok(Chosen { pinned, target: Some(target), mark })
    }

    /// As Argo CD's own server does, it refuses while auto-sync would undo it.
    pub fn choose_for_sync(self, revisions: &[String]) -> Result<Chosen, ActionError> {
        let pinned = Pinned { revisions: revisions.to_vec(), ..self.app.pinned_head() };
        if !pinned.is_complete() || revisions.iter().any(|revision| revision.trim().is_empty()) {
            let problem = Diagnostic::new(format!("{} has {}", self.name, text::count(pinned.sources.len(), "source")));
            return Err(ActionErrorKind::Input.with(problem.fix("give one --revision for each, in their order")));
        }
        if self.app.has_auto_sync() || self.index.auto_sync_restorer(self.app).is_some() {
            let problem = Diagnostic::new(format!("auto-sync would take {} back to its targetRevision", self.name));
            let fix = format!("run {} first, or use {}", self.command("argocd pause"), self.command("rollback"));
            return Err(ActionErrorKind::Busy.with(problem.fix(fix).remedy(Remedy::PauseAutoSync)));
        }
        Ok(Chosen { pinned, target: None, mark: None })
    }

    /// What does not depend on the rendering, so that it is refused before that begins.
    pub fn check_revision_sync(self, chosen: &Chosen, supersedes: bool) -> Result<(), ActionError> {
        if self.app.is_busy() && !supersedes && chosen.mark.is_none() {
            return Err(self.busy(format!("wait for it, end it with {}, or add --supersede", self.command("abort"))));
        }
        self.check_sync()
    }

    /// What pausing takes, in words. Empty if auto-sync would not undo a rollback.
    pub fn pause_for_rollback(self, switch: Switch) -> Result<Vec<String>, ActionError> {
        if !self.app.has_auto_sync() && self.index.auto_sync_restorer(self.app).is_none() {
            return Ok(Vec::new());
        }
        match self.pause(switch) {
            Ok(draft) => Ok(draft.proposal.lines.into_iter().map(|(_, line)| line).collect()),
            Err(error) if error.kind == ActionErrorKind::NothingToDo => Ok(Vec::new()),
            Err(ActionError { kind, problem }) => {
                let message = format!("auto-sync would undo the rollback: {}", problem.message);
                Err(kind.with(Diagnostic { message, ..problem }))
            }
        }
    }

    /// Whether an object has been changed since a rollback was applied, so that it takes another.
    pub fn has_drifted(self, chosen: &Chosen, plan: &RevisionPlan) -> bool {
        let mut written = plan.rehearsal.iter().flat_map(|rehearsal| &rehearsal.steps).flat_map(writes);
        // A chart may make new Secrets and run-once objects each time.
        let is_lasting = |item: &Item| item.id.kind != kinds::SECRET && !kinds::runs_to_completion(&item.id.kind);
        !self.app.is_busy()
            && chosen.mark.as_ref().is_some_and(|mark| self.app.has_applied(mark))
            && written.any(is_lasting)
    }

    pub fn new_mark(self, operator: Operator, chosen: &Chosen, plan: &RevisionPlan) -> Mark {
        let live = self.app.pinned_live().unwrap_or_default();
        let is_repeated = live.is_same_as(&chosen.pinned);
        // The bad revision is still the same one, unless this goes back to it.
        let earlier = self.app.rollback_mark().filter(|mark| is_repeated || !self.app.has_applied(mark));
        let earlier = earlier.filter(|mark| !mark.came_from(&chosen.pinned));
        let target_synced_at = match &earlier {
            Some(earlier) if is_repeated => earlier.target_synced_at,
            _ => chosen.target.as_ref().map(|target| target.synced_at),
        };
        let (from, from_sources, earlier_images) = earlier.map_or_else(
            || (live.to_revision(None), live.sources_hash(), Vec::new()),
            |mark| (mark.from, mark.from_sources, mark.images),
        );
        let changed =
            plan.rehearsal.iter().flat_map(|plan| plan.items()).filter_map(|item| item.to_record(item.change()));
        let images: BTreeSet<String> =
            changed.flat_map(|changed| changed.images).filter_map(|image| image.from).chain(earlier_images).collect();
        let (images, commit) = (images.into_iter().take(10).collect(), plan.revision.commit.clone());
        Mark { began: self.now, operator, from, from_sources, images, commit, target_synced_at, stage: Stage::Sync }
    }

    /// Which sync a rollback needs next, and notes that in its mark.
    pub fn sync_for_rollback(
        self,
        options: &RollbackOptions,
        rehearsal: &Result<Arc<AppPlan>, Diagnostic>,
        mark: &mut Mark,
        is_continued: bool,
    ) -> Result<SyncPart, ActionError> {
        if is_continued && self.app.is_busy() {
            return Ok(SyncPart::UnderWay);
        } else if is_continued && self.app.has_applied(mark) {
            return Ok(SyncPart::Done);
        }
        let has_succeeded = self.app.operation().is_some_and(|last| last.has_succeeded());
        let mut sent = match std::mem::replace(&mut mark.stage, Stage::Sync) {
            Stage::Steps(sent) if has_succeeded => sent,
            _ => Vec::new(),
        };
        let (plan, until) = match (options.extent, rehearsal) {
            (RollbackExtent::Whole, _) => return Ok(SyncPart::Whole),
            _ if options.runs_hooks => {
                return Err(ActionErrorKind::Input
                    .saying("Argo CD runs no hooks in a partial sync, so a rollback with hooks cannot be stepped"));
            }
            (_, Err(why)) => {
                return Err(
                    ActionErrorKind::Failed.saying(format!("the waves of that revision are unknown: {}", why.message))
                );
            }
            (RollbackExtent::NextStep, Ok(plan)) => (plan, None),
            (RollbackExtent::UntilWave(wave), Ok(plan)) => (plan, Some(wave)),
        };
        let is_due = |step: &&Step| {
            writes(step).next().is_some() && !sent.contains(&step.title()) && until.is_none_or(|wave| step.wave <= wave)
        };
        let due: Vec<&Step> =
            plan.steps.iter().filter(is_due).take(if until.is_some() { usize::MAX } else { 1 }).collect();
        match (Selection::new(due.iter().flat_map(|step| writes(step)).map(|item| item.id.clone()).collect()), until) {
            (Some(selection), _) => {
                sent.extend(due.iter().map(|step| step.title()));
                mark.stage = Stage::Steps(sent);
                Ok(SyncPart::Only(selection))
            }
            (None, Some(wave)) => Err(ActionErrorKind::NothingToDo
                .saying(format!("nothing of {} is left to roll back up to wave {wave}", self.name))),
            (None, None) => Ok(SyncPart::Whole),
        }
    }

    /// The objects among `ids` that the patterns name. Each must name one.
    pub fn matching(self, only: &[ObjectPattern], ids: BTreeSet<&ObjectId>) -> Result<Vec<ObjectId>, ActionError> {
        let matches = |pattern: &ObjectPattern, id: &ObjectId| pattern.matches(id, &self.objects.catalog);
        if let Some(pattern) = only.iter().find(|pattern| !ids.iter().any(|id| matches(pattern, id))) {
            let problem =
                Diagnostic::new(format!("--resource {pattern} matches no object of {} other than a hook", self.name));
            return Err(
                ActionErrorKind::Input.with(problem.fix(format!("see {} for the names", self.command("status"))))
            );
        }
        Ok(ids.into_iter().filter(|id| only.iter().any(|pattern| matches(pattern, id))).cloned().collect())
    }

    /// What the revision does not have. After its sync Argo CD has said so itself, and before that our rendering does.
    fn undeclared_at(self, plan: &RevisionPlan) -> Vec<&'a Resource> {
        let is_skipped = |id: &ObjectId| {
            let is_marked_to_go = plan.mark.as_ref().is_some_and(|mark| mark.stage == Stage::Prune);
            let mut attempts = self.app.attempts().iter();
            attempts.any(|attempt| attempt.id == *id && (is_marked_to_go || attempt.result == Some(Verdict::Skipped)))
        };
        let is_extraneous = |id: &ObjectId| match (&plan.sync, &plan.rehearsal) {
            (SyncPart::Done, _) => is_skipped(id),
            (_, Ok(rehearsal)) => !declares(&rehearsal.app, id),
            (_, Err(_)) => false,
        };
        let remains = |resource: &&Resource| match self.app.lookup(self.view(), &resource.id) {
            Lookup::Present(live) => !live.is_terminating(),
            Lookup::Unknown(_) => true,
            Lookup::Absent => false,
        };
        let listed =
            self.app.resources().iter().filter(|resource| !resource.is_hook && resource.id != *self.app.object.id());
        listed.filter(|resource| is_extraneous(&resource.id)).filter(remains).collect()
    }

    /// Why such an object is not pruned.
    fn reason_to_stay(self, resource: &Resource, plan: &RevisionPlan) -> Option<&'static str> {
        let live = self.app.lookup(self.view(), &resource.id).object()?;
        let synced_at = plan.mark.as_ref().and_then(|mark| mark.target_synced_at);
        match live.created_at().zip(synced_at) {
            _ if live.options().or(self.app.options()).prune == Some(Protection::Keep) => Some("it has Prune=false"),
            Some((created_at, synced_at)) if created_at < synced_at => Some("that revision's sync left it too"),
            _ => None,
        }
    }

    /// What is to be pruned at that revision.
    pub fn extraneous_at(self, plan: &RevisionPlan) -> Vec<&'a Resource> {
        self.undeclared_at(plan).into_iter().filter(|resource| self.reason_to_stay(resource, plan).is_none()).collect()
    }

    /// A child Application that is written from its manifest may lose its pause.
    fn undone_pauses(self, written: &[&Item]) -> Vec<String> {
        let warning = |item: &&Item| {
            let (child, manifest) = (self.index.app_at(&item.id)?, item.manifest()?);
            let pause = pause::in_force(child).filter(|_| is_automated(&manifest.body.json()["spec"]))?;
            let sequel = if child.overview.is_rolled_back { ", and so undo its rollback" } else { "" };
            Some(format!("this may turn on the auto-sync of {}, which {} paused{sequel}", child.name, pause.by))
        };
        written.iter().filter_map(warning).collect()
    }

    /// Those of the last sync, and those whose objects were made since the target was synced.
    pub fn hooks_since(self, chosen: &Chosen, rehearsal: Option<&AppPlan>) -> BTreeSet<String> {
        let Some(target) = chosen.target.as_ref().filter(|_| chosen.mark.is_none()) else { return BTreeSet::new() };
        let attempted =
            self.app.attempts().iter().filter(|attempt| attempt.is_hook && !target.is_live).map(|attempt| &attempt.id);
        let is_newer = |id: &&ObjectId| {
            self.app.lookup(self.view(), id).object().is_some_and(|live| live.created_at() > Some(target.synced_at))
        };
        let live = self
            .app
            .resources()
            .iter()
            .filter(|resource| resource.is_hook)
            .map(|resource| &resource.id)
            .filter(is_newer);
        let known: BTreeSet<String> = attempted.chain(live).map(ObjectId::short).collect();
        // A later partial sync, such as a self-heal, hides what the full one ran.
        let has_later_sync =
            self.app.json().list("/status/history").last().and_then(|entry| entry.int("/id")) > target.id.parse().ok();
        let declared = rehearsal.iter().flat_map(|plan| &plan.app.manifests).filter(|manifest| {
            manifest.hook().is_some_and(|hook| hook.phases.iter().any(|phase| *phase < HookPhase::SyncFail))
        });
        let is_hidden = known.is_empty() && has_later_sync && self.app.operation().is_none_or(|last| last.is_partial);
        if is_hidden { declared.map(|hook| format!("probably {}", hook.id.short())).collect() } else { known }
    }

    pub fn revision_sync(self, request: &Request, plan: &RevisionPlan, warnings: Vec<String>) -> Draft {
        let (app, name, label) = (self.app, self.name, plan.revision.label());
        let (verb, title) = match (&plan.mark, &plan.sync) {
            (None, _) => ("Sync", format!("Sync {label} of {name}")),
            (Some(_), SyncPart::Done | SyncPart::UnderWay) => {
                ("Finish", format!("Finish the rollback of {name} to {label}"))
            }
            (Some(Mark { stage: Stage::Steps(sent), .. }), _) => (
                "Apply",
                format!("Apply {} of {name}, back to {label}", sent.last().map_or("", String::as_str).to_lowercase()),
            ),
            (Some(_), _) => ("Roll back", format!("Roll {name} back to {label}")),
        };
        let mut draft = self.begin(request, verb, title);
        let lead = &mut draft.proposal.lead;
        let ends = app.is_busy() && plan.sync != SyncPart::UnderWay;
        lead.extend(ends.then(|| format!("This first terminates the sync of {}.", short(&app.operation_revisions()))));
        let pauses = if plan.pauses.is_empty() { "" } else { "Auto-sync is paused until someone resumes it. " };
        lead.push(match plan.sync {
            SyncPart::Done => format!("{pauses}It has been synced. This waits until it is healthy."),
            _ if plan.runs_hooks => {
                let manifests = plan.rehearsal.iter().flat_map(|rehearsal| &rehearsal.app.manifests);
                let hooks = text::some_of(manifests.filter(|it| it.hook().is_some()).map(|hook| hook.id.short()), 6);
                format!("{pauses}Argo CD syncs it, with its hooks{}{hooks}.", if hooks.is_empty() { "" } else { ": " })
            }
            _ => format!("{pauses}Argo CD syncs it. No hook runs."),
        });
        let is_of_parameters =
            |mark: &Mark| mark.from.revision == plan.revision.revision && !mark.came_from(&plan.pinned);
        if plan.mark.as_ref().is_some_and(is_of_parameters) {
            lead.push("Only the source's parameters go back.".into());
        }
        let written = self.list_revision_writes(&mut draft, plan);
        let prunes = app.resources().iter().filter(|resource| plan.prunes.contains(&resource.id));
        prunes.for_each(|resource| self.add_deletion(&mut draft, resource));
        let objects = app.resources().iter().filter(|resource| !resource.is_hook).count();
        let is_empty =
            plan.rehearsal.as_ref().is_ok_and(|it| it.app.manifests.iter().all(|manifest| manifest.hook().is_some()));
        draft.proposal.mass_prune = MassPrune::of(plan.prunes.len(), objects, is_empty);
        let warnings =
            self.undone_pauses(&written).into_iter().chain(warnings).chain(rehearsal_warnings(plan, &written));
        draft.proposal.preface = warnings.map(|warning| styled(format!("Warning: {warning}."), Tone::Busy)).collect();
        draft
            .proposal
            .preface
            .extend(review::image_lines(&written).into_iter().chain(review::cause_line(plan.cause.as_ref())));
        let pauses =
            plan.pauses.iter().filter(|_| plan.pauses.len() > 1).map(|line| (Tone::Plain, format!("Pause {line}")));

        let toned = |line: StyledLine| (line.emphasis.tone, line.text);
        let kept = self.undeclared_at(plan).into_iter().filter_map(|resource| {
            Some((Tone::Faint, format!("{} is not pruned: {}", resource.id, self.reason_to_stay(resource, plan)?)))
        });
        let changes = review::change_lines(&written).into_iter().map(toned).chain(kept).chain(pauses);
        draft.proposal.lines = changes.chain(review::diff_lines(&written).into_iter().map(toned)).collect();
        draft
    }

    /// Notes what the sync may destroy, and gives the changes that our rendering expects.
    fn list_revision_writes<'p>(self, draft: &mut Draft, plan: &'p RevisionPlan) -> Vec<&'p Item> {
        let is_sent = |id: &ObjectId| match &plan.sync {
            SyncPart::Whole => true,
            SyncPart::Only(selection) => selection.ids().contains(id),
            SyncPart::Done | SyncPart::UnderWay => false,
        };
        let resources = || self.app.resources().iter();
        draft.runs_hooks = plan.runs_hooks && plan.sync == SyncPart::Whole;
        let hooks = resources().filter(|resource| resource.is_hook && draft.runs_hooks);
        draft.at_risk = hooks.filter_map(|hook| self.app.lookup(self.view(), &hook.id).object().cloned()).collect();
        let Ok(rehearsal) = &plan.rehearsal else {
            // Any object may change.
            for resource in resources().filter(|resource| !resource.is_hook && is_sent(&resource.id)) {
                self.note_update(draft, resource);
                self.note_forced(draft, resource, true);
            }
            return Vec::new();
        };
        let applies: Vec<&Item> =
            rehearsal.items().filter(|item| item.manifest().is_some() && is_sent(&item.id)).collect();
        let changing: Vec<&Item> = applies.iter().copied().filter(|item| item.change() != Change::Unchanged).collect();
        // An object whose dry run was refused has no item, and is the very one that Force=true would replace.
        let is_unchanged =
            |id: &ObjectId| applies.iter().copied().any(|item| item.id == *id && item.change() == Change::Unchanged);
        let listed = resources()
            .filter(|resource| !resource.is_hook && is_sent(&resource.id) && declares(&rehearsal.app, &resource.id));
        draft.written = listed
            .map(|resource| resource.id.clone())
            .chain(applies.iter().copied().map(|item| item.id.clone()))
            .collect();
        draft.changing = Some(draft.written.iter().filter(|id| !is_unchanged(id)).cloned().collect());
        changing
    }
}

fn rehearsal_warnings(plan: &RevisionPlan, written: &[&Item]) -> Vec<String> {
    let rehearsal = match &plan.rehearsal {
        _ if matches!(plan.sync, SyncPart::Done | SyncPart::UnderWay) => return Vec::new(),
        Ok(rehearsal) => rehearsal,
        Err(why) => {
            let reason = text::clipped(&why.message.replace('\n', " "), 300);
            return vec![format!("the diff is unknown, so nothing is pruned now: {}", reason.trim_end_matches('.'))];
        }
    };
    let refusals =
        rehearsal.problems.iter().filter(|problem| matches!(problem.kind, ProblemKind::Input | ProblemKind::Unseen));
    let mut warnings: Vec<String> = refusals.take(5).map(|problem| problem.diagnostic.message.clone()).collect();
    if warnings.is_empty() && written.is_empty() && plan.prunes.is_empty() {
        warnings.push("that revision changes no object".into());
    }
    warnings
}
