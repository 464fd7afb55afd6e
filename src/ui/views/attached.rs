//! What the Why pane says of an app that Argo CD runs.

use ratatui::style::Style;

use crate::argocd::{Activity, Application, hold, short, why};
use crate::cluster::inventory::Inventory;
use crate::diagnose::why::{Explanation, Recovery};
use crate::ui::look;
use crate::ui::state::Ui;
use crate::ui::text::{Prose, capitalized, prose};

pub fn explanation(ui: &Ui) -> Option<Explanation> {
    let nothing = Inventory::default();
    Some(why::explain(
        ui.session.fleet.as_ref()?,
        ui.attached()?,
        &ui.operation()?.plan,
        ui.world(&nothing),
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
    let mut lines = vec![prose(headline, ui.theme().tone(look.tone).bold())];
    let cause = explanation.cause.iter().filter(|cause| cause.recovery != Recovery::Unknown);
    lines.extend(cause.map(|cause| prose(format!("└ {}", cause.verdict()), Style::new())));
    lines.extend(
        advice(ui, app)
            .filter(|_| !ui.session.settings.read_only)
            .map(|advice| prose(advice, ui.theme().accent.bold())),
    );
    lines.extend(
        explanation.notes.iter().filter(|note| !note.contains("--supersede")).map(|note| prose(note, ui.theme().busy)),
    );
    let source_errors =
        ui.subject().into_iter().flat_map(|subject| &subject.source_errors).map(|error| error.headline());
    let notes = operation.plan.notes().into_iter().map(|note| note.to_string());
    lines.extend(source_errors.chain(notes).map(|note| prose(capitalized(&note), ui.theme().faint)));
    lines
}

fn advice(ui: &Ui, app: &Application) -> Option<String> {
    let under_way = ui
        .app
        .as_ref()
        .and_then(|name| ui.steering.under_way.get(name))
        .filter(|noun| !matches!(**noun, "sync" | "delete"));
    Some(match (app.newer_revision(), ui.stranded_pod()) {
        _ if let Some(noun) = under_way => format!("Your {noun} is under way…"),
        (None, _) if app.awaits_approval() => "Press o to review what it would delete.".into(),
        (Some(newer), _) => format!("A newer revision, {newer}, is stuck behind it. Press a to sync it now."),
        (_, Some(pod)) => format!("A revert alone does not heal it. Press f to delete {}.", pod.id().short()),
        _ if app.is_busy() => "Press a to terminate it.".into(),
        _ if app.object.is_terminating() || !app.is_out_of_sync() => return None,
        _ if app.syncs_by_itself() && hold::of(&app.object).is_none() => {
            "Press r for a full sync, or h to hold auto-sync and then s to step.".into()
        }
        _ => "Press s to sync the next wave, or r for a full sync.".into(),
    })
}
