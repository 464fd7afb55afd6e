//! Draws a dialog: what will happen, where, and how to agree or back out.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use super::state::{Button, Dialog, Question};
use crate::drivers::direct::ON_ABORT;
use crate::drivers::{DriverId, Summary, TypedName, deletion_text, plain};
use crate::model::text;
use crate::safety::Confirmation;
use crate::ui::context::UiContext;
use crate::ui::kubectl::Shell;
use crate::ui::text::{fit, flow, span, text_block};
use crate::ui::widgets::add_fitting;

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, dialog: &Dialog) {
    let summary = summary(ui, dialog);
    let (driver, outdated) = match &dialog.question {
        Question::Proposal { proposal, .. } => (proposal.work.driver(), ui.workspace.why_outdated(&proposal.work)),
        Question::Pick(proposal, at) => return super::picker::draw(frame, area, ui, proposal, *at),
        Question::Quit | Question::Shell(_) => (None, None),
    };
    let badge = if ui.location.simulated { "SIM" } else { driver.and_then(DriverId::badge).unwrap_or("LIVE") };
    if let Some(diff) = &dialog.diff {
        let yes = if dialog.may_confirm_from_diff() { format!("   y {}", summary.verb) } else { String::new() };
        let title = format!("{}   {}", summary.title, place_line(ui, dialog, badge));
        let keys = outdated.map_or(format!("esc back{yes}   ↑↓ scroll"), |why| format!("esc back   {why}"));
        return diff.draw(frame, area, ui, &title, &keys);
    }
    let mut lead = vec![text_block(place_line(ui, dialog, badge), Style::new().bold())];
    lead.extend(ui.theme().blocks(&summary.lead));
    // It stays open: were it to close by itself, the rest of a typed name would act as keys.
    lead.extend(outdated.map(|why| text_block(why, ui.theme().busy.bold())));
    let blocks = ui.theme().blocks(&summary.body);
    let width = area.width.saturating_sub(4).min(if dialog.name().is_some() { 90 } else { 84 });
    let inner_width = usize::from(width.saturating_sub(4));
    let (lead, body) = (flow(&lead, inner_width), flow(&blocks, inner_width));
    let control_rows = controls(ui, dialog, summary.verb, inner_width).len();
    let fixed = lead.len() + control_rows + 2;
    let spacing = if fixed + 4 > area.height.into() { 0 } else { 1 };
    let wanted = fixed + spacing + if body.is_empty() { 0 } else { body.len() + spacing };
    let place = area.centered(Length(width), Length(wanted.min(area.height.into()) as u16));

    let style = if summary.destroys { ui.theme().bad } else { ui.theme().accent };
    let title = span(
        format!(" {} ", fit(&summary.title, inner_width)),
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
        let plea = text_block(
            "The terminal is too small to show what this would do. Enlarge it, or press Esc.",
            ui.theme().busy,
        );
        return frame.render_widget(Paragraph::new(flow(&[plea], area.width.into())), area);
    }
    let window = dialog.scroll.window(body.len(), body_area.height.into());
    if window.end >= flow(&blocks[..summary.must_read], inner_width).len() {
        dialog.was_read.set(true);
    }
    let verb = if dialog.was_read.get() { summary.verb } else { "Read on ↓" };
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

/// Where the writes go, and where Argo CD then acts.
fn place_line(ui: &UiContext, dialog: &Dialog, badge: &str) -> String {
    let work = match &dialog.question {
        Question::Proposal { proposal, .. } | Question::Pick(proposal, _) if !ui.location.simulated => &proposal.work,
        Question::Shell(shell) => return format!("Context: {} ({badge})", shell.context),
        _ => return format!("Context: {} ({badge})", ui.location.context),
    };
    let destinations = Some(text::some_of(work.destinations(), 6)).filter(|clusters| !clusters.is_empty());
    let destinations = destinations.map(|clusters| format!(", deploying to {clusters}")).unwrap_or_default();
    format!("Context: {} ({badge}){destinations}", text::some_of(work.contexts(), 6))
}

fn summary(ui: &UiContext, dialog: &Dialog) -> Summary {
    let question = |summary: Summary| Summary { title: format!("{}?", summary.title), ..summary };
    let (proposal, asking) = match &dialog.question {
        Question::Proposal { proposal, asking, .. } => (proposal, asking),
        Question::Shell(shell) => return question(opening(shell)),
        Question::Pick(..) | Question::Quit => return question(quitting(ui)),
    };
    match asking {
        Some(Confirmation::Name(impact)) => deletion_text::named_deletion(impact),
        Some(Confirmation::MassPrune(mass)) => {
            question(deletion_text::mass_prune(proposal.app.as_ref(), &proposal.pruned, *mass))
        }
        // Its title is a warning in capitals.
        None if matches!(proposal.typed_name, TypedName::ForAll(_)) => proposal.summary.clone(),
        None => question(proposal.summary.clone()),
    }
}

fn opening(shell: &Shell) -> Summary {
    Summary {
        title: format!("Open a shell in {}", shell.container.pod.short()),
        verb: "Open",
        lead: vec![plain(format!(
            "kubectl exec, in the container {} of {}.",
            shell.container.name, shell.container.pod
        ))],
        body: vec![plain("wavedeck neither checks nor records what you do there. Your operations go on meanwhile.")],
        ..Summary::default()
    }
}

fn quitting(ui: &UiContext) -> Summary {
    let (running, unfinished) =
        (ui.workspace.running_apps(), ui.workspace.unfinished_requests().into_iter().map(plain).collect::<Vec<_>>());
    let (title, verb, lead, body) = if !running.is_empty() {
        let lead = plain(format!("An operation is under way on {}.", text::some_of(&running, 10)));
        ("Abort and quit", "Abort and quit", vec![lead], [vec![plain(ON_ABORT)], unfinished].concat())
    } else if unfinished.is_empty() {
        ("Quit", "Quit", vec![plain("The operation has ended meanwhile.")], Vec::new())
    } else {
        ("Quit before it has finished", "Quit", unfinished, Vec::new())
    };
    Summary { title: title.into(), verb, lead, body, ..Summary::default() }
}

fn controls(ui: &UiContext, dialog: &Dialog, verb: &str, width: usize) -> Vec<Line<'static>> {
    let button = |label: String, is_focused: bool| {
        span(format!("[ {label} ]"), if is_focused { Style::new().reversed().bold() } else { Style::new() })
    };
    let diff = dialog.diff_key().map(|key| button(format!("{key} Diff"), false));
    let Some(name) = dialog.name() else {
        let confirm = button(format!("y {verb}"), dialog.focus == Button::Confirm);
        let others =
            dialog.alternatives().iter().map(|choice| button(format!("{} {}", choice.key, choice.label), false));
        let mut lines = vec![Line::from(button("Cancel".into(), dialog.focus == Button::Cancel))];
        for next in [confirm].into_iter().chain(others).chain(diff) {
            match lines.last_mut().filter(|line| line.width() + 2 + next.width() <= width) {
                Some(line) => line.spans.extend([Span::raw("  "), next]),
                None => lines.push(next.into()),
            }
        }
        return lines;
    };
    let (typed, name) = (dialog.typed.value(), name.as_str());
    let mut lines = flow(&[text_block(format!("Type {name} to confirm:"), Style::new())], width);
    let shown: String = typed.chars().skip(typed.chars().count().saturating_sub(width.saturating_sub(4))).collect();
    let style = if typed == name { ui.theme().bad.bold() } else { Style::new() };
    lines.push(Line::from(vec![span("> ", ui.theme().accent), span(shown, style), span(" ", Style::new().reversed())]));
    let confirm = button(format!("enter {verb}"), typed == name);
    let confirm = if typed == name { confirm } else { confirm.style(ui.theme().faint) };
    let mut buttons = Line::from(vec![button("esc Cancel".into(), typed != name), Span::raw("  "), confirm]);
    add_fitting(&mut buttons, width as u16, diff);
    lines.push(buttons);
    lines
}
