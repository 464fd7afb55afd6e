//! Health of a kind that has no rule of its own, from the conventions that most operators follow.

use serde_json::Value;

use super::Health;
use super::Status::{self, Degraded, Healthy, Progressing, Suspended};
use super::conditions::{self, NOT_OBSERVED, explain};
use crate::model::{JsonExt, text};

/// Fields that hold one word for the state of the whole object, in lower case.
const STATE_FIELDS: [&str; 8] =
    ["phase", "state", "status", "health", "healthstatus", "result", "currentstate", "stage"];

const FAILED_WORDS: [&str; 22] = [
    "crash",
    "failed",
    "failure",
    "failing",
    "fail",
    "error",
    "errored",
    "errors",
    "degraded",
    "unhealthy",
    "invalid",
    "red",
    "rejected",
    "denied",
    "aborted",
    "stalled",
    "crashed",
    "broken",
    "fatal",
    "misconfigured",
    "exception",
    "lost",
];
const BUSY_WORDS: [&str; 30] = [
    "pending",
    "progress",
    "progressing",
    "creating",
    "provisioning",
    "initializing",
    "initialising",
    "starting",
    "deploying",
    "updating",
    "upgrading",
    "reconciling",
    "waiting",
    "installing",
    "configuring",
    "scaling",
    "restoring",
    "restarting",
    "deleting",
    "terminating",
    "processing",
    "building",
    "applying",
    "migrating",
    "bootstrapping",
    "unavailable",
    "unready",
    "submitted",
    "queued",
    "yellow",
];
const PAUSED_WORDS: [&str; 3] = ["paused", "suspended", "hibernated"];
const GOOD_WORDS: [&str; 18] = [
    "ready",
    "healthy",
    "available",
    "active",
    "succeeded",
    "successful",
    "success",
    "completed",
    "complete",
    "green",
    "ok",
    "deployed",
    "synced",
    "bound",
    "established",
    "valid",
    "online",
    "reconciled",
];

/// The condition that speaks for the whole object, in the order to look for it.
const READINESS: [&str; 7] = ["Ready", "Available", "Healthy", "Succeeded", "Successful", "Complete", "Completed"];
/// While one of these is false, the object is not as its spec asks, even if it still serves.
const RECONCILED: [&str; 9] =
    ["Synced", "Reconciled", "Accepted", "Programmed", "ResolvedRefs", "Valid", "Admitted", "Deployed", "Installed"];

/// None when nothing in the object can be judged, or when its signs contradict each other.
pub fn assess(object: &Value) -> Option<Health> {
    if conditions::is_stale(object) {
        return Some(Status::Progressing.because(NOT_OBSERVED));
    }
    let status = &object["status"];
    let own = current_conditions(object, status);
    let readiness = READINESS.into_iter().find_map(|name| latest(&own, name));
    let is_ready = readiness.map(|condition| conditions::truth(condition) == Some(true));
    let state = state_word(status);

    let nested = nested_conditions(object);
    let troubles = own.iter().chain(&nested).filter_map(|condition| trouble(condition));
    // Some operators keep a history, in which a failure stays after the success that followed it.
    let is_superseded = |condition: &Value| {
        let time = |condition: &Value| condition.text("/lastTransitionTime").to_owned();
        is_ready == Some(true) && readiness.is_some_and(|ready| time(ready) > time(condition))
    };
    let (old, current): (Vec<_>, Vec<_>) = troubles.partition(|(condition, _)| is_superseded(condition));
    let mut bad: Vec<Health> =
        current.into_iter().map(|(condition, status)| status.because(explain(condition))).collect();
    bad.extend(readiness.filter(|_| is_ready == Some(false)).map(|ready| Progressing.because(explain(ready))));
    let is_state_good = state.as_ref().is_some_and(|state| state.status == Healthy);
    // Of a good state word and a condition that says otherwise, either may be the one that its operator keeps current.
    if is_state_good && is_ready != Some(false) && !bad.is_empty() && bad.iter().all(|health| health.status != Degraded)
    {
        return None;
    }
    bad.extend(state.clone().filter(|_| !is_state_good));
    if let Some(paused) = bad.iter().find(|health| health.status == Suspended) {
        return Some(paused.clone());
    }
    if let Some(worst) = bad.into_iter().rev().max_by_key(|health| health.status) {
        return Some(worst);
    }

    let replicas = replicas(object);
    let good = readiness
        .map(|ready| Healthy.because(ready.text("/type")))
        .or(state)
        .or_else(|| status["ready"].as_bool().map(|is_ready| if is_ready { Healthy } else { Progressing }.because("")));
    let is_in_doubt = !old.is_empty()
        || is_paused(object)
        || has_error_field(status)
        || own.iter().chain(&nested).any(|condition| is_doubtful(condition))
        || replicas.as_ref().is_some_and(|replicas| replicas.status != Healthy);
    match good {
        None => replicas.filter(|replicas| replicas.status != Healthy || !is_in_doubt),
        Some(health) if health.status != Healthy => Some(health),
        Some(health) => (!is_in_doubt).then_some(health),
    }
}

/// Without those about an older generation.
fn current_conditions<'a>(object: &Value, holder: &'a Value) -> Vec<&'a Value> {
    let all = holder.list("/conditions").iter().filter(|condition| !conditions::is_outdated(object, condition));
    all.filter(|condition| condition["type"].is_string()).collect()
}

