//! Records what we do to an Application, in the background, and what Argo CD is about to forget.

use std::time::Duration;

use super::ArgoClient;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::{ClusterHandle, Detail};

use crate::drivers::argocd::{Application, board, why};
use crate::drivers::faults;
use crate::drivers::history::{self, Deed};
use crate::model::archive::ActionKind;
use crate::model::operation::{OperationRecord, RecordedCause};
use crate::model::{Object, ObjectId, kinds};
use crate::safety::{DeletionImpact, Extent};

/// How long the end of a request waits for its history, and its beginning for the earlier history.
const PATIENCE: Duration = Duration::from_secs(6);

impl ArgoClient {
    /// The writes keep their order.
    fn in_background(&mut self, write: impl Future<Output = Vec<String>> + Send + 'static) {
        let earlier = self.history_writes.take();
        self.history_writes = Some(tokio::spawn(async move {
            let mut warnings = if let Some(earlier) = earlier { earlier.await.unwrap_or_default() } else { Vec::new() };
            for warning in write.await {
                warnings.extend((!warnings.contains(&warning)).then_some(warning));
            }
            warnings
        }));
    }

    pub(super) fn record_action(&mut self, application: &Object, action: ActionKind, detail: &str) {
        let deed = Deed { app: Some(self.name.clone()), ..Deed::on(application, action, detail) };
        self.record_deeds(vec![deed]);
    }

    /// For those among these that Argo CD has been told to delete.
    pub(super) fn record_namespace_deletions(&mut self, impacts: &[DeletionImpact]) {
        let namespaces = impacts
            .iter()
            .filter(|impact| impact.extent == Extent::Whole && impact.target().id().kind == kinds::NAMESPACE);
        let deed = |impact: &DeletionImpact| Deed {
            app: Some(self.name.clone()),
            ..Deed::on(impact.target(), ActionKind::Delete, "through Argo CD")
        };
        self.record_deeds(namespaces.map(deed).collect());
    }

    pub(super) fn record_deeds(&mut self, deeds: Vec<Deed>) {
        self.record_deeds_in(self.api().clone(), deeds);
    }

    pub(super) fn record_deeds_in(&mut self, api: ClusterHandle, deeds: Vec<Deed>) {
        let settings = self.settings.for_cluster(&api);
        self.in_background(async move { history::record_actions(&api, &settings, deeds).await });
    }

    pub(super) fn record_operations(&mut self, operations: Vec<OperationRecord>) {
        let (api, settings, name) = (self.api().clone(), self.settings.clone(), self.name.clone());
        self.in_background(async move {
            Vec::from_iter(history::record_operations(&api, &settings, &name, &operations).await)
        });
    }

    /// Gives the warnings of all that was to be recorded.
    pub(super) async fn finish_history(&mut self) -> Vec<String> {
        let Some(writes) = self.history_writes.take() else { return Vec::new() };
        let late = || vec!["the history was not written: the API server did not answer".to_owned()];
        tokio::time::timeout(PATIENCE, writes).await.ok().and_then(Result::ok).unwrap_or_else(late)
    }

    /// Newest first. Without the archive, a rollback still works from Argo CD's own history.
    pub(super) async fn known_operations(&self, app: &Application) -> Vec<OperationRecord> {
        let own = app.to_record().operations().cloned().collect();
        match tokio::time::timeout(PATIENCE / 3, history::read(self.api(), &self.settings, &self.name)).await {
            Ok(Ok(archive)) => archive.merged_with(own),
            _ => own,
        }
    }

    /// What is wrong with the app or its operation now.
    pub(super) async fn fault(&self, app: &Application) -> Option<RecordedCause> {
        let (api, seen) = (self.objects_api(), self.view().inventory);
        let mut inventory = Inventory::new(self.catalog());
        for scope in app.scopes_with_pods().into_iter().filter(|_| api.is_some()) {
            if seen.has_whole(&scope) {
                inventory.add(scope.clone(), Detail::Slim, seen.of_kind(&scope.kind, &scope.namespace).cloned());
            }
        }

        let ids: Vec<ObjectId> =
            app.resources().iter().filter(|_| api.is_some()).map(|resource| resource.id.clone()).collect();
        let explain = |view: ClusterView<'_>| {
            let explanation = why::explain(
                &self.index,
                app,
                &board::plan(&self.name, app, view, board::Source::default()),
                view,
                self.api().now(),
            );
            Some(explanation).filter(|it| it.cause.as_ref().is_some_and(|cause| !why::is_only_out_of_sync(cause)))
        };
        faults::find(api.unwrap_or(self.api()), &ids, inventory, explain).await
    }

    /// For an Application that is being deleted. The syncs of an archived rollback are in there already.
    pub(super) async fn keep_operations(&mut self, app: &Application) {
        let mut operations = self.known_operations(app).await;
        app.describe_commits(
            self.rehearser.as_deref(),
            &self.settings.fleet.argocd_api,
            operations.iter_mut().collect(),
        )
        .await;
        self.record_operations(operations);
    }

    /// Argo CD keeps a sync that failed only until the next one.
    pub(super) fn keep_failure(&mut self, app: &Application, cause: Option<RecordedCause>) {
        if let Some(last) = app.operation().filter(|last| !last.has_succeeded() && last.rollback.is_none()) {
            self.record_operations(vec![OperationRecord { cause, ..last }]);
        }
    }
}
