//! A real Argo CD on one control plane that deploys to a second.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::argocd::{ApiServer, ArgoCd, WEB, request_sync, short, until_message, until_synced};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::spoke::Spoke;
use crate::support::{cluster, until};

/// `@-web` has synced these to the spoke, which it calls `eu-1`.
fn synced_on(spoke: &Spoke, objects: &[Value]) -> (Bench, ArgoCd) {
    let mut bench = Bench::new();
    spoke.join(&mut bench);
    spoke.register(&bench);
    let argo = ArgoCd::start(&bench);
    let revision = argo.push("web", objects);
    let app = argo.application("web").with("/spec/destination", json!({"name": "eu-1", "namespace": bench.name}));
    bench.create(&[app.with("/operation", json!({"sync": {"revision": revision}}))]);
    until_synced(&bench, WEB);
    bench.forget_requests();
    (bench, argo)
}

fn vault(image: &str) -> [Value; 2] {
    [workload("StatefulSet", "vault", image), config_map("after").wave(1).with("/data/key", image)]
}

fn hang_on_the_spoke(bench: &Bench, argo: &ArgoCd, spoke: &Spoke) {
    argo.hang(bench, &vault("app:unpullable"), "healthy state");
    spoke.until(bench, "pods/vault-0", |pod| {
        pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"] == "ImagePullBackOff"
    });
}

#[test]
fn a_hung_sync_is_explained_down_to_its_pod_through_a_context_and_through_the_api_alone() {
    let spoke = Spoke::shared();
    let (mut bench, argo) = synced_on(spoke, &vault("app:1"));
    // Its namesake on the hub has another fault.
    bench.create(&vault("hub:crashing"));
    bench.until("pods/vault-0", |pod| pod["status"]["phase"] == "Running");
    hang_on_the_spoke(&bench, &argo, spoke);
    let pod = spoke.get(&bench, "pods/vault-0").unwrap();
    let subject = json!({"apiVersion": "v1", "kind": "Pod", "name": "vault-0", "namespace": bench.name, "uid": pod["metadata"]["uid"]});
    let event = object("v1", "Event", "pull")
        .with("/involvedObject", subject)
        .with("/type", "Warning")
        .with("/reason", "Failed");
    spoke.create(
        &bench,
        &[event
            .with("/message", "Failed to pull image \"app:unpullable\": the registry said no")
            .with("/lastTimestamp", pod["metadata"]["creationTimestamp"].clone())],
    );
    let cause = "pod/vault-0 cannot pull app:unpullable";
    let is_explained = |bench: &Bench, how: &str| {
        let said = until(
            || Some(bench.run("why @-web").all()).filter(|said| said.contains(cause)),
            || bench.run("why @-web").all(),
        );
        assert!(said.contains("the registry said no"), "{said}");
        assert!(said.contains(how) && !said.contains("crash"), "{said}");
        assert_eq!(bench.run("why @-web -o json").json()["cluster"], "eu-1");
        let mut ui = bench.terminal("--app @-web");
        ui.shows("→ eu-1")
            .shows(cause)
            .press("T")
            .shows("Tree of")
            .shows("└ pod/vault-0")
            .press("\x1b")
            .hides("Tree of");
        ui.press("y").shows("kind: StatefulSet").press("/image: \r").shows("image: app:unpullable");
        assert!(!ui.screen().contains("hub:crashing"), "{}", ui.screen());
    };
    is_explained(&bench, "which is the context spoke");
    bench.run("problems --all-clusters").exits(1).says(&["[spoke] The image app:unpullable", "[hub] "]);

    bench.kubeconfig = Some(cluster::kubeconfig("wavedeck"));
    let unseen = bench.run("why @-web").says(&["cannot be seen", "map eu-1 to a context"]).all();
    assert!(!unseen.contains("vault-0"), "{unseen}");

    let _server = ApiServer::log_in(&bench);
    is_explained(&bench, "read through Argo CD's API");
    bench.run("argocd diff @-web").exits(1).says(&["in eu-1", "Argo CD's own comparison", "+  key: app:unpullable"]);
    assert!(!bench.run("why @-web --no-argocd-api").all().contains("vault-0"));
    assert_eq!((bench.writes(), spoke.writes(&bench)), (vec![], vec![]));
}

