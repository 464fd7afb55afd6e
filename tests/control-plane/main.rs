//! Runs a command beside a real Kubernetes control plane and Argo CD on loopback, then takes it all down.
//!
//! With `$WAVEDECK_TEST_NODE`, the address of a bridge for pods, it has a real node too.
//!
//! The command finds the kubeconfigs and the audit log in the folder `$WAVEDECK_TEST_CLUSTER`.

mod argocd;
mod credentials;
mod isolation;
mod kubelet;
mod kubernetes;
mod node;
mod processes;

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use color_eyre::eyre::{Context, Result, eyre};
use kube::Client;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use self::processes::{kill_descendants, log_tail};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let command: Vec<String> = std::env::args().skip(1).collect();
    if command.first().is_some_and(|first| first == isolation::INSIDE) {
        return isolation::run_inside(&command[1..]).await;
    }
    let folder = tempfile::Builder::new().prefix("wavedeck-cluster-").tempdir()?;
    let mut signals = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()]
        .map(signal)
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    let mut servers = Vec::new();
    let mut running = Box::pin(run(folder.path(), &command, &mut servers));
    let outcome = tokio::select! {
        outcome = &mut running => outcome,
        _ = futures::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))) => Ok(ExitCode::from(130)),
    };

    // While the command lives, what it has started can still be found.
    kill_descendants(std::process::id());
    drop(running);
    for server in servers.iter_mut().rev() {
        server.kill().await.ok();
    }
    node::remove_containers(folder.path()).await;
    // The repo server makes its checkouts unreadable, and only root could remove them like that.
    Command::new("chmod").args(["-R", "u+rwX"]).arg(folder.path()).output().await.ok();
    outcome
}

async fn run(folder: &Path, command: &[String], servers: &mut Vec<Child>) -> Result<ExitCode> {
    let (program, arguments) = command.split_first().ok_or_else(|| eyre!("usage: control-plane COMMAND..."))?;
    let started = tokio::time::timeout(Duration::from_secs(120), start(folder, servers)).await;
    let client = started.unwrap_or_else(|_| Err(eyre!("it was not ready in two minutes"))).wrap_err_with(|| {
        format!(
            "the control plane did not start\n{}",
            [
                "etcd",
                "kube-apiserver",
                "kube-controller-manager",
                "redis-server",
                "argocd-repo-server",
                "containerd",
                "kubelet"
            ]
            .map(|name| log_tail(folder, name))
            .join("\n")
        )
    })?;
    if node::address().is_none() {
        tokio::spawn(kubelet::run(client));
    }
    let mut child = Command::new(program);
    child.args(arguments).env("WAVEDECK_TEST_CLUSTER", folder).env("KUBECONFIG", folder.join("admin.kubeconfig"));
    let status = child.kill_on_drop(true).status().await.wrap_err_with(|| format!("cannot run {program}"))?;
    Ok(ExitCode::from(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)))
}

async fn start(folder: &Path, servers: &mut Vec<Child>) -> Result<Client> {
    let port = kubernetes::start(folder, servers).await?;
    if let Some(address) = node::address() {
        node::start(folder, &address, servers).await?;
    }
    argocd::start(folder, port, servers).await?;
    kubernetes::until_ready(folder, servers).await
}
