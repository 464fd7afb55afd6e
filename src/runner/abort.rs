//! Ends an operation that another process runs, or that nobody runs any more.

use std::sync::atomic::AtomicBool;

use super::lease::{self, LeaseEvent, LeaseGuard, LeaseRequest, Shown, StartError};
use super::{RETRY_TIMEOUT, Settings, records, tidy, unique_id};
use crate::cluster::ClusterHandle;
use crate::engine::Notice;
use crate::model::lease::{Holder, StopRequest};
use crate::model::operation::{OperationKind, OperationRecord, Outcome};
use crate::model::record::Record;
use crate::model::{AppName, Diagnostic};

/// What there is to abort.
#[derive(Debug)]
pub struct OperationStatus {
    pub holder: Option<Holder>,
    pub record: Option<Record>,
}

impl OperationStatus {
    pub async fn read(api: &ClusterHandle, settings: &Settings, app: &AppName) -> Result<Self, Diagnostic> {
        let lease = records::fetch(api, &crate::model::lease::id(app, &settings.state_namespace)).await?;
        Ok(Self {
            holder: lease.as_ref().and_then(Holder::of),
            record: records::read(api, &settings.state_namespace, app).await?,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.holder.is_none() && !self.record.as_ref().is_some_and(Record::has_unfinished_work)
    }
}

#[derive(Debug)]
pub struct Aborted {
    /// The app's last operation, as it ended.
    pub operation: Option<OperationRecord>,
    pub notices: Vec<Notice>,
}

/// Ends the operation in `shown` and no other. A live holder is asked to stop, and a dead one is waited out.
pub async fn run(
    api: &ClusterHandle,
    settings: &Settings,
    app: &AppName,
    shown: &OperationStatus,
) -> Result<Aborted, StartError> {
    let stop = Some(StopRequest { by: settings.operator.clone(), supersede: false });
    let holder = shown.holder.as_ref().map_or(Shown::Nobody, |holder| Shown::Claim(holder.claim.clone()));
    let request = LeaseRequest { app: app.clone(), action: OperationKind::Sync, stop, shown: holder, silent_for: None };
    let guard = lease::take(api, settings, &request, &AtomicBool::new(false), drop::<LeaseEvent>).await?;
    let aborted = clear(&guard, settings, app, shown).await;
    guard.release(aborted.as_ref().is_ok_and(|aborted| aborted.operation.is_none())).await;
    aborted
}

async fn clear(
    guard: &LeaseGuard,
    settings: &Settings,
    app: &AppName,
    shown: &OperationStatus,
) -> Result<Aborted, StartError> {
    let (api, by) = (&guard.gate.api, &settings.operator);
    let record = match records::read(api, &settings.state_namespace, app).await.map_err(StartError::Trouble)? {
        Some(record) if record.has_unfinished_work() => record,
        record => {
            return Ok(Aborted { operation: record.and_then(|record| record.latest().cloned()), notices: Vec::new() });
        }
    };
    // The holder that was shown may have recorded its operation since. Anyone else's is not the one to end.
    let shown_id = shown.record.as_ref().and_then(Record::latest).map(|last| &last.id);
    if let Some(last) = record.latest().filter(|last| !guard.was_contested && Some(&last.id) != shown_id) {
        let problem = Diagnostic::new(format!(
            "{app} has had another {} since, by {}, so nothing was aborted",
            last.action.noun(),
            last.by
        ));
        return Err(StartError::Contended(problem.fix("run it again to review that")));
    }
    // A delete that failed keeps its own entry and its reason.
    let mut operation = record.operation.clone().unwrap_or_else(|| {
        let revision = record.latest().map_or("", |last| &last.revision);
        OperationRecord {
            by: by.clone(),
            started_at: api.now(),
            ..OperationRecord::new(&unique_id(api, settings), OperationKind::Delete, revision)
        }
    });
    operation.decide(by, "aborted it", api.now());
    operation.end(Outcome::Aborted, &format!("by {by}, while nobody was running it"), api.now());
    records::update(&guard.gate, &settings.state_namespace, app, RETRY_TIMEOUT, |record| {
        record.note(operation.clone())
    })
    .await
    .map_err(StartError::Trouble)?;
    let notices = tidy::hooks(&guard.gate, settings, app, &operation, &record.scopes).await;
    Ok(Aborted { operation: Some(operation), notices })
}
