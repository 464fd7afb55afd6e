//! The bottom line: what is being typed, an answer to the last key, or the keys that work now.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Paragraph};

use super::context::UiContext;
use super::marks;
use super::palette::Palette;
use super::screens::lesson::{LessonPhase, LessonScreen};
use super::screens::{Hint, hints_if};
use super::state::Ui;
use super::text::{TextBlock, fit, flow, padded, span, text_block};
use super::widgets::{first_visible, pane};
use crate::keys::{Binding, KeyAction};

pub fn draw(frame: &mut Frame<'_>, area: Rect, root: &Ui) {
    let ui = &root.context;
    if let Some(input) = ui.typing.as_ref().or(root.command.as_ref().map(|open| &open.input)) {
        let scroll = input.visual_scroll(usize::from(area.width.saturating_sub(3)));
        let shown: String = input.value().chars().skip(scroll).collect();
        root.command.iter().for_each(|open| draw_palette(frame, area, ui, open));
        let prompt = span(if root.command.is_some() { " :" } else { " /" }, ui.theme().accent.bold());
        frame.render_widget(Line::from(vec![prompt, span(shown, Style::new())]), area);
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

/// Above the line that is being typed.
fn draw_palette(frame: &mut Frame<'_>, footer: Rect, ui: &UiContext, palette: &Palette) {
    const MOST_ROWS: usize = 10;
    let entries = palette.entries(ui);
    let (at, height) =
        (palette.default_entry(&entries), entries.len().min(MOST_ROWS).min(footer.y.saturating_sub(4).into()));
    if height == 0 {
        return;
    }
    let place =
        Rect { y: footer.y - height as u16 - 2, height: height as u16 + 2, width: footer.width.min(110), ..footer };
    let rows = entries.iter().enumerate().skip(first_visible(at.unwrap_or(0), entries.len(), height)).take(height);
    let rows = rows.map(|(index, entry)| {
        let style = if Some(index) == at { ui.theme().accent.bold().reversed() } else { Style::new() };
        Line::from(vec![
            span(padded(&format!("{}{}", if Some(index) == at { "▸" } else { " " }, entry.line), 20), style),
            span(padded(&format!(" {}", entry.key), 8), ui.theme().accent.bold()),
            span(fit(entry.help, usize::from(place.width).saturating_sub(30)), ui.theme().faint),
        ])
    });
    let keys = Line::from(format!(" {} found   ↑↓ choose   tab completes   enter runs ", entries.len()));
    let block = pane(ui, "Commands", place.width).border_style(ui.theme().accent).title_bottom(keys.right_aligned());
    frame.render_widget(Clear, place);
    frame.render_widget(Paragraph::new(rows.collect::<Vec<_>>()).block(block), place);
}

fn hints(root: &Ui, width: u16) -> Line<'static> {
    let (ui, phase) = (&root.context, root.lesson.as_ref().map(|lesson| lesson.phase));
    let mut hints: Vec<Hint> = hints_if([(KeyAction::Login, ui.login().is_some())]).collect();
    hints.extend(root.lesson.iter().filter(|_| ui.pager.is_none()).flat_map(LessonScreen::hints));
    if ui.pager.is_some() || matches!(phase, None | Some(LessonPhase::Acting(_))) {
        hints.extend(if marks::are_in_use(ui) { marks::hints(ui) } else { root.screen().hints(ui) });
    }
    if ui.is_maximised && ui.pager.is_none() {
        hints.retain(|(action, _)| *action != KeyAction::Maximise);
        hints.insert(0, (KeyAction::Maximise, Some("restore")));
    }
    hints.push((KeyAction::Command, None));
    let spans = |(action, label): Hint| {
        let (key, usual) = (ui.keys().name(action), Binding::of(action).map_or("", |(_, binding)| binding.label));
        Line::from(vec![
            span(format!(" {key}"), ui.theme().accent.bold()),
            span(format!(" {} ", label.unwrap_or(usual)), Style::new()),
        ])
    };
    let (mut line, help) = (Line::default(), spans((KeyAction::Help, None)));
    if phase == Some(LessonPhase::Predicting) {
        line.spans.push(span(" Press the number of your answer ", ui.theme().accent.bold()));
    }
    for next in hints.into_iter().map(spans) {
        if line.width() + next.width() + help.width() <= width.into() {
            line.spans.extend(next.spans);
        }
    }
    line.spans.extend(help.spans);
    line
}
