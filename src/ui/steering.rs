//! What the keys do on an app that Argo CD runs: each has an order drawn up, and a dialog shows it.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::task::JoinSet;

use super::dialog::{Dialog, Question};
use super::keys::Action;
use super::state::Ui;
use crate::argocd::{
    Activity, Application, Definition, Halt, HaltKind, Order, Proposal, Stepping, delete_hooks, hold, short, stepping,
};
use crate::model::AppName;
use crate::model::text::shell_word;
use crate::runner::argocd::{Done, Flag};
use crate::safety::Ask;

/// How long the abort dialog waits for Argo CD to read the source, before it offers only to terminate.
const SOURCE_PATIENCE: Duration = Duration::from_secs(10);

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
    pub order: Order,
    has_written_all: Flag,
}

impl Steering {
    /// For each order that quitting would leave half done: that it is, and the command that finishes it.
    pub fn unfinished(&self) -> Vec<String> {
        let half_done = self.under_way.iter().filter(|(_, under_way)| !under_way.has_written_all.is_set());
        let words = |(app, under_way): (&AppName, &UnderWay)| {
            let command = match under_way.order {
                Order::Refresh { .. } | Order::Terminate | Order::Close | Order::Approve => return None,
                Order::Step(_) => "sync --step",
                Order::Sync { supersedes: true, .. } => "sync --supersede",
                ref order => order.noun(),
            };
            let (noun, word) = (under_way.order.noun(), shell_word(app.as_str()));
            Some(format!("Your {noun} of {app} has not finished. To finish it, run wavedeck argocd {command} {word}"))
        };
        half_done.filter_map(words).collect()
    }
}

pub enum News {
    Proposed { key: u64, order: Order, outcome: Result<Box<Proposal>, Halt> },
    Ended(Box<Proposal>, Result<Box<Done>, Halt>),
}

impl Ui {
    pub fn attached(&self) -> Option<&Application> {
        self.session.attached(self.app.as_ref()?).map(|app| &**app)
    }

    /// False for an action that means the same for every app.
    pub(super) fn steer(&mut self, action: Action) -> bool {
        let Some(name) = self.app.clone() else { return false };
        let (prunes, fleet) = (self.session.settings.prune, self.session.fleet.as_ref());
        let order = match (action, self.attached()) {
            (Action::Hold, _) if fleet.is_some_and(|fleet| self.is_held(fleet, &name)) => Order::Release,
            (Action::Hold, _) => Order::Hold,
            (Action::Handover, _) => {
                Order::Handover(self.subject().and_then(|subject| Definition::of(subject.app.as_ref()?)))
            }
            (Action::Approve, _) => Order::Approve,
            (_, None) => return false,
            // A revert may have been pushed that Argo CD has not polled yet.
            (Action::Abort, Some(app)) if matches!(app.activity, Activity::Running | Activity::Retrying) => {
                Order::Sync { prunes, supersedes: true }
            }
            (Action::Abort, _) => Order::Terminate,
            (Action::Run | Action::Retry, _) => Order::Sync { prunes, supersedes: false },
            (Action::Step, Some(app)) => {
                let revision = Some(short(&app.revisions()));
                let so_far = self.steering.steppings.get(&name).filter(|so_far| so_far.revision == revision).cloned();
                let skips_hooks = self.session.settings.steps_without_hooks;
                let declared_hooks =
                    self.subject().and_then(|subject| subject.app.as_deref()).map(stepping::declared_early_hooks);
                Order::Step(so_far.unwrap_or(Stepping {
                    prunes,
                    skips_hooks,
                    revision,
                    declared_hooks,
                    ..Stepping::default()
                }))
            }
            (Action::Delete, _) => {
                Order::Delete(self.subject().and_then(|subject| subject.app.as_deref()).map(delete_hooks::declared))
            }
            (Action::Refresh, _) => {
                self.session.refresh(&name);
                Order::Refresh { is_hard: false }
            }
            (Action::Pause | Action::StopWaiting | Action::StepWave, _) => {
                self.say("Argo CD runs this app. Press h to hold its auto-sync, or a to terminate a sync.");
                return true;
            }
            _ => return false,
        };
        self.draw_up(name, order);
        true
    }

    /// A hold that is incomplete or has been undone is made again, not released.
    pub fn is_held(&self, fleet: &crate::argocd::Fleet, name: &AppName) -> bool {
        let is_whole = |app: &Application| {
            hold::of(&app.object).is_some() && !app.syncs_by_itself() && fleet.undoer(app).is_none()
        };
        fleet.find(name).is_some_and(|(_, app)| is_whole(app))
    }

