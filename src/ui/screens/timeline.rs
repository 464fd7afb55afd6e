//! The Timeline: an app's operations, newest first, with a bar for each step.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::{Hint, Screen, app_keys, hints_if};
use crate::diagnose::describe::{self, StepResult, Tone};
use crate::drivers::{Symbol, badge};
use crate::keys::KeyAction;
use crate::model::operation::{OperationRecord, StepRecord};
use crate::model::text;
use crate::ui::context::UiContext;
use crate::ui::pager::Scroll;
use crate::ui::text::{fit, flow, span, text_block};
use crate::ui::widgets::pane;
use crate::workspace::History;

#[derive(Default)]
pub struct TimelineScreen {
    scroll: Scroll,
}

impl Screen for TimelineScreen {
    fn press(&mut self, _: &mut UiContext, action: KeyAction) -> bool {
        let KeyAction::Move(motion) = action else { return false };
        self.scroll.apply(motion);
        true
    }

    fn hints(&self, ui: &UiContext) -> Vec<Hint> {
        let abort =
            app_keys::hints(ui).into_iter().filter(|(key, _)| matches!(key, KeyAction::Abort | KeyAction::Rollback));
        [(KeyAction::Back, None)]
            .into_iter()
            .chain(abort)
            .chain(hints_if([(KeyAction::NextApp, ui.listed_apps.len() > 1)]))
            .collect()
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        let title =
            ui.app.as_ref().map_or("Timeline".into(), |app| format!("Timeline of {}, in UTC", ui.placed_name(app)));
        let mut block = pane(ui, &title, area.width).padding(Padding::horizontal(1));
        let inner = block.inner(area);
        let history = ui.app.as_ref().map(|app| ui.workspace.history(app)).unwrap_or_default();
        let mut lines = history_lines(ui, &history, inner.width.into());
        if lines.pop().is_none() {
            lines.push(Line::styled("No operation is on record for this app yet.", ui.theme().faint));
        }
        let window = self.scroll.window(lines.len(), inner.height.into());
        if window.len() < lines.len() {
            block = block.title_bottom(
                Line::from(format!(" ↑↓ {}-{} of {} ", window.start + 1, window.end, lines.len())).right_aligned(),
            );
        }
        frame.render_widget(Paragraph::new(lines[window].to_vec()).block(block), area);
    }
}

/// Newest first, with each action above the operations that had ended before it. Ends with a blank line.
fn history_lines(ui: &UiContext, history: &History, width: usize) -> Vec<Line<'static>> {
    let mut actions = history.actions.iter().rev().peekable();
    let mut lines = flow(
        &Vec::from_iter(history.warning.iter().map(|words| text_block(text::capitalized(words), ui.theme().busy))),
        width,
    );
    for operation in history.operations.iter().map(Some).chain([None]) {
        let later = std::iter::from_fn(|| {
            actions.next_if(|action| operation.is_none_or(|it| action.at > it.finished_at.unwrap_or(Timestamp::MAX)))
        });
        let blocks: Vec<_> = later
            .map(|action| {
                text_block(format!("{} {} {}", Symbol::ByHand, clock(action.at), action.sentence()), ui.theme().accent)
            })
            .collect();
        lines.extend(flow(&blocks, width).into_iter().chain((!blocks.is_empty()).then(Line::default)));
        lines.extend(operation.into_iter().flat_map(|operation| chart(ui, operation, width)));
    }
    lines
}

/// Ends with a blank line.
fn chart(ui: &UiContext, operation: &OperationRecord, width: usize) -> Vec<Line<'static>> {
    let (now, theme) = (ui.workspace.time(), ui.theme());
    let end = operation.finished_at.unwrap_or(now);
    let tone = theme.tone(operation.outcome.map_or(Tone::Busy, describe::outcome_tone));
    let mut heading = vec![text_block(describe::operation(operation, now), tone.bold())];
    heading
        .extend((!operation.message.is_empty()).then(|| text_block(format!("  {}", operation.message), Style::new())));
    heading.extend(
        operation
            .cause
            .iter()
            .flat_map(|cause| cause.lines())
            .map(|line| text_block(format!("  {line}"), Style::new())),
    );
    heading
        .extend(describe::operation_details(operation).iter().map(|line| text_block(format!("  {line}"), theme.faint)));
    let mut lines = flow(&heading, width);

    let who = |step: &StepRecord| step.released_by.as_ref().map(|by| format!("started by {by}")).unwrap_or_default();
    let title_width =
        operation.steps.iter().map(|step| step.name.to_string().width()).max().unwrap_or(0).min(width / 4);
    let who_width = operation.steps.iter().map(|step| who(step).width()).max().unwrap_or(0).min(width * 2 / 5);
    let track = width.saturating_sub(title_width + who_width + 14).max(1);
    let whole = since(operation.started_at, end).as_secs_f64().max(f64::EPSILON);
    let cell =
        |at: Timestamp| ((since(operation.started_at, at).as_secs_f64() / whole * track as f64) as usize).min(track);
    for step in &operation.steps {
        let result = badge::verdict(step.result);
        let from = cell(step.started_at).min(track - 1);
        let to = cell(step.finished_at.unwrap_or(end)).max(from + 1);
        lines.push(Line::from(vec![
            span(format!("  {} ", result.symbol), theme.tone(result.tone)),
            span(format!("{:<title_width$} ", fit(&step.name.to_string(), title_width)), Style::new()),
            span("·".repeat(from), theme.faint),
            span("█".repeat(to - from), theme.tone(result.tone)),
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
    let decisions = operation.decisions.iter().map(|decision| {
        text_block(
            format!("  {} {} {} {}", Symbol::ByHand, clock(decision.at), decision.operator.by, decision.what),
            theme.accent,
        )
    });
    let not_run = describe::step_results(operation)
        .into_iter()
        .filter(|(result, _)| *result == StepResult::NotRun)
        .map(|(result, titles)| text_block(format!("  {} {}", Symbol::NotStarted, result.line(titles)), theme.faint));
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
