//! A root cause, and the explanation that leads to it.

use jiff::Timestamp;
use serde::Serialize;

use crate::diagnose::describe::Tone;
use crate::model::masking::{self, SecretValues};
use crate::model::operation::RecordedCause;
use crate::model::{Object, ObjectId, text};

pub const LABEL_WIDTH: usize = 10;
const LONGEST_EVIDENCE: usize = 400;
const MOST_EVIDENCE: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recovery {
    Likely,
    Possible,
    Never,
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    /// Stays the same from release to release.
    pub code: &'static str,
    pub summary: String,
    pub evidence: Vec<String>,
    #[serde(rename = "guess")]
    pub is_guess: bool,
    pub recovery: Recovery,
    /// The safest first.
    pub fixes: Vec<String>,
    #[serde(skip)]
    pub root: Root,
}

/// What tells one root cause from another.
#[derive(Clone, Debug, Default)]
pub struct Root {
    /// The object in which it was found.
    pub object: Option<ObjectId>,
    /// The summary without that object's name, so that its owner's can stand there.
    pub predicate: Option<String>,
    /// For a fault that many objects can suffer from, such as a missing Secret: the same words for all of them.
    pub shared: Option<String>,
    /// When it began, where the check knows better than the object's conditions.
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Link {
    pub object: Option<ObjectId>,
    pub state: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub chain: Vec<Link>,
    /// None when nothing is wrong.
    pub cause: Option<Cause>,
    /// The causes that would remain once that one is fixed.
    pub also: Vec<Cause>,
    pub since: Option<Timestamp>,
    /// The steps and apps that wait for it.
    pub behind: Vec<String>,
    /// What else bears on it.
    pub notes: Vec<String>,
}

pub fn chain_lines(chain: &[Link]) -> impl Iterator<Item = String> {
    chain.iter().enumerate().map(|(depth, link)| {
        let lead = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
        let object = link.object.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        format!("{lead}{object}{}", link.state)
    })
}

impl Cause {
    pub fn new(code: &'static str, recovery: Recovery, summary: impl Into<String>) -> Self {
        let (evidence, fixes) = (Vec::new(), Vec::new());
        Self { code, summary: summary.into(), evidence, is_guess: false, recovery, fixes, root: Root::default() }
    }

    /// Its summary is the object's name, and then `predicate`.
    pub fn of(object: &Object, code: &'static str, recovery: Recovery, predicate: impl Into<String>) -> Self {
        let predicate = predicate.into();
        let summary = format!("{} {predicate}", object.id().short());
        let root = Root { object: Some(object.id().clone()), predicate: Some(predicate), ..Root::default() };
        Self { root, ..Self::new(code, recovery, summary) }
    }

    pub fn evidence(mut self, evidence: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for line in evidence {
            let line = text::clipped(&masking::credentials(line.into().trim_end()), LONGEST_EVIDENCE);
            if !line.is_empty() && !self.evidence.contains(&line) && self.evidence.len() < MOST_EVIDENCE {
                self.evidence.push(line);
            }
        }
        self
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fixes.push(fix.into());
        self
    }

    pub fn guessed(self, is_guess: bool) -> Self {
        Self { is_guess, ..self }
    }

    pub fn shared(mut self, words: impl Into<String>) -> Self {
        self.root.shared = Some(words.into());
        self
    }

    pub fn since(mut self, since: Option<Timestamp>) -> Self {
        self.root.since = since;
        self
    }

    /// Something is wrong, and it is known what.
    pub fn is_a_fault(&self) -> bool {
        matches!(self.recovery, Recovery::Possible | Recovery::Never)
    }

    /// The same fault in two pods of one workload counts once.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.code == other.code
            && match (&self.root.shared, &other.root.shared) {
                (None, None) => self.root.predicate == other.root.predicate && self.root.object == other.root.object,
                (ours, theirs) => ours == theirs,
            }
    }

