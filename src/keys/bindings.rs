//! The one table of actions, with their names and their usual keys.

use crossterm::event::KeyCode;

use super::Key::{self, Control, Plain};
use super::{KeyAction as Do, Motion, View};

/// Where a key works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    App,
    Object,
    Waves,
    Graph,
    Lists,
    Logs,
    Lessons,
    Demo,
    Views,
    General,
}

pub struct Binding {
    /// In the config and in the palette, so users depend on it.
    pub name: &'static str,
    pub usual_keys: &'static [Key],
    pub action: Do,
    /// For the footer.
    pub label: &'static str,
    pub help: &'static str,
}

impl Group {
    pub fn title(self) -> &'static str {
        match self {
            Self::App => "The selected app",
            Self::Object => "The selected object",
            Self::Waves => "Waves",
            Self::Graph => "Graph",
            Self::Lists => "Problems, Terminating, Orphans and Namespaces",
            Self::Logs => "Logs",
            Self::Lessons => "Lessons",
            Self::Demo => "Demo",
            Self::Views => "Views",
            Self::General => "Everywhere",
        }
    }

    /// At most one of these is in front at a time.
    pub fn is_one_view(self) -> bool {
        matches!(self, Self::Waves | Self::Graph | Self::Lists | Self::Logs)
    }
}

const fn key(c: char) -> Key {
    Plain(KeyCode::Char(c))
}

const fn bind(
    name: &'static str,
    usual_keys: &'static [Key],
    action: Do,
    label: &'static str,
    help: &'static str,
) -> Binding {
    Binding { name, usual_keys, action, label, help }
}

pub const BINDINGS: [(Group, &[Binding]); 10] = [
    (Group::App, APP),
    (Group::Object, OBJECT),
    (Group::Waves, WAVES),
    (Group::Graph, GRAPH),
    (Group::Lists, LISTS),
    (Group::Logs, LOGS),
    (Group::Lessons, LESSONS),
    (Group::Demo, DEMO),
    (Group::Views, VIEWS),
    (Group::General, GENERAL),
];

const APP: &[Binding] = &[
    bind("step", &[key('s')], Do::Step, "step", "review the next step; in the graph, the selected app"),
    bind("run", &[key('r')], Do::Run, "run", "review all that is left, then sync until something needs consent"),
    bind(
        "pause",
        &[key('p')],
        Do::Pause,
        "pause",
        "let the running step finish, then wait; in the graph, for every app",
    ),
    bind(
        "abort",
        &[key('a')],
        Do::Abort,
        "abort",
        "end its operation, whoever runs it, or supersede it with a newer revision",
    ),
    bind("abort-all", &[], Do::AbortAll, "abort all", "end the operations that you run, on every app"),
    bind("rollback", &[key('B')], Do::Rollback, "roll back", "roll back to the last good revision, or to another"),
    bind("skip-wait", &[key('x')], Do::StopWaiting, "skip wait", "skip the health wait of the running step"),
    bind("retry", &[key('R')], Do::Retry, "retry", "continue from a failed step; on a failed Job, delete it and retry"),
    bind("fix", &[key('f')], Do::Fix, "fix", "delete a pod left on an old revision, or remove the selected finalizer"),
    bind("delete-app", &[key('D')], Do::DeleteApp, "delete app", "delete the app with its objects"),
    bind(
        "delete-application",
        &[key('O')],
        Do::DeleteApplicationOnly,
        "keep objects",
        "Argo CD: delete the Application, and keep its objects",
    ),
    bind("auto-sync", &[key('h')], Do::PauseAutoSync, "pause auto-sync", "Argo CD: pause or resume auto-sync"),
    bind(
        "approve",
        &[key('o')],
        Do::Approve,
        "approve",
        "Argo CD: approve the prunes or the deletion that wait for you",
    ),
    bind("handover", &[key('H')], Do::Handover, "hand over", "give an app that wavedeck has synced to Argo CD"),
    bind("refresh", &[Control('r')], Do::Refresh, "refresh", "read the source and plan again; have Argo CD refresh"),
    bind("blocker", &[key('b')], Do::Blocker, "blocker", "jump to what the app waits for, and follow it"),
    bind("next-app", &[Plain(KeyCode::Tab), key(']')], Do::NextApp, "next app", "the next app"),
    bind("previous-app", &[Plain(KeyCode::BackTab), key('[')], Do::PreviousApp, "app", "the previous app"),
    bind(
        "filter-apps",
        &[key('F')],
        Do::FilterApps,
        "filter apps",
        "list only some apps, by project, cluster, state or label",
    ),
    bind("mark", &[key(' ')], Do::Mark, "mark", "mark an Application, an orphan or a namespace"),
    bind(
        "mark-all",
        &[key('*')],
        Do::MarkAll,
        "mark leftovers",
        "mark every Application, or every leftover namespace, that is listed",
    ),
];

