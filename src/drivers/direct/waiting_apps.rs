//! The apps of a run that wait for one whose operation is about to be ended.

use std::collections::BTreeSet;

use super::confirmed_work::{Extent, Start};
use super::driver::DirectDriver;
use crate::diagnose::describe::Tone;
use crate::drivers::styled_text::{StyledLine, styled};
use crate::engine::Pace;
use crate::model::{AppName, text};
use crate::plan::StepRef;

impl DirectDriver {
    /// They cannot go on once this app's operation has ended early.
    pub(super) fn apps_waiting_for(&self, app: &AppName) -> BTreeSet<&AppName> {
        let Some((operation, run)) = self.engine.operation(app).zip(self.engine.run_of(app)) else {
            return BTreeSet::new();
        };
        let open = operation.current_step().filter(|_| operation.is_under_way());
        let behind = open.map(|index| run.graph.behind(&StepRef { app: app.clone(), index })).unwrap_or_default();
        // An app with no operation here is in another cluster.
        let goes_on = |other: &AppName| self.engine.operation(other).is_none_or(|theirs| theirs.is_under_way());
        behind.into_iter().map(|step| &step.app).filter(|other| *other != app && goes_on(other)).collect()
    }

    /// How a waiting app joins the run that supersedes its own. None if it would then do what nobody has reviewed.
    pub(super) fn restart_of(&self, app: &AppName) -> Option<Start> {
        let (operation, state) = (self.engine.operation(app)?, self.apps.get(app)?);
        let has_begun = operation.steps.iter().any(|step| step.started_at.is_some());
        let is_as_reviewed = operation.plan.is_of_the_source() && !state.has_outdated(&operation.plan);
        (!has_begun && is_as_reviewed && self.refusal(&operation.plan).is_none()).then(|| Start {
            plan: operation.plan.clone(),
            extent: if operation.pace == Pace::Run { Extent::RunFrom(0) } else { Extent::Nothing },
        })
    }

    /// What becomes of the apps that wait for this one.
    pub(super) fn waiting_app_lines(&self, app: &AppName, restarted: &[Start]) -> Vec<StyledLine> {
        let is_restarted = |other: &&AppName| restarted.iter().any(|start| start.plan.app.name == **other);
        let (again, stopped): (Vec<&AppName>, Vec<&AppName>) =
            self.apps_waiting_for(app).into_iter().partition(is_restarted);
        let line = |apps: Vec<&AppName>, fate: &str| {
            let waits = if apps.len() == 1 { "waits" } else { "wait" };
            (!apps.is_empty()).then(|| format!("{} {waits} for it, and {fate}.", text::some_of(apps, 4)))
        };
        let lines =
            [line(again, "will follow the new sync, or stop if you only abort"), line(stopped, "will be stopped too")];
        lines.into_iter().flatten().map(|words| styled(words, Tone::Busy)).collect()
    }
}
