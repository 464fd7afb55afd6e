//! The writes that take, renew and release the leases of many apps on a slow network, by the server's audit log.

use std::collections::BTreeMap;
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::many_apps::{self, SOURCE};
use crate::objects::{config_map, pod};
use crate::relay::{Offer, Relay};
use crate::rig::{Rig, percentile, until};

const APPS: usize = 200;
/// Longer than a lease lasts without a renewal.
const HELD_FOR: Duration = Duration::from_secs(20);
const ROUND_TRIP: Duration = Duration::from_millis(100);

pub fn of_many_apps(rig: &Rig) -> Result<()> {
    many_apps::create_namespaces(rig, APPS)?;
    many_apps::define(rig, APPS, &[config_map("settings")])?;
    // Every other app waits for this pod, and holds its lease meanwhile.
    rig.documents("repo/app-0/all.yaml", [pod("gate", "app:manual")].into_iter())?;
    let waiting = (1..APPS).map(|app| many_apps::depending_on(many_apps::application(app), 0));
    rig.documents("apps.yaml", waiting.chain([many_apps::application(0)]))?;

    let relay = Relay::start(rig, Offer::Http2, ROUND_TRIP)?;
    let earlier = rig.audit("/leases")?.len();
    let open_the_gate = || {
        let path = "/api/v1/namespaces/app-0/pods/gate/status";
        until("the first app's pod", || Ok(rig.get(path).is_ok()))?;
        std::thread::sleep(HELD_FOR);
        rig.runtime.block_on(rig.call("PATCH", path, json!({"status": {"phase": "Succeeded"}})))
    };
    let (run, opened) = std::thread::scope(|scope| {
        let opening = scope.spawn(open_the_gate);
        (rig.attempt(&format!("wavedeck sync {SOURCE} --yes {}", relay.flag)), opening.join())
    });
    println!("sync {APPS} apps that hold their leases for {} s: {}", HELD_FOR.as_secs(), run?.summary());
    opened.ok().ok_or_eyre("the gate's thread panicked")??;
    report(&rig.audit("/leases")?.split_off(earlier))
}

fn report(writes: &[Value]) -> Result<()> {
    let (mut by_second, mut by_lease) = (BTreeMap::<i64, f64>::new(), BTreeMap::<&str, Vec<f64>>::new());
    for write in writes {
        let received = write["requestReceivedTimestamp"].as_str().unwrap_or_default().parse::<Timestamp>()?;
        *by_second.entry(received.as_second()).or_default() += 1.0;
        let name = write["objectRef"]["name"].as_str().unwrap_or_default();
        by_lease.entry(name).or_default().push(received.as_duration().as_secs_f64());
    }
    let takings = || by_lease.values().map(|writes| writes[0]);
    println!(
        "  {} taken in {:.1} s (target: in parallel; one by one, the writes alone take {:.0} s)",
        by_lease.len(),
        percentile(takings(), 100) - percentile(takings(), 0),
        ROUND_TRIP.as_secs_f64() * APPS as f64
    );
    println!(
        "  writes: {:.0} in the busiest second (target: at most 50), {:.0} on average",
        percentile(by_second.values().copied(), 100),
        writes.len() as f64 / by_second.len() as f64
    );
    // The last write is the release, which waits for its turn after the operation has ended.
    let longest_gap = |skipped: usize| {
        let kept = by_lease.values().map(|writes| &writes[..writes.len() - skipped]);
        percentile(kept.flat_map(|writes| writes.windows(2).map(|pair| pair[1] - pair[0])), 100)
    };
    println!("  longest time between renewals: {:.1} s (target: under 10, when writes stall)", longest_gap(1));
    println!("  with the release: {:.1} s (target: under 15, when another run takes over)", longest_gap(0));
    Ok(())
}
