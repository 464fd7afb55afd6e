//! The settings in `argocd-cm` that change what Argo CD renders, or what it counts as a difference.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::hook::Role;
use super::ignore::IgnoreRule;
use super::text::glob_matches;
use super::{Diagnostic, GroupKind, JsonExt, Manifest};

const IGNORED_PREFIX: &str = "resource.customizations.ignoreDifferences.";

#[derive(Debug, Default)]
pub struct ArgoCdSettings {
    data: BTreeMap<String, String>,
    pub ignored: Vec<Arc<IgnoreRule>>,
    exclusions: Vec<KindFilter>,
    inclusions: Vec<KindFilter>,
}

/// An empty list matches everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KindFilter {
    api_groups: Option<Vec<String>>,
    kinds: Option<Vec<String>>,
    clusters: Option<Vec<String>>,
}

impl KindFilter {
    fn any_of(patterns: Option<&Vec<String>>, matches: impl Fn(&str) -> bool) -> bool {
        patterns.is_none_or(|patterns| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern)))
    }

    fn is_for(&self, server: &str) -> bool {
        Self::any_of(self.clusters.as_ref(), |pattern| glob_matches(pattern, server))
    }

    fn matches(&self, kind: &GroupKind) -> bool {
        Self::any_of(self.api_groups.as_ref(), |pattern| glob_matches(pattern, &kind.group))
            && Self::any_of(self.kinds.as_ref(), |name| name == "*" || name == &*kind.kind)
    }
}

/// The kinds that Argo CD neither applies nor prunes in one cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exclusions {
    excluded: Vec<KindFilter>,
    included: Vec<KindFilter>,
}

impl Exclusions {
    pub fn has(&self, kind: &GroupKind) -> bool {
        let is_always_excluded = matches!(
            kind.pair(),
            ("events.k8s.io" | "metrics.k8s.io", _) | ("", "Event") | ("coordination.k8s.io", "Lease")
        );
        let names_it = |filters: &[KindFilter]| filters.iter().any(|filter| filter.matches(kind));
        is_always_excluded || names_it(&self.excluded) || (!self.included.is_empty() && !names_it(&self.included))
    }

    pub fn skip_in(&self, manifests: &mut [Manifest]) {
        for manifest in manifests.iter_mut().filter(|manifest| self.has(&manifest.id.kind)) {
            manifest.role = Role::Skipped("Argo CD's settings exclude its kind");
        }
    }
}

/// For a user whom the server refuses the settings.
pub fn not_followed(refusal: &str) -> Diagnostic {
    Diagnostic::new(format!("Argo CD's settings are not followed, so it may render or compare differently: {refusal}"))
        .fix("ask for permission to get the ConfigMaps argocd-cm and argocd-cmd-params-cm")
}

/// The older form: one key that holds the customizations of every kind.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Customization {
    ignore_differences: String,
}

fn parsed<T: DeserializeOwned + Default>(key: &str, text: &str) -> Result<T, String> {
    let value: Option<T> = serde_yaml::from_str(text).map_err(|error| format!("{key} is not valid: {error}"))?;
    Ok(value.unwrap_or_default())
}

impl ArgoCdSettings {
    pub fn read(config_map: &Value) -> Result<Self, String> {
        let entries = config_map["data"].as_object().into_iter().flatten();
        let data: BTreeMap<String, String> = entries.map(|(key, value)| (key.clone(), value.text("").into())).collect();
        let text = |key: &str| data.get(key).map_or("", String::as_str);

        // A key of its own replaces what the older form says about that kind.
        let mut by_kind: BTreeMap<(String, String), IgnoreRule> = BTreeMap::new();
        let older = "resource.customizations";
        for (name, customization) in parsed::<BTreeMap<String, Option<Customization>>>(older, text(older))? {
            let (group, kind) = name.split_once('/').unwrap_or(("", &name));
            let rule = parsed(older, &customization.unwrap_or_default().ignore_differences)?;
            by_kind.insert((group.into(), kind.into()), rule);
        }
        for (key, value) in &data {
            let Some(name) = key.strip_prefix(IGNORED_PREFIX) else { continue };
            let (group, kind) = if name == "all" { ("*", "*") } else { name.split_once('_').unwrap_or(("", name)) };
            by_kind.insert((group.into(), kind.into()), parsed(key, value)?);
        }
        Ok(Self {
            ignored: by_kind.into_iter().map(|((group, kind), rule)| Arc::new(rule.for_kind(group, kind))).collect(),
            exclusions: parsed("resource.exclusions", text("resource.exclusions"))?,
            inclusions: parsed("resource.inclusions", text("resource.inclusions"))?,
            data,
        })
    }

    /// `server` is the cluster's address as Argo CD knows it.
    pub fn exclusions_at(&self, server: &str) -> Exclusions {
        let for_server =
            |filters: &[KindFilter]| filters.iter().filter(|filter| filter.is_for(server)).cloned().collect();
        Exclusions { excluded: for_server(&self.exclusions), included: for_server(&self.inclusions) }
    }

    /// `tool` is `helm`, `kustomize` or `jsonnet`.
    pub fn enables(&self, tool: &str) -> bool {
        self.data
            .get(&format!("{tool}.enable"))
            .is_none_or(|value| !["false", "f", "0"].contains(&&*value.to_lowercase()))
    }

    /// `version` is the one that an Application names, if it names any.
    pub fn kustomize_build_options(&self, version: &str) -> Vec<&str> {
        let key = if version.is_empty() {
            "kustomize.buildOptions".into()
        } else {
            format!("kustomize.buildOptions.{version}")
        };
        self.data.get(&key).map(|options| options.split_whitespace().collect()).unwrap_or_default()
    }

    /// None when the setting is left at its default.
    pub fn allows_values_scheme(&self, scheme: &str) -> Option<bool> {
        Some(self.data.get("helm.valuesFileSchemes")?.split(',').any(|allowed| allowed.trim() == scheme))
    }
}
