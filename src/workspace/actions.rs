//! Sends each action to the driver that runs the app, and each confirmed proposal back to whoever made it.

use std::sync::Arc;
use std::time::Duration;

use super::deletion;
use super::reruns::{JobRetry, Restart};
use super::state::Workspace;
use crate::drivers::argocd::ArgoCdWork;
use crate::drivers::direct::{DirectDriver, DirectWork};
use crate::drivers::{
    Action, ActionOutcome, AppKey, Confirmed, Driver, DriverId, Proposal, Task, TypedName, deletion_text,
};
use crate::engine::Command;
use crate::model::Object;
use crate::model::app::AppName;
use crate::model::operation::Outcome;
use crate::plan::AppPlan;
use crate::safety::{Confirmation, DeletionImpact};

const READ_ONLY: &str = "Nothing can be changed in read-only mode.";
const STALE: &str = "The cluster cannot be seen just now, so nothing is offered.";

/// What a proposal will do. Only the workspace looks inside.
pub struct Work(Inner);

enum Inner {
    Direct(DirectWork),
    ArgoCd(Box<ArgoCdWork>),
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
        match self.0 {
            Inner::Direct(_) => Some(DriverId::Direct),
            Inner::ArgoCd(_) => Some(DriverId::ArgoCd),
            _ => None,
        }
    }

    /// The objects that it deletes one by one, and those that must stay.
    pub fn deletions(&self) -> (&[DeletionImpact], &[DeletionImpact]) {
        match &self.0 {
            Inner::DeleteObjects { shown, forbidden } => (shown, forbidden),
            _ => (&[], &[]),
        }
    }
}

