//! A custom resource is held by what it refers to, by what it has made, or by its operator.

use serde_json::Value;

use super::cause::{Cause, Recovery};
use super::check::{Finding, below, kubectl_logs};
use super::{pod_setup, unclassified, workloads};
use crate::cluster::log_tail::LogKey;
use crate::diagnose::facts::Facts;
use crate::diagnose::log_excerpt;
use crate::health::{self, Status};
use crate::model::{GroupKind, JsonExt, Object, ObjectId, container, kinds, text};

/// So many names hold these words that they point at no controller.
const COMMON_WORDS: [&str; 24] = [
    "finalizer",
    "finalizers",
    "kubernetes",
    "example",
    "manager",
    "controller",
    "operator",
    "kubectl",
    "wavedeck",
    "resources",
    "k8s",
    "com",
    "org",
    "net",
    "dev",
    "x-k8s",
    "csi",
    "apps",
    "api",
    "cluster",
    "storage",
    "networking",
    "cloud",
    "test",
];
const CONTROLLER_WORDS: [&str; 4] = ["operator", "controller", "manager", "provisioner"];
const MOST_CHILDREN: usize = 4;

fn is_unhealthy_custom(object: &Object) -> bool {
    kinds::is_custom(&object.id().kind) && health::of(object).status != Status::Healthy
}

/// Nothing links an object to its controller, so that is looked for by name. What comes of it is always a guess.
pub(super) fn controller_named_like<'a, 'w>(
    facts: Facts<'a>,
    words: impl Iterator<Item = &'w str>,
    about: &Object,
) -> Option<&'a Object> {
    let is_telling = |word: &String| word.len() > 2 && !COMMON_WORDS.contains(&&**word) && !word.starts_with("kubectl");
    let hints: Vec<String> = words.map(str::to_lowercase).filter(is_telling).collect();
    let score = |workload: &'a Object| {
        let (id, squeezed) = (workload.id(), workload.id().name.replace('-', ""));
        let matches = |name: &str| hints.iter().filter(|hint| name.contains(&hint.replace('-', ""))).count();
        let is_a_controller = hints.contains(&id.name) || CONTROLLER_WORDS.iter().any(|word| id.name.ends_with(word));
        let named = matches(&squeezed) + if is_a_controller { matches(&id.namespace.replace('-', "")) } else { 0 };
        let is_its_own =
            workload.uid() == about.uid() || facts.lineage(workload).any(|owner| owner.uid() == about.uid());
        let is_near = id.namespace == about.id().namespace;
        (named > 0 && !is_its_own)
            .then(|| ((is_a_controller, matches(&squeezed), is_near, !is_down(facts, workload)), workload))
    };
    let workloads = [kinds::DEPLOYMENT, kinds::STATEFUL_SET].into_iter().flat_map(|kind| facts.objects(&kind, ""));
    let is_a_candidate = |workload: &&Object| {
        hints.iter().any(|hint| {
            format!("{}{}", workload.id().namespace, workload.id().name)
                .replace('-', "")
                .contains(&hint.replace('-', ""))
        })
    };
    workloads.filter(is_a_candidate).filter_map(score).max_by_key(|(score, _)| *score).map(|(_, workload)| workload)
}

/// The words that the name of this kind's operator is likely to hold.
pub(super) fn name_hints(kind: &GroupKind) -> impl Iterator<Item = &str> {
    kind.group.split('.').chain([&*kind.kind]).filter(|_| kinds::is_custom(kind))
}

/// It has no pod that is ready and stays so.
pub(super) fn is_down(facts: Facts<'_>, workload: &Object) -> bool {
    let status = &workload.json()["status"];
    let pods = facts.pods_of(workload);
    status.int("/readyReplicas").or(status.int("/availableReplicas")).unwrap_or(0) == 0
        || (!pods.is_empty() && pods.iter().all(|pod| workloads::is_unwell(pod, facts.now)))
}

pub(super) fn operator<'a>(facts: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let has_no_status = kinds::is_custom(&object.id().kind) && object.json()["status"].is_null();
    if !is_unhealthy_custom(object) && !has_no_status {
        return None;
    }
    let Some(operator) = controller_named_like(facts, name_hints(&object.id().kind), object) else {
        let expects_status = is_unhealthy_custom(object)
            || facts.view.inventory.catalog.get(&object.id().kind).is_some_and(|info| info.has_status);
        if !has_no_status
            || !expects_status
            || !facts.sees_all(&kinds::DEPLOYMENT, "")
            || !facts.warnings(object).is_empty()
        {
            return None;
        }
        return Cause::of(
            object,
            "no-operator",
            Recovery::Possible,
            "has no status: no operator seems to have looked at it",
        )
        .shared(format!("No operator seems to run for {}", object.id().kind.group))
        .guessed(true)
        .evidence([format!("no Deployment or StatefulSet has a name like {}", object.id().kind.group)])
        .fix("Install its operator, and check that it watches this namespace")
        .found();
    };
    if !is_down(facts, operator) {
        return failing_operator(facts, object, operator);
    }
    let state = workloads::absence(operator);
    Cause::of(
        object,
        "operator-down",
        Recovery::Never,
        format!("is not being reconciled: its operator seems to be {}, which {state}", operator.id()),
    )
    .shared(format!("The operator {} {state}", operator.id()))
    .guessed(true)
    .evidence(unclassified::failing_condition(object))
    .fix(format!("Restore {}", operator.id()))
    .through(Some(operator))
}

