//! Reads a dry run's answer: a change, a check that must wait for its step, or a problem.

use std::collections::HashMap;

use super::order::{self, Place};

use super::remarks::{FIELDS_NAMED, remarks};
use super::step::TAKES_OVER_UNTRACKED;
use super::targets::Targets;
use super::{Apply, Change, Item, Phase, Problem, ProblemKind, Work, hooks, refusals};
use crate::cluster::{ApiError, ApiErrorKind};
use crate::model::text::shell_word;
use crate::model::unapplied::{self, Match, Unapplied};
use crate::model::{
    Catalog, Diagnostic, JsonExt, Manifest, Object, ObjectId, field_resets, fields, hook, ignore, text,
};

#[derive(Clone, Debug)]
pub struct Preview {
    pub live: Option<Object>,
    pub answer: DryRun,
    pub unapplied: Unapplied,
}

#[derive(Clone, Debug)]
pub enum DryRun {
    /// The object as the write would leave it.
    Accepted(Object),
    /// No dry run was needed for this live object, since we own just the manifest's fields and each has its value.
    Settled(Object),
    /// The manifest is valid as a new object, and the live one has to go first.
    AsNew,
    Refused(ApiError),
}

impl Preview {
    pub fn new(live: Option<Object>, answer: DryRun) -> Self {
        Self { live, answer, unapplied: Unapplied::default() }
    }

    fn is_unchanged(&self, manifest: &Manifest) -> bool {
        match (&self.live, &self.answer) {
            (Some(live), DryRun::Accepted(result)) => {
                // A kind without a status subresource takes its status from the manifest.
                let sets_status = manifest.body.has("status") && live.version() == result.version();
                ignore::same_content(&manifest.ignored, live, result)
                    && self.unapplied.stuck.is_empty()
                    && !(sets_status && live.json()["status"] != result.json()["status"])
            }
            (_, DryRun::Settled(_)) => true,
            _ => false,
        }
    }
}

pub(super) struct Judge<'a> {
    targets: &'a Targets,
    previews: &'a HashMap<ObjectId, Preview>,
    catalog: &'a Catalog,
    /// What the plan changes, which another object's admission can depend on.
    providers: Vec<&'a Place>,
    /// What the plan changes that can give another object new defaults, or a new schema.
    shapers: Vec<&'a Place>,
    first_prune: Option<Phase>,
}

impl<'a> Judge<'a> {
    pub fn new(
        targets: &'a Targets,
        places: &'a [Place],
        previews: &'a HashMap<ObjectId, Preview>,
        catalog: &'a Catalog,
        first_prune: Option<Phase>,
    ) -> Self {
        let changes =
            |manifest: &Manifest| !previews.get(&manifest.id).is_some_and(|preview| preview.is_unchanged(manifest));
        let any_refusal = previews.values().any(|preview| matches!(preview.answer, DryRun::Refused(_)));
        let providers = places.iter().filter(|place| any_refusal && changes(&place.manifest)).collect();
        let changes_spec = |manifest: &Manifest| match previews.get(&manifest.id) {
            Some(Preview { live, answer: DryRun::Accepted(result), .. }) => ["spec", "webhooks"]
                .iter()
                .any(|key| live.as_ref().is_none_or(|live| live.json()[key] != result.json()[key])),
            _ => false,
        };
        let shapers = places
            .iter()
            .filter(|place| refusals::may_shape_others(&place.manifest) && changes_spec(&place.manifest))
            .collect();
        Self { targets, previews, catalog, providers, shapers, first_prune }
    }

    /// None for the Namespace of `CreateNamespace` when it exists already.
    pub fn item(&self, place: &Place, problems: &mut Vec<Problem>, warnings: &mut Vec<Diagnostic>) -> Option<Item> {
        let manifest = &place.manifest;
        let preview = self.previews.get(&manifest.id);
        let live = preview.and_then(|preview| preview.live.clone());
        if manifest.is_bare_namespace() && live.as_ref().is_some_and(|live| !live.is_terminating()) {
            return None;
        }
        let mut notes: Vec<String> = Vec::new();
        notes.extend(
            place.hoisted_for.as_ref().map(|user| format!("moved from wave {} for {}", manifest.wave, user.short())),
        );
        let mut apply = Apply {
            manifest: manifest.clone(),
            change: Change::Apply,
            live,
            expected: None,
            unapplied: Unapplied::default(),
            deferred: false,
            is_awaited: true,
        };
        if let Some(progress) = self.progress_of_hook(manifest, apply.live.as_ref()) {
            apply.change = Change::Unchanged;
            notes.push(progress);
        } else if let Some(preview) = preview {
            notes.extend(manifest.hook().map(|_| "hook".to_owned()));
            if self.catalog.assumes(&manifest.id.kind) {
                notes.push("assumed healthy".into());
            }
            problems.extend(self.read(place, preview, &mut apply, &mut notes).err());
            if let DryRun::Accepted(result) | DryRun::Settled(result) = &preview.answer
                && (!apply.deferred || apply.expected.is_some())
            {
                warnings.extend(remarks(manifest, result, &preview.unapplied, self.targets.is_revised));
            }
        }
        let note = (!notes.is_empty()).then(|| notes.join("; "));
        Some(Item { note, ..Item::new(&manifest.id, Work::Apply(apply), order::rank(&manifest.id.kind)) })
    }

