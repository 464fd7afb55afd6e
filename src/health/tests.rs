use std::time::Duration;

use serde_json::{Value, json};

use super::Status::*;
use super::gate::{StaleStatus, Verdict, judge};
use super::*;
use crate::testing::objects::{Manifest, object, pod, widget};

fn with(api_version: &str, kind: &str, spec: Value, status: Value) -> Object {
    Object::new(
        object(api_version, kind, "x").with("/metadata/generation", 2).with("/spec", spec).with("/status", status),
    )
}

fn conditions(list: &[(&str, &str, &str)]) -> Value {
    let condition =
        |(name, status, reason): &(&str, &str, &str)| json!({"type": name, "status": status, "reason": reason});
    json!({"conditions": list.iter().map(condition).collect::<Value>()})
}

#[track_caller]
fn check(api_version: &str, kind: &str, cases: Vec<(Value, Value, Status)>) {
    for (spec, status, expected) in cases {
        let object = with(api_version, kind, spec, status);
        assert_eq!(assess(&object).map(|health| health.status), Some(expected), "{}", object.json());
    }
}

#[test]
fn workloads_are_healthy_once_rolled_out() {
    let seen = |status: Value| status.with("/observedGeneration", 2);
    let (two, done) = (
        json!({"replicas": 2}),
        json!({"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, "readyReplicas": 2}),
    );
    check(
        "apps/v1",
        "Deployment",
        vec![
            (two.clone(), seen(done.clone()), Healthy),
            (two.clone(), done.clone().with("/observedGeneration", 1), Progressing),
            (json!({"replicas": 0}), json!({}), Progressing),
            (two.clone(), seen(done.clone().with("/replicas", 3)), Progressing),
            (two.clone(), seen(done.clone().with("/availableReplicas", 1)), Progressing),
            (two.clone(), seen(conditions(&[("Progressing", "False", "ProgressDeadlineExceeded")])), Degraded),
            (json!({"paused": true}), json!({}), Suspended),
        ],
    );
    let strategy = |strategy: Value| two.clone().with("/updateStrategy", strategy);
    let partition = |at: i64| strategy(json!({"type": "RollingUpdate", "rollingUpdate": {"partition": at}}));
    let half = seen(done.clone().with("/updatedReplicas", 1).with("/updateRevision", "new"));
    check(
        "apps/v1",
        "StatefulSet",
        vec![
            (partition(0), half.clone(), Progressing),
            (partition(1), half.clone(), Healthy),
            (strategy(json!({"type": "OnDelete"})), half.clone(), Healthy),
            (two.clone(), half, Progressing),
            (two.clone(), seen(json!({"readyReplicas": 1})), Progressing),
        ],
    );
    let spread = seen(json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 2}));
    check(
        "apps/v1",
        "DaemonSet",
        vec![
            (json!({}), spread.clone(), Healthy),
            (json!({}), spread.clone().with("/updatedNumberScheduled", 1), Progressing),
            (json!({}), spread.with("/numberAvailable", 1), Progressing),
        ],
    );
    check(
        "apps/v1",
        "ReplicaSet",
        vec![
            (two.clone(), seen(done), Healthy),
            (two.clone(), seen(json!({"availableReplicas": 1})), Progressing),
            (two, seen(conditions(&[("ReplicaFailure", "True", "FailedCreate")])), Degraded),
        ],
    );
}

