//! Builds documents from YAML or JSON text, resolving anchors and merge keys as kubectl does.

use std::collections::{BTreeMap, HashMap};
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
/// For one file. Nobody reads more, and each takes far more memory than its line.
const MAX_WARNINGS: usize = 1000;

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
    List(Vec<Node>),
    Map { fields: BTreeMap<Box<str>, Field>, key: Option<Key> },
}

struct Field {
    key_line: usize,
    value: Node,
    /// The text itself has set this key. Overriding a merged one is no duplicate.
    is_written: bool,
}

enum Key {
    Merge,
    Named(Box<str>, usize),
}

struct Builder<'a> {
    file: &'a Arc<str>,
    lines_before: usize,
    budget: &'a mut AliasBudget,
    warnings: &'a mut Vec<Diagnostic>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
}

impl Builder<'_> {
    fn parse(&mut self, text: &str, each: &mut dyn FnMut(&Node)) -> Result<(), Diagnostic> {
        let mut has_begun = false;
        for event in Parser::new_from_str(text) {
            let (mut event, span) = event.map_err(|error| self.syntax_error(&error, text))?;
            // Go's parser adds no line break to a block that ends the text without one.
            if let Event::Scalar(block, ScalarStyle::Literal | ScalarStyle::Folded, ..) = &mut event
                && span.end.byte_offset() == Some(text.len())
                && !text.ends_with('\n')
                && block.ends_with('\n')
            {
                block.to_mut().pop();
            }
            let line = span.start.line() + self.lines_before;
            if let Event::DocumentStart(is_marked, ..) = &event
                && std::mem::replace(&mut has_begun, true)
                && !is_marked
            {
                let message = "this document follows ... without a line ---, so kubectl and Argo CD would not read it";
                self.warnings.push(Diagnostic::at(self.file, line, message).fix("start it with ---"));
            }
            let Some(node) = self.finished_node(event, line)? else { continue };
            if self.open.len() + usize::from(node.size().depth) > MAX_DEPTH {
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

    fn finished_node(&mut self, event: Event<'_>, line: usize) -> Result<Option<Node>, Diagnostic> {
        let (node, anchor) = match event {
            Event::SequenceStart(_, anchor, _) => return self.begin(line, anchor, Partial::List(Vec::new())),
            Event::MappingStart(_, anchor, _) => {
                let map = Partial::Map { fields: BTreeMap::new(), key: None };
                return self.begin(line, anchor, map);
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(open) = self.open.pop() else { return Ok(None) };
                let entry = |(key, Field { key_line, value, .. })| Entry { key, key_line, value };
                let node = match open.partial {
                    Partial::List(items) => Node::list(open.line, items),
                    Partial::Map { fields, .. } => Node::map(open.line, fields.into_iter().map(entry).collect()),
                };
                (node, open.anchor)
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
                (Node { line, content: Content::Scalar(value) }, anchor)
            }
            Event::Alias(anchor) => return self.expand(anchor, line).map(Some),
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn begin(&mut self, line: usize, anchor: usize, partial: Partial) -> Result<Option<Node>, Diagnostic> {
        self.open.push(Open { line, anchor, partial });
        if self.open.len() > MAX_DEPTH { Err(self.too_deep(line)) } else { Ok(None) }
    }

    fn expand(&mut self, anchor: usize, line: usize) -> Result<Node, Diagnostic> {
        let node = self.anchors.get(&anchor).cloned().ok_or_else(|| {
            Diagnostic::at(self.file, line, "this alias is inside the value it refers to").fix("write the value out")
        })?;
        self.budget.spent = self.budget.spent.saturating_add(node.size().weight());
        if self.budget.spent > MAX_ALIAS_MIB * 1024 * 1024 {
            let message = format!("aliases expand past the limit of {MAX_ALIAS_MIB} MiB");
            return Err(Diagnostic::at(self.file, line, message).fix("do not nest aliases within aliases this deeply"));
        }
        Ok(node)
    }

    fn attach(&mut self, node: Node, line: usize) -> Result<(), Diagnostic> {
        let file = self.file;
        let (fields, key) = match self.open.last_mut().map(|open| &mut open.partial) {
            Some(Partial::Map { fields, key }) => (fields, key),
            Some(Partial::List(items)) => {
                items.push(node);
                return Ok(());
            }
            None => return Ok(()),
        };
        match key.take() {
            None => *key = Some(Key::Named(key_text(file, &node)?.into(), line)),
            Some(Key::Named(name, key_line)) => {
                if fields.get(&name).is_some_and(|field| field.is_written) && self.warnings.len() < MAX_WARNINGS {
                    let message = format!("the key {name:?} is set twice, and this value wins");
                    self.warnings.push(Diagnostic::at(file, key_line, message).fix("remove one of them"));
                }
                fields.insert(name, Field { key_line, value: node, is_written: true });
            }
            Some(Key::Merge) => {
                let sources = match &node.content {
                    Content::List(list) => &list.items,
                    _ => std::slice::from_ref(&node),
                };
                // As in kubectl, a merge overwrites the keys above it, and the first of a list wins.
                for source in sources.iter().rev() {
                    let Content::Map(map) = &source.content else {
                        return Err(Diagnostic::at(file, line, "<< can only merge mappings")
                            .fix("give it a mapping, or a list of mappings"));
                    };
                    for Entry { key, key_line, value } in map.items.iter().cloned() {
                        let is_written = fields.get(&key).is_some_and(|field| field.is_written);
                        fields.insert(key, Field { key_line, value, is_written });
                    }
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
