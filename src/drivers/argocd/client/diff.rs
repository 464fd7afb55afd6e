//! What a sync would change: from Argo CD's API where there is a session, else from the repository.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::ArgoClient;
use crate::cluster::argocd_api::{ApplicationApi, ManagedResource};
use crate::cluster::{ApiErrorKind, ApiResult, Lookup};
use crate::drivers::argocd::Application;
use crate::drivers::argocd::revisions::Pinned;
use crate::drivers::diff::{AppDiff, DiffSource, ObjectDiff};
use crate::health::application::is_compared;
use crate::model::argocd_settings::ArgoCdSettings;
use crate::model::ignore::{self, IgnoreRule};
use crate::model::text::{self, shell_word};
use crate::model::{
    Catalog, Diagnostic, JsonExt, Manifest, Object, ObjectId, annotations, diff, fields, kinds, three_way, tracking,
};
use crate::plan::{Change, ProblemKind};

const RENDER_TIMEOUT: Duration = Duration::from_secs(120);

impl ArgoClient {
    /// With no `revisions`, of those that Argo CD last compared. It writes nothing, not even a refresh.
    pub async fn diff(&mut self, revisions: &[String]) -> Result<AppDiff, Diagnostic> {
        self.look().await.map_err(|error| error.problem)?;
        let app = self.app().map_err(|error| error.problem)?;
        let mut pinned = app.pinned_head();
        let is_of_compared = revisions.is_empty() || revisions == pinned.revisions;
        if !is_of_compared {
            pinned.revisions = revisions.to_vec();
            if !pinned.is_complete() || revisions.iter().any(|revision| revision.trim().is_empty()) {
                let problem =
                    Diagnostic::new(format!("{} has {}", self.name, text::count(pinned.sources.len(), "source")));
                return Err(problem.fix("give one --revision for each, in their order"));
            }
        }
        let mut warnings = Vec::new();
        let from_api = match self.settings.fleet.argocd_api.of(&app.object).await {
            Some(_) if !app.has_comparison() && is_of_compared => return Err(self.not_compared(&app)),
            Some(_) if is_of_compared && !is_compared(app.json()) => {
                warnings.push("Argo CD has not compared it with its new spec yet".into());
                None
            }
            // What it holds of the live objects is that of its last comparison.
            Some(api) if app.has_comparison() => match self.diff_from_api(&api, &app, &pinned, is_of_compared).await {
                Ok(diff) => Some(diff),
                Err(error) => {
                    let is_told = error.cause == ApiErrorKind::Unauthorized;
                    warnings.extend((!is_told).then(|| format!("Argo CD's API gave no diff: {error}")));
                    None
                }
            },
            _ => None,
        };
        let is_whole = |diff: &AppDiff| diff.objects.iter().all(|object| object.change != Change::Unknown);
        let mut diff = match from_api {
            Some(diff) if is_whole(&diff) => diff,
            partial => {
                if is_of_compared && !(is_compared(app.json()) && app.has_comparison()) {
                    pinned.revisions.clear();
                }
                self.diff_from_git(&app, &pinned).await.or_else(|problem| partial.ok_or(problem)).map_err(
                    |problem| {
                        let reasons: String = warnings.iter().map(|warning| format!("\n{warning}")).collect();
                        let fix = problem
                            .fix
                            .clone()
                            .or(warnings.is_empty().then(|| "run argocd login, so that Argo CD gives it".into()));
                        let message = format!("the diff of {} is unknown: {}{reasons}", self.name, problem.message);
                        Diagnostic { fix, ..Diagnostic::new(message) }
                    },
                )?
            }
        };
        diff.warnings.extend(warnings);
        if diff.revision.commit.is_none() {
            diff.revision.commit = self.commit_of(Some(&pinned), app.pinned_live().as_ref()).await;
        }
        Ok(diff)
    }

    fn not_compared(&self, app: &Application) -> Diagnostic {
        let errors: String = app.errors().iter().map(|error| format!("\n{error}")).collect();
        Diagnostic::new(format!("Argo CD cannot compare {} with its source, so the diff is unknown{errors}", self.name))
            .fix(format!("fix that, then run wavedeck argocd refresh {}", shell_word(self.name.as_str())))
    }

