//! An Application's objects as steps, by Argo CD's rules.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Application;
use super::app_health::{self, Disagreement};
use super::application::{Activity, Comparison, Resource};
use crate::cluster::Lookup;
use crate::cluster::inventory::ClusterView;
use crate::health::Status;
use crate::model::annotations::wave_in_argo_cd;
use crate::model::catalog::KindInfo;
use crate::model::hook::HookPhase;
use crate::model::operation::{OperationKind, OperationRecord};
use crate::model::{Access, App, AppName, Diagnostic, JsonExt, Lane, Object, ObjectId, Wave, kinds, text};
use crate::plan::argo_order::{self, Candidate};
use crate::plan::{
    AppPlan, Change, Item, Kept, KeptBecause, Phase, Progress, Purpose, Step, StepAction, Task, Work, order,
};

impl Application {
    /// The home cluster's objects are never those of an app for another, nor the other way round.
    pub fn is_shown_by(&self, view: ClusterView<'_>) -> bool {
        self.other_cluster.is_some() != (*view.access() == Access::Home)
    }

    pub fn lookup<'a>(&self, view: ClusterView<'a>, id: &ObjectId) -> Lookup<'a> {
        if self.is_shown_by(view) { view.lookup_own(id) } else { Lookup::Unknown("it is in another cluster") }
    }

    /// Its declared wave, or for a Namespace or a CRD that of its first user.
    pub(super) fn wave_of(&self, view: ClusterView<'_>, resource: &Resource) -> Wave {
        let id = &resource.id;
        let uses = |user: &ObjectId| match &id.kind {
            kind if *kind == kinds::NAMESPACE => {
                id.name == if user.namespace.is_empty() { self.destination() } else { &user.namespace }
            }
            _ => {
                let plural = view
                    .inventory
                    .catalog
                    .get(&user.kind)
                    .map_or_else(|| KindInfo::guess(&user.kind).plural, |info| info.plural.clone());
                id.name == format!("{plural}.{}", user.kind.group)
            }
        };
        if id.kind != kinds::NAMESPACE && id.kind != kinds::CRD {
            return resource.wave;
        }
        self.resources()
            .iter()
            .filter(|user| !user.is_extraneous() && uses(&user.id))
            .map(|user| user.wave)
            .fold(resource.wave, Wave::min)
    }

    /// Argo CD stores no wave for a prune or for a hook with a generated name.
    pub(super) fn live_wave(&self, view: ClusterView<'_>, id: &ObjectId) -> Option<Wave> {
        self.lookup(view, id).object().map(|live| wave_in_argo_cd(live.json()))
    }
}

struct Drawing<'a> {
    app: &'a Application,
    view: ClusterView<'a>,
    source: Source<'a>,
    shows_attempts: bool,
    disagreement: Option<Disagreement>,
}

/// The step that an item is in. The fields are in the order that the steps sort by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    phase: Phase,
    wave: Wave,
    pass: usize,
    applies: bool,
}

impl Place {
    fn of_apply(phase: Phase, wave: Wave) -> Self {
        Self { phase, wave, pass: 0, applies: true }
    }
}

/// What is at hand of an Application's manifests.
#[derive(Clone, Copy, Default)]
pub struct Source<'a> {
    pub app: Option<&'a App>,
    /// Our own dry run of them.
    pub rehearsal: Option<&'a AppPlan>,
}

pub fn plan(name: &AppName, app: &Application, view: ClusterView<'_>, source: Source<'_>) -> AppPlan {
    let operation = app.operation();
    let shows_attempts =
        app.activity != Activity::Requested && operation.as_ref().is_some_and(|operation| !operation.has_succeeded());
    let drawing =
        Drawing { app, view, source, shows_attempts, disagreement: app_health::disagreement(app, view, |_| true) };
    let mut placed = [drawing.applies(), drawing.hooks()].concat();
    let (prunes, kept) = drawing.prunes(&placed);
    placed.extend(prunes);
    placed.sort_by_cached_key(|(place, item)| (*place, order::rank(&item.id.kind), item.id.name.clone()));
    let step = |group: &[(Place, Item)]| {
        let Place { phase, wave, pass, applies } = group[0].0;
        Step {
            action: if applies { StepAction::Apply } else { StepAction::Delete },
            phase,
            lane: Lane::default(),
            wave,
            pass,
            after: Vec::new(),
            items: group.iter().map(|(_, item)| item.clone()).collect(),
        }
    };
    let revision = if app.is_busy() { app.operation_revisions() } else { app.revisions() }.join(",");
    let operation = operation.unwrap_or_else(|| OperationRecord::new("", OperationKind::Sync, &revision));
    let outline = App {
        name: name.clone(),
        revision,
        warnings: app.errors().into_iter().chain(drawing.unknowns()).map(Diagnostic::new).collect(),
        ..app.to_record().to_app()
    };
    AppPlan {
        steps: placed.chunk_by(|(a, _), (b, _)| a == b).map(step).collect(),
        kept,
        ..AppPlan::empty(Arc::new(outline), Purpose::Observe, operation)
    }
}