    /// For a hook that the operation being resumed has already started.
    fn progress_of_hook(&self, manifest: &Manifest, live: Option<&Object>) -> Option<String> {
        let (key, operation) = (manifest.hook_key()?, &self.targets.operation);
        let exists = live.is_some_and(|live| live.is_hook_of(&operation.id) && live.annotation(hook::KEY) == Some(key));
        match operation.hooks.get(key).map(|record| record.result) {
            Some(Some(result)) => Some(format!("hook, already {}", result.words())),
            Some(None) => Some("hook, already started".into()),
            None => exists.then(|| "hook, already started".into()),
        }
    }

    fn read(
        &self,
        place: &Place,
        preview: &Preview,
        apply: &mut Apply,
        notes: &mut Vec<String>,
    ) -> Result<(), Problem> {
        let (manifest, id) = (&*place.manifest, &place.manifest.id);
        // Such a hook has gone by the time of this step, in the cleanup or in this hook's own earlier phase.
        let is_first_phase = || {
            !self.targets.manifests.iter().any(|other| {
                other.id == *id && other.hook().map(|hook| &hook.phases) < manifest.hook().map(|hook| &hook.phases)
            })
        };
        let goes_earlier = |live: &Object| {
            live.app().is_some() && hooks::is_leftover(live, &self.targets.operation.id)
                || (manifest.hook().is_some() && !live.is_hook_of(&self.targets.operation.id) && !is_first_phase())
        };
        let staying = preview.live.as_ref().filter(|live| !live.is_terminating() && !goes_earlier(live));
        apply.change = if staying.is_some() { Change::Update } else { Change::Create };
        notes.extend(
            self.handover(manifest, preview.live.as_ref()).map_err(|problem| ProblemKind::Input.with(problem))?,
        );
        if preview.live.as_ref().is_some_and(Object::is_terminating) {
            notes.push("waits for the one that is terminating".into());
        } else if manifest.is_tracked()
            && !manifest.is_compared_as_argo_cd
            && staying.is_some_and(|live| live.app().is_none())
        {
            let note = if manifest.hook().is_some() { "replaces an untracked object" } else { TAKES_OVER_UNTRACKED };
            notes.push(note.into());
        }
        apply.unapplied.clone_from(&preview.unapplied);
        let shaper = self
            .shapers
            .iter()
            .find(|shaper| shaper.may_precede(place) && refusals::shapes(&shaper.manifest, manifest));
        // With Validate=false, the old schema drops a new field without a word.
        let may_gain_fields = shaper.is_some() && !preview.unapplied.ignored.is_empty();
        match &preview.answer {
            DryRun::Settled(_) => apply.change = Change::Unchanged,
            DryRun::Accepted(_) if preview.is_unchanged(manifest) && !may_gain_fields => {
                apply.change = Change::Unchanged
            }
            DryRun::Accepted(result) => {
                if let Some(shaper) = shaper {
                    apply.deferred = true;
                    notes.push(format!(
                        "checked again in its step: {} may change the result",
                        shaper.manifest.id.short()
                    ));
                }
                if !preview.unapplied.stuck.is_empty() {
                    notes.push(format!(
                        "{} cannot change in place",
                        text::some_of(&preview.unapplied.stuck, FIELDS_NAMED)
                    ));
                }
                let count = |object: &Object| object.json().int("/spec/replicas");
                if let Some(kept) = count(result).filter(|kept| *kept != 1 && staying.and_then(count) == Some(*kept))
                    && manifest.body.at(&["spec", "replicas"]).is_null()
                {
                    notes.push(format!("keeps its {kept} replicas"));
                }
                let mut resets = staying.map(|live| field_resets::by_manager(live, result)).unwrap_or_default();
                resets.retain(|manager, _| !manifest.is_compared_as_argo_cd || !manager.starts_with("argocd"));
                for (manager, paths) in resets {
                    notes.push(format!("resets {}, which {manager} set", text::some_of(paths, FIELDS_NAMED)));
                }
                apply.expected = (!may_gain_fields).then(|| result.clone());
            }
            DryRun::AsNew if staying.is_some() => apply.change = Change::Recreate,
            DryRun::AsNew => {}
            DryRun::Refused(error) => match self.reason_to_defer(place, error) {
                Some(reason) => {
                    if staying.is_some() && manifest.hook().is_some() {
                        apply.change = Change::Recreate;
                    }
                    apply.deferred = true;
                    notes.push(format!("checked in its step: {reason}"));
                }
                None => {
                    if error.cause == ApiErrorKind::Forbidden
                        && staying.is_some_and(|live| seems_unchanged(manifest, live))
                    {
                        apply.change = Change::Unchanged;
                    }
                    return Err(refusals::problem(manifest, error));
                }
            },
        }
        Ok(())
    }

