//! `wavedeck status`.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::args::{AppArgs, ChosenApps};
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::{output, setup};
use crate::diagnose::describe;
use crate::drivers::{AppView, DriverId, Settings, StatusReport, SyncState};
use crate::health::Status;
use crate::model::app::AppName;
use crate::model::diagnostic::Diagnostic;
use crate::model::id::ObjectId;
use crate::model::operation::{OperationRecord, Outcome};
use crate::model::record::Record;
use crate::model::{Access, JsonExt};
use crate::plan::{AppPlan, Phase};
use crate::workspace::Workspace;

/// One line of the list, and how much it is in need of a look.
struct Row {
    name: AppName,
    /// The position of its workspace.
    place: usize,
    severity: (bool, Status, bool),
    cells: Vec<String>,
    unknown: Vec<Diagnostic>,
}

pub async fn run(
    global: &Global,
    app: Option<AppName>,
    chosen: &ChosenApps,
    repo_map: Vec<(String, PathBuf)>,
    check: bool,
) -> Result<Exit, Failure> {
    let (args, settings) =
        (AppArgs { repo_map, ..AppArgs::default() }, Settings { is_direct: false, ..setup::settings(global) });
    let mut workspace = setup::open_attached(global, &args, settings).await?.workspace;
    let failed = |problem| Exit::Failed.because(problem);
    let only = match app {
        Some(app) => Some(workspace.open_app(&app).await.map_err(failed)?.key.name),
        None => {
            workspace.add_all_apps();
            workspace.watch_applications();
            None
        }
    };
    workspace.until_planned().await;
    let narrowed = match global.focus().filter(|_| !chosen.is_empty()) {
        Some(namespace) => Some(workspace.select_applications(Some(namespace), |_, _| true).await.map_err(failed)?),
        None => None,
    };
    let listed = |workspace: &Workspace| -> Vec<AppName> {
        let is_chosen = |app: &dyn AppView| {
            chosen.includes(&app.relations().project, |key| app.label(key))
                && narrowed.as_ref().is_none_or(|apps| apps.contains(app.name()))
        };
        workspace.apps().iter().filter(|app| is_chosen(&***app)).map(|app| app.name().clone()).collect()
    };
    // --repo-map brings in every Application of that repository.
    let names = only.clone().map_or_else(|| listed(&workspace), |app| vec![app]);
    if only.is_some() || global.format() == Format::Json {
        workspace.focus_on(names.iter().cloned().collect(), &Access::Home, BTreeSet::new());
        workspace.until_planned().await;
    }
    let mut gaps: Vec<String> = match workspace.app_list().and_then(Result::err) {
        Some(problem) if names.is_empty() => return Err(failed(problem)),
        _ if only.is_some() => Vec::new(),
        problem => {
            problem.map(|problem| problem.to_string()).into_iter().chain(workspace.visibility_warning()).collect()
        }
    };
    let mut others = Vec::new();
    if global.all_clusters && only.is_none() {
        for listing in workspace.list_mapped_clusters().await {
            listing.map_or_else(|gap| gaps.push(gap), |other| others.push(other));
        }
    }
    gaps.iter().for_each(|gap| output::warning(gap));
    output::unseen_clusters(&if only.is_none() { workspace.unseen_clusters() } else { Vec::new() });

    let places: Vec<&Workspace> = [&workspace].into_iter().chain(&others).collect();
    let elsewhere =
        others.iter().zip(1..).flat_map(|(other, place)| listed(other).into_iter().map(move |name| (place, name)));
    let all = names.into_iter().map(|name| (0, name)).chain(elsewhere);
    let mut rows: Vec<Row> =
        all.filter_map(|(place, name)| Some(row(&*places[place].app(&name)?, place, workspace.time()))).collect();
    let app_of = |row: &Row| places[row.place].app(&row.name);
    rows.sort_by_key(|row| Reverse(row.severity));
    let only = only.and_then(|app| workspace.app(&app));
    if only.as_ref().is_some_and(|app| app.plan().is_none()) {
        return Err(Failure { exit: Exit::Failed, problems: rows.into_iter().flat_map(|row| row.unknown).collect() });
    }
    if global.format() == Format::Json {
        output::json_list(
            "apps",
            rows.iter().filter_map(|row| Some(document(&*app_of(row)?, places[row.place].key(&row.name).driver))),
        );
    } else {
        let none = if chosen.is_empty() {
            format!("{} To see wavedeck at work without a cluster, run wavedeck demo.", workspace.no_apps_message())
        } else {
            "No app matches.".into()
        };
        // Where all are in the home cluster, that goes without saying.
        let has_clusters = rows.iter().any(|row| app_of(row).is_some_and(|app| app.is_in_other_cluster()));
        let mut headings = vec!["APP", "CLUSTER", "NAMESPACE", "HEALTH", "OBJECTS", "RUN BY", "LAST OPERATION"];
        if !has_clusters {
            headings.remove(1);
            rows.iter_mut().for_each(|row| drop(row.cells.remove(1)));
        }
        output::listing(&headings, rows.iter().map(|row| row.cells.clone()), &none);
        only.inspect(|app| print_details(&**app));
    }
    let source_problems =
        workspace.source().into_iter().flat_map(|source| &source.problems).map(|problem| &problem.diagnostic);
    for problem in rows.iter().flat_map(|row| &row.unknown).chain(source_problems) {
        output::warning(&problem.to_string());
    }
    if !check {
        return Ok(Exit::Done);
    }
    let faults = rows.iter().filter_map(|row| Some(format!("{} {}", row.name, fault(&*app_of(row)?)?)));
    let partial = (!gaps.is_empty())
        .then(|| "not every app could be listed".to_owned())
        .or((rows.is_empty() && !chosen.is_empty()).then(|| "no app matches".to_owned()));
    let problems: Vec<Diagnostic> = faults.chain(partial).map(Diagnostic::new).collect();
    if problems.is_empty() { Ok(Exit::Done) } else { Err(Failure { exit: Exit::Failed, problems }) }
}

