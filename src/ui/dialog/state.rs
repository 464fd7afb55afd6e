//! A dialog leads through one proposal: its summary, and then each name that it needs.

use std::cell::Cell;

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::diff::DiffPane;
use crate::drivers::{Action, Alternative, AppKey, Choice, Confirmed, Proposal, TypedName};
use crate::keys::{Key, KeyAction, Motion};
use crate::model::app::AppName;
use crate::safety::Confirmation;
use crate::ui::context::{Life, UiContext};
use crate::ui::kubectl::Shell;
use crate::ui::pager::Scroll;
use crate::workspace::Work;

pub(super) enum Question {
    Proposal {
        proposal: Box<Proposal<Work>>,
        /// None while the summary is shown.
        asking: Option<Confirmation>,
        /// Kept back until the last dialog, so that cancelling any of them takes all of it back.
        granted: Vec<Confirmation>,
    },
    /// With the position of the cursor.
    Pick(Box<Proposal<Work>>, usize),
    Shell(Shell),
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Button {
    Cancel,
    Confirm,
}

pub struct Dialog {
    pub(super) question: Question,
    pub focus: Button,
    pub typed: Input,
    pub(super) scroll: Scroll,
    /// While it is open, it takes the place of the summary.
    pub(super) diff: Option<DiffPane>,
    /// Set by drawing. Nothing is confirmed that was not on screen.
    pub was_legible: Cell<bool>,
    /// Set by drawing, once the last line that names a deletion has been in view.
    pub was_read: Cell<bool>,
}

impl Dialog {
    fn new(question: Question) -> Self {
        Self {
            question,
            focus: Button::Cancel,
            typed: Input::default(),
            scroll: Scroll::default(),
            diff: None,
            was_legible: Cell::new(false),
            was_read: Cell::new(false),
        }
    }

    pub fn for_proposal(proposal: Proposal<Work>) -> Self {
        if !proposal.choices.is_empty() {
            let at = super::picker::first_choice(&proposal);
            return Self::new(Question::Pick(proposal.into(), at));
        }
        Self::new(Question::Proposal { proposal: proposal.into(), asking: None, granted: Vec::new() })
    }

    pub fn for_shell(shell: Shell) -> Self {
        Self::new(Question::Shell(shell))
    }

    pub fn scroll_by(&mut self, motion: Motion) {
        match &mut self.diff {
            Some(diff) => diff.apply(motion),
            None => self.scroll.apply(motion),
        }
    }

    /// Where a name is typed, `d` is a letter of that.
    pub(super) fn diff_key(&self) -> Option<Key> {
        let code = if self.name().is_some() { KeyCode::Tab } else { KeyCode::Char('d') };
        matches!(self.question, Question::Proposal { .. }).then_some(Key::Plain(code))
    }

    /// A yes counts there too, once the summary has been read.
    pub(super) fn may_confirm_from_diff(&self) -> bool {
        self.name().is_none() && self.was_read.get() && self.was_legible.get()
    }

    pub fn for_quitting() -> Self {
        Self::new(Question::Quit)
    }

    /// The name that must be typed, if this dialog needs one.
    pub(super) fn name(&self) -> Option<String> {
        let Question::Proposal { proposal, asking, .. } = &self.question else { return None };
        match (asking, &proposal.typed_name) {
            (Some(Confirmation::Name(impact)), _) => Some(impact.target().id().name.clone()),
            (Some(Confirmation::MassPrune(_)), _) => {
                Some(proposal.app.as_ref().map_or("prune".into(), AppName::to_string))
            }
            (None, TypedName::First(name) | TypedName::ForAll(name)) => Some(name.clone()),
            (None, TypedName::NotNeeded) => None,
        }
    }

    pub(super) fn alternatives(&self) -> &[Choice<Work>] {
        match &self.question {
            Question::Proposal { proposal, asking: None, .. } => &proposal.alternatives,
            _ => &[],
        }
    }