    /// An object changes apps only when the source shows that the other app has let go of it.
    fn handover(&self, manifest: &Manifest, live: Option<&Object>) -> Result<Option<String>, Diagnostic> {
        let (id, us, siblings) = (&manifest.id, &self.targets.app.name, &self.targets.siblings);

        match (live.and_then(Object::app), siblings.declarers(id).find(|other| *other < us)) {
            _ if manifest.is_bare_namespace() => Ok(None),
            (Some(owner), _) if Some(owner) == self.targets.name_in_argo_cd.as_ref() => Ok(None),
            (Some(owner), _) if owner == us => Ok(None),
            (Some(owner), _) if !siblings.has_given_up(owner, id) => {
                let moved = "remove it from one app's source; to move it here, sync both apps together or remove its argocd.argoproj.io/tracking-id annotation";
                // An app of plain manifests is named after its folder, so a renamed folder looks like another app.
                let fix = match self.targets.app.definition.is_none() && !siblings.knows(owner) {
                    true => format!(
                        "if these are the manifests of {owner} in a new place, add --app {} --adopt; otherwise {moved}",
                        shell_word(owner.as_str())
                    ),
                    false => moved.into(),
                };
                Err(manifest.diagnostic(format!("{id} belongs to the app {owner}")).fix(fix))
            }
            (_, Some(other)) if manifest.is_tracked() => Err(manifest
                .diagnostic(format!("{id} is also in the app {other}"))
                .fix("remove it from one app's source")),
            (owner, _) => Ok(owner.map(|owner| format!("moves here from the app {owner}"))),
        }
    }

    fn reason_to_defer(&self, place: &Place, error: &ApiError) -> Option<String> {
        let manifest = &place.manifest;
        let mut earlier = self.providers.iter().filter(|provider| provider.may_precede(place));
        let explains = |provider: &Manifest| refusals::explains(provider, manifest, error);
        let is_parameter = |provider: &Manifest| {
            provider.id != manifest.id
                && refusals::is_parameter(provider, error, self.targets.manifests.iter().map(|other| &**other))
        };
        let is_by_policy = error.message.contains("ValidatingAdmissionPolicy");
        let frees_its_port = |provider: &Manifest| {
            let live = self.previews.get(&provider.id).and_then(|preview| preview.live.as_ref());
            provider.id != manifest.id && live.is_some_and(|live| refusals::holds_its_node_port(live, manifest, error))
        };
        if let Some(provider) = earlier.find(|provider| {
            explains(&provider.manifest)
                || frees_its_port(&provider.manifest)
                || (is_by_policy && is_parameter(&provider.manifest))
        }) {
            return Some(format!("needs {}", provider.manifest.id.short()));
        }
        let mut foreign = self.targets.siblings.providers.iter().filter(|(app, _)| *app != self.targets.app.name);
        if let Some((app, provider)) = foreign.find(|(_, provider)| explains(provider)) {
            return Some(format!("needs {} from the app {app}", provider.id.short()));
        }
        let reason = match error.cause {
            ApiErrorKind::KindMissing if manifest.options.skip_missing_kind == Some(true) => {
                "its kind is not installed yet"
            }
            ApiErrorKind::WebhookDown => "a webhook does not answer yet",
            ApiErrorKind::AccountMissing if error.message.contains("\"default\"") => {
                "the default account does not exist yet"
            }
            ApiErrorKind::Denied if error.is_about_dry_runs() => "a webhook does not support dry runs",
            ApiErrorKind::Denied | ApiErrorKind::Invalid
                if self.first_prune.is_some_and(|phase| phase < place.phase) && refusals::is_a_clash(error) =>
            {
                "a prune comes first"
            }

            _ => return None,
        };
        Some(reason.to_owned())
    }
}

/// For a user who may not ask for a dry run.
fn seems_unchanged(manifest: &Manifest, live: &Object) -> bool {
    let mut wanted = ignore::without(&manifest.ignored, &manifest.body.json(), live);
    wanted.take_at(&["status"]);
    unapplied::missing(&wanted, live.json(), Match::Exact).is_empty()
        && ignore::same_content(&manifest.ignored, live, &Object::new(fields::without_dropped(manifest, live)))
}
