//! How soon the UI draws while its sources are slow to render.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, ensure};

use crate::many_apps::{self, SOURCE};
use crate::rig::Rig;

const APPS: usize = 8;
const SLOW_HELM: &str = r#"#!/bin/sh
[ "$1" = template ] || exit 0
sleep 5
echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "rendered"}}'
"#;

pub fn while_charts_render(rig: &Rig) -> Result<()> {
    many_apps::create_namespaces(rig, APPS)?;
    many_apps::define(rig, APPS, &[])?;
    for app in 0..APPS {
        rig.write(&format!("repo/app-{app}/Chart.yaml"), "apiVersion: v2\nname: chart\nversion: 1.0.0\n")?;
    }
    rig.write("slow/helm", SLOW_HELM)?;
    fs::set_permissions(rig.scratch.path().join("slow/helm"), fs::Permissions::from_mode(0o755))?;

    let began = Instant::now();
    let terminal =
        rig.terminal(&format!("PATH={}/slow:/usr/bin:/bin wavedeck {SOURCE}", rig.scratch.path().display()))?;
    let milliseconds_until = |holds: &dyn Fn(&str) -> bool| {
        let is_shown = terminal.comes_to(|output| holds(&output.parser.screen().contents()), Duration::from_secs(60));
        ensure!(is_shown && !terminal.read(|output| output.has_ended), "the screen stays at:\n{}", terminal.contents());
        Ok(began.elapsed().as_millis())
    };
    // Only the UI draws a frame. An error or a note on the way there is plain text.
    let first = milliseconds_until(&|screen| screen.contains("test-cluster") || screen.contains('─'))?;
    println!("{APPS} charts that take 5 s each: first frame after {first} ms (target: under 200)");
    let named = milliseconds_until(&|screen| (0..APPS).all(|app| screen.contains(&format!("app-{app}"))))?;
    println!("  every app is named after {named} ms (target: under 5,000, when the first chart is rendered)");
    Ok(())
}
