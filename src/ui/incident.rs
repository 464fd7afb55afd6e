//! The state of the Terminating, Orphans and Namespaces views, and what their keys do.

use std::collections::HashSet;
use std::sync::Arc;

use super::dialog::{Dialog, Question};
use super::keys::{KeyAction, View};
use super::pager::{Page, Pager};
use super::state::Ui;
use crate::model::{Object, Uid};
use crate::runner::ScanReport;

const PAGE: usize = 15;

/// An entry of the view's findings. In the Terminating view, each finalizer has a row below its object.
#[derive(Clone, Copy)]
pub struct Row {
    pub entry: usize,
    pub finalizer: Option<usize>,
}

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Row>,
    pub at: usize,
    /// By UID, so that they hold when the list changes.
    pub marks: HashSet<Uid>,
    pub reveals: bool,
    pub awaits_review: bool,
    /// How many objects are terminating, and how many are orphans, in the namespaces that are listed.
    pub counts: Option<(usize, usize)>,
    /// What the rows point into, and how they were chosen from it.
    basis: Option<(Arc<ScanReport>, Choice)>,
}

/// The view, the filter, and whether it reveals and is focused.
type Choice = (View, String, bool, bool);

impl View {
    pub fn is_a_table(self) -> bool {
        matches!(self, Self::Terminating | Self::Orphans | Self::Namespaces)
    }
}

impl Table {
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
}

impl Ui {
    pub fn focus(&self) -> Option<&str> {
        self.place.is_focused.then_some(&self.place.home)
    }

    pub(super) fn refresh_table(&mut self) {
        let explains = self.pager.as_ref().is_some_and(|pager| matches!(pager.page, Page::Why | Page::Chain(_)));
        if self.view.is_a_table() || explains {
            self.session.post_lookout(&self.place.home);
        }
        let app_state = if self.view.is_a_table() {
            self.table.selected().map(|(_, object)| object.clone())
        } else {
            self.selected().and_then(|(_, item)| self.store().lookup(&item.id).object().cloned())
        };
        app_state
            .iter()
            .filter(|_| self.pager.is_some() && (explains || self.view.is_a_table()))
            .for_each(|object| self.session.watch_evidence(object));
        let Some(scan_report) = self.scan_report().cloned() else { return };
        let choice = (self.view, self.live_filter().trim().to_lowercase(), self.table.reveals, self.place.is_focused);
        if self
            .table
            .basis
            .as_ref()
            .is_some_and(|(old, old_choice)| Arc::ptr_eq(old, &scan_report) && *old_choice == choice)
        {
            return;
        }
        let is_same_view = self.table.basis.as_ref().is_some_and(|(_, (view, ..))| *view == self.view);
        let cursor =
            self.table.selected().filter(|_| is_same_view).map(|(row, object)| (object.uid().clone(), row.finalizer));
        let focus = self.focus();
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
        self.table.rows = self.rows(&scan_report, &choice.1);
        (self.table.counts, self.table.basis) = (Some((terminating, orphans)), Some((scan_report, choice)));
        let table = &self.table;
        let same = cursor.and_then(|(uid, finalizer)| {
            table.rows.iter().position(|row| {
                row.finalizer == finalizer && table.object(*row).is_some_and(|object| *object.uid() == uid)
            })
        });
        self.table.at = same.unwrap_or(table.at).min(table.rows.len().saturating_sub(1));
    }

