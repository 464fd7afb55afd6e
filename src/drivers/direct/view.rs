//! An app that our own engine runs, as an [`AppView`].

use std::sync::Arc;

use serde_json::Value;

use super::app::DirectApp;
use super::plan_inputs::Goal;
use super::{badges, status_text};
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::diagnose::describe::{self, Tone};
use crate::diagnose::why::Explanation;
use crate::diagnose::why::operation::{Situation, of_app};
use crate::diagnose::{live_health, workload_pods};
use crate::drivers::action::Action;
use crate::drivers::app_view::{ActivityLine, AppView, ItemView, StatusReport, StepCount, StepView};
use crate::drivers::badge::Badge;
use crate::drivers::rollback::RollbackOptions;
use crate::drivers::styled_text::{StyledLine, explanation_lines, plain, styled};
use crate::engine::{ItemState, LONG_WAIT, Operation, Pace, Slot, Stage, StepState};
use crate::health::{Health, Status};
use crate::model::app::AppName;
use crate::model::diagnostic::Diagnostic;
use crate::model::id::ObjectId;
use crate::model::operation::{OperationRecord, Outcome};
use crate::model::record::Record;
use crate::model::relations::AppRelations;
use crate::model::{Object, text};
use crate::plan::{AppPlan, Change, Item, Purpose, Step};
use crate::safety::DeletionImpact;

