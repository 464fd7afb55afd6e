//! Whether an object lets its wave finish. Stricter than health: the status must reflect our write.

use std::time::Duration;

use serde_json::Value;

use super::{Status, conditions};
use crate::model::{JsonExt, Moment, Object, annotations, fields, kinds};

/// How long a controller that does not report generations gets to react.
const REACTION_TIME: Duration = Duration::from_secs(2);

const SUSPENDING_FIELDS: [&str; 2] = ["suspend", "paused"];
/// Stands for the health of an object that no rule can judge.
pub const NOT_CHECKED: &str = "not checked: no rule can judge its health";

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass(String),
    /// It is not healthy, for a reason that no wait would change. It passes, with this warning.
    Excused(String),
    /// `until` is set when time alone will change the verdict.
    Wait {
        reason: String,
        until: Option<Moment>,
    },
    Fail(String),
}

/// What must happen before a status that names no generation is believed.
#[derive(Clone, Debug, PartialEq)]
pub enum StaleStatus {
    None,
    /// The kubelet is sure to report new images.
    UntilContainersChange(Value),
    /// A controller may have nothing to say, so this also ends with time.
    UntilStatusChanges {
        status: Value,
        limit: Moment,
    },
}

impl StaleStatus {
    pub fn after_write(before: Option<&Object>, written: &Object, kind_has_status: bool, now: Moment) -> Self {
        let (json, kind) = (written.json(), &written.id().kind);
        let images = |pod: &Object| -> Vec<Value> {
            pod.json().list("/spec/containers").iter().map(|container| container["image"].clone()).collect()
        };
        let before = before.filter(|before| before.uid() == written.uid());
        if conditions::observed_generation(json).is_some() {
            Self::None
        } else if *kind == kinds::POD && is_live_pod(json) && before.is_some_and(|old| images(old) != images(written)) {
            Self::UntilContainersChange(json["status"]["containerStatuses"].clone())
        } else if kinds::is_custom(kind)
            && (kind_has_status || json["status"].is_object())
            && before.is_none_or(|before| before.generation() != written.generation())
        {
            Self::UntilStatusChanges { status: json["status"].clone(), limit: now + REACTION_TIME }
        } else {
            Self::None
        }
    }
}

fn is_live_pod(pod: &Value) -> bool {
    !matches!(pod.text("/status/phase"), "Succeeded" | "Failed")
}

/// `class` is the StorageClass of a claim, where it can be seen.
pub fn judge(object: &Object, stale_status: &StaleStatus, class: Option<&Object>, now: Moment) -> Verdict {
    let (json, kind) = (object.json(), &object.id().kind);
    let wait = |reason: &str, until| Verdict::Wait { reason: reason.to_owned(), until };
    if object.is_terminating() {
        return wait(&super::terminating(object), None);
    }
    if object.annotation(annotations::IGNORE_HEALTHCHECK) == Some("true") {
        return Verdict::Pass("health is ignored".into());
    }
    match stale_status {
        StaleStatus::UntilContainersChange(old) if *old == json["status"]["containerStatuses"] => {
            return wait("the kubelet has not reported the new image yet", None);
        }
        StaleStatus::UntilStatusChanges { status, limit } if *status == json["status"] && now < *limit => {
            return wait("giving its controller time to react", Some(*limit));
        }
        _ => {}
    }
    if *kind == kinds::APPLICATION {
        return super::application::judge(json);
    }
    if conditions::is_stale(json) && (*kind != kinds::POD || is_live_pod(json)) {
        return wait(conditions::NOT_OBSERVED, None);
    }
    if *kind == kinds::CLAIM && awaits_first_consumer(object, class) {
        return Verdict::Pass("it binds when a pod first uses it".into());
    }
    let health = super::of(object);
    match health.status {
        // Argo CD calls a resumed Job healthy while it still runs.
        Status::Healthy
            if *kind == kinds::JOB
                && object.scripted_health().is_none()
                && conditions::find(json, "Complete").is_none() =>
        {
            wait("running", None)
        }
        Status::Healthy if !health.is_checked => Verdict::Pass(NOT_CHECKED.into()),
        Status::Healthy => Verdict::Pass(health.message),
        Status::Degraded if is_beyond_a_sync(object) => {
            Verdict::Excused(format!("is {}. A sync cannot change that, so it does not wait", health.sentence()))
        }
        Status::Suspended if object.hook().is_none() && is_suspended_by(&applied_fields(object)) => suspended(),
        Status::Degraded => Verdict::Fail(health.message),
        _ => wait(&health.message, None),
    }
}

