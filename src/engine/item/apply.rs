//! Writes an object and waits until it is healthy.

use std::time::Duration;

use super::steadiness::Steadiness;
use super::{Context, ItemRun, ItemState, Sent};
use crate::cluster::{Lookup, Store};
use crate::engine::{Call, ItemNotice, Notice, View};
use crate::health::gate::{self, StaleStatus, Verdict};
use crate::health::{self, Status};
use crate::model::annotations::IGNORE_HEALTHCHECK;
use crate::model::app::Rules;
use crate::model::{JsonExt, Manifest, Moment, Object, ObjectId, ignore, kinds};
use crate::plan::{Apply, Change, Item, Work};
use crate::safety::{Refusal, managers};

/// True while the object is still as the dry run found it, with nothing to change.
pub fn needs_no_write(item: &Item, store: &Store) -> bool {
    match (&item.work, store.lookup(&item.id)) {
        (Work::Apply(Apply { change: Change::Unchanged, .. }), _) if item.is_hook() => true,
        (Work::Apply(Apply { change: Change::Unchanged, live: Some(then), manifest, .. }), Lookup::Present(now)) => {
            ignore::same_content(&manifest.ignored, now, then) || then.is_same_at_another_version(now)
        }
        _ => false,
    }
}

pub fn storage_class<'a>(claim: &Object, store: &'a Store) -> Option<&'a Object> {
    store.lookup(&ObjectId::new(kinds::STORAGE_CLASS, "", claim.json().text("/spec/storageClassName"))).object()
}

impl ItemRun {
    pub(super) fn apply(&mut self, apply: &Apply, live: Option<&Object>, context: &mut Context<'_>) {
        match live {
            Some(live) if apply.manifest.is_bare_namespace() && !live.is_terminating() => {
                self.pass(String::new(), context)
            }
            Some(live) if self.clears_the_way(live, context) => {}
            Some(live) if needs_no_write(context.item, context.view.store) => {
                self.written = Some(live.uid().clone());
                self.state = ItemState::Settling { written: live.clone(), stale_status: StaleStatus::None };
            }
            Some(live)
                if let Some(reason) =
                    managers::unplanned_takeover(&context.plan.app.name, apply.live.as_ref(), live) =>
            {
                self.stop_for_review(&reason, context);
            }
            _ => self.write(apply, live, context),
        }
    }

    pub(super) fn write(&mut self, apply: &Apply, live: Option<&Object>, context: &mut Context<'_>) {
        let needs_check = apply.deferred && !self.checked;
        let (manifest, live) = (apply.manifest.clone(), live.cloned());
        if needs_check {
            return self.send(Sent::Check, Call::Check { manifest, live }, context);
        }
        match context.consent.approve_apply(&manifest, live.as_ref(), context.impacts) {
            Ok(approved) => {
                self.steadiness = Steadiness::before_write(context.view.store, live.as_ref());
                self.send(Sent::Apply { over: live.clone() }, Call::Apply { manifest, live, approved }, context)
            }
            Err(Refusal::Forbidden(reason)) => self.fail(format!("the write is refused, since {reason}"), context),
            Err(Refusal::NeedsConsent) => self.stop_for_review("the write would delete more than was shown", context),
        }
    }

    pub(super) fn applied(&mut self, over: Option<&Object>, written: Object, context: &mut Context<'_>) {
        let has_status = context.view.catalog.get(&written.id().kind).is_some_and(|info| info.has_status);
        let stale_status = StaleStatus::after_write(over, &written, has_status, context.view.now);
        context.tell(ItemNotice::Written(match context.item.change() {
            change @ (Change::Recreate | Change::Create) => change,
            _ if over.is_none() => Change::Create,
            _ => Change::Update,
        }));
        self.written = Some(written.uid().clone());
        self.steadiness.written(over, &written);
        self.state = ItemState::Settling { written, stale_status };
    }

    pub(super) fn settle(&mut self, context: &mut Context<'_>) -> Option<Moment> {
        let ItemState::Settling { written, stale_status } = &self.state else { return None };
        let View { store, now, .. } = *context.view;
        let wait = |reason: String| Verdict::Wait { reason, until: None };
        let verdict = match store.lookup(written.id()) {
            Lookup::Present(live) if live.uid() == written.uid() && live.generation() >= written.generation() => {
                let manifest = context.item.manifest();
                let is_suspended_as_asked = |manifest: &Manifest| {
                    health::of(live).status == Status::Suspended && gate::is_suspended_by(&manifest.body.json())
                };
                // Argo CD does not wait like this, and its rules are there to show what it does.
                let usual = if context.plan.app.run_policy.rules == Rules::ArgoCd {
                    Duration::ZERO
                } else {
                    context.view.settle
                };
                let settle = manifest.and_then(|manifest| manifest.settle).unwrap_or(usual);
                match gate::judge(live, stale_status, storage_class(live, store), now) {
                    Verdict::Wait { .. } if manifest.is_some_and(is_suspended_as_asked) => gate::suspended(),
                    verdict if live.annotation(IGNORE_HEALTHCHECK) == Some("true") => verdict,
                    verdict => self.steadiness.judge(verdict, live, settle, context.view),
                }
            }
            Lookup::Unknown(why) => wait(format!("cannot see it: {why}")),
            _ if store.has_reached(written) => Verdict::Fail("it was deleted before it became healthy".into()),
            _ => wait("the write has not shown up yet".into()),
        };
        self.was_judged = true;
        match verdict {
            Verdict::Pass(message) => self.pass(message, context),
            Verdict::Excused(reason) => {
                context.outbox.notices.push((now, Notice::Warning(format!("{} {reason}", context.item.id.short()))));
                self.pass(crate::engine::UNAWAITED.into(), context);
            }
            _ if matches!(context.item.work, Work::Apply(Apply { is_awaited: false, .. }))
                && context.item.id.kind != kinds::CRD =>
            {
                self.pass(crate::engine::UNAWAITED.into(), context);
            }
            Verdict::Fail(reason) => self.fail(reason, context),
            Verdict::Wait { reason, until } => {
                self.wait(reason, context);
                return until;
            }
        }
        None
    }
}
