//! Runs a hook: create it, see its result, record that, and only then let the object go.

use std::time::Duration;

use super::apply::storage_class;
use super::{Context, ItemRun, ItemState};
use crate::engine::{ItemNotice, View};
use crate::health::gate::{self, Verdict as Gate};
use crate::model::operation::Verdict;
use crate::model::{Moment, Object, hook, text};
use crate::plan::{Apply, Item};

#[derive(Debug)]
pub(super) struct HookRun {
    /// When we created or adopted it. Its deadline runs from here, by our own clock.
    since: Moment,
    /// None when an earlier process created it.
    created: Option<Object>,
    /// The edition of the journal that holds its result.
    result_in: u64,
}

fn key(item: &Item) -> &str {
    item.manifest().and_then(|manifest| manifest.hook_key()).unwrap_or_default()
}

impl ItemRun {
    /// A hook that runs in two phases replaces what it made in the first.
    pub(in crate::engine) fn spot_earlier_phase(&mut self, item: &Item, operation: &str, view: &View<'_>) {
        if let Some(live) = view.store.lookup(&item.id).object()
            && item.is_hook()
            && item.change() != crate::plan::Change::Unchanged
            && live.is_hook_of(operation)
            && live.annotation(hook::KEY) != Some(key(item))
        {
            self.deletion_target = Some(live.uid().clone());
        }
    }

    pub(super) fn hook_started(&mut self, object: &Object, context: &mut Context<'_>) {
        context.journal.hook_started(key(context.item), object.uid());
        self.hook = Some(HookRun { since: context.view.now, created: Some(object.clone()), result_in: 0 });
    }

    pub(super) fn skip_hook(&mut self, context: &mut Context<'_>) {
        if context.journal.entry.hooks.get(key(context.item)).is_some_and(|record| record.result.is_none()) {
            self.conclude(Verdict::Skipped, "", context);
        }
    }

    fn conclude(&mut self, result: Verdict, message: &str, context: &mut Context<'_>) {
        let edition = context.journal.hook_ended(key(context.item), result, message);
        self.hook.iter_mut().for_each(|run| run.result_in = edition);
        self.reason = "recording its result".into();
    }

    pub(super) fn run_hook(
        &mut self,
        apply: &Apply,
        live: Option<&Object>,
        context: &mut Context<'_>,
    ) -> Option<Moment> {
        let (key, View { store, now, .. }) = (key(context.item), *context.view);
        let operation = &context.plan.operation.id;
        let is_ours = |live: &&Object| live.is_hook_of(operation) && live.annotation(hook::KEY) == Some(key);
        match (context.journal.entry.hooks.contains_key(key), live) {
            (true, _) => {}
            // Its reply was lost, or its process died before recording it.
            (false, Some(live)) if is_ours(&live) => self.hook_started(live, context),
            (false, Some(live)) => {
                if !self.clears_the_way(live, context) {
                    self.fail("an object that was not in the plan has the same name".into(), context);
                }
                return None;
            }
            (false, None) => {
                self.write(apply, None, context);
                return None;
            }
        }

        let record = context.journal.entry.hooks.get(key)?.clone();
        let run = self.hook.get_or_insert(HookRun { since: now, created: None, result_in: 0 });
        let live = live.filter(|live| *live.uid() == record.uid);
        if let Some(result) = record.result {
            if context.journal.has_saved(run.result_in)
                && !live.is_some_and(|live| self.removes_hook_finalizer(live, context))
            {
                self.report(result, record.message, context);
            }
            return None;
        }

        let allowed =
            apply.manifest.body.at(&["spec", "activeDeadlineSeconds"]).json().as_u64().map(Duration::from_secs);
        let deadline = allowed.map(|allowed| run.since.saturating_add(allowed));
        let unknown = |why: &str| Gate::Fail(format!("outcome unknown: it {why} before its result was seen"));
        let verdict = match live {
            Some(live) => match gate::judge_hook(live, storage_class(live, store)) {
                Gate::Wait { .. } if live.is_terminating() => unknown("was deleted"),
                verdict => verdict,
            },
            None if run.created.as_ref().is_none_or(|created| store.has_reached(created)) => unknown("vanished"),
            None => Gate::Wait { reason: "the write has not shown up yet".into(), until: None },
        };
        match verdict {
            Gate::Pass(message) | Gate::Excused(message) => self.conclude(Verdict::Succeeded, &message, context),
            Gate::Fail(message) => self.conclude(Verdict::Failed, &message, context),
            // Its controller should have ended it, and may be stalled.
            Gate::Wait { .. } if deadline.is_some_and(|deadline| now >= deadline) => {
                let message =
                    format!("it passed its activeDeadlineSeconds of {}", text::span(allowed.unwrap_or_default()));
                self.conclude(Verdict::Failed, &message, context);
            }
            Gate::Wait { reason, .. } => {
                self.wait(reason, context);
                return deadline;
            }
        }
        None
    }

    fn report(&mut self, result: Verdict, message: String, context: &mut Context<'_>) {
        match result {
            Verdict::Succeeded => self.pass(message, context),
            Verdict::Failed | Verdict::Stopped => self.fail(message, context),
            Verdict::Skipped => {
                self.finish(ItemState::Skipped, "still running");
                context.tell(ItemNotice::Skipped);
            }
        }
    }
}