    pub(super) fn draw_up(&mut self, name: AppName, order: Order) {
        if self.session.settings.read_only {
            return self.say("This session is read-only.");
        } else if self.session.staleness().is_some() {
            return self.say(super::errands::STALE);
        }
        let (mut pilot, key) = (self.session.pilot(&name), self.steering.keys);
        let supersedes = matches!(order, Order::Sync { supersedes: true, .. });
        let reads_source = supersedes && self.session.attached(&name).is_none_or(|app| app.newer_revision().is_none());
        self.say(if reads_source {
            "Asking Argo CD for the latest revision…"
        } else {
            "Looking at what that would do…"
        });
        self.steering.errands.spawn(async move {
            let mut outcome = Ok(());
            if reads_source {
                let patience = std::mem::replace(&mut pilot.patience, SOURCE_PATIENCE);
                outcome = pilot.read_source_if_busy().await;
                pilot.patience = patience;
            }
            let mut outcome = match outcome {
                Ok(()) => pilot.propose(&order).await,
                Err(halt) => Err(halt),
            };
            // Whatever keeps another revision from being synced, the old one can still be terminated.
            if supersedes && let Err(halt) = outcome {
                outcome = pilot.propose(&Order::Terminate).await.map(|mut proposal| {
                    let reason = halt.problem.message.lines().next().unwrap_or_default();
                    proposal.lead.push(format!("No sync is offered in its place: {reason}."));
                    proposal
                });
            }
            News::Proposed { key, order, outcome: outcome.map(Box::new) }
        });
    }

    pub(super) fn hear(&mut self, news: News) {
        match news {
            News::Proposed { key, .. } if key != self.steering.keys => {}
            News::Proposed { outcome: Ok(proposal), .. } => {
                (self.dialog, self.flash) =
                    (Some(Dialog::new(Question::Order { proposal, named: None, granted: Vec::new() })), None);
            }
            News::Proposed { order: Order::Step(_), outcome: Err(Halt { kind: HaltKind::Moot, .. }), .. } => {
                self.say("Every wave is done. Press r for a full sync, which runs the hooks.");
            }
            News::Proposed { outcome: Err(halt), .. } => self.complain(&halt),
            News::Ended(proposal, outcome) => {
                self.steering.under_way.remove(&proposal.app);
                match outcome {
                    Ok(done) => self.done(*proposal, *done),
                    Err(halt) if halt.kind == HaltKind::Unanswered => {
                        self.say("The controller has not ended the sync. Press a to close it by hand.")
                    }
                    Err(halt) => self.complain(&halt),
                }
            }
        }
    }

    /// The commands in a fix have keys here.
    fn complain(&mut self, halt: &Halt) {
        let keys = [
            ("argocd hold", "Press h to hold it."),
            ("wavedeck abort", "Press a to end it."),
            ("--supersede", "Press a to end it."),
            ("argocd approve", "Press o to review that."),
            ("argocd refresh", "Then press Ctrl-R to refresh it."),
            ("--skip-hooks", "Press r for a full sync, or start wavedeck with --skip-hooks."),
        ];
        let fix = halt.problem.fix.as_deref().unwrap_or_default();
        let advice = keys.into_iter().find(|(command, _)| fix.contains(command)).map_or(fix, |(_, advice)| advice);
        self.say(format!("{}. {}", halt.problem.headline().replace('\n', "; "), super::text::capitalized(advice)));
    }

    fn done(&mut self, proposal: Proposal, done: Done) {
        self.say(format!("{}: {}", proposal.app, done.message));
        match (proposal.order, proposal.selection) {
            (Order::Step(mut stepping), Some(selection)) => {
                stepping.sent.extend(selection.ids().to_vec());
                self.say(format!("{}: synced. Press s for the next step.", proposal.app));
                self.steering.steppings.insert(proposal.app, stepping);
            }
            (Order::Release, _) if done.needs_full_sync.is_some() => {
                self.say("Released, but auto-sync leaves it OutOfSync. Press r for a full sync.")
            }
            (Order::Hold, _) => self.say(format!("Auto-sync of {} is held. Press h to release it.", proposal.app)),
            _ => drop(self.steering.steppings.remove(&proposal.app)),
        }
        if let Some(namespace) = done.namespace.filter(|_| self.dialog.is_none() && self.typing.is_none()) {
            self.inspect(vec![namespace]);
        }
    }

    /// Asks for the next consent that the order lacks, or has it carried out.
    pub(super) fn pursue_order(&mut self, proposal: Box<Proposal>, granted: Vec<Ask>) {
        let given = proposal.consent(granted.clone());
        if let Some(ask) = proposal.asks().into_iter().find(|ask| given.is_missing(ask)) {
            self.dialog = Some(Dialog::new(Question::Order { proposal, named: Some(Box::new(ask)), granted }));
            return;
        }
        let mut pilot = self.session.pilot(&proposal.app);
        let under_way = UnderWay { order: proposal.order.clone(), has_written_all: pilot.has_written_all.clone() };
        self.steering.under_way.insert(proposal.app.clone(), under_way);
        self.steering.errands.spawn(async move {
            let outcome = pilot.carry_out(Proposal::clone(&proposal), &given).await;
            News::Ended(proposal, outcome.map(Box::new))
        });
    }
}
