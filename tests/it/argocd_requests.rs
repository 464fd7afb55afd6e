//! Sync, terminate, approve and delete requests for an Application. Argo CD itself carries them out.

use serde_json::{Value, json};

use crate::support::argocd::{ArgoCd, WEB, requested_operations, short, synced, until_synced};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;

fn vault(image: &str) -> [Value; 2] {
    [workload("StatefulSet", "vault", image), config_map("after").wave(1).with("/data/key", image)]
}

fn deny_window() -> Value {
    json!({"spec": {"syncWindows": [{"kind": "deny", "schedule": "* * * * *", "duration": "1h", "namespaces": ["*"]}]}})
}

#[test]
fn one_action_ends_a_hung_sync_and_syncs_the_revert_and_the_stranded_pod_is_named() {
    let (bench, argo) = synced(&vault("app:1"));
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"syncOptions": ["ServerSideApply=true"], "retry": {"limit": 2}}}}));
    argo.hang(&bench, &vault("app:unpullable"), "healthy state");
    bench.until("pods/vault-0", |pod| {
        pod["status"]["phase"] == "Pending" && pod["spec"]["containers"][0]["image"] == "app:unpullable"
    });
    let revert = argo.update(&bench, &vault("app:2"));
    bench.run("argocd sync @-web --yes").exits(4).says(&["--supersede"]);
    let sync = bench.start("argocd sync @-web --yes --supersede");
    sync.says("Operation terminated");
    sync.says("kubectl delete pod vault-0");
    bench.delete("pods/vault-0");
    sync.finish().exits(0).says(&[&format!("sync {} by tester@", short(&revert)), "succeeded"]);
    let request = requested_operations(&bench).pop().unwrap();
    assert_eq!(request["sync"], json!({"revision": revert, "prune": false, "syncOptions": ["ServerSideApply=true"]}));
    assert_eq!(
        (&request["retry"], bench.writes()),
        (&json!({"limit": 2}), vec!["patch applications/@-web".to_owned(); bench.writes().len()])
    );
}

#[test]
fn the_same_by_keyboard_with_only_a_kubeconfig() {
    let (bench, argo) = synced(&vault("app:1"));
    argo.hang(&bench, &vault("app:unpullable"), "healthy state");
    let revert = argo.update(&bench, &vault("app:2"));
    let question = format!("and sync {}?", short(&revert));
    let mut ui = bench.terminal("--app @-web");
    ui.shows("ARGO CD")
        .shows("cannot pull app:unpullable")
        .shows(&format!("A newer revision, {}, is stuck", short(&revert)));
    ui.press("a").shows(&question).press("\r").hides("Context:");
    assert_eq!(bench.writes(), [""; 0]);
    ui.press("a").shows(&question).press("y").shows("Press f to delete pod/vault-0");
    ui.press("f").shows("Delete pod/vault-0?").press("y").shows("succeeded");
    assert_eq!(bench.live("configmaps/after")["data"]["key"], "app:2");
}

#[test]
fn a_termination_that_does_not_end_names_the_window_or_the_controller() {
    let (bench, argo) = synced(&vault("app:1"));
    bench.run("abort @-web").exits(0).says(&["has no operation to abort"]);
    argo.hang(&bench, &vault("app:unpullable"), "healthy state");
    bench.patch("appprojects/default", deny_window());
    argo.refresh_until_message(&bench, "blocked by sync window");
    bench.run("abort @-web --yes --patience 1s").exits(5).says(&["has not ended after 1s", "the deny sync window"]);
    // That abort asked for a refresh. Left unanswered, it would make the next one close the sync by hand.
    argo.refresh(&bench, WEB);
    argo.stop_controller();
    bench.patch("appprojects/default", json!({"spec": {"syncWindows": null}}));
    bench.run("abort @-web --yes --patience 1s").exits(5).says(&["the controller seems to be down"]);
    argo.start_controller("");
    bench.until(WEB, |app| app["status"]["operationState"]["phase"] == "Failed");
}

