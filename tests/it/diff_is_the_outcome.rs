//! Objects of many kinds, with many pasts, are edited at random. Each must end up as its diff showed.
//!
//! `WAVEDECK_DIFF_SEEDS=7,8,9` tries other seeds.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

/// Who wrote the object before this sync.
const OWNERS: [&str; 7] = ["wavedeck", "apply", "server-side", "create", "helm", "argocd", "edited"];
const KINDS: [&str; 12] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "CronJob",
    "Service",
    "ConfigMap",
    "Ingress",
    "NetworkPolicy",
    "Role",
    "HorizontalPodAutoscaler",
    "ServiceAccount",
    "Widget",
];

struct Maker<'a> {
    rng: Rng,
    group: &'a str,
}

impl Maker<'_> {
    /// Null, which is among the choices where a field may be left out, is no field.
    fn one_of(&mut self, choices: Value) -> Value {
        self.rng.choice(choices.as_array().unwrap()).unwrap().clone()
    }

    fn some_of(&mut self, choices: Value) -> Value {
        let mut chosen: Vec<Value> = choices.as_array().unwrap().iter().filter(|_| self.rng.bool()).cloned().collect();
        self.rng.shuffle(&mut chosen);
        if chosen.is_empty() { Value::Null } else { chosen.into() }
    }

    fn labels(&mut self) -> Value {
        json!({"team": self.one_of(json!([null, "a", "b"])), "tier": self.one_of(json!([null, "web"]))})
    }

    fn template(&mut self, name: &str) -> Value {
        let level = self.one_of(json!([{"name": "LEVEL", "value": "1"}, {"name": "LEVEL", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]));
        let twice = self
            .one_of(json!([{"name": "MODE", "value": "b"}, {"name": "B", "value": "b"}, {"name": "C", "value": "c"}]));
        let port = self.one_of(json!([80, 8080]));
        let main = json!({"name": "main", "image": self.one_of(json!(["app:1", "app:2", "app"])),
            "args": self.some_of(json!(["-a", "-b"])),
            "env": self.some_of(json!([level, twice, {"name": "MODE", "value": "a"}])),
            "ports": self.some_of(json!([{"name": "http", "containerPort": port}, {"containerPort": 53, "protocol": "UDP"}])),
            "resources": self.one_of(json!([null, {"requests": {"cpu": 0.1}}, {"limits": {"memory": "1024Mi"}}])),
            "livenessProbe": self.one_of(json!([null, {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}, "periodSeconds": 5}, {"exec": {"command": ["true"]}}]))});
        let side = self.one_of(json!([[], [{"name": "side", "image": "app:1"}]]));
        let source = self.one_of(json!([{"emptyDir": {}}, {"configMap": {"name": "x", "optional": true}}, {"secret": {"secretName": "x", "optional": true}}]));
        json!({"metadata": {"labels": self.labels().with("/app", name)}, "spec": {
            "containers": ([vec![main], side.as_array().unwrap().clone()].concat()),
            "volumes": self.some_of(json!([source.with("/name", "data")])),
            "serviceAccountName": self.one_of(json!([null, "default"])),
            // No Node has this label, so a DaemonSet has no pod to wait for.
            "nodeSelector": {"example.com/pool": "none", "zone": self.one_of(json!([null, "a"]))},
            "tolerations": self.some_of(json!([{"key": "a", "operator": "Exists"}, {"key": "b", "value": "b"}]))}})
    }

    fn object(&mut self, kind: &str, name: &str) -> Value {
        let selector = json!({"matchLabels": {"app": name}});
        let (api_version, body) = match kind {
            "Deployment" => (
                "apps/v1",
                json!({"spec": {"replicas": 0, "selector": selector, "template": self.template(name),
                "strategy": self.one_of(json!([null, {"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 2}}]))}}),
            ),
            "StatefulSet" => (
                "apps/v1",
                json!({"spec": {"replicas": 0, "selector": selector, "template": self.template(name),
                "updateStrategy": self.one_of(json!([null, {"type": "OnDelete"}]))}}),
            ),
            "DaemonSet" => (
                "apps/v1",
                json!({"spec": {"selector": selector, "template": self.template(name), "minReadySeconds": self.one_of(json!([null, 3]))}}),
            ),
            "CronJob" => (
                "batch/v1",
                json!({"spec": {"schedule": self.one_of(json!(["0 0 30 2 *", "0 0 31 2 *"])),
                "concurrencyPolicy": self.one_of(json!([null, "Forbid"])),
                "jobTemplate": {"spec": {"template": self.template(name).with("/spec/restartPolicy", "Never")}}}}),
            ),
            "Service" => {
                let first = self
                    .one_of(json!([{"name": "http", "port": 80}, {"name": "http", "port": 81, "targetPort": "http"}]));
                let more = self.one_of(json!([[], [{"name": "dns", "port": 53, "protocol": "UDP"}]]));
                (
                    "v1",
                    json!({"spec": {"selector": self.labels().with("/app", name), "ports": ([vec![first], more.as_array().unwrap().clone()].concat()),
                    "sessionAffinity": self.one_of(json!([null, "ClientIP"]))}}),
                )
            }
            "ConfigMap" => {
                ("v1", json!({"data": self.labels().with("/text", self.one_of(json!(["one\ntwo\n", "text"])))}))
            }
            "Ingress" => {
                let backend =
                    json!({"service": {"name": "web", "port": self.one_of(json!([{"number": 80}, {"name": "http"}]))}});
                (
                    "networking.k8s.io/v1",
                    json!({"spec": {"defaultBackend": backend, "rules": self.some_of(json!([{"host": "a.example.com"}, {"host": "b.example.com"}]))}}),
                )
            }
            "NetworkPolicy" => (
                "networking.k8s.io/v1",
                json!({"spec": {"podSelector": {"matchLabels": self.labels().with("/app", name)},
                "egress": self.some_of(json!([{"ports": [{"port": 53}]}]))}}),
            ),
            "Role" => (
                "rbac.authorization.k8s.io/v1",
                json!({"rules": self.some_of(json!([
                {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}, {"apiGroups": [""], "resources": ["events"], "verbs": ["list"]}]))}),
            ),
            "HorizontalPodAutoscaler" => (
                "autoscaling/v2",
                json!({"spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"},
                "minReplicas": self.one_of(json!([null, 2])), "maxReplicas": self.one_of(json!([3, 4]))}}),
            ),
            "ServiceAccount" => (
                "v1",
                json!({"automountServiceAccountToken": self.one_of(json!([null, false])), "imagePullSecrets": self.some_of(json!([{"name": "a"}, {"name": "b"}]))}),
            ),
            _ => (
                "",
                json!({"spec": {"deep": self.labels().with("/kept", "text"), "list": self.some_of(json!([1, 2, 3]))}}),
            ),
        };
        let api_version = if api_version.is_empty() { format!("{}/v1", self.group) } else { api_version.into() };
        let object = body.with("/apiVersion", api_version).with("/kind", kind).with("/metadata/name", name);
        without_nulls(
            object
                .with("/metadata/labels", self.labels().with("/app", name))
                .annotated("argocd.argoproj.io/ignore-healthcheck", "true"),
        )
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

/// A server-side apply refuses these, so only a client-side one can have made them.
fn lists_a_variable_twice(object: &Value) -> bool {
    object.to_string().matches("\"MODE\"").count() > 1
}

/// As a diff shows it.
fn live_texts(bench: &Bench) -> BTreeMap<String, String> {
    let kinds = KINDS.join(",").replace("Widget", &format!("widgets.{}", bench.group()));
    let list: Value =
        serde_json::from_str(&cluster::kubectl(&["get", &kinds, "-n", &bench.name, "-l", "app", "-o", "json"], ""))
            .unwrap();
    let text = |object: &Value| {
        let mut object = object.clone();
        object.as_object_mut().unwrap().remove("status");
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata
            .retain(|key, _| !["resourceVersion", "generation", "uid", "creationTimestamp"].contains(&key.as_str()));
        metadata["annotations"].as_object_mut().unwrap().remove("kubectl.kubernetes.io/last-applied-configuration");
        (object["metadata"]["name"].as_str().unwrap().to_owned(), serde_yaml::to_string(&object).unwrap())
    };
    list["items"].as_array().unwrap().iter().map(text).collect()
}

fn patched(before: &str, diff: &str) -> String {
    let (old, mut new, mut next): (Vec<&str>, Vec<&str>, usize) = (before.lines().collect(), Vec::new(), 0);
    for line in diff.lines() {
        match line.split_at(1) {
            ("@", header) => {
                let start: usize = header[3..].split([',', ' ']).next().unwrap().parse().unwrap();
                new.extend(&old[next..start - 1]);
                next = start - 1;
            }
            ("+", text) => new.push(text),
            ("#", _) => {}
            (sign, text) => {
                // The controllers count revisions in an annotation.
                assert!(old[next] == text || text.contains("/revision"), "the diff\n{diff}\nis not of\n{before}");
                new.extend((sign == " ").then_some(text));
                next += 1;
            }
        }
    }
    [&new, &old[next..]].concat().join("\n")
}

/// Without the counters that follow a write.
fn comparable(text: &str) -> String {
    let counts = |line: &&str| {
        line.contains("deployment.kubernetes.io/revision") || line.contains("deprecated.daemonset.template.generation")
    };
    text.lines().filter(|line| !counts(line)).map(|line| format!("{line}\n")).collect()
}

fn write_first_versions(bench: &Bench, maker: &mut Maker<'_>) -> Vec<(&'static str, String)> {
    let (mut all, mut ours, mut edits) = (Vec::new(), Vec::new(), Vec::new());
    for owner in OWNERS {
        let mut make = |kind: &'static str| {
            let name = format!("{owner}-{}", kind.to_lowercase());
            all.push((kind, name.clone()));
            let is_server_side = ["server-side", "helm"].contains(&owner);
            std::iter::repeat_with(|| maker.object(kind, &name))
                .find(|object| !is_server_side || !lists_a_variable_twice(object))
                .unwrap()
        };
        let objects = KINDS.map(&mut make);
        let kubectl = |verb: &[&str]| {
            drop(cluster::kubectl(&[verb, &["-n", &bench.name, "-f", "-"]].concat(), &documents(&objects)))
        };
        match owner {
            "apply" => kubectl(&["apply"]),
            "server-side" => kubectl(&["apply", "--server-side"]),
            "create" => kubectl(&["create"]),
            "argocd" => kubectl(&["apply", "--field-manager=argocd-controller"]),
            "helm" => cluster::helm_install(bench, "earlier", &documents(&objects)),
            _ => ours.extend(objects),
        }
        if owner == "edited" {
            edits.extend(KINDS.map(|kind| maker.object(kind, &format!("{owner}-{}", kind.to_lowercase()))));
        }
    }
    bench.given(&ours);
    // As `kubectl edit` would leave it: the lists are others, and there is one more label.
    for edit in edits {
        let kind = if edit["kind"] == "Widget" {
            format!("widgets.{}", bench.group())
        } else {
            edit["kind"].as_str().unwrap().into()
        };
        let (name, patch) =
            (edit["metadata"]["name"].as_str().unwrap(), edit.clone().with("/metadata/labels/by", "hand").to_string());
        // The server refuses some of these, as it would a person's.
        cluster::try_kubectl(
            &["patch", &kind, name, "-n", &bench.name, "--type=merge", "--field-manager=kubectl-edit", "-p", &patch],
            "",
        )
        .ok();
    }
    all
}

fn check(seed: u64) {
    let bench = Bench::new();
    let group = bench.group();
    bench.create(&[widget_crd(&group)]);
    cluster::kubectl(&["wait", "--for=condition=Established", &format!("crd/widgets.{group}")], "");
    let mut maker = Maker { rng: Rng::with_seed(seed), group: &group };
    let all = write_first_versions(&bench, &mut maker);
    for name in all.iter().filter(|(kind, _)| *kind == "Deployment").map(|(_, name)| name) {
        bench.until(&format!("deployments/{name}"), |live| {
            live["status"]["observedGeneration"] == live["metadata"]["generation"]
        });
    }
    // The first round takes over, and the second edits what the takeover left.
    for round in 1..=2 {
        let objects: Vec<Value> = all.iter().map(|(kind, name)| maker.object(kind, name)).collect();
        bench.source(&objects);
        let before = live_texts(&bench);
        let report = bench.run("diff @ --adopt -o json").exits(1).json();
        bench.run("sync @ --adopt --yes").exits(0);
        let mut wrong = Vec::new();
        for (name, after) in live_texts(&bench) {
            let item = report["items"].as_array().unwrap().iter().find(|item| item["name"] == name);
            let shown = patched(&before[&name], item.map_or("", |item| item["diff"].as_str().unwrap()));
            let (shown, after) = (comparable(&shown), comparable(&after));
            if shown != after {
                wrong.push(format!("{name}:\n{}", similar::TextDiff::from_lines(&shown, &after).unified_diff()));
            }
        }
        assert!(wrong.is_empty(), "seed {seed}, round {round} (- was shown, + is there):\n{}", wrong.join("\n"));
        assert_eq!(before.len(), OWNERS.len() * KINDS.len());
        bench.run("diff @").exits(0);
    }
}

#[test]
fn every_object_ends_up_as_its_diff_showed() {
    for seed in std::env::var("WAVEDECK_DIFF_SEEDS").unwrap_or("1,2".into()).split(',') {
        check(seed.parse().unwrap());
    }
}
