//! The API server's audit log: the judge of what was sent, and in what order.

use std::path::Path;

use serde_json::Value;

use super::cluster;

#[derive(Clone, Debug)]
pub struct Request {
    pub user: String,
    /// `delete pods/web`, or `patch pods/web/status`.
    pub what: String,
    pub is_dry_run: bool,
    /// It is for the state namespace, or is the Event that goes with an entry in the history.
    pub is_for_state: bool,
    pub body: Value,
    /// The status of the answer, once there is one.
    pub code: Option<u64>,
}

/// Writes whose URL holds `token`. The server logs each one on receipt, so none that took effect is missing.
pub fn requests(token: &str) -> Vec<Request> {
    requests_in(&cluster::folder(), token)
}

/// `folder` is that of a control plane.
pub fn requests_in(folder: &Path, token: &str) -> Vec<Request> {
    let log = std::fs::read_to_string(folder.join("audit.log")).unwrap();
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(token));
    let events: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let text =
        |event: &Value, pointer: &str| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    let received =
        events.iter().filter(|event| event["stage"] == "RequestReceived" && text(event, "/requestURI").contains(token));
    let request = |event: &Value| {
        let completed = events.iter().rfind(|later| later["auditID"] == event["auditID"]).unwrap();
        // A create has no name until its body has been read.
        let path =
            ["resource", "name", "subresource"].map(|part| text(completed, &format!("/objectRef/{part}"))).join("/");
        Request {
            user: text(event, "/user/username"),
            what: format!("{} {}", text(event, "/verb"), path.trim_end_matches('/')),
            is_dry_run: text(event, "/requestURI").contains("dryRun=All"),
            is_for_state: text(event, "/objectRef/namespace") == "wavedeck-system"
                || text(event, "/objectRef/namespace").ends_with("-state")
                || (text(event, "/objectRef/resource") == "events"
                    && matches!(&*text(event, "/user/username"), "wavedeck" | "limited")),
            body: completed["requestObject"].clone(),
            code: completed["responseStatus"]["code"].as_u64(),
        }
    };
    received.map(request).collect()
}

pub struct Change {
    /// `+configmaps/one` or `-configmaps/one`.
    pub what: String,
    pub namespace: String,
    pub time: jiff::Timestamp,
}

/// Those that took effect, by anyone, where the name or the namespace holds `token`. Oldest first.
pub fn creates_and_deletes(token: &str) -> Vec<Change> {
    let log = std::fs::read_to_string(cluster::folder().join("audit.log")).unwrap();
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(token));
    let change = |event: Value| {
        let text = |pointer: &str| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let sign = match (text("/verb"), event["responseStatus"]["code"].as_u64()?) {
            _ if text("/requestURI").contains("dryRun=All") => return None,
            (_, 201) => '+',
            ("delete", 200 | 202) => '-',
            _ => return None,
        };
        Some(Change {
            what: format!("{sign}{}/{}", text("/objectRef/resource"), text("/objectRef/name")),
            namespace: text("/objectRef/namespace").into(),
            time: text("/requestReceivedTimestamp").parse().unwrap(),
        })
    };
    let mut changes: Vec<Change> = lines.filter_map(|line| change(serde_json::from_str(line).unwrap())).collect();
    changes.sort_by_key(|change| change.time);
    changes
}
