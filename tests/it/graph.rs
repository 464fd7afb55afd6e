//! Edges between apps.

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::{Repo, project, waits};

fn set_up() -> (Bench, Repo) {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    (bench, repo)
}

#[test]
fn a_dependant_is_gone_before_its_operator_is_touched() {
    let (bench, repo) = set_up();
    let operator = repo.app("operator", &[widget_crd(&bench.group()), deployment("operator", "app")]);
    bench.given(&[operator, repo.after(repo.app("mesh", &[widget(&bench.group(), "mesh").held()]), &["operator"])]);
    bench.run("delete @-operator --yes").exits(3).says(&["-mesh would be left without", "--ignore-dependants"]);
    let delete = bench.start("delete @-operator @-mesh --yes");
    delete.says("/mesh waiting: Terminating");
    assert_eq!(bench.writes(), ["delete widgets/mesh"]);
    bench.lift("widgets/mesh");
    delete.finish().exits(0);
    assert_eq!(bench.writes(), ["delete widgets/mesh", "delete deployments/operator"]);
}

#[test]
fn a_parent_s_objects_and_children_share_one_sequence_of_waves() {
    let (bench, repo) = set_up();
    let db = repo.app("db", &[deployment("db", "app"), job("warm", "app:manual").hook("PostSync")]).wave(100);
    let inner = repo.app("inner", &[repo.app("seed", &[config_map("seed")])]).wave(300);
    let root = repo.application("root");
    repo.objects(
        "root",
        &[root.clone(), config_map("first"), db, config_map("between").wave(200), inner, config_map("last").wave(9000)],
    )
    .commit();
    bench.source(&[root]);
    let sync = bench.start("sync @ --yes");
    sync.says("/warm waiting");
    assert_eq!(bench.writes(), ["patch configmaps/first", "patch deployments/db", "create jobs/warm"]);
    bench.complete("warm");
    sync.finish().exits(0).says(&["4 apps"]);
    assert_eq!(bench.acts()[3..], ["patch configmaps/between", "patch configmaps/seed", "patch configmaps/last"]);

    bench.forget_requests();
    bench.run("delete @-root --yes").exits(3).says(&["-db", "-seed", "--with-dependants"]);
    bench.run("delete @-root --yes --with-dependants").exits(0);
    let order = ["last", "seed", "between"].map(|name| format!("wavedeck delete configmaps/{name}"));
    bench.assert_order(&[
        &order[0],
        &order[1],
        &order[2],
        "wavedeck delete deployments/db",
        "wavedeck delete configmaps/first",
    ]);
}

#[test]
fn a_failure_or_an_app_that_cannot_be_rendered_stops_only_its_dependants() {
    let (bench, repo) = set_up();
    bench.source(&[
        repo.application("missing"),
        repo.after(repo.app("orphan", &[config_map("orphan")]), &["missing"]),
        repo.app("failing", &[job("failing", "app:failing")]),
        repo.after(repo.app("victim", &[config_map("victim")]), &["failing"]),
        repo.app("free", &[config_map("free")]),
    ]);
    let plan = bench.run("plan @ -o json").exits(2).says(&["-missing cannot be rendered: no such file"]).json();
    assert_eq!(plan["steps"].as_array().unwrap().len(), 4);
    bench.run("sync @ --yes").exits(1).says(&[
        "-orphan: sync blocked",
        "-missing cannot be rendered",
        "-victim: sync blocked",
        "-failing failed",
    ]);
    assert_eq!(bench.names("configmaps"), ["free", "kube-root-ca.crt"]);
    bench.run("sync @ --yes --only @-missing").exits(2);
}

#[test]
fn a_dependency_outside_the_run_is_checked_in_the_cluster() {
    let (bench, repo) = set_up();
    let (db, web) = (repo.app("db", &[pod("db", "app")]), repo.after(repo.app("web", &[config_map("web")]), &["db"]));
    bench.source(&[db, web.clone()]);
    bench.run("sync @ --yes --only @-web").exits(2).says(&["is not in the cluster", "add --only"]);
    bench.run("sync @ --yes --only @-db").exits(0);

    bench.patch("pods/db/status", json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    bench.source(&[web]);
    bench.run("sync @ --yes --timeout 4s").exits(5).says(&["waiting for the app", "-db, which"]);
    let sync = bench.start("sync @ --yes");
    sync.says("which is not healthy: pod/db");
    assert_eq!(bench.get("configmaps/web"), None);
    bench.patch("pods/db/status", json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}));
    sync.finish().exits(0);
}

