//! Pieces of drawing that several screens share.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding, Paragraph};

use super::context::UiContext;
use super::text::{TextBlock, fit, flow, span};
use crate::diagnose::describe::Tone;
use crate::drivers::{plain, problem_lines, styled};
use crate::keys::KeyAction;
use crate::model::text::capitalized;

/// From here on there is room for a single app's list, and for panes side by side.
pub const WIDE: u16 = 110;
/// Below this the board becomes a list.
pub const NARROW: u16 = 70;

pub fn pane(ui: &UiContext, title: &str, width: u16) -> Block<'static> {
    let title = span(format!(" {} ", fit(title, usize::from(width.saturating_sub(4)))), Style::new().bold().not_dim());
    Block::bordered().border_type(BorderType::Rounded).border_style(ui.theme().faint).title(title)
}

/// `more` is the key that shows what does not fit.
pub fn text_pane(
    frame: &mut Frame<'_>,
    area: Rect,
    ui: &UiContext,
    title: &str,
    paragraphs: &[TextBlock],
    more: KeyAction,
) {
    let mut block = pane(ui, title, area.width).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let lines = flow(paragraphs, inner.width.into());
    if lines.len() > inner.height.into() {
        block = block.title_bottom(
            Line::from(vec![format!(" {}", ui.keys().name(more)).bold().not_dim(), " for more ".into()])
                .right_aligned(),
        );
    }
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

/// The list takes what its rows need, up to half of the height. A low screen has only the list.
pub fn list_above_details(ui: &UiContext, area: Rect, rows: usize) -> [Rect; 2] {
    let needed = u16::try_from(rows + 3).unwrap_or(u16::MAX);
    let list = if area.height < 12 || ui.is_maximised {
        area.height
    } else {
        needed.min((area.height / 2).max(area.height.saturating_sub(20)))
    };
    Layout::vertical([Length(list), Fill(1)]).areas(area)
}

/// For a table with a heading. It shows the filter, and where the cursor is when the rows do not fit.
pub fn list_pane(ui: &UiContext, title: &str, area: Rect, at: usize, rows: usize) -> Block<'static> {
    let filter = Some(ui.live_filter()).filter(|filter| !filter.is_empty()).map(|filter| format!("  /{filter}"));
    let block = pane(ui, &format!("{title}{}", filter.unwrap_or_default()), area.width);
    if rows + 3 > area.height.into() {
        block.title(Line::from(format!(" {} of {rows} ", at + 1)).right_aligned())
    } else {
        block
    }
}

/// The first of `count` rows to draw in `height`, so that `selected` is in view.
pub fn first_visible(selected: usize, count: usize, height: usize) -> usize {
    selected.saturating_sub(height / 2).min(count.saturating_sub(height))
}

pub fn row_of(area: Rect, index: usize) -> Rect {
    Rect { y: area.y.saturating_add(index as u16), height: 1, ..area }.intersection(area)
}

/// Adds each part that still fits, so a narrow screen loses whole facts and never half of one.
pub fn add_fitting(line: &mut Line<'static>, width: u16, parts: impl IntoIterator<Item = Span<'static>>) {
    for part in parts {
        if line.width() + 2 + part.width() <= width.into() {
            line.spans.extend([Span::raw("  "), part]);
        }
    }
}

/// What the selected app is doing or waiting for, or why there is none.
pub fn status_text(ui: &UiContext) -> Vec<TextBlock> {
    if let Some(app) = ui.selected_app() {
        return ui.theme().blocks(&app.status_lines(ui.inventory()));
    }
    let mut lines = match ui.workspace.app_list() {
        None => vec![plain(format!("Looking for apps in {}…", ui.location.context))],
        Some(Err(problem)) => problem_lines(&problem),
        Some(Ok(())) if !ui.app_filter.is_empty() => vec![plain("No app matches the filter. Esc clears it.")],
        Some(Ok(())) => vec![
            plain(ui.workspace.no_apps_message()),
            plain(
                "To sync manifests, start wavedeck with their PATH. To look around without a cluster, run wavedeck demo.",
            ),
        ],
    };
    lines.extend(ui.workspace.visibility_warning().map(|gap| styled(capitalized(&gap), Tone::Busy)));
    ui.theme().blocks(&lines)
}
