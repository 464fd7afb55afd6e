//! The name of a step: one form for records and JSON, and one for people.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Such as `Wave 0`, `PreSync` or `Prune 30`. Records match steps by this text and scripts read it, so it is part of
/// format 1. It is displayed in fuller words, since `Prune 30` reads as a count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StepName(String);

impl StepName {
    pub fn from_stored(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// True if both end in the same wave, whatever their phases.
    pub fn has_wave_of(&self, other: &Self) -> bool {
        self.0.rsplit(' ').next() == other.0.rsplit(' ').next()
    }
}

impl fmt::Display for StepName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.rsplit_once(' ') {
            Some(("Prune first", wave)) => write!(f, "PruneFirst wave {wave}"),
            Some(("Prune last", wave)) => write!(f, "PruneLast wave {wave}"),
            Some(("Prune ns", "0")) => f.write_str("Prune namespaces"),
            Some(("Delete ns", "0")) => f.write_str("Delete namespaces"),
            Some(("Prune ns", wave)) => write!(f, "Prune namespaces, wave {wave}"),
            Some(("Delete ns", wave)) => write!(f, "Delete namespaces, wave {wave}"),
            Some((phase, wave)) if !phase.starts_with("Wave") => write!(f, "{phase} wave {wave}"),
            _ => f.write_str(&self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_name_is_shown_with_the_word_wave_and_stored_unchanged() {
        for (stored, shown) in [
            ("Wave -1", "Wave -1"),
            ("Wave 3 prunes, pass 2", "Wave 3 prunes, pass 2"),
            ("PreSync", "PreSync"),
            ("PostSync 5", "PostSync wave 5"),
            ("Prune 30", "Prune wave 30"),
            ("Prune last db/2", "PruneLast wave db/2"),
            ("Delete 0", "Delete wave 0"),
            ("Delete ns 0", "Delete namespaces"),
            ("Prune ns 10", "Prune namespaces, wave 10"),
        ] {
            let name = StepName::from_stored(stored);
            assert_eq!(name.to_string(), shown);
            assert_eq!(serde_json::to_value(&name).unwrap(), stored);
        }
    }
}
