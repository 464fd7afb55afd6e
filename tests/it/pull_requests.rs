//! `diff`, `plan` and `status --check` in a pipeline, beside a real Argo CD.

use serde_json::{Value, json};

use crate::support::argocd::{self, ArgoCd, WEB};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::{Repo, project};
use crate::support::{assert_has, cluster};

fn changes(bench: &Bench, line: &str, code: i32) -> Vec<String> {
    let report = bench.run(&format!("{line} -o json")).exits(code).json();
    let change = |item: &Value| format!("{} {}", item["change"].as_str().unwrap(), item["name"].as_str().unwrap());
    report["items"].as_array().unwrap().iter().map(change).collect()
}

#[test]
fn diff_shows_what_argo_cd_would_change_and_writes_nothing() {
    let web = |image: &str| deployment("web", image).with("/spec/template/spec/containers/0/resources/limits/cpu", 0.5);
    let rerun = job("once", "app").options("Replace=true,Force=true");
    let first = [web("app"), config_map("one").with("/data/old", "x"), config_map("two"), rerun.clone()];
    let (bench, argo) = argocd::synced(&first);
    // The pull policy that the server chose for the first image stays, and is no difference.
    let pinned = [&[web("app:1")], &first[1..]].concat();
    let revision = argo.update(&bench, &pinned);
    argocd::request_sync(&bench, WEB, json!({"revision": revision}));
    bench.until("deployments/web", |live| live.to_string().contains("app:1"));
    argocd::until_synced(&bench, WEB);
    bench.source(&[argo.application("web")]);
    bench.permit("get,list,watch", "configmaps,deployments.apps,jobs.batch,applications.argoproj.io");
    let lines = ["diff @", "diff git-web/web --app @-web -n default", "diff @ --as limited --state-namespace @"];
    for line in lines {
        assert_eq!(changes(&bench, line, 0), [""; 0], "{line}");
    }
    argo.push("web", &[web("app:1"), config_map("one"), config_map("three"), rerun]);
    for line in lines {
        assert_eq!(changes(&bench, line, 1), ["update one", "create three", "delete two"], "{line}");
        bench.run(line).says(&["-  old: x"]);
    }
    bench.assert_never_wrote();
}

#[test]
fn diff_finds_the_deletions_of_an_application_without_a_status_and_says_what_it_cannot_read() {
    let (bench, argo) = argocd::synced(&[config_map("one"), account("gone")]);
    argo.stop_controller();
    bench.patch(WEB, json!({"status": null}));
    argo.push("web", &[config_map("one")]);
    let line = "diff git-web/web --app @-web -n default";
    assert_eq!(changes(&bench, line, 1), ["delete gone"]);
    bench.permit("list,watch", "configmaps,serviceaccounts,applications.argoproj.io");
    let state = Bench::new();
    state.permit("get,list,watch", "configmaps");
    bench
        .run(&format!("diff git-web/web --app @-web -n @ --as limited --state-namespace {}", state.name))
        .says(&["settings are not followed"]);
}

#[test]
fn an_unchanged_app_of_apps_has_no_difference_with_a_server_side_apply_either() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let automated =
        |app: Value| app.with("/spec/syncPolicy", json!({"automated": {}, "syncOptions": ["ServerSideApply=true"]}));
    argo.push("web", &[deployment("web", "app"), secret("db", "hunter2")]);
    argo.push("root", &[automated(argo.application("web")), project("team").with("/spec/description", "Team")]);
    let root = automated(argo.application("root"));
    bench.create(std::slice::from_ref(&root));
    argocd::until_synced(&bench, "applications/@-root");
    argocd::until_synced(&bench, WEB);
    bench.source(&[root]);
    assert_eq!(changes(&bench, "diff @", 0), [""; 0]);
    argo.push("web", &[deployment("web", "app:2"), secret("db", "hunter2")]);
    assert_eq!(changes(&bench, "diff @", 1), ["update web"]);
}

#[test]
fn markdown_keeps_the_text_of_a_manifest_as_text() {
    let bench = Bench::new();
    bench.given(&[config_map("one"), config_map("gone"), config_map("same"), secret("db", "hunter2")]);
    let odd = object("rbac.authorization.k8s.io/v1", "Role", "a|b`<img>@team");
    bench.source(&[
        config_map("one").with("/data/key", "````\n# heading\n"),
        config_map("same"),
        odd,
        secret("db", "hunter3"),
    ]);
    let diff = bench.run("diff @ -o markdown").exits(1).out;
    assert_has(
        &diff,
        &[
            "## wavedeck diff: 1 to create, 2 to change, 1 to delete",
            "| **delete** | `configmap/",
            "\n`````diff\n",
            "a\\|b`<img>@team `` |",
        ],
    );
    assert!(!diff.contains("hunter") && !diff.contains("aHVudGVy"));
    let plan = bench.run("plan @ --prune -o markdown").exits(0).out;
    assert_has(
        &plan,
        &[
            "| Step | Change | Object | Note |",
            "| `Wave 0` | unchanged | 1 object |",
            "| `Prune wave 0` | **delete** |",
        ],
    );
    bench.run("status -o markdown").exits(2);
}

