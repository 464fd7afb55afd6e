//! Gives a manifest the namespace, options and tracking id of its app.

use serde_json::{Value, json};

use crate::model::annotations::{self, Lane, Wave};
use crate::model::app::{App, Manifest, Rules};
use crate::model::{JsonExt, kinds, pod_spec};

/// The Namespace that `CreateNamespace` asks for.
pub(super) fn own_namespace(app: &App) -> Option<Manifest> {
    let mut body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": app.namespace_metadata});
    body.put(&["metadata", "name"], &*app.namespace);
    body.put(&["metadata", "annotations", annotations::CREATED_BY], app.name.as_str());
    let manifest = Manifest::new(body, None).ok().filter(|_| app.options.create_namespace == Some(true))?;
    Some(Manifest { lane: Lane::default(), wave: Wave(0), ..manifest })
}

pub fn placed(written: &Manifest, namespaced: bool, app: &App) -> Manifest {
    let mut manifest = Manifest { options: written.options.or(app.options), ..written.clone() };
    // As for kubectl, null is the same as no field. After a server-side apply, a custom resource may store it.
    let keeps_nulls = manifest.options.server_side == Some(true) && kinds::is_custom(&manifest.id.kind);
    if let Some(body) = manifest.body.without_nulls().filter(|_| !keeps_nulls) {
        manifest.body = body;
    }
    drop_empty_protocols(&mut manifest);
    if !namespaced {
        manifest.id.namespace.clear();
        manifest.body.remove(&["metadata", "namespace"]);
    } else if manifest.id.namespace.is_empty() {
        manifest.id.namespace.clone_from(&app.namespace);
        manifest.body.put(&["metadata", "namespace"], app.namespace.as_str());
    }
    manifest.ignored = app.ignored.iter().filter(|rule| rule.matches(&manifest.id)).cloned().collect();
    if app.run_policy.rules == Rules::ArgoCd {
        let is_for_delete = manifest.hook().is_some_and(|hook| hook.phases.iter().all(|phase| phase.is_for_delete()));
        (manifest.lane, manifest.wave) = (
            Lane::default(),
            if is_for_delete { Wave(0) } else { annotations::wave_in_argo_cd(&manifest.body.metadata_only()) },
        );
    }
    manifest
}

/// The protocol is part of a port's key, so the server would add the port again beside the one that it filled in.
fn drop_empty_protocols(manifest: &mut Manifest) {
    let Some(template) =
        pod_spec::template_path(&manifest.id.kind).or((manifest.id.kind == kinds::SERVICE).then_some(&[]))
    else {
        return;
    };
    let drop_in = |holder: &mut Value| {
        let ports = holder.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
        ports.filter(|port| port["protocol"] == "").filter_map(|port| port.take_at(&["protocol"])).count()
    };
    let path = [template, &["spec"]].concat();
    let mut spec = manifest.body.at(&path).json();
    let mut dropped = drop_in(&mut spec);
    for key in ["containers", "initContainers"] {
        dropped += spec.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().map(drop_in).sum::<usize>();
    }
    if dropped > 0 {
        manifest.body.put(&path, spec);
    }
}

pub(super) fn is_provider(manifest: &Manifest) -> bool {
    matches!(
        &*manifest.id.kind.kind,
        "Namespace"
            | "CustomResourceDefinition"
            | "APIService"
            | "ServiceAccount"
            | "Role"
            | "ClusterRole"
            | "PriorityClass"
            | "RuntimeClass"
            | "ResourceQuota"
            | "LimitRange"
            | "StorageClass"
    ) || super::refusals::is_admission_rule(manifest)
}
