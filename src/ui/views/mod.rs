//! Draws the state. Views read, and change nothing.

mod apps;
mod attached;
mod board;
mod chain;
mod details;
mod dialog;
mod footer;
mod graph;
mod guide;
mod header;
mod list;
mod page;
mod questions;
mod table;
mod timeline;
mod why;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Padding, Paragraph};

use super::keys::View;
use super::state::Ui;
use super::text::{Prose, fit, flow, prose, span};

/// From here on there is room for a single app's list, and for panes side by side.
const WIDE: u16 = 110;
/// Below this the board becomes a list.
const NARROW: u16 = 70;
const TALL: u16 = 34;

pub fn draw(frame: &mut Frame<'_>, ui: &Ui) {
    let [header, strip, body, footer] =
        Layout::vertical([Length(1), Length(1), Fill(1), Length(1)]).areas(frame.area());
    let [body, guide_area] =
        Layout::horizontal([Fill(1), Length(ui.guide.as_ref().map_or(0, |_| guide::width(body.width)))]).areas(body);
    ui.targets.borrow_mut().clear();
    ui.guide.iter().for_each(|open| guide::draw(frame, guide_area, ui, open));
    header::draw(frame, header, ui);
    header::tabs(frame, strip, ui);
    match &ui.pager {
        Some(pager) => page::draw(frame, body, ui, pager),
        None if ui.guide.as_ref().is_some_and(|guide| guide.covers_the_board()) => prose_pane(
            frame,
            body,
            ui,
            "Waves",
            &[prose("The board shows once you have predicted.", ui.theme().faint)],
            "?",
        ),
        None if ui.view == View::Timeline => timeline::draw(frame, body, ui),
        None if ui.view == View::Graph => graph::draw(frame, body, ui),
        None if ui.view.is_a_table() => table::draw(frame, body, ui),
        None => waves(frame, body, ui),
    }
    footer::draw(frame, footer, ui);
    if let Some(open) = &ui.dialog {
        frame.buffer_mut().set_style(body, ui.theme().faint);
        dialog::draw(
            frame,
            if body.width >= NARROW { body } else { strip.union(body) }.union(Rect { width: body.width, ..strip }),
            ui,
            open,
        );
    }
    ui.display.finish(frame.buffer_mut());
}

fn waves(frame: &mut Frame<'_>, area: Rect, ui: &Ui) {
    let (columns, why) = (ui.columns(), why::lines(ui));
    let why_lines = flow(&why, usize::from(area.width.saturating_sub(4))).len() as u16;
    let why_height = why_lines
        .clamp(if area.height < 18 { 1 } else { 3 }, (area.height / if area.width < NARROW { 2 } else { 4 }).max(3))
        + 2;
    let shows_apps = area.width >= WIDE || (area.width >= NARROW && ui.session.apps.len() > 1);
    let (top_height, rest_height) = if area.height >= TALL - 3 {
        let lanes = board::lanes(ui, &columns);
        let rows: usize = lanes
            .iter()
            .map(|lane| columns[lane.clone()].iter().map(|column| column.items.len() + 3).max().unwrap_or(0))
            .sum();
        let top = (rows + 3)
            .max(12)
            .max(ui.session.apps.len().min(22) + 2)
            .min(usize::from(area.height) * if lanes.len() > 1 { 4 } else { 3 } / 6) as u16;
        (Length(top), Fill(1))
    } else {
        (
            Fill(1),
            Length(if area.height >= why_height + 11 && area.height >= 18 && board::lanes(ui, &columns).len() < 2 {
                5
            } else {
                0
            }),
        )
    };
    let [top, why_area, rest] = Layout::vertical([top_height, Length(why_height), rest_height]).areas(area);

    let [apps_area, board_area] =
        Layout::horizontal([Length(if shows_apps { apps::width(ui, area.width) } else { 0 }), Fill(1)]).areas(top);
    apps::draw(frame, apps_area, ui, area.width);
    board::draw(frame, board_area, ui, &columns, area.width < NARROW || top.height < 8);
    prose_pane(frame, why_area, ui, "Why", &why, "w");

    let [details_area, activity_area] = match (area.width >= WIDE, rest.height >= 16) {
        (true, _) => Layout::horizontal([Fill(1), Fill(1)]).areas(rest),
        (false, true) => Layout::vertical([Fill(1), Fill(1)]).areas(rest),
        (false, false) => [rest, Rect::default()],
    };
    let selected = ui.selected();
    let title = selected.map_or("Details".into(), |(_, item)| item.id.to_string());
    let lines = selected.map(|(slot, _)| details::lines(ui, slot)).unwrap_or_default();
    prose_pane(frame, details_area, ui, &title, &lines, "enter");
    details::activity(frame, activity_area, ui);
}

fn pane(ui: &Ui, title: &str, width: u16) -> Block<'static> {
    let title = span(format!(" {} ", fit(title, usize::from(width.saturating_sub(4)))), Style::new().bold().not_dim());
    Block::bordered().border_type(BorderType::Rounded).border_style(ui.theme().faint).title(title)
}

/// `more` is the key that shows what does not fit.
fn prose_pane(frame: &mut Frame<'_>, area: Rect, ui: &Ui, title: &str, paragraphs: &[Prose], more: &str) {
    let mut block = pane(ui, title, area.width).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let lines = flow(paragraphs, inner.width.into());
    if lines.len() > inner.height.into() {
        block = block
            .title_bottom(Line::from(vec![format!(" {more}").bold().not_dim(), " for more ".into()]).right_aligned());
    }
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

/// The first of `count` rows to draw in `height`, so that `selected` is in view.
fn first_visible(selected: usize, count: usize, height: usize) -> usize {
    selected.saturating_sub(height / 2).min(count.saturating_sub(height))
}

fn row_of(area: Rect, index: usize) -> Rect {
    Rect { y: area.y.saturating_add(index as u16), height: 1, ..area }.intersection(area)
}
