//! What the parts share: the cluster, a scratch folder, and ways to measure a process.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::screen::Terminal;

pub const ROUNDS: usize = 3;
/// Put before a command, this gives it a hard limit of 256 open files.
pub const FEW_FILES: &str = "sh few-files ";
const TIMEOUT: Duration = Duration::from_secs(90);

pub struct Rig {
    pub binary: PathBuf,
    /// The control plane's folder.
    pub cluster: PathBuf,
    pub scratch: tempfile::TempDir,
    pub runtime: tokio::runtime::Runtime,
    pub client: kube::Client,
}

pub struct Run {
    pub seconds: f64,
    pub peak_mib: f64,
    pub status: ExitStatus,
    pub output: String,
    pub errors: String,
}

impl Run {
    /// How long it took, or how it failed.
    pub fn summary(&self) -> String {
        if self.status.success() {
            return format!("done in {:.1} s", self.seconds);
        }
        let error = self.errors.lines().find(|line| line.starts_with("error"));
        let reason = error.or(self.errors.lines().last()).or(self.output.lines().last()).unwrap_or_default();
        format!("FAILED after {:.1} s ({}) {reason:.160}", self.seconds, self.status)
    }
}

impl Rig {
    pub fn new() -> Result<Self> {
        let cluster =
            PathBuf::from(std::env::var_os("WAVEDECK_TEST_CLUSTER").ok_or_eyre("run this with tests/benchmark")?);
        let runtime = tokio::runtime::Runtime::new()?;
        // The audit log leaves this user out.
        let kubeconfig = kube::config::Kubeconfig::read_from(cluster.join("controllers.kubeconfig"))?;
        let client = runtime.block_on(async { kube::Client::try_from(kubeconfig) })?;
        let binary = std::env::var_os("WAVEDECK_BINARY").ok_or_eyre("run this with tests/benchmark")?.into();
        Ok(Self { binary, cluster, scratch: tempfile::tempdir()?, runtime, client })
    }

    /// Every program runs as this one user.
    pub fn kubeconfig(&self) -> PathBuf {
        self.cluster.join("wavedeck.kubeconfig")
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.scratch.path().join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, text)?)
    }

    pub fn documents(&self, path: &str, objects: impl Iterator<Item = Value>) -> Result<()> {
        self.write(
            path,
            &objects
                .map(|object| Ok(format!("---\n{}", serde_yaml::to_string(&object)?)))
                .collect::<Result<String>>()?,
        )
    }

    /// The word `wavedeck` stands for the binary under test.
    fn words(&self, line: &str) -> Result<Vec<String>> {
        self.write("few-files", "ulimit -n 256 && exec \"$@\"\n")?;
        let word = |word: &str| if word == "wavedeck" { self.binary.display().to_string() } else { word.to_owned() };
        Ok(line.split(' ').map(word).collect())
    }

    /// Like [`Self::attempt`], for a command that must succeed.
    pub fn run(&self, line: &str) -> Result<Run> {
        let run = self.attempt(line)?;
        ensure!(run.status.success(), "{line}: {}\n{:.2000}", run.summary(), run.errors);
        Ok(run)
    }

    /// A command that outlasts [`TIMEOUT`] is killed.
    pub fn attempt(&self, line: &str) -> Result<Run> {
        let words = self.words(line)?;
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.scratch)
            .env("HOME", self.scratch.path())
            .env("KUBECONFIG", self.kubeconfig());
        for name in ["ARGOCD_SERVER", "ARGOCD_OPTS", "ARGOCD_CONFIG_DIR", "XDG_CONFIG_HOME"] {
            command.env_remove(name);
        }
        let [output, errors] = ["output", "errors"].map(|name| self.scratch.path().join(name));
        command.stdin(Stdio::null()).stdout(fs::File::create(&output)?).stderr(fs::File::create(&errors)?);
        let (began, mut peak_mib) = (Instant::now(), 0.0_f64);
        let mut child = command.spawn()?;
        while child.try_wait()?.is_none() {
            peak_mib = peak_mib.max(memory(child.id(), "VmHWM").unwrap_or(0.0));
            if began.elapsed() > TIMEOUT {
                child.kill()?;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let (seconds, status) = (began.elapsed().as_secs_f64(), child.wait()?);
        Ok(Run { seconds, peak_mib, status, output: fs::read_to_string(output)?, errors: fs::read_to_string(errors)? })
    }

    /// The line may start with settings of the environment, as `NAME=VALUE`.
    pub fn terminal(&self, line: &str) -> Result<Terminal> {
        let settings = ["USER=bench".into(), format!("KUBECONFIG={}", self.kubeconfig().display())];
        Ok(Terminal::start(
            Path::new("env"),
            self.scratch.path(),
            &[&settings[..], &self.words(line)?].concat(),
            160,
            50,
        ))
    }

    pub fn get(&self, path: &str) -> Result<String> {
        Ok(self.runtime.block_on(self.client.request_text(http::Request::get(path).body(Vec::new())?))?)
    }

    pub fn names(&self, collection: &str) -> Result<Vec<String>> {
        let list: Value = serde_json::from_str(&self.get(collection)?)?;
        let items = list["items"].as_array().into_iter().flatten();
        Ok(items.filter_map(|item| item["metadata"]["name"].as_str().map(String::from)).collect())
    }

    /// Each request is a path and a body.
    pub fn call_all(&self, method: &str, requests: impl Iterator<Item = (String, Value)>) -> Result<()> {
        let call = async |(path, body): (String, Value)| self.call(method, &path, body).await;
        self.runtime.block_on(stream::iter(requests).map(call).buffer_unordered(16).try_collect())
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> Result<()> {
        let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header("content-type", media);
        Ok(self.client.request_text(request.body(body.to_string().into())?).await.map(drop)?)
    }

    pub fn namespace(&self, name: &str) -> Result<()> {
        self.runtime.block_on(self.call("POST", "/api/v1/namespaces", json!({"metadata": {"name": name}})))
    }

    /// The completed writes to ConfigMaps there, without dry runs.
    pub fn writes(&self, namespace: &str) -> Result<Vec<Value>> {
        self.audit(&format!("/namespaces/{namespace}/configmaps"))
    }

    /// The completed writes to paths that hold this text, without dry runs.
    pub fn audit(&self, path: &str) -> Result<Vec<Value>> {
        let log = fs::read_to_string(self.cluster.join("audit.log"))?;
        let lines = log
            .lines()
            .filter(|line| line.contains(path) && line.contains("ResponseComplete") && !line.contains("dryRun"));
        Ok(lines.map(serde_json::from_str).collect::<Result<_, _>>()?)
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds()? {
        ensure!(began.elapsed() < 4 * TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}

/// About 500 bytes of data.
pub fn config_map(number: usize, wave: usize) -> Value {
    let metadata =
        json!({"name": format!("item-{number}"), "annotations": {"argocd.argoproj.io/sync-wave": wave.to_string()}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": format!("{number:x>500}")}})
}

/// A field of the process's status, in MiB.
pub fn memory(process: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.lines().find(|line| line.starts_with(field))?.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}

/// User and system time, which Linux counts in hundredths of a second.
pub fn processor_seconds(process: u32) -> Option<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(
        stat.rsplit_once(')')?
            .1
            .split_whitespace()
            .skip(11)
            .take(2)
            .filter_map(|ticks| ticks.parse::<f64>().ok())
            .sum::<f64>()
            / 100.0,
    )
}

pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

/// The median of each column.
pub fn medians<const N: usize>(rounds: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|column| percentile(rounds.iter().map(|round| round[column]), 50))
}
