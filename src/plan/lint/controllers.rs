//! Custom resources that are ahead of their operator or webhook, and so outlive it in a deletion.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Finding, Level, LintScan, Order, Placed};
use crate::model::catalog::KindInfo;
use crate::model::{GroupKind, JsonExt, Manifest, json, kinds, pod_spec};

const AHEAD: &str = "ahead-of-controller";
const DELETED_FIRST: &str = "controller-deleted-first";

/// The workloads that may serve one kind.
struct Servers<'a> {
    operators: Vec<Placed<'a>>,
    /// False where the operators are a guess.
    is_sure: bool,
    /// Each workload, after the configuration that sends requests to it.
    webhooks: Vec<(Placed<'a>, Placed<'a>)>,
}

pub(super) fn check<'a>(scan: &LintScan<'a>) -> Vec<Finding> {
    let mut servers: HashMap<&GroupKind, Servers<'a>> = HashMap::new();
    let (mut findings, mut told) = (Vec::new(), HashSet::new());
    for &resource in scan.all.iter().filter(|placed| kinds::is_custom(&placed.manifest.id.kind)) {
        let kind = &resource.manifest.id.kind;
        let servers = servers.entry(kind).or_insert_with(|| Servers::of(scan, kind));
        for (role, finding) in servers.check(scan, resource) {
            if told.insert((&resource.at.app, kind, role, finding.rule)) {
                findings.push(finding);
            }
        }
    }
    findings
}

impl<'a> Servers<'a> {
    fn of(scan: &LintScan<'a>, kind: &GroupKind) -> Self {
        let crds = scan.all.iter().filter(|placed| placed.manifest.id.kind == kinds::CRD);
        let crd = crds.copied().find(|crd| crd.manifest.defined_kind() == *kind);
        let plural =
            crd.map_or_else(|| KindInfo::guess(kind), |crd| KindInfo::from_crd(&crd.manifest.body.json())).plural;
        let (operators, is_sure) = operators(scan, kind, &plural, crd);
        Self { operators, is_sure, webhooks: webhooks(scan, kind, &plural) }
    }

    fn check(&self, scan: &LintScan<'a>, resource: Placed<'a>) -> Vec<(&'static str, Finding)> {
        let (id, mut findings) = (&resource.manifest.id, Vec::new());
        let ahead = |level, role: &str, server: Placed<'a>| {
            let when = if scan.order(server, resource) == Order::After { "is ahead of" } else { "does not wait for" };
            let (here, there) = (scan.place(resource, resource), scan.place(server, resource));
            let message = format!("{id} in {here} {when} {role}, {} in {there}", server.manifest.id);
            resource.finding(level, AHEAD, message, scan.remedy(server, resource))
        };
        let is_served = self.operators.iter().any(|operator| scan.order(*operator, resource) == Order::Before);
        if let Some(&operator) = self.operators.first().filter(|_| !is_served) {
            // Side by side, the operator finds the object once it is up.
            let is_ahead = scan.order(operator, resource) == Order::After;
            let level = Level::sure_if(self.is_sure && is_ahead);
            let role = if self.is_sure { "its operator" } else { "what may be its operator" };
            let message = format!(
                "a prune or delete {} remove the controller {} before {id}, and leave nothing to remove its finalizers",
                if level == Level::Mistake { "would" } else { "may" },
                operator.manifest.id
            );
            let deleted_first = resource.finding(level, DELETED_FIRST, message, scan.remedy(operator, resource));
            findings.extend(
                [ahead(level, role, operator), deleted_first]
                    .into_iter()
                    .flatten()
                    .map(|finding| ("operator", finding)),
            );
        }
        for &(configuration, webhook) in
            self.webhooks.iter().filter(|(_, webhook)| scan.order(*webhook, resource) != Order::Before)
        {
            // Nothing is refused while the configuration has yet to be applied.
            let level = Level::sure_if(scan.order(configuration, resource) != Order::After);
            findings.extend(ahead(level, "its webhook", webhook).map(|finding| ("webhook", finding)));
        }
        findings
    }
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

fn names(rule: &Value, kind: &GroupKind, resources: &[&str]) -> bool {
    rule.list("/apiGroups").iter().any(|group| *group == *kind.group)
        && rule.list("/resources").iter().any(|resource| resources.contains(&resource.text("")))
}

