//! Refusals by the API server: quotas, policies, and webhooks that are down.

use serde_json::Value;

use super::cause::{Cause, Recovery};
use super::check::{Finding, kubectl, quoted_after};
use super::networking::{self, Backend};
use crate::diagnose::facts::Facts;
use crate::model::selector::Selector;
use crate::model::webhook::Webhook;
use crate::model::{JsonExt, Object, ObjectId, kinds, text};

pub(super) const INVALID: &str = " is invalid: ";

pub(super) fn webhooks(facts: Facts<'_>) -> impl Iterator<Item = Webhook<'_>> {
    let configurations = kinds::WEBHOOKS.into_iter().flat_map(move |kind| facts.objects(&kind, ""));
    configurations.flat_map(|configuration| {
        configuration.json().list("/webhooks").iter().map(move |spec| Webhook { configuration, spec })
    })
}

impl Webhook<'_> {
    /// Whether it stands between this object and such a request.
    pub(super) fn guards(self, facts: Facts<'_>, object: &Object, operation: &str) -> bool {
        let plural = facts.view.inventory.catalog.get(&object.id().kind).map_or("", |info| &info.plural);
        let has = |rule: &Value, field: &str, wanted: &str| {
            rule[field].list("").iter().any(|item| item == wanted || item == "*" || item == "*/*")
        };
        let covers = |rule: &Value| {
            has(rule, "operations", operation)
                && has(rule, "apiGroups", &object.id().kind.group)
                && has(rule, "resources", plural)
        };
        let home = facts.lookup(&ObjectId::of_namespace(&object.id().namespace)).object().unwrap_or(object);
        let selects = |field: &str, object: &Object| Selector::of(&self.spec[field]).matches(|key| object.label(key));
        self.fails_closed()
            && self.spec.list("/rules").iter().any(covers)
            && selects("namespaceSelector", home)
            && selects("objectSelector", object)
    }

    /// `reported` is the server's own word that the call has failed. Also gives the Service to look at next.
    pub(super) fn failure<'a>(self, facts: Facts<'a>, reported: Option<&str>) -> Option<(Cause, Option<&'a Object>)> {
        let service = self.service();
        let backend = service.as_ref().map_or(Backend::Serving, |service| Backend::of(facts, service));
        let is_untrusted = reported.is_some_and(|message| message.contains("x509") || message.contains("tls:"));
        let unanswered = if is_untrusted { "fails the TLS handshake" } else { "does not answer" };
        let state = backend.state().or(reported.map(|_| unanswered))?;
        let (name, target) =
            (self.name(), service.as_ref().map_or("its URL".to_owned(), |service| format!("its {service}")));
        let effect =
            if self.fails_closed() { "so every request that it checks is refused" } else { "so it is skipped" };
        let recovery = if backend.is_missing() { Recovery::Never } else { Recovery::Possible };
        let fix = match is_untrusted && backend.state().is_none() {
            true => "Renew its serving certificate, and check that caBundle holds its CA".to_owned(),
            false => format!("Restore the server behind {target}"),
        };
        // Several webhooks often share one Service.
        let shared = match &service {
            Some(service) => format!("The webhook Service {}/{} {state}", service.namespace, service.name),
            None => format!("The webhook {name} {state}"),
        };
        let cause =
            Cause::new("dead-webhook", recovery, format!("the webhook {name} is down: {target} {state}, {effect}"))
                .shared(shared)
                .evidence([format!("it is in {}", self.configuration.id())])
                .evidence(reported)
                .fix(fix)
                .fix(format!(
                    "If it was removed on purpose, delete its configuration too: {}. Requests then pass unchecked",
                    kubectl("delete", self.configuration.id())
                ));
        Some((cause, service.and_then(|service| networking::suspect(facts, &service))))
    }
}

pub(super) fn dead_configuration<'a>(facts: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    if !kinds::WEBHOOKS.contains(&object.id().kind) {
        return None;
    }
    let mut all: Vec<Webhook<'_>> =
        object.json().list("/webhooks").iter().map(|spec| Webhook { configuration: object, spec }).collect();
    all.sort_by_key(|webhook| !webhook.fails_closed());
    let (cause, service) = all.into_iter().find_map(|webhook| webhook.failure(facts, None))?;
    cause.through(service)
}

pub(super) fn missing_account(id: &ObjectId) -> Cause {
    let name = &id.name;
    Cause::new(
        "missing-serviceaccount",
        Recovery::Never,
        format!("no pod can be created, since the ServiceAccount {name} does not exist"),
    )
    .shared(format!("ServiceAccount {}/{name} does not exist", id.namespace))
    .fix(format!("Create the ServiceAccount {name}. If a later wave has it, move it earlier"))
    .fix("Correct serviceAccountName")
}

/// Whether the server's answer to a write is one that [`refusal`] can explain.
pub fn is_a_refusal(message: &str) -> bool {
    ["denied", "forbidden", "webhook", "quota"].iter().any(|word| message.contains(word))
}

