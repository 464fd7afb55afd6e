//! `wavedeck lint`.

use serde_json::{Value, json};

use super::args::DiffArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::plan_set::PlanSet;
use super::{output, setup};
use crate::diagnose::describe::Tone;
use crate::model::operation::OperationKind;
use crate::model::text;
use crate::plan::lint::Finding;

pub fn run(global: &Global, args: &DiffArgs) -> Result<Exit, Failure> {
    let read = setup::offline(global, &args.paths, &args.app);
    let mut linked = read.inspect_err(|failure| failure.print(global, "lint", json!({"items": [], "warnings": []})))?;
    let findings = std::mem::take(&mut linked.findings);
    let planned = PlanSet::offline(&linked, OperationKind::Sync, &[], global.state_namespace());
    let mistakes = findings.iter().filter(|finding| finding.is_mistake).count();
    let level = |finding: &Finding| if finding.is_mistake { "mistake" } else { "note" };
    if global.format() == Format::Json {
        let entry = |finding: &Finding| {
            let (problem, origin) = (&finding.diagnostic, finding.diagnostic.origin.as_ref());
            json!({"app": finding.app, "rule": finding.rule, "level": level(finding), "message": problem.message, "fix": problem.fix,
                "file": origin.map(|origin| &origin.file), "line": origin.map(|origin| origin.line)})
        };
        output::json(
            &json!({"items": findings.iter().map(entry).collect::<Value>(), "warnings": planned.notes(false), "errors": planned.errors()}),
        );
    } else {
        for finding in &findings {
            output::toned(
                if finding.is_mistake { Tone::Busy } else { Tone::Plain },
                &format!("{}: {} [{}]", level(finding), finding.diagnostic.headline(), finding.rule),
            );
            finding.diagnostic.fix.iter().for_each(|fix| output::line(&format!("  fix: {fix}")));
        }
        output::line(&format!("{} in {}", text::count(mistakes, "mistake"), text::count(linked.apps.len(), "app")));
    }
    planned.warn();
    Failure::check(planned.unreadable())?;
    Ok(if mistakes > 0 { Exit::Failed } else { Exit::Done })
}
