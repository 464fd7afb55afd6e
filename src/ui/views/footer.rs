//! The bottom line: what is being typed, an answer to the last key, or the keys that work now.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Paragraph};

use crate::diagnose::narrate;
use crate::engine::{Operation, Pace};
use crate::model::kinds;
use crate::plan::Purpose;
use crate::ui::guide::LessonPhase;
use crate::ui::keys::{self, KeyAction, View};
use crate::ui::state::Ui;
use crate::ui::text::{Prose, flow, prose, span};

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &Ui) {
    if let Some(input) = ui.typing.as_ref().or(ui.command.as_ref()) {
        let scroll = input.visual_scroll(usize::from(area.width.saturating_sub(3)));
        let shown: String = input.value().chars().skip(scroll).collect();
        let completions = ui.completions().into_iter().filter(|_| ui.command.is_some());
        let choices: String =
            completions.take(20).map(|line| format!("  {}", line.rsplit(' ').next().unwrap_or_default())).collect();
        let prompt = span(if ui.command.is_some() { " :" } else { " /" }, ui.theme().accent.bold());
        frame.render_widget(Line::from(vec![prompt, span(shown, Style::new()), span(choices, ui.theme().faint)]), area);
        frame.set_cursor_position((area.x + 2 + input.visual_cursor().saturating_sub(scroll) as u16, area.y));
    } else if let Some((message, _)) = &ui.flash {
        let mut lines =
            flow(&[Prose { hang: 0, ..prose(format!(" {message}"), ui.theme().busy.bold()) }], area.width.into());
        lines.truncate(if ui.dialog.is_some() { 1 } else { 3 });
        let place = Rect { y: area.bottom().saturating_sub(lines.len() as u16), height: lines.len() as u16, ..area }
            .intersection(frame.area());
        frame.render_widget(Clear, place);
        frame.render_widget(Paragraph::new(lines), place);
    } else if ui.dialog.is_none() {
        frame.render_widget(hints(ui, area.width), area);
    }
}

