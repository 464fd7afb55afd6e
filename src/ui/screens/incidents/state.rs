//! The rows of the table, the cursor and the marks.

use std::collections::HashSet;
use std::sync::Arc;

use crate::keys::View;
use crate::model::{Object, Uid};
use crate::ui::context::UiContext;
use crate::ui::text::Filter;
use crate::workspace::ScanReport;

/// An entry of the view's findings. In the Terminating view, each finalizer has a row below its object.
#[derive(Clone, Copy)]
pub struct Row {
    pub entry: usize,
    pub finalizer: Option<usize>,
}

#[derive(Default)]
pub struct IncidentsScreen {
    pub rows: Vec<Row>,
    pub at: usize,
    /// By UID, so that they hold when the list changes.
    pub marks: HashSet<Uid>,
    pub reveals: bool,

    /// How many objects are terminating, and how many are orphans, in the namespaces that are listed.
    pub counts: Option<(usize, usize)>,
    /// What the rows point into, and how they were chosen from it.
    basis: Option<(Arc<ScanReport>, Choice)>,
}

/// The view, the filter, and whether it reveals, and the one namespace.
type Choice = (View, Filter, bool, Option<String>);

impl IncidentsScreen {
    pub fn scan_report(&self) -> Option<&ScanReport> {
        self.basis.as_ref().map(|(scan_report, _)| &**scan_report)
    }

    pub fn object(&self, row: Row) -> Option<&Object> {
        let (scan_report, (view, ..)) = self.basis.as_ref()?;
        match view {
            View::Terminating => scan_report.terminating.get(row.entry).map(|entry| &entry.object),
            View::Orphans => scan_report.verdicts.get(row.entry).map(|verdict| &verdict.object),
            _ => scan_report.namespaces.get(row.entry).map(|report| &report.namespace),
        }
    }

    pub fn selected(&self) -> Option<(Row, &Object)> {
        let row = *self.rows.get(self.at)?;
        Some((row, self.object(row)?))
    }

    /// For a change of view.
    pub fn reset(&mut self) {
        self.marks.clear();
        self.at = 0;
    }

    /// Picks the rows again if the report or the choice has changed. The cursor stays on its object.
    pub fn refresh(&mut self, ui: &UiContext) {
        let Some(scan_report) = ui.scan_report().cloned() else { return };
        let choice = (
            ui.view,
            Filter::new(if ui.tree.is_some() { "" } else { ui.live_filter() }),
            self.reveals,
            ui.focused_namespace().map(str::to_owned),
        );
        if self.basis.as_ref().is_some_and(|(old, old_choice)| Arc::ptr_eq(old, &scan_report) && *old_choice == choice)
        {
            return;
        }
        let is_same_view = self.basis.as_ref().is_some_and(|(_, (view, ..))| *view == ui.view);
        let cursor =
            self.selected().filter(|_| is_same_view).map(|(row, object)| (object.uid().clone(), row.finalizer));
        let focus = ui.focused_namespace();
        let terminating = scan_report
            .terminating
            .iter()
            .filter(|entry| entry.object.is_terminating() && entry.object.id().is_within(focus))
            .count();
        let orphans = scan_report
            .verdicts
            .iter()
            .filter(|verdict| verdict.class.is_orphan() && verdict.object.id().is_within(focus))
            .count();
        if !self.marks.is_empty() {
            let present: HashSet<&Uid> =
                scan_report.inventory.all().filter(|object| !object.is_terminating()).map(Object::uid).collect();
            self.marks.retain(|uid| present.contains(uid));
        }
        self.rows = self.pick_rows(ui, &scan_report, &choice.1);
        (self.counts, self.basis) = (Some((terminating, orphans)), Some((scan_report, choice)));

        let same = cursor.and_then(|(uid, finalizer)| {
            self.rows.iter().position(|row| {
                row.finalizer == finalizer && self.object(*row).is_some_and(|object| *object.uid() == uid)
            })
        });
        self.at = same.unwrap_or(self.at).min(self.rows.len().saturating_sub(1));
    }

    fn pick_rows(&self, ui: &UiContext, scan_report: &ScanReport, filter: &Filter) -> Vec<Row> {
        let passes =
            |object: &Object, words: &str| filter.passes(|| format!("{} {} {words}", object.id(), object.id().short()));
        let row = |entry: usize| Row { entry, finalizer: None };
        match ui.view {
            View::Terminating => {
                let shown = scan_report.terminating.iter().enumerate().filter(|(_, entry)| {
                    entry.object.id().is_within(ui.focused_namespace()) && passes(&entry.object, "")
                });
                let finalizers = |entry: usize, object: &Object| {
                    (0..if object.is_terminating() { object.finalizers().count() } else { 0 })
                        .map(move |index| Row { entry, finalizer: Some(index) })
                };
                shown
                    .flat_map(|(index, entry)| [row(index)].into_iter().chain(finalizers(index, &entry.object)))
                    .collect()
            }
            View::Orphans => {
                let shown = scan_report.verdicts.iter().enumerate().filter(|(_, verdict)| {
                    (self.reveals || verdict.class.is_orphan()) && verdict.object.id().is_within(ui.focused_namespace())
                });
                shown
                    .filter(|(_, verdict)| passes(&verdict.object, verdict.class.word()))
                    .map(|(index, _)| row(index))
                    .collect()
            }
            View::Namespaces => scan_report
                .namespaces
                .iter()
                .enumerate()
                .filter(|(_, report)| passes(&report.namespace, &report.state_words()))
                .map(|(index, _)| row(index))
                .collect(),
            _ => Vec::new(),
        }
    }
}
