//! Restarts a workload, or runs a failed Job again. A person chooses each, outside any app's operation.

use std::time::Duration;

use serde_json::{Value, json};

use super::deletion::{self, failed};
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::{ApiErrorKind, ClusterHandle, Mode, RETRY_TIMEOUT, Validation, retrying, scan};
use crate::diagnose::describe::Tone;
use crate::diagnose::facts::Facts;
use crate::drivers::history::{self, Deed};
use crate::drivers::{
    Action, ActionError, ActionErrorKind, ActionOutcome, Removal, Settings, Summary, deletion_text, plain, styled,
};
use crate::health::{self, Status};
use crate::model::archive::ActionKind;
use crate::model::{AppName, JsonExt, Object, kinds, text};
use crate::safety::{Confirmation, Consent, DeletionImpact, Edit, Gate};

/// The one that `kubectl rollout restart` sets.
pub(super) const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Restart {
    pub(super) workload: Object,
    /// Its pods whose deletion takes something with it that needs a name, such as an ephemeral volume's PVC.
    pub guarded: Vec<DeletionImpact>,
}

pub struct JobRetry {
    pub shown: DeletionImpact,
    /// The app whose sync makes the Job again. With none, it is made again from its own spec.
    app: Option<AppName>,
}

fn refused(words: String) -> ActionError {
    ActionErrorKind::Failed.saying(words)
}

async fn read(api: &ClusterHandle, shown: &Object) -> Result<Object, ActionError> {
    let live = retrying(RETRY_TIMEOUT, || api.get(shown.id(), None)).await.map_err(failed)?;
    live.filter(|live| live.uid() == shown.uid() && !live.is_terminating())
        .ok_or_else(|| refused(format!("{} is gone, or is being deleted", shown.id().short())))
}

/// Also gives how many pods it has.
async fn guarded_pods(
    api: &ClusterHandle,
    settings: &Settings,
    workload: &Object,
) -> Result<(Vec<DeletionImpact>, usize), ActionError> {
    let mut inventory = Inventory::new(api.catalog());
    let list = |inventory: &Inventory| {
        let pods = Facts { view: ClusterView { store: None, inventory }, now: api.now() }.pods_of(workload);
        pods.into_iter().cloned().collect::<Vec<Object>>()
    };
    let pods = scan::with_evidence(api, &mut inventory, list).await;
    if let Some(error) = inventory.errors.into_values().next() {
        return Err(failed(error));
    }
    let mut impacts = deletion::inspect(api, settings, &pods).await?;
    impacts.retain(|impact| impact.confirm_reason().is_some() || impact.forbidden_reason().is_some());
    Ok((impacts, pods.len()))
}

impl Restart {
    pub fn is_possible(workload: &Object) -> bool {
        [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET].contains(&workload.id().kind)
    }

    pub async fn prepare(
        api: &ClusterHandle,
        settings: &Settings,
        shown: &Object,
    ) -> Result<(Summary, Self), ActionError> {
        let workload = read(api, shown).await?;
        let (json, name) = (workload.json(), workload.id().short());
        let strategy = json["spec"]["strategy"]["type"].as_str().unwrap_or(json.text("/spec/updateStrategy/type"));
        if json.flag("/spec/paused") {
            return Err(refused(format!("{name} is paused, so a restart would do nothing until it is resumed")));
        } else if strategy == "OnDelete" {
            return Err(refused(format!(
                "{name} replaces a pod only when that is deleted. {}",
                settings.keys.fill("Press {tree}, and delete one there")
            )));
        }
        let (guarded, count) = guarded_pods(api, settings, &workload).await?;
        if let Some(reason) = guarded.iter().find_map(DeletionImpact::forbidden_reason) {
            return Err(refused(format!("{name} cannot be restarted, since one of its pods must stay: {reason}")));
        }
        let order = match strategy {
            "Recreate" => {
                styled("Its strategy is Recreate: all of its pods stop before any new one starts.", Tone::Bad.bold())
            }
            _ if workload.id().kind == kinds::DEPLOYMENT => {
                plain("They are replaced in turn, as its rolling update allows.")
            }
            _ => styled("Each pod stops before its replacement starts.", Tone::Busy),
        };
        let summary = Summary {
            title: format!("Restart {name}"),
            lead: vec![plain(format!("This replaces the {} of {}.", text::count(count, "pod"), workload.id())), order],
            body: [plain("Their logs, and the files that they keep outside a PVC, are lost.")]
                .into_iter()
                .chain(deletion_text::keeper(&workload))
                .collect(),
            verb: "Restart",
            destroys: true,
            ..Summary::default()
        };
        Ok((summary, Self { workload, guarded }))
    }

