//! Which objects are orphans, and their deletion.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::{Repo, project};
use crate::support::{assert_has, cluster, until};

/// `class: reason` by name.
fn listed(bench: &Bench, flags: &str) -> BTreeMap<String, String> {
    let listed = bench.run(&format!("orphans -o json {flags}")).exits(0).json();
    let text = |item: &serde_json::Value, field: &str| item[field].as_str().unwrap().to_owned();
    listed["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| (text(item, "name"), format!("{}: {}", text(item, "class"), text(item, "reason"))))
        .collect()
}

#[test]
fn of_six_unowned_objects_one_is_an_orphan_and_the_rest_have_their_reasons() {
    let bench = Bench::new();
    let names = json!({"kind": "Certificate", "plural": "certificates"});
    let crd =
        widget_crd("cert-manager.io").with("/metadata/name", "certificates.cert-manager.io").with("/spec/names", names);
    cluster::kubectl(&["apply", "-f", "-"], &documents(&[crd]));
    until(|| cluster::get("/apis/cert-manager.io/v1/certificates"), || "the kind".into());
    let set = workload("StatefulSet", "db", "app").with("/spec/volumeClaimTemplates", json!([claim("data")]));
    let certificate = object("cert-manager.io/v1", "Certificate", "site").with("/spec/secretName", "tls");
    // No cert-manager runs here to issue it.
    bench.given(&[set, certificate.annotated("argocd.argoproj.io/ignore-healthcheck", "true")]);
    let charted = config_map("charted").annotated("meta.helm.sh/release-name", "chart");
    let fluxed = config_map("fluxed").with("/metadata/labels", json!({"kustomize.toolkit.fluxcd.io/name": "infra"}));
    bench.create(&[secret("tls", "x"), config_map("stray"), charted, fluxed]);
    bench.until("configmaps/kube-root-ca.crt", |_| true);

    assert_eq!(listed(&bench, "").into_keys().collect::<Vec<_>>(), ["stray"]);
    let all = listed(&bench, "--all");
    let reasons = [
        ("tls", "certificate/site made it"),
        ("data-db-0", "sts/db made it"),
        ("db-0", "sts/db owns it"),
        ("default", "every namespace"),
        ("kube-root-ca.crt", "every namespace"),
        ("charted", "Helm"),
        ("fluxed", "Flux"),
    ];
    reasons.into_iter().for_each(|(name, reason)| assert_has(&all[name], &[reason]));
}

#[test]
fn the_three_classes_are_kept_apart_and_only_an_orphan_can_be_deleted() {
    let bench = Bench::new();
    bench.given(&[config_map("kept"), config_map("dropped"), config_map("edited")]);
    bench.given(&[config_map("kept"), config_map("edited")]);
    crate::support::argocd::install_kinds();
    let tracking = format!("{0}-gone:/ConfigMap:{0}/left", bench.name);
    bench.create(&[config_map("left").annotated("argocd.argoproj.io/tracking-id", &tracking), claim("stray")]);
    let classes = |flags: &str| {
        listed(&bench, flags)
            .into_iter()
            .map(|(name, class)| format!("{name} {}", class.split(':').next().unwrap()))
            .collect::<Vec<_>>()
    };
    assert_eq!(classes(""), ["dropped prunable", "left abandoned", "stray untracked"]);
    bench.source(&[config_map("kept")]);
    assert_eq!(classes("@")[..2], ["dropped prunable", "edited prunable"]);

    bench.run("orphans --delete cm/kept --yes").exits(1).says(&["no orphan cm/kept"]);
    bench.run("orphans --delete cm/left").exits(3).says(&["add --yes"]);
    bench.run("orphans --delete cm/left pvc/stray --yes").exits(3).says(&["--confirm persistentvolumeclaim/stray"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.run("orphans --delete cm/left pvc/stray --yes --confirm pvc/stray").exits(0);
    assert_eq!(classes(""), ["dropped prunable"]);
}

#[test]
fn what_an_app_project_ignores_is_no_orphan() {
    let bench = Bench::new();
    let ignoring =
        project(&bench.name).with("/spec/orphanedResources/ignore", json!([{"kind": "ConfigMap", "name": "cache-*"}]));
    bench.given(&[
        ignoring,
        Repo::new(&bench, "repo").app("web", &[config_map("web")]).with("/spec/project", &*bench.name),
    ]);
    bench.create(&[config_map("cache-1"), config_map("stray")]);
    assert_eq!(listed(&bench, "").into_keys().collect::<Vec<_>>(), ["stray"]);
    assert_has(&listed(&bench, "--all")["cache-1"], &["orphanedResources.ignore"]);
}

#[test]
fn a_dialog_stays_bound_to_its_object_while_the_list_changes() {
    let bench = Bench::new();
    bench.create(&[config_map("middle")]);
    let mut ui = bench.terminal("--view orphans");
    ui.shows("cm/middle").press("\x04").shows("Delete 1 object");
    bench.delete("configmaps/middle");
    bench.create(&[config_map("first"), config_map("middle")]);
    ui.shows("Orphans (2)").press("y").shows("Deleting");
    assert!(bench.is_untouched("configmaps/first") && bench.is_untouched("configmaps/middle"));
    ui.press("g\x04").shows("Delete 1 object").press("y").shows("Orphans (1)");
    assert_eq!(bench.get("configmaps/first"), None);
}
