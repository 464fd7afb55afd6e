//! Syncs that hang or fail on Argo CD itself, and the ways out of them.

use serde_json::{Value, json};

use crate::support::argocd::*;
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::{assert_has, until};

/// Each release has a migration of its own, so the audit log tells whose ran.
fn release(image: &str, migration: &str) -> [Value; 3] {
    [
        job(migration, "app").hook("PreSync"),
        workload("StatefulSet", "vault", image),
        config_map("after").wave(1).with("/data/key", image),
    ]
}

fn runs_of(bench: &Bench, migration: &str) -> usize {
    bench.timeline().iter().filter(|write| **write == format!("argocd create jobs/{migration}")).count()
}

/// Auto-sync has rolled the StatefulSet to an image that cannot be pulled. Gives the bad commit.
fn hung_with_self_heal() -> (Bench, ArgoCd, String) {
    let (bench, argo) = synced(&release("app:1", "good-migration"));
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {"prune": true, "selfHeal": true}}}}));
    let bad = argo.update(&bench, &release("app:unpullable", "bad-migration"));
    until_message(&bench, "healthy state of apps/StatefulSet/vault");
    bench.until("pods/vault-0", |pod| pod["status"].to_string().contains("ImagePullBackOff"));
    (bench, argo, bad)
}

#[test]
fn from_the_ui_a_revert_that_argo_cd_has_not_polled_ends_the_hung_sync_and_the_bad_hook_does_not_run_again() {
    let (bench, argo, bad) = hung_with_self_heal();
    let mut ui = bench.terminal("--app @-web");
    ui.shows("cannot pull app:unpullable");
    let revert = argo.push("web", &release("app:1", "good-migration"));
    assert_eq!(bench.live(WEB)["status"]["sync"]["revision"], bad);
    ui.press("a").shows(&format!("and sync {}?", short(&revert))).press("y");
    ui.shows("Press f to delete pod/vault-0").press("f").shows("Delete pod/vault-0?").press("y");
    ui.shows(&format!("healthy; Synced at {}", short(&revert)));
    let status = &until_synced(&bench, WEB)["status"];
    assert_eq!(status["operationState"]["syncResult"]["revision"], revert);
    assert_eq!(bench.live("pods/vault-0")["spec"]["containers"][0]["image"], "app:1");
    assert_eq!((runs_of(&bench, "bad-migration"), runs_of(&bench, "good-migration")), (1, 1));
}

#[test]
fn superseding_refuses_the_revision_that_runs_and_finds_a_revert_before_the_poll() {
    let (bench, argo, bad) = hung_with_self_heal();
    let began = bench.live(WEB)["status"]["operationState"]["startedAt"].clone();
    let refusal =
        bench.run("argocd sync @-web --supersede --yes").exits(4).says(&[&format!("is still at {}", short(&bad))]);
    assert!(assert_commands_parse(&refusal.all()) > 0);
    bench
        .terminal("--app @-web")
        .shows("to terminate it")
        .press("a")
        .shows("No sync is offered")
        .shows("Terminate the sync of");
    let state = &bench.live(WEB)["status"]["operationState"];
    assert_eq!((&state["phase"], &state["startedAt"]), (&json!("Running"), &began));

    let revert = argo.push("web", &release("app:1", "good-migration"));
    let sync = bench.start("argocd sync @-web --supersede --yes");
    sync.says("kubectl delete pod vault-0");
    bench.delete("pods/vault-0");
    sync.finish().exits(0).says(&[&format!("sync {} by", short(&revert))]);
    assert_eq!(runs_of(&bench, "bad-migration"), 1);
}

#[test]
fn a_sync_after_an_abort_reads_the_source_again_before_it_repeats_a_failed_revision() {
    let (bench, argo) = synced(&[config_map("one")]);
    let broken =
        [job("bad-migration", "app").hook("PreSync"), deployment("web", "app:unpullable"), config_map("one").wave(1)];
    argo.hang(&bench, &broken, "healthy state");
    bench.run("abort @-web --yes").exits(0);
    argo.refresh(&bench, WEB);
    let revert = argo.push("web", &[config_map("one")]);
    bench.run("argocd sync @-web --yes").exits(0).says(&[&format!("sync {} by", short(&revert))]);
    assert_eq!(runs_of(&bench, "bad-migration"), 1);
}