fn hints(ui: &Ui, width: u16) -> Line<'static> {
    let operation = ui.operation();
    let is_busy = operation.is_some_and(Operation::is_under_way);
    let is_open = !ui.session.settings.read_only;
    let has_source = operation.is_some_and(|operation| operation.plan.purpose != Purpose::Observe);
    let may_release =
        operation.is_some_and(|op| op.has_ended() || ui.session.refusal(&op.plan).is_none()) && is_open && has_source;
    let is_running = is_busy && operation.is_some_and(|operation| operation.pace == Pace::Run);
    let is_at_work = operation.is_some_and(Operation::is_at_work);
    let has_failed =
        operation.and_then(Operation::ending).is_some_and(|ending| narrate::ending_tone(ending) != narrate::Tone::Good);
    let on_board = ui.pager.is_none() && ui.view == View::Waves;
    let object = match &ui.pager {
        Some(pager) => pager.page.object(),
        None => ui.selected().map(|(_, item)| &item.id).filter(|_| on_board),
    };
    let on_graph = ui.pager.is_none() && ui.view == View::Graph;
    let may_batch = on_graph && is_open && has_source;
    let on = |view: View| ui.pager.is_none() && ui.view == view;
    let on_table = ui.pager.is_none() && ui.view.is_a_table();
    let theirs = ui.attached().filter(|_| (on_board || on_graph) && is_open);
    let is_idle = theirs.is_some_and(|app| !app.is_busy() && !app.object.is_terminating());
    let is_paused = ui.session.index.as_ref().zip(ui.app.as_ref()).is_some_and(|(index, app)| ui.is_paused(index, app));
    let is_acting = ui.guide.as_ref().is_some_and(|guide| matches!(guide.phase, LessonPhase::Acting(_)));
    let offered = [
        (KeyAction::Login, ui.session.needs_login()),
        (KeyAction::StepBack, ui.guide.is_some()),
        (KeyAction::PauseClock, is_acting),
        (KeyAction::Approve, theirs.is_some_and(|app| app.awaits_approval())),
        (KeyAction::Abort, theirs.is_some_and(|app| app.is_busy())),
        (KeyAction::Step, is_idle),
        (KeyAction::Run, is_idle),
        (KeyAction::PauseAutoSync, theirs.is_some()),
        (KeyAction::Mark, is_open && (on(View::Orphans) || on(View::Namespaces))),
        (KeyAction::MarkAll, is_open && on(View::Namespaces)),
        (KeyAction::Delete, is_open && (on(View::Orphans) || on(View::Namespaces))),
        (KeyAction::Reveal, on(View::Orphans)),
        (KeyAction::Fix, is_open && on(View::Terminating)),
        (KeyAction::Why, on_table),
        (KeyAction::Filter, on_table),
        (KeyAction::Yaml, on_table),
        (KeyAction::Everywhere, on_table && !on(View::Namespaces)),
        (KeyAction::Details, on_graph),
        (KeyAction::Step, may_batch),
        (KeyAction::StepWave, may_batch),
        (KeyAction::Run, may_batch),
        (KeyAction::Back, !(on_board || on_graph) || !ui.filter.is_empty() || ui.shows_a_delete_plan()),
        (KeyAction::Fix, on_board && is_open && ui.stranded_pod().is_some()),
        (KeyAction::Retry, on_board && may_release && has_failed),
        (KeyAction::Step, on_board && may_release && !is_at_work),
        (KeyAction::Run, on_board && may_release && !(is_running && is_at_work)),
        (KeyAction::Pause, on_board && is_running && is_at_work),
        (
            KeyAction::Abort,
            ui.pager.is_none()
                && !on_table
                && is_open
                && ui.app.as_ref().is_some_and(|app| ui.abort_target(app).is_some()),
        ),
        (KeyAction::StopWaiting, on_board && is_at_work),
        (KeyAction::Logs, object.is_some_and(|id| kinds::is_workload(&id.kind) || kinds::runs_to_completion(&id.kind))),
        (KeyAction::Blocker, (on_board || on_graph) && is_busy),
        (KeyAction::Fold, on_graph),
        (KeyAction::NextApp, !on_graph && !on_table && ui.pager.is_none() && ui.session.apps.len() > 1),
        (
            KeyAction::Diff,
            (has_source || ui.app_state().is_some_and(|app_state| app_state.has_source)) && object.is_some(),
        ),
        (KeyAction::Yaml, object.is_some()),
        (KeyAction::Filter, on_board || on_graph || ui.pager.is_some()),
        (KeyAction::NextMatch, ui.pager.as_ref().is_some_and(|pager| !pager.search.is_empty())),
        (KeyAction::Copy, ui.pager.is_some()),
        (KeyAction::Details, on_board && operation.is_some()),
        (KeyAction::Why, on_board),
        (KeyAction::Quit, on_board || on_graph),
    ];
    let hint = |action: KeyAction| {
        let (key, label) = keys::hint(action).unwrap_or_default();
        let label = match action {
            KeyAction::Filter if ui.pager.is_some() => "find",
            KeyAction::PauseClock if ui.guide.as_ref().is_some_and(|guide| guide.is_paused) => "start clock",
            KeyAction::PauseAutoSync if is_paused => "release",
            KeyAction::Abort if theirs.is_some() => "terminate",
            KeyAction::Run if theirs.is_some() => "sync",
            KeyAction::Step if theirs.is_some() => label,
            KeyAction::Fix if on_table => "remove finalizer",
            KeyAction::Details if on_graph => "open",
            KeyAction::Step if on_graph => "app",
            KeyAction::Run if on_graph => "all",
            _ => label,
        };
        Line::from(vec![span(format!(" {key}"), ui.theme().accent.bold()), span(format!(" {label} "), Style::new())])
    };
    let (mut line, help) = (Line::default(), hint(KeyAction::Help));
    let is_predicting = ui.guide.as_ref().is_some_and(|guide| guide.phase == LessonPhase::Predicting);
    line.spans.extend(is_predicting.then(|| span(" Press the number of your answer ", ui.theme().accent.bold())));
    for next in offered
        .into_iter()
        .filter(|(action, works)| *works && (!is_predicting || matches!(action, KeyAction::StepBack | KeyAction::Quit)))
        .map(|(action, _)| hint(action))
    {
        if line.width() + next.width() + help.width() <= width.into() {
            line.spans.extend(next.spans);
        }
    }
    line.spans.extend(help.spans);
    line
}
