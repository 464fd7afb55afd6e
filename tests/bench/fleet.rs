//! Which clusters are connected to when Argo CD deploys to many.

use std::fs;
use std::net::TcpListener;
use std::thread::sleep;
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, ensure};
use serde_json::{Value, json};

use crate::applications::{APPS, synced_application};
use crate::argocd::{self, APPLICATIONS};
use crate::objects::Manifest;
use crate::rig::{Rig, memory};

const DESTINATIONS: usize = 50;
/// Longer than the interval at which a cluster in use is checked.
const QUIET_TIME: Duration = Duration::from_secs(8);

/// How many of them have been connected to since the last call.
fn dialled(destinations: &[TcpListener]) -> usize {
    destinations.iter().filter(|listener| listener.incoming().map_while(Result::ok).count() > 0).count()
}

/// Each destination is a port on loopback that never answers, with a context of its own.
pub fn of_many_destinations(rig: &Rig) -> Result<()> {
    let mut kubeconfig: Value = serde_json::from_slice(&fs::read(rig.kubeconfig())?)?;
    let (mut destinations, mut servers) = (Vec::new(), Vec::new());
    for number in 1..=DESTINATIONS {
        let (listener, name) = (TcpListener::bind("127.0.0.1:0")?, format!("spoke-{number}"));
        listener.set_nonblocking(true)?;
        let server = format!("https://{}", listener.local_addr()?);
        let mut add = |list: &str, entry: Value| kubeconfig[list].as_array_mut().map(|list| list.push(entry));
        add("clusters", json!({"name": name, "cluster": {"server": server, "insecure-skip-tls-verify": true}}));
        add("contexts", json!({"name": name, "context": {"cluster": name, "user": "wavedeck"}}));
        destinations.push(listener);
        servers.push(server);
    }
    rig.write("fleet.kubeconfig", &kubeconfig.to_string())?;
    argocd::install(rig)?;
    let application =
        |number| synced_application(number).with("/spec/destination/server", &*servers[number % DESTINATIONS]);
    rig.call_all("POST", (0..APPS).map(|number| (APPLICATIONS.to_owned(), application(number))))?;
    println!(
        "2,000 Applications over {DESTINATIONS} destinations (target: none is connected to until an app is chosen)"
    );

    for command in ["status", "status -o json", "problems"] {
        let run = rig.attempt(&format!("wavedeck {command} --kubeconfig fleet.kubeconfig"))?;
        println!("  {command}: {} dialled, {:.0} MiB, {}", dialled(&destinations), run.peak_mib, run.summary());
    }
    let (began, mut terminal) = (Instant::now(), rig.terminal("wavedeck --kubeconfig fleet.kubeconfig")?);
    ensure!(terminal.comes_to_show("app-0", Duration::from_secs(60)), "no apps are shown:\n{}", terminal.contents());
    let (seconds, process) = (began.elapsed().as_secs_f64(), terminal.child.process_id().ok_or_eyre("no process")?);
    sleep(QUIET_TIME);
    let peak_mib = memory(process, "VmHWM").ok_or_eyre("it has exited")?;
    println!("  the UI: apps after {seconds:.1} s, {} dialled, {peak_mib:.0} MiB", dialled(&destinations));
    terminal.send(":app app-1234\r");
    sleep(QUIET_TIME);
    println!("  the UI with one app chosen: {} dialled", dialled(&destinations));
    Ok(())
}