/// It runs, but its log ends in errors about this object or its kind. A failure that the object itself reports says more.
fn failing_operator<'a>(facts: Facts<'a>, object: &'a Object, operator: &'a Object) -> Option<Finding<'a>> {
    const LAST_LINES: usize = 50;
    if health::of(object).status == Status::Degraded {
        return None;
    }
    let (id, info) = (object.id(), facts.view.inventory.catalog.get(&object.id().kind)?);
    let refusal = format!("{}.{} is forbidden", info.plural, id.kind.group);
    let names = [format!("\"{}\"", id.name), format!("={} ", id.name), format!("{}/{}", id.namespace, id.name)];
    let is_about_it = |line: &&String| {
        let is_named =
            line.to_lowercase().contains(&id.kind.kind.to_lowercase()) && names.iter().any(|name| line.contains(name));
        line.contains(&refusal) || (is_named && log_excerpt::is_an_error(line) && !line.contains("has been modified"))
    };
    let pods = facts.pods_of(operator);
    let runs = pods.iter().take(3).flat_map(|pod| container::of(pod).into_iter().map(move |it| (*pod, it)));
    let logs = runs
        .filter(|(_, it)| it.is_running())
        .filter_map(|(pod, it)| facts.log(pod, LogKey::of_running(pod, &it))?.ok());
    let last_errors = |log: Vec<String>| {
        Vec::from_iter(log[log.len().saturating_sub(LAST_LINES)..].iter().filter(is_about_it).cloned())
    };
    // One error may have passed with the next try.
    let errors = logs.map(last_errors).find(|errors| errors.len() > 1)?;
    let excerpt = log_excerpt::of(&errors);
    let said = text::clipped(excerpt.decisive.as_ref().or(excerpt.lines.last())?, 200);
    let predicate = format!("is not being reconciled: its operator seems to be {}, which logs: {said}", operator.id());
    let cause = Cause::of(object, "operator-fails", Recovery::Possible, predicate)
        .guessed(true)
        .evidence(excerpt.lines.iter().map(|line| format!("log: {line}")))
        .evidence(unclassified::failing_condition(object));
    let read_log = format!("Read its whole log: {}", kubectl_logs(operator.id()));
    if errors.iter().all(|line| !line.contains(" is forbidden")) {
        return cause.fix("Fix what the operator reports").fix(read_log).found();
    }
    cause
        .shared(format!("The operator {} lacks a permission", operator.id()))
        .fix("Give the operator's ServiceAccount the permission that the message names")
        .fix(read_log)
        .found()
}

pub(super) fn children<'a>(facts: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    let health = health::of(object);
    if !kinds::is_custom(&object.id().kind) || (health.status == Status::Healthy && health.is_checked) {
        return None;
    }
    let is_unwell = |child: &&Object| {
        let is_judged = kinds::is_custom(&child.id().kind)
            || kinds::is_workload(&child.id().kind)
            || child.id().kind == kinds::CLAIM;
        let whole = is_judged.then(|| facts.get(child.id())).flatten();
        whole.is_some_and(|child| {
            let has_children = || !health::of(child).is_checked && !facts.children(child).is_empty();
            workloads::is_or_runs_unwell(facts, child) || has_children()
        })
    };
    let mut unwell: Vec<&Object> = facts.children(object).into_iter().filter(is_unwell).collect();
    // An operator makes a new child for each try, and the latest speaks for the present.
    unwell.sort_by_key(|child| std::cmp::Reverse(child.created_at()));
    unwell.dedup_by_key(|child| {
        (kinds::is_custom(&child.id().kind) || kinds::runs_to_completion(&child.id().kind))
            .then(|| child.id().kind.clone())
            .ok_or(child.id())
    });
    below(unwell.into_iter().take(MOST_CHILDREN))
}

/// Follows fields such as `issuerRef` and `secretStoreRef`, where they name another custom resource.
pub(super) fn references<'a>(facts: Facts<'a>, object: &'a Object) -> Option<Finding<'a>> {
    if !is_unhealthy_custom(object) {
        return None;
    }
    let fields = object.json()["spec"].as_object()?.iter();
    let ids: Vec<ObjectId> = fields
        .filter_map(|(field, reference)| referred_id(facts, object, field.strip_suffix("Ref")?, reference))
        .collect();
    if let Some(id) = ids.iter().find(|id| facts.is_absent(id)) {
        return Cause::of(
            object,
            "missing-reference",
            Recovery::Never,
            format!("needs the {} {}, which does not exist", id.kind.kind, id.name),
        )
        .shared(format!("{id} does not exist"))
        .evidence(unclassified::failing_condition(object))
        .evidence(pod_setup::similar_name(facts, id))
        .fix(format!("Create the {} {}, or correct the reference to it", id.kind.kind, id.name))
        .found();
    }
    below(ids.iter().filter_map(|id| facts.get(id)).filter(|referred| is_unhealthy_custom(referred)))
}

fn referred_id(facts: Facts<'_>, object: &Object, field: &str, reference: &Value) -> Option<ObjectId> {
    let (kind, name) = (reference["kind"].as_str().unwrap_or(field), reference["name"].as_str()?);
    let group =
        reference["group"].as_str().or(reference["apiVersion"].as_str().and_then(|version| version.split('/').next()));
    let mut known = facts.view.inventory.catalog.kinds.values();
    let info = known.find(|info| {
        info.kind.kind.eq_ignore_ascii_case(kind) && info.kind.group == group.unwrap_or(&object.id().kind.group)
    })?;
    let namespace = reference["namespace"].as_str().unwrap_or(&object.id().namespace);
    let is_placed = !info.namespaced || !namespace.is_empty();
    (kinds::is_custom(&info.kind) && is_placed)
        .then(|| ObjectId::new(info.kind.clone(), if info.namespaced { namespace } else { "" }, name))
}