/// Why the app fails `--check`.
/// An app of ours has no source here, so it is in sync if its last sync left nothing undone and its objects exist.
fn fault(app: &dyn AppView) -> Option<String> {
    let StatusReport { history, health, sync, unknown, .. } = app.status_report();
    let lacks_objects = |record: &Record| {
        let plan = app.plan();
        let present: HashSet<&ObjectId> = plan.iter().flat_map(|plan| plan.items()).map(|item| &item.id).collect();
        record.objects.iter().any(|id| !present.contains(id))
    };
    Some(match (sync, &history) {
        _ if !unknown.is_empty() => "cannot be seen in full".into(),
        (_, Some(record)) if record.deleting => "is being deleted".into(),
        _ if health != Status::Healthy => format!("is {health:?}"),
        (Some(SyncState::Synced), _) => return None,
        (Some(state), _) => format!("has the sync status {state:?}"),
        (None, Some(record)) if !record.latest().is_some_and(OperationRecord::has_succeeded) => {
            "has a last sync that has not succeeded".into()
        }
        (None, Some(record)) if lacks_objects(record) => "lacks objects that its last sync applied".into(),
        (None, Some(record)) if !record.unpruned.is_empty() => "has objects that its last sync did not prune".into(),
        (None, Some(_)) => return None,
        (None, None) => "has no record".into(),
    })
}

