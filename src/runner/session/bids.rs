//! From a release to an operation: take every lease, make sure that the plans still hold, and only then start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::join_all;

use super::Session;
use crate::cluster::Api;
use crate::cluster::store::Visibility;
use crate::engine::Command;
use crate::model::lease::{Holder, StopRequest};
use crate::model::operation::Outcome;
use crate::model::record::Record;
use crate::model::{App, AppName, Scope, kinds};
use crate::plan::{AppPlan, Purpose};
use crate::runner::effects::Executor;
use crate::runner::lease::{self, Hold, News, Rebuff, Shown, Want};
use crate::runner::mailbox::{Mailbox, Message};
use crate::runner::subject::Redo;
use crate::runner::{Settings, argocd, records};

/// A plan as it was shown, and what was agreed to.
pub struct Wish {
    pub reviewed: Arc<AppPlan>,
    pub commands: Vec<Command>,
}

/// The apps of one release. They all start, or none does.
pub(super) struct Bid {
    wishes: BTreeMap<AppName, Wish>,
    supersedes: bool,
    /// Who held each app when superseding was agreed to, if the leases were in view then.
    shown: BTreeMap<AppName, Shown>,
    stage: Stage,
    is_withdrawn: Arc<AtomicBool>,
    contested_by: Option<Holder>,
}

enum Stage {
    /// Our own earlier operation has yet to end.
    Queued,
    Claiming,
    Checking(BTreeMap<AppName, Hold>),
    Withdrawing,
}

type Claimed = Vec<(AppName, Hold, Option<Record>)>;

impl Session {
    /// Lets these plans write. With `supersedes`, an operation that holds one of the apps is ended first.
    pub fn release(&mut self, wishes: Vec<Wish>, supersedes: bool) -> Result<(), String> {
        wishes.iter().find_map(|wish| self.refusal(&wish.reviewed)).map_or(Ok(()), Err)?;
        let begins_a_delete =
            |wish: &&Wish| wish.reviewed.purpose == Purpose::Delete && !self.engine.is_busy(&wish.reviewed.app.name);
        let doomed: Vec<AppName> =
            wishes.iter().filter(begins_a_delete).map(|wish| wish.reviewed.app.name.clone()).collect();
        self.stranding(&doomed).map_or(Ok(()), |problem| Err(problem.message))?;
        let mut waiting = BTreeMap::new();
        for wish in wishes {
            let app = wish.reviewed.app.name.clone();
            let running = self.engine.operation(&app).filter(|operation| operation.is_under_way());
            if running.is_some_and(|operation| operation.plan.operation.id == wish.reviewed.operation.id) {
                wish.commands.into_iter().for_each(|command| self.tell_engine(&app, command));
                continue;
            }
            self.tell_engine(
                &app,
                Command::Stop { outcome: Outcome::Superseded, by: Some(self.settings.operator.clone()) },
            );
            self.subjects.entry(app.clone()).and_modify(|subject| subject.rebuff = None);
            waiting.insert(app, wish);
        }
        if !waiting.is_empty() {
            self.bids_made += 1;
            let is_in_view = supersedes && matches!(self.store.visibility(&self.leases_scope()), Visibility::Live);
            let shown =
                waiting.keys().filter(|_| is_in_view).map(|app| (app.clone(), self.shown_holder(app))).collect();
            let bid = Bid {
                shown,
                wishes: waiting,
                supersedes,
                stage: Stage::Queued,
                is_withdrawn: Arc::default(),
                contested_by: None,
            };
            self.bids.insert(self.bids_made, bid);
        }
        self.advance();
        Ok(())
    }

    fn shown_holder(&self, app: &AppName) -> Shown {
        let lease = self.store.see(&crate::model::lease::id(app, &self.settings.state_namespace));
        lease.object().and_then(Holder::of).map_or(Shown::Nobody, |holder| Shown::Claim(holder.claim))
    }

    pub(super) fn bid_for(&self, app: &AppName) -> Option<(u64, &Bid)> {
        self.bids.iter().find(|(_, bid)| bid.wishes.contains_key(app)).map(|(number, bid)| (*number, bid))
    }

    /// The holder whom a release of this app is waiting for.
    pub fn contested_by(&self, app: &AppName) -> Option<&Holder> {
        self.bid_for(app).filter(|(_, bid)| matches!(bid.stage, Stage::Claiming))?.1.contested_by.as_ref()
    }

    pub(super) fn leases_scope(&self) -> Scope {
        Scope::new(kinds::LEASE, &self.settings.state_namespace)
    }

    /// Whether this claim on the app's lease is one that we hold now.
    pub(super) fn holds(&self, app: &AppName, claim: &str) -> bool {
        let bids_with = |bid: &Bid| matches!(&bid.stage, Stage::Checking(holds) if holds.get(app).is_some_and(|hold| hold.claim() == claim));
        self.executors.values().any(|executor| executor.claim() == claim) || self.bids.values().any(bids_with)
    }

