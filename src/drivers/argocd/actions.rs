//! From an action to a request for Argo CD, and from a confirmed request to its writes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::app::ArgoCdApp;
use super::application::{Activity, short};
use super::client::{ArgoClient, SOURCE_TIMEOUT};
use super::driver::ArgoCdDriver;
use super::request::{Definition, PreparedRequest, Request, Stepping};
use super::revisions::Stage;
use super::{delete_hooks, stepping};
use crate::cluster::Store;
use crate::drivers::Driver;
use crate::drivers::action::{Action, ActionError, ActionErrorKind, ActionOutcome, Task};
use crate::drivers::app_view::AppView;
use crate::drivers::proposal::{Confirmed, Proposal};
use crate::drivers::rollback::{self, RollbackExtent, RollbackOptions};
use crate::keys::KeyAction;
use crate::model::app::{App, AppName};
use crate::model::id::WatchScope;

pub struct ArgoCdWork {
    /// None for a proposal that only leads to another.
    prepared: Option<PreparedRequest>,
    source: Option<Arc<App>>,
}

impl ArgoCdWork {
    pub fn request(&self) -> Option<&PreparedRequest> {
        self.prepared.as_ref()
    }

    /// The cluster that its app deploys to, unless that is the home cluster.
    pub fn cluster(&self) -> Option<&str> {
        self.prepared.as_ref()?.cluster.as_deref()
    }
}

impl Driver for ArgoCdDriver {
    type Work = ArgoCdWork;

    fn app<'a>(&'a self, name: &AppName) -> Option<Box<dyn AppView + 'a>> {
        Some(Box::new(ArgoCdApp::new(self, name)?))
    }

    fn store(&self, app: &AppName) -> &Store {
        self.store_of(app)
    }

    fn focus_on(&mut self, apps: BTreeSet<AppName>, scopes: BTreeSet<WatchScope>) {
        self.set_focus(apps, scopes);
    }

    fn propose(&mut self, app: &AppName, action: Action) -> Task<Proposal<ArgoCdWork>> {
        let keys = self.settings.keys.clone();
        match &action {
            Action::ChooseRevision(options) => {
                let (mut client, options) = (self.client(app), options.clone());
                return Task::running("Reading its history…", async move {
                    let targets = client.rollback_targets().await?;
                    Ok(rollback::choices(&client.name, targets, &options, ArgoCdWork { prepared: None, source: None }))
                });
            }
            // It only ends a wait, so there is nothing to confirm.
            Action::Abort | Action::AbortOrSupersede
                if self.apps.get(app).is_some_and(|app| !app.is_busy()) && self.requests.abort_rollback(app) =>
            {
                return Task::Ready(Err(
                    ActionErrorKind::Stopped.saying("The rollback stops waiting, and prunes nothing more.")
                ));
            }
            Action::Abort | Action::AbortOrSupersede
                if self.apps.get(app).is_some_and(|app| !app.is_busy()) && self.requests.stop_batch_of(app) =>
            {
                return Task::Ready(Err(
                    ActionErrorKind::Stopped.saying("No more of the marked apps begin. A sync under way continues.")
                ));
            }
            Action::Rollback(_) if matches!(self.requests.under_way(app), Some(Request::Rollback(_))) => {
                return Task::refused(keys.fill("Your rollback is under way. Press {abort} to abort it."));
            }
            _ => {}
        }
        let Some(request) = self.request_for(app, &action) else {
            return Task::refused(keys.fill(
                "Argo CD runs this app. Press {auto-sync} to pause its auto-sync, or {abort} to terminate a sync.",
            ));
        };
        let supersedes = matches!(request, Request::Sync { supersedes: true, .. });
        let reads_source = supersedes && self.apps.get(app).is_none_or(|app| app.newer_revision().is_none());
        let note = match request {
            _ if reads_source => "Asking Argo CD for the latest revision…",
            Request::Rollback(_) => "Fetching and rendering that revision…",
            _ => "Checking what that would do…",
        };
        let mut client = self.client(app);
        Task::running(note, async move {
            let mut prepared = match prepare(&mut client, &request, reads_source).await {
                // Whatever keeps another revision from being synced, the old one can still be terminated.
                Err(error) if supersedes => {
                    let mut prepared = client.propose(&Request::Terminate).await?;
                    let reason = error.problem.message.lines().next().unwrap_or_default();
                    prepared.lead.push(format!("No sync is offered in its place: {reason}."));
                    prepared
                }
                Err(error) if error.kind == ActionErrorKind::NothingToDo && action == Action::Step => {
                    return Err(error
                        .kind
                        .saying(keys.fill("Every wave is done. Press {run} for a full sync, which runs the hooks.")));
                }
                prepared => prepared?,
            };
            if prepared.lacks_its_commit() {
                prepared.name_commit(client.commit_at_hand().await);
            }
            Ok(prepared
                .into_proposal()
                .map(|prepared| ArgoCdWork { prepared: Some(prepared), source: client.own_source() }))
        })
    }

    /// That shows only when it is executed, which reads the Application again.
    fn why_outdated(&self, _: &ArgoCdWork) -> Option<&'static str> {
        None
    }

    fn execute(&mut self, Confirmed { work, granted }: Confirmed<ArgoCdWork>) -> Task<ActionOutcome> {
        let ArgoCdWork { prepared: Some(prepared), source } = work else {
            return Task::Ready(Ok(ActionOutcome::default()));
        };
        let (mut client, requests) = (self.client(&prepared.app), self.requests.clone());
        client.source = source;
        let keys = self.settings.keys.clone();
        let [step, auto_sync] = [KeyAction::Step, KeyAction::PauseAutoSync].map(|action| keys.name(action));
        requests.begin(&prepared.app, &prepared.request, &client);
        Task::running("", async move {
            let outcome = client.carry_out(prepared.clone(), &prepared.consent(granted)).await;
            requests.end(&prepared, outcome.is_ok());
            let (outcome, app) = (outcome?, &prepared.app);
            let message = match prepared.request {
                Request::Step(_) => format!("{app}: synced. Press {step} for the next step."),
                Request::Rollback(ref options)
                    if options.extent == RollbackExtent::NextStep
                        && prepared.revision_plan.as_ref().is_some_and(|plan| plan.is_a_step()) =>
                {
                    format!("{app}: that step is rolled back. Press {step} for the next.")
                }
                Request::PauseAutoSync => format!("Auto-sync of {app} is paused. Press {auto_sync} to resume it."),
                _ if outcome.needs_full_sync.is_some() => {
                    keys.fill("Resumed, but auto-sync leaves it OutOfSync. Press {run} for a full sync.")
                }
                _ => format!("{app}: {}", outcome.message),
            };
            Ok(ActionOutcome { message, ..outcome })
        })
    }

    async fn turn(&mut self) {
        self.next_turn().await;
    }
}

