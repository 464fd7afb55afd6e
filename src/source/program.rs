//! Runs the user's own git, helm and kustomize: by argument list, and never for ever.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::thread;
use std::time::Duration;

use crate::model::{repo_url, text};

const DEADLINE: Duration = Duration::from_secs(300);
const MAX_OUTPUT: u64 = 128 << 20;

/// The programs that are running. None once [`kill_programs`] has been called.
static RUNNING: Mutex<Option<Vec<Weak<Mutex<Child>>>>> = Mutex::new(Some(Vec::new()));

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("{0} is not installed")]
    Missing(String),
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For when wavedeck exits while a source is still being rendered. No program is started afterwards.
pub fn kill_programs() {
    for child in lock(&RUNNING).take().iter().flatten().filter_map(Weak::upgrade) {
        // One that is locked has closed its output, and is about to end.
        if let Ok(mut child) = child.try_lock() {
            child.kill().ok();
        }
    }
}

fn collect(stream: Option<impl Read + Send + 'static>) -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = stream.map(|stream| stream.take(MAX_OUTPUT + 1).read_to_end(&mut bytes)).transpose();
        sender.send(read.map(|_| bytes)).ok();
    });
    receiver
}

/// Gives its standard output. What it says on failure has no credentials in its URLs, but may quote its input.
pub fn run(command: &mut Command) -> Result<Vec<u8>, Failure> {
    let name = command.get_program().to_string_lossy().into_owned();
    let failed = |why: String| Failure::Failed(format!("{name} {why}"));
    let mut running = lock(&RUNNING);
    let children = running.as_mut().ok_or_else(|| failed("was not run, since wavedeck is exiting".into()))?;
    let mut child = match command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Failure::Missing(name)),
        spawned => spawned.map_err(|error| failed(format!("cannot be run: {error}")))?,
    };
    let (stdout, stderr) = (collect(child.stdout.take()), collect(child.stderr.take()));
    let child = Arc::new(Mutex::new(child));
    children.retain(|other| other.strong_count() > 0);
    children.push(Arc::downgrade(&child));
    drop(running);

    let output = match stdout.recv_timeout(DEADLINE) {
        Ok(Ok(output)) if output.len() as u64 <= MAX_OUTPUT => Ok(output),
        Ok(Err(error)) => Err(failed(format!("could not be read to the end: {error}"))),
        Ok(Ok(_)) => Err(failed(format!("printed over {} MiB", MAX_OUTPUT >> 20))),
        Err(_) => Err(failed(format!("did not finish in {}", text::span(DEADLINE)))),
    };
    let mut child = lock(&child);
    if output.is_err() {
        child.kill().ok();
    }
    let (status, output) = (child.wait().map_err(|error| failed(error.to_string()))?, output?);
    if status.success() {
        return Ok(output);
    }
    let said = match stderr.recv_timeout(Duration::from_secs(1)) {
        Ok(Ok(said)) if !said.is_empty() => repo_url::without_credentials(&String::from_utf8_lossy(&said)),
        _ => status.to_string(),
    };
    let lines = said
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("# Warning") && !line.starts_with("Use --debug"));
    Err(failed(format!("failed: {:.1500}", lines.take(8).collect::<Vec<_>>().join("\n").trim_start_matches("Error: "))))
}
