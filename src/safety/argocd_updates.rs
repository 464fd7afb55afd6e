//! Updates of an ApplicationSet or an Application that make Argo CD delete something.

use std::collections::BTreeSet;

use serde_json::Value;

use super::assess::Assessor;
use super::deletion::Deletion;
use super::impact::{CascadedObject, DeletionImpact, Extent};
use super::policy::{self, DeleteContext, DeletePolicy};
use crate::cluster::scan::{self, LIST_RETRY_TIMEOUT};
use crate::cluster::{ApiErrorKind, ApiResult, Detail, retrying};
use crate::model::app::Rules;
use crate::model::{JsonExt, Object, ObjectId, WatchScope, kinds, tracking};
use crate::source::application_set::listed_names;

pub(super) fn may_delete(before: &Object, after: &Value) -> bool {
    may_drop_applications(before, after) || !objects_at_risk(before, after).is_empty()
}

/// A generator that is only added takes no Application away.
fn may_drop_applications(set: &Object, after: &Value) -> bool {
    if set.id().kind != kinds::APPLICATION_SET {
        return false;
    }
    let is_kept = |old: &Value| after.list("/spec/generators").iter().any(|new| is_alike(old, new));
    let naming = ["/spec/template/metadata/name", "/spec/goTemplate"];
    !set.json().list("/spec/generators").iter().all(is_kept)
        || naming.iter().any(|field| set.json().pointer(field) != after.pointer(field))
}

/// The controller writes a generator back with its empty fields spelled out.
fn is_alike(one: &Value, other: &Value) -> bool {
    if one.is_object() || other.is_object() {
        let mut keys = [one, other].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
        return keys.all(|key| is_alike(&one[key], &other[key]));
    }
    one == other || [one, other].iter().all(|value| value.is_null() || *value == "")
}

fn has_auto_prune(application: &Value) -> bool {
    let automated = &application["spec"]["syncPolicy"]["automated"];
    automated["prune"] == true && automated["enabled"] != false
}

/// Where its manifests come from and go to. A new revision of the same source is an ordinary sync.
fn places(application: &Value) -> (BTreeSet<[&str; 3]>, &str) {
    let spec = &application["spec"];
    let sources = spec.list("/sources").iter().chain(spec.get("source"));
    let places = sources.map(|source| ["/repoURL", "/path", "/chart"].map(|field| source.text(field)));
    (places.collect(), spec.text("/destination/namespace"))
}

/// The objects that may hold data, and that auto-sync may prune because of this update.
fn objects_at_risk(application: &Object, after: &Value) -> Vec<ObjectId> {
    let before = application.json();
    if application.id().kind != kinds::APPLICATION || !has_auto_prune(after) {
        return Vec::new();
    }
    let ((old_sources, old_namespace), (new_sources, new_namespace)) = (places(before), places(after));
    let moves = !old_sources.is_subset(&new_sources) || old_namespace != new_namespace;
    let is_at_risk = |resource: &&Value| moves || (resource.flag("/requiresPruning") && !has_auto_prune(before));
    let listed = before.list("/status/resources").iter().filter(is_at_risk).map(tracking::listed_id);
    listed.filter(|id| policy::may_hold_data(&id.kind)).collect()
}

impl Assessor<'_> {
    pub(super) async fn argocd_update(self, before: &Object, after: &Value) -> ApiResult<Vec<DeletionImpact>> {
        if !may_drop_applications(before, after) {
            return Ok(Vec::from_iter(self.auto_prune(before, after).await?));
        }
        let scope = WatchScope::new(kinds::APPLICATION, &before.id().namespace);
        let (names, applications) = match (listed_names(after), scan::list(self.api, &scope, Detail::Slim).await) {
            (Some(names), Ok(applications)) => (names, applications),
            (_, Err(error)) if error.cause != ApiErrorKind::Forbidden => return Err(error),
            _ => {
                let reason = "its generators change, and Argo CD deletes each Application that they no longer generate";
                return Ok(Vec::from_iter(self.partial_teardown(before, reason.into()).await?));
            }
        };
        let is_dropped = |application: &&Object| {
            application.owners().any(|owner| owner == *before.uid()) && !names.contains(&application.id().name)
        };
        let dropped = applications.iter().filter(is_dropped);
        let deletions: Vec<Deletion> = dropped.map(|live| Deletion::of(live, DeleteContext::ArgoCdRequest)).collect();
        let mut impacts = self.deletions(&deletions).await?;
        impacts.retain(|impact| impact.policy != DeletePolicy::Allowed);
        Ok(impacts)
    }

    async fn auto_prune(self, application: &Object, after: &Value) -> ApiResult<Option<DeletionImpact>> {
        let is_here = self.destinations.foreign(&application.json()["spec"]["destination"]).is_none();
        let (mut deletions, mut impacts) = (Vec::new(), Vec::new());
        for id in objects_at_risk(application, after) {
            if !is_here {
                impacts.push(self.unseen_deletion(&id, false));
                continue;
            }
            match retrying(LIST_RETRY_TIMEOUT, || self.api.get(&id, None)).await {
                Ok(live) => deletions.extend(live.map(|live| Deletion::of(&live, DeleteContext::Prune(Rules::ArgoCd)))),
                Err(error) if error.cause == ApiErrorKind::Forbidden => impacts.push(self.unseen_deletion(&id, false)),
                Err(error) => return Err(error),
            }
        }
        deletions.retain(|it| policy::reason_to_stay(&it.object, it.options, it.context).is_none());
        let going = [self.going, &tracking::possible_app_names(application.id())].concat();
        impacts.extend(Assessor { going: &going, ..self }.deletions(&deletions).await?);
        impacts.retain(|impact| impact.policy != DeletePolicy::Allowed);

        let policy = match impacts.iter().find_map(|impact| Some((impact.target.id(), impact.forbidden_reason()?))) {
            Some((id, reason)) => DeletePolicy::Forbidden(format!("auto-sync may then prune {id}, and {reason}")),
            None => DeletePolicy::NeedsName("auto-sync then prunes what is not in its source".into()),
        };
        let entry = |impact: &DeletionImpact| CascadedObject {
            id: impact.target.id().clone(),
            uid: impact.target.uid().clone(),
            needs_name: true,
            is_transient: false,
            other_app: None,
            is_marked: false,
        };
        Ok((!impacts.is_empty()).then(|| DeletionImpact {
            extent: Extent::CascadeOnly,
            cascade: impacts.iter().map(entry).collect(),
            ..DeletionImpact::new(application, policy)
        }))
    }
}
