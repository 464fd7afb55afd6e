//! Argo CD's `toYaml`: a value goes through JSON, and go-yaml lays it out, folding lines after 80 columns.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;

use super::functions::Arity::Exactly;
use super::functions::Function;
use super::unicode::{DIGIT, LETTER};
use super::value::Value;
use super::{Result, budget, date_layout, json, strconv, unsupported};
use crate::source::scalar::Scalar;

pub const FUNCTIONS: &[Function] = &[("toYaml", Exactly(1), |a| {
    let mut writer = Writer::default();
    writer.value(&a.any(0), Place::Root)?;
    Ok(writer.text.strip_suffix('\n').unwrap_or(&writer.text).into())
})];

const WIDTH: usize = 80;

/// What a value follows, and the column where that starts.
#[derive(Clone, Copy)]
enum Place {
    Root,
    Dash(usize),
    Key(usize),
}

#[derive(Default)]
struct Writer {
    text: String,
    column: usize,
}

impl Writer {
    fn push(&mut self, text: &str) {
        self.text += text;
        self.column += text.chars().count();
    }

    fn line_break(&mut self) {
        self.text.push('\n');
        self.column = 0;
    }

    fn new_line(&mut self, indent: usize) -> Result<()> {
        if self.column > 0 {
            self.line_break();
        }
        self.push(&" ".repeat(indent));
        budget::fits(self.text.len(), 1)
    }

    fn value(&mut self, value: &Value, place: Place) -> Result<()> {
        let inner = match place {
            Place::Root => 0,
            Place::Dash(column) | Place::Key(column) => column + 2,
        };
        let is_under_key = matches!(place, Place::Key(_));
        match value {
            Value::List(list) if value.is_true() => {
                let indent = if let Place::Key(column) = place { column } else { inner };
                for (index, item) in list.items().iter().enumerate() {
                    if index > 0 || is_under_key {
                        self.new_line(indent)?;
                    }
                    self.push("- ");
                    self.value(item, Place::Dash(indent))?;
                }
            }
            Value::Map(map) if value.is_true() => {
                for (index, (key, item)) in sorted(map.entries())?.iter().enumerate() {
                    if index > 0 || is_under_key {
                        self.new_line(inner)?;
                    }
                    if key.len() > 128 || key.contains(['\n', '\r']) {
                        return unsupported("a YAML key of several lines or over 128 bytes");
                    }
                    self.string(key, None)?;
                    self.push(":");
                    self.value(item, Place::Key(inner))?;
                }
            }
            _ => {
                self.push(if is_under_key { " " } else { "" });
                match value {
                    Value::List(list) if !list.is_nil => self.push("[]"),
                    Value::Map(map) if !map.is_nil => self.push("{}"),
                    Value::Missing | Value::Nil | Value::List(_) | Value::Map(_) => self.push("null"),
                    Value::Bool(_) | Value::Int(..) => self.push(&value.to_string()),
                    Value::Float(number) => match Scalar::plain(&json::number(*number)?) {
                        Scalar::Int(whole) => self.push(&whole.to_string()),
                        _ => self.push(&strconv::format_float(*number, 'g', None)),
                    },
                    _ => self.string(&json::as_text(value), Some(inner.max(2)))?,
                }
            }
        }
        Ok(())
    }

