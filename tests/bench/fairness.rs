//! A sync by a user whom priority and fairness leaves few seats.

use color_eyre::eyre::Result;
use serde_json::json;

use crate::many_apps::{self, SOURCE};
use crate::objects::{Manifest, object};
use crate::rig::{Rig, until};

const APPS: usize = 20;

pub fn with_five_seats(rig: &Rig) -> Result<()> {
    many_apps::create_namespaces(rig, APPS)?;
    many_apps::define(rig, APPS, &many_apps::web_service("1"))?;
    // The default levels have 245 shares of 600 seats. With no queue, each request over the limit is rejected.
    let limited =
        json!({"nominalConcurrencyShares": 2, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    let rule = json!({
        "subjects": [{"kind": "User", "user": {"name": "limited"}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true}],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
    });
    let setting = |kind, spec| object("flowcontrol.apiserver.k8s.io/v1", kind, "bench").with("/spec", spec);
    let settings = [
        setting("PriorityLevelConfiguration", json!({"type": "Limited", "limited": limited})),
        setting(
            "FlowSchema",
            json!({"priorityLevelConfiguration": {"name": "bench"}, "matchingPrecedence": 500, "rules": [rule]}),
        ),
    ];
    rig.documents("fairness.yaml", settings.into_iter())?;
    rig.run("kubectl create clusterrolebinding bench --clusterrole cluster-admin --user limited")?;
    rig.run("kubectl create -f fairness.yaml")?;
    let user = format!("--kubeconfig={}", rig.cluster.join("limited.kubeconfig").display());
    until("the flow schema to apply", || {
        rig.attempt(&format!("kubectl get namespace default {user}"))?;
        Ok(metric(rig, "dispatched_requests_total")? > 0.0)
    })?;

    let run = rig.attempt(&format!("wavedeck sync {SOURCE} --yes {user}"))?;
    println!(
        "sync {APPS} apps with {} seats: {} rejections, {} (target: it finishes)",
        metric(rig, "current_limit_seats")?,
        metric(rig, "rejected_requests_total")?,
        run.summary()
    );
    let text = format!("{}{}", run.output, run.errors).to_lowercase();
    let lines_with = |word: &str| text.lines().filter(|line| line.contains(word)).count();
    println!(
        "  {} lines say \"throttled\" (target: some), and {} blame permissions (target: none)",
        lines_with("throttled"),
        lines_with("permission") + lines_with("needs to list")
    );
    Ok(())
}

/// The sum of a flow control metric over the series of our priority level.
fn metric(rig: &Rig, name: &str) -> Result<f64> {
    let (prefix, mut sum) = (format!("apiserver_flowcontrol_{name}{{"), 0.0);
    for line in rig.get("/metrics")?.lines() {
        if line.starts_with(&prefix) && line.contains("priority_level=\"bench\"") {
            sum += line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?;
        }
    }
    Ok(sum)
}
