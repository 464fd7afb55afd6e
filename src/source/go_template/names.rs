//! Argo CD's own functions for making names.

use super::Result;
use super::arguments::Arguments;
use super::functions::Arity::{AtLeast, Exactly};
use super::functions::Function;
use super::unicode::{cut, lower};
use super::value::{Integer, Value};

pub const FUNCTIONS: &[Function] = &[
    ("normalize", Exactly(1), |a| Ok(normalized(a.text(0)?).into())),
    ("slugify", AtLeast(0), |a| Ok(slugify(a)?.into())),
];

/// Fit to be an object's name, as Argo CD's `SanitizeName` makes it.
pub fn normalized(name: &str) -> String {
    let allowed = name.chars().map(lower).map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' });
    allowed.take(253).collect::<String>().trim_matches(['-', '.']).to_owned()
}

/// `slugify [LENGTH [CUTS_AT_WORD]] NAME`
fn slugify(arguments: &Arguments) -> Result<String> {
    let Some(last) = arguments.len().checked_sub(1) else { return Ok(String::new()) };
    let name = normalized(arguments.text(last)?);
    let limit = match arguments.any(0) {
        _ if last == 0 => 50,
        Value::Int(limit, Integer::Int) => limit,
        other => return Err(format!("the length is {}, not int", other.type_name())),
    };
    let cuts_at_word = last < 2 || arguments.flag(1)?;
    let slug = |name: &str| name.split(['-', '.']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    if !cuts_at_word {
        return Ok(slug(&cut(&name, 0, limit.min(name.len() as i64))?));
    }
    let slug = slug(&name);
    if limit <= 0 || slug.len() as i64 <= limit {
        return Ok(slug);
    }
    cut(&slug, 0, cut(&slug, 0, limit + 1)?.rfind('-').map_or(limit, |end| end as i64))
}
