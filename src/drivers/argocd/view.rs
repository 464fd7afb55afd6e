//! An Application as an [`AppView`].

use std::cmp::Reverse;
use std::sync::Arc;

use super::app::ArgoCdApp;
use super::application::Comparison;
use super::{badges, pause, status_text};
use crate::cluster::inventory::Inventory;
use crate::diagnose::describe::Tone;
use crate::diagnose::why::Explanation;
use crate::diagnose::{live_health, workload_pods};
use crate::drivers::action::Action;
use crate::drivers::app_view::{ActivityLine, AppView, ItemView, StatusReport, StepCount, StepView, SyncState};
use crate::drivers::badge::Badge;
use crate::drivers::diff::FetchedDiff;
use crate::drivers::rollback::RollbackOptions;
use crate::drivers::styled_text::{StyledLine, explanation_lines, plain, styled};
use crate::engine::Slot;
use crate::health::{Health, Status};
use crate::model::app::{AppName, short_revision};
use crate::model::id::ObjectId;
use crate::model::operation::{OperationRecord, Verdict};
use crate::model::relations::AppRelations;
use crate::model::{Access, Diagnostic, JsonExt, Object, text};
use crate::plan::{AppPlan, Change, Item, Progress};

impl AppView for ArgoCdApp<'_> {
    fn name(&self) -> &AppName {
        self.name
    }

    fn relations(&self) -> &AppRelations {
        &self.listed.relations
    }

    fn badge(&self) -> Badge {
        self.listed.overview.badge.clone()
    }

    fn is_busy(&self) -> bool {
        self.listed.is_busy()
    }

    fn is_planning(&self) -> bool {
        self.source.is_some_and(|source| source.is_planning)
    }

    fn has_source(&self) -> bool {
        self.source.is_some_and(|source| source.app.is_some())
    }

    fn cluster(&self) -> &str {
        self.listed.overview.cluster.as_ref().unwrap_or(&self.driver.settings.cluster.0)
    }

    fn is_in_other_cluster(&self) -> bool {
        self.listed.other_cluster.is_some()
    }

    fn is_read_only(&self) -> bool {
        let settings = &self.driver.settings;
        let context =
            match self.driver.others.route(self.listed).and_then(|route| route.as_ref().ok()).map(|api| api.access()) {
                Some(Access::Context(context)) => context,
                _ => self.cluster(),
            };
        settings.read_only || (self.is_in_other_cluster() && settings.destinations.is_read_only(context))
    }

    fn states(&self) -> &[String] {
        &self.listed.overview.states
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.listed.object.label(key)
    }

    fn fetched_diff(&self) -> FetchedDiff<'_> {
        self.driver.diff.of(self.name)
    }

    fn plan(&self) -> Option<Arc<AppPlan>> {
        Some(self.board().clone())
    }

    fn step(&self, index: usize) -> StepView {
        let Some(step) = self.board().steps.get(index) else { return StepView::default() };
        let badge = badges::step(self.whole(), step);
        StepView { is_active: badge.is_active(), badge, ..StepView::default() }
    }

    fn item(&self, slot: Slot) -> ItemView {
        let task = self.board().steps.get(slot.step).and_then(|step| step.items.get(slot.item)?.task());
        ItemView {
            badge: task.map(badges::task).unwrap_or_default(),
            health: task.map(|task| task.health.clone()),
            is_gone: false,
        }
    }

    fn health_of(&self, id: &ObjectId) -> Health {
        match self.board().items().find(|item| item.id == *id).and_then(Item::task) {
            Some(task) => task.health.clone(),
            None => live_health::object(self.driver.store_of(self.name), id),
        }
    }

    /// What Argo CD waits for or has failed on, else what is OutOfSync, else what is unhealthy.
    fn blocker(&self) -> Option<Slot> {
        let mut weighted = Vec::new();
        for (step, content) in self.board().steps.iter().enumerate() {
            for (item, (content, task)) in
                content.items.iter().filter_map(|item| Some((item, item.task()?))).enumerate()
            {
                let weight = (
                    matches!(task.progress, Progress::Waiting | Progress::Ended(Verdict::Failed | Verdict::Stopped)),
                    content.is_a_difference() && task.progress == Progress::Pending,
                    !task.is_hook && task.health.status != Status::Healthy && task.change == Change::Unchanged,
                );
                weighted.push((Reverse(weight), Slot { step, item }));
            }
        }
        weighted.into_iter().min_by_key(|(weight, _)| *weight).map(|(_, slot)| slot)
    }

    fn steps(&self) -> StepCount {
        self.listed.overview.steps
    }

    /// Argo CD keeps to few of the edges that its apps declare.
    fn enforces(&self, dependency: &AppName) -> bool {
        let AppRelations { parent, needs, .. } = self.relations();
        parent.as_ref() == Some(dependency)
            || needs.iter().any(|need| need.app == *dependency && self.index.enforces(self.listed, need))
    }

    fn has_overtaken(&self) -> bool {
        !self.index.overtaken(self.listed).is_empty()
    }

    fn generated_by(&self) -> Option<String> {
        self.index.set_of(self.listed).map(|set| set.name)
    }

    fn header_facts(&self) -> Vec<StyledLine> {
        let live = self.whole().operation().filter(|last| last.rollback.is_some()).map(|last| last.deployed().label());
        let mut facts =
            vec![plain(live.unwrap_or_else(|| short_revision(&self.board().app.revision).into())), self.badge().line()];
        let since = self.whole().started_at().filter(|_| self.is_busy());
        facts.extend(since.map(|since| styled(text::age(self.driver.api.now(), since), Tone::Busy)));
        facts
    }

    fn board_facts(&self) -> Vec<StyledLine> {
        let objects = text::count(self.board().items().count(), "object");
        let commit = self.driver.details.of(self.name).and_then(|details| details.commit.as_ref());
        let subject = commit.map(|commit| format!("\"{}\"", text::clipped(&commit.subject, 40)));
        self.is_planning()
            .then(|| "planning…".into())
            .into_iter()
            .chain([objects])
            .chain(subject)
            .map(|words| styled(words, Tone::Faint))
            .collect()
    }

    fn status_lines(&self, inventory: &Inventory) -> Vec<StyledLine> {
        status_text::lines(self, &self.explain(inventory))
    }

    fn explanation(&self, inventory: &Inventory) -> Option<Explanation> {
        Some(self.explain(inventory))
    }

    fn full_explanation(&self, inventory: &Inventory) -> Vec<StyledLine> {
        let mut lines = explanation_lines(&self.explain(inventory), self.driver.api.now());
        lines.extend(status_text::api_lines(self));
        lines
    }

    fn activity(&self, lines: usize) -> Vec<ActivityLine> {
        status_text::activity(self.whole(), lines, self.driver.api.now())
    }

    fn operations(&self) -> Vec<OperationRecord> {
        self.history().operations().cloned().collect()
    }

    fn status_report(&self) -> StatusReport {
        let app = self.whole();
        let paused = if pause::in_force(app).is_some() { ", auto-sync paused" } else { "" };
        let rolled_back = if app.overview.is_rolled_back && (!paused.is_empty() || app.sync_status() != "Synced") {
            ", rolled back"
        } else {
            ""
        };
        let source_errors = self.source.iter().flat_map(|source| source.errors.iter().cloned());
        StatusReport {
            history: Some(self.history()),
            health: app.health(),
            sync: Some(match app.has_comparison() {
                false => SyncState::Unknown,
                true if app.is_out_of_sync() => SyncState::OutOfSync,
                true => SyncState::Synced,
            }),
            run_by: format!("Argo CD: {}{rolled_back}{paused}", app.sync_status()),
            notes: self.gap().map(Diagnostic::new).into_iter().chain(self.board().notes()).collect(),
            unknown: source_errors.chain(pause::check(&app.object).err()).collect(),
            details: self.details(),
        }
    }

    fn sync_state_of(&self, id: &ObjectId) -> Option<SyncState> {
        let resource = self.whole().resources().iter().find(|resource| resource.id == *id && !resource.is_hook)?;
        Some(match resource.comparison {
            Comparison::Synced => SyncState::Synced,
            Comparison::OutOfSync | Comparison::Extraneous => SyncState::OutOfSync,
            Comparison::Unknown => SyncState::Unknown,
        })
    }

    fn available_actions(&self) -> Vec<(Action, &'static str)> {
        let app = self.whole();
        let is_idle = !app.is_busy() && !app.object.is_terminating();
        let actions = [
            (Action::Approve, "approve", app.awaits_approval()),
            (Action::AbortOrSupersede, "terminate", app.is_busy()),
            (
                Action::Rollback(RollbackOptions::USUAL),
                "roll back",
                !app.object.is_terminating() && !app.json().list("/status/history").is_empty(),
            ),
            (Action::Step, "step", is_idle),
            (Action::Run, "sync", is_idle),
            (
                Action::ToggleAutoSync,
                if self.index.is_fully_paused(self.name) { "resume auto-sync" } else { "pause auto-sync" },
                true,
            ),
        ];
        actions
            .into_iter()
            .filter(|(.., is_available)| *is_available)
            .map(|(action, label, _)| (action, label))
            .collect()
    }

    fn stranded_pod(&self) -> Option<&Object> {
        workload_pods::stranded_pod_in(self.driver.store_of(self.name), self.board())
    }
}