#[test]
fn a_sync_is_refused_in_a_closed_window_and_a_refresh_waits_for_the_controller() {
    let (bench, argo) = synced(&[config_map("one")]);
    bench.patch("appprojects/default", deny_window());
    bench.run("argocd sync @-web --yes").exits(1).says(&["may not be synced now"]);
    bench.run("argocd refresh @-web").exits(3);
    bench.run("argocd refresh @-web --yes --read-only").exits(2);
    bench.run("argocd refresh @-wbe --yes").exits(1).says(&["did you mean"]);
    assert_eq!(bench.writes(), [""; 0]);
    bench.patch("appprojects/default", deny_window().with("/spec/syncWindows/0/manualSync", true));
    bench.run("argocd sync @-web --yes").exits(0);
    bench
        .run("argocd refresh @-web --yes --hard")
        .exits(0)
        .says(&[&format!("refreshed: Synced at {}", short(&argo.repo("web").git(&["rev-parse", "HEAD"])))]);
    argo.stop_controller();
    bench.run("argocd refresh @-web --yes --patience 1s").exits(5);
}

#[test]
fn a_waiting_prune_is_waiting_for_you_and_its_approval_lists_all_that_it_releases() {
    let (bench, argo) =
        synced(&[config_map("stays"), config_map("precious").options("Prune=confirm"), config_map("plain")]);
    argo.hang(&bench, &[config_map("stays")], "pruning confirmation");
    bench.run("why @-web").says(&["it is waiting for you"]);
    bench.run("argocd approve @-web --yes").exits(3).says(&["/plain", "--confirm configmap/precious"]);
    // The server's clock is ahead of ours.
    bench.patch(WEB, json!({"status": {"operationState": {"startedAt": "2999-01-01T00:00:00Z"}}}));
    let mut ui = bench.terminal("--app @-web");
    ui.shows("waiting for you")
        .press("o")
        .shows("One approval allows all")
        .press("y")
        .shows("Type precious to confirm")
        .press("precious\r");
    bench.until_gone("configmaps/precious");
    bench.run("argocd approve @-web").exits(0).says(&["not waiting for an approval"]);
    bench.until("events", |events| events.to_string().contains("DeletionApproved"));
    let history = || bench.run("history @-web").out;
    crate::support::until(|| history().contains("(as wavedeck) approved the deletions of").then_some(()), history);
}

#[test]
fn what_argo_cd_is_asked_to_prune_takes_the_same_consent_as_our_own_prunes() {
    let (bench, argo) = synced(&[config_map("one")]);
    let extra = format!("{}-extra", bench.name);
    argo.update(&bench, &[config_map("one"), namespace(&extra), config_map("precious").options("Prune=confirm")]);
    bench.run("argocd sync @-web --yes").exits(0);
    argo.update(&bench, &[]);
    bench.run("argocd sync @-web --yes --prune").exits(3).says(&[
        "--allow-mass-prune",
        "--confirm namespace/",
        "--confirm configmap/precious",
    ]);
    let consenting = "argocd sync @-web --yes --prune --allow-mass-prune --confirm ns/@-extra --confirm cm/precious";
    bench.file("config.txt", "protectedNamespaces: ['*-extra']");
    bench.run(&format!("{consenting} --config @/config.txt")).exits(3).says(&["the config protects it"]);
    assert_eq!(requested_operations(&bench).len(), 1);
    bench.run(consenting).exits(0);
    // Argo CD ends its sync once the deletions have begun.
    bench.until_gone("configmaps/one");
    bench.until_gone("configmaps/precious");
}

/// `@-root` deploys the ApplicationSet, which owns `@-web`.
fn chained() -> (Bench, ArgoCd) {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    argo.start_set_controller();
    let automated = |name: &str| {
        argo.application(name).with("/spec/syncPolicy/automated", json!({"prune": true, "selfHeal": true}))
    };
    let template = json!({"metadata": automated("web")["metadata"], "spec": automated("web")["spec"]});
    let spec = json!({"generators": [{"list": {"elements": [{"only": "one"}]}}], "template": template,
        "ignoreApplicationDifferences": [{"jsonPointers": ["/spec/info"]}]});
    argo.push("web", &[config_map("one")]);
    argo.push("root", &[object("argoproj.io/v1alpha1", "ApplicationSet", "set").with("/spec", spec)]);
    bench.create(&[automated("root")]);
    until_synced(&bench, "applications/@-root");
    until_synced(&bench, WEB);
    (bench, argo)
}

