//! Where no check matches, what the cluster itself complains of is the cause.

use super::cause::{Cause, Recovery};
use super::check::{Finding, kubectl};
use crate::diagnose::facts::Facts;
use crate::health::{self, Status, conditions, general};
use crate::model::{JsonExt, Object, kinds, text};

/// What an unhealthy object's own status says is wrong.
pub(super) fn failing_condition(object: &Object) -> Option<String> {
    let (json, health) = (object.json(), health::of(object));
    let is_built_in_workload = kinds::is_workload(&object.id().kind);
    // That a workload is not ready says nothing of why.
    let is_telling = |condition: &&serde_json::Value| {
        let is_unready = !is_built_in_workload && condition["type"] == "Available" && condition["status"] == "False";
        is_unready
            || general::trouble(condition)
                .is_some_and(|(_, status)| status == Status::Degraded || !is_built_in_workload)
    };
    let Some(condition) =
        conditions::all(json).iter().filter(is_telling).max_by_key(|condition| !condition.text("/message").is_empty())
    else {
        let has_words = !is_built_in_workload && json["status"].is_object() && !conditions::is_stale(json);
        return (has_words && health.status != Status::Healthy && !health.message.is_empty()).then_some(health.message);
    };
    let reason =
        Some(condition.text("/reason")).filter(|reason| !reason.is_empty()).map(|reason| format!(" ({reason})"));
    let message =
        Some(condition.text("/message")).filter(|message| !message.is_empty()).map(|message| format!(": {message}"));
    Some(format!(
        "{} is {}{}{}",
        condition.text("/type"),
        condition.text("/status"),
        reason.unwrap_or_default(),
        message.unwrap_or_default()
    ))
}

pub(super) fn warning_or_condition<'a>(facts: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let health = health::of(object);
    // These have a health that stays good while their controller fails.
    let hides_faults = !health.is_checked || [kinds::CRON_JOB, kinds::CLAIM, kinds::VOLUME].contains(&object.id().kind);
    if health.status == Status::Healthy && !hides_faults {
        return None;
    }
    let mut warnings = facts.warnings(object);
    let recovered_at = ["/status/lastSuccessfulTime", "/status/lastScheduleTime"]
        .into_iter()
        .find_map(|field| object.timestamp(field));
    warnings.retain(|event| !event.is_routine() && recovered_at.is_none_or(|recovered| event.at > Some(recovered)));
    warnings.retain(|event| {
        object.id().kind != kinds::CLAIM
            || !matches!(event.reason, "ProvisioningFailed" | "VolumeMismatch" | "FailedBinding")
    });
    let said: Vec<String> =
        warnings.iter().take(3).map(|event| format!("{}: {}", event.reason, event.words())).collect();
    let condition = failing_condition(object).filter(|_| health.status != Status::Healthy);
    let complaint = match (said.first(), &condition) {
        (Some(warning), _) if health.status != Status::Degraded || condition.is_none() => warning,
        (_, condition) => condition.as_ref()?,
    };
    let complaint = text::clipped(&facts.view.inventory.evidence.secrets.mask(complaint), 240);
    Cause::of(object, "unclassified", Recovery::Possible, format!("reports a fault that is unclassified: {complaint}"))
        .evidence(condition)
        .evidence(
            (health.status != Status::Healthy && kinds::is_custom(&object.id().kind))
                .then_some(conditions::status_message(&object.json()["status"])),
        )
        .evidence(said)
        .fix(format!("Act on that message; there is more in {}", kubectl("describe", object.id())))
        .found()
}
