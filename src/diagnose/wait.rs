//! What a running step is waiting for.

use super::workload_pods;
use crate::cluster::Store;
use crate::engine::{ItemRun, ItemState, Operation, StepState};
use crate::model::{Moment, Object, ObjectId, kinds, text};

const MOST_EXPLAINED: usize = 6;

#[derive(Debug, PartialEq)]
pub struct Wait {
    /// `Wave 0 waits for sts/registry: 0 of 1 ready`.
    pub headline: String,
    /// The objects that it waits for, with the one in the headline first.
    pub objects: Vec<ObjectId>,
    /// Deleting it lets its StatefulSet recover.
    pub stranded_pod: Option<Object>,
    /// How many more objects the step waits for.
    pub others: usize,
}

pub fn current(operation: &Operation, store: &Store, now: Moment) -> Option<Wait> {
    let index = operation.current_step()?;
    let (run, step) = (&operation.steps[index], &operation.plan.steps[index]);
    if !matches!(run.state, StepState::Running | StepState::Failed | StepState::Halted) {
        return None;
    }
    let blocker = run.blocker()?;
    let id = &step.items[blocker].id;
    let stuck = step
        .items
        .iter()
        .zip(&run.items)
        .filter(|(item, run)| item.id != *id && (run.is_waiting() || run.has_failed()));
    Some(Wait {
        headline: format!("{} waits for {}: {}", step.title(), id.short(), reason(&run.items[blocker], now)),
        objects: [id].into_iter().chain(stuck.map(|(item, _)| &item.id)).take(MOST_EXPLAINED).cloned().collect(),
        stranded_pod: step
            .items
            .iter()
            .find_map(|item| workload_pods::stranded_pod(store, store.lookup(&item.id).object()?))
            .cloned(),
        others: run.items.iter().filter(|item| !item.is_done()).count().saturating_sub(1),
    })
}

pub fn reason(run: &ItemRun, now: Moment) -> String {
    match run.state {
        ItemState::Retrying { at, .. } => {
            let left = at.saturating_sub(now) + std::time::Duration::from_millis(999);
            format!("retrying in {}: {}", text::span(left), run.reason)
        }
        ItemState::Sending(_) if !run.reason.is_empty() => format!("retrying now: {}", run.reason),
        _ if run.reason.is_empty() => "being sent".into(),
        _ => run.reason.clone(),
    }
}

/// The way out, when running the failed step again could only read the same result.
pub fn blocked_reason(operation: &Operation) -> Option<String> {
    let runs = operation.steps.iter().flat_map(|step| &step.items);
    let (item, _) = operation
        .plan
        .items()
        .zip(runs)
        .find(|(item, run)| run.was_unhealthy() && !item.is_hook() && kinds::runs_to_completion(&item.id.kind))?;
    Some(format!(
        "{} does not run again by itself: delete it, make it a hook, or mark it Force=true,Replace=true",
        item.id.short()
    ))
}
