//! The UI as a whole: its screens, and which of them is in front.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Size;

use super::app_order::{HOLD_TIME, Movement};
use super::context::{Life, Location, UiContext};
use super::dialog::Dialog;
use super::marks;
use super::pager::{Page, Pager};
use super::palette::Palette;
use super::screens::Screen;
use super::screens::demo::DemoScreen;
use super::screens::graph::GraphScreen;
use super::screens::incidents::IncidentsScreen;
use super::screens::lesson::LessonScreen;
use super::screens::logs::LogsScreen;
use super::screens::page::PageScreen;
use super::screens::problems::ProblemsScreen;
use super::screens::rendering::RenderingScreen;
use super::screens::timeline::TimelineScreen;
use super::screens::tree::{self, TreeScreen};
use super::screens::waves::WavesScreen;
use super::terminal_fallbacks::DisplaySettings;
use crate::cluster::sim::{Sim, SimMode};
use crate::demo::{self, Demo};
use crate::diagnose::events;
use crate::drivers::direct::SourceReader;
use crate::drivers::{AppView, Settings};
use crate::keys::{KeyAction, View};
use crate::learn;
use crate::learn::{Course, Progress};
use crate::model::operation::Outcome;
use crate::model::text::capitalized;
use crate::model::{Access, Diagnostic, Moment, WatchScope, kinds};
use crate::plan::Problem;
use crate::workspace::Workspace;

pub struct Ui {
    pub(super) context: UiContext,
    pub(super) problems: ProblemsScreen,
    pub(super) graph: GraphScreen,
    pub(super) incidents: IncidentsScreen,
    pub(super) timeline: TimelineScreen,
    pub(super) lesson: Option<LessonScreen>,
    pub(super) demo: Option<DemoScreen>,
    pub(super) dialog: Option<Dialog>,
    /// The `:` line being typed.
    pub(super) command: Option<Palette>,
    pub(super) last_input: Option<Moment>,
    pub(super) startup: Startup,
}

/// What is still chosen for the operator, until the first key.
#[derive(Default)]
pub(super) struct Startup {
    /// The apps are still arriving, so the cursor goes to whichever is worst.
    pub picks_app: bool,
    /// The view depends on how many apps the source turns out to have, or without one on whether anything is broken.
    pub picks_view: bool,
    pub is_first_read: bool,
    /// Why the source could not be read at all, which ends the UI.
    pub problems: Vec<Problem>,
}

impl Ui {
    pub fn new(mut workspace: Workspace, location: Location, display: DisplaySettings) -> Self {
        workspace.use_keys(&display.keys);
        workspace.watch_applications();
        workspace.start_heartbeat();
        Self {
            context: UiContext::new(workspace, location, display),
            problems: ProblemsScreen::default(),
            graph: GraphScreen::default(),
            incidents: IncidentsScreen::default(),
            timeline: TimelineScreen::default(),
            lesson: None,
            demo: None,
            dialog: None,
            command: None,
            last_input: None,
            startup: Startup { picks_app: true, ..Startup::default() },
        }
    }

    /// With no view, it opens on the graph for a source of several apps, and without a source on Problems.
    pub fn open_on(&mut self, view: Option<View>) {
        let usual = if self.context.workspace.source().is_some() { View::Waves } else { View::Problems };
        self.context.view = view.unwrap_or(usual);
        self.context.returns_to_problems = self.context.view == View::Problems;
        (self.startup.picks_view, self.startup.is_first_read) =
            (view.is_none(), self.context.workspace.source().is_some());
    }

    pub fn display(&self) -> &DisplaySettings {
        &self.context.display
    }

    /// The context that the operator has asked for, if that is why the UI has ended.
    pub fn next_context(&self) -> Option<String> {
        if let Life::Switching(context) = &self.context.life { Some(context.clone()) } else { None }
    }

