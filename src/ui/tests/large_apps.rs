//! The board, the app list and the graph at the sizes of real platforms.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::TestUi;
use crate::source::{Input, Source};
use crate::testing::objects::*;

/// One wave of 59, with its workloads last in the order of kinds.
fn large_wave(last_image: &str) -> Source {
    let many = |count: usize, make: fn(&str) -> Value| (0..count).map(move |number| make(&format!("part-{number}")));
    let workloads = [deployment("api", "api:1"), deployment("repo", "repo:1"), deployment("zeta", last_image)];
    let objects = many(30, config_map).chain(many(24, account)).chain(many(2, |name| secret(name, "hunter2")));
    crate::testing::source(&documents(&objects.chain(workloads).collect::<Vec<_>>()))
}

/// Each app by its name and its project.
fn platform(apps: &[(String, String)]) -> Source {
    let application = |(name, project): &(String, String)| {
        let source = json!({"repoURL": "https://git.example.com/apps.git", "path": name});
        let spec = json!({"project": project, "source": source, "destination": {"namespace": "default"}});
        object("argoproj.io/v1alpha1", "Application", name).with("/spec", spec)
    };
    let content =
        |(name, _): &(String, String)| (name.clone(), Input::text("app.yaml", &documents(&[config_map(name)])));
    Source {
        inputs: vec![Input::text("apps.yaml", &documents(&apps.iter().map(application).collect::<Vec<_>>()))],
        embedded: apps.iter().map(content).collect(),
        namespace: "default".into(),
        ..Source::default()
    }
}

#[track_caller]
fn row_of(screen: &str, words: &str) -> usize {
    screen.lines().position(|line| line.contains(words)).unwrap_or_else(|| panic!("no {words} on\n{screen}"))
}

#[tokio::test(start_paused = true)]
async fn a_wave_of_59_shows_its_trouble_then_its_workloads_at_every_size() {
    for (width, height) in [(80, 24), (120, 35), (200, 50)] {
        let mut test_ui = TestUi::of(large_wave("zeta:unpullable"), width, height).await;
        let planned = test_ui.screen();
        assert!([" api ", " repo ", " zeta ", "30 ConfigMaps"].map(|words| row_of(&planned, words)).is_sorted());
        test_ui.press("ry").await;
        test_ui.wait(Duration::from_secs(20)).await;
        let stuck = test_ui.screen();
        assert!(
            [" zeta ", "└ Pod", " api ", "30 ConfigMaps"].map(|words| row_of(&stuck, words)).is_sorted(),
            "{stuck}"
        );
        insta::assert_snapshot!(format!("large_wave_{width}"), stuck);
    }
}

#[tokio::test(start_paused = true)]
async fn a_folded_object_is_reached_by_unfolding_or_by_the_filter_and_one_key_maximises() {
    let mut test_ui = TestUi::of(large_wave("zeta:1"), 80, 24).await;
    assert!(test_ui.press("G\njy").await.contains("YAML of serviceaccount/default/part-0"));
    assert!(test_ui.press("\x1b/part-23\n").await.contains("ServiceAccount"));
    let whole = test_ui.press("\x1bm").await;
    assert!(!whole.contains("╭ Why") && test_ui.press("m").await.contains("╭ Why"), "{whole}");
}

#[tokio::test(start_paused = true)]
async fn keys_act_on_the_marked_row_when_a_filter_hides_the_object_that_was_selected() {
    let settings = (0..14).map(|number| config_map(&format!("web-{number}")));
    let objects: Vec<Value> = settings.chain([deployment("api", "api:1"), deployment("web", "web:1")]).collect();
    let mut test_ui = TestUi::of(crate::testing::source(&documents(&objects)), 80, 24).await;
    assert!(test_ui.press("jk/web\n").await.contains("▸+ Deployment"));
    assert!(test_ui.press("y").await.contains("YAML of deployment/default/web"));
}

