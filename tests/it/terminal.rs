//! Living in the terminal: themes, the config, logins, keys, the clipboard and installation.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::login::{new_token, with_plugin};
use crate::support::objects::*;
use crate::support::process::BINARY;
use crate::support::pty::Pty;
use crate::support::{assert_has, cluster};

#[test]
fn mistakes_in_the_config_and_in_a_theme_are_reported_by_line() {
    let bench = Bench::without_cluster();
    let mistakes = [
        ("ascii: true\nthme: dark\n", "did you mean theme?"),
        ("ascii: true\ntheme: drak\n", "there is no theme drak"),
        ("\nstateNamespace: Not_One\n", "cannot be a namespace"),
        ("readOnlyContexts:\n  - 'prod-['\n", "write a name, or a pattern"),
        ("theme: dark\ntheme: light\n", "duplicate field"),
        ("\nprotectedNamespaces: [Payments]\n", "can match no namespace"),
        ("\n```yaml\ntheme: dark\n```\n", "from Markdown"),
        ("\nmouse: sometimes\n", "expected a boolean"),
        ("keys:\n  abrot: K\n", "did you mean abort?"),
        ("keys:\n  abort: s\n", "step"),
        ("keys:\n  abort: hyper-a\n", "ctrl-"),
    ];
    for (text, words) in mistakes {
        bench.configure("config.yaml", text);
        bench.run("demo").exits(2).says(&["config.yaml:2", words]);
    }
    bench.configure("config.yaml", "theme: mine\n");
    bench.configure("themes/mine.yaml", "good: green\nbusy: yellow\nbad: rouge\naccent: cyan\n");
    bench.run("demo").exits(2).says(&["mine.yaml:3", "#rrggbb"]);
    bench.configure("themes/mine.yaml", "background: 17\ngood: green\nbusy: yellow\nbad: red\naccent: cyan\n");
    let mut ui = bench.terminal("demo");
    assert_eq!(ui.shows("ROOT CAUSE").background(), vt100::Color::Idx(17));
    assert_eq!(ui.press("t").shows("Theme: terminal").background(), vt100::Color::Default);
}

#[test]
fn a_remapped_key_acts_and_is_the_one_that_every_hint_names() {
    let bench = Bench::without_cluster();
    bench.configure("config.yaml", "keys:\n  step: ctrl-n\n  run: []\n");
    bench.source(&[config_map("one")]);
    let mut ui = bench.terminal("@ --sim");
    ui.shows("Press ctrl-n to review this step, or :run to").shows(" ctrl-n step");
    ui.press("srt").shows("Theme:");
    assert!(!ui.screen().contains("Context:"));
    ui.press("\x0e").shows("Apply wave 0").press("y").shows("Sync succeeded");
}

#[test]
fn describe_runs_the_users_kubectl_on_the_same_cluster_and_a_shell_is_refused_when_read_only() {
    let bench = Bench::new();
    bench.given(&[secret("db", "hunter2"), pod("web", "app").wave(1)]);
    let mut ui = bench.terminal("@ --read-only");
    ui.shows("pod/web").press("/web\ri").shows("Service Account:").press("\x1b").hides("Service Account:");
    ui.press("!").shows("No shell is opened").press("\x1b").shows("secret/db");
    ui.press("/db\ri").shows("A Secret is not described");
}

#[test]
fn a_mistyped_command_gets_a_suggestion_and_each_command_has_a_man_page() {
    let bench = Bench::without_cluster();
    bench.run("stauts").exits(2).says(&["wavedeck status"]);
    bench.run("man").exits(0).says(&[".TH wavedeck 1", "wavedeck\\-rollback(1)"]);
    bench.run("man --out-dir pages").exits(0);
    assert_has(&fs::read_to_string(bench.root.path().join("pages/wavedeck-learn-quiz.1")).unwrap(), &["\\-\\-seed"]);
}

#[test]
fn the_config_makes_a_context_read_only_and_names_the_state_namespace() {
    let bench = Bench::new();
    bench.configure("config.yaml", &format!("stateNamespace: {}\n", bench.name));
    bench.given(&[config_map("one")]);
    assert!(bench.record().is_none() && bench.run("history @").exits(0).out.contains("succeeded"));
    bench.configure("config.yaml", "readOnlyContexts: ['test-*']\n");
    for line in [
        "sync @ --yes",
        "delete @ --yes",
        "abort @ --yes",
        "argocd pause @ --yes",
        "namespaces --delete @ --yes --confirm ns/@",
    ] {
        bench.run(line).exits(2).says(&["test-cluster, which is in the config's readOnlyContexts"]);
    }
    bench.terminal("@").shows("READ-ONLY");
    assert_eq!(bench.writes(), [""; 0]);
}

