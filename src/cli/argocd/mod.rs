//! `wavedeck argocd`: shows a request, asks, sends it, and says how it ended.

pub mod args;
mod batch;
mod diff;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use self::args::{DeleteArgs, HandoverArgs, RequestArgs, SyncArgs, Verb};
use super::args::{AppArgs, RemovalArgs};
use super::confirm::{self, Actor, Prompt};
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::interrupt::within;
use super::setup::{self, Connected};
use super::{delete_objects, output};
use crate::drivers::argocd::{
    ArgoClient, BatchAction, Definition, PreparedRequest, Request, Stepping, delete_hooks, handover, stepping,
};
use crate::drivers::{ActionError, ActionErrorKind, ActionOutcome, Confirmed, Proposal, Settings};
use crate::model::catalog::Catalog;
use crate::model::{Access, App, AppName, Diagnostic, Object, Wave, text};
use crate::safety::Consent;
use crate::workspace::Workspace;

/// One request to Argo CD.
struct ArgoCdRequest<'a> {
    client: &'a mut ArgoClient,
    request: &'a Request,
}

impl Actor for ArgoCdRequest<'_> {
    type Work = PreparedRequest;

    async fn propose(&mut self) -> Result<Proposal<PreparedRequest>, ActionError> {
        Ok(self.client.propose(self.request).await?.into_proposal())
    }

    async fn execute(
        &mut self,
        Confirmed { work, granted }: Confirmed<PreparedRequest>,
    ) -> Result<ActionOutcome, ActionError> {
        let consent = work.consent(granted);
        self.client.carry_out(work, &consent).await
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.client.catalog()
    }
}

const READING: &str = "reading the source";

struct Requester<'a> {
    client: ArgoClient,
    prompt: Prompt<'a>,
}

pub async fn run(global: &Global, verb: Verb) -> Result<Exit, Failure> {
    if !matches!(verb, Verb::Diff(_)) {
        setup::refuse_read_only(global, "wavedeck argocd", "status, why or argocd diff")?;
    }
    let (mut source, allows_mass_prune) = (None, matches!(&verb, Verb::Sync(args) if args.allow_mass_prune));
    let (name, target, request) = match &verb {
        Verb::Sync(args) if let Some(name) = &args.target.app_name => {
            if args.revisions.is_empty() {
                source = within(args.target.request.timeout, READING, source_for_sync(global, name, args)).await?;
            }
            (
                name,
                &args.target.request,
                if args.step { Request::Step(stepping(args, source.as_deref())) } else { sync_request(args) },
            )
        }
        Verb::Sync(args) => {
            return batch::run(
                global,
                &args.target,
                BatchAction::Sync { prunes: args.prune },
                &args.source,
                allows_mass_prune,
            )
            .await;
        }
        Verb::Refresh { target, .. } | Verb::Pause(target) | Verb::Resume(target) => {
            let action = match &verb {
                Verb::Refresh { hard, .. } => BatchAction::Refresh { is_hard: *hard },
                Verb::Pause(_) => BatchAction::Pause,
                _ => BatchAction::Resume,
            };
            let Some(name) = &target.app_name else {
                return batch::run(global, target, action, &AppArgs::default(), false).await;
            };
            (name, &target.request, action.request())
        }
        Verb::Approve(target) => (&target.app_name, &target.request, Request::Approve),
        Verb::Delete(args) if args.keep_objects || args.cascade == Some(false) => {
            (&args.target.app_name, &args.target.request, Request::DeleteOnly)
        }
        Verb::Delete(args) => {
            let hooks = within(args.target.request.timeout, READING, delete_hooks_of(global, args)).await?;
            (&args.target.app_name, &args.target.request, Request::Delete(hooks))
        }
        Verb::Handover(args) => {
            let definition = within(args.target.request.timeout, READING, definition(global, args)).await?;
            (&args.target.app_name, &args.target.request, Request::Handover(definition))
        }
        Verb::Diff(args) => return diff::run(global, args).await,
    };
    let settings =
        Settings { timeout: target.timeout, controller_timeout: target.controller_timeout, ..setup::settings(global) };
    let tools = match &verb {
        Verb::Sync(args) => args.source.clone(),
        Verb::Delete(args) => args.checkouts(),
        _ => AppArgs::default(),
    };
    let mut connected =
        within(target.timeout, "connecting", setup::open_for_rendering(global, &tools, settings)).await?;
    let mut client = connected.workspace.argocd_client(name);
    client.source = source;
    let context = connected.context.clone();
    let mut requester =
        Requester { client, prompt: Prompt { allows_mass_prune, ..Prompt::new(&target.consent, &context) } };
    let mut done = match &request {
        Request::Step(stepping) => requester.step(stepping.clone()).await?,
        request => requester.run(request).await?,
    };
    if let Some(warning) = done.needs_full_sync.take() {
        output::warning(&warning);
        if confirm::is_wanted(target.consent.yes, "Review a full sync now?").await {
            let synced = requester.run(&Request::Sync { prunes: false, supersedes: false }).await?;
            done = ActionOutcome { message: format!("{}; {}", done.message, synced.message), ..synced };
        }
    }
    let (app, mut message) = (&requester.client.name, done.message);
    if let Some(namespace) = done.to_review.pop() {
        let mut other = done.reviewed_in.filter(|api| api.hub().is_some()).map(|api| connected.beside(&api));
        message +=
            &format!("; {}", offer_namespace(other.as_mut().unwrap_or(&mut connected), target, namespace).await?);
    }
    match global.format() {
        Format::Json => output::json(
            &json!({"app": app, "cluster": requester.client.cluster(), "action": request.json_action(), "changed": !done.had_nothing_to_do, "message": message, "operation": done.operation}),
        ),
        Format::Text if done.had_nothing_to_do => output::line(&message),
        Format::Text => output::line(&format!("{app}: {message}")),
    }
    Ok(Exit::Done)
}

