//! What is shown of Argo CD's Applications.

use serde_json::{Value, json};

use crate::support::argocd::{ArgoCd, WEB, short, synced, until_ended, until_message, until_synced};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::pty::Pty;
use crate::support::{assert_has, cluster, until};

fn cause(bench: &Bench) -> String {
    bench.run("why @-web -o json").exits(0).json()["cause"]["code"].as_str().unwrap_or("none").to_owned()
}

#[test]
fn the_board_follows_argo_cds_rules_with_health_and_prune_waves_from_the_live_objects() {
    let (bench, argo) =
        synced(&[job("migrate", "app").hook("PreSync"), config_map("low").wave(1), config_map("high").wave(7)]);
    let first = argo.repo("web").git(&["rev-parse", "HEAD"]);
    let second = argo.update(&bench, &[deployment("web", "app:unpullable").wave(-1), config_map("new").wave(3)]);
    bench.run("argocd sync @-web --yes --timeout 3s").exits(5).says(&["stopped waiting; Argo CD's sync continues"]);
    until_message(&bench, "healthy state of apps/Deployment/web");
    argo.refresh(&bench, WEB);
    let app = &bench.run("status @-web -o json").exits(0).json()["apps"][0];
    let row = |item: &Value| {
        format!("{} {} {} {} {}", item["phase"], item["wave"], item["name"], item["change"], item["health"])
            .replace('"', "")
    };
    let rows: Vec<String> = app["resources"].as_array().unwrap().iter().map(row).collect();
    assert_eq!(
        rows,
        [
            "PreSync 0 migrate create Healthy",
            "Sync -1 web unchanged Progressing",
            "Sync 1 high delete Healthy",
            "Sync 1 low delete Healthy",
            "Sync 3 new create Missing"
        ]
    );
    assert_eq!((&app["mode"], &app["argocd"]["sync"]), (&json!("argocd"), &json!("OutOfSync")));
    bench.run("status @-web").says(&["the hooks that have not run are unknown; run argocd login"]);
    bench.run("history @-web").exits(0).says(&[
        &format!("sync {} by tester@", short(&second)),
        &format!("sync {} by Argo CD: succeeded", short(&first)),
    ]);
}

#[test]
fn an_empty_list_does_not_deny_the_applications_that_cannot_be_seen() {
    let bench = Bench::new();
    crate::support::argocd::install_kinds();
    bench.permit("list,get,watch", "configmaps,leases");
    bench.run("status --as limited --state-namespace @").exits(0).says(&["may have Applications that cannot be seen"]);
}

#[test]
fn applications_are_listed_beside_our_own_apps_worst_first_and_with_only_a_role() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.hang(&bench, &[deployment("web", "app:unpullable"), config_map("one").wave(1)], "healthy state");
    bench.source(&[config_map("ours")]);
    bench.run("sync @ --yes --state-namespace @").exits(0);
    let listed = bench.run("status --state-namespace @").exits(0).out;
    let at = |start: String| listed.lines().position(|line| line.starts_with(&start)).unwrap();
    assert!(at(format!("{}-web ", bench.name)) < at(format!("{} ", bench.name)), "{listed}");
    bench.permit("list,get,watch", "applications,deployments");
    bench
        .run("status --as limited")
        .exits(0)
        .says(&["Argo CD: OutOfSync", "cannot see Argo CD's Applications in every namespace"]);
    bench.run("why @-web --as limited").exits(0).says(&[
        "cannot see the pods of deploy/web",
        "this is partial",
        "Cannot see argocd-cmd-params-cm",
    ]);
    bench.run("abort @-web --yes --as limited").exits(1).says(&["Argo CD's own roles do not apply"]);
}

