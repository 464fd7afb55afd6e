//! Takes what may be a Secret's value out of the messages that Argo CD stores.
//!
//! We do not know those values, so a message about a Secret keeps only the words that are known to be the server's.

use serde_json::Value;

use super::{GroupKind, JsonExt, kinds};

const NOTICE: &str = "(the rest is hidden, since it may quote a Secret)";

/// What the server says of a Secret in words of its own.
const REASONS: [&str; 16] = [
    "field is immutable",
    "illegal base64 data",
    "expected string",
    "cannot unmarshal",
    "unknown field",
    "Required value",
    "is required",
    "Too long",
    "exceeded quota",
    "is forbidden",
    "denied the request",
    "failed calling webhook",
    "not found",
    "unknown anchor",
    "invalid literal source",
    "does not match pattern",
];

/// After each of these, the server, Helm or Kustomize may print a value.
const BEFORE_A_VALUE: [&str; 19] = [
    "reason: ",
    "is invalid",
    "nvalid value",
    "Unsupported value",
    " got ",
    "map[",
    "{\"",
    "denied the request",
    "denied request",
    "error calling",
    "execution error",
    "cannot unmarshal",
    "can't ",
    "loading KV pairs",
    "literal source",
    "unknown anchor",
    "map key",
    "cannot decode",
    "in the following chart",
];

const RENDERING: [&str; 4] = ["generate manifest", "helm template", "kustomize build", "execution error at ("];

/// For an Application, and for the Events in which Argo CD repeats its messages.
pub fn redact(kind: &GroupKind, json: &mut Value) {
    if *kind == kinds::APPLICATION {
        redact_application(json);
    } else if *kind == kinds::EVENT && json.text("/involvedObject/kind") == "Application" {
        rewrite(json.get_mut("message"), cut);
    }
}

fn redact_application(json: &mut Value) {
    let mut refusals: Vec<(String, String)> = Vec::new();
    for result in items(json, "/status/operationState/syncResult/resources") {
        let has_failed = result["status"] == "SyncFailed" || ["Failed", "Error"].contains(&result.text("/hookPhase"));
        let message = result.text("/message").to_owned();
        if result["kind"] == "Secret" && has_failed && !message.is_empty() && !message.ends_with(NOTICE) {
            let safe = format!("secret/{} was refused{}", result.text("/name"), known_reasons(&message));
            result["message"] = safe.clone().into();
            refusals.push((message, safe));
        }
    }
    // One message may hold another.
    refusals.sort_by_key(|(message, _)| std::cmp::Reverse(message.len()));
    let safe = |message: &str| {
        let replaced = refusals.iter().fold(message.to_owned(), |text, (refusal, safe)| text.replace(refusal, safe));
        if replaced.contains(NOTICE) {
            replaced
        } else if refusals.is_empty() {
            cut(message)
        } else {
            // It may repeat a refusal in other words, and need not say that it is about a Secret.
            cut_before_a_value(message)
        }
    };
    rewrite(json.pointer_mut("/status/operationState/message"), safe);
    for condition in items(json, "/status/conditions") {
        rewrite(condition.get_mut("message"), safe);
    }
}

fn items<'a>(json: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    json.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

fn rewrite(message: Option<&mut Value>, safe: impl Fn(&str) -> String) {
    if let Some(Value::String(message)) = message {
        *message = safe(&without_parameters(message));
    }
}

/// For a message that Argo CD's API gives.
pub fn redacted(message: &str) -> String {
    cut(&without_parameters(message))
}

fn cut(message: &str) -> String {
    let is_about_a_secret = message.to_lowercase().contains("secret") || message.contains("stringData");
    // Any value of a chart or an overlay may feed a Secret.
    let is_about_rendering = RENDERING.iter().any(|words| message.contains(words));
    if (is_about_a_secret || is_about_rendering) && !message.contains(NOTICE) {
        cut_before_a_value(message)
    } else {
        message.to_owned()
    }
}

/// Argo CD quotes its Helm command, with the value of each parameter.
fn without_parameters(message: &str) -> String {
    let Some((start, command)) = message.split_once("`helm template ") else { return message.to_owned() };
    let rest = command.find("` failed").map_or("`", |end| &command[end..]);
    format!("{start}`helm template{rest}")
}

fn cut_before_a_value(message: &str) -> String {
    let Some(at) = BEFORE_A_VALUE.iter().filter_map(|marker| message.find(marker)).min() else {
        return message.to_owned();
    };
    let (start, rest) = message.split_at(at);
    if let Some((place, rest)) = rest.split_once("): ").filter(|_| rest.starts_with("execution error at (")) {
        return format!("{start}{place}){}", known_reasons(rest));
    }
    let whole_words = start.trim_end_matches(char::is_alphabetic).trim_end_matches([' ', ',', ':', ';']);
    let kept = if rest.starts_with(' ') { start.trim_end_matches([',', ':', ';']) } else { whole_words };
    format!("{kept}{}", known_reasons(rest))
}

fn known_reasons(message: &str) -> String {
    let reasons: Vec<&str> = REASONS.into_iter().filter(|reason| message.contains(reason)).collect();
    if reasons.is_empty() { format!(" {NOTICE}") } else { format!(": {} {NOTICE}", reasons.join(", ")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn redacted(message: &str, results: Value) -> Value {
        let state = json!({"message": message, "syncResult": {"resources": results}});
        let mut json = json!({"status": {"operationState": state, "conditions": [{"message": message}]}});
        redact(&kinds::APPLICATION, &mut json);
        let once = json.clone();
        redact(&kinds::APPLICATION, &mut json);
        assert_eq!(json, once);
        json
    }

    #[test]
    fn a_refused_secret_keeps_its_name_and_the_servers_reason_and_other_objects_keep_everything() {
        let refusal = "admission webhook \"policy\" denied the request: hunter2 is too weak";
        let results = json!([{"kind": "Secret", "name": "db", "status": "SyncFailed", "message": refusal}]);
        let json = redacted(&format!("one or more objects failed to apply, reason: {refusal},port: 99999"), results);
        assert!(!json.to_string().contains("hunter2"), "{json}");
        let message = json.text("/status/operationState/message");
        assert!(message.contains("secret/db was refused: denied the request") && message.contains("port: 99999"));
    }

    #[test]
    fn a_message_about_a_secret_ends_before_any_value() {
        for message in [
            r#"Secret "db" is invalid: patch: Invalid value: "map[data:map[password:hunter2]]""#,
            r#"error when applying patch: {"stringData":{"password":"hunter2"}} to: Resource=secrets"#,
            "failed to create typed patch: .stringData.password: expected string, got &{hunter2}",
            "template: db/templates/secret.yaml:7:3: executing at <.Values.pw>: range can't iterate over hunter2",
            "`kustomize build x` failed exit status 1: Error: loading KV pairs: literal sources [hunter2]: invalid literal source",
            "failed to generate manifest for source 1 of 1: Failed to unmarshal \"a.yaml\": yaml: unknown anchor 'hunter2' referenced",
        ] {
            let json = redacted(message, json!([])).to_string();
            assert!(!json.contains("hunter2") && json.contains(NOTICE), "{json}");
        }
        let harmless = "Service \"web\" is invalid: spec.ports[0].port: Invalid value: 99999";
        assert_eq!(redacted(harmless, json!([])).text("/status/operationState/message"), harmless);
    }
}