fn latest<'a>(all: &[&'a Value], name: &str) -> Option<&'a Value> {
    all.iter().rev().find(|condition| condition.text("/type").eq_ignore_ascii_case(name)).copied()
}

/// Those of an object's parts, such as a Gateway's listeners or a Route's routers.
fn nested_conditions(object: &Value) -> Vec<&Value> {
    let parts = object["status"].as_object().into_iter().flat_map(|status| status.values());
    let parts = parts.flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
    parts.flat_map(|part| current_conditions(object, part)).collect()
}

/// `ApplyFailed` gives `apply` and `failed`.
fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut follows_lower_case = false;
    for c in name.chars() {
        if !c.is_alphanumeric() || (c.is_uppercase() && follows_lower_case) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| c.is_alphanumeric()) {
            word.extend(c.to_lowercase());
        }
        follows_lower_case = c.is_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

fn has_any(words: &[String], list: &[&str]) -> bool {
    words.iter().any(|word| list.contains(&word.as_str()))
}

pub fn names_a_failure(name: &str) -> bool {
    let words = words(name);
    (has_any(&words, &FAILED_WORDS) || words.first().is_some_and(|word| word == "err"))
        && !has_any(&words, &["no", "not"])
}

/// A condition that says that something is wrong, or not done yet.
pub fn trouble(condition: &Value) -> Option<(&Value, Status)> {
    let name = condition.text("/type").rsplit(['/', '.']).next().unwrap_or_default();
    let is = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    let has_failed = names_a_failure(condition.text("/reason"));
    let status = match conditions::truth(condition)? {
        true if names_a_failure(name) || is(&["Terminal"]) => Degraded,
        true if is(&["NotReady", "Reconciling"]) => Progressing,
        true if is(&["Paused", "Suspended"]) => Suspended,
        false if is(&["Succeeded"]) || condition.text("/reason") == "ProgressDeadlineExceeded" => Degraded,
        false if is(&RECONCILED) && has_failed => Degraded,
        false if is(&RECONCILED) || is(&["Ready"]) => Progressing,
        _ => return None,
    };
    Some((condition, status))
}

/// It is no clear fault, but rules out calling the object healthy.
fn is_doubtful(condition: &Value) -> bool {
    let (name, reason) = (words(condition.text("/type")), words(condition.text("/reason")));
    match conditions::truth(condition) {
        Some(true) if has_any(&name, &BUSY_WORDS) => !has_any(&reason, &GOOD_WORDS),
        Some(true) => has_any(&name, &PAUSED_WORDS) || has_any(&name, &["warning", "missing", "disrupting"]),
        _ if has_any(&name, &FAILED_WORDS) => false,
        _ => has_any(&name, &GOOD_WORDS) || names_a_failure(condition.text("/reason")),
    }
}

/// The worst of what its `phase`, `state` and the like say.
fn state_word(status: &Value) -> Option<Health> {
    let is_state_field = |key: &str| {
        STATE_FIELDS.contains(&&*key.to_lowercase())
            || ["Phase", "State", "Status"].iter().any(|end| key.ends_with(end))
    };
    let mut found = Vec::new();
    for (key, value) in status.as_object()?.iter().filter(|(key, _)| is_state_field(key)) {
        let word = [value, &value["state"], &value["status"], &value["phase"]].into_iter().find_map(Value::as_str);
        let Some((word, verdict)) = word.and_then(|word| Some((word, meaning_of(word)?))) else { continue };
        // A field such as `backupStatus` is about one part: it can tell of trouble, but cannot vouch for the whole.
        if verdict == Healthy && !STATE_FIELDS.contains(&&*key.to_lowercase()) {
            continue;
        }
        found.push(verdict.because(match conditions::status_message(status) {
            detail if detail.is_empty() || verdict == Healthy => word.to_owned(),
            detail => format!("{word}: {detail}"),
        }));
    }
    found.into_iter().max_by_key(|health| health.status)
}

/// `Running` is left out: it means healthy for a server, and unfinished for a job.
fn meaning_of(state: &str) -> Option<Status> {
    let words = words(state);
    let is_negated = has_any(&words, &["not", "no", "non"]);
    if words.len() > 6 {
        None
    } else if names_a_failure(state) {
        Some(Degraded)
    } else if is_negated {
        has_any(&words, &["ready", "available", "healthy", "synced"]).then_some(Progressing)
    } else if has_any(&words, &PAUSED_WORDS) {
        Some(Suspended)
    } else if has_any(&words, &BUSY_WORDS) {
        Some(Progressing)
    } else {
        (words.len() == 1 && has_any(&words, &GOOD_WORDS)).then_some(Healthy)
    }
}

fn is_paused(object: &Value) -> bool {
    ["/spec/suspend", "/spec/paused", "/spec/pause"].into_iter().any(|field| object.flag(field))
}

fn has_error_field(status: &Value) -> bool {
    let is_set = |value: &Value| match value {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => false,
    };
    status.as_object().into_iter().flatten().any(|(key, value)| names_a_failure(key) && is_set(value))
}

/// For a kind that counts its pods as a Deployment does.
fn replicas(object: &Value) -> Option<Health> {
    let wanted = object.int("/spec/replicas")?;
    let ready = object.int("/status/readyReplicas").or(object.int("/status/availableReplicas"))?;
    let least = ready.min(object.int("/status/updatedReplicas").unwrap_or(ready));
    let count = format!("{least} of {} ready", text::count(wanted.try_into().ok()?, "replica"));
    Some(if least < wanted { Progressing } else { Healthy }.because(count))
}
