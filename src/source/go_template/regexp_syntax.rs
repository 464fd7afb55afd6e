//! Rewrites a pattern from Go's syntax to that of the regex crate.
//!
//! They look alike, but Go's `\d`, `\s`, `\w` and `\b` are ASCII, its classes do not nest, and its `\<` and a
//! stray `{` stand for themselves.

use super::Result;
use super::unicode::split_while;

pub fn translate(pattern: &str) -> Result<String> {
    Translator { rest: pattern }
        .pattern()
        .ok_or_else(|| "the pattern is malformed, or has syntax that wavedeck lacks".into())
}

enum Atom {
    Literal(char),
    /// In the crate's syntax.
    Class(String),
}

impl Atom {
    fn written(self) -> String {
        match self {
            Self::Literal(c) => format!(r"\x{{{:x}}}", u32::from(c)),
            Self::Class(class) => class,
        }
    }
}

struct Translator<'a> {
    rest: &'a str,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        characters.next().inspect(|_| self.rest = characters.as_str())
    }

    fn take(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    fn take_through(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    fn pattern(&mut self) -> Option<String> {
        let mut result = String::new();
        let mut follows_repetition = false;
        while !self.rest.is_empty() {
            let repetition = self.repetition();
            if std::mem::replace(&mut follows_repetition, repetition.is_some()) && follows_repetition {
                return None;
            }
            result += &match repetition {
                Some(text) if text.split(['{', ',', '}']).any(|count| count.parse().is_ok_and(|n: u64| n > 1000)) => {
                    return None;
                }
                Some(text) => text,
                None => self.piece()?,
            };
        }
        Some(result)
    }

    fn repetition(&mut self) -> Option<String> {
        let operator = match ["*", "+", "?"].into_iter().find(|operator| self.take(operator)) {
            Some(operator) => operator.to_owned(),
            None => {
                let (counts, rest) = split_while(self.rest.strip_prefix('{')?, |c| c.is_ascii_digit() || c == ',');
                let is_count = |text: &str| text == "0" || (!text.starts_with(['0', ',']) && !text.contains(','));
                let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
                self.rest =
                    rest.strip_prefix('}').filter(|_| !least.is_empty() && is_count(least) && is_count(most))?;
                format!("{{{counts}}}")
            }
        };
        Some(if self.take("?") { operator + "?" } else { operator })
    }

    fn piece(&mut self) -> Option<String> {
        let anchors = [(r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)"), (r"\A", r"\A"), (r"\z", r"\z")];
        if let Some((_, anchor)) = anchors.into_iter().find(|(go, _)| self.take(go)) {
            return Some(anchor.into());
        }
        if self.take(r"\Q") {
            let literal = self.take_through(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            return Some(regex::escape(literal));
        }
        if self.take("(?P<") || self.take("(?<") {
            let name = self.take_through(">")?;
            return name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then(|| format!("(?P<{name}>"));
        }
        if self.take("(?") {
            let (flags, rest) = split_while(self.rest, |c| "imsU-".contains(c));
            self.rest = rest;
            return self.next().filter(|end| ":)".contains(*end)).map(|end| format!("(?{flags}{end}"));
        }
        match self.next()? {
            c @ ('(' | ')' | '|' | '.' | '^' | '$') => Some(c.into()),
            '[' => self.class(),
            '\\' => self.escape().map(Atom::written),
            c => Some(Atom::Literal(c).written()),
        }
    }

    fn class(&mut self) -> Option<String> {
        let negation = if self.take("^") { "^" } else { "" };
        let mut items = String::new();
        while items.is_empty() || !self.take("]") {
            if self.rest.strip_prefix("[:").is_some_and(|rest| rest.contains(":]")) {
                self.take("[:");
                let name = self.take_through(":]")?;
                let known = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
                known.split(' ').find(|known| *known == name.strip_prefix('^').unwrap_or(name))?;
                items += &format!("[:{name}:]");
                continue;
            }
            let atom = self.class_atom()?;
            let starts_range = matches!(atom, Atom::Literal(_)) && !self.rest.starts_with("-]") && self.take("-");
            items += &atom.written();
            if starts_range {
                let end = self.class_atom().filter(|end| matches!(end, Atom::Literal(_)))?;
                items += &format!("-{}", end.written());
            }
        }
        Some(format!("[{negation}{items}]"))
    }

    fn class_atom(&mut self) -> Option<Atom> {
        self.next().and_then(|c| if c == '\\' { self.escape() } else { Some(Atom::Literal(c)) })
    }

    fn escape(&mut self) -> Option<Atom> {
        let letter = self.next()?;
        let class = |items: &str| Atom::Class(format!("[{}{items}]", if letter.is_uppercase() { "^" } else { "" }));
        Some(match letter {
            'd' | 'D' => class("0-9"),
            's' | 'S' => class(r"\t\n\f\r "),
            'w' | 'W' => class("0-9A-Za-z_"),
            'p' | 'P' => {
                let name = if self.take("{") { self.take_through("}")?.to_owned() } else { self.next()?.into() };
                let (kind, name) = name.strip_prefix('^').map_or(('p', name.as_str()), |name| ('P', name));
                name.chars()
                    .all(|c| c.is_ascii_alphabetic() || c == '_')
                    .then(|| class(&format!(r"\{kind}{{{name}}}")))?
            }
            'x' => {
                let digits = if self.take("{") {
                    self.take_through("}")?.to_owned()
                } else {
                    [self.next()?, self.next()?].iter().collect()
                };
                Atom::Literal(char::from_u32(u32::from_str_radix(&digits, 16).ok().filter(|_| !digits.contains('+'))?)?)
            }
            '0'..='7' => {
                let more: String = self.rest.chars().take(2).take_while(|c| c.is_digit(8)).collect();
                // A single digit would be a back reference.
                (self.take(&more) && (letter == '0' || !more.is_empty())).then_some(())?;
                Atom::Literal(char::from_u32(u32::from_str_radix(&format!("{letter}{more}"), 8).ok()?)?)
            }
            'a' => Atom::Literal('\x07'),
            'f' => Atom::Literal('\x0c'),
            'n' => Atom::Literal('\n'),
            'r' => Atom::Literal('\r'),
            't' => Atom::Literal('\t'),
            'v' => Atom::Literal('\x0b'),
            _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => Atom::Literal(letter),
            _ => return None,
        })
    }
}
