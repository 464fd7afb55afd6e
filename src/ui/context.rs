//! What every screen shares: the workspace, the selection, and the way from a key to a proposal.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::{Rect, Size};
use tokio::task::JoinSet;
use tui_input::Input;

use super::app_filter::AppFilter;
use super::app_order::AppList;
use super::board_table::BoardState;
use super::cursor::{self, Column, Cursor};
use super::fetch::Fetch;
use super::kubectl::Shell;
use super::pager::{Page, Pager};
use super::terminal_fallbacks::DisplaySettings;
use super::theme::Theme;
use super::tree::Tree;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::kube::{Credentials, Login};
use crate::cluster::{Lookup, Store};
use crate::diagnose::facts::Facts;
use crate::drivers::diff::DiffPart;
use crate::drivers::rollback::RollbackOptions;
use crate::drivers::{Action, ActionError, ActionErrorKind, ActionOutcome, AppView, Confirmed, Proposal, Task};
use crate::engine::Slot;
use crate::keys::{Group, Keymap, View};
use crate::model::app::AppName;
use crate::model::diagnostic::Remedy;
use crate::model::text::capitalized;
use crate::model::{Access, Moment, ObjectId};
use crate::plan::{AppPlan, Item, Step};
use crate::workspace::{ClusterProblems, ProblemReport, ScanReport, Work, Workspace};

const FLASH_TIME: Duration = Duration::from_secs(6);

/// Which cluster is the home cluster. It is fixed at the start, whatever happens to the kubeconfig.
#[derive(Default)]
pub struct Location {
    pub context: String,
    /// Those that `:ctx` can go to.
    pub contexts: Vec<String>,
    /// `-n`, else the context's namespace.
    pub home: String,
    /// The incident views list only `home`.
    pub is_focused: bool,
    pub simulated: bool,
    /// For kubectl. None on the simulator.
    pub login: Option<Login>,
}