#[test]
fn a_rollback_waits_for_a_dependency_unless_told_not_to() {
    let (bench, repo) = set_up();
    for value in ["old", "new"] {
        let web = repo.app("web", &[config_map("web").with("/data/key", value)]);
        bench.given(&[repo.app("db", &[pod("db", "app")]), repo.after(web, &["db"])]);
    }
    bench.patch("pods/db/status", json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    let rollback = bench.start("rollback @-web --yes");
    rollback.says("which is not healthy: pod/db");
    assert_eq!(bench.writes(), [""; 0]);
    bench.run("rollback @-web --yes --supersede --no-wait @-db").exits(0);
    rollback.finish().exits(5);
    assert_eq!(bench.live("configmaps/web")["data"]["key"], "old");
}

#[test]
fn no_wait_lets_a_bootstrap_go_on_past_an_app_that_converges_later() {
    let (bench, repo) = set_up();
    let network = repo.app("network", &[config_map("first").wave(-1), deployment("agent", "app:unpullable")]);
    bench.source(&[network, repo.after(repo.app("dns", &[config_map("dns")]), &["network"])]);
    bench.run("sync @ --yes --no-wait @-network").exits(0).says(&["not waited for"]);
    assert_eq!(bench.writes(), ["patch configmaps/first", "patch deployments/agent", "patch configmaps/dns"]);
}

#[test]
fn an_application_has_its_own_deadline() {
    let (bench, repo) = set_up();
    bench.source(&[
        repo.app("slow", &[job("slow", "app:endless")]).annotated("wavedeck.dev/timeout", "1s"),
        repo.app("quick", &[config_map("quick")]),
    ]);
    bench.run("sync @ --yes").exits(5).says(&["-slow: sync timed out: the limit of 1s", "-quick: sync succeeded"]);
}

#[test]
fn prunes_walk_the_graph_backwards_and_an_object_that_moves_keeps_its_uid() {
    let (bench, repo) = set_up();
    let hook = job("post", "app").hook("PostSync");
    let base = repo.app("base", &[config_map("stays"), config_map("moves"), config_map("old-base")]);
    bench.given(&[base, repo.after(repo.app("top", &[config_map("old-top").held()]), &["base"])]);
    let uid = bench.live("configmaps/moves")["metadata"]["uid"].clone();
    repo.objects("base", &[config_map("stays"), hook]).objects("top", &[config_map("moves")]).commit();
    let sync = bench.start("sync @ --yes --prune");
    sync.says("/old-top waiting: Terminating");
    assert_eq!(bench.acts(), ["create jobs/post", "patch configmaps/moves", "delete configmaps/old-top"]);
    bench.lift("configmaps/old-top");
    sync.finish().exits(0).says(&["moves here from the app"]);
    let moved = bench.live("configmaps/moves")["metadata"].clone();
    assert_eq!((&moved["uid"], bench.get("configmaps/old-base")), (&uid, None));
    assert!(moved["annotations"]["argocd.argoproj.io/tracking-id"].as_str().unwrap().contains("-top:"));

    repo.objects("base", &[config_map("stays"), config_map("moves")]).commit();
    bench.run("plan @").exits(2).says(&["belongs to the app"]);
}

#[test]
fn apps_side_by_side_can_share_a_namespace_that_one_of_them_makes() {
    let bench = Bench::without_namespace();
    let repo = Repo::new(&bench, "repo");
    let creating = |name: &str| {
        repo.app(name, &[config_map(name)]).with("/spec/syncPolicy/syncOptions", json!(["CreateNamespace=true"]))
    };
    bench.given(&[
        creating("a"),
        creating("b"),
        repo.app("c", &[config_map("c")]),
        repo.app("home", &[namespace(&bench.name).with("/metadata/labels/team", "x")]),
    ]);
    assert_eq!(bench.live("namespaces/@")["metadata"]["labels"]["team"], "x");
    repo.objects("home", &[config_map("other")]).commit();
    bench.run("sync @ --yes --prune").exits(0).says(&["still uses it"]);
}

#[test]
fn a_cycle_names_its_path_and_files_and_an_unknown_name_its_nearest_match() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    let app = |name: &str| repo.app(name, &[config_map(name)]);
    bench.file("one.yaml", documents(&[repo.after(app("a"), &["b"])]));
    bench.file("two.yaml", documents(&[app("b").wave(1)]));
    let cycle = bench.run("plan --offline @").exits(2).says(&[
        "form a cycle",
        "by depends-on-app (",
        "one.yaml:2)",
        "by a later sync-wave (",
        "two.yaml:2)",
    ]);
    assert_eq!(cycle.err.matches(" -> ").count(), 2);
    bench.file("one.yaml", documents(&[repo.after(app("a"), &["postgress"]), app("postgres")]));
    bench.run("plan --offline @").exits(2).says(&["one.yaml:2", "-postgres?"]);
    bench.file("one.yaml", documents(&[app("a").annotated("argocd.argoproj.io/depends-on-project", "defualt")]));
    bench.run("plan --offline @").exits(2).says(&["did you mean default?"]);
}

