//! Characters as Go's `unicode` package sees them, and strings as Go indexes them.

use std::sync::LazyLock;

use regex::Regex;

use super::{Result, unsupported};

/// Unicode's general categories, which Rust's own `is_uppercase` and the like go beyond.
pub struct Class(LazyLock<Option<Regex>>);

impl Class {
    pub fn has(&self, c: char) -> bool {
        self.0.as_ref().is_some_and(|class| class.is_match(c.encode_utf8(&mut [0; 4])))
    }
}

pub static LETTER: Class = Class(LazyLock::new(|| Regex::new(r"\pL").ok()));
pub static UPPER: Class = Class(LazyLock::new(|| Regex::new(r"\p{Lu}").ok()));
pub static LOWER: Class = Class(LazyLock::new(|| Regex::new(r"\p{Ll}").ok()));
pub static TITLE: Class = Class(LazyLock::new(|| Regex::new(r"\p{Lt}").ok()));
pub static DIGIT: Class = Class(LazyLock::new(|| Regex::new(r"\p{Nd}").ok()));
pub static PUNCTUATION: Class = Class(LazyLock::new(|| Regex::new(r"\pP").ok()));
static GRAPHIC: Class = Class(LazyLock::new(|| Regex::new(r"[\pL\pM\pN\pP\pS]").ok()));

pub fn is_printable(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_control() } else { GRAPHIC.has(c) }
}

/// A letter, a digit or `_`.
pub fn is_word(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphanumeric() || c == '_' } else { LETTER.has(c) || DIGIT.has(c) }
}

pub fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// Go maps one character to one, so `ß` stays.
pub fn upper(c: char) -> char {
    let shifted = |by: u32| char::from_u32(u32::from(c) + by).unwrap_or(c);
    match c {
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
        'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
        _ if c.to_uppercase().len() > 1 => c,
        _ => c.to_uppercase().next().unwrap_or(c),
    }
}

/// It differs from the upper case for digraphs and for Georgian.
pub fn title(c: char) -> char {
    match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        'ა'..='ჿ' => c,
        _ => upper(c),
    }
}

/// The longest start whose characters all pass, and the rest.
pub fn split_while(text: &str, mut passes: impl FnMut(char) -> bool) -> (&str, &str) {
    text.find(|c| !passes(c)).and_then(|end| text.split_at_checked(end)).unwrap_or((text, ""))
}

/// A Go string may hold any bytes.
pub fn text_of(bytes: impl Into<Vec<u8>>) -> Result<String> {
    String::from_utf8(bytes.into()).or_else(|_| unsupported("strings that are not UTF-8, such as half a character"))
}

/// Go's `text[start:end]`.
pub fn cut(text: &str, start: i64, end: i64) -> Result<String> {
    let bytes = usize::try_from(start).ok().zip(usize::try_from(end).ok());
    text_of(bytes.and_then(|(start, end)| text.as_bytes().get(start..end)).ok_or("slice bounds out of range")?)
}
