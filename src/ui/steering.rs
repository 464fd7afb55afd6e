//! What the keys do on an app that Argo CD runs: each has an order drawn up, and a dialog shows it.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::task::JoinSet;

use super::dialog::{Dialog, Question};
use super::keys::KeyAction;
use super::state::Ui;
use crate::argocd::{
    ActionError, ActionErrorKind, Activity, Application, Definition, Proposal, Request, Stepping, delete_hooks, pause,
    short, stepping,
};
use crate::model::AppName;
use crate::model::text::shell_word;
use crate::runner::argocd::{Done, Flag};
use crate::safety::Confirmation;

/// How long the abort dialog waits for Argo CD to read the source, before it offers only to terminate.
const SOURCE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Steering {
    /// Quitting does not wait for these.
    pub errands: JoinSet<News>,
    /// Counts key presses. A dialog opens only if no key has come since the one that asked for it.
    pub keys: u64,
    /// The order being carried out for each app.
    pub under_way: BTreeMap<AppName, UnderWay>,
    steppings: BTreeMap<AppName, Stepping>,
}

pub struct UnderWay {
    pub request: Request,
    has_written_all: Flag,
}

impl Steering {
    /// For each order that quitting would leave half done: that it is, and the command that finishes it.
    pub fn unfinished(&self) -> Vec<String> {
        let half_done = self.under_way.iter().filter(|(_, under_way)| !under_way.has_written_all.is_set());
        let words = |(app, under_way): (&AppName, &UnderWay)| {
            let command = match under_way.request {
                Request::Refresh { .. } | Request::Terminate | Request::Close | Request::Approve => return None,
                Request::Step(_) => "sync --step",
                Request::Sync { supersedes: true, .. } => "sync --supersede",
                ref request => request.noun(),
            };
            let (noun, word) = (under_way.request.noun(), shell_word(app.as_str()));
            Some(format!("Your {noun} of {app} has not finished. To finish it, run wavedeck argocd {command} {word}"))
        };
        half_done.filter_map(words).collect()
    }
}

pub enum News {
    Proposed { key: u64, request: Request, outcome: Result<Box<Proposal>, ActionError> },
    Ended(Box<Proposal>, Result<Box<Done>, ActionError>),
}

impl Ui {
    pub fn attached(&self) -> Option<&Application> {
        self.session.attached(self.app.as_ref()?).map(|app| &**app)
    }

    /// False for an action that means the same for every app.
    pub(super) fn patch_application(&mut self, action: KeyAction) -> bool {
        let Some(name) = self.app.clone() else { return false };
        let (prunes, index) = (self.session.settings.prune, self.session.index.as_ref());
        let request = match (action, self.attached()) {
            (KeyAction::PauseAutoSync, _) if index.is_some_and(|index| self.is_paused(index, &name)) => {
                Request::ResumeAutoSync
            }
            (KeyAction::PauseAutoSync, _) => Request::PauseAutoSync,
            (KeyAction::Handover, _) => {
                Request::Handover(self.app_state().and_then(|app_state| Definition::of(app_state.app.as_ref()?)))
            }
            (KeyAction::Approve, _) => Request::Approve,
            (_, None) => return false,
            // A revert may have been pushed that Argo CD has not polled yet.
            (KeyAction::Abort, Some(app)) if matches!(app.activity, Activity::Running | Activity::Retrying) => {
                Request::Sync { prunes, supersedes: true }
            }
            (KeyAction::Abort, _) => Request::Terminate,
            (KeyAction::Run | KeyAction::Retry, _) => Request::Sync { prunes, supersedes: false },
            (KeyAction::Step, Some(app)) => {
                let revision = Some(short(&app.revisions()));
                let so_far = self.steering.steppings.get(&name).filter(|so_far| so_far.revision == revision).cloned();
                let skips_hooks = self.session.settings.steps_without_hooks;
                let declared_hooks =
                    self.app_state().and_then(|app_state| app_state.app.as_deref()).map(stepping::declared_early_hooks);
                Request::Step(so_far.unwrap_or(Stepping {
                    prunes,
                    skips_hooks,
                    revision,
                    declared_hooks,
                    ..Stepping::default()
                }))
            }
            (KeyAction::Delete, _) => Request::Delete(
                self.app_state().and_then(|app_state| app_state.app.as_deref()).map(delete_hooks::declared),
            ),
            (KeyAction::Refresh, _) => {
                self.session.refresh(&name);
                Request::Refresh { is_hard: false }
            }
            (KeyAction::Pause | KeyAction::StopWaiting | KeyAction::StepWave, _) => {
                self.say("Argo CD runs this app. Press h to hold its auto-sync, or a to terminate a sync.");
                return true;
            }
            _ => return false,
        };
        self.draw_up(name, request);
        true
    }

    /// A hold that is incomplete or has been undone is made again, not released.
    pub fn is_paused(&self, index: &crate::argocd::ApplicationIndex, name: &AppName) -> bool {
        let is_whole = |app: &Application| {
            pause::of(&app.object).is_some() && !app.has_auto_sync() && index.auto_sync_restorer(app).is_none()
        };
        index.find(name).is_some_and(|(_, app)| is_whole(app))
    }

