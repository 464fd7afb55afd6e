//! Bounds the time, memory and stack that one template can take.

use std::cell::{Cell, RefCell};

use super::Result;
use super::value::{Map, Value};

/// Well over what Kubernetes stores in one object.
const MAX_BYTES: usize = 4 << 20;
const MAX_WORK: usize = 64 << 20;
const MAX_DEPTH: usize = 128;
/// A step, or an item of a collection, counts as this many bytes.
pub const STEP: usize = 32;

/// Checks the size of a result before it is made.
pub fn fits(count: usize, bytes_each: usize) -> Result<()> {
    if count.saturating_mul(bytes_each) > MAX_BYTES {
        return Err(format!("the result is over wavedeck's limit of {} MiB", MAX_BYTES >> 20));
    }
    Ok(())
}

/// The next level of nesting, if it is allowed.
pub fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(format!("nested past wavedeck's limit of {MAX_DEPTH} levels")) }
}

#[derive(Default)]
pub struct Budget {
    spent: Cell<usize>,
    changed_maps: RefCell<Vec<Map>>,
}

impl Budget {
    pub fn spend(&self, work: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(work));
        if self.spent.get() > MAX_WORK {
            Err("it takes more work than wavedeck allows a template".into())
        } else {
            Ok(())
        }
    }

    /// Pays for one walk through the value. Other code may recurse into a value that has passed.
    pub fn weigh(&self, value: &Value) -> Result<()> {
        self.weigh_at(value, 0)
    }

    fn weigh_at(&self, value: &Value, depth: usize) -> Result<()> {
        self.spend(STEP)?;
        match value {
            Value::Text(text) => fits(text.len(), 1).and_then(|()| self.spend(text.len())),
            Value::Version(version) => self.spend(version.original.len()),
            Value::List(list) => list.items().iter().try_for_each(|item| self.weigh_at(item, deeper(depth)?)),
            Value::Map(map) => map.entries().iter().try_for_each(|(key, value)| {
                self.spend(key.len())?;
                self.weigh_at(value, deeper(depth)?)
            }),
            _ => Ok(()),
        }
    }

    /// A map that is changed in place can end up in a cycle, which would leak, or in a chain too long to drop
    /// recursively. So it is held until the end, and emptied then.
    pub fn hold(&self, map: &Map) {
        self.changed_maps.borrow_mut().push(map.clone());
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        self.changed_maps.get_mut().iter().for_each(Map::clear);
    }
}
