//! One live Application. A field that is missing or of another shape reads as empty, whatever the release.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use jiff::Timestamp;
use serde_json::Value;

use super::revisions::Stage;
use crate::diagnose::workload_pods;
use crate::drivers::app_view::StepCount;
use crate::drivers::badge::Badge;
use crate::health::{self, Health};
use crate::model::hook::HookPhase;
use crate::model::id::GroupKind;
use crate::model::operation::Verdict;
use crate::model::relations::AppRelations;
use crate::model::{AppName, Destinations, JsonExt, Object, ObjectId, SyncOptions, WatchScope, Wave, kinds, tracking};

pub const ARGO_CD_KINDS: [GroupKind; 3] = [kinds::APPLICATION, kinds::APP_PROJECT, kinds::APPLICATION_SET];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Idle,
    /// There is an `operation`, which the controller has not begun.
    Requested,
    Running,
    /// Running, with a `finishedAt`.
    Retrying,
    Terminating,
    /// Unfinished without an `operation`, so the controller no longer looks at it.
    OperationRemoved,
}

/// An entry of `status.resources()`.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub id: ObjectId,
    pub wave: Wave,
    pub is_hook: bool,
    pub comparison: Comparison,
    /// Argo CD stores this only if it is told to.
    pub health: Option<Health>,
    pub needs_approval: bool,
}

/// What Argo CD's comparison with the source says of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Synced,
    OutOfSync,
    /// It has left the source.
    Extraneous,
    /// Also for a hook, which is never compared.
    Unknown,
}

impl Resource {
    pub fn is_extraneous(&self) -> bool {
        self.comparison == Comparison::Extraneous
    }

    pub fn is_out_of_sync(&self) -> bool {
        matches!(self.comparison, Comparison::OutOfSync | Comparison::Extraneous)
    }
}

