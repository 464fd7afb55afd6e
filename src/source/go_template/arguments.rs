//! A call's arguments, checked against the types of the Go function's parameters.

use std::rc::Rc;

use jiff::Zoned;

use super::Result;
use super::budget::Budget;
use super::value::{Element, Integer, Map, Value};

pub struct Argument {
    pub value: Value,
    /// A number in the template's text has no type until it meets a parameter.
    pub is_constant: bool,
}

pub struct Arguments<'a> {
    pub given: Vec<Argument>,
    pub budget: &'a Budget,
}

impl Arguments<'_> {
    pub fn len(&self) -> usize {
        self.given.len()
    }

    fn at(&self, index: usize) -> (&Value, bool) {
        self.given.get(index).map_or((&Value::Missing, false), |given| (&given.value, given.is_constant))
    }

    fn mismatch<T>(&self, index: usize, expected: &str) -> Result<T> {
        Err(format!("wrong type for argument {}; expected {expected}; got {}", index + 1, self.any(index).type_name()))
    }

    pub fn any(&self, index: usize) -> Value {
        match self.at(index).0 {
            Value::Missing => Value::Nil,
            value => value.clone(),
        }
    }

    /// The arguments from `start` on.
    pub fn rest(&self, start: usize) -> Vec<Value> {
        (start..self.len()).map(|index| self.any(index)).collect()
    }

    /// The arguments from `start` on, all of one type.
    pub fn rest_as<'a, T>(&'a self, start: usize, read: impl Fn(&'a Self, usize) -> Result<T>) -> Result<Vec<T>> {
        (start..self.len()).map(|index| read(self, index)).collect()
    }

    pub fn text(&self, index: usize) -> Result<&str> {
        match self.at(index).0 {
            Value::Text(text) => Ok(text),
            _ => self.mismatch(index, "string"),
        }
    }

    pub fn flag(&self, index: usize) -> Result<bool> {
        match self.at(index).0 {
            Value::Bool(flag) => Ok(*flag),
            _ => self.mismatch(index, "bool"),
        }
    }

    pub fn int(&self, index: usize) -> Result<i64> {
        match self.at(index) {
            (Value::Int(number, Integer::Int), _) => Ok(*number),
            (Value::Float(number), true) if *number as i64 as f64 == *number => Ok(*number as i64),
            _ => self.mismatch(index, "int"),
        }
    }

    /// An int for which Go panics below zero.
    pub fn count(&self, index: usize) -> Result<usize> {
        self.int(index)?.try_into().map_err(|_| "the count is negative".into())
    }

    pub fn float(&self, index: usize) -> Result<f64> {
        match self.at(index) {
            (Value::Float(number), _) => Ok(*number),
            (Value::Int(number, _), true) => Ok(*number as f64),
            _ => self.mismatch(index, "float64"),
        }
    }

    pub fn items(&self, index: usize) -> Result<Rc<[Value]>> {
        match self.at(index).0 {
            Value::List(list) => Ok(list.items()),
            _ => self.mismatch(index, "a list"),
        }
    }

    /// A missing key passes as a nil map, but a key that is null does not.
    pub fn dict(&self, index: usize) -> Result<Map> {
        match self.at(index) {
            (Value::Map(map), _) if map.element == Element::Any => Ok(map.clone()),
            (Value::Missing, _) | (Value::Nil, true) => Ok(Map::nil()),
            _ => self.mismatch(index, "map[string]interface {}"),
        }
    }

    pub fn time(&self, index: usize) -> Result<&Zoned> {
        match self.at(index).0 {
            Value::Time(time) => Ok(time),
            _ => self.mismatch(index, "time.Time"),
        }
    }
}
