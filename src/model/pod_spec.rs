//! The ConfigMaps and Secrets that a workload's pods use.

use serde_json::Value;

use super::{GroupKind, JsonExt, Manifest, Object, ObjectId, kinds};

#[derive(Debug, PartialEq)]
pub struct ConfigUse {
    pub id: ObjectId,
    /// None when every key is used.
    pub key: Option<String>,
    /// As environment or by subPath, neither of which follows a change.
    pub is_read_at_start: bool,
    pub is_optional: bool,
}

/// Where the pod or its template is in an object of this kind.
pub fn template_path(kind: &GroupKind) -> Option<&'static [&'static str]> {
    match &*kind.kind {
        _ if !kinds::is_workload(kind) => None,
        "Pod" => Some(&[]),
        "CronJob" => Some(&["spec", "jobTemplate", "spec", "template"]),
        _ => Some(&["spec", "template"]),
    }
}

pub fn template<'a>(kind: &GroupKind, object: &'a Value) -> Option<&'a Value> {
    Some(template_path(kind)?.iter().fold(object, |place, key| &place[key]))
}

pub fn template_of(workload: &Manifest) -> Option<Value> {
    Some(workload.body.at(template_path(&workload.id.kind)?).json())
}

pub fn config_uses(workload: &Manifest) -> Vec<ConfigUse> {
    template_of(workload).map(|template| config_uses_of(&template["spec"], &workload.id.namespace)).unwrap_or_default()
}

/// The same for a pod's spec.
pub fn config_uses_of(spec: &Value, namespace: &str) -> Vec<ConfigUse> {
    let containers = || spec.list("/initContainers").iter().chain(spec.list("/containers"));
    let mut uses = Vec::new();
    let mut note = |holder: &Value, fields: [&str; 2], key: Option<&str>, is_read_at_start: bool| {
        for (field, kind) in fields.into_iter().zip([kinds::CONFIG_MAP, kinds::SECRET]) {
            let reference = &holder[field];
            if let Some(name) = reference["name"].as_str().or(reference["secretName"].as_str()) {
                // A volume's `items` rename its keys, so its subPath names no key.
                let key = reference["key"].as_str().or(key.filter(|_| reference["items"].is_null())).map(str::to_owned);
                let id = ObjectId::new(kind, namespace, name);
                uses.push(ConfigUse { id, key, is_read_at_start, is_optional: reference.flag("/optional") });
            }
        }
    };
    for container in containers() {
        container.list("/envFrom").iter().for_each(|from| note(from, ["configMapRef", "secretRef"], None, true));
        container
            .list("/env")
            .iter()
            .for_each(|env| note(&env["valueFrom"], ["configMapKeyRef", "secretKeyRef"], None, true));
    }
    for volume in spec.list("/volumes") {
        let mounts = containers()
            .flat_map(|container| container.list("/volumeMounts"))
            .filter(|mount| mount["name"] == volume["name"]);
        for mount in mounts {
            let sub_path = mount["subPath"].as_str().filter(|path| !path.is_empty());
            for source in volume.list("/projected/sources").iter().chain([volume]) {
                note(
                    source,
                    ["configMap", "secret"],
                    sub_path,
                    sub_path.is_some() || !mount.text("/subPathExpr").is_empty(),
                );
            }
        }
    }
    uses
}

/// The Secrets whose values a pod can print.
pub fn secrets_of(pod: &Object) -> impl Iterator<Item = ObjectId> + use<> {
    let uses = config_uses_of(&pod.json()["spec"], &pod.id().namespace);
    uses.into_iter().map(|used| used.id).filter(|id| id.kind == kinds::SECRET)
}

/// A ConfigMap's or Secret's keys and values, as one mapping.
pub fn config_data(object: &Value) -> Value {
    let sections = ["data", "binaryData"].into_iter().filter_map(|section| object[section].as_object());
    Value::Object(sections.flatten().map(|(key, value)| (key.clone(), value.clone())).collect())
}
