//! One key, and how it is written.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Plain(KeyCode),
    Control(char),
}

/// Each as the config has it, and as the screen shows it.
const NAMED: [(KeyCode, &str, &str); 16] = [
    (KeyCode::Char(' '), "space", "space"),
    (KeyCode::Enter, "enter", "enter"),
    (KeyCode::Esc, "esc", "esc"),
    (KeyCode::Tab, "tab", "tab"),
    (KeyCode::BackTab, "shift-tab", "shift-tab"),
    (KeyCode::Backspace, "backspace", "backspace"),
    (KeyCode::Delete, "delete", "delete"),
    (KeyCode::Insert, "insert", "insert"),
    (KeyCode::Home, "home", "home"),
    (KeyCode::End, "end", "end"),
    (KeyCode::PageUp, "pageup", "pageup"),
    (KeyCode::PageDown, "pagedown", "pagedown"),
    (KeyCode::Up, "up", "↑"),
    (KeyCode::Down, "down", "↓"),
    (KeyCode::Left, "left", "←"),
    (KeyCode::Right, "right", "→"),
];

impl Key {
    pub fn of(event: KeyEvent) -> Option<Self> {
        match (event.code, event.modifiers.difference(KeyModifiers::SHIFT)) {
            (KeyCode::Char(c), KeyModifiers::CONTROL) => Some(Self::Control(c)),
            (code, KeyModifiers::NONE) => Some(Self::Plain(code)),
            _ => None,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Control(c) => write!(f, "ctrl-{c}"),
            Self::Plain(code) if let Some((.., shown)) = NAMED.iter().find(|(known, ..)| *known == code) => {
                f.write_str(shown)
            }
            Self::Plain(KeyCode::Char(c)) => write!(f, "{c}"),
            Self::Plain(code) => f.write_str(&code.to_string().to_lowercase()),
        }
    }
}

impl FromStr for Key {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let lower = text.to_lowercase();
        let named = NAMED.iter().find(|(_, written, shown)| lower == *written || lower == *shown);
        let control = lower.strip_prefix("ctrl-").or(lower.strip_prefix("ctrl+")).and_then(|rest| rest.parse().ok());
        let function = lower.strip_prefix('f').and_then(|number| number.parse().ok());
        match (named, text.parse::<char>(), control, function) {
            (Some((code, ..)), ..) => Ok(Self::Plain(*code)),
            (_, Ok(c), ..) if !c.is_control() => Ok(Self::Plain(KeyCode::Char(c))),
            (.., Some('i' | 'm'), _) => Err("a terminal sends that as tab or enter, so choose another key"),
            (.., Some(letter @ 'a'..='z'), _) => Ok(Self::Control(letter)),
            (.., Some(number @ 1..=12)) => Ok(Self::Plain(KeyCode::F(number))),
            _ => Err("write one character, ctrl- and a letter, f1 to f12, or a name such as space, tab or pageup"),
        }
    }
}
