//! What the `:` line offers for what has been typed.

use std::collections::BTreeSet;

use tui_input::Input;

use super::app_filter;
use super::context::UiContext;
use super::theme;
use crate::drivers::AppView;
use crate::keys::{BINDINGS, Binding, KeyAction};

/// Beside the actions that a key can have.
pub const COMMANDS: [(&str, &str); 8] = [
    ("app", "go to an app by its name"),
    ("ctx", "make another context the home cluster"),
    ("filter", "list only some apps: project:P cluster:C state:S KEY=VALUE; ! inverts"),
    ("ns", "list one namespace in Problems, Terminating and Orphans, or all"),
    ("theme", "choose the colours"),
    ("lesson", "in wavedeck learn: go to a lesson by its number"),
    ("ascii", "draw with ASCII only, or not"),
    ("mouse", "leave the mouse to the terminal, or take it"),
];

#[derive(Default)]
pub struct Palette {
    pub input: Input,
    /// Set once the operator has moved among the entries.
    pub chosen: Option<usize>,
}

#[derive(Default)]
pub struct Entry {
    /// The whole line that it stands for.
    pub line: String,
    pub key: String,
    pub help: &'static str,
}

pub fn takes_an_argument(word: &str) -> bool {
    matches!(word, "app" | "ctx" | "filter" | "ns" | "theme" | "lesson")
}

/// Commands first, and then the actions that exist here.
pub fn all_entries(ui: &UiContext) -> Vec<Entry> {
    let commands = COMMANDS.map(|(name, help)| Entry { line: name.into(), help, ..Entry::default() });
    let mut groups: Vec<_> = BINDINGS.into_iter().filter(|(group, _)| ui.has_group(*group)).collect();
    groups.sort_by_key(|(group, _)| *group != crate::keys::Group::Views);
    let entry = |binding: &Binding| {
        let key = ui.keys().keys(binding).first().map(ToString::to_string).unwrap_or_default();
        Entry { line: binding.name.into(), key, help: binding.help }
    };
    let bindings = groups.into_iter().flat_map(|(_, bindings)| bindings);
    commands.into_iter().chain(bindings.filter(|binding| binding.action != KeyAction::Command).map(entry)).collect()
}

impl Palette {
    pub fn with(text: String) -> Self {
        Self { input: Input::new(text), chosen: None }
    }

    fn typed(&self) -> &str {
        self.input.value().trim_start()
    }

    /// The best match first.
    pub fn entries(&self, ui: &UiContext) -> Vec<Entry> {
        match self.typed().split_once(' ').filter(|(word, _)| takes_an_argument(word)) {
            Some((word, rest)) => self.arguments(ui, word, rest),
            None => actions(ui, &self.typed().trim_end().to_lowercase()),
        }
    }

    fn arguments(&self, ui: &UiContext, word: &str, rest: &str) -> Vec<Entry> {
        let (before, last) = self.typed().rsplit_once(' ').filter(|_| word == "filter").unwrap_or((word, rest));
        let known: Vec<String> = match word {
            "app" => ui.workspace.app_names().into_iter().map(ToString::to_string).collect(),
            "ctx" => ui.location.contexts.clone(),
            "filter" => Vec::from_iter(filter_terms(ui, last)),
            "theme" => theme::names(),
            _ => Vec::new(),
        };
        let has_prefix = known.iter().any(|name| name.starts_with(last));
        let fits =
            |name: &&String| if has_prefix || word != "app" { name.starts_with(last) } else { name.contains(last) };
        known.iter().filter(fits).map(|name| Entry { line: format!("{before} {name}"), ..Entry::default() }).collect()
    }

    /// The entry that Enter runs. With none, it runs what was typed.
    pub fn default_entry(&self, entries: &[Entry]) -> Option<usize> {
        let is_clear = match self.typed().split_once(' ').filter(|(word, _)| takes_an_argument(word)) {
            // A filter means just what was typed.
            Some((word, _)) => entries.len() == 1 && word != "filter",
            None => !self.typed().is_empty(),
        };
        self.chosen.or(is_clear.then_some(0)).filter(|at| *at < entries.len())
    }
}

fn actions(ui: &UiContext, typed: &str) -> Vec<Entry> {
    // The commands call it sync, and that must not find auto-sync first.
    let squeezed = if matches!(typed, "sy" | "syn" | "sync") { "run".into() } else { typed.replace([' ', '-'], "") };
    let rank = |entry: &Entry| {
        let (name, help) = (entry.line.replace('-', ""), entry.help.to_lowercase());
        let is_told = typed.split_whitespace().all(|word| name.contains(word) || help.contains(word));
        [name == squeezed, name.starts_with(&squeezed), name.contains(&squeezed), is_told]
            .into_iter()
            .position(|holds| holds)
    };
    let mut found: Vec<(usize, Entry)> =
        all_entries(ui).into_iter().filter_map(|entry| Some((rank(&entry)?, entry))).collect();
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, entry)| entry).collect()
}

/// What this word of a filter could become.
fn filter_terms(ui: &UiContext, word: &str) -> BTreeSet<String> {
    let Some((key, _)) = word.split_once(':') else { return app_filter::KEYS.map(str::to_owned).into() };
    let value = |app: Box<dyn AppView + '_>| match key {
        "project" => Some(app.relations().project.clone()),
        "cluster" => Some(app.cluster().to_owned()),
        "state" => Some(app_filter::state_of(&*app)),
        _ => None,
    };
    let values = ui.workspace.apps().into_iter().filter_map(value);
    values.filter(|value| !value.is_empty()).map(|value| format!("{key}:{value}")).collect()
}
