//! Go's `fmt.Sprintf`, with the marks that it prints for mistakes, such as `%!d(float64=3)`.

use super::value::Value;
use super::{Result, budget, strconv, unicode, unsupported};

/// Rust's formatting panics for a precision that does not fit in 16 bits.
const MAX_WIDTH: usize = 10_000;

pub fn sprintf(format: &str, values: &[Value]) -> Result<String> {
    let mut reader = Reader { format, values, next: 0, is_reordered: false };
    let mut output = String::new();
    while let Some((text, rest)) = reader.format.split_once('%') {
        output += text;
        reader.format = rest;
        let Some(directive) = reader.directive()? else {
            output += "%!(NOVERB)";
            break;
        };
        match directive.verb {
            '%' => output.push('%'),
            verb => match reader.value() {
                Some(value) => output += &directive.top_level(value)?,
                None => output += &format!("%!{verb}(MISSING)"),
            },
        }
        budget::fits(output.len(), 1)?;
    }
    output += reader.format;
    let extra = values.get(reader.next..).unwrap_or_default();
    if !reader.is_reordered && !extra.is_empty() {
        let typed =
            |value: &Value| if value.is_nil() { value.to_string() } else { format!("{}={value}", value.type_name()) };
        output += &format!("%!(EXTRA {})", extra.iter().map(typed).collect::<Vec<_>>().join(", "));
    }
    Ok(output)
}

struct Reader<'a> {
    format: &'a str,
    values: &'a [Value],
    next: usize,
    is_reordered: bool,
}

impl<'a> Reader<'a> {
    fn take(&mut self, mark: char) -> bool {
        self.format.strip_prefix(mark).inspect(|rest| self.format = rest).is_some()
    }

    fn take_while(&mut self, passes: fn(char) -> bool) -> &'a str {
        let (taken, rest) = unicode::split_while(self.format, passes);
        self.format = rest;
        taken
    }

    fn value(&mut self) -> Option<&'a Value> {
        self.values.get(self.next).inspect(|_| self.next += 1)
    }

    /// A width or a precision: digits, or `*` for the next value.
    fn size(&mut self) -> Result<Option<usize>> {
        let size = if self.take('*') {
            self.value().and_then(|value| if let Value::Int(size, _) = value { (*size).try_into().ok() } else { None })
        } else {
            match self.take_while(|c| c.is_ascii_digit()) {
                "" => return Ok(None),
                digits => digits.parse().ok(),
            }
        };
        match size {
            Some(..=MAX_WIDTH) => Ok(size),
            _ => unsupported(&format!("a width or precision that is not an integer from 0 to {MAX_WIDTH}")),
        }
    }

    fn directive(&mut self) -> Result<Option<Directive>> {
        let flags = self.take_while(|c| "+-# 0".contains(c));
        let width = self.size()?;
        let precision = if self.format != "." && self.take('.') { Some(self.size()?.unwrap_or(0)) } else { None };
        if self.take('[') {
            let position = self.take_while(|c| c.is_ascii_digit()).parse().unwrap_or(0);
            let is_before_verb = self.take(']') && self.format.starts_with(|c: char| c.is_ascii_alphabetic());
            if !is_before_verb || !(1..=self.values.len()).contains(&position) {
                return unsupported("an argument index that is out of range or is not just before the verb");
            }
            (self.next, self.is_reordered) = (position - 1, true);
        }
        let Some(verb) = self.format.chars().next() else { return Ok(None) };
        self.take(verb);
        let has = |flag| flags.contains(flag);
        if "pw".contains(verb) || (has('#') && !"xXobd".contains(verb)) {
            return unsupported(&format!("the format %{flags}{verb}"));
        }
        let (is_left, is_sharp, is_spaced) = (has('-'), has('#'), has(' '));
        let (is_plus, is_zeroed) = (has('+') && verb != 'v', has('0') && !is_left);
        Ok(Some(Directive { verb, width, precision, is_left, is_sharp, is_spaced, is_plus, is_zeroed }))
    }
}

#[derive(Clone, Copy)]
struct Directive {
    verb: char,
    width: Option<usize>,
    precision: Option<usize>,
    is_left: bool,
    is_sharp: bool,
    is_spaced: bool,
    is_plus: bool,
    is_zeroed: bool,
}

impl Directive {
    fn top_level(self, value: &Value) -> Result<String> {
        match (self.verb, value.is_nil()) {
            ('T' | 'v', true) => Ok(self.padded("<nil>")),
            ('T', false) => Ok(self.padded(self.truncated(&value.type_name()))),
            (verb, true) => Ok(format!("%!{verb}(<nil>)")),
            _ => self.value(value),
        }
    }

