//! What Argo CD would destroy at our request needs the same consent as our own deletes, also when it is out of sight.

use serde_json::{Value, json};

use crate::support::argocd::*;
use crate::support::bench::Bench;
use crate::support::objects::*;

fn allow_only_applications(bench: &Bench) {
    bench.permit("list,get,watch,patch,delete", "applications");
    bench.permit("list,get,watch", "configmaps,appprojects");
}

#[test]
fn a_protected_namespace_that_cannot_be_seen_is_known_by_its_name() {
    let (bench, argo) = synced(&[config_map("one")]);
    bench.file("config.txt", "protectedNamespaces: ['*-data']");
    allow_only_applications(&bench);
    argo.update(&bench, &[config_map("one"), namespace(&format!("{}-data", bench.name))]);
    bench.run("argocd sync @-web --yes").exits(0);
    argo.update(&bench, &[config_map("one")]);
    bench.forget_requests();
    let flags = "--yes --as limited --config @/config.txt --confirm ns/@-data --confirm application/@-web";
    for order in ["sync @-web --prune", "delete @-web"] {
        bench.run(&format!("argocd {order} {flags}")).exits(3).says(&["the config protects it"]);
    }
    assert!(bench.writes().is_empty() && bench.is_untouched("namespaces/@-data"));
}

#[test]
fn pruning_an_application_never_deletes_a_namespace_that_is_shared_or_protected_in_another_cluster() {
    let (bench, tenant) = (Bench::new(), Bench::new());
    let (argo, name) = (ArgoCd::start(&bench), format!("{}-data", bench.name));
    let revision = argo.push("web", &[namespace(&name).options("DeleteNamespace=false")]);
    let finalizers = json!(["resources-finalizer.argocd.argoproj.io"]);
    bench.create(&[argo.application("web").with("/metadata/finalizers", finalizers)]);
    request_sync(&bench, WEB, json!({"revision": revision}));
    until_synced(&bench, WEB);
    tenant.source(&[inside(&name, config_map("theirs"))]);
    tenant.run("sync @ --yes").exits(0);
    let shared = format!("the app {} has objects in it", tenant.name);
    bench.run("argocd delete @-web --yes --confirm application/@-web --confirm ns/@-data").exits(3).says(&[&shared]);

    let owner = config_map("owner");
    bench.given(&[config_map("one"), owner]);
    let owned = json!({}).owned_by(&bench.live("configmaps/owner"));
    bench.patch(WEB, owned);
    bench.source(&[config_map("one")]);
    let prune = "sync @ --yes --prune --confirm cm/owner";
    bench.run(prune).exits(3).says(&[&shared]);

    argo.stop_controller();
    bench.patch(WEB, json!({"spec": {"destination": {"server": "https://edge.example.com"}}}));
    std::fs::write(bench.root.path().join("config.yaml"), "protectedNamespaces: ['*-data']").unwrap();
    bench.run(&format!("{prune} --config config.yaml")).exits(3).says(&["the config protects it"]);
    assert!(bench.is_untouched(WEB) && bench.is_untouched("namespaces/@-data"));
}

#[test]
fn a_release_or_a_blind_sync_that_may_scale_a_stateful_set_down_takes_its_name() {
    let (bench, argo) = synced(&[database(1, "Delete")]);
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {"selfHeal": true}}}}));
    bench.run("argocd pause @-web --yes").exits(0);
    bench.patch("statefulsets/db", json!({"spec": {"replicas": 2}}));
    bench.until("statefulsets/db", |set| set["status"]["readyReplicas"] == 2);
    argo.refresh(&bench, WEB);
    bench.until(WEB, |app| app["status"]["sync"]["status"] == "OutOfSync");
    allow_only_applications(&bench);
    bench.run("argocd sync @-web --yes --as limited").exits(3).says(&["cannot be seen", "--confirm statefulset/db"]);
    bench.run("argocd resume @-web --yes").exits(3).says(&["data-db-1", "--confirm statefulset/db"]);
    assert!(bench.is_untouched("persistentvolumeclaims/data-db-1"));
    bench.run("argocd resume @-web --yes --confirm sts/db").exits(0);
    bench.until_gone("persistentvolumeclaims/data-db-1");
}

