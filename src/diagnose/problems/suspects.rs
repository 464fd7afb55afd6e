//! Picks the few objects of a large cluster that are worth a diagnosis.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::diagnose::facts::Facts;
use crate::diagnose::why;
use crate::health::{self, Status, conditions};
use crate::model::catalog::KindInfo;
use crate::model::container::{self, State};
use crate::model::{GroupKind, JsonExt, Object, Uid, kinds};

/// A kind with more objects is usually a record for each pod or run, and too large to read in full.
const MOST_OF_OTHER_KIND: usize = 200;
/// A backup or a run that has one of these is history.
const END_TIMES: [&str; 4] = ["completionTime", "completionTimestamp", "finishedAt", "stoppedAt"];

#[derive(Clone, Copy, Debug)]
enum Suspicion {
    None,
    /// Time alone will clear it.
    Until(Timestamp),
    Lasting,
}

/// Remembers its verdict on each version, since reading a packed object means parsing it.
#[derive(Default)]
pub struct Suspects(HashMap<Uid, (Box<str>, Suspicion)>);

fn is_judged(kind: &GroupKind) -> bool {
    (kinds::is_workload(kind) && *kind != kinds::REPLICA_SET)
        || [kinds::NODE, kinds::API_SERVICE, kinds::CLAIM].contains(kind)
        || kinds::WEBHOOKS.contains(kind)
        || health::has_operator_rule(kind)
}

/// Any other custom kind that has a status and few objects. Asks for those in full.
fn is_worth_reading(facts: Facts<'_>, info: &KindInfo) -> bool {
    let (inventory, kind) = (facts.view.inventory, &info.kind);
    // Argo CD's driver speaks for its Applications.
    if !kinds::is_custom(kind) || !info.has_status || *kind == kinds::APPLICATION {
        return false;
    }
    let objects: Vec<&Object> = inventory.of_kind(kind, "").take(MOST_OF_OTHER_KIND + 1).collect();
    let is_everywhere = inventory.has_listed(kind, "");
    let places: BTreeSet<&str> =
        objects.iter().map(|it| if is_everywhere { "" } else { &*it.id().namespace }).collect();
    objects.len() <= MOST_OF_OTHER_KIND && places.into_iter().filter(|place| facts.sees(kind, place)).count() > 0
}

impl Suspects {
    /// Also says whether time alone will change the answer.
    pub fn among<'a>(&mut self, facts: Facts<'a>) -> (Vec<&'a Object>, bool) {
        let (inventory, now) = (facts.view.inventory, facts.now);
        let (mut known, mut found, mut expires) = (std::mem::take(&mut self.0), Vec::new(), false);
        let kinds =
            inventory.catalog.kinds.values().filter(|info| is_judged(&info.kind) || is_worth_reading(facts, info));
        let objects = kinds.flat_map(|info| inventory.of_kind(&info.kind, ""));
        for object in objects.filter(|object| !object.is_terminating()) {
            let (uid, verdict) = match known.remove_entry(object.uid()) {
                Some((uid, verdict)) if *verdict.0 == *object.version() => (uid, verdict),
                _ if !inventory.has_whole(&object.id().scope()) => continue,
                _ => (object.uid().clone(), (object.version().into(), suspicion(&object.unpacked(), now))),
            };
            match verdict.1 {
                Suspicion::Lasting => found.push(object),
                Suspicion::Until(end) if end > now => {
                    found.push(object);
                    expires = true;
                }
                _ => {}
            }
            self.0.insert(uid, verdict);
        }
        (found, expires)
    }
}

fn suspicion(object: &Object, now: Timestamp) -> Suspicion {
    let (kind, status) = (&object.id().kind, health::of(object).status);
    let is_suspect = match kind {
        _ if *kind == kinds::POD => return of_pod(object, now),
        _ if *kind == kinds::JOB && status == Status::Progressing => {
            object.json().int("/status/active").unwrap_or(0) == 0
        }
        _ if *kind == kinds::NODE => {
            let is_bad =
                |condition: &serde_json::Value| (condition["type"] == "Ready") != (condition["status"] == "True");
            conditions::all(object.json()).iter().any(is_bad)
        }
        _ if !is_judged(kind) => {
            status == Status::Degraded && END_TIMES.iter().all(|field| object.json()["status"][field].is_null())
        }
        _ => kinds::WEBHOOKS.contains(kind) || !matches!(status, Status::Healthy | Status::Suspended),
    };
    if is_suspect { Suspicion::Lasting } else { Suspicion::None }
}

fn of_pod(pod: &Object, now: Timestamp) -> Suspicion {
    let containers = container::of(pod);
    let is_ready = conditions::holding(pod.json(), "Ready").is_some();
    let has_failed = pod.json().text("/status/phase") == "Failed";
    if container::has_finished(pod) && pod.has_owner() {
        // An evicted pod can end as Succeeded.

        let matters = has_failed
            || containers
                .iter()
                .any(|container| container.must_keep_running && container.role == container::Role::Main);
        why::recent_until(pod).filter(|_| matters).map_or(Suspicion::None, Suspicion::Until)
    } else if is_ready && !containers.iter().any(|container| matches!(container.state, State::Waiting { .. })) {
        containers
            .iter()
            .filter_map(container::Container::suspect_until)
            .max()
            .map_or(Suspicion::None, Suspicion::Until)
    } else if why::is_unwell(pod, now) {
        Suspicion::Lasting
    } else {
        Suspicion::None
    }
}
