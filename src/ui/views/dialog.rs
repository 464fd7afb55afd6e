//! Draws a dialog: what will happen, where, and how to agree or back out.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use super::questions;
use crate::ui::dialog::{Button, Dialog, Question};
use crate::ui::state::Ui;
use crate::ui::text::{fit, flow, prose, span};

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &Ui, dialog: &Dialog) {
    let mut content = questions::content(ui, &dialog.question);
    let badge = match dialog.question {
        _ if ui.place.simulated => "SIM",
        Question::Request { .. } => "ARGO CD",
        _ => "LIVE",
    };
    content.lead.insert(0, prose(format!("Context: {} ({badge})", ui.place.context), Style::new().bold()));
    // It stays open: were it to close by itself, the rest of a typed name would act as keys.
    if let Question::Review(intent) | Question::Consent(intent, _) | Question::Abort { successor: Some(intent), .. } =
        &dialog.question
        && ui.plan_for(intent).is_none()
    {
        content
            .lead
            .push(prose("The plan has changed since this opened. Cancel, and look again.", ui.theme().busy.bold()));
    }
    let width = area.width.saturating_sub(4).min(if dialog.name().is_some() { 90 } else { 84 });
    let inner_width = usize::from(width.saturating_sub(4));
    let (lead, body) = (flow(&content.lead, inner_width), flow(&content.body, inner_width));
    let control_rows = controls(ui, dialog, content.verb, inner_width).len();
    let fixed = lead.len() + control_rows + 2;
    let spacing = if fixed + 4 > area.height.into() { 0 } else { 1 };
    let wanted = fixed + spacing + if body.is_empty() { 0 } else { body.len() + spacing };
    let place = area.centered(Length(width), Length(wanted.min(area.height.into()) as u16));

    let style = if content.destroys { ui.theme().bad } else { ui.theme().accent };
    let title = span(
        format!(" {} ", fit(&content.title, inner_width)),
        if dialog.name().is_some() { style.reversed() } else { style }.bold(),
    );
    let border = if dialog.name().is_some() { BorderType::Double } else { BorderType::Thick };
    let mut block =
        Block::bordered().border_type(border).border_style(style).title(title).padding(Padding::horizontal(1));
    let inner = block.inner(place);
    let gap = Length(spacing as u16);
    let rows = [
        Length(lead.len() as u16),
        if body.is_empty() { Length(0) } else { gap },
        Fill(1),
        gap,
        Length(control_rows as u16),
    ];
    let [lead_area, _, body_area, _, controls_area] = Layout::vertical(rows).areas(inner);

    let is_legible = inner_width >= 30 && fixed + body.len().min(1) <= area.height.into();
    dialog.was_legible.set(is_legible);
    if !is_legible {
        frame.render_widget(Clear, area);
        let plea =
            prose("The terminal is too small to show what this would do. Enlarge it, or press Esc.", ui.theme().busy);
        return frame.render_widget(Paragraph::new(flow(&[plea], area.width.into())), area);
    }
    let window = dialog.scroll.window(body.len(), body_area.height.into());
    if window.end >= flow(&content.body[..content.must_read], inner_width).len() {
        dialog.was_read.set(true);
    }
    let verb = if dialog.was_read.get() { content.verb } else { "More deletions ↓" };
    if window.len() < body.len() {
        block = block.title_bottom(
            Line::from(format!(" ↑↓ {}-{} of {} ", window.start + 1, window.end, body.len())).right_aligned(),
        );
    }
    frame.render_widget(
        Clear,
        place.outer(Margin::new(if area.width.saturating_sub(width) <= 24 { 12 } else { 2 }, 0)).intersection(area),
    );
    frame.render_widget(block, place);
    frame.render_widget(Paragraph::new(lead), lead_area);
    frame.render_widget(Paragraph::new(body[window].to_vec()), body_area);
    frame.render_widget(Paragraph::new(controls(ui, dialog, verb, inner_width)), controls_area);
}

fn controls(ui: &Ui, dialog: &Dialog, verb: &str, width: usize) -> Vec<Line<'static>> {
    let button = |label: String, is_focused: bool| {
        span(format!("[ {label} ]"), if is_focused { Style::new().reversed().bold() } else { Style::new() })
    };
    let Some(name) = dialog.name() else {
        let confirm = button(format!("y {verb}"), dialog.focus == Button::Confirm);
        let mut line =
            Line::from(vec![button("Cancel".into(), dialog.focus == Button::Cancel), Span::raw("  "), confirm]);
        if dialog.question.offers_successor() {
            let label = if ui.attached().is_some() { "o Only terminate" } else { "o Only abort" };
            line.spans.extend([Span::raw("  "), button(label.into(), false)]);
        }
        return vec![line];
    };
    let (typed, name) = (dialog.typed.value(), name.as_str());
    let mut lines = flow(&[prose(format!("Type {name} to confirm:"), Style::new())], width);
    let shown: String = typed.chars().skip(typed.chars().count().saturating_sub(width.saturating_sub(4))).collect();
    let style = if typed == name { ui.theme().bad.bold() } else { Style::new() };
    lines.push(Line::from(vec![span("> ", ui.theme().accent), span(shown, style), span(" ", Style::new().reversed())]));
    let confirm = button(format!("enter {verb}"), typed == name);
    let confirm = if typed == name { confirm } else { confirm.style(ui.theme().faint) };
    lines.push(Line::from(vec![button("esc Cancel".into(), typed != name), Span::raw("  "), confirm]));
    lines
}
