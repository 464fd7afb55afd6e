//! Prepares a sync to another revision, and tells whether the source still holds what was rolled back.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;

use super::ArgoClient;
use crate::drivers::action::ActionError;
use crate::drivers::argocd::application::short;
use crate::drivers::argocd::patches::Selection;
use crate::drivers::argocd::proposals::{self, Chosen, Drafter};
use crate::drivers::argocd::request::{RevisionPlan, SyncPart};
use crate::drivers::argocd::revisions::{Mark, Pinned, Stage};
use crate::drivers::argocd::{Application, PreparedRequest, Request};
use crate::drivers::rollback::{self, RollbackOptions, Target, review, stuck_pods};
use crate::health::{self, Status};
use crate::model::id::ObjectPattern;
use crate::model::revision::Commit;
use crate::model::{Diagnostic, Object, kinds, text};
use crate::plan::AppPlan;

/// A repository that does not answer must not keep anyone from rolling back.
const RENDER_TIMEOUT: Duration = Duration::from_secs(15);

type Rehearsal = Result<Arc<AppPlan>, Diagnostic>;

impl ArgoClient {
    pub(super) async fn rehearse(&self, app: &Application, pinned: &Pinned) -> Rehearsal {
        self.rehearse_within(RENDER_TIMEOUT, app, pinned).await
    }

    pub(super) async fn rehearse_within(&self, limit: Duration, app: &Application, pinned: &Pinned) -> Rehearsal {
        let rehearser =
            self.rehearser.as_ref().ok_or_else(|| Diagnostic::new("its repository cannot be read from here"))?;
        let api = self.objects_api().ok_or_else(|| Diagnostic::new(self.why_unseen(app)))?;
        let metadata = json!({"name": app.name, "namespace": app.overview.controller_namespace});
        let spec = pinned.spec_from(&app.json()["spec"]);
        let definition =
            json!({"apiVersion": app.json()["apiVersion"], "kind": "Application", "metadata": metadata, "spec": spec});
        let late = || Diagnostic::new(format!("it was not fetched and rendered in {}", text::span(limit)));
        timeout(limit, rehearser.plan(&app.name, &definition, api)).await.unwrap_or_else(|_| Err(late()))
    }

    pub(super) async fn commit_of(&self, pinned: Option<&Pinned>, other: Option<&Pinned>) -> Option<Commit> {
        let (commit, app) = (pinned?.commit_against(other)?, self.app().ok()?);
        let found = app.find_commit(self.rehearser.as_deref(), &self.settings.fleet.argocd_api, commit, true);
        timeout(RENDER_TIMEOUT / 3, found).await.ok()?
    }

    /// That of the source. A dialog must not wait for a fetch, so none is made.
    pub async fn commit_at_hand(&self) -> Option<Commit> {
        let app = self.app().ok()?;
        let (head, live) = (app.pinned_head(), app.pinned_live());
        let commit = head.commit_against(live.as_ref())?;
        let found = app.find_commit(self.rehearser.as_deref(), &self.settings.fleet.argocd_api, commit, false);
        timeout(Duration::from_secs(2), found).await.ok()?
    }

    /// Newest first.
    pub async fn rollback_targets(&mut self) -> Result<Vec<Target>, ActionError> {
        self.look().await?;
        let app = self.app()?;
        let entries = self.drafter(&app).rollback_targets(&self.known_operations(&app).await)?;
        let entries = proposals::distinct(&entries);
        let described = async |at: usize| {
            let (mut target, pinned) = entries[at].clone();
            let commit = self.commit_of(Some(&pinned), entries.get(at + 1).map(|(_, earlier)| earlier)).await;
            target.revision.commit = commit.or(target.revision.commit);
            target
        };
        Ok(futures::future::join_all((0..entries.len()).map(described).collect::<Vec<_>>()).await)
    }

    /// What the proposal that was shown has found out already is not looked up again.
    async fn begin_plan(&self, app: &Application, chosen: &Chosen) -> RevisionPlan {
        if let Some(shown) = self.shown_plan.as_deref() {
            return shown.clone();
        }
        let (is_new, live) = (chosen.mark.is_none(), app.pinned_live());
        let fault = async { if is_new { self.fault(app).await } else { None } };
        let (rehearsal, commit, cause) = futures::join!(
            self.rehearse(app, &chosen.pinned),
            self.commit_of(Some(&chosen.pinned), live.as_ref()),
            fault
        );
        let commit = chosen.mark.as_ref().and_then(|mark| mark.commit.clone()).or(commit);
        let commit = commit.or_else(|| rehearsal.as_ref().ok()?.app.commit.clone());
        let mut pinned = chosen.pinned.clone();
        // A branch may move between the review and the sync.
        if let ([revision], Some(commit)) = (&mut pinned.revisions[..], &commit) {
            revision.clone_from(&commit.sha);
        }
        RevisionPlan {
            revision: pinned.to_revision(commit.as_ref()),
            pinned,
            rehearsal,
            cause,
            mark: None,
            pauses: Vec::new(),
            sync: SyncPart::Whole,
            runs_hooks: true,
            prunes: Vec::new(),
            stuck_pods: Vec::new(),
        }
    }

