//! Builds documents from YAML or JSON text, resolving anchors and merge keys as kubectl does.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Tag};

use super::decode::line_at;
use super::node::{Content, Entry, Node};
use super::scalar::{self, Scalar};
use crate::model::Diagnostic;

/// Leaves room for the server's own wrapping under the 128 levels that our JSON reader takes.
const MAX_DEPTH: usize = 120;
const MAX_ALIAS_MIB: usize = 64;

/// What aliases have added so far, across all files of a source.
#[derive(Default)]
pub struct AliasBudget {
    spent: usize,
}

/// Calls `each` with every document that is not empty.
pub fn documents(
    file: &Arc<str>,
    text: &str,
    budget: &mut AliasBudget,
    warnings: &mut Vec<Diagnostic>,
    each: &mut dyn FnMut(&Node),
) -> Result<(), Diagnostic> {
    let mut builder = Builder { file, lines_before: 0, budget, warnings, open: Vec::new(), anchors: HashMap::new() };
    for piece in json_values(text).unwrap_or_else(|| vec![text]) {
        builder.parse(piece, each)?;
        builder.lines_before += line_at(piece, piece.len()) - 1;
    }
    Ok(())
}

/// Splits a stream of JSON objects, as `jq` prints them. Each one alone is also YAML.
fn json_values(text: &str) -> Option<Vec<&str>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut pieces, mut start) = (Vec::new(), 0);
    while let Some(value) = stream.next() {
        value.ok()?;
        pieces.push(text.get(start..stream.byte_offset())?);
        start = stream.byte_offset();
    }
    Some(pieces)
}

struct Open {
    line: usize,
    anchor: usize,
    partial: Partial,
}

enum Partial {
    List(Vec<Rc<Node>>),
    /// `written` holds the keys that the text itself sets: overriding a merged one is no duplicate.
    Map {
        entries: BTreeMap<String, Entry>,
        written: HashSet<String>,
        key: Option<Key>,
    },
}

enum Key {
    Merge,
    Named(String, usize),
}

struct Builder<'a> {
    file: &'a Arc<str>,
    lines_before: usize,
    budget: &'a mut AliasBudget,
    warnings: &'a mut Vec<Diagnostic>,
    open: Vec<Open>,
    anchors: HashMap<usize, Rc<Node>>,
}

