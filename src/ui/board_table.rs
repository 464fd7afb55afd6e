//! The rows of the board when it is a table: in each step trouble first, then workloads, and the rest folded.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::cursor::{Column, Cursor, FoldKey};
use crate::cluster::Store;
use crate::diagnose::workload_pods;
use crate::drivers::{AppView, ItemView, Symbol};
use crate::engine::Slot;
use crate::health::{self, Health, Status};
use crate::keys::Motion;
use crate::model::{GroupKind, ObjectId, kinds};
use crate::plan::AppPlan;

const PAGE: usize = 10;
/// Finding a workload's worst pod takes time, and a screen shows few.
const MOST_POD_ROWS: usize = 25;

#[derive(Default)]
pub struct BoardState {
    /// Set once the operator has chosen between the table and the boxes.
    pub wants_table: Option<bool>,
    pub unfolded: Vec<FoldKey>,
    /// As last drawn. None while the board is boxes.
    pub table: RefCell<Option<Table>>,
}

pub struct Table {
    pub plan: Arc<AppPlan>,
    pub rows: Vec<Row>,
    pub at: usize,
}

pub enum Row {
    Heading(usize),
    Object(Slot, ItemView),
    /// The worst pod of the object above.
    Pod(ObjectId, Health),
    Fold(Fold),
}

pub struct Fold {
    pub key: FoldKey,
    pub step: usize,
    pub items: Vec<usize>,
    pub is_open: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Trouble,
    Deletion,
    Unsettled,
    Workload,
    Update,
    Rest,
}

pub struct Choices<'a> {
    pub cursor: &'a Cursor,
    pub unfolded: &'a [FoldKey],
    /// Only as much is folded as it takes to fit in this many rows.
    pub room: usize,
}

type Ranked = (Rank, usize, ItemView);
type Groups<'a> = BTreeMap<(Symbol, Option<&'a GroupKind>), Vec<usize>>;

fn rank(id: &ObjectId, view: &ItemView) -> Rank {
    use Symbol::*;
    match (view.badge.symbol, view.health.as_ref().map(|health| health.status)) {
        (Failed, _) | (_, Some(Status::Degraded)) => Rank::Trouble,
        (Delete | Recreate, _) => Rank::Deletion,
        (InProgress | Retrying | Missing | Suspended | Stopped | Skipped, _) | (_, Some(Status::Progressing)) => {
            Rank::Unsettled
        }
        _ if kinds::has_logs(&id.kind) => Rank::Workload,
        (Change, _) => Rank::Update,
        _ => Rank::Rest,
    }
}

/// The positions in `ranked` of the rest. A group too small to save a row is left out.
fn groups<'a>(plan: &'a AppPlan, step: usize, ranked: &[Ranked], by_kind: bool) -> Groups<'a> {
    let mut groups = Groups::new();
    for (at, (_, item, view)) in ranked.iter().enumerate().filter(|(_, (rank, ..))| *rank == Rank::Rest) {
        let kind = by_kind.then_some(&plan.steps[step].items[*item].id.kind);
        groups.entry((view.badge.symbol, kind)).or_default().push(at);
    }
    groups.retain(|_, members| members.len() > if by_kind { 1 } else { 2 });
    groups
}

