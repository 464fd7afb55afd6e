//! Carries out the effects of one operation.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture, try_join_all};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::hook_cleanup;
use super::keeping::Keeper;
use super::pending_start::ApprovedPlan;
use super::plan_inputs::PlanInputs;
use super::task_messages::{Locked, Mailbox, Message};
use crate::cluster::store::Visibility;
use crate::cluster::{ApiErrorKind, ApiResult, Detail, RETRY_TIMEOUT, Store, retrying};
use crate::drivers::rollback::stuck_pods;
use crate::drivers::settings::Settings;
use crate::drivers::{impacts, records, writes};
use crate::engine::{Applied, Call, Command, Effect, Notice, OperationKey, Reply};
use crate::model::operation::{OperationRecord, Outcome, RecordedCause};
use crate::model::record::Record;
use crate::model::{Diagnostic, Manifest, Object, ObjectId, Uid, WatchScope, kinds};
use crate::plan::{AppPlan, Item, KeptBecause, Phase, Purpose};
use crate::safety::lease::LeaseGuard;
use crate::safety::{Approved, Consent, Gate};

/// As long as an object's write is retried.
const SAVE_TIMEOUT: Duration = Duration::from_secs(300);
/// An operation must end even when its result cannot be recorded.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(5);

/// These keep the record small. The source, where it is at hand, shows them all.
const UNPRUNED_KEPT: usize = 500;
const OBJECTS_KEPT: usize = 200;

pub struct Executor {
    shared: Arc<Shared>,
    /// Dropping these stops every request that has not been sent yet.
    tasks: JoinSet<()>,
    /// Those that were shown and have not been deleted yet, and the consent to that.
    stuck_pods: (HashSet<Uid>, Consent),
}

struct Shared {
    key: OperationKey,
    guard: LeaseGuard,
    /// As it was last read or written.
    stored_record: Mutex<Option<Object>>,
    mailbox: Mailbox,
    settings: Arc<Settings>,
    plan: Arc<AppPlan>,
    inputs: Arc<PlanInputs>,
    scopes: BTreeSet<WatchScope>,
}

/// What the store showed when the operation ended.
#[derive(Default)]
struct FinalState {
    emptied: BTreeSet<WatchScope>,
    with_hooks: BTreeSet<WatchScope>,
}

impl Executor {
    pub fn new(
        key: OperationKey,
        Locked { guard, stored_record }: Locked,
        mailbox: Mailbox,
        settings: Arc<Settings>,
        plan: Arc<AppPlan>,
        inputs: Arc<PlanInputs>,
    ) -> Self {
        let planned = plan.items().filter(|item| item.manifest().is_none_or(Manifest::is_tracked));
        let scopes = inputs.scopes.keys().cloned().chain(planned.map(|item| item.id.scope())).collect();
        Self {
            shared: Arc::new(Shared {
                key,
                guard,
                stored_record: stored_record.into(),
                mailbox,
                settings,
                plan,
                inputs,
                scopes,
            }),
            tasks: JoinSet::new(),
            stuck_pods: Default::default(),
        }
    }

    pub fn allow_stuck_pods(&mut self, ApprovedPlan { reviewed, commands }: &ApprovedPlan) {
        let granted = commands
            .iter()
            .filter_map(|command| if let Command::Grant(granted) = command { Some((**granted).clone()) } else { None });
        let shown = reviewed.stuck_pods.iter().map(|pod| pod.target().uid().clone()).collect();
        self.stuck_pods = (shown, Consent::to(&reviewed.stuck_pods).with(granted));
    }

    pub fn has_stuck_pods(&self) -> bool {
        !self.stuck_pods.0.is_empty()
    }

