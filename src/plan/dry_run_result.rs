//! Reads a dry run's answer: a change, a check that must wait for its step, or a problem.

use std::collections::HashMap;

use super::order::{self, Place};
use super::placement::is_provider;
use super::step::TAKES_OVER_UNTRACKED;
use super::targets::Targets;
use super::{Apply, Change, Item, Phase, Problem, ProblemKind, Work, hooks};
use crate::cluster::{ApiError, ApiErrorKind};
use crate::model::{
    Catalog, Diagnostic, Manifest, Object, ObjectId, field_resets, fields, hook, ignore, json, kinds, text,
};

/// The diff shows the rest.
const RESETS_NAMED: usize = 6;

#[derive(Clone, Debug)]
pub struct Preview {
    pub live: Option<Object>,
    pub answer: DryRun,
}

#[derive(Clone, Debug)]
pub enum DryRun {
    /// The object as the write would leave it.
    Accepted(Object),
    /// The manifest is valid as a new object, and the live one has to go first.
    AsNew,
    Refused(ApiError),
}

impl Preview {
    fn is_unchanged(&self, manifest: &Manifest) -> bool {
        match (&self.live, &self.answer) {
            (Some(live), DryRun::Accepted(result)) => {
                // A kind without a status subresource takes its status from the manifest.
                let sets_status = manifest.body.has("status") && live.version() == result.version();
                ignore::same_content(&manifest.ignored, live, result)
                    && !(sets_status && live.json()["status"] != result.json()["status"])
            }
            _ => false,
        }
    }
}

pub(super) struct Judge<'a> {
    targets: &'a Targets,
    previews: &'a HashMap<ObjectId, Preview>,
    catalog: &'a Catalog,
    /// What the plan changes that another object's admission can depend on.
    providers: Vec<&'a Place>,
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
        let providers =
            places.iter().filter(|place| is_provider(&place.manifest) && changes(&place.manifest)).collect();
        Self { targets, previews, catalog, providers, first_prune }
    }

    /// None for the Namespace of `CreateNamespace` when it exists already.
    pub fn item(&self, place: &Place, problems: &mut Vec<Problem>) -> Option<Item> {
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
        } else if manifest.is_tracked() && staying.is_some_and(|live| live.app().is_none()) {
            let note = if manifest.hook().is_some() { "replaces an untracked object" } else { TAKES_OVER_UNTRACKED };
            notes.push(note.into());
        }
        match &preview.answer {
            DryRun::Accepted(_) if preview.is_unchanged(manifest) => apply.change = Change::Unchanged,
            DryRun::Accepted(result) => {
                for (manager, paths) in staying.map(|live| field_resets::by_manager(live, result)).unwrap_or_default() {
                    notes.push(format!("resets {}, which {manager} set", text::some_of(paths, RESETS_NAMED)));
                }
                apply.expected = Some(result.clone());
            }
            DryRun::AsNew if staying.is_some() => apply.change = Change::Recreate,
            DryRun::AsNew => {}
            DryRun::Refused(error) => match self.reason_to_defer(place, staying, error) {
                Some(reason) => {
                    if staying.is_some() && manifest.hook().is_some() {
                        apply.change = Change::Recreate;
                    }
                    apply.deferred = true;
                    notes.push(format!("checked in its step: {reason}"));
                }
                None => {
                    if error.cause == ApiErrorKind::Forbidden
                        && staying.is_some_and(|live| json::contains(live.json(), &manifest.body.json()))
                    {
                        apply.change = Change::Unchanged;
                    }
                    return Err(refusal(manifest, error));
                }
            },
        }
        Ok(())
    }

    /// An object changes apps only when the source shows that the other app has let go of it.
    fn handover(&self, manifest: &Manifest, live: Option<&Object>) -> Result<Option<String>, Diagnostic> {
        let (id, us, siblings) = (&manifest.id, &self.targets.app.name, &self.targets.siblings);
        let fix = "remove it from one app's source; to move it here, sync both apps together or remove its argocd.argoproj.io/tracking-id annotation";
        match (live.and_then(Object::app), siblings.declarers(id).find(|other| *other < us)) {
            _ if manifest.is_bare_namespace() => Ok(None),
            (Some(owner), _) if owner == us => Ok(None),
            (Some(owner), _) if !siblings.has_given_up(owner, id) => {
                Err(manifest.diagnostic(format!("{id} belongs to the app {owner}")).fix(fix))
            }
            (_, Some(other)) if manifest.is_tracked() => Err(manifest
                .diagnostic(format!("{id} is also in the app {other}"))
                .fix("remove it from one app's source")),
            (owner, _) => Ok(owner.map(|owner| format!("moves here from the app {owner}"))),
        }
    }

    fn reason_to_defer(&self, place: &Place, live: Option<&Object>, error: &ApiError) -> Option<String> {
        let manifest = &place.manifest;
        let mut earlier = self.providers.iter().filter(|provider| provider.may_precede(place));
        if let Some(provider) = earlier.find(|provider| explains(&provider.manifest, manifest, error)) {
            return Some(format!("needs {}", provider.manifest.id.short()));
        }
        let mut foreign = self.targets.siblings.providers.iter().filter(|(app, _)| *app != self.targets.app.name);
        if let Some((app, provider)) = foreign.find(|(_, provider)| explains(provider, manifest, error)) {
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
            ApiErrorKind::Denied if error.message.contains("does not support dry run") => {
                "a webhook does not support dry runs"
            }
            ApiErrorKind::Denied | ApiErrorKind::Invalid
                if self.first_prune.is_some_and(|phase| phase < place.phase) && is_a_clash(error) =>
            {
                "a prune comes first"
            }
            // The dry run still held the fields that the takeover drops, and those may be what clashed.
            ApiErrorKind::Invalid
                if live.is_some_and(fields::has_predecessor)
                    && manifest.hook().is_none()
                    && !error.is_immutable_field() =>
            {
                "its fields are taken over first"
            }
            _ => return None,
        };
        Some(reason.to_owned())
    }
}

