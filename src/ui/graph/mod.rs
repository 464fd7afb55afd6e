//! The state of the Graph view, and what its keys do.

pub mod layout;
pub mod topology;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use self::layout::{Layout, Shape};
use self::topology::Topology;
use super::dialog::{Dialog, Question};
use super::keys::{KeyAction, Motion, View};
use super::state::Ui;
use crate::engine::{Command, Pace, Stage};
use crate::model::AppName;
use crate::plan::{AppPlan, Item};
use crate::runner::{ApprovedPlan, Goal};

/// With more apps than this, the projects start out folded.
const LEGIBLE: usize = 80;

#[derive(Default)]
pub struct GraphView {
    pub topology: Topology,
    pub layout: Layout,
    /// The projects whose folding is not the usual one.
    toggled: BTreeSet<String>,
    folds_all: Option<bool>,
    /// A hash of all that the layout was made from.
    basis: u64,
}

/// A release of several apps, in the making.
pub struct Batch {
    pub released: Vec<Arc<AppPlan>>,
    /// They join the run, so that its order holds, and wait for their own release.
    pub held: Vec<Arc<AppPlan>>,
    /// The apps whose deletion this begins.
    pub deleted: Vec<AppName>,
}

impl Ui {
    /// Lays the graph out again if it has changed.
    pub(super) fn refresh_graph(&mut self) {
        let mut hasher = DefaultHasher::new();
        for (app, app_state) in &self.session.apps {
            (app, &app_state.relations().project).hash(&mut hasher);
            app_state.relations().upstream().for_each(|needed| needed.hash(&mut hasher));
        }
        let filter = if self.view == View::Graph { self.live_filter().trim().to_lowercase() } else { String::new() };
        (&filter, &self.graph.toggled, self.graph.folds_all).hash(&mut hasher);
        if std::mem::replace(&mut self.graph.basis, hasher.finish()) != hasher.finish() {
            let topology = Topology::new(self.session.apps.iter().map(|(app, app_state)| (app, app_state.relations())));
            let (inverted, needle) = filter.strip_prefix('!').map_or((false, &*filter), |needle| (true, needle));
            let passes = |app: &usize| {
                needle.is_empty()
                    || format!("{}/{}", topology.projects[*app], topology.apps[*app]).to_lowercase().contains(needle)
                        != inverted
            };
            let shown: Vec<usize> = (0..topology.apps.len()).filter(passes).collect();
            let folds = self.graph.folds_all.unwrap_or(shown.len() > LEGIBLE);
            self.graph.layout = Layout::new(&topology, &shown, |project| folds != self.graph.toggled.contains(project));
            self.graph.topology = topology;
        }
        if self.view == View::Graph && self.selected_shape().is_none() {
            self.select_shape(0);
        }
    }

    pub fn selected_shape(&self) -> Option<(usize, &Shape)> {
        let app = self.graph.topology.index_of(self.app.as_ref()?)?;
        self.graph.layout.shapes.iter().enumerate().find(|(_, shape)| shape.apps.contains(&app))
    }

    /// A fold stands for its app that is most in need of a look.
    fn select_shape(&mut self, index: usize) {
        let apps = self
            .graph
            .layout
            .shapes
            .get(index)
            .into_iter()
            .flat_map(|shape| &shape.apps)
            .map(|&app| &self.graph.topology.apps[app]);
        self.app = apps.min_by_key(|app| super::look::urgency(&self.session, app)).cloned().or(self.app.take());
    }

    /// False for an action that means the same here as in every view.
    pub(super) fn act_on_graph(&mut self, action: KeyAction) -> bool {
        let is_a_fold = self.selected_shape().is_some_and(|(_, shape)| shape.apps.len() > 1);
        match action {
            KeyAction::Move(motion) => self.move_on_graph(motion),
            KeyAction::Details if !is_a_fold => {
                (self.view, self.cursor) = (View::Waves, super::cursor::Cursor::Following);
                self.filter.clear();
            }
            KeyAction::Details | KeyAction::Fold => {
                let project =
                    self.app_state().map(|app_state| app_state.relations().project.clone()).unwrap_or_default();
                if !self.graph.toggled.remove(&project) {
                    self.graph.toggled.insert(project);
                }
            }
            KeyAction::FoldAll => {
                (self.graph.folds_all, self.graph.toggled) =
                    (Some(!self.graph.layout.shapes.iter().any(|shape| shape.apps.len() > 1)), BTreeSet::new())
            }
            KeyAction::Blocker => self.app = self.app.as_ref().map(|app| self.root_cause(app)),
            KeyAction::Step | KeyAction::StepWave | KeyAction::Run => self.offer_batch(action),
            KeyAction::Pause => {
                self.busy_apps()
                    .cloned()
                    .collect::<Vec<_>>()
                    .iter()
                    .for_each(|app| self.session.command(app, Command::Pause));
                self.say("Paused. The running steps carry on, and the next will wait for you.");
            }
            KeyAction::Abort if self.busy_apps().count() > 1 => {
                self.dialog = Some(Dialog::new(Question::AbortRun(self.busy_apps().cloned().collect())))
            }
            KeyAction::Delete => self.plan_teardown(),
            _ => return false,
        }
        true
    }

