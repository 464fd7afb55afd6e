//! The lessons and the quiz, from the command line.

use serde_json::Value;

use crate::support::bench::Bench;
use crate::support::objects::*;

#[test]
fn a_lessons_clock_can_be_paused_and_sped_up() {
    let bench = Bench::without_cluster();
    bench.run("learn --list").exits(0).says(&["9   namespaces"]);
    bench.run("learn prunning").exits(2).says(&["did you mean pruning?"]);
    let mut ui = bench.terminal("learn gates");
    ui.shows("Progress deadline")
        .press("n")
        .shows("When is the API created?")
        .press("2")
        .shows("You predicted")
        .press("r")
        .shows("Run 2 steps")
        .press("yP")
        .shows("paused");
    ui.press("+++")
        .shows("16×")
        .shows("as you predicted")
        .press("-----n")
        .shows("scene 2/2")
        .press("q")
        .shows("Abort and quit?")
        .press("y")
        .exits(0);
}

#[test]
fn a_finished_lesson_is_saved_with_its_score_for_its_own_rules() {
    let bench = Bench::without_cluster();
    let mut ui = bench.terminal("learn lanes --rules argocd");
    ui.shows("Named wave:").press("n").shows("sync-wave: \"db/1\"").press("2").shows("You predicted").press("+++r");
    ui.shows("Run 2 steps").press("y").shows("as you predicted").press("M").shows("1 of 14 lessons done");
    ui.press("q").exits(0);
    bench.run("learn --list --rules argocd").exits(0).says(&["1 of 1"]);
    assert!(!bench.run("learn --list").exits(0).out.contains("1 of 1"));

    let path = bench.root.path().join(".local/state/wavedeck/progress.json");
    std::fs::write(&path, "{\"format\": 1, ").unwrap();
    bench.pipe("learn quiz --seed 1 --count 1", b"abcdef\n").exits(0).says(&["progress.json"]);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "{\"format\": 1, ");
}

#[test]
fn a_quiz_marks_each_answer_and_its_sheets_are_those_of_its_seed() {
    let bench = Bench::without_cluster();
    let quiz = bench.run("learn quiz --seed 7 --answers -o json").exits(0).json();
    let order =
        |question: &Value| question["order"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    let mut answers: Vec<String> = quiz["questions"].as_array().unwrap().iter().map(order).collect();
    let first = answers[0].chars().map(String::from).collect::<Vec<_>>().join(" ");
    answers[0] = format!("zz\n{}", answers[0].chars().rev().collect::<String>());
    let marked = bench.pipe("learn quiz --seed 7", (answers.join("\r\n") + "\n").as_bytes());
    marked.exits(0).says(&["There is no object z", "The PreSync phase comes before", "Score: 4 of 5"]);

    let sheet = bench.run("learn quiz --seed 7 -o markdown").exits(0).out;
    assert!(sheet.starts_with("# Sync order") && !sheet.contains("right order is"), "{sheet}");
    assert_eq!((sheet.matches("\n```yaml\n").count(), sheet.matches("\n```\n").count()), (5, 5));
    bench.run("learn quiz --seed 7 -o markdown --answers").exits(0).says(&[&format!("A right order is {first}.")]);
    assert_ne!(bench.run("learn quiz --seed 8 -o markdown").out, sheet);
}

#[test]
fn a_quiz_on_the_learners_own_manifests_follows_the_rules_that_were_asked_for() {
    let bench = Bench::without_cluster();
    bench.source(&[secret("late", "hunter2").lane("db/1", "default"), config_map("early").wave(1)]);
    for (rules, first) in [("wavedeck", "ConfigMap early"), ("argocd", "Secret late")] {
        let answers = bench.run(&format!("learn quiz @ --seed 1 --answers --rules {rules}"));
        let answers = answers.exits(0).says(&[&format!("({first}) comes before")]);
        assert!(!answers.out.contains("hunter2"));
    }
    bench.source(&[config_map("one"), config_map("two")]);
    bench.run("learn quiz @").exits(2).says(&["no order to ask about"]);
}

#[test]
fn the_manuals_lesson_loads_from_a_folder_and_its_mistakes_are_reported_by_line() {
    let bench = Bench::without_cluster();
    let lesson = include_str!("../../docs/lessons.md").split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    bench.file("tiers.yaml", documents(&[config_map("settings"), deployment("web", "web:1").wave(1)]));
    bench.file("lesson.yaml", lesson);
    bench
        .terminal("learn ./@")
        .shows("Lesson 1/1")
        .press("1")
        .shows("You predicted")
        .press("r")
        .shows("Run 2 steps")
        .press("y")
        .shows("as you predicted");
    for (right, wrong, words) in [
        ("open tiers", "open tires", "there is no source tires"),
        ("healthy deploy", "helthy deploy", "write present, healthy"),
        ("open tiers", "run 3m", "nothing is open"),
        ("answer: 1", "answer: 7", "none of the choices"),
    ] {
        bench.file("lesson.yaml", lesson.replace(right, wrong));
        let line = lesson.lines().position(|line| line.contains(right)).unwrap() + 1;
        bench.run("learn ./@").exits(2).says(&[&format!("lesson.yaml:{line}:"), words]);
    }
    bench.file("lesson.yaml", lesson);
    bench.file("tiers.yaml", documents(&[config_map("settings").annotated("argocd.argoproj.io/sync-wave", "x")]));
    bench.run("learn ./@").exits(2).says(&["tiers.yaml:", "not a wave"]);
}