/// For each step. Each kind has a fold of its own if that fits, and the smallest are listed while there is room.
fn folds<'a>(plan: &'a AppPlan, steps: &[(usize, Vec<Ranked>)], room: usize) -> Vec<Groups<'a>> {
    let of_each_step = |by_kind| steps.iter().map(|(step, ranked)| groups(plan, *step, ranked, by_kind)).collect();
    let mut folds: Vec<Groups<'a>> = of_each_step(true);
    // What is not healthy may get a row for its pod.
    let with_pod = |(rank, _, view): &&Ranked| {
        *rank < Rank::Workload && view.health.as_ref().is_some_and(|it| it.status != Status::Healthy)
    };
    let rows_of =
        |ranked: &[Ranked]| ranked.len() + ranked.iter().filter(with_pod).count() + usize::from(steps.len() > 1);
    let rows: usize = steps.iter().map(|(_, ranked)| rows_of(ranked)).sum();
    let sizes = |(at, groups): (usize, &Groups<'a>)| {
        groups.iter().map(|(key, members)| (members.len() - 1, at, *key)).collect::<Vec<_>>()
    };
    let mut savings: Vec<_> = folds.iter().enumerate().flat_map(sizes).collect();
    let Some(mut spare) = room.checked_sub(rows - savings.iter().map(|(saved, ..)| saved).sum::<usize>()) else {
        return of_each_step(false);
    };
    savings.sort();
    for (saved, at, key) in savings {
        let Some(left) = spare.checked_sub(saved) else { break };
        spare = left;
        folds[at].remove(&key);
    }
    folds
}

impl Table {
    pub fn new(
        app: &dyn AppView,
        plan: Arc<AppPlan>,
        columns: &[Column],
        store: &Store,
        choices: &Choices<'_>,
    ) -> Self {
        let ranked = |Column { step, items }: &Column| {
            let id = |item: usize| &plan.steps[*step].items[item].id;
            let views = items.iter().map(|&item| (item, app.item(Slot { step: *step, item })));
            let mut ranked: Vec<Ranked> = views.map(|(item, view)| (rank(id(item), &view), item, view)).collect();
            ranked.sort_by_key(|(rank, item, _)| (*rank, !kinds::has_logs(&id(*item).kind)));
            (*step, ranked)
        };
        let steps: Vec<(usize, Vec<Ranked>)> = columns.iter().map(ranked).collect();
        let folds = folds(&plan, &steps, choices.room);
        let mut table = Self { plan: plan.clone(), rows: Vec::new(), at: 0 };
        for ((step, ranked), groups) in steps.into_iter().zip(folds) {
            table.rows.extend((columns.len() > 1).then_some(Row::Heading(step)));
            table.add_step(step, ranked, groups, choices);
        }
        table.add_pods(store);
        table.at = table.locate(choices.cursor, app.blocker()).unwrap_or(usize::from(columns.len() > 1));
        table
    }

    fn add_step(&mut self, step: usize, ranked: Vec<Ranked>, groups: Groups<'_>, choices: &Choices<'_>) {
        let plan = self.plan.clone();
        let mut views: Vec<Option<Ranked>> = ranked.into_iter().map(Some).collect();
        let mut folded = Vec::new();
        let row = |(_, item, view): Ranked| Row::Object(Slot { step, item }, view);
        for ((symbol, kind), members) in groups {
            let key = FoldKey { step: plan.steps[step].name(), symbol, kind: kind.cloned() };
            let members: Vec<Ranked> = members.into_iter().filter_map(|at| views[at].take()).collect();
            let (is_open, items) = (choices.unfolded.contains(&key), members.iter().map(|it| it.1).collect());
            folded.push(Row::Fold(Fold { key, step, items, is_open }));
            // Keys act on the selected object, so it is never out of sight.
            let is_selected =
                |item: usize| matches!(choices.cursor, Cursor::On(_, id) if *id == plan.steps[step].items[item].id);
            folded.extend(members.into_iter().filter(|(_, item, _)| is_open || is_selected(*item)).map(row));
        }
        self.rows.extend(views.into_iter().flatten().map(row).chain(folded));
    }

    fn add_pods(&mut self, store: &Store) {
        let worst_pod = |(at, row): (usize, &Row)| {
            let Row::Object(slot, ItemView { health: Some(health), .. }) = row else { return None };
            let id = Some(self.id(*slot)).filter(|id| health.status != Status::Healthy && id.kind != kinds::POD)?;
            let pod = *workload_pods::pods(store, store.lookup(id).object()?).first()?;
            let health = Some(health::of(pod)).filter(|health| health.status != Status::Healthy)?;
            Some((at + 1, Row::Pod(pod.id().clone(), health)))
        };
        let pods: Vec<(usize, Row)> = self.rows.iter().enumerate().filter_map(worst_pod).take(MOST_POD_ROWS).collect();
        pods.into_iter().rev().for_each(|(at, row)| self.rows.insert(at, row));
    }

