//! The wave board: a box for each step, left to right in the order they run.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::list::{self, item_line, label};
use super::table;
use crate::diagnose::describe::Tone;
use crate::drivers::{AppView, StepView, Symbol};
use crate::engine::Slot;
use crate::model::text::count;
use crate::plan::{AppPlan, Phase};
use crate::ui::board_table::Table;
use crate::ui::context::UiContext;
use crate::ui::cursor::Column;
use crate::ui::text::{fit, span};
use crate::ui::widgets::{add_fitting, first_visible, pane, row_of};

const ARROW: usize = 1;
/// Borders, the cursor, the symbol and the spaces around a name.
const CHROME: usize = 6;
const MIN_BOX: usize = 14;

pub fn draw(
    frame: &mut Frame<'_>,
    area: Rect,
    ui: &UiContext,
    app: Option<&dyn AppView>,
    columns: &[Column],
    rows: Option<&Table>,
    as_list: bool,
) {
    let plan = app.and_then(AppView::plan);
    let shown_app = app.zip(plan.as_deref());
    let mut title = ui.app.as_ref().map_or("Waves".into(), |app| ui.placed_name(app));
    let total = plan.as_ref().map_or(0, |plan| plan.items().count());
    let shown: usize = columns.iter().map(|column| column.items.len()).sum();
    if shown < total || !ui.filter.is_empty() {
        title = format!("{title}  /{}  {shown} of {total}", ui.live_filter());
    }
    let mut block = pane(ui, &title, area.width);
    if let Some((app, plan)) = shown_app {
        let room = usize::from(area.width).saturating_sub(title.width() + 6);
        let steps = rows.map_or_else(
            || marks(ui, app, plan, room.saturating_sub(2)).right_aligned(),
            |rows| table::strip(ui, app, rows, room),
        );
        let place = rows
            .filter(|rows| rows.rows.len() + 3 > area.height.into())
            .map(|rows| format!(" {} of {} ", rows.at + 1, rows.rows.len()));
        let place = place.unwrap_or_default();
        block = block.title(steps).title_bottom(facts(ui, app, area.width.saturating_sub(4 + place.len() as u16)));
        block = block.title_bottom(Line::from(place).right_aligned());
    }
    let inner = block.inner(area);
    frame.render_widget(block, area);

    match shown_app.and_then(|(app, plan)| Some((app, plan, ui.cursor.locate(app, columns)?))) {
        Some((app, ..)) if let Some(rows) = rows => table::draw(frame, inner, ui, app, rows),
        Some((app, plan, cursor)) if as_list => list::draw(frame, inner, ui, app, plan, columns, cursor),
        Some((app, plan, cursor)) => draw_lanes(frame, inner, Board { ui, app, plan, columns, cursor: Some(cursor) }),
        None => {
            let words = match &plan {
                Some(_) if total > 0 => "Nothing matches the filter. Esc clears it.",
                Some(plan) if !plan.app.relations.children.is_empty() => {
                    &ui.fill("It has no objects of its own, only apps. Press {graph} to see them.")
                }
                Some(_) => "No objects.",
                None if app.is_some_and(AppView::is_planning) => "Planning…",
                None => "",
            };
            frame.render_widget(Paragraph::new(format!("\n {words}")).style(ui.theme().faint), inner);
        }
    }
}

/// One mark for each step, so that the whole plan is in view however the board is scrolled.
fn marks(ui: &UiContext, app: &dyn AppView, plan: &AppPlan, room: usize) -> Line<'static> {
    let count = plan.normal_steps().count();
    let gap = if count * 2 <= room { " " } else { "" };
    let marks = (0..count).map(|index| app.step(index).badge);
    let marks = marks.map(|badge| span(format!("{gap}{}", badge.symbol), ui.theme().tone(badge.tone).not_dim()));
    if (1..=room).contains(&count) { marks.chain([Span::raw(" ")]).collect() } else { Line::default() }
}

/// For the lower border.
fn facts(ui: &UiContext, app: &dyn AppView, width: u16) -> Line<'static> {
    let mut line = Line::default();
    for fact in app.board_facts() {
        let style = ui.theme().style(&fact);
        add_fitting(&mut line, width, [span(&fact.text, if fact.emphasis.is_bold { style.not_dim() } else { style })]);
    }
    if let Some(gap) = line.spans.first_mut() {
        *gap = Span::raw(" ");
        line.spans.push(Span::raw(" "));
    }
    line
}

/// The columns of each lane, which are next to each other.
pub fn lanes(plan: &AppPlan, columns: &[Column]) -> Vec<Range<usize>> {
    let lane = |column: &Column| &plan.steps[column.step].lane;
    let mut start = 0;
    let range = |lane: &[Column]| {
        start += lane.len();
        start - lane.len()..start
    };
    columns.chunk_by(|a, b| lane(a) == lane(b)).map(range).collect()
}

