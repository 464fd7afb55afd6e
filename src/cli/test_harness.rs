//! Runs a command line inside a test, on the test's cluster and clock, and keeps what it prints.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use clap::Parser;

use super::args::Cli;
use super::exit::Exit;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::model::operation::Outcome;

/// Standard output and standard error, as one text.
#[derive(Clone, Default)]
pub struct Output(Arc<Mutex<Vec<u8>>>);

tokio::task_local! {
    static PROCESS: (Arc<dyn Cluster>, Output);
}

/// Gives the exit code. To kill the command, drop the future.
pub async fn run(arguments: &[String], cluster: Arc<dyn Cluster>, output: Output) -> u8 {
    let mut cli = Cli::try_parse_from(["wavedeck"].into_iter().chain(arguments.iter().map(String::as_str))).unwrap();
    cli.global.sim = true;
    // The config of whoever runs the tests is never read.
    cli.global.configured =
        cli.global.config.as_deref().map(|path| Config::read(Some(path)).unwrap()).unwrap_or_default();
    let command = async { Box::pin(super::dispatch(cli)).await.unwrap_or_else(super::report) };
    let exit: Exit = PROCESS.scope((cluster, output), command).await;
    exit as u8
}

pub(super) fn cluster() -> Option<Arc<dyn Cluster>> {
    PROCESS.try_with(|(cluster, _)| cluster.clone()).ok()
}

pub(super) fn stdout() -> Output {
    PROCESS.with(|(_, output)| output.clone())
}

pub(super) fn stderr() -> Output {
    stdout()
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned()
    }

    /// How many bytes have been printed so far.
    pub fn position(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub(super) fn is_terminal(&self) -> bool {
        false
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Hears nothing, so that Ctrl-C still ends the tests.
pub(super) struct Signals;

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&mut self) -> Outcome {
        std::future::pending().await
    }
}
