//! The user's own kubectl, aimed at the cluster that we are connected to, as the user that we are.

use std::io::{ErrorKind, Write};
use std::process::{Output, Stdio};
use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::{Login, kubeconfig};
use crate::model::{ObjectId, text};

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(30);
const TOKEN_USER: &str = "wavedeck-token";
const BEST_SHELL: &str = "command -v bash >/dev/null && exec bash || exec sh";

pub struct Kubectl {
    command: Command,
    /// Holds the token, which every user of the machine could read on a command line.
    _kubeconfig: Option<NamedTempFile>,
}

impl Kubectl {
    /// `server` is the one that this login led to when we connected. kubectl reads the kubeconfig anew.
    pub fn new(login: &Login, server: &str) -> Result<Self, String> {
        let contexts = kubeconfig::read(login.kubeconfig.as_deref()).map_err(|problem| problem.message)?;
        if !login.prepare(contexts.into()).is_ok_and(|target| target.server == server) {
            return Err("the kubeconfig has changed, so kubectl would reach another cluster than this one".into());
        }
        let token = login.token.as_ref().map(ExposeSecret::expose_secret).filter(|token| !token.is_empty());
        let own = token.map(token_file).transpose().map_err(|error| format!("cannot pass the token on: {error}"))?;
        let mut command = Command::new("kubectl");
        let own_path = own.iter().map(|file| file.path().to_owned());
        let paths = own_path.chain(kubeconfig::paths(login.kubeconfig.as_deref()));
        command.env("KUBECONFIG", std::env::join_paths(paths).map_err(|error| error.to_string())?).kill_on_drop(true);
        let flags = [
            ("context", login.context.as_deref()),
            ("cluster", login.cluster.as_deref()),
            ("server", login.server.as_deref()),
            ("user", own.as_ref().map(|_| TOKEN_USER).or(login.user.as_deref())),
            ("as", login.impersonate.as_deref()),
            ("insecure-skip-tls-verify", login.insecure_skip_tls_verify.then_some("true")),
        ];
        let groups = login.impersonate_groups.iter().map(|group| ("as-group", Some(group.as_str())));
        command.args(flags.into_iter().chain(groups).filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))));
        Ok(Self { command, _kubeconfig: own })
    }

    /// The version keeps kubectl from taking another group's kind of the same name.
    pub async fn describe(mut self, id: &ObjectId, version: &str) -> Result<String, String> {
        let (group, kind) = id.kind.pair();
        self.command.arg("describe").args((!id.namespace.is_empty()).then(|| format!("--namespace={}", id.namespace)));
        self.command.arg("--").arg(format!("{kind}.{version}.{group}/{}", id.name)).stdin(Stdio::null());
        let late = |_| format!("kubectl did not finish in {}", text::span(DESCRIBE_TIMEOUT));
        let output = checked(tokio::time::timeout(DESCRIBE_TIMEOUT, self.command.output()).await.map_err(late)?)?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// It has the terminal until the shell ends.
    pub async fn shell(mut self, pod: &ObjectId, container: &str) -> Result<(), String> {
        // Our own standard input may be a pipe of manifests.
        let terminal = std::fs::File::open("/dev/tty").map_err(|error| format!("cannot open the terminal: {error}"))?;
        self.command.args(["exec", "--stdin", "--tty"]).arg(format!("--namespace={}", pod.namespace));
        self.command.arg(format!("--container={container}")).arg(format!("pod/{}", pod.name));
        self.command.args(["--", "sh", "-c", BEST_SHELL]).stdin(terminal).stderr(Stdio::piped());
        checked(async { self.command.spawn()?.wait_with_output().await }.await).map(drop)
    }
}

fn token_file(token: &str) -> std::io::Result<NamedTempFile> {
    let config =
        json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": TOKEN_USER, "user": {"token": token}}]});
    let mut file = NamedTempFile::new()?;
    file.write_all(config.to_string().as_bytes())?;
    Ok(file)
}

fn checked(output: std::io::Result<Output>) -> Result<Output, String> {
    match output {
        Ok(output) if output.status.success() => Ok(output),
        Ok(output) => {
            let said = String::from_utf8_lossy(&output.stderr);
            let last = said.lines().rfind(|line| !line.trim().is_empty());
            Err(format!("kubectl: {}", last.map_or(output.status.to_string(), |line| text::clipped(line, 400))))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Err("kubectl is not on your PATH; install it".into()),
        Err(error) => Err(format!("kubectl cannot be run: {error}")),
    }
}