#[test]
fn superseding_shows_what_auto_sync_would_prune_even_without_the_flag() {
    let data = claim("data").annotated("argocd.argoproj.io/ignore-healthcheck", "true");
    let (bench, argo) = synced(&[config_map("one"), config_map("two"), data.clone()]);
    let stuck = [config_map("one"), config_map("two"), pod("stuck", "app:manual").wave(-1), data];
    argo.hang(&bench, &stuck, "healthy state");
    bench.patch(WEB, json!({"spec": {"syncPolicy": {"automated": {"prune": true}}}}));
    argo.push("web", &stuck[..3]);
    bench.run("argocd sync @-web --supersede --yes").exits(3).says(&["--confirm persistentvolumeclaim/data"]);
    assert!(bench.is_untouched("persistentvolumeclaims/data"));
}

#[test]
fn a_revision_is_not_newer_unless_it_was_compared_after_the_operation_began() {
    let (bench, argo) = synced(&[config_map("one")]);
    let bad = argo.update(&bench, &[config_map("one").with("/data/key", "bad")]);
    let revert = argo.push("web", &[pod("slow", "app:manual"), config_map("one").wave(1)]);
    request_sync(&bench, WEB, json!({"revision": revert}));
    assert_eq!(until_message(&bench, "healthy state")["status"]["sync"]["revision"], bad);
    let why = bench.run("why @-web").exits(0).says(&["before this sync began"]).all();
    assert!(!why.contains("--supersede") && !why.contains("stuck behind"), "{why}");
    let mut ui = bench.terminal("--app @-web");
    assert!(!ui.shows("to terminate it").screen().contains("newer"), "{}", ui.screen());
    bench.run("argocd sync @-web --supersede --yes").exits(4).says(&[&format!("is still at {}", short(&revert))]);
    assert_eq!(requested_operations(&bench), [Value::Null; 0]);
}

#[test]
fn an_abort_ends_only_the_operation_that_was_shown() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.stop_controller();
    let revision = argo.push("web", &[config_map("two")]);
    request_sync(&bench, WEB, json!({"revision": "main"}));
    let mut prompt = bench.terminal("abort @-web");
    prompt.shows("Terminate the sync of");
    request_sync(&bench, WEB, json!({"revision": revision}));
    prompt.press("y\r").shows("has changed since it was shown");
    // A patch of the version that was shown may be sent, and the server refuses it.
    let sent: Vec<_> = bench.requests().into_iter().filter(|request| request.user == "wavedeck").collect();
    assert!(sent.iter().all(|request| request.code == Some(409)));
    assert_eq!(bench.live(WEB)["operation"]["sync"]["revision"], revision);
}

#[test]
fn while_it_retries_the_cause_comes_first_and_the_advice_parses() {
    let (bench, argo) = synced(&[config_map("one")]);
    let retry = json!({"limit": 5, "backoff": {"duration": "1h", "maxDuration": "1h"}});
    let invalid = object("v1", "Service", "web").with("/spec/ports", json!([{"port": 99999}]));
    for (broken, words) in [(job("migrate", "app:failing").hook("PreSync"), "migrate"), (invalid, "99999")] {
        let revision = argo.update(&bench, &[config_map("one"), broken]);
        bench.patch(
            WEB,
            json!({"operation": {"sync": {"revision": revision}, "retry": retry}, "status": {"operationState": null}}),
        );
        argo.refresh_until_message(&bench, "Retrying attempt");
        let why = bench.run("why @-web").exits(0).says(&["waits for retry 1 of 5"]).out;
        assert_has(why.lines().find(|line| line.starts_with("Cause")).unwrap(), &[words]);
        assert!(!why.contains("--retry") && assert_commands_parse(&why) > 0, "{why}");
        bench.run("abort @-web --yes").exits(0);
        let why = bench.run("why @-web").exits(0).says(&[words]).out;
        assert_commands_parse(&why);
        assert!(!why.contains("--retry"), "{why}");
    }
}

#[test]
fn a_comparison_error_stays_in_view_during_a_sync_and_after_its_abort() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.hang(&bench, &[deployment("web", "app:unpullable"), config_map("one").wave(1)], "healthy state");
    argo.push_typo(&bench);
    bench.run("why @-web").says(&["cannot pull app:unpullable", "ComparisonError", "app.yaml"]);
    bench.run("argocd sync @-web --supersede --yes").exits(1).says(&["app.yaml"]);
    bench.run("abort @-web --yes").exits(0);
    let why = bench.run("why @-web -o json").exits(0).json();
    assert_eq!(why["cause"]["code"], "argocd-error");
    assert_has(&why["cause"].to_string(), &["ComparisonError", "app.yaml"]);
    assert!(assert_commands_parse(&bench.run("why @-web").says(&["cannot pull app:unpullable"]).out) > 0);
}

