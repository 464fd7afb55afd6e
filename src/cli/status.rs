//! `wavedeck status`.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::args::AppArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::{output, setup};
use crate::argocd::{Application, Comparison, pause};
use crate::diagnose::{live_health, narrate};
use crate::health::{Health, Status};
use crate::model::record::Record;
use crate::model::{AppName, Diagnostic, JsonExt, ObjectId};
use crate::plan::{AppPlan, Phase, Task};
use crate::runner::{AppState, Found, Session, Settings};

struct Row<'a> {
    name: &'a AppName,
    record: Option<Record>,
    attached: Option<&'a Application>,
    plan: Option<Arc<AppPlan>>,
    health: Status,
    unseen: Vec<Diagnostic>,
}

pub async fn run(global: &Global, app: Option<AppName>, repo_map: Vec<(String, PathBuf)>) -> Result<Exit, Failure> {
    let (args, settings) =
        (AppArgs { repo_map, ..AppArgs::default() }, Settings { is_direct: false, ..setup::settings(global) });
    let mut session = setup::open_attached(global, &args, settings).await?.session;
    let app = match app {
        Some(app) => match session.find(&app).await.map_err(|problem| Exit::Failed.because(problem))? {
            Found::Theirs(name, _) => {
                session.until_applications_are_listed().await;
                Some(name)
            }
            Found::Ours(_) => Some(app),
        },
        None => {
            session.watch_applications();
            None
        }
    };
    match &app {
        Some(app) => session.add_recorded(app.clone()),
        None => session.add_all_recorded(),
    }
    session.until_planned().await;
    // --repo-map brings in every Application of that repository.
    let is_wanted = |name: &&AppName| app.as_ref().is_none_or(|app| app == *name);
    if app.is_some() || global.format() == Format::Json {
        session.focus_on(session.apps.keys().filter(is_wanted).cloned().collect());
    }
    session.until_planned().await;
    match session.app_list().transpose() {
        Err(problem) if session.apps.is_empty() => return Err(Exit::Failed.because(problem)),
        listed => listed
            .err()
            .into_iter()
            .map(|problem| problem.to_string())
            .chain(session.index.iter().filter_map(|index| index.visibility_warning()))
            .filter(|_| app.is_none())
            .for_each(|gap| output::warning(&gap)),
    }
    if let Some(app) = &app {
        plan_of(&session, app).map_err(|problem| Exit::Failed.because(problem))?;
    }

    let mut rows: Vec<Row<'_>> = session.apps.keys().filter(is_wanted).map(|name| row(&session, name)).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.severity()));
    match (global.format(), &app) {
        (Format::Json, _) => {
            output::json(&json!({"apps": rows.iter().map(|row| document(&session, row)).collect::<Value>()}))
        }
        (Format::Text, None) if rows.is_empty() => {
            output::line(&format!("No apps are recorded in {}.", global.state_namespace()))
        }
        (Format::Text, None) => print_apps(&session, &rows),
        (Format::Text, Some(_)) => rows.iter().for_each(|row| print_app(&session, row)),
    }
    rows.iter().flat_map(|row| &row.unseen).for_each(|problem| output::warning(&problem.to_string()));
    for problem in session.reading.iter().flat_map(|reading| &reading.problems) {
        output::warning(&problem.diagnostic.to_string());
    }
    Ok(Exit::Done)
}

fn plan_of(session: &Session, app: &AppName) -> Result<Arc<AppPlan>, Diagnostic> {
    let failure = || session.apps.get(app).and_then(|app_state| app_state.failure.clone());
    let plan = session.engine.operation(app).map(|operation| operation.plan.clone());
    plan.ok_or_else(|| failure().unwrap_or_else(|| Diagnostic::new(format!("no plan could be made for {app}"))))
}

fn row<'a>(session: &'a Session, name: &'a AppName) -> Row<'a> {
    let (record, attached) =
        (session.apps.get(name).and_then(AppState::history), session.attached(name).map(|app| &**app));
    match plan_of(session, name) {
        Ok(plan) => {
            let mut unseen: Vec<Diagnostic> = plan.problems.iter().map(|problem| problem.diagnostic.clone()).collect();
            unseen.extend(session.apps.get(name).into_iter().flat_map(|app_state| app_state.source_errors.clone()));
            unseen.extend(attached.and_then(|app| pause::check(&app.object).err()));
            // A parent may hold nothing but Applications.
            let has_no_objects = record.as_ref().is_some_and(|record| {
                record.scopes.is_empty() && record.latest().is_some_and(|last| last.has_succeeded())
            });
            let ours = || if has_no_objects { Status::Healthy } else { live_health::app(&session.store, &plan) };
            Row {
                name,
                record,
                attached,
                health: attached.map_or_else(ours, Application::health),
                plan: Some(plan),
                unseen,
            }
        }
        Err(problem) => Row { name, record, attached, plan: None, health: Status::Unknown, unseen: vec![problem] },
    }
}

fn document(session: &Session, row: &Row<'_>) -> Value {
    let mut resources = Vec::new();
    if let Some(plan) = &row.plan {
        for (index, step) in plan.steps.iter().enumerate() {
            for item in &step.items {
                let (mut resource, health) = (json!(item.id), health_of(session, row, &item.id, item.task()));
                resource.put(&["step"], plan.step_id(index));
                resource.put(&["phase"], json!(step.phase));
                resource.put(&["wave"], step.wave.0);
                if let Some((task, app)) = item.task().zip(row.attached) {
                    resource.put(&["change"], json!(task.change));
                    resource.put(&["sync"], sync_status(app, &item.id));
                }
                resource.put(&["health"], json!(health.status));
                resource.put(&["message"], health.message);
                resources.push(resource);
            }
        }
    }
    json!({
        "name": row.name,
        "mode": if row.attached.is_some() { "argocd" } else { "direct" },
        "argocd": row.attached.map(attachment),
        "source": row.record.as_ref().map(|record| &record.source),
        "namespace": row.record.as_ref().map(|record| &record.namespace),
        "health": row.health,
        "project": row.record.as_ref().map(|record| &record.relations.project),
        "needs": row.record.as_ref().map(|record| &record.relations.needs),
        "deleting": row.record.as_ref().is_some_and(|record| record.deleting),
        "operation": row.record.as_ref().and_then(Record::latest),
        "resources": resources,
        "unseen": row.unseen.iter().map(Diagnostic::headline).collect::<Value>(),
    })
}