impl Location {
    pub fn simulated(context: &str) -> Self {
        Self { context: context.into(), simulated: true, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Life {
    Running,
    Leaving,
    /// To begin again with this context.
    Switching(String),
}

#[derive(Clone)]
pub enum ClickTarget {
    View(View),
    App(AppName),
    Item(Cursor),
    Row(usize),
    /// The list of apps as a whole, for the wheel.
    Apps,
}

pub struct UiContext {
    pub workspace: Workspace,
    pub location: Location,
    pub display: DisplaySettings,
    pub life: Life,
    pub is_lesson: bool,
    pub is_demo: bool,
    pub screen: Size,
    /// The pane that has the focus has the whole view.
    pub is_maximised: bool,
    pub app_list: AppList,
    pub board: BoardState,
    pub view: View,
    /// Going back from any other view leads to Problems.
    pub returns_to_problems: bool,
    /// In the order of the list, as of the last frame.
    pub listed_apps: Vec<AppName>,
    pub app: Option<AppName>,
    pub app_filter: AppFilter,
    pub marks: BTreeSet<AppName>,
    /// Some app is in another cluster, so each is shown with its own.
    pub names_clusters: bool,
    /// That of the selected row of the Problems view.
    pub problem_cluster: Access,
    pub cursor: Cursor,
    pub filter: String,
    /// The filter or search being typed.
    pub typing: Option<Input>,
    /// It covers the view, and a page covers both.
    pub tree: Option<Tree>,
    pub pager: Option<Pager>,
    /// A short answer to the last key, and when it was given.
    pub flash: Option<(String, Moment)>,
    /// The flash only says that a proposal is on its way.
    is_flash_a_note: bool,
    /// What the last frame offers the mouse.
    pub targets: RefCell<Vec<(Rect, ClickTarget)>>,
    /// These three are for the loop, which has the terminal.
    pub clipboard: Option<String>,
    pub wants_login: bool,
    pub agreed_shell: Option<Shell>,
    /// It is ready to be shown in a dialog.
    pub offered_shell: Option<Shell>,
    pub dialog_diff: Fetch<Vec<DiffPart>>,
    pub description: Fetch<Result<String, String>>,
    /// It is ready to be shown in a dialog.
    pub proposal: Option<Proposal<Work>>,
    /// The proposal that the last key asked for. The next key takes that back, so no dialog opens under other input.
    proposing: JoinSet<Result<Proposal<Work>, ActionError>>,
    /// Leaving waits for these, and not for those that are only `followed`.
    writing: JoinSet<Result<ActionOutcome, ActionError>>,
    followed: JoinSet<Result<ActionOutcome, ActionError>>,
    /// Stands in until the whole cluster has been listed.
    nothing: Inventory,
    no_objects: Store,
}

/// The object under the cursor.
pub struct Selected {
    pub plan: Arc<AppPlan>,
    pub slot: Slot,
}

impl Selected {
    pub fn step(&self) -> &Step {
        &self.plan.steps[self.slot.step]
    }

    pub fn item(&self) -> &Item {
        &self.step().items[self.slot.item]
    }
}

/// Without the scheme of a URL.
pub fn short_cluster(cluster: &str) -> &str {
    cluster.split_once("://").map_or(cluster, |(_, rest)| rest)
}

impl UiContext {
    pub fn new(workspace: Workspace, location: Location, display: DisplaySettings) -> Self {
        Self {
            workspace,
            location,
            display,
            life: Life::Running,
            is_lesson: false,
            is_demo: false,
            screen: Size::default(),
            is_maximised: false,
            app_list: AppList::default(),
            board: BoardState::default(),
            view: View::default(),
            returns_to_problems: false,
            listed_apps: Vec::new(),
            app: None,
            app_filter: AppFilter::default(),
            marks: BTreeSet::new(),
            names_clusters: false,
            problem_cluster: Access::Home,
            cursor: Cursor::Following,
            filter: String::new(),
            typing: None,
            tree: None,
            pager: None,
            flash: None,
            is_flash_a_note: false,
            targets: RefCell::default(),
            clipboard: None,
            wants_login: false,
            agreed_shell: None,
            offered_shell: None,
            dialog_diff: Fetch::default(),
            description: Fetch::default(),
            proposal: None,
            proposing: JoinSet::new(),
            writing: JoinSet::new(),
            followed: JoinSet::new(),
            nothing: Inventory::default(),
            no_objects: Store::unknown_because("its cluster cannot be seen"),
        }
    }

    pub fn theme(&self) -> &Theme {
        &self.display.theme
    }

    pub fn keys(&self) -> &Keymap {
        &self.display.keys
    }

    /// See [`Keymap::fill`].
    pub fn fill(&self, template: &str) -> String {
        self.keys().fill(template)
    }

    /// The groups of keys that belong to what is on screen, the uppermost first.
    pub fn front_groups(&self) -> Vec<Group> {
        let is_on_a_log = self.pager.as_ref().is_some_and(|pager| matches!(pager.page, Page::Logs(_)));
        let of_view = match self.view {
            View::Waves => Some(Group::Waves),
            View::Graph => Some(Group::Graph),
            View::Timeline => None,
            View::Problems | View::Terminating | View::Orphans | View::Namespaces => Some(Group::Lists),
        };
        is_on_a_log.then_some(Group::Logs).into_iter().chain(of_view).collect()
    }

    pub fn has_group(&self, group: Group) -> bool {
        (group != Group::Lessons || self.is_lesson) && (group != Group::Demo || self.is_demo)
    }

    pub fn is_on_app_list(&self) -> bool {
        self.app_list.has_focus && self.view == View::Waves && self.pager.is_none() && self.tree.is_none()
    }

    pub fn selected_app(&self) -> Option<Box<dyn AppView + '_>> {
        self.workspace.app(self.app.as_ref()?)
    }

    pub fn select_app(&mut self, app: AppName) {
        (self.app, self.cursor) = (Some(app), Cursor::Following);
        self.board.unfolded.clear();
    }

    /// With the cursor on the first of these objects that is on its board.
    pub fn select_object(&mut self, app: AppName, objects: &BTreeSet<ObjectId>) {
        self.select_app(app);
        self.app_list.has_focus = false;
        let plan = self.selected_app().and_then(|app| app.plan());
        let mut items = plan
            .iter()
            .flat_map(|plan| &plan.steps)
            .flat_map(|step| step.items.iter().map(|item| (step.phase, &item.id)));
        if let Some((phase, id)) = items.find(|(_, id)| objects.contains(id)) {
            self.cursor = Cursor::On(phase, id.clone());
        }
    }

    /// The app whose objects are on screen. A table shows those of no app.
    pub fn shown_app(&self) -> Option<&AppName> {
        self.app.as_ref().filter(|_| self.view.shows_an_app())
    }

    /// Where the objects on screen are looked up.
    pub fn store(&self) -> &Store {
        match self.shown_app() {
            Some(app) => self.workspace.store(Some(app)),
            None => self.cluster().map_or(&self.no_objects, |cluster| cluster.store(None)),
        }
    }

    /// The cluster that the objects on screen are in. None while that cannot be seen.
    pub fn cluster(&self) -> Option<&Workspace> {
        match self.shown_app() {
            Some(app) => self.workspace.cluster_of(app),
            None if self.view == View::Problems => self.workspace.at(&self.problem_cluster),
            None => Some(&self.workspace),
        }
    }

    pub fn can_write_objects(&self) -> bool {
        self.cluster().is_some_and(|cluster| !cluster.settings().read_only)
    }

    /// For an action on objects that are on screen.
    pub fn propose_here(&mut self, propose: impl FnOnce(&Workspace) -> Task<Proposal<Work>>) {
        let task = self.cluster().map_or_else(|| Task::refused("Its cluster cannot be seen."), propose);
        self.await_proposal(task);
    }

    /// How old what is on screen may be.
    pub fn staleness(&self) -> Option<Duration> {
        self.workspace.staleness().or_else(|| self.cluster()?.staleness())
    }

    /// The context that waits for a login, if the screen depends on one.
    pub fn login(&self) -> Option<(&str, Arc<Credentials>)> {
        self.workspace.login_for(self.shown_app())
    }

    /// `shop`, or `shop in eu-1` where there are several clusters.
    pub fn placed_name(&self, app: &AppName) -> String {
        let cluster =
            self.workspace.app(app).filter(|_| self.names_clusters).map(|app| short_cluster(app.cluster()).to_owned());
        cluster.map_or_else(|| app.to_string(), |cluster| format!("{app} in {cluster}"))
    }

    pub fn scan_report(&self) -> Option<&Arc<ScanReport>> {
        self.workspace.scan_report()?.as_ref().ok()
    }

    pub fn problem_report(&self) -> Option<&Arc<ProblemReport>> {
        self.cluster()?.problem_report()?.as_ref().ok()
    }

    /// In the namespaces that are listed. None until that is known.
    pub fn problem_count(&self) -> Option<usize> {
        self.workspace.problem_report()?.as_ref().ok()?;
        let count = |cluster: &ClusterProblems| {
            cluster.rows().filter(|(_, problem)| problem.is_within(self.focused_namespace())).count()
        };
        Some(self.workspace.problem_reports().iter().map(count).sum())
    }

    pub fn inventory(&self) -> &Inventory {
        let scanned = self
            .problem_report()
            .map(|report| &report.inventory)
            .or_else(|| Some(&self.cluster()?.scan_report()?.as_ref().ok()?.inventory));
        scanned.unwrap_or(&self.nothing)
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts { view: self.cluster_view(), now: self.workspace.time() }
    }

    /// What can be seen for a diagnosis.
    pub fn cluster_view(&self) -> ClusterView<'_> {
        ClusterView { store: Some(self.store()), inventory: self.inventory() }
    }

    /// Says why an object of another cluster is unknown.
    pub fn lookup(&self, id: &ObjectId) -> Lookup<'_> {
        if self.cluster().is_some() { self.facts().lookup(id) } else { self.store().lookup(id) }
    }

