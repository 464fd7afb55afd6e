//! Takes one object to where its step wants it. Each kind of work has its own file; this one holds what they share.

mod apply;
mod hook;
mod remove;
mod steadiness;

use std::time::Duration;

pub(super) use self::apply::{needs_no_write, storage_class};
use super::journal::Journal;
use super::{Call, Effect, ItemNotice, Notice, Outbox, Slot, View};
use crate::cluster::{ApiError, ApiErrorKind, ApiResult, Backoff, Lookup};
use crate::health::gate::StaleStatus;
use crate::model::{Moment, Object, Uid, kinds, text};
use crate::plan::{AppPlan, Apply, Change, Item, Work};
use crate::safety::{Consent, Impacts};

/// How long a write is retried while the server or a webhook is down.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(300);
/// How long it is retried for a kind or an account to appear, or through conflicts.
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);
const NEW_RULES_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ItemState {
    /// What to do next is read from the store and the journal.
    #[default]
    Pending,
    Sending(Sent),
    Retrying {
        at: Moment,
        cause: ApiErrorKind,
    },
    /// Written, and not healthy yet.
    Settling {
        written: Object,
        stale_status: StaleStatus,
    },
    Healthy,
    Gone,
    /// Due to be deleted, but no longer ours to delete.
    Kept,
    /// Someone chose to stop waiting for it.
    Skipped,
    Failed,
    /// It passed its own deadline.
    Overdue,
    /// Writing it now would do something that the plan did not show.
    NotReviewed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sent {
    Check,
    Apply { over: Option<Object> },
    Delete,
    RemoveHookFinalizer(Uid),
}

#[derive(Debug, Default)]
pub struct ItemRun {
    pub state: ItemState,
    /// What it waits for, why it failed, or how it ended.
    pub reason: String,
    /// The object that it deletes.
    pub(super) deletion_target: Option<Uid>,
    /// The object that it wrote, or found as it should be.
    pub(super) written: Option<Uid>,
    began_at: Option<Moment>,
    checked: bool,
    was_judged: bool,
    delete_accepted: bool,
    /// The object that our hook finalizer has been lifted from.
    finalizer_removed_from: Option<Uid>,
    hook: Option<hook::HookRun>,
    steadiness: steadiness::Steadiness,
    backoff: Backoff,
    failing_since: Option<Moment>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Allowance {
    Nothing,
    Checks,
    Writes,
}

pub(super) struct Context<'a> {
    pub slot: Slot,
    pub item: &'a Item,
    pub allowance: Allowance,
    pub plan: &'a AppPlan,
    pub impacts: &'a Impacts,
    pub consent: &'a Consent,
    pub view: &'a View<'a>,
    pub journal: &'a mut Journal,
    pub outbox: &'a mut Outbox,
}

impl Context<'_> {
    fn tell(&mut self, notice: ItemNotice) {
        if let ItemNotice::Written(change) = notice
            && let Some(changed) = self.item.to_record(change)
        {
            self.journal.wrote(changed);
        }
        self.outbox.notices.push((self.view.now, Notice::Item(self.slot, notice)));
    }
}

