//! What commands cost on a slow network: bytes, and round trips in sequence.

use std::time::Duration;

use color_eyre::eyre::Result;

use crate::many_apps::{self, SOURCE};
use crate::objects::secret;
use crate::relay::{Offer, Relay};
use crate::rig::{ROUNDS, Rig, medians};

pub fn beside_large_secrets(rig: &Rig) -> Result<()> {
    rig.namespace("secrets")?;
    rig.documents("secret.yaml", [secret("ours", "first")].into_iter())?;
    rig.run("wavedeck sync secret.yaml -n secrets --yes")?;
    // Random, since the server compresses its answers.
    let unrelated = |number| {
        let data: String = std::iter::repeat_with(fastrand::alphanumeric).take(500_000).collect();
        ("/api/v1/namespaces/secrets/secrets".to_owned(), secret(&format!("other-{number}"), &data))
    };
    rig.call_all("POST", (0..200).map(unrelated))?;
    rig.documents("secret.yaml", [secret("ours", "second")].into_iter())?;
    let relay = Relay::start(rig, Offer::Http2, Duration::ZERO)?;
    let run = rig.attempt(&format!("wavedeck plan secret.yaml -n secrets {}", relay.flag))?;
    println!(
        "plan one Secret beside 200 of 500 KB: {:.2} MiB downloaded (target: under 5), {}",
        relay.downloaded_mib(),
        run.summary()
    );
    Ok(())
}

pub fn round_trips(rig: &Rig) -> Result<()> {
    const ROUND_TRIP: Duration = Duration::from_millis(100);
    many_apps::create_namespaces(rig, 20)?;
    many_apps::define(rig, 20, &many_apps::web_service("1"))?;
    let sync = format!("wavedeck sync {SOURCE} --yes");
    rig.run(&sync)?;
    for (work, line, target) in [("why", "wavedeck why app-0", 8), ("an unchanged sync of 20 apps", &sync, 20)] {
        let seconds = |round_trip| -> Result<f64> {
            let relay = Relay::start(rig, Offer::Http2, round_trip)?;
            Ok(rig.run(&format!("{line} {}", relay.flag))?.seconds)
        };
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push([seconds(Duration::ZERO)?, seconds(ROUND_TRIP)?]);
        }
        let [near, far] = medians(&rounds);
        println!(
            "{work}: {:.1} round trips in sequence (target: {target}); {near:.2} s at 0 ms, {far:.2} s at 100 ms",
            (far - near) / ROUND_TRIP.as_secs_f64()
        );
    }
    Ok(())
}
