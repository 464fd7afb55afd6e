//! A chart that is given as a PATH, rendered as `helm upgrade --install` would render it.

use std::path::PathBuf;
use std::process::Command;

use super::helm::{self, Chart};
use super::scratch::Scratch;
use super::{Job, helm_values};
use crate::model::hook::HelmAction;
use crate::model::{Diagnostic, WatchScope, kinds};
use crate::source::application::Helm;
use crate::source::live_cluster::{LiveCluster, ReadError};
use crate::source::program::Failure;

const KEEP_WITH_LOOKUP: &str = "give the chart fixed values for those fields, or have it keep them with lookup";

/// Adds to `paths` all that it reads.
pub(super) fn template(job: &Job<'_>, paths: &mut Vec<PathBuf>) -> Result<(Vec<u8>, HelmAction), Diagnostic> {
    let (mut chart, held) = (Chart::open(job, paths)?, Scratch::of(&[])?);
    let mut arguments =
        [helm::surroundings(job, &Helm::default())?, helm_values::of_flags(job, &held, paths)?].concat();
    let unseen = |error: ReadError| {
        job.error(format!("cannot see the cluster, which the chart needs: {error}"))
            .fix("check the context, your connection and your permissions")
    };
    let cluster = job.source.cluster.as_deref();
    let action = cluster.map_or(Ok(HelmAction::Install), |cluster| action(job, &chart, cluster)).map_err(unseen)?;
    arguments.extend((action == HelmAction::Upgrade).then(|| "--is-upgrade".to_owned()));

    if action == HelmAction::Upgrade && chart.mentions(&["Release.Revision"]) {
        job.warn(job.error("it uses .Release.Revision, which is always 1, since wavedeck makes no release"));
    }

    // This also fetches the dependencies. A chart that requires what it looks up fails here, and not below.
    let alone = chart.render(&arguments, &|_| {});
    let may_look_up = chart.may_use(&["lookup"]);
    let Some(cluster) = cluster.filter(|_| may_look_up) else {
        let output = alone.map_err(|failure| chart.explain(&failure, &arguments))?;
        if !may_look_up {
            chart.warn_if_it_changes(&output, &arguments, &|_| {}, KEEP_WITH_LOOKUP)?;
        }
        return Ok((output, action));
    };
    let login = cluster.helm_login().map_err(unseen)?;
    let prepare = |helm: &mut Command| {
        helm.envs(login.variables.iter().cloned());
    };
    arguments.push("--dry-run=server".into());
    // Helm 4 also checks the objects against the cluster, which is the plan's job.
    if !job.source.tools.helm_version().is_some_and(|version| version.starts_with("3.")) {
        arguments.extend(["--take-ownership", "--disable-openapi-validation"].map(String::from));
    }
    let output = match (chart.render(&arguments, &prepare), alone) {
        (Ok(output), _) => output,
        (Err(Failure::Failed(why)), Ok(output)) if why.contains("no matches for kind") => {
            let message = "Helm 4 answers no lookup for a chart whose CRDs are not installed yet";
            if action == HelmAction::Upgrade {
                return Err(job
                    .error(format!("{message}, and an upgrade without it may replace passwords"))
                    .fix("install the CRDs first with kubectl apply, or give a Helm 3 with --helm"));
            }
            job.warn(job.error(format!("{message}, so each lookup finds nothing in this first sync")));
            output
        }
        (Err(failure), _) => return Err(chart.explain(&failure, &arguments)),
    };
    if action == HelmAction::Upgrade {
        chart.warn_if_it_changes(&output, &arguments, &prepare, KEEP_WITH_LOOKUP)?;
    }
    Ok((output, action))
}

/// An upgrade once either we or Helm have installed it.
fn action(job: &Job<'_>, chart: &Chart<'_>, cluster: &dyn LiveCluster) -> Result<HelmAction, ReadError> {
    let has_release = || match cluster.list(&WatchScope::new(kinds::SECRET, job.namespace)) {
        Ok(secrets) => Ok(secrets.iter().any(|secret| {
            secret.label("owner") == Some("helm")
                && secret.label("name") == Some(job.name.as_str())
                && secret.label("status") == Some("deployed")
        })),
        Err(ReadError::Forbidden(why)) => {
            if chart.may_use(&["helm.sh/hook", "IsInstall", "IsUpgrade"]) {
                let message =
                    format!("this counts as an install, since it is unknown whether Helm has a release of it: {why}");
                job.warn(
                    job.error(message).fix("if it has one, sync as a user who may list Secrets, or add --skip-hooks"),
                );
            }
            Ok(false)
        }
        Err(error) => Err(error),
    };
    Ok(if cluster.has_synced(job.name)? || has_release()? { HelmAction::Upgrade } else { HelmAction::Install })
}
