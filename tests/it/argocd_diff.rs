//! The diff of an Argo CD app with no checkout: from Argo CD's API, or from the repository.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::argocd::{ApiServer, ArgoCd, WEB, short, synced};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::process::BINARY;
use crate::support::{assert_has, file_server, until};

fn first() -> [Value; 4] {
    [config_map("settings"), config_map("same"), config_map("old"), secret("login", "first-password")]
}

fn second() -> [Value; 5] {
    let hook = generated(job("migrate-", "app")).hook("PreSync");
    let changed = config_map("settings").with("/data/key", "new");
    [changed, config_map("same"), config_map("added"), secret("login", "second-password"), hook]
}

/// The source, and each change as `ACTION NAME`.
fn changes(bench: &Bench, flags: &str) -> (String, Vec<String>) {
    let diff = bench.run(&format!("argocd diff @-web -o json {flags}")).exits(1);
    for hidden in ["-password", "LXBhc3N3b3Jk", "Zmlyc3QtcGFzc3dvcmQ"] {
        assert!(!diff.all().contains(hidden), "{}", diff.all());
    }
    let (diff, text) = (diff.json(), |value: &Value| value.as_str().unwrap().to_owned());
    let items = diff["items"].as_array().unwrap().iter();
    let mut items: Vec<_> = items.map(|item| format!("{} {}", text(&item["change"]), text(&item["name"]))).collect();
    items.sort();
    (text(&diff["source"]), items)
}

