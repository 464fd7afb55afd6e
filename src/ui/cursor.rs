//! What the filter leaves of the board, and where the cursor is on it.

use super::text::Filter;
use crate::drivers::{AppView, Symbol};
use crate::engine::Slot;
use crate::keys::Motion;
use crate::model::step_name::StepName;
use crate::model::{GroupKind, ObjectId};
use crate::plan::{AppPlan, Phase};

const PAGE: usize = 10;

/// It holds an object, not a position, so it stays put when the plan changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cursor {
    /// On whatever the app is waiting for.
    #[default]
    Following,
    On(Phase, ObjectId),
    OnFold(FoldKey),
}

/// The folded objects of one step that have one symbol, and perhaps one kind.
#[derive(Clone, Debug, PartialEq)]
pub struct FoldKey {
    pub step: StepName,
    pub symbol: Symbol,
    pub kind: Option<GroupKind>,
}

/// A step and those of its items that pass the filter.
pub struct Column {
    pub step: usize,
    pub items: Vec<usize>,
}

pub fn columns(plan: &AppPlan, filter: &str) -> Vec<Column> {
    let filter = Filter::new(filter);
    let passes = |id: &ObjectId| filter.passes(|| format!("{id} {}", id.short()));
    let columns = plan.steps.iter().enumerate().map(|(step, content)| Column {
        step,
        items: (0..content.items.len()).filter(|&item| passes(&content.items[item].id)).collect(),
    });
    let mut columns: Vec<Column> = columns.filter(|column| !column.items.is_empty()).collect();
    // Lanes are rows, in the order they first run.
    columns.sort_by_cached_key(|column| plan.steps.iter().position(|step| step.lane == plan.steps[column.step].lane));
    columns
}

impl Cursor {
    /// None unless it is on an object that is listed.
    pub fn own_slot(&self, plan: &AppPlan, columns: &[Column]) -> Option<Slot> {
        let Self::On(phase, id) = self else { return None };
        let slots = columns.iter().flat_map(|column| column.items.iter().map(|&item| Slot { step: column.step, item }));
        // A hook can be in several phases.
        slots
            .filter(|slot| plan.steps[slot.step].items[slot.item].id == *id)
            .min_by_key(|slot| plan.steps[slot.step].phase != *phase)
    }

    /// The column and the row in it. None when the board is empty.
    pub fn locate(&self, app: &dyn AppView, columns: &[Column]) -> Option<(usize, usize)> {
        let find = |slot: Slot| {
            let column = columns.iter().position(|column| column.step == slot.step)?;
            Some((column, columns[column].items.iter().position(|item| *item == slot.item)?))
        };
        let chosen = self.own_slot(&*app.plan()?, columns).and_then(find);
        chosen.or_else(|| find(app.blocker()?)).or((!columns.is_empty()).then_some((0, 0)))
    }

    /// None on a fold.
    pub fn slot(&self, app: &dyn AppView, columns: &[Column]) -> Option<Slot> {
        let (column, row) = self.locate(app, columns).filter(|_| !matches!(self, Self::OnFold(_)))?;
        Some(Slot { step: columns[column].step, item: columns[column].items[row] })
    }

    /// Up and down run on into the neighbouring step, so they alone reach everything.
    pub fn moved(&self, motion: Motion, app: &dyn AppView, columns: &[Column]) -> Self {
        let Some(((column, row), plan)) = self.locate(app, columns).zip(app.plan()) else { return self.clone() };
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
        Self::On(plan.steps[*step].phase, plan.steps[*step].items[items[row.min(items.len() - 1)]].id.clone())
    }
}