/// An entry of the operation's `syncResult`.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub id: ObjectId,
    pub phase: HookPhase,
    pub is_hook: bool,
    /// None while it is waited for.
    pub result: Option<Verdict>,
    /// Its write failed, as opposed to its health.
    pub was_refused: bool,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Application {
    pub object: Object,
    /// As in its objects' tracking ids.
    pub name: AppName,
    /// Its destination, if that is not this cluster.
    pub other_cluster: Option<String>,
    pub activity: Activity,
    pub relations: AppRelations,
    /// What is read of every Application, however many there are.
    pub overview: Overview,
    lists: OnceLock<(Vec<Resource>, Vec<Attempt>)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overview {
    pub project: String,
    pub destination: String,
    /// What we call the cluster that it deploys to, unless that is this one.
    pub cluster: Option<String>,
    /// Its destination, where only the config says that this is the home cluster.
    pub mapped_here: Option<String>,
    /// The namespace of the controller that runs it.
    pub controller_namespace: String,
    /// When Argo CD last read the source for a comparison.
    pub reconciled_at: Option<Timestamp>,
    /// The Applications, ApplicationSets and AppProjects among its resources.
    pub children: Vec<ObjectId>,
    pub repositories: Vec<String>,
    /// Its last operation has applied a rollback.
    pub is_rolled_back: bool,
    /// When its last sync began, and the short revision of that. The index fills this and the rest in.
    pub last_sync: Option<(Timestamp, String)>,
    pub badge: Badge,
    pub steps: StepCount,
    /// Its health and its sync status.
    pub states: [String; 2],
}

impl Application {
    pub fn new(object: Object, destinations: &Destinations) -> Self {
        let json = object.json();
        let (is_requested, phase) = (json["operation"].is_object(), json.text("/status/operationState/phase"));
        let activity = match phase {
            "Running" | "Terminating" if !is_requested => Activity::OperationRemoved,
            "Running" if !json.text("/status/operationState/finishedAt").is_empty() => Activity::Retrying,
            "Running" => Activity::Running,
            "Terminating" => Activity::Terminating,
            _ if is_requested => Activity::Requested,
            _ => Activity::Idle,
        };
        let children = json
            .list("/status/resources")
            .iter()
            .filter(|entry| entry["group"] == "argoproj.io")
            .map(tracking::listed_id);
        let other_cluster = destinations.foreign(&json["spec"]["destination"]);
        let overview = Overview {
            cluster: other_cluster.as_deref().map(|target| destinations.label(target)),
            mapped_here: destinations.mapped_here(&json["spec"]["destination"]),
            project: json.text("/spec/project").into(),
            destination: json.text("/spec/destination/namespace").into(),
            controller_namespace: tracking::home(&object).into(),
            reconciled_at: object.timestamp("/status/reconciledAt"),
            children: children.filter(|child| ARGO_CD_KINDS.contains(&child.kind) && child != object.id()).collect(),
            repositories: json
                .list("/spec/sources")
                .iter()
                .chain([&json["spec"]["source"]])
                .map(|source| source.text("/repoURL").into())
                .collect(),
            ..Overview::default()
        };
        let mut app = Self {
            name: tracking::app_name(object.id(), tracking::home(&object)),
            other_cluster,
            relations: AppRelations::default(),
            lists: OnceLock::new(),
            overview,
            activity,
            object,
        };
        app.overview.is_rolled_back = app.rollback_mark().is_some_and(|mark| app.has_applied(&mark));
        app
    }

    /// The same Application on another form of its object. See [`Object::unpacked`].
    #[must_use]
    pub fn with_object(&self, object: Object) -> Self {
        let (name, other_cluster, relations) = (self.name.clone(), self.other_cluster.clone(), self.relations.clone());
        Self {
            object,
            name,
            other_cluster,
            activity: self.activity,
            relations,
            overview: self.overview.clone(),
            lists: OnceLock::new(),
        }
    }

    /// With Argo CD's health for each of these objects, which it does not usually store in the Application.
    #[must_use]
    pub fn with_health(&self, verdicts: &BTreeMap<ObjectId, Health>) -> Self {
        let (mut resources, attempts) = read_lists(self.json());
        for resource in &mut resources {
            resource.health = resource.health.take().or_else(|| verdicts.get(&resource.id).cloned());
        }
        Self { lists: (resources, attempts).into(), ..self.with_object(self.object.clone()) }
    }

    pub fn resources(&self) -> &[Resource] {
        &self.lists.get_or_init(|| read_lists(self.json())).0
    }

    pub fn attempts(&self) -> &[Attempt] {
        &self.lists.get_or_init(|| read_lists(self.json())).1
    }

    /// From what Argo CD lists alone, so hooks and prunes count with the wave that they have there.
    pub(super) fn count_waves(&self) -> StepCount {
        let waves = |is_counted: fn(&&Resource) -> bool| {
            self.resources().iter().filter(is_counted).map(|resource| resource.wave).collect::<BTreeSet<_>>().len()
        };
        StepCount { all: waves(|_| true), left: waves(|resource| resource.is_out_of_sync()) }
    }

    pub fn json(&self) -> &Value {
        self.object.json()
    }

    pub fn destination(&self) -> &str {
        &self.overview.destination
    }

    pub fn message(&self) -> &str {
        self.json().text("/status/operationState/message")
    }

    pub fn started_at(&self) -> Option<Timestamp> {
        self.object.timestamp("/status/operationState/startedAt")
    }

    pub fn is_busy(&self) -> bool {
        self.activity != Activity::Idle
    }

    pub fn is_out_of_sync(&self) -> bool {
        self.json().text("/status/sync/status") == "OutOfSync"
    }

    /// False while its sync status is Unknown. Nothing then says what is in the source.
    pub fn has_comparison(&self) -> bool {
        matches!(self.sync_status(), "Synced" | "OutOfSync")
    }

    pub fn sync_status(&self) -> &str {
        self.json()["status"]["sync"]["status"].as_str().unwrap_or("Unknown")
    }

    pub fn has_auto_sync(&self) -> bool {
        is_automated(&self.json()["spec"])
    }

    pub fn has_auto_prune(&self) -> bool {
        self.has_auto_sync() && self.json().flag("/spec/syncPolicy/automated/prune")
    }

    pub fn reconciled_at(&self) -> Option<Timestamp> {
        self.overview.reconciled_at
    }

    /// The time that stands beside a request for a refresh. It may be that of an earlier request.
    pub(super) fn refresh_timestamp(&self) -> Option<Timestamp> {
        self.object.annotation(super::patches::REFRESH)?;
        self.object.annotation(super::patches::REFRESH_TIME)?.parse().ok()
    }

    /// Since when a request for a refresh has been waiting for the controller.
    pub fn refresh_requested_at(&self) -> Option<Timestamp> {
        let at = self.refresh_timestamp()?;
        // Some releases leave the time of an answered request behind.
        self.reconciled_at().is_none_or(|answered| answered.as_second() < at.as_second()).then_some(at)
    }

    pub fn health(&self) -> health::Status {
        match health::application::health(self.json()).status {
            // Argo CD calls an app healthy that it has never been able to render.
            health::Status::Healthy if self.resources().is_empty() && !self.has_comparison() => health::Status::Unknown,
            status => status,
        }
    }

    /// Those of the spec. An item that we do not know is Argo CD's own business.
    pub fn options(&self) -> SyncOptions {
        let mut options = SyncOptions::default();
        self.json().list("/spec/syncPolicy/syncOptions").iter().for_each(|item| drop(options.set(item.text(""))));
        options
    }

    /// What Argo CD last compared the cluster with, one for each source.
    pub fn revisions(&self) -> Vec<&str> {
        revisions(&self.json()["status"]["sync"])
    }

    /// What the current or last operation is for.
    pub fn operation_revisions(&self) -> Vec<&str> {
        let state = &self.json()["status"]["operationState"];
        if self.activity == Activity::Requested {
            return revisions(&self.json()["operation"]["sync"]);
        }
        Some(revisions(&state["syncResult"]))
            .filter(|pinned| !pinned.is_empty())
            .unwrap_or_else(|| revisions(&state["operation"]["sync"]))
    }

    /// Whether the current or last operation is for what Argo CD last compared: the same revisions and sources.
    pub fn operation_is_of_compared_source(&self) -> bool {
        let (running, latest) = (self.operation_revisions(), self.revisions());
        let is_same = |(running, latest): (&&str, &&str)| {
            running == latest || (running.len() >= 7 && latest.len() >= 40 && latest.starts_with(running))
        };
        let status = &self.json()["status"];
        let (synced, compared) = (&status["operationState"]["syncResult"], &status["sync"]["comparedTo"]);
        let has_other_sources = self.activity != Activity::Requested
            && ["source", "sources"].into_iter().any(|key| {
                let is_set = |source: &Value| source.is_array() || !source.text("/repoURL").is_empty();
                is_set(&synced[key]) && is_set(&compared[key]) && synced[key] != compared[key]
            });
        running.len() == latest.len() && running.iter().zip(&latest).all(is_same) && !has_other_sources
    }

    /// Whether the last sync applied this object from the very source that Argo CD last compared.
    pub fn has_applied_latest(&self, id: &ObjectId) -> bool {
        let applied_it = |attempt: &Attempt| attempt.id == *id && !attempt.was_refused;
        !self.is_busy()
            && self.has_comparison()
            && self.operation_is_of_compared_source()
            && self.operation().is_some_and(|last| last.has_succeeded())
            && self.json()["status"]["operationState"]["operation"]["sync"]["dryRun"] != true
            && self.attempts().iter().any(applied_it)
    }

    /// The compared revision, if the operation under way is for another. It need not be the later of the two.
    pub fn other_revision(&self) -> Option<String> {
        let are_known = self.has_comparison() && !self.operation_revisions().is_empty() && !self.revisions().is_empty();
        (self.is_busy() && are_known && !self.operation_is_of_compared_source()).then(|| short(&self.revisions()))
    }

    /// The source's revision, if it was read after an operation on another one began.
    pub fn newer_revision(&self) -> Option<String> {
        let began = self.started_at().filter(|_| self.activity != Activity::Requested)?;
        // A rollback is meant to differ from the source.
        self.other_revision()
            .filter(|_| self.rollback_mark().is_none() && self.reconciled_at().is_some_and(|compared| compared > began))
    }

    /// The objects that the current or last sync has written, other than hooks.
    pub fn applied_by_last_sync(&self) -> impl Iterator<Item = &ObjectId> {
        let is_for_prunes = self.rollback_mark().is_some_and(|mark| mark.stage == Stage::Prune);
        let is_applied =
            |attempt: &&Attempt| !attempt.is_hook && !attempt.was_refused && attempt.result != Some(Verdict::Skipped);
        self.attempts().iter().filter(move |_| !is_for_prunes).filter(is_applied).map(|attempt| &attempt.id)
    }

    pub fn awaits_approval(&self) -> bool {
        let is_asked = |since: Timestamp| {
            self.object
                .annotation(super::patches::APPROVED)
                .and_then(|at| at.parse::<Timestamp>().ok())
                .is_none_or(|at| at < since)
        };
        match self.activity {
            Activity::Running => {
                self.message().to_lowercase().starts_with("waiting for pruning confirmation")
                    && self.started_at().is_none_or(is_asked)
            }
            Activity::Idle => {
                self.object.deleted_at().is_some_and(is_asked)
                    && self.resources().iter().any(|resource| resource.needs_approval)
            }
            _ => false,
        }
    }

    /// Whether the operation under way would prune this, were it extraneous.
    pub fn prunes_now(&self, id: &ObjectId) -> bool {
        let request = &self.json()["operation"]["sync"];
        let is_selected = |entry: &Value| {
            let listed = tracking::listed_id(entry);
            (&listed.kind, &listed.name) == (&id.kind, &id.name) && ["", &*id.namespace].contains(&&*listed.namespace)
        };
        request.flag("/prune")
            && (request.list("/resources").is_empty() || request.list("/resources").iter().any(is_selected))
    }

    /// The conditions that are errors, as `Type: message`.
    pub fn errors(&self) -> Vec<String> {
        let errors = self
            .json()
            .list("/status/conditions")
            .iter()
            .filter(|condition| condition.text("/type").ends_with("Error"));
        errors.map(|condition| format!("{}: {}", condition.text("/type"), condition.text("/message"))).collect()
    }

    /// Where its objects are, in the cluster that it deploys to.
    pub fn scopes(&self) -> BTreeSet<WatchScope> {
        let hooks = self.attempts().iter().filter(|attempt| attempt.is_hook).map(|attempt| &attempt.id);
        self.resources()
            .iter()
            .map(|resource| &resource.id)
            .chain(hooks)
            .map(ObjectId::scope)
            .chain(super::delete_hooks::scopes(self))
            .collect()
    }

    /// Those, and the scopes that explain a wait.
    pub fn scopes_with_pods(&self) -> BTreeSet<WatchScope> {
        self.scopes()
            .into_iter()
            .flat_map(|scope| workload_pods::supporting(&scope).into_iter().chain([scope]))
            .collect()
    }

    pub fn names(&self, id: &ObjectId) -> bool {
        self.resources().iter().any(|resource| resource.id == *id)
            || self.attempts().iter().any(|attempt| attempt.id == *id)
    }
}

fn read_lists(json: &Value) -> (Vec<Resource>, Vec<Attempt>) {
    let has_compared = matches!(json.text("/status/sync/status"), "Synced" | "OutOfSync");
    let is_named = |entry: &&Value| !entry.text("/kind").is_empty() && !entry.text("/name").is_empty();
    let resource = |entry: &Value| Resource {
        id: tracking::listed_id(entry),
        wave: Wave(entry.int("/syncWave").unwrap_or(0)),
        is_hook: entry.flag("/hook"),
        comparison: match entry.text("/status") {
            // Named hooks have `requiresPruning`, and so has every object when the source could not be read.
            _ if entry.flag("/hook") || !has_compared => Comparison::Unknown,
            "Unknown" => Comparison::Unknown,
            _ if entry.flag("/requiresPruning") => Comparison::Extraneous,
            "OutOfSync" => Comparison::OutOfSync,
            _ => Comparison::Synced,
        },
        health: serde_json::from_value(entry["health"]["status"].clone())
            .ok()
            .map(|status: health::Status| status.because(entry.text("/health/message"))),
        needs_approval: entry.flag("/requiresDeletionConfirmation"),
    };
    let resources: Vec<Resource> = json.list("/status/resources").iter().filter(is_named).map(resource).collect();
    let attempts = json
        .list("/status/operationState/syncResult/resources")
        .iter()
        .filter(is_named)
        .map(|entry| attempt(entry, &resources))
        .collect();
    (resources, attempts)
}

fn attempt(entry: &Value, resources: &[Resource]) -> Attempt {
    let mut id = tracking::listed_id(entry);
    // A cluster-scoped object has the destination namespace here.
    if resources.iter().any(|resource| {
        resource.id.namespace.is_empty() && (&resource.id.kind, &resource.id.name) == (&id.kind, &id.name)
    }) {
        id.namespace.clear();
    }
    Attempt {
        id,
        phase: match entry.text("/syncPhase") {
            "PreSync" => HookPhase::PreSync,
            "PostSync" => HookPhase::PostSync,
            "SyncFail" => HookPhase::SyncFail,
            _ => HookPhase::Sync,
        },
        is_hook: !entry.text("/hookType").is_empty(),
        result: match (entry.text("/status"), entry.text("/hookPhase")) {
            ("SyncFailed", _) | (_, "Failed" | "Error") => Some(Verdict::Failed),
            ("PruneSkipped", _) => Some(Verdict::Skipped),
            (_, "Succeeded") => Some(Verdict::Succeeded),
            _ => None,
        },
        was_refused: entry.text("/status") == "SyncFailed",
        message: entry.text("/message").into(),
    }
}

pub(super) fn is_automated(spec: &Value) -> bool {
    let automated = &spec["syncPolicy"]["automated"];
    automated.is_object() && automated["enabled"] != false
}

pub(super) fn revisions(holder: &Value) -> Vec<&str> {
    let several = holder.list("/revisions");
    several
        .iter()
        .chain(several.is_empty().then_some(&holder["revision"]))
        .filter_map(Value::as_str)
        .filter(|revision| !revision.is_empty())
        .collect()
}

/// Commits are cut short, and chart versions are not.
pub fn short(revisions: &[&str]) -> String {
    if revisions.is_empty() {
        "its targetRevision".into()
    } else {
        crate::model::app::short_revisions(&revisions.join(","))
    }
}

pub(super) fn initiator(holder: &Value) -> String {
    match holder.text("/initiatedBy/username") {
        "" if holder.flag("/initiatedBy/automated") => "auto-sync",
        "" => "Argo CD",
        user => user,
    }
    .into()
}
