//! The HTTP form of each call.

use std::time::Duration;

use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE};
use http::{Method, Request};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::cluster::{Collection, Detail, LogRequest, Mode, Validation, Write};
use crate::model::fields::MANAGER;
use crate::model::kinds;

type Built = http::Result<Request<Vec<u8>>>;

/// The server ends each watch after this. One that it does not end has gone silent, and this bounds how long that goes unnoticed.
pub const WATCH_LIFETIME: Duration = Duration::from_secs(45);
const PAGE_SIZE: usize = 500;
const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn path(collection: &Collection, name: Option<&str>) -> String {
    let mut segments = match &*collection.kind.group {
        "" => vec!["api", &collection.version],
        group => vec!["apis", group, &collection.version],
    };
    if !collection.namespace.is_empty() {
        segments.extend(["namespaces", &collection.namespace]);
    }
    segments.push(&collection.plural);
    segments.extend(name);
    segments.into_iter().map(|segment| format!("/{}", escaped(segment))).collect()
}

/// Most of a cluster's events have one of these reasons, and explain nothing.
const ROUTINE_EVENTS: [&str; 11] = [
    "Scheduled",
    "Pulling",
    "Pulled",
    "Created",
    "Started",
    "Completed",
    "SuccessfulCreate",
    "SuccessfulDelete",
    "SawCompletedJob",
    "ScalingReplicaSet",
    "ResourceUpdated",
];

fn field_selector(collection: &Collection, detail: Detail) -> String {
    if collection.kind != kinds::EVENT || detail != Detail::Slim {
        return String::new();
    }
    format!("&fieldSelector={}", escaped(&ROUTINE_EVENTS.map(|reason| format!("reason!={reason}")).join(",")))
}

pub fn read(uri: &str, accept: &str) -> Built {
    Request::get(uri).header(ACCEPT, accept).body(Vec::new())
}

/// Every user may ask this, from Kubernetes 1.28 on. It stores nothing.
pub fn self_review() -> Built {
    let body = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let request = Request::post("/apis/authentication.k8s.io/v1/selfsubjectreviews");
    request.header(CONTENT_TYPE, JSON).header(ACCEPT, JSON).body(body.to_string().into())
}

pub fn get(collection: &Collection, name: &str) -> Built {
    read(&path(collection, Some(name)), JSON)
}

pub fn list(collection: &Collection, detail: Detail, token: &str) -> Built {
    let next = if token.is_empty() { String::new() } else { format!("&continue={}", escaped(token)) };
    let uri = format!("{}?limit={PAGE_SIZE}{}{next}", path(collection, None), field_selector(collection, detail));
    read(&uri, if detail == Detail::Metadata { METADATA_ONLY } else { JSON })
}

pub fn watch(collection: &Collection, detail: Detail, version: &str) -> Built {
    let (path, version, seconds) = (path(collection, None), escaped(version), WATCH_LIFETIME.as_secs());
    let uri = format!("{path}?watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={version}");
    let uri = uri + &field_selector(collection, detail);
    let accept =
        if detail == Detail::Metadata { METADATA_ONLY.replace("MetadataList", "Metadata") } else { JSON.to_owned() };
    // Newer servers compress each event by itself, and the client would unpack only the first.
    Request::get(uri).header(ACCEPT, accept).header(ACCEPT_ENCODING, "identity").body(Vec::new())
}

pub fn logs(LogRequest { pod, container, lines, is_previous, follows }: &LogRequest) -> Built {
    let [namespace, name, container] = [&*pod.namespace, &pod.name, container].map(escaped);
    let query =
        format!("container={container}&follow={follows}&previous={is_previous}&tailLines={lines}&timestamps=true");
    let uri = format!("/api/v1/namespaces/{namespace}/pods/{name}/log?{query}");
    Request::get(uri).header(ACCEPT_ENCODING, "identity").body(Vec::new())
}

pub fn write(collection: &Collection, name: &str, write: &Write, mode: Mode) -> Built {
    let mut query = Vec::new();
    let manager = format!("fieldManager={MANAGER}");
    let checked = |validation: &Validation| match validation {
        Validation::Strict => "fieldValidation=Strict",
        Validation::Ignore => "fieldValidation=Ignore",
    };
    let (method, content_type, body) = match write {
        Write::Apply(body) => {
            // An apply always refuses unknown fields. Strict would only parse it again, for duplicate keys that it cannot have.
            query.extend([&manager, "force=true", checked(&Validation::Ignore)]);
            (Method::PATCH, "application/apply-patch+yaml", yaml_safe(&body.to_string()))
        }
        Write::Create(body, validation) => {
            query.extend([&manager, checked(validation)]);
            (Method::POST, JSON, body.to_string())
        }
        Write::Replace(body, validation) => {
            query.extend([&manager, checked(validation)]);
            (Method::PUT, JSON, body.to_string())
        }
        Write::MergePatch(patch) => {
            query.extend([&manager, checked(&Validation::Strict)]);
            (Method::PATCH, "application/merge-patch+json", patch.to_string())
        }
        Write::Delete { uid, version, propagation } => {
            // When a delete has a body, the server takes no option from the query.
            let options = json!({
                "apiVersion": "v1",
                "kind": "DeleteOptions",
                "propagationPolicy": propagation,
                "preconditions": {"uid": uid, "resourceVersion": version},
                "dryRun": (mode == Mode::DryRun).then_some(["All"]),
            });
            (Method::DELETE, JSON, options.to_string())
        }
    };
    if mode == Mode::DryRun {
        query.push("dryRun=All");
    }
    let path = path(collection, (method != Method::POST).then_some(name));
    let uri = if query.is_empty() { path } else { format!("{path}?{}", query.join("&")) };
    Request::builder().method(method).uri(uri).header(CONTENT_TYPE, content_type).header(ACCEPT, JSON).body(body.into())
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves bare.
fn yaml_safe(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                safe.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            c => safe.push(c),
        }
    }
    safe
}
