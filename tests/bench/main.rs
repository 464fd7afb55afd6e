//! The benchmark. `tests/benchmark` starts a control plane and runs this beside it.

mod applications;
mod argocd;
mod cleanup;
mod connections;
mod fairness;
mod first_frame;
mod fleet;
mod leases;
mod many_apps;
mod network;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../it/support/objects.rs"]
mod objects;
mod planning;
mod problems;
mod relay;
mod rig;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../it/support/screen.rs"]
mod screen;
mod syncing;
mod viewing;

use std::process::ExitCode;
use std::time::Instant;

use color_eyre::eyre::{Result, bail};

use self::rig::Rig;

type Part = fn(&Rig) -> Result<()>;

/// In the order they run. The last two share their pods, which would take minutes to remove.
const PARTS: [(&str, Part); 18] = [
    ("sync", syncing::beside_kubectl_and_helm),
    ("waves", syncing::between_waves),
    ("argocd", argocd::beside_our_sync),
    ("plan", planning::offline),
    ("yaml", planning::tiny_mappings),
    ("first-frame", first_frame::while_charts_render),
    ("secrets", network::beside_large_secrets),
    ("round-trips", network::round_trips),
    ("connections", connections::of_many_apps),
    ("crds", connections::of_many_kinds),
    ("leases", leases::of_many_apps),
    ("fairness", fairness::with_five_seats),
    ("applications", applications::commands),
    ("applications-ui", applications::ui),
    ("fleet", fleet::of_many_destinations),
    ("problems", problems::among_many_pods),
    ("pods", viewing::beside_k9s),
    ("soak", viewing::soak),
];

fn main() -> Result<ExitCode> {
    let (chosen, names): (Vec<String>, _) = (std::env::args().skip(1).collect(), PARTS.map(|(name, _)| name));
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no part {unknown}; use {}", names.join(", "));
    }
    let rig = Rig::new()?;
    println!(
        "{} on {} cores; sync, plan, round-trips and the first view of pods are medians of {} rounds",
        rig.binary.display(),
        std::thread::available_parallelism()?,
        rig::ROUNDS
    );
    let (mut exit, mut previous) = (ExitCode::SUCCESS, None);
    for (name, part) in PARTS {
        if !chosen.is_empty() && !chosen.iter().any(|chosen| chosen == name) {
            continue;
        }
        if previous.replace(name).is_some_and(|previous| previous != "pods") {
            cleanup::empty_the_cluster(&rig)?;
        }
        println!("\n[{name}]");
        let began = Instant::now();
        if let Err(error) = part(&rig) {
            println!("FAILED: {error:#}");
            exit = ExitCode::FAILURE;
        }
        println!("({name} took {:.0} s)", began.elapsed().as_secs_f64());
    }
    Ok(exit)
}