    /// Gives the dialog that is open afterwards.
    pub fn press(mut self, ui: &mut UiContext, event: KeyEvent, action: Option<KeyAction>) -> Option<Self> {
        let name = self.name();
        let is_scroll = matches!(event.code, KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown);
        let key = if let Some(Key::Plain(code)) = Key::of(event) { code } else { KeyCode::Null };
        match (key, action) {
            (_, Some(KeyAction::Interrupt)) if matches!(self.question, Question::Quit) => return self.confirm(ui),
            (_, Some(KeyAction::Interrupt)) => return None,
            _ if self.diff.is_some() => return self.press_on_diff(ui, key, action),
            (_, Some(KeyAction::Back)) => return None,
            _ if let (Question::Proposal { proposal, .. }, true) =
                (&self.question, Key::of(event) == self.diff_key()) =>
            {
                ui.dialog_diff.start(ui.workspace.diff_of(&proposal.work));
                self.diff = Some(DiffPane::default());
            }
            (KeyCode::Char('n' | 'q'), _) if name.is_none() => return None,
            _ if matches!(self.question, Question::Pick(..)) => return self.pick(ui, key, action),
            (KeyCode::Enter, _) if name.is_some() => match self.typed.value() {
                "" if self.was_read.get() => return None,
                "" => self.scroll.apply(Motion::PageDown),
                typed if Some(typed) == name.as_deref() => return self.agree(ui),
                _ => ui.say("That is not its name. Esc cancels."),
            },
            _ if name.is_some() && !is_scroll => drop(self.typed.handle_event(&Event::Key(event))),
            (KeyCode::Enter, _) if self.focus == Button::Cancel => return None,
            (KeyCode::Char(c), _)
                if self.was_legible.get() && self.alternatives().iter().any(|choice| choice.key == c) =>
            {
                self.choose_alternative(ui, c);
                return None;
            }
            (KeyCode::Enter | KeyCode::Char('y'), _) => return self.agree(ui),
            (KeyCode::Tab | KeyCode::BackTab | KeyCode::Left | KeyCode::Right, _) => {
                self.focus = if self.focus == Button::Cancel { Button::Confirm } else { Button::Cancel };
            }
            (_, Some(KeyAction::Move(motion))) => self.scroll.apply(motion),
            _ => {}
        }
        Some(self)
    }

    fn press_on_diff(mut self, ui: &mut UiContext, key: KeyCode, action: Option<KeyAction>) -> Option<Self> {
        match (key, action) {
            (KeyCode::Char('y'), _) if self.may_confirm_from_diff() => return self.confirm(ui),
            (KeyCode::Esc | KeyCode::Tab | KeyCode::Enter | KeyCode::Char('d' | 'q' | 'y'), _) => self.diff = None,
            (KeyCode::Char(' '), _) => self.scroll_by(Motion::PageDown),
            (_, Some(KeyAction::Move(motion))) => self.scroll_by(motion),
            _ => {}
        }
        Some(self)
    }

    /// A yes counts only for what has been on screen. Until then it scrolls on.
    fn agree(mut self, ui: &mut UiContext) -> Option<Self> {
        if !self.was_read.get() {
            self.scroll.apply(Motion::PageDown);
        } else if self.was_legible.get() {
            return self.confirm(ui);
        }
        Some(self)
    }

    /// Asks for the next confirmation that the proposal lacks, or has it executed.
    fn confirm(self, ui: &mut UiContext) -> Option<Self> {
        let Question::Proposal { proposal, asking, mut granted } = self.question else {
            match self.question {
                Question::Shell(shell) => ui.agreed_shell = Some(shell),
                _ => ui.life = Life::Leaving,
            }
            return None;
        };
        granted.extend(asking);
        if matches!(proposal.typed_name, TypedName::ForAll(_)) {
            granted.clone_from(&proposal.confirmations);
        }
        // An outdated proposal is refused, so no further name is asked for in vain.
        if let Some(next) =
            proposal.next_confirmation(&granted).filter(|_| ui.workspace.why_outdated(&proposal.work).is_none())
        {
            return Some(Self::new(Question::Proposal { asking: Some(next.clone()), proposal, granted }));
        }
        ui.execute(proposal.confirm(granted));
        None
    }

    fn choose_alternative(self, ui: &mut UiContext, key: char) {
        let Question::Proposal { mut proposal, .. } = self.question else { return };
        match std::mem::take(&mut proposal.alternatives)
            .into_iter()
            .find(|choice| choice.key == key)
            .map(|choice| choice.alternative)
        {
            Some(Alternative::Execute(work)) => ui.execute(Confirmed { work, granted: Vec::new() }),
            Some(Alternative::Propose(action)) => propose_instead(ui, &proposal, action),
            None => {}
        }
    }

    fn pick(mut self, ui: &mut UiContext, key: KeyCode, action: Option<KeyAction>) -> Option<Self> {
        let Question::Pick(proposal, at) = &mut self.question else { return None };
        match (key, action) {
            (KeyCode::Enter, _) => {
                propose_instead(ui, proposal, proposal.choices.get(*at)?.1.clone());
                return None;
            }
            (_, Some(KeyAction::Move(motion))) => *at = motion.along(*at, proposal.choices.len().saturating_sub(1), 10),
            _ => {}
        }
        Some(self)
    }
}

/// It goes to the driver that made the proposal.
fn propose_instead(ui: &mut UiContext, proposal: &Proposal<Work>, action: Action) {
    if let Some((app, driver)) = proposal.app.as_ref().zip(proposal.work.driver()) {
        let task = ui.workspace.propose(&AppKey { driver, ..ui.workspace.key(app) }, action);
        ui.await_proposal(task);
    }
}
