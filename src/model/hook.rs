//! Hooks: objects that are made for one operation, and whose result belongs to it.

use serde_json::Value;

use super::annotations::{self, BadAnnotation};
use super::{JsonExt, Object};

pub const HOOK: &str = "argocd.argoproj.io/hook";
const HELM_HOOK: &str = "helm.sh/hook";
const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const HELM_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

pub const OPERATION: &str = "wavedeck.dev/operation";
pub const REVISION: &str = "wavedeck.dev/revision";
/// Tells the hooks of one operation apart, whatever names they were given.
pub const KEY: &str = "wavedeck.dev/hook";
/// Keeps a hook in the cluster until its result is recorded.
pub const FINALIZER: &str = "wavedeck.dev/hook-result";
const ARGO_CD_FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HookPhase {
    PreSync,
    Sync,
    PostSync,
    SyncFail,
    PreDelete,
    PostDelete,
}

impl HookPhase {
    pub fn is_for_delete(self) -> bool {
        matches!(self, Self::PreDelete | Self::PostDelete)
    }
}

/// `BeforeHookCreation` has no field: an earlier hook of the same name is always replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    pub phases: Vec<HookPhase>,
    pub goes_on_success: bool,
    pub goes_on_failure: bool,
}

/// What the hook annotations make of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Never applied and never pruned, for the reason given.
    Skipped(&'static str),
    Hook(Hook),
}

/// What Helm would do with a chart now, which decides the hooks that it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HelmAction {
    Install,
    Upgrade,
}

/// No reason for a warning, since Helm leaves such a hook out too.
pub const FOR_ANOTHER_ACTION: &str = "it is a hook for only an install, or only an upgrade";

type Spellings<T> = &'static [(&'static str, T)];

const TYPES: Spellings<Option<HookPhase>> = &[
    ("PreSync", Some(HookPhase::PreSync)),
    ("Sync", Some(HookPhase::Sync)),
    ("PostSync", Some(HookPhase::PostSync)),
    ("SyncFail", Some(HookPhase::SyncFail)),
    ("PreDelete", Some(HookPhase::PreDelete)),
    ("PostDelete", Some(HookPhase::PostDelete)),
    ("Skip", None),
];

const HELM_TYPES: Spellings<Option<HookPhase>> = &[
    ("pre-install", Some(HookPhase::PreSync)),
    ("pre-upgrade", Some(HookPhase::PreSync)),
    ("post-install", Some(HookPhase::PostSync)),
    ("post-upgrade", Some(HookPhase::PostSync)),
    ("pre-delete", Some(HookPhase::PreDelete)),
    ("post-delete", Some(HookPhase::PostDelete)),
    ("test", None),
    ("test-success", None),
    ("test-failure", None),
    ("pre-rollback", None),
    ("post-rollback", None),
];

#[derive(Clone, Copy, PartialEq)]
enum Policy {
    BeforeCreation,
    OnSuccess,
    OnFailure,
}

const POLICIES: Spellings<Policy> = &[
    ("BeforeHookCreation", Policy::BeforeCreation),
    ("HookSucceeded", Policy::OnSuccess),
    ("HookFailed", Policy::OnFailure),
];
const HELM_POLICIES: Spellings<Policy> = &[
    ("before-hook-creation", Policy::BeforeCreation),
    ("hook-succeeded", Policy::OnSuccess),
    ("hook-failed", Policy::OnFailure),
];

