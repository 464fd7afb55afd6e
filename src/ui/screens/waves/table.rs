//! Draws the board as a strip of steps above a table.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::list::pointer;
use crate::diagnose::describe::Tone;
use crate::drivers::{AppView, ItemView, Symbol, badge};
use crate::engine::Slot;
use crate::health::Status;
use crate::model::{GroupKind, ObjectId, kinds, text};
use crate::plan::{AppPlan, Change, Phase};
use crate::ui::board_table::{Fold, Row, Table};
use crate::ui::context::{ClickTarget, UiContext};
use crate::ui::text::{fit, fit_name, padded, span};
use crate::ui::widgets::{first_visible, row_of};

/// Below this, the kind is a prefix of the name.
const ROOM_FOR_KINDS: usize = 76;
const CHANGE_WIDTH: usize = 8;

/// A column of width zero is left out.
struct Widths {
    kind: usize,
    namespace: usize,
    name: usize,
    change: usize,
    all: usize,
}

fn kind_name(kind: &GroupKind) -> &str {
    if *kind == kinds::CRD { "CRD" } else { &kind.kind }
}

impl Widths {
    fn of(plan: &AppPlan, all: usize) -> Self {
        let widest = |width: &dyn Fn(&ObjectId) -> usize| plan.items().map(|item| width(&item.id)).max().unwrap_or(0);
        let namespaces: BTreeSet<&str> =
            plan.items().map(|item| &*item.id.namespace).filter(|it| !it.is_empty()).collect();
        let shows_namespace = namespaces.len() > 1 || (all >= 110 && !namespaces.is_empty());
        let changes = all >= 56 && plan.items().any(|item| item.change() != Change::Unchanged);
        let kind = if all >= ROOM_FOR_KINDS { (widest(&|id| kind_name(&id.kind).width()) + 4).min(all / 5) } else { 0 };
        let namespace = if shows_namespace { widest(&|id| id.namespace.width()).max(9).min(all / 6) } else { 0 };
        let change = if changes { CHANGE_WIDTH } else { 0 };
        let left = all.saturating_sub(kind + namespace + change + 7);
        let name = widest(&|id| id.name.width() + if kind == 0 { 7 } else { 0 }).max(24).min(left * 3 / 5);
        Self { kind, namespace, name, change, all }
    }

    /// The kind, the namespace, the name, the change and the status.
    fn line(&self, lead: [Span<'static>; 2], cells: [(&str, Style); 5]) -> Line<'static> {
        let mut line = Line::from(lead.to_vec());
        for (width, (words, style)) in [self.kind, self.namespace, self.name, self.change].into_iter().zip(cells) {
            line.spans.extend((width > 0).then(|| span(padded(&fit_name(words, width), width + 1), style)));
        }
        line.spans.push(span(fit(cells[4].0, self.all.saturating_sub(line.width())), cells[4].1));
        line
    }
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, app: &dyn AppView, table: &Table) {
    let (theme, widths) = (ui.theme(), Widths::of(&table.plan, area.width.into()));
    let (blank, faint) = (|| [Span::raw(" "), Span::raw("  ")], theme.faint);
    let headings = ["KIND", "NAMESPACE", "NAME", "CHANGE", "STATUS"].map(|heading| (heading, faint));
    frame.render_widget(widths.line(blank(), headings), row_of(area, 0));
    let height = usize::from(area.height.saturating_sub(1));
    let first = first_visible(table.at, table.rows.len(), height);
    for (index, row) in table.rows.iter().enumerate().skip(first).take(height) {
        let place = row_of(area, index - first + 1);
        table.cursor_on(index).into_iter().for_each(|cursor| ui.offer_target(place, ClickTarget::Item(cursor)));
        let line = match row {
            Row::Heading(step) => {
                let badge = app.step(*step).badge;
                let title = format!("{} {}", badge.symbol, table.plan.steps[*step].title());
                Line::from(vec![span(title, theme.tone(badge.tone).bold()), span(format!("  {}", badge.words), faint)])
            }
            Row::Object(slot, view) => object_line(ui, &widths, table, *slot, view, index == table.at),
            Row::Pod(pod, health) => {
                let name = if widths.kind == 0 { format!("└ {}", pod.short()) } else { pod.name.clone() };
                let status = (&*health.message, theme.tone(badge::health(health.status).tone));
                widths.line(blank(), [("└ Pod", faint), ("", faint), (&name, faint), ("", faint), status])
            }
            Row::Fold(fold) => fold_line(ui, &widths, &table.plan, fold, index == table.at),
        };
        frame.render_widget(line, place);
    }
}

fn object_line(
    ui: &UiContext,
    widths: &Widths,
    table: &Table,
    slot: Slot,
    view: &ItemView,
    is_selected: bool,
) -> Line<'static> {
    let (theme, item) = (ui.theme(), &table.plan.steps[slot.step].items[slot.item]);
    let is_planned = matches!(view.badge.symbol, Symbol::Create | Symbol::Change | Symbol::Recreate | Symbol::Delete);
    // A planned change has a column of its own, so the rest of the row can say how the live object is.
    let live = view.health.as_ref().filter(|health| health.status != Status::Missing);
    let (status, tone) = match live {
        Some(health) if !health.is_checked && view.badge.symbol != Symbol::Failed => (health.word(), Tone::Faint),
        Some(health) if is_planned || view.badge.symbol == badge::health(health.status).symbol => {
            let words = if health.message.is_empty() { health.word() } else { health.message.clone() };
            (words, if health.status == Status::Healthy { Tone::Faint } else { badge::health(health.status).tone })
        }
        _ => (
            view.badge.words.clone(),
            if is_planned || view.badge.tone == Tone::Good { Tone::Faint } else { view.badge.tone },
        ),
    };
    let is_broken = live.is_some_and(|health| health.status == Status::Degraded) && view.badge.symbol == Symbol::Change;
    let shown = if is_broken && widths.change > 0 { badge::health(Status::Degraded) } else { view.badge.clone() };
    let (change, change_style) = match item.change() {
        _ if item.is_hook() => ("hook", theme.faint),
        Change::Unchanged => ("", theme.faint),
        change if is_planned => (change.verb(), theme.tone(badge::change(change).tone)),
        change => (change.verb(), theme.faint),
    };
    let (lead, style) = pointer(ui, is_selected, view.is_gone);
    let name = if widths.kind == 0 { item.id.short() } else { item.id.name.clone() };
    widths.line(
        [lead, span(format!("{} ", shown.symbol), theme.tone(shown.tone))],
        [
            (kind_name(&item.id.kind), style),
            (&item.id.namespace, theme.faint),
            (&name, style),
            (change, change_style),
            (&status, theme.tone(tone)),
        ],
    )
}

fn fold_line(ui: &UiContext, widths: &Widths, plan: &AppPlan, fold: &Fold, is_selected: bool) -> Line<'static> {
    let (lead, style) = pointer(ui, is_selected, false);
    let ids = fold.items.iter().map(|&item| &plan.steps[fold.step].items[item].id);
    let mut line =
        Line::from(vec![lead, span(format!("{} ", fold.key.symbol), ui.theme().tone(fold.key.symbol.meaning().tone))]);
    let room = widths.all.saturating_sub(line.width() + 1);
    match &fold.key.kind {
        Some(kind) => {
            let counted = format!("{} ", text::count(fold.items.len(), kind_name(kind)));
            let counted = padded(&counted, if widths.kind == 0 { 0 } else { widths.kind + 1 });
            let names = ids.filter(|_| !fold.is_open).map(|id| (id.name.clone(), 1));
            let names = as_many_as_fit(names.collect(), room.saturating_sub(counted.width()));
            line.spans.extend([span(counted, style), span(names, ui.theme().faint)]);
        }
        None => {
            let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
            ids.for_each(|id| *counts.entry(kind_name(&id.kind)).or_default() += 1);
            let mut kinds: Vec<_> = counts.into_iter().map(|(kind, count)| (text::count(count, kind), count)).collect();
            kinds.sort_by_key(|(_, count)| Reverse(*count));
            line.spans.push(span(as_many_as_fit(kinds, room), style));
        }
    }
    line
}

