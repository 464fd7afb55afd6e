//! Services, Ingresses and aggregated APIs that nothing serves.

use serde_json::Value;

use super::cause::{Cause, Recovery};
use super::check::{Finding, below, condition, kubectl, roots};
use super::{pod_setup, workloads};
use crate::diagnose::facts::Facts;
use crate::model::selector::Selector;
use crate::model::{JsonExt, Object, ObjectId, container, json, kinds, text};

/// What stands behind a Service.
pub(super) enum Backend<'a> {
    Missing,
    /// It has pods, or a workload that should have made some, and none is ready.
    Unready(&'a Object),
    NoPods,
    /// It has a ready pod, or that cannot be told.
    Serving,
}

impl<'a> Backend<'a> {
    pub fn of(facts: Facts<'a>, id: &ObjectId) -> Self {
        let Some(service) = facts.get(id) else {
            return if facts.is_absent(id) { Self::Missing } else { Self::Serving };
        };
        let selector = &service.json()["spec"]["selector"];
        if !selector.is_object()
            || service.json().text("/spec/type") == "ExternalName"
            || !facts.sees_all(&kinds::POD, &id.namespace)
        {
            return Self::Serving;
        }
        let pods = facts.selected_pods(&Selector::of_labels(selector), &id.namespace);
        let serves = |pod: &&Object| {
            condition(pod, "Ready", "True").is_some() && !pod.is_terminating() && !workloads::is_unwell(pod, facts.now)
        };
        if pods.iter().any(serves) {
            return Self::Serving;
        }
        let makes_such_pods = |workload: &&Object| {
            json::contains(&workload.unpacked().json()["spec"]["template"]["metadata"]["labels"], selector)
        };
        let mut all = [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET]
            .into_iter()
            .flat_map(|kind| facts.objects(&kind, &id.namespace));
        let behind = pods.first().map(|pod| facts.workload_of(pod)).or_else(|| all.find(makes_such_pods));
        behind.map_or(Self::NoPods, Self::Unready)
    }

    /// None while it may be serving.
    pub fn state(&self) -> Option<&'static str> {
        match self {
            Self::Missing => Some("does not exist"),
            Self::Unready(_) | Self::NoPods => Some("has no ready pod behind it"),
            Self::Serving => None,
        }
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing)
    }
}

/// The Service to look at next, if there is one.
pub(super) fn suspect<'a>(facts: Facts<'a>, id: &ObjectId) -> Option<&'a Object> {
    facts.get(id).filter(|service| backend_fault(facts, service).is_some())
}

/// The Service that a line of this pod's log says it cannot reach, if that has no ready pod.
pub(super) fn unreachable_service<'a>(facts: Facts<'a>, pod: &Object, line: &str) -> Option<&'a Object> {
    let lower = line.to_lowercase();
    if !["connect", "dial", "wait", "unreachable", "timed out", "timeout"].iter().any(|word| lower.contains(word)) {
        return None;
    }
    let is_in_a_host = |c: char| c.is_ascii_alphanumeric() || "-.:".contains(c);
    let words: Vec<&str> = lower.split(|c| !is_in_a_host(c)).map(|word| word.trim_end_matches(['.', ':'])).collect();
    let is_named = |service: &&Object| {
        let (id, address) = (service.id(), service.json().text("/spec/clusterIP"));
        let hosts = words.iter().filter_map(|word| word.split(':').next());
        hosts.into_iter().any(|host| {
            host == id.name
                || host.starts_with(&format!("{}.{}", id.name, id.namespace))
                || (host == address && host.contains('.'))
        })
    };
    let is_its_own =
        |service: &&Object| Selector::of_labels(&service.json()["spec"]["selector"]).matches(|key| pod.label(key));
    let named = facts
        .objects(&kinds::SERVICE, &pod.id().namespace)
        .into_iter()
        .filter(is_named)
        .filter(|service| !is_its_own(service));
    named.into_iter().find(|service| Backend::of(facts, service.id()).state().is_some())
}

pub(super) fn service<'a>(facts: Facts<'a>, service: &'a Object) -> Option<Finding<'a>> {
    if service.id().kind != kinds::SERVICE {
        return None;
    }
    let is_a_balancer = service.json().text("/spec/type") == "LoadBalancer";
    let class = service.json().text("/spec/loadBalancerClass");
    is_a_balancer
        .then(|| no_address(facts, service, "load balancer controller", class)?.found())
        .flatten()
        .or_else(|| backend_fault(facts, service))
}

