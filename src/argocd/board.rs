//! An Application's objects as steps, by Argo CD's rules.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Activity, Application, Resource};
use crate::cluster::Sight;
use crate::cluster::inventory::World;
use crate::diagnose::standing;
use crate::health::Status;
use crate::model::annotations::wave_in_argo_cd;
use crate::model::catalog::KindInfo;
use crate::model::hook::HookPhase;
use crate::model::operation::{OperationKind, OperationRecord};
use crate::model::{App, AppName, Diagnostic, Lane, Object, ObjectId, Wave, kinds};
use crate::plan::{Action, AppPlan, Change, Item, Phase, Progress, Purpose, Step, Task, Work, order};

impl Application {
    /// This cluster's objects are never those of an app for another.
    pub fn see<'a>(&self, world: World<'a>, id: &ObjectId) -> Sight<'a> {
        if self.elsewhere.is_some() { Sight::Unseen("it is in another cluster") } else { world.see(id) }
    }

    /// Its declared wave, or for a Namespace or a CRD that of its first user.
    pub(super) fn wave_of(&self, world: World<'_>, resource: &Resource) -> Wave {
        let id = &resource.id;
        let uses = |user: &ObjectId| match &id.kind {
            kind if *kind == kinds::NAMESPACE => {
                id.name == if user.namespace.is_empty() { self.destination() } else { &user.namespace }
            }
            _ => {
                let plural = world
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
        self.resources
            .iter()
            .filter(|user| !user.is_extraneous && uses(&user.id))
            .map(|user| user.wave)
            .fold(resource.wave, Wave::min)
    }

    /// Argo CD stores no wave for a prune or for a hook with a generated name.
    pub(super) fn live_wave(&self, world: World<'_>, id: &ObjectId) -> Option<Wave> {
        self.see(world, id).object().map(|live| wave_in_argo_cd(live.json()))
    }
}

struct Drawing<'a> {
    app: &'a Application,
    world: World<'a>,
    source: Option<&'a AppPlan>,
    shows_attempts: bool,
}

/// `source` is our own dry run of its manifests, if they are at hand.
pub fn plan(name: &AppName, app: &Application, world: World<'_>, source: Option<&AppPlan>) -> AppPlan {
    let operation = app.operation();
    let shows_attempts =
        app.activity != Activity::Requested && operation.as_ref().is_some_and(|operation| !operation.has_succeeded());
    let drawing = Drawing { app, world, source, shows_attempts };
    let mut placed = [drawing.applies(), drawing.prunes(), drawing.hooks()].concat();
    placed.sort_by_cached_key(|(phase, wave, item)| {
        (*phase, *wave, item.change() != Change::Delete, order::rank(&item.id.kind), item.id.name.clone())
    });
    let place = |(phase, wave, item): &(Phase, Wave, Item)| (*phase, *wave, item.change() == Change::Delete);
    let step = |group: &[(Phase, Wave, Item)]| {
        let (phase, wave, prunes) = place(&group[0]);
        Step {
            action: if prunes { Action::Delete } else { Action::Apply },
            phase,
            lane: Lane::default(),
            wave,
            after: Vec::new(),
            items: group.iter().map(|(.., item)| item.clone()).collect(),
        }
    };
    let unknown = match (&app.elsewhere, source) {
        (Some(cluster), _) => {
            Some(format!("its objects are in {cluster}, so their health and the waves of its prunes cannot be seen"))
        }
        (None, None) => Some(
            "without its source, the diff and the hooks that have not run are unknown; give a PATH or --repo-map"
                .into(),
        ),
        (None, Some(_)) => None,
    };
    let revision = if app.is_busy() { app.operation_revisions() } else { app.revisions() }.join(",");
    let operation = operation.unwrap_or_else(|| OperationRecord::new("", OperationKind::Sync, &revision));
    let outline = App {
        name: name.clone(),
        revision,
        warnings: app.errors().into_iter().chain(unknown).map(Diagnostic::new).collect(),
        ..app.to_record().to_app()
    };
    AppPlan {
        steps: placed.chunk_by(|a, b| place(a) == place(b)).map(step).collect(),
        ..AppPlan::empty(Arc::new(outline), Purpose::Observe, operation)
    }
}

