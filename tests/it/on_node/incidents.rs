//! Brings about each incident of `tests/node/incidents.yaml`, and asks why.

use std::cell::RefCell;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{IMAGE, bench, running};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::{cluster, until};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node");
const AT_ONCE: usize = 9;
/// A recording must be quick, to catch a container in one state.
const AT_ONCE_WHEN_RECORDING: usize = 3;
const RECORDED_KINDS: &str = "pods,deployments,replicasets,jobs,services,endpointslices,persistentvolumeclaims,\
                              poddisruptionbudgets,configmaps,events,nodes,storageclasses";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Incident {
    name: String,
    kind: Option<String>,
    script: Option<String>,
    container: Map<String, Value>,
    pod: Map<String, Value>,
    spec: Map<String, Value>,
    objects: Vec<Value>,
    then: Vec<String>,
    target: Option<String>,
    code: String,
    says: Vec<String>,
    lacks: Vec<String>,
    states: Vec<String>,
    heals: bool,
}

impl Incident {
    fn workload(&self) -> Value {
        let base = if self.kind.as_deref() == Some("Job") { job("web", IMAGE) } else { deployment("web", IMAGE) };
        let mut workload = self.script.iter().fold(base, |base, script| running(base, script));
        let places = [
            ("/spec/template/spec/containers/0", &self.container),
            ("/spec/template/spec", &self.pod),
            ("/spec", &self.spec),
        ];
        for (place, fields) in places {
            workload.pointer_mut(place).unwrap().as_object_mut().unwrap().extend(fields.clone());
        }
        match self.kind.as_deref() {
            Some("Pod") => object("v1", "Pod", "web").with("/spec", workload["spec"]["template"]["spec"].clone()),
            _ => workload,
        }
    }

    fn is_explained_by(&self, answer: &Value) -> bool {
        let text = answer.to_string().replace("\\\"", "\"");
        assert!(self.lacks.iter().all(|words| !text.contains(words)), "{}: {answer:#}", self.name);
        let is_alarm = ["never", "possible"].iter().any(|recovery| answer["cause"]["recovery"] == *recovery);
        assert!(!(self.heals && is_alarm), "{} is a false alarm: {answer:#}", self.name);
        answer["cause"]["code"] == self.code && self.says.iter().all(|words| text.contains(words))
    }

    fn run(&self) {
        let bench = bench();
        let objects = documents(&[&self.objects[..], &[self.workload()]].concat());
        cluster::kubectl(&["create", "-n", &bench.name, "-f", "-"], &objects.replace("'@'", &bench.name));
        for command in &self.then {
            cluster::kubectl(&Vec::from_iter(["-n", &bench.name].into_iter().chain(command.split(' '))), "");
        }
        let own = format!("{}/web", self.kind.as_deref().unwrap_or("deployment").to_lowercase());
        let (target, last) = (self.target.as_ref().unwrap_or(&own), RefCell::new(Value::Null));
        let why = || bench.run(&format!("why {target} -o json")).exits(0).json();
        let is_explained = || {
            std::thread::sleep(std::time::Duration::from_millis(700));
            last.replace(why());
            self.is_explained_by(&last.borrow()).then_some(())
        };
        let mut recordings = Vec::new();
        if self.states.is_empty() {
            until(is_explained, || format!("the cause of {}; the answer is {:#}", self.name, last.borrow()));
            recordings.push(record(&bench));
        }
        for state in &self.states {
            let is_in_state = |status: &Value| {
                status["state"][state].is_object() && (state == "terminated" || status["restartCount"] != 0)
            };
            let has_it = |pod: &Value| {
                ["containerStatuses", "initContainerStatuses"].iter().any(|list| is_in_state(&pod["status"][list][0]))
            };
            let pod = bench.pod_of("web");
            // The container may have moved on by the time that it is recorded, and its last log may be gone.
            let is_in_time = |recording: &Value| {
                recording["objects"].as_array().is_none_or(|objects| objects.iter().any(has_it))
                    && (state != "running" || !recording["logs"].to_string().contains("unable to retrieve"))
            };
            recordings.push(until(
                || bench.get(&pod).filter(has_it).map(|_| record(&bench)).filter(is_in_time),
                || format!("{} {state}", self.name),
            ));
            let answer = why();
            assert!(self.is_explained_by(&answer), "{} while {state}: {answer:#}", self.name);
        }
        let problems = bench.run("problems -o json").exits(if self.heals { 0 } else { 1 }).json();
        let mut codes = problems["items"].as_array().unwrap().iter().map(|item| &item["cause"]["code"]);
        assert!(self.heals || codes.any(|code| *code == self.code), "{}: {problems:#}", self.name);
        if is_recording() {
            let lines: String = recordings.iter().map(|recording| format!("{recording}\n")).collect();
            std::fs::write(format!("{FOLDER}/recorded/{}.jsonl", self.name), lines.replace(&bench.name, "shop"))
                .unwrap();
        }
        cluster::kubectl(
            &["delete", "deployments,jobs,pods", "--all", "--force", "--wait=false", "-n", &bench.name],
            "",
        );
    }
}

