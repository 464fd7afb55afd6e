//! Argo CD's `fromYaml` and `fromYamlArray`: YAML 1.1 as go-yaml reads it, then through JSON.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, ScalarStyle};

use super::arguments::Arguments;
use super::budget::{Budget, deeper};
use super::dicts::deep_copy;
use super::functions::Arity::Exactly;
use super::functions::Function;
use super::value::{Element, Map, Value};
use super::{Result, strconv, unsupported, yaml_events};
use crate::source::scalar::Scalar;

pub const FUNCTIONS: &[Function] = &[
    ("fromYaml", Exactly(1), |a| read(a, Value::Map(Map::default()))),
    ("fromYamlArray", Exactly(1), |a| read(a, Value::list(Element::Any, [""; 0]))),
];

/// The first document, which must be null or of the same kind as `empty`.
fn read(arguments: &Arguments, empty: Value) -> Result<Value> {
    let text = arguments.text(0)?;
    let mut reader = Reader { events: yaml_events::events(text), anchors: HashMap::new(), budget: arguments.budget };
    let document = reader.next()?.map(|event| reader.value(event, 0)).transpose()?;
    yaml_events::check_with_libyaml(text)?;
    match document {
        None | Some(Value::Nil) => Ok(empty),
        Some(value) if value.kind() == empty.kind() => Ok(value),
        Some(value) => Err(format!("cannot unmarshal {} into {}", value.type_name(), empty.type_name())),
    }
}

struct Reader<'a, Events> {
    events: Events,
    anchors: HashMap<usize, Value>,
    budget: &'a Budget,
}

impl<'a, Events: Iterator<Item = Result<Event<'a>>>> Reader<'_, Events> {
    /// The start of the next node, or None at the end of a collection.
    fn next(&mut self) -> Result<Option<Event<'a>>> {
        for event in &mut self.events {
            match event? {
                Event::SequenceEnd | Event::MappingEnd => break,
                event @ (Event::Scalar(..) | Event::Alias(_) | Event::SequenceStart(..) | Event::MappingStart(..)) => {
                    return Ok(Some(event));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn value(&mut self, start: Event, depth: usize) -> Result<Value> {
        let (value, anchor) = match start {
            Event::Scalar(text, style, anchor, tag) => {
                let is_plain = match tag
                    .map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|name| name == "str"))
                {
                    Some(false) => return unsupported("YAML tags other than !!str"),
                    Some(true) => false,
                    None => style == ScalarStyle::Plain,
                };
                (if is_plain { plain(&text)? } else { text.as_ref().into() }, anchor)
            }
            Event::SequenceStart(_, anchor, _) => {
                let mut items = Vec::new();
                while let Some(event) = self.next()? {
                    items.push(self.value(event, deeper(depth)?)?);
                }
                (Value::list(Element::Any, items), anchor)
            }
            Event::MappingStart(_, anchor, _) => (Value::Map(self.map(deeper(depth)?)?), anchor),
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).ok_or("an alias is inside the value it refers to")?;
                return self.budget.weigh(value).and_then(|()| deep_copy(value));
            }
            _ => return Ok(Value::Nil),
        };
        self.anchors.insert(anchor, value.clone());
        Ok(value)
    }

    fn map(&mut self, depth: usize) -> Result<Map> {
        let map = Map::default();
        while let Some(event) = self.next()? {
            let written = if let Event::Scalar(text, ScalarStyle::Plain, _, None) = &event {
                Some(text.to_string())
            } else {
                None
            };
            let key = self.value(event, depth)?;
            let value = self.next()?.map_or(Ok(Value::Nil), |event| self.value(event, depth))?;
            if written.as_deref() == Some("<<") {
                merge(&map, value)?;
                continue;
            }
            let key = match (written.as_deref().map(Scalar::plain), key) {
                (Some(Scalar::Int(number)), _) if i64::try_from(number).is_ok() => number.to_string(),
                // Go writes such a key with the precision of a float32.
                (Some(Scalar::Float(number)), _) => {
                    strconv::format_float((number as f32).to_string().parse().unwrap_or(number), 'g', None)
                }
                (_, key @ (Value::Text(_) | Value::Bool(_))) => key.to_string(),
                (_, key) => return Err(format!("unsupported map key of type {}", key.type_name())),
            };
            map.insert(key.into(), value);
        }
        Ok(map)
    }
}

fn plain(text: &str) -> Result<Value> {
    match Scalar::plain(text) {
        Scalar::Null => Ok(Value::Nil),
        Scalar::Bool(flag) => Ok(flag.into()),
        Scalar::Int(number) => Ok((number as f64).into()),
        Scalar::Float(number) if number.is_finite() => Ok(number.into()),
        Scalar::Float(_) => Err("JSON has no infinity or NaN".into()),
        Scalar::Text(_) => Ok(text.into()),
    }
}

/// `<<` overwrites the keys above it, and the first map of a list wins.
fn merge(map: &Map, sources: Value) -> Result<()> {
    let sources = if let Value::List(list) = &sources { list.items() } else { [sources].into() };
    for source in sources.iter().rev() {
        let Value::Map(source) = source else { return Err("<< can only merge maps".into()) };
        source.entries().into_iter().for_each(|(key, value)| map.insert(key, value));
    }
    Ok(())
}
