//! `wavedeck problems`.

use std::collections::BTreeSet;

use serde_json::json;

use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::{output, setup};
use crate::cluster::Lookup;
use crate::diagnose::problems::Problem;
use crate::model::{Diagnostic, ObjectId, kinds, text};
use crate::workspace::ClusterProblems;

pub async fn run(global: &Global) -> Result<Exit, Failure> {
    let (mut connected, focus) = (setup::open_without_source(global, setup::settings(global)).await?, global.focus());
    let found = connected.workspace.find_problems_everywhere([connected.home.clone()].into(), focus.is_none()).await;
    let ((clusters, unseen_clusters), now) =
        (found.map_err(|problem| Exit::Failed.because(problem))?, connected.workspace.time());
    let reports = || clusters.iter().map(|cluster| &cluster.report);
    let is_absent = |name: &&str| {
        reports().all(|report| matches!(report.inventory.lookup(&ObjectId::of_namespace(name)), Lookup::Absent))
    };
    if let Some(name) = focus.filter(is_absent).filter(|_| unseen_clusters.is_empty()) {
        let problem = Diagnostic::new(format!("there is no namespace {name}"));
        return Err(Exit::Failed.because(problem.fix("correct -n, or leave it out to cover every namespace")));
    }
    let of_cluster = |cluster| ClusterProblems::rows(cluster).filter(|(_, problem)| problem.is_within(focus));
    let problems: Vec<(&str, &Problem)> = clusters.iter().flat_map(of_cluster).collect();
    let mut unseen: BTreeSet<String> = clusters.iter().flat_map(|cluster| cluster.unseen_in(focus)).collect();
    unseen.extend(unseen_clusters.iter().map(|(cluster, _)| format!("the cluster {cluster}")));
    output::unseen_clusters(&unseen_clusters);
    if !global.all_clusters && connected.workspace.has_apps_elsewhere() {
        unseen.insert("the objects in other clusters (add --all-clusters)".into());
    }
    let place = focus.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    let sees_pods = reports()
        .all(|report| report.inventory.has_whole(&ObjectId::new(kinds::POD, focus.unwrap_or_default(), "").scope()));
    let names_clusters = problems.iter().any(|(cluster, _)| *cluster != connected.context);

    if global.format() == Format::Text {
        for (index, (cluster, problem)) in problems.iter().enumerate() {
            if index > 0 {
                output::line("");
            }
            let age = problem.since.map(|since| format!(" (for {})", text::age(now, since))).unwrap_or_default();
            let cluster = if names_clusters { format!("[{cluster}] ") } else { String::new() };
            output::toned(problem.cause.tone(), &format!("{cluster}{}{age}", problem.headline));
            problem.lines().iter().for_each(|(_, line)| output::line(&format!("  {line}")));
        }
        if problems.is_empty() && sees_pods {
            output::line(&format!(
                "Nothing {}is broken or stuck{place}.",
                if unseen.is_empty() { "" } else { "that can be seen " }
            ));
        }
    }
    let item = |(cluster, problem): &(&str, &Problem)| {
        let Problem { cause, apps, since, headline, blocks, changes, .. } = problem;
        let objects: Vec<&ObjectId> =
            problem.objects.iter().filter(|id| id.is_within(focus) || id.namespace.is_empty()).collect();
        json!({"cause": cause, "objects": objects, "apps": apps, "cluster": cluster, "since": since, "headline": headline, "blocks": blocks, "changes": changes})
    };
    output::findings(global.format(), problems.iter().map(item), &unseen);
    if problems.is_empty() && !sees_pods {
        let problem =
            Diagnostic::new(format!("cannot tell whether anything is broken: the pods{place} cannot be listed"));
        return Err(
            Exit::Failed.because(problem.fix("name a namespace of yours with -n, or ask for permission to list pods"))
        );
    }
    Ok(if problems.is_empty() && unseen_clusters.is_empty() { Exit::Done } else { Exit::Failed })
}
