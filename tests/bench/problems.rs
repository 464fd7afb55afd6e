//! The Problems view and command on 10,000 pods, of which 200 are broken.

use std::thread::sleep;
use std::time::Duration;

use color_eyre::eyre::{Result, ensure};
use serde_json::{Value, json};

use crate::objects::{Manifest, deployment};
use crate::rig::{ROUNDS, Rig, medians, until};
use crate::viewing::Viewer;

const NAMESPACES: usize = 20;
/// Of 20 pods each.
const HEALTHY: usize = 490;
/// Of 2 pods each, and each with a root cause of its own.
const BROKEN: usize = 100;

/// Its pods are about as large as a chart's usually are.
fn workload(number: usize) -> (String, Value) {
    let (image, replicas) = match number {
        BROKEN.. => ("app:1".to_owned(), 20),
        _ if number.is_multiple_of(2) => ("app:crashing".to_owned(), 2),
        _ => (format!("app-{number}:unpullable"), 2),
    };
    let setting = |index: usize| json!({"name": format!("SETTING_{index}"), "value": format!("{index:x>40}")});
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}});
    let container = json!({
        "name": "main", "image": image, "env": Vec::from_iter((0..20).map(setting)), "ports": [{"containerPort": 8080}],
        "readinessProbe": probe, "livenessProbe": probe, "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    });
    let body = deployment(&format!("app-{number}"), "")
        .with("/spec/replicas", replicas)
        .with("/spec/template/spec/containers/0", container);
    (format!("/apis/apps/v1/namespaces/team-{}/deployments", number % NAMESPACES), body)
}

/// Gives the size of a pod in bytes.
fn populate(rig: &Rig) -> Result<usize> {
    for number in 0..NAMESPACES {
        rig.namespace(&format!("team-{number}"))?;
        rig.run(&format!("kubectl wait --for=create serviceaccount/default -n team-{number}"))?;
    }
    for first in (0..BROKEN + HEALTHY).step_by(100) {
        let end = (first + 100).min(BROKEN + HEALTHY);
        rig.call_all("POST", (first..end).map(workload))?;
        until("the pods", || {
            sleep(Duration::from_secs(2));
            Ok(rig.get("/apis/apps/v1/deployments")?.matches("\"readyReplicas\":20").count() == end - BROKEN)
        })?;
    }
    Ok(rig.get("/api/v1/namespaces/team-0/pods?limit=1")?.len())
}

pub fn among_many_pods(rig: &Rig) -> Result<()> {
    println!(
        "10,000 pods of {:.1} KB (targets: under 5 s, 150 MiB, and 2% of a core when idle)",
        populate(rig)? as f64 / 1000.0
    );
    let (mut commands, mut views) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let run = rig.attempt("wavedeck problems -A -o json")?;
        let found = serde_json::from_str::<Value>(&run.output)?["items"].as_array().map_or(0, Vec::len);
        ensure!(found == BROKEN, "it found {found} problems: {:.2000}", run.errors);
        commands.push([run.seconds, run.peak_mib]);
        views.push(
            Viewer::open(rig, "wavedeck", "-A", |screen| screen.contains(&format!(" {BROKEN} problems")))?.idle()?,
        );
    }
    let ([seconds, mib], [view_seconds, view_mib, idle]) = (medians(&commands), medians(&views));
    println!("  the command: {seconds:.2} s, {mib:.0} MiB");
    println!("  the view: {view_seconds:.2} s, {view_mib:.0} MiB, and {idle:.2}% of a core when idle");
    Ok(())
}