    /// The one namespace that the tables are limited to, if any.
    pub fn focused_namespace(&self) -> Option<&str> {
        self.location.is_focused.then_some(&self.location.home)
    }

    /// The filter, or what is being typed for it.
    pub fn live_filter(&self) -> &str {
        self.typing
            .as_ref()
            .filter(|_| self.pager.is_none() && !self.is_on_app_list())
            .map_or(&self.filter, Input::value)
    }

    pub fn columns(&self, app: &dyn AppView) -> Vec<Column> {
        let filter = if self.view == View::Waves && self.tree.is_none() { self.live_filter() } else { "" };
        app.plan().map(|plan| cursor::columns(&plan, filter)).unwrap_or_default()
    }

    pub fn selected(&self) -> Option<Selected> {
        let app = self.selected_app()?;
        let (table, columns, plan) = (self.board.table.borrow(), self.columns(&*app), app.plan()?);
        let slot = match table.as_ref().filter(|table| table.plan.app.name == *app.name()) {
            // Without the cursor's object, a table marks another row than boxes would.
            Some(table) => {
                self.cursor.own_slot(&plan, &columns).or_else(|| table.cursor_on(table.at)?.own_slot(&plan, &columns))
            }
            None => self.cursor.slot(&*app, &columns),
        };
        Some(Selected { slot: slot?, plan })
    }

