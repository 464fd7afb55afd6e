//! What an Application asks for beyond its source, and ApplicationSets.

use serde_json::{Value, json};

use crate::support::argocd::{self, ArgoCd, WEB};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;

#[test]
fn ignored_differences_are_no_difference_and_survive_a_sync_only_when_respected() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    let rules = json!([{"kind": "ConfigMap", "jqPathExpressions": [".data.key"]}, {"group": "apps", "kind": "*", "managedFieldsManagers": ["tester"]}]);
    let objects = |version: &str| {
        [config_map("one"), deployment("web", "app").with("/spec/replicas", 1)]
            .map(|object| object.annotated("version", version))
    };
    let application = repo.app("web", &objects("1")).with("/spec/ignoreDifferences", rules);
    bench.given(&[application.clone().with("/spec/syncPolicy/syncOptions", json!(["RespectIgnoreDifferences=true"]))]);
    bench.patch("configmaps/one", json!({"data": {"key": "theirs"}}));
    bench.patch("deployments/web", json!({"spec": {"replicas": 2}}));
    let live = || {
        (bench.live("configmaps/one")["data"]["key"].clone(), bench.live("deployments/web")["spec"]["replicas"].clone())
    };
    repo.objects("web", &objects("2")).commit();
    bench.run("sync @ --yes").exits(0).says(&["2 to change"]);
    assert_eq!(live(), (json!("theirs"), json!(2)));

    bench.source(&[application]);
    bench.run("diff @").exits(0);
    repo.objects("web", &objects("3")).commit();
    bench.run("sync @ --yes").exits(0);
    assert_eq!(live(), (json!("value"), json!(1)));
}

#[test]
fn namespace_metadata_is_managed_and_no_application_is_created() {
    let bench = Bench::without_namespace();
    let repo = Repo::new(&bench, "repo");
    let application = repo.app("web", &[config_map("one")]);
    let labelled = |labels: Value| {
        application.clone().with(
            "/spec/syncPolicy",
            json!({"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": {"labels": labels}}),
        )
    };
    bench.given(&[labelled(json!({"old": "1"}))]);
    bench.source(&[labelled(json!({"new": "1"}))]);
    bench.run("sync @ --yes --prune").exits(0);
    assert_eq!(
        bench.live("namespaces/@")["metadata"]["labels"],
        json!({"new": "1", "kubernetes.io/metadata.name": bench.name})
    );
    assert_eq!(bench.writes(), ["patch namespaces/@"]);
    bench.run("diff @").exits(0);
}

#[test]
fn applied_applications_gate_on_being_synced_healthy_and_idle() {
    let bench = Bench::new();
    argocd::install_kinds();
    let repo = Repo::new(&bench, "repo");
    bench.source(&[
        repo.application("db").wave(100).with("/spec/project", "default"),
        repo.application("seed").wave(300).with("/spec/project", "default"),
    ]);
    let sync = bench.start("sync @ --yes --apply-applications");
    bench.until("applications/@-db", |_| true);
    let status = |phase: &str| json!({"status": {"sync": {"status": "Synced"}, "health": {"status": "Healthy"}, "operationState": {"phase": phase, "operation": {}, "startedAt": "2026-01-02T03:04:05Z"}}});
    bench.patch("applications/@-db", status("Running"));
    sync.says("still syncing it");
    assert_eq!(bench.writes(), ["patch applications/@-db"]);
    bench.patch("applications/@-db", status("Succeeded"));
    bench.until("applications/@-seed", |_| true);
    bench.patch(
        "applications/@-seed",
        status("Succeeded").with(
            "/status/sync/comparedTo",
            json!({"destination": {}, "source": {"repoURL": repo.url(), "path": "older"}}),
        ),
    );
    sync.says("has not seen the change yet");
    bench.patch(
        "applications/@-seed",
        json!({})
            .with("/status/sync/comparedTo/source/path", "seed")
            .with("/status/sync/comparedTo/destination/namespace", &*bench.name),
    );
    sync.finish().exits(0);
}

#[test]
fn an_app_for_another_cluster_runs_only_on_the_context_that_it_is_mapped_to() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    let bound_for = |name: &str| {
        repo.app(name, &[config_map(name)]).with("/spec/destination", json!({"name": name, "namespace": bench.name}))
    };
    bench.source(&[bound_for("edge"), bound_for("far")]);
    bench.run("sync @ --yes").exits(2).says(&["its destination edge is another cluster", "clusters:"]);
    bench.file("config.txt", "clusters:\n  edge: test-cluster\n  far: far-away\n");
    bench
        .run("sync @ --yes --config @/config.txt")
        .exits(0)
        .says(&["-far is left out, since it is for --context far-away"]);
    assert_eq!(bench.writes(), ["patch configmaps/edge"]);
    bench.file("config.txt", "\nclustres: {}\n");
    bench.run("plan @ --config @/config.txt").exits(2).says(&["config.txt:2", "clustres"]);
}