    async fn diff_from_api(
        &self,
        api: &ApplicationApi,
        app: &Application,
        pinned: &Pinned,
        is_of_compared: bool,
    ) -> ApiResult<AppDiff> {
        let mut managed = api.managed_resources().await?;
        managed.retain(|resource| !resource.is_hook);
        let listed = app.resources().iter().filter(|resource| resource.is_out_of_sync());
        if let Some(missing) =
            listed.map(|resource| &resource.id).find(|id| managed.iter().all(|known| known.id != **id))
        {
            return Err(ApiErrorKind::Expired.error(format!("its comparison lacks {}; try again", missing.short())));
        }
        let (source, objects) = if is_of_compared {
            (DiffSource::ArgoCd, managed.iter().filter_map(as_compared).collect())
        } else {
            let manifests = api.manifests(&pinned.revisions, pinned.is_multi_source).await?;
            (DiffSource::ArgoCdManifests, against(app, &self.ignore_rules(app), manifests, &managed)?)
        };
        Ok(AppDiff { source, revision: pinned.to_revision(None), objects, warnings: Vec::new() })
    }

    fn ignore_rules(&self, app: &Application) -> Vec<Arc<IgnoreRule>> {
        let id = ObjectId::new(kinds::CONFIG_MAP, &app.overview.controller_namespace, tracking::SETTINGS);
        let settings = match self.index.inventory.lookup(&id) {
            Lookup::Present(stored) => ArgoCdSettings::read(stored.json()).unwrap_or_default(),
            Lookup::Absent | Lookup::Unknown(_) => ArgoCdSettings::default(),
        };
        let own = app
            .json()
            .list("/spec/ignoreDifferences")
            .iter()
            .filter_map(|rule| serde_json::from_value(rule.clone()).ok());
        own.chain(settings.ignored).collect()
    }

    async fn diff_from_git(&mut self, app: &Application, pinned: &Pinned) -> Result<AppDiff, Diagnostic> {
        self.other.prepare_for_diff();
        self.look_at_other_cluster().await;
        let plan = self.rehearse_within(RENDER_TIMEOUT, app, pinned).await?;
        let is_about_writes =
            |kind| matches!(kind, ProblemKind::Permission | ProblemKind::Busy | ProblemKind::Checkout);
        if let Some(problem) = plan.problems.iter().find(|problem| !is_about_writes(problem.kind)) {
            return Err(problem.diagnostic.clone());
        }
        let mut warnings: Vec<String> = plan.app.warnings.iter().map(Diagnostic::to_string).collect();
        if plan.problems.iter().any(|problem| problem.kind == ProblemKind::Permission) {
            warnings.push("without permission for a dry run, fields that a sync would remove may not be shown".into());
        }
        let objects = plan.items().filter(|item| item.is_a_difference()).map(ObjectDiff::from);
        let commit = plan.app.commit.as_ref();
        let revision = match commit.filter(|_| pinned.sources.len() == 1) {
            Some(commit) => Pinned { revisions: vec![commit.sha.clone()], ..pinned.clone() },
            None => pinned.clone(),
        };
        Ok(AppDiff {
            source: DiffSource::Git,
            revision: revision.to_revision(commit),
            objects: objects.collect(),
            warnings,
        })
    }
}

/// As in Argo CD, an object that is marked `IgnoreExtraneous` is no difference.
fn pruned(id: &ObjectId, live: &Value) -> Option<ObjectDiff> {
    let is_ignored = annotations::names(live, annotations::COMPARE_OPTIONS).any(|option| option == "IgnoreExtraneous");
    (!is_ignored).then(|| ObjectDiff {
        id: id.clone(),
        change: Change::Delete,
        diff: diff::unified(Some(live), None),
        note: None,
    })
}