#[test]
fn why_goes_down_to_the_pod_and_says_what_is_stuck_behind_and_whether_a_timeout_will_come() {
    let (bench, argo) = synced(&[config_map("one")]);
    let bad = argo.hang(&bench, &[deployment("web", "app:unpullable"), config_map("one").wave(1)], "healthy state");
    let revert = argo.update(&bench, &[config_map("one")]);
    bench.run("why @-web").exits(0).says(&[
        "cannot pull app:unpullable",
        &format!("It runs {}, and the source is at {}", short(&bad), short(&revert)),
        "No timeout will end it",
    ]);
    bench.create(&[pod("argocd-application-controller-0", "argocd")]);
    bench.until("pods/argocd-application-controller-0", |pod| pod["status"]["phase"] == "Running");
    let pod = "pods/argocd-application-controller-0/status";
    bench.patch(pod, json!({"status": {"startTime": "2020-01-01T00:00:00Z"}}));
    bench.create(&[object("v1", "ConfigMap", "argocd-cmd-params-cm")
        .with("/data", json!({"controller.sync.timeout.seconds": "3600"}))]);
    bench.run("why @-web").says(&["controller.sync.timeout.seconds ends it in", "has not restarted since"]);
    bench.patch(pod, json!({"status": {"startTime": "2999-01-01T00:00:00Z"}}));
    bench.run("why @-web").says(&["The controller has restarted since"]);
}

#[test]
fn four_unfinished_states_get_four_explanations() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.stop_controller();
    let states = [
        (json!({"operation": {"sync": {}}, "status": {"operationState": null}}), "argocd-not-started"),
        (
            json!({"status": {"operationState": {"operation": {"sync": {}}, "phase": "Terminating", "startedAt": "2026-01-02T03:04:05Z"}}}),
            "argocd-terminating",
        ),
        (
            json!({"status": {"operationState": {"phase": "Running", "finishedAt": "2026-01-02T03:05:05Z", "retryCount": 1}}}),
            "argocd-retry",
        ),
        (json!({"operation": null}), "argocd-adrift"),
    ];
    for (patch, code) in states {
        bench.patch(WEB, patch);
        assert_eq!(cause(&bench), code);
    }
    bench.run("abort @-web").exits(3).says(&["with this patch", "phase: Terminating", "add --yes"]);
    assert_eq!(bench.writes(), [""; 0]);
    argo.start_controller("");
    assert_eq!(bench.run("abort @-web --yes -o json").exits(0).json()["operation"]["outcome"], "aborted");
}

#[test]
fn why_says_what_makes_auto_sync_skip_the_app() {
    let (bench, argo) = synced(&[config_map("one"), config_map("old")]);
    assert_eq!(cause(&bench), "none");
    argo.update(&bench, &[config_map("one")]);
    bench.run("why @-web").says(&["auto-sync is skipped: it is off"]);
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {}}}}));
    bench.run("why @-web").says(&["only prunes are pending, and automated.prune is off"]);
    bench.patch("appprojects/default", json!({"spec": {"syncWindows": [{"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*-web"]}]}}));
    bench.run("why @-web").says(&["the deny sync window"]);
}

