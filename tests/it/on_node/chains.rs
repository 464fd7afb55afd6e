//! Causes that lie in another workload.

use serde_json::json;

use super::{IMAGE, bench, running};
use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::until;

fn until_why_says(bench: &Bench, target: &str, words: &str) -> String {
    let why = || bench.run(&format!("why {target}")).all();
    until(|| Some(why()).filter(|answer| answer.contains(words)), why)
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn an_operator_that_runs_without_its_permission_is_quoted() {
    let bench = bench();
    let group = bench.group();
    let script = format!("while :; do echo 'E0102 failed to list: widgets.{group} is forbidden'; sleep 1; done");
    let operator = running(deployment(&format!("{}-operator", bench.name), IMAGE), &script);
    bench.given(&[widget_crd(&group), operator, widget(&group, "db")]);
    until_why_says(&bench, &format!("widget.{group}/db"), "ServiceAccount the permission");
}

#[test]
#[ignore = "needs a real node: tests/run --node"]
fn a_pod_affinity_leads_to_the_pod_that_cannot_be_scheduled() {
    let bench = bench();
    let term = json!({"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": "kubernetes.io/hostname"});
    bench.create(&[
        deployment("cache", IMAGE).with("/spec/template/spec/nodeSelector", json!({"disk": "ssd"})),
        deployment("web", IMAGE).with(
            "/spec/template/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution",
            json!([term]),
        ),
    ]);
    until_why_says(&bench, "deployment/web", "no Node has the labels disk=ssd");
}
