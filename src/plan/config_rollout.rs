//! Config that pods read only at start: stamps for those that ask to roll, and warnings for the rest.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{Apply, Change, Item, Step, Work};
use crate::model::pod_spec::{self, ConfigUse, config_data};
use crate::model::{Diagnostic, Manifest, Object, ObjectId, kinds};

const ROLL_ON_CONFIG: &str = "wavedeck.dev/roll-on-config";
const STAMP_PREFIX: &str = "checksum.wavedeck.dev";

pub fn asks_to_roll(workload: &Manifest) -> bool {
    workload.body.annotation(ROLL_ON_CONFIG) == Some("true")
}

/// Puts a checksum of each ConfigMap and Secret of this app on the pod templates that use it and ask for that.
pub fn stamp(manifests: &mut BTreeMap<ObjectId, Manifest>) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    let asking: Vec<Manifest> = manifests.values().filter(|manifest| asks_to_roll(manifest)).cloned().collect();
    for mut workload in asking {
        let path = pod_spec::template_path(&workload.id.kind).filter(|path| !path.is_empty());
        let uses = pod_spec::config_uses(&workload);
        let used: Vec<&Manifest> = uses.iter().filter_map(|used| manifests.get(&used.id)).collect();
        let Some(path) = path.filter(|_| !used.is_empty()) else {
            let message = format!(
                "{ROLL_ON_CONFIG} does nothing on {}: it has no pod template that uses this app's config",
                workload.id
            );
            warnings.push(workload.diagnostic(message));
            continue;
        };
        for config in used {
            let checksum = format!("{:x}", Sha256::digest(config_data(&config.body.json()).to_string()));
            workload.body.put(&[path, &["metadata", "annotations", &stamp_key(&config.id)]].concat(), checksum);
        }
        manifests.insert(workload.id.clone(), workload);
    }
    warnings
}

/// A rollback leaves Secrets as they are, so their checksums stay as the live workload has them.
pub fn keep_secret_stamps(workload: &mut Manifest, live: &Object) {
    let Some((path, template)) =
        pod_spec::template_path(&workload.id.kind).zip(pod_spec::template(&workload.id.kind, live.json()))
    else {
        return;
    };
    for used in pod_spec::config_uses(workload).into_iter().filter(|used| used.id.kind == kinds::SECRET) {
        let key = stamp_key(&used.id);
        if let Some(checksum) = template["metadata"]["annotations"][&key].as_str() {
            workload.body.put(&[path, &["metadata", "annotations", &key]].concat(), checksum);
        }
    }
}

/// The part of an annotation's key after the slash has at most 63 characters.
fn stamp_key(config: &ObjectId) -> String {
    let name = format!("{}.{}", config.kind.kind.to_lowercase(), config.name);
    if name.len() <= 63 {
        return format!("{STAMP_PREFIX}/{name}");
    }
    format!("{STAMP_PREFIX}/{}-{:.10x}", name.chars().take(52).collect::<String>(), Sha256::digest(&name))
}

/// `left_out` are the manifests that a partial sync does not touch.
pub fn warnings(steps: &[Step], left_out: &[Arc<Manifest>]) -> Vec<Diagnostic> {
    let applies = || {
        let items = steps.iter().enumerate().flat_map(|(index, step)| step.items.iter().map(move |item| (index, item)));
        items.filter_map(
            |(index, item): (usize, &Item)| {
                if let Work::Apply(apply) = &item.work { Some((index, apply)) } else { None }
            },
        )
    };
    let is_config = |id: &ObjectId| id.kind == kinds::CONFIG_MAP || id.kind == kinds::SECRET;
    let mut configs: HashMap<&ObjectId, (usize, &Apply)> = HashMap::new();
    for (index, apply) in applies().filter(|(_, apply)| is_config(&apply.manifest.id)) {
        configs.entry(&apply.manifest.id).or_insert((index, apply));
    }

    let mut warnings = Vec::new();
    let untouched = |manifest: &Arc<Manifest>| Apply {
        manifest: manifest.clone(),
        change: Change::Unchanged,
        live: None,
        expected: None,
        unapplied: Default::default(),
        deferred: false,
        is_awaited: false,
    };
    let bystanders: Vec<Apply> = left_out.iter().map(untouched).collect();
    for (index, workload) in applies().chain(bystanders.iter().map(|workload| (steps.len(), workload))) {
        let (manifest, mut warned) = (&workload.manifest, BTreeSet::new());
        for used in pod_spec::config_uses(manifest) {
            let Some(&(config_index, config)) = configs.get(&used.id).filter(|_| !warned.contains(&used.id)) else {
                continue;
            };
            let (user, needed) = (&manifest.id, &used.id);
            let warning = if alters(config, &used) && config_index > index && asks_to_roll(manifest) {
                manifest
                    .diagnostic(format!(
                        "{user} rolls before {needed} changes, so its pods will start with the old values"
                    ))
                    .fix(format!("move {} to {} or earlier", needed.short(), steps[index].title()))
            } else if alters(config, &used) && keeps_its_pods(workload) {
                manifest
                    .diagnostic(format!(
                        "the edit to {needed} will have no effect: {user} reads it only at start, and is not restarted"
                    ))
                    .fix(format!("annotate the workload with {ROLL_ON_CONFIG}: \"true\""))
            } else {
                continue;
            };
            warnings.push(warning);
            warned.insert(used.id);
        }
    }
    warnings
}

fn alters(config: &Apply, used: &ConfigUse) -> bool {
    let Some(live) = config.live.as_ref().filter(|_| used.is_read_at_start && config.change != Change::Unchanged)
    else {
        return false;
    };
    let after = match &config.expected {
        Some(expected) => config_data(expected.json()),
        None => config_data(&config.manifest.body.json()),
    };
    let before = config_data(live.json());
    used.key.as_ref().map_or(before != after, |key| before[key] != after[key])
}

fn keeps_its_pods(workload: &Apply) -> bool {
    let kind = &workload.manifest.id.kind;
    let same_template = workload.live.as_ref().zip(workload.expected.as_ref()).is_some_and(|(live, expected)| {
        kind == &kinds::POD || pod_spec::template(kind, live.json()) == pod_spec::template(kind, expected.json())
    });
    // Each run of a Job starts new pods anyway.
    kind.group != "batch"
        && workload.manifest.hook().is_none()
        && (workload.change == Change::Unchanged || same_template)
}