/// `a, b and 31 more`. Each entry comes with the number of objects that it stands for.
fn as_many_as_fit(entries: Vec<(String, usize)>, room: usize) -> String {
    let (mut words, mut left) = (String::new(), entries.iter().map(|(_, count)| count).sum::<usize>());
    let more = |left: usize| if left == 0 { String::new() } else { format!(" and {left} more") };
    for (entry, count) in entries {
        let longer = if words.is_empty() { entry } else { format!("{words}, {entry}") };
        if !words.is_empty() && longer.width() + more(left - count).width() > room {
            break;
        }
        (words, left) = (longer, left - count);
    }
    fit(&(words + &more(left)), room)
}

/// For the upper border. The steps furthest from the selected one lose their names first, and then their place.
pub fn strip(ui: &UiContext, app: &dyn AppView, table: &Table, room: usize) -> Line<'static> {
    let (steps, focus) = (&table.plan.steps, table.step_of(table.at).unwrap_or(0));
    let draw = |named: usize, shown: usize| {
        let (first, end) = (focus.saturating_sub(shown), steps.len().min(focus + shown + 1));
        let mut line = Line::from(if first > 0 { " … " } else { " " });
        for (at, step) in steps.iter().enumerate().take(end).skip(first) {
            let (view, is_named) = (app.step(at), at.abs_diff(focus) <= named);
            if at > first {
                let follows = step.phase != Phase::SyncFail
                    && (step.lane == steps[at - 1].lane || step.phase != steps[at - 1].phase);
                line.spans.push(span(
                    if !is_named {
                        " "
                    } else if follows {
                        " ─► "
                    } else {
                        "   "
                    },
                    ui.theme().faint,
                ));
            }
            let words = match is_named {
                true if at == focus || view.is_active => format!(" {}  {}", step.title(), view.badge.words),
                true => format!(" {}", step.title()),
                false => String::new(),
            };
            let style = ui.theme().tone(view.badge.tone).not_dim();
            line.spans
                .push(span(format!("{}{words}", view.badge.symbol), if at == focus { style.bold() } else { style }));
        }
        line.spans.push(Span::raw(if end < steps.len() { " … " } else { " " }));
        line
    };
    let reach = steps.len().min(room / 2);
    let tries = (0..=reach.min(12)).rev().map(|named| (named, reach)).chain((0..reach).rev().map(|shown| (0, shown)));
    tries.map(|(named, shown)| draw(named, shown)).find(|line| line.width() <= room).unwrap_or_default()
}
