//! One request for several Applications: one review, and then each app after those that it depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use tokio::sync::Notify;

use super::driver::ArgoCdDriver;
use super::requests_under_way::Requests;
use super::{ApplicationIndex, ArgoClient, PreparedRequest, Request};
use crate::diagnose::describe::Tone;
use crate::drivers::action::{ActionError, ActionErrorKind, ActionOutcome, AppOutcome, Task};
use crate::drivers::proposal::{Confirmed, Proposal, Summary};
use crate::drivers::styled_text::{StyledLine, plain, styled};
use crate::model::{AppName, text};
use crate::safety::Confirmation;

/// Each request under way keeps watches of its own, and costs Argo CD a rendering.
const PARALLEL_REQUESTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchAction {
    Refresh { is_hard: bool },
    Sync { prunes: bool },
    Pause,
    Resume,
}

impl BatchAction {
    pub fn request(self) -> Request {
        match self {
            Self::Refresh { is_hard } => Request::Refresh { is_hard },
            Self::Sync { prunes } => Request::Sync { prunes, supersedes: false },
            Self::Pause => Request::PauseAutoSync,
            Self::Resume => Request::ResumeAutoSync,
        }
    }

    fn is_a_sync(self) -> bool {
        matches!(self, Self::Sync { .. })
    }

    /// Each makes Argo CD deploy, so an app must not go ahead of one that it depends on.
    fn stops_dependants(self) -> bool {
        matches!(self, Self::Sync { .. } | Self::Resume)
    }
}

pub struct BatchWork {
    action: BatchAction,
    /// Each comes after those that it waits for.
    members: Vec<Member>,
}

struct Member {
    app: AppName,
    cluster: String,
    /// The other members that it depends on, directly or through apps outside the batch.
    after: BTreeSet<AppName>,
    /// Another app needs it to be healthy. A child needs only that its parent is synced.
    is_needed: bool,
    /// Its request, or why it is left out.
    prepared: Result<PreparedRequest, ActionError>,
}

impl BatchWork {
    pub fn is_empty(&self) -> bool {
        self.members.iter().all(|member| member.prepared.is_err())
    }

    pub fn requests(&self) -> impl Iterator<Item = &PreparedRequest> {
        self.members.iter().filter_map(|member| member.prepared.as_ref().ok())
    }

    pub fn clusters(&self) -> BTreeSet<&str> {
        self.members.iter().filter(|member| member.prepared.is_ok()).map(|member| &*member.cluster).collect()
    }
}

/// Fails on a cycle.
fn in_order(
    index: &ApplicationIndex,
    apps: &BTreeSet<AppName>,
) -> Result<Vec<(AppName, BTreeSet<AppName>)>, ActionError> {
    let upstream = |app: &AppName| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![app]);
        while let Some(next) = pending.pop().map(|app| index.apps.get(app)) {
            pending.extend(next.iter().flat_map(|it| it.relations.upstream()).filter(|needed| reached.insert(*needed)));
        }
        reached.into_iter().filter(|needed| apps.contains(needed)).cloned().collect::<BTreeSet<_>>()
    };
    let mut order: Vec<_> = apps.iter().map(|app| (app.clone(), upstream(app))).collect();
    // Two apps that wait for each other, as opposed to one that is its own parent.
    let after: BTreeMap<_, _> = order.iter().map(|(app, after)| (app, after)).collect();
    let is_in_a_cycle = |app: &&AppName| after[app].iter().any(|other| other != *app && after[other].contains(app));
    let cycle = text::some_of(apps.iter().filter(is_in_a_cycle), 8);
    if !cycle.is_empty() {
        return Err(ActionErrorKind::Input.saying(format!("{cycle} depend on one another, so they have no order")));
    }
    for (app, after) in &mut order {
        after.remove(app);
    }
    // An app waits for all that its dependencies wait for, and for them.
    order.sort_by_key(|(_, after)| after.len());
    Ok(order)
}