#[test]
fn waves_order_projects_and_within_them_apps() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    let app = |name: &str, wave: i64| repo.app(name, &[config_map(name)]).wave(wave).with("/spec/project", &name[..1]);
    bench.source(&[
        project("p").wave(-1),
        app("p0", 0),
        app("p9", 9),
        app("q0", 0),
        app("q1", 1),
        app("r0", 0),
        repo.after(app("s5", 5), &["q0"]),
    ]);
    let plan = bench.run("plan --offline @ -o json").exits(0).says(&["Argo CD would not keep the order"]).json();
    let pairs = [("p9", "p0"), ("q0", "p9"), ("q1", "r0"), ("s5", "q0"), ("r0", "q0"), ("s5", "q1")];
    assert_eq!(pairs.map(|(later, earlier)| waits(&plan, later, earlier)), [true, true, true, true, false, false]);
    assert!(!waits(&bench.run("plan --offline @ -o json --rules argocd").exits(0).json(), "q0", "p9"));
    assert!(waits(&bench.run("plan --offline @ -o json --delete").exits(0).json(), "p0", "q1"));
}

#[test]
fn exports_keep_names_as_text() {
    let bench = Bench::without_cluster();
    let repo = Repo::new(&bench, "repo");
    bench.source(&[
        repo.app("a", &[config_map("a")]).with("/spec/project", "x\"]; <b>"),
        repo.after(repo.app("b", &[config_map("b")]), &["a"]),
    ]);
    bench.run("plan --offline @ -o dot").exits(0).says(&["digraph plan {", "n0 -> n1", "label=\"x\\\"]; <b>\";"]);
    bench.run("plan --offline @ -o mermaid").exits(0).says(&[
        "flowchart LR",
        "n0 --> n1",
        "[\"x#34;#93;#59; #60;b#62;\"]",
    ]);
    bench.run("status -o dot").exits(2);
}

#[test]
fn an_operator_steps_through_the_graph_and_tears_it_down() {
    let (bench, repo) = set_up();
    let app = |name: &str, needs: &[&str]| repo.after(repo.app(name, &[config_map(name)]), needs);
    bench.source(&[app("a", &[]), app("b", &["a"]), app("c", &["a"]), app("d", &["b", "c"])]);
    let mut ui = bench.terminal("@");
    ui.shows("Graph of 4 apps").shows(" ≠ 4 ").shows("Waits for  nothing").shows("(3 steps left)");
    ui.press("s").shows("Sync 1 app?").shows("the lease of 3 other apps").press("y").shows(" ✔ 1 ").shows(" ◆ 2 ");
    assert_eq!(bench.writes(), ["patch configmaps/a"]);
    ui.press("S").shows("Sync 2 apps?").press("y").shows(" ✔ 3 ");
    ui.press("/-d\r")
        .shows("1 of 4 apps")
        .press("\r")
        .shows("Wave 0 is next")
        .start_step("Wave 0")
        .shows("Sync succeeded");

    bench.forget_requests();
    ui.press("2")
        .shows("Graph of 4 apps")
        .press("\x1b[D\x1b[D")
        .shows("Waits for  nothing")
        .press("\x04")
        .shows("Delete 4 apps?");
    ui.press("delete 4 apps\r").shows("Delete succeeded");
    bench.assert_order(&[
        "wavedeck delete configmaps/d",
        "wavedeck delete configmaps/b",
        "wavedeck delete configmaps/a",
    ]);
}