    pub(super) fn advance_bids(&mut self) {
        for number in self.bids.keys().copied().collect::<Vec<_>>() {
            let Some(bid) = self.bids.get(&number) else { continue };
            let mut apps = bid.wishes.keys();
            match bid.stage {
                Stage::Queued if !apps.any(|app| self.engine.is_busy(app)) => self.claim(number),
                Stage::Checking(_)
                    if !apps.any(|app| self.subjects.get(app).is_some_and(|subject| subject.is_planning())) =>
                {
                    self.start(number)
                }
                _ => {}
            }
        }
    }

    fn claim(&mut self, number: u64) {
        self.watch(&self.leases_scope());
        let now = self.now();
        let silence = |app: &AppName| {
            self.subjects.get(app)?.holder.clone().map(|(holder, seen_at)| (holder, now.saturating_sub(seen_at)))
        };
        let Some(bid) = self.bids.get_mut(&number) else { return };
        let stop = bid.supersedes.then(|| StopRequest { by: self.settings.operator.clone(), supersede: true });
        let want = |(app, wish): (&AppName, &Wish)| Want {
            app: app.clone(),
            action: wish.reviewed.operation.action,
            stop: stop.clone(),
            shown: bid.shown.get(app).cloned().unwrap_or(Shown::Anyone),
            silence: silence(app),
        };
        let (wants, is_withdrawn): (Vec<Want>, _) = (bid.wishes.iter().map(want).collect(), bid.is_withdrawn.clone());
        let apps: Vec<Arc<App>> = bid.wishes.values().map(|wish| wish.reviewed.app.clone()).collect();
        let (api, settings, mailbox) = (self.api.clone(), self.settings.clone(), self.mailbox.clone());
        bid.stage = Stage::Claiming;
        self.surveys.spawn(async move {
            // A review can stay open for long, and Argo CD takes no lease.
            let fleet = argocd::glance(&api, &settings).await;
            let claimed = match apps.iter().find_map(|app| fleet.objection_to_direct(&app.name, &app.namespace)) {
                Some(objection) => Err(Rebuff::Contended(objection)),
                None => take_all(&api, &settings, &wants, &is_withdrawn, &mailbox).await,
            };
            mailbox.post(Message::Claimed(number, claimed));
        });
    }

    pub(super) fn claimed(&mut self, number: u64, claimed: Result<Claimed, Rebuff>) {
        let (now, mut holds) = (self.now(), BTreeMap::new());
        let claimed = match claimed {
            Ok(claimed) => claimed,
            Err(rebuff) => return self.give_up(number, &rebuff),
        };
        for (app, hold, record) in claimed {
            if let Some(subject) = self.subjects.get_mut(&app) {
                // Every operation writes the record first, so an unchanged one means that none has run since the plan.
                let is_current =
                    !hold.was_contested && subject.basis.as_ref().is_some_and(|basis| basis.record == record);
                subject.cancel_survey();
                (subject.redo, subject.must_list_again) = ((!is_current).then_some((Redo::Locate, now)), !is_current);
            }
            holds.insert(app, hold);
        }
        let Some(bid) = self.bids.get_mut(&number) else { return };
        bid.stage = Stage::Checking(holds);
        if bid.is_withdrawn.load(SeqCst) {
            self.give_up(number, &Rebuff::Withdrawn);
        }
    }

    /// The wish's commands for the plan as it now is, unless that plan does what nobody has reviewed.
    fn carried_over(&self, app: &AppName, wish: &Wish) -> Result<Vec<Command>, Rebuff> {
        let subject = self.subjects.get(app).ok_or(Rebuff::PlanChanged)?;
        subject.failure.clone().map_or(Ok(()), |failure| Err(Rebuff::Trouble(failure)))?;
        let plan =
            &self.engine.operation(app).filter(|operation| !operation.has_ended()).ok_or(Rebuff::PlanChanged)?.plan;
        if !plan.problems.is_empty() || !plan.is_within(&wish.reviewed) || subject.has_outdated(plan) {
            return Err(Rebuff::PlanChanged);
        }
        let same_step = |index: usize| {
            plan.steps
                .iter()
                .position(|step| Some(step.title()) == wish.reviewed.steps.get(index).map(|shown| shown.title()))
        };
        let carry = |command: &Command| match command {
            Command::Release(index) => same_step(*index).map(Command::Release).ok_or(Rebuff::PlanChanged),
            other => Ok(other.clone()),
        };
        wish.commands.iter().map(carry).collect()
    }

