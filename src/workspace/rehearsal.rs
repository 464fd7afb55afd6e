//! Lends our own rendering and dry runs to the Argo CD driver.

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::ClusterHandle;
use crate::drivers::argocd::Rehearser;
use crate::drivers::direct::DirectDriver;
use crate::drivers::{Driver, Settings};
use crate::model::revision::Commit;
use crate::model::{AppName, Diagnostic};
use crate::plan::AppPlan;
use crate::source::{Input, Source};

pub(super) struct Rehearsal {
    api: ClusterHandle,
    settings: Arc<Settings>,
    source: Source,
}

impl Rehearsal {
    /// Of `source` it takes the tools and the checkouts.
    pub fn new(api: &ClusterHandle, settings: &Settings, source: &Source) -> Self {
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
        source.options = Default::default();
        // Those are for a chart that is given as a PATH.
        (source.tools.values_files, source.tools.value_arguments) = Default::default();
        Self { api: api.clone(), settings: settings.into(), source }
    }
}

#[async_trait]
impl Rehearser for Rehearsal {
    async fn plan(&self, app: &AppName, definition: &str) -> Result<Arc<AppPlan>, Diagnostic> {
        let mut driver = DirectDriver::new(self.api.clone(), self.settings.clone());
        // The PATHs stay, so that the checkouts which they are in are found.
        let source = Source { nearby: self.source.paths(), ..self.source.clone() };
        driver.open_source(Source { inputs: vec![Input::text("the live Application", definition)], ..source });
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

    async fn commit(&self, url: &str, sha: &str, may_fetch: bool) -> Option<Commit> {
        let (source, url, sha) = (self.source.clone(), url.to_owned(), sha.to_owned());
        tokio::task::spawn_blocking(move || source.commit(&url, &sha, may_fetch)).await.ok()?
    }
}
