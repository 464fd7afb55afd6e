//! Field ownership, in the server's `managedFields` format.

use serde_json::{Map, Value, json};

use super::annotations::LAST_APPLIED;
use super::{JsonExt, Manifest, Object, three_way};

pub const MANAGER: &str = "wavedeck";

/// A label or an annotation by which another tool knows its objects.
#[derive(Clone, Copy)]
pub struct Marker {
    section: &'static str,
    pub key: &'static str,
}

pub const HELM_RELEASE: Marker = Marker { section: "annotations", key: "meta.helm.sh/release-name" };
pub const FLUX_RELEASE: Marker = Marker { section: "labels", key: "helm.toolkit.fluxcd.io/name" };
pub const FLUX_KUSTOMIZATION: Marker = Marker { section: "labels", key: "kustomize.toolkit.fluxcd.io/name" };

const ARGO_CD_MANAGERS: [&str; 2] = ["argocd-controller", "argocd-application-controller"];

impl Marker {
    pub fn value(self, object: &Object) -> Option<&str> {
        object.metadata()[self.section][self.key].as_str().filter(|value| !value.is_empty())
    }

    fn is_owned_by(self, entry: &Value) -> bool {
        entry["fieldsV1"]["f:metadata"][format!("f:{}", self.section)][format!("f:{}", self.key)].is_object()
    }
}

pub fn edits_by_hand(manager: &str) -> bool {
    matches!(manager, "kubectl-annotate" | "kubectl-label" | "kubectl-edit" | "kubectl-patch" | "kubectl-set")
}

/// Helm and Flux write under many names, and each sets its marker with the rest of the manifest.
fn is_helm_or_flux(entry: &Value) -> bool {
    let manager = entry.text("/manager");
    let sets_a_marker = [HELM_RELEASE, FLUX_RELEASE, FLUX_KUSTOMIZATION].iter().any(|marker| marker.is_owned_by(entry));
    manager == "helm" || (sets_a_marker && !edits_by_hand(manager) && manager != MANAGER)
}

/// Times are in whole seconds. In a tie, an entry that our own write would have taken over must be the later one.
pub fn was_marked_since_our_write(object: &Object, marker: Marker) -> bool {
    let (ours, others): (Vec<&Value>, Vec<&Value>) =
        entries(object.head()).iter().partition(|entry| entry["manager"] == MANAGER);
    let written = ours.iter().map(|entry| entry.text("/time")).max().unwrap_or_default();
    let is_later =
        |entry: &Value| entry.text("/time") > written || (entry.text("/time") == written && is_helm_or_flux(entry));
    others.into_iter().any(|entry| marker.is_owned_by(entry) && is_later(entry))
}

pub fn was_written_by_argo_cd(object: &Object) -> bool {
    entries(object.head()).iter().any(|entry| ARGO_CD_MANAGERS.contains(&entry.text("/manager")))
}

/// The names of the fields that Argo CD's manifest sets, to a depth of four. None where no apply has recorded them.
pub fn applied_by_argo_cd(object: &Value) -> Option<Value> {
    fn names(fields: &Value, prefix: &str, depth: usize) -> Value {
        let fields = fields.as_object().into_iter().flatten().filter(|_| depth > 0);
        fields.filter_map(|(key, below)| Some((key.strip_prefix(prefix)?, names(below, prefix, depth - 1)))).collect()
    }
    match apply_of_argo_cd(object) {
        Some(entry) => Some(names(&entry["fieldsV1"], "f:", 4)),
        None => Some(names(&serde_json::from_str(super::annotations::get(object, LAST_APPLIED)?).ok()?, "", 4)),
    }
}

fn apply_of_argo_cd(object: &Value) -> Option<&Value> {
    let is_its_apply =
        |entry: &&Value| ARGO_CD_MANAGERS.contains(&entry.text("/manager")) && entry["operation"] == "Apply";
    entries(object).iter().find(is_its_apply)
}

/// What Argo CD last applied. After a server-side apply, it lacks each field that another manager has changed since.
pub fn manifest_of_argo_cd(object: &Object) -> Option<Value> {
    if let Some(entry) = apply_of_argo_cd(object.json()) {
        return Some(applied_by(object, entry.text("/manager")));
    }
    let saved = Marker { section: "annotations", key: LAST_APPLIED };
    let wrote_it = |entry: &Value| ARGO_CD_MANAGERS.contains(&entry.text("/manager")) && saved.is_owned_by(entry);
    serde_json::from_str(saved.value(object).filter(|_| entries(object.json()).iter().any(wrote_it))?).ok()
}

