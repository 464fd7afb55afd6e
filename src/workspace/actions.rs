//! Sends each action to the driver that runs the app, and each confirmed proposal back to whoever made it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::deletion;
use super::reruns::{JobRetry, Restart};
use super::shared_runs::Parts;
use super::state::Workspace;
use crate::cluster::ClusterHandle;
use crate::drivers::argocd::{ArgoCdWork, BatchAction, BatchWork};
use crate::drivers::direct::{self, DirectDriver, DirectWork, Goal};
use crate::drivers::{
    Action, ActionOutcome, AppKey, BatchExtent, Confirmed, Driver, DriverId, Proposal, Settings, Task, TypedName,
    deletion_text,
};
use crate::engine::Command;
use crate::model::app::AppName;
use crate::model::operation::Outcome;
use crate::model::{Access, Object};
use crate::plan::AppPlan;
use crate::safety::{Confirmation, DeletionImpact};

const READ_ONLY: &str = "Nothing can be changed in read-only mode.";
const STALE: &str = "The cluster cannot be seen just now, so nothing is offered.";

/// What a proposal will do. Only the workspace looks inside.
pub struct Work {
    pub(super) inner: Inner,
    /// The cluster that it writes to, whichever is on screen by the time that it is confirmed.
    api: ClusterHandle,
    settings: Arc<Settings>,
}

pub(super) enum Inner {
    Direct(DirectWork),
    /// One run of our own engine in several clusters.
    Shared(Parts),
    /// Our own operations on these apps, in whichever cluster.
    AbortAll {
        apps: Vec<AppName>,
        contexts: BTreeSet<String>,
    },
    ArgoCd(Box<ArgoCdWork>),
    ArgoCdBatch(BatchWork),
    /// Each is bound to its UID.
    DeleteObjects {
        shown: Vec<DeletionImpact>,
        forbidden: Vec<DeletionImpact>,
    },
    DeletePod(AppName, Object),
    RemoveFinalizer(Object, String),
    Restart(Restart),
    RetryJob(Box<JobRetry>),
}

impl Work {
    /// None for a change to objects alone.
    pub fn driver(&self) -> Option<DriverId> {
        match self.inner {
            Inner::Direct(_) | Inner::Shared(_) | Inner::AbortAll { .. } => Some(DriverId::Direct),
            Inner::ArgoCd(_) | Inner::ArgoCdBatch(_) => Some(DriverId::ArgoCd),
            _ => None,
        }
    }

    pub fn is_a_batch(&self) -> bool {
        matches!(self.inner, Inner::ArgoCdBatch(_))
    }

    /// For a batch whose every app is left out.
    pub fn writes_nothing(&self) -> bool {
        matches!(&self.inner, Inner::ArgoCdBatch(work) if work.is_empty())
    }

    /// The contexts that it writes to.
    pub fn contexts(&self) -> Vec<&str> {
        match &self.inner {
            Inner::Shared(parts) => parts
                .iter()
                .map(|(access, _)| match access {
                    Access::Context(context) => context.as_str(),
                    _ => &self.settings.cluster.0,
                })
                .collect(),
            Inner::AbortAll { contexts, .. } => contexts.iter().map(String::as_str).collect(),
            _ => vec![&self.settings.cluster.0],
        }
    }

    /// The clusters that Argo CD then acts in, unless that is only the one that it runs in.
    pub fn destinations(&self) -> Vec<&str> {
        match &self.inner {
            Inner::ArgoCd(work) => Vec::from_iter(work.cluster()),
            Inner::ArgoCdBatch(work) if work.clusters().iter().any(|cluster| *cluster != self.settings.cluster.0) => {
                Vec::from_iter(work.clusters())
            }
            _ => Vec::new(),
        }
    }

    /// The objects that it deletes one by one, and those that must stay.
    pub fn deletions(&self) -> (&[DeletionImpact], &[DeletionImpact]) {
        match &self.inner {
            Inner::DeleteObjects { shown, forbidden } => (shown, forbidden),
            _ => (&[], &[]),
        }
    }
}

impl Workspace {
    pub fn why_no_writes(&self) -> Option<String> {
        match &self.write_refusal {
            Some(refusal) => Some(format!("Nothing can be changed there: {refusal}.")),
            None if self.settings.read_only => Some(READ_ONLY.into()),
            None => self.staleness().map(|_| STALE.into()),
        }
    }

    /// Binds work to this cluster.
    fn binder(&self) -> impl Fn(Inner) -> Work + Send + use<> {
        let (api, settings) = (self.api.clone(), self.settings.clone());
        move |inner| Work { inner, api: api.clone(), settings: settings.clone() }
    }

