//! Custom resources that are ahead of their operator or webhook, and so outlive it in a deletion.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Finding, Level, LintScan, Order, Placed};
use crate::model::catalog::KindInfo;
use crate::model::selector::Selector;
use crate::model::{GroupKind, JsonExt, Manifest, ObjectId, json, kinds, pod_spec, text};

const AHEAD: &str = "ahead-of-controller";
const DELETED_FIRST: &str = "controller-deleted-first";

/// The workloads that may serve one kind.
struct Servers<'a> {
    operators: Vec<Placed<'a>>,
    /// False where the operators are a guess.
    is_sure: bool,
    webhooks: Vec<Webhook<'a>>,
}

struct Webhook<'a> {
    configuration: Placed<'a>,
    /// Its entry there.
    settings: Value,
    workload: Placed<'a>,
}

impl Webhook<'_> {
    fn selects(&self, scan: &LintScan<'_>, resource: &Manifest) -> bool {
        let name = &resource.id.namespace;
        let namespace = scan
            .by_id
            .get(&ObjectId::of_namespace(name))
            .and_then(|all| all.first())
            .map(|placed| &placed.manifest.body);
        let of_namespace = |key: &str| match key {
            "kubernetes.io/metadata.name" => Some(name.as_str()),
            _ => namespace?.at(&["metadata", "labels", key]).as_str(),
        };
        Selector::of(&self.settings["objectSelector"])
            .matches(|key| resource.body.at(&["metadata", "labels", key]).as_str())
            && (name.is_empty() || Selector::of(&self.settings["namespaceSelector"]).matches(of_namespace))
    }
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
        let names = |servers: &[Placed<'a>]| {
            let all = text::some_of(servers.iter().map(|server| &server.manifest.id), 4);
            if servers.len() > 1 { format!("one of {all}") } else { all }
        };
        let remedy = |servers: &[Placed<'a>]| match servers {
            [first, _, ..] if first.at.app == resource.at.app => format!("move {} to a wave after theirs", id.short()),
            _ => servers.first().map(|server| scan.remedy(*server, resource)).unwrap_or_default(),
        };
        let ahead = |level, role: &str, servers: &[Placed<'a>]| {
            let server = *servers.first()?;
            let when = if scan.order(server, resource) == Order::After { "is ahead of" } else { "does not wait for" };
            let (here, there) = (scan.place(resource, resource), scan.place(server, resource));
            resource.finding(
                level,
                AHEAD,
                format!("{id} in {here} {when} {role}, {} in {there}", names(servers)),
                remedy(servers),
            )
        };
        let later: Vec<Placed<'a>> = self
            .operators
            .iter()
            .copied()
            .filter(|operator| scan.order(*operator, resource) != Order::Before)
            .collect();
        if !later.is_empty() {
            // Of several that share a role, one that comes earlier may be the one.
            let is_among_them = self.is_sure && later.len() == self.operators.len();
            // Side by side, the operator finds the object once it is up.
            let is_ahead = later.iter().all(|operator| scan.order(*operator, resource) == Order::After);
            let level = Level::sure_if(is_among_them && is_ahead);
            let role = if is_among_them { "its operator" } else { "what may be its operator" };
            let message = format!(
                "a prune or delete {} remove the controller, {}, before {id}, and leave nothing to remove its finalizers",
                if level == Level::Mistake { "would" } else { "may" },
                names(&later)
            );
            let deleted_first = resource.finding(level, DELETED_FIRST, message, remedy(&later));
            findings.extend(
                [ahead(level, role, &later), deleted_first].into_iter().flatten().map(|finding| ("operator", finding)),
            );
        }
        for webhook in self.webhooks.iter().filter(|webhook| scan.order(webhook.workload, resource) != Order::Before) {
            // Nothing is refused while the configuration has yet to be applied.
            let is_sure = scan.order(webhook.configuration, resource) != Order::After
                && webhook.settings["matchConditions"].is_null();
            let finding = ahead(Level::sure_if(is_sure), "its webhook", &[webhook.workload])
                .filter(|_| webhook.selects(scan, resource.manifest));
            findings.extend(finding.map(|finding| ("webhook", finding)));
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
fn webhooks<'a>(scan: &LintScan<'a>, kind: &GroupKind, plural: &str) -> Vec<Webhook<'a>> {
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
            found.extend(long_running(scan).filter(serves).map(|(workload, _)| Webhook {
                configuration,
                settings: hook.clone(),
                workload,
            }));
        }
    }
    found
}
