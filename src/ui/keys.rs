//! The one table of keys. It also makes the footer and the help.

use Key::{Control, Plain};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAction {
    Mark,
    MarkAll,
    Reveal,
    Everywhere,
    Step,
    StepWave,
    Fold,
    FoldAll,
    Run,
    Pause,
    Abort,
    StopWaiting,
    Retry,
    Rollback,
    Restart,
    Delete,
    DeleteApp,
    DeleteApplicationOnly,
    FilterApps,
    PauseAutoSync,
    Approve,
    Handover,
    Fix,
    Logs,
    Tree,
    Show(View),
    Blocker,
    Details,
    Why,
    Diff,
    Yaml,
    Filter,
    NextMatch,
    PreviousMatch,
    Refresh,
    Help,
    Back,
    Quit,
    Interrupt,
    NextApp,
    PreviousApp,
    Move(Motion),
    Command,
    Theme,
    Copy,
    Login,
    StepBack,
    PauseClock,
    Faster,
    Slower,
    Edit,
    Shift(Motion),
    ScrollGuide(Motion),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    Problems,
    #[default]
    Waves,
    Graph,
    Terminating,
    Orphans,
    Namespaces,
    Timeline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Plain(KeyCode),
    Control(char),
}

pub struct Binding {
    pub keys: &'static [Key],
    pub action: KeyAction,
    /// For the footer.
    pub label: &'static str,
    pub help: &'static str,
}

const fn key(c: char) -> Key {
    Key::Plain(KeyCode::Char(c))
}

const fn bind(keys: &'static [Key], action: KeyAction, label: &'static str, help: &'static str) -> Binding {
    Binding { keys, action, label, help }
}

const fn motion(keys: &'static [Key], motion: Motion, help: &'static str) -> Binding {
    bind(keys, KeyAction::Move(motion), "move", help)
}

