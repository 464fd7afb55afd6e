//! Dialogs: the only way from a key to a change in the cluster.

use std::cell::Cell;
use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::cursor::Cursor;
use super::errands::ALREADY_OVER;
use super::graph::Batch;
use super::keys::{Key, KeyAction, Motion};
use super::pager::Scroll;
use super::state::{Life, Ui};
use crate::argocd::{Proposal, Request};
use crate::engine::{Command, Operation};
use crate::model::operation::Outcome;
use crate::model::{AppName, Object, kinds};
use crate::plan::AppPlan;
use crate::runner::ApprovedPlan;
use crate::safety::{Confirmation, Consent, DeletionImpact};

/// A release in the making. It holds the plan that was shown, so a newer one is never released in its place.
#[derive(Clone)]
pub struct Intent {
    pub plan: Arc<AppPlan>,
    pub step: usize,
    pub run_on: bool,
    /// It ends the operation that holds the app.
    pub supersedes: bool,
    /// It begins the app's deletion, which takes the app's name.
    pub begins_deletion: bool,
    /// Kept back until the last dialog, so that cancelling any of them takes all of it back.
    pub granted: Vec<Confirmation>,
}

pub enum Question {
    Review(Intent),
    Consent(Intent, Box<Confirmation>),
    /// `successor` is offered in place of the aborted operation.
    Abort {
        app: AppName,
        target: String,
        successor: Option<Intent>,
    },
    Batch(Batch),
    /// For Argo CD. `named` is the consent being asked for, after the order as a whole has been agreed to.
    Request {
        proposal: Box<Proposal>,
        named: Option<Box<Confirmation>>,
        granted: Vec<Confirmation>,
    },
    /// Orphans or namespaces, each bound to its UID. `kept` are those that a guard refuses.
    Remove {
        impacts: Vec<DeletionImpact>,
        kept: Vec<DeletionImpact>,
    },
    RemoveFinalizer {
        object: Object,
        finalizer: String,
    },

    AbortRun(Vec<AppName>),
    StopWaiting {
        plan: Arc<AppPlan>,
        step: usize,
        items: Vec<usize>,
    },
    DeletePod {
        app: AppName,
        pod: Object,
    },
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Button {
    Cancel,
    Confirm,
}

pub struct Dialog {
    pub question: Question,
    pub focus: Button,
    pub typed: Input,
    pub scroll: Scroll,
    /// Set by drawing. Nothing is confirmed that was not on screen.
    pub was_legible: Cell<bool>,
    /// Set by drawing, once the last line that names a deletion has been in view.
    pub was_read: Cell<bool>,
}

impl Dialog {
    pub fn new(question: Question) -> Self {
        Self {
            question,
            focus: Button::Cancel,
            typed: Input::default(),
            scroll: Scroll::default(),
            was_legible: Cell::new(false),
            was_read: Cell::new(false),
        }
    }