#[test]
fn another_terminals_change_of_context_changes_nothing_here() {
    let mut bench = Bench::new();
    let (path, original) =
        (bench.root.path().join("own.kubeconfig"), fs::read_to_string(cluster::kubeconfig("wavedeck")).unwrap());
    fs::write(&path, &original).unwrap();
    bench.kubeconfig = Some(path.clone());
    bench.source(&[config_map("one")]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next");
    let changed = original.replace("test-cluster", "elsewhere").replace("https://127.0.0.1:", "https://127.0.0.1:0");
    fs::write(&path, &changed).unwrap();
    ui.press("\x12s").shows("Context: test-cluster").press("y").shows("Sync succeeded");
    assert_eq!(fs::read_to_string(&path).unwrap(), changed);
}

#[test]
fn an_expired_login_pauses_the_operation_until_a_key_hands_the_plugin_the_terminal() {
    let mut bench = Bench::new();
    with_plugin(&mut bench);
    bench.source(&[pod("slow", "app:manual"), config_map("next").wave(1)]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next").press("r").shows("Run 2 steps").press("y").shows("waits for pod/slow");
    fs::remove_file(bench.root.path().join("token")).unwrap();
    bench.delete("secrets/first");
    ui.shows("Login needed");
    assert!(!ui.screen().contains("Your code"));
    ui.press("L").prompts("Your code:").press("\x03").shows("The login failed").shows("Login needed");
    ui.press("L")
        .prompts("Your code:")
        .press(&format!("{}\n", new_token(&bench, "second")))
        .shows("Logged in")
        .hides("STALE");
    bench.patch("pods/slow/status", json!({"status": {"phase": "Succeeded"}}));
    ui.start_step("Wave 1").shows("Sync succeeded").press("q").exits(0);
}

/// The UI on one ConfigMap, with credentials that have just expired.
fn in_need_of_a_login(bench: &mut Bench) -> Pty {
    with_plugin(bench);
    bench.source(&[config_map("one")]);
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next");
    fs::remove_file(bench.root.path().join("token")).unwrap();
    bench.delete("secrets/first");
    ui.shows("Login needed");
    ui
}

#[test]
fn quitting_works_while_a_login_is_needed() {
    let mut bench = Bench::new();
    in_need_of_a_login(&mut bench).press("q").exits(0);
}

/// The terminal changes hands among the UI, its reader thread and the plugin, so one round would prove little.
#[test]
fn a_cancelled_login_neither_ends_the_ui_nor_costs_the_next_key() {
    let mut bench = Bench::new();
    let mut ui = in_need_of_a_login(&mut bench);
    for _ in 0..200 {
        ui.press("L").prompts("Your code:").press("\x03").shows("The login failed");
    }
    ui.press("q").exits(0);
}

#[test]
fn what_was_typed_for_the_plugin_presses_no_key_in_the_ui() {
    let mut bench = Bench::new();
    let mut ui = in_need_of_a_login(&mut bench);
    let token = new_token(&bench, "second");
    ui.press("L").prompts("Your code:").press(&format!("{token}\nt\nt")).shows("Logged in");
    ui.press("t").shows("Theme: dark").press("q").exits(0);
}

#[test]
fn a_copied_page_reaches_the_terminal_by_osc_52_without_a_secrets_values() {
    let bench = Bench::without_cluster();
    bench.source(&[secret("db", "hunter2")]);
    let mut ui = bench.terminal("@ --sim");
    let copied =
        ui.shows("Wave 0 is next").press("y").shows("YAML of").press("c").shows("to the clipboard").clipboard();
    assert!(
        copied.contains("\nkind: Secret\n") && copied.contains("(hidden)") && !copied.contains("hunter2"),
        "{copied}"
    );
}

#[test]
fn it_is_a_kubectl_plugin_and_has_completions() {
    let bench = Bench::new();
    std::os::unix::fs::symlink(BINARY, bench.root.path().join("kubectl-wavedeck")).unwrap();
    let kubectl = |arguments: &[&str]| {
        let path = format!("{}:{}", bench.root.path().display(), std::env::var("PATH").unwrap());
        let output = Command::new("kubectl")
            .arg("wavedeck")
            .args(arguments)
            .env("PATH", path)
            .env("HOME", bench.root.path())
            .env("KUBECONFIG", cluster::kubeconfig("wavedeck"))
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_has(&kubectl(&["sync", "--help"]), &["Usage: kubectl wavedeck sync", "kubectl wavedeck sync ./manifests"]);
    assert_has(&kubectl(&["terminating", "-n", &bench.name]), &["Nothing that can be seen is terminating"]);
    let script = bench.run("completions bash").exits(0).out
        + "COMP_WORDS=(wavedeck arg); COMP_CWORD=1; _wavedeck wavedeck arg wavedeck; echo ${COMPREPLY[@]}";
    fs::write(bench.root.path().join("complete.sh"), script).unwrap();
    assert_eq!(Command::new("bash").arg(bench.root.path().join("complete.sh")).output().unwrap().stdout, b"argocd\n");
}
