//! Looks at the cluster to find what deletions would destroy now.

use std::collections::{BTreeSet, HashSet};

use super::cascade::Cascade;
use super::controller_cascade;
use super::deletion::Deletion;
use super::impact::{DeletionImpact, Users, home};
use super::keep_marks;
use super::namespaces::{self, Protected};
use super::owners::{InSource, Owners};
use super::policy::{DeleteContext, DeletePolicy};
use super::usage::{self, Usage};
use crate::cluster::inventory::Inventory;
use crate::cluster::scan::{self, ScanTargets};
use crate::cluster::{ApiError, ApiResult, ClusterHandle, Fleet, hub};
use crate::model::{AppName, Destinations, GroupKind, JsonExt, Object, ObjectId, Uid, kinds, tracking};

#[derive(Clone, Copy)]
pub struct Assessor<'a> {
    pub api: &'a ClusterHandle,
    pub protected: Protected<'a>,
    pub destinations: &'a Destinations,
    pub fleet: &'a Fleet,
    /// The apps on whose behalf the writes are made. Their objects do not keep a namespace.
    pub going: &'a [AppName],
}

impl<'a> Assessor<'a> {
    /// One impact for each deletion, in the same order.
    pub async fn deletions(self, deletions: &[Deletion]) -> ApiResult<Vec<DeletionImpact>> {
        if deletions.is_empty() {
            return Ok(Vec::new());
        }
        let inventory = self.inventory_for(deletions).await?;
        let owners = Owners::new(&inventory, &|_, _| InSource::NotRead, self.protected.state_namespace);
        let cascade = self.cascade(&inventory);
        let assess = |deletion: &Deletion| {
            let mut impact = cascade.impact(deletion);
            impact.used_by = users(&impact, &inventory, &owners.usage);
            if deletion.object.id().kind == kinds::NAMESPACE {
                let report = namespaces::report(&owners, &deletion.object, self.protected, self.going);
                (impact.details, impact.keep_reason) = (report.details, report.keep_reason);
                if let Some(reason) = report.forbidden_reason {
                    impact.policy = DeletePolicy::Forbidden(reason);
                }
            }
            if impact.forbidden_reason().is_none()
                && let Some(reason) = self.shared_namespace(&impact, &owners)
            {
                impact.policy = DeletePolicy::Forbidden(reason);
            }
            if deletion.context == DeleteContext::Manual
                && let Some(reason) = reason_to_think_twice(&impact, &owners.usage)
            {
                impact.require_name(reason);
            }
            impact
        };
        let mut impacts: Vec<DeletionImpact> = deletions.iter().map(assess).collect();
        for impact in impacts.iter_mut().filter(|impact| impact.forbidden_reason().is_none()) {
            if let Some(reason) = self.read_only_destination(impact, &inventory).await {
                impact.policy = DeletePolicy::Forbidden(reason);
            }
        }
        Ok(impacts)
    }

    /// An Application's deletion reaches into the cluster that it deploys to.
    async fn read_only_destination(self, impact: &DeletionImpact, inventory: &Inventory) -> Option<String> {
        let cascade = impact.cascade.iter().filter_map(|object| inventory.lookup(&object.id).object());
        let applications: Vec<&Object> = cascade
            .chain([&impact.target])
            .filter(|object| controller_cascade::is_finalized_application(object))
            .collect();
        for application in applications {
            if let Some(reason) = hub::read_only_reason(self.api, self.fleet, self.destinations, application).await {
                return Some(reason);
            }
        }
        None
    }

    /// For an object that cannot be looked at, and is known only by its name.
    pub fn unseen_deletion(self, id: &ObjectId, is_marked: bool) -> DeletionImpact {
        let mut impact = DeletionImpact::out_of_sight(id, is_marked);
        if id.kind == kinds::NAMESPACE
            && let Some(reason) = self.protected.reason(&id.name)
        {
            impact.policy = DeletePolicy::Forbidden(reason.into());
        }
        impact
    }

    /// Why a Namespace in the cascade must stay for the sake of another app.
    fn shared_namespace(self, impact: &DeletionImpact, owners: &Owners<'_>) -> Option<String> {
        let ids = || impact.cascade.iter().map(|object| &object.id);
        let applications = ids().chain([impact.target.id()]).filter(|id| id.kind == kinds::APPLICATION);
        let names = applications.flat_map(tracking::possible_app_names);
        let going: Vec<AppName> = names.chain(self.going.iter().cloned()).collect();
        ids().filter(|id| id.kind == kinds::NAMESPACE).find_map(|id| {
            let namespace = owners.inventory.lookup(id).object()?;
            let reason = namespaces::report(owners, namespace, self.protected, &going).forbidden_reason?;
            Some(format!("deleting it deletes {id}, and {reason}"))
        })
    }

