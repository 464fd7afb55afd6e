//! The symbol, tone and words for each state. Colour never carries a meaning alone.

use super::styled_text::{StyledLine, styled};
use super::symbol::Symbol;
use crate::diagnose::describe::Tone;
use crate::health::{Health, Status};
use crate::model::operation::Verdict;
use crate::plan::Change;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Badge {
    pub symbol: Symbol,
    pub tone: Tone,
    pub words: String,
}

impl Badge {
    pub fn new(symbol: Symbol, tone: Tone, words: impl Into<String>) -> Self {
        Self { symbol, tone, words: words.into() }
    }

    /// It is at work, or waits for the operator.
    pub fn is_active(&self) -> bool {
        matches!(self.symbol, Symbol::WaitsForYou | Symbol::InProgress)
    }

    pub fn line(self) -> StyledLine {
        styled(self.words, self.tone)
    }
}

pub fn health(status: Status) -> Badge {
    let (symbol, tone) = match status {
        Status::Healthy => (Symbol::Good, Tone::Good),
        Status::Progressing => (Symbol::InProgress, Tone::Busy),
        Status::Suspended => (Symbol::Suspended, Tone::Busy),
        Status::Missing => (Symbol::Missing, Tone::Plain),
        Status::Degraded => (Symbol::Failed, Tone::Bad),
        Status::Unknown => (Symbol::Unknown, Tone::Busy),
    };
    Badge::new(symbol, tone, format!("{status:?}"))
}

/// The same for one object, which no rule may have judged.
pub fn of_object(its_health: &Health) -> Badge {
    if its_health.is_checked {
        health(its_health.status)
    } else {
        Badge::new(Symbol::NotChecked, Tone::Plain, its_health.word())
    }
}

pub fn change(change: Change) -> Badge {
    match change {
        Change::Create => Badge::new(Symbol::Create, Tone::Good, "will be created"),
        Change::Apply | Change::Update => Badge::new(Symbol::Change, Tone::Busy, "will be changed"),
        Change::Recreate => Badge::new(Symbol::Recreate, Tone::Bad, "will be deleted and recreated"),
        Change::Delete => Badge::new(Symbol::Delete, Tone::Bad, "will be deleted"),
        Change::Unchanged => Badge::new(Symbol::Unchanged, Tone::Plain, "unchanged"),
        Change::Unknown => Badge::new(Symbol::Unknown, Tone::Busy, "not compared"),
    }
}

/// None is a step that has not ended.
pub fn verdict(result: Option<Verdict>) -> Badge {
    let (symbol, tone) = match result {
        Some(Verdict::Succeeded) => (Symbol::Good, Tone::Good),
        Some(Verdict::Failed) => (Symbol::Failed, Tone::Bad),
        Some(Verdict::Skipped) => (Symbol::Skipped, Tone::Busy),
        Some(Verdict::Stopped) => (Symbol::Stopped, Tone::Busy),
        None => (Symbol::InProgress, Tone::Busy),
    };
    Badge::new(symbol, tone, result.map_or("under way", Verdict::words))
}
