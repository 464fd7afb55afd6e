//! All printing. Text from outside is made harmless here, and a closed pipe is no reason to stop a sync.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::Once;

use crossterm::style::{Color, Stylize};
use unicode_width::UnicodeWidthStr;

use super::global::Format;
use crate::diagnose::describe::Tone;
use crate::model::text::{self, printable, some_of};
use crate::model::{Diagnostic, ObjectId};
use crate::workspace::Workspace;
#[cfg(not(test))]
use std::io::{IsTerminal, stderr, stdout};

#[cfg(test)]
use super::test_harness::{stderr, stdout};

pub fn line(text: &str) {
    toned(Tone::Plain, text);
}

pub fn toned(tone: Tone, text: &str) {
    let text = printable(text);
    let colour = match tone {
        Tone::Plain | Tone::Faint | Tone::Accent => None,
        Tone::Good => Some(Color::DarkGreen),
        Tone::Busy => Some(Color::DarkYellow),
        Tone::Bad => Some(Color::DarkRed),
    };
    match colour.filter(|_| stdout().is_terminal() && !crate::ui::wants_no_colour()) {
        Some(colour) => writeln!(stdout(), "{}", text.as_ref().with(colour)),
        None => writeln!(stdout(), "{text}"),
    }
    .ok();
}

pub fn json(value: &serde_json::Value) {
    writeln!(stdout(), "{value:#}").ok();
}

/// `{"KEY": [...]}`, with one item in memory at a time.
pub fn json_list(key: &str, items: impl Iterator<Item = serde_json::Value>) {
    struct Items<I>(Cell<Option<I>>);
    impl<I: Iterator<Item = serde_json::Value>> serde::Serialize for Items<I> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.take().into_iter().flatten())
        }
    }
    let mut out = std::io::BufWriter::new(stdout());
    serde_json::to_writer_pretty(&mut out, &BTreeMap::from([(key, Items(Cell::new(Some(items))))])).ok();
    writeln!(out).ok();
}

pub fn json_line(value: &serde_json::Value) {
    writeln!(stdout(), "{value}").ok();
}

/// For text that is all our own.
pub fn verbatim(bytes: &[u8]) {
    stdout().write_all(bytes).ok();
}

pub fn note(text: &str) {
    writeln!(stderr(), "{}", printable(text)).ok();
}

pub fn prompt(text: &str) {
    write!(stderr(), "{}", printable(text)).ok();
}

pub fn warning(text: &str) {
    note(&format!("warning: {text}"));
}

pub fn error(problem: &Diagnostic) {
    let headline = problem.headline();
    let mut lines = headline.lines();
    note(&format!("error: {}", lines.next().unwrap_or_default()));
    lines.for_each(|line| note(&format!("  {line}")));
    problem.fix.iter().for_each(|fix| note(&format!("  fix: {fix}")));
}

pub fn table(rows: &[Vec<String>]) {
    // A row's last cell may run on, and widens no column.
    let width = |column: usize| {
        rows.iter().filter(|row| column + 1 < row.len()).map(|row| row[column].width()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    for row in rows {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width()) + 2)));
        line(cells.collect::<String>().trim_end());
    }
}

/// The shape that the incident views share. What cannot be seen is also said on standard error.
pub fn findings(format: Format, items: impl Iterator<Item = serde_json::Value>, unseen: &BTreeSet<String>) {
    if format == Format::Json {
        json(&serde_json::json!({"items": items.collect::<Vec<_>>(), "unseen": unseen}));
    }
    self::unseen(unseen);
}

pub fn unseen(unseen: &BTreeSet<String>) {
    if !unseen.is_empty() {
        warning(&format!("this is partial: cannot see {}", some_of(unseen, 12)));
    }
}

/// Each is a cluster, and why it cannot be seen.
pub fn unseen_clusters(clusters: &[(String, String)]) {
    for (cluster, why) in clusters {
        warning(&format!("this is partial: cannot see the cluster {cluster}: {why}"));
    }
}

/// The object's id, with these fields beside it.
pub fn object(id: &ObjectId, mut fields: serde_json::Value) -> serde_json::Value {
    let id = serde_json::json!(id);
    fields.as_object_mut().into_iter().for_each(|fields| fields.extend(id.as_object().cloned().unwrap_or_default()));
    fields
}

pub fn listing(headings: &[&str], rows: impl Iterator<Item = Vec<String>>, if_empty: &str) {
    let rows: Vec<Vec<String>> =
        [headings.iter().map(|heading| (*heading).to_owned()).collect()].into_iter().chain(rows).collect();
    if rows.len() > 1 { table(&rows) } else { line(if_empty) }
}

/// Says so once in a run.
pub fn warn_if_throttled(workspace: &Workspace) {
    static WARNED: Once = Once::new();
    if let Some(limit) = workspace.throttled_to() {
        let requests = text::count(limit, "request");
        WARNED.call_once(|| warning(&format!("throttled by the API server; slowing down to {requests} at a time")));
    }
}
