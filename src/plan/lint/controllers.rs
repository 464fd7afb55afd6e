//! Custom resources that are ahead of their operator or webhook, and so outlive it in a deletion.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Finding, LintScan, Order, Placed};
use crate::model::{GroupKind, JsonExt, Manifest, json, kinds, pod_spec};

pub(super) fn check<'a>(scan: &LintScan<'a>) -> Vec<Finding> {
    let mut servers: HashMap<&GroupKind, Vec<(&str, Placed<'a>)>> = HashMap::new();
    let (mut findings, mut told) = (Vec::new(), HashSet::new());
    for &resource in scan.all.iter().filter(|placed| kinds::is_custom(&placed.manifest.id.kind)) {
        let id = &resource.manifest.id;
        let servers = servers.entry(&id.kind).or_insert_with(|| {
            let webhooks = webhooks(scan, &id.kind).into_iter().map(|webhook| ("webhook", webhook));
            operators(scan, &id.kind).into_iter().map(|operator| ("operator", operator)).chain(webhooks).collect()
        });
        for &(role, server) in servers.iter() {
            let order = scan.order(server, resource);
            if order == Order::Before || !told.insert((&resource.at.app, &id.kind, &server.manifest.id)) {
                continue;
            }
            let (name, place, fix) = (&server.manifest.id, scan.place(server, resource), scan.remedy(server, resource));
            let (when, verb) =
                if order == Order::After { ("is ahead of", "would") } else { ("does not wait for", "may") };
            findings.push(resource.mistake(
                "ahead-of-controller",
                format!("{id} in {} {when} its {role}, {name} in {place}", scan.place(resource, resource)),
                &fix,
            ));
            if role == "operator" {
                let message = format!(
                    "a prune or delete {verb} remove the controller {name} before {id}, and leave nothing to remove its finalizers"
                );
                findings.push(resource.mistake("controller-deleted-first", message, fix));
            }
        }
    }
    findings
}

fn of_kind<'a>(scan: &LintScan<'a>, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Placed<'a>> {
    scan.all
        .iter()
        .copied()
        .filter(move |placed| !kinds::is_custom(&placed.manifest.id.kind) && is_wanted(&placed.manifest.id.kind.kind))
}

fn long_running<'a>(scan: &LintScan<'a>) -> impl Iterator<Item = (Placed<'a>, Value)> {
    let workloads = of_kind(scan, |kind| matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet"));
    workloads.filter_map(|placed| Some((placed, pod_spec::template_of(placed.manifest)?)))
}

fn names_group(rule: &Value, kind: &GroupKind) -> bool {
    rule.list("/apiGroups").iter().any(|group| *group == *kind.group)
}

/// The workloads whose account may write the kind. Without such roles, those named like one beside its CRD.
fn operators<'a>(scan: &LintScan<'a>, kind: &GroupKind) -> Vec<Placed<'a>> {
    let writes = |rule: &Value| {
        names_group(rule, kind)
            && rule.list("/verbs").iter().any(|verb| matches!(verb.as_str(), Some("*" | "update" | "patch")))
    };
    let roles: Vec<&Manifest> = of_kind(scan, |kind| kind.ends_with("Role"))
        .map(|role| role.manifest)
        .filter(|role| role.body.json().list("/rules").iter().any(writes))
        .collect();
    let grants = |binding: &&Manifest| {
        roles.iter().any(|role| {
            binding.body.text(&["roleRef", "name"]) == role.id.name
                && binding.body.text(&["roleRef", "kind"]) == role.id.kind.kind
        })
    };
    let bindings = of_kind(scan, |kind| kind.ends_with("RoleBinding")).map(|binding| binding.manifest).filter(grants);
    let accounts: Vec<Value> = bindings.flat_map(|binding| binding.body.json().list("/subjects").to_vec()).collect();
    let runs_as = |(workload, template): &(Placed<'_>, Value)| {
        let name = template["spec"]["serviceAccountName"].as_str().unwrap_or("default");
        accounts.iter().any(|account| {
            account["name"] == name && ["", &workload.manifest.id.namespace].contains(&account.text("/namespace"))
        })
    };
    let by_role: Vec<Placed<'a>> = long_running(scan).filter(runs_as).map(|(workload, _)| workload).collect();
    let crd =
        scan.all.iter().find(|placed| placed.manifest.id.kind == kinds::CRD && placed.manifest.defined_kind() == *kind);
    let Some(crd) = crd.filter(|_| by_role.is_empty()) else { return by_role };
    let sounds_like_one = |workload: &Placed<'_>| {
        workload.at.app == crd.at.app
            && ["operator", "controller"].iter().any(|word| workload.manifest.id.name.contains(word))
    };
    long_running(scan).map(|(workload, _)| workload).filter(sounds_like_one).collect()
}

/// The workloads behind the Services that admit the kind.
fn webhooks<'a>(scan: &LintScan<'a>, kind: &GroupKind) -> Vec<Placed<'a>> {
    let hooks = of_kind(scan, |kind| kind.ends_with("WebhookConfiguration"))
        .flat_map(|configuration| configuration.manifest.body.json().list("/webhooks").to_vec());
    let targets: Vec<Value> = hooks
        .filter(|hook| hook.list("/rules").iter().any(|rule| names_group(rule, kind)))
        .map(|hook| hook["clientConfig"]["service"].clone())
        .collect();
    let is_target = |service: &&Manifest| {
        targets.iter().any(|target| target["name"] == *service.id.name && target["namespace"] == *service.id.namespace)
    };
    let services: Vec<&Manifest> =
        of_kind(scan, |kind| kind == "Service").map(|service| service.manifest).filter(is_target).collect();
    let serves = |(workload, template): &(Placed<'_>, Value)| {
        let selects =
            |selector: &Value| selector.is_object() && json::contains(&template["metadata"]["labels"], selector);
        services.iter().any(|service| {
            service.id.namespace == workload.manifest.id.namespace
                && selects(&service.body.at(&["spec", "selector"]).json())
        })
    };
    long_running(scan).filter(serves).map(|(workload, _)| workload).collect()
}