#[test]
fn application_sets_expand_in_both_dialects_and_name_what_they_cannot() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    for folder in ["apps/Web_1", "apps/api", "apps/skipped"] {
        repo.objects(folder, &[config_map("one")]);
    }
    repo.file("envs/eu/config.json", r#"{"env": {"name": "Europe"}}"#).commit();
    let set = |name: &str, generator: Value, [app, path, namespace]: [&str; 3]| {
        let template = repo
            .application("")
            .with("/metadata/name", app)
            .with("/spec/source/path", path)
            .with("/spec/destination/namespace", namespace);
        let spec = json!({"goTemplate": app.contains("{{ ."), "generators": [generator], "template": {"metadata": template["metadata"], "spec": template["spec"]}});
        object("argoproj.io/v1alpha1", "ApplicationSet", name).with("/spec", spec)
    };
    let folders = json!({"git": {"repoURL": repo.url(), "directories": [{"path": "apps/*"}, {"path": "apps/skipped", "exclude": true}]}});
    let files = json!({"git": {"repoURL": repo.url(), "files": [{"path": "envs/**/config.json"}]}});
    let list = json!({"list": {"elements": [{"n": "x", "on": "yes"}, {"n": "y", "on": "no"}]}, "selector": {"matchLabels": {"on": "yes"}}});
    let sets = [
        set(
            "a",
            folders.clone(),
            ["a-{{path.basenameNormalized}}", "{{ path }}", "a-{{path[0]}}-{{path.basenameNormalized}}"],
        ),
        set(
            "b",
            folders,
            [
                "b-{{ .path.basename | lower | replace \"_\" \"\" }}",
                "{{.path.path}}",
                "b-{{ .path.basenameNormalized }}",
            ],
        ),
        set("c", files.clone(), ["c-{{env.name}}", "apps/api", "{{path.basename}}"]),
        set(
            "d",
            files,
            ["d-{{ .env.name | lower }}", "apps/api", "{{ dig \"env\" \"ns\" \"d\" . }}{{ index .path.segments 1 }}"],
        ),
        set("e", list, ["e-{{n}}", "apps/api", "{{n}}"]),
        set("f", json!({"clusters": {}}), ["f", "apps/api", "f"]),
    ];
    bench.file("sets.json", json!({"apiVersion": "v1", "kind": "List", "items": sets}).to_string());
    let plan = bench
        .run("plan --offline @ -o json")
        .exits(2)
        .says(&["the ApplicationSet f cannot be rendered: the clusters that Argo CD deploys to are known only in the cluster"])
        .json();
    let apps: Vec<String> = plan["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| format!("{} {}", step["app"], step["resources"][0]["namespace"]).replace('"', ""))
        .collect();
    assert_eq!(
        apps,
        [
            "a-api a-apps-api",
            "a-web-1 a-apps-web-1",
            "b-api b-api",
            "b-web1 b-web-1",
            "c-Europe eu",
            "d-europe deu",
            "e-x x"
        ]
    );
}

#[test]
fn adopting_an_app_of_apps_prunes_no_child_that_is_in_the_source() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let revision = argo.push("web", &[config_map("web")]);
    let template = json!({"metadata": {"name": "{{name}}"}, "spec": argo.application("web")["spec"]});
    let set = json!({"generators": [{"list": {"elements": []}}], "template": template});
    let children = [
        argo.application("web").with("/metadata/finalizers", json!(["resources-finalizer.argocd.argoproj.io"])),
        object("argoproj.io/v1alpha1", "ApplicationSet", "more").with("/spec", set),
        object("argoproj.io/v1alpha1", "AppProject", "team").with("/spec/description", "team"),
    ];
    let first = argo.push("root", &[&children[..], &[config_map("left")]].concat());
    bench.create(&[argo.application("root").with("/operation", json!({"sync": {"revision": first}}))]);
    // Without an ApplicationSet controller the root stays Progressing.
    bench.until("applications/@-root", |root| root["status"]["operationState"]["phase"] == "Succeeded");
    argocd::request_sync(&bench, WEB, json!({"revision": revision}));
    argocd::until_synced(&bench, WEB);

    argo.push("root", &children);
    bench.source(&[argo.application("root")]);
    bench.forget_requests();
    let diff = bench.run("diff @ --adopt").exits(1).all();
    let deleted: Vec<&str> = diff.lines().filter(|line| line.ends_with("(delete)")).collect();
    assert_eq!(deleted, [format!("+++ source configmap/{}/left (delete)", bench.name)], "{diff}");
    let sync = bench.run("sync @ --adopt --prune --yes").exits(0).all();
    assert!(!sync.contains("source is empty") && !sync.contains("no longer in the source"), "{sync}");
    let deletes: Vec<String> = bench.writes().into_iter().filter(|write| write.starts_with("delete")).collect();
    assert_eq!(deletes, ["delete configmaps/left"]);
    for child in [WEB, "applicationsets/more", "appprojects/team", "configmaps/web"] {
        assert!(bench.is_untouched(child), "{child}");
    }
}
