//! A real container's log, for an app in another cluster.

use serde_json::{Value, json};

use super::{IMAGE, bench, running};
use crate::support::argocd::{ApiServer, ArgoCd};
use crate::support::objects::*;
use crate::support::proxy::{Proxy, Treatment};
use crate::support::{cluster, until};

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn a_crash_in_another_cluster_shows_its_log_through_the_api_and_through_a_context() {
    let mut bench = bench();
    // Through another port, nothing tells wavedeck that the destination is the cluster which it is connected to.
    let _proxy = Proxy::before(&mut bench, |_| Treatment::Forward);
    let own: Value = serde_json::from_slice(&std::fs::read(cluster::kubeconfig("argocd")).unwrap()).unwrap();
    let server = own["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let config = json!({"bearerToken": own["users"][0]["user"]["token"], "tlsClientConfig": {"insecure": true}});
    bench.create(&[object("v1", "Secret", "far")
        .with("/metadata/labels", json!({"argocd.argoproj.io/secret-type": "cluster"}))
        .with("/stringData", json!({"name": "far", "server": server, "config": config.to_string()}))]);
    let argo = ArgoCd::start(&bench);
    let crashing = running(deployment("api", IMAGE), "echo starting; echo no route to the database; exit 3")
        .with("/spec/template/spec/containers/0/readinessProbe/exec/command", json!(["false"]));
    let revision = argo.push("web", &[crashing, config_map("after").wave(1)]);
    let app = argo.application("web").with("/spec/destination/server", server);
    bench.create(&[app.with("/operation", json!({"sync": {"revision": revision}}))]);
    let _server = ApiServer::log_in(&bench);

    let why = || bench.run("why @-web").all();
    let words = ["read through Argo CD's API", "no route to the database", "kubectl --context ITS_CONTEXT logs"];
    until(|| Some(why()).filter(|said| words.iter().all(|words| said.contains(words))), why);
    let mut ui = bench.terminal("--app @-web");
    ui.shows("pod/api-").shows("▸◐ deploy/api").press("l").shows("starting").shows("no route to the database");

    let path = bench.kubeconfig.as_ref().unwrap();
    let both = serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap();
    let both = ["clusters", "users", "contexts"].into_iter().fold(both, |both, list| {
        let entries = json!([both[list][0], own[list][0]]);
        both.with(&format!("/{list}"), entries)
    });
    std::fs::write(path, both.to_string()).unwrap();
    let mut ui = bench.terminal("--app @-web --no-argocd-api");
    ui.shows("→ test-cluster").shows("pod/api-").shows("▸◐ deploy/api").press("l").shows("Logs of").shows("starting");
}
