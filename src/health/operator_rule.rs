//! What a row of the operators' table can say, and how it is applied.

use serde_json::Value;

use super::conditions::{self, NOT_OBSERVED, explain};
use super::{Health, Status};
use crate::model::{GroupKind, annotations};

pub struct Rule {
    /// A leading `*` stands for any subdomain.
    group: &'static str,
    kinds: &'static [&'static str],
    verdicts: Verdicts,
}

pub type Verdicts = &'static [Verdict];

pub enum Verdict {
    When(Test, Status),
    /// For what takes more than one look. None goes on to the next verdict.
    Function(fn(&Value) -> Option<Health>),
}

pub enum Test {
    /// A condition's type and status.
    Condition(&'static str, &'static str),
    /// A condition's type, and the reasons of which it has one.
    Reason(&'static str, &'static [&'static str]),
    /// A JSON pointer, and the values of which it has one. No values means any.
    Field(&'static str, &'static [&'static str]),
    Annotation(&'static str, &'static str),
    /// The status describes an older generation.
    Stale,
}

pub const fn when(test: Test, status: Status) -> Verdict {
    Verdict::When(test, status)
}

pub const fn decide(function: fn(&Value) -> Option<Health>) -> Verdict {
    Verdict::Function(function)
}

pub const fn rule(group: &'static str, kinds: &'static [&'static str], verdicts: Verdicts) -> Rule {
    Rule { group, kinds, verdicts }
}

impl Rule {
    pub fn is_for(&self, kind: &GroupKind) -> bool {
        let is_in_group =
            self.group.strip_prefix('*').map_or(kind.group == self.group, |end| kind.group.ends_with(end));
        is_in_group && (self.kinds.is_empty() || self.kinds.contains(&&*kind.kind))
    }

    pub fn assess(&self, object: &Value) -> Health {
        let decided = self.verdicts.iter().find_map(|verdict| match verdict {
            Verdict::When(test, status) => test.verdict(*status, object),
            Verdict::Function(assess) => assess(object),
        });
        decided.unwrap_or_else(|| Status::Progressing.because(conditions::why_unready(object)))
    }
}

impl Test {
    fn verdict(&self, status: Status, object: &Value) -> Option<Health> {
        let message = match *self {
            Self::Condition(name, wanted) => {
                let condition = conditions::find(object, name).filter(|condition| condition["status"] == wanted)?;
                if status == Status::Healthy { name.to_owned() } else { explain(condition) }
            }
            Self::Reason(name, reasons) => {
                explain(conditions::find(object, name).filter(|found| reasons.iter().any(|it| found["reason"] == *it))?)
            }
            Self::Field(pointer, values) => {
                let value = object.pointer(pointer).filter(|value| !value.is_null())?;
                let word = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                if !values.is_empty() && !values.contains(&word.as_str()) {
                    return None;
                }
                let field = pointer.rsplit('/').next().unwrap_or_default();
                match conditions::status_message(&object["status"]) {
                    _ if values.is_empty() => word,
                    _ if status == Status::Healthy && !pointer.starts_with("/status") => String::new(),
                    detail if detail.is_empty() || status == Status::Healthy => format!("{field} is {word}"),
                    detail => format!("{word}: {detail}"),
                }
            }
            Self::Annotation(key, value) => {
                (annotations::get(object, key) == Some(value)).then(|| format!("{key} is {value}"))?
            }
            Self::Stale => conditions::is_stale(object).then(|| NOT_OBSERVED.to_owned())?,
        };
        Some(status.because(message))
    }
}
