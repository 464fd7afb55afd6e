//! Commands and the UI beside many Applications of a usual size.

use std::thread::sleep;
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::argocd::{self, APPLICATIONS};
use crate::objects::Manifest;
use crate::rig::{Rig, memory, processor_seconds};

pub const APPS: usize = 2000;

/// As Argo CD leaves one after its fifth sync. The server adds `managedFields`.
pub fn synced_application(number: usize) -> Value {
    const KINDS: [(&str, &str); 4] =
        [("", "ConfigMap"), ("", "Service"), ("", "ServiceAccount"), ("apps", "Deployment")];
    let (name, namespace) = (format!("app-{number}"), format!("team-{}", number % 100));
    let application = argocd::application(&name, "https://git.example.com/platform/apps.git", &namespace);
    let (source, destination) = (&application["spec"]["source"], &application["spec"]["destination"]);
    let (revision, now) = (|sync: usize| format!("{:040x}", number * 10 + sync), format!("{:.0}", Timestamp::now()));
    let (mut resources, mut results) = (Vec::new(), Vec::new());
    for (index, (group, kind)) in KINDS.into_iter().cycle().take(18).enumerate() {
        let name = format!("{name}-component-{}", index / KINDS.len());
        let id = json!({"group": group, "version": "v1", "kind": kind, "namespace": namespace, "name": name, "status": "Synced"});
        resources.push(id.clone().with("/health/status", "Healthy"));
        let message = format!("{}/{name} configured", kind.to_lowercase());
        results.push(id.with("/message", message).with("/hookPhase", "Running").with("/syncPhase", "Sync"));
    }
    let deployed = |sync: usize| json!({"id": sync, "revision": revision(sync), "source": source, "deployStartedAt": now, "deployedAt": now, "initiatedBy": {"automated": true}});
    let status = json!({
        "health": {"status": "Healthy", "lastTransitionTime": now},
        "sync": {"status": "Synced", "revision": revision(4), "comparedTo": {"source": source, "destination": destination}},
        "resources": resources,
        "history": (0..5).map(deployed).collect::<Value>(),
        "operationState": {
            "phase": "Succeeded", "message": "successfully synced (all tasks run)", "startedAt": now, "finishedAt": now,
            "operation": {"sync": {"revision": revision(4), "prune": true}, "initiatedBy": {"automated": true}},
            "syncResult": {"revision": revision(4), "source": source, "resources": results},
        },
        "reconciledAt": now,
        "sourceType": "Directory",
        "summary": {"images": [format!("registry.example.com/{name}:1.2.3")]},
    });
    application.with("/status", status)
}

/// Gives words for what it made.
fn populate(rig: &Rig) -> Result<String> {
    argocd::install(rig)?;
    let path = format!("{APPLICATIONS}?fieldManager=argocd-application-controller");
    rig.call_all("POST", (0..APPS).map(|number| (path.clone(), synced_application(number))))?;
    let bytes = rig.get(&format!("{APPLICATIONS}/app-1000"))?.len();
    Ok(format!("2,000 Applications of {:.1} KB", bytes as f64 / 1000.0))
}

pub fn commands(rig: &Rig) -> Result<()> {
    println!("beside {} (target: under 100 MiB each)", populate(rig)?);
    for command in ["status", "why app-1000"] {
        let run = rig.attempt(&format!("wavedeck {command}"))?;
        println!("  {command}: {:.0} MiB, {}", run.peak_mib, run.summary());
    }
    Ok(())
}

pub fn ui(rig: &Rig) -> Result<()> {
    let population = populate(rig)?;
    let terminal = rig.terminal("wavedeck")?;
    ensure!(terminal.comes_to_show("app-0", Duration::from_secs(60)), "no apps are shown:\n{}", terminal.contents());
    let process = terminal.child.process_id().ok_or_eyre("no process")?;
    // What it does at its start is not part of the figure.
    update(rig, 0..100)?;
    let (before, began) = (processor_seconds(process).ok_or_eyre("it has exited")?, Instant::now());
    update(rig, 100..400)?;
    let spent = processor_seconds(process).ok_or_eyre("it has exited")? - before;
    let seconds = began.elapsed().as_secs_f64();
    println!(
        "the UI on {population}, at {:.1} updates a second: {:.1}% of a core (target: under 5), {:.0} MiB (target: under 150)",
        300.0 / seconds,
        spent / seconds * 100.0,
        memory(process, "VmHWM").ok_or_eyre("it has exited")?
    );
    Ok(())
}

/// Ten a second. Most only say that the app was compared again, and every tenth changes its health.
fn update(rig: &Rig, apps: std::ops::Range<usize>) -> Result<()> {
    let mut due = Instant::now();
    for app in apps {
        let health = if app % 10 == 0 { "Progressing" } else { "Healthy" };
        let status = json!({"reconciledAt": format!("{:.0}", Timestamp::now()), "health": {"status": health}});
        let path = format!("{APPLICATIONS}/app-{app}?fieldManager=argocd-application-controller");
        rig.runtime.block_on(rig.call("PATCH", &path, json!({"status": status})))?;
        due += Duration::from_millis(100);
        sleep(due.saturating_duration_since(Instant::now()));
    }
    Ok(())
}