#[test]
fn a_hold_covers_the_chain_root_first_shows_to_everyone_and_is_released_in_reverse() {
    let (bench, argo) = chained();
    let specs = || [WEB, "applicationsets/set", "applications/@-root"].map(|what| bench.live(what)["spec"].clone());
    let before = specs();
    argo.stop_set_controller();
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {"enabled": false}}}}));
    bench.run("why @-web").says(&["the ApplicationSet set will undo that", "wavedeck argocd pause"]);
    argo.start_set_controller();
    bench.until(WEB, |app| app["spec"] == before[0]);
    bench.run("argocd pause @-web --yes").exits(0);
    let order = || {
        let mut writes = bench.writes();
        writes.dedup();
        writes
    };
    assert_eq!(order(), ["patch applications/@-root", "patch applicationsets/set", "patch applications/@-web"]);
    let hold = &bench.run("status @-web -o json").json()["apps"][0]["argocd"]["hold"];
    assert!(
        hold["by"].as_str().unwrap().starts_with("tester@")
            && hold["since"].is_string()
            && hold["earlier"]["selfHeal"] == true,
        "{hold}"
    );
    bench.run("argocd pause @-web").exits(0).says(&["already paused by tester@"]);
    // The first names of these commands, and their JSON, keep working.
    assert_eq!(bench.run("argocd hold @-web -o json").exits(0).json()["action"], "hold");
    bench.run("argocd release @-root --yes").exits(1).says(&["-web"]);
    bench.forget_requests();
    bench
        .terminal("--app @-web")
        .shows(" PAUSED ")
        .shows("h resume auto-sync")
        .press("h")
        .shows("Resume auto-sync of")
        .press("y")
        .shows("-web: auto-sync is resumed");
    assert_eq!(order(), ["patch applications/@-web", "patch applicationsets/set", "patch applications/@-root"]);
    assert_eq!(specs(), before);
}

#[test]
fn a_release_takes_a_name_for_an_application_that_was_added_to_the_set_by_hand() {
    let (bench, argo) = chained();
    bench.run("argocd pause @-web --yes").exits(0);
    bench.patch("applicationsets/set", json!({"spec": {"generators": [{"list": {"elements": [{"only": "web"}]}}]}}));
    let name = format!("{}-{{{{only}}}}", bench.name);
    bench.patch("applicationsets/set", json!({"spec": {"template": {"metadata": {"name": name}}}}));
    argo.refresh(&bench, "applications/@-root");
    // The source makes `@-web` too, so nothing would go.
    assert!(!bench.run("argocd resume @-web").exits(3).all().contains("--confirm"));

    let elements = json!([{"only": "web"}, {"only": "extra"}]);
    bench.patch("applicationsets/set", json!({"spec": {"generators": [{"list": {"elements": elements}}]}}));
    bench.until("applications/@-extra", |app| app["metadata"]["finalizers"].is_array());
    bench.forget_requests();
    bench.run("argocd resume @-web --yes").exits(3).says(&["--confirm application/", "-extra"]);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_hold_that_is_cut_short_or_undone_says_so_and_can_be_released() {
    let (bench, _argo) = chained();
    let before = bench.live("applications/@-root")["spec"].clone();
    bench.permit("list,get,watch", "applications,applicationsets");
    bench.permit("patch", "applications");
    bench.run("argocd pause @-web --yes --as limited").exits(1).says(&["-root stays paused"]);
    bench.run("argocd resume @-web --yes").exits(0);
    assert_eq!(bench.live("applications/@-root")["spec"], before);

    let hold = bench.start("argocd pause @-root --yes");
    bench.until("applications/@-root", |app| app["spec"] != before);
    hold.signal("STOP");
    bench.patch("applications/@-root", json!({"spec": {"syncPolicy": {"automated": {"enabled": true}}}}));
    hold.signal("CONT");
    hold.finish().exits(1).says(&["has been undone"]);
}

#[test]
fn a_direct_sync_or_delete_exits_4_until_argo_cd_is_idle_and_held() {
    let (bench, argo) = synced(&vault("app:1"));
    argo.hang(&bench, &vault("app:unpullable"), "healthy state");
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {}}}}));
    bench.source(
        &vault("app:unpullable")[..1]
            .iter()
            .cloned()
            .map(|set| set.annotated("argocd.argoproj.io/ignore-healthcheck", "true"))
            .collect::<Vec<_>>(),
    );
    let refused = |words: &str| {
        ["sync @ --app @-web --adopt --yes", "delete @-web --adopt --yes"]
            .map(|line| bench.run(line).exits(4).says(&[words]))
    };
    refused("has not finished");
    bench.run("abort @-web --yes").exits(0);
    refused("is not paused");
    bench.run("argocd pause @-web --yes").exits(0);
    assert!(bench.writes().iter().all(|write| write == "patch applications/@-web"));
    let mut ui = bench.terminal("@ --app @-web --adopt --direct --no-prune");
    ui.shows("LIVE").shows("Wave 0 is next");
    bench.run("argocd resume @-web --yes").exits(0);
    ui.shows("is not paused");
    bench.run("argocd pause @-web --yes").exits(0);
    bench.run("sync @ --app @-web --adopt --yes").exits(0);
}