    pub fn propose(&mut self, app: &AppKey, action: Action) -> Task<Proposal<Work>> {
        if self.spans_clusters() {
            self.share_records();
            let deletes =
                self.direct_for(&app.name).apps().get(&app.name).is_some_and(|state| state.goal == Goal::Delete);
            match action {
                Action::Batch(batch) if !deletes && batch.extent != BatchExtent::DeleteWithDependants => {
                    let (bind, proposed) = (self.binder(), self.propose_shared_batch(batch));
                    return proposed.map_or_else(
                        |why| Task::refused(format!("Cannot run: {why}.")),
                        |proposal| Task::Ready(Ok(proposal.map(|parts| bind(Inner::Shared(parts))))),
                    );
                }
                Action::AbortAll => {
                    let apps = self.running_apps();
                    let contexts = apps.iter().map(|app| self.direct_for(app).cluster().to_owned()).collect();
                    return Task::Ready(Ok(Proposal::new(
                        None,
                        direct::abort_all_summary(&apps),
                        self.binder()(Inner::AbortAll { apps, contexts }),
                    )));
                }
                _ => {}
            }
        }
        // These are about the Application, also while our own engine runs the app.
        let is_for_the_application = matches!(
            action,
            Action::ToggleAutoSync | Action::Approve | Action::Handover | Action::DeleteApplicationOnly
        );
        if action == Action::DeleteStrandedPod {
            return self.propose_pod_deletion(&app.name);
        } else if app.cluster != self.settings.cluster {
            return match self.others.get_mut(&Access::Context(app.cluster.0.clone())) {
                Some(_) if is_for_the_application => Task::refused(
                    "That is for an Application of the home cluster. Start wavedeck without a PATH to see those.",
                ),
                Some(other) => other.propose(app, action),
                None => Task::refused("Its cluster is no longer connected."),
            };
        }
        let is_for_argo_cd = app.driver == DriverId::ArgoCd || is_for_the_application;
        let refusal = match action {
            Action::ChooseRevision(_) => None,
            Action::Rollback(_) => self.why_no_writes(),
            _ if is_for_argo_cd => self.why_no_writes(),
            // An operation of ours can be stopped while the cluster is out of sight.
            Action::Abort | Action::AbortOrSupersede | Action::AbortAll | Action::SkipWait => {
                self.why_no_writes().filter(|_| self.settings.read_only)
            }
            // A plan can be looked at, and says itself why it cannot be started.
            _ => None,
        };
        let bind = self.binder();
        if let Some(why) = refusal {
            Task::refused(why)
        } else if is_for_argo_cd {
            let shared: Vec<AppName> = self.direct.apps().keys().cloned().collect();
            self.share_sources(shared.iter());
            self.argocd
                .propose(&app.name, action)
                .map(move |proposal| proposal.map(|work| bind(Inner::ArgoCd(work.into()))))
        } else {
            self.direct.propose(&app.name, action).map(move |proposal| proposal.map(|work| bind(Inner::Direct(work))))
        }
    }

    /// For Applications that a person has marked or selected.
    pub fn propose_batch(&self, apps: &BTreeSet<AppName>, action: BatchAction) -> Task<Proposal<Work>> {
        let bind = self.binder();
        match self.why_no_writes() {
            Some(why) => Task::refused(why),
            None => self
                .argocd
                .propose_batch(apps, action)
                .map(move |proposal| proposal.map(|work| bind(Inner::ArgoCdBatch(work)))),
        }
    }

    /// Whether auto-sync of this Application, and of all that would turn it on again, is paused.
    pub fn is_paused(&self, app: &AppName) -> bool {
        self.argocd.index().is_some_and(|index| index.is_fully_paused(app))
    }

    /// For a command, which has printed these plans: every step of each.
    pub fn propose_run(&self, plans: Vec<Arc<AppPlan>>, supersedes: bool) -> Proposal<Work> {
        let (bind, whole) = (self.binder(), DirectDriver::propose_run(plans.clone(), supersedes));
        if !self.spans_clusters() {
            return whole.map(|work| bind(Inner::Direct(work)));
        }
        let part = |cluster: &Self| {
            let own: Vec<_> = plans
                .iter()
                .filter(|plan| self.keeper_of(&plan.app.name).access() == cluster.access())
                .cloned()
                .collect();
            (!own.is_empty()).then(|| (cluster.access().clone(), DirectDriver::propose_run(own, supersedes).work))
        };
        whole.map(|_| bind(Inner::Shared(self.clusters().filter_map(part).collect())))
    }

