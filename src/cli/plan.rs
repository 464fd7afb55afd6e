//! `wavedeck plan`.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::args::PlanArgs;
use super::exit::{Exit, Failure};
use super::global::{Global, Output};
use super::plan_graph::PlanGraph;
use super::plan_set::PlanSet;
use super::setup::{self, Connected};
use super::{markdown, output};
use crate::diagnose::describe::{self, Tone};
use crate::drivers::Settings;
use crate::drivers::direct::Goal;
use crate::model::operation::OperationKind;
use crate::model::{AppName, JsonExt, text};
use crate::plan::{AppPlan, Change, Item, Node, Phase, Plan, Purpose};
use crate::safety::{DeletionImpact, Extent, Users};

/// With the name of the context.
async fn plans(global: &Global, args: &PlanArgs) -> Result<(PlanSet, String), Failure> {
    let source = &args.scope.source;
    let (planned, context) = if args.offline {
        if args.scope.prune {
            output::warning("what --prune would delete cannot be known offline");
        }
        let action = if args.delete { OperationKind::Delete } else { OperationKind::Sync };
        let mut linked = setup::offline(global, &source.paths, &source.app)?;
        for app in
            linked.apps.values_mut().filter(|_| args.scope.skip_hooks).filter_map(|entry| entry.content.as_mut().ok())
        {
            Arc::make_mut(app).manifests.retain(|manifest| manifest.hook().is_none());
        }
        (PlanSet::offline(&linked, action, &args.scope.resources, global.state_namespace()), "offline".to_owned())
    } else {
        let settings = Settings {
            prune: args.scope.prune,
            only: args.scope.resources.clone(),
            skip_hooks: args.scope.skip_hooks,
            ..setup::settings(global)
        };
        let Connected { mut workspace, context, .. } =
            setup::open(global, &source.paths, &source.app, settings).await?;
        let apps = workspace.defined_apps();
        apps.iter().filter(|_| args.delete).for_each(|app| workspace.direct_for_mut(app).set_goal(app, Goal::Delete));
        workspace.until_planned().await;
        let planned = PlanSet::of(&workspace, &apps);
        output::warn_if_throttled(&workspace);
        planned
            .plans
            .iter()
            .filter_map(|plan| {
                Some((&plan.app.name, workspace.direct_for(&plan.app.name).previous_operation_note(plan)?))
            })
            .for_each(|(app, note)| output::note(&format!("note: {app}: {note}")));
        (planned, context)
    };
    planned.graph().cycle().map_or(Ok((planned, context)), |cycle| Err(Exit::BadInput.because(cycle)))
}

pub async fn run(global: &Global, args: PlanArgs) -> Result<Exit, Failure> {
    let empty = json!({"steps": [], "apps": [], "warnings": []});
    let (planned, context) = plans(global, &args).await.inspect_err(|failure| failure.print(global, "plan", empty))?;
    let mut warnings = planned.notes(true);
    warnings.extend(
        planned
            .plans
            .iter()
            .filter_map(|plan| plan.mass_prune)
            .map(|mass| format!("{}, which needs --allow-mass-prune", mass.sentence())),
    );
    let graph = planned.graph();
    match global.output {
        Output::Json => output::json(&document(&planned, &graph, &warnings)),
        Output::Markdown => markdown::plan(&planned, &in_starting_order(&graph), &context, &warnings),
        _ if planned.plans.is_empty() && !planned.problems.is_empty() => {}
        Output::Text => lines(&planned, &graph, &context).iter().for_each(|(tone, line)| output::toned(*tone, line)),
        Output::Dot => PlanGraph::of(&planned, &graph).dot().iter().for_each(|line| output::line(line)),
        Output::Mermaid => PlanGraph::of(&planned, &graph).mermaid().iter().for_each(|line| output::line(line)),
    }
    warnings.iter().for_each(|warning| output::warning(warning));
    Failure::check(planned.unreadable()).map(|()| Exit::Done)
}

fn impact<'a>(plan: &'a AppPlan, item: &Item) -> Option<&'a DeletionImpact> {
    plan.impacts.deletions.get(item.to_delete()?.uid())
}

fn resource(plan: &AppPlan, item: &Item) -> Value {
    let mut resource = json!(item.id);
    resource.put(&["change"], json!(item.change()));
    if item.is_hook() {
        resource.put(&["hook"], true);
    }
    item.note.iter().for_each(|note| resource.put(&["note"], note.as_str()));
    if let Some(impact) = impact(plan, item) {
        resource.put(&["uid"], json!(impact.target().uid()));
        resource.put(&["confirm"], impact.confirm_reason().is_some());
        resource.put(&["takes"], impact.cascade.iter().map(|object| json!(object.id)).collect::<Value>());
        resource.put(&["unseen"], impact.unseen.clone());
        resource.put(&["usedBy"], if let Users::Pods(pods) = &impact.used_by { json!(pods) } else { Value::Null });
    }
    let side_effects = plan.impacts.of_update(&item.id);
    if !side_effects.is_empty() {
        let mut takes = Vec::new();
        for impact in side_effects {
            takes.extend((impact.extent == Extent::Whole).then(|| json!(impact.target().id())));
            takes.extend(impact.cascade.iter().map(|object| json!(object.id)));
        }
        resource.put(&["confirm"], true);
        resource.put(&["takes"], takes);
    }
    resource
}

/// The apps that have no plan, each with its first reason.
fn unplanned<'a>(planned: &'a PlanSet, graph: &Plan) -> Vec<(&'a AppName, String)> {
    let mut seen = HashSet::new();
    let broken = planned.problems.iter().filter(|(app, _)| graph.app(app).is_none() && seen.insert(app));
    broken.map(|(app, problem)| (app, problem.diagnostic.headline())).collect()
}

