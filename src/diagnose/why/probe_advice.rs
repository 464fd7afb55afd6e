//! What the way in which a probe fails says about the probe itself.

use serde_json::Value;

use super::check::{quoted_after, says};
use crate::model::JsonExt;
use crate::model::container::Container;

pub(super) struct Advice {
    /// None when the failure points at nothing in particular.
    pub reason: Option<String>,
    pub fix: String,
}

pub(super) fn port_of(handler: &Value) -> Option<&Value> {
    ["httpGet", "tcpSocket", "grpc"].into_iter().map(|kind| &handler[kind]["port"]).find(|port| !port.is_null())
}

/// `said` are the kubelet's reports, and `log` the container's own lines.
pub(super) fn of(container: &Container<'_>, probe: &Value, said: &[String], log: &[String]) -> Advice {
    let because = |reason: String, fix: &str| Advice { reason: Some(reason), fix: fix.to_owned() };
    let declared = container.spec.list("/ports");
    let named = |name: &Value| declared.iter().find(|port| port["name"] == *name);
    let number = port_of(probe).map(|port| named(port).map_or(port, |declared| &declared["containerPort"]));
    let loopback = number.and_then(|number| {
        let mut addresses = ["127.0.0.1", "localhost", "[::1]"].map(|host| format!("{host}:{number}")).into_iter();
        addresses.find(|address| log.iter().any(|line| line.contains(address)))
    });
    let program =
        said.iter().filter(|line| line.contains("executable file not found") || line.contains("no such file"));

    if let Some(name) = number.and_then(Value::as_str) {
        because(format!("no port is named {name}"), "Use the name of a port that the container declares, or its number")
    } else if let Some(program) = program.filter_map(|line| quoted_after(line, "process: exec: ")).next() {
        because(
            format!("its image has no {program}"),
            "Use an httpGet or tcpSocket probe, or a program that the image has",
        )
    } else if let Some(address) = loopback.filter(|_| says(said, &["connection refused"])) {
        because(
            format!("it seems to listen on {address} only, and the kubelet calls the pod's own address"),
            "Have it listen on 0.0.0.0",
        )
    } else if says(said, &["timed out", "deadline exceeded", "i/o timeout"]) {
        because(
            format!("no answer comes within its timeout of {}s", probe["timeoutSeconds"].as_u64().unwrap_or(1)),
            "Raise the probe's timeoutSeconds, or find out what makes it slow, such as a low CPU limit",
        )
    } else if says(said, &["statuscode: 404"]) {
        because(format!("it does not serve {}", probe.text("/httpGet/path")), "Correct the probe's path")
    } else if says(said, &["statuscode: 401", "statuscode: 403"]) {
        because("it refuses the probe's request".into(), "Probe a path that needs no login")
    } else if says(said, &["http response to https", "malformed http"]) {
        because("it speaks another protocol on that port".into(), "Correct the probe's scheme or port")
    } else {
        let part = if number.is_some() { "port and path" } else { "command" };
        Advice { reason: None, fix: format!("Check the probe's {part}, and what the container depends on") }
    }
}
