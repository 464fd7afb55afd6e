//! What an Application is doing or waiting for, and what the operator can do about it.

use jiff::Timestamp;

use super::app::ArgoCdApp;
use super::application::{Activity, short};
use super::{Application, Request, pause, why};
use crate::diagnose::describe::{self, Tone};
use crate::diagnose::why::Explanation;
use crate::drivers::app_view::{ActivityLine, AppView};
use crate::drivers::styled_text::{StyledLine, styled};
use crate::keys::{KeyAction, Keymap};
use crate::model::operation::Verdict;
use crate::model::text::capitalized;

pub fn lines(view: &ArgoCdApp<'_>, explanation: &Explanation) -> Vec<StyledLine> {
    let (app, badge) = (view.whole(), view.badge());
    let headline = match app.activity {
        Activity::Running if !app.message().is_empty() => format!("Argo CD: {}", app.message()),
        _ => format!("Argo CD: {}; {} at {}", badge.words, app.sync_status(), short(&app.revisions())),
    };
    // The plan's notes repeat these.
    let errors = app.errors();
    // The advice above gives the key for that.
    let revision_note = why::revision_note(app).filter(|_| app.newer_revision().is_some());
    let mut lines = vec![styled(headline, badge.tone.bold())];
    let gap = view.gap().map(|gap| format!("{}.", capitalized(&gap)));
    let is_seen = view.driver.cluster_of(view.name).is_some();
    lines.extend(gap.iter().filter(|_| !is_seen).map(|gap| styled(gap, Tone::Bad)));
    let cause = explanation.cause.iter().filter(|cause| cause.code != "unknown");
    lines.extend(cause.map(|cause| styled(format!("└ {}", cause.verdict()), Tone::Plain)));
    lines.extend(advice(view).filter(|_| !view.is_read_only()).map(|advice| styled(advice, Tone::Accent.bold())));
    lines.extend(
        explanation
            .notes
            .iter()
            .filter(|note| {
                Some(*note) != revision_note.as_ref()
                    && !errors.contains(note)
                    && (is_seen || Some(*note) != gap.as_ref())
            })
            .map(|note| styled(note, Tone::Busy)),
    );
    let source_errors = view.source.iter().flat_map(|source| &source.errors).map(|error| error.headline());
    let notes = view.board().notes().into_iter().map(|note| note.to_string());
    lines.extend(source_errors.chain(notes).map(|note| styled(capitalized(&note), Tone::Faint)));
    lines.extend(api_lines(view));
    lines
}

/// What the API says of the commit, or why it says nothing.
pub fn api_lines(view: &ArgoCdApp<'_>) -> Vec<StyledLine> {
    let commit = view.driver.details.of(view.name).and_then(|details| details.commit.as_ref());
    let note = view.driver.settings.fleet.argocd_api.note(&view.listed.object);
    let commit = commit.map(|commit| styled(format!("The source is at {}.", commit.describe()), Tone::Faint));
    note.map(|note| styled(format!("{note}."), Tone::Busy)).into_iter().chain(commit).collect()
}

/// Argo CD's current or last operation, with the latest of what it has done. It stores no time for single objects.
pub fn activity(app: &Application, lines: usize, now: Timestamp) -> Vec<ActivityLine> {
    let Some(operation) = app.operation() else { return Vec::new() };
    let line = |words: &str, tone: Tone| ActivityLine { time: None, line: styled(words, tone) };
    let heading =
        line(&describe::operation(&operation, now), operation.outcome.map_or(Tone::Busy, describe::outcome_tone));
    let attempts = if app.activity == Activity::Requested { &[] } else { app.attempts() };
    let hidden = attempts.len().saturating_sub(lines.saturating_sub(1));
    let results = attempts[hidden..].iter().map(|attempt| {
        let tone = if attempt.result == Some(Verdict::Failed) { Tone::Bad } else { Tone::Plain };
        let names_itself = attempt.message.contains(&format!("/{} ", attempt.id.name));
        let words = match &attempt.message {
            message if message.is_empty() => attempt.id.short(),
            message if names_itself => message.clone(),
            message => format!("{}: {message}", attempt.id.short()),
        };
        line(&format!("  {words}"), tone)
    });
    [heading].into_iter().chain(results).collect()
}

fn advice(view: &ArgoCdApp<'_>) -> Option<String> {
    let (app, driver, keys) = (view.whole(), view.driver, &view.driver.settings.keys);
    let [abort, fix] = [KeyAction::Abort, KeyAction::Fix].map(|action| keys.name(action));
    let under_way = driver
        .requests
        .under_way(view.name)
        .filter(|request| !matches!(request, Request::Sync { .. } | Request::Delete(_)));
    let is_unanswered = view.index.cannot_terminate(app, driver.api.now(), driver.settings.controller_timeout);
    Some(match (app.newer_revision(), view.stranded_pod()) {
        _ if driver.requests.is_queued(view.name) => {
            keys.fill("It waits for its turn among the apps that you marked. Press {abort} to stop them all.")
        }
        _ if is_unanswered => keys.fill("The controller does not answer. Press {abort} to close the sync by hand."),
        (_, Some(pod)) if matches!(under_way, Some(Request::Rollback(_))) => {
            format!("Your rollback is under way. If {} stays, press {fix} to delete it.", pod.id().short())
        }
        _ if let Some(request) = under_way => format!("Your {} is under way…", request.noun()),
        (_, None) if let Some(advice) = after_rollback(app, keys) => advice,
        (None, _) if app.awaits_approval() => keys.fill("Press {approve} to review what it would delete."),
        (Some(newer), _) => format!("A newer revision, {newer}, is stuck behind it. Press {abort} to sync it now."),
        (_, Some(pod)) => format!("A revert alone does not fix it. Press {fix} to delete {}.", pod.id().short()),
        _ if app.is_busy() => keys.fill("Press {abort} to terminate it."),
        _ if app.object.is_terminating() || !app.is_out_of_sync() => return None,
        _ if app.has_auto_sync() && pause::of(&app.object).is_none() => {
            keys.fill("Press {run} for a full sync, or {auto-sync} to pause auto-sync and then {step} to step.")
        }
        _ => keys.fill("Press {step} to sync the next wave, or {run} for a full sync."),
    })
}

fn after_rollback(app: &Application, keys: &Keymap) -> Option<String> {
    let mark = app.rollback_mark()?;
    let (is_paused, change) = (pause::in_force(app).is_some(), app.source_change(&mark));
    Some(match () {
        () if app.is_busy() => keys.fill("A rollback is under way. Press {abort} to terminate it."),
        () if !app.has_applied(&mark) => {
            keys.fill("The rollback is not finished. Press {step} for its next step, or {rollback} for the rest.")
        }
        () if app.is_source_still_bad(&mark) && is_paused => {
            keys.fill("The source is still at the bad revision. Fix it, then press {auto-sync} to resume auto-sync.")
        }
        () if app.is_source_still_bad(&mark) => {
            keys.fill("The source is still at the bad revision. Fix it, then press {run} to sync.")
        }
        () if is_paused => {
            format!("The source {change}. Press {} to review resuming auto-sync.", keys.name(KeyAction::PauseAutoSync))
        }
        () => return None,
    })
}