fn words<T: Copy>(object: &Value, key: &'static str, known: Spellings<T>) -> Result<Vec<T>, BadAnnotation> {
    let meaning = |word: &str| {
        known.iter().find(|(name, _)| *name == word).map(|(_, meaning)| *meaning).ok_or_else(|| BadAnnotation {
            key,
            message: format!("{key} has the unknown word {word:?}"),
            fix: format!("use one of {}", known.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")),
        })
    };
    annotations::get(object, key).into_iter().flat_map(|text| text.split(',')).map(str::trim).map(meaning).collect()
}

/// The role that Helm gives an object. Argo CD knows no install or upgrade, and runs the hooks of both every time.
pub fn role_in(object: &Value, action: HelmAction) -> Result<Role, BadAnnotation> {
    let other = if action == HelmAction::Install { "-upgrade" } else { "-install" };
    let Some(written) = annotations::get(object, HELM_HOOK).filter(|written| *written != "crd-install") else {
        return role(object);
    };
    // A test hook has no phase, and keeps the object from becoming a plain one.
    let kept = written.split(',').map(|word| if word.trim().ends_with(other) { "test" } else { word });
    let mut object = object.clone();
    object.put(&["metadata", "annotations", HELM_HOOK], kept.collect::<Vec<_>>().join(","));
    Ok(match role(&object)? {
        Role::Skipped(_) if written.contains(other) => Role::Skipped(FOR_ANOTHER_ACTION),
        role => role,
    })
}

pub fn role(object: &Value) -> Result<Role, BadAnnotation> {
    let own = words(object, HOOK, TYPES)?;
    if !own.is_empty() && own.iter().all(Option::is_none) {
        return Ok(Role::Skipped("it is marked hook: Skip"));
    }
    let helm = if annotations::get(object, HELM_HOOK) == Some("crd-install") {
        Vec::new()
    } else {
        words(object, HELM_HOOK, HELM_TYPES)?
    };
    if own.is_empty() && helm.is_empty() {
        return Ok(Role::Plain);
    }
    // Argo CD's own sync types replace Helm's.
    let overrides_helm = own.iter().any(|phase| !phase.is_some_and(HookPhase::is_for_delete));
    let from_helm = helm.into_iter().flatten().filter(|phase| phase.is_for_delete() || !overrides_helm);
    let mut phases: Vec<HookPhase> = own.into_iter().flatten().chain(from_helm).collect();
    phases.sort();
    phases.dedup();
    if phases.is_empty() {
        return Ok(Role::Skipped("it is a Helm test or rollback hook"));
    }
    let policies =
        [words(object, DELETE_POLICY, POLICIES)?, words(object, HELM_DELETE_POLICY, HELM_POLICIES)?].concat();
    Ok(Role::Hook(Hook {
        phases,
        goes_on_success: policies.contains(&Policy::OnSuccess),
        goes_on_failure: policies.contains(&Policy::OnFailure),
    }))
}

impl Object {
    pub fn hook(&self) -> Option<Hook> {
        if let Ok(Role::Hook(hook)) = role(self.head()) { Some(hook) } else { None }
    }

    pub fn is_hook_of(&self, operation: &str) -> bool {
        self.annotation(OPERATION) == Some(operation)
    }

    pub fn has_generated_name(&self) -> bool {
        !self.metadata().text("/generateName").is_empty()
    }

    /// The finalizers that would be left without those that hold a hook for its result. None if it has no such one.
    pub fn finalizers_without_hook_finalizer(&self) -> Option<Vec<&str>> {
        let (holding, rest): (Vec<&str>, Vec<&str>) =
            self.finalizers().partition(|name| [FINALIZER, ARGO_CD_FINALIZER].contains(name));
        (!holding.is_empty()).then_some(rest)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::HookPhase::*;
    use super::*;

    fn of(annotations: Value) -> Result<Role, BadAnnotation> {
        role(&json!({"metadata": {"annotations": annotations}}))
    }

    fn hook(phases: &[HookPhase], goes_on_success: bool, goes_on_failure: bool) -> Result<Role, BadAnnotation> {
        Ok(Role::Hook(Hook { phases: phases.to_vec(), goes_on_success, goes_on_failure }))
    }

    #[test]
    fn hook_annotations_decide_the_role() {
        assert_eq!(of(json!({HOOK: "PostSync, PreSync,Skip"})), hook(&[PreSync, PostSync], false, false));
        assert_eq!(of(json!({HELM_HOOK: "test,pre-install,pre-upgrade"})), hook(&[PreSync], false, false));
        assert_eq!(
            of(json!({HOOK: "Sync", HELM_HOOK: "pre-install,post-delete"})),
            hook(&[Sync, PostDelete], false, false)
        );
        assert_eq!(
            of(json!({HOOK: "PreDelete", HELM_HOOK: "post-upgrade"})),
            hook(&[PostSync, PreDelete], false, false)
        );
        let policies = json!({HOOK: "SyncFail", DELETE_POLICY: "HookFailed", HELM_DELETE_POLICY: "hook-succeeded"});
        assert_eq!(of(policies), hook(&[SyncFail], true, true));
        assert_eq!(of(json!({HELM_HOOK: "crd-install"})), Ok(Role::Plain));
        assert!(matches!(of(json!({HOOK: "Skip", HELM_HOOK: "pre-install"})), Ok(Role::Skipped(_))));
        assert!(matches!(of(json!({HELM_HOOK: "test"})), Ok(Role::Skipped(_))));
        assert!(of(json!({HOOK: "presync"})).is_err() && of(json!({HOOK: "Sync", DELETE_POLICY: "Never"})).is_err());
    }
}
