//! Starts servers, and ends them with everything that they started.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;

use color_eyre::eyre::{Context, Result};
use tokio::process::{Child, Command};

pub fn free_ports<const COUNT: usize>() -> Result<[u16; COUNT]> {
    // All are open at once, so no two are the same.
    let listeners = [(); COUNT].map(|()| TcpListener::bind("127.0.0.1:0"));
    let mut ports = [0; COUNT];
    for (port, listener) in ports.iter_mut().zip(listeners) {
        *port = listener?.local_addr()?.port();
    }
    Ok(ports)
}

/// Its output goes to `NAME.log`.
pub fn spawn(folder: &Path, name: &str, command: &mut Command) -> Result<Child> {
    let log = File::options().create(true).append(true).open(folder.join(format!("{name}.log")))?;
    command.current_dir(folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    command.kill_on_drop(true).spawn().wrap_err_with(|| format!("cannot run {name}; tests/run installs it"))
}

pub fn log_tail(folder: &Path, name: &str) -> String {
    let log = fs::read_to_string(folder.join(format!("{name}.log"))).unwrap_or_default();
    let lines: Vec<&str> = log.lines().collect();
    format!("--- {name}\n{}", lines[lines.len().saturating_sub(8)..].join("\n"))
}

/// Killing `cargo test` alone would leave the tests running, and killing the repo server would leave its `git`.
pub fn kill_descendants(ancestor: u32) {
    let mut parents = Vec::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let status = fs::read_to_string(entry.path().join("status")).unwrap_or_default();
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u32>().ok());
        parents.extend(field("Pid:").zip(field("PPid:")));
    }
    let (mut family, mut next) = (vec![ancestor], 0);
    while let Some(&member) = family.get(next) {
        family.extend(parents.iter().filter(|(_, parent)| *parent == member).map(|(child, _)| child));
        next += 1;
    }
    let mut kill = std::process::Command::new("sh");
    kill.args(["-c", "kill -s KILL \"$@\"", "sh"]).args(family[1..].iter().map(u32::to_string));
    kill.stderr(Stdio::null()).status().ok();
}