    pub fn id(&self, slot: Slot) -> &ObjectId {
        &self.plan.steps[slot.step].items[slot.item].id
    }

    /// None for a row that cannot be selected.
    pub fn cursor_on(&self, row: usize) -> Option<Cursor> {
        match self.rows.get(row)? {
            Row::Object(slot, _) => Some(Cursor::On(self.plan.steps[slot.step].phase, self.id(*slot).clone())),
            Row::Fold(fold) => Some(Cursor::OnFold(fold.key.clone())),
            Row::Heading(_) | Row::Pod(..) => None,
        }
    }

    pub fn step_of(&self, row: usize) -> Option<usize> {
        match self.rows.get(row)? {
            Row::Object(Slot { step, .. }, _) | Row::Fold(Fold { step, .. }) => Some(*step),
            Row::Heading(_) | Row::Pod(..) => None,
        }
    }

    fn locate(&self, cursor: &Cursor, blocker: Option<Slot>) -> Option<usize> {
        let object = |is_it: &dyn Fn(Slot, &ItemView) -> bool| {
            self.rows.iter().position(|row| matches!(row, Row::Object(slot, view) if is_it(*slot, view)))
        };
        let fold = |is_it: &dyn Fn(&FoldKey) -> bool| {
            self.rows.iter().position(|row| matches!(row, Row::Fold(fold) if is_it(&fold.key)))
        };
        let chosen = match cursor {
            // A hook can be in several phases.
            Cursor::On(phase, id) => {
                object(&|slot, _| self.id(slot) == id && self.plan.steps[slot.step].phase == *phase)
                    .or_else(|| object(&|slot, _| self.id(slot) == id))
            }
            Cursor::OnFold(key) => fold(&|other| other == key).or_else(|| fold(&|other| other.step == key.step)),
            Cursor::Following => None,
        };
        chosen
            .or_else(|| object(&|slot, view| Some(slot) == blocker && rank(self.id(slot), view) < Rank::Workload))
            .or_else(|| object(&|slot, view| rank(self.id(slot), view) == Rank::Trouble))
            .or_else(|| {
                (0..self.rows.len()).find(|row| self.step_of(*row) == Some(blocker.map_or(0, |slot| slot.step)))
            })
    }

    /// None if there is no row in that direction.
    pub fn moved(&self, motion: Motion) -> Option<Cursor> {
        let stops: Vec<(usize, usize)> =
            (0..self.rows.len()).filter_map(|row| Some((row, self.step_of(row)?))).collect();
        let here = stops.iter().position(|(row, _)| *row == self.at)?;
        let mut starts = stops.chunk_by(|one, other| one.1 == other.1).map(|step| step[0]);
        let (row, _) = match motion {
            Motion::Left => starts.take_while(|(_, step)| *step != stops[here].1).last()?,
            Motion::Right => starts.find(|(row, _)| *row > self.at)?,
            _ => stops[motion.along(here, stops.len() - 1, PAGE)],
        };
        self.cursor_on(row)
    }

    /// The one that is selected or holds the selected object, else the first of the selected step.
    pub fn nearest_fold(&self) -> Option<&Fold> {
        let step = self.step_of(self.at)?;
        let mut folds = self.rows.iter().filter_map(|row| if let Row::Fold(fold) = row { Some(fold) } else { None });
        match &self.rows[self.at] {
            Row::Fold(fold) => Some(fold),
            Row::Object(slot, _) => {
                let holder = folds.clone().find(|fold| fold.step == step && fold.items.contains(&slot.item));
                holder.or_else(|| folds.find(|fold| fold.step == step))
            }
            Row::Heading(_) | Row::Pod(..) => None,
        }
    }
}
