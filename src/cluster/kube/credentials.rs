//! Runs a kubeconfig's credential plugin. kube would run it on our terminal, with no deadline, and never after a 401.

use std::future::pending;
use std::io::{IsTerminal, stdin};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::cluster::{ApiErrorKind, ApiResult};
use crate::model::JsonExt;

/// A plugin that has not answered by then is taken to be waiting for a person.
const QUIET_DEADLINE: Duration = Duration::from_secs(20);
/// A process that is stuck in the kernel outlives its kill, and must not hold the UI.
const DYING_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Clone)]
enum State {
    Valid(Pass),
    Renewing,
    /// Holds why the plugin gave nothing.
    Lacking(String),
}

#[derive(Clone)]
pub(super) struct Pass {
    pub client: Client,
    expires: Option<Timestamp>,
    /// The server has accepted it. One that is refused from the start will not be mended by another.
    is_proven: Arc<AtomicBool>,
}

pub struct Credentials {
    config: Config,
    plugin: Option<ExecConfig>,
    state: watch::Sender<State>,
    /// The UI has the terminal, so the plugin gets it only through [`Self::log_in`].
    is_terminal_taken: AtomicBool,
}

impl Credentials {
    pub(super) async fn obtain(mut config: Config) -> Result<Arc<Self>, String> {
        let plugin = config.auth_info.exec.take();
        let credentials = Self {
            config,
            plugin,
            state: watch::Sender::new(State::Renewing),
            is_terminal_taken: AtomicBool::new(false),
        };
        credentials.state.send_replace(State::Valid(credentials.fetch(stdin().is_terminal(), pending()).await?));
        Ok(Arc::new(credentials))
    }

    pub fn keep_off_the_terminal(&self) {
        self.is_terminal_taken.store(true, SeqCst);
    }

    pub fn needs_login(&self) -> bool {
        matches!(*self.state.borrow(), State::Lacking(_))
    }

    /// Runs the plugin on the terminal. It has ended by the time this returns, so it takes no later key.
    pub async fn log_in(&self, cancelled: impl Future<Output = ()>) -> Result<(), String> {
        self.state.send_replace(State::Valid(self.fetch(true, cancelled).await?));
        Ok(())
    }

    /// A write does not wait for a renewal: what admitted it may no longer hold by then.
    pub(super) async fn pass(self: &Arc<Self>, is_a_write: bool) -> ApiResult<Pass> {
        let is_expired = |pass: &Pass| {
            pass.expires.is_some_and(|expires| expires <= Timestamp::now()) && pass.is_proven.load(SeqCst)
        };
        self.renew_if(is_expired);
        let mut states = self.state.subscribe();
        let state =
            states.wait_for(|state| is_a_write || !matches!(state, State::Renewing)).await.map(|state| state.clone());
        match state {
            Ok(State::Valid(pass)) => Ok(pass),
            Ok(State::Lacking(why)) if self.is_terminal_taken.load(SeqCst) => {
                Err(ApiErrorKind::LoginNeeded.error(format!("login needed: {why}")))
            }
            Ok(State::Lacking(why)) => {
                Err(ApiErrorKind::Unauthorized.error(format!("the credentials have expired, and {why}; log in again")))
            }
            Ok(State::Renewing) | Err(_) => Err(ApiErrorKind::LoginNeeded.error("the credentials are being renewed")),
        }
    }

    pub(super) fn accepted(&self, pass: &Pass) {
        pass.is_proven.store(true, SeqCst);
    }

    /// True if the same request may succeed later, with other credentials.
    pub(super) fn refused(self: &Arc<Self>, pass: &Pass) -> bool {
        let is_it = |current: &Pass| Arc::ptr_eq(&current.is_proven, &pass.is_proven);
        match (&self.plugin, pass.is_proven.load(SeqCst)) {
            (None, _) => return false,
            (_, true) => self.renew_if(is_it),
            _ if self.is_terminal_taken.load(SeqCst) => {
                self.leave_if(is_it, State::Lacking("the server refuses what the plugin gave".into()));
            }
            _ => return false,
        }
        true
    }