/// What Argo CD says of one object. It compares no hooks.
fn sync_status(app: &Application, id: &ObjectId) -> Option<&'static str> {
    let resource = app.resources.iter().find(|resource| resource.id == *id && !resource.is_hook)?;
    Some(match resource.comparison {
        Comparison::Synced => "Synced",
        Comparison::OutOfSync | Comparison::Extraneous => "OutOfSync",
        Comparison::Unknown => "Unknown",
    })
}

fn health_of(session: &Session, row: &Row<'_>, id: &ObjectId, task: Option<&Task>) -> Health {
    task.map_or_else(|| live_health::object(session.store_of(row.name), id), |task| task.health.clone())
}

fn attachment(app: &Application) -> Value {
    let ids = app.resources.iter().map(|resource| &resource.id);
    let out_of_sync: Vec<&ObjectId> = ids.filter(|id| sync_status(app, id) == Some("OutOfSync")).collect();
    json!({
        "application": app.object.id(),
        "sync": app.sync_status(),
        "outOfSync": (app.sync_status() != "Unknown").then_some(out_of_sync),
        "errors": app.errors(),
        "revisions": app.revisions(),
        "autoSync": app.has_auto_sync(),
        "hold": pause::of(&app.object),
        "cluster": app.other_cluster,
    })
}

impl Row<'_> {
    /// Higher is more in need of a look.
    fn severity(&self) -> (bool, Status, bool) {
        let is_unsettled = self
            .record
            .as_ref()
            .is_some_and(|record| record.deleting || record.latest().is_some_and(|last| !last.has_succeeded()));
        let is_uncompared = self.attached.is_some_and(|app| app.sync_status() == "Unknown");
        (is_unsettled || is_uncompared, self.health, self.attached.is_some_and(Application::is_out_of_sync))
    }

    fn mode(&self) -> String {
        let paused = |app: &Application| if pause::of(&app.object).is_some() { ", held" } else { "" };
        self.attached.map_or("wavedeck".into(), |app| format!("Argo CD: {}{}", app.sync_status(), paused(app)))
    }
}

fn print_apps(session: &Session, rows: &[Row<'_>]) {
    let now = session.time();
    let mut table =
        vec![["APP", "NAMESPACE", "HEALTH", "OBJECTS", "RUN BY", "LAST OPERATION"].map(String::from).to_vec()];
    table.extend(rows.iter().map(|row| {
        let counted = row.plan.as_ref().filter(|_| row.unseen.is_empty());
        vec![
            row.name.to_string(),
            row.record.as_ref().map(|record| record.namespace.clone()).unwrap_or_default(),
            format!(
                "{:?}{}",
                row.health,
                if row.record.as_ref().is_some_and(|record| record.deleting) { ", half deleted" } else { "" }
            ),
            counted.map_or("cannot see".into(), |plan| {
                (plan.items().filter(|item| item.is_part_of_the_app()).count() + plan.kept.len()).to_string()
            }),
            row.mode(),
            row.record
                .as_ref()
                .and_then(Record::latest)
                .map_or(if row.record.is_some() { "none" } else { "unknown" }.into(), |last| {
                    narrate::operation(last, now)
                }),
        ]
    }));
    output::table(&table);
}

fn print_app(session: &Session, row: &Row<'_>) {
    print_apps(session, std::slice::from_ref(row));
    if let Some(record) = &row.record {
        output::line(&format!("  source: {}", record.source));
        let message = record.latest().map(|operation| &operation.message).filter(|message| !message.is_empty());
        message.into_iter().for_each(|message| output::line(&format!("  result: {message}")));
        let unfinished = record.latest().filter(|last| !last.has_succeeded());
        unfinished.into_iter().flat_map(narrate::step_result_lines).for_each(|line| output::line(&format!("  {line}")));
    }
    row.plan
        .iter()
        .filter(|_| row.attached.is_some())
        .flat_map(|plan| plan.notes())
        .for_each(|note| output::line(&format!("  note: {note}")));
    output::line("");
    let heading = ["WAVE", "OBJECT", "SYNC", "HEALTH", "MESSAGE"];
    let mut table = vec![
        heading.iter().filter(|title| row.attached.is_some() || **title != "SYNC").map(ToString::to_string).collect(),
    ];
    let mut add = |place: String, id: &ObjectId, task: Option<&Task>| {
        let health = health_of(session, row, id, task);
        let mut cells = vec![place, id.to_string()];
        cells.extend(row.attached.map(|app| sync_status(app, id).unwrap_or("-").to_owned()));
        cells.extend([format!("{:?}", health.status), health.message]);
        table.push(cells);
    };
    for step in row.plan.iter().flat_map(|plan| &plan.steps) {
        for item in &step.items {
            add(
                if step.phase == Phase::Sync && !step.prunes() { step.wave.to_string() } else { step.title() },
                &item.id,
                item.task(),
            );
        }
    }
    for kept in row.plan.iter().flat_map(|plan| &plan.kept) {
        add("kept".into(), kept.object.id(), None);
    }
    output::table(&table);
}
