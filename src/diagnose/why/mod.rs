//! Follows a stuck object down to the root cause. Each cause is one small check.

pub mod admission;
pub mod deletion;
mod infrastructure;
pub mod operation;
mod pods;
mod workloads;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::describe::Tone;
use super::events;
use crate::cluster::Store;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::health;
use crate::health::Status;
use crate::model::text::{self, shell_word};
use crate::model::{JsonExt, Object, ObjectId, kinds};

/// The bound also ends a loop of owner references.
const LONGEST_CHAIN: usize = 10;
pub const LABEL_WIDTH: usize = 10;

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
    pub since: Option<Timestamp>,
    /// The steps and apps that wait for it.
    pub behind: Vec<String>,
    /// What else bears on it.
    pub notes: Vec<String>,
}

enum Finding<'a> {
    Root(Cause),
    /// The trouble is in this object.
    Below(&'a Object),
}

type Check = for<'a> fn(ClusterView<'a>, &'a Object) -> Option<Finding<'a>>;

/// The first that finds something decides.
const CHECKS: &[Check] = &[
    deletion::blocked_discovery,
    deletion::blocked_by_webhook,
    deletion::claim_in_use,
    deletion::held_by_another,
    deletion::finalizer,
    deletion::shutting_down,
    workloads::paused,
    workloads::stranded_pod,
    workloads::failed_hook,
    workloads::missing_account,
    workloads::refused_pods,
    workloads::unhealthy_pod,
    pods::missing_config,
    pods::unpullable_image,
    pods::crash_loop,
    pods::waiting_for_claim,
    pods::unschedulable,
    pods::failing_probe,
    pods::exited,
    infrastructure::unbound_claim,
    infrastructure::no_address,
    infrastructure::dead_api_service,
    admission::dead_configuration,
    workloads::hidden_pods,
];

impl Cause {
    pub fn new(code: &'static str, recovery: Recovery, summary: impl Into<String>) -> Self {
        Self { code, summary: summary.into(), evidence: Vec::new(), is_guess: false, recovery, fixes: Vec::new() }
    }

    pub fn evidence(mut self, evidence: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.evidence.extend(
            evidence
                .into_iter()
                .map(Into::into)
                .filter(|line| !line.is_empty())
                .map(|line: String| line.chars().take(400).collect()),
        );
        self
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fixes.push(fix.into());
        self
    }

    pub fn guessed(self, is_guess: bool) -> Self {
        Self { is_guess, ..self }
    }

    fn found<'a>(self) -> Option<Finding<'a>> {
        Some(Finding::Root(self))
    }
}

/// `kubectl VERB KIND NAME -n NAMESPACE`.
fn kubectl(verb: &str, id: &ObjectId) -> String {
    let place = if id.namespace.is_empty() { String::new() } else { format!(" -n {}", shell_word(&id.namespace)) };
    let kind = if kinds::is_custom(&id.kind) { id.kind.to_string() } else { id.kind.kind.to_string() };
    format!("kubectl {verb} {} {}{place}", shell_word(&kind.to_lowercase()), shell_word(&id.name))
}

/// The messages of the object's warning events, newest first. An empty `reason` stands for any.
fn warnings(view: ClusterView<'_>, object: &Object, reason: &str) -> Vec<String> {
    // These warn about Services too, but have no part in the address that one waits for.
    const BYSTANDERS: [&str; 4] = [
        "ipallocator-repair-controller",
        "portallocator-repair-controller",
        "endpoint-controller",
        "endpoint-slice-controller",
    ];
    let mut found = view.objects(&kinds::EVENT, &events::scope(object.id()).namespace);
    found.retain(|event| {
        let json = event.json();
        json.text("/involvedObject/uid") == object.uid().0
            && !["/reportingComponent", "/source/component"].iter().any(|field| BYSTANDERS.contains(&json.text(field)))
            && if reason.is_empty() { json.text("/type") == "Warning" } else { json.text("/reason") == reason }
    });
    found.sort_by_cached_key(|event| std::cmp::Reverse(events::time(event)));
    let words = |event: &Object| match event.json().int("/count") {
        Some(count @ 2..) => format!("{} ({count} times)", event.json().text("/message")),
        _ => event.json().text("/message").to_owned(),
    };
    found.into_iter().take(2).map(words).collect()
}

