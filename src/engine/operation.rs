//! One app's operation: its stages, its pace and its clock.

use std::sync::Arc;
use std::time::Duration;

use super::graph_state::{Applied, GraphState, HeldBack, Regression};
use super::journal::Journal;
use super::step::{Context, Pace, StepRun, StepState};
use super::{Command, Effect, Ending, ItemRun, ItemState, Notice, OperationKey, Outbox, Reply, View};
use crate::model::operation::Outcome;
use crate::model::{AppName, Moment, kinds, text};
use crate::plan::{AppPlan, Item, KeptBecause, Phase, Purpose, Step};
use crate::safety::{Confirmation, Consent, Impacts};

/// How long a stop waits for the answers to writes that are already on their way.
const STOP_GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// Only a plan so far.
    Idle,
    Opening,
    Active,
    Stopping {
        ending: Ending,
        limit: Moment,
    },
    Closing(Ending),
    Ended(Ending),
}

pub struct Operation {
    pub plan: Arc<AppPlan>,
    pub stage: Stage,
    pub pace: Pace,
    pub steps: Vec<StepRun>,
    /// As last inspected.
    pub impacts: Impacts,
    pub journal: Journal,
    /// Set when a step has failed. Only the SyncFail hooks may still run.
    pub failure: Option<Ending>,
    /// The app outside the run that it waits for, and why.
    pub awaits: Option<(AppName, String)>,
    pub(super) run: Option<u64>,
    pub(super) outbox: Outbox,
    consent: Consent,
    end_check: EndCheck,
    /// An earlier object that must be seen again before the next step starts, and why it cannot be.
    unseen: Option<String>,
    serial: u64,
    clock: Clock,
}

/// Whether what the sync applied is known to exist still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum EndCheck {
    Due,
    Asked,
    Passed,
}

/// Runs only while a step is at work, so time spent waiting for a person does not count.
struct Clock {
    limit: Duration,
    spent: Duration,
    running_since: Option<Moment>,
}

impl Clock {
    fn spent(&self, now: Moment) -> Duration {
        self.spent + self.running_since.map_or(Duration::ZERO, |since| now.saturating_sub(since))
    }

    fn set_running(&mut self, running: bool, now: Moment) {
        self.spent = self.spent(now);
        self.running_since = running.then_some(now);
    }
}

impl Operation {
    pub(super) fn new(plan: Arc<AppPlan>, serial: u64, timeout: Duration) -> Self {
        Self {
            stage: Stage::Idle,
            pace: Pace::Step,
            steps: plan.steps.iter().map(StepRun::new).collect(),
            impacts: plan.impacts.clone(),
            journal: Journal::new(plan.operation.clone()),
            failure: None,
            awaits: None,
            run: None,
            outbox: Outbox::default(),
            consent: Consent::to(plan.impacts.deletions.values()),
            end_check: EndCheck::Due,
            unseen: None,
            clock: Clock { limit: timeout, spent: Duration::ZERO, running_since: None },
            serial,
            plan,
        }
    }

    pub fn key(&self) -> OperationKey {
        OperationKey { app: self.plan.app.name.clone(), serial: self.serial }
    }

    pub fn is_under_way(&self) -> bool {
        !matches!(self.stage, Stage::Idle | Stage::Ended(_))
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let Stage::Ended(ending) = &self.stage { Some(ending) } else { None }
    }

    pub fn has_ended(&self) -> bool {
        self.ending().is_some()
    }

