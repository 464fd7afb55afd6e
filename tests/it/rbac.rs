//! The roles in the manual are enough, and what is missing is named before the first write.

use serde_json::json;

use crate::support::argocd::synced;
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::{cluster, until};

/// Gives `limited` the manual's Role of that name, in the test's namespace.
fn grant(bench: &Bench, name: &str, probe: [&str; 2]) {
    let blocks =
        include_str!("../../docs/rbac.md").split("```yaml\n").skip(1).map(|block| block.split("```").next().unwrap());
    let role = blocks.into_iter().find(|block| block.contains(&format!("name: {name}"))).unwrap();
    cluster::kubectl(&["create", "-n", &bench.name, "-f", "-"], role);
    cluster::kubectl(&["create", "rolebinding", name, "-n", &bench.name, "--role", name, "--user=limited"], "");
    until(
        || cluster::try_kubectl(&["auth", "can-i", probe[0], probe[1], "-n", &bench.name, "--as=limited"], "").ok(),
        || name.into(),
    );
}

#[test]
fn the_viewer_sees_everything_and_the_syncer_runs_an_apps_whole_life() {
    let mut bench = Bench::new();
    let run = |bench: &Bench, line: &str| bench.run(&format!("{line} --state-namespace @"));
    bench.source(&[config_map("old"), deployment("web", "app:unpullable")]);
    run(&bench, "sync @ --yes --timeout 4s").exits(5);
    bench.kubeconfig = Some(cluster::kubeconfig("limited"));
    grant(&bench, "wavedeck-view", ["list", "pods"]);
    run(&bench, "status @").exits(0).says(&["deployment/", "Progressing"]);
    run(&bench, "why @").exits(0).says(&["cannot pull app:unpullable"]);
    bench.source(&[
        namespace(&bench.name),
        deployment("web", "app"),
        job("seed", "app").hook("PreSync"),
        job("bye", "app").hook("PreDelete"),
    ]);
    bench.forget_requests();
    run(&bench, "plan @ --prune").exits(0);
    run(&bench, "sync @ --yes --prune").exits(1).says(&["cannot patch resource", "cannot delete resource"]);
    assert_eq!(bench.writes(), [""; 0]);

    grant(&bench, "wavedeck-sync", ["create", "leases"]);
    run(&bench, "sync @ --yes --prune").exits(0).says(&["skipped"]);
    assert_eq!(bench.get("configmaps/old"), None);
    bench.source(&[deployment("web", "app:unpullable")]);
    let hung = bench.start("sync @ --yes --resource deploy/web --state-namespace @");
    hung.says("cannot pull");
    run(&bench, "abort @ --yes").exits(0);
    hung.finish().exits(5);
    run(&bench, "delete @ --yes").exits(0);
    assert_eq!(bench.get("deployments/web"), None);
}

#[test]
fn the_steerer_holds_syncs_and_releases_an_application() {
    let (mut bench, _argo) = synced(&[config_map("one")]);
    bench.patch("applications/@-web", json!({"spec": {"syncPolicy": {"automated": {}}}}));
    bench.kubeconfig = Some(cluster::kubeconfig("limited"));
    grant(&bench, "wavedeck-argocd", ["patch", "applications"]);
    for verb in ["hold", "sync", "release"] {
        bench.run(&format!("argocd {verb} @-web --yes")).exits(0);
    }
}
