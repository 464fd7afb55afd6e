//! Which dialog a key opens, or why it cannot open one.

use super::dialog::{Dialog, Intent, Question};
use super::keys::View;
use super::state::Ui;
use crate::diagnose::cause;
use crate::engine::{Stage, StepState};
use crate::model::{AppName, Object, text};
use crate::plan::Purpose;
use crate::runner::Goal;

type Offer = Result<Question, String>;

impl Ui {
    pub(super) fn open(&mut self, question: fn(&Self) -> Offer) {
        match question(self) {
            Ok(_) if self.session.settings.read_only => self.say("This session is read-only."),
            Ok(Question::DeletePod { .. }) if self.session.staleness().is_some() => self.say(super::errands::STALE),
            Ok(question) => self.dialog = Some(Dialog::new(question)),
            Err(why) => self.say(why),
        }
    }

    pub(super) fn offer(&mut self, run_on: bool) {
        match self.intent(run_on) {
            Ok(intent) => self.dialog = Some(Dialog::new(Question::Review(intent))),
            Err(why) => self.say(format!("Cannot {}: {why}.", if run_on { "run" } else { "step" })),
        }
    }

    fn intent(&mut self, run_on: bool) -> Result<Intent, String> {
        let app = self.app.clone().ok_or("there is no app")?;
        self.session.renew(&app);
        let operation = self.operation().ok_or("there is no plan yet")?;
        let plan = &operation.plan;
        self.session.refusal(plan).map_or(Ok(()), Err)?;
        let to_delete = (plan.purpose == Purpose::Delete && !operation.is_under_way()).then_some(app);
        if let Some(dependants) =
            to_delete.and_then(|app| self.session.dependants(&[app]).ok()).filter(|dependants| !dependants.is_empty())
        {
            return Err(format!(
                "{} would be left without it; delete from the graph (2)",
                text::some_of(dependants, 2)
            ));
        }
        let running = operation.steps.iter().position(|step| step.state == StepState::Running);
        if let Some(step) = running.filter(|_| !run_on && operation.held_step().is_none()) {
            return Err(format!("{} has not finished", plan.steps[step].title()));
        }
        // With nothing to write, running it still ends the operation that is on record.
        let is_unfinished = plan.purpose == Purpose::Delete
            || self
                .app_state()
                .and_then(|app_state| app_state.record.as_ref()?.latest())
                .is_some_and(|last| !last.has_succeeded());
        let (step, run_on) = match operation.next_to_approve() {
            Some(step) => (step, run_on),
            None if operation.is_under_way() => return Err("no step is left to release".into()),
            None if is_unfinished => (0, true),
            None => return Err("the cluster already matches the source".into()),
        };
        let begins_deletion = plan.purpose == Purpose::Delete && !operation.is_under_way();
        Ok(Intent { plan: plan.clone(), step, run_on, supersedes: false, begins_deletion, granted: Vec::new() })
    }

    /// Plans the app for this goal, and opens the review once that is done.
    pub(super) fn aim(&mut self, goal: Goal) {
        let Some((app, app_state)) = self.app.clone().zip(self.app_state()) else { return };
        let last = app_state.record.as_ref().and_then(|record| record.latest());
        let goal = if app_state.record.as_ref().is_some_and(|record| record.deleting) { Goal::Delete } else { goal };
        match goal {
            _ if self.session.is_busy(&app) => self.say("An operation is under way. Abort it first."),
            Goal::Retry if last.is_none_or(|last| last.has_succeeded()) => {
                self.say("Nothing has failed, so there is nothing to retry.")
            }
            Goal::Delete if last.is_none() => {
                self.say(format!("{app} is not in the cluster, so there is nothing to delete."))
            }
            _ => {
                self.session.aim(&app, goal);
                (self.awaits_plan, self.pager, self.view) = (true, None, View::Waves);
            }
        }
    }

    pub fn shows_a_delete_plan(&self) -> bool {
        self.app_state().is_some_and(|app_state| app_state.goal == Goal::Delete)
            && self.app.as_ref().is_some_and(|app| !self.session.is_busy(app))
    }

    /// The plan that could take the place of the sync under way, here or elsewhere.
    pub fn successor(&self) -> Option<Intent> {
        let (app, app_state, operation) = (self.app.as_ref()?, self.app_state()?, self.operation()?);
        let plan = if operation.is_under_way() {
            app_state.next_plan()?
        } else {
            let theirs =
                app_state.record.as_ref()?.operation.as_ref().filter(|_| self.session.other_holder(app).is_some())?;
            Some(&operation.plan)
                .filter(|ours| ours.operation.revision != theirs.revision || ours.operation.action != theirs.action)?
        };
        self.session.refusal(plan).is_none().then(|| Intent {
            plan: plan.clone(),
            step: 0,
            run_on: true,
            supersedes: true,
            begins_deletion: plan.purpose == Purpose::Delete,
            granted: Vec::new(),
        })
    }

    /// Names the operation that `a` would abort, so that a dialog cannot hit its successor.
    pub fn abort_target(&self, app: &AppName) -> Option<String> {
        let record = self.session.apps.get(app)?.record.as_ref().filter(|record| record.has_unfinished_work());
        match self.session.engine.operation(app).filter(|_| self.session.is_busy(app)) {
            Some(operation) => Some(operation.plan.operation.id.clone()),
            None => self
                .session
                .other_holder(app)
                .map(|other_holder| other_holder.holder.claim.clone())
                .or_else(|| Some(record?.latest()?.id.clone())),
        }
    }

    pub(super) fn abort_question(&self) -> Offer {
        let found = self.app.clone().and_then(|app| Some((self.abort_target(&app)?, app)));
        let (target, app) = found.ok_or("No operation is under way.")?;
        Ok(Question::Abort { app, target, successor: self.successor() })
    }

    pub(super) fn stop_waiting_question(&self) -> Offer {
        let waits = || {
            let operation = self.operation().filter(|operation| operation.stage == Stage::Active)?;
            let step = operation.current_step().filter(|&step| operation.steps[step].state == StepState::Running)?;
            let runs = operation.steps[step].items.iter().enumerate();
            let items: Vec<usize> = runs.filter(|(_, run)| run.is_waiting()).map(|(index, _)| index).collect();
            (!items.is_empty()).then(|| Question::StopWaiting { plan: operation.plan.clone(), step, items })
        };
        waits().ok_or_else(|| "No step of yours is waiting.".into())
    }

    pub fn stranded_pod(&self) -> Option<&Object> {
        let store = self.store();
        self.operation()?.plan.items().find_map(|item| cause::stranded_pod(store, store.lookup(&item.id).object()?))
    }

    pub(super) fn fix_question(&self) -> Offer {
        let found = self.app.clone().zip(self.stranded_pod().cloned());
        found
            .map(|(app, pod)| Question::DeletePod { app, pod })
            .ok_or_else(|| "No pod is left on an old revision.".into())
    }
}
