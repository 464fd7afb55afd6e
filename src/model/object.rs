//! An object as the cluster holds it.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::annotations::{self, TrackingId};
use super::fields::{self, MANAGER};
use super::health::Health;
use super::{AppName, GroupKind, JsonExt, Lane, ObjectId, SyncOptions, Uid, Wave, argocd_messages, kinds};

/// Metadata that changes without anyone changing the object's meaning.
const BOOKKEEPING: [&str; 3] = ["managedFields", "resourceVersion", "generation"];

/// The fields that are never packed.
const HEAD: [&str; 4] = ["apiVersion", "kind", "metadata", "involvedObject"];

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Object(Arc<Parsed>);

#[derive(Clone, Debug, PartialEq)]
struct Parsed {
    id: ObjectId,
    uid: Uid,
    app: Option<AppName>,
    json: Value,
    /// What a health script said of it.
    scripted: Option<Health>,
    /// What the server said in `Warning` headers, if this is its answer to a write.
    warnings: Box<[String]>,
    /// The outline of the manifest that was last applied, for the kinds where that outlasts slimming.
    applied: Option<Box<str>>,
    /// Set where `json` holds only the type and the metadata.
    packed: Option<Packed>,
}

/// The other fields as compressed JSON, which takes less than a tenth of the memory. They are parsed when they are first read.
#[derive(Clone, Debug)]
struct Packed {
    bytes: Box<[u8]>,
    whole: OnceLock<Value>,
}

impl PartialEq for Packed {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl Packed {
    fn of(fields: &Value) -> Self {
        // A copy of the exact size leaves no gap behind it on the heap, as shrinking the buffer would.
        let bytes = lz4_flex::block::compress_prepend_size(fields.to_string().as_bytes()).as_slice().into();
        Self { bytes, whole: OnceLock::new() }
    }

    fn unpack(&self, head: &Value) -> Value {
        let text = lz4_flex::block::decompress_size_prepended(&self.bytes).unwrap_or_default();
        let mut whole: Map<String, Value> = serde_json::from_slice(&text).unwrap_or_default();
        whole.extend(head.as_object().cloned().unwrap_or_default());
        whole.into()
    }
}

impl Object {
    pub fn new(mut json: Value) -> Self {
        let kind = GroupKind::from_api_version(json.text("/apiVersion"), json.text("/kind"));
        argocd_messages::redact(&kind, &mut json);
        let id = ObjectId::new(kind, json.text("/metadata/namespace"), json.text("/metadata/name"));
        let app = annotations::get(&json, annotations::TRACKING_ID)
            .and_then(TrackingId::parse)
            .and_then(|tracking| tracking.app_of(&id));
        Self(Arc::new(Parsed {
            id,
            uid: Uid(json.text("/metadata/uid").to_owned()),
            app,
            json,
            scripted: None,
            warnings: Box::default(),
            applied: None,
            packed: None,
        }))
    }

    /// The `v1` of `apps/v1`.
    pub fn kind_version(&self) -> &str {
        super::id::split_api_version(self.head().text("/apiVersion")).1
    }

    #[must_use]
    pub fn with_health(&self, scripted: Option<Health>) -> Self {
        Self(Arc::new(Parsed { scripted, ..Parsed::clone(&self.0) }))
    }

    #[must_use]
    pub fn with_warnings(&self, warnings: Box<[String]>) -> Self {
        Self(Arc::new(Parsed { warnings, ..Parsed::clone(&self.0) }))
    }

    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// Without the two fields that are most of an object's size. What a diagnosis reads of `managedFields` stays: whether
    /// we wrote it, who set a finalizer that holds it, and when Argo CD's parameters were set.
    ///
    /// A cluster can hold thousands of Applications, workloads and Nodes, so those are also packed. See [`Self::unpacked`].
    #[must_use]
    pub fn slimmed(self) -> Self {
        if self.0.packed.is_some() {
            return self;
        }
        let keeps_managers = self.is_terminating() || self.id().name == super::tracking::PARAMETERS;
        let mut parsed = Arc::unwrap_or_clone(self.0);
        if [kinds::APPLICATION, kinds::APPLICATION_SET].contains(&parsed.id.kind) && parsed.applied.is_none() {
            parsed.applied = fields::applied_by_argo_cd(&parsed.json).map(|outline| outline.to_string().into());
        }
        parsed.json.take_at(&["metadata", "annotations", annotations::LAST_APPLIED]);
        let entries = (!keeps_managers)
            .then(|| parsed.json.take_at(&["metadata", "managedFields"]))
            .flatten()
            .unwrap_or_default();
        if parsed.app.is_some() && entries.list("").iter().any(|entry| entry["manager"] == MANAGER) {
            parsed.json.put(&["metadata", "managedFields"], serde_json::json!([{"manager": MANAGER}]));
        }
        let kind = &parsed.id.kind;
        if (kinds::is_workload(kind) || [kinds::APPLICATION, kinds::NODE, kinds::EVENT].contains(kind))
            && let Value::Object(rest) = &mut parsed.json
            && rest.keys().any(|key| !HEAD.contains(&key.as_str()))
        {
            let head = HEAD.into_iter().filter_map(|key| rest.remove_entry(key)).collect();
            parsed.packed = Some(Packed::of(&std::mem::replace(&mut parsed.json, Value::Object(head))));
        }
        Self(Arc::new(parsed))
    }