impl AppView for DirectApp<'_> {
    fn name(&self) -> &AppName {
        self.name
    }

    fn relations(&self) -> &AppRelations {
        self.state.relations()
    }

    fn badge(&self) -> Badge {
        badges::app(self.driver, self.name)
    }

    fn is_busy(&self) -> bool {
        self.driver.is_busy(self.name) || self.driver.other_holder(self.name).is_some()
    }

    fn is_planning(&self) -> bool {
        self.state.is_planning()
    }

    fn has_source(&self) -> bool {
        self.state.has_source || self.operation.is_some_and(|operation| operation.plan.purpose != Purpose::Observe)
    }

    fn cluster(&self) -> &str {
        self.driver.cluster()
    }

    fn is_in_other_cluster(&self) -> bool {
        self.driver.api.hub().is_some()
    }

    fn is_read_only(&self) -> bool {
        self.driver.is_read_only()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.state.app.as_ref()?.definition.as_ref()?["metadata"]["labels"][key].as_str()
    }

    fn plan(&self) -> Option<Arc<AppPlan>> {
        self.operation.map(|operation| operation.plan.clone())
    }

    fn step(&self, index: usize) -> StepView {
        let Some((operation, run)) =
            self.operation.and_then(|operation| Some((operation, operation.steps.get(index)?)))
        else {
            return StepView::default();
        };
        let badge = badges::step(self.driver, operation, index);
        StepView {
            is_active: badge.is_active()
                || matches!(run.state, StepState::Running | StepState::Inspecting | StepState::Failed),
            is_done: matches!(run.state, StepState::Done(_)),
            blocker: run.blocker(),
            badge,
        }
    }

    fn item(&self, slot: Slot) -> ItemView {
        let Some(operation) = self.operation else { return ItemView::default() };
        ItemView {
            badge: badges::item(self.driver, operation, slot),
            health: Some(self.health_of(&operation.plan.steps[slot.step].items[slot.item].id)),
            is_gone: operation.steps[slot.step].items[slot.item].state == ItemState::Gone,
        }
    }

    fn health_of(&self, id: &ObjectId) -> Health {
        live_health::object(&self.driver.store, id)
    }

    fn impact_of(&self, item: &Item) -> Option<&DeletionImpact> {
        self.operation?.impacts.deletions.get(item.to_delete()?.uid())
    }

    fn blocker(&self) -> Option<Slot> {
        let operation = self.operation?;
        let waiting_for_us = operation.next_to_approve().filter(|_| self.own_operation().is_none());
        let step =
            waiting_for_us.or(operation.current_step()).or(operation.plan.normal_steps().count().checked_sub(1))?;
        let run = &operation.steps[step];
        let changed = operation.plan.steps[step].items.iter().position(|item| item.change() != Change::Unchanged);
        Some(Slot { step, item: if run.started_at.is_some() { run.blocker() } else { changed }.unwrap_or(0) })
    }

    fn steps(&self) -> StepCount {
        let Some(operation) = self.operation else { return StepCount::default() };
        let steps = operation
            .plan
            .normal_steps()
            .zip(&operation.steps)
            .filter(|(_, run)| !matches!(run.state, StepState::Done(_)));
        let left = steps.filter(|(step, _)| operation.is_under_way() || step.items.iter().any(Item::is_a_difference));
        StepCount { all: operation.plan.normal_steps().count(), left: left.count() }
    }

    fn waits_for(&self) -> Option<AppName> {
        self.driver.engine.awaited(self.name).map(|blocker| blocker.app().clone())
    }

    fn header_facts(&self) -> Vec<StyledLine> {
        let Some(operation) = self.operation else { return Vec::new() };
        let last = self.driver.last_operation(self.name).filter(|_| !operation.is_under_way());
        let mut facts = match last.filter(|last| last.rollback.is_some() && last.has_succeeded()) {
            // As for an Application, this is what is live. The board may show a plan of the source again.
            Some(rollback) => vec![plain(rollback.deployed().label()), styled("rolled back", Tone::Busy.bold())],
            None if operation.stage == Stage::Idle => vec![plain(operation.plan.app.deployed().label())],
            None => {
                vec![plain(format!("{} {}", operation.plan.operation.noun(), operation.plan.app.deployed().label()))]
            }
        };
        let step = operation.current_step().filter(|_| operation.is_under_way()).map(|index| &operation.steps[index]);
        facts.extend(step.map(|_| plain(describe::position(operation))));
        let running_since = step.filter(|step| step.state == StepState::Running).and_then(|step| step.started_at);
        facts.push(match running_since.map(|since| self.driver.now().saturating_sub(since)) {
            Some(waited) if waited >= LONG_WAIT => {
                styled(format!("long wait {}", text::span(waited)), Tone::Bad.bold())
            }
            Some(waited) => styled(format!("waiting {}", text::span(waited)), Tone::Busy),
            None => self.badge().line(),
        });
        facts
    }

    fn board_facts(&self) -> Vec<StyledLine> {
        let Some(operation) = self.operation else { return Vec::new() };
        let mut facts = Vec::new();
        if self.state.has_outdated(&operation.plan) {
            facts.push(styled("the source has changed", Tone::Busy.bold()));
        }
        let mut remark = |words: &str| facts.push(styled(words, Tone::Faint));
        if operation.is_under_way() {
            remark(&format!("times out in {}", text::span(operation.time_left(self.driver.now()))));
        } else if self.is_planning() {
            remark("planning…");
        }
        if operation.is_at_work() {
            remark(if operation.pace == Pace::Run { "running" } else { "stepping" });
        }
        if operation.plan.purpose == Purpose::Observe {
            remark(&text::count(operation.plan.items().count(), "object"));
        } else if operation.current_step().is_some() {
            let runs = operation
                .plan
                .normal_steps()
                .zip(&operation.steps)
                .flat_map(|(step, run)| step.items.iter().zip(&run.items));
            remark(&describe::change_counts(runs.filter(|(_, run)| !run.is_done()).map(|(item, _)| item.change())));
        }
        facts
    }

    fn status_lines(&self, _: &Inventory) -> Vec<StyledLine> {
        status_text::lines(self, &|_| false)
    }

    fn explanation(&self, inventory: &Inventory) -> Option<Explanation> {
        let own = self.own_operation();
        let (plan, store) = (&self.operation?.plan, &self.driver.store);
        let view = ClusterView { store: Some(store), inventory };
        let live = |step: &Step| {
            let objects = step.items.iter().filter_map(|item| view.lookup(&item.id).object());
            objects.map(|object| (Some(step.name()), object)).collect::<Vec<_>>()
        };
        let situation = Situation {
            app: self.name,
            needs: plan.app.relations.needs.iter().map(|need| need.app.clone()).collect(),
            objects: plan.steps.iter().flat_map(live).collect(),
            operation: own.map(|operation| &operation.journal.entry).or(self.driver.last_operation(self.name)),
            refusal: self.webhook_failure(),
            is_being_run: own.is_some()
                || self.driver.other_holder(self.name).is_some_and(|other| other.silent_for.is_none()),
            dependants: self.driver.dependants(std::slice::from_ref(self.name)).unwrap_or_default(),
        };
        Some(of_app(view, &situation, self.driver.time()))
    }

    fn full_explanation(&self, inventory: &Inventory) -> Vec<StyledLine> {
        // About our own operation, the status lines know better than a guess.
        let is_telling = |explanation: &Explanation| {
            explanation.cause.is_some()
                && (self.own_operation().is_none() || explanation.chain.len() > 1 || self.webhook_failure().is_some())
        };
        let Some(explanation) = self.explanation(inventory).filter(is_telling) else {
            return self.status_lines(inventory);
        };
        let status = status_text::lines(self, &|verdict| explanation.causes().any(|cause| cause.verdict() == verdict));
        [explanation_lines(&explanation, self.driver.time()), vec![plain("")], status].concat()
    }

    fn activity(&self, lines: usize) -> Vec<ActivityLine> {
        let mut latest = Vec::new();
        for event in self.driver.events.iter().rev().filter(|event| event.plan.app.name == *self.name).take(lines) {
            let Some((tone, words)) = event.words() else { continue };
            let words = event.object().map_or(words.clone(), |id| format!("  {} {words}", id.short()));
            latest.insert(0, ActivityLine { time: Some(self.driver.timestamp(event.at)), line: styled(words, tone) });
        }
        latest
    }

    fn operations(&self) -> Vec<OperationRecord> {
        let mut operations: Vec<OperationRecord> =
            self.state.record.iter().flat_map(Record::operations).cloned().collect();
        if let Some(own) = self.own_operation() {
            match operations.iter_mut().find(|recorded| recorded.id == own.journal.entry.id) {
                Some(_) if own.has_ended() => {}
                Some(recorded) => recorded.clone_from(&own.journal.entry),
                None => operations.insert(0, own.journal.entry.clone()),
            }
        }
        operations
    }

    fn status_report(&self) -> StatusReport {
        let history = self.state.record.clone();
        let (health, unknown) = match self.operation {
            Some(Operation { plan, .. }) => {
                // A parent may hold nothing but Applications.
                let has_no_objects = history.as_ref().is_some_and(|record| {
                    record.scopes.is_empty() && record.latest().is_some_and(OperationRecord::has_succeeded)
                });
                let problems = plan.problems.iter().map(|problem| &problem.diagnostic).chain(&self.state.source_errors);
                (
                    if has_no_objects { Status::Healthy } else { live_health::app(&self.driver.store, plan) },
                    problems.cloned().collect(),
                )
            }
            None => {
                let no_plan = || Diagnostic::new(format!("no plan could be made for {}", self.name));
                (Status::Unknown, vec![self.state.failure.clone().unwrap_or_else(no_plan)])
            }
        };
        StatusReport {
            history,
            health,
            sync: None,
            run_by: "wavedeck".into(),
            notes: Vec::new(),
            unknown,
            details: Value::Null,
        }
    }

    fn available_actions(&self) -> Vec<(Action, &'static str)> {
        let is = |test: &dyn Fn(&Operation) -> bool| self.operation.is_some_and(test);
        let may_start = is(&|operation| {
            operation.plan.purpose != Purpose::Observe
                && (operation.has_ended() || self.driver.refusal(&operation.plan).is_none())
        });
        let is_at_work = is(&Operation::is_at_work);
        let is_running = is_at_work && is(&|operation| operation.pace == Pace::Run);
        let has_failed = is(&|operation| operation.ending().is_some_and(|ending| ending.outcome != Outcome::Succeeded));
        let has_synced =
            self.state.record.as_ref().is_some_and(|record| record.has_synced() && record.operations().count() > 1);
        let actions = [
            (Action::Retry, "retry", may_start && has_failed),
            (Action::Step, "step", may_start && !is_at_work),
            (Action::Run, "run", may_start && !is_running),
            (Action::Pause, "pause", is_running),
            (Action::AbortOrSupersede, "abort", self.driver.abort_target(self.name).is_some()),
            (
                Action::Rollback(RollbackOptions::USUAL),
                "roll back",
                has_synced && !is(&|own| own.is_under_way() && own.plan.is_a_rollback()),
            ),
            (Action::SkipWait, "skip wait", is_at_work),
        ];
        actions
            .into_iter()
            .filter(|(.., is_available)| *is_available)
            .map(|(action, label, _)| (action, label))
            .collect()
    }

    fn can_join_batch(&self) -> bool {
        true
    }

    fn is_delete_planned(&self) -> bool {
        self.state.goal == Goal::Delete && !self.driver.is_busy(self.name)
    }

    fn stranded_pod(&self) -> Option<&Object> {
        workload_pods::stranded_pod_in(&self.driver.store, &self.operation?.plan)
    }
}