#[test]
fn a_deleted_application_is_followed_through_its_cascade_and_then_its_namespace_is_offered() {
    let (bench, _argo) = synced(&[
        config_map("low"),
        config_map("high").wave(5).held(),
        config_map("precious").options("Delete=confirm"),
    ]);
    bench.create(&[config_map("made-by-hand")]);
    bench.run("argocd delete @-web --yes").exits(3).says(&[
        "--confirm application/",
        "--confirm configmap/precious",
        "high, low",
    ]);
    assert_eq!(bench.writes(), [""; 0]);
    let delete =
        bench.start("argocd delete @-web --yes --confirm application/@-web --confirm cm/precious --confirm ns/@");
    delete.says("example.com/hold");
    assert!(bench.is_untouched("configmaps/low"));
    bench.lift("configmaps/high");
    delete.finish().exits(0).says(&[
        "deleted, with its objects",
        "stays, since it contains",
        "wavedeck namespaces --delete",
    ]);
    assert_eq!((bench.get(WEB), bench.get("configmaps/low")), (None, None));
    bench.run("argocd delete @-web").exits(0).says(&["already gone"]);
}

#[test]
fn a_named_namespace_without_orphans_goes_after_its_application() {
    let (bench, target) = (Bench::new(), Bench::new());
    let argo = ArgoCd::start(&bench);
    argo.push("web", &[]);
    bench.create(&[argo.application("web").with("/spec/destination/namespace", &*target.name)]);
    bench
        .run(&format!("argocd delete @-web --yes --confirm application/@-web --confirm ns/{}", target.name))
        .exits(0)
        .says(&["is gone too"]);
    assert_eq!(target.get("namespaces/@"), None);
}

