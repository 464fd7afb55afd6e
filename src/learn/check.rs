//! What a lesson asks of the cluster, written as a line such as `gone pod/web`.

use std::str::FromStr;

use crate::health;
use crate::model::health::Status;
use crate::model::id::ObjectPattern;
use crate::model::operation::{OperationRecord, Outcome, Verdict};
use crate::model::{AppName, Catalog, Object, ObjectId};

#[derive(Clone, Debug)]
pub enum Check {
    Is(State, ObjectPattern),
    /// These came (true) or went (false) in this order, since the scene began.
    Order(Vec<(bool, ObjectPattern)>),
    /// Both are live, and the first is in a lower wave.
    Earlier(ObjectPattern, ObjectPattern),
    Ended(AppName, Outcome),
    /// The learner is running a sync of this app, other than a rollback.
    Syncing(AppName),
    /// The learner has stopped waiting for a step.
    Skipped,
}

#[derive(Clone, Copy, Debug)]
pub enum State {
    Present,
    Healthy,
    Terminating,
    Gone,
}

/// A check, with the words that it was written in.
#[derive(Clone, Debug)]
pub struct Goal {
    pub words: String,
    pub check: Check,
}

impl FromStr for Goal {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        Ok(Self { words: line.into(), check: line.parse()? })
    }
}

pub struct Facts<'a> {
    pub objects: &'a [Object],
    pub history: &'a [(bool, ObjectId)],
    /// The last operation that the learner has run on each app.
    pub operations: &'a std::collections::BTreeMap<AppName, OperationRecord>,
    pub catalog: &'a Catalog,
}

impl FromStr for Check {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let event = |word: &&str| match word.split_at_checked(1) {
            Some((sign @ ("+" | "-"), object)) => Ok((sign == "+", object.parse()?)),
            _ => Err("put + before an object that comes, and - before one that goes".to_owned()),
        };
        Ok(match &line.split_whitespace().collect::<Vec<_>>()[..] {
            ["present", object] => Self::Is(State::Present, object.parse()?),
            ["healthy", object] => Self::Is(State::Healthy, object.parse()?),
            ["terminating", object] => Self::Is(State::Terminating, object.parse()?),
            ["gone", object] => Self::Is(State::Gone, object.parse()?),
            ["order", events @ ..] if !events.is_empty() => Self::Order(events.iter().map(event).collect::<Result<_, _>>()?),
            ["ended", app, outcome] => Self::Ended(app.parse()?, serde_json::from_value((*outcome).into()).map_err(|error| error.to_string())?),
            ["earlier", first, second] => Self::Earlier(first.parse()?, second.parse()?),
            ["syncing", app] => Self::Syncing(app.parse()?),
            ["skipped"] => Self::Skipped,
            _ => return Err("write present, healthy, terminating or gone and KIND/NAME; order; earlier; ended APP OUTCOME; syncing APP; or skipped".into()),
        })
    }
}

impl Check {
    pub fn holds(&self, facts: &Facts<'_>) -> bool {
        let find =
            |pattern: &ObjectPattern| facts.objects.iter().find(|object| pattern.matches(object.id(), facts.catalog));
        match self {
            Self::Is(state, pattern) => match (state, find(pattern)) {
                (State::Gone, found) => found.is_none(),
                (_, None) => false,
                (State::Present, Some(object)) => !object.is_terminating(),
                (State::Healthy, Some(object)) => health::of(object).status == Status::Healthy,
                (State::Terminating, Some(object)) => object.is_terminating(),
            },
            Self::Order(events) => {
                let first = |(has_come, pattern): &(bool, ObjectPattern)| {
                    facts.history.iter().position(|(came, id)| came == has_come && pattern.matches(id, facts.catalog))
                };
                events.iter().map(first).collect::<Option<Vec<usize>>>().is_some_and(|times| times.is_sorted())
            }
            Self::Earlier(first, second) => {
                find(first).zip(find(second)).is_some_and(|(first, second)| first.wave() < second.wave())
            }
            Self::Ended(app, outcome) => facts.operations.get(app).is_some_and(|last| last.outcome == Some(*outcome)),
            Self::Syncing(app) => facts.operations.get(app).is_some_and(|last| {
                last.outcome.is_none()
                    && last.rollback.is_none()
                    && last.action == crate::model::operation::OperationKind::Sync
            }),
            Self::Skipped => {
                facts.operations.values().flat_map(|last| &last.steps).any(|step| step.result == Some(Verdict::Skipped))
            }
        }
    }
}
