//! Tests against a real kubelet. `tests/run --node` runs them.

mod argocd_api;
mod chains;
mod incidents;
mod keyboard;
mod rollback;
mod waves;

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

const IMAGE: &str = "images.test/busybox:1";

fn bench() -> Bench {
    assert!(cluster::has_node(), "this test needs a real node: run it with tests/run --node");
    Bench::new()
}

/// Has the first container of a workload run this script.
fn running(workload: Value, script: &str) -> Value {
    workload
        .with("/spec/template/spec/containers/0/command", json!(["sh", "-c", script]))
        .with("/spec/template/spec/terminationGracePeriodSeconds", 1)
}