#[test]
fn a_controller_without_a_pod_is_judged_by_what_it_does() {
    let (bench, argo) = synced(&[config_map("one").held()]);
    let quiet = bench.run("argocd refresh @-web --yes").exits(0).all();
    let delete = bench.start("argocd delete @-web --yes --confirm application/@-web --patience 3s");
    delete.says(FINALIZER);
    // Each of these asks whether it still answers, so the wait has outlasted the patience.
    let probes = || bench.requests().iter().filter(|request| request.body.to_string().contains("/refresh\"")).count();
    until(|| (probes() >= 3).then_some(()), || delete.output());
    assert!(!format!("{quiet}{}", delete.output()).contains("down"), "{quiet}{}", delete.output());
    argo.stop_controller();
    delete.finish().exits(5).says(&["the controller seems to be down"]);
    argo.start_controller("");
    let delete = bench.start("argocd delete @-web --yes --confirm application/@-web");
    delete.says(FINALIZER);
    bench.lift("configmaps/one");
    delete.finish().exits(0);
}

#[test]
fn with_the_controller_down_an_open_operation_is_closed_by_hand_after_its_patch_was_shown() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.hang(&bench, &[pod("stuck", "app:manual"), config_map("one").wave(1)], "healthy state");
    argo.stop_controller();
    bench.source(&[config_map("one").with("/data/key", "by hand")]);
    bench.run("sync @ --app @-web --adopt --yes").exits(4).says(&["wavedeck abort"]);
    let first =
        bench.run("abort @-web --yes --patience 1s").exits(5).says(&["seems to be down", "by hand", "phase: Failed"]);
    assert!(assert_commands_parse(&first.all()) > 0);
    bench.run("abort @-web --patience 1s").exits(3).says(&["operation: null", "phase: Failed", "add --yes"]);
    assert_eq!(bench.live(WEB)["status"]["operationState"]["phase"], "Terminating");
    let mut ui = bench.terminal("--app @-web");
    ui.shows("close the sync by hand")
        .press("a")
        .shows("by hand?")
        .shows("phase: Failed")
        .press("y")
        .shows("was closed by hand");
    bench.run("sync @ --app @-web --adopt --yes").exits(0);

    argo.start_controller("");
    let app = argo.refresh(&bench, WEB);
    assert_eq!((&app["operation"], &app["status"]["operationState"]["phase"]), (&Value::Null, &json!("Failed")));
}

#[test]
fn an_abort_that_the_controller_writes_over_is_sent_again_and_recorded_once() {
    let (bench, argo) = synced(&[config_map("one")]);
    argo.hang(&bench, &[pod("stuck", "app:manual"), config_map("one").wave(1)], "healthy state");
    argo.stop_controller();
    let abort = bench.start("abort @-web --yes --patience 5m");
    let is_terminating = |app: &Value| app["status"]["operationState"]["phase"] == "Terminating";
    bench.until(WEB, is_terminating);
    // The real controller does this only if the abort falls between its last read and its write.
    bench.patch(WEB, json!({"status": {"operationState": {"phase": "Running"}}}));
    bench.until(WEB, is_terminating);
    argo.start_controller("");
    abort.finish().exits(0).says(&["terminated again", "Operation terminated"]);
    let history = bench.run("history @-web").exits(0).all();
    assert_eq!(history.matches("aborted the sync of").count(), 1, "{history}");
}

/// A scenario gives false if Argo CD's log shows that it passed over a delete hook, and is then set up anew.
/// On a busy machine that happens more often than not.
fn until_argo_cd_waits(scenario: fn() -> bool) {
    assert!((0..40).any(|_| scenario()), "Argo CD never waited for its delete hooks");
}

#[test]
fn a_delete_hook_is_named_before_and_while_it_runs_and_its_failure_is_reported() {
    until_argo_cd_waits(failing_delete_hook);
}