    pub fn is_at_work(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.state, StepState::Running | StepState::Inspecting))
    }

    pub fn time_spent(&self, now: Moment) -> Duration {
        self.clock.spent(now)
    }

    pub fn time_left(&self, now: Moment) -> Duration {
        self.clock.limit.saturating_sub(self.clock.spent(now))
    }

    /// The steps that can still run: the SyncFail hooks after a failure, and all the others before one.
    fn normal_steps(&self) -> impl Iterator<Item = usize> {
        let is_failing = self.failure.is_some() && self.is_under_way();
        (0..self.steps.len()).filter(move |&index| (self.plan.steps[index].phase == Phase::SyncFail) == is_failing)
    }

    /// A step that is at work or has failed, else the first that is not done.
    pub fn current_step(&self) -> Option<usize> {
        let first = |test: fn(&StepState) -> bool| self.normal_steps().find(|&index| test(&self.steps[index].state));
        first(|state| matches!(state, StepState::Running | StepState::Inspecting))
            .or_else(|| first(|state| matches!(state, StepState::Failed | StepState::Halted)))
            .or_else(|| first(|state| !matches!(state, StepState::Done(_))))
    }

    /// The step that a person would start next. Steps that change nothing start by themselves.
    pub fn next_to_approve(&self) -> Option<usize> {
        let is_unapproved = |&index: &usize| {
            let run = &self.steps[index];
            matches!(run.state, StepState::Queued | StepState::Inspecting)
                && !run.is_approved
                && self.plan.steps[index].changes_anything()
        };
        self.held_step().or_else(|| self.normal_steps().find(is_unapproved))
    }

    /// A step whose turn has come, and that waits for a person.
    pub fn held_step(&self) -> Option<usize> {
        self.normal_steps().find(|&index| self.steps[index].state == StepState::Held)
    }

    /// It has begun, and nothing more can be written until something becomes healthy.
    pub(super) fn has_written_all_it_can(&self) -> bool {
        let mut begun =
            self.steps.iter().filter(|step| matches!(step.state, StepState::Running | StepState::Failed)).peekable();
        begun.peek().is_some()
            && begun.all(|step| {
                step.items.iter().all(ItemRun::is_written)
                    && step.items.iter().any(|item| item.is_waiting() || item.has_failed())
            })
    }

    /// The consent that this step still lacks.
    pub fn confirmations(&self, step: usize) -> Vec<Confirmation> {
        let found = self.steps.get(step).zip(self.plan.steps.get(step));
        found.map(|(run, step)| run.confirmations(step, &self.plan, &self.impacts, &self.consent)).unwrap_or_default()
    }

    /// The step that cannot go on without more consent, and what it lacks.
    pub fn blocked_on_consent(&self) -> Option<(usize, Vec<Confirmation>)> {
        let step = self.held_step()?;
        Some((step, self.confirmations(step)))
            .filter(|(_, confirmations)| self.stage == Stage::Active && !confirmations.is_empty())
    }

    pub(super) fn command(&mut self, command: Command, view: &View<'_>) {
        match command {
            Command::StartStep(step) => self.steps.get_mut(step).into_iter().for_each(|step| step.is_approved = true),
            Command::Run => self.pace = Pace::Run,
            Command::Pause => self.pace = Pace::Step,
            Command::Grant(ask) => self.consent.grant(*ask),
            Command::StopWaiting { step, items } if self.stage == Stage::Active => {
                self.with_step(step, view, |step, context| step.stop_waiting(&items, context));
            }
            Command::Note(what) if self.stage == Stage::Active => self.journal.decide(view.operator, &what, view.time),
            Command::Lose(why) => {
                self.stop(Ending::new(Outcome::Interrupted, format!("{why}, {}", self.describe_position())), view.now)
            }
            Command::Stop { outcome, by } if matches!(self.stage, Stage::Opening | Stage::Active) => {
                by.iter().for_each(|by| self.journal.decide(by, &format!("{} it", outcome.words()), view.time));
                let by = by.map(|by| format!("by {}, ", by.by)).unwrap_or_default();
                self.stop(Ending::new(outcome, format!("{by}{}", self.describe_position())), view.now);
            }
            Command::StopWaiting { .. } | Command::Note(_) | Command::Stop { .. } => {}
        }
    }

    pub(super) fn open(&mut self, run: u64, view: &View<'_>) {
        if self.stage == Stage::Idle && self.plan.problems.is_empty() && self.plan.purpose != Purpose::Observe {
            (self.stage, self.run) = (Stage::Opening, Some(run));
            self.outbox.notices.push((view.now, Notice::Started { resumed: self.journal.entry.has_begun() }));
            self.journal.begin(self.plan.normal_steps().map(Step::name), view);
            self.outbox.effects.push(Effect::Open(self.journal.entry.clone()));
        }
    }

    fn stop(&mut self, ending: Ending, now: Moment) {
        if matches!(self.stage, Stage::Opening | Stage::Active) {
            self.clock.set_running(false, now);
            // Whatever ends the SyncFail hooks, it was the failure that ended the operation.
            let ending = self.failure.clone().filter(|_| ending.outcome != Outcome::Interrupted).unwrap_or(ending);
            self.stage = Stage::Stopping { ending, limit: now + STOP_GRACE };
        }
    }

    pub(super) fn observe(&mut self, reply: Reply, view: &View<'_>) {
        let now = view.now;
        match (reply, self.stage.clone()) {
            (Reply::Opened(Ok(())), Stage::Opening) => self.stage = Stage::Active,
            (Reply::Saved(Ok(())), _) => self.journal.save_finished(),
            (Reply::Opened(Err(problem)) | Reply::Saved(Err(problem)), _) => {
                self.stop(Ending::new(Outcome::Failed, problem.to_string()), now)
            }
            (Reply::Inspected { step, impacts: Ok(impacts) }, Stage::Active) => {
                // A hook of two phases replaces what it made in the first, which no plan could name.
                for impact in
                    impacts.deletions.values().filter(|impact| impact.target().is_hook_of(&self.plan.operation.id))
                {
                    self.consent.extend_to(impact);
                }
                self.impacts.absorb(impacts);
                self.with_step(step, view, StepRun::inspected);
            }
            (Reply::Inspected { impacts: Err(error), .. }, Stage::Active) => {
                self.stop(Ending::new(Outcome::Failed, format!("cannot see what else would be deleted: {error}")), now);
            }
            (Reply::Verified(Ok(found)), Stage::Active) => {
                let lost = found
                    .iter()
                    .find_map(|(applied, live)| Some((applied, applied.reason_it_is_gone(live.as_ref(), self)?)));
                match lost {
                    Some((applied, reason)) => self.fail_done_item(applied, reason, view),
                    None => self.end_check = EndCheck::Passed,
                }
            }
            (Reply::Verified(Err(error)), Stage::Active) => {
                self.stop(
                    Ending::new(Outcome::Failed, format!("cannot see whether what it applied still exists: {error}")),
                    now,
                );
            }
            (Reply::Sent { slot, answer }, Stage::Active | Stage::Stopping { .. }) => {
                self.with_step(slot.step, view, |step, context| step.answered(slot.item, answer, context));
            }
            (Reply::Closed { remarks, cause }, Stage::Closing(ending)) => {
                self.journal.entry.cause = cause;
                self.outbox
                    .notices
                    .extend(remarks.into_iter().chain([Notice::Ended(ending.clone())]).map(|notice| (now, notice)));
                self.stage = Stage::Ended(ending);
            }
            _ => {}
        }
    }

    fn with_step(&mut self, index: usize, view: &View<'_>, act: impl FnOnce(&mut StepRun, &mut Context<'_>)) {
        let Self { plan, impacts, consent, journal, outbox, pace, .. } = self;
        if let Some((run, step)) = self.steps.get_mut(index).zip(plan.steps.get(index)) {
            act(run, &mut Context { index, step, plan, impacts, consent, pace: *pace, view, journal, outbox });
        }
    }

    pub(super) fn is_about_to_start(&self, step: usize, view: &View<'_>) -> bool {
        let run = &self.steps[step];
        self.stage == Stage::Active
            && run.started_at.is_none()
            && run.is_cleared(&self.plan.steps[step], self.pace, view)
    }

    fn fail_done_item(&mut self, applied: &Applied, reason: &str, view: &View<'_>) {
        let slot = applied.slot;
        self.with_step(slot.step, view, |step, context| step.fail_after_the_fact(slot.item, reason, context));
        let message = format!("{} in {}: {reason}", applied.id, self.plan.steps[slot.step].title());
        self.failure = Some(Ending::new(Outcome::Failed, message));
    }

    /// Other lanes finish what they have begun first, and the object may recover meanwhile.
    fn handle_regression(&mut self, held_back: Option<&HeldBack>, view: &View<'_>) {
        let unseen = self.unseen.take();
        let Some(HeldBack { app, object, regression, .. }) = held_back.filter(|_| self.failure.is_none()) else {
            return;
        };
        match regression {
            Regression::CannotSee(why) => {
                let words = format!("waiting to see {} again, which an earlier step applied: {why}", object.id);
                if unseen.as_ref() != Some(&words) {
                    self.outbox.notices.push((view.now, Notice::Warning(words.clone())));
                }
                self.unseen = Some(words);
            }
            Regression::Found(_) if self.is_at_work() => {}
            Regression::Found(reason) if *app == self.plan.app.name => self.fail_done_item(object, reason, view),
            Regression::Found(reason) => {
                let message =
                    format!("{}, because of {} in the app {app}: {reason}", self.describe_position(), object.id);
                self.stop(Ending::new(Outcome::Blocked, message), view.now);
            }
        }
    }

    /// True once all that the sync applied is known to exist. Until then it asks.
    fn has_passed_end_check(&mut self, view: &View<'_>) -> bool {
        if self.end_check == EndCheck::Due {
            let applied: Vec<Applied> = (0..self.steps.len()).flat_map(|step| self.applied_in(step)).collect();
            // With nothing written, the watches have had all the time that they need.
            let has_written = self.plan.normal_steps().any(Step::changes_anything);
            let is_there =
                |applied: &Applied| applied.reason_it_is_gone(view.store.lookup(&applied.id).object(), self).is_none();
            if applied.is_empty() || (!has_written && applied.iter().all(is_there)) {
                self.end_check = EndCheck::Passed;
            } else {
                self.end_check = EndCheck::Asked;
                self.outbox.effects.push(Effect::Verify(applied));
            }
        }
        self.end_check == EndCheck::Passed
    }

    /// True if that may have let another step start, or shown that one never will.
    pub(super) fn advance(&mut self, outlook: &GraphState, view: &View<'_>) -> bool {
        let (now, before) = (view.now, self.milestones());
        if self.stage == Stage::Active && self.clock.running_since.is_some() && self.time_left(now).is_zero() {
            let message = format!("the limit of {} passed {}", text::span(self.clock.limit), self.describe_position());
            self.stop(Ending::new(Outcome::TimedOut, message), now);
        }
        if self.stage == Stage::Active {
            for held in &outlook.held_back {
                self.steps[held.step].forget_inspection();
            }
            let is_free = |index: &usize| {
                outlook.ready.contains(index) && outlook.held_back.iter().all(|held| held.step != *index)
            };
            let due: Vec<usize> =
                self.normal_steps().filter(|index| self.failure.is_some() || is_free(index)).collect();
            due.into_iter().for_each(|index| self.with_step(index, view, StepRun::advance));
            if let Some((app, why)) = outlook.awaits.clone().filter(|awaits| Some(awaits) != self.awaits.as_ref()) {
                self.outbox.notices.push((now, Notice::Awaiting(app, why)));
            }
            self.awaits.clone_from(&outlook.awaits);
            self.handle_regression(outlook.held_back.first(), view);
            // A wait for another app of the run ends with that app's own deadline.
            self.clock.set_running(
                self.stage == Stage::Active && (self.is_at_work() || self.awaits.is_some() || self.unseen.is_some()),
                now,
            );
            self.review(outlook, view);
        }
        match self.stage.clone() {
            Stage::Active => self.outbox.effects.extend(self.journal.next_save().map(Effect::Save)),
            Stage::Stopping { ending, limit } if now >= limit || !self.steps.iter().any(StepRun::awaits_answers) => {
                self.steps.iter_mut().for_each(StepRun::halt);
                self.journal.end(&ending, view.time);
                self.outbox.effects.push(Effect::Close(self.journal.entry.clone()));
                self.stage = Stage::Closing(ending);
            }
            _ => {}
        }
        self.milestones() != before
    }

    fn milestones(&self) -> (usize, bool, bool, bool) {
        let settled =
            self.steps.iter().filter(|step| matches!(step.state, StepState::Done(_) | StepState::Failed)).count();
        (
            settled,
            self.stage == Stage::Active,
            self.failure.is_some(),
            self.plan.app.run_policy.is_unawaited && self.has_written_all_it_can(),
        )
    }

    /// Ends the operation if its steps say so.
    fn review(&mut self, outlook: &GraphState, view: &View<'_>) {
        // Other lanes carry on, unless they would have to wait for a person first.
        let is_over = self.failure.is_some()
            || outlook.blocked_reason.is_some()
            || (self.pace == Pace::Step && !self.is_at_work());
        let failed =
            self.normal_steps().find(|&index| self.steps[index].state == StepState::Failed).filter(|_| is_over);
        if let Some((index, item)) = failed.and_then(|index| Some((index, self.steps[index].blocker()?))) {
            let (step, run) = (&self.plan.steps[index], &self.steps[index].items[item]);
            let outcome = match run.state {
                ItemState::Overdue => Outcome::TimedOut,
                ItemState::NotReviewed => Outcome::NeedsConsent,
                _ => Outcome::Failed,
            };
            let ending = Ending::new(outcome, format!("{} in {}: {}", step.items[item].id, step.title(), run.reason));
            if outcome != Outcome::Failed || self.failure.is_some() {
                return self.stop(ending, view.now);
            }
            self.failure = Some(ending);
        }
        if let Some(why) = outlook.blocked_reason.as_ref().filter(|_| self.failure.is_none()) {
            self.stop(Ending::new(Outcome::Blocked, format!("{}, since {why}", self.describe_position())), view.now);
        } else if self.current_step().is_none() && (outlook.may_end || self.failure.is_some()) {
            let pauses_after = self.plan.pauses_after;
            let ending = match pauses_after {
                Some(wave) => Ending::new(
                    Outcome::Paused,
                    format!(
                        "after wave {wave}; a {} of the same revision continues from there",
                        self.plan.operation.noun()
                    ),
                ),
                None if self.failure.is_none() && !self.has_passed_end_check(view) => return,
                None => self.conclusion(),
            };
            self.stop(ending, view.now);
        }
    }

    /// An app's record stays for as long as one of its objects may.
    fn conclusion(&self) -> Ending {
        let runs = self.plan.items().zip(self.steps.iter().flat_map(|step| &step.items));
        let skipped: Vec<_> = runs.filter(|(_, run)| run.state == ItemState::Skipped).map(|(item, _)| item).collect();
        let names = text::some_of(skipped.iter().map(|item| item.id.short()), 5);
        match self.plan.purpose {
            _ if skipped.is_empty() && !self.spared().is_empty() => {
                Ending::new(Outcome::Succeeded, self.spared().join("; "))
            }
            _ if skipped.is_empty() => Ending::new(Outcome::Succeeded, ""),
            Purpose::Delete if skipped.iter().any(|item| !item.is_hook()) => {
                Ending::new(Outcome::Paused, format!("{names} may not be gone yet; delete the app again to finish"))
            }
            _ => Ending::new(Outcome::Succeeded, format!("without waiting for {names}")),
        }
    }

    /// The namespaces that were due to go and stay, each with its reason.
    pub fn spared(&self) -> Vec<String> {
        let planned = self.plan.kept.iter().filter_map(|kept| {
            if let KeptBecause::Spared(why) = &kept.reason { Some((kept.object.id(), why)) } else { None }
        });
        let runs = self.plan.items().zip(self.steps.iter().flat_map(|step| &step.items));
        let holds_a_namespace = |item: &Item| {
            let mut cascade = item.destroyed(&self.impacts).flat_map(|impact| &impact.cascade);
            item.id.kind == kinds::NAMESPACE || cascade.any(|object| object.id.kind == kinds::NAMESPACE)
        };
        let late = runs
            .filter(|(item, run)| run.state == ItemState::Kept && holds_a_namespace(item))
            .map(|(item, run)| (&item.id, &run.reason));
        planned.chain(late).map(|(id, why)| format!("{id} stays, since {why}")).collect()
    }

    /// An object that has failed while the operation still waits for others.
    pub fn pending_failure(&self) -> Option<String> {
        let mut runs = self.plan.items().zip(self.steps.iter().flat_map(|step| &step.items));
        let (item, run) = runs.find(|(_, run)| run.has_failed()).filter(|_| self.is_at_work())?;
        Some(format!("{} has failed: {}", item.id.short(), run.reason))
    }

    /// `in Wave 0, waiting for deploy/web: 0 of 1 ready`.
    pub fn describe_position(&self) -> String {
        self.pending_failure().map_or_else(|| self.position(), |failure| format!("{}, and {failure}", self.position()))
    }

    fn position(&self) -> String {
        if let Some((app, why)) = self.awaits.as_ref().filter(|_| !self.is_at_work()) {
            return format!("waiting for the app {app}, which {why}");
        }
        if let Some(unseen) = self.unseen.clone().filter(|_| !self.is_at_work()) {
            return unseen;
        }
        let Some(index) = self.current_step() else { return "after the last step".into() };
        let (run, step) = (&self.steps[index], &self.plan.steps[index]);
        match run.blocker().filter(|&item| !run.items[item].reason.is_empty()) {
            Some(item) => {
                format!("in {}, waiting for {}: {}", step.title(), step.items[item].id.short(), run.items[item].reason)
            }
            None => format!("{} {}", if run.started_at.is_some() { "in" } else { "before" }, step.title()),
        }
    }

    pub(super) fn deadline(&self) -> Option<Moment> {
        match &self.stage {
            Stage::Stopping { limit, .. } => Some(*limit),
            Stage::Active => {
                let timeout = self.clock.running_since.map(|since| since.saturating_add(self.time_left(since)));
                self.steps.iter().filter_map(|step| step.wake_at).chain(timeout).min()
            }
            _ => None,
        }
    }
}