    pub fn is_on(&self, page: &Page) -> bool {
        self.pager.as_ref().is_some_and(|pager| pager.page == *page)
    }

    pub fn toggle_page(&mut self, page: Page) {
        self.pager = self.pager.as_ref().is_none_or(|pager| pager.page != page).then(|| Pager::new(page));
    }

    pub fn open_tree(&mut self, tree: Tree) {
        // The filter is the tree's from now on, so the board's cursor must not depend on it.
        if let Some(selected) = self.selected().filter(|_| self.view == View::Waves && self.tree.is_none()) {
            self.cursor = Cursor::On(selected.step().phase, selected.item().id.clone());
        }
        (self.tree, self.pager, self.filter) = (Some(tree), None, String::new());
    }

    /// For screens, as they draw. What is drawn later lies on top.
    pub fn offer_target(&self, area: Rect, target: ClickTarget) {
        self.targets.borrow_mut().push((area, target));
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.flash = Some((message.into(), self.workspace.now()));
        self.is_flash_a_note = false;
    }

    /// For a message that names keys.
    pub fn say_with_keys(&mut self, template: &str) {
        self.say(self.fill(template));
    }

    pub fn expire_flash(&mut self) {
        let now = self.workspace.now();
        self.flash.take_if(|(_, since)| now >= *since + FLASH_TIME);
    }

    /// The command in a fix has a key here.
    fn complain(&mut self, ActionError { kind, problem }: &ActionError) {
        let advice = match problem.remedy {
            _ if *kind == ActionErrorKind::Unanswered => {
                return self.say_with_keys("The controller has not ended the sync. Press {abort} to close it by hand.");
            }
            Some(Remedy::PauseAutoSync) => &self.fill("Press {auto-sync} to pause it."),
            Some(Remedy::Abort) => &self.fill("Press {abort} to end it."),
            Some(Remedy::Approve) => &self.fill("Press {approve} to review that."),
            Some(Remedy::Refresh) => &self.fill("Then press {refresh} to refresh it."),
            Some(Remedy::FullSync) => &self.fill("Press {run} for a full sync, or start wavedeck with --skip-hooks."),
            Some(Remedy::ChooseRevision) => "",
            None => problem.fix.as_deref().unwrap_or_default(),
        };
        self.say(format!("{}. {}", problem.headline().replace('\n', "; ").trim_end_matches('.'), capitalized(advice)));
    }

    /// For every key and click.
    pub fn cancel_request(&mut self) {
        (self.flash, self.proposing) = (None, JoinSet::new());
    }

    /// For the selected app. False if it was refused at once.
    pub fn request(&mut self, action: Action) -> bool {
        let Some(app) = self.app.as_ref().map(|app| self.workspace.key(app)) else {
            self.say("No app is selected.");
            return false;
        };
        let task = self.workspace.propose(&app, action);
        self.await_proposal(task)
    }