#[test]
fn handover_restamps_passes_ownership_on_and_retires_the_record_deleting_nothing() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    let repo = argo.repo("web");
    bench.given(&[repo.app("web", &[config_map("one"), widget_crd(&bench.group())])]);
    bench.patch("configmaps/argocd-cm", json!({"data": {"application.resourceTrackingMethod": "annotation+label", "application.instanceLabelKey": "example.com/app"}}));
    bench.run("argocd handover @-web --yes").exits(2).says(&["--repo and --path"]);
    bench.run("argocd handover @-web @").exits(3).says(&["by annotation and label", "Nothing is deleted"]);
    bench.run("argocd handover @-web @ --yes").exits(0);
    let (one, crd) = (
        bench.live("configmaps/one")["metadata"].clone(),
        bench.live(&format!("customresourcedefinitions/widgets.{}", bench.group())),
    );
    let managers: Vec<&Value> =
        one["managedFields"].as_array().unwrap().iter().map(|entry| &entry["manager"]).collect();
    assert_eq!(
        (managers, &one["labels"]["example.com/app"]),
        (vec![&json!("argocd-controller")], &json!(format!("{}-web", bench.name)))
    );
    assert!(
        !crd["metadata"].to_string().contains("tracking-id\":\"")
            && bench.writes().iter().all(|write| !write.starts_with("delete"))
    );
    assert_eq!(bench.run("status @-web -o json").json()["apps"][0]["mode"], "argocd");
    bench.run("argocd handover @-web").exits(0).says(&["already managed by Argo CD"]);
    // A field that leaves the manifest goes, since nobody else still owns it.
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}}));
    argo.update(&bench, &[object("v1", "ConfigMap", "one").with("/data/other", "value")]);
    bench.run("argocd sync @-web --yes").exits(0);
    assert_eq!(bench.live("configmaps/one")["data"], json!({"other": "value"}));

    bench.given(&[repo.after(repo.app("next", &[config_map("next")]), &["web"])]);
    bench.given(&[config_map("plain")]);
    bench.patch("configmaps/argocd-cm", json!({"data": {"application.resourceTrackingMethod": "label"}}));
    bench.run("argocd handover @ --yes --repo https://git.example.com/apps.git --path plain").exits(0);
    let annotations = bench.live("configmaps/plain")["metadata"]["annotations"].to_string();
    assert!(bench.record().is_none() && annotations.contains("last-applied") && !annotations.contains("tracking-id"));
    assert_eq!(bench.live("applications/@")["spec"]["destination"]["namespace"], bench.name);
}

#[test]
fn an_approval_is_refused_once_the_source_has_moved_on() {
    let before = [config_map("stays"), config_map("precious").options("Prune=confirm")];
    let (bench, argo) = synced(&before);
    argo.hang(&bench, &before[..1], "pruning confirmation");
    argo.update(&bench, &before);
    bench.run("argocd approve @-web --yes").exits(3).says(&["what it would delete is unknown", "--supersede"]);
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn a_release_shows_what_auto_sync_would_prune_and_takes_its_names() {
    let (bench, argo) =
        synced(&[config_map("stays"), claim("data").annotated("argocd.argoproj.io/ignore-healthcheck", "true")]);
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {"prune": true}}}}));
    bench.run("argocd pause @-web --yes").exits(0);
    argo.update(&bench, &[config_map("stays")]);
    bench.run("argocd resume @-web --yes").exits(3).says(&["--confirm persistentvolumeclaim/data"]);
    bench.run("argocd resume @-web --yes --confirm pvc/data").exits(0);
    bench.until_gone("persistentvolumeclaims/data");
}

#[test]
fn a_hold_is_refused_when_the_parent_cannot_be_seen() {
    let (bench, _argo) = synced(&[config_map("one")]);
    bench.patch(
        WEB,
        json!({}).annotated(
            "argocd.argoproj.io/tracking-id",
            &format!("hub:argoproj.io/Application:{0}/{0}-web", bench.name),
        ),
    );
    bench.permit("list,get,watch,patch", "applications");
    bench.run("argocd pause @-web --yes --as limited").exits(1).says(&["cannot see the parent hub"]);
}

#[test]
fn a_handover_to_auto_prune_is_refused_while_the_source_lacks_something_live() {
    let bench = Bench::new();
    let (_argo, repo) = (ArgoCd::start(&bench), Repo::new(&bench, "repo"));
    bench.given(&[repo
        .app("web", &[config_map("one"), config_map("two")])
        .with("/spec/syncPolicy/automated/prune", true)]);
    repo.app("web", &[config_map("one")]);
    bench.run("argocd handover @-web @ --yes").exits(3).says(&["would at once prune"]);
    bench.run("sync @ --yes --prune").exits(0);
    bench.run("argocd handover @-web @ --yes").exits(0);
}
