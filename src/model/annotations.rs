//! Argo CD's annotations, read into types.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AppName, GroupKind, ObjectId};

pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
pub const SYNC_WAVE_DEPENDS: &str = "argocd.argoproj.io/sync-wave-depends";
pub const DEPENDS_ON_APP: &str = "argocd.argoproj.io/depends-on-app";
pub const DEPENDS_ON_PROJECT: &str = "argocd.argoproj.io/depends-on-project";
pub const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub const COMPARE_OPTIONS: &str = "argocd.argoproj.io/compare-options";
pub const LINT_IGNORE: &str = "wavedeck.dev/lint-ignore";
pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
/// On a Namespace that `CreateNamespace` made. It outlives the app's record.
pub const CREATED_BY: &str = "wavedeck.dev/created-by";
pub const TIMEOUT: &str = "wavedeck.dev/timeout";
pub const SETTLE: &str = "wavedeck.dev/settle";
pub const IGNORE_HEALTHCHECK: &str = "argocd.argoproj.io/ignore-healthcheck";
pub const IGNORE_RESTART_POLICY: &str = "argocd.argoproj.io/ignore-restart-policy";

pub const HELM_HOOK_WEIGHT: &str = "helm.sh/hook-weight";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub const SET_BY_CONTROLLERS: [&str; 2] =
    ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];

pub fn get<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// An annotation whose value cannot be used.
#[derive(Debug, PartialEq)]
pub struct BadAnnotation {
    pub key: &'static str,
    pub message: String,
    pub fix: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Wave(pub i64);

impl fmt::Display for Wave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A sequence of waves that runs beside the others of its phase.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Lane(Arc<str>);

impl Lane {
    pub fn named(name: &str) -> Self {
        Self(name.into())
    }

    /// Holds the Namespaces and CRDs that several lanes use: ahead of them all, or in a deletion behind.
    pub fn shared() -> Self {
        Self::named("*")
    }

    pub fn is_shared(&self) -> bool {
        self.as_str() == "*"
    }

