//! `wavedeck argocd`: show an order, ask, have it carried out, and say how it ended.

pub mod args;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use self::args::{DeleteArgs, HandoverArgs, SyncArgs, Target, Verb};
use super::args::{AppArgs, ConsentArgs, RemovalArgs};
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::setup::{self, Opened};
use super::{consent, output, removal};
use crate::argocd::{Definition, Halt, HaltKind, Order, Proposal, Stepping, delete_hooks, handover, stepping};
use crate::model::{App, AppName, Diagnostic, Object, Wave, text};
use crate::runner::argocd::{Done, Pilot};
use crate::runner::{Session, Settings};
use crate::safety::{Ask, Consent};

/// How often `--yes` covers an order that was drawn up again because the Application had moved on.
const ROUNDS: usize = 3;

pub struct Errand<'a> {
    pub pilot: Pilot,
    pub context: &'a str,
    pub consent: &'a ConsentArgs,
    pub allows_mass_prune: bool,
}

pub async fn run(global: &Global, verb: Verb) -> Result<Exit, Failure> {
    setup::refuse_read_only(global, "wavedeck argocd", "status or why")?;
    let source = match &verb {
        Verb::Sync(args) => source_for_sync(global, args).await?,
        _ => None,
    };
    let (target, order) = match &verb {
        Verb::Sync(args) if args.step => (&args.target, Order::Step(stepping(args, source.as_deref()))),
        Verb::Sync(args) => (&args.target, Order::Sync { prunes: args.prune, supersedes: args.supersede }),
        Verb::Refresh { target, hard } => (target, Order::Refresh { is_hard: *hard }),
        Verb::Approve(target) => (target, Order::Approve),
        Verb::Hold(target) => (target, Order::Hold),
        Verb::Release(target) => (target, Order::Release),
        Verb::Delete(args) => (&args.target, Order::Delete(delete_hooks_of(global, args).await?)),
        Verb::Handover(args) => (&args.target, Order::Handover(definition(global, args).await?)),
    };
    let opened =
        setup::open_without_source(global, Settings { timeout: target.timeout, ..setup::settings(global) }).await?;
    let allows_mass_prune = matches!(&verb, Verb::Sync(args) if args.allow_mass_prune);
    let mut pilot = narrating(opened.session.pilot(&target.app_name), target.patience);
    pilot.source = source;
    let mut errand = Errand { pilot, context: &opened.context, consent: &target.consent, allows_mass_prune };
    let mut done = match &order {
        Order::Step(stepping) => errand.step(stepping.clone()).await?,
        order => errand.run(order).await?,
    };
    if let Some(warning) = done.needs_full_sync.take() {
        output::warning(&warning);
        if consent::is_wanted(target.consent.yes, "Review a full sync now?") {
            let synced = errand.run(&Order::Sync { prunes: false, supersedes: false }).await?;
            done = Done { message: format!("{}; {}", done.message, synced.message), ..synced };
        }
    }
    let (app, mut message) = (&errand.pilot.name, done.message);
    if let Some(namespace) = done.namespace {
        message += &format!("; {}", offer_namespace(&opened, target, namespace).await?);
    }
    match global.format() {
        Format::Json => output::json(
            &json!({"app": app, "action": order.noun(), "changed": !done.was_moot, "message": message, "operation": done.operation}),
        ),
        Format::Text if done.was_moot => output::line(&message),
        Format::Text => output::line(&format!("{app}: {message}")),
    }
    Ok(Exit::Done)
}

pub fn narrating(mut pilot: Pilot, patience: Duration) -> Pilot {
    (pilot.patience, pilot.tell) = (patience, Box::new(|words: &str| output::note(&format!("  {words}"))));
    pilot
}

async fn source_for_sync(global: &Global, args: &SyncArgs) -> Result<Option<Arc<App>>, Failure> {
    let (name, settings) = (&args.target.app_name, setup::settings(global));
    let session = match (args.paths.is_empty(), args.source.repo_map.is_empty()) {
        (true, true) => None,
        (true, false) => Some(with_mapped_sources(global, &args.source).await?),
        (false, _) => Some(
            setup::open(
                global,
                &args.paths,
                &AppArgs { app: args.source.app.clone().or(Some(name.clone())), ..args.source.clone() },
                settings,
            )
            .await?
            .session,
        ),
    };
    match session.map(|session| source_of(&session, name)).transpose() {
        // Argo CD may render what we cannot, and a full sync can do without our reading.
        Err(failure) if !args.step => {
            failure.problems.iter().for_each(|problem| output::warning(&problem.to_string()));
            Ok(None)
        }
        source => source,
    }
}

