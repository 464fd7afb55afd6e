//! Our own engine, and the UI, with two control planes.

use std::fs;

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;
use crate::support::spoke::Spoke;

/// `@-db` at home, `@-api` on the spoke after that, and `@-edge` at home after that.
fn chain(image_of_api: &str) -> (Bench, &'static Spoke) {
    let (mut bench, spoke) = (Bench::new(), Spoke::shared());
    spoke.join(&mut bench);
    let repo = Repo::new(&bench, "git");
    let api = repo
        .app("api", &[pod("api", image_of_api)])
        .with("/spec/destination", json!({"name": "eu-1", "namespace": bench.name}));
    let edge = repo.app("edge", &[config_map("edge")]);
    bench.source(&[repo.app("db", &[config_map("db")]), repo.after(api, &["db"]), repo.after(edge, &["api"])]);
    bench.configure("config.yaml", "clusters: {eu-1: spoke}");
    (bench, spoke)
}

fn apps(output: &Value, bench: &Bench) -> Vec<String> {
    let app = |app: &Value| format!("{} {}", app["name"].as_str().unwrap(), app["cluster"].as_str().unwrap());
    let all = output["apps"].as_array().unwrap().iter().map(app);
    let mut own: Vec<_> = all.filter_map(|app| Some(app.strip_prefix(&format!("{}-", bench.name))?.into())).collect();
    own.sort();
    own
}

#[test]
fn one_run_spans_two_clusters_in_dependency_order_and_each_keeps_its_own_records() {
    let (bench, spoke) = chain("manual");
    let plan = bench.run("plan @ --all-clusters -o json").exits(0).json();
    assert_eq!(apps(&plan, &bench), ["api spoke", "db hub", "edge hub"]);

    let sync = bench.start("sync @ --all-clusters --yes");
    spoke.until(&bench, "pods/api", |_| true);
    assert!(bench.get("configmaps/db").is_some());
    let leases = spoke.kubectl(&bench, "get leases -n wavedeck-system -o json");
    assert!(leases.contains(&format!("{}-api", bench.name)) && !leases.contains(&format!("{}-db", bench.name)));
    sync.says("pod/");
    assert_eq!(bench.get("configmaps/edge"), None);
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    spoke.kubectl(&bench, &format!("patch pod api --subresource=status --type=merge -p {ready}"));
    sync.finish().exits(0);
    assert!(bench.get("configmaps/edge").is_some() && bench.get("pods/api").is_none());
    assert_eq!(apps(&bench.run("status -o json").json(), &bench), ["db hub", "edge hub"]);
    assert_eq!(apps(&bench.run("status --context spoke -o json").json(), &bench), ["api spoke"]);
    assert_eq!(apps(&bench.run("status --all-clusters -o json").json(), &bench), ["api spoke", "db hub", "edge hub"]);

    bench.run("delete @-api --yes").says(&["add --all-clusters"]);
    bench.run("delete @-db --all-clusters --yes").exits(3).says(&["-api"]);
    assert!(bench.is_untouched("configmaps/db"));
}

#[test]
fn a_failure_in_one_cluster_holds_its_dependants_in_the_other() {
    let (bench, spoke) = chain("unpullable");
    let sync = bench.run("sync @ --all-clusters --yes --timeout 5s");
    assert!(sync.code != Some(0) && sync.all().contains("cannot pull"), "{sync:?}");
    assert_eq!((spoke.writes(&bench).is_empty(), bench.get("configmaps/edge")), (false, None));
}

#[test]
fn a_headless_write_to_another_cluster_needs_its_mapping_and_is_never_to_a_read_only_one() {
    let (bench, spoke) = chain("app");
    bench.configure("config.yaml", "{clusters: {eu-1: spoke}, readOnlyContexts: [spoke]}");
    bench.run("sync @ --all-clusters --yes").exits(2).says(&["readOnlyContexts"]);

    bench.configure("config.yaml", "{}");
    let app = Repo::new(&bench, "git").application("api").with("/spec/destination/server", spoke.server());
    bench.source(&[app]);

    bench.run("sync @ --all-clusters --yes").exits(2).says(&["map it to a kubeconfig context"]);
    assert_eq!((bench.writes(), spoke.writes(&bench)), (vec![], vec![]));
}

#[test]
fn the_ui_runs_a_graph_across_clusters_from_one_dialog() {
    let (bench, spoke) = chain("app");
    let mut ui = bench.terminal("@ --all-clusters --view graph --settle 0s");
    ui.shows("(spoke)").shows("≠ 3").shows("is next").press("r").shows("Sync 3 apps?").shows("In spoke:").press("y");
    bench.until("configmaps/edge", |_| true);
    assert_eq!(spoke.get(&bench, "pods/api").unwrap()["status"]["phase"], "Running");
}

#[test]
fn ctx_completes_and_switches_but_not_during_our_operation_and_never_writes_the_kubeconfig() {
    let (mut bench, spoke) = (Bench::new(), Spoke::shared());
    spoke.join(&mut bench);
    let kubeconfig = || fs::read(bench.kubeconfig.as_ref().unwrap()).unwrap();
    let before = kubeconfig();
    bench.source(&[pod("slow", "manual")]);
    let mut ui = bench.terminal("@");
    ui.shows("wavedeck  hub").press(":ctx nosuch\r").shows("nosuch").press(":ctx sp\t").shows(":ctx spoke").press("\r");
    ui.shows("wavedeck  spoke").start_step("Wave 0");
    spoke.until(&bench, "pods/slow", |_| true);
    ui.press(":ctx hub\r").shows("under way");
    assert!(ui.screen().contains("wavedeck  spoke"));
    assert_eq!((bench.writes(), kubeconfig()), (vec![], before));
}