/// The manager whose write to the object itself is the oldest.
pub fn creator(object: &Object) -> Option<&str> {
    let writes = entries(object.json()).iter().filter(|entry| entry.text("/subresource").is_empty());
    writes.min_by_key(|entry| entry.text("/time")).map(|entry| entry.text("/manager"))
}

/// Managers that applied a manifest before we did. Fields set by anyone else are not ours to drop.
fn is_predecessor(entry: &Value) -> bool {
    let saved_its_manifest = entry["fieldsV1"]["f:metadata"]["f:annotations"][format!("f:{LAST_APPLIED}")].is_object();
    let manager = match entry.text("/manager") {
        "kubectl-create" if saved_its_manifest => "kubectl-client-side-apply",
        manager => manager,
    };
    // An Application has no status subresource, so what its controller records looks like any other write.
    let is_a_report = manager == "argocd-application-controller"
        && ["f:status", "f:operation"].iter().any(|field| entry["fieldsV1"][field].is_object());
    entry.text("/subresource").is_empty()
        && !is_a_report
        && (is_helm_or_flux(entry)
            || ARGO_CD_MANAGERS.contains(&manager)
            || matches!(
                (manager, entry.text("/operation")),
                ("kubectl-client-side-apply" | "kubectl-last-applied", _) | ("kubectl", "Apply") | (MANAGER, "Update")
            ))
}

fn is_ours(entry: &Value) -> bool {
    entry.text("/manager") == MANAGER && entry.text("/operation") == "Apply"
}

fn entries(object: &Value) -> &[Value] {
    object.list("/metadata/managedFields")
}

pub fn has_predecessor(object: &Object) -> bool {
    entries(object.json()).iter().any(is_predecessor)
}

/// Whether we own just this manifest's fields, and each has its value. Then only admission could make an apply change
/// the object. False where that is not certain.
pub fn is_settled(manifest: &Value, live: &Object) -> bool {
    let (mut wanted, mut ours) = (manifest.clone(), entries(live.json()).iter().filter(|entry| is_ours(entry)));
    // These say which object it is, and have no owner.
    for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]] {
        wanted.take_at(path);
    }
    let is_comparable = |entry: &&Value| {
        entry["apiVersion"] == manifest["apiVersion"] && live.json()["apiVersion"] == manifest["apiVersion"]
    };
    !has_predecessor(live)
        && ours.next().filter(is_comparable).is_some_and(|entry| holds_just(&entry["fieldsV1"], &wanted, live.json()))
}

fn holds_just(owned: &Value, wanted: &Value, live: &Value) -> bool {
    let parts: Vec<(&String, &Value)> =
        owned.as_object().into_iter().flatten().filter(|(element, _)| *element != ".").collect();
    let is_owned = |(item, live): (&Value, &Value)| {
        let key = |element: &str| serde_json::from_str::<Value>(element.get(2..)?).ok();
        parts.iter().any(|(element, below)| {
            key(element).is_some_and(|key| super::json::contains(live, &key)) && holds_just(below, item, live)
        })
    };
    match (wanted, live) {
        _ if parts.is_empty() => wanted == live && !wanted.is_null(),
        (Value::Object(fields), _) => {
            fields.len() == parts.len()
                && fields.iter().all(|(key, value)| {
                    owned.get(format!("f:{key}")).is_some_and(|below| holds_just(below, value, &live[key]))
                })
        }
        (Value::Array(items), Value::Array(present)) => {
            items.len() == parts.len() && items.len() == present.len() && items.iter().zip(present).all(is_owned)
        }
        _ => false,
    }
}

/// The object's `managedFields`, with every predecessor's fields handed to us.
pub fn taken_over(object: &Object) -> Vec<Value> {
    let (ours, mut others): (Vec<Value>, Vec<Value>) =
        entries(object.json()).iter().cloned().partition(|entry| is_ours(entry) || is_predecessor(entry));
    if let Some(first) = ours.first() {
        others.push(entry(MANAGER, "Apply", first.text("/apiVersion"), union(ours.iter())));
    }
    others
}

/// The object's `managedFields`, with our fields handed to `heir`. None when we have none.
pub fn passed_on(object: &Object, heir: &str) -> Option<Vec<Value>> {
    let is_handed = |entry: &Value| {
        entry.text("/subresource").is_empty()
            && (entry["manager"] == MANAGER || (entry["manager"] == heir && entry["operation"] == "Apply"))
    };
    let (handed, mut others): (Vec<Value>, Vec<Value>) = entries(object.json()).iter().cloned().partition(is_handed);
    let version = handed.iter().find(|entry| entry["manager"] == MANAGER)?.text("/apiVersion");
    others.push(entry(heir, "Apply", version, union(handed.iter())));
    Some(others)
}