fn document(planned: &PlanSet, graph: &Plan, warnings: &[String]) -> Value {
    let steps = graph.steps().into_iter().filter_map(|at| {
        let (plan, step) = graph.app(&at.app).zip(graph.step(at))?;
        Some(json!({
            "id": graph.id(at),
            "app": at.app,
            "action": step.action,
            "phase": step.phase,
            "lane": step.lane,
            "wave": step.wave,
            "after": graph.before(at).into_iter().map(|earlier| graph.id(earlier)).collect::<Value>(),
            "resources": step.items.iter().map(|item| resource(plan, item)).collect::<Value>(),
        }))
    });
    let apps = graph.apps().map(|plan| {
        let relations = &plan.app.relations;
        json!({"name": plan.app.name, "cluster": planned.cluster_of(&plan.app.name), "project": relations.project, "parent": relations.parent, "needs": relations.needs, "blockedBy": planned.blocker(plan), "helm": plan.app.helm_version})
    });
    let broken = unplanned(planned, graph)
        .into_iter()
        .map(|(app, error)| json!({"name": app, "cluster": planned.cluster_of(app), "error": error}));
    json!({"steps": steps.collect::<Value>(), "apps": apps.chain(broken).collect::<Value>(), "warnings": warnings, "errors": planned.errors()})
}

fn in_starting_order(graph: &Plan) -> Vec<&AppPlan> {
    let mut seen = HashSet::new();
    let apps =
        graph.nodes().filter(|(_, node, _)| matches!(node, Node::Step(_) | Node::Gate(_)) && seen.insert(node.app()));
    apps.filter_map(|(_, node, _)| graph.app(node.app())).map(|plan| &**plan).collect()
}

/// What to know about an item beyond its change.
pub fn remarks(plan: &AppPlan, item: &Item) -> Vec<String> {
    let guard =
        impact(plan, item).and_then(|impact| impact.confirm_reason()).map(|why| format!("confirm it by name: {why}"));
    let recreated = (item.change() == Change::Recreate).then(|| "delete and recreate".to_owned());
    recreated.into_iter().chain(item.note.clone()).chain(guard).collect()
}

/// App by app, in the order they start.
pub fn lines(planned: &PlanSet, graph: &Plan, context: &str) -> Vec<(Tone, String)> {
    let mut lines: Vec<(Tone, String)> =
        in_starting_order(graph).into_iter().flat_map(|plan| app_lines(planned, plan, context)).collect();
    lines.extend(
        unplanned(planned, graph).into_iter().map(|(app, error)| {
            (Tone::Bad, format!("{app} has no plan: {}", error.lines().next().unwrap_or_default()))
        }),
    );
    let steps = || graph.apps().flat_map(|plan| plan.normal_steps());
    let apps = if planned.plans.len() > 1 { format!("{} apps, ", planned.plans.len()) } else { String::new() };
    let change_counts = if steps().next().is_none() {
        "nothing to do".into()
    } else {
        describe::change_counts(steps().flat_map(|step| &step.items).map(Item::change))
    };
    lines.push((Tone::Plain, format!("{apps}{}: {change_counts}", text::count(steps().count(), "step"))));
    lines
}

fn app_lines(planned: &PlanSet, plan: &AppPlan, context: &str) -> Vec<(Tone, String)> {
    let (app, context) = (&plan.app, planned.cluster_of(&plan.app.name).unwrap_or(context));
    let is_delete = plan.purpose == Purpose::Delete;
    let heading = if is_delete {
        format!("delete {} ({context})", app.name)
    } else {
        format!("{} {} into {} ({context})", app.name, app.deployed().label(), app.namespace)
    };
    let mut lines = vec![(Tone::Plain, heading)];
    lines.extend(
        app.commit
            .iter()
            .filter(|_| !is_delete)
            .map(|commit| (Tone::Plain, format!("   commit {}", commit.describe()))),
    );
    lines.extend(app.helm_version.iter().map(|version| (Tone::Plain, format!("   rendered with Helm {version}"))));
    lines.extend(
        app.relations
            .parent
            .iter()
            .map(|parent| (Tone::Plain, format!("   in wave {} of {parent}", app.relations.wave))),
    );
    if !app.relations.needs.is_empty() {
        lines.push((
            Tone::Plain,
            format!(
                "   {} {}",
                if is_delete { "before" } else { "after" },
                text::some_of(app.relations.needs.iter().map(|need| &need.app), 12)
            ),
        ));
    }
    lines.extend(
        planned
            .blocker(plan)
            .filter(|_| !is_delete)
            .map(|broken| (Tone::Bad, format!("   blocked, since {broken} cannot run"))),
    );
    for (index, step) in plan.steps.iter().enumerate() {
        let number =
            if step.phase == Phase::SyncFail { "Only after a failure:".into() } else { format!("{}.", index + 1) };
        let after = if step.after.iter().all(|lane| lane.is_shared()) {
            String::new()
        } else {
            format!("  (after the lane {})", text::some_of(step.after.iter().filter(|lane| !lane.is_shared()), 8))
        };
        lines.push((Tone::Plain, format!("{number} {}{after}", step.title())));
        for item in &step.items {
            let tone = match item.change() {
                Change::Create => Tone::Good,
                Change::Update => Tone::Busy,
                Change::Delete | Change::Recreate => Tone::Bad,
                Change::Apply | Change::Unchanged | Change::Unknown => Tone::Plain,
            };
            let remarks: String = remarks(plan, item).iter().map(|remark| format!("  ({remark})")).collect();
            lines.push((tone, format!("   {} {}{remarks}", item.change().sign(), item.id)));
            lines.extend(
                item.destruction(&plan.impacts).into_iter().map(|line| (Tone::Plain, format!("       {line}"))),
            );
        }
    }
    lines
}
