//! What the filter leaves of the board, and where the cursor is on it.

use std::cmp::Reverse;

use super::keys::Motion;
use crate::engine::{Operation, Slot};
use crate::model::ObjectId;
use crate::model::health::Status;
use crate::model::operation::Verdict;
use crate::plan::{AppPlan, Change, Item, Phase, Progress};

const PAGE: usize = 10;

/// It holds an object, not a position, so it stays put when the plan changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cursor {
    /// On whatever the app is waiting for.
    #[default]
    Following,
    On(Phase, ObjectId),
}

/// A step and those of its items that pass the filter.
pub struct Column {
    pub step: usize,
    pub items: Vec<usize>,
}

pub fn columns(plan: &AppPlan, filter: &str) -> Vec<Column> {
    let filter = filter.trim().to_lowercase();
    let (inverted, needle) = filter.strip_prefix('!').map_or((false, &*filter), |needle| (true, needle));
    let passes =
        |id: &ObjectId| needle.is_empty() || format!("{id} {}", id.short()).to_lowercase().contains(needle) != inverted;
    let columns = plan.steps.iter().enumerate().map(|(step, content)| Column {
        step,
        items: (0..content.items.len()).filter(|&item| passes(&content.items[item].id)).collect(),
    });
    let mut columns: Vec<Column> = columns.filter(|column| !column.items.is_empty()).collect();
    // Lanes are rows, in the order they first run.
    columns.sort_by_cached_key(|column| plan.steps.iter().position(|step| step.lane == plan.steps[column.step].lane));
    columns
}

/// The object that the app waits for, or the first that its next step would change.
pub fn blocker(operation: &Operation) -> Option<Slot> {
    let slots = || {
        operation.plan.steps.iter().enumerate().flat_map(|(step, content)| {
            content.items.iter().enumerate().map(move |(item, content)| (Slot { step, item }, content))
        })
    };
    let weight = |item: &Item| {
        item.task().map(|task| {
            (
                matches!(task.progress, Progress::Waiting | Progress::Ended(Verdict::Failed | Verdict::Stopped)),
                item.is_a_difference() && task.progress == Progress::Pending,
                !task.is_hook && task.health.status != Status::Healthy && task.change == Change::Unchanged,
            )
        })
    };
    if let Some((_, slot)) =
        slots().map_while(|(slot, item)| Some((Reverse(weight(item)?), slot))).min_by_key(|(weight, _)| *weight)
    {
        return Some(slot);
    }
    let waiting_for_us = operation.next_to_approve().filter(|_| !operation.is_under_way() && !operation.has_ended());
    let step = waiting_for_us.or(operation.current_step()).or(operation.plan.course().count().checked_sub(1))?;
    let run = &operation.steps[step];
    let changed = operation.plan.steps[step].items.iter().position(|item| item.change() != Change::Unchanged);
    Some(Slot { step, item: if run.started_at.is_some() { run.blocker() } else { changed }.unwrap_or(0) })
}

impl Cursor {
    /// The column and the row in it. None when the board is empty.
    pub fn locate(&self, operation: &Operation, columns: &[Column]) -> Option<(usize, usize)> {
        let find = |is_it: &dyn Fn(Slot) -> bool| {
            columns.iter().enumerate().find_map(|(at, column)| {
                Some((at, column.items.iter().position(|&item| is_it(Slot { step: column.step, item }))?))
            })
        };
        let chosen = match self {
            // A hook can be in several phases.
            Self::On(phase, id) => {
                let is_it = |slot: Slot| operation.plan.steps[slot.step].items[slot.item].id == *id;
                find(&|slot| is_it(slot) && operation.plan.steps[slot.step].phase == *phase).or_else(|| find(&is_it))
            }
            Self::Following => None,
        };
        let blocker = blocker(operation);
        chosen.or_else(|| find(&|slot| Some(slot) == blocker)).or((!columns.is_empty()).then_some((0, 0)))
    }

    pub fn slot(&self, operation: &Operation, columns: &[Column]) -> Option<Slot> {
        let (column, row) = self.locate(operation, columns)?;
        Some(Slot { step: columns[column].step, item: columns[column].items[row] })
    }

    /// Up and down run on into the neighbouring step, so they alone reach everything.
    pub fn moved(&self, motion: Motion, operation: &Operation, columns: &[Column]) -> Self {
        let Some((column, row)) = self.locate(operation, columns) else { return self.clone() };
        let all: Vec<(usize, usize)> = columns
            .iter()
            .enumerate()
            .flat_map(|(at, column)| (0..column.items.len()).map(move |row| (at, row)))
            .collect();
        let (column, row) = match motion {
            Motion::Left => (column.saturating_sub(1), row),
            Motion::Right => ((column + 1).min(columns.len() - 1), row),
            _ => all[motion.along(all.iter().position(|at| *at == (column, row)).unwrap_or(0), all.len() - 1, PAGE)],
        };
        let Column { step, items } = &columns[column];
        Self::On(
            operation.plan.steps[*step].phase,
            operation.plan.steps[*step].items[items[row.min(items.len() - 1)]].id.clone(),
        )
    }
}
