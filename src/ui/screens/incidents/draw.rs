//! The Terminating, Orphans and Namespaces views: a table, and below it the selected row in full.

use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Cell, Paragraph, Row as Line, Table, Wrap};

use super::state::{IncidentsScreen, Row};
use crate::diagnose::{finalizer_risk, why};
use crate::drivers::explanation_lines;
use crate::keys::{KeyAction, View};
use crate::model::{Object, text};
use crate::safety::orphans::Class;
use crate::ui::context::{ClickTarget, UiContext};
use crate::ui::text::{TextBlock, fit_name, span, text_block};
use crate::ui::widgets::{first_visible, list_pane, row_of, text_pane};
use crate::workspace::ScanReport;

pub fn draw(frame: &mut Frame<'_>, area: Rect, ui: &UiContext, table: &IncidentsScreen) {
    let spare = usize::from(area.height).saturating_sub(table.rows.len().max(2) + 3) as u16;
    let below = if area.height < 12 || ui.is_maximised { 0 } else { (area.height / 3).clamp(7, 12).max(spare) };
    let [top, bottom] = Layout::vertical([Fill(1), Length(below)]).areas(area);
    let focus = ui.focused_namespace().filter(|_| ui.view != View::Namespaces);
    let place = focus.map(|namespace| format!(" in {namespace}")).unwrap_or_default();

    let marks = if table.marks.is_empty() { String::new() } else { format!("  {} marked", table.marks.len()) };
    let mut block = list_pane(ui, &format!("{:?}{place}{marks}", ui.view), top, table.at, table.rows.len());
    // Beyond this, the eye loses the row between one column and the next.
    let inner = Rect { width: block.inner(top).width.min(130), ..block.inner(top) };
    let height = usize::from(inner.height.saturating_sub(1));
    let first = first_visible(table.at, table.rows.len(), height);

    let scan_report = table.scan_report().filter(|_| ui.scan_report().is_some());
    let unseen =
        scan_report.map(|scan_report| scan_report.inventory.unseen_in(focus.unwrap_or_default())).unwrap_or_default();
    if !unseen.is_empty() {
        block = block.title_bottom(span(
            format!(" partial: cannot see {} ", text::some_of(&unseen, 2)),
            ui.theme().busy.not_dim(),
        ));
    }
    frame.render_widget(block, top);

    let Some(scan_report) = scan_report.filter(|_| !table.rows.is_empty()) else {
        let words = match ui.workspace.scan_report() {
            None => "Listing every kind in the cluster…".into(),
            Some(Err(why)) => format!("Cannot see the cluster: {why}"),
            _ if !ui.live_filter().is_empty() => "Nothing matches the filter. Esc clears it.".into(),
            _ if ui.view == View::Orphans => {
                ui.fill("No orphan can be seen. Press {reveal} to list the other objects, each with its reason.")
            }
            _ if ui.view == View::Terminating => "Nothing that can be seen is being deleted.".into(),
            _ => "No namespace can be seen.".to_owned(),
        };
        let words = Paragraph::new(span(words, ui.theme().faint)).wrap(Wrap { trim: false });
        frame.render_widget(words, inner.inner(Margin::new(1, 0)));
        return text_pane(frame, bottom, ui, "Details", &[], KeyAction::Why);
    };
    let shown = |column: &(&str, Constraint, u16)| column.2 <= inner.width;
    let (headings, widths): (Vec<&str>, Vec<Constraint>) =
        columns(ui.view).iter().filter(|column| shown(column)).map(|column| (column.0, column.1)).unzip();
    let places = Layout::horizontal(&widths).spacing(1).split(inner);
    let rows = table.rows.iter().enumerate().skip(first).take(height).filter_map(|(index, row)| {
        let object = table.object(*row)?;
        ui.offer_target(row_of(inner, index - first + 1), ClickTarget::Row(index));
        let lead = format!(
            "{}{}",
            if index == table.at { "▸" } else { " " },
            if table.marks.contains(object.uid()) { "●" } else { " " }
        );
        let (cells, style) = cells(ui, scan_report, *row, object);
        let cells = cells.iter().zip(&columns(ui.view)[1..]).filter(|(_, column)| shown(column)).map(|(cell, _)| cell);
        let cells = [span(lead, ui.theme().accent.bold())]
            .into_iter()
            .chain(cells.zip(&places[1..]).map(|(cell, place)| span(fit_name(cell, place.width.into()), style)));
        Some(Line::new(cells.map(Cell::from)).style(if index == table.at { Style::new().bold() } else { Style::new() }))
    });
    frame.render_widget(Table::new(rows, widths).header(Line::new(headings).style(ui.theme().faint)), inner);
    if let Some((row, object)) = table.selected() {
        text_pane(frame, bottom, ui, &object.id().to_string(), &details(ui, scan_report, row, object), KeyAction::Why);
    }
}