fn row(app: &dyn AppView, place: usize, now: Timestamp) -> Row {
    let StatusReport { history, health, sync, run_by, unknown, .. } = app.status_report();
    let (is_deleting, last) =
        (history.as_ref().is_some_and(|record| record.deleting), history.as_ref().and_then(Record::latest));
    let is_unsettled =
        is_deleting || last.is_some_and(|last| !last.has_succeeded()) || sync == Some(SyncState::Unknown);
    let count = |plan: Arc<AppPlan>| plan.items().filter(|item| item.is_part_of_the_app()).count() + plan.kept.len();
    let cells = vec![
        app.name().to_string(),
        app.cluster().to_owned(),
        history.as_ref().map(|record| record.namespace.clone()).unwrap_or_default(),
        match last.and_then(|last| last.outcome) {
            _ if is_deleting => format!("{health:?}, half deleted"),
            Some(outcome @ (Outcome::Failed | Outcome::TimedOut)) if sync != Some(SyncState::Synced) => {
                format!("{health:?}, sync {}", outcome.words())
            }
            _ => format!("{health:?}"),
        },
        app.plan().filter(|_| unknown.is_empty()).map_or("cannot see".into(), |plan| count(plan).to_string()),
        run_by,
        last.map_or(if history.is_some() { "none" } else { "unknown" }.into(), |last| describe::operation(last, now)),
    ];
    Row {
        place,
        name: app.name().clone(),
        severity: (is_unsettled, health, sync == Some(SyncState::OutOfSync)),
        cells,
        unknown,
    }
}

fn document(app: &dyn AppView, driver: DriverId) -> Value {
    let StatusReport { history, health, sync, unknown, details, .. } = app.status_report();
    let mut resources = Vec::new();
    if let Some(plan) = app.plan() {
        for (index, step) in plan.steps.iter().enumerate() {
            for item in &step.items {
                let health = app.health_of(&item.id);
                let mut fields = json!({"step": plan.step_id(index), "phase": step.phase, "wave": step.wave.0, "health": health.status, "message": health.message});
                if !health.is_checked {
                    fields.put(&["checked"], false);
                }
                if sync.is_some() {
                    fields.put(&["change"], json!(item.change()));
                    fields.put(&["sync"], json!(app.sync_state_of(&item.id)));
                }
                resources.push(output::object(&item.id, fields));
            }
        }
    }
    let record = history.as_ref();
    json!({
        "name": app.name(),
        "cluster": app.cluster(),
        "mode": driver,
        "argocd": details,
        "source": record.map(|record| &record.source),
        "namespace": record.map(|record| &record.namespace),
        "health": health,
        "project": record.map(|record| &record.relations.project),
        "needs": record.map(|record| &record.relations.needs),
        "deleting": record.is_some_and(|record| record.deleting),
        "operation": record.and_then(Record::latest),
        "resources": resources,
        "unseen": unknown.iter().map(Diagnostic::headline).collect::<Value>(),
    })
}

fn print_details(app: &dyn AppView) {
    let report = app.status_report();
    let mut lines = Vec::from_iter(report.history.as_ref().map(|record| format!("source: {}", record.source)));
    if let Some(last) = report.history.as_ref().and_then(Record::latest) {
        if !last.message.is_empty() {
            lines.push(format!("result: {}", last.message));
        }
        if !last.has_succeeded() {
            lines.extend(describe::step_result_lines(last));
        }
    }
    lines.extend(report.notes.iter().map(|note| format!("note: {note}")));
    for line in lines {
        output::line(&format!("  {line}"));
    }
    output::line("");

    let mut table = vec![["WAVE", "OBJECT", "SYNC", "HEALTH", "MESSAGE"].map(String::from).to_vec()];
    let mut add = |place: String, id: &ObjectId| {
        let (health, sync) = (app.health_of(id), app.sync_state_of(id).map_or("-".into(), |sync| format!("{sync:?}")));
        table.push(vec![place, id.to_string(), sync, health.word(), health.message]);
    };
    if let Some(plan) = app.plan() {
        for step in &plan.steps {
            let place = if step.phase == Phase::Sync && !step.prunes() { step.wave.to_string() } else { step.title() };
            for item in &step.items {
                add(place.clone(), &item.id);
            }
        }
        for kept in &plan.kept {
            add("kept".into(), kept.object.id());
        }
    }
    if report.sync.is_none() {
        table.iter_mut().for_each(|cells| drop(cells.remove(2)));
    }
    output::table(&table);
}