    pub(super) fn cascade<'b>(self, inventory: &'b Inventory) -> Cascade<'b>
    where
        'a: 'b,
    {
        Cascade { inventory, protected: self.protected, going: self.going }
    }

    /// Scans again where a cascade turns out to lead beyond what was scanned.
    async fn inventory_for(self, deletions: &[Deletion]) -> ApiResult<Inventory> {
        let is_thorough = deletions.iter().any(|deletion| {
            let is_used = usage::can_be_used(&deletion.object.id().kind);
            deletion.context == DeleteContext::Manual && is_used
        });
        let mut targets = ScanTargets { is_thorough, ..ScanTargets::default() };
        for deletion in deletions {
            widen(&mut targets, &deletion.object);
        }
        loop {
            let mut inventory = self.scan(&targets).await?;
            let cascade = self.cascade(&inventory);
            let reached: Vec<&Object> = deletions.iter().flat_map(|deletion| cascade.reached(deletion)).collect();
            if !(targets.everywhere && targets.is_thorough)
                && let Some(deployer) = reached.iter().find(|object| controller_cascade::of(object).is_some())
            {
                widen(&mut targets, deployer);
                continue;
            }
            let to_delete = deletions.iter().map(|deletion| &deletion.object).chain(reached);
            let evidence =
                |id: &ObjectId| [usage::evidence_for(id), usage::further_evidence_for(id, &inventory)].concat();
            let wanted: BTreeSet<_> = to_delete.flat_map(|object| evidence(object.id())).collect();
            scan::fetch_whole(self.api, &mut inventory, wanted).await;
            return Ok(inventory);
        }
    }

    pub(super) async fn scan(self, targets: &ScanTargets) -> ApiResult<Inventory> {
        let inventory = if targets.is_thorough {
            let listed = scan::thorough(self.api, self.protected.state_namespace, self.destinations, targets.clone());
            let (mut inventory, hub) = futures::try_join!(listed, hub::applications(self.api, self.fleet))?;
            inventory.hub = hub.map(Box::new);
            inventory
        } else {
            scan::scan(self.api, targets).await?
        };
        // A missing permission lasts, and is shown as "cannot see". An outage passes, so nothing is decided in one.
        let is_decisive = |kind: &GroupKind| {
            [kinds::CLAIM, kinds::VOLUME, kinds::NAMESPACE, kinds::POD].contains(kind)
                || hides_part_of_a_cascade(&inventory, kind)
        };
        match inventory.errors.iter().find(|(scope, error)| error.cause.is_outage() && is_decisive(&scope.kind)) {
            Some((scope, error)) => Err(ApiError { message: format!("cannot list {scope}: {error}"), ..error.clone() }),
            None => Ok(inventory),
        }
    }
}

/// A custom kind is left out, since a dead conversion webhook fails its lists for as long as an incident lasts.
fn hides_part_of_a_cascade(inventory: &Inventory, kind: &GroupKind) -> bool {
    let mut owners = inventory.all().flat_map(|object| object.json().list("/metadata/ownerReferences"));
    !kinds::is_custom(kind)
        && owners.any(|owner| GroupKind::from_api_version(owner.text("/apiVersion"), owner.text("/kind")) == *kind)
}

/// A namespaced object can own only its neighbours. A cluster-scoped one can own anything.
fn widen(targets: &mut ScanTargets, to_delete: &Object) {
    let (id, deploys) = (to_delete.id(), controller_cascade::of(to_delete).is_some());
    let is_global = id.namespace.is_empty() || deploys;
    targets.cluster_kinds |= is_global;
    targets.is_thorough |= id.kind == kinds::NAMESPACE || deploys;
    targets.everywhere |= is_global && id.kind != kinds::NAMESPACE;
    if !home(id).is_empty() {
        targets.namespaces.insert(home(id).to_owned());
    }
}

/// The pods that go with the target are in its cascade, and are not named twice.
pub(super) fn users(impact: &DeletionImpact, inventory: &Inventory, usage: &Usage<'_>) -> Users {
    let going: HashSet<&Uid> = impact.cascade.iter().map(|object| &object.uid).collect();
    let cascade = impact.cascade.iter().filter_map(|object| inventory.lookup(&object.id).object());
    let mut pods = BTreeSet::new();
    for object in [&impact.target].into_iter().chain(cascade) {
        let Some(users) = usage.running_pods(object) else { return Users::Unknown };
        pods.extend(users.into_iter().filter(|pod| !going.contains(pod.uid())).map(|pod| pod.id().clone()));
    }
    Users::Pods(pods)
}

/// No source says that an object picked by hand is unwanted, so any sign of use calls for its name.
fn reason_to_think_twice(impact: &DeletionImpact, usage: &Usage<'_>) -> Option<String> {
    if let Some(user) = usage.sign_of_use(&impact.target) {
        Some(user)
    } else if let Some(kind) = usage.unseen_user_kind(impact.target.id()) {
        Some(format!("it may be in use, since {kind} cannot be listed"))
    } else {
        keep_marks::is_marked_to_stay(&impact.target).then(|| "it is marked to be kept".into())
    }
}
