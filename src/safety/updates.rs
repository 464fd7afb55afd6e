//! Updates that make a controller delete volumes, or the updated object itself.

use std::collections::BTreeSet;
use std::ops::Range;

use futures::future::try_join_all;
use serde_json::Value;

use super::argocd_updates;
use super::assess::{Assessor, users};
use super::controller_cascade::{self, Deployer};
use super::deletion::Deletion;
use super::impact::{DeletionImpact, Extent, UpdateImpact};
use super::policy::{DeleteContext, DeletePolicy};
use super::usage::Usage;
use crate::cluster::inventory::Inventory;
use crate::cluster::scan::{self, ScanTargets};
use crate::cluster::{ApiErrorKind, ApiResult, Lookup, retrying};
use crate::model::{GroupKind, JsonExt, Manifest, Object, ObjectId, WatchScope, json, kinds};

const AUTOSCALER: GroupKind = GroupKind::fixed("autoscaling", "HorizontalPodAutoscaler");

/// What operators call the number of members that each have a volume.
const COUNT_FIELDS: [&str; 7] = ["replicas", "instances", "numberOfInstances", "members", "count", "size", "shards"];

/// Flux uninstalls a release when one of these changes, and installs a new one.
const RELEASE_IDENTITY: [&str; 4] =
    ["/spec/releaseName", "/spec/targetNamespace", "/spec/storageNamespace", "/spec/chart/spec/chart"];

#[derive(Clone, Debug)]
pub enum Update {
    /// `after` is the object as the write would leave it.
    Known { before: Option<Object>, after: Object },
    /// Argo CD writes it, from a manifest that we cannot see.
    Unknown { before: Object },
}

impl UpdateImpact {
    /// False once the object has changed, so that the update must be assessed again.
    pub fn holds_for(&self, live: Option<&Object>) -> bool {
        match (&self.before, live) {
            (Some(before), Some(live)) => before.same_content(live) && is_approved(before) == is_approved(live),
            (before, live) => before.is_none() && live.is_none(),
        }
    }
}

/// Whether writing this manifest must be assessed first. It asks the cluster nothing, and errs towards true.
pub fn may_delete(id: &ObjectId, live: Option<&Object>, manifest: &Value) -> bool {
    if id.kind == kinds::STATEFUL_SET
        && (deletes_when_scaled(manifest) || live.is_some_and(|set| deletes_when_scaled(set.json())))
    {
        return true;
    }
    if id.kind == AUTOSCALER && manifest.text("/spec/scaleTargetRef/kind") == "StatefulSet" {
        return true;
    }
    let Some(live) = live else { return false };
    has_new_owners(live, manifest)
        || reclaims(live, manifest)
        || operator_data_risk(live, manifest).is_some()
        || argocd_updates::may_delete(live, manifest)
}

/// The same as [`may_delete`]. The engine asks after every answer, so this builds only the JSON that the checks read.
pub fn applying_may_delete(manifest: &Manifest, live: Option<&Object>) -> bool {
    let Manifest { id, body, .. } = manifest;
    let scales_claims = id.kind == kinds::STATEFUL_SET || id.kind == AUTOSCALER;
    if scales_claims || (live.is_some() && (id.kind == kinds::VOLUME || kinds::is_custom(&id.kind))) {
        return may_delete(id, live, &body.json());
    }
    live.is_some() && may_delete(id, live, &body.metadata_only())
}

/// What an update may delete, when the updated object cannot be looked at.
pub fn out_of_sight(id: &ObjectId) -> Option<DeletionImpact> {
    let policy = DeletePolicy::NeedsName("it cannot be seen whether it deletes PVCs when it is scaled down".into());
    (id.kind == kinds::STATEFUL_SET).then(|| DeletionImpact {
        extent: Extent::CascadeOnly,
        policy,
        ..DeletionImpact::out_of_sight(id, true)
    })
}

/// The manifest laid over the live object, for when no dry run tells the outcome.
pub fn guess(live: Option<&Object>, manifest: &Value) -> Object {
    let mut after = live.map_or(Value::Null, |live| live.json().clone());
    // The count falls to its default if only we set it, so that is the case to assume.
    after.take_at(&["spec", "replicas"]);
    json::merge(&mut after, manifest);
    Object::new(after)
}