#[test]
fn the_other_kinds_follow_their_own_rules() {
    let none = || json!({});
    let missed = json!({"lastSuccessfulTime": "2026-01-01T00:00:00Z", "lastScheduleTime": "2026-01-02T00:00:00Z"});
    check(
        "batch/v1",
        "CronJob",
        vec![
            (none(), Value::Null, Progressing),
            (none(), none(), Healthy),
            (none(), missed.clone(), Degraded),
            (none(), missed.clone().with("/active", json!([{}])), Healthy),
            (json!({"suspend": true}), missed, Healthy),
        ],
    );
    check(
        "policy/v1",
        "PodDisruptionBudget",
        vec![
            (none(), none(), Progressing),
            (none(), conditions(&[("DisruptionAllowed", "False", "InsufficientPods")]), Healthy),
            (none(), conditions(&[("DisruptionAllowed", "False", "SyncFailed")]), Degraded),
        ],
    );
    check(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        vec![
            (none(), none(), Progressing),
            (none(), conditions(&[("NamesAccepted", "True", ""), ("Established", "False", "Installing")]), Progressing),
            (none(), conditions(&[("NamesAccepted", "False", "Conflict")]), Degraded),
            (none(), conditions(&[("NamesAccepted", "True", ""), ("Established", "True", "")]), Healthy),
        ],
    );
    let phases =
        |cases: [(&str, Status); 4]| cases.map(|(phase, status)| (none(), json!({"phase": phase}), status)).into();
    check(
        "argoproj.io/v1alpha1",
        "Workflow",
        phases([("", Progressing), ("Succeeded", Healthy), ("Error", Degraded), ("Odd", Unknown)]),
    );
    check(
        "v1",
        "PersistentVolumeClaim",
        phases([("Pending", Progressing), ("Bound", Healthy), ("Lost", Degraded), ("", Unknown)]),
    );
    check("v1", "Service", vec![(none(), none(), Healthy), (json!({"type": "LoadBalancer"}), none(), Progressing)]);
}

#[test]
fn unknown_kinds_go_by_generation_and_conditions() {
    let ready = conditions(&[("Ready", "True", "")]);
    check(
        "example.com/v1",
        "Deployment",
        vec![
            (json!({}), ready.clone(), Healthy),
            (json!({}), ready.clone().with("/observedGeneration", 1), Progressing),
            (json!({}), ready.with("/conditions/0/observedGeneration", 1), Progressing),
            (json!({}), conditions(&[("Ready", "False", "")]), Progressing),
            (json!({}), conditions(&[("Ready", "True", ""), ("Reconciling", "True", "")]), Progressing),
            (json!({}), conditions(&[("Ready", "False", ""), ("Stalled", "True", "")]), Degraded),
            (json!({}), conditions(&[("Stalled", "True", "")]).with("/observedGeneration", 1), Progressing),
        ],
    );
    assert_eq!(assess(&with("example.com/v1", "Widget", json!({}), json!("odd"))), None);
}

#[test]
fn a_status_that_names_no_generation_gets_two_seconds_to_change() {
    let at = |generation: i64, status: Value| {
        Object::new(widget("example.com", "w").with("/metadata/generation", generation).with("/status", status))
    };
    let (ready, second) = (conditions(&[("Ready", "True", "")]), Duration::from_secs(1));
    let (before, written) = (at(1, ready.clone()), at(2, ready.clone()));
    let stale_status = StaleStatus::after_write(Some(&before), &written, true, Duration::ZERO);
    assert!(
        matches!(judge(&written, &stale_status, None, second), Verdict::Wait { until: Some(limit), .. } if limit == 2 * second)
    );
    assert!(matches!(judge(&written, &stale_status, None, 2 * second), Verdict::Pass(_)));
    assert!(matches!(judge(&at(2, ready.with("/size", 2)), &stale_status, None, second), Verdict::Pass(_)));
    assert_eq!(StaleStatus::after_write(Some(&written), &written, true, second), StaleStatus::None);
}

#[test]
fn a_pod_s_old_failure_does_not_fail_its_new_image() {
    let failing =
        json!({"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull"}}}]});
    let at = |image: &str| {
        Object::new(pod("p", image).with("/spec/restartPolicy", "Always").with("/status", failing.clone()))
    };
    let stale_status = StaleStatus::after_write(Some(&at("bad")), &at("good"), true, Duration::ZERO);
    assert!(matches!(judge(&at("good"), &stale_status, None, Duration::MAX), Verdict::Wait { .. }));
    assert!(matches!(judge(&at("bad"), &StaleStatus::None, None, Duration::ZERO), Verdict::Fail(_)));
}

