//! Proposes a request, and writes it if the Application is still as it was shown.

mod delete;
mod diff;
mod handover;
mod health_wait;
mod history;
mod impacts;
mod objects;
mod pause;
mod rehearse;
mod revision;
mod sync;
mod terminate;
mod waiting;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

pub use self::health_wait::HEALTH_STEP;
use self::objects::OtherCluster;
use super::application::short;
use super::pause::resumed_policy;
use super::proposals;
use super::rehearser::Rehearser;
use super::request::RevisionPlan;
use super::revisions::Pinned;
use super::watcher::ApplicationWatcher;
use super::{Application, ApplicationIndex, PreparedRequest, Request, patches};
use crate::cluster::{
    ApiError, ApiErrorKind, ApiResult, ClusterHandle, Mode, RETRY_TIMEOUT, hub, retrying, unreadable,
};

use crate::drivers::action::{ActionError, ActionErrorKind, ActionOutcome};
use crate::drivers::records;
use crate::drivers::settings::Settings;
use crate::model::archive::ActionKind;
use crate::model::revision::Commit;
use crate::model::text::shell_word;
use crate::model::{App, AppName, Diagnostic, JsonExt, Object, Uid, WatchScope, kinds};
use crate::safety::{Approved, Consent, DeletionImpact, Edit, Gate, Refusal, updates};

/// How long a proposal waits for Argo CD to read the source, before it does without.
pub const SOURCE_TIMEOUT: Duration = Duration::from_secs(10);
/// Tries through conflicts with the controller, which writes the status all the time.
const ATTEMPTS: usize = 20;

/// Steers one Application, on watches of its own.
pub struct ArgoClient {
    pub name: AppName,
    /// How long the controller gets to begin or to terminate an operation, or to refresh.
    pub controller_timeout: Duration,

    /// Set once the request is written, and only the wait for Argo CD is left.
    pub has_written_all: Flag,
    /// Our own reading of its manifests, where those are at hand.
    pub source: Option<Arc<App>>,
    /// Set by an abort, while a rollback waits for something other than an operation.
    pub is_aborted: Flag,
    pub rehearser: Option<Arc<dyn Rehearser>>,
    /// Other apps report their progress in between.
    pub names_app: bool,
    /// A proposal has been agreed to, and is only made again to see that it still holds.
    is_rechecking: bool,
    shown_plan: Option<Arc<RevisionPlan>>,
    freed_pods: BTreeSet<Uid>,
    /// Gives its warnings.
    history_writes: Option<tokio::task::JoinHandle<Vec<String>>>,
    source_read_at: Option<Instant>,
    told: BTreeSet<String>,
    settings: Arc<Settings>,
    gate: Gate,
    watcher: ApplicationWatcher,
    index: Arc<ApplicationIndex>,
    other: OtherCluster,
    /// Pauses that share it write one after the other, since their apps may share a parent.
    pub turn_to_pause: Arc<tokio::sync::Mutex<()>>,
    /// The apps that will have had the same request by the time this one is sent.
    pub earlier_in_batch: BTreeSet<AppName>,
    /// What `source` was rendered from, if the caller did not give it.
    source_rendered_from: Option<Pinned>,
    /// That source's commit.
    commit: Option<Commit>,
}

#[derive(Clone, Default)]
pub struct Flag(Arc<AtomicBool>);

