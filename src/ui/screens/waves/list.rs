//! The board as a list, for a terminal with no room for boxes.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use crate::drivers::{AppView, Badge, ItemView};
use crate::engine::Slot;
use crate::model::ObjectId;
use crate::plan::AppPlan;
use crate::ui::context::{ClickTarget, UiContext};
use crate::ui::cursor::{Column, Cursor};
use crate::ui::text::{fit, fit_name, span};
use crate::ui::widgets::{first_visible, row_of};

pub fn draw(
    frame: &mut Frame<'_>,
    area: Rect,
    ui: &UiContext,
    app: &dyn AppView,
    plan: &AppPlan,
    columns: &[Column],
    cursor: (usize, usize),
) {
    // None is a step's heading.
    let rows: Vec<(usize, Option<usize>)> = (columns.iter().enumerate())
        .flat_map(|(at, column)| [None].into_iter().chain((0..column.items.len()).map(Some)).map(move |row| (at, row)))
        .collect();
    let selected = rows.iter().position(|row| *row == (cursor.0, Some(cursor.1))).unwrap_or(0);
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    let first = first_visible(selected, rows.len(), height);
    let lines = rows.iter().enumerate().skip(first).take(height).map(|(index, &(at, row))| {
        let Column { step, items } = &columns[at];
        let (mut line, badge) = match row {
            Some(row) => item_line(
                ui,
                app,
                plan,
                Slot { step: *step, item: items[row] },
                index == selected,
                width.saturating_sub(4),
                row_of(area, index - first),
            ),
            None => {
                let badge = app.step(*step).badge;
                let heading = format!("{} {}", badge.symbol, plan.steps[*step].title());
                (Line::from(span(heading, ui.theme().tone(badge.tone).bold())), badge)
            }
        };
        line.spans.push(span(fit(&format!("  {}", badge.words), width.saturating_sub(line.width())), ui.theme().faint));
        line
    });
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), area);
}

pub fn item_line(
    ui: &UiContext,
    app: &dyn AppView,
    plan: &AppPlan,
    slot: Slot,
    selected: bool,
    name_width: usize,
    place: Rect,
) -> (Line<'static>, Badge) {
    let step = &plan.steps[slot.step];
    ui.offer_target(place, ClickTarget::Item(Cursor::On(step.phase, step.items[slot.item].id.clone())));
    let ItemView { badge, is_gone, .. } = app.item(slot);
    let name = fit_name(&label(plan, &step.items[slot.item].id), name_width);

    let (lead, style) = pointer(ui, selected, is_gone);
    (Line::from(vec![lead, span(format!("{} ", badge.symbol), ui.theme().tone(badge.tone)), span(name, style)]), badge)
}

/// With its namespace, if nothing else tells it from another.
pub fn label(plan: &AppPlan, id: &ObjectId) -> String {
    let is_twin = |other: &ObjectId| other.name == id.name && other.kind == id.kind && other.namespace != id.namespace;
    if plan.items().any(|item| is_twin(&item.id)) { format!("{} in {}", id.short(), id.namespace) } else { id.short() }
}

/// What stands before a row, and the style of its name.
pub fn pointer(ui: &UiContext, is_selected: bool, is_gone: bool) -> (Span<'static>, Style) {
    let style = if is_gone { Style::new().crossed_out().dim() } else { Style::new() };
    match is_selected {
        true if ui.is_on_app_list() => (span("▸", ui.theme().faint), style),
        true => (span("▸", ui.theme().accent.bold()), style.patch(ui.theme().accent).bold().not_dim()),
        false => (Span::raw(" "), style),
    }
}
