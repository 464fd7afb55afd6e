//! Runs a file of cases: our objects first, then Argo CD's sync, then our diff of what it synced.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::case::{Case, Outcome, Suite};
use crate::support::argocd::ArgoCd;
use crate::support::bench::Bench;
use crate::support::objects::{Manifest, documents, namespace};
use crate::support::{cluster, until};

/// By app, and then by kind, namespace and name.
type Objects = BTreeMap<String, BTreeMap<String, Value>>;

struct Run<'a> {
    label: &'a str,
    case: &'a Case,
    name: String,
    definition: Value,
}

impl Run<'_> {
    fn owns(&self, app: &str) -> bool {
        app.strip_prefix(&self.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    }

    fn part_of(&self, objects: &Objects) -> Objects {
        objects.iter().filter(|(app, _)| self.owns(app)).map(|(app, objects)| (app.clone(), objects.clone())).collect()
    }
}

pub fn run(suite: Suite) {
    if suite.cases.is_empty() {
        return;
    }
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    argo.stop_controller();
    bench.patch("configmaps/argocd-cm", json!({"data": suite.settings}));
    if !suite.objects.is_empty() {
        bench.create(&suite.objects);
    }
    let runs: Vec<Run<'_>> = (suite.cases.iter().enumerate())
        .map(|(number, (label, case))| {
            let name = format!("{}-{number:03}", bench.name);
            Run { label, case, definition: case.prepare(&bench, &name), name }
        })
        .collect();
    bench.create_anywhere(&runs.iter().map(|run| namespace(&run.name)).collect::<Vec<_>>());

    let definitions: Vec<Value> = runs.iter().map(|run| run.definition.clone()).collect();
    let before = diff(&bench, &suite, &definitions);
    let ours = rendered_by_us(&before);

    bench.create(&definitions);
    argo.start_controller("");
    if runs.iter().any(|run| !run.case.set.is_null()) {
        argo.start_set_controller_with(&suite.set_controller);
    }
    let failures: Vec<Option<String>> = runs.iter().map(|run| until_argo_cd_is_done(&bench, run)).collect();
    argo.stop_set_controller();
    let theirs = applied_by_argo_cd(&bench);

    let (mut wrong, mut rendered) = (Vec::new(), Vec::new());
    for (run, their_error) in runs.iter().zip(failures) {
        let errors = before["errors"].as_array().unwrap().iter().map(|error| error.as_str().unwrap());
        let our_error = errors.into_iter().find(|error| error.contains(&run.name));
        let (ours, theirs) = (run.part_of(&ours), run.part_of(&theirs));
        let is_right = match (&run.case.outcome, our_error, &their_error) {
            (outcome @ (Outcome::Same | Outcome::Empty), None, None) => {
                rendered.push(run);
                ours == theirs && theirs.is_empty() == (*outcome == Outcome::Empty)
            }
            (Outcome::BothFail, Some(_), Some(_)) => true,
            (Outcome::Refused { refused }, Some(error), None) => error.contains(refused),
            (Outcome::Warned { warned }, None, Some(_)) => {
                let mut warnings =
                    before["warnings"].as_array().unwrap().iter().map(|warning| warning.as_str().unwrap());
                warnings.any(|warning| warning.contains(&run.name) && warning.contains(warned))
            }
            _ => false,
        };
        if !is_right {
            let [ours, theirs] = [ours, theirs].map(|objects| serde_yaml::to_string(&objects).unwrap());
            let difference = similar::TextDiff::from_lines(&theirs, &ours).unified_diff().context_radius(1).to_string();
            wrong.push(format!(
                "{}:\n  Argo CD: {their_error:.400?}\n  wavedeck: {our_error:?}\n{difference}",
                run.label
            ));
        }
    }

    // Changes by hand that Argo CD does not count.
    for run in &rendered {
        for command in &run.case.drift {
            cluster::kubectl(
                &[command.replace("@CASE@", &run.name).split(' ').collect(), vec!["-n", &run.name]].concat(),
                "",
            );
        }
        if !run.case.drift.is_empty() {
            let status = &argo.refresh(&bench, &format!("applications/{}", run.name))["status"];
            assert_eq!(status["sync"]["status"], "Synced", "{}", run.label);
        }
    }
    argo.stop_controller();
    if !rendered.is_empty() {
        let after = diff(&bench, &suite, &rendered.iter().map(|run| run.definition.clone()).collect::<Vec<_>>());
        for item in after["items"].as_array().unwrap() {
            let run = rendered.iter().find(|run| run.owns(item["app"].as_str().unwrap())).unwrap();
            wrong.push(format!("{}: after Argo CD's sync:\n{}", run.label, item["diff"].as_str().unwrap()));
        }
        wrong.extend(after["errors"].as_array().unwrap().iter().map(|error| format!("after Argo CD's sync: {error}")));
    }
    assert!(wrong.is_empty(), "{} wrong (- is Argo CD's, + is ours):\n{}", wrong.len(), wrong.join("\n"));
}

fn diff(bench: &Bench, suite: &Suite, definitions: &[Value]) -> Value {
    bench.file("apps.yaml", documents(definitions));
    let finished = bench.run(&format!("diff @ -o json {}", suite.arguments));
    let report = finished.json();
    let has = |key: &str| !report[key].as_array().unwrap().is_empty();
    finished.exits(if has("errors") { 2 } else { i32::from(has("items")) });
    report
}

