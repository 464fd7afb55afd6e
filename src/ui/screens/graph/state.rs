//! The graph's layout, its folds and its selection.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::layout::{Layout, Shape, Wishes};
use super::topology::Topology;
use crate::diagnose::describe::Tone;
use crate::drivers::{Action, AppView, Batch, BatchExtent};
use crate::keys::Motion;
use crate::model::AppName;
use crate::ui::app_order::urgency;
use crate::ui::context::{UiContext, short_cluster};
use crate::ui::text::{Filter, fit_name};

/// With more apps than this, the projects start out folded unless the whole graph fits.
const LEGIBLE: usize = 80;
/// Up to this many apps that have failed stay out of the folds.
const MOST_SPARED: usize = 30;

#[derive(Default)]
pub struct GraphScreen {
    pub topology: Topology,
    pub layout: Layout,
    /// The projects whose folding is not the usual one.
    toggled: BTreeSet<String>,
    folds_all: Option<bool>,
    /// A hash of all that the layout was made from.
    basis: u64,
}

impl GraphScreen {
    /// Lays the graph out again if it has changed.
    pub fn refresh(&mut self, ui: &mut UiContext) {
        let (apps, filter, mut hasher) = (ui.workspace.apps(), Filter::new(ui.live_filter()), DefaultHasher::new());
        let listed: BTreeSet<&AppName> = ui.listed_apps.iter().filter(|_| !ui.app_filter.is_empty()).collect();
        let is_listed = |app: &AppName| ui.app_filter.is_empty() || listed.contains(app);
        for app in &apps {
            (app.name(), &app.relations().project, app.cluster(), is_listed(app.name())).hash(&mut hasher);
            app.relations().upstream().for_each(|needed| needed.hash(&mut hasher));
        }
        let failed: Vec<usize> =
            (0..apps.len()).filter(|&app| apps[app].badge().tone == Tone::Bad).take(MOST_SPARED).collect();
        // Beside the borders, the header and the pane below.
        let room = (
            usize::from(ui.screen.width.saturating_sub(2)),
            usize::from(ui.screen.height.saturating_sub(if ui.is_maximised { 6 } else { 12 })),
        );
        (&filter, &self.toggled, self.folds_all, room, &failed).hash(&mut hasher);
        if std::mem::replace(&mut self.basis, hasher.finish()) != hasher.finish() {
            let mut topology = Topology::new(apps.iter().map(|app| (app.name(), app.relations())));
            topology.clusters = apps
                .iter()
                .map(|app| app.is_in_other_cluster().then(|| fit_name(short_cluster(app.cluster()), 16)))
                .collect();
            let passes = |app: &usize| {
                is_listed(&topology.apps[*app])
                    && filter.passes(|| format!("{}/{}", topology.projects[*app], topology.apps[*app]))
            };
            let shown: Vec<usize> = (0..topology.apps.len()).filter(passes).collect();
            let lay_out = |folds: bool| {
                let is_folded =
                    |app: usize| folds != self.toggled.contains(&topology.projects[app]) && !failed.contains(&app);
                Layout::new(&topology, &shown, &Wishes { is_folded: &is_folded, names: &ui.app_list.short_names, room })
            };
            let may_fit =
                || (shown.len() <= room.1 * room.0 / 20).then(|| lay_out(false)).filter(|whole| whole.height <= room.1);
            self.layout = match self.folds_all {
                Some(folds) => lay_out(folds),
                None if shown.len() <= LEGIBLE => lay_out(false),
                None => may_fit().unwrap_or_else(|| lay_out(true)),
            };
            self.topology = topology;
        }
        drop(apps);
        if self.selected_shape(ui).is_none() {
            self.select_shape(ui, 0);
        }
    }

    pub(super) fn selected_shape(&self, ui: &UiContext) -> Option<(usize, &Shape)> {
        let app = self.topology.index_of(ui.app.as_ref()?)?;
        self.layout.shapes.iter().enumerate().find(|(_, shape)| shape.apps.contains(&app))
    }

    pub(super) fn apps_in<'a>(
        &'a self,
        ui: &'a UiContext,
        shape: &'a Shape,
    ) -> impl Iterator<Item = Box<dyn AppView + 'a>> {
        shape.apps.iter().filter_map(|&app| ui.workspace.app(&self.topology.apps[app]))
    }

    /// A fold stands for its app that is most in need of a look.
    pub(super) fn worst_in<'a>(&'a self, ui: &'a UiContext, shape: &'a Shape) -> Option<Box<dyn AppView + 'a>> {
        self.apps_in(ui, shape).min_by_key(|app| urgency(&**app))
    }

    fn select_shape(&self, ui: &mut UiContext, index: usize) {
        let worst = self.layout.shapes.get(index).and_then(|shape| Some(self.worst_in(ui, shape)?.name().clone()));
        ui.app = worst.or(ui.app.take());
    }

    pub(super) fn move_selection(&self, ui: &mut UiContext, motion: Motion) {
        if let Some(next) = self.selected_shape(ui).and_then(|(at, _)| self.layout.neighbour(at, motion)) {
            self.select_shape(ui, next);
        }
    }

    pub(super) fn toggle_project(&mut self, ui: &UiContext) {
        let project = ui.selected_app().map(|app| app.relations().project.clone()).unwrap_or_default();
        if !self.toggled.remove(&project) {
            self.toggled.insert(project);
        }
    }

    pub(super) fn toggle_all_projects(&mut self) {
        self.folds_all = Some(self.layout.shapes.iter().all(|shape| shape.apps.len() < 2));
        self.toggled.clear();
    }

    /// A fold stands for all of its apps.
    pub fn selected_apps(&self, ui: &UiContext) -> Vec<AppName> {
        self.selected_shape(ui)
            .into_iter()
            .flat_map(|(_, shape)| &shape.apps)
            .map(|&app| self.topology.apps[app].clone())
            .collect()
    }

    pub(super) fn request_batch(&self, ui: &mut UiContext, extent: BatchExtent) {
        let (Topology { apps, layers, .. }, selected) = (&self.topology, self.selected_apps(ui));
        ui.request(Action::Batch(Batch {
            extent,
            selected,
            layers: apps.iter().cloned().zip(layers.iter().copied()).collect(),
        }));
    }
}
