//! Has the safety module look up what a proposed request would make Argo CD destroy.

use super::ArgoClient;
use crate::cluster::{ApiErrorKind, ApiResult, RETRY_TIMEOUT, retrying, unreadable};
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

const UNKNOWN_SOURCE: &str = "New hooks and options cannot be seen without --repo-map URL=DIR.";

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
        let declared = match (app, &self.source) {
            (Some(app), Some(source)) => self.declared(&draft, app, source).await.map_err(failed)?,
            _ => Declared::default(),
        };
        let Draft { mut proposal, to_delete, mut at_risk, updated, reapplied_sets, hidden, updated_unseen, .. } = draft;
        let is_sync = matches!(proposal.request, Request::Sync { .. });
        if is_sync && self.source.is_none() && app.is_some_and(|app| app.other_cluster.is_none()) {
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
        let mut updates = declared.updates.clone();
        for before in updated.into_iter().filter(|live| !is_declared_set(live)) {
            updates.push(match reapplied_sets.contains(before.id()) {
                true => self.reapplied_set(before).await.map_err(failed)?,
                false => Update::Unknown { before },
            });
        }
        let assessor =
            self.settings.assessor(self.api(), std::slice::from_ref(app.map_or(&self.name, |app| &app.name)));
        let (mut deleted, updated) =
            futures::try_join!(assessor.deletions(&deletions), assessor.updates(&updates)).map_err(failed)?;

        let mut replaced = deleted.split_off(to_delete.len());
        replaced.extend(declared.replaced_unseen.iter().map(|id| assessor.unseen_deletion(id, false)));
        replaced.retain(is_guarded);
        let fix = "remove its hook annotation, or Force=true, from the source";
        replaced.iter().try_for_each(|impact| refuse_if_forbidden(impact, Some(fix)))?;
        proposal.impacts.extend(deleted.into_iter().chain(replaced));
        proposal.impacts.extend(updated.into_iter().flat_map(|update| update.deletes));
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
        proposal
            .lines
            .splice(0..0, unhandled_finalizers.iter().map(|warning| (Tone::Busy, format!("! {}", warning.headline()))));
        Ok(proposal)
    }

    async fn declared(&self, draft: &Draft, app: &Application, source: &App) -> ApiResult<Declared> {
        let (catalog, mut declared) = (self.catalog(), Declared::default());
        let gate = Gate::for_dry_runs(self.api().clone());
        for written in
            source.manifests.iter().filter(|written| !written.has_generated_name() && app.other_cluster.is_none())
        {
            // Nothing can exist of a kind that is not served yet.
            let Some(info) = catalog.get(&written.id.kind) else { continue };
            let manifest = placed(written, info.namespaced, source);
            if let Some(hook) = manifest.hook() {
                if draft.runs_hooks && hook.phases.iter().any(|phase| !phase.is_for_delete()) {
                    self.note_replaced(&manifest.id, &mut declared).await?;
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
                self.note_replaced(id, &mut declared).await?;
            }
            let live = app.lookup(self.view(), id).object();
            if changes && (id.kind == kinds::APPLICATION_SET || updates::may_delete(id, live, &body.json())) {
                declared.updates.push(impacts::outcome(&gate, &manifest, live).await?);
            }
        }
        Ok(declared)
    }

    /// A pause leaves an ApplicationSet OutOfSync. That alone must not make resuming ask for a name.
    async fn reapplied_set(&self, before: Object) -> ApiResult<Update> {
        let whole = match retrying(RETRY_TIMEOUT, || self.api().get(before.id(), None)).await {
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

    async fn note_replaced(&self, id: &ObjectId, declared: &mut Declared) -> ApiResult<()> {
        match retrying(RETRY_TIMEOUT, || self.api().get(id, None)).await {
            Ok(live) => declared.replaced.extend(live),
            Err(error) if error.cause == ApiErrorKind::Forbidden => declared.replaced_unseen.push(id.clone()),
            Err(error) => return Err(error),
        }
        Ok(())
    }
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