fn is_recording() -> bool {
    std::env::var_os("WAVEDECK_RECORD").is_some()
}

/// What a diagnosis could read just now. Null unless it is to be kept.
fn record(bench: &Bench) -> Value {
    if !is_recording() {
        return Value::Null;
    }
    let listed = cluster::kubectl(&["get", RECORDED_KINDS, "-n", &bench.name, "-o", "json"], "");
    let listed: Value = serde_json::from_str(&listed.replace(cluster::folder().to_str().unwrap(), "/var/lib")).unwrap();
    let (mut objects, mut logs) = (listed["items"].as_array().unwrap().clone(), Map::new());
    objects.retain(|object| {
        object["metadata"]["name"] != "kube-root-ca.crt"
            && (object["kind"] != "StorageClass" || object["metadata"]["name"] == bench.name)
    });
    for object in &mut objects {
        if object["kind"] == "Node" {
            object["status"]
                .as_object_mut()
                .unwrap()
                .retain(|field, _| ["conditions", "allocatable"].contains(&field.as_str()));
        }
        let statuses = ["containerStatuses", "initContainerStatuses"]
            .into_iter()
            .flat_map(|list| object["status"][list].as_array());
        for (container, run) in
            statuses.flatten().flat_map(|status| ["false", "true"].map(|run| (status["name"].as_str().unwrap(), run)))
        {
            let (pod, previous) = (object["metadata"]["name"].as_str().unwrap(), format!("--previous={run}"));
            if let Ok(log) =
                cluster::try_kubectl(&["logs", pod, "-c", container, &previous, "--timestamps", "-n", &bench.name], "")
            {
                logs.insert(format!("{pod} {container} {previous}"), log.into());
            }
        }
    }
    json!({"now": jiff::Timestamp::now().to_string(), "objects": objects, "logs": logs})
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn why_and_problems_name_the_cause_of_each_incident() {
    let incidents: Vec<Incident> = serde_yaml::from_str(include_str!("../../node/incidents.yaml")).unwrap();
    let pending = std::sync::Mutex::new(incidents.iter());
    let next = || pending.lock().unwrap().next();
    let failed: Vec<&str> = std::thread::scope(|scope| {
        let work =
            || Vec::from_iter(std::iter::from_fn(next).filter(|it| std::panic::catch_unwind(|| it.run()).is_err()));
        let at_once = if is_recording() { AT_ONCE_WHEN_RECORDING } else { AT_ONCE };
        let workers = Vec::from_iter((0..at_once).map(|_| scope.spawn(work)));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).map(|incident| &*incident.name).collect()
    });
    assert_eq!(failed, [""; 0]);
}
