//! What went wrong with a request, sorted by what to do about it.

use std::time::Duration;

use crate::model::diagnostic::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiErrorKind {
    /// No answer came, so a write may or may not have happened.
    Unreachable,
    Throttled,
    ServerError,
    WebhookDown,
    /// The Pod's ServiceAccount does not exist, as in a namespace made a moment ago.
    AccountMissing,
    /// The cluster does not serve this kind, or not yet.
    KindMissing,
    NotFound,
    AlreadyExists,
    /// A precondition on the UID or resource version failed.
    Conflict,
    /// A watch is too far behind to carry on.
    Expired,
    Unauthorized,
    /// The credentials are being renewed, or wait for a person to do that.
    LoginNeeded,
    /// Our user lacks the permission.
    Forbidden,
    /// Admission refused it: a webhook, a quota or a policy.
    Denied,
    /// A field is unknown or of the wrong type.
    Schema,
    Invalid,
    /// Stopped by us, before it was sent.
    Withheld,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub cause: ApiErrorKind,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl ApiErrorKind {
    pub fn error(self, message: impl Into<String>) -> ApiError {
        ApiError { cause: self, message: message.into(), retry_after: None }
    }

    /// The server or the way to it is in trouble, whatever was asked.
    pub fn is_outage(self) -> bool {
        matches!(self, Self::Unreachable | Self::Throttled | Self::ServerError | Self::LoginNeeded)
    }

    /// The server has answered that this user may not do it, and will answer the same next time.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Forbidden | Self::Denied)
    }

    /// The same write may succeed later.
    pub fn is_transient(self) -> bool {
        self.is_outage()
            || matches!(
                self,
                Self::WebhookDown | Self::AccountMissing | Self::KindMissing | Self::Conflict | Self::AlreadyExists
            )
    }
}

impl ApiError {
    /// The message decides where the code misleads: a bad field is a 500, and a webhook may answer with any code.
    pub fn from_status(code: u16, reason: &str, message: &str) -> Self {
        let says = |words: &str| message.contains(words);
        let cause = match code {
            _ if says("admission webhook") && (says("denied the request") || says("dry run")) => ApiErrorKind::Denied,
            _ if says("ValidatingAdmissionPolicy") && says("denied request") => ApiErrorKind::Denied,
            _ if says("failed to create typed ") || says("strict decoding error") => ApiErrorKind::Schema,
            500.. if says("failed calling webhook") => ApiErrorKind::WebhookDown,
            401 => ApiErrorKind::Unauthorized,
            403 if says("error looking up service account") => ApiErrorKind::AccountMissing,
            403 if says("is forbidden: User ") && says(" cannot ") => ApiErrorKind::Forbidden,
            403 if says("status unknown for quota") => ApiErrorKind::ServerError,
            403 => ApiErrorKind::Denied,
            404 if says("could not find the requested resource") || says("404 page not found") => {
                ApiErrorKind::KindMissing
            }
            404 => ApiErrorKind::NotFound,
            408 => ApiErrorKind::Unreachable,
            409 if reason == "AlreadyExists" => ApiErrorKind::AlreadyExists,
            409 => ApiErrorKind::Conflict,
            410 => ApiErrorKind::Expired,
            429 => ApiErrorKind::Throttled,
            500.. => ApiErrorKind::ServerError,
            _ => ApiErrorKind::Invalid,
        };
        match message.trim() {
            _ if cause == ApiErrorKind::Throttled => {
                cause.error(format!("throttled by the API server (429): {}", message.trim()))
            }
            "" => cause.error(format!("the server answered {code}")),
            message => cause.error(message),
        }
    }

    /// The message without the server's preamble, its Go values and its dumps of whole objects.
    pub fn summary(&self) -> String {
        const LONGEST: usize = 600;
        let typed =
            self.message.strip_prefix("failed to create typed patch object").and_then(|rest| rest.split_once("): "));
        let Some((_, complaints)) = typed else {
            let mut parts = self.message.lines().next().unwrap_or_default().split("Invalid value: ");
            let start = parts.next().unwrap_or_default().to_owned();
            let first = parts.fold(start, |text, part| {
                let mut values = serde_json::Deserializer::from_str(part).into_iter::<serde_json::Value>();
                match values.next() {
                    Some(Ok(dump)) if dump.is_object() => text + part[values.byte_offset()..].trim_start_matches(": "),
                    _ => text + "Invalid value: " + part,
                }
            });
            return first.chars().take(LONGEST).chain((first.len() > LONGEST).then_some('…')).collect();
        };
        let complaints = complaints
            .lines()
            .map(|line| line.split(", got ").next().unwrap_or(line).trim())
            .filter(|line| *line != "errors:");
        complaints.take(10).collect::<Vec<_>>().join("; ")
    }

    /// A list in the manifest has two items of one name or port, which only a server-side apply refuses.
    pub fn lists_a_key_twice(&self) -> bool {
        self.cause == ApiErrorKind::Schema && self.message.contains("duplicate entries")
    }

    /// The stored object no longer fits its CRD, which only a server-side apply minds.
    pub fn is_about_an_outdated_object(&self) -> bool {
        self.message.contains("failed to create typed live object")
    }

    /// A webhook with side effects refuses every dry run, whatever is in it.
    pub fn is_about_dry_runs(&self) -> bool {
        self.message.contains("does not support dry run")
    }

    /// The object was replaced since we read it.
    pub fn is_about_another_uid(&self) -> bool {
        self.message.contains("metadata.uid: Invalid value")
    }

    /// A change that only deleting and recreating the object can make.
    pub fn is_immutable_field(&self) -> bool {
        const SIGNS: [&str; 6] =
            ["immutable", "may not change", "cannot change", "updates to", "may not be changed", "can not be less"];
        self.cause == ApiErrorKind::Invalid && SIGNS.iter().any(|sign| self.message.contains(sign))
    }
}

impl ApiError {
    /// What to do about a failure that says nothing of our permissions.
    pub fn advice(&self) -> Option<&'static str> {
        match self.cause {
            ApiErrorKind::Unauthorized => Some("log in again"),
            ApiErrorKind::Throttled => Some("try again when the API server is less busy, or lower --concurrency"),
            ApiErrorKind::Unreachable => Some("check the context and your connection"),
            _ => None,
        }
    }
}

pub fn unreadable(error: &ApiError) -> Diagnostic {
    Diagnostic::new(format!("cannot see the cluster: {error}"))
        .fix(error.advice().unwrap_or("check the context and your connection"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_passing_errors_are_worth_a_retry() {
        let passes = |code, message| ApiError::from_status(code, "", message).cause.is_transient();
        assert!(passes(429, "slow down") && passes(503, "") && passes(500, "etcdserver: leader changed"));
        assert!(passes(500, r#"Internal error occurred: failed calling webhook "a.b": connection refused"#));
        assert!(!passes(500, r#"admission webhook "a.b" denied the request: no"#));
        assert!(!passes(500, "failed to create typed patch object (a/b): .x: field not declared in schema"));
        assert!(!passes(422, "is invalid") && !passes(403, "exceeded quota") && !passes(401, ""));
    }
}