#[test]
fn a_source_that_cannot_be_rendered_still_gives_a_document() {
    let bench = Bench::new();
    let unrendered = documents(&[Repo::new(&bench, "empty").application("web")]);
    for text in ["kind: [", &unrendered] {
        bench.file("app.yaml", text);
        for command in ["plan", "diff", "lint"] {
            assert!(bench.run(&format!("{command} @ -o json")).exits(2).json()["errors"][0].is_string(), "{command}");
        }
        let comment = bench.run("diff @ -o markdown").exits(2).out;
        assert!(comment.contains("### Errors") && !comment.contains(": no differences"), "{comment}");
    }
}

#[test]
fn status_check_passes_only_for_apps_that_are_healthy_and_in_sync() {
    let (bench, argo) = argocd::synced(&[config_map("one")]);
    bench.run("status @-web --check").exits(0);
    argo.update(&bench, &[config_map("one").with("/data/key", "new")]);
    bench.run("status @-web").exits(0);
    bench.run("status @-web --check").exits(1).says(&["has the sync status OutOfSync"]);
    argo.push_typo(&bench);
    bench.run("status @-web --check").exits(1);

    bench.given(&[config_map("ours"), config_map("later").wave(1)]);
    bench.run("status @ --check").exits(0);
    bench.delete("configmaps/later");
    bench.run("status @ --check").exits(1);
    bench.run("sync @ --yes --until-wave 0").exits(0);
    bench.run("status @ --check").exits(1);
    bench.run("sync @ --yes").exits(0);
    bench.run("status @ --check -o json").exits(0).json();
    bench.run("status --check").exits(1).says(&[&format!("{}-web", bench.name)]);
}

#[test]
fn a_plan_warns_of_what_argo_cd_refuses_for_the_project() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    argo.push("web", &[config_map("one"), account("robot")]);
    let open = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    let always = json!([{"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"]}]);
    let cases = [
        ("/description", json!("open"), ""),
        ("/sourceRepos", json!(["file://**"]), ""),
        ("/sourceRepos", json!(["file://*"]), "the repository file://"),
        ("/sourceRepos", json!(["*", "!file:///**"]), "the repository file://"),
        ("/destinations", json!([{"name": "in-cluster", "namespace": "t*"}]), ""),
        ("/destinations", json!([{"server": "*", "namespace": "other"}]), "the namespace"),
        (
            "/destinations",
            json!([{"server": "*", "namespace": "*"}, {"server": "*", "namespace": "!t*"}]),
            "the namespace",
        ),
        ("/namespaceResourceBlacklist", json!([{"group": "", "kind": "ServiceAccount"}]), "serviceaccount/"),
        ("/namespaceResourceWhitelist", json!([{"group": "*", "kind": "Service*"}]), "configmap/"),
        ("/syncWindows", always, "the deny sync window"),
    ];
    for (number, (field, value, warning)) in cases.into_iter().enumerate() {
        let name = format!("{}-{number}", bench.name);
        let app = argo
            .application("web")
            .with("/metadata/name", &*name)
            .with("/metadata/namespace", &*bench.name)
            .with("/spec/project", &*name);
        let app = app.with("/spec/destination/namespace", &*name);
        cluster::kubectl(&["create", "namespace", &name], "");
        bench.create(&[project(&name).with("/spec", open.clone().with(field, value))]);
        bench.source(std::slice::from_ref(&app));
        let said = bench.run("plan @").exits(0).err;
        assert!(said.contains(warning) && said.contains("Argo CD would") != warning.is_empty(), "{field}: {said}");

        bench.create(&[app.with("/operation", json!({"sync": {}}))]);
        let is_refused = |app: &Value| {
            ["not permitted", "do not match", "blocked by sync window", "not valid"]
                .iter()
                .any(|words| app["status"].to_string().contains(words))
        };
        let ended = bench.until(&format!("applications/{name}"), |app| {
            is_refused(app) || app["status"]["operationState"]["phase"] == "Succeeded"
        });
        assert_eq!(is_refused(&ended), !warning.is_empty(), "{field}: {}", ended["status"]);
    }
}

#[test]
fn the_repository_of_a_hydrated_app_is_that_of_its_dry_source() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    repo.objects("web", &[config_map("one")]).commit();
    repo.git(&["branch", "hydrated"]);
    let hydrator = json!({"drySource": {"repoURL": repo.url(), "path": "dry", "targetRevision": "HEAD"},
                          "syncSource": {"path": "web", "targetBranch": "hydrated"}});
    let app = repo.application("web").with("/spec/source", Value::Null).with("/spec/project", "team");
    for (pattern, is_refused) in [("file://**", false), ("https://**", true)] {
        let rules = json!({"sourceRepos": [pattern], "destinations": [{"server": "*", "namespace": "*"}]});
        bench.source(&[
            project("team").with("/spec", rules),
            app.clone().with("/spec/sourceHydrator", hydrator.clone()),
        ]);
        let said = bench.run("plan --offline @").exits(0).err;
        assert_eq!(said.contains("does not permit the repository"), is_refused, "{said}");
    }
}
