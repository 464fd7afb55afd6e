//! Makes up an app from a seed. Everything that decides its order is taught in a lesson.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::Question;
use crate::model::annotations::{SYNC_WAVE, SYNC_WAVE_DEPENDS};
use crate::model::app::Rules;
use crate::model::{Diagnostic, JsonExt, Object};
use crate::plan::AppPlan;
use crate::plan::app_selection::{self, Selection};
use crate::source::{Input, Source};

const NAMESPACE: &str = "shop";
const KINDS: [&str; 7] = ["ServiceAccount", "Secret", "ConfigMap", "Service", "Deployment", "StatefulSet", "Job"];
const NAMES: [&str; 14] = [
    "api", "auth", "billing", "cache", "cart", "feed", "index", "mail", "orders", "queue", "search", "stock", "web",
    "worker",
];
/// No prune shares a wave with a manifest, where Argo CD's order has a further rule.
const WAVES: [i64; 5] = [-1, 0, 0, 2, 5];
const PRUNE_WAVES: [i64; 5] = [-2, 1, 3, 4, 7];

#[derive(Clone, Copy)]
enum Topic {
    Hook(&'static str),
    Namespace,
    Crd,
    Prunes,
    Lanes,
}

/// Five questions in a row cover them all.
const TOPICS: [[Topic; 2]; 5] = [
    [Topic::Hook("PreSync"), Topic::Hook("PostSync")],
    [Topic::Hook("PreSync"), Topic::Namespace],
    [Topic::Hook("PostSync"), Topic::Prunes],
    [Topic::Hook("PreSync"), Topic::Lanes],
    [Topic::Crd, Topic::Prunes],
];

pub struct Generated {
    pub manifests: Vec<Value>,
    /// These are in the cluster, and no longer in the source.
    pub pruned: Vec<Value>,
}

struct Maker<'a> {
    random: &'a mut Rng,
    names: Vec<&'static str>,
    app: Generated,
}

/// `number` counts the questions of the quiz.
pub fn generate(random: &mut Rng, number: usize) -> Generated {
    let mut names = NAMES.to_vec();
    random.shuffle(&mut names);
    let mut maker = Maker { random, names, app: Generated { manifests: Vec::new(), pruned: Vec::new() } };
    let (mut kinds, shared) = (KINDS, maker.pick(&WAVES));
    maker.random.shuffle(&mut kinds);
    for (at, kind) in kinds.into_iter().take(4).enumerate() {
        // Two share a wave, so that the kind always decides something.
        let wave = if at < 2 { shared } else { maker.pick(&WAVES) };
        let object = in_wave(maker.object(kind), wave);
        maker.app.manifests.push(object);
    }
    TOPICS[number % TOPICS.len()].into_iter().for_each(|topic| maker.add(topic));
    maker.app
}

fn annotated(mut object: Value, key: &str, value: String) -> Value {
    object.put(&["metadata", "annotations", key], value);
    object
}

fn in_wave(object: Value, wave: i64) -> Value {
    if wave == 0 { object } else { annotated(object, SYNC_WAVE, wave.to_string()) }
}

impl Maker<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.u32(..choices.len() as u32) as usize]
    }

    /// One that a real cluster accepts.
    fn object(&mut self, kind: &str) -> Value {
        let name = self.names.pop().unwrap_or_default();
        let pod = json!({"containers": [{"name": "main", "image": format!("{name}:1")}]});
        let labels = json!({"app": name});
        let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
        match kind {
            "Service" => object["spec"] = json!({"ports": [{"port": 80}]}),
            "Deployment" | "StatefulSet" => {
                object["apiVersion"] = "apps/v1".into();
                object["spec"] = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
            }
            "Job" => {
                (object["apiVersion"], object["spec"]) = ("batch/v1".into(), json!({"template": {"spec": pod}}));
                object.put(&["spec", "template", "spec", "restartPolicy"], "Never");
            }
            "Widget" => object["apiVersion"] = "example.com/v1".into(),
            _ => {}
        }
        object
    }

    fn any_object(&mut self) -> Value {
        let kind = self.pick(&KINDS);
        self.object(kind)
    }

    fn add(&mut self, topic: Topic) {
        let (wave, late) = (self.pick(&WAVES), self.pick(&[2, 5, 10, 10]));
        let added = match topic {
            Topic::Hook(phase) => {
                vec![annotated(in_wave(self.object("Job"), wave), "argocd.argoproj.io/hook", phase.into())]
            }
            Topic::Namespace => {
                let user = self.random.u32(..self.app.manifests.len() as u32) as usize;
                self.app.manifests[user].put(&["metadata", "namespace"], "tools");
                vec![in_wave(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "tools"}}), late)]
            }
            Topic::Crd => vec![in_wave(self.object("Widget"), wave), in_wave(widget_definition(), late)],
            Topic::Lanes => {
                let first = annotated(self.any_object(), SYNC_WAVE, format!("db/{}", self.pick(&[2, 3])));
                let second = annotated(self.any_object(), SYNC_WAVE, "web/1".into());
                vec![first, annotated(second, SYNC_WAVE_DEPENDS, "db".into())]
            }
            Topic::Prunes => {
                let mut waves = PRUNE_WAVES;
                self.random.shuffle(&mut waves);
                self.app.pruned = waves[..2].iter().map(|wave| in_wave(self.any_object(), *wave)).collect();
                Vec::new()
            }
        };
        self.app.manifests.extend(added);
    }
}

fn widget_definition() -> Value {
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"kind": "Widget", "plural": "widgets"});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}})
}

impl Generated {
    pub fn question(&self, rules: Rules, random: &mut Rng) -> Result<Question, Vec<Diagnostic>> {
        let text: String = self.manifests.iter().map(|manifest| format!("---\n{manifest}\n")).collect();
        let source = Source {
            name: NAMESPACE.parse().ok(),
            inputs: vec![Input::text("the quiz", &text)],
            namespace: NAMESPACE.into(),
            ..Source::default()
        };
        let linked =
            app_selection::link(source.load()?, None, &BTreeMap::new(), &Selection { rules, ..Selection::default() })?;
        let entry =
            linked.apps.into_values().next().ok_or_else(|| vec![Diagnostic::new("the quiz has no manifests")])?;
        let live = |manifest: &Value| {
            let mut live = manifest.clone();
            live.put(&["metadata", "namespace"], NAMESPACE);
            Object::new(live)
        };
        let plan = AppPlan::offline_sync(entry.content?, &linked.siblings, self.pruned.iter().map(live).collect());
        Ok(Question::about(plan.into(), random))
    }
}
