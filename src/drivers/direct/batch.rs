//! Proposals that start several apps as one run.

use std::sync::Arc;

use super::app_state::AppState;
use super::confirmed_work::{DirectWork, Extent, Start};
use super::driver::DirectDriver;
use super::plan_inputs::Goal;
use super::review;
use crate::drivers::action::{Action, Batch, BatchExtent, Task};
use crate::drivers::proposal::{Proposal, TypedName};
use crate::engine::{Pace, Stage};
use crate::model::app::AppName;
use crate::model::operation::OperationRecord;
use crate::plan::{AppPlan, Item};

impl DirectDriver {
    /// An app cannot go before its dependants, so they are planned with it.
    pub(super) fn plan_teardown(&mut self, app: &AppName, batch: Batch) -> Task<Proposal<DirectWork>> {
        if self.apps.get(app).is_none_or(|app_state| app_state.record.is_none()) {
            return Task::refused("It is not in the cluster, so there is nothing to delete.");
        }
        let apps = match self.dependants_to_delete(std::slice::from_ref(app)) {
            Ok(dependants) => [vec![app.clone()], dependants].concat(),
            Err(problem) => return Task::refused(problem.message),
        };
        if let Some(elsewhere) =
            apps.iter().find(|app| self.own_records().is_some_and(|own| own.is_ok_and(|own| !own.contains_key(app))))
        {
            return Task::refused(format!("{elsewhere} depends on it, and is in another cluster. Delete that first."));
        }
        if apps.iter().any(|app| self.is_busy(app)) {
            return Task::refused("An operation is under way on it or a dependant. Abort that first.");
        }
        for app in &apps {
            self.set_goal(app, Goal::Delete);
        }
        self.propose_once_planned(app, Action::Batch(Batch { extent: BatchExtent::All, ..batch }))
    }

    pub(super) fn propose_batch(&mut self, app: &AppName, batch: &Batch) -> Result<Proposal<DirectWork>, String> {
        for app in self.apps.keys().cloned().collect::<Vec<_>>() {
            self.renew(&app);
        }
        let deletes = self.apps.get(app).is_some_and(|app_state| app_state.goal == Goal::Delete);
        let verb = if batch.extent == BatchExtent::All { "run" } else { "step" };
        let starts = self.batch_starts(app, batch, deletes).map_err(|why| format!("Cannot {verb}: {why}."))?;
        let names = starts.iter().map(|start| &start.plan.app.name);
        let typed_name = match names.filter(|app| deletes && !self.is_busy(app)).collect::<Vec<_>>()[..] {
            [] => TypedName::NotNeeded,
            [app] => TypedName::First(app.to_string()),
            ref apps => TypedName::First(format!("delete {} apps", apps.len())),
        };
        let summary = review::batch(self, &starts);
        Ok(Proposal {
            typed_name,
            ..Proposal::new(None, summary, DirectWork::Start { starts, supersedes: false, replaces: None })
        })
    }

    /// The layer in which its next step waits for the operator.
    pub fn next_layer(&self, batch: &Batch) -> Option<usize> {
        let waiting = self.apps.keys().filter(|app| self.plan_with_work(app, batch, false).is_some());
        waiting.filter_map(|app| batch.layers.get(app).copied()).min()
    }

    /// Its part of a sync in several clusters. None if it has nothing to start and nothing to hold.
    pub fn propose_part(&mut self, batch: &Batch) -> Result<Option<Proposal<DirectWork>>, String> {
        for app in self.apps.keys().cloned().collect::<Vec<_>>() {
            self.renew(&app);
        }
        let starts = self.starts_of(batch, false)?;
        Ok((!starts.is_empty()).then(|| {
            Proposal::new(
                None,
                review::batch(self, &starts),
                DirectWork::Start { starts, supersedes: false, replaces: None },
            )
        }))
    }

    fn batch_starts(&self, app: &AppName, batch: &Batch, deletes: bool) -> Result<Vec<Start>, String> {
        let selected = self.engine.operation(app).ok_or("there is no plan yet")?;
        if let Some(why) =
            self.refusal(&selected.plan).filter(|_| batch.extent == BatchExtent::Selected || self.settings.read_only)
        {
            return Err(why);
        }
        let starts = self.starts_of(batch, deletes)?;
        if starts.iter().all(|start| start.extent == Extent::Nothing) {
            return Err("no step here is waiting for you".into());
        }
        Ok(starts)
    }

    fn starts_of(&self, batch: &Batch, deletes: bool) -> Result<Vec<Start>, String> {
        let awaits_first_plan = |(app, app_state): (&AppName, &AppState)| {
            !self.is_busy(app) && app_state.is_planning() && self.engine.operation(app).is_none()
        };
        if self.apps.iter().any(awaits_first_plan) {
            return Err("some apps are still being planned".into());
        }
        let mut waiting: Vec<&Arc<AppPlan>> =
            self.apps.keys().filter_map(|app| self.plan_with_work(app, batch, deletes)).collect();
        // A deletion goes from the deepest layer upwards.
        let position = |plan: &AppPlan| {
            batch.layers.get(&plan.app.name).map(|&layer| if deletes { usize::MAX - layer } else { layer })
        };
        waiting.sort_by_key(|plan| position(plan));
        let next = waiting.iter().find_map(|plan| position(plan));
        let mut starts = Vec::new();
        for plan in waiting {
            let is_started = match batch.extent {
                BatchExtent::Selected => batch.selected.contains(&plan.app.name),
                BatchExtent::NextLayer => position(plan) == next,
                BatchExtent::All | BatchExtent::DeleteWithDependants => true,
            };
            if is_started || !self.is_busy(&plan.app.name) {
                starts.push(Start {
                    plan: plan.clone(),
                    extent: if is_started { Extent::RunFrom(0) } else { Extent::Nothing },
                });
            }
        }
        Ok(starts)
    }

    /// The app's plan, if it has a step that waits for the operator and may be started.
    fn plan_with_work(&self, app: &AppName, batch: &Batch, deletes: bool) -> Option<&Arc<AppPlan>> {
        let operation = self.engine.operation(app)?;
        if (self.apps.get(app)?.goal == Goal::Delete) != deletes
            || self.other_holder(app).is_some()
            || self.refusal(&operation.plan).is_some()
        {
            return None;
        }
        let has_work = if operation.stage == Stage::Idle {
            deletes
                || !self.last_operation(app).is_some_and(OperationRecord::has_succeeded)
                || operation.plan.items().any(Item::is_a_difference)
                || (batch.extent == BatchExtent::Selected && batch.selected == std::slice::from_ref(app))
        } else {
            operation.pace == Pace::Step && operation.next_to_approve().is_some()
        };
        has_work.then_some(&operation.plan)
    }
}
