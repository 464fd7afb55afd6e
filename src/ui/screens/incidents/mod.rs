//! The Terminating, Orphans and Namespaces screens, which share one table.

mod draw;
mod state;

pub use self::state::IncidentsScreen;
use std::collections::HashSet;

use ratatui::Frame;
use ratatui::layout::Rect;

use self::state::Row;
use super::{Hint, Screen, hints_if, object_keys};
use crate::keys::{KeyAction, View};
use crate::model::Object;
use crate::model::id::Uid;
use crate::ui::context::UiContext;
use crate::ui::pager::{Page, Pager};

const PAGE: usize = 15;

impl Screen for IncidentsScreen {
    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        draw::draw(frame, area, ui, self);
    }

    fn hints(&self, ui: &UiContext) -> Vec<Hint> {
        let may_write = !ui.workspace.settings().read_only;
        let may_delete = may_write && ui.view != View::Terminating;
        let mut hints = Vec::from_iter(hints_if([
            (KeyAction::Mark, may_delete),
            (KeyAction::MarkAll, may_write && ui.view == View::Namespaces),
            (KeyAction::Delete, may_delete),
            (KeyAction::Reveal, ui.view == View::Orphans),
        ]));
        if may_write && ui.view == View::Terminating {
            hints.push((KeyAction::Fix, Some("remove finalizer")));
        }
        hints.extend([KeyAction::Why, KeyAction::Filter, KeyAction::Yaml, KeyAction::Tree].map(|key| (key, None)));
        hints.extend(hints_if([(KeyAction::Everywhere, ui.view != View::Namespaces), (KeyAction::Back, true)]));
        hints
    }

    fn text_to_copy(&self, _: &UiContext) -> Vec<String> {
        Vec::from_iter(self.selected().map(|(_, object)| object.id().name.clone()))
    }

    /// It takes nearly every key, so that none acts on an app that is out of sight.
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool {
        let selected = self.selected().map(|(row, object)| (row, object.clone()));
        match (action, selected) {
            (KeyAction::Move(motion), _) => self.at = motion.along(self.at, self.rows.len().saturating_sub(1), PAGE),
            (KeyAction::Reveal, _) => self.reveals = !self.reveals,
            (KeyAction::Everywhere, _) => ui.location.is_focused = !ui.location.is_focused,
            (KeyAction::Why | KeyAction::Details, Some((_, object))) => {
                ui.pager = Some(Pager::new(Page::Chain(object.id().clone())))
            }
            (
                KeyAction::Yaml | KeyAction::Tree | KeyAction::Logs | KeyAction::Describe | KeyAction::Shell,
                Some((_, object)),
            ) => {
                return object_keys::press(ui, action, Some(object.id().clone()));
            }
            (KeyAction::Mark, Some((row, object))) if self.is_deletable(ui, row) => {
                if !self.marks.remove(object.uid()) {
                    self.marks.insert(object.uid().clone());
                }
                self.at = (self.at + 1).min(self.rows.len() - 1);
            }
            (KeyAction::MarkAll, _) if ui.view == View::Namespaces => {
                let reports = self.rows.iter().filter_map(|row| self.scan_report()?.namespaces.get(row.entry));
                let leftovers: HashSet<Uid> = reports
                    .filter(|report| report.leftover.is_some())
                    .map(|report| report.namespace.uid().clone())
                    .collect();
                self.marks = if self.marks == leftovers { HashSet::new() } else { leftovers };
            }
            (KeyAction::Delete, selected) => self.delete_marked(ui, selected),
            (KeyAction::Fix, Some((row, object))) if ui.view == View::Terminating => {
                offer_finalizer_removal(ui, row, &object)
            }
            (KeyAction::Refresh | KeyAction::AbortAll, _) => return false,
            _ => ui.say("That key does nothing on this row."),
        }
        true
    }
}

impl IncidentsScreen {
    fn is_deletable(&self, ui: &UiContext, row: Row) -> bool {
        let is_an_orphan = || {
            self.scan_report()
                .and_then(|scan_report| scan_report.verdicts.get(row.entry))
                .is_some_and(|verdict| verdict.class.is_unclaimed())
        };
        ui.view == View::Namespaces || (ui.view == View::Orphans && is_an_orphan())
    }

    /// A mark that the filter hides deletes nothing.
    fn delete_marked(&self, ui: &mut UiContext, selected: Option<(Row, Object)>) {
        let marked = self.rows.iter().filter_map(|row| {
            Some((*row, self.object(*row).filter(|object| self.marks.contains(object.uid()))?.clone()))
        });
        let chosen: Vec<(Row, Object)> =
            if self.marks.is_empty() { selected.into_iter().collect() } else { marked.collect() };
        let objects: Vec<Object> =
            chosen.into_iter().filter(|(row, _)| self.is_deletable(ui, *row)).map(|(_, object)| object).collect();
        if objects.is_empty() {
            ui.say("Only an orphan or a namespace that is listed can be deleted here.");
        } else {
            ui.await_proposal(ui.workspace.propose_deletion(objects));
        }
    }
}

fn offer_finalizer_removal(ui: &mut UiContext, row: Row, object: &Object) {
    let finalizers: Vec<&str> = object.finalizers().filter(|_| object.is_terminating()).collect();
    match row.finalizer.or((finalizers.len() == 1).then_some(0)).and_then(|index| finalizers.get(index)) {
        Some(finalizer) => drop(ui.await_proposal(ui.workspace.propose_finalizer_removal(object, finalizer))),
        None if finalizers.is_empty() => {
            ui.say_with_keys("It has no finalizer itself. Select what blocks it, or press {why}.")
        }
        None => ui.say("Move to the finalizer that you mean."),
    }
}
