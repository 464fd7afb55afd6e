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
use crate::argocd::{
    ActionError, ActionErrorKind, Definition, Proposal, Request, Stepping, delete_hooks, handover, stepping,
};
use crate::model::{App, AppName, Diagnostic, Object, Wave, text};
use crate::runner::argocd::{ArgoClient, Done};
use crate::runner::{Session, Settings};
use crate::safety::{Confirmation, Consent};

/// How often `--yes` covers an order that was drawn up again because the Application had moved on.
const ROUNDS: usize = 3;

pub struct Errand<'a> {
    pub client: ArgoClient,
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
    let (target, request) = match &verb {
        Verb::Sync(args) if args.step => (&args.target, Request::Step(stepping(args, source.as_deref()))),
        Verb::Sync(args) => (&args.target, Request::Sync { prunes: args.prune, supersedes: args.supersede }),
        Verb::Refresh { target, hard } => (target, Request::Refresh { is_hard: *hard }),
        Verb::Approve(target) => (target, Request::Approve),
        Verb::Hold(target) => (target, Request::PauseAutoSync),
        Verb::Release(target) => (target, Request::ResumeAutoSync),
        Verb::Delete(args) => (&args.target, Request::Delete(delete_hooks_of(global, args).await?)),
        Verb::Handover(args) => (&args.target, Request::Handover(definition(global, args).await?)),
    };
    let opened =
        setup::open_without_source(global, Settings { timeout: target.timeout, ..setup::settings(global) }).await?;
    let allows_mass_prune = matches!(&verb, Verb::Sync(args) if args.allow_mass_prune);
    let mut client = narrating(opened.session.client(&target.app_name), target.controller_timeout);
    client.source = source;
    let mut errand = Errand { client, context: &opened.context, consent: &target.consent, allows_mass_prune };
    let mut done = match &request {
        Request::Step(stepping) => errand.step(stepping.clone()).await?,
        request => errand.run(request).await?,
    };
    if let Some(warning) = done.needs_full_sync.take() {
        output::warning(&warning);
        if consent::is_wanted(target.consent.yes, "Review a full sync now?") {
            let synced = errand.run(&Request::Sync { prunes: false, supersedes: false }).await?;
            done = Done { message: format!("{}; {}", done.message, synced.message), ..synced };
        }
    }
    let (app, mut message) = (&errand.client.name, done.message);
    if let Some(namespace) = done.namespace {
        message += &format!("; {}", offer_namespace(&opened, target, namespace).await?);
    }
    match global.format() {
        Format::Json => output::json(
            &json!({"app": app, "action": request.noun(), "changed": !done.had_nothing_to_do, "message": message, "operation": done.operation}),
        ),
        Format::Text if done.had_nothing_to_do => output::line(&message),
        Format::Text => output::line(&format!("{app}: {message}")),
    }
    Ok(Exit::Done)
}

