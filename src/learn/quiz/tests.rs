use fastrand::Rng;
use serde_json::Value;

use super::{Generated, Question, generate};
use crate::model::app::Rules;
use crate::testing::objects::*;

fn question(manifests: &[Value], pruned: &[Value], rules: Rules) -> Question {
    Generated { manifests: manifests.into(), pruned: pruned.into() }.question(rules, &mut Rng::with_seed(1)).unwrap()
}

fn mistakes(question: &Question, names: &str) -> Vec<String> {
    let position = |name| question.objects.iter().position(|object| object.excerpt.name == name).unwrap();
    question.mistakes(&names.split(' ').map(position).collect::<Vec<_>>())
}

#[test]
fn every_generated_question_shows_all_its_objects_and_has_a_reason_for_each_wrong_pair() {
    for (seed, rules) in (0..60).flat_map(|seed| [(seed, Rules::Wavedeck), (seed, Rules::ArgoCd)]) {
        let mut random = Rng::with_seed(seed);
        let app = generate(&mut random, seed as usize);
        let question = app.question(rules, &mut random).unwrap();
        assert!(question.plan.problems.is_empty(), "{:?}", question.plan.problems);
        assert_eq!(question.objects.len(), app.manifests.len() + app.pruned.len());
        let mut order = question.solution();
        assert_eq!(question.mistakes(&order), [""; 0]);
        order.reverse();
        assert!(question.mistakes(&order).len() >= 2, "{seed}");
    }
}

#[test]
fn one_misplaced_object_is_one_mistake_and_the_rules_differ_on_prunes() {
    let manifests =
        [config_map("low").wave(-1), config_map("high").wave(5), job("last", "app").hook("PostSync").wave(-9)];
    let pruned = [config_map("old").wave(1), config_map("newer").wave(7)];
    let (ours, theirs) = (question(&manifests, &pruned, Rules::Wavedeck), question(&manifests, &pruned, Rules::ArgoCd));
    assert!(
        mistakes(&ours, "low high newer old last").is_empty()
            && mistakes(&theirs, "low newer old high last").is_empty()
    );
    for (question, answer, words) in [
        (&ours, "last low high newer old", "The PostSync phase comes after"),
        (&ours, "low newer old high last", "prunes only after every wave"),
        (&ours, "low high old newer last", "7 goes before 1"),
        (&theirs, "low high newer old last", "here 1, which is before wave 5"),
    ] {
        let found = mistakes(question, answer);
        assert!(found.len() == 1 && found[0].contains(words), "{answer}: {found:?}");
    }
}

#[test]
fn objects_that_are_sent_together_or_in_free_lanes_may_come_in_either_order() {
    let named = |name: &str, wave: &str| account(name).annotated("argocd.argoproj.io/sync-wave", wave);
    let manifests =
        [config_map("one"), config_map("two"), named("db", "db/9"), deployment("web", "a").lane("web/1", "db")];
    let ours = question(&manifests, &[], Rules::Wavedeck);
    assert!(mistakes(&ours, "two db web one").is_empty());
    assert!(mistakes(&ours, "web db one two")[0].contains("The lane web waits for all of the lane db"));
    let theirs = question(&manifests, &[], Rules::ArgoCd);
    assert!(mistakes(&theirs, "db two one web").is_empty());
    assert!(mistakes(&theirs, "one two db web")[0].contains("cannot read the wave \"db/9\", and treats it as 0"));
}

#[test]
fn a_sample_of_a_large_app_holds_the_user_that_a_namespace_was_moved_for() {
    let mut manifests: Vec<Value> = (0..40).map(|number| config_map(&format!("c{number}")).wave(number % 3)).collect();
    manifests.extend([namespace("tools").wave(9), inside("tools", job("early", "app").hook("PreSync"))]);
    let question = question(&manifests, &[], Rules::Wavedeck);
    let order = question.solution();
    assert!(order.len() <= 9 && question.reason(order[0], order[1]).contains("first user, the Job early"));
    assert!(question.read_answer("a, A").unwrap_err().contains("twice") && question.read_answer("ab").is_err());
}
