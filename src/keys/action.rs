//! What a key can ask for.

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
    Unfold,
    BoardLayout,
    FocusApps,
    SortApps,
    Maximise,
    Run,
    Pause,
    Abort,
    AbortAll,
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
    PreviousLog,
    LogTimes,
    NextContainer,
    PreviousContainer,
    Tree,
    Describe,
    Shell,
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
    Incidents,
    LessonMenu,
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

impl KeyAction {
    /// Whether it can lead to a dialog in which `y` changes the cluster.
    pub fn opens_a_dialog(self) -> bool {
        use KeyAction::*;
        matches!(self, Step | StepWave | Run | Abort | AbortAll | StopWaiting | Retry | Rollback | Restart | Fix)
            || matches!(self, Delete | DeleteApp | DeleteApplicationOnly | PauseAutoSync | Approve | Handover)
            || matches!(self, Refresh | Shell | Quit)
    }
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

impl View {
    pub fn shows_an_app(self) -> bool {
        matches!(self, Self::Waves | Self::Graph | Self::Timeline)
    }

    pub fn is_a_table(self) -> bool {
        matches!(self, Self::Terminating | Self::Orphans | Self::Namespaces)
    }
}
