//! While a source renders or a lease is awaited, the UI shows progress, and a timeout or a signal ends the command.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::repo::Repo;
use crate::support::{cluster, until};

/// Makes `helm` a program that never ends, and writes its process id to a file.
fn make_helm_hang(bench: &Bench) {
    bench.file("../bin/helm", "#!/bin/sh\necho $$ > \"$HOME/helm.pid\"\nexec sleep 600\n");
    std::fs::set_permissions(bench.root.path().join("bin/helm"), PermissionsExt::from_mode(0o755)).unwrap();
    bench.file("../chart/Chart.yaml", "apiVersion: v2\nname: slow\nversion: 1.0.0\n");
}

fn until_helm_runs(bench: &Bench) -> u32 {
    let read = || std::fs::read_to_string(bench.root.path().join("helm.pid")).ok()?.trim().parse().ok();
    until(read, || "helm to start".into())
}

fn until_ended(process: u32) {
    // A process that nobody has reaped yet has no executable.
    until(|| (!Path::new(&format!("/proc/{process}/exe")).exists()).then_some(()), || "helm to be killed".into());
}

#[test]
fn sigterm_ends_a_sync_that_is_still_rendering_and_its_helm() {
    let bench = Bench::new();
    make_helm_hang(&bench);
    let sync = bench.start("sync chart --app @ --yes");
    let helm = until_helm_runs(&bench);
    sync.signal("TERM");
    sync.finish().exits(5).says(&["while it was", "nothing was written"]);
    until_ended(helm);
    bench.assert_never_wrote();
}

#[test]
fn the_timeout_ends_a_sync_that_is_still_rendering() {
    let bench = Bench::new();
    make_helm_hang(&bench);
    for command in ["sync chart --app @", "argocd sync @ --step chart"] {
        bench
            .run(&format!("{command} --yes --timeout 1s"))
            .exits(5)
            .says(&["timed out after 1s", "nothing was written"]);
    }
    bench.assert_never_wrote();
}

#[test]
fn sigterm_and_the_timeout_end_a_sync_whose_input_never_ends() {
    let bench = Bench::new();
    let pipe = bench.root.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());

    let sync = bench.start("sync pipe --app @ --yes");
    // Opening it for writing waits until the sync has opened it for reading.
    let _writer = File::options().write(true).open(&pipe).unwrap();
    sync.signal("TERM");
    sync.finish().exits(5).says(&["nothing was written"]);
    bench.run("sync pipe --app @ --yes --timeout 1s").exits(5).says(&["timed out after 1s"]);
    bench.assert_never_wrote();
}

#[test]
fn the_timeout_ends_a_sync_that_renders_without_a_cluster() {
    let bench = Bench::new();
    make_helm_hang(&bench);
    bench.run("sync chart --app @ --yes --timeout 1s --context missing").exits(5).says(&["timed out after 1s"]);
}

#[test]
fn sigterm_and_the_timeout_end_a_sync_that_waits_for_a_lease() {
    let bench = Bench::new();
    bench.given(&[config_map("one")]);
    let lease = json!({"spec": {"holderIdentity": "ann@laptop", "renewTime": "2020-01-01T00:00:00.000000Z"}});
    cluster::patch(&bench.state_url("leases").unwrap(), lease);
    bench.source(&[config_map("two")]);

    let sync = bench.start("sync @ --yes");
    sync.says("to see whether that lease is still renewed");
    sync.signal("TERM");
    sync.finish().exits(5).says(&["while it was taking the leases"]);
    bench.run("sync @ --yes --timeout 3s").exits(5).says(&["timed out after 3s", "nothing was written"]);
    assert_eq!((bench.get("configmaps/two"), bench.lease_holder()), (None, Some("ann@laptop".into())));
}

#[test]
fn the_ui_shows_which_app_is_still_rendering_and_can_be_left() {
    let bench = Bench::new();
    make_helm_hang(&bench);
    let repo = Repo::new(&bench, "repo");
    repo.chart("slow", "");
    bench.source(&[repo.app("quick", &[config_map("one")]), repo.application("slow")]);
    let mut ui = bench.terminal("@");
    ui.shows("-quick: rendered").shows("-slow: rendering");
    let helm = until_helm_runs(&bench);
    ui.press("q").exits(0);
    until_ended(helm);
}