    /// False for a pod that was not shown.
    pub fn delete_stuck_pod(&mut self, pod: &Object) -> bool {
        if !self.stuck_pods.0.remove(pod.uid()) {
            return false;
        }
        let (shared, pod, consent) = (self.shared.clone(), pod.clone(), self.stuck_pods.1.clone());
        self.tasks.spawn(async move {
            let deleted = stuck_pods::delete(shared.gate(), &shared.settings, &pod, &consent).await;
            shared.warn(
                deleted.err().unwrap_or_else(|| format!("deleted {}, which was stuck on the bad revision", pod.id())),
            );
        });
        true
    }

    pub fn claim(&self) -> &str {
        self.shared.guard.claim()
    }

    /// `cause` finds out why the operation has failed, for the effect that closes it.
    pub fn run(&mut self, effect: Effect, store: &Store, cause: Option<BoxFuture<'static, Option<RecordedCause>>>) {
        while self.tasks.try_join_next().is_some() {}
        let (shared, mut remains) = (self.shared.clone(), FinalState::default());
        if matches!(effect, Effect::Close(_)) {
            self.tasks.abort_all();
            remains = shared.remains(store);
        }
        self.tasks.spawn(async move {
            let reply = match effect {
                Effect::Open(entry) => Reply::Opened(shared.open(entry).await),
                Effect::Save(entry) => {
                    Reply::Saved(shared.update_record(SAVE_TIMEOUT, |record| record.note(entry.clone())).await)
                }
                Effect::Inspect { step, deletions, applies } => {
                    let assessor =
                        shared.settings.assessor(&shared.gate().api, std::slice::from_ref(&shared.plan.app.name));
                    Reply::Inspected { step, impacts: impacts::assess(assessor, &deletions, &applies).await }
                }
                Effect::Verify(applied) => Reply::Verified(shared.look_up(applied).await),
                Effect::Send { slot, call } => Reply::Sent { slot, answer: shared.send(call).await },
                Effect::Close(entry) => {
                    let cause = timeout(DIAGNOSIS_TIMEOUT, OptionFuture::from(cause)).await.ok().flatten().flatten();
                    let entry = OperationRecord { cause: cause.clone(), ..entry };
                    Reply::Closed { remarks: shared.close(entry, &remains).await, cause }
                }
            };
            shared.mailbox.post(Message::Answered(shared.key.clone(), reply));
        });
    }
}

impl Shared {
    fn gate(&self) -> &Gate {
        &self.guard.gate
    }

    fn warn(&self, words: String) {
        self.mailbox.post(Message::Warning(self.key.app.clone(), words));
    }

    async fn update_record(&self, retry_timeout: Duration, change: impl Fn(&mut Record)) -> Result<(), Diagnostic> {
        let app = &self.plan.app;
        let claimed = |record: &mut Record| {
            (record.source, record.namespace) = (app.source.clone(), app.namespace.clone());
            record.scopes.extend(self.scopes.iter().cloned());
            change(record);
        };
        let stored = || self.stored_record.lock().unwrap_or_else(PoisonError::into_inner);
        let known = stored().take();
        let written =
            records::update(self.gate(), &self.settings.state_namespace, &app.name, retry_timeout, known, claimed)
                .await?;
        *stored() = Some(written);
        Ok(())
    }

