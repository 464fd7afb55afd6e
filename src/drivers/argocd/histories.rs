//! The Applications' histories, for a report.

use super::client::HEALTH_STEP;
use super::driver::ArgoCdDriver;
use super::{Application, pause};
use crate::health::Status;
use crate::model::JsonExt;
use crate::model::operation::{OperationRecord, Verdict};
use crate::model::revision::is_a_sha;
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
            history.healthy_at.extend(self.object.timestamp("/status/health/lastTransitionTime"));
        }
        history.needs = self.relations.needs.iter().map(|need| need.app.clone()).collect();
        history.paused = pause::of(&self.object).map(|pause| (pause.by, pause.since));
        history.is_rolled_back = self.overview.is_rolled_back && self.sync_status() != "Synced";
        (history.exists, history.is_deleting) = (true, self.object.is_terminating());
    }
}

impl ArgoCdDriver {
    /// Argo CD keeps only the SHA. The rest is added where a checkout on disk or the cache has that commit.
    pub async fn describe_commits<'a>(
        &self,
        app: &Application,
        operations: impl Iterator<Item = &'a mut OperationRecord>,
    ) {
        let Some(rehearser) = &self.rehearser else { return };
        let entries = app.json().list("/status/history").iter().rev().chain([&app.json()["spec"]]);
        let sources: Vec<_> =
            entries.flat_map(|entry| entry.list("/sources").iter().chain([&entry["source"]])).collect();
        let Some(url) =
            sources.iter().filter(|source| source["chart"].is_null()).find_map(|source| source["repoURL"].as_str())
        else {
            return;
        };
        for operation in operations.filter(|operation| operation.commit.is_none()) {
            if let Some(sha) = operation.revision.split(',').find(|revision| is_a_sha(revision)) {
                operation.commit = rehearser.commit(url, sha, false).await;
            }
        }
    }
}