pub const BINDINGS: &[Binding] = &[
    bind(&[key('s')], KeyAction::Step, "step", "review the next step, or in the graph the selected app; y starts it"),
    bind(&[key('S')], KeyAction::StepWave, "wave", "in the graph: review the next wave of apps"),
    bind(&[key('r')], KeyAction::Run, "run", "review the rest, then run until something needs consent"),
    bind(&[key('p')], KeyAction::Pause, "pause", "let this step finish, then pause; in a log: the previous run"),
    bind(
        &[key('a')],
        KeyAction::Abort,
        "abort",
        "end the operation, whoever runs it; or end it and sync a newer revision",
    ),
    bind(
        &[key('B')],
        KeyAction::Rollback,
        "roll back",
        "go back to the last good revision, or to another, after a review",
    ),
    bind(&[key('x')], KeyAction::StopWaiting, "skip wait", "skip the health wait of this step"),
    bind(&[key('R')], KeyAction::Retry, "retry", "continue from a failed step; on a failed Job: delete it and retry"),
    bind(&[key('X')], KeyAction::Restart, "restart", "restart the selected workload, after a review"),
    bind(&[key('f')], KeyAction::Fix, "fix", "delete a pod left on an old revision, or remove the selected finalizer"),
    bind(&[Control('d')], KeyAction::Delete, "delete", "delete what is selected or marked, after a review"),
    bind(&[key('D')], KeyAction::DeleteApp, "delete app", "delete the whole app, after a review"),
    bind(
        &[key('O')],
        KeyAction::DeleteApplicationOnly,
        "keep objects",
        "Argo CD: delete the Application, and keep its objects",
    ),
    bind(&[key('h')], KeyAction::PauseAutoSync, "pause auto-sync", "Argo CD: pause or resume the app's auto-sync"),
    bind(&[key('o')], KeyAction::Approve, "approve", "Argo CD: approve the prunes or the deletion that wait for you"),
    bind(&[key('H')], KeyAction::Handover, "hand over", "give an app that wavedeck has synced to Argo CD"),
    bind(&[key('b')], KeyAction::Blocker, "blocker", "jump to what the app waits for, and follow it"),
    bind(&[key('w')], KeyAction::Why, "why", "the wait, errors and warnings in full"),
    bind(&[Plain(KeyCode::Enter)], KeyAction::Details, "details", "the object's state and events"),
    bind(&[key('d')], KeyAction::Diff, "diff", "what the plan changes in the object"),
    bind(&[key('y')], KeyAction::Yaml, "yaml", "the live object, or its manifest if there is none"),
    bind(&[key('l')], KeyAction::Logs, "logs", "the log of the failing container, or of any other"),
    bind(&[key('T')], KeyAction::Tree, "tree", "the object's tree, down to its pods"),
    bind(&[key('0')], KeyAction::Show(View::Problems), "problems", "all that is broken, one row for each root cause"),
    bind(&[key('1')], KeyAction::Show(View::Waves), "waves", "the wave board"),
    bind(&[key('2')], KeyAction::Show(View::Graph), "graph", "the apps and what each waits for"),
    bind(&[key('3')], KeyAction::Show(View::Terminating), "terminating", "what is being deleted, and what blocks it"),
    bind(&[key('4')], KeyAction::Show(View::Orphans), "orphans", "orphaned resources"),
    bind(&[key('5')], KeyAction::Show(View::Namespaces), "namespaces", "owners, contents, storage and leftovers"),
    bind(&[key('6')], KeyAction::Show(View::Timeline), "timeline", "the app's operations over time"),
    bind(&[key(' ')], KeyAction::Mark, "mark", "mark an Application, an orphan or a namespace"),
    bind(
        &[key('*')],
        KeyAction::MarkAll,
        "leftovers",
        "mark every Application, or every leftover namespace, that is listed",
    ),
    bind(&[key('v')], KeyAction::Reveal, "reveal", "also list the objects that are not orphans, with the reason"),
    bind(&[key('A')], KeyAction::Everywhere, "all ns", "list every namespace, or only your own"),
    bind(&[key('z')], KeyAction::Fold, "fold", "in the graph: fold or unfold the selected project"),
    bind(&[key('Z')], KeyAction::FoldAll, "fold all", "in the graph: fold or unfold every project"),
    bind(&[key('/')], KeyAction::Filter, "filter", "filter the board (! inverts), or find in text"),
    bind(&[key('F')], KeyAction::FilterApps, "filter apps", "list only some apps, by project, cluster, state or label"),
    bind(&[key('n')], KeyAction::NextMatch, "next", "next match in text"),
    bind(&[key('N')], KeyAction::PreviousMatch, "previous", "previous match in text"),
    bind(&[Plain(KeyCode::Tab), key(']')], KeyAction::NextApp, "app", "next app; in a log: the next container"),
    bind(&[Plain(KeyCode::BackTab), key('[')], KeyAction::PreviousApp, "app", "previous app"),
    motion(&[Plain(KeyCode::Up), key('k')], Motion::Up, "up"),
    motion(&[Plain(KeyCode::Down), key('j')], Motion::Down, "down"),
    motion(&[Plain(KeyCode::Left)], Motion::Left, "previous step"),
    motion(&[Plain(KeyCode::Right)], Motion::Right, "next step"),
    motion(&[Plain(KeyCode::PageUp)], Motion::PageUp, "a page up"),
    motion(&[Plain(KeyCode::PageDown)], Motion::PageDown, "a page down"),
    motion(&[key('g'), Plain(KeyCode::Home)], Motion::First, "to the start"),
    motion(&[key('G'), Plain(KeyCode::End)], Motion::Last, "to the end"),
    bind(&[Control('r')], KeyAction::Refresh, "refresh", "read the source and plan again; have Argo CD refresh"),
    bind(&[key(':')], KeyAction::Command, "command", "a command, such as :app shop or :theme dark; Tab completes it"),
    bind(&[key('c')], KeyAction::Copy, "copy", "copy the page, or the selected name"),
    bind(&[key('t')], KeyAction::Theme, "theme", "the next theme; in a log: timestamps"),
    bind(&[key('L')], KeyAction::Login, "log in", "hand the terminal to the credential plugin, when a login is needed"),
    bind(&[key('u')], KeyAction::StepBack, "step back", "to the start of the scene, then to the scene before"),
    bind(&[key('P')], KeyAction::PauseClock, "pause clock", "stop or start the simulated clock"),
    bind(&[key('+'), key('=')], KeyAction::Faster, "faster", "a faster clock"),
    bind(&[key('-')], KeyAction::Slower, "slower", "a slower clock"),
    bind(&[key('<')], KeyAction::Shift(Motion::Left), "earlier", "move the selected object to an earlier wave"),
    bind(&[key('>')], KeyAction::Shift(Motion::Right), "later", "move it to a later wave"),
    bind(&[key('e')], KeyAction::Edit, "edit", "make the edit to the source that the task describes"),
    bind(&[key('J')], KeyAction::ScrollGuide(Motion::Down), "guide", "scroll the guide down"),
    bind(&[key('K')], KeyAction::ScrollGuide(Motion::Up), "guide", "scroll the guide up"),
    bind(&[key('?')], KeyAction::Help, "help", "this help"),
    bind(&[Plain(KeyCode::Esc)], KeyAction::Back, "back", "go back, or clear the filter"),
    bind(&[key('q')], KeyAction::Quit, "quit", "go back, then quit"),
    bind(&[Control('c')], KeyAction::Interrupt, "quit", "quit; asks first during an operation"),
];

