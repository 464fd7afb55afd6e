//! Why an Application's operation does not end, or its source is not being synced.

use jiff::Timestamp;

use super::application::{Activity, short};
use super::pause::mention;
use super::{Application, ApplicationIndex, app_health, delete_hooks, pause};
use crate::cluster::inventory::ClusterView;
use crate::diagnose::describe;
use crate::diagnose::facts::Facts;
use crate::diagnose::why::{self, Cause, Explanation, Link, Recovery, admission};
use crate::health;
use crate::health::{Status, gate};
use crate::model::operation::Verdict;
use crate::model::text::{self, shell_word};
use crate::model::{Access, JsonExt, Object};
use crate::plan::{AppPlan, Progress, Step, Work};

const AUTO_SYNC_SKIPPED: &str = "auto-sync-skipped";

/// Nothing is broken.
pub fn is_only_out_of_sync(cause: &Cause) -> bool {
    cause.code == AUTO_SYNC_SKIPPED
}

struct Case<'a> {
    index: &'a ApplicationIndex,
    app: &'a Application,
    now: Timestamp,
}

pub fn explain(
    index: &ApplicationIndex,
    app: &Application,
    plan: &AppPlan,
    view: ClusterView<'_>,
    now: Timestamp,
) -> Explanation {
    let case = Case { index, app, now };
    let of_blocking_object = why::explain_all(view, blocking_objects(app, plan, view, now), now);
    let mut notes = case.notes();
    notes.extend(place_note(app, view));
    let mut explanation = match (case.of_the_operation().or_else(|| case.of_an_error(view)), of_blocking_object) {
        (Some(cause), other) => {
            let other = other.and_then(|other| other.cause).filter(|_| !app.awaits_approval());
            notes.extend(other.map(|other| format!("Also, {}.", other.summary)));
            Explanation::of(Some(cause))
        }
        (None, _) if let Some(explanation) = case.of_a_delete_hook(view) => explanation,
        (None, Some(explanation)) => explanation,
        (None, None) => Explanation::of(case.without_a_blocking_object(view)),
    };
    let evidence = explanation.cause.iter().flat_map(|cause| &cause.evidence);
    let is_quoted = |error: &String| evidence.clone().any(|line| error.starts_with(line));
    notes.extend(app.errors().into_iter().filter(|error| !is_quoted(error)));
    let state = match app.reported_operation() {
        _ if app.object.is_terminating() => "being deleted".into(),
        Some(operation) if operation.message.is_empty() => describe::operation(&operation, now),
        Some(operation) => format!("{}: {}", describe::operation(&operation, now), operation.message),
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
        explanation.behind = plan.normal_steps().filter(is_pending).map(Step::title).chain(newer).collect();
        explanation.since = app.started_at().filter(|_| app.activity != Activity::Requested);
    }
    explanation.notes = notes;
    explanation
}

/// For an app in another cluster.
pub fn place_note(app: &Application, view: ClusterView<'_>) -> Option<String> {
    let cluster = app.overview.cluster.as_ref()?;
    Some(match view.access() {
        Access::Home => format!("Its objects are in another cluster, {cluster}, and cannot be seen from here."),
        Access::Context(context) if context == cluster => format!("Its objects are in the cluster {cluster}."),
        Access::Context(context) => {
            format!("Its objects are in the cluster {cluster}, which is the context {context}.")
        }
        Access::ArgoCdApi(_) => format!(
            "Its objects are in the cluster {cluster}. They are read through Argo CD's API, which shows nothing else there."
        ),
    })
}

