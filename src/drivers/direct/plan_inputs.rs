//! The first half of planning: which operation this is, and where the app's objects are and may be.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::OnceCell;

use super::argocd_comparison::Comparison;
use super::projects::LiveProjects;
use super::rollback::{Rollback, rolled_back_warning};
use crate::cluster::scan::{self, ScanTargets};
use crate::cluster::{ApiErrorKind, ClusterHandle, unreadable};
use crate::diagnose::{describe, workload_pods};
use crate::drivers::argocd::{ApplicationIndex, list_applications};
use crate::drivers::records::{self, no_such_app};
use crate::drivers::settings::Settings;
use crate::drivers::writes;
use crate::model::operation::{OperationKind, OperationRecord};
use crate::model::record::Record;
use crate::model::{App, AppName, Catalog, Diagnostic, GroupKind, Manifest, Object, WatchScope, Wave, kinds, text};
use crate::plan::siblings::SiblingApps;
use crate::plan::targets::Targets;
use crate::plan::{Problem, ProblemKind};
use crate::safety::{Gate, keep_marks};

/// What an app's plan is for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Goal {
    /// Without a source, this only shows what is there.
    #[default]
    Sync,
    /// A sync that keeps the finished hooks of the last one, if that was of this revision and did not succeed.
    Retry,
    Delete,
    Rollback(Arc<Rollback>),
}

impl Goal {
    pub fn rollback(&self) -> Option<&Arc<Rollback>> {
        if let Self::Rollback(rollback) = self { Some(rollback) } else { None }
    }

    pub fn needs_source(&self) -> bool {
        matches!(self, Self::Sync | Self::Retry)
    }
}

pub struct InputRequest {
    pub name: AppName,
    pub source: Option<Arc<App>>,
    pub siblings: Arc<SiblingApps>,
    pub tracked_scan: Arc<TrackedObjectScan>,
    /// Listed once, for all the apps that are planned together.
    pub index: Arc<OnceCell<Arc<ApplicationIndex>>>,
    pub projects: Arc<LiveProjects>,
    pub goal: Goal,
    /// The program has only just started, so the catalog that it has is new enough.
    pub is_first: bool,
    /// This app, and those that are deleted with it.
    pub going: Vec<AppName>,
    /// For an operation that resumes none.
    pub new_id: String,
}

/// One scan of the cluster, for all the apps without a record that are planned together.
#[derive(Default)]
pub struct TrackedObjectScan {
    /// Where to look for a user who may not list everywhere.
    namespaces: BTreeSet<String>,
    found: OnceCell<Vec<Object>>,
}

impl TrackedObjectScan {
    pub fn over<'a>(apps: impl Iterator<Item = &'a Arc<App>>) -> Self {
        let named =
            apps.flat_map(|app| app.manifests.iter().map(|manifest| &manifest.id.namespace).chain([&app.namespace]));
        Self {
            namespaces: named.filter(|name| !name.is_empty()).collect::<BTreeSet<_>>().into_iter().cloned().collect(),
            ..Self::default()
        }
    }

    async fn tracked_to(&self, api: &ClusterHandle, app: &AppName) -> Result<Vec<Object>, Diagnostic> {
        let scan = async || {
            let inventory = scan::scan(
                api,
                &ScanTargets {
                    namespaces: self.namespaces.clone(),
                    everywhere: true,
                    cluster_kinds: true,
                    is_thorough: false,
                    accepts_cached: false,
                    is_for_problems: false,
                },
            )
            .await?;
            Ok(inventory.all().filter(|object| object.app().is_some() && !object.has_owner()).cloned().collect())
        };
        let tracked = self.found.get_or_try_init(scan).await.map_err(|error| unreadable(&error))?;
        Ok(tracked.iter().filter(|object| object.app() == Some(app)).cloned().collect())
    }
}

