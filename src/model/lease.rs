//! The Lease that gives one operation at a time the right to write an app.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::operation::OperationKind;
use super::operator::Operator;
use super::record::{self, Record};
use super::{AppName, JsonExt, Object, ObjectId, kinds, text};

/// A rival takes over once it has seen no renewal for this long, by its own clock.
pub const LIFETIME: Duration = Duration::from_secs(15);
pub const RENEW_EVERY: Duration = Duration::from_secs(2);
/// No write starts later than this after the last good renewal was sent.
pub const WRITE_WINDOW: Duration = Duration::from_secs(10);

const ACTION: &str = "wavedeck.dev/action";
const CLAIM: &str = "wavedeck.dev/claim";
pub const STOP: &str = "wavedeck.dev/stop";

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    /// User, host and process.
    pub identity: String,
    /// Different for each taking of the lease.
    pub claim: String,
    pub action: OperationKind,
    pub since: Option<Timestamp>,
    /// Only ever compared with itself: the holder's clock may be anywhere.
    pub renewed: String,
    pub stop: Option<StopRequest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StopRequest {
    #[serde(flatten)]
    pub operator: Operator,
    pub supersede: bool,
}

pub fn id(app: &AppName, state_namespace: &str) -> ObjectId {
    ObjectId { kind: kinds::LEASE, ..Record::id(app, state_namespace) }
}

/// The API takes exactly six decimals.
pub fn micro_time(time: Timestamp) -> String {
    format!("{time:.6}")
}

/// With no holder, this is a released lease.
pub fn body(id: &ObjectId, app: &AppName, holder: Option<&Holder>) -> Value {
    let mut body = record::state_object(id, app);
    body.put(&["spec", "leaseDurationSeconds"], LIFETIME.as_secs());
    if let Some(holder) = holder {
        body.put(&["metadata", "annotations", ACTION], json!(holder.action));
        body.put(&["metadata", "annotations", CLAIM], &*holder.claim);
        holder.stop.iter().for_each(|request| body.put(&["metadata", "annotations", STOP], json!(request).to_string()));
        body.put(&["spec", "holderIdentity"], &*holder.identity);
        body.put(&["spec", "acquireTime"], holder.since.map(micro_time));
        body.put(&["spec", "renewTime"], &*holder.renewed);
    }
    body
}

impl Holder {
    pub fn of(lease: &Object) -> Option<Self> {
        let identity = lease.json().text("/spec/holderIdentity");
        (!identity.is_empty()).then(|| Self {
            identity: identity.to_owned(),
            claim: lease.annotation(CLAIM).unwrap_or_default().to_owned(),
            action: serde_json::from_value(json!(lease.annotation(ACTION))).unwrap_or(OperationKind::Sync),
            since: lease.timestamp("/spec/acquireTime"),
            renewed: lease.json().text("/spec/renewTime").to_owned(),
            stop: lease.annotation(STOP).and_then(|text| serde_json::from_str(text).ok()),
        })
    }

    /// `a sync by ann@laptop (pid 7), since 2026-01-02T03:04:05Z (3m12s ago)`.
    pub fn describe(&self, now: Timestamp) -> String {
        let since = self.since.map(|since| format!(", since {since:.0} ({} ago)", text::age(now, since)));
        format!("a {} by {}{}", self.action.noun(), self.identity, since.unwrap_or_default())
    }
}

/// For an operation, or for one taking of a lease.
pub fn unique_id(operator: &str, now: Timestamp) -> String {
    static MADE: AtomicU64 = AtomicU64::new(0);
    let seed = format!("{operator} {} {now} {}", std::process::id(), MADE.fetch_add(1, Relaxed));
    format!("{:.12x}", Sha256::digest(seed))
}
