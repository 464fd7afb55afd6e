//! Ending an operation: by the controller, or by hand where that does not answer.

use serde_json::Value;

use super::{Draft, Drafter};
use crate::diagnose::describe::Tone;
use crate::drivers::action::{ActionError, ActionErrorKind};
use crate::drivers::argocd::application::Activity;
use crate::drivers::argocd::{Request, patches, stepping};
use crate::model::{JsonExt, text};

pub fn patch_lines(patch: &Value) -> Vec<String> {
    serde_yaml::to_string(patch).unwrap_or_default().lines().map(|line| format!("  {line}")).collect()
}

impl Drafter<'_> {
    pub(super) fn terminate(self) -> Result<Draft, ActionError> {
        if !self.app.is_busy() {
            return Err(ActionErrorKind::NothingToDo.saying(format!("{} has no operation to abort", self.name)));
        }
        if self.index.cannot_terminate(self.app, self.now, self.controller_timeout) {
            return self.close();
        }
        let mut draft = self.begin(&Request::Terminate, "Terminate", format!("Terminate the sync of {}", self.name));
        draft.proposal.lead.extend(self.operation_words());
        draft.proposal.lines = self.termination();
        if let Some(newer) = self.app.newer_revision().filter(|_| self.app.has_auto_sync()) {
            let prunes =
                self.app.resources().iter().filter(|resource| {
                    self.app.has_auto_prune() && stepping::is_pruned(self.app, self.view(), resource)
                });
            let (lead, names) =
                (&mut draft.proposal.lead, text::some_of(prunes.map(|resource| resource.id.short()), 8));
            lead.push(format!(
                "Auto-sync is on, so Argo CD then syncs {newer}. To prevent that, pause auto-sync first."
            ));
            lead.extend((!names.is_empty()).then(|| format!("That sync prunes {names}.")));
        }
        Ok(draft)
    }

    /// Anything but a plain termination is a repair, and shows its patch.
    pub(super) fn termination(self) -> Vec<(Tone, String)> {
        let effect = match self.app.activity {
            Activity::Requested => "The controller has not begun it, so the request is withdrawn, with this patch:",
            Activity::OperationRemoved => {
                "Its operation was removed, so that is put back and terminated, with this patch:"
            }
            Activity::Terminating => "It is already terminating. wavedeck waits until it has ended.",
            _ => "Terminating removes its running hooks. What it has written stays.",
        };
        let patch = patches::terminate(self.app)
            .filter(|_| matches!(self.app.activity, Activity::Requested | Activity::OperationRemoved));
        let window = self.index.holding_window(self.app, self.now);
        let obstacles = window.into_iter().chain(self.index.controller_problem(self.app, self.now));
        let obstacles = obstacles
            .filter(|_| self.app.activity != Activity::Requested)
            .map(|why| (Tone::Busy, format!("It may not end: {why}.")));
        let lines = [effect.to_owned()].into_iter().chain(patch.iter().flat_map(patch_lines));
        lines.map(|line| (Tone::Plain, line)).chain(obstacles).collect()
    }

    pub(super) fn close(self) -> Result<Draft, ActionError> {
        if !self.index.cannot_terminate(self.app, self.now, self.controller_timeout) {
            return Err(ActionErrorKind::Changed.saying("the controller has answered meanwhile"));
        }
        let mut draft = self.begin(&Request::Close, "Close", format!("Close the sync of {} by hand", self.name));
        draft
            .proposal
            .lead
            .push("It was told to terminate, and the controller does not answer. This patch marks it as ended.".into());
        let patch = patches::close(self.operator, self.now);
        let running = self.app.attempts().iter().filter(|attempt| attempt.is_hook && attempt.result.is_none());
        let hooks = text::some_of(running.map(|hook| hook.id.short()), 8);
        let warning = (!hooks.is_empty()).then(|| format!("Nothing stops its running hooks: {hooks}."));
        draft.proposal.lead.extend(warning);
        if self.app.json().flag("/spec/syncPolicy/automated/selfHeal") && self.app.has_auto_sync() {
            draft.proposal.lead.push("Pause auto-sync before you change its objects yourself.".into());
        }
        draft.proposal.lines = patch_lines(&patch).into_iter().map(|line| (Tone::Plain, line)).collect();
        draft.proposal.patch = Some(patch);
        Ok(draft)
    }
}
