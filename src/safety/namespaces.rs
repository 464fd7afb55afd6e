//! What a namespace holds, whether it is left over, and what keeps it from being deleted.

use std::collections::{BTreeMap, BTreeSet};

use super::keep_marks;
use super::orphans::{self, Class, Verdict};
use super::owners::Owners;
use crate::cluster::inventory::Inventory;
use crate::model::annotations::CREATED_BY;
use crate::model::options::{NamespaceDeletion, Protection};
use crate::model::{AppName, JsonExt, Object, ObjectId, kinds, quantity, text};

/// The namespaces that are never deleted, beyond the cluster's own.
#[derive(Clone, Copy)]
pub struct Protected<'a> {
    pub state_namespace: &'a str,
    pub patterns: &'a [String],
}

impl Protected<'_> {
    /// Why this namespace is never deleted, whatever it holds.
    pub fn reason(self, name: &str) -> Option<&'static str> {
        if name == "default" || name.starts_with("kube-") {
            Some("it belongs to the cluster")
        } else if name == self.state_namespace {
            Some("it contains wavedeck's records")
        } else {
            self.patterns.iter().any(|pattern| text::glob_matches(pattern, name)).then_some("the config protects it")
        }
    }
}

#[derive(Clone, Debug)]
pub struct Report {
    pub namespace: Object,
    /// The app that made or tracks it.
    pub owner: Option<AppName>,
    /// By kind, without the cluster's defaults.
    pub contents: BTreeMap<String, usize>,
    /// In bytes, over its claims. None when those cannot be listed.
    pub storage: Option<u64>,
    /// Why it counts as left over, if it does.
    pub leftover: Option<String>,
    /// Why it is never deleted.
    pub forbidden_reason: Option<String>,
    /// Why `ifNoOrphans` keeps it.
    pub keep_reason: Option<String>,
    /// What goes with it beyond objects.
    pub details: Vec<String>,
    pub unseen: BTreeSet<String>,
}

/// `going` are the apps that are deleted with it, or whose sync prunes it.
pub fn report(owners: &Owners<'_>, namespace: &Object, protected: Protected<'_>, going: &[AppName]) -> Report {
    let (inventory, name) = (owners.inventory, &namespace.id().name);
    let inside: Vec<Verdict> = inventory
        .in_namespace(name)
        .filter(|object| !orphans::is_a_default(object) || object.app().is_some())
        .map(|object| owners.judge(object))
        .collect();
    let owner = owners
        .app_of(namespace)
        .or_else(|| owners.created.get(namespace.uid()).cloned())
        .or_else(|| namespace.annotation(CREATED_BY).map(AppName::from_cluster));
    let is_going = |verdict: &&Verdict| verdict.app.as_ref().is_some_and(|app| going.contains(app));
    let tenants = inside
        .iter()
        .filter(|verdict| verdict.object.hook().is_none())
        .filter_map(|verdict| verdict.app.clone())
        .chain(owners.app_of(namespace))
        .chain(owners.unseen_tenants(name).cloned());
    let tenants: BTreeSet<AppName> = tenants.filter(|app| !going.contains(app) && owners.may_exist(app)).collect();
    let tracked_scan = |test: fn(Class) -> bool| {
        inside
            .iter()
            .filter(|verdict| test(verdict.class) && !is_going(verdict))
            .map(|verdict| verdict.object.id().short())
            .collect::<Vec<_>>()
    };
    let (orphans, managed, unseen) =
        (tracked_scan(Class::is_unclaimed), tracked_scan(|class| class == Class::Managed), inventory.unseen_in(name));

    let forbidden_reason = match () {
        () if let Some(reason) = protected.reason(name) => Some(reason.into()),
        () if tenants.is_empty()
            && inside.iter().any(|verdict| verdict.object.id().kind == kinds::APPLICATION && !is_going(&verdict)) =>
        {
            Some("it contains Argo CD's Applications".into())
        }
        () => (!tenants.is_empty()).then(|| format!("the app {} has objects in it", text::some_of(&tenants, 3))),
    };
    let keep_reason = match () {
        () if !orphans.is_empty() => {
            Some(format!("it contains {}: {}", text::count(orphans.len(), "orphan"), text::some_of(&orphans, 5)))
        }
        () if !managed.is_empty() => Some(format!("Helm or Flux has objects in it: {}", text::some_of(&managed, 5))),
        () => (!unseen.is_empty())
            .then(|| format!("it may contain objects that cannot be listed: {}", text::some_of(&unseen, 5))),
    };
    let is_wanted = owner.as_ref().is_some_and(|app| owners.may_exist(app)) || owners.deploying_to(name).is_some();
    let is_in_use = |verdict: &Verdict| {
        let (object, is_untracked) = (&verdict.object, verdict.class == Class::Untracked);
        let is_kept = object.options().delete == Some(Protection::Keep) || keep_marks::has_helm_keep_policy(object);
        is_kept || (is_untracked && kinds::is_workload(&object.id().kind))
    };
    let is_wanted = is_wanted
        || inside.iter().any(is_in_use)
        || namespace.options().delete == Some(Protection::Keep)
        || namespace.options().namespace_deletion() == Some(NamespaceDeletion::Keep);
    let leftover = match &owner {
        _ if forbidden_reason.is_some()
            || is_wanted
            || namespace.is_terminating()
            || !unseen.is_empty()
            || !managed.is_empty() =>
        {
            None
        }
        Some(app) => Some(format!("its app {app} is gone")),
        None => inside.is_empty().then(|| "it is empty".into()),
    };
    let mut contents = BTreeMap::new();
    inside.iter().for_each(|verdict| *contents.entry(verdict.object.id().kind.kind.to_string()).or_default() += 1);
    let storage = inventory.of_kind(&kinds::CLAIM, name).map(|claim| bytes(size(claim))).fold(0, u64::saturating_add);
    let storage = inventory.has_listed(&kinds::CLAIM, name).then_some(storage);
    // A PVC has a line of its own.
    let claim_prefix = format!("{}/", kinds::short_name(&kinds::CLAIM));
    let others = text::some_of(orphans.iter().filter(|orphan| !orphan.starts_with(&claim_prefix)), 20);
    let listed = (!others.is_empty()).then(|| format!("orphans: {others}"));
    let details = listed.into_iter().chain(consequences(inventory, name, &orphans)).collect();
    Report {
        namespace: namespace.clone(),
        owner,
        contents,
        storage,
        leftover,
        forbidden_reason,
        keep_reason,
        details,
        unseen,
    }
}

