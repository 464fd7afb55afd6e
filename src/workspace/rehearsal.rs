//! Lends our own rendering and dry runs to the Argo CD driver.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::cluster::ClusterHandle;
use crate::drivers::argocd::Rehearser;
use crate::drivers::direct::DirectDriver;
use crate::drivers::{Driver, Settings};
use crate::model::repo_url::canonical;
use crate::model::revision::Commit;
use crate::model::{Access, AppName, Diagnostic};
use crate::plan::AppPlan;
use crate::source::{Input, Source};

pub struct Rehearsal {
    settings: Settings,
    source: Source,
}

impl Rehearsal {
    /// Of `source` it takes the tools and the checkouts.
    pub fn new(settings: &Settings, source: &Source) -> Self {
        let settings = Settings {
            only_compares: true,
            adopt: false,
            prune: true,
            follow: false,
            selection: Default::default(),
            ..settings.clone()
        };
        let mut source =
            Source { name: None, is_shallow: true, is_exact: true, applies_applications: false, ..source.clone() };
        (source.options, source.all_clusters, source.named_apps) = Default::default();
        // Those are for a chart that is given as a PATH.
        (source.tools.values_files, source.tools.value_arguments) = Default::default();
        Self { settings, source }
    }
}

#[async_trait]
impl Rehearser for Rehearsal {
    async fn plan(
        &self,
        app: &AppName,
        definition: &Value,
        cluster: &ClusterHandle,
    ) -> Result<Arc<AppPlan>, Diagnostic> {
        let (settings, mut source) = (self.settings.for_cluster(cluster), self.source.clone());
        if let Access::Context(context) = cluster.access() {
            let target = self.settings.destinations.foreign(&definition["spec"]["destination"]);
            source = Source { destinations: settings.destinations.clone(), ..source.in_context(context)? };
            source.destinations.contexts.extend(target.map(|target| (target, context.clone())));
        }
        let mut driver = DirectDriver::new(cluster.clone(), settings.into());
        // The PATHs stay, so that the checkouts which they are in are found.
        let inputs = vec![Input::text("the live Application", &definition.to_string())];
        driver.open_source(Source { nearby: source.paths(), inputs, ..source });
        while driver.is_planning() {
            driver.turn().await;
        }
        let state = driver.apps().get(app);
        let of_source =
            driver.source().into_iter().flat_map(|source| &source.problems).map(|problem| &problem.diagnostic);
        let of_app = state.into_iter().flat_map(|state| state.source_errors.iter().chain(&state.failure));
        match (of_source.chain(of_app).next(), driver.operation(app)) {
            (None, Some(operation)) => Ok(operation.plan.clone()),
            (problem, _) => Err(problem.cloned().unwrap_or_else(|| Diagnostic::new("it is for another cluster"))),
        }
    }

    fn has_checkout(&self, url: &str) -> bool {
        self.source.repo_map.iter().any(|(mapped, _)| canonical(mapped) == canonical(url))
    }

    async fn commit(&self, url: &str, sha: &str, may_fetch: bool) -> Option<Commit> {
        let (source, url, sha) = (self.source.clone(), url.to_owned(), sha.to_owned());
        tokio::task::spawn_blocking(move || source.commit(&url, &sha, may_fetch)).await.ok()?
    }
}
