//! `wavedeck diff`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::args::DiffArgs;
use super::exit::{Exit, Failure};
use super::global::{Global, Output};
use super::plan_set::PlanSet;
use super::{markdown, output, setup};
use crate::diagnose::describe::Tone;
use crate::drivers::Settings;
use crate::drivers::diff::ObjectDiff;
use crate::model::{AppName, JsonExt};
use crate::plan::{AppPlan, Item, ProblemKind};

/// As for diff(1), 1 means different, so every error is 2.
pub async fn run(global: &Global, args: DiffArgs) -> Result<Exit, Failure> {
    let differs = compare(global, &args).await.map_err(|failure| Failure { exit: Exit::BadInput, ..failure })?;
    Ok(if differs { Exit::Failed } else { Exit::Done })
}

async fn compare(global: &Global, args: &DiffArgs) -> Result<bool, Failure> {
    let settings = Settings { prune: true, only_compares: true, ..setup::settings(global) };
    let opened = setup::open(global, &args.paths, &args.app, settings).await;
    let mut workspace =
        opened.inspect_err(|failure| failure.print(global, "diff", json!({"items": [], "warnings": []})))?.workspace;
    workspace.until_planned().await;
    let planned = PlanSet::of(&workspace, &workspace.defined_apps());
    output::warn_if_throttled(&workspace);
    let mut warnings = planned.notes(false);
    if planned.problems().any(|problem| problem.kind == ProblemKind::Permission) {
        warnings.push("without permission for a dry run, fields that a sync would remove may not be shown".into());
    }
    let extras = planned.plans.iter().flat_map(|plan| plan.items()).filter(|item| item.is_ignored_extra());
    warnings.extend(extras.map(|item| {
        format!(
            "{} is not in the source: IgnoreExtraneous makes that no difference, but a sync that prunes deletes it",
            item.id
        )
    }));
    warnings.iter().for_each(|warning| output::warning(warning));
    // What has a problem of its own is not compared, but the other apps still are.
    let is_sound = |plan: &&Arc<AppPlan>| !planned.unreadable().any(|problem| plan.problems.contains(problem));
    let sound: Vec<&Arc<AppPlan>> = planned.plans.iter().filter(is_sound).collect();

    let changed: Vec<(&AppName, &Item)> = sound
        .iter()
        .flat_map(|plan| plan.items().filter(|item| item.is_a_difference()).map(|item| (&plan.app.name, item)))
        .collect();
    match global.output {
        Output::Markdown => markdown::diff(&planned, &changed, &warnings),
        Output::Text | Output::Dot | Output::Mermaid => changed.iter().for_each(|(app, item)| {
            print(&ObjectDiff::from(*item), planned.cluster_of(app).filter(|_| planned.spans_clusters()));
        }),
        Output::Json => {
            let entry = |(app, item): &(&AppName, &Item)| {
                let mut entry = json!(item.id);
                entry.put(&["app"], app.as_str());
                entry.put(&["cluster"], planned.cluster_of(app));
                entry.put(&["change"], json!(item.change()));
                entry.put(&["diff"], item.diff());
                item.note.iter().for_each(|note| entry.put(&["note"], note.as_str()));
                entry
            };
            output::json(
                &json!({"items": changed.iter().map(entry).collect::<Value>(), "warnings": warnings, "errors": planned.errors()}),
            );
        }
    }
    Failure::check(planned.unreadable()).map(|()| !changed.is_empty())
}

/// `cluster` is named where the objects are in several.
pub fn print(ObjectDiff { id, change, diff, note }: &ObjectDiff, cluster: Option<&str>) {
    output::line(&format!("--- live {id}{}", cluster.map(|cluster| format!(" in {cluster}")).unwrap_or_default()));
    output::line(&format!("+++ source {id} ({})", change.verb()));
    note.iter().for_each(|note| output::line(&format!("# {note}")));
    for line in diff.lines() {
        output::toned(Tone::of_diff_line(line), line);
    }
}
