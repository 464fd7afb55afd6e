//! The lessons' scenes and the quiz, played by the real Argo CD controller.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::argocd::{ArgoCd, request_sync, until_ended};
use crate::support::audit;
use crate::support::bench::Bench;
use crate::support::objects::*;

/// Two syncs of one app, in a namespace of its own.
struct Case {
    name: String,
    before: Vec<Value>,
    after: Vec<Value>,
}

impl Case {
    fn application(&self) -> String {
        format!("applications/@-{}", self.name)
    }

    fn namespace(&self, bench: &Bench) -> String {
        format!("{}-{}", bench.name, self.name)
    }

    /// Gives the names that the whole cluster shares to this case alone.
    fn localized(&self, bench: &Bench, text: &str) -> String {
        text.replace("tools", &format!("{}-tools", self.namespace(bench)))
            .replace("example.com", &format!("{}.{}", self.name, bench.group()))
    }

    /// With the fields that the simulator does without.
    fn completed(&self, bench: &Bench, manifests: &[Value]) -> Vec<Value> {
        let complete = |manifest: &Value| {
            let manifest: Value = serde_json::from_str(&self.localized(bench, &manifest.to_string())).unwrap();
            let labels = json!({"app": manifest["metadata"]["name"]});
            match manifest["kind"].as_str().unwrap() {
                "Service" => manifest.with("/spec", json!({"clusterIP": "None"})),
                "Job" => manifest.with("/spec/backoffLimit", 0),
                "Deployment" | "StatefulSet" => manifest
                    .with("/spec/selector/matchLabels", labels.clone())
                    .with("/spec/template/metadata/labels", labels),
                _ => manifest,
            }
        };
        manifests.iter().map(complete).collect()
    }

    /// `+Kind/name` and `-Kind/name`, in the order of the second sync.
    fn changes(&self, bench: &Bench) -> Vec<String> {
        let is_ours = |text: &str| text.split(['/', '.', '-']).any(|word| word == self.name);
        let changes = audit::creates_and_deletes(&bench.name).into_iter();
        let ours = changes.filter(|change| is_ours(&change.namespace) || is_ours(&change.what));
        let seen: Vec<String> = ours.map(|change| change.what).collect();
        let is_earlier = |what: &String| self.before.iter().any(|it| *what == format!("+{}", named(it)));
        seen.into_iter().filter(|what| !is_earlier(what)).collect()
    }
}

/// As in a request's URL.
fn named(object: &Value) -> String {
    let name = object["name"].as_str().or(object["metadata"]["name"].as_str()).unwrap();
    format!("{}s/{name}", object["kind"].as_str().unwrap().to_lowercase())
}

/// Gives the phase in which each second sync has ended.
fn play(bench: &Bench, cases: &[Case]) -> Vec<Value> {
    let argo = ArgoCd::start(bench);
    argo.take_crds_for_healthy(bench);
    // The controller sleeps after each wave, and all of these apps sync side by side.
    argo.start_controller("--operation-processors=30");
    let first = |case: &Case| {
        let manifests = if case.before.is_empty() { &case.after } else { &case.before };
        let revision = argo.push(&case.name, &case.completed(bench, manifests));
        let application = argo.application(&case.name).with("/spec/destination/namespace", case.namespace(bench));
        application.with("/operation", json!({"sync": {"revision": revision}}))
    };
    bench.create(&cases.iter().map(|case| namespace(&case.namespace(bench))).collect::<Vec<_>>());
    bench.create(&cases.iter().map(first).collect::<Vec<_>>());
    for case in cases.iter().filter(|case| !case.before.is_empty()) {
        until_ended(bench, &case.application());
        let revision = argo.push(&case.name, &case.completed(bench, &case.after));
        argo.compare(bench, &case.application(), &revision);
        request_sync(bench, &case.application(), json!({"revision": revision, "prune": true}));
    }
    cases.iter().map(|case| until_ended(bench, &case.application())["status"]["operationState"].clone()).collect()
}

#[track_caller]
fn position(changes: &[String], change: &str) -> usize {
    changes.iter().position(|seen| seen == change).unwrap_or_else(|| panic!("no {change} in {changes:?}"))
}

