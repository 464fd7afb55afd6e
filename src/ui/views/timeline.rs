//! The Timeline: an app's operations, newest first, with a bar for each step.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::pane;
use crate::diagnose::narrate::{self, Tone};
use crate::model::operation::{OperationRecord, StepRecord};
use crate::model::text;
use crate::ui::look;
use crate::ui::state::Ui;
use crate::ui::text::{fit, flow, prose, span};

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &Ui) {
    let title = ui.app.as_ref().map_or("Timeline".into(), |app| format!("Timeline of {app}, in UTC"));
    let mut block = pane(ui, &title, area.width).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    // Our own journal is ahead of the record, and outlives it when the app is deleted.
    let ours = ui
        .operation()
        .filter(|operation| operation.is_under_way() || operation.has_ended())
        .map(|operation| &operation.journal.entry);
    let history = ui.app_state().and_then(|app_state| app_state.history());
    let recorded = history.iter().flat_map(|record| record.operations());
    let mut operations: Vec<&OperationRecord> = recorded.collect();
    match (ours, operations.iter().position(|entry| Some(&entry.id) == ours.map(|ours| &ours.id))) {
        (Some(ours), Some(at)) if !ui.operation().is_some_and(|operation| operation.has_ended()) => {
            operations[at] = ours
        }
        (Some(ours), None) => operations.insert(0, ours),
        _ => {}
    }
    let mut lines: Vec<Line<'_>> =
        operations.into_iter().flat_map(|operation| chart(ui, operation, inner.width.into())).collect();
    if lines.pop().is_none() {
        lines.push(Line::styled("No operation is on record for this app yet.", ui.theme().faint));
    }
    let window = ui.timeline.window(lines.len(), inner.height.into());
    if window.len() < lines.len() {
        block = block.title_bottom(
            Line::from(format!(" ↑↓ {}-{} of {} ", window.start + 1, window.end, lines.len())).right_aligned(),
        );
    }
    frame.render_widget(Paragraph::new(lines[window].to_vec()).block(block), area);
}

/// Ends with a blank line.
fn chart(ui: &Ui, operation: &OperationRecord, width: usize) -> Vec<Line<'static>> {
    let (now, theme) = (ui.session.time(), ui.theme());
    let end = operation.finished_at.unwrap_or(now);
    let tone = theme.tone(operation.outcome.map_or(Tone::Busy, narrate::outcome_tone));
    let mut heading = vec![prose(narrate::operation(operation, now), tone.bold())];
    heading.extend((!operation.message.is_empty()).then(|| prose(format!("  {}", operation.message), Style::new())));
    let mut lines = flow(&heading, width);

    let who = |step: &StepRecord| step.released_by.as_ref().map(|by| format!("released by {by}")).unwrap_or_default();
    let title_width = operation.steps.iter().map(|step| step.title.width()).max().unwrap_or(0).min(width / 4);
    let who_width = operation.steps.iter().map(|step| who(step).width()).max().unwrap_or(0).min(width * 2 / 5);
    let track = width.saturating_sub(title_width + who_width + 14).max(1);
    let whole = since(operation.started_at, end).as_secs_f64().max(f64::EPSILON);
    let cell =
        |at: Timestamp| ((since(operation.started_at, at).as_secs_f64() / whole * track as f64) as usize).min(track);
    for step in &operation.steps {
        let look = look::verdict(step.result);
        let from = cell(step.started_at).min(track - 1);
        let to = cell(step.finished_at.unwrap_or(end)).max(from + 1);
        lines.push(Line::from(vec![
            span(format!("  {} ", look.symbol), theme.tone(look.tone)),
            span(format!("{:<title_width$} ", fit(&step.title, title_width)), Style::new()),
            span("·".repeat(from), theme.faint),
            span("█".repeat(to - from), theme.tone(look.tone)),
            span("·".repeat(track - to), theme.faint),
            span(format!(" {:>6}  ", text::took(step.duration(end))), Style::new()),
            span(fit(&who(step), who_width), theme.faint),
        ]));
    }
    if !operation.steps.is_empty() && track >= 18 {
        let (from, to) = (clock(operation.started_at), clock(end));
        lines.push(Line::styled(
            format!("{}{from}{to:>rest$}", " ".repeat(title_width + 5), rest = track - from.len()),
            theme.faint,
        ));
    }
    let decisions = operation
        .decisions
        .iter()
        .map(|decision| prose(format!("  ► {} {} {}", clock(decision.at), decision.by, decision.what), theme.accent));
    let not_run = narrate::step_result_lines(operation)
        .into_iter()
        .filter(|line| line.starts_with("not run"))
        .map(|line| prose(format!("  ○ {line}"), theme.faint));
    lines.extend(flow(&not_run.chain(decisions).collect::<Vec<_>>(), width));
    lines.push(Line::default());
    lines
}

/// Two machines may have written the times, so they need not be in order.
fn since(start: Timestamp, at: Timestamp) -> Duration {
    at.duration_since(start).try_into().unwrap_or_default()
}

fn clock(at: Timestamp) -> String {
    at.strftime("%H:%M:%S").to_string()
}