#[derive(Debug)]
pub struct PlanInputs {
    pub app: Arc<App>,
    /// None for an app that is only looked at.
    pub targets: Option<Targets>,
    pub record: Option<Record>,
    /// Every scope that must be watched, with the version that its manifests use.
    pub scopes: BTreeMap<WatchScope, Option<String>>,
    /// Set when the objects tracked to this name may be someone else's.
    pub ownership_problem: Option<Diagnostic>,
    /// Set when Argo CD may write the same objects.
    pub conflict: Option<Diagnostic>,
    pub going: Vec<AppName>,
    /// Argo CD's Applications that deploy to this cluster.
    pub applications: Vec<Object>,
    pub comparison: Option<Comparison>,
    pub until_wave: Option<Wave>,
}

pub async fn gather(api: &ClusterHandle, settings: &Settings, request: InputRequest) -> Result<PlanInputs, Diagnostic> {
    let catalog = if request.is_first { api.known_catalog().await } else { api.reach().await };
    let catalog = catalog.map_err(|error| unreadable(&error))?;
    let is_observed = request.source.is_none() && request.goal.needs_source();
    let index = async {
        if is_observed {
            None
        } else {
            Some(request.index.get_or_init(async || Arc::new(list_applications(api, settings).await)).await)
        }
    };
    let (record, index) = futures::join!(records::read(api, &settings.state_namespace, &request.name), index);
    let record = record?;
    let app = match (&request.source, &record) {
        _ if request.goal == Goal::Delete => Arc::new(app_to_delete(api, settings, &request, record.as_ref()).await?),
        _ if let Some(rollback) = request.goal.rollback() => rollback.app.clone(),
        (Some(app), _) => app.clone(),
        (None, Some(record)) => Arc::new(record.to_app()),
        (None, None) => return Err(no_such_app(&request.name, settings)),
    };
    let live = index.and_then(|index| index.application_managing(&app.name, &app.namespace)).map(|live| &live.object);
    let (comparison, app) = match live.filter(|_| settings.only_compares && !settings.adopt) {
        Some(live) => {
            let is_own = index.is_some_and(|index| {
                index.inventory.lookup(live.id()).object().is_some_and(|own| own.uid() == live.uid())
            });
            let (mut comparison, app) = Comparison::read(if is_own { api } else { api.home() }, live, &app).await?;
            // Until Argo CD has compared the app, as after a restore, its status lists nothing.
            if live.json()["status"]["reconciledAt"].is_null() {
                let tracked = request.tracked_scan.tracked_to(api, &comparison.name).await?;
                comparison
                    .listed
                    .extend(tracked.iter().filter(|object| object.hook().is_none()).map(|object| object.id().clone()));
            }
            (Some(comparison), app)
        }
        None => (None, app),
    };
    let mut targets = (!is_observed).then(|| resolve(&app, &catalog, settings, &request, record.as_ref()));
    let mut conflict = None;
    let mut applications = Vec::new();
    let mut skips_namespaces = false;
    if let Some((targets, index)) = targets.as_mut().zip(index) {
        skips_namespaces = skip_unwritable_namespaces(api, targets).await;

        targets.name_in_argo_cd = comparison.as_ref().map(|comparison| comparison.name.clone());
        targets.warnings.extend(comparison.as_ref().and_then(|comparison| comparison.warning.clone()));
        if let Some(rollback) = request.goal.rollback() {
            rollback.adjust(api, settings, record.as_ref(), targets).await?;
        } else if request.goal != Goal::Delete {
            let warnings = request.projects.warnings(api, settings, targets, live).await;
            targets.warnings.extend(warnings);
            targets.rolled_back = record.as_ref().and_then(|record| rolled_back_warning(record, &app));
        }
        conflict = index.direct_sync_conflict(&app.name, &app.namespace);
        targets.problems.extend(conflict.clone().map(|problem| ProblemKind::Busy.with(problem)));
        applications.extend(
            index
                .with_hub()
                .flat_map(|index| index.apps.values())
                .filter(|app| app.other_cluster.is_none())
                .map(|app| app.object.clone()),
        );
        targets.warnings.extend(index.visibility_warning().filter(|_| conflict.is_none()).map(Diagnostic::new));
    }

    let (scopes, ownership_problem): (BTreeSet<WatchScope>, _) = match (&record, &targets) {
        _ if let Some(comparison) = &comparison => {
            let may_be_served =
                |kind: &GroupKind| catalog.get(kind).is_some() || catalog.unavailable.contains(&*kind.group);
            let served = comparison.listed.iter().filter(|id| may_be_served(&id.kind));
            (served.map(|id| id.scope()).collect(), None)
        }
        // The stored revision is the app's own, wherever it was synced to.
        (Some(record), _) if request.goal.rollback().is_some() => (record.scopes.clone(), None),
        (Some(record), _) => (record.scopes.clone(), records::check_identity(record, &app).err()),
        (None, Some(targets)) => {
            unrecorded(&request.tracked_scan.tracked_to(api, &request.name).await?, targets, settings)
        }
        (None, None) => Default::default(),
    };
    let mut scopes: BTreeMap<WatchScope, Option<String>> =
        scopes.into_iter().map(|scope| (rescoped(scope, &catalog), None)).collect();
    scopes.retain(|scope, _| !skips_namespaces || scope.kind != kinds::NAMESPACE);
    let has_namespaces = record.as_ref().is_some_and(|record| !record.created_namespaces.is_empty())
        && app.options.namespace_deletion().is_some();
    scopes.extend(
        (request.goal == Goal::Delete && has_namespaces).then(|| (WatchScope::new(kinds::NAMESPACE, ""), None)),
    );
    scopes.extend(targets.iter().flat_map(Targets::scopes).map(|(scope, version)| (scope, Some(version))));
    Ok(PlanInputs {
        until_wave: request.goal.rollback().map_or(settings.until_wave, |rollback| rollback.until_wave()),
        comparison,
        conflict,
        going: request.going,
        applications,
        app,
        targets,
        record,
        scopes,
        ownership_problem: ownership_problem.filter(|_| !settings.adopt),
    })
}

