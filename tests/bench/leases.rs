//! The writes that take, renew and release the leases of many apps, by the server's audit log.

use std::collections::BTreeMap;
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::many_apps::{self, SOURCE};
use crate::objects::{config_map, pod};
use crate::rig::{Rig, percentile, until};

const APPS: usize = 200;
/// Longer than a lease lasts without a renewal.
const HELD_FOR: Duration = Duration::from_secs(20);

pub fn of_many_apps(rig: &Rig) -> Result<()> {
    many_apps::create_namespaces(rig, APPS)?;
    many_apps::define(rig, APPS, &[config_map("settings")])?;
    // Every other app waits for this pod, and holds its lease meanwhile.
    rig.documents("repo/app-0/all.yaml", [pod("gate", "app:manual")].into_iter())?;
    let waiting = (1..APPS).map(|app| many_apps::depending_on(many_apps::application(app), 0));
    rig.documents("apps.yaml", waiting.chain([many_apps::application(0)]))?;

    let earlier = rig.audit("/leases")?.len();
    let open_the_gate = || {
        let path = "/api/v1/namespaces/app-0/pods/gate/status";
        until("the first app's pod", || Ok(rig.get(path).is_ok()))?;
        std::thread::sleep(HELD_FOR);
        rig.runtime.block_on(rig.call("PATCH", path, json!({"status": {"phase": "Succeeded"}})))
    };
    let (run, opened) = std::thread::scope(|scope| {
        let opening = scope.spawn(open_the_gate);
        (rig.attempt(&format!("wavedeck sync {SOURCE} --yes")), opening.join())
    });
    println!("sync {APPS} apps that hold their leases for {} s: {}", HELD_FOR.as_secs(), run?.summary());
    opened.ok().ok_or_eyre("the gate's thread panicked")??;
    report(&rig.audit("/leases")?.split_off(earlier))
}

fn report(writes: &[Value]) -> Result<()> {
    let (mut by_second, mut by_lease) = (BTreeMap::<i64, f64>::new(), BTreeMap::<&str, Vec<[f64; 2]>>::new());
    for write in writes {
        let time = |field: &str| -> Result<f64> {
            Ok(write[field].as_str().unwrap_or_default().parse::<Timestamp>()?.as_duration().as_secs_f64())
        };
        let [received, answered] = [time("requestReceivedTimestamp")?, time("stageTimestamp")?];
        *by_second.entry(received as i64).or_default() += 1.0;
        by_lease.entry(write["objectRef"]["name"].as_str().unwrap_or_default()).or_default().push([received, answered]);
    }
    let takings: Vec<[f64; 2]> = by_lease.values().map(|writes| writes[0]).collect();
    let in_flight_at = |time: f64| takings.iter().filter(|[from, to]| (*from..*to).contains(&time)).count();
    let starts = || takings.iter().map(|[received, _]| *received);
    println!(
        "  {} taken in {:.1} s, at most {} at once (target: in parallel)",
        takings.len(),
        percentile(starts(), 100) - percentile(starts(), 0),
        starts().map(in_flight_at).max().unwrap_or(0)
    );
    println!(
        "  writes: {:.0} in the busiest second (target: at most 50), {:.0} on average",
        percentile(by_second.values().copied(), 100),
        writes.len() as f64 / by_second.len() as f64
    );
    let gaps = by_lease.values().flat_map(|writes| writes.windows(2).map(|pair| pair[1][0] - pair[0][0]));
    println!("  longest time without a renewal: {:.1} s (target: under 10, when writes stall)", percentile(gaps, 100));
    Ok(())
}