/// Those that are left over come first.
pub fn classify_all(owners: &Owners<'_>, protected: Protected<'_>) -> Vec<Report> {
    let mut reports: Vec<Report> = owners
        .inventory
        .of_kind(&kinds::NAMESPACE, "")
        .map(|namespace| report(owners, namespace, protected, &[]))
        .collect();
    reports.sort_by_key(|report| report.leftover.is_none());
    reports
}

/// How the line about a PVC begins.
pub(super) fn volume_label(claim: &ObjectId) -> String {
    format!("volume {}, ", claim.name)
}

fn size(claim: &Object) -> &str {
    claim.json()["status"]["capacity"]["storage"]
        .as_str()
        .unwrap_or(claim.json().text("/spec/resources/requests/storage"))
}

/// A Kubernetes quantity such as `10Gi`.
fn bytes(written: &str) -> u64 {
    quantity::parse(written).unwrap_or(0.0) as u64
}

fn consequences(inventory: &Inventory, namespace: &str, orphans: &[String]) -> Vec<String> {
    let volumes = inventory.of_kind(&kinds::CLAIM, namespace).map(|claim| {
        let fate = match claim.json().text("/spec/volumeName") {
            "" => "not bound",
            name => match inventory
                .lookup(&ObjectId::new(kinds::VOLUME, "", name))
                .object()
                .map(|volume| volume.json().text("/spec/persistentVolumeReclaimPolicy"))
            {
                Some("Retain") => "reclaim policy Retain: the volume stays",
                Some("Recycle") => "reclaim policy Recycle: its data is erased",
                Some(_) => "reclaim policy Delete: its data is erased",
                None => "cannot see its reclaim policy",
            },
        };
        let orphan = if orphans.contains(&claim.id().short()) { "; an orphan" } else { "" };
        format!("{}{}, {fate}{orphan}", volume_label(claim.id()), size(claim))
    });
    let balancers = inventory
        .of_kind(&kinds::SERVICE, namespace)
        .filter(|service| service.json().text("/spec/type") == "LoadBalancer")
        .map(|service| {
            let ingress = &service.json()["status"]["loadBalancer"]["ingress"][0];
            format!(
                "load balancer {}, {}",
                service.id().name,
                ingress["ip"].as_str().or(ingress["hostname"].as_str()).unwrap_or("no address")
            )
        });
    let webhooks = inventory
        .webhooks()
        .filter(|webhook| webhook.service().is_some_and(|service| service.namespace == namespace))
        .map(|webhook| {
            let effect = if webhook.fails_closed() {
                "every request that it checks will be refused"
            } else {
                "it will be skipped"
            };
            format!("webhook {}, served from here: {effect}", webhook.name())
        });
    let apis = inventory
        .of_kind(&kinds::API_SERVICE, "")
        .filter(|api| api.json().text("/spec/service/namespace") == namespace);
    let apis = apis.map(|api| {
        format!("APIService {}, served from here: without it, no namespace can finish deleting", api.id().name)
    });
    volumes.chain(balancers).chain(webhooks).chain(apis).collect()
}

impl Report {
    pub fn count(&self) -> String {
        if self.unseen.is_empty() { self.contents.values().sum::<usize>().to_string() } else { "cannot see".into() }
    }

    pub fn storage_words(&self) -> String {
        match self.storage {
            None => "?".into(),
            Some(0) => "-".into(),
            Some(bytes) if bytes < 1 << 30 => format!("{}Mi", bytes.div_ceil(1 << 20)),
            Some(bytes) => format!("{}Gi", (bytes as f64 / f64::from(1 << 28) / 4.0 * 10.0).round() / 10.0),
        }
    }

    /// What matters most about it, in a few words.
    pub fn state_words(&self) -> String {
        match &self.leftover {
            _ if self.namespace.is_terminating() => "terminating".into(),
            Some(why) => format!("leftover: {why}"),
            None => self.forbidden_reason.clone().unwrap_or_default(),
        }
    }
}
