//! A bad image is rolled back from the UI.

use serde_json::{Value, json};

use super::{IMAGE, bench, running};
use crate::support::argocd::*;
use crate::support::assert_has;
use crate::support::bench::Bench;
use crate::support::objects::*;

/// Each test has its own registry, because all that cannot reach one registry share a row in Problems.
fn bad_image(bench: &Bench) -> String {
    format!("{}.test/busybox:absent", bench.name)
}

/// A StatefulSet never replaces a pod that is not ready, so its rollback needs that pod deleted.
fn app(image: &str) -> [Value; 3] {
    let sleeper = |kind, name| running(workload(kind, name, image), "sleep 999");
    [sleeper("Deployment", "api"), sleeper("StatefulSet", "db"), config_map("later").wave(1).with("/data/key", image)]
}

fn until_db_is_stuck(bench: &Bench) {
    bench.until("pods/db-0", |pod| {
        pod["spec"]["containers"][0]["image"] == bad_image(bench)
            && pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"]
                .as_str()
                .is_some_and(|it| it.contains("Image"))
    });
}

fn roll_back_in_two_keys(bench: &Bench, result: &str) {
    let mut ui = bench.terminal("--view problems");
    ui.shows("busybox:absent").shows("B roll back").press("B").shows("This first").shows("stuck on the bad revision");
    ui.press("y");
    bench.until("pods/db-0", |pod| {
        pod["spec"]["containers"][0]["image"] == IMAGE && pod["status"]["containerStatuses"][0]["ready"] == true
    });
    ui.shows(result).press("q").shows("Problems in").press("q").exits(0);
}

fn assert_rolled_back_and_reported(bench: &Bench, app: &str) -> String {
    assert_eq!(bench.live("deployments/api")["spec"]["template"]["spec"]["containers"][0]["image"], IMAGE);
    assert_eq!(bench.live("configmaps/later")["data"]["key"], IMAGE);
    let report = bench.run(&format!("report {app} --since 2h")).exits(0).out;
    let line =
        |words: &str| report.lines().find(|line| line.contains(words)).unwrap_or_else(|| panic!("{words}: {report}"));
    assert!(line("broke:").contains(&bad_image(bench)), "{report}");
    assert_has(line("began a rollback to"), &["`tester@", "(as `wavedeck`)"]);
    line("was healthy again");
    report
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn a_bad_image_of_our_own_app() {
    let bench = bench();
    bench.given(&app(IMAGE));
    bench.source(&app(&bad_image(&bench)));
    let hung = bench.start("sync @ --yes");
    until_db_is_stuck(&bench);
    roll_back_in_two_keys(&bench, "Rollback succeeded");
    hung.finish().exits(5);
    assert_rolled_back_and_reported(&bench, "@");
    bench.run("sync @").exits(3).says(&["was rolled back by tester@"]);
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn a_bad_image_that_argo_cd_syncs_and_heals_by_itself() {
    let bench = bench();
    let argo = ArgoCd::start(&bench);
    argo.push("web", &app(IMAGE));
    bench.create(&[argo.application("web").with("/spec/syncPolicy/automated", json!({"selfHeal": true}))]);
    until_synced(&bench, WEB);
    argo.update(&bench, &app(&bad_image(&bench)));
    until_db_is_stuck(&bench);
    roll_back_in_two_keys(&bench, "rolled back to");
    assert_eq!(argo.refresh(&bench, WEB)["operation"], Value::Null);
    assert!(assert_rolled_back_and_reported(&bench, "@-web").contains("which is still paused"));
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn no_history_or_report_holds_the_value_of_a_secret_that_only_the_pod_names() {
    const VALUE: &str = "Zq81xPlain77";
    let bench = bench();
    bench.create(&[secret("outside", VALUE)]);
    let api = |script| {
        running(deployment("api", IMAGE), script)
            .with("/spec/template/spec/volumes", json!([{"name": "outside", "secret": {"secretName": "outside"}}]))
            .with("/spec/template/spec/containers/0/volumeMounts", json!([{"name": "outside", "mountPath": "/in"}]))
    };
    bench.given(&[api("sleep 999")]);
    let never_ready = json!({"exec": {"command": ["false"]}});
    bench.source(&[api("echo fatal: cannot connect with $(cat /in/*); exit 1")
        .with("/spec/template/spec/containers/0/readinessProbe", never_ready)]);
    let hung = bench.start("sync @ --yes");
    hung.says("cannot connect with");
    let mut printed = bench.run("report @").exits(0).says(&["cannot connect with"]).all();
    printed += &bench.run("rollback @ --yes --supersede --settle=0s").exits(0).all();
    printed += &hung.finish().all();
    let record = bench.record().unwrap().to_string();
    assert!(record.contains("cannot connect with") && !record.contains(VALUE), "{record}");
    assert!(!printed.contains(VALUE), "{printed}");
}
