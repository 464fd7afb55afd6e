//! Sprig's functions that change the case of letters and the joints between words.

use std::collections::VecDeque;

use super::functions::Arity::Exactly;
use super::functions::Function;
use super::unicode::{self, LETTER, LOWER, PUNCTUATION, TITLE, UPPER, lower, split_while, title, upper};
use super::value::Value;
use super::{Result, unsupported};

pub const FUNCTIONS: &[Function] = &[
    ("lower", Exactly(1), |a| Ok(mapped(a.text(0)?, |_, c| lower(c)))),
    ("upper", Exactly(1), |a| Ok(mapped(a.text(0)?, |_, c| upper(c)))),
    ("title", Exactly(1), |a| {
        let ends_word = |c: char| if c.is_ascii() { !unicode::is_word(c) } else { c.is_whitespace() };
        Ok(mapped(a.text(0)?, |previous, c| if ends_word(previous) { title(c) } else { c }))
    }),
    ("untitle", Exactly(1), |a| {
        Ok(mapped(a.text(0)?, |previous, c| if previous.is_whitespace() { lower(c) } else { c }))
    }),
    ("swapcase", Exactly(1), |a| Ok(mapped(a.text(0)?, swapped))),
    ("camelcase", Exactly(1), |a| Ok(pascal_case(a.text(0)?).into())),
    ("snakecase", Exactly(1), |a| Ok(connected(a.text(0)?, '_')?.into())),
    ("kebabcase", Exactly(1), |a| Ok(connected(a.text(0)?, '-')?.into())),
];

/// `change` also gets the character before, which is a space at the start.
fn mapped(text: &str, change: impl Fn(char, char) -> char) -> Value {
    " ".chars()
        .chain(text.chars())
        .zip(text.chars())
        .map(|(previous, c)| change(previous, c))
        .collect::<String>()
        .into()
}

fn swapped(previous: char, c: char) -> char {
    match c {
        _ if UPPER.has(c) || TITLE.has(c) => lower(c),
        _ if !LOWER.has(c) => c,
        _ if previous.is_whitespace() => title(c),
        _ => upper(c),
    }
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// One connector goes from between two words. The capitals that start a word become one.
fn pascal_case(text: &str) -> String {
    let (leading, mut rest) = split_while(text, is_connector);
    let mut result = leading.to_owned();
    if rest.is_empty() {
        // Sprig repeats the last character of a text that has no word.
        result.extend(leading.chars().next_back());
    }
    while !rest.is_empty() {
        let (word, after) = split_while(rest, |c| !is_connector(c));
        let mut in_capitals = true;
        for (index, c) in word.chars().enumerate() {
            in_capitals &= UPPER.has(c);
            result.push(match index {
                0 => upper(c),
                _ if in_capitals => lower(c),
                _ => c,
            });
        }
        let (connectors, after) = split_while(after, is_connector);
        result += connectors;
        if !after.is_empty() {
            result.pop();
        }
        rest = after;
    }
    result
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Connector,
    Punctuation,
    Capital,
    Small,
    Number,
    Other,
}

fn kind(c: char) -> Kind {
    let is_han = matches!(c, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}');
    match c {
        _ if is_connector(c) => Kind::Connector,
        _ if PUNCTUATION.has(c) => Kind::Punctuation,
        _ if UPPER.has(c) => Kind::Capital,
        _ if LETTER.has(c) && !is_han => Kind::Small,
        _ if c.is_numeric() => Kind::Number,
        _ => Kind::Other,
    }
}

/// `HTTPStatus2` is `HTTP`, `Status` and `2`.
fn words(mut text: &str) -> VecDeque<(Kind, &str)> {
    let mut words = VecDeque::new();
    while let Some(first) = text.chars().next().map(kind) {
        let (run, rest) =
            split_while(text, |c| if first == Kind::Punctuation { PUNCTUATION.has(c) } else { kind(c) == first });
        let small = if first == Kind::Capital { split_while(rest, |c| kind(c) == Kind::Small).0 } else { "" };
        let length = match run.char_indices().next_back() {
            Some((last @ 1.., _)) if !small.is_empty() => last,
            _ => run.len() + small.len(),
        };
        let (word, rest) = text.split_at_checked(length).unwrap_or((text, ""));
        words.push_back((first, word));
        text = rest;
    }
    words
}

/// A number joins the word before it, unless small letters follow: `Bld4Floor3rd` is `bld4_floor_3rd`.
fn connected(text: &str, connector: char) -> Result<String> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return unsupported("the character U+FFFD here");
    }
    let mut words = words(text);
    let mut result = String::new();
    while let Some((kind, word)) = words.pop_front() {
        result.extend(word.chars().map(|c| match kind {
            Kind::Connector => connector,
            Kind::Capital => lower(c),
            _ => c,
        }));
        let ahead = |index: usize| words.get(index).map(|(kind, _)| *kind);
        let joining = match kind {
            Kind::Connector | Kind::Punctuation => continue,
            Kind::Number => words.iter().take_while(|(kind, _)| matches!(kind, Kind::Small | Kind::Number)).count(),
            _ => usize::from(ahead(0) == Some(Kind::Number) && ahead(1) != Some(Kind::Small)),
        };
        result.extend(words.drain(..joining).map(|(_, word)| word));
        if words.front().is_some_and(|(kind, _)| !matches!(kind, Kind::Connector | Kind::Punctuation)) {
            result.push(connector);
        }
    }
    Ok(result)
}