/// A row for each lane, or as many around the selected one as fit.
fn draw_lanes(frame: &mut Frame<'_>, area: Rect, all: Board<'_>) {
    const LOWEST: u16 = 4;
    let (lanes, (column, row)) = (lanes(all.plan, all.columns), all.cursor.unwrap_or_default());
    let fitting = usize::from((area.height / LOWEST).max(1));
    let first = first_visible(lanes.iter().position(|lane| lane.contains(&column)).unwrap_or(0), lanes.len(), fitting);
    let shown: Vec<&Range<usize>> = lanes.iter().skip(first).take(fitting).collect();
    let mut rest = area;
    for (index, lane) in shown.iter().enumerate() {
        let (columns, later) = (&all.columns[Range::clone(lane)], (shown.len() - 1 - index) as u16);
        let wanted = columns.iter().map(|column| column.items.len().min(500) as u16 + 3).max().unwrap_or(LOWEST);
        let height = if later == 0 { rest.height } else { wanted.min((rest.height / (later + 1)).max(LOWEST)) };
        let cursor = lane.contains(&column).then(|| (column - lane.start, row));
        Board { columns, cursor, ..all }.draw(frame, Rect { height, ..rest }.intersection(area));
        rest = Rect { y: rest.y + height, height: rest.height.saturating_sub(height), ..rest };
    }
    if lanes.len() > shown.len() {
        let words = format!("lanes {}-{} of {} ", first + 1, first + shown.len(), lanes.len());
        frame.render_widget(Line::styled(words, all.ui.theme().faint).right_aligned(), area);
    }
}

#[derive(Clone, Copy)]
struct Board<'a> {
    ui: &'a UiContext,
    app: &'a dyn AppView,
    plan: &'a AppPlan,
    columns: &'a [Column],
    /// The column and row, if the cursor is in this lane.
    cursor: Option<(usize, usize)>,
}

#[derive(Clone, Copy)]
struct Shape {
    width: usize,
    is_folded: bool,
}

