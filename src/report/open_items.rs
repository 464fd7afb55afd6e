//! What someone still has to do, however long ago it began.

use jiff::Timestamp;

use super::{AppHistory, Entry, Event};
use crate::diagnose::problems::Problem;
use crate::model::operation::Outcome;
use crate::model::operator::Operator;
use crate::model::text::{self, shell_word};

pub fn of(histories: &[AppHistory], problems: &[&Problem], now: Timestamp) -> Vec<Entry> {
    let problem = |problem: &&Problem| {
        let app = problem.apps.first().filter(|_| problem.apps.len() == 1);
        Entry::new(problem.since.unwrap_or(now), app, Event::Problem, "still broken:", &problem.headline)
            .with("Affects", [problem.affects()])
            .with("Blocks", [text::some_of(&problem.blocks, 12)])
            .with("Next", problem.cause.fixes.first().cloned())
    };
    problems
        .iter()
        .map(problem)
        .chain(histories.iter().filter(|history| history.is_reported).flat_map(of_app))
        .collect()
}

fn of_app(history: &AppHistory) -> Vec<Entry> {
    let Some(app) = &history.app else { return Vec::new() };
    let (word, mut entries) = (shell_word(app.as_str()), Vec::new());
    if let Some(last) = history.operations.first().filter(|_| history.exists) {
        let entry = |event, words: String| {
            Entry::new(last.started_at, Some(app), event, words, last.deployed().label()).by(last.operator())
        };
        match (&last.rollback, last.outcome) {
            _ if history.is_deleting => {
                entries.push(Entry::new(last.last_heard(), Some(app), Event::Unfinished, "is half deleted", ""))
            }
            (_, None) => {
                entries.push(entry(Event::Unfinished, format!("began a {} that has not finished:", last.noun())))
            }
            (Some(rollback), Some(Outcome::Succeeded)) if history.is_rolled_back => {
                let next =
                    format!("fix the source, since a sync of {} would bring the fault back", rollback.from.label());
                entries
                    .push(entry(Event::RolledBack, "rolled it back, and it is still at".into()).with("Next", [next]));
            }
            (None, Some(Outcome::Succeeded)) if has_brought_back(history) => {
                entries.push(entry(Event::BroughtBack, "synced the revision that had been rolled back:".into()));
            }
            (_, Some(Outcome::Succeeded)) => {}
            (_, Some(outcome)) => {
                let words = format!("began its last {}, which did not finish ({}):", last.noun(), outcome.words());
                entries.push(entry(Event::Unfinished, words));
            }
        }
    }
    if let Some((by, since)) = &history.paused {
        let entry = Entry::new(*since, Some(app), Event::Paused, "paused its auto-sync, which is still paused", "");
        let known = history.actions.iter().rev().map(|action| &action.operator).find(|operator| operator.by == *by);
        let operator = known.cloned().unwrap_or(Operator { by: by.clone(), user: None });
        entries.push(entry.by(operator).with("Next", [format!("wavedeck argocd resume {word}")]));
    }
    entries
}

/// Whether its latest syncs are of what the rollback just before them came from.
fn has_brought_back(history: &AppHistory) -> bool {
    let Some(last) = history.operations.first() else { return false };
    let before = history.operations.iter().find(|earlier| earlier.revision != last.revision);
    before.and_then(|before| before.rollback.as_ref()).is_some_and(|rollback| rollback.from.revision == last.revision)
}