/// First the object that the operation names or waits for, and then the worst.
fn blocking_objects<'a>(app: &Application, plan: &AppPlan, view: ClusterView<'a>, now: Timestamp) -> Vec<&'a Object> {
    let facts = Facts { view, now };
    let tasks = plan.items().filter_map(|item| match &item.work {
        Work::Foreign(task) => Some((task, app.lookup(view, &item.id).object().and_then(|live| facts.get(live.id()))?)),
        _ => None,
    });
    let is_current = |is_hook: bool| !is_hook || app.operation().is_some_and(|operation| !operation.has_succeeded());
    let mut unwell: Vec<_> =
        tasks.filter(|(task, live)| is_current(task.is_hook) && why::is_or_runs_unwell(facts, live)).collect();
    unwell.sort_by_cached_key(|(task, live)| {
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
    unwell.into_iter().rev().map(|(_, live)| live).collect()
}

impl Case<'_> {
    fn command(&self, words: &str) -> String {
        format!("wavedeck {words} {}", shell_word(self.app.name.as_str()))
    }

    /// A cause that lies in the operation's own state rather than in an object.
    fn of_the_operation(&self) -> Option<Cause> {
        let (app, abort) = (self.app, self.command("abort"));
        let (window, controller_problem) =
            (self.index.holding_window(app, self.now), self.index.controller_problem(app, self.now));
        let check = "Check that the application controller runs, and read its log";
        Some(match (app.activity, window) {
            _ if app.awaits_approval() => {
                let asked = app
                    .resources()
                    .iter()
                    .filter(|resource| resource.needs_approval)
                    .map(|resource| resource.id.short());
                Cause::new("awaiting-approval", Recovery::Never, "it is waiting for you to approve a deletion")
                    .evidence([text::some_of(asked, 8)])
                    .fix(match app.newer_revision() {
                        Some(newer) => {
                            format!("Sync {newer} in its place: {} --supersede", self.command("argocd sync"))
                        }
                        None => format!("Review what that would delete: {}", self.command("argocd approve")),
                    })
            }
            (Activity::Idle | Activity::Retrying, _) => return None,
            (Activity::Requested, _) => Cause::new(
                "argocd-not-started",
                Recovery::Possible,
                "a sync has been requested, and the controller has not picked it up",
            )
            .evidence(controller_problem)
            .fix(check)
            .fix(format!("Withdraw the request: {abort}")),
            (Activity::OperationRemoved, _) => Cause::new(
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
            .evidence(controller_problem)
            .fix(if window.is_some() {
                "Wait until that sync window allows syncs, or change it; it blocks terminations too"
            } else {
                check
            })
            .fix(format!("If the controller is down, close the sync by hand: {abort}")),
            (Activity::Running, window) => {
                Cause::new("sync-window", Recovery::Likely, format!("it is blocked: {}", window?))
                    .fix("Wait, and it resumes when the window allows")
                    .fix("Change the window")
            }
        })
    }

    /// A source that cannot be read, or a write that failed. Either comes before an object that is merely unwell.
    fn of_an_error(&self, view: ClusterView<'_>) -> Option<Cause> {
        let app = self.app;
        if !app.has_comparison() && !app.errors().is_empty() && !app.is_busy() && !app.object.is_terminating() {
            return Some(self.error_conditions());
        }
        let is_current = app.activity == Activity::Retrying || (!app.is_busy() && app.is_out_of_sync());
        let failed = app.attempts().iter().find(|attempt| attempt.was_refused).filter(|_| is_current)?;
        if admission::is_a_refusal(&failed.message) {
            return why::of_refusal(view, &failed.message, self.now).cause;
        }
        let reason: String = failed.message.chars().take(200).collect();
        let code = if app.is_busy() { "argocd-retry" } else { "ended" };
        let cause =
            Cause::new(code, Recovery::Never, format!("Argo CD could not sync {}: {reason}", failed.id.short()));
        let rest = (reason != failed.message).then_some(&*failed.message);
        Some(cause.evidence(rest).fix(format!("Fix that, then {}", self.command("argocd sync"))))
    }

    fn error_conditions(&self) -> Cause {
        let summary = if self.app.has_comparison() {
            "Argo CD reports an error"
        } else {
            "Argo CD cannot compare it with its source"
        };
        Cause::new("argocd-error", Recovery::Never, summary)
            .evidence(self.app.errors())
            .fix(format!("Fix that, then {}", self.command("argocd refresh")))
    }

    fn of_a_delete_hook(&self, view: ClusterView<'_>) -> Option<Explanation> {
        let app = Some(self.app).filter(|app| app.object.is_terminating())?;
        let hooks = delete_hooks::live(app, view, &app.scopes());
        let (hook, live) = hooks.into_iter().find(|(_, live)| health::of(live).status != Status::Healthy)?;
        let (mut explanation, state) =
            (why::explain(view, live, self.now), delete_hooks::sentence(&hook, &gate::judge_hook(live, None)));
        explanation.cause = Some(match explanation.cause.take().filter(Cause::is_a_fault) {
            Some(below) => Cause { summary: format!("{state}; {}", below.summary), ..below },
            None => Cause::new("delete-hook", Recovery::Possible, state).fix("Read that hook's log"),
        });
        Some(explanation)
    }

    fn retry_words(&self) -> String {
        let json = self.app.json();
        let retry = json.int("/status/operationState/retryCount").unwrap_or(0);
        let limit = json.int("/operation/retry/limit").filter(|limit| *limit >= 0);
        let limit = limit.map_or("with no limit".into(), |limit| format!("of {limit}"));
        format!("waits for retry {retry} {limit}, which starts again from PreSync")
    }

    fn without_a_blocking_object(&self, view: ClusterView<'_>) -> Option<Cause> {
        let (app, errors) = (self.app, self.app.errors());
        let failed = app.attempts().iter().find(|attempt| attempt.result == Some(Verdict::Failed));
        let disagreement = app_health::disagreement(app, view, |_| true).filter(|found| !found.suspects.is_empty());
        Some(match (app.operation().filter(|last| !last.has_succeeded()), failed) {
            (Some(_), Some(hook)) if hook.is_hook && !app.object.is_terminating() => {
                Cause::new("failed-hook", Recovery::Never, format!("the hook {} has failed", hook.id.short()))
                    .evidence([&*hook.message])
                    .fix("Fix it, and sync again")
            }
            _ if let Some(disagreement) = disagreement => {
                Cause::new("argocd-health", Recovery::Unknown, disagreement.sentence())
                    .guessed(!disagreement.is_certain)
                    .fix("Read the status of that object, and the log of its controller")
            }
            _ if app.activity == Activity::Retrying => {
                Cause::new("argocd-retry", Recovery::Possible, format!("an attempt has failed: {}", app.message()))
                    .fix("Fix that, or wait for the next attempt")
            }
            _ if app.is_busy() || app.object.is_terminating() => match self.index.controller_problem(app, self.now) {
                Some(controller_problem) => Cause::new("argocd-stalled", Recovery::Never, controller_problem)
                    .guessed(true)
                    .fix("Restore the application controller"),
                None if !app.is_shown_by(view) => {
                    Cause::new("unknown", Recovery::Unknown, "the cause is unknown: its objects cannot be seen")
                        .evidence(errors)
                        .fix("Reach its cluster through a context, or run argocd login")
                }
                None => Cause::new(
                    "unknown",
                    Recovery::Unknown,
                    "the cause is unknown: no object that can be seen explains the wait",
                )
                .evidence(errors)
                .fix("Read the application controller's log"),
            },
            (Some(_), _) if app.is_out_of_sync() => {
                Cause::new("ended", Recovery::Never, "its last sync did not succeed")
                    .evidence([app.message()])
                    .fix(self.command("argocd sync"))
            }
            _ if !errors.is_empty() => self.error_conditions(),
            _ if let Some(mark) = app.rollback_mark().filter(|_| app.is_out_of_sync() && !app.has_auto_sync()) => {
                let next = self.command(if pause::of(&app.object).is_some() { "argocd resume" } else { "argocd sync" });
                let fix = match app.is_source_still_bad(&mark) {
                    _ if !app.has_applied(&mark) => format!("Finish the rollback: {}", self.command("rollback")),
                    true => format!("Fix the source, which is still at that revision, and then run {next}"),
                    false => {
                        format!("The source {}. If that fixes it, run {next}", app.source_change(&mark))
                    }
                };
                Cause::new(
                    "rolled-back",
                    Recovery::Unknown,
                    format!("it is not in sync, since {} rolled {} back", mark.operator, mark.from.label()),
                )
                .fix(fix)
            }
            _ => Cause::new(
                AUTO_SYNC_SKIPPED,
                Recovery::Never,
                format!("it is not in sync, and auto-sync is skipped: {}", self.index.auto_sync_skip(app, self.now)?),
            )
            .fix(self.command("argocd sync")),
        })
    }

    fn notes(&self) -> Vec<String> {
        let (index, app, now) = (self.index, self.app, self.now);
        let overtaken = index.overtaken(app);
        let is_running = matches!(app.activity, Activity::Running | Activity::Retrying);
        let notes = [
            (app.activity == Activity::Retrying)
                .then(|| format!("It {}. To stop the retries: {}", self.retry_words(), self.command("abort"))),
            revision_note(app),
            app.started_at().filter(|_| is_running).map(|began| index.installation(app).describe(began, now)),
            pause::of(&app.object).map(|pause| {
                format!(
                    "Auto-sync is {}{}.",
                    pause.describe(now),
                    if app.has_auto_sync() { ", but something has turned it on again" } else { "" }
                )
            }),
            index.auto_sync_restorer(app).map(|auto_sync_restorer| {
                format!(
                    "Auto-sync is off, but {} will undo that. To pause the whole chain: {}",
                    mention(&auto_sync_restorer),
                    self.command("argocd pause")
                )
            }),
            index
                .auto_sync_skip(app, now)
                .filter(|_| !app.is_busy() && app.has_auto_sync())
                .map(|why| format!("Auto-sync is skipped: {why}.")),
            (!overtaken.is_empty()).then(|| {
                format!(
                    "It started before {} had finished: Argo CD does not enforce that dependency.",
                    text::some_of(overtaken, 4)
                )
            }),
            index
                .controller_problem(app, now)
                .filter(|_| is_running)
                .map(|controller_problem| format!("It may make no progress, since {controller_problem}.")),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// What to do about a sync that runs another revision than the source has.
pub fn revision_note(app: &Application) -> Option<String> {
    let command = |words: &str| format!("wavedeck {words} {}", shell_word(app.name.as_str()));
    app.other_revision().filter(|_| app.rollback_mark().is_none()).map(|other| {
        let (running, sync) = (short(&app.operation_revisions()), command("argocd sync"));
        if app.newer_revision().is_none() {
            let refresh = command("argocd refresh");
            format!(
                "It runs {running}. The source was at {other} before this sync began; to see where it is now: {refresh}"
            )
        } else if other == running {
            format!("Its spec has changed since, and that is stuck behind it: {sync} --supersede")
        } else {
            format!("It runs {running}, and the source is at {other}, which is stuck behind it: {sync} --supersede")
        }
    })
}
