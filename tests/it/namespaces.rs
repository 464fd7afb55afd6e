//! `DeleteNamespace`, and the sweeping of leftover namespaces.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;
use crate::support::{assert_has, cluster};

const DELETE: &str = "delete @ --yes --confirm namespace/@";

fn created(options: &str, objects: &[Value]) -> Bench {
    let bench = Bench::without_namespace();
    bench.source(objects);
    bench.run(&format!("sync @ --yes --sync-option CreateNamespace=true{options}")).exits(0);
    bench.forget_requests();
    bench
}

#[test]
fn the_namespace_goes_last_after_its_name_is_given_and_is_not_made_again() {
    let bench = created(",DeleteNamespace=true", &[config_map("web"), job("bye", "app").hook("PostDelete")]);
    bench.run("delete @ --yes").exits(3).says(&["--confirm namespace/"]);
    bench.run(DELETE).exits(0);
    assert_eq!(bench.acts(), ["delete configmaps/web", "create jobs/bye", "delete namespaces/@"]);
    assert_eq!((bench.get("namespaces/@"), bench.record()), (None, None));
}

#[test]
fn by_default_or_when_the_app_did_not_create_it_the_namespace_stays() {
    let (plain, guest) = (created("", &[config_map("web")]), Bench::new());
    guest.source(&[config_map("web")]);
    guest.run("sync @ --yes --sync-option CreateNamespace=true,DeleteNamespace=always").exits(0);
    for bench in [plain, guest] {
        bench.run(DELETE).exits(0);
        assert!(bench.is_untouched("namespaces/@"));
    }
}

#[test]
fn an_orphan_keeps_it_unless_the_option_is_always() {
    for (options, code) in
        [(",DeleteNamespace=ifNoOrphans", 3), (",DeleteNamespace=true,DeleteNamespaceIgnoreOrphans=true", 0)]
    {
        let bench = created(options, &[config_map("web")]);
        bench.create(&[config_map("stray")]);
        bench.run(DELETE).exits(code).says(&["cm/stray"]);
        assert_eq!(
            (bench.get("configmaps/web"), bench.record(), bench.get("configmaps/stray").is_some()),
            (None, None, code == 3)
        );
    }
}

#[test]
fn another_app_or_the_config_keeps_it_even_with_always() {
    let shared = created(",DeleteNamespace=always", &[config_map("web")]);
    shared.source(&[config_map("other")]);
    shared.run("sync @ --yes --app @-other").exits(0);
    shared.run(DELETE).exits(3).says(&["-other has objects in it", "the rest of the delete is done"]);
    assert!(shared.is_untouched("configmaps/other") && shared.get("configmaps/web").is_none());

    let protected = created(",DeleteNamespace=always", &[config_map("web")]);
    std::fs::write(protected.root.path().join("config.yaml"), "protectedNamespaces: ['t*']").unwrap();
    protected.run(&format!("{DELETE} --config config.yaml")).exits(3).says(&["the config protects it"]);
    for name in ["default", "kube-public", "wavedeck-system"] {
        protected
            .run(&format!("namespaces --delete {name} --yes --confirm ns/{name}"))
            .exits(3)
            .says(&["stays, since it"]);
    }
}

#[test]
fn a_namespace_in_the_manifests_passes_the_same_checks() {
    let bench = Bench::without_namespace();
    bench.given(&[namespace(&bench.name), config_map("web")]);
    bench.create(&[config_map("stray")]);
    bench.run(DELETE).exits(3).says(&["1 orphan"]);
    assert_eq!(bench.writes(), ["delete configmaps/web"]);
}

#[test]
fn one_that_is_tracked_by_its_managed_metadata_is_not_pruned_while_the_app_deploys_there() {
    let bench = Bench::without_namespace();
    let plain = Repo::new(&bench, "repo").app("web", &[config_map("web")]);
    let metadata =
        json!({"annotations": {"argocd.argoproj.io/tracking-id": format!("{0}-web:/Namespace:{0}/{0}", bench.name)}});
    bench.given(&[plain.clone().with(
        "/spec/syncPolicy",
        json!({"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": metadata}),
    )]);
    bench.source(&[plain]);
    bench.run("sync @ --yes --prune --confirm ns/@").exits(0);
    assert!(bench.is_untouched("namespaces/@"));
    bench.run("delete @-web --yes --confirm ns/@").exits(0);
    assert_eq!(bench.get("namespaces/@"), None);
}

#[test]
fn the_claims_that_the_app_leaves_behind_do_not_keep_it_after_a_resume() {
    let set = workload("StatefulSet", "db", "app").with("/spec/volumeClaimTemplates", json!([claim("data")])).wave(1);
    let bench = created(",DeleteNamespace=ifNoOrphans", &[set, config_map("slow").held()]);
    let first = bench.start(DELETE);
    first.says("/slow waiting");
    first.signal("HUP");
    first.finish().exits(5).says(&["volume data-db-0, 1Gi"]);
    bench.run("orphans").says(&["data-db-0"]);
    bench.lift("configmaps/slow");
    bench.run(DELETE).exits(0);
    assert_eq!(bench.get("namespaces/@"), None);
}

