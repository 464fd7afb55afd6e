//! Runs one step: waits for its approval and consent, then sends its objects batch by batch.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::item::{self, Allowance};
use super::journal::Journal;
use super::{Effect, ItemRun, ItemState, Notice, Outbox, Slot, View};
use crate::cluster::ApiResult;
use crate::model::operation::Verdict;
use crate::model::{Manifest, Moment, Object, Uid, text};
use crate::plan::{AppPlan, Step, Work};
use crate::safety::{Confirmation, Consent, Impacts, updates};

/// A wait this long is pointed out. Some hooks wait an hour by design, so nothing more is done about it.
pub const LONG_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Step,
    Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepState {
    Queued,
    /// Finding out what its deletions would take with them.
    Inspecting,
    /// Waiting for a person.
    Held,
    Running,
    Done(Duration),
    Failed,
    /// The operation ended while it ran.
    Halted,
}

pub struct StepRun {
    pub state: StepState,
    pub is_approved: bool,
    pub started_at: Option<Moment>,
    pub items: Vec<ItemRun>,
    /// The first item of the batch whose deletions were inspected just now.
    cleared_batch: Option<usize>,
    was_flagged: bool,
    pub(super) wake_at: Option<Moment>,
}

pub(super) struct Context<'a> {
    pub index: usize,
    pub step: &'a Step,
    pub plan: &'a AppPlan,
    pub impacts: &'a Impacts,
    pub consent: &'a Consent,
    pub pace: Pace,
    pub view: &'a View<'a>,
    pub journal: &'a mut Journal,
    pub outbox: &'a mut Outbox,
}

impl Context<'_> {
    fn item(&mut self, item: usize, allowance: Allowance) -> item::Context<'_> {
        let Self { index, step, plan, impacts, consent, view, .. } = *self;
        let slot = Slot { step: index, item };
        item::Context {
            slot,
            item: &step.items[item],
            allowance,
            plan,
            impacts,
            consent,
            view,
            journal: self.journal,
            outbox: self.outbox,
        }
    }

    fn tell(&mut self, notice: Notice) {
        self.outbox.notices.push((self.view.now, notice));
    }

    /// The object with this UID at the item's place, as it is now.
    fn deletion_target(&self, (item, uid): (usize, &Uid)) -> Option<&Object> {
        self.view.store.lookup(&self.step.items[item].id).object().filter(|live| live.uid() == uid)
    }
}

impl StepRun {
    pub(super) fn new(step: &Step) -> Self {
        let items = step.items.iter().map(ItemRun::new).collect();
        Self {
            state: StepState::Queued,
            is_approved: false,
            started_at: None,
            items,
            cleared_batch: None,
            was_flagged: false,
            wake_at: None,
        }
    }

    /// The item to blame for the wait: a failed one, else the first that has begun and not finished.
    pub fn blocker(&self) -> Option<usize> {
        let first = |test: fn(&ItemRun) -> bool| self.items.iter().position(test);
        first(|run| run.has_failed())
            .filter(|_| self.state != StepState::Running)
            .or_else(|| first(|run| matches!(run.state, ItemState::Retrying { .. })))
            .or_else(|| first(ItemRun::is_waiting))
            .or_else(|| first(|run| !run.is_done()))
    }

    pub(super) fn awaits_answers(&self) -> bool {
        self.items.iter().any(ItemRun::is_in_flight)
    }

    pub(super) fn halt(&mut self) {
        if matches!(self.state, StepState::Running | StepState::Inspecting | StepState::Held) {
            self.state = if self.started_at.is_some() { StepState::Halted } else { StepState::Queued };
        }
    }

    fn pending_deletions(&self, among: Range<usize>) -> impl Iterator<Item = (usize, &Uid)> {
        among.filter_map(|index| Some((index, self.items[index].pending_deletion()?)))
    }

    /// The applies that are still to be written, and that could make a controller delete something.
    fn risky_applies(&self, among: Range<usize>, context: &Context<'_>) -> Vec<(Arc<Manifest>, Option<Object>)> {
        let risky = |index: usize| {
            let (item, store) = (&context.step.items[index], context.view.store);
            let (Work::Apply(apply), true) = (&item.work, self.items[index].is_open() && !item.is_hook()) else {
                return None;
            };
            let live = store.lookup(&item.id).object();
            let is_in_the_way =
                |live: &Object| live.is_terminating() || self.items[index].deletion_target.as_ref() == Some(live.uid());
            let is_risky = !item::needs_no_write(item, store)
                && !live.is_some_and(is_in_the_way)
                && updates::applying_may_delete(&apply.manifest, live);
            is_risky.then(|| (apply.manifest.clone(), live.cloned()))
        };
        among.filter_map(risky).collect()
    }