    fn leave_if(&self, is_spent: impl Fn(&Pass) -> bool, next: State) -> bool {
        self.state.send_if_modified(|state| {
            matches!(state, State::Valid(pass) if is_spent(pass)).then(|| *state = next).is_some()
        })
    }

    /// On a task of its own, since the request that asks may be given up meanwhile.
    fn renew_if(self: &Arc<Self>, is_spent: impl Fn(&Pass) -> bool) {
        if self.leave_if(is_spent, State::Renewing) {
            let (credentials, may_ask) = (self.clone(), stdin().is_terminal() && !self.is_terminal_taken.load(SeqCst));
            tokio::spawn(async move {
                let fetched =
                    credentials.fetch(may_ask, pending()).await.inspect(|_| tracing::debug!("credentials renewed"));
                credentials.state.send_replace(fetched.map_or_else(State::Lacking, State::Valid));
            });
        }
    }

    async fn fetch(&self, may_ask: bool, cancelled: impl Future<Output = ()>) -> Result<Pass, String> {
        let (mut config, mut expires) = (self.config.clone(), None);
        if let Some(plugin) = &self.plugin {
            let status = run(plugin, may_ask, cancelled).await?;
            let field = |name: &str| status[name].as_str().filter(|value| !value.is_empty());
            config.auth_info.token = field("token").map(Into::into);
            if let Some((certificate, key)) = field("clientCertificateData").zip(field("clientKeyData")) {
                config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
                config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(key).into());
            }
            expires = status.text("/expirationTimestamp").parse().ok();
        }
        match tokio::task::spawn_blocking(|| Client::try_from(config)).await.map_err(|error| error.to_string())? {
            Ok(client) => Ok(Pass { client, expires, is_proven: Arc::default() }),
            Err(kube::Error::Auth(_)) => Err("its credentials could not be obtained".into()),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Gives the `status` of its ExecCredential. Its output can hold a token, so that is never quoted.
async fn run(plugin: &ExecConfig, may_ask: bool, cancelled: impl Future<Output = ()>) -> Result<Value, String> {
    let program = plugin.command.as_deref().ok_or("its credential plugin has no command")?;
    let is_interactive = may_ask && plugin.interactive_mode != Some(ExecInteractiveMode::Never);
    let spec = json!({"interactive": is_interactive, "cluster": plugin.cluster.as_ref().filter(|_| plugin.provide_cluster_info)});
    let mut command = tokio::process::Command::new(program);
    command.args(plugin.args.iter().flatten()).kill_on_drop(true).stdout(Stdio::piped());
    command.envs(plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value"))));
    command.env(
        "KUBERNETES_EXEC_INFO",
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}).to_string(),
    );
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    if !may_ask {
        // Outside the foreground group, it cannot take our keys from /dev/tty.
        command.stderr(Stdio::null()).process_group(0);
    }
    let failure = |what: String| format!("the credential plugin {program} {what}");
    let mut child = command.spawn().map_err(|error| failure(format!("cannot be run: {error}")))?;
    let mut printed = Vec::new();
    let answered = async {
        if let Some(mut stdout) = child.stdout.take() {
            stdout.read_to_end(&mut printed).await?;
        }
        child.wait().await
    };
    let ended = tokio::select! {
        status = answered => status.map_err(|error| failure(error.to_string())),
        () = sleep(QUIET_DEADLINE), if !may_ask => Err(failure("seems to wait for a person".into())),
        () = cancelled => Err("it was cancelled".into()),
    };
    if ended.is_err() && child.start_kill().is_ok() {
        // Until it has died, it can still read from the terminal.
        timeout(DYING_DEADLINE, child.wait()).await.ok();
    }
    let has_succeeded = ended?.success();
    let credential = serde_yaml::from_slice::<Value>(&printed).ok().filter(|_| has_succeeded);
    credential
        .and_then(|mut credential| credential.take_at(&["status"]))
        .ok_or_else(|| failure("gave no credentials".into()))
}