    /// For when that context cannot be used.
    pub fn stay(&mut self, problems: &[Diagnostic]) {
        self.context.life = Life::Running;
        let why = problems.first().map(|problem| capitalized(&problem.headline())).unwrap_or_default();
        self.context.say(format!("{why}. You are still in {}.", self.context.location.context));
    }

    pub fn source_problems(&self) -> &[Problem] {
        &self.startup.problems
    }

    pub async fn until_source_is_read(&mut self) -> &[Problem] {
        self.context.workspace.until(|workspace| !workspace.source().is_some_and(SourceReader::is_reading)).await;
        self.finish_first_read();
        self.source_problems()
    }

    fn finish_first_read(&mut self) {
        let (ui, startup) = (&mut self.context, &mut self.startup);
        let Some(source) = ui.workspace.source().filter(|source| startup.is_first_read && !source.is_reading()) else {
            return;
        };
        (startup.is_first_read, startup.problems) = (false, source.problems.clone());
        if !startup.problems.is_empty() {
            ui.life = Life::Leaving;
        } else if startup.picks_view && ui.workspace.apps().iter().filter(|app| app.has_source()).count() > 1 {
            ui.view = View::Graph;
        }
    }

    /// Where nothing is broken, the apps are the better first screen.
    fn leave_empty_problems(&mut self) {
        let ui = &mut self.context;
        if self.startup.picks_view
            && ui.view == View::Problems
            && let Some(count) = ui.problem_count()
        {
            self.startup.picks_view = false;
            if count == 0 {
                (ui.view, ui.returns_to_problems) = (View::Waves, false);
            }
        }
    }

    pub fn for_demo(workspace: Workspace, demo: Demo, display: DisplaySettings) -> Self {
        let mut ui = Self::new(workspace, Location::simulated(demo::HOME), display);
        (ui.demo, ui.context.is_demo) = (Some(DemoScreen::new(demo)), true);
        ui
    }

    pub async fn for_lessons(course: Course, progress: Progress, display: DisplaySettings) -> Self {
        let blank = Workspace::new(Arc::new(Sim::start(SimMode::Rehearsal)), Settings::default());
        let mut ui = Self::new(blank, Location::simulated("lesson"), display);
        ui.lesson = Some(LessonScreen::new(course, progress));
        ui.set_stage().await;
        ui
    }

    pub(super) fn awaits_stage(&self) -> bool {
        self.lesson.as_ref().is_some_and(|lesson| lesson.stage.is_none())
    }

    /// Call this on a paused clock that is free to leap.
    pub(super) async fn set_stage(&mut self) {
        let Some(mut lesson) = self.lesson.take() else { return };
        let (stage, workspace) =
            learn::Stage::set(lesson.lesson().clone(), lesson.scene(), lesson.rules_in_force()).await;
        lesson.stage = Some(stage);
        let view = match workspace.app_names().len() {
            0 => View::Namespaces,
            1 => View::Waves,
            _ => View::Graph,
        };
        *self =
            Self::new(workspace, Location::simulated(lesson.rules_in_force().words()), self.context.display.clone());
        (self.context.view, self.context.is_lesson, self.lesson) = (view, true, Some(lesson));
    }

    /// The one that is drawn.
    pub(super) fn screen(&self) -> &dyn Screen {
        match self.context.view {
            _ if self.context.pager.as_ref().is_some_and(|pager| matches!(pager.page, Page::Logs(_))) => &LogsScreen,
            _ if let Some(demo) = self.demo.as_ref().filter(|_| self.context.is_on(&Page::Incidents)) => demo,
            _ if self.context.pager.is_some() => &PageScreen,
            _ if self.context.tree.is_some() => &TreeScreen,
            _ if self.startup.is_first_read => &RenderingScreen,
            View::Problems => &self.problems,
            View::Waves => &WavesScreen,
            View::Graph => &self.graph,
            View::Timeline => &self.timeline,
            View::Terminating | View::Orphans | View::Namespaces => &self.incidents,
        }
    }