impl Drawing<'_> {
    fn item(&self, id: &ObjectId, phase: HookPhase, change: Change, is_hook: bool) -> (Item, Option<&Object>) {
        let sight = self.app.see(self.world, id);
        let attempt = self.app.attempts.iter().find(|attempt| {
            (self.shows_attempts || is_hook)
                && attempt.id == *id
                && attempt.phase == phase
                && self.app.activity != Activity::Requested
        });
        let health = standing::of_sight(sight);
        let progress = match attempt.map(|attempt| attempt.result) {
            None => Progress::Pending,
            // A prune is reported as done once its delete is accepted.
            Some(_) if self.app.is_busy() && sight.object().is_some_and(Object::is_terminating) => Progress::Waiting,
            Some(Some(result)) => Progress::Ended(result),
            Some(None) if self.app.is_busy() => Progress::Waiting,
            Some(None) if health.status == Status::Healthy => {
                Progress::Ended(crate::model::operation::Verdict::Succeeded)
            }
            Some(None) => Progress::Ended(crate::model::operation::Verdict::Stopped),
        };
        let rehearsal =
            self.source.and_then(|source| source.items().find(|item| item.id == *id)).cloned().map(Box::new);
        let task = Task { change, is_hook, progress, health, rehearsal };
        let note = attempt
            .map(|attempt| attempt.message.clone())
            .filter(|message| !message.is_empty() && id.kind != kinds::SECRET);
        (Item { note, ..Item::new(id, Work::Foreign(task), 0) }, sight.object())
    }

    fn applies(&self) -> Vec<(Phase, Wave, Item)> {
        let apply = |resource: &Resource| {
            let change = match self.app.see(self.world, &resource.id) {
                _ if !resource.is_out_of_sync => Change::Unchanged,
                Sight::Absent => Change::Create,
                _ => Change::Update,
            };
            (
                Phase::Sync,
                self.app.wave_of(self.world, resource),
                self.item(&resource.id, HookPhase::Sync, change, false).0,
            )
        };
        self.app.resources.iter().filter(|resource| !resource.is_hook && !resource.is_extraneous).map(apply).collect()
    }

    /// Their waves are mirrored among themselves.
    fn prunes(&self) -> Vec<(Phase, Wave, Item)> {
        let doomed = || self.app.resources.iter().filter(|resource| resource.is_extraneous);
        let declared = |resource: &Resource| self.app.live_wave(self.world, &resource.id).unwrap_or_default();
        let waves: Vec<Wave> = doomed().map(declared).collect::<BTreeSet<_>>().into_iter().collect();
        let applied = self.app.resources.iter().filter(|resource| !resource.is_hook).map(|resource| resource.wave);
        let last =
            Wave(applied.chain(waves.last().copied()).fold(0, |highest, wave| highest.max(wave.0)).saturating_add(1));
        let prune = |resource: &Resource| {
            let (item, live) = self.item(&resource.id, HookPhase::Sync, Change::Delete, false);
            let goes_last =
                live.map(Object::options).unwrap_or_default().or(self.app.options()).prune_last == Some(true);
            let mirrored = waves
                .iter()
                .zip(waves.iter().rev())
                .find(|(wave, _)| **wave == declared(resource))
                .map(|(_, mirrored)| *mirrored);
            (Phase::Sync, mirrored.filter(|_| !goes_last).unwrap_or(last), item)
        };
        doomed().map(prune).collect()
    }

    /// Those that the operation has begun, those that are live, and those that the source has yet to run.
    fn hooks(&self) -> Vec<(Phase, Wave, Item)> {
        let live_phases = |id: &ObjectId| {
            self.app.see(self.world, id).object().and_then(Object::hook).map(|hook| hook.phases).unwrap_or_default()
        };
        let attempted = self
            .app
            .attempts
            .iter()
            .filter(|attempt| attempt.is_hook)
            .map(|attempt| (attempt.phase, attempt.id.clone()));
        let listed = self.app.resources.iter().filter(|resource| resource.is_hook);
        let mut known: BTreeSet<(HookPhase, ObjectId)> = listed
            .clone()
            .flat_map(|resource| live_phases(&resource.id).into_iter().map(|phase| (phase, resource.id.clone())))
            .chain(attempted)
            .collect();
        let written = self.source.iter().flat_map(|source| &source.app.manifests);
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
        for (phase, manifest) in &written {
            if !known.iter().any(|(other, id)| other == phase && is_made_from(id, manifest)) {
                let namespace =
                    if manifest.id.namespace.is_empty() { self.app.destination() } else { &manifest.id.namespace };
                known.insert((*phase, ObjectId::new(manifest.id.kind.clone(), namespace, &manifest.id.name)));
            }
        }
        let hook = |(phase, id): (HookPhase, ObjectId)| {
            let stored = listed.clone().find(|resource| resource.id == id).map(|resource| resource.wave);
            let declared = written
                .iter()
                .find(|(_, manifest)| is_made_from(&id, manifest))
                .map(|(_, manifest)| wave_in_argo_cd(&manifest.body));
            let change =
                if self.app.is_busy() || self.app.is_out_of_sync() { Change::Create } else { Change::Unchanged };
            (
                phase.into(),
                self.app.live_wave(self.world, &id).or(declared).or(stored).unwrap_or_default(),
                self.item(&id, phase, change, true).0,
            )
        };
        known.into_iter().filter(|(phase, _)| !phase.is_for_delete()).map(hook).collect()
    }
}
