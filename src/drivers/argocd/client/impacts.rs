//! Has the safety module look up what a proposed request would make Argo CD destroy.

use super::ArgoClient;
use crate::cluster::{ApiErrorKind, ApiResult, ClusterHandle, RETRY_TIMEOUT, retrying, unreadable};
use crate::diagnose::describe::Tone;
use crate::drivers::action::{ActionError, ActionErrorKind};
use crate::drivers::argocd::proposals::Draft;
use crate::drivers::argocd::{Application, PreparedRequest, Request};
use crate::drivers::impacts;
use crate::model::{App, Diagnostic, JsonExt, Manifest, Object, ObjectId, fields, kinds};
use crate::plan::placement::placed;
use crate::safety::updates::{self, Update};
use crate::safety::{DeleteContext, Deletion, DeletionImpact, Extent, Gate};

/// What the manifests add to what the live objects show.
#[derive(Default)]
struct Declared {
    /// Objects in the place of a hook, or of a manifest with `Force=true`.
    replaced: Vec<Object>,
    replaced_unseen: Vec<ObjectId>,
    updates: Vec<Update>,
}

const UNKNOWN_SOURCE: &str = "New hooks and options cannot be seen without argocd login or --repo-map URL=DIR.";

fn is_guarded(impact: &DeletionImpact) -> bool {
    impact.confirm_reason().or(impact.forbidden_reason()).is_some()
}

impl ArgoClient {
    pub(super) async fn with_impacts(
        &self,
        draft: Draft,
        app: Option<&Application>,
    ) -> Result<PreparedRequest, ActionError> {
        let failed = |error| ActionErrorKind::Failed.with(unreadable(&error));
        let declared = match (app, &self.source, self.objects_api()) {
            (Some(app), Some(source), Some(api)) => self.declared(api, &draft, app, source).await.map_err(failed)?,
            _ => Declared::default(),
        };
        let Draft { mut proposal, to_delete, mut at_risk, updated, reapplied_sets, hidden, updated_unseen, .. } = draft;
        let is_sync = matches!(proposal.request, Request::Sync { .. });
        if is_sync && self.source.is_none() && self.objects_api().is_some() {
            proposal.lead.push(UNKNOWN_SOURCE.into());
        }
        for live in declared.replaced {
            if at_risk.iter().chain(&to_delete).all(|known| known.uid() != live.uid()) {
                at_risk.push(live);
            }
        }
        let deletion = |live: &Object| Deletion {
            object: live.clone(),
            options: live.options().or(app.map(Application::options).unwrap_or_default()),
            context: DeleteContext::ArgoCdRequest,
        };
        let deletions: Vec<Deletion> = to_delete.iter().chain(&at_risk).map(deletion).collect();
        // A checkout may be behind, so it only adds to the questions. A set would otherwise never be let through.
        let is_declared_set = |live: &Object| {
            let is_its_update =
                |update: &Update| matches!(update, Update::Known { after, .. } if after.id() == live.id());
            live.id().kind == kinds::APPLICATION_SET && declared.updates.iter().any(is_its_update)
        };
        // The Application and its parents are at home, wherever its objects are.
        let api = self.objects_api().unwrap_or(self.api());
        let is_at_home = |live: &Object| {
            api.hub().is_some()
                && self.index.inventory.lookup(live.id()).object().is_some_and(|own| own.uid() == live.uid())
        };
        let (mut updates, mut updates_at_home) = (declared.updates.clone(), Vec::new());
        for before in updated.into_iter().filter(|live| !is_declared_set(live)) {
            let (api, updates) =
                if is_at_home(&before) { (self.api(), &mut updates_at_home) } else { (api, &mut updates) };
            updates.push(match reapplied_sets.contains(before.id()) {
                true => reapplied_set(api, before).await.map_err(failed)?,
                false => Update::Unknown { before },
            });
        }
        let (going, settings) =
            (std::slice::from_ref(app.map_or(&self.name, |app| &app.name)), self.settings.for_cluster(api));
        let (assessor, at_home) = (settings.assessor(api, going), self.settings.assessor(self.api(), going));
        let (deletions_at_home, deletions): (Vec<_>, Vec<_>) =
            deletions.into_iter().partition(|it| is_at_home(&it.object));
        let (deleted_at_home, deleted, updated_at_home, updated) = futures::try_join!(
            at_home.deletions(&deletions_at_home),
            assessor.deletions(&deletions),
            at_home.updates(&updates_at_home),
            assessor.updates(&updates)
        )
        .map_err(failed)?;
        let updated = updated_at_home.into_iter().chain(updated);

        let is_to_delete = |impact: &DeletionImpact| to_delete.iter().any(|live| live.uid() == impact.target().uid());
        let (deleted, mut replaced): (Vec<_>, Vec<_>) =
            deleted_at_home.into_iter().chain(deleted).partition(is_to_delete);

        replaced.extend(declared.replaced_unseen.iter().map(|id| assessor.unseen_deletion(id, false)));
        replaced.retain(is_guarded);
        let fix = "remove its hook annotation, or Force=true, from the source";
        replaced.iter().try_for_each(|impact| refuse_if_forbidden(impact, Some(fix)))?;
        proposal.impacts.extend(deleted.into_iter().chain(replaced));
        proposal.impacts.extend(updated.flat_map(|update| update.deletes));
        let hidden = hidden.iter().map(|resource| assessor.unseen_deletion(&resource.id, resource.needs_approval));
        proposal.impacts.extend(hidden.chain(updated_unseen.iter().filter_map(updates::out_of_sight)));
        // A Namespace says best why it must stay, and comes after the Application that holds it.
        proposal.impacts.iter().rev().try_for_each(|impact| refuse_if_forbidden(impact, None))?;

        let definitions = app.into_iter().flat_map(|app| {
            let listed = app.resources().iter().filter(|resource| resource.id.kind == kinds::CRD);
            listed.filter_map(|resource| app.lookup(self.view(), &resource.id).object().cloned())
        });
        let unhandled_finalizers = assessor
            .unhandled_finalizers(&definitions.collect::<Vec<_>>(), &proposal.impacts.iter().collect::<Vec<_>>())
            .await;
        proposal.lines.splice(
            0..0,
            unhandled_finalizers.iter().map(|warning| (Tone::Busy, format!("Warning: {}.", warning.headline()))),
        );
        Ok(proposal)
    }