    /// Offers the key to the page that is open, and then to what is below it. False if none has a use for it.
    pub(super) fn press_on_screen(&mut self, action: KeyAction) -> bool {
        let ui = &mut self.context;
        if let Some(demo) = self.demo.as_mut().filter(|_| ui.is_on(&Page::Incidents)) {
            return demo.press(ui, action);
        }
        let selected =
            if ui.view == View::Graph { self.graph.selected_apps(ui) } else { Vec::from_iter(ui.app.clone()) };
        marks::press(ui, action, selected)
            || PageScreen.press(ui, action)
            || TreeScreen.press(ui, action)
            || match ui.view {
                View::Problems => self.problems.press(ui, action),
                View::Waves => WavesScreen.press(ui, action),
                View::Graph => self.graph.press(ui, action),
                View::Timeline => self.timeline.press(ui, action),
                View::Terminating | View::Orphans | View::Namespaces => self.incidents.press(ui, action),
            }
    }

    /// Takes in what the workspace has done since the last frame.
    pub(super) fn catch_up(&mut self, screen: Size) {
        self.context.screen = screen;
        self.finish_first_read();
        self.leave_empty_problems();
        let ui = &mut self.context;
        ui.expire_flash();
        if self.dialog.is_none() && !ui.awaits_proposal() {
            ui.workspace.drop_rollback_plans();
        }
        let movement = match self.last_input {
            None => Movement::Free,
            Some(_) if ui.view != View::Waves => Movement::Free,
            Some(at) if ui.workspace.now() >= at + HOLD_TIME => Movement::AllButSelected,
            Some(_) if ui.app_list.has_focus => Movement::None,
            Some(_) => Movement::OnlyUp,
        };
        let apps = ui.workspace.apps();
        let names_clusters = apps.iter().any(|app| app.is_in_other_cluster());
        // The selected app stays listed, so that a change of its state does not pull the cursor away.
        let is_listed = |app: &dyn AppView| ui.app_filter.passes(app) || Some(app.name()) == ui.app.as_ref();
        ui.listed_apps = ui.app_list.arrange(&apps, ui.app.as_ref(), movement, is_listed);
        drop(apps);
        let had_clusters = std::mem::replace(&mut ui.names_clusters, names_clusters);
        ui.marks.retain(|app| ui.workspace.app(app).is_some());
        if ui.selected_app().is_none() || self.startup.picks_app {
            // The next app may be in another cluster, where the same names are other objects.
            if ui.app.is_some() && had_clusters && ui.view.shows_an_app() && !self.startup.picks_app {
                (ui.tree, ui.pager) = (None, None);
            }
            ui.app = ui.listed_apps.first().cloned();
        }
        self.startup.picks_app &= ui.workspace.app_list().is_none() || self.startup.is_first_read;
        if !self.startup.picks_app && ui.listed_apps.len() == 1 {
            ui.workspace.connect_on_focus();
        }

        if ui.view == View::Graph {
            self.graph.refresh(ui);
        }
        self.incidents.refresh(ui);
        self.problems.refresh(ui);
        tree::refresh(ui);
        self.watch_what_is_shown();
        let ui = &mut self.context;
        if let Some(lesson) = &mut self.lesson {
            lesson.judge(ui);
        }
        self.demo.iter_mut().for_each(|demo| demo.refresh(ui));
        let mut stalled = ui.workspace.running_apps();
        stalled.retain(|app| ui.workspace.login_for(Some(app)).is_some());
        ui.workspace.pause(&stalled);
    }

