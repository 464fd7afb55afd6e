//! Argo CD's verdict on an app's health, set against ours on its objects.
//!
//! Argo CD has health scripts that we lack, and by default it stores no health for single objects. So where its
//! verdict on the app is worse than ours, we can only tell which objects may be the reason.

use super::Application;
use super::application::{Comparison, Resource};
use crate::cluster::Lookup;
use crate::cluster::inventory::ClusterView;
use crate::diagnose::live_health;
use crate::health;
use crate::health::{Health, Status};
use crate::model::annotations::IGNORE_HEALTHCHECK;
use crate::model::{JsonExt, Object, ObjectId, kinds, text};

/// Argo CD calls the app unhealthy, and some of the objects that we call healthy may be why.
#[derive(Clone, Debug, PartialEq)]
pub struct Disagreement {
    pub verdict: Status,
    pub suspects: Vec<ObjectId>,
    /// Nothing else can be the reason.
    pub is_certain: bool,
}

impl Disagreement {
    pub fn sentence(&self) -> String {
        let (verdict, names) = (self.verdict, text::some_of(self.suspects.iter().map(ObjectId::short), 4));
        if self.suspects.is_empty() {
            format!("Argo CD says that the app is {verdict:?}, though its objects look healthy to wavedeck")
        } else if self.is_certain {
            format!("Argo CD says that {names} is {verdict:?}")
        } else {
            format!("Argo CD says that the app is {verdict:?}, and the reason may be {names}")
        }
    }

    fn health(&self) -> Health {
        if self.is_certain {
            self.verdict.because("according to Argo CD")
        } else {
            Status::Unknown.because(format!("it may be why Argo CD calls the app {:?}", self.verdict))
        }
    }
}

/// The health of one of an app's objects: ours, unless Argo CD's verdict casts doubt on it.
pub fn health_of(
    app: &Application,
    view: ClusterView<'_>,
    id: &ObjectId,
    disagreement: Option<&Disagreement>,
) -> Health {
    let (lookup, theirs) =
        (app.lookup(view, id), || app.resources().iter().find(|resource| resource.id == *id)?.health.clone());
    let is_theirs_better = lookup.object().map_or(matches!(lookup, Lookup::Unknown(_)), |live| {
        kinds::is_custom(&id.kind) && !live.is_terminating() && live.scripted_health().is_none()
    });
    // An Application that Argo CD cannot compare keeps the health that its objects last had.
    match disagreement.filter(|disagreement| disagreement.suspects.contains(id)) {
        _ if is_theirs_better
            && app.has_comparison()
            && let Some(Health { status, message, .. }) = theirs() =>
        {
            status.because(if message.is_empty() {
                "according to Argo CD".into()
            } else {
                format!("{message} (according to Argo CD)")
            })
        }
        Some(disagreement) => disagreement.health(),
        None => live_health::of_lookup(lookup),
    }
}

/// `is_relied_on` picks the objects whose health matters to the caller.
pub fn disagreement(
    app: &Application,
    view: ClusterView<'_>,
    is_relied_on: impl Fn(&ObjectId) -> bool,
) -> Option<Disagreement> {
    let verdict: Status = serde_json::from_value(app.json()["status"]["health"]["status"].clone()).ok()?;
    if matches!(verdict, Status::Healthy | Status::Missing) || app.object.is_terminating() {
        return None;
    }
    let live = |resource: &'_ Resource| app.lookup(view, &resource.id).object();
    let counted: Vec<(&Resource, &Object)> = app
        .resources()
        .iter()
        .filter(|resource| !resource.is_hook)
        .filter_map(|resource| Some((resource, live(resource)?)))
        .filter(|(_, live)| live.annotation(IGNORE_HEALTHCHECK) != Some("true"))
        .collect();
    let ours = |live: &Object| health::of(live).status;
    let relied_on = || counted.iter().filter(|(resource, live)| is_relied_on(&resource.id) && ours(live) < verdict);

    if app.resources().iter().any(|resource| resource.health.is_some()) {
        let status = |resource: &Resource| resource.health.as_ref().map(|health| health.status);
        let is_worse = |(resource, live): &&(&Resource, &Object)| status(resource).is_some_and(|its| its > ours(live));
        let (worst, _) = relied_on().filter(is_worse).max_by_key(|(resource, _)| status(resource))?;
        return Some(Disagreement { verdict: status(worst)?, suspects: vec![worst.id.clone()], is_certain: true });
    }

    let is_explained = counted.iter().any(|(_, live)| ours(live) >= verdict);
    let may_be_the_reason = |live: &Object| match is_explained {
        true => kinds::is_custom(&live.id().kind) && live.json()["status"].is_object() && !is_judged(live),
        false => kinds::is_custom(&live.id().kind),
    };
    let suspects: Vec<ObjectId> =
        relied_on().filter(|(_, live)| may_be_the_reason(live)).map(|(resource, _)| resource.id.clone()).collect();
    let candidates = counted.iter().filter(|(_, live)| may_be_the_reason(live)).count();
    let is_all_seen = app.resources().iter().all(|resource| resource.is_hook || !is_unseen(app, view, resource));
    let has_another_reason = is_explained || candidates > suspects.len() || !is_all_seen;
    if suspects.is_empty() && (has_another_reason || relied_on().next().is_none()) {
        return None;
    }
    Some(Disagreement { verdict, is_certain: suspects.len() == 1 && !has_another_reason, suspects })
}

/// Whether the verdict may date from before the last sync wrote one of the app's custom resources.
pub fn trails_last_sync(app: &Application) -> bool {
    app.resources().iter().any(|resource| {
        resource.comparison == Comparison::OutOfSync
            && kinds::is_custom(&resource.id.kind)
            && app.attempts().iter().any(|attempt| attempt.id == resource.id)
    })
}

/// The general rule reads conventions, and Argo CD's script for the kind may read more.
fn is_judged(live: &Object) -> bool {
    let is_ready = live.json().list("/status/conditions").iter().any(|condition| condition["type"] == "Ready");
    let has_rule = health::has_operator_rule(&live.id().kind) || live.id().kind == kinds::APPLICATION;
    live.scripted_health().is_some() || (health::of(live).is_checked && (is_ready || has_rule))
}

fn is_unseen(app: &Application, view: ClusterView<'_>, resource: &Resource) -> bool {
    matches!(app.lookup(view, &resource.id), Lookup::Unknown(_))
}