/// Each with the least width of a table that shows it. The name is the last to lose room.
fn columns(view: View) -> &'static [(&'static str, Constraint, u16)] {
    match view {
        View::Terminating => &[
            ("", Length(2), 0),
            ("OBJECT, AND WHAT BLOCKS IT", Fill(3), 0),
            ("NAMESPACE", Fill(1), 64),
            ("FOR", Length(11), 54),
        ],
        View::Orphans => &[
            ("", Length(2), 0),
            ("CLASS", Length(9), 0),
            ("NAMESPACE", Fill(1), 42),
            ("OBJECT", Fill(2), 0),
            ("AGE", Length(6), 64),
            ("APP", Fill(1), 64),
        ],
        _ => &[
            ("", Length(2), 0),
            ("NAMESPACE", Fill(5), 0),
            ("OWNER", Fill(2), 72),
            ("AGE", Length(6), 64),
            ("OBJECTS", Length(7), 56),
            ("STORAGE", Length(7), 43),
            ("STATE", Length(18), 34),
        ],
    }
}

fn cells(ui: &UiContext, scan_report: &ScanReport, row: Row, object: &Object) -> (Vec<String>, Style) {
    let (id, theme) = (object.id(), ui.theme());
    let age = |since: Option<_>| since.map(|since| text::age(ui.workspace.time(), since));
    let name = |app: &Option<_>| app.as_ref().map_or("-".into(), ToString::to_string);
    match ui.view {
        View::Terminating => {
            let depth = scan_report.terminating[row.entry].depth + usize::from(row.finalizer.is_some());
            let lead = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
            match row.finalizer.and_then(|index| object.finalizers().nth(index)) {
                Some(finalizer) => (vec![format!("{lead}finalizer {finalizer}")], theme.busy),
                None => (
                    vec![
                        format!("{lead}{}", id.short()),
                        id.namespace.clone(),
                        age(object.deleted_at()).unwrap_or("not deleted".into()),
                    ],
                    Style::new(),
                ),
            }
        }
        View::Orphans => {
            let verdict = &scan_report.verdicts[row.entry];
            let style = match verdict.class {
                Class::Prunable => theme.accent,
                Class::Abandoned => theme.busy,
                Class::Untracked => Style::new(),
                _ => theme.faint,
            };
            (
                vec![
                    verdict.class.word().into(),
                    id.namespace.clone(),
                    id.short(),
                    age(object.created_at()).unwrap_or_default(),
                    name(&verdict.app),
                ],
                style,
            )
        }
        _ => {
            let report = &scan_report.namespaces[row.entry];
            let (state, style) = match () {
                () if object.is_terminating() => ("terminating", theme.bad),
                () if !report.unseen.is_empty() => ("cannot see inside", theme.busy),
                () if report.leftover.is_some() => {
                    (if report.owner.is_some() { "leftover: app gone" } else { "leftover: empty" }, theme.busy)
                }
                () => (if report.forbidden_reason.is_some() { "in use" } else { "" }, Style::new()),
            };
            (
                vec![
                    id.name.clone(),
                    name(&report.owner),
                    age(object.created_at()).unwrap_or_default(),
                    if report.unseen.is_empty() { report.count() } else { "?".into() },
                    report.storage_words(),
                    state.into(),
                ],
                style,
            )
        }
    }
}

fn details(ui: &UiContext, scan_report: &ScanReport, row: Row, object: &Object) -> Vec<TextBlock> {
    let plain = |words: String| text_block(words, Style::new());
    match ui.view {
        _ if let Some(finalizer) = row.finalizer.and_then(|index| object.finalizers().nth(index)) => {
            vec![
                text_block(
                    format!("Press {} to remove {finalizer}, as a last resort.", ui.keys().name(KeyAction::Fix)),
                    ui.theme().busy,
                ),
                plain(finalizer_risk::of(finalizer).into()),
                text_block(ui.fill("Press {why} for safer fixes."), ui.theme().faint),
            ]
        }
        // The tree above already shows the chain.
        _ if object.is_terminating() || ui.view == View::Terminating => {
            let explanation = why::explain(ui.cluster_view(), object, ui.workspace.time());
            let lines = explanation_lines(&explanation, ui.workspace.time());
            ui.theme().blocks(
                lines.get(explanation.chain.len()..).filter(|_| explanation.cause.is_some()).unwrap_or_default(),
            )
        }
        View::Orphans => {
            let verdict = &scan_report.verdicts[row.entry];
            let advice = match verdict.class {
                Class::Prunable => "A sync with pruning deletes it.",
                Class::Abandoned => "No sync will prune it. Syncing an app of that name with --adopt takes it over.",
                Class::Untracked => "It is never pruned.",
                Class::InUse => "It is not an orphan while it is in use. To delete it, you must type its name.",
                _ => "It is not an orphan.",
            };
            vec![plain(format!("Why: {}.", verdict.reason)), plain(advice.into())]
        }
        _ => {
            let report = &scan_report.namespaces[row.entry];
            let contents = text::some_of(report.contents.iter().map(|(kind, count)| text::count(*count, kind)), 12);
            let state = report
                .leftover
                .as_ref()
                .map(|why| format!("Left over: {why}."))
                .or(report.forbidden_reason.as_ref().map(|why| format!("It cannot be deleted: {why}.")));
            let held = (!contents.is_empty()).then(|| format!("Contains {contents}"));
            state
                .map(|state| text_block(state, ui.theme().busy))
                .into_iter()
                .chain(held.into_iter().chain(report.details.iter().cloned()).map(plain))
                .collect()
        }
    }
}
