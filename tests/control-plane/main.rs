//! Runs a command beside a real Kubernetes control plane and Argo CD on loopback, then takes it all down.
//!
//! With `$WAVEDECK_TEST_NODE`, the address of a bridge for pods, it has a real node too.
//!
//! The command finds the kubeconfigs and the audit log in the folder `$WAVEDECK_TEST_CLUSTER`.

mod argocd;
mod credentials;
mod isolation;
mod kubelet;
mod node;
mod processes;

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use color_eyre::eyre::{Context, Result, bail, eyre};
use kube::Client;
use kube::config::Kubeconfig;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use self::processes::{free_ports, kill_descendants, log_tail};

const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: Request, users: [wavedeck, limited], verbs: [delete]}
  - {level: Request, users: [wavedeck, limited], verbs: [patch], resources: [{group: argoproj.io, resources: [applications]}]}
  - {level: None, users: [argocd], resources: [{group: '', resources: [events]}]}
  - {level: Metadata, users: [admin, wavedeck, kubelet, limited, argocd], verbs: [create, update, patch, delete, deletecollection]}
  - {level: Request, userGroups: ['system:serviceaccounts'], verbs: [create, update, patch, delete]}
  - {level: None}
";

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
    let [etcd, peer, api] = free_ports()?;
    let etcd = format!("http://127.0.0.1:{etcd}");
    credentials::write(folder, api).await?;
    fs::write(folder.join("audit.yaml"), AUDIT_POLICY)?;

    let flags = format!(
        "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls=http://127.0.0.1:{peer}"
    );
    servers.push(spawn(folder, "etcd", &flags)?);
    // Aggregator routing keeps the server from dialling Service addresses, which are not on loopback.
    let flags = format!(
        "--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api} \
         --endpoint-reconciler-type=none --enable-aggregator-routing=true --cert-dir=. --token-auth-file=tokens.csv \
         --authorization-mode=RBAC --service-account-issuer=https://127.0.0.1 --service-account-key-file=accounts.key \
         --service-account-signing-key-file=accounts.key --service-cluster-ip-range=10.96.0.0/16 \
         --kubelet-preferred-address-types=InternalIP --audit-policy-file=audit.yaml --audit-log-path=audit.log --audit-log-maxsize=4096"
    );
    servers.push(spawn(folder, "kube-apiserver", &flags)?);
    until_served(folder, "/readyz", servers).await?;

    let flags = "--kubeconfig=controllers.kubeconfig --secure-port=0 --leader-elect=false \
                 --service-account-private-key-file=accounts.key --kube-api-qps=500 --kube-api-burst=1000";
    servers.push(spawn(folder, "kube-controller-manager", flags)?);
    if let Some(address) = node::address() {
        node::start(folder, &address, servers).await?;
    }
    argocd::start(folder, api, servers).await?;
    until_served(folder, "/api/v1/namespaces/default/serviceaccounts/default", servers).await
}

fn spawn(folder: &Path, program: &str, flags: &str) -> Result<Child> {
    // Collecting garbage less often trades memory for the processor, which is what the tests wait for.
    processes::spawn(folder, program, Command::new(program).args(flags.split_whitespace()).env("GOGC", "300"))
}

async fn until_served(folder: &Path, path: &str, servers: &mut [Child]) -> Result<Client> {
    let client = Client::try_from(Kubeconfig::read_from(folder.join("kubelet.kubeconfig"))?)?;
    loop {
        if client.request_text(http::Request::get(path).body(Vec::new())?).await.is_ok() {
            return Ok(client);
        }
        if servers.iter_mut().any(|server| !matches!(server.try_wait(), Ok(None))) {
            bail!("one of its programs exited");
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