impl Key {
    pub fn of(event: KeyEvent) -> Option<Self> {
        match (event.code, event.modifiers.difference(KeyModifiers::SHIFT)) {
            (KeyCode::Char(c), KeyModifiers::CONTROL) => Some(Control(c)),
            (code, KeyModifiers::NONE) => Some(Plain(code)),
            _ => None,
        }
    }

    pub fn name(self) -> String {
        match self {
            Control(c) => format!("ctrl-{c}"),
            Plain(KeyCode::Char(' ')) => "space".into(),
            Plain(KeyCode::Char(c)) => c.into(),
            Plain(KeyCode::Up) => "↑".into(),
            Plain(KeyCode::Down) => "↓".into(),
            Plain(KeyCode::Left) => "←".into(),
            Plain(KeyCode::Right) => "→".into(),
            Plain(KeyCode::BackTab) => "shift-tab".into(),
            Plain(code) => format!("{code:?}").to_lowercase(),
        }
    }
}

pub fn action(event: KeyEvent) -> Option<KeyAction> {
    let key = Key::of(event)?;
    BINDINGS.iter().find(|binding| binding.keys.contains(&key)).map(|binding| binding.action)
}

/// The key and label that the footer shows for an action.
pub fn hint(action: KeyAction) -> Option<(String, &'static str)> {
    let binding = BINDINGS.iter().find(|binding| binding.action == action)?;
    Some((binding.keys.first()?.name(), binding.label))
}

impl Motion {
    /// Moves along a list whose last position is `last`.
    pub fn along(self, at: usize, last: usize, page: usize) -> usize {
        match self {
            Self::Up => at.min(last).saturating_sub(1),
            Self::Down => at.saturating_add(1),
            Self::PageUp => at.min(last).saturating_sub(page),
            Self::PageDown => at.saturating_add(page),
            Self::First => 0,
            Self::Last => last,
            Self::Left | Self::Right => at,
        }
        .min(last)
    }
}

impl KeyAction {
    pub fn is_for_lessons(self) -> bool {
        matches!(
            self,
            Self::StepBack
                | Self::PauseClock
                | Self::Faster
                | Self::Slower
                | Self::Edit
                | Self::Shift(_)
                | Self::ScrollGuide(_)
        )
    }
}

/// Beside the names of the views.
pub const COMMANDS: [(&str, &str); 11] = [
    ("app", "go to an app by its name"),
    ("ctx", "make another context the home cluster"),
    ("filter", "list only some apps: project:P cluster:C state:S KEY=VALUE; ! inverts"),
    ("ns", "list one namespace in the views 0, 3 and 4, or all"),
    ("theme", "change the colours"),
    ("ascii", "draw with ASCII only, or not"),
    ("mouse", "leave the mouse to the terminal, or take it"),
    ("lesson", "go to a lesson by its number"),
    ("login", "run the kubeconfig's credential plugin"),
    ("help", "the keys"),
    ("quit", "quit"),
];

impl View {
    pub fn shows_an_app(self) -> bool {
        matches!(self, Self::Waves | Self::Graph | Self::Timeline)
    }

    pub fn is_a_table(self) -> bool {
        matches!(self, Self::Terminating | Self::Orphans | Self::Namespaces)
    }
}