/// A Role reaches no Namespace, not even its own. True if any was left out.
async fn skip_unwritable_namespaces(api: &ClusterHandle, targets: &mut Targets) -> bool {
    let gate = Gate::for_dry_runs(api.clone());
    let is_barred = async |manifest: &Arc<Manifest>| {
        let is_forbidden = writes::dry_run_apply(&gate, manifest, None)
            .await
            .is_err_and(|error| error.cause == ApiErrorKind::Forbidden);
        (is_forbidden && !matches!(api.get(&manifest.id, None).await, Ok(None))).then(|| manifest.clone())
    };
    let probes: Vec<_> =
        targets.manifests.iter().filter(|manifest| manifest.id.kind == kinds::NAMESPACE).map(is_barred).collect();
    let barred: Vec<Arc<Manifest>> = join_all(probes).await.into_iter().flatten().collect();
    targets.manifests.retain(|manifest| barred.iter().all(|namespace| namespace.id != manifest.id));
    targets.warnings.extend(
        barred
            .iter()
            .map(|namespace| namespace.diagnostic(format!("{} is skipped, since you may not write it", namespace.id))),
    );
    !barred.is_empty()
}

/// A delete goes by what was last synced, whatever the source says now.
async fn app_to_delete(
    api: &ClusterHandle,
    settings: &Settings,
    request: &InputRequest,
    record: Option<&Record>,
) -> Result<App, Diagnostic> {
    let mut app = record.cloned().unwrap_or_else(|| Record::new(request.name.clone())).to_app();
    (app.options, app.run_policy.rules) = (settings.delete_options.or(app.options), settings.selection.rules);
    if record.is_some_and(|record| record.has_delete_hooks) && !settings.skip_hooks {
        app.manifests = records::delete_hooks(api, &settings.state_namespace, &request.name).await?;
    }
    Ok(app)
}

