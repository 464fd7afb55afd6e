//! One apply, as a dry run or for real. Both take the same way, so that the first shows what the second does.

use serde_json::{Value, json};

use super::body;
use crate::cluster::{ApiError, ApiErrorKind, ApiResult, Mode, Validation};
use crate::model::three_way::{self, Owners};
use crate::model::{JsonExt, Manifest, Object, annotations, clashes, fields, ignore, json, kinds};
use crate::safety::{Edit, Gate, managers, updates};

/// No stored object has this version. The server ignores it when it creates, and otherwise answers with a conflict.
const VERSION_OF_NO_OBJECT: &str = "1";
/// Each round takes out one thing that clashes.
const MAX_CLASHES: usize = 32;

pub(super) struct Apply<'a> {
    pub gate: &'a Gate,
    pub manifest: &'a Manifest,
}

impl Apply<'_> {
    async fn write(&self, edit: Edit, mode: Mode) -> ApiResult<Object> {
        self.gate.write(&self.manifest.id, self.manifest.version(), &edit, mode).await
    }

    pub async fn send(&self, live: Option<&Object>, mode: Mode) -> ApiResult<Object> {
        let manifest = self.manifest;
        // A hook is only ever created, so that a repeated request cannot touch one that has run.
        // An apply of a bare Namespace would drop what another app has just set on it.
        if manifest.hook().is_some() || manifest.is_bare_namespace() {
            return self.send_whole(manifest.body.json(), live, mode).await;
        }
        let body = body::to_send(self.gate, manifest, live).await?;
        // Argo CD compares first, and replaces only what differs.
        if let Some(live) = live.filter(|_| manifest.is_compared_as_argo_cd && replaces(manifest, live)) {
            let applied = self.dry_run_over(&body, live).await?;
            if ignore::same_content(&manifest.ignored, live, &applied) {
                return Ok(applied);
            }
        }
        if replaces(manifest, live) {
            match self.send_whole(body.clone(), live, mode).await {
                // What the server filled in and cannot change, such as a Job's selector, is missing from a replacement.
                Err(error) if error.cause == ApiErrorKind::Invalid && live.is_some() => {}
                answer => return answer,
            }
        }
        match (live, mode) {
            (None, _) => match self.server_side(body.clone(), None, mode).await {
                Err(error) if error.lists_a_key_twice() => {
                    Ok(noting_duplicates(&self.send_whole(body, None, mode).await?, &error))
                }
                answer => answer,
            },
            (Some(live), Mode::DryRun) => self.dry_run_over(&body, live).await,
            (Some(live), Mode::Commit) => self.update(body, live).await,
        }
    }

    async fn dry_run_over(&self, body: &Value, live: &Object) -> ApiResult<Object> {
        match self.server_side(body.clone(), Some(live), Mode::DryRun).await {
            Ok(result) if fields::has_predecessor(live) => self.without_leftovers(body, live, &result).await,
            Err(error) if may_pass_as_patch(&error) => self.as_patch(body, live, error, Mode::DryRun).await,
            answer => answer,
        }
    }

    async fn update(&self, body: Value, live: &Object) -> ApiResult<Object> {
        // The dry run met the object before its takeover, and so must the choice between the two ways.
        if fields::has_predecessor(live) {
            match self.server_side(body.clone(), Some(live), Mode::DryRun).await {
                Err(error) if may_pass_as_patch(&error) => return self.patch_and_own(body, live, error).await,
                Err(error) if !error.is_about_dry_runs() => return Err(error),
                _ => {}
            }
        }
        let ours = self.take_over(live).await?;
        match self.server_side(body.clone(), Some(&ours), Mode::Commit).await {
            Err(error) if may_pass_as_patch(&error) => self.patch_and_own(body, &ours, error).await,
            answer => answer,
        }
    }

    async fn take_over(&self, live: &Object) -> ApiResult<Object> {
        if !fields::has_predecessor(live) {
            return Ok(live.clone());
        }
        let metadata = json!({"resourceVersion": live.version(), "managedFields": fields::taken_over(live)});
        self.write(Edit::MergePatch(json!({"metadata": metadata})), Mode::Commit).await
    }

    /// The apply after the patch changes no value. It makes the manifest's fields, and no others, ours.
    async fn patch_and_own(&self, body: Value, live: &Object, refusal: ApiError) -> ApiResult<Object> {
        let can_be_applied = !refusal.lists_a_key_twice();
        let ours = self.take_over(&self.as_patch(&body, live, refusal, Mode::Commit).await?).await?;
        if can_be_applied { self.server_side(body, Some(&ours), Mode::Commit).await } else { Ok(ours) }
    }

    async fn server_side(&self, mut body: Value, mut live: Option<&Object>, mode: Mode) -> ApiResult<Object> {
        let manifest = self.manifest;
        // What such a write deletes, or the count that it keeps, was worked out for one version.
        let needs_its_version =
            updates::applying_may_delete(manifest, live) || body::keeps_replicas(manifest, &body).is_some();
        let target = live;
        if mode == Mode::Commit {
            pin(&mut body, live);
        }
        loop {
            match self.write(Edit::Apply(body.clone()), mode).await {
                // An apply cannot be told to ignore unknown fields, so we drop those that it names.
                Err(error) if error.cause == ApiErrorKind::Schema && validation(manifest) == Validation::Ignore => {
                    match fields::without_undeclared(&body, &error.message) {
                        Some(known) => body = known,
                        None if may_pass_as_patch(&error) => return Err(error),
                        None => return self.send_whole(manifest.body.json(), target, mode).await,
                    }
                }
                // Most conflicts are with a status update. The second try names no version, so a busy object cannot starve it.
                Err(error)
                    if error.cause == ApiErrorKind::Conflict
                        && !needs_its_version
                        && let Some(seen) = live.take() =>
                {
                    let current = self.gate.api.get(&manifest.id, None).await?;
                    if !current.is_some_and(|current| managers::has_same_owner(seen, &current)) {
                        return Err(error);
                    }
                    body.take_at(&["metadata", "resourceVersion"]);
                }
                answer => return answer,
            }
        }
    }

    async fn send_whole(&self, body: Value, live: Option<&Object>, mode: Mode) -> ApiResult<Object> {
        let validation = validation(self.manifest);
        match live {
            Some(live) => self.write(Edit::Replace(replacement(body, live), validation), mode).await,
            None => self.write(Edit::Create(body, validation), mode).await,
        }
    }

    /// A dry run cannot include the takeover, so we drop the leftovers and let the server put its defaults back.
    async fn without_leftovers(&self, body: &Value, live: &Object, result: &Object) -> ApiResult<Object> {
        let (dropped, mut kept) = fields::ownership(self.manifest, live);

        json::merge(&mut kept, &fields::owned_by_us(result));
        let mut target = result.json().clone();
        three_way::prune(&mut target, Owners { dropped: &dropped, kept: &kept });
        body::clear_older_account_field(self.manifest, body, &mut target);
        if target == *result.json() {
            return Ok(result.clone());
        }
        match self.write(Edit::MergePatch(patch(live, &target)), Mode::DryRun).await {
            Err(error) if may_pass_as_patch(&error) => self.as_patch(body, live, error, Mode::DryRun).await,
            answer => answer,
        }
    }

    /// For when the server refuses an apply over what is there: it keeps each field that we do not own, even one that
    /// the manifest rules out.
    async fn as_patch(&self, body: &Value, live: &Object, refusal: ApiError, mode: Mode) -> ApiResult<Object> {
        let at_our_version = if live.kind_version() == self.manifest.version() {
            None
        } else {
            self.gate.api.get(live.id(), Some(self.manifest.version())).await?
        };
        let live = at_our_version.as_ref().filter(|now| now.version() == live.version()).unwrap_or(live);
        let (dropped, kept) = fields::ownership(self.manifest, live);
        let mut target = three_way::merged(live.json(), body, Owners { dropped: &dropped, kept: &kept });
        for _ in 0..MAX_CLASHES {
            let mut patch = patch(live, &target);
            if mode == Mode::Commit {
                pin(&mut patch, Some(live));
            }
            match self.write(Edit::MergePatch(patch), mode).await {
                Ok(result) => return Ok(noting_duplicates(&result, &refusal)),
                Err(error) if error.cause == ApiErrorKind::Invalid => {
                    if !clashes::resolve(&mut target, body, &error.message) {
                        return Err(error);
                    }
                }
                Err(error)
                    if error.cause == ApiErrorKind::Schema && validation(self.manifest) == Validation::Ignore =>
                {
                    return self.send_whole(body.clone(), Some(live), mode).await;
                }
                Err(error) => return Err(error),
            }
        }
        Err(refusal)
    }
}