    /// For objects that a person has picked, outside any operation.
    pub fn propose_deletion(&self, objects: Vec<Object>) -> Task<Proposal<Work>> {
        if let Some(why) = self.why_no_writes() {
            return Task::refused(why);
        }
        let (api, settings, bind) = (self.api.clone(), self.settings.clone(), self.binder());
        Task::running("Checking what else that would delete…", async move {
            let impacts = deletion::inspect(&api, &settings, &objects).await?;
            let (forbidden, shown): (Vec<_>, Vec<_>) =
                impacts.into_iter().partition(|impact| impact.forbidden_reason().is_some());
            let (summary, confirmations) =
                (deletion_text::object_deletion(&shown, &forbidden), Confirmation::all(None, &shown));
            let typed_name = match &shown[..] {
                _ if confirmations.is_empty() => TypedName::NotNeeded,
                [one] => TypedName::ForAll(one.target().id().name.clone()),
                // Each was named by marking it.
                many => TypedName::ForAll(format!("delete {}", deletion_text::count(many))),
            };
            Ok(Proposal {
                typed_name,
                confirmations,
                ..Proposal::new(None, summary, bind(Inner::DeleteObjects { shown, forbidden }))
            })
        })
    }

    pub fn propose_restart(&self, workload: Object) -> Task<Proposal<Work>> {
        if let Some(why) = self.why_no_writes() {
            return Task::refused(why);
        }
        let (api, settings, bind) = (self.api.clone(), self.settings.clone(), self.binder());
        Task::running("Checking what a restart would delete…", async move {
            let (summary, restart) = Restart::prepare(&api, &settings, &workload).await?;
            Ok(Proposal {
                confirmations: Confirmation::all(None, &restart.guarded),
                ..Proposal::new(None, summary, bind(Inner::Restart(restart)))
            })
        })
    }

    /// A Job of an app whose source is at hand comes back through a sync, since its manifest may have been fixed.
    pub fn propose_job_retry(&self, job: Object) -> Task<Proposal<Work>> {
        if let Some(why) = self.why_no_writes() {
            return Task::refused(why);
        }
        let is_syncable = |app: &&AppName| {
            self.key(app).driver == DriverId::Direct && self.app(app).is_some_and(|app| app.has_source())
        };
        let (api, settings, app) = (self.api.clone(), self.settings.clone(), job.app().filter(is_syncable).cloned());
        let bind = self.binder();
        Task::running("Checking what else that would delete…", async move {
            let (summary, retry) = JobRetry::prepare(&api, &settings, &job, app).await?;
            Ok(Proposal {
                confirmations: Confirmation::all(None, [&retry.shown]),
                ..Proposal::new(None, summary, bind(Inner::RetryJob(retry.into())))
            })
        })
    }

    pub fn propose_finalizer_removal(&self, object: &Object, finalizer: &str) -> Task<Proposal<Work>> {
        if let Some(why) = self.why_no_writes() {
            return Task::refused(why);
        }
        let (api, listed, finalizer) = (self.api.clone(), object.clone(), finalizer.to_owned());
        let bind = self.binder();
        Task::running("Reading it again…", async move {
            // The table may lag behind. Without a newer version, the listed one is safe: the write is bound to it.
            let is_same = |live: &Object| live.uid() == listed.uid() && live.finalizers().eq(listed.finalizers());
            let object = api.get(listed.id(), None).await.ok().flatten().filter(is_same).unwrap_or(listed);
            let (summary, name) = (deletion_text::finalizer_removal(&object, &finalizer), object.id().name.clone());
            let proposal = Proposal::new(None, summary, bind(Inner::RemoveFinalizer(object, finalizer)));
            Ok(Proposal { typed_name: TypedName::ForAll(name), ..proposal })
        })
    }

    fn propose_pod_deletion(&self, app: &AppName) -> Task<Proposal<Work>> {
        match self.app(app).and_then(|app| app.stranded_pod().cloned()).zip(self.cluster_of(app)) {
            Some((_, cluster)) if let Some(why) = cluster.why_no_writes() => Task::refused(why),
            Some((pod, cluster)) => Task::Ready(Ok(Proposal::new(
                Some(app),
                deletion_text::delete_pod(&pod),
                cluster.binder()(Inner::DeletePod(app.clone(), pod)),
            ))),
            None => Task::refused("No pod is left on an old revision."),
        }
    }

