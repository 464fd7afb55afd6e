//! The symbols that stand beside an app, a step or an object. Each has one meaning, and the help's legend lists them.

use std::fmt;

use crate::diagnose::describe::Tone;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symbol {
    Good,
    Failed,
    InProgress,
    Retrying,
    WaitsForYou,
    WaitsForApp,
    NotStarted,
    OutOfSync,
    Missing,
    Suspended,
    Stopped,
    Skipped,
    RolledBack,
    #[default]
    Unknown,
    NotChecked,
    Create,
    Change,
    Recreate,
    Delete,
    Unchanged,
    Marked,
    Overtook,
    ByHand,
}

pub struct Meaning {
    pub symbol: Symbol,
    pub glyph: &'static str,
    pub ascii: char,
    pub tone: Tone,
    pub words: &'static str,
}

const fn meaning(symbol: Symbol, glyph: &'static str, ascii: char, tone: Tone, words: &'static str) -> Meaning {
    Meaning { symbol, glyph, ascii, tone, words }
}

/// In the order of [`Symbol`].
pub static LEGEND: [Meaning; 23] = [
    meaning(Symbol::Good, "✔", 'v', Tone::Good, "went well, or healthy"),
    meaning(Symbol::Failed, "✖", 'X', Tone::Bad, "failed, or Degraded"),
    meaning(Symbol::InProgress, "◐", '*', Tone::Busy, "in progress"),
    meaning(Symbol::Retrying, "↻", 'r', Tone::Busy, "retrying"),
    meaning(Symbol::WaitsForYou, "◆", 'Y', Tone::Busy, "waits for you"),
    meaning(Symbol::WaitsForApp, "◌", 'w', Tone::Plain, "waits for another app"),
    meaning(Symbol::NotStarted, "○", 'o', Tone::Plain, "not started"),
    meaning(Symbol::OutOfSync, "≠", '%', Tone::Plain, "out of sync"),
    meaning(Symbol::Missing, "∅", '0', Tone::Plain, "missing"),
    meaning(Symbol::Suspended, "‖", '"', Tone::Busy, "suspended"),
    meaning(Symbol::Stopped, "■", 'S', Tone::Busy, "stopped"),
    meaning(Symbol::Skipped, "»", '/', Tone::Busy, "skipped"),
    meaning(Symbol::RolledBack, "↶", 'B', Tone::Busy, "rolled back"),
    meaning(Symbol::Unknown, "?", '?', Tone::Busy, "unknown"),
    meaning(Symbol::NotChecked, "·", '.', Tone::Plain, "has no health check"),
    meaning(Symbol::Create, "+", '+', Tone::Good, "will be created"),
    meaning(Symbol::Change, "~", '~', Tone::Busy, "will be changed"),
    meaning(Symbol::Recreate, "!", '!', Tone::Bad, "will be recreated"),
    meaning(Symbol::Delete, "−", '-', Tone::Bad, "will be deleted"),
    meaning(Symbol::Unchanged, "=", '=', Tone::Plain, "stays as it is"),
    meaning(Symbol::Marked, "●", '@', Tone::Accent, "marked"),
    meaning(Symbol::Overtook, "⚑", 'F', Tone::Bad, "began out of order"),
    meaning(Symbol::ByHand, "•", '&', Tone::Accent, "a person's action"),
];

impl Symbol {
    pub fn meaning(self) -> &'static Meaning {
        LEGEND.iter().find(|meaning| meaning.symbol == self).unwrap_or(&LEGEND[0])
    }
}

impl AsRef<str> for Symbol {
    fn as_ref(&self) -> &str {
        self.meaning().glyph
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_symbols_look_alike_in_either_form() {
        for (at, meaning) in LEGEND.iter().enumerate() {
            assert_eq!(meaning.symbol as usize, at);
            assert!(LEGEND[..at].iter().all(|other| other.glyph != meaning.glyph && other.ascii != meaning.ascii));
        }
        assert_eq!(Symbol::ByHand as usize, LEGEND.len() - 1);
    }
}