#[test]
fn a_chart_s_error_in_argo_cd_shows_its_place_and_none_of_its_values() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.repo("web").chart("chart", "{{ fail (printf \"too weak: %s\" .Values.password) }}").commit();
    let helm = json!({"parameters": [{"name": "password", "value": "hunter2"}]});
    bench.patch(WEB, json!({"spec": {"source": {"path": "chart", "helm": helm}}}));
    bench.until(WEB, |app| app["status"]["conditions"].to_string().contains("too weak: hunter2"));
    let mut shown = bench.run("argocd sync @-web --yes").exits(1).says(&["chart/templates/all.yaml:1:"]).all();
    for command in ["why @-web", "status @-web", "why @-web -o json", "status @-web -o json"] {
        shown += &bench.run(command).exits(0).says(&["chart/templates/all.yaml:1:"]).all();
    }
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn with_its_source_at_hand_a_sync_is_judged_by_the_new_manifests() {
    let ignored = |claim: Value| claim.annotated("argocd.argoproj.io/ignore-healthcheck", "true");
    let (bench, argo) = synced(&[database(2, "Retain"), ignored(claim("rows"))]);
    let name = format!("{}-data", bench.name);
    bench.create_anywhere(&[namespace(&name)]);
    bench.file("config.txt", "protectedNamespaces: ['*-data']");
    let sync = format!("argocd sync @-web --yes --config @/config.txt --repo-map {}=git-web", argo.repo("web").url());
    let forced = ignored(claim("rows")).options("Force=true,Replace=true");
    for (manifests, refusal) in [
        (vec![database(1, "Delete"), ignored(claim("rows"))], "--confirm persistentvolumeclaim/data-db-1"),
        (vec![database(2, "Retain"), forced], "--confirm persistentvolumeclaim/rows"),
        (vec![database(2, "Retain"), claim("data-db-0").hook("PreSync")], "--confirm persistentvolumeclaim/data-db-0"),
        (vec![database(2, "Retain"), namespace(&name).hook("PostSync")], "the config protects it"),
    ] {
        argo.update(&bench, &manifests);
        bench.run(&sync).exits(3).says(&[refusal]);
    }
    bench.run("argocd sync @-web").exits(3).says(&["New hooks and options cannot be seen"]);
    assert_eq!(bench.writes(), [""; 0]);
}

/// An Application `@-web` that auto-syncs a Namespace `@-data`, and the config that protects that.
fn deploying_a_namespace(bench: &Bench, argo: &ArgoCd) -> Value {
    argo.push("web", &[namespace(&format!("{}-data", bench.name)), config_map("one")]);
    std::fs::write(bench.root.path().join("config.yaml"), "protectedNamespaces: ['*-data']").unwrap();
    argo.application("web").with("/spec/syncPolicy/automated", json!({"prune": true}))
}

#[test]
fn an_update_of_an_application_keeps_its_history_and_is_judged_by_what_auto_sync_may_prune() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let application = deploying_a_namespace(&bench, &argo);
    let sync = "sync @ --apply-applications --yes";
    bench.source(std::slice::from_ref(&application));
    bench.run(sync).exits(0);
    let history = bench.until(WEB, |app| app["status"]["history"].is_array())["status"]["history"].clone();
    for (team, options) in [("a", "Validate=true"), ("b", "Replace=true")] {
        bench.source(&[application.clone().with("/metadata/labels/team", team).options(options)]);
        assert!(!bench.run(sync).exits(0).all().contains("resets"));
        assert_eq!(bench.live(WEB)["status"]["history"], history);
    }

    bench.source(&[application.with("/spec/source/path", "elsewhere")]);
    bench.forget_requests();
    bench.run(sync).exits(3).says(&["1 Namespace: ", "--confirm application/"]);
    let named = format!("{sync} --confirm application/@-web --config config.yaml");
    bench.run(&named).exits(2).says(&["the config protects it", "Prune=false"]);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn an_update_of_an_application_set_is_judged_by_the_applications_that_it_drops() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    argo.start_set_controller();
    let template = json!({"metadata": {"name": format!("{}-{{{{app}}}}", bench.name)},
        "spec": deploying_a_namespace(&bench, &argo)["spec"]});
    let set = |generator: Value| {
        let spec = json!({"generators": [generator], "template": template});
        bench.source(&[object("argoproj.io/v1alpha1", "ApplicationSet", "set").with("/spec", spec)]);
    };
    let sync = "sync @ --apply-applications --yes";
    set(json!({"list": {"elements": [{"app": "web"}]}}));
    bench.run(sync).exits(0);
    until_synced(&bench, WEB);
    set(json!({"list": {"elements": [{"app": "web", "note": "only a parameter changes"}]}}));
    bench.run(&format!("{sync} --config config.yaml")).exits(0);

    bench.forget_requests();
    for (generator, flag) in [
        (json!({"list": {"elements": []}}), "--confirm application/"),
        (json!({"clusters": {"selector": {"matchLabels": {"a": "b"}}}}), "--confirm applicationset/set"),
    ] {
        set(generator);
        bench.run(sync).exits(3).says(&["1 Namespace: ", flag]);
        bench.run(&format!("{sync} --config config.yaml")).exits(2).says(&["the config protects it"]);
    }
    assert_eq!(bench.writes(), [""; 0]);
}