    /// False if it was refused at once.
    pub fn await_proposal(&mut self, task: Task<Proposal<Work>>) -> bool {
        let is_refused = matches!(task, Task::Ready(Err(_)));
        match task {
            Task::Ready(result) => self.proposed(result),
            Task::Running { note, future, .. } => {
                if !note.is_empty() && self.flash.is_none() {
                    self.say(note);
                    self.is_flash_a_note = true;
                }
                self.proposing.spawn(future);
            }
        }
        !is_refused
    }

    fn proposed(&mut self, result: Result<Proposal<Work>, ActionError>) {
        match result {
            Err(error) => {
                self.complain(&error);
                if error.problem.remedy == Some(Remedy::ChooseRevision) {
                    self.request(Action::ChooseRevision(RollbackOptions::USUAL));
                }
            }
            Ok(ref proposal) if proposal.work.writes_nothing() => {
                self.say(
                    proposal
                        .summary
                        .body
                        .first()
                        .map(|line| format!("There is nothing to do. {}.", line.text))
                        .unwrap_or_default(),
                );
            }
            Ok(ref proposal) if let ([], [kept, ..]) = proposal.work.deletions() => {
                self.say(format!(
                    "{} cannot be deleted: {}.",
                    kept.target().id().short(),
                    kept.forbidden_reason().unwrap_or_default()
                ));
            }
            Ok(proposal) => {
                self.flash.take_if(|_| self.is_flash_a_note);
                self.proposal = Some(proposal);
            }
        }
    }

    pub fn execute(&mut self, confirmed: Confirmed<Work>) {
        if confirmed.work.is_a_batch() {
            self.marks.clear();
        }
        match self.workspace.execute(confirmed) {
            Task::Ready(result) => self.executed(result),
            Task::Running { note, must_finish, future } => {
                if !note.is_empty() {
                    self.say(note);
                }
                if must_finish { &mut self.writing } else { &mut self.followed }.spawn(future);
            }
        }
    }

    fn executed(&mut self, result: Result<ActionOutcome, ActionError>) {
        let outcome = match result {
            Ok(outcome) => outcome,
            Err(error) => return self.complain(&error),
        };
        if outcome.has_started {
            (self.cursor, self.pager) = (Cursor::Following, None);
        }
        let warnings = outcome.warnings.iter().map(|warning| format!("{}.", capitalized(warning)));
        let message = [outcome.message]
            .into_iter()
            .filter(|message| !message.is_empty())
            .chain(warnings)
            .reduce(|all, next| format!("{}. {next}", all.trim_end_matches('.')));
        message.into_iter().for_each(|message| self.say(message));
        if let Some((app, action)) = outcome.next.filter(|_| self.typing.is_none()) {
            self.select_app(app);
            (self.view, self.tree, self.pager) = (View::Waves, None, None);
            self.filter.clear();
            self.request(action);
        }
        if !outcome.to_review.is_empty()
            && self.typing.is_none()
            && (outcome.removals.is_empty() || self.view.is_a_table() || self.tree.is_some())
        {
            let other = outcome.reviewed_in.filter(|api| api.hub().is_some()).map(|api| self.workspace.beside(&api));
            self.await_proposal(other.as_ref().unwrap_or(&self.workspace).propose_deletion(outcome.to_review));
        }
    }

    /// Waits until something happens in the workspace, or a task ends.
    pub async fn turn(&mut self) {
        tokio::select! {
            () = self.workspace.turn() => {}
            () = self.dialog_diff.turn() => {}
            () = self.description.turn() => {}
            Some(Ok(result)) = self.proposing.join_next() => self.proposed(result),
            Some(Ok(result)) = self.writing.join_next() => self.executed(result),
            Some(Ok(result)) = self.followed.join_next() => self.executed(result),
        }
    }

    pub fn awaits_proposal(&self) -> bool {
        !self.proposing.is_empty() || self.proposal.is_some()
    }

    /// Whether anything that the operator has started is still being carried out or followed.
    pub fn is_acting(&self) -> bool {
        self.is_writing() || !self.followed.is_empty()
    }

    pub fn is_writing(&self) -> bool {
        !self.workspace.running_apps().is_empty() || !self.writing.is_empty()
    }
}
