//! Gives the same Applications and ApplicationSets to real Argo CD and to wavedeck, and compares the objects.
//!
//! The cases are in `tests/argocd`, whose README says how to write one. `WAVEDECK_CASES=WORD` runs only some.

mod case;
mod comparison;
mod packages;

use serde_json::{Value, json};

use self::case::Suite;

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
