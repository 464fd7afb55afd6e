//! Writes beside an operation, and what the UI makes of their results.

use super::dialog::{Dialog, Question};
use super::keys::View;
use super::state::Ui;
use crate::engine::Command;
use crate::model::lease::LIFETIME;
use crate::model::operation::Outcome;
use crate::model::{AppName, Diagnostic, Object, text};
use crate::runner::Removal;
use crate::safety::{Confirmation, Consent, DeletionImpact};

pub const ALREADY_OVER: &str = "That operation ended while the dialog was open, so nothing was done.";

pub const STALE: &str = "The cluster cannot be seen just now, so nothing is offered.";

pub enum Report {
    Said(String),
    /// What deleting the marked objects would take.
    Inspected(Vec<DeletionImpact>),
    Removed(Vec<(Object, Removal)>),
}

impl Ui {
    pub(super) fn receive(&mut self, report: Report) {
        match report {
            Report::Said(line) => self.say(line),
            // Another key has been pressed since, and a dialog must not catch what is typed for something else.
            Report::Inspected(_) if !std::mem::take(&mut self.table.awaits_review) => {}
            Report::Inspected(impacts) => self.review_removal(impacts),
            Report::Removed(results) => self.removed(results),
        }
    }

    fn review_removal(&mut self, impacts: Vec<DeletionImpact>) {
        let (kept, impacts): (Vec<DeletionImpact>, Vec<DeletionImpact>) =
            impacts.into_iter().partition(|impact| impact.forbidden_reason().is_some());
        match kept.first().filter(|_| impacts.is_empty()) {
            Some(impact) => self.say(format!(
                "{} cannot be deleted: {}.",
                impact.target().id().short(),
                impact.forbidden_reason().unwrap_or_default()
            )),
            None => (self.dialog, self.flash) = (Some(Dialog::new(Question::Remove { impacts, kept })), None),
        }
    }

    fn removed(&mut self, results: Vec<(Object, Removal)>) {
        let begun = results.iter().filter(|(_, removal)| *removal == Removal::Begun).count();
        let (mut changed, mut refused) = (Vec::new(), None);
        for (object, removal) in results {
            match removal {
                Removal::Changed(now) => changed.push(*now),
                Removal::Kept(why) | Removal::Failed(why) => {
                    refused = Some(format!(" {} stays: {why}.", object.id().short()))
                }
                Removal::Begun => {}
            }
        }
        let again = if changed.is_empty() { "" } else { " More has appeared since your review; look again." };
        if !changed.is_empty() && self.dialog.is_none() && matches!(self.view, View::Orphans | View::Namespaces) {
            self.review_removal(changed);
        }
        self.say(format!("Deleting {}.{}{again}", text::count(begun, "object"), refused.unwrap_or_default()));
    }

    pub(super) fn inspect(&mut self, objects: Vec<Object>) {
        let inspected = self.session.inspect(objects);
        self.table.awaits_review = true;
        self.say("Looking at what that would take with it…");
        self.errands.spawn(async move {
            inspected.await.map_or_else(|problem| Report::Said(problem.headline()), Report::Inspected)
        });
    }

    /// The dialog has shown all of these, and has asked for a typed word if any needs its name.
    pub(super) fn remove(&mut self, shown: &[DeletionImpact]) {
        let objects: Vec<Object> = shown.iter().map(|impact| impact.target().clone()).collect();
        let removed = self.session.remove(objects.clone(), Consent::to(shown).with(Confirmation::all(None, shown)));
        self.table.marks.clear();
        self.follow_removal(objects, removed);
    }

    fn follow_removal(
        &mut self,
        objects: Vec<Object>,
        removed: impl Future<Output = Result<Vec<Removal>, Diagnostic>> + Send + 'static,
    ) {
        self.errands.spawn(async move {
            removed.await.map_or_else(
                |problem| Report::Said(problem.headline()),
                |removals| Report::Removed(objects.into_iter().zip(removals).collect()),
            )
        });
    }

    pub(super) fn remove_finalizer(&mut self, object: &Object, finalizer: &str) {
        let (lifted, name) = (self.session.remove_finalizer(object, finalizer), object.id().short());
        self.errands.spawn(async move {
            Report::Said(lifted.await.map_or_else(
                |why| format!("The finalizer stays: {why}."),
                |()| format!("The finalizer is off {name}."),
            ))
        });
    }

    /// The dialog showed the pod alone, so anything guarded that it owns keeps it.
    pub(super) fn delete_pod(&mut self, app: &AppName, pod: &Object) {
        self.session.command(
            app,
            Command::Note(format!("chose to delete {}, which was left on an old revision", pod.id().short())),
        );
        self.follow_removal(vec![pod.clone()], self.session.remove_alone(pod.clone()));
    }

    pub(super) fn abort(&mut self, app: &AppName, target: &str) {
        if self.abort_target(app).as_deref() != Some(target) {
            self.say(ALREADY_OVER);
        } else if self.session.is_busy(app) {
            self.session.stop(std::slice::from_ref(app), Outcome::Aborted);
        } else {
            let (aborted, app, now) = (
                self.session.abort_elsewhere(app, self.session.operation_status(app)),
                app.clone(),
                self.session.time(),
            );
            self.say(format!(
                "Aborting the operation on {app}. If its holder is dead, that takes {}.",
                text::span(LIFETIME)
            ));
            self.errands.spawn(async move {
                Report::Said(aborted.await.map_or_else(
                    |start_error| format!("Not aborted: {}.", start_error.diagnostic(now).headline()),
                    |_| format!("The operation on {app} has ended."),
                ))
            });
        }
    }
}
