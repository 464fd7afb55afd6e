//! Creating, syncing again and pruning; and the gap between two waves.

use color_eyre::eyre::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::rig::{ROUNDS, Rig, config_map, medians, percentile};

pub fn beside_kubectl_and_helm(rig: &Rig) -> Result<()> {
    let objects = || (0..2000).map(|number| config_map(number, number / 100));
    rig.documents("chart/templates/all.yaml", objects())?;
    rig.write("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n")?;
    let (mut rounds, mut rewritten) = (Vec::new(), 0);
    for round in 0..ROUNDS {
        let [ours, kubectl, helm] = ["ours", "kubectl", "helm"].map(|tool| format!("{tool}-{round}"));
        [&ours, &kubectl, &helm].into_iter().try_for_each(|name| rig.namespace(name))?;
        rig.documents("app/all.yaml", objects())?;
        let clear = |namespace: &str| {
            rig.runtime.block_on(rig.call("DELETE", &format!("/api/v1/namespaces/{namespace}/configmaps"), json!({})))
        };
        let (sync, apply) = (
            format!("wavedeck sync app --app {ours} -n {ours} --yes"),
            format!("kubectl apply --server-side -f app -n {kubectl}"),
        );
        let mut seconds = [0.0; 6];
        // Each tool goes first in one round.
        for tool in (0..3).map(|turn| (turn + round) % 3) {
            match tool {
                0 => {
                    seconds[1] = rig.run(&apply)?.seconds;
                    seconds[4] = rig.run(&apply)?.seconds;
                    clear(&kubectl)?;
                }
                1 => {
                    seconds[2] = rig.run(&format!("helm install chart chart -n {helm}"))?.seconds;
                    clear(&helm)?;
                }
                _ => {
                    seconds[0] = rig.run(&sync)?.seconds;
                    ensure!(rig.writes(&ours)?.len() == 2000, "not every object was written once");
                    seconds[3] = rig.run(&sync)?.seconds;
                    rewritten += rig.writes(&ours)?.len() - 2000;
                    rig.write("app/all.yaml", "")?;
                    seconds[5] = rig.run(&format!("{sync} --prune --allow-mass-prune"))?.seconds;
                    ensure!(
                        rig.writes(&ours)?.iter().filter(|write| write["verb"] == "delete").count() == 2000,
                        "not every object was pruned"
                    );
                    rig.documents("app/all.yaml", objects())?;
                }
            }
        }
        rounds.push(seconds);
    }
    let [created, kubectl, helm, again, kubectl_again, pruned] = medians(&rounds);
    println!(
        "create 2,000 ConfigMaps in 20 waves: {created:.2} s; kubectl {kubectl:.2} s, ratio {:.2} (target: 0.5); helm {helm:.2} s, ratio {:.2}",
        created / kubectl,
        created / helm
    );
    println!(
        "the same sync again: {again:.2} s, {rewritten} objects written; kubectl {kubectl_again:.2} s, ratio {:.2}",
        again / kubectl_again
    );
    println!("prune them: {pruned:.2} s, {:.2} of creating them", pruned / created);
    Ok(())
}

/// By the server's audit log, from its answer to one write until it receives the next.
pub fn between_waves(rig: &Rig) -> Result<()> {
    rig.namespace("waves")?;
    rig.documents("waves/all.yaml", (0..100).map(|number| config_map(number, number)))?;
    rig.run("wavedeck sync waves -n waves --yes")?;
    let time = |event: &Value, field: &str| event[field].as_str().unwrap_or_default().parse::<Timestamp>();
    let gap = |pair: &[Value]| {
        Ok(time(&pair[1], "requestReceivedTimestamp")?.duration_since(time(&pair[0], "stageTimestamp")?).as_secs_f64()
            * 1000.0)
    };
    let gaps: Vec<f64> = rig.writes("waves")?.windows(2).map(gap).collect::<Result<_>>()?;
    println!(
        "between 100 waves of one object: median {:.1} ms, longest {:.1} ms",
        percentile(gaps.clone(), 50),
        percentile(gaps, 100)
    );
    Ok(())
}