fn as_compared(resource: &ManagedResource) -> Option<ObjectDiff> {
    let ManagedResource { id, target, live, normalized_live, predicted_live, .. } = resource;
    let (change, diff) = match (target, live) {
        (None, live) => return pruned(id, live.as_ref()?),
        (Some(target), None) => (Change::Create, diff::unified(None, Some(target))),
        _ if !resource.is_modified => return None,
        _ => (
            Change::Update,
            diff::unified(normalized_live.as_ref().or(live.as_ref()), predicted_live.as_ref().or(target.as_ref())),
        ),
    };
    let note = diff.is_empty().then(|| "Argo CD says that it differs, in a field that is not shown".into());
    Some(ObjectDiff { id: id.clone(), change, diff, note })
}

/// The manifests of another revision against the live objects of the last comparison.
fn against(
    app: &Application,
    rules: &[Arc<IgnoreRule>],
    bodies: Vec<Value>,
    managed: &[ManagedResource],
) -> ApiResult<Vec<ObjectDiff>> {
    let (mut objects, mut left): (Vec<ObjectDiff>, Vec<&ManagedResource>) = (Vec::new(), managed.iter().collect());
    let builtin = Catalog::builtin();
    for body in bodies {
        let manifest = Manifest::new(body, None).map_err(|bad| ApiErrorKind::Invalid.error(bad.message))?;
        if manifest.hook().is_some() {
            continue;
        }
        let namespace = if manifest.id.namespace.is_empty() { app.destination() } else { &manifest.id.namespace };
        let is_it = |known: &&ManagedResource| {
            (&known.id.kind, &known.id.name) == (&manifest.id.kind, &manifest.id.name)
                && ["", namespace].contains(&&*known.id.namespace)
        };
        let known = left.iter().position(is_it).map(|at| left.remove(at));
        let is_namespaced = builtin.get(&manifest.id.kind).is_none_or(|info| info.namespaced);
        let new_id =
            || ObjectId::new(manifest.id.kind.clone(), if is_namespaced { namespace } else { "" }, &manifest.id.name);
        let id = known.map_or_else(new_id, |known| known.id.clone());
        objects.extend(match known.and_then(|known| known.live.clone()) {
            Some(live) => updated(id, manifest, &Object::new(live), rules),
            None => Some(ObjectDiff {
                id,
                change: Change::Create,
                diff: diff::unified(None, Some(&manifest.body.json())),
                note: None,
            }),
        });
    }
    objects.extend(left.into_iter().filter_map(|resource| pruned(&resource.id, resource.live.as_ref()?)));
    Ok(objects)
}

fn updated(id: ObjectId, manifest: Manifest, live: &Object, rules: &[Arc<IgnoreRule>]) -> Option<ObjectDiff> {
    let manifest = Manifest { is_compared_as_argo_cd: true, ..manifest };
    let (mut wanted, mut before) =
        (manifest.body.without_nulls().unwrap_or(manifest.body.clone()).json(), live.json().clone());
    // The API may mark an object by another namespace than the one that it is in.
    for key in [annotations::TRACKING_ID, tracking::INSTALLATION_ID] {
        live.annotation(key).into_iter().for_each(|value| wanted.put(&["metadata", "annotations", key], value));
    }
    wanted.put(&["metadata", "namespace"], before["metadata"]["namespace"].clone());
    let (dropped, kept) = fields::ownership(&manifest, live);
    let mut after = three_way::merged(&before, &wanted, three_way::Owners { dropped: &dropped, kept: &kept });
    for side in [&mut before, &mut after] {
        side.put(&["metadata", "namespace"], &*id.namespace);
        let values = side.get_mut("data").filter(|_| id.kind == kinds::SECRET).and_then(Value::as_object_mut);
        values.into_iter().flat_map(|values| values.values_mut()).for_each(|value| *value = "".into());
    }
    let rules: Vec<_> = rules.iter().filter(|rule| rule.matches(&id)).cloned().collect();
    let diff =
        diff::unified(Some(&ignore::without(&rules, &before, live)), Some(&ignore::without(&rules, &after, live)));
    if id.kind == kinds::SECRET {
        let note = Some("Argo CD hides its values, so whether those change is unknown".into());
        return Some(ObjectDiff { id, change: Change::Unknown, diff, note });
    }
    (!diff.is_empty()).then_some(ObjectDiff { id, change: Change::Update, diff, note: None })
}
