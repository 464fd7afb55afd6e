//! Sync options, from `--sync-option` and the `sync-options` annotation.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{annotations, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protection {
    Allow,
    Confirm,
    Keep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Propagation {
    Foreground,
    Background,
    Orphan,
}

/// What becomes of an app's namespace when the app is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NamespaceDeletion {
    Keep,
    IfNoOrphans,
    Always,
}

/// An unset option defers to the next level: manifest, then app, then our default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SyncOptions {
    pub prune: Option<Protection>,
    pub delete: Option<Protection>,
    pub prune_first: Option<bool>,
    pub prune_last: Option<bool>,
    pub propagation: Option<Propagation>,
    pub replace: Option<bool>,
    pub force: Option<bool>,
    pub validate: Option<bool>,
    /// We always apply on the server. With this, a custom resource also keeps its nulls.
    pub server_side: Option<bool>,
    pub skip_missing_kind: Option<bool>,
    pub create_namespace: Option<bool>,
    pub respect_ignored: Option<bool>,
    pub delete_namespace: Option<NamespaceDeletion>,
    pub ignore_orphans: Option<bool>,
}

const KEYS: [&str; 14] = [
    "ServerSideApply",
    "DeleteNamespace",
    "DeleteNamespaceIgnoreOrphans",
    "RespectIgnoreDifferences",
    "Prune",
    "Delete",
    "PruneFirst",
    "PruneLast",
    "PrunePropagationPolicy",
    "Replace",
    "Force",
    "Validate",
    "SkipDryRunOnMissingResource",
    "CreateNamespace",
];

/// Argo CD options that ask for what we always do, or that do not bear on our engine.
const WITHOUT_EFFECT: [&str; 3] = ["ClientSideApplyMigration", "ApplyOutOfSyncOnly", "FailOnSharedResource"];

/// An item that was not understood.
#[derive(Debug, PartialEq)]
pub struct BadOption {
    pub message: String,
    pub fix: String,
    /// It reads like an attempt to protect the object, so ignoring it could lose data.
    pub protects: bool,
}

impl SyncOptions {
    /// The options on a manifest or live object. One that garbles a protection keeps the object.
    pub fn of_object(object: &Value) -> (Self, Vec<BadOption>) {
        let mut options = Self::default();
        let items = annotations::get(object, annotations::SYNC_OPTIONS).unwrap_or_default().split(',');
        let bad: Vec<BadOption> =
            items.map(str::trim).filter(|item| !item.is_empty()).filter_map(|item| options.set(item).err()).collect();
        if bad.iter().any(|option| option.protects) {
            options.prune = Some(Protection::Keep);
            options.delete = Some(Protection::Keep);
        }
        (options, bad)
    }

    pub fn set(&mut self, item: &str) -> Result<(), BadOption> {
        let (key, value) = item.split_once('=').unwrap_or((item, ""));
        let meant = text::nearest(key, KEYS);
        let bad = |fix: String| BadOption {
            message: format!("the sync option {item:?} is not understood"),
            fix,
            protects: matches!(meant, Some("Prune" | "Delete")),
        };
        let flag = || value.parse().map(Some).map_err(|_| bad(format!("write {key}=true or {key}=false")));
        let protection = || match value {
            "true" => Ok(Some(Protection::Allow)),
            "confirm" => Ok(Some(Protection::Confirm)),
            "false" => Ok(Some(Protection::Keep)),
            _ => Err(bad(format!("write {key}=false or {key}=confirm"))),
        };
        match key {
            "Prune" => self.prune = protection()?,
            "Delete" => self.delete = protection()?,
            "PruneFirst" => self.prune_first = flag()?,
            "PruneLast" => self.prune_last = flag()?,
            "Replace" => self.replace = flag()?,
            "Force" => self.force = flag()?,
            "Validate" => self.validate = flag()?,
            "ServerSideApply" => self.server_side = flag()?,
            "SkipDryRunOnMissingResource" => self.skip_missing_kind = flag()?,
            "RespectIgnoreDifferences" => self.respect_ignored = flag()?,
            "DeleteNamespaceIgnoreOrphans" => self.ignore_orphans = flag()?,
            "DeleteNamespace" => {
                self.delete_namespace = Some(match value {
                    "ifNoOrphans" | "true" => NamespaceDeletion::IfNoOrphans,
                    "always" => NamespaceDeletion::Always,
                    "false" => NamespaceDeletion::Keep,
                    _ => return Err(bad("use ifNoOrphans, always or false".into())),
                })
            }
            "CreateNamespace" => self.create_namespace = flag()?,
            "PrunePropagationPolicy" => {
                self.propagation = Some(match value {
                    "foreground" => Propagation::Foreground,
                    "background" => Propagation::Background,
                    "orphan" => Propagation::Orphan,
                    _ => return Err(bad("use foreground, background or orphan".into())),
                });
            }
            _ if WITHOUT_EFFECT.contains(&key) => {}
            _ => {
                return Err(bad(match meant {
                    Some(meant) => format!("did you mean {meant}?"),
                    None => format!("use one of {}", KEYS.join(", ")),
                }));
            }
        }
        Ok(())
    }

    pub fn namespace_deletion(self) -> Option<NamespaceDeletion> {
        self.delete_namespace.map(|fate| {
            if fate == NamespaceDeletion::IfNoOrphans && self.ignore_orphans == Some(true) {
                NamespaceDeletion::Always
            } else {
                fate
            }
        })
    }

    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        // One timing on the object overrides either timing on the app.
        let timing = if self.prune_first == Some(true) || self.prune_last == Some(true) { self } else { fallback };
        Self {
            prune: self.prune.or(fallback.prune),
            delete: self.delete.or(fallback.delete),
            prune_first: self.prune_first.or(timing.prune_first),
            prune_last: self.prune_last.or(timing.prune_last),
            propagation: self.propagation.or(fallback.propagation),
            replace: self.replace.or(fallback.replace),
            force: self.force.or(fallback.force),
            server_side: self.server_side.or(fallback.server_side),
            validate: self.validate.or(fallback.validate),
            skip_missing_kind: self.skip_missing_kind.or(fallback.skip_missing_kind),
            delete_namespace: self.delete_namespace.or(fallback.delete_namespace),
            ignore_orphans: self.ignore_orphans.or(fallback.ignore_orphans),
            respect_ignored: self.respect_ignored.or(fallback.respect_ignored),
            create_namespace: self.create_namespace.or(fallback.create_namespace),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> (SyncOptions, Vec<BadOption>) {
        SyncOptions::of_object(&json!({"metadata": {"annotations": {annotations::SYNC_OPTIONS: text}}}))
    }

    #[test]
    fn the_object_overrides_the_app() {
        let options = parse("Prune=confirm , PruneLast=true").0.or(parse("Prune=false,PruneFirst=true,Force=true").0);
        assert_eq!(options.prune, Some(Protection::Confirm));
        assert_eq!((options.prune_first, options.prune_last, options.force), (None, Some(true), Some(true)));
    }

    #[test]
    fn a_garbled_protection_keeps_the_object() {
        for text in ["prune=false", "Prune=False", "Prune=no"] {
            let (options, bad) = parse(text);
            assert_eq!((options.prune, bad.len()), (Some(Protection::Keep), 1), "{text}");
        }
        let (options, bad) = parse("Colour=blue,ApplyOutOfSyncOnly=true");
        assert_eq!((options, bad.len()), (SyncOptions::default(), 1));
    }
}
