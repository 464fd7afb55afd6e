//! `wavedeck problems`.

use serde_json::json;

use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::{output, setup};
use crate::cluster::Lookup;
use crate::diagnose::problems::Problem;
use crate::model::{Diagnostic, ObjectId, kinds, text};

pub async fn run(global: &Global) -> Result<Exit, Failure> {
    let (mut connected, focus) = (setup::open_without_source(global, setup::settings(global)).await?, global.focus());
    let found = connected.workspace.find_problems([connected.home.clone()].into(), focus.is_none()).await;
    let (report, now) = (found.map_err(|problem| Exit::Failed.because(problem))?, connected.workspace.time());
    if let Some(name) =
        focus.filter(|name| matches!(report.inventory.lookup(&ObjectId::of_namespace(name)), Lookup::Absent))
    {
        let problem = Diagnostic::new(format!("there is no namespace {name}"));
        return Err(Exit::Failed.because(problem.fix("correct -n, or leave it out to cover every namespace")));
    }
    let problems: Vec<&Problem> = report.findings.problems.iter().filter(|problem| problem.is_within(focus)).collect();
    let (unseen, place) =
        (report.unseen_in(focus), focus.map(|namespace| format!(" in {namespace}")).unwrap_or_default());
    let sees_pods = report.inventory.has_whole(&ObjectId::new(kinds::POD, focus.unwrap_or_default(), "").scope());

    if global.format() == Format::Text {
        for (index, problem) in problems.iter().enumerate() {
            if index > 0 {
                output::line("");
            }
            let age = problem.since.map(|since| format!(" (for {})", text::age(now, since))).unwrap_or_default();
            output::toned(problem.cause.tone(), &format!("{}{age}", problem.headline));
            problem.lines().iter().for_each(|(_, line)| output::line(&format!("  {line}")));
        }
        if problems.is_empty() && sees_pods {
            output::line(&format!(
                "Nothing {}is broken or stuck{place}.",
                if unseen.is_empty() { "" } else { "that can be seen " }
            ));
        }
    }
    let item = |problem: &&Problem| {
        let Problem { cause, apps, since, headline, blocks, changes, .. } = problem;
        let objects: Vec<&ObjectId> =
            problem.objects.iter().filter(|id| id.is_within(focus) || id.namespace.is_empty()).collect();
        json!({"cause": cause, "objects": objects, "apps": apps, "since": since, "headline": headline, "blocks": blocks, "changes": changes})
    };
    output::findings(global.format(), problems.iter().map(item), &unseen);
    if problems.is_empty() && !sees_pods {
        let problem =
            Diagnostic::new(format!("cannot tell whether anything is broken: the pods{place} cannot be listed"));
        return Err(
            Exit::Failed.because(problem.fix("name a namespace of yours with -n, or ask for permission to list pods"))
        );
    }
    Ok(if problems.is_empty() { Exit::Done } else { Exit::Failed })
}