fn deletes_when_scaled(set: &Value) -> bool {
    set.text("/spec/persistentVolumeClaimRetentionPolicy/whenScaled") == "Delete"
}

fn is_approved(volume: &Object) -> bool {
    volume.id().kind == kinds::VOLUME && matches!(volume.json().text("/status/phase"), "Released" | "Failed")
}

fn reclaims(before: &Object, after: &Value) -> bool {
    const POLICY: &str = "/spec/persistentVolumeReclaimPolicy";
    is_approved(before)
        && matches!(after.text(POLICY), "Delete" | "Recycle")
        && after.text(POLICY) != before.json().text(POLICY)
}

fn has_new_owners(before: &Object, after: &Value) -> bool {
    let is_new = |owner: &Value| before.owners().all(|known| known.0 != owner.text("/uid"));
    after.list("/metadata/ownerReferences").iter().any(is_new)
}

/// Why an operator may delete some of what it made for this custom resource.
fn operator_data_risk(before: &Object, after: &Value) -> Option<String> {
    if controller_cascade::of(before) == Some(Deployer::HelmRelease) {
        let field = RELEASE_IDENTITY.into_iter().find(|field| before.json().text(field) != after.text(field))?;
        return Some(format!("Flux uninstalls the release when {} changes", field[1..].replace('/', ".")));
    }
    if !kinds::is_custom(&before.id().kind) {
        return None;
    }
    let lowered = lowered_count("spec", &before.json()["spec"], &after["spec"])?;
    Some(format!("{lowered}, and its operator may delete the volumes of the members that are removed"))
}

/// `spec.instances goes from 3 to 2`.
fn lowered_count(path: &str, before: &Value, after: &Value) -> Option<String> {
    match before {
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match (value.as_i64(), after[key].as_i64()) {
            (Some(old), Some(new)) if new < old && COUNT_FIELDS.contains(&key.as_str()) => {
                Some(format!("{path}.{key} goes from {old} to {new}"))
            }
            _ => lowered_count(&format!("{path}.{key}"), value, &after[key]),
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            let Some(name) = item["name"].as_str() else {
                return lowered_count(&format!("{path}[{index}]"), item, &after[index]);
            };
            let has_members = COUNT_FIELDS.iter().any(|field| item[field].as_i64().is_some_and(|count| count > 0));
            match after.list("").iter().find(|other| other["name"] == name) {
                Some(other) => lowered_count(&format!("{path}[{name}]"), item, other),
                None => has_members.then(|| format!("{path}[{name}] is removed")),
            }
        }),
        _ => None,
    }
}

fn ordinals(set: &Value) -> Range<i64> {
    let start = set.int("/spec/ordinals/start").unwrap_or(0);
    start..start.saturating_add(set.int("/spec/replicas").unwrap_or(1))
}

/// The claims of a StatefulSet, each with the ordinal of its pod.
fn claims_of<'a>(set: &Object, inventory: &'a Inventory) -> Vec<(i64, &'a Object)> {
    let templates = set.json().list("/spec/volumeClaimTemplates").iter();
    let stems: Vec<String> =
        templates.map(|template| format!("{}-{}", template.text("/metadata/name"), set.id().name)).collect();
    let numbered = |claim: &'a Object| {
        let (stem, ordinal) = claim.id().name.rsplit_once('-')?;
        Some((ordinal.parse().ok().filter(|_| stems.iter().any(|known| known == stem))?, claim))
    };
    inventory
        .of_kind(&kinds::CLAIM, &set.id().namespace)
        .filter_map(numbered)
        .filter(|(_, claim)| !claim.is_terminating())
        .collect()
}