fn stepping(args: &SyncArgs, source: Option<&App>) -> Stepping {
    Stepping {
        prunes: args.prune,
        skips_hooks: args.skip_hooks,
        until_wave: args.until_wave.map(Wave),
        declared_hooks: source.map(stepping::declared_early_hooks),
        ..Stepping::default()
    }
}

async fn with_mapped_sources(global: &Global, args: &AppArgs) -> Result<Session, Failure> {
    let mut session = setup::open_attached(global, args, setup::settings(global)).await?.session;
    session.until_fleet().await;
    while session.is_reading() {
        session.turn().await;
    }
    Ok(session)
}

async fn delete_hooks_of(
    global: &Global,
    args: &DeleteArgs,
) -> Result<Option<BTreeSet<delete_hooks::DeleteHook>>, Failure> {
    if args.repo_map.is_empty() {
        return Ok(None);
    }
    let session =
        with_mapped_sources(global, &AppArgs { repo_map: args.repo_map.clone(), ..AppArgs::default() }).await?;
    Ok(Some(delete_hooks::declared(&*source_of(&session, &args.target.app_name)?)))
}

fn source_of(session: &Session, name: &AppName) -> Result<Arc<App>, Failure> {
    let subject = session.subjects.get(name);
    let problems = subject.map(|subject| subject.source_errors.clone()).filter(|errors| !errors.is_empty());
    let missing = || {
        vec![Diagnostic::new(format!("this source holds no app {name}")).fix("check the name, the PATH and --repo-map")]
    };
    subject
        .and_then(|subject| subject.app.clone())
        .ok_or_else(|| Failure { exit: Exit::BadInput, problems: problems.unwrap_or_else(missing) })
}

async fn definition(global: &Global, args: &HandoverArgs) -> Result<Option<Definition>, Failure> {
    let name = &args.target.app_name;
    if let Some((repo, path)) = args.repo.as_ref().zip(args.path.as_ref()) {
        return Ok(Some(handover::definition(
            name,
            &args.project,
            json!({"repoURL": repo, "path": path, "targetRevision": args.revision}),
        )));
    } else if args.paths.is_empty() {
        return Ok(None);
    }
    let session = setup::open(global, &args.paths, &args.source, setup::settings(global)).await?.session;
    let missing = || {
        Exit::BadInput
            .because(Diagnostic::new(format!("these PATHs hold no Application {name}")).fix("use --repo and --path"))
    };
    Definition::of(&*source_of(&session, name)?).map(Some).ok_or_else(missing)
}

