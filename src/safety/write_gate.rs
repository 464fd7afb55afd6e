//! Every write to the cluster passes through here.

use std::sync::Arc;

use serde_json::Value;

use super::consent::{Approved, DeletePermit};
use super::fence::Fence;
use crate::cluster::{ApiError, ApiErrorKind, ApiResult, ClusterHandle, Mode, Validation, Write};
use crate::model::options::Propagation;
use crate::model::record::is_own_state;
use crate::model::{Object, ObjectId, kinds, secret};

/// A write that is no delete.
#[derive(Clone, Debug)]
pub enum Edit {
    /// A server-side apply that forces conflicts.
    Apply(Value),
    Create(Value, Validation),
    Replace(Value, Validation),
    MergePatch(Value),
}

impl Edit {
    /// Whether no controller could delete anything because of it.
    fn is_harmless(&self, id: &ObjectId) -> bool {
        match self {
            Self::Apply(body) | Self::Replace(body, _) => is_own_state(body),
            Self::Create(body, _) => is_own_state(body) || id.kind == kinds::NAMESPACE || id.kind == kinds::EVENT,
            Self::MergePatch(patch) => {
                let only_metadata = patch.as_object().is_some_and(|fields| fields.keys().all(|key| key == "metadata"));
                let approves = patch["metadata"]["annotations"].get("argocd.argoproj.io/deletion-approved").is_some();
                only_metadata && !approves && patch["metadata"].get("ownerReferences").is_none()
            }
        }
    }

    fn to_write(&self) -> Write {
        match self.clone() {
            Self::Apply(body) => Write::Apply(body),
            Self::Create(body, validation) => Write::Create(body, validation),
            Self::Replace(body, validation) => Write::Replace(body, validation),
            Self::MergePatch(patch) => Write::MergePatch(patch),
        }
    }
}

#[derive(Clone)]
pub struct Gate {
    pub api: ClusterHandle,
    read_only: bool,
    /// Without this, only harmless edits pass.
    approval: Option<Arc<Approved>>,
    /// None for writes that belong to no operation, such as those of the lease itself.
    fence: Option<Arc<Fence>>,
}

impl Gate {
    pub fn new(api: ClusterHandle, read_only: bool) -> Self {
        Self { api, read_only, approval: None, fence: None }
    }

    pub fn for_dry_runs(api: ClusterHandle) -> Self {
        Self::new(api, true)
    }

    #[must_use]
    pub fn behind(&self, fence: Arc<Fence>) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    /// For the edits that this approval was given for.
    #[must_use]
    pub fn with_approval(&self, approval: Approved) -> Self {
        Self { approval: Some(Arc::new(approval)), ..self.clone() }
    }

    pub fn approval(&self) -> Option<&Approved> {
        self.approval.as_deref()
    }

    pub async fn write(&self, id: &ObjectId, version: &str, edit: &Edit, mode: Mode) -> ApiResult<Object> {
        let is_approved = self.approval().is_some_and(|approval| approval.covers(id));
        if mode == Mode::Commit && !is_approved && !edit.is_harmless(id) {
            return Err(ApiErrorKind::Withheld.error(format!("nobody approved this write to {id}")));
        }
        self.send(id, version, &edit.to_write(), mode).await.map_err(|error| match edit {
            Edit::Apply(body) | Edit::Create(body, _) | Edit::Replace(body, _) => scrubbed(error, body),
            Edit::MergePatch(_) => error,
        })
    }

    /// Deletes exactly this version of the object.
    pub async fn delete(&self, permit: &DeletePermit, current: &Object) -> ApiResult<Object> {
        if !permit.covers(current) {
            return Err(ApiErrorKind::Withheld.error("it has changed since its deletion was agreed to"));
        }
        self.send_delete(current, permit.propagation(), Mode::Commit).await
    }

    /// A dry run, which tells whether this user may delete the object.
    pub async fn probe_delete(&self, object: &Object) -> ApiResult<Object> {
        self.send_delete(object, Propagation::Background, Mode::DryRun).await
    }

    async fn send_delete(&self, object: &Object, propagation: Propagation, mode: Mode) -> ApiResult<Object> {
        let write = Write::Delete { uid: object.uid().clone(), version: object.version().to_owned(), propagation };
        let version = object.kind_version();
        self.send(object.id(), version, &write, mode).await.map_err(|error| scrubbed(error, object.json()))
    }

    async fn send(&self, id: &ObjectId, version: &str, write: &Write, mode: Mode) -> ApiResult<Object> {
        let collection = self.api.collection(&id.scope(), Some(version)).await?;
        let request = async {
            if mode == Mode::Commit {
                self.admit(write)?;
            }
            #[expect(clippy::disallowed_methods, reason = "this is the gate")]
            self.api.cluster().write(&collection, &id.name, write, mode).await
        };
        self.api.limited(&id.kind, request).await
    }

    fn admit(&self, write: &Write) -> ApiResult<()> {
        if self.read_only {
            return Err(ApiErrorKind::Withheld.error("wavedeck is read-only"));
        }
        if matches!(write, Write::Delete { .. }) && self.api.silent_for().is_some() {
            return Err(ApiErrorKind::Unreachable.error("delayed until the API server answers again"));
        }
        self.fence.as_ref().map_or(Ok(()), |fence| fence.check(self.api.now()))
    }
}

pub fn scrubbed(error: ApiError, about: &Value) -> ApiError {
    ApiError { message: secret::scrub(&error.message, about), ..error }
}