fn condition<'a>(object: &'a Object, name: &str, status: &str) -> Option<&'a serde_json::Value> {
    object
        .json()
        .list("/status/conditions")
        .iter()
        .find(|condition| condition["type"] == name && condition["status"] == status)
}

pub fn explain<'a>(view: ClusterView<'a>, mut object: &'a Object) -> Explanation {
    let (mut chain, first) = (Vec::new(), object);
    let cause = loop {
        let health = health::of(object);
        chain.push(Link {
            object: Some(object.id().clone()),
            state: if object.is_terminating() { health.message.clone() } else { health.sentence() },
        });
        let is_well = health.status == Status::Healthy && !kinds::WEBHOOKS.contains(&object.id().kind);
        match CHECKS.iter().filter(|_| !is_well).find_map(|check| check(view, object)) {
            Some(Finding::Root(cause)) => break Some(cause),
            Some(Finding::Below(next)) if chain.len() < LONGEST_CHAIN => object = next,
            _ if health.status == Status::Healthy && chain.len() == 1 => break None,
            _ => {
                let unknown = Cause::new(
                    "unknown",
                    Recovery::Unknown,
                    format!("the cause is unknown: nothing that wavedeck checks explains {}", object.id().short()),
                );
                break Some(unknown.evidence(warnings(view, object, "")).fix(kubectl("describe", object.id())));
            }
        }
    };
    let changed = object
        .json()
        .list("/status/conditions")
        .iter()
        .filter_map(|condition| condition.text("/lastTransitionTime").parse().ok())
        .max();
    let since = first.deleted_at().or(changed).or(object.created_at()).filter(|_| cause.is_some());
    Explanation { chain, since, ..Explanation::of(cause) }
}

impl Cause {
    /// The summary, and whether waiting will help.
    pub fn verdict(&self) -> String {
        let recovery = match self.recovery {
            Recovery::Likely => " It should recover by itself.",
            Recovery::Possible => " It may recover by itself.",
            Recovery::Never => " It will not recover by itself.",
            Recovery::Unknown => "",
        };
        format!("{}{}.{recovery}", if self.is_guess { "A guess: " } else { "" }, self.summary)
    }
}

impl Explanation {
    pub fn of(cause: Option<Cause>) -> Self {
        Self { chain: Vec::new(), cause, since: None, behind: Vec::new(), notes: Vec::new() }
    }

    pub fn lines(&self, now: Timestamp) -> Vec<(Tone, String)> {
        let link = |(depth, link): (usize, &Link)| {
            let lead = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
            (
                Tone::Plain,
                format!("{lead}{}{}", link.object.as_ref().map(|id| format!("{id}: ")).unwrap_or_default(), link.state),
            )
        };
        let mut lines: Vec<(Tone, String)> = self.chain.iter().enumerate().map(link).collect();
        let mut add =
            |tone: Tone, label: &str, words: &str| lines.push((tone, format!("{label:<LABEL_WIDTH$}{words}")));
        let Some(cause) = &self.cause else {
            add(Tone::Good, "Cause", "None: nothing here is stuck.");
            self.notes.iter().for_each(|note| add(Tone::Busy, "Note", note));
            return lines;
        };
        add(
            if cause.is_guess || cause.recovery == Recovery::Unknown { Tone::Busy } else { Tone::Bad },
            "Cause",
            &cause.verdict(),
        );
        cause.evidence.iter().for_each(|evidence| add(Tone::Plain, "Evidence", evidence));
        self.since.iter().for_each(|since| add(Tone::Plain, "Waited", &text::age(now, *since)));
        if !self.behind.is_empty() {
            add(Tone::Plain, "Blocks", &text::some_of(&self.behind, 8));
        }
        cause.fixes.iter().enumerate().for_each(|(index, fix)| add(Tone::Good, &format!("Fix {}", index + 1), fix));
        self.notes.iter().for_each(|note| add(Tone::Busy, "Note", note));
        lines
    }
}

/// The root cause of an object's trouble in one line, as far as the watches show it.
pub fn one_line(store: &Store, object: &Object) -> Option<String> {
    let inventory = Inventory::default();
    let cause = explain(ClusterView { store: Some(store), inventory: &inventory }, object).cause;
    cause.filter(|cause| cause.recovery != Recovery::Unknown).map(|cause| cause.verdict())
}