impl Builder<'_> {
    fn parse(&mut self, text: &str, each: &mut dyn FnMut(&Node)) -> Result<(), Diagnostic> {
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| self.syntax_error(&error, text))?;
            let line = span.start.line() + self.lines_before;
            let Some(node) = self.finished_node(event, line)? else { continue };
            if self.open.len() + node.depth > MAX_DEPTH {
                return Err(self.too_deep(line));
            }
            if !self.open.is_empty() {
                self.attach(node, line)?;
                continue;
            }
            self.anchors.clear();
            if !matches!(node.content, Content::Scalar(Value::Null)) {
                each(&node);
            }
        }
        Ok(())
    }

    fn finished_node(&mut self, event: Event<'_>, line: usize) -> Result<Option<Rc<Node>>, Diagnostic> {
        let (node, anchor) = match event {
            Event::SequenceStart(_, anchor, _) => return self.begin(line, anchor, Partial::List(Vec::new())),
            Event::MappingStart(_, anchor, _) => {
                let map = Partial::Map { entries: BTreeMap::new(), written: HashSet::new(), key: None };
                return self.begin(line, anchor, map);
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(open) = self.open.pop() else { return Ok(None) };
                let content = match open.partial {
                    Partial::List(items) => Content::List(items),
                    Partial::Map { entries, .. } => Content::Map(entries),
                };
                (Node::new(open.line, content), open.anchor)
            }
            Event::Scalar(text, style, anchor, tag) => {
                if let Some(Open { partial: Partial::Map { key: key @ None, .. }, .. }) = self.open.last_mut()
                    && text == "<<"
                    && style == ScalarStyle::Plain
                {
                    *key = Some(Key::Merge);
                    return Ok(None);
                }
                let value = resolve(&text, style, tag.as_deref()).map_err(|why| {
                    Diagnostic::at(self.file, line, why).fix("put the value in quotes, without a tag")
                })?;
                (Node::new(line, Content::Scalar(value)), anchor)
            }
            Event::Alias(anchor) => return self.expand(anchor, line).map(Some),
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn begin(&mut self, line: usize, anchor: usize, partial: Partial) -> Result<Option<Rc<Node>>, Diagnostic> {
        self.open.push(Open { line, anchor, partial });
        if self.open.len() > MAX_DEPTH { Err(self.too_deep(line)) } else { Ok(None) }
    }

    fn expand(&mut self, anchor: usize, line: usize) -> Result<Rc<Node>, Diagnostic> {
        let node = self.anchors.get(&anchor).cloned().ok_or_else(|| {
            Diagnostic::at(self.file, line, "this alias is inside the value it refers to").fix("write the value out")
        })?;
        self.budget.spent = self.budget.spent.saturating_add(node.weight);
        if self.budget.spent > MAX_ALIAS_MIB * 1024 * 1024 {
            let message = format!("aliases expand past the limit of {MAX_ALIAS_MIB} MiB");
            return Err(Diagnostic::at(self.file, line, message).fix("do not nest aliases within aliases this deeply"));
        }
        Ok(node)
    }

    fn attach(&mut self, node: Rc<Node>, line: usize) -> Result<(), Diagnostic> {
        let file = self.file;
        let (entries, written, key) = match self.open.last_mut().map(|open| &mut open.partial) {
            Some(Partial::Map { entries, written, key }) => (entries, written, key),
            Some(Partial::List(items)) => {
                items.push(node);
                return Ok(());
            }
            None => return Ok(()),
        };
        match key.take() {
            None => *key = Some(Key::Named(key_text(file, &node)?, line)),
            Some(Key::Named(name, key_line)) => {
                if !written.insert(name.clone()) {
                    let message = format!("the key {name:?} is set twice, and this value wins");
                    self.warnings.push(Diagnostic::at(file, key_line, message).fix("remove one of them"));
                }
                entries.insert(name, Entry { key_line, value: node });
            }
            Some(Key::Merge) => {
                let sources = match &node.content {
                    Content::List(items) => items.as_slice(),
                    _ => std::slice::from_ref(&node),
                };
                // As in kubectl, a merge overwrites the keys above it, and the first of a list wins.
                for source in sources.iter().rev() {
                    let Content::Map(map) = &source.content else {
                        return Err(Diagnostic::at(file, line, "<< can only merge mappings")
                            .fix("give it a mapping, or a list of mappings"));
                    };
                    entries.extend(map.clone());
                }
            }
        }
        Ok(())
    }

    fn too_deep(&self, line: usize) -> Diagnostic {
        Diagnostic::at(self.file, line, format!("nested past the limit of {MAX_DEPTH} levels")).fix("flatten the value")
    }

    fn syntax_error(&self, error: &ScanError, text: &str) -> Diagnostic {
        let line = error.marker().line();
        let source_line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let fix = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return self.too_deep(line + self.lines_before),
            ErrorKind::UnknownAnchor => {
                "define the anchor earlier in this document, or quote a value that starts with *"
            }
            _ if source_line.contains("{{") => TEMPLATE_FIX,
            _ => super::decode::damage(text, line)
                .unwrap_or("check the indentation, quotes and brackets here and on the line above"),
        };
        // The parser would quote the character, which may be the start of a password.
        let what = match error.kind() {
            ErrorKind::UnexpectedCharacter { .. } => "a value cannot start with this character without quotes".into(),
            _ => error.info().to_string(),
        };
        Diagnostic::at(self.file, line + self.lines_before, format!("not valid YAML or JSON: {what}")).fix(fix)
    }
}

const TEMPLATE_FIX: &str = "if this is a template, render it first; otherwise put the value in quotes";

fn key_text(file: &Arc<str>, node: &Node) -> Result<String, Diagnostic> {
    match &node.content {
        Content::Scalar(value) => {
            scalar::key(value).map_err(|why| Diagnostic::at(file, node.line, why).fix("put the key in quotes"))
        }
        _ => Err(Diagnostic::at(file, node.line, "a key is a mapping or a list, as in {{ … }}").fix(TEMPLATE_FIX)),
    }
}

fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, scalar::Unusable> {
    match tag {
        Some(tag) => Scalar::tagged(&tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default(), text)?,
        None if style == ScalarStyle::Plain => Scalar::plain(text),
        None => Scalar::Text(text.to_owned()),
    }
    .into_value()
}