    fn move_on_graph(&mut self, motion: Motion) {
        if let Some(next) = self.selected_shape().and_then(|(at, _)| self.graph.layout.neighbour(at, motion)) {
            self.select_shape(next);
        }
    }

    /// The app at the head of the queue that this one is in.
    pub fn root_cause(&self, app: &AppName) -> AppName {
        self.session.engine.awaited(app).map_or_else(|| app.clone(), |blocker| blocker.app().clone())
    }

    /// An app cannot go before its dependants, so they are planned with it.
    fn plan_teardown(&mut self) {
        let Some(app) =
            self.app.clone().filter(|_| self.app_state().is_some_and(|app_state| app_state.record.is_some()))
        else {
            return self.say("It is not in the cluster, so there is nothing to delete.");
        };
        match self.session.going_with(std::slice::from_ref(&app)).map(|dependants| [vec![app], dependants].concat()) {
            Ok(apps) if apps.iter().any(|app| self.session.is_busy(app)) => {
                self.say("An operation is under way on it or a dependant. Abort that first.")
            }
            Ok(apps) => {
                apps.iter().for_each(|app| self.session.aim(app, Goal::Delete));
                self.awaits_plan = true;
            }
            Err(problem) => self.say(problem.message),
        }
    }

    pub(super) fn offer_batch(&mut self, action: KeyAction) {
        self.session.apps.keys().cloned().collect::<Vec<_>>().iter().for_each(|app| self.session.renew(app));
        match self.batch(action) {
            Ok(batch) => self.dialog = Some(Dialog::new(Question::Batch(batch))),
            Err(why) => self.say(format!("Cannot {}: {why}.", if action == KeyAction::Run { "run" } else { "step" })),
        }
    }

    fn batch(&self, action: KeyAction) -> Result<Batch, String> {
        let (session, selected) = (&self.session, self.operation().ok_or("there is no plan yet")?);
        let deletes = self.app_state().is_some_and(|app_state| app_state.goal == Goal::Delete);
        if action == KeyAction::Step || session.settings.read_only {
            session.refusal(&selected.plan).map_or(Ok(()), Err)?;
        }
        if session.apps.iter().any(|(app, app_state)| {
            !session.is_busy(app) && app_state.is_planning() && session.engine.operation(app).is_none()
        }) {
            return Err("some apps are still being planned".into());
        }
        let chosen: Vec<&AppName> = self
            .selected_shape()
            .into_iter()
            .flat_map(|(_, shape)| &shape.apps)
            .map(|&app| &self.graph.topology.apps[app])
            .collect();
        let waiting = session
            .apps
            .iter()
            .filter(|(app, app_state)| {
                (app_state.goal == Goal::Delete) == deletes && session.other_holder(app).is_none()
            })
            .filter_map(|(app, app_state)| {
                let operation =
                    session.engine.operation(app).filter(|operation| session.refusal(&operation.plan).is_none())?;
                let is_settled = app_state
                    .record
                    .as_ref()
                    .and_then(|record| record.latest())
                    .is_some_and(|last| last.has_succeeded())
                    && !deletes;
                let has_work = match operation.stage {
                    Stage::Idle => {
                        !is_settled
                            || operation.plan.items().any(Item::is_a_difference)
                            || (action == KeyAction::Step && chosen == [app])
                    }
                    _ => operation.pace == Pace::Step && operation.next_to_approve().is_some(),
                };
                has_work.then(|| operation.plan.clone())
            });
        let mut waiting: Vec<_> = waiting.collect();
        let layer =
            |plan: &AppPlan| self.graph.topology.index_of(&plan.app.name).map(|app| self.graph.topology.layers[app]);
        waiting.sort_by_key(|plan| layer(plan).map(|layer| if deletes { !layer } else { layer }));
        let layers = waiting.iter().filter_map(|plan| layer(plan));
        let next = if deletes { layers.max() } else { layers.min() };
        let (released, mut held): (Vec<_>, Vec<_>) = waiting.into_iter().partition(|plan| match action {
            KeyAction::Step => chosen.contains(&&plan.app.name),
            KeyAction::StepWave => layer(plan) == next,
            _ => true,
        });
        held.retain(|plan| !session.is_busy(&plan.app.name));
        if released.is_empty() {
            Err("nothing here is waiting for a release".into())
        } else {
            let begun = released.iter().chain(&held).map(|plan| plan.app.name.clone());
            let deleted = begun.filter(|app| deletes && !session.is_busy(app)).collect();
            Ok(Batch { released, held, deleted })
        }
    }

    pub(super) fn release_batch(&mut self, batch: &Batch) {
        let approved = |shown: &Arc<AppPlan>, commands: Vec<Command>| {
            let operation =
                self.session.engine.operation(&shown.app.name).filter(|operation| operation.plan.same_work(shown))?;
            Some(ApprovedPlan { reviewed: operation.plan.clone(), commands })
        };
        let released = batch.released.iter().map(|plan| approved(plan, vec![Command::Run]));
        let plans: Option<Vec<ApprovedPlan>> =
            released.chain(batch.held.iter().filter_map(|plan| approved(plan, Vec::new())).map(Some)).collect();
        if let Err(why) = plans
            .ok_or_else(|| "a plan changed while the dialog was open".to_owned())
            .and_then(|plans| self.session.release(plans, false))
        {
            self.say(format!("Nothing was released: {why}."));
        }
    }
}
