//! The simulated API server's writes: field ownership, preconditions and dry runs.
//! Lists are owned whole, where a real server merges some by key.

use serde_json::{Map, Value};

use super::admission;
use super::fields::{CLAIM_PROTECTION, add_finalizer};
use super::storage::World;
use crate::cluster::{ApiErrorKind, ApiResult, Mode, Write};
use crate::model::fields::{self, MANAGER};
use crate::model::options::Propagation;
use crate::model::{JsonExt, Object, ObjectId, json, kinds};

pub const FOREGROUND: &str = "foregroundDeletion";
pub const ORPHAN: &str = "orphan";
pub const CRD_CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";

const SET_BY_SERVER: [&str; 5] = ["uid", "creationTimestamp", "deletionTimestamp", "generation", "resourceVersion"];

pub fn write(world: &mut World, id: &ObjectId, write: &Write, mode: Mode) -> ApiResult<Object> {
    world.check_served(&id.kind)?;
    let old = world.get(id).cloned();
    let mut json = match (write, &old) {
        (Write::Apply(body), _) => applied(old.as_ref(), body),
        (Write::Create(body, _), _) => with_updater(body),
        (_, None) => return Err(ApiErrorKind::NotFound.error(format!("{id} not found"))),
        (Write::Replace(body, _), Some(_)) => with_updater(body),
        (Write::MergePatch(patch), Some(old)) => {
            let mut json = old.json().clone();
            json::merge(&mut json, patch);
            json
        }
        (Write::Delete { uid, version, propagation }, Some(old)) => {
            if uid != old.uid() || version != old.version() {
                return Err(ApiErrorKind::Conflict.error(format!("Precondition failed for {id}")));
            }
            return Ok(if mode == Mode::Commit { delete(world, old, *propagation) } else { old.clone() });
        }
    };
    admission::set_defaults(&mut json);
    match old.as_ref().filter(|_| !matches!(write, Write::Create(..))) {
        Some(old) => {
            for field in ["/metadata/resourceVersion", "/metadata/uid"] {
                if !["", old.json().text(field)].contains(&json.text(field)) {
                    return Err(ApiErrorKind::Conflict.error(format!("{id} has been modified")));
                }
            }
            // Tests play an operator by patching status, which needs no subresource here.
            carry_over(old, &mut json, !matches!(write, Write::MergePatch(_)));
            admission::admit_update(old, &json)?;
        }
        None => {
            if matches!(write, Write::Apply(_)) && !json.text("/metadata/uid").is_empty() {
                return Err(ApiErrorKind::Conflict.error(format!("uid mismatch: {id} does not exist")));
            }
            admission::admit_new(world, id, &mut json, mode)?;
            if old.is_some() {
                return Err(ApiErrorKind::AlreadyExists.error(format!("{id} already exists")));
            }
            world.stamp_new(&mut json);
        }
    }
    Ok(if mode == Mode::Commit { world.save(json) } else { Object::new(json) })
}

pub fn delete(world: &mut World, object: &Object, propagation: Propagation) -> Object {
    let mut json = world.get(object.id()).unwrap_or(object).json().clone();
    if world.get(object.id()).is_none_or(Object::is_terminating) {
        return Object::new(json);
    }
    json.put(&["metadata", "deletionTimestamp"], world.time_text());
    json.put(&["metadata", "generation"], object.generation() + 1);
    match propagation {
        Propagation::Foreground => add_finalizer(&mut json, FOREGROUND),
        Propagation::Orphan => add_finalizer(&mut json, ORPHAN),
        Propagation::Background => {}
    }
    if object.id().kind == kinds::CRD {
        add_finalizer(&mut json, CRD_CLEANUP);
    } else if object.id().kind == kinds::NAMESPACE {
        json.put(&["status", "phase"], "Terminating");
    }
    world.save(json)
}

pub fn remove_finalizers(world: &mut World, id: &ObjectId, lifted: impl Fn(&str) -> bool) {
    world.edit(id, |json| {
        if let Some(Value::Array(finalizers)) = json.pointer_mut("/metadata/finalizers") {
            finalizers.retain(|finalizer| !lifted(finalizer.text("")));
        }
    });
}

fn applied(old: Option<&Object>, body: &Value) -> Value {
    let mut json = old.map(|old| old.json().clone()).unwrap_or_default();
    let (ours, mut entries): (Vec<Value>, Vec<Value>) = json
        .list("/metadata/managedFields")
        .iter()
        .cloned()
        .partition(|entry| entry.text("/manager") == MANAGER && entry.text("/operation") == "Apply");
    entries.push(fields::entry(MANAGER, "Apply", body.text("/apiVersion"), owned_by(body)));
    fields::remove(&mut json, &fields::union(ours.iter()), &fields::union(entries.iter()));
    json::merge(&mut json, body);
    json.put(&["metadata", "managedFields"], entries);
    if old.is_some_and(|old| old.finalizers().any(|finalizer| finalizer == CLAIM_PROTECTION)) {
        add_finalizer(&mut json, CLAIM_PROTECTION);
    }
    json
}

fn with_updater(body: &Value) -> Value {
    let mut json = body.clone();
    let entry = fields::entry(MANAGER, "Update", body.text("/apiVersion"), owned_by(body));
    json.put(&["metadata", "managedFields"], vec![entry]);
    json
}

fn owned_by(body: &Value) -> Value {
    fn tree(value: &Value) -> Value {
        let fields = value.as_object().into_iter().flatten().map(|(key, value)| (format!("f:{key}"), tree(value)));
        Value::Object(fields.collect::<Map<_, _>>())
    }
    let mut owned = tree(body);
    for field in ["f:uid", "f:resourceVersion"] {
        owned.take_at(&["f:metadata", field]);
    }
    owned
}

fn carry_over(old: &Object, json: &mut Value, keep_status: bool) {
    for field in SET_BY_SERVER {
        if let Some(value) = old.json()["metadata"].get(field) {
            json.put(&["metadata", field], value.clone());
        }
    }
    if keep_status && let Some(status) = old.json().get("status") {
        json.put(&["status"], status.clone());
    }
    if json["spec"] != old.json()["spec"] {
        json.put(&["metadata", "generation"], old.generation() + 1);
    }
}
