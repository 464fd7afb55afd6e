//! Ends an operation that another process runs, or that nobody runs any more.

use std::sync::atomic::AtomicBool;

use super::lease::{self, Hold, News, Rebuff, Shown, Want};
use super::{PATIENCE, Settings, records, tidy, unique_id};
use crate::cluster::Api;
use crate::engine::Notice;
use crate::model::lease::{Holder, StopRequest};
use crate::model::operation::{OperationKind, OperationRecord, Outcome};
use crate::model::record::Record;
use crate::model::{AppName, Diagnostic};

/// What there is to abort.
#[derive(Debug)]
pub struct Occupancy {
    pub holder: Option<Holder>,
    pub record: Option<Record>,
}

impl Occupancy {
    pub async fn read(api: &Api, settings: &Settings, app: &AppName) -> Result<Self, Diagnostic> {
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
pub async fn run(api: &Api, settings: &Settings, app: &AppName, shown: &Occupancy) -> Result<Aborted, Rebuff> {
    let stop = Some(StopRequest { by: settings.operator.clone(), supersede: false });
    let holder = shown.holder.as_ref().map_or(Shown::Nobody, |holder| Shown::Claim(holder.claim.clone()));
    let want = Want { app: app.clone(), action: OperationKind::Sync, stop, shown: holder, silence: None };
    let hold = lease::take(api, settings, &want, &AtomicBool::new(false), drop::<News>).await?;
    let aborted = clear(&hold, settings, app, shown).await;
    hold.release(aborted.as_ref().is_ok_and(|aborted| aborted.operation.is_none())).await;
    aborted
}

async fn clear(hold: &Hold, settings: &Settings, app: &AppName, shown: &Occupancy) -> Result<Aborted, Rebuff> {
    let (api, by) = (&hold.gate.api, &settings.operator);
    let record = match records::read(api, &settings.state_namespace, app).await.map_err(Rebuff::Trouble)? {
        Some(record) if record.has_unfinished_work() => record,
        record => {
            return Ok(Aborted { operation: record.and_then(|record| record.latest().cloned()), notices: Vec::new() });
        }
    };
    // The holder that was shown may have recorded its operation since. Anyone else's is not the one to end.
    let shown_id = shown.record.as_ref().and_then(Record::latest).map(|last| &last.id);
    if let Some(last) = record.latest().filter(|last| !hold.was_contested && Some(&last.id) != shown_id) {
        let problem = Diagnostic::new(format!(
            "{app} has had another {} since, by {}, so nothing was aborted",
            last.action.noun(),
            last.by
        ));
        return Err(Rebuff::Contended(problem.fix("run it again to review that")));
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
    records::update(&hold.gate, &settings.state_namespace, app, PATIENCE, |record| record.note(operation.clone()))
        .await
        .map_err(Rebuff::Trouble)?;
    let notices = tidy::hooks(&hold.gate, settings, app, &operation, &record.scopes).await;
    Ok(Aborted { operation: Some(operation), notices })
}
