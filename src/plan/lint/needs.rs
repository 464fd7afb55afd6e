//! Objects that need another which they do not come after.

use std::collections::{HashMap, HashSet};

use super::{Finding, Level, LintScan, Order, Placed};
use crate::model::annotations::IGNORE_HEALTHCHECK;
use crate::model::{GroupKind, JsonExt, Manifest, ObjectId, kinds, pod_spec};

const RULE: &str = "needs-later";
const BUILT_IN_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];

/// What must exist for the object to be accepted or to start.
fn requirements(manifest: &Manifest, crds: &HashMap<GroupKind, &ObjectId>) -> Vec<ObjectId> {
    let id = &manifest.id;
    let mut needed: Vec<ObjectId> = crds.get(&id.kind).map(|crd| (*crd).clone()).into_iter().collect();
    needed.extend((!id.namespace.is_empty()).then(|| ObjectId::of_namespace(&id.namespace)));
    let starts_no_pod = id.kind.kind == "CronJob"
        || manifest.body.at(&["spec", "replicas"]).json() == 0
        || manifest.body.at(&["spec", "suspend"]).json() == true;
    if let Some(template) = pod_spec::template_of(manifest).filter(|_| !starts_no_pod) {
        let spec = &template["spec"];
        needed.extend(pod_spec::config_uses(manifest).into_iter().filter(|used| !used.is_optional).map(|used| used.id));
        needed.push(ObjectId::new(kinds::SERVICE_ACCOUNT, &id.namespace, spec.text("/serviceAccountName")));
        needed.extend(
            spec.list("/volumes").iter().map(|volume| {
                ObjectId::new(kinds::CLAIM, &id.namespace, volume.text("/persistentVolumeClaim/claimName"))
            }),
        );
    }
    needed
}

/// The source may declare such an object, to label it, but it is there before any sync.
fn exists_anyway(scan: &LintScan<'_>, needed: &ObjectId) -> bool {
    let holds_applications = || {
        let mut definitions = scan.graph.apps().filter_map(|plan| plan.app.definition.as_ref());
        definitions.any(|application| application.text("/metadata/namespace") == needed.name)
    };
    match &*needed.kind.kind {
        "Namespace" => BUILT_IN_NAMESPACES.contains(&&*needed.name) || holds_applications(),
        "ServiceAccount" => needed.name == "default",
        "ConfigMap" => needed.name == "kube-root-ca.crt",
        _ => false,
    }
}

pub(super) fn check<'a>(scan: &LintScan<'a>) -> Vec<Finding> {
    let crds = scan.all.iter().filter(|placed| placed.manifest.id.kind == kinds::CRD);
    let crds = crds.map(|crd| (crd.manifest.defined_kind(), &crd.manifest.id)).collect();
    let (mut findings, mut told) = (Vec::new(), HashSet::new());
    for &user in scan.all.iter().filter(|user| !user.silences(RULE)) {
        let app = scan.graph.app(&user.at.app).map(|plan| &plan.app);
        // A chart's upgrade hooks find what its install has made.
        if user.manifest.hook().is_some()
            && app.is_some_and(|app| app.helm_version.is_some() && app.definition.is_none() && !app.is_first_install)
        {
            continue;
        }
        let definition = app.and_then(|app| app.definition.as_ref());
        let expects_to_retry = user.manifest.options.skip_missing_kind == Some(true)
            || definition.is_some_and(|application| application["spec"]["syncPolicy"]["retry"].is_object());
        let makes_its_namespace = |needed: &ObjectId| {
            app.is_some_and(|app| {
                app.options.create_namespace == Some(true) && *needed == ObjectId::of_namespace(&app.namespace)
            })
        };
        for needed in requirements(user.manifest, &crds).iter().filter(|needed| !makes_its_namespace(needed)) {
            let Some(providers @ [first, ..]) = scan.by_id.get(needed).map(Vec::as_slice) else { continue };
            let order_of = |provider: &Placed<'a>| scan.order(*provider, user);
            if providers.iter().any(|provider| order_of(provider) == Order::Before)
                || exists_anyway(scan, needed)
                || !told.insert((&user.at.app, &first.manifest.id))
            {
                continue;
            }
            let provider = *providers.iter().find(|provider| order_of(provider) == Order::Unordered).unwrap_or(first);
            let is_for_pods = needed.kind != kinds::NAMESPACE && needed.kind != kinds::CRD;
            let (level, fate) = match order_of(&provider) {
                // It is not tracked, so nothing says that the other app is the one to make it.
                _ if !provider.manifest.is_tracked() => (Level::Note, "which it does not wait for"),
                _ if is_for_pods && user.manifest.body.annotation(IGNORE_HEALTHCHECK) == Some("true") => {
                    (Level::Note, "so its pods start only after that")
                }
                Order::After => (Level::Mistake, "so it will wait forever"),
                // A pod waits for its config, and Argo CD applies a parent's Namespace ahead of the Applications beside it.
                _ if is_for_pods || scan.is_parent(provider, user) || expects_to_retry => {
                    (Level::Note, "which it does not wait for")
                }
                _ => (Level::Mistake, "which it does not wait for"),
            };
            let (place, other_place) = (scan.place(user, user), scan.place(provider, user));
            let message = format!("{} in {place} needs {needed} from {other_place}, {fate}", user.manifest.id);
            findings.extend(user.finding(level, RULE, message, scan.remedy(provider, user)));
        }
    }
    findings
}