    fn rows(&self, scan_report: &ScanReport, filter: &str) -> Vec<Row> {
        let (inverted, needle) = filter.strip_prefix('!').map_or((false, filter), |needle| (true, needle));
        let passes = |object: &Object, words: &str| {
            needle.is_empty()
                || format!("{} {} {words}", object.id(), object.id().short()).to_lowercase().contains(needle)
                    != inverted
        };
        let row = |entry: usize| Row { entry, finalizer: None };
        match self.view {
            View::Terminating => {
                let shown = scan_report
                    .terminating
                    .iter()
                    .enumerate()
                    .filter(|(_, entry)| entry.object.id().is_within(self.focus()) && passes(&entry.object, ""));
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
                    (self.table.reveals || verdict.class.is_orphan()) && verdict.object.id().is_within(self.focus())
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

    /// False for an action that means the same here as in every view.
    pub(super) fn act_on_table(&mut self, action: KeyAction) -> bool {
        let selected = self.table.selected().map(|(row, object)| (row, object.clone()));
        match (action, selected) {
            (KeyAction::Move(motion), _) => {
                self.table.at = motion.along(self.table.at, self.table.rows.len().saturating_sub(1), PAGE)
            }
            (KeyAction::Reveal, _) => self.table.reveals = !self.table.reveals,
            (KeyAction::Everywhere, _) => self.place.is_focused = !self.place.is_focused,
            (KeyAction::Why | KeyAction::Details, Some((_, object))) => {
                self.pager = Some(Pager::new(Page::Chain(object.id().clone())))
            }
            (KeyAction::Yaml, Some((_, object))) => self.pager = Some(Pager::new(Page::Yaml(object.id().clone()))),
            (KeyAction::Mark, Some((row, object))) if self.is_deletable(row) => {
                if !self.table.marks.remove(object.uid()) {
                    self.table.marks.insert(object.uid().clone());
                }
                self.table.at = (self.table.at + 1).min(self.table.rows.len() - 1);
            }
            (KeyAction::MarkAll, _) if self.view == View::Namespaces => {
                let reports =
                    self.table.rows.iter().filter_map(|row| self.table.scan_report()?.namespaces.get(row.entry));
                let leftovers: HashSet<Uid> = reports
                    .filter(|report| report.leftover.is_some())
                    .map(|report| report.namespace.uid().clone())
                    .collect();
                self.table.marks = if self.table.marks == leftovers { HashSet::new() } else { leftovers };
            }
            (KeyAction::Delete | KeyAction::Fix, _) if self.session.settings.read_only => {
                self.say("This session is read-only.")
            }
            (KeyAction::Delete | KeyAction::Fix, _) if self.session.staleness().is_some() => {
                self.say(super::errands::STALE)
            }
            (KeyAction::Delete, selected) => self.delete_marked(selected),
            (KeyAction::Fix, Some((row, object))) if self.view == View::Terminating => {
                self.offer_finalizer_removal(row, object)
            }
            (
                KeyAction::Show(_)
                | KeyAction::Filter
                | KeyAction::Help
                | KeyAction::Back
                | KeyAction::Quit
                | KeyAction::Interrupt
                | KeyAction::Refresh,
                _,
            ) => return false,
            _ => self.say("That key does nothing on this row."),
        }
        true
    }

    fn is_deletable(&self, row: Row) -> bool {
        let is_an_orphan = || {
            self.table
                .scan_report()
                .and_then(|scan_report| scan_report.verdicts.get(row.entry))
                .is_some_and(|verdict| verdict.class.is_unclaimed())
        };
        self.view == View::Namespaces || (self.view == View::Orphans && is_an_orphan())
    }

    /// A mark that the filter hides deletes nothing.
    fn delete_marked(&mut self, selected: Option<(Row, Object)>) {
        let marked = self.table.rows.iter().filter_map(|row| {
            Some((*row, self.table.object(*row).filter(|object| self.table.marks.contains(object.uid()))?.clone()))
        });
        let chosen: Vec<(Row, Object)> =
            if self.table.marks.is_empty() { selected.into_iter().collect() } else { marked.collect() };
        let objects: Vec<Object> =
            chosen.into_iter().filter(|(row, _)| self.is_deletable(*row)).map(|(_, object)| object).collect();
        if objects.is_empty() {
            self.say("Only an orphan or a namespace that is listed can be deleted here.")
        } else {
            self.inspect(objects)
        }
    }

    fn offer_finalizer_removal(&mut self, row: Row, object: Object) {
        let finalizers: Vec<&str> = object.finalizers().filter(|_| object.is_terminating()).collect();
        match row.finalizer.or((finalizers.len() == 1).then_some(0)).and_then(|index| finalizers.get(index)) {
            Some(finalizer) => {
                self.dialog =
                    Some(Dialog::new(Question::RemoveFinalizer { finalizer: (*finalizer).to_owned(), object }))
            }
            None if finalizers.is_empty() => self.say("It has no finalizer to remove. Press w to see what holds it."),
            None => self.say("Move to the finalizer that you mean."),
        }
    }
}