pub fn narrating(mut client: ArgoClient, controller_timeout: Duration) -> ArgoClient {
    (client.controller_timeout, client.tell) =
        (controller_timeout, Box::new(|words: &str| output::note(&format!("  {words}"))));
    client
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
    session.until_applications_are_listed().await;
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
    let app_state = session.apps.get(name);
    let problems = app_state.map(|app_state| app_state.source_errors.clone()).filter(|errors| !errors.is_empty());
    let missing = || {
        vec![Diagnostic::new(format!("this source holds no app {name}")).fix("check the name, the PATH and --repo-map")]
    };
    app_state
        .and_then(|app_state| app_state.app.clone())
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
        let (allowed, confirmations): (Vec<Confirmation>, Vec<Confirmation>) = proposal
            .confirmations()
            .into_iter()
            .partition(|ask| self.allows_mass_prune && matches!(ask, Confirmation::MassPrune(_)));
        let question = format!("{} on {}?", proposal.title, self.context);
        let granted = consent::settle(confirmations, self.consent, &self.client.catalog(), &question)?;
        Ok(proposal.consent([allowed, granted].concat()))
    }

    pub async fn run(&mut self, request: &Request) -> Result<Done, Failure> {
        let mut rounds = 1..if self.consent.yes { ROUNDS } else { 1 };
        if matches!(request, Request::Sync { supersedes: true, .. }) {
            self.client.read_source_if_busy().await?;
        }
        loop {
            let outcome = match self.client.propose(request).await {
                Ok(proposal) => {
                    let given = self.ask(&proposal)?;
                    self.client.carry_out(proposal, &given).await
                }
                Err(error) => Err(error),
            };
            match outcome {
                Err(error) if error.kind == ActionErrorKind::Changed && rounds.next().is_some() => {
                    output::note(&error.problem.message)
                }
                Err(error)
                    if error.kind == ActionErrorKind::Unanswered
                        && *request == Request::Terminate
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
        let preview = Request::Step(Stepping { is_preview: true, ..stepping.clone() });
        let (whole, given, mut is_agreed) = match self.client.propose(&preview).await {
            Ok(whole) => self.ask(&whole).map(|given| (whole, given, true))?,
            // With nothing left to send, the last wave may still have to become healthy.
            Err(error) if error.kind == ActionErrorKind::NothingToDo => {
                (Proposal::new(&self.client.name, &preview, "", String::new()), Consent::default(), false)
            }
            Err(error) => return Err(error.into()),
        };
        stepping.revision = is_agreed.then(|| whole.revision.clone());
        let deadline = self.client.deadline();
        loop {
            let step = match self.client.propose(&Request::Step(stepping.clone())).await {
                Ok(step) if stepping.revision.is_some() && step.takes_no_more_than(&whole) => step,
                Ok(_) => return Err(self.client.changed().into()),
                Err(error) if error.kind == ActionErrorKind::NothingToDo && stepping.revision.is_none() => {
                    return concluded(Err(error));
                }
                Err(error) if error.kind == ActionErrorKind::NothingToDo => break,
                Err(error) if error.kind == ActionErrorKind::Waiting => {
                    self.client.say(&error.problem.message);
                    self.client.report();
                    if self.client.until_next_step(deadline).await? { continue } else { return Err(error.into()) }
                }
                Err(error) => return Err(error.into()),
            };
            consent::plain(self.consent.yes || std::mem::take(&mut is_agreed), &format!("{}?", step.title))?;
            self.client.say(&step.title);
            let selected = step.selection.clone();
            match self.client.carry_out(step, &given).await {
                Err(error) if error.kind == ActionErrorKind::Changed => {
                    self.client.until_changed(tokio::time::Instant::now() + Duration::from_secs(1)).await.map(drop)?
                }
                outcome => outcome
                    .map(|_| stepping.sent.extend(selected.iter().flat_map(|selection| selection.ids().to_vec())))?,
            }
        }
        if let Some(wave) = stepping.until_wave {
            let left = self.client.out_of_sync();
            let sequel =
                if left.is_empty() { String::new() } else { format!("; not synced: {}", text::some_of(left, 6)) };
            return Ok(Done::saying(format!("stepped up to wave {wave}{sequel}")));
        } else if consent::is_wanted(
            self.consent.yes,
            "Every wave is done. Review a full sync, which runs the hooks and enters the history?",
        ) {
            return self.run(&Request::Sync { prunes: false, supersedes: false }).await;
        }
        let word = text::shell_word(self.client.name.as_str());
        Ok(Done::saying(format!(
            "every wave is done. To run the hooks and enter it in the history: wavedeck argocd sync {word}"
        )))
    }
}

fn concluded(outcome: Result<Done, ActionError>) -> Result<Done, Failure> {
    match outcome {
        Err(error) if error.kind == ActionErrorKind::NothingToDo => {
            Ok(Done { had_nothing_to_do: true, ..Done::saying(error.problem.message) })
        }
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