#[test]
fn the_dialog_lists_the_losses_takes_only_the_name_and_asks_again_about_what_is_new() {
    let bench = Bench::new();
    let spec = json!({"capacity": {"storage": "5Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}, "persistentVolumeReclaimPolicy": "Retain", "claimRef": {"namespace": bench.name, "name": "data"}});
    bench.create(&[
        object("v1", "PersistentVolume", &bench.name).with("/spec", spec),
        claim("data").with("/spec/volumeName", &*bench.name),
        balancer("door"),
    ]);
    bench.until("persistentvolumeclaims/data", |claim| claim["status"]["phase"] == "Bound");
    let (mut ui, name) = (bench.terminal("--view namespaces"), format!("{}\r", bench.name));
    ui.shows("NAMESPACE").press("/").press(&name).shows("Contains").press("\x04").shows("DELETE Namespace");
    let dialog = ui.shows("╝").screen();
    assert_has(
        &dialog,
        &["╔", "volume data, 5Gi, reclaim policy Retain", "an orphan", "load balancer door", "orphans: "],
    );
    assert_eq!(dialog.lines().filter(|line| line.contains('║') && line.contains("data")).count(), 1, "{dialog}");
    ui.press("y\r").shows("That is not its name").press("\x7f");

    bench.create(&[config_map("newcomer")]);
    ui.press(&name).shows("More has appeared").shows("DELETE Namespace").shows("newcomer");
    assert_eq!(bench.writes(), [""; 0]);
    ui.press(&name).shows("terminating").shows("Nothing matches");
    assert_eq!(bench.get("namespaces/@"), None);
}

#[test]
fn twenty_leftovers_are_swept_in_one_pass_and_a_shared_one_survives() {
    let bench = Bench::new();
    let (repo, preview) = (Repo::new(&bench, "repo"), |number: usize| format!("{}-pr-{number}", bench.name));
    let web =
        repo.app("web", &[config_map("web")]).with("/spec/syncPolicy/syncOptions", json!(["CreateNamespace=true"]));
    let previews: Vec<Value> = (0..21)
        .map(|number| {
            web.clone().with("/metadata/name", preview(number)).with("/spec/destination/namespace", preview(number))
        })
        .collect();
    bench.given(&previews);
    bench.given(&[repo.app("second", &[config_map("second")]).with("/spec/destination/namespace", preview(20))]);
    bench.run(&format!("delete {} --yes", (0..21).map(preview).collect::<Vec<_>>().join(" "))).exits(0);
    bench.create_anywhere(&[inside(&preview(3), claim("data"))]);

    bench.run("namespaces --leftover --match @-pr-*").exits(0).says(&["No namespace older than 1h00m"]);
    let leftovers = "namespaces --leftover --match @-pr-* --older-than 0s";
    let items =
        |flags: &str| bench.run(&format!("{leftovers} -o json {flags}")).json()["items"].as_array().unwrap().clone();
    assert_eq!((items("").len(), items("-l absent").len()), (20, 0));
    assert_eq!(items(&format!("-l kubernetes.io/metadata.name={}", preview(3)))[0]["storageBytes"], 1 << 30);

    let printed = bench.run(leftovers).exits(0).out;
    let command: Vec<String> = printed.lines().last().unwrap().split(' ').skip(1).map(str::to_owned).collect();
    crate::support::process::start(bench.root.path(), &command, b"").finish().exits(0);
    let left = cluster::kubectl(&["get", "namespaces", "-o", "name"], "");
    assert_eq!(
        left.lines().filter(|name| name.contains(&format!("{}-pr-", bench.name))).collect::<Vec<_>>(),
        [format!("namespace/{}", preview(20))]
    );
    bench.run("namespaces --delete @-pr-20 --yes --confirm ns/@-pr-20").exits(3).says(&["-second has objects in it"]);
}

#[test]
fn an_app_whose_objects_cannot_be_listed_still_keeps_its_namespace() {
    let bench = Bench::new();
    bench.source(&[secret("password", "hunter2")]);
    bench.run("sync @ --yes --state-namespace @-state").exits(0);
    let (role, state) = (format!("{}-reader", bench.name), "--state-namespace @-state --as limited");
    cluster::kubectl(
        &["create", "clusterrole", &role, "--verb=list,get,delete", "--resource=namespaces,configmaps"],
        "",
    );
    let user = format!("{}-user", bench.name);
    cluster::kubectl(&["create", "clusterrolebinding", &role, "--clusterrole", &role, "--user", &user], "");
    crate::support::until(
        || cluster::try_kubectl(&["auth", "can-i", "list", "namespaces", "--as", &user], "").ok(),
        || "the permission".into(),
    );
    let state = state.replace("limited", &user);
    bench.run(&format!("namespaces --delete @ --yes --confirm ns/@ {state}")).exits(3).says(&["has objects in it"]);
    let item = &bench.run(&format!("namespaces -o json {state}")).exits(0).json()["items"][0];
    assert_eq!(
        (&item["name"], &item["contents"], &item["storageBytes"]),
        (&json!(bench.name), &Value::Null, &Value::Null)
    );
    bench.run(&format!("why secret/password {state}")).exits(1).says(&["ask for permission"]);
}

#[test]
fn a_sweep_keeps_what_has_come_into_use_since_it_was_printed() {
    for newcomer in [deployment("squatter", "app"), config_map("precious").options("Delete=false")] {
        let bench = created("", &[config_map("web")]);
        bench.run("delete @ --yes").exits(0);
        let sweep = "namespaces --leftover --delete @ --yes --confirm namespace/@";
        bench
            .run("namespaces --leftover --older-than 0s")
            .says(&[&sweep.replace("namespaces", "").replace('@', &bench.name)]);
        bench.create(&[newcomer]);
        bench.run(sweep).exits(3).says(&["no longer left over"]);
        assert!(bench.is_untouched("namespaces/@"));
    }
}
