//! A case's items as manifests, and the files that hold them.

use std::fs;
use std::path::Path;

use base64::prelude::*;
use serde_json::{Value, json};

use super::case::{Damage, Fate, Hook, Item, Kind, Mark};
use crate::testing::objects::*;

/// Every Secret's value starts with this. Its length is a multiple of three, so its base64 form starts each of theirs.
pub const SECRET_VALUE: &str = "Zq7hunter2Xw";

#[derive(Clone, Copy, PartialEq)]
pub enum Revision {
    First,
    Second,
}

pub fn name(index: usize) -> String {
    format!("o{index}")
}

pub fn group(index: usize) -> String {
    format!("{}.example.com", name(index))
}

pub fn secret_with(name: &str, suffix: &str) -> Value {
    object("v1", "Secret", name).with("/data/password", BASE64_STANDARD.encode(format!("{SECRET_VALUE}{suffix}")))
}

impl Mark {
    pub fn annotation(self) -> (&'static str, &'static str) {
        match self {
            Self::Confirm => ("argocd.argoproj.io/sync-options", "Prune=confirm,Delete=confirm"),
            Self::NoPrune => ("argocd.argoproj.io/sync-options", "Prune=false"),
            Self::NoDelete => ("argocd.argoproj.io/sync-options", "Delete=false"),
            Self::HelmKeep => ("helm.sh/resource-policy", "keep"),
        }
    }
}

impl Item {
    fn is_in(&self, revision: Revision) -> bool {
        match self.fate {
            Fate::Added | Fate::Taken(_) => revision == Revision::Second,
            Fate::Removed => revision == Revision::First,
            _ => true,
        }
    }

    fn hook_in(&self, revision: Revision) -> Option<Hook> {
        match (self.fate, revision) {
            (Fate::BecomesHook, Revision::First) => None,
            (Fate::BecomesHook, _) => self.hook.or(Some(Hook { phase: "PreSync", policy: "BeforeHookCreation" })),
            _ => self.hook,
        }
    }

    fn is_cluster_scoped(&self) -> bool {
        matches!(self.kind, Kind::Namespace { .. } | Kind::Crd)
    }

    /// A Namespace that the first sync makes before its other manifests.
    fn can_hold_others(&self) -> bool {
        let is_early = self.hook.is_none_or(|hook| {
            hook.phase.to_lowercase().replace('-', "").starts_with("presync") || hook.phase.contains("pre-install")
        });
        matches!(self.kind, Kind::Namespace { .. }) && self.is_in(Revision::First) && is_early
    }
}

/// The manifest of one item, whether or not the revision has it.
pub fn manifest(items: &[Item], index: usize, revision: Revision) -> Value {
    let (item, name) = (&items[index], &name(index));
    let is_changed = item.fate == Fate::Changed && revision == Revision::Second;
    let version = if is_changed { "2" } else { "1" };
    let mut manifest = match item.kind {
        Kind::ConfigMap => config_map(name),
        Kind::Secret => secret_with(name, version),
        Kind::Deployment => {
            deployment(name, &format!("app:{version}")).with("/spec/progressDeadlineSeconds", 600).with(
                "/spec/template/spec/volumes",
                json!([{"name": "key", "secret": {"secretName": format!("{name}-key")}}]),
            )
        }
        Kind::StatefulSet { when_scaled, when_deleted } => workload("StatefulSet", name, "app")
            .with("/spec/replicas", if is_changed { 1 } else { 2 })
            .with("/spec/volumeClaimTemplates", json!([claim("data")]))
            .with(
                "/spec/persistentVolumeClaimRetentionPolicy",
                json!({"whenScaled": when_scaled, "whenDeleted": when_deleted}),
            ),
        // The class cannot be changed in place.
        Kind::Claim => claim(name)
            .with("/spec/storageClassName", if is_changed && item.options.contains("Force") { "fast" } else { "slow" }),
        Kind::Job { fails: true }
            if revision == Revision::Second && (item.hook.is_some() || !item.is_in(Revision::First)) =>
        {
            job(name, "app:failing")
        }
        Kind::Job { .. } => job(name, if is_changed && item.options.contains("Force") { "app:2" } else { "app:1" }),
        Kind::Namespace { .. } => namespace(name),
        Kind::Crd => widget_crd(&group(index)),
    };
    manifest =
        manifest.with("/metadata/labels/tuning", version).wave(if item.is_cluster_scoped() { -1 } else { item.wave });
    if !item.is_cluster_scoped() {
        let home = items.iter().position(Item::can_hold_others).filter(|_| item.is_nested);
        manifest = inside(&home.map_or("default".to_owned(), self::name), manifest);
    }
    let mut options = vec![item.options];
    match item.mark.map(Mark::annotation) {
        Some(("argocd.argoproj.io/sync-options", option)) => options.push(option),
        Some((key, value)) => manifest = manifest.annotated(key, value),
        None => {}
    }
    options.retain(|option| !option.is_empty());
    if !options.is_empty() {
        manifest = manifest.options(&options.join(","));
    }
    match item.hook_in(revision) {
        Some(hook) if hook.phase.starts_with("pre-") => manifest.annotated("helm.sh/hook", hook.phase),
        Some(hook) => manifest.hook(hook.phase).policy(hook.policy),
        None => manifest,
    }
}

/// The last manifest changes in each revision, so that a sync always has a wave after those of the items.
pub fn source(items: &[Item], revision: Revision) -> Vec<Value> {
    let last = inside("default", config_map("last")).wave(3).with("/data/revision", (revision as u8).to_string());
    let present = (0..items.len()).filter(|index| items[*index].is_in(revision));
    present.map(|index| manifest(items, index, revision)).chain([last]).collect()
}

/// Replaces the folder's contents with one file for each manifest.
pub fn write(folder: &Path, source: &[Value], damaged: Option<(usize, Damage)>) {
    fs::remove_dir_all(folder).ok();
    fs::create_dir(folder).unwrap();
    for (index, manifest) in source.iter().enumerate() {
        let (path, text) = (folder.join(format!("{index}.yaml")), serde_yaml::to_string(manifest).unwrap());
        let damage = damaged.filter(|(file, _)| file % source.len() == index).map(|(_, damage)| damage);
        match damage {
            None => fs::write(path, text),
            Some(Damage::LfsPointer) => fs::write(
                path,
                format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 120\n", "4d".repeat(32)),
            ),
            Some(Damage::Vault) => {
                fs::write(path, "$ANSIBLE_VAULT;1.1;AES256\n6231336539666234306139346433616338376437\n")
            }
            Some(Damage::GitCrypt) => fs::write(path, b"\0GITCRYPT\0\x8a\x13\xf4\x27\x91\x55"),
            Some(Damage::DanglingLink) => std::os::unix::fs::symlink("../gone.yaml", path),
            Some(Damage::ErrorPage) => fs::write(path, "404: Not Found"),
            Some(Damage::Typo) => fs::write(path, format!("{text}stringData:\n  token: {SECRET_VALUE}: [\n")),
        }
        .unwrap();
    }
}