/// The manifest that `manager` applied, rebuilt from the fields that it owns.
pub fn applied_by(object: &Object, manager: &str) -> Value {
    let (its, others): (Vec<&Value>, Vec<&Value>) =
        entries(object.json()).iter().partition(|entry| entry["manager"] == manager && entry["operation"] == "Apply");
    let owned = union(its.into_iter());
    let mut manifest = select(object.json(), &owned);
    // A mapping that was applied empty is owned like a single value, though others have put keys into it.
    remove(&mut manifest, &union(others.into_iter()), &owned);
    manifest
}

fn select(value: &Value, owned: &Value) -> Value {
    let parts = || {
        owned.as_object().into_iter().flatten().filter_map(|(element, below)| Some((element.split_once(':')?, below)))
    };
    match value {
        _ if parts().next().is_none() && owned.get(".").is_none() => value.clone(),
        Value::Object(fields) => Value::Object(
            parts().filter_map(|((_, key), below)| Some((key.to_owned(), select(fields.get(key)?, below)))).collect(),
        ),
        Value::Array(items) => {
            let keys: Vec<(Value, &Value)> =
                parts().filter_map(|((_, key), below)| Some((serde_json::from_str(key).ok()?, below))).collect();
            let owned_part = |item: &Value| {
                let (key, below) = keys.iter().find(|(key, _)| super::json::contains(item, key))?;
                // A manager may own a field of an item, and not the name that says which item it is.
                let mut part = select(item, below);
                if key["name"].is_string() {
                    part.put(&["name"], key["name"].clone());
                }
                Some(part)
            };
            items.iter().filter_map(owned_part).collect()
        }
        _ => value.clone(),
    }
}

/// The fields that go if this manifest lacks them, and those of other managers, which stay.
pub fn ownership(manifest: &Manifest, live: &Object) -> (Value, Value) {
    let all = || entries(live.json()).iter();
    if !manifest.is_compared_as_argo_cd {
        let (ours, others): (Vec<&Value>, Vec<&Value>) =
            all().partition(|entry| is_ours(entry) || is_predecessor(entry));
        return (union(ours.into_iter()), union(others.into_iter()));
    }
    match apply_of_argo_cd(live.json()) {
        Some(own) => (own["fieldsV1"].clone(), union(all().filter(|entry| *entry != own))),
        // A client-side apply removes what the last one set, whoever owns it by now.
        None => {
            let previous = last_applied(live).unwrap_or_default();
            three_way::split(&union(all()), &previous, &manifest.body.json())
        }
    }
}

pub fn owned_by_us(object: &Object) -> Value {
    union(entries(object.json()).iter().filter(|entry| is_ours(entry)))
}

fn last_applied(object: &Object) -> Option<Value> {
    serde_json::from_str(object.annotation(LAST_APPLIED)?).ok()
}

/// For when there is no dry run: the live object without the fields that have left the manifest.
pub fn without_dropped(manifest: &Manifest, live: &Object) -> Value {
    let (owned, mut kept) = ownership(manifest, live);
    let (dropped, rest) = three_way::split(&owned, &previous_manifest(live), &manifest.body.json());
    super::json::merge(&mut kept, &rest);
    let mut left = live.json().clone();
    three_way::prune(&mut left, three_way::Owners { dropped: &dropped, kept: &kept });
    left
}

/// The manifest of the last apply, as far as the object tells it.
pub fn previous_manifest(live: &Object) -> Value {
    let applies = entries(live.json()).iter().filter(|entry| entry["operation"] == "Apply");
    let owned = union(applies.filter(|entry| is_ours(entry) || is_predecessor(entry)));
    match last_applied(live) {
        Some(manifest) if has_predecessor(live) => manifest,
        _ if owned.as_object().is_some_and(Map::is_empty) => Value::Null,
        _ => select(live.json(), &owned),
    }
}

/// The part of the object that neither we nor a predecessor set.
pub fn set_by_others(live: &Object) -> Value {
    let owned = union(entries(live.json()).iter().filter(|entry| !is_ours(entry) && !is_predecessor(entry)));
    if owned.as_object().is_some_and(Map::is_empty) { Value::Null } else { select(live.json(), &owned) }
}

pub fn entry(manager: &str, operation: &str, api_version: &str, fields: Value) -> Value {
    json!({"manager": manager, "operation": operation, "apiVersion": api_version,
           "fieldsType": "FieldsV1", "fieldsV1": fields})
}