const OBJECT: &[Binding] = &[
    bind(
        "details",
        &[Plain(KeyCode::Enter)],
        Do::Details,
        "details",
        "its state and events; opens a fold, an app or a problem",
    ),
    bind("why", &[key('w')], Do::Why, "why", "the chain from the wait to its root cause"),
    bind("logs", &[key('l')], Do::Logs, "logs", "the log of the failing container, or of any other"),
    bind("diff", &[key('d')], Do::Diff, "diff", "what a sync changes in it"),
    bind("yaml", &[key('y')], Do::Yaml, "yaml", "the live object, or its manifest if there is none"),
    bind("describe", &[key('i')], Do::Describe, "describe", "kubectl describe"),
    bind("tree", &[key('T')], Do::Tree, "tree", "what it owns or selects, down to the pods"),
    bind("shell", &[key('!')], Do::Shell, "shell", "a shell in its container, through kubectl exec"),
    bind("restart", &[key('X')], Do::Restart, "restart", "restart the workload"),
    bind("delete", &[Control('d')], Do::Delete, "delete", "delete what is selected or marked"),
];

const WAVES: &[Binding] = &[
    bind("apps", &[key('A')], Do::FocusApps, "apps", "go to the app list, or back to the board"),
    bind("sort", &[key('S')], Do::SortApps, "sort", "sort the apps: worst first, by name, by project or by cluster"),
    bind("unfold", &[key('z')], Do::Unfold, "unfold", "list the folded objects, or fold them again"),
    bind("layout", &[key('v')], Do::BoardLayout, "layout", "draw the board as a table or as boxes"),
];

const GRAPH: &[Binding] = &[
    bind("step-wave", &[key('S')], Do::StepWave, "wave", "review the next wave of apps"),
    bind("fold", &[key('z')], Do::Fold, "fold", "fold or unfold the selected project"),
    bind("fold-all", &[key('Z')], Do::FoldAll, "fold all", "fold or unfold every project"),
];

const LISTS: &[Binding] = &[
    bind("all-namespaces", &[key('A')], Do::Everywhere, "all ns", "list every namespace, or only your own"),
    bind("reveal", &[key('v')], Do::Reveal, "reveal", "also list the objects that are not orphans, with the reason"),
];

const LOGS: &[Binding] = &[
    bind("next-container", &[Plain(KeyCode::Tab), key(']')], Do::NextContainer, "container", "the next container"),
    bind(
        "previous-container",
        &[Plain(KeyCode::BackTab), key('[')],
        Do::PreviousContainer,
        "container",
        "the previous container",
    ),
    bind("previous-log", &[key('p')], Do::PreviousLog, "previous", "the run before the last restart, or the latest"),
    bind("timestamps", &[key('t')], Do::LogTimes, "times", "show or hide timestamps"),
];

