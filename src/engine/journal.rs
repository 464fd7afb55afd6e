//! The operation's own account of itself, and how much of it has reached the record.

use jiff::Timestamp;

use super::{Ending, View};
use crate::model::Uid;
use crate::model::changed::ChangedObject;
use crate::model::operation::{ENTRIES_KEPT, HookRecord, OperationRecord, StepRecord, Verdict};
use crate::model::operator::Operator;
use crate::model::step_name::StepName;

pub struct Journal {
    pub entry: OperationRecord,
    edition: u64,
    saving: Option<u64>,
    saved: u64,
}

impl Journal {
    pub(super) fn new(entry: OperationRecord) -> Self {
        Self { entry, edition: 0, saving: None, saved: 0 }
    }

    fn edit(&mut self) -> &mut OperationRecord {
        self.edition += 1;
        &mut self.entry
    }

    pub(super) fn begin(&mut self, planned: impl Iterator<Item = StepName>, view: &View<'_>) {
        self.entry.planned = planned.take(ENTRIES_KEPT).collect();
        if self.entry.has_begun() {
            self.decide(view.operator, "resumed it", view.time);
            (self.entry.finished_at, self.entry.outcome, self.entry.message) = (None, None, String::new());
            self.entry.cause = None;
        } else {
            Operator { by: self.entry.by, user: self.entry.user } = view.operator.clone();
            self.entry.started_at = view.time;
        }
        // Opening writes all of this.
        self.saved = self.edition;
    }

    pub(super) fn decide(&mut self, by: &Operator, what: &str, at: Timestamp) {
        self.edit().decide(by, what, at);
    }

    /// Only a new image is worth a save of its own. The rest goes with the next one.
    pub(super) fn wrote(&mut self, changed: ChangedObject) {
        let is_urgent = changed.images.iter().any(|image| image.from.is_some());
        if is_urgent { self.edit() } else { &mut self.entry }.add_change(changed);
    }

    /// A step that an earlier process began keeps its place and its times.
    pub(super) fn step_started(&mut self, name: StepName, released_by: Option<&str>, at: Timestamp) {
        if self.entry.step(&name).is_none_or(|step| step.result == Some(Verdict::Stopped)) {
            let step = StepRecord {
                name,
                started_at: at,
                finished_at: None,
                result: None,
                released_by: released_by.map(str::to_owned),
            };
            self.edit().add_step(step);
        }
    }

    pub(super) fn step_ended(&mut self, name: &StepName, result: Verdict, at: Timestamp) {
        if let Some(step) = self.edit().steps.iter_mut().rfind(|step| step.name == *name && step.result.is_none()) {
            (step.result, step.finished_at) = (Some(result), Some(at));
        }
    }

    pub(super) fn step_failed_later(&mut self, name: &StepName) {
        if let Some(step) = self.edit().steps.iter_mut().rfind(|step| step.name == *name) {
            step.result = Some(Verdict::Failed);
        }
    }

    pub(super) fn hook_started(&mut self, key: &str, uid: &Uid) {
        self.edit().hooks.insert(key.to_owned(), HookRecord { uid: uid.clone(), result: None, message: String::new() });
    }

    /// Gives the edition that holds this result.
    pub(super) fn hook_ended(&mut self, key: &str, result: Verdict, message: &str) -> u64 {
        if let Some(hook) = self.edit().hooks.get_mut(key) {
            (hook.result, hook.message) = (Some(result), message.chars().take(200).collect());
        }
        self.edition
    }

    pub(super) fn end(&mut self, ending: &Ending, at: Timestamp) {
        self.entry.end(ending.outcome, &ending.message, at);
    }

    pub(super) fn has_saved(&self, edition: u64) -> bool {
        self.saved >= edition
    }

    /// One save is under way at a time, and takes along all that was noted since the last.
    pub(super) fn next_save(&mut self) -> Option<OperationRecord> {
        (self.saving.is_none() && self.saved < self.edition).then(|| {
            self.saving = Some(self.edition);
            self.entry.clone()
        })
    }

    pub(super) fn save_finished(&mut self) {
        self.saved = self.saving.take().unwrap_or(self.saved);
    }
}