    pub(super) async fn prepare_rollback(&mut self, options: &RollbackOptions) -> Result<PreparedRequest, ActionError> {
        let app = self.app()?;
        let drafter = self.drafter(&app);
        let (known, switch, ()) =
            futures::join!(self.known_operations(&app), self.switch_for(&app.object), self.api().learn_user());
        let mut chosen = drafter.choose_for_rollback(options.to.as_deref(), &known)?;
        drafter.check_revision_sync(&chosen, options.supersedes)?;
        let (pauses, live) =
            (drafter.pause_for_rollback(switch)?, app.pinned_live().filter(|_| self.shown_plan.is_none()));
        let (mut plan, from_commit) =
            futures::join!(self.begin_plan(&app, &chosen), self.commit_of(live.as_ref(), Some(&chosen.pinned)));
        if drafter.has_drifted(&chosen, &plan) {
            chosen.mark = None;
        }
        let mut mark = chosen.mark.clone().or(plan.mark.clone()).unwrap_or_else(|| {
            let mut mark = drafter.new_mark(self.settings.operator_on(self.api()), &chosen, &plan);
            let is_from_there = |commit: &Commit| mark.from.revision.contains(&commit.sha);
            mark.from.commit = mark.from.commit.clone().or(from_commit.filter(is_from_there));
            mark
        });
        if chosen.mark.is_none() {
            // The review may have been open for long.
            (mark.stage, mark.began) = (Stage::Sync, self.api().now());
        }
        plan.sync = drafter.sync_for_rollback(options, &plan.rehearsal, &mut mark, chosen.mark.is_some())?;
        let is_a_step = matches!(mark.stage, Stage::Steps(_));
        (plan.mark, plan.pauses, plan.runs_hooks) = (Some(mark.clone()), pauses, options.runs_hooks);
        let prunes = drafter.extraneous_at(&plan).into_iter().filter(|_| self.settings.prune && !is_a_step);
        plan.prunes = prunes.map(|resource| resource.id.clone()).collect();
        let mut warnings =
            Vec::from_iter(review::hook_warning(drafter.hooks_since(&chosen, plan.rehearsal.as_deref().ok())));
        if let Some(api) = self.objects_api().filter(|_| self.shown_plan.is_none() && self.settings.prune) {
            let settings = self.settings.for_cluster(api);
            match stuck_pods::find(api, &settings, &self.stateful_sets(&app, &plan)).await {
                Ok(pods)
                    if !pods.is_empty()
                        && let Some(why) = self.settings.why_not_written(&settings.cluster.0) =>
                {
                    let pods = text::some_of(pods.iter().map(|pod| pod.target().id().short()), 3);
                    warnings.push(format!("{pods} may stay on the bad revision, and is not deleted: {why}"));
                }
                Ok(pods) => plan.stuck_pods = pods,
                Err(error) => warnings.push(format!("cannot see whether a pod is stuck: {}", error.summary())),
            }
        }
        if self.is_finished(&app, &plan) {
            return Err(rollback::already_done(&self.name, &plan.revision, &mark.operator));
        }
        let to = chosen.target.map(|target| target.id);
        self.finish_proposal(&app, &Request::Rollback(RollbackOptions { to, ..options.clone() }), plan, warnings).await
    }

    fn is_finished(&self, app: &Application, plan: &RevisionPlan) -> bool {
        let is_healthy =
            |id| app.lookup(self.view(), id).object().is_none_or(|live| health::of(live).status == Status::Healthy);
        // Where the source has come back to it, auto-sync undoes nothing.
        let stays = plan.pauses.is_empty() || app.sync_status() == "Synced";
        plan.sync == SyncPart::Done
            && stays
            && plan.prunes.is_empty()
            && plan.stuck_pods.is_empty()
            && app.applied_by_last_sync().all(is_healthy)
    }

    /// Each with whether the sync may give it another template.
    fn stateful_sets(&self, app: &Application, plan: &RevisionPlan) -> Vec<(Object, bool)> {
        match &plan.rehearsal {
            Ok(rehearsal) => rehearsal.items().filter_map(stuck_pods::set_of).collect(),
            Err(_) => {
                let sets = app.resources().iter().filter(|resource| resource.id.kind == kinds::STATEFUL_SET);
                sets.filter_map(|set| Some((app.lookup(self.view(), &set.id).object()?.clone(), true))).collect()
            }
        }
    }