    /// The summary, and whether waiting will help.
    pub fn verdict(&self) -> String {
        let recovery = match self.recovery {
            Recovery::Likely => " It should recover by itself.",
            Recovery::Possible => " It may recover by itself.",
            Recovery::Never => " It will not recover by itself.",
            Recovery::Unknown => "",
        };
        format!("{}{}.{recovery}", if self.is_guess { "A guess: " } else { "" }, self.summary.trim_end_matches('.'))
    }

    pub fn tone(&self) -> Tone {
        if self.is_a_fault() && !self.is_guess { Tone::Bad } else { Tone::Busy }
    }

    pub fn to_record(&self) -> RecordedCause {
        RecordedCause {
            code: self.code.into(),
            summary: self.summary.clone(),
            evidence: self.evidence.clone(),
            also: Vec::new(),
            since: self.root.since,
            blocks: Vec::new(),
        }
    }

    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let root = self.root.predicate.iter_mut().chain(&mut self.root.shared);
        [&mut self.summary].into_iter().chain(&mut self.evidence).chain(root)
    }
}

impl Explanation {
    pub fn of(cause: Option<Cause>) -> Self {
        Self { chain: Vec::new(), cause, also: Vec::new(), since: None, behind: Vec::new(), notes: Vec::new() }
    }

    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.cause.iter().chain(&self.also)
    }

    /// Its faults as the history keeps them. None if it has found none.
    pub fn to_record(&self) -> Option<RecordedCause> {
        let mut faults = self.causes().filter(|cause| cause.is_a_fault()).map(Cause::to_record);
        let first = faults.next()?;
        let blocks = self.behind.iter().take(MOST_EVIDENCE).cloned().collect();
        Some(RecordedCause { also: faults.take(3).collect(), since: first.since.or(self.since), blocks, ..first })
    }

    /// Keeps those that it does not have yet.
    pub fn add_causes(&mut self, causes: impl IntoIterator<Item = Cause>) {
        for cause in causes {
            if self.causes().all(|known| !known.is_like(&cause)) {
                self.also.push(cause);
            }
        }
    }

    /// A status or an event may quote what a program printed.
    pub(super) fn mask(&mut self, secrets: &SecretValues) {
        let causes = self.cause.iter_mut().chain(&mut self.also).flat_map(Cause::texts);
        for text in causes.chain(self.chain.iter_mut().map(|link| &mut link.state)).chain(&mut self.notes) {
            *text = text::clipped(&secrets.mask(text), 2 * LONGEST_EVIDENCE);
        }
    }

    pub fn lines(&self, now: Timestamp) -> Vec<(Tone, String)> {
        let mut lines: Vec<(Tone, String)> = chain_lines(&self.chain).map(|line| (Tone::Plain, line)).collect();
        let mut add =
            |tone: Tone, label: &str, words: &str| lines.push((tone, format!("{label:<LABEL_WIDTH$}{words}")));
        if self.cause.is_none() {
            add(Tone::Good, "Cause", "None: nothing here is stuck.");
        }
        for (index, cause) in self.causes().enumerate() {
            add(cause.tone(), if index == 0 { "Cause" } else { "Also" }, &cause.verdict());
            for (index, evidence) in cause.evidence.iter().enumerate() {
                add(Tone::Plain, if index == 0 { "Evidence" } else { "" }, evidence);
            }
            if let Some(since) = self.since.filter(|_| index == 0) {
                add(Tone::Plain, "Waited", &text::age(now, since));
            }
            if index == 0 && !self.behind.is_empty() {
                add(Tone::Plain, "Blocks", &text::some_of(&self.behind, 8));
            }
            for (fix, number) in cause.fixes.iter().zip(1..) {
                add(Tone::Good, &format!("Fix {number}"), fix);
            }
        }
        self.notes.iter().for_each(|note| add(Tone::Busy, "Note", note));
        lines
    }
}
