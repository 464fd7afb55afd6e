//! The kinds a cluster serves.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::object::defined_kind;
use super::{AppName, GroupKind, JsonExt, kinds};

#[derive(Clone, Debug, PartialEq)]
pub struct KindInfo {
    pub kind: GroupKind,
    /// Preferred first. Empty when any version will do.
    pub versions: Vec<String>,
    pub plural: String,
    pub short_names: Vec<String>,
    pub namespaced: bool,
    /// It can be listed and deleted, so it can hold objects of an app.
    pub stored: bool,
    pub has_status: bool,
}

impl KindInfo {
    pub fn from_crd(crd: &Value) -> Self {
        let served: Vec<&Value> = crd.list("/spec/versions").iter().filter(|version| version.flag("/served")).collect();
        let short_names = crd.list("/spec/names/shortNames").iter().filter_map(Value::as_str);
        Self {
            kind: defined_kind(crd),
            versions: served.iter().map(|version| version.text("/name").to_owned()).collect(),
            plural: crd.text("/spec/names/plural").to_owned(),
            short_names: short_names.map(str::to_owned).collect(),
            namespaced: crd.text("/spec/scope") != "Cluster",
            stored: true,
            has_status: served.iter().any(|version| version["subresources"]["status"].is_object()),
        }
    }

    /// The best guess at a kind that nothing describes.
    pub fn guess(kind: &GroupKind) -> Self {
        let lower = kind.kind.to_lowercase();
        let plural = match lower.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if lower.ends_with("ss") => format!("{lower}es"),
            None if lower.ends_with('s') => lower,
            None => format!("{lower}s"),
        };
        Self {
            kind: kind.clone(),
            versions: Vec::new(),
            plural,
            short_names: Vec::new(),
            namespaced: true,
            stored: true,
            has_status: false,
        }
    }

    pub fn serves(&self, version: &str) -> bool {
        self.versions.is_empty() || self.versions.iter().any(|served| served == version)
    }
}

/// Which cluster something was read from, and by what way.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    #[default]
    Home,
    /// Another cluster, through this context of the kubeconfig.
    Context(String),
    /// The cluster of this app. Argo CD's API shows only the app's own objects, so it proves no other to be absent.
    ArgoCdApi(AppName),
}

impl Access {
    /// Our own advice, with its commands aimed at this cluster. As written they would reach a namesake at home.
    pub fn aim(&self, advice: &str) -> String {
        let context = match self {
            Self::Home => return advice.to_owned(),
            Self::Context(context) => crate::model::text::shell_word(context).to_string(),
            Self::ArgoCdApi(_) => "ITS_CONTEXT".into(),
        };
        let aimed = |advice: String, command: &&str| {
            advice.replacen(&format!("{command} "), &format!("{command} --context {context} "), 1)
        };
        ["kubectl", "wavedeck terminating"].iter().fold(advice.to_owned(), aimed)
    }
    pub fn is_partial(&self) -> bool {
        matches!(self, Self::ArgoCdApi(_))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub access: Access,
    pub kinds: BTreeMap<GroupKind, KindInfo>,
    /// API groups whose server did not answer, so their kinds are unknown.
    pub unavailable: BTreeSet<String>,
    /// There is no real cluster to ask, so any custom kind is taken to exist.
    pub assumes_custom_kinds: bool,
}

impl Catalog {
    pub fn builtin() -> Self {
        let mut catalog = Self { assumes_custom_kinds: true, ..Self::default() };
        for builtin in kinds::BUILTIN {
            catalog.add(KindInfo {
                namespaced: builtin.namespaced,
                short_names: (!builtin.short.is_empty()).then(|| builtin.short.to_owned()).into_iter().collect(),
                ..KindInfo::guess(&GroupKind::fixed(builtin.group, builtin.kind))
            });
        }
        catalog
    }

    pub fn add(&mut self, info: KindInfo) {
        self.kinds.insert(info.kind.clone(), info);
    }

    pub fn get(&self, kind: &GroupKind) -> Option<&KindInfo> {
        self.kinds.get(kind)
    }

    pub fn assumes(&self, kind: &GroupKind) -> bool {
        self.assumes_custom_kinds && kinds::is_custom(kind)
    }

    /// Whether the lower-case `word` names this kind, in any of kubectl's spellings.
    pub fn is_called(&self, kind: &GroupKind, word: &str) -> bool {
        let word = match word.split_once('.') {
            Some((word, group)) if group == kind.group => word,
            Some(_) => return false,
            None => word,
        };
        word.eq_ignore_ascii_case(&kind.kind)
            || word == kinds::short_name(kind)
            || self
                .get(kind)
                .is_some_and(|info| info.plural == word || info.short_names.iter().any(|name| name == word))
    }
}