    /// `indent` is for further lines. A key has none.
    fn string(&mut self, text: &str, indent: Option<usize>) -> Result<()> {
        if text.contains(|c| {
            matches!(c, '\x7f'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        }) {
            return unsupported("Unicode's control characters and line separators in YAML");
        }
        let needs_escapes = !text.chars().all(is_printable);
        match indent {
            Some(indent) if text.contains('\n') && !needs_escapes && !text.ends_with(' ') && !text.contains(" \n") => {
                self.literal(text, indent)
            }
            _ if needs_escapes || text.contains('\n') || looks_typed(text) => self.folded(text, "\"", indent),
            _ if has_indicator(text) => self.folded(text, "'", indent),
            _ => self.folded(text, "", indent),
        }
    }

    fn literal(&mut self, text: &str, indent: usize) -> Result<()> {
        self.push(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        self.push(match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        });
        for line in text.split('\n') {
            self.line_break();
            if !line.is_empty() {
                self.new_line(indent)?;
                self.push(line);
            }
        }
        Ok(())
    }

    fn folded(&mut self, text: &str, quote: &str, indent: Option<usize>) -> Result<()> {
        self.push(quote);
        let mut characters = text.chars().peekable();
        let mut previous = ' ';
        while let Some(c) = characters.next() {
            let next = characters.peek().copied();
            let may_fold = c == ' ' && previous != ' ' && next.is_some_and(|next| next != ' ' || quote == "\"");
            match (indent, quote) {
                (Some(indent), _) if may_fold && self.column > WIDTH => {
                    self.new_line(indent)?;
                    self.push(if next == Some(' ') { "\\" } else { "" });
                }
                (_, "\"") => self.push(&escaped(c)),
                (_, "'") if c == '\'' => self.push("''"),
                _ => self.push(c.encode_utf8(&mut [0; 4])),
            }
            previous = c;
        }
        self.push(quote);
        Ok(())
    }
}

/// go-yaml escapes tabs and emoji too.
fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='\u{fffd}')
}

fn escaped(c: char) -> String {
    match ("\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\".chars().zip("0abtnvfre\"\\".chars())).find(|(known, _)| *known == c) {
        Some((_, letter)) => format!("\\{letter}"),
        None if is_printable(c) => c.into(),
        None if c.is_ascii() => format!("\\x{:02X}", u32::from(c)),
        None => format!("\\U{:08X}", u32::from(c)),
    }
}

/// Without quotes, some reader would take it for another type.
fn looks_typed(text: &str) -> bool {
    static BASE_60: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$").ok());
    let timestamps =
        ["2006-1-2T15:4:5.999999999Z07:00", "2006-1-2t15:4:5.999999999Z07:00", "2006-1-2 15:4:5.999999999", "2006-1-2"];
    !matches!(Scalar::plain(text), Scalar::Text(_))
        || (text.contains(':') && BASE_60.as_ref().is_some_and(|pattern| pattern.is_match(text)))
        || timestamps.iter().any(|layout| date_layout::is_match(text, layout))
}

/// Without quotes, it would be read as YAML's own syntax.
fn has_indicator(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

/// By insertion, since Rust's sort may panic on an order that is not total, and go-yaml's is not.
fn sorted<Key: AsRef<str>>(entries: Vec<(Key, Value)>) -> Result<Vec<(Key, Value)>> {
    budget::fits(entries.len(), 10 * budget::STEP)?;
    let mut sorted: Vec<(Key, Value)> = Vec::new();
    for entry in entries {
        let place = sorted.partition_point(|(key, _)| natural_order(key.as_ref(), entry.0.as_ref()).is_lt());
        sorted.insert(place, entry);
    }
    Ok(sorted)
}

/// Where two keys first differ, letters come last and a run of digits counts as a number.
fn natural_order(left: &str, right: &str) -> Ordering {
    let Some(((at, a), b)) = left.char_indices().zip(right.chars()).find(|((_, a), b)| a != b) else {
        return left.len().cmp(&right.len());
    };
    if LETTER.has(a) || LETTER.has(b) {
        return (LETTER.has(a), a).cmp(&(LETTER.has(b), b));
    }
    let mut shared_digits = left.get(..at).unwrap_or_default().chars().rev().take_while(|c| DIGIT.has(*c));
    // A zero inside a number is no leading zero.
    let start = i64::from((a == '0' || b == '0') && shared_digits.any(|c| c != '0'));
    let number = |text: &str| {
        let digits = text.get(at..).unwrap_or_default().chars().take_while(|c| DIGIT.has(*c));
        digits.fold((start, 0_usize), |(number, count), c| {
            (number.wrapping_mul(10).wrapping_add(c as i64 - '0' as i64), count + 1)
        })
    };
    (number(left), a).cmp(&(number(right), b))
}