impl Errand<'_> {
    fn ask(&self, proposal: &Proposal) -> Result<Consent, Failure> {
        if !consent::can_ask(self.consent.yes) {
            output::note(&format!("{}:", proposal.title));
        }
        let lines = proposal.body().into_iter().map(|(_, line)| format!("  {line}"));
        proposal.lead.iter().cloned().chain(lines).for_each(|line| output::note(&line));
        let (allowed, asks): (Vec<Ask>, Vec<Ask>) =
            proposal.asks().into_iter().partition(|ask| self.allows_mass_prune && matches!(ask, Ask::MassPrune(_)));
        let question = format!("{} on {}?", proposal.title, self.context);
        let granted = consent::settle(asks, self.consent, &self.pilot.catalog(), &question)?;
        Ok(proposal.consent([allowed, granted].concat()))
    }

    pub async fn run(&mut self, order: &Order) -> Result<Done, Failure> {
        let mut rounds = 1..if self.consent.yes { ROUNDS } else { 1 };
        if matches!(order, Order::Sync { supersedes: true, .. }) {
            self.pilot.read_source_if_busy().await?;
        }
        loop {
            let outcome = match self.pilot.propose(order).await {
                Ok(proposal) => {
                    let given = self.ask(&proposal)?;
                    self.pilot.carry_out(proposal, &given).await
                }
                Err(halt) => Err(halt),
            };
            match outcome {
                Err(halt) if halt.kind == HaltKind::Changed && rounds.next().is_some() => {
                    output::note(&halt.problem.message)
                }
                Err(halt)
                    if halt.kind == HaltKind::Unanswered
                        && *order == Order::Terminate
                        && consent::can_ask(self.consent.yes) =>
                {
                    output::note("the controller has not ended the sync");
                }
                outcome => return concluded(outcome),
            }
        }
    }

    /// All consent is gathered ahead of the first step. At a terminal, each later step waits for a yes.
    async fn step(&mut self, mut stepping: Stepping) -> Result<Done, Failure> {
        let preview = Order::Step(Stepping { is_preview: true, ..stepping.clone() });
        let (whole, given, mut is_agreed) = match self.pilot.propose(&preview).await {
            Ok(whole) => self.ask(&whole).map(|given| (whole, given, true))?,
            // With nothing left to send, the last wave may still have to become healthy.
            Err(halt) if halt.kind == HaltKind::Moot => {
                (Proposal::new(&self.pilot.name, &preview, "", String::new()), Consent::default(), false)
            }
            Err(halt) => return Err(halt.into()),
        };
        stepping.revision = is_agreed.then(|| whole.revision.clone());
        let deadline = self.pilot.deadline();
        loop {
            let step = match self.pilot.propose(&Order::Step(stepping.clone())).await {
                Ok(step) if stepping.revision.is_some() && step.takes_no_more_than(&whole) => step,
                Ok(_) => return Err(self.pilot.changed().into()),
                Err(halt) if halt.kind == HaltKind::Moot && stepping.revision.is_none() => return concluded(Err(halt)),
                Err(halt) if halt.kind == HaltKind::Moot => break,
                Err(halt) if halt.kind == HaltKind::Waiting => {
                    self.pilot.say(&halt.problem.message);
                    self.pilot.report();
                    if self.pilot.until_next_step(deadline).await? { continue } else { return Err(halt.into()) }
                }
                Err(halt) => return Err(halt.into()),
            };
            consent::plain(self.consent.yes || std::mem::take(&mut is_agreed), &format!("{}?", step.title))?;
            self.pilot.say(&step.title);
            let selected = step.selection.clone();
            match self.pilot.carry_out(step, &given).await {
                Err(halt) if halt.kind == HaltKind::Changed => {
                    self.pilot.until_news(tokio::time::Instant::now() + Duration::from_secs(1)).await.map(drop)?
                }
                outcome => outcome
                    .map(|_| stepping.sent.extend(selected.iter().flat_map(|selection| selection.ids().to_vec())))?,
            }
        }
        if let Some(wave) = stepping.until_wave {
            let left = self.pilot.out_of_sync();
            let sequel =
                if left.is_empty() { String::new() } else { format!("; not synced: {}", text::some_of(left, 6)) };
            return Ok(Done::saying(format!("stepped up to wave {wave}{sequel}")));
        } else if consent::is_wanted(
            self.consent.yes,
            "Every wave is done. Review a full sync, which runs the hooks and enters the history?",
        ) {
            return self.run(&Order::Sync { prunes: false, supersedes: false }).await;
        }
        let word = text::shell_word(self.pilot.name.as_str());
        Ok(Done::saying(format!(
            "every wave is done. To run the hooks and enter it in the history: wavedeck argocd sync {word}"
        )))
    }
}

fn concluded(outcome: Result<Done, Halt>) -> Result<Done, Failure> {
    match outcome {
        Err(halt) if halt.kind == HaltKind::Moot => Ok(Done { was_moot: true, ..Done::saying(halt.problem.message) }),
        outcome => Ok(outcome?),
    }
}

/// Without a person to read what it holds, it goes only if it was named and has no orphan.
async fn offer_namespace(opened: &Opened, target: &Target, namespace: Object) -> Result<String, Failure> {
    let (id, session) = (namespace.id().clone(), &opened.session);
    let impact = session.inspect(vec![namespace.clone()]).await.map_err(|problem| Exit::Failed.because(problem))?.pop();
    let (veto, doubt) =
        impact.map(|impact| (impact.forbidden_reason().map(str::to_owned), impact.keep_reason)).unwrap_or_default();
    let is_named = target.consent.confirm.iter().any(|pattern| pattern.matches(&id, &session.catalog()));
    let review = format!("to review and delete it: wavedeck namespaces --delete {}", id.name);
    match (veto, doubt) {
        (Some(why), _) => return Ok(format!("{id} stays, since {why}")),
        (None, None) if is_named => {}
        _ if consent::is_wanted(target.consent.yes, &format!("Review deleting {id} too?")) => {}
        (None, Some(why)) => return Ok(format!("{id} stays, since {why}; {review}")),
        (None, None) => return Ok(format!("{id} is left over; {review}")),
    }
    let args =
        RemovalArgs { consent: target.consent.clone(), timeout: target.timeout.unwrap_or(Duration::from_secs(300)) };
    removal::quietly(opened, vec![namespace], &args).await.map(|()| format!("{id} is gone too"))
}
