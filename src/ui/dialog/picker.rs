//! The list of revisions from which a rollback's target is picked. It changes nothing, and leads to a review.

use ratatui::Frame;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};
use unicode_width::UnicodeWidthStr;

use crate::drivers::{Proposal, rollback};
use crate::ui::context::UiContext;
use crate::ui::text::{fit, span};
use crate::ui::widgets::first_visible;
use crate::workspace::Work;

/// The default target of a rollback, else the first that is not live.
pub fn first_choice(proposal: &Proposal<Work>) -> usize {
    let mut targets = proposal.choices.iter().map(|(target, _)| target).enumerate();
    let default = targets.clone().find(|(_, target)| !target.is_live && !target.was_rolled_back);
    default.or_else(|| targets.find(|(_, target)| !target.is_live)).map_or(0, |(at, _)| at)
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, proposal: &Proposal<Work>, at: usize) {
    let targets: Vec<_> = proposal.choices.iter().map(|(target, _)| target.clone()).collect();
    let rows = rollback::table(&targets, ui.workspace.time());
    let place =
        area.centered(Length(area.width.saturating_sub(4).min(100)), Length((rows.len() as u16 + 4).min(area.height)));
    let block = Block::bordered()
        .border_type(BorderType::Thick)
        .border_style(ui.theme().accent)
        .padding(Padding::horizontal(1));
    let inner = block.inner(place);
    let (width, height) = (usize::from(inner.width), usize::from(inner.height.saturating_sub(2)).max(1));
    let column = |index: usize| rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
    let line = |(index, row): (usize, &Vec<String>)| {
        // The id is for the command line.
        let cells = (1..row.len())
            .filter(|cell| column(*cell) > 0)
            .map(|cell| format!("{}{}", row[cell], " ".repeat(column(cell) - row[cell].width() + 2)));
        let text = format!("{} {}", if index == at { "▸" } else { " " }, cells.collect::<String>().trim_end());
        Line::from(span(fit(&text, width), if index == at { Style::new().reversed().bold() } else { Style::new() }))
    };
    let mut lines: Vec<Line<'_>> =
        rows.iter().enumerate().skip(first_visible(at, rows.len(), height)).take(height).map(line).collect();
    lines.extend([Line::default(), Line::from(span("↑↓ choose   enter review it   esc cancel", ui.theme().faint))]);
    let title = span(format!(" {} ", fit(&format!("{}?", proposal.summary.title), width)), ui.theme().accent.bold());
    frame.render_widget(Clear, Rect { x: area.x, width: area.width, ..place });
    frame.render_widget(Paragraph::new(lines).block(block.title(title)), place);
}