#[test]
fn a_child_that_is_marked_against_deletion_does_not_go_with_its_parent() {
    let (bench, repo) = set_up();
    let child = |name: &str, option: &str| repo.app(name, &[config_map(name)]).options(option);
    bench.given(&[repo.app("root", &[child("kept", "Delete=false"), child("asked", "Delete=confirm")])]);
    bench.run("status @-root").exits(0).says(&["Healthy"]);
    bench.run("delete @-root --with-dependants --yes").exits(3).says(&["-asked would be deleted too"]);
    bench.run("delete @-root @-asked --with-dependants --yes").exits(0);
    assert_eq!(bench.writes(), ["delete configmaps/asked"]);
}

#[test]
fn nothing_is_pruned_while_another_app_of_the_run_cannot_be_rendered() {
    let (bench, repo) = set_up();
    bench.given(&[repo.app("a", &[config_map("a"), config_map("moved")]), repo.app("b", &[config_map("b")])]);
    repo.objects("a", &[config_map("a")]).file("b/app.yaml", "apiVersion: v1\nkind: [").commit();
    bench
        .run("sync @ --prune --yes")
        .exits(1)
        .says(&["moved is no longer in the source, and stays", "-b cannot be rendered"]);
    assert!(bench.is_untouched("configmaps/moved"));
}

#[test]
fn a_child_keeps_its_edges_when_it_is_synced_alone_and_its_objects_when_it_is_renamed() {
    let (bench, repo) = set_up();
    let (first, second) =
        (repo.app("first", &[config_map("first")]).wave(1), repo.app("second", &[config_map("second")]).wave(2));
    let root = repo.app("root", &[first.clone(), second.clone()]);
    bench.given(std::slice::from_ref(&root));
    bench.given(std::slice::from_ref(&second));
    bench.run("delete @-first --yes").exits(3).says(&["-second would be left without"]);

    let uid = bench.live("configmaps/second")["metadata"]["uid"].clone();
    repo.objects("root", &[first, second.with("/metadata/name", format!("{}-renamed", bench.name))]).commit();
    bench.given(&[root]);
    bench.run("delete @-second --yes").exits(0);
    assert_eq!(bench.live("configmaps/second")["metadata"]["uid"], uid);
}

#[test]
fn a_project_s_wave_holds_for_its_apps_outside_the_run() {
    let (bench, repo) = set_up();
    let (early, late) = (format!("{}-early", bench.name), format!("{}-late", bench.name));
    bench.given(&[repo.app("db", &[pod("db", "app")]).with("/spec/project", &*early)]);
    bench.patch("pods/db/status", json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    bench.source(&[
        project(&early).wave(1),
        project(&late).wave(2),
        repo.app("web", &[config_map("web")]).with("/spec/project", late),
    ]);
    bench.run("sync @ --yes --timeout 4s").exits(5).says(&["-db, which"]);
}

#[test]
fn a_delete_that_only_ever_waited_leaves_its_app_free_to_be_synced() {
    let (bench, repo) = set_up();
    bench.given(&[
        repo.app("operator", &[config_map("operator")]),
        repo.after(repo.app("mesh", &[config_map("mesh").held()]), &["operator"]),
    ]);
    bench.run("delete @-operator @-mesh --yes --timeout 4s").exits(5);
    bench.run("sync @ --yes --only @-operator").exits(0);
}

#[test]
fn a_checkout_that_is_behind_its_remote_is_not_synced() {
    let (bench, repo) = set_up();
    let application = repo.app("web", &[config_map("old")]);
    let clone = bench.root.path().join("clone");
    repo.git(&["clone", "--quiet", &repo.url(), clone.to_str().unwrap()]);
    repo.objects("web", &[config_map("new")]).commit();
    repo.git(&["-C", clone.to_str().unwrap(), "fetch", "--quiet"]);
    std::fs::write(clone.join(".git/info/exclude"), "web.yaml").unwrap();
    std::fs::write(clone.join("web.yaml"), documents(&[application])).unwrap();
    bench.run("sync clone/web.yaml --yes").exits(3).says(&["is behind", "--repo-map"]);
}
