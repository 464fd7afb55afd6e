//! An object and all that stands below it, down to the pods.

use std::collections::HashSet;

use super::facts::Facts;
use super::why;
use crate::health::{self, Health, Status};
use crate::model::container;
use crate::model::selector::Selector;
use crate::model::{JsonExt, Object, kinds, text};

const MOST_ENTRIES: usize = 500;

#[derive(Clone, Debug)]
pub struct Entry {
    pub object: Object,
    pub depth: usize,
    pub health: Health,
}

/// Each object is above its children, and of those the unwell ones come first.
pub fn of<'a>(facts: Facts<'a>, roots: impl IntoIterator<Item = &'a Object>) -> Vec<Entry> {
    let (mut entries, mut listed) = (Vec::new(), HashSet::new());
    let mut pending: Vec<(&Object, usize, Health)> =
        roots.into_iter().map(|root| (root, 0, health_of(facts, root))).collect();
    pending.reverse();
    while let Some((object, depth, health)) = pending.pop().filter(|_| entries.len() < MOST_ENTRIES) {
        if listed.insert(object.uid()) {
            let mut below: Vec<_> =
                children(facts, object).into_iter().map(|child| (child, depth + 1, health_of(facts, child))).collect();
            below.sort_by_key(|(child, _, health)| (health.status, std::cmp::Reverse(child.id())));
            pending.extend(below);
            entries.push(Entry { object: facts.get(object.id()).unwrap_or(object).clone(), depth, health });
        }
    }
    entries
}

fn children<'a>(facts: Facts<'a>, object: &'a Object) -> Vec<&'a Object> {
    let id = object.id();
    if id.kind == kinds::SERVICE {
        let selector =
            facts.get(id).map(|service| &service.json()["spec"]["selector"]).filter(|selector| selector.is_object());
        return selector
            .map(|selector| facts.selected_pods(&Selector::of_labels(selector), &id.namespace))
            .unwrap_or_default();
    } else if object.is_terminating() && !kinds::is_workload(&id.kind) {
        return why::deletion::holders(facts.view, object);
    }
    let mut children = facts.children(object);
    // These are a workload's history.
    children.retain(|child| {
        child.id().kind.kind != "ControllerRevision"
            && (child.id().kind != kinds::REPLICA_SET || !facts.children(child).is_empty())
    });
    children
}

/// A pod that is Ready between two crashes is shown as failing all the time.
fn health_of(facts: Facts<'_>, object: &Object) -> Health {
    let Some(whole) = facts.get(object.id()).or(object.is_terminating().then_some(object)) else {
        let has_no_status = [kinds::SECRET, kinds::CONFIG_MAP].contains(&object.id().kind);
        return if has_no_status {
            Status::Healthy.because("")
        } else {
            Status::Unknown.because("its status has not been read")
        };
    };
    let containers = if whole.id().kind == kinds::POD { container::of(whole) } else { Vec::new() };
    let Some(failing) = containers.iter().find(|container| container.is_failing(whole, facts.now)) else {
        return health::of(whole);
    };
    let how = match failing.latest_exit() {
        Some(exit) if matches!(exit.reason, "Error" | "Completed" | "") => format!("exit code {}", exit.code),
        Some(exit) => exit.reason.to_owned(),
        None => failing.waiting_reason().to_owned(),
    };
    let restarts = text::count(failing.restarts.unsigned_abs() as usize, "restart");
    let removal = Some(whole.json().text("/status/reason")).filter(|reason| !reason.is_empty());
    Status::Degraded.because(removal.map_or_else(|| format!("{}: {how}, {restarts}", failing.name), str::to_owned))
}