#[test]
fn an_app_for_another_cluster_never_shows_or_touches_this_clusters_objects() {
    let (bench, argo) =
        synced(&[deployment("web", "app"), claim("data").annotated("argocd.argoproj.io/ignore-healthcheck", "true")]);
    argo.update(&bench, &[deployment("web", "app")]);
    argo.stop_controller();
    bench.patch(WEB, json!({"spec": {"destination": {"server": "https://edge.example.com"}}}));
    let app = &bench.run("status @-web -o json").exits(0).json()["apps"][0];
    assert!(
        app["resources"]
            .as_array()
            .unwrap()
            .iter()
            .all(|item| item["message"] == "cannot see it: it is in another cluster"),
        "{app:#}"
    );
    bench
        .run("argocd sync @-web --yes --prune")
        .exits(3)
        .says(&["what else it deletes cannot be seen", "--confirm persistentvolumeclaim/data"]);
    let before = bench.live(WEB)["status"]["resources"].clone();
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"syncOptions": ["Force=true", "Replace=true"]}}, "status": {"resources": [{"kind": "PersistentVolumeClaim", "namespace": "far", "name": "disk"}]}}));
    bench.run("argocd sync @-web --yes").exits(3).says(&["--confirm persistentvolumeclaim/disk"]);
    bench.patch(WEB, json!({"status": {"resources": before}}));
    bench.run("argocd sync @-web --yes --step").exits(1).says(&["are in https://edge.example.com"]);
    let mut ui = bench.terminal("--app @-web");
    ui.shows("? deploy/web")
        .press("gy")
        .shows("Cannot see it")
        .press("ql")
        .shows("Cannot see it: it is in another cluster");
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_path_or_a_mapped_repository_adds_the_diff_and_the_hooks_to_come() {
    let (bench, argo) = synced(&[config_map("one")]);
    let next = [config_map("one").with("/data/key", "changed"), job("smoke", "app").hook("PostSync")];
    argo.update(&bench, &next);
    bench.source(&next);
    for source in ["@".to_owned(), format!("--repo-map {}=git-web", argo.repo("web").url())] {
        // A hub's other Applications would be rendered too, so this user sees only these.
        bench.permit("list,get,watch,patch,create", "applications,configmaps,jobs,pods,leases");
        let mut ui = bench.terminal(&format!("{source} --app @-web --as limited --state-namespace @"));
        ui.shows("ARGO CD").shows("job/smoke").press("gd").shows("+  key: changed");
    }
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn the_graph_colours_apps_of_one_project_by_their_state_and_aborts_the_selected_one() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.push("fine", &[config_map("fine")]);
    argo.push("failed", &[job("migrate", "app:failing").hook("PreSync"), config_map("failed")]);
    bench.create(&["fine", "failed"].map(|name| argo.application(name).with("/operation", json!({"sync": {}}))));
    argo.hang(&bench, &[pod("stuck", "app:manual"), config_map("one").wave(1)], "healthy state");
    until_synced(&bench, "applications/@-fine");
    until_ended(&bench, "applications/@-failed");
    bench.permit("list,get,watch,patch", "applications");
    bench.configure("themes/mine.yaml", "good: 34\nbusy: 214\nbad: 160\naccent: cyan\n");
    let mut ui = bench.terminal("--view graph --as limited --theme mine");
    ui.shows("Graph of 3 apps");
    let colours = |ui: &Pty| ["fine", "web", "failed"].map(|name| ui.colour_of(&format!("{}-{name}", bench.name)));
    until(
        || (colours(&ui) == [34, 214, 160].map(|colour| Some(vt100::Color::Idx(colour)))).then_some(()),
        || format!("{:?} on:\n{}", colours(&ui), ui.screen()),
    );
    ui.press("/-web\r").shows("1 of 3 apps").press("a").shows("Context:").press("y");
    assert_eq!(until_ended(&bench, WEB)["status"]["operationState"]["message"], "Operation terminated");
}

#[test]
fn the_graph_dashes_what_argo_cd_does_not_enforce_and_flags_who_overtook() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    argo.push("db", &[deployment("db", "app:unpullable"), config_map("later").wave(1)]);
    argo.push("web", &[config_map("web")]);
    let automated = |name: &str| argo.application(name).with("/spec/syncPolicy/automated", json!({}));
    bench.create(&[automated("db")]);
    bench.until("applications/@-db", |app| app["status"]["operationState"]["phase"] == "Running");
    bench.create(&[automated("web").annotated("argocd.argoproj.io/depends-on-app", &format!("{}-db", bench.name))]);
    bench.until(WEB, |app| app["status"]["operationState"]["phase"] == "Succeeded");
    bench.run("why @-web").says(&["It started before", "Argo CD does not enforce that dependency"]);
    bench.permit("list,get,watch", "applications");
    bench.terminal("--view graph --as limited").shows("Graph of 2 apps").shows("╌").shows("⚑");
}

