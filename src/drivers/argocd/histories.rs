//! The Applications' histories, for a report.

use std::time::Duration;

use futures::future::join_all;

use super::client::HEALTH_STEP;
use super::driver::ArgoCdDriver;
use super::rehearser::Rehearser;
use super::revisions::Pinned;
use super::{Application, pause};
use crate::cluster::argocd_api::ArgoCdApi;
use crate::health::Status;
use crate::model::JsonExt;
use crate::model::operation::{OperationRecord, Verdict};
use crate::model::revision::Commit;
use crate::report::AppHistory;

impl Application {
    /// Adds what the Application says now. The operations are there already.
    pub fn complete_history(&self, history: &mut AppHistory) {
        // Argo CD calls a sync a success without waiting for its last wave.
        let steps = history.operations.iter().flat_map(|operation| &operation.steps);
        let checks =
            steps.filter(|step| step.name.to_string() == HEALTH_STEP && step.result == Some(Verdict::Succeeded));
        history.healthy_at.extend(checks.filter_map(|step| step.finished_at));
        if self.health() == Status::Healthy {
            // It is cut to seconds, and must not come before what was done in that second to heal it.
            let since = self.object.timestamp("/status/health/lastTransitionTime");
            history.healthy_at.extend(since.and_then(|at| at.checked_add(Duration::from_millis(999)).ok()));
        }
        history.needs = self.relations.needs.iter().map(|need| need.app.clone()).collect();
        history.paused = pause::in_force(self).map(|pause| (pause.by, pause.since));
        history.is_rolled_back = self.overview.is_rolled_back && self.sync_status() != "Synced";
        (history.exists, history.is_deleting) = (true, self.object.is_terminating());
    }

    /// Argo CD keeps only the SHA. The rest is added where a checkout on disk, the cache or the API has that commit.
    pub(super) async fn describe_commits(
        &self,
        rehearser: Option<&dyn Rehearser>,
        api: &ArgoCdApi,
        operations: Vec<&mut OperationRecord>,
    ) {
        let history = self.pinned_history();
        let describe = async |operation: &mut OperationRecord| {
            let revisions: Vec<String> = operation.revision.split(',').map(str::to_owned).collect();
            let at = history.iter().position(|pinned| pinned.revisions == revisions && pinned.is_complete());
            let pinned = at.map_or_else(|| Pinned { revisions, ..self.pinned_head() }, |at| history[at].clone());
            if let Some((url, sha)) = pinned.commit_against(history[..at.unwrap_or(history.len())].last()) {
                operation.commit = self.find_commit(rehearser, api, (url, sha), false).await;
            }
        };
        let unknown = operations.into_iter().filter(|operation| operation.commit.is_none());
        join_all(unknown.map(describe).collect::<Vec<_>>()).await;
    }

    /// What is on disk comes first, then the API, and only then a fetch.
    pub(super) async fn find_commit(
        &self,
        rehearser: Option<&dyn Rehearser>,
        api: &ArgoCdApi,
        (url, sha): (&str, &str),
        may_fetch: bool,
    ) -> Option<Commit> {
        let with_git = async |may_fetch| rehearser?.commit(url, sha, may_fetch).await;
        let from_api = async {
            let source = self.pinned_head().sources.iter().position(|source| source.text("/repoURL") == url)?;
            api.of(&self.object).await?.commit(sha, source).await.ok()
        };
        match with_git(false).await {
            Some(commit) => Some(commit),
            None => match from_api.await {
                None if may_fetch => with_git(true).await,
                found => found,
            },
        }
    }
}

impl ArgoCdDriver {
    pub async fn describe_commits<'a>(
        &self,
        app: &Application,
        operations: impl Iterator<Item = &'a mut OperationRecord>,
    ) {
        app.describe_commits(self.rehearser.as_deref(), &self.settings.fleet.argocd_api, operations.collect()).await;
    }
}
