//! Sprig's list functions.

use super::Result;
use super::arguments::Arguments;
use super::budget::STEP;
use super::functions::Arity::{AtLeast, Exactly};
use super::functions::Function;
use super::numbers::to_int;
use super::strings::strings;
use super::value::{Element, Value};

pub const FUNCTIONS: &[Function] = &[
    ("list tuple", AtLeast(0), |a| list(&a.rest(0))),
    ("first mustFirst", Exactly(1), |a| Ok(a.items(0)?.first().cloned().unwrap_or(Value::Nil))),
    ("last mustLast", Exactly(1), |a| Ok(a.items(0)?.last().cloned().unwrap_or(Value::Nil))),
    ("rest mustRest", Exactly(1), |a| a.items(0)?.split_first().map_or_else(nil, |(_, rest)| list(rest))),
    ("initial mustInitial", Exactly(1), |a| a.items(0)?.split_last().map_or_else(nil, |(_, rest)| list(rest))),
    ("append push mustAppend mustPush", Exactly(2), |a| list(a.items(0)?.iter().chain([&a.any(1)]))),
    ("prepend mustPrepend", Exactly(2), |a| list([&a.any(1)].into_iter().chain(a.items(0)?.iter()))),
    ("concat", AtLeast(0), |a| match a.rest_as(0, Arguments::items)?.concat() {
        items if items.is_empty() => nil(),
        items => list(&items),
    }),
    ("reverse mustReverse", Exactly(1), |a| list(a.items(0)?.iter().rev())),
    ("compact mustCompact", Exactly(1), |a| list(a.items(0)?.iter().filter(|item| item.is_true()))),
    ("uniq mustUniq", Exactly(1), |a| {
        let mut kept = Vec::new();
        for item in a.items(0)?.iter() {
            a.budget.spend(kept.len().saturating_mul(STEP))?;
            if !kept.contains(item) {
                kept.push(item.clone());
            }
        }
        list(&kept)
    }),
    ("without mustWithout", AtLeast(1), |a| {
        let (items, unwanted) = (a.items(0)?, a.rest(1));
        a.budget.spend(items.len().saturating_mul(unwanted.len()))?;
        list(items.iter().filter(|item| !unwanted.contains(item)))
    }),
    ("has mustHas", Exactly(2), |a| Ok((!a.any(1).is_nil() && a.items(1)?.contains(&a.any(0))).into())),
    ("slice mustSlice", AtLeast(1), slice),
    ("chunk mustChunk", Exactly(2), |a| match a.count(0)? {
        0 => Err("the size is 0".into()),
        size => Ok(Value::list(Element::List, a.items(1)?.chunks(size).map(list).collect::<Result<Vec<_>>>()?)),
    }),
    ("sortAlpha", Exactly(1), |a| Ok(sort_alpha(a.any(0)))),
];

fn list<'a>(items: impl IntoIterator<Item = &'a Value>) -> Result<Value> {
    Ok(Value::list(Element::Any, items.into_iter().cloned()))
}

fn nil() -> Result<Value> {
    Ok(Value::nil_list(Element::Any))
}

fn slice(arguments: &Arguments) -> Result<Value> {
    let Value::List(list) = arguments.any(0) else {
        return Err(format!("cannot slice {}; it takes a list", arguments.any(0).type_name()));
    };
    let items = list.items();
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |index| usize::try_from(to_int(&arguments.any(index))).unwrap_or(usize::MAX);
    let end = if arguments.len() > 2 { bound(2) } else { items.len() };
    Ok(Value::list(list.element, items.get(bound(1)..end).ok_or("slice index out of bounds")?.to_vec()))
}

/// A list of strings is sorted in place, and any other is copied.
fn sort_alpha(value: Value) -> Value {
    let mut texts = if value.is_nil() { vec![value.to_string()] } else { strings(&value) };
    texts.sort();
    match &value {
        Value::List(list) if list.element == Element::Text => {
            list.overwrite(texts.into_iter().map(Value::from).collect());
            value
        }
        _ => Value::list(Element::Text, texts),
    }
}
