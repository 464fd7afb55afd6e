//! Explains again what a real kubelet reported for each incident of `tests/node/incidents.yaml`.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::facts::Facts;
use super::problems::Finder;
use super::why;
use crate::cluster::Detail;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::cluster::log_tail::{LogKey, split_time};
use crate::model::{Catalog, JsonExt, Object, WatchScope, container, text};

fn inventory(recording: &Value) -> Inventory {
    let catalog = Arc::new(Catalog::builtin());
    let mut inventory = Inventory::new(catalog.clone());
    catalog.kinds.keys().for_each(|kind| inventory.add(WatchScope::new(kind.clone(), ""), Detail::Slim, []));
    for object in recording.list("/objects").iter().cloned().map(Object::new) {
        for container in container::of(&object) {
            let log = |is_previous: bool| {
                let log =
                    &recording["logs"][format!("{} {} --previous={is_previous}", object.id().name, container.name)];
                log.as_str().filter(|log| !log.starts_with("unable to retrieve"))
            };
            // The logs were recorded after the pod, so the container may have started again by then.
            let ended_at = container.latest_exit().and_then(|exit| exit.finished_at).map(|at| at.as_second());
            let began_in_time = |log: &&str| split_time(log).0.is_some_and(|at| Some(at.as_second()) <= ended_at);
            let ended =
                log(false).filter(|log| !container.is_running() && began_in_time(log)).or(log(true)).or(log(false));
            let runs = [
                (LogKey::of_running(&object, &container), log(false)),
                (LogKey::of_latest_exit(&object, &container), ended),
            ];
            for (key, log) in runs {
                let tail = log.map(|log| log.lines().map(|line| text::without_colours(split_time(line).1)).collect());
                inventory.evidence.logs.insert(key, Arc::new(tail.ok_or("it has none".to_owned())));
            }
        }
        inventory.add(object.id().scope(), Detail::Slim, [object.slimmed()]);
    }
    inventory
}

#[test]
fn each_recorded_incident_gets_its_cause_in_each_of_its_states() {
    let incidents: Vec<Value> = serde_yaml::from_str(include_str!("../../tests/node/incidents.yaml")).unwrap();
    for incident in &incidents {
        let name = incident.text("/name");
        let file = std::fs::read_to_string(format!("{}/tests/node/recorded/{name}.jsonl", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
        assert_eq!(file.lines().count(), incident.list("/states").len().max(1), "{name}");
        for (index, recording) in file.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).enumerate() {
            let (inventory, now) = (inventory(&recording), recording.text("/now").parse::<Timestamp>().unwrap());
            if let Some(state) = incident["states"][index].as_str() {
                assert!(
                    recording["objects"].to_string().contains(&format!("\"state\":{{\"{state}\"")),
                    "{name} is not {state}"
                );
            }
            let kind = incident["target"]
                .as_str()
                .or(incident["kind"].as_str())
                .unwrap_or("Deployment")
                .trim_end_matches("/web");
            let target = inventory
                .all()
                .find(|it| it.id().name == "web" && it.id().kind.kind.eq_ignore_ascii_case(kind))
                .unwrap();
            let view = ClusterView { store: None, inventory: &inventory };
            let explanation = why::explain(view, target, now);
            let answer = serde_json::to_string(&explanation).unwrap().replace("\\\"", "\"");
            let holds = |words: &Value| answer.contains(words.text(""));
            assert_eq!(explanation.cause.map(|cause| cause.code), incident["code"].as_str(), "{name}: {answer}");
            assert!(
                incident.list("/says").iter().all(holds) && !incident.list("/lacks").iter().any(holds),
                "{name}: {answer}"
            );

            let problems =
                Finder::default().find(Facts { view, now }, "wavedeck-system", Vec::new(), Vec::new()).problems;
            let is_listed = problems.iter().any(|problem| incident["code"] == problem.cause.code);
            assert!(if incident.flag("/heals") { problems.is_empty() } else { is_listed }, "{name}: {problems:#?}");
        }
    }
}
