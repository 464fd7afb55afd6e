//! Refusals by the API server: quotas, policies, and webhooks that are down.

use serde_json::Value;

use super::{Cause, Finding, Recovery, kubectl};
use crate::cluster::inventory::ClusterView;
use crate::model::webhook::Webhook;
use crate::model::{JsonExt, Object, ObjectId, json, kinds};

impl Webhook<'_> {
    /// Whether it stands between this object and such a request.
    pub(super) fn guards(self, view: ClusterView<'_>, object: &Object, operation: &str) -> bool {
        let plural = view.inventory.catalog.get(&object.id().kind).map_or("", |info| &info.plural);
        let has = |rule: &Value, field: &str, wanted: &str| {
            rule[field].list("").iter().any(|item| item == wanted || item == "*" || item == "*/*")
        };
        let covers = |rule: &Value| {
            has(rule, "operations", operation)
                && has(rule, "apiGroups", &object.id().kind.group)
                && has(rule, "resources", plural)
        };
        let home = view.lookup(&ObjectId::of_namespace(&object.id().namespace)).object().unwrap_or(object);
        let selects = |field: &str, object: &Object| {
            crate::model::selector::Selector::of(&self.spec[field]).matches(|key| object.label(key))
        };
        self.fails_closed()
            && self.spec.list("/rules").iter().any(covers)
            && selects("namespaceSelector", home)
            && selects("objectSelector", object)
    }

    /// `is_known` is true when the server itself has said that the call failed.
    pub(super) fn failure(self, view: ClusterView<'_>, is_known: bool) -> Option<Cause> {
        let service = self.service();
        let (state, is_guess) = service
            .as_ref()
            .and_then(|service| trouble(view, service))
            .or(is_known.then_some(("does not answer", false)))?;
        let target = service.map_or("its URL".to_owned(), |service| format!("its {service}"));
        let effect =
            if self.fails_closed() { "so every request that it checks is refused" } else { "so it is skipped" };
        let recovery = if state == MISSING { Recovery::Never } else { Recovery::Possible };
        let cause = Cause::new(
            "dead-webhook",
            recovery,
            format!("the webhook {} is down: {target} {state}, {effect}", self.name()),
        )
        .guessed(is_guess && !is_known);
        let cause = cause
            .evidence([format!("it is in {}", self.configuration.id())])
            .fix(format!("Restore the server behind {target}"));
        Some(cause.fix(format!(
            "If it was removed on purpose, delete its configuration too: {}",
            kubectl("delete", self.configuration.id())
        )))
    }
}

const MISSING: &str = "does not exist";

/// What is wrong behind a Service, and whether that is a guess.
pub(super) fn trouble(view: ClusterView<'_>, service: &ObjectId) -> Option<(&'static str, bool)> {
    if view.is_absent(service) {
        return Some((MISSING, false));
    }
    let selector =
        Some(&view.lookup(service).object()?.json()["spec"]["selector"]).filter(|selector| selector.is_object())?;
    let workloads =
        [kinds::DEPLOYMENT, kinds::STATEFUL_SET].into_iter().flat_map(|kind| view.objects(&kind, &service.namespace));
    let mut behind = workloads
        .filter(|workload| json::contains(&workload.json()["spec"]["template"]["metadata"]["labels"], selector));
    (!behind.any(has_a_ready_pod)).then_some(("has no ready pod behind it", true))
}

pub(super) fn has_a_ready_pod(workload: &Object) -> bool {
    workload
        .json()
        .int("/status/readyReplicas")
        .or(workload.json().int("/status/availableReplicas"))
        .is_some_and(|ready| ready > 0)
}

pub(super) fn dead_configuration<'a>(view: ClusterView<'a>, object: &'a Object) -> Option<Finding<'a>> {
    view.inventory
        .webhooks()
        .filter(|webhook| webhook.configuration.uid() == object.uid())
        .find_map(|webhook| webhook.failure(view, false))?
        .found()
}

pub(super) fn missing_account(name: &str) -> Cause {
    let cause = Cause::new(
        "missing-serviceaccount",
        Recovery::Never,
        format!("no pod can be created, since the ServiceAccount {name} does not exist"),
    );
    cause
        .fix(format!("Create the ServiceAccount {name}. If a later wave has it, move it earlier"))
        .fix("Correct serviceAccountName")
}

/// What a refusal's own words point to.
pub fn refusal(view: ClusterView<'_>, message: &str) -> Cause {
    let quoted_after = |words: &str| message.split_once(words).and_then(|(_, rest)| rest.split('"').nth(1));
    let cause = if let Some(name) = quoted_after("failed calling webhook") {
        let known = view
            .inventory
            .webhooks()
            .find(|webhook| webhook.name() == name)
            .and_then(|webhook| webhook.failure(view, true));
        known.unwrap_or_else(|| {
            Cause::new("dead-webhook", Recovery::Possible, format!("the webhook {name} does not answer"))
                .fix("Check the pods behind that webhook's Service")
        })
    } else if let Some(name) = quoted_after("serviceaccount").filter(|_| message.contains("not found")) {
        missing_account(name)
    } else if let Some((_, rest)) = message.split_once("exceeded quota: ").or(message.split_once("failed quota: ")) {
        let summary = format!("the ResourceQuota {} refuses it", rest.split([',', ':']).next().unwrap_or_default());
        Cause::new("quota", Recovery::Possible, summary)
            .fix("Free what the quota counts, or set the requests that it asks for")
            .fix("Raise the quota")
    } else {
        Cause::new("admission-refusal", Recovery::Never, "an admission check refuses it")
            .fix("Change the manifest to satisfy the check, or ask its owner")
    };
    cause.evidence([message])
}
