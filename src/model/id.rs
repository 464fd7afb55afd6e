//! How objects are named.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Catalog, kinds};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupKind {
    pub group: Cow<'static, str>,
    pub kind: Cow<'static, str>,
}

impl GroupKind {
    pub const fn fixed(group: &'static str, kind: &'static str) -> Self {
        Self { group: Cow::Borrowed(group), kind: Cow::Borrowed(kind) }
    }

    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.to_owned().into(), kind: kind.to_owned().into() }
    }

    pub fn from_api_version(api_version: &str, kind: &str) -> Self {
        Self::new(split_api_version(api_version).0, kind)
    }

    pub fn pair(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    pub fn api_version(&self, version: &str) -> String {
        if self.group.is_empty() { version.to_owned() } else { format!("{}/{version}", self.group) }
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group.is_empty() { f.write_str(&self.kind) } else { write!(f, "{}.{}", self.kind, self.group) }
    }
}

/// `apps/v1` gives `("apps", "v1")`; the core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Checks a namespace's name. The error is the rule that it breaks.
pub fn namespace_name(name: &str) -> Result<String, &'static str> {
    let allowed = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if allowed && (1..=63).contains(&name.len()) && name.trim_matches('-') == name {
        Ok(name.to_owned())
    } else {
        Err("use up to 63 lower-case letters, digits and inner hyphens")
    }
}

/// One kind in one namespace. An empty namespace means the whole cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WatchScope {
    #[serde(flatten)]
    pub kind: GroupKind,
    pub namespace: String,
}

impl WatchScope {
    pub fn new(kind: GroupKind, namespace: &str) -> Self {
        Self { kind, namespace: namespace.to_owned() }
    }
}

impl fmt::Display for WatchScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)?;
        if self.namespace.is_empty() { Ok(()) } else { write!(f, " in {}", self.namespace) }
    }
}

/// The namespace is empty for a cluster-scoped object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId {
    #[serde(flatten)]
    pub kind: GroupKind,
    pub namespace: String,
    pub name: String,
}

impl ObjectId {
    pub fn new(kind: GroupKind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of_namespace(name: &str) -> Self {
        Self::new(kinds::NAMESPACE, "", name)
    }

    pub fn scope(&self) -> WatchScope {
        WatchScope::new(self.kind.clone(), &self.namespace)
    }

    /// Whether it is in that namespace, or is that namespace. None stands for the whole cluster.
    pub fn is_within(&self, namespace: Option<&str>) -> bool {
        namespace.is_none_or(|namespace| {
            self.namespace == namespace || (self.kind == kinds::NAMESPACE && self.name == namespace)
        })
    }

    /// `deploy/web`, for places where every cell counts.
    pub fn short(&self) -> String {
        format!("{}/{}", kinds::short_name(&self.kind), self.name)
    }
}

/// `deployment/prod/web`: the form that `--confirm` and `--resource` accept.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.kind.to_lowercase();
        if self.namespace.is_empty() {
            write!(f, "{kind}/{}", self.name)
        } else {
            write!(f, "{kind}/{}/{}", self.namespace, self.name)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Uid(pub String);

/// An object as a person types it: `KIND/NAME` or `KIND/NAMESPACE/NAME`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectPattern {
    kind: String,
    namespace: Option<String>,
    name: String,
}

impl ObjectPattern {
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub fn is_of(&self, kind: &GroupKind, catalog: &Catalog) -> bool {
        catalog.is_called(kind, &self.kind)
    }

    pub fn matches(&self, id: &ObjectId, catalog: &Catalog) -> bool {
        self.name.eq_ignore_ascii_case(&id.name)
            && self.namespace.as_ref().is_none_or(|namespace| namespace.eq_ignore_ascii_case(&id.namespace))
            && catalog.is_called(&id.kind, &self.kind)
    }
}

impl FromStr for ObjectPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split('/').collect();
        let (kind, namespace, name) = match parts[..] {
            [kind, name] if !parts.contains(&"") => (kind, None, name),
            [kind, namespace, name] if !parts.contains(&"") => (kind, Some(namespace.to_owned()), name),
            _ => return Err("write KIND/NAME or KIND/NAMESPACE/NAME, such as namespace/pr-17".into()),
        };
        Ok(Self { kind: kind.to_lowercase(), namespace, name: name.to_owned() })
    }
}

impl fmt::Display for ObjectPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind, self.name),
            None => write!(f, "{}/{}", self.kind, self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_take_any_case_plurals_and_short_names() {
        let id = ObjectId::new(kinds::CLAIM, "prod", "data");
        let matches = |text: &str| text.parse::<ObjectPattern>().unwrap().matches(&id, &Catalog::builtin());
        for text in ["pvc/data", "PersistentVolumeClaim/data", "persistentvolumeclaims/prod/data", "PVC/Data"] {
            assert!(matches(text), "{text}");
        }
        for text in ["pv/data", "pvc/test/data", "pvc/dat"] {
            assert!(!matches(text), "{text}");
        }
        assert!("data".parse::<ObjectPattern>().is_err());
        assert!("pvc//data".parse::<ObjectPattern>().is_err());
    }
}
