//! Our own YAML files: the config, themes and lessons. A mistake is reported by its line.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer};

use crate::model::{Diagnostic, text};
use crate::source::decode;

pub struct File {
    pub label: Arc<str>,
    pub text: String,
}

impl File {
    pub fn new(label: &str, text: &str) -> Self {
        Self { label: label.into(), text: text.into() }
    }

    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let label = path.to_string_lossy().into();
        let bytes = std::fs::read(path)
            .map_err(|error| Diagnostic::at(&label, 0, format!("it cannot be read: {error}")).fix("check the path"))?;
        Ok(Self { text: decode::text(&label, &bytes)?.into_owned(), label })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        serde_yaml::from_str(&self.text).map_err(|error| {
            let message = error.to_string();
            let message = message.split(" at line ").next().unwrap_or_default();
            let mut words = message.split('`').skip(1).step_by(2);
            let meant =
                words.next().filter(|_| message.contains("unknown ")).and_then(|word| text::nearest(word, words));
            let line = error.location().map_or(0, |location| location.line());
            let usual = decode::damage(&self.text, line).unwrap_or("fix or remove that line");
            let fix = meant.map_or(usual.into(), |meant| format!("did you mean {meant}?"));
            Diagnostic::at(&self.label, self.repetition(message, line).unwrap_or(line), message).fix(fix)
        })
    }

    /// The parser places a repeated key at the start of its map.
    fn repetition(&self, message: &str, start: usize) -> Option<usize> {
        let key = format!("{}:", message.split_once("duplicate field `")?.1.trim_end_matches('`'));
        let lines = self.text.lines().zip(1..).skip(start.saturating_sub(1));
        Some(lines.filter(|(line, _)| line.trim_start_matches([' ', '-']).starts_with(&key)).nth(1)?.1)
    }

    /// Places a mistake that shows only after parsing, at the first line that holds these words.
    pub fn blame(&self, words: &str, problem: Diagnostic) -> Diagnostic {
        let line = self
            .text
            .lines()
            .position(|line| line.contains(words) && !line.trim_start().starts_with('#'))
            .map_or(0, |index| index + 1);
        Diagnostic { origin: problem.origin.clone().or(Diagnostic::at(&self.label, line, "").origin), ..problem }
    }

    /// The same for one entry of a map at the top of the file. Of an entry that is repeated, it takes the last.
    pub fn blame_entry(&self, map: &str, name: &str, problem: Diagnostic) -> Diagnostic {
        let is_key = |line: &str, key: &str| {
            line.split_once(':').is_some_and(|(it, _)| it.trim_matches([' ', '"', '\'']) == key)
        };
        let mut lines = self.text.lines().zip(1..).skip_while(|(line, _)| !is_key(line, map));
        let heading = lines.next();
        let inside = lines.take_while(|(line, _)| line.is_empty() || line.starts_with([' ', '#']));
        let line = inside.filter(|(line, _)| is_key(line, name)).last().or(heading).map_or(0, |(_, number)| number);
        Diagnostic { origin: Diagnostic::at(&self.label, line, "").origin, ..problem }
    }
}

/// A value that is read from text while the parser still stands on it, so that its error has the right line.
#[derive(Clone, Debug)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<T: FromStr<Err: fmt::Display>> de::Visitor<'_> for Visitor<T> {
            type Value = Parsed<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a line of text")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                text.parse().map(Parsed).map_err(|error| E::custom(format!("{text:?}: {error}")))
            }
        }

        deserializer.deserialize_str(Visitor(PhantomData))
    }
}
