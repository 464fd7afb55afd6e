//! Bytes to text: UTF-8, unless a byte-order mark says UTF-16.

use std::borrow::Cow;
use std::sync::Arc;

use crate::model::Diagnostic;

pub fn text<'a>(file: &Arc<str>, bytes: &'a [u8]) -> Result<Cow<'a, str>, Diagnostic> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = line_at(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default());
        return Err(Diagnostic::at(file, line, "the text is neither UTF-8 nor UTF-16 with a byte-order mark")
            .fix("save the file as UTF-8"));
    }
    // The parser would take a zero byte for the end, and lose the objects after it.
    match text.find('\0') {
        Some(at) => Err(Diagnostic::at(file, line_at(&text, at), "the text holds a zero byte")
            .fix("remove it, or save the file as UTF-8")),
        None => Ok(text),
    }
}

pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// How to fix what pasting or merging has done to a text that does not parse at this line.
pub fn damage(text: &str, line: usize) -> Option<&'static str> {
    let failing = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let any_line_so_far = |test: fn(&str) -> bool| text.lines().take(line).any(test);
    Some(match () {
        () if any_line_so_far(|line| line.starts_with("```")) => "remove the ``` lines that came with it from Markdown",
        () if any_line_so_far(|line| line.trim_start().starts_with("//")) => {
            "remove the // comment, or start it with #"
        }
        () if any_line_so_far(|line| line.contains('\u{a0}')) => "replace the no-break spaces with plain ones",
        () if failing.trim_start_matches(' ').starts_with('\t') => "indent with spaces, not tabs",
        () if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|mark| failing.starts_with(mark)) => {
            "finish the merge that left this conflict marker"
        }
        () => return None,
    })
}