#[test]
fn the_api_and_the_repository_give_the_same_diff_and_each_says_that_it_is_the_source() {
    let (bench, argo) = synced(&first());
    bench.run("argocd diff @-web").exits(0).says(&["rendered by wavedeck"]);
    let (old, new) = (bench.live(WEB)["status"]["sync"]["revision"].clone(), argo.update(&bench, &second()));
    // Argo CD has not seen this one.
    let newest = argo.push("web", &[&first()[..3], &[config_map("newest")]].concat());
    let expected = ["create added", "delete old", "update login", "update settings"].map(String::from).to_vec();
    assert_eq!(changes(&bench, ""), ("git".into(), expected.clone()));
    bench.run(&format!("argocd diff @-web --revision {}", old.as_str().unwrap())).exits(0);
    bench.terminal("--app @-web").shows("cm/added").press("d").shows("from the repository").shows("-  name: old");

    let _server = ApiServer::log_in(&bench);
    assert_eq!(changes(&bench, ""), ("argocd".into(), expected.clone()));
    assert_eq!(changes(&bench, "--no-argocd-api"), ("git".into(), expected));
    let at_newest = ["create newest", "delete login"].map(String::from).to_vec();
    assert_eq!(changes(&bench, &format!("--revision {newest}")), ("argocd-manifests".into(), at_newest));
    let subject = format!("{} \"change\" by tester", short(&new));
    bench.run("argocd diff @-web").exits(1).says(&[&subject, "-  key: value", "+  key: new"]);
    bench.run("status @-web").says(&["PreSync", "migrate-"]);
    bench.run("argocd sync @-web --step --yes").exits(3).says(&["migrate-", "--skip-hooks"]);
    bench.terminal("--app @-web").shows("job/migrate-").press("d").shows("Argo CD's own comparison");
    let mut ui = bench.terminal("--app @-web");
    assert_eq!(ui.shows("job/migrate-").press("r").shows("d Diff").screen().matches("The commit is").count(), 1);
    ui.press("d").shows(&subject).shows("change configmap/").press("G").shows("+  name: added");
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_session_that_is_of_no_use_is_one_note_and_the_rest_works() {
    let (bench, argo) = synced(&first());
    argo.update(&bench, &second());
    let server = ApiServer::log_in(&bench);
    let session = server.session();
    let is_passed_over = |session: Value, why: &str| {
        server.set_session(&session);
        let said = bench.run("argocd diff @-web").exits(1).says(&[why, "rendered by wavedeck", "+  key: new"]).all();
        assert_eq!(said.matches("Argo CD's API is not used").count(), 1, "{said}");
        assert!(!said.contains(session["users"][0]["auth-token"].as_str().unwrap()));
    };
    let token = session["users"][0]["auth-token"].as_str().unwrap();
    let forged = format!("{}.AAAA", token.rsplit_once('.').unwrap().0);
    is_passed_over(
        session.clone().with("/users/0/auth-token", forged),
        &format!("run argocd login {}", server.address),
    );
    is_passed_over(session.clone().with("/servers/0/insecure", false), "certificate");

    // Another Argo CD has an Application of the same name and namespace.
    let other = file_server::serve(bench.root.path().join("other"));
    let answer = bench.root.path().join(format!("other/api/v1/applications/{}-web", bench.name));
    fs::create_dir_all(answer.parent().unwrap()).unwrap();
    fs::write(answer, bench.live(WEB).with("/metadata/uid", "another").to_string()).unwrap();
    let address = other.replace("http://", "");
    let moved = session.clone().with("/contexts/0/server", &*address);
    is_passed_over(moved.with("/servers/0", json!({"server": address, "plain-text": true})), "is another Argo CD");
}

#[test]
fn a_session_from_the_environment_gives_argo_cds_health_and_the_diff_of_a_repository_that_we_cannot_read() {
    let bench = Bench::new();
    bench.create(&[widget_crd(&bench.group())]);
    bench.until("widgets", |_| true);
    let argo = ArgoCd::start(&bench);
    let script = format!("resource.customizations.health.{}_Widget", bench.group());
    bench.patch(
        "configmaps/argocd-cm",
        json!({"data": {script: "return {status = 'Degraded', message = 'out of coal'}"}}),
    );
    argo.start_controller("");
    let revision = argo.push("web", &[widget(&bench.group(), "stove")]);
    bench.create(&[argo.application("web").with("/operation", json!({"sync": {"revision": revision}}))]);
    bench.until(WEB, |app| app["operation"].is_null() && app["status"]["health"]["status"] == "Degraded");
    argo.update(&bench, &[widget(&bench.group(), "stove"), config_map("added")]);
    fs::rename(argo.repo("web").folder, bench.root.path().join("private")).unwrap();
    let server = ApiServer::log_in(&bench);
    let token = server.session()["users"][0]["auth-token"].as_str().unwrap().to_owned();
    server.set_session(&json!({}));
    bench.run("argocd diff @-web").exits(2).says(&["is unknown"]);

    let with_session = |line: &str| {
        let mut command = Command::new(BINARY);
        command.args(bench.arguments(line)).env_clear().env("HOME", bench.root.path());
        command.envs([
            ("ARGOCD_SERVER", &*server.address),
            ("ARGOCD_AUTH_TOKEN", &token),
            ("ARGOCD_OPTS", "--insecure"),
        ]);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    assert_has(&with_session("argocd diff @-web"), &["/added (create)"]);
    let status = || with_session("status @-web");
    until(|| status().contains("out of coal (according to Argo CD)").then_some(()), status);
}

#[test]
fn each_source_of_an_app_is_diffed_at_its_own_revision() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let revisions = [argo.push("web", &[config_map("one")]), argo.push("extra", &[config_map("two")])];
    let sources = ["web", "extra"].map(|name| argo.application(name)["spec"]["source"].clone());
    bench.create(&[argo.application("web").with("/spec/source", Value::Null).with("/spec/sources", sources.to_vec())]);
    bench.until(WEB, |app| app["status"]["sync"]["revisions"] == json!(revisions));
    let newer = argo.push("extra", &[config_map("three")]);
    let (_server, flags) = (ApiServer::log_in(&bench), format!("--revision {} --revision {newer}", revisions[0]));
    for api in ["", "--no-argocd-api"] {
        assert_eq!(changes(&bench, api).1, ["create one", "create two"]);
        assert_eq!(changes(&bench, &format!("{api} {flags}")).1, ["create one", "create three"]);
    }
}