#[test]
fn the_stuck_pod_is_deleted_on_the_spoke_and_its_namesake_on_the_hub_is_left_alone() {
    let spoke = Spoke::shared();
    let (bench, argo) = synced_on(spoke, &vault("app:1"));
    bench.create(&vault("app:unpullable"));
    let on_the_hub = bench.until("pods/vault-0", |pod| pod["status"]["containerStatuses"].is_array());
    hang_on_the_spoke(&bench, &argo, spoke);
    let question = format!("and sync {}?", short(&argo.update(&bench, &vault("app:2"))));

    let mut ui = bench.terminal("--app @-web");
    ui.shows("A newer revision").press("a").shows(&question).shows("deploying to eu-1").press("y");
    ui.shows("Press f to delete pod/vault-0").press("f").shows("Delete pod/vault-0?").shows("Context: spoke");
    ui.press("y").shows("succeeded");
    assert_eq!(spoke.writes(&bench), ["delete pods/vault-0"]);
    assert!(bench.writes().iter().all(|write| write == "patch applications/@-web"), "{:?}", bench.writes());
    assert_eq!(bench.live("pods/vault-0")["metadata"]["uid"], on_the_hub["metadata"]["uid"]);

    hang_on_the_spoke(&bench, &argo, spoke);
    argo.update(&bench, &vault("app:3"));
    bench.start("argocd sync @-web --yes --supersede").says("kubectl --context spoke delete pod vault-0");
}

#[test]
fn a_headless_rollback_deletes_the_stuck_pod_on_the_spoke_only_once_the_config_maps_it() {
    let spoke = Spoke::shared();
    let (bench, argo) = synced_on(spoke, &vault("app:1"));
    hang_on_the_spoke(&bench, &argo, spoke);
    let unmapped = bench.run("rollback @-web --supersede").exits(3).says(&["pod/vault-0 may stay on the bad revision"]);
    assert!(unmapped.all().contains("only if the config maps it"), "{unmapped:?}");

    bench.configure("config.yaml", "clusters: {eu-1: spoke}");
    bench.run("rollback @-web --supersede --yes").exits(0).says(&["and healthy"]);
    assert_eq!(spoke.writes(&bench), ["delete pods/vault-0"]);
}

#[test]
fn steps_prunes_and_a_deletion_are_judged_by_what_the_spoke_holds() {
    let spoke = Spoke::shared();
    let kept = [config_map("first"), config_map("second").wave(1), account("one"), account("two")];
    let (bench, argo) = synced_on(
        spoke,
        &[
            &kept[..],
            &[config_map("old"), claim("data").wave(1).annotated("argocd.argoproj.io/ignore-healthcheck", "true")],
        ]
        .concat(),
    );
    // On the hub the namesake is protected, and owns something else.
    bench.create(&[config_map("old").options("Prune=false")]);
    bench.create(&[secret("of-the-hub", "x").owned_by(&bench.live("configmaps/old"))]);
    spoke.create(&bench, &[secret("of-the-spoke", "x").owned_by(&spoke.get(&bench, "configmaps/old").unwrap())]);
    let kept = kept.map(|object| object.annotated("example.com/version", "2"));

    let with_hook = [&kept[..], &[job("migrate", "app").hook("PreSync")]].concat();
    argo.update(&bench, &with_hook);
    let checkout = format!("--repo-map {}=git-web", argo.repo("web").url());
    bench.run(&format!("argocd sync @-web --step --yes {checkout}")).says(&["migrate", "--skip-hooks"]);
    argo.update(&bench, &kept);
    let refused = bench.run("argocd sync @-web --step --prune --yes").exits(3).says(&["persistentvolumeclaim"]).all();
    assert!(refused.contains("of-the-spoke") && !refused.contains("of-the-hub"), "{refused}");
    bench.run("argocd sync @-web --step --prune --yes --confirm pvc/@/data").exits(0);
    assert_eq!(spoke.get(&bench, "configmaps/old"), None);

    spoke.create(&bench, &[secret("dependant", "x").owned_by(&spoke.get(&bench, "configmaps/first").unwrap())]);
    bench.create(&[config_map("first")]);
    let deleted =
        bench.run("argocd delete @-web --yes --confirm application/@-web -o json").exits(0).says(&["dependant"]);
    assert_eq!(deleted.json()["cluster"], "eu-1");
    assert_eq!(spoke.get(&bench, "configmaps/first"), None);
    assert!(["configmaps/old", "configmaps/first", "secrets/of-the-hub"].iter().all(|what| bench.is_untouched(what)));
}