/// Without what only marks it, or only the diff hides.
fn add(objects: &mut Objects, app: &str, mut object: Value) {
    fn without_nulls(value: &mut Value) {
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(without_nulls);
        }
        value.as_array_mut().into_iter().flatten().for_each(without_nulls);
    }
    without_nulls(&mut object);
    let metadata = object["metadata"].as_object_mut().unwrap();
    for (section, marks) in [
        ("annotations", ["argocd.argoproj.io/tracking-id", "argocd.argoproj.io/installation-id"]),
        ("labels", ["example.com/app"; 2]),
    ] {
        metadata
            .get_mut(section)
            .and_then(Value::as_object_mut)
            .into_iter()
            .for_each(|keys| keys.retain(|key, _| !marks.contains(&key.as_str())));
    }
    metadata.retain(|_, value| *value != json!({}));
    if object["kind"] == "Secret" {
        let sections = ["data", "stringData"].map(|section| object.as_object_mut().unwrap().remove(section));
        let keys: BTreeSet<&String> =
            sections.iter().flatten().flat_map(|data| data.as_object().unwrap().keys()).collect();
        object["keys"] = json!(keys);
    }
    let key = format!("{} {} {}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]);
    objects.entry(app.to_owned()).or_default().insert(key.replace('"', ""), object);
}

/// The diff of an object that is to be created is its whole manifest.
fn rendered_by_us(report: &Value) -> Objects {
    let mut objects = Objects::new();
    for item in report["items"].as_array().unwrap().iter().filter(|item| item["kind"] != "Namespace") {
        let lines = item["diff"].as_str().unwrap().lines().filter_map(|line| line.strip_prefix('+'));
        let text: String = lines.map(|line| format!("{line}\n")).collect();
        add(&mut objects, item["app"].as_str().unwrap(), serde_yaml::from_str(&text).unwrap());
    }
    objects
}

/// Argo CD keeps each manifest that the repo server gave it in an annotation.
fn applied_by_argo_cd(bench: &Bench) -> Objects {
    let (mut objects, mut lists) = (Objects::new(), BTreeMap::new());
    for app in bench.live("applications")["items"].as_array().unwrap() {
        let resources = app["status"]["resources"].as_array().into_iter().flatten();
        for resource in resources.filter(|resource| {
            matches!(resource["status"].as_str(), Some("Synced" | "OutOfSync")) && resource["kind"] != "Namespace"
        }) {
            let text = |key: &str| resource[key].as_str().unwrap_or_default();
            let kind = format!("{}.{}", text("kind"), text("group"));
            let list: &Value = lists.entry(kind.clone()).or_insert_with(|| {
                serde_json::from_str(&cluster::kubectl(&["get", &kind, "-A", "-o", "json"], "")).unwrap()
            });
            let mut all = list["items"].as_array().unwrap().iter().map(|object| &object["metadata"]);
            let live = all.find(|live| live["name"] == resource["name"] && live["namespace"] == resource["namespace"]);
            let applied =
                live.and_then(|live| live["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str());
            let missing = || json!({"kind": text("kind"), "metadata": {"name": text("name")}, "applied": false});
            let name = app["metadata"]["name"].as_str().unwrap();
            add(&mut objects, name, applied.map_or_else(missing, |applied| serde_json::from_str(applied).unwrap()));
        }
    }
    objects
}

/// Gives Argo CD's error, if it has one.
fn until_argo_cd_is_done(bench: &Bench, run: &Run<'_>) -> Option<String> {
    let condition = |object: &Value, is_it: &dyn Fn(&str) -> bool| {
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        let found = conditions.find(|found| is_it(found["type"].as_str().unwrap()) && found["status"] != "False");
        found.map(|found| found["message"].as_str().unwrap().to_owned())
    };
    let mut apps = vec![run.name.clone()];
    if !run.case.set.is_null() {
        let has_ended =
            |set: &Value| condition(set, &|kind| ["ErrorOccurred", "ResourcesUpToDate"].contains(&kind)).is_some();
        let set = bench.until(&format!("applicationsets/{}", run.name), has_ended);
        if let Some(error) = condition(&set, &|kind| kind == "ErrorOccurred") {
            return Some(error);
        }
        apps = bench.names("applications").into_iter().filter(|app| run.owns(app)).collect();
    }
    apps.iter().find_map(|name| {
        let (path, asked) = (format!("applications/{name}"), Cell::new(Instant::now()));
        let outcome = || {
            let app = bench.live(&path);
            let (status, operation) = (&app["status"], &app["status"]["operationState"]);
            let refused =
                operation["retryCount"].is_number() || matches!(operation["phase"].as_str(), Some("Failed" | "Error"));
            let error =
                condition(&app, &|kind| kind.ends_with("Error")).or(refused.then(|| operation["message"].to_string()));
            // The controller can miss a change that comes just after its own write.
            if asked.get().elapsed() > Duration::from_secs(10) {
                asked.set(Instant::now());
                bench.patch(&path, json!({}).annotated("argocd.argoproj.io/refresh", "normal"));
            }
            // A field that is null keeps an app OutOfSync for ever.
            let is_synced = status["sync"]["status"] == "Synced" || operation["phase"] == "Succeeded";
            (error.is_some() || (is_synced && app["operation"].is_null())).then_some(error)
        };
        until(outcome, || format!("{}: {}", run.label, bench.live(&path)["status"]))
    })
}
