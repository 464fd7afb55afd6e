//! From the apps' histories to one timeline for a postmortem, and what is still open. Nothing here does I/O.

mod open_items;
mod timeline;

use jiff::Timestamp;
use serde::Serialize;

use crate::diagnose::problems::Problem;
use crate::model::AppName;
use crate::model::archive::ActionRecord;
use crate::model::masking::SecretValues;
use crate::model::operation::OperationRecord;
use crate::model::operator::Operator;

#[derive(Default)]
pub struct AppHistory {
    /// None for the objects of no app.
    pub app: Option<AppName>,
    /// False for one that was not asked for, and only tells whether it waited for another.
    pub is_reported: bool,
    /// Newest first.
    pub operations: Vec<OperationRecord>,
    pub actions: Vec<ActionRecord>,
    /// The times at which it was known to be healthy.
    pub healthy_at: Vec<Timestamp>,
    /// The apps that it waits for.
    pub needs: Vec<AppName>,
    /// False once it has been deleted.
    pub exists: bool,
    pub is_deleting: bool,
    /// Its last operation was a rollback, and the cluster is not known to match the source again.
    pub is_rolled_back: bool,
    /// Who paused its auto-sync, and when.
    pub paused: Option<(String, Timestamp)>,
}

#[derive(Serialize)]
pub struct Report {
    pub since: Timestamp,
    pub until: Timestamp,
    pub timeline: Vec<Entry>,
    pub open: Vec<Entry>,
    /// What could not be read, and what the histories no longer hold.
    pub unseen: Vec<String>,
}

/// Only `words` and the labels are our own text.
#[derive(Serialize)]
pub struct Entry {
    pub time: Timestamp,
    pub app: Option<AppName>,
    /// That of the app's objects.
    pub cluster: String,
    pub event: Event,
    pub words: String,
    /// The revision, object or cause that the words are about.
    pub subject: String,
    #[serde(flatten)]
    pub operator: Option<Operator>,
    pub details: Vec<Detail>,
    pub evidence: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Began,
    Broke,
    Action,
    Ended,
    Recovered,
    Paused,
    RolledBack,
    BroughtBack,
    Unfinished,
    Problem,
}

#[derive(Serialize)]
pub struct Detail {
    pub label: &'static str,
    pub text: String,
}

impl Entry {
    fn new(
        time: Timestamp,
        app: Option<&AppName>,
        event: Event,
        words: impl Into<String>,
        subject: impl Into<String>,
    ) -> Self {
        let (words, subject) = (words.into(), subject.into());
        Self {
            time,
            app: app.cloned(),
            event,
            words,
            subject,
            operator: None,
            details: Vec::new(),
            evidence: Vec::new(),
            cluster: String::new(),
        }
    }

    fn by(self, operator: Operator) -> Self {
        Self { operator: Some(operator), ..self }
    }

    /// An empty text is left out.
    fn with(mut self, label: &'static str, texts: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(texts.into_iter().filter(|text| !text.is_empty()).map(|text| Detail { label, text }));
        self
    }
}

impl Report {
    pub fn new(histories: &[AppHistory], problems: &[&Problem], since: Timestamp, until: Timestamp) -> Self {
        let timeline = timeline::of(histories, problems, since, until);
        Self { since, until, timeline, open: open_items::of(histories, problems, until), unseen: Vec::new() }
    }

    /// A log or a message may quote a Secret that was not known when it was recorded.
    pub fn hide(&mut self, secrets: &SecretValues) {
        for entry in self.timeline.iter_mut().chain(&mut self.open) {
            let details = entry.details.iter_mut().map(|detail| &mut detail.text);
            for text in details.chain(&mut entry.evidence).chain([&mut entry.subject]) {
                *text = secrets.hide(text);
            }
        }
    }
}