async fn source_for_sync(global: &Global, name: &AppName, args: &SyncArgs) -> Result<Option<Arc<App>>, Failure> {
    let settings = setup::settings(global);
    let workspace = match (args.paths.is_empty(), args.source.repo_map.is_empty()) {
        (true, true) => None,
        (true, false) => with_mapped_sources(global, name, &args.source).await?,
        (false, _) => Some(
            setup::open(
                global,
                &args.paths,
                &AppArgs { app: args.source.app.clone().or(Some(name.clone())), ..args.source.clone() },
                settings,
            )
            .await?
            .workspace,
        ),
    };
    match workspace.map(|workspace| source_of(&workspace, name)).transpose() {
        // Argo CD may render what we cannot, and a full sync can do without our reading.
        Err(failure) if !args.step => {
            failure.problems.iter().for_each(|problem| output::warning(&problem.to_string()));
            Ok(None)
        }
        source => source,
    }
}

fn sync_request(args: &SyncArgs) -> Request {
    let (revisions, only, prunes, supersedes) =
        (args.revisions.clone(), args.resources.clone(), args.prune, args.supersede);
    match (revisions.is_empty(), only.is_empty()) {
        (true, true) => Request::Sync { prunes, supersedes },
        (true, false) => Request::SyncResources { only, prunes },
        (false, _) => Request::SyncRevision { revisions, only, prunes, supersedes },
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

/// None for an app in another cluster, whose checkout is rendered once that cluster has been found.
async fn with_mapped_sources(global: &Global, name: &AppName, args: &AppArgs) -> Result<Option<Workspace>, Failure> {
    let mut workspace = setup::open_attached(global, args, setup::settings(global)).await?.workspace;
    workspace.until_mapped_sources_are_read().await;
    Ok((!workspace.deploys_elsewhere(name)).then_some(workspace))
}

async fn delete_hooks_of(
    global: &Global,
    args: &DeleteArgs,
) -> Result<Option<BTreeSet<delete_hooks::DeleteHook>>, Failure> {
    if args.repo_map.is_empty() {
        return Ok(None);
    }
    let name = &args.target.app_name;
    let Some(workspace) = with_mapped_sources(global, name, &args.checkouts()).await? else { return Ok(None) };
    Ok(Some(delete_hooks::declared(&*source_of(&workspace, name)?)))
}

fn source_of(workspace: &Workspace, name: &AppName) -> Result<Arc<App>, Failure> {
    let app_state = workspace.direct_for(name).apps().get(name);
    let problems = app_state.map(|app_state| app_state.source_errors.clone()).filter(|errors| !errors.is_empty());
    let missing = || {
        vec![Diagnostic::new(format!("this source has no app {name}")).fix("check the name, the PATH and --repo-map")]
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
    let workspace = setup::open(global, &args.paths, &args.source, setup::settings(global)).await?.workspace;
    let missing = || {
        Exit::BadInput
            .because(Diagnostic::new(format!("these PATHs have no Application {name}")).fix("use --repo and --path"))
    };
    Definition::of(&*source_of(&workspace, name)?).map(Some).ok_or_else(missing)
}

impl Requester<'_> {
    async fn run(&mut self, request: &Request) -> Result<ActionOutcome, Failure> {
        if matches!(request, Request::Sync { supersedes: true, .. }) {
            self.client.read_source_if_busy().await?;
        }
        self.prompt.run(&mut ArgoCdRequest { client: &mut self.client, request }).await
    }

    /// All consent is gathered ahead of the first step. At a terminal, each later step waits for a yes.
    async fn step(&mut self, mut stepping: Stepping) -> Result<ActionOutcome, Failure> {
        let preview = Request::Step(Stepping { is_preview: true, ..stepping.clone() });
        let (whole, given, mut is_agreed) = match self.client.propose(&preview).await {
            Ok(whole) => {
                let Confirmed { work: whole, granted } =
                    self.prompt.confirm(whole.into_proposal(), &self.client.catalog()).await?;
                let given = whole.consent(granted);
                (whole, given, true)
            }
            // With nothing left to send, the last wave may still have to become healthy.
            Err(error) if error.kind == ActionErrorKind::NothingToDo => {
                (PreparedRequest::new(&self.client.name, &preview, "", String::new()), Consent::default(), false)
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
                    return Ok(ActionOutcome {
                        had_nothing_to_do: true,
                        ..ActionOutcome::saying(error.problem.message)
                    });
                }
                Err(error) if error.kind == ActionErrorKind::NothingToDo => break,
                Err(error) if error.kind == ActionErrorKind::Waiting => {
                    self.client.say(&error.problem.message);
                    self.client.report();
                    if self.client.until_next_step(deadline).await? { continue } else { return Err(error.into()) }
                }
                Err(error) => return Err(error.into()),
            };
            confirm::plain(self.prompt.args.yes || std::mem::take(&mut is_agreed), &format!("{}?", step.title)).await?;
            self.client.say(&step.title);
            let selected = step.selection.clone();
            match self.client.carry_out(step, &given).await {
                // The step is checked again before it is sent, and by then an earlier wave may be unready once more.
                Err(ActionError {
                    kind: ActionErrorKind::Changed | ActionErrorKind::Waiting | ActionErrorKind::NothingToDo,
                    ..
                }) => {
                    self.client.until_changed(tokio::time::Instant::now() + Duration::from_secs(1)).await.map(drop)?
                }
                outcome => {
                    outcome?.warnings.iter().for_each(|warning| self.client.say(&format!("warning: {warning}")));
                    stepping.sent.extend(selected.iter().flat_map(|selection| selection.ids().to_vec()));
                }
            }
        }
        if let Some(wave) = stepping.until_wave {
            let left = self.client.out_of_sync();
            let sequel =
                if left.is_empty() { String::new() } else { format!("; not synced: {}", text::some_of(left, 6)) };
            return Ok(ActionOutcome::saying(format!("stepped up to wave {wave}{sequel}")));
        } else if confirm::is_wanted(
            self.prompt.args.yes,
            "Every wave is done. Review a full sync, which runs the hooks and is recorded in Argo CD's history?",
        )
        .await
        {
            return self.run(&Request::Sync { prunes: false, supersedes: false }).await;
        }
        let word = text::shell_word(self.client.name.as_str());
        Ok(ActionOutcome::saying(format!(
            "every wave is done. To run the hooks and record the sync in Argo CD's history: wavedeck argocd sync {word}"
        )))
    }
}

/// Without a person to read what it holds, it goes only if it was named and has no orphan.
async fn offer_namespace(
    connected: &mut Connected,
    target: &RequestArgs,
    namespace: Object,
) -> Result<String, Failure> {
    let (id, workspace) = (namespace.id().clone(), &connected.workspace);
    let elsewhere = Some(&connected.context).filter(|_| *workspace.access() != Access::Home);
    let context = elsewhere.map(|context| format!(" --context {}", text::shell_word(context))).unwrap_or_default();
    let review = format!("to review and delete it: wavedeck namespaces --delete {}{context}", id.name);
    if workspace.settings().read_only {
        return Ok(format!("{id} is left over in {}, which the config does not map; {review}", connected.context));
    }
    let proposal = workspace.propose_deletion(vec![namespace.clone()]).result().await?;
    let (shown, forbidden) = proposal.work.deletions();
    let forbidden_reason = forbidden.first().and_then(|impact| impact.forbidden_reason());
    let keep_reason = shown.first().and_then(|impact| impact.keep_reason.clone());
    let is_named = target.consent.confirm.iter().any(|pattern| pattern.matches(&id, &workspace.catalog()));

    match (forbidden_reason, keep_reason) {
        (Some(why), _) => return Ok(format!("{id} stays, since {why}")),
        (None, None) if is_named => {}
        _ if confirm::is_wanted(target.consent.yes, &format!("Review deleting {id} too?")).await => {}
        (None, Some(why)) => return Ok(format!("{id} stays, since {why}; {review}")),
        (None, None) => return Ok(format!("{id} is left over; {review}")),
    }
    let args =
        RemovalArgs { consent: target.consent.clone(), timeout: target.timeout.unwrap_or(Duration::from_secs(300)) };
    delete_objects::quietly(connected, vec![namespace], &args).await.map(|()| format!("{id} is gone too"))
}
