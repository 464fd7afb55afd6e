//! The guarantees, over random command lines on random clusters. The commands are run as a person would run them, so
//! these tests know the flags and the output, and nothing of how a plan or a permit is made.

mod case;
mod manifests;
mod operator;
mod others;
mod referee;
mod server;
mod shown;
mod situations;

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use self::referee::Run;
use crate::testing::{chosen_seeds, on_virtual_time, seeded};

const USUAL_SEEDS: u64 = 400;
/// Each situation must come up in at least this many of the usual seeds.
const FEWEST_CASES: usize = 2;
/// Shrinking is slow, so a run stops at this many.
const MOST_FAILURES: usize = 10;

fn transcript(runs: &[Run]) -> String {
    runs.iter()
        .map(|run| format!("$ wavedeck {}\n{}[{:?}]\n", run.arguments.join(" "), run.output, run.ending))
        .collect()
}

/// Gives the case's situations, or the broken guarantee with the case shrunk as far as it still breaks one.
fn try_seed(seed: u64) -> Result<Vec<(String, bool)>, String> {
    let situations = RefCell::default();
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), cases: 1, ..seeded(1) });
    let result = runner.run(&case::cases(), |case| {
        let runs = on_virtual_time(operator::play(&case));
        for (index, run) in runs.iter().enumerate() {
            referee::judge(run)
                .map_err(|fault| TestCaseError::fail(format!("{fault}\n\n{}", transcript(&runs[..=index]))))?;
        }
        situations.replace(situations::of_case(&runs));
        Ok(())
    });
    match result {
        Ok(()) => Ok(situations.take()),
        Err(TestError::Fail(fault, case)) => {
            let items: String = case
                .items
                .iter()
                .enumerate()
                .map(|(index, item)| format!("{}: {item:?}\n", manifests::name(index)))
                .collect();
            let tasks: String = case.tasks.iter().map(|task| format!("{task:?}\n")).collect();
            Err(format!("WAVEDECK_SEEDS={seed}..{} fails. {fault}\n{items}{tasks}", seed + 1))
        }
        Err(TestError::Abort(why)) => Err(why.to_string()),
    }
}

#[test]
fn rare_cases_break_no_guarantee() {
    for seed in [4579, 8820, 9335] {
        try_seed(seed).unwrap_or_else(|failure| panic!("{failure}"));
    }
}

#[test]
fn no_command_breaks_a_guarantee() {
    let seeds = chosen_seeds().unwrap_or(0..USUAL_SEEDS);
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let mut failures = Vec::new();
    for seed in seeds.clone() {
        match try_seed(seed) {
            Err(failure) => failures.push(failure),
            Ok(situations) => {
                for (situation, occurs) in situations {
                    *counts.entry(situation).or_default() += usize::from(occurs);
                }
            }
        }
        if failures.len() >= MOST_FAILURES {
            break;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    for (situation, count) in &counts {
        println!("{count:6}  {situation}");
    }
    if seeds.start == 0 && seeds.end >= USUAL_SEEDS {
        counts.retain(|_, count| *count < FEWEST_CASES);
        assert!(counts.is_empty(), "too few cases had these: {counts:#?}");
    }
}
