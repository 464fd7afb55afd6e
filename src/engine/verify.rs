//! Checks that what earlier steps applied is still there, and has not become Degraded.

use super::graph_state::{Applied, Regression};
use super::item::storage_class;
use super::{ItemState, Operation, Slot, StepState, View};
use crate::cluster::Lookup;
use crate::health::gate::{self, StaleStatus, Verdict};
use crate::model::Object;
use crate::plan::{Apply, Work};

impl Applied {
    /// `live` is the object that has its name now. A copy that is tracked to the same app is as good.
    pub(super) fn reason_it_is_gone(&self, live: Option<&Object>, operation: &Operation) -> Option<&'static str> {
        match live {
            None => Some("it was deleted after its step was done"),
            Some(live) if live.is_terminating() => Some("it is being deleted, although its step was done"),
            Some(live) if *live.uid() != self.uid && live.app() != Some(&operation.plan.app.name) => {
                Some("it was replaced by someone else's object after its step was done")
            }
            Some(_) => None,
        }
    }
}

impl Operation {
    pub(super) fn applied_in(&self, step: usize) -> impl Iterator<Item = Applied> {
        let is_done = matches!(self.steps[step].state, StepState::Done(_));
        let items = self.plan.steps[step].items.iter().zip(&self.steps[step].items).enumerate();
        items.filter(move |_| is_done).filter_map(move |(index, (item, run))| {
            let uid = run.written.clone().filter(|_| item.must_last())?;
            Some(Applied { slot: Slot { step, item: index }, id: item.id.clone(), uid })
        })
    }

    pub(super) fn regression_in(&self, step: usize, view: &View<'_>) -> Option<(Applied, Regression)> {
        self.applied_in(step).find_map(|applied| {
            let live = match view.store.lookup(&applied.id) {
                Lookup::Unknown(why) => return Some((applied, Regression::CannotSee(why.to_owned()))),
                lookup => lookup.object(),
            };
            let reason = applied
                .reason_it_is_gone(live, self)
                .map(str::to_owned)
                .or_else(|| self.reason_it_is_degraded(applied.slot, live?, view))?;
            Some((applied, Regression::Found(reason)))
        })
    }

    /// An object that nobody waited for may be Degraded without holding anything back.
    fn reason_it_is_degraded(&self, Slot { step, item }: Slot, live: &Object, view: &View<'_>) -> Option<String> {
        let was_awaited = matches!(self.plan.steps[step].items[item].work, Work::Apply(Apply { is_awaited: true, .. }))
            && self.steps[step].items[item].state == ItemState::Healthy;
        if !was_awaited {
            return None;
        }
        match gate::judge(live, &StaleStatus::None, storage_class(live, view.store), view.now) {
            Verdict::Fail(reason) => Some(format!("it became Degraded after its step was done: {reason}")),
            _ => None,
        }
    }
}
