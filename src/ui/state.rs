//! Everything the UI knows besides the session.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Rect;
use tokio::task::JoinSet;
use tui_input::Input;

use super::cursor::{self, Column, Cursor};
use super::dialog::Dialog;
use super::display::DisplaySettings;
use super::errands::Report;
use super::graph::GraphView;
use super::guide::Guide;
use super::incident::Table;
use super::keys::{KeyAction, View};
use super::look;
use super::mouse::Target;
use super::pager::{Page, Pager, Scroll};
use super::steering::Steering;
use super::theme::Theme;
use crate::cluster::Store;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::diagnose::{cause, events, narrate};
use crate::engine::{Command, Event, Operation, Slot, StepState};
use crate::model::operation::Outcome;
use crate::model::{AppName, Moment};
use crate::plan::Item;
use crate::runner::{AppState, Goal, ScanReport, Session};

const ACTIVITY_KEPT: usize = 500;
const FLASH_TIME: Duration = Duration::from_secs(6);

/// Which cluster this is. It is fixed at the start, whatever happens to the kubeconfig.
#[derive(Default)]
pub struct Place {
    pub context: String,
    /// `-n`, else the context's namespace.
    pub home: String,
    /// The incident views list only `home`.
    pub is_focused: bool,
    pub simulated: bool,
}

