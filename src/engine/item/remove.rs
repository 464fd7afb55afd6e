//! Deletes an object and waits until it is gone.

use super::{Context, ItemRun, ItemState, Sent};
use crate::engine::{Call, ItemNotice};
use crate::health;
use crate::model::Object;
use crate::plan::Work;
use crate::safety::Refusal;

impl ItemRun {
    pub(super) fn prune(&mut self, to_delete: &Object, live: Option<&Object>, context: &mut Context<'_>) {
        let Some(live) = live.filter(|live| live.uid() == to_delete.uid()) else {
            self.finish(ItemState::Gone, if live.is_some() { "gone; a new object has the same name" } else { "gone" });
            return context.tell(ItemNotice::Gone);
        };
        if live.is_terminating() || self.delete_accepted {
            self.wait_until_gone(live, "", context);
        } else if let Err(reason) = self.delete(live, context) {
            self.finish(ItemState::Kept, &reason);
            context.tell(ItemNotice::Kept(reason));
        }
    }

    /// Deals with an object that stands where ours is to be written. False if it can simply be written over.
    pub(super) fn clears_the_way(&mut self, live: &Object, context: &mut Context<'_>) -> bool {
        let is_to_be_deleted = self.deletion_target.as_ref() == Some(live.uid());
        let giver =
            if let Work::Apply(apply) = &context.item.work { apply.live.as_ref().and_then(Object::app) } else { None };
        if let Some(other) = live.app().filter(|app| **app != context.plan.app.name && Some(*app) != giver) {
            self.fail(format!("it now belongs to the app {other}"), context);
        } else if live.is_terminating() || (is_to_be_deleted && self.delete_accepted) {
            self.wait_until_gone(live, "the old one is ", context);
        } else if is_to_be_deleted {
            if let Err(reason) = self.delete(live, context) {
                self.fail(format!("the object that has its name must stay, since {reason}"), context);
            }
        } else {
            return false;
        }
        true
    }

    fn wait_until_gone(&mut self, live: &Object, subject: &str, context: &mut Context<'_>) {
        if !self.removes_hook_finalizer(live, context) {
            self.wait(format!("{subject}{}", health::terminating(live)), context);
        }
    }

    /// Lifts the hook finalizer. False once there is none to lift.
    pub(super) fn removes_hook_finalizer(&mut self, live: &Object, context: &mut Context<'_>) -> bool {
        let is_held = live.finalizers_without_hook_finalizer().is_some()
            && self.finalizer_removed_from.as_ref() != Some(live.uid());
        if is_held {
            self.send(Sent::RemoveHookFinalizer(live.uid().clone()), Call::RemoveHookFinalizer(live.clone()), context);
        }
        is_held
    }

    /// Fails with the reason for which the object is never deleted.
    fn delete(&mut self, live: &Object, context: &mut Context<'_>) -> Result<(), String> {
        let impact = context.impacts.deletions.get(live.uid()).filter(|impact| impact.holds_for(live));
        match impact.ok_or(Refusal::NeedsConsent).and_then(|impact| context.consent.permit(impact)) {
            Ok(permit) => self.send(Sent::Delete, Call::Delete { object: live.clone(), permit }, context),
            Err(Refusal::NeedsConsent) => {
                self.stop_for_review("deleting it would destroy more than was shown", context)
            }
            Err(Refusal::Forbidden(reason)) => return Err(reason),
        }
        Ok(())
    }
}