/// A CronJob's health is that of its last run, and an autoscaler has no metrics until the pods have run for a while.
fn is_beyond_a_sync(object: &Object) -> bool {
    let kind = &object.id().kind;
    let lacks_metrics = || {
        super::other_kinds::autoscaler_fault(object.json())
            .is_some_and(|fault| fault.text("/reason").contains("Metric"))
    };
    *kind == kinds::CRON_JOB
        || kind.pair() == ("argoproj.io", "CronWorkflow")
        || (*kind == kinds::AUTOSCALER && lacks_metrics())
}

/// The suspending fields that are set, and that the last apply by us or by Argo CD owns.
fn applied_fields(live: &Object) -> Value {
    let mut applied = Value::Null;
    let entries = live.metadata().list("/managedFields").iter();
    for entry in entries.filter(|entry| [fields::MANAGER, "argocd-controller"].contains(&entry.text("/manager"))) {
        for field in
            SUSPENDING_FIELDS.into_iter().filter(|field| entry["fieldsV1"]["f:spec"][format!("f:{field}")].is_object())
        {
            applied.put(&["spec", field], live.json()["spec"][field].clone());
        }
    }
    applied
}

/// Whether the manifest itself asks for the object to be suspended.
pub fn is_suspended_by(manifest: &Value) -> bool {
    let annotations = manifest["metadata"]["annotations"].as_object();
    let pauses = |(key, value): (&String, &Value)| {
        ["paus", "hibernation", "reconciliationLoop"].iter().any(|word| key.contains(word))
            && !["false", "off", "enabled"].contains(&value.text(""))
    };
    SUSPENDING_FIELDS.iter().any(|field| manifest["spec"][field] == true)
        || annotations.into_iter().flatten().any(pauses)
}

pub fn suspended() -> Verdict {
    Verdict::Excused("is suspended by its own manifest, so the sync does not wait for it".into())
}

/// A hook's result is in its status, even once someone has deleted the object.
pub fn judge_hook(hook: &Object, class: Option<&Object>) -> Verdict {
    let mut json = hook.json().clone();
    json.take_at(&["metadata", "deletionTimestamp"]);
    json.take_at(&["metadata", "annotations", annotations::IGNORE_HEALTHCHECK]);
    let hook = Object::new(json).with_health(hook.scripted_health().cloned());
    match super::of(&hook) {
        unknown if unknown.status == Status::Unknown => Verdict::Fail(unknown.message),
        _ => judge(&hook, &StaleStatus::None, class, Moment::ZERO),
    }
}

/// Whether this hook may yet do work. A claim that is still pending does none.
pub fn is_unfinished(hook: &Object) -> bool {
    let kind = &hook.id().kind;
    let can_run = kinds::is_workload(kind) || kinds::is_custom(kind);
    (*kind == kinds::POD && is_live_pod(hook.json()))
        || (can_run && matches!(judge_hook(hook, None), Verdict::Wait { .. }))
}

pub fn awaits_first_consumer(claim: &Object, class: Option<&Object>) -> bool {
    claim.json().text("/status/phase") == "Pending"
        && claim.json().text("/spec/volumeName").is_empty()
        && claim.annotation("volume.kubernetes.io/selected-node").is_none()
        && class.is_some_and(|class| class.json().text("/volumeBindingMode") == "WaitForFirstConsumer")
}
