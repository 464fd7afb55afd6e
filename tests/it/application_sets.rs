//! What an ApplicationSet gives beyond its objects, which `rendering` compares with Argo CD's.

use serde_json::{Value, json};

use crate::support::argocd::{self, ArgoCd};
use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;
use crate::support::repo::{Repo, waits};

fn set(repo: &Repo, names: &[&str], generator: Value) -> Value {
    for name in names {
        repo.objects(name, &[config_map(name)]);
    }
    repo.commit();
    let app = repo.application("{{name}}");
    let template = json!({"metadata": {"name": app["metadata"]["name"], "labels": {"env": "{{env}}"}}, "spec": app["spec"].clone().with("/project", "default")});
    object("argoproj.io/v1alpha1", "ApplicationSet", "set")
        .with("/spec", json!({"generators": [generator], "template": template}))
}

#[test]
fn the_steps_of_a_rolling_sync_are_edges() {
    let bench = Bench::without_cluster();
    let apps = [("dev", "dev"), ("east", "prod"), ("north", "prod"), ("west", "prod"), ("odd", "other")];
    let elements: Value = apps.iter().map(|(name, env)| json!({"name": name, "env": env})).collect();
    let step = |env: &str| json!({"matchExpressions": [{"key": "env", "operator": "In", "values": [env]}]});
    let steps = json!([step("dev"), step("unused"), step("prod").with("/maxUpdate", 2)]);
    let set = set(&Repo::new(&bench, "repo"), &apps.map(|(name, _)| name), json!({"list": {"elements": elements}}));
    let set = set.with("/spec/strategy", json!({"type": "RollingSync", "rollingSync": {"steps": steps}}));
    bench.source(&[set.clone().with("/spec/strategy/rollingSync/steps/0/matchExpressions/0/operator", "in")]);
    bench.run("plan --offline @").exits(2).says(&["has the operator \"in\"", "use In or NotIn"]);
    bench.source(&[set]);
    let plan =
        bench.run("plan --offline @ -o json").exits(0).says(&["no step of the RollingSync of set selects"]).json();
    assert!(waits(&plan, "east", "dev") && waits(&plan, "north", "dev") && waits(&plan, "west", "east"));
    assert!(!waits(&plan, "north", "east") && !waits(&plan, "odd", "dev"));
}

#[test]
fn a_generator_that_needs_a_service_takes_its_applications_from_the_cluster() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    // There is no such service here, so Argo CD makes the Applications of the set from a list.
    let repo = argo.repo("previews");
    let listed = set(&repo, &["one", "two"], json!({"list": {"elements": [{"name": "one", "env": "pr"}]}}));
    let previews = listed
        .clone()
        .with("/spec/generators", json!([{"pullRequest": {"github": {"owner": "team", "repo": "shop"}}}]));
    bench.source(&[previews]);
    bench.run("plan @").exits(2).says(&["pullRequest generator", "the cluster has no Application of this set"]);

    bench.create(&[listed]);
    argo.start_set_controller();
    bench.until("applications/@-one", |_| true);
    let plan = bench.run("plan @ -o json").exits(0).says(&["its 1 Application", "taken from the cluster"]).json();
    assert_eq!(plan["apps"][0]["name"], format!("{}-one", bench.name));
}

#[test]
fn the_clusters_generator_is_an_error_without_a_cluster() {
    let bench = Bench::without_cluster();
    bench.source(&[set(&Repo::new(&bench, "repo"), &["in-cluster"], json!({"clusters": {}}))]);
    let report = bench.run("plan --offline @ -o json").exits(2).json();
    assert!(report["errors"][0].as_str().unwrap().contains("known only in the cluster"), "{report}");
}

#[test]
fn what_is_unknown_of_argo_cd_s_installation_is_said() {
    let bench = Bench::new();
    argocd::install_kinds();
    let repo = Repo::new(&bench, "repo");
    let clusters = set(&repo, &["in-cluster"], json!({"clusters": {}}));
    bench.source(std::slice::from_ref(&clusters));
    bench.run("plan @").exits(0).says(&["no argocd-cm was found", "--argocd-namespace"]);
    bench.create(&[config_map("argocd-cm")]);
    assert!(!bench.run("plan @").exits(0).err.contains("no argocd-cm"));

    let role = ["create", "role", "settings", "--verb=get", "--resource=configmaps", "--resource-name=argocd-cm"];
    for words in [&role[..], &["create", "rolebinding", "settings", "--role=settings", "--user=limited"]] {
        cluster::kubectl(&[words, &["-n", &bench.name]].concat(), "");
    }
    bench.permit("list", "applications.argoproj.io");
    let url = repo.application("any")["spec"]["source"]["repoURL"].clone();
    let files = json!([{"git": {"repoURL": url, "files": [{"path": "*.json"}]}}]);
    bench.source(&[clusters.with("/spec/generators", files)]);
    bench.run("plan @ --as limited").says(&["settings are not followed", "\"argocd-cmd-params-cm\" is forbidden"]);
    bench.source(&[repo.application("in-cluster").with("/spec/destination", json!({"name": "prod"}))]);
    bench.permit("get,list,watch", "configmaps");
    bench
        .run("plan @ --as limited --state-namespace @")
        .exits(2)
        .says(&["cannot read the clusters that Argo CD deploys to"]);
}

#[test]
fn a_set_that_gives_no_application_says_so() {
    let bench = Bench::without_cluster();
    let generator = json!({"list": {"elements": [{"name": "one"}]}, "selector": {"matchLabels": {"name": "two"}}});
    bench.source(&[set(&Repo::new(&bench, "repo"), &["one"], generator)]);
    bench.run("plan --offline @").exits(0).says(&["the generators of set give no Application"]);
}