    pub async fn run(
        self,
        api: &ClusterHandle,
        settings: &Settings,
        granted: Vec<Confirmation>,
    ) -> Result<ActionOutcome, ActionError> {
        let (live, name) = (read(api, &self.workload).await?, self.workload.id().short());
        let changed = || {
            ActionErrorKind::Changed.saying(format!("{name} has changed since it was shown, so it was not restarted"))
        };
        let (guarded, _) = guarded_pods(api, settings, &live).await?;
        let approved =
            Consent::to(&self.guarded).with(granted).approve_rerun(&live, &guarded).map_err(|_| changed())?;
        if live.generation() != self.workload.generation() {
            return Err(changed());
        }
        let template = json!({"metadata": {"annotations": {RESTARTED_AT: format!("{:.0}", api.now())}}});
        let patch = Edit::MergePatch(json!({"metadata": {"uid": live.uid()}, "spec": {"template": template}}));
        let gate = Gate::new(api.clone(), settings.read_only).with_approval(approved);
        let written = gate.write(live.id(), live.kind_version(), &patch, Mode::Commit).await;
        written.map_err(|error| refused(format!("{name} was not restarted: {}", error.message)))?;
        let warnings = history::record_actions(api, settings, vec![Deed::on(&live, ActionKind::Restart, "")]).await;
        Ok(ActionOutcome { warnings, ..ActionOutcome::saying(format!("Restarting {name}.")) })
    }
}

/// The Job as it was asked for, without what the server has added to tie it to its pods.
fn fresh_copy(job: &Object) -> Value {
    let (json, metadata) = (job.json(), job.metadata());
    let mut copy = json!({"apiVersion": json["apiVersion"], "kind": json["kind"], "spec": json["spec"]});
    for field in ["name", "namespace", "labels", "annotations", "ownerReferences"]
        .into_iter()
        .filter(|field| !metadata[field].is_null())
    {
        copy.put(&["metadata", field], metadata[field].clone());
    }
    if !json.flag("/spec/manualSelector") {
        copy.take_at(&["spec", "selector"]);
        for label in ["controller-uid", "batch.kubernetes.io/controller-uid"] {
            copy.take_at(&["metadata", "labels", label]);
            copy.take_at(&["spec", "template", "metadata", "labels", label]);
        }
    }
    copy
}

impl JobRetry {
    pub fn is_possible(job: &Object) -> bool {
        job.id().kind == kinds::JOB && job.hook().is_none() && health::of(job).status == Status::Degraded
    }

    pub async fn prepare(
        api: &ClusterHandle,
        settings: &Settings,
        shown: &Object,
        app: Option<AppName>,
    ) -> Result<(Summary, Self), ActionError> {
        let (job, name) = (read(api, shown).await?, shown.id().short());
        if !Self::is_possible(&job) {
            return Err(refused(format!("{name} is not a Job that has failed")));
        }
        // The name is checked last, so a clash means that all else is valid. Without this, the Job could be lost.
        let create = Edit::Create(fresh_copy(&job), Validation::Ignore);
        if app.is_none()
            && let Err(error) =
                Gate::for_dry_runs(api.clone()).write(job.id(), job.kind_version(), &create, Mode::DryRun).await
            && error.cause != ApiErrorKind::AlreadyExists
        {
            return Err(refused(format!("{name} could not be created again, so it stays: {}", error.message)));
        }
        let impact = deletion::inspect(api, settings, std::slice::from_ref(&job))
            .await?
            .pop()
            .ok_or_else(|| refused(format!("{name} is gone")))?;
        if let Some(reason) = impact.forbidden_reason() {
            return Err(refused(format!("{name} cannot be deleted: {reason}")));
        }
        let then = match &app {
            Some(app) => format!("Then you review a retry of the sync of {app}, which creates it from the source."),
            None => "Then it is created again with the same spec, and does all of its work again.".into(),
        };
        let body: Vec<_> = impact.description().into_iter().map(|line| styled(line, Tone::Busy)).collect();
        let summary = Summary {
            title: format!("Delete and retry {name}"),
            lead: vec![
                styled(format!("This deletes {}, with its pods and their logs.", job.id()), Tone::Bad.bold()),
                plain(then),
            ],
            must_read: body.len(),
            body,
            verb: "Delete and retry",
            destroys: true,
        };
        Ok((summary, Self { shown: impact, app }))
    }

    pub async fn run(
        self,
        api: &ClusterHandle,
        settings: &Settings,
        granted: Vec<Confirmation>,
    ) -> Result<ActionOutcome, ActionError> {
        let (job, name) = (self.shown.target(), self.shown.target().id().short());
        let deleted = deletion::delete(api, settings, std::slice::from_ref(&self.shown), granted).await?;
        if deleted.removals.iter().any(|(_, removal)| *removal != Removal::Begun) {
            return Ok(deleted);
        } else if !deletion::until_gone(api, job, REMOVAL_TIMEOUT).await {
            return Err(refused(format!("{name} is still being deleted, so it was not created again")));
        } else if let Some(app) = self.app {
            return Ok(ActionOutcome {
                next: Some((app, Action::Retry)),
                ..ActionOutcome::saying(format!("{name} was deleted."))
            });
        }
        let approved =
            Consent::default().approve_rerun(job, &[]).map_err(|_| refused(format!("{name} was not created again")))?;
        let (gate, create) = (
            Gate::new(api.clone(), settings.read_only).with_approval(approved),
            Edit::Create(fresh_copy(job), Validation::Ignore),
        );
        let created = retrying(RETRY_TIMEOUT, || gate.write(job.id(), job.kind_version(), &create, Mode::Commit)).await;
        created.map_err(|error| refused(format!("{name} was deleted, but not created again: {}", error.message)))?;
        Ok(ActionOutcome::saying(format!("{name} runs again.")))
    }
}