#[test]
fn the_quiz_gives_the_order_of_the_real_controller() {
    let (bench, offline) = (Bench::new(), Bench::without_cluster());
    let quiz = |seed: u32| offline.run(&format!("learn quiz --rules argocd --seed {seed} --answers -o json")).json();
    let questions: Vec<Value> = (1..=3).flat_map(|seed| quiz(seed)["questions"].as_array().unwrap().clone()).collect();
    let list = |value: &Value| value.as_array().unwrap().clone();
    let case = |(number, question): (usize, &Value)| Case {
        name: format!("q{number}"),
        before: list(&question["pruned"]),
        after: list(&question["manifests"]),
    };
    let cases: Vec<Case> = questions.iter().enumerate().map(case).collect();
    assert_eq!(cases.len(), 15);
    for ((case, question), state) in cases.iter().zip(&questions).zip(play(&bench, &cases)) {
        assert_eq!(state["phase"], "Succeeded", "{state:#}");
        let (changes, order, objects) = (case.changes(&bench), list(&question["order"]), list(&question["objects"]));
        let sent_at = |letter: &Value| {
            let what = named(objects.iter().find(|object| object["letter"] == *letter).unwrap());
            let sign = if case.before.iter().any(|pruned| named(pruned) == what) { '-' } else { '+' };
            position(&changes, &case.localized(&bench, &format!("{sign}{what}")))
        };
        assert_eq!(order.len(), case.before.len() + case.after.len());
        for (at, first) in order.iter().enumerate() {
            for second in &order[at + 1..] {
                let is_free = [json!([first, second]), json!([second, first])]
                    .iter()
                    .any(|pair| list(&question["eitherOrder"]).contains(pair));
                assert!(is_free || sent_at(first) < sent_at(second), "{first} {second} {changes:?}\n{question:#}");
            }
        }
    }
}

/// The scenes whose task is one sync, each by its lesson and its place in the file.
const SCENES: [(&str, usize); 11] = [
    ("order", 0),
    ("hooks", 0),
    ("hooks", 1),
    ("kinds", 0),
    ("kinds", 1),
    ("hoisting", 0),
    ("hoisting", 1),
    ("lanes", 1),
    ("mirror", 0),
    ("mirror", 1),
    ("rollback", 1),
];

/// With its goals.
fn scene(lesson: &str, number: usize) -> (Case, Vec<String>) {
    let path = format!("{}/src/learn/lessons/{lesson}.yaml", env!("CARGO_MANIFEST_DIR"));
    let file: Value = serde_yaml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let words = |key: &str| Vec::<String>::deserialize(&file["scenes"][number][key]).unwrap();
    let source = |verb: &str| {
        let name = words("stage").iter().find_map(|step| Some(step.strip_prefix(verb)?.to_owned()));
        let text = name.map_or("", |name| file["sources"][name].as_str().unwrap());
        let documents = serde_yaml::Deserializer::from_str(text).map(|it| Value::deserialize(it).unwrap());
        documents.filter(Value::is_object).collect()
    };
    (Case { name: format!("{lesson}{number}"), before: source("synced "), after: source("open ") }, words("goal"))
}

/// `deploy/api` as `deployments/api`.
fn in_full(short: &str) -> String {
    let (kind, name) = short.split_once('/').unwrap();
    let kind = match kind {
        "cm" => "configmap",
        "crd" => "customresourcedefinition",
        "deploy" => "deployment",
        "ns" => "namespace",
        "sa" => "serviceaccount",
        "sts" => "statefulset",
        "svc" => "service",
        kind => kind,
    };
    format!("{kind}s/{name}")
}

#[test]
fn the_real_controller_reaches_the_goals_of_the_lessons() {
    let bench = Bench::new();
    let (cases, goals): (Vec<_>, Vec<_>) = SCENES.into_iter().map(|(lesson, number)| scene(lesson, number)).unzip();
    for ((case, goals), state) in cases.iter().zip(goals).zip(play(&bench, &cases)) {
        let changes = case.changes(&bench);
        let change = |sign: &str, short: &str| case.localized(&bench, &format!("{sign}{}", in_full(short)));
        let exists = |short: &str| changes.contains(&change("+", short)) && !changes.contains(&change("-", short));
        for goal in goals {
            let is_reached = match goal.split(' ').collect::<Vec<_>>()[..] {
                ["order", ref steps @ ..] => {
                    steps.iter().map(|step| position(&changes, &change(&step[..1], &step[1..]))).is_sorted()
                }
                ["ended", "shop", outcome] => state["phase"].as_str().unwrap().to_lowercase() == outcome,
                ["present", short] => exists(short),
                ["gone", short] => !exists(short),
                _ => panic!("this test does not know the goal {goal}"),
            };
            assert!(is_reached, "{}: {goal}\n{changes:?}\n{state:#}", case.name);
        }
    }
    let status = |name: &str| bench.live(&format!("applications/@-{name}"))["status"].clone();
    assert_eq!(status("lanes1")["conditions"], Value::Null, "a named wave gives no warning");
    let hoisted = status("hoisting0")["resources"].as_array().unwrap().clone();
    assert_eq!(hoisted.iter().find(|resource| resource["kind"] == "Namespace").unwrap()["syncWave"], 5);
}