    pub fn is_default(&self) -> bool {
        self.as_str() == "default"
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for Lane {
    fn default() -> Self {
        Self::named("default")
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub fn wave(object: &Value) -> Result<Wave, BadAnnotation> {
    place(object).map(|(_, wave)| wave)
}

/// `5`, or `db/2` for wave 2 of the lane `db`.
pub fn place(object: &Value) -> Result<(Lane, Wave), BadAnnotation> {
    let Some((key, text)) = [SYNC_WAVE, HELM_HOOK_WEIGHT].into_iter().find_map(|key| Some((key, get(object, key)?)))
    else {
        return Ok(Default::default());
    };
    let is_a_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let (lane, number) =
        text.split_once('/').filter(|(lane, _)| key == SYNC_WAVE && is_a_name(lane)).unwrap_or(("default", text));
    number.parse().map(|number| (Lane::named(lane), Wave(number))).map_err(|_| BadAnnotation {
        key,
        message: format!("{key} is {text:?}, which is not a wave"),
        fix: "write a whole number in quotes, such as \"5\" or \"-1\", or a lane and a number, such as \"db/2\"".into(),
    })
}

/// Argo CD knows no lanes, and silently falls back to Helm's weight and then to 0.
pub fn wave_in_argo_cd(object: &Value) -> Wave {
    Wave([SYNC_WAVE, HELM_HOOK_WEIGHT].into_iter().find_map(|key| get(object, key)?.parse().ok()).unwrap_or(0))
}

/// The items of a comma-separated annotation.
pub fn names<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    get(object, key).unwrap_or_default().split(',').map(str::trim).filter(|name| !name.is_empty())
}

/// An object's own deadline.
pub fn timeout(object: &Value) -> Result<Option<Duration>, BadAnnotation> {
    let bad = |text: &str, fix: String| BadAnnotation { key: TIMEOUT, message: format!("{TIMEOUT} is {text:?}"), fix };
    get(object, TIMEOUT).map(|text| super::text::duration(text).map_err(|fix| bad(text, fix))).transpose()
}

/// How long a workload's new containers must run without a restart.
pub fn settle(object: &Value) -> Result<Option<Duration>, BadAnnotation> {
    let bad = |text: &str, fix: String| BadAnnotation { key: SETTLE, message: format!("{SETTLE} is {text:?}"), fix };
    get(object, SETTLE).map(|text| super::text::duration_or_zero(text).map_err(|fix| bad(text, fix))).transpose()
}

/// `<app>:<group>/<Kind>:<namespace>/<name>`, exactly as Argo CD writes it.
#[derive(Debug, PartialEq)]
pub struct TrackingId {
    app: AppName,
    id: ObjectId,
}

impl TrackingId {
    /// A cluster-scoped object carries the app's destination namespace.
    pub fn new(app: &AppName, id: &ObjectId, destination: &str) -> Self {
        let namespace = if id.namespace.is_empty() { destination } else { &id.namespace };
        Self { app: app.clone(), id: ObjectId::new(id.kind.clone(), namespace, &id.name) }
    }

    pub fn parse(text: &str) -> Option<Self> {
        fn halves(part: &str) -> Option<(&str, &str)> {
            part.split_once('/').filter(|(_, second)| !second.contains('/'))
        }
        let mut parts = text.splitn(3, ':');
        let app = parts.next().filter(|app| !app.is_empty())?;
        let (group, kind) = halves(parts.next()?)?;
        let (namespace, name) = halves(parts.next()?)?;
        Some(Self { app: AppName::from_cluster(app), id: ObjectId::new(GroupKind::new(group, kind), namespace, name) })
    }

    /// The app, if this id names `carrier` and was not copied from another object.
    pub fn app_of(self, carrier: &ObjectId) -> Option<AppName> {
        let same_place = carrier.namespace.is_empty() || carrier.namespace == self.id.namespace;
        (same_place && carrier.kind == self.id.kind && carrier.name == self.id.name).then_some(self.app)
    }
}

impl fmt::Display for TrackingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (group, kind) = self.id.kind.pair();
        write!(f, "{}:{group}/{kind}:{}/{}", self.app, self.id.namespace, self.id.name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn annotated(annotations: Value) -> Value {
        json!({"metadata": {"annotations": annotations}})
    }

    #[test]
    fn waves_are_decimal_and_fall_back_to_the_helm_weight() {
        for (text, expected) in [("-3", -3), ("+2", 2), ("007", 7), ("010", 10)] {
            assert_eq!(wave(&annotated(json!({SYNC_WAVE: text}))), Ok(Wave(expected)));
        }
        for text in ["", " 1", "1.5", "db", "db/", "/2", "*/1", "a/b/1", "99999999999999999999"] {
            assert!(wave(&annotated(json!({SYNC_WAVE: text}))).is_err(), "{text:?}");
        }
        assert_eq!(wave(&annotated(json!({HELM_HOOK_WEIGHT: "4"}))), Ok(Wave(4)));
        assert_eq!(wave(&annotated(json!({HELM_HOOK_WEIGHT: "4", SYNC_WAVE: "1"}))), Ok(Wave(1)));
    }

    #[test]
    fn a_tracking_id_counts_only_on_the_object_it_names() {
        let app = AppName::from_cluster("shop");
        let role = ObjectId::new(GroupKind::new("rbac.authorization.k8s.io", "ClusterRole"), "", "system:reader");
        let text = TrackingId::new(&app, &role, "prod").to_string();
        assert_eq!(text, "shop:rbac.authorization.k8s.io/ClusterRole:prod/system:reader");
        assert_eq!(TrackingId::parse(&text).unwrap().app_of(&role), Some(app));

        let copy = ObjectId::new(GroupKind::new("", "Secret"), "other", "tls");
        assert_eq!(TrackingId::parse("shop:/Secret:prod/tls").unwrap().app_of(&copy), None);
        assert_eq!(TrackingId::parse("shop:Secret:prod/tls"), None);
    }
}