    /// The name that must be typed, if this dialog takes one.
    pub fn name(&self) -> Option<String> {
        match &self.question {
            Question::Review(intent) | Question::Abort { successor: Some(intent), .. } if intent.begins_deletion => {
                Some(intent.plan.app.name.to_string())
            }
            Question::Batch(batch) => match &batch.deleted[..] {
                [] => None,
                [app] => Some(app.to_string()),
                apps => Some(format!("delete {} apps", apps.len())),
            },
            Question::Request { proposal, named: None, .. } if matches!(proposal.request, Request::Delete(_)) => {
                Some(proposal.app.to_string())
            }
            Question::Consent(intent, ask) => Some(word_for(ask, &intent.plan.app.name)),
            Question::Request { proposal, named: Some(ask), .. } => Some(word_for(ask, &proposal.app)),
            Question::RemoveFinalizer { object, .. } => Some(object.id().name.clone()),
            Question::Remove { impacts, .. } if impacts.iter().any(|impact| impact.confirm_reason().is_some()) => {
                Some(match &impacts[..] {
                    [one] => one.target().id().name.clone(),
                    // Each was named by marking it.
                    many => format!(
                        "delete {} {}s",
                        many.len(),
                        if many.iter().all(|impact| impact.target().id().kind == kinds::NAMESPACE) {
                            "namespace"
                        } else {
                            "object"
                        }
                    ),
                })
            }
            _ => None,
        }
    }
}

fn word_for(ask: &Confirmation, app: &AppName) -> String {
    match ask {
        Confirmation::Name(impact) => impact.target().id().name.clone(),
        Confirmation::MassPrune(_) => app.to_string(),
    }
}

impl Question {
    /// It offers a successor in place of the operation that it ends, and `o` declines that.
    pub fn offers_successor(&self) -> bool {
        match self {
            Self::Abort { successor, .. } => successor.as_ref().is_some_and(|intent| !intent.begins_deletion),
            Self::Request { proposal, named: None, .. } => {
                matches!(proposal.request, Request::Sync { supersedes: true, .. })
            }
            _ => false,
        }
    }
}

impl Ui {
    pub(super) fn press_in_dialog(&mut self, event: KeyEvent, action: Option<KeyAction>) {
        let Some(mut dialog) = self.dialog.take() else { return };
        let takes_name = dialog.name().is_some();
        let is_text =
            takes_name && !matches!(event.code, KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown);
        let mut confirms = false;
        match (Key::of(event), action) {
            (_, Some(KeyAction::Interrupt)) if matches!(dialog.question, Question::Quit) => {
                return self.life = Life::Leaving;
            }
            (_, Some(KeyAction::Back | KeyAction::Interrupt)) => return,
            (Some(Key::Plain(KeyCode::Enter)), _) if takes_name => match dialog.typed.value() {
                "" if dialog.was_read.get() => return,
                "" => dialog.scroll.apply(Motion::PageDown),
                typed if Some(typed) == dialog.name().as_deref() && !dialog.was_read.get() => {
                    dialog.scroll.apply(Motion::PageDown)
                }
                typed if Some(typed) == dialog.name().as_deref() => confirms = true,
                _ => self.say("That is not its name. Esc cancels."),
            },
            _ if is_text => drop(dialog.typed.handle_event(&Event::Key(event))),
            (Some(Key::Plain(KeyCode::Enter)), _) if dialog.focus == Button::Cancel => return,
            (Some(Key::Plain(KeyCode::Char('n' | 'q'))), _) => return,
            (Some(Key::Plain(KeyCode::Char('o'))), _) if dialog.was_legible.get() => {
                if let Question::Abort { app, target, successor: Some(_) } = &dialog.question {
                    return self.abort(app, target);
                } else if let Question::Request { proposal, .. } = &dialog.question
                    && dialog.question.offers_successor()
                {
                    return self.draw_up(proposal.app.clone(), Request::Terminate);
                }
            }
            (Some(Key::Plain(KeyCode::Enter | KeyCode::Char('y'))), _) if !dialog.was_read.get() => {
                dialog.scroll.apply(Motion::PageDown)
            }
            (Some(Key::Plain(KeyCode::Enter | KeyCode::Char('y'))), _) => confirms = true,
            (Some(Key::Plain(KeyCode::Tab | KeyCode::BackTab | KeyCode::Left | KeyCode::Right)), _) => {
                dialog.focus = if dialog.focus == Button::Cancel { Button::Confirm } else { Button::Cancel };
            }
            (_, Some(KeyAction::Move(motion))) => dialog.scroll.apply(motion),
            _ => {}
        }
        if !(confirms && dialog.was_legible.get()) {
            self.dialog = Some(dialog);
            return;
        }
        match dialog.question {
            Question::Quit => self.life = Life::Leaving,
            Question::Abort { app, target, successor: None } => self.abort(&app, &target),
            Question::Abort { app, target, successor: Some(intent) }
                if self.abort_target(&app) == Some(target.clone()) =>
            {
                self.pursue(intent)
            }
            Question::Remove { impacts, .. } => self.remove(&impacts),
            Question::RemoveFinalizer { object, finalizer } => self.remove_finalizer(&object, &finalizer),
            Question::Request { proposal, named, granted } => {
                self.pursue_order(proposal, granted.into_iter().chain(named.map(|ask| *ask)).collect())
            }
            Question::Batch(batch) => self.release_batch(&batch),
            Question::AbortRun(apps) => self.session.stop(&apps, Outcome::Aborted),
            Question::Abort { .. } => self.say(ALREADY_OVER),
            Question::StopWaiting { plan, step, items } => {
                if self
                    .session
                    .engine
                    .operation(&plan.app.name)
                    .is_some_and(|operation| Arc::ptr_eq(&operation.plan, &plan))
                {
                    self.session.command(&plan.app.name, Command::StopWaiting { step, items });
                }
            }
            Question::DeletePod { app, pod } => self.delete_pod(&app, &pod),
            Question::Review(intent) => self.pursue(intent),
            Question::Consent(mut intent, ask) => {
                intent.granted.push(*ask);
                self.pursue(intent);
            }
        }
    }

    /// None once the plan that the dialog shows has been replaced by another.
    pub fn plan_for(&self, intent: &Intent) -> Option<&Arc<AppPlan>> {
        let next = || {
            self.session
                .apps
                .get(&intent.plan.app.name)?
                .next_plan()
                .filter(|plan| intent.supersedes && plan.is_within(&intent.plan))
        };
        self.operation_for(intent).map(|operation| &operation.plan).or_else(next)
    }

    pub fn operation_for(&self, intent: &Intent) -> Option<&Operation> {
        let is_shown = |plan: &AppPlan| {
            if intent.supersedes { plan.is_within(&intent.plan) } else { plan.same_work(&intent.plan) }
        };
        self.session.engine.operation(&intent.plan.app.name).filter(|operation| is_shown(&operation.plan))
    }

    /// Asks for the next consent that the step lacks, or releases it.
    fn pursue(&mut self, intent: Intent) {
        let Some(reviewed) = self.plan_for(&intent).cloned() else {
            return self.say("The plan changed while the dialog was open, so nothing was released.");
        };
        if let Some(why) = self.session.refusal(&reviewed) {
            return self.say(format!("Nothing was released: {why}."));
        }
        let given = Consent::default().with(intent.granted.clone());
        let confirmations =
            self.operation_for(&intent).map(|operation| operation.confirmations(intent.step)).unwrap_or_default();
        if let Some(ask) = confirmations.into_iter().find(|ask| given.is_missing(ask)) {
            self.dialog = Some(Dialog::new(Question::Consent(intent, Box::new(ask))));
            return;
        }
        let grants = intent.granted.into_iter().map(|ask| Command::Grant(Box::new(ask)));
        let release = if intent.run_on { Command::Run } else { Command::StartStep(intent.step) };
        let commands = [Command::Pause].into_iter().chain(grants).chain([release]).collect();
        match self.session.release(vec![ApprovedPlan { reviewed, commands }], intent.supersedes) {
            Ok(()) => (self.cursor, self.pager) = (Cursor::Following, None),
            Err(why) => self.say(format!("Nothing was released: {why}.")),
        }
    }
}