    pub(super) fn confirmations(
        &self,
        step: &Step,
        plan: &AppPlan,
        impacts: &Impacts,
        consent: &Consent,
    ) -> Vec<Confirmation> {
        let deleted = self.pending_deletions(0..self.items.len()).filter_map(|(_, uid)| impacts.deletions.get(uid));
        let open = self.items.iter().zip(&step.items).filter(|(run, item)| run.is_open() && item.manifest().is_some());
        let updated = open.flat_map(|(_, item)| impacts.of_update(&item.id));
        let mut confirmations = Confirmation::all(plan.mass_prune.filter(|_| step.prunes()), deleted.chain(updated));
        confirmations.retain(|ask| consent.is_missing(ask));
        confirmations
    }

    /// It was approved, or needs no approval.
    pub(super) fn is_cleared(&self, step: &Step, pace: Pace, view: &View<'_>) -> bool {
        self.is_approved || pace == Pace::Run || step.items.iter().all(|item| item::needs_no_write(item, view.store))
    }

    fn may_go(&self, context: &Context<'_>) -> bool {
        self.is_cleared(context.step, context.pace, context.view)
            && self.confirmations(context.step, context.plan, context.impacts, context.consent).is_empty()
    }

    fn may_destroy(&self, context: &Context<'_>) -> bool {
        self.pending_deletions(0..self.items.len()).next().is_some()
            || !self.risky_applies(0..self.items.len(), context).is_empty()
    }

    pub(super) fn advance(&mut self, context: &mut Context<'_>) {
        if self.state == StepState::Queued {
            for (run, item) in self.items.iter_mut().zip(&context.step.items) {
                run.spot_earlier_phase(item, &context.plan.operation.id, context.view);
            }
        }
        match self.state {
            // Even a step that will wait for a person is inspected, so that its dialog shows what is there now.
            StepState::Queued if self.may_destroy(context) => self.inspect(context),
            StepState::Queued | StepState::Held if self.may_go(context) => self.start(context),
            StepState::Queued | StepState::Held => (self.state, self.cleared_batch) = (StepState::Held, None),
            _ => {}
        }
        if self.state == StepState::Running {
            self.work(context);
        }
    }

    fn start(&mut self, context: &mut Context<'_>) {
        if self.started_at.is_none() {
            self.started_at = Some(context.view.now);
            let released_by = (self.is_approved || context.pace == Pace::Run).then_some(&*context.view.operator.by);
            context.journal.step_started(context.step.name(), released_by, context.view.time);
            context.tell(Notice::StepStarted(context.index));
        }
        (self.state, self.is_approved) = (StepState::Running, true);
    }

    fn inspect(&mut self, context: &mut Context<'_>) {
        let target = |deletion_target: (usize, &Uid)| {
            let item = &context.step.items[deletion_target.0];
            let object = context.deletion_target(deletion_target).or(item.to_delete())?;
            Some(context.plan.deletion(context.step, item, object))
        };
        let deletions = self.pending_deletions(0..self.items.len()).filter_map(target).collect();
        let applies = self.risky_applies(0..self.items.len(), context);
        context.outbox.effects.push(Effect::Inspect { step: context.index, deletions, applies });
        (self.state, self.wake_at) = (StepState::Inspecting, None);
    }

    /// The step goes on in [`Self::advance`], once the steps before it have been looked at again.
    pub(super) fn inspected(&mut self, context: &mut Context<'_>) {
        let open = self.open_batch(context.step).filter(|_| self.may_go(context));
        (self.state, self.cleared_batch) = (StepState::Held, open.map(|batch| batch.start));
    }

    /// An inspection holds only for a step that goes on at once.
    pub(super) fn forget_inspection(&mut self) {
        self.cleared_batch = None;
    }

    pub(super) fn fail_after_the_fact(&mut self, item: usize, reason: &str, context: &mut Context<'_>) {
        self.items[item].fail_by_health(reason, &mut context.item(item, Allowance::Nothing));
        self.state = StepState::Failed;
        context.journal.step_failed_later(&context.step.name());
    }

    pub(super) fn answered(&mut self, item: usize, answer: ApiResult<Object>, context: &mut Context<'_>) {
        if let Some(run) = self.items.get_mut(item) {
            run.answered(answer, &mut context.item(item, Allowance::Nothing));
        }
    }

    /// Only these items: a later batch of the step has not been shown to be stuck.
    pub(super) fn stop_waiting(&mut self, items: &[usize], context: &mut Context<'_>) {
        let mut names = Vec::new();
        for &index in items {
            if let Some(run) =
                self.items.get_mut(index).filter(|run| run.is_waiting() && self.state == StepState::Running)
            {
                run.stop_waiting(&mut context.item(index, Allowance::Nothing));
                names.push(context.step.items[index].id.short());
            }
        }
        if !names.is_empty() {
            let what = format!("stopped waiting for {} in {}", names.join(", "), context.step.title());
            context.journal.decide(context.view.operator, &what, context.view.time);
        }
    }

