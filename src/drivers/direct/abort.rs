//! Ends an operation that another process runs, or that nobody runs any more.

use jiff::Timestamp;

use super::hook_cleanup;
use crate::cluster::{ClusterHandle, RETRY_TIMEOUT};
use crate::diagnose::describe;
use crate::drivers::action::{ActionError, ActionErrorKind, ActionOutcome};
use crate::drivers::records;
use crate::drivers::settings::Settings;
use crate::engine::Notice;
use crate::model::lease::{self, Holder, StopRequest, unique_id};
use crate::model::operation::{OperationKind, OperationRecord, Outcome};
use crate::model::record::Record;
use crate::model::{AppName, Diagnostic};
use crate::safety::lease::{LeaseGuard, LeaseRequest, ShownHolder};
use crate::safety::state_objects;

/// What there is to abort.
#[derive(Debug)]
pub struct OperationStatus {
    pub holder: Option<Holder>,
    pub record: Option<Record>,
}

impl OperationStatus {
    pub async fn read(api: &ClusterHandle, settings: &Settings, app: &AppName) -> Result<Self, Diagnostic> {
        let lease_id = lease::id(app, &settings.state_namespace);
        let (lease, record) =
            futures::join!(state_objects::fetch(api, &lease_id), records::read(api, &settings.state_namespace, app));
        Ok(Self { holder: lease?.as_ref().and_then(Holder::of), record: record? })
    }

    pub fn is_idle(&self) -> bool {
        self.holder.is_none() && !self.record.as_ref().is_some_and(Record::has_unfinished_work)
    }
}

/// Ends the operation in `shown` and no other. A live holder is asked to stop, and a dead one is waited out.
pub async fn run(
    api: &ClusterHandle,
    settings: &Settings,
    app: &AppName,
    shown: &OperationStatus,
) -> Result<ActionOutcome, ActionError> {
    api.learn_user().await;
    let stop = Some(StopRequest { operator: settings.operator_on(api), supersede: false });
    let holder = shown.holder.as_ref().map_or(ShownHolder::Nobody, |holder| ShownHolder::Claim(holder.claim.clone()));
    let request = LeaseRequest { app: app.clone(), action: OperationKind::Sync, stop, shown: holder, silent_for: None };
    let guard = settings.leases(api).take(&request).await.map_err(|error| ActionError::of_lease(error, api.now()))?;
    let aborted = clear(&guard, settings, app, shown).await;
    guard.release(aborted.as_ref().is_ok_and(|aborted| aborted.operation.is_none())).await;
    aborted
}

async fn clear(
    guard: &LeaseGuard,
    settings: &Settings,
    app: &AppName,
    shown: &OperationStatus,
) -> Result<ActionOutcome, ActionError> {
    let (api, by) = (&guard.gate.api, &settings.operator);
    let record = match records::read(api, &settings.state_namespace, app).await.map_err(ActionError::failed)? {
        Some(record) if record.has_unfinished_work() => record,
        record => {
            return Ok(outcome(app, record.and_then(|record| record.latest().cloned()), Vec::new(), api.now()));
        }
    };
    // The holder that was shown may have recorded its operation since. Anyone else's is not the one to end.
    let shown_id = shown.record.as_ref().and_then(Record::latest).map(|last| &last.id);
    if let Some(last) = record.latest().filter(|last| !guard.was_contested && Some(&last.id) != shown_id) {
        let problem = Diagnostic::new(format!(
            "{app} has had another {} since, by {}, so nothing was aborted",
            last.noun(),
            last.by
        ));
        return Err(ActionErrorKind::Busy.with(problem.fix("run it again to review that")));
    }
    // A delete that failed keeps its own entry and its reason.
    let mut operation = record.operation.clone().unwrap_or_else(|| {
        let revision = record.latest().map_or("", |last| &last.revision);
        OperationRecord {
            by: by.clone(),
            user: api.user().map(str::to_owned),
            started_at: api.now(),
            ..OperationRecord::new(&unique_id(&settings.operator, api.now()), OperationKind::Delete, revision)
        }
    });
    operation.decide(&settings.operator_on(api), "aborted it", api.now());
    operation.end(Outcome::Aborted, &format!("by {by}, while nobody was running it"), api.now());
    records::update(&guard.gate, &settings.state_namespace, app, RETRY_TIMEOUT, None, |record| {
        record.note(operation.clone())
    })
    .await
    .map_err(ActionError::failed)?;
    let notices = hook_cleanup::run(&guard.gate, settings, app, &operation, &record.scopes).await;
    Ok(outcome(app, Some(operation), notices, api.now()))
}

/// `operation` is the app's last, as it ended.
fn outcome(app: &AppName, operation: Option<OperationRecord>, notices: Vec<Notice>, now: Timestamp) -> ActionOutcome {
    let mut outcome = ActionOutcome::saying(format!("The operation on {app} has ended."));
    if let Some(operation) = &operation {
        outcome.details.push(describe::operation(operation, now));
        outcome.details.extend(Some(operation.message.clone()).filter(|message| !message.is_empty()));
        outcome.details.extend(describe::step_result_lines(operation));
    }
    for notice in notices {
        match notice {
            Notice::HookRemoved(id) => {
                outcome.details.push(format!("removed: {id}"));
                outcome.removed_hooks.push(id);
            }
            Notice::Warning(warning) => outcome.warnings.push(warning),
            _ => {}
        }
    }
    ActionOutcome { operation, ..outcome }
}
