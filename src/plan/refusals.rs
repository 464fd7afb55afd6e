//! What to make of a dry run that the server refused: a check that must wait for an earlier step, or advice.

use super::{Problem, ProblemKind};
use crate::cluster::{ApiError, ApiErrorKind};
use crate::model::catalog::KindInfo;
use crate::model::{JsonExt, Manifest, Object, kinds};

/// Objects that tell the server or a webhook what to admit.
pub(super) fn is_admission_rule(manifest: &Manifest) -> bool {
    let (group, kind) = manifest.id.kind.pair();
    let is_of_policy_engine =
        ["kyverno.io", "gatekeeper.sh", "kubewarden.io", "jspolicy.com"].iter().any(|end| group.ends_with(end));
    group == "admissionregistration.k8s.io" || is_of_policy_engine || kind == "PolicyException"
}

pub(super) fn may_shape_others(manifest: &Manifest) -> bool {
    matches!(&*manifest.id.kind.kind, "CustomResourceDefinition" | "LimitRange" | "MutatingWebhookConfiguration")
}

/// Whether the server may make something else of `user` once `shaper` is applied.
pub(super) fn shapes(shaper: &Manifest, user: &Manifest) -> bool {
    let names = |rule: &serde_json::Value, list: &str, word: &str| {
        rule.list(list).iter().any(|item| item == word || item == "*")
    };
    match &*shaper.id.kind.kind {
        "CustomResourceDefinition" => shaper.defined_kind() == user.id.kind,
        "LimitRange" => user.id.kind == kinds::POD && shaper.id.namespace == user.id.namespace,
        _ => shaper.body.at(&["webhooks"]).json().list("").iter().flat_map(|webhook| webhook.list("/rules")).any(
            |rule| {
                names(rule, "/apiGroups", &user.id.kind.group)
                    && names(rule, "/resources", &KindInfo::guess(&user.id.kind).plural)
            },
        ),
    }
}

pub(super) fn holds_its_node_port(live: &Object, user: &Manifest, error: &ApiError) -> bool {
    let ports = |spec: &serde_json::Value| {
        spec.list("/ports").iter().filter_map(|port| port.int("/nodePort")).collect::<Vec<_>>()
    };
    error.message.contains("port is already allocated")
        && ports(&user.body.at(&["spec"]).json()).iter().any(|port| ports(&live.json()["spec"]).contains(port))
}

/// Whether applying `provider` may take away the error that `user` got.
pub(super) fn explains(provider: &Manifest, user: &Manifest, error: &ApiError) -> bool {
    let says = |words: &str| error.message.contains(words);
    let is_near = provider.id.namespace.is_empty() || provider.id.namespace == user.id.namespace;
    let is_by_policy = error.cause == ApiErrorKind::Denied && (says("admission webhook") || says("AdmissionPolicy"));
    match &*provider.id.kind.kind {
        _ if provider.id == user.id => false,
        // One that mutates may add what the server misses, or stop adding what it refuses.
        _ if is_admission_rule(provider) => {
            is_by_policy || (provider.id.kind.kind.starts_with("Mutating") && error.cause == ApiErrorKind::Denied)
        }
        _ if !is_near => false,
        _ if provider.id.kind == kinds::CRD => provider.defined_kind() == user.id.kind,
        "APIService" => provider.body.at(&["spec", "group"]).as_str() == Some(&user.id.kind.group),
        _ if error.cause == ApiErrorKind::Schema => false,
        // Policies and webhooks choose their namespaces by label.
        "Namespace" => {
            provider.id.name == user.id.namespace
                && (error.cause == ApiErrorKind::NotFound
                    || is_by_policy
                    || says("PodSecurity")
                    || says("being terminated"))
        }
        "ResourceQuota" => says("quota"),
        "LimitRange" => says("usage per") || says("must specify") || says("ratio per"),
        "StorageClass" => says("storageclass that provisions the pvc must support resize"),
        "PriorityClass" if says("already marked as default") => true,
        _ => {
            let is_named = says(&format!("\"{}\"", provider.id.name)) || says(&format!("name {} ", provider.id.name));
            let may_be_needed =
                super::placement::is_provider(provider) || (is_by_policy && provider.id.name != user.id.name);
            matches!(error.cause, ApiErrorKind::AccountMissing | ApiErrorKind::NotFound | ApiErrorKind::Denied)
                && is_named
                && may_be_needed
        }
    }
}

/// Whether `provider` holds parameters for the policy that gave this error, going by the bindings in the source.
pub(super) fn is_parameter<'a>(
    provider: &Manifest,
    error: &ApiError,
    mut source: impl Iterator<Item = &'a Manifest>,
) -> bool {
    source.any(|binding| {
        binding.id.kind.kind == "ValidatingAdmissionPolicyBinding"
            && error.message.contains(&format!("binding '{}'", binding.id.name))
            && binding.body.text(&["spec", "paramRef", "name"]) == provider.id.name
    })
}

/// A refusal that another object's presence may cause, rather than the manifest alone.
pub(super) fn is_a_clash(error: &ApiError) -> bool {
    error.cause == ApiErrorKind::Denied || error.message.contains("already")
}

pub(super) fn problem(manifest: &Manifest, error: &ApiError) -> Problem {
    let (id, says) = (&manifest.id, |words: &str| error.message.contains(words));
    let kind = match error.cause {
        ApiErrorKind::Forbidden => ProblemKind::Permission,
        cause if cause == ApiErrorKind::Unauthorized || cause.is_outage() => ProblemKind::Unseen,
        _ => ProblemKind::Input,
    };
    let got_a_collection = says("Value:map[") || says("Value:[]");
    let fix: String = match error.cause {
        ApiErrorKind::Forbidden => "ask for that permission, or use another --context".into(),
        ApiErrorKind::Unauthorized => "log in again".into(),
        cause if cause.is_outage() => "try again when the API server is healthy".into(),
        ApiErrorKind::NotFound if error.message.starts_with("namespaces ") => format!(
            "add the Namespace {} to the source; for the destination, --sync-option CreateNamespace=true also works",
            id.namespace
        ),
        ApiErrorKind::Schema if says("expected string") && !got_a_collection => "put that value in quotes".into(),
        ApiErrorKind::Schema if says("got string") && (says("expected numeric") || says("expected boolean")) => {
            "write that value without quotes".into()
        }
        ApiErrorKind::Schema if says("not declared") || says("unknown field") => {
            "correct that field, or set the sync option Validate=false to drop it".into()
        }
        ApiErrorKind::Schema => "give that field a value of the type that it expects".into(),
        ApiErrorKind::Invalid if says("already allocated") => {
            "choose another; if an object that this sync prunes uses it, prune with PruneFirst=true".into()
        }
        ApiErrorKind::AccountMissing => "add the ServiceAccount to this wave or an earlier one".into(),
        ApiErrorKind::Denied if says("must support resize") => {
            "undo that change, or set allowVolumeExpansion in the StorageClass of a claim that is bound".into()
        }
        _ if error.is_immutable_field() && [kinds::CLAIM, kinds::VOLUME, kinds::CRD].contains(&id.kind) => {
            "undo that change; the sync option Force=true would delete and recreate the object, and its data would be lost".into()
        }
        _ if error.is_immutable_field() => {
            "undo that change, or set the sync option Force=true to delete and recreate the object".into()
        }
        _ => "change the manifest to satisfy the server".into(),
    };
    kind.with(manifest.diagnostic(format!("the dry run of {id} was refused: {}", error.summary())).fix(fix))
}