/// The workloads whose account may write one of these resources of the kind's group.
fn writers<'a>(scan: &LintScan<'a>, kind: &GroupKind, resources: &[&str]) -> Vec<Placed<'a>> {
    let writes = |rule: &Value| {
        names(rule, kind, resources)
            && rule.list("/verbs").iter().any(|verb| matches!(verb.as_str(), Some("*" | "update" | "patch")))
    };
    let roles: Vec<&Manifest> = of_kind(scan, |kind| kind.ends_with("Role"))
        .map(|role| role.manifest)
        .filter(|role| role.body.at(&["rules"]).json().list("").iter().any(writes))
        .collect();
    let grants = |binding: &&Manifest| {
        roles.iter().any(|role| {
            binding.body.text(&["roleRef", "name"]) == role.id.name
                && binding.body.text(&["roleRef", "kind"]) == role.id.kind.kind
                && (role.id.namespace.is_empty() || role.id.namespace == binding.id.namespace)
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
    long_running(scan).filter(runs_as).map(|(workload, _)| workload).collect()
}

/// Many workloads may write a kind, and only its operator reports its status. The answer says whether that is sure.
fn operators<'a>(
    scan: &LintScan<'a>,
    kind: &GroupKind,
    plural: &str,
    crd: Option<Placed<'a>>,
) -> (Vec<Placed<'a>>, bool) {
    let comes_with_crd = |workload: &Placed<'_>| crd.is_some_and(|crd| crd.at.app == workload.at.app);
    let mut reporters = writers(scan, kind, &[&format!("{plural}/status")]);
    reporters.extend(writers(scan, kind, &["*", "*/status"]).into_iter().filter(comes_with_crd));
    if !reporters.is_empty() {
        // Several implementations share kinds such as a Gateway's, and each serves only its own class.
        let is_sure =
            reporters.iter().all(|reporter| reporter.at.app == reporters[0].at.app) && !kind.group.ends_with(".k8s.io");
        return (reporters, is_sure);
    }
    let mut guesses: Vec<Placed<'a>> = writers(scan, kind, &[plural]).into_iter().filter(comes_with_crd).collect();
    if guesses.is_empty() {
        let sounds_like_one = |workload: &Placed<'_>| {
            ["operator", "controller"].iter().any(|word| workload.manifest.id.name.contains(word))
        };
        guesses.extend(long_running(scan).map(|(workload, _)| workload).filter(comes_with_crd).filter(sounds_like_one));
    }
    (guesses, false)
}

/// The configurations that refuse the kind while their webhook is down, each with a workload behind its Service.
fn webhooks<'a>(scan: &LintScan<'a>, kind: &GroupKind, plural: &str) -> Vec<(Placed<'a>, Placed<'a>)> {
    let on_create = |rule: &Value| {
        let allows = |list: &str, words: &[&str]| {
            rule[list].is_null() || rule[list].list("").iter().any(|word| words.contains(&word.text("")))
        };
        allows("apiGroups", &[&kind.group])
            && allows("resources", &[plural, "*", "*/*"])
            && allows("operations", &["CREATE", "*"])
    };
    let mut found = Vec::new();
    for configuration in of_kind(scan, |kind| kind.ends_with("WebhookConfiguration")) {
        for hook in configuration.manifest.body.at(&["webhooks"]).json().list("") {
            if hook["failurePolicy"] == "Ignore" || !hook.list("/rules").iter().any(on_create) {
                continue;
            }
            let target = &hook["clientConfig"]["service"];
            let is_target = |service: &Placed<'_>| {
                target["name"] == *service.manifest.id.name && target["namespace"] == *service.manifest.id.namespace
            };
            let Some(service) = of_kind(scan, |kind| kind == "Service").find(is_target) else { continue };
            let selector = service.manifest.body.at(&["spec", "selector"]).json();
            let serves = |(workload, template): &(Placed<'_>, Value)| {
                service.manifest.id.namespace == workload.manifest.id.namespace
                    && selector.is_object()
                    && json::contains(&template["metadata"]["labels"], &selector)
            };
            found.extend(long_running(scan).filter(serves).map(|(workload, _)| (configuration, workload)));
        }
    }
    found
}
