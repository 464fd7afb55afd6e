//! One root cause, and all that suffers from it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::changes;
use crate::diagnose::describe::Tone;
use crate::diagnose::why::{Cause, LABEL_WIDTH, Link};
use crate::model::{AppName, ObjectId, kinds, text};

#[derive(Clone, Debug)]
pub struct Problem {
    /// The same for as long as the problem lasts.
    pub key: String,
    /// The cause in a few words, with a workload's name in place of its pod's.
    pub headline: String,
    pub cause: Cause,
    /// From one affected object down to the cause.
    pub chain: Vec<Link>,
    /// The affected objects that no other object owns.
    pub objects: BTreeSet<ObjectId>,
    pub apps: BTreeSet<AppName>,
    /// Set when those apps deploy to another cluster than the one that was looked at.
    pub cluster: Option<String>,
    /// Where those apps deploy to.
    pub destinations: BTreeSet<String>,
    pub since: Option<Timestamp>,
    pub blocks: Vec<String>,
    /// What was deployed shortly before it began, the closest to it first.
    pub changes: Vec<String>,
    /// It only keeps something from being deleted.
    pub is_a_deletion: bool,
}

impl Problem {
    /// None stands for the whole cluster.
    pub fn is_within(&self, namespace: Option<&str>) -> bool {
        namespace.is_none_or(|name| {
            self.destinations.contains(name) || self.objects.iter().any(|id| id.is_within(namespace))
        })
    }

    /// `deploy/api`, or `9 workloads in 4 apps`.
    pub fn affects(&self) -> String {
        let noun = if self.objects.iter().all(|id| kinds::is_workload(&id.kind)) { "workload" } else { "object" };
        match (Vec::from_iter(&self.objects).as_slice(), self.apps.len()) {
            ([], 1) => format!("app {}", text::some_of(&self.apps, 1)),
            ([], apps) => text::count(apps, "app"),
            ([one], _) => one.short(),
            (many, 0) => text::count(many.len(), noun),
            (many, apps) => format!("{} in {}", text::count(many.len(), noun), text::count(apps, "app")),
        }
    }

    /// Below its headline, with the most useful first.
    pub fn lines(&self) -> Vec<(Tone, String)> {
        let mut lines = Vec::new();
        let mut add = |tone: Tone, label: &str, all: Vec<String>| {
            for (index, words) in all.iter().enumerate() {
                lines.push((tone, format!("{:<LABEL_WIDTH$}{words}", if index == 0 { label } else { "" })));
            }
        };
        add(self.cause.tone(), "Cause", vec![self.cause.verdict()]);
        add(Tone::Plain, "Evidence", self.cause.evidence.clone());
        match self.changes.is_empty() {
            true if self.since.is_some() => add(Tone::Faint, "Changed", vec![changes::NONE.into()]),
            _ => add(Tone::Busy, "Changed", self.changes.clone()),
        }
        add(Tone::Good, "Next", self.cause.fixes.clone());
        add(Tone::Plain, "Blocks", Vec::from_iter((!self.blocks.is_empty()).then(|| text::some_of(&self.blocks, 8))));
        let affected =
            self.objects.iter().map(ObjectId::to_string).chain(self.apps.iter().map(|app| format!("the app {app}")));
        add(Tone::Plain, "Affects", vec![text::some_of(affected, 12)]);
        lines
    }
}
