//! Autoscalers that cannot scale, and budgets that allow no disruption.

use super::cause::{Cause, Recovery};
use super::check::Finding;
use super::{pod_setup, workloads};
use crate::diagnose::facts::Facts;
use crate::health::{self, conditions};
use crate::model::selector::Selector;
use crate::model::{GroupKind, JsonExt, Object, ObjectId, container, kinds, pod_spec, text};

/// The controller looks at each autoscaler every 15 s.
const FIRST_LOOK: std::time::Duration = std::time::Duration::from_secs(60);

pub(super) fn autoscaler<'a>(facts: Facts<'a>, autoscaler: &'a Object) -> Option<Finding<'a>> {
    if autoscaler.id().kind != kinds::AUTOSCALER {
        return None;
    }
    let Some(fault) = health::autoscaler_fault(autoscaler.json()) else {
        let is_new = conditions::all(autoscaler.json()).is_empty() && facts.age(autoscaler) < FIRST_LOOK;
        return is_new.then(|| Cause::starting(autoscaler, "is new, and waits for its controller").found())?;
    };
    let (reason, message) = (fault.text("/reason"), conditions::explain(&fault));
    let reference = &autoscaler.json()["spec"]["scaleTargetRef"];
    let kind = GroupKind::from_api_version(reference.text("/apiVersion"), reference.text("/kind"));
    let target_id = ObjectId::new(kind, &autoscaler.id().namespace, reference.text("/name"));
    let cause = |code, recovery, why: &str| {
        Cause::of(autoscaler, code, recovery, format!("cannot scale: {why}")).evidence([&message])
    };
    if !reason.contains("Metric") {
        let state = if facts.is_absent(&target_id) { "does not exist" } else { "cannot be scaled" };
        return cause("cannot-scale", Recovery::Never, &format!("its target {} {state}", target_id.short()))
            .evidence(pod_setup::similar_name(facts, &target_id))
            .fix("Correct scaleTargetRef")
            .found();
    }
    let group = match reason {
        "FailedGetExternalMetric" => "external.metrics.k8s.io",
        "FailedGetPodsMetric" | "FailedGetObjectMetric" => "custom.metrics.k8s.io",
        _ => "metrics.k8s.io",
    };
    let api = facts.objects(&kinds::API_SERVICE, "").into_iter().find(|api| api.json().text("/spec/group") == group);
    let target = facts.get(&target_id);
    let template = target.and_then(|target| pod_spec::template(&target.id().kind, target.json()));
    let lacking = template
        .into_iter()
        .flat_map(|template| template.list("/spec/containers"))
        .find(|it| it["resources"]["requests"].is_null());
    let lacking = lacking
        .filter(|_| group == "metrics.k8s.io")
        .map(|it| format!("the container {} has no requests, which a utilization target needs", it.text("/name")));
    if api.is_none() && facts.sees_all(&kinds::API_SERVICE, "") {
        let program = if group == "metrics.k8s.io" { "metrics-server" } else { "a metrics adapter" };
        return cause("no-metrics", Recovery::Never, &format!("nothing serves the metrics API {group}"))
            .evidence(lacking)
            .fix(format!("Install {program}"))
            .found();
    } else if message.contains("missing request") {
        return cause("no-metrics", Recovery::Never, "a container of its target has no request for that resource")
            .fix("Set that request on every container")
            .found();
    }
    let behind = api.filter(|api| health::of(api).status != health::Status::Healthy).or(target);
    cause("no-metrics", Recovery::Possible, "it gets no metrics")
        .fix(format!("Check that {group} has that metric for its pods"))
        .through(behind)
}

pub(super) fn covered_pods<'a>(facts: Facts<'a>, budget: &Object) -> Vec<&'a Object> {
    let selector = &budget.json()["spec"]["selector"];
    if selector.is_object() { facts.selected_pods(&Selector::of(selector), &budget.id().namespace) } else { Vec::new() }
}

pub(super) fn disruption_budget<'a>(facts: Facts<'a>, budget: &'a Object) -> Option<Finding<'a>> {
    let json = budget.json();
    if budget.id().kind != kinds::DISRUPTION_BUDGET || json.int("/status/disruptionsAllowed") != Some(0) {
        return None;
    }
    let pods = covered_pods(facts, budget);
    if pods.is_empty() && facts.sees_all(&kinds::POD, &budget.id().namespace) {
        let selector = Selector::of(&json["spec"]["selector"]);
        return Cause::of(
            budget,
            "disruption-budget",
            Recovery::Never,
            format!("protects nothing: its selector {selector} matches no pod"),
        )
        .fix("Correct the selector")
        .found();
    }
    let rule = ["minAvailable", "maxUnavailable"]
        .into_iter()
        .find(|field| !json["spec"][field].is_null())
        .unwrap_or("minAvailable");
    let counts = format!(
        "{} of {} healthy, and {rule} is {}",
        json["status"]["currentHealthy"],
        text::count(pods.len(), "pod"),
        json["spec"][rule]
    );
    let unwell = pods.iter().find(|pod| !container::has_finished(pod) && workloads::is_unwell(pod, facts.now));
    let fix = if unwell.is_some() {
        "Repair its pods"
    } else {
        "Run one more replica, or relax the budget; a drain can then evict a pod"
    };
    Cause::of(
        budget,
        "disruption-budget",
        Recovery::Never,
        format!("allows no disruption, so no eviction or drain can go on: {counts}"),
    )
    .fix(fix)
    .through(unwell.map(|pod| facts.workload_of(pod)))
}
