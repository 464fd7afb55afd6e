//! Runs a kubeconfig's credential plugin. kube would run it on our terminal, and with no deadline.

use std::io::{self, ErrorKind, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::time::{sleep, timeout};

use crate::model::{JsonExt, text};

/// A plugin that has not answered by then is taken to be waiting for a person.
const QUIET_DEADLINE: Duration = Duration::from_secs(20);
/// A process that is stuck in the kernel outlives its kill, and must not hold the UI.
const DYING_DEADLINE: Duration = Duration::from_secs(5);
/// A process that the plugin started can keep its stderr open.
const STDERR_DEADLINE: Duration = Duration::from_millis(200);
const STDERR_BYTES: usize = 1000;

/// With manifests piped in, a person can still follow what the plugin prints, such as the address of a login page.
pub fn has_terminal() -> bool {
    io::stdin().is_terminal() || io::stderr().is_terminal()
}

/// Gives the `status` of its ExecCredential. Its stdout can hold a token, so that is never quoted.
pub async fn run(plugin: &ExecConfig, may_ask: bool, cancelled: impl Future<Output = ()>) -> Result<Value, String> {
    let program = plugin.command.as_deref().ok_or("its credential plugin has no command")?;
    let is_interactive =
        may_ask && io::stdin().is_terminal() && plugin.interactive_mode != Some(ExecInteractiveMode::Never);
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
        command.stderr(Stdio::piped()).process_group(0);
    }
    let failure = |what: String| format!("the credential plugin {program} {what}");
    let mut child = command.spawn().map_err(|error| match plugin.install_hint.as_deref().map(one_line) {
        Some(hint) if error.kind() == ErrorKind::NotFound && !hint.is_empty() => {
            failure(format!("is not installed. {hint}"))
        }
        _ => failure(format!("cannot be run: {error}")),
    })?;
    let (mut printed, mut stderr, mut complaint) = (Vec::new(), child.stderr.take(), Vec::new());
    let answered = async {
        if let Some(mut stdout) = child.stdout.take() {
            stdout.read_to_end(&mut printed).await?;
        }
        child.wait().await
    };
    let listen = async {
        read_stderr(&mut stderr, &mut complaint).await;
        std::future::pending().await
    };
    let ended = tokio::select! {
        never = listen => never,
        status = answered => status.map_err(|error| failure(error.to_string())),
        () = sleep(QUIET_DEADLINE), if !may_ask => Err(failure("seems to be waiting for input".into())),
        () = cancelled => Err("it was cancelled".into()),
    };
    if ended.is_err() && child.start_kill().is_ok() {
        // Until it has died, it can still read from the terminal.
        timeout(DYING_DEADLINE, child.wait()).await.ok();
    }
    let reason = match ended {
        Ok(exit) if exit.success() => {
            let credential = serde_yaml::from_slice::<Value>(&printed).ok();
            match credential.and_then(|mut credential| credential.take_at(&["status"])) {
                Some(status) if !status.text("/token").is_empty() || !status.text("/clientKeyData").is_empty() => {
                    return Ok(status);
                }
                _ => failure("gave no credentials".into()),
            }
        }
        Ok(exit) => failure(format!("gave no credentials ({exit})")),
        Err(reason) => reason,
    };
    timeout(STDERR_DEADLINE, read_stderr(&mut stderr, &mut complaint)).await.ok();
    let complaint = one_line(&String::from_utf8_lossy(&complaint));
    Err(if complaint.is_empty() { reason } else { format!("{reason}; it said: {complaint}") })
}

/// Keeps the last bytes in `kept`, also if it is cancelled.
async fn read_stderr(stderr: &mut Option<ChildStderr>, kept: &mut Vec<u8>) {
    let Some(stderr) = stderr else { return };
    while stderr.read_buf(kept).await.is_ok_and(|length| length > 0) {
        kept.drain(..kept.len().saturating_sub(STDERR_BYTES));
    }
}

fn one_line(words: &str) -> String {
    text::printable(&words.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}