impl Drawing<'_> {
    /// What the board cannot show.
    fn unknowns(&self) -> Vec<String> {
        if let Some(cluster) = self.app.overview.cluster.as_ref().filter(|_| !self.app.is_shown_by(self.view)) {
            return vec![format!(
                "its objects are in {cluster}, so their health and the waves of its prunes cannot be seen"
            )];
        }
        let mut unknowns = Vec::new();
        if self.source.app.is_none() {
            let checkout = if self.app.other_cluster.is_none() { ", or add --repo-map URL=DIR" } else { "" };
            unknowns.push(format!("the hooks that have not run are unknown; run argocd login{checkout}"));
        }
        let is_unseen = |resource: &&Resource| {
            resource.is_extraneous() && matches!(self.app.lookup(self.view, &resource.id), Lookup::Unknown(_))
        };
        let unseen =
            text::some_of(self.app.resources().iter().filter(is_unseen).map(|resource| resource.id.short()), 4);
        if !unseen.is_empty() {
            unknowns.push(format!("cannot see {unseen}, so the order of the prunes is unknown"));
        }
        unknowns
    }

    fn item(&self, id: &ObjectId, phase: HookPhase, change: Change, is_hook: bool) -> Item {
        let lookup = self.app.lookup(self.view, id);
        let attempt = self.app.attempts().iter().find(|attempt| {
            (self.shows_attempts || is_hook)
                && attempt.id == *id
                && attempt.phase == phase
                && self.app.activity != Activity::Requested
        });
        let health = app_health::health_of(self.app, self.view, id, self.disagreement.as_ref());
        let progress = match attempt.map(|attempt| attempt.result) {
            None => Progress::Pending,
            // A prune is reported as done once its delete is accepted.
            Some(_) if self.app.is_busy() && lookup.object().is_some_and(Object::is_terminating) => Progress::Waiting,
            Some(Some(result)) => Progress::Ended(result),
            Some(None) if self.app.is_busy() => Progress::Waiting,
            Some(None) if health.status == Status::Healthy => {
                Progress::Ended(crate::model::operation::Verdict::Succeeded)
            }
            Some(None) => Progress::Ended(crate::model::operation::Verdict::Stopped),
        };
        let rehearsal =
            self.source.rehearsal.and_then(|source| source.items().find(|item| item.id == *id)).cloned().map(Box::new);
        let task = Task { change, is_hook, progress, health, rehearsal };
        let note = attempt.map(|attempt| attempt.message.clone()).filter(|message| !message.is_empty());
        Item { note, ..Item::new(id, Work::Foreign(task), 0) }
    }

    fn applies(&self) -> Vec<(Place, Item)> {
        let apply = |resource: &Resource| {
            let change = match self.app.lookup(self.view, &resource.id) {
                _ if resource.comparison == Comparison::Unknown => Change::Unknown,
                _ if !resource.is_out_of_sync() => Change::Unchanged,
                Lookup::Absent => Change::Create,
                _ => Change::Update,
            };
            // Without the source, Argo CD stores no wave.
            let live_wave = self.app.live_wave(self.view, &resource.id).filter(|_| !self.app.has_comparison());
            let place =
                Place::of_apply(Phase::Sync, live_wave.unwrap_or_else(|| self.app.wave_of(self.view, resource)));
            (place, self.item(&resource.id, HookPhase::Sync, change, false))
        };
        self.app
            .resources()
            .iter()
            .filter(|resource| !resource.is_hook && !resource.is_extraneous())
            .map(apply)
            .collect()
    }

    /// The prunes, and the objects that `Prune=false` keeps. One that is gone no longer counts for Argo CD either.
    fn prunes(&self, applies: &[(Place, Item)]) -> (Vec<(Place, Item)>, Vec<Kept>) {
        let (options, mut listed, mut candidates) = (self.app.options(), Vec::new(), Vec::new());
        for resource in self.app.resources().iter().filter(|resource| resource.is_extraneous()) {
            let lookup = self.app.lookup(self.view, &resource.id);
            candidates.push(match lookup {
                Lookup::Present(live) => Candidate::of(live, options),
                Lookup::Unknown(_) => Candidate::unseen(options),
                Lookup::Absent => continue,
            });
            listed.push((&resource.id, lookup.object()));
        }
        let in_sync_phase = || applies.iter().filter(|(place, _)| place.phase == Phase::Sync);
        let slots = argo_order::prune_slots(&candidates, in_sync_phase().map(|(place, _)| place.wave));
        let (mut prunes, mut kept) = (Vec::new(), Vec::new());
        for ((id, live), slot) in listed.into_iter().zip(slots) {
            let Some(slot) = slot else {
                let reason = KeptBecause::Protected("it is marked Prune=false".into());
                kept.extend(live.map(|live| Kept { object: live.clone(), reason }));
                continue;
            };
            let place = Place { phase: Phase::Sync, wave: slot.wave, pass: slot.pass, applies: false };
            prunes.push((place, self.item(id, HookPhase::Sync, Change::Delete, false)));
        }
        // Where a wave's applies have begun and none of its prunes has, its first pass is over and its objects are gone.
        let begun = |placed: &[(Place, Item)]| -> BTreeSet<Wave> {
            let has_begun = |item: &Item| item.task().is_some_and(|task| task.progress != Progress::Pending);
            let begun = placed.iter().filter(|(place, item)| place.phase == Phase::Sync && has_begun(item));
            begun.map(|(place, _)| place.wave).collect()
        };
        let past_first_pass = &begun(applies) - &begun(&prunes);
        for (place, _) in &mut prunes {
            if self.app.is_busy() && past_first_pass.contains(&place.wave) {
                place.pass += 1;
            }
        }
        (prunes, kept)
    }

    /// A hook with a generated name leaves one object for each run, and only the latest stands for the next.
    fn is_an_earlier_run(&self, hook: &ObjectId) -> bool {
        let run = |id: &ObjectId| {
            let live = self.app.lookup(self.view, id).object()?.json();
            let is_current = self.app.attempts().iter().any(|attempt| attempt.id == *id);
            Some((live["metadata"]["generateName"].as_str()?, (is_current, live.text("/metadata/creationTimestamp"))))
        };
        let Some((prefix, recency)) = run(hook) else { return false };
        let others = self.app.resources().iter().filter(|other| other.is_hook && other.id.scope() == hook.scope());
        others.filter_map(|other| run(&other.id)).any(|other| other.0 == prefix && other.1 > recency)
    }

    /// Those that the operation has begun, those that are live, and those that the source has yet to run.
    fn hooks(&self) -> Vec<(Place, Item)> {
        let live_phases = |id: &ObjectId| {
            self.app.lookup(self.view, id).object().and_then(Object::hook).map(|hook| hook.phases).unwrap_or_default()
        };
        let attempted = self
            .app
            .attempts()
            .iter()
            .filter(|attempt| attempt.is_hook)
            .map(|attempt| (attempt.phase, attempt.id.clone()));
        let listed = self.app.resources().iter().filter(|resource| resource.is_hook);
        let mut known: BTreeSet<(HookPhase, ObjectId)> = listed
            .clone()
            .filter(|resource| !self.is_an_earlier_run(&resource.id))
            .flat_map(|resource| live_phases(&resource.id).into_iter().map(|phase| (phase, resource.id.clone())))
            .chain(attempted)
            .collect();
        let written = self.source.app.iter().flat_map(|source| &source.manifests);
        let written: Vec<_> = written
            .flat_map(|manifest| {
                manifest.hook().into_iter().flat_map(|hook| &hook.phases).map(move |phase| (*phase, manifest))
            })
            .collect();
        let is_made_from = |id: &ObjectId, manifest: &crate::model::Manifest| {
            id.kind == manifest.id.kind
                && (id.name == manifest.id.name
                    || (manifest.has_generated_name() && id.name.starts_with(&manifest.id.name)))
        };
        let mut unrun = BTreeSet::new();
        for (phase, manifest) in &written {
            if !known.iter().any(|(other, id)| other == phase && is_made_from(id, manifest)) {
                let namespace = match self.view.inventory.catalog.get(&manifest.id.kind) {
                    Some(info) if !info.namespaced => "",
                    _ if manifest.id.namespace.is_empty() => self.app.destination(),
                    _ => &manifest.id.namespace,
                };
                let id = ObjectId::new(manifest.id.kind.clone(), namespace, &manifest.id.name);
                known.insert((*phase, id.clone()));
                unrun.insert(id);
            }
        }
        let hook = |(phase, id): (HookPhase, ObjectId)| {
            let stored = listed.clone().find(|resource| resource.id == id).map(|resource| resource.wave);
            let declared = written
                .iter()
                .find(|(_, manifest)| is_made_from(&id, manifest))
                .map(|(_, manifest)| wave_in_argo_cd(&manifest.body.metadata_only()));
            let change =
                if self.app.is_busy() || self.app.is_out_of_sync() { Change::Create } else { Change::Unchanged };
            let wave = self.app.live_wave(self.view, &id).or(declared).or(stored).unwrap_or_default();
            let mut item = self.item(&id, phase, change, true);
            if let Work::Foreign(task) = &mut item.work
                && unrun.contains(&id)
                && task.health.status == Status::Unknown
            {
                task.health = Status::Missing.because("Argo CD lists no run of it");
            }
            (Place::of_apply(phase.into(), wave), item)
        };
        known.into_iter().filter(|(phase, _)| !phase.is_for_delete()).map(hook).collect()
    }
}