#[test]
fn orphans_and_namespaces_read_each_tracking_method_and_the_installation_id() {
    let bench = Bench::alone();
    let (argo, app) = (ArgoCd::start(&bench), format!("{}-web", bench.name));
    let annotated = |name: &str| {
        config_map(name).annotated("argocd.argoproj.io/tracking-id", &format!("{app}:/ConfigMap:{}/{name}", bench.name))
    };
    let labelled = config_map("labelled").with("/metadata/labels", json!({"app.kubernetes.io/instance": app}));
    // Its comparison would list these objects, and this test is about what wavedeck reads from them.
    argo.stop_controller();
    bench.create(&[
        argo.application("web"),
        annotated("plain"),
        labelled,
        annotated("stamped").annotated("argocd.argoproj.io/installation-id", "here"),
    ]);
    let cases = [
        ("annotation", "", ["labelled"].as_slice()),
        ("annotation+label", "", &["labelled"]),
        ("label", "here", &["plain", "stamped"]),
        ("annotation", "here", &["labelled", "plain"]),
    ];
    for (method, installation, expected) in cases {
        bench.patch(
            "configmaps/argocd-cm",
            json!({"data": {"application.resourceTrackingMethod": method, "installationID": installation}}),
        );
        let orphans = bench.run("orphans -o json").exits(0).json();
        let names = orphans["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["kind"] == "ConfigMap" && item["name"] != "argocd-cm")
            .map(|item| item["name"].as_str().unwrap());
        assert_eq!(names.collect::<Vec<_>>(), expected, "{method} {installation}");
        assert_has(&bench.run("namespaces").out, &["-web has objects in it"]);
    }
    cluster::delete(&bench.url("configmaps/argocd-cm"));
}

#[test]
fn status_says_which_objects_are_out_of_sync_and_takes_the_flag_that_it_advises() {
    let (bench, argo) = synced(&[config_map("same"), config_map("edited"), config_map("kept").options("Prune=false")]);
    let next =
        [config_map("same"), config_map("edited").with("/data/key", "new"), job("smoke", "app").hook("PostSync")];
    argo.update(&bench, &next);
    let text = bench.run("status @-web").exits(0).says(&["--repo-map", "stays because it is marked Prune=false"]).out;
    let row = |name: &str| text.lines().find(|line| line.starts_with('0') && line.contains(name)).unwrap();
    assert!(
        row("/edited").contains("OutOfSync") && row("/same").contains("Synced") && !text.contains("prunes"),
        "{text}"
    );
    let listed = bench.run("status @-web -o json").exits(0).json()["apps"][0]["argocd"]["outOfSync"].clone();
    assert_eq!(listed.as_array().unwrap().iter().map(|id| &id["name"]).collect::<Vec<_>>(), ["edited", "kept"]);
    bench
        .run(&format!("status @-web --repo-map {}=git-web", argo.repo("web").url()))
        .exits(0)
        .says(&["PostSync", "/smoke"]);
}

#[test]
fn the_history_of_an_app_with_two_sources_names_both_commits_and_the_activity_pane_shows_its_sync() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let revisions = [argo.push("web", &[config_map("one")]), argo.push("more", &[config_map("two")])];
    let sources = json!(["web", "more"].map(|name| argo.application(name)["spec"]["source"].clone()));
    let mut application =
        argo.application("web").with("/spec/sources", sources).with("/spec/syncPolicy/automated", json!({}));
    application["spec"].as_object_mut().unwrap().remove("source");
    bench.create(&[application]);
    until_synced(&bench, WEB);
    let both = format!("sync {},{} by auto-sync", short(&revisions[0]), short(&revisions[1]));
    bench.run("history @-web").exits(0).says(&[&both]);
    let mut ui = Pty::start(bench.root.path(), &bench.arguments("--app @-web"), 200, 50);
    ui.shows("Activity").shows(&both).shows("configmap/two created");
}

#[test]
fn earlier_runs_of_a_hook_with_a_generated_name_are_not_shown_as_steps() {
    let hook = generated(job("migrate", "app").hook("PreSync").policy("HookFailed"));
    let (bench, argo) = synced(&[hook.clone(), config_map("one")]);
    let revision = argo.update(&bench, &[hook, config_map("one"), config_map("two")]);
    bench.run("argocd sync @-web --yes").exits(0);
    bench.until(WEB, |app| app["status"]["resources"].as_array().unwrap().len() == 4);
    let status = bench.run("status @-web -o json").exits(0).json();
    let jobs: Vec<_> =
        status["apps"][0]["resources"].as_array().unwrap().iter().filter(|item| item["kind"] == "Job").collect();
    assert!(jobs.len() == 1 && jobs[0]["name"].as_str().unwrap().contains(&revision[..7]), "{status:#}");
}
