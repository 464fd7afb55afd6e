//! Sprig's dict functions.

use super::arguments::Arguments;
use super::budget::{Budget, STEP, deeper};
use super::functions::Arity::{AtLeast, Exactly};
use super::functions::Function;
use super::value::{Element, Map, Value};
use super::{Result, unsupported};

pub const FUNCTIONS: &[Function] = &[
    ("dict", AtLeast(0), |a| {
        let value = |index| if index < a.len() { a.any(index) } else { "".into() };
        Ok(Value::map(Element::Any, (0..a.len()).step_by(2).map(|index| (a.any(index).to_string(), value(index + 1)))))
    }),
    ("get", Exactly(2), |a| Ok(a.dict(0)?.get(a.text(1)?).unwrap_or("".into()))),
    ("hasKey", Exactly(2), |a| Ok(a.dict(0)?.get(a.text(1)?).is_some().into())),
    ("dig", AtLeast(3), dig),
    ("set", Exactly(3), |a| {
        let map = a.dict(0)?;
        if map.is_nil {
            return Err("assignment to entry in nil map".into());
        }
        a.budget.hold(&map);
        map.insert(a.text(1)?.into(), a.any(2));
        Ok(Value::Map(map))
    }),
    ("unset", Exactly(2), |a| {
        let map = a.dict(0)?;
        map.remove(a.text(1)?);
        Ok(Value::Map(map))
    }),
    ("pluck", AtLeast(1), |a| {
        let key = a.text(0)?;
        Ok(Value::list(Element::Any, a.rest_as(1, Arguments::dict)?.iter().filter_map(|map| map.get(key))))
    }),
    // Go gives these two in a random order.
    ("keys", AtLeast(0), |a| {
        let maps = a.rest_as(0, Arguments::dict)?;
        Ok(Value::list(Element::Text, maps.iter().flat_map(Map::entries).map(|(key, _)| Value::Text(key))))
    }),
    ("values", Exactly(1), |a| Ok(Value::list(Element::Any, a.dict(0)?.entries().into_iter().map(|(_, value)| value)))),
    ("pick", AtLeast(1), |a| filtered(a, true)),
    ("omit", AtLeast(1), |a| filtered(a, false)),
    ("merge mustMerge", AtLeast(1), |a| merged(a, false)),
    ("mergeOverwrite mustMergeOverwrite", AtLeast(1), |a| merged(a, true)),
    ("deepCopy mustDeepCopy", Exactly(1), |a| match a.any(0) {
        Value::Nil => Err("cannot copy nil".into()),
        value => deep_copy(&value),
    }),
];

/// `dig KEY... FALLBACK DICT`
fn dig(arguments: &Arguments) -> Result<Value> {
    let fallback = arguments.len().saturating_sub(2);
    let keys = (0..fallback).map(|index| arguments.text(index)).collect::<Result<Vec<_>>>()?;
    let mut value = arguments.any(fallback + 1);
    for key in keys {
        let found = match &value {
            Value::Map(map) if map.element == Element::Any => map.get(key),
            other => return Err(format!("{} is not map[string]interface {{}}", other.type_name())),
        };
        let Some(found) = found else { return Ok(arguments.any(fallback)) };
        value = found;
    }
    Ok(value)
}

fn filtered(arguments: &Arguments, keeps_named: bool) -> Result<Value> {
    let named: std::collections::HashSet<&str> = arguments.rest_as(1, Arguments::text)?.into_iter().collect();
    let entries = arguments.dict(0)?.entries().into_iter();
    Ok(Value::map(Element::Any, entries.filter(|(key, _)| named.contains(&**key) == keeps_named)))
}

fn merged(arguments: &Arguments, overwrites: bool) -> Result<Value> {
    let mut target = arguments.dict(0)?;
    for source in arguments.rest_as(1, Arguments::dict)? {
        target.is_nil &= source.is_nil;
        merge(&target, &source, overwrites, arguments.budget, 0)?;
    }
    Ok(Value::Map(target))
}

/// Maps that the target lacks are shared with the source and not copied. An empty value counts as lacking.
fn merge(target: &Map, source: &Map, overwrites: bool, budget: &Budget, depth: usize) -> Result<()> {
    budget.hold(target);
    for (key, new) in source.entries() {
        budget.spend(STEP + key.len())?;
        let old = target.get(&key).unwrap_or(Value::Nil);
        let replaces = match (&old, &new) {
            (_, Value::Nil) => overwrites,
            (Value::Map(inner), Value::Map(_)) if inner.is_nil => true,
            (Value::Map(inner), Value::Map(new)) if inner.element == new.element || inner.element == Element::Any => {
                merge(inner, new, overwrites, budget, deeper(depth)?)?;
                !old.is_true()
            }
            (Value::Map(_), Value::Map(_)) => return unsupported("merging a dict into a map[string]string"),
            (Value::Time(_) | Value::Version(_), _) | (Value::Map(_), Value::Time(_) | Value::Version(_)) => {
                return unsupported("merging times or versions");
            }
            _ => overwrites || !old.is_true(),
        };
        if replaces {
            target.insert(key, new);
        }
    }
    Ok(())
}

pub fn deep_copy(value: &Value) -> Result<Value> {
    match value {
        Value::List(list) if !list.is_nil => {
            Ok(Value::list(list.element, list.items().iter().map(deep_copy).collect::<Result<Vec<_>>>()?))
        }
        Value::Map(map) if !map.is_nil => {
            let entries = map.entries().into_iter().map(|(key, value)| Ok((key, deep_copy(&value)?)));
            Ok(Value::map(map.element, entries.collect::<Result<Vec<_>>>()?))
        }
        Value::Version(_) => unsupported("copying a version, which Sprig turns into 0.0.0"),
        _ => Ok(value.clone()),
    }
}
