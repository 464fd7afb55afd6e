//! Splits a template into text and the tokens of its actions.

use super::value::Value;
use super::{Result, strconv, unicode, unsupported};

#[derive(Clone, PartialEq)]
pub enum Token<'a> {
    Text(&'a str),
    Open,
    Close,
    /// It matters: `.a.b` is one operand and `.a .b` is two.
    Space,
    /// One of `|(),=.` or `:=`.
    Mark(&'a str),
    Word(&'a str),
    Field(&'a str),
    Variable(&'a str),
    Constant(Value),
}

const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

pub fn tokens(mut text: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    while let Some((before, action)) = text.split_once("{{") {
        let trimmed = action.strip_prefix('-').and_then(|action| action.strip_prefix(SPACES));
        tokens.push(Token::Text(if trimmed.is_some() { before.trim_end_matches(SPACES) } else { before }));
        let action = trimmed.unwrap_or(action);
        text = match action.strip_prefix("/*") {
            Some(comment) => {
                let (_, rest) = comment.split_once("*/").ok_or("unclosed comment")?;
                after_close(rest).ok_or("comment ends before closing delimiter")?
            }
            None => read_action(action, &mut tokens)?,
        };
    }
    tokens.push(Token::Text(text));
    Ok(tokens)
}

/// What follows the closing delimiter, if `text` starts with one.
fn after_close(text: &str) -> Option<&str> {
    let trimming = text.strip_prefix(SPACES).and_then(|text| text.strip_prefix("-}}"));
    trimming.map(|rest| rest.trim_start_matches(SPACES)).or_else(|| text.strip_prefix("}}"))
}

fn read_action<'a>(mut text: &'a str, tokens: &mut Vec<Token<'a>>) -> Result<&'a str> {
    tokens.push(Token::Open);
    loop {
        if let Some(rest) = after_close(text) {
            tokens.push(Token::Close);
            return Ok(rest);
        }
        let (token, rest) = read_token(text)?;
        if token != Token::Space || tokens.last() != Some(&Token::Space) {
            tokens.push(token);
        }
        text = rest;
    }
}

fn read_token(text: &str) -> Result<(Token<'_>, &str)> {
    let mut characters = text.chars();
    let first = characters.next().ok_or("unclosed action")?;
    let rest = characters.as_str();
    if let Some(mark) = ["|", "(", ")", ",", "=", ":="].into_iter().find(|mark| text.starts_with(mark)) {
        return Ok((Token::Mark(mark), text.get(mark.len()..).unwrap_or_default()));
    }
    match first {
        _ if SPACES.contains(&first) => Ok((Token::Space, rest)),
        '`' => {
            let (raw, rest) = rest.split_once('`').ok_or("unterminated raw quoted string")?;
            Ok((Token::Constant(raw.replace('\r', "").into()), rest))
        }
        '"' => strconv::unquote(rest, '"').map(|(text, rest)| (Token::Constant(text.into()), rest)),
        '\'' => {
            let (text, rest) = strconv::unquote(rest, '\'')?;
            let character: char = text.parse().map_err(|_| "malformed character constant")?;
            Ok((Token::Constant(Value::int(u32::from(character).into())), rest))
        }
        '$' => word(rest).map(|(name, rest)| (Token::Variable(name), rest)),
        '.' if !rest.starts_with(|c: char| c.is_ascii_digit()) => {
            word(rest).map(|(name, rest)| (if name.is_empty() { Token::Mark(".") } else { Token::Field(name) }, rest))
        }
        '.' | '+' | '-' | '0'..='9' => number(text).map(|(number, rest)| (Token::Constant(number), rest)),
        _ => word(text).and_then(|(name, rest)| match name {
            "" => Err(format!("unexpected {first:?} in an action")),
            "true" | "false" => Ok((Token::Constant((name == "true").into()), rest)),
            "nil" => Ok((Token::Constant(Value::Nil), rest)),
            _ => Ok((Token::Word(name), rest)),
        }),
    }
}

fn word(text: &str) -> Result<(&str, &str)> {
    let (name, rest) = unicode::split_while(text, unicode::is_word);
    match rest.chars().next() {
        Some(next) if !SPACES.contains(&next) && !".,|:()".contains(next) && !rest.starts_with("}}") => {
            Err(format!("bad character {next:?}"))
        }
        _ => Ok((name, rest)),
    }
}

fn number(text: &str) -> Result<(Value, &str)> {
    let mut previous = 'e';
    let (literal, rest) = unicode::split_while(text, |c| {
        let follows_exponent = matches!(std::mem::replace(&mut previous, c), 'e' | 'E');
        unicode::is_word(c) || c == '.' || (follows_exponent && matches!(c, '+' | '-'))
    });
    let is_hex = literal.contains(['x', 'X']);
    let value = match strconv::parse_int(literal) {
        // Go takes the `e` of a signed hexadecimal number for an exponent.
        Some(number) if literal.starts_with(['+', '-']) && literal.contains(['e', 'E']) => Some((number as f64).into()),
        Some(number) => i64::try_from(number).ok().map(Value::int),
        None if literal.ends_with('i') || (is_hex && literal.contains(['p', 'P'])) => {
            return unsupported("complex and hexadecimal floating-point constants");
        }
        None if literal.contains(['.', 'e', 'E']) => strconv::parse_decimal(literal).map(Value::Float),
        None => None,
    };
    Ok((value.ok_or("bad number syntax")?, rest))
}
