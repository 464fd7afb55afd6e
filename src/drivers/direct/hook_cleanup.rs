//! Deals with an operation's hooks once its outcome is known.

use std::collections::BTreeSet;

use futures::future::join_all;

use crate::cluster::{ApiErrorKind, ApiResult, Detail, RETRY_TIMEOUT, retrying};
use crate::drivers::settings::Settings;
use crate::drivers::writes;
use crate::engine::Notice;
use crate::health::gate::is_unfinished;
use crate::model::operation::{OperationRecord, Outcome};
use crate::model::{AppName, Object, WatchScope};
use crate::safety::{Consent, DeleteContext, Deletion, DeletionImpact, Gate, Refusal};

/// Lists afresh, since a hook whose create was cut short may be in no watch yet.
pub async fn run(
    gate: &Gate,
    settings: &Settings,
    app: &AppName,
    operation: &OperationRecord,
    scopes: &BTreeSet<WatchScope>,
) -> Vec<Notice> {
    let warning = |what: String| Notice::Warning(format!("{what}; the next operation will clean it up"));
    let (mut notices, mut hooks) = (Vec::new(), Vec::new());
    for listing in
        join_all(scopes.iter().map(|scope| retrying(RETRY_TIMEOUT, || gate.api.list(scope, Detail::Whole)))).await
    {
        match listing {
            Ok(listing) => hooks.extend(listing.objects.into_iter().filter(|object| is_hook_of(object, app))),
            Err(error) if error.cause == ApiErrorKind::KindMissing => {}
            Err(error) => notices.push(warning(format!("cannot see whether a hook is left: {error}"))),
        }
    }
    let to_delete: Vec<_> = hooks
        .iter()
        .filter(|hook| goes(hook, operation))
        .map(|hook| Deletion::of(hook, DeleteContext::Replacement))
        .collect();
    match settings.assessor(&gate.api, std::slice::from_ref(app)).deletions(&to_delete).await {
        Ok(impacts) => notices.extend(join_all(impacts.iter().map(|impact| remove(gate, impact))).await),
        Err(error) => notices.push(warning(format!("no hook was removed: {error}"))),
    }
    let held = hooks.iter().filter(|hook| hook.finalizers_without_hook_finalizer().is_some());
    let failures =
        join_all(held.map(async |hook| Some((hook.id(), remove_hook_finalizer(gate, hook).await.err()?)))).await;
    notices.extend(
        failures.into_iter().flatten().map(|(id, error)| warning(format!("{id} keeps its finalizer: {error}"))),
    );
    notices
}

fn is_hook_of(object: &Object, app: &AppName) -> bool {
    object.app() == Some(app) && object.hook().is_some() && !object.has_owner()
}

/// As in Argo CD, the delete policies follow the result of the operation and not that of the hook.
fn goes(object: &Object, operation: &OperationRecord) -> bool {
    let is_ours = object.is_hook_of(&operation.id) || operation.hooks.values().any(|hook| hook.uid == *object.uid());
    let hook = object.hook().filter(|_| is_ours && !object.is_terminating());
    hook.is_some_and(|hook| match operation.outcome {
        Some(Outcome::Succeeded) => hook.goes_on_success && !is_unfinished(object),
        _ => hook.goes_on_failure || is_unfinished(object),
    })
}

/// Its delete policy stands for a plain yes, and for no name.
async fn remove(gate: &Gate, impact: &DeletionImpact) -> Notice {
    let id = impact.target().id();
    let permit = match Consent::to([impact]).permit(impact) {
        Ok(permit) => permit,
        Err(Refusal::Forbidden(why)) => return Notice::Warning(format!("the hook {id} stays, since {why}")),
        Err(Refusal::NeedsConsent) => {
            let why = impact.confirm_reason().unwrap_or_default();
            return Notice::Warning(format!("the hook {id} stays, since deleting it must be confirmed by name: {why}"));
        }
    };
    match writes::delete_while(gate, &permit, impact.target(), |current| current.hook().is_some()).await {
        Ok(()) => Notice::HookRemoved(id.clone()),
        Err(error) => Notice::Warning(format!("the hook {id} could not be removed: {error}")),
    }
}

async fn remove_hook_finalizer(gate: &Gate, hook: &Object) -> ApiResult<()> {
    writes::write_through_conflicts(
        gate,
        hook,
        |current| current.finalizers_without_hook_finalizer().is_some(),
        |current| async move { writes::remove_hook_finalizer(gate, &current).await },
    )
    .await
}
