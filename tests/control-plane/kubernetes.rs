//! etcd, the API server and the controller manager of one cluster.

use std::fs;
use std::path::Path;
use std::time::Duration;

use color_eyre::eyre::{Result, bail};
use kube::Client;
use kube::config::Kubeconfig;
use tokio::process::{Child, Command};

use crate::credentials;
use crate::processes::{self, free_ports};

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

/// Gives the port of the API server.
pub async fn start(folder: &Path, servers: &mut Vec<Child>) -> Result<u16> {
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
    Ok(api)
}

pub async fn until_ready(folder: &Path, servers: &mut [Child]) -> Result<Client> {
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