#[tokio::test(start_paused = true)]
async fn objects_that_differ_only_by_their_namespace_look_different() {
    let twins = ["blue", "green"].map(|name| [namespace(name), inside(name, config_map("settings")).wave(1)]).concat();
    let mut test_ui = TestUi::of(crate::testing::source(&documents(&twins)), 80, 24).await;
    for keys in ["", "v"] {
        let screen = test_ui.press(keys).await;
        for name in ["blue", "green"] {
            let is_its_row = |line: &str| line.split("settings").next().is_some_and(|before| before.contains(name));
            assert!(screen.lines().any(|line| line.contains("settings") && is_its_row(line)), "{screen}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_dialog_shows_the_diff_of_its_whole_step_without_a_secrets_values() {
    let objects = [config_map("one"), secret("db", "hunter2"), config_map("later").wave(1)];
    let mut test_ui = TestUi::of(crate::testing::source(&documents(&objects)), 120, 50).await;
    let diff = test_ui.press("sd").await;
    assert!(diff.contains("+  name: one") && diff.contains("+  name: db"), "{diff}");
    assert!(!diff.contains("later") && !diff.contains("hunter2") && !diff.contains("aHVudGVyMg"), "{diff}");
    assert!(
        test_ui.press("\x1b").await.contains("y Apply ]") && test_ui.ui.context.workspace.running_apps().is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn the_app_list_takes_the_keys_filters_and_sorts() {
    let apps =
        [("alpha", "web"), ("beta", "data"), ("gamma", "web")].map(|(name, project)| (name.into(), project.into()));
    let mut test_ui = TestUi::of(platform(&apps), 120, 35).await;
    let listed = |test_ui: &TestUi| test_ui.ui.context.listed_apps.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert!(test_ui.on("alpha").press("1Ajj").await.contains("cm/gamma"));
    test_ui.press("SS").await;
    assert_eq!(listed(&test_ui), ["beta", "alpha", "gamma"]);
    assert!(test_ui.press("/bet\n").await.contains("cm/beta"));
    assert_eq!(listed(&test_ui), ["beta"]);
}

#[tokio::test(start_paused = true)]
async fn a_graph_of_100_long_names_shows_them_all_and_no_two_alike() {
    let name = |number: usize| format!("acme-production-team{}-svc{:02}-eu-central-1", number / 20, number % 20);
    let apps: Vec<_> = (0..100).map(|number| (name(number), format!("team{}", number / 20))).collect();
    assert_eq!(apps[0].0.len(), 40);
    let mut test_ui = TestUi::of(platform(&apps), 200, 50).await;
    let screen = test_ui.press("2").await;
    let graph = screen.lines().skip(3).take_while(|line| !line.contains('╰'));
    let labels: BTreeSet<&str> = graph.flat_map(str::split_whitespace).filter(|word| word.contains("svc")).collect();
    assert_eq!(labels.len(), 100, "{screen}");
    let small = TestUi::of(platform(&apps), 80, 24).await.press("2Z").await;
    assert!(small.contains("…team0-svc07-eu-central-1"), "{small}");
}

#[tokio::test(start_paused = true)]
async fn a_graph_of_500_apps_starts_folded_and_a_filter_leads_to_one_app_s_waves() {
    let apps: Vec<_> = (0..500).map(|number| (format!("app-{number}"), format!("team-{}", number / 100))).collect();
    let mut source = platform(&apps);
    let waves =
        crate::source::values(&source.inputs[0]).unwrap().into_iter().zip(0..).map(|(app, at)| app.wave(at / 100));
    source.inputs = vec![Input::text("apps.yaml", &documents(&waves.collect::<Vec<_>>()))];
    let mut test_ui = TestUi::of(source, 80, 24).await;
    let folded = test_ui.press("2").await;
    assert!(folded.contains("Graph of 500 apps") && folded.contains("team-0 ×100"), "{folded}");
    let filtered = test_ui.press("/app-377\n").await;
    assert!(filtered.contains("team-3/app-377") && !filtered.contains("×100"), "{filtered}");
    let opened = test_ui.press("\n").await;
    assert!(opened.contains("cm/app-377"), "{opened}");
}