impl ArgoCdDriver {
    pub fn propose_batch(&self, apps: &BTreeSet<AppName>, action: BatchAction) -> Task<Proposal<BatchWork>> {
        let index = self.index.clone().unwrap_or_default();
        let needed: BTreeSet<&AppName> =
            index.apps.values().flat_map(|app| &app.relations.needs).map(|need| &need.app).collect();
        let order = match in_order(&index, apps) {
            Ok(order) => order,
            Err(error) => return Task::Ready(Err(error)),
        };
        let mut earlier = BTreeSet::new();
        let prepare = |(app, after): (AppName, BTreeSet<AppName>)| {
            let (mut client, is_needed) = (self.client(&app), needed.contains(&app));
            if action == BatchAction::Resume {
                client.earlier_in_batch.clone_from(&earlier);
                earlier.insert(app.clone());
            }
            async move {
                let prepared = client.propose(&action.request()).await;
                Member { app, cluster: client.cluster(), after, is_needed, prepared }
            }
        };
        let members: Vec<_> = order.into_iter().map(prepare).collect();
        Task::running(format!("Checking what that would do to {}…", text::count(apps.len(), "app")), async move {
            let mut members: Vec<Member> = stream::iter(members).buffered(PARALLEL_REQUESTS).collect().await;
            let mut refused = BTreeSet::new();
            for member in members.iter_mut().filter(|_| action.stops_dependants()) {
                if let Some(needed) = member.after.intersection(&refused).next().filter(|_| member.prepared.is_ok()) {
                    member.prepared =
                        Err(ActionErrorKind::Failed.saying(format!("it depends on {needed}, which is left out")));
                }
                refused.extend(has_failed(&member.prepared).then(|| member.app.clone()));
            }
            Ok(proposal(BatchWork { action, members }))
        })
    }

    pub fn execute_batch(&self, Confirmed { work, granted }: Confirmed<BatchWork>) -> Task<ActionOutcome> {
        let stop = Arc::new(Notify::new());
        let to_run = || work.members.iter().filter(|member| member.prepared.is_ok()).map(|member| &member.app);
        self.requests.queue(to_run(), &stop);
        let mut clients: BTreeMap<_, _> = to_run().map(|app| (app.clone(), self.client(app))).collect();
        let turn = Arc::default();
        clients.values_mut().for_each(|client| client.turn_to_pause = Arc::clone(&turn));
        let run = Run { action: work.action, granted, clients, requests: self.requests.clone() };
        Task::running("", async move {
            let (noun, members) = (run.action.request().noun(), run.all(work.members, &stop).await);
            let failed: Vec<_> = members.iter().filter(|member| has_failed(&member.result)).collect();
            let message = match failed.first().and_then(|first| Some((&first.app, first.result.as_ref().err()?))) {
                None => format!("The {noun} of {} is done.", text::count(members.len(), "app")),
                Some((first, error)) => format!(
                    "The {noun} is not done for {}. {first}: {}",
                    text::some_of(failed.iter().map(|member| &member.app), 5),
                    error.problem.message.lines().next().unwrap_or_default()
                ),
            };
            Ok(ActionOutcome { members, ..ActionOutcome::saying(message) })
        })
    }
}

fn has_failed<T>(result: &Result<T, ActionError>) -> bool {
    result.as_ref().is_err_and(|error| error.kind != ActionErrorKind::NothingToDo)
}

fn proposal(work: BatchWork) -> Proposal<BatchWork> {
    let prepared = || work.members.iter().filter_map(|member| Some((member, member.prepared.as_ref().ok()?)));
    let (apps, left_out) = (text::count(prepared().count(), "app"), work.members.len() - prepared().count());
    let (verb, title, how) = match work.action {
        BatchAction::Refresh { .. } => {
            ("Refresh", format!("Refresh {apps}"), "Where auto-sync is on, Argo CD may then sync.")
        }
        BatchAction::Sync { .. } => (
            "Sync",
            format!("Sync {apps}"),
            "Each is a full sync, and begins once those that it depends on are synced and healthy.",
        ),
        BatchAction::Pause => (
            "Pause",
            format!("Pause auto-sync of {apps}"),
            "They stay paused, for everyone, until someone resumes them.",
        ),
        BatchAction::Resume => ("Resume", format!("Resume auto-sync of {apps}"), "Argo CD may sync each at once."),
    };
    let mut body: Vec<StyledLine> = Vec::new();
    for (member, prepared) in prepared() {
        let deletions = prepared.deletions();
        let warning = prepared.warning.iter().map(|warning| (Tone::Bad, format!("Warning: {warning}.")));
        let mass_prune = prepared.mass_prune.map(|mass| (Tone::Bad, format!("Warning: {}.", mass.sentence())));
        let lines: Vec<_> = warning.chain(mass_prune).chain(deletions).collect();
        body.extend(lines.first().map(|_| styled(format!("{} in {}:", member.app, member.cluster), Tone::Bad.bold())));
        body.extend(lines.into_iter().map(|(tone, line)| styled(format!("  {line}"), tone)));
    }
    let must_read = body.len();
    for Member { app, cluster, prepared, .. } in &work.members {
        let why = prepared.as_ref().err().and_then(|error| error.problem.message.lines().next());
        let tone = if has_failed(prepared) { Tone::Busy } else { Tone::Faint };
        body.extend(why.map(|why| styled(format!("Left out: {app} in {cluster}: {why}"), tone)));
    }
    let is_common = |line: &&String| prepared().all(|(_, other)| other.lead.contains(line));
    let common: Vec<&String> = prepared().take(1).flat_map(|(_, first)| &first.lead).filter(is_common).collect();
    body.extend(common.iter().map(|line| plain(*line)));
    for ((member, prepared), number) in prepared().zip(1..) {
        let revision = if work.action.is_a_sync() { format!(" to {}", prepared.revision) } else { String::new() };
        let after = Some(text::some_of(&member.after, 4)).filter(|after| !after.is_empty());
        let after = after.map(|after| format!(", after {after}")).unwrap_or_default();
        body.push(styled(
            format!("{number}. {} in {}{revision}{after}", member.app, member.cluster),
            Tone::Plain.bold(),
        ));
        for line in prepared.lead.iter().filter(|line| !common.contains(line)) {
            let tone = if prepared.unseen.as_ref() == Some(line) { Tone::Busy } else { Tone::Faint };
            body.push(styled(format!("   {line}"), tone));
        }
        body.extend(prepared.lines.iter().map(|(tone, line)| styled(format!("   {line}"), *tone)));
    }
    let left_out = (left_out > 0).then(|| styled(format!("Left out: {}.", text::count(left_out, "app")), Tone::Busy));
    let impacts = || prepared().flat_map(|(_, prepared)| &prepared.impacts);
    let summary = Summary {
        title,
        verb,
        lead: [plain(how)].into_iter().chain(left_out).collect(),
        body,
        must_read,
        destroys: impacts().next().is_some(),
    };
    let confirmations = prepared().flat_map(|(_, prepared)| prepared.confirmations()).collect();
    let pruned = impacts().map(|impact| impact.target().id().clone()).collect();
    Proposal { confirmations, pruned, ..Proposal::new(None, summary, work) }
}

