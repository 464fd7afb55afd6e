//! What the history holds, and the report that is made of it.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;
use crate::support::{assert_has, cluster};

fn run(bench: &Bench, line: &str) -> crate::support::process::Finished {
    bench.run(&format!("{line} --state-namespace @"))
}

fn events_of(entries: &Value) -> Vec<&str> {
    entries.as_array().unwrap().iter().map(|entry| entry["event"].as_str().unwrap()).collect()
}

#[test]
fn it_tells_an_incident_in_order_and_keeps_secrets_out_and_users_text_as_text() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, &bench.name);
    let later = |image| config_map("later").wave(1).with("/data/key", image);
    let app = |image| [secret("login", "hunter2-hunter2"), deployment("api", image), later(image)];
    bench.source(&app("app"));
    repo.commit();
    run(&bench, "sync @ --yes").exits(0);
    bench.source(&app("app:unpullable"));
    repo.git(&["commit", "--quiet", "--all", "--message", "`` [x](http://x) <b>\u{1b}[2J | `"]);
    run(&bench, "sync @ --yes --timeout 5s").exits(5);
    assert_eq!(events_of(&run(&bench, "report @ -o json").exits(0).json()["open"]), ["problem", "unfinished"]);
    run(&bench, "rollback @ --yes --settle=0s").exits(0);

    let report = run(&bench, "report @ --since 1h -o json").exits(0).json();
    let timeline = ["began", "ended", "began", "broke", "ended", "began", "ended", "recovered"];
    assert_eq!((events_of(&report["timeline"]), events_of(&report["open"])), (timeline.into(), vec!["rolled-back"]));
    assert_eq!(report["timeline"][5]["user"], "wavedeck");
    let markdown = run(&bench, "report @").exits(0).out;
    assert_has(&markdown, &["cannot pull", "Queued behind it: `Wave 1", "app → app:unpullable", "`tester@", "<b>"]);
    assert!(!markdown.contains("hunter2") && !markdown.contains('\x1b'), "{markdown}");
    let subject = markdown.lines().find(|line| line.contains("<b>")).unwrap();
    assert!(subject.contains(": ``` ") && subject.ends_with(" ```"), "{subject}");
    assert!(markdown.rsplit("\n## ").next().unwrap().starts_with("Still open"));
    run(&bench, "report @x").exits(1).says(&["there is no app", "did you mean"]);
}

#[test]
fn a_finalizer_removal_and_a_namespace_deletion_are_recorded_and_posted_as_events() {
    let (bench, doomed) = (Bench::new(), Bench::new());
    doomed.create(&[config_map("stuck").held()]);
    let name = &doomed.name;
    run(&bench, &format!("namespaces --delete {name} --yes --confirm namespace/{name} --timeout 2s"));
    doomed.until("configmaps/stuck", |stuck| stuck["metadata"]["deletionTimestamp"].is_string());
    let removal =
        format!("terminating -n {name} --remove-finalizer {FINALIZER} --from cm/stuck --yes --confirm cm/stuck");
    assert!(!run(&bench, &removal).exits(0).all().contains("was not"));

    let report = run(&bench, "report -o json").exits(0).json();
    let is_ours = |entry: &&Value| entry["event"] == "action" && entry["subject"].as_str().unwrap().contains(name);
    let actions: Vec<&Value> = report["timeline"].as_array().unwrap().iter().filter(is_ours).collect();
    assert_eq!(Vec::from_iter(actions.iter().map(|it| &it["words"])), ["deleted", "removed a finalizer from"]);
    assert!(actions.iter().all(|action| action["user"] == "wavedeck"));
    let about_it = ["events", "-n", "default", "--for", &format!("namespace/{name}")];
    assert_has(&cluster::kubectl(&about_it, ""), &["DeletedByOperator", "tester@"]);
    assert_has(&bench.live("events").to_string(), &["FinalizerRemoved", FINALIZER]);
}

#[test]
fn an_emergency_action_goes_ahead_when_its_history_cannot_be_written() {
    let mut bench = Bench::new();
    bench.create(&[account("stuck").held()]);
    bench.delete("serviceaccounts/stuck");
    bench.permit("get,list,watch,patch", "serviceaccounts");
    bench.kubeconfig = Some(cluster::kubeconfig("limited"));
    let removal = format!("terminating --remove-finalizer {FINALIZER} --from sa/stuck --yes --confirm sa/stuck");
    run(&bench, &removal).exits(0).says(&["the history was not written", "the Event was not posted"]);
    bench.until_gone("serviceaccounts/stuck");
    run(&bench, "report").exits(0).says(&["## Not known", "cannot be read", "Nothing that can be seen"]);
}

#[test]
fn archives_go_after_30_days_and_beyond_200() {
    let bench = Bench::new();
    let archive = |name: &str, hours: i64| {
        let written = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours);
        let labelled = config_map(name).with("/metadata/labels", json!({"wavedeck.dev/history": "true"}));
        labelled.annotated("wavedeck.dev/written-at", &written.to_string())
    };
    let cycle = || {
        run(&bench, "sync @ --yes").exits(0);
        run(&bench, "delete @ --yes").exits(0);
    };
    bench.source(&[config_map("one")]);
    bench.create(&[archive("expired", 31 * 24), archive("oldest", 29 * 24), config_map("not-ours")]);
    cycle();
    assert_eq!((bench.get("configmaps/expired"), bench.get("configmaps/oldest").is_some()), (None, true));
    bench.create(&Vec::from_iter((0..199).map(|number| archive(&format!("recent-{number}"), 1))));
    cycle();
    let names = bench.names("configmaps");
    assert_eq!(names.iter().filter(|name| name.starts_with("recent-") || name.starts_with("history.")).count(), 200);
    assert!(!names.contains(&"oldest".into()) && names.contains(&"not-ours".into()));
}
