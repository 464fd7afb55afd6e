//! What a check can find, and the helpers that the checks share.

use serde_json::Value;

use super::cause::{Cause, Recovery};
use crate::cluster::log_tail::LogKey;
use crate::diagnose::facts::Facts;
use crate::diagnose::log_excerpt::{self, Excerpt};
use crate::health::conditions;
use crate::model::container::Container;
use crate::model::text::shell_word;
use crate::model::{Object, ObjectId, kinds};

pub(super) enum Finding<'a> {
    /// None of these would go away if another were fixed. The most pressing is first.
    Roots(Vec<Cause>),
    /// The trouble is in these objects.
    Below(Vec<&'a Object>),
    /// This is the cause, unless a fault is found in the object behind it. Its first fix is to repair that object.
    Through(Cause, &'a Object),
    /// This is the cause, and what is found in these objects is its evidence.
    Because(Cause, Vec<&'a Object>),
}

pub(super) type Check = for<'a> fn(Facts<'a>, &'a Object) -> Option<Finding<'a>>;

impl Cause {
    pub(super) fn found<'a>(self) -> Option<Finding<'a>> {
        Some(Finding::Roots(vec![self]))
    }

    pub(super) fn through(self, behind: Option<&Object>) -> Option<Finding<'_>> {
        match behind {
            Some(behind) => Some(Finding::Through(self, behind)),
            None => self.found(),
        }
    }

    /// Nothing is wrong: it only needs time.
    pub(super) fn starting(object: &Object, predicate: impl Into<String>) -> Self {
        Self::of(object, "starting", Recovery::Likely, predicate)
    }
}

pub(super) fn roots<'a>(causes: impl IntoIterator<Item = Cause>) -> Option<Finding<'a>> {
    let causes = Vec::from_iter(causes);
    (!causes.is_empty()).then_some(Finding::Roots(causes))
}

pub(super) fn below<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Option<Finding<'a>> {
    let objects = Vec::from_iter(objects);
    (!objects.is_empty()).then_some(Finding::Below(objects))
}

/// `kubectl VERB KIND NAME -n NAMESPACE`.
pub(super) fn kubectl(verb: &str, id: &ObjectId) -> String {
    let kind = if kinds::is_custom(&id.kind) { id.kind.to_string() } else { id.kind.kind.to_string() };
    format!("kubectl {verb} {} {}{}", shell_word(&kind.to_lowercase()), shell_word(&id.name), namespace_flag(id))
}

fn namespace_flag(id: &ObjectId) -> String {
    if id.namespace.is_empty() { String::new() } else { format!(" -n {}", shell_word(&id.namespace)) }
}

/// `kubectl logs deployment/NAME -n NAMESPACE`.
pub(super) fn kubectl_logs(id: &ObjectId) -> String {
    let kind = if id.kind == kinds::POD { String::new() } else { format!("{}/", id.kind.kind.to_lowercase()) };
    format!("kubectl logs {}{}", shell_word(&format!("{kind}{}", id.name)), namespace_flag(id))
}

pub(super) fn container_logs(pod: &Object, container: &Container<'_>) -> String {
    format!("{} -c {}", kubectl_logs(pod.id()), shell_word(container.name))
}

pub(super) fn condition<'a>(object: &'a Object, name: &str, status: &str) -> Option<&'a Value> {
    conditions::find(object.json(), name).filter(|condition| condition["status"] == status)
}

/// The first name in quotes after these words of a message.
pub(super) fn quoted_after<'a>(message: &'a str, words: &str) -> Option<&'a str> {
    message.split_once(words)?.1.split(['"', '\'']).nth(1)
}

pub(super) fn says(messages: &[String], words: &[&str]) -> bool {
    messages.iter().any(|message| words.iter().any(|word| message.to_lowercase().contains(word)))
}

/// The telling lines of a log, and the same as evidence. A log that cannot be read is evidence too.
pub(super) fn quote_log(facts: Facts<'_>, pod: &Object, key: LogKey) -> (Excerpt, Vec<String>) {
    match facts.log(pod, key) {
        None => Default::default(),
        Some(Err(why)) => (Excerpt::default(), vec![format!("its log cannot be read: {why}")]),
        Some(Ok(log)) => {
            let excerpt = log_excerpt::of(&log);
            let evidence = excerpt.lines.iter().map(|line| format!("log: {line}")).collect();
            (excerpt, evidence)
        }
    }
}