fn may_pass_as_patch(error: &ApiError) -> bool {
    error.lists_a_key_twice()
        || error.is_about_an_outdated_object()
        || (error.cause == ApiErrorKind::Invalid && !error.is_about_another_uid())
}

fn noting_duplicates(result: &Object, refusal: &ApiError) -> Object {
    if !refusal.lists_a_key_twice() {
        return result.clone();
    }
    let warning = format!("{}; it is sent as it is written, as kubectl apply would send it", refusal.summary());
    result.with_warnings([warning].into_iter().chain(result.warnings().iter().cloned()).collect())
}

/// Leaves alone what the server keeps for itself.
fn patch(live: &Object, target: &Value) -> Value {
    let mut patch = three_way::patch_between(live.json(), target);
    for field in ["managedFields", "resourceVersion", "generation"] {
        patch.take_at(&["metadata", field]);
    }
    patch
}

/// Makes the write fail with a conflict unless it meets the object as it was last seen.
fn pin(body: &mut Value, live: Option<&Object>) {
    body.put(&["metadata", "resourceVersion"], live.map_or(VERSION_OF_NO_OBJECT, Object::version));
    if let Some(live) = live {
        body.put(&["metadata", "uid"], &*live.uid().0);
    }
}

pub(super) fn replaces(manifest: &Manifest, live: Option<&Object>) -> bool {
    manifest.options.replace == Some(true) || live.is_some_and(|live| live.options().replace == Some(true))
}

pub(super) fn validation(manifest: &Manifest) -> Validation {
    if manifest.options.validate == Some(false) { Validation::Ignore } else { Validation::Strict }
}

/// Dropping a finalizer or an owner would change what a later deletion does, so those stay. So do an
/// Application's history and its running operation.
fn replacement(mut body: Value, live: &Object) -> Value {
    body.put(&["metadata", "resourceVersion"], live.version());
    for (key, value) in annotations::SET_BY_CONTROLLERS.into_iter().filter_map(|key| Some((key, live.annotation(key)?)))
    {
        body.put(&["metadata", "annotations", key], value);
    }
    for field in ["finalizers", "ownerReferences"] {
        if let (None, Some(kept)) = (body["metadata"].get(field), live.json()["metadata"].get(field)) {
            body.put(&["metadata", field], kept.clone());
        }
    }
    for field in ["status", "operation"].into_iter().filter(|_| live.id().kind == kinds::APPLICATION) {
        if let (None, Some(kept)) = (body.get(field), live.json().get(field)) {
            body.put(&[field], kept.clone());
        }
    }
    body
}