fn backend_fault<'a>(facts: Facts<'a>, service: &'a Object) -> Option<Finding<'a>> {
    let (id, selector) = (service.id(), Selector::of_labels(&service.json()["spec"]["selector"]));
    match Backend::of(facts, id) {
        Backend::Missing => None,
        Backend::Unready(workload) => workloads::scaled_to_zero(facts, workload)
            .map(|cause| Finding::Roots(vec![cause]))
            .or_else(|| below([workload])),
        Backend::NoPods => {
            let pods = facts.objects(&kinds::POD, &id.namespace);
            let wanted = service.json()["spec"]["selector"].as_object().into_iter().flatten();
            let near = wanted.filter_map(|(key, value)| {
                let mut values: Vec<&str> = pods.iter().filter_map(|pod| pod.label(key)).collect();
                values.sort_unstable();
                values.dedup();
                let labels = text::some_of(values.iter().map(|value| format!("{key}={value}")), 4);
                (!values.contains(&value.text(""))).then(|| {
                    if values.is_empty() {
                        format!("no pod here has the label {key}")
                    } else {
                        format!("the pods here have {labels}")
                    }
                })
            });
            Cause::of(
                service,
                "no-endpoints",
                Recovery::Never,
                format!("has no endpoints: its selector {selector} matches no pod"),
            )
            .evidence(near)
            .fix("Correct the selector, or deploy the pods that it is meant for")
            .found()
        }
        Backend::Serving if service.json()["spec"]["selector"].is_object() => {
            wrong_port(service, &facts.selected_pods(&selector, &id.namespace))?.found()
        }
        Backend::Serving => None,
    }
}

/// A program may listen on a port that it does not declare, so only a name is sure to be wrong.
fn wrong_port(service: &Object, pods: &[&Object]) -> Option<Cause> {
    let declared: Vec<&Value> = pods
        .iter()
        .take(20)
        .flat_map(|pod| container::of(pod))
        .flat_map(|container| container.spec.list("/ports"))
        .collect();
    let is_declared =
        |target: &Value| declared.iter().any(|port| port["name"] == *target || port["containerPort"] == *target);
    let targets: Vec<&Value> = service.json().list("/spec/ports").iter().map(|port| &port["targetPort"]).collect();
    let named = targets.iter().find(|target| target.is_string() && !is_declared(target));
    let numbered =
        targets.first().filter(|_| !declared.is_empty() && !targets.iter().any(|target| is_declared(target)));
    let target = named.or(numbered).filter(|_| !pods.is_empty())?;
    let describe = |port: &&Value| format!("{} {}", port.text("/name"), port["containerPort"]).trim().to_owned();
    let ports: std::collections::BTreeSet<String> = declared.iter().map(describe).collect();
    let cause = Cause::of(
        service,
        "no-endpoints",
        Recovery::Never,
        format!("sends to the targetPort {target}, which none of its pods declares"),
    );
    let evidence = (!ports.is_empty()).then(|| format!("they declare {}", text::some_of(ports, 6)));
    Some(cause.guessed(named.is_none()).evidence(evidence).fix("Correct the targetPort"))
}

fn no_address(facts: Facts<'_>, object: &Object, controller: &str, class: &str) -> Option<Cause> {
    // These warn about Services too, but have no part in the address that one waits for.
    const BYSTANDERS: [&str; 4] = [
        "ipallocator-repair-controller",
        "portallocator-repair-controller",
        "endpoint-controller",
        "endpoint-slice-controller",
    ];
    if !object.json().list("/status/loadBalancer/ingress").is_empty() {
        return None;
    }
    let warnings = facts.warnings(object).into_iter().filter(|event| !BYSTANDERS.contains(&event.reporter));
    let said: Vec<String> = warnings.take(2).map(|event| event.words()).collect();
    let why = if said.is_empty() {
        format!("no {controller} has handled it")
    } else {
        format!("its {controller} reports errors")
    };
    let cause = Cause::of(object, "no-address", Recovery::Possible, format!("has no address: {why}"))
        .guessed(said.is_empty())
        .evidence(said);
    Some(
        cause
            .evidence((!class.is_empty()).then(|| format!("its class is {class}")))
            .fix(format!("Check that some {controller} serves its class, and read that controller's log"))
            .fix("If none is meant to serve it, annotate it argocd.argoproj.io/ignore-healthcheck: \"true\""),
    )
}

