//! What the Why pane says of an app that Argo CD runs.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use crate::argocd::{Activity, Application, Request, pause, short, why};
use crate::cluster::inventory::Inventory;
use crate::diagnose::narrate::{self, Tone};
use crate::diagnose::why::Explanation;
use crate::model::operation::Verdict;
use crate::runner::argocd::ArgoClient;
use crate::ui::look;
use crate::ui::state::Ui;
use crate::ui::text::{Prose, capitalized, fit, prose};

pub fn explanation(ui: &Ui) -> Option<Explanation> {
    let nothing = Inventory::default();
    Some(why::explain(
        ui.session.index.as_ref()?,
        ui.attached()?,
        &ui.operation()?.plan,
        ui.cluster_view(&nothing),
        ui.session.time(),
    ))
}

pub fn lines(ui: &Ui, app: &Application) -> Vec<Prose> {
    let (Some(explanation), Some((name, operation))) = (explanation(ui), ui.app.as_ref().zip(ui.operation())) else {
        return Vec::new();
    };
    let look = look::app(&ui.session, name);
    let headline = match app.activity {
        Activity::Running if !app.message().is_empty() => format!("Argo CD: {}", app.message()),
        _ => format!("Argo CD: {}; {} at {}", look.words, app.sync_status(), short(&app.revisions())),
    };
    // The plan's notes repeat these.
    let errors = app.errors();
    let mut lines = vec![prose(headline, ui.theme().tone(look.tone).bold())];
    let cause = explanation.cause.iter().filter(|cause| cause.code != "unknown");
    lines.extend(cause.map(|cause| prose(format!("└ {}", cause.verdict()), Style::new())));
    lines.extend(
        advice(ui, app)
            .filter(|_| !ui.session.settings.read_only)
            .map(|advice| prose(advice, ui.theme().accent.bold())),
    );
    lines.extend(
        explanation
            .notes
            .iter()
            .filter(|note| !note.contains("--supersede") && !errors.contains(note))
            .map(|note| prose(note, ui.theme().busy)),
    );
    let source_errors =
        ui.app_state().into_iter().flat_map(|app_state| &app_state.source_errors).map(|error| error.headline());
    let notes = operation.plan.notes().into_iter().map(|note| note.to_string());
    lines.extend(source_errors.chain(notes).map(|note| prose(capitalized(&note), ui.theme().faint)));
    lines
}

/// Argo CD's current or last operation, with the latest of what it has done. It stores no time for single objects.
pub fn activity(ui: &Ui, app: &Application, area: Rect) -> Vec<Line<'static>> {
    let Some(operation) = app.operation() else { return Vec::new() };
    let line = |words: &str, tone: Tone| Line::styled(fit(words, area.width.into()), ui.theme().tone(tone));
    let heading = line(
        &narrate::operation(&operation, ui.session.time()),
        operation.outcome.map_or(Tone::Busy, narrate::outcome_tone),
    );
    let attempts = if app.activity == Activity::Requested { &[][..] } else { &app.attempts };
    let hidden = attempts.len().saturating_sub(usize::from(area.height).saturating_sub(1));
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

fn advice(ui: &Ui, app: &Application) -> Option<String> {
    let under_way = ui
        .app
        .as_ref()
        .and_then(|name| ui.steering.under_way.get(name))
        .map(|under_way| &under_way.request)
        .filter(|request| !matches!(request, Request::Sync { .. } | Request::Delete(_)));
    let is_unanswered =
        ui.session.index.as_ref().is_some_and(|index| {
            index.cannot_terminate(app, ui.session.time(), ArgoClient::DEFAULT_CONTROLLER_TIMEOUT)
        });
    Some(match (app.newer_revision(), ui.stranded_pod()) {
        _ if is_unanswered => "The controller does not answer. Press a to close the sync by hand.".into(),
        _ if let Some(request) = under_way => format!("Your {} is under way…", request.noun()),
        (None, _) if app.awaits_approval() => "Press o to review what it would delete.".into(),
        (Some(newer), _) => format!("A newer revision, {newer}, is stuck behind it. Press a to sync it now."),
        (_, Some(pod)) => format!("A revert alone does not heal it. Press f to delete {}.", pod.id().short()),
        _ if app.is_busy() => "Press a to terminate it.".into(),
        _ if app.object.is_terminating() || !app.is_out_of_sync() => return None,
        _ if app.has_auto_sync() && pause::of(&app.object).is_none() => {
            "Press r for a full sync, or h to hold auto-sync and then s to step.".into()
        }
        _ => "Press s to sync the next wave, or r for a full sync.".into(),
    })
}