async fn prepare(
    client: &mut ArgoClient,
    request: &Request,
    reads_source: bool,
) -> Result<PreparedRequest, ActionError> {
    if reads_source {
        let usual = std::mem::replace(&mut client.controller_timeout, SOURCE_TIMEOUT);
        let read = client.read_source_if_busy().await;
        client.controller_timeout = usual;
        read?;
    }
    client.propose(request).await
}

impl ArgoCdDriver {
    /// For each request that quitting would leave half done: that it is, and the command that finishes it.
    pub fn unfinished_requests(&self) -> Vec<String> {
        self.requests.unfinished()
    }

    /// None for an action that only our own engine has.
    fn request_for(&self, name: &AppName, action: &Action) -> Option<Request> {
        let (app, prunes) = (self.apps.get(name), self.settings.prune);
        let source = self.sources.get(name).and_then(|source| source.app.as_deref());
        let unfinished = app
            .map(|app| self.unpacked(name, app))
            .and_then(|app| app.rollback_mark().filter(|mark| !app.has_applied(mark)));
        let rest = |extent| Request::Rollback(RollbackOptions { extent, ..RollbackOptions::default() });
        Some(match action {
            Action::Rollback(options) => Request::Rollback(options.clone()),
            // These go on with a rollback, and do not sync the bad revision.
            Action::Step if unfinished.is_some() => rest(RollbackExtent::NextStep),
            Action::Retry if unfinished.is_some() => rest(RollbackExtent::Whole),
            Action::Run if unfinished.as_ref().is_some_and(|mark| matches!(mark.stage, Stage::Steps(_))) => {
                rest(RollbackExtent::Whole)
            }
            Action::Abort | Action::AbortOrSupersede if unfinished.is_some() => Request::Terminate,
            Action::ToggleAutoSync if self.index.as_ref().is_some_and(|index| index.is_fully_paused(name)) => {
                Request::ResumeAutoSync
            }
            Action::ToggleAutoSync => Request::PauseAutoSync,
            Action::Handover => Request::Handover(source.and_then(Definition::of)),
            Action::Approve => Request::Approve,
            // A revert may have been pushed that Argo CD has not polled yet.
            Action::AbortOrSupersede if matches!(app?.activity, Activity::Running | Activity::Retrying) => {
                Request::Sync { prunes, supersedes: true }
            }
            Action::Abort | Action::AbortOrSupersede => Request::Terminate,
            Action::Run | Action::Retry => Request::Sync { prunes, supersedes: false },
            Action::Step => {
                let revision = Some(short(&app?.revisions()));
                Request::Step(self.requests.stepping(name).filter(|so_far| so_far.revision == revision).unwrap_or(
                    Stepping {
                        prunes,
                        skips_hooks: self.settings.steps_without_hooks,
                        revision,
                        declared_hooks: source.map(stepping::declared_early_hooks),
                        ..Stepping::default()
                    },
                ))
            }
            Action::Delete => Request::Delete(source.map(delete_hooks::declared)),
            Action::DeleteApplicationOnly => Request::DeleteOnly,
            Action::Refresh => Request::Refresh { is_hard: false },
            Action::Pause
            | Action::SkipWait
            | Action::AbortAll
            | Action::DeleteStrandedPod
            | Action::ChooseRevision(_)
            | Action::Batch(_) => {
                return None;
            }
        })
    }
}