fn failing_delete_hook() -> bool {
    let (bench, argo) = synced(&[config_map("one"), job("backup", "app:manual").hook("PreDelete")]);
    bench.until(WEB, |app| app["metadata"]["finalizers"].to_string().contains("pre-delete"));
    bench.run("argocd delete @-web").exits(3).says(&["PreDelete hooks", "--repo-map", "Do not rely on it"]);
    let mapped = format!("--repo-map {}=git-web", argo.repo("web").url());
    bench.run(&format!("argocd delete @-web {mapped}")).exits(3).says(&["PreDelete hook job/backup"]);
    // Only the source knows this hook, so the UI has read that once the hook shows.
    let smoke = job("smoke", "app").hook("PostSync");
    argo.push("web", &[config_map("one"), job("backup", "app:manual").hook("PreDelete"), smoke]);
    bench.terminal(&format!("--app @-web {mapped}")).shows("ARGO CD").shows("job/smoke").press("D").shows("job/backup");

    let delete = bench.start("argocd delete @-web --yes --confirm application/@-web");
    if !argo.waits_for_delete_hooks("PreDelete") {
        return false;
    }
    delete.says("PreDelete hook job/backup");
    for target in ["@-web", "application/@-web"] {
        let why = bench.run(&format!("why {target}")).exits(0).says(&["PreDelete hook job/backup"]).all();
        assert!(!why.contains("seems to be"), "{why}");
    }
    bench.patch(&format!("{}/status", bench.pod_of("backup")), json!({"status": {"phase": "Failed"}}));
    let failed = delete.finish().exits(1).says(&["the PreDelete hook job/backup failed", "runs it again"]).all();
    let is_kept = bench.get("configmaps/one").is_some_and(|live| live["metadata"]["deletionTimestamp"].is_null());
    if argo.has_passed_over_a_delete_hook() {
        return false;
    }
    assert!(assert_commands_parse(&failed) > 0 && is_kept);
    true
}

#[test]
fn a_delete_hook_that_succeeds_is_reported_too() {
    until_argo_cd_waits(succeeding_delete_hooks);
}

fn succeeding_delete_hooks() -> bool {
    let hooks = [job("backup", "app:manual").hook("PreDelete"), job("notify", "app:manual").hook("PostDelete")];
    let (bench, argo) = synced(&[config_map("one"), hooks[0].clone(), hooks[1].clone()]);
    bench.until(WEB, |app| app["metadata"]["finalizers"].to_string().contains("post-delete"));
    let delete = bench.start("argocd delete @-web --yes --confirm application/@-web");
    for (phase, hook) in [("PreDelete", "backup"), ("PostDelete", "notify")] {
        if !argo.waits_for_delete_hooks(phase) {
            return false;
        }
        delete.says(&format!("hook job/{hook}"));
        bench.complete(hook);
    }
    delete.finish().exits(0).says(&["PreDelete hook job/backup succeeded", "PostDelete hook job/notify succeeded"]);
    true
}

#[test]
fn a_delete_without_the_verb_leaves_no_finalizer() {
    let (bench, _argo) = synced(&[config_map("one")]);
    bench.permit("list,get,watch,patch", "applications,configmaps");
    let delete = "argocd delete @-web --yes --confirm application/@-web --as limited";
    bench.run(delete).exits(1).says(&["cannot delete resource"]);
    assert_eq!((bench.writes(), &bench.live(WEB)["metadata"]["finalizers"]), (Vec::new(), &Value::Null));
}

#[test]
fn what_argo_cds_messages_quote_of_a_secret_is_shown_nowhere() {
    let (bench, argo) = synced(&[config_map("one")]);
    let leaky = object("v1", "Secret", "db").with("/stringData/password", 424242424).options("ServerSideApply=true");
    argo.update(&bench, &[config_map("one"), leaky]);
    let mut shown = bench.run("argocd sync @-web --yes").exits(1).says(&["may quote a Secret"]).all();
    assert_has(&bench.live(WEB)["status"]["operationState"]["message"].to_string(), &["424242424"]);
    for command in ["why @-web", "status @-web", "history @-web", "abort @-web", "why application/@-web"] {
        shown += &(bench.run(command).exits(0).all() + &bench.run(&format!("{command} -o json")).exits(0).all());
    }
    let mut ui = bench.terminal("--app @-web");
    shown += &ui.shows("ARGO CD").shows("secret/db").screen();
    shown += &ui.press("w").shows("Cause").screen();
    shown += &ui.press("6").shows("Timeline of").screen();
    assert!(!shown.contains("42424"), "{shown}");
}