    fn watch_what_is_shown(&mut self) {
        let ui = &mut self.context;
        let page = ui.pager.as_ref().map(|pager| pager.page.clone());
        let lacks_pods = |namespace| ui.cluster_view().store_for(&WatchScope::new(kinds::POD, namespace)).is_none();
        let explains = match &page {
            Some(Page::Why | Page::Chain(_)) => true,
            Some(Page::Logs(id)) => lacks_pods(&id.namespace) || !kinds::has_logs(&id.kind),
            _ => false,
        };
        // The tabs have counts, but the apps and the problems come first.
        let is_up = match ui.view {
            View::Problems => ui.workspace.problem_report().is_some(),
            _ => {
                !self.startup.is_first_read
                    && ui.workspace.app_list().is_some()
                    && !ui.selected_app().is_some_and(|app| app.is_planning())
            }
        };
        let shown = ui.cluster().map(|cluster| cluster.access().clone());
        // The Orphans view has no use for it, and may be showing every pod of a large cluster.
        if (is_up && ui.view != View::Orphans)
            || matches!(ui.view, View::Problems | View::Terminating | View::Namespaces)
        {
            ui.workspace.start_problem_scan(&Access::Home, &ui.location.home);
        }
        if ui.view.is_a_table() || is_up || ui.workspace.scan_report().is_some() {
            ui.workspace.start_scan(&ui.location.home, ui.view.is_a_table());
        }
        if let Some(shown) = shown.as_ref().filter(|_| explains || ui.tree.is_some()) {
            ui.workspace.start_problem_scan(shown, &ui.location.home);
        }
        let app = ui.shown_app().cloned();
        let selected = ui.selected().filter(|_| app.is_some() && shown.is_some());
        let mut scopes = BTreeSet::from_iter(selected.map(|selected| events::scope(&selected.item().id)));
        if let (Some(Page::Yaml(id)), true) = (&page, shown.is_some() && (app.is_none() || ui.tree.is_some())) {
            // A scan may hold only a part of the object.
            scopes.extend((id.kind != kinds::SECRET).then(|| id.scope()));
        }
        let needs_diff = matches!(page, Some(Page::Diff(_))) && ui.selected_app().is_some_and(|app| !app.has_source());
        ui.workspace.show_diff_of(app.as_ref().filter(|_| needs_diff));
        ui.workspace.focus_on(app.into_iter().collect(), &shown.unwrap_or_default(), scopes);

        let mut pager = ui.pager.take();
        let log = match &mut pager {
            Some(Pager { page: Page::Logs(owner), log, .. }) if let Some(cluster) = ui.cluster() => {
                log.refresh(ui.facts(), cluster.logs(), owner).map(|log| (cluster.access().clone(), log))
            }
            _ => None,
        };
        ui.pager = pager;
        ui.workspace.follow_logs(log);
    }

    /// A proposal that arrives while a dialog is open is dropped, so that it cannot catch what is typed there.
    pub(super) fn open_proposal(&mut self) {
        if let Some(proposal) = self.context.proposal.take().filter(|_| self.dialog.is_none()) {
            self.dialog = Some(Dialog::for_proposal(proposal));
        }
        if let Some(shell) = self.context.offered_shell.take().filter(|_| self.dialog.is_none()) {
            self.dialog = Some(Dialog::for_shell(shell));
        }
    }

    pub(super) async fn turn(&mut self) {
        self.context.turn().await;
        self.open_proposal();
    }

    /// How soon the clocks on screen go out of date.
    pub(super) fn clock_interval(&self) -> Duration {
        let ui = &self.context;
        let is_lively = ui.flash.is_some()
            || ui.staleness().is_some()
            || ui.view == View::Terminating
            || ui.is_writing()
            || (ui.view != View::Problems && ui.selected_app().is_some_and(|app| app.is_busy()));
        Duration::from_millis(if is_lively { 500 } else { 10_000 })
    }

    /// Gives a line for each real operation that was cut short.
    pub(super) fn stop_everything(&mut self, outcome: Outcome) -> Vec<String> {
        let lines = self.context.workspace.stop_everything(outcome);
        if self.context.location.simulated { Vec::new() } else { lines }
    }

    pub(super) async fn until_stopped(&mut self) {
        while self.context.is_writing() {
            self.turn().await;
        }
    }
}