impl Workspace {
    fn why_no_writes(&self) -> Option<&'static str> {
        if self.settings.read_only { Some(READ_ONLY) } else { self.staleness().map(|_| STALE) }
    }

    pub fn propose(&mut self, app: &AppKey, action: Action) -> Task<Proposal<Work>> {
        // These are about the Application, also while our own engine runs the app.
        let is_for_argo_cd = app.driver == DriverId::ArgoCd
            || matches!(action, Action::ToggleAutoSync | Action::Approve | Action::Handover);
        let refusal = match action {
            Action::ChooseRevision(_) => None,
            Action::Rollback(_) => self.why_no_writes(),
            _ if is_for_argo_cd || action == Action::DeleteStrandedPod => self.why_no_writes(),
            // An operation of ours can be stopped while the cluster is out of sight.
            Action::Abort | Action::AbortOrSupersede | Action::AbortAll | Action::SkipWait => {
                self.settings.read_only.then_some(READ_ONLY)
            }
            // A plan can be looked at, and says itself why it cannot be started.
            _ => None,
        };
        if let Some(why) = refusal {
            Task::refused(why)
        } else if action == Action::DeleteStrandedPod {
            self.propose_pod_deletion(&app.name)
        } else if is_for_argo_cd {
            let shared: Vec<AppName> = self.direct.apps().keys().cloned().collect();
            self.share_sources(shared.iter());
            self.argocd.propose(&app.name, action).map(|proposal| proposal.map(|work| Work(Inner::ArgoCd(work.into()))))
        } else {
            self.direct.propose(&app.name, action).map(|proposal| proposal.map(|work| Work(Inner::Direct(work))))
        }
    }

    /// For a command, which has printed these plans: every step of each.
    pub fn propose_run(&self, plans: Vec<Arc<AppPlan>>, supersedes: bool) -> Proposal<Work> {
        DirectDriver::propose_run(plans, supersedes).map(|work| Work(Inner::Direct(work)))
    }

    /// For objects that a person has picked, outside any operation.
    pub fn propose_deletion(&self, objects: Vec<Object>) -> Task<Proposal<Work>> {
        if let Some(why) = self.why_no_writes() {
            return Task::refused(why);
        }
        let (api, settings) = (self.api.clone(), self.settings.clone());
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
                ..Proposal::new(None, summary, Work(Inner::DeleteObjects { shown, forbidden }))
            })
        })
    }

    pub fn propose_restart(&self, workload: Object) -> Task<Proposal<Work>> {
        if let Some(why) = self.why_no_writes() {
            return Task::refused(why);
        }
        let (api, settings) = (self.api.clone(), self.settings.clone());
        Task::running("Checking what a restart would delete…", async move {
            let (summary, restart) = Restart::prepare(&api, &settings, &workload).await?;
            Ok(Proposal {
                confirmations: Confirmation::all(None, &restart.guarded),
                ..Proposal::new(None, summary, Work(Inner::Restart(restart)))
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
        Task::running("Checking what else that would delete…", async move {
            let (summary, retry) = JobRetry::prepare(&api, &settings, &job, app).await?;
            Ok(Proposal {
                confirmations: Confirmation::all(None, [&retry.shown]),
                ..Proposal::new(None, summary, Work(Inner::RetryJob(retry.into())))
            })
        })
    }

    pub fn propose_finalizer_removal(&self, object: &Object, finalizer: &str) -> Task<Proposal<Work>> {
        if let Some(why) = self.why_no_writes() {
            return Task::refused(why);
        }
        let (api, listed, finalizer) = (self.api.clone(), object.clone(), finalizer.to_owned());
        Task::running("Reading it again…", async move {
            // The table may lag behind. Without a newer version, the listed one is safe: the write is bound to it.
            let is_same = |live: &Object| live.uid() == listed.uid() && live.finalizers().eq(listed.finalizers());
            let object = api.get(listed.id(), None).await.ok().flatten().filter(is_same).unwrap_or(listed);
            let (summary, name) = (deletion_text::finalizer_removal(&object, &finalizer), object.id().name.clone());
            let proposal = Proposal::new(None, summary, Work(Inner::RemoveFinalizer(object, finalizer)));
            Ok(Proposal { typed_name: TypedName::ForAll(name), ..proposal })
        })
    }

    fn propose_pod_deletion(&self, app: &AppName) -> Task<Proposal<Work>> {
        match self.app(app).and_then(|app| app.stranded_pod().cloned()) {
            Some(pod) => Task::Ready(Ok(Proposal::new(
                Some(app),
                deletion_text::delete_pod(&pod),
                Work(Inner::DeletePod(app.clone(), pod)),
            ))),
            None => Task::refused("No pod is left on an old revision."),
        }
    }

    /// Says so once a proposal no longer applies.
    pub fn why_outdated(&self, work: &Work) -> Option<&'static str> {
        match &work.0 {
            Inner::Direct(work) => self.direct.why_outdated(work),
            Inner::ArgoCd(work) => self.argocd.why_outdated(work),
            _ => None,
        }
    }

    pub fn execute(&mut self, Confirmed { work, granted }: Confirmed<Work>) -> Task<ActionOutcome> {
        let (api, settings) = (self.api.clone(), self.settings.clone());
        match work.0 {
            Inner::Direct(work) => self.direct.execute(Confirmed { work, granted }),
            Inner::ArgoCd(work) => self.argocd.execute(Confirmed { work: *work, granted }),
            Inner::DeleteObjects { shown, .. } => {
                Task::must_finish("", async move { deletion::delete(&api, &settings, &shown, granted).await })
            }
            Inner::DeletePod(app, pod) => {
                self.direct.command(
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
        self.argocd.wake_watches();
        self.evidence.wake_all();
        (app.driver != DriverId::Direct).then(|| self.propose(app, Action::Refresh))
    }

    /// Has the next step of each wait for the operator. False if none ran on by itself.
    pub fn pause(&mut self, apps: &[AppName]) -> bool {
        self.direct.pause(apps)
    }

    pub fn drop_rollback_plans(&mut self) {
        self.direct.drop_rollback_plans();
    }

    pub fn drop_delete_plans(&mut self) {
        self.direct.drop_delete_plans();
    }

    /// The apps on which this process runs an operation, which ends when the process does.
    pub fn running_apps(&self) -> Vec<AppName> {
        self.direct.busy_apps()
    }

    /// For each request that quitting would leave half done: that it is, and the command that finishes it.
    pub fn unfinished_requests(&self) -> Vec<String> {
        self.argocd.unfinished_requests()
    }

    /// Gives a line for each operation or request that this cuts short.
    pub fn stop_everything(&mut self, outcome: Outcome) -> Vec<String> {
        [self.direct.stop_all(outcome), self.unfinished_requests()].concat()
    }
}