    /// The record never points at delete hooks that are not there.
    async fn open(&self, entry: OperationRecord) -> Result<(), Diagnostic> {
        let (app, state_namespace) = (&self.plan.app, &self.settings.state_namespace);
        let whole =
            self.inputs.targets.as_ref().filter(|targets| self.plan.purpose == Purpose::Sync && !targets.is_subset);
        let hooks = whole.map(|targets| &targets.delete_hooks);
        if let Some(hooks) = hooks.filter(|hooks| !hooks.is_empty()) {
            records::keep_delete_hooks(self.gate(), state_namespace, &app.name, hooks).await?;
        }
        let begin = |record: &mut Record| {
            record.note(entry.clone());
            record.relations.clone_from(&app.relations);
            if let Some(hooks) = hooks {
                record.objects.clear();
                (record.has_delete_hooks, record.delete) = (!hooks.is_empty(), app.options.delete);
                let unpruned = self
                    .plan
                    .kept
                    .iter()
                    .filter(|kept| kept.reason == KeptBecause::PruneIsOff)
                    .map(|kept| &kept.object);
                record.unpruned = unpruned.take(UNPRUNED_KEPT).map(|object| object.uid().clone()).collect();
            }
            if hooks.is_some() || self.plan.purpose == Purpose::Delete {
                record.delete_namespace = app.options.namespace_deletion();
            }
            let namespaces = self
                .plan
                .steps
                .iter()
                .filter(|step| step.phase == Phase::DeleteNamespaces)
                .flat_map(|step| &step.items);
            record
                .cleared_namespaces
                .extend(namespaces.filter_map(Item::to_delete).map(|namespace| namespace.uid().clone()));
        };
        self.update_record(RETRY_TIMEOUT, begin).await?;
        if hooks.is_some_and(Vec::is_empty) { self.drop_delete_hooks().await } else { Ok(()) }
    }

    async fn drop_delete_hooks(&self) -> Result<(), Diagnostic> {
        if self.inputs.record.as_ref().is_some_and(|record| record.has_delete_hooks) {
            records::remove(self.gate(), &records::hooks_id(&self.plan.app.name, &self.settings.state_namespace))
                .await?;
        }
        Ok(())
    }

    /// A kill in between must not cost a resumed run its running hooks, nor leave those that a success removes.
    async fn close(&self, entry: OperationRecord, remains: &FinalState) -> Vec<Notice> {
        let succeeded = entry.outcome == Some(Outcome::Succeeded);
        let is_gone = succeeded && self.plan.purpose == Purpose::Delete;
        let clean_up = async || {
            let cleaned = timeout(
                CLOSE_TIMEOUT,
                hook_cleanup::run(self.gate(), &self.settings, &self.plan.app.name, &entry, &remains.with_hooks),
            )
            .await;
            cleaned.unwrap_or_else(|_| {
                vec![Notice::Warning(
                    "its hooks were not cleaned up in time; the next operation will clean them up".into(),
                )]
            })
        };
        let mut notices = if succeeded { clean_up().await } else { Vec::new() };
        let stored_record = self.stored_record.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let keeper = Keeper { gate: self.gate(), settings: &self.settings, plan: &self.plan, entry: &entry };
        notices.extend(keeper.keep(stored_record).await.into_iter().map(Notice::Warning));
        let record = async {
            if is_gone {
                records::remove(self.gate(), &Record::id(&self.plan.app.name, &self.settings.state_namespace)).await?;
                return self.drop_delete_hooks().await;
            }
            let finish = |record: &mut Record| {
                record.note(entry.clone());
                if succeeded && !entry.is_partial {
                    record.objects = self.lasting_objects();
                }
                record.scopes.retain(|scope| !succeeded || !remains.emptied.contains(scope));
            };
            self.update_record(CLOSE_TIMEOUT, finish).await
        };
        match timeout(CLOSE_TIMEOUT, record)
            .await
            .unwrap_or_else(|_| Err(Diagnostic::new("the API server did not answer")))
        {
            Err(problem) => notices.push(Notice::Warning(format!("the result was not recorded: {problem}"))),
            Ok(()) if succeeded || entry.outcome.is_some_and(Outcome::can_resume) => {}
            Ok(()) => notices.extend(clean_up().await),
        }
        self.guard.release(is_gone).await;
        notices
    }

    /// Workloads first, since a long list is cut.
    fn lasting_objects(&self) -> Vec<ObjectId> {
        let is_one_off = |item: &Item| {
            item.manifest().is_some_and(|manifest| {
                kinds::is_one_off(&item.id.kind, manifest.body.text(&["spec", "restartPolicy"]))
            })
        };
        let lasting =
            self.plan.items().filter(|item| item.must_last() && item.is_part_of_the_app() && !is_one_off(item));
        let mut ids: Vec<ObjectId> = lasting.map(|item| item.id.clone()).collect();
        ids.sort_by_key(|id| !kinds::is_workload(&id.kind));
        ids.truncate(OBJECTS_KEPT);
        ids
    }