    async fn declared(
        &self,
        api: &ClusterHandle,
        draft: &Draft,
        app: &Application,
        source: &App,
    ) -> ApiResult<Declared> {
        let (catalog, mut declared) = (self.catalog(), Declared::default());
        let gate = Gate::for_dry_runs(api.clone());
        for written in source.manifests.iter().filter(|written| !written.has_generated_name()) {
            // Nothing can exist of a kind that is not served yet.
            let Some(info) = catalog.get(&written.id.kind) else { continue };
            let manifest = placed(written, info.namespaced, source);
            if let Some(hook) = manifest.hook() {
                if draft.runs_hooks && hook.phases.iter().any(|phase| !phase.is_for_delete()) {
                    note_replaced(api, &manifest.id, &mut declared).await?;
                }
                continue;
            }
            if !draft.written.contains(&manifest.id) {
                continue;
            }
            let changes = match &draft.changing {
                Some(changing) => changing.contains(&manifest.id),
                None => app.resources().iter().any(|resource| resource.id == manifest.id && resource.is_out_of_sync()),
            };
            let Manifest { id, options, body, .. } = &manifest;
            if options.force == Some(true) && (changes || options.replace == Some(true)) {
                note_replaced(api, id, &mut declared).await?;
            }
            let live = app.lookup(self.view(), id).object();
            if changes && (id.kind == kinds::APPLICATION_SET || updates::may_delete(id, live, &body.json())) {
                declared.updates.push(impacts::outcome(&gate, &manifest, live).await?);
            }
        }
        Ok(declared)
    }
}

/// A pause leaves an ApplicationSet OutOfSync. That alone must not make resuming ask for a name.
async fn reapplied_set(api: &ClusterHandle, before: Object) -> ApiResult<Update> {
    let whole = match retrying(RETRY_TIMEOUT, || api.get(before.id(), None)).await {
        Err(error) if error.cause == ApiErrorKind::Forbidden => None,
        answer => answer?,
    };
    let Some(mut manifest) = whole.as_ref().and_then(fields::manifest_of_argo_cd) else {
        return Ok(Update::Unknown { before });
    };
    for field in ["apiVersion", "kind", "metadata"] {
        manifest.put(&[field], before.json()[field].clone());
    }
    Ok(match manifest.list("/spec/generators").is_empty() {
        true => Update::Unknown { before },
        false => Update::Known { before: whole, after: Object::new(manifest) },
    })
}

async fn note_replaced(api: &ClusterHandle, id: &ObjectId, declared: &mut Declared) -> ApiResult<()> {
    match retrying(RETRY_TIMEOUT, || api.get(id, None)).await {
        Ok(live) => declared.replaced.extend(live),
        Err(error) if error.cause == ApiErrorKind::Forbidden => declared.replaced_unseen.push(id.clone()),
        Err(error) => return Err(error),
    }
    Ok(())
}

fn refuse_if_forbidden(impact: &DeletionImpact, fix: Option<&str>) -> Result<(), ActionError> {
    let Some(why) = impact.forbidden_reason() else { return Ok(()) };
    let (id, marks) = (impact.target().id(), "Prune=false,Delete=false");
    let (message, usual_fix) = match impact.extent {
        Extent::CascadeOnly => (
            format!("Argo CD would update {id}, which may delete what must stay: {why}"),
            format!(
                "mark the namespace {marks}, or add --repo-map URL=DIR so that wavedeck can check the new manifest"
            ),
        ),
        Extent::Whole => (
            format!("Argo CD would delete {id}, which must stay, since {why}"),
            match impact.is_unseen() {
                true => "its sync options cannot be seen from here, so have someone who can see it do this".into(),
                false => format!("mark the namespace {marks}, or empty it first"),
            },
        ),
    };
    Err(ActionErrorKind::Consent.with(Diagnostic::new(message).fix(fix.map_or(usual_fix, str::to_owned))))
}
