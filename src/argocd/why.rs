//! Why an Application's operation does not end, or its source is not being synced.

use k8s_openapi::jiff::Timestamp;

use super::application::short;
use super::autosync::mention;
use super::{Activity, Application, Fleet, hold};
use crate::cluster::inventory::World;
use crate::diagnose::narrate;
use crate::diagnose::why::{self, Cause, Explanation, Link, Recovery, admission};
use crate::health::{self, Status};
use crate::model::operation::Verdict;
use crate::model::text::{self, shell_word};
use crate::model::{JsonExt, Object};
use crate::plan::{AppPlan, Progress, Step, Work};

struct Case<'a> {
    fleet: &'a Fleet,
    app: &'a Application,
    now: Timestamp,
}

pub fn explain(fleet: &Fleet, app: &Application, plan: &AppPlan, world: World<'_>, now: Timestamp) -> Explanation {
    let case = Case { fleet, app, now };
    let mut explanation = match (case.of_the_operation(), culprit(app, plan, world)) {
        (Some(cause), _) => Explanation::of(Some(cause)),
        (None, Some(object)) => why::explain(world, object),
        (None, None) => Explanation::of(case.without_a_culprit(world)),
    };
    let state = match app.operation() {
        _ if app.object.is_terminating() => "being deleted".into(),
        Some(operation) if operation.message.is_empty() => narrate::operation(&operation, now),
        Some(operation) => format!("{}: {}", narrate::operation(&operation, now), operation.message),
        None => "never synced".into(),
    };
    explanation.chain.insert(0, Link { object: None, state: format!("{} (Argo CD): {state}", app.name) });
    if app.is_busy() {
        let is_pending = |step: &&Step| {
            step.items
                .iter()
                .all(|item| matches!(&item.work, Work::Foreign(task) if task.progress == Progress::Pending))
        };
        let newer = app.newer_revision().map(|revision| format!("the revision {revision}"));
        explanation.behind = plan.course().filter(is_pending).map(Step::title).chain(newer).collect();
        explanation.since = app.started_at().filter(|_| app.activity != Activity::Requested);
    }
    explanation.notes = case.notes();
    explanation
}

/// The object that the operation names or waits for, else the worst.
fn culprit<'a>(app: &Application, plan: &AppPlan, world: World<'a>) -> Option<&'a Object> {
    let tasks = plan.items().filter_map(|item| match &item.work {
        Work::Foreign(task) => Some((task, app.see(world, &item.id).object()?)),
        _ => None,
    });
    let is_current = |is_hook: bool| !is_hook || app.operation().is_some_and(|operation| !operation.has_succeeded());
    let unwell = tasks.filter(|(task, live)| is_current(task.is_hook) && health::of(live).status != Status::Healthy);
    let worst = unwell.max_by_key(|(task, live)| {
        let is_named = app
            .message()
            .split(' ')
            .any(|word| word.ends_with(&format!("/{}/{}", live.id().kind.kind, live.id().name)));
        (
            is_named,
            matches!(task.progress, Progress::Waiting | Progress::Ended(Verdict::Failed)),
            live.is_terminating(),
            health::of(live).status,
        )
    });
    worst.map(|(_, live)| live)
}