pub(super) fn ingress<'a>(facts: Facts<'a>, ingress: &'a Object) -> Option<Finding<'a>> {
    if ingress.id().kind != kinds::INGRESS {
        return None;
    }
    let (spec, namespace) = (&ingress.json()["spec"], &ingress.id().namespace);
    let class = ObjectId::new(kinds::INGRESS_CLASS, "", spec.text("/ingressClassName"));
    let address = no_address(facts, ingress, "ingress controller", &class.name);
    let missing = |code, id: &ObjectId, fix: &str| {
        Cause::of(
            ingress,
            code,
            Recovery::Never,
            format!("needs the {} {}, which does not exist", id.kind.kind, id.name),
        )
        .evidence(pod_setup::similar_name(facts, id))
        .fix(fix)
    };
    let mut causes = Vec::new();
    if address.is_some() && !class.name.is_empty() && facts.is_absent(&class) {
        causes.push(missing("no-address", &class, "Correct ingressClassName, or install the controller of that class"));
    }
    let paths =
        spec.list("/rules").iter().flat_map(|rule| rule.list("/http/paths")).map(|path| &path["backend"]["service"]);
    let mut suspects = Vec::new();
    for backend in paths.chain([&spec["defaultBackend"]["service"]]).filter(|backend| backend.is_object()) {
        let id = ObjectId::new(kinds::SERVICE, namespace, backend.text("/name"));
        let (number, name) = (&backend["port"]["number"], &backend["port"]["name"]);
        let is_it = |port: &Value| port["port"] == *number || (name.is_string() && port["name"] == *name);
        // A controller may take this port as a pointer to an annotation, with no Service behind it.
        if facts.is_absent(&id) && *name != "use-annotation" {
            causes.push(missing("missing-service", &id, "Create that Service, or correct the backend's name"));
        } else if facts.get(&id).is_some_and(|service| {
            service.json().text("/spec/type") != "ExternalName" && !service.json().list("/spec/ports").iter().any(is_it)
        }) {
            let words = format!(
                "sends to port {} of {}, which has no such port",
                if name.is_string() { name } else { number },
                id.short()
            );
            causes
                .push(Cause::of(ingress, "missing-service", Recovery::Never, words).fix("Correct the backend's port"));
        }
        suspects.extend(suspect(facts, &id));
    }
    for name in spec.list("/tls").iter().filter_map(|tls| tls["secretName"].as_str()) {
        let id = ObjectId::new(kinds::SECRET, namespace, name);
        if facts.is_absent(&id) {
            causes.push(missing(
                "missing-secret",
                &id,
                "Create that Secret, or check what is meant to issue the certificate",
            ));
        }
    }
    if causes.is_empty() && !suspects.is_empty() {
        return below(suspects);
    }
    let is_explained = causes.first().is_some_and(|cause| cause.code == "no-address");
    roots(causes.into_iter().chain(address.filter(|_| !is_explained)))
}

pub(super) fn api_service<'a>(facts: Facts<'a>, api: &'a Object) -> Option<Finding<'a>> {
    let unavailable = condition(api, "Available", "False").filter(|_| api.id().kind == kinds::API_SERVICE)?;
    let service = ObjectId::new(
        kinds::SERVICE,
        api.json().text("/spec/service/namespace"),
        api.json().text("/spec/service/name"),
    );
    let (name, state) = (&api.id().name, Backend::of(facts, &service).state().unwrap_or("does not answer"));
    let summary = format!(
        "the APIService {name} is unavailable: its {service} {state}. This fault is cluster-wide: no namespace can finish deleting"
    );
    Cause::new("dead-apiservice", Recovery::Never, summary)
        .shared(format!("APIService {name} is unavailable: its {service} {state}"))
        .evidence([format!("{}: {}", unavailable.text("/reason"), unavailable.text("/message"))])
        .fix(format!("Restore the server behind {service}"))
        .fix(format!(
            "If it was removed on purpose: {}. Whatever uses that API then stops working",
            kubectl("delete", api.id())
        ))
        .through(suspect(facts, &service))
}