    pub(super) async fn prepare_revision_sync(
        &mut self,
        request: &Request,
        revisions: &[String],
        only: &[ObjectPattern],
        (prunes, supersedes): (bool, bool),
    ) -> Result<PreparedRequest, ActionError> {
        let app = self.app()?;
        let drafter = self.drafter(&app);
        let chosen = drafter.choose_for_sync(revisions)?;
        drafter.check_revision_sync(&chosen, supersedes)?;
        let mut plan = self.begin_plan(&app, &chosen).await;
        let listed = app.resources().iter().filter(|resource| !resource.is_hook).map(|resource| &resource.id);
        let declared = plan.rehearsal.iter().flat_map(|rehearsal| rehearsal.items()).map(|item| &item.id);
        let selection = Selection::new(drafter.matching(only, listed.chain(declared).collect())?);
        let is_selected = |id: &_| selection.as_ref().is_none_or(|selection| selection.ids().contains(id));
        let extraneous = drafter.extraneous_at(&plan).into_iter().map(|resource| resource.id.clone());
        plan.prunes = extraneous.filter(|id| prunes && is_selected(id)).collect();
        (plan.runs_hooks, plan.sync) = (selection.is_none(), selection.map_or(SyncPart::Whole, SyncPart::Only));
        let is_the_bad_one = |mark: &Mark| mark.from.revision == plan.revision.revision;
        let warning = app.rollback_mark().filter(is_the_bad_one).map(|mark| brings_back(&mark, "this sync"));
        self.finish_proposal(&app, request, plan, Vec::from_iter(warning)).await
    }

    async fn finish_proposal(
        &mut self,
        app: &Application,
        request: &Request,
        plan: RevisionPlan,
        warnings: Vec<String>,
    ) -> Result<PreparedRequest, ActionError> {
        (self.source, self.source_rendered_from) =
            (plan.rehearsal.as_ref().ok().map(|rehearsal| rehearsal.app.clone()), None);
        let drafter = self.drafter(app);
        let mut draft = drafter.revision_sync(request, &plan, warnings);
        drafter.complete(&mut draft);
        let mut proposal = self.with_impacts(draft, Some(app)).await?;
        proposal.impacts.extend(plan.stuck_pods.iter().cloned());
        proposal.revision_plan = Some(plan.into());
        Ok(proposal)
    }

    /// For a rolled-back app: a warning if a sync of its source would bring the bad revision back, or may.
    /// `what` is the request that leads to that sync.
    pub(super) async fn bad_revision_warning(&self, app: &Application, what: &str) -> Option<String> {
        let (mark, head) = (app.rollback_mark()?, app.pinned_head());
        if app.is_source_still_bad(&mark) {
            return Some(brings_back(&mark, what));
        } else if app.sync_status() == "Synced" {
            return None;
        }
        let bad = Pinned { revisions: mark.from.revision.split(',').map(str::to_owned).collect(), ..head.clone() };
        let (now, then) = futures::join!(self.rehearse(app, &head), self.rehearse(app, &bad));
        let (label, from) = (short(&app.revisions()), mark.from.label());
        let now = match now {
            Ok(now) => now,
            Err(_) => {
                return Some(format!(
                    "{from} was rolled back, and whether {label} fixes that cannot be seen from here"
                ));
            }
        };
        let changed = now.items().filter_map(|item| item.to_record(item.change())).flat_map(|changed| changed.images);
        let images: Vec<String> =
            changed.filter_map(|image| image.to).filter(|image| mark.images.contains(image)).collect();
        if head.sources_hash() == mark.from_sources && then.is_ok_and(|then| then.app.revision == now.app.revision) {
            Some(format!(
                "{label} has the same manifests as {}",
                brings_back(&mark, what).replacen(" was", ", which was", 1)
            ))
        } else {
            let images = text::some_of(images, 3);
            (!images.is_empty())
                .then(|| format!("{label} still has the image {images}, which {} rolled back", mark.operator))
        }
    }

    pub(super) fn drafter<'a>(&'a self, app: &'a Application) -> Drafter<'a> {
        let (operator, controller_timeout) = (&*self.settings.operator, self.controller_timeout);
        Drafter {
            operator,
            controller_timeout,
            objects: self.view().inventory,
            ..Drafter::new(&self.index, &self.name, app, self.api().now())
        }
    }
}

fn brings_back(mark: &Mark, what: &str) -> String {
    format!("{} was rolled back by {}, and {what} brings it back", mark.from.label(), mark.operator)
}
