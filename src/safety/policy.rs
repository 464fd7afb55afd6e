//! The rules for deleting one object, leaving aside what goes with it.

use super::keep_marks::{HELM_KEEP, has_helm_keep_policy, reason_to_outlive_app};
use super::{controller_cascade, managers};
use crate::model::app::Rules;
use crate::model::options::Protection;
use crate::model::{GroupKind, Object, SyncOptions, kinds};

#[derive(Clone, Debug, PartialEq)]
pub enum DeletePolicy {
    Allowed,
    /// A person must see what goes with it and give its name, for this reason.
    NeedsName(String),
    /// No consent and no flag deletes it, for this reason.
    Forbidden(String),
}

/// Why an object is to be deleted. Each occasion honours other marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteContext {
    Prune(Rules),
    AppDeletion,
    /// A recreate, or the removal of a hook.
    Replacement,
    /// A delete hook is to take the place of an object that is no hook.
    DeleteHook,
    /// A person picked this very object.
    Manual,
    /// Argo CD would delete it at our request, and has read the marks itself.
    ArgoCdRequest,
}

/// Why this occasion leaves the object alone. `options` are its own, over those of its app.
pub fn reason_to_stay(object: &Object, options: SyncOptions, context: DeleteContext) -> Option<String> {
    let mark = match context {
        DeleteContext::Prune(_) if options.prune == Some(Protection::Keep) => Some("it is marked Prune=false"),
        DeleteContext::Prune(Rules::Wavedeck) => has_helm_keep_policy(object).then_some(HELM_KEEP),
        DeleteContext::AppDeletion => reason_to_outlive_app(object, options),
        DeleteContext::DeleteHook => return reason_to_outlive_app(object, options).map(str::to_owned),
        DeleteContext::Prune(Rules::ArgoCd)
        | DeleteContext::Replacement
        | DeleteContext::Manual
        | DeleteContext::ArgoCdRequest => {
            return None;
        }
    };
    mark.map(str::to_owned).or_else(|| Some(format!("{} manages it now", managers::helm_or_flux(object)?)))
}

/// Why deleting this object needs its name, even if nothing else goes with it.
pub(super) fn reason_for_name(object: &Object, options: SyncOptions) -> Option<&'static str> {
    match object.id().kind.pair() {
        ("", "Namespace") => Some("everything in it is deleted too"),
        ("", "PersistentVolumeClaim" | "PersistentVolume") => Some("the data on its volume may be lost"),
        _ if object.id().kind == kinds::CRD => Some("every object of its kind is deleted too"),
        _ if let Some(deployer) = controller_cascade::of(object) => Some(deployer.consequence()),
        _ if options.prune == Some(Protection::Confirm) => Some("it is marked Prune=confirm"),
        _ if options.delete == Some(Protection::Confirm) => Some("it is marked Delete=confirm"),
        _ => None,
    }
}

/// Whether an object of this kind needs its name when it cannot be looked at.
pub fn may_hold_data(kind: &GroupKind) -> bool {
    kinds::is_custom(kind)
        || [kinds::NAMESPACE, kinds::CRD, kinds::CLAIM, kinds::VOLUME, kinds::STATEFUL_SET].contains(kind)
}

/// Whether these are two versions of one object that every rule treats alike.
pub(super) fn is_judged_alike(one: &Object, other: &Object) -> bool {
    let facts = |object: &Object| {
        let marks = (object.options(), has_helm_keep_policy(object), controller_cascade::of(object));
        (marks, object.owners().collect::<Vec<_>>(), managers::helm_or_flux(object))
    };
    (one.uid(), one.app()) == (other.uid(), other.app()) && facts(one) == facts(other)
}