    pub(super) fn draw_up(&mut self, name: AppName, request: Request) {
        if self.session.settings.read_only {
            return self.say("This session is read-only.");
        } else if self.session.staleness().is_some() {
            return self.say(super::errands::STALE);
        }
        let (mut client, key) = (self.session.client(&name), self.steering.keys);
        let supersedes = matches!(request, Request::Sync { supersedes: true, .. });
        let reads_source = supersedes && self.session.attached(&name).is_none_or(|app| app.newer_revision().is_none());
        self.say(if reads_source {
            "Asking Argo CD for the latest revision…"
        } else {
            "Looking at what that would do…"
        });
        self.steering.errands.spawn(async move {
            let mut outcome = Ok(());
            if reads_source {
                let controller_timeout = std::mem::replace(&mut client.controller_timeout, SOURCE_TIMEOUT);
                outcome = client.read_source_if_busy().await;
                client.controller_timeout = controller_timeout;
            }
            let mut outcome = match outcome {
                Ok(()) => client.propose(&request).await,
                Err(error) => Err(error),
            };
            // Whatever keeps another revision from being synced, the old one can still be terminated.
            if supersedes && let Err(error) = outcome {
                outcome = client.propose(&Request::Terminate).await.map(|mut proposal| {
                    let reason = error.problem.message.lines().next().unwrap_or_default();
                    proposal.lead.push(format!("No sync is offered in its place: {reason}."));
                    proposal
                });
            }
            News::Proposed { key, request, outcome: outcome.map(Box::new) }
        });
    }

    pub(super) fn hear(&mut self, news: News) {
        match news {
            News::Proposed { key, .. } if key != self.steering.keys => {}
            News::Proposed { outcome: Ok(proposal), .. } => {
                (self.dialog, self.flash) =
                    (Some(Dialog::new(Question::Request { proposal, named: None, granted: Vec::new() })), None);
            }
            News::Proposed {
                request: Request::Step(_),
                outcome: Err(ActionError { kind: ActionErrorKind::NothingToDo, .. }),
                ..
            } => {
                self.say("Every wave is done. Press r for a full sync, which runs the hooks.");
            }
            News::Proposed { outcome: Err(error), .. } => self.complain(&error),
            News::Ended(proposal, outcome) => {
                self.steering.under_way.remove(&proposal.app);
                match outcome {
                    Ok(done) => self.done(*proposal, *done),
                    Err(error) if error.kind == ActionErrorKind::Unanswered => {
                        self.say("The controller has not ended the sync. Press a to close it by hand.")
                    }
                    Err(error) => self.complain(&error),
                }
            }
        }
    }

    /// The commands in a fix have keys here.
    fn complain(&mut self, error: &ActionError) {
        let keys = [
            ("argocd hold", "Press h to hold it."),
            ("wavedeck abort", "Press a to end it."),
            ("--supersede", "Press a to end it."),
            ("argocd approve", "Press o to review that."),
            ("argocd refresh", "Then press Ctrl-R to refresh it."),
            ("--skip-hooks", "Press r for a full sync, or start wavedeck with --skip-hooks."),
        ];
        let fix = error.problem.fix.as_deref().unwrap_or_default();
        let advice = keys.into_iter().find(|(command, _)| fix.contains(command)).map_or(fix, |(_, advice)| advice);
        self.say(format!("{}. {}", error.problem.headline().replace('\n', "; "), super::text::capitalized(advice)));
    }

    fn done(&mut self, proposal: Proposal, done: Done) {
        self.say(format!("{}: {}", proposal.app, done.message));
        match (proposal.request, proposal.selection) {
            (Request::Step(mut stepping), Some(selection)) => {
                stepping.sent.extend(selection.ids().to_vec());
                self.say(format!("{}: synced. Press s for the next step.", proposal.app));
                self.steering.steppings.insert(proposal.app, stepping);
            }
            (Request::ResumeAutoSync, _) if done.needs_full_sync.is_some() => {
                self.say("Released, but auto-sync leaves it OutOfSync. Press r for a full sync.")
            }
            (Request::PauseAutoSync, _) => {
                self.say(format!("Auto-sync of {} is held. Press h to release it.", proposal.app))
            }
            _ => drop(self.steering.steppings.remove(&proposal.app)),
        }
        if let Some(namespace) = done.namespace.filter(|_| self.dialog.is_none() && self.typing.is_none()) {
            self.inspect(vec![namespace]);
        }
    }

    /// Asks for the next consent that the order lacks, or has it carried out.
    pub(super) fn pursue_order(&mut self, proposal: Box<Proposal>, granted: Vec<Confirmation>) {
        let given = proposal.consent(granted.clone());
        if let Some(ask) = proposal.confirmations().into_iter().find(|ask| given.is_missing(ask)) {
            self.dialog = Some(Dialog::new(Question::Request { proposal, named: Some(Box::new(ask)), granted }));
            return;
        }
        let mut client = self.session.client(&proposal.app);
        let under_way = UnderWay { request: proposal.request.clone(), has_written_all: client.has_written_all.clone() };
        self.steering.under_way.insert(proposal.app.clone(), under_way);
        self.steering.errands.spawn(async move {
            let outcome = client.carry_out(Proposal::clone(&proposal), &given).await;
            News::Ended(proposal, outcome.map(Box::new))
        });
    }
}
