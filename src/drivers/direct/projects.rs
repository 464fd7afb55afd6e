//! What an app's AppProject would hold against a sync by Argo CD. Ours goes ahead, with a warning.

use tokio::sync::OnceCell;

use crate::cluster::{ApiErrorKind, ApiResult, ClusterHandle, Detail, scan};
use crate::drivers::argocd::windows::{self, Trigger};
use crate::drivers::settings::Settings;
use crate::model::{Diagnostic, JsonExt, Object, WatchScope, kinds, tracking};
use crate::plan::project_rules;
use crate::plan::targets::Targets;

/// Listed once, for all the apps that are planned together.
#[derive(Default)]
pub struct LiveProjects(OnceCell<ApiResult<Vec<Object>>>);

async fn list(api: &ClusterHandle, settings: &Settings) -> ApiResult<Vec<Object>> {
    let list_in =
        async |namespace: &str| scan::list(api, &WatchScope::new(kinds::APP_PROJECT, namespace), Detail::Slim).await;
    let mut listed: ApiResult<Vec<Object>> = list_in("").await;
    for namespace in &settings.argocd_namespaces {
        if listed.as_ref().is_err_and(|error| error.cause == ApiErrorKind::Forbidden)
            && let Ok(projects @ [_, ..]) = list_in(namespace).await.as_deref()
        {
            listed = Ok(projects.to_vec());
        }
    }
    listed
}

impl LiveProjects {
    /// `live` is the app's Application in the cluster.
    pub async fn warnings(
        &self,
        api: &ClusterHandle,
        settings: &Settings,
        targets: &Targets,
        live: Option<&Object>,
    ) -> Vec<Diagnostic> {
        let Some(application) = targets.app.definition.as_ref().or(live.map(Object::json)) else { return Vec::new() };
        let window = |project| {
            let window = windows::closed_window(project, application, Trigger::Manual, api.now())?;
            Some(Diagnostic::new(format!("Argo CD would not sync {} now, since {window}", targets.app.name)))
        };
        // The plan itself looks at the rules of a project that is in the source.
        if let Some(project) = &targets.app.project {
            return Vec::from_iter(window(project));
        } else if api.catalog().get(&kinds::APP_PROJECT).is_none() {
            return Vec::new();
        }
        let projects = match self.0.get_or_init(|| list(api, settings)).await {
            Ok(projects) => projects,
            Err(error) => {
                return vec![Diagnostic::new(format!(
                    "the rules and sync windows of AppProjects are not checked: {error}"
                ))];
            }
        };
        let name = project_rules::name_of_project(application);
        let own = live.map_or(application.text("/metadata/namespace"), tracking::home);
        let mut homes = [own].into_iter().chain(settings.argocd_namespaces.iter().map(String::as_str));
        let found = homes.find_map(|home| {
            projects.iter().find(|project| project.id().name == name && project.id().namespace == home)
        });
        let Some(project) = found.map(|project| &project.json()["spec"]) else { return Vec::new() };
        project_rules::warnings(project, application, targets).into_iter().chain(window(project)).collect()
    }
}
