//! Go's values, with as much of their types as a template can observe.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use jiff::Zoned;

use super::semver::Semver;
use super::{date_layout, strconv};

/// `==` is Go's `reflect.DeepEqual`, and `Display` is `%v`.
#[derive(Clone, PartialEq)]
pub enum Value {
    /// What a missing key gives, and what a pipeline makes of `Nil`. Unlike `Nil`, it has fields, all missing.
    Missing,
    Nil,
    Bool(bool),
    Int(i64, Integer),
    Float(f64),
    Text(Rc<str>),
    List(List),
    Map(Map),
    Time(Rc<Zoned>),
    Version(Rc<Semver>),
}

/// Go converts none of these to another, so `repeat (add 1 2)` fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Integer {
    Int,
    Int64,
    Uint8,
    Uint64,
}

/// The type of what a slice or a map holds.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Element {
    #[default]
    Any,
    Text,
    Int,
    List,
}

impl Element {
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "interface {}",
            Self::Text => "string",
            Self::Int => "int",
            Self::List => "[]interface {}",
        }
    }

    pub fn zero(self) -> Value {
        if self == Self::Text { "".into() } else { Value::Nil }
    }
}

/// Clones share their items, since `sortAlpha` sorts in place.
#[derive(Clone, PartialEq)]
pub struct List {
    items: Rc<RefCell<Rc<[Value]>>>,
    pub element: Element,
    /// A nil slice is `null` in JSON.
    pub is_nil: bool,
}

impl List {
    pub fn items(&self) -> Rc<[Value]> {
        self.items.borrow().clone()
    }

    pub fn overwrite(&self, items: Rc<[Value]>) {
        self.items.replace(items);
    }
}

/// Clones share their entries, as in Go. No borrow outlives a method, so none can clash.
#[derive(Clone, Default, PartialEq)]
pub struct Map {
    entries: Rc<RefCell<BTreeMap<Rc<str>, Value>>>,
    pub element: Element,
    pub is_nil: bool,
}

impl Map {
    pub fn nil() -> Self {
        Self { is_nil: true, ..Self::default() }
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }

    pub fn len(&self) -> usize {
        self.entries.borrow().len()
    }

    /// Sorted by key.
    pub fn entries(&self) -> Vec<(Rc<str>, Value)> {
        self.entries.borrow().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn insert(&self, key: Rc<str>, value: Value) {
        self.entries.borrow_mut().insert(key, value);
    }

    pub fn remove(&self, key: &str) {
        self.entries.borrow_mut().remove(key);
    }

    pub fn clear(&self) {
        self.entries.take();
    }
}

impl Value {
    pub fn int(number: i64) -> Self {
        Self::Int(number, Integer::Int)
    }

    pub fn int64(number: i64) -> Self {
        Self::Int(number, Integer::Int64)
    }

    pub fn list(element: Element, items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items = Rc::new(RefCell::new(items.into_iter().map(Into::into).collect()));
        Self::List(List { items, element, is_nil: false })
    }

    pub fn nil_list(element: Element) -> Self {
        Self::List(List { items: Rc::default(), element, is_nil: true })
    }

    pub fn map(element: Element, entries: impl IntoIterator<Item = (impl Into<Rc<str>>, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Self::Map(Map { entries: Rc::new(RefCell::new(entries)), element, is_nil: false })
    }

    /// As Go unmarshals it, except that the collections at the pointers in `string_typed` hold strings.
    pub fn from_json(json: &serde_json::Value, string_typed: &[&str]) -> Self {
        use serde_json::Value as Json;
        let element = if string_typed.contains(&"") { Element::Text } else { Element::Any };
        match json {
            Json::Null => Self::Nil,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number.as_f64().map_or(Self::Nil, Self::Float),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(element, items.iter().map(|item| Self::from_json(item, &[]))),
            Json::Object(fields) => {
                let entries = fields.iter().map(|(key, value)| {
                    let inner = string_typed.iter().filter_map(|pointer| pointer.strip_prefix('/')?.strip_prefix(key));
                    (key.as_str(), Self::from_json(value, &inner.collect::<Vec<_>>()))
                });
                Self::map(element, entries)
            }
        }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Missing | Self::Nil)
    }

    /// For `if`, and the opposite of Sprig's `empty`.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Nil => false,
            Self::Bool(flag) => *flag,
            Self::Int(number, _) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(list) => !list.items().is_empty(),
            Self::Map(map) => map.len() > 0,
            Self::Time(_) | Self::Version(_) => true,
        }
    }

    /// `%T`.
    pub fn type_name(&self) -> String {
        match self {
            Self::Missing | Self::Nil => "<nil>".into(),
            Self::List(list) => format!("[]{}", list.element.name()),
            Self::Map(map) => format!("map[string]{}", map.element.name()),
            Self::Time(_) => "time.Time".into(),
            Self::Version(version) => format!("{}semver.Version", if version.is_pointer { "*" } else { "" }),
            _ => self.kind().into(),
        }
    }

    /// `reflect.Kind`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_, Integer::Int) => "int",
            Self::Int(_, Integer::Int64) => "int64",
            Self::Int(_, Integer::Uint8) => "uint8",
            Self::Int(_, Integer::Uint64) => "uint64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Version(version) if version.is_pointer => "ptr",
            Self::Time(_) | Self::Version(_) => "struct",
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing | Self::Nil => out.write_str("<nil>"),
            Self::Bool(flag) => write!(out, "{flag}"),
            Self::Int(number, _) => write!(out, "{number}"),
            Self::Float(number) => out.write_str(&strconv::format_float(*number, 'g', None)),
            Self::Text(text) => out.write_str(text),
            Self::List(list) => {
                write!(out, "[{}]", list.items().iter().map(Self::to_string).collect::<Vec<_>>().join(" "))
            }
            Self::Map(map) => {
                let entries: Vec<_> = map.entries().iter().map(|(key, value)| format!("{key}:{value}")).collect();
                write!(out, "map[{}]", entries.join(" "))
            }
            Self::Time(time) => out.write_str(&date_layout::format(time, "2006-01-02 15:04:05.999999999 -0700 MST")),
            Self::Version(version) => write!(out, "{}", version.version),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Float(number)
    }
}
