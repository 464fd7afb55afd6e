//! Numbers and quoted strings, as Go's `strconv` reads and writes them.

use super::{Result, unicode};

/// An integer with an optional sign, a prefix for its base, and `_` between digits. It fits in 64 bits and a sign.
pub fn parse_int(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let (radix, digits) = [(16, "0x"), (8, "0o"), (2, "0b")]
        .into_iter()
        .find_map(|(radix, prefix)| Some((radix, unsigned.strip_prefix(prefix)?)))
        .unwrap_or((if unsigned.starts_with('0') { 8 } else { 10 }, &unsigned));
    if unsigned.split('_').any(str::is_empty) || digits.contains('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(&digits.replace('_', ""), radix).ok()?);
    Some(if text.starts_with('-') { -size } else { size })
}

/// A finite decimal number, with `_` allowed between digits.
pub fn parse_decimal(text: &str) -> Option<f64> {
    let is_digit = |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_digit);
    let is_grouped = text.match_indices('_').all(|(at, _)| is_digit(at.checked_sub(1)) && is_digit(Some(at + 1)));
    text.replace('_', "").parse().ok().filter(|number: &f64| is_grouped && number.is_finite())
}

/// The digits before the exponent, and the exponent. Without a precision, the fewest digits that read back.
pub fn scientific(number: f64, precision: Option<usize>) -> (String, i64) {
    let rounded = |precision: usize| format!("{number:.precision$e}");
    let text = precision.map(rounded).unwrap_or_else(|| {
        // Between two candidates that are equally near, Rust's shortest form goes up and Go's goes to the even one.
        let shortest = format!("{number:e}");
        let count = shortest.bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).count();
        Some(rounded(count.saturating_sub(1))).filter(|even| even.parse() == Ok(number)).unwrap_or(shortest)
    });
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

/// The fewest digits that read back, without an exponent.
pub fn positional(number: f64) -> String {
    let (digits, exponent) = scientific(number, None);
    let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    match usize::try_from(places - exponent) {
        Ok(_) if exponent < 0 => {
            let (sign, digits) = digits.strip_prefix('-').map_or(("", digits.as_str()), |digits| ("-", digits));
            format!("{sign}0.{}{}", "0".repeat(exponent.unsigned_abs() as usize - 1), digits.replace('.', ""))
        }
        Ok(decimals @ 1..) => {
            let mut text = digits.replace('.', "");
            text.insert(text.len().saturating_sub(decimals), '.');
            text
        }
        _ => digits.replace('.', "") + &"0".repeat((exponent - places).unsigned_abs() as usize),
    }
}

/// `verb` is `e`, `f` or `g`.
pub fn format_float(number: f64, verb: char, precision: Option<usize>) -> String {
    let with_exponent = |(digits, exponent): (String, i64)| format!("{digits}e{exponent:+03}");
    match (verb, precision) {
        _ if number.is_nan() => "NaN".into(),
        _ if number.is_infinite() => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
        ('e', _) => with_exponent(scientific(number, precision)),
        ('f', Some(precision)) => format!("{number:.precision$}"),
        (_, None) => match scientific(number, None) {
            (_, -4..6) => positional(number),
            parts => with_exponent(parts),
        },
        (_, Some(precision)) => {
            let trimmed = |text: String| {
                if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
            };
            let decimals = precision.saturating_sub(1);
            let (digits, exponent) = scientific(number, Some(decimals));
            match usize::try_from(decimals as i64 - exponent) {
                Ok(decimals) if exponent >= -4 => trimmed(format!("{number:.decimals$}")),
                _ => with_exponent((trimmed(digits), exponent)),
            }
        }
    }
}

const ESCAPES: [(char, char); 8] =
    [('a', '\x07'), ('b', '\x08'), ('f', '\x0c'), ('n', '\n'), ('r', '\r'), ('t', '\t'), ('v', '\x0b'), ('\\', '\\')];

pub fn quote(text: &str, mark: char, is_ascii_only: bool) -> String {
    let mut quoted = String::from(mark);
    for c in text.chars() {
        match (ESCAPES.iter().find(|(_, escaped)| *escaped == c), u32::from(c)) {
            (Some((letter, _)), _) => quoted.extend(['\\', *letter]),
            _ if c == mark => quoted.extend(['\\', c]),
            _ if unicode::is_printable(c) && (c.is_ascii() || !is_ascii_only) => quoted.push(c),
            (_, code @ ..0x80) => quoted += &format!("\\x{code:02x}"),
            (_, code @ ..0x10000) => quoted += &format!("\\u{code:04x}"),
            (_, code) => quoted += &format!("\\U{code:08x}"),
        }
    }
    quoted.push(mark);
    quoted
}

/// Reads up to the closing `mark`, and also gives what follows it.
pub fn unquote(text: &str, mark: char) -> Result<(String, &str)> {
    let mut bytes = Vec::new();
    let mut characters = text.chars();
    loop {
        let character = match characters.next().filter(|c| *c != '\n').ok_or("unterminated quoted string")? {
            c if c == mark => return Ok((unicode::text_of(bytes)?, characters.as_str())),
            '\\' => {
                let (escaped, rest) = escape(characters.as_str(), mark).ok_or("invalid escape in a quoted string")?;
                characters = rest.chars();
                match escaped {
                    Escaped::Byte(byte) if mark == '"' => {
                        bytes.push(byte);
                        continue;
                    }
                    Escaped::Byte(byte) => byte.into(),
                    Escaped::Character(c) => c,
                }
            }
            c => c,
        };
        bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
    }
}

enum Escaped {
    Byte(u8),
    Character(char),
}

/// `text` starts after the backslash.
fn escape(text: &str, mark: char) -> Option<(Escaped, &str)> {
    let mut characters = text.chars();
    let (letter, rest) = (characters.next()?, characters.as_str());
    let ((digits, rest), radix) = match letter {
        '0'..='7' => (text.split_at_checked(3)?, 8),
        'x' => (rest.split_at_checked(2)?, 16),
        'u' => (rest.split_at_checked(4)?, 16),
        'U' => (rest.split_at_checked(8)?, 16),
        _ if letter == mark => return Some((Escaped::Character(mark), rest)),
        _ => return ESCAPES.iter().find(|(known, _)| *known == letter).map(|(_, c)| (Escaped::Character(*c), rest)),
    };
    let code = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    match letter {
        'u' | 'U' => Some((Escaped::Character(char::from_u32(code)?), rest)),
        _ => Some((Escaped::Byte(code.try_into().ok()?), rest)),
    }
}