    fn remains(&self, store: &Store) -> FinalState {
        let tracked = || store.tracked_to(&self.plan.app.name);
        let applied = self.plan.items().filter(|item| item.manifest().is_some()).map(|item| &item.id);
        let used: BTreeSet<WatchScope> = tracked().map(Object::id).chain(applied).map(ObjectId::scope).collect();
        let is_emptied = |scope: &&WatchScope| !used.contains(scope) && *store.visibility(scope) == Visibility::Live;
        let hooks = self.plan.items().filter(|item| item.is_hook()).map(|item| &item.id);
        let with_hooks = hooks.chain(tracked().filter(|object| object.hook().is_some()).map(Object::id));
        FinalState {
            emptied: self.scopes.iter().filter(is_emptied).cloned().collect(),
            with_hooks: with_hooks.map(ObjectId::scope).collect(),
        }
    }

    async fn look_up(&self, applied: Vec<Applied>) -> ApiResult<Vec<(Applied, Option<Object>)>> {
        let list =
            async |scope: WatchScope| match retrying(RETRY_TIMEOUT, || self.gate().api.list(&scope, Detail::Metadata))
                .await
            {
                Err(error) if error.cause == ApiErrorKind::KindMissing => Ok(Vec::new()),
                listing => listing.map(|listing| listing.objects),
            };
        let scopes: BTreeSet<WatchScope> = applied.iter().map(|applied| applied.id.scope()).collect();
        let listed = try_join_all(scopes.into_iter().map(list).collect::<Vec<_>>()).await?;
        let live: HashMap<&ObjectId, &Object> = listed.iter().flatten().map(|object| (object.id(), object)).collect();
        let with_live = |applied: Applied| {
            let found = live.get(&applied.id).map(|object| (*object).clone());
            (applied, found)
        };
        Ok(applied.into_iter().map(with_live).collect())
    }

    async fn send(&self, call: Call) -> ApiResult<Object> {
        let (id, answer) = match &call {
            Call::Check { manifest, live } => {
                (&manifest.id, writes::dry_run_apply(self.gate(), manifest, live.as_ref()).await)
            }
            Call::Apply { manifest, live, approved } => {
                (&manifest.id, self.apply(manifest, live.as_ref(), approved.clone()).await)
            }
            Call::Delete { object, permit } => (object.id(), self.gate().delete(permit, object).await),
            Call::RemoveHookFinalizer(hook) => (hook.id(), writes::remove_hook_finalizer(self.gate(), hook).await),
        };
        // The next try must not be built on the version that just lost.
        if answer
            .as_ref()
            .is_err_and(|error| matches!(error.cause, ApiErrorKind::Conflict | ApiErrorKind::AlreadyExists))
            && let Ok(Some(current)) = self.gate().api.get(id, None).await
        {
            self.mailbox.post(Message::Learned(current));
        }
        answer
    }

    async fn apply(&self, manifest: &Manifest, live: Option<&Object>, approved: Approved) -> ApiResult<Object> {
        let written = writes::apply(self.gate(), manifest, live, approved).await?;
        self.mailbox.post(Message::Learned(written.clone()));
        if manifest.id.kind == kinds::NAMESPACE && live.is_none() {
            let note = |record: &mut Record| {
                drop(record.created_namespaces.insert(manifest.id.name.clone(), written.uid().clone()))
            };
            // Without the note the namespace counts as someone else's, which is the safe side.
            self.update_record(RETRY_TIMEOUT, note)
                .await
                .unwrap_or_else(|problem| tracing::warn!(%problem, "a created namespace was not recorded"));
        }
        Ok(written)
    }
}