    fn start(&mut self, number: u64) {
        let Some(bid) = self.bids.get(&number) else { return };
        let commands: Vec<Vec<Command>> =
            match bid.wishes.iter().map(|(app, wish)| self.carried_over(app, wish)).collect() {
                Ok(commands) => commands,
                Err(rebuff) => return self.give_up(number, &rebuff),
            };
        let Some(Bid { stage: Stage::Checking(holds), .. }) = self.bids.remove(&number) else { return };
        let apps: Vec<AppName> = holds.keys().cloned().collect();
        for (app, hold) in holds {
            let Some((operation, subject)) = self.engine.operation(&app).zip(self.subjects.get_mut(&app)) else {
                continue;
            };
            let Some(basis) = subject.basis.clone() else { continue };
            subject.new_operation_id = None;
            for manifest in operation.plan.items().filter_map(|item| item.manifest()) {
                self.watches.ensure(&manifest.id.scope(), Some(manifest.version().to_owned()));
            }
            let executor = Executor::new(
                operation.ticket(),
                hold,
                self.mailbox.clone(),
                self.settings.clone(),
                operation.plan.clone(),
                basis,
            );
            self.executors.insert(operation.ticket(), executor);
        }
        self.with_engine(|engine, view| {
            engine.start(&apps, view);
            apps.iter().zip(commands).for_each(|(app, commands)| {
                commands.into_iter().for_each(|command| engine.command(app, command, view))
            });
        });
        self.look_outside();
    }

    pub(super) fn withdraw(&mut self, app: &AppName, rebuff: Rebuff) {
        match self.bid_for(app) {
            // A write to the lease may be on its way, so the claim is left to end by itself.
            Some((_, bid @ Bid { stage: Stage::Claiming, .. })) => bid.is_withdrawn.store(true, SeqCst),
            Some((number, Bid { stage: Stage::Queued | Stage::Checking(_), .. })) => self.give_up(number, &rebuff),
            _ => {}
        }
    }

    fn give_up(&mut self, number: u64, rebuff: &Rebuff) {
        let now = self.now();
        let Some(bid) = self.bids.get_mut(&number) else { return };
        let holds = match std::mem::replace(&mut bid.stage, Stage::Withdrawing) {
            Stage::Checking(holds) => holds,
            _ => BTreeMap::new(),
        };
        for (_, subject) in self.subjects.iter_mut().filter(|(app, _)| bid.wishes.contains_key(app)) {
            subject.rebuff = Some(rebuff.clone());
            if self.settings.follow {
                subject.schedule(Redo::Locate, now);
            }
        }
        let is_unrecorded = |app: &AppName| self.subjects.get(app).is_none_or(|subject| subject.record.is_none());
        let holds: Vec<(bool, Hold)> = holds.into_iter().map(|(app, hold)| (is_unrecorded(&app), hold)).collect();
        if holds.is_empty() {
            // Left for a moment, the bid would be what an abort aims at, though it shows as refused.
            self.bids.remove(&number);
        }
        let mailbox = self.mailbox.clone();
        self.surveys.spawn(async move {
            join_all(holds.iter().map(|(for_good, hold)| hold.release(*for_good))).await;
            mailbox.post(Message::Withdrawn(number));
        });
    }

    pub(super) fn lease_news(&mut self, app: &AppName, news: News) {
        match news {
            News::Contested(holder) => {
                let bid = self.bids.values_mut().find(|bid| bid.wishes.contains_key(app));
                bid.into_iter().for_each(|bid| bid.contested_by = Some(holder.clone()));
            }
            News::Stop { claim, request } if self.holds(app, &claim) => {
                self.withdraw(app, Rebuff::Withdrawn);
                let outcome = if request.supersede { Outcome::Superseded } else { Outcome::Aborted };
                self.tell_engine(app, Command::Stop { outcome, by: Some(request.by) });
            }
            News::Lost { claim, why } if self.holds(app, &claim) => {
                self.withdraw(app, Rebuff::Withdrawn);
                self.tell_engine(app, Command::Lose(why));
            }
            News::Stop { .. } | News::Lost { .. } => {}
        }
    }
}

/// In name order, so that two runs over the same apps cannot each hold what the other waits for.
async fn take_all(
    api: &Api,
    settings: &Settings,
    wants: &[Want],
    is_withdrawn: &AtomicBool,
    mailbox: &Mailbox,
) -> Result<Claimed, Rebuff> {
    let mut claimed = Claimed::new();
    let attempt = async {
        for want in wants {
            let (mailbox, app) = (mailbox.clone(), want.app.clone());
            let hold = lease::take(api, settings, want, is_withdrawn, move |news| {
                mailbox.post(Message::Lease(app.clone(), news))
            })
            .await?;
            let record = records::read(api, &settings.state_namespace, &want.app).await;
            claimed.push((want.app.clone(), hold, record.clone().unwrap_or_default()));
            record.map_err(Rebuff::Trouble)?;
        }
        Ok(())
    };
    if let Err(rebuff) = attempt.await {
        join_all(claimed.iter().map(|(_, hold, record)| hold.release(record.is_none()))).await;
        return Err(rebuff);
    }
    Ok(claimed)
}
