//! Gives the same Applications and ApplicationSets to real Argo CD and to wavedeck, and compares the objects.
//!
//! The cases are in `tests/argocd`, whose README says how to write one. `WAVEDECK_CASES=WORD` runs only some.

mod case;
mod comparison;
mod packages;

use serde_json::{Value, json};

use self::case::Suite;
use crate::support::bench::Bench;
use crate::support::objects::Manifest;
use crate::support::process;
use crate::support::repo::Repo;

#[test]
fn directories_and_revisions_render_as_in_argo_cd() {
    comparison::run(Suite::read("directories"));
}

#[test]
fn kustomizations_render_as_in_argo_cd() {
    comparison::run(Suite::read("kustomize"));
}

#[test]
fn charts_render_as_in_argo_cd() {
    comparison::run(Suite::read("helm"));
}

#[test]
fn application_sets_expand_as_in_argo_cd() {
    comparison::run(Suite::read("application-sets"));
}

#[test]
fn the_settings_of_argo_cd_are_followed() {
    comparison::run(Suite::read("settings"));
}

#[test]
#[ignore = "needs the program jsonnet, which tests/install-node-packages installs"]
fn jsonnet_renders_as_in_argo_cd() {
    comparison::run(Suite::read("jsonnet"));
}

#[test]
fn charts_and_artifacts_are_fetched_as_in_argo_cd() {
    let servers = packages::Servers::start();
    comparison::run(Suite::read_with("packages", &servers.placeholders()));
}

/// For a user who has no oras.
#[test]
fn helm_alone_fetches_a_chart_from_a_registry() {
    let (bench, servers) = (Bench::without_cluster(), packages::Servers::start());
    let repo = Repo::new(&bench, "unused");
    let registry = &servers.placeholders()[0].1;
    let sources = [
        json!({"repoURL": format!("{registry}/charts"), "chart": "web", "targetRevision": "1.*"}),
        json!({"repoURL": format!("oci://{registry}/charts/web"), "path": ".", "targetRevision": "1.0.0"}),
    ];
    let programs = bench.root.path().join("only-helm");
    std::fs::create_dir(&programs).unwrap();
    std::os::unix::fs::symlink(process::on_path("helm"), programs.join("helm")).unwrap();
    for source in sources {
        bench.source(&[repo.application("web").with("/spec/source", source)]);
        let mut plan = std::process::Command::new(process::BINARY);
        plan.args(["plan", "--offline", &bench.name]).current_dir(bench.root.path());
        let output = plan.env_clear().env("HOME", bench.root.path()).env("PATH", &programs).output().unwrap();
        assert!(
            String::from_utf8_lossy(&output.stdout).contains("/web\n"),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

/// The templates go into ConfigMaps by the dozen, since each app takes Argo CD a while.
#[test]
fn template_functions_give_what_they_give_in_argo_cd() {
    let file = case::yaml("templates", &[]);
    let case = |templates: Value| {
        let source = json!({"helm": {"valuesObject": {"data": templates}}});
        let template = json!({"metadata": {"name": "@CASE@"}, "spec": {"source": source}});
        json!({"set": {"goTemplate": true, "generators": [{"list": {"elements": [file["parameters"]]}}], "template": template}})
    };
    let mut suite = case::yaml("application-sets", &[]);
    suite["cases"] = json!({});
    let working: Vec<_> = file["templates"].as_object().unwrap().clone().into_iter().collect();
    for dozen in working.chunks(12) {
        suite["cases"][format!("from-{}", dozen[0].0)] = case(dozen.iter().cloned().collect());
    }
    for (name, template) in file["errors"].as_object().unwrap() {
        suite["cases"][name] = case(json!({name: template}));
        suite["cases"][name]["outcome"] = "both-fail".into();
    }
    comparison::run(Suite::of(suite));
}
