//! The orders that the controller has to act on, each followed to its end.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::pilot::{Done, Pilot, refused};
use crate::argocd::{Activity, Application, Halt, HaltKind, Order, Proposal, board, requests, short, why};
use crate::cluster::Sight;
use crate::cluster::inventory::World;
use crate::diagnose::{cause, narrate};
use crate::model::operation::Outcome;
use crate::model::text::{self, shell_word};
use crate::model::{Diagnostic, Object, ObjectId, kinds};
use crate::runner::writes;
use crate::safety::deployers;

const USUAL_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

impl Pilot {
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.settings.timeout.unwrap_or(USUAL_TIMEOUT)
    }

    /// False once the deadline has passed.
    pub async fn until_news(&mut self, deadline: Instant) -> Result<bool, Halt> {
        let has_news = Instant::now() < deadline && timeout_at(deadline, self.radar.changed()).await.is_ok();
        self.look().await.map(|()| has_news)
    }

    /// A watch trails a write, and what it showed before that must not be taken for the result.
    pub(super) async fn catch_up_with(&mut self, written: &Object) -> Result<(), Halt> {
        let (deadline, ordinal) =
            (Instant::now() + self.patience, |object: &Object| object.version().parse::<u64>().ok());
        loop {
            match self.fleet.inventory.see(written.id()) {
                Sight::Present(seen) if ordinal(seen) < ordinal(written) => {}
                Sight::Unseen(_) => {}
                _ => return Ok(()),
            }
            if !self.until_news(deadline).await? {
                return Err(HaltKind::Stopped.saying(format!("{} was written, but cannot be seen since", written.id())));
            }
        }
    }

    pub fn say(&mut self, words: &str) {
        if !words.is_empty() && self.told.insert(words.to_owned()) {
            (self.tell)(words);
        }
    }

    fn world(&self) -> World<'_> {
        World { store: None, inventory: &self.fleet.inventory }
    }

    /// Says what the app waits for, and how to free a pod that a revert alone does not heal.
    pub fn report(&mut self) {
        let Ok(app) = self.app() else { return };
        let (world, mut lines) = (self.world(), Vec::from_iter(app.is_busy().then(|| app.message().to_owned())));
        for live in app.resources.iter().filter_map(|resource| app.see(world, &resource.id).object()) {
            let stranded = world.dependants(live).into_iter().filter(|pod| cause::is_stranded(live, pod));
            lines.extend(stranded.map(cause::stranded_advice));
            lines.extend(live.is_terminating().then(|| format!("{}: {}", live.id(), crate::health::terminating(live))));
        }
        lines.iter().for_each(|line| self.say(line));
    }

    /// What has not happened, and why.
    fn overdue(&self, app: &Application, what: &str, waited: Duration) -> Halt {
        let explanation = why::explain(
            &self.fleet,
            app,
            &board::plan(&self.name, app, self.world(), None),
            self.world(),
            self.api().now(),
        );
        let cause = explanation.cause.iter().flat_map(|cause| [&cause.summary].into_iter().chain(&cause.evidence));
        let mut lines: Vec<String> = cause.cloned().chain(self.fleet.stall(app).filter(|_| !app.is_busy())).collect();
        lines.dedup();
        lines.extend((app.activity == Activity::Requested).then(|| {
            format!(
                "it stays requested, and runs later unless you run wavedeck abort {}",
                shell_word(self.name.as_str())
            )
        }));
        let lines: String = lines.iter().map(|line| format!("\n{line}")).collect();
        let fix = explanation
            .cause
            .as_ref()
            .and_then(|cause| cause.fixes.first())
            .filter(|_| app.is_busy() || app.object.is_terminating())
            .cloned();
        HaltKind::Stopped.with(Diagnostic {
            fix,
            ..Diagnostic::new(format!("{}: {what} after {}{lines}", self.name, text::span(waited)))
        })
    }

    /// Waits for as long as the controller may take. A time in which the Application cannot be seen ends nothing.
    async fn until(&mut self, what: &str, holds: impl Fn(&Application) -> bool) -> Result<Application, Halt> {
        let (deadline, mut last) = (Instant::now() + self.patience, self.app()?);
        while !holds(&last) {
            if !self.until_news(deadline).await? {
                return Err(self.overdue(&last, what, self.patience));
            }
            last = if self.is_gone(&last) { self.app()? } else { self.app().unwrap_or(last) };
        }
        Ok(Application::clone(&last))
    }

    fn is_gone(&self, app: &Application) -> bool {
        match self.fleet.inventory.see(app.object.id()) {
            Sight::Present(live) => live.uid() != app.object.uid(),
            sight => matches!(sight, Sight::Absent),
        }
    }

    pub(super) async fn terminate(&mut self) -> Result<Done, Halt> {
        let before = self.app()?;
        self.steer(&Order::Terminate, requests::terminate).await?;
        if before.activity == Activity::Requested {
            return Ok(Done::saying("the request was withdrawn before it began"));
        }
        // Auto-sync may begin the next one before we look again.
        let is_over = |app: &Application| {
            !app.is_busy() || app.activity == Activity::Requested || app.started_at() != before.started_at()
        };
        let app = self.until("the sync has not ended", is_over).await?;
        let operation = app.operation().filter(|_| !app.is_busy());
        let message = operation
            .as_ref()
            .map(|ended| format!("{}: {}", narrate::operation(ended, self.api().now()), ended.message));
        Ok(Done {
            operation,
            ..Done::saying(message.unwrap_or("that sync has ended, and Argo CD has begun another".into()))
        })
    }

    pub(super) async fn supersede(&mut self, shown: &Proposal, prunes: bool) -> Result<Done, Halt> {
        let wanted = short(&self.app()?.revisions());
        let terminated = self.terminate().await?;
        self.say(&terminated.message);
        // Its own sync of that revision is as good as ours, and may come first.
        for _ in 0..3 {
            let app = self.app()?;
            if app.is_busy() && short(&app.operation_revisions()) == wanted {
                return self.follow_sync(shown).await;
            }
            let current = self.propose(&Order::Sync { prunes, supersedes: false }).await?;
            if short(&app.revisions()) != wanted || !current.takes_no_more_than(shown) {
                break;
            }
            match self.sync(&current, prunes).await {
                Err(halt) if halt.kind == HaltKind::Changed => {
                    self.until_news(Instant::now() + Duration::from_secs(1)).await?;
                }
                outcome => return outcome,
            }
        }
        Err(HaltKind::Consent.with(
            Diagnostic::new(format!("the old sync has ended, but {} has changed since it was shown", self.name))
                .fix("review the sync again"),
        ))
    }

    pub(super) async fn sync(&mut self, shown: &Proposal, prunes: bool) -> Result<Done, Halt> {
        let by = self.settings.operator.clone();
        self.steer(&shown.order, |app| Some(requests::sync(app, &by, prunes, shown.selection.as_ref()))).await?;
        self.follow_sync(shown).await
    }

    async fn follow_sync(&mut self, shown: &Proposal) -> Result<Done, Halt> {
        let (began, deadline) = (Instant::now(), self.deadline());
        let first = self.until("the sync has not begun", |app| app.activity != Activity::Requested).await?;
        let mut app = first.clone();
        while app.is_busy() && app.activity != Activity::Requested && app.started_at() == first.started_at() {
            self.report();
            if app.awaits_approval() {
                self.approve_if_named(&app, shown).await?;
            } else if !self.until_news(deadline).await? {
                return Err(self.overdue(&app, "Argo CD's sync goes on", began.elapsed()));
            }
            app = if self.is_gone(&app) { self.app() } else { self.app().or(Ok(app.into())) }?.as_ref().clone();
        }
        let operation = app.operation().filter(|_| !app.is_busy());
        let Some(ended) = operation.as_ref() else {
            return Err(HaltKind::Stopped.saying(format!(
                "the sync of {} has ended and another has begun, so its result is unknown",
                self.name
            )));
        };
        let message = format!("{}: {}", narrate::operation(ended, self.api().now()), ended.message);
        match ended.outcome {
            Some(Outcome::Succeeded) => Ok(Done { operation, ..Done::saying(message) }),
            Some(Outcome::Failed) => Err(HaltKind::Failed
                .with(Diagnostic::new(message).fix(format!("see wavedeck why {}", shell_word(self.name.as_str()))))),
            _ => Err(HaltKind::Stopped.saying(message)),
        }
    }

    /// A name that was given for this order also answers Argo CD's own question.
    async fn approve_if_named(&mut self, app: &Application, shown: &Proposal) -> Result<(), Halt> {
        let is_named = |id: &ObjectId| {
            shown.impacts.iter().any(|impact| impact.target.id() == id && impact.confirm_reason().is_some())
        };
        let is_at_stake = |id: &ObjectId| {
            !matches!(app.see(self.world(), id), Sight::Absent) && (!app.is_busy() || app.prunes_now(id))
        };
        let asked = app
            .resources
            .iter()
            .filter(|resource| resource.needs_approval && (resource.is_extraneous || !app.is_busy()));
        let unnamed: Vec<String> = asked
            .map(|resource| &resource.id)
            .filter(|id| is_at_stake(id) && !is_named(id))
            .map(ObjectId::short)
            .collect();
        if app.newer_revision().is_some() {
            return Err(HaltKind::Consent.with(
                Diagnostic::new("Argo CD waits for an approval, but the source has moved on")
                    .fix("sync again, with --supersede"),
            ));
        } else if unnamed.is_empty() {
            return self.approve().await;
        }
        let problem =
            Diagnostic::new(format!("Argo CD is waiting for you to approve deleting {}", text::some_of(unnamed, 5)));
        Err(HaltKind::Consent
            .with(problem.fix(format!("review that with wavedeck argocd approve {}", shell_word(self.name.as_str())))))
    }

    /// An ApplicationSet may take the approval off again before the controller has read it.
    pub(super) async fn approve_and_see(&mut self) -> Result<Done, Halt> {
        self.approve().await?;
        if self.app().is_ok_and(|app| app.is_busy()) {
            self.until("the approval has not been taken up", |app| {
                !app.is_busy() || !app.message().contains("pruning confirmation")
            })
            .await?;
        }
        Ok(Done::saying("approved; Argo CD carries on"))
    }

    pub(super) async fn refresh(&mut self, is_hard: bool) -> Result<Done, Halt> {
        let now = self.api().now();
        self.steer(&Order::Refresh { is_hard }, |_| Some(requests::refresh(is_hard, now))).await?;
        let app =
            self.until("it has not been refreshed", |app| app.object.annotation(requests::REFRESH).is_none()).await?;
        Ok(Done::saying(format!("refreshed: {} at {}", app.sync_status(), short(&app.revisions()))))
    }

    pub(super) async fn delete(&mut self, shown: &Proposal) -> Result<Done, Halt> {
        self.steer(&Order::Delete, requests::cascade).await?;
        let (mut app, began, deadline) = (self.app()?, Instant::now(), self.deadline());
        let permit =
            self.gate.approval().and_then(|approved| approved.permit_for(&app.object)).ok_or_else(|| self.changed())?;
        // Without its finalizer the objects would stay, and with another spec they may be other objects.
        let is_as_shown =
            |live: &Object| live.json()["spec"] == app.json()["spec"] && deployers::is_finalized_application(live);
        writes::delete_while(&self.gate, permit, &app.object, is_as_shown)
            .await
            .map_err(|error| refused(&app.object, &error))?;
        if self.fetch(&app.object).await.is_ok_and(|live| !live.is_terminating()) {
            return Err(self.changed());
        }
        while !self.is_gone(&app) {
            self.report();
            if app.awaits_approval() {
                self.approve_if_named(&app, shown).await?;
            } else if !self
                .until_news(if self.fleet.stall(&app).is_some() {
                    deadline.min(began + self.patience)
                } else {
                    deadline
                })
                .await?
            {
                return Err(self.overdue(&app, "it is still being deleted", began.elapsed()));
            }
            app = self.app().ok().filter(|live| live.object.uid() == app.object.uid()).unwrap_or(app);
        }
        let is_here = app.elsewhere.is_none() && !app.destination().is_empty();
        let namespace = if is_here {
            self.api().get(&ObjectId::new(kinds::NAMESPACE, "", app.destination()), None).await.ok().flatten()
        } else {
            None
        };
        Ok(Done {
            namespace: namespace.filter(|namespace| !namespace.is_terminating()),
            ..Done::saying("deleted, with its objects")
        })
    }
}
