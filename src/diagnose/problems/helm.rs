//! Helm's releases, from the labels of the Secrets in which it stores them. Their data is never read.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::diagnose::facts::Facts;
use crate::diagnose::why::{Cause, Recovery};
use crate::model::text::{self, shell_word};
use crate::model::{Object, kinds};

/// How long `helm install` and `helm upgrade` wait, unless they are told otherwise.
const HELM_TIMEOUT: Duration = Duration::from_secs(300);

/// One revision of a release.
pub struct Release<'a> {
    pub secret: &'a Object,
    pub name: &'a str,
    pub revision: u64,
    pub changed_at: Option<Timestamp>,
    status: &'a str,
}

pub fn releases(facts: Facts<'_>) -> impl Iterator<Item = Release<'_>> {
    // With `HELM_DRIVER=configmap` they are ConfigMaps, with the same labels.
    let stored =
        [kinds::SECRET, kinds::CONFIG_MAP].into_iter().flat_map(move |kind| facts.view.inventory.of_kind(&kind, ""));
    stored.filter(|secret| secret.label("owner") == Some("helm")).filter_map(|secret| {
        let labelled = |key: &str| Timestamp::from_second(secret.label(key)?.parse().ok()?).ok();
        Some(Release {
            secret,
            name: secret.label("name")?,
            revision: secret.label("version")?.parse().ok()?,
            changed_at: labelled("modifiedAt").or(labelled("createdAt")).or(secret.created_at()),
            status: secret.label("status")?,
        })
    })
}

/// The releases whose latest revision is pending. Helm refuses every upgrade of such a one.
pub fn pending(facts: Facts<'_>) -> Vec<(Release<'_>, Cause)> {
    let mut by_name: BTreeMap<(&str, &str), Vec<Release<'_>>> = BTreeMap::new();
    for release in releases(facts) {
        by_name.entry((&release.secret.id().namespace, release.name)).or_default().push(release);
    }
    let stuck = |mut revisions: Vec<_>| {
        revisions.sort_by_key(|release: &Release<'_>| release.revision);
        let latest = revisions.pop().filter(|latest| latest.status.starts_with("pending-"))?;
        let last_good = revisions.iter().rfind(|release| matches!(release.status, "deployed" | "superseded"));
        let cause = cause(facts, &latest, last_good.map(|release| release.revision));
        Some((latest, cause))
    };
    by_name.into_values().filter_map(stuck).collect()
}

fn cause(facts: Facts<'_>, release: &Release<'_>, last_good: Option<u64>) -> Cause {
    let Release { name, status, revision, changed_at, .. } = *release;
    let namespace = &release.secret.id().namespace;
    let waited = changed_at.map(|at| facts.elapsed(at)).unwrap_or_default();
    let (target, may_be_running) = (shell_word(name), waited < HELM_TIMEOUT);
    let way_out = match last_good {
        Some(good) => format!(
            "Then go back: helm rollback {target} {good} -n {}. That undoes what revision {revision} has changed",
            shell_word(namespace)
        ),
        None => format!(
            "Then remove it and install it again: helm uninstall {target} -n {}. That deletes its objects, with the data of any PVC among them",
            shell_word(namespace)
        ),
    };
    let words = format!("Helm release {namespace}/{name} is stuck in {status}");
    Cause::new("helm-pending", if may_be_running { Recovery::Possible } else { Recovery::Never }, &words)
        .shared(words)
        .since(changed_at)
        .guessed(may_be_running)
        .evidence([format!("revision {revision} has been {status} for {}", text::span(waited))])
        .fix("Check that no helm command or pipeline is still at work on it")
        .fix(way_out)
}
