//! The bottom line: what is being typed, an answer to the last key, or the keys that work now.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Paragraph};

use super::keys::{self, KeyAction};
use super::marks;
use super::screens::lesson::LessonPhase;
use super::screens::{Hint, hints_if};
use super::state::Ui;
use super::text::{TextBlock, flow, span, text_block};

pub fn draw(frame: &mut Frame<'_>, area: Rect, root: &Ui) {
    let ui = &root.context;
    if let Some(input) = ui.typing.as_ref().or(root.command.as_ref()) {
        let scroll = input.visual_scroll(usize::from(area.width.saturating_sub(3)));
        let shown: String = input.value().chars().skip(scroll).collect();
        let completions = root.completions().into_iter().filter(|_| root.command.is_some());
        let choices: String =
            completions.take(20).map(|line| format!("  {}", line.rsplit(' ').next().unwrap_or_default())).collect();
        let prompt = span(if root.command.is_some() { " :" } else { " /" }, ui.theme().accent.bold());
        frame.render_widget(Line::from(vec![prompt, span(shown, Style::new()), span(choices, ui.theme().faint)]), area);
        frame.set_cursor_position((area.x + 2 + input.visual_cursor().saturating_sub(scroll) as u16, area.y));
    } else if let Some((message, _)) = &ui.flash {
        let mut lines = flow(
            &[TextBlock { hang: 0, ..text_block(format!(" {message}"), ui.theme().busy.bold()) }],
            area.width.into(),
        );
        lines.truncate(if root.dialog.is_some() { 1 } else { 3 });
        let place = Rect { y: area.bottom().saturating_sub(lines.len() as u16), height: lines.len() as u16, ..area }
            .intersection(frame.area());
        frame.render_widget(Clear, place);
        frame.render_widget(Paragraph::new(lines), place);
    } else if root.dialog.is_none() {
        frame.render_widget(hints(root, area.width), area);
    }
}

fn hints(root: &Ui, width: u16) -> Line<'static> {
    let (ui, phase) = (&root.context, root.lesson.as_ref().map(|lesson| lesson.phase));
    let mut hints: Vec<Hint> =
        hints_if([(KeyAction::Login, ui.login().is_some()), (KeyAction::StepBack, phase.is_some())]).collect();
    if let Some(lesson) = root.lesson.as_ref().filter(|_| matches!(phase, Some(LessonPhase::Acting(_)))) {
        hints.push((KeyAction::PauseClock, lesson.is_paused.then_some("start clock")));
    }
    hints.extend(if marks::are_in_use(ui) { marks::hints(ui) } else { root.screen().hints(ui) });
    let spans = |(action, label): Hint| {
        let (key, usual) = keys::hint(action).unwrap_or_default();
        Line::from(vec![
            span(format!(" {key}"), ui.theme().accent.bold()),
            span(format!(" {} ", label.unwrap_or(usual)), Style::new()),
        ])
    };
    let (mut line, help) = (Line::default(), spans((KeyAction::Help, None)));
    if phase == Some(LessonPhase::Predicting) {
        line.spans.push(span(" Press the number of your answer ", ui.theme().accent.bold()));
        hints.retain(|(action, _)| matches!(action, KeyAction::StepBack | KeyAction::Quit));
    }
    for next in hints.into_iter().map(spans) {
        if line.width() + next.width() + help.width() <= width.into() {
            line.spans.extend(next.spans);
        }
    }
    line.spans.extend(help.spans);
    line
}