#[test]
fn a_wrong_or_read_only_context_is_refused_and_none_is_dialled_until_its_app_is_named() {
    let (bench, argo) = synced_on(Spoke::shared(), &[config_map("settings")]);
    argo.update(&bench, &[config_map("settings").with("/data/key", "new")]);
    bench.create(&[config_map("settings").with("/data/key", "of the hub")]);
    bench.configure("config.yaml", "clusters: {eu-1: hub}");
    bench.run("why @-web").says(&["the context hub is not that cluster"]);
    assert!(!bench.run("argocd diff @-web").exits(2).all().contains("of the hub"));

    bench.configure("config.yaml", "readOnlyContexts: [spoke]");
    for command in ["sync", "pause", "delete", "delete --keep-objects"] {
        bench.run(&format!("argocd {command} @-web --yes")).exits(2).says(&["spoke", "readOnlyContexts"]);
    }
    for mapping in ["typo", "hub"] {
        bench.configure("config.yaml", &format!("{{readOnlyContexts: [spoke], clusters: {{eu-1: {mapping}}}}}"));
        bench.run("argocd sync @-web --yes").exits(2).says(&["readOnlyContexts"]);
    }
    bench.configure("config.yaml", "readOnlyContexts: [spoke]");
    bench.run("argocd sync --project default --yes").exits(2).says(&["readOnlyContexts"]);
    bench.terminal("--app @-web").shows("READ-ONLY").press("r").shows("readOnlyContexts");
    assert_eq!(bench.writes(), [""; 0]);

    let (silent, path) = (TcpListener::bind("127.0.0.1:0").unwrap(), bench.kubeconfig.clone().unwrap());
    silent.set_nonblocking(true).unwrap();
    let config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let server = format!("https://{}", silent.local_addr().unwrap());
    fs::write(&path, config.clone().with("/clusters/1/cluster/server", server).to_string()).unwrap();
    bench.configure("config.yaml", "clusters: {eu-1: spoke}");
    assert_eq!(bench.run("status --project default -o json").json()["apps"][0]["cluster"], "spoke");
    bench.run("problems").says(&["add --all-clusters"]);
    assert!(silent.accept().is_err());
    bench.run("why @-web").says(&["the context spoke does not answer"]);
    assert!(silent.accept().is_ok());

    let plugin = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", "cat token.json || { printf 'Code: ' >&2; read -r code && cat $code; }"]}});
    fs::write(bench.root.path().join("secret.json"), json!({"status": config["users"][1]["user"]}).to_string())
        .unwrap();
    fs::write(&path, config.with("/users/1/user", plugin).to_string()).unwrap();
    let mut ui = bench.terminal("--app @-web");
    ui.shows("waits for a").press("L").prompts("Code:").press("secret.json\r").shows("Live    Healthy");
}

#[test]
fn an_app_that_argo_cd_cannot_compare_is_not_deleted_as_if_a_wrong_context_held_nothing_of_it() {
    let data = claim("data").annotated("argocd.argoproj.io/ignore-healthcheck", "true");
    let (bench, argo) = synced_on(Spoke::shared(), &[data]);
    argo.push_typo(&bench);
    bench.configure("config.yaml", "clusters: {eu-1: hub}");
    bench.run("argocd delete @-web --yes --confirm application/@-web").exits(3).says(&["persistentvolumeclaim"]);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn stopping_the_spoke_leaves_the_apps_of_the_hub_live() {
    let spoke = Spoke::start();
    let (bench, argo) = synced_on(&spoke, &[deployment("api", "app:1")]);
    let (home, first) = ("applications/@-home", argo.push("home", &[deployment("api", "app:1")]));
    bench.create(&[argo.application("home").with("/operation", json!({"sync": {"revision": first}}))]);
    until_synced(&bench, home);
    let _server = ApiServer::log_in(&bench);
    let mut ui = bench.terminal("--all-clusters --view waves");
    ui.shows("Apps (").press(&format!(":filter {} cluster:eu-1\r", bench.name)).shows("→ eu-1").shows("1 of 1 ready");

    spoke.stop();
    ui.shows("does not answer").hides("1 of 1 ready");
    ui.press(&format!(":filter {} cluster:hub\r", bench.name)).hides("→ eu-1").shows("1 of 1 ready");
    let revision = argo.push("home", &[deployment("api", "app:unpullable")]);
    argo.compare(&bench, home, &revision);
    request_sync(&bench, home, json!({"revision": revision}));
    ui.shows("cannot pull app:unpullable");
    assert!(!ui.screen().contains("STALE"), "{}", ui.screen());

    bench.run("why @-home").says(&["cannot pull app:unpullable"]);
    bench.run("why @-web").exits(0).says(&["its objects cannot be seen", "context spoke does not answer"]);
    bench.run("problems --all-clusters").says(&["app:unpullable", "cannot see the cluster eu-1"]);
}

#[test]
fn a_namespace_on_the_spoke_is_guarded_by_what_it_holds_there() {
    let spoke = Spoke::shared();
    let (bench, argo) = synced_on(spoke, &[config_map("first")]);
    let name = format!("{}-extra", bench.name);
    let revision = argo.update(&bench, &[config_map("first"), namespace(&name)]);
    request_sync(&bench, WEB, json!({"revision": revision}));
    until_message(&bench, "successfully synced");
    spoke.kubectl(&bench, &format!("create configmap precious -n {name}"));
    bench.create(&[namespace(&name)]);
    bench.create_anywhere(&[inside(&name, config_map("of-the-hub"))]);
    argo.update(&bench, &[config_map("first")]);

    let said = bench.run("argocd sync @-web --prune --yes").exits(3).says(&["precious", "--confirm"]).all();
    assert!(!said.contains("of-the-hub"), "{said}");
    assert!(spoke.get(&bench, "namespaces/@-extra").unwrap()["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(bench.writes(), [""; 0]);
}
