//! What Argo CD would destroy at our request takes the same consent as our own deletes, also when it is out of sight.

use serde_json::json;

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
    bench.run("argocd hold @-web --yes").exits(0);
    bench.patch("statefulsets/db", json!({"spec": {"replicas": 2}}));
    bench.until("statefulsets/db", |set| set["status"]["readyReplicas"] == 2);
    argo.refresh(&bench, WEB);
    bench.until(WEB, |app| app["status"]["sync"]["status"] == "OutOfSync");
    allow_only_applications(&bench);
    bench.run("argocd sync @-web --yes --as limited").exits(3).says(&["cannot be seen", "--confirm statefulset/db"]);
    bench.run("argocd release @-web --yes").exits(3).says(&["data-db-1", "--confirm statefulset/db"]);
    assert!(bench.is_untouched("persistentvolumeclaims/data-db-1"));
    bench.run("argocd release @-web --yes --confirm sts/db").exits(0);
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