/// All the fields that these `managedFields` entries own.
pub fn union<'a>(entries: impl Iterator<Item = &'a Value>) -> Value {
    let mut fields = Value::Object(Map::new());
    for entry in entries.filter(|entry| entry["fieldsV1"].is_object()) {
        super::json::merge(&mut fields, &entry["fieldsV1"]);
    }
    fields
}

/// Removes from `value` the fields in `dropped`, except those that are also in `kept`. Unlike `three_way::prune`, it
/// leaves the keys of a mapping that nobody owns.
pub fn remove(value: &mut Value, dropped: &Value, kept: &Value) {
    for (element, dropped_below) in dropped.as_object().into_iter().flatten() {
        let Some((form, key)) = element.split_once(':') else { continue };
        let kept_below = &kept[element];
        // A mapping's own entry, ".", does not make its owner the owner of keys that others add.
        let strip = |child: &mut Value| {
            remove(child, dropped_below, kept_below);
            let owned_whole = form != "f" || dropped_below.as_object().is_some_and(Map::is_empty);
            let emptied = child.as_object().is_some_and(Map::is_empty) || child.as_array().is_some_and(Vec::is_empty);
            kept_below.is_null() && (owned_whole || emptied)
        };
        match (form, &mut *value) {
            ("f", Value::Object(map)) => {
                let goes = map.get_mut(key).is_some_and(strip);
                if goes {
                    map.remove(key);
                }
            }
            ("k" | "v", Value::Array(items)) => {
                let Ok(wanted) = serde_json::from_str::<Value>(key) else { continue };
                items.retain_mut(|item| !(super::json::contains(item, &wanted) && strip(item)));
            }
            _ => {}
        }
    }
}

/// The object without the fields that the server's refusal calls undeclared. None if it names none that is there.
pub fn without_undeclared(object: &Value, refusal: &str) -> Option<Value> {
    let complaints = refusal.lines().filter_map(|line| line.strip_suffix(": field not declared in schema"));
    let paths: Vec<&str> =
        complaints.map(|line| line.rsplit_once("): ").map_or(line, |(_, path)| path).trim()).collect();
    let mut object = object.clone();
    (paths.iter().filter(|path| remove_at(&mut object, path)).count() > 0).then_some(object)
}

/// `path` is in the server's notation: `.spec.containers[name="main"].colour`.
fn remove_at(value: &mut Value, path: &str) -> bool {
    match (value, path.split_at_checked(1)) {
        (Value::Object(map), Some((".", rest))) => {
            map.remove(rest).is_some()
                || map
                    .iter_mut()
                    .any(|(key, child)| rest.strip_prefix(key.as_str()).is_some_and(|rest| remove_at(child, rest)))
        }
        // Whichever item it names, the field is unknown in all of them.
        (Value::Array(items), Some(("[", rest))) => rest.split_once(']').is_some_and(|(_, rest)| {
            items.iter_mut().filter_map(|item| remove_at(item, rest).then_some(())).count() > 0
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leftovers_are_the_fields_that_only_a_predecessor_owns() {
        let old = json!({"f:data": {".": {}, "f:kept": {}, "f:dropped": {}},
                         "f:env": {"k:{\"name\":\"A\"}": {".": {}, "f:name": {}}, "k:{\"name\":\"B\"}": {".": {}}}});
        let ours = json!({"f:data": {"f:kept": {}}, "f:env": {"k:{\"name\":\"A\"}": {".": {}, "f:name": {}}}});
        let object = Object::new(json!({
            "metadata": {"managedFields": [
                entry("kubectl-client-side-apply", "Update", "v1", old),
                entry(MANAGER, "Apply", "v1", ours),
                entry("operator", "Update", "v1", json!({"f:data": {"f:theirs": {}}})),
            ]},
            "data": {"kept": "1", "dropped": "2", "theirs": "3"},
            "env": [{"name": "A"}, {"name": "B", "value": "x"}],
        }));
        let wanted = json!({"data": {"kept": "1"}, "env": [{"name": "A"}]});
        let (dropped, kept) = ownership(&Manifest::new(wanted.clone(), None).unwrap(), &object);
        let left = three_way::merged(object.json(), &wanted, three_way::Owners { dropped: &dropped, kept: &kept });
        assert_eq!(left["data"], json!({"kept": "1", "theirs": "3"}));
        assert_eq!(left["env"], json!([{"name": "A"}]));

        let managers: Vec<_> = taken_over(&object).iter().map(|entry| entry.text("/manager").to_owned()).collect();
        assert_eq!(managers, ["operator", MANAGER]);
    }
}