struct Run {
    action: BatchAction,
    granted: Vec<Confirmation>,
    clients: BTreeMap<AppName, ArgoClient>,
    requests: Requests,
}

impl Run {
    async fn all(mut self, members: Vec<Member>, stop: &Notify) -> Vec<AppOutcome> {
        let awaited: BTreeSet<AppName> = members.iter().flat_map(|member| member.after.clone()).collect();
        let order: Vec<(AppName, String)> =
            members.iter().map(|member| (member.app.clone(), member.cluster.clone())).collect();
        // What a resume restores in a shared parent depends on those before it.
        let room = if self.action == BatchAction::Resume { 1 } else { PARALLEL_REQUESTS };
        let (mut queue, mut running) = (members, FuturesUnordered::new());
        let mut results: BTreeMap<AppName, Result<ActionOutcome, ActionError>> = BTreeMap::new();
        loop {
            while running.len() < room
                && let Some(at) =
                    queue.iter().position(|member| member.after.iter().all(|app| results.contains_key(app)))
            {
                let Member { app, after, is_needed, prepared, .. } = queue.remove(at);
                self.requests.dequeue(&app);
                let failed = after
                    .iter()
                    .find(|needed| self.action.stops_dependants() && results.get(needed).is_some_and(has_failed));
                match (prepared, failed, self.clients.remove(&app)) {
                    (Ok(prepared), None, Some(client)) => {
                        let must_be_healthy = self.action.is_a_sync() && is_needed && awaited.contains(&app);
                        running.push(self.one(client, prepared, must_be_healthy).map(|result| (app, result)));
                    }
                    (Err(error), ..) => drop(results.insert(app, Err(error))),
                    (Ok(_), needed, _) => {
                        let why = format!("it depends on {}, which did not finish", text::some_of(needed, 1));
                        results.insert(app, Err(ActionErrorKind::Failed.saying(why)));
                    }
                }
            }
            tokio::select! {
                ended = running.next() => match ended {
                    Some((app, result)) => drop(results.insert(app, result)),
                    None => break,
                },
                () = stop.notified() => break,
            }
        }
        let outcome = |(app, cluster): (AppName, String)| {
            self.requests.forget(&app);
            let stopped = || Err(ActionErrorKind::Stopped.saying("the run was stopped; a sync under way continues"));
            AppOutcome { result: results.remove(&app).unwrap_or_else(stopped), app, cluster }
        };
        order.into_iter().map(outcome).collect()
    }

    fn one(
        &self,
        mut client: ArgoClient,
        prepared: PreparedRequest,
        must_be_healthy: bool,
    ) -> impl Future<Output = Result<ActionOutcome, ActionError>> + use<> {
        let (requests, consent) = (self.requests.clone(), prepared.consent(self.granted.clone()));
        client.names_app = true;
        requests.begin(&prepared.app, &prepared.request, &client);
        async move {
            let outcome = client.carry_out(prepared.clone(), &consent).await;
            requests.end(&prepared, outcome.is_ok());
            if must_be_healthy && outcome.is_ok() {
                client.until_app_is_healthy().await?;
            }
            outcome
        }
    }
}
