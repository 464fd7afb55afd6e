//! Small manifests for tests.

use serde_json::{Value, json};

pub const FINALIZER: &str = "example.com/hold";

pub trait Manifest: Sized {
    fn with(self, pointer: &str, value: impl Into<Value>) -> Value;
    fn annotated(self, key: &str, value: &str) -> Value;

    fn wave(self, wave: i64) -> Value {
        self.annotated("argocd.argoproj.io/sync-wave", &wave.to_string())
    }

    fn options(self, options: &str) -> Value {
        self.annotated("argocd.argoproj.io/sync-options", options)
    }

    fn lane(self, wave: &str, after: &str) -> Value {
        self.annotated("argocd.argoproj.io/sync-wave", wave).annotated("argocd.argoproj.io/sync-wave-depends", after)
    }

    fn hook(self, phases: &str) -> Value {
        self.annotated("argocd.argoproj.io/hook", phases)
    }

    fn policy(self, policies: &str) -> Value {
        self.annotated("argocd.argoproj.io/hook-delete-policy", policies)
    }

    fn held(self) -> Value {
        self.with("/metadata/finalizers", json!([FINALIZER]))
    }

    fn owned_by(self, owner: &Value) -> Value {
        let metadata = &owner["metadata"];
        let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]});
        self.with("/metadata/ownerReferences", json!([reference]))
    }
}

impl Manifest for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Value {
        let place = pointer.split('/').skip(1).fold(&mut self, |place, key| match key.parse::<usize>() {
            Ok(index) => &mut place[index],
            Err(_) => &mut place[key],
        });
        *place = value.into();
        self
    }

    fn annotated(mut self, key: &str, value: &str) -> Value {
        self["metadata"]["annotations"][key] = value.into();
        self
    }
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name)
}

pub fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", name).with("/data/key", "value")
}

pub fn secret(name: &str, value: &str) -> Value {
    object("v1", "Secret", name).with("/stringData/password", value)
}

pub fn account(name: &str) -> Value {
    object("v1", "ServiceAccount", name)
}

pub fn pod(name: &str, image: &str) -> Value {
    object("v1", "Pod", name).with("/spec/containers", json!([{"name": "main", "image": image}]))
}

pub fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", name).with("/spec", spec)
}

pub fn workload(kind: &str, name: &str, image: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod(name, image)["spec"]});
    object("apps/v1", kind, name)
        .with("/spec", json!({"selector": {"matchLabels": {"app": name}}, "template": template}))
}

pub fn deployment(name: &str, image: &str) -> Value {
    workload("Deployment", name, image)
}

pub fn job(name: &str, image: &str) -> Value {
    let spec = pod(name, image)["spec"].clone().with("/restartPolicy", "Never");
    object("batch/v1", "Job", name).with("/spec", json!({"backoffLimit": 0, "template": {"spec": spec}}))
}

/// Defines `Widget` in a group of the test's own.
pub fn widget_crd(group: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}")).with("/spec", spec)
}

pub fn widget(group: &str, name: &str) -> Value {
    object(&format!("{group}/v1"), "Widget", name).with("/spec/size", 1)
}

/// Makes the object's name its `generateName`.
pub fn generated(mut object: Value) -> Value {
    let name = object["metadata"].as_object_mut().unwrap().remove("name").unwrap();
    object.with("/metadata/generateName", name)
}

pub fn documents(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{}", serde_yaml::to_string(object).unwrap())).collect()
}

/// Fails closed on such requests for ConfigMaps in that namespace. Its Service, `guard`, would be there too.
pub fn webhook(namespace: &str, operation: &str) -> Value {
    let webhook = json!({
        "name": format!("{namespace}.example.com"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": namespace, "name": "guard"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"operations": [operation], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
    });
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", namespace)
        .with("/webhooks", json!([webhook]))
}

pub fn balancer(name: &str) -> Value {
    object("v1", "Service", name).with("/spec", json!({"type": "LoadBalancer", "ports": [{"port": 80}]}))
}

pub fn inside(namespace: &str, object: Value) -> Value {
    object.with("/metadata/namespace", namespace)
}

/// A StatefulSet `db` with a claim `data` for each pod.
pub fn database(replicas: u32, when_scaled: &str) -> Value {
    workload("StatefulSet", "db", "app")
        .with("/spec/replicas", replicas)
        .with("/spec/podManagementPolicy", "Parallel")
        .with("/spec/volumeClaimTemplates", json!([claim("data")]))
        .with("/spec/persistentVolumeClaimRetentionPolicy/whenScaled", when_scaled)
}