impl Flag {
    pub(super) fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl ArgoClient {
    pub fn new(api: ClusterHandle, settings: Arc<Settings>, name: AppName, known: Arc<ApplicationIndex>) -> Self {
        Self {
            name,
            controller_timeout: settings.controller_timeout,
            has_written_all: Flag::default(),
            source: None,
            is_aborted: Flag::default(),
            rehearser: None,
            names_app: false,
            is_rechecking: false,
            shown_plan: None,
            freed_pods: BTreeSet::new(),
            history_writes: None,
            source_read_at: None,
            told: BTreeSet::new(),
            gate: Gate::new(api.clone(), settings.read_only),
            watcher: ApplicationWatcher::new(api, settings.clone(), known),
            settings,
            index: Arc::default(),
            other: OtherCluster::default(),
            turn_to_pause: Arc::default(),
            earlier_in_batch: BTreeSet::new(),
            source_rendered_from: None,
            commit: None,
        }
    }

    /// That of the cluster that the app deploys to, where that is known.
    pub fn catalog(&self) -> Arc<crate::model::Catalog> {
        self.objects_api().unwrap_or(self.api()).catalog()
    }

    /// What we call the cluster that the app deploys to.
    pub fn cluster(&self) -> String {
        let label = self.app().ok().and_then(|app| app.overview.cluster.clone());
        let of_deleted =
            || self.other.destination().map(|destination| self.settings.destinations.label(&destination.target));
        label.or_else(of_deleted).unwrap_or_else(|| self.settings.cluster.0.clone())
    }

    fn api(&self) -> &ClusterHandle {
        &self.gate.api
    }

    /// Brings the index, and the app's own objects, up to what the watches have shown.
    async fn look(&mut self) -> Result<(), ActionError> {
        self.api().known_catalog().await.map_err(|error| ActionErrorKind::Failed.with(unreadable(&error)))?;
        let scopes = |index: &ApplicationIndex| match index.find(&self.name) {
            Some((_, app)) if app.other_cluster.is_some() => BTreeSet::new(),
            Some((_, app)) => app.scopes_with_pods(),
            None => {
                self.settings.argocd_namespaces.iter().map(|home| WatchScope::new(kinds::CONFIG_MAP, home)).collect()
            }
        };
        self.index = self.watcher.index(scopes).await;
        self.name = self.index.find(&self.name).map_or(&self.name, |(name, _)| name).clone();
        self.look_at_other_cluster().await;
        Ok(())
    }

    /// The same ahead of a write, which the config may forbid for the app's destination.
    async fn look_before_writing(&mut self) -> Result<(), ActionError> {
        self.look().await?;
        let Ok(app) = self.app() else { return Ok(()) };
        match hub::read_only_reason(self.api(), &self.settings.fleet, &self.settings.destinations, &app.object).await {
            Some(reason) => {
                Err(ActionErrorKind::Input.with(Diagnostic::new(reason).fix("use status, why or argocd diff")))
            }
            None => Ok(()),
        }
    }

    fn app(&self) -> Result<Arc<Application>, ActionError> {
        self.index
            .find(&self.name)
            .map(|(_, app)| app.clone())
            .ok_or_else(|| ActionErrorKind::Failed.with(self.index.no_such_app(&self.name)))
    }

    pub async fn propose(&mut self, request: &Request) -> Result<PreparedRequest, ActionError> {
        self.other.prepare_for(request);
        let mut prepared = self.prepare(request).await?;

        self.name_cluster_in(&mut prepared);
        Ok(prepared)
    }

    async fn prepare(&mut self, request: &Request) -> Result<PreparedRequest, ActionError> {
        if let Request::Handover(definition) = request {
            return Ok(self
                .prepare_handover(request, definition.as_ref().map(|definition| &definition.application))
                .await?
                .0);
        }
        self.look_before_writing().await?;
        let now = self.api().now();
        match request {
            Request::ResumeAutoSync if self.index.paused_for(&self.name).is_empty() => drop(self.app()?),
            Request::Delete(_) | Request::DeleteOnly
                if self.app().is_err() && self.index.visibility_warning().is_none() =>
            {
                return Err(
                    ActionErrorKind::NothingToDo.saying(format!("the Application {} is already gone", self.name))
                );
            }
            Request::Rollback(options) => return self.prepare_rollback(options).await,
            Request::SyncRevision { revisions, only, prunes, supersedes } => {
                return self.prepare_revision_sync(request, revisions, only, (*prunes, *supersedes)).await;
            }
            _ => {}
        }
        let warning = self.check_for_bad_revision(request).await?;
        let commit = self.read_missing_source(request).await;
        let request = &self.with_declared_hooks(request);
        if *request == Request::ResumeAutoSync {
            let mut draft =
                proposals::resume(&self.index, self.view().inventory, &self.name, &self.earlier_in_batch, now)?;
            draft.proposal.warning = warning;
            draft.proposal.lead.extend(self.handover_advice().await);
            return self.with_impacts(draft, self.app().ok().as_deref()).await;
        }
        let app = self.app()?;
        let drafter = self.drafter(&app);
        let mut draft = match request {
            Request::PauseAutoSync => drafter.pause(self.switch_for(&app.object).await)?,
            request => drafter.draft(request)?,
        };
        draft.proposal.warning = warning;
        draft.proposal.name_commit(commit);
        if matches!(request, Request::Delete(_) | Request::DeleteOnly) && !app.object.is_terminating() {
            // The finalizer is written first, so a missing permission must show before that.
            match self.gate.probe_delete(&app.object).await {
                Err(error) if error.cause.is_refusal() => return Err(refused(&app.object, &error)),
                _ => {}
            }
        }
        self.with_impacts(draft, Some(&app)).await
    }

    /// For a request that would sync the source of an app that was rolled back.
    async fn check_for_bad_revision(&mut self, request: &Request) -> Result<Option<String>, ActionError> {
        let what = match request {
            Request::ResumeAutoSync => "resuming",
            Request::Sync { .. } | Request::SyncResources { .. } | Request::Step(_) => "this sync",
            _ => return Ok(None),
        };
        if self.is_rechecking || !self.app().is_ok_and(|app| app.rollback_mark().is_some()) {
            return Ok(None);
        }
        // The fix may have been pushed a moment ago. If Argo CD does not answer, its last comparison has to do.
        self.read_source_briefly().await.ok();
        Ok(self.bad_revision_warning(&*self.app()?, what).await)
    }

    async fn read_source_briefly(&mut self) -> Result<(), ActionError> {
        let usual = self.controller_timeout;
        self.controller_timeout = usual.min(SOURCE_TIMEOUT);
        let read = self.read_source().await;
        self.controller_timeout = usual;
        read
    }

    /// For an app that our own engine has synced while auto-sync was paused.
    async fn handover_advice(&self) -> Option<String> {
        records::read(self.api(), &self.settings.state_namespace, &self.name).await.ok()??;
        Some(format!(
            "wavedeck has synced it itself, so Argo CD may keep fields that leave the source. To prevent that, first run wavedeck argocd handover {}",
            shell_word(self.name.as_str())
        ))
    }

    /// For a sync that is to supersede another, whose target must be known before it is shown.
    pub async fn read_source_if_busy(&mut self) -> Result<(), ActionError> {
        self.look_before_writing().await?;
        if self.app()?.is_busy() { self.read_source().await } else { Ok(()) }
    }

    pub fn out_of_sync(&self) -> Vec<String> {
        let app = self.app().ok();
        let resources = app.iter().flat_map(|app| app.resources());
        resources.filter(|resource| resource.is_out_of_sync()).map(|resource| resource.id.short()).collect()
    }

    fn approval(&self, consent: &Consent, current: &PreparedRequest) -> Result<Approved, ActionError> {
        consent.approve(current.mass_prune, &current.impacts).map_err(|refusal| match refusal {
            Refusal::NeedsConsent => self.changed(),
            Refusal::Forbidden(reason) => ActionErrorKind::Consent
                .saying(format!("Argo CD would delete an object that must stay, since {reason}")),
        })
    }

    /// `consent` is what the person agreed to when `shown` was put to them.
    pub async fn carry_out(&mut self, shown: PreparedRequest, consent: &Consent) -> Result<ActionOutcome, ActionError> {
        (self.is_rechecking, self.shown_plan) = (true, shown.revision_plan.clone());
        let mut result = self.write(&shown, consent).await;
        (self.is_rechecking, self.shown_plan) = (false, None);
        let warnings = self.finish_history().await;
        match &mut result {
            Ok(outcome) => outcome.warnings.extend(warnings),
            Err(_) => warnings.iter().for_each(|warning| self.say(&format!("warning: {warning}"))),
        }
        result
    }

    async fn write(&mut self, shown: &PreparedRequest, consent: &Consent) -> Result<ActionOutcome, ActionError> {
        if let Request::Handover(definition) = &shown.request {
            let approved = self.approval(consent, shown)?;
            return self
                .hand_over(shown, definition.as_ref().map(|definition| &definition.application), approved)
                .await;
        }
        self.other.prepare_for(&shown.request);
        self.look_before_writing().await?;
        if self.depends_on_source(&shown.request) {
            let was_busy = self.app()?.is_busy();
            self.read_source().await?;
            let app = self.app()?;
            let revision = short(&app.revisions());
            if matches!(shown.request, Request::Sync { .. }) && app.has_comparison() && revision != shown.revision {
                let moved = format!("the source of {} has moved from {} to {revision}", self.name, shown.revision);
                if was_busy || !app.is_busy() {
                    return Err(ActionErrorKind::Changed.with(Diagnostic::new(moved).fix("review it again")));
                }
                self.say(&format!("{moved}, and auto-sync has begun to sync that"));
                return self.follow_sync(shown).await;
            }
        }
        let current = self.propose(&shown.request).await?;
        let sync_part = |proposal: &PreparedRequest| proposal.revision_plan.as_ref().map(|plan| plan.sync.clone());
        if current.basis != shown.basis
            || current.selection != shown.selection
            || sync_part(&current) != sync_part(shown)
        {
            return Err(self.changed());
        }
        self.gate = self.gate.with_approval(self.approval(consent, &current)?);
        let app = self.app();
        // Each of these takes away the evidence of what went wrong.
        let ends_last = matches!(
            shown.request,
            Request::Terminate
                | Request::Close
                | Request::Sync { .. }
                | Request::SyncResources { .. }
                | Request::Step(_)
        );
        let unfinished = app.ok().filter(|app| ends_last && app.operation().is_some_and(|last| !last.has_succeeded()));
        let cause = if let Some(app) = &unfinished { self.fault(app).await } else { None };
        if let Some(app) = unfinished.filter(|app| !app.is_busy()) {
            self.keep_failure(&app, cause.clone());
        }
        match &shown.request {
            Request::Rollback(_) | Request::SyncRevision { .. } => {
                let plan = current.revision_plan.clone().ok_or_else(|| self.changed())?;
                self.go_to_revision(shown, &plan, consent).await
            }
            Request::SyncResources { .. } => {
                self.sync(shown, shown.impacts.iter().any(|impact| self.is_extraneous(impact))).await
            }
            Request::Terminate => self.terminate(cause).await,
            Request::Close => self.close(shown, cause).await,
            Request::Sync { prunes, .. } if self.app()?.is_busy() => self.supersede(shown, *prunes, cause).await,
            Request::Sync { prunes, .. } => self.sync(shown, *prunes).await,
            Request::Step(_) => {
                let done = self.sync(shown, shown.impacts.iter().any(|impact| self.is_extraneous(impact))).await?;
                self.look_again_for_missing_kinds();
                self.refresh_after_step().await.map(|()| done)
            }
            Request::Refresh { is_hard } => self.refresh(*is_hard).await,
            Request::Approve => {
                let approved = self.approve_and_see().await?;
                self.record_namespace_deletions(&current.impacts);
                Ok(approved)
            }
            Request::PauseAutoSync => self.pause().await,
            Request::ResumeAutoSync => self.resume().await,
            Request::DeleteOnly => self.delete_only(shown).await,
            Request::Delete(_) | Request::Handover(_) => self.delete(shown).await,
        }
    }

    /// Whether a commit that Argo CD has not polled yet would change what the order does.
    fn depends_on_source(&self, request: &Request) -> bool {
        match request {
            Request::Sync { .. } | Request::SyncResources { .. } => true,
            Request::Step(stepping) => stepping.sent.is_empty(),
            Request::ResumeAutoSync => self.app().is_ok_and(|app| {
                let mut live =
                    app.resources().iter().filter_map(|resource| app.lookup(self.view(), &resource.id).object());
                let may_delete = live.any(|live| updates::may_delete(live.id(), Some(live), live.json()));
                resumed_policy(&app.object).is_some_and(|policy| may_delete || policy.flag("/prune"))
            }),
            _ => false,
        }
    }

    fn is_extraneous(&self, impact: &DeletionImpact) -> bool {
        self.app().is_ok_and(|app| {
            app.resources().iter().any(|resource| resource.is_extraneous() && resource.id == *impact.target().id())
        })
    }

    pub fn changed(&self) -> ActionError {
        ActionErrorKind::Changed
            .with(Diagnostic::new(format!("{} has changed since it was shown", self.name)).fix("review it again"))
    }

    /// One merge patch, of the object exactly as given.
    async fn patch(&self, object: &Object, mut patch: Value, mode: Mode) -> ApiResult<Object> {
        patch.put(&["metadata", "resourceVersion"], object.version());
        let (version, write) = (object.kind_version(), Edit::MergePatch(patch));
        retrying(RETRY_TIMEOUT, || self.gate.write(object.id(), version, &write, mode)).await
    }

    /// Through a conflict it reads the Application again, and goes on only if nothing that bears on the order changed.
    async fn patch_application(
        &mut self,
        request: &Request,
        patch: impl Fn(&Application) -> Option<Value>,
    ) -> Result<(), ActionError> {
        let mut app = Application::clone(&*self.app()?);
        let basis = proposals::basis(&app, request);
        for _ in 0..ATTEMPTS {
            let Some(patch) = patch(&app) else { return Ok(()) };
            match self.patch(&app.object, patch, Mode::Commit).await {
                Ok(written) => return self.catch_up_with(&written).await,
                Err(error) if error.cause == ApiErrorKind::Conflict => {}
                Err(error) => return Err(refused(&app.object, &error)),
            }
            app = Application::new(self.fetch(&app.object).await?, &self.settings.destinations);
            if proposals::basis(&app, request) != basis {
                break;
            }
        }
        Err(self.changed())
    }

    async fn fetch(&self, object: &Object) -> Result<Object, ActionError> {
        let found = retrying(RETRY_TIMEOUT, || self.api().get(object.id(), None))
            .await
            .map_err(|error| ActionErrorKind::Failed.with(unreadable(&error)))?;
        found.filter(|found| found.uid() == object.uid()).ok_or_else(|| self.changed())
    }

    /// The server dates a write in its `managedFields`, so a dry run tells its time.
    async fn approve(&mut self) -> Result<(), ActionError> {
        let app = self.app()?;
        let probe = Edit::MergePatch(patches::approve(&app, Some(jiff::Timestamp::MAX - Duration::from_secs(86400))));
        let rehearsed = self.gate.write(app.object.id(), app.object.kind_version(), &probe, Mode::DryRun).await;
        let entries = rehearsed.iter().flat_map(|object| object.json().list("/metadata/managedFields"));
        let server_time = entries.filter_map(|entry| entry.text("/time").parse().ok()).max();
        self.patch_application(&Request::Approve, |app| Some(patches::approve(app, server_time))).await?;
        let asked = app
            .resources()
            .iter()
            .filter(|resource| resource.needs_approval && (resource.is_extraneous() || !app.is_busy()));
        // Argo CD also asks in a sync that prunes nothing.
        if !app.is_busy() || app.json().flag("/operation/sync/prune") {
            let asked = crate::model::text::some_of(asked.map(|resource| resource.id.short()), 6);
            self.record_action(&app.object, ActionKind::Approve, &asked);
        }
        Ok(())
    }
}

fn refused(object: &Object, error: &ApiError) -> ActionError {
    let problem = Diagnostic::new(format!("cannot write {}: {}", object.id(), error.summary()));
    let permission = (error.cause == ApiErrorKind::Forbidden)
        .then(|| "ask for that permission in Kubernetes; Argo CD's own roles do not apply".to_owned());
    ActionErrorKind::Failed.with(Diagnostic { fix: permission, ..problem })
}