impl Case<'_> {
    fn command(&self, words: &str) -> String {
        format!("wavedeck {words} {}", shell_word(self.app.name.as_str()))
    }

    /// A cause that lies in the operation's own state rather than in an object.
    fn of_the_operation(&self) -> Option<Cause> {
        let (app, abort) = (self.app, self.command("abort"));
        let (window, stall) = (self.fleet.holding_window(app, self.now), self.fleet.stall(app));
        let check = "Check that the application controller runs, and read its log";
        Some(match (app.activity, window) {
            _ if app.awaits_approval() => {
                let asked =
                    app.resources.iter().filter(|resource| resource.needs_approval).map(|resource| resource.id.short());
                Cause::new("awaiting-approval", Recovery::Never, "it is waiting for you to approve a deletion")
                    .evidence([text::some_of(asked, 8)])
                    .fix(match app.newer_revision() {
                        Some(newer) => {
                            format!("Sync {newer} in its place: {} --supersede", self.command("argocd sync"))
                        }
                        None => format!("Review what that releases: {}", self.command("argocd approve")),
                    })
            }
            (Activity::Idle, _) => return None,
            (Activity::Requested, _) => Cause::new(
                "argocd-not-started",
                Recovery::Possible,
                "a sync has been requested, and the controller has not picked it up",
            )
            .evidence(stall)
            .fix(check)
            .fix(format!("Withdraw the request: {abort}")),
            (Activity::Adrift, _) => Cause::new(
                "argocd-adrift",
                Recovery::Never,
                "its state is unfinished but its operation was removed, so the controller will never end it",
            )
            .fix(format!("Put the operation back and terminate it, after seeing the patch: {abort}")),
            (Activity::Terminating, window) => Cause::new(
                "argocd-terminating",
                Recovery::Possible,
                "it has been told to terminate, and the controller has not ended it",
            )
            .evidence(window.clone())
            .evidence(stall)
            .fix(if window.is_some() {
                "Wait until that sync window allows syncs, or change it; it holds terminations too"
            } else {
                check
            }),
            (Activity::Retrying, _) => {
                let retry = app.json().int("/status/operationState/retryCount").unwrap_or(0);
                let limit = app
                    .json()
                    .int("/operation/retry/limit")
                    .filter(|limit| *limit >= 0)
                    .map_or("with no limit".into(), |limit| format!("of {limit}"));
                Cause::new(
                    "argocd-retry",
                    Recovery::Possible,
                    format!(
                        "an attempt has failed, and it waits for retry {retry} {limit}, which starts again from PreSync"
                    ),
                )
                .evidence([app.message()])
                .fix(format!("To stop the retries: {abort}"))
            }
            (Activity::Running, window) => {
                Cause::new("sync-window", Recovery::Likely, format!("it is held up: {}", window?))
                    .fix("Wait, and it resumes when the window allows")
                    .fix("Change the window")
            }
        })
    }

    fn without_a_culprit(&self, world: World<'_>) -> Option<Cause> {
        let (app, errors) = (self.app, self.app.errors());
        let failed = app.attempts.iter().find(|attempt| attempt.result == Some(Verdict::Failed));
        let is_a_refusal =
            |message: &str| ["denied", "forbidden", "webhook", "quota"].iter().any(|word| message.contains(word));
        Some(match (app.operation().filter(|last| !last.has_succeeded()), failed) {
            _ if app.is_busy() || app.object.is_terminating() => match self.fleet.stall(app) {
                Some(stall) => Cause::new("argocd-stalled", Recovery::Never, stall)
                    .guessed(true)
                    .fix("Bring the application controller back"),
                None => Cause::new(
                    "unknown",
                    Recovery::Unknown,
                    "the cause is unknown: no object that can be seen explains the wait",
                )
                .evidence(errors)
                .fix("Read the application controller's log"),
            },
            (Some(_), Some(hook)) if hook.is_hook => {
                Cause::new("failed-hook", Recovery::Never, format!("the hook {} has failed", hook.id.short()))
                    .evidence([&*hook.message])
                    .fix("Mend it, and sync again")
            }
            (Some(_), Some(failed))
                if is_a_refusal(&failed.message) && failed.id.kind != crate::model::kinds::SECRET =>
            {
                admission::refusal(world, &failed.message)
            }
            (Some(_), _) if app.is_out_of_sync() => {
                Cause::new("ended", Recovery::Never, "its last sync did not succeed")
                    .evidence([app.message()])
                    .fix(self.command("argocd sync"))
            }
            _ if !errors.is_empty() => Cause::new("argocd-error", Recovery::Never, "Argo CD reports an error")
                .evidence(errors)
                .fix(format!("Mend that, then {}", self.command("argocd refresh"))),
            _ => Cause::new(
                "auto-sync-skipped",
                Recovery::Never,
                format!("it is not in sync, and auto-sync is skipped: {}", self.fleet.auto_sync_skip(app, self.now)?),
            )
            .fix(self.command("argocd sync")),
        })
    }

    fn notes(&self) -> Vec<String> {
        let (fleet, app, now) = (self.fleet, self.app, self.now);
        let overtaken = fleet.overtaken(app);
        let is_running = matches!(app.activity, Activity::Running | Activity::Retrying);
        let notes = [
            app.newer_revision().map(|newer| {
                format!(
                    "It runs {}, and the source is at {newer}, which is stuck behind it: {} --supersede",
                    short(&app.operation_revisions()),
                    self.command("argocd sync")
                )
            }),
            app.started_at().filter(|_| is_running).map(|began| fleet.installation(app).outlook(began, now)),
            hold::of(&app.object).map(|hold| {
                format!(
                    "Auto-sync is {}{}.",
                    hold.describe(now),
                    if app.syncs_by_itself() { ", but something has turned it on again" } else { "" }
                )
            }),
            fleet.undoer(app).map(|undoer| {
                format!(
                    "Auto-sync is off, but {} will undo that. To hold the whole chain: {}",
                    mention(&undoer),
                    self.command("argocd hold")
                )
            }),
            fleet
                .auto_sync_skip(app, now)
                .filter(|_| !app.is_busy() && app.syncs_by_itself())
                .map(|why| format!("Auto-sync is skipped: {why}.")),
            (!overtaken.is_empty()).then(|| {
                format!("It overtook {}: Argo CD does not enforce that dependency.", text::some_of(overtaken, 4))
            }),
            fleet.stall(app).filter(|_| is_running).map(|stall| format!("Nothing may move, since {stall}.")),
            app.elsewhere
                .as_ref()
                .map(|cluster| format!("Its objects are in another cluster, {cluster}, and cannot be seen from here.")),
        ];
        notes.into_iter().flatten().collect()
    }
}