/// What a refusal's own words point to.
pub(super) fn refusal<'a>(facts: Facts<'a>, message: &str) -> Option<Finding<'a>> {
    let word_after = |words: &str| message.split_once(words).and_then(|(_, rest)| rest.split([' ', ',', ':']).next());
    let refused = |summary: String, fix: &str| Cause::new("admission-refusal", Recovery::Never, summary).fix(fix);
    let missing_class = |kind: &str, name: &str, field: &str| {
        refused(
            format!("no pod can be created, since the {kind} {name} does not exist"),
            &format!("Create the {kind} {name}, or correct {field}"),
        )
        .shared(format!("{kind} {name} does not exist"))
    };
    let cause = if let Some(name) = quoted_after(message, "failed calling webhook") {
        // Two configurations may use one name, and then only the URL tells them apart.
        let is_called = |webhook: &Webhook<'_>| {
            webhook.service().is_some_and(|id| message.contains(&format!("//{}.{}.svc", id.name, id.namespace)))
        };
        let called = webhooks(facts).filter(|webhook| webhook.name() == name).min_by_key(|webhook| !is_called(webhook));
        if let Some((cause, service)) = called.and_then(|webhook| webhook.failure(facts, Some(message))) {
            return cause.through(service);
        }
        Cause::new("dead-webhook", Recovery::Possible, format!("the webhook {name} does not answer"))
            .shared(format!("The webhook {name} does not answer"))
            .fix("Check the pods behind that webhook's Service")
    } else if message.contains("conversion webhook") {
        return conversion_webhook(facts, message);
    } else if let Some((namespace, name)) = word_after("looking up service account ")
        .and_then(|id| id.split_once('/'))
        .filter(|_| message.contains("not found"))
    {
        missing_account(&ObjectId::new(kinds::SERVICE_ACCOUNT, namespace, name))
    } else if let Some(name) = word_after("exceeded quota: ").or(word_after("failed quota: ")) {
        let (recovery, fix) = if message.contains("must specify") {
            (Recovery::Never, "Set the requests and limits that the quota asks for")
        } else {
            (Recovery::Possible, "Ask for less, or raise the quota")
        };
        Cause::new("quota", recovery, format!("the ResourceQuota {name} refuses it")).fix(fix)
    } else if let Some(name) = word_after("no PriorityClass with name ") {
        missing_class("PriorityClass", name, "priorityClassName")
    } else if let Some(name) = quoted_after(message, "RuntimeClass").filter(|_| message.contains("not found")) {
        missing_class("RuntimeClass", name, "runtimeClassName")
    } else if let Some(level) = quoted_after(message, "violates PodSecurity") {
        refused(
            format!("its namespace's PodSecurity level {level} refuses it"),
            "Set the securityContext fields that the message lists",
        )
    } else if let Some(name) =
        quoted_after(message, "ValidatingAdmissionPolicy").or(quoted_after(message, "admission webhook"))
    {
        let reason =
            message.rsplit_once("request: ").map(|(_, reason)| format!(": {}", text::clipped(reason.trim(), 200)));
        refused(
            format!("the admission check {name} refuses it{}", reason.unwrap_or_default()),
            "Change the manifest to satisfy the check, or ask its owner",
        )
    } else if message.contains(" usage per ") || message.contains("ratio per ") {
        refused("a LimitRange of its namespace refuses it".into(), "Bring its requests and limits within that range")
    } else if let Some((_, reason)) = message.split_once(INVALID) {
        let fix = if reason.contains("immutable") {
            "That field cannot change: revert it, or give the object a new name. Deleting the old one loses what it holds"
        } else if reason.contains("resources.") {
            "Correct the field that the message names. A LimitRange may have set it"
        } else {
            "Correct the field that the message names"
        };
        refused(
            format!("the server refuses it as invalid: {}", text::clipped(reason.trim_start_matches('['), 160)),
            fix,
        )
    } else if message.contains("being terminated") {
        refused("its namespace is being deleted".into(), "Wait until the namespace is gone, and create it again")
    } else {
        refused("an admission check refuses it".into(), "Change the manifest to satisfy the check, or ask its owner")
    };
    cause.evidence([message]).found()
}

/// The server names the Service in its URL, as `https://NAME.NAMESPACE.svc`.
fn conversion_webhook<'a>(facts: Facts<'a>, message: &str) -> Option<Finding<'a>> {
    let host = message
        .split_once("https://")
        .and_then(|(_, rest)| rest.split_once(".svc"))
        .and_then(|(host, _)| host.split_once('.'));
    let service = host.map(|(name, namespace)| ObjectId::new(kinds::SERVICE, namespace, name));
    let kind = message.split_once("Kind=").and_then(|(_, rest)| rest.split(' ').next()).unwrap_or("a custom kind");
    let backend = service.as_ref().map_or(Backend::Serving, |service| Backend::of(facts, service));
    let target = service.as_ref().map_or("its server".to_owned(), |service| format!("its {service}"));
    let words =
        format!("conversion webhook of {kind} is down: {target} {}", backend.state().unwrap_or("does not answer"));
    Cause::new("dead-webhook", if backend.is_missing() { Recovery::Never } else { Recovery::Possible }, format!("the {words}, so no such object can be read or deleted"))
        .shared(format!("The {words}"))
        .evidence([message])
        .fix(format!("Restore the server behind {target}"))
        .fix("If it is gone for good, set spec.conversion.strategy of the CRD to None. Fields that differ between its versions are then lost")
        .through(service.and_then(|service| networking::suspect(facts, &service)))
}