impl Place {
    pub fn simulated(context: &str) -> Self {
        Self { context: context.into(), simulated: true, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Running,
    Leaving,
}

pub struct Ui {
    pub session: Session,
    pub place: Place,
    pub display: DisplaySettings,
    pub guide: Option<Guide>,
    /// The `:` line being typed.
    pub command: Option<Input>,
    /// What the last frame offers the mouse.
    pub targets: RefCell<Vec<(Rect, Target)>>,
    /// These two are for the loop, which has the terminal.
    pub clipboard: Option<String>,
    pub wants_login: bool,
    pub life: Life,
    pub view: View,
    pub graph: GraphView,
    pub table: Table,
    pub timeline: Scroll,
    pub app: Option<AppName>,
    pub cursor: Cursor,
    pub filter: String,
    /// The filter or search being typed.
    pub typing: Option<Input>,
    pub pager: Option<Pager>,
    pub dialog: Option<Dialog>,
    /// A short answer to the last key, and when it was given.
    pub flash: Option<(String, Moment)>,
    pub activity: VecDeque<Event>,
    /// The last key asked for a plan, and its review opens when that is ready. Any other key takes the request back.
    pub awaits_plan: bool,
    /// Writes beside an operation.
    pub errands: JoinSet<Report>,
    pub steering: Steering,
    /// The apps are still arriving, so the cursor goes to whichever is worst.
    pub is_settling: bool,
}

impl Ui {
    pub fn new(mut session: Session, place: Place, display: DisplaySettings) -> Self {
        session.watch_applications();
        session.run_heartbeat();
        Self {
            session,
            place,
            display,
            guide: None,
            command: None,
            targets: RefCell::default(),
            clipboard: None,
            wants_login: false,
            life: Life::Running,
            view: View::default(),
            graph: GraphView::default(),
            table: Table::default(),
            timeline: Scroll::default(),
            app: None,
            cursor: Cursor::Following,
            filter: String::new(),
            typing: None,
            pager: None,
            dialog: None,
            flash: None,
            activity: VecDeque::new(),
            awaits_plan: false,
            errands: JoinSet::new(),
            steering: Steering::default(),
            is_settling: true,
        }
    }

    /// What can be seen for a diagnosis. `nothing` stands in until the whole cluster has been listed.
    pub fn cluster_view<'a>(&'a self, nothing: &'a Inventory) -> ClusterView<'a> {
        let scan_report = self
            .scan_report()
            .filter(|_| self.view.is_a_table() || self.attached().is_none_or(|app| app.other_cluster.is_none()));
        ClusterView {
            store: Some(self.store()),
            inventory: scan_report.map_or(nothing, |scan_report| &scan_report.inventory),
        }
    }

    /// Where the objects on screen are looked up.
    pub fn store(&self) -> &Store {
        self.app
            .as_ref()
            .filter(|_| !self.view.is_a_table())
            .map_or(&self.session.store, |app| self.session.store_of(app))
    }

    /// Worst first.
    pub fn listed_apps(&self) -> Vec<&AppName> {
        let mut apps: Vec<&AppName> = self.session.apps.keys().collect();
        apps.sort_by_cached_key(|app| look::urgency(&self.session, app));
        apps
    }

    pub fn theme(&self) -> &Theme {
        &self.display.theme
    }

    pub fn scan_report(&self) -> Option<&Arc<ScanReport>> {
        self.session.scan_report.as_ref()?.as_ref().ok()
    }

    pub fn app_state(&self) -> Option<&AppState> {
        self.session.apps.get(self.app.as_ref()?)
    }

    pub fn operation(&self) -> Option<&Operation> {
        self.session.engine.operation(self.app.as_ref()?)
    }

    /// The filter, or what is being typed for it.
    pub fn live_filter(&self) -> &str {
        self.typing.as_ref().filter(|_| self.pager.is_none()).map_or(&self.filter, Input::value)
    }

    pub fn columns(&self) -> Vec<Column> {
        let filter = if self.view == View::Waves { self.live_filter() } else { "" };
        self.operation().map(|operation| cursor::columns(&operation.plan, filter)).unwrap_or_default()
    }

    pub fn selected(&self) -> Option<(Slot, &Item)> {
        let operation = self.operation()?;
        let slot = self.cursor.slot(operation, &self.columns())?;
        Some((slot, &operation.plan.steps[slot.step].items[slot.item]))
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.flash = Some((message.into(), self.session.now()));
    }

    /// Takes in what the session has done since the last frame.
    pub fn catch_up(&mut self) {
        self.activity.extend(self.session.take_events().into_iter().filter(|event| event.words().is_some()));
        self.activity.drain(..self.activity.len().saturating_sub(ACTIVITY_KEPT));
        let now = self.session.now();
        self.flash.take_if(|(_, since)| now >= *since + FLASH_TIME);
        if self.app_state().is_none() || (self.steering.keys == 0 && self.is_settling) {
            self.app = self.listed_apps().first().copied().cloned();
        }
        self.is_settling &= self.session.index.is_none() || self.session.app_list().is_none();
        self.session.focus_on(self.app.iter().cloned().collect());
        if let Some(scope) = self.selected().map(|(_, item)| events::scope(&item.id)) {
            self.session.watch(&scope);
        }
        if self.view == View::Graph {
            self.refresh_graph();
        }
        let is_awaited = |(app, app_state): (&AppName, &AppState)| {
            app_state.is_planning() && (Some(app) == self.app.as_ref() || app_state.goal == Goal::Delete)
        };
        if self.awaits_plan && !self.session.apps.iter().any(is_awaited) {
            self.awaits_plan = false;
            if self.view == View::Graph { self.offer_batch(KeyAction::Run) } else { self.offer(true) }
        }
        self.refresh_table();
        self.follow_logs();
        self.judge_learner();
        for app in self.busy_apps().filter(|_| self.session.needs_login()).cloned().collect::<Vec<_>>() {
            self.session.command(&app, Command::Pause);
        }
    }

    /// A hook's pods may be gone a moment after they end, so their logs are read while they run.
    fn follow_logs(&mut self) {
        let shown =
            self.pager.as_ref().and_then(|pager| if let Page::Logs(id) = &pager.page { Some(id) } else { None });
        let operations = self.busy_apps().filter_map(|app| self.session.engine.operation(app));
        let running = operations
            .flat_map(|operation| operation.plan.steps.iter().zip(&operation.steps))
            .filter(|(_, run)| run.state == StepState::Running);
        let hooks = running.flat_map(|(step, _)| &step.items).filter(|item| item.is_hook()).map(|item| &item.id);
        let store = &self.session.store;
        let owners = shown
            .and_then(|id| self.store().lookup(id).object())
            .into_iter()
            .chain(hooks.filter_map(|id| store.lookup(id).object()));
        let pods: Vec<_> = owners
            .flat_map(|owner| cause::pods(store, owner).into_iter().map(|pod| (owner.clone(), pod.clone())))
            .collect();
        self.session.logs.follow(&pods);
    }

    /// Waits until something happens in the session, or an errand ends.
    pub async fn turn(&mut self) {
        tokio::select! {
            () = self.session.turn() => {}
            Some(Ok(report)) = self.errands.join_next() => self.receive(report),
            Some(Ok(news)) = self.steering.errands.join_next() => self.hear(news),
        }
    }

    /// How soon the clocks on screen go out of date.
    pub fn clock_interval(&self) -> Duration {
        let is_lively = self.flash.is_some()
            || self.session.staleness().is_some()
            || self.attached().is_some_and(|app| app.is_busy())
            || self.view == View::Terminating
            || self.busy_apps().next().is_some()
            || self.app.as_ref().is_some_and(|app| self.session.other_holder(app).is_some());
        Duration::from_millis(if is_lively { 500 } else { 10_000 })
    }

    pub fn busy_apps(&self) -> impl Iterator<Item = &AppName> {
        self.session.apps.keys().filter(|app| self.session.is_busy(app))
    }

    /// Gives a line for each real operation that was cut short.
    pub fn stop_everything(&mut self, outcome: Outcome) -> Vec<String> {
        let mut lines = Vec::new();
        for app in self.busy_apps().cloned().collect::<Vec<_>>() {
            if let Some(operation) = self
                .session
                .engine
                .operation(&app)
                .filter(|operation| operation.is_under_way() && !self.place.simulated)
            {
                let entry = &operation.journal.entry;
                lines.push(format!(
                    "{app}: the {} was {} {}",
                    entry.action.noun(),
                    outcome.words(),
                    operation.describe_position()
                ));
                lines.extend(
                    narrate::step_result_lines(entry)
                        .iter()
                        .map(|line| format!("  {}", line.replace("under way:", "stopped:"))),
                );
            }
        }
        self.session.stop(&self.busy_apps().cloned().collect::<Vec<_>>(), outcome);
        lines.extend(self.steering.unfinished().into_iter().filter(|_| !self.place.simulated));
        lines
    }

    pub async fn until_stopped(&mut self) {
        while self.busy_apps().next().is_some() || !self.errands.is_empty() {
            self.turn().await;
        }
    }
}