impl ItemRun {
    pub(super) fn new(item: &Item) -> Self {
        Self { deletion_target: item.to_delete().map(|to_delete| to_delete.uid().clone()), ..Self::default() }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.state, ItemState::Healthy | ItemState::Gone | ItemState::Kept | ItemState::Skipped)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.state, ItemState::Failed | ItemState::Overdue | ItemState::NotReviewed)
    }

    /// It failed by its health, and not because its write was refused.
    pub fn was_unhealthy(&self) -> bool {
        self.state == ItemState::Failed && self.was_judged
    }

    /// It has begun, and only time or the cluster can finish it.
    pub fn is_waiting(&self) -> bool {
        !self.is_done() && !self.has_failed() && !self.is_in_flight() && !self.reason.is_empty()
    }

    pub fn is_written(&self) -> bool {
        self.is_done() || self.was_unhealthy() || matches!(self.state, ItemState::Settling { .. })
    }

    pub(super) fn is_a_running_hook(&self) -> bool {
        self.hook.is_some() && !self.is_done() && !self.has_failed()
    }

    pub(super) fn is_in_flight(&self) -> bool {
        matches!(self.state, ItemState::Sending(_))
    }

    /// It may yet send a write.
    pub(super) fn is_open(&self) -> bool {
        matches!(self.state, ItemState::Pending | ItemState::Retrying { .. })
    }

    /// The object that it has yet to delete.
    pub(super) fn pending_deletion(&self) -> Option<&Uid> {
        self.deletion_target.as_ref().filter(|_| self.is_open() && !self.delete_accepted && self.hook.is_none())
    }

    pub(super) fn awaits_first_check(&self, item: &Item) -> bool {
        matches!(item.work, Work::Apply(Apply { deferred: true, live: None, .. }))
            && matches!(self.state, ItemState::Pending | ItemState::Sending(Sent::Check))
            && !self.checked
            && self.failing_since.is_none()
            && self.deletion_target.is_none()
            && self.hook.is_none()
    }

    /// Later batches need this one written, not healthy. A CRD is of no use until it is established.
    pub(super) fn holds_next_batch(&self, item: &Item) -> bool {
        let is_written = matches!(self.state, ItemState::Settling { .. }) || self.hook.is_some();
        !self.is_done() && (!is_written || item.id.kind == kinds::CRD)
    }

    /// Gives the time at which it wants another look, if no change in the store will bring one.
    pub(super) fn advance(&mut self, context: &mut Context<'_>) -> Option<Moment> {
        let (item, View { store, now, .. }) = (context.item, *context.view);
        if self.is_done() || self.has_failed() {
            return None;
        }
        let mut wake_at = None;
        match self.state {
            ItemState::Retrying { at, .. } if at > now => wake_at = Some(at),
            ItemState::Retrying { .. } => self.state = ItemState::Pending,
            _ => {}
        }
        if self.state == ItemState::Pending {
            match (&item.work, store.lookup(&item.id)) {
                (_, Lookup::Unknown(why)) => self.wait(format!("cannot see it: {why}"), context),
                (Work::Apply(apply), lookup) if item.is_hook() => {
                    wake_at = self.run_hook(apply, lookup.object(), context)
                }
                (Work::Apply(apply), lookup) => self.apply(apply, lookup.object(), context),
                (Work::Prune(to_delete), lookup) => self.prune(to_delete, lookup.object(), context),
                (Work::Observe(_) | Work::Foreign(_), _) => self.state = ItemState::Healthy,
            }
        }
        [wake_at, self.settle(context), self.keep_deadline(context)].into_iter().flatten().min()
    }

    fn keep_deadline(&mut self, context: &mut Context<'_>) -> Option<Moment> {
        let limit = context.item.timeout().filter(|_| self.is_waiting())?;
        let deadline = self.began_at.get_or_insert(context.view.now).saturating_add(limit);
        if context.view.now < deadline {
            return Some(deadline);
        }
        self.fail(format!("its own limit of {} passed: {}", text::span(limit), self.reason), context);
        self.state = ItemState::Overdue;
        None
    }

    pub(super) fn stop_waiting(&mut self, context: &mut Context<'_>) {
        if self.hook.is_some() && self.is_waiting() {
            self.skip_hook(context);
        } else if self.is_waiting() {
            self.state = ItemState::Skipped;
            context.tell(ItemNotice::Skipped);
        }
    }

    fn send(&mut self, sent: Sent, call: Call, context: &mut Context<'_>) {
        let needed = if sent == Sent::Check { Allowance::Checks } else { Allowance::Writes };
        if context.allowance >= needed {
            self.state = ItemState::Sending(sent);
            context.outbox.effects.push(Effect::Send { slot: context.slot, call });
        }
    }

    pub(super) fn answered(&mut self, answer: ApiResult<Object>, context: &mut Context<'_>) {
        let ItemState::Sending(sent) = std::mem::take(&mut self.state) else { return };
        let is_gone = answer.as_ref().is_err_and(|error| error.cause == ApiErrorKind::NotFound);
        match (sent, answer) {
            (Sent::Check, Ok(_)) => self.checked = true,
            (Sent::Check, Err(error)) if error.is_about_dry_runs() => self.checked = true,
            (Sent::Apply { .. }, Ok(created)) if context.item.is_hook() => {
                context.tell(ItemNotice::Written(Change::Create));
                self.hook_started(&created, context);
            }
            (Sent::Apply { over }, Ok(written)) => self.applied(over.as_ref(), written, context),
            (Sent::Delete, Ok(_)) => {
                self.delete_accepted = true;
                context.tell(ItemNotice::Written(Change::Delete));
            }
            (Sent::Delete, _) if is_gone => self.delete_accepted = true,
            (Sent::RemoveHookFinalizer(uid), Ok(_)) => self.finalizer_removed_from = Some(uid),
            (Sent::RemoveHookFinalizer(uid), _) if is_gone => self.finalizer_removed_from = Some(uid),
            (_, Err(error)) => return self.retry(&error, context),
        }
        self.reason.clear();
        if self.hook.is_some() {
            // A hook may run for an hour between its writes, so trouble with one says nothing of the next.
            (self.failing_since, self.backoff) = (None, Backoff::default());
        }
    }

    fn retry(&mut self, error: &ApiError, context: &mut Context<'_>) {
        let now = context.view.now;

        // A quota's usage trails the change that the dry run waited for, and an app that runs beside ours may make the namespace.
        let is_deferred = matches!(context.item.work, Work::Apply(Apply { deferred: true, .. }));
        let lags = is_deferred && (error.message.contains("exceeded quota") || error.cause == ApiErrorKind::NotFound);
        // The server takes a moment to act on a new schema or policy, after it has stored that.
        let may_be_outdated =
            is_deferred && matches!(error.cause, ApiErrorKind::Schema | ApiErrorKind::Invalid | ApiErrorKind::Denied);
        let retry_timeout = match error.cause {
            cause if cause.is_outage() || cause == ApiErrorKind::WebhookDown => OUTAGE_TIMEOUT,
            cause if cause.is_transient() || lags => RETRY_TIMEOUT,
            _ => NEW_RULES_TIMEOUT,
        };
        if !error.cause.is_transient() && !lags && !may_be_outdated {
            self.fail(error.message.clone(), context);
        } else if now.saturating_sub(*self.failing_since.get_or_insert(now)) >= retry_timeout {
            self.fail(format!("gave up after {}: {error}", text::span(retry_timeout)), context);
        } else {
            let after = self.backoff.next(error.retry_after);
            self.finish(ItemState::Retrying { at: now + after, cause: error.cause }, &error.message);
            context.tell(ItemNotice::Retrying { after, reason: error.message.clone() });
        }
    }

    fn wait(&mut self, reason: String, context: &mut Context<'_>) {
        if self.reason != reason {
            self.reason.clone_from(&reason);
            context.tell(ItemNotice::Waiting(reason));
        }
    }

    fn pass(&mut self, message: String, context: &mut Context<'_>) {
        self.finish(ItemState::Healthy, &message);
        context.tell(ItemNotice::Healthy(message));
    }

    fn fail(&mut self, reason: String, context: &mut Context<'_>) {
        self.finish(ItemState::Failed, &reason);
        context.tell(ItemNotice::Failed(reason));
    }

    pub(super) fn fail_by_health(&mut self, reason: &str, context: &mut Context<'_>) {
        self.was_judged = true;
        self.fail(reason.to_owned(), context);
    }

    fn stop_for_review(&mut self, reason: &str, context: &mut Context<'_>) {
        self.fail(format!("{reason}; run it again to review that"), context);
        self.state = ItemState::NotReviewed;
    }

    fn finish(&mut self, state: ItemState, reason: &str) {
        self.state = state;
        reason.clone_into(&mut self.reason);
    }
}