impl Assessor<'_> {
    /// One impact for each update, in the same order.
    pub async fn updates(self, updates: &[Update]) -> ApiResult<Vec<UpdateImpact>> {
        try_join_all(updates.iter().map(|update| self.update(update)).collect::<Vec<_>>()).await
    }

    async fn update(self, update: &Update) -> ApiResult<UpdateImpact> {
        let (before, after) = match update {
            Update::Known { before, after } => (before.as_ref(), after),
            Update::Unknown { before } => {
                return Ok(UpdateImpact { before: Some(before.clone()), deletes: self.unknown_update(before).await? });
            }
        };
        let mut deletes = Vec::new();
        if after.id().kind == kinds::STATEFUL_SET {
            deletes = self.scaling(before, after).await?;
        } else if after.id().kind == AUTOSCALER {
            deletes = self.autoscaling(after).await?;
        }
        if let Some(before) = before {
            if let Some(reason) = self.reason_to_vanish(before, after).await? {
                for mut impact in self.deletions(&[Deletion::of(before, DeleteContext::Replacement)]).await? {
                    if impact.forbidden_reason().is_none() {
                        impact.policy = DeletePolicy::NeedsName(reason.clone());
                    }
                    deletes.push(impact);
                }
            } else if argocd_updates::may_delete(before, after.json()) {
                deletes.extend(self.argocd_update(before, after.json()).await?);
            } else if let Some(reason) = operator_data_risk(before, after.json()) {
                deletes.extend(self.partial_teardown(before, reason).await?);
            }
        }
        Ok(UpdateImpact { before: before.cloned(), deletes })
    }

    async fn around(self, set: &Object) -> ApiResult<Inventory> {
        let reach = ScanTargets { namespaces: BTreeSet::from([set.id().namespace.clone()]), ..ScanTargets::default() };
        let mut inventory = self.scan(&reach).await?;
        let pods = WatchScope::new(kinds::POD, &set.id().namespace);
        scan::fetch_whole(self.api, &mut inventory, [pods]).await;
        Ok(inventory)
    }

    /// The controller deletes the claims of each pod that is left outside the new range of ordinals.
    async fn scaling(self, before: Option<&Object>, after: &Object) -> ApiResult<Vec<DeletionImpact>> {
        if !deletes_when_scaled(after.json()) {
            return Ok(Vec::new());
        }
        let (id, inventory) = (after.id(), self.around(after).await?);
        let (old, new) = (before.map_or(0..0, |set| ordinals(set.json())), ordinals(after.json()));
        let reason =
            format!("{} is scaled to {}, and its whenScaled policy is Delete", id.short(), new.end - new.start);
        if !inventory.has_listed(&kinds::CLAIM, &id.namespace) {
            let shrinks = !old.is_empty() && (old.start < new.start || old.end > new.end);
            return Ok(Vec::from_iter(before.filter(|_| shrinks).map(|set| self.some_claims(set, &inventory, reason))));
        }
        let has_pod = |ordinal: i64| {
            let pod = ObjectId::new(kinds::POD, &id.namespace, &format!("{}-{ordinal}", id.name));
            old.contains(&ordinal) || !matches!(inventory.lookup(&pod), Lookup::Absent)
        };
        let (cascade, usage) = (self.cascade(&inventory), Usage::new(&inventory));
        let mut impacts = Vec::new();
        for (ordinal, claim) in claims_of(after, &inventory) {
            if !new.contains(&ordinal) && has_pod(ordinal) {
                let mut impact = cascade.impact(&Deletion::of(claim, DeleteContext::Replacement));
                impact.used_by = users(&impact, &inventory, &usage);
                impact.policy = DeletePolicy::NeedsName(reason.clone());
                impacts.push(impact);
            }
        }
        Ok(impacts)
    }

    /// An autoscaler cuts a count that is above its maximum at once.
    async fn autoscaling(self, autoscaler: &Object) -> ApiResult<Vec<DeletionImpact>> {
        let target = &autoscaler.json()["spec"]["scaleTargetRef"];
        let Some(most) = autoscaler.json().int("/spec/maxReplicas").filter(|_| target["kind"] == "StatefulSet") else {
            return Ok(Vec::new());
        };
        let id = ObjectId::new(kinds::STATEFUL_SET, &autoscaler.id().namespace, target.text("/name"));
        let set = match self.read(&id).await {
            Ok(Some(set)) if set.json().int("/spec/replicas").is_some_and(|count| count > most) => set,
            Ok(_) => return Ok(Vec::new()),
            Err(error) if error.cause == ApiErrorKind::Forbidden => return Ok(Vec::from_iter(out_of_sight(&id))),
            Err(error) => return Err(error),
        };
        let mut scaled = set.json().clone();
        scaled.put(&["spec", "replicas"], most);
        self.scaling(Some(&set), &Object::new(scaled)).await
    }

    async fn unknown_update(self, before: &Object) -> ApiResult<Vec<DeletionImpact>> {
        if before.id().kind == kinds::APPLICATION_SET {
            let reason =
                "its manifest cannot be seen, and Argo CD deletes each Application that it no longer generates";
            return Ok(Vec::from_iter(self.partial_teardown(before, reason.into()).await?));
        }
        if before.id().kind != kinds::STATEFUL_SET || !deletes_when_scaled(before.json()) {
            return Ok(Vec::new());
        }
        let reason = "its whenScaled policy is Delete, and the number of replicas in its manifest cannot be seen";
        let impact = self.some_claims(before, &self.around(before).await?, reason.into());
        Ok(Vec::from_iter((!impact.cascade.is_empty() || !impact.unseen.is_empty()).then_some(impact)))
    }

    /// For a StatefulSet that may lose claims, when it cannot be told which.
    fn some_claims(self, set: &Object, inventory: &Inventory, reason: String) -> DeletionImpact {
        let cascade = self.cascade(inventory);
        let is_blind = !inventory.has_listed(&kinds::CLAIM, &set.id().namespace);
        DeletionImpact {
            extent: Extent::CascadeOnly,
            cascade: claims_of(set, inventory).into_iter().map(|(_, claim)| cascade.entry(claim, set)).collect(),
            unseen: Vec::from_iter(is_blind.then(|| kinds::CLAIM.to_string())),
            ..DeletionImpact::new(set, DeletePolicy::NeedsName(reason))
        }
    }

    /// Why the update makes a controller delete the very object that is updated.
    async fn reason_to_vanish(self, before: &Object, after: &Object) -> ApiResult<Option<String>> {
        if reclaims(before, after.json()) {
            return Ok(Some("it is Released, so its new reclaim policy erases it at once".into()));
        }
        if !has_new_owners(before, after.json()) {
            return Ok(None);
        }
        for owner in after.json().list("/metadata/ownerReferences") {
            let kind = GroupKind::from_api_version(owner.text("/apiVersion"), owner.text("/kind"));
            match self.read(&ObjectId::new(kind, &after.id().namespace, owner.text("/name"))).await {
                Ok(Some(live)) if live.uid().0 == owner.text("/uid") && !live.is_terminating() => return Ok(None),
                Err(error) if error.cause != ApiErrorKind::Forbidden => return Err(error),
                _ => {}
            }
        }
        Ok(Some("no owner in its new ownerReferences can be found, so the garbage collector deletes it".into()))
    }

    /// Of all that deleting the object would destroy, only what needs a name is worth a question.
    pub(super) async fn partial_teardown(self, before: &Object, reason: String) -> ApiResult<Option<DeletionImpact>> {
        let deletion =
            Deletion { object: before.clone(), options: Default::default(), context: DeleteContext::Replacement };
        let Some(mut impact) = self.deletions(&[deletion]).await?.pop() else { return Ok(None) };
        impact.cascade.retain(|object| object.needs_name);
        if impact.cascade.is_empty() && !impact.unseen.contains(&kinds::CLAIM.to_string()) {
            return Ok(None);
        }
        if impact.forbidden_reason().is_none() {
            impact.policy = DeletePolicy::NeedsName(reason);
        }
        Ok(Some(DeletionImpact { extent: Extent::CascadeOnly, ..impact }))
    }

    async fn read(self, id: &ObjectId) -> ApiResult<Option<Object>> {
        retrying(scan::LIST_RETRY_TIMEOUT, || self.api.get(id, None)).await
    }
}
