//! `-o markdown` for `plan` and `diff`: a comment for a pull request. `report` uses its code spans too.

use super::output;
use super::plan_set::PlanSet;
use crate::diagnose::describe;
use crate::model::AppName;
use crate::model::text::{self, printable};
use crate::plan::{AppPlan, Change, Item, Phase};

/// GitHub refuses a comment of over 65,536 characters. The tables and the warnings need some of those.
const DIFF_BUDGET: usize = 50_000;

fn backticks_for(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

/// Text from a manifest or a cluster goes in code spans, where it can form no link, mention or HTML.
pub fn code(text: &str) -> String {
    let text = printable(text).into_owned();
    let ticks = backticks_for(&text, 1);
    let pad = if text.contains('`') { " " } else { "" };
    if text.is_empty() { text } else { format!("{ticks}{pad}{text}{pad}{ticks}") }
}

/// Prose that holds names from a manifest, none of which may act as markup.
pub fn escaped(text: &str) -> String {
    text.chars().flat_map(|c| "\\`*_[]<>&|~".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

pub fn paragraph(text: &str) {
    output::line("");
    output::line(text);
}

fn row(cells: &[String]) {
    let cells: Vec<String> = cells.iter().map(|cell| cell.replace("\\|", "\\ |").replace('|', "\\|")).collect();
    output::line(&format!("| {} |", cells.join(" | ")));
}

fn table_head(names: &[&str]) {
    paragraph(&format!("| {} |", names.join(" | ")));
    output::line(&format!("|{}", "---|".repeat(names.len())));
}

pub fn block(language: &str, text: &str) {
    let fence = backticks_for(text, 3);
    paragraph(&format!("{fence}{language}"));
    text.lines().for_each(output::line);
    output::line(&fence);
}

fn list(heading: &str, entries: &[String]) {
    if !entries.is_empty() {
        paragraph(&format!("### {heading}"));
        block("text", &entries.join("\n"));
    }
}

pub fn failure(command: &str, errors: &[String]) {
    output::line(&format!("## wavedeck {command}: failed"));
    list("Errors", errors);
}

fn heading(command: &str, summary: &str, errors: &[String]) {
    let incomplete = if errors.is_empty() {
        String::new()
    } else {
        format!("incomplete, with {}; ", text::count(errors.len(), "error"))
    };
    output::line(&format!("## wavedeck {command}: {incomplete}{summary}"));
    list("Errors", errors);
}

pub fn diff(planned: &PlanSet, changed: &[(&AppName, &Item)], warnings: &[String]) {
    let errors = planned.errors();
    let summary = match changed {
        [] if errors.is_empty() => "no differences".to_owned(),
        [] => "no differences in what could be compared".to_owned(),
        _ => describe::change_counts(changed.iter().map(|(_, item)| item.change())),
    };
    heading("diff", &summary, &errors);
    if !changed.is_empty() {
        table_head(&["App", "Change", "Object", "Note"]);
    }
    for (app, item) in changed {
        let note = code(item.note.as_deref().unwrap_or_default());
        let place = planned
            .cluster_of(app)
            .filter(|_| planned.spans_clusters())
            .map(|cluster| format!(" in {}", code(cluster)));
        row(&[code(app.as_str()) + &place.unwrap_or_default(), change(item), code(&item.id.to_string()), note]);
    }
    list("Warnings", warnings);
    let (mut room, mut left_out) = (DIFF_BUDGET, 0);
    for (_, item) in changed {
        let diff = item.diff();
        match room.checked_sub(diff.len()) {
            Some(rest) => room = rest,
            None => {
                left_out += 1;
                continue;
            }
        }
        paragraph(&format!("### {} {}", change(item), code(&item.id.to_string())));
        block("diff", &diff);
    }
    if left_out > 0 {
        paragraph(&format!(
            "For their size, this leaves out {}. `wavedeck diff` prints all.",
            text::count(left_out, "diff")
        ));
    }
}

fn change(item: &Item) -> String {
    match item.change() {
        change @ (Change::Delete | Change::Recreate) => format!("**{}**", change.verb()),
        change => change.verb().to_owned(),
    }
}

/// `plans` are in the order they start.
pub fn plan(planned: &PlanSet, plans: &[&AppPlan], context: &str, warnings: &[String]) {
    let items = || plans.iter().flat_map(|plan| plan.normal_steps()).flat_map(|step| &step.items);
    let summary = if items().next().is_none() {
        "nothing to do".into()
    } else {
        describe::change_counts(items().map(Item::change))
    };
    heading("plan", &summary, &planned.errors());
    for plan in plans {
        let (app, context) = (&plan.app, planned.cluster_of(&plan.app.name).unwrap_or(context));
        paragraph(&format!("### {} into {} ({})", code(app.name.as_str()), code(&app.namespace), code(context)));
        if !app.relations.needs.is_empty() {
            let needs = app.relations.needs.iter().map(|need| code(need.app.as_str()));
            paragraph(&format!("It depends on {}.", text::some_of(needs, 12)));
        }
        if let Some(broken) = planned.blocker(plan) {
            paragraph(&format!("It is **blocked**, since {} cannot run.", code(broken.as_str())));
        }
        table_head(&["Step", "Change", "Object", "Note"]);
        for step in &plan.steps {
            let after_failure = if step.phase == Phase::SyncFail { " (only after a failure)" } else { "" };
            let title = format!("{}{after_failure}", code(&step.title()));
            let (unchanged, changed): (Vec<&Item>, Vec<&Item>) =
                step.items.iter().partition(|item| item.change() == Change::Unchanged);
            for item in changed {
                let remarks = [super::plan::remarks(plan, item), item.destruction(&plan.impacts)].concat();
                row(&[title.clone(), change(item), code(&item.id.to_string()), code(&remarks.join("; "))]);
            }
            if !unchanged.is_empty() {
                row(&[title, "unchanged".into(), text::count(unchanged.len(), "object"), String::new()]);
            }
        }
    }
    list("Warnings", warnings);
}
