//! Faults that a manifest asks the simulator for, by annotation.

use std::time::Duration;

use super::storage::World;
use crate::cluster::{ApiError, ApiErrorKind, ApiResult, Mode, Write};
use crate::model::id::ObjectPattern;
use crate::model::{Object, ObjectId, annotations};

pub const ANNOTATION: &str = "sim.wavedeck.dev/fault";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Throttled,
    ServerError,
    WebhookDown,
    Denied,
    LostReply,
    DroppedWatch,
    /// Nobody lifts the object's finalizers.
    StuckFinalizer,
}

const NAMES: [(&str, Fault); 7] = [
    ("throttled", Fault::Throttled),
    ("server-error", Fault::ServerError),
    ("webhook-down", Fault::WebhookDown),
    ("denied", Fault::Denied),
    ("lost-reply", Fault::LostReply),
    ("dropped-watch", Fault::DroppedWatch),
    ("stuck-finalizer", Fault::StuckFinalizer),
];

/// What a failing container writes last.
pub const LAST_LINE: &str = "sim.wavedeck.dev/last-line";
const NEEDS: &str = "sim.wavedeck.dev/needs";

/// What a pod needs in order to start, or a finalizer in order to be lifted, if that is not there.
pub fn unmet_need(world: &World, object: &Object) -> Option<ObjectPattern> {
    let needed: ObjectPattern = object.annotation(NEEDS)?.parse().ok()?;
    let mut living = world.all().filter(|other| !other.is_terminating());
    (!living.any(|other| needed.matches(other.id(), &world.catalog))).then_some(needed)
}

impl Fault {
    pub fn of(object: &serde_json::Value) -> ApiResult<Option<Self>> {
        let Some(text) = annotations::get(object, ANNOTATION) else { return Ok(None) };
        let found = NAMES.iter().find(|(name, _)| *name == text).map(|(_, fault)| Some(*fault));
        found.ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name).join(", ");
            ApiErrorKind::Invalid.error(format!("{ANNOTATION} is {text:?}, but must be one of {names}"))
        })
    }
}

type Perform = fn(&mut World, &ObjectId, &Write, Mode) -> ApiResult<Object>;

/// Runs a write under its object's fault. Dry runs pass, so that the fault shows in the object's wave.
pub fn around(world: &mut World, id: &ObjectId, write: &Write, mode: Mode, perform: Perform) -> ApiResult<Object> {
    let fault = match write {
        Write::Apply(body) | Write::Create(body, _) | Write::Replace(body, _) => Fault::of(body)?,
        Write::MergePatch(_) | Write::Delete { .. } => None,
    };
    let Some(fault) = fault.filter(|_| mode == Mode::Commit) else { return perform(world, id, write, mode) };
    let first_time = !world.faults_met.contains_key(id);
    let lasted = world.now.saturating_sub(*world.faults_met.entry(id.clone()).or_insert(world.now)).as_secs();
    match fault {
        Fault::Throttled if lasted < 5 => Err(ApiError {
            retry_after: Some(Duration::from_secs(2)),
            ..ApiErrorKind::Throttled.error("too many requests")
        }),
        Fault::ServerError if lasted < 5 => Err(ApiErrorKind::ServerError.error("etcdserver: leader changed")),
        Fault::WebhookDown if lasted < 20 => {
            Err(ApiErrorKind::WebhookDown.error("failed calling webhook \"policy.sim\": connection refused"))
        }
        Fault::Denied => Err(ApiErrorKind::Denied.error("admission webhook \"policy.sim\" denied the request")),
        Fault::LostReply if first_time => {
            perform(world, id, write, mode)?;
            Err(ApiErrorKind::Unreachable.error("the connection was reset"))
        }
        Fault::DroppedWatch if first_time => {
            world.break_watches();
            perform(world, id, write, mode)
        }
        _ => perform(world, id, write, mode),
    }
}
