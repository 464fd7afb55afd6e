//! Objects with all that stands below them, over any view: which they are, and which is selected.

use crate::diagnose::facts::Facts;
use crate::diagnose::tree::{self, Entry};
use crate::model::{Object, ObjectId};

pub struct Tree {
    pub title: String,
    pub roots: Vec<ObjectId>,
    pub entries: Vec<Entry>,
    pub at: usize,
    /// The cursor goes to this object once that is listed, unless it has been moved by then.
    pub awaited: Option<ObjectId>,
}

impl Tree {
    pub fn of(root: ObjectId) -> Self {
        Self { title: format!("Tree of {root}"), roots: vec![root], entries: Vec::new(), at: 0, awaited: None }
    }

    pub fn selected(&self) -> Option<&Object> {
        self.entries.get(self.at).map(|entry| &entry.object)
    }

    /// The cursor stays on its object.
    pub fn refresh(&mut self, facts: Facts<'_>, passes: impl Fn(&Entry) -> bool) {
        let mut entries = tree::of(facts, self.roots.iter().filter_map(|id| facts.lookup(id).object()));
        entries.retain(passes);
        let position = |id: &ObjectId| entries.iter().position(|entry| entry.object.id() == id);
        let awaited = self.awaited.as_ref().and_then(position);
        let same = self.selected().and_then(|object| position(object.id()));
        self.awaited.take_if(|_| awaited.is_some());
        self.at = awaited.or(same).unwrap_or(self.at).min(entries.len().saturating_sub(1));
        self.entries = entries;
    }
}