    /// A copy to read once. [`Self::json`] on a packed object keeps what it parses for as long as the object lives.
    #[must_use]
    pub fn unpacked(&self) -> Self {
        match &self.0.packed {
            Some(packed) if packed.whole.get().is_none() => {
                Self(Arc::new(Parsed { json: packed.unpack(&self.0.json), packed: None, ..Parsed::clone(&self.0) }))
            }
            _ => self.clone(),
        }
    }

    /// Whether the manifest that Argo CD last applied sets this field of a slimmed Application or ApplicationSet.
    pub fn declares(&self, pointer: &str) -> Option<bool> {
        let applied: Value = serde_json::from_str(self.0.applied.as_ref()?).ok()?;
        Some(applied.pointer(pointer).is_some())
    }

    pub fn scripted_health(&self) -> Option<&Health> {
        self.0.scripted.as_ref()
    }

    pub fn id(&self) -> &ObjectId {
        &self.0.id
    }

    pub fn uid(&self) -> &Uid {
        &self.0.uid
    }

    pub fn json(&self) -> &Value {
        match &self.0.packed {
            Some(packed) => packed.whole.get_or_init(|| packed.unpack(&self.0.json)),
            None => &self.0.json,
        }
    }

    /// The type and the metadata, and maybe more. Unlike [`Self::json`], it never unpacks the object.
    pub fn head(&self) -> &Value {
        &self.0.json
    }

    pub fn metadata(&self) -> &Value {
        &self.0.json["metadata"]
    }

    /// The app whose tracking id names this very object. A copied id names none.
    pub fn app(&self) -> Option<&AppName> {
        self.0.app.as_ref()
    }

    pub fn version(&self) -> &str {
        self.metadata()["resourceVersion"].text("")
    }

    pub fn generation(&self) -> i64 {
        self.metadata()["generation"].int("").unwrap_or(0)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        annotations::get(&self.0.json, key)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata()["labels"][key].as_str()
    }

    pub fn deleted_at(&self) -> Option<Timestamp> {
        self.metadata()["deletionTimestamp"].as_str()?.parse().ok()
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        self.metadata()["creationTimestamp"].as_str()?.parse().ok()
    }

    pub fn timestamp(&self, pointer: &str) -> Option<Timestamp> {
        self.json().text(pointer).parse().ok()
    }

    pub fn is_terminating(&self) -> bool {
        !self.metadata()["deletionTimestamp"].text("").is_empty()
    }

    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.metadata()["finalizers"].list("").iter().filter_map(Value::as_str)
    }

    pub fn owners(&self) -> impl Iterator<Item = Uid> {
        self.metadata()["ownerReferences"].list("").iter().map(|owner| Uid(owner.text("/uid").to_owned()))
    }

    pub fn has_owner(&self) -> bool {
        self.owners().next().is_some()
    }

    /// An unreadable live wave counts as 0: there is no file in which to fix it.
    pub fn wave(&self) -> Wave {
        annotations::wave(self.head()).unwrap_or_default()
    }

    pub fn lane(&self) -> Lane {
        annotations::place(self.head()).unwrap_or_default().0
    }

    pub fn options(&self) -> SyncOptions {
        SyncOptions::of_object(self.head()).0
    }

    /// Two API versions spell one object differently, but share its generation and metadata.
    pub fn is_same_at_another_version(&self, other: &Self) -> bool {
        let same = |field: &str| self.metadata()[field] == other.metadata()[field];
        let is_untouched = same("resourceVersion")
            || (self.generation() > 0 && ["generation", "labels", "annotations"].into_iter().all(same));
        self.json()["apiVersion"] != other.json()["apiVersion"] && same("uid") && is_untouched
    }

    /// Equal apart from status and bookkeeping.
    pub fn same_content(&self, other: &Self) -> bool {
        same_except(self.json(), other.json(), &["status", "metadata"])
            && same_except(self.metadata(), other.metadata(), &BOOKKEEPING)
    }
}

fn same_except(left: &Value, right: &Value, ignored: &[&str]) -> bool {
    let mut keys = [left, right].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
    keys.all(|key| ignored.contains(&key.as_str()) || left[key] == right[key])
}

/// The kind that a CustomResourceDefinition defines.
pub fn defined_kind(crd: &Value) -> GroupKind {
    GroupKind::new(crd.text("/spec/group"), crd.text("/spec/names/kind"))
}