    /// The verb applies to each item of a collection.
    fn value(self, value: &Value) -> Result<String> {
        Ok(match (value, self.verb) {
            (Value::Missing | Value::Nil, _) => "<nil>".into(),
            (Value::Bool(flag), 't' | 'v') => self.padded(&flag.to_string()),
            (Value::Int(number, _), 'd' | 'v' | 'b' | 'o' | 'x' | 'X') => self.integer(*number),
            (Value::Int(number, _), 'c' | 'q') => {
                let character = u32::try_from(*number).ok().and_then(char::from_u32).unwrap_or('\u{fffd}').to_string();
                self.padded(&if self.verb == 'c' { character } else { strconv::quote(&character, '\'', self.is_plus) })
            }
            (Value::Float(number), 'v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => self.float(*number),
            (Value::Text(_) | Value::Time(_) | Value::Version(_), 's' | 'v' | 'q' | 'x' | 'X') => {
                self.text(&value.to_string())
            }
            (Value::List(list), _) => {
                format!("[{}]", joined(list.items().iter().map(|item| self.value(item)))?)
            }
            (Value::Map(map), _) => {
                let entry = |(key, value)| Ok(format!("{}:{}", self.value(&Value::Text(key))?, self.value(&value)?));
                format!("map[{}]", joined(map.entries().into_iter().map(entry))?)
            }
            (Value::Int(..), 'O' | 'U')
            | (Value::Float(_), 'b' | 'x' | 'X')
            | (Value::Time(_) | Value::Version(_), _) => {
                return unsupported(&format!("%{} of {}", self.verb, value.type_name()));
            }
            (Value::Float(_), _) if self.is_sharp => return unsupported("the flag # for a float64"),
            (_, verb) => format!("%!{verb}({}={})", value.type_name(), Self { verb: 'v', ..self }.value(value)?),
        })
    }

    fn padded(self, text: &str) -> String {
        let fill = if self.is_zeroed { "0" } else { " " };
        let padding = fill.repeat(self.width.unwrap_or(0).saturating_sub(text.chars().count()));
        if self.is_left { format!("{text}{padding}") } else { padding + text }
    }

    fn padded_with_spaces(self, text: &str) -> String {
        Self { is_zeroed: false, ..self }.padded(text)
    }

    fn truncated(self, text: &str) -> &str {
        let end = self.precision.and_then(|count| text.char_indices().nth(count));
        end.and_then(|(end, _)| text.get(..end)).unwrap_or(text)
    }

    fn sign(self, is_negative: bool) -> &'static str {
        match (is_negative, self.is_plus, self.is_spaced) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    /// How many characters follow the sign when zeros fill the width.
    fn zeroed_width(self, sign: &str) -> usize {
        self.width.filter(|_| self.is_zeroed).unwrap_or(0).saturating_sub(sign.len())
    }

    fn integer(self, number: i64) -> String {
        if number == 0 && self.precision == Some(0) {
            return self.padded_with_spaces("");
        }
        let (size, sign) = (number.unsigned_abs(), self.sign(number < 0));
        let count = self.precision.unwrap_or(self.zeroed_width(sign));
        let (prefix, digits) = match self.verb {
            'b' => ("0b", format!("{size:0count$b}")),
            'o' => ("0", format!("{size:0count$o}")),
            'x' => ("0x", format!("{size:0count$x}")),
            'X' => ("0X", format!("{size:0count$X}")),
            _ => ("", format!("{size:0count$}")),
        };
        let prefix = if self.is_sharp && !digits.starts_with(prefix) { prefix } else { "" };
        self.padded_with_spaces(&format!("{sign}{prefix}{digits}"))
    }

    fn float(self, number: f64) -> String {
        let text = match self.verb.to_ascii_lowercase() {
            verb @ ('e' | 'f') => strconv::format_float(number.abs(), verb, self.precision.or(Some(6))),
            _ => strconv::format_float(number.abs(), 'g', self.precision),
        };
        let sign = self.sign(number.is_sign_negative() && !number.is_nan());
        if !number.is_finite() {
            let sign = if sign.is_empty() && number.is_infinite() { "+" } else { sign };
            return self.padded_with_spaces(&format!("{sign}{}", text.trim_start_matches('+')));
        }
        let text = if self.verb.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text };
        self.padded_with_spaces(&format!("{sign}{text:0>0$}", self.zeroed_width(sign)))
    }

    fn text(self, text: &str) -> String {
        match self.verb {
            'q' => self.padded(&strconv::quote(self.truncated(text), '"', self.is_plus)),
            'x' | 'X' => {
                let bytes = text.bytes().take(self.precision.unwrap_or(usize::MAX)).enumerate();
                let pairs = bytes.map(|(index, byte)| {
                    let prefix = if self.is_sharp && (self.is_spaced || index == 0) { "0x" } else { "" };
                    format!("{prefix}{byte:02x}")
                });
                let hex = pairs.collect::<Vec<_>>().join(if self.is_spaced { " " } else { "" });
                self.padded(&if self.verb == 'X' { hex.to_ascii_uppercase() } else { hex })
            }
            _ => self.padded(self.truncated(text)),
        }
    }
}

/// Stops early, since a width applies to every item.
fn joined(items: impl Iterator<Item = Result<String>>) -> Result<String> {
    let mut text = String::new();
    for (index, item) in items.enumerate() {
        text += if index > 0 { " " } else { "" };
        text += &item?;
        budget::fits(text.len(), 1)?;
    }
    Ok(text)
}