fn resolve(
    app: &Arc<App>,
    catalog: &Catalog,
    settings: &Settings,
    request: &InputRequest,
    record: Option<&Record>,
) -> Targets {
    let action = if request.goal == Goal::Delete { OperationKind::Delete } else { OperationKind::Sync };
    let only = if action == OperationKind::Sync { &settings.only[..] } else { &[] };
    let is_deleting = record.is_some_and(|record| record.deleting);
    let last = record.and_then(Record::latest);
    // A partial sync runs no hooks, so it does not come between a sync and its resumption.
    let whole = record
        .and_then(|record| record.operations().find(|earlier| !earlier.is_partial || earlier.revision != app.revision));
    let rollback = request.goal.rollback().map(|rollback| rollback.to_record(record));
    let same = whole.filter(|last| {
        (last.action, &last.revision, last.rollback.is_some()) == (action, &app.revision, rollback.is_some())
            && only.is_empty()
    });
    let resumed = same.filter(|same| same.outcome.is_none_or(|outcome| outcome.can_resume()));
    let mut operation =
        resumed.cloned().unwrap_or_else(|| OperationRecord::new(&request.new_id, action, &app.revision));
    // It does remove those that were running.
    operation.hooks.retain(|_, hook| hook.result.is_some() || whole == last);
    let siblings = if request.goal.needs_source() { request.siblings.clone() } else { Arc::default() };
    let operation = OperationRecord { is_partial: !only.is_empty(), commit: app.commit.clone(), rollback, ..operation };
    let mut targets = Targets::resolve(app.clone(), siblings, catalog, only, operation);
    let synced = record.and_then(|record| record.operations().find(|last| !last.is_partial && last.has_succeeded()));
    targets.is_revised = action == OperationKind::Sync && synced.is_some_and(|last| last.revision != app.revision);

    if settings.skip_hooks && action == OperationKind::Sync {
        targets.skip_hooks();
    }

    // What a PreDelete hook worked on may be gone by the time a failed delete is run again.
    let carries_on =
        matches!(request.goal, Goal::Retry | Goal::Rollback(_)) || (action == OperationKind::Delete && is_deleting);
    if let Some(same) = same.filter(|same| carries_on && resumed.is_none() && !same.has_succeeded()) {
        targets.inherit(same);
    }
    if let Some(delete) = last.filter(|_| is_deleting && action == OperationKind::Sync) {
        targets.problems.push(being_deleted(&app.name, delete));
    }
    targets
}

fn being_deleted(app: &AppName, delete: &OperationRecord) -> Problem {
    let word = text::shell_word(app.as_str());
    let problem = Diagnostic::new(format!("{app} is being deleted: {}", describe::origin(delete)));
    ProblemKind::Busy
        .with(problem.fix(format!("finish that with wavedeck delete {word}, or abandon it with wavedeck abort {word}")))
}

/// A kind that was recorded before it was installed may have turned out to be cluster-scoped.
fn rescoped(scope: WatchScope, catalog: &Catalog) -> WatchScope {
    if catalog.get(&scope.kind).is_some_and(|info| !info.namespaced) { WatchScope::new(scope.kind, "") } else { scope }
}

/// What a finished delete leaves behind raises no doubt, as long as this operation would not delete it.
pub fn unrecorded(
    tracked_scan: &[Object],
    targets: &Targets,
    settings: &Settings,
) -> (BTreeSet<WatchScope>, Option<Diagnostic>) {
    let is_delete = targets.operation.action == OperationKind::Delete;
    let is_a_remnant = |object: &Object| {
        let was_kept = object.id().kind == kinds::NAMESPACE
            || keep_marks::reason_to_outlive_app(object, object.options().or(targets.app.options)).is_some();
        object.hook().is_some() || (was_kept && (is_delete || targets.declared.contains(object.id())))
    };
    let doubtful: Vec<&Object> = tracked_scan.iter().filter(|object| !is_a_remnant(object)).collect();
    let ownership_problem = doubtful.first().map(|example| {
        let (app, count) = (&targets.app.name, text::count(doubtful.len(), "object"));
        let message = format!(
            "the app {app} has no record in {}, yet its tracking id is on {count}, such as {}",
            settings.state_namespace,
            example.id()
        );
        Diagnostic::new(message).fix(if is_delete {
            "check --state-namespace, or add --adopt to delete them"
        } else {
            "choose another name with --app, or add --adopt to take them over"
        })
    });
    let is_gone = is_delete && ownership_problem.is_none();
    (tracked_scan.iter().filter(|_| !is_gone).map(|object| object.id().scope()).collect(), ownership_problem)
}

impl PlanInputs {
    /// Scopes that only explain a wait, so the plan does not wait for them.
    pub fn supporting_scopes(&self) -> BTreeSet<WatchScope> {
        self.scopes.keys().flat_map(workload_pods::supporting).collect()
    }
}
