//! The kinds of pattern in an Application or an ApplicationSet. Argo CD uses another library for each.

use globset::{GlobBuilder, GlobMatcher};

use crate::model::Diagnostic;
use crate::model::text::single_stars;

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// Go's `path.Match`: a star stops at a slash, `**` is a star, and braces are letters.
    GoPath,
    /// Git's pathspec: a star matches slashes, braces are letters, and a folder stands for all that is in it.
    Pathspec,
    /// A star stops at a slash, `**` is any number of folders, and braces give alternatives.
    DoubleStar,
}

pub struct Pattern {
    matcher: GlobMatcher,
    /// For a pathspec, which also matches as it is written.
    literal: Option<String>,
}

impl Pattern {
    pub fn new(written: &str, syntax: Syntax) -> Result<Self, Diagnostic> {
        let invalid = |why: &dyn std::fmt::Display| {
            Diagnostic::new(format!("the pattern {written:?} cannot be used: {why}")).fix("correct that pattern")
        };
        let without_braces = |text: &str| single_stars(text).replace('{', "\\{").replace('}', "\\}");
        let cleaned = cleaned(written);
        let text = match syntax {
            // Only `^` negates there.
            Syntax::GoPath => without_braces(written).replace("[!", "[\0!"),
            Syntax::Pathspec if written.starts_with([':', '/']) => {
                return Err(invalid(&"wavedeck reads no pathspec that starts with a colon or a slash"));
            }
            Syntax::Pathspec => without_braces(&cleaned),
            Syntax::DoubleStar => cleaned.clone(),
        };
        let glob = GlobBuilder::new(&text).literal_separator(syntax != Syntax::Pathspec).empty_alternates(true).build();
        Ok(Self {
            matcher: glob.map_err(|error| invalid(error.kind()))?.compile_matcher(),
            literal: (syntax == Syntax::Pathspec).then_some(cleaned),
        })
    }

    pub fn matches(&self, path: &std::path::Path) -> bool {
        self.matcher.is_match(path) || self.literal.as_ref().is_some_and(|literal| path.starts_with(literal))
    }
}

/// Without `.`, `..` and doubled slashes.
pub fn cleaned(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match parts.last() {
            Some(last) if part == ".." && *last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