    /// The first batch with an item that still holds back the ones after it.
    fn open_batch(&self, step: &Step) -> Option<Range<usize>> {
        let at = self.items.iter().zip(&step.items).position(|(run, item)| run.holds_next_batch(item))?;
        let differs = |item: &crate::plan::Item| item.batch != step.items[at].batch;
        let start = step.items[..at].iter().rposition(differs).map_or(0, |index| index + 1);
        Some(start..step.items[at..].iter().position(differs).map_or(step.items.len(), |offset| at + offset))
    }

    /// Time passes between batches and objects change, so an earlier inspection may no longer hold.
    fn needs_inspection(&self, batch: &Range<usize>, context: &Context<'_>) -> bool {
        let is_cleared = self.cleared_batch == Some(batch.start);
        let is_current =
            |live: &Object| context.impacts.deletions.get(live.uid()).is_some_and(|impact| impact.holds_for(live));
        let deletable = self
            .pending_deletions(batch.clone())
            .filter_map(|deletion_target| context.deletion_target(deletion_target));
        deletable.filter(|live| !live.is_terminating()).any(|live| !(is_cleared && is_current(live)))
            || self.risky_applies(batch.clone(), context).iter().any(|(manifest, live)| {
                let assessed = context.impacts.updates.get(&manifest.id);
                !is_cleared || assessed.is_none_or(|update| !update.holds_for(live.as_ref()))
            })
    }

    fn work(&mut self, context: &mut Context<'_>) {
        let mut done_up_to = 0;
        self.wake_at = None;
        while done_up_to < self.items.len() && !self.has_failure() {
            let batch = self.open_batch(context.step).unwrap_or(self.items.len()..self.items.len());
            if batch.end <= done_up_to {
                break;
            }
            if self.needs_inspection(&batch, context) {
                return self.inspect(context);
            }
            self.send((done_up_to..batch.end).collect(), context);
            done_up_to = batch.end;
        }
        if self.has_failure() {
            // A migration is not cut short because its neighbour failed.
            self.send((0..self.items.len()).filter(|&index| self.items[index].is_a_running_hook()).collect(), context);
        }
        self.conclude(context);
    }

    fn conclude(&mut self, context: &mut Context<'_>) {
        let View { now, time, .. } = *context.view;
        let took = now.saturating_sub(self.started_at.unwrap_or(now));
        if self.has_failure() && !self.items.iter().any(ItemRun::is_a_running_hook) {
            self.state = StepState::Failed;
            context.journal.step_ended(&context.step.name(), Verdict::Failed, time);
        } else if self.items.iter().all(ItemRun::is_done) {
            self.state = StepState::Done(took);
            let was_skipped = self.items.iter().any(|run| run.state == ItemState::Skipped);
            context.journal.step_ended(
                &context.step.name(),
                if was_skipped { Verdict::Skipped } else { Verdict::Succeeded },
                time,
            );
            context.tell(Notice::StepDone(context.index, took));
        } else if took < LONG_WAIT {
            self.wake_at = self.wake_at.into_iter().chain([now + LONG_WAIT - took]).min();
        } else if !std::mem::replace(&mut self.was_flagged, true) {
            let words = format!(
                "{} has waited {}; only its deadline or a person will end that",
                context.step.title(),
                text::span(took)
            );
            context.tell(Notice::Warning(words));
        }
        if self.state != StepState::Running {
            self.wake_at = None;
        }
    }

    fn has_failure(&self) -> bool {
        self.items.iter().any(ItemRun::has_failed)
    }

    /// Late dry runs all go before the writes of their batch. One that must be retried does not hold
    /// the others, since one of those may be what it waits for.
    fn send(&mut self, indices: Vec<usize>, context: &mut Context<'_>) {
        let mut in_flight = self.items.iter().filter(|run| run.is_in_flight()).count();
        let checking = indices.iter().any(|&index| self.items[index].awaits_first_check(&context.step.items[index]));
        for index in indices {
            let run = &mut self.items[index];
            let allowance = match in_flight {
                _ if in_flight >= context.view.window => Allowance::Nothing,
                _ if checking => Allowance::Checks,
                _ => Allowance::Writes,
            };
            let was_in_flight = run.is_in_flight();
            let wake_at = run.advance(&mut context.item(index, allowance));
            in_flight += usize::from(run.is_in_flight() && !was_in_flight);
            self.wake_at = self.wake_at.into_iter().chain(wake_at).min();
        }
    }
}