impl Board<'_> {
    /// The column that must be in view: the cursor's, else the first that is not done.
    fn focus(&self) -> usize {
        let is_open = |column: &Column| !self.app.step(column.step).is_done;
        self.cursor.map(|(column, _)| column).or_else(|| self.columns.iter().position(is_open)).unwrap_or(0)
    }

    /// The first step of a lane names the lanes that it follows.
    fn title(&self, at: usize) -> String {
        let step = &self.plan.steps[self.columns[at].step];
        let after: Vec<&str> =
            step.after.iter().filter(|lane| at == 0 && !lane.is_shared()).map(|lane| lane.as_str()).collect();
        if after.is_empty() { step.title() } else { format!("{}, after {}", step.title(), after.join(", ")) }
    }

    fn shape(&self, at: usize, is_folded: bool, widest: usize, room: usize) -> Shape {
        let Column { step, items } = &self.columns[at];
        let content = &self.plan.steps[*step];
        let title = self.title(at).width() + 1;
        if is_folded {
            return Shape { width: title.max(items.len().to_string().len() + CHROME), is_folded };
        }
        // A sample is enough, and keeps a wave of thousands cheap to draw.
        let names =
            items.iter().take(40).map(|&item| label(self.plan, &content.items[item].id).width()).max().unwrap_or(0);
        let state = self.app.step(*step).badge.words.width() + CHROME + 1;

        Shape { width: (names + CHROME).min(widest).max(state).max(title).max(MIN_BOX).min(room), is_folded }
    }

    /// Folds finished steps, furthest first, then distant ones, for as long as the board does not fit.
    fn shapes(&self, room: usize) -> Vec<Shape> {
        let selected = self.focus();
        let open = |widest: usize| {
            (0..self.columns.len()).map(|at| self.shape(at, false, widest, room)).collect::<Vec<Shape>>()
        };
        let narrowest = (room * 2 / 5).clamp(24, 44);
        let fitting = (narrowest..room.min(100)).rev().step_by(4).map(open).find(|shapes| width_of(shapes) <= room);
        let mut shapes = fitting.unwrap_or_else(|| open(narrowest));
        let is_settled = |at: &usize| self.app.step(self.columns[*at].step).badge.tone == Tone::Good;
        let finished = (0..selected).filter(is_settled);
        let distant = (selected + 3..shapes.len()).rev().chain(0..selected.saturating_sub(2));
        for at in finished.chain(distant) {
            if width_of(&shapes) <= room {
                break;
            }
            shapes[at] = self.shape(at, true, narrowest, room);
        }
        shapes
    }

    /// The selected step, then the one after it, the one before it, and as many more as fit.
    fn window(&self, shapes: &[Shape], room: usize) -> Range<usize> {
        let mut window = self.focus()..self.focus() + 1;
        let fits = |range: &Range<usize>| shapes.get(range.clone()).is_some_and(|shapes| width_of(shapes) <= room);
        let turns = [true, false]
            .into_iter()
            .chain(std::iter::repeat_n(true, shapes.len()))
            .chain(std::iter::repeat_n(false, shapes.len()));
        for rightwards in turns {
            let wider =
                if rightwards { window.start..window.end + 1 } else { window.start.saturating_sub(1)..window.end };
            if fits(&wider) {
                window = wider;
            }
        }
        window
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect) {
        let room = usize::from(area.width.saturating_sub(2));
        let shapes = self.shapes(room);
        let window = self.window(&shapes, room);
        let (before, after) = (window.start, shapes.len() - window.end);
        let height = area.height.saturating_sub(u16::from(before + after > 0 && area.height > 4));
        // Spare room goes to longer arrows.
        let gap = ARROW + (room.saturating_sub(width_of(&shapes[window.clone()])) / window.len()).min(2);

        let mut x = area.x + 1;
        for at in window {
            let place = Rect::new(x, area.y, shapes[at].width as u16, height).intersection(area);
            self.draw_step(frame, place, at, shapes[at].is_folded);
            x = place.right();
            if !self.leads_on(at) {
                x += gap as u16;
            } else {
                let arrow = format!("{}►", "─".repeat(gap - 1));
                let arrow_place = Rect::new(x, area.y + 2, gap as u16, 1).intersection(area);
                frame.render_widget(span(arrow, self.ui.theme().faint), arrow_place);
                x += gap as u16;
            }
        }
        if height == area.height {
            return;
        }
        let bottom = Rect::new(area.x, area.bottom().saturating_sub(1), area.width, 1).intersection(area);
        if before > 0 {
            frame.render_widget(
                Line::styled(format!(" ◄ {}", count(before, "earlier step")), self.ui.theme().faint),
                bottom,
            );
        }
        if after > 0 {
            frame
                .render_widget(Line::styled(format!("{after} more ► "), self.ui.theme().faint).right_aligned(), bottom);
        }
    }

    /// The SyncFail hooks follow no step.
    fn leads_on(&self, at: usize) -> bool {
        self.columns.get(at + 1).is_some_and(|next| self.plan.steps[next.step].phase != Phase::SyncFail)
    }

    fn draw_step(&self, frame: &mut Frame<'_>, area: Rect, at: usize, is_folded: bool) {
        let (ui, Column { step, items }) = (self.ui, &self.columns[at]);
        let StepView { badge, is_active, blocker, .. } = self.app.step(*step);
        let tone = if badge.tone == Tone::Plain && is_active { ui.theme().accent } else { ui.theme().tone(badge.tone) };
        let title = fit(&format!(" {}", self.title(at)), area.width.into());
        frame.render_widget(span(title, if is_active { tone.bold() } else { Style::new() }), area);

        let mut block = Block::bordered()
            .border_type(if is_active { BorderType::Thick } else { BorderType::Rounded })
            .border_style(if is_active { tone } else { ui.theme().faint });
        let rows = usize::from(area.height.saturating_sub(3));
        let lines: Vec<Line<'_>> = if is_folded {
            vec![Line::from(vec![
                span(format!(" {} ", badge.symbol), tone),
                span(items.len().to_string(), ui.theme().faint),
            ])]
        } else {
            let symbol = if badge.symbol == Symbol::NotStarted { String::new() } else { format!(" {}", badge.symbol) };
            let style = if badge.tone == Tone::Plain && !is_active { ui.theme().faint } else { tone.not_dim() };
            block = block.title(span(format!("{symbol} {} ", badge.words), style));
            let selected = self.cursor.filter(|(column, _)| *column == at).map(|(_, row)| row);
            let blocker = blocker.and_then(|item| items.iter().position(|shown| *shown == item));
            let first = first_visible(selected.or(blocker).unwrap_or(0), items.len(), rows);
            if items.len() > rows {
                let range = format!(" {}-{} of {} ", first + 1, first + rows, items.len());
                block = block.title_bottom(Line::from(range).right_aligned());
            }
            let name_width = usize::from(area.width).saturating_sub(CHROME);
            let line = |(row, &item)| {
                item_line(
                    ui,
                    self.app,
                    self.plan,
                    Slot { step: *step, item },
                    selected == Some(row),
                    name_width,
                    row_of(area, row - first + 2),
                )
                .0
            };
            items.iter().enumerate().skip(first).take(rows).map(line).collect()
        };
        let place = Rect::new(area.x, area.y + 1, area.width, lines.len() as u16 + 2).intersection(area);
        frame.render_widget(Paragraph::new(lines).block(block), place);
        if self.leads_on(at)
            && let Some(cell) = frame.buffer_mut().cell_mut((place.right().saturating_sub(1), place.y + 1))
        {
            cell.set_symbol(if is_active { "┠" } else { "├" });
        }
    }
}

fn width_of(shapes: &[Shape]) -> usize {
    shapes.iter().map(|shape| shape.width + ARROW).sum::<usize>().saturating_sub(ARROW)
}
