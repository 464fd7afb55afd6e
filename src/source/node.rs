//! A YAML value that remembers its line.
//!
//! A `serde_json` map takes over 600 bytes however few keys it has, so a document stays in this smaller form until it
//! is known to be needed as JSON.

use std::rc::Rc;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub content: Content,
}

/// Children are shared, so an alias costs nothing until the document becomes JSON.
#[derive(Clone, Debug)]
pub enum Content {
    Scalar(Value),
    List(Rc<Children<Node>>),
    /// Sorted by key.
    Map(Rc<Children<Entry>>),
}

#[derive(Debug)]
pub struct Children<T> {
    pub items: Box<[T]>,
    size: Size,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Box<str>,
    pub key_line: usize,
    pub value: Node,
}

/// What a value holds once its aliases are expanded.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    values: u32,
    /// Of its keys and strings.
    text_bytes: u32,
    /// Of the rest of its JSON. It is never too high, as a number counts as one digit and escapes do not count.
    syntax_bytes: u32,
    pub depth: u8,
}

impl Size {
    fn leaf(text: &str, syntax_bytes: u32) -> Self {
        Self { values: 1, text_bytes: text.len().try_into().unwrap_or(u32::MAX), syntax_bytes, depth: 0 }
    }

    fn add(&mut self, key: &str, child: Self, syntax_bytes: u32) {
        let key_bytes = key.len().try_into().unwrap_or(u32::MAX);
        self.values = self.values.saturating_add(child.values);
        self.text_bytes = self.text_bytes.saturating_add(child.text_bytes).saturating_add(key_bytes);
        self.syntax_bytes = self.syntax_bytes.saturating_add(child.syntax_bytes).saturating_add(syntax_bytes);
        self.depth = self.depth.max(child.depth.saturating_add(1));
    }

    /// About how many bytes it takes in memory.
    pub fn weight(self) -> usize {
        (self.values as usize).saturating_mul(size_of::<Value>()).saturating_add(self.text_bytes as usize)
    }

    pub fn json_bytes(self) -> usize {
        self.text_bytes.saturating_add(self.syntax_bytes) as usize
    }
}

/// The opening bracket. Each child is followed by a comma or the closing bracket.
const EMPTY: Size = Size { values: 1, text_bytes: 0, syntax_bytes: 1, depth: 1 };

impl Node {
    pub fn list(line: usize, items: Vec<Node>) -> Self {
        let mut size = EMPTY;
        for item in &items {
            size.add("", item.size(), 1);
        }
        Self { line, content: Content::List(Rc::new(Children { items: items.into(), size })) }
    }

    /// The entries must be sorted by key.
    pub fn map(line: usize, entries: Vec<Entry>) -> Self {
        let mut size = EMPTY;
        for entry in &entries {
            size.add(&entry.key, entry.value.size(), 4);
        }
        Self { line, content: Content::Map(Rc::new(Children { items: entries.into(), size })) }
    }

    pub fn size(&self) -> Size {
        match &self.content {
            Content::Scalar(Value::String(text)) => Size::leaf(text, 2),
            Content::Scalar(_) => Size::leaf("", 1),
            Content::List(list) => list.size,
            Content::Map(map) => map.size,
        }
    }

    pub fn entries(&self) -> &[Entry] {
        match &self.content {
            Content::Map(map) => &map.items,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Entry> {
        let entries = self.entries();
        entries.get(entries.binary_search_by(|entry| (*entry.key).cmp(key)).ok()?)
    }

    /// The line of the deepest key on this path that exists.
    pub fn line_of(&self, path: &[&str]) -> usize {
        let (mut node, mut line) = (self, self.line);
        for key in path {
            let Some(entry) = node.get(key) else { break };
            (node, line) = (&entry.value, entry.key_line);
        }
        line
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(list) => list.items.iter().map(Self::to_json).collect(),
            Content::Map(map) => map.items.iter().map(|entry| (&*entry.key, entry.value.to_json())).collect(),
        }
    }
}