#[test]
fn a_resumed_job_holds_its_wave_until_it_completes() {
    let resumed = with("batch/v1", "Job", json!({}), conditions(&[("Suspended", "False", "JobResumed")]));
    assert!(matches!(judge(&resumed, &StaleStatus::None, None, Duration::ZERO), Verdict::Wait { .. }));
}

#[test]
#[ignore = "needs Argo CD's own cases, in the folder that WAVEDECK_ARGOCD_DATA names"]
fn argo_cd_s_cases_get_its_answers() {
    let folder = std::path::Path::new(&std::env::var_os("WAVEDECK_ARGOCD_DATA").unwrap()).join("health");
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let cases: Vec<(&str, &str)> = table.lines().skip(1).map(|line| line.split_once('\t').unwrap()).collect();
    assert_eq!(cases.len(), 50);
    for (file, expected) in cases {
        let object = Object::new(serde_yaml::from_str(&std::fs::read_to_string(folder.join(file)).unwrap()).unwrap());
        // Where Argo CD has no built-in rule, no rule for a built-in kind of the same name may answer.
        let expected = if object.id().kind == crate::model::kinds::APPLICATION {
            None
        } else if expected == "none" {
            let rule = operators::RULES.iter().find(|rule| rule.is_for(&object.id().kind));
            rule.map(|rule| rule.assess(object.json()))
                .or_else(|| general::assess(object.json()))
                .map(|h| format!("{:?}", h.status))
        } else {
            Some(expected.into())
        };
        assert_eq!(assess(&object).map(|health| format!("{:?}", health.status)), expected, "{file}");
    }
}

/// Each object in the folder of operators, with Argo CD's answer.
fn operator_cases() -> Vec<(String, Object, Status)> {
    let folder = std::path::Path::new(&std::env::var_os("WAVEDECK_ARGOCD_DATA").unwrap()).join("operators");
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let case = |line: &str| {
        let (file, expected) = line.split_once('\t').unwrap();
        let mut json = crate::source::values(&crate::source::Input::Path(folder.join(file))).unwrap().remove(0);
        // The answers are those of the scripts alone. Before it runs one, Argo CD too calls a deleted object Progressing.
        json["metadata"].as_object_mut().map(|metadata| metadata.remove("deletionTimestamp"));
        (file.to_owned(), Object::new(json), serde_json::from_value(expected.into()).unwrap())
    };
    table.lines().skip(1).map(case).collect()
}

#[test]
#[ignore = "needs Argo CD's own cases, in the folder that WAVEDECK_ARGOCD_DATA names"]
fn the_popular_operators_get_argo_cd_s_answers() {
    let cases = operator_cases();
    let differing = cases.iter().filter(|(_, object, expected)| of(object).status != *expected);
    let differing: Vec<String> = differing.map(|(file, object, _)| format!("{file}: {}", of(object).word())).collect();
    // Argo CD calls an Elasticsearch with an empty status Unknown. Its operator has only not come to it yet.
    assert_eq!(cases.len(), 186);
    assert_eq!(differing, ["elasticsearch.k8s.elastic.co/Elasticsearch/unknown.yaml: Progressing"]);
}

#[test]
#[ignore = "needs Argo CD's own cases, in the folder that WAVEDECK_ARGOCD_DATA names"]
fn the_general_rule_alone_is_seldom_wrong_about_those_operators() {
    let (mut passed, mut blocked, mut unchecked) = (Vec::new(), Vec::new(), 0);
    for (file, object, expected) in operator_cases() {
        match general::assess(object.json()).map(|health| health.status) {
            None => unchecked += 1,
            Some(Healthy) if expected != Healthy => passed.push(file),
            Some(status) if status != Healthy && expected == Healthy => blocked.push(file),
            Some(_) => {}
        }
    }
    println!("{unchecked} not checked, wrongly healthy {passed:#?}, wrongly blocked {blocked:#?}");
    assert!(passed.len() <= 8 && blocked.len() <= 3, "{passed:#?} {blocked:#?}");
}