    /// Says so once a proposal no longer applies.
    pub fn why_outdated(&self, work: &Work) -> Option<&'static str> {
        match &work.inner {
            Inner::Direct(direct) => self.at(work.api.access())?.direct.why_outdated(direct),
            Inner::Shared(parts) => self.why_part_is_outdated(parts),
            Inner::ArgoCd(work) => self.argocd.why_outdated(work),
            _ => None,
        }
    }

    pub fn execute(&mut self, Confirmed { work, granted }: Confirmed<Work>) -> Task<ActionOutcome> {
        let Work { inner, api, mut settings } = work;
        if api.hub().is_none() {
            settings = self.settings.clone();
        }
        match inner {
            Inner::Direct(work) => {
                self.share_records();
                let task = self.at_mut(api.access()).map(|cluster| cluster.direct.execute(Confirmed { work, granted }));
                self.exchange();
                task.unwrap_or_else(|| Task::refused("Its cluster is no longer connected."))
            }
            Inner::Shared(parts) => self.execute_parts(parts, &granted),
            Inner::AbortAll { apps, .. } => {
                self.stop(&apps, Outcome::Aborted);
                Task::Ready(Ok(ActionOutcome::default()))
            }
            Inner::ArgoCdBatch(work) => self.argocd.execute_batch(Confirmed { work, granted }),
            Inner::ArgoCd(work) => self.argocd.execute(Confirmed { work: *work, granted }),
            Inner::DeleteObjects { shown, .. } => {
                Task::must_finish("", async move { deletion::delete(&api, &settings, &shown, granted).await })
            }
            Inner::DeletePod(app, pod) => {
                self.direct_for_mut(&app).command(
                    &app,
                    Command::Note(format!("chose to delete {}, which was left on an old revision", pod.id().short())),
                );
                // The pod was shown alone, so anything that it owns and that needs a name keeps it.
                Task::must_finish("", async move {
                    deletion::delete(&api, &settings, &deletion::inspect(&api, &settings, &[pod]).await?, Vec::new())
                        .await
                })
            }
            Inner::Restart(restart) => {
                Task::must_finish("", async move { restart.run(&api, &settings, granted).await })
            }
            Inner::RetryJob(retry) => {
                Task::must_finish("Deleting the Job…", async move { retry.run(&api, &settings, granted).await })
            }
            Inner::RemoveFinalizer(object, finalizer) => {
                Task::must_finish(
                    "",
                    async move { deletion::remove_finalizer(&api, &settings, &object, &finalizer).await },
                )
            }
        }
    }

    /// False if that very object is still there after `limit`.
    pub async fn until_gone(&self, object: &Object, limit: Duration) -> bool {
        deletion::until_gone(&self.api, object, limit).await
    }

    /// Reads the source and plans again. An app that has more to refresh gives a proposal for that.
    pub fn refresh(&mut self, app: &AppKey) -> Option<Task<Proposal<Work>>> {
        self.direct.refresh(&app.name);
        self.others.values_mut().for_each(|other| other.direct.refresh(&app.name));
        self.wake_watches();
        (app.driver != DriverId::Direct).then(|| self.propose(app, Action::Refresh))
    }

    /// Has each watch and connection that waits to try again do so now.
    pub fn wake_watches(&mut self) {
        self.argocd.wake_watches();
        self.clusters().for_each(|cluster| cluster.evidence.wake_all());
    }

    /// Ends our own operations on these apps, in the operator's name.
    pub fn stop(&mut self, apps: &[AppName], outcome: Outcome) {
        self.directs_mut().for_each(|direct| direct.stop(apps, outcome));
        self.exchange();
    }

    /// Has the next step of each wait for the operator. False if none ran on by itself.
    pub fn pause(&mut self, apps: &[AppName]) -> bool {
        self.directs_mut().map(|direct| direct.pause(apps)).filter(|has_paused| *has_paused).count() > 0
    }

    pub fn drop_rollback_plans(&mut self) {
        self.directs_mut().for_each(DirectDriver::drop_rollback_plans);
    }

    pub fn drop_delete_plans(&mut self) {
        self.directs_mut().for_each(DirectDriver::drop_delete_plans);
    }

    /// The apps on which this process runs an operation, which ends when the process does.
    pub fn running_apps(&self) -> Vec<AppName> {
        self.directs().flat_map(DirectDriver::busy_apps).collect()
    }

    /// For each request that quitting would leave half done: that it is, and the command that finishes it.
    pub fn unfinished_requests(&self) -> Vec<String> {
        self.argocd.unfinished_requests()
    }

    /// Gives a line for each operation or request that this cuts short.
    pub fn stop_everything(&mut self, outcome: Outcome) -> Vec<String> {
        let stopped = self.directs_mut().flat_map(|direct| direct.stop_all(outcome)).collect();
        [stopped, self.unfinished_requests()].concat()
    }
}
