//! An Application's sync as a series of partial ones, in our own order: the waves upwards, then the prunes in reverse.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::application::Resource;
use super::patches::Selection;
use super::request::Stepping;
use super::{Application, app_health};
use crate::cluster::Lookup;
use crate::cluster::inventory::ClusterView;
use crate::health;
use crate::health::Status;
use crate::health::gate::{self, StaleStatus, Verdict};
use crate::model::hook::HookPhase;
use crate::model::options::Protection;
use crate::model::{App, JsonExt, Moment, Object, ObjectId, Wave, kinds};
use crate::plan::prune::tier;
use crate::safety::keep_marks;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Apply(Wave),
    Prune { lateness: Lateness, wave: Reverse<Wave>, tier: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lateness {
    Usual,
    Last,
    Definition,
    Namespace,
}

impl Place {
    pub fn title(self) -> String {
        match self {
            Self::Apply(wave) => format!("Wave {wave}"),
            Self::Prune { wave: Reverse(wave), .. } => format!("Prune wave {wave}"),
        }
    }

    pub fn verb_and_wave(self) -> (&'static str, Wave) {
        match self {
            Self::Apply(wave) => ("Apply", wave),
            Self::Prune { wave: Reverse(wave), .. } => ("Prune", wave),
        }
    }
}

pub enum Next {
    Step(Place, Selection),
    /// An earlier step is not done, for this reason.
    Wait(String),
    Failed(String),
    Finished,
}

/// Whether a sync with pruning deletes it.
pub fn is_pruned(app: &Application, view: ClusterView<'_>, resource: &Resource) -> bool {
    let options = app.lookup(view, &resource.id).object().map(Object::options).unwrap_or_default();
    resource.is_extraneous()
        && options.or(app.options()).prune != Some(Protection::Keep)
        && !matches!(app.lookup(view, &resource.id), Lookup::Absent)
}

/// Whether Argo CD deletes it when the Application is deleted.
pub fn goes_with_app(app: &Application, view: ClusterView<'_>, resource: &Resource) -> bool {
    let is_kept = |live: &Object| keep_marks::outlives_application(live, live.options().or(app.options()));
    resource.id.kind != kinds::CRD
        && resource.id != *app.object.id()
        && !app.lookup(view, &resource.id).object().is_some_and(is_kept)
}

fn place(app: &Application, view: ClusterView<'_>, resource: &Resource) -> Place {
    if !resource.is_extraneous() {
        return Place::Apply(app.wave_of(view, resource));
    }
    let lateness = match &resource.id.kind {
        kind if *kind == kinds::NAMESPACE => Lateness::Namespace,
        kind if *kind == kinds::CRD => Lateness::Definition,
        _ if app.lookup(view, &resource.id).object().is_some_and(|live| live.options().prune_last == Some(true)) => {
            Lateness::Last
        }
        _ => Lateness::Usual,
    };
    Place::Prune {
        lateness,
        wave: Reverse(app.live_wave(view, &resource.id).unwrap_or_default()),
        tier: tier(&resource.id.kind),
    }
}

fn steps<'a>(app: &'a Application, view: ClusterView<'_>, stepping: &Stepping) -> BTreeMap<Place, Vec<&'a Resource>> {
    let mut steps: BTreeMap<Place, Vec<&Resource>> = BTreeMap::new();
    let counts = |resource: &&Resource| {
        !resource.is_hook && (!resource.is_extraneous() || (stepping.prunes && is_pruned(app, view, resource)))
    };
    for resource in app.resources().iter().filter(counts) {
        steps.entry(place(app, view, resource)).or_default().push(resource);
    }
    steps.retain(|place, _| stepping.until_wave.is_none_or(|wave| *place <= Place::Apply(wave)));
    steps
}

/// `sent` has been synced already. One of those that stays OutOfSync holds nothing up.
fn due(app: &Application, view: ClusterView<'_>, step: &[&Resource], sent: &BTreeSet<ObjectId>) -> Option<Selection> {
    let is_due = |resource: &&&Resource| {
        let is_going = app.lookup(view, &resource.id).object().is_some_and(Object::is_terminating);
        !sent.contains(&resource.id) && if resource.is_extraneous() { !is_going } else { resource.is_out_of_sync() }
    };
    Selection::new(step.iter().filter(is_due).map(|resource| resource.id.clone()).collect())
}

pub fn remaining(app: &Application, view: ClusterView<'_>, stepping: &Stepping) -> Vec<(Place, Selection)> {
    steps(app, view, stepping)
        .into_iter()
        .filter_map(|(place, step)| Some((place, due(app, view, &step, &stepping.sent)?)))
        .collect()
}

pub fn next(app: &Application, view: ClusterView<'_>, stepping: &Stepping) -> Next {
    let mut done = BTreeSet::new();
    for (place, resources) in steps(app, view, stepping) {
        if let Some(selection) = due(app, view, &resources, &stepping.sent) {
            return argocd_disagreement(app, view, &done).unwrap_or(Next::Step(place, selection));
        }
        for resource in resources {
            let id = &resource.id;
            done.insert(id);
            let words = |reason: &str| format!("{} waits for {}: {reason}", place.title(), id.short());
            let live = match app.lookup(view, id) {
                Lookup::Present(live) if resource.is_extraneous() => {
                    return Next::Wait(words(&health::terminating(live)));
                }
                Lookup::Present(live) => live,
                Lookup::Absent => return Next::Wait(words("it is not in the cluster")),
                Lookup::Unknown(why) => return Next::Failed(words(&format!("cannot see it, since {why}"))),
            };
            let class = view
                .lookup(&ObjectId::new(kinds::STORAGE_CLASS, "", live.json().text("/spec/storageClassName")))
                .object();
            match gate::judge(live, &StaleStatus::None, class, Moment::ZERO) {
                Verdict::Pass(_) | Verdict::Excused(_) => {}
                Verdict::Wait { reason, .. } => return Next::Wait(words(&reason)),
                Verdict::Fail(reason) => return Next::Failed(words(&reason)),
            }
        }
    }
    argocd_disagreement(app, view, &done).unwrap_or(Next::Finished)
}

/// Argo CD may know that an object in a finished step is not healthy after all.
fn argocd_disagreement(app: &Application, view: ClusterView<'_>, done: &BTreeSet<&ObjectId>) -> Option<Next> {
    let disagreement = app_health::disagreement(app, view, |id| done.contains(id))?;
    // With no suspect, its verdict most likely only trails ours.
    Some(if disagreement.verdict == Status::Degraded && !disagreement.suspects.is_empty() {
        Next::Failed(disagreement.sentence())
    } else {
        Next::Wait(disagreement.sentence())
    })
}

/// The hooks that are known to run before or among the waves. A partial sync would pass them over.
pub fn early_hooks(app: &Application, view: ClusterView<'_>) -> BTreeSet<String> {
    let attempted = app
        .attempts()
        .iter()
        .filter(|attempt| attempt.is_hook && attempt.phase <= HookPhase::Sync)
        .map(|attempt| &attempt.id);
    let is_early = |id: &ObjectId| match app.lookup(view, id).object() {
        Some(live) => live.hook().is_some_and(|hook| hook.phases.iter().any(|phase| *phase <= HookPhase::Sync)),
        None => app.attempts().iter().all(|attempt| attempt.id != *id),
    };
    let listed = app
        .resources()
        .iter()
        .filter(|resource| resource.is_hook && is_early(&resource.id))
        .map(|resource| &resource.id);
    attempted.chain(listed).map(ObjectId::short).collect()
}

/// The same, from the app's source.
pub fn declared_early_hooks(app: &App) -> BTreeSet<String> {
    let early = app.manifests.iter().filter(|manifest| {
        manifest.hook().is_some_and(|hook| hook.phases.iter().any(|phase| *phase <= HookPhase::Sync))
    });
    early.map(|hook| hook.id.short()).collect()
}