const LESSONS: &[Binding] = &[
    bind("lessons", &[key('M')], Do::LessonMenu, "menu", "the menu of lessons, with your score"),
    bind("step-back", &[key('u')], Do::StepBack, "step back", "to the start of the scene, then to the scene before"),
    bind("edit", &[key('e')], Do::Edit, "edit", "make the edit to the source that the task describes"),
    bind("earlier", &[key('<')], Do::Shift(Motion::Left), "earlier", "move the selected object to an earlier wave"),
    bind("later", &[key('>')], Do::Shift(Motion::Right), "later", "move the selected object to a later wave"),
    bind("clock", &[key('P')], Do::PauseClock, "pause clock", "stop or start the simulated clock"),
    bind("faster", &[key('+'), key('=')], Do::Faster, "faster", "a faster clock"),
    bind("slower", &[key('-')], Do::Slower, "slower", "a slower clock"),
    bind("guide-down", &[key('J')], Do::ScrollGuide(Motion::Down), "guide", "scroll the guide down"),
    bind("guide-up", &[key('K')], Do::ScrollGuide(Motion::Up), "guide", "scroll the guide up"),
];

const DEMO: &[Binding] =
    &[bind("incidents", &[key('I')], Do::Incidents, "incidents", "the demo's incidents, and how to fix each")];

const VIEWS: &[Binding] = &[
    bind(
        "problems",
        &[key('0')],
        Do::Show(View::Problems),
        "problems",
        "Problems: all that is broken, one row for each root cause",
    ),
    bind("waves", &[key('1')], Do::Show(View::Waves), "waves", "Waves: the apps, and the board of one"),
    bind("graph", &[key('2')], Do::Show(View::Graph), "graph", "Graph: the apps, and what each waits for"),
    bind(
        "terminating",
        &[key('3')],
        Do::Show(View::Terminating),
        "terminating",
        "Terminating: what is being deleted, and what blocks it",
    ),
    bind("orphans", &[key('4')], Do::Show(View::Orphans), "orphans", "Orphans: objects that are in no app's source"),
    bind(
        "namespaces",
        &[key('5')],
        Do::Show(View::Namespaces),
        "namespaces",
        "Namespaces: owners, contents, storage and leftovers",
    ),
    bind("timeline", &[key('6')], Do::Show(View::Timeline), "timeline", "Timeline: the app's operations"),
];

const GENERAL: &[Binding] = &[
    bind("up", &[Plain(KeyCode::Up), key('k')], Do::Move(Motion::Up), "move", "up"),
    bind("down", &[Plain(KeyCode::Down), key('j')], Do::Move(Motion::Down), "move", "down"),
    bind("left", &[Plain(KeyCode::Left)], Do::Move(Motion::Left), "move", "left, or the previous step"),
    bind("right", &[Plain(KeyCode::Right)], Do::Move(Motion::Right), "move", "right, or the next step"),
    bind("page-up", &[Plain(KeyCode::PageUp)], Do::Move(Motion::PageUp), "move", "a page up"),
    bind("page-down", &[Plain(KeyCode::PageDown)], Do::Move(Motion::PageDown), "move", "a page down"),
    bind("first", &[key('g'), Plain(KeyCode::Home)], Do::Move(Motion::First), "move", "to the start"),
    bind("last", &[key('G'), Plain(KeyCode::End)], Do::Move(Motion::Last), "move", "to the end"),
    bind("search", &[key('/')], Do::Filter, "filter", "filter the rows (! inverts), or find in text"),
    bind("next", &[key('n')], Do::NextMatch, "next", "the next match in text; in a lesson, go on"),
    bind("previous", &[key('N')], Do::PreviousMatch, "previous", "the previous match in text"),
    bind(
        "maximise",
        &[key('m')],
        Do::Maximise,
        "maximise",
        "give the whole screen to the pane that you are in, or take it back",
    ),
    bind("command", &[key(':')], Do::Command, "commands", "find any action by its name"),
    bind("copy", &[key('c')], Do::Copy, "copy", "copy the page, or the selected name"),
    bind("next-theme", &[key('t')], Do::Theme, "theme", "the next theme"),
    bind(
        "login",
        &[key('L')],
        Do::Login,
        "log in",
        "hand the terminal to the credential plugin, when a login is needed",
    ),
    bind("help", &[key('?')], Do::Help, "help", "the symbols and the keys"),
    bind("back", &[Plain(KeyCode::Esc)], Do::Back, "back", "go back, or clear the filter"),
    bind("quit", &[key('q')], Do::Quit, "quit", "go back, then quit"),
    bind("interrupt", &[Control('c')], Do::Interrupt, "quit", "quit; asks first during an operation"),
];
