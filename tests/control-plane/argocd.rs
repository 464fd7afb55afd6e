//! Argo CD itself. Its one program is every component, picked by `ARGOCD_BINARY_NAME`.
//!
//! Redis and the repo server are shared. Each test has controllers of its own, so that it can stop them and change
//! their settings: it connects to `argocd.sock` and writes the line `COMPONENT NAMESPACE [FLAG...]`. That controller
//! runs until the test hangs up, and the connection closes once it has ended. The component `spoke` is a second
//! cluster to deploy to, with its files in the folder NAMESPACE. It is ready once that holds the file `ready`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use color_eyre::eyre::{Result, bail, eyre};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::process::{Child, Command};

use crate::isolation::Isolation;
use crate::processes::{free_ports, kill_descendants, spawn};
use crate::{kubelet, kubernetes};

#[derive(Clone)]
struct Installation {
    folder: PathBuf,
    redis: u16,
    repo_server: u16,
    isolation: Option<Isolation>,
}

pub async fn start(folder: &Path, api_port: u16, servers: &mut Vec<Child>) -> Result<()> {
    let [redis, repo_server] = free_ports()?;
    fs::create_dir(folder.join("argocd"))?;
    let mut command = Command::new("redis-server");
    command.args(["--bind", "127.0.0.1", "--port", &redis.to_string(), "--save", ""]);
    servers.push(spawn(folder, "redis-server", &mut command)?);

    // A push stays unnoticed until a test asks for a refresh, however slow the machine is.
    let flags = format!(
        "--address=127.0.0.1 --port={repo_server} --metrics-address=127.0.0.1 --metrics-port=0 --disable-tls \
         --redis=127.0.0.1:{redis} --revision-cache-expiration=24h"
    );
    let mut command = Command::new("argocd");
    configure(&mut command, folder, "repo-server", &flags);
    servers.push(spawn(folder, "argocd-repo-server", &mut command)?);
    for port in [redis, repo_server] {
        while TcpStream::connect(("127.0.0.1", port)).await.is_err() {
            if servers.iter_mut().any(|server| !matches!(server.try_wait(), Ok(None))) {
                bail!("one of its programs exited");
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    let isolation = Isolation::offer(folder, &[api_port, redis, repo_server]).await?;
    if isolation.is_none() {
        eprintln!(
            "tests: `unshare --user --net` does not work here, so while a test runs Argo CD's application controller, \
             its metrics can be read from the network, on a random port"
        );
    }
    let installation = Installation { folder: folder.into(), redis, repo_server, isolation };
    let listener = UnixListener::bind(folder.join("argocd.sock"))?;
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            let installation = installation.clone();
            tokio::spawn(async move {
                if let Err(error) = installation.run_controller(connection).await {
                    eprintln!("Argo CD: {error:#}");
                }
            });
        }
    });
    Ok(())
}

fn configure(command: &mut Command, folder: &Path, component: &str, flags: &str) {
    command.arg("--logformat=text").args(flags.split_whitespace());
    // No proxy, git setting or login of the user's reaches it.
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("ARGOCD_BINARY_NAME", format!("argocd-{component}")).env("GOGC", "300");
    command.env("ARGOCD_FAKE_IN_CLUSTER", "true").env("KUBECONFIG", folder.join("argocd.kubeconfig"));
    // The tests' submodules are on disk.
    command.env("GIT_ALLOW_PROTOCOL", "file");
    command.env("ARGOCD_GPG_ENABLED", "false").env("ARGOCD_ASK_PASS_SOCK", folder.join("askpass.sock"));
    let places = ["SSH_DATA_PATH", "TLS_DATA_PATH", "GNUPGHOME", "PLUGINSOCKFILEPATH"];
    for name in places.map(|name| format!("ARGOCD_{name}")).into_iter().chain(["HOME".into(), "TMPDIR".into()]) {
        command.env(name, folder.join("argocd"));
    }
}

impl Installation {
    async fn run_spoke(&self, folder: &Path, mut connection: BufReader<UnixStream>) -> Result<()> {
        fs::create_dir(folder)?;
        let mut servers = Vec::new();
        let port = kubernetes::start(folder, &mut servers).await?;
        self.isolation.iter().try_for_each(|isolation| isolation.allow(port))?;
        let client = kubernetes::until_ready(folder, &mut servers).await?;
        fs::write(folder.join("ready"), "")?;
        tokio::select! {
            _ = connection.read_u8() => {}
            () = kubelet::run(client) => {}
        }
        for server in servers.iter_mut().rev() {
            server.kill().await?;
        }
        Ok(())
    }
    async fn run_controller(&self, connection: UnixStream) -> Result<()> {
        let (mut connection, mut line) = (BufReader::new(connection), String::new());
        connection.read_line(&mut line).await?;
        let mut words = line.split_whitespace();
        let (component, namespace) = words.next().zip(words.next()).ok_or_else(|| eyre!("bad request {line:?}"))?;
        if component == "spoke" {
            return self.run_spoke(&self.folder.join(namespace), connection).await;
        }
        let Self { redis, repo_server, .. } = self;
        let flags = match component {
            "application-controller" => format!(
                "--redis=127.0.0.1:{redis} --repo-server=127.0.0.1:{repo_server} --metrics-port=0 --app-resync=86400"
            ),
            "applicationset-controller" => format!(
                "--argocd-repo-server=127.0.0.1:{repo_server} --enable-progressive-syncs --metrics-addr=0 \
                 --probe-addr=0 --webhook-addr=127.0.0.1:0"
            ),
            "server" => format!(
                "--address=127.0.0.1 --metrics-address=127.0.0.1 --metrics-port=0 --redis=127.0.0.1:{redis} \
                 --repo-server=127.0.0.1:{repo_server} --dex-server=127.0.0.1:1"
            ),
            _ => bail!("there is no component {component}"),
        };
        // The test must reach the server, which listens on loopback alone.
        let isolation = self.isolation.as_ref().filter(|_| component != "server");
        let mut command = match isolation {
            Some(isolation) => isolation.command("argocd"),
            None => Command::new("argocd"),
        };
        let flags = format!("{flags} --repo-server-plaintext --namespace={namespace}");
        configure(&mut command, &self.folder, component, &flags);
        let mut controller = spawn(&self.folder, &format!("{namespace}-{component}"), command.args(words))?;
        tokio::select! {
            _ = connection.read_u8() => {}
            status = controller.wait() => bail!("the {component} of {namespace} exited: {}", status?),
        }
        if let Some(wrapper) = controller.id().filter(|_| isolation.is_some()) {
            // The wrapper exits once the controller has.
            kill_descendants(wrapper);
            tokio::time::timeout(Duration::from_secs(2), controller.wait()).await.ok();
            controller.id().into_iter().for_each(kill_descendants);
        }
        controller.kill().await.ok();
        Ok(())
    }
}