/// A refusal that another object's presence may cause, rather than the manifest alone.
fn is_a_clash(error: &ApiError) -> bool {
    error.cause == ApiErrorKind::Denied || error.message.contains("already")
}

/// Whether applying `provider` may take away the error that `user` got.
fn explains(provider: &Manifest, user: &Manifest, error: &ApiError) -> bool {
    let says = |words: &str| error.message.contains(words);
    let is_near = provider.id.namespace.is_empty() || provider.id.namespace == user.id.namespace;
    match &*provider.id.kind.kind {
        _ if provider.id == user.id || !is_near => false,
        _ if provider.id.kind == kinds::CRD => provider.defined_kind() == user.id.kind,
        "APIService" => provider.body.at(&["spec", "group"]).as_str() == Some(&user.id.kind.group),
        _ if error.cause == ApiErrorKind::Schema => false,
        "Namespace" => {
            provider.id.name == user.id.namespace
                && (error.cause == ApiErrorKind::NotFound || says("PodSecurity") || says("being terminated"))
        }
        "ResourceQuota" => says("quota"),
        "LimitRange" => says("usage per") || says("must specify"),
        _ => {
            matches!(error.cause, ApiErrorKind::AccountMissing | ApiErrorKind::NotFound | ApiErrorKind::Denied)
                && (says(&format!("\"{}\"", provider.id.name)) || says(&format!("name {} ", provider.id.name)))
        }
    }
}

fn refusal(manifest: &Manifest, error: &ApiError) -> Problem {
    let id = &manifest.id;
    let (kind, fix) = match error.cause {
        ApiErrorKind::Forbidden => {
            (ProblemKind::Permission, "ask for that permission, or use another --context".to_owned())
        }
        ApiErrorKind::Unauthorized => (ProblemKind::Unseen, "log in again".into()),
        cause if cause.is_outage() => (ProblemKind::Unseen, "try again when the API server is healthy".into()),
        ApiErrorKind::NotFound if error.message.starts_with("namespaces ") => (
            ProblemKind::Input,
            format!(
                "add the Namespace {} to the source; for the destination, --sync-option CreateNamespace=true also works",
                id.namespace
            ),
        ),
        ApiErrorKind::Schema if error.message.contains("expected string") => {
            (ProblemKind::Input, "put that value in quotes".into())
        }
        ApiErrorKind::Schema if error.message.contains("duplicate entries") => {
            (ProblemKind::Input, "remove one of the two entries".into())
        }
        ApiErrorKind::Schema if error.message.contains("not declared") || error.message.contains("unknown field") => {
            (ProblemKind::Input, "correct that field, or set the sync option Validate=false to drop it".into())
        }
        ApiErrorKind::Schema => (ProblemKind::Input, "give that field a value of the type that it expects".into()),
        ApiErrorKind::Invalid if error.message.contains("already allocated") => (
            ProblemKind::Input,
            "choose another; if an object that this sync prunes uses it, prune with PruneFirst=true".into(),
        ),
        ApiErrorKind::AccountMissing => {
            (ProblemKind::Input, "add the ServiceAccount to this wave or an earlier one".into())
        }
        _ if error.is_immutable_field() => (
            ProblemKind::Input,
            "undo that change, or set the sync option Force=true to delete and recreate the object".into(),
        ),
        _ => (ProblemKind::Input, "change the manifest to satisfy the server".into()),
    };
    kind.with(manifest.diagnostic(format!("the dry run of {id} was refused: {}", error.summary())).fix(fix))
}
